//! What a control engineer asks of a model: its steady state, its frequency response, and the params
//! that fit data or do best.
//!
//! Each analysis takes a [`Document`](crate::runtime::sim::Document) and gives plain data, which the commands
//! and Python only present.

mod fit;
mod free;
mod frequency;
mod linearize;
mod sides;
mod slides;
mod trim;
mod tune;

pub use fit::{DataFile, Fit, fit};
pub use free::FreeParam;
pub use frequency::{Bode, Ports, bode, frequencies_between};
pub use linearize::{Linear, Linearization, linearize};
pub use trim::{TrimGoal, trim};
pub use tune::tune;

/// The model without its `stop_when`, for an analysis that steps on from an operating point.
fn without_stop(mut document: crate::runtime::sim::Document) -> crate::runtime::sim::Document {
    if let Some(solver) =
        document.item.get("solver").filter(|solver| solver.get("stop_when").is_some())
    {
        document.item = document.item.with("solver", Some(solver.with("stop_when", None)));
    }
    document
}

/// Names in backticks, with commas between.
fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const MOST: usize = 12;
    let all: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    let more =
        if all.len() > MOST { format!(" and {} more", all.len() - MOST) } else { String::new() };
    all[..all.len().min(MOST)].join(", ") + &more
}
