//! Gives each register and slot of a program its type in C.
//!
//! The program has only floats. Those that are always 0 or 1 become an `int`, so that conditions read as such.
//!
//! A `float` cannot count beyond 2^24, nor tell one row's time from the next for long. So in single precision,
//! all that grows with the time is followed through the program. Where it stays whole it is a 64-bit integer.
//! Otherwise it is a sum of two floats, if something later needs its last digits: a difference, a remainder,
//! a rounding or a sine.

use super::compile::CutModel;
use super::precision::Precision;
use crate::ir::{
    Binary, Instruction, Kernel, Procedure, ProcedureId, Register, Slot, Storage, Unary,
};

/// A `float` surely tells each row's time from the next up to this many rows.
const MOST_ROWS_IN_A_FLOAT: f64 = (1 << 20) as f64;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum CType {
    Truth,
    Real,
    Count,
    Wide,
    /// The 53 bits of a uniform draw.
    Draw,
}

impl CType {
    /// `wide` is the name of that type.
    pub fn name(self, wide: &str) -> &str {
        match self {
            Self::Truth => "int",
            Self::Real => "double",
            Self::Count | Self::Draw => "long long",
            Self::Wide => wide,
        }
    }
}

/// What holds of all the values that a register or a slot takes.
#[derive(Clone, Copy, PartialEq)]
struct Facts {
    is_truth: bool,
    is_whole: bool,
    is_draw: bool,
    /// It may grow with the time.
    is_timed: bool,
}

impl Facts {
    /// Before any value has been seen.
    const BLANK: Self = Self { is_truth: true, is_whole: true, is_draw: true, is_timed: false };
    const REAL: Self = Self { is_truth: false, is_whole: false, is_draw: false, is_timed: false };
    const TRUTH: Self = Self { is_truth: true, is_whole: true, ..Self::REAL };

    fn number(is_whole: bool, is_timed: bool) -> Self {
        Self { is_whole, is_timed, ..Self::REAL }
    }

    fn joined(self, other: Self) -> Self {
        Self {
            is_truth: self.is_truth && other.is_truth,
            is_whole: self.is_whole && other.is_whole,
            is_draw: self.is_draw && other.is_draw,
            is_timed: self.is_timed || other.is_timed,
        }
    }

