//! The matrix product. Each element is summed from left to right, as its formula would be.
//!
//! So the lanes of a vector must hold different sums. They take the columns of the right matrix,
//! which lie side by side in memory.

use super::simd::Work;

/// So many rows of the right matrix are added to the sums for each time that those are stored.
const ROWS_AT_A_TIME: usize = 8;

pub struct Multiplying<'a> {
    pub left: &'a [f64],
    pub right: &'a [f64],
    pub out: &'a mut [f64],
    pub inner: usize,
    pub columns: usize,
}

impl Work for Multiplying<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) {
        let Self { left, right, out, inner, columns } = self;
        // A sum that starts from -0 has the bits of its first term.
        out.fill(-0.0);
        if columns == 1 {
            return times_column(left, right, out);
        }
        for (sums, factors) in out.chunks_exact_mut(columns).zip(left.chunks_exact(inner)) {
            let (groups, rest) = factors.as_chunks::<ROWS_AT_A_TIME>();
            let (grouped_rows, other_rows) = right.split_at((inner - rest.len()) * columns);
            for (&group, rows) in groups.iter().zip(grouped_rows.chunks(ROWS_AT_A_TIME * columns)) {
                add_rows::<ROWS_AT_A_TIME, LANES>(sums, group, rows);
            }
            for (&factor, row) in rest.iter().zip(other_rows.chunks(columns)) {
                add_rows::<1, LANES>(sums, [factor], row);
            }
        }
    }
}

/// Adds some rows to the sums, each times its factor.
#[inline(always)]
fn add_rows<const ROWS: usize, const LANES: usize>(
    sums: &mut [f64],
    factors: [f64; ROWS],
    rows: &[f64],
) {
    let columns = sums.len();
    let (vectors, rest) = sums.as_chunks_mut::<LANES>();
    let mut row_vectors = [&[][..]; ROWS];
    for (row, own) in row_vectors.iter_mut().enumerate() {
        *own = &rows[row * columns..].as_chunks::<LANES>().0[..vectors.len()];
    }
    for at in 0..vectors.len() {
        let mut sums = vectors[at];
        for row in 0..ROWS {
            let cells = row_vectors[row][at];
            for lane in 0..LANES {
                sums[lane] += factors[row] * cells[lane];
            }
        }
        vectors[at] = sums;
        // This keeps the compiler from vectorising the outer loop too, which would need shuffles.
        std::sync::atomic::compiler_fence(std::sync::atomic::Ordering::SeqCst);
    }
    let first = columns - rest.len();
    for (column, sum) in (first..).zip(rest) {
        for row in 0..ROWS {
            *sum += factors[row] * rows[row * columns + column];
        }
    }
}

/// A single column gives lanes nothing to do, but the sums of several rows can overlap in time. The
/// schedule avoids this for a constant matrix, by [packing](super::packed) it.
#[inline(always)]
fn times_column(matrix: &[f64], column: &[f64], out: &mut [f64]) {
    let inner = column.len();
    let (groups, rest) = out.as_chunks_mut::<ROWS_AT_A_TIME>();
    let (grouped_rows, other_rows) = matrix.split_at(groups.len() * ROWS_AT_A_TIME * inner);
    for (sums, rows) in groups.iter_mut().zip(grouped_rows.chunks(ROWS_AT_A_TIME * inner)) {
        *sums = dot_products(rows, column);
    }
    for (sum, row) in rest.iter_mut().zip(other_rows.chunks(inner)) {
        [*sum] = dot_products(row, column);
    }
}

#[inline(always)]
fn dot_products<const ROWS: usize>(rows: &[f64], column: &[f64]) -> [f64; ROWS] {
    let inner = column.len();
    let rows: [&[f64]; ROWS] = std::array::from_fn(|row| &rows[row * inner..][..inner]);
    let mut sums = [-0.0; ROWS];
    for (at, factor) in column.iter().enumerate() {
        for row in 0..ROWS {
            sums[row] += rows[row][at] * factor;
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::kernels::simd::Simd;

    #[test]
    fn each_element_has_the_bits_of_its_formula() {
        let numbers = |len: usize| (1..=len).map(|at| libm::tan(at as f64)).collect::<Vec<_>>();
        for simd in Simd::for_tests() {
            for [rows, inner, columns] in [[19, 5, 1], [1, 19, 21], [3, 8, 16], [2, 1, 3]] {
                let left = &numbers(rows * inner);
                let right = &numbers(inner * columns);
                let mut out = vec![0.0; rows * columns];
                simd.run(Multiplying { left, right, out: &mut out, inner, columns });
                for (at, value) in out.into_iter().enumerate() {
                    let term =
                        |k| left[at / columns * inner + k] * right[k * columns + at % columns];
                    assert_eq!(value, (0..inner).map(term).sum::<f64>(), "{simd:?}");
                }
            }
        }
    }
}
