//! What an integrator is told of a run before it starts.

use crate::numerics::solver::tolerance::Tolerances;

/// Below this `rtol`, a smooth problem needs fewer rates at order 9 than at order 5.
const HIGH_ORDER_BELOW: f64 = 1e-6;
/// A time that is short for the model, as a share of the run, or of a second if the run is longer.
const INSTANT: f64 = 1e-5;
/// A run of no length counts as this long.
const SHORTEST_SPAN: f64 = 1e-100;
/// Chatter is slowed down to this share of the run, or to that share of a row if that is less.
const CHATTER_SHARE_OF_RUN: f64 = 1e-5;
const CHATTER_SHARE_OF_ROW: f64 = 0.1;

#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub enum Strategy {
    /// The explicit pair of order 5.
    Explicit,
    Stiff,
    /// Goes between those two and the explicit pair of order 9, as the problem demands.
    Auto,
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub strategy: Strategy,
    pub tolerances: Tolerances,
    /// The time between two rows, and that of the last.
    pub dt: f64,
    pub until: f64,
    /// About how long the run is, which tells what times are short for it.
    pub span: f64,
    /// The rates may rise and fall between two stages, as no polynomial in the states could.
    pub may_hide_pulses: bool,
    /// The rates are known to have breaks that no switch tells of, across which order is of no use.
    pub is_rough: bool,
    /// States are asked for within every step, and not only on rows.
    pub is_dense: bool,
    /// Nobody has asked for a tolerance, only for states that are right to a small share of their ranges.
    pub is_lenient: bool,
}

impl Settings {
    /// A time that is short for the model.
    pub(super) fn instant(&self) -> f64 {
        INSTANT * self.span.clamp(SHORTEST_SPAN, 1.0)
    }

    /// Chatter is slowed down to this period, which bounds the number of its events.
    pub(super) fn shortest_chatter(&self) -> f64 {
        (CHATTER_SHARE_OF_RUN * self.span).min(CHATTER_SHARE_OF_ROW * self.dt)
    }

    #[inline]
    pub(super) fn allows_high_order(&self) -> bool {
        self.strategy == Strategy::Auto
            && self.tolerances.rtol() < HIGH_ORDER_BELOW
            && !self.is_rough
    }
}
