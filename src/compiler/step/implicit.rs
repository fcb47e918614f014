//! Builds backward Euler or the trapezoid rule into the loop:
//! `next = x + weight * rate(x) + step * rate(next)`, within the states' limits.
//!
//! The model's states are one Newton solve with exact derivatives, and each agent's another.
//! Agents or elements whose rates read each other are solved all at once, by a kernel.
//!
//! Where a rate jumps, the equation may have no solution: either side sends the state to the other.
//! That step is solved again with each switch frozen as it was at the step's start.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::freeze::freeze;
use super::ringing::Ringing;
use super::{Aim, MethodCode};
use crate::compiler::model::ContinuousState;
use crate::compiler::schedule::Effects;
use crate::compiler::system::{EntryPoint, System, jacobian};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::Group;
use crate::ir::derivative::{Equation, open_loops};
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{
    Effect, Graph, ImplicitStep, Kernel, Level, Op, Origin, Slot, SolveSpec, Statement, Term,
    Traits,
};
use crate::numerics::solver::MOST_DIFFERENCED;
use crate::numerics::solver::linear::LARGEST_DENSE;
use crate::numerics::solver::theta::weights;

pub(super) fn step(system: &mut System, theta: f64, aim: Aim) -> Result<MethodCode> {
    let g = system.g;
    let model = system.model;
    let rule = ThetaRule::new(theta, model.clock.dt);
    // The order of the unknowns decides the last bits, so it is that of the model.
    system.order.sort_unstable();
    let mut stages = vec![Statement::store(model.stage, g.constant(1.0))];
    let mut ringing = None;
    if theta < 1.0 && aim == Aim::Speed {
        stages.extend(ringing.insert(Ringing::new(system)).before(system));
    }
    if states_act_through_jobs(system) {
        stages.extend(solve_all(system, rule)?);
    } else {
        let levels: BTreeSet<_> =
            model.continuous.states.iter().map(|state| g.level(state.slot)).collect();
        for level in levels {
            stages.extend(solve_level(system, level, rule));
        }
    }
    if let Some(ringing) = ringing {
        stages.extend(ringing.after(system));
    }
    let checks = vec![system.code.kernel(Kernel::CheckStates)];
    Ok(MethodCode { stages, checks, ..MethodCode::new(system, rule.weight != 0.0) })
}

#[derive(Clone, Copy)]
struct ThetaRule {
    theta: f64,
    /// The factors of the rates at the start and at the end of a step.
    weight: f64,
    step: f64,
}

impl ThetaRule {
    fn new(theta: f64, dt: f64) -> Self {
        let [weight, step] = weights(theta, dt);
        Self { theta, weight, step }
    }

    /// The part of the next state that is known before the solve.
    fn explicit_part(self, g: &Graph, state: Slot, first_rate: Slot) -> Term {
        if self.weight == 0.0 {
            g.load(state)
        } else {
            g.add(state, g.mul(self.weight, first_rate))
        }
    }
}

/// Whether any rate or limit reads a state through another agent, an array or an FMU.
fn states_act_through_jobs(system: &System) -> bool {
    let g = system.g;
    let states = &system.model.continuous.states;
    let roots = states.iter().flat_map(ContinuousState::terms);
    let mut jobs = postorder(g, roots, |term| g.has(term, Traits::JOB));
    jobs.retain(|&term| {
        matches!(g.op(term), Op::Column(_) | Op::Array(_) | Op::Query(_) | Op::Fmu(_))
    });
    reads_any(g, jobs, &states.iter().map(|state| state.slot).collect())
}

fn reads_any(g: &Graph, roots: Vec<Term>, slots: &FxHashSet<Slot>) -> bool {
    let terms = postorder(g, roots, |_| true);
    terms.into_iter().filter_map(|term| g.op(term).loaded()).any(|slot| slots.contains(&slot))
}

