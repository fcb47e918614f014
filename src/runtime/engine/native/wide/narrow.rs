//! Compiles a vector loop with Cranelift, whose vectors hold two floats: SSE2 or NEON.

use cranelift_codegen::Context;
use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, F64X2, I64, I64X2};
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData, Signature, Type, Value};
use cranelift_codegen::isa::{CallConv, TargetIsa};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};

use super::super::executable::machine_code;
use super::vector::{Address, Comparison, LaneArray, OfOne, OfTwo, Vector, VectorOp};

/// That of a [`LoopFunction`](super::vector::LoopFunction).
pub fn signature(isa: &dyn TargetIsa) -> Signature {
    let is_x86 = cfg!(target_arch = "x86_64");
    let call_conv = if is_x86 { CallConv::SystemV } else { isa.default_call_conv() };
    Signature { params: vec![AbiParam::new(I64); 6], returns: Vec::new(), call_conv }
}

struct Turn<'a> {
    b: FunctionBuilder<'a>,
    columns: Value,
    shared: Value,
    scratch: Value,
    active: Value,
    first: Value,
    /// The first lane of this turn.
    lane: Value,
    values: Vec<Value>,
}

pub fn compile(ops: &[VectorOp], isa: &dyn TargetIsa) -> Option<Vec<u8>> {
    let mut context = Context::new();
    let mut variables = FunctionBuilderContext::new();
    context.func.signature = signature(isa);
    let mut b = FunctionBuilder::new(&mut context.func, &mut variables);
    let [start, top, end] = [(); 3].map(|()| b.create_block());
    b.append_block_params_for_function_params(start);
    b.switch_to_block(start);
    let &[columns, shared, scratch, count, active, first] = b.block_params(start) else {
        unreachable!("the signature has six parameters")
    };
    let zero = b.ins().iconst(I64, 0);
    let lane = b.append_block_param(top, I64);
    b.ins().jump(top, &[zero.into()]);
    b.switch_to_block(top);
    let mut turn = Turn { b, columns, shared, scratch, active, first, lane, values: Vec::new() };
    for &op in ops {
        let value = turn.op(op);
        turn.values.push(value);
    }
    let mut b = turn.b;
    let next = b.ins().iadd_imm_u(lane, 2);
    let goes_on = b.ins().icmp(IntCC::UnsignedLessThan, next, count);
    b.ins().brif(goes_on, top, &[next.into()], end, &[]);
    b.switch_to_block(end);
    b.ins().return_(&[]);
    b.seal_all_blocks();
    b.finalize(isa.frontend_config());
    machine_code(&mut context, isa)
}

