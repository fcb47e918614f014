//! What queries over the same groups have in common: their places, and their grids.
//!
//! Without it, each of many groups would go through all the others.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::{Group, Level, Term};
use crate::model::design::UnitId;
use crate::nodes::Value;

/// What is known of one list of groups.
#[derive(Default)]
pub struct Neighbourhood {
    /// The places of the first groups, as far as they have been read. All have one type.
    pub places: Vec<(Group, Value)>,
    /// One of the places reads what a tree's nodes have returned.
    pub looks_at_tree: bool,
    /// By radius, and by the asking group if its agents may differ in that.
    pub grids: FxHashMap<(Term, Level), Term>,
}

#[derive(Default)]
pub struct Neighbourhoods {
    known: FxHashMap<Vec<Group>, Neighbourhood>,
    /// The units that the places were read from.
    units: FxHashSet<UnitId>,
}

impl Neighbourhoods {
    pub fn of(&mut self, groups: &[Group]) -> &mut Neighbourhood {
        if !self.known.contains_key(groups) {
            self.known.insert(groups.to_vec(), Neighbourhood::default());
        }
        self.known.get_mut(groups).expect("it was just added")
    }

    pub fn depend_on(&mut self, unit: UnitId) {
        self.units.insert(unit);
    }

    /// Forgets everything, if this unit is one of the places.
    pub fn outdate(&mut self, unit: UnitId) {
        if self.units.contains(&unit) {
            *self = Self::default();
        }
    }
}
