//! The memories of several runs of one model, side by side, and what starts and ends them there.

use std::sync::Arc;

use super::Run;
use crate::compiler::model::ShownId;
use crate::compiler::step::Resume;
use crate::compiler::system::EntryPoint;
use crate::ir::{ProcedureId, Slot};
use crate::numerics::solver::lanes::{Lanes, Mask};
use crate::runtime::engine::{LaneValues, Machine, RunLanes, Stop};
use crate::runtime::sim::Compiled;

pub type LaneMask = Mask<LaneValues>;

pub struct LaneRuns {
    pub model: Arc<Compiled>,
    pub lanes: RunLanes,
    /// It lends the lanes its tables and its interrupt flag, and serves for work on one of them.
    pub lone: Box<Machine>,
}

impl LaneRuns {
    pub fn new(model: &Arc<Compiled>) -> Option<Self> {
        Some(Self {
            model: model.clone(),
            lanes: RunLanes::new(&model.program)?,
            lone: Run::blank(model, false, model.options.interrupt.clone()).ok()?.machine,
        })
    }

    /// The lanes that hold a run. One that fails, or has something to say, drops out.
    pub fn live(&self) -> LaneMask {
        Mask::from_bits(self.lanes.live)
    }

    pub fn drop_out(&mut self, lanes: LaneMask) {
        self.lanes.live &= !lanes.bits();
    }

    #[inline(always)]
    pub fn cells(&self) -> &[LaneValues] {
        self.lanes.cells()
    }

    #[inline(always)]
    pub fn cells_mut(&mut self) -> &mut [LaneValues] {
        self.lanes.cells_mut()
    }

    #[inline]
    pub fn cell(&self, slot: Slot) -> &LaneValues {
        &self.cells()[self.model.program.place(slot).offset]
    }

    /// A lazy value needs [`LaneRuns::inspect`] first.
    #[inline]
    pub fn shown(&self, value: ShownId) -> &LaneValues {
        self.cell(self.model.system.shown[value.0])
    }

    pub fn set(&mut self, slot: Slot, lanes: LaneMask, value: f64) {
        let cell = self.model.program.place(slot).offset;
        self.cells_mut()[cell].set(lanes, |_| value);
    }

    /// Those of some lanes whose cell of this slot passes a test.
    #[inline]
    pub fn lanes_where(
        &self,
        lanes: LaneMask,
        slot: Slot,
        passes: impl Fn(f64) -> bool,
    ) -> LaneMask {
        let cell = self.cell(slot);
        lanes.filter(|lane| passes(cell.at(lane)))
    }

    /// Those of some lanes that have neither stopped nor come to a row.
    pub fn lanes_before(&self, lanes: LaneMask, target: f64) -> LaneMask {
        let row = self.cell(self.model.system.row);
        let stop = self.cell(self.model.system.stop);
        lanes.filter(|lane| (row.at(lane) < target) & (stop.at(lane) == 0.0))
    }

    /// Those of some lanes that have not come to their end.
    pub fn unfinished(&self, lanes: LaneMask) -> LaneMask {
        self.lanes_before(lanes, self.model.outputs.settings.last_row)
    }

    /// The procedure must have [lane code](Compiled::lane_code).
    #[inline]
    pub fn run(&mut self, procedure: ProcedureId, lanes: LaneMask) -> Result<(), Stop> {
        if lanes.is_empty() {
            return Ok(());
        }
        let code = self.model.lane_code(procedure).expect("the caller has asked for the code");
        self.lone.run_lanes(code, &mut self.lanes, lanes.bits())
    }

    /// Does the rest of one row, from `entry` on. The loop over rows must have lane code.
    pub fn enter(&mut self, entry: Resume, lanes: LaneMask) -> Result<(), Stop> {
        self.set(self.model.rows.resume, lanes, f64::from(entry as i8));
        self.set(self.model.rows.target, lanes, 0.0);
        self.run(self.model.rows.main, lanes)
    }

    /// Whether [`LaneRuns::start`] serves for this model.
    pub fn can_start(&self) -> bool {
        let model = &self.model;
        let start = model.system.procedure(EntryPoint::Start);
        let mut called = start.into_iter().chain([model.rows.main]);
        model.first_row.is_none() && called.all(|procedure| model.lane_code(procedure).is_some())
    }

    /// Ends all runs, and brings new ones to their first row. `given` has the numbers that each is
    /// given, by the lane and their place.
    pub fn start(
        &mut self,
        lanes: LaneMask,
        given: impl Fn(usize, usize) -> f64,
    ) -> Result<(), Stop> {
        self.lanes.clear();
        self.lanes.live = lanes.bits();
        for (cell, number) in self.model.given_cells() {
            let cell = &mut self.lanes.cells_mut()[cell];
            for lane in lanes {
                cell.put(lane, given(lane, number));
            }
        }
        if let Some(start) = self.model.system.procedure(EntryPoint::Start) {
            self.run(start, lanes)?;
        }
        self.enter(Resume::Tick, self.live())
    }

    /// Computes the results of those of some lanes that are finished. Returns the lanes of which there
    /// is nothing more to tell. Any other must be taken out, to come to its end alone.
    pub fn inspect(&mut self, lanes: LaneMask) -> Result<LaneMask, Stop> {
        let finished = lanes - self.unfinished(lanes);
        if let Some(outputs) = self.model.system.procedure(EntryPoint::Outputs) {
            if finished.is_empty() || self.model.lane_code(outputs).is_none() {
                return Ok(Mask::NONE);
            }
            self.run(outputs, finished)?;
        }
        let mut quiet = finished & self.live();
        let Compiled { outputs, system, .. } = &*self.model;
        for report in &outputs.messages.nan_reports {
            quiet = self.lanes_where(quiet, system.shown[report.note.0], |note| note == 0.0);
        }
        for (_, row) in &outputs.messages.final_notes {
            quiet = self.lanes_where(quiet, system.shown[row.0], |row| row < 0.0);
        }
        Ok(quiet)
    }
}
