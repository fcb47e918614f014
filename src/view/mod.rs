//! Pictures of a run. Rows are thinned as they come, so memory does not grow with its length.

mod animation;
mod axes;
mod canvas;
mod curves;
mod figure;
mod panels;
mod style;
mod world;

pub use animation::Animation;
pub use figure::Figure;
