//! Gives each shown value a slot, from which the host reads it.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::model::{Dynamics, Shown};
use crate::compiler::schedule::{Alias, Effects};
use crate::ir::elements::Element;
use crate::ir::{Effect, Graph, Level, Op, Slot, Term};

/// When a shown value is up to date without the stores that wait until the host asks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    /// It is a state or a variable itself.
    Always,
    /// The row has stored it as it settled.
    UntilWritten,
    Never,
}

#[derive(Default)]
pub(super) struct Placement {
    /// One for each shown value.
    pub slots: Vec<Slot>,
    pub freshness: Vec<Freshness>,
    /// The same slots, but for an element of a loop: one slot holds all of those, so that the loop stores them.
    pub holders: Vec<Slot>,
    pub aliases: Vec<Alias>,
    /// The stores that wait until the host asks.
    pub lazy: Effects,
}

impl Placement {
    pub fn of(g: &Graph, model: &mut Dynamics) -> Self {
        let mut placement = Self::default();
        let mut stored: FxHashMap<(Level, Term, bool), Slot> = FxHashMap::default();
        let mut stored_again = FxHashSet::default();
        for &Shown { mut level, mut term, is_lazy } in &model.shown {
            let is_there = |it: &Element| it.index < model.group_sizes[it.group.0 as usize];
            let element = Element::of(g, term).filter(|it| level.is_none() && is_there(it));
            if let Some(element) = element {
                level = Some(element.group);
                term = element.whole;
            }
            let known =
                [false, is_lazy].into_iter().find_map(|lazy| stored.get(&(level, term, lazy)));
            let holder = match (g.op(term), known) {
                (Op::Load(slot), _) | (_, Some(&slot)) => slot,
                _ => {
                    let slot = g.slot(level);
                    let stores =
                        if is_lazy { &mut placement.lazy } else { &mut model.effects.settle };
                    stores.push((level, Effect::Store(slot, term)));
                    stored.insert((level, term, is_lazy), slot);
                    slot
                }
            };
            let freshness = match g.op(term) {
                Op::Load(_) => Freshness::Always,
                _ if stored.contains_key(&(level, term, false)) => Freshness::UntilWritten,
                _ => Freshness::Never,
            };
            let may_be_written = is_lazy && model.steering.is_some();
            if may_be_written && freshness == Freshness::UntilWritten && stored_again.insert(holder)
            {
                placement.lazy.push((level, Effect::Store(holder, term)));
            }
            placement.freshness.push(freshness);
            placement.holders.push(holder);
            placement.slots.push(match element {
                Some(Element { index, .. }) if g.level(holder).is_some() => {
                    let slot = g.slot(None);
                    placement.aliases.push(Alias { slot, column: holder, index });
                    slot
                }
                _ => holder,
            });
        }
        placement
    }
}
