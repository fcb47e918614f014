//! Solves a network at one frequency after another.

use std::cell::RefCell;

use nalgebra::DMatrix;
use rustc_hash::FxHashMap;

use super::network::{Network, Phasor};
use crate::numerics::solver::linear::{LinearSolver, Pattern};

/// A network's equations `(D(s) - M) x = b` as real ones of twice the size, for the sparse solvers.
struct SparseEquations {
    /// The row, the column and the value of each entry that is not 0, also of the outputs' rows.
    entries: Vec<(usize, usize, f64)>,
    /// Those of the states and links come first, and there are so many.
    inner_entries: usize,
    pattern: Pattern,
    solver: Box<dyn LinearSolver>,
}

/// The places of the real matrix `[re -im; im re]` that stands for one complex entry.
fn places(row: usize, column: usize) -> [(usize, usize); 4] {
    [(0, 0), (1, 1), (0, 1), (1, 0)].map(|(down, right)| (2 * row + down, 2 * column + right))
}

fn parts(value: Phasor) -> [f64; 4] {
    [value.re, value.re, -value.im, value.im]
}

impl SparseEquations {
    fn new(network: &Network) -> Self {
        let inner = network.inner();
        let mut entries = Vec::new();
        for (column, values) in network.matrix.column_iter().enumerate() {
            let values = values.iter().enumerate().filter(|entry| *entry.1 != 0.0);
            entries.extend(values.map(|(row, &value)| (row, column, value)));
        }
        let is_inner = |&(row, column, _): &(usize, usize, f64)| row < inner && column < inner;
        entries.sort_by_key(|entry| !is_inner(entry));
        let inner_entries = entries.partition_point(is_inner);
        let others = entries[..inner_entries].iter().flat_map(|entry| places(entry.0, entry.1));
        let all = (0..inner).flat_map(|at| places(at, at)).chain(others);
        let pattern = Pattern { len: 2 * inner, entries: all.collect() };
        Self { entries, inner_entries, solver: pattern.sparse_solver(), pattern }
    }

    /// `None` on a pole.
    fn response(&mut self, network: &Network, omega: f64) -> Option<DMatrix<Phasor>> {
        let inner = network.inner();
        let (diagonal, factors): (Vec<_>, Vec<_>) = network.row_terms(omega).unzip();
        let (inner_entries, port_entries) = self.entries.split_at(self.inner_entries);
        let mut values = Vec::with_capacity(self.pattern.entries.len());
        values.extend(diagonal.into_iter().flat_map(parts));
        values.extend(inner_entries.iter().flat_map(|entry| parts(factors[entry.0] * -entry.2)));
        self.solver.factor(&values).ok()?;

        let mut response = network.direct().map(Phasor::from);
        for input in 0..response.ncols() {
            let mut right = vec![0.0; 2 * inner];
            for &(row, column, value) in port_entries {
                if row < inner && column == inner + input {
                    right[2 * row] = factors[row].re * value;
                    right[2 * row + 1] = factors[row].im * value;
                }
            }
            let mut solution = right.clone();
            self.solver.solve(&mut solution);
            // The pivots are chosen for sparsity, and one refinement wins back the digits that this costs.
            for (&(row, column), value) in self.pattern.entries.iter().zip(&values) {
                right[row] -= value * solution[column];
            }
            self.solver.solve(&mut right);
            for &(row, column, value) in port_entries {
                if row >= inner && column < inner {
                    let [re, im] = [2 * column, 2 * column + 1].map(|at| solution[at] + right[at]);
                    response[(row - inner, input)] += Phasor::new(re, im) * value;
                }
            }
        }
        Some(response)
    }
}

/// Gives a network's responses, and keeps them for its other channels.
pub struct Responder<'a> {
    network: &'a Network,
    sparse: Option<RefCell<SparseEquations>>,
    known: RefCell<FxHashMap<u64, DMatrix<Phasor>>>,
}

impl<'a> Responder<'a> {
    pub fn new(network: &'a Network) -> Self {
        let sparse = network.is_sparse().then(|| SparseEquations::new(network).into());
        Self { network, sparse, known: RefCell::default() }
    }

    /// From an input to an output. It is NaN on a pole, and after an interrupt, which ends every search.
    pub fn response(&self, omega: f64, output: usize, input: usize) -> Phasor {
        let network = self.network;
        let solve = || {
            let solved = match &self.sparse {
                _ if network.options.check_interrupt().is_err() => None,
                Some(sparse) => sparse.borrow_mut().response(network, omega),
                None => network.dense_response(omega),
            };
            solved.unwrap_or_else(|| network.direct().map(|_| f64::NAN.into()))
        };
        self.known.borrow_mut().entry(omega.to_bits()).or_insert_with(solve)[(output, input)]
    }
}

#[cfg(test)]
mod tests {
    use super::super::network::Delay;
    use super::*;
    use crate::runtime::sim::Options;

    #[test]
    fn a_long_row_of_lags_behind_a_delay_has_its_closed_form() {
        // The input feeds the link, and that the first lag.
        let n = 60;
        let mut matrix = DMatrix::zeros(n + 2, n + 2);
        for at in 0..n {
            matrix[(at, at)] = -2.0;
            matrix[(at, (at + n) % (n + 1))] = 2.0;
        }
        matrix[(n, n + 1)] = 1.0;
        matrix[(n + 1, n - 1)] = 1.0;
        let links = vec![Delay::Seconds(0.3)];
        let network = Network { matrix, states: n, links, period: None, options: Options::new() };
        assert!(network.is_sparse());
        for omega in [0.0, 0.1, 3.0, 1e4] {
            let expected =
                Phasor::cis(-0.3 * omega) * Phasor::new(1.0, omega / 2.0).inv().powi(n as i32);
            let found = Responder::new(&network).response(omega, 0, 0);
            assert!((found - expected).l1_norm() < 1e-11 * expected.l1_norm(), "at {omega}");
        }
    }
}
