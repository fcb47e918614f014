//! The state of lowering, in parts. Each has one job, and none can lower a node.
//!
//! A part that needs to know where the walk is comes with a short-lived view, such as
//! [`states::StateBuilder`]. Its fields are all that it can touch.

pub mod analysis;
pub mod budget;
pub mod checks;
pub mod code;
pub mod constants;
pub mod imports;
pub mod loops;
pub mod neighbours;
pub mod node_slots;
pub mod site;
pub mod states;
pub mod units;
