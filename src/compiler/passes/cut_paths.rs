//! Finds what a linearisation cannot see through, so that the user can be told of it.

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::flow;
use crate::compiler::lower::Lowered;
use crate::compiler::model::{Analysis, CutPath};
use crate::ir::{Effect, Graph, Op, Slot, Statement, Term};
use crate::language::design::node_of;
use crate::language::design::{Design, Purpose};

pub fn find(model: &Lowered, analysis: Option<Analysis>) -> Vec<CutPath> {
    CutFinder { design: model.design, g: model.g, model, analysis }.run()
}

struct CutFinder<'a> {
    design: &'a Design,
    g: &'a Graph,
    model: &'a Lowered<'a>,
    analysis: Option<Analysis>,
}

impl CutFinder<'_> {
    /// Names what keeps its value through a step, and lies on a path from an input to an output.
    /// Derivatives are 0 along such a path. To the matrices, each state is an input and an output too.
    fn run(&self) -> Vec<CutPath> {
        let g = self.g;
        let Some(linear) = &self.model.dynamics.linear else { return Vec::new() };
        let mut stored = flow::stored_terms(g, &self.model.dynamics);
        let statements = self.model.dynamics.trees.procedures.iter().flatten();
        let tests = statements.filter(|statement| statement.effects().is_empty());
        // Any condition of a tree may decide what a variable is given.
        let decisions = g.sum(tests.flat_map(Statement::terms));
        let mut variables = FxHashMap::default();
        for (unit, state) in self.design.unit_ids().zip(self.model.units.iter()) {
            for &slot in &state.slots {
                stored.entry(slot).and_modify(|terms| terms.push(decisions));
                variables.insert(slot, unit);
            }
        }
        let rates: FxHashMap<_, _> = self
            .model
            .dynamics
            .continuous
            .states
            .iter()
            .map(|state| (g.load(state.slot), state.rate))
            .collect();
        let (asked, link_inputs) =
            linear.outputs.split_at(linear.outputs.len() - linear.link_outputs.len());
        let probes = &linear.inputs[..linear.inputs.len() - link_inputs.len()];
        let mut sources: FxHashSet<_> = probes.iter().copied().collect();
        let mut roots = asked.to_vec();
        if self.analysis == Some(Analysis::Matrices) {
            sources.extend(rates.keys());
            roots.extend(self.model.dynamics.continuous.states.iter().map(|state| state.rate));
        }
        let links: FxHashMap<_, _> = linear.link_outputs.iter().zip(link_inputs).collect();
        let is_steady = g.load(self.model.analysis.steady);
        let inputs = |term: Term| {
            let through = links.get(&term).copied().or(rates.get(&term)).copied();
            if let Some(input) = through.or_else(|| flow::instead_of(g, is_steady, term)) {
                return vec![input];
            }
            let mut operands = g.operands(term);
            if let Op::Solve(_) = g.op(term) {
                // Where Newton's method starts is no input.
                operands.truncate(operands.len() / 3 * 2);
            }
            let earlier = g.op(term).loaded().and_then(|slot| stored.get(&slot));
            let earlier = earlier.into_iter().flatten().copied();
            operands.into_iter().chain(g.source(term)).chain(earlier).collect()
        };
        // What lies only behind a tree's variable is told of with that variable.
        let is_variable =
            |term| g.op(term).loaded().is_some_and(|slot| variables.contains_key(&slot));
        let up_to_trees = |term| if is_variable(term) { Vec::new() } else { inputs(term) };
        let is_in_front = flow::on_paths(g, roots.clone(), up_to_trees, |_| true);
        let is_on_path = flow::on_paths(g, roots, inputs, |term| sources.contains(&term));
        let in_trees =
            self.model.dynamics.trees.procedures.iter().flatten().flat_map(Statement::effects);
        let in_trees: FxHashSet<_> = in_trees.filter_map(Effect::target).collect();
        let mut cuts = IndexMap::<_, Vec<_>>::new();
        for term in
            (0..is_on_path.len() as u32).map(Term).filter(|term| is_in_front[term.0 as usize])
        {
            let Some(slot) = g.op(term).loaded() else { continue };
            // A table is on the path by its index alone, and passes that on.
            let mut values = stored.get(&slot).into_iter().flatten();
            let is_reached = values.any(|value| is_on_path[value.0 as usize]);
            if !is_on_path[term.0 as usize] || !is_reached || rates.contains_key(&term) {
                continue;
            }
            let name = match variables.get(&slot) {
                Some(&unit) => format!("the tree that writes `{}`", self.design.full_name(unit)),
                None if let Some(holder) = self.holder_of(slot) => holder,
                None => continue,
            };
            cuts.entry(name).or_default().extend(in_trees.get(&slot));
        }
        cuts.into_iter().map(|(name, written)| CutPath { name, written }).collect()
    }

    /// The block or the tree's node that a slot belongs to, as the user wrote it.
    fn holder_of(&self, slot: Slot) -> Option<String> {
        let design = self.design;
        let origin = self.g.info(slot).origin;
        let id = node_of(origin)?;
        let node = design.node(id);
        let name = design.full_name(design.node(id).unit);
        let mut kind = design.kind(id).map(|kind| kind.name);
        let mut scope = design.scope(node.scope);
        while let Some(used) = scope.used.as_ref().filter(|used| used.is_prelude) {
            kind = Some(used.define.as_str());
            scope = design.scope(used.caller);
        }
        // What an integrator keeps beside its state serves its jumps, which no small change makes.
        let sampled_states = self.model.states.sampled.get(&id);
        let is_beside_state = sampled_states.is_some_and(|states| !states.contains(&slot));
        match (kind, design.kind(id)) {
            _ if self.model.states.is_solved(id) || is_beside_state => None,
            (Some(kind), Some(_)) => Some(format!("the `{kind}` in `{name}`")),
            _ if design.unit(node.unit).purpose == Purpose::Signal => None,
            _ => Some(format!("the tree's node `{name}`")),
        }
    }
}
