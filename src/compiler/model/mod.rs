//! What the front end makes of a model: its types, its dynamics, and what it shows.

mod between_rows;
mod checked;
mod outputs;
mod requests;
mod shapes;

pub use between_rows::*;
pub use checked::*;
pub use outputs::*;
pub use requests::*;
pub use shapes::Shapes;

/// The default picture shows this many values at most.
pub const MOST_PLOTTED: usize = 24;
