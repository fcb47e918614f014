//! Compiles a query's pair expression to a tape over lane buffers.
//!
//! A buffer is free again once its last reader has run, as in linear-scan register allocation.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::ir::walk::postorder;
use crate::ir::{Geometry, Graph, Op, Slot, Tape, TapeStep, Term, Traits};

/// The search fills the first buffers itself: the distance, and then the three axes of `away`.
const GEOMETRY_BUFFERS: usize = 4;

/// The slots of each `Other` that a tape has read.
pub type NeighbourColumns = FxHashMap<Term, Arc<[Slot]>>;

/// `own` gives the slot of a term that is the same for all of an asker's neighbours.
pub fn compile(
    g: &Graph,
    filter: Option<Term>,
    values: &[Term],
    columns: &mut NeighbourColumns,
    mut own: impl FnMut(Term) -> Slot,
) -> Tape {
    let is_computed = |term| g.has(term, Traits::PAIR) && g.op(term) != Op::Other;
    let inputs = |term| if is_computed(term) { g.operands(term) } else { Default::default() };
    let roots = || filter.into_iter().chain(values.iter().copied());
    let order = postorder(g, roots(), is_computed);
    let mut uses: FxHashMap<Term, usize> = FxHashMap::default();
    for term in order.iter().flat_map(|&term| inputs(term)).chain(roots()) {
        *uses.entry(term).or_default() += 1;
    }

    let mut tape = Tape { buffers: GEOMETRY_BUFFERS, ..Tape::default() };
    let mut buffers = FxHashMap::default();
    let mut free = Vec::new();
    for term in order {
        let read: Vec<usize> = inputs(term).iter().map(|operand| buffers[operand]).collect();
        let step = match g.op(term) {
            Op::Constant(bits) => TapeStep::Constant(f64::from_bits(bits)),
            _ if !g.has(term, Traits::PAIR) => TapeStep::Own(own(term)),
            Op::Other => {
                let slot = |&column: &Term| g.op(column).loaded();
                let list = || g.operands(term).iter().filter_map(slot).collect();
                TapeStep::Other(columns.entry(term).or_insert_with(list).clone())
            }
            Op::Pair(geometry) => {
                tape.reads_away |= geometry != Geometry::Distance;
                let buffer = match geometry {
                    Geometry::Distance => 0,
                    Geometry::Away(axis) => 1 + usize::from(axis),
                };
                buffers.insert(term, buffer);
                // One more use than it has keeps its buffer from being freed.
                *uses.entry(term).or_default() += 1;
                continue;
            }
            Op::LoadAt(slot) => TapeStep::LoadAt(slot, read[0]),
            Op::LoadAcross(slot) => TapeStep::LoadAcross(slot, read[0]),
            Op::Unary(op) => TapeStep::Unary(op, read[0]),
            Op::Binary(op) if op.is_slow() => TapeStep::Binary(op, read[0], read[1]),
            Op::Binary(op) => match [0, 1].map(|at| g.literal(g.operand(term, at))) {
                [Some(left), _] => TapeStep::OfConstant(op, left, read[1]),
                [_, Some(right)] => TapeStep::ByConstant(op, read[0], right),
                _ => TapeStep::Binary(op, read[0], read[1]),
            },
            Op::Select => TapeStep::Select([read[0], read[1], read[2]]),
            Op::Site(op) => TapeStep::Site(op, std::array::from_fn(|at| read[at % read.len()])),
            op => unreachable!("{op:?} cannot depend on a neighbour once its jobs have run"),
        };
        // A constant keeps a buffer of its own, which is then filled only once.
        let is_constant = matches!(step, TapeStep::Constant(_));
        let reused = if is_constant { None } else { free.pop() };
        let buffer = reused.unwrap_or(tape.buffers);
        tape.buffers = tape.buffers.max(buffer + 1);
        tape.steps.push((buffer, step));
        buffers.insert(term, buffer);
        *uses.entry(term).or_default() += usize::from(is_constant);
        for operand in inputs(term) {
            let left = uses.entry(operand).or_default();
            *left -= 1;
            if *left == 0 {
                free.push(buffers[&operand]);
            }
        }
    }
    tape.filter = filter.map(|term| buffers[&term]);
    tape.results = values.iter().map(|term| buffers[term]).collect();
    tape
}
