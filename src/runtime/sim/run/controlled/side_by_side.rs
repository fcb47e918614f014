//! Takes several runs of one model through their rows under error control, in SIMD lanes.
//!
//! Each lane has its own row, time and step. At any moment some lanes need a step and the others can
//! make a row, so the two kinds of work take turns, each for all the lanes that wait for it. The code
//! is that of a lone run, and so are the bits.
//!
//! A lane that meets an event or slides is lent to a scalar machine for that. The last few lanes stay
//! where they are, between two steps, and go on alone once they are taken out. So does one of a large
//! model that turns stiff. One that fails, or has something to say, drops out, and its owner starts it again.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashSet;

use super::between::Runs;
use super::cells::{Cells, instructions, procedures};
use super::{Driver, SolverState};
use crate::compiler::step::Resume;
use crate::compiler::system::{EntryPoint, Events};
use crate::ir::{Instruction, ProcedureId, Space};
use crate::numerics::solver::adaptive::Strategy;
use crate::numerics::solver::lanes::{Lanes, Mask, Transfer};
use crate::runtime::engine::{LANES, LaneValues, Machine, RunLanes, Stop};
use crate::runtime::kernels::simd::Simd;
use crate::runtime::sim::Compiled;
use crate::runtime::sim::run::Run;
use crate::runtime::sim::run::lane_runs::{LaneMask, LaneRuns};
use crate::runtime::sim::run::supervised::copy_for_error_control;

/// Beyond this many cells for each run, the lanes would not fit the processor's caches.
const MOST_CELLS: usize = 1 << 15;
/// With more states than this, a stiff step is mostly linear solves, which gain nothing from the lanes.
const MOST_STIFF_STATES: usize = 32;
/// Moving a run in and out is repaid by about this many steps or rows.
const TURNS_TO_REPAY: usize = 16;
/// An attempt costs several rows. So rows are made once the lanes that wait for one are this share of
/// those that wait for a step.
const ROWS_PER_ATTEMPT: usize = 4;
/// Work on all lanes costs as much as this many lone runs, divided by the floats in a vector.
const COST_OF_LANES: usize = 48;

/// The entry points that the solver calls for many lanes at once.
const SIDE_BY_SIDE: [EntryPoint; 13] = [
    EntryPoint::SmoothRates,
    EntryPoint::Slopes,
    EntryPoint::Rates,
    EntryPoint::Limit,
    EntryPoint::Crossings,
    EntryPoint::Jump,
    EntryPoint::Accept,
    EntryPoint::Latch,
    EntryPoint::Remember,
    EntryPoint::Arrive,
    EntryPoint::DelayInputs,
    EntryPoint::Lags,
    EntryPoint::Observe,
];
/// Those that it calls for a lane that is lent.
const ALONE: [EntryPoint; 8] = [
    EntryPoint::SmoothRates,
    EntryPoint::Rates,
    EntryPoint::Limit,
    EntryPoint::Crossings,
    EntryPoint::CrossingRates,
    EntryPoint::Jump,
    EntryPoint::Remember,
    EntryPoint::Lags,
];

/// The procedure that makes a row. `None` if the model does what runs cannot do side by side, or would
/// not gain from it.
fn row_in_lanes(model: &Compiled) -> Option<ProcedureId> {
    let program = &model.program;
    let row = model.rows.whole_rows?;
    let is_stiff = model.rows.controlled.as_ref()?.strategy == Strategy::Stiff;
    let cells: usize = program.cells_outside_tables().iter().map(|cells| cells.len()).sum();
    if (is_stiff && program.vectors.len > MOST_STIFF_STATES) || cells > MOST_CELLS {
        return None;
    }
    // The row comes first, since it is what a large model cannot do in lanes.
    for procedure in [row].into_iter().chain(procedures(model, &SIDE_BY_SIDE)) {
        model.lane_code(procedure)?;
    }
    Some(row)
}

/// The runs in the lanes, of which one at a time can be lent to a scalar machine.
struct LaneMachine {
    runs: LaneRuns,
    /// The cells that go along when a lane is lent.
    lent: Vec<usize>,
}

/// Whether anything reads the mix of a slide. A run in a lane is never saved, so nothing can ask for it later.
fn reads_slides(model: &Compiled, events: &Events) -> bool {
    let shares: FxHashSet<_> = events.shares.iter().collect();
    let mut code = model.program.procedures.iter().flat_map(|procedure| &procedure.code);
    !events.controls.is_empty()
        || code.any(|it| matches!(it, Instruction::Load(_, slot) if shares.contains(slot)))
}