    fn is_count(self) -> bool {
        self.is_whole && self.is_timed
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Value {
    facts: Facts,
    /// It is a slot that stays a plain float, whatever is stored in it.
    is_plain: bool,
    /// Something needs more of its digits than a `float` has.
    needs_digits: bool,
}

impl Value {
    const BLANK: Self = Self { facts: Facts::BLANK, is_plain: false, needs_digits: false };
    const PLAIN: Self = Self { facts: Facts::REAL, is_plain: true, ..Self::BLANK };
}

/// How a register comes about, as far as the rules ask.
#[derive(Clone, Copy, PartialEq)]
enum Source {
    Literal(f64),
    /// A slot that stays as it is through a run.
    Constant,
    /// Any other slot, or a choice that may be one.
    Memory,
    /// A division by a whole number that is only ever rounded down, or the result of that.
    Quotient,
    Other,
}

/// The whole number above 0 that a division or a product with this literal divides by.
pub fn whole_divisor(op: Binary, literal: f64) -> Option<f64> {
    let divisor = match op {
        Binary::Divide | Binary::Remainder => literal,
        Binary::Multiply if literal < 1.0 && literal.log2().fract() == 0.0 => literal.recip(),
        _ => return None,
    };
    (divisor >= 1.0 && divisor.fract() == 0.0 && divisor < f64::from(u32::MAX)).then_some(divisor)
}

fn sources(model: &CutModel, procedure: &Procedure) -> Vec<Source> {
    let mut is_only_floored = vec![true; procedure.registers];
    for instruction in &procedure.code {
        let is_floor = matches!(instruction, Instruction::Unary(_, Unary::Floor, _));
        instruction.for_each_read(|register| is_only_floored[register as usize] &= is_floor);
    }
    let mut sources = vec![Source::Other; procedure.registers];
    for instruction in &procedure.code {
        let Some(to) = instruction.written() else { continue };
        let of = |register: Register| sources[register as usize];
        sources[to as usize] = match *instruction {
            Instruction::Constant(_, value) => Source::Literal(value),
            Instruction::Load(_, slot) if model.graph.info(slot).storage == Storage::Constant => {
                Source::Constant
            }
            Instruction::Load(..) => Source::Memory,
            Instruction::Select { then, otherwise, .. }
                if [of(then), of(otherwise)].contains(&Source::Memory) =>
            {
                Source::Memory
            }
            Instruction::Binary(_, op @ (Binary::Divide | Binary::Multiply), _, by)
                if let Source::Literal(by) = of(by)
                    && whole_divisor(op, by).is_some()
                    && is_only_floored[to as usize] =>
            {
                Source::Quotient
            }
            Instruction::Unary(_, Unary::Floor, x) if of(x) == Source::Quotient => Source::Quotient,
            _ => Source::Other,
        };
    }
    sources
}

/// The slots that the host, the solver or a kernel reads or writes as plain floats.
fn plain_slots(model: &CutModel) -> Vec<Slot> {
    let CutModel { graph, program, .. } = model;
    let mut plain: Vec<_> = program.kernels.iter().flat_map(Kernel::slots).collect();
    // The row goes with each line that a run prints.
    plain.retain(|&slot| slot != model.system.row);
    plain.push(model.system.stage);
    plain.extend(program.states.iter().map(|&(slot, _)| slot));
    plain.extend(model.outputs.ports.inputs.iter().flat_map(|port| &port.slots));
    plain.extend(model.switches().iter().flat_map(|switch| [switch.mode, switch.value]));
    for slot in graph.slots() {
        let info = graph.info(slot);
        if info.is_given || info.data.is_some() || model.solver_vector_of(slot).is_some() {
            plain.push(slot);
        }
    }
    plain
}

/// The registers of one procedure.
pub struct Registers {
    precision: Precision,
    /// From this time on, a `float` may not tell the rows apart.
    late: f64,
    values: Vec<Value>,
    sources: Vec<Source>,
}

fn type_of(value: Value, precision: Precision) -> CType {
    match value.facts {
        Facts { is_truth: true, .. } => CType::Truth,
        _ if precision == Precision::Double => CType::Real,
        Facts { is_draw: true, .. } => CType::Draw,
        facts if facts.is_count() => CType::Count,
        facts if facts.is_timed && value.needs_digits => CType::Wide,
        _ => CType::Real,
    }
}

impl Registers {
    fn facts(&self, register: Register) -> Facts {
        self.values[register as usize].facts
    }

    fn source(&self, register: Register) -> Source {
        self.sources[register as usize]
    }

    pub fn type_of(&self, register: Register) -> CType {
        type_of(self.values[register as usize], self.precision)
    }

    fn of_unary(&self, op: Unary, x: Register) -> Facts {
        let x = self.facts(x);
        match op {
            _ if op.gives_truth() => Facts::TRUTH,
            Unary::Floor | Unary::Ceil | Unary::Round => {
                Facts::number(x.is_whole || !x.is_timed, x.is_timed)
            }
            Unary::Negate | Unary::Abs => Facts::number(x.is_whole && !x.is_timed, x.is_timed),
            _ => Facts::REAL,
        }
    }

    /// Only what cannot overflow counts as whole. With `finds_counters`, what adds to a memory is timed too.
    fn of_binary(
        &self,
        to: Register,
        op: Binary,
        [left, right]: [Register; 2],
        finds_counters: bool,
    ) -> Facts {
        let a = self.facts(left);
        let b = self.facts(right);
        let Facts { is_whole, is_timed, .. } = a.joined(b);
        let literal =
            if let Source::Literal(value) = self.source(right) { Some(value) } else { None };
        match op {
            _ if op.gives_truth() || op == Binary::Outweighs => Facts::TRUTH,
            Binary::Add => {
                let counts = finds_counters
                    && is_whole
                    && literal.is_some()
                    && self.source(left) == Source::Memory;
                Facts::number(is_whole && !(a.is_timed && b.is_timed), is_timed || counts)
            }
            Binary::Subtract | Binary::Min | Binary::Max => Facts::number(is_whole, is_timed),
            _ if self.source(to) == Source::Quotient => a.joined(Facts::number(true, false)),
            Binary::Multiply => {
                let is_small = literal.is_some_and(|factor| factor.abs() < f64::from(u32::MAX));
                Facts::number(
                    is_whole && is_small && self.source(left) == Source::Quotient,
                    is_timed,
                )
            }
            // A rate or a mean, which is divided by a time, does not grow with it.
            Binary::Divide => Facts::number(false, a.is_timed),
            Binary::Remainder => Facts::number(
                is_whole && literal.and_then(|by| whole_divisor(op, by)).is_some(),
                is_timed,
            ),
            Binary::Random => Facts { is_draw: true, ..Facts::REAL },
            _ => Facts::REAL,
        }
    }

    /// Whether an operation on two values needs their last digits, whatever becomes of its result.
    fn cancels(&self, op: Binary, operands: [Register; 2]) -> bool {
        let is_late = |source| matches!(source, Source::Literal(time) if time.is_finite() && time.abs() > self.late);
        let sources = operands.map(|register| self.source(register));
        let are_timed = operands.iter().all(|&register| self.facts(register).is_timed);
        match op {
            Binary::Remainder => true,
            Binary::Subtract => {
                are_timed
                    || sources.iter().any(|it| matches!(it, Source::Literal(_) | Source::Constant))
            }
            Binary::Add => are_timed,
            _ => op.gives_truth() && (are_timed || sources.into_iter().any(is_late)),
        }
    }

    /// The type in which an operation takes its operands.
    pub fn domain(&self, instruction: &Instruction) -> CType {
        let result = instruction.written().map_or(CType::Real, |to| self.type_of(to));
        let mut operands = Facts::BLANK;
        instruction.for_each_read(|register| operands = operands.joined(self.facts(register)));
        if self.precision == Precision::Double || !(operands.is_timed || result == CType::Count) {
            return CType::Real;
        }
        match *instruction {
            _ if matches!(result, CType::Count | CType::Wide) => result,
            Instruction::Unary(_, op, _) => match op {
                Unary::Sin
                | Unary::Cos
                | Unary::Tan
                | Unary::Floor
                | Unary::Ceil
                | Unary::Round => CType::Wide,
                _ if op.gives_truth() && operands.is_whole => CType::Count,
                _ => CType::Real,
            },
            Instruction::Binary(_, op, ..) if op.gives_truth() && operands.is_whole => CType::Count,
            Instruction::Binary(_, op, a, b) if self.cancels(op, [a, b]) => CType::Wide,
            _ => CType::Real,
        }
    }

    /// Works out the facts of all registers, and adds them to the slots that they are stored in.
    fn follow(&mut self, procedure: &Procedure, slots: &mut [Value], finds_counters: bool) {
        for instruction in &procedure.code {
            let facts = match *instruction {
                Instruction::Store(slot, value)
                | Instruction::StoreAt { array: slot, value, .. } => {
                    let stored = &mut slots[slot.0 as usize];
                    if !stored.is_plain {
                        stored.facts = stored.facts.joined(self.facts(value));
                    }
                    continue;
                }
                Instruction::Constant(_, value) if value.to_bits() == 0 || value == 1.0 => {
                    Facts::TRUTH
                }
                Instruction::Constant(_, value) => Facts::number(value.floor() == value, false),
                Instruction::Unary(_, op, x) => self.of_unary(op, x),
                Instruction::Binary(to, op, a, b) => self.of_binary(to, op, [a, b], finds_counters),
                Instruction::Select { then, otherwise, .. } => {
                    self.facts(then).joined(self.facts(otherwise))
                }
                Instruction::Move { from, .. } => self.facts(from),
                _ => instruction.slot().map_or(Facts::REAL, |slot| slots[slot.0 as usize].facts),
            };
            if let Some(to) = instruction.written() {
                self.values[to as usize].facts = self.facts(to).joined(facts);
            }
        }
    }

    /// Passes the need for digits back from each result to what it is made of.
    fn follow_back(&mut self, procedure: &Procedure, slots: &mut [Value]) {
        for instruction in procedure.code.iter().rev() {
            let is_needed =
                instruction.written().is_some_and(|to| self.values[to as usize].needs_digits);
            let is_wide = self.domain(instruction) == CType::Wide;
            let mut need = |register: Register, is_needed: bool| {
                self.values[register as usize].needs_digits |= is_needed
            };
            match *instruction {
                Instruction::Store(slot, value)
                | Instruction::StoreAt { array: slot, value, .. } => {
                    let stored = slots[slot.0 as usize];
                    need(value, stored.needs_digits && stored.facts.is_timed);
                }
                _ if let Some(slot) = instruction.slot() => {
                    slots[slot.0 as usize].needs_digits |= is_needed
                }
                _ => instruction.for_each_read(|register| need(register, is_wide)),
            }
        }
    }
}

pub struct Types {
    precision: Precision,
    slots: Vec<Value>,
    procedures: Vec<Registers>,
}

impl Types {
    pub fn of(model: &CutModel) -> Self {
        let precision = model.precision;
        let procedures = &model.program.procedures;
        let registers = |procedure: &Procedure| Registers {
            precision,
            late: MOST_ROWS_IN_A_FLOAT * model.clock.dt,
            values: vec![Value::BLANK; procedure.registers],
            sources: sources(model, procedure),
        };
        let mut types = Self {
            precision,
            slots: vec![Value::BLANK; model.graph.slots().len()],
            procedures: procedures.iter().map(registers).collect(),
        };
        types.slots[model.system.row.0 as usize].facts = Facts::number(true, true);
        for slot in plain_slots(model) {
            types.slots[slot.0 as usize] = Value::PLAIN;
        }
        // Counters are looked for only once it is known what is whole.
        for finds_counters in [false, true] {
            types.settle(model, |registers, procedure, slots| {
                registers.follow(procedure, slots, finds_counters)
            });
        }
        types.settle(model, Registers::follow_back);
        types
    }

    /// Repeats a pass over all procedures until the slots stay as they are.
    fn settle(
        &mut self,
        model: &CutModel,
        pass: impl Fn(&mut Registers, &Procedure, &mut [Value]),
    ) {
        loop {
            let before = self.slots.clone();
            for (registers, procedure) in self.procedures.iter_mut().zip(&model.program.procedures)
            {
                pass(registers, procedure, &mut self.slots);
            }
            if self.slots == before {
                return;
            }
        }
    }

    pub fn of_slot(&self, slot: Slot) -> CType {
        type_of(self.slots[slot.0 as usize], self.precision)
    }

    pub fn registers(&self, procedure: ProcedureId) -> &Registers {
        &self.procedures[procedure.0 as usize]
    }
}
