//! The basic blocks of some lines, and their dominators.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Action, Line};

#[derive(Default)]
pub struct Block {
    /// Only the last may be a jump.
    pub lines: Range<usize>,
    pub successors: Vec<usize>,
    predecessors: Vec<usize>,
    /// The joins that it dominates immediately, in their order.
    pub joins: Vec<usize>,
}

/// Those that can be reached, in reverse postorder. The first is empty, and nothing leads to it.
pub struct Blocks {
    pub all: Vec<Block>,
}

/// Where a chain of plain jumps ends. One that is a circle ends anywhere in it.
fn landing(lines: &[Line], mut target: usize) -> usize {
    for _ in lines {
        let Some(&Line { action: Action::Jump(next), .. }) = lines.get(target) else { break };
        target = next;
    }
    target
}

/// The block that starts at a line, with lines for its successors. At the end, it is empty and has none.
fn block_at(lines: &[Line], start: usize, is_target: &FxHashSet<usize>) -> Block {
    for at in start..lines.len() {
        let falls_to_target = is_target.contains(&(at + 1)) || at + 1 == lines.len();
        if let Some(targets) = lines[at].targets().or(falls_to_target.then(|| vec![at + 1])) {
            let successors = targets.into_iter().map(|target| landing(lines, target)).collect();
            return Block { lines: start..at + 1, successors, ..Block::default() };
        }
    }
    Block { lines: start..start, ..Block::default() }
}

impl Blocks {
    pub fn of(lines: &[Line]) -> Self {
        let is_target = lines.iter().filter_map(Line::targets).flatten().collect();
        let first = Block { successors: vec![landing(lines, 0)], ..Block::default() };
        let mut all = Vec::new();
        let mut seen = FxHashSet::default();
        // Each with the number of its successors that have been looked at. Those come last to first, so that
        // the lines keep their order where they can.
        let mut open = vec![(first, 0)];
        while let Some((block, done)) = open.pop() {
            let Some(&next) = block.successors.iter().rev().nth(done) else {
                all.push(block);
                continue;
            };
            open.push((block, done + 1));
            if seen.insert(next) {
                open.push((block_at(lines, next, &is_target), 0));
            }
        }
        all.reverse();

        let numbers: FxHashMap<_, _> = (1..all.len()).map(|at| (all[at].lines.start, at)).collect();
        for at in 0..all.len() {
            all[at].successors = all[at].successors.iter().map(|line| numbers[line]).collect();
            for successor in all[at].successors.clone() {
                all[successor].predecessors.push(at);
            }
        }
        let mut blocks = Self { all };
        blocks.find_joins();
        blocks
    }

    pub fn is_join(&self, block: usize) -> bool {
        self.all[block].predecessors.len() > 1
    }

    /// Has these blocks written at the top level, as if the first block could jump to them.
    pub fn move_to_top(&mut self, blocks: &[usize]) {
        for &block in blocks {
            self.all[block].predecessors.push(0);
        }
        self.find_joins();
    }

    /// The immediate dominator of each block, by Cooper, Harvey and Kennedy's iteration (2001).
    fn dominators(&self) -> Vec<usize> {
        const UNKNOWN: usize = usize::MAX;
        let mut dominators = vec![UNKNOWN; self.all.len()];
        dominators[0] = 0;
        let mut has_changed = true;
        while std::mem::take(&mut has_changed) {
            for (at, block) in self.all.iter().enumerate().skip(1) {
                let common = |mut a: usize, mut b: usize| {
                    while a != b {
                        if a > b { a = dominators[a] } else { b = dominators[b] }
                    }
                    a
                };
                let known =
                    block.predecessors.iter().copied().filter(|&it| dominators[it] != UNKNOWN);
                let dominator = known.reduce(common).expect("an earlier block leads to it");
                has_changed |= dominator != dominators[at];
                dominators[at] = dominator;
            }
        }
        dominators
    }

    fn find_joins(&mut self) {
        for block in &mut self.all {
            block.joins.clear();
        }
        for (at, dominator) in self.dominators().into_iter().enumerate() {
            if self.is_join(at) {
                self.all[dominator].joins.push(at);
            }
        }
    }
}
