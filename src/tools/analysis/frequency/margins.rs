//! The margins of a loop, and whether it is stable when closed.

use std::f64::consts::{FRAC_PI_2, PI};

use serde::Serialize;

use super::network::{Delay, Network, Phasor};
use super::response::Responder;
use crate::runtime::sim::Error;

const POINTS_IN_A_DECADE: f64 = 60.0;
/// Frequencies are put between two whose values differ in direction by more than this.
const WIDEST_TURN: f64 = 0.3;
/// No turn is followed on a coarser grid, since a whole turn between two frequencies would not show.
const FEWEST_POINTS_IN_A_DECADE: f64 = 20.0;
/// A pole this near the axis, as a share of the fastest, is on it but for rounding.
const ROUNDING: f64 = 4e-15;
const MOST_HALVINGS: usize = 24;
const MOST_POINTS: usize = 50_000;
/// A delay is followed turn by turn up to this angle.
const FURTHEST_ANGLE: f64 = 600.0;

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
pub fn poles(network: &Network) -> Result<Vec<Phasor>, Error> {
    let mut poles = network.poles()?;
    let is_instant = |link: Delay| link.seconds() == 0.0;
    let mut closed = Vec::new();
    if network.links.iter().any(|&link| is_instant(link)) {
        closed.extend(network.without(is_instant));
    }
    if total_delay(network) > 0.0 {
        closed.extend(network.without(|_| true));
    }
    for network in closed {
        poles.extend(network.poles()?);
    }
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
    Ok(poles)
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

/// From one direction to another, by the shorter way. It is 0 where one of them has none.
fn turn(from: Phasor, to: Phasor) -> f64 {
    if from == Phasor::ZERO || to == Phasor::ZERO {
        return 0.0;
    }
    (to.arg() - from.arg() + PI).rem_euclid(2.0 * PI) - PI
}

/// Whether the direction turns too far on the way to `omega`, or would at its latest pace.
fn is_coarse(done: &[(f64, Phasor)], omega: f64, value: Phasor) -> bool {
    let Some(&(before, last)) = done.last() else { return false };
    let expected = match done[..] {
        [.., (earlier, older), _] if turn(older, last).abs() <= WIDEST_TURN => {
            turn(older, last) * (omega - before) / (before - earlier)
        }
        _ => 0.0,
    };
    turn(last, value).abs() > WIDEST_TURN || expected.abs() > FRAC_PI_2
}

/// A function's values on rising frequencies that hold `wanted`, and lie so close that no turn is lost.
pub fn traced(
    network: &Network,
    poles: &[Phasor],
    wanted: &[f64],
    function: &dyn Fn(f64) -> Phasor,
) -> Vec<(f64, Phasor)> {
    let from = wanted[0];
    let to = wanted[wanted.len() - 1];
    let delay = total_delay(network);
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
    for pair in wanted.windows(2).filter(|pair| pair[0] > 0.0) {
        all.extend(spaced(pair[0], pair[1], FEWEST_POINTS_IN_A_DECADE));
    }
    all.sort_by(|a, b| b.total_cmp(a));
    all.dedup();
    let mut waiting: Vec<_> = all.into_iter().map(|omega| (omega, function(omega), 0)).collect();
    let mut done: Vec<(f64, Phasor)> = Vec::new();
    while let Some((omega, value, depth)) = waiting.pop() {
        let may_halve =
            depth < MOST_HALVINGS && done.len() < MOST_POINTS && omega * delay <= FURTHEST_ANGLE;
        if may_halve && is_coarse(&done, omega, value) {
            let middle = done[done.len() - 1].0.midpoint(omega);
            waiting.extend([(omega, value, depth + 1), (middle, function(middle), depth + 1)]);
        } else {
            done.push((omega, value));
        }
    }
    done
}

/// By its eigenvalues, or with delays by the argument principle.
fn is_stable(closed: &Network, poles: &[Phasor], wanted: &[f64]) -> Result<bool, Error> {
    // A loop whose algebraic part is singular has a pole at infinity.
    let Some(closed) = closed.without(|link| link.seconds() == 0.0) else { return Ok(false) };
    let n = closed.states;
    let are_inside = |values: Vec<Phasor>| values.iter().all(|value| value.norm() < 1.0 - 1e-12);
    match (closed.links.len(), closed.period) {
        (0, Some(_)) => return Ok(are_inside(closed.eigenvalues(0..n)?)),
        (0, None) => {
            let poles = closed.eigenvalues(0..n)?;
            let fastest = poles.iter().map(|pole| pole.norm()).fold(0.0, f64::max);
            let least = (ROUNDING * fastest).max(1e-10 * wanted[0]);
            return Ok(poles.iter().all(|pole| pole.re < -least.max(1e-13 * pole.norm())));
        }
        // Echoes through delays and no state must die away.
        (_, None) => {
            let delays =
                (n..closed.inner()).filter(|&at| !matches!(closed.link(at), Some(Delay::Mean(_))));
            if !are_inside(closed.eigenvalues(delays)?) {
                return Ok(false);
            }
        }
        _ => {}
    }
    super::check_dense_size(&closed, "a loop with a delay")?;
    let values =
        traced(&closed, poles, &[&[0.0], wanted].concat(), &|omega| closed.characteristic(omega));
    closed.options.check_interrupt()?;
    if values.len() >= MOST_POINTS {
        return Err(Error::input("the loop's phase turns too often to tell whether it is stable"));
    }
    // This is NaN if a pole lies on the axis. Each pole on the wrong side takes half a turn away.
    let turned: f64 = values.windows(2).map(|pair| turn(pair[0].1, pair[1].1)).sum();
    let if_stable = n as f64 * if closed.period.is_some() { PI } else { FRAC_PI_2 };
    Ok((turned - if_stable).abs() < FRAC_PI_2 - 1e-3)
}

/// The frequencies at which a measure of the loop's gain changes its sign.
fn crossings(
    values: &[(f64, Phasor)],
    gain: &dyn Fn(f64) -> Phasor,
    measure: fn(Phasor) -> f64,
) -> Vec<(f64, Phasor)> {
    let root = |pair: &[(f64, Phasor)]| {
        let mut low = pair[0].0;
        let mut high = pair[1].0;
        let is_below = measure(pair[0].1) < 0.0;
        while high - low > 1e-14 * high {
            let middle = low.midpoint(high);
            if (measure(gain(middle)) < 0.0) == is_below {
                low = middle;
            } else {
                high = middle;
            }
        }
        (high, gain(high))
    };
    let changes = |pair: &&[(f64, Phasor)]| {
        pair.iter().all(|point| point.1.is_finite())
            && (measure(pair[0].1) < 0.0) != (measure(pair[1].1) < 0.0)
    };
    values.windows(2).filter(changes).map(root).collect()
}

/// The poles of a loop, open and closed, and frequencies that cover them.
fn survey(open: &Network, closed: &Network) -> Result<(Vec<Phasor>, Vec<f64>), Error> {
    let poles = [poles(open)?, poles(closed)?].concat();
    let [from, to] = span(open, poles.iter().map(|pole| pole.norm()), 4);
    Ok((poles, spaced(from, to, POINTS_IN_A_DECADE)))
}

pub fn is_stable_when_closed(open: &Network) -> Result<bool, Error> {
    let closed = open.closed();
    let (poles, wanted) = survey(open, &closed)?;
    is_stable(&closed, &poles, &wanted)
}

/// What the loop's gain comes to at high frequencies, if that is one number.
fn gain_at_infinity(open: &Network) -> Option<Phasor> {
    let instant = open.without(|link| link.seconds() == 0.0).filter(|_| open.period.is_none())?;
    let is_delay = |at| matches!(instant.link(at), Some(Delay::Seconds(_)));
    let port = instant.inner();
    let echoes = instant.reached([port], is_delay);
    let has_echo =
        (0..port).any(|at| is_delay(at) && echoes[at] && instant.matrix[(port, at)] != 0.0);
    (!has_echo).then(|| Phasor::from(-instant.matrix[(port, port)]))
}

/// `open` gives what comes back round the loop, which is the loop's gain with its sign turned.
pub fn margins(open: &Network, responder: &Responder) -> Result<Margins, Error> {
    let closed = open.closed();
    let gain = |omega| -responder.response(omega, 0, 0);
    let (poles, wanted) = survey(open, &closed)?;
    let to = wanted[wanted.len() - 1];
    let stable = is_stable(&closed, &poles, &wanted)?;
    let values = traced(open, &poles, &wanted, &gain);

    // Far down, a direction is mere rounding. And a pole on the axis turns the sign without crossing it.
    let is_negative = |&(_, value): &(f64, Phasor)| {
        (-1e10..-1e-10).contains(&value.re) && value.im.abs() < -1e-6 * value.re
    };
    let turning =
        &values[..values.partition_point(|point| point.0 * total_delay(open) <= FURTHEST_ANGLE)];
    let ends = [0.0].into_iter().chain(open.period.map(|_| to)).map(|omega| (omega, gain(omega)));
    let ends = ends.chain(gain_at_infinity(open).map(|gain| (f64::INFINITY, gain)));
    let on_axis =
        crossings(turning, &gain, |value| value.im).into_iter().chain(ends).filter(is_negative);
    let nearest = on_axis.min_by(|a, b| a.1.norm().ln().abs().total_cmp(&b.1.norm().ln().abs()));

    let on_circle = crossings(&values, &gain, |value| value.norm() - 1.0);
    let least = on_circle.iter().min_by(|a, b| (-a.1).arg().abs().total_cmp(&(-b.1).arg().abs()));
    let delays =
        on_circle.iter().map(|&(omega, value)| (-value).arg().rem_euclid(2.0 * PI) / omega);
    let tolerates_delay = stable && (open.period.is_some() || gain(to).norm() < 1.0);
    Ok(Margins {
        gain_margin: nearest.map(|point| 1.0 / point.1.norm()),
        phase_margin: least.map(|point| (-point.1).arg().to_degrees() + 0.0),
        delay_margin: if tolerates_delay { delays.reduce(f64::min) } else { Some(0.0) },
        gain_crossover: least.map(|point| point.0),
        phase_crossover: nearest.map(|point| point.0),
        stable,
    })
}
