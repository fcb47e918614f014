//! Finds what each of many constraints does, in few trials.
//!
//! What a constraint does to the rates, or to the switches' speeds, is a column of a sparse matrix, and a
//! trial gives it by a difference. A trial for each would make a step cost the square of the model's size.
//! So constraints that reach no common row get one colour, and share a trial (Curtis, Powell and Reid,
//! 1974). Each row then has the bits that a trial of its one constraint would give.
//!
//! The rows that a constraint reaches are learnt from a trial of it alone. That misses a factor that is
//! 0 at the time, so an *audit* at the end of each step tries parts of each colour, and must get the same.

use std::cell::RefCell;

use smallvec::SmallVec;

use super::constraint::{Constraint, Part};
use super::field::Field;
use super::scratch::{List, Numbers};

/// Up to this many constraints are tried one by one, which costs less than an audit.
pub const FEW_CONSTRAINTS: usize = 4;
/// The colour of a constraint that is tried alone. The others are bits of a word.
const ALONE: usize = u64::BITS as usize;

/// What is changed in a trial.
#[derive(Clone, Copy)]
pub enum Cause {
    /// A sliding switch takes its upper side. The rows are the rates.
    Side,
    /// Its equivalent control rises a little. The rows are the rates.
    Control,
    /// The multiplier rises by 1. The rows are the switches' speeds, and then their accelerations.
    Push,
}

/// For each cause, the rows that a constraint has been seen to change, in order.
#[derive(Clone, Default)]
pub struct Reach(RefCell<[Option<SmallVec<[u32; 4]>>; 3]>);

impl Reach {
    /// Visits its rows, and returns whether they are known.
    fn visit(&self, cause: Cause, mut visit: impl FnMut(usize)) -> bool {
        let Some(rows) = &self.0.borrow()[cause as usize] else { return false };
        for &row in rows {
            visit(row as usize);
        }
        true
    }

    /// Returns whether any of the rows is new.
    fn learn(&self, cause: Cause, rows: impl Iterator<Item = usize>) -> bool {
        let mut all = self.0.borrow_mut();
        let known = all[cause as usize].get_or_insert_default();
        let count = known.len();
        known.extend(rows.map(|row| row as u32));
        known.sort_unstable();
        known.dedup();
        known.len() > count
    }
}

/// A sparse matrix with a column for each constraint.
pub struct Columns<'s> {
    parts: List<'s, Part>,
    spans: List<'s, (usize, usize)>,
}

impl Columns<'_> {
    pub fn of(&self, constraint: usize) -> &[Part] {
        let (start, end) = self.spans[constraint];
        &self.parts[start..end]
    }

    fn add(&mut self, constraint: usize, row: usize, value: f64) {
        if value == 0.0 {
            return;
        }
        let end = self.parts.len();
        let span = &mut self.spans[constraint];
        if span.0 == span.1 {
            span.0 = end;
        }
        span.1 = end + 1;
        self.parts.push(Part { row, value });
    }
}

/// How the columns of one matrix are found.
pub struct Trials<W, T> {
    pub cause: Cause,
    pub rows: usize,
    /// Whether anybody reads a row.
    pub is_wanted: W,
    /// Changes the constraints at these places, and returns the change of each row.
    pub attempt: T,
}

impl<'a, 's> Field<'a, 's> {
    pub(super) fn columns<W, T>(&mut self, trials: Trials<W, T>) -> Columns<'s>
    where
        W: Fn(usize) -> bool,
        T: Fn(&mut Self, &[usize]) -> Numbers<'s>,
    {
        let constraints = self.constraints;
        let scratch = self.scratch;
        let mut columns = Columns { parts: scratch.parts.empty(), spans: scratch.pairs.empty() };
        columns.spans.resize(constraints.len(), (0, 0));
        let members =
            (0..constraints.len()).filter(|&at| takes_part(&constraints[at], trials.cause));
        if constraints.len() <= FEW_CONSTRAINTS {
            for at in members {
                self.try_alone(&trials, at, &mut columns);
            }
            return columns;
        }

        // Greedy colouring: each gets the first colour that none of its rows has.
        let mut colours_of_row = scratch.words.empty();
        let mut coloured = scratch.pairs.empty();
        let mut used = 0u128;
        for at in members {
            colours_of_row.resize(trials.rows, 0);
            let mut taken = 0;
            let is_known = self.visit_rows(&trials, at, |row| taken |= colours_of_row[row]);
            let colour = if is_known { u64::trailing_ones(taken) as usize } else { ALONE };
            if colour != ALONE {
                self.visit_rows(&trials, at, |row| colours_of_row[row] |= 1 << colour);
            }
            used |= 1 << colour;
            coloured.push((colour, at));
        }
        let mut together = scratch.indices.empty();
        for colour in (0..=ALONE).filter(|colour| used >> colour & 1 == 1) {
            together.clear();
            together.extend(coloured.iter().filter(|it| it.0 == colour).map(|&(_, at)| at));
            if colour != ALONE && together.len() > 1 {
                self.try_together(&trials, &together, &mut columns);
                continue;
            }
            for &at in together.iter() {
                self.try_alone(&trials, at, &mut columns);
            }
        }
        columns
    }

