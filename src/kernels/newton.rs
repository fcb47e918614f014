//! Solves equations: linear ones by LU, and others by damped Newton.

use nalgebra::{DMatrix, DVector, Dyn, LU};

use crate::ir::Unsolved;

const TOLERANCE: f64 = 1e-12;
/// A step this small that brings no gain is lost in rounding.
const ROUNDING: f64 = 1e-8;
const MOST_ITERATIONS: usize = 200;
const MOST_HALVINGS: usize = 60;

pub trait System {
    fn residuals(&mut self, x: &[f64], out: &mut [f64]);
    /// Fills the entries that are not 0. `residuals` was last called with the same `x`.
    fn jacobian(&mut self, x: &[f64], residuals: &[f64], out: &mut DMatrix<f64>);
    /// Switches to easier equations, or back. Returns whether there are any.
    fn set_fallback(&mut self, _is_on: bool) -> bool {
        false
    }
}

/// An LU factorisation that is kept for as long as its matrix stays the same.
#[derive(Default)]
struct Factors {
    matrix: DMatrix<f64>,
    /// Rows and columns are scaled by powers of two, so that units cannot make it look singular.
    row_scales: Vec<f64>,
    column_scales: Vec<f64>,
    lu: Option<LU<f64, Dyn, Dyn>>,
}

fn scale_for(largest: f64) -> f64 {
    let power = f64::from_bits(largest.to_bits() & f64::INFINITY.to_bits());
    if power.is_normal() { 1.0 / power } else { 1.0 }
}

impl Factors {
    fn factor(&mut self, matrix: &DMatrix<f64>) -> Result<(), Unsolved> {
        if !matrix.iter().all(|entry| entry.is_finite()) {
            return Err(Unsolved::NotFinite);
        }
        if matrix.len() == 1 {
            self.matrix.clone_from(matrix);
            // The entry is 1 less a slope, so this is rounding.
            return if matrix[0].abs() <= 2.0 * f64::EPSILON {
                Err(Unsolved::Singular)
            } else {
                Ok(())
            };
        }
        if self.matrix != *matrix {
            self.matrix.clone_from(matrix);
            let mut scaled = matrix.clone();
            self.row_scales = scaled.row_iter().map(|row| scale_for(row.amax())).collect();
            scaled.row_iter_mut().zip(&self.row_scales).for_each(|(mut row, &scale)| row *= scale);
            self.column_scales =
                scaled.column_iter().map(|column| scale_for(column.amax())).collect();
            scaled
                .column_iter_mut()
                .zip(&self.column_scales)
                .for_each(|(mut column, &scale)| column *= scale);
            self.lu = Some(scaled.lu()).filter(|lu| !is_singular(lu));
        }
        self.lu.as_ref().map(|_| ()).ok_or(Unsolved::Singular)
    }

    fn solve(&self, right: &[f64], out: &mut DVector<f64>) {
        match &self.lu {
            Some(lu) => {
                out.iter_mut()
                    .zip(right.iter().zip(&self.row_scales))
                    .for_each(|(out, (right, scale))| *out = right * scale);
                lu.solve_mut(out);
                out.iter_mut().zip(&self.column_scales).for_each(|(out, scale)| *out *= scale);
            }
            None => out[0] = right[0] / self.matrix[0],
        }
    }
}

/// A pivot counts as 0 if it is what rounding leaves of the terms that were taken from it. One that
/// is merely small, as in a loop of high gain, does not.
fn is_singular(lu: &LU<f64, Dyn, Dyn>) -> bool {
    let factors = lu.lu_internal();
    (0..factors.nrows()).any(|at| {
        let taken: f64 = (0..at).map(|k| (factors[(at, k)] * factors[(k, at)]).abs()).sum();
        factors[(at, at)].abs() <= 4.0 * f64::EPSILON * taken
    })
}

/// The buffers of one solve, kept between calls.
pub struct Solver {
    pub x: Vec<f64>,
    factors: Factors,
    matrix: DMatrix<f64>,
    residuals: Vec<f64>,
    first: Vec<f64>,
    trial: Vec<f64>,
    step: DVector<f64>,
    next_step: DVector<f64>,
}

impl Solver {
    pub fn new(len: usize) -> Self {
        Self {
            x: vec![0.0; len],
            factors: Factors::default(),
            matrix: DMatrix::zeros(len, len),
            residuals: vec![0.0; len],
            first: vec![0.0; len],
            trial: vec![0.0; len],
            step: DVector::zeros(len),
            next_step: DVector::zeros(len),
        }
    }

    fn start(&mut self, system: &mut impl System) -> Result<(), Unsolved> {
        system.residuals(&self.x, &mut self.residuals);
        if self.residuals.iter().all(|residual| residual.is_finite()) {
            Ok(())
        } else {
            Err(Unsolved::NotFinite)
        }
    }

    fn newton_step(&mut self, system: &mut impl System) -> Result<(), Unsolved> {
        system.jacobian(&self.x, &self.residuals, &mut self.matrix);
        self.factors.factor(&self.matrix)?;
        self.factors.solve(&self.residuals, &mut self.step);
        Ok(())
    }

    pub fn solve_linear(&mut self, system: &mut impl System) -> Result<(), Unsolved> {
        self.x.fill(0.0);
        self.start(system)?;
        self.newton_step(system)?;
        self.x.iter_mut().zip(&self.step).for_each(|(x, step)| *x -= step);
        Ok(())
    }

    /// Starts from `x`, and leaves the solution there.
    pub fn solve(&mut self, system: &mut impl System) -> Result<(), Unsolved> {
        self.first.copy_from_slice(&self.x);
        system.set_fallback(false);
        let mut outcome = self.attempt(system);
        if outcome.is_err() && system.set_fallback(true) {
            self.x.copy_from_slice(&self.first);
            outcome = self.attempt(system);
        }
        outcome
    }

