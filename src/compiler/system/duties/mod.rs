//! Gives an analysis the mean of what a fast switch, such as a `pwm`, does.
//!
//! An analysis reads such a *switch* as its duty. That is right only for what is linear in it: the mean of
//! `on > 0.5` or `on^2` is not that function of the mean. So any other term is taken with each switch on and
//! off, and weighted by the share of the time for which they are so. This is state-space averaging
//! (Middlebrook and Ćuk, 1976). A run's bits do not change.

mod delayed;

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use crate::compiler::model::Dynamics;
use crate::ir::derivative::is_linear;
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{ArrayOp, Binary, Effect, Graph, Op, Origin, Slot, Statement, Term, Unary};
use crate::language::nodes::is_mean_of_window;

/// The work doubles with each switch that acts on one term.
const MOST_SWITCHES: usize = 6;

type Switches = SmallVec<[Term; 2]>;

/// A place that has no mean which could be told from the duties.
#[derive(Clone, Copy)]
pub struct NoMean {
    pub origin: Origin,
    pub why: &'static str,
}

/// Whether a term is a `steady` with a stand-in for a truth.
fn is_switch(g: &Graph, is_steady: Term, term: Term) -> bool {
    g.op(term) == Op::Select
        && g.operand(term, 0) == is_steady
        && g.is_truth(g.operand(term, 2))
        && !g.is_truth(g.operand(term, 1))
}

/// Whether the mean of a term is that term of the means of those operands that switch.
fn is_affine(g: &Graph, term: Term, switches: impl Fn(Term) -> bool) -> bool {
    let switches_at = |position| switches(g.operand(term, position));
    match g.op(term) {
        Op::Unary(Unary::Negate) | Op::Binary(Binary::Add | Binary::Subtract) => true,
        Op::Binary(Binary::Multiply) => !switches_at(0) || !switches_at(1),
        Op::Binary(Binary::Divide) | Op::Across => !switches_at(1),
        Op::Output(_) | Op::Other => true,
        Op::Select => !switches_at(0),
        _ => false,
    }
}

struct Averager<'g> {
    g: &'g Graph,
    is_steady: Term,
    /// What stands for each term that has been seen.
    means: FxHashMap<Term, Term>,
    /// The switches that a term reads. One more than the most stands for any more.
    switches: FxHashMap<Term, Switches>,
    /// The terms that read a switch through an algebraic loop, a query or an FMU, which cannot be had twice.
    behind_jobs: FxHashSet<Term>,
    /// For each list of switches, and each setting of them as a mask, the terms with that setting.
    settings: FxHashMap<(Switches, usize), Rewriter>,
    refusal: Option<NoMean>,
}

