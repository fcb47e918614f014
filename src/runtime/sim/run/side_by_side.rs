//! Takes several runs of one model through their rows side by side, in SIMD lanes.
//!
//! Each run starts and ends on its own, and only its memory goes into a lane. A run that fails, or
//! has something to say, drops out, and its owner starts it again alone. A lane whose step is to be
//! examined is copied out for that, while the others wait on the next row. Runs under error control go into [`ControlledLanes`], and so
//! does one that error control must take over.

use std::ops::Range;
use std::sync::Arc;

use super::super::{Compiled, Error};
use super::controlled::ControlledLanes;
use super::{Run, Verdict};
use crate::compiler::step::Resume;
use crate::ir::Slot;
use crate::numerics::solver::supervisor::Supervisor;
use crate::runtime::engine::{LANES, NativeRuns, RunLanes, lanes_of};

/// Beyond this many cells for each run, the lanes would not fit the processor's caches.
const MOST_CELLS: usize = 1 << 15;
/// In instructions. Copying a run in and out must be a small part of its work.
const LEAST_WORK_FOR_A_CELL: f64 = 16.0;
/// The rows before the first look at the cost. Each later stretch is twice as long.
const FIRST_STRETCH: f64 = 256.0;

pub struct SideBySide {
    pub model: Arc<Compiled>,
    lanes: RunLanes,
    /// For each lane, if the model names no method.
    supervisors: Vec<Option<Supervisor>>,
    /// Made when the first run needs error control.
    controlled: Option<Box<ControlledLanes>>,
    /// Whether a run that error control takes over goes on there.
    hands_over: bool,
}

fn code(model: &Compiled) -> Option<&NativeRuns> {
    if model.rows.controlled.is_some() {
        return None;
    }
    let compile = || {
        let rows = model.native.as_ref().and(model.rows.whole_rows)?;
        let cells: usize = model.program.cells_outside_tables().iter().map(Range::len).sum();
        let work = model.program.procedures[rows.0 as usize].code.len() as f64;
        let repays = cells <= MOST_CELLS
            && model.outputs.settings.last_row * work >= LEAST_WORK_FOR_A_CELL * cells as f64;
        if repays { NativeRuns::compile(&model.program, rows) } else { None }
    };
    model.native_runs.get_or_init(compile).as_ref()
}

impl SideBySide {
    pub fn suits(model: &Compiled) -> bool {
        code(model).is_some() || ControlledLanes::suits(model)
    }

    pub fn new(model: &Arc<Compiled>) -> Option<Self> {
        if !Self::suits(model) {
            return None;
        }
        Some(Self {
            model: model.clone(),
            lanes: RunLanes::new(&model.program)?,
            supervisors: vec![None; LANES],
            controlled: ControlledLanes::new(model),
            hands_over: true,
        })
    }

    pub fn clear(&mut self) {
        self.lanes.live = 0;
        if let Some(controlled) = &mut self.controlled {
            controlled.clear();
        }
    }

    /// Copies a run on its first row into a lane, if it is of this model and has said nothing.
    pub fn add(&mut self, lane: usize, run: &Run) -> bool {
        if run.driver.is_some() {
            return Arc::ptr_eq(&run.model, &self.model)
                && self.controlled.as_mut().is_some_and(|lanes| lanes.add(lane, run));
        }
        let fits = Arc::ptr_eq(&run.model, &self.model) && run.lines.is_empty();
        if fits {
            self.lanes.copy_in(lane, run.machine.memory());
            self.supervisors[lane].clone_from(&run.supervisor);
        }
        fits
    }

    /// The live lanes whose cell of this slot passes a test.
    fn lanes_where(&self, slot: Slot, passes: impl Fn(f64) -> bool) -> u64 {
        let cell = self.model.program.place(slot).offset;
        let used = LANES - self.lanes.live.leading_zeros() as usize;
        let lanes = (0..used).filter(|&lane| passes(self.lanes.get(lane, cell)));
        lanes.fold(0, |all, lane| all | 1 << lane) & self.lanes.live
    }

    /// The lanes that have neither stopped nor come to a row.
    fn lanes_before(&self, target: f64) -> u64 {
        let unstopped = self.lanes_where(self.model.system.stop, |stop| stop == 0.0);
        unstopped & self.lanes_where(self.model.system.row, |row| row < target)
    }

