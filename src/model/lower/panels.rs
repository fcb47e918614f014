//! The panels of a run's picture.

use super::Lowerer;
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::Level;
use crate::model::design::UnitId;
use crate::model::read::ast::{Panel, Plot};
use crate::model::{Column, MOST_PLOTTED};
use crate::nodes::Shape;
use crate::syntax::document::Text;

impl Lowerer<'_> {
    fn default_panels(&self) -> Vec<Panel<Vec<Column>>> {
        let groups = self
            .design
            .owners
            .iter()
            .zip(&self.outputs.observables)
            .filter(|(_, seen)| seen.place.is_some());
        let groups: Vec<_> = groups.filter_map(|(owner, _)| owner.name.clone()).collect();
        let shown = self.outputs.observables[0].record.iter().take(MOST_PLOTTED).cloned();
        let (symbols, numbers): (Vec<_>, Vec<_>) = shown.partition(|column| column.is_symbol);
        // Flags that flicker would hide the signals.
        let running: Vec<_> = numbers
            .iter()
            .filter_map(|column| column.name.strip_suffix(".running").map(str::to_owned))
            .collect();
        let (of_nodes, numbers): (Vec<_>, Vec<_>) = numbers.into_iter().partition(|column| {
            running.iter().any(|node| node == column.name.trim_end_matches(".running"))
        });
        let series = numbers
            .chunks(6)
            .chain(of_nodes.chunks(6))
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

    pub(super) fn finish_panels(&mut self) {
        let design = self.design;
        for panel in design.plots.iter().flatten() {
            self.report.keep(self.check_panel(panel));
        }
        if self.requests.plots {
            self.outputs.panels = match &design.plots {
                Some(panels) => {
                    panels.iter().map(|panel| panel.map(|&unit| self.columns_of(unit))).collect()
                }
                None => self.default_panels(),
            };
        }
    }
}
