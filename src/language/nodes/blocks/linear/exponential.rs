//! The φ-functions of exponential integrators, with which a linear system is stepped exactly.
//!
//! If `x' = f`, where `f = a x + b u` and `u` is held, then after a time `h` the state is
//! `x + h φ1(h a) f`, and its mean over that time is `x + h φ2(h a) f`.
//!
//! Both come from scaling and squaring. That takes only sums and products, in an order that no value
//! changes, so the matrix may be a formula, and exported C gives the same bits with any maths library.

use super::entry::MatrixEntry::{Known, Varying};
use super::entry::{Arithmetic, MatrixEntry};
use crate::foundation::diagnostic::Result;
use crate::ir::{Binary, Graph, Operand, Term, Traits};
use crate::language::nodes::Diagram;

/// The time is halved so often. Three terms of the series are then exact to rounding for a mode that
/// is 1e5 times as fast as the step, and stable for one that is 2e9 times as fast.
const HALVINGS: usize = 30;
/// Up to this many states, params stay symbols, which a sweep or exported code may change.
pub const MOST_STATES_LEFT_OPEN: usize = 4;

#[derive(Clone, Copy, PartialEq)]
pub enum Phi {
    /// `(exp(z) - 1) / z`.
    First,
    /// `(exp(z) - 1 - z) / z^2`.
    Second,
}

/// Square matrices of one size, row by row.
struct Matrices<'g> {
    arithmetic: Arithmetic<'g>,
    n: usize,
}

impl Matrices<'_> {
    fn diagonal(&self, value: f64) -> Vec<MatrixEntry> {
        let is_on_diagonal = |at: usize| at / self.n == at % self.n;
        (0..self.n * self.n).map(|at| Known(if is_on_diagonal(at) { value } else { 0.0 })).collect()
    }

    /// `sum + a * b`.
    fn add_product(&self, sum: MatrixEntry, a: MatrixEntry, b: MatrixEntry) -> MatrixEntry {
        if self.arithmetic.skips(a) || self.arithmetic.skips(b) {
            return sum;
        }
        let product = self.arithmetic.mul(a, b);
        if self.arithmetic.skips(sum) {
            return product;
        }
        self.arithmetic.apply(Binary::Add, sum, product)
    }

    fn scaled(&self, factor: MatrixEntry, a: &[MatrixEntry]) -> Vec<MatrixEntry> {
        a.iter().map(|&entry| self.add_product(Known(0.0), factor, entry)).collect()
    }

    /// `sum + a b`.
    fn multiply_add(
        &self,
        mut sum: Vec<MatrixEntry>,
        a: &[MatrixEntry],
        b: &[MatrixEntry],
    ) -> Vec<MatrixEntry> {
        let n = self.n;
        for (at, entry) in sum.iter_mut().enumerate() {
            for inner in 0..n {
                *entry = self.add_product(*entry, a[at / n * n + inner], b[inner * n + at % n]);
            }
        }
        sum
    }

    fn phi(&self, which: Phi, z: &[MatrixEntry]) -> Vec<MatrixEntry> {
        let z = self.scaled(Known(0.5f64.powi(HALVINGS as i32)), z);
        let third = self.multiply_add(self.diagonal(1.0 / 6.0), &z, &self.diagonal(1.0 / 24.0));
        let mut second = self.multiply_add(self.diagonal(0.5), &z, &third);
        let mut first = self.multiply_add(self.diagonal(1.0), &z, &second);
        // This is `exp(z) - 1`. Without the 1, a small `z` keeps its digits.
        let mut growth = self.multiply_add(self.diagonal(0.0), &z, &first);
        for _ in 0..HALVINGS {
            if which == Phi::Second {
                let sum = self.multiply_add(self.scaled(Known(2.0), &second), &first, &first);
                second = self.scaled(Known(0.25), &sum);
            }
            first = self.multiply_add(first.clone(), &self.scaled(Known(0.5), &growth), &first);
            growth = self.multiply_add(self.scaled(Known(2.0), &growth), &growth, &growth);
        }
        if which == Phi::First { first } else { second }
    }
}

/// `φ(time * a) vector`, where `a` is given row by row.
pub fn phi_times(
    model: &mut dyn Diagram,
    g: &Graph,
    which: Phi,
    time: Term,
    a: &[Term],
    vector: &[Term],
) -> Result<Vec<Term>> {
    let n = vector.len();
    let is_baked =
        n > MOST_STATES_LEFT_OPEN && a.iter().all(|&term| model.constants().is_constant(term));
    let mut entry = |term: Term| {
        let number = if is_baked { model.constants().known(term) } else { g.literal(term) };
        number.map_or(Varying(term), Known)
    };
    let time = entry(time);
    let a: Vec<_> = a.iter().map(|&term| entry(term)).collect();
    let is_known = a.iter().all(|entry| matches!(entry, Known(_)));
    let work = n.saturating_pow(3);
    model.spend(if is_known { work / 2 } else { work.saturating_mul(6 * HALVINGS) })?;

    let matrices = Matrices { arithmetic: Arithmetic { g, skips_zeros: true }, n };
    let mut phi = matrices.phi(which, &matrices.scaled(time, &a));
    // A formula of an agent's own params would otherwise be worked out on every row.
    for entry in &mut phi {
        if let Varying(term) = *entry
            && g.has(term, Traits::AGENT)
            && !g.has(term, Traits::VARYING)
        {
            *entry = Varying(model.state().first(term));
        }
    }
    let dot = |row: &[MatrixEntry]| {
        let add = |sum, (&weight, &term)| matrices.add_product(sum, weight, Varying(term));
        row.iter().zip(vector).fold(Known(0.0), add).term(g)
    };
    Ok(phi.chunks(n.max(1)).map(dot).collect())
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    fn phi(which: Phi, z: &[f64]) -> Vec<f64> {
        let g = Graph::new();
        let arithmetic = Arithmetic { g: &g, skips_zeros: true };
        let z: Vec<_> = z.iter().copied().map(Known).collect();
        let entries = Matrices { arithmetic, n: z.len().isqrt() }.phi(which, &z);
        entries.into_iter().map(|entry| g.literal(entry.term(&g)).unwrap()).collect()
    }

    #[test]
    fn slow_and_fast_modes_keep_their_digits() {
        assert_eq!(phi(Phi::First, &[0.0]), [1.0]);
        for z in [-1e9, -1e4, -5.0, -1e-9, 1e-3, 3.0] {
            assert_relative_eq!(phi(Phi::First, &[z])[0], z.exp_m1() / z, max_relative = 1e-14);
        }
        for z in [-1e9f64, -5.0, -0.5, 3.0] {
            let expected = (z.exp_m1() - z) / (z * z);
            assert_relative_eq!(phi(Phi::Second, &[z])[0], expected, max_relative = 1e-14);
        }
    }

    #[test]
    fn a_rotation_gives_sines_and_cosines() {
        let angle = 40f64;
        let along = angle.sin() / angle;
        let across = (1.0 - angle.cos()) / angle;
        let found = phi(Phi::First, &[0.0, angle, -angle, 0.0]);
        for (found, expected) in found.into_iter().zip([along, across, -across, along]) {
            assert_relative_eq!(found, expected, max_relative = 1e-12);
        }
    }
}
