//! What lowering leaves in the graph for an analysis.
//!
//! `trim`, `linearize` and `bode` read some blocks differently from a run: a `pwm` as its mean, a quantizer
//! as its input. Such a block gives a choice on one of the flags here. For any other client a pass sets
//! the flags to 0, and the choices fold away.

use rustc_hash::FxHashMap;

use crate::ir::{Graph, Slot, Term};
use crate::language::design::UnitId;
use crate::language::nodes::Value;

pub struct AnalysisHooks {
    /// The host sets this to have `steady` give its other input. At 2, roundings pass their input on too.
    pub steady: Slot,
    /// The host of `trim` sets this to stop the continuous states and the count of rows.
    pub standstill: Slot,
    /// Stands for `steady` under `trim`, which looks for a state at t = 0 however long it runs.
    pub holds_time: Slot,
    /// What is added to each input of a linearisation.
    pub probes: FxHashMap<UnitId, Value>,
    /// What comes back round a loop that is opened.
    pub returning: Option<Value>,
}

impl AnalysisHooks {
    pub fn new(g: &Graph) -> Self {
        Self {
            steady: g.slot(None),
            standstill: g.slot(None),
            holds_time: g.slot(None),
            probes: FxHashMap::default(),
            returning: None,
        }
    }

    pub fn flags(&self) -> [Slot; 3] {
        [self.steady, self.standstill, self.holds_time]
    }

    pub fn skips_rounding(&self, g: &Graph) -> Term {
        g.lt(1.0, self.steady)
    }

    /// The conditions of all choices that only an analysis makes otherwise than a run.
    pub fn conditions(&self, g: &Graph) -> impl Iterator<Item = Term> {
        let flags = self.flags().map(|flag| g.load(flag));
        flags.into_iter().chain([self.skips_rounding(g)])
    }
}
