//! The values whose greatest between two rows is wanted: those of `peak`, `always` and `never`.
//!
//! Under error control, every step is searched. A supervised step is searched only if the rows around
//! it hint at a peak that matters.
//!
//! With no method named, a verdict must not depend on whether error control has taken over, and a model
//! that was written for the rows must keep its meaning. So on both sides of a hand-over, a peak counts
//! only if the states make it, and if the value runs on into the next row without a jump. That leaves
//! to the rows such checks as `delay(t) == t - dt`.

use std::collections::BTreeMap;

use super::alarms::any;
use super::motion::{Motion, Motions, greatest_change};
use super::rewriting::varying_terms;
use super::tripwires::HASTY_CYCLES;
use super::{EntryPoint, System};
use crate::compiler::model::Peak;
use crate::compiler::schedule::Effects;
use crate::ir::robustness::robustness;
use crate::ir::{Effect, Graph, Level, Op, Slot, Storage, Term, Traits};
use crate::numerics::solver::supervisor::BUDGET;

/// A value runs on into a row if it changes there by no more than this share of its size.
const CONTINUITY: f64 = 1e-9;
/// A check is searched if it would break within this many steps, at the pace of the last two.
const REACH: f64 = 2.0;
/// A value bends by at least this many times as much as a peak rises above the rows beside it.
const BEND_OF_A_PEAK: f64 = 2.0;
/// A smooth value has turned within a step if it gains less than this share of its last gain.
const TURNING_GAIN: f64 = 0.5;
/// It has had a corner if it bends by more than this many times its last bend.
const CORNER_BEND: f64 = 2.0;

/// Where the solver finds a value whose greatest between two rows is wanted.
#[derive(Clone, Copy)]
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

/// What a supervised step keeps of such a value.
pub struct PeakRecord {
    pub slots: PeakSlots,
    /// The value on the present row, and its range on all rows.
    pub on_row: Slot,
    pub lowest: Slot,
    pub highest: Slot,
}

/// What a supervised step does to notice peaks.
#[derive(Default)]
pub struct PeakAlarms {
    pub records: Vec<PeakRecord>,
    /// Done once the states have moved. They fill the `levels`, with 1 where a search is wanted.
    pub after_stages: Effects,
    pub levels: Vec<Slot>,
    pub carried: Vec<Slot>,
}

/// A peak that is looked for.
#[derive(Clone, Copy)]
pub(super) struct Observed {
    slots: PeakSlots,
    /// The value between rows, and as a row settles.
    between: Term,
    on_row: Term,
}

/// For a check, how far it is broken.
fn as_number(g: &Graph, peak: &Peak, term: Term) -> Term {
    if peak.is_check { robustness(g, term) } else { term }
}

impl System<'_> {
    /// Fills [`EntryPoint::Observe`] and [`EntryPoint::ConfirmPeaks`]. These values only watch, so they
    /// add no switch.
    pub(super) fn observe_peaks(&mut self, motions: &mut Motions) -> (Vec<PeakSlots>, Landmarks) {
        let g = self.g;
        let mut stores = Effects::new();
        for (peak, on_row) in
            self.model.continuous.between_rows.peaks.iter().zip(self.peaks_on_rows.clone())
        {
            let is_observed = match motions.of(peak.term) {
                Motion::Held => false,
                Motion::Ramp | Motion::Timed => self.is_method_named,
                // Walls put agents back only on rows, so between rows they are not where they really are.
                Motion::Driven => self.model.effects.slides.is_empty(),
            };
            if !is_observed {
                continue;
            }
            let level = g.level(peak.greatest);
            let between = as_number(g, peak, peak.term);
            let mut counts = peak.counts;
            if peak.is_check && !self.is_method_named {
                counts = g.and(counts, self.is_within_one_window(motions, peak.term));
            }
            let slots = PeakSlots {
                value: g.slot(level),
                greatest: peak.greatest,
                is_check: peak.is_check,
            };
            let value = g.select(counts, between, f64::NEG_INFINITY);
            stores.push((level, Effect::Store(slots.value, value)));
            self.kept.push(peak.greatest);
            self.observed.push(Observed { slots, between, on_row: as_number(g, peak, on_row) });
        }

        let mut landmarks = Landmarks::default();
        for (level, term) in self.observed_functions_of_time(motions) {
            let mut show = |term| {
                let slot = g.slot(level);
                stores.push((level, Effect::Store(slot, term)));
                slot
            };
            landmarks.half_turns.extend(motions.half_turns(term).map(&mut show));
            landmarks.centres.extend(motions.centre(term).map(&mut show));
        }
        self.define(EntryPoint::Observe, vec![stores]);
        if !self.is_method_named {
            self.define_confirmation();
        }
        (self.observed.iter().map(|observed| observed.slots).collect(), landmarks)
    }

    fn observed_functions_of_time(&self, motions: &mut Motions) -> Vec<(Level, Term)> {
        let root = |observed: &Observed| (self.g.level(observed.slots.value), observed.between);
        motions.functions_of_time(&self.observed.iter().map(root).collect::<Vec<_>>())
    }

    /// Whether each comparison of the time in a condition is the same on both rows of the step. A guard
    /// such as `t < 0.995 or ...` is written to pick rows.
    fn is_within_one_window(&self, motions: &mut Motions, condition: Term) -> Term {
        let g = self.g;
        let mut at_start = self.at_share(0.0);
        let mut at_end = self.at_share(1.0);
        let mut flips = Vec::new();
        for term in varying_terms(g, [condition]) {
            let is_comparison = matches!(g.op(term), Op::Binary(op) if op.gives_truth());
            let is_own = !g.has(term, Traits::AGENT | Traits::PAIR | Traits::UNKNOWN);
            if is_comparison && is_own && motions.of(term) == Motion::Timed {
                flips.push(g.ne(at_start.apply(term), at_end.apply(term)));
            }
        }
        g.not(any(g, flips))
    }

    /// [`EntryPoint::Observe`] must have been called last at the end of the step.
    fn define_confirmation(&mut self) {
        let g = self.g;
        let mut stores = Effects::new();
        for &Observed { slots, on_row, .. } in &self.observed {
            let jump = g.abs(g.sub(slots.value, on_row));
            let size = g.min(g.abs(slots.value), g.abs(on_row));
            let runs_on = g.or(g.eq(slots.value, on_row), g.le(jump, g.mul(CONTINUITY, size)));
            let confirmed = g.select(runs_on, slots.greatest, f64::NEG_INFINITY);
            stores.push((g.level(slots.greatest), Effect::Store(slots.greatest, confirmed)));
        }
        self.define(EntryPoint::ConfirmPeaks, vec![stores]);
    }

    /// Has a supervised step watch the peaks. Also returns whether one of their values has a wave of the
    /// time that is too quick for the rows to tell of it.
    pub fn set_peak_alarms(&mut self) -> (PeakAlarms, Term) {
        let g = self.g;
        let motions = &mut Motions::new(g, self.model);
        self.observe_peaks(motions);

        let mut alarms = PeakAlarms::default();
        let mut settle = self.effects(EntryPoint::Settle).concat();
        let mut causes = BTreeMap::<Level, Vec<Term>>::new();
        let mut at_end = self.at_share(1.0);
        for observed in &self.observed {
            let level = g.level(observed.slots.value);
            let record = alarms.add_record(g, observed.slots);
            settle.push((level, Effect::Store(record.on_row, observed.on_row)));
            let end = at_end.apply(observed.between);
            let may_peak = if observed.slots.is_check {
                alarms.may_break(g, &record, end)
            } else {
                alarms.may_peak(g, &record, end)
            };
            causes.entry(level).or_default().push(may_peak);
            alarms.records.push(record);
        }
        for (level, causes) in causes {
            let slot = g.slot(level);
            alarms.after_stages.push((level, Effect::Store(slot, any(g, causes))));
            alarms.levels.push(slot);
        }
        self.define(EntryPoint::Settle, vec![settle]);

        let mut is_hasty = Vec::new();
        for (level, term) in self.observed_functions_of_time(motions) {
            if level.is_none()
                && let Some(half_turns) = motions.half_turns(term)
                && let Some(change) = greatest_change(g, half_turns, self.time_in_rows())
            {
                is_hasty.push(g.lt(2.0 * HASTY_CYCLES, change));
            }
        }
        (alarms, any(g, is_hasty))
    }
}

