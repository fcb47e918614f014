//! The switches of a problem, and what happens when the states meet one.
//!
//! A switch's *surface* is where its value is 0, or a whole number. At an [`Event`] the states are on
//! some surfaces, and go on in one of these ways:
//!
//! | the flow | the states | decided in |
//! |---|---|---|
//! | leads across from both sides | cross | `sides` |
//! | leads toward the surface from both sides | slide along it (Filippov, Utkin) | `sides` |
//! | leads across, but a reset turns them back ever sooner | rest on it (Zeno behaviour) | `contact` |
//! | turns them back ever sooner, with no slide | get a dead band | `chatter` |
//!
//! While they slide or rest, a [`Constraint`] holds them, and `field` gives the rates under it.

mod chatter;
mod contact;
mod event;
mod field;
mod saved;
mod sides;
#[cfg(test)]
mod tests;
mod twins;

use std::sync::Arc;

use super::{Problem, Settings, Switch, SwitchKind};
use chatter::CrossingHistory;
pub use event::{Arrival, Event};
pub use field::Field;
use field::{Constraint, Hold};

#[derive(Clone)]
pub struct Switches {
    all: Arc<[Switch]>,
    histories: Vec<CrossingHistory>,
    constraints: Vec<Constraint>,
}

/// While the states are held to a switch, the share of its upper side in what it chooses.
pub struct Share {
    pub switch: usize,
    pub upper: f64,
}

impl Switches {
    pub fn new(all: Arc<[Switch]>) -> Self {
        Self {
            histories: vec![CrossingHistory::default(); all.len()],
            all,
            constraints: Vec::new(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    fn kind(&self, switch: usize) -> SwitchKind {
        self.all[switch].kind
    }

    /// Whether the states slide along a switch, or rest on one.
    pub fn is_constrained(&self) -> bool {
        !self.constraints.is_empty()
    }

    pub fn is_resting(&self) -> bool {
        self.constraints.iter().any(|constraint| matches!(constraint.hold, Hold::Contact { .. }))
    }

    /// For each switch, whether a constraint holds the states to it.
    fn held(&self) -> Vec<bool> {
        let mut is_held = vec![false; self.all.len()];
        for constraint in &self.constraints {
            is_held[constraint.switch] = true;
            for twin in &constraint.twins {
                is_held[twin.switch] = true;
            }
        }
        is_held
    }

    pub fn field<'a, P>(&'a self, problem: &'a mut P, settings: &Settings) -> Field<'a, P> {
        Field {
            problem,
            switches: &self.all,
            constraints: &self.constraints,
            instant: settings.instant(),
        }
    }

    /// Where each watched value must stay. Of a switch that holds the states, the multiplier is
    /// watched. Of its twins, the gap is.
    pub fn ranges(&self, modes: &[f64], atol: f64) -> Vec<[f64; 2]> {
        let range = |(at, history): (usize, &CrossingHistory)| {
            let [low, high] = self.kind(at).range(modes[at]);
            [low - history.slack, high + history.slack]
        };
        let mut ranges: Vec<_> = self.histories.iter().enumerate().map(range).collect();
        for constraint in &self.constraints {
            ranges[constraint.switch] = constraint.range();
            for twin in &constraint.twins {
                ranges[twin.switch] = [-atol, atol];
            }
        }
        ranges
    }

    /// Fills the values that [`Switches::ranges`] is about.
    pub fn watched_values<P: Problem>(
        &mut self,
        problem: &mut P,
        settings: &Settings,
        t: f64,
        x: &[f64],
        out: &mut Vec<f64>,
    ) {
        // The multipliers come first, since a switch may read an equivalent control.
        let multipliers = self.field(problem, settings).multipliers(t, x);
        out.resize(self.all.len(), 0.0);
        problem.crossings(t, x, out);
        for (at, &mode) in problem.modes().iter().enumerate() {
            self.histories[at].note(self.all[at].kind, mode, out[at]);
        }
        for (constraint, multiplier) in self.constraints.iter().zip(multipliers) {
            for twin in &constraint.twins {
                out[twin.switch] = twin.gap(constraint.switch, out);
            }
            out[constraint.switch] = multiplier;
        }
    }

    /// How far each value has been from its surface since it last crossed.
    pub fn excursions(&self) -> Vec<f64> {
        self.histories.iter().map(|history| history.excursion).collect()
    }

    pub fn limit_excursions(&mut self, most: &[f64]) {
        for (history, &most) in self.histories.iter_mut().zip(most) {
            history.excursion = history.excursion.min(most);
        }
    }

    /// Has Newton's method start from the equivalent controls at this point.
    pub fn follow_controls<P: Problem>(
        &mut self,
        problem: &mut P,
        settings: &Settings,
        t: f64,
        x: &[f64],
    ) {
        if self.constraints.iter().any(|constraint| constraint.control.is_some()) {
            let multipliers = self.field(problem, settings).multipliers(t, x);
            for (constraint, multiplier) in self.constraints.iter_mut().zip(multipliers) {
                if let Some(control) = &mut constraint.control
                    && multiplier.is_finite()
                {
                    *control = multiplier.clamp(0.0, 1.0);
                }
            }
        }
    }

    /// The shares of all switches that hold the states.
    pub fn shares<P: Problem>(
        &self,
        problem: &mut P,
        settings: &Settings,
        t: f64,
        x: &[f64],
    ) -> Vec<Share> {
        let multipliers = self.field(problem, settings).multipliers(t, x);
        let mut shares = Vec::new();
        for (constraint, multiplier) in self.constraints.iter().zip(multipliers) {
            let upper = match constraint.hold {
                Hold::Sliding { .. } => multiplier.clamp(0.0, 1.0),
                Hold::Contact { side, .. } => side.max(0.0),
            };
            shares.push(Share { switch: constraint.switch, upper });
            for twin in &constraint.twins {
                shares.push(Share { switch: twin.switch, upper: twin.share(upper) });
            }
        }
        shares
    }
}
