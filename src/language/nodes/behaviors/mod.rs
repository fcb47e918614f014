//! Control nodes, decorators and actions.

mod actions;
mod changing;
mod control;
mod decorators;
mod host;
mod machine;
mod options;
mod ordered;
mod ranking;
mod sharing;

pub use actions::ACTIONS;
pub use changing::CHANGING;
pub use control::CONTROL;
pub use decorators::DECORATORS;
pub use host::HOST;
pub use machine::{MACHINES, TRANSITION};
pub use options::{HOOKS, PRIORITY};
pub use sharing::SHARING;
