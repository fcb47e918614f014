//! Prepares a model for `linearize`, `bode` and `trim`.
//!
//! A held or delayed value has no derivative. So its kind declares a *link*, which a linearisation sees as
//! one more output, the link's input, and one more input, a probe that is added to the link's output. The
//! analysis closes the links again, at each frequency.

use rustc_hash::FxHashMap;

use super::flow;
use super::rewrite::rewrite;
use crate::compiler::lower::Lowered;
use crate::compiler::lower::columns::named_elements;
use crate::compiler::lower::parts::states::MarkedLink;
use crate::compiler::model::{Analysis, Balance, LimitedState, LinearTerms, LinkTiming, Requests};
use crate::foundation::diagnostic::{Diagnostic, Result, suggest};
use crate::foundation::syntax::document::Text;
use crate::ir::{Slot, Statement, Substitution, Term};
use crate::language::design::{Purpose, UnitId};
use crate::language::nodes::{Lag, NodeId, Schedule, Value};

pub fn run(model: &mut Lowered, requests: &Requests) -> Result<()> {
    let probes = probe_links(model);
    let links = std::mem::take(&mut model.states.links);
    if requests.analysis == Some(Analysis::Trim) {
        list_balances(model, &links);
        stop_states_at_standstill(model);
    }
    let Some((inputs, outputs)) = &requests.linear else { return Ok(()) };

    let is_loop = requests.analysis == Some(Analysis::OpenLoop);
    let probe_of = |unit| model.analysis.probes.get(&unit).cloned();
    let value_of = |unit| {
        Some(model.analysis.returning.clone().unwrap_or_else(|| model.units.value(model.g, unit)))
    };
    let (input_names, inputs) =
        elements_called(model, inputs, is_loop, &probe_of)?.into_iter().unzip();
    let (output_names, outputs) =
        elements_called(model, outputs, is_loop, &value_of)?.into_iter().unzip();
    let mut terms = LinearTerms { inputs, outputs, link_outputs: Vec::new() };
    if requests.analysis != Some(Analysis::Trim) {
        for (marked, probe) in links.iter().zip(probes) {
            let timing = timing_of(model, marked);
            model.outputs.linear.links.push((marked.node, timing));
            terms.inputs.push(probe);
            terms.outputs.push(input_while_live(model, marked));
            terms.link_outputs.push(marked.wire);
        }
    }
    list_limits(model);
    model.outputs.linear.names = [input_names, output_names];
    model.dynamics.linear = Some(terms);
    Ok(())
}

/// Replaces the wire of each link by its held output plus a slot that stays 0. Returns those probes.
fn probe_links(model: &mut Lowered) -> Vec<Term> {
    let g = model.g;
    let mut probes = Vec::new();
    let mut sums = FxHashMap::default();
    for marked in &model.states.links {
        let slot = g.slot(None);
        model.states.observers.insert(slot);
        probes.push(g.load(slot));
        sums.insert(marked.wire, (marked.held, g.load(slot)));
    }
    if sums.is_empty() {
        return probes;
    }
    // An element's wire may be older than what it is connected to, so all are connected anew instead.
    for (&wire, &(held, probe)) in &sums {
        g.connect(wire, g.add(held, probe));
    }
    let substitution = Substitution::apply(g, |done, term| {
        let &(held, probe) = sums.get(&term).filter(|sum| sum.0 < term)?;
        Some(g.add(done.of(held), probe))
    });
    rewrite(model, &substitution);
    probes
}

/// A block that is not live follows nothing.
fn input_while_live(model: &Lowered, marked: &MarkedLink) -> Term {
    model.g.select(marked.is_live, marked.link.input, 0.0)
}

fn timing_of(model: &mut Lowered, marked: &MarkedLink) -> LinkTiming {
    match marked.link.lag {
        Lag::Samples { count, rows } => {
            LinkTiming::Samples(count, Schedule { rows, offset: marked.offset })
        }
        Lag::Time(time) => LinkTiming::Time(model.dynamics.show_lazily(None, time)),
        Lag::Mean(window) => LinkTiming::Mean(model.dynamics.show_lazily(None, window)),
    }
}

/// The name and the term of each element of the units that the user has listed.
fn elements_called(
    model: &Lowered,
    names: &[Text],
    must_be_signals: bool,
    value_of: &dyn Fn(UnitId) -> Option<Value>,
) -> Result<Vec<(String, Term)>> {
    let design = model.design;
    let scope = design.owner(None).scope;
    let mut elements = Vec::new();
    for name in names {
        let unit = design.find(scope, name.as_str());
        if must_be_signals && unit.is_some_and(|unit| design.unit(unit).purpose != Purpose::Signal)
        {
            let message = format!("a loop is opened at a signal, but `{}` is none", name.text);
            return Err(Diagnostic::error(name.span, message)
                .hint("name one of the `signals` that lies in the loop"));
        }
        let Some(value) = unit.and_then(value_of) else {
            let known = design.scope(scope).names.keys().map(|name| &**name);
            let message = format!("the model has no signal, variable or param `{}`", name.text);
            return Err(Diagnostic::error(name.span, message).hint(suggest(name.as_str(), known)));
        };
        let value = value.numeric().map_err(|error| error.at(name.span))?;
        elements.extend(named_elements(model.g, name.as_str(), &value));
    }
    Ok(elements)
}

