//! Many runs of one model, one row each.

mod cases;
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

pub use cases::Cases;
pub use plan::{Plan, Values};
pub use runner::{Row, Sweep, SweptRun};
#[cfg(feature = "cli")]
pub use summary::{Measure, Summary};
#[cfg(feature = "cli")]
pub use table::TableWriter;
#[cfg(feature = "cli")]
pub use warnings::WarningDigest;
