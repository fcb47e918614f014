//! The messages that a tick sends: notes for the user, and letters for agents.
//!
//! A `send` posts the values that it reads of the sender, and a kernel delivers them in order after
//! the ticks. Each thread collects its own in an outbox, so that sending takes no lock.

use std::ops::Range;

use smallvec::SmallVec;

use crate::ir::Level;

pub struct Message {
    /// The number of the note.
    pub number: usize,
    pub level: Level,
    pub agent: usize,
    /// The first is the row.
    pub values: SmallVec<[f64; 4]>,
}

struct Envelope {
    delivery: usize,
    level: Level,
    sender: usize,
    values: Range<usize>,
}

/// A crowd may post millions, so their values share one list, which is used again on each row.
#[derive(Default)]
pub struct Letters {
    envelopes: Vec<Envelope>,
    values: Vec<f64>,
}

impl Letters {
    #[inline]
    pub fn post(
        &mut self,
        delivery: usize,
        level: Level,
        sender: usize,
        values: impl Iterator<Item = f64>,
    ) {
        let start = self.values.len();
        self.values.extend(values);
        self.envelopes.push(Envelope { delivery, level, sender, values: start..self.values.len() });
    }

    /// Leaves the other empty.
    pub fn append(&mut self, other: &mut Self) {
        for Envelope { delivery, level, sender, values } in other.envelopes.drain(..) {
            self.post(delivery, level, sender, other.values[values].iter().copied());
        }
        other.values.clear();
    }

    /// Each letter's delivery and values, by its sender's group and id. One agent's turn stays on one
    /// thread, so a stable sort gives an order that depends on neither threads nor lanes.
    pub fn in_order(&mut self) -> impl Iterator<Item = (usize, &[f64])> {
        self.envelopes.sort_by_key(|envelope| (envelope.level, envelope.sender));
        self.envelopes.iter().map(|it| (it.delivery, &self.values[it.values.clone()]))
    }

    pub fn clear(&mut self) {
        self.envelopes.clear();
        self.values.clear();
    }
}

#[derive(Default)]
pub struct Outbox {
    pub notes: Vec<Message>,
    pub letters: Letters,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Group;

    #[test]
    fn letters_come_by_their_senders_and_then_as_they_were_posted() {
        let group = Some(Group(0));
        let mut own = Letters::default();
        own.post(0, group, 7, [1.0, 2.0].into_iter());
        own.post(1, group, 7, [].into_iter());
        let mut other = Letters::default();
        other.post(2, group, 3, [3.0].into_iter());
        other.post(3, None, 0, [4.0].into_iter());
        own.append(&mut other);
        let expected: [(usize, &[f64]); 4] = [(3, &[4.0]), (2, &[3.0]), (0, &[1.0, 2.0]), (1, &[])];
        assert!(own.in_order().eq(expected));
        assert_eq!(other.in_order().count(), 0);
    }
}
