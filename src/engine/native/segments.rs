//! Cuts a procedure into segments, and finds what crosses the cuts.
//!
//! Each segment becomes a function of its own. A jump into another segment needs an entry there,
//! and a register that two segments use is carried between them in memory.

use std::ops::Range;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::ir::{Procedure, Register};

/// A procedure up to this long stays whole.
const LONGEST_WHOLE: usize = 6000;
const SEGMENT: usize = 2000;

#[derive(Default)]
pub struct Segments {
    code_len: usize,
    segment_len: usize,
    /// The positions at which a segment can be entered, each with its number within that segment.
    /// A position's index here is its number in the procedure.
    entries: IndexMap<usize, u32, rustc_hash::FxBuildHasher>,
    by_segment: Vec<Vec<usize>>,
    /// The registers that several segments use, each with its cell.
    pub carried: FxHashMap<Register, usize>,
    pub last_reads: Vec<usize>,
}

impl Segments {
    pub fn new(procedure: &Procedure) -> Self {
        let code_len = procedure.code.len();
        let segment_len = if code_len <= LONGEST_WHOLE { code_len } else { SEGMENT };
        let mut cut = Self {
            code_len,
            segment_len,
            by_segment: vec![Vec::new(); code_len.div_ceil(segment_len)],
            last_reads: super::rolls::last_reads(procedure),
            ..Self::default()
        };
        (0..code_len).step_by(segment_len).for_each(|start| cut.add_entry(start));
        let mut home = vec![None; procedure.registers];
        for (position, instruction) in procedure.code.iter().enumerate() {
            let segment = position / segment_len;
            instruction.for_each_target(|label| {
                let target = procedure.labels[label.0 as usize];
                if target / segment_len != segment {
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
            instruction.written().into_iter().for_each(touch);
        }
        cut
    }

    fn add_entry(&mut self, position: usize) {
        let own = &mut self.by_segment[position / self.segment_len];
        self.entries.entry(position).or_insert_with(|| {
            own.push(position);
            own.len() as u32 - 1
        });
    }

    pub fn len(&self) -> usize {
        self.by_segment.len()
    }

    pub fn range(&self, segment: usize) -> Range<usize> {
        segment * self.segment_len..self.code_len.min((segment + 1) * self.segment_len)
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
        self.entries.iter().map(|(position, own)| (position / self.segment_len, *own))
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
        let cut = Segments::new(&procedure(LONGEST_WHOLE));
        assert_eq!(cut.entries().collect::<Vec<_>>(), [(0, 0)]);
        assert!(cut.carried.is_empty());
    }

    #[test]
    fn only_what_crosses_a_cut_is_carried_or_becomes_an_entry() {
        let len = LONGEST_WHOLE + 5;
        let cut = Segments::new(&procedure(len));
        assert!((0..cut.len()).flat_map(|segment| cut.range(segment)).eq(0..len));
        assert_eq!(cut.carried.keys().collect::<Vec<_>>(), [&0]);
        assert_eq!(cut.entries_of(0), [0, 10]);
        assert_eq!(cut.entries().nth(cut.entry_at(10).unwrap() as usize), Some((0, 1)));
        assert_eq!(cut.entry_at(len), None);
    }
}
