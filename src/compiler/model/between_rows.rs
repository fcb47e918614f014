//! What a model's blocks do between two rows.
//!
//! Lowering knows no method. So a block that can act at its true time gives both forms of its value,
//! and reads the [`Timing`] to choose between them. The system fills that in.

use crate::ir::{Graph, Level, Slot, Term};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// Blocks act on rows, as under a fixed method.
    OnRows = 0,
    /// They act at their true times, with the help of error control.
    Exact = 1,
    /// The same as far as it can be had without that help, to tell what going by rows costs.
    Estimated = 2,
}

impl Timing {
    pub fn term(self, g: &Graph) -> Term {
        g.constant(f64::from(self as u8))
    }
}

/// A delay of one sample that also samples at each event, and just before each row.
#[derive(Clone, Copy)]
pub struct Memory {
    pub slot: Slot,
    /// Where a row leaves its sample.
    pub pending: Slot,
    pub next: Term,
    /// The same under [`Timing::Estimated`], once phases are told apart.
    pub exact_next: Term,
    pub is_live: Term,
}

/// A `transport_delay` of one float, whose past the solver keeps.
#[derive(Clone, Copy)]
pub struct DeadTime {
    pub input: Term,
    pub lag: Term,
    pub is_live: Term,
    /// The solver writes the input's value and slope as they were at the time `anchor`.
    pub value: Slot,
    pub slope: Slot,
    pub anchor: Slot,
    /// Not 0 if `value` is that of the present row.
    pub is_known: Slot,
    pub ring: crate::language::nodes::RowHistory,
}

/// A value whose greatest since the last row the solver finds.
#[derive(Clone, Copy)]
pub struct Peak {
    /// A number, or else the condition under which a check fails.
    pub term: Term,
    pub is_check: bool,
    /// Where this is 0, the value is not looked at.
    pub counts: Term,
    pub greatest: Slot,
}

impl Peak {
    /// The term by which the model reads it. Where blocks act on rows, nothing is found between them.
    pub fn reading(&self, g: &Graph, timing: Term) -> Term {
        g.select(timing, self.greatest, f64::NEG_INFINITY)
    }
}

pub struct BetweenRows {
    /// A wire that stands for the [`Timing`].
    pub timing: Term,
    pub memories: Vec<Memory>,
    /// The values at whose turning points a step must end.
    pub turning: Vec<(Level, Term)>,
    pub delays: Vec<DeadTime>,
    pub peaks: Vec<Peak>,
    /// The rate of each state under [`Timing::Estimated`], once phases are told apart.
    pub exact_rates: Vec<Term>,
}

impl DeadTime {
    /// The slots that the solver reads or writes.
    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        let crate::language::nodes::RowHistory { head, filled, on_rows, before_rows, past, .. } =
            self.ring;
        let own = [self.value, self.slope, self.anchor, self.is_known];
        own.into_iter().chain([head, filled, on_rows, before_rows, past])
    }
}

impl BetweenRows {
    pub fn new(timing: Term) -> Self {
        Self {
            timing,
            memories: Vec::new(),
            turning: Vec::new(),
            delays: Vec::new(),
            peaks: Vec::new(),
            exact_rates: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.timing);
    }

    pub fn is_empty(&self) -> bool {
        self.memories.is_empty() && self.delays.is_empty() && self.peaks.is_empty()
    }

    /// What the memories and the dead times take in.
    pub fn inputs(&self) -> impl Iterator<Item = Term> {
        let of_memories = self.memories.iter().map(|memory| memory.next);
        of_memories.chain(self.delays.iter().map(|delay| delay.input))
    }

    /// The conditions under which those are live.
    pub fn gates(&self, g: &Graph) -> impl Iterator<Item = (Level, Term)> {
        let of_memories = self.memories.iter().map(|memory| (g.level(memory.slot), memory.is_live));
        of_memories.chain(self.delays.iter().map(|delay| (g.level(delay.value), delay.is_live)))
    }

    pub fn terms_mut(&mut self) -> impl Iterator<Item = &mut Term> {
        let mut terms = Vec::new();
        for memory in &mut self.memories {
            terms.extend([&mut memory.next, &mut memory.exact_next, &mut memory.is_live]);
        }
        for delay in &mut self.delays {
            terms.extend([&mut delay.input, &mut delay.lag, &mut delay.is_live]);
        }
        for peak in &mut self.peaks {
            terms.extend([&mut peak.term, &mut peak.counts]);
        }
        terms.extend(self.turning.iter_mut().map(|(_, term)| term));
        terms.into_iter()
    }
}
