//! Compiles a vector loop to AVX2 or AVX-512, which are wider than Cranelift's vectors.
//!
//! The code starts with a jump over its constants. `r10` counts the lanes, and the arguments stay
//! in the registers in which they came.

use iced_x86::Register::{K1, R8, R9, R10, RAX, RBP, RCX, RDI, RDX, RIP, RSI, RSP};
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand, Register};
use indexmap::IndexSet;

use super::allocation::{Placed, allocate};
use super::vector::{Address, Comparison, OfOne, OfTwo, VectorOp};

type Emitting = Result<(), IcedError>;

/// Where the tables lie: each lane's number as a float, each lane's bit, and then the constants.
const NUMBERS: usize = 64;
const BITS: usize = 128;
const CONSTANTS: usize = 192;
const PAGE: usize = 4096;

struct Assembler<'a> {
    ops: &'a [VectorOp],
    /// AVX-512, not AVX2.
    is_512: bool,
    constants: IndexSet<u64>,
    encoder: Encoder,
    /// The place of the next instruction.
    position: usize,
    /// The value whose mask `k1` holds.
    in_k1: Option<usize>,
}

/// `width` is 4 or 8.
pub fn compile(ops: &[VectorOp], width: usize) -> Option<Vec<u8>> {
    let bits = |op: &VectorOp| if let VectorOp::Constant(bits) = *op { Some(bits) } else { None };
    let constants: IndexSet<_> = ops.iter().filter_map(bits).collect();
    let tables = (0..8).map(|lane| f64::from(lane).to_bits()).chain((0..8).map(|lane| 1 << lane));
    let mut bytes = vec![0; NUMBERS];
    bytes.extend(tables.chain(constants.iter().copied()).flat_map(u64::to_le_bytes));
    bytes.resize(bytes.len().next_multiple_of(64), 0);
    let encoder = Encoder::new(64);
    let is_512 = width == 8;
    let mut assembler = Assembler { ops, is_512, constants, encoder, position: 0, in_k1: None };
    assembler.emit(Instruction::with_branch(Code::Jmp_rel32_64, bytes.len() as u64)).ok()?;
    bytes[..assembler.position].copy_from_slice(&assembler.encoder.take_buffer());
    assembler.position = bytes.len();
    let outcome = assembler.function(width);
    debug_assert!(outcome.is_ok(), "{outcome:?}");
    outcome.ok()?;
    bytes.extend(assembler.encoder.take_buffer());
    Some(bytes)
}

fn at(base: Register, bytes: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, bytes as i64)
}

fn of_lane(address: Address) -> MemoryOperand {
    let (base, cell) = match address {
        Address::Column(cell) => (RDI, cell as i64),
        Address::Scratch(cell) => (RDX, cell as i64),
    };
    MemoryOperand::with_base_index_scale_displ_size(base, R10, 8, 8 * cell, 1)
}

