//! Keeps track of what the nodes of a tree do: for named nodes' counts, the status panel, coverage and the replay.
//!
//! Lowering has left a mark wherever a node does something. Those of the nodes that are watched become
//! stores, and all others vanish. So watching changes nothing about how the rest of the model is built.

mod decisions;
mod lanes;

use rustc_hash::FxHashMap;

use crate::compiler::lower::Lowered;
use crate::compiler::lower::parts::node_slots::{Mark, Sighting, Watch};
use crate::compiler::model::{Outcome, Requests};
use crate::ir::{Effect, Label, Origin, Slot, SlotRole, Statement, Term};
use crate::language::design::{Form, owner_index};
use crate::language::nodes::{NodeId, Value};
use crate::language::read::ast::Plot;

struct Watcher<'s, 'a> {
    model: &'s mut Lowered<'a>,
    requests: &'s Requests,
    /// Not only named nodes are watched.
    watches_all: bool,
    /// What each node last returned, if values are kept.
    returned: FxHashMap<NodeId, Value>,
    /// How and when each behavior last ended, if reasons are asked for.
    ends: FxHashMap<NodeId, Slot>,
}

pub fn run(model: &mut Lowered, requests: &Requests) {
    let g = model.g;
    let design = model.design;
    let draws_status =
        design.plots.iter().flatten().any(|panel| matches!(panel.plot, Plot::Status(_)));
    let watches_all = requests.coverage || requests.nodes || (requests.plots && draws_status);
    let older_slots = g.slots().len();
    let marks = std::mem::take(&mut model.slots.marks);
    let mut watcher = Watcher {
        model,
        requests,
        watches_all,
        returned: FxHashMap::default(),
        ends: FxHashMap::default(),
    };

    let mut stores = FxHashMap::<Label, Vec<Effect>>::default();
    for mark in &marks {
        g.origin.set(Origin(mark.node.0));
        stores.entry(mark.label).or_default().extend(watcher.stores(mark));
    }
    g.origin.set(Origin::NONE);
    for procedure in &mut watcher.model.dynamics.trees.procedures {
        fill_marks(procedure, &mut stores);
    }

    if watches_all {
        for level in design.levels() {
            let Some(root) = design.owner(level).tree.and_then(|tree| design.unit(tree).node)
            else {
                continue;
            };
            watcher.model.outputs.observables[owner_index(level)].lanes =
                watcher.lanes(level, root);
        }
    }
    for slot in g.slots().skip(older_slots) {
        clear_on_arrival(model, slot);
    }
}

/// Replaces each mark's label by its stores, which join those of the next statement.
fn fill_marks(procedure: &mut Vec<Statement>, stores: &mut FxHashMap<Label, Vec<Effect>>) {
    let mut waiting = Vec::new();
    for statement in std::mem::take(procedure) {
        match statement {
            Statement::Label(label) if let Some(own) = stores.remove(&label) => waiting = own,
            Statement::Do(mut effects) => {
                effects.append(&mut waiting);
                if !effects.is_empty() {
                    procedure.push(Statement::Do(effects));
                }
            }
            other => procedure.push(other),
        }
    }
}

/// An agent from a `source` must not inherit what was seen of the one before it.
pub fn clear_on_arrival(model: &mut Lowered, slot: Slot) {
    let g = model.g;
    let level = g.level(slot);
    if let Some(&enters) = level.and_then(|group| model.states.enters.get(&group)) {
        model
            .dynamics
            .effects
            .before_ticks
            .push((level, Effect::Store(slot, g.select(enters, 0.0, slot))));
    }
}

impl Watcher<'_, '_> {
    fn watch(&mut self, node: NodeId) -> Watch {
        self.model.slots.watch(self.model.g, node, self.model.design.level_of_node(node))
    }

    /// An outcome together with its row.
    fn stamped(&self, outcome: Term) -> Term {
        let g = self.model.g;
        g.add(g.mul(self.model.dynamics.row, Outcome::SPAN), outcome)
    }

