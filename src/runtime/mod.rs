//! Runs a compiled model.
//!
//! [`engine`] executes a flat program, with the help of [`kernels`]. [`sim`] takes a model through
//! the compiler, and steps a run.

#[allow(unsafe_code)]
pub mod engine;
#[allow(unsafe_code)]
mod kernels;
pub mod sim;
