//! Tells whether what a model shows depends on what error control does between two rows.

use super::flow::{DataFlow, Horizon, Reached, Use};
use super::motion::Motions;
use super::phases::{Phase, View};
use crate::compiler::model::{Dynamics, Timing};
use crate::ir::{Graph, Origin, Slot, Term};

/// A block or a check that the shown values need, and that may give other rows under `timing` than a
/// fixed step does. Call it before the system is made.
pub fn acting(g: &Graph, flow: &DataFlow, model: &Dynamics, timing: Timing) -> Option<Origin> {
    let may_be_controlled = match timing {
        Timing::OnRows => false,
        Timing::Estimated => !model.continuous.states.is_empty(),
        Timing::Exact => true,
    };
    if !may_be_controlled {
        return None;
    }
    let roots = model.shown.iter().map(|shown| Use::in_run(shown.term));
    let needed = flow.reach(roots, Horizon::Start, &Reached::default()).slots;
    let mut stage = View::with_timing(g, model, Phase::Stage, Timing::Exact);
    let mut motions = Motions::new(g, model);
    let mut acts =
        |slot: Slot, input: Term| needed.contains(&slot) && motions.moves(stage.of(g, input));

    let blocks = &model.continuous.between_rows;
    let memories = blocks.memories.iter().map(|memory| (memory.slot, memory.next));
    let delays = blocks.delays.iter().map(|delay| (delay.value, g.load(delay.value)));
    // With no method named, a check that a tree or the time decides is taken on the rows.
    let peaks = blocks.peaks.iter().filter(|peak| timing == Timing::Exact || !peak.is_check);
    let mut all = memories.chain(delays).chain(peaks.map(|peak| (peak.greatest, peak.term)));
    all.find(|&(slot, input)| acts(slot, input)).map(|(slot, _)| g.info(slot).origin)
}
