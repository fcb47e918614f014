//! Compiles a vector loop to AVX2 or AVX-512, which are wider than Cranelift's vectors.
//!
//! A formula is a chain, in which each operation waits for the one before. So a turn of the loop
//! takes several vectors, its *parts*, through each operation together. A second loop, with one
//! part, does the lanes that are left.
//!
//! The code starts with a jump over its constants. The arguments stay in the registers in which they
//! came, and `r10` counts the lanes.

mod allocation;
mod arrays;
mod assembler;
mod masks;

use iced_x86::Register::{R10, RAX, RBP, RIP, RSP};
use iced_x86::{Code, Instruction, MemoryOperand, Register};

use super::vector::{Address, OfOne, OfTwo, Vector, VectorOp};
use allocation::{Allocation, Placed, allocate, pressure};
use assembler::{Assembler, Emitting, LANE_NUMBERS, at};

/// The vector registers that indexing an array takes.
/// The first vector register holds the indices as integers, and the second serves for any step.
/// `k7` is the mask register for these operations.
const TEMPORARIES_OF_ARRAYS: usize = 2;

/// The arguments of a [`LoopFunction`](super::vector::LoopFunction).
const COLUMNS: Register = Register::RDI;
const SHARED: Register = Register::RSI;
const SCRATCH: Register = Register::RDX;
const COUNT: Register = Register::RCX;
const ACTIVE: Register = Register::R8;
const FIRST: Register = Register::R9;

/// Each part has a mask register of its own.
const MOST_PARTS: usize = 4;
/// A turn of more operations than this would crowd the processor's cache of decoded instructions.
const LONGEST_TURN: usize = 1000;
/// The bytes of a place on the stack.
const PLACE: usize = 64;
const PAGE: usize = 4096;

/// `width` is 4 or 8.
pub fn compile(ops: &[VectorOp], width: usize) -> Option<Vec<u8>> {
    let outcome = Assembler::new(ops, width).and_then(|mut assembler| {
        function(&mut assembler, ops)?;
        Ok(assembler.finish())
    });
    debug_assert!(outcome.is_ok(), "{outcome:?}");
    outcome.ok()
}

/// The vector registers that hold no values, since indexed operations work in them.
fn temporaries(ops: &[VectorOp]) -> usize {
    if ops.iter().any(|op| op.is_indexed()) { TEMPORARIES_OF_ARRAYS } else { 0 }
}

/// As many as the registers can hold. A masked loop has one, so that it can skip idle vectors.
fn parts(ops: &[VectorOp], registers: usize) -> usize {
    if ops.contains(&VectorOp::Active) {
        return 1;
    }
    // A search in a table is so long a chain that more parts repay the values that they spill.
    let searches = ops.iter().any(|op| matches!(op, VectorOp::Lookup { .. }));
    let room = if searches { 2 * registers } else { registers };
    let mut parts = MOST_PARTS;
    while parts > 1 && (parts * pressure(ops) > room || parts * ops.len() > LONGEST_TURN) {
        parts /= 2;
    }
    parts
}

/// Value `v` of part `p` becomes value `v * parts + p`. All parts share the first one's invariants.
fn interleaved(ops: &[VectorOp], parts: usize) -> Vec<VectorOp> {
    let mut all = Vec::new();
    for op in ops {
        for part in 0..parts {
            all.push(op.with_operands(|operand| {
                operand * parts + if ops[operand].is_invariant() { 0 } else { part }
            }));
        }
    }
    all
}

