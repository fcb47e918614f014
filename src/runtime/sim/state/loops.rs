//! Migrates the memory of a block on a long vector that was saved with a block for each element.
//!
//! Such a state lists all cells of one element, and then those of the next. A loop has one slot for all
//! elements at a time, under a name of its own.

use serde_json::Value;
use serde_json::value::to_raw_value;

use super::SavedCells;
use crate::compiler::model::{Carried, IN_A_LOOP, StateSection};
use crate::runtime::sim::Compiled;

impl SavedCells {
    pub(super) fn gather_loops(&mut self, model: &Compiled) {
        let parts = &model.outputs.state.carried;
        for looped in parts.iter().filter(|part| part.section == StateSection::Memory) {
            let plain_name = looped.name.replacen(IN_A_LOOP, "", 1);
            if plain_name == looped.name || self.0.contains_key(&looped.name) {
                continue;
            }
            let Some(Ok(saved)) =
                self.0.get(&plain_name).map(|raw| serde_json::from_str::<Vec<Value>>(raw.get()))
            else {
                continue;
            };
            let plain = parts.iter().find(|part| part.name == plain_name);
            let Some((of_block, of_elements)) = regroup(&saved, &Layout::of(model, plain, looped))
            else {
                continue;
            };
            let text = |cells: &[Value]| to_raw_value(cells).expect("it was read from JSON");
            self.0.swap_remove(&plain_name);
            self.0.insert(looped.name.clone(), text(&of_elements));
            if plain.is_some() {
                self.0.insert(plain_name, text(&of_block));
            }
        }
    }
}

/// The cells of a block that is the body of a loop.
struct Layout {
    elements: usize,
    /// For each cell of the first element and of the block as a whole, in the order in which they were made:
    /// whether each element has one of its own.
    is_per_element: Vec<bool>,
}

impl Layout {
    fn of(model: &Compiled, plain: Option<&Carried>, looped: &Carried) -> Self {
        let place = |slots: &[_]| model.program.place(slots[0]);
        let first = &looped.slots[0].slots;
        let elements = place(first).agents * first.len();
        let of_block = plain.iter().flat_map(|part| &part.slots).map(|carried| (carried, false));
        let mut slots: Vec<_> =
            of_block.chain(looped.slots.iter().map(|carried| (carried, true))).collect();
        slots.sort_by_key(|(carried, _)| carried.lowered);
        let cells =
            slots.into_iter().flat_map(|(carried, is_own)| vec![is_own; place(&carried.slots).len]);
        Self { elements, is_per_element: cells.collect() }
    }
}

/// The cells of the block as a whole, and those of its loop. `None` if their number does not fit.
fn regroup(saved: &[Value], layout: &Layout) -> Option<(Vec<Value>, Vec<Value>)> {
    let (first, later) = saved.split_at_checked(layout.is_per_element.len())?;
    let of_first = |wanted: bool| {
        let cells = first.iter().zip(&layout.is_per_element);
        cells.filter(move |&(_, &is_own)| is_own == wanted).map(|(cell, _)| cell.clone())
    };
    let cells_of_loop = of_first(true).count();
    // What comes first, such as the head of a ring, was made once for all elements.
    let stride = later.len() / (layout.elements - 1);
    let shared = cells_of_loop.checked_sub(stride)?;
    if stride * (layout.elements - 1) != later.len() {
        return None;
    }
    let mut of_elements = Vec::new();
    for (cell, value) in of_first(true).enumerate() {
        of_elements.push(value.clone());
        for element in 0..layout.elements - 1 {
            of_elements.push(match cell.checked_sub(shared) {
                Some(own) => later[element * stride + own].clone(),
                None => value.clone(),
            });
        }
    }
    Some((of_first(false).collect(), of_elements))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shared_head_is_repeated_and_the_rest_transposed() {
        // The time of the next sample, the head, and then two cells for each of three elements.
        let saved = [9, 7, 10, 11, 20, 21, 30, 31].map(Value::from);
        let layout = Layout { elements: 3, is_per_element: vec![false, true, true, true] };
        let (of_block, of_elements) = regroup(&saved, &layout).unwrap();
        assert_eq!(of_block, [9]);
        assert_eq!(of_elements, [7, 7, 7, 10, 20, 30, 11, 21, 31]);
        assert!(regroup(&saved[..7], &layout).is_none());
    }
}
