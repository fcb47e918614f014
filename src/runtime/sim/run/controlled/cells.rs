//! Where the solver's vectors are in a run's memory.

use std::ops::Range;

use indexmap::IndexSet;

use super::delays::DelayCells;
use crate::compiler::system::{EntryPoint, Events};
use crate::ir::{Instruction, JacobianReader, ProcedureId, Program, Slot, Space};
use crate::runtime::sim::Compiled;

/// All that the solver may call to find the rates.
const OF_RATES: [EntryPoint; 3] = [EntryPoint::SmoothRates, EntryPoint::Limit, EntryPoint::Rates];

/// Where a value whose peaks are wanted is, and where its peak goes.
pub struct PeakCells {
    pub value: usize,
    pub greatest: usize,
    pub is_check: bool,
}

/// The fields are those of [`Events`], with a cell for each agent.
pub struct Cells {
    pub row: usize,
    pub stage: usize,
    pub states: Range<usize>,
    pub rates: Range<usize>,
    pub modes: Range<usize>,
    pub crossings: Range<usize>,
    pub crossing_rates: Range<usize>,
    pub shares: Range<usize>,
    pub controls: Range<usize>,
    pub frequencies: Range<usize>,
    pub held: Vec<usize>,
    pub delays: Vec<DelayCells>,
    pub peaks: Vec<PeakCells>,
    pub half_turns: Vec<usize>,
    pub centres: Vec<usize>,
    pub jacobian: Option<JacobianReader>,
    /// The rates read how far the time is between two rows, so `stage` must stay from 0 to 1.
    pub needs_every_row: bool,
    /// Each of these is false only if that is known, and spares the solver some work.
    pub rates_read_time: bool,
    pub has_nested_switches: bool,
    pub shows_slides: bool,
}

/// The cell of a slot for one agent.
pub fn cell(program: &Program, slot: Slot, agent: usize) -> usize {
    let place = program.place(slot);
    place.offset + agent.min(place.agents - 1)
}

/// The procedures of those entry points that the model has.
pub fn procedures(model: &Compiled, entries: &[EntryPoint]) -> impl Iterator<Item = ProcedureId> {
    entries.iter().filter_map(|&entry| model.system.procedure(entry))
}

/// The instructions of some entry points, and of all that they call.
pub fn instructions<'a>(
    model: &'a Compiled,
    entries: &[EntryPoint],
) -> impl Iterator<Item = &'a Instruction> + use<'a> {
    let code = |procedure: ProcedureId| &model.program.procedures[procedure.0 as usize].code;
    let mut reached: IndexSet<_> = procedures(model, entries).collect();
    let mut next = 0;
    while let Some(&procedure) = reached.get_index(next) {
        next += 1;
        for instruction in code(procedure) {
            if let Instruction::Call(callee) = instruction {
                reached.insert(*callee);
            }
        }
    }
    reached.into_iter().flat_map(code)
}

/// Whether some entry points may use a slot that passes a test. A kernel may use any.
fn may_use(model: &Compiled, entries: &[EntryPoint], is_meant: impl Fn(Slot) -> bool) -> bool {
    instructions(model, entries).any(|instruction| {
        matches!(instruction, Instruction::Kernel(_)) || instruction.slot().is_some_and(&is_meant)
    })
}

impl Cells {
    pub fn new(model: &Compiled, events: &Events) -> Self {
        let program = &model.program;
        let vectors = program.vectors;
        let mut peaks = Vec::new();
        for peak in &events.peaks {
            peaks.extend((0..program.place(peak.value).agents).map(|agent| PeakCells {
                value: cell(program, peak.value, agent),
                greatest: cell(program, peak.greatest, agent),
                is_check: peak.is_check,
            }));
        }
        let reader = |jacobian| JacobianReader::new(jacobian, program, model.clock.dt);
        let cells_of = |slots: &[Slot]| slots.iter().flat_map(|&it| program.cells(&[it])).collect();
        let of_switches = [program.cells(&events.modes), program.cells(&events.controls)];
        let is_set_at_events = |slot| {
            let place = program.place(slot);
            place.space != Space::Local && of_switches.iter().any(|it| it.contains(&place.offset))
        };
        Self {
            row: program.place(model.system.row).offset,
            stage: program.place(model.system.stage).offset,
            states: vectors.state..vectors.state + vectors.len,
            rates: vectors.rate..vectors.rate + vectors.len,
            modes: program.cells(&events.modes),
            crossings: program.cells(&events.crossings),
            crossing_rates: program.cells(&events.crossing_rates),
            shares: program.cells(&events.shares),
            controls: program.cells(&events.controls),
            frequencies: program.cells(&events.frequencies),
            held: cells_of(&events.held),
            delays: events.delays.iter().flat_map(|it| DelayCells::of(program, it)).collect(),
            peaks,
            half_turns: cells_of(&events.landmarks.half_turns),
            centres: cells_of(&events.landmarks.centres),
            jacobian: events.jacobian.as_ref().map(reader),
            needs_every_row: events.needs_every_row,
            rates_read_time: !events.delays.is_empty()
                || may_use(model, &OF_RATES, |slot| slot == model.system.stage),
            has_nested_switches: !events.delays.is_empty()
                || may_use(model, &[EntryPoint::Crossings], is_set_at_events),
            shows_slides: true,
        }
    }
}
