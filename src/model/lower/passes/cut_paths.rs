//! Finds what a linearisation cannot see through, so that the user can be told of it.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow;
use crate::ir::{Graph, Origin, Slot, Statement, Term};
use crate::model::Dynamics;
use crate::model::design::{Design, Purpose};
use crate::model::lower::parts::states::StateTable;
use crate::model::lower::parts::units::UnitTable;
use crate::nodes::NodeId;

/// What the pass works on.
pub struct CutFinder<'a> {
    pub design: &'a Design,
    pub g: &'a Graph,
    pub model: &'a Dynamics,
    pub units: &'a UnitTable,
    pub states: &'a StateTable,
}

impl CutFinder<'_> {
    /// Names what keeps its value through a step, and lies on a path from a state or an input to a
    /// rate or an output. Derivatives are 0 along such a path.
    pub fn run(&self) -> Vec<String> {
        let (g, Some(linear)) = (self.g, &self.model.linear) else { return Vec::new() };
        let mut stored = flow::stored_terms(g, self.model);
        let statements = self.model.procedures.iter().flatten();
        let tests = statements.filter(|statement| statement.effects().is_empty());
        // Any condition of a tree may decide what a variable is given.
        let decisions = g.sum(tests.flat_map(Statement::terms));
        let mut variables = FxHashMap::default();
        for (unit, state) in self.design.unit_ids().zip(self.units.iter()) {
            for &slot in &state.slots {
                stored.entry(slot).and_modify(|terms| terms.push(decisions));
                variables.insert(slot, unit);
            }
        }
        let states = self.model.states.iter().map(|state| g.load(state.slot));
        let sources: FxHashSet<_> = states.chain(linear.inputs.iter().copied()).collect();
        let (asked, link_inputs) =
            linear.outputs.split_at(linear.outputs.len() - linear.link_outputs.len());
        let links: FxHashMap<_, _> = linear.link_outputs.iter().zip(link_inputs).collect();
        let inputs = |term: Term| {
            if let Some(&&input) = links.get(&term) {
                return vec![input];
            }
            let slot = g.op(term).loaded().filter(|_| !sources.contains(&term));
            let earlier = slot.and_then(|slot| stored.get(&slot)).into_iter().flatten().copied();
            g.operands(term).into_iter().chain(g.source(term)).chain(earlier).collect()
        };
        let rates = self.model.states.iter().map(|state| state.rate);
        let roots = rates.chain(asked.iter().copied());
        let is_on_path = flow::on_paths(g, roots, inputs, |term| sources.contains(&term));
        let on_paths = (0..)
            .map(Term)
            .zip(is_on_path)
            .filter(|&(term, is_on)| is_on && !sources.contains(&term));
        let cuts: IndexSet<_> = on_paths
            .filter_map(|(term, _)| g.op(term).loaded())
            .filter_map(|slot| match variables.get(&slot) {
                Some(&unit) => {
                    Some(format!("the tree that writes `{}`", self.design.full_name(unit)))
                }
                None => self.holder_of(slot),
            })
            .collect();
        cuts.into_iter().collect()
    }

    /// The block or the tree's node that a slot belongs to, as the user wrote it.
    fn holder_of(&self, slot: Slot) -> Option<String> {
        let design = self.design;
        let origin = self.g.info(slot).origin;
        let id = (origin != Origin::NONE).then_some(NodeId(origin.0))?;
        let node = design.node(id);
        let name = design.full_name(design.node(id).unit);
        let mut kind = design.kind(id).map(|kind| kind.name);
        let mut scope = design.scope(node.scope);
        while let Some(used) = scope.used.as_ref().filter(|used| used.is_prelude) {
            (kind, scope) = (Some(used.define.as_str()), design.scope(used.caller));
        }
        match (kind, design.kind(id)) {
            _ if !self.states.of_block(id).is_empty() => None,
            (Some(kind), Some(_)) => Some(format!("the `{kind}` in `{name}`")),
            _ if design.unit(node.unit).purpose == Purpose::Signal => None,
            _ => Some(format!("the tree's node `{name}`")),
        }
    }
}
