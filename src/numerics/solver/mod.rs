//! Numerical methods, with no model in them.
//!
//! Everything here works on slices of floats and on closures or small traits, so each method can be
//! tested on a three-line equation. The `step` pass turns the tableaus of the fixed methods into code for
//! a model. Error control, in `adaptive`, is not compiled: it calls the model.

pub mod adaptive;
pub mod differences;
pub mod history;
pub mod lanes;
pub mod linear;
pub mod local_error;
mod methods;
pub mod newton;
pub mod peaks;
pub mod ranges;
pub mod record;
pub mod runge_kutta;
pub mod supervisor;
#[cfg(test)]
mod tests;
pub mod theta;
pub mod tolerance;

pub use methods::{METHODS, Method, RK4, Scheme};

/// Without an exact Jacobian, an implicit step takes the rates once for each state. This many is the limit.
pub const MOST_DIFFERENCED: usize = 2000;

/// Up to this many states are handled one by one. The rates are written so, and a wide load must
/// wait for narrow stores to reach the cache, which would take a third of a small model's time.
pub const FEW: usize = 8;

/// Why a system of equations was not solved. Programs pass it on as a number, with 0 for success.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsolved {
    Singular = 1,
    Diverged = 2,
    NotFinite = 3,
}
