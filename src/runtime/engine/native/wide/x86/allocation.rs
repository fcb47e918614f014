//! Gives the values of a vector loop their registers.
//!
//! The code is straight, so the best choice is known, as Belady showed: when no register is free,
//! the value whose next use is furthest away goes to the stack.

use std::cmp::Reverse;

use super::super::vector::{Vector, VectorOp};

/// An operation whose operands are registers, or a copy to or from the stack.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Placed {
    Op { value: Vector, to: usize, from: [usize; 3] },
    Spill { from: usize, place: usize },
    Reload { to: usize, place: usize },
}

#[derive(Default)]
pub struct Allocation {
    pub before_loop: Vec<Placed>,
    pub body: Vec<Placed>,
    /// The number of places on the stack.
    pub places: usize,
}

struct Allocator<'a> {
    ops: &'a [VectorOp],
    /// For each value, the positions that have yet to read it, the next one last.
    uses: Vec<Vec<usize>>,
    holders: Vec<Option<Vector>>,
    /// The registers below this keep their invariants.
    pinned: usize,
    places: Vec<Option<usize>>,
    out: Allocation,
}

fn uses(ops: &[VectorOp]) -> Vec<Vec<usize>> {
    let mut uses = vec![Vec::new(); ops.len()];
    for (at, op) in ops.iter().enumerate().rev() {
        for operand in op.operands() {
            uses[operand].push(at);
        }
    }
    uses
}

/// The most values that are alive at once, apart from invariants.
pub fn pressure(ops: &[VectorOp]) -> usize {
    let mut is_alive = vec![false; ops.len()];
    let mut alive = 0;
    let mut most = 0;
    for (at, op) in ops.iter().enumerate().rev() {
        alive -= usize::from(is_alive[at]);
        for operand in op.operands() {
            if !is_alive[operand] && !ops[operand].is_invariant() {
                is_alive[operand] = true;
                alive += 1;
            }
        }
        most = most.max(alive);
    }
    most
}

pub fn allocate(ops: &[VectorOp], registers: usize) -> Allocation {
    /// An operation may need this many registers for invariants that have none of their own.
    const MOST_OPERANDS: usize = 3;

    let uses = uses(ops);
    let is_used_invariant = |&at: &usize| ops[at].is_invariant() && !uses[at].is_empty();
    let mut invariants: Vec<_> = (0..ops.len()).filter(is_used_invariant).collect();
    invariants.sort_by_key(|&at| Reverse(uses[at].len()));
    invariants.truncate(registers.saturating_sub(pressure(ops) + MOST_OPERANDS));

    let mut allocator = Allocator {
        ops,
        uses,
        holders: vec![None; registers],
        pinned: invariants.len(),
        places: vec![None; ops.len()],
        out: Allocation::default(),
    };
    for (to, value) in invariants.into_iter().enumerate() {
        allocator.holders[to] = Some(value);
        allocator.out.before_loop.push(Placed::Op { value, to, from: [0; 3] });
    }
    for (value, op) in ops.iter().enumerate() {
        // Any other invariant is loaded where it is needed.
        if !op.is_invariant() {
            allocator.place(value);
        }
    }
    allocator.out
}

impl Allocator<'_> {
    fn place(&mut self, value: Vector) {
        let op = self.ops[value];
        let mut from = [0; 3];
        for (position, operand) in op.operands().enumerate() {
            from[position] = self.fetch(operand, &from[..position]);
        }
        for operand in op.operands() {
            self.uses[operand].pop();
        }
        let mut to = 0;
        if !op.is_effect() {
            // An instruction reads its operands before it writes, so it may take their registers.
            to = self.free_register(&[]);
            self.holders[to] = Some(value);
        }
        self.out.body.push(Placed::Op { value, to, from });
    }

    fn fetch(&mut self, value: Vector, in_use: &[usize]) -> usize {
        if let Some(register) = self.holders.iter().position(|&holder| holder == Some(value)) {
            return register;
        }
        let to = self.free_register(in_use);
        self.holders[to] = Some(value);
        self.out.body.push(match self.places[value] {
            Some(place) => Placed::Reload { to, place },
            None => Placed::Op { value, to, from: [0; 3] },
        });
        to
    }

    /// `None` if the register holds nothing that is still needed.
    fn next_use(&self, register: usize) -> Option<usize> {
        self.uses[self.holders[register]?].last().copied()
    }

    fn free_register(&mut self, in_use: &[usize]) -> usize {
        let mut candidates = (self.pinned..self.holders.len()).rev();
        if let Some(idle) = candidates
            .find(|&register| self.next_use(register).is_none() && !in_use.contains(&register))
        {
            return idle;
        }
        // An invariant can be loaded again, with no store first.
        let rank = |&register: &usize| {
            let is_invariant =
                self.holders[register].is_some_and(|value| self.ops[value].is_invariant());
            (is_invariant, self.next_use(register))
        };
        let register = (self.pinned..self.holders.len())
            .filter(|register| !in_use.contains(register))
            .max_by_key(rank)
            .expect("there are more registers than operands");
        if let Some(value) = self.holders[register]
            && self.places[value].is_none()
            && !self.ops[value].is_invariant()
        {
            self.places[value] = Some(self.out.places);
            self.out.body.push(Placed::Spill { from: register, place: self.out.places });
            self.out.places += 1;
        }
        register
    }
}

#[cfg(test)]
mod tests {
    use super::super::super::vector::{Address, OfTwo};
    use super::*;

    #[test]
    fn each_operation_finds_its_operands_however_few_registers_there_are() {
        let mut ops: Vec<_> = (0..20).map(|cell| VectorOp::Load(Address::Column(cell))).collect();
        ops.extend((0..5).map(VectorOp::Constant));
        ops.extend((0..40).map(|at| VectorOp::Binary(OfTwo::Add, at * 7 % 25, at + 24)));
        assert_eq!(pressure(&ops), 21);
        for registers in [3, 14, 32] {
            let allocation = allocate(&ops, registers);
            let mut held = vec![None; registers];
            let mut stack = vec![None; allocation.places];
            let mut computed = 0;
            for &placed in allocation.before_loop.iter().chain(&allocation.body) {
                match placed {
                    Placed::Spill { from, place } => stack[place] = held[from],
                    Placed::Reload { to, place } => held[to] = stack[place],
                    Placed::Op { value, to, from } => {
                        assert!(ops[value].operands().zip(from).all(|(a, b)| held[b] == Some(a)));
                        held[to] = Some(value);
                        computed += usize::from(!ops[value].is_invariant());
                    }
                }
            }
            assert_eq!(computed, 60);
            assert_eq!(allocation.places == 0, registers == 32);
        }
    }
}
