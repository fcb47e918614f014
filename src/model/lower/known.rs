//! Values that are known before the run.
//!
//! A sweep leaves some params *open*: the host writes them before each run. Asking for a value that
//! depends on one *bakes* that param, and the sweep then compiles again for each of its values.
//! An open param's value is not in the model's text, so there is no other way to learn it.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use super::Lowerer;
use crate::ir::walk::{Evaluator, Leaf};
use crate::ir::{Effect, Graph, Op, Slot, SlotInfo, Storage, Term};
use crate::model::Open;
use crate::model::design::UnitId;
use crate::nodes::FaultMessage;

#[derive(Default)]
pub struct Knowledge {
    /// For each open slot: its number among the open params, and its value in this compilation.
    open: FxHashMap<Slot, (usize, Term)>,
    /// Each remembers its results, and so serves one question only.
    without_open: Evaluator,
    with_open: Evaluator,
    baking: Evaluator,
}

fn evaluate(
    g: &Graph,
    evaluator: &mut Evaluator,
    term: Term,
    open: impl Fn(Slot) -> Option<Term>,
) -> Option<f64> {
    let leaf = |leaf: Term, _: &[f64]| {
        let same = match g.op(leaf) {
            Op::Load(slot) if g.info(slot).storage == Storage::Constant => {
                g.initial(slot).or_else(|| open(slot))
            }
            _ => g.source(leaf),
        };
        same.map_or(Leaf::Unknown, Leaf::SameAs)
    };
    g.literal(term).or_else(|| evaluator.value(g, term, leaf))
}

impl Lowerer<'_> {
    /// A slot that the host writes, in place of the value of the open param of this number.
    fn opened(&mut self, number: usize, value: f64) -> Term {
        let slot =
            self.g.add_slot(SlotInfo { is_given: true, ..SlotInfo::new(None, Storage::Constant) });
        self.knowledge.open.insert(slot, (number, self.g.constant(value)));
        self.out.given.push(slot);
        self.outputs.open.push((number, slot));
        self.g.load(slot)
    }

    pub(super) fn opened_seed(&mut self, seed: f64) -> Term {
        match self.requests.open.iter().position(|open| *open == Some(Open::Seed)) {
            Some(number) => self.opened(number, seed),
            None => self.g.constant(seed),
        }
    }

    pub(super) fn opened_param(&mut self, unit: UnitId, written: Term) -> Term {
        let found = self.requests.open.iter().enumerate().find_map(|(number, open)| match open {
            Some(Open::Param(name, value)) if *name == self.design.full_name(unit) => {
                Some((number, *value))
            }
            _ => None,
        });
        found.map_or(written, |(number, value)| self.opened(number, value))
    }

    pub(super) fn peek_at(&mut self, term: Term) -> Option<f64> {
        evaluate(self.g, &mut self.knowledge.without_open, term, |_| None)
    }

    pub(super) fn never_changes(&mut self, term: Term) -> bool {
        if self.knowledge.open.is_empty() {
            return self.peek_at(term).is_some();
        }
        let Knowledge { open, with_open, .. } = &mut self.knowledge;
        evaluate(self.g, with_open, term, |slot| Some(open.get(&slot)?.1)).is_some()
    }

    pub(super) fn bake(&mut self, term: Term) -> Option<f64> {
        if let (value @ Some(_), _) | (value, false) =
            (self.peek_at(term), self.never_changes(term))
        {
            return value;
        }
        let (Knowledge { open, baking, .. }, baked) =
            (&mut self.knowledge, RefCell::new(&mut self.outputs.baked));
        evaluate(self.g, baking, term, |slot| {
            open.get(&slot).map(|&(number, value)| {
                baked.borrow_mut().push(number);
                value
            })
        })
    }

    /// Where open params decide, a run that would have been refused fails as it starts.
    pub(super) fn is_known_to_hold(&mut self, failed: Term) -> bool {
        let known = self.peek_at(failed);
        if known.is_none() && self.never_changes(failed) {
            let fault = self.fault(FaultMessage::Invalid {
                message: "a param is out of range".into(),
                hint: "run this case alone",
            });
            self.out
                .first_checks
                .push((self.at.level, Effect::Check { failed, value: failed, fault }));
        }
        known.is_some_and(|failed| failed != 0.0)
    }
}
