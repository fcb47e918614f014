//! From a document to a checked model.
//!
//! 1. `read` looks up kinds and unfolds options.
//! 2. `expand` expands `define`s and resolves names, which gives a [`Design`].
//! 3. `lower` has each kind write its IR, works out types and closes algebraic loops, which gives
//!    a [`Checked`] model.

mod checked;
pub mod design;
mod expand;
mod lint;
mod lower;
pub mod outline;
mod outputs;
pub mod read;

pub use checked::*;
pub use design::Design;
pub use expand::expand;
pub use lint::lint;
pub use lower::{LoopUse, lower};
pub use outputs::*;

use crate::diagnostic::{Diagnostic, Sources};

/// Sources that start with the prelude, as every model's do.
pub fn new_sources() -> Sources {
    let mut sources = Sources::default();
    sources.add_text("<prelude>", crate::nodes::PRELUDE);
    sources
}

pub fn too_large() -> Diagnostic {
    Diagnostic::plain("the model expands to more than the limit of 10 million operations")
        .hint("use shorter vectors or fewer copies; for many of one thing, use a group of `agents`")
}

/// The most floats of state: 16 GiB.
pub const MOST_CELLS: usize = 1 << 31;

pub fn too_much_state() -> Diagnostic {
    Diagnostic::plain("the model needs more than the limit of 16 GiB of state")
        .hint("use fewer agents, or shorter delays")
}

/// The default picture shows this many values at most.
pub const MOST_PLOTTED: usize = 24;
