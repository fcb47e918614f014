//! Finds the differences of two states that the rates read, such as the twist of a shaft.
//!
//! The solvers hold each to a tolerance of its own; see [`crate::numerics::solver::differences`].

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::System;
use super::motion::{Motion, Motions};
use super::rewriting::{is_fixed, level_of};
use crate::ir::walk::postorder;
use crate::ir::{Binary, Graph, Level, Op, Origin, Slot, Storage, Term, Traits, Unary};

/// A sum of two multiples of states, for the model or for each agent of a group.
pub struct DifferenceSlots {
    pub level: Level,
    pub origin: Origin,
    pub sides: [SideSlots; 2],
}

pub struct SideSlots {
    pub state: Slot,
    /// Constants: the index of the state's element, unless that is the agent's own, and its factor.
    pub element: Option<Slot>,
    pub factor: Slot,
}

/// A constant multiple of one state, plus anything that follows no state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Multiple {
    state: Slot,
    element: Option<Term>,
    factor: Term,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
struct Difference {
    level: Level,
    origin: Origin,
    sides: [Multiple; 2],
}

impl System<'_> {
    /// Has the [`Interface`](super::Interface) list them.
    pub fn find_differences(&mut self) {
        let g = self.g;
        let states = &self.model.continuous.states;
        let mut search = Search::new(g, Motions::new(g, self.model));
        for state in states {
            search.add_state(state.slot);
        }
        for like in states.chunk_by(|a, b| g.level(a.slot) == g.level(b.slot)) {
            search.run(g.level(like[0].slot), like.iter().map(|state| state.rate).collect());
        }

        let mut constants = FxHashMap::default();
        for Difference { level, origin, sides } in search.found {
            let mut constant = |term| {
                let level = level_of(g, level, term);
                let new = || g.slot_from(level, Storage::Constant, term);
                *constants.entry((level, term)).or_insert_with(new)
            };
            let sides = sides.map(|Multiple { state, element, factor }| SideSlots {
                state,
                element: element.map(&mut constant),
                factor: constant(factor),
            });
            self.interface.differences.push(DifferenceSlots { level, origin, sides });
        }
        self.kept.extend(constants.into_values());
    }
}

struct Search<'g> {
    g: &'g Graph,
    motions: Motions<'g>,
    multiples: FxHashMap<Term, Multiple>,
    /// The columns that have been searched.
    columns: IndexSet<Term>,
    found: IndexSet<Difference>,
}

impl<'g> Search<'g> {
    fn new(g: &'g Graph, motions: Motions<'g>) -> Self {
        let multiples = FxHashMap::default();
        Self { g, motions, multiples, columns: IndexSet::new(), found: IndexSet::new() }
    }

    fn add_state(&mut self, state: Slot) {
        let factor = self.g.constant(1.0);
        self.multiples.insert(self.g.load(state), Multiple { state, element: None, factor });
    }

    /// Searches some terms of one level, and the columns that they read.
    fn run(&mut self, level: Level, roots: Vec<Term>) {
        let g = self.g;
        let enter = |term| {
            let is_own = !matches!(g.op(term), Op::Column(_) | Op::Query(_));
            is_own && g.has(term, Traits::VARYING)
        };
        let mut waiting = vec![(level, roots)];
        while let Some((level, roots)) = waiting.pop() {
            for term in postorder(g, roots, enter) {
                if let Op::Column(group) = g.op(term) {
                    if self.columns.insert(term) {
                        waiting.push((Some(group), vec![g.operand(term, 0)]));
                    }
                } else if let Some(sides) = self.as_difference(term) {
                    let level = level_of(g, level, term);
                    self.found.insert(Difference { level, origin: g.origin_of(term), sides });
                } else if let Some(multiple) = self.as_multiple(term) {
                    self.multiples.insert(term, multiple);
                }
            }
        }
    }

    fn as_difference(&self, term: Term) -> Option<[Multiple; 2]> {
        let g = self.g;
        let Op::Binary(op @ (Binary::Add | Binary::Subtract)) = g.op(term) else { return None };
        let first = *self.multiples.get(&g.operand(term, 0))?;
        let mut second = *self.multiples.get(&g.operand(term, 1))?;
        if op == Binary::Subtract {
            second.factor = g.neg(second.factor);
        }
        let is_one_state = first.state == second.state && first.element == second.element;
        if is_one_state { None } else { Some([first, second]) }
    }

    fn as_multiple(&mut self, term: Term) -> Option<Multiple> {
        use Binary::{Add, Divide, Multiply, Subtract};
        let g = self.g;
        let is_constant = |term| !g.has(term, Traits::VARYING);
        let operands = g.operands(term);
        if g.op(term) == Op::Across && matches!(g.op(operands[0]), Op::Column(_)) {
            let Op::Load(slot) = g.op(g.operand(operands[0], 0)) else { return None };
            let state = *self.multiples.get(&g.load(slot))?;
            return is_fixed(g, operands[1])
                .then_some(Multiple { element: Some(operands[1]), ..state });
        }
        let mut driven =
            (0..operands.len()).filter(|&at| self.motions.of(operands[at]) == Motion::Driven);
        let (Some(position), None) = (driven.next(), driven.next()) else { return None };
        let inner = *self.multiples.get(&operands[position])?;
        let factor = match (g.op(term), position) {
            (Op::Binary(Add), _) | (Op::Binary(Subtract), 0) => inner.factor,
            (Op::Binary(Subtract) | Op::Unary(Unary::Negate), _) => g.neg(inner.factor),
            (Op::Binary(Multiply), _) => g.mul(operands[1 - position], inner.factor),
            (Op::Binary(Divide), 0) => g.div(inner.factor, operands[1]),
            // That is how `concat` joins its parts.
            (Op::Select, 1) => g.select(operands[0], inner.factor, 0.0),
            (Op::Select, 2) => g.select(operands[0], 0.0, inner.factor),
            _ => return None,
        };
        is_constant(factor).then_some(Multiple { factor, ..inner })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gear_is_a_difference_and_a_product_of_states_is_none() {
        let g = &Graph::new();
        let motor = g.slot(None);
        let load = g.slot(None);
        let factors = |rate| {
            let mut motions = Motions::of_time(g, g.slot(None));
            motions.add_driven(motor);
            motions.add_driven(load);
            let mut search = Search::new(g, motions);
            search.add_state(motor);
            search.add_state(load);
            search.run(None, vec![rate]);
            let sides = search.found.iter().flat_map(|difference| difference.sides);
            sides.map(|side| (side.state, g.literal(side.factor).unwrap())).collect::<Vec<_>>()
        };
        let twist = g.sub(g.add(g.div(motor, 4.0), 0.1), g.mul(3.0, load));
        assert_eq!(factors(g.sin(twist)), [(motor, 0.25), (load, -3.0)]);
        assert_eq!(factors(g.sub(g.mul(motor, load), load)), []);
        assert_eq!(factors(g.sub(g.mul(3.0, load), load)), []);
    }
}
