//! Evaluates the terms that are known before the run, and notes what the code then depends on.
//!
//! A param that is written as plain numbers is a *tunable*: the code reads it from memory, so a host
//! can give it another value. Kinds still need to know things at load, and there are two ways to tell them:
//!
//! - A kind that builds on a value, such as a length, *bakes* the tunables in it. Other values of those
//!   need code of their own.
//! - A kind that only needs to know that a condition is false makes an *assumption*. The code serves all
//!   values under which that holds, and a run checks it as it starts.

use std::cell::RefCell;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::walk::{Evaluator, Leaf};
use crate::ir::{Graph, Op, Slot, SlotInfo, Storage, Term, Traits};
use crate::language::design::UnitId;
use crate::language::nodes::EvaluateConstants;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Tunable {
    Seed,
    Param(UnitId),
}

pub struct Constants<'g> {
    g: &'g Graph,
    /// Slots that only an analysis raises, and that are 0 in a run.
    flags: Vec<Slot>,
    tunables: FxHashMap<Slot, Tunable>,
    slots_of: FxHashMap<Tunable, Vec<Slot>>,
    baked: FxHashSet<Tunable>,
    /// Conditions on tunables that are false now, and that the code takes to be false.
    assumptions: IndexSet<Term>,
    /// The arrays whose cells are tunables or formulas of those, in the order in which they were made.
    arrays: Vec<Slot>,
    /// Each remembers its results, and so serves one question only.
    without_tunables: Evaluator,
    with_tunables: Evaluator,
    baking: Evaluator,
}

impl<'g> Constants<'g> {
    pub fn new(g: &'g Graph, flags: Vec<Slot>) -> Self {
        Self {
            g,
            flags,
            tunables: FxHashMap::default(),
            slots_of: FxHashMap::default(),
            baked: FxHashSet::default(),
            assumptions: IndexSet::new(),
            arrays: Vec::new(),
            without_tunables: Evaluator::default(),
            with_tunables: Evaluator::default(),
            baking: Evaluator::default(),
        }
    }

    /// Tells that a constant slot or array holds a tunable, or its next element.
    pub fn add_tunable(&mut self, tunable: Tunable, slot: Slot) {
        self.tunables.insert(slot, tunable);
        self.slots_of.entry(tunable).or_default().push(slot);
    }

    pub fn is_baked(&self, tunable: Tunable) -> bool {
        self.baked.contains(&tunable)
    }

    /// The slots of a tunable, unless it is none or is baked.
    pub fn free_slots(&self, tunable: Tunable) -> Option<&[Slot]> {
        if self.baked.contains(&tunable) {
            return None;
        }
        self.slots_of.get(&tunable).map(Vec::as_slice)
    }

    /// An array whose cells are worked out once it is known which tunables stay open.
    pub fn deferred_array(&mut self, cells: &[Term]) -> Slot {
        let array = self.g.add_slot(SlotInfo {
            len: cells.len(),
            first_cells: Some(cells.into()),
            ..SlotInfo::new(None, Storage::Constant)
        });
        self.arrays.push(array);
        array
    }

    pub fn arrays(&self) -> &[Slot] {
        &self.arrays
    }

    pub fn assumptions(&self) -> impl Iterator<Item = Term> {
        self.assumptions.iter().copied()
    }

    /// A term's value, unless it changes during the run or reads a slot that the host gives.
    pub fn unless_given(&self, evaluator: &mut Evaluator, term: Term) -> Option<f64> {
        evaluate(self.g, &self.flags, evaluator, term, |_| true)
    }
}

/// `may_read` says whether the value of a constant slot may be used.
fn evaluate(
    g: &Graph,
    flags: &[Slot],
    evaluator: &mut Evaluator,
    root: Term,
    may_read: impl Fn(Slot) -> bool,
) -> Option<f64> {
    let is_readable = |slot| g.info(slot).storage == Storage::Constant && may_read(slot);
    let leaf = |leaf: Term, operands: &[f64]| {
        let same = match g.op(leaf) {
            Op::Load(slot) if flags.contains(&slot) => return Leaf::Value(0.0),
            Op::Load(slot) if is_readable(slot) => g.initial(slot),
            Op::LoadAt(array) if is_readable(array) => {
                let cells = g.info(array).first_cells;
                cells.map(|cells| cells[(operands[0] as usize).min(cells.len() - 1)])
            }
            _ => g.source(leaf),
        };
        same.map_or(Leaf::Unknown, Leaf::SameAs)
    };
    g.literal(root).or_else(|| evaluator.value(g, root, leaf))
}

