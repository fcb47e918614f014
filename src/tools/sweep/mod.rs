//! Runs one model for many params and seeds, and makes one row of each run.
//!
//! The `plan` gives the values of any run from its number alone, so runs can be shared among
//! `threads` or machines and give the same table. `runner` makes a run's row, and `table` writes the
//! rows in order, so that a sweep that was stopped can go on. `find` picks its own runs, to search
//! for a failure.
//!
//! A varied param stays a slot, so one program serves all runs. `models` compiles again only for
//! each value of a param that the code depends on, such as a count. A `workbench` takes up to 64
//! runs from their start to their end side by side. One that fails or has something to say drops out, and
//! starts again alone.

mod cases;
mod cell;
mod columns;
mod find;
mod finished;
mod models;
mod plan;
mod runner;
#[cfg(feature = "cli")]
mod summary;
#[cfg(feature = "cli")]
mod table;
mod threads;
#[cfg(feature = "cli")]
mod warnings;
mod workbench;

pub use cases::Cases;
#[cfg(feature = "cli")]
pub use cell::push_row;
pub use cell::{CaseRow, Cell, cells};
pub use columns::SweptColumns;
pub use find::Finding;
pub use finished::{FinishedRuns, SweptRun};
pub(crate) use models::Models;
pub use plan::{Plan, Values};
pub use runner::Sweep;
#[cfg(feature = "cli")]
pub use summary::{Measure, Summary};
#[cfg(feature = "cli")]
pub use table::TableWriter;
#[cfg(feature = "cli")]
pub use warnings::WarningDigest;
pub(crate) use workbench::{Workbench, Workers};
