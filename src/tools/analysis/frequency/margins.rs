//! The margins of a loop, and whether it is stable when closed.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use serde::Serialize;

use super::network::{Delay, Network, Phasor};
use super::poles::{Poles, span};
use super::response::Responder;
use super::tracing::{FURTHEST_ANGLE, Sample, spaced, trace};
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::eigenvalues;

/// Up to this many states that feed back on each other, a loop is judged by its eigenvalues.
pub const MOST_COUPLED: usize = 300;
const POINTS_IN_A_DECADE: f64 = 60.0;
/// The decades that are searched beyond the poles. Bounds get more, since each of many poles still has
/// a little to turn up there.
const SPARE_DECADES: i32 = 4;
const SPARE_DECADES_OF_BOUNDS: i32 = 7;
/// A pole is on the axis but for rounding if it is nearer to it than any of these shares: of the fastest
/// pole, of the lowest frequency that is searched, and of itself.
const ROUNDING_OF_FASTEST: f64 = 4e-15;
const ROUNDING_OF_LOWEST: f64 = 1e-10;
const ROUNDING_OF_ITSELF: f64 = 1e-13;
/// A sampled pole is on the unit circle if it is this near to it.
const ROUNDING_ON_CIRCLE: f64 = 1e-12;
/// The characteristic function has a zero on the axis if it turns this far between the closest frequencies.
const SUDDEN_TURN: f64 = 1.0;
/// A winding that is a quarter turn off, but for this, is not that of a stable loop.
const ROUNDING_OF_WINDING: f64 = 1e-3;
/// It has one at 0 if it turns this far up to the lowest frequency.
const TURN_NEAR_ZERO: f64 = 0.01;
/// A crossover is found to this share of its frequency.
const CROSSOVER_TOLERANCE: f64 = 1e-14;
/// Beyond this gain, or below its inverse, a direction is mere rounding.
const WIDEST_GAIN: f64 = 1e10;
/// A value lies on the real axis if its imaginary part is below this share. At a pole on the imaginary
/// axis, the sign turns without that.
const ON_AXIS: f64 = 1e-6;

/// A margin that is infinite, and a crossover that does not exist, are `None`. A `phase_crossover` may be infinite.
#[derive(Serialize)]
pub struct Margins {
    pub gain_margin: Option<f64>,
    pub phase_margin: Option<f64>,
    pub delay_margin: Option<f64>,
    pub gain_crossover: Option<f64>,
    pub phase_crossover: Option<f64>,
    pub stable: bool,
}

/// A loop when it is closed, its poles both ways, and frequencies that cover them.
struct Survey {
    closed: Network,
    poles: Poles,
    frequencies: Vec<f64>,
}

pub fn are_within_circle(values: &[Phasor]) -> bool {
    values.iter().all(|value| value.norm() < 1.0 - ROUNDING_ON_CIRCLE)
}

/// Frequencies that cover a loop's poles.
pub fn searched_frequencies(open: &Network, poles: &Poles) -> Vec<f64> {
    let [from, mut to] = span(open, &poles.sizes(), SPARE_DECADES);
    if poles.are_bounds {
        to = span(open, &poles.sizes(), SPARE_DECADES_OF_BOUNDS)[1];
    }
    spaced(from, to, POINTS_IN_A_DECADE)
}

impl Survey {
    fn of(open: &Network) -> Result<Self, Error> {
        let closed = open.closed();
        let poles = Poles::of(open, MOST_COUPLED)?.join(Poles::of(&closed, MOST_COUPLED)?);
        Ok(Self { closed, frequencies: searched_frequencies(open, &poles), poles })
    }

    fn is_stable(&self) -> Result<bool, Error> {
        // A loop whose algebraic part is singular has a pole at infinity.
        let Some(echoes) = self.closed.without_states().without(Delay::is_instant) else {
            return Ok(false);
        };
        if echoes.links.is_empty() && !self.poles.are_bounds {
            return self.has_stable_eigenvalues();
        }
        // Echoes through delays and no state must die away.
        if self.closed.period.is_none() {
            let is_delay = |&at: &usize| !matches!(echoes.link(at), Some(Delay::Mean(_)));
            let among_delays = echoes.block((0..echoes.inner()).filter(is_delay));
            if !are_within_circle(&eigenvalues(&among_delays, &echoes.options)?) {
                return Ok(false);
            }
        }
        self.has_stable_winding()
    }

