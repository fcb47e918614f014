//! Writes loops out, with a slot and a term for each element.
//!
//! An analysis needs that for all long vectors. A run needs it only in [rare cases](needed), and then only
//! for the vectors of that one length. The bits are those of the loop.
//!
//! It takes two steps. First each [state, effect or check](entries) that stands for all elements is repeated, and
//! reads its own element out of a column. Then each column is replaced by the [list](columns) of its
//! elements, and those reads fold.

mod columns;
mod entries;
mod needed;

use rustc_hash::{FxHashMap, FxHashSet};

use super::rewrite::rewrite;
use crate::compiler::lower::Lowered;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::MOST_OPERATIONS;
use crate::ir::{Graph, Group, Level, Op, Slot, SlotInfo, Term, Traits};

/// The loops that are written out.
#[derive(Default)]
pub struct Unrolled {
    /// The hidden groups, each with its size.
    sizes: FxHashMap<Group, usize>,
    /// For each of their slots, the first of the slots that replace it.
    first_slots: FxHashMap<Slot, Slot>,
    /// The slots that replace those.
    new_slots: std::ops::Range<u32>,
}

impl Unrolled {
    /// The number of elements, if this is a group that is written out.
    fn size(&self, level: Level) -> Option<usize> {
        self.sizes.get(&level?).copied()
    }

    fn slot(&self, slot: Slot, element: usize) -> Slot {
        match self.first_slots.get(&slot) {
            Some(first) => Slot(first.0 + element as u32),
            None => slot,
        }
    }

    /// The slots that hold now what lowering has put into one.
    pub fn slots(&self, g: &Graph, slot: Slot) -> Vec<Slot> {
        let count = self.size(g.level(slot)).unwrap_or(1);
        (0..count).map(|element| self.slot(slot, element)).collect()
    }

    /// Whether a slot holds one element of what lowering has put into another.
    pub fn is_new(&self, slot: Slot) -> bool {
        self.new_slots.contains(&slot.0)
    }

    /// A term that stands for one element of a loop, until the columns are replaced.
    fn element(&self, g: &Graph, level: Level, term: Term, element: usize) -> Term {
        match level {
            Some(group) if g.has(term, Traits::AGENT) => g.make(
                Op::Across,
                &[g.make(Op::Column(group), &[term]), g.constant(element as f64)],
            ),
            _ => term,
        }
    }
}

fn too_long() -> Diagnostic {
    Diagnostic::plain("a long vector needs code for each element here, which exceeds the limit of 10 million operations")
        .hint("use a shorter vector; an analysis, an algebraic loop and an assignment in a tree each need such code")
}

pub fn run(model: &mut Lowered, all: bool) -> Result<Unrolled> {
    let g = model.g;
    let groups: FxHashSet<Group> =
        if all { model.hidden_groups().collect() } else { needed::groups(model) };
    if groups.is_empty() {
        return Ok(Unrolled::default());
    }
    let sizes: FxHashMap<_, _> =
        groups.into_iter().map(|group| (group, model.dynamics.size(Some(group)))).collect();
    let mut unrolled = Unrolled { sizes, ..Unrolled::default() };
    let old_slots: Vec<_> =
        g.slots().filter(|&slot| unrolled.size(g.level(slot)).is_some()).collect();
    let cells = old_slots.iter().filter_map(|&slot| unrolled.size(g.level(slot)));
    if cells.chain(unrolled.sizes.values().copied()).sum::<usize>() > MOST_OPERATIONS {
        return Err(too_long());
    }

    let first_new = g.slots().len() as u32;
    for &slot in &old_slots {
        add_slots(g, &mut unrolled, slot);
    }
    unrolled.new_slots = first_new..g.slots().len() as u32;
    entries::repeat(model, &unrolled);
    let substitution = columns::replace(g, &unrolled).ok_or_else(too_long)?;
    rewrite(model, &substitution);
    Ok(unrolled)
}

/// Replaces a slot of a hidden group by one of the model for each element.
fn add_slots(g: &Graph, unrolled: &mut Unrolled, slot: Slot) {
    let info = g.info(slot);
    let outer_origin = g.origin.replace(info.origin);
    unrolled.first_slots.insert(slot, Slot(g.slots().len() as u32));
    for element in 0..unrolled.size(info.level).unwrap_or(0) {
        let initial = info.initial.map(|term| unrolled.element(g, info.level, term, element));
        g.add_slot(SlotInfo { level: None, initial, ..info.clone() });
    }
    g.origin.set(outer_origin);
    g.change_slot(slot, |info| info.initial = None);
}
