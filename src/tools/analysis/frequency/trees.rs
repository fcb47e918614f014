//! Refuses a path that leads through what a tree computes.
//!
//! A tree that stays in one mode is constant to a small change, and the response is right without it.
//! One that computes its output from the states is not. Two runs tell which it is: one is disturbed.

use crate::foundation::diagnostic::Diagnostic;
use crate::runtime::sim::linear::generic_weight;
use crate::runtime::sim::{Error, Run};
use crate::tools::analysis::linearize::run_for_analysis;
use crate::tools::analysis::without_stop;

/// As a share of each state and input.
const DISTURBANCE: f64 = 1e-7;
/// An output that a tree computes from another one of its own follows a tick later.
const TICKS: f64 = 2.0;

/// `run` is at the operating point.
pub fn refuse_paths_through_trees(run: &Run) -> Result<(), Error> {
    let outputs = &run.model.outputs;
    if outputs.linear.cuts.iter().all(|cut| cut.written.is_empty()) {
        return Ok(());
    }
    let period = outputs.observables[0].period;
    let end = run.model.clock.time(run.row() + TICKS * period);
    let document = without_stop(run.model.document.clone());
    let mut calm = run_for_analysis(document, &run.model.options, &run.model.requests, end)?;
    let model = calm.model.clone();
    let mut disturbed = Run::start(&model)?;
    for other in [&mut calm, &mut disturbed] {
        other.advance_to(run.row(), &mut ())?;
        other.write(model.outputs.trim.steady.map(|steady| (steady, 0, 1.0)))?;
    }
    let Some(equations) = &model.system.equations else { return Ok(()) };
    let states_and_inputs = equations.variables.len() - model.outputs.linear.links.len();
    let mut moved = Vec::new();
    for (at, &slot) in equations.variables[..states_and_inputs].iter().enumerate() {
        let value = calm.slot(slot);
        let size = if value == 0.0 { 1.0 } else { value.abs() };
        moved.push((slot, 0, value + DISTURBANCE * size * generic_weight(at, 0)));
    }
    disturbed.write(moved)?;
    calm.advance_to(f64::INFINITY, &mut ())?;
    disturbed.advance_to(f64::INFINITY, &mut ())?;

    for cut in &model.outputs.linear.cuts {
        let mut slots = cut.written.iter();
        if slots.any(|&slot| calm.slot(slot).to_bits() != disturbed.slot(slot).to_bits()) {
            let message = format!(
                "{} follows small changes here, and a frequency response cannot see through a tree",
                cut.name
            );
            let hint = "compute the control law under `signals`, and let the tree choose its mode";
            return Err(Diagnostic::plain(message).hint(hint).into());
        }
    }
    Ok(())
}
