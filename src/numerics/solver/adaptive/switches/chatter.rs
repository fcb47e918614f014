//! Slows down a switch that flips ever faster without sliding, by giving it a dead band.
//!
//! A switch chatters when its value hardly leaves the surface, and crossings follow each other
//! closely. Either alone is ordinary: a fast relay has a full swing, and a decayed wave a slow one.

use super::event::{Event, Touch};
use crate::numerics::solver::adaptive::SwitchKind;
use crate::numerics::solver::tolerance::Tolerances;

/// An excursion of at most this many tolerances has hardly left the surface.
const SMALL_EXCURSION: f64 = 4.0;
/// One of this many shows that the chatter is over, and removes the band.
const LARGE_EXCURSION: f64 = 100.0;
/// The first band, and the widest that costs no accuracy, as shares of the absolute tolerance.
const FIRST_BAND: f64 = 1e-3;
const HARMLESS_BAND: f64 = 1e-2;
/// A state that follows a moving limit drifts off it by the error of the steps. So there, this share
/// of the whole tolerance is harmless.
const HARMLESS_DRIFT: f64 = 0.1;
/// A band of this share of a value's size leaves its speed right to about the root of that.
const LENIENT_BAND: f64 = 1e-6;
/// Events that are closer than this share of the time have all but stopped the clock.
const STANDSTILL: f64 = 1e-12;

/// What is remembered of a switch from one event to the next.
#[derive(Clone, Copy)]
pub struct CrossingHistory {
    /// How far outside its mode's range the value may lie.
    pub slack: f64,
    /// The least slack. It doubles while the switch chatters.
    pub band: f64,
    pub last_crossing: f64,
    /// The crossing before that one came shortly before it.
    pub was_hasty: bool,
    /// The farthest from its surface that the value has been since then.
    pub excursion: f64,
    /// The farthest that it has ever been, which sets the scale of its tolerance.
    pub size: f64,
}

impl Default for CrossingHistory {
    fn default() -> Self {
        Self::since(f64::NEG_INFINITY)
    }
}

impl CrossingHistory {
    /// That of a switch of which only its last crossing is known.
    pub fn since(last_crossing: f64) -> Self {
        Self { slack: 0.0, band: 0.0, last_crossing, was_hasty: false, excursion: 0.0, size: 0.0 }
    }

    /// The distance from the surface that counts as none.
    pub fn atol(&self, tolerances: &Tolerances) -> f64 {
        if self.size > 0.0 { tolerances.atol_at(self.size) } else { tolerances.atol() }
    }
}

impl Event<'_, '_> {
    /// Widens the band of each switch that chatters. Returns whether one has grown enough to matter.
    pub(super) fn widen_bands(&mut self, crossed: &[Touch], has_jumped: bool) -> bool {
        let tolerances = self.settings.tolerances;
        let mut is_too_wide = false;
        for touch in crossed {
            let switch = self.switches[touch.switch];
            let history = &mut self.state.histories[touch.switch];
            let interval = self.t - history.last_crossing;
            let is_hasty = interval < self.settings.shortest_chatter();
            let chatters = is_hasty && history.was_hasty;

            // A value that is nothing but rounding has no size by which to judge it.
            let atol = if chatters { tolerances.atol() } else { history.atol(&tolerances) };
            // No step has an error in the time, so only rounding can make a timed switch chatter.
            let allowed = if switch.is_timed {
                FIRST_BAND * atol
            } else {
                atol + tolerances.rtol() * history.size
            };
            let is_drift = touch.from == Some(0.0) && switch.kind != SwitchKind::Floor;
            let harmless = if is_drift { HARMLESS_DRIFT * allowed } else { HARMLESS_BAND * atol };
            let is_small = history.excursion <= SMALL_EXCURSION * (history.band + allowed);
            // Bounces are left to come to rest.
            let is_bounce = has_jumped && history.band == 0.0 && interval >= STANDSTILL * self.t;
            if is_small && !is_bounce && (chatters || history.band < harmless) {
                // A rate has no jump at a corner, so there a band costs no more than its width.
                let is_corner = switch.kind == SwitchKind::Corner;
                let widest = if is_corner { allowed } else { harmless };
                let is_excused =
                    self.settings.is_lenient && history.band < LENIENT_BAND * history.size;
                is_too_wide |= history.band >= widest && !is_excused;
                let least = touch.reach.min(allowed).max(FIRST_BAND * atol);
                history.band = least.max(2.0 * history.band);
            } else if history.excursion > LARGE_EXCURSION * (history.band + allowed) {
                history.band = 0.0;
            }
            history.was_hasty = is_hasty;
            history.last_crossing = self.t;
            history.excursion = 0.0;
        }
        is_too_wide
    }

    /// Gives each switch as much slack as its value needs to fit its mode.
    pub(super) fn fit_slack(&mut self) {
        let values = self.values();
        for (at, &mode) in self.problem.modes().iter().enumerate() {
            let outside = -self.switches[at].kind.margin(mode, values[at]);
            let history = &mut self.state.histories[at];
            history.slack = history.band.max(outside);
        }
    }
}
