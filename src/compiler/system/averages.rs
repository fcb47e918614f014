//! Refuses to trim a model in which the mean of a `pwm` would stand for it wrongly.
//!
//! An analysis reads a quick switch as its duty (state-space averaging). That gives the mean of a rate
//! only if the rate is linear in the switch: the mean of `f(on)` is not `f` of the mean.

use rustc_hash::FxHashSet;

use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::walk::postorder;
use crate::ir::{ArrayOp, Binary, Graph, Op, Slot, Term, Traits, Unary};

/// While `steady` is set, the `rates` read what an analysis does.
pub fn require_linear_in_switches(g: &Graph, rates: &[Term], steady: Slot) -> Result<()> {
    let is_stand_in = |term| g.op(term) == Op::Select && g.operand(term, 0) == g.load(steady);
    let mut switched = FxHashSet::default();
    let mut wrong = FxHashSet::default();
    for term in postorder(g, rates.iter().copied(), |term| g.has(term, Traits::VARYING)) {
        let mut operands = g.operands(term);
        if is_stand_in(term) {
            if g.is_truth(operands[2]) && !g.is_truth(operands[1]) {
                switched.insert(term);
            }
            // An analysis never reads the other side.
            operands.pop();
        }
        let is_switched: Vec<_> = operands.iter().map(|it| switched.contains(it)).collect();
        if is_switched.contains(&true) {
            switched.insert(term);
            if !is_linear(g.op(term), &is_switched) {
                wrong.insert(term);
            }
        }
        if operands.iter().any(|operand| wrong.contains(operand)) {
            wrong.insert(term);
        }
    }
    if !rates.iter().any(|rate| wrong.contains(rate)) {
        return Ok(());
    }
    let message = "a `pwm` reaches a rate through a formula that is not linear, so its mean does not give that rate's mean";
    Err(Diagnostic::plain(message).hint("write `if(on, f(1), f(0))` in place of `f(on)`"))
}

/// Whether an operation is linear in those of its operands that are marked.
fn is_linear(op: Op, is_marked: &[bool]) -> bool {
    match op {
        Op::Binary(Binary::Add | Binary::Subtract) | Op::Unary(Unary::Negate) => true,
        Op::Binary(Binary::Multiply) | Op::Array(ArrayOp::Product(_)) => is_marked.contains(&false),
        Op::Binary(Binary::Divide) | Op::Across => !is_marked[1],
        Op::Select => !is_marked[0],
        Op::Unary(_) | Op::Binary(_) | Op::LoadAt(_) | Op::Site(_) => false,
        // A job passes on what its formulas give, and those have been judged.
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_switch_may_be_scaled_and_added_but_not_bent() {
        let g = &Graph::new();
        let steady = g.slot(None);
        let state = g.slot(None);
        let on = g.select(steady, 0.3, g.lt(g.slot(None), 0.3));
        let passes = |rate| require_linear_in_switches(g, &[rate], steady).is_ok();
        assert!(passes(g.div(g.sub(g.mul(on, g.sin(state)), state), state)));
        assert!(passes(g.select(steady, g.mul(on, 5.0), g.select(on, 5.0, 0.0))));
        assert!(!passes(g.sub(g.sin(on), state)));
        assert!(!passes(g.mul(on, on)));
    }
}
