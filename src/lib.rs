//! A simulator in which block diagrams and behavior trees are one thing.
//!
//! Load a [`Model`], then run it to a [`Trace`], or step a [`Simulation`] and read and write its
//! values by name.
//!
//! ```
//! use blocktree::{Model, Options};
//!
//! let text = "
//! params: {rate: 1}
//! signals:
//!   x: integrator(-rate * x, initial=1)
//! ";
//! let model = Model::parse(text, &Options::new().set("rate", 2).until(1))?;
//! let trace = model.run()?;
//! let last = trace.column("x").unwrap().last().unwrap();
//! assert!((last - f64::exp(-2.0)).abs() < 1e-8);
//! # Ok::<(), blocktree::Error>(())
//! ```
//!
//! Two Cargo features are on by default: `native` compiles models to machine code, and `cli` builds
//! the `blocktree` program, with the parts of the API that draw, test and export.

#![deny(unsafe_code)]
#![warn(missing_docs)]
// The lower layers have parts that only the command line or native code uses. The build with all
// features finds what is really unused.
#![cfg_attr(not(all(feature = "cli", feature = "native")), allow(dead_code, unused_imports))]
#![warn(clippy::undocumented_unsafe_blocks, clippy::missing_safety_doc)]

mod api;
#[doc(hidden)]
pub mod bindings;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod compiler;
mod foundation;
mod ir;
mod language;
mod numerics;
mod runtime;
mod tools;

pub use api::{Batch, Environments, Hosting, Model, Simulation, Snapshot, Task, Transitions};
#[cfg(feature = "cli")]
pub use api::{Export, ExportFormat, Pictures, TestReport, TestedCheck};
pub use foundation::diagnostic::Location;
pub use language::nodes::Occasion;
pub use runtime::sim::{
    Answer, Call, Engine, Error, ErrorDetail, ErrorKind, Handle, Numbers, Options,
};
pub use tools::analysis::{Eigenvalue, Matrices};
#[cfg(feature = "cli")]
pub use tools::draw::DrawingFormat;
#[cfg(fuzzing)]
pub use tools::service::exercise;
pub use tools::trace::{Recording, Trace};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct ManualExamples;
