//! The stages of a search: the states that act on others, those that only follow, and the check.

use std::sync::Arc;

use super::problem::{Ending, TOLERANCE, TrimProblem, TrimResidual, changes};
use crate::compiler::model::Balance;
use crate::foundation::diagnostic::Diagnostic;
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::{Compiled, Error, ErrorKind};
use crate::tools::analysis::listed;

/// The answer must stand still for so many ticks of the tree, or rows.
const CHECKED_TICKS: f64 = 16.0;
/// It has moved if an equation changes by this share of its terms.
const MOVED: f64 = 1e-6;
/// A switch holds a state whose plain rate would move it by this share of its size in a row.
const HELD: f64 = 1e-9;
/// A rounding counts as fine if it puts no equation off by more than this share of its terms.
const FINE_ROUNDING: f64 = 0.05;
const MOST_LISTED: usize = 12;

/// A model's balances, and the names of those and of the free params.
pub struct TrimmedModel {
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

/// A steady state, or else where the search for one has ended, if the model ran at all.
pub type Sought = Result<Result<Equilibrium, Option<Ending>>, Error>;

impl TrimmedModel {
    pub fn balances(&self) -> &[Balance] {
        &self.model.outputs.balances
    }

    pub fn listed<'a>(&self, unknowns: impl IntoIterator<Item = &'a usize>) -> String {
        let names: indexmap::IndexSet<_> =
            unknowns.into_iter().map(|&at| &self.names[at]).collect();
        listed(names)
    }

    fn failure(&self, message: &str, rows: &[(usize, f64)], hint: &str) -> Error {
        let line = |&(row, residual): &(usize, f64)| match row.checked_sub(self.balances().len()) {
            Some(at) => {
                format!("`{}` is off by {}", self.model.outputs.results[at].name, brief(residual))
            }
            None => format!("`{}` still changes, by {}", self.names[row], brief(residual)),
        };
        let lines: Vec<_> = rows.iter().take(MOST_LISTED).map(line).collect();
        let error = Diagnostic::plain(format!("{message}:\n{}", lines.join("\n"))).hint(hint);
        Error::new(ErrorKind::Run, &error, self.model.sources())
    }

    pub fn no_solution(&self, ending: Option<Ending>) -> Error {
        let Some(ending) = ending else {
            return Error::input(
                "the model fails, or has a rate that is not finite, wherever `trim` starts it",
            );
        };
        let mut rows: Vec<_> =
            ending.left_over.iter().map(|&row| (row, ending.residuals[row])).collect();
        // Only the first few are shown, so the conditions lead, and then what is furthest off.
        let rank = |&(row, residual): &(usize, f64)| {
            if row < self.balances().len() {
                (residual * ending.weights[row]).abs()
            } else {
                f64::INFINITY
            }
        };
        rows.sort_by(|a, b| rank(b).total_cmp(&rank(a)));
        let hint = "free a param for each condition, widen a range, let a state `--drift`, or start nearer with `initial` and `--set`";
        self.failure("no steady state was found; this is left over", &rows, hint)
    }

    /// Solves for the free params, and for all balances but the followers.
    pub fn solve_leaders(&self, problem: &mut TrimProblem, is_drifting: &[bool]) -> Sought {
        let balances = self.balances();
        let start = problem.starts();
        let mut is_fixed = is_drifting.to_vec();
        balances
            .iter()
            .zip(&mut is_fixed)
            .for_each(|(balance, fixed)| *fixed |= balance.is_follower);
        let Some(mut ending) = problem.search(&start, &is_fixed)? else { return Ok(Err(None)) };
        let mut is_drifting = is_drifting.to_vec();
        let mut restless = Vec::new();

        // A position that nothing reads cannot stand still at a speed that the conditions ask for.
        let is_unread = |&at: &usize| !balances[at].is_read && !is_fixed[at];
        let unread: Vec<_> = (0..balances.len()).filter(is_unread).collect();
        if !ending.left_over.is_empty()
            && !unread.is_empty()
            && balances.iter().any(|balance| balance.is_read)
        {
            unread.iter().for_each(|&at| is_fixed[at] = true);
            let Some(moving) = problem.search(&start, &is_fixed)? else {
                return Ok(Err(Some(ending)));
            };
            ending = moving;
            restless.extend(unread.iter().filter(|&&at| ending.residuals[at].abs() > TOLERANCE));
            // With no condition that asks for motion, the user is told which state to let drift.
            if self.model.outputs.results.is_empty() {
                ending.left_over.extend(&restless);
            }
            unread.iter().for_each(|&at| is_drifting[at] = true);
        }
        if !ending.left_over.is_empty() {
            return Ok(Err(Some(ending)));
        }
        problem.polish(&mut ending, &is_fixed)?;
        Ok(Ok(Equilibrium { ending, is_drifting, restless }))
    }

