//! The kernels that work on whole vectors: the solver's updates, the check of the states,
//! reductions, products and grids. They borrow memory as plain slices, so that their loops are vectorised.

use std::borrow::Cow;
use std::ops::Range;

use rayon::prelude::*;

use super::runtime::{Runtime, Stop};
use super::threads::{FEWEST_CELLS_FOR_THREADS, LONGEST_CHUNK, chunks};
use crate::ir::{Binary, Fold, GridBuild, Origin, Pack, Product, Reduce, Slot, Space};
use crate::numerics::solver::runge_kutta::{Update, Vectors};
use crate::runtime::kernels::grid::{AgentColumn, Member};
use crate::runtime::kernels::packed::{MultiplyingPacked, packed_cells};
use crate::runtime::kernels::product::Multiplying;
use crate::runtime::kernels::simd::Simd;
use crate::runtime::kernels::vectors::{AllFinite, Greatest, Spread, Updating};

/// Applies part of a Runge-Kutta stage to all states.
///
/// # Safety
///
/// Nothing else may read or write the memory during the call.
pub unsafe fn update(runtime: &Runtime, update: Update, has_threads: bool) {
    let vectors = runtime.program.vectors;
    let scratch = update.scratch();
    // The scratch vectors follow the rates, so this keeps all vectors apart.
    assert!(vectors.state + vectors.len <= vectors.rate);
    assert!(scratch[0].is_none() || scratch[0] != scratch[1]);
    let work = |cells: Range<usize>| {
        // SAFETY: each vector is borrowed once, and they are apart, as are the threads' ranges.
        // The caller vouches that nothing else uses them.
        let part = |start| unsafe { runtime.memory.slice_mut(start + cells.start, cells.len()) };
        let scratch = scratch.map(|number| match number {
            Some(number) => part(vectors.scratch(number)),
            None => &mut [],
        });
        let parts = Vectors { state: part(vectors.state), rate: part(vectors.rate), scratch };
        Simd::chosen().run(Updating(update, parts));
    };
    if let Some(mut blame) = runtime.blame() {
        let cells = runtime.memory.cells();
        for at in 0..vectors.len {
            let culprit = blame.of(&cells[vectors.rate + at]);
            blame.note_first(&cells[vectors.state + at], culprit);
        }
    }
    if has_threads && vectors.len >= FEWEST_CELLS_FOR_THREADS {
        chunks(vectors.len, 2 * LONGEST_CHUNK).for_each(work);
    } else {
        work(0..vectors.len);
    }
}

/// Stops at the first state that is not finite.
///
/// # Safety
///
/// Nothing may write the memory during the call.
pub unsafe fn check_states(runtime: &Runtime) -> Result<(), Stop> {
    let vectors = runtime.program.vectors;
    // SAFETY: the caller vouches that nothing writes them.
    let states = unsafe { runtime.memory.slice(vectors.state, vectors.len) };
    if Simd::chosen().run(AllFinite(states)) {
        return Ok(());
    }
    for &(slot, fault) in &runtime.program.states {
        let place = runtime.program.place(slot);
        let cells = &runtime.memory.cells()[place.offset..][..place.agents];
        if let Some(agent) = cells.iter().position(|cell| !cell.get().is_finite()) {
            let culprit = runtime.blame().and_then(|blame| blame.of(&cells[agent]));
            return Err(Stop::Fault { fault, value: cells[agent].get(), agent, culprit });
        }
    }
    Ok(())
}

/// # Safety
///
/// Nothing may write the memory during the call.
pub unsafe fn spread(runtime: &Runtime, weights: Slot, is_added: bool) -> f64 {
    let vectors = runtime.program.vectors;
    let starts = [vectors.state, vectors.scratch(1), runtime.program.place(weights).offset];
    // SAFETY: the caller vouches that nothing writes them.
    let [states, stages, weights] =
        starts.map(|at| unsafe { runtime.memory.slice(at, vectors.len) });
    Simd::chosen().run(Spread { states, stages, weights, is_added })
}

/// # Safety
///
/// Nothing may write the memory during the call.
pub unsafe fn greatest(runtime: &Runtime, column: Slot) -> f64 {
    let cells = runtime.program.cells(&[column]);
    // SAFETY: the caller vouches that nothing writes them.
    Simd::chosen().run(Greatest(unsafe { runtime.memory.slice(cells.start, cells.len()) }))
}