/// The cells that the solver, or the code that it calls, may use while a lane is lent.
fn lent_cells(model: &Compiled, cells: &Cells) -> Vec<usize> {
    let program = &model.program;
    let mut lent = vec![cells.row, cells.stage];
    lent.extend(cells.modes.clone().chain(cells.controls.clone()));
    lent.extend(cells.delays.iter().map(|delay| delay.lag));
    let slots: FxHashSet<_> = instructions(model, &ALONE).filter_map(Instruction::slot).collect();
    for slot in slots {
        let is_table = program.tables.iter().any(|(table, _)| *table == slot);
        if !is_table && program.place(slot).space != Space::Local {
            lent.extend(program.cells(&[slot]));
        }
    }
    // Each call is given these, or fills them before the solver reads them.
    let passed = [&cells.states, &cells.rates, &cells.crossing_rates];
    lent.retain(|cell| passed.iter().all(|vector| !vector.contains(cell)));
    lent.sort_unstable();
    lent.dedup();
    lent
}

impl Runs for LaneMachine {
    type Lanes = LaneValues;

    #[inline(always)]
    fn cells(&self) -> &[LaneValues] {
        self.runs.lanes.cells()
    }

    #[inline(always)]
    fn cells_mut(&mut self) -> &mut [LaneValues] {
        self.runs.lanes.cells_mut()
    }

    fn run(&mut self, procedure: ProcedureId, lanes: Mask<LaneValues>) -> Result<(), Stop> {
        self.runs.run(procedure, lanes)
    }

    fn lend(&mut self, lane: usize) -> &mut Machine {
        let from = self.runs.lanes.cells();
        let to = self.runs.lone.memory_mut();
        for &cell in &self.lent {
            to[cell] = from[cell].at(lane);
        }
        &mut self.runs.lone
    }

    fn take_back(&mut self, lane: usize, outcome: Result<(), Stop>) -> Result<(), Stop> {
        let from = self.runs.lone.memory();
        let to = self.runs.lanes.cells_mut();
        for &cell in &self.lent {
            to[cell].put(lane, from[cell]);
        }
        if let Err(Stop::Fault { .. }) = outcome {
            self.runs.drop_out(Mask::only(lane));
            return Ok(());
        }
        outcome
    }
}

/// The rows on which someone wants to look at the lanes.
struct Stops<'a> {
    rows: &'a [f64],
    /// For each lane, how many of those it has passed.
    passed: [usize; LANES],
    row_cell: usize,
}

impl<'a> Stops<'a> {
    fn new(rows: &'a [f64], row_cell: usize) -> Self {
        Self { rows, passed: [0; LANES], row_cell }
    }

    /// Hands on those of the `arrived` lanes that are on their next stop.
    fn visit(
        &mut self,
        lanes: &RunLanes,
        arrived: Mask<LaneValues>,
        visit: &mut dyn FnMut(&RunLanes, u64),
    ) {
        if self.rows.is_empty() {
            return;
        }
        let mut stopped = Mask::<LaneValues>::NONE;
        for lane in arrived {
            if self.rows.get(self.passed[lane]) == Some(&lanes.get(lane, self.row_cell)) {
                self.passed[lane] += 1;
                stopped.put(lane, true);
            }
        }
        if stopped.any() {
            visit(lanes, stopped.bits());
        }
    }
}

pub struct ControlledLanes {
    /// The program under error control.
    model: Arc<Compiled>,
    machine: LaneMachine,
    driver: Driver<LaneValues>,
    solver: SolverState<LaneValues>,
    /// That of a run which has not yet taken a step.
    unstarted: SolverState,
    handed_over_on: [Option<f64>; LANES],
}

impl ControlledLanes {
    pub fn suits(model: &Compiled) -> bool {
        row_in_lanes(model).is_some()
    }

    pub fn new(model: &Arc<Compiled>) -> Option<Box<Self>> {
        row_in_lanes(model)?;
        let controlled = model.rows.controlled.as_ref()?;
        let mut driver = Driver::new(model, controlled);
        driver.cells.shows_slides = reads_slides(model, &controlled.events);
        let machine =
            LaneMachine { runs: LaneRuns::new(model)?, lent: lent_cells(model, &driver.cells) };
        Some(Box::new(Self {
            model: model.clone(),
            machine,
            solver: SolverState::new(&driver),
            unstarted: SolverState::new(&driver),
            driver,
            handed_over_on: [None; LANES],
        }))
    }

    pub fn clear(&mut self) {
        self.machine.runs.drop_out(Mask::ALL);
    }

    /// Whether a lane has a run that has not dropped out.
    pub fn holds(&self, lane: usize) -> bool {
        self.machine.runs.live().contains(lane)
    }

    /// Copies a run into a lane, if it is of this program and has said nothing.
    pub fn add(&mut self, lane: usize, run: &Run) -> bool {
        let fits = Arc::ptr_eq(&run.model, &self.model) && run.lines.is_empty();
        if fits {
            self.machine.runs.lanes.copy_in(lane, run.machine.memory());
            let solver = run.solver.as_deref().unwrap_or(&self.unstarted);
            self.solver.copy_lane(solver, Transfer { from: 0, to: lane });
            self.handed_over_on[lane] = run.handed_over_on;
        }
        fits
    }

