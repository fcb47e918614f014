//! Files, text and errors. Nothing here knows what a model is.

pub mod diagnostic;
pub mod fmi;
pub mod scratch;
pub mod syntax;
#[cfg(feature = "cli")]
pub mod watched;