    fn has_stable_eigenvalues(&self) -> Result<bool, Error> {
        let Some(closed) = self.closed.without(Delay::is_instant) else { return Ok(false) };
        let poles = closed.eigenvalues()?;
        if closed.period.is_some() {
            return Ok(are_within_circle(&poles));
        }
        let fastest = poles.iter().map(|pole| pole.norm()).fold(0.0, f64::max);
        let least = (ROUNDING_OF_FASTEST * fastest).max(ROUNDING_OF_LOWEST * self.frequencies[0]);
        Ok(poles.iter().all(|pole| pole.re < -least.max(ROUNDING_OF_ITSELF * pole.norm())))
    }

    /// By the argument principle: each stable pole turns the characteristic function by a quarter, or by
    /// a half if it is sampled, and each pole on the wrong side takes half a turn away.
    fn has_stable_winding(&self) -> Result<bool, Error> {
        let closed = &self.closed;
        let mut responder = Responder::new(closed)?;
        let mut characteristic = |omega| {
            let determinant = responder.characteristic(omega);
            Sample::scaled(omega, determinant.mantissa, determinant.exponent)
        };
        // Rounding may have moved a pole at 0 to either side, but not as far as the lowest frequency.
        let near_zero = characteristic(self.frequencies[0]).turn_from(&characteristic(0.0));
        let frequencies = [&[0.0], &self.frequencies[..]].concat();
        let traced = trace(closed, &self.poles, &frequencies, characteristic);
        closed.options.check_interrupt()?;
        if traced.is_cut_short {
            return Err(Error::input(
                "the loop's phase turns too often to tell whether it is stable",
            ));
        }
        let delay = closed.total_delay();
        let is_sudden =
            |it: &Sample| it.turn.abs() > SUDDEN_TURN && it.omega * delay <= FURTHEST_ANGLE;
        if self.poles.are_bounds
            && (near_zero.abs() > TURN_NEAR_ZERO || traced.samples.iter().any(is_sudden))
        {
            return Ok(false);
        }
        // This is NaN if a pole lies on the axis.
        let turned: f64 = traced.samples.iter().map(|sample| sample.turn).sum();
        let for_a_pole = if closed.period.is_some() { PI } else { FRAC_PI_2 };
        Ok((turned - closed.states as f64 * for_a_pole).abs() < FRAC_PI_2 - ROUNDING_OF_WINDING)
    }
}

pub fn is_stable_when_closed(open: &Network) -> Result<bool, Error> {
    Survey::of(open)?.is_stable()
}

/// The samples at which a measure of the loop's gain changes its sign, by bisection.
fn crossings(
    samples: &[Sample],
    mut gain: impl FnMut(f64) -> Sample,
    measure: fn(Phasor) -> f64,
) -> Vec<Sample> {
    let mut found = Vec::new();
    for pair in samples.windows(2) {
        let is_below = measure(pair[0].value) < 0.0;
        let are_finite = pair[0].value.is_finite() && pair[1].value.is_finite();
        if !are_finite || is_below == (measure(pair[1].value) < 0.0) {
            continue;
        }
        let mut low = pair[0].omega;
        let mut high = pair[1];
        while high.omega - low > CROSSOVER_TOLERANCE * high.omega {
            let middle = gain(low.midpoint(high.omega));
            if (measure(middle.value) < 0.0) == is_below {
                low = middle.omega;
            } else {
                high = middle;
            }
        }
        found.push(high);
    }
    found
}

/// What the loop's gain comes to at high frequencies, if that is one number.
fn gain_at_infinity(open: &Network) -> Option<Phasor> {
    if open.period.is_some() {
        return None;
    }
    let instant = open.without_states().without(Delay::is_instant)?;
    let is_delay = |at| matches!(instant.link(at), Some(Delay::Seconds(_)));
    let port = instant.inner();
    let is_echo = instant.reached([port], is_delay);
    if instant.matrix.row(port).iter().any(|entry| is_delay(entry.column) && is_echo[entry.column])
    {
        return None;
    }
    Some(Phasor::from(-instant.matrix.get(port, port)))
}

/// The responder's network gives what comes back round the loop, which is the loop's gain with its sign turned.
/// `stable` is given if that network cannot tell it.
pub fn margins(responder: &mut Responder, stable: Option<bool>) -> Result<Margins, Error> {
    let open = responder.network;
    let survey = Survey::of(open)?;
    let stable = stable.map_or_else(|| survey.is_stable(), Ok)?;
    let gain = |omega| -responder.response(omega, 0, 0);
    Ok(margins_of(open, &survey.poles, &survey.frequencies, stable, gain))
}

