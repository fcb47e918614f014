//! What the front end makes of a model: its types, its dynamics, and what it shows.

mod analyses;
mod between_rows;
mod carried;
mod checked;
mod host;
mod lanes;
mod messages;
mod outputs;
mod requests;
mod shapes;

pub use analyses::*;
pub use between_rows::*;
pub use carried::*;
pub use checked::*;
pub use host::*;
pub use lanes::*;
pub use messages::*;
pub use outputs::*;
pub use requests::*;
pub use shapes::Shapes;

/// The default picture shows this many values at most.
pub const MOST_PLOTTED: usize = 24;