impl Assembler<'_> {
    fn emit(&mut self, instruction: Result<Instruction, IcedError>) -> Emitting {
        self.position += self.encoder.encode(&instruction?, self.position as u64)?;
        Ok(())
    }

    fn vector(&self, register: usize) -> Register {
        (if self.is_512 { Register::ZMM0 } else { Register::YMM0 }) + register as u32
    }

    fn pick(&self, avx2: Code, avx512: Code) -> Code {
        if self.is_512 { avx512 } else { avx2 }
    }

    fn function(&mut self, width: usize) -> Emitting {
        let allocation = allocate(self.ops, if self.is_512 { 32 } else { 16 });
        let stack = 64 * allocation.places;
        self.emit(Instruction::with1(Code::Push_r64, RBP))?;
        self.emit(Instruction::with2(Code::Mov_r64_rm64, RBP, RSP))?;
        self.emit(Instruction::with2(Code::And_rm64_imm8, RSP, -64))?;
        // Each page is touched in turn, so that the stack's guard is not stepped over.
        for done in (0..stack).step_by(PAGE) {
            self.emit(Instruction::with2(
                Code::Sub_rm64_imm32,
                RSP,
                PAGE.min(stack - done) as i32,
            ))?;
            self.emit(Instruction::with2(Code::Mov_rm64_r64, at(RSP, 0), RAX))?;
        }
        allocation.before_loop.iter().try_for_each(|&placed| self.placed(placed))?;
        self.emit(Instruction::with2(Code::Xor_r64_rm64, R10, R10))?;
        let top = self.position as u64;
        allocation.body.iter().try_for_each(|&placed| self.placed(placed))?;
        self.emit(Instruction::with2(Code::Add_rm64_imm8, R10, width as i32))?;
        self.emit(Instruction::with2(Code::Cmp_r64_rm64, R10, RCX))?;
        self.emit(Instruction::with_branch(Code::Jb_rel32_64, top))?;
        [Code::VEX_Vzeroupper, Code::Leaveq, Code::Retnq]
            .into_iter()
            .try_for_each(|code| self.emit(Ok(Instruction::with(code))))
    }

    fn load(&mut self, to: Register, from: MemoryOperand) -> Emitting {
        let code = self.pick(Code::VEX_Vmovupd_ymm_ymmm256, Code::EVEX_Vmovupd_zmm_k1z_zmmm512);
        self.emit(Instruction::with2(code, to, from))
    }

    fn store(&mut self, to: MemoryOperand, from: Register) -> Emitting {
        let code = self.pick(Code::VEX_Vmovupd_ymmm256_ymm, Code::EVEX_Vmovupd_zmmm512_k1z_zmm);
        self.emit(Instruction::with2(code, to, from))
    }

    fn broadcast(&self) -> Code {
        self.pick(Code::VEX_Vbroadcastsd_ymm_m64, Code::EVEX_Vbroadcastsd_zmm_k1z_xmmm64)
    }

    fn placed(&mut self, placed: Placed) -> Emitting {
        let (value, to, [a, b, c]) = match placed {
            Placed::Spill { from, place } => {
                return self.store(at(RSP, 64 * place), self.vector(from));
            }
            Placed::Reload { to, place } => return self.load(self.vector(to), at(RSP, 64 * place)),
            Placed::Op { value, to, from } => (value, to, from.map(|from| self.vector(from))),
        };
        let low = Register::XMM0 + to as u32;
        let to = self.vector(to);
        match self.ops[value] {
            VectorOp::Constant(bits) => {
                let place = CONSTANTS + 8 * self.constants.get_index_of(&bits).unwrap_or(0);
                self.emit(Instruction::with2(self.broadcast(), to, at(RIP, place)))
            }
            VectorOp::Shared(cell) => {
                self.emit(Instruction::with2(self.broadcast(), to, at(RSI, 8 * cell)))
            }
            VectorOp::Id => self.id(to, low),
            VectorOp::Active => self.active(value, to, low),
            VectorOp::Load(address) => self.load(to, of_lane(address)),
            VectorOp::Store(address, _) => self.store(of_lane(address), a),
            VectorOp::Unary(op, _) => self.unary(op, to, a),
            VectorOp::Binary(op, ..) => self.emit(Instruction::with3(self.binary(op), to, a, b)),
            VectorOp::Compare(comparison, ..) => self.compare(comparison, value, [to, a, b]),
            VectorOp::Blend { mask, .. } if self.is_512 => {
                self.mask_to_k1(mask, a)?;
                let code = Code::EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64;
                let mut blend = Instruction::with3(code, to, c, b)?;
                blend.set_op_mask(K1);
                self.emit(Ok(blend))
            }
            VectorOp::Blend { .. } => {
                self.emit(Instruction::with4(Code::VEX_Vblendvpd_ymm_ymm_ymmm256_ymm, to, c, b, a))
            }
            VectorOp::Report(word, mask) => self.report(word, mask, a),
        }
    }

    fn id(&mut self, to: Register, low: Register) -> Emitting {
        let first = MemoryOperand::with_base_index(R9, R10);
        self.emit(Instruction::with2(Code::Lea_r64_m, RAX, first))?;
        if self.is_512 {
            self.emit(Instruction::with2(Code::EVEX_Vpbroadcastq_zmm_k1z_r64, to, RAX))?;
            self.emit(Instruction::with2(Code::EVEX_Vcvtqq2pd_zmm_k1z_zmmm512b64_er, to, to))?;
        } else {
            // Clearing it first keeps the conversion from waiting for its old value.
            self.emit(Instruction::with3(self.binary(OfTwo::Xor), to, to, to))?;
            self.emit(Instruction::with3(Code::VEX_Vcvtsi2sd_xmm_xmm_rm64, low, low, RAX))?;
            self.emit(Instruction::with2(Code::VEX_Vbroadcastsd_ymm_xmm, to, low))?;
        }
        self.emit(Instruction::with3(self.binary(OfTwo::Add), to, to, at(RIP, NUMBERS)))
    }

    fn active(&mut self, value: usize, to: Register, low: Register) -> Emitting {
        self.emit(Instruction::with3(Code::VEX_Shrx_r64_rm64_r64, RAX, R8, R10))?;
        if self.is_512 {
            self.emit(Instruction::with2(Code::VEX_Kmovb_kr_r32, K1, Register::EAX))?;
            return self.mask_from_k1(value, to);
        }
        self.emit(Instruction::with2(Code::VEX_Vmovq_xmm_rm64, low, RAX))?;
        self.emit(Instruction::with2(Code::VEX_Vpbroadcastq_ymm_xmmm64, to, low))?;
        self.emit(Instruction::with3(Code::VEX_Vpand_ymm_ymm_ymmm256, to, to, at(RIP, BITS)))?;
        self.emit(Instruction::with3(Code::VEX_Vpcmpeqq_ymm_ymm_ymmm256, to, to, at(RIP, BITS)))
    }

    /// Makes the mask in `k1` a vector, unless all that read it can read it there.
    fn mask_from_k1(&mut self, value: usize, to: Register) -> Emitting {
        self.in_k1 = Some(value);
        let mut is_there = true;
        for &op in &self.ops[value + 1..] {
            let as_mask = match op {
                VectorOp::Blend { mask, .. } | VectorOp::Report(_, mask) => Some(mask),
                _ => None,
            };
            let reads = op.operands().filter(|&operand| operand == value).count();
            if reads > usize::from(is_there && as_mask == Some(value)) {
                return self.emit(Instruction::with2(Code::EVEX_Vpmovm2q_zmm_kr, to, K1));
            }
            is_there &= as_mask.is_none_or(|mask| mask == value);
            is_there &= !matches!(op, VectorOp::Compare(..) | VectorOp::Active);
        }
        Ok(())
    }

    fn mask_to_k1(&mut self, mask: usize, from: Register) -> Emitting {
        if self.in_k1.replace(mask) == Some(mask) {
            return Ok(());
        }
        self.emit(Instruction::with2(Code::EVEX_Vpmovq2m_kr_zmm, K1, from))
    }

    fn compare(
        &mut self,
        comparison: Comparison,
        value: usize,
        [to, a, b]: [Register; 3],
    ) -> Emitting {
        let predicate = match comparison {
            Comparison::Equal => 0,
            Comparison::Less => 1,
            Comparison::LessOrEqual => 2,
            Comparison::NotEqual => 4,
        };
        if !self.is_512 {
            let code = Code::VEX_Vcmppd_ymm_ymm_ymmm256_imm8;
            return self.emit(Instruction::with4(code, to, a, b, predicate));
        }
        let code = Code::EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae;
        self.emit(Instruction::with4(code, K1, a, b, predicate))?;
        self.mask_from_k1(value, to)
    }

    fn report(&mut self, word: usize, mask: usize, from: Register) -> Emitting {
        if self.is_512 {
            self.mask_to_k1(mask, from)?;
            self.emit(Instruction::with2(Code::VEX_Kmovb_r32_kr, Register::EAX, K1))?;
        } else {
            self.emit(Instruction::with2(Code::VEX_Vmovmskpd_r32_ymm, Register::EAX, from))?;
        }
        self.emit(Instruction::with3(Code::VEX_Shlx_r64_rm64_r64, RAX, RAX, R10))?;
        self.emit(Instruction::with2(Code::Or_rm64_r64, at(RDX, 8 * word), RAX))
    }

    fn unary(&mut self, op: OfOne, to: Register, x: Register) -> Emitting {
        let root =
            self.pick(Code::VEX_Vsqrtpd_ymm_ymmm256, Code::EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er);
        let round = self.pick(
            Code::VEX_Vroundpd_ymm_ymmm256_imm8,
            Code::EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae,
        );
        self.emit(match op {
            OfOne::Sqrt => Instruction::with2(root, to, x),
            OfOne::Floor => Instruction::with3(round, to, x, 9),
            OfOne::Ceil => Instruction::with3(round, to, x, 10),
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
            OfTwo::And => (VEX_Vandpd_ymm_ymm_ymmm256, EVEX_Vandpd_zmm_k1z_zmm_zmmm512b64),
            OfTwo::Or => (VEX_Vorpd_ymm_ymm_ymmm256, EVEX_Vorpd_zmm_k1z_zmm_zmmm512b64),
            OfTwo::Xor => (VEX_Vxorpd_ymm_ymm_ymmm256, EVEX_Vxorpd_zmm_k1z_zmm_zmmm512b64),
        };
        self.pick(avx2, avx512)
    }
}
