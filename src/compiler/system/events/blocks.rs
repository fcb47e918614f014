//! The entry points for the blocks that act between rows: memories and dead times.

use rustc_hash::FxHashSet;

use super::modes::{Modes, Root};
use crate::compiler::model::DeadTime;
use crate::compiler::schedule::Effects;
use crate::compiler::system::rewriting::varying_terms;
use crate::compiler::system::{EntryPoint, System};
use crate::ir::derivative::tangents;
use crate::ir::{Effect, Slot};

/// Where the solver finds a dead time.
pub struct DelaySlots {
    pub own: DeadTime,
    /// [`EntryPoint::DelayInputs`] fills the first, and [`EntryPoint::Lags`] the others.
    pub input: Slot,
    pub lag: Slot,
    pub is_live: Slot,
    /// The lag changes within a step.
    pub is_sliding: bool,
    /// A step needs its value, and so may be no longer than its lag.
    pub is_read: bool,
}

/// The terms of these blocks, as they read modes.
pub struct SmoothBlocks {
    nexts: Vec<Root>,
    pub inputs: Vec<Root>,
    lags: Vec<Root>,
}

impl SmoothBlocks {
    pub fn roots(&self) -> impl Iterator<Item = Root> {
        self.nexts.iter().chain(&self.inputs).chain(&self.lags).copied()
    }

    /// All but the inputs of dead times.
    pub fn others(&self) -> impl Iterator<Item = Root> {
        self.nexts.iter().chain(&self.lags).copied()
    }
}

impl System<'_> {
    /// Also adds a switch at each turning point that a block asks for.
    pub(super) fn smooth_blocks(&self, modes: &mut Modes, rates: &[Root]) -> SmoothBlocks {
        let g = self.g;
        let blocks = &self.model.continuous.between_rows;
        let mut smooth = |slot: Slot, term| (g.level(slot), modes.smooth(g.level(slot), term));
        let smooth = SmoothBlocks {
            nexts: blocks.memories.iter().map(|it| smooth(it.slot, it.next)).collect(),
            inputs: blocks.delays.iter().map(|it| smooth(it.value, it.input)).collect(),
            lags: blocks.delays.iter().map(|it| smooth(it.value, it.lag)).collect(),
        };
        let turning: Vec<_> =
            blocks.turning.iter().map(|&(level, term)| modes.smooth(level, term)).collect();
        let slopes = tangents(g, &turning, self.speeds(rates.iter().map(|rate| rate.1)));
        for (&(level, _), slope) in blocks.turning.iter().zip(slopes) {
            modes.add_zero(level, slope);
        }
        smooth
    }

    /// The slots that the next values of latches read. Among those are the modes of their thresholds.
    pub(super) fn read_by_latches(&self, smooth: &SmoothBlocks) -> FxHashSet<Slot> {
        let g = self.g;
        let memories = self.model.continuous.between_rows.memories.iter().zip(&smooth.nexts);
        let latches = memories.filter(|(memory, _)| g.is_truth(memory.next));
        let terms = varying_terms(g, latches.map(|(_, &(_, next))| next));
        terms.into_iter().filter_map(|term| g.op(term).loaded()).collect()
    }

    /// Fills [`EntryPoint::Remember`] and [`EntryPoint::Arrive`].
    pub(super) fn define_memories(&mut self, smooth: &SmoothBlocks) {
        let g = self.g;
        let mut at_events = Effects::new();
        let mut before_rows = Effects::new();
        for (memory, &(level, next)) in
            self.model.continuous.between_rows.memories.iter().zip(&smooth.nexts)
        {
            let store =
                |slot, next| (level, Effect::Store(slot, g.select(memory.is_live, next, slot)));
            // A number is taken as it was before the event. A latch must flip before the modes are
            // decided, or both sides of its switch would seem to push toward it.
            let at_event = if g.is_truth(memory.next) { memory.next } else { next };
            at_events.push(store(memory.slot, at_event));
            before_rows.push(store(memory.pending, next));
        }
        self.define(EntryPoint::Remember, vec![at_events]);
        self.define(EntryPoint::Arrive, vec![before_rows]);
    }

    /// Fills [`EntryPoint::DelayInputs`] and [`EntryPoint::Lags`]. `read` is all that a step computes.
    pub(super) fn define_delays(
        &mut self,
        modes: &mut Modes,
        smooth: &SmoothBlocks,
        read: &[Root],
    ) -> Vec<DelaySlots> {
        let g = self.g;
        let delays = &self.model.continuous.between_rows.delays;
        if delays.is_empty() {
            return Vec::new();
        }
        let read = FxHashSet::from_iter(varying_terms(g, read.iter().map(|&(_, term)| term)));
        let mut input_stores = Effects::new();
        let mut lag_stores = Effects::new();
        let mut all = Vec::new();
        for (at, &own) in delays.iter().enumerate() {
            let level = g.level(own.value);
            let input = g.slot(level);
            let lag = g.slot(level);
            let is_live = g.slot(level);
            input_stores.push((level, Effect::Store(input, smooth.inputs[at].1)));
            lag_stores.push((level, Effect::Store(lag, smooth.lags[at].1)));
            lag_stores.push((level, Effect::Store(is_live, own.is_live)));
            self.kept.extend(own.slots());
            let is_sliding = modes.motions.moves(smooth.lags[at].1);
            let is_read = read.contains(&g.load(own.value));
            all.push(DelaySlots { own, input, lag, is_live, is_sliding, is_read });
        }
        self.define(EntryPoint::DelayInputs, vec![input_stores]);
        self.define(EntryPoint::Lags, vec![lag_stores]);
        all
    }
}
