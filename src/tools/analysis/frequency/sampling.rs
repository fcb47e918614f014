//! Turns a network with sampled links into a discrete one, exactly, transport delays included.

use nalgebra::DMatrix;

use super::margins::{is_stable_when_closed, margins};
use super::network::{Delay, Network};
use super::poles::open_poles;
use super::response::Responder;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::Error;
use crate::runtime::sim::linear::{Entry, SparseMatrix};
use crate::tools::analysis::linearize::MOST_DENSE_STATES;

/// Each chain of transport delays takes a copy of the states.
const MOST_COPIES: usize = 32;
/// A delay that is this share of a period above a whole number of them is that number.
const ROUNDING: f64 = 1e-9;

/// The search for a delay margin cuts a period into so many parts, goes through so many periods, and
/// then halves a part so often.
const FEWEST_PARTS: f64 = 8.0;
const MOST_PARTS: f64 = 64.0;
const SEARCHED_PERIODS: usize = 4;
const HALVINGS: i32 = 30;

/// The one period of its sampled links, if it has any.
pub fn period(network: &Network) -> Result<Option<f64>> {
    let mut clocks = Vec::new();
    for &link in &network.links {
        if let Delay::Samples { period, offset, .. } = link
            && !clocks.contains(&(period, offset))
        {
            clocks.push((period, offset));
        }
    }
    let Some(&(period, _)) = clocks.first() else { return Ok(None) };
    if clocks.len() > 1 {
        let text = |&(period, offset): &(f64, f64)| {
            if offset == 0.0 {
                brief(period)
            } else {
                format!("{} from {}", brief(period), brief(offset))
            }
        };
        let all = clocks.iter().map(text).collect::<Vec<_>>().join(", and every ");
        return Err(Diagnostic::plain(format!("the path samples every {all}, so it has no one frequency response"))
            .hint("give all its held blocks one period and offset; a `delay` or `hold` without a period samples every `dt`"));
    }
    if network.links.iter().any(|link| matches!(link, Delay::Mean(_))) {
        let message = "a path that is sampled cannot be analysed with a `moving_mean` in it";
        let hint = "take the mean of the samples with a `discrete_transfer_function`";
        return Err(Diagnostic::plain(message).hint(hint));
    }
    if network.inner() > MOST_DENSE_STATES {
        return Err(Diagnostic::plain(format!(
            "a sampled path may have no more states and delays than the limit of {MOST_DENSE_STATES}"
        )));
    }
    Ok(Some(period))
}

fn is_held(network: &Network, at: usize) -> bool {
    network.link(at).is_some_and(Delay::is_sampled)
}