    /// Visits the wanted rows that a constraint reaches, and returns whether those are known.
    fn visit_rows<T>(
        &self,
        trials: &Trials<impl Fn(usize) -> bool, T>,
        at: usize,
        mut visit: impl FnMut(usize),
    ) -> bool {
        self.constraints[at].reach.visit(trials.cause, |row| {
            if row < trials.rows && (trials.is_wanted)(row) {
                visit(row);
            }
        })
    }

    /// Adds the column of one constraint. Returns whether that reaches further than was known.
    fn try_alone<W, T>(&mut self, trials: &Trials<W, T>, at: usize, columns: &mut Columns) -> bool
    where
        W: Fn(usize) -> bool,
        T: Fn(&mut Self, &[usize]) -> Numbers<'s>,
    {
        let changes = (trials.attempt)(self, &[at]);
        let changed = (0..changes.len()).filter(|&row| changes[row] != 0.0);
        for row in changed.clone().filter(|&row| (trials.is_wanted)(row)) {
            columns.add(at, row, changes[row]);
        }
        self.constraints.len() > FEW_CONSTRAINTS
            && self.constraints[at].reach.learn(trials.cause, changed)
    }

    /// Adds the columns of the constraints of one colour.
    fn try_together<W, T>(
        &mut self,
        trials: &Trials<W, T>,
        members: &[usize],
        columns: &mut Columns,
    ) where
        W: Fn(usize) -> bool,
        T: Fn(&mut Self, &[usize]) -> Numbers<'s>,
    {
        let changes = (trials.attempt)(self, members);
        let mut stray = self.stray_row(trials, members, &changes, &changes);
        if stray.is_none() && self.is_audited {
            stray = self.audit_colour(trials, members, &changes);
        }
        let Some(stray) = stray else {
            for &at in members {
                self.visit_rows(trials, at, |row| columns.add(at, row, changes[row]));
            }
            return;
        };
        self.has_learnt = true;
        let mut is_explained = false;
        for &at in members {
            is_explained |= self.try_alone(trials, at, columns);
        }
        if !is_explained {
            // Some of them change that row only together, so they can share no trial.
            for &at in members {
                self.constraints[at].reach.learn(trials.cause, [stray].into_iter());
            }
        }
    }

    /// A row of a trial of these `members` that is not as `expected` in their reach, or not 0 outside it.
    fn stray_row<T>(
        &self,
        trials: &Trials<impl Fn(usize) -> bool, T>,
        members: &[usize],
        changes: &[f64],
        expected: &[f64],
    ) -> Option<usize> {
        let mut explained = self.scratch.vector(changes.len(), |_| 0.0);
        for &at in members {
            self.visit_rows(trials, at, |row| explained[row] = expected[row]);
        }
        (0..changes.len()).find(|&row| {
            let are_undefined = changes[row].is_nan() && explained[row].is_nan();
            changes[row] != explained[row] && !are_undefined && (trials.is_wanted)(row)
        })
    }

    /// Tries parts of a colour, so that each member is once in a part that lacks any given other one.
    fn audit_colour<W, T>(
        &mut self,
        trials: &Trials<W, T>,
        members: &[usize],
        whole: &[f64],
    ) -> Option<usize>
    where
        W: Fn(usize) -> bool,
        T: Fn(&mut Self, &[usize]) -> Numbers<'s>,
    {
        let scratch = self.scratch;
        let mut codes = scratch.words.empty();
        let bits = antichain(members.len(), &mut codes);
        let mut part = scratch.indices.empty();
        for bit in 0..bits {
            part.clear();
            for (&at, code) in members.iter().zip(codes.iter()) {
                if code >> bit & 1 == 1 {
                    part.push(at);
                }
            }
            let changes = (trials.attempt)(self, &part);
            let stray = self.stray_row(trials, &part, &changes, whole);
            if stray.is_some() {
                return stray;
            }
        }
        None
    }
}

fn takes_part(constraint: &Constraint, cause: Cause) -> bool {
    match cause {
        Cause::Side => constraint.is_sliding(),
        Cause::Control => constraint.control.is_some(),
        Cause::Push => true,
    }
}

/// Fills `codes` with so many sets of bits, of which none lies within another, and returns how many bits
/// they use. The sets of half the bits are the most that can do so (Sperner).
fn antichain(count: usize, codes: &mut Vec<u64>) -> u32 {
    let mut bits = 2;
    loop {
        codes.clear();
        let mut code = (1u64 << (bits / 2)) - 1;
        while code >> bits == 0 && codes.len() < count {
            codes.push(code);
            // The next greater number with as many bits set (Gosper).
            let carried = code + (1 << code.trailing_zeros());
            code = carried | ((carried ^ code) >> (2 + code.trailing_zeros()));
        }
        if codes.len() == count {
            return bits;
        }
        bits += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_code_lies_within_another() {
        for (count, least_bits) in [(2, 2), (6, 4), (7, 5), (252, 10), (253, 11)] {
            let mut codes = Vec::new();
            assert_eq!(antichain(count, &mut codes), least_bits);
            assert_eq!(codes.len(), count);
            for (at, code) in codes.iter().enumerate() {
                assert!(codes[..at].iter().all(|other| code & !other != 0 && other & !code != 0));
            }
        }
    }
}
