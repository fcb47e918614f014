//! The instances of a batch that stand side by side, in *parts* of [`LANES`] each.

use std::collections::VecDeque;
use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};
use smallvec::SmallVec;

use super::Endings;
use crate::compiler::model::Readable;
use crate::compiler::system::EntryPoint;
use crate::foundation::diagnostic::Warning;
use crate::ir::{Instruction, ProcedureId, Program, Slot, Space};
use crate::numerics::solver::lanes::{Lanes as _, Mask, zeros};
use crate::numerics::solver::supervisor::Supervisor;
use crate::runtime::engine::{LANES, LaneValues, RunLanes, lanes_of};
use crate::runtime::sim::run::lane_runs::{LaneMask, LaneRuns};
use crate::runtime::sim::run::{Run, side_by_side, steering};
use crate::runtime::sim::variants::Variant;
use crate::runtime::sim::{Compiled, Error, Handle, Numbers, SpokenLine};

/// What a step may change is copied before it, which a model with long delays would not repay.
const MOST_CELLS_FOR_AN_INSTRUCTION: usize = 16;

/// What a run keeps beside its memory.
pub struct Aside {
    supervisor: Option<Supervisor>,
    warned: IndexMap<usize, Warning>,
    lines: VecDeque<SpokenLine>,
}

struct Part {
    runs: RunLanes,
    /// The lanes that the host has written into since they came to their rows.
    written: u64,
    /// Whether the values that are computed on demand are up to date.
    is_inspected: bool,
}

pub struct Lanes {
    model: Arc<Compiled>,
    parts: Vec<Part>,
    /// Each part is swapped in here to run code, so that the buffers stay in the processor's cache. Its
    /// own lanes are where instances start.
    bench: LaneRuns,
    /// The cells that a step may change, and what those of a part held before it.
    changing: Vec<usize>,
    before: Vec<LaneValues>,
    /// A run whose memory is used again.
    spare: Option<Box<Run>>,
}

fn cell(model: &Compiled, slot: Slot) -> usize {
    model.program.place(slot).offset
}

/// Whether an entry point does nothing, or runs in lanes.
fn has_code(model: &Compiled, entry: EntryPoint) -> bool {
    model.system.procedure(entry).is_none_or(|procedure| model.lane_code(procedure).is_some())
}

/// Those of a procedure that suits lanes, and of all that it calls.
fn cells_stored_by(program: &Program, root: ProcedureId) -> Vec<usize> {
    let mut procedures = IndexSet::from([root]);
    let mut slots = IndexSet::new();
    let mut next = 0;
    while let Some(&procedure) = procedures.get_index(next) {
        next += 1;
        for instruction in &program.procedures[procedure.0 as usize].code {
            match *instruction {
                Instruction::Call(callee) => procedures.insert(callee),
                Instruction::Store(slot, _) | Instruction::StoreAt { array: slot, .. } => {
                    slots.insert(slot)
                }
                _ => continue,
            };
        }
    }
    let in_memory = slots.into_iter().filter(|&slot| program.place(slot).space != Space::Local);
    in_memory.flat_map(|slot| program.cells(&[slot])).collect()
}

fn may_read(program: &Program, procedure: ProcedureId, slots: &[Slot]) -> bool {
    program.procedures[procedure.0 as usize].code.iter().any(|instruction| {
        matches!(instruction, Instruction::Call(_))
            || instruction.slot().is_some_and(|slot| slots.contains(&slot))
    })
}

/// Gives each lane in turn its elements of some cells, at the start of a stretch of `stride` numbers.
fn interleave(runs: &RunLanes, cells: &[usize], out: &mut [f64], stride: usize) {
    /// With a known number of cells and no gaps, the loop moves whole vectors.
    fn densely<const CELLS: usize>(runs: &RunLanes, cells: &[usize], out: &mut [f64]) {
        let columns: [_; CELLS] = std::array::from_fn(|at| runs.cells()[cells[at]].as_array());
        let (lanes, _) = out.as_chunks_mut::<CELLS>();
        for (lane, out) in (0..LANES).zip(lanes) {
            *out = columns.map(|column| column[lane]);
        }
    }
    match (cells.len(), stride) {
        (1, 1) => densely::<1>(runs, cells, out),
        (2, 2) => densely::<2>(runs, cells, out),
        (3, 3) => densely::<3>(runs, cells, out),
        (4, 4) => densely::<4>(runs, cells, out),
        _ => {
            for (lane, out) in out.chunks_mut(stride.max(1)).enumerate() {
                for (out, &cell) in out.iter_mut().zip(cells) {
                    *out = runs.cells()[cell].at(lane);
                }
            }
        }
    }
}

