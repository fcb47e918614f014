//! Has one loop check that all elements of a long vector are finite.
//!
//! Lowering gives a recorded vector a check for each element, whose fault names its column. That would
//! be scalar code for each, on every row.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::compiler::lower::Lowered;
use crate::ir::elements::Element;
use crate::ir::{Effect, FaultId, Graph, Group, Term};

/// The element that an effect requires to be finite, and its fault.
fn checked_element(g: &Graph, effect: &Effect) -> Option<(Element, FaultId)> {
    let &Effect::Check { failed, value, fault } = effect else { return None };
    let element = Element::of(g, value)?;
    (failed == g.not_finite(value)).then_some((element, fault))
}

pub fn join(model: &mut Lowered) {
    let g = model.g;
    let hidden_groups: Vec<_> = model.hidden_groups().collect();
    let dynamics = &mut model.dynamics;
    let mut vectors: FxHashMap<(Group, Term), BTreeMap<usize, FaultId>> = FxHashMap::default();
    for (_, effect) in dynamics.effects.settle.iter().filter(|(level, _)| level.is_none()) {
        if let Some((Element { group, whole, index }, fault)) = checked_element(g, effect) {
            vectors.entry((group, whole)).or_default().entry(index).or_insert(fault);
        }
    }
    vectors.retain(|(group, _), faults| {
        let size = dynamics.group_sizes[group.0 as usize];
        hidden_groups.contains(group) && faults.keys().copied().eq(0..size)
    });
    for (level, effect) in std::mem::take(&mut dynamics.effects.settle) {
        if let Some((Element { group, whole, .. }, fault)) = checked_element(g, &effect)
            && level.is_none()
            && let Some(faults) = vectors.get(&(group, whole))
        {
            if fault == faults[&0] {
                let check = Effect::Check { failed: g.not_finite(whole), value: whole, fault };
                dynamics.effects.settle.push((Some(group), check));
                let of_elements = faults.values().copied().collect();
                model.outputs.messages.faults_of_elements.insert(fault, of_elements);
            }
        } else {
            dynamics.effects.settle.push((level, effect));
        }
    }
}
