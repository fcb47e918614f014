//! The margins of a loop, and whether it is stable when closed.

use std::f64::consts::{FRAC_PI_2, PI};

use serde::Serialize;

use super::network::{Network, Phasor};

const POINTS_IN_A_DECADE: f64 = 60.0;
/// Frequencies are put between two whose values differ in direction by more than this.
const WIDEST_TURN: f64 = 0.3;
const MOST_HALVINGS: usize = 24;
/// A delay is followed turn by turn up to this angle.
const FURTHEST_ANGLE: f64 = 600.0;

/// A margin that is infinite, and a crossover that does not exist, are `None`.
#[derive(Serialize)]
pub struct Margins {
    pub gain_margin: Option<f64>,
    pub phase_margin: Option<f64>,
    pub delay_margin: Option<f64>,
    pub gain_crossover: Option<f64>,
    pub phase_crossover: Option<f64>,
    pub stable: bool,
}

pub fn spaced(from: f64, to: f64, in_a_decade: f64) -> Vec<f64> {
    let steps = ((to / from).log10() * in_a_decade).ceil().max(1.0);
    (0..steps as usize)
        .map(|step| from * (to / from).powf(step as f64 / steps))
        .chain([to])
        .collect()
}

fn total_delay(network: &Network) -> f64 {
    network.links.iter().map(|link| link.seconds()).sum()
}

/// The poles with the links open, and with them closed but without their delays.
pub fn poles(network: &Network) -> Vec<Phasor> {
    let closed = [network.without(|link| link.seconds() == 0.0), network.without(|_| true)];
    let mut poles: Vec<_> =
        closed.iter().flatten().chain([network]).flat_map(Network::poles).collect();
    let fastest =
        poles.iter().map(|pole| pole.norm()).fold(network.period.map_or(0.0, f64::recip), f64::max);
    poles.retain(|pole| pole.norm() > 1e-11 * fastest);
    poles.extend(
        network
            .links
            .iter()
            .map(|link| link.seconds())
            .filter(|&time| time > 0.0)
            .map(|time| Phasor::from(-1.0 / time)),
    );
    poles
}

/// The frequencies between which anything happens, with some decades to spare.
pub fn span(network: &Network, marks: impl Iterator<Item = f64>, decades: i32) -> [f64; 2] {
    let [low, high] = marks
        .fold(None, |ends, mark| {
            Some(ends.map_or([mark; 2], |[low, high]: [f64; 2]| [low.min(mark), high.max(mark)]))
        })
        .unwrap_or([1.0; 2]);
    let high = network
        .period
        .map_or(10f64.powi(high.log10().ceil() as i32 + decades), |period| PI / period);
    [10f64.powi(low.min(high).log10().floor() as i32 - decades), high]
}

/// A function's values on rising frequencies that hold `wanted`, and lie so close that no turn is lost.
pub fn traced(
    network: &Network,
    poles: &[Phasor],
    wanted: &[f64],
    function: &dyn Fn(f64) -> Phasor,
) -> Vec<(f64, Phasor)> {
    let (from, to, delay) = (wanted[0], wanted[wanted.len() - 1], total_delay(network));
    let resonances = poles.iter().flat_map(|pole| {
        [-3.0, -1.0, -0.3, 0.3, 1.0, 3.0]
            .map(|away| pole.im + away * pole.re.abs().max(1e-9 * pole.im))
    });
    let turns = (1..)
        .map(f64::from)
        .take_while(|&angle| angle <= FURTHEST_ANGLE)
        .map(|angle| angle / delay);
    let between = resonances.chain(turns).filter(|&omega| from < omega && omega < to);
    let mut all: Vec<_> = between.chain(wanted.iter().copied()).collect();
    all.sort_by(|a, b| b.total_cmp(a));
    all.dedup();
    let mut waiting: Vec<_> = all.into_iter().map(|omega| (omega, function(omega), 0)).collect();
    let mut done: Vec<(f64, Phasor)> = Vec::new();
    while let Some((omega, value, depth)) = waiting.pop() {
        let is_coarse = |before: &&(f64, Phasor)| {
            (value * before.1.conj()).arg().abs() > WIDEST_TURN && omega * delay <= FURTHEST_ANGLE
        };
        match done.last().filter(is_coarse).filter(|_| depth < MOST_HALVINGS && done.len() < 20_000)
        {
            Some(&(before, _)) => waiting.extend([
                (omega, value, depth + 1),
                (before.midpoint(omega), function(before.midpoint(omega)), depth + 1),
            ]),
            None => done.push((omega, value)),
        }
    }
    done
}

