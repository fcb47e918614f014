//! Prepares a system for a method with error control.
//!
//! Such a method is no code in the loop: the host's solver moves the states, and calls the loop for
//! each row. This asks for the entry points that the solver will call.

use super::{MethodCode, check_states};
use crate::compiler::system::{EntryPoint, Events, System};
use crate::ir::Statement;
use crate::numerics::solver::FEW;
use crate::numerics::solver::adaptive::{Strategy, Warning};

/// Beyond this many states, the stages of many runs would not fit the processor's caches.
const MOST_STATES_SIDE_BY_SIDE: usize = 128;

pub struct Controlled {
    pub strategy: Strategy,
    pub events: Events,
    /// The number of the note for each of the solver's warnings.
    pub notes: [(Warning, usize); Warning::ALL.len()],
}

pub(super) fn step(system: &mut System, strategy: Strategy) -> (MethodCode, Controlled) {
    use EntryPoint::*;
    let mut events = system.locate_events();
    let strategy =
        if system.model.continuous.states.is_empty() { Strategy::Explicit } else { strategy };
    if strategy != Strategy::Explicit {
        system.differentiate(&mut events);
    }
    if !system.has_atol {
        system.find_differences();
    }
    let of_states = [SmoothRates, Slopes, Crossings, CrossingRates, Jump, Accept, Latch, Limit];
    let of_blocks = [Remember, Arrive, DelayInputs, Lags, Observe];
    for entry in of_states.into_iter().chain(of_blocks) {
        system.procedure(entry);
    }
    // A formula may have no value beyond its switch, and the solver then asks for the plain rates.
    if !events.modes.is_empty() {
        system.procedure(Rates);
    }
    let texts = [
        (
            Warning::Chatter,
            "a switch flips back and forth ever faster, so it is given a dead band, and the error may be above the tolerance",
        ),
        (
            Warning::SeveralSurfaces,
            "the states slide along several switches whose effects multiply, where the motion is not unique; this run takes one of them",
        ),
        (
            Warning::StaysExplicit,
            "the model is stiff, but its states slide or act through a query, and are too many to take slopes by differences; the run goes on with `rk45`, in short steps",
        ),
        (
            Warning::FalseRest,
            "resets have piled up, and the states are held where that ended, although `to` would no longer turn them back; to bounce off something that moves, give `to` relative to its speed",
        ),
    ];
    let notes = texts.map(|(warning, text)| (warning, system.add_warning(text)));
    let mut code = MethodCode::new(system, false);
    // A state within a step may lie beyond its limit by rounding.
    code.stages.extend(system.procedure(Limit).map(Statement::Call));
    if !system.is_method_named {
        code.stages.extend(system.procedure(Observe).map(Statement::Call));
    }
    // The runs of a sweep can go side by side only if a row calls no kernel.
    let most = if system.model.given.is_empty() { FEW } else { MOST_STATES_SIDE_BY_SIDE };
    code.checks.push(check_states(system, most));
    (code, Controlled { strategy, events, notes })
}
