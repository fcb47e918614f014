//! Builds backward Euler or the trapezoid rule into the loop:
//! `next = x + weight * rate(x) + step * rate(next)`.
//!
//! The model's states are one Newton solve with exact derivatives, and each agent's another.
//! Agents whose rates read each other are solved all at once.
//!
//! Where a rate jumps, the equation may have no solution: either side sends the state to the other.
//! That step is solved again with each switch frozen as it was at the step's start.

use std::collections::BTreeSet;

use rustc_hash::FxHashSet;

use super::freeze::freeze;
use super::ringing::Ringing;
use super::{Aim, MethodCode};
use crate::compiler::model::ContinuousState;
use crate::compiler::system::{EntryPoint, System, jacobian};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::derivative::open_loops;
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{
    Effect, ImplicitStep, Kernel, Level, Op, Origin, Slot, SolveSpec, Statement, Term, Traits,
};
use crate::numerics::solver::MOST_DIFFERENCED;
use crate::numerics::solver::linear::LARGEST_DENSE;
use crate::numerics::solver::theta::weights;

pub(super) fn step(system: &mut System, theta: f64, aim: Aim) -> Result<MethodCode> {
    let g = system.g;
    let model = system.model;
    let [weight, step] = weights(theta, model.clock.dt);
    // The order of the unknowns decides the last bits, so it is that of the model.
    system.order.sort_unstable();
    let mut stages = vec![Statement::store(model.stage, g.constant(1.0))];
    let ringing = (theta < 1.0 && aim == Aim::Speed).then(|| Ringing::new(system));
    stages.extend(ringing.iter().flat_map(|ringing| ringing.before(system)));
    if agents_are_coupled(system) {
        stages.extend(solve_all(system, theta)?);
    } else {
        let levels: BTreeSet<_> = model.states.iter().map(|state| g.level(state.slot)).collect();
        for level in levels {
            let (effects, fallback) = solve_level(system, level, weight, step);
            stages.extend(
                system.code.plan(effects.into_iter().map(|effect| (level, effect)).collect()),
            );
            stages.extend(warn_of_fallback(system, level, fallback));
        }
    }
    stages.extend(ringing.iter().flat_map(|ringing| ringing.after(system)));
    let first_rates = if weight == 0.0 { Vec::new() } else { system.rate_stores(true) };
    Ok(MethodCode { first_rates, stages, checks: vec![system.code.kernel(Kernel::CheckStates)] })
}

fn solve_all(system: &mut System, theta: f64) -> Result<Vec<Statement>> {
    let g = system.g;
    let model = system.model;
    let size = |level: Level| level.map_or(1, |group| model.group_sizes[group.0 as usize]);
    let len: usize = model.states.iter().map(|state| size(g.level(state.slot))).sum();
    let mut rates = system.rate_stores(false);
    let mut switches = Vec::new();
    let fallback = g.slot(None);
    for stores in rates.chunk_by_mut(|a, b| a.0 == b.0) {
        let level = stores[0].0;
        let mut roots: Vec<_> = stores.iter().map(|(_, store)| store.value()).collect();
        freeze(g, &mut roots, fallback, |switch| {
            let slot = g.slot(level);
            switches.push((level, Effect::Store(slot, switch)));
            g.load(slot)
        });
        stores.iter_mut().zip(roots).for_each(|((_, store), root)| store.rewrite(|_| root));
    }
    let fallback = (!switches.is_empty()).then_some(fallback);
    // Differences serve a small system as well, and need no code.
    let rows = jacobian::rate_rows(g, model, rates.iter().map(|(_, store)| store.value()));
    let exact = (len > LARGEST_DENSE).then(|| jacobian::of(g, model, rows)).flatten();
    let jacobian = exact.filter(|exact| exact.0.unknowns.is_empty()).map(|(jacobian, stores)| {
        let stores = system.code.plan(stores);
        (jacobian, system.code.procedure(None, stores))
    });
    if jacobian.is_none() && len > MOST_DIFFERENCED {
        let message = format!(
            "these {len} states read each other through a query or a loop, where an implicit method takes slopes by differences, for {MOST_DIFFERENCED} states at most"
        );
        return Err(Diagnostic::plain(message)
            .hint("use `method: auto`, or read single agents, as in `g[id + 1].x`"));
    }
    let switches = system.code.plan(switches);
    let rates = system.code.plan(rates);
    let rates = system.code.procedure(None, rates);
    let step = ImplicitStep {
        rates,
        jacobian,
        theta,
        dt: model.clock.dt,
        fallback,
        fault: model.method_fault,
    };
    let step = system.code.kernel(Kernel::ImplicitStep(step));
    Ok([
        switches,
        vec![step],
        warn_of_fallback(system, None, fallback),
        system.inline(EntryPoint::Limit),
    ]
    .concat())
}

