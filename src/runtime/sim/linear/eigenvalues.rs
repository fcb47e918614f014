//! The eigenvalues of a real matrix, by Francis' double-shift QR iteration.
//!
//! nalgebra's own iteration has no exceptional shifts, and stalls on repeated eigenvalues.

use std::ops::Range;

use nalgebra::{Complex, DMatrix};

use super::hessenberg::{make_reflector, reduce_to_hessenberg};
use super::sparse::SparseMatrix;
use crate::ir::walk::components;
use crate::runtime::sim::{Error, Options};

/// After so many sweeps with no deflation, a shift that is unrelated to the last ones breaks a cycle.
const SWEEPS_TO_EXCEPTIONAL_SHIFT: usize = 10;
/// That shift, over the size of the last entries below the diagonal. It is EISPACK's.
const EXCEPTIONAL_SHIFT: Complex<f64> = Complex::new(0.75, 0.66);
const MOST_SWEEPS: usize = 300;

/// The sets of rows of a square matrix that feed back on each other: its strongly connected components.
pub fn coupled_parts(matrix: &SparseMatrix) -> Vec<Vec<usize>> {
    let count = matrix.nrows();
    let read = |row: usize| matrix.row(row).iter().map(|entry| entry.column);
    let mut parts = Vec::new();
    components(count, 0..count, read, |members| parts.push(members.to_vec()));
    parts
}

/// From the greatest real part down.
pub fn eigenvalues(matrix: &SparseMatrix, options: &Options) -> Result<Vec<Complex<f64>>, Error> {
    if !matrix.entries().iter().all(|entry| entry.value.is_finite()) {
        return Err(no_convergence());
    }
    // Each part that feeds back on itself is taken alone. Equal lags in a row are then exact,
    // where rounding would scatter them.
    let mut values = Vec::with_capacity(matrix.nrows());
    for mut members in coupled_parts(matrix) {
        members.sort_unstable();
        let count = members.len();
        let mut block = DMatrix::from_fn(count, count, |a, b| matrix.get(members[a], members[b]));
        if count == 1 {
            values.push(block[0].into());
            continue;
        }
        reduce_to_hessenberg(&mut block, count, options)?;
        let scale = block.amax().log2().floor().exp2();
        for value in iterate(block / scale, options)? {
            values.push(value * scale);
        }
    }
    values.sort_by(|a, b| b.re.total_cmp(&a.re).then(b.im.total_cmp(&a.im)));
    Ok(values)
}

fn no_convergence() -> Error {
    Error::input("the search for the eigenvalues did not converge")
}

/// The eigenvalues of the block of 2 by 2 that starts at `at` on the diagonal.
fn pair(h: &DMatrix<f64>, at: usize) -> [Complex<f64>; 2] {
    let last = h[(at + 1, at + 1)];
    let half_gap = (h[(at, at)] - last) / 2.0;
    let coupling = h[(at, at + 1)] * h[(at + 1, at)];
    let discriminant = half_gap * half_gap + coupling;
    let root = discriminant.abs().sqrt();
    if discriminant < 0.0 {
        return [root, -root].map(|im| Complex::new(last + half_gap, im));
    }
    // This form does not cancel.
    let far = half_gap + root.copysign(half_gap);
    [last + far, if far == 0.0 { last } else { last - coupling / far }].map(Complex::from)
}

/// Takes eigenvalues off the end of a Hessenberg matrix whose entries are about 1 at most.
fn iterate(mut h: DMatrix<f64>, options: &Options) -> Result<Vec<Complex<f64>>, Error> {
    let mut values = Vec::new();
    let mut end = h.nrows();
    let mut sweeps = 0;
    while end > 0 {
        options.check_interrupt()?;
        // Small eigenvalues keep their digits if an entry is weighed against its neighbours. But a
        // cluster may never get below the rounding error of the whole matrix.
        let floor = if sweeps > 2 * SWEEPS_TO_EXCEPTIONAL_SHIFT { h.nrows() as f64 } else { 0.0 };
        let is_negligible = |&row: &usize| {
            let beside = h[(row - 1, row - 1)].abs() + h[(row, row)].abs();
            h[(row, row - 1)].abs() <= f64::EPSILON * beside.max(floor)
        };
        let start = (1..end).rev().find(is_negligible).unwrap_or(0);
        if start > 0 {
            h[(start, start - 1)] = 0.0;
        }
        match end - start {
            1 => values.push(h[(start, start)].into()),
            2 => values.extend(pair(&h, start)),
            _ if sweeps == MOST_SWEEPS => return Err(no_convergence()),
            _ => {
                sweeps += 1;
                let shifts = if sweeps % SWEEPS_TO_EXCEPTIONAL_SHIFT == 0 {
                    let size = h[(end - 1, end - 2)].abs() + h[(end - 2, end - 3)].abs();
                    let shift = EXCEPTIONAL_SHIFT * size + h[(end - 1, end - 1)];
                    [shift, shift.conj()]
                } else {
                    pair(&h, end - 2)
                };
                sweep(&mut h, start, end, shifts);
                continue;
            }
        }
        end = start;
        sweeps = 0;
    }
    Ok(values)
}

