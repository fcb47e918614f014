//! Lowers the inputs and outputs of a linearisation. Each input gets a probe: a slot that is added
//! to it, so that derivatives can be taken with respect to that slot.

use super::Lowerer;
use super::Mode;
use super::passes::flow;
use crate::compiler::model::{
    Analysis, Balance, ContinuousState, LimitedState, LinearTerms, LinkTiming,
};
use crate::foundation::diagnostic::{Diagnostic, Result, suggest};
use crate::foundation::syntax::document::Text;
use crate::ir::{Op, Origin, Statement, Term};
use crate::language::design::Purpose;
use crate::language::design::UnitId;
use crate::language::nodes::{KeepState, Lag, Link, NodeId, Schedule, TellTime, Value};

/// A link, with the probe that is added to its output.
pub(super) struct ProbedLink {
    link: Link,
    node: NodeId,
    probe: Term,
    offset: f64,
    is_live: Term,
}

impl Lowerer<'_> {
    fn probe(&mut self) -> Term {
        let slot = self.g.slot(None);
        self.observers.insert(slot);
        self.g.load(slot)
    }

    pub(super) fn add_link(&mut self, link: Link) -> Term {
        if self.at.level.is_some() || self.at.mode != Mode::Running {
            return link.output;
        }
        let is_mean = matches!(link.lag, Lag::Mean(_));
        let constant = match self.requests.analysis {
            Some(Analysis::Matrices) if is_mean => {
                let message = "the matrices take this mean for its input, and so lack its lag of half the window";
                let warning = Diagnostic::warning(self.design.node(self.at.node).span, message);
                self.diagnostics.add(self.placed(self.at.node, warning.hint("`bode` includes it")));
                return link.output;
            }
            Some(Analysis::Trim) if is_mean => return link.output,
            None | Some(Analysis::Matrices) => return link.output,
            _ if is_mean => self.held(link.output),
            _ => link.output,
        };
        let g = self.g;
        let probe = self.probe();
        let region = self.region();
        let output = g.add(constant, probe);
        // A block that is not live follows nothing.
        let is_live = if region.is_subdiagram { g.constant(1.0) } else { region.live };
        let link = Link { output, input: g.select(is_live, link.input, 0.0), ..link };
        let offset = region.periodic.map_or(0.0, |periodic| periodic.offset);
        // A hold shows its past only before its first sample.
        let past = link
            .past
            .filter(|_| offset > 0.0 || !matches!(link.lag, Lag::Samples { count: 0.0, .. }));
        self.links.push(ProbedLink {
            link: Link { past, ..link },
            node: self.at.node,
            probe,
            offset,
            is_live,
        });
        output
    }

    /// Whether a condition is a `steady` with a stand-in for a truth. `None` until its value is lowered.
    pub(super) fn is_averaged(&self, condition: Term) -> Option<bool> {
        let g = self.g;
        // A loop of wires alone has no end, and is reported later.
        let sources = std::iter::successors(Some(condition), |&wire| g.source(wire));
        let value = sources.take(g.term_count()).last()?;
        if matches!(g.op(value), Op::Wire(_)) {
            return None;
        }
        let has_stand_in = flow::instead_of(g, self.is_steady(), value).is_some();
        Some(has_stand_in && g.is_truth(g.operand(value, 2)))
    }

    pub(super) fn connect_shares(&mut self) {
        for (condition, answer) in std::mem::take(&mut self.asked_shares) {
            let is_averaged = self.is_averaged(condition) == Some(true);
            self.g
                .connect(answer, if is_averaged { self.is_steady() } else { self.g.constant(0.0) });
        }
    }

    /// Lists what must stand still in a steady state: the states, and the inputs of the delays.
    pub(super) fn balances(&mut self) {
        let g = self.g;
        let design = self.design;
        let stored = flow::stored_terms(g, &self.out);
        let inputs = |term: Term| {
            let earlier = g
                .op(term)
                .loaded()
                .and_then(|slot| stored.get(&slot))
                .into_iter()
                .flatten()
                .copied();
            g.operands(term).into_iter().chain(g.source(term)).chain(earlier).collect()
        };
        let conditions =
            self.outputs.results.iter().map(|column| self.out.shown[column.value.0].term);
        let statements = self.out.procedures.iter().flatten();
        let in_trees = statements
            .filter(|statement| statement.effects().is_empty())
            .flat_map(Statement::terms);
        let is_measure = |node: NodeId| {
            design.unit(design.unit(design.node(node).unit).root).purpose == Purpose::Output
        };
        let is_inner = |node: NodeId| {
            design.scope(design.node(node).scope).used.as_ref().is_some_and(|used| used.is_prelude)
        };
        let rates = self
            .out
            .states
            .iter()
            .chain(&self.sampled.states)
            .filter(|state| !is_measure(NodeId(g.info(state.slot).origin.0)))
            .map(|state| state.rate);
        let roots: Vec<_> = rates.chain(conditions).chain(in_trees).collect();
        let is_reached = flow::on_paths(g, roots.clone(), inputs, |_| true);
        let is_read = |slot| is_reached.get(g.load(slot).0 as usize) == Some(&true);
        // A state that `steady` passes by, such as a running total, need not stand still.
        let is_steady = self.is_steady();
        let past_steady =
            |term| flow::instead_of(g, is_steady, term).map_or_else(|| inputs(term), |x| vec![x]);
        let is_felt = flow::on_paths(g, roots, past_steady, |_| true);
        let is_felt = |slot| is_felt.get(g.load(slot).0 as usize) == Some(&true);
        for ContinuousState { slot, rate, .. } in
            [&self.out.states[..], &self.sampled.states].concat()
        {
            let node = NodeId(g.info(slot).origin.0);
            let is_inner = is_inner(node);
            if is_felt(slot) || !is_measure(node) {
                let limits = self.states.bounds(slot).map(|bounds| {
                    <[Term; 2]>::from(bounds).map(|bound| self.show_lazily(None, bound))
                });
                let change = self.show_lazily(g.level(slot), rate);
                self.outputs.balances.push(Balance {
                    slot,
                    node,
                    change,
                    limits,
                    is_read: is_read(slot),
                    is_follower: is_inner && !is_felt(slot),
                    is_past: false,
                    is_sampled: self.states.of_block(node).is_empty(),
                    is_inner,
                });
            }
        }
        for ProbedLink { link, node, is_live, .. } in std::mem::take(&mut self.links) {
            if let Some(slot) = link.past.filter(|&slot| is_read(slot) || !is_measure(node)) {
                let change =
                    self.show_lazily(None, g.select(is_live, g.sub(link.input, slot), 0.0));
                self.outputs.balances.push(Balance {
                    slot,
                    node,
                    change,
                    limits: None,
                    is_read: is_read(slot),
                    is_follower: !is_read(slot),
                    is_past: true,
                    is_sampled: false,
                    is_inner: is_inner(node),
                });
            }
        }
        if let Some(is_still) = self.outputs.standstill {
            for state in &mut self.out.states {
                state.rate = g.select(is_still, 0.0, state.rate);
            }
        }
    }

    /// Adds a slot that stays 0 to each element of an input of a linearisation.
    pub(super) fn probed(&mut self, unit: UnitId, mut value: Value) -> Value {
        let inputs = self.requests.linear.iter().flat_map(|(inputs, _)| inputs);
        if !inputs.into_iter().any(|name| {
            self.design.find(self.design.owner(None).scope, name.as_str()) == Some(unit)
        }) {
            return value;
        }
        let probes = value.map(|_| self.probe());
        if self.requests.analysis == Some(Analysis::OpenLoop)
            && self.design.unit(unit).purpose == Purpose::Signal
        {
            // What is held has no derivative, so this cuts the loop and keeps the value.
            // It belongs to no block, so nothing warns of this cut.
            let origin = self.g.origin.replace(Origin::NONE);
            let cut = value.map(|term| self.g.select(self.is_steady(), self.held(term), term));
            self.g.origin.set(origin);
            self.returning = Some(std::mem::replace(&mut value, cut));
        }
        let sums = Value::typed(
            value.ty,
            value.terms.iter().zip(&probes.terms).map(|(&term, &probe)| self.g.add(term, probe)),
        );
        self.probes.insert(unit, probes);
        sums
    }

    pub(super) fn linear_terms(&mut self) -> Result<()> {
        let (design, Some((inputs, outputs))) = (self.design, &self.requests.linear) else {
            return Ok(());
        };
        let scope = design.owner(None).scope;
        let elements = |names: &[Text],
                        value: &dyn Fn(UnitId) -> Option<Value>|
         -> Result<(Vec<_>, Vec<_>)> {
            let mut all = Vec::new();
            for name in names {
                let is_signal = |unit| design.unit(unit).purpose == Purpose::Signal;
                if self.requests.analysis == Some(Analysis::OpenLoop)
                    && !design.find(scope, name.as_str()).is_none_or(is_signal)
                {
                    let error = Diagnostic::error(
                        name.span,
                        format!("a loop is opened at a signal, but `{}` is none", name.text),
                    );
                    return Err(error.hint("name one of the `signals` that lies in the loop"));
                }
                let value = design.find(scope, name.as_str()).and_then(value).ok_or_else(|| {
                    let known = design.scope(scope).names.keys().map(|name| &**name);
                    Diagnostic::error(
                        name.span,
                        format!("the model has no signal, variable or param `{}`", name.text),
                    )
                    .hint(suggest(name.as_str(), known))
                })?;
                all.extend(Self::elements(
                    name.as_str(),
                    &value.numeric().map_err(|error| error.at(name.span))?,
                ));
            }
            Ok(all.into_iter().unzip())
        };
        let (input_names, mut inputs) = elements(inputs, &|unit| self.probes.get(&unit).cloned())?;
        let (output_names, mut outputs) = elements(outputs, &|unit| {
            Some(self.returning.clone().unwrap_or_else(|| self.value_of(unit)))
        })?;
        let mut link_outputs = Vec::new();
        for ProbedLink { link, node, probe, offset, .. } in std::mem::take(&mut self.links) {
            let timing = match link.lag {
                Lag::Samples { count, rows } => {
                    LinkTiming::Samples(count, Schedule { rows, offset })
                }
                Lag::Time(time) => LinkTiming::Time(self.show_lazily(None, time)),
                Lag::Mean(window) => LinkTiming::Mean(self.show_lazily(None, window)),
            };
            self.outputs.links.push((node, timing));
            inputs.push(probe);
            outputs.push(link.input);
            link_outputs.push(link.output);
        }
        for state in self.out.states.clone() {
            if let Some((lower, upper)) = self.states.bounds(state.slot) {
                let g = self.g;
                let slot = state.slot;
                let [is_low, is_high] = state.is_pinned(g, (lower, upper));
                let [is_at_limit, rate, is_pinned] =
                    [g.or(g.le(slot, lower), g.le(upper, slot)), state.rate, g.or(is_low, is_high)]
                        .map(|term| self.show_lazily(g.level(slot), term));
                self.outputs.linear_limits.push(LimitedState {
                    slot,
                    is_at_limit,
                    rate,
                    is_pinned,
                });
            }
        }
        self.outputs.linear_names = [input_names, output_names];
        self.out.linear = Some(LinearTerms { inputs, outputs, link_outputs });
        Ok(())
    }
}
