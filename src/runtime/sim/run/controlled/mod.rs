//! Runs a model under error control: the solver strides ahead, and the rows follow it.
//!
//! Error control is not fused into the loop over rows. The solver is plain Rust over a `Problem`, which
//! `between` answers by calling the model's entry points. The compiler has rewritten each switch in the
//! rates to read a *mode*, a slot that only the solver changes, so the rates are smooth within a step.
//!
//! Each row takes its states from the solver's latest step, and then ticks and settles as under a
//! fixed step. If that has changed a state or anything that the rates read, the rest of the step is
//! dropped and the solver starts again from the row. So the steps depend on the model alone, never
//! on what is recorded or on where the host stops to look.
//!
//! | module | its job |
//! |---|---|
//! | `cells`, `between` | where the solver's vectors are in memory, and the model as the solver sees it |
//! | `state`, `saved` | what a run keeps beside its memory |
//! | `crossing` | the way from one row to the next |
//! | `delays`, `observer` | dead times, and peaks between rows |
//! | `side_by_side` | many runs at once, each on its own row and with its own step |
//!
//! All but the last are written for any number of lanes, and this module drives them for a lone run.

mod between;
mod cells;
mod crossing;
mod delays;
mod observer;
mod saved;
mod side_by_side;
mod state;

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::Halt;
use crate::compiler::step::Controlled;
use crate::compiler::system::EntryPoint;
use crate::numerics::solver::adaptive::{Settings, Switch, Workspace};
use crate::numerics::solver::lanes::{Lanes, Mask};
use crate::numerics::solver::tolerance::Blocks;
use crate::runtime::engine::{Machine, Stop};
use crate::runtime::sim::{Compiled, polling};
use between::{Between, Runs};
use cells::Cells;
use crossing::Crossing;
use observer::Observer;
pub use side_by_side::ControlledLanes;
pub use state::SolverState;

/// The `rtol` of a run that error control has taken over. Errors add up over the cycles of a fast
/// mode, and this keeps some thousands of them within 0.1%.
const RTOL_OF_HANDOVER: f64 = 1e-8;
/// The steps of such a run do not depend on its end, so that it goes on from a saved state to the same
/// bits, as it did before the handover. It is taken to be of this many rows.
const USUAL_ROWS: f64 = 1000.0;
/// The share of a row that is tried, to see whether the states start out sliding.
const TRIAL_SHARE: f64 = 1e-6;
/// Within one row.
const STEPS_BETWEEN_POLLS: u64 = 256;
/// The one lane of a lone run.
const LONE: Mask<f64> = Mask::ALL;

/// What the solver needs of one model, and its buffers.
pub struct Driver<L = f64> {
    settings: Settings,
    switches: Arc<[Switch]>,
    blocks: Blocks,
    cells: Cells,
    work: Workspace<L>,
    observer: Observer<L>,
    /// A copy of a run's memory, while a jump is tried.
    backup: Vec<f64>,
    /// A lone run is interrupted once it has called the model so often.
    pub calls_left: u64,
}

impl<L: Lanes> Driver<L> {
    pub fn new(model: &Compiled, controlled: &Controlled) -> Self {
        let events = &controlled.events;
        let cells = Cells::new(model, events);
        let mut tolerances = model.outputs.settings.tolerances;
        let is_lenient = model.design.method.is_supervised() && tolerances.rtol.is_none();
        if is_lenient {
            tolerances.rtol = Some(RTOL_OF_HANDOVER);
        }
        let until = model.clock.time(model.horizon);
        let has_delays = !events.delays.is_empty();
        let settings = Settings {
            strategy: controlled.strategy,
            tolerances,
            dt: model.clock.dt,
            until,
            span: if model.document.is_handed_over { USUAL_ROWS * model.clock.dt } else { until },
            may_hide_pulses: events.may_hide_pulses,
            // A delayed signal is read from pieces that meet with a kink in some higher derivative.
            is_rough: has_delays || crossing::gives_slack(model, events),
            is_dense: has_delays || !events.peaks.is_empty(),
            is_lenient,
        };
        let mut switches = Vec::new();
        for (&switch, &mode) in events.switches.iter().zip(&events.modes) {
            switches.extend(std::iter::repeat_n(switch, model.program.place(mode).agents));
        }
        Self {
            settings,
            work: Workspace::new(cells.states.len(), switches.len()),
            switches: switches.into(),
            blocks: model.blocks(),
            observer: Observer::new(&cells),
            cells,
            backup: Vec::new(),
            calls_left: u64::MAX,
        }
    }

