//! The place at which a loop with sampled links is opened, and the delay that it stands there.

use super::lifting::{Frame, Periodic};
use super::margins::{are_within_circle, is_stable_when_closed, margins};
use super::network::{Delay, Network, Phasor, Rate};
use super::poles::open_poles;
use super::response::Responder;
use super::sampling::{discretized, surplus_poles};
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::Entry;

/// The search for a delay margin cuts a period into so many parts, goes through so many periods, and
/// then halves a part so often.
const FEWEST_PARTS: f64 = 8.0;
const MOST_PARTS: f64 = 64.0;
const SEARCHED_PERIODS: usize = 4;
const HALVINGS: i32 = 30;

/// A loop that is open where it is sampled. Elsewhere, a discrete input would add a hold of its own.
pub struct SampledCut {
    pub open: Network,
    pub rate: Rate,
    /// The signal there is held. Otherwise only samplers read it.
    is_held: bool,
    /// If the cut has been moved: the link without delay that lies where it was.
    joint: Option<usize>,
}

/// The rate that has all samples of these rows or columns, if each is a sampled link.
fn common_rate(open: &Network, places: impl Iterator<Item = usize>) -> Option<Rate> {
    let rates: Option<Vec<_>> = places.map(|at| open.link(at)?.rate()).collect();
    rates?.into_iter().reduce(Rate::joined)
}

/// A loop whose old input and output have become a link, with a new input and output. `place` moves the
/// old entries, and a 1 goes to the row and the column in `joint`.
fn reopened(
    open: &Network,
    link: Delay,
    place: impl Fn(usize, usize) -> (usize, usize),
    joint: (usize, usize),
) -> Network {
    let mut network = open.clone();
    network.links.push(link);
    let moved =
        open.matrix.rearranged([open.inner() + 2; 2], |row, column| Some(place(row, column)));
    network.matrix = moved.with([Entry { row: joint.0, column: joint.1, value: 1.0 }]);
    network
}

/// What a frame makes of each mode of a closed loop. It has sampled links.
pub fn multipliers(closed: &Network) -> Result<Vec<Phasor>, Error> {
    let frame = Frame::of(closed)?.expect("the loop is sampled");
    let tapped = closed.tapped(&closed.samplers());
    let mut multipliers = Periodic::new(&tapped, frame)?.lifted.eigenvalues()?;
    for pole in surplus_poles(&tapped, frame.step)? {
        let surplus = (pole * frame.whole.period()).exp();
        let gap = |at: &usize| (multipliers[*at] - surplus).norm();
        if let Some(nearest) = (0..multipliers.len()).min_by(|a, b| gap(a).total_cmp(&gap(b))) {
            multipliers.swap_remove(nearest);
        }
    }
    Ok(multipliers)
}

/// Whether a sampled loop is stable when closed, if its discrete network cannot tell: that may have surplus
/// modes that last.
pub fn stability_without_surplus(open: &Network, step: Rate) -> Result<Option<bool>, Error> {
    let surplus = surplus_poles(open, step)?.into_iter().map(|pole| (pole * step.period()).exp());
    if are_within_circle(&surplus.collect::<Vec<_>>()) {
        return Ok(None);
    }
    Ok(Some(are_within_circle(&multipliers(&open.closed())?)))
}

/// The longest delay before the first that is unstable, among so many strides after `stable`.
fn last_stable(
    mut stable: f64,
    stride: f64,
    strides: usize,
    is_stable: impl Fn(f64) -> Result<bool, Error>,
) -> Result<Option<f64>, Error> {
    for _ in 0..strides {
        if !is_stable(stable + stride)? {
            for halvings in 1..HALVINGS {
                let further = stable + stride * 0.5f64.powi(halvings);
                if is_stable(further)? {
                    stable = further;
                }
            }
            return Ok(Some(stable));
        }
        stable += stride;
    }
    Ok(None)
}

impl SampledCut {
    /// `None` if the loop is open at a continuous signal, which more than samplers read.
    pub fn of(open: &Network) -> Option<Self> {
        let cut = open.inner();
        let held = common_rate(open, open.matrix.row(cut).iter().map(|entry| entry.column));
        let readers = open.matrix.entries().iter().filter(|entry| entry.column == cut);
        let read = common_rate(open, readers.map(|entry| entry.row));
        let rate = [read, held].into_iter().flatten().max_by_key(|rate| rate.rows)?;
        Some(Self { open: open.clone(), rate, is_held: held == Some(rate), joint: None })
    }

