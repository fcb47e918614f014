//! Numerical work that is written in Rust and is the same under every engine.

pub mod grid;

pub mod pairs;
pub mod simd;
pub mod vectors;
pub mod walls;
pub mod windows;
