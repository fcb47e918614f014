//! Makes states of the delays and means that lie in a continuous loop of a sampled path.
//!
//! Such a loop echoes without end between two samples, so no finite network is its exact discrete form.
//! The link's recent input is kept as a sum of Legendre polynomials, whose weights are states. That is the
//! Padé approximation of the delay, in a form that stays well conditioned at a high order (Voelker, 2019).

use super::network::{Delay, Network};
use crate::runtime::sim::linear::{Entry, SparseMatrix};

/// The approximation is right to eight digits until the delay turns the phase by this many radians.
const ORDER: usize = 24;

pub struct Approximation {
    pub network: Network,
    /// The frequency up to which it holds.
    pub highest: f64,
}

/// The network with one link's delay or mean as states, which follow the old ones. The link stays, with no delay.
fn with_states_for(network: &Network, link: usize) -> Network {
    let old = &network.matrix;
    let first = network.states;
    let delay = network.links[link - first];
    let moved = |at: usize| if at < first { at } else { at + ORDER };
    let sign = |power: usize| if power.is_multiple_of(2) { 1.0 } else { -1.0 };

    let others = old.entries().iter().filter(|entry| entry.row != link);
    let mut entries: Vec<_> =
        others.map(|it| Entry { row: moved(it.row), column: moved(it.column), ..*it }).collect();
    for degree in 0..ORDER {
        let row = first + degree;
        let speed = (2 * degree + 1) as f64 / delay.seconds();
        for input in old.row(link) {
            entries.push(Entry {
                row,
                column: moved(input.column),
                value: speed * sign(degree) * input.value,
            });
        }
        for other in 0..ORDER {
            entries.push(Entry {
                row,
                column: first + other,
                value: -speed * sign(degree.saturating_sub(other)),
            });
        }
    }
    // The first weight is the mean, and each polynomial is 1 at the far end.
    let read = if let Delay::Mean(_) = delay { 1 } else { ORDER };
    entries.extend((first..first + read).map(|column| Entry {
        row: moved(link),
        column,
        value: 1.0,
    }));

    let mut links = network.links.clone();
    links[link - first] = Delay::Seconds(0.0);
    Network {
        matrix: SparseMatrix::new(old.nrows() + ORDER, old.ncols() + ORDER, entries),
        states: first + ORDER,
        links,
        period: None,
        options: network.options.clone(),
    }
}

/// If it `is_loop`, its output will feed its input. A network with no samplers needs no approximation.
pub fn approximated(mut network: Network, is_loop: bool) -> Approximation {
    let mut highest = f64::INFINITY;
    if network.samplers().is_empty() {
        return Approximation { network, highest };
    }
    let whole = if is_loop { network.closed() } else { network.clone() };
    let is_continuous = |at: usize| !whole.link(at).is_some_and(Delay::is_sampled);
    for (number, link) in network.links.clone().into_iter().enumerate() {
        let at = whole.states + number;
        if !link.is_sampled() && !link.is_instant() && whole.reached([at], is_continuous)[at] {
            network = with_states_for(&network, network.states + number);
            highest = highest.min(ORDER as f64 / link.seconds());
        }
    }
    Approximation { network, highest }
}

#[cfg(test)]
mod tests {
    use nalgebra::DMatrix;

    use super::super::response::Responder;
    use super::*;
    use crate::runtime::sim::Options;

    #[test]
    fn the_states_have_the_links_response_up_to_the_highest_frequency() {
        for link in [Delay::Seconds(0.5), Delay::Mean(0.5)] {
            let matrix =
                SparseMatrix::from_dense(&DMatrix::from_row_slice(2, 2, &[0.0, 1.0, 1.0, 0.0]));
            let network = Network {
                matrix,
                states: 0,
                links: vec![link],
                period: None,
                options: Options::new(),
            };
            let network = with_states_for(&network, 0);
            for omega in [0.1, 3.0, 2.0 * ORDER as f64] {
                let found = Responder::new(&network).unwrap().response(omega, 0, 0);
                assert!((found - link.factor(omega)).norm() < 1e-8, "{omega}");
            }
        }
    }
}
