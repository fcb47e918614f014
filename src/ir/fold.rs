//! Simplifies terms as they are built. Every rule keeps every bit of the result, so nothing is
//! reassociated, and `x * 0` and `x + 0` stay.

use super::{ArrayOp, Binary, Graph, Op, SiteOp, Slot, Term, Unary};

/// Only such a number has an exact reciprocal.
fn is_power_of_two(x: f64) -> bool {
    const FRACTION: u64 = (1 << (f64::MANTISSA_DIGITS - 1)) - 1;
    x.is_normal() && x.to_bits() & FRACTION == 0
}

impl Graph {
    pub fn make(&self, op: Op, operands: &[Term]) -> Term {
        let folded = match (op, operands) {
            (Op::Unary(op), &[x]) => self.fold_unary(op, x),
            (Op::Binary(op), &[a, b]) => self.fold_binary(op, a, b),
            (Op::Select, &[when, then, otherwise]) => self.fold_select(when, then, otherwise),
            (Op::Phased, &[a, b, c]) if a == b && b == c => Some(a),
            (Op::Across, &[column, agent]) => self.fold_across(column, agent),
            (Op::LoadAt(array), &[index]) => self.fold_load_at(array, index),
            _ => None,
        };
        folded.unwrap_or_else(|| self.intern(op, operands))
    }

    /// A result that is not finite is left to the run, which can name the node that makes it.
    fn finite(&self, value: f64) -> Option<Term> {
        if value.is_finite() { Some(self.constant(value)) } else { None }
    }

    fn fold_load_at(&self, array: Slot, index: Term) -> Option<Term> {
        let index = self.literal(index)? as usize;
        let data = self.info(array).data?;
        self.finite(data[index.min(data.len() - 1)])
    }

    fn fold_across(&self, column: Term, index: Term) -> Option<Term> {
        match self.op(column) {
            Op::Load(slot) if self.level(slot).is_some() => {
                Some(self.intern(Op::LoadAcross(slot), &[index]))
            }
            Op::Load(array) if self.info(array).len > 1 => Some(self.load_at(array, index)),
            Op::Load(_) => Some(column),
            Op::Array(ArrayOp::List) => self.try_operand(column, self.literal(index)? as usize),
            _ => None,
        }
    }

    fn negated(&self, term: Term) -> Option<Term> {
        if self.op(term) == Op::Unary(Unary::Negate) { Some(self.operand(term, 0)) } else { None }
    }

    fn fold_unary(&self, op: Unary, x: Term) -> Option<Term> {
        if let Some(value) = self.literal(x) {
            return self.finite(op.apply(value));
        }
        match op {
            Unary::Negate => self.negated(x),
            Unary::IsNonZero if self.is_truth(x) => Some(x),
            Unary::IsNotFinite if self.is_truth(x) => Some(self.constant(0.0)),
            // Only its point can make this a NaN, and that is quicker to test.
            Unary::IsNotFinite if self.op(x) == Op::Site(SiteOp::Inside) => {
                Some(self.not_finite(self.add(self.operand(x, 0), self.operand(x, 1))))
            }
            Unary::IsZero if self.op(x) == Op::Unary(op) => Some(self.truth(self.operand(x, 0))),
            _ => None,
        }
    }

    fn fold_binary(&self, op: Binary, a: Term, b: Term) -> Option<Term> {
        match (op, self.literal(a), self.literal(b)) {
            (_, Some(a), Some(b)) => self.finite(op.apply((a, b))),
            (Binary::Multiply, Some(1.0), _) => Some(b),
            (Binary::Multiply | Binary::Divide, _, Some(1.0)) => Some(a),
            (Binary::Multiply, Some(2.0), _) => Some(self.add(b, b)),
            (Binary::Divide, _, Some(b)) if is_power_of_two(b) => Some(self.mul(a, 1.0 / b)),
            (Binary::Power, _, Some(2.0)) => Some(self.mul(a, a)),
            (Binary::Subtract, _, Some(b)) if b.to_bits() == 0 => Some(a),
            (Binary::Min, _, Some(f64::INFINITY)) => Some(a),
            (Binary::Max, _, Some(f64::NEG_INFINITY)) => Some(a),
            // Signs move outward until a sum takes them in for free.
            (Binary::Multiply, Some(factor), _) => self.negated(b).map(|b| self.mul(-factor, b)),
            (Binary::Add, ..) => self.negated(b).map(|b| self.sub(a, b)),
            (Binary::Subtract, ..) => self.negated(b).map(|b| self.add(a, b)),
            _ => None,
        }
    }

    fn fold_select(&self, when: Term, then: Term, otherwise: Term) -> Option<Term> {
        if let Some(value) = self.literal(when) {
            return Some(if value != 0.0 { then } else { otherwise });
        }
        if then == otherwise {
            return Some(then);
        }
        let is = |term, value: f64| self.op(term) == Op::Constant(value.to_bits());
        match self.op(when) {
            _ if is(then, 1.0) && is(otherwise, 0.0) => Some(self.truth(when)),
            Op::Unary(Unary::IsZero) => Some(self.select(self.operand(when, 0), otherwise, then)),
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_rules_that_keep_every_bit_are_applied() {
        let g = Graph::new();
        let x = g.load(g.slot(None));
        assert_eq!([g.mul(1.0, x), g.div(x, 1.0), g.sub(x, 0.0), g.neg(g.neg(x))], [x; 4]);
        assert_eq!(g.div(x, 4.0), g.mul(x, 0.25));
        // These differ for -0, for NaN, or in the last bit.
        assert_ne!(g.add(x, 0.0), x);
        assert_eq!(g.literal(g.mul(x, 0.0)), None);
        assert_ne!(g.div(x, 3.0), g.mul(x, 1.0 / 3.0));
        assert_eq!(g.literal(g.div(1.0, 0.0)), None);
    }
}
