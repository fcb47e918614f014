//! Runs a query's pair expression over a batch of pairs, one operation at a time, in loops that
//! the compiler turns into vector instructions.

use std::ops::Range;

use smallvec::SmallVec;

use super::memory::AtomicF64;
use super::runtime::Runtime;
use crate::ir::{Binary, BinaryVisitor, Slot, Tape, TapeStep, Unary, UnaryVisitor};
use crate::runtime::kernels::functions::Function;
use crate::runtime::kernels::grid::{Grid, PADDING};
use crate::runtime::kernels::pairs::{Lanes, Pairs};
use crate::runtime::kernels::simd::Simd;

/// One asker's share of a batch.
#[derive(Clone, Default)]
pub struct Asker {
    pub id: usize,
    pub pairs: Range<usize>,
    /// It had no pairs in an earlier batch.
    pub starts: bool,
}

/// Pairs of an asker and a neighbour, with what a tape may read about them.
pub struct PairBatch<'a> {
    pub runtime: &'a Runtime,
    pub grid: &'a Grid,
    pub pairs: &'a Pairs,
    pub askers: &'a [Asker],
    pub locals: &'a [AtomicF64],
}

/// An operand: a buffer, or one value for every lane.
trait TapeOperand: Copy {
    fn chunk(self, index: usize) -> [f64; PADDING];
}

impl TapeOperand for &Lanes {
    #[inline(always)]
    fn chunk(self, index: usize) -> [f64; PADDING] {
        self.0.as_chunks().0[index]
    }
}

impl TapeOperand for f64 {
    #[inline(always)]
    fn chunk(self, _: usize) -> [f64; PADDING] {
        [self; PADDING]
    }
}

struct OverOne<'a>(&'a mut [f64], &'a [f64]);

impl UnaryVisitor for OverOne<'_> {
    type Output = ();

    #[inline(always)]
    fn visit(self, operation: impl Fn(f64) -> f64) {
        for (out, &x) in self.0.iter_mut().zip(self.1) {
            *out = operation(x);
        }
    }
}

/// For quick operations, in whole chunks.
struct OverTwo<'a, A, B>(&'a mut [f64], A, B);

impl<A: TapeOperand, B: TapeOperand> BinaryVisitor for OverTwo<'_, A, B> {
    type Output = ();

    #[inline(always)]
    fn visit(self, operation: impl Fn((f64, f64)) -> f64) {
        for (index, out) in self.0.as_chunks_mut::<PADDING>().0.iter_mut().enumerate() {
            let a = self.1.chunk(index);
            let b = self.2.chunk(index);
            for lane in 0..PADDING {
                out[lane] = operation((a[lane], b[lane]));
            }
        }
    }
}

/// Fills the buffers that stay the same from batch to batch.
pub fn prepare(tape: &Tape, buffers: &mut Vec<Lanes>) {
    buffers.resize_with(tape.buffers, Lanes::default);
    for (buffer, step) in &tape.steps {
        if let TapeStep::Constant(value) = step {
            buffers[*buffer].0.fill(*value);
        }
    }
}

