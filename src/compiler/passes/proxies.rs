//! Sends what trees assign to integrators to their states, within their bounds.
//!
//! A tree may be lowered before an integrator that it assigns to, so it writes a proxy slot.

use rustc_hash::FxHashMap;

use crate::compiler::lower::Lowered;
use crate::ir::walk::{Rewriter, Step};
use crate::ir::{Effect, Statement};

pub fn replace(model: &mut Lowered) {
    let g = model.g;
    let mut states = FxHashMap::default();
    let mut loads = Rewriter::default();
    for (&proxy, &(block, element)) in model.slots.proxies() {
        let state = model.states.slots(block)[element];
        states.insert(proxy, state);
        loads.set(g.load(proxy), g.load(state));
    }
    if states.is_empty() {
        return;
    }
    for statement in model.dynamics.trees.procedures.iter_mut().flatten() {
        statement.rewrite(|root| loads.apply(g, root, |_| Step::Rebuild));
        let Statement::Do(effects) = statement else { continue };
        for effect in effects {
            if let Effect::Store(proxy, mut value) = *effect
                && let Some(&state) = states.get(&proxy)
            {
                if let Some((lower, upper)) = model.states.bounds(state) {
                    value = g.clamp(value, lower, upper);
                }
                *effect = Effect::Store(state, value);
            }
        }
    }
}
