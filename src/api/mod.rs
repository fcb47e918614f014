//! The public face of a model and of its runs.
//!
//! A [`Model`] makes whole runs, and starts those that a host steps: a lone [`Simulation`], a [`Batch`] of
//! instances, or [`Environments`] for learning. Each only presents what `runtime::sim` and the tools do.

mod batch;
mod environments;
mod logbook;
mod model;
#[cfg_attr(not(feature = "cli"), path = "no_pictures.rs")]
mod pictures;
mod simulation;
mod snapshot;
#[cfg(feature = "cli")]
mod tools;
#[cfg_attr(not(feature = "cli"), path = "no_watch.rs")]
mod watch;

pub use batch::Batch;
pub use environments::{Environments, Task, Transitions};
pub use model::{Hosting, Model};
#[cfg(feature = "cli")]
pub use pictures::Pictures;
pub use simulation::Simulation;
pub use snapshot::Snapshot;
#[cfg(feature = "cli")]
pub use tools::{Export, ExportFormat, TestReport, TestedCheck};