fn warn_of_fallback(system: &mut System, level: Level, fallback: Option<Slot>) -> Vec<Statement> {
    let text = "a rate jumps back and forth at a switch, so the states chatter about it by up to a step's \
                change; `method: auto` slides along it";
    fallback.map_or(Vec::new(), |was_used| system.warn_if(level, system.g.load(was_used), text))
}

/// Whether any rate or bound reads a state through another agent, or through an FMU.
fn agents_are_coupled(system: &System) -> bool {
    let g = system.g;
    let states = &system.model.states;
    let roots = states.iter().flat_map(ContinuousState::terms);
    let jobs = postorder(g, roots, |term| g.has(term, Traits::JOB));
    let jobs = jobs
        .into_iter()
        .filter(|&term| matches!(g.op(term), Op::Column(_) | Op::Query(_) | Op::Fmu(_)));
    let slots: FxHashSet<_> = states.iter().map(|state| state.slot).collect();
    postorder(g, jobs, |_| true)
        .into_iter()
        .any(|term| g.op(term).loaded().is_some_and(|slot| slots.contains(&slot)))
}

fn solve_level(
    system: &System,
    level: Level,
    weight: f64,
    step: f64,
) -> (Vec<Effect>, Option<Slot>) {
    let g = system.g;
    let states: Vec<_> = system
        .model
        .states
        .iter()
        .zip(&system.rates)
        .filter(|(state, _)| g.level(state.slot) == level)
        .collect();
    let endless = (g.constant(f64::NEG_INFINITY), g.constant(f64::INFINITY));
    let parts = states.iter().map(|(state, _)| (state.rate, state.bounds.unwrap_or(endless)));
    let mut roots: Vec<_> = parts.flat_map(|(rate, (lower, upper))| [rate, lower, upper]).collect();
    let mut loops = open_loops(
        g,
        &mut roots,
        |job| matches!(g.op(job), Op::Solve(spec) if spec.level == level),
    );

    // What a switch reads at the step's start must not become an unknown below.
    let mut at_start = Rewriter::default();
    let mut rewriter = Rewriter::default();
    loops.iter().for_each(|equation| at_start.set(equation.unknown, equation.start));
    let fallback = g.slot(level);
    let mut stand_ins = Vec::new();
    let moving: FxHashSet<_> = states.iter().map(|(state, _)| state.slot).collect();
    let mut frozen = |switch| {
        let is_moving = |term| g.op(term).loaded().is_some_and(|slot| moving.contains(&slot));
        if !g.has(switch, Traits::UNKNOWN)
            && !postorder(g, [switch], |_| true).into_iter().any(is_moving)
        {
            return switch;
        }
        stand_ins.push((g.unknown(), at_start.apply(g, switch, |_| Step::Rebuild)));
        stand_ins[stand_ins.len() - 1].0
    };
    roots.extend(loops.iter().map(|equation| equation.formula));
    let fallback = freeze(g, &mut roots, fallback, &mut frozen).then_some(fallback);
    let formulas = roots.split_off(3 * states.len());
    loops.iter_mut().zip(formulas).for_each(|(equation, formula)| equation.formula = formula);
    stand_ins.into_iter().for_each(|(stand_in, value)| rewriter.set(stand_in, value));

    let mut unknowns: Vec<_> = states.iter().map(|_| g.unknown()).collect();
    states
        .iter()
        .zip(&unknowns)
        .for_each(|((state, _), &unknown)| rewriter.set(g.load(state.slot), unknown));
    let mut at_end = |root| rewriter.apply(g, root, |_| Step::Rebuild);
    let formula = |((state, first), parts): (&(&ContinuousState, &Slot), &[Term])| {
        let base = if weight == 0.0 {
            g.load(state.slot)
        } else {
            g.add(state.slot, g.mul(weight, **first))
        };
        g.clamp(g.add(base, g.mul(step, at_end(parts[0]))), at_end(parts[1]), at_end(parts[2]))
    };
    let mut formulas: Vec<_> = states.iter().zip(roots.chunks(3)).map(formula).collect();
    formulas.extend(loops.iter().map(|equation| at_end(equation.formula)));
    unknowns.extend(loops.iter().map(|equation| equation.unknown));
    let starts = states
        .iter()
        .map(|(state, _)| g.load(state.slot))
        .chain(loops.iter().map(|equation| equation.start));
    let count = unknowns.len();
    let operands = unknowns.into_iter().chain(formulas).chain(starts).collect::<Vec<_>>();
    let job = g.make(Op::Solve(SolveSpec { level, fallback, origin: Origin::NONE }), &operands);

    let failed = g.output(job, count);
    let stores = states
        .iter()
        .enumerate()
        .map(|(index, (state, _))| Effect::Store(state.slot, g.output(job, index)));
    let check = Effect::Check { failed, value: failed, fault: system.model.method_fault };
    (std::iter::once(check).chain(stores).collect(), fallback)
}
