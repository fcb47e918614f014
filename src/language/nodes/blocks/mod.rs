//! The data nodes.

mod arithmetic;
mod arrays;
mod continuous;
mod discrete;
mod floor;
mod fmu;
mod linear;
mod mathematics;
mod sources;
mod space;
mod systems;
mod tables;
mod transport;
mod vectors;

pub use arithmetic::ARITHMETIC;
pub use arrays::ARRAYS;
pub use continuous::CONTINUOUS;
pub use discrete::{DISCRETE, as_last_sampled};
pub use floor::FLOOR;
pub use fmu::FMU;
pub use linear::{LINEAR, MOST_STATES_LEFT_OPEN, Phi, phi_times};
pub use mathematics::MATHEMATICS;
pub use sources::SOURCES;
pub use space::SPACE;
pub use tables::TABLES;
pub use vectors::{Choices, VECTORS, checked_index, pick};

use super::Param;

/// The parameters of a block that takes just one input.
const INPUT: &[Param] = &[Param::input("input")];
