//! The arena of terms and slots. Equal terms are one term.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;

use super::{Binary, Level, Op, Origin, Slot, SlotInfo, SlotRole, Storage, Term, Traits, Unary};

pub type Operands = SmallVec<[Term; 4]>;

#[derive(Clone, Copy)]
struct Facts {
    traits: Traits,
    is_truth: bool,
    origin: Origin,
}

/// Methods take `&self`, so that formulas nest as they do on paper.
pub struct Graph {
    terms: RefCell<IndexMap<(Op, Operands), Facts, FxBuildHasher>>,
    /// What each wire stands for, and the group whose elements that is a loop over.
    wires: RefCell<Vec<(Option<Term>, Level)>>,
    slots: RefCell<Vec<SlotInfo>>,
    unknowns: Cell<u32>,
    /// Given to every new term and slot.
    pub origin: Cell<Origin>,
}

/// A term, or a number that becomes one.
pub trait Operand: Copy {
    fn term(self, graph: &Graph) -> Term;
}

impl Operand for Term {
    fn term(self, _: &Graph) -> Term {
        self
    }
}

impl Operand for f64 {
    fn term(self, graph: &Graph) -> Term {
        graph.constant(self)
    }
}

impl Operand for Slot {
    fn term(self, graph: &Graph) -> Term {
        graph.load(self)
    }
}

macro_rules! shorthands {
    (unary $($name:ident $op:ident),*; binary $($name2:ident $op2:ident),*) => {
        $(pub fn $name(&self, x: impl Operand) -> Term {
            self.unary(Unary::$op, x.term(self))
        })*
        $(pub fn $name2(&self, a: impl Operand, b: impl Operand) -> Term {
            self.binary(Binary::$op2, a.term(self), b.term(self))
        })*
    };
}

impl Graph {
    pub fn new() -> Self {
        Self {
            terms: RefCell::default(),
            wires: RefCell::default(),
            slots: RefCell::default(),
            unknowns: Cell::new(0),
            origin: Cell::new(Origin::NONE),
        }
    }

    pub fn term_count(&self) -> usize {
        self.terms.borrow().len()
    }

    pub fn op(&self, term: Term) -> Op {
        self.read(term, |key, _| key.0)
    }

    pub fn operands(&self, term: Term) -> Operands {
        self.read(term, |key, _| Operands::from_slice(&key.1))
    }

    pub fn operand(&self, term: Term, index: usize) -> Term {
        self.read(term, |key, _| key.1[index])
    }

    pub fn is_leaf(&self, term: Term) -> bool {
        self.read(term, |key, _| key.1.is_empty())
    }

    pub fn has(&self, term: Term, traits: Traits) -> bool {
        self.read(term, |_, facts| facts.traits.any(traits))
    }

    /// Whether the term is sure to be 0 or 1.
    pub fn is_truth(&self, term: Term) -> bool {
        self.read(term, |_, facts| facts.is_truth)
    }

    pub fn origin_of(&self, term: Term) -> Origin {
        self.read(term, |_, facts| facts.origin)
    }

    pub fn literal(&self, term: Term) -> Option<f64> {
        if let Op::Constant(bits) = self.op(term) { Some(f64::from_bits(bits)) } else { None }
    }

    fn read<R>(&self, term: Term, with: impl FnOnce(&(Op, Operands), &Facts) -> R) -> R {
        let terms = self.terms.borrow();
        let (key, facts) = terms.get_index(term.0 as usize).expect("a term of this graph");
        with(key, facts)
    }

    /// The term as given, with no folding.
    pub(super) fn intern(&self, op: Op, operands: &[Term]) -> Term {
        let facts = self.facts(op, operands);
        let mut terms = self.terms.borrow_mut();
        let entry = terms.entry((op, Operands::from_slice(operands)));
        let term = Term(entry.index() as u32);
        entry.or_insert(facts);
        term
    }