impl PairBatch<'_> {
    #[inline(always)]
    pub fn run(&self, tape: &Tape, buffers: &mut [Lanes]) {
        // Whole vectors leave no loop a tail. The lanes beyond the pairs are never folded.
        let len = self.pairs.len;
        let padded = self.pairs.len.next_multiple_of(PADDING);
        for (buffer, step) in &tape.steps {
            let (before, rest) = buffers.split_at_mut(*buffer);
            let Some((Lanes(out), after)) = rest.split_first_mut() else { continue };
            let lanes =
                |at: usize| if at < *buffer { &before[at] } else { &after[at - buffer - 1] };
            let input = |at: usize| &lanes(at).0[..];
            match *step {
                TapeStep::Constant(_) => {}
                TapeStep::Unary(op, x) if op.is_slow() && op != Unary::Sqrt => {
                    self.call(Function::Unary(op), [input(x); 2], out);
                }
                TapeStep::Unary(op, x) => op.specialized(OverOne(&mut out[..padded], input(x))),
                TapeStep::Binary(op, a, b) if op.is_slow() => {
                    self.call(Function::Binary(op), [input(a), input(b)], out);
                }
                TapeStep::Binary(op, a, b) => {
                    op.specialized(OverTwo(&mut out[..padded], lanes(a), lanes(b)))
                }
                TapeStep::OfConstant(op, a, b) => {
                    op.specialized(OverTwo(&mut out[..padded], a, lanes(b)))
                }
                TapeStep::ByConstant(op, a, b) => {
                    op.specialized(OverTwo(&mut out[..padded], lanes(a), b))
                }
                TapeStep::Select([when, then, otherwise]) => {
                    let choices = input(when).iter().zip(input(then).iter().zip(input(otherwise)));
                    for (out, (&when, (&then, &otherwise))) in out[..padded].iter_mut().zip(choices)
                    {
                        *out = if when != 0.0 { then } else { otherwise };
                    }
                }
                TapeStep::Own(slot) => {
                    let cells = self.runtime.cells(self.locals, slot, 0);
                    for asker in self.askers {
                        // Whole vectors spare a loop's tail. The next asker overwrites the excess.
                        let value = cells.get(asker.id);
                        let mut start = asker.pairs.start;
                        loop {
                            out[start..][..PADDING].fill(value);
                            start += PADDING;
                            if start >= asker.pairs.end {
                                break;
                            }
                        }
                    }
                }
                TapeStep::Other(ref columns) => self.gather(columns, &mut out[..len]),
                TapeStep::LoadAt(slot, index) => {
                    for asker in self.askers {
                        for at in asker.pairs.clone() {
                            let element = input(index)[at] as usize;
                            out[at] = self.runtime.cells(self.locals, slot, element).get(asker.id);
                        }
                    }
                }
                TapeStep::LoadAcross(slot, agent) => {
                    let column = self.runtime.column(slot);
                    for (out, &agent) in out[..len].iter_mut().zip(input(agent)) {
                        *out = column.get(agent as usize);
                    }
                }
                TapeStep::Site(op, arguments) => {
                    let site = &self.runtime.program.site;
                    let inputs = arguments.map(input);
                    for (at, out) in out[..len].iter_mut().enumerate() {
                        *out = op.apply(site, inputs.map(|input| input[at]));
                    }
                }
            }
        }
    }

    fn call(&self, function: Function, operands: [&[f64]; 2], out: &mut [f64]) {
        let len = self.pairs.len;
        let padded = len.next_multiple_of(Simd::chosen().width());
        if len > 0 {
            let [a, b] = operands.map(|operand| &operand[..padded]);
            function.over(a, b, &mut out[..padded], |pair| pair < len);
        }
    }

    /// Loads a value of each neighbour. `columns` has a slot for each member of the grid.
    #[inline(always)]
    fn gather(&self, columns: &[Slot], out: &mut [f64]) {
        let sorted = &self.grid.agents[..];
        let agents = self.pairs.neighbours.0.iter().map(|&at| sorted[at as usize]);
        if let [only] = *columns {
            let column = self.runtime.column(only);
            for (out, agent) in out.iter_mut().zip(agents) {
                *out = column.get(agent as usize);
            }
            return;
        }
        let neighbours = agents.map(|agent| self.grid.identify(agent));
        // Looking up every column first would cost more than these few pairs do.
        if columns.len() > out.len() {
            for (out, (member, id)) in out.iter_mut().zip(neighbours) {
                *out = self.runtime.column(columns[member]).get(id);
            }
            return;
        }
        let columns: SmallVec<[_; 4]> =
            columns.iter().map(|&slot| self.runtime.column(slot)).collect();
        for (out, (member, id)) in out.iter_mut().zip(neighbours) {
            *out = columns[member].get(id);
        }
    }

    /// Gives an `away` to the pairs whose distance is 0.
    #[cold]
    pub fn separate_coincident(&self, group: u32, [distances, away @ ..]: &mut [Lanes; 4]) {
        for asker in self.askers {
            for at in asker.pairs.clone().filter(|&at| distances.0[at] == 0.0) {
                let (member, id) =
                    self.grid.identify(self.grid.agents[self.pairs.neighbours.0[at] as usize]);
                let direction =
                    parting_direction((group, asker.id), (self.grid.members[member].0, id));
                for (axis, part) in away.iter_mut().zip(direction) {
                    axis.0[at] = part;
                }
            }
        }
    }
}