/// By its eigenvalues, or with delays by the argument principle.
fn is_stable(closed: &Network, poles: &[Phasor], wanted: &[f64]) -> bool {
    let Some(closed) = closed.without(|link| link.seconds() == 0.0) else { return false };
    let (n, all_are) =
        (closed.states, |values: Option<Vec<Phasor>>, test: &dyn Fn(&Phasor) -> bool| {
            values.is_some_and(|values| values.iter().all(test))
        });
    let is_inside = |value: &Phasor| value.norm() < 1.0 - 1e-12;
    match (closed.links.len(), closed.period) {
        (0, Some(_)) => return all_are(closed.eigenvalues(0, n), &is_inside),
        (0, None) => {
            return all_are(closed.eigenvalues(0, n), &|pole| {
                pole.re < -1e-13 * pole.norm().max(wanted[0] * 1e3)
            });
        }
        // Echoes through delays and no state must die away.
        (links, None) if !all_are(closed.eigenvalues(n, links), &is_inside) => return false,
        _ => {}
    }
    let values =
        traced(&closed, poles, &[&[0.0], wanted].concat(), &|omega| closed.characteristic(omega));
    let turned: f64 = values.windows(2).map(|pair| (pair[1].1 * pair[0].1.conj()).arg()).sum();
    // Each pole on the wrong side takes half a turn away.
    (turned - n as f64 * if closed.period.is_some() { PI } else { FRAC_PI_2 }).abs()
        < FRAC_PI_2 - 1e-3
}

/// The frequencies at which a measure of the loop's gain changes its sign.
fn crossings(
    values: &[(f64, Phasor)],
    gain: &dyn Fn(f64) -> Phasor,
    measure: fn(Phasor) -> f64,
) -> Vec<(f64, Phasor)> {
    let root = |pair: &[(f64, Phasor)]| {
        let (mut low, mut high, is_below) = (pair[0].0, pair[1].0, measure(pair[0].1) < 0.0);
        while high - low > 1e-14 * high {
            let middle = low.midpoint(high);
            *if (measure(gain(middle)) < 0.0) == is_below { &mut low } else { &mut high } = middle;
        }
        (high, gain(high))
    };
    let changes = |pair: &&[(f64, Phasor)]| {
        pair.iter().all(|point| point.1.is_finite())
            && (measure(pair[0].1) < 0.0) != (measure(pair[1].1) < 0.0)
    };
    values.windows(2).filter(changes).map(root).collect()
}

pub fn is_stable_when_closed(open: &Network) -> bool {
    let closed = open.closed();
    let poles = [poles(open), poles(&closed)].concat();
    let [from, to] = span(open, poles.iter().map(|pole| pole.norm()), 4);
    is_stable(&closed, &poles, &spaced(from, to, POINTS_IN_A_DECADE))
}

/// `open` gives what comes back round the loop, which is the loop's gain with its sign turned.
pub fn margins(open: &Network) -> Margins {
    let (closed, gain) = (open.closed(), |omega| -open.response(omega)[(0, 0)]);
    let poles = [poles(open), poles(&closed)].concat();
    let [from, to] = span(open, poles.iter().map(|pole| pole.norm()), 4);
    let wanted = spaced(from, to, POINTS_IN_A_DECADE);
    let (values, stable) = (traced(open, &poles, &wanted, &gain), is_stable_when_closed(open));

    // Far down, a direction is mere rounding. And a pole on the axis turns the sign without crossing it.
    let is_negative = |&(_, value): &(f64, Phasor)| {
        (-1e10..-1e-10).contains(&value.re) && value.im.abs() < -1e-6 * value.re
    };
    let turning =
        &values[..values.partition_point(|point| point.0 * total_delay(open) <= FURTHEST_ANGLE)];
    let ends = [0.0].into_iter().chain(open.period.map(|_| to)).map(|omega| (omega, gain(omega)));
    let on_axis =
        crossings(turning, &gain, |value| value.im).into_iter().chain(ends).filter(is_negative);
    let nearest = on_axis.min_by(|a, b| a.1.norm().ln().abs().total_cmp(&b.1.norm().ln().abs()));

    let on_circle = crossings(&values, &gain, |value| value.norm() - 1.0);
    let least = on_circle.iter().min_by(|a, b| (-a.1).arg().abs().total_cmp(&(-b.1).arg().abs()));
    let delays =
        on_circle.iter().map(|&(omega, value)| (-value).arg().rem_euclid(2.0 * PI) / omega);
    let tolerates_delay = stable && (open.period.is_some() || gain(to).norm() < 1.0);
    Margins {
        gain_margin: nearest.map(|point| 1.0 / point.1.norm()),
        phase_margin: least.map(|point| (-point.1).arg().to_degrees() + 0.0),
        delay_margin: if tolerates_delay { delays.reduce(f64::min) } else { Some(0.0) },
        gain_crossover: least.map(|point| point.0),
        phase_crossover: nearest.map(|point| point.0),
        stable,
    }
}
