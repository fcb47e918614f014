//! Numerical work that is written in Rust and is the same under every engine.
//!
//! A neighbour search has three stages: `grid` sorts the agents into cells, `windows` lists the
//! cells near each asker, and `pairs` keeps the agents that are within its radius. These
//! loops pack and gather, which the wide path cannot, so they are Rust, compiled once for each
//! instruction set.

pub mod functions;
pub mod grid;
pub mod packed;
pub mod pairs;
pub mod product;
pub mod simd;
pub mod vectors;
pub mod windows;
