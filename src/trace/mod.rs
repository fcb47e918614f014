//! What is made of a run's rows: CSV and PedPy files, comparisons, verdicts and reports.

mod columns;
pub mod compare;
pub mod coverage;
pub mod csv;
mod file;
pub mod junit;
pub mod outcome;
mod pedpy;
mod recording;
pub mod verdict;

pub use columns::{Trace, symbol_index};
pub use csv::CsvWriter;
pub use file::{Claims, Output, discard_unfinished, refuse_overwriting};
pub use pedpy::PedpyWriter;
pub use recording::Recording;
