//! Examines a step for many runs at once, by the code that examines a lone one.
//!
//! This takes only the plain case: a step that has crossed no tripwire, may hold no peak, and is within
//! the budget. Any other lane is left as the loop left it, to be examined alone.

use super::examiner::{evidence, set_screen, states_before};
use super::{cuts, new_supervisor, screen};
use crate::compiler::step::Resume;
use crate::compiler::system::EntryPoint;
use crate::compiler::system::alarms::JUMP;
use crate::ir::ProcedureId;
use crate::numerics::solver::lanes::{Lanes, Mask, Transfer, copy};
use crate::numerics::solver::local_error::{LocalError, TakenStep, VectorField};
use crate::numerics::solver::supervisor::{Charge, Supervisor};
use crate::runtime::engine::{LaneValues, Stop};
use crate::runtime::sim::Compiled;
use crate::runtime::sim::run::lane_runs::{LaneMask, LaneRuns};
use crate::runtime::sim::run::probe::stage_at;
use crate::runtime::sim::run::{Run, differences};

/// The rates of some lanes that are on one row. It leaves their states, rates and `stage` changed.
struct LaneProbe<'a> {
    model: &'a Compiled,
    runs: &'a mut LaneRuns,
    lanes: LaneMask,
    now: f64,
    outcome: Result<(), Stop>,
}

impl LaneProbe<'_> {
    fn place(&mut self, t: f64, x: &[LaneValues]) {
        let model = self.model;
        let stage = stage_at(t, self.now, model.clock.dt, screen(model).alarms.is_within_row);
        self.runs.set(model.system.stage, self.lanes, stage);
        let states = &mut self.runs.cells_mut()[model.program.vectors.state..][..x.len()];
        copy(self.lanes, states, x);
    }

    /// Calls a procedure at a point, and returns all cells.
    fn call(&mut self, procedure: ProcedureId, t: f64, x: &[LaneValues]) -> &[LaneValues] {
        self.place(t, x);
        self.outcome = self.outcome.and(self.runs.run(procedure, self.lanes));
        self.runs.cells()
    }

    /// The lanes in which a step has crossed a tripwire.
    fn tripped(&mut self, step: TakenStep<LaneValues>) -> LaneMask {
        let model = self.model;
        let mut tripped = Mask::NONE;
        let Some(procedure) = model.system.procedure(EntryPoint::Tripwires) else { return tripped };
        let alarms = &screen(model).alarms;
        let cells = model.program.cells(&alarms.values);
        let first = self.call(procedure, step.start, step.first)[cells.clone()].to_vec();
        let lanes = self.lanes;
        let last = &self.call(procedure, step.start + step.length, step.last)[cells];
        for (at, &tripwire) in alarms.tripwires.iter().enumerate() {
            tripped |= lanes
                .filter(|lane| cuts::is_crossed(tripwire, first[at].at(lane), last[at].at(lane)));
        }
        tripped
    }
}

impl VectorField<LaneValues> for LaneProbe<'_> {
    fn lanes(&self) -> LaneMask {
        self.lanes
    }

    fn rates_at(&mut self, t: f64, x: &[LaneValues], out: &mut [LaneValues]) {
        let Self { model, lanes, .. } = *self;
        if let Some(rates) = screen(model).rates {
            copy(lanes, out, &self.call(rates, t, x)[model.program.vectors.rate..]);
        }
    }

    fn has_limits(&self) -> bool {
        self.model.system.procedure(EntryPoint::Limit).is_some()
    }

    fn limit_at(&mut self, t: f64, x: &mut [LaneValues]) {
        let Self { model, lanes, .. } = *self;
        if let Some(limit) = model.system.procedure(EntryPoint::Limit) {
            let cells = self.call(limit, t, x);
            copy(lanes, x, &cells[model.program.vectors.state..]);
        }
    }
}

/// The supervisors of runs that stand side by side, and buffers for their examinations.
pub struct LaneExaminer {
    supervisor: Supervisor<LaneValues>,
    /// The lanes that have come to their first examination.
    started: LaneMask,
    /// The supervisor as it was before the present step.
    before: Supervisor<LaneValues>,
    /// A lone run's, of which only the shape matters.
    blank: Supervisor,
    local: LocalError<LaneValues>,
    charge: Charge<LaneValues>,
    first: Vec<LaneValues>,
    last: Vec<LaneValues>,
}

