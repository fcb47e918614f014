//! The state of lowering, in parts. Each part keeps its fields to itself, and none knows the walk.

pub mod budget;
pub mod builder;
pub mod checks;
pub mod constants;
pub mod diagnostics;
pub mod neighbours;
pub mod node_slots;
pub mod states;
pub mod units;
