//! Where the solver's vectors are in a run's memory.

use std::ops::Range;

use super::delays::DelayCells;
use crate::compiler::system::Events;
use crate::ir::{JacobianReader, Program, Slot};
use crate::runtime::sim::Compiled;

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
    /// These are true unless it is known that nothing reads the time in the rates, or the mix of a slide.
    pub rates_read_time: bool,
    pub shows_slides: bool,
}

/// The cell of a slot for one agent.
pub fn cell(program: &Program, slot: Slot, agent: usize) -> usize {
    let place = program.place(slot);
    place.offset + agent.min(place.agents - 1)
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
            rates_read_time: true,
            shows_slides: true,
        }
    }
}
