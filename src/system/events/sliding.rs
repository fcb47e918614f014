//! What a switch chooses while the states slide along it: the mix of its two sides that holds them.
//!
//! So `sign(v)` gives the force that holds a mass, not the sign of what rounding has left of `v`.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Events;
use super::modes::Switch;
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Binary, Graph, Op, Slot, Term, Traits, Unary};
use crate::system::{EntryPoint, System};

/// A switch's value that is this near the one that the solver left has not been set by a tree.
const UNMOVED: f64 = 1e-9;
/// How deep in a product the `v` of `k * v / abs(v)` is looked for.
const DEEPEST_FACTOR: u32 = 4;

/// A term that gives one of two numbers, by the side of a switch.
#[derive(Clone, Copy)]
pub struct Choice {
    pub term: Term,
    pub switch: usize,
    /// What it gives below and above the surface.
    pub sides: [Term; 2],
}

/// `share` holds 1 plus the share of the upper side, so that 0 can stand for no slide.
pub fn mix(g: &Graph, share: Slot, [lower, upper]: [Term; 2]) -> Term {
    g.add(lower, g.mul(g.sub(share, 1.0), g.sub(upper, lower)))
}

/// `x` and `size`, if a quotient of these two operands is `size * sign(x)`.
pub fn as_signed(g: &Graph, quotient: &[Term]) -> Option<(Term, Term)> {
    let &[above, below] = quotient else { return None };
    if g.op(below) == Op::Unary(Unary::Abs) {
        let x = g.operand(below, 0);
        return Some((x, without_factor(g, above, x, DEEPEST_FACTOR)?));
    }
    Some((below, without_factor(g, above, g.abs(below), DEEPEST_FACTOR)?))
}

fn without_factor(g: &Graph, product: Term, factor: Term, depth: u32) -> Option<Term> {
    if product == factor {
        return Some(g.constant(1.0));
    }
    let within = |term| without_factor(g, term, factor, depth.checked_sub(1)?);
    match (g.op(product), &g.operands(product)[..]) {
        (Op::Unary(Unary::Negate), &[x]) => Some(g.neg(within(x)?)),
        (Op::Binary(Binary::Add), &[a, b]) if a == b => Some(g.mul(2.0, within(a)?)),
        (Op::Binary(Binary::Multiply), &[a, b]) => match within(a) {
            Some(a) => Some(g.mul(a, b)),
            None => Some(g.mul(a, within(b)?)),
        },
        _ => None,
    }
}

/// The terms whose mix cannot be had by mixing the `rates`: those that reach one of them through
/// something that is not linear, and those that `others` read.
pub fn read_nonlinearly(g: &Graph, rates: &[Term], others: &[Term]) -> FxHashSet<Term> {
    let roots = rates.iter().chain(others).copied();
    let terms = postorder(g, roots, |term| g.has(term, Traits::VARYING));
    let mut may_jump = FxHashSet::default();
    for &term in &terms {
        let is_source = matches!(g.op(term), Op::Select | Op::Binary(Binary::Divide));
        if is_source || g.operands(term).iter().any(|operand| may_jump.contains(operand)) {
            may_jump.insert(term);
        }
    }
    let mut nonlinear: FxHashSet<_> = others.iter().copied().collect();
    for &term in terms.iter().rev() {
        let operands = g.operands(term);
        let not_linear = match g.op(term) {
            _ if nonlinear.contains(&term) => &operands[..],
            Op::Binary(Binary::Add | Binary::Subtract) | Op::Unary(Unary::Negate) => &[],
            Op::Binary(Binary::Multiply) if !operands.iter().all(|it| may_jump.contains(it)) => &[],
            Op::Binary(Binary::Divide) if !may_jump.contains(&operands[1]) => &[],
            Op::Select => &operands[..1],
            _ => &operands[..],
        };
        nonlinear.extend(not_linear);
    }
    nonlinear
}

impl System<'_> {
    /// Has rows, trees, jumps and checks read the mix.
    pub(super) fn show_sliding(
        &mut self,
        choices: &[Choice],
        switches: &[Switch],
        events: &Events,
    ) {
        let g = self.g;
        let rule = |term| match g.has(term, Traits::VARYING) {
            true => Step::Rebuild,
            false => Step::Become(term),
        };
        let mut on_row = Rewriter::default();
        on_row.set(g.add(self.model.row, self.model.stage), g.load(self.model.row));
        let mut mixed = FxHashMap::default();
        for &Choice { term, switch, sides: [lower, upper] } in choices {
            // A term of no agent's own could be shared by two groups.
            if switches[switch].level.is_some() && !g.has(term, Traits::AGENT) {
                continue;
            }
            let between_rows = [term, lower, upper, switches[switch].value];
            let on_rows = between_rows.map(|term| on_row.apply(g, term, rule));
            for [term, lower, upper, value] in [between_rows, on_rows] {
                let share = events.shares[switch];
                let is_unmoved = g.le(g.abs(g.sub(value, events.crossings[switch])), UNMOVED);
                let slides = g.and(share, is_unmoved);
                mixed.insert(term, g.select(slides, mix(g, share, [lower, upper]), term));
            }
        }
        if mixed.is_empty() {
            return;
        }
        let mut rewriter = Rewriter::default();
        let mut with_mix = |root| {
            rewriter.apply(g, root, |term| match mixed.get(&term) {
                Some(&mix) => Step::Become(mix),
                None => rule(term),
            })
        };
        use EntryPoint::{Jump, Observe, Outputs, Reset, Settle};
        for entry in [Reset, Settle, Outputs, Jump, Observe] {
            let mut sets = self.effects(entry);
            sets.iter_mut().flatten().for_each(|(_, effect)| effect.rewrite(&mut with_mix));
            self.define(entry, sets);
        }
        let bodies = self.code.bodies.iter_mut().flat_map(|body| &mut body.statements);
        bodies.chain(&mut self.tick).for_each(|statement| statement.rewrite(&mut with_mix));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_force_needs_its_equivalent_control_only_under_something_nonlinear() {
        let g = &Graph::new();
        let speed = g.load(g.slot(None));
        let force = g.select(g.lt(0.0, speed), 2.0, -2.0);
        let needs = |rate| read_nonlinearly(g, &[rate], &[]).contains(&force);
        assert!(!needs(g.div(g.sub(1.0, g.mul(force, speed)), 3.0)));
        assert!(needs(g.abs(force)) && needs(g.mul(force, force)) && needs(g.div(1.0, force)));
    }

    #[test]
    fn a_quotient_by_its_own_size_is_a_sign() {
        let g = &Graph::new();
        let speed = g.load(g.slot(None));
        assert_eq!(
            as_signed(g, &[g.mul(3.0, speed), g.abs(speed)]),
            Some((speed, g.constant(3.0)))
        );
        assert_eq!(as_signed(g, &[g.add(3.0, speed), g.abs(speed)]), None);
    }
}
