//! Starts Newton's method from one guess after another, and keeps the states within their limits.

use super::problem::{Ending, TrimProblem, TrimResidual};
use crate::compiler::model::Balance;
use crate::foundation::diagnostic::Diagnostic;
use crate::runtime::sim::Error;
use crate::tools::analysis::free::{Unknown, attempted, drawn_start};

const DRAWN_STARTS: usize = 8;
const MOST_LIMIT_ROUNDS: usize = 8;
/// A run of at most so many rows gives the second guess.
const MOST_SETTLING_ROWS: f64 = 1e6;
/// A switch may take long to catch the states, so runs of these lengths give the guesses for that.
pub const CATCHING_ROWS: [f64; 4] = [1e2, 1e3, 1e4, 1e5];

impl TrimProblem {
    /// Where Newton's method leaves a limited state pushing, it may rest against its limit.
    fn solve_within_limits(
        &mut self,
        start: Vec<f64>,
        is_fixed: &[bool],
    ) -> Result<Option<Ending>, Error> {
        let Some(free) = self.solve(start, is_fixed)? else { return Ok(None) };
        let mut ending = free.clone();
        let mut is_fixed = is_fixed.to_vec();
        let mut pinned = Vec::new();
        let limit =
            |unknown: &Unknown, rate: f64| if rate > 0.0 { unknown.upper } else { unknown.lower };
        while let Some(&row) = ending.left_over.iter().find(|&&row| {
            row < self.balances && limit(&self.unknowns[row], ending.residuals[row]).is_finite()
        }) {
            ending.values[row] = limit(&self.unknowns[row], ending.residuals[row]);
            is_fixed[row] = true;
            pinned.push(row);
            let Some(next) = self.solve(ending.values, &is_fixed)? else { return Ok(Some(free)) };
            ending = next;
        }
        let rests = |&row: &usize| {
            ending.residuals[row] == 0.0
                || ending.values[row] == limit(&self.unknowns[row], ending.residuals[row])
        };
        Ok(Some(if ending.left_over.is_empty() && pinned.iter().all(rests) {
            ending
        } else {
            free
        }))
    }

    /// A limit may follow a param or a state. Takes the limits at these values, and says whether one has moved that matters.
    fn update_limits(&mut self, values: &[f64]) -> Result<bool, Error> {
        let run = self.row(values, false)?;
        run.inspect()?;
        let limits = |balance: &Balance| Some(balance.limits?.map(|limit| run.get(limit, 0)));
        let all: Vec<_> = run.model.outputs.balances.iter().map(limits).collect();
        let mut matters = false;
        for ((unknown, limits), value) in self.unknowns.iter_mut().zip(all).zip(values) {
            if let Some([lower, upper]) = limits {
                let has_left = |old: f64, new: f64| old == *value && old != new;
                matters |= has_left(unknown.lower, lower)
                    || has_left(unknown.upper, upper)
                    || !(lower..=upper).contains(value);
                unknown.lower = lower;
                unknown.upper = upper;
            }
        }
        Ok(matters)
    }

    /// `None` if the model fails wherever it starts.
    pub fn search(&mut self, start: &[f64], is_fixed: &[bool]) -> Result<Option<Ending>, Error> {
        for _ in 0..MOST_LIMIT_ROUNDS {
            let within =
                start.iter().zip(&self.unknowns).map(|(&value, unknown)| unknown.clamp(value));
            match self.search_within_limits(&within.collect::<Vec<_>>(), is_fixed)? {
                Some(ending) if self.update_limits(&ending.values)? => {}
                ending => return Ok(ending),
            }
        }
        let message =
            "no steady state was found, since the limit that a state rests on keeps moving";
        Err(Diagnostic::plain(message).hint("set the params of that limit").into())
    }

    /// The values that a run comes to within so many rows, and whether a switch holds them there.
    fn settled(&mut self, start: &[f64], rows: f64) -> Result<Option<(Vec<f64>, bool)>, Error> {
        let params = &start[self.balances..];
        attempted(self.row(start, false).and_then(|run| {
            run.advance_to(rows, &mut ())?;
            let states = run.model.outputs.balances.iter().map(|balance| run.slot(balance.slot));
            Ok((states.chain(params.iter().copied()).collect(), run.is_constrained()))
        }))
    }

    fn guess(&mut self, start: &[f64], number: usize) -> Result<Option<Vec<f64>>, Error> {
        if self.residual == TrimResidual::Step {
            let Some(&rows) = CATCHING_ROWS.get(number) else { return Ok(None) };
            return Ok(self.settled(start, rows)?.filter(|end| end.1).map(|end| end.0));
        }
        Ok(match number {
            0 => Some(start.to_vec()),
            1 => self.settled(start, MOST_SETTLING_ROWS)?.map(|end| end.0),
            _ => Some(drawn_start(&self.unknowns, number)),
        })
    }

    /// The first ending that solves all equations and determines all params, or else the first that solves them, or else the first.
    fn search_within_limits(
        &mut self,
        start: &[f64],
        is_fixed: &[bool],
    ) -> Result<Option<Ending>, Error> {
        let mut best: Option<Ending> = None;
        let balances = self.balances;
        let flaws = |ending: &Ending| {
            if ending.left_over.is_empty() {
                usize::from(ending.undetermined.iter().any(|&at| at >= balances))
            } else {
                2
            }
        };
        for number in 0..DRAWN_STARTS + 2 {
            let Some(mut guess) = self.guess(start, number)? else { continue };
            (0..start.len()).filter(|&at| is_fixed[at]).for_each(|at| guess[at] = start[at]);
            // What nothing determines is to stay at its first value.
            if number > 1 && number % 2 == 0 && self.residual != TrimResidual::Step {
                best.iter()
                    .flat_map(|best| &best.undetermined)
                    .for_each(|&at| guess[at] = start[at]);
            }
            best = best
                .into_iter()
                .chain(self.solve_within_limits(guess, is_fixed)?)
                .min_by_key(flaws);
            if best.as_ref().is_some_and(|best| flaws(best) == 0) {
                break;
            }
        }
        Ok(best)
    }
}
