//! Turns a network with sampled links into a discrete one, exactly, transport delays included.

use nalgebra::DMatrix;

use super::margins::{is_stable_when_closed, margins};
use super::network::{Delay, Network};
use super::response::Responder;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::Error;

/// Each chain of transport delays takes a copy of the states.
const MOST_COPIES: usize = 32;

/// The one period of its sampled links, if it has any.
pub fn period(network: &Network) -> Result<Option<f64>> {
    let mut clocks = Vec::new();
    for &link in &network.links {
        if let Delay::Samples { period, offset, .. } = link {
            clocks.extend(Some((period, offset)).filter(|clock| !clocks.contains(clock)));
        }
    }
    if clocks.len() > 1 {
        let text = |&(period, offset): &(f64, f64)| {
            brief(period)
                + &if offset == 0.0 { String::new() } else { format!(" from {}", brief(offset)) }
        };
        let all = clocks.iter().map(text).collect::<Vec<_>>().join(", and every ");
        return Err(Diagnostic::plain(format!("the path samples every {all}, so it has no one frequency response"))
            .hint("give all its held blocks one period and offset; a `delay` or `hold` without a period samples every `dt`"));
    }
    if !clocks.is_empty() && network.links.iter().any(|link| matches!(link, Delay::Mean(_))) {
        return Err(Diagnostic::plain(
            "a path that is sampled cannot be analysed with a `moving_mean` in it",
        )
        .hint("take the mean of the samples with a `discrete_transfer_function`"));
    }
    Ok(clocks.first().map(|clock| clock.0))
}

/// An equivalent loop that is open where it is sampled. Elsewhere, a cut would add a hold of its own.
pub fn cut_at_sampler(open: Network) -> Result<Network> {
    let cut = open.inner();
    let is_held = |at: usize| open.link(at).is_some_and(Delay::is_sampled);
    let touches_only_samplers = |entries: &[f64]| {
        entries.iter().enumerate().all(|(at, &entry)| entry == 0.0 || is_held(at))
    };
    if touches_only_samplers(open.matrix.row(cut).transpose().as_slice())
        || touches_only_samplers(open.matrix.column(cut).as_slice())
    {
        return Ok(open);
    }
    let is_same_loop = |&link: &usize| {
        is_held(link)
            && !open.reached([cut], |at| at != link)[cut]
            && !open.reached([link], |_| true)[link]
    };
    let link = (0..cut).find(is_same_loop).ok_or_else(|| {
        Diagnostic::plain(
            "this signal is continuous, and no one sampler lies in just the same loops",
        )
        .hint("open the loop at a held signal, or at one that only samplers read")
    })?;
    let mut moved = open.closed();
    moved.matrix.resize_mut(cut + 2, cut + 2, 0.0);
    moved.matrix.swap_columns(link, cut + 1);
    moved.matrix[(cut + 1, link)] = 1.0;
    Ok(moved)
}

/// A loop that is cut at a sampler, with a transport delay on the side of the cut that is continuous.
fn with_delay(open: &Network, delay: f64) -> Network {
    let cut = open.inner();
    let is_output_held = (0..=cut)
        .all(|at| open.matrix[(cut, at)] == 0.0 || open.link(at).is_some_and(Delay::is_sampled));
    let mut delayed =
        Network { links: [&open.links[..], &[Delay::Seconds(delay)]].concat(), ..open.clone() };
    delayed.matrix.resize_mut(cut + 2, cut + 2, 0.0);
    if is_output_held {
        delayed.matrix.swap_rows(cut, cut + 1);
        delayed.matrix[(cut, cut + 1)] = 1.0;
    } else {
        delayed.matrix.swap_columns(cut, cut + 1);
        delayed.matrix[(cut + 1, cut)] = 1.0;
    }
    delayed
}

