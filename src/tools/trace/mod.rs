//! What is made of a run's rows: CSV and PedPy files, comparisons, verdicts and reports.
//!
//! Start at `outcome`, which every command and API uses to run and judge a model. The writers here are
//! recorders, which take each row as it comes.

#[cfg(feature = "cli")]
pub mod accuracy;
mod columns;
pub mod compare;
pub mod coverage;
pub mod csv;
#[cfg(feature = "cli")]
mod file;
#[cfg(feature = "cli")]
pub mod junit;
mod margins;
pub mod outcome;
#[cfg(feature = "cli")]
mod pedpy;
pub mod reading;
mod recording;
pub mod rows;
pub mod verdict;

pub use columns::{Trace, symbol_index};
#[cfg(feature = "cli")]
pub use csv::CsvWriter;
#[cfg(feature = "cli")]
pub use file::{Claims, Output, destination, has_extension, is_stream, refuse_overwriting, stem};
#[cfg(feature = "cli")]
pub use pedpy::PedpyWriter;
pub use recording::Recording;
