//! What a run shows: columns, results, and values by name.

use rustc_hash::FxHashSet;

use super::Lowerer;
use super::passes::panels;
use crate::compiler::model::{Analysis, Column, Observables, Readable, Shown, ShownId};
use crate::foundation::diagnostic::Result;
use crate::ir::{Effect, Level, Op, Term};
use crate::language::design::{Form, Purpose, Status, UnitId, owner_index};
use crate::language::nodes::{Diagnose, FaultMessage, Queue, Shape, TickChildren, Value};

impl Lowerer<'_> {
    pub(super) fn show(&mut self, level: Level, term: Term) -> ShownId {
        self.out.shown.push(Shown { level, term, is_lazy: false });
        ShownId(self.out.shown.len() - 1)
    }

    pub(super) fn show_lazily(&mut self, level: Level, term: Term) -> ShownId {
        let id = self.show(level, term);
        self.out.shown[id.0].is_lazy = true;
        id
    }

    pub(super) fn elements(name: &str, value: &Value) -> impl Iterator<Item = (String, Term)> {
        value
            .terms
            .iter()
            .enumerate()
            .map(move |(at, &term)| (format!("{name}{}", value.ty.shape.suffix(at)), term))
    }

    pub(super) fn columns(&mut self, level: Level, name: &str, value: &Value) -> Vec<Column> {
        let length = Queue::of(self.g, value.clone()).map(|queue| Value::float(queue.len(self.g)));
        let value = length.as_ref().unwrap_or(value);
        let whole = name.trim();
        let is_compound = crate::foundation::syntax::expression::has_outer_operator(name);
        let column = |(at, (name, term))| Column {
            name,
            label: (is_compound && value.ty.shape != Shape::Single)
                .then(|| format!("({whole}){}", value.ty.shape.suffix(at))),
            is_symbol: value.ty.is_symbol,
            value: self.show(level, term),
        };
        Self::elements(name, value).enumerate().map(column).collect()
    }

    pub(super) fn columns_of(&mut self, unit: UnitId) -> Vec<Column> {
        let design = self.design;
        let value = self.value_of(unit);
        let level = design.level_of(unit);
        let name = design.unit(unit).name.as_str();
        let read = |node| {
            if let Form::Read(other) = design.node(node).form {
                design.unit(other).node
            } else {
                Some(node)
            }
        };
        let Some(fmu) =
            design.unit(unit).node.and_then(read).and_then(|node| design.fmu(design.bare(node)))
        else {
            return self.columns(level, name, &value);
        };
        let of_output = |(member, elements): (String, std::ops::Range<usize>)| {
            let shape =
                if elements.len() == 1 { Shape::Single } else { Shape::Vector(elements.len()) };
            let terms = value.terms.get(elements).unwrap_or_default().iter().copied();
            self.columns(level, &format!("{name}.{member}"), &Value::new(shape, terms))
        };
        fmu.members().flat_map(of_output).collect()
    }

    /// Runs `body` as if it were lowering this unit.
    pub(super) fn as_unit<R>(
        &mut self,
        unit: UnitId,
        body: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Option<R> {
        let node = self.design.unit(unit).node?;
        let outcome = self.within(self.top(self.design.level_of(unit), node), body);
        outcome.map_err(|error| self.error(node, error)).ok()
    }

    /// A unit that says yes or no.
    pub(super) fn condition_of(&mut self, unit: UnitId) -> Term {
        let condition = self.as_unit(unit, |this| {
            let value = this.value_of(unit).into_float()?;
            this.require(
                this.g.not_finite(value),
                value,
                FaultMessage::NotFinite(format!("`{}`", this.design.full_name(unit))),
            );
            Ok(this.g.truth(value))
        });
        condition.unwrap_or(self.g.constant(0.0))
    }

    /// A loop that is shown gets code for each element.
    fn spend_on_columns(&mut self, unit: UnitId) -> Result<()> {
        let value = self.held_value_of(unit);
        let node = self.design.unit(unit).node.unwrap_or(self.at.node);
        let count = if value.is_loop() { value.ty.shape.count() } else { 0 };
        self.within(super::Context { node, ..self.at }, |this| this.spend(count.saturating_mul(4)))
    }

    fn record(&mut self, unit: UnitId) -> Vec<Column> {
        let design = self.design;
        let level = self.design.level_of(unit);
        let name = design.unit(unit).name.as_str();
        let purpose = design.unit(unit).purpose;
        let Some(node) = design.unit(unit).node else { return Vec::new() };
        if let Err(error) = self.spend_on_columns(unit) {
            self.error(node, error);
            return Vec::new();
        }
        let value = self.value_of(unit);
        let mut columns = self.columns_of(unit);
        let is_integrator = design.is_integrator(node);
        if design.node(node).is_behavior {
            let running = Value::float(self.is_running(node));
            columns.extend(self.columns(level, &format!("{name}.running"), &running));
            if let Some(machine) = design.machine_under(node).filter(|_| purpose == Purpose::Named)
            {
                let state = self.status(machine, Status::State);
                columns.extend(self.columns(level, &format!("{name}.state"), &state));
            }
        } else if !(value.ty.is_symbol
            || is_integrator
            || matches!(purpose, Purpose::Variable | Purpose::Command))
        {
            self.as_unit(unit, |this| {
                for (at, (name, term)) in
                    Self::elements(&design.full_name(unit), &value).enumerate()
                {
                    let name = columns
                        .get(at)
                        .filter(|_| design.fmu(node).is_some())
                        .map_or(name, |column| column.name.clone());
                    this.require(
                        this.g.not_finite(term),
                        term,
                        FaultMessage::NotFinite(format!("`{name}`")),
                    );
                }
                Ok(())
            });
        }
        columns
    }

    /// Whether a term's first value rests on an operation of some sort.
    pub(super) fn reads_at_first(&self, root: Term, is_sought: impl Fn(Op) -> bool) -> bool {
        let g = self.g;
        let mut seen = FxHashSet::default();
        let mut waiting = vec![root];
        while let Some(term) = waiting.pop() {
            if seen.insert(term) {
                waiting.extend(
                    g.operands(term)
                        .into_iter()
                        .chain(g.source(term))
                        .chain(g.op(term).loaded().and_then(|slot| g.initial(slot)))
                        .chain(g.op(term).loaded().map_or(Vec::new(), |slot| g.first_cells(slot))),
                );
            }
        }
        seen.into_iter().any(|term| is_sought(g.op(term)))
    }

    fn observables(&mut self, level: Level) -> Observables {
        let g = self.g;
        let owner = self.design.owner(level);
        let active = self.owners[owner_index(level)].active;
        let period = self.owners[owner_index(level)].period;
        if let (Some(unit), Op::Load(slot), None) = (owner.active, g.op(active), owner.source) {
            let condition = self.condition_of(unit);
            // A condition that asks about agents needs them all to be there at first.
            g.initial(slot).into_iter().for_each(|first| {
                g.connect(
                    first,
                    if self.reads_at_first(condition, Op::is_job) {
                        g.constant(1.0)
                    } else {
                        condition
                    },
                )
            });
            let store = Effect::Store(slot, condition);
            self.out.before_ticks.push((level, store));
        }
        let mut record: Vec<_> = owner.record.iter().flat_map(|&unit| self.record(unit)).collect();
        // The file has these columns already.
        let mut names: FxHashSet<_> =
            ["t"].into_iter().chain(level.map(|_| "id")).map(str::to_owned).collect();
        record.retain(|column| names.insert(column.name.clone()));
        let place = level
            .and_then(|_| self.design.find(owner.scope, "pos"))
            .map(|unit| self.value_of(unit));
        let place = place.filter(|place| {
            (self.requests.plots || self.requests.places)
                && matches!(place.ty.shape, Shape::Vector(2 | 3))
        });
        let root =
            owner.tree.and_then(|tree| self.design.unit(tree).node).filter(|_| self.watches_all());
        let units = self
            .design
            .scope(owner.scope)
            .names
            .keys()
            .filter_map(|name| self.design.find(owner.scope, name));
        let is_value = |&unit: &UnitId| match self.design.unit(unit).purpose {
            Purpose::Signal | Purpose::Variable | Purpose::Command => true,
            Purpose::Param => self.requests.reasons,
            _ => false,
        };
        let units: Vec<_> = units.filter(|unit| self.requests.nodes && is_value(unit)).collect();
        Observables {
            values: units.into_iter().map(|unit| (unit, self.columns_of(unit))).collect(),
            record,
            active: g.literal(active).is_none().then(|| self.show(level, active)),
            serial: None,
            place: place.map(|place| [0, 1].map(|axis| self.show(level, place.terms[axis]))),
            lanes: root.map_or(Vec::new(), |root| self.lanes(level, root)),
            period,
        }
    }

    pub(super) fn finish_outputs(&mut self) {
        let design = self.design;
        self.outputs.observables = design.levels().map(|level| self.observables(level)).collect();
        self.finish_panels();
        for &unit in &design.results {
            if let Err(error) = self.spend_on_columns(unit) {
                return self.diagnostics.add(error);
            }
            self.as_unit(unit, |this| {
                this.warn_if_result_rests_on_nan(unit);
                Ok(())
            });
            let value = self.value_of(unit);
            let columns = self.columns(None, design.unit(unit).name.as_str(), &value);
            self.outputs.results.extend(columns);
        }
        self.outputs
            .results
            .iter()
            .for_each(|column| self.out.shown[column.value.0].is_lazy = true);
        if let Some(unit) = design.stop_when {
            let store = Effect::Store(self.out.stop, self.condition_of(unit));
            self.out.settle.push((None, store));
            self.as_unit(unit, |this| {
                this.warn_if_stop_reads_nan(unit);
                Ok(())
            });
        }
        for &unit in &design.breaks {
            let holds = self.condition_of(unit);
            let holds = self.show(None, holds);
            self.outputs.breaks.push(holds);
        }
        for check in &design.expect {
            let subject = check.settings.iter().find(|setting| setting.0 == "condition");
            let node =
                subject.and_then(|subject| design.unit(subject.1).node).unwrap_or(self.at.node);
            let monitor = self.within(self.top(None, node), |this| this.monitor(check));
            self.outputs.monitors.push(monitor);
        }
        self.finish_site();
        for group in design.levels().flatten() {
            design
                .owner(Some(group))
                .source
                .into_iter()
                .for_each(|source| self.add_source(group, source));
        }
        if self.requests.names {
            self.show(None, self.g.load(self.owners[0].births));
            self.readable_names();
        }
        if self.requests.analysis == Some(Analysis::Trim) {
            self.balances();
        }
        if let Err(error) = self.linear_terms() {
            self.diagnostics.add(error);
        }
    }

    fn readable_names(&mut self) {
        let design = self.design;
        for (id, level) in design.unit_ids().map(|id| (id, design.level_of(id))) {
            let unit = design.unit(id);
            let is_hidden =
                design.scope(unit.scope).used.as_ref().is_some_and(|used| used.is_prelude);
            if is_hidden
                || matches!(
                    unit.purpose,
                    Purpose::Argument | Purpose::Setting(_) | Purpose::Output | Purpose::Goal
                )
                || self.units[id].is_per_pair
            {
                continue;
            }
            let value = self.held_value_of(id);
            let level = if value.is_loop() { Some(self.group_of(value.ty.shape)) } else { level };
            let block = unit.node.map(|node| design.bare(node));
            let is_integrator = |block: &_| design.is_integrator(*block);
            let states = block
                .filter(is_integrator)
                .map(|block| self.states.slots(&self.out, block))
                .into_iter()
                .flatten();
            let slots: Vec<_> = states.chain(self.units[id].slots.iter().copied()).collect();
            for (word, status) in Status::ALL
                .into_iter()
                .filter(|entry| entry.1 != Status::State && unit.purpose.is_named())
            {
                let count = unit.node.map(|node| self.status(node, status).terms[0]);
                let values =
                    count.into_iter().map(|count| self.show_lazily(level, count)).collect();
                self.outputs.names.insert(
                    format!("{}.{word}", design.full_name(id)),
                    Readable {
                        level,
                        ty: Default::default(),
                        values,
                        slots: Vec::new(),
                        limits: Vec::new(),
                    },
                );
            }
            let g = self.g;
            let terms = match (value.ty.shape, &slots[..]) {
                // The host reads a ring where it lies. These keep its slots alive.
                (Shape::Queue(..), &[len, cells, head]) => {
                    vec![g.load(len), g.load_at(cells, 0.0), g.load(head)]
                }
                _ => value.terms.to_vec(),
            };
            let values = terms.into_iter().map(|term| self.show_lazily(level, term)).collect();
            let limits: Vec<_> =
                slots.iter().filter_map(|&slot| self.states.bounds(slot)).collect();
            let limits = limits
                .into_iter()
                .map(|(lower, upper)| [lower, upper].map(|limit| self.show_lazily(level, limit)))
                .collect();
            self.outputs.names.entry(design.full_name(id)).or_insert(Readable {
                level,
                ty: value.ty,
                values,
                slots,
                limits,
            });
        }
    }

    fn finish_panels(&mut self) {
        let design = self.design;
        for panel in design.plots.iter().flatten() {
            if let Err(error) = panels::check(design, &self.out, &self.units, panel) {
                self.diagnostics.add(error);
            }
        }
        if self.requests.plots {
            self.outputs.panels = match &design.plots {
                Some(panels) => {
                    panels.iter().map(|panel| panel.map(|&unit| self.columns_of(unit))).collect()
                }
                None => panels::defaults(design, &self.outputs),
            };
        }
    }
}
