//! Takes several runs of one model through their rows side by side, in SIMD lanes.
//!
//! Each run starts and ends on its own, and only its memory goes into a lane. A run that fails, or
//! has something to say, drops out, and its owner starts it again alone.

use std::sync::Arc;

use super::super::{Compiled, Error};
use super::Run;
use crate::engine::{NativeRuns, RunLanes};

/// Beyond this many cells for each run, the lanes would not fit the processor's caches.
const MOST_CELLS: usize = 1 << 15;
/// The rows before the first look at the cost. Each later stretch is twice as long.
const FIRST_STRETCH: f64 = 256.0;

pub struct SideBySide {
    pub model: Arc<Compiled>,
    lanes: RunLanes,
}

fn code(model: &Compiled) -> Option<&NativeRuns> {
    let compile = || {
        let (rows, cells) =
            (model.native.as_ref().and(model.rows.whole_rows)?, model.program.memory_len);
        let work = model.program.procedures[rows.0 as usize].code.len() as f64;
        // Copying a run in and out must be a small part of its work.
        let repays = cells <= MOST_CELLS && model.outputs.last_row * work >= 16.0 * cells as f64;
        repays.then(|| NativeRuns::compile(&model.program, rows))?
    };
    model.native_runs.get_or_init(compile).as_ref()
}

impl SideBySide {
    pub fn suits(model: &Compiled) -> bool {
        code(model).is_some()
    }

    pub fn new(model: &Arc<Compiled>) -> Option<Self> {
        code(model)?;
        Some(Self { model: model.clone(), lanes: RunLanes::new(model.program.memory_len)? })
    }

    pub fn clear(&mut self) {
        self.lanes.live = 0;
    }

    /// Copies a run on its first row into a lane, if it is of this model and has said nothing.
    pub fn add(&mut self, lane: usize, run: &Run) -> bool {
        let fits = Arc::ptr_eq(&run.model, &self.model) && run.lines.is_empty();
        if fits {
            self.lanes.copy_in(lane, run.machine.memory());
        }
        fits
    }

    /// Runs until all lanes are finished, or scalar code would be cheaper. Returns whether it paid.
    /// `any` is a run of the model, which lends its walls and its interrupt flag.
    pub fn advance(&mut self, any: &Run) -> Result<bool, Error> {
        let Self { model, lanes } = self;
        let Some(code) = code(model) else { return Ok(false) };
        let cell = |slot| model.program.place(slot).offset;
        let (started, mut row) = (lanes.live.count_ones(), model.start_row());
        while row < model.outputs.last_row {
            let goes_on = |&lane: &usize| lanes.get(lane, cell(model.system.stop)) == 0.0;
            let going =
                (0..crate::engine::LANES).filter(goes_on).fold(0, |all, lane| all | 1 << lane);
            row = (2.0 * row + FIRST_STRETCH).min(model.outputs.last_row);

            lanes.fill(cell(model.rows.target), row);
            let has_paid = any.machine.run_lanes(code, lanes, going & lanes.live);
            if !has_paid.map_err(|_| any.interruption())? {
                // A few long runs at the end take nothing from what the others have gained.
                return Ok(2 * (going & lanes.live).count_ones() < started);
            }
        }
        Ok(2 * lanes.live.count_ones() >= started)
    }

    /// The run in a lane, unless it has dropped out. It takes over `old`'s memory, if that fits.
    pub fn take(&self, lane: usize, old: &mut Option<Run>, given: Vec<f64>) -> Option<Run> {
        (self.lanes.live >> lane & 1 == 1).then_some(())?;
        let mut run = Run::reuse(old.take(), &self.model, given).ok()?;
        self.lanes.copy_out(lane, run.machine.memory_mut());
        run.batch.end += run.row();
        Some(run)
    }
}
