//! Bytes to spanned documents: YAML and JSON, expressions, XML, CSV tables and robots' logs. Nothing
//! here knows what a model means.

pub mod btlog;
pub mod document;
pub mod expression;
mod lexer;
pub mod number;
pub mod print;
pub mod table;
pub mod text;
pub mod xml;
pub mod yaml;

pub use lexer::{is_name, split_list};

use super::diagnostic::{Diagnostic, Span};

/// How deep nodes, parentheses and `define`s may nest.
pub const DEEPEST: usize = 100;
/// The most scalar operations that a model may expand to.
pub const MOST_OPERATIONS: usize = 10_000_000;

/// The error for whatever nests deeper than [`DEEPEST`].
pub fn too_deep(span: Span) -> Diagnostic {
    Diagnostic::error(span, format!("this is nested deeper than the limit of {DEEPEST}"))
}
