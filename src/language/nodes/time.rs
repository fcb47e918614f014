//! The time, as the node that is being lowered sees it.

use crate::ir::Graph;
use crate::ir::{Clock, Term};

/// The rows `offset`, `offset + rows`, and so on.
#[derive(Clone, Copy, PartialEq)]
pub struct Schedule {
    pub rows: f64,
    pub offset: f64,
}

#[derive(Clone, Copy)]
pub struct Timebase {
    pub clock: Clock,
    pub last_row: f64,
    /// Inside `sampled`, these two are those of the latest sample.
    pub row: Term,
    pub now: Term,
    /// How far into the step the solver's stage is, from 0 to 1.
    pub stage: Term,
    /// The rows on which a held block may take a sample.
    pub samples: Schedule,
    /// Whether it takes one on this row.
    pub is_sampling: Term,
    /// It is inside `sampled`, so what is read between two samples must be the latest sample's output.
    pub is_periodic: bool,
    /// Not 0 while `trim` or `bode` looks at the model.
    pub is_steady: Term,
    /// Not 0 while one of those takes a rounding for its input.
    pub skips_rounding: Term,
}

impl Timebase {
    /// The time from one sample to the next.
    pub fn period(&self) -> f64 {
        self.clock.time(self.samples.rows)
    }

    /// The time of the run's last row.
    pub fn end(&self) -> f64 {
        self.clock.time(self.last_row)
    }
}

/// The condition that marks a stand-in as a mean over a window. It holds whenever `is_steady` does.
/// A fast switch is smooth behind such a mean, so an analysis must not take it on and off there.
pub fn is_mean_of_window(g: &Graph, is_steady: Term) -> Term {
    g.lt(0.0, is_steady)
}
