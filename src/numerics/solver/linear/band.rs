//! LU for the narrow bands of rods, pipes and chains.
//!
//! Each row of a band waits for the one before it. So it is eliminated from both ends at once, in
//! two lanes that meet in the middle (a twisted factorisation). There is no exchange of rows: a
//! matrix whose diagonal has a poor pivot goes to the sparse solver.

use std::array::from_fn;

use super::sparse::{SparseLu, is_good_pivot};
use super::{LinearSolver, Pattern, positions};
use crate::numerics::solver::Unsolved;

/// What rounding leaves of a singular matrix is a pivot this many times smaller than the entry that was given.
const MOST_SHRINKING: f64 = 1e10;
/// The number of a row that only pads the lower lane.
const PADDING: u32 = u32::MAX;

/// A value for the lane from the top, and one for the lane from the bottom.
type Both = [f64; 2];

#[inline(always)]
fn minus_product(from: Both, a: Both, b: Both) -> Both {
    [from[0] - a[0] * b[0], from[1] - a[1] * b[1]]
}

#[inline(always)]
fn times(a: Both, b: Both) -> Both {
    [a[0] * b[0], a[1] * b[1]]
}

/// An entry of the diagonal, after the `B` entries below it and before the `B` to its right.
/// `W` is `2 B + 1`.
type Hook<const W: usize> = [Both; W];

/// Where an entry is among the entries of all hooks.
#[inline(always)]
fn position_of<const W: usize>(row: usize, column: usize) -> usize {
    row.min(column) * W + W / 2 + column - row
}

#[inline(always)]
fn entry<const W: usize>(hooks: &mut [Hook<W>], row: usize, column: usize) -> &mut Both {
    &mut hooks.as_flattened_mut()[position_of::<W>(row, column)]
}

/// One row of forward substitution. `next` has what is left of this row's right side and of those after
/// it, and moves on by a row, for which `fresh` comes in. Returns the row's value over its pivot.
#[inline(always)]
fn descend<const B: usize, const W: usize>(
    next: &mut [Both; B],
    hook: &Hook<W>,
    fresh: Both,
) -> Both {
    let x = next[0];
    for at in 1..B {
        next[at - 1] = minus_product(next[at], hook[B - at], x);
    }
    next[B - 1] = minus_product(fresh, hook[0], x);
    times(x, hook[B])
}

/// One row of back substitution. `known` has the unknowns after it, the nearest first, and takes in this one.
#[inline(always)]
fn ascend<const B: usize, const W: usize>(
    known: &mut [Both; B],
    hook: &Hook<W>,
    mut x: Both,
) -> Both {
    for at in (0..B).rev() {
        x = minus_product(x, hook[B + 1 + at], known[at]);
    }
    for at in (1..B).rev() {
        known[at] = known[at - 1];
    }
    known[0] = x;
    x
}

struct BandLu<const B: usize, const W: usize> {
    pattern: Pattern,
    /// For each entry of the pattern: its place among the numbers of the hooks.
    places: Vec<u32>,
    /// The caller's number of each row of the lanes. Each lane has `half` rows of its own, and
    /// then the `B` rows of the middle.
    order: Vec<[u32; 2]>,
    half: usize,
    /// The factors of `L D U`, with the inverses of the pivots.
    hooks: Vec<Hook<W>>,
    /// The diagonal before elimination.
    given: Vec<Both>,
    solution: Vec<Both>,
    sparse: Option<SparseLu>,
    uses_sparse: bool,
}

/// The rows in breadth-first order from an end of each connected part (Cuthill and McKee).
fn narrow_order(pattern: &Pattern) -> Vec<usize> {
    let mut neighbours = vec![Vec::new(); pattern.len];
    for &(row, column) in pattern.entries.iter().filter(|(row, column)| row != column) {
        neighbours[row].push(column);
        neighbours[column].push(row);
    }
    let mut order = Vec::new();
    let mut is_explored = vec![false; pattern.len];
    let mut is_ordered = vec![false; pattern.len];
    for start in 0..pattern.len {
        if !is_explored[start] {
            // The row that a search meets last is as far from its start as any, and so an end.
            let end = breadth_first(&neighbours, start, &mut is_explored).pop().unwrap_or(start);
            order.extend(breadth_first(&neighbours, end, &mut is_ordered));
        }
    }
    order
}

fn breadth_first(neighbours: &[Vec<usize>], start: usize, is_met: &mut [bool]) -> Vec<usize> {
    let mut met = vec![start];
    is_met[start] = true;
    let mut next = 0;
    while let Some(&row) = met.get(next) {
        next += 1;
        for &other in &neighbours[row] {
            if !is_met[other] {
                is_met[other] = true;
                met.push(other);
            }
        }
    }
    met
}

