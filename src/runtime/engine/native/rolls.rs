//! Finds code that repeats itself over evenly spaced slots, as a row of like blocks gives. As a loop
//! it fits the processor's caches, and compiles in no time. Turns that do not depend on each other
//! become the lanes of a vector loop.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::wide::{Address, LoopBuilder, LoopCompiler, VectorOp, is_vector_arithmetic};
use crate::ir::{Instruction, Procedure, Program, Register, Space};

const FEWEST_TURNS: usize = 8;
/// Fewer turns than this do not repay the call of a vector loop.
const FEWEST_LANES: usize = 16;
/// The most stores in one turn.
const LONGEST_PATTERN: usize = 12;

/// A run of `period` instructions that comes `turns` times.
#[derive(Clone, Copy)]
pub struct Roll {
    pub period: usize,
    pub turns: usize,
    /// The number of the vector loop that does all turns.
    pub wide: Option<usize>,
}

/// For each register, the position of its last read.
fn last_reads(procedure: &Procedure) -> Vec<usize> {
    let mut last = vec![0; procedure.registers];
    for (position, instruction) in procedure.code.iter().enumerate() {
        instruction.for_each_read(|register| last[register as usize] = position);
    }
    last
}

/// How far the slot of the instruction at `position` moves in one turn, in cells.
pub fn stride(program: &Program, code: &[Instruction], position: usize, period: usize) -> i64 {
    let offset =
        |position: usize| code[position].slot().map_or(0, |slot| program.place(slot).offset as i64);
    offset(position + period) - offset(position)
}

/// Whether no store of the roll at `start` can reach a cell that the load at `position` reads.
pub fn is_unwritten(
    program: &Program,
    code: &[Instruction],
    start: usize,
    roll: Roll,
    position: usize,
) -> bool {
    let cells = |at: usize| {
        let ends = [at, at + (roll.turns - 1) * roll.period]
            .map(|at| code[at].slot().map_or(0, |slot| program.place(slot).offset));
        (ends[0].min(ends[1]), ends[0].max(ends[1]))
    };
    let (low, high) = cells(position);
    (start..start + roll.period)
        .filter(|&at| code[at].written().is_none())
        .map(cells)
        .all(|stored| stored.1 < low || high < stored.0)
}

/// Runs of plain arithmetic that end in a store, and share no register with other code.
fn pieces(procedure: &Procedure) -> Vec<Range<usize>> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let mut needed_until = 0;
    let last_reads = last_reads(procedure);
    let mut written_at = vec![0; procedure.registers];
    for (position, instruction) in procedure.code.iter().enumerate() {
        let mut is_plain = matches!(
            instruction,
            Instruction::Constant(..)
                | Instruction::Load(..)
                | Instruction::Unary(..)
                | Instruction::Binary(..)
                | Instruction::Select { .. }
                | Instruction::Store(..)
        );
        if let Some(register) = instruction.written() {
            needed_until = needed_until.max(last_reads[register as usize]);
            written_at[register as usize] = position;
        }
        instruction.for_each_read(|register| is_plain &= written_at[register as usize] >= start);
        let ends = instruction.written().is_none() && needed_until <= position;
        if is_plain && ends {
            pieces.push(start..position + 1);
        }
        if !is_plain || ends {
            start = position + 1;
            needed_until = 0;
        }
    }
    pieces
}

/// Whether two instructions differ only in their slots, and in registers that are `shift` apart.
fn is_like(program: &Program, a: &Instruction, b: &Instruction, shift: Register) -> bool {
    use Instruction::*;
    let same = |x: &Register, y: &Register| x.wrapping_add(shift) == *y;
    let space =
        |instruction: &Instruction| instruction.slot().map(|slot| program.place(slot).space);
    let is_same_work = match (a, b) {
        (Constant(_, x), Constant(_, y)) => x.to_bits() == y.to_bits(),
        (Load(..), Load(..)) => true,
        (Store(_, x), Store(_, y)) => same(x, y),
        (Unary(_, f, x), Unary(_, g, y)) => f == g && same(x, y),
        (Binary(_, f, x, v), Binary(_, g, y, w)) => f == g && same(x, y) && same(v, w),
        (
            Select { when: x, then: v, otherwise: p, .. },
            Select { when: y, then: w, otherwise: q, .. },
        ) => same(x, y) && same(v, w) && same(p, q),
        _ => false,
    };
    is_same_work
        && space(a) == space(b)
        && a.written().map(|x| x.wrapping_add(shift)) == b.written()
}

