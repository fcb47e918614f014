//! Frequency responses, and the margins of loops.
//!
//! A linearisation sees no path through a held or delayed value. So each of those is a *link*: its input
//! is one more output, and its output one more input. A [`Network`] closes the links again at each frequency.

mod margins;
mod network;
mod response;
mod sampling;
mod trees;

use std::f64::consts::PI;

use serde::Serialize;

use super::linearize::{Linear, linearize};
use super::sides::SAME_SLOPE;
use crate::compiler::model::{Analysis, LinkTiming};
use crate::foundation::diagnostic::Diagnostic;
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::{Document, Error, Options, Run};
pub use margins::Margins;
use network::{Delay, Network, Phasor};
use response::Responder;

/// The most states and links, where each frequency takes a dense factorisation.
const MOST_DENSE: usize = 300;
/// Two linear models are compared at these frequencies. Above, a path would have rolled off.
const PROBING_FREQUENCIES: [f64; 4] = [1.1e-4, 0.73, 1.3e3, 1.7e7];
const POINTS_IN_A_DECADE: f64 = 100.0;

pub enum Ports {
    Between { inputs: Vec<String>, outputs: Vec<String> },
    Loop(String),
}

#[derive(Serialize)]
pub struct Channel {
    pub input: String,
    pub output: String,
    pub magnitude: Vec<f64>,
    /// In degrees, and without jumps of a whole turn.
    pub phase: Vec<f64>,
}

#[derive(Serialize)]
pub struct Bode {
    #[serde(flatten)]
    pub margins: Option<Margins>,
    /// That of a sampled path.
    pub period: Option<f64>,
    pub t: f64,
    pub warnings: Vec<String>,
    pub omega: Vec<f64>,
    pub responses: Vec<Channel>,
    /// The files that the model reads.
    #[serde(skip)]
    pub inputs: Vec<std::path::PathBuf>,
}

fn delays(run: &Run) -> Vec<Delay> {
    let time = |rows| run.model.clock.time(rows);
    let delay = |&(_, timing): &(_, LinkTiming)| match timing {
        LinkTiming::Time(value) => Delay::Seconds(run.get(value, 0)),
        LinkTiming::Mean(value) => Delay::Mean(run.get(value, 0)),
        LinkTiming::Samples(count, schedule) => Delay::Samples {
            count,
            period: time(schedule.rows),
            offset: time(schedule.offset),
            late: 0.0,
        },
    };
    run.model.outputs.links.iter().map(delay).collect()
}

fn check_dense_size(network: &Network, what: &str) -> Result<(), Error> {
    if network.inner() > MOST_DENSE {
        return Err(Error::input(format!(
            "{what} may have no more states and delays than the limit of {MOST_DENSE}"
        )));
    }
    Ok(())
}

/// Whether two networks with the same ports have different responses.
fn differ(one: &Network, other: &Network) -> bool {
    let responders = [one, other].map(Responder::new);
    let (outputs, inputs) = one.direct().shape();
    let differs_at = |omega| {
        (0..outputs * inputs).any(|at| {
            let [a, b] =
                responders.each_ref().map(|side| side.response(omega, at / inputs, at % inputs));
            (a - b).norm() > SAME_SLOPE * a.norm().max(b.norm())
        })
    };
    PROBING_FREQUENCIES.into_iter().any(differs_at)
}

/// Bounds that stand in for the poles of a large symmetric network. Those are real, so they mark no
/// resonance, and finding them would take far longer than the response.
fn bounds_of_real_poles(network: &Network) -> Option<Vec<Phasor>> {
    const WIDEST_SPREAD: f64 = 1e-9;
    let rates = network.matrix.view_range(..network.states, ..network.states);
    let is_symmetric =
        || (0..network.states).all(|at| rates.column(at).iter().eq(rates.row(at).iter()));
    (network.links.is_empty() && network.is_sparse() && is_symmetric() && rates.amax() > 0.0)
        .then(|| vec![Phasor::from(-WIDEST_SPREAD * rates.amax()), Phasor::from(-rates.amax())])
}

/// The magnitudes and the phases at rising frequencies.
fn curve(
    network: &Network,
    poles: &[Phasor],
    omega: &[f64],
    response: &dyn Fn(f64) -> Phasor,
) -> (Vec<f64>, Vec<f64>) {
    // The phase is followed up from far below, where it is 90 degrees for each power of the frequency.
    let lowest =
        margins::span(network, poles.iter().map(|pole| pole.norm()).chain([omega[0]]), 2)[0];
    let values = margins::traced(network, poles, &[&[lowest], omega].concat(), response);
    let power = (response(2.0 * lowest).norm() / response(lowest).norm()).log2();
    let mut phase = if power.is_finite() { power.round() * PI / 2.0 - PI / 2.0 } else { 0.0 };
    let mut slope = 0.0;
    let mut before = lowest;
    let mut curve = (Vec::new(), Vec::new());
    for (at, value) in values {
        if value.is_finite() && value.norm() > 0.0 {
            // A delay may turn it by more than half a turn between two high frequencies.
            let expected =
                phase + if network.links.is_empty() { 0.0 } else { slope * (at - before) };
            let next = value.arg() + 2.0 * PI * ((expected - value.arg()) / (2.0 * PI)).round();
            let longest: f64 = network.links.iter().map(|link| link.seconds()).sum();
            slope = if at > before {
                ((next - phase) / (at - before)).clamp(-longest, 0.0)
            } else {
                0.0
            };
            phase = next;
            before = at;
        }
        if omega.get(curve.0.len()) == Some(&at) {
            curve.0.push(value.norm());
            curve.1.push(if value.norm() == 0.0 { 0.0 } else { phase.to_degrees() });
        }
    }
    curve
}

