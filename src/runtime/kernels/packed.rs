//! A constant matrix times a vector, with a row in each lane, so that each sum keeps its order.
//!
//! The matrix is *packed* once, as BLAS libraries do. Its rows are cut into *panels*, each of which is
//! stored column after column. A panel's sums then stay in registers, and the matrix is read in one
//! straight pass, which the second-level cache serves nearly twice as fast as several at a time.

use std::ops::Range;

use super::simd::Work;
use crate::ir::Pack;

const LINE: usize = Pack::ROWS_IN_A_LINE;
/// The sums of so many lines fit the registers of AVX2.
const MOST_LINES: usize = 6;

/// The rows of each panel, with the padding. They are of like heights, since a low one waits for its sums.
fn panels(rows: usize) -> impl Iterator<Item = Range<usize>> {
    let lines = rows.div_ceil(LINE);
    let count = lines.div_ceil(MOST_LINES);
    let start = move |panel: usize| LINE * (panel * lines / count);
    (0..count).map(move |panel| start(panel)..start(panel + 1))
}

/// The cell that each element of a matrix goes to, row after row.
pub fn packed_cells(rows: usize, columns: usize) -> impl Iterator<Item = usize> {
    panels(rows).flat_map(move |Range { start, end }| {
        (start..end.min(rows)).flat_map(move |row| {
            (0..columns).map(move |column| start * columns + column * (end - start) + row - start)
        })
    })
}

pub struct MultiplyingPacked<'a> {
    pub matrix: &'a [f64],
    pub vector: &'a [f64],
    pub out: &'a mut [f64],
}

impl Work for MultiplyingPacked<'_> {
    type Output = ();

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) {
        let Self { matrix, vector, out } = self;
        let len = out.len();
        for rows in panels(len) {
            let panel = &matrix[rows.start * vector.len()..rows.end * vector.len()];
            let out = &mut out[rows.start..rows.end.min(len)];
            match rows.len() / LINE {
                1 => multiply::<LINE>(panel, vector, out),
                2 => multiply::<{ 2 * LINE }>(panel, vector, out),
                3 => multiply::<{ 3 * LINE }>(panel, vector, out),
                4 => multiply::<{ 4 * LINE }>(panel, vector, out),
                5 => multiply::<{ 5 * LINE }>(panel, vector, out),
                _ => multiply::<{ MOST_LINES * LINE }>(panel, vector, out),
            }
        }
    }
}

#[inline(always)]
fn multiply<const ROWS: usize>(panel: &[f64], vector: &[f64], out: &mut [f64]) {
    // A sum that starts from -0 has the bits of its first term.
    let mut sums = [-0.0; ROWS];
    for (column, factor) in panel.as_chunks::<ROWS>().0.iter().zip(vector) {
        for row in 0..ROWS {
            sums[row] += factor * column[row];
        }
    }
    let finished = sums;
    out.copy_from_slice(&finished[..out.len()]);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::kernels::simd::Simd;

    #[test]
    fn each_element_has_the_bits_of_its_formula() {
        let numbers = |len: usize| (1..=len).map(|at| libm::tan(at as f64)).collect::<Vec<_>>();
        for simd in Simd::for_tests() {
            for rows in (1..110).step_by(5) {
                let vector = &numbers(7);
                let elements = numbers(rows * vector.len());
                let matrix = &mut vec![0.0; rows.next_multiple_of(LINE) * vector.len()];
                for (cell, &element) in packed_cells(rows, vector.len()).zip(&elements) {
                    matrix[cell] = element;
                }
                let mut out = vec![0.0; rows];
                simd.run(MultiplyingPacked { matrix, vector, out: &mut out });
                for (value, row) in out.into_iter().zip(elements.chunks(vector.len())) {
                    let expected: f64 = row.iter().zip(vector).map(|(a, x)| a * x).sum();
                    assert_eq!(value, expected, "{simd:?}");
                }
            }
        }
    }
}