/// The number of turns that the `width` pieces at the front of `pieces` make.
fn turns(program: &Program, code: &[Instruction], pieces: &[Range<usize>], width: usize) -> usize {
    let first = pieces[0].start..pieces[width - 1].end;
    let is_next_turn = |(turn, own): &(usize, &[Range<usize>])| {
        let is_in_place = own[0].start == first.start + turn * first.len()
            && own.iter().map(Range::len).sum::<usize>() == first.len();
        let register = |position: usize| code[position].written().unwrap_or(0);
        // Each piece starts by writing a register.
        let shift = register(own[0].start).wrapping_sub(register(first.start));
        let repeats = |at: usize| {
            let moved = stride(program, code, at, turn * first.len());
            is_like(program, &code[at], &code[at + turn * first.len()], shift)
                && moved
                    == *turn as i64
                        * stride(program, code, at, first.len() * usize::from(*turn > 0))
        };
        is_in_place
            && own[width - 1].end == own[0].start + first.len()
            && first.clone().all(repeats)
    };
    pieces.chunks_exact(width).enumerate().take_while(is_next_turn).count()
}

/// One turn as a vector loop, if turns are independent and each slot stands still or moves on by one cell.
fn as_vector_loop(
    program: &Program,
    code: &[Instruction],
    start: usize,
    roll: Roll,
    can_round: bool,
) -> Option<Vec<VectorOp>> {
    let mut b = LoopBuilder::default();
    let mut stored = Vec::new();
    for position in start..start + roll.period {
        let Some(place) = code[position].slot().map(|slot| program.place(slot)) else {
            is_vector_arithmetic(&code[position], can_round)
                .then(|| b.arithmetic(&code[position]))?;
            continue;
        };
        (place.space == Space::Model && i32::try_from(8 * place.offset).is_ok()).then_some(())?;
        let column = Address::Column(place.offset as isize);
        match (&code[position], stride(program, code, position, roll.period)) {
            (&Instruction::Store(_, value), 1) => {
                b.store(column, value);
                stored.push(place.offset);
            }
            _ if !is_unwritten(program, code, start, roll, position) => return None,
            (&Instruction::Load(to, _), 0) => b.load(to, VectorOp::Shared(place.offset)),
            (&Instruction::Load(to, _), 1) => b.load(to, VectorOp::Load(column)),
            _ => return None,
        }
    }
    stored.sort_unstable();
    stored.windows(2).all(|cells| cells[1] - cells[0] >= roll.turns).then(|| b.finish(false))
}

/// The rolls of a procedure, by their start.
pub fn find(
    program: &Program,
    procedure: &Procedure,
    compiler: &mut LoopCompiler,
) -> FxHashMap<usize, Roll> {
    let all = pieces(procedure);
    let code = &procedure.code;
    let mut rolls = FxHashMap::default();
    let mut pieces = &all[..];
    while pieces.len() >= FEWEST_TURNS {
        let widths = 1..=LONGEST_PATTERN.min(pieces.len() / FEWEST_TURNS);
        let mut found = widths.map(|width| (width, turns(program, code, pieces, width)));
        let Some((width, turns)) = found.find(|&(_, turns)| turns >= FEWEST_TURNS) else {
            pieces = &pieces[1..];
            continue;
        };
        let start = pieces[0].start;
        let mut roll = Roll { period: pieces[width - 1].end - start, turns, wide: None };
        let ops = as_vector_loop(program, code, start, roll, compiler.can_round());
        roll.wide = ops.filter(|_| turns >= FEWEST_LANES).and_then(|ops| compiler.add(&ops));
        if roll.wide.is_some() {
            roll.turns -= turns % compiler.width;
        }
        rolls.insert(start, roll);
        pieces = &pieces[width * roll.turns..];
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
        Some(([roll.period, roll.turns], is_unwritten(&program, code, 0, roll, 0)))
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
