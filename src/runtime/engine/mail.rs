//! The messages that a tick sends: notes for the user, and letters for agents.
//!
//! Each thread collects its own in an outbox, so that sending takes no lock.

use smallvec::SmallVec;

use crate::ir::Level;

pub struct Message {
    /// The number of the note, or of the letter's delivery.
    pub number: usize,
    pub level: Level,
    pub agent: usize,
    /// A note's first value is its row.
    pub values: SmallVec<[f64; 4]>,
}

#[derive(Default)]
pub struct Outbox {
    pub notes: Vec<Message>,
    pub letters: Vec<Message>,
}
