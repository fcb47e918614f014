//! From a design to a flat program.

mod lower;
pub mod model;
pub mod schedule;
pub mod step;
pub mod system;
