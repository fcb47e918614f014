//! The stages of a search: the states that act on others, and those that only follow.

use std::sync::Arc;

use indexmap::IndexSet;

use super::newton::{Ending, TOLERANCE};
use super::problem::{Problem, Residual};
use crate::compiler::model::Balance;
use crate::foundation::diagnostic::Diagnostic;
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::{Compiled, Error, ErrorKind};
use crate::tools::analysis::{MOST_NAMES, listed};

/// A rounding counts as fine if it puts no equation off by more than this share of its terms.
const FINE_ROUNDING: f64 = 0.05;

/// The model that is trimmed, and the names of its balances and free params.
pub struct Subject {
    pub model: Arc<Compiled>,
    pub names: Vec<String>,
}

/// A steady state.
pub struct Equilibrium {
    pub ending: Ending,
    /// For each unknown.
    pub is_drifting: Vec<bool>,
    /// Those that drift although the user has not said so.
    pub restless: Vec<usize>,
}

pub enum Sought {
    Found(Equilibrium),
    /// Where the search has ended, if the model ran at all.
    Missed(Option<Ending>),
}

impl Subject {
    pub fn balances(&self) -> &[Balance] {
        &self.model.outputs.trim.balances
    }

    fn has_conditions(&self) -> bool {
        !self.model.outputs.results.is_empty()
    }

    pub fn listed(&self, unknowns: &[usize]) -> String {
        listed(unknowns.iter().map(|&at| &self.names[at]).collect::<IndexSet<_>>())
    }

    /// `rows` are the equations that do not hold, each with what it is off by.
    pub fn failure(&self, message: &str, rows: &[(usize, f64)], hint: &str) -> Error {
        let mut text = format!("{message}:");
        for &(row, residual) in rows.iter().take(MOST_NAMES) {
            let amount = brief(residual);
            text += &match row.checked_sub(self.balances().len()) {
                Some(at) => {
                    format!("\n`{}` is off by {amount}", self.model.outputs.results[at].name)
                }
                None => format!("\n`{}` still changes, by {amount}", self.names[row]),
            };
        }
        Error::new(ErrorKind::Run, &Diagnostic::plain(text).hint(hint), self.model.sources())
    }

    pub fn no_solution(&self, ending: Option<Ending>) -> Error {
        let Some(Ending { left_over, residuals, weights, .. }) = ending else {
            return Error::input(
                "the model fails, or has a rate that is not finite, wherever `trim` starts it",
            );
        };
        let mut rows: Vec<_> = left_over.iter().map(|&row| (row, residuals[row])).collect();
        // Only the first few are shown, so the conditions lead, and then what is furthest off.
        let rank = |&(row, residual): &(usize, f64)| {
            let is_condition = row >= self.balances().len();
            if is_condition { f64::INFINITY } else { (residual * weights[row]).abs() }
        };
        rows.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        let hint = "free a param for each condition, widen a range, let a state `--drift`, or start nearer with `initial` and `--set`";
        self.failure("no steady state was found; this is left over", &rows, hint)
    }

    /// Solves for the free params, and for all balances but the followers.
    pub fn solve_leaders(
        &self,
        problem: &mut Problem,
        is_drifting: &[bool],
    ) -> Result<Sought, Error> {
        let balances = self.balances();
        let start = problem.starts();
        let mut is_fixed = is_drifting.to_vec();
        for (at, balance) in balances.iter().enumerate() {
            is_fixed[at] |= balance.is_follower;
        }
        let Some(mut ending) = problem.search(&start, &is_fixed)? else {
            return Ok(Sought::Missed(None));
        };
        let mut is_drifting = is_drifting.to_vec();
        let mut restless = Vec::new();

        // A position that nothing reads cannot stand still at a speed that the conditions ask for.
        let is_unread = |&at: &usize| !balances[at].is_read && !is_fixed[at];
        let unread: Vec<_> = (0..balances.len()).filter(is_unread).collect();
        if !ending.left_over.is_empty()
            && !unread.is_empty()
            && balances.iter().any(|balance| balance.is_read)
        {
            for &at in &unread {
                is_fixed[at] = true;
                is_drifting[at] = true;
            }
            let Some(moving) = problem.search(&start, &is_fixed)? else {
                return Ok(Sought::Missed(Some(ending)));
            };
            ending = moving;
            restless.extend(unread.iter().filter(|&&at| ending.residuals[at].abs() > TOLERANCE));
            // With no condition that asks for motion, the user is told which state to let drift.
            if !self.has_conditions() {
                ending.left_over.extend(&restless);
            }
        }
        if !ending.left_over.is_empty() {
            return Ok(Sought::Missed(Some(ending)));
        }
        problem.polish(&mut ending, &is_fixed)?;
        Ok(Sought::Found(Equilibrium { ending, is_drifting, restless }))
    }

