//! Freezes the places where a rate jumps, for an implicit step that has no solution otherwise:
//! comparisons, roundings, directions, and queries that neighbours enter and leave.

use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Binary, Graph, Group, Level, Op, Slot, Term, Traits, Unary};

fn is_switch(op: Op) -> bool {
    match op {
        Op::Unary(op) => {
            op.gives_truth() || matches!(op, Unary::Floor | Unary::Ceil | Unary::Round)
        }
        Op::Binary(op) => op.gives_truth() || op == Binary::Remainder,
        Op::Query(spec) => spec.dimensions > 0,
        op => matches!(op, Op::Site(_)),
    }
}

fn is_size(g: &Graph, term: Term) -> bool {
    matches!(g.op(term), Op::Unary(Unary::Abs | Unary::Sqrt))
}

/// Whether a term reads long vectors and no other job, so that its switches can be frozen one by one.
fn reads_only_loops(g: &Graph, term: Term, is_loop: &dyn Fn(Group) -> bool) -> bool {
    let mut has_loop = false;
    for inner in postorder(g, [term], |_| true) {
        match g.op(inner) {
            Op::Column(group) if is_loop(group) => has_loop = true,
            Op::Column(_) | Op::Solve(_) | Op::Fmu(_) => return false,
            _ => {}
        }
    }
    has_loop
}

/// Rewrites `roots` so that, while `is_frozen` is set, each switch gives `frozen(level, switch)`.
/// It looks into the columns of the groups that are `is_loop`. Returns whether there is any switch.
pub fn freeze(
    g: &Graph,
    level: Level,
    roots: &mut [Term],
    is_frozen: Slot,
    is_loop: &dyn Fn(Group) -> bool,
    frozen: &mut dyn FnMut(Level, Term) -> Term,
) -> bool {
    let mut rewriter = Rewriter::default();
    let mut has_switch = false;
    let mut rule = |term| {
        let fixed = match (g.op(term), &g.operands(term)[..]) {
            _ if !g.has(term, Traits::VARYING) => return Step::Become(term),
            (Op::Binary(Binary::Remainder), &[a, b]) => {
                g.sub(a, g.mul(b, frozen(level, g.floor(g.div(a, b)))))
            }
            (op, _) if is_switch(op) => frozen(level, term),
            // A direction, such as `v / abs(v)`, jumps at 0.
            (Op::Binary(Binary::Divide), &[_, size]) if is_size(g, size) => frozen(level, term),
            (Op::Column(group), &[element]) if is_loop(group) => {
                let mut element = [element];
                has_switch |= freeze(g, Some(group), &mut element, is_frozen, is_loop, frozen);
                return Step::Become(g.make(Op::Column(group), &element));
            }
            (Op::Output(_) | Op::Across, _) if reads_only_loops(g, term, is_loop) => {
                return Step::Rebuild;
            }
            (Op::Output(_) | Op::Across, _) => {
                if !postorder(g, [term], |_| true).into_iter().any(|inner| is_switch(g.op(inner))) {
                    return Step::Become(term);
                }
                frozen(level, term)
            }
            _ => return Step::Rebuild,
        };
        has_switch |= fixed != term;
        Step::Become(g.select(is_frozen, fixed, term))
    };
    for root in roots {
        *root = rewriter.apply(g, *root, &mut rule);
    }
    has_switch
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comparison_is_frozen_and_a_corner_is_not() {
        let g = &Graph::new();
        let state = g.slot(None);
        let is_frozen = g.slot(None);
        let kept = g.load(g.slot(None));
        let above = g.lt(1.0, state);
        let mut rates = [g.mul(above, state), g.abs(state)];
        assert!(freeze(g, None, &mut rates, is_frozen, &|_| false, &mut |_, _| kept));
        assert_eq!(rates, [g.mul(g.select(is_frozen, kept, above), state), g.abs(state)]);
        assert!(!freeze(g, None, &mut rates[1..], is_frozen, &|_| false, &mut |_, _| kept));
    }
}
