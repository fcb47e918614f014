//! The equations of a steady state.
//!
//! Each trial starts the model with other first values and looks at its first row. So loops, holds and
//! the trees' first tick all count.

use nalgebra::DVector;

use super::search::{Settled, Settling};
use crate::ir::Slot;
use crate::runtime::sim::{Compiled, Engine, Error, Run};
use crate::tools::analysis::free::{Trials, Unknown, attempted};

/// What is asked to be 0.
#[derive(Clone, Copy, PartialEq)]
pub enum Residual {
    /// The rates on the first row.
    Rates,
    /// Those, with each rounding passing its input on.
    Unrounded,
    /// How far error control moves the states in one row. This sees the force that holds them on a switch.
    Step,
}

/// How a run reads the model.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// With the stand-ins of `steady`, and `t` held at 0.
    Steady,
    /// As that, and neither the count of rows nor the continuous states move.
    Standstill,
    AsWritten,
}

/// The unknowns are the balances, and then the free params. The equations are the balances, and then the conditions.
pub struct Problem {
    pub trials: Trials,
    /// For runs of many rows, if `trials` has a slower engine. It is made when the first one starts.
    long_trials: Option<Trials>,
    long_engine: Engine,
    pub unknowns: Vec<Unknown>,
    pub balances: usize,
    pub residual: Residual,
    pub has_tree: bool,
    /// For each unknown, the size below which it counts as small.
    pub units: Vec<f64>,
    pub settled: Vec<(Settling, Option<Settled>)>,
}

/// The slot of each balance, with its value.
pub fn writes(model: &Compiled, values: &[f64]) -> Vec<(Slot, f64)> {
    model
        .outputs
        .trim
        .balances
        .iter()
        .map(|balance| balance.slot)
        .zip(values.iter().copied())
        .collect()
}

/// The value of each balance on a run's row.
pub fn balance_values(run: &Run) -> Vec<f64> {
    run.model.outputs.trim.balances.iter().map(|balance| run.slot(balance.slot)).collect()
}

/// The change of each balance on a run's row, and then the residual of each condition.
pub fn changes(run: &mut Run) -> Result<DVector<f64>, Error> {
    run.inspect()?;
    let outputs = &run.model.outputs;
    let shown = outputs.trim.balances.iter().map(|balance| balance.change);
    let shown = shown.chain(outputs.results.iter().map(|column| column.value));
    Ok(shown.map(|value| run.get(value, 0)).collect::<Vec<_>>().into())
}

/// The lower and the upper limit of each balance, on a run's row.
pub fn limits(run: &mut Run) -> Result<Vec<[f64; 2]>, Error> {
    run.inspect()?;
    let mut all = Vec::new();
    for balance in &run.model.outputs.trim.balances {
        all.push(match balance.limits {
            Some(limits) => limits.map(|limit| run.get(limit, 0)),
            None => [f64::NEG_INFINITY, f64::INFINITY],
        });
    }
    Ok(all)
}

fn first_row<'a>(
    trials: &'a mut Trials,
    values: &[f64],
    residual: Residual,
    reading: Reading,
) -> Result<&'a mut Run, Error> {
    let params = &values[values.len() - trials.names.len()..];
    let run = trials.start(params)?;
    let steady = match (reading, residual) {
        (Reading::AsWritten, _) => 0.0,
        (_, Residual::Rates | Residual::Step) => 1.0,
        (_, Residual::Unrounded) => 2.0,
    };
    let outputs = &run.model.outputs;
    let mut writes = writes(&run.model, values);
    writes.extend(outputs.trim.steady.map(|flag| (flag, steady)));
    writes.extend(
        outputs.trim.standstill.map(|flag| (flag, f64::from(reading == Reading::Standstill))),
    );
    run.start_over(writes)?;
    Ok(run)
}

impl Problem {
    /// Runs of many rows get the `long_engine`.
    pub fn new(mut trials: Trials, residual: Residual, long_engine: Engine) -> Result<Self, Error> {
        let run = trials.start(&trials.starts())?;
        let has_tree = run.model.design.owners.iter().any(|owner| owner.tree.is_some());
        let mut unknowns = Vec::new();
        for ([lower, upper], start) in limits(run)?.into_iter().zip(balance_values(run)) {
            unknowns.push(Unknown { start, lower, upper });
        }
        let balances = unknowns.len();
        unknowns.extend(&trials.unknowns);
        let units = unknowns.iter().map(|unknown| unknown.scale().min(1.0)).collect();
        Ok(Self {
            trials,
            long_trials: None,
            long_engine,
            unknowns,
            balances,
            residual,
            has_tree,
            units,
            settled: Vec::new(),
        })
    }

    pub fn starts(&self) -> Vec<f64> {
        self.unknowns.iter().map(|unknown| unknown.start).collect()
    }

    /// What a change of each unknown is measured against.
    pub fn sizes(&self, values: &[f64]) -> Vec<f64> {
        values.iter().zip(&self.units).map(|(value, &unit)| value.abs().max(unit)).collect()
    }

    /// A run on its first row.
    pub fn row(&mut self, values: &[f64], reading: Reading) -> Result<&mut Run, Error> {
        first_row(&mut self.trials, values, self.residual, reading)
    }

    /// The same, for a run that will take many steps.
    pub fn long_run(&mut self, values: &[f64], reading: Reading) -> Result<&mut Run, Error> {
        let trials = if self.trials.models.options.engine == self.long_engine {
            &mut self.trials
        } else {
            self.long_trials.get_or_insert_with(|| self.trials.with_engine(self.long_engine))
        };
        first_row(trials, values, self.residual, reading)
    }

    fn evaluate(&mut self, values: &[f64]) -> Result<DVector<f64>, Error> {
        if self.residual != Residual::Step {
            return changes(self.row(values, Reading::Steady)?);
        }
        let run = self.long_run(values, Reading::Steady)?;
        run.advance_to(1.0, &mut ())?;
        let mut residuals = changes(run)?;
        for (at, balance) in run.model.outputs.trim.balances.iter().enumerate() {
            // One row does not move it, and its rate is the same under every method.
            if balance.is_sampled {
                continue;
            }
            let moved = run.slot(balance.slot) - values[at];
            residuals[at] =
                if balance.is_past { residuals[at] + moved } else { moved / run.model.clock.dt };
        }
        Ok(residuals)
    }

    /// `None` if the model fails there.
    pub fn residuals(&mut self, values: &[f64]) -> Result<Option<DVector<f64>>, Error> {
        let residuals = attempted(self.evaluate(values))?;
        Ok(residuals.filter(|all| all.iter().all(|residual| residual.is_finite())))
    }

    /// An unknown that `is_fixed` keeps its value, and its equation is not in force.
    pub fn is_in_force(&self, row: usize, is_fixed: &[bool]) -> bool {
        row >= self.balances || !is_fixed[row]
    }
}
