//! Solves a model a second time, under error control, to see how far off its own method is.

use std::sync::Arc;

use super::Deviation;
use crate::numerics::solver::ranges::Ranges;
use crate::runtime::sim::Compiled;
use crate::runtime::sim::run::Run;

/// A second run takes at most so many rows, and so many rows times states.
const MOST_ROWS: f64 = 1e5;
const MOST_WORK: f64 = 2e6;
/// Nor does error control compute more than so many rates. A call costs as much as some more.
const MOST_RATES: usize = 10_000_000;
const RATES_OF_A_CALL: usize = 4;
/// A large model is tried with a shorter step for at most this many times its own rows, since an
/// implicit step may be costly.
const MOST_REFINEMENT: f64 = 10.0;
/// An error that grows by this factor as the run's length doubles is in line with the time.
const STEADY_GROWTH: f64 = 1.9;

/// What a second run has shown.
pub(super) struct Rerun {
    pub worst: Deviation,
    /// It went as far as the first.
    pub is_whole: bool,
}

/// For each of a model's states, its place among another program's, which may have them in another order.
fn places_in(model: &Compiled, other: &Compiled) -> Vec<usize> {
    let mut places = vec![0; model.program.vectors.len];
    for &(slot, _) in &model.program.states {
        for (own, there) in model.program.cells(&[slot]).zip(other.program.cells(&[slot])) {
            places[own] = there;
        }
    }
    places
}

impl Run {
    /// Runs a model again for some rows, under its own method and under error control.
    pub(super) fn compare_with_error_control(
        &self,
        model: &Arc<Compiled>,
        rows: f64,
    ) -> Option<Rerun> {
        let controlled = model.controlled().ok()?;
        let mut own = Self::start_again(None, model, self.given.clone()).ok()?;
        let mut reference = Self::start_again(None, &controlled, self.given.clone()).ok()?;
        let places = places_in(model, &controlled);
        let most_rows = rows.min(self.affordable_rows(places.len() as f64)).ceil();
        reference.driver.as_mut()?.calls_left =
            (MOST_RATES / (places.len() + RATES_OF_A_CALL)) as u64;

        let mut seen = Ranges::new(places.len());
        let mut errors = vec![0.0f64; places.len()];
        let mut halfway = None;
        let mut done = 0.0;
        let is_over = loop {
            for (at, state) in own.states().iter().enumerate() {
                let exact = reference.states()[places[at]];
                seen.include(at, exact);
                errors[at] = errors[at].max((state - exact).abs());
            }
            if done == (most_rows / 2.0).floor() {
                halfway = Some(errors.clone());
            }
            if own.is_finished() || reference.is_finished() {
                break true;
            }
            if done >= most_rows || !reference.advances_one_row() || !own.advances_one_row() {
                break false;
            }
            done += 1.0;
        };

        let mut worst = Deviation::worst(model, &seen, &errors)?;
        // An error that has grown in line with the time will go on doing so.
        let grows = halfway.is_some_and(|half| worst.error > STEADY_GROWTH * half[worst.state]);
        if grows && !is_over {
            worst.share *= rows / done;
            worst.error *= rows / done;
        }
        Some(Rerun { worst, is_whole: is_over || done >= rows })
    }

    pub(super) fn affordable_rows(&self, states: f64) -> f64 {
        let own_rows = self.row() - self.model.start_row();
        let if_implicit = (MOST_REFINEMENT * own_rows).max(MOST_WORK / (states * states));
        MOST_ROWS.min(MOST_WORK / states).min(if_implicit)
    }

    fn advances_one_row(&mut self) -> bool {
        self.advance_to(self.row() + 1.0, &mut ()).is_ok()
    }
}
