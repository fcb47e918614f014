//! Gives the values of a vector loop their registers.
//!
//! The code is straight, so the best choice is known: when no register is free, the value whose
//! next use is furthest away goes to the stack.

use super::vector::{Vector, VectorOp};

/// The registers that never hold an invariant through the whole loop.
const KEPT_FREE: usize = 12;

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

pub fn allocate(ops: &[VectorOp], registers: usize) -> Allocation {
    let mut uses = vec![Vec::new(); ops.len()];
    for (at, op) in ops.iter().enumerate().rev() {
        op.operands().for_each(|operand| uses[operand].push(at));
    }
    let mut invariants: Vec<_> = (0..ops.len()).filter(|&at| ops[at].is_invariant()).collect();
    invariants.sort_by_key(|&at| std::cmp::Reverse(uses[at].len()));
    invariants.truncate(registers.saturating_sub(KEPT_FREE));
    let mut allocator = Allocator {
        ops,
        uses,
        holders: (0..registers).map(|register| invariants.get(register).copied()).collect(),
        pinned: invariants.len(),
        places: vec![None; ops.len()],
        out: Allocation::default(),
    };
    let hoisted = |(to, &value)| Placed::Op { value, to, from: [0; 3] };
    allocator.out.before_loop = invariants.iter().enumerate().map(hoisted).collect();
    // Any other invariant is loaded where it is needed.
    (0..ops.len()).filter(|&at| !ops[at].is_invariant()).for_each(|at| allocator.place(at));
    allocator.out
}

impl Allocator<'_> {
    fn place(&mut self, value: Vector) {
        let mut from = [0; 3];
        for (position, operand) in self.ops[value].operands().enumerate() {
            from[position] = self.fetch(operand, &from[..position]);
        }
        for operand in self.ops[value].operands() {
            self.uses[operand].pop();
        }
        // An instruction reads its operands before it writes, so it may take any of their registers.
        let to = self.free_register(&[]);
        self.holders[to] = Some(value);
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

    fn free_register(&mut self, in_use: &[usize]) -> usize {
        let next_use = |&register: &usize| {
            self.holders[register].and_then(|value| self.uses[value].last().copied())
        };
        let candidates = (self.pinned..self.holders.len()).filter(|it| !in_use.contains(it));
        let register = candidates
            .max_by_key(|register| next_use(register).unwrap_or(usize::MAX))
            .expect("there are more registers than operands");
        if let Some(value) = self.holders[register].filter(|_| next_use(&register).is_some())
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
    use super::super::vector::{Address, OfTwo};
    use super::*;

    #[test]
    fn each_operation_finds_its_operands_however_few_registers_there_are() {
        let mut ops: Vec<_> = (0..20).map(|cell| VectorOp::Load(Address::Column(cell))).collect();
        ops.extend((0..5).map(VectorOp::Constant));
        ops.extend((0..40).map(|at| VectorOp::Binary(OfTwo::Add, at * 7 % 25, at + 24)));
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