impl Averager<'_> {
    /// The sawtooth that a `pwm` compares its duty with.
    fn carrier(&self, switch: Term) -> Option<Term> {
        let g = self.g;
        let truth = g.operand(switch, 2);
        let is_pwm = g.op(truth) == Op::Binary(Binary::Less)
            && g.op(g.operand(truth, 0)) == Op::Binary(Binary::Remainder);
        is_pwm.then(|| g.operand(truth, 0))
    }

    /// Whether a term is the flag that a loop has no solution, which follows the loop's unknowns.
    fn tells_of_failure(&self, term: Term) -> bool {
        let Op::Output(position) = self.g.op(term) else { return false };
        let job = self.g.operand(term, 0);
        matches!(self.g.op(job), Op::Solve(_))
            && position as usize == self.g.operands(job).len() / 3
    }

    /// Whether a job that is given means gives means.
    fn passes_means(&self, job: Term) -> bool {
        let operands = self.g.operands(job);
        match self.g.op(job) {
            // Its operands are the unknowns, their formulas and their starts.
            Op::Solve(_) => {
                is_linear(self.g, &operands[operands.len() / 3..2 * operands.len() / 3])
            }
            Op::Array(ArrayOp::Product(_)) => {
                !operands.iter().all(|it| self.switches.contains_key(it))
            }
            _ => true,
        }
    }

    /// The share of the time for which just the switches in a mask are on.
    ///
    /// Those on one carrier go on together, and off in the order of their duties. Any other stand-in for
    /// a truth counts as independent.
    fn share(&self, switches: &Switches, mask: usize) -> Term {
        let g = self.g;
        let mut share = g.constant(1.0);
        let mut shortest_on = None;
        let mut longest_off = None;
        for (bit, &switch) in switches.iter().enumerate() {
            let duty = self.means[&g.operand(switch, 1)];
            let is_on = mask >> bit & 1 == 1;
            if self.carrier(switch).is_none() {
                share = g.mul(share, if is_on { duty } else { g.sub(1.0, duty) });
            } else if is_on {
                shortest_on = Some(g.min(shortest_on.unwrap_or(duty), duty));
            } else {
                longest_off = Some(g.max(longest_off.unwrap_or(duty), duty));
            }
        }
        match (shortest_on, longest_off) {
            (None, None) => share,
            (Some(on), None) => g.mul(share, on),
            (None, Some(off)) => g.mul(share, g.sub(1.0, off)),
            (Some(on), Some(off)) => g.mul(share, g.max(g.sub(on, off), 0.0)),
        }
    }

    /// A term with the switches in a mask on, and the others off.
    fn with_setting(&mut self, root: Term, switches: &Switches, mask: usize) -> Term {
        let g = self.g;
        let rewriter = self.settings.entry((switches.clone(), mask)).or_default();
        rewriter.apply(g, root, |term| {
            if let Some(bit) = switches.iter().position(|&switch| switch == term) {
                Step::Become(g.constant((mask >> bit & 1) as f64))
            } else if term == root || self.switches.contains_key(&term) {
                Step::Rebuild
            } else {
                Step::Become(self.means[&term])
            }
        })
    }

    fn refuse(&mut self, term: Term, why: &'static str) {
        self.refusal.get_or_insert(NoMean { origin: self.g.origin_of(term), why });
    }

    /// The mean of a term that is not affine in its switches.
    fn mixture(&mut self, term: Term, switches: &Switches) -> Option<Term> {
        let g = self.g;
        let mut carriers: Vec<_> = switches.iter().filter_map(|&it| self.carrier(it)).collect();
        carriers.dedup();
        if switches.len() > MOST_SWITCHES || carriers.len() > 1 {
            self.refuse(term, "joins switches of different periods, or too many, and not in a sum");
            return None;
        }
        if self.behind_jobs.contains(&term) {
            self.refuse(
                term,
                "is not linear in a switch that acts through a loop, a query or an FMU",
            );
            return None;
        }
        let mut parts = Vec::new();
        for mask in 0..1 << switches.len() {
            let value = self.with_setting(term, switches, mask);
            parts.push(g.mul(self.share(switches, mask), value));
        }
        Some(g.sum(parts))
    }

    /// Its operands have been seen.
    fn visit(&mut self, term: Term) {
        let g = self.g;
        let op = g.op(term);
        let operands = g.operands(term);
        let mut switches = Switches::new();
        if !self.tells_of_failure(term) {
            switches
                .extend(operands.iter().filter_map(|it| self.switches.get(it)).flatten().copied());
        }
        switches.sort_unstable();
        switches.dedup();
        switches.truncate(MOST_SWITCHES + 1);

        g.origin.set(g.origin_of(term));
        let means: Vec<_> = operands.iter().map(|operand| self.means[operand]).collect();
        let mut mean = if means[..] == operands[..] { term } else { g.make(op, &means) };
        let is_opaque = matches!(op, Op::Solve(_) | Op::Query(_) | Op::Fmu(_));
        if !switches.is_empty()
            && (is_opaque || operands.iter().any(|it| self.behind_jobs.contains(it)))
        {
            self.behind_jobs.insert(term);
        }
        if is_switch(g, self.is_steady, term) {
            switches = Switches::from_slice(&[term]);
            self.behind_jobs.remove(&term);
        } else if op == Op::Select && operands[0] == is_mean_of_window(g, self.is_steady) {
            switches.clear();
        } else if op.is_job() {
            if !switches.is_empty() && !self.passes_means(term) {
                self.refuse(term, "lies in a loop or a product that is not linear in a switch");
            }
        } else if !switches.is_empty()
            && !is_affine(g, term, |operand| self.switches.contains_key(&operand))
            && let Some(mixture) = self.mixture(term, &switches)
        {
            mean = g.select(self.is_steady, mixture, mean);
        }
        self.means.insert(term, mean);
        if !switches.is_empty() {
            self.switches.insert(term, switches);
        }
    }

    fn mean(&mut self, root: Term) -> Term {
        for term in postorder(self.g, [root], |term| !self.means.contains_key(&term)) {
            if !self.means.contains_key(&term) {
                self.visit(term);
            }
        }
        self.means[&root]
    }

    /// A check needs no mean, as nothing reads it.
    fn average_store(&mut self, effect: &mut Effect) {
        if effect.target().is_some() {
            effect.rewrite(|term| self.mean(term));
        }
    }
}

/// Rewrites a model whose phases are resolved. `steady` is the flag that an analysis sets.
pub fn average_switches(g: &Graph, model: &mut Dynamics, steady: Slot) -> Option<NoMean> {
    let mut averager = Averager {
        g,
        is_steady: g.load(steady),
        means: FxHashMap::default(),
        switches: FxHashMap::default(),
        behind_jobs: FxHashSet::default(),
        settings: FxHashMap::default(),
        refusal: None,
    };
    if !(0..g.term_count()).any(|number| is_switch(g, averager.is_steady, Term(number as u32))) {
        return None;
    }
    if let Some(term) = delayed::first_nonlinear_use(g, model, averager.is_steady) {
        averager.refuse(term, "is not linear in a switch that has been delayed");
    }
    let outer_origin = g.origin.get();
    for state in &mut model.continuous.states {
        state.rate = averager.mean(state.rate);
        state.first_rate = averager.mean(state.first_rate);
    }
    let shown = model.shown.iter_mut().map(|shown| &mut shown.term);
    for term in shown.chain(model.linear.iter_mut().flat_map(|linear| &mut linear.outputs)) {
        *term = averager.mean(*term);
    }
    for (_, effect) in model
        .effects
        .before_ticks
        .iter_mut()
        .chain(&mut model.effects.settle)
        .chain(&mut model.effects.step_end)
    {
        averager.average_store(effect);
    }
    for statement in model.trees.procedures.iter_mut().flatten() {
        if let Statement::Branch { condition, .. } = *statement {
            averager.mean(condition);
            if averager.switches.contains_key(&condition) {
                averager.refuse(condition, "makes a tree decide by a switch");
            }
        }
        match statement {
            Statement::Do(effects) => {
                for effect in effects {
                    averager.average_store(effect);
                }
            }
            _ => statement.rewrite(|term| averager.mean(term)),
        }
    }
    g.origin.set(outer_origin);
    averager.refusal
}
