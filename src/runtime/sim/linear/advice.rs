//! Tells from a model's eigenvalues whether a fixed step is unstable, and which step would do.

use nalgebra::Complex;

use super::{complex_text, eigenvalues, operating_point};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Report, Warning};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::brief;
use crate::ir::FaultId;
use crate::language::read::files::with_value;
use crate::numerics::solver::Scheme;
use crate::runtime::sim::{Compiled, Document, Engine, Run};

/// Eigenvalues of a larger model would keep the user waiting for the error, or for the run.
const MOST_STATES_FOR_ADVICE: usize = 400;
const MOST_STATES_FOR_WARNING: usize = 64;
const MOST_NODES_FOR_WARNING: usize = 100 * MOST_STATES_FOR_WARNING;
const MOST_IMPLICIT_ROWS: f64 = 50.0;
/// A mode counts if its real part is at most this share of its size. Before a failure, it must really decay.
const NOT_GROWING: f64 = 1e-9;
const DECAYING: f64 = -1e-6;
/// The method is to blame if it makes such a mode grow by this power of e.
const NOTABLE_GROWTH: f64 = 2.0;
/// A step that is advised stays stable when it is this much longer, but for this share of the mode's turn.
const SAFETY_FACTOR: f64 = 1.1;
const HARMLESS_GROWTH: f64 = 1e-6;
/// A step below this share of the mode's time constant is stable only by that tolerance.
const SHORTEST_USEFUL_STEP: f64 = 1e-3;
const LEAST_POWER_OF_TEN: i32 = -12;

type Mode = Complex<f64>;

/// The coefficients of a method's stability polynomial, from the constant one up.
struct Stability(Vec<f64>);

impl Stability {
    /// The factor by which one step changes the size of a mode.
    fn growth(&self, mode: Mode, dt: f64) -> f64 {
        let mut sum = Mode::default();
        for coefficient in self.0.iter().rev() {
            sum = sum * mode * dt + coefficient;
        }
        sum.norm_sqr().sqrt()
    }

    /// The longest round step below `dt` with which all modes are stable.
    fn safe_step(&self, modes: &[Mode], dt: f64) -> Option<f64> {
        for power in (LEAST_POWER_OF_TEN..=dt.log10().ceil() as i32).rev() {
            for digit in [5, 2, 1] {
                let step: f64 = format!("{digit}e{power}").parse().ok()?;
                let is_stable = |&mode: &Mode| {
                    let harmless = HARMLESS_GROWTH * step * mode.l1_norm();
                    self.growth(mode, SAFETY_FACTOR * step) <= 1.0 + harmless
                };
                if step < dt && modes.iter().all(is_stable) {
                    return Some(step);
                }
            }
        }
        None
    }
}

fn is_in_group(model: &Compiled, state: FaultId) -> bool {
    model.outputs.messages.faults[state.0 as usize].level.is_some()
}

/// Each element of a vector counts, and a state of a group counts once.
fn count_states(model: &Compiled) -> usize {
    let mut count = 0;
    for &(slot, fault) in &model.program.states {
        count += if is_in_group(model, fault) { 1 } else { model.program.place(slot).agents };
    }
    count
}

/// A warning, if the method is unstable for a small model at its start. Limits can hide that.
pub fn stability_warning(model: &Compiled) -> Option<Warning> {
    let is_small = count_states(model) <= MOST_STATES_FOR_WARNING
        && model.design.nodes.len() < MOST_NODES_FOR_WARNING;
    let is_plain = model.design.levels().count() == 1
        && model.outputs.params.open.is_empty()
        && model.outputs.is_self_contained();
    if !is_small || !is_plain {
        return None;
    }
    stability_advice(model, model.outputs.settings.last_row, false).map(Warning::new)
}

/// Looks for a row on which the method makes a mode grow that the model does not.
struct ModeSearch<'a> {
    model: &'a Compiled,
    stability: &'a Stability,
    failed_row: f64,
    has_failed: bool,
}

