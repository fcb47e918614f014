//! The scalar operations in Cranelift's IR. One that has no instruction with the same result is a
//! call to its definition.

use cranelift_codegen::ir::condcodes::{FloatCC, IntCC};
use cranelift_codegen::ir::types::{F64, I64};
use cranelift_codegen::ir::{InstBuilder, Value};

use super::{Held, Translator};
use crate::ir::{Binary, Register, Unary};

impl Translator<'_> {
    pub(super) fn call_maths(&mut self, address: usize, arguments: &[Value]) -> Value {
        let address = self.b.ins().iconst(I64, address as i64);
        self.call(address, arguments, F64)
    }

    pub(super) fn unary(&mut self, op: Unary, register: Register) -> Held {
        let held = self.held(register);
        let x = match (op, held) {
            (Unary::IsZero, Held::Truth(truth)) => {
                return Held::Truth(self.b.ins().icmp_imm_u(IntCC::Equal, truth, 0));
            }
            (Unary::IsZero, _) => return Held::Truth(self.compare_bits(IntCC::Equal, held, 0.0)),
            (Unary::IsNonZero, _) => return Held::Truth(self.truth(register)),
            _ => self.as_float(held),
        };
        Held::Float(match op {
            Unary::IsNotFinite => {
                let nothing = self.b.ins().fsub(x, x);
                return Held::Truth(self.b.ins().fcmp(FloatCC::Unordered, nothing, nothing));
            }
            Unary::Negate => self.b.ins().fneg(x),
            Unary::Abs => self.b.ins().fabs(x),
            Unary::Sqrt => self.b.ins().sqrt(x),
            Unary::Floor if self.shared.isa.has_round() => self.b.ins().floor(x),
            Unary::Ceil if self.shared.isa.has_round() => self.b.ins().ceil(x),
            _ => self.call_maths(op.address(), &[x]),
        })
    }

    pub(super) fn binary(&mut self, op: Binary, a: Register, b: Register) -> Held {
        let a = self.held(a);
        let b = self.held(b);
        if let (
            Binary::Equal | Binary::NotEqual,
            (held, Held::Number(number)) | (Held::Number(number), held),
        ) = (op, (a, b))
            && !number.is_nan()
        {
            let condition = if op == Binary::Equal { IntCC::Equal } else { IntCC::NotEqual };
            return Held::Truth(self.compare_bits(condition, held, number));
        }
        let a = self.as_float(a);
        let b = self.as_float(b);
        let mut compare = |condition| Held::Truth(self.b.ins().fcmp(condition, a, b));
        Held::Float(match op {
            Binary::Less => return compare(FloatCC::LessThan),
            Binary::LessOrEqual => return compare(FloatCC::LessThanOrEqual),
            Binary::Equal => return compare(FloatCC::Equal),
            Binary::NotEqual => return compare(FloatCC::NotEqual),
            Binary::Outweighs => {
                let a = self.b.ins().fabs(a);
                let b = self.b.ins().fabs(b);
                return Held::Truth(self.b.ins().fcmp(FloatCC::GreaterThan, a, b));
            }
            Binary::Add => self.b.ins().fadd(a, b),
            Binary::Subtract => self.b.ins().fsub(a, b),
            Binary::Multiply => self.b.ins().fmul(a, b),
            Binary::Divide => self.b.ins().fdiv(a, b),
            Binary::Min => self.b.ins().fmin(a, b),
            Binary::Max => self.b.ins().fmax(a, b),
            _ => self.call_maths(op.address(), &[a, b]),
        })
    }

    pub(super) fn select(&mut self, when: Register, then: Register, otherwise: Register) -> Held {
        let when = self.truth(when);
        let then = self.held(then);
        let otherwise = self.held(otherwise);
        match (then, otherwise) {
            (Held::Truth(then), Held::Number(zero)) if zero.to_bits() == 0 => {
                Held::Truth(self.b.ins().band(when, then))
            }
            (Held::Number(1.0), Held::Truth(otherwise)) => {
                Held::Truth(self.b.ins().bor(when, otherwise))
            }
            _ => {
                let then = self.as_float(then);
                let otherwise = self.as_float(otherwise);
                Held::Float(self.b.ins().select(when, then, otherwise))
            }
        }
    }
}