fn warn_of_fallback(system: &mut System, level: Level, fallback: Option<Slot>) -> Vec<Statement> {
    let Some(was_used) = fallback else { return Vec::new() };
    let text = "a rate jumps back and forth at a switch, so the states chatter about it by up to a step's \
                change; `method: auto` slides along it";
    system.warn_if(level, system.g.load(was_used), text)
}

/// Has the kernel take the step, over all states at once.
fn solve_all(system: &mut System, rule: ThetaRule) -> Result<Vec<Statement>> {
    let g = system.g;
    let model = system.model;
    let mut preparation = Effects::new();
    let mut rates: Vec<_> = model.continuous.states.iter().map(|state| state.rate).collect();
    let fallback = freeze_in_slots(system, &mut rates, &mut preparation);
    limit_rates(system, rule, &mut rates, &mut preparation);

    let mut len = 0;
    for state in &model.continuous.states {
        len += match g.level(state.slot) {
            Some(group) => model.group_sizes[group.0 as usize],
            None => 1,
        };
    }
    let mut jacobian = None;
    // Differences serve a small system as well, and need no code.
    if len > LARGEST_DENSE
        && let Some((exact, stores)) = jacobian::of(g, model, &rates)
    {
        let stores = system.code.plan(stores);
        jacobian = Some((exact, system.code.procedure(None, stores)));
    }
    if jacobian.is_none() && len > MOST_DIFFERENCED {
        let message = format!(
            "these {len} states read each other through a query, where an implicit method takes slopes by differences, for {MOST_DIFFERENCED} states at most"
        );
        return Err(Diagnostic::plain(message)
            .hint("use `method: auto`, or read single agents, as in `g[id + 1].x`"));
    }

    let mut code = system.code.plan(preparation);
    let rates = system.code.plan(system.stores(&system.rates, &rates));
    let step = ImplicitStep {
        rates: system.code.procedure(None, rates),
        jacobian,
        theta: rule.theta,
        dt: model.clock.dt,
        fallback,
        fault: model.method_fault,
    };
    code.push(system.code.kernel(Kernel::ImplicitStep(step)));
    code.extend(warn_of_fallback(system, None, fallback));
    code.extend(system.inline(EntryPoint::Limit));
    Ok(code)
}

/// Has the `rates` read their switches from slots while the returned flag is set, if they have any.
/// Adds the stores that fill those slots.
fn freeze_in_slots(system: &System, rates: &mut [Term], stores: &mut Effects) -> Option<Slot> {
    let g = system.g;
    let fallback = g.slot(None);
    let mut has_switch = false;
    let mut first = 0;
    for states in system.model.continuous.states.chunk_by(|a, b| g.level(a.slot) == g.level(b.slot))
    {
        let level = g.level(states[0].slot);
        let own = &mut rates[first..first + states.len()];
        let is_loop = |group: Group| group.0 as usize >= system.agent_groups;
        freeze(g, level, own, fallback, &is_loop, &mut |level, switch| {
            let level = if g.has(switch, Traits::AGENT) { level } else { None };
            let slot = g.slot(level);
            stores.push((level, Effect::Store(slot, switch)));
            has_switch = true;
            g.load(slot)
        });
        first += states.len();
    }
    has_switch.then_some(fallback)
}

/// Clamps the `rates` to those that take the states no further than their limits, so that no rate is
/// solved for with a neighbour beyond its limit. Adds the stores of what that reads.
fn limit_rates(system: &System, rule: ThetaRule, rates: &mut [Term], stores: &mut Effects) {
    let g = system.g;
    for (at, state) in system.model.continuous.states.iter().enumerate() {
        let Some((lower, upper)) = state.bounds else { continue };
        let level = g.level(state.slot);
        let base = g.slot(level);
        let explicit_part = rule.explicit_part(g, state.slot, system.rates[at]);
        stores.push((level, Effect::Store(base, explicit_part)));
        let rate_to = |limit: Term| match g.literal(limit) {
            Some(number) if number.is_infinite() => limit,
            _ => g.div(g.sub(limit, base), rule.step),
        };
        rates[at] = g.clamp(rates[at], rate_to(lower), rate_to(upper));
    }
}

