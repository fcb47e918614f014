//! Lowers what blocks and checks do [between rows](crate::compiler::model::BetweenRows).

use super::StateBuilder;
use crate::compiler::lower::context::Mode;
use crate::compiler::model::{DeadTime, Peak, Timing};
use crate::ir::{Slot, Storage, Term, Traits};
use crate::language::nodes::Delayed;

impl StateBuilder<'_, '_> {
    /// Blocks that run less often than every row are digital, and keep to their samples.
    pub fn acts_between_rows(&self) -> bool {
        self.at.mode == Mode::Running && self.time.samples.rows == 1.0 && !self.time.is_periodic
    }

    /// A slot that the solver writes. Its state is saved with the solver's own.
    fn solver_slot(&mut self, initial: f64) -> Slot {
        let slot = self.g.slot_from(self.at.slot_level(), Storage::Changing, initial);
        self.table.observers.insert(slot);
        slot
    }

    /// The greatest value that a term had between the last row and this one, or else minus infinity.
    pub fn add_peak(&mut self, term: Term, counts: Term, is_check: bool) -> Term {
        let g = self.g;
        if !self.acts_between_rows() || !g.has(term, Traits::VARYING) {
            return g.constant(f64::NEG_INFINITY);
        }
        let greatest = self.solver_slot(f64::NEG_INFINITY);
        let peak = Peak { term, is_check, counts, greatest };
        self.dynamics.continuous.between_rows.peaks.push(peak);
        peak.reading(g, self.dynamics.continuous.between_rows.timing)
    }

    pub(super) fn add_dead_time(&mut self, delayed: Delayed) -> Term {
        let g = self.g;
        let Delayed { input, lag, shortfall, ring, by_rows, estimate } = delayed;
        let [value, slope, anchor, is_known] = [(); 4].map(|()| self.solver_slot(0.0));
        let is_live = self.moves();
        let delay = DeadTime { input, lag, is_live, value, slope, anchor, is_known, ring };
        self.dynamics.continuous.between_rows.delays.push(delay);

        // The slope adds nothing to the value. It is there for the derivatives.
        let mut exact = g.add(value, g.mul(slope, g.sub(g.sub(self.time.now, lag), anchor)));
        let mut value = g.load(value);
        if let Some(shortfall) = shortfall {
            exact = shortfall.applied(g, exact);
            value = shortfall.applied(g, value);
        }
        let timing = self.dynamics.continuous.between_rows.timing;
        let is_exact = g.eq(timing, Timing::Exact.term(g));
        let on_row = g.select(g.and(is_exact, is_known), value, by_rows);
        g.phased(on_row, on_row, g.select(is_exact, exact, g.select(timing, estimate, by_rows)))
    }
}