/// A solver for the pattern, if it is a narrow band in some order that is easy to find.
pub fn solver(pattern: &Pattern) -> Option<Box<dyn LinearSolver>> {
    let width = |order: &[usize]| {
        let position = positions(order);
        pattern.entries.iter().map(|&(row, column)| position[row].abs_diff(position[column])).max()
    };
    let orders = [(0..pattern.len).collect(), narrow_order(pattern)];
    let order = orders.iter().min_by_key(|order| width(order))?;
    Some(match width(order)? {
        0..=1 => Box::new(BandLu::<1, 3>::new(pattern, order)),
        2 => Box::new(BandLu::<2, 5>::new(pattern, order)),
        3..=4 => Box::new(BandLu::<4, 9>::new(pattern, order)),
        _ => return None,
    })
}

impl<const B: usize, const W: usize> BandLu<B, W> {
    fn new(pattern: &Pattern, order: &[usize]) -> Self {
        // If the lanes would differ in length, the lower one starts with a row of the identity.
        let half = (pattern.len - B).div_ceil(2);
        let position = positions(order);
        let last = 2 * half + B - 1;
        let place = |&(row, column): &(usize, usize)| {
            let row = position[row];
            let column = position[column];
            let place = if row.max(column) < half + B {
                2 * position_of::<W>(row, column)
            } else {
                2 * position_of::<W>(last - row, last - column) + 1
            };
            place as u32
        };
        let number = |at: usize| if at < order.len() { order[at] as u32 } else { PADDING };
        Self {
            pattern: pattern.clone(),
            places: pattern.entries.iter().map(place).collect(),
            order: (0..half + B).map(|at| [at, last - at].map(number)).collect(),
            half,
            hooks: vec![[[0.0; 2]; W]; half + 2 * B],
            given: vec![[0.0; 2]; half + B],
            solution: vec![[0.0; 2]; half],
            sparse: None,
            uses_sparse: false,
        }
    }

    /// Returns whether all pivots are good.
    #[inline(always)]
    fn eliminate(&mut self, columns: std::ops::Range<usize>) -> bool {
        let mut is_good = true;
        for column in columns {
            let hooks = &mut self.hooks[column..=column + B];
            let pivot = hooks[0][B];
            let below: [Both; B] = from_fn(|at| hooks[0][B - 1 - at]);
            let right: [Both; B] = from_fn(|at| hooks[0][B + 1 + at]);
            let inverse = pivot.map(|pivot| 1.0 / pivot);
            let lower = below.map(|below| times(below, inverse));
            for (row, &lower) in lower.iter().enumerate() {
                for (across, &right) in right.iter().enumerate() {
                    let cell = entry(hooks, row + 1, across + 1);
                    *cell = minus_product(*cell, lower, right);
                }
            }
            for lane in 0..2 {
                // This also turns down a pivot that is 0, infinite or NaN.
                is_good &= inverse[lane].is_normal();
                for at in 0..B {
                    is_good &= is_good_pivot(pivot[lane], below[at][lane]);
                    is_good &= is_good_pivot(pivot[lane], right[at][lane]);
                }
            }
            hooks[0] = hooks[0].map(|it| times(it, inverse));
            hooks[0][B] = inverse;
        }
        is_good
    }

    fn factor_band(&mut self, values: &[f64]) -> bool {
        let half = self.half;
        self.hooks.fill([[0.0; 2]; W]);
        self.hooks[0][B][1] = (self.order[0][1] == PADDING).into();
        let numbers = self.hooks.as_flattened_mut().as_flattened_mut();
        for (&at, value) in self.places.iter().zip(values) {
            numbers[at as usize] += value;
        }
        for (given, hook) in self.given.iter_mut().zip(&self.hooks) {
            *given = hook[B];
        }
        let mut is_good = self.eliminate(0..half);
        // The upper lane finishes the middle, and the lower one idles with the identity.
        let middle = &mut self.hooks[half..];
        for row in 0..B {
            for column in 0..B {
                let lower = entry(middle, row, column)[1];
                entry(middle, row, column)[1] = if row == column { 1.0 } else { 0.0 };
                entry(middle, B - 1 - row, B - 1 - column)[0] += lower;
            }
        }
        is_good &= self.eliminate(half..half + B);
        for (&given, hook) in self.given.iter().zip(&self.hooks) {
            let [upper, lower] = times(given, hook[B]);
            is_good &= (upper.abs() < MOST_SHRINKING) & (lower.abs() < MOST_SHRINKING);
        }
        is_good
    }
}

impl<const B: usize, const W: usize> LinearSolver for BandLu<B, W> {
    fn factor(&mut self, values: &[f64]) -> Result<(), Unsolved> {
        self.uses_sparse = !self.factor_band(values);
        if self.uses_sparse {
            self.sparse.get_or_insert_with(|| SparseLu::new(&self.pattern)).factor(values)?;
        }
        Ok(())
    }

