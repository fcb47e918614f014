//! Builds an explicit Runge-Kutta method into the loop.
//!
//! A small model has its rates inlined into each stage, so that all stays in registers. Any other
//! calls `rates`, and a kernel updates all states at once. Both give the same bits.

use rustc_hash::FxHashMap;

use super::{Aim, MethodCode, Screen, check_states, forcing};
use crate::compiler::model::ContinuousState;
use crate::compiler::schedule::Effects;
use crate::compiler::system::rewriting::{Substitution, varying_terms};
use crate::compiler::system::{EntryPoint, System};
use crate::ir::{Effect, Graph, Kernel, Statement, Term, Traits};
use crate::numerics::solver::runge_kutta::{Stage, Tableau, Update};

/// Above this many operations for all stages, inlining costs more than it gains.
const MOST_INLINED: usize = 800;
/// The same in a sweep, whose runs can go side by side only if the step calls no kernel.
const MOST_INLINED_FOR_SWEEPS: usize = 8000;
/// The operations with which a stage updates one state.
const OPERATIONS_PER_UPDATE: usize = 4;

pub(super) fn step(
    system: &mut System,
    tableau: &Tableau,
    aim: Aim,
    screen: Option<&mut Screen>,
) -> MethodCode {
    let g = system.g;
    let model = system.model;
    let stages = &tableau.stages(model.clock.dt);
    let roots: Vec<_> = model.continuous.states.iter().flat_map(ContinuousState::terms).collect();
    let has_jobs = roots.iter().any(|&term| g.has(term, Traits::JOB));
    let has_agents = model.continuous.states.iter().any(|state| g.level(state.slot).is_some());
    let size =
        varying_terms(g, roots).len() + OPERATIONS_PER_UPDATE * model.continuous.states.len();
    let most = if model.given.is_empty() { MOST_INLINED } else { MOST_INLINED_FOR_SWEEPS };
    let is_small = aim == Aim::Speed && size * stages.len() <= most;
    let is_inlined = !has_jobs && (is_small || aim == Aim::Formula);

    // Inlined agents would have to keep their first rates in memory, which costs more than it saves.
    // Of large code, one copy is kinder to the processor's caches than two.
    let repays = stages.len() == 1 || if is_inlined { !has_agents } else { has_jobs };
    let settles_first = repays && !model.steering.as_ref().is_some_and(|it| it.writes_each_step);
    let mut code = MethodCode::new(system, settles_first);
    let needs_plain_stages = screen.as_ref().is_some_and(|screen| screen.stride.is_some());
    if is_inlined {
        let mut stores = inlined(system, stages, settles_first, screen);
        if !has_agents && aim == Aim::Speed {
            code.without_step = forcing::share(g, model.row, &mut stores, &mut code.settle);
        }
        code.stages = system.code.plan(stores);
        if needs_plain_stages {
            let stores = inlined(system, stages, settles_first, None);
            code.plain_stages = system.code.plan(stores);
        }
    } else {
        code.stages = with_calls(system, stages, settles_first, screen);
        if needs_plain_stages {
            code.plain_stages = with_calls(system, stages, settles_first, None);
        }
    }
    code.checks.push(check_states(system, if is_inlined { usize::MAX } else { 0 }));
    code
}

fn with_calls(
    system: &mut System,
    stages: &[Stage],
    has_first_rates: bool,
    screen: Option<&mut Screen>,
) -> Vec<Statement> {
    let g = system.g;
    let stage_slot = system.model.stage;
    let mut code = vec![Statement::store(stage_slot, g.constant(0.0))];
    for (number, stage) in stages.iter().enumerate() {
        if number > 0 || !has_first_rates {
            code.extend(system.procedure(EntryPoint::Rates).map(Statement::Call));
        }
        for &update in &stage.updates {
            let update = match (update, &screen) {
                (Update::Combine { weight, step, is_last: true, .. }, Some(screen)) => {
                    code.extend(system.code.plan(screen.alarms.at_last_stage.clone()));
                    Update::Finish { weight, step }
                }
                _ => update,
            };
            code.push(system.code.kernel(Kernel::Update(update)));
        }
        code.push(Statement::store(stage_slot, g.constant(stage.reached)));
        code.extend(system.procedure(EntryPoint::Limit).map(Statement::Call));
    }
    if let Some(screen) = screen {
        code.push(screen.after_kernels(system));
    }
    code
}

