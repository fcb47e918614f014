//! Prepares a system for a method with error control.
//!
//! Such a method is no code in the loop: the host's solver moves the states, and calls the loop for
//! each row. This asks for the entry points that the solver will call.

use super::MethodCode;
use crate::compiler::model::ContinuousState;
use crate::compiler::system::{EntryPoint, Events, System};
use crate::ir::{Effect, Kernel, Statement};
use crate::numerics::solver::FEW;
use crate::numerics::solver::adaptive::{Strategy, Warning};

/// Beyond this many states, the stages of many runs would not fit the processor's caches.
const MOST_STATES_SIDE_BY_SIDE: usize = 256;

pub struct Controlled {
    pub strategy: Strategy,
    pub events: Events,
    /// The number of the note for each of the solver's warnings.
    pub notes: [(Warning, usize); Warning::ALL.len()],
}

pub(super) fn step(system: &mut System, strategy: Strategy) -> (MethodCode, Controlled) {
    use EntryPoint::*;
    let mut events = system.locate_events();
    let strategy = if system.model.states.is_empty() { Strategy::Explicit } else { strategy };
    if strategy != Strategy::Explicit {
        system.differentiate(&mut events);
    }
    let plain_rates = (!events.modes.is_empty()).then_some(Rates);
    let of_states = [SmoothRates, Slopes, Crossings, CrossingRates, Jump, Accept, Latch, Limit];
    let of_blocks = [Remember, Arrive, DelayInputs, Lags, Observe];
    for entry in of_states.into_iter().chain(of_blocks).chain(plain_rates) {
        system.procedure(entry);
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
    // A state within a step may lie beyond its limit by rounding.
    let stages = system.procedure(Limit).map(Statement::Call).into_iter().collect();
    let code = MethodCode { stages, checks: vec![check_states(system)], ..MethodCode::default() };
    (code, Controlled { strategy, events, notes })
}

/// For a few states a kernel costs more than it gains, and the runs of a sweep can go side by side only
/// if a row calls none.
fn check_states(system: &mut System) -> Statement {
    let g = system.g;
    let states = &system.model.states;
    let has_agents = states.iter().any(|state| g.level(state.slot).is_some());
    let most = if system.model.given.is_empty() { FEW } else { MOST_STATES_SIDE_BY_SIDE };
    if has_agents || states.len() > most {
        return system.code.kernel(Kernel::CheckStates);
    }
    let check = |&ContinuousState { slot, fault, .. }| Effect::Check {
        failed: g.not_finite(slot),
        value: g.load(slot),
        fault,
    };
    Statement::Do(states.iter().map(check).collect())
}