    fn solve(&mut self, right: &mut [f64]) {
        if self.uses_sparse
            && let Some(sparse) = &mut self.sparse
        {
            return sparse.solve(right);
        }
        let Self { order, hooks, solution, half, .. } = self;
        let of_row = |row: u32| right.get(row as usize).copied().unwrap_or(0.0);
        let given = |[upper, lower]: [u32; 2]| [of_row(upper), of_row(lower)];
        // Forward substitution, from both ends to the middle.
        // The next `B` rows stay in registers, since a trip through memory would double the wait.
        let mut next = [[0.0; 2]; B];
        for at in 0..B {
            next[at] = given(order[at]);
        }
        for ((out, hook), &rows) in solution.iter_mut().zip(&*hooks).zip(&order[B..]) {
            *out = descend(&mut next, hook, given(rows));
        }
        // Both lanes have started the middle from its right side.
        let mut joined = [[0.0; 2]; B];
        for at in 0..B {
            joined[at][0] = next[at][0] + (next[B - 1 - at][1] - given(order[*half + at])[0]);
        }
        let mut middle = [[0.0; 2]; B];
        for at in 0..B {
            middle[at] = descend(&mut joined, &hooks[*half + at], [0.0; 2]);
        }

        // Back substitution, from the middle to both ends.
        let mut known = [[0.0; 2]; B];
        for at in (0..B).rev() {
            right[order[*half + at][0] as usize] =
                ascend(&mut known, &hooks[*half + at], middle[at])[0];
        }
        let of_middle = known;
        for at in 0..B {
            known[at] = [of_middle[at][0], of_middle[B - 1 - at][0]];
        }
        for ((&start, hook), rows) in solution.iter().zip(&hooks[..*half]).zip(&*order).rev() {
            for (x, &row) in ascend(&mut known, hook, start).into_iter().zip(rows) {
                if let Some(out) = right.get_mut(row as usize) {
                    *out = x;
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Solves a band, with its rows shuffled, for the solution 1, 2, 3, ...
    fn worst_error(len: usize, width: usize, diagonal: f64) -> Result<f64, Unsolved> {
        let near = |row: usize| {
            (row.saturating_sub(width)..len.min(row + width + 1)).map(move |column| (row, column))
        };
        let value = |(row, column)| match row == column {
            true => diagonal,
            false => 0.5 + ((3 * row + 5 * column) as f64 * std::f64::consts::SQRT_2).fract(),
        };
        let places: Vec<_> = (0..len).flat_map(near).collect();
        let values: Vec<_> = places.iter().copied().map(value).collect();
        let shuffled = |at: usize| if width == 1 { at * 7 % len } else { at };
        let entries: Vec<_> =
            places.iter().map(|&(row, column)| (shuffled(row), shuffled(column))).collect();
        let mut right = vec![0.0; len];
        for (&(row, column), value) in entries.iter().zip(&values) {
            right[row] += value * (column + 1) as f64;
        }
        let mut lu = solver(&Pattern { len, entries }).expect("it is a narrow band");
        lu.factor(&values)?;
        lu.solve(&mut right);
        Ok((1..).zip(right).map(|(expected, x)| (x - f64::from(expected)).abs()).sum())
    }

    #[test]
    fn a_known_solution_is_found_for_each_width_and_either_parity() {
        for (len, width) in [30, 31].into_iter().flat_map(|len| (0..=4).map(move |it| (len, it))) {
            assert!(worst_error(len, width, 9.0).unwrap() < 1e-11, "{len} {width}");
        }
    }

    #[test]
    fn a_poor_diagonal_is_solved_with_exchanges_and_a_singular_band_is_found() {
        assert!(worst_error(30, 2, 1e-14).unwrap() < 1e-8);
        assert_eq!(worst_error(31, 1, 0.0), Err(Unsolved::Singular));
    }

    #[test]
    fn an_infinite_pivot_is_no_solution() {
        assert!(worst_error(30, 1, f64::INFINITY).is_err());
    }

    #[test]
    fn a_singular_part_is_found_far_from_the_middle() {
        let entries = (0..30).map(|at| (at, at)).chain([(0, 1), (1, 0)]).collect();
        let mut values = vec![1_f64; 32];
        values[0] = 0.1;
        values[1] = 0.3 * 0.7 / 0.1;
        values[30] = 0.3;
        values[31] = 0.7;
        values[1] = values[1].next_up();
        let mut lu = solver(&Pattern { len: 30, entries }).expect("it is a narrow band");
        assert_eq!(lu.factor(&values), Err(Unsolved::Singular));
    }
}
