//! What a run shows: columns, panels, results, values by name, and a linearisation.

use rustc_hash::FxHashSet;

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Result, suggest};
use crate::ir::{Effect, Level, Op, Term};
use crate::model::design::{Purpose, UnitId, owner_index};
use crate::model::read::ast::{Panel, Plot};
use crate::model::{Column, LinearTerms, Readable, Seen, Shown, ShownId};
use crate::nodes::{Complaint, Diagram, Shape, Tree, Value};
use crate::syntax::document::Text;

/// The default picture shows this many values at most.
const MOST_PLOTTED: usize = 24;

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

    fn elements(name: &str, value: &Value) -> impl Iterator<Item = (String, Term)> {
        value
            .terms
            .iter()
            .enumerate()
            .map(move |(at, &term)| (format!("{name}{}", value.ty.shape.suffix(at)), term))
    }

    pub(super) fn columns(&mut self, level: Level, name: &str, value: &Value) -> Vec<Column> {
        let column = |(name, term)| Column {
            name,
            is_symbol: value.ty.is_symbol,
            value: self.show(level, term),
        };
        Self::elements(name, value).map(column).collect()
    }

    fn columns_of(&mut self, unit: UnitId) -> Vec<Column> {
        self.columns(
            self.design.level_of(unit),
            self.design.unit(unit).name.as_str(),
            &self.value_of(unit),
        )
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
                Complaint::NotFinite(format!("`{}`", this.design.full_name(unit))),
            );
            Ok(this.g.truth(value))
        });
        condition.unwrap_or(self.g.constant(0.0))
    }

    fn record(&mut self, unit: UnitId) -> Vec<Column> {
        let (design, level) = (self.design, self.design.level_of(unit));
        let (name, purpose) = (design.unit(unit).name.as_str(), design.unit(unit).purpose);
        let Some(node) = design.unit(unit).node else { return Vec::new() };
        let (value, mut columns) = (self.value_of(unit), self.columns_of(unit));
        let is_integrator =
            design.kind(design.bare(node)).is_some_and(|kind| kind.name == "integrator");
        if design.node(node).is_behavior {
            let running = Value::float(self.is_running(node));
            columns.extend(self.columns(level, &format!("{name}.running"), &running));
        } else if !(value.ty.is_symbol
            || is_integrator
            || matches!(purpose, Purpose::Variable | Purpose::Command))
        {
            self.as_unit(unit, |this| {
                for (name, term) in Self::elements(&design.full_name(unit), &value) {
                    this.require(
                        this.g.not_finite(term),
                        term,
                        Complaint::NotFinite(format!("`{name}`")),
                    );
                }
                Ok(())
            });
        }
        columns
    }

    fn seen(&mut self, level: Level) -> Seen {
        let (g, owner) = (self.g, self.design.owner(level));
        let (active, period) =
            (self.owners[owner_index(level)].active, self.owners[owner_index(level)].period);
        if let (Some(unit), Op::Load(slot)) = (owner.active, g.op(active)) {
            let store = Effect::Store(slot, self.condition_of(unit));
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
            (self.wishes.plots || self.wishes.places)
                && matches!(place.ty.shape, Shape::Vector(2 | 3))
        });
        let root =
            owner.tree.and_then(|tree| self.design.unit(tree).node).filter(|_| self.watches_all());
        Seen {
            record,
            active: owner.active.map(|_| self.show(level, active)),
            place: place.map(|place| [0, 1].map(|axis| self.show(level, place.terms[axis]))),
            lanes: root.map_or(Vec::new(), |root| self.lanes(level, root)),
            period,
        }
    }

    fn default_panels(&self) -> Vec<Panel<Vec<Column>>> {
        let groups = self
            .design
            .owners
            .iter()
            .zip(&self.outputs.seen)
            .filter(|(_, seen)| seen.place.is_some());
        let groups: Vec<_> = groups.filter_map(|(owner, _)| owner.name.clone()).collect();
        let shown = self.outputs.seen[0].record.iter().take(MOST_PLOTTED).cloned();
        let (symbols, numbers): (Vec<_>, Vec<_>) = shown.partition(|column| column.is_symbol);
        let series = numbers
            .chunks(6)
            .chain(symbols.chunks(6))
            .map(|columns| Plot::Time(vec![columns.to_vec()]));
        let paths = (!groups.is_empty()).then_some(Plot::Paths(groups, 0.0));
        paths.into_iter().chain(series).map(|plot| Panel { title: None, plot }).collect()
    }

    fn check_panel(&self, panel: &Panel<UnitId>) -> Result<()> {
        let ty = |unit: UnitId| self.value_of(unit).ty;
        let has_place = |name: &Text| {
            let owner = self
                .design
                .owners
                .iter()
                .find(|owner| owner.name.as_ref().is_some_and(|own| own.text == name.text));
            owner
                .and_then(|owner| self.design.find(owner.scope, "pos"))
                .is_some_and(|pos| matches!(ty(pos).shape, Shape::Vector(2 | 3)))
        };
        let exists = |(level, agent, _): (Level, usize, _)| {
            agent < level.map_or(1, |group| self.out.group_sizes[group.0 as usize])
        };
        match &panel.plot {
            Plot::Phase { x, .. } if ty(*x).shape != Shape::Single => {
                Err(Diagnostic::error(self.design.unit(*x).name.span, format!("`x` must be a float, but is {}", ty(*x)))
                    .hint("pick an element, as in `{x: p.x, y: p.y}`"))
            }
            Plot::Paths(names, _) if let Some(name) = names.iter().find(|name| !has_place(name)) => {
                Err(Diagnostic::error(name.span, format!("`pos` of `{}` must be a vector of 2 or 3", name.text)))
            }
            Plot::Status(name) if !self.design.tree_called(name.as_str()).is_some_and(exists) => {
                Err(Diagnostic::error(name.span, format!("there is no tree called `{}`", name.text))
                    .hint("write `tree` for the model's, `group` or `group[2]` for an agent's, or a node's `name`"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn finish_outputs(&mut self) {
        let design = self.design;
        self.outputs.seen = design.levels().map(|level| self.seen(level)).collect();
        for panel in design.plots.iter().flatten() {
            self.report.keep(self.check_panel(panel));
        }
        if self.wishes.plots {
            self.outputs.panels = match &design.plots {
                Some(panels) => {
                    panels.iter().map(|panel| panel.map(|&unit| self.columns_of(unit))).collect()
                }
                None => self.default_panels(),
            };
        }
        self.outputs.results =
            design.results.iter().flat_map(|&unit| self.columns_of(unit)).collect();
        self.outputs
            .results
            .iter()
            .for_each(|column| self.out.shown[column.value.0].is_lazy = true);
        if let Some(unit) = design.stop_when {
            let store = Effect::Store(self.out.stop, self.condition_of(unit));
            self.out.settle.push((None, store));
        }
        self.outputs.monitors = design.expect.iter().map(|check| self.monitor(check)).collect();
        if self.wishes.names {
            self.readable_names();
        }
        let linear = self.linear_terms();
        self.report.keep(linear);
    }

    fn readable_names(&mut self) {
        let design = self.design;
        for (id, level) in design.unit_ids().map(|id| (id, design.level_of(id))) {
            let unit = design.unit(id);
            let is_hidden =
                design.scope(unit.scope).used.as_ref().is_some_and(|used| used.is_prelude);
            if is_hidden
                || matches!(unit.purpose, Purpose::Argument | Purpose::Setting(_) | Purpose::Output)
                || self.units[id.0 as usize].is_per_pair
            {
                continue;
            }
            let (value, block) = (self.value_of(id), unit.node.map(|node| design.bare(node)));
            let is_integrator =
                |block: &_| design.kind(*block).is_some_and(|kind| kind.name == "integrator");
            let states = block
                .filter(is_integrator)
                .and_then(|block| self.states_of.get(&block))
                .into_iter()
                .flatten();
            let slots = states
                .map(|&at| self.out.states[at].slot)
                .chain(self.units[id.0 as usize].slots.iter().copied())
                .collect();
            let values = value.terms.iter().map(|&term| self.show_lazily(level, term)).collect();
            self.outputs.names.entry(design.full_name(id)).or_insert(Readable {
                level,
                values,
                slots,
            });
        }
    }

    /// Adds a slot that stays 0 to each element of an input of a linearisation.
    pub(super) fn probed(&mut self, unit: UnitId, value: Value) -> Value {
        let inputs = self.wishes.linear.iter().flat_map(|(inputs, _)| inputs);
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

    fn linear_terms(&mut self) -> Result<()> {
        let (design, Some((inputs, outputs))) = (self.design, &self.wishes.linear) else {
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
        let mut state_names = vec![String::new(); self.out.states.len()];
        for (&block, states) in &self.states_of {
            let (name, shape) = (
                design.full_name(design.node(block).unit),
                if states.len() > 1 { Shape::Vector(states.len()) } else { Shape::Single },
            );
            states.iter().enumerate().for_each(|(at, &state)| {
                state_names[state] = format!("{name}{}", shape.suffix(at))
            });
        }
        let mut seen = rustc_hash::FxHashMap::default();
        for name in &mut state_names {
            let count = seen.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
            if *count > 1 {
                *name = format!("{name}#{count}");
            }
        }
        self.outputs.linear_names = [state_names, input_names, output_names];
        self.out.linear = Some(LinearTerms { inputs, outputs });
        Ok(())
    }
}