/// A share of a period changes a sampled loop's gain as well as its phase, and by much if the plant
/// rings between the samples. So each share gets the margin that its own phase gives. The least of
/// those is right to about a period, and the rest is a search. `None` if no delay upsets the loop.
pub fn delay_margin(open: &Network, period: f64) -> Result<Option<f64>, Error> {
    const FEWEST_SHARES: f64 = 8.0;
    const MOST_SHARES: f64 = 64.0;
    const SEARCHED_PERIODS: usize = 4;
    const HALVINGS: i32 = 30;
    let delayed = |delay| discretized(&with_delay(open, delay), period);
    let is_stable = |delay| is_stable_when_closed(&delayed(delay)?);
    let ringing = open.poles()?.iter().map(|pole| pole.im).fold(0.0, f64::max);
    let shares = (2.0 * ringing * period).ceil().clamp(FEWEST_SHARES, MOST_SHARES) as usize;
    let stride = period / shares as f64;

    let mut estimate = f64::INFINITY;
    for delay in (0..shares).map(|share| share as f64 * stride) {
        let network = delayed(delay)?;
        let margin = margins(&network, &Responder::new(&network))?.delay_margin;
        estimate = estimate.min(delay + margin.unwrap_or(f64::INFINITY));
    }
    if estimate.is_infinite() {
        return Ok(None);
    }
    let mut stable = ((estimate / period).floor() - 1.0).max(0.0) * period;
    for _ in 0..SEARCHED_PERIODS * shares {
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
struct DelayedCopy {
    /// The copy that feeds it, and the links that lead to it.
    parent: Option<usize>,
    chain: Vec<usize>,
    delay: f64,
}

fn copies(network: &Network, held: &[usize]) -> Result<Vec<DelayedCopy>> {
    let mut all = vec![DelayedCopy { parent: None, chain: Vec::new(), delay: 0.0 }];
    let mut next = 0;
    while let Some(DelayedCopy { chain, delay, .. }) = all.get(next) {
        let chain = chain.clone();
        let delay = *delay;
        let reached = network
            .reached(chain.last().map_or(held.to_vec(), |&link| vec![link]), |at| {
                at < network.states
            });
        for (at, link) in (network.states..)
            .zip(&network.links)
            .filter(|(at, link)| reached[*at] && !link.is_sampled())
        {
            if chain.contains(&at) || all.len() == MOST_COPIES {
                return Err(Diagnostic::plain(format!("a sampled path cannot be analysed with a continuous loop round a transport delay, or with over {MOST_COPIES} chains of such delays"))
                    .hint("put a Padé approximation in its place, as a `transfer_function`"));
            }
            all.push(DelayedCopy {
                parent: Some(next),
                chain: [&chain[..], &[at]].concat(),
                delay: delay + link.seconds(),
            });
        }
        next += 1;
    }
    Ok(all)
}

/// The same network with transport delays only in front of samplers, where they are lags of samples.
fn delays_moved_to_samplers(network: &Network, period: f64) -> Result<Network> {
    let n = network.states;
    let (rows, columns) = network.matrix.shape();
    let is_sampled = |at: &usize| network.link(*at).is_none_or(Delay::is_sampled);
    let [read, held] = [rows, columns].map(|end| (n..end).filter(is_sampled).collect::<Vec<_>>());
    let copies = copies(network, &held)?;
    let mut links: Vec<_> =
        network.links.iter().copied().filter(|link| link.is_sampled()).collect();
    let states = n * copies.len();
    let kept = links.len();
    let added = read.len() * (copies.len() - 1);
    let place = |at: usize| states + at + if at < kept { 0 } else { added };
    let mut matrix = DMatrix::zeros(states + added + read.len(), states + added + held.len());
    // For each copy, all rows of the old matrix over the new columns.
    let mut formulas: Vec<DMatrix<f64>> = Vec::new();
    for (number, copy) in copies.iter().enumerate() {
        let mut own = DMatrix::zeros(rows, matrix.ncols());
        own.columns_mut(number * n, n).copy_from(&network.matrix.columns(0, n));
        match copy.parent.zip(copy.chain.last()) {
            Some((parent, &link)) => {
                own += network.matrix.column(link) * formulas[parent].row(link)
            }
            None => held.iter().enumerate().for_each(|(at, &column)| {
                own.set_column(place(at), &network.matrix.column(column))
            }),
        }
        matrix.rows_mut(number * n, n).copy_from(&own.rows(0, n));
        for (at, &row) in read.iter().enumerate() {
            if number == 0 {
                matrix.set_row(place(at), &own.row(row));
                continue;
            }
            let count = (copy.delay / period - 1e-9).ceil();
            matrix.set_row(states + links.len(), &own.row(row));
            matrix[(place(at), states + links.len())] = 1.0;
            links.push(Delay::Samples {
                count,
                period,
                offset: 0.0,
                late: (count * period - copy.delay).max(0.0),
            });
        }
        formulas.push(own);
    }
    Ok(Network { matrix, states, links, period: None, options: network.options.clone() })
}

/// The inputs are held through each period, and the outputs are read at its start.
pub fn discretized(network: &Network, period: f64) -> Result<Network> {
    let singular = || Diagnostic::plain("the path has a singular algebraic loop");
    let network = network.without(|link| link == Delay::Seconds(0.0)).ok_or_else(singular)?;
    let mut network = delays_moved_to_samplers(&network, period)?.pruned();
    let n = network.states;
    let columns = network.matrix.ncols();
    let rates = network.matrix.rows(0, n).into_owned().resize(columns, columns, 0.0);
    for (row, link) in (n..).zip(network.links.clone()) {
        if let Delay::Samples { late, .. } = link
            && late > 0.0
        {
            let later = network.matrix.row(row) * (&rates * late).exp();
            network.matrix.set_row(row, &later);
        }
    }
    network.matrix.rows_mut(0, n).copy_from(&(rates * period).exp().rows(0, n));
    Ok(Network { period: Some(period), ..network })
}
