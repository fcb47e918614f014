//! The methods that try one step, and estimate its error.

mod dormand_prince;
mod explicit;
mod iteration_matrix;
mod rodas;
mod rosenbrock;
#[cfg(test)]
mod tests;
mod verner;

use super::Problems;
use super::step::{Estimate, Step};
use super::switches::Fields;
use crate::numerics::solver::lanes::{Lanes, Mask};
use crate::numerics::solver::tolerance::StateTolerances;
pub use explicit::Explicit;
pub use rosenbrock::Rosenbrock;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Kind {
    /// Explicit, of order 5.
    DormandPrince,
    /// Explicit, of order 9.
    Verner,
    /// For stiff problems, of order 5.
    Rosenbrock,
}

/// A step that is to be tried. Its start, its length and its first states are given.
pub struct Attempt<'a, L> {
    pub kind: Kind,
    pub lanes: Mask<L>,
    /// The lanes that need the dense output, if their step keeps the tolerance.
    pub dense: Mask<L>,
    /// The lanes whose last attempt started from the same point, and was rejected.
    pub repeated: Mask<L>,
    pub step: &'a mut Step<L>,
    /// The rates at the start.
    pub rates: &'a [L],
    pub tolerances: &'a StateTolerances<L>,
    pub estimate: &'a mut Estimate<L>,
}

impl<L: Lanes> Attempt<'_, L> {
    /// The same attempt, for some of its lanes.
    #[inline(always)]
    pub fn in_lanes(&mut self, lanes: Mask<L>) -> Attempt<'_, L> {
        Attempt { lanes, step: self.step, estimate: self.estimate, ..*self }
    }

    /// The lanes that have kept the tolerance, and need the dense output.
    #[inline(always)]
    fn wanting_dense_output(&self) -> Mask<L> {
        self.dense.filter(|lane| self.estimate.greatest.at(lane) <= 1.0)
    }
}

/// A method with its buffers. Those hold nothing from one step to the next.
pub trait Method<L: Lanes> {
    /// Fills the step's last states, its dense output, and the estimate.
    fn attempt(&mut self, fields: &mut Fields<L, impl Problems<L>>, attempt: &mut Attempt<L>);

    /// The rates at the end of the step, if the method has had to find them.
    fn last_rates(&self) -> Option<&[L]>;

    /// The step's length times the size of the fastest mode. `directions` has a vector for each
    /// lane, in which the method may keep what it has learnt of that mode.
    fn stiffness(
        &mut self,
        fields: &mut Fields<L, impl Problems<L>>,
        attempt: &Attempt<L>,
        directions: &mut [Vec<f64>],
    ) -> L;

    /// The lanes whose problem damps a `defect` in the rates so much, that the error it leaves in the
    /// states is within `limit` tolerances.
    fn damps(&mut self, lanes: Mask<L>, attempt: &Attempt<L>, defect: &[L], limit: f64) -> Mask<L>;
}

/// The number of a stage, and the weight of its vector in a sum.
type Term = (usize, f64);

/// Fills `out` with a `formula` of the lane, the state's value in `base`, and the sum of the terms.
/// The last term is not in the sum: the formula gets its weight and its value apart.
#[inline(always)]
fn map_terms<L: Lanes, const N: usize>(
    lanes: Mask<L>,
    out: &mut [L],
    base: &[L],
    terms: &[Term; N],
    vectors: &[Vec<L>],
    formula: impl Fn(usize, f64, Sum) -> f64 + Copy,
) {
    let len = out.len();
    let base = &base[..len];
    let weights: [f64; N] = std::array::from_fn(|term| terms[term].1);
    let vectors: [&[L]; N] = std::array::from_fn(|term| &vectors[terms[term].0][..len]);
    L::update_each(
        out,
        lanes,
        #[inline(always)]
        move |state| {
            let base = &base[state];
            let values: [&L; N] = std::array::from_fn(|term| &vectors[term][state]);
            #[inline(always)]
            move |lane, _| {
                // Adding to -0 changes nothing, so the compiler leaves that addition out.
                let mut earlier = -0.0;
                for term in 0..N - 1 {
                    earlier += weights[term] * values[term].at(lane);
                }
                let last_weight = weights[N - 1];
                let last_value = values[N - 1].at(lane);
                formula(lane, base.at(lane), Sum { earlier, last_weight, last_value })
            }
        },
    );
}

/// A weighted sum whose last term is not yet added.
#[derive(Clone, Copy)]
struct Sum {
    earlier: f64,
    last_weight: f64,
    last_value: f64,
}

impl Sum {
    #[inline(always)]
    fn total(self) -> f64 {
        self.earlier + self.last_weight * self.last_value
    }
}

/// `out = base + scale * (the sum of the terms)`.
#[inline(always)]
fn combine<L: Lanes, const N: usize>(
    lanes: Mask<L>,
    out: &mut [L],
    base: &[L],
    scale: &L,
    terms: &[Term; N],
    vectors: &[Vec<L>],
) {
    map_terms(lanes, out, base, terms, vectors, |lane, base, sum| {
        base + scale.at(lane) * sum.total()
    });
}

/// Like [`combine`], but little waits for the last vector. That costs one more rounding.
#[inline(always)]
fn combine_promptly<L: Lanes, const N: usize>(
    lanes: Mask<L>,
    out: &mut [L],
    base: &[L],
    scale: &L,
    terms: &[Term; N],
    vectors: &[Vec<L>],
) {
    map_terms(lanes, out, base, terms, vectors, |lane, base, sum| {
        let scale = scale.at(lane);
        (base + scale * sum.earlier) + scale * sum.last_weight * sum.last_value
    });
}

/// `out = scale * (the sum of the terms)`.
#[inline(always)]
fn weigh<L: Lanes, const N: usize>(
    lanes: Mask<L>,
    out: &mut [L],
    scale: &L,
    terms: &[Term; N],
    vectors: &[Vec<L>],
) {
    map_terms(lanes, out, &vectors[0], terms, vectors, |lane, _, sum| scale.at(lane) * sum.total());
}
