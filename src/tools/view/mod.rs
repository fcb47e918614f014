//! Pictures of a run. Rows are thinned as they come, so memory does not grow with its length.

mod animation;
mod axes;
mod canvas;
mod chart;
mod curves;
mod density;
mod drawing;
mod figure;
mod overview;
mod panels;
mod replay;
pub mod reports;
mod site;
mod style;
mod world;

pub use animation::Animation;
pub use drawing::Drawing;
pub use figure::{Figure, PictureFormat};
pub use overview::overview;
pub use replay::Replay;