impl LaneExaminer {
    /// `None` if the model names its method.
    pub fn new(runs: &LaneRuns) -> Option<Box<Self>> {
        let model = &runs.model;
        model.rows.screen.as_ref()?;
        let supervisor = new_supervisor(model, runs.cells());
        Some(Box::new(Self {
            before: supervisor.clone(),
            supervisor,
            started: Mask::NONE,
            blank: new_supervisor(model, runs.lone.memory()),
            local: LocalError::default(),
            charge: Charge::default(),
            first: Vec::new(),
            last: Vec::new(),
        }))
    }

    pub fn clear(&mut self) {
        self.started = Mask::NONE;
    }

    /// Gives a lane the supervisor of a lone run.
    pub fn copy_in(&mut self, lane: usize, run: &Run) {
        self.started.put(lane, run.supervisor.is_some());
        if let Some(supervisor) = &run.supervisor {
            self.supervisor.copy_lane(supervisor, Transfer { from: 0, to: lane });
        }
    }

    pub fn copy_out(&self, lane: usize, run: &mut Run) {
        if self.started.contains(lane) {
            let supervisor = run.supervisor.get_or_insert_with(|| self.blank.clone());
            supervisor.copy_lane(&self.supervisor, Transfer { from: lane, to: 0 });
        } else {
            run.supervisor = None;
        }
    }

    /// Whether the model's code for an examination runs in lanes.
    fn has_code(model: &Compiled) -> bool {
        let entries = [EntryPoint::Tripwires, EntryPoint::Limit];
        let called = entries.into_iter().filter_map(|entry| model.system.procedure(entry));
        let mut all = called.chain(screen(model).rates).chain([model.rows.main]);
        all.all(|procedure| model.lane_code(procedure).is_some())
    }

    /// Those of some lanes that have stopped on a row, for the error of a step and nothing else.
    fn plain_lanes(runs: &LaneRuns, lanes: LaneMask, row: f64) -> LaneMask {
        let screen = screen(&runs.model);
        let mut plain = runs.lanes_where(lanes, runs.model.system.row, |own| own == row);
        plain = runs.lanes_where(plain, screen.is_suspect, |is_suspect| is_suspect != 0.0);
        plain = runs.lanes_where(plain, screen.alarm, |alarm| alarm < JUMP);
        for &level in &screen.peaks.levels {
            plain = runs.lanes_where(plain, level, |may_peak| may_peak != 1.0);
        }
        plain
    }

    /// Takes those of the `doubtful` lanes whose step plainly stands to their next row.
    pub fn examine(&mut self, runs: &mut LaneRuns, doubtful: LaneMask) -> Result<(), Stop> {
        let model = &*runs.model.clone();
        let Some(any) = doubtful.into_iter().next() else { return Ok(()) };
        let row = runs.cell(model.system.row).at(any);
        let plain = Self::plain_lanes(runs, doubtful, row);
        if plain.is_empty() || !Self::has_code(model) {
            return Ok(());
        }
        let cells = runs.cells();
        if (plain - self.started).any() {
            let differences = differences::read(model, |cell| cells[cell]);
            self.supervisor.start(plain - self.started, &differences, row);
            self.started |= plain;
        }
        let evidence = evidence(model, cells, plain, row);
        let vectors = model.program.vectors;
        cells[states_before(model)].clone_into(&mut self.first);
        cells[vectors.state..][..vectors.len].clone_into(&mut self.last);

        let now = model.clock.time(row);
        let length = model.clock.dt;
        let step = TakenStep { start: now, length, first: &self.first, last: &self.last };
        let mut probe = LaneProbe { model, runs, lanes: plain, now, outcome: Ok(()) };
        let tripped = probe.tripped(step);
        self.local.measure(&mut probe, step, &[]);
        probe.place(now + length, step.last);
        probe.outcome?;

        let mut measured = (plain & runs.live()) - tripped;
        measured -= measured.where_not_finite(&self.local.errors);
        self.before.copy_lanes(measured, &self.supervisor);
        let standing =
            self.supervisor.charge(measured, (step, &self.local), &evidence, &mut self.charge);
        self.supervisor.copy_lanes(measured - standing, &self.before);

        let thresholds = self.charge.thresholds(standing, &evidence);
        set_screen(model, runs.cells_mut(), standing, &thresholds, &self.supervisor);
        runs.set(screen(model).doubt, standing, 0.0);
        runs.enter(Resume::Commit, standing)
    }
}
