//! Finds algebraic loops among the terms, and so per element and after `define`s are expanded.
//! Each becomes a job that solves for its unknowns.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::lower::Lowered;
use crate::compiler::lower::parts::states::Guess;
use crate::compiler::lower::parts::units::UnitTable;
use crate::compiler::model::{Dynamics, Fault, Outputs};
use crate::foundation::diagnostic::{Diagnostic, Report};
use crate::ir::walk::{Rewriter, Step, components, cycle_through};
use crate::ir::{Effect, Graph, Level, Op, Origin, SolveSpec, Storage, Term, Traits};
use crate::language::design::{Design, Purpose, UnitId};
use crate::language::nodes::{FaultMessage, NodeId, Property};

const BREAK_IT: &str = "put a `delay` or an `integrator` in it";

/// A longer path is cut short in messages.
const MOST_NAMED: usize = 12;

fn path(design: &Design, cycle: &[UnitId]) -> String {
    let mut names: Vec<_> =
        cycle.iter().take(MOST_NAMED).map(|&unit| design.full_name(unit)).collect();
    names.dedup();
    if cycle.len() > MOST_NAMED {
        names.push(format!("({} more)", cycle.len() - MOST_NAMED));
    }
    names.extend(names.first().cloned());
    names.join(" -> ")
}

/// Shows a cycle's path, and the line of each unit on it.
pub fn cycle_error(design: &Design, cycle: &[UnitId], message: &str) -> Diagnostic {
    let mut error = Diagnostic::plain(format!("{message}: {}", path(design, cycle)));
    let spans = cycle.iter().take(MOST_NAMED).map(|&unit| design.unit(unit).name.span);
    for span in spans.filter(|span| span.source != 0) {
        error = if error.span.is_none() {
            error.at(span)
        } else {
            error.note(span, "part of the cycle")
        };
    }
    error
}

fn warning(design: &Design, cycle: &[UnitId]) -> Diagnostic {
    let warning = cycle_error(design, cycle, "this algebraic loop is solved on every step");
    Diagnostic { is_warning: true, ..warning }
        .hint(format!("if it is meant, mark an unknown with `guess`; if not, {BREAK_IT}"))
}

/// What a term reads at the same instant.
pub fn inputs(g: &Graph, term: usize) -> impl Iterator<Item = usize> + use<> {
    let term = Term(term as u32);
    let operands =
        if g.has(term, Traits::UNRESOLVED) { g.operands(term) } else { Default::default() };
    operands.into_iter().chain(g.source(term)).map(|term| term.0 as usize)
}

/// The components that hold a cycle.
pub fn cyclic<I: Iterator<Item = usize>>(
    count: usize,
    roots: impl Iterator<Item = usize>,
    successors: impl Fn(usize) -> I,
) -> Vec<Vec<usize>> {
    let mut found = Vec::new();
    components(count, roots, &successors, |members| {
        if members.len() > 1 || successors(members[0]).any(|next| next == members[0]) {
            found.push(members.to_vec());
        }
    });
    found
}

/// Takes from each block the feedthrough that it can do without, where that would close a loop.
pub fn cut_feedthroughs(model: &mut Lowered) {
    let g = model.g;
    let feedthroughs = std::mem::take(&mut model.states.feedthroughs);
    let roots = feedthroughs.iter().map(|(wires, _)| wires.value.0 as usize);
    let loops = cyclic(g.term_count(), roots, |term| inputs(g, term));
    let in_loops: FxHashSet<_> = loops.into_iter().flatten().collect();
    for (wires, in_loop) in feedthroughs {
        if in_loops.contains(&(wires.value.0 as usize)) {
            g.connect(wires.value, in_loop);
            g.connect(wires.is_direct, g.constant(0.0));
        }
    }
}

pub fn close(model: &mut Lowered, report: &mut Report) {
    let Lowered { design, g, ref units, ref states, ref mut dynamics, ref mut outputs, .. } =
        *model;
    LoopCloser { design, g, units, guesses: &states.guesses, model: dynamics, outputs }.run(report);
}

struct LoopCloser<'a> {
    design: &'a Design,
    g: &'a Graph,
    units: &'a UnitTable,
    guesses: &'a FxHashMap<Term, Guess>,
    model: &'a mut Dynamics,
    outputs: &'a mut Outputs,
}

