//! The language service: what an editor can know of a model's text, and changes that keep the rest of it.
//!
//! A [`Workspace`] holds unsaved text over the files on the disk. Reading a model from it gives an
//! [`Analysis`], which has three views of each file:
//!
//! - its concrete syntax (`yaml`, `xml`), with the exact place of every key, quote and comment;
//! - its `parts`: which of that is a section, a node or a setting. An [`Address`] is a path through those;
//! - its `names`: what each word declares or refers to. The compiler's own design decides what the text
//!   alone cannot, such as the meaning of a member.
//!
//! An [`Edit`] becomes a [`Change`], which is a few replacements of text. It is made step by step, and the text
//! is read back after each, so that an edit either says what was meant or is refused.
//!
//! All offsets count bytes of a text with `\n` line ends. Only a [`Draft`] knows how the file is saved.

mod address;
mod analysis;
mod call;
mod complete;
mod decoded;
mod describe;
mod edit;
#[cfg(any(test, fuzzing))]
mod exercise;
mod fixes;
mod inspect;
mod kinds;
mod lone_xml;
mod names;
mod outline;
mod palette;
mod parts;
mod problems;
mod readers;
mod rewrite;
#[cfg(test)]
mod tests;
mod workspace;
mod xml;
mod yaml;

pub use address::{Address, Place, Sort};
pub use analysis::Analysis;
pub use edit::{Change, Edit};
#[cfg(any(test, fuzzing))]
pub use exercise::exercise;
pub use outline::Heading;
pub use problems::Problem;
pub use workspace::{Undo, Workspace};

pub use crate::foundation::syntax::text::Draft;
