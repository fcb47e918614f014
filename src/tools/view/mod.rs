//! Pictures of a model and of a run. Rows are thinned as they come, so memory does not grow with a
//! run's length.
//!
//! Every picture is first a `scene` of shapes, and only that is written as SVG or as pixels.
//!
//! ```text
//! scene, style                      shapes, colours, and their output
//! axes, ticks, chart                a frame with axes, and curves in it
//! curves, world, density, lanes     what is kept of the rows, and its picture
//! panels, figure                    the picture of a run
//! overview, reports, animation      those of a sweep, of an analysis, and of moving agents
//! drawing                           the model's trees and diagrams
//! replay                            the page that replays a run
//! ```

mod animation;
mod axes;
mod chart;
mod curves;
mod density;
mod drawing;
mod figure;
mod lanes;
mod overview;
mod panels;
mod replay;
pub mod reports;
mod scene;
mod site;
mod style;
mod ticks;
mod world;

pub use animation::Animation;
pub use drawing::{Drawing, SignalSketch, Sketcher};
pub use figure::Figure;
pub use overview::overview;
pub use replay::{Reel, Replay, Statuses, watching_page, workbench_page};
pub use scene::PictureFormat;
