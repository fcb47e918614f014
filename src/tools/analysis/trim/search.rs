//! Starts Newton's method from one guess after another, and keeps the states within their limits.

use super::newton::Ending;
use super::problem::{Problem, Reading, Residual, balance_values, limits};
use crate::foundation::diagnostic::Diagnostic;
use crate::runtime::sim::Error;
use crate::tools::analysis::free::{attempted, drawn_start};

/// The guesses are the model's own values, the end of a run, and then drawn ones.
const GUESSES: usize = 10;
const MOST_LIMIT_ROUNDS: usize = 8;
/// A run of at most so many rows gives the second guess.
const MOST_SETTLING_ROWS: f64 = 1e6;
/// A switch may take long to catch the states, so runs of these lengths give the guesses for that.
pub const CATCHING_ROWS: [f64; 4] = [1e2, 1e3, 1e4, 1e5];

/// How good an ending is, from the best down.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Grade {
    Solved,
    LeavesParamOpen,
    Unsolved,
}

/// Where a run has come to.
#[derive(Clone)]
pub struct Settled {
    values: Vec<f64>,
    is_held_by_switch: bool,
}

/// What a settling run is given.
#[derive(PartialEq)]
pub struct Settling {
    start: Vec<f64>,
    rows: f64,
    residual: Residual,
}

impl Problem {
    /// The limit toward which a balance moves at this rate.
    fn limit_ahead(&self, row: usize, rate: f64) -> f64 {
        if rate > 0.0 { self.unknowns[row].upper } else { self.unknowns[row].lower }
    }

    /// Where Newton's method leaves a limited state pushing, it may rest against its limit.
    fn solve_within_limits(
        &mut self,
        start: Vec<f64>,
        is_fixed: &[bool],
    ) -> Result<Option<Ending>, Error> {
        let Some(unpinned) = self.solve(start, is_fixed)? else { return Ok(None) };
        let mut ending = unpinned.clone();
        let mut is_fixed = is_fixed.to_vec();
        let mut pinned = Vec::new();
        loop {
            let has_limit = |&&row: &&usize| {
                row < self.balances && self.limit_ahead(row, ending.residuals[row]).is_finite()
            };
            let Some(&row) = ending.left_over.iter().find(has_limit) else { break };
            ending.values[row] = self.limit_ahead(row, ending.residuals[row]);
            is_fixed[row] = true;
            pinned.push(row);
            let Some(next) = self.solve(ending.values, &is_fixed)? else {
                return Ok(Some(unpinned));
            };
            ending = next;
        }
        let rests = |&row: &usize| {
            let rate = ending.residuals[row];
            rate == 0.0 || ending.values[row] == self.limit_ahead(row, rate)
        };
        let is_solved = ending.left_over.is_empty() && pinned.iter().all(rests);
        Ok(Some(if is_solved { ending } else { unpinned }))
    }

    /// A limit may follow a param or a state. Takes the limits at these values, and says whether one has moved that matters.
    fn update_limits(&mut self, values: &[f64]) -> Result<bool, Error> {
        let mut matters = false;
        for (at, [lower, upper]) in
            limits(self.row(values, Reading::Steady)?)?.into_iter().enumerate()
        {
            let unknown = &mut self.unknowns[at];
            let has_left = |old: f64, new: f64| old == values[at] && old != new;
            matters |= has_left(unknown.lower, lower)
                || has_left(unknown.upper, upper)
                || !(lower..=upper).contains(&values[at]);
            unknown.lower = lower;
            unknown.upper = upper;
        }
        Ok(matters)
    }

    /// `None` if the model fails wherever it starts.
    pub fn search(&mut self, start: &[f64], is_fixed: &[bool]) -> Result<Option<Ending>, Error> {
        for _ in 0..MOST_LIMIT_ROUNDS {
            let within: Vec<_> =
                (0..start.len()).map(|at| self.unknowns[at].clamp(start[at])).collect();
            let Some(ending) = self.search_within_limits(&within, is_fixed)? else {
                return Ok(None);
            };
            if !self.update_limits(&ending.values)? {
                return Ok(Some(ending));
            }
        }
        let message =
            "no steady state was found, since the limit that a state rests on keeps moving";
        Err(Diagnostic::plain(message).hint("set the params of that limit").into())
    }

    fn settle(&mut self, start: &[f64], rows: f64) -> Result<Settled, Error> {
        let params = &start[self.balances..];
        let run = self.long_run(start, Reading::Steady)?;
        run.advance_unless_chattering(rows)?;
        let values = [&balance_values(run), params].concat();
        Ok(Settled { values, is_held_by_switch: run.is_constrained() })
    }

    /// `None` if the run fails. Searches that differ only in what they solve for share their runs.
    fn settled(&mut self, start: &[f64], rows: f64) -> Result<Option<Settled>, Error> {
        let settling = Settling { start: start.to_vec(), rows, residual: self.residual };
        if let Some((_, end)) = self.settled.iter().find(|(known, _)| *known == settling) {
            return Ok(end.clone());
        }
        let end = attempted(self.settle(start, rows))?;
        self.settled.push((settling, end.clone()));
        Ok(end)
    }

    fn guess(&mut self, start: &[f64], number: usize) -> Result<Option<Vec<f64>>, Error> {
        if self.residual == Residual::Step {
            let Some(&rows) = CATCHING_ROWS.get(number) else { return Ok(None) };
            return Ok(match self.settled(start, rows)? {
                Some(Settled { values, is_held_by_switch: true }) => Some(values),
                _ => None,
            });
        }
        Ok(match number {
            0 => Some(start.to_vec()),
            1 => self.settled(start, MOST_SETTLING_ROWS)?.map(|end| end.values),
            _ => Some(drawn_start(&self.unknowns, number)),
        })
    }

    fn grade(&self, ending: &Ending) -> Grade {
        if !ending.left_over.is_empty() {
            Grade::Unsolved
        } else if ending.undetermined.iter().any(|&at| at >= self.balances) {
            Grade::LeavesParamOpen
        } else {
            Grade::Solved
        }
    }

    /// The first ending of the best grade.
    fn search_within_limits(
        &mut self,
        start: &[f64],
        is_fixed: &[bool],
    ) -> Result<Option<Ending>, Error> {
        let mut best: Option<Ending> = None;
        for number in 0..GUESSES {
            let Some(mut guess) = self.guess(start, number)? else { continue };
            for at in (0..start.len()).filter(|&at| is_fixed[at]) {
                guess[at] = start[at];
            }
            // In every other drawn guess, what nothing determines stays at its first value.
            if number > 1
                && number % 2 == 0
                && self.residual != Residual::Step
                && let Some(best) = &best
            {
                for &at in &best.undetermined {
                    guess[at] = start[at];
                }
            }
            let Some(ending) = self.solve_within_limits(guess, is_fixed)? else { continue };
            let grade = self.grade(&ending);
            if best.as_ref().is_none_or(|best| grade < self.grade(best)) {
                best = Some(ending);
            }
            if grade == Grade::Solved {
                break;
            }
        }
        Ok(best)
    }
}