    /// Runs until all lanes are finished, or scalar code would be cheaper. Returns whether it paid.
    /// `any` is a run of the model, which lends its walls, its interrupt flag and its memory.
    ///
    /// On each of the rising rows in `stops`, `visit` gets the mask of the lanes that have come there.
    pub fn advance(
        &mut self,
        any: &mut Run,
        stops: &[f64],
        mut visit: impl FnMut(&RunLanes, u64),
    ) -> Result<bool, Error> {
        // The program under error control has other cells than those that `visit` reads.
        self.hands_over = stops.is_empty();
        let mut has_paid = self.advance_with_fixed_step(any, stops, &mut visit)?;
        if let Some(controlled) = &mut self.controlled {
            has_paid |= controlled.advance(stops, &mut visit).map_err(|_| any.interruption())?;
        }
        Ok(has_paid)
    }

    fn advance_with_fixed_step(
        &mut self,
        any: &mut Run,
        mut stops: &[f64],
        mut visit: impl FnMut(&RunLanes, u64),
    ) -> Result<bool, Error> {
        let model = self.model.clone();
        let Some(code) = code(&model) else { return Ok(false) };
        let started = self.lanes.live.count_ones();
        let mut target = model.start_row();
        loop {
            if stops.first() == Some(&target) {
                stops = &stops[1..];
                visit(&self.lanes, self.lanes_where(model.system.row, |row| row == target));
            }
            if target >= model.outputs.settings.last_row {
                break;
            }
            let next_stop = stops.first().copied().unwrap_or(f64::INFINITY);
            target =
                (2.0 * target + FIRST_STRETCH).min(model.outputs.settings.last_row).min(next_stop);
            let mut saving = 0;
            let mut going = self.lanes_before(target);
            let unfinished = going.count_ones();
            while going != 0 {
                self.lanes.fill(model.program.place(model.rows.target).offset, target);
                let saved = any.machine.run_rows_in_step(code, &mut self.lanes, going);
                saving += saved.map_err(|_| any.interruption())?;
                self.examine(any);
                going = self.lanes_before(target);
            }
            if saving < 0 {
                // A few long runs at the end take nothing from what the others have gained.
                return Ok(2 * unfinished < started);
            }
        }
        Ok(2 * self.lanes.live.count_ones() >= started)
    }

    /// Takes each lane that has stopped for an examination to its next row.
    fn examine(&mut self, run: &mut Run) {
        let Some(screen) = &self.model.rows.screen else { return };
        let doubtful = self.lanes_where(screen.doubt, |doubt| doubt != 0.0);
        for lane in lanes_of(doubtful) {
            self.lanes.copy_out(lane, run.machine.memory_mut());
            run.supervisor = self.supervisors[lane].take();
            let verdict = run.examine();
            let goes_on = matches!(verdict, Ok(Verdict::Stands))
                && run.enter(Resume::Commit, 0.0, None).is_ok();
            self.supervisors[lane] = run.supervisor.take();
            let is_quiet = run.machine.take_notes().is_empty();
            if is_quiet && goes_on {
                self.lanes.copy_in(lane, run.machine.memory());
                continue;
            }
            self.lanes.live &= !(1 << lane);
            if is_quiet && self.hands_over && matches!(verdict, Ok(Verdict::Refused)) {
                self.hand_to_error_control(lane, run);
            }
        }
    }

    fn hand_to_error_control(&mut self, lane: usize, run: &mut Run) {
        if self.controlled.is_none()
            && let Ok(model) = self.model.controlled()
        {
            self.controlled = ControlledLanes::new(&model);
        }
        if let Some(controlled) = &mut self.controlled {
            controlled.take_over(lane, run);
        }
    }

    /// The run in a lane, unless it has dropped out. It takes over `old`'s memory, if that fits.
    pub fn take(&mut self, lane: usize, old: &mut Option<Run>, given: Vec<f64>) -> Option<Run> {
        if let Some(controlled) = &mut self.controlled
            && controlled.holds(lane)
        {
            return controlled.take(lane, &self.model, old.take(), given);
        }
        if self.lanes.live >> lane & 1 == 0 {
            return None;
        }
        let mut run = Run::reuse(old.take(), &self.model, given).ok()?;
        self.lanes.copy_out(lane, run.machine.memory_mut());
        run.supervisor = self.supervisors[lane].take();
        run.batch.end += run.row();
        Some(run)
    }
}
