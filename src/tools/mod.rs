//! What users do with a model: record and judge it, sweep, analyse, export, draw and convert it.

#[allow(missing_docs)]
pub mod analysis;
#[cfg(feature = "cli")]
pub mod convert;
#[cfg(feature = "cli")]
pub mod draw;
#[cfg(feature = "cli")]
pub mod export;
#[cfg(feature = "cli")]
pub mod serve;
#[cfg(feature = "cli")]
pub mod service;
// Only the hidden `bindings` show its types.
#[allow(missing_docs)]
pub mod sweep;
#[cfg(feature = "cli")]
pub mod testing;
pub mod trace;
#[cfg(feature = "cli")]
pub mod verify;
#[cfg(feature = "cli")]
pub mod view;
#[cfg(feature = "cli")]
pub mod workbench;