/// Applies the reflection `I - v v'` to the rows from `first` on within `columns`, and to the columns
/// from `first` on within `rows`.
fn reflect<const N: usize>(
    h: &mut DMatrix<f64>,
    v: [f64; N],
    first: usize,
    rows: Range<usize>,
    columns: Range<usize>,
) {
    let height = h.nrows();
    let entries = h.as_mut_slice();
    for column in columns {
        let part = &mut entries[column * height + first..][..N];
        let product: f64 = (0..N).map(|at| part[at] * v[at]).sum();
        for at in 0..N {
            part[at] -= product * v[at];
        }
    }
    let mut mixed = entries[first * height..].chunks_exact_mut(height);
    let parts: [_; N] =
        std::array::from_fn(|_| &mut mixed.next().expect("the bulge is inside")[rows.clone()]);
    #[expect(clippy::needless_range_loop, reason = "the row indexes each part, not `parts`")]
    for row in 0..rows.len() {
        let product: f64 = (0..N).map(|at| parts[at][row] * v[at]).sum();
        for at in 0..N {
            parts[at][row] -= product * v[at];
        }
    }
}

/// One implicit QR step with two shifts: it makes a bulge at `start`, and chases it to `end`.
fn sweep(h: &mut DMatrix<f64>, start: usize, end: usize, shifts: [Complex<f64>; 2]) {
    // The first column of (H - s1)(H - s2), from differences, which stay exact in a cluster.
    let gaps = shifts.map(|shift| h[(start, start)] - shift);
    let below = h[(start + 1, start)];
    let mut bulge = [
        (gaps[0] * gaps[1]).re + h[(start, start + 1)] * below,
        below * (gaps[0].re + (h[(start + 1, start + 1)] - shifts[1].re)),
        below * h[(start + 2, start + 1)],
    ];
    for at in start..end - 1 {
        let len = (end - at).min(3);
        if at > start {
            bulge[..len].copy_from_slice(&h.column(at - 1).as_slice()[at..at + len]);
        }
        if !make_reflector(&mut bulge[..len]) {
            continue;
        }
        let columns = at.max(start + 1) - 1..end;
        let rows = start..end.min(at + 4);
        if len == 3 {
            reflect(h, bulge, at, rows, columns);
        } else {
            reflect(h, [bulge[0], bulge[1]], at, rows, columns);
        }
        if at > start {
            h.column_mut(at - 1).as_mut_slice()[at + 1..at + len].fill(0.0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::sim::linear::generic_weight;

    #[track_caller]
    fn are(matrix: &DMatrix<f64>, expected: impl IntoIterator<Item = Complex<f64>>, error: f64) {
        let mut found = eigenvalues(&SparseMatrix::from_dense(matrix), &Options::new()).unwrap();
        for value in expected {
            let at = found.iter().position(|other| (other - value).norm() <= error);
            found.remove(at.unwrap_or_else(|| panic!("{value} is not among {found:?}")));
        }
        assert!(found.is_empty());
    }

    #[test]
    fn repeated_eigenvalues_are_found() {
        for n in 2..50 {
            let mean = DMatrix::repeat(n, n, 1.0 / n as f64) - DMatrix::identity(n, n);
            are(&mean, (0..n).map(|at| Complex::from(-f64::from(at > 0))), 1e-13);
            let chain =
                |row: usize, column| f64::from(row == column + 1) - f64::from(row == column);
            are(&DMatrix::from_fn(n, n, chain), vec![Complex::from(-1.0); n], 0.0);
        }
    }

    #[test]
    fn a_cyclic_shift_has_the_roots_of_one_in_any_units() {
        for n in 2..20 {
            let unit = |at: usize| 1e7f64.powi(at as i32 % 3);
            let entry = |row, column| f64::from(row == (column + 1) % n) * unit(row) / unit(column);
            let root = |at| Complex::cis(std::f64::consts::TAU * at as f64 / n as f64);
            are(&DMatrix::from_fn(n, n, entry), (0..n).map(root), 1e-8);
        }
    }

    #[test]
    fn a_similar_matrix_has_the_same_eigenvalues() {
        for n in 1..25 {
            let random = DMatrix::from_fn(n, n, |row, column| generic_weight(row, column) - 1.0);
            let turn = random.qr().q();
            let diagonal = nalgebra::DVector::from_fn(n, |at, _| (at / 3) as f64 - 2.0);
            let matrix = &turn * DMatrix::from_diagonal(&diagonal) * turn.transpose();
            are(&matrix, diagonal.iter().map(Complex::from), 1e-12);
        }
    }
}
