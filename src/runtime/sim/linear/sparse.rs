//! A real matrix that keeps only the entries that are not 0, row by row.

use nalgebra::DMatrix;

use crate::numerics::solver::linear::Pattern;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Entry {
    pub row: usize,
    pub column: usize,
    pub value: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SparseMatrix {
    /// By row, and then by column.
    entries: Vec<Entry>,
    /// Where each row starts, and where the last one ends.
    starts: Vec<usize>,
    columns: usize,
}

/// For each of `count` indices, its position among the `kept` ones.
fn positions(kept: &[usize], count: usize) -> Vec<Option<usize>> {
    let mut positions = vec![None; count];
    for (position, &index) in kept.iter().enumerate() {
        positions[index] = Some(position);
    }
    positions
}

impl SparseMatrix {
    /// Entries at one place add up.
    pub fn new(rows: usize, columns: usize, mut entries: Vec<Entry>) -> Self {
        entries.sort_by_key(|entry| (entry.row, entry.column));
        entries.dedup_by(|later, first| {
            let is_same_place = later.row == first.row && later.column == first.column;
            if is_same_place {
                first.value += later.value;
            }
            is_same_place
        });
        entries.retain(|entry| entry.value != 0.0);
        let mut starts = vec![0; rows + 1];
        for entry in &entries {
            starts[entry.row + 1] += 1;
        }
        for row in 0..rows {
            starts[row + 1] += starts[row];
        }
        Self { entries, starts, columns }
    }

    pub fn from_dense(dense: &DMatrix<f64>) -> Self {
        let mut entries = Vec::new();
        for row in 0..dense.nrows() {
            for column in (0..dense.ncols()).filter(|&column| dense[(row, column)] != 0.0) {
                entries.push(Entry { row, column, value: dense[(row, column)] });
            }
        }
        Self::new(dense.nrows(), dense.ncols(), entries)
    }

    pub fn dense(&self) -> DMatrix<f64> {
        let mut dense = DMatrix::zeros(self.nrows(), self.ncols());
        for entry in &self.entries {
            dense[(entry.row, entry.column)] = entry.value;
        }
        dense
    }

    pub fn nrows(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn ncols(&self) -> usize {
        self.columns
    }

    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn row(&self, row: usize) -> &[Entry] {
        &self.entries[self.starts[row]..self.starts[row + 1]]
    }

    pub fn get(&self, row: usize, column: usize) -> f64 {
        let row = self.row(row);
        match row.binary_search_by_key(&column, |entry| entry.column) {
            Ok(at) => row[at].value,
            Err(_) => 0.0,
        }
    }

    /// The places, as a row and a column, at which either matrix has an entry.
    pub fn places_with(&self, other: &Self) -> Vec<(usize, usize)> {
        let entries = self.entries.iter().chain(&other.entries);
        let mut places: Vec<_> = entries.map(|entry| (entry.row, entry.column)).collect();
        places.sort();
        places.dedup();
        places
    }

    /// The same with other values at some places. Of two for one place, the later counts.
    pub fn with(&self, changes: impl IntoIterator<Item = Entry>) -> Self {
        let mut entries = self.entries.clone();
        entries.extend(changes);
        entries.sort_by_key(|entry| (entry.row, entry.column));
        entries.reverse();
        entries.dedup_by_key(|entry| (entry.row, entry.column));
        Self::new(self.nrows(), self.ncols(), entries)
    }

    /// A matrix of this shape, in which each entry has the row and the column that `place` gives it.
    pub fn rearranged(
        &self,
        [rows, columns]: [usize; 2],
        place: impl Fn(usize, usize) -> Option<(usize, usize)>,
    ) -> Self {
        let mut entries = Vec::with_capacity(self.entries.len());
        for entry in &self.entries {
            if let Some((row, column)) = place(entry.row, entry.column) {
                entries.push(Entry { row, column, value: entry.value });
            }
        }
        Self::new(rows, columns, entries)
    }

    pub fn transpose(&self) -> Self {
        self.rearranged([self.ncols(), self.nrows()], |row, column| Some((column, row)))
    }

    /// These rows and columns, in this order.
    pub fn select(&self, rows: &[usize], columns: &[usize]) -> Self {
        let row_positions = positions(rows, self.nrows());
        let column_positions = positions(columns, self.ncols());
        self.rearranged([rows.len(), columns.len()], |row, column| {
            row_positions[row].zip(column_positions[column])
        })
    }

    /// By Gustavson's method, which adds up each row of the product in a dense one.
    pub fn product(&self, right: &Self) -> Self {
        let mut entries = Vec::new();
        let mut sums = vec![None; right.ncols()];
        let mut columns = Vec::new();
        for row in 0..self.nrows() {
            for left in self.row(row) {
                for right in right.row(left.column) {
                    if sums[right.column].is_none() {
                        columns.push(right.column);
                    }
                    *sums[right.column].get_or_insert(0.0) += left.value * right.value;
                }
            }
            for column in columns.drain(..) {
                entries.push(Entry { row, column, value: sums[column].take().unwrap_or(0.0) });
            }
        }
        Self::new(self.nrows(), right.ncols(), entries)
    }

    pub fn sum(&self, other: &Self) -> Self {
        Self::new(self.nrows(), self.ncols(), [&self.entries[..], &other.entries].concat())
    }

    /// The `x` for which `x = self x + right`. `None` if there is no one such.
    pub fn fixed_point(&self, right: &Self) -> Option<Self> {
        let len = self.nrows();
        let places = self.entries.iter().map(|entry| (entry.row, entry.column)).collect();
        let mut values = vec![1.0; len];
        values.extend(self.entries.iter().map(|entry| -entry.value));
        let mut solver = Pattern { len, entries: places }.with_diagonal().solver();
        solver.factor(&values).ok()?;

        let by_columns = right.transpose();
        let mut entries = Vec::new();
        for column in (0..right.ncols()).filter(|&column| !by_columns.row(column).is_empty()) {
            let mut solution = vec![0.0; len];
            for entry in by_columns.row(column) {
                solution[entry.column] = entry.value;
            }
            solver.solve(&mut solution);
            for (row, value) in solution.into_iter().enumerate() {
                if value != 0.0 {
                    entries.push(Entry { row, column, value });
                }
            }
        }
        Some(Self::new(len, right.ncols(), entries))
    }

    /// Feeds each of the `rows` into the one of the `columns` beside it, and leaves both out. This is a
    /// Schur complement. `None` if the loop that they form is singular.
    pub fn with_feedback(&self, rows: &[usize], columns: &[usize]) -> Option<Self> {
        let others = |gone: &[usize], count: usize| -> Vec<usize> {
            let gone = positions(gone, count);
            (0..count).filter(|&at| gone[at].is_none()).collect()
        };
        if rows.is_empty() {
            return Some(self.clone());
        }
        let kept_rows = others(rows, self.nrows());
        let kept_columns = others(columns, self.ncols());
        let fed_back = self.select(rows, columns).fixed_point(&self.select(rows, &kept_columns))?;
        let through_loop = self.select(&kept_rows, columns).product(&fed_back);
        Some(self.select(&kept_rows, &kept_columns).sum(&through_loop))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_computes_as_a_dense_matrix_does() {
        let a = DMatrix::from_fn(4, 3, |row, column| ((row * 5 + column) % 3) as f64 - 1.0);
        let b = DMatrix::from_fn(3, 5, |row, column| ((row + column * column) % 4) as f64);
        let sparse = SparseMatrix::from_dense(&a);
        assert_eq!(sparse.product(&SparseMatrix::from_dense(&b)).dense(), &a * b);
        assert_eq!(sparse.transpose().dense(), a.transpose());
        assert_eq!(sparse.sum(&sparse).dense(), 2.0 * &a);
        assert_eq!(
            sparse.select(&[3, 0], &[2]).dense(),
            a.select_rows(&[3, 0]).select_columns(&[2])
        );
        let changed = sparse.with([Entry { row: 0, column: 0, value: 7.0 }]);
        assert_eq!([changed.get(0, 0), changed.get(0, 2)], [7.0, 1.0]);
    }

    #[test]
    fn feedback_divides_by_one_less_the_gain_of_the_loop() {
        let open = |gain: f64| {
            SparseMatrix::from_dense(&DMatrix::from_row_slice(2, 2, &[1.0, 2.0, 3.0, gain]))
        };
        assert_eq!(open(0.5).with_feedback(&[1], &[1]).unwrap().get(0, 0), 13.0);
        assert_eq!(open(1.0).with_feedback(&[1], &[1]), None);
    }
}
