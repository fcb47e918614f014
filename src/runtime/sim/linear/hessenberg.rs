//! Brings a matrix to upper Hessenberg form by Householder's reflections (Golub and Van Loan, section 7.4).

use std::ops::Range;

use nalgebra::{DMatrix, DVectorView};

use crate::runtime::sim::{Error, Options};

/// A scaling must shrink a row and its column to this share.
const WORTHWHILE: f64 = 0.95;
const MOST_BALANCING_PASSES: usize = 100;

/// Scales by powers of two until each of the first rows is about as large as its column (Parlett and Reinsch, 1969).
fn balance(matrix: &mut DMatrix<f64>, count: usize) {
    for _ in 0..MOST_BALANCING_PASSES {
        let mut has_changed = false;
        for at in 0..count {
            let diagonal = std::mem::take(&mut matrix[(at, at)]);
            let column: f64 = matrix.column(at).iter().map(|entry| entry.abs()).sum();
            let row: f64 = matrix.row(at).iter().map(|entry| entry.abs()).sum();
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

/// Turns a vector into the `v` of the reflection `I - v v'` that takes it onto the first axis.
/// Returns false, and leaves it as it is, if it lies on that axis already.
pub(super) fn make_reflector(vector: &mut [f64]) -> bool {
    if vector[1..].iter().all(|&entry| entry == 0.0) {
        return false;
    }
    // This keeps the squares from overflowing.
    let largest = vector.iter().map(|entry| entry.abs()).fold(0.0, f64::max);
    for entry in vector.iter_mut() {
        *entry /= largest;
    }
    let length = vector.iter().map(|entry| entry * entry).sum::<f64>().sqrt();
    vector[0] += length.copysign(vector[0]);
    let scale = (length * vector[0].abs()).sqrt();
    for entry in vector {
        *entry /= scale;
    }
    true
}

fn subtract_multiple(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target -= factor * source;
    }
}

/// Reflects the rows from `first` on, within `columns`.
fn reflect_rows(matrix: &mut DMatrix<f64>, v: &[f64], first: usize, columns: Range<usize>) {
    let height = matrix.nrows();
    let entries = matrix.as_mut_slice();
    for column in columns {
        let part = &mut entries[column * height + first..][..v.len()];
        let product = DVectorView::from(&*part).dot(&DVectorView::from(v));
        subtract_multiple(part, product, v);
    }
}

/// Reflects the columns from `first` on.
fn reflect_columns(matrix: &mut DMatrix<f64>, v: &[f64], first: usize) {
    let height = matrix.nrows();
    let columns = &mut matrix.as_mut_slice()[first * height..];
    let mut products = vec![0.0; height];
    for (column, &weight) in columns.chunks(height).zip(v) {
        subtract_multiple(&mut products, -weight, column);
    }
    for (column, &weight) in columns.chunks_mut(height).zip(v) {
        subtract_multiple(column, weight, &products);
    }
}

/// Changes the basis of the first `count` rows and columns, so that their block has no entries below its
/// subdiagonal. Any further rows and columns go along, as a system's outputs and inputs do with its states.
pub fn reduce_to_hessenberg(
    matrix: &mut DMatrix<f64>,
    count: usize,
    options: &Options,
) -> Result<(), Error> {
    balance(matrix, count);
    for column in 0..count.saturating_sub(2) {
        options.check_interrupt()?;
        let mut v = matrix.column(column).as_slice()[column + 1..count].to_vec();
        if make_reflector(&mut v) {
            reflect_rows(matrix, &v, column + 1, column..matrix.ncols());
            reflect_columns(matrix, &v, column + 1);
            matrix.column_mut(column).as_mut_slice()[column + 2..count].fill(0.0);
        }
    }
    Ok(())
}
