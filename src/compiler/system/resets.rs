//! The jumps of integrators whose `reset` has come true.

use crate::compiler::model::{Dynamics, Reset};
use crate::compiler::schedule::Effects;
use crate::ir::{Effect, Graph, Level, Slot, Storage, Term};

/// Two jumps that are closer than this many rows are one, seen twice through rounding.
const SAME_MOMENT: f64 = 1e-9;

fn jump(g: &Graph, model: &Dynamics, reset: &Reset, rises: Term) -> Vec<Effect> {
    let Reset { state, to, .. } = *reset;
    let mut effects = Vec::new();
    // A sampled state is checked when the row settles.
    if !reset.is_sampled {
        let fault = model.state(state).fault;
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

fn add(sets: &mut [Effects; 2], level: Level, at_once: Vec<Effect>, then: Effect) {
    sets[0].extend(at_once.into_iter().map(|effect| (level, effect)));
    sets[1].push((level, then));
}

/// All jumps at once, so that each `to` reads the states from before. Then each condition that
/// the jumps have made false may rise again.
pub fn on_rows(g: &Graph, model: &Dynamics) -> Vec<Effects> {
    let mut sets = Default::default();
    for reset in &model.resets {
        add_on_rows(&mut sets, g, model, reset);
    }
    sets.into()
}

fn add_on_rows(sets: &mut [Effects; 2], g: &Graph, model: &Dynamics, reset: &Reset) {
    let mut at_once = jump(g, model, reset, rises(g, reset));
    at_once.push(note_condition(g, reset));
    add(sets, g.level(reset.state), at_once, rearm(g, reset, g.constant(0.0)));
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
    let mut on_rows = Default::default();
    let mut between = Default::default();
    let (sampled, solved): (Vec<&Reset>, _) = model.resets.iter().partition(|it| it.is_sampled);
    for reset in sampled {
        add_on_rows(&mut on_rows, g, model, reset);
    }
    for (reset, LocatedReset { smooth, is_held }) in solved.into_iter().zip(located) {
        let level = g.level(reset.state);
        let [by_row, by_solver] = [(); 2].map(|()| g.slot_from(level, Storage::Changing, -1.0));
        let once = |reset: &Reset, may: Term, now: Term, own: Slot, other: Slot| {
            // A jump that makes its own condition false cannot be seen twice, and an FMU may have two at once.
            let is_new = match reset.needs_rise {
                true => g.lt(SAME_MOMENT, g.abs(g.sub(now, other))),
                false => g.constant(1.0),
            };
            let rises = g.and(g.and(rises(g, reset), may), is_new);
            let mut effects = jump(g, model, reset, rises);
            effects.push(Effect::Store(own, g.select(rises, now, own)));
            (effects, rises)
        };
        let row = g.load(model.row);
        let (mut at_once, has_risen) = once(reset, g.not(*is_held), row, by_row, by_solver);
        at_once.push(Effect::Store(reset.was_true, g.or(reset.was_true, has_risen)));
        // On the first row the solver has not yet looked.
        add(&mut on_rows, level, at_once, rearm(g, reset, row));

        let now = g.add(model.row, model.stage);
        let (mut at_once, _) = once(smooth, g.constant(1.0), now, by_solver, by_row);
        at_once.push(note_condition(g, smooth));
        add(&mut between, level, at_once, rearm(g, smooth, g.constant(0.0)));
    }
    [on_rows, between].map(Vec::from)
}