/// Where an agent goes from another on its spot. It differs from pair to pair, so a heap spreads.
fn parting_direction(own: (u32, usize), other: (u32, usize)) -> [f64; 3] {
    let key = |(group, id): (u32, usize)| ((u64::from(group) << 32) + id as u64) as f64;
    let angle =
        std::f64::consts::TAU * Binary::Random.apply((key(own.min(other)), key(own.max(other))));
    let sign = if own < other { 1.0 } else { -1.0 };
    [sign * libm::cos(angle), sign * libm::sin(angle), 0.0]
}

#[cfg(test)]
pub mod tests {
    use std::sync::Arc;

    use super::super::memory::Memory;
    use super::*;
    use crate::ir::{Place, Program, Space};
    use crate::runtime::kernels::grid::tests::grid_of;

    /// Calls `test` with a batch of three agents, in which slot 0 holds 10, 20 and 30. Agent 0 is
    /// paired with 1 and 2, and agent 2 with 0. `starts` is that of the first asker.
    pub fn with_batch(starts: bool, test: impl FnOnce(&PairBatch)) {
        let place = Place { offset: 0, len: 1, agents: 3, space: Space::Agent };
        let mut memory = Memory::zeroed(3).unwrap();
        memory.as_mut_slice().copy_from_slice(&[10.0, 20.0, 30.0]);
        let runtime = Runtime {
            program: Arc::new(Program { places: vec![place], ..Program::default() }),
            memory,
            grids: Vec::new(),
            interrupt: Arc::default(),
            functions: Vec::new(),
            fmus: Default::default(),
            host_error: Default::default(),
            blame: None,
        };
        let grid = grid_of(&[vec![0.0, 1.0, 2.0], vec![0.0; 3]], 1.0);
        let mut pairs = Pairs::default();
        pairs.len = 3;
        pairs.neighbours.0[..3].copy_from_slice(&[1, 2, 0]);
        let askers =
            [Asker { id: 0, pairs: 0..2, starts }, Asker { id: 2, pairs: 2..3, starts: true }];
        test(&PairBatch {
            runtime: &runtime,
            grid: &grid,
            pairs: &pairs,
            askers: &askers,
            locals: &[],
        });
    }

    #[test]
    fn steps_read_the_asker_the_neighbour_and_each_other() {
        let steps = [
            TapeStep::Own(Slot(0)),
            TapeStep::Other([Slot(0)].into()),
            TapeStep::Binary(Binary::Subtract, 1, 0),
            TapeStep::OfConstant(Binary::Less, 15.0, 2),
            TapeStep::ByConstant(Binary::Divide, 2, 5.0),
            TapeStep::Unary(Unary::Abs, 4),
            TapeStep::Constant(1.0),
            TapeStep::LoadAcross(Slot(0), 6),
            TapeStep::Select([3, 7, 5]),
        ];
        let tape =
            Tape { buffers: 9, steps: steps.into_iter().enumerate().collect(), ..Tape::default() };
        let mut buffers = Vec::new();
        prepare(&tape, &mut buffers);
        with_batch(true, |batch| batch.run(&tape, &mut buffers));
        assert_eq!(buffers[2].0[..3], [10.0, 20.0, -20.0]);
        assert_eq!(buffers[8].0[..3], [2.0, 20.0, 4.0]);
    }

    #[test]
    fn two_agents_on_one_spot_part_in_opposite_directions() {
        let [x, y, _] = parting_direction((0, 3), (1, 2));
        assert_eq!(parting_direction((1, 2), (0, 3)), [-x, -y, 0.0]);
        assert!((x.hypot(y) - 1.0).abs() < 1e-15);
    }
}
