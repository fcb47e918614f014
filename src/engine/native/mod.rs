//! Compiles procedures to machine code with Cranelift.
//!
//! Compile time grows faster than a function's size, so a long procedure is cut into segments.
//! Each is a function that returns where to go on, and they are compiled on all cores.

mod frame;
mod rolls;
mod segments;
mod translate;

use std::mem::ManuallyDrop;
use std::sync::Arc;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, default_libcall_names};
use rayon::prelude::*;

use super::runtime::Stop;
use super::worker::{Dispatch, Worker};
use crate::ir::{FaultId, ProcedureId, Program};
use frame::{CallFrame, DONE, FIRST_ENTRY, Function};
use segments::Segments;

/// A program of more instructions than this is left to the interpreter.
const LONGEST_PROGRAM: usize = 8_000_000;
/// Above this, optimising takes longer than most runs gain from it.
const LONGEST_OPTIMISED: usize = 100_000;

/// The machine code of one program.
pub struct Native {
    program: Arc<Program>,
    module: ManuallyDrop<JITModule>,
    /// For each procedure and each of its entries: the function, and that one's own entry.
    entries: Vec<Vec<(Function, u32)>>,
    /// The first function of each procedure. Native code calls through this.
    _table: Box<[usize]>,
    carried_registers: usize,
}

// SAFETY: the module is not touched again until it is dropped, and its code never changes.
unsafe impl Send for Native {}
// SAFETY: as above.
unsafe impl Sync for Native {}

impl Drop for Native {
    fn drop(&mut self) {
        // SAFETY: whatever runs this code borrows `self`.
        unsafe { ManuallyDrop::take(&mut self.module).free_memory() }
    }
}

