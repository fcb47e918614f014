//! One step that is tried, and the polynomial that gives the states within it.

use super::Problem;
use crate::numerics::solver::FEW;
use crate::numerics::solver::tolerance::StateTolerances;

/// `x(start + s * length) = first + s * (change + (1 - s) * (a + s * (b + s * c)))`.
#[derive(Clone, Default)]
pub struct SolverStep {
    pub start: f64,
    pub length: f64,
    pub first: Vec<f64>,
    pub last: Vec<f64>,
    /// `a`, `b` and `c`. A method fills them only when asked to.
    pub dense_output: [Vec<f64>; 3],
}

/// The greatest error of any state, as a share of what is allowed.
#[derive(Clone, Copy)]
pub struct Estimate {
    pub error: f64,
    pub state: usize,
}

impl SolverStep {
    pub fn new(len: usize) -> Self {
        let zeros = || vec![0.0; len];
        Self {
            start: 0.0,
            length: 0.0,
            first: zeros(),
            last: zeros(),
            dense_output: [zeros(), zeros(), zeros()],
        }
    }

    pub fn states_at(&self, t: f64, out: &mut [f64]) {
        let share = (t - self.start) / self.length;
        let [a, b, c] = &self.dense_output;
        for (at, out) in out.iter_mut().enumerate() {
            let bend = a[at] + share * (b[at] + share * c[at]);
            *out = self.first[at] + share * (self.last[at] - self.first[at] + (1.0 - share) * bend);
        }
    }

    /// Fills `out` with how far the polynomial's rates are from the problem's. `x` is a buffer.
    #[inline]
    pub fn defect(&self, problem: &mut impl Problem, t: f64, x: &mut [f64], out: &mut [f64]) {
        let out = &mut out[..x.len()];
        self.states_at(t, x);
        problem.rates(t, x, out);
        let share = (t - self.start) / self.length;
        for (at, out) in out.iter_mut().enumerate() {
            *out = self.rate_at(share, at) - *out;
        }
    }

    fn rate_at(&self, share: f64, at: usize) -> f64 {
        let [a, b, c] = [0, 1, 2].map(|power| self.dense_output[power][at]);
        let bend = (1.0 - 2.0 * share) * (a + share * (b + share * c))
            + share * (1.0 - share) * (b + 2.0 * share * c);
        (self.last[at] - self.first[at] + bend) / self.length
    }

    /// Every state must keep the tolerance: a mean would let one state of a large model go astray.
    pub fn estimate(&self, errors: &[f64], tolerances: &StateTolerances) -> Estimate {
        let mut worst = Estimate { error: 0.0, state: 0 };
        for (state, (error, (first, last))) in
            errors.iter().zip(self.first.iter().zip(&self.last)).enumerate()
        {
            let error = error.abs() / tolerances.allowed(state, first.abs().max(last.abs()));
            if !(error + last).is_finite() {
                return Estimate { error: f64::INFINITY, state };
            }
            if error > worst.error {
                worst = Estimate { error, state };
            }
        }
        worst
    }
}

#[inline(always)]
pub fn copy(out: &mut [f64], from: &[f64]) {
    if out.len() > FEW {
        return out.copy_from_slice(from);
    }
    #[expect(clippy::needless_range_loop, reason = "a plain loop would become a call of memcpy")]
    for at in 0..FEW {
        let Some(out) = out.get_mut(at) else { break };
        *out = from[at];
    }
}

/// `out = base + scale * (weights[0] * vectors[0] + ...)`.
#[inline(always)]
pub fn combine<const N: usize>(
    out: &mut [f64],
    base: &[f64],
    scale: f64,
    weights: &[f64; N],
    vectors: &[Vec<f64>],
) {
    map_states(out, base, vectors, |base, terms: [f64; N]| {
        base + scale * weighted_sum(weights, &terms)
    });
}

/// Like [`combine`], but little waits for the last vector. That costs one more rounding.
#[inline(always)]
pub fn combine_promptly<const N: usize>(
    out: &mut [f64],
    base: &[f64],
    scale: f64,
    weights: &[f64; N],
    vectors: &[Vec<f64>],
) {
    map_states(out, base, vectors, |base, terms: [f64; N]| {
        let early = base + scale * weighted_sum(&weights[..N - 1], &terms);
        early + scale * weights[N - 1] * terms[N - 1]
    });
}

/// Fills `out` from each state's values in `base` and in the first `N` vectors.
#[inline(always)]
fn map_states<const N: usize>(
    out: &mut [f64],
    base: &[f64],
    vectors: &[Vec<f64>],
    value: impl Fn(f64, [f64; N]) -> f64,
) {
    let len = out.len();
    let vectors: [&[f64]; N] = std::array::from_fn(|at| &vectors[at][..len]);
    let base = &base[..len];
    // The short loop has a known bound, and so is unrolled.
    if len > FEW {
        for at in 0..len {
            out[at] = value(base[at], std::array::from_fn(|term| vectors[term][at]));
        }
    } else {
        for at in 0..len.min(FEW) {
            out[at] = value(base[at], std::array::from_fn(|term| vectors[term][at]));
        }
    }
}

#[inline(always)]
fn weighted_sum(weights: &[f64], terms: &[f64]) -> f64 {
    weights.iter().zip(terms).fold(-0.0, |sum, (weight, term)| sum + weight * term)
}
