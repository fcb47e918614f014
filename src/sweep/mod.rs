//! Many runs of one model, one row each.

mod cases;
mod models;
mod plan;
mod runner;
mod summary;
mod table;
mod threads;
mod warnings;

pub use cases::Cases;
pub use plan::{Plan, Values};
pub use runner::{Row, Sweep, SweptRun};
pub use summary::{Measure, Summary};
pub use table::TableWriter;
pub use warnings::WarningDigest;
