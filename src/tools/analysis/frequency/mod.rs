//! Frequency responses, and the margins of loops.
//!
//! A held or delayed value has no derivative. So its kind declares a *link*: a linearisation sees its
//! input as one more output, and its output as one more input. A [`Network`] closes the links again at
//! each frequency, where `response` solves it. `sampling` makes a discrete network of one with sampled
//! links, and `tracing` picks frequencies close enough to follow the phase.

mod hessenberg;
mod margins;
mod network;
mod poles;
mod response;
mod sampling;
mod sparse_lu;
mod tracing;
mod trees;

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use serde::Serialize;

use super::linearize::{Linearization, linearize};
use super::sides::SAME_SLOPE;
use crate::compiler::model::{Analysis, LinkTiming};
use crate::foundation::diagnostic::{Diagnostic, Warning, texts};
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::linear::SparseMatrix;
use crate::runtime::sim::{Document, Error, Options, Run};
pub use margins::Margins;
use network::{Delay, Network, Phasor};
use poles::{Poles, span};
use response::Responder;
use tracing::Sample;

/// Two linear models are compared at these frequencies. Above, a path would have rolled off.
const PROBING_FREQUENCIES: [f64; 4] = [1.1e-4, 0.73, 1.3e3, 1.7e7];
const POINTS_IN_A_DECADE: f64 = 100.0;
pub const LOWEST_FREQUENCY: f64 = 1e-15;
pub const HIGHEST_FREQUENCY: f64 = 1e15;
/// Where the frequencies are given, the poles serve only to follow the phase. Beyond this many states that
/// feed back on each other, it is quicker to do without them.
const MOST_COUPLED_FOR_PHASE: usize = 64;
/// With no poles known, a response starts to change where its phase has moved by this angle.
const FIRST_TURN: f64 = 0.5;

const NO_PATH: &str = "a limit, a switch or a tree may cut it here: `trim -o` and `--from`, or `--at`, give another operating point";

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
    pub warnings: Vec<Warning>,
    pub omega: Vec<f64>,
    pub responses: Vec<Channel>,
    /// The files that the model reads.
    #[serde(skip)]
    pub inputs: Vec<std::path::PathBuf>,
}

fn delays(run: &Run) -> Vec<Delay> {
    let clock = run.model.clock;
    let delay = |&(_, timing): &(_, LinkTiming)| match timing {
        LinkTiming::Time(value) => Delay::Seconds(run.get(value, 0)),
        LinkTiming::Mean(value) => Delay::Mean(run.get(value, 0)),
        LinkTiming::Samples(count, schedule) => Delay::Samples {
            count,
            period: clock.time(schedule.rows),
            offset: clock.time(schedule.offset),
            late: 0.0,
        },
    };
    run.model.outputs.linear.links.iter().map(delay).collect()
}

/// All responses of a network at the probing frequencies.
fn probed(network: &Network) -> Result<Vec<Phasor>, Error> {
    let mut responder = Responder::new(network)?;
    let mut values = Vec::new();
    for omega in PROBING_FREQUENCIES {
        for output in 0..network.outputs().len() {
            for input in 0..network.inputs().len() {
                values.push(responder.response(omega, output, input));
            }
        }
    }
    Ok(values)
}

/// What lies between the ports, and the warnings that concern it.
fn path(found: &Linearization, options: &Options) -> Result<(Network, Vec<Warning>), Error> {
    let network_of = |jacobian: &SparseMatrix| {
        Network::new(jacobian, found.states.len(), delays(&found.run), options).pruned()
    };
    let network = network_of(&found.jacobian);
    let mut own = Vec::new();
    let differs = |other: &SparseMatrix| {
        if own.is_empty() {
            own = probed(&network)?;
        }
        let are_apart =
            |(a, b): (&Phasor, Phasor)| (a - b).norm() > SAME_SLOPE * a.norm().max(b.norm());
        Ok(own.iter().zip(probed(&network_of(other))?).any(are_apart))
    };
    let warnings = [found.warnings.clone(), found.corners(differs)?].concat();
    Ok((network, warnings))
}

