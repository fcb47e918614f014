//! The inputs, outputs and states of a linearisation.

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Lowerer, flow};
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::ir::{Origin, Slot, Statement, Term};
use crate::model::design::{Purpose, UnitId};
use crate::model::{ContinuousState, LinearTerms};
use crate::nodes::{NodeId, Value};
use crate::syntax::document::Text;

impl Lowerer<'_> {
    /// Adds a slot that stays 0 to each element of an input of a linearisation.
    pub(super) fn probed(&mut self, unit: UnitId, value: Value) -> Value {
        let inputs = self.requests.linear.iter().flat_map(|(inputs, _)| inputs);
        if !inputs.into_iter().any(|name| {
            self.design.find(self.design.owner(None).scope, name.as_str()) == Some(unit)
        }) {
            return value;
        }
        let probes = value.map(|_| self.g.load(self.g.slot(None)));
        let sums = Value::typed(
            value.ty,
            value.terms.iter().zip(&probes.terms).map(|(&term, &probe)| self.g.add(term, probe)),
        );
        self.probes.insert(unit, probes);
        sums
    }

    pub(super) fn linear_terms(&mut self) -> Result<()> {
        let (design, Some((inputs, outputs))) = (self.design, &self.requests.linear) else {
            return Ok(());
        };
        let scope = design.owner(None).scope;
        let elements = |names: &[Text],
                        value: &dyn Fn(UnitId) -> Option<Value>|
         -> Result<(Vec<_>, Vec<_>)> {
            let mut all = Vec::new();
            for name in names {
                let value = design.find(scope, name.as_str()).and_then(value).ok_or_else(|| {
                    let known = design.scope(scope).names.keys().map(|name| &**name);
                    Diagnostic::error(
                        name.span,
                        format!("the model has no signal, variable or param `{}`", name.text),
                    )
                    .hint(suggest(name.as_str(), known))
                })?;
                all.extend(Self::elements(
                    name.as_str(),
                    &value.numeric().map_err(|error| error.at(name.span))?,
                ));
            }
            Ok(all.into_iter().unzip())
        };
        let (input_names, inputs) = elements(inputs, &|unit| self.probes.get(&unit).cloned())?;
        let (output_names, outputs) = elements(outputs, &|unit| Some(self.value_of(unit)))?;
        for ContinuousState { slot, rate, .. } in self.out.states.clone() {
            if let (g, Some(&(lower, upper))) = (self.g, self.bounds.get(&slot)) {
                let is_pinned = g.or(
                    g.and(g.le(slot, lower), g.le(rate, 0.0)),
                    g.and(g.le(upper, slot), g.le(0.0, rate)),
                );
                let is_pinned = self.show_lazily(g.level(slot), is_pinned);
                self.outputs.linear_limits.push((slot, is_pinned));
            }
        }
        self.outputs.linear_names = [input_names, output_names];
        self.out.linear = Some(LinearTerms { inputs, outputs });
        Ok(())
    }

    /// Names what keeps its value through a step, and lies on a path from a state or an input to a
    /// rate or an output. Derivatives are 0 along such a path.
    pub(super) fn find_cut_paths(&mut self) {
        let (g, Some(linear)) = (self.g, &self.out.linear) else { return };
        let mut stored = flow::stored_terms(g, &self.out);
        let statements = self.out.procedures.iter().flatten();
        let tests = statements.filter(|statement| statement.effects().is_empty());
        // Any condition of a tree may decide what a variable is given.
        let decisions = g.sum(tests.flat_map(Statement::terms));
        let mut variables = FxHashMap::default();
        for (unit, state) in self.design.unit_ids().zip(&self.units) {
            for &slot in &state.slots {
                stored.entry(slot).and_modify(|terms| terms.push(decisions));
                variables.insert(slot, unit);
            }
        }
        let states = self.out.states.iter().map(|state| g.load(state.slot));
        let sources: FxHashSet<_> = states.chain(linear.inputs.iter().copied()).collect();
        let inputs = |term: Term| {
            let slot = g.op(term).loaded().filter(|_| !sources.contains(&term));
            let earlier = slot.and_then(|slot| stored.get(&slot)).into_iter().flatten().copied();
            g.operands(term).into_iter().chain(g.source(term)).chain(earlier).collect()
        };
        let rates = self.out.states.iter().map(|state| state.rate);
        let roots = rates.chain(linear.outputs.iter().copied());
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
        self.outputs.linear_cuts = cuts.into_iter().collect();
    }

    /// The block or the tree's node that a slot belongs to, as the user wrote it.
    fn holder_of(&self, slot: Slot) -> Option<String> {
        let (design, origin) = (self.design, self.g.info(slot).origin);
        let id = (origin != Origin::NONE).then_some(NodeId(origin.0))?;
        let (node, name) = (design.node(id), design.full_name(design.node(id).unit));
        let mut kind = design.kind(id).map(|kind| kind.name);
        let mut scope = design.scope(node.scope);
        while let Some(used) = scope.used.as_ref().filter(|used| used.is_prelude) {
            (kind, scope) = (Some(used.define.as_str()), design.scope(used.caller));
        }
        match (kind, design.kind(id)) {
            _ if self.states_of.contains_key(&id) => None,
            (Some(kind), Some(_)) => Some(format!("the `{kind}` in `{name}`")),
            _ if design.unit(node.unit).purpose == Purpose::Signal => None,
            _ => Some(format!("the tree's node `{name}`")),
        }
    }
}
