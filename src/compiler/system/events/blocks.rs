//! The entry points for the blocks that act between rows: memories, dead times and peaks.

use rustc_hash::FxHashSet;

use super::modes::{Modes, Root};
use crate::compiler::model::{DeadTime, Peak};
use crate::compiler::schedule::Effects;
use crate::compiler::system::motion::Motion;
use crate::compiler::system::{EntryPoint, System};
use crate::ir::derivative::tangents;
use crate::ir::robustness::robustness;
use crate::ir::walk::postorder;
use crate::ir::{Effect, Slot, Term, Traits};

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

/// Where it finds a value whose greatest between two rows is wanted.
pub struct PeakSlots {
    /// [`EntryPoint::Observe`] fills it.
    pub value: Slot,
    pub greatest: Slot,
    /// The value tells how far a check is from failing.
    pub is_check: bool,
}

/// Where those values may have a feature that is far shorter than a step. [`EntryPoint::Observe`] fills them.
#[derive(Default)]
pub struct Landmarks {
    /// Each is whole at the crests of a wave of the time.
    pub half_turns: Vec<Slot>,
    /// Each is 0 at the top of a pulse of the time.
    pub centres: Vec<Slot>,
}

/// The terms of these blocks, as they read modes.
pub struct SmoothBlocks {
    nexts: Vec<Root>,
    inputs: Vec<Root>,
    lags: Vec<Root>,
}

impl SmoothBlocks {
    pub fn roots(&self) -> impl Iterator<Item = Root> {
        self.nexts.iter().chain(&self.inputs).chain(&self.lags).copied()
    }
}

impl System<'_> {
    /// Also adds a switch at each turning point that a block asks for.
    pub(super) fn smooth_blocks(&self, modes: &mut Modes, rates: &[Root]) -> SmoothBlocks {
        let g = self.g;
        let blocks = &self.model.between_rows;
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

    /// Fills [`EntryPoint::Remember`] and [`EntryPoint::Arrive`].
    pub(super) fn define_memories(&mut self, smooth: &SmoothBlocks) {
        let g = self.g;
        let mut at_events = Effects::new();
        let mut before_rows = Effects::new();
        for (memory, &(level, next)) in self.model.between_rows.memories.iter().zip(&smooth.nexts) {
            let store =
                |slot, next| (level, Effect::Store(slot, g.select(memory.is_live, next, slot)));
            // A number is taken as it was before the event. A latch must flip before the modes are
            // decided, or both sides of its switch would seem to push toward it.
            at_events
                .push(store(memory.slot, if g.is_truth(memory.next) { memory.next } else { next }));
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
        let delays = &self.model.between_rows.delays;
        if delays.is_empty() {
            return Vec::new();
        }
        let varies = |term| g.has(term, Traits::VARYING);
        let read: FxHashSet<Term> =
            postorder(g, read.iter().map(|root| root.1), varies).into_iter().collect();
        let mut input_stores = Effects::new();
        let mut lag_stores = Effects::new();
        let mut all = Vec::new();
        for (at, &own) in delays.iter().enumerate() {
            let level = g.level(own.value);
            let [input, lag, is_live] = [(); 3].map(|()| g.slot(level));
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

    /// Fills [`EntryPoint::Observe`]. These values only watch, so they add no switch.
    pub(super) fn define_peaks(&mut self, modes: &mut Modes) -> (Vec<PeakSlots>, Landmarks) {
        let g = self.g;
        let mut stores = Effects::new();
        let mut all = Vec::new();
        let mut watched = Vec::new();
        for &Peak { term, counts, greatest, is_check } in &self.model.between_rows.peaks {
            // Walls put agents back only on rows, so between rows they are not where they really are.
            let motion = modes.motions.of(term);
            let is_unsure = motion == Motion::Driven && !self.model.slides.is_empty();
            if motion != Motion::Held && !is_unsure {
                let level = g.level(greatest);
                let value = g.slot(level);
                let number = if is_check { robustness(g, term) } else { term };
                stores.push((
                    level,
                    Effect::Store(value, g.select(counts, number, f64::NEG_INFINITY)),
                ));
                self.kept.push(greatest);
                watched.push((level, number));
                all.push(PeakSlots { value, greatest, is_check });
            }
        }
        let mut landmarks = Landmarks::default();
        let mut show = |level, term| {
            let slot = g.slot(level);
            stores.push((level, Effect::Store(slot, term)));
            slot
        };
        for (level, term) in modes.functions_of_time(&watched) {
            landmarks.half_turns.extend(modes.motions.half_turns(term).map(|it| show(level, it)));
            landmarks.centres.extend(modes.motions.centre(term).map(|it| show(level, it)));
        }
        self.define(EntryPoint::Observe, vec![stores]);
        (all, landmarks)
    }
}