    fn facts(&self, op: Op, operands: &[Term]) -> Facts {
        let inherited = operands.iter().fold(Traits::NONE, |traits, &operand| {
            traits | self.read(operand, |_, facts| facts.traits)
        });
        let when = |condition: bool, traits| if condition { traits } else { Traits::NONE };
        let job = Traits::JOB | Traits::VARYING;
        let traits = match op {
            Op::Load(slot) | Op::LoadAt(slot) | Op::LoadAcross(slot) => {
                let info = &self.slots.borrow()[slot.0 as usize];
                let is_own = info.level.is_some() && op != Op::LoadAcross(slot);
                let varies = info.storage != Storage::Constant;
                inherited | when(is_own, Traits::AGENT) | when(varies, Traits::VARYING)
            }
            Op::AgentId => Traits::AGENT,
            Op::Wire(index) => {
                let is_loop = self.wires.borrow()[index as usize].1.is_some();
                Traits::UNRESOLVED | Traits::VARYING | when(is_loop, Traits::AGENT)
            }
            Op::Phased => inherited | Traits::UNRESOLVED | Traits::VARYING,
            Op::Unknown(_) => Traits::UNKNOWN | Traits::VARYING,
            Op::Pair(_) | Op::Other => {
                inherited.without(Traits::AGENT) | Traits::PAIR | Traits::VARYING
            }
            Op::Column(_) | Op::Array(_) | Op::Grid { .. } => {
                inherited.without(Traits::AGENT) | job
            }
            Op::Query(spec) => {
                inherited.without(Traits::PAIR) | job | when(spec.dimensions > 0, Traits::AGENT)
            }
            Op::Solve(_) => inherited.without(Traits::UNKNOWN) | job,
            Op::Fmu(_) => inherited | job,
            _ => inherited,
        };
        let is_truth = match op {
            Op::Constant(bits) => bits == 0 || bits == 1f64.to_bits(),
            Op::Unary(op) => op.gives_truth(),
            Op::Binary(op) => op.gives_truth(),
            Op::Select => operands[1..].iter().all(|&arm| self.is_truth(arm)),
            _ => false,
        };
        Facts {
            traits: traits | when(op.is_slow(), Traits::SLOW),
            is_truth,
            origin: self.origin.get(),
        }
    }

    pub fn constant(&self, value: f64) -> Term {
        self.intern(Op::Constant(value.to_bits()), &[])
    }

    pub fn load(&self, slot: Slot) -> Term {
        self.intern(Op::Load(slot), &[])
    }

    pub fn load_at(&self, array: Slot, index: impl Operand) -> Term {
        self.make(Op::LoadAt(array), &[index.term(self)])
    }

    pub fn unary(&self, op: Unary, x: Term) -> Term {
        self.make(Op::Unary(op), &[x])
    }

    pub fn binary(&self, op: Binary, a: Term, b: Term) -> Term {
        self.make(Op::Binary(op), &[a, b])
    }

    shorthands! {
        unary neg Negate, abs Abs, sqrt Sqrt, floor Floor, ceil Ceil, not IsZero,
            truth IsNonZero, not_finite IsNotFinite, sin Sin, cos Cos, log Log;
        binary add Add, sub Subtract, mul Multiply, div Divide, min Min, max Max, lt Less,
            le LessOrEqual, eq Equal, ne NotEqual, rem Remainder, random Random
    }

    pub fn select(&self, when: impl Operand, then: impl Operand, otherwise: impl Operand) -> Term {
        self.make(Op::Select, &[when.term(self), then.term(self), otherwise.term(self)])
    }

    pub fn and(&self, a: impl Operand, b: impl Operand) -> Term {
        self.select(a, self.truth(b), 0.0)
    }

    pub fn or(&self, a: impl Operand, b: impl Operand) -> Term {
        self.select(a, 1.0, self.truth(b))
    }

    pub fn clamp(&self, x: impl Operand, lower: impl Operand, upper: impl Operand) -> Term {
        self.min(self.max(x, lower), upper)
    }

    /// The term at an index, by bisection. An index beyond the end picks the last.
    pub fn choose(&self, index: Term, terms: &[Term]) -> Term {
        self.choose_from(index, 0, terms)
    }

    fn choose_from(&self, index: Term, first: usize, terms: &[Term]) -> Term {
        if let [only] = terms {
            return *only;
        }
        let (low, high) = terms.split_at(terms.len() / 2);
        let middle = first + low.len();
        let low = self.choose_from(index, first, low);
        let high = self.choose_from(index, middle, high);
        self.select(self.lt(index, middle as f64), low, high)
    }

    /// Adds from left to right; 0 for no terms.
    pub fn sum(&self, terms: impl IntoIterator<Item = Term>) -> Term {
        terms.into_iter().reduce(|a, b| self.add(a, b)).unwrap_or_else(|| self.constant(0.0))
    }

    pub fn phased(&self, tick: Term, settle: Term, stage: Term) -> Term {
        self.make(Op::Phased, &[tick, settle, stage])
    }

    pub fn output(&self, job: Term, index: usize) -> Term {
        self.intern(Op::Output(index as u32), &[job])
    }

    pub fn unknown(&self) -> Term {
        self.intern(Op::Unknown(self.unknowns.replace(self.unknowns.get() + 1)), &[])
    }