    /// The same loop, open at the slowest sampler that lies in just the same loops.
    pub fn equivalent_to(open: &Network) -> Option<Self> {
        let cut = open.inner();
        let is_in_same_loops = |&link: &usize| {
            !open.reached([cut], |at| at != link)[cut] && !open.reached([link], |_| true)[link]
        };
        let samplers = open.samplers().into_iter().rev().filter(is_in_same_loops);
        let sampler =
            samplers.max_by_key(|&at| open.link(at).and_then(Delay::rate).map(|rate| rate.rows))?;
        // What read the sampler reads the new input, and the new output reads the sampler.
        let port = cut + 1;
        let place = |row, column| (row, if column == sampler { port } else { column });
        let moved = Self::of(&reopened(open, Delay::Seconds(0.0), place, (port, sampler)))?;
        Some(Self { joint: Some(open.links.len()), ..moved })
    }

    /// The loop with a transport delay where it was opened, on the side that is continuous.
    fn with_delay(&self, delay: f64) -> Network {
        if let Some(joint) = self.joint {
            let mut delayed = self.open.clone();
            delayed.links[joint] = Delay::Seconds(delay);
            return delayed;
        }
        let link = self.open.inner();
        let port = link + 1;
        let to_port = |at: usize| if at == link { port } else { at };
        let delay = Delay::Seconds(delay);
        if self.is_held {
            reopened(&self.open, delay, |row, column| (to_port(row), column), (link, port))
        } else {
            reopened(&self.open, delay, |row, column| (row, to_port(column)), (port, link))
        }
    }

    /// For a loop with one rate.
    ///
    /// A part of a period changes a sampled loop's gain as well as its phase, and by much if the plant
    /// rings between the samples. So each part gets the margin that its own phase gives. The least of
    /// those is right to about a period, and the rest is a search. `None` if no delay upsets the loop.
    pub fn delay_margin(&self) -> Result<Option<f64>, Error> {
        let period = self.rate.period();
        let delayed = |delay| discretized(&self.with_delay(delay), self.rate);
        let stability = |delay| stability_without_surplus(&self.with_delay(delay), self.rate);
        let ringing = open_poles(&self.open)?.iter().map(|pole| pole.im).fold(0.0, f64::max);
        let parts = (2.0 * ringing * period).ceil().clamp(FEWEST_PARTS, MOST_PARTS) as usize;
        let stride = period / parts as f64;

        let mut estimate = f64::INFINITY;
        for delay in (0..parts).map(|part| part as f64 * stride) {
            let margins = margins(&mut Responder::new(&delayed(delay)?)?, stability(delay)?)?;
            if let Some(margin) = margins.delay_margin {
                estimate = estimate.min(delay + margin);
            }
        }
        if estimate.is_infinite() {
            return Ok(None);
        }
        let stable = ((estimate / period).floor() - 1.0).max(0.0) * period;
        let is_stable = |delay| match stability(delay)? {
            Some(is_stable) => Ok(is_stable),
            None => is_stable_when_closed(&delayed(delay)?),
        };
        // Whole samples may step over the delays that upset it. No shorter one does.
        Ok(last_stable(stable, stride, SEARCHED_PERIODS * parts, is_stable)?.or(Some(estimate)))
    }

    /// The loop, closed through a delay. Whole periods of that are a lag of samples, and whole steps move
    /// the samples. As a transport delay, each step would take a state.
    fn closed_with_delay(&self, delay: f64, Frame { whole, step }: Frame) -> Network {
        let rate = self.rate;
        if self.joint.is_some() {
            // Only whole frames are the same delay at both places.
            let frames = (delay / whole.period()).floor();
            let lag = Delay::lag((frames as u64 * whole.rows / rate.rows) as usize, rate);
            let rest = (delay - frames * whole.period()).max(0.0);
            return self.with_delay(rest).closed_through(1.0, &[lag]);
        }
        let steps = (delay / step.period()).floor();
        let rest = Delay::Seconds((delay - steps * step.period()).max(0.0));
        let rows = steps as u64 * step.rows;
        let periods = Delay::lag((rows / rate.rows) as usize, rate);
        let shift = rows % rate.rows;
        let links = if self.is_held {
            [periods, Delay::lag(0, rate.shifted(shift)), rest]
        } else {
            [rest, Delay::lag(0, rate.shifted(rate.rows - shift)), periods]
        };
        self.open.closed_through(1.0, &links)
    }

    /// The same margin for a loop with several rates, given the one that its phase suggests.
    pub fn delay_margin_near(&self, estimate: f64, frame: Frame) -> Result<f64, Error> {
        let period = self.rate.period();
        let is_stable =
            |delay| Ok(are_within_circle(&multipliers(&self.closed_with_delay(delay, frame))?));
        let stride = period.max(estimate) / FEWEST_PARTS;
        let strides = SEARCHED_PERIODS * FEWEST_PARTS as usize;
        Ok(last_stable(0.0, stride, strides, is_stable)?.unwrap_or(estimate))
    }
}