/// One state's part of the solver's vectors, as terms.
struct StateTerms {
    saved: Term,
    value: Term,
    rate: Term,
    sum: Term,
    kept: FxHashMap<usize, Term>,
}

impl StateTerms {
    /// As [`Update::apply`].
    fn update(&mut self, g: &Graph, update: Update) {
        match update {
            Update::Combine { weight, step, is_first, is_last } => {
                let weighted = g.mul(weight, self.rate);
                self.sum = if is_first { weighted } else { g.add(self.sum, weighted) };
                let slope = if is_last { self.sum } else { self.rate };
                self.value = g.add(self.saved, g.mul(step, slope));
            }
            Update::Finish { .. } => unreachable!("only a kernel needs its last stage kept"),
            Update::Keep { stage } => {
                self.kept.insert(stage, self.rate);
            }
            Update::AddKept { stage, step } => {
                self.value = g.add(self.value, g.mul(step, self.kept[&stage]));
            }
        }
    }
}

/// Takes terms to a share of the step, at which the states have their present values.
fn at_stage<'a>(system: &System<'a>, states: &[StateTerms], share: f64) -> Substitution<'a> {
    let mut substitution = system.at_share(share);
    for state in states {
        substitution.set(state.saved, state.value);
    }
    substitution
}

/// The whole step as one store for each state.
fn inlined(
    system: &mut System,
    stages: &[Stage],
    has_first_rates: bool,
    screen: Option<&mut Screen>,
) -> Effects {
    let g = system.g;
    let states = &system.model.continuous.states;
    let mut terms = Vec::new();
    for (state, &rate) in states.iter().zip(&system.rates) {
        let saved = g.load(state.slot);
        let rate = g.load(rate);
        terms.push(StateTerms { saved, value: saved, rate, sum: rate, kept: FxHashMap::default() });
    }

    let mut reached = 0.0;
    let mut alarms = Effects::new();
    let mut last_stage = Vec::new();
    for (number, stage) in stages.iter().enumerate() {
        let mut now = at_stage(system, &terms, reached);
        if let Some(screen) = &screen
            && number == stages.len() - 1
        {
            alarms.clone_from(&screen.alarms.at_last_stage);
            for (_, effect) in &mut alarms {
                effect.rewrite(|term| now.apply(term));
            }
            last_stage.extend(terms.iter().map(|state| state.value));
        }
        if number > 0 || !has_first_rates {
            for (own, state) in terms.iter_mut().zip(states) {
                own.rate = now.apply(state.rate);
            }
        }
        for (own, state) in terms.iter_mut().zip(states) {
            g.origin.set(g.info(state.slot).origin);
            for &update in &stage.updates {
                own.update(g, update);
            }
        }
        reached = stage.reached;
        let mut unlimited = at_stage(system, &terms, reached);
        for (own, state) in terms.iter_mut().zip(states) {
            if let Some((lower, upper)) = state.bounds {
                own.value = g.clamp(own.value, unlimited.apply(lower), unlimited.apply(upper));
            }
        }
    }

    let mut stores = Effects::new();
    for (own, state) in terms.iter().zip(states) {
        stores.push((g.level(state.slot), Effect::Store(state.slot, own.value)));
    }
    if let Some(screen) = screen {
        let gaps = terms.iter().zip(last_stage).map(|(own, stage)| g.sub(own.value, stage));
        stores.extend(alarms);
        stores.extend(screen.beside_step(system, &gaps.collect::<Vec<_>>()));
    }
    stores
}
