//! Loads and stores at an index that each lane has computed.
//!
//! Gathers are slow, and can often be spared. A short table fits a few vectors, from which AVX-512
//! picks by permuting. And lanes often agree on their index, as on a delay's ring or in a table of
//! the time, so that one plain access serves them all.

use iced_x86::Register::{EAX, K7, R11, RAX, RIP, RSP, XMM0, XMM1, YMM0, YMM1, ZMM0, ZMM1};
use iced_x86::{Code, Instruction, MemoryOperand, Register};

use super::super::vector::{LaneArray, OfTwo, Table};
use super::assembler::{Emitting, JumpAhead, LANE_INTEGERS, LONGEST_PERMUTED, PERMUTED, at};
use super::{PLACE, SHARED, Turn};

fn element(base: Register, index: Register) -> MemoryOperand {
    MemoryOperand::with_base_index_scale(base, index, 8)
}

impl Turn<'_> {
    /// The temporaries, as wide as it takes to hold 32 bits for each lane.
    fn integer_temporaries(&self) -> [Register; 2] {
        if self.a.is_512() { [YMM0, YMM1] } else { [XMM0, XMM1] }
    }

    /// Converts the indices, and puts the first lane's into `rax`. The jump is taken if another
    /// lane's differs.
    fn unless_uniform(&mut self, index: Register) -> Emitting<JumpAhead> {
        use Code::*;
        let [indices, other] = self.integer_temporaries();
        let convert =
            self.a.pick(VEX_Vcvttpd2dq_xmm_ymmm256, EVEX_Vcvttpd2dq_ymm_k1z_zmmm512b64_sae);
        let broadcast = self.a.pick(VEX_Vpbroadcastd_xmm_xmmm32, VEX_Vpbroadcastd_ymm_xmmm32);
        let xor = self.a.pick(VEX_Vpxor_xmm_xmm_xmmm128, VEX_Vpxor_ymm_ymm_ymmm256);
        let test = self.a.pick(VEX_Vptest_xmm_xmmm128, VEX_Vptest_ymm_ymmm256);
        self.a.emit(Instruction::with2(convert, indices, index))?;
        self.a.emit(Instruction::with2(VEX_Vmovd_rm32_xmm, EAX, XMM0))?;
        self.a.emit(Instruction::with2(broadcast, other, XMM0))?;
        self.a.emit(Instruction::with3(xor, other, other, indices))?;
        self.a.emit(Instruction::with2(test, other, other))?;
        self.a.jump_ahead(Jne_rel32_64)
    }

    /// Writes one way for an index that all lanes share, and one for any other. `r11` points at `first`.
    fn by_index(
        &mut self,
        first: MemoryOperand,
        index: Register,
        if_uniform: impl FnOnce(&mut Self) -> Emitting,
        otherwise: impl FnOnce(&mut Self) -> Emitting,
    ) -> Emitting {
        self.a.emit(Instruction::with2(Code::Lea_r64_m, R11, first))?;
        let differs = self.unless_uniform(index)?;
        if_uniform(self)?;
        let done = self.a.jump_ahead(Code::Jmp_rel32_64)?;
        self.a.land(differs);
        otherwise(self)?;
        self.a.land(done);
        Ok(())
    }

    /// Loads the cells that the integers count from `r11`.
    fn gather(&mut self, to: Register) -> Emitting {
        let [indices, _] = self.integer_temporaries();
        let cells = element(R11, indices);
        // Clearing it first keeps the gather from waiting for its old value.
        self.a.emit(Instruction::with3(self.binary(OfTwo::Xor), to, to, to))?;
        if self.a.is_512() {
            self.a.emit(Instruction::with3(Code::VEX_Kxnorb_kr_kr_kr, K7, K7, K7))?;
            let gather = Instruction::with2(Code::EVEX_Vgatherdpd_zmm_k1_vm32y, to, cells);
            return self.a.emit_under(K7, gather);
        }
        self.a.emit(Instruction::with3(Code::VEX_Vpcmpeqd_ymm_ymm_ymmm256, YMM1, YMM1, YMM1))?;
        self.a.emit(Instruction::with3(Code::VEX_Vgatherdpd_ymm_vm32x_ymm, to, cells, YMM1))
    }

    pub(super) fn lookup(&mut self, table: Table, to: Register, index: Register) -> Emitting {
        if self.a.is_512() && table.len <= LONGEST_PERMUTED {
            return self.permute(table, to, index);
        }
        self.by_index(
            at(SHARED, 8 * table.first),
            index,
            |turn| turn.a.broadcast(to, element(R11, RAX)),
            |turn| turn.gather(to),
        )
    }

    /// This reads up to 15 cells beyond the table, for which the memory has room. None is picked.
    fn permute(&mut self, table: Table, to: Register, index: Register) -> Emitting {
        let cells = |from: usize| at(SHARED, 8 * (table.first + from));
        let permute = Code::EVEX_Vpermt2pd_zmm_k1z_zmm_zmmm512b64;
        let permute_one = Code::EVEX_Vpermpd_zmm_k1z_zmm_zmmm512b64;
        let convert = Code::EVEX_Vcvttpd2qq_zmm_k1z_zmmm512b64_sae;
        self.a.emit(Instruction::with2(convert, ZMM0, index))?;
        if table.len <= PERMUTED / 2 {
            return self.a.emit(Instruction::with3(permute_one, to, ZMM0, cells(0)));
        }
        self.a.load(to, cells(0))?;
        self.a.emit(Instruction::with3(permute, to, ZMM0, cells(PERMUTED / 2)))?;
        // Each later stretch of the table overwrites the lanes whose index has reached it.
        for start in (PERMUTED..table.len).step_by(PERMUTED) {
            const NOT_LESS: i32 = 5;
            let compare = Code::EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8;
            let start_in_memory =
                MemoryOperand { is_broadcast: true, ..self.a.constant(start as u64) };
            self.a.emit(Instruction::with4(compare, K7, ZMM0, start_in_memory, NOT_LESS))?;
            if table.len - start <= PERMUTED / 2 {
                self.a.emit_under(K7, Instruction::with3(permute_one, to, ZMM0, cells(start)))?;
            } else {
                self.a.load(ZMM1, cells(start))?;
                self.a.emit(Instruction::with3(
                    permute,
                    ZMM1,
                    ZMM0,
                    cells(start + PERMUTED / 2),
                ))?;
                let copy = Instruction::with2(Code::EVEX_Vmovapd_zmm_k1z_zmmm512, to, ZMM1);
                self.a.emit_under(K7, copy)?;
            }
        }
        Ok(())
    }

    /// The vector of the element whose index is in `rax`.
    fn common_element(&mut self, array: LaneArray) -> Emitting<MemoryOperand> {
        let stride = array.stride as i32;
        self.a.emit(Instruction::with3(Code::Imul_r64_rm64_imm32, RAX, RAX, stride))?;
        Ok(element(R11, RAX))
    }

    /// Turns each lane's index into the number of its own cell.
    fn own_cells(&mut self, array: LaneArray) -> Emitting {
        use Code::*;
        let [indices, strides] = self.integer_temporaries();
        let broadcast = self.a.pick(VEX_Vpbroadcastd_xmm_xmmm32, VEX_Vpbroadcastd_ymm_xmmm32);
        let multiply = self.a.pick(VEX_Vpmulld_xmm_xmm_xmmm128, VEX_Vpmulld_ymm_ymm_ymmm256);
        let add = self.a.pick(VEX_Vpaddd_xmm_xmm_xmmm128, VEX_Vpaddd_ymm_ymm_ymmm256);
        self.a.emit(Instruction::with2(
            broadcast,
            strides,
            self.a.constant(array.stride as u64),
        ))?;
        self.a.emit(Instruction::with3(multiply, indices, indices, strides))?;
        self.a.emit(Instruction::with3(add, indices, indices, at(RIP, LANE_INTEGERS)))
    }

    pub(super) fn load_at(&mut self, array: LaneArray, to: Register, index: Register) -> Emitting {
        self.by_index(
            self.of_lanes(array.first),
            index,
            |turn| {
                let cells = turn.common_element(array)?;
                turn.a.load(to, cells)
            },
            |turn| {
                turn.own_cells(array)?;
                turn.gather(to)
            },
        )
    }

    pub(super) fn store_at(
        &mut self,
        array: LaneArray,
        index: Register,
        value: Register,
    ) -> Emitting {
        self.by_index(
            self.of_lanes(array.first),
            index,
            |turn| {
                let cells = turn.common_element(array)?;
                turn.a.store(cells, value)
            },
            |turn| {
                turn.own_cells(array)?;
                turn.scatter(value)
            },
        )
    }

    /// Stores to the cells that the integers count from `r11`. AVX2 has no instruction for it, so
    /// the lanes go one by one, through the temporaries' places on the stack.
    fn scatter(&mut self, value: Register) -> Emitting {
        self.a.emit(Instruction::with2(Code::VEX_Vmovdqu_ymmm256_ymm, at(RSP, 0), YMM0))?;
        self.a.store(at(RSP, PLACE), value)?;
        for lane in 0..self.a.width {
            let own_value = at(RSP, PLACE + 8 * lane);
            self.a.emit(Instruction::with2(Code::Mov_r32_rm32, EAX, at(RSP, 4 * lane)))?;
            self.a.emit(Instruction::with2(Code::VEX_Vmovsd_xmm_m64, XMM1, own_value))?;
            self.a.emit(Instruction::with2(Code::VEX_Vmovsd_m64_xmm, element(R11, RAX), XMM1))?;
        }
        Ok(())
    }
}