impl PeakAlarms {
    /// A slot that starts at `first`, and after each step gets what `next` makes of it.
    fn carry(
        &mut self,
        g: &Graph,
        level: Level,
        first: f64,
        next: impl FnOnce(Slot) -> Term,
    ) -> Slot {
        let slot = g.slot_from(level, Storage::Changing, first);
        self.after_stages.push((level, Effect::Store(slot, next(slot))));
        self.carried.push(slot);
        slot
    }

    fn add_record(&mut self, g: &Graph, slots: PeakSlots) -> PeakRecord {
        let level = g.level(slots.value);
        let on_row = g.slot(level);
        // What only says yes or no is infinitely far from changing, which tells nothing of its size.
        let is_finite = g.not(g.not_finite(on_row));
        let lowest = self.carry(g, level, f64::INFINITY, |lowest| {
            g.select(g.and(is_finite, g.lt(on_row, lowest)), on_row, lowest)
        });
        let highest = self.carry(g, level, f64::NEG_INFINITY, |highest| {
            g.select(g.and(is_finite, g.lt(highest, on_row)), on_row, highest)
        });
        self.carried.push(slots.greatest);
        PeakRecord { slots, on_row, lowest, highest }
    }

    /// Whether a check that holds on this row may be broken before the step's `end`.
    fn may_break(&mut self, g: &Graph, record: &PeakRecord, end: Term) -> Term {
        let level = g.level(record.on_row);
        let start = g.load(record.on_row);
        // A query costs as much as a stage, so there the pace of the earlier steps must do.
        let change = if g.has(end, Traits::JOB) {
            g.abs(g.sub(start, self.carry(g, level, f64::INFINITY, |_| start)))
        } else {
            g.abs(g.sub(end, start))
        };
        let last_change = self.carry(g, level, f64::INFINITY, |_| change);
        let reaches = |change: Term| g.lt(0.0, g.add(start, g.mul(REACH, change)));
        g.and(g.le(start, 0.0), g.or(reaches(change), reaches(g.load(last_change))))
    }

    /// Whether a value may have risen above both ends of the step, by a share of its range that matters.
    fn may_peak(&mut self, g: &Graph, record: &PeakRecord, end: Term) -> Term {
        let level = g.level(record.on_row);
        let gain = g.sub(end, record.on_row);
        let last_gain = self.carry(g, level, f64::INFINITY, |_| gain);
        let bend = g.sub(last_gain, gain);
        let last_bend = self.carry(g, level, 0.0, |_| g.abs(bend));

        let range = g.sub(record.highest, record.lowest);
        let matters = g.lt(g.mul(BEND_OF_A_PEAK * BUDGET, range), bend);
        let turns = g.lt(gain, g.mul(TURNING_GAIN, last_gain));
        let has_corner = g.lt(g.mul(CORNER_BEND, last_bend), bend);
        g.and(g.and(g.lt(0.0, last_gain), matters), g.or(turns, has_corner))
    }
}
