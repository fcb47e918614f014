//! What queries over the same groups have in common: the values that they read of each group, and
//! their grids. Without it, each of many groups would go through all the others.
//!
//! The radius sizes a grid's cells, and so sets the order of a sum. So only queries with one radius
//! share a grid.

use std::ops::{Index, IndexMut};

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::ir::{Group, Level, Term};
use crate::language::design::UnitId;
use crate::language::nodes::{NodeId, Value};

/// What is read of each group in a list.
#[derive(PartialEq, Eq, Hash)]
pub enum Subject {
    Places(Vec<Group>),
    /// The members of an `other.name`, by the first of them.
    Members(NodeId),
}

#[derive(Clone, Copy)]
pub struct GatheringId(usize);

#[derive(Default)]
pub struct Gathering {
    /// The values of the first groups, as far as they have been read. All have one type.
    pub values: Vec<(Group, Value)>,
    /// The neighbour's value, made of all those.
    pub other: Option<Value>,
    /// For places: by radius, and by the asking group if its agents may differ in that.
    pub grids: FxHashMap<(Term, Level), Term>,
    /// A value reads what a tree's nodes have returned, which depends on who asks.
    pub looks_at_tree: bool,
    /// A value has an error, or reads a unit that has.
    pub is_broken: bool,
}

impl Gathering {
    pub fn truncate(&mut self, len: usize) {
        self.values.truncate(len);
        self.other = None;
        self.grids.clear();
    }
}

#[derive(Default)]
pub struct Gatherings {
    all: IndexMap<Subject, Gathering, FxBuildHasher>,
    /// For each unit, the values that read it.
    readers: FxHashMap<UnitId, Vec<(GatheringId, usize)>>,
    /// By the bits of a constant radius: the first term that had it, and the one that all grids use.
    pub radii: FxHashMap<u64, (Term, Term)>,
}

impl Gatherings {
    pub fn of(&mut self, subject: Subject) -> GatheringId {
        let entry = self.all.entry(subject);
        let id = GatheringId(entry.index());
        entry.or_default();
        id
    }

    /// Adds the next group's value, which was read from `units`.
    pub fn push(&mut self, id: GatheringId, value: (Group, Value), units: Vec<UnitId>) {
        let at = self[id].values.len();
        self[id].values.push(value);
        for unit in units {
            self.readers.entry(unit).or_default().push((id, at));
        }
    }

    /// Has the values that read this unit read again.
    pub fn outdate(&mut self, unit: UnitId) {
        for (id, at) in self.readers.remove(&unit).unwrap_or_default() {
            self[id].truncate(at);
        }
    }
}

impl Index<GatheringId> for Gatherings {
    type Output = Gathering;

    fn index(&self, id: GatheringId) -> &Gathering {
        &self.all[id.0]
    }
}

impl IndexMut<GatheringId> for Gatherings {
    fn index_mut(&mut self, id: GatheringId) -> &mut Gathering {
        &mut self.all[id.0]
    }
}
