//! YAML as it is written, and changes to it that leave all else as it is. Nothing here knows a model.
//!
//! A [`Tree`] has the exact place of each key, value, dash and comment. A [`Piece`] is a value to be
//! written, which may hold text that is kept from elsewhere. The `writer` spells a piece in the style of
//! its file, and the [`Editor`] puts it in. After each step the editor reads the text again and compares it
//! with what was meant, so a layout that it has not foreseen is refused and never garbled.

mod editor;
mod layout;
mod piece;
mod tree;
mod writer;

pub use editor::Editor;
pub use piece::{Entry, Piece};
pub use tree::{Form, Member, Node, Tree};
