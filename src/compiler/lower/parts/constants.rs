//! Constant evaluation: the values of terms that are known before the run.
//!
//! A sweep leaves some params *open*: the host writes them before each run. Asking for a value that
//! depends on one *bakes* that param, and the sweep then compiles again for each of its values.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::ir::walk::{Evaluator, Leaf};
use crate::ir::{Graph, Op, Slot, SlotInfo, Storage, Term};

#[derive(Default)]
pub struct ConstantEvaluator {
    /// For each open slot: its number among the open params, and its value in this compilation.
    open: FxHashMap<Slot, (usize, Term)>,
    baked: Vec<usize>,
    /// Each remembers its results, and so serves one question only.
    without_open: Evaluator,
    with_open: Evaluator,
    baking: Evaluator,
}

impl ConstantEvaluator {
    /// Makes the slot that the host writes for the open param of this number.
    pub fn open(&mut self, g: &Graph, number: usize, value: f64) -> Slot {
        let slot =
            g.add_slot(SlotInfo { is_given: true, ..SlotInfo::new(None, Storage::Constant) });
        self.open.insert(slot, (number, g.constant(value)));
        slot
    }

    /// The term's value, unless it changes during the run or depends on an open param.
    pub fn peek(&mut self, g: &Graph, term: Term) -> Option<f64> {
        evaluate(g, &mut self.without_open, term, |_| None)
    }

    /// Whether the term keeps one value through a run.
    pub fn is_constant(&mut self, g: &Graph, term: Term) -> bool {
        if self.open.is_empty() {
            return self.peek(g, term).is_some();
        }
        self.present(g, term).is_some()
    }

    /// The value of a constant term in this compilation. It bakes nothing.
    pub fn present(&mut self, g: &Graph, term: Term) -> Option<f64> {
        evaluate(g, &mut self.with_open, term, |slot| Some(self.open.get(&slot)?.1))
    }

    /// The value of a constant term. The open params that it depends on are baked.
    pub fn bake(&mut self, g: &Graph, term: Term) -> Option<f64> {
        let value = self.peek(g, term);
        if !self.is_constant(g, term) || value.is_some() {
            return value;
        }
        let baked = RefCell::new(&mut self.baked);
        evaluate(g, &mut self.baking, term, |slot| {
            let &(number, value) = self.open.get(&slot)?;
            baked.borrow_mut().push(number);
            Some(value)
        })
    }

    /// The numbers of the open params that were baked.
    pub fn baked(&self) -> &[usize] {
        &self.baked
    }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_asking_for_its_value_bakes_an_open_param() {
        let g = Graph::new();
        let mut constants = ConstantEvaluator::default();
        let term = g.add(constants.open(&g, 7, 2.0), 1.0);
        assert_eq!(constants.peek(&g, term), None);
        assert!(constants.is_constant(&g, term));
        assert_eq!(constants.bake(&g, g.add(term, g.slot(None))), None);
        assert!(constants.baked().is_empty());
        assert_eq!(constants.bake(&g, term), Some(3.0));
        assert!(constants.baked().contains(&7));
    }
}
