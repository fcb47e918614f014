//! Lets a host read and write values by name, and stop at a `breakpoint`.

use super::watch::clear_on_arrival;
use crate::compiler::lower::Lowered;
use crate::compiler::lower::parts::constants::Tunable;
use crate::compiler::lower::parts::loops::hidden_group;
use crate::compiler::model::{Outcome, Readable};
use crate::ir::{Group, Level, Statement, Term};
use crate::language::design::{Purpose, UnitId, owner_index};
use crate::language::nodes::{NodeId, Type};

pub fn run(model: &mut Lowered, has_host: bool) {
    if !has_host {
        return drop_pauses(model);
    }
    let g = model.g;
    let design = model.design;
    for (node, met) in std::mem::take(&mut model.slots.breakpoints) {
        let level = g.level(met);
        let met = model.dynamics.show(level, g.load(met));
        model.outputs.host.breakpoints.push((node, level, met));
    }
    if let Some(births) = model.outputs.host.births {
        model.dynamics.show(None, g.load(births));
    }
    for id in design.unit_ids() {
        let unit = design.unit(id);
        let is_inner = matches!(
            unit.purpose,
            Purpose::Argument | Purpose::Setting(_) | Purpose::Output | Purpose::Goal
        );
        if is_inner || design.is_built_in(unit.scope) || model.units[id].is_per_pair {
            continue;
        }
        if let Some(node) = unit.node
            && unit.purpose.is_named()
        {
            name_statuses(model, id, node);
        }
        let readable = readable(model, id);
        model.outputs.host.names.entry(design.full_name(id)).or_insert(readable);
    }
    for group in design.levels().flatten() {
        name_presence(model, group);
    }
}

/// Without a host, the store that pauses a run would only keep agents on one thread.
fn drop_pauses(model: &mut Lowered) {
    let paused = model.dynamics.trees.paused;
    for statement in model.dynamics.trees.procedures.iter_mut().flatten() {
        if let Statement::Do(effects) = statement {
            effects.retain(|effect| effect.target() != Some(paused));
        }
    }
    model.outputs.host.births = None;
    model.outputs.host.replaceable.clear();
}

fn name_presence(model: &mut Lowered, group: Group) {
    let active = match model.outputs.observables[owner_index(Some(group))].active {
        Some(active) => model.dynamics.shown[active.0].term,
        None => model.g.constant(1.0),
    };
    let readable = read_only(model, Some(group), Type::FLOAT, &[active]);
    let name = format!("{}.active", model.design.group_name(group));
    model.outputs.host.names.entry(name).or_insert(readable);
}

fn name_statuses(model: &mut Lowered, unit: UnitId, node: NodeId) {
    let g = model.g;
    let level = model.design.level_of(unit);
    let older_slots = g.slots().len();
    let watch = model.slots.watch(g, node, level);
    for slot in g.slots().skip(older_slots) {
        clear_on_arrival(model, slot);
    }
    let statuses = [
        ("running", model.slots.running[&node]),
        ("successes", g.load(watch.count(Outcome::Success))),
        ("failures", g.load(watch.count(Outcome::Failure))),
        ("halts", g.load(watch.count(Outcome::Halted))),
    ];
    for (word, term) in statuses {
        let readable = read_only(model, level, Type::FLOAT, &[term]);
        model
            .outputs
            .host
            .names
            .insert(format!("{}.{word}", model.design.full_name(unit)), readable);
    }
}

fn read_only(model: &mut Lowered, level: Level, ty: Type, terms: &[Term]) -> Readable {
    let values = terms.iter().map(|&term| model.dynamics.show_lazily(level, term)).collect();
    Readable {
        level,
        ty,
        values,
        is_param: false,
        is_tunable: false,
        slots: Vec::new(),
        sources: Vec::new(),
        limits: Vec::new(),
    }
}

fn readable(model: &mut Lowered, unit: UnitId) -> Readable {
    let g = model.g;
    let design = model.design;
    let value = model.units.value(g, unit);
    let mut level = design.level_of(unit);
    if value.is_loop() {
        level = Some(hidden_group(design, &mut model.dynamics.group_sizes, value.ty.shape.count()));
    }
    let slots = match design.unit(unit).node.map(|node| design.bare(node)) {
        Some(block) if design.is_integrator(block) => model.states.slots(block).to_vec(),
        _ => model.units[unit].slots.clone(),
    };
    let terms = match slots[..] {
        // The host reads a ring where it lies. These keep its slots alive.
        [len, cells, head] if value.ty.is_queue() => {
            vec![g.load(len), g.load_at(cells, 0.0), g.load(head)]
        }
        _ => value.terms.to_vec(),
    };
    let mut readable = read_only(model, level, value.ty, &terms);
    for (lower, upper) in slots.iter().filter_map(|&slot| model.states.bounds(slot)) {
        readable.limits.push([lower, upper].map(|limit| model.dynamics.show_lazily(level, limit)));
    }
    let is_param = design.unit(unit).purpose == Purpose::Param;
    let is_tunable = model.constants.free_slots(Tunable::Param(unit)).is_some();
    Readable { slots, is_param, is_tunable, ..readable }
}
