//! Takes several runs of one model through their rows side by side, in SIMD lanes.
//!
//! A run that fails, or has something to say, drops out, and its owner starts it again alone. Runs under
//! error control go into [`ControlledLanes`], and so does one that error control must take over.
//!
//! Starting a run, examining a step and ending a run are *errands*. At first a lone run does each, and
//! its memory is copied in or out, while the other lanes wait. Once there have been enough errands to
//! repay compiling them, they are done side by side too.

use std::ops::Range;
use std::sync::Arc;

use super::super::{Compiled, Error};
use super::controlled::ControlledLanes;
use super::lane_runs::{LaneMask, LaneRuns};
use super::supervised::LaneExaminer;
use super::{Run, Verdict};
use crate::compiler::step::Resume;
use crate::numerics::solver::lanes::Mask;
use crate::runtime::engine::{NativeRuns, RunLanes, Stop};

/// Beyond this many cells for each run, the lanes would not fit the processor's caches.
const MOST_CELLS: usize = 1 << 15;
/// In instructions. Copying a run in and out must be a small part of its work.
const LEAST_WORK_FOR_A_CELL: f64 = 16.0;
/// The rows before the first look at the cost. Each later stretch is twice as long.
const FIRST_STRETCH: f64 = 256.0;
/// So many errands take about as long as it does to compile them for the lanes.
const ERRANDS_TO_REPAY: usize = 256;

pub struct SideBySide {
    runs: LaneRuns,
    /// If the model names no method.
    examiner: Option<Box<LaneExaminer>>,
    /// A lane is copied into this to be examined alone.
    examined: Option<Run>,
    /// Made when the first run needs error control.
    controlled: Option<Box<ControlledLanes>>,
    /// Whether a run that error control takes over goes on there.
    hands_over: bool,
    /// The number that lone runs have done.
    errands: usize,
}

/// Runs that have come to their end in the lanes, and have nothing to tell but what they show.
pub struct Ended<'a> {
    pub runs: &'a LaneRuns,
    pub lanes: LaneMask,
}

pub(super) fn code(model: &Compiled) -> Option<&NativeRuns> {
    if model.rows.controlled.is_some() {
        return None;
    }
    let rows = model.rows.whole_rows?;
    let cells: usize = model.program.cells_outside_tables().iter().map(Range::len).sum();
    let work = model.program.procedures[rows.0 as usize].code.len() as f64;
    let repays = cells <= MOST_CELLS
        && model.outputs.settings.last_row * work >= LEAST_WORK_FOR_A_CELL * cells as f64;
    if repays { model.lane_code(rows) } else { None }
}

/// All that fails in a lane only drops out.
fn interruption(_: Stop) -> Error {
    Error::interrupted("interrupted".into())
}

impl SideBySide {
    pub fn suits(model: &Compiled) -> bool {
        code(model).is_some() || ControlledLanes::suits(model)
    }

    pub fn new(model: &Arc<Compiled>) -> Option<Self> {
        if !Self::suits(model) {
            return None;
        }
        let runs = LaneRuns::new(model)?;
        Some(Self {
            examiner: LaneExaminer::new(&runs),
            runs,
            examined: None,
            controlled: ControlledLanes::new(model),
            hands_over: true,
            errands: 0,
        })
    }

    pub fn model(&self) -> &Arc<Compiled> {
        &self.runs.model
    }

    fn does_errands(&self) -> bool {
        self.errands >= ERRANDS_TO_REPAY
    }

    pub fn clear(&mut self) {
        self.runs.drop_out(Mask::ALL);
        if let Some(examiner) = &mut self.examiner {
            examiner.clear();
        }
        if let Some(controlled) = &mut self.controlled {
            controlled.clear();
        }
    }

    /// Starts runs in some of the cleared lanes, and returns those that have come to their first row.
    /// `None` means that they must start alone, and be [added](Self::add). See [`LaneRuns::start`].
    pub fn start(
        &mut self,
        lanes: LaneMask,
        given: impl Fn(usize, usize) -> f64,
    ) -> Option<LaneMask> {
        if !self.does_errands() || !self.runs.can_start() {
            return None;
        }
        if self.model().rows.controlled.is_some() {
            return self.controlled.as_mut()?.start(lanes, given).ok();
        }
        self.runs.start(lanes, given).ok()?;
        Some(self.runs.live())
    }

    /// Copies a run on its first row into a lane, if it is of this model and has said nothing.
    pub fn add(&mut self, lane: usize, run: &Run) -> bool {
        self.errands += 1;
        if !Arc::ptr_eq(&run.model, self.model()) || !run.lines.is_empty() {
            return false;
        }
        if run.driver.is_some() {
            return self.controlled.as_mut().is_some_and(|lanes| lanes.add(lane, run));
        }
        self.copy_in(lane, run);
        true
    }

    fn copy_in(&mut self, lane: usize, run: &Run) {
        self.runs.lanes.copy_in(lane, run.machine.memory());
        if let Some(examiner) = &mut self.examiner {
            examiner.copy_in(lane, run);
        }
    }

    fn copy_out(&self, lane: usize, run: &mut Run) {
        self.runs.lanes.copy_out(lane, run.machine.memory_mut());
        if let Some(examiner) = &self.examiner {
            examiner.copy_out(lane, run);
        }
    }

