//! Checks a steady state by other routes: whether it lasts, and whether it is the only one near.

use nalgebra::DVector;

use super::least_step::{equilibrate, least_step};
use super::newton::Ending;
use super::problem::{Problem, Reading, Residual, balance_values, changes, limits};
use super::stages::{Equilibrium, Subject};
use crate::compiler::model::SymbolRole;
use crate::foundation::diagnostic::Warning;
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::linear::{Entry, generic_weight, operating_point};
use crate::runtime::sim::{Error, Run};
use crate::tools::analysis::free::attempted;
use crate::tools::analysis::slides::{attracting_surfaces, share_slopes};
use crate::tools::analysis::{listed, warning_at};

/// The answer must stand still for so many ticks of the tree, or rows.
const CHECKED_TICKS: f64 = 16.0;
/// A tree is watched for its timers up to the model's end, or for so many ticks.
const MOST_WATCHED_TICKS: f64 = 1e6;
/// It has moved if an equation changes by this share of its terms, or a state by this share of its size.
const MOVED: f64 = 1e-6;
/// A switch holds a state whose plain rate is off by this share of its terms.
const HELD: f64 = 1e-9;
/// The states are on a switch if a change by this share of their sizes would take them to it.
const ON_SWITCH: f64 = 1e-9;

const LATER_MODE: &str =
    "start the tree in the mode that is to be trimmed, or let a run settle and `--save` its state";

/// A tree has left the steady state.
struct Departure {
    time: f64,
    variables: Vec<String>,
}

impl Equilibrium {
    /// Whether an equation must hold: a condition, or a balance that is not left to drift.
    fn binds(&self, row: usize, balances: usize) -> bool {
        row >= balances || !(self.is_drifting[row] || self.restless.contains(&row))
    }
}