fn target(is_optimised: bool) -> Option<OwnedTargetIsa> {
    let mut flags = settings::builder();
    flags.set("opt_level", if is_optimised { "speed" } else { "none" }).ok()?;
    flags.set("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }).ok()?;
    flags.set("unwind_info", "false").ok()?;
    // A frame larger than a page could otherwise step over the stack's guard.
    flags.set("enable_probestack", "true").ok()?;
    flags.set("probestack_strategy", "inline").ok()?;
    cranelift_native::builder().ok()?.finish(settings::Flags::new(flags)).ok()
}

impl Native {
    /// `None` where Cranelift has no back end, the system allows no new code, or the program is huge.
    pub fn compile(program: &Arc<Program>) -> Option<Self> {
        let hot = || {
            program
                .procedures
                .iter()
                .enumerate()
                .filter(|(_, procedure)| !procedure.is_cold && !procedure.code.is_empty())
        };
        let length: usize = hot().map(|(_, procedure)| procedure.code.len()).sum();
        let isa = target(length <= LONGEST_OPTIMISED)
            .filter(|isa| length <= LONGEST_PROGRAM && isa.pointer_bits() == 64)?;
        let mut cuts: Vec<Segments> =
            program.procedures.iter().map(|_| Segments::default()).collect();
        hot().for_each(|(index, procedure)| cuts[index] = Segments::new(procedure));
        let mut table = vec![0; cuts.len()].into_boxed_slice();

        let pieces: Vec<_> = hot()
            .flat_map(|(index, _)| (0..cuts[index].len()).map(move |segment| (index, segment)))
            .collect();
        let shared = translate::Shared {
            program,
            cuts: &cuts,
            isa: &*isa,
            table: table.as_mut_ptr().expose_provenance(),
        };
        let compile = |context: &mut cranelift_codegen::Context,
                       &(procedure, segment): &(usize, usize)| {
            context.clear();
            translate::segment(&shared, procedure, segment, &mut context.func);
            let compiled = context.compile(&*isa, &mut ControlPlane::default());
            debug_assert!(compiled.is_ok(), "{:?}", compiled.as_ref().err());
            let code = compiled.ok().filter(|code| code.buffer.relocs().is_empty())?;
            Some(code.code_buffer().to_vec())
        };
        let pool = (length > LONGEST_OPTIMISED / 2)
            .then(|| rayon::ThreadPoolBuilder::new().build().ok())
            .flatten();
        let codes: Option<Vec<_>> = match pool {
            Some(pool) => pool.install(|| {
                pieces.par_iter().map_init(cranelift_codegen::Context::new, compile).collect()
            }),
            None => pieces
                .iter()
                .scan(cranelift_codegen::Context::new(), |context, piece| {
                    Some(compile(context, piece))
                })
                .collect(),
        };

        let signature = translate::signature(&*isa);
        let mut module = JITModule::new(JITBuilder::with_isa(isa, default_libcall_names()));
        let define = |code: &Vec<u8>| {
            let id = module.declare_anonymous_function(&signature).ok()?;
            module.define_function_bytes(id, 64, code, &[]).ok().map(|()| id)
        };
        let ids: Vec<_> = codes?.iter().map(define).collect::<Option<_>>()?;
        module.finalize_definitions().ok()?;
        let mut functions = ids.into_iter().map(|id| {
            // SAFETY: each function was compiled with the signature of `Function`.
            unsafe { std::mem::transmute::<*const u8, Function>(module.get_finalized_function(id)) }
        });
        let entries_of = |cut: &Segments| {
            let own: Vec<_> = functions.by_ref().take(cut.len()).collect();
            cut.entries().map(|(segment, entry)| (own[segment], entry)).collect::<Vec<_>>()
        };
        let entries: Vec<_> = cuts.iter().map(entries_of).collect();
        for (address, entries) in table.iter_mut().zip(&entries) {
            *address = entries.first().map_or(0, |entry| entry.0 as usize);
        }
        let carried_registers = cuts.iter().map(|cut| cut.carried.len()).max().unwrap_or(0);
        Some(Self {
            program: program.clone(),
            module: ManuallyDrop::new(module),
            entries,
            _table: table,
            carried_registers,
        })
    }

    pub(super) fn is_for(&self, program: &Arc<Program>) -> bool {
        Arc::ptr_eq(&self.program, program)
    }

    pub(super) fn carried_registers(&self) -> usize {
        self.carried_registers
    }

    pub(super) fn has(&self, procedure: ProcedureId) -> bool {
        !self.entries[procedure.0 as usize].is_empty()
    }

    /// # Safety
    ///
    /// The runtime and the worker must have been made for this code's program, and the worker must
    /// have its carried registers. Native loads and stores are not atomic, so nothing else may
    /// write a cell that the procedure uses, or read one that it writes, during the call.
    #[inline]
    pub(super) unsafe fn run(
        &self,
        dispatch: &impl Dispatch,
        worker: &mut Worker,
        procedure: ProcedureId,
    ) -> Result<(), Stop> {
        let mut frame = CallFrame {
            agent: worker.agent,
            end: worker.end,
            locals: worker.locals.as_ptr().cast_mut().cast(),
            carried: worker.registers.as_mut_ptr(),
            value: 0.0,
            fault: 0,
            stop: None,
            dispatch,
            worker,
        };
        let mut next = FIRST_ENTRY;
        while next >= FIRST_ENTRY {
            let (function, entry) =
                self.entries[procedure.0 as usize][(next - FIRST_ENTRY) as usize];
            // SAFETY: the code stays within the program's layout, since it clamps every index.
            // The caller vouches that the memory has that layout, and that nothing races.
            next = unsafe { function(dispatch.runtime().memory.start(), &mut frame, entry) };
        }
        let CallFrame { agent, value, fault, stop, .. } = frame;
        if next == DONE {
            Ok(())
        } else {
            Err(stop.unwrap_or(Stop::Fault { fault: FaultId(fault), value, agent, culprit: None }))
        }
    }
}

#[cfg(test)]
mod tests {
    use cranelift_codegen::settings::ProbestackStrategy;

    #[test]
    fn large_frames_probe_the_stack_without_a_call_that_needs_linking() {
        for isa in [false, true].into_iter().filter_map(super::target) {
            assert!(isa.flags().enable_probestack());
            assert_eq!(isa.flags().probestack_strategy(), ProbestackStrategy::Inline);
        }
    }
}
