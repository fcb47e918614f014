//! Many runs of one model, one row each.

mod plan;
mod runner;
mod summary;
mod table;

pub use plan::{Cases, Plan, Values};
pub use runner::{Row, Sweep};
pub use summary::{Measure, Summary};
pub use table::TableWriter;
