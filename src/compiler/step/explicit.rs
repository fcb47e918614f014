//! Builds an explicit Runge-Kutta method into the loop.
//!
//! A small model has its rates inlined into each stage, so that all stays in registers. Any other
//! calls `rates`, and a kernel updates all states at once. Both give the same bits.

use rustc_hash::FxHashMap;

use super::{Aim, MethodCode, Screen};
use crate::compiler::model::ContinuousState;
use crate::compiler::schedule::Effects;
use crate::compiler::system::{EntryPoint, System};
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Effect, Graph, Kernel, Statement, Term, Traits};
use crate::numerics::solver::runge_kutta::{Stage, Tableau, Update};

/// Above this many operations for all stages, inlining costs more than it gains.
const MOST_INLINED: usize = 800;
/// The same in a sweep, whose runs can go side by side only if the step calls no kernel.
const MOST_INLINED_FOR_SWEEPS: usize = 8000;

pub(super) fn step(
    system: &mut System,
    tableau: &Tableau,
    aim: Aim,
    screen: Option<&mut Screen>,
) -> MethodCode {
    let g = system.g;
    let states = &system.model.states;
    let stages = tableau.stages(system.model.clock.dt);
    let roots = || states.iter().flat_map(ContinuousState::terms);
    let has_jobs = roots().any(|term| g.has(term, Traits::JOB));
    let size = postorder(g, roots(), |term| g.has(term, Traits::VARYING)).len() + 4 * states.len();
    let most = if system.model.given.is_empty() { MOST_INLINED } else { MOST_INLINED_FOR_SWEEPS };
    let has_agents = states.iter().any(|state| g.level(state.slot).is_some());
    if aim == Aim::Speed && !has_jobs && size * stages.len() <= most {
        let check = |&ContinuousState { slot, fault, .. }| Effect::Check {
            failed: g.not_finite(slot),
            value: g.load(slot),
            fault,
        };
        let checks = match has_agents {
            true => system.code.kernel(Kernel::CheckStates),
            false => Statement::Do(states.iter().map(check).collect()),
        };
        // Agents would have to keep their first rates in memory, which costs more than it saves.
        let settles_first = !has_agents || stages.len() == 1;
        let stores = inlined(system, &stages, settles_first, screen);
        return MethodCode {
            first_rates: if settles_first { system.rate_stores(true) } else { Vec::new() },
            stages: system.code.plan(stores),
            checks: vec![checks],
        };
    }
    // One copy of large code is kinder to the processor's caches than two.
    let settles_first = has_jobs || stages.len() == 1;
    MethodCode {
        first_rates: if settles_first { system.rate_stores(true) } else { Vec::new() },
        stages: with_calls(system, stages, settles_first, screen),
        checks: vec![system.code.kernel(Kernel::CheckStates)],
    }
}

fn with_calls(
    system: &mut System,
    stages: Vec<Stage>,
    has_first_rates: bool,
    screen: Option<&mut Screen>,
) -> Vec<Statement> {
    let g = system.g;
    let stage_slot = system.model.stage;
    let last = stages.len() - 1;
    let mut code = vec![Statement::store(stage_slot, g.constant(0.0))];
    for (number, mut stage) in stages.into_iter().enumerate() {
        if number > 0 || !has_first_rates {
            code.extend(system.procedure(EntryPoint::Rates).map(Statement::Call));
        }
        if let Some(screen) = screen.as_ref().filter(|_| number == last)
            && let [Update::Combine { weight, step, .. }] = stage.updates[..]
        {
            code.extend(system.code.plan(screen.alarms.at_last_stage.clone()));
            stage.updates = vec![Update::Finish { weight, step }];
        }
        code.extend(
            stage.updates.into_iter().map(|update| system.code.kernel(Kernel::Update(update))),
        );
        code.push(Statement::store(stage_slot, g.constant(stage.reached)));
        code.extend(system.procedure(EntryPoint::Limit).map(Statement::Call));
    }
    code.extend(screen.map(|screen| screen.after_kernels(system)));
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
                self.value =
                    g.add(self.saved, g.mul(step, if is_last { self.sum } else { self.rate }));
            }
            Update::Finish { .. } => unreachable!("only a kernel needs its last stage kept"),
            Update::Keep { stage } => drop(self.kept.insert(stage, self.rate)),
            Update::AddKept { stage, step } => {
                self.value = g.add(self.value, g.mul(step, self.kept[&stage]))
            }
        }
    }
}

/// The whole step as one store for each state.
fn inlined(
    system: &mut System,
    stages: &[Stage],
    has_first_rates: bool,
    screen: Option<&mut Screen>,
) -> Effects {
    let g = system.g;
    let model = system.model;
    let states = &model.states;
    // Rewrites a term to read the elements' values, at a stage's time.
    let at = |elements: &[StateTerms], reached: f64| {
        let mut rewriter = Rewriter::default();
        rewriter.set(g.load(model.stage), g.constant(reached));
        elements.iter().for_each(|element| rewriter.set(element.saved, element.value));
        let rule =
            |term| if g.has(term, Traits::VARYING) { Step::Rebuild } else { Step::Become(term) };
        move |root| rewriter.apply(g, root, rule)
    };
    let element = |(state, &rate): (&ContinuousState, _)| {
        let saved = g.load(state.slot);
        let rate = g.load(rate);
        StateTerms { saved, value: saved, rate, sum: rate, kept: FxHashMap::default() }
    };
    let mut elements: Vec<_> = states.iter().zip(&system.rates).map(element).collect();
    let mut reached = 0.0;
    let mut stores = screen.as_ref().map_or(Vec::new(), |it| it.alarms.at_last_stage.clone());
    let mut last_stage = Vec::new();
    for (number, stage) in stages.iter().enumerate() {
        if number == stages.len() - 1 {
            let mut now = at(&elements, reached);
            stores.iter_mut().for_each(|(_, effect)| effect.rewrite(&mut now));
            last_stage.extend(elements.iter().map(|element| element.value));
        }
        if number > 0 || !has_first_rates {
            let mut rate_now = at(&elements, reached);
            elements
                .iter_mut()
                .zip(states)
                .for_each(|(element, state)| element.rate = rate_now(state.rate));
        }
        reached = stage.reached;
        for (element, state) in elements.iter_mut().zip(states) {
            g.origin.set(g.info(state.slot).origin);
            stage.updates.iter().for_each(|&update| element.update(g, update));
        }
        let mut unlimited = at(&elements, stage.reached);
        for (element, state) in elements.iter_mut().zip(states) {
            if let Some((lower, upper)) = state.bounds {
                element.value = g.clamp(element.value, unlimited(lower), unlimited(upper));
            }
        }
    }
    if let Some(screen) = screen {
        let gaps = elements.iter().zip(last_stage).map(|(it, stage)| g.sub(it.value, stage));
        stores.extend(screen.beside_step(system, &gaps.collect::<Vec<_>>()));
    }
    let store = |(state, element): (&ContinuousState, StateTerms)| {
        (g.level(state.slot), Effect::Store(state.slot, element.value))
    };
    states.iter().zip(elements).map(store).chain(stores).collect()
}