impl ModeSearch<'_> {
    /// The modes that do not grow, on the first such row before `last_row`.
    fn find(&self, document: Document, last_row: f64) -> Option<Vec<Mode>> {
        let mut options = self.model.options.clone();
        if !self.has_failed {
            options = options.engine(Engine::Interpreter);
        }
        let requests = Requests { linear: Some(Default::default()), ..Requests::default() };
        let model = document.compile(&options, &requests, Report::default()).ok()?;
        let mut run = Run::start_with(&model, false).ok()?;
        let most_real_share = if self.has_failed { NOT_GROWING } else { DECAYING };
        loop {
            let present = run.model.clone();
            let point = operating_point(&present, &mut run).ok()?;
            let mut modes = eigenvalues(&point.jacobian(&point.values), &options).ok()?;
            modes.retain(|mode| mode.re <= most_real_share * mode.l1_norm());
            let rows_left = self.failed_row - run.row();
            let blows_up = |&mode: &Mode| {
                self.stability.growth(mode, self.model.clock.dt).ln() * rows_left > NOTABLE_GROWTH
            };
            if modes.iter().any(blows_up) {
                return Some(modes);
            }
            if !self.has_failed {
                return None;
            }
            // Rows grow apart, and then close in on the failure.
            let row = run.row();
            let next = (2.0 * row).min((row + last_row) / 2.0).floor().max(row + 1.0);
            run.advance_to(next, &mut ()).ok()?;
            if run.row() != next || next >= last_row {
                return None;
            }
        }
    }

    /// A run that blows up at once says nothing of the true solution, which an implicit one follows.
    fn find_implicitly(&self) -> Option<Vec<Mode>> {
        // Implicit steps of a crowd could hold the error back for minutes.
        let states = &self.model.program.states;
        if !self.has_failed || states.iter().any(|&(_, fault)| is_in_group(self.model, fault)) {
            return None;
        }
        let mut implicit = self.model.document.clone();
        let method = Item::Scalar(implicit.flag_text("--method", "backward_euler"));
        implicit.item = with_value(&implicit.item, &["solver", "method"], method);
        self.find(implicit, self.failed_row.min(MOST_IMPLICIT_ROWS))
    }
}

/// If the method makes a mode grow that the model does not, says what step would do.
/// Unless the run `has_failed`, it looks at the first row only, and at modes that really decay.
pub fn stability_advice(model: &Compiled, failed_row: f64, has_failed: bool) -> Option<String> {
    let Scheme::Explicit(tableau) = &model.design.method.scheme else { return None };
    if !(1..=MOST_STATES_FOR_ADVICE).contains(&count_states(model)) {
        return None;
    }
    let stability = Stability(tableau.stability_polynomial());
    let search = ModeSearch { model, stability: &stability, failed_row, has_failed };
    let modes =
        search.find(model.document.clone(), failed_row).or_else(|| search.find_implicitly())?;

    let dt = model.clock.dt;
    let growth = |mode: &Mode| stability.growth(*mode, dt);
    let worst = *modes.iter().max_by(|a, b| growth(a).total_cmp(&growth(b)))?;
    let remedy = match stability.safe_step(&modes, dt) {
        Some(step) if step * worst.l1_norm() > SHORTEST_USEFUL_STEP => format!(
            "`dt: {}` or less would do, and so would `method: auto`, which chooses its own steps",
            brief(step)
        ),
        _ => "no step keeps it bounded: use `method: auto`, `rk4` or `trapezoid`".to_owned(),
    };
    Some(format!(
        "dt = {} is too large for {}, which makes the mode with eigenvalue {} grow; {remedy}",
        brief(dt),
        model.design.method.name,
        complex_text(worst)
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_safe_step_for_eulers_method_stays_below_two_time_constants() {
        let euler = Stability(vec![1.0, 1.0]);
        assert_eq!(euler.safe_step(&[Mode::from(-30.0)], 1.0), Some(0.05));
        assert_eq!(euler.safe_step(&[Mode::from(-30.0), Mode::from(-100.0)], 1.0), Some(0.01));
    }
}