impl LoopCloser<'_> {
    fn run(&mut self, report: &mut Report) {
        let g = self.g;
        let count = self.g.term_count();
        let wires = (0..count).filter(|&term| matches!(g.op(Term(term as u32)), Op::Wire(_)));
        let loops = cyclic(count, wires, |term| inputs(g, term));
        if loops.is_empty() {
            return;
        }
        let owners = owners_of_wires(self.design, g, self.units);
        let mut checks = Vec::new();
        for members in loops {
            let mut cycle = units_on_cycle(
                &members,
                None,
                |term| owners.get(&term).copied(),
                |term| inputs(g, term),
            );
            let origins = members
                .iter()
                .map(|&term| g.origin_of(Term(term as u32)))
                .filter(|&origin| origin != Origin::NONE);
            if cycle.is_empty() {
                cycle.extend(origins.take(1).map(|origin| self.design.node(NodeId(origin.0)).unit));
            }
            self.outputs
                .loops
                .push(members.iter().filter_map(|term| owners.get(term).copied()).collect());
            let found = match self.refusal(&members, &cycle) {
                Some(error) => error,
                None => {
                    self.solve(&members, &owners, &cycle, &mut checks);
                    // Whoever writes a `guess` means the loop.
                    if members.iter().any(|&term| self.guesses.contains_key(&Term(term as u32))) {
                        continue;
                    }
                    warning(self.design, &cycle)
                }
            };
            let first = self.design.unit(cycle[0]);
            report.add(self.design.in_context(found.at(first.name.span), first.scope));
        }
        // These come first, so that a loop is named rather than what its NaN reaches.
        self.model.effects.settle.splice(0..0, checks);
    }

    /// The guesses if they cut every cycle. Or else the signals that invert a matrix, since that would
    /// be singular if it started from 0 itself. Or else all wires.
    fn unknown_wires(&self, members: &[usize], owners: &FxHashMap<usize, UnitId>) -> Vec<Term> {
        let g = self.g;
        let design = self.design;
        let origins = members.iter().map(|&term| g.origin_of(Term(term as u32)));
        let nodes = origins.filter(|&origin| origin != Origin::NONE).map(|origin| NodeId(origin.0));
        let inverting: FxHashSet<_> = nodes
            .filter(|&node| design.has(node, Property::NeedsRegularMatrix))
            .map(|node| design.node(node).unit)
            .collect();
        let is_guess = |term: usize| self.guesses.contains_key(&Term(term as u32));
        let is_guess_or_inverts = |term: usize| {
            is_guess(term) || owners.get(&term).is_some_and(|unit| inverting.contains(unit))
        };
        let index: FxHashMap<_, _> =
            members.iter().enumerate().map(|(at, &term)| (term, at)).collect();
        let suffices = |is_cut: &&dyn Fn(usize) -> bool| {
            let uncut = |at: usize| {
                inputs(g, members[at])
                    .filter(|&next| !is_cut(next))
                    .filter_map(|next| index.get(&next).copied())
            };
            cyclic(members.len(), 0..members.len(), uncut).is_empty()
        };
        let cuts: [&dyn Fn(usize) -> bool; 2] = [&is_guess, &is_guess_or_inverts];
        let cut = cuts.into_iter().find(suffices);
        let wires = members
            .iter()
            .filter(|&&term| cut.is_none_or(|is_cut| is_cut(term)))
            .map(|&term| Term(term as u32));
        let mut wires: Vec<_> = wires.filter(|&term| g.source(term).is_some()).collect();
        wires.sort();
        wires
    }

    /// Why a loop cannot be solved, or must not be.
    fn refusal(&self, members: &[usize], cycle: &[UnitId]) -> Option<Diagnostic> {
        let ops = || members.iter().map(|&term| self.g.op(Term(term as u32)));
        let error = |message| cycle_error(self.design, cycle, message);
        if ops().any(|op| matches!(op, Op::Fmu(_))) {
            let hint = format!(
                "{BREAK_IT}, or list under `feedthrough` only the outputs that its inputs reach at once"
            );
            return Some(error("an algebraic loop through an FMU cannot be solved").hint(hint));
        }
        if ops().any(Op::is_job) {
            return Some(
                error("an algebraic loop through other agents cannot be solved").hint(BREAK_IT),
            );
        }
        if self.design.refuses_loops {
            let hint = format!("{BREAK_IT}, or set `loops: solve` under `solver`");
            return Some(error("this is an algebraic loop").hint(hint));
        }
        if self.units[cycle[0]].is_per_pair {
            let hint = "solve it under `signals`";
            return Some(error("an algebraic loop inside a query cannot be solved").hint(hint));
        }
        None
    }

    /// Tears a loop at some of its wires, and connects those to a job that finds them by Newton's method.
    fn solve(
        &mut self,
        members: &[usize],
        owners: &FxHashMap<usize, UnitId>,
        cycle: &[UnitId],
        checks: &mut Vec<(Level, Effect)>,
    ) {
        let g = self.g;
        let design = self.design;
        let wires = self.unknown_wires(members, owners);

        let level = design.level_of(cycle[0]);
        let node = design.unit(cycle[0]).node.unwrap_or(NodeId(0));
        let counts = self.units[cycle[0]].counts.unwrap_or(g.constant(1.0));
        let inside = members.iter().copied().collect::<FxHashSet<_>>();
        let mut rewriter = Rewriter::default();
        let unknowns: Vec<_> = wires.iter().map(|_| g.unknown()).collect();
        for (&wire, &unknown) in wires.iter().zip(&unknowns) {
            rewriter.set(wire, unknown);
        }
        let formula = |&wire: &Term| {
            rewriter.apply(g, g.source(wire).unwrap_or(wire), |term| match g.source(term) {
                _ if !inside.contains(&(term.0 as usize)) => Step::Become(term),
                Some(source) => Step::Follow(source),
                None => Step::Rebuild,
            })
        };
        let formulas: Vec<_> = wires.iter().map(formula).collect();
        let outer = g.origin.replace(Origin(node.0));
        let start = |wire| {
            g.slot_from(
                level,
                Storage::Changing,
                self.guesses.get(wire).map_or(g.constant(0.0), |guess| guess.start),
            )
        };
        let starts: Vec<_> = wires.iter().map(start).collect();
        let operands: Vec<_> = unknowns
            .into_iter()
            .chain(formulas)
            .chain(starts.iter().map(|&slot| g.load(slot)))
            .collect();
        let job = g.make(
            Op::Solve(SolveSpec { level, fallback: None, origin: Origin(node.0) }),
            &operands,
        );
        let failed = g.output(job, wires.len());
        for (at, (&wire, start)) in wires.iter().zip(starts).enumerate() {
            let solved = g.slot(level);
            g.connect(wire, g.output(job, at));
            self.model
                .effects
                .settle
                .push((level, Effect::Store(solved, g.select(failed, start, wire))));
            self.model.effects.before_stages.push((start, solved));
        }
        let message = FaultMessage::Unsolved(format!("the algebraic loop {}", path(design, cycle)));
        let is_of_nodes = cycle.iter().any(|unit| self.units[*unit].fresh.is_some());
        let in_tree = wires.iter().find_map(|wire| self.guesses.get(wire)?.failure);
        if is_of_nodes && let Some((reason, fault)) = in_tree {
            g.connect(reason, failed);
            self.outputs.messages.faults[fault.0 as usize].message = message;
        } else {
            let fault = Fault { node: Some(node), level, message }
                .add_to(&mut self.outputs.messages.faults);
            checks.push((
                level,
                Effect::Check { failed: g.and(counts, failed), value: failed, fault },
            ));
        }
        g.origin.set(outer);
    }
}

