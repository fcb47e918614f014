//! What a thread keeps for the wide path: its buffers, the runs that stand side by side, and what
//! it has learnt of the cost.

use std::ops::Range;

use super::memory::Memory;
use crate::ir::Program;

/// The most lanes that one mask of bits, and so one buffer, holds.
pub const LANES: usize = 64;

/// The lanes of a mask, from the lowest on.
pub fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        if mask == 0 {
            return None;
        }
        let lane = mask.trailing_zeros() as usize;
        mask &= mask - 1;
        Some(lane)
    })
}

#[derive(Default)]
pub struct LaneBuffers {
    scratch: Option<Memory>,
    waiting: Vec<u64>,
}

impl LaneBuffers {
    /// A scratch of at least `len` cells, and an empty stack of masks.
    pub fn of_len(&mut self, len: usize) -> (&Memory, &mut Vec<u64>) {
        self.scratch.take_if(|scratch| scratch.cells().len() < len);
        self.waiting.clear();
        let new = || Memory::zeroed(len).expect("there is memory for a few buffers");
        (self.scratch.get_or_insert_with(new), &mut self.waiting)
    }
}

/// The memories of several runs of one program, with each cell's lanes side by side. The tables are
/// left out, since all runs read them from one machine.
pub struct RunLanes {
    pub(super) memory: Memory,
    pub(super) buffers: LaneBuffers,
    copied: Vec<Range<usize>>,
    /// The lanes that hold a run. One that fails, or has something to say, drops out.
    pub live: u64,
}

impl RunLanes {
    pub fn new(program: &Program) -> Option<Self> {
        Some(Self {
            memory: Memory::zeroed(program.memory_len.checked_mul(LANES)?)?,
            buffers: LaneBuffers::default(),
            copied: program.cells_outside_tables(),
            live: 0,
        })
    }

    pub fn get(&self, lane: usize, cell: usize) -> f64 {
        self.memory.cells()[cell * LANES + lane].get()
    }

    pub fn fill(&mut self, cell: usize, value: f64) {
        self.memory.as_mut_slice()[cell * LANES..][..LANES].fill(value);
    }

    /// Puts the memory of all lanes back as it was before their start.
    pub fn clear(&mut self) {
        for cells in &self.copied {
            self.memory.as_mut_slice()[cells.start * LANES..cells.end * LANES].fill(0.0);
        }
    }

    /// Copies in one of other runs of the same program.
    pub fn copy_lane(&mut self, lane: usize, other: &Self, other_lane: usize) {
        let (to, _) = self.memory.as_mut_slice().as_chunks_mut::<LANES>();
        for cells in &self.copied {
            for (to, from) in to[cells.clone()].iter_mut().zip(&other.cells()[cells.clone()]) {
                to[lane] = from.as_array()[other_lane];
            }
        }
        self.live |= 1 << lane;
    }

    /// Trades its runs for others of the same program. Each keeps its buffers.
    pub fn swap_runs(&mut self, other: &mut Self) {
        std::mem::swap(&mut self.memory, &mut other.memory);
        std::mem::swap(&mut self.live, &mut other.live);
    }

    pub fn copy_in(&mut self, lane: usize, run: &[f64]) {
        let cells = self.memory.as_mut_slice();
        for cell in self.copied.iter().cloned().flatten() {
            cells[cell * LANES + lane] = run[cell];
        }
        self.live |= 1 << lane;
    }

    pub fn copy_out(&self, lane: usize, run: &mut [f64]) {
        for cell in self.copied.iter().cloned().flatten() {
            run[cell] = self.get(lane, cell);
        }
    }
}

/// Chooses between the wide path and scalar code. Each time in a row that the wide path costs more,
/// it rests for twice as many turns.
#[derive(Default)]
pub struct Backoff {
    rest: u32,
    left: u32,
}

impl Backoff {
    const LONGEST_REST: u32 = 256;

    /// Whether this turn is the wide path's.
    pub fn takes_turn(&mut self) -> bool {
        let is_due = self.left == 0;
        self.left = self.left.saturating_sub(1);
        is_due
    }

    pub fn note(&mut self, has_won: bool) {
        self.rest = if has_won { 0 } else { (2 * self.rest + 1).min(Self::LONGEST_REST) };
        self.left = self.rest;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_that_loses_is_tried_ever_less_until_it_wins() {
        let mut backoff = Backoff::default();
        let mut turns = Vec::new();
        for turn in 0..18 {
            if backoff.takes_turn() {
                turns.push(turn);
                backoff.note(turn >= 10);
            }
        }
        assert_eq!(turns, [0, 2, 6, 14, 15, 16, 17]);
    }
}
