//! Loads a model through every stage, and steps it.
//!
//! A [`Document`] is a model's text with the user's overrides. Compiling it gives a [`Compiled`] model,
//! which never changes and can be shared among threads. Each [`Run`] of it has memory of its own, and
//! hands its rows to a [`Recorder`]. `trace::outcome` takes a run to its end and judges it.
//!
//! A host that steps runs itself gets its models from a [`Setup`], and finds their values by [`Handle`]s.

mod assemble;
mod edit;
mod error;
mod failure;
mod handle;
pub mod linear;
mod load;
mod notes;
mod options;
mod polling;
mod run;
pub mod state;
mod stopwatch;
mod variants;

pub(crate) use error::Code;
pub use error::{Error, ErrorDetail, ErrorKind};
pub use handle::Handle;
pub use load::{Compiled, Document, Input, on_large_stack};
pub use notes::SpokenLine;
pub use options::{Engine, Options};
pub use polling::while_asking;
pub use run::{Answer, Batch, Call, Ended, Recorder, Run, SavedRun, SideBySide, StoredRun};
pub use stopwatch::Stopwatch;
pub use variants::{Drawn, Form, Numbers, Setup};

pub use state::cells_of;