    /// Solves for the followers. One that cannot stand still, such as a counter, keeps its first value.
    pub fn solve_followers(
        &self,
        problem: &mut TrimProblem,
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
            let mut ending =
                problem.search(&start, &is_fixed)?.ok_or_else(|| self.no_solution(None))?;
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
            let unread = ending.left_over.iter().filter(|&&at| !balances[at].is_read);
            found.restless.extend(unread);
            let has_aim = !self.model.outputs.results.is_empty()
                || balances.iter().any(|balance| !balance.is_follower);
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

    /// A fixed method that is named does not slide, so a state that only a switch holds is not steady under it.
    pub fn refuse_chatter(&self, plain: &mut TrimProblem, ending: &Ending) -> Result<(), Error> {
        let method = self.model.method();
        if method.controls_error() || method.is_supervised() {
            return Ok(());
        }
        let run = plain.row(&ending.values, false)?;
        let rates = changes(run)?;
        // A limit holds a state under every method.
        let is_pinned = |row: usize, rate: f64| {
            let Some([lower, upper]) = self.balances().get(row).and_then(|balance| balance.limits)
            else {
                return false;
            };
            let room = run.get(if rate > 0.0 { upper } else { lower }, 0) - ending.values[row];
            room.abs() <= HELD * ending.values[row].abs()
        };
        let is_held = |&(row, rate): &(usize, f64)| {
            (rate * ending.weights[row]).abs() > HELD && !is_pinned(row, rate)
        };
        let held: Vec<_> = rates.iter().copied().enumerate().filter(is_held).collect();
        if held.is_empty() {
            return Ok(());
        }
        let message = format!(
            "the state that was found is steady only while a switch holds it, and `method: {}` chatters there",
            method.name
        );
        Err(self.failure(&message, &held, "leave `method` out, or use `method: auto`"))
    }

    /// Steps on from the answer while the time and the continuous states stand still. Trees, delays
    /// and resets go on, and must change neither a state nor a rate.
    pub fn check(&self, problem: &mut TrimProblem, found: &mut Equilibrium) -> Result<(), Error> {
        let model = problem.row(&found.ending.values, true)?.model.clone();
        let balances = &model.outputs.balances;
        let Equilibrium { ending, is_drifting, restless } = found;
        let acts = |balance: &Balance| balance.is_past && balance.is_read;
        if balances.iter().zip(&*is_drifting).any(|(balance, &drifts)| drifts && acts(balance)) {
            return Ok(());
        }
        let run = problem.row(&ending.values, true)?;
        let first = changes(run)?;
        let period = run.model.outputs.observables[0].period;
        // A tree may set a state on its first tick, and so the equations hold for that value.
        let held: Vec<_> = balances.iter().map(|balance| run.slot(balance.slot)).collect();
        while run.row() < CHECKED_TICKS * period && !run.is_finished() {
            run.advance_to(run.row() + period, &mut ())?;
            let change = changes(run)? - &first;
            let mut moved = Vec::new();
            for row in 0..change.len() {
                let balance = balances.get(row);
                let jump = balance.map_or(0.0, |balance| run.slot(balance.slot) - held[row]);
                let has_jumped = jump != 0.0 && jump.abs() > MOVED * held[row].abs().max(MOVED);
                let has_moved = has_jumped || (change[row] * ending.weights[row]).abs() > MOVED;
                if !has_moved || (balance.is_some() && is_drifting[row]) {
                    continue;
                }
                if balance.is_none_or(|balance| balance.is_read || !balance.is_follower) {
                    moved.push((row, if has_jumped { jump } else { change[row] }));
                } else if !restless.contains(&row) {
                    restless.push(row);
                }
            }
            if !moved.is_empty() {
                let message = format!(
                    "the state that suits the first row is not steady, since a tree or a block goes on; by t = {}",
                    brief(run.time())
                );
                let hint = "start the tree in the mode that is to be trimmed, or let a run settle and `--save` its state";
                return Err(self.failure(&message, &moved, hint));
            }
        }
        Ok(())
    }

    /// For a staircase, whose slope is 0. Its exact solution is preferred, but there may be none.
    pub fn solve_unrounded(
        &self,
        problem: &mut TrimProblem,
        is_drifting: &[bool],
    ) -> Result<Option<Equilibrium>, Error> {
        problem.residual = TrimResidual::Unrounded;
        let smooth = self.solve_leaders(problem, is_drifting)?;
        problem.residual = TrimResidual::Rates;
        let Ok(mut found) = smooth else { return Ok(None) };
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
        if rounded.is_none_or(|all| all.component_mul(&found.ending.weights).amax() > FINE_ROUNDING)
        {
            return Ok(None);
        }
        problem.residual = TrimResidual::Unrounded;
        Ok(Some(found))
    }
}
