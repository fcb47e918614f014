//! The switches of a problem, and what happens when the states meet one.
//!
//! A switch's *surface* is where its value is 0, or a whole number. At an `event` the states are on
//! some surfaces, and go on in one of these ways:
//!
//! | the flow | the states | decided in |
//! |---|---|---|
//! | leads across from both sides | cross | `sides` |
//! | leads toward the surface from both sides | slide along it (Filippov, Utkin) | `sides` |
//! | leads across, but a reset turns them back ever sooner | rest on it (Zeno behaviour) | `contact` |
//! | turns them back ever sooner, with no slide | get a dead band | `chatter` |
//!
//! While they slide or rest, a `constraint` holds them, and `field` and `multipliers` give the rates
//! under it, with `colouring` to keep many of them cheap. All that is for one problem. `lanes` keeps the
//! switches of several, and `watch` has a step searched for their next event.

mod chatter;
mod colouring;
mod constraint;
mod contact;
mod event;
mod field;
mod lanes;
mod multipliers;
mod saved;
mod scratch;
mod sides;
#[cfg(test)]
mod tests;
mod twins;
mod watch;

use std::cell::RefMut;

use super::{Problem, Switch};
use chatter::CrossingHistory;
use colouring::Reaches;
use constraint::Constraint;
pub use event::Arrival;
use field::Field;
pub use lanes::{Fields, SwitchLanes};
pub use scratch::Scratch;
pub use watch::Watch;

/// What one problem's switches have been through.
#[derive(Default)]
struct SwitchState {
    histories: Vec<CrossingHistory>,
    constraints: Vec<Constraint>,
    reaches: Reaches,
}

impl Clone for SwitchState {
    fn clone(&self) -> Self {
        Self {
            histories: self.histories.clone(),
            constraints: self.constraints.clone(),
            reaches: self.reaches.clone(),
        }
    }

    /// Unlike the derived one, this keeps the buffers.
    fn clone_from(&mut self, source: &Self) {
        self.histories.clone_from(&source.histories);
        self.constraints.clone_from(&source.constraints);
        self.reaches = source.reaches.clone();
    }
}

impl SwitchState {
    /// For each switch, whether a constraint holds the states to it.
    fn held<'s>(&self, scratch: &'s Scratch) -> RefMut<'s, [bool]> {
        let mut is_held = scratch.flags(self.histories.len());
        for switch in self.constraints.iter().flat_map(Constraint::switches) {
            is_held[switch] = true;
        }
        is_held
    }

    fn field<'a, 's>(
        &'a self,
        problem: &'a mut dyn Problem,
        switches: &'a [Switch],
        instant: f64,
        scratch: &'s Scratch,
    ) -> Field<'a, 's> {
        let Self { constraints, reaches, .. } = self;
        Field {
            problem,
            switches,
            constraints,
            reaches,
            instant,
            scratch,
            is_audited: false,
            has_learnt: false,
        }
    }
}