/// Fills in a channel at rising frequencies.
fn follow(
    channel: &mut Channel,
    network: &Network,
    poles: &Poles,
    omega: &[f64],
    mut response: impl FnMut(f64) -> Phasor,
) {
    // The phase is followed up from far below, where it is 90 degrees for each power of the frequency.
    let [lowest, _] = span(network, &[&poles.sizes()[..], &omega[..1]].concat(), 2);
    let power = (response(2.0 * lowest).norm() / response(lowest).norm()).log2();
    let mut phase = if power.is_finite() { (power.round() - 1.0) * FRAC_PI_2 } else { 0.0 };
    let wanted = [&[lowest], omega].concat();
    let traced = tracing::trace(network, poles, &wanted, |at| Sample::new(at, response(at)));

    // A delay may turn it by more than half a turn between two high frequencies, so its pace is kept.
    let fastest_fall = network.total_delay();
    let mut pace = 0.0;
    let mut before = lowest;
    for sample in traced.samples {
        let is_zero = sample.value == Phasor::ZERO;
        if sample.value.is_finite() && !is_zero {
            let step = sample.omega - before;
            let expected = phase + pace * step;
            let next = sample.angle + TAU * ((expected - sample.angle) / TAU).round();
            if step > 0.0 {
                pace = ((next - phase) / step).clamp(-fastest_fall, 0.0);
            }
            phase = next;
            before = sample.omega;
        }
        if omega.get(channel.phase.len()) == Some(&sample.omega) {
            channel.magnitude.push(sample.value.norm());
            channel.phase.push(if is_zero { 0.0 } else { phase.to_degrees() });
        }
    }
}

/// The first whole decade above `lowest` at which the phase of any response has moved, or `highest`.
fn first_corner(responder: &mut Responder, lowest: f64, highest: f64) -> f64 {
    let network = responder.network;
    let mut omega = 10f64.powf(lowest.log10().ceil());
    while omega < highest {
        for output in 0..network.outputs().len() {
            for input in 0..network.inputs().len() {
                let ratio = responder.response(omega, output, input)
                    / responder.response(lowest, output, input);
                if ratio.arg().abs() > FIRST_TURN {
                    return omega;
                }
            }
        }
        omega *= 10.0;
    }
    highest
}

/// Frequencies that show all poles and crossovers.
fn telling_frequencies(
    responder: &mut Responder,
    poles: &Poles,
    margins: Option<&Margins>,
) -> Vec<f64> {
    let mut marks = poles.sizes();
    if poles.are_bounds {
        // The lower bound is far too low to start from. The corner lies in the decade below this.
        marks[0] = first_corner(responder, marks[0], marks[1]) / 10.0;
    }
    if let Some(margins) = margins {
        marks.extend(margins.gain_crossover);
        marks.extend(margins.phase_crossover);
    }
    marks.retain(|&mark| mark > 0.0 && mark.is_finite());
    let [from, to] = span(responder.network, &marks, 1);
    frequencies_between(from, to)
}

fn check_frequencies(given: &[f64], period: Option<f64>) -> Result<(), Error> {
    let first = given[0];
    let last = given[given.len() - 1];
    if !(first >= LOWEST_FREQUENCY && last <= HIGHEST_FREQUENCY && given.is_sorted_by(|a, b| a < b))
    {
        return Err(Error::input("the frequencies must rise, and lie from 1e-15 to 1e15"));
    }
    if let Some(period) = period
        && last > PI / period
    {
        return Err(Error::input(format!(
            "a sampled path has no response above its Nyquist frequency of {} rad/s",
            brief(PI / period)
        )));
    }
    Ok(())
}

/// Frequencies from one to another, evenly spaced on a log axis.
pub fn frequencies_between(from: f64, to: f64) -> Vec<f64> {
    tracing::spaced(from, to, POINTS_IN_A_DECADE)
}

