//! Numerical methods and geometry. They work on plain numbers, and know no model.

pub mod differences;
pub mod elementary;
pub mod floor;
pub mod philox;
pub mod solver;
