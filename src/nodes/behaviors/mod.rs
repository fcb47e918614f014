//! Control nodes, decorators and actions.

mod actions;
mod control;
mod decorators;
mod machine;
mod options;
mod ordered;

pub use actions::ACTIONS;
pub use control::CONTROL;
pub use decorators::DECORATORS;
pub use machine::{MACHINES, TRANSITION};
pub use options::{HOOKS, PRIORITY};
