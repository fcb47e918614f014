//! Loop rerolling: finds code that repeats itself over evenly spaced slots.
//!
//! A model that is written as many like signals, as a script or an import writes it, has no loop that
//! the IR could know. As straight code it overflows the processor's caches. As a loop it fits them,
//! and compiles in no time. Turns that do not depend on each other become the lanes of a vector loop.

use std::ops::{Range, RangeInclusive};

use rustc_hash::FxHashMap;

use super::wide::{Address, LoopBuilder, LoopCompiler, VectorOp, is_vector_arithmetic};
use crate::ir::{Instruction, Procedure, Program, Register, Space};

/// Fewer turns than this are quicker as straight code.
const FEWEST_TURNS: usize = 8;
/// Fewer turns than this do not repay the call of a vector loop.
const FEWEST_LANES: usize = 16;
/// The most assignments in one turn.
const LONGEST_PATTERN: usize = 12;
/// Of a load or a store.
const MOST_OPERANDS: usize = 2;

/// A run of `period` instructions that comes `turns` times.
#[derive(Clone, Copy)]
pub struct Roll {
    pub start: usize,
    pub period: usize,
    pub turns: usize,
    /// The number of the vector loop that does all turns.
    pub wide: Option<usize>,
}

/// A procedure's instructions, with the places of their slots.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    pub program: &'a Program,
    pub code: &'a [Instruction],
}

impl Placed<'_> {
    /// The cell that an instruction loads or stores, or 0.
    fn cell(self, position: usize) -> i64 {
        let Some(slot) = self.code[position].slot() else { return 0 };
        let place = self.program.place(slot);
        let index = self.fixed_index(position).map_or(0, |(_, index)| index.min(place.len - 1));
        (place.offset + index) as i64
    }

    /// If an instruction reads or writes one fixed element of an array of the model: the position of
    /// the constant that says which, and that index. A constant comes just before its use.
    fn fixed_index(self, position: usize) -> Option<(usize, usize)> {
        let (&Instruction::LoadAt { array, index, .. }
        | &Instruction::StoreAt { array, index, .. }) = self.code.get(position)?
        else {
            return None;
        };
        if self.program.place(array).space != Space::Model {
            return None;
        }
        (position.saturating_sub(MOST_OPERANDS)..position).find_map(|at| match self.code[at] {
            Instruction::Constant(to, number) if to == index => Some((at, number as usize)),
            _ => None,
        })
    }

    /// Whether a constant is such an index, and so part of an address.
    fn is_index(self, position: usize) -> bool {
        let reads_it = |user| self.fixed_index(user).is_some_and(|(at, _)| at == position);
        (position + 1..=position + MOST_OPERANDS).any(reads_it)
    }

    fn space(self, position: usize) -> Option<Space> {
        Some(self.program.place(self.code[position].slot()?).space)
    }

    /// Whether two instructions differ only in their slots, and in registers that are `shift` apart.
    fn are_alike(self, first: usize, second: usize, shift: Register) -> bool {
        use Instruction::*;
        let same = |x: &Register, y: &Register| x.wrapping_add(shift) == *y;
        let does_the_same = match (&self.code[first], &self.code[second]) {
            (Constant(a, x), Constant(b, y)) => {
                let are_indices = || self.is_index(first) && self.is_index(second);
                same(a, b) && (x.to_bits() == y.to_bits() || are_indices())
            }
            (LoadAt { to: a, index: x, .. }, LoadAt { to: b, index: y, .. })
            | (StoreAt { value: a, index: x, .. }, StoreAt { value: b, index: y, .. }) => {
                same(a, b) && same(x, y)
            }
            (Load(a, _), Load(b, _)) | (Store(_, a), Store(_, b)) => same(a, b),
            (Unary(a, f, x), Unary(b, g, y)) => same(a, b) && f == g && same(x, y),
            (Binary(a, f, x, v), Binary(b, g, y, w)) => {
                same(a, b) && f == g && same(x, y) && same(v, w)
            }
            (
                Select { to: a, when: x, then: v, otherwise: p },
                Select { to: b, when: y, then: w, otherwise: q },
            ) => same(a, b) && same(x, y) && same(v, w) && same(p, q),
            _ => false,
        };
        does_the_same && self.space(first) == self.space(second)
    }
}

