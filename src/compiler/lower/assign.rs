//! Assignments to variables, integrators and their elements.

use indexmap::IndexMap;

use super::Lowerer;
use super::commands::AssignedCommand;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{Effect, Slot, Statement, Term};
use crate::language::design::{Form, Purpose, UnitId};
use crate::language::nodes::{
    Diagnose, Diagram, EmitCode, FaultMessage, Gate, NodeId, Property, Queue, ReadDesign, Shape,
    Target, Type, Value, checked_index,
};

/// The stores of one statement. Of two that go to one place, the later counts.
#[derive(Default)]
pub(super) struct Stores {
    slots: IndexMap<Slot, Term>,
    /// By the first slot of each ring.
    queues: IndexMap<Slot, Vec<Effect>>,
    /// Those of the slots and rings that belong to commands.
    pub commands: IndexMap<Slot, AssignedCommand>,
}

impl Stores {
    pub fn into_effects(self) -> impl Iterator<Item = Effect> {
        let slots = self.slots.into_iter().map(|(slot, value)| Effect::Store(slot, value));
        slots.chain(self.queues.into_values().flatten())
    }
}

impl Lowerer<'_> {
    pub(super) fn target_of(&mut self, node: NodeId) -> Result<Target> {
        let g = self.g;
        let design = self.design;
        match design.node(node).form {
            Form::Read(unit) => self.whole_target(unit),
            Form::Element(base, index) => {
                let base = self.target_of(base)?;
                self.narrow(base, g.constant(index as f64))
            }
            Form::Index(base, index) => {
                let base = self.target_of(base)?;
                let index = self.value(index, Gate::Open).into_float()?;
                self.narrow(base, index)
            }
            Form::Use(kind, _) if kind.has(Property::IsSlice) => {
                Err(Diagnostic::plain("a slice cannot be assigned to")
                    .hint("assign the whole vector, as in `v: concat(v[:1], new)`"))
            }
            Form::Remote(..) => {
                Err(Diagnostic::plain("another agent's variable cannot be assigned to")
                    .hint("use `send`, or have the agent read a variable of the model"))
            }
            _ => Err(Diagnostic::plain(
                "only a variable, a command or a named integrator can be assigned to",
            )
            .hint("declare one under `variables`, and put its name here")),
        }
    }

    fn whole_target(&mut self, id: UnitId) -> Result<Target> {
        let g = self.g;
        let unit = self.design.unit(id);
        let ty = self.read(id).ty;
        let block = unit.node.map(|node| self.design.bare(node));
        let slots = match (unit.purpose, block) {
            (Purpose::Variable | Purpose::Command, _) if !self.units[id].slots.is_empty() => {
                self.units[id].slots.clone()
            }
            (Purpose::Argument, Some(given)) => {
                return self.target_of(given).map_err(|error| error.at(self.design.span(given)));
            }
            (Purpose::Signal | Purpose::Named, Some(block)) if self.design.is_integrator(block) => {
                self.spend(ty.shape.count())?;
                let proxies: Vec<_> =
                    (0..ty.shape.count()).map(|_| g.slot(self.design.level_of(id))).collect();
                self.slots.add_proxies(block, &proxies);
                proxies
            }
            (purpose, _) => {
                let what = if purpose == Purpose::Param {
                    "a param, which never changes"
                } else {
                    "computed by its own formula"
                };
                return Err(Diagnostic::plain(format!(
                    "`{}` cannot be assigned to: it is {what}",
                    unit.name.text
                ))
                .note(unit.name.span, "it is declared here")
                .hint("only variables, commands and integrators can be; move it to `variables`"));
            }
        };
        let first_slot = slots[0];
        // The tree must read what it has written, or a proof would be about another tree.
        let slots = match self.searched_slots(id) {
            Some(searched) if searched.len() == slots.len() => searched.to_vec(),
            _ => slots,
        };
        Ok(Target {
            name: self.design.full_name(id),
            ty,
            first_slot,
            is_command: unit.purpose == Purpose::Command,
            choices: vec![(g.constant(1.0), slots)],
        })
    }

    fn narrow(&mut self, base: Target, index: Term) -> Result<Target> {
        let g = self.g;
        let (len, shape) = base.ty.parts()?;
        let (index, _) = checked_index(self, g, index, len, &base.ty.to_string())?;
        let parts = base.choices.iter().flat_map(|(condition, slots)| {
            let parts = slots.chunks(shape.count()).enumerate();
            parts.map(move |(at, part)| (g.and(*condition, g.eq(index, at as f64)), part.to_vec()))
        });
        let choices: Vec<_> =
            parts.filter(|(condition, _)| g.literal(*condition) != Some(0.0)).collect();
        self.spend(choices.len() * shape.count())?;
        Ok(Target { ty: Type { shape, ..base.ty }, choices, ..base })
    }

    /// Adds the checks and stores that give `target` a value.
    pub(super) fn stores(
        &mut self,
        target: &Target,
        value: &Value,
        written: &mut Stores,
    ) -> Result<()> {
        let g = self.g;
        let Target { name, ty, choices, first_slot, is_command } = target.clone();
        if let Some(version) = self.slots.version(first_slot) {
            written.slots.insert(version, g.add(g.abs(version), 1.0));
        }
        target.accept(ty, value)?;
        if matches!(ty.shape, Shape::Queue(..)) && value.ty != ty {
            return Err(Diagnostic::plain(format!("`{name}` is a queue"))
                .hint("change it with `push` and `take`"));
        }
        let mut require_finite = |terms: &[Term]| {
            if !ty.is_symbol {
                for &term in terms.iter() {
                    self.checker().require(
                        g.not_finite(term),
                        term,
                        FaultMessage::NotFinite(format!("`{name}`")),
                    );
                }
            }
        };
        if let Shape::Queue(..) = ty.shape {
            let (effects, elements) = Queue::of(g, value.clone())?.stores(g, &choices[0].1);
            require_finite(&elements);
            written.queues.insert(first_slot, effects);
            if is_command {
                let queue = Some(target.clone());
                written
                    .commands
                    .insert(first_slot, AssignedCommand { is_chosen: g.constant(1.0), queue });
            }
            return Ok(());
        }
        require_finite(&value.terms);
        for (condition, slots) in choices {
            for (at, slot) in slots.into_iter().enumerate() {
                let old = written.slots.get(&slot).copied().unwrap_or(g.load(slot));
                written.slots.insert(slot, g.select(condition, value.at(at), old));
                if is_command {
                    let unchosen = AssignedCommand { is_chosen: g.constant(0.0), queue: None };
                    let command = written.commands.entry(slot).or_insert(unchosen);
                    command.is_chosen = g.or(command.is_chosen, condition);
                }
            }
        }
        Ok(())
    }

    pub(super) fn stores_of(&mut self, assignments: NodeId) -> Stores {
        let mut written = Stores::default();
        // Where indices that vary make two targets meet, the order of keys must not decide.
        let mut pairs = self.design.pairs(assignments).to_vec();
        pairs.sort_by_key(|pair| self.design.node(pair.0).path);
        for (target, source) in pairs {
            let mark = self.problems.mark();
            let value = self.value(source, Gate::Queue);
            let outcome = self.within(super::Context { node: source, ..self.at }, |this| {
                this.spend(value.terms.len())?;
                let target = this.target_of(target)?;
                this.stores(&target, &value, &mut written)
            });
            if let Err(error) = outcome {
                self.problems.fail_unless_explained(mark, target, error);
            }
        }
        written
    }

    pub(super) fn emit_stores(&mut self, written: Stores) {
        let writers = self.let_commands_stand(&written);
        self.code.emit(Statement::Do(written.into_effects().chain(writers).collect()));
    }
}
