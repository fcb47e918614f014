//! What a run carries from row to row, under names that outlast a compilation.

use super::ShownId;
use crate::ir::Slot;

/// For saved states, and for a run that goes on in an edited model.
#[derive(Default)]
pub struct NamedState {
    pub carried: Vec<Carried>,
    /// The values of the slots whose migration is `Derived`.
    pub derived: rustc_hash::FxHashMap<Slot, ShownId>,
    pub identities: rustc_hash::FxHashMap<u64, Identity>,
}

/// A slot that is part of a run's state.
pub struct Identity {
    /// One, or one for each element of a loop that is written out.
    pub slots: Vec<Slot>,
    /// The names of the `slot` nodes whose subtrees it belongs to.
    pub within: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StateSection {
    States,
    Variables,
    Memory,
}

/// Ends the name of each optional part, so that a model that lacks it can tell.
pub const OPTIONAL: &str = " (watching)";

/// Comes next to last in the name of a part whose block is the body of a loop.
pub const IN_A_LOOP: &str = " as a loop";

/// A part of what a run carries from row to row, under the name that a saved state gives it.
pub struct Carried {
    pub section: StateSection,
    pub name: String,
    pub slots: Vec<CarriedSlot>,
    pub is_symbol: bool,
    /// It only watches the run, so a state that lacks it is still whole.
    pub is_optional: bool,
    /// What it holds if the state is older than this part.
    pub migration: Option<crate::language::nodes::Migration>,
}

impl Carried {
    pub fn all_slots(&self) -> impl Iterator<Item = Slot> {
        self.slots.iter().flat_map(|carried| carried.slots.iter().copied())
    }
}

pub struct CarriedSlot {
    /// As lowering has made it. Its number gives its place among all that a node carries.
    pub lowered: Slot,
    /// That slot, or one for each element of a loop that is written out.
    pub slots: Vec<Slot>,
}
