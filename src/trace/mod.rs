//! What is made of a run's rows: CSV and PedPy files, comparisons, verdicts and reports.

mod columns;
pub mod compare;
pub mod coverage;
pub mod csv;
mod file;
pub mod junit;
mod pedpy;
pub mod verdict;

pub use columns::Trace;
pub use csv::CsvWriter;
pub use file::{Output, discard_unfinished, refuse_overwriting};
pub use pedpy::PedpyWriter;