    /// See [`LaneRuns::start`]. Returns the lanes that have come to their first row.
    pub fn start(
        &mut self,
        lanes: LaneMask,
        given: impl Fn(usize, usize) -> f64,
    ) -> Result<LaneMask, Stop> {
        self.machine.runs.start(lanes, given)?;
        for lane in lanes {
            self.solver.copy_lane(&self.unstarted, Transfer { from: 0, to: lane });
        }
        self.handed_over_on = [None; LANES];
        Ok(self.machine.runs.live())
    }

    /// The runs, and those of them that stand on a row, with nothing for the solver to warn of.
    pub fn quiet_lanes(&mut self) -> (&mut LaneRuns, LaneMask) {
        let SolverState { integrator, row, .. } = &self.solver;
        let runs = &mut self.machine.runs;
        let lanes = runs.live() - row.under_way - integrator.warned();
        (runs, lanes)
    }

    /// Goes on in a lane with a run that names no method, whose last step has been refused.
    pub fn take_over(&mut self, lane: usize, run: &mut Run) {
        let LaneRuns { lanes, lone, .. } = &mut self.machine.runs;
        lone.clear();
        let copied = copy_for_error_control((&run.model, &mut run.machine), (&self.model, lone));
        if copied.is_ok() && lone.take_notes().is_empty() {
            lanes.copy_in(lane, lone.memory());
            self.solver.copy_lane(&self.unstarted, Transfer { from: 0, to: lane });
            self.handed_over_on[lane] = Some(run.row());
        }
    }

    /// Runs until all lanes are finished, or those that are left do better alone. Returns whether it paid.
    ///
    /// On each of the rising rows in `stops`, `visit` gets the mask of the lanes that have just come there.
    pub fn advance(
        &mut self,
        stops: &[f64],
        visit: &mut dyn FnMut(&RunLanes, u64),
    ) -> Result<bool, Stop> {
        let Self { model, machine, driver, solver, .. } = self;
        let started = machine.runs.live();
        let fewest = COST_OF_LANES / Simd::chosen().width();
        let Some(row) = row_in_lanes(model) else { return Ok(false) };
        // The loop over rows then makes just one.
        machine.runs.lanes.fill(model.program.place(model.rows.target).offset, 0.0);

        let mut stops = Stops::new(stops, driver.cells.row);
        stops.visit(&machine.runs.lanes, started, visit);
        let mut going = machine.runs.unfinished(started);
        let mut turns = 0;
        let mut crossing = driver.crossing(solver, model, machine);
        loop {
            crossing.between.outcome?;
            let machine = &mut *crossing.between.runs;
            if machine.runs.lone.interrupt().load(Ordering::Relaxed) {
                return Err(Stop::Interrupted);
            }
            machine.runs.drop_out(crossing.integrator.failed());
            going = going & machine.runs.live();
            // A lane stays for the step that it is trying, since that is in the lanes' buffers.
            let between_steps = going - crossing.integrator.trying();
            if going.len() < fewest {
                going -= between_steps;
            } else if model.program.vectors.len > MOST_STIFF_STATES {
                going -= between_steps & crossing.integrator.stiff();
            }
            if going.is_empty() {
                break;
            }
            turns += 1;
            crossing.leave_rows(going);
            let short = crossing.short_of_row(going);
            let ready = going - short;
            if ROWS_PER_ATTEMPT * ready.len() >= short.len() {
                crossing.arrive(ready);
                let machine = &mut *crossing.between.runs;
                machine.run(row, ready)?;
                stops.visit(&machine.runs.lanes, ready & machine.runs.live(), visit);
                going = machine.runs.unfinished(going);
            } else {
                crossing.begin_steps(short);
                let super::Crossing { between, integrator, work, row, .. } = &mut crossing;
                let stepped = integrator.attempt_steps(between, work, short, &row.next);
                crossing.follow_steps(stepped);
            }
        }
        let kept = machine.runs.live();
        let is_any_finished = (kept - machine.runs.unfinished(kept)).any();
        Ok(2 * kept.len() >= started.len() && (is_any_finished || turns >= TURNS_TO_REPAY))
    }

    /// The run in a lane, on a row. It takes over `old`'s memory, if that fits. `origin` is the
    /// program that it has started with.
    pub fn take(
        &mut self,
        lane: usize,
        origin: &Arc<Compiled>,
        mut old: Option<Run>,
        given: Vec<f64>,
    ) -> Option<Run> {
        if let Some(old) = &mut old {
            // All of its memory is replaced, so it does not matter how it came to its program.
            old.origin.clone_from(&old.model);
        }
        let mut run = Run::reuse(old, &self.model, given).ok()?;
        run.origin.clone_from(origin);
        run.handed_over_on = self.handed_over_on[lane];
        self.machine.runs.lanes.copy_out(lane, run.machine.memory_mut());
        let solver = run.solver.get_or_insert_with(|| Box::new(self.unstarted.clone()));
        solver.copy_lane(&self.solver, Transfer { from: lane, to: 0 });
        if solver.row.under_way.any() {
            run.enter(Resume::Advance, run.row() + 1.0, None).ok()?;
        }
        run.batch.end += run.row();
        run.take_notes();
        Some(run)
    }
}
