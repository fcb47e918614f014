//! Cranelift's target for this processor, and memory from which machine code may run.

use std::mem::ManuallyDrop;

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::Signature;
use cranelift_codegen::isa::{OwnedTargetIsa, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};

/// A function starts on a cache line, as the constants of a vector loop must.
const ALIGNMENT: u64 = 64;

/// `None` where Cranelift has no back end for 64 bits.
pub fn target(is_optimised: bool) -> Option<OwnedTargetIsa> {
    let mut flags = settings::builder();
    flags.set("opt_level", if is_optimised { "speed" } else { "none" }).ok()?;
    flags.set("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }).ok()?;
    flags.set("unwind_info", "false").ok()?;
    // A frame larger than a page could otherwise step over the stack's guard.
    flags.set("enable_probestack", "true").ok()?;
    flags.set("probestack_strategy", "inline").ok()?;
    let isa = cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()?;
    (isa.pointer_bits() == 64).then_some(isa)
}

/// The machine code of the function in `context`, unless it would need a linker.
pub fn machine_code(context: &mut Context, isa: &dyn TargetIsa) -> Option<Vec<u8>> {
    let compiled = context.compile(isa, &mut ControlPlane::default());
    debug_assert!(compiled.is_ok(), "{:?}", compiled.as_ref().err());
    let code = compiled.ok().filter(|code| code.buffer.relocs().is_empty())?;
    Some(code.code_buffer().to_vec())
}

/// Functions that can be called for as long as this lives.
pub struct Executable {
    module: ManuallyDrop<JITModule>,
    pub addresses: Vec<*const u8>,
}

// SAFETY: the module is not touched again until it is dropped, and its code never changes.
unsafe impl Send for Executable {}
// SAFETY: as above.
unsafe impl Sync for Executable {}

impl Executable {
    /// `None` where the system allows no new code.
    pub fn new(isa: OwnedTargetIsa, functions: &[Vec<u8>]) -> Option<Self> {
        // The module only places the bytes, so it need not know how they are called.
        let signature = Signature::new(isa.default_call_conv());
        let mut module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        let mut ids = Vec::new();
        for code in functions {
            let id = module.declare_anonymous_function(&signature).ok()?;
            module.define_function_bytes(id, ALIGNMENT, code, &[]).ok()?;
            ids.push(id);
        }
        module.finalize_definitions().ok()?;
        let addresses = ids.into_iter().map(|id| module.get_finalized_function(id)).collect();
        Some(Self { module: ManuallyDrop::new(module), addresses })
    }
}

impl Drop for Executable {
    fn drop(&mut self) {
        // SAFETY: whatever runs this code borrows `self`.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}
