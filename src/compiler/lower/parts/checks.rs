//! The run-time checks that are on their way to the place where they are made.

use crate::ir::{FaultId, Term};

/// A unit hands on this many checks at most, or a long chain would carry all those before it.
const MOST_HANDED_ON: usize = 8;

/// Stops the run with `fault` if `failed` holds.
#[derive(Clone, Copy, PartialEq)]
pub struct Check {
    pub failed: Term,
    pub value: Term,
    pub fault: FaultId,
    /// It is made when the row settles, whoever reads the value.
    pub is_made: bool,
}

#[derive(Default)]
pub struct PendingChecks {
    /// For each unit that is being lowered, innermost last, what it hands on to its readers.
    of_units: Vec<Vec<Check>>,
    /// Those of the query that is being lowered, and whether each is in its filter.
    of_pairs: Vec<(Check, bool)>,
}

impl PendingChecks {
    pub fn begin_unit(&mut self) {
        self.of_units.push(Vec::new());
    }

    pub fn end_unit(&mut self) -> Vec<Check> {
        self.of_units.pop().unwrap_or_default()
    }

    /// Whether a unit is being lowered that can hand on one more check.
    pub fn has_room(&self) -> bool {
        self.of_units.last().is_some_and(|checks| checks.len() < MOST_HANDED_ON)
    }

    pub fn hand_on(&mut self, check: Check) {
        if let Some(checks) = self.of_units.last_mut().filter(|checks| !checks.contains(&check)) {
            checks.push(check);
        }
    }

    pub fn add_for_pairs(&mut self, check: Check, is_in_filter: bool) {
        self.of_pairs.push((check, is_in_filter));
    }

    pub fn take_for_pairs(&mut self) -> Vec<(Check, bool)> {
        std::mem::take(&mut self.of_pairs)
    }
}
