//! The part of a run's state that is not in the model's memory.

use super::Driver;
use super::between::{Between, Runs};
use super::delays::Delays;
use crate::compiler::system::EntryPoint;
use crate::numerics::solver::adaptive::{Integrator, Workspace};
use crate::numerics::solver::lanes::{Lanes, Mask, Transfer, copy, fill, zeros};

#[derive(Clone)]
pub struct SolverState<L = f64> {
    pub integrator: Integrator<L>,
    pub(super) row: RowState<L>,
    /// One for each lane.
    pub(super) delays: Vec<Delays>,
}

/// What ties the solver's steps to the rows.
#[derive(Clone)]
pub struct RowState<L> {
    /// The lanes whose integrator has been started.
    pub started: Mask<L>,
    /// The lanes that have left a row, and not yet arrived on the next.
    pub under_way: Mask<L>,
    /// The time of that next row, and the steps that have been taken toward it.
    pub next: L,
    pub steps: L,
    /// The states that the last row was given, and the held inputs that the solver last saw.
    pub states: Vec<L>,
    pub held: Vec<L>,
    /// The last row on which those changed, and the row on which they are expected to again.
    pub changed_on: L,
    pub expected_on: L,
    pub slides: Slides<L>,
    /// For each value whose peaks are wanted: its greatest since the last row, and its greatest size ever.
    pub peaks: Vec<L>,
    pub sizes: Vec<L>,
}

impl<L: Lanes> SolverState<L> {
    /// Each lane starts when it first leaves a row.
    pub(super) fn new(driver: &Driver<impl Lanes>) -> Self {
        let Driver { settings, switches, blocks, cells, .. } = driver;
        let states = cells.states.len();
        let zero = L::splat(0.0);
        Self {
            integrator: Integrator::new(*settings, switches.clone(), blocks.clone(), states),
            row: RowState {
                started: Mask::NONE,
                under_way: Mask::NONE,
                next: zero,
                steps: zero,
                states: zeros(states),
                held: zeros(cells.held.len()),
                changed_on: zero,
                expected_on: zero,
                slides: Slides { shown: Mask::NONE, shares: zeros(switches.len()) },
                peaks: zeros(cells.peaks.len()),
                sizes: zeros(cells.peaks.len()),
            },
            delays: vec![Delays::new(cells.delays.len()); L::COUNT],
        }
    }

    /// Has a lane go on as one of another solver of the same model would.
    pub(super) fn copy_lane(&mut self, from: &SolverState<impl Lanes>, transfer: Transfer) {
        self.integrator.copy_lane(&from.integrator, transfer);
        transfer.item(&mut self.delays, &from.delays);
        let to = &mut self.row;
        let from = &from.row;
        transfer.flag(&mut to.started, from.started);
        transfer.flag(&mut to.under_way, from.under_way);
        transfer.value(&mut to.next, &from.next);
        transfer.value(&mut to.steps, &from.steps);
        transfer.vector(&mut to.states, &from.states);
        transfer.vector(&mut to.held, &from.held);
        transfer.value(&mut to.changed_on, &from.changed_on);
        transfer.value(&mut to.expected_on, &from.expected_on);
        transfer.flag(&mut to.slides.shown, from.slides.shown);
        transfer.vector(&mut to.peaks, &from.peaks);
        transfer.vector(&mut to.sizes, &from.sizes);
    }
}

/// Has the model read the mix of each switch that holds the states.
#[derive(Clone)]
pub struct Slides<L> {
    /// The lanes whose memory has some share set.
    pub shown: Mask<L>,
    /// A buffer.
    shares: Vec<L>,
}

impl<L: Lanes> Slides<L> {
    /// Replaces the shares in memory by those at a point.
    #[inline(always)]
    pub fn show(
        &mut self,
        between: &mut Between<impl Runs<Lanes = L>>,
        integrator: &Integrator<L>,
        work: &Workspace<L>,
        lanes: Mask<L>,
        (t, x): (&L, &[L]),
    ) {
        let cells = between.cells.shares.clone();
        if (lanes & self.shown).any() {
            fill(lanes & self.shown, &mut between.runs.cells_mut()[cells.clone()], 0.0);
            self.shown -= lanes;
        }
        let constrained = lanes & integrator.constrained();
        if constrained.any() && between.cells.shows_slides {
            integrator.shares(between, work, constrained, (t, x), &mut self.shares);
            between.call_at(EntryPoint::Crossings, constrained, t, x);
            copy(constrained, &mut between.runs.cells_mut()[cells], &self.shares);
            self.shown |= constrained;
        }
    }

    /// Leaves the equivalent controls of a point in memory, and the shares as they are.
    pub fn find_controls(
        &mut self,
        between: &mut Between<impl Runs<Lanes = L>>,
        integrator: &Integrator<L>,
        work: &Workspace<L>,
        lanes: Mask<L>,
        point: (&L, &[L]),
    ) {
        integrator.shares(between, work, lanes & integrator.constrained(), point, &mut self.shares);
    }
}