    pub fn wire(&self) -> Term {
        self.wire_over(None)
    }

    /// With a group, a wire for a loop over its [`elements`](super::elements).
    pub fn wire_over(&self, group: Level) -> Term {
        let index = self.wires.borrow().len() as u32;
        self.wires.borrow_mut().push((None, group));
        self.intern(Op::Wire(index), &[])
    }

    pub fn connect(&self, wire: Term, source: Term) {
        if let Op::Wire(index) = self.op(wire) {
            self.wires.borrow_mut()[index as usize].0 = Some(source);
        }
    }

    /// What `term` stands for, if it is a wire that is connected.
    pub fn source(&self, term: Term) -> Option<Term> {
        let Op::Wire(index) = self.op(term) else { return None };
        self.wires.borrow()[index as usize].0
    }

    pub fn group_of_wire(&self, term: Term) -> Level {
        let Op::Wire(index) = self.op(term) else { return None };
        self.wires.borrow()[index as usize].1
    }

    /// The operand of a term at a position, if it has so many.
    pub fn try_operand(&self, term: Term, index: usize) -> Option<Term> {
        self.read(term, |key, _| key.1.get(index).copied())
    }

    pub fn add_slot(&self, info: SlotInfo) -> Slot {
        let mut slots = self.slots.borrow_mut();
        slots.push(SlotInfo { origin: self.origin.get(), ..info });
        Slot(slots.len() as u32 - 1)
    }

    /// A slot that starts at 0.
    pub fn slot(&self, level: Level) -> Slot {
        self.add_slot(SlotInfo::new(level, Storage::Changing))
    }

    /// A slot whose value is not needed beyond the present agent's turn.
    pub fn local(&self, level: Level) -> Slot {
        let storage = if level.is_some() { Storage::Local } else { Storage::Changing };
        self.add_slot(SlotInfo { is_scratch: true, ..SlotInfo::new(level, storage) })
    }

    pub fn slot_from(&self, level: Level, storage: Storage, initial: impl Operand) -> Slot {
        self.add_slot(SlotInfo {
            initial: Some(initial.term(self)),
            ..SlotInfo::new(level, storage)
        })
    }

    /// A constant array, which must not be empty.
    pub fn table(&self, data: impl Into<Vec<f64>>) -> Slot {
        self.shared_table(Arc::new(data.into()))
    }

    /// The same. A long array that the graph holds already keeps its slot, so that the columns of one
    /// log share their times, and the search of those.
    pub fn shared_table(&self, data: Arc<Vec<f64>>) -> Slot {
        /// A shorter array is not worth a look at all slots.
        const SHORTEST_SHARED: usize = 1000;
        let holds_it =
            |info: &SlotInfo| info.data.as_ref().is_some_and(|own| Arc::ptr_eq(own, &data));
        if data.len() >= SHORTEST_SHARED
            && Arc::strong_count(&data) > 1
            && let Some(slot) = self.slots.borrow().iter().position(holds_it)
        {
            return Slot(slot as u32);
        }
        let len = data.len();
        let data = Some(data);
        self.add_slot(SlotInfo { len, data, ..SlotInfo::new(None, Storage::Constant) })
    }

    /// A slot's level and storage must stay, since the traits of terms rest on them.
    pub fn change_slot(&self, slot: Slot, change: impl FnOnce(&mut SlotInfo)) {
        change(&mut self.slots.borrow_mut()[slot.0 as usize]);
    }

    /// Says in a word or two what a slot is to its node, and returns the slot.
    pub fn called(&self, role: &'static str, slot: Slot) -> Slot {
        self.with_role(SlotRole::Called(role), slot)
    }

    pub fn with_role(&self, role: SlotRole, slot: Slot) -> Slot {
        self.change_slot(slot, |info| info.role = role);
        slot
    }

    pub fn info(&self, slot: Slot) -> SlotInfo {
        self.slots.borrow()[slot.0 as usize].clone()
    }

    pub fn initial(&self, slot: Slot) -> Option<Term> {
        self.slots.borrow()[slot.0 as usize].initial
    }

    pub fn first_cells(&self, slot: Slot) -> Vec<Term> {
        self.slots.borrow()[slot.0 as usize].first_cells.as_deref().unwrap_or_default().to_vec()
    }

    pub fn level(&self, slot: Slot) -> Level {
        self.slots.borrow()[slot.0 as usize].level
    }

    pub fn slots(&self) -> impl ExactSizeIterator<Item = Slot> + use<> {
        (0..self.slots.borrow().len() as u32).map(Slot)
    }
}