/// The number of roots that each state has in [`solve_level`]: its rate, and its two limits.
const ROOTS_PER_STATE: usize = 3;

/// Solves for the states of the model, or of each agent of a group, together with their algebraic loops.
fn solve_level(system: &mut System, level: Level, rule: ThetaRule) -> Vec<Statement> {
    let g = system.g;
    let model = system.model;
    let mut states = Vec::new();
    let mut first_rates = Vec::new();
    let mut roots = Vec::new();
    for (state, &first_rate) in model.continuous.states.iter().zip(&system.rates) {
        if g.level(state.slot) == level {
            let endless = (g.constant(f64::NEG_INFINITY), g.constant(f64::INFINITY));
            let (lower, upper) = state.bounds.unwrap_or(endless);
            states.push(state.slot);
            first_rates.push(first_rate);
            roots.extend([state.rate, lower, upper]);
        }
    }
    let is_own = |job| matches!(g.op(job), Op::Solve(spec) if spec.level == level);
    let loops = open_loops(g, &mut roots, is_own);
    roots.extend(loops.iter().map(|equation| equation.formula));

    let mut at_end = Rewriter::default();
    let fallback = freeze_at_start(g, level, &states, &loops, &mut roots, &mut at_end);
    let mut unknowns = Vec::new();
    let mut starts = Vec::new();
    for &state in &states {
        let unknown = g.unknown();
        at_end.set(g.load(state), unknown);
        unknowns.push(unknown);
        starts.push(g.load(state));
    }
    for root in &mut roots {
        *root = at_end.apply(g, *root, |_| Step::Rebuild);
    }

    let (of_states, of_loops) = roots.split_at(ROOTS_PER_STATE * states.len());
    let mut formulas = Vec::new();
    for (at, &[rate, lower, upper]) in of_states.as_chunks::<ROOTS_PER_STATE>().0.iter().enumerate()
    {
        let next =
            g.add(rule.explicit_part(g, states[at], first_rates[at]), g.mul(rule.step, rate));
        formulas.push(g.clamp(next, lower, upper));
    }
    for (equation, &formula) in loops.iter().zip(of_loops) {
        unknowns.push(equation.unknown);
        formulas.push(formula);
        starts.push(equation.start);
    }
    let count = unknowns.len();
    let spec = SolveSpec { level, fallback, origin: Origin::NONE };
    let job = g.make(Op::Solve(spec), &[unknowns, formulas, starts].concat());

    let failed = g.output(job, count);
    let mut effects =
        vec![(level, Effect::Check { failed, value: failed, fault: model.method_fault })];
    for (index, &state) in states.iter().enumerate() {
        effects.push((level, Effect::Store(state, g.output(job, index))));
    }
    let mut code = system.code.plan(effects);
    code.extend(warn_of_fallback(system, level, fallback));
    code
}

/// Has the switches in `roots` keep their values of the step's start while the returned flag is set,
/// if there are any.
///
/// The states in `roots` are about to become unknowns, which those values must not follow. So each gets
/// a placeholder, and `at_end` is told what to put in its place.
fn freeze_at_start(
    g: &Graph,
    level: Level,
    states: &[Slot],
    loops: &[Equation],
    roots: &mut [Term],
    at_end: &mut Rewriter,
) -> Option<Slot> {
    let mut at_start = Rewriter::default();
    for equation in loops {
        at_start.set(equation.unknown, equation.start);
    }
    let states: FxHashSet<_> = states.iter().copied().collect();
    let fallback = g.slot(level);
    let has_switch = freeze(g, level, roots, fallback, &|_| false, &mut |_, switch| {
        if !g.has(switch, Traits::UNKNOWN) && !reads_any(g, vec![switch], &states) {
            return switch;
        }
        let placeholder = g.unknown();
        at_end.set(placeholder, at_start.apply(g, switch, |_| Step::Rebuild));
        placeholder
    });
    has_switch.then_some(fallback)
}
