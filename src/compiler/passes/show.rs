//! Shows what a client asks to see beyond the model's own `record`, and hides what it does not need.

use super::panels;
use crate::compiler::lower::Lowered;
use crate::compiler::model::{Margin, NamedValue, Requests, Verdict};
use crate::foundation::diagnostic::Report;
use crate::ir::Level;
use crate::language::design::{Purpose, owner_index};
use crate::language::read::ast::Claim;

/// A drawing or a replay is given this many elements of a value at most.
const MOST_ELEMENTS: usize = 4096;

pub fn run(model: &mut Lowered, requests: &Requests, report: &mut Report) {
    model.dynamics.tells_held = requests.plots || requests.held;
    for level in model.design.levels() {
        if requests.plots || requests.places {
            place(model, level);
        }
        if requests.nodes {
            values(model, level, requests.reasons);
        }
    }
    checks(model, requests);
    pictures(model, requests.plots, report);
}

/// Where each agent is.
fn place(model: &mut Lowered, level: Level) {
    let design = model.design;
    let Some(unit) = level.and(design.find(design.owner(level).scope, "pos")) else { return };
    let place = model.units.value(model.g, unit);
    if place.ty.point().is_ok() {
        let shown = [0, 1].map(|axis| model.dynamics.show(level, place.terms[axis]));
        model.outputs.observables[owner_index(level)].place = Some(shown);
    }
}

fn values(model: &mut Lowered, level: Level, with_params: bool) {
    let design = model.design;
    let scope = design.owner(level).scope;
    for unit in design.scope(scope).names.keys().filter_map(|name| design.find(scope, name)) {
        let is_shown = match design.unit(unit).purpose {
            Purpose::Signal | Purpose::Variable | Purpose::Command => true,
            Purpose::Param => with_params,
            _ => false,
        };
        if is_shown {
            let columns = model.columns().at_most(MOST_ELEMENTS).of_unit(unit);
            let ty = model.units.value(model.g, unit).ty;
            let len = if ty.is_queue() { 1 } else { ty.shape.count() };
            model.outputs.observables[owner_index(level)].values.push(NamedValue {
                unit,
                columns,
                len,
            });
        }
    }
}

fn checks(model: &mut Lowered, requests: &Requests) {
    let dynamics = &mut model.dynamics;
    for monitor in &mut model.outputs.monitors {
        // A picture of a failure shows the values in a check on every row.
        if requests.plots {
            for column in monitor.witnesses.iter() {
                dynamics.shown[column.value.0].is_lazy = false;
            }
        }
        if let Verdict::Rows { failed, undefined, .. } = monitor.verdict
            && requests.reasons
            && monitor.claim != Claim::Finally
        {
            dynamics.shown[failed.0].is_lazy = false;
            dynamics.shown[undefined.0].is_lazy = false;
        }
        let unasked = match monitor.margin.take_if(|_| !requests.margins) {
            Some(Margin::Kept(parts)) => parts,
            Some(Margin::Followed { robustness, opens, .. }) => vec![robustness, opens],
            None => Vec::new(),
        };
        for shown in unasked {
            dynamics.hide(model.g, shown);
        }
    }
}

/// The panels are checked even if nobody draws them.
fn pictures(model: &mut Lowered, are_drawn: bool, report: &mut Report) {
    let design = model.design;
    for panel in design.plots.iter().flatten() {
        report.keep(panels::check(design, &model.dynamics, &model.units, panel));
    }
    if are_drawn {
        model.outputs.panels = match &design.plots {
            Some(panels) => panels
                .iter()
                .map(|panel| panel.map(|&unit| model.columns().of_unit(unit)))
                .collect(),
            None => panels::defaults(design, &model.outputs),
        };
    }
}
