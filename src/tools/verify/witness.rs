//! Turns a way through the states into numbers for the inputs and draws, on which a run really fails.
//!
//! If nothing was guessed, any number from each range will do, and the plainest is taken. Otherwise
//! numbers are tried at random, row by row, until the run keeps to the way.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::code::{Breach, CLOCK, Cell, Purpose, RowCode};
use super::search::Limits;
use super::state;
use super::value::{Range, Value, halfway};
use super::walker::{Choice, Walker};
use crate::foundation::syntax::number::finite;
use crate::ir::Binary;

/// How many rows are run in all, beyond the way's own, and how often one row is tried in a row.
const MOST_TRIES: usize = 20_000;
const TRIES_OF_A_ROW: usize = 200;
/// A random number without bounds has a size of up to ten to this power, or down to its inverse.
const WIDEST_EXPONENT: f64 = 6.0;

/// One row of a way.
pub struct Leg {
    pub choices: Vec<Choice>,
    /// The state that it leads to, unless it is the last.
    pub to: Option<Box<[u64]>>,
}

/// A cell, and how often it has been drawn anew on the row.
pub type Occasion = (Cell, usize);

pub struct Witness {
    /// For each row, the inputs and draws that it reads.
    pub rows: Vec<IndexMap<Occasion, f64>>,
    pub breach: Breach,
}

impl Leg {
    /// The range that the way has left for each input and draw. `None` if a draw that was forgotten has
    /// then gone another way.
    pub fn ranges(&self, code: &RowCode) -> Option<FxHashMap<Occasion, Range>> {
        let mut redrawn = FxHashMap::<Cell, usize>::default();
        let mut ranges = FxHashMap::default();
        for &choice in &self.choices {
            match choice {
                Choice::Redrawn(cell) => *redrawn.entry(cell).or_default() += 1,
                Choice::Narrowed(cell, range) if code.cells[cell].purpose.is_free() => {
                    let occasion = (cell, redrawn.get(&cell).copied().unwrap_or(0));
                    let left = ranges.entry(occasion).or_insert(range);
                    *left = Range::between(left.low.max(range.low), left.high.min(range.high));
                    if left.low > left.high {
                        return None;
                    }
                }
                Choice::Narrowed(..) | Choice::Guessed { .. } => {}
            }
        }
        Some(ranges)
    }
}

/// The number in a range that is shortest to write.
fn plainest(range: Range, is_draw: bool) -> f64 {
    if !is_draw && let Some(plain) = [0.0, 1.0, -1.0].into_iter().find(|&it| range.contains(it)) {
        return plain;
    }
    let middle = if range.high == f64::MAX {
        range.low + range.low.abs().max(1.0)
    } else if range.low == f64::MIN {
        range.high - range.high.abs().max(1.0)
    } else {
        f64::midpoint(range.low, range.high)
    };
    let mut rounded =
        (0..f64::DIGITS as usize + 2).filter_map(|digits| finite(&format!("{middle:.digits$e}")));
    rounded.find(|&number| range.contains(number)).unwrap_or(range.low)
}

struct Dice {
    throws: f64,
    /// The numbers in the model, near which its comparisons turn.
    numbers: Vec<f64>,
}

impl Dice {
    fn uniform(&mut self) -> f64 {
        self.throws += 1.0;
        Binary::Random.apply((0.0, self.throws))
    }

    fn below(&mut self, count: usize) -> usize {
        (self.uniform() * count as f64) as usize
    }

    fn within(&mut self, range: Range) -> f64 {
        let sign = if self.uniform() < 0.5 { -1.0 } else { 1.0 };
        let size = 10f64.powf(WIDEST_EXPONENT * (2.0 * self.uniform() - 1.0));
        let known = self.below(self.numbers.len());
        let known = self.numbers[known];
        let number = match self.below(8) {
            0 => sign * known,
            1 => known + sign * size,
            2 => sign * size,
            3 => range.low + size,
            4 => range.high - size,
            _ => f64::NAN,
        };
        let is_modest = |number: f64| number.abs() < f64::MAX;
        let width = range.high - range.low;
        if range.contains(number) && is_modest(number) {
            number
        } else if is_modest(range.low) && is_modest(range.high) && width.is_finite() {
            (range.low + width * self.uniform()).min(range.high)
        } else if range.contains(sign * size) {
            sign * size
        } else {
            halfway(range.low, range.high)
        }
    }
}

