//! The eigenvalues of a real matrix, by Francis' double-shift QR iteration.
//!
//! nalgebra's own iteration has no exceptional shifts, and stalls on repeated eigenvalues.

use nalgebra::{Complex, DMatrix};

use crate::ir::walk::components;
use crate::runtime::sim::{Error, Options};

/// After so many sweeps with no deflation, a shift that is unrelated to the last ones breaks a cycle.
const SWEEPS_TO_EXCEPTIONAL_SHIFT: usize = 10;
const MOST_SWEEPS: usize = 300;

/// From the greatest real part down.
pub fn eigenvalues(matrix: &DMatrix<f64>, options: &Options) -> Result<Vec<Complex<f64>>, Error> {
    if !matrix.iter().all(|entry| entry.is_finite()) {
        return Err(no_convergence());
    }
    // Each part that feeds back on itself is taken alone. Equal lags in a row are then exact,
    // where rounding would scatter them.
    let count = matrix.nrows();
    let readers = |column: usize| (0..count).filter(move |&row| matrix[(row, column)] != 0.0);
    let mut blocks = Vec::new();
    components(count, 0..count, readers, |members| blocks.push(members.to_vec()));
    let mut values = Vec::with_capacity(count);
    for mut members in blocks {
        if let [only] = members[..] {
            values.push(matrix[(only, only)].into());
            continue;
        }
        members.sort_unstable();
        let mut block = matrix.select_rows(&members).select_columns(&members);
        balance(&mut block);
        let scale = block.amax().log2().floor().exp2();
        block /= scale;
        reduce_to_hessenberg(&mut block, options)?;
        values.extend(iterate(block, options)?.into_iter().map(|value| value * scale));
    }
    values.sort_by(|a, b| b.re.total_cmp(&a.re).then(b.im.total_cmp(&a.im)));
    Ok(values)
}

fn no_convergence() -> Error {
    Error::input("the search for the eigenvalues did not converge")
}

/// Scales by powers of two until each row is about as large as its column (Parlett and Reinsch).
fn balance(matrix: &mut DMatrix<f64>) {
    const WORTHWHILE: f64 = 0.95;
    const MOST_PASSES: usize = 100;
    for _ in 0..MOST_PASSES {
        let mut has_changed = false;
        for at in 0..matrix.nrows() {
            let diagonal = std::mem::take(&mut matrix[(at, at)]);
            let column = matrix.column(at).lp_norm(1);
            let row = matrix.row(at).lp_norm(1);
            let factor = ((row.log2() - column.log2()) / 2.0).round().exp2();
            if column * factor + row / factor < WORTHWHILE * (column + row) {
                matrix.column_mut(at).scale_mut(factor);
                matrix.row_mut(at).unscale_mut(factor);
                has_changed = true;
            }
            matrix[(at, at)] = diagonal;
        }
        if !has_changed {
            break;
        }
    }
}

/// Householder's reflection `I - v v'`, which turns a vector onto the first axis.
struct Reflection<'a>(&'a [f64]);

impl<'a> Reflection<'a> {
    /// Overwrites the vector. `None` if it lies on that axis already.
    fn of(vector: &'a mut [f64]) -> Option<Self> {
        if vector[1..].iter().all(|&entry| entry == 0.0) {
            return None;
        }
        let largest = vector.iter().fold(0.0, |most: f64, entry| most.max(entry.abs()));
        vector.iter_mut().for_each(|entry| *entry /= largest);
        let length = vector.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
        vector[0] += length.copysign(vector[0]);
        let scale = (length * vector[0].abs()).sqrt();
        vector.iter_mut().for_each(|entry| *entry /= scale);
        Some(Self(vector))
    }

    /// Mixes the rows from `first` on, within `columns`.
    fn left(&self, matrix: &mut DMatrix<f64>, first: usize, columns: std::ops::Range<usize>) {
        let height = matrix.nrows();
        let entries = matrix.as_mut_slice();
        for column in columns {
            let part = &mut entries[column * height + first..][..self.0.len()];
            let product: f64 = part.iter().zip(self.0).map(|(entry, v)| entry * v).sum();
            part.iter_mut().zip(self.0).for_each(|(entry, v)| *entry -= product * v);
        }
    }

    /// Mixes the columns from `first` on, within `rows`.
    fn right(&self, matrix: &mut DMatrix<f64>, first: usize, rows: std::ops::Range<usize>) {
        let height = matrix.nrows();
        let columns = &mut matrix.as_mut_slice()[first * height..];
        let mut products = vec![0.0; rows.len()];
        for (column, v) in columns.chunks(height).zip(self.0) {
            products.iter_mut().zip(&column[rows.clone()]).for_each(|(sum, x)| *sum += x * v);
        }
        for (column, v) in columns.chunks_mut(height).zip(self.0) {
            column[rows.clone()].iter_mut().zip(&products).for_each(|(x, sum)| *x -= sum * v);
        }
    }
}

fn reduce_to_hessenberg(matrix: &mut DMatrix<f64>, options: &Options) -> Result<(), Error> {
    let count = matrix.nrows();
    for column in 0..count - 2 {
        options.check_interrupt()?;
        let mut below = matrix.column(column).as_slice()[column + 1..].to_vec();
        if let Some(reflection) = Reflection::of(&mut below) {
            reflection.left(matrix, column + 1, column..count);
            reflection.right(matrix, column + 1, 0..count);
            matrix.column_mut(column).as_mut_slice()[column + 2..].fill(0.0);
        }
    }
    Ok(())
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
                    let shift = Complex::new(0.75, 0.66) * size + h[(end - 1, end - 1)];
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
        let Some(reflection) = Reflection::of(&mut bulge[..len]) else { continue };
        reflection.left(h, at, at.max(start + 1) - 1..end);
        reflection.right(h, at, start..end.min(at + 4));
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
        let mut found = eigenvalues(matrix, &Options::new()).unwrap();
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
