//! What a switch chooses while the states slide along it: the mix of its two sides that holds them
//! (Utkin's equivalent control).
//!
//! So `sign(v)` gives the force that holds a mass, not the sign of what rounding has left of `v`.

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;

use super::Events;
use super::modes::{Modes, Switch};
use crate::compiler::system::rewriting::{Substitution, varying_terms};
use crate::compiler::system::{EntryPoint, System};
use crate::ir::{Binary, Graph, Op, Slot, Statement, Term, Traits, Unary};

/// A switch's value that is this near the one that the solver left has not been set by a tree.
const UNMOVED: f64 = 1e-9;
/// How deep in a product the `v` of `k * v / abs(v)` is looked for.
const DEEPEST_FACTOR: u32 = 4;
/// The entry points that compute what is shown, beside the trees.
const SHOWING: [EntryPoint; 6] = {
    use EntryPoint::{ConfirmPeaks, Jump, Observe, Outputs, Reset, Settle};
    [Reset, Settle, Outputs, Jump, Observe, ConfirmPeaks]
};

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
    let terms = varying_terms(g, rates.iter().chain(others).copied());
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
    /// All that rows, trees, jumps and checks compute.
    fn shown_terms(&self) -> Vec<Term> {
        let effects = SHOWING.into_iter().flat_map(|entry| self.effects(entry)).flatten();
        let bodies = self.code.bodies.iter().flat_map(|body| &body.statements);
        let of_trees = bodies.chain(&self.tick).flat_map(Statement::terms);
        effects.flat_map(|(_, effect)| effect.terms()).chain(of_trees).collect()
    }

    /// The choices that those may read, each with the value of its switch. Operands come before the
    /// terms that read them, so an inner choice is first.
    fn shown_choices(&self, modes: &Modes, switches: &[Switch]) -> Vec<(Choice, Term)> {
        let g = self.g;
        let shown = varying_terms(g, self.shown_terms()).into_iter();
        let only_shown = shown.filter_map(|term| modes.as_choice(term).or(modes.as_weighted(term)));
        let mut on_row = Substitution::of(g, self.time_in_rows(), g.load(self.model.row));
        let mut choices = BTreeMap::new();
        for choice in only_shown.chain(modes.choices.iter().copied()) {
            let Choice { term, switch, sides } = choice;
            let Switch { level, value, .. } = switches[switch];
            // A term of no agent's own could be shared by two groups.
            if level.is_some() && !g.has(term, Traits::AGENT) {
                continue;
            }
            choices.insert(term, (choice, value));
            let term = on_row.apply(term);
            let sides = sides.map(|side| on_row.apply(side));
            choices.insert(term, (Choice { term, switch, sides }, on_row.apply(value)));
        }
        choices.into_values().collect()
    }

    /// Has rows, trees, jumps and checks read the mix.
    pub(super) fn show_sliding(&mut self, modes: &Modes, switches: &[Switch], events: &Events) {
        let g = self.g;
        let choices = self.shown_choices(modes, switches);
        if choices.is_empty() {
            return;
        }
        let mut with_mix = Substitution::new(g);
        for (Choice { term, switch, sides }, value) in choices {
            let share = events.shares[switch];
            let is_unmoved = g.le(g.abs(g.sub(value, events.crossings[switch])), UNMOVED);
            let mixed = mix(g, share, sides.map(|side| with_mix.apply(side)));
            let plain = with_mix.apply(term);
            with_mix.set(term, g.select(g.and(share, is_unmoved), mixed, plain));
        }
        for entry in SHOWING {
            let mut sets = self.effects(entry);
            for (_, effect) in sets.iter_mut().flatten() {
                effect.rewrite(|term| with_mix.apply(term));
            }
            self.define(entry, sets);
        }
        let bodies = self.code.bodies.iter_mut().flat_map(|body| &mut body.statements);
        for statement in bodies.chain(&mut self.tick) {
            statement.rewrite(|term| with_mix.apply(term));
        }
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