impl Part {
    /// The live lanes whose cell passes a test.
    fn lanes_where(&self, cell: usize, passes: impl Fn(f64) -> bool) -> u64 {
        let values: &LaneValues = &self.runs.cells()[cell];
        LaneMask::from_bits(self.runs.live).filter(|lane| passes(values.at(lane))).bits()
    }

    /// An interrupt, which only a loop looks for, has the lanes drop out.
    fn run(&mut self, bench: &mut LaneRuns, procedure: Option<ProcedureId>, lanes: u64) {
        let Some(procedure) = procedure else { return };
        bench.lanes.swap_runs(&mut self.runs);
        if bench.run(procedure, Mask::from_bits(lanes)).is_err() {
            bench.drop_out(Mask::from_bits(lanes));
        }
        bench.lanes.swap_runs(&mut self.runs);
    }
}

impl Lanes {
    /// `None` if the model does not suit lanes.
    pub fn new(model: &Arc<Compiled>, count: usize) -> Result<Option<Self>, Error> {
        let program = &model.program;
        let Some(rows) = side_by_side::code(model).and(model.rows.whole_rows) else {
            return Ok(None);
        };
        let changing = cells_stored_by(program, rows);
        let instructions = program.procedures[rows.0 as usize].code.len();
        if changing.len() > MOST_CELLS_FOR_AN_INSTRUCTION * instructions
            || !has_code(model, EntryPoint::Follow)
        {
            return Ok(None);
        }
        let too_many = || Error::input(format!("there is not enough memory for {count} instances"));
        let mut parts = Vec::new();
        for _ in 0..count.div_ceil(LANES) {
            let runs = RunLanes::new(program).ok_or_else(too_many)?;
            parts.push(Part { runs, written: 0, is_inspected: false });
        }
        let bench = LaneRuns::new(model).ok_or_else(too_many)?;
        let before = zeros(changing.len());
        Ok(Some(Self { model: model.clone(), parts, bench, changing, before, spare: None }))
    }

    pub fn held(&self, part: usize) -> u64 {
        self.parts[part].runs.live
    }

    pub fn row(&self, instance: usize) -> f64 {
        let row = cell(&self.model, self.model.system.row);
        self.parts[instance / LANES].runs.get(instance % LANES, row)
    }

    pub fn endings(&self, part: usize) -> Endings {
        let model = &self.model;
        let part = &self.parts[part];
        let last_row = model.outputs.settings.last_row;
        Endings {
            stopped: part.lanes_where(cell(model, model.system.stop), |stop| stop != 0.0),
            on_last_row: part.lanes_where(cell(model, model.system.row), |row| row >= last_row),
            failed: 0,
        }
    }

    pub fn fits(&self, run: &Run) -> bool {
        run.failure.is_none() && Arc::ptr_eq(&run.model.program, &self.model.program)
    }

    pub fn lend_run(&mut self) -> Option<Box<Run>> {
        self.spare.take()
    }

    /// Copies an instance out of its lane.
    pub fn take(
        &mut self,
        instance: usize,
        given: Vec<f64>,
        aside: Option<Box<Aside>>,
    ) -> Result<Box<Run>, Error> {
        let mut run = Box::new(Run::reuse(self.spare.take().map(|run| *run), &self.model, given)?);
        let part = &mut self.parts[instance / LANES];
        let lane = instance % LANES;
        part.runs.copy_out(lane, run.machine.memory_mut());
        part.runs.live &= !(1 << lane);
        run.is_written = part.written >> lane & 1 == 1;
        run.batch.end += run.row();
        if let Some(aside) = aside {
            Aside { supervisor: run.supervisor, warned: run.warned, lines: run.lines } = *aside;
        }
        // A failure is traced from here.
        run.keep_checkpoint();
        Ok(run)
    }

    /// Copies a run that [fits](Self::fits) into an instance's lane. Returns the rest of it, if there is any.
    pub fn put(&mut self, instance: usize, mut run: Box<Run>) -> Option<Box<Aside>> {
        let part = &mut self.parts[instance / LANES];
        let lane = instance % LANES;
        part.runs.copy_in(lane, run.machine.memory());
        part.written = part.written & !(1 << lane) | u64::from(run.is_written) << lane;
        part.is_inspected = false;
        if run.must_follow {
            part.run(&mut self.bench, self.model.system.procedure(EntryPoint::Follow), 1 << lane);
        }
        let aside = Aside {
            supervisor: run.supervisor.take(),
            warned: std::mem::take(&mut run.warned),
            lines: std::mem::take(&mut run.lines),
        };
        self.spare = Some(run);
        let is_empty =
            aside.supervisor.is_none() && aside.warned.is_empty() && aside.lines.is_empty();
        if is_empty { None } else { Some(Box::new(aside)) }
    }