    /// Runs until all lanes are finished, or scalar code would be cheaper. Returns whether it paid.
    ///
    /// On each of the rising rows in `stops`, `visit` gets the mask of the lanes that have come there.
    pub fn advance(
        &mut self,
        stops: &[f64],
        mut visit: impl FnMut(&RunLanes, u64),
    ) -> Result<bool, Error> {
        // The program under error control has other cells than those that `visit` reads.
        self.hands_over = stops.is_empty();
        let mut has_paid = self.advance_with_fixed_step(stops, &mut visit).map_err(interruption)?;
        if let Some(controlled) = &mut self.controlled {
            has_paid |= controlled.advance(stops, &mut visit).map_err(interruption)?;
        }
        Ok(has_paid)
    }

    fn advance_with_fixed_step(
        &mut self,
        mut stops: &[f64],
        mut visit: impl FnMut(&RunLanes, u64),
    ) -> Result<bool, Stop> {
        let model = self.model().clone();
        let Some(code) = code(&model) else { return Ok(false) };
        let started = self.runs.live().len();
        let mut target = model.start_row();
        loop {
            if stops.first() == Some(&target) {
                stops = &stops[1..];
                let runs = &self.runs;
                let arrived = runs.lanes_where(runs.live(), model.system.row, |row| row == target);
                visit(&runs.lanes, arrived.bits());
            }
            if target >= model.outputs.settings.last_row {
                break;
            }
            let next_stop = stops.first().copied().unwrap_or(f64::INFINITY);
            target =
                (2.0 * target + FIRST_STRETCH).min(model.outputs.settings.last_row).min(next_stop);
            let mut saving = 0;
            let mut going = self.runs.lanes_before(self.runs.live(), target);
            let unfinished = going.len();
            while going.any() {
                let LaneRuns { lanes, lone, .. } = &mut self.runs;
                lanes.fill(model.program.place(model.rows.target).offset, target);
                saving += lone.run_rows_in_step(code, lanes, going.bits())?;
                self.examine()?;
                going = self.runs.lanes_before(self.runs.live(), target);
            }
            if saving < 0 {
                // A few long runs at the end take nothing from what the others have gained.
                return Ok(2 * unfinished < started);
            }
        }
        Ok(2 * self.runs.live().len() >= started)
    }

    /// The lanes that have stopped for an examination.
    fn doubtful(&self) -> LaneMask {
        let Some(screen) = &self.model().rows.screen else { return Mask::NONE };
        self.runs.lanes_where(self.runs.live(), screen.doubt, |doubt| doubt != 0.0)
    }

    /// Takes each of those to its next row.
    fn examine(&mut self) -> Result<(), Stop> {
        let mut doubtful = self.doubtful();
        if doubtful.any()
            && self.does_errands()
            && let Some(examiner) = &mut self.examiner
        {
            examiner.examine(&mut self.runs, doubtful)?;
            doubtful = self.doubtful();
        }
        if doubtful.is_empty() {
            return Ok(());
        }
        let blank = || Run::blank(&self.runs.model, false, self.runs.lone.interrupt().clone()).ok();
        let Some(mut run) = self.examined.take().or_else(blank) else {
            self.runs.drop_out(doubtful);
            return Ok(());
        };
        for lane in doubtful {
            self.examine_alone(lane, &mut run);
        }
        self.examined = Some(run);
        Ok(())
    }

    fn examine_alone(&mut self, lane: usize, run: &mut Run) {
        self.errands += 1;
        self.copy_out(lane, run);
        let verdict = run.examine();
        let goes_on =
            matches!(verdict, Ok(Verdict::Stands)) && run.enter(Resume::Commit, 0.0, None).is_ok();
        let is_quiet = run.machine.take_notes().is_empty();
        if is_quiet && goes_on {
            return self.copy_in(lane, run);
        }
        self.runs.drop_out(Mask::only(lane));
        if is_quiet && self.hands_over && matches!(verdict, Ok(Verdict::Refused)) {
            self.hand_to_error_control(lane, run);
        }
    }

    fn hand_to_error_control(&mut self, lane: usize, run: &mut Run) {
        if self.controlled.is_none()
            && let Ok(model) = self.model().controlled()
        {
            self.controlled = ControlledLanes::new(&model);
        }
        if let Some(controlled) = &mut self.controlled {
            controlled.take_over(lane, run);
        }
    }

    /// Ends the runs that can end in their lanes: those under a fixed step, and those under error control.
    pub fn end(&mut self) -> Result<Vec<Ended<'_>>, Error> {
        let mut ended = Vec::new();
        if !self.does_errands() {
            return Ok(ended);
        }
        let live = self.runs.live();
        let controlled = self.controlled.as_mut().map(|controlled| controlled.quiet_lanes());
        for (runs, lanes) in [(&mut self.runs, live)].into_iter().chain(controlled) {
            let lanes = runs.inspect(lanes).map_err(interruption)?;
            if lanes.any() {
                ended.push(Ended { runs, lanes });
            }
        }
        Ok(ended)
    }

    /// The run in a lane, unless it has dropped out. It takes over `old`'s memory, if that fits.
    pub fn take(&mut self, lane: usize, old: &mut Option<Run>, given: Vec<f64>) -> Option<Run> {
        if let Some(controlled) = &mut self.controlled
            && controlled.holds(lane)
        {
            return controlled.take(lane, &self.runs.model, old.take(), given);
        }
        if !self.runs.live().contains(lane) {
            return None;
        }
        let mut run = Run::reuse(old.take(), self.model(), given).ok()?;
        self.copy_out(lane, &mut run);
        run.batch.end += run.row();
        Some(run)
    }
}
