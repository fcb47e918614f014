//! Comparisons, blends and reports.
//!
//! AVX2 keeps a mask in a vector. AVX-512 compares into a mask register, and blends by one. There a
//! mask stays in its part's mask register, and is made a vector only if something needs it so.

use iced_x86::Register::{AL, EAX, R10, RAX, RIP};
use iced_x86::{Code, Instruction, Register};

use super::super::vector::{Comparison, Vector, VectorOp};
use super::assembler::{Emitting, JumpAhead, LANE_BITS, at, lowest};
use super::{ACTIVE, SCRATCH, Turn};

/// A loop that costs less is quicker done for idle lanes too than skipped by a wrongly guessed jump.
const WORTH_SKIPPING: usize = 32;

impl Turn<'_> {
    fn mask_register(&self) -> Register {
        Register::K1 + self.part as u32
    }

    /// In a masked loop, a jump that is taken if no lane of the vector is active.
    pub(super) fn skip_if_idle(&mut self) -> Emitting<Option<JumpAhead>> {
        let cost: usize = self.ops.iter().map(|op| op.cost()).sum();
        if !self.ops.contains(&VectorOp::Active) || cost < WORTH_SKIPPING {
            return Ok(None);
        }
        self.a.emit(Instruction::with3(Code::VEX_Shrx_r64_rm64_r64, RAX, ACTIVE, R10))?;
        self.a.emit(Instruction::with2(Code::Test_AL_imm8, AL, (1u32 << self.a.width) - 1))?;
        self.a.jump_ahead(Code::Je_rel32_64).map(Some)
    }

    /// A loop that asks for this has one part.
    pub(super) fn active(&mut self, value: Vector, to: Register) -> Emitting {
        self.a.emit(Instruction::with3(Code::VEX_Shrx_r64_rm64_r64, RAX, ACTIVE, R10))?;
        if self.a.is_512() {
            self.a.emit(Instruction::with2(Code::VEX_Kmovb_kr_r32, self.mask_register(), EAX))?;
            return self.keep_mask(value, to);
        }
        let bits = at(RIP, LANE_BITS);
        self.a.emit(Instruction::with2(Code::VEX_Vmovq_xmm_rm64, lowest(to), RAX))?;
        self.a.emit(Instruction::with2(Code::VEX_Vpbroadcastq_ymm_xmmm64, to, lowest(to)))?;
        self.a.emit(Instruction::with3(Code::VEX_Vpand_ymm_ymm_ymmm256, to, to, bits))?;
        self.a.emit(Instruction::with3(Code::VEX_Vpcmpeqq_ymm_ymm_ymmm256, to, to, bits))
    }

    /// Whether all that read a new mask will still find it in the mask register.
    fn stays_in_mask_register(&self, value: Vector) -> bool {
        let mut is_there = true;
        for &op in &self.ops[value + 1..] {
            let as_mask = match op {
                VectorOp::Blend { mask, .. } | VectorOp::Report(_, mask) => Some(mask),
                _ => None,
            };
            let reads = op.operands().filter(|&operand| operand == value).count();
            if reads > usize::from(is_there && as_mask == Some(value)) {
                return false;
            }
            let is_replaced = as_mask.is_some_and(|mask| mask != value)
                || matches!(op, VectorOp::Compare(..) | VectorOp::Active);
            is_there &= !is_replaced;
        }
        true
    }

    /// Notes that the mask register holds a value, and copies it to its vector if need be.
    fn keep_mask(&mut self, value: Vector, to: Register) -> Emitting {
        self.in_mask_registers[self.part] = Some(value);
        if self.stays_in_mask_register(value) {
            return Ok(());
        }
        self.a.emit(Instruction::with2(Code::EVEX_Vpmovm2q_zmm_kr, to, self.mask_register()))
    }

    fn fetch_mask(&mut self, mask: Vector, from: Register) -> Emitting<Register> {
        let register = self.mask_register();
        if self.in_mask_registers[self.part].replace(mask) != Some(mask) {
            self.a.emit(Instruction::with2(Code::EVEX_Vpmovq2m_kr_zmm, register, from))?;
        }
        Ok(register)
    }

    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        value: Vector,
        to: Register,
        [a, b]: [Register; 2],
    ) -> Emitting {
        let predicate = match comparison {
            Comparison::Equal => 0,
            Comparison::Less => 1,
            Comparison::LessOrEqual => 2,
            Comparison::NotEqual => 4,
        };
        if !self.a.is_512() {
            let code = Code::VEX_Vcmppd_ymm_ymm_ymmm256_imm8;
            return self.a.emit(Instruction::with4(code, to, a, b, predicate));
        }
        let code = Code::EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae;
        self.a.emit(Instruction::with4(code, self.mask_register(), a, b, predicate))?;
        self.keep_mask(value, to)
    }

    pub(super) fn blend(
        &mut self,
        mask: Vector,
        to: Register,
        [when, then, otherwise]: [Register; 3],
    ) -> Emitting {
        if !self.a.is_512() {
            let code = Code::VEX_Vblendvpd_ymm_ymm_ymmm256_ymm;
            return self.a.emit(Instruction::with4(code, to, otherwise, then, when));
        }
        let mask = self.fetch_mask(mask, when)?;
        let code = Code::EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64;
        self.a.emit_under(mask, Instruction::with3(code, to, otherwise, then))
    }

    pub(super) fn report(&mut self, word: usize, mask: Vector, from: Register) -> Emitting {
        if self.a.is_512() {
            let mask = self.fetch_mask(mask, from)?;
            self.a.emit(Instruction::with2(Code::VEX_Kmovb_r32_kr, EAX, mask))?;
        } else {
            self.a.emit(Instruction::with2(Code::VEX_Vmovmskpd_r32_ymm, EAX, from))?;
        }
        if self.part > 0 {
            self.a.emit(Instruction::with2(Code::Shl_rm64_imm8, RAX, self.first_lane() as i32))?;
        }
        self.a.emit(Instruction::with3(Code::VEX_Shlx_r64_rm64_r64, RAX, RAX, R10))?;
        self.a.emit(Instruction::with2(Code::Or_rm64_r64, at(SCRATCH, 8 * word), RAX))
    }
}
