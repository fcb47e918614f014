//! The bytes of one function: its constants, its instructions, and the jumps among them.

use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};
use indexmap::IndexSet;

use super::super::vector::VectorOp;

pub type Emitting<T = ()> = Result<T, IcedError>;

/// Each table of constants starts on a cache line, after the line that holds the first jump.
const LINE: usize = 64;
/// For each lane: its number as a float, its bit, and its number as an integer of 32 bits.
pub const LANE_NUMBERS: usize = LINE;
pub const LANE_BITS: usize = 2 * LINE;
pub const LANE_INTEGERS: usize = 3 * LINE;
const CONSTANTS: usize = 4 * LINE;
/// One permutation picks among the cells of two vectors.
pub const PERMUTED: usize = 16;
/// From a longer table, a gather is as quick.
pub const LONGEST_PERMUTED: usize = 4 * PERMUTED;

pub struct Assembler {
    /// The number of floats in a vector: 4 for AVX2, and 8 for AVX-512.
    pub width: usize,
    constants: IndexSet<u64>,
    encoder: Encoder,
    bytes: Vec<u8>,
}

/// A jump whose target is yet to come. It holds the position after its four bytes of distance.
#[must_use]
pub struct JumpAhead(usize);

pub fn at(base: Register, bytes: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, bytes as i64)
}

/// The lowest 128 bits of a vector register.
pub fn lowest(register: Register) -> Register {
    let first = if register >= Register::ZMM0 { Register::ZMM0 } else { Register::YMM0 };
    Register::XMM0 + (register as u32 - first as u32)
}

impl Assembler {
    /// Starts with the constants that `ops` need.
    pub fn new(ops: &[VectorOp], width: usize) -> Emitting<Self> {
        let mut constants = IndexSet::new();
        for op in ops {
            if let VectorOp::Constant(bits) = *op {
                constants.insert(bits);
            }
            constants.extend(integers(*op));
        }
        let mut a = Self { width, constants, encoder: Encoder::new(64), bytes: Vec::new() };
        let start = a.jump_ahead(Code::Jmp_rel32_64)?;
        a.bytes.resize(LANE_NUMBERS, 0);
        a.bytes.extend((0..8).flat_map(|lane| f64::from(lane).to_le_bytes()));
        a.bytes.extend((0..8).flat_map(|lane| (1u64 << lane).to_le_bytes()));
        a.bytes.extend((0..8).flat_map(u32::to_le_bytes));
        a.bytes.resize(CONSTANTS, 0);
        a.bytes.extend(a.constants.iter().flat_map(|bits| bits.to_le_bytes()));
        a.bytes.resize(a.bytes.len().next_multiple_of(LINE), 0);
        a.land(start);
        Ok(a)
    }

    pub fn finish(self) -> Vec<u8> {
        self.bytes
    }

    pub fn position(&self) -> usize {
        self.bytes.len()
    }

    pub fn emit(&mut self, instruction: Emitting<Instruction>) -> Emitting {
        let position = self.position() as u64;
        // The encoder appends to the buffer that it is lent.
        self.encoder.set_buffer(std::mem::take(&mut self.bytes));
        self.encoder.encode(&instruction?, position)?;
        self.bytes = self.encoder.take_buffer();
        Ok(())
    }

    /// Emits an instruction of AVX-512 that acts only on the lanes of a mask register.
    pub fn emit_under(&mut self, mask: Register, instruction: Emitting<Instruction>) -> Emitting {
        let mut instruction = instruction?;
        instruction.set_op_mask(mask);
        self.emit(Ok(instruction))
    }

    /// `code` is a jump with a distance of 32 bits.
    pub fn jump_ahead(&mut self, code: Code) -> Emitting<JumpAhead> {
        self.emit(Instruction::with_branch(code, 0))?;
        Ok(JumpAhead(self.position()))
    }

    /// Makes the next instruction the target of a jump.
    pub fn land(&mut self, JumpAhead(end): JumpAhead) {
        let distance = (self.position() - end) as u32;
        self.bytes[end - 4..end].copy_from_slice(&distance.to_le_bytes());
    }

    pub fn is_512(&self) -> bool {
        self.width == 8
    }

    pub fn pick(&self, avx2: Code, avx512: Code) -> Code {
        if self.is_512() { avx512 } else { avx2 }
    }

    pub fn vector(&self, number: usize) -> Register {
        let first = if self.is_512() { Register::ZMM0 } else { Register::YMM0 };
        first + number as u32
    }

    pub fn constant(&self, bits: u64) -> MemoryOperand {
        let number = self.constants.get_index_of(&bits).expect("`new` has seen each constant");
        at(Register::RIP, CONSTANTS + 8 * number)
    }

    pub fn load(&mut self, to: Register, from: MemoryOperand) -> Emitting {
        let code = self.pick(Code::VEX_Vmovupd_ymm_ymmm256, Code::EVEX_Vmovupd_zmm_k1z_zmmm512);
        self.emit(Instruction::with2(code, to, from))
    }

    pub fn store(&mut self, to: MemoryOperand, from: Register) -> Emitting {
        let code = self.pick(Code::VEX_Vmovupd_ymmm256_ymm, Code::EVEX_Vmovupd_zmmm512_k1z_zmm);
        self.emit(Instruction::with2(code, to, from))
    }

    pub fn broadcast(&mut self, to: Register, from: MemoryOperand) -> Emitting {
        let code =
            self.pick(Code::VEX_Vbroadcastsd_ymm_m64, Code::EVEX_Vbroadcastsd_zmm_k1z_xmmm64);
        self.emit(Instruction::with2(code, to, from))
    }
}

/// The integers that an operation reads from the constants.
fn integers(op: VectorOp) -> Vec<u64> {
    use VectorOp::{LoadAt, Lookup, StoreAt};
    match op {
        LoadAt { array, .. } | StoreAt { array, .. } => vec![array.stride as u64],
        Lookup { .. } => (PERMUTED as u64..LONGEST_PERMUTED as u64).step_by(PERMUTED).collect(),
        _ => Vec::new(),
    }
}
