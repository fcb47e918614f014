//! Which units are yet to be inferred, or inferred again.
//!
//! A *root* is a unit of the model or of a group, and a *visit* infers one root with all that is inside
//! it. A root that has read a unit whose type then changes goes back on the list.

use std::collections::VecDeque;

use crate::language::design::UnitId;

/// A type that changes this often depends on itself.
const MOST_CHANGES: u8 = 8;

#[derive(Default)]
struct Progress {
    /// The roots that have read it.
    readers: Vec<UnitId>,
    /// The number of the latest visit that came to it.
    started_in: u32,
    changes: u8,
    is_waiting: bool,
    is_inferred: bool,
    /// It has an error, or reads a unit that has.
    is_broken: bool,
}

pub struct Worklist {
    units: Vec<Progress>,
    waiting: VecDeque<UnitId>,
    root: UnitId,
    visits: u32,
}

impl Worklist {
    pub fn new(units: usize) -> Self {
        Self {
            units: (0..units).map(|_| Progress::default()).collect(),
            waiting: VecDeque::new(),
            root: UnitId(0),
            visits: 0,
        }
    }

    fn progress(&mut self, unit: UnitId) -> &mut Progress {
        &mut self.units[unit.0 as usize]
    }

    pub fn begin_visit(&mut self, root: UnitId) {
        self.root = root;
        self.visits += 1;
    }

    /// Returns false if this visit has come to the unit before.
    pub fn start(&mut self, unit: UnitId) -> bool {
        let visit = self.visits;
        std::mem::replace(&mut self.progress(unit).started_in, visit) != visit
    }

    pub fn finish(&mut self, unit: UnitId, is_broken: bool) {
        self.progress(unit).is_inferred = true;
        self.progress(unit).is_broken = is_broken;
    }

    pub fn is_inferred(&self, unit: UnitId) -> bool {
        self.units[unit.0 as usize].is_inferred
    }

    pub fn is_broken(&self, unit: UnitId) -> bool {
        self.units[unit.0 as usize].is_broken
    }

    pub fn is_read(&self, unit: UnitId) -> bool {
        !self.units[unit.0 as usize].readers.is_empty()
    }

    /// Notes that the present root depends on this unit's type.
    pub fn note_read(&mut self, unit: UnitId) {
        let root = self.root;
        let readers = &mut self.progress(unit).readers;
        if readers.last() != Some(&root) {
            readers.push(root);
        }
    }

    /// Puts a unit's readers back on the list. Returns false if its type has changed too often already.
    pub fn note_change(&mut self, unit: UnitId) -> bool {
        if self.progress(unit).changes == MOST_CHANGES {
            return false;
        }
        self.progress(unit).changes += 1;
        for reader in self.progress(unit).readers.clone() {
            self.add(reader);
        }
        true
    }

    pub fn add(&mut self, root: UnitId) {
        if !std::mem::replace(&mut self.progress(root).is_waiting, true) {
            self.waiting.push_back(root);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn take_next(&mut self) -> Option<UnitId> {
        let root = self.waiting.pop_front()?;
        self.progress(root).is_waiting = false;
        Some(root)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_type_gives_each_reader_one_more_visit() {
        let mut list = Worklist::new(3);
        list.begin_visit(UnitId(1));
        list.note_read(UnitId(0));
        assert!(list.note_change(UnitId(0)) && list.note_change(UnitId(0)));
        assert_eq!(list.take_next(), Some(UnitId(1)));
        assert!(list.is_empty());
    }

    #[test]
    fn a_type_that_keeps_changing_is_given_up() {
        let mut list = Worklist::new(1);
        let changes = std::iter::repeat_with(|| list.note_change(UnitId(0)));
        assert_eq!(changes.take_while(|&goes_on| goes_on).count(), usize::from(MOST_CHANGES));
    }
}