fn function(a: &mut Assembler, ops: &[VectorOp]) -> Emitting {
    let registers = (if a.is_512() { 32 } else { 16 }) - temporaries(ops);
    let mut part_counts = vec![parts(ops, registers), 1];
    part_counts.dedup();
    let allocations: Vec<_> =
        part_counts.iter().map(|&parts| allocate(&interleaved(ops, parts), registers)).collect();
    let places = allocations.iter().map(|allocation| allocation.places).max().unwrap_or(0);

    a.emit(Instruction::with1(Code::Push_r64, RBP))?;
    a.emit(Instruction::with2(Code::Mov_r64_rm64, RBP, RSP))?;
    a.emit(Instruction::with2(Code::And_rm64_imm8, RSP, -(PLACE as i32)))?;
    // Each page is touched in turn, so that the stack's guard is not stepped over.
    let stack = PLACE * (temporaries(ops) + places);
    for done in (0..stack).step_by(PAGE) {
        a.emit(Instruction::with2(Code::Sub_rm64_imm32, RSP, PAGE.min(stack - done) as i32))?;
        a.emit(Instruction::with2(Code::Mov_rm64_r64, at(RSP, 0), RAX))?;
    }
    a.emit(Instruction::with2(Code::Xor_r64_rm64, R10, R10))?;
    for (&parts, allocation) in part_counts.iter().zip(&allocations) {
        let temporaries = temporaries(ops);
        let in_mask_registers = [None; MOST_PARTS];
        Turn { a, ops, parts, part: 0, temporaries, in_mask_registers }.repeat(allocation)?;
    }
    for code in [Code::VEX_Vzeroupper, Code::Leaveq, Code::Retnq] {
        a.emit(Ok(Instruction::with(code)))?;
    }
    Ok(())
}

/// Writes the body of one loop.
struct Turn<'a> {
    a: &'a mut Assembler,
    /// Those of one part.
    ops: &'a [VectorOp],
    parts: usize,
    /// The one whose operation is being written.
    part: usize,
    /// So many of the first registers, and of the first places on the stack, hold no values.
    temporaries: usize,
    /// For each part, the value that its mask register holds.
    in_mask_registers: [Option<Vector>; MOST_PARTS],
}

