//! A network's poles, which tell where its response changes. For a large network they are only bounded,
//! since finding them would take far longer than the response.

use std::f64::consts::PI;

use nalgebra::DVector;

use super::network::{Delay, Network, Phasor};
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::{SparseMatrix, coupled_parts, generic_weight};

/// A pole that is slower than this share of the fastest counts as lying at 0.
const SLOWEST: f64 = 1e-11;
/// The steps of the power method. The first half only turns the vector.
const POWER_STEPS: usize = 60;

#[derive(Default)]
pub struct Poles {
    /// As those of a continuous system, and none at 0. A delay counts as a lag.
    pub all: Vec<Phasor>,
    /// They are two real ones, between whose sizes the true ones lie, so they mark no resonance.
    pub are_bounds: bool,
}

/// The greatest size of an eigenvalue, to within some tens of percent, by the power method.
fn spectral_radius(matrix: &SparseMatrix) -> f64 {
    let mut vector = DVector::from_fn(matrix.nrows(), |at, _| generic_weight(at, 0) - 1.0);
    let mut log_growth = 0.0;
    for step in 0..POWER_STEPS {
        let mut next = DVector::zeros(vector.len());
        for entry in matrix.entries() {
            next[entry.row] += entry.value * vector[entry.column];
        }
        let growth: f64 = next.norm();
        if growth == 0.0 {
            return 0.0;
        }
        if step >= POWER_STEPS / 2 {
            log_growth += growth.ln();
        }
        vector = next / growth;
    }
    (log_growth / (POWER_STEPS / 2) as f64).exp()
}

/// The poles with the links open.
pub fn open_poles(network: &Network) -> Result<Vec<Phasor>, Error> {
    let mut poles = network.eigenvalues()?;
    if let Some(period) = network.period {
        for pole in &mut poles {
            *pole = pole.ln() / period;
        }
    }
    poles.retain(|pole| pole.is_finite());
    Ok(poles)
}

impl Poles {
    /// They are bounded if more than `most_coupled` states of a continuous network feed back on each other.
    pub fn of(network: &Network, most_coupled: usize) -> Result<Self, Error> {
        let parts = coupled_parts(&network.block(0..network.inner()));
        let states_in = |part: &Vec<usize>| part.iter().filter(|&&at| at < network.states).count();
        let are_bounds =
            network.period.is_none() && parts.iter().any(|it| states_in(it) > most_coupled);
        let mut all = if are_bounds { Self::bounds(network) } else { Self::exact(network)? };
        for link in network.links.iter().filter(|link| !link.is_instant()) {
            all.push(Phasor::from(-1.0 / link.seconds()));
        }
        Ok(Self { all, are_bounds })
    }

    fn bounds(network: &Network) -> Vec<Phasor> {
        let mut fastest = spectral_radius(&network.block(0..network.states));
        if !network.links.is_empty() {
            // A loop through a link may be faster still. This takes each link for a state.
            fastest = fastest.max(spectral_radius(&network.block(0..network.inner())).powi(2));
        }
        vec![Phasor::from(-SLOWEST * fastest), Phasor::from(-fastest)]
    }

    /// With the links open, and with them closed but without their delays.
    fn exact(network: &Network) -> Result<Vec<Phasor>, Error> {
        let mut poles = open_poles(network)?;
        if network.links.iter().any(|link| link.is_instant())
            && let Some(closed) = network.without(Delay::is_instant)
        {
            poles.extend(open_poles(&closed)?);
        }
        if network.total_delay() > 0.0
            && let Some(closed) = network.without(|_| true)
        {
            poles.extend(open_poles(&closed)?);
        }
        let sampling_rate = network.period.map(f64::recip);
        let fastest = poles.iter().map(|pole| pole.norm()).chain(sampling_rate).fold(0.0, f64::max);
        poles.retain(|pole| pole.norm() > SLOWEST * fastest);
        Ok(poles)
    }

    pub fn join(mut self, other: Self) -> Self {
        self.all.extend(other.all);
        self.are_bounds |= other.are_bounds;
        self
    }

    /// The frequency of each.
    pub fn sizes(&self) -> Vec<f64> {
        self.all.iter().map(|pole| pole.norm()).collect()
    }
}

/// The whole decades that hold some frequencies, with so many to spare. A sampled network ends at its
/// Nyquist frequency.
pub fn span(network: &Network, marks: &[f64], decades: i32) -> [f64; 2] {
    let low = marks.iter().copied().reduce(f64::min).unwrap_or(1.0);
    let high = marks.iter().copied().reduce(f64::max).unwrap_or(1.0);
    let to = match network.period {
        Some(period) => PI / period,
        None => 10f64.powi(high.log10().ceil() as i32 + decades),
    };
    [10f64.powi(low.min(to).log10().floor() as i32 - decades), to]
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::*;

    #[test]
    fn the_power_method_finds_the_size_of_a_pair_that_swings() {
        // x'' = -400 x swings at 20 rad/s, although an entry is 400.
        let matrix = DMatrix::from_row_slice(2, 2, &[0.0, 1.0, -400.0, 0.0]);
        let radius = spectral_radius(&SparseMatrix::from_dense(&matrix));
        approx::assert_relative_eq!(radius, 20.0, max_relative = 0.1);
    }
}
