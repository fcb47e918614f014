//! Finds a rate that is not linear in a switch that has passed a delay.
//!
//! Under an analysis, a delay holds the switch's mean. That is all that a linear formula needs. Any other
//! would need to know when the delayed switch is on, which is lost.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{is_affine, is_switch};
use crate::compiler::model::Dynamics;
use crate::ir::walk::postorder;
use crate::ir::{Graph, Op, Slot, Statement, Term, Unary};

struct Search<'g> {
    g: &'g Graph,
    is_steady: Term,
    /// The slots that hold an earlier value of a switch.
    delayed: FxHashSet<Slot>,
}

/// The terms under some roots that jump with a switch.
#[derive(Default)]
struct Pulsed {
    all: FxHashSet<Term>,
    /// Those that do so through a delay.
    late: FxHashSet<Term>,
    first_nonlinear: Option<Term>,
}

impl Search<'_> {
    fn is_steady_choice(&self, term: Term) -> bool {
        self.g.op(term) == Op::Select && self.g.operand(term, 0) == self.is_steady
    }

    fn pulsed(&self, roots: impl IntoIterator<Item = Term>) -> Pulsed {
        let g = self.g;
        let mut found = Pulsed::default();
        // A `steady` says itself what its mean is, and a job or a test for NaN hands on no pulses.
        let is_followed = |term: Term| {
            let op = g.op(term);
            !(self.is_steady_choice(term) || op.is_job() || op == Op::Unary(Unary::IsNotFinite))
        };
        for term in postorder(g, roots, is_followed) {
            let operands = if is_followed(term) { g.operands(term) } else { Default::default() };
            let reads_late = operands.iter().any(|operand| found.late.contains(operand));
            let is_delayed = g.op(term).loaded().is_some_and(|slot| self.delayed.contains(&slot));
            if reads_late && !is_affine(g, term, |operand| found.all.contains(&operand)) {
                found.first_nonlinear.get_or_insert(term);
            }
            if is_delayed || reads_late {
                found.late.insert(term);
            }
            if is_delayed
                || is_switch(g, self.is_steady, term)
                || operands.iter().any(|operand| found.all.contains(operand))
            {
                found.all.insert(term);
            }
        }
        found
    }

    /// Whether a store keeps pulses as they are. One that mixes them with its `own` past is a filter.
    fn keeps_pulses(&self, value: Term, own: [Slot; 2], pulsed: &Pulsed) -> bool {
        let g = self.g;
        let is_own = |term: &Term| g.op(*term).loaded().is_some_and(|slot| own.contains(&slot));
        let mut choices = vec![value];
        while let Some(choice) = choices.pop() {
            if !pulsed.all.contains(&choice) {
                continue;
            }
            if g.op(choice) == Op::Select
                && !pulsed.all.contains(&g.operand(choice, 0))
                && !self.is_steady_choice(choice)
            {
                choices.extend([g.operand(choice, 1), g.operand(choice, 2)]);
            } else if !postorder(g, [choice], |term| !self.is_steady_choice(term))
                .iter()
                .any(is_own)
            {
                return true;
            }
        }
        false
    }
}

pub fn first_nonlinear_use(g: &Graph, model: &Dynamics, is_steady: Term) -> Option<Term> {
    let effects = &model.effects;
    let copies = effects.before_stages.iter().chain(&effects.after_stages);
    let copied_to: FxHashMap<_, _> = copies.map(|&(to, from)| (from, to)).collect();
    let of_rows = effects.settle.iter().chain(&effects.before_ticks).map(|(_, effect)| effect);
    let of_trees = model.trees.procedures.iter().flatten().flat_map(Statement::effects);
    let stores: Vec<_> = of_rows
        .chain(of_trees)
        .filter_map(|effect| Some((effect.target()?, effect.value())))
        .collect();

    let mut search = Search { g, is_steady, delayed: FxHashSet::default() };
    loop {
        let known = search.delayed.len();
        let pulsed = search.pulsed(stores.iter().map(|&(_, value)| value));
        for &(slot, value) in &stores {
            let own = [slot, copied_to.get(&slot).copied().unwrap_or(slot)];
            if !search.delayed.contains(&slot) && search.keeps_pulses(value, own, &pulsed) {
                search.delayed.extend(own);
            }
        }
        if search.delayed.len() == known {
            break;
        }
    }
    search.pulsed(model.continuous.states.iter().map(|state| state.first_rate)).first_nonlinear
}
