//! Turns a network with sampled links into a discrete one, exactly, transport delays and means included.

use nalgebra::{DMatrix, RowDVector};

use super::network::{Delay, Network, Phasor, Rate};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::{Entry, SparseMatrix, eigenvalues};

/// Each chain of transport delays takes a copy of the states.
const MOST_COPIES: usize = 32;
/// A time that is this share of a period off a whole number of them is that number.
const ROUNDING: f64 = 1e-9;

/// What a link takes of its input within the period that starts at a sample.
#[derive(Clone, Copy, PartialEq, Debug)]
enum Reading {
    /// Its value so long after the sample.
    At(f64),
    /// Its integral between two such times, times a weight.
    Integral { from: f64, to: f64, weight: f64 },
}

/// The links that add up to a value as it was `delay` ago, or to its mean over the `window` before that.
fn lags(delay: f64, window: f64, rate: Rate) -> Vec<(Delay, Reading)> {
    let period = rate.period();
    let newest = delay / period;
    if window == 0.0 {
        let count = (newest - ROUNDING).ceil();
        let late = (count * period - delay).max(0.0);
        return vec![(Delay::lag(count as usize, rate), Reading::At(late))];
    }
    // The period that starts `count` samples ago lies from `count - 1` to `count` periods back.
    let oldest = (delay + window) / period;
    let first = (newest + ROUNDING).floor() as usize + 1;
    let last = ((oldest - ROUNDING).ceil() as usize).max(first);
    let part = |count: usize, width: usize| {
        let from = period * (count as f64 - oldest).max(0.0);
        let to = period * (count as f64 - newest).min(1.0);
        let weight = width as f64 / window;
        (Delay::Samples { count, width, rate }, Reading::Integral { from, to, weight })
    };
    let mut parts = vec![part(first, 1)];
    if last > first + 1 {
        parts.push(part(first + 1, last - first - 1));
    }
    if last > first {
        parts.push(part(last, 1));
    }
    parts
}

/// The states as they are `delay` later, fed by one transport delay of another copy.
#[derive(Clone)]
struct DelayedCopy {
    /// The copy that feeds it, and the links that lead to it. The first copy has neither.
    parent: usize,
    chain: Vec<usize>,
    delay: f64,
    /// That of the mean among those links, or 0.
    window: f64,
}

/// `held` are the columns that feed the first copy. No delay lies in a continuous loop.
fn copies(network: &Network, held: &[usize]) -> Result<Vec<DelayedCopy>> {
    let mut all = vec![DelayedCopy { parent: 0, chain: Vec::new(), delay: 0.0, window: 0.0 }];
    let mut parent = 0;
    while let Some(DelayedCopy { chain, delay, window, .. }) = all.get(parent).cloned() {
        let sources = if chain.is_empty() { held } else { &chain[chain.len() - 1..] };
        let is_reached = network.reached(sources.iter().copied(), |at| at < network.states);
        for (at, link) in (network.states..).zip(&network.links) {
            if !is_reached[at] || link.is_sampled() {
                continue;
            }
            if all.len() == MOST_COPIES {
                return Err(Diagnostic::plain(format!("a sampled path cannot be analysed with over {MOST_COPIES} chains of delays and means"))
                    .hint("put Padé approximations in the place of some, as a `transfer_function`"));
            }
            let chain = [&chain[..], &[at]].concat();
            all.push(match *link {
                Delay::Mean(_) if window > 0.0 => {
                    let message =
                        "a sampled path cannot be analysed with two `moving_mean`s in a row";
                    let hint =
                        "put a Padé approximation in the place of one, as a `transfer_function`";
                    return Err(Diagnostic::plain(message).hint(hint));
                }
                Delay::Mean(window) => DelayedCopy { parent, chain, delay, window },
                _ => DelayedCopy { parent, chain, delay: delay + link.seconds(), window },
            });
        }
        parent += 1;
    }
    Ok(all)
}

/// The same network with transport delays and means only in front of samplers, where they are lags of
/// samples. Also returns what each link reads.
fn delays_moved_to_samplers(network: &Network, rate: Rate) -> Result<(Network, Vec<Reading>)> {
    let old = &network.matrix;
    let n = network.states;
    // The rows that are read at the samples, and the columns that are held between them.
    let is_sampled = |at: &usize| network.link(*at).is_none_or(Delay::is_sampled);
    let read: Vec<_> = (n..old.nrows()).filter(is_sampled).collect();
    let held: Vec<_> = (n..old.ncols()).filter(is_sampled).collect();
    let copies = copies(network, &held)?;

    // The old sampled links come first, then some for each row that is read of a later copy, then the ports.
    let mut links: Vec<_> = network.links.iter().copied().filter(|it| it.is_sampled()).collect();
    let states = n * copies.len();
    let kept = links.len();
    let mut readings = vec![Reading::At(0.0); kept];
    let lags: Vec<_> = copies.iter().map(|copy| lags(copy.delay, copy.window, rate)).collect();
    let added = read.len() * lags[1..].iter().map(Vec::len).sum::<usize>();
    let place = |at: usize| if at < kept { states + at } else { states + added + at };
    let columns = states + added + held.len();

    let mut entries = Vec::new();
    // For each copy, all rows of the old matrix over the new columns.
    let mut formulas: Vec<SparseMatrix> = Vec::new();
    for (number, copy) in copies.iter().enumerate() {
        // What each old column stands for in this copy.
        let one = |row, column| Entry { row, column, value: 1.0 };
        let mut meanings: Vec<_> = (0..n).map(|state| one(state, number * n + state)).collect();
        match copy.chain.last() {
            Some(&link) => meanings.extend(formulas[copy.parent].row(link)),
            None => meanings.extend(held.iter().enumerate().map(|(at, &old)| one(old, place(at)))),
        }
        let own = old.product(&SparseMatrix::new(old.ncols(), columns, meanings));
        let row_at =
            |old: usize, row: usize| own.row(old).iter().map(move |&it| Entry { row, ..it });
        for state in 0..n {
            entries.extend(row_at(state, number * n + state));
        }
        for (at, &row) in read.iter().enumerate() {
            if number == 0 {
                entries.extend(row_at(row, place(at)));
                continue;
            }
            for &(lag, reading) in &lags[number] {
                let link = states + links.len();
                entries.extend(row_at(row, link));
                entries.push(one(place(at), link));
                links.push(lag);
                readings.push(reading);
            }
        }
        formulas.push(own);
    }
    let matrix = SparseMatrix::new(states + added + read.len(), columns, entries);
    let options = network.options.clone();
    Ok((Network { matrix, states, links, period: None, options }, readings))
}

