//! Prepares a model for a host that writes into it between two rows.
//!
//! A write comes after its row. What is continuous follows it at once, and what acts on rows sees it on
//! the next: trees, held blocks and resets. So no block samples twice, and none misses an edge.

use rustc_hash::FxHashMap;

use crate::compiler::lower::Lowered;
use crate::compiler::model::{Dynamics, Steering, WrittenRise};
use crate::ir::{Effect, Graph, Storage};

/// The names must have been listed.
pub fn run(model: &mut Lowered, request: &Steering) {
    model.dynamics.steering = Some(request.clone());
    find_sources(model);
    connect_inputs(model, request.inputs_act_at_once);
    watch_resets(model.g, &mut model.dynamics);
}

/// An integrator that restarts, or that is `sampled`, has its next value ready in another slot.
fn find_sources(model: &mut Lowered) {
    let effects = &model.dynamics.effects;
    let copies = effects.before_stages.iter().chain(&effects.after_stages);
    let source_of: FxHashMap<_, _> = copies.copied().collect();
    for readable in model.outputs.host.names.values_mut() {
        let sources = readable.slots.iter().map(|slot| source_of.get(slot).copied());
        readable.sources = sources.collect::<Option<_>>().unwrap_or_default();
    }
}

/// As in exported C, an input is held over the step, and takes the host's value on the next row.
fn connect_inputs(model: &mut Lowered, act_at_once: bool) {
    let g = model.g;
    for port in &model.outputs.ports.inputs {
        let readable = &mut model.outputs.host.names[&port.name];
        readable.slots.clone_from(&port.slots);
        readable.sources.clear();
        readable.limits.clear();
        if act_at_once {
            continue;
        }
        for (slot, shown) in readable.slots.iter_mut().zip(&readable.values) {
            let next = g.slot_from(g.level(*slot), Storage::Changing, g.load(*slot));
            model.dynamics.effects.after_stages.push((*slot, next));
            model.dynamics.shown[shown.0].term = g.load(next);
            *slot = next;
        }
    }
}

fn watch_resets(g: &Graph, model: &mut Dynamics) {
    for reset in model.continuous.resets.iter_mut().filter(|reset| reset.needs_rise) {
        let level = g.level(reset.state);
        let written = WrittenRise { on_row: g.slot(level), waits: g.slot(level) };
        model.effects.settle.extend([
            (level, Effect::Store(written.on_row, g.truth(reset.condition))),
            (level, Effect::Store(written.waits, g.constant(0.0))),
        ]);
        reset.written = Some(written);
    }
}
