//! A loop that is opened where it changes within a frame: at a fast sampler, or beside the samplers.
//!
//! A sine that goes in there comes back with its aliases, so the loop has no transfer function. Its
//! response is taken as an analyser measures it: a sine is added within the closed loop, and what comes
//! of it at that same frequency is the sensitivity `1 / (1 + L)`. A gain would scale the aliases too, so
//! the gain margin is found from the closed loop's own modes.

use std::f64::consts::PI;

use super::cut::multipliers;
use super::lifting::{Frame, Periodic};
use super::margins::{Margins, are_within_circle, margins_of, searched_frequencies};
use super::network::{Delay, Network, Phasor, Rate};
use super::poles::{Poles, open_poles};
use super::response::Responder;
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::SparseMatrix;
use crate::tools::analysis::free::attempted;

/// Gains are tried at logarithms that start at this and grow by that share, up to the widest gain.
const FIRST_STRIDE: f64 = 0.02;
const STRIDE_GROWTH: f64 = 0.1;
const WIDEST_GAIN: f64 = 1e6;
const HALVINGS: usize = 40;
/// A mode grows if a frame multiplies it by this much more than 1.
const ROUNDING: f64 = 1e-11;

pub struct VaryingLoop<'a> {
    open: &'a Network,
    frame: Frame,
    /// The closed loop, with ports at its sampled links, whose rates these are.
    periodic: Periodic,
    rates: Vec<Rate>,
    /// If it is open at a continuous signal: the closed loop between those links, with last ports there.
    continuous: Option<Network>,
    /// It has nothing but the period that sets the highest frequency.
    pub grid: Network,
    pub poles: Poles,
}

impl<'a> VaryingLoop<'a> {
    /// `rate` is that of the signal at which it is open, if that is sampled.
    pub fn new(open: &'a Network, rate: Option<Rate>, frame: Frame) -> Result<Self, Error> {
        let joint = rate.map_or(Delay::Seconds(0.0), |rate| Delay::lag(0, rate));
        let closed = open.closed_through(1.0, &[joint]);
        let periodic = Periodic::new(&closed.tapped(&closed.samplers()), frame)?;
        let mut poles = Poles::of(&periodic.lifted, usize::MAX)?;
        let is_clear = |pole: &Phasor| pole.norm() * frame.whole.period() > ROUNDING;
        poles.all.extend(open_poles(open)?.into_iter().filter(is_clear));
        let grid = Network {
            matrix: SparseMatrix::new(0, 0, Vec::new()),
            states: 0,
            links: Vec::new(),
            period: Some(rate.unwrap_or(frame.step).period()),
            options: open.options.clone(),
        };
        Ok(Self {
            open,
            frame,
            periodic,
            rates: closed.links.iter().filter_map(|link| link.rate()).collect(),
            continuous: rate.is_none().then(|| closed.tapped(&[open.inner()]).between_samplers()),
            grid,
            poles,
        })
    }

    /// What an analyser shows as the loop's gain, at any frequency.
    pub fn gain(&self) -> Result<impl FnMut(f64) -> Phasor, Error> {
        let mut between = self.continuous.as_ref().map(Responder::new).transpose()?;
        Ok(move |omega| {
            let sensitivity = match &mut between {
                _ if self.open.options.check_interrupt().is_err() => f64::NAN.into(),
                Some(between) => self.continuous_sensitivity(between, omega),
                None => self.sampled_sensitivity(omega),
            };
            sensitivity.inv() - 1.0
        })
    }

    fn sampled_sensitivity(&self, omega: f64) -> Phasor {
        let cut = self.rates.len() - 1;
        let mut drive = vec![Phasor::ZERO; cut];
        drive.push(Phasor::ONE);
        self.periodic.fundamentals(omega, &drive, &self.rates)[cut]
    }

    /// The sine reaches the samplers through the continuous part, and their holds add to it through that.
    fn continuous_sensitivity(&self, between: &mut Responder, omega: f64) -> Phasor {
        let cut = self.rates.len();
        let drive: Vec<_> = (0..cut).map(|link| between.response(omega, link, cut)).collect();
        let samples = self.periodic.fundamentals(omega, &drive, &self.rates);
        let mut sensitivity = between.response(omega, cut, cut);
        for (link, rate) in self.rates.iter().enumerate() {
            let hold = Delay::Mean(rate.period()).factor(omega);
            sensitivity += between.response(omega, cut, link) * hold * samples[link];
        }
        sensitivity
    }

