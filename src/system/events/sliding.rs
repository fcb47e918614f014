//! Has rows, trees and jumps read the mix that the states follow while they slide.
//!
//! So `sign(v)` gives the force that holds a mass, not the sign of what rounding has left of `v`.

use rustc_hash::FxHashMap;

use super::Events;
use super::modes::{Modes, Switch};
use crate::ir::walk::{Rewriter, Step};
use crate::ir::{Graph, Op, Term, Traits};
use crate::system::{EntryPoint, System};

/// A switch's value that is this near the one that the solver left has not been set by a tree.
const UNMOVED: f64 = 1e-9;

/// The number that `choice` gives on one side of its switch.
fn on_side(g: &Graph, modes: &Modes, choice: Term, switch: usize, side: usize) -> Term {
    let inner = |&term: &Term| {
        let comparison =
            (g.op(term) == Op::Select).then(|| modes.comparisons.get(&g.operand(term, 0)))??;
        (comparison.0 == switch).then(|| g.operand(term, if comparison.1[side] { 1 } else { 2 }))
    };
    std::iter::successors(Some(choice), inner).last().unwrap_or(choice)
}

impl System<'_> {
    pub(super) fn show_sliding(&mut self, modes: &Modes, switches: &[Switch], events: &Events) {
        let (g, model) = (self.g, self.model);
        let rule = |term| match g.has(term, Traits::VARYING) {
            true => Step::Rebuild,
            false => Step::Become(term),
        };
        let mut on_row = Rewriter::default();
        on_row.set(g.add(model.row, model.stage), g.load(model.row));
        let mut mixed = FxHashMap::default();
        for &choice in &modes.choices {
            let switch = modes.comparisons[&g.operand(choice, 0)].0;
            // A term of no agent's own could be shared by two groups.
            if switches[switch].level.is_some() && !g.has(choice, Traits::AGENT) {
                continue;
            }
            let [lower, upper] = [0, 1].map(|side| on_side(g, modes, choice, switch, side));
            let [choice, lower, upper, value] = [choice, lower, upper, switches[switch].value]
                .map(|term| on_row.apply(g, term, rule));
            let share = events.shares[switch];
            let mix = g.add(lower, g.mul(g.sub(share, 1.0), g.sub(upper, lower)));
            let is_unmoved = g.le(g.abs(g.sub(value, events.crossings[switch])), UNMOVED);
            mixed.insert(choice, g.select(g.and(share, is_unmoved), mix, choice));
        }
        if mixed.is_empty() {
            return;
        }
        let mut rewriter = Rewriter::default();
        let mut with_mix = |root| {
            rewriter.apply(g, root, |term| {
                mixed.get(&term).map_or_else(|| rule(term), |&mix| Step::Become(mix))
            })
        };
        for entry in [EntryPoint::Reset, EntryPoint::Settle, EntryPoint::Outputs, EntryPoint::Jump]
        {
            let mut sets = self.effects(entry);
            sets.iter_mut().flatten().for_each(|(_, effect)| effect.rewrite(&mut with_mix));
            self.define(entry, sets);
        }
        let bodies = self.code.bodies.iter_mut().flat_map(|body| &mut body.statements);
        bodies.chain(&mut self.tick).for_each(|statement| statement.rewrite(&mut with_mix));
    }
}
