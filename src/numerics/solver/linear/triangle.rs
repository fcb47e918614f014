//! A triangular factor, packed for substitution.
//!
//! Each unknown waits for those just before it. What a column hands to its two nearest neighbours
//! stays in registers, since a trip through memory would double that wait.

/// An entry that lies beyond the nearest two of its column.
struct FarEntry {
    column: u32,
    row: u32,
    value: f64,
}

/// A lower triangle with ones on its diagonal.
#[derive(Default)]
pub struct Triangle {
    near: Vec<[f64; 2]>,
    far: Vec<FarEntry>,
}

impl Triangle {
    /// Each column gives the rows and values of its entries below the diagonal.
    #[inline]
    pub fn fill<C: Iterator<Item = (u32, f64)>>(&mut self, columns: impl Iterator<Item = C>) {
        self.near.clear();
        self.far.clear();
        for (column, entries) in (0..).zip(columns) {
            let mut next = 0.0;
            let mut second = 0.0;
            for (row, value) in entries {
                match row - column {
                    1 => next = value,
                    2 => second = value,
                    _ => self.far.push(FarEntry { column, row, value }),
                }
            }
            self.near.push([next, second]);
        }
    }

    /// Replaces the right side by the solution.
    pub fn substitute(&self, x: &mut [f64]) {
        // What earlier columns take from this row, and from the one after it.
        let mut start = 0;
        let mut from_last = 0.0;
        let mut from_second_last = 0.0;
        let mut from_next = 0.0;
        let mut advance = |x: &mut [f64], end: usize| {
            for (x, [next, second]) in x[start..end].iter_mut().zip(&self.near[start..end]) {
                *x = (*x - from_second_last) - from_last;
                from_last = next * *x;
                from_second_last = from_next;
                from_next = second * *x;
            }
            start = end;
        };
        for entry in &self.far {
            advance(x, entry.column as usize + 1);
            x[entry.row as usize] -= entry.value * x[entry.column as usize];
        }
        advance(x, self.near.len());
    }
}