/// The unit that each signal's wire belongs to.
pub fn owners_of_wires(design: &Design, g: &Graph, units: &UnitTable) -> FxHashMap<usize, UnitId> {
    let values = design.unit_ids().flat_map(|unit| {
        let state = &units[unit];
        state.value.iter().chain(&state.fresh).map(move |value| (unit, value))
    });
    let terms = values.flat_map(|(unit, value)| value.terms.iter().map(move |&term| (term, unit)));
    let is_own = |&(term, unit): &(Term, UnitId)| {
        // An argument or an output that merely reads a signal has that signal's wire.
        g.source(term).is_some()
            && matches!(design.unit(unit).purpose, Purpose::Signal | Purpose::Named | Purpose::Tree)
    };
    terms.filter(is_own).map(|(term, unit)| (term.0 as usize, unit)).collect()
}

/// The units on a shortest cycle within `members`, from `start` or the one that is written first.
pub fn units_on_cycle<I: Iterator<Item = usize>>(
    members: &[usize],
    start: Option<usize>,
    unit_of: impl Fn(usize) -> Option<UnitId>,
    successors: impl Fn(usize) -> I,
) -> Vec<UnitId> {
    let inside: FxHashSet<_> = members.iter().copied().collect();
    let written_at = |&term: &usize| unit_of(term).map_or(u32::MAX, |unit| unit.0);
    let start = start.or_else(|| members.iter().copied().min_by_key(written_at));
    let cycle = start.and_then(|start| {
        cycle_through(start, |term| successors(term).filter(|next| inside.contains(next)))
    });
    let mut units: Vec<_> = cycle.unwrap_or_default().into_iter().filter_map(unit_of).collect();
    units.dedup();
    if units.len() > 1 && units.first() == units.last() {
        units.pop();
    }
    units
}

/// What a term reads before the run.
pub fn first_operands(g: &Graph, term: usize) -> impl Iterator<Item = usize> + use<> {
    let term = Term(term as u32);
    let (operands, other) = match g.op(term) {
        Op::Load(slot) => (Default::default(), g.initial(slot)),
        Op::LoadAt(array) => (g.first_cells(array).into(), Some(g.operand(term, 0))),
        Op::Phased => (Default::default(), Some(g.operand(term, 0))),
        _ => (g.operands(term), g.source(term)),
    };
    operands.into_iter().chain(other).map(|term| term.0 as usize)
}

/// Refuses first values that need each other.
pub fn refuse_cycles_of_first_values(design: &Design, g: &Graph, report: &mut Report) {
    let successors = |term| first_operands(g, term);
    let roots = g.slots().flat_map(|slot| g.first_cells(slot).into_iter().chain(g.initial(slot)));
    let roots = roots.map(|term| term.0 as usize);
    for members in cyclic(g.term_count(), roots, successors) {
        let unit_of = |term: usize| match g.op(Term(term as u32)) {
            Op::Load(slot) | Op::LoadAt(slot) if g.info(slot).origin != Origin::NONE => {
                Some(design.node(NodeId(g.info(slot).origin.0)).unit)
            }
            _ => None,
        };
        let cycle = units_on_cycle(&members, None, unit_of, successors);
        let error = cycle_error(design, &cycle, "these initial values form a cycle");
        report.add(error.hint("give one of them a first value that does not read the others"));
    }
}
