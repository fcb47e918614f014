//! What the model itself asks a run to show: its columns, results and checks.

use rustc_hash::FxHashSet;

use super::Lowerer;
use super::columns::{ColumnBuilder, named_elements};
use crate::language::nodes::{Diagnose, Diagram, FaultMessage, Tree, Value};

use crate::compiler::model::{Column, Observables};
use crate::foundation::diagnostic::Result;
use crate::ir::{Effect, Level, Op, Term};
use crate::language::design::{Purpose, Status, UnitId};

impl Lowerer<'_> {
    pub(super) fn columns(&mut self) -> ColumnBuilder<'_> {
        let Self { design, g, ref units, ref mut dynamics, .. } = *self;
        ColumnBuilder { design, g, units, dynamics, most: usize::MAX }
    }

    /// Runs `body` as if it were lowering this unit.
    pub(super) fn as_unit<R>(
        &mut self,
        unit: UnitId,
        body: impl FnOnce(&mut Self) -> Result<R>,
    ) -> Option<R> {
        let node = self.design.unit(unit).node?;
        let outcome = self.within(self.top(self.design.level_of(unit), node), body);
        outcome.map_err(|error| self.problems.fail(node, error)).ok()
    }

    pub(super) fn require_finite(&mut self, value: Term, name: &str) {
        let failed = self.g.not_finite(value);
        self.checker().require(failed, value, FaultMessage::NotFinite(format!("`{name}`")));
    }

    /// A unit that says yes or no.
    pub(super) fn condition_of(&mut self, unit: UnitId) -> Term {
        let condition = self.as_unit(unit, |this| {
            let value = this.value_of(unit).into_float()?;
            this.require_finite(value, &this.design.full_name(unit));
            Ok(this.g.truth(value))
        });
        condition.unwrap_or(self.g.constant(0.0))
    }

    /// A loop that is shown gets code for each element.
    fn spend_on_columns(&mut self, unit: UnitId) -> Result<()> {
        let value = self.units.value(self.g, unit);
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
            self.problems.fail(node, error);
            return Vec::new();
        }
        let value = self.value_of(unit);
        let mut columns = self.columns().of_unit(unit);
        let is_integrator = design.is_integrator(node);
        if design.node(node).is_behavior {
            let running = Value::float(self.is_running(node));
            columns.extend(self.columns().of_value(level, &format!("{name}.running"), &running));
            if purpose == Purpose::Named
                && let Some(machine) = design.machine_under(node)
            {
                let state = self.status(machine, Status::State);
                columns.extend(self.columns().of_value(level, &format!("{name}.state"), &state));
            }
        } else if !(value.ty.is_symbol
            || is_integrator
            || matches!(purpose, Purpose::Variable | Purpose::Command))
        {
            self.as_unit(unit, |this| {
                for (at, (name, term)) in
                    named_elements(this.g, &design.full_name(unit), &value).enumerate()
                {
                    // The outputs of an FMU go by their own names.
                    let name = if design.fmu(node).is_some() { &columns[at].name } else { &name };
                    this.require_finite(term, name);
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
            if !seen.insert(term) {
                continue;
            }
            waiting.extend(g.operands(term));
            waiting.extend(g.source(term));
            if let Some(slot) = g.op(term).loaded() {
                waiting.extend(g.initial(slot));
                waiting.extend(g.first_cells(slot));
            }
        }
        seen.into_iter().any(|term| is_sought(g.op(term)))
    }

    fn observables(&mut self, level: Level) -> Observables {
        let g = self.g;
        let owner = self.design.owner(level);
        let active = self.presence(level).active;
        let period = self.presence(level).period;
        if let (Some(unit), Op::Load(slot), None) = (owner.active, g.op(active), owner.source) {
            let condition = self.condition_of(unit);
            // A condition that asks about agents needs them all to be there at first.
            if let Some(first) = g.initial(slot) {
                let asks = self.reads_at_first(condition, Op::is_job);
                g.connect(first, if asks { g.constant(1.0) } else { condition });
            }
            let store = Effect::Store(slot, condition);
            self.dynamics.effects.before_ticks.push((level, store));
        }
        let mut record: Vec<_> = owner.record.iter().flat_map(|&unit| self.record(unit)).collect();
        // The file has these columns already.
        let mut names: FxHashSet<_> =
            ["t"].into_iter().chain(level.map(|_| "id")).map(str::to_owned).collect();
        record.retain(|column| names.insert(column.name.clone()));
        let is_always_active = g.literal(active).is_some();
        Observables {
            record,
            active: (!is_always_active).then(|| self.dynamics.show(level, active)),
            period,
            ..Observables::default()
        }
    }

    pub(super) fn finish_outputs(&mut self) {
        let design = self.design;
        self.outputs.observables = design.levels().map(|level| self.observables(level)).collect();

        for &unit in &design.results {
            if let Err(error) = self.spend_on_columns(unit) {
                return self.problems.add(error);
            }
            self.as_unit(unit, |this| {
                this.warn_if_result_rests_on_nan(unit);
                Ok(())
            });
            let value = self.value_of(unit);
            let columns = self.columns().of_value(None, design.unit(unit).name.as_str(), &value);
            self.outputs.results.extend(columns);
        }
        for column in &self.outputs.results {
            self.dynamics.shown[column.value.0].is_lazy = true;
        }
        if let Some(unit) = design.stop_when {
            let store = Effect::Store(self.dynamics.stop, self.condition_of(unit));
            self.dynamics.effects.settle.push((None, store));
            self.as_unit(unit, |this| {
                this.warn_if_stop_reads_nan(unit);
                Ok(())
            });
        }
        for &unit in &design.breaks {
            let holds = self.condition_of(unit);
            let holds = self.dynamics.show(None, holds);
            self.outputs.host.breaks.push(holds);
        }
        for check in &design.expect {
            let subject = check.settings.iter().find(|(name, _)| *name == "condition");
            let node =
                subject.and_then(|&(_, unit)| design.unit(unit).node).unwrap_or(self.at.node);
            let monitor = self.within(self.top(None, node), |this| this.monitor(check));
            self.outputs.monitors.push(monitor);
        }
        self.finish_site();
        for group in design.levels().flatten() {
            if let Some(source) = design.owner(Some(group)).source {
                self.add_source(group, source);
            }
        }
        self.outputs.host.births = Some(self.owners[0].births);
    }
}