    /// Joins all that it takes to bring some runs to their next rows.
    #[inline(always)]
    fn crossing<'a, R: Runs<Lanes = L>>(
        &'a mut self,
        solver: &'a mut SolverState<L>,
        model: &'a Compiled,
        runs: &'a mut R,
    ) -> Crossing<'a, L, R> {
        let Self { settings, cells, work, observer, backup, .. } = self;
        let SolverState { integrator, row, delays } = solver;
        let controlled = model.rows.controlled.as_ref().expect("a driver is made for such a model");
        Crossing {
            between: Between::new(model, runs, cells, delays, backup),
            events: &controlled.events,
            tolerances: &settings.tolerances,
            integrator,
            row,
            work,
            observer,
        }
    }
}

impl Driver {
    /// Moves the states from this row to the next, on which the loop is then called.
    pub fn advance(
        &mut self,
        solver: &mut Option<Box<SolverState>>,
        model: &Compiled,
        machine: &mut Machine,
    ) -> Result<(), Halt> {
        let solver = solver.get_or_insert_with(|| Box::new(SolverState::new(self)));
        let calls_left = self.calls_left;
        let mut crossing = self.crossing(solver, model, machine);
        crossing.leave_rows(LONE);
        crossing.between.outcome?;
        let mut steps = 0u64;
        while crossing.short_of_row(LONE).any() {
            let Between { runs: machine, calls, .. } = &crossing.between;
            steps += 1;
            if steps.is_multiple_of(STEPS_BETWEEN_POLLS) {
                polling::poll(machine.interrupt());
            }
            if machine.interrupt().load(Ordering::Relaxed) || *calls >= calls_left {
                return Err(Stop::Interrupted.into());
            }
            crossing.begin_steps(LONE);
            let Crossing { between, integrator, work, row, .. } = &mut crossing;
            let stepped = integrator.complete_step(between, work, row.next);
            between.outcome?;
            stepped.map_err(|failure| Halt::Solver { failure, time: *integrator.time() })?;
            crossing.follow_steps(LONE);
        }
        crossing.arrive(LONE);
        let Between { calls, outcome, .. } = crossing.between;
        self.calls_left = calls_left.saturating_sub(calls);
        Ok(outcome?)
    }

    /// A solver whose states start out sliding, with the shares set for this row. `None` if they are free.
    pub fn start_sliding(
        &mut self,
        model: &Compiled,
        machine: &mut Machine,
    ) -> Option<Box<SolverState>> {
        let mut solver = Box::new(SolverState::new(self));
        let mut crossing = self.crossing(&mut solver, model, machine);
        crossing.between.is_within_row = true;
        crossing.between.call(EntryPoint::Latch, LONE);
        crossing.between.outcome.ok()?;
        crossing.start(LONE);
        crossing.take_up_delays(LONE);

        let Crossing { between, integrator, work, row, .. } = &mut crossing;
        let now = between.now(LONE);
        // States that lie a rounding off their surface must first reach it.
        let stop = now + TRIAL_SHARE * model.clock.dt;
        while *integrator.time() < stop && between.outcome.is_ok() {
            integrator.step(between, work, stop, stop).ok()?;
        }
        integrator.restart(LONE, &now, &row.states);
        integrator.prepare(between, work, LONE);
        if integrator.failed().any() || !integrator.is_constrained() {
            return None;
        }
        row.slides.show(between, integrator, work, LONE, (&now, &row.states));
        Some(solver)
    }
}
