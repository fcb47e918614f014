//! The jumps of integrators whose `reset` has come true.

use crate::compiler::model::{Dynamics, Reset, WrittenRise};
use crate::compiler::schedule::Effects;
use crate::ir::{Effect, Graph, Level, Slot, Storage, Term};

/// Two jumps that are closer than this many rows are one, seen twice through rounding.
const SAME_MOMENT: f64 = 1e-9;

fn jump(g: &Graph, model: &Dynamics, reset: &Reset, rises: Term) -> Vec<Effect> {
    let Reset { state, to, .. } = *reset;
    let mut effects = Vec::new();
    // A sampled state is checked when the row settles.
    if !reset.is_sampled {
        let fault = model.continuous.state(state).fault;
        effects.push(Effect::Check { failed: g.and(rises, g.not_finite(to)), value: to, fault });
    }
    effects.push(Effect::Store(state, g.select(rises, to, state)));
    effects
}

pub fn rises(g: &Graph, reset: &Reset) -> Term {
    let holds = g.and(reset.is_live, reset.condition);
    if reset.needs_rise { g.and(holds, g.not(reset.was_true)) } else { holds }
}

fn note_condition(g: &Graph, reset: &Reset) -> Effect {
    Effect::Store(reset.was_true, g.select(reset.is_live, g.truth(reset.condition), reset.was_true))
}

/// Lets a condition that is false rise again, unless `stays` holds.
fn rearm(g: &Graph, reset: &Reset, stays: Term) -> Effect {
    let stays = g.or(stays, g.or(reset.condition, g.not(reset.is_live)));
    Effect::Store(reset.was_true, g.and(reset.was_true, stays))
}

/// All jumps are made at once, so that each `to` reads the states from before. Then each condition that
/// the jumps have made false may rise again.
#[derive(Default)]
struct Jumps {
    at_once: Effects,
    afterwards: Effects,
}

impl Jumps {
    fn add(&mut self, level: Level, at_once: Vec<Effect>, afterwards: Effect) {
        self.at_once.extend(at_once.into_iter().map(|effect| (level, effect)));
        self.afterwards.push((level, afterwards));
    }

    /// Adds a reset that acts on rows alone.
    fn add_on_rows(&mut self, g: &Graph, model: &Dynamics, reset: &Reset) {
        let mut at_once = jump(g, model, reset, rises(g, reset));
        at_once.push(note_condition(g, reset));
        self.add(g.level(reset.state), at_once, rearm(g, reset, g.constant(0.0)));
    }

    fn into_sets(self) -> Vec<Effects> {
        vec![self.at_once, self.afterwards]
    }
}

pub fn on_rows(g: &Graph, model: &Dynamics) -> Vec<Effects> {
    let mut jumps = Jumps::default();
    for reset in &model.continuous.resets {
        jumps.add_on_rows(g, model, reset);
    }
    jumps.into_sets()
}

/// A reset as a solver with events sees it.
pub struct LocatedReset {
    /// Its condition reads modes.
    pub smooth: Reset,
    /// The states slide or rest on one of the condition's switches.
    pub is_held: Term,
}

/// The jumps on rows, and those between rows.
///
/// A row reads values and the solver reads modes, and on a switch they may disagree by rounding. So
/// only the solver decides when a condition has become false, and neither repeats the other's jump.
pub fn with_events(g: &Graph, model: &Dynamics, located: &[LocatedReset]) -> [Vec<Effects>; 2] {
    let mut on_rows = Jumps::default();
    let mut between = Jumps::default();
    let (sampled, solved): (Vec<&Reset>, _) =
        model.continuous.resets.iter().partition(|it| it.is_sampled);
    for reset in sampled {
        on_rows.add_on_rows(g, model, reset);
    }
    for (reset, LocatedReset { smooth, is_held }) in solved.into_iter().zip(located) {
        let level = g.level(reset.state);
        // When each has last made the jump, in rows.
        let by_row = g.slot_from(level, Storage::Changing, -1.0);
        let by_solver = g.slot_from(level, Storage::Changing, -1.0);

        let row = g.load(model.row);
        let may_jump = g.and(rises(g, reset), g.not(*is_held));
        let jumps = g.and(may_jump, is_new(g, reset, row, by_solver));
        let mut at_once = jump(g, model, reset, jumps);
        at_once.push(Effect::Store(by_row, g.select(jumps, row, by_row)));
        at_once.push(Effect::Store(reset.was_true, g.or(reset.was_true, jumps)));
        // On the first row the solver has not yet looked.
        on_rows.add(level, at_once, rearm(g, reset, row));

        let now = g.add(model.row, model.stage);
        let smooth = &unless_waiting(g, smooth);
        let jumps = g.and(rises(g, smooth), is_new(g, smooth, now, by_row));
        let mut at_once = jump(g, model, smooth, jumps);
        at_once.push(Effect::Store(by_solver, g.select(jumps, now, by_solver)));
        at_once.push(note_condition(g, smooth));
        if let Some(WrittenRise { waits, .. }) = smooth.written {
            at_once.push(Effect::Store(waits, g.and(waits, smooth.condition)));
        }
        between.add(level, at_once, rearm(g, smooth, g.constant(0.0)));
    }
    [on_rows.into_sets(), between.into_sets()]
}

/// The solver leaves a rise that a host has caused to the next row.
fn unless_waiting(g: &Graph, reset: &Reset) -> Reset {
    let Some(WrittenRise { waits, .. }) = reset.written else { return *reset };
    Reset { is_live: g.and(reset.is_live, g.not(waits)), ..*reset }
}

/// Whether a jump `now` is another than the one that the other side has `last` made.
fn is_new(g: &Graph, reset: &Reset, now: Term, last: Slot) -> Term {
    // A jump that makes its own condition false cannot be seen twice, and an FMU may have two at once.
    if reset.needs_rise { g.lt(SAME_MOMENT, g.abs(g.sub(now, last))) } else { g.constant(1.0) }
}
