//! Sends what trees assign to integrators to their states, within their bounds.
//!
//! A tree may be lowered before an integrator that it assigns to, so it writes a proxy slot.

use rustc_hash::FxHashMap;

use crate::compiler::lower::parts::node_slots::NodeSlots;
use crate::compiler::lower::parts::states::StateTable;
use crate::compiler::model::Dynamics;
use crate::ir::walk::{Rewriter, Step};
use crate::ir::{Effect, Graph, Slot, Statement};

pub fn replace(g: &Graph, slots: &NodeSlots, states: &StateTable, model: &mut Dynamics) {
    if slots.proxies().is_empty() {
        return;
    }
    let targets = slots.proxies().iter();
    let targets: FxHashMap<_, _> =
        targets.map(|(&proxy, &(block, at))| (proxy, states.slot(model, block, at))).collect();
    let state_of = |proxy: Slot| *targets.get(&proxy)?;
    let mut loads = Rewriter::default();
    for &proxy in slots.proxies().keys() {
        if let Some(state) = state_of(proxy) {
            loads.set(g.load(proxy), g.load(state));
        }
    }
    for statement in model.procedures.iter_mut().flatten() {
        statement.rewrite(|root| loads.apply(g, root, |_| Step::Rebuild));
        let Statement::Do(effects) = statement else { continue };
        for effect in effects {
            if let Effect::Store(proxy, value) = *effect
                && let Some(state) = state_of(proxy)
            {
                let clamp = |(lower, upper)| g.clamp(value, lower, upper);
                *effect = Effect::Store(state, states.bounds(state).map_or(value, clamp));
            }
        }
    }
}
