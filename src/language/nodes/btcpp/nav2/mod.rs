//! Nav2's own nodes. What they take from ROS, they read as values of the model.

mod control;
mod decorators;

pub use control::NAV2_CONTROL;
pub use decorators::NAV2_DECORATORS;

use crate::language::nodes::{Meaning, Param, Property};

/// For a node that a model could only define for itself at first.
const HIDDEN_BY_DEFINE: &[Property] = &[Property::YieldsToDefine];

/// A port that only names something in ROS.
const fn unused(name: &'static str) -> Param {
    Param::input(name).optional().meaning(Meaning::Unused)
}

const fn of_model(name: &'static str, what: &'static str, mock: &'static str) -> Param {
    Param::input(name).meaning(Meaning::OfModel { what, mock })
}
