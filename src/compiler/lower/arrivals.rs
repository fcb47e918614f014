//! Gives each arrival from a `source` draws of its own.
//!
//! In such a group the draws of params and first values read a key in place of the id. What rests on
//! them is constant only while one agent stays, and is worked out again for each newcomer.

use rustc_hash::FxHashSet;

use super::Lowerer;
use crate::ir::walk::{Rewriter, Step};
use crate::ir::{Graph, Group, Level, Op, Slot, Storage, Term};
use crate::language::nodes::EvaluateConstants;

/// What tells one arrival's draws from another's.
#[derive(Clone, Copy)]
pub struct Arrival {
    /// The id at first, and then -1 for the first arrival, -2 for the second, and so on. So one who has
    /// to wait stays the same person.
    pub key: Slot,
    /// The row on which it entered, or -1. `scatter` reads this, and so tries another place on each row.
    pub row: Slot,
}

impl Arrival {
    pub fn new(g: &Graph, level: Level) -> Self {
        Self {
            key: g.slot_from(level, Storage::Changing, g.make(Op::AgentId, &[])),
            row: g.slot_from(level, Storage::Changing, -1.0),
        }
    }

    /// Whether a term's first value rests on this. A wire that is still open may come to.
    pub fn is_read_by(self, g: &Graph, root: Term) -> bool {
        let mut seen = FxHashSet::default();
        let mut waiting = vec![root];
        while let Some(term) = waiting.pop() {
            match g.op(term) {
                op if op.is_job() || !seen.insert(term) => {}
                Op::Load(slot) if slot == self.key || slot == self.row => return true,
                Op::Load(slot) if g.level(slot).is_some() => waiting.extend(g.initial(slot)),
                Op::Wire(_) => match g.source(term) {
                    Some(source) => waiting.push(source),
                    None => return true,
                },
                _ => waiting.extend(g.operands(term)),
            }
        }
        false
    }
}

/// The first values of the agent that is about to enter.
pub(super) struct Newcomer {
    pub group: Group,
    arrival: Arrival,
    values: Rewriter,
}

impl Lowerer<'_> {
    /// `entered` is the number of those who came before.
    pub(super) fn newcomer(&self, group: Group, entered: Term) -> Newcomer {
        let g = self.g;
        let arrival = self.presence(Some(group)).arrival.expect("the group has a source");
        let mut values = Rewriter::default();
        values.set(g.load(arrival.key), g.sub(-1.0, entered));
        values.set(g.load(arrival.row), g.load(self.dynamics.row));
        Newcomer { group, arrival, values }
    }

    /// The first value that a term has for a newcomer. What rests on no draw is as it was at t = 0.
    pub(super) fn first_for(&mut self, newcomer: &mut Newcomer, root: Term) -> Term {
        let g = self.g;
        let arrival = newcomer.arrival;
        // A cycle of first values is refused later, and must not be followed here.
        let mut visited = FxHashSet::default();
        newcomer.values.apply(g, root, |term| {
            let is_in_cycle = !visited.insert(term);
            let initial = g.op(term).loaded().and_then(|slot| g.initial(slot));
            match g.op(term) {
                _ if is_in_cycle => Step::Become(g.constant(0.0)),
                // So a draw reads nothing of an agent's, and is made once a row, not once for each.
                _ if self.constants.is_constant(term) => Step::Become(term),
                Op::Load(slot) if g.info(slot).storage == Storage::Constant => Step::Become(term),
                Op::Load(slot)
                    if g.level(slot).is_some()
                        && initial.is_none_or(|first| g.literal(first).is_some()) =>
                {
                    Step::Become(initial.unwrap_or(g.constant(0.0)))
                }
                _ if !arrival.is_read_by(g, term) => {
                    Step::Become(g.load(g.slot_from(Some(newcomer.group), Storage::Constant, term)))
                }
                Op::Load(_) | Op::Wire(_) => {
                    Step::Follow(initial.or(g.source(term)).unwrap_or(g.constant(0.0)))
                }
                Op::Phased => Step::Follow(g.operand(term, 0)),
                _ => Step::Rebuild,
            }
        })
    }
}
