//! Methods with error control, and the events that they locate.
//!
//! An [`Integrator`] takes steps of its own choosing, and gives the states at any time within the
//! latest one. So rows cost no steps. Within a step every switch keeps its mode, which makes the
//! rates smooth. The step is then searched for a switch that has crossed, and cut there.
//!
//! | module | its job |
//! |---|---|
//! | `problem`, `settings`, `report` | what the caller gives, and what it is told |
//! | `integrator`, `saved` | all that a later step depends on, so that a copy goes on to the same bits |
//! | `stepping` | the course of one step, which calls on the modules below |
//! | `switches` | decides the modes at an event, and holds the states to a surface |
//! | `methods`, `step` | tries a step, with its error and its dense output |
//! | `locate` | finds the first event within a step |
//! | `pulses` | finds what the rates did between the stages |
//! | `control`, `selection` | the next step's length, and its method |
//! | `stalls` | keeps rounding and unseen jumps from holding the steps down |
//!
//! # Lanes
//!
//! The integrator is generic over [`Lanes`](super::lanes::Lanes): it solves one problem, or several
//! side by side, each with its own time and step. What every step does is done for all lanes at
//! once. What only some steps need, such as an event or a slide, is done for one lane at a time,
//! through [`Problems::alone`].

mod control;
mod integrator;
mod locate;
mod methods;
mod problem;
mod pulses;
mod report;
mod saved;
mod selection;
mod settings;
mod stalls;
mod step;
mod stepping;
mod switches;
#[cfg(test)]
mod tests;

pub use integrator::Integrator;
pub use problem::{Problem, Problems, Switch, SwitchKind};
pub use report::{Counts, Failure, Warning};
pub use settings::{Settings, Strategy};
pub use stepping::Workspace;
