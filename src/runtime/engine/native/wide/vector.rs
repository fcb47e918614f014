//! A vector loop: straight code that does the same for many lanes, a vector at a time.
//!
//! The operations are those that every instruction set has. A comparison gives a mask, which has
//! all bits set in the lanes where it holds.

use rustc_hash::FxHashMap;

use crate::ir::{Binary, Instruction, Register, Unary};

/// How a compiled loop is called. `columns` is the memory as the first lane sees it, and `first` is
/// that lane's id. `count` is a multiple of the vectors' width, and above 0. The scratch starts
/// with a word for each report.
#[cfg(target_arch = "x86_64")]
pub type LoopFunction = unsafe extern "sysv64" fn(
    columns: *mut f64,
    shared: *const f64,
    scratch: *mut f64,
    count: usize,
    active: u64,
    first: usize,
);
#[cfg(not(target_arch = "x86_64"))]
pub type LoopFunction = unsafe extern "C" fn(*mut f64, *const f64, *mut f64, usize, u64, usize);

/// The position of the operation that gives a value.
pub type Vector = usize;

/// Where the first lane's cell is. Those of the other lanes follow it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    Column(isize),
    Scratch(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OfOne {
    Sqrt,
    Floor,
    Ceil,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OfTwo {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// `a < b ? a : b`.
    Lesser,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    Constant(u64),
    /// A cell that is the same for all lanes.
    Shared(usize),
    /// Each lane's id.
    Id,
    /// The mask of the lanes that take part.
    Active,
    Load(Address),
    Unary(OfOne, Vector),
    Binary(OfTwo, Vector, Vector),
    Compare(Comparison, Vector, Vector),
    Blend {
        mask: Vector,
        then: Vector,
        otherwise: Vector,
    },
    Store(Address, Vector),
    /// Sets a bit, in the scratch's word of this number, for each lane of a mask.
    Report(usize, Vector),
}

impl VectorOp {
    pub fn operands(mut self) -> impl Iterator<Item = Vector> {
        self.operands_mut().map(|operand| operand.copied()).into_iter().flatten()
    }

    fn operands_mut(&mut self) -> [Option<&mut Vector>; 3] {
        match self {
            Self::Constant(_) | Self::Shared(_) | Self::Id | Self::Active | Self::Load(_) => {
                [None, None, None]
            }
            Self::Unary(_, a) | Self::Store(_, a) | Self::Report(_, a) => [Some(a), None, None],
            Self::Binary(_, a, b) | Self::Compare(_, a, b) => [Some(a), Some(b), None],
            Self::Blend { mask, then, otherwise } => [Some(mask), Some(then), Some(otherwise)],
        }
    }

    /// Whether it is the same in every turn of the loop.
    pub fn is_invariant(self) -> bool {
        matches!(self, Self::Constant(_) | Self::Shared(_))
    }

    pub fn uses_scratch(self) -> bool {
        use Address::Scratch;
        matches!(self, Self::Load(Scratch(_)) | Self::Store(Scratch(_), _) | Self::Report(..))
    }

    fn is_effect(self) -> bool {
        matches!(self, Self::Store(..) | Self::Report(..))
    }
}

/// Whether vectors can do an instruction's arithmetic with the same bits.
pub fn is_vector_arithmetic(instruction: &Instruction, can_round: bool) -> bool {
    match *instruction {
        Instruction::Unary(_, Unary::Floor | Unary::Ceil, _) => can_round,
        Instruction::Unary(_, op, _) => {
            matches!(op, Unary::Negate | Unary::Abs | Unary::Sqrt) || op.gives_truth()
        }
        Instruction::Binary(_, op, ..) => {
            use Binary::{Add, Divide, Max, Min, Multiply, Outweighs, Subtract};
            matches!(op, Add | Subtract | Multiply | Divide | Min | Max | Outweighs)
                || op.gives_truth()
        }
        Instruction::Constant(..) | Instruction::Select { .. } | Instruction::AgentId(_) => true,
        _ => false,
    }
}

/// What a register holds. A comparison stays a mask unless something needs it as a float.
#[derive(Clone, Copy)]
enum LaneValue {
    Float(Vector),
    Mask(Vector),
}

/// Turns scalar instructions into a vector loop.
#[derive(Default)]
pub struct LoopBuilder {
    ops: Vec<VectorOp>,
    /// Equal operations are done once. A store makes itself the result of later loads.
    known: FxHashMap<VectorOp, Vector>,
    registers: FxHashMap<Register, LaneValue>,
    /// The stores that must leave the other lanes' cells alone.
    masked: Vec<usize>,
}

impl LoopBuilder {
    fn op(&mut self, op: VectorOp) -> Vector {
        *self.known.entry(op).or_insert_with(|| {
            self.ops.push(op);
            self.ops.len() - 1
        })
    }

    fn number(&mut self, number: f64) -> Vector {
        self.op(VectorOp::Constant(number.to_bits()))
    }

    fn binary(&mut self, op: OfTwo, a: Vector, b: Vector) -> Vector {
        self.op(VectorOp::Binary(op, a, b))
    }

    fn compare_with(&mut self, comparison: Comparison, a: Vector, number: f64) -> Vector {
        let number = self.number(number);
        self.op(VectorOp::Compare(comparison, a, number))
    }

    fn negated(&mut self, x: Vector) -> Vector {
        let sign = self.number(-0.0);
        self.binary(OfTwo::Xor, x, sign)
    }

    /// Both orders together keep a NaN, and put -0 below 0.
    fn minimum(&mut self, a: Vector, b: Vector) -> Vector {
        let one = self.binary(OfTwo::Lesser, a, b);
        let other = self.binary(OfTwo::Lesser, b, a);
        self.binary(OfTwo::Or, one, other)
    }

    fn float(&mut self, register: Register) -> Vector {
        match self.registers[&register] {
            LaneValue::Float(value) => value,
            LaneValue::Mask(mask) => {
                let one = self.number(1.0);
                self.binary(OfTwo::And, mask, one)
            }
        }
    }

    fn mask(&mut self, register: Register) -> Vector {
        match self.registers[&register] {
            LaneValue::Float(value) => self.compare_with(Comparison::NotEqual, value, 0.0),
            LaneValue::Mask(mask) => mask,
        }
    }

    pub fn holds(&self, register: Register) -> bool {
        self.registers.contains_key(&register)
    }

    /// Gives a register the value of an operation that has no operands.
    pub fn load(&mut self, to: Register, op: VectorOp) {
        let value = self.op(op);
        self.registers.insert(to, LaneValue::Float(value));
    }

    /// Stores a register for all lanes.
    pub fn store(&mut self, address: Address, register: Register) {
        let value = self.float(register);
        self.ops.push(VectorOp::Store(address, value));
        self.known.insert(VectorOp::Load(address), value);
    }

    pub fn store_active(&mut self, address: Address, register: Register) {
        self.store(address, register);
        self.masked.push(self.ops.len() - 1);
    }

    /// Reports the lanes in which a register is not 0.
    pub fn report(&mut self, word: usize, register: Register) {
        let mask = self.mask(register);
        self.ops.push(VectorOp::Report(word, mask));
    }

    pub fn report_below(&mut self, word: usize, register: Register, limit: f64) {
        let value = self.float(register);
        let mask = self.compare_with(Comparison::Less, value, limit);
        self.ops.push(VectorOp::Report(word, mask));
    }

    /// Adds an instruction for which [`is_vector_arithmetic`] holds.
    pub fn arithmetic(&mut self, instruction: &Instruction) {
        let (to, held) = match *instruction {
            Instruction::Constant(to, number) => (to, LaneValue::Float(self.number(number))),
            Instruction::AgentId(to) => (to, LaneValue::Float(self.op(VectorOp::Id))),
            Instruction::Unary(to, op, x) => (to, self.of_one(op, x)),
            Instruction::Binary(to, op, a, b) => (to, self.of_two(op, a, b)),
            Instruction::Select { to, when, then, otherwise } => {
                (to, self.select(when, then, otherwise))
            }
            _ => unreachable!("{instruction:?} is no arithmetic"),
        };
        self.registers.insert(to, held);
    }

    fn of_one(&mut self, op: Unary, register: Register) -> LaneValue {
        if op == Unary::IsNonZero {
            return LaneValue::Mask(self.mask(register));
        }
        let x = self.float(register);
        LaneValue::Float(match op {
            Unary::IsZero => return LaneValue::Mask(self.compare_with(Comparison::Equal, x, 0.0)),
            Unary::IsNotFinite => {
                let nothing = self.binary(OfTwo::Subtract, x, x);
                return LaneValue::Mask(self.compare_with(Comparison::NotEqual, nothing, 0.0));
            }
            Unary::Negate => self.negated(x),
            Unary::Abs => self.abs(x),
            Unary::Sqrt => self.op(VectorOp::Unary(OfOne::Sqrt, x)),
            Unary::Floor => self.op(VectorOp::Unary(OfOne::Floor, x)),
            Unary::Ceil => self.op(VectorOp::Unary(OfOne::Ceil, x)),
            _ => unreachable!("{op:?} has no vector form"),
        })
    }

    fn abs(&mut self, x: Vector) -> Vector {
        let all_but_sign = self.op(VectorOp::Constant(u64::MAX >> 1));
        self.binary(OfTwo::And, x, all_but_sign)
    }

    fn of_two(&mut self, op: Binary, a: Register, b: Register) -> LaneValue {
        let a = self.float(a);
        let b = self.float(b);
        let mut compare =
            |comparison| LaneValue::Mask(self.op(VectorOp::Compare(comparison, a, b)));
        LaneValue::Float(match op {
            Binary::Less => return compare(Comparison::Less),
            Binary::LessOrEqual => return compare(Comparison::LessOrEqual),
            Binary::Equal => return compare(Comparison::Equal),
            Binary::NotEqual => return compare(Comparison::NotEqual),
            Binary::Outweighs => {
                let a = self.abs(a);
                let b = self.abs(b);
                return LaneValue::Mask(self.op(VectorOp::Compare(Comparison::Less, b, a)));
            }
            Binary::Add => self.binary(OfTwo::Add, a, b),
            Binary::Subtract => self.binary(OfTwo::Subtract, a, b),
            Binary::Multiply => self.binary(OfTwo::Multiply, a, b),
            Binary::Divide => self.binary(OfTwo::Divide, a, b),
            Binary::Min => self.minimum(a, b),
            Binary::Max => {
                let a = self.negated(a);
                let b = self.negated(b);
                let least = self.minimum(a, b);
                self.negated(least)
            }
            _ => unreachable!("{op:?} has no vector form"),
        })
    }

    fn select(&mut self, when: Register, then: Register, otherwise: Register) -> LaneValue {
        let mask = self.mask(when);
        let is =
            |value: Vector, number: f64| self.ops[value] == VectorOp::Constant(number.to_bits());
        match (self.registers[&then], self.registers[&otherwise]) {
            (LaneValue::Mask(then), LaneValue::Float(zero)) if is(zero, 0.0) => {
                LaneValue::Mask(self.binary(OfTwo::And, mask, then))
            }
            (LaneValue::Float(one), LaneValue::Mask(otherwise)) if is(one, 1.0) => {
                LaneValue::Mask(self.binary(OfTwo::Or, mask, otherwise))
            }
            _ => {
                let then = self.float(then);
                let otherwise = self.float(otherwise);
                LaneValue::Float(self.op(VectorOp::Blend { mask, then, otherwise }))
            }
        }
    }

    pub fn has_masked_stores(&self) -> bool {
        !self.masked.is_empty()
    }

    /// The loop, without what nothing needs. Unless it `is_masked`, all lanes count as active.
    pub fn finish(&self, is_masked: bool) -> Vec<VectorOp> {
        let mut is_needed = vec![false; self.ops.len()];
        for (at, op) in self.ops.iter().enumerate().rev() {
            is_needed[at] |= op.is_effect();
            if is_needed[at] {
                op.operands().for_each(|operand| is_needed[operand] = true);
            }
        }
        let mut kept = Vec::from_iter(is_masked.then_some(VectorOp::Active));
        let mut moved_to = vec![0; self.ops.len()];
        for (at, mut op) in self.ops.iter().copied().enumerate().filter(|op| is_needed[op.0]) {
            op.operands_mut().into_iter().flatten().for_each(|old| *old = moved_to[*old]);
            if let VectorOp::Store(address, then) = op
                && is_masked
                && self.masked.binary_search(&at).is_ok()
            {
                let otherwise = kept.len();
                kept.extend([
                    VectorOp::Load(address),
                    VectorOp::Blend { mask: 0, then, otherwise },
                ]);
                op = VectorOp::Store(address, otherwise + 1);
            }
            moved_to[at] = kept.len();
            kept.push(op);
        }
        kept
    }
}
