//! Turns scalar instructions into a vector loop.

use rustc_hash::FxHashMap;

use super::vector::{Address, Comparison, LaneArray, OfOne, OfTwo, Table, Vector, VectorOp};
use crate::ir::{Binary, Instruction, Register, Unary};

/// Whether vectors can do an instruction's arithmetic with the same bits.
pub fn is_vector_arithmetic(instruction: &Instruction, can_round: bool) -> bool {
    use Binary::{Add, Divide, Max, Min, Multiply, Outweighs, Subtract};
    match *instruction {
        Instruction::Unary(_, Unary::Floor | Unary::Ceil, _) => can_round,
        Instruction::Unary(_, Unary::Negate | Unary::Abs | Unary::Sqrt, _) => true,
        Instruction::Unary(_, op, _) => op.gives_truth(),
        Instruction::Binary(_, Add | Subtract | Multiply | Divide | Min | Max | Outweighs, ..) => {
            true
        }
        Instruction::Binary(_, op, ..) => op.gives_truth(),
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

#[derive(Default)]
pub struct LoopBuilder {
    ops: Vec<VectorOp>,
    /// Equal operations are done once. A store makes itself the result of later loads.
    known: FxHashMap<VectorOp, Vector>,
    /// The loads among those that read an element of a lane's array, by the array's start.
    known_elements: FxHashMap<Address, Vec<VectorOp>>,
    /// An upper bound of each value that is known to be whole, and 0 or more, as the index of a search is.
    bounds: FxHashMap<Vector, f64>,
    registers: FxHashMap<Register, LaneValue>,
    /// The stores that must leave the other lanes' cells alone.
    masked: Vec<usize>,
    /// NaN in the lanes that have failed a check, and 0 in the others.
    failures: Option<Vector>,
}

impl LoopBuilder {
    fn op(&mut self, op: VectorOp) -> Vector {
        *self.known.entry(op).or_insert_with(|| {
            self.ops.push(op);
            self.ops.len() - 1
        })
    }

    fn number(&mut self, number: f64) -> Vector {
        let value = self.op(VectorOp::Constant(number.to_bits()));
        if number.fract() == 0.0 && number.is_sign_positive() {
            self.bounds.insert(value, number);
        }
        value
    }

    fn is_number(&self, value: Vector, number: f64) -> bool {
        self.ops[value] == VectorOp::Constant(number.to_bits())
    }

    fn binary(&mut self, op: OfTwo, a: Vector, b: Vector) -> Vector {
        self.op(VectorOp::Binary(op, a, b))
    }

    fn compare_with(&mut self, comparison: Comparison, a: Vector, number: f64) -> Vector {
        let number = self.number(number);
        self.op(VectorOp::Compare(comparison, a, number))
    }

    /// The value in the lanes of a mask, and 0 in the others.
    fn only_where(&mut self, mask: Vector, value: Vector) -> Vector {
        let otherwise = self.number(0.0);
        let chosen = self.op(VectorOp::Blend { mask, then: value, otherwise });
        if let Some(&bound) = self.bounds.get(&value) {
            self.bounds.insert(chosen, bound);
        }
        chosen
    }

    fn float(&mut self, register: Register) -> Vector {
        match self.registers[&register] {
            LaneValue::Float(value) => value,
            LaneValue::Mask(mask) => {
                let one = self.number(1.0);
                self.only_where(mask, one)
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

    /// Gives a register the value of an operation.
    pub fn load(&mut self, to: Register, op: VectorOp) {
        let value = self.op(op);
        self.registers.insert(to, LaneValue::Float(value));
    }

    /// Clamps an index to an array. A NaN becomes 0.
    fn clamped(&mut self, mut index: Vector, len: usize) -> Vector {
        let bound = self.bounds.get(&index).copied();
        if bound.is_none() {
            let first = self.number(0.0);
            index = self.binary(OfTwo::Greater, index, first);
        }
        if bound.is_none_or(|bound| bound >= len as f64) {
            let last = self.number((len - 1) as f64);
            index = self.binary(OfTwo::Lesser, index, last);
        }
        index
    }

    fn index(&mut self, register: Register, len: usize) -> Vector {
        let index = self.float(register);
        self.clamped(index, len)
    }

    /// It reads only the part of the table that the index can reach, since a short one is quicker.
    pub fn lookup(&mut self, to: Register, mut table: Table, index: Register) {
        let mut index = self.float(index);
        if let VectorOp::Binary(OfTwo::Add, rest, offset) = self.ops[index]
            && let VectorOp::Constant(_) = self.ops[offset]
            && self.bounds.contains_key(&index)
        {
            let offset = (self.bounds[&offset] as usize).min(table.len - 1);
            table = Table { first: table.first + offset, len: table.len - offset };
            index = rest;
        }
        if let Some(&bound) = self.bounds.get(&index) {
            table.len = table.len.min((bound as usize).saturating_add(1));
        }
        let index = self.clamped(index, table.len);
        self.load(to, VectorOp::Lookup { table, index });
    }

    pub fn load_at(&mut self, to: Register, array: LaneArray, len: usize, index: Register) {
        let load = VectorOp::LoadAt { array, index: self.index(index, len) };
        self.known_elements.entry(array.first).or_default().push(load);
        self.load(to, load);
    }

    /// A store to any element of an array outdates all that was read of it.
    fn forget(&mut self, first: Address) {
        self.known.remove(&VectorOp::Load(first));
        for load in self.known_elements.remove(&first).unwrap_or_default() {
            self.known.remove(&load);
        }
    }

    /// Stores a register for all lanes.
    pub fn store(&mut self, address: Address, register: Register) {
        let value = self.float(register);
        self.ops.push(VectorOp::Store(address, value));
        self.forget(address);
        self.known.insert(VectorOp::Load(address), value);
    }

    pub fn store_active(&mut self, address: Address, register: Register) {
        self.store(address, register);
        self.masked.push(self.ops.len() - 1);
    }

    /// Stores an element for the active lanes.
    pub fn store_at(&mut self, array: LaneArray, len: usize, index: Register, value: Register) {
        let index = self.index(index, len);
        let value = self.float(value);
        self.masked.push(self.ops.len());
        self.ops.push(VectorOp::StoreAt { array, index, value });
        self.forget(array.first);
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

    /// Notes the lanes in which a register is not 0, for [`LoopBuilder::report_failures`].
    pub fn fail_if(&mut self, register: Register) {
        // A mask is NaN or 0, and so is the `x - x` by which most checks test a state.
        let mut failed = self.mask(register);
        if let VectorOp::Compare(Comparison::NotEqual, tested, zero) = self.ops[failed]
            && matches!(self.ops[tested], VectorOp::Binary(OfTwo::Subtract, a, b) if a == b)
            && self.is_number(zero, 0.0)
        {
            failed = tested;
        }
        self.failures = Some(match self.failures {
            Some(earlier) => self.binary(OfTwo::Or, earlier, failed),
            None => failed,
        });
    }

    pub fn report_failures(&mut self, word: usize) {
        if let Some(failures) = self.failures {
            let mask = self.compare_with(Comparison::NotEqual, failures, 0.0);
            self.ops.push(VectorOp::Report(word, mask));
        }
    }

    /// Adds an instruction for which [`is_vector_arithmetic`] holds.
    pub fn arithmetic(&mut self, instruction: &Instruction) {
        let (to, held) = match *instruction {
            Instruction::Constant(to, number) => (to, LaneValue::Float(self.number(number))),
            Instruction::AgentId(to) => (to, LaneValue::Float(self.op(VectorOp::Id))),
            Instruction::Unary(to, op, x) if op.gives_truth() => {
                (to, LaneValue::Mask(self.test(op, x)))
            }
            Instruction::Unary(to, op, x) => (to, LaneValue::Float(self.of_one(op, x))),
            Instruction::Binary(to, op, a, b) if op.gives_truth() || op == Binary::Outweighs => {
                (to, LaneValue::Mask(self.compare(op, a, b)))
            }
            Instruction::Binary(to, op, a, b) => (to, LaneValue::Float(self.of_two(op, a, b))),
            Instruction::Select { to, when, then, otherwise } => {
                (to, self.select(when, then, otherwise))
            }
            _ => unreachable!("{instruction:?} is no arithmetic"),
        };
        self.registers.insert(to, held);
    }

    fn test(&mut self, op: Unary, register: Register) -> Vector {
        match op {
            Unary::IsNonZero => self.mask(register),
            Unary::IsZero => {
                let x = self.float(register);
                self.compare_with(Comparison::Equal, x, 0.0)
            }
            Unary::IsNotFinite => {
                let x = self.float(register);
                let nothing = self.binary(OfTwo::Subtract, x, x);
                self.compare_with(Comparison::NotEqual, nothing, 0.0)
            }
            _ => unreachable!("{op:?} is no test"),
        }
    }

    fn compare(&mut self, op: Binary, a: Register, b: Register) -> Vector {
        let a = self.float(a);
        let b = self.float(b);
        let comparison = match op {
            Binary::Less => VectorOp::Compare(Comparison::Less, a, b),
            Binary::LessOrEqual => VectorOp::Compare(Comparison::LessOrEqual, a, b),
            Binary::Equal => VectorOp::Compare(Comparison::Equal, a, b),
            Binary::NotEqual => VectorOp::Compare(Comparison::NotEqual, a, b),
            Binary::Outweighs => VectorOp::Compare(Comparison::Less, self.abs(b), self.abs(a)),
            _ => unreachable!("{op:?} is no comparison"),
        };
        self.op(comparison)
    }

    fn of_one(&mut self, op: Unary, register: Register) -> Vector {
        let x = self.float(register);
        match op {
            Unary::Negate => self.negated(x),
            Unary::Abs => self.abs(x),
            Unary::Sqrt => self.op(VectorOp::Unary(OfOne::Sqrt, x)),
            Unary::Floor => self.op(VectorOp::Unary(OfOne::Floor, x)),
            Unary::Ceil => self.op(VectorOp::Unary(OfOne::Ceil, x)),
            _ => unreachable!("{op:?} has no vector form"),
        }
    }

    fn negated(&mut self, x: Vector) -> Vector {
        let sign = self.number(-0.0);
        self.binary(OfTwo::Xor, x, sign)
    }

    fn abs(&mut self, x: Vector) -> Vector {
        let all_but_sign = self.op(VectorOp::Constant(u64::MAX >> 1));
        self.binary(OfTwo::And, x, all_but_sign)
    }

    fn of_two(&mut self, op: Binary, left: Register, right: Register) -> Vector {
        let a = self.float(left);
        let b = self.float(right);
        match op {
            Binary::Add => self.sum(a, b),
            Binary::Subtract => self.binary(OfTwo::Subtract, a, b),
            Binary::Multiply => match self.registers[&right] {
                LaneValue::Mask(mask) if self.bounds.contains_key(&a) => self.only_where(mask, a),
                _ => self.binary(OfTwo::Multiply, a, b),
            },
            Binary::Divide => self.binary(OfTwo::Divide, a, b),
            Binary::Min => self.minimum(a, b),
            Binary::Max => {
                let a = self.negated(a);
                let b = self.negated(b);
                let least = self.minimum(a, b);
                self.negated(least)
            }
            _ => unreachable!("{op:?} has no vector form"),
        }
    }

    fn sum(&mut self, a: Vector, b: Vector) -> Vector {
        if self.is_number(a, 0.0) && self.bounds.contains_key(&b) {
            return b;
        }
        let sum = self.binary(OfTwo::Add, a, b);
        if let (Some(a), Some(b)) = (self.bounds.get(&a), self.bounds.get(&b))
            && (a + b).is_finite()
        {
            self.bounds.insert(sum, a + b);
        }
        sum
    }

    /// Both orders together keep a NaN, and put -0 below 0.
    fn minimum(&mut self, a: Vector, b: Vector) -> Vector {
        let one = self.binary(OfTwo::Lesser, a, b);
        let other = self.binary(OfTwo::Lesser, b, a);
        self.binary(OfTwo::Or, one, other)
    }

    fn select(&mut self, when: Register, then: Register, otherwise: Register) -> LaneValue {
        let mask = self.mask(when);
        match (self.registers[&then], self.registers[&otherwise]) {
            (LaneValue::Mask(then), LaneValue::Float(zero)) if self.is_number(zero, 0.0) => {
                LaneValue::Mask(self.binary(OfTwo::And, mask, then))
            }
            (LaneValue::Float(one), LaneValue::Mask(otherwise)) if self.is_number(one, 1.0) => {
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

    /// Which operations lead to an effect.
    fn needed(&self) -> Vec<bool> {
        let mut is_needed = vec![false; self.ops.len()];
        for (at, op) in self.ops.iter().enumerate().rev() {
            is_needed[at] |= op.is_effect();
            if is_needed[at] {
                for operand in op.operands() {
                    is_needed[operand] = true;
                }
            }
        }
        is_needed
    }

    /// The loop, without what nothing needs. Unless it `is_masked`, all lanes count as active.
    pub fn finish(&self, is_masked: bool) -> Vec<VectorOp> {
        let is_needed = self.needed();
        let mut kept = Vec::new();
        if is_masked {
            kept.push(VectorOp::Active);
        }
        let mut moved_to = vec![0; self.ops.len()];
        for (at, op) in self.ops.iter().enumerate() {
            if !is_needed[at] {
                continue;
            }
            let op = op.with_operands(|old| moved_to[old]);
            if is_masked && self.masked.binary_search(&at).is_ok() {
                push_masked(&mut kept, op);
            } else {
                moved_to[at] = kept.len();
                kept.push(op);
            }
        }
        kept
    }
}

/// Has a store write back what the idle lanes hold. The first of `ops` gives the active lanes.
fn push_masked(ops: &mut Vec<VectorOp>, store: VectorOp) {
    let old = ops.len();
    let blended = old + 1;
    let blend = |then| VectorOp::Blend { mask: 0, then, otherwise: old };
    ops.extend(match store {
        VectorOp::Store(address, value) => {
            [VectorOp::Load(address), blend(value), VectorOp::Store(address, blended)]
        }
        VectorOp::StoreAt { array, index, value } => [
            VectorOp::LoadAt { array, index },
            blend(value),
            VectorOp::StoreAt { array, index, value: blended },
        ],
        _ => unreachable!("{store:?} is no store"),
    });
}
