//! Loads a model through every stage, and steps it.
//!
//! A [`Document`] is a model's text with the user's overrides. Compiling it gives a [`Compiled`] model,
//! which never changes and can be shared among threads. Each [`Run`] of it has memory of its own, and
//! hands its rows to a [`Recorder`]. `trace::outcome` takes a run to its end and judges it.

mod assemble;
mod edit;
mod error;
mod failure;
pub mod linear;
mod load;
mod notes;
mod options;
mod run;
pub mod state;
mod stopwatch;

pub(crate) use error::Code;
pub use error::{Error, ErrorDetail, ErrorKind};
pub use load::{Compiled, Document, Input, on_large_stack};
pub use notes::SpokenLine;
pub use options::{Engine, Options};
pub use run::{Ended, Recorder, Run, SavedRun, SideBySide};
pub use stopwatch::Stopwatch;

pub use state::cells_of;