/// The margins that a loop's gain shows.
pub fn margins_of(
    open: &Network,
    poles: &Poles,
    frequencies: &[f64],
    stable: bool,
    mut gain: impl FnMut(f64) -> Phasor,
) -> Margins {
    let mut gain = |omega| Sample::new(omega, gain(omega));
    let samples = trace(open, poles, frequencies, &mut gain).samples;
    let highest = samples[samples.len() - 1];

    let delay = open.total_delay();
    let followed = samples.partition_point(|sample| sample.omega * delay <= FURTHEST_ANGLE);
    let mut on_axis = Vec::new();
    // A search for a crossing that would not count is spared.
    let has_direction = |sample: &Sample| sample.value.l1_norm() > 0.1 / WIDEST_GAIN;
    for stretch in samples[..followed].split(|sample| !has_direction(sample)) {
        on_axis.extend(crossings(stretch, &mut gain, |value| value.im));
    }
    on_axis.push(gain(0.0));
    if open.period.is_some() {
        on_axis.push(highest);
    }
    on_axis.extend(gain_at_infinity(open).map(|value| Sample::new(f64::INFINITY, value)));
    on_axis.retain(|Sample { value, .. }| {
        (-WIDEST_GAIN..-1.0 / WIDEST_GAIN).contains(&value.re)
            && value.im.abs() < -ON_AXIS * value.re
    });
    let from_one = |sample: &Sample| sample.value.norm().ln().abs();
    let nearest = on_axis.iter().min_by(|a, b| from_one(a).total_cmp(&from_one(b)));

    let on_circle = crossings(&samples, &mut gain, |value| value.norm() - 1.0);
    let from_minus_one = |sample: &Sample| (-sample.value).arg();
    let least =
        on_circle.iter().min_by(|a, b| from_minus_one(a).abs().total_cmp(&from_minus_one(b).abs()));
    let delays =
        on_circle.iter().map(|sample| from_minus_one(sample).rem_euclid(TAU) / sample.omega);
    let tolerates_delay = stable && (open.period.is_some() || highest.value.norm() < 1.0);
    Margins {
        gain_margin: nearest.map(|sample| 1.0 / sample.value.norm()),
        // Adding 0 turns -0 into 0.
        phase_margin: least.map(|sample| from_minus_one(sample).to_degrees() + 0.0),
        delay_margin: if tolerates_delay { delays.reduce(f64::min) } else { Some(0.0) },
        gain_crossover: least.map(|sample| sample.omega),
        phase_crossover: nearest.map(|sample| sample.omega),
        stable,
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;
    use crate::runtime::sim::Options;
    use crate::runtime::sim::linear::{Entry, SparseMatrix};

    /// The loop `gain * exp(-delay s) / (s + 1)^count`.
    fn lags(count: usize, gain: f64, delay: f64) -> Margins {
        let entry = |row, column, value| Entry { row, column, value };
        let mut entries = vec![entry(count, count + 1, 1.0), entry(count + 1, count - 1, -gain)];
        for at in 0..count {
            entries.extend([entry(at, at, -1.0), entry(at, (at + count) % (count + 1), 1.0)]);
        }
        let matrix = SparseMatrix::new(count + 2, count + 2, entries);
        let links = vec![Delay::Seconds(delay)];
        let open = Network { matrix, states: count, links, period: None, options: Options::new() };
        margins(&mut Responder::new(&open).unwrap(), None).unwrap()
    }

    #[test]
    fn a_ring_of_lags_is_stable_up_to_the_secant_bound() {
        // Each lag turns by pi / count there. The larger ring is judged without its eigenvalues.
        for count in [3, MOST_COUPLED + 1] {
            let angle = PI / count as f64;
            let bound = angle.cos().powi(-(count as i32));
            let found = lags(count, 0.999 * bound, 0.0);
            assert!(found.stable && !lags(count, 1.001 * bound, 0.0).stable);
            assert_relative_eq!(found.gain_margin.unwrap(), 1.0 / 0.999, max_relative = 1e-9);
            assert_relative_eq!(found.phase_crossover.unwrap(), angle.tan(), max_relative = 1e-9);
        }
    }

    #[test]
    fn a_lag_stands_a_delay_up_to_its_margin() {
        // With the gain 2, the crossover is at the root of 3, where the lag turns by 60 degrees.
        let margin = TAU / 3.0 / 3f64.sqrt();
        assert_relative_eq!(lags(1, 2.0, 0.0).delay_margin.unwrap(), margin, max_relative = 1e-9);
        assert!(lags(1, 2.0, 0.99 * margin).stable && !lags(1, 2.0, 1.01 * margin).stable);
    }
}
