//! What lowering leaves in the graph for an analysis.
//!
//! `trim`, `linearize` and `bode` read some blocks differently from a run: a `pwm` as its mean, a quantizer
//! as its input. Such a block gives a choice on one of the flags here. For any other client a pass sets
//! the flags to 0, and the choices fold away.

use rustc_hash::FxHashMap;

use crate::ir::{Graph, Op, Slot, Term};
use crate::language::design::UnitId;
use crate::language::nodes::Value;

pub struct AnalysisHooks {
    /// The host sets this to have `steady` give its other input. At 2, roundings pass their input on too.
    pub steady: Slot,
    /// The host of `trim` sets this to stop the continuous states and the count of rows.
    pub standstill: Slot,
    /// Stands for `steady` under `trim`, which looks for a state at t = 0 however long it runs.
    pub holds_time: Slot,
    /// For each condition that feeds back: a wire for whether it is read as a share of the time.
    shares: FxHashMap<Term, Term>,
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
            shares: FxHashMap::default(),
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

    /// The wires that [`Self::is_share_of_time`] has given out.
    pub fn share_wires(&self) -> impl Iterator<Item = Term> {
        self.shares.values().copied()
    }

    /// The conditions of all choices that only an analysis makes otherwise than a run.
    pub fn conditions(&self, g: &Graph) -> impl Iterator<Item = Term> {
        let flags = self.flags().map(|flag| g.load(flag));
        flags.into_iter().chain([self.skips_rounding(g)]).chain(self.share_wires())
    }

    /// Whether a condition is a `steady` with a stand-in for a truth. `None` until its value is lowered.
    fn is_averaged(&self, g: &Graph, condition: Term) -> Option<bool> {
        // A cycle of wires alone has no end, and is reported later.
        let sources = std::iter::successors(Some(condition), |&wire| g.source(wire));
        let value = sources.take(g.term_count()).last()?;
        match g.op(value) {
            Op::Wire(_) => None,
            Op::Select => {
                Some(g.operand(value, 0) == g.load(self.steady) && g.is_truth(g.operand(value, 2)))
            }
            _ => Some(false),
        }
    }

    pub fn is_share_of_time(&mut self, g: &Graph, condition: Term) -> Option<Term> {
        match self.is_averaged(g, condition) {
            Some(true) => Some(g.load(self.steady)),
            Some(false) => None,
            None => Some(*self.shares.entry(condition).or_insert_with(|| g.wire())),
        }
    }

    /// Call it once all units are lowered.
    pub fn connect_shares(&self, g: &Graph) {
        for (&condition, &answer) in &self.shares {
            let is_averaged = self.is_averaged(g, condition) == Some(true);
            g.connect(answer, if is_averaged { g.load(self.steady) } else { g.constant(0.0) });
        }
    }
}