impl EvaluateConstants for Constants<'_> {
    fn is_constant(&mut self, term: Term) -> bool {
        self.present(term).is_some()
    }

    fn may_change(&mut self, root: Term) -> bool {
        let g = self.g;
        let mut seen = FxHashSet::default();
        let mut waiting = vec![root];
        while let Some(term) = waiting.pop() {
            if !g.has(term, Traits::VARYING) || !seen.insert(term) {
                continue;
            }
            let changes = match g.op(term) {
                Op::Load(slot) | Op::LoadAt(slot) => {
                    g.info(slot).storage != Storage::Constant && !self.flags.contains(&slot)
                }
                // What is not lowered yet is feedback.
                Op::Wire(_) => g.source(term).is_none(),
                _ => false,
            };
            if changes {
                return true;
            }
            waiting.extend(g.operands(term));
            waiting.extend(g.source(term));
        }
        false
    }

    fn peek(&mut self, term: Term) -> Option<f64> {
        self.present(term)?;
        let is_plain = |slot| !self.tunables.contains_key(&slot);
        evaluate(self.g, &self.flags, &mut self.without_tunables, term, is_plain)
    }

    fn present(&mut self, term: Term) -> Option<f64> {
        evaluate(self.g, &self.flags, &mut self.with_tunables, term, |_| true)
    }

    fn known(&mut self, term: Term) -> Option<f64> {
        self.present(term)?;
        let baked = RefCell::new(&mut self.baked);
        let bake = |slot| {
            baked.borrow_mut().extend(self.tunables.get(&slot));
            true
        };
        evaluate(self.g, &self.flags, &mut self.baking, term, bake)
    }

    fn is_ruled_out(&mut self, condition: Term) -> bool {
        if self.present(condition) != Some(0.0) {
            return false;
        }
        if self.peek(condition).is_none() {
            self.assumptions.insert(condition);
        }
        true
    }

    fn is_special_case(&mut self, condition: Term) -> bool {
        !self.is_ruled_out(condition) && self.known(condition).is_some()
    }

    fn array(&mut self, terms: &[Term]) -> Option<Slot> {
        if !terms.iter().all(|&term| self.is_constant(term)) {
            return None;
        }
        let numbers: Option<Vec<_>> = terms.iter().map(|&term| self.peek(term)).collect();
        Some(match numbers {
            Some(numbers) => self.g.table(numbers),
            None => self.deferred_array(terms),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GAIN: Tunable = Tunable::Param(UnitId(7));

    fn with_gain(g: &Graph, value: f64) -> (Constants<'_>, Slot) {
        let mut constants = Constants::new(g, Vec::new());
        let slot = g.slot_from(None, Storage::Constant, value);
        constants.add_tunable(GAIN, slot);
        (constants, slot)
    }

    #[test]
    fn only_building_on_its_value_bakes_a_param() {
        let g = Graph::new();
        let (mut constants, gain) = with_gain(&g, 2.0);
        let term = g.add(gain, 1.0);
        assert_eq!(constants.peek(term), None);
        assert_eq!(constants.present(term), Some(3.0));
        assert_eq!(constants.known(g.add(term, g.slot(None))), None);
        assert!(constants.free_slots(GAIN).is_some());
        assert_eq!(constants.known(term), Some(3.0));
        assert!(constants.free_slots(GAIN).is_none());
    }

    #[test]
    fn the_usual_case_is_assumed_and_a_special_one_baked() {
        let g = Graph::new();
        let (mut constants, gain) = with_gain(&g, 2.0);
        let is_zero = g.eq(gain, 0.0);
        assert!(!constants.is_special_case(is_zero));
        assert_eq!(constants.assumptions().collect::<Vec<_>>(), [is_zero]);
        assert!(constants.free_slots(GAIN).is_some());
        assert!(constants.is_special_case(g.eq(gain, 2.0)));
        assert!(constants.free_slots(GAIN).is_none());
    }
}