    /// `None` where they are too large to be found.
    fn multipliers_with(&self, log_gain: f64) -> Result<Option<Vec<Phasor>>, Error> {
        attempted(multipliers(&self.open.closed_through(log_gain.exp(), &[Delay::Seconds(0.0)])))
    }

    fn growing_modes(&self, log_gain: f64) -> Result<Option<usize>, Error> {
        let grows = |multiplier: &&Phasor| multiplier.norm() > 1.0 + ROUNDING;
        Ok(self.multipliers_with(log_gain)?.map(|all| all.iter().filter(grows).count()))
    }

    /// The logarithm of the gain nearest to 1 at which a mode starts or stops growing. The response
    /// `suggests` one, which may lie in a narrow range.
    fn critical_gain(&self, suggests: Option<f64>) -> Result<Option<f64>, Error> {
        let own = self.growing_modes(0.0)?;
        let mut distances = Vec::from_iter(suggests.map(|gain| gain.ln().abs() + FIRST_STRIDE));
        let mut distance = FIRST_STRIDE;
        while distance < WIDEST_GAIN.ln() {
            distances.push(distance);
            distance += FIRST_STRIDE.max(STRIDE_GROWTH * distance);
        }
        distances.sort_by(f64::total_cmp);

        let mut before = 0.0;
        for distance in distances {
            let mut found = Vec::new();
            for sign in [1.0, -1.0] {
                let mut near = sign * before;
                let mut far = sign * distance;
                if self.growing_modes(far)?.is_none_or(|count| Some(count) == own) {
                    continue;
                }
                for _ in 0..HALVINGS {
                    let middle = near.midpoint(far);
                    if self.growing_modes(middle)? == own {
                        near = middle;
                    } else {
                        far = middle;
                    }
                }
                found.push(near);
            }
            if !found.is_empty() {
                return Ok(found.into_iter().min_by(|a, b| a.abs().total_cmp(&b.abs())));
            }
            before = distance;
        }
        Ok(None)
    }

    /// The frequency of the mode that is on the edge at that gain. Of its aliases, it is the one nearest to
    /// where the response comes closest to doing the same.
    fn critical_frequency(&self, log_gain: f64, frequencies: &[f64]) -> Result<Option<f64>, Error> {
        let off_circle = |multiplier: &Phasor| (multiplier.norm() - 1.0).abs();
        let multipliers = self.multipliers_with(log_gain)?.unwrap_or_default();
        let Some(mode) = multipliers.iter().min_by(|a, b| off_circle(a).total_cmp(&off_circle(b)))
        else {
            return Ok(None);
        };
        let mut gain = self.gain()?;
        let gaps =
            frequencies.iter().map(|&omega| ((log_gain.exp() * gain(omega) + 1.0).norm(), omega));
        let (_, near) = gaps.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are frequencies");
        let period = self.frame.whole.period();
        // Each half turn of a frame holds one alias. The highest frequency ends such a half turn.
        let half_turns = ((near * period / PI - ROUNDING).floor()).max(0.0);
        let angle = if half_turns % 2.0 == 0.0 { mode.arg().abs() } else { PI - mode.arg().abs() };
        Ok(Some((PI * half_turns + angle) / period))
    }

    /// Its delay margin is the one that its phase suggests.
    pub fn margins(&self) -> Result<Margins, Error> {
        let stable = are_within_circle(&multipliers(&self.open.closed())?);
        let frequencies = searched_frequencies(&self.grid, &self.poles);
        let mut margins = margins_of(&self.grid, &self.poles, &frequencies, stable, self.gain()?);
        let critical = self.critical_gain(margins.gain_margin)?;
        margins.gain_margin = critical.map(f64::exp);
        margins.phase_crossover = match critical {
            Some(log_gain) => self.critical_frequency(log_gain, &frequencies)?,
            None => None,
        };
        Ok(margins)
    }
}
