//! A network's responses and its characteristic function, by the method that suits its matrix.

use nalgebra::DMatrix;
use rustc_hash::FxHashMap;

use super::hessenberg::Hessenberg;
use super::network::{Network, Phasor};
use super::sparse_lu::{Ordering, SparseLu};
use crate::runtime::sim::Error;
use crate::tools::analysis::linearize::MOST_DENSE_STATES;

/// Up to this many states the basis is never changed, so that a tiny response keeps its digits.
const FEWEST_FOR_HESSENBERG: usize = 24;
/// A product of pivots is scaled back to 1 once it is beyond this, or below its inverse.
const LARGEST_PRODUCT: f64 = 1e100;

/// `mantissa * exp(exponent)`, since a product of many pivots does not fit a float.
#[derive(Clone, Copy)]
pub struct Determinant {
    pub mantissa: Phasor,
    pub exponent: f64,
}

impl Determinant {
    pub const ONE: Self = Self { mantissa: Phasor::ONE, exponent: 0.0 };

    pub fn multiply(&mut self, factor: Phasor) {
        self.mantissa *= factor;
        let size = self.mantissa.l1_norm();
        if !(1.0 / LARGEST_PRODUCT..LARGEST_PRODUCT).contains(&size) {
            self.mantissa /= size;
            self.exponent += size.ln();
        }
    }

    pub fn negate(&mut self) {
        self.mantissa = -self.mantissa;
    }
}

enum Method<'a> {
    Sparse(Box<SparseLu<'a>>),
    Dense(Hessenberg<'a>),
}

/// Gives a network's responses, and keeps them for its other channels.
pub struct Responder<'a> {
    pub network: &'a Network,
    method: Method<'a>,
    known: FxHashMap<u64, Option<DMatrix<Phasor>>>,
}

impl<'a> Responder<'a> {
    pub fn new(network: &'a Network) -> Result<Self, Error> {
        let ordering = Ordering::of(network);
        // Each link's row goes through the whole elimination, as the states' rows together do.
        let dense_work = network.inner().pow(2) * (1 + network.links.len()) / 2;
        let may_be_dense = (FEWEST_FOR_HESSENBERG..=MOST_DENSE_STATES).contains(&network.states);
        let method = if may_be_dense && dense_work < ordering.work {
            Method::Dense(Hessenberg::new(network)?)
        } else {
            Method::Sparse(Box::new(SparseLu::new(network, ordering)))
        };
        Ok(Self { network, method, known: FxHashMap::default() })
    }

    /// From an input to an output. It is NaN on a pole, and after an interrupt, which ends every search.
    pub fn response(&mut self, omega: f64, output: usize, input: usize) -> Phasor {
        let solve = || {
            self.network.options.check_interrupt().ok()?;
            match &mut self.method {
                Method::Sparse(lu) => lu.response(omega),
                Method::Dense(hessenberg) => Some(hessenberg.solve(omega)?.0),
            }
        };
        match self.known.entry(omega.to_bits()).or_insert_with(solve) {
            Some(responses) => responses[(output, input)],
            None => f64::NAN.into(),
        }
    }

    /// The characteristic function, whose zeros are the poles, but for a constant factor. It is NaN on
    /// a pole, and after an interrupt.
    pub fn characteristic(&mut self, omega: f64) -> Determinant {
        let determinant = match &mut self.method {
            _ if self.network.options.check_interrupt().is_err() => None,
            Method::Sparse(lu) => lu.determinant(omega),
            Method::Dense(hessenberg) => {
                hessenberg.solve(omega).map(|(_, determinant)| determinant)
            }
        };
        determinant.unwrap_or(Determinant { mantissa: f64::NAN.into(), exponent: 0.0 })
    }
}

#[cfg(test)]
mod tests {
    use super::super::network::Delay;
    use super::*;
    use crate::runtime::sim::Options;
    use crate::runtime::sim::linear::{SparseMatrix, generic_weight};

    fn network(matrix: &DMatrix<f64>, states: usize, links: &[Delay]) -> Network {
        let matrix = SparseMatrix::from_dense(matrix);
        Network { matrix, states, links: links.to_vec(), period: None, options: Options::new() }
    }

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
        let network = network(&matrix, n, &[Delay::Seconds(0.3)]);
        let mut responder = Responder::new(&network).unwrap();
        for omega in [0.0, 0.1, 3.0, 1e4] {
            let expected =
                Phasor::cis(-0.3 * omega) * Phasor::new(1.0, omega / 2.0).inv().powi(n as i32);
            let found = responder.response(omega, 0, 0);
            assert!((found - expected).l1_norm() < 1e-11 * expected.l1_norm(), "at {omega}");
        }
    }

    #[test]
    fn both_methods_agree_with_a_dense_factorisation() {
        let links = [Delay::Seconds(0.3), Delay::Mean(0.7)];
        for (states, filled) in [(1, 1.0), (2, 1.0), (7, 0.4), (12, 0.3), (12, 1.0)] {
            let inner = states + links.len();
            let matrix = DMatrix::from_fn(inner + 2, inner + 3, |row, column| {
                let is_filled = generic_weight(row + 99, column) - 0.5 < filled;
                if is_filled { 4.0 * generic_weight(row, column) - 4.0 } else { 0.0 }
            });
            let network = network(&matrix, states, &links);
            let mut sparse = SparseLu::new(&network, Ordering::of(&network));
            let hessenberg = Hessenberg::new(&network).unwrap();
            let mut dense_sign = None;
            for omega in [1e-3, 0.4, 0.41, 2.0, 50.0, 0.02] {
                let mut all = matrix.map(Phasor::from);
                for at in 0..inner {
                    let link = network.link(at);
                    let factor = link.map_or(Phasor::ONE, |link| link.factor(omega));
                    all.row_mut(at).apply(|entry| *entry *= factor);
                    all[(at, at)] -= if link.is_some() { Phasor::ONE } else { Phasor::I * omega };
                }
                let left = -all.view_range(..inner, ..inner);
                let inner_values = left.clone().lu().solve(&all.view_range(..inner, inner..));
                let expected = all.view_range(inner.., ..inner) * inner_values.unwrap()
                    + all.view_range(inner.., inner..);
                let (response, determinant) = hessenberg.solve(omega).unwrap();
                for found in [sparse.response(omega).unwrap(), response] {
                    assert!((found - &expected).norm() < 1e-9 * expected.norm());
                }
                let ratio = |it: Determinant| it.mantissa * it.exponent.exp() / left.determinant();
                assert!((ratio(sparse.determinant(omega).unwrap()) - 1.0).norm() < 1e-9);
                let sign = *dense_sign.get_or_insert(ratio(determinant).re.signum());
                assert!((ratio(determinant) - sign).norm() < 1e-9);
            }
        }
    }
}