fn list_limits(model: &mut Lowered) {
    let g = model.g;
    for state in model.dynamics.continuous.states.clone() {
        let slot = state.slot;
        let Some((lower, upper)) = model.states.bounds(slot) else { continue };
        let [is_low, is_high] = state.is_pinned(g, (lower, upper));
        let mut show = |term| model.dynamics.show_lazily(g.level(slot), term);
        model.outputs.linear.limits.push(LimitedState {
            slot,
            is_at_limit: show(g.or(g.le(slot, lower), g.le(upper, slot))),
            rate: show(state.rate),
            is_pinned: show(g.or(is_low, is_high)),
        });
    }
}

/// Which terms matter to the rates, the trees and the results.
struct Influence {
    is_read: Vec<bool>,
    /// The same without what `steady` passes by, such as a running total.
    is_felt: Vec<bool>,
}

impl Influence {
    fn of(model: &Lowered) -> Self {
        let g = model.g;
        let dynamics = &model.dynamics;
        let stored = flow::stored_terms(g, dynamics);
        let inputs = |term: Term| {
            let earlier = g.op(term).loaded().and_then(|slot| stored.get(&slot));
            let earlier = earlier.into_iter().flatten().copied();
            g.operands(term).into_iter().chain(g.source(term)).chain(earlier).collect()
        };
        let is_steady = g.load(model.analysis.steady);
        let past_steady = |term| match flow::instead_of(g, is_steady, term) {
            Some(instead) => vec![instead],
            None => inputs(term),
        };

        let mut roots = Vec::new();
        for state in dynamics.continuous.states.iter().chain(&model.states.sampled_states) {
            if !model.design.is_measure(block_of(model, state.slot)) {
                roots.push(state.rate);
            }
        }
        roots
            .extend(model.outputs.results.iter().map(|column| dynamics.shown[column.value.0].term));
        let branches =
            dynamics.trees.procedures.iter().flatten().filter(|statement| statement.is_jump());
        roots.extend(branches.flat_map(Statement::terms));
        Self {
            is_read: flow::on_paths(g, roots.clone(), inputs, |_| true),
            is_felt: flow::on_paths(g, roots, past_steady, |_| true),
        }
    }
}

fn block_of(model: &Lowered, state: Slot) -> NodeId {
    NodeId(model.g.info(state).origin.0)
}

/// Lists what must stand still in a steady state: the states, and the inputs of the delays.
fn list_balances(model: &mut Lowered, links: &[MarkedLink]) {
    let g = model.g;
    let design = model.design;
    let influence = Influence::of(model);
    let is_marked = |marks: &[bool], slot| marks.get(g.load(slot).0 as usize) == Some(&true);
    let is_inner = |node| design.is_built_in(design.node(node).scope);

    for state in [&model.dynamics.continuous.states[..], &model.states.sampled_states].concat() {
        let slot = state.slot;
        let node = block_of(model, slot);
        let is_felt = is_marked(&influence.is_felt, slot);
        if design.is_measure(node) && !is_felt {
            continue;
        }
        let bounds = model.states.bounds(slot).map(<[Term; 2]>::from);
        model.outputs.trim.balances.push(Balance {
            slot,
            node,
            limits: bounds
                .map(|bounds| bounds.map(|bound| model.dynamics.show_lazily(None, bound))),
            change: model.dynamics.show_lazily(g.level(slot), state.rate),
            is_read: is_marked(&influence.is_read, slot),
            is_follower: is_inner(node) && !is_felt,
            is_past: false,
            is_sampled: !model.states.is_solved(node),
            is_inner: is_inner(node),
        });
    }
    for marked in links {
        let Some(slot) = marked.link.past else { continue };
        // A hold shows its past only before its first sample.
        let is_plain_hold =
            marked.offset == 0.0 && matches!(marked.link.lag, Lag::Samples { count: 0.0, .. });
        let is_read = is_marked(&influence.is_read, slot);
        if is_plain_hold || (design.is_measure(marked.node) && !is_read) {
            continue;
        }
        let change = g.select(marked.is_live, g.sub(input_while_live(model, marked), slot), 0.0);
        model.outputs.trim.balances.push(Balance {
            slot,
            node: marked.node,
            limits: None,
            change: model.dynamics.show_lazily(None, change),
            is_read,
            is_follower: !is_read,
            is_past: true,
            is_sampled: false,
            is_inner: is_inner(marked.node),
        });
    }
}

fn stop_states_at_standstill(model: &mut Lowered) {
    for state in &mut model.dynamics.continuous.states {
        state.rate = model.g.select(model.analysis.standstill, 0.0, state.rate);
    }
}
