//! Builds an explicit Runge-Kutta method into the loop.
//!
//! A small model has its rates inlined into each stage, so that all stays in registers. Any other
//! calls `rates`, and a kernel updates all states at once. Both give the same bits.

use rustc_hash::FxHashMap;

use super::{Aim, MethodCode};
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Effect, Graph, Kernel, Statement, Term, Traits};
use crate::model::ContinuousState;
use crate::schedule::Effects;
use crate::solver::runge_kutta::{Stage, Tableau, Update};
use crate::system::{EntryPoint, System};

/// Above this many operations for all stages, inlining costs more than it gains.
const MOST_INLINED: usize = 800;
/// The same in a sweep, whose runs can go side by side only if the step calls no kernel.
const MOST_INLINED_FOR_SWEEPS: usize = 8000;

pub(super) fn step(system: &mut System, tableau: &Tableau, aim: Aim) -> MethodCode {
    let (g, states) = (system.g, &system.model.states);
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
        return MethodCode {
            first_rates: if settles_first { system.rate_stores(true) } else { Vec::new() },
            stages: system.code.plan(inlined(system, &stages, settles_first)),
            checks: vec![checks],
        };
    }
    // One copy of large code is kinder to the processor's caches than two.
    let settles_first = has_jobs || stages.len() == 1;
    MethodCode {
        first_rates: if settles_first { system.rate_stores(true) } else { Vec::new() },
        stages: with_calls(system, stages, settles_first),
        checks: vec![system.code.kernel(Kernel::CheckStates)],
    }
}

fn with_calls(system: &mut System, stages: Vec<Stage>, has_first_rates: bool) -> Vec<Statement> {
    let (g, model) = (system.g, system.model);

    let mut code = vec![Statement::store(model.stage, g.constant(0.0))];
    for (number, stage) in stages.into_iter().enumerate() {
        if number > 0 || !has_first_rates {
            code.extend(system.procedure(EntryPoint::Rates).map(Statement::Call));
        }
        code.extend(
            stage.updates.into_iter().map(|update| system.code.kernel(Kernel::Update(update))),
        );
        code.push(Statement::store(model.stage, g.constant(stage.reached)));
        code.extend(system.procedure(EntryPoint::Limit).map(Statement::Call));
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
                self.value =
                    g.add(self.saved, g.mul(step, if is_last { self.sum } else { self.rate }));
            }
            Update::Keep { stage } => drop(self.kept.insert(stage, self.rate)),
            Update::AddKept { stage, step } => {
                self.value = g.add(self.value, g.mul(step, self.kept[&stage]))
            }
        }
    }
}

/// The whole step as one store for each state.
fn inlined(system: &System, stages: &[Stage], has_first_rates: bool) -> Effects {
    let (g, states) = (system.g, &system.model.states);
    // Rewrites a term to read the elements' values, at a stage's time.
    let at = |elements: &[StateTerms], reached: f64| {
        let mut rewriter = Rewriter::default();
        rewriter.set(g.load(system.model.stage), g.constant(reached));
        elements.iter().for_each(|element| rewriter.set(element.saved, element.value));
        let rule =
            |term| if g.has(term, Traits::VARYING) { Step::Rebuild } else { Step::Become(term) };
        move |root| rewriter.apply(g, root, rule)
    };
    let element = |(state, &rate): (&ContinuousState, _)| {
        let (saved, rate) = (g.load(state.slot), g.load(rate));
        StateTerms { saved, value: saved, rate, sum: rate, kept: FxHashMap::default() }
    };
    let mut elements: Vec<_> = states.iter().zip(&system.rates).map(element).collect();
    let mut reached = 0.0;
    for (number, stage) in stages.iter().enumerate() {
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
    let stores = states
        .iter()
        .zip(elements)
        .map(|(state, element)| (g.level(state.slot), Effect::Store(state.slot, element.value)));
    stores.collect()
}