/// The integral of `row * exp(rates * t)` from 0 to `time`.
fn integral(row: &RowDVector<f64>, rates: &DMatrix<f64>, time: f64) -> RowDVector<f64> {
    let size = rates.ncols();
    let mut with_total = rates.clone().resize(size + 1, size + 1, 0.0);
    with_total.view_mut((size, 0), (1, size)).copy_from(row);
    (with_total * time).exp().row(size).columns(0, size).into_owned()
}

fn without_instant_links(network: &Network) -> Result<Network, Error> {
    let solved = network.without(|link| link == Delay::Seconds(0.0));
    solved.ok_or_else(|| Error::input("the path has a singular algebraic loop"))
}

/// The poles that the discrete network has too many. States that are fed by ways of different delays are in
/// it more than once, and only the sum of those copies is real.
pub fn surplus_poles(network: &Network, rate: Rate) -> Result<Vec<Phasor>, Error> {
    let network = without_instant_links(network)?;
    let (moved, _) = delays_moved_to_samplers(&network, rate)?;
    let mut is_there = vec![false; network.states];
    let mut copies = moved.on_paths();
    copies.retain(|&at| {
        at < moved.states && std::mem::replace(&mut is_there[at % network.states], true)
    });
    eigenvalues(&moved.block(copies.into_iter()), &network.options)
}

/// The network from one sample of `rate` to the next. The inputs and the sampled links are held
/// meanwhile, and the outputs are read at the start.
pub fn discretized(network: &Network, rate: Rate) -> Result<Network, Error> {
    let (moved, readings) = delays_moved_to_samplers(&without_instant_links(network)?, rate)?;
    let on_paths = moved.on_paths();
    let network = moved.part(&on_paths);
    let n = network.states;
    let mut matrix = network.matrix.dense();
    // What is held has the rate 0, so one exponential moves the states and takes the holds in (Van Loan, 1978).
    let columns = matrix.ncols();
    let rates = matrix.rows(0, n).into_owned().resize(columns, columns, 0.0);
    let after = |time: f64| (&rates * time).exp();
    for (row, &link) in on_paths.iter().enumerate().skip(n) {
        network.options.check_interrupt()?;
        let formula = matrix.row(row).into_owned();
        let read = match readings[link - moved.states] {
            Reading::At(0.0) => continue,
            Reading::At(late) => formula * after(late),
            Reading::Integral { from, to, weight } => {
                integral(&formula, &rates, to - from) * after(from) * weight
            }
        };
        matrix.set_row(row, &read);
    }
    let period = rate.period();
    matrix.rows_mut(0, n).copy_from(&after(period).rows(0, n));
    Ok(Network { matrix: SparseMatrix::from_dense(&matrix), period: Some(period), ..network })
}

#[cfg(test)]
mod tests {
    use super::super::response::Responder;
    use super::*;
    use crate::runtime::sim::Options;

    const OMEGA: f64 = 0.9;

    /// The response of an integrator behind a link, with a period of 1.
    fn integrator_behind(link: Delay) -> Phasor {
        let matrix = DMatrix::from_row_slice(3, 3, &[0., 1., 0., 0., 0., 1., 1., 0., 0.]);
        let matrix = SparseMatrix::from_dense(&matrix);
        let links = vec![link];
        let network = Network { matrix, states: 1, links, period: None, options: Options::new() };
        let sampled = discretized(&network, Rate { rows: 1, offset: 0, dt: [1.0; 2] }).unwrap();
        Responder::new(&sampled).unwrap().response(OMEGA, 0, 0)
    }

    #[test]
    fn an_integrator_behind_a_part_of_a_period_has_its_modified_z_transform() {
        let z = Phasor::cis(OMEGA);
        let expected = (0.75 + 0.25 / z) / (z - 1.0);
        assert!((integrator_behind(Delay::Seconds(0.25)) - expected).norm() < 1e-12);
    }

    #[test]
    fn a_mean_is_the_mean_of_the_delays_within_its_window() {
        // The response is linear in the delay within each period, so the midpoint rule is exact.
        for halves in [1, 2, 4, 9] {
            let delay = |half: u32| Delay::Seconds((f64::from(half) + 0.5) / 2.0);
            let sum: Phasor = (0..halves).map(|half| integrator_behind(delay(half))).sum();
            let found = integrator_behind(Delay::Mean(f64::from(halves) / 2.0));
            assert!((found - sum / f64::from(halves)).norm() < 1e-12, "{halves}");
        }
    }
}