impl Roll {
    pub fn first_turn(self) -> Range<usize> {
        self.start..self.start + self.period
    }

    pub fn end(self) -> usize {
        self.start + self.period * self.turns
    }

    /// How far the slot of an instruction of the first turn moves with each turn, in cells.
    pub fn stride(self, placed: Placed, position: usize) -> i64 {
        placed.cell(position + self.period) - placed.cell(position)
    }

    /// The cells among which that slot moves.
    fn cells(self, placed: Placed, position: usize) -> RangeInclusive<i64> {
        let first = placed.cell(position);
        let last = placed.cell(position + (self.turns - 1) * self.period);
        first.min(last)..=first.max(last)
    }

    /// Whether no store of the roll can reach a cell that the load at `position` reads.
    pub fn is_unwritten(self, placed: Placed, position: usize) -> bool {
        let loaded = self.cells(placed, position);
        let mut stores = self.first_turn().filter(|&at| placed.code[at].written().is_none());
        stores.all(|store| {
            let stored = self.cells(placed, store);
            stored.end() < loaded.start() || loaded.end() < stored.start()
        })
    }

    /// Whether some assignments, which follow the turns so far, are one more.
    fn goes_on_with(self, placed: Placed, assignments: &[Range<usize>]) -> bool {
        let is_in_place = assignments[0].start == self.end()
            && assignments[assignments.len() - 1].end == self.end() + self.period
            && assignments.iter().map(Range::len).sum::<usize>() == self.period;
        if !is_in_place {
            return false;
        }
        // Each assignment starts by writing a register.
        let register = |position: usize| placed.code[position].written().unwrap_or(0);
        let shift = register(self.end()).wrapping_sub(register(self.start));
        self.first_turn().all(|first| {
            let own = first + self.turns * self.period;
            let moved = placed.cell(own) - placed.cell(first);
            placed.are_alike(first, own, shift)
                && (self.turns == 0 || moved == self.turns as i64 * self.stride(placed, first))
        })
    }

    /// The roll that starts with the first assignments, and has `width` of them in each turn.
    fn longest(placed: Placed, assignments: &[Range<usize>], width: usize) -> Self {
        let start = assignments[0].start;
        let period = assignments[width - 1].end - start;
        let mut roll = Self { start, period, turns: 0, wide: None };
        for turn in assignments.chunks_exact(width) {
            if !roll.goes_on_with(placed, turn) {
                break;
            }
            roll.turns += 1;
        }
        roll
    }

    /// One turn as a vector loop, if the turns are independent, and each slot stands still or moves
    /// on by one cell.
    fn as_vector_loop(self, placed: Placed, can_round: bool) -> Option<Vec<VectorOp>> {
        use Instruction::{Load, LoadAt, Store, StoreAt};
        let mut b = LoopBuilder::default();
        let mut stored = Vec::new();
        for position in self.first_turn() {
            let instruction = &placed.code[position];
            if is_vector_arithmetic(instruction, can_round) {
                b.arithmetic(instruction);
                continue;
            }
            let cell = placed.cell(position) as usize;
            let is_in_reach = i32::try_from(size_of::<f64>() * cell).is_ok();
            if placed.space(position)? != Space::Model || !is_in_reach {
                return None;
            }
            let column = Address::Column(cell as isize);
            match (instruction, self.stride(placed, position)) {
                (&Store(_, value) | &StoreAt { value, .. }, 1) => {
                    b.store(column, value);
                    stored.push(cell);
                }
                _ if !self.is_unwritten(placed, position) => return None,
                (&Load(to, _) | &LoadAt { to, .. }, 0) => b.load(to, VectorOp::Shared(cell)),
                (&Load(to, _) | &LoadAt { to, .. }, 1) => b.load(to, VectorOp::Load(column)),
                _ => return None,
            }
        }
        stored.sort_unstable();
        let overlap = stored.windows(2).any(|cells| cells[1] - cells[0] < self.turns);
        if overlap { None } else { Some(b.finish(false)) }
    }
}

/// For each register, the position of its last read.
fn last_reads(procedure: &Procedure) -> Vec<usize> {
    let mut last = vec![0; procedure.registers];
    for (position, instruction) in procedure.code.iter().enumerate() {
        instruction.for_each_read(|register| last[register as usize] = position);
    }
    last
}