/// Whether the output of an open loop reads sampled links alone.
fn is_output_held(open: &Network) -> bool {
    open.matrix.row(open.inner()).iter().all(|entry| is_held(open, entry.column))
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

/// An equivalent loop that is open where it is sampled. Elsewhere, a cut would add a hold of its own.
pub fn cut_at_sampler(open: Network) -> Result<Network> {
    let cut = open.inner();
    let mut readers = open.matrix.entries().iter().filter(|entry| entry.column == cut);
    if is_output_held(&open) || readers.all(|entry| is_held(&open, entry.row)) {
        return Ok(open);
    }
    let is_in_same_loops = |&link: &usize| {
        is_held(&open, link)
            && !open.reached([cut], |at| at != link)[cut]
            && !open.reached([link], |_| true)[link]
    };
    let Some(sampler) = (0..cut).find(is_in_same_loops) else {
        let message = "this signal is continuous, and no one sampler lies in just the same loops";
        let hint = "open the loop at a held signal, or at one that only samplers read";
        return Err(Diagnostic::plain(message).hint(hint));
    };
    // What read the sampler reads the new input, and the new output reads the sampler.
    let port = cut + 1;
    let place = |row, column| (row, if column == sampler { port } else { column });
    Ok(reopened(&open, Delay::Seconds(0.0), place, (port, sampler)))
}

/// A loop that is cut at a sampler, with a transport delay on the side of the cut that is continuous.
fn with_delay(open: &Network, delay: f64) -> Network {
    let link = open.inner();
    let port = link + 1;
    let to_port = |at: usize| if at == link { port } else { at };
    if is_output_held(open) {
        reopened(open, Delay::Seconds(delay), |row, column| (to_port(row), column), (link, port))
    } else {
        reopened(open, Delay::Seconds(delay), |row, column| (row, to_port(column)), (port, link))
    }
}

/// A part of a period changes a sampled loop's gain as well as its phase, and by much if the plant
/// rings between the samples. So each part gets the margin that its own phase gives. The least of
/// those is right to about a period, and the rest is a search. `None` if no delay upsets the loop.
pub fn delay_margin(open: &Network, period: f64) -> Result<Option<f64>, Error> {
    let delayed = |delay| discretized(&with_delay(open, delay), period);
    let is_stable = |delay| is_stable_when_closed(&delayed(delay)?);
    let ringing = open_poles(open)?.iter().map(|pole| pole.im).fold(0.0, f64::max);
    let parts = (2.0 * ringing * period).ceil().clamp(FEWEST_PARTS, MOST_PARTS) as usize;
    let stride = period / parts as f64;

    let mut estimate = f64::INFINITY;
    for delay in (0..parts).map(|part| part as f64 * stride) {
        if let Some(margin) = margins(&mut Responder::new(&delayed(delay)?)?)?.delay_margin {
            estimate = estimate.min(delay + margin);
        }
    }
    if estimate.is_infinite() {
        return Ok(None);
    }
    let mut stable = ((estimate / period).floor() - 1.0).max(0.0) * period;
    for _ in 0..SEARCHED_PERIODS * parts {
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
    // Whole samples step over the delays that upset it. No shorter one does.
    Ok(Some(estimate))
}

/// The states as they are `delay` later, fed by one transport delay of another copy.
#[derive(Clone)]
struct DelayedCopy {
    /// The copy that feeds it, and the links that lead to it. The first copy has neither.
    parent: usize,
    chain: Vec<usize>,
    delay: f64,
}

/// `held` are the columns that feed the first copy.
fn copies(network: &Network, held: &[usize]) -> Result<Vec<DelayedCopy>> {
    let mut all = vec![DelayedCopy { parent: 0, chain: Vec::new(), delay: 0.0 }];
    let mut parent = 0;
    while let Some(DelayedCopy { chain, delay, .. }) = all.get(parent).cloned() {
        let sources = if chain.is_empty() { held } else { &chain[chain.len() - 1..] };
        let is_reached = network.reached(sources.iter().copied(), |at| at < network.states);
        for (at, link) in (network.states..).zip(&network.links) {
            if !is_reached[at] || link.is_sampled() {
                continue;
            }
            if chain.contains(&at) || all.len() == MOST_COPIES {
                return Err(Diagnostic::plain(format!("a sampled path cannot be analysed with a continuous loop round a transport delay, or with over {MOST_COPIES} chains of such delays"))
                    .hint("put a Padé approximation in its place, as a `transfer_function`"));
            }
            let chain = [&chain[..], &[at]].concat();
            all.push(DelayedCopy { parent, chain, delay: delay + link.seconds() });
        }
        parent += 1;
    }
    Ok(all)
}

/// The same network with transport delays only in front of samplers, where they are lags of samples.
fn delays_moved_to_samplers(network: &Network, period: f64) -> Result<Network> {
    let old = &network.matrix;
    let n = network.states;
    // The rows that are read at the samples, and the columns that are held between them.
    let is_sampled = |at: &usize| network.link(*at).is_none_or(Delay::is_sampled);
    let read: Vec<_> = (n..old.nrows()).filter(is_sampled).collect();
    let held: Vec<_> = (n..old.ncols()).filter(is_sampled).collect();
    let copies = copies(network, &held)?;

    // The old sampled links come first, then one for each row that is read of a later copy, then the ports.
    let mut links: Vec<_> = network.links.iter().copied().filter(|it| it.is_sampled()).collect();
    let states = n * copies.len();
    let kept = links.len();
    let added = read.len() * (copies.len() - 1);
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
            let link = states + links.len();
            entries.extend(row_at(row, link));
            entries.push(one(place(at), link));
            let count = (copy.delay / period - ROUNDING).ceil();
            let late = (count * period - copy.delay).max(0.0);
            links.push(Delay::Samples { count, period, offset: 0.0, late });
        }
        formulas.push(own);
    }
    let matrix = SparseMatrix::new(states + added + read.len(), columns, entries);
    Ok(Network { matrix, states, links, period: None, options: network.options.clone() })
}

/// The inputs are held through each period, and the outputs are read at its start.
pub fn discretized(network: &Network, period: f64) -> Result<Network, Error> {
    let Some(network) = network.without(|link| link == Delay::Seconds(0.0)) else {
        return Err(Error::input("the path has a singular algebraic loop"));
    };
    let network = delays_moved_to_samplers(&network, period)?.pruned();
    let n = network.states;
    let mut matrix = network.matrix.dense();
    // What is held has the rate 0, so one exponential moves the states and takes the holds in (Van Loan, 1978).
    let columns = matrix.ncols();
    let rates = matrix.rows(0, n).into_owned().resize(columns, columns, 0.0);
    let after = |time: f64| -> Result<DMatrix<f64>, Error> {
        network.options.check_interrupt()?;
        Ok((&rates * time).exp())
    };
    for (row, &link) in (n..).zip(&network.links) {
        if let Delay::Samples { late, .. } = link
            && late > 0.0
        {
            let later = matrix.row(row) * after(late)?;
            matrix.set_row(row, &later);
        }
    }
    matrix.rows_mut(0, n).copy_from(&after(period)?.rows(0, n));
    Ok(Network { matrix: SparseMatrix::from_dense(&matrix), period: Some(period), ..network })
}

#[cfg(test)]
mod tests {
    use super::super::network::Phasor;
    use super::*;
    use crate::runtime::sim::Options;

    #[test]
    fn an_integrator_behind_a_part_of_a_period_has_its_modified_z_transform() {
        // The input feeds a delay of 0.25, that the integrator, and the output reads it.
        let matrix = DMatrix::from_row_slice(3, 3, &[0., 1., 0., 0., 0., 1., 1., 0., 0.]);
        let matrix = SparseMatrix::from_dense(&matrix);
        let links = vec![Delay::Seconds(0.25)];
        let network = Network { matrix, states: 1, links, period: None, options: Options::new() };
        let sampled = discretized(&network, 1.0).unwrap();
        let z = Phasor::cis(0.9);
        let expected = (0.75 + 0.25 / z) / (z - 1.0);
        let found = Responder::new(&sampled).unwrap().response(0.9, 0, 0);
        assert!((found - expected).norm() < 1e-12);
    }
}
