//! Folds a batch of pairs into each asker's answer, one term at a time.
//!
//! The terms are taken in their order, and an asker's total is carried from one batch into the
//! next. So a sum has the same bits wherever the batches are cut.

use std::ops::Range;

use super::memory::Cells;
use super::tape::{Asker, PairBatch};
use crate::ir::{Binary, Fold, Query};
use crate::runtime::kernels::pairs::Lanes;

/// The terms of a least or greatest value are compared so many at a time.
const WIDTH: usize = 8;
/// The filter of a query that has none.
static ALL: Lanes = Lanes([1.0; _]);

/// What an asker whose pairs go on into the next batch has so far.
#[derive(Default)]
pub struct Totals {
    values: Vec<f64>,
    count: usize,
    closest: Neighbour,
}

/// Of two neighbours the closer is less. A tie goes to the lower id, and then to the earlier group.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
struct Neighbour {
    distance: f64,
    id: usize,
    /// Its number through all members of the grid.
    number: u32,
}

pub struct Folder<'a> {
    pub batch: &'a PairBatch<'a>,
    pub query: &'a Query,
    pub buffers: &'a [Lanes],
    pub outputs: &'a [Cells<'a>],
    pub count: Option<Cells<'a>>,
}

impl Folder<'_> {
    #[inline(always)]
    pub fn fold(&self, totals: &mut Totals) {
        totals.values.resize(self.outputs.len(), 0.0);
        let filter = self.query.tape.filter.map(|filter| &self.buffers[filter].0[..]);
        let passes = |at: &usize| filter.is_none_or(|filter| filter[*at] != 0.0);
        if let Some(count) = self.count {
            for asker in self.batch.askers {
                let here = if filter.is_none() {
                    asker.pairs.len()
                } else {
                    asker.pairs.clone().filter(passes).count()
                };
                totals.count = here + if asker.starts { 0 } else { totals.count };
                count.set(asker.id, totals.count as f64);
            }
        }
        match (self.query.fold, filter) {
            (Fold::Nearest, _) => {
                for asker in self.batch.askers {
                    self.nearest(asker, passes, totals);
                }
            }
            (Fold::Sum, None) => self.each_result(totals, 0.0, |sum, _, term| sum + term),
            // A sum that starts at 0 is never -0, so adding 0 changes no bit of it.
            (Fold::Sum, Some(filter)) => self.each_result(totals, 0.0, |sum, at, term| {
                sum + if filter[at] != 0.0 { term } else { 0.0 }
            }),
            (Fold::Min, _) => self.extremes(totals, Binary::Min, 1.0),
            (Fold::Max, _) => self.extremes(totals, Binary::Max, -1.0),
        }
    }

    /// The least of the terms times `sign`, in whole vectors. That loses NaNs and the sign of 0,
    /// so an asker that has those is folded again, one by one.
    #[inline(always)]
    fn extremes(&self, totals: &mut Totals, op: Binary, sign: f64) {
        let filter = match self.query.tape.filter {
            Some(filter) => &self.buffers[filter],
            None => &ALL,
        };
        let results = self.query.tape.results.iter().map(|&result| &self.buffers[result]);
        let mut signed = Lanes::default();
        for ((terms, output), total) in results.zip(self.outputs).zip(&mut totals.values) {
            let all =
                signed.0[..self.batch.pairs.len].iter_mut().zip(terms.0.iter().zip(&filter.0));
            for (signed, (&term, &passes)) in all {
                let term = if term.is_nan() { f64::NEG_INFINITY } else { sign * term };
                *signed = if passes != 0.0 { term } else { f64::INFINITY };
            }
            for Asker { id, pairs, starts } in self.batch.askers {
                let least = least_of(&signed, pairs);
                *total = if least == 0.0 || least == f64::NEG_INFINITY || !starts {
                    let first = if *starts { sign * f64::INFINITY } else { *total };
                    let passed = pairs.clone().filter(|&at| filter.0[at] != 0.0);
                    passed.fold(first, |best, at| op.apply((best, terms.0[at])))
                } else {
                    sign * least
                };
                output.set(*id, *total);
            }
        }
    }

    /// Results go two at a time, which halves the loop ends that the processor guesses wrong.
    #[inline(always)]
    fn each_result(&self, totals: &mut Totals, empty: f64, add: impl Fn(f64, usize, f64) -> f64) {
        for first in (0..self.outputs.len()).step_by(2) {
            let both = [first, (first + 1).min(self.outputs.len() - 1)];
            let terms = both.map(|at| &self.buffers[self.query.tape.results[at]].0);
            let outputs = both.map(|at| self.outputs[at]);
            let mut one = empty;
            let mut other = empty;
            // Only the first asker can go on from an earlier batch. Testing each would chain
            // their sums together, so that the processor could not work on several at once.
            let mut start = match self.batch.askers {
                [Asker { starts: false, .. }, ..] => both.map(|at| totals.values[at]),
                _ => [empty; 2],
            };
            for asker in self.batch.askers {
                [one, other] = std::mem::replace(&mut start, [empty; 2]);
                let both = terms[0][asker.pairs.clone()].iter().zip(&terms[1][asker.pairs.clone()]);
                for (at, (&first, &second)) in asker.pairs.clone().zip(both) {
                    one = add(one, at, first);
                    other = add(other, at, second);
                }
                outputs[0].set(asker.id, one);
                outputs[1].set(asker.id, other);
            }
            totals.values[both[0]] = one;
            totals.values[both[1]] = other;
        }
    }

    #[inline(always)]
    fn nearest(&self, asker: &Asker, passes: impl Fn(&usize) -> bool, totals: &mut Totals) {
        let PairBatch { grid, pairs, .. } = self.batch;
        let Lanes(distances) = &self.buffers[0];
        if asker.starts {
            totals.closest =
                Neighbour { distance: f64::INFINITY, id: usize::MAX, number: u32::MAX };
            for output in self.outputs {
                output.set(asker.id, 0.0);
            }
        }
        let mut closest_at = None;
        for at in asker.pairs.clone().filter(passes) {
            if distances[at] <= totals.closest.distance {
                let agent = grid.agents[pairs.neighbours.0[at] as usize];
                let found = Neighbour {
                    distance: distances[at],
                    id: grid.identify(agent).1,
                    number: agent,
                };
                if found < totals.closest {
                    totals.closest = found;
                    closest_at = Some(at);
                }
            }
        }
        if let Some(at) = closest_at {
            for (output, &result) in self.outputs.iter().zip(&self.query.tape.results) {
                output.set(asker.id, self.buffers[result].0[at]);
            }
        }
    }
}

