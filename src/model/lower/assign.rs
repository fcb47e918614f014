//! Assignments to variables, integrators and their elements.

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::{Effect, Slot, Statement, Term};
use crate::model::design::{Form, Purpose, UnitId};
use crate::nodes::{Complaint, Diagram, Gate, NodeId, Shape, Tree, Type, Value, checked_index};

/// What an assignment writes.
struct Target {
    unit: UnitId,
    ty: Type,
    /// The slots that it may be, each run of them with the condition under which it is.
    choices: Vec<(Term, Vec<Slot>)>,
}

impl Lowerer<'_> {
    fn target(&mut self, node: NodeId) -> Result<Target> {
        let (g, design) = (self.g, self.design);
        match design.node(node).form {
            Form::Read(unit) => self.whole_target(unit),
            Form::Element(base, index) => {
                let base = self.target(base)?;
                self.narrow(base, g.constant(index as f64))
            }
            Form::Index(base, index) => {
                let (base, index) =
                    (self.target(base)?, self.value(index, Gate::Open).into_float()?);
                self.narrow(base, index)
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
        let (g, unit, ty) = (self.g, self.design.unit(id), self.read(id).ty);
        let block = unit.node.map(|node| self.design.bare(node));
        let slots = match (unit.purpose, block) {
            (Purpose::Variable | Purpose::Command, _)
                if !self.units[id.0 as usize].slots.is_empty() =>
            {
                self.units[id.0 as usize].slots.clone()
            }
            (Purpose::Argument, Some(given)) => {
                return self.target(given).map_err(|error| error.at(self.span(given)));
            }
            (Purpose::Signal | Purpose::Named, Some(block))
                if self.design.kind(block).is_some_and(|kind| kind.name == "integrator") =>
            {
                let proxies: Vec<_> =
                    (0..ty.shape.count()).map(|_| g.slot(self.design.level_of(id))).collect();
                self.code
                    .proxies
                    .extend(proxies.iter().enumerate().map(|(at, &proxy)| (proxy, (block, at))));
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
        Ok(Target { unit: id, ty, choices: vec![(g.constant(1.0), slots)] })
    }

    fn narrow(&mut self, base: Target, index: Term) -> Result<Target> {
        let (g, (len, shape)) = (self.g, base.ty.parts()?);
        let (index, _) = checked_index(self, g, index, len, &base.ty.to_string())?;
        let parts = base.choices.iter().flat_map(|(condition, slots)| {
            let parts = slots.chunks(shape.count()).enumerate();
            parts.map(move |(at, part)| (g.and(*condition, g.eq(index, at as f64)), part.to_vec()))
        });
        let choices: Vec<_> =
            parts.filter(|(condition, _)| g.literal(*condition) != Some(0.0)).collect();
        self.spend(choices.len() * shape.count())?;
        Ok(Target { unit: base.unit, ty: Type { shape, ..base.ty }, choices })
    }

    /// The checks and stores that give `target` a value.
    pub(super) fn stores(
        &mut self,
        target: NodeId,
        value: &Value,
        written: &mut indexmap::IndexMap<Slot, Term>,
    ) -> Result<()> {
        let (g, Target { unit, ty, choices }) = (self.g, self.target(target)?);
        let name = self.design.full_name(unit);
        if value.ty.is_symbol != ty.is_symbol
            || ![Shape::Single, ty.shape].contains(&value.ty.shape)
        {
            return Err(Diagnostic::plain(format!("this is {ty}, but is given {}", value.ty))
                .hint(format!("`{name}` keeps the type of its first value")));
        }
        for &term in value.terms.iter().filter(|_| !ty.is_symbol) {
            self.require(g.not_finite(term), term, Complaint::NotFinite(format!("`{name}`")));
        }
        for (condition, slots) in choices {
            for (at, slot) in slots.into_iter().enumerate() {
                let old = written.get(&slot).copied().unwrap_or(g.load(slot));
                written.insert(slot, g.select(condition, value.at(at), old));
            }
        }
        Ok(())
    }

    pub(super) fn assign_all(&mut self, assignments: NodeId) {
        let mut written = indexmap::IndexMap::new();
        for (target, source) in self.pairs(assignments).to_vec() {
            let troubles = self.troubles;
            let value = self.value(source, Gate::Open);
            let outcome = self.within(super::Context { node: source, ..self.at }, |this| {
                this.stores(target, &value, &mut written)
            });
            if let (Err(error), true) = (outcome, self.troubles == troubles) {
                self.error(target, error);
            }
        }
        self.emit(Statement::Do(
            written.into_iter().map(|(slot, value)| Effect::Store(slot, value)).collect(),
        ));
    }

    /// Sends what was assigned to integrators to their states, within their bounds.
    pub(super) fn replace_proxies(&mut self) {
        let (g, mut loads) = (self.g, crate::ir::walk::Rewriter::default());
        let state_of = |proxy: &Slot| {
            let (block, element) = self.code.proxies.get(proxy)?;
            Some(self.out.states[*self.states_of.get(block)?.get(*element)?])
        };
        for (proxy, state) in
            self.code.proxies.keys().filter_map(|proxy| Some((proxy, state_of(proxy)?)))
        {
            loads.set(g.load(*proxy), g.load(state.slot));
        }
        let mut procedures = std::mem::take(&mut self.out.procedures);
        for statement in procedures.iter_mut().flatten() {
            let Statement::Do(effects) = statement else { continue };
            for effect in effects {
                let Effect::Store(proxy, value) = *effect else { continue };
                let Some(state) = state_of(&proxy) else { continue };
                let value = loads.apply(g, value, |_| crate::ir::walk::Step::Rebuild);
                *effect = Effect::Store(
                    state.slot,
                    state.bounds.map_or(value, |(lower, upper)| g.clamp(value, lower, upper)),
                );
            }
        }
        self.out.procedures = procedures;
    }
}