impl Turn<'_> {
    /// Loops for as long as there are lanes for a whole turn.
    fn repeat(&mut self, allocation: &Allocation) -> Emitting {
        let lanes = self.parts * self.a.width;
        self.compare_end(lanes)?;
        let too_few = self.a.jump_ahead(Code::Ja_rel32_64)?;
        for &placed in &allocation.before_loop {
            self.placed(placed)?;
        }
        let top = self.a.position();
        let idle = self.skip_if_idle()?;
        for &placed in &allocation.body {
            self.placed(placed)?;
        }
        if let Some(idle) = idle {
            self.a.land(idle);
        }
        self.a.emit(Instruction::with2(Code::Add_rm64_imm8, R10, lanes as i32))?;
        self.compare_end(lanes)?;
        self.a.emit(Instruction::with_branch(Code::Jbe_rel32_64, top as u64))?;
        self.a.land(too_few);
        Ok(())
    }

    /// Compares the end of a turn with the number of lanes.
    fn compare_end(&mut self, lanes: usize) -> Emitting {
        self.a.emit(Instruction::with2(Code::Lea_r64_m, RAX, at(R10, lanes)))?;
        self.a.emit(Instruction::with2(Code::Cmp_r64_rm64, RAX, COUNT))
    }

    /// The first lane of the present part, counted from that of the turn.
    fn first_lane(&self) -> usize {
        self.part * self.a.width
    }

    fn of_lanes(&self, address: Address) -> MemoryOperand {
        let (base, cell) = match address {
            Address::Column(cell) => (COLUMNS, cell as i64),
            Address::Scratch(cell) => (SCRATCH, cell as i64),
        };
        let bytes = 8 * (cell + self.first_lane() as i64);
        MemoryOperand::with_base_index_scale_displ_size(base, R10, 8, bytes, 1)
    }

    fn register(&self, allocated: usize) -> Register {
        self.a.vector(self.temporaries + allocated)
    }

    fn place(&self, allocated: usize) -> MemoryOperand {
        at(RSP, PLACE * (self.temporaries + allocated))
    }

    fn placed(&mut self, placed: Placed) -> Emitting {
        match placed {
            Placed::Spill { from, place } => self.a.store(self.place(place), self.register(from)),
            Placed::Reload { to, place } => self.a.load(self.register(to), self.place(place)),
            Placed::Op { value, to, from } => {
                self.part = value % self.parts;
                self.op(value / self.parts, self.register(to), from.map(|it| self.register(it)))
            }
        }
    }

    fn op(&mut self, value: Vector, to: Register, [a, b, c]: [Register; 3]) -> Emitting {
        match self.ops[value] {
            VectorOp::Constant(bits) => self.a.broadcast(to, self.a.constant(bits)),
            VectorOp::Shared(cell) => self.a.broadcast(to, at(SHARED, 8 * cell)),
            VectorOp::Id => self.id(to),
            VectorOp::Active => self.active(value, to),
            VectorOp::Load(address) => self.a.load(to, self.of_lanes(address)),
            VectorOp::Store(address, _) => self.a.store(self.of_lanes(address), a),
            VectorOp::Lookup { table, .. } => self.lookup(table, to, a),
            VectorOp::LoadAt { array, .. } => self.load_at(array, to, a),
            VectorOp::StoreAt { array, .. } => self.store_at(array, a, b),
            VectorOp::Unary(op, _) => self.unary(op, to, a),
            VectorOp::Binary(op, ..) => self.a.emit(Instruction::with3(self.binary(op), to, a, b)),
            VectorOp::Compare(comparison, ..) => self.compare(comparison, value, to, [a, b]),
            VectorOp::Blend { mask, .. } => self.blend(mask, to, [a, b, c]),
            VectorOp::Report(word, mask) => self.report(word, mask, a),
        }
    }

    fn id(&mut self, to: Register) -> Emitting {
        let lane = self.first_lane() as i64;
        let first = MemoryOperand::with_base_index_scale_displ_size(FIRST, R10, 1, lane, 1);
        self.a.emit(Instruction::with2(Code::Lea_r64_m, RAX, first))?;
        if self.a.is_512() {
            self.a.emit(Instruction::with2(Code::EVEX_Vpbroadcastq_zmm_k1z_r64, to, RAX))?;
            self.a.emit(Instruction::with2(Code::EVEX_Vcvtqq2pd_zmm_k1z_zmmm512b64_er, to, to))?;
        } else {
            let low = assembler::lowest(to);
            // Clearing it first keeps the conversion from waiting for its old value.
            self.a.emit(Instruction::with3(self.binary(OfTwo::Xor), to, to, to))?;
            self.a.emit(Instruction::with3(Code::VEX_Vcvtsi2sd_xmm_xmm_rm64, low, low, RAX))?;
            self.a.emit(Instruction::with2(Code::VEX_Vbroadcastsd_ymm_xmm, to, low))?;
        }
        self.a.emit(Instruction::with3(self.binary(OfTwo::Add), to, to, at(RIP, LANE_NUMBERS)))
    }

    fn unary(&mut self, op: OfOne, to: Register, x: Register) -> Emitting {
        /// The ways to round, each with the bit that keeps the exception for an inexact result away.
        const DOWN: i32 = 0b1001;
        const UP: i32 = 0b1010;
        let root =
            self.a.pick(Code::VEX_Vsqrtpd_ymm_ymmm256, Code::EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er);
        let round = self.a.pick(
            Code::VEX_Vroundpd_ymm_ymmm256_imm8,
            Code::EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae,
        );
        self.a.emit(match op {
            OfOne::Sqrt => Instruction::with2(root, to, x),
            OfOne::Floor => Instruction::with3(round, to, x, DOWN),
            OfOne::Ceil => Instruction::with3(round, to, x, UP),
        })
    }

    fn binary(&self, op: OfTwo) -> Code {
        use Code::*;
        let (avx2, avx512) = match op {
            OfTwo::Add => (VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er),
            OfTwo::Subtract => (VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er),
            OfTwo::Multiply => (VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er),
            OfTwo::Divide => (VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er),
            OfTwo::Lesser => (VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae),
            OfTwo::Greater => (VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae),
            OfTwo::And => (VEX_Vandpd_ymm_ymm_ymmm256, EVEX_Vandpd_zmm_k1z_zmm_zmmm512b64),
            OfTwo::Or => (VEX_Vorpd_ymm_ymm_ymmm256, EVEX_Vorpd_zmm_k1z_zmm_zmmm512b64),
            OfTwo::Xor => (VEX_Vxorpd_ymm_ymm_ymmm256, EVEX_Vxorpd_zmm_k1z_zmm_zmmm512b64),
        };
        self.a.pick(avx2, avx512)
    }
}
