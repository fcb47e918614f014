//! Cuts a procedure into segments, and finds what crosses the cuts.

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