/// The least of some terms, which are not NaN, or infinity. The buffer goes on for a vector after them.
#[inline(always)]
fn least_of(terms: &Lanes, pairs: &Range<usize>) -> f64 {
    let lesser = |a: f64, b: f64| if b < a { b } else { a };
    let mut least = f64::INFINITY;
    let mut start = pairs.start;
    loop {
        let own: [f64; WIDTH] = std::array::from_fn(|lane| {
            let term = terms.0[start..][..WIDTH][lane];
            if start + lane < pairs.end { term } else { f64::INFINITY }
        });
        let four: [f64; 4] = std::array::from_fn(|at| lesser(own[at], own[at + 4]));
        least = lesser(least, lesser(lesser(four[0], four[2]), lesser(four[1], four[3])));
        start += WIDTH;
        if start >= pairs.end {
            return least;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::memory::AtomicF64;
    use super::super::tape::tests::with_batch;
    use super::*;
    use crate::ir::{Origin, Slot, Tape};

    /// Folds `batches` like batches, and returns the answer and the count of the first asker.
    /// Its two pairs have the distances 2 and 1, and the terms 3 and 5; the filter drops the second.
    fn folded(fold: Fold, is_filtered: bool, batches: usize) -> [f64; 2] {
        let buffers = [[2.0, 1.0, 9.0], [3.0, 5.0, 7.0], [1.0, 0.0, 1.0]].map(|values| {
            let mut lanes = Lanes::default();
            lanes.0[..3].copy_from_slice(&values);
            lanes
        });
        let query = Query {
            grid: 0,
            asker: None,
            is_single: false,
            is_shifted: false,
            fold,
            asks: Slot(0),
            radius: Slot(0),
            position: Vec::new(),
            shut_doors: None,
            strip: None,
            tape: Tape { results: vec![1], filter: is_filtered.then_some(2), ..Tape::default() },
            outputs: Vec::new(),
            count: None,
            origin: Origin::NONE,
        };
        let cells: [[AtomicF64; 3]; 2] = Default::default();
        let [output, count] = cells.each_ref().map(|cells| Cells::new(cells));
        let mut totals = Totals::default();
        for number in 0..batches {
            with_batch(number == 0, |batch| {
                Folder {
                    batch,
                    query: &query,
                    buffers: &buffers,
                    outputs: &[output],
                    count: Some(count),
                }
                .fold(&mut totals)
            });
            assert_eq!([output.get(2), count.get(2)], [7.0, 1.0]);
        }
        [output.get(0), count.get(0)]
    }

    #[test]
    fn each_fold_takes_only_the_askers_own_terms_that_pass() {
        for (fold, answer) in
            [(Fold::Sum, 8.0), (Fold::Min, 3.0), (Fold::Max, 5.0), (Fold::Nearest, 5.0)]
        {
            assert_eq!(folded(fold, false, 1), [answer, 2.0], "{fold:?}");
            assert_eq!(folded(fold, true, 1), [3.0, 1.0], "{fold:?}");
        }
    }

    #[test]
    fn the_first_asker_of_a_batch_goes_on_from_the_last_total_before_it() {
        assert_eq!(folded(Fold::Sum, false, 2), [7.0 + 8.0, 1.0 + 2.0]);
    }
}
