//! What a model's text means.
//!
//! [`nodes`] is the catalogue of kinds. [`read`] looks kinds up and unfolds their options. [`expand`]
//! writes out the uses of `define`s and resolves names, which gives a [`Design`].

pub mod design;
mod expand;
pub mod lint;
pub mod nodes;
pub mod outline;
pub mod read;

pub use design::Design;
pub use expand::{BUILT_IN_KEYS, ELEMENTS, builtin_names, expand, mix};

use crate::foundation::diagnostic::{Diagnostic, Sources};

/// Sources that start with the prelude, as every model's do.
pub fn new_sources() -> Sources {
    let mut sources = Sources::default();
    sources.add_text("<prelude>", nodes::PRELUDE);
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