/// The runs of plain arithmetic that end in a store, and share no register with other code.
fn assignments(placed: Placed, procedure: &Procedure) -> Vec<Range<usize>> {
    use Instruction::{Binary, Constant, Load, Select, Store, Unary};
    let last_reads = last_reads(procedure);
    let mut written_at = vec![0; procedure.registers];
    let mut assignments = Vec::new();
    let mut start = 0;
    let mut needed_until = 0;
    for (position, instruction) in procedure.code.iter().enumerate() {
        let mut is_plain = matches!(
            instruction,
            Constant(..) | Load(..) | Unary(..) | Binary(..) | Select { .. } | Store(..)
        ) || placed.fixed_index(position).is_some();
        if let Some(register) = instruction.written() {
            needed_until = needed_until.max(last_reads[register as usize]);
            written_at[register as usize] = position;
        }
        instruction.for_each_read(|register| is_plain &= written_at[register as usize] >= start);
        let ends = instruction.written().is_none() && needed_until <= position;
        if is_plain && ends {
            assignments.push(start..position + 1);
        }
        if !is_plain || ends {
            start = position + 1;
            needed_until = 0;
        }
    }
    assignments
}

/// The rolls of a procedure, by their start.
pub fn find(
    program: &Program,
    procedure: &Procedure,
    compiler: &mut LoopCompiler,
) -> FxHashMap<usize, Roll> {
    let placed = Placed { program, code: &procedure.code };
    let all = assignments(placed, procedure);
    let mut rest = &all[..];
    let mut rolls = FxHashMap::default();
    while rest.len() >= FEWEST_TURNS {
        let widths = 1..=LONGEST_PATTERN.min(rest.len() / FEWEST_TURNS);
        let mut candidates = widths.map(|width| (width, Roll::longest(placed, rest, width)));
        let Some((width, mut roll)) = candidates.find(|(_, roll)| roll.turns >= FEWEST_TURNS)
        else {
            rest = &rest[1..];
            continue;
        };
        if roll.turns >= FEWEST_LANES
            && let Some(ops) = roll.as_vector_loop(placed, compiler.can_round())
            && let Some(number) = compiler.add(&ops)
        {
            roll.wide = Some(number);
            roll.turns -= roll.turns % compiler.width;
        }
        rolls.insert(roll.start, roll);
        rest = &rest[width * roll.turns..];
    }
    rolls
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Place, Slot, Space, Unary};

    /// For code that negates each first cell into the second: the period and turns of the roll at
    /// its start, and whether that leaves the cells that it loads unwritten.
    fn rolls(moves: impl Iterator<Item = (u32, u32)>) -> Option<([usize; 2], bool)> {
        let place = |offset| Place { offset, len: 1, agents: 1, space: Space::Model };
        let program = Program { places: (0..200).map(place).collect(), ..Program::default() };
        let code = moves.zip((0..).step_by(2)).flat_map(|((from, to), register)| {
            [
                Instruction::Load(register, Slot(from)),
                Instruction::Unary(register + 1, Unary::Negate, register),
                Instruction::Store(Slot(to), register + 1),
            ]
        });
        let procedure = Procedure { code: code.collect(), registers: 100, ..Procedure::default() };
        let code = &procedure.code;
        let isa = super::super::executable::target(false).unwrap();
        let mut compiler = LoopCompiler::new(isa, crate::runtime::kernels::simd::Simd::chosen());
        let roll = *find(&program, &procedure, &mut compiler).get(&0)?;
        Some(([roll.period, roll.turns], roll.is_unwritten(Placed { program: &program, code }, 0)))
    }

    #[test]
    fn evenly_spaced_work_is_a_roll_as_far_as_it_goes() {
        assert_eq!(
            rolls((0..10).map(|at| (2 * at, 50 + at)).chain([(21, 60)])),
            Some(([3, 10], true))
        );
    }

    #[test]
    fn a_roll_knows_that_it_reads_its_own_stores() {
        assert_eq!(rolls((0..10).map(|at| (at, at + 1))), Some(([3, 10], false)));
    }

    #[test]
    fn short_or_uneven_work_is_no_roll() {
        assert_eq!(rolls((1..FEWEST_TURNS as u32).map(|at| (at, 50 + at))), None);
        assert_eq!(rolls((0..10).map(|at| (at * at, 100 + at))), None);
    }
}