    fn attempt(&mut self, system: &mut impl System) -> Result<(), Unsolved> {
        self.start(system)?;
        let Err(reason) = self.iterate(system) else { return Ok(()) };
        // Going round the loop a few times often leads away from a start that misleads Newton.
        for rounds in [1, 8] {
            self.x.copy_from_slice(&self.first);
            for _ in 0..rounds {
                system.residuals(&self.x, &mut self.residuals);
                self.x.iter_mut().zip(&self.residuals).for_each(|(x, residual)| *x -= residual);
            }
            if self.start(system).and_then(|()| self.iterate(system)).is_ok() {
                return Ok(());
            }
        }
        Err(reason)
    }

    fn iterate(&mut self, system: &mut impl System) -> Result<(), Unsolved> {
        let (mut was_small, mut nudges) =
            (false, [1e-3, 1e-6, 1e-9, 1e-12, 1e-15, 1e-20].into_iter());
        let mut largest = 0f64;
        for _ in 0..MOST_ITERATIONS {
            largest = self.x.iter().fold(largest, |largest, x| largest.max(x.abs()));
            if self.residuals.iter().all(|&residual| residual == 0.0) {
                return Ok(());
            }
            // `x` may sit just where the slope is flat or endless, as at sqrt(0).
            if let Err(reason) = self.newton_step(system) {
                let nudge = nudges.next().ok_or(reason)?;
                self.x.iter_mut().for_each(|x| *x += nudge * (1.0 + x.abs()));
                self.start(system)?;
                continue;
            }
            let is_within = |values: &[f64], tolerance: f64, floor: f64| {
                self.x
                    .iter()
                    .zip(values)
                    .all(|(x, value)| value.abs() <= tolerance * x.abs().max(floor))
            };
            // Near 0 a step may be small only because the slope is steep, so the residuals must be too.
            let floor = if is_within(&self.residuals, ROUNDING, 1.0) { 1.0 } else { 0.0 };
            let [is_small, is_rounding] = [TOLERANCE, ROUNDING]
                .map(|tolerance| is_within(self.step.as_slice(), tolerance, floor));
            // An unknown that is tiny, or 0, passes those two tests long before it has converged.
            let is_close = is_within(self.step.as_slice(), ROUNDING, 0.0);
            if is_within(self.step.as_slice(), TOLERANCE, 0.0)
                || (is_small && was_small && is_close)
            {
                // The last step must not cross 0, where many formulas end.
                self.x.iter_mut().zip(&self.step).for_each(|(x, step)| {
                    *x = if *x * (*x - step) < 0.0 { 0.0 } else { *x - step }
                });
                return Ok(());
            }
            was_small = is_small;
            if self.damp(system, if is_rounding { 2 } else { MOST_HALVINGS }, 0.0) {
                continue;
            }
            if !is_rounding {
                return Err(Unsolved::Diverged);
            }
            // The rounding of the converged unknowns may hide the progress of the others.
            if is_close {
                return Ok(());
            }
            if !self.damp(system, 1, ROUNDING) {
                if self.is_at_rounding_level(system) {
                    return Ok(());
                }
                if !self.damp(system, MOST_HALVINGS, ROUNDING) {
                    return Err(Unsolved::Diverged);
                }
            }
        }
        // A multiple root at 0 is neared at a steady rate, and never reached.
        if self.step.amax() <= TOLERANCE * largest.min(1.0) {
            Ok(())
        } else {
            Err(Unsolved::Diverged)
        }
    }

    /// Leaves in `next_step` the step that would follow after `share` of the present one.
    fn try_step(&mut self, system: &mut impl System, share: f64) {
        for (trial, (x, step)) in self.trial.iter_mut().zip(self.x.iter().zip(&self.step)) {
            *trial = x - share * step;
        }
        system.residuals(&self.trial, &mut self.residuals);
        self.factors.solve(&self.residuals, &mut self.next_step);
    }

    /// Whether the equations are linear over a far longer way than the step. Then only rounding can
    /// have kept the step from helping, whatever the units.
    fn is_at_rounding_level(&mut self, system: &mut impl System) -> bool {
        [1e3, -1e3, 1e6, -1e6, 1e12, -1e12, 1e24, 1e48, 1e96, 1e192].into_iter().any(|share| {
            self.try_step(system, share);
            let off = self
                .next_step
                .iter()
                .zip(&self.step)
                .map(|(next, step)| next / (1.0 - share) - step);
            off.map(f64::abs).sum::<f64>() <= 0.1 * self.step.lp_norm(1)
        })
    }

    /// Halves the step until the one after it would be shorter (Deuflhard's natural monotonicity
    /// test), which does not depend on how the equations are scaled. Unknowns whose step is below
    /// the share `converged` of their value are left out of the lengths.
    fn damp(&mut self, system: &mut impl System, halvings: usize, converged: f64) -> bool {
        let length = |this: &Self, of: &DVector<f64>| {
            let counts = |&at: &usize| this.step[at].abs() >= converged * this.x[at].abs();
            let parts = || (0..of.len()).filter(counts).map(|at| of[at]);
            // Squares of tiny values would all be 0.
            let unit = scale_for(parts().fold(0.0, |largest, part| part.abs().max(largest)));
            parts().map(|part| (part * unit).powi(2)).sum::<f64>().sqrt() / unit
        };
        let (before, mut share) = (length(self, &self.step), 1.0);
        for _ in 0..halvings {
            self.try_step(system, share);
            if length(self, &self.next_step) < (1.0 - share / 4.0) * before {
                std::mem::swap(&mut self.x, &mut self.trial);
                return true;
            }
            share /= 2.0;
        }
        false
    }
}
