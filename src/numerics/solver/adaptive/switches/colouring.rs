//! Finds what each of many constraints does, in few trials.
//!
//! What a constraint does to the rates, or to the switches' speeds, is a column of a sparse matrix, and a
//! trial gives it by a difference. A trial for each would make a step cost the square of the model's size.
//! So constraints that reach no common row get one colour, and share a trial (Curtis, Powell and Reid,
//! 1974). Each row then has the bits that a trial of its one constraint would give.
//!
//! The rows that a constraint reaches are learnt from a trial of it alone. That misses a factor that is
//! 0 at the time, so an *audit* at the end of each step tries parts of each colour, and must get the same.

use std::sync::{Mutex, MutexGuard, PoisonError};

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

/// For each cause, the rows that the constraint of a switch has been seen to change, in order.
type Reach = [Option<SmallVec<[u32; 4]>>; 3];

/// One reach for each switch, once there have been many constraints. They grow while rates are taken,
/// when all else is only read.
#[derive(Default)]
pub struct Reaches(Mutex<Vec<Reach>>);

impl Reaches {
    fn lock(&self) -> MutexGuard<'_, Vec<Reach>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Clone for Reaches {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.lock().clone()))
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

    fn add_all(&mut self, constraint: usize, changes: &[f64], is_wanted: impl Fn(usize) -> bool) {
        for (row, &change) in changes.iter().enumerate() {
            if is_wanted(row) {
                self.add(constraint, row, change);
            }
        }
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

impl<'s> Field<'_, 's> {
    pub(super) fn columns<W, T>(&mut self, trials: Trials<W, T>) -> Columns<'s>
    where
        W: Fn(usize) -> bool,
        T: Fn(&mut Self, &[usize]) -> Numbers<'s>,
    {
        let Field { constraints, scratch, reaches, .. } = *self;
        let mut columns = Columns { parts: scratch.parts.empty(), spans: scratch.pairs.empty() };
        columns.spans.resize(constraints.len(), (0, 0));
        let cause = trials.cause;
        let mut members =
            (0..constraints.len()).filter(|&at| takes_part(&constraints[at], cause)).peekable();
        if constraints.len() <= FEW_CONSTRAINTS || members.peek().is_none() {
            for at in members {
                columns.add_all(at, &(trials.attempt)(self, &[at]), &trials.is_wanted);
            }
            return columns;
        }
        let mut reaches = reaches.lock();
        reaches.resize(self.switches.len(), Reach::default());
        Colouring { field: self, trials, reaches: &mut reaches, columns: &mut columns }
            .fill(members);
        columns
    }
}

/// The search for the columns of many constraints.
struct Colouring<'c, 'a, 's, W, T> {
    field: &'c mut Field<'a, 's>,
    trials: Trials<W, T>,
    reaches: &'c mut [Reach],
    columns: &'c mut Columns<'s>,
}

impl<'a, 's, W, T> Colouring<'_, 'a, 's, W, T>
where
    W: Fn(usize) -> bool,
    T: Fn(&mut Field<'a, 's>, &[usize]) -> Numbers<'s>,
{
    fn fill(&mut self, members: impl Iterator<Item = usize>) {
        let scratch = self.field.scratch;
        // Each gets the first colour that none of its rows has.
        let mut colours_of_row = scratch.words.empty();
        colours_of_row.resize(self.trials.rows, 0);
        let mut coloured = scratch.pairs.empty();
        let mut used = 0u128;
        for at in members {
            let mut colour = ALONE;
            if self.reach(at).is_some() {
                let taken = self.wanted_rows(at).fold(0, |taken, row| taken | colours_of_row[row]);
                colour = u64::trailing_ones(taken) as usize;
            }
            if colour != ALONE {
                for row in self.wanted_rows(at) {
                    colours_of_row[row] |= 1 << colour;
                }
            }
            used |= 1 << colour;
            coloured.push((colour, at));
        }
        let mut together = scratch.indices.empty();
        for colour in (0..=ALONE).filter(|colour| used >> colour & 1 == 1) {
            together.clear();
            for &(own, at) in coloured.iter() {
                if own == colour {
                    together.push(at);
                }
            }
            if colour != ALONE && together.len() > 1 {
                self.try_together(&together);
                continue;
            }
            for &at in together.iter() {
                self.try_alone(at);
            }
        }
    }

    #[inline(always)]
    fn reach(&self, at: usize) -> Option<&[u32]> {
        self.reaches[self.field.constraints[at].switch][self.trials.cause as usize].as_deref()
    }

    #[inline(always)]
    fn wanted_rows(&self, at: usize) -> impl Iterator<Item = usize> {
        let rows = self.reach(at).unwrap_or_default().iter().map(|&row| row as usize);
        rows.filter(|&row| row < self.trials.rows && (self.trials.is_wanted)(row))
    }

    /// Adds rows to the reach of a constraint, and returns whether any is new.
    fn learn(&mut self, at: usize, rows: impl IntoIterator<Item = usize>) -> bool {
        let reach = &mut self.reaches[self.field.constraints[at].switch];
        let known = reach[self.trials.cause as usize].get_or_insert_default();
        let count = known.len();
        known.extend(rows.into_iter().map(|row| row as u32));
        known.sort_unstable();
        known.dedup();
        known.len() > count
    }

    /// Adds the column of one constraint. Returns whether that reaches further than was known.
    fn try_alone(&mut self, at: usize) -> bool {
        let changes = (self.trials.attempt)(self.field, &[at]);
        self.columns.add_all(at, &changes, &self.trials.is_wanted);
        self.learn(at, (0..changes.len()).filter(|&row| changes[row] != 0.0))
    }

    /// Adds the columns of the constraints of one colour.
    fn try_together(&mut self, members: &[usize]) {
        let changes = (self.trials.attempt)(self.field, members);
        let mut stray = self.stray_row(members, &changes, &changes);
        if stray.is_none() && self.field.is_audited {
            stray = self.audit(members, &changes);
        }
        let Some(stray) = stray else {
            let mut rows = self.field.scratch.indices.empty();
            for &at in members {
                rows.extend(self.wanted_rows(at));
                for row in rows.drain(..) {
                    self.columns.add(at, row, changes[row]);
                }
            }
            return;
        };
        self.field.has_learnt = true;
        let mut is_explained = false;
        for &at in members {
            is_explained |= self.try_alone(at);
        }
        if !is_explained {
            // Some of them change that row only together, so they can share no trial.
            for &at in members {
                self.learn(at, [stray]);
            }
        }
    }

    /// A row of a trial of these `members` that is not as `expected` in their reach, or not 0 outside it.
    fn stray_row(&self, members: &[usize], changes: &[f64], expected: &[f64]) -> Option<usize> {
        let mut explained = self.field.scratch.vector(changes.len(), |_| 0.0);
        for &at in members {
            for row in self.wanted_rows(at) {
                explained[row] = expected[row];
            }
        }
        (0..changes.len()).find(|&row| {
            let are_undefined = changes[row].is_nan() && explained[row].is_nan();
            changes[row] != explained[row] && !are_undefined && (self.trials.is_wanted)(row)
        })
    }

    /// Tries parts of a colour, so that each member is once in a part that lacks any given other one.
    fn audit(&mut self, members: &[usize], whole: &[f64]) -> Option<usize> {
        let scratch = self.field.scratch;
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
            let changes = (self.trials.attempt)(self.field, &part);
            let stray = self.stray_row(&part, &changes, whole);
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