    /// The slots that keep what a node last returned.
    fn kept(&mut self, node: NodeId, like: &Value) -> Vec<Slot> {
        let g = self.model.g;
        let level = self.model.design.level_of_node(node);
        let value =
            self.returned.entry(node).or_insert_with(|| like.map(|_| g.load(g.slot(level))));
        let slots: Vec<_> = value.terms.iter().filter_map(|&term| g.op(term).loaded()).collect();
        self.model.states.observers.extend(&slots);
        slots
    }

    /// Exported code says where each node that the user wrote starts.
    fn signpost(&self, node: NodeId) -> Option<Effect> {
        let Lowered { g, design, .. } = *self.model;
        let is_written = design.node(node).span.source != 0 && design.bare(node) == node;
        (self.requests.export.is_some() && is_written)
            .then(|| Effect::Store(g.with_role(SlotRole::Signpost, g.slot(None)), g.constant(0.0)))
    }

    fn stores(&mut self, mark: &Mark) -> Vec<Effect> {
        let node = mark.node;
        let is_named = matches!(self.model.design.node(node).form, Form::Named(..));
        match &mark.sighting {
            Sighting::Start => self.signpost(node).into_iter().collect(),
            _ if !is_named && !self.watches_all => Vec::new(),
            &Sighting::Outcome { outcome, happened, result } => {
                self.of_outcome(node, outcome, happened, result)
            }
            Sighting::Value { is_ticked: false, .. } if !is_named && !self.requests.nodes => {
                Vec::new()
            }
            Sighting::Value { is_reached, result, value, .. } => {
                let mut stores = self.of_value(node, *is_reached, *result, value.as_ref());
                if self.requests.reasons {
                    for (inner, value) in self.formula_behind(node) {
                        stores.extend(self.of_value(inner, *is_reached, *result, Some(&value)));
                    }
                }
                stores
            }
        }
    }

    fn of_outcome(
        &mut self,
        node: NodeId,
        outcome: Outcome,
        happened: Term,
        result: Option<Slot>,
    ) -> Vec<Effect> {
        let g = self.model.g;
        let watch = self.watch(node);
        let count = watch.count(outcome);
        let stamped = self.stamped(outcome.term(g));
        let mut stores = vec![
            Effect::Store(count, g.add(count, happened)),
            Effect::Store(watch.latest, g.select(happened, stamped, watch.latest)),
        ];
        if self.requests.reasons && outcome != Outcome::Running {
            let level = self.model.design.level_of_node(node);
            let end = *self.ends.entry(node).or_insert_with(|| g.slot(level));
            self.model.states.observers.extend([end]);
            stores.push(Effect::Store(end, g.select(happened, stamped, end)));
        }
        if let Some(result) = result
            && self.requests.nodes
        {
            let value = if outcome == Outcome::Success { g.load(result) } else { g.constant(0.0) };
            stores.push(Effect::Store(self.kept(node, &Value::float(value))[0], value));
        }
        stores
    }

    fn of_value(
        &mut self,
        node: NodeId,
        is_reached: Term,
        result: Term,
        value: Option<&Value>,
    ) -> Vec<Effect> {
        let g = self.model.g;
        let watch = self.watch(node);
        let succeeded = g.truth(result);
        let mut stores = Vec::new();
        for (outcome, happened) in
            [(Outcome::Success, succeeded), (Outcome::Failure, g.not(succeeded))]
        {
            let count = watch.count(outcome);
            stores.push(Effect::Store(count, g.add(count, g.and(is_reached, happened))));
        }
        let stamped =
            self.stamped(g.select(succeeded, Outcome::Success.term(g), Outcome::Failure.term(g)));
        stores.push(Effect::Store(watch.latest, g.select(is_reached, stamped, watch.latest)));
        if let Some(value) = value
            && self.requests.nodes
        {
            for (slot, &term) in self.kept(node, value).into_iter().zip(&value.terms) {
                stores.push(Effect::Store(slot, g.select(is_reached, term, slot)));
            }
        }
        stores
    }
}