fn checked_frequencies(given: &[f64], period: Option<f64>) -> Result<Vec<f64>, Error> {
    if !(given[0] >= 1e-15 && given[given.len() - 1] <= 1e15 && given.is_sorted_by(|a, b| a < b)) {
        return Err(Error::input("the frequencies must rise, and lie from 1e-15 to 1e15"));
    }
    match period.map(|period| PI / period) {
        Some(highest) if given[given.len() - 1] > highest => Err(Error::input(format!(
            "a sampled path has no response above its Nyquist frequency of {} rad/s",
            brief(highest)
        ))),
        _ => Ok(given.to_vec()),
    }
}

/// Frequencies from one to another, evenly spaced on a log axis.
pub fn frequencies_between(from: f64, to: f64) -> Vec<f64> {
    margins::spaced(from, to, POINTS_IN_A_DECADE)
}

/// Without `frequencies`, it picks some that show all poles and crossovers.
pub fn bode(
    document: Document,
    options: &Options,
    ports: &Ports,
    at: Option<f64>,
    frequencies: &[f64],
) -> Result<Bode, Error> {
    if matches!(ports, Ports::Between { inputs, outputs } if inputs.is_empty() || outputs.is_empty())
    {
        return Err(Error::input("a frequency response needs an input and an output"));
    }
    let (names, analysis) = match ports {
        Ports::Between { inputs, outputs } => ([&inputs[..], outputs], Analysis::Response),
        Ports::Loop(signal) => ([std::slice::from_ref(signal); 2], Analysis::OpenLoop),
    };
    let found = linearize(document, options, names, at, analysis)?;
    let run = &found.run;
    let [inputs, outputs] = &run.model.outputs.linear_names;
    let is_loop = analysis == Analysis::OpenLoop;
    let network_of = |linear: &Linear| Network::new(linear, delays(run), options).pruned();
    let mut network = network_of(&found.linear);
    if is_loop && inputs.len() != 1 {
        let error = Diagnostic::plain(format!(
            "a loop is opened at one float, but `{}` has {}",
            names[0][0],
            inputs.len()
        ));
        return Err(error.hint("make one element a signal of its own").into());
    }
    if !network.is_sparse() {
        check_dense_size(&network, "a path on which most states act on each other")?;
    }
    trees::refuse_paths_through_trees(run)?;
    let mut warnings = found.warnings.clone();
    warnings.extend(found.corners(|other| differ(&network, &network_of(other)))?);
    let hint = "a limit, a switch or a tree may cut it here: `trim -o` and `--from`, or `--at`, give another operating point";
    if network.matrix.rows_range(network.inner()..).iter().all(|&entry| entry == 0.0) {
        if is_loop {
            let message =
                format!("no loop passes through `{}` at t = {}", inputs[0], brief(run.time()));
            let why: String = warnings.iter().map(|warning| format!("\n{warning}")).collect();
            return Err(Diagnostic::plain(message + &why).hint(hint).into());
        }
        warnings.push(format!("warning: no input reaches an output; {hint}"));
    }
    let period = sampling::period(&network)?;
    if period.is_some() {
        check_dense_size(&network, "a sampled path")?;
    }
    if period.is_some() && is_loop {
        network = sampling::cut_at_sampler(network)?;
    }
    let continuous = network;
    let sampled = period.map(|period| sampling::discretized(&continuous, period)).transpose()?;
    let network = sampled.as_ref().unwrap_or(&continuous);
    let responder = Responder::new(network);
    let mut margins = is_loop.then(|| margins::margins(network, &responder)).transpose()?;
    let bounds = if frequencies.is_empty() { None } else { bounds_of_real_poles(network) };
    let poles = bounds.map_or_else(|| margins::poles(network), Ok)?;
    if let Some((period, margins)) = period.zip(margins.as_mut().filter(|margins| margins.stable)) {
        margins.delay_margin = sampling::delay_margin(&continuous, period)?;
    }
    let omega = if frequencies.is_empty() {
        let crossovers = margins
            .iter()
            .flat_map(|margins| [margins.gain_crossover, margins.phase_crossover])
            .flatten()
            .filter(|omega| omega.is_finite());
        let [from, to] = margins::span(
            network,
            poles.iter().map(|pole| pole.norm()).chain(crossovers).filter(|&mark| mark > 0.0),
            1,
        );
        frequencies_between(from, to)
    } else {
        checked_frequencies(frequencies, period)?
    };
    let channel = |(row, column): (usize, usize)| {
        let sign = if is_loop { -1.0 } else { 1.0 };
        let (magnitude, phase) =
            curve(network, &poles, &omega, &|omega| sign * responder.response(omega, row, column));
        Channel { input: inputs[column].clone(), output: outputs[row].clone(), magnitude, phase }
    };
    let responses = (0..outputs.len())
        .flat_map(|row| (0..inputs.len()).map(move |column| (row, column)))
        .map(channel)
        .collect();
    options.check_interrupt()?;
    Ok(Bode {
        margins,
        period,
        t: run.time(),
        warnings,
        omega,
        responses,
        inputs: run.model.inputs(),
    })
}
