//! Loads a model through every stage, and runs it: batches, checkpoints, faults.

mod assemble;
mod edit;
mod error;
mod failure;
pub mod linear;
mod load;
mod notes;
mod options;
mod run;
mod stopwatch;

pub(crate) use error::Code;
pub use error::{Error, ErrorDetail, ErrorKind};
pub use load::{Compiled, Document, Input, on_large_stack};
pub use notes::Line;
pub use options::{Engine, Options};
pub use run::{Recorder, Run, State};
pub use stopwatch::Stopwatch;
