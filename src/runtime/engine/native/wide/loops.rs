//! Collects vector loops, and compiles them for the instruction set that is chosen.

use cranelift_codegen::isa::OwnedTargetIsa;

use super::super::executable::Executable;
use super::narrow;
use super::vector::{LoopFunction, VectorOp};
use crate::runtime::kernels::simd::Simd;

pub struct LoopCompiler {
    isa: OwnedTargetIsa,
    /// The number of floats in one vector.
    pub width: usize,
    functions: Vec<Vec<u8>>,
}

impl LoopCompiler {
    pub fn new(isa: OwnedTargetIsa, simd: Simd) -> Self {
        Self { isa, width: simd.width(), functions: Vec::new() }
    }

    pub fn can_round(&self) -> bool {
        self.isa.has_round()
    }

    /// Returns the loop's number.
    pub fn add(&mut self, ops: &[VectorOp]) -> Option<usize> {
        self.functions.push(match self.width {
            #[cfg(target_arch = "x86_64")]
            4 | 8 => super::x86::compile(ops, self.width)?,
            _ => narrow::compile(ops, &*self.isa)?,
        });
        Some(self.functions.len() - 1)
    }

    pub fn finish(self) -> Option<Loops> {
        Some(Loops { code: Executable::new(self.isa, &self.functions)?, width: self.width })
    }
}

pub struct Loops {
    code: Executable,
    pub width: usize,
}

impl Loops {
    pub fn function(&self, number: usize) -> LoopFunction {
        // SAFETY: each loop was compiled with that signature.
        unsafe { std::mem::transmute::<*const u8, LoopFunction>(self.code.addresses[number]) }
    }
}