fn linearize_at_ports(
    document: Document,
    options: &Options,
    ports: &Ports,
    at: Option<f64>,
) -> Result<Linearization, Error> {
    match ports {
        Ports::Between { inputs, outputs } if inputs.is_empty() || outputs.is_empty() => {
            Err(Error::input("a frequency response needs an input and an output"))
        }
        Ports::Between { inputs, outputs } => {
            linearize(document, options, [inputs, outputs], at, Analysis::Response)
        }
        Ports::Loop(signal) => {
            let names = [std::slice::from_ref(signal); 2];
            let found = linearize(document, options, names, at, Analysis::OpenLoop)?;
            let floats = found.run.model.outputs.linear.names[0].len();
            if floats != 1 {
                let message = format!("a loop is opened at one float, but `{signal}` has {floats}");
                let hint = "make one element a signal of its own";
                return Err(Diagnostic::plain(message).hint(hint).into());
            }
            Ok(found)
        }
    }
}

/// Without `frequencies`, it picks some that show all poles and crossovers.
pub fn bode(
    document: Document,
    options: &Options,
    ports: &Ports,
    at: Option<f64>,
    frequencies: &[f64],
) -> Result<Bode, Error> {
    let is_loop = matches!(ports, Ports::Loop(_));
    let found = linearize_at_ports(document, options, ports, at)?;
    let run = &found.run;
    let [inputs, outputs] = &run.model.outputs.linear.names;
    trees::refuse_paths_through_trees(run)?;
    let (mut continuous, mut warnings) = path(&found, options)?;
    if continuous.outputs().all(|row| continuous.matrix.row(row).is_empty()) {
        if is_loop {
            let first =
                format!("no loop passes through `{}` at t = {}", inputs[0], brief(run.time()));
            let lines = [vec![first], texts(&warnings)].concat();
            return Err(Diagnostic::plain(lines.join("\n")).hint(NO_PATH).into());
        }
        warnings.push(Warning::new(format!("no input reaches an output; {NO_PATH}")));
    }

    let period = sampling::period(&continuous)?;
    if !frequencies.is_empty() {
        check_frequencies(frequencies, period)?;
    }
    let mut sampled = None;
    if let Some(period) = period {
        if is_loop {
            continuous = sampling::cut_at_sampler(continuous)?;
        }
        sampled = Some(sampling::discretized(&continuous, period)?);
    }
    let network = sampled.as_ref().unwrap_or(&continuous);
    let mut responder = Responder::new(network)?;
    let mut margins = None;
    if is_loop {
        let margins = margins.insert(margins::margins(&mut responder)?);
        if let Some(period) = period
            && margins.stable
        {
            margins.delay_margin = sampling::delay_margin(&continuous, period)?;
        }
    }

    let most_coupled =
        if frequencies.is_empty() { margins::MOST_COUPLED } else { MOST_COUPLED_FOR_PHASE };
    let poles = Poles::of(network, most_coupled)?;
    let omega = if frequencies.is_empty() {
        telling_frequencies(&mut responder, &poles, margins.as_ref())
    } else {
        frequencies.to_vec()
    };
    // What comes back round a loop is its gain with the sign turned.
    let sign = if is_loop { -1.0 } else { 1.0 };
    let mut responses = Vec::new();
    for (row, output) in outputs.iter().enumerate() {
        for (column, input) in inputs.iter().enumerate() {
            let mut channel = Channel {
                input: input.clone(),
                output: output.clone(),
                magnitude: Vec::new(),
                phase: Vec::new(),
            };
            follow(&mut channel, network, &poles, &omega, |at| {
                sign * responder.response(at, row, column)
            });
            responses.push(channel);
        }
    }
    options.check_interrupt()?;
    let inputs = run.model.inputs();
    Ok(Bode { margins, period, t: run.time(), warnings, omega, responses, inputs })
}