impl Turn<'_> {
    fn cast(&mut self, ty: Type, value: Value) -> Value {
        self.b.ins().bitcast(ty, MemFlagsData::new(), value)
    }

    fn address(&mut self, address: Address) -> (Value, i32) {
        let (base, cell) = match address {
            Address::Column(cell) => (self.columns, cell as i32),
            Address::Scratch(cell) => (self.scratch, cell as i32),
        };
        let bytes = self.b.ins().ishl_imm_u(self.lane, 3);
        (self.b.ins().iadd(base, bytes), 8 * cell)
    }

    fn pair(&mut self, ty: Type, low: Value, high: Value) -> Value {
        let both = self.b.ins().splat(ty, low);
        self.b.ins().insertlane(both, high, 1)
    }

    /// The address of each lane's element, given that of its first one.
    fn elements(&mut self, firsts: [Value; 2], index: Vector, stride: usize) -> [Value; 2] {
        [0, 1].map(|lane| {
            let index = self.b.ins().extractlane(self.values[index], lane);
            let index = self.b.ins().fcvt_to_sint_sat(I64, index);
            let bytes = self.b.ins().imul_imm_u(index, 8 * stride as i64);
            self.b.ins().iadd(firsts[usize::from(lane)], bytes)
        })
    }

    fn own_elements(&mut self, array: LaneArray, index: Vector) -> [Value; 2] {
        let (base, offset) = self.address(array.first);
        let firsts = [0, 8].map(|lane| self.b.ins().iadd_imm_s(base, i64::from(offset) + lane));
        self.elements(firsts, index, array.stride)
    }

    fn gather(&mut self, addresses: [Value; 2]) -> Value {
        let [low, high] =
            addresses.map(|at| self.b.ins().load(F64, MemFlagsData::trusted(), at, 0));
        self.pair(F64X2, low, high)
    }

    /// Masks are held as floats too. An effect gives the value that it has written.
    fn op(&mut self, op: VectorOp) -> Value {
        let unaligned = MemFlagsData::new().with_notrap();
        let trusted = MemFlagsData::trusted();
        match op {
            VectorOp::Constant(bits) => {
                let number = self.b.ins().f64const(f64::from_bits(bits));
                self.b.ins().splat(F64X2, number)
            }
            VectorOp::Shared(cell) => {
                let number = self.b.ins().load(F64, trusted, self.shared, 8 * cell as i32);
                self.b.ins().splat(F64X2, number)
            }
            VectorOp::Id => {
                let low = self.b.ins().iadd(self.first, self.lane);
                let high = self.b.ins().iadd_imm_u(low, 1);
                let [low, high] = [low, high].map(|id| self.b.ins().fcvt_from_sint(F64, id));
                self.pair(F64X2, low, high)
            }
            VectorOp::Active => {
                let bits = self.b.ins().ushr(self.active, self.lane);
                let [low, high] = [63, 62].map(|above| {
                    let sign = self.b.ins().ishl_imm_u(bits, above);
                    self.b.ins().sshr_imm_u(sign, 63)
                });
                let mask = self.pair(I64X2, low, high);
                self.cast(F64X2, mask)
            }
            VectorOp::Load(address) => {
                let (base, offset) = self.address(address);
                self.b.ins().load(F64X2, unaligned, base, offset)
            }
            VectorOp::LoadAt { array, index } => {
                let addresses = self.own_elements(array, index);
                self.gather(addresses)
            }
            VectorOp::Lookup { table, index } => {
                let first = self.b.ins().iadd_imm_u(self.shared, 8 * table.first as i64);
                let addresses = self.elements([first; 2], index, 1);
                self.gather(addresses)
            }
            VectorOp::StoreAt { array, index, value } => {
                for (address, lane) in self.own_elements(array, index).into_iter().zip(0..) {
                    let own = self.b.ins().extractlane(self.values[value], lane);
                    self.b.ins().store(trusted, own, address, 0);
                }
                self.values[value]
            }
            VectorOp::Unary(op, x) => match op {
                OfOne::Sqrt => self.b.ins().sqrt(self.values[x]),
                OfOne::Floor => self.b.ins().floor(self.values[x]),
                OfOne::Ceil => self.b.ins().ceil(self.values[x]),
            },
            VectorOp::Binary(op, a, b) => self.binary(op, self.values[a], self.values[b]),
            VectorOp::Compare(comparison, a, b) => {
                self.compare(comparison, self.values[a], self.values[b])
            }
            VectorOp::Blend { mask, then, otherwise } => {
                self.b.ins().bitselect(self.values[mask], self.values[then], self.values[otherwise])
            }
            VectorOp::Store(address, value) => {
                let (base, offset) = self.address(address);
                self.b.ins().store(unaligned, self.values[value], base, offset);
                self.values[value]
            }
            VectorOp::Report(word, mask) => {
                let mask = self.cast(I64X2, self.values[mask]);
                let bits = self.b.ins().vhigh_bits(I64, mask);
                let bits = self.b.ins().ishl(bits, self.lane);
                let old = self.b.ins().load(I64, trusted, self.scratch, 8 * word as i32);
                let new = self.b.ins().bor(old, bits);
                self.b.ins().store(trusted, new, self.scratch, 8 * word as i32);
                new
            }
        }
    }

    fn compare(&mut self, comparison: Comparison, a: Value, b: Value) -> Value {
        let condition = match comparison {
            Comparison::Less => FloatCC::LessThan,
            Comparison::LessOrEqual => FloatCC::LessThanOrEqual,
            Comparison::Equal => FloatCC::Equal,
            Comparison::NotEqual => FloatCC::NotEqual,
        };
        let mask = self.b.ins().fcmp(condition, a, b);
        self.cast(F64X2, mask)
    }

    fn binary(&mut self, op: OfTwo, a: Value, b: Value) -> Value {
        match op {
            OfTwo::Add => self.b.ins().fadd(a, b),
            OfTwo::Subtract => self.b.ins().fsub(a, b),
            OfTwo::Multiply => self.b.ins().fmul(a, b),
            OfTwo::Divide => self.b.ins().fdiv(a, b),
            OfTwo::Lesser => {
                let is_less = self.compare(Comparison::Less, a, b);
                self.b.ins().bitselect(is_less, a, b)
            }
            OfTwo::Greater => {
                let is_greater = self.compare(Comparison::Less, b, a);
                self.b.ins().bitselect(is_greater, a, b)
            }
            OfTwo::And => self.b.ins().band(a, b),
            OfTwo::Or => self.b.ins().bor(a, b),
            OfTwo::Xor => self.b.ins().bxor(a, b),
        }
    }
}