    /// Solves for the followers. One that cannot stand still, such as a counter, keeps its first value.
    pub fn solve_followers(
        &self,
        problem: &mut Problem,
        found: &mut Equilibrium,
    ) -> Result<(), Error> {
        let balances = self.balances();
        let follows = |at: usize| balances.get(at).is_some_and(|balance| balance.is_follower);
        let mut is_fixed: Vec<_> =
            (0..self.names.len()).map(|at| !follows(at) || found.is_drifting[at]).collect();
        let mut start = found.ending.values.clone();
        // A built-in block, such as `peak`, starts from what it would have kept of the first row.
        for (at, balance) in balances.iter().enumerate() {
            if !is_fixed[at] && balance.is_past && balance.is_inner {
                start[at] += found.ending.residuals[at];
            }
        }
        while is_fixed.contains(&false) {
            let Some(mut ending) = problem.search(&start, &is_fixed)? else {
                return Err(self.no_solution(None));
            };
            ending.left_over.retain(|&row| row < balances.len());
            if ending.left_over.is_empty() {
                problem.polish(&mut ending, &is_fixed)?;
                found.ending.values = ending.values;
                found.ending.residuals = ending.residuals;
                for at in (0..balances.len()).filter(|&at| !is_fixed[at]) {
                    found.ending.weights[at] = ending.weights[at];
                }
                break;
            }
            // An equation that cannot hold puts a little of its error on those that share its unknowns.
            let off = ending.residuals.component_mul(&ending.weights).abs();
            let worst = ending.left_over.iter().map(|&row| off[row]).fold(0.0, f64::max);
            ending.left_over.retain(|&row| off[row] >= worst / 2.0);
            // What `steady` passes by, such as a running total, is not meant to stand still.
            found.restless.extend(ending.left_over.iter().filter(|&&at| !balances[at].is_read));
            let has_aim = self.has_conditions() || balances.iter().any(|it| !it.is_follower);
            if !has_aim && !found.restless.is_empty() {
                return Err(self.no_solution(Some(ending)));
            }
            for at in ending.left_over {
                is_fixed[at] = true;
                found.is_drifting[at] = true;
                start[at] = found.ending.values[at];
            }
        }
        Ok(())
    }

    /// For a staircase, whose slope is 0. Its exact solution is preferred, but there may be none.
    pub fn solve_unrounded(
        &self,
        problem: &mut Problem,
        is_drifting: &[bool],
    ) -> Result<Option<Equilibrium>, Error> {
        problem.residual = Residual::Unrounded;
        let smooth = self.solve_leaders(problem, is_drifting)?;
        problem.residual = Residual::Rates;
        let Sought::Found(mut found) = smooth else { return Ok(None) };
        let is_fixed: Vec<_> = (0..self.names.len())
            .map(|at| at < problem.balances && found.ending.weights[at] == 0.0)
            .collect();
        if let Some(exact) = problem.solve(found.ending.values.clone(), &is_fixed)?
            && exact.left_over.is_empty()
        {
            found.ending = Ending { undetermined: found.ending.undetermined, ..exact };
            return Ok(Some(found));
        }
        let rounded = problem.residuals(&found.ending.values)?;
        if rounded.is_none_or(|residuals| found.ending.worst(&residuals) > FINE_ROUNDING) {
            return Ok(None);
        }
        problem.residual = Residual::Unrounded;
        Ok(Some(found))
    }
}
