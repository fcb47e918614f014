//! Cuts a procedure into segments, and finds what crosses the cuts.
//!
//! Each segment becomes a function of its own. A jump into another segment needs an entry there,
//! and a register that two segments use is carried between them in memory.

use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::rolls::Roll;
use crate::ir::{Procedure, Register};

/// A procedure up to this long stays whole.
pub const LONGEST_WHOLE: usize = 6000;
/// A longer one is cut into segments of this many instructions.
const SEGMENT: usize = 2000;

#[derive(Default)]
pub struct Segments {
    code_len: usize,
    /// The position at which each segment starts.
    starts: Vec<usize>,
    /// The positions at which a segment can be entered, each with its number within that segment.
    /// A position's index here is its number in the procedure.
    entries: IndexMap<usize, u32, rustc_hash::FxBuildHasher>,
    by_segment: Vec<Vec<usize>>,
    /// The registers that several segments use, each with its cell.
    pub carried: FxHashMap<Register, usize>,
    pub rolls: FxHashMap<usize, Roll>,
}

/// A roll is never cut, and counts for no more than its first turn.
fn starts(code_len: usize, rolls: &FxHashMap<usize, Roll>) -> Vec<usize> {
    let saved: usize = rolls.values().map(|roll| roll.period * (roll.turns - 1)).sum();
    let longest = if code_len - saved <= LONGEST_WHOLE { code_len } else { SEGMENT };
    let mut starts = Vec::new();
    let mut position = 0;
    let mut length = longest;
    while position < code_len {
        if length >= longest {
            starts.push(position);
            length = 0;
        }
        match rolls.get(&position) {
            Some(roll) => {
                position = roll.end();
                length += roll.period;
            }
            None => {
                position += 1;
                length += 1;
            }
        }
    }
    starts
}

impl Segments {
    pub fn new(procedure: &Procedure, rolls: FxHashMap<usize, Roll>) -> Self {
        let code_len = procedure.code.len();
        let starts = starts(code_len, &rolls);
        let by_segment = vec![Vec::new(); starts.len()];
        let mut cut =
            Self { code_len, starts: starts.clone(), by_segment, rolls, ..Self::default() };
        for start in starts {
            cut.add_entry(start);
        }
        let mut home = vec![None; procedure.registers];
        for (position, instruction) in procedure.code.iter().enumerate() {
            let segment = cut.segment_of(position);
            instruction.for_each_target(|label| {
                let target = procedure.labels[label.0 as usize];
                if cut.segment_of(target) != segment {
                    cut.add_entry(target);
                }
            });
            let mut touch = |register: Register| {
                if *home[register as usize].get_or_insert(segment) != segment {
                    let cell = cut.carried.len();
                    cut.carried.entry(register).or_insert(cell);
                }
            };
            instruction.for_each_read(&mut touch);
            if let Some(register) = instruction.written() {
                touch(register);
            }
        }
        cut
    }

    fn segment_of(&self, position: usize) -> usize {
        self.starts.partition_point(|&start| start <= position) - 1
    }

    fn add_entry(&mut self, position: usize) {
        let segment = self.segment_of(position);
        let own = &mut self.by_segment[segment];
        self.entries.entry(position).or_insert_with(|| {
            own.push(position);
            own.len() as u32 - 1
        });
    }

    pub fn len(&self) -> usize {
        self.by_segment.len()
    }

    pub fn range(&self, segment: usize) -> Range<usize> {
        self.starts[segment]..self.starts.get(segment + 1).copied().unwrap_or(self.code_len)
    }

    /// The positions at which a segment is entered, from its start on.
    pub fn entries_of(&self, segment: usize) -> &[usize] {
        &self.by_segment[segment]
    }

    /// `None` at the procedure's end.
    pub fn entry_at(&self, position: usize) -> Option<u32> {
        self.entries.get_index_of(&position).map(|index| index as u32)
    }

    /// The segment of each entry, and its number there.
    pub fn entries(&self) -> impl Iterator<Item = (usize, u32)> {
        self.entries.iter().map(|(position, own)| (self.segment_of(*position), *own))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::{Instruction, Label};

    /// Register 0 lives from the start to the end, where a jump goes back to position 10.
    fn procedure(len: usize) -> Procedure {
        let mut code = vec![Instruction::Label; len];
        code[0] = Instruction::Constant(0, 1.0);
        code[1] = Instruction::Constant(1, 1.0);
        code[2] = Instruction::Move { to: 2, from: 1 };
        code[len - 2] = Instruction::Move { to: 3, from: 0 };
        code[len - 1] = Instruction::Jump(Label(0));
        Procedure { code, labels: vec![10], registers: 4, ..Procedure::default() }
    }

    #[test]
    fn a_short_procedure_stays_whole() {
        let cut = Segments::new(&procedure(LONGEST_WHOLE), FxHashMap::default());
        assert_eq!(cut.entries().collect::<Vec<_>>(), [(0, 0)]);
        assert!(cut.carried.is_empty());
    }

    #[test]
    fn only_what_crosses_a_cut_is_carried_or_becomes_an_entry() {
        let len = LONGEST_WHOLE + 5;
        let cut = Segments::new(&procedure(len), FxHashMap::default());
        assert!((0..cut.len()).flat_map(|segment| cut.range(segment)).eq(0..len));
        assert_eq!(cut.carried.keys().collect::<Vec<_>>(), [&0]);
        assert_eq!(cut.entries_of(0), [0, 10]);
        assert_eq!(cut.entries().nth(cut.entry_at(10).unwrap() as usize), Some((0, 1)));
        assert_eq!(cut.entry_at(len), None);
    }
}
