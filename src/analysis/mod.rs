//! What a control engineer asks of a model: its steady state, its frequency response, and the params
//! that fit data or do best.
//!
//! Each analysis takes a [`Document`](crate::sim::Document) and gives plain data, which the commands
//! and Python only present.

mod fit;
mod free;
mod frequency;
mod linearize;
mod measured;
mod trim;
mod tune;

pub use fit::{Fit, fit};
pub use free::FreeParam;
pub use frequency::{Bode, Ports, bode, frequencies_between};
pub use linearize::{Linearization, linearize};
pub use trim::{TrimGoal, trim};
pub use tune::tune;

/// Names in backticks, with commas between.
fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const MOST: usize = 12;
    let all: Vec<_> = names.into_iter().map(|name| format!("`{name}`")).collect();
    let more =
        if all.len() > MOST { format!(" and {} more", all.len() - MOST) } else { String::new() };
    all[..all.len().min(MOST)].join(", ") + &more
}