    /// Starts up to [`LANES`] instances together, wherever their lanes are. Returns a bit for each that
    /// is now in its lane. The lanes of the others are empty.
    pub fn start<'a>(
        &mut self,
        instances: &[usize],
        numbers: impl Iterator<Item = &'a Numbers>,
        variant: &Variant,
    ) -> u64 {
        for &instance in instances {
            self.parts[instance / LANES].runs.live &= !(1 << (instance % LANES));
        }
        if !self.bench.can_start() {
            return 0;
        }
        let mut given = Vec::new();
        let mut firsts = [0; LANES];
        let mut starting = LaneMask::NONE;
        for (lane, numbers) in numbers.enumerate() {
            firsts[lane] = given.len();
            starting.put(lane, variant.takes(numbers) && variant.give(numbers, &mut given));
        }
        if self.bench.start(starting, |lane, place| given[firsts[lane] + place]).is_err() {
            return 0;
        }
        for lane in self.bench.live() {
            let part = &mut self.parts[instances[lane] / LANES];
            let own = instances[lane] % LANES;
            part.runs.copy_lane(own, &self.bench.lanes, lane);
            part.written &= !(1 << own);
            part.is_inspected = false;
        }
        self.bench.lanes.live
    }

    /// Takes the lanes of a part that have not ended to their next rows. One that fails, has something
    /// to say or is to be examined is put back as it was, and is no longer held.
    pub fn step(&mut self, number: usize) {
        let going = self.held(number) & !self.endings(number).any();
        if going == 0 {
            return;
        }
        let model = &self.model;
        let part = &mut self.parts[number];
        for (before, &cell) in self.before.iter_mut().zip(&self.changing) {
            *before = part.runs.cells()[cell];
        }
        // Each has passed its target once it is on the next row.
        part.runs.fill(cell(model, model.rows.target), 0.0);
        part.run(&mut self.bench, model.rows.whole_rows, going);
        let mut arrived = going & part.runs.live;
        if let Some(screen) = &model.rows.screen {
            arrived &= !part.lanes_where(cell(model, screen.doubt), |doubt| doubt != 0.0);
        }
        for lane in lanes_of(going & !arrived) {
            for (before, &cell) in self.before.iter().zip(&self.changing) {
                part.runs.cells_mut()[cell].put(lane, before.at(lane));
            }
        }
        part.runs.live &= arrived | !going;
        part.written &= !arrived;
        part.is_inspected = false;
    }

    /// The cell of each of a handle's elements, given the slot of each of the value's.
    fn cells(
        &self,
        handle: &Handle,
        readable: &Readable,
        slot: impl Fn(usize) -> Slot,
    ) -> SmallVec<[usize; 8]> {
        let machine = &self.bench.lone;
        handle
            .parts(readable)
            .map(|(agent, element)| machine.offset(slot(element), agent))
            .collect()
    }

    /// Returns false if it takes a lone run to read this.
    pub fn read(
        &mut self,
        handle: &Handle,
        readable: &Readable,
        out: &mut [f64],
        stride: usize,
    ) -> bool {
        let model = &self.model;
        let is_stale =
            [false, true].map(|is_written| steering::is_stale(model, readable, is_written));
        if readable.is_ring() || (is_stale[1] && !has_code(model, EntryPoint::Outputs)) {
            return false;
        }
        let cells = self.cells(handle, readable, |at| model.system.shown[readable.values[at].0]);
        for (part, out) in self.parts.iter_mut().zip(out.chunks_mut(LANES * stride.max(1))) {
            if is_stale[usize::from(part.written != 0)] && !part.is_inspected {
                part.run(
                    &mut self.bench,
                    model.system.procedure(EntryPoint::Outputs),
                    part.runs.live,
                );
                part.is_inspected = true;
            }
            interleave(&part.runs, &cells, out, stride);
        }
        true
    }

    /// Returns false if it takes a lone run to write this.
    pub fn write(
        &mut self,
        handle: &Handle,
        readable: &Readable,
        values: &[f64],
        stride: usize,
    ) -> bool {
        if readable.is_ring() || !readable.limits.is_empty() || !readable.sources.is_empty() {
            return false;
        }
        let cells = self.cells(handle, readable, |at| readable.slots[at]);
        let follow = self.model.system.procedure(EntryPoint::Follow);
        let follow = follow.filter(|&it| may_read(&self.model.program, it, &readable.slots));
        for (part, values) in self.parts.iter_mut().zip(values.chunks(LANES * stride.max(1))) {
            for (at, &cell) in cells.iter().enumerate() {
                let column = part.runs.cells_mut()[cell].as_array_mut();
                if stride == 1 {
                    column[..values.len()].copy_from_slice(values);
                    continue;
                }
                for (value, values) in column.iter_mut().zip(values.chunks(stride)) {
                    *value = values[at];
                }
            }
            part.written = part.runs.live;
            part.is_inspected = false;
            part.run(&mut self.bench, follow, part.runs.live);
        }
        true
    }
}