/// Whether a state of single numbers is among those that another stands for.
fn is_among(code: &RowCode, concrete: &[u64], wide: &[u64]) -> bool {
    let mut pairs: FxHashMap<Cell, [Value; 2]> = FxHashMap::default();
    for (side, words) in [concrete, wide].into_iter().enumerate() {
        for (cell, value) in state::cells(words) {
            pairs.entry(cell).or_insert([code.cells[cell].usual; 2])[side] = value;
        }
    }
    let now = pairs[&CLOCK][0].range(Range::ANY);
    pairs
        .into_values()
        .all(|[own, wide]| own.is(wide) || wide.range(now).contains(own.range(now).low))
}

pub fn find(code: &RowCode, walker: &mut Walker, legs: &[Leg], limits: &Limits) -> Option<Witness> {
    let numbers = (0..code.formulas.len()).filter_map(|formula| code.number(formula));
    let mut dice = Dice { throws: 0.0, numbers: numbers.chain([0.0]).collect() };
    let mut tries = 0;
    let mut is_first_pass = true;
    while tries < MOST_TRIES && limits.check().is_ok() {
        let mut rows = Vec::new();
        let mut state = None;
        let mut inputs = FxHashMap::default();
        let mut has_freedom = false;
        'rows: for leg in legs {
            let ranges = leg.ranges(code)?;
            for attempt in 0..TRIES_OF_A_ROW {
                let is_plain = attempt == 0 && (is_first_pass || dice.uniform() < 0.25);
                let mut chosen = IndexMap::new();
                let mut is_free = false;
                let ending = walker.run(state.as_deref(), &mut |cell, redrawn| {
                    let info = &code.cells[cell];
                    let range = ranges.get(&(cell, redrawn)).copied();
                    let range = range.unwrap_or(info.usual.range(Range::ANY));
                    let is_whole = matches!(info.purpose, Purpose::Input { is_whole: true, .. });
                    let is_draw = matches!(info.purpose, Purpose::Draw(_));
                    is_free |= range.low.total_cmp(&range.high).is_lt();
                    let number = match inputs.get(&cell) {
                        // An input changes only where it must.
                        Some(&before) if is_plain && range.contains(before) => before,
                        _ if is_plain => plainest(range, is_draw),
                        _ if is_whole => dice.within(range).round(),
                        _ => dice.within(range),
                    };
                    chosen.insert((cell, redrawn), number);
                    number
                });
                tries += usize::from(attempt > 0 || !is_first_pass);
                has_freedom |= is_free;
                match ending {
                    Err(Some(breach)) => {
                        rows.push(chosen);
                        return Some(Witness { rows, breach });
                    }
                    Ok(next) if leg.to.as_ref().is_some_and(|to| is_among(code, &next, to)) => {
                        let is_input =
                            |cell: Cell| matches!(code.cells[cell].purpose, Purpose::Input { .. });
                        let read = chosen.iter().map(|(&(cell, _), &number)| (cell, number));
                        inputs.extend(read.filter(|&(cell, _)| is_input(cell)));
                        rows.push(chosen);
                        state = Some(next);
                        continue 'rows;
                    }
                    _ if !is_free => break,
                    _ => {}
                }
            }
            break;
        }
        if !has_freedom {
            return None;
        }
        is_first_pass = false;
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plainest_number_has_the_fewest_digits() {
        let above = |low: f64| Range::between(low.next_up(), f64::MAX);
        assert_eq!(plainest(above(-3.0), false), 0.0);
        assert_eq!(plainest(above(21.0), false), 40.0);
        assert_eq!(
            plainest(Range::between(20.9999f64.next_up(), 21f64.next_down()), false),
            20.99995
        );
        assert_eq!(plainest(Range::between(0.0, 0.1f64.next_down()), true), 0.05);
    }
}