impl Subject {
    /// A fixed method that is named does not slide, so a state that only a switch holds is not steady under it.
    pub fn refuse_chatter(&self, plain: &mut Problem, ending: &Ending) -> Result<(), Error> {
        let method = self.model.method();
        if method.controls_error() || method.is_supervised() {
            return Ok(());
        }
        let run = plain.row(&ending.values, Reading::Steady)?;
        let limits = limits(run)?;
        let mut held = Vec::new();
        for (row, &rate) in changes(run)?.iter().enumerate() {
            // A limit holds a state under every method.
            let is_pinned = limits.get(row).is_some_and(|&[lower, upper]| {
                let room = if rate > 0.0 { upper } else { lower } - ending.values[row];
                room.abs() <= HELD * ending.values[row].abs()
            });
            if (rate * ending.weights[row]).abs() > HELD && !is_pinned {
                held.push((row, rate));
            }
        }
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
    pub fn refuse_unrest(
        &self,
        problem: &mut Problem,
        found: &mut Equilibrium,
    ) -> Result<(), Error> {
        let balances = self.balances();
        let Equilibrium { ending, is_drifting, restless } = found;
        let mut drifting = balances.iter().zip(&*is_drifting).filter(|(_, drifts)| **drifts);
        // A delay that drifts and is read moves the rates, as the user has allowed.
        if drifting.any(|(balance, _)| balance.is_past && balance.is_read) {
            return Ok(());
        }
        let run = problem.row(&ending.values, Reading::Standstill)?;
        let first_changes = changes(run)?;
        // A tree may set a state on its first tick, and so the equations hold for that value.
        let first_values = balance_values(run);
        let period = run.model.outputs.observables[0].period;
        while run.row() < CHECKED_TICKS * period && !run.is_finished() {
            run.advance_to(run.row() + period, &mut ())?;
            let values = balance_values(run);
            let mut moved = Vec::new();
            for (row, &change) in (changes(run)? - &first_changes).iter().enumerate() {
                let has_changed = (change * ending.weights[row]).abs() > MOVED;
                let Some(balance) = balances.get(row) else {
                    if has_changed {
                        moved.push((row, change));
                    }
                    continue;
                };
                let jump = values[row] - first_values[row];
                let has_jumped = jump.abs() > MOVED * first_values[row].abs().max(MOVED);
                if is_drifting[row] || !(has_jumped || has_changed) {
                    continue;
                }
                if balance.is_read || !balance.is_follower {
                    moved.push((row, if has_jumped { jump } else { change }));
                } else if !restless.contains(&row) {
                    restless.push(row);
                }
            }
            if !moved.is_empty() {
                let message = format!(
                    "the state that suits the first row is not steady, since a tree or a block goes on; by t = {}",
                    brief(run.time())
                );
                return Err(self.failure(&message, &moved, LATER_MODE));
            }
        }
        Ok(())
    }

    /// Runs on from a steady state, for as long as the states stay. Tells when a tree first changes a rate
    /// by itself. What it changes from the first tick on follows the time, as a source does, and does not count.
    fn departure(
        &self,
        run: &mut Run,
        found: &Equilibrium,
        sizes: &[f64],
    ) -> Result<Option<Departure>, Error> {
        let variables = self.model.system.symbols.elements(SymbolRole::Variable);
        let read = |run: &Run| -> Vec<u64> {
            variables.iter().map(|&(_, slot)| run.slot(slot).to_bits()).collect()
        };
        let binds = |&row: &usize| found.binds(row, self.balances().len());
        let first_values = balance_values(run);
        let first_changes = changes(run)?;
        let period = run.model.outputs.observables[0].period;
        let mut before = read(run);
        while run.row() < MOST_WATCHED_TICKS * period && !run.is_finished() {
            run.advance_to(run.row() + period, &mut ())?;
            let now = read(run);
            if now == before {
                continue;
            }
            let values = balance_values(run);
            let has_moved = |at: usize| (values[at] - first_values[at]).abs() > MOVED * sizes[at];
            let leads = |&at: &usize| !self.balances()[at].is_follower;
            if (0..values.len()).filter(binds).filter(leads).any(has_moved) {
                return Ok(None);
            }
            let off = (changes(run)? - &first_changes).component_mul(&found.ending.weights);
            if (0..off.len()).filter(binds).any(|row| off[row].abs() > MOVED) {
                if run.row() == period {
                    return Ok(None);
                }
                let changed = (0..now.len()).filter(|&at| now[at] != before[at]);
                let variables = changed.map(|at| variables[at].0.clone()).collect();
                return Ok(Some(Departure { time: run.time(), variables }));
            }
            before = now;
        }
        Ok(None)
    }

    /// A warning, if a timer of a tree ends the steady state within the run.
    pub fn timer_warning(
        &self,
        problem: &mut Problem,
        found: &Equilibrium,
    ) -> Result<Option<Warning>, Error> {
        // A host's function must not be called so often for nothing.
        if !problem.has_tree || !self.model.outputs.host.functions.is_empty() {
            return Ok(None);
        }
        let values = &found.ending.values;
        let sizes = problem.sizes(values);
        // In the first reading no ripple moves the states, and in the second a tree may look at `t`.
        for reading in [Reading::Steady, Reading::AsWritten] {
            let watched = problem
                .long_run(values, reading)
                .and_then(|run| self.departure(run, found, &sizes));
            if let Some(Some(Departure { time, variables })) = attempted(watched)? {
                return Ok(Some(Warning::new(format!(
                    "this state is steady only until t = {}, when a tree goes on and changes {}; for what comes after, {LATER_MODE}",
                    brief(time),
                    listed(&variables)
                ))));
            }
        }
        Ok(None)
    }

    /// A warning, if a switch such as stiction holds the states, and would hold others beside them.
    ///
    /// The force of each such switch is one more unknown, and that the states stay on it one more
    /// equation. A locked clutch is then determined, and a stuck mass on a spring is not.
    pub fn stiction_warning(
        &self,
        problem: &mut Problem,
        found: &Equilibrium,
    ) -> Result<Option<Warning>, Error> {
        let Ending { values, weights, .. } = &found.ending;
        let balances = self.balances();
        let mut sizes = problem.sizes(values);
        let run = problem.row(values, Reading::Steady)?;
        let model = run.model.clone();
        if model.system.equations.is_none() {
            return Ok(None);
        }
        let mut point = operating_point(&model, run)?;
        let reach: Vec<_> =
            (0..balances.len()).map(|at| ON_SWITCH * sizes[at] * generic_weight(at, 0)).collect();
        let surfaces = attracting_surfaces(&mut point, &reach);
        if surfaces.is_empty() {
            return Ok(None);
        }

        // A difference across a switch would only show its jump, so there the chain rule serves.
        let is_fixed: Vec<_> = (0..values.len())
            .map(|at| at < balances.len() && (weights[at] == 0.0 || balances[at].is_follower))
            .collect();
        let is_across =
            |at: usize| at < balances.len() && surfaces.iter().any(|it| it.normal[at] != 0.0);
        let own_residual = std::mem::replace(&mut problem.residual, Residual::Rates);
        let residuals = problem.residuals(values)?;
        let beside = residuals.map(|all| problem.slopes(values, &all, |at| !is_across(at)));
        problem.residual = own_residual;
        let Some(mut entries) = beside.transpose()? else { return Ok(None) };
        entries.extend(
            point.jacobian(&point.values).entries().iter().filter(|it| is_across(it.column)),
        );
        entries.retain(|entry| !is_fixed[entry.column]);
        for entry in share_slopes(&mut point, &surfaces).entries() {
            entries.push(Entry { column: values.len() + entry.column, ..*entry });
        }
        entries
            .retain(|entry| problem.is_in_force(entry.row, &is_fixed) && entry.value.is_finite());
        for (number, surface) in surfaces.iter().enumerate() {
            for (column, &value) in surface.normal.iter().enumerate() {
                if value != 0.0 && !is_fixed[column] {
                    entries.push(Entry { row: weights.len() + number, column, value });
                }
            }
        }

        let rows = weights.len() + surfaces.len();
        sizes.resize(values.len() + surfaces.len(), 1.0);
        equilibrate(&mut entries, rows, &sizes);
        let Some(solved) = least_step(&entries, sizes.len(), &DVector::zeros(rows)) else {
            return Ok(None);
        };
        let (mut open, open_forces): (Vec<_>, Vec<_>) =
            solved.undetermined.into_iter().partition(|&at| at < values.len());
        open.retain(|&at| !is_fixed[at] && balances.get(at).is_none_or(|balance| !balance.is_past));
        if open.is_empty() || open_forces.is_empty() {
            return Ok(None);
        }
        let places: Vec<_> =
            open_forces.iter().map(|at| surfaces[at - values.len()].origin).collect();
        let open = self.listed(&open);
        let message = |place: &str| {
            format!(
                "many steady states exist, which differ in {open}, since {place} holds the states with any force of a range"
            )
        };
        let hint = "`--where` picks one; a run ends in the one that it comes to";
        let warning = warning_at(&model, &places, message).hint(hint);
        Ok(Some(Warning::quoting(warning, model.sources())))
    }
}
