//! Lowers what blocks and checks do [between rows](crate::compiler::model::BetweenRows).

use super::{Lowerer, Mode};
use crate::compiler::model::{DeadTime, Memory, Peak, Timing};
use crate::foundation::diagnostic::Diagnostic;
use crate::ir::{Slot, Storage, Term, Traits};
use crate::language::nodes::{ActBetweenRows, Delayed, Diagnose, StateCell, TellTime};

impl Lowerer<'_> {
    /// Blocks that run less often than every row are digital, and keep to their samples.
    fn acts_between_rows(&self) -> bool {
        self.at.mode == Mode::Running && self.sample_rows() == 1.0 && !self.is_periodic()
    }

    fn is_live_in_step(&mut self) -> Term {
        self.for_all_elements(Self::moves)
    }

    /// A slot that the solver writes. Its state is saved with the solver's own.
    fn solver_slot(&mut self, initial: f64) -> Slot {
        let slot = self.g.slot_from(self.slot_level(), Storage::Changing, initial);
        self.observers.insert(slot);
        slot
    }

    /// The greatest value that a term had between the last row and this one, or else minus infinity.
    pub(super) fn add_peak(&mut self, term: Term, counts: Term, is_check: bool) -> Term {
        let g = self.g;
        if !self.acts_between_rows() || !g.has(term, Traits::VARYING) {
            return g.constant(f64::NEG_INFINITY);
        }
        let greatest = self.solver_slot(f64::NEG_INFINITY);
        self.out.between_rows.peaks.push(Peak { term, is_check, counts, greatest });
        g.select(self.out.between_rows.timing, greatest, f64::NEG_INFINITY)
    }
}

impl ActBetweenRows for Lowerer<'_> {
    fn located(&mut self, on_rows: Term, exact: Term) -> Term {
        if !self.acts_between_rows() {
            return on_rows;
        }
        self.g.phased(on_rows, on_rows, self.g.select(self.out.between_rows.timing, exact, on_rows))
    }

    fn sample_at_events(&mut self, state: StateCell, next: Term) {
        if self.acts_between_rows() {
            let slot = state.slot;
            let pending = self.states.pending(slot);
            let is_live = self.is_live_in_step();
            let memory = Memory { slot, pending, next, exact_next: next, is_live };
            self.out.between_rows.memories.push(memory);
        }
    }

    fn locate_turns(&mut self, term: Term) {
        if self.acts_between_rows() {
            let level = self.slot_level();
            self.out.between_rows.turning.push((level, term));
        }
    }

    fn warn_of_rows(&mut self, warning: Diagnostic) {
        if !(self.design.method.controls_error() && self.acts_between_rows()) {
            self.warn(warning);
        }
    }

    fn dead_time(&mut self, Delayed { input, lag, ring, by_rows, estimate }: Delayed) -> Term {
        if !self.acts_between_rows() {
            return by_rows;
        }
        let g = self.g;
        let [value, slope, anchor, is_known] = [(); 4].map(|()| self.solver_slot(0.0));
        let is_live = self.is_live_in_step();
        let delay = DeadTime { input, lag, is_live, value, slope, anchor, is_known, ring };
        self.out.between_rows.delays.push(delay);

        // The slope adds nothing to the value. It is there for the derivatives.
        let exact = g.add(value, g.mul(slope, g.sub(g.sub(self.time(), lag), anchor)));
        let timing = self.out.between_rows.timing;
        let is_exact = g.eq(timing, Timing::Exact.term(g));
        let on_row = g.select(g.and(is_exact, is_known), value, by_rows);
        g.phased(on_row, on_row, g.select(is_exact, exact, g.select(timing, estimate, by_rows)))
    }

    fn peak_since_row(&mut self, term: Term) -> Term {
        if !self.acts_between_rows() {
            return self.g.constant(f64::NEG_INFINITY);
        }
        let is_live = self.is_live_in_step();
        self.add_peak(term, is_live, false)
    }
}