/// Passes the blame for a result that is not finite on from its operands, or else to `own`.
fn blame_result(runtime: &Runtime, operands: &[Slot], result: Slot, own: Origin) {
    let Some(mut blame) = runtime.blame() else { return };
    let cells = |&slot: &Slot| &runtime.memory.cells()[runtime.program.cells(&[slot])];
    let first = operands.iter().flat_map(cells).find(|cell| !cell.get().is_finite());
    let culprit = first.and_then(|cell| blame.of(cell)).or(Some(own));
    for cell in cells(&result) {
        if !cell.get().is_finite() {
            blame.note(cell, culprit);
        }
    }
}

pub fn reduce(runtime: &Runtime, &Reduce { fold, group, column, to, origin }: &Reduce) {
    let cells = runtime.column(column);
    let values = (0..runtime.program.size(Some(group))).map(|agent| cells.get(agent));
    let result = match fold {
        Fold::Sum => values.fold(-0.0, |sum, value| sum + value),
        Fold::Min => values.fold(f64::INFINITY, |least, value| Binary::Min.apply((least, value))),
        Fold::Max => values.fold(f64::NEG_INFINITY, |most, value| Binary::Max.apply((most, value))),
        Fold::Nearest => unreachable!("a whole group has no distances"),
    };
    runtime.column(to).set(0, result);
    blame_result(runtime, &[column], to, origin);
}

/// # Safety
///
/// Nothing else may read or write the memory during the call.
pub unsafe fn multiply(runtime: &Runtime, product: &Product) {
    let &Product { shape, left, right, to, origin, is_packed } = product;
    let [rows, inner, columns] = [shape.rows, shape.inner, shape.columns].map(|len| len as usize);
    let result = runtime.program.cells(&[to]);
    let operand = |slot: Slot, len: usize| {
        let cells = runtime.program.cells(&[slot]);
        assert!(slot != to && (cells.len() == 1 || cells.len() >= len));
        // SAFETY: only the result is written meanwhile, and that is another slot.
        let cells = unsafe { runtime.memory.slice(cells.start, cells.len()) };
        if cells.len() < len { Cow::Owned(vec![cells[0]; len]) } else { Cow::Borrowed(cells) }
    };
    let operands = [operand(left, rows * inner), operand(right, inner * columns)];
    // SAFETY: the caller vouches that nothing else uses it, and the operands are other slots.
    let out = unsafe { runtime.memory.slice_mut(result.start, result.len()) };
    match &operands {
        [matrix, vector] if is_packed => {
            Simd::chosen().run(MultiplyingPacked { matrix, vector: &vector[..inner], out });
        }
        [left, right] => Simd::chosen().run(Multiplying { left, right, out, inner, columns }),
    }
    blame_result(runtime, &[left, right], to, origin);
}

pub fn pack(runtime: &Runtime, &Pack { from, to, rows, columns }: &Pack) {
    let cells = |slot| &runtime.memory.cells()[runtime.program.cells(&[slot])];
    let packed = cells(to);
    for (cell, element) in packed_cells(rows, columns).zip(cells(from)) {
        packed[cell].set(element.get());
    }
    blame_result(runtime, &[from], to, Origin::NONE);
}

/// Sorts agents into a grid by their present positions.
///
/// # Safety
///
/// Nothing may write the memory, or use the grid, during the call.
pub unsafe fn build_grid(runtime: &Runtime, build: &GridBuild, has_threads: bool) {
    let column = |slot: Slot| {
        let place = runtime.program.place(slot);
        assert_ne!(place.space, Space::Local);
        // SAFETY: the caller vouches that nothing writes it, and the grid keeps only copies.
        AgentColumn(unsafe { runtime.memory.slice(place.offset, place.agents) })
    };
    let members = build.members.iter().map(|member| Member {
        group: member.group.0,
        count: runtime.program.size(Some(member.group)),
        active: column(member.active),
        position: member.position.iter().copied().map(column).collect(),
    });
    let members: Vec<_> = members.collect();
    let is_parallel =
        has_threads && members.iter().any(|member| member.count >= FEWEST_CELLS_FOR_THREADS);
    // SAFETY: the caller vouches that nothing else uses the grid.
    let grid = unsafe { runtime.grids[build.grid].get_mut() };
    grid.build(&members, column(build.radii), is_parallel);
}
