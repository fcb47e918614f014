//! Frequency responses, and the margins of loops.
//!
//! A held or delayed value has no derivative. So its kind declares a *link*: a linearisation sees its
//! input as one more output, and its output as one more input. A [`Network`] closes the links again at
//! each frequency, where `response` solves it. `sampling` makes a discrete network of one with sampled
//! links, `lifting` does so where their rates differ, and `tracing` picks frequencies close enough to follow
//! the phase. A sampled loop is opened at a `cut`, and is `varying` if that lies within its slowest period.

mod cut;
mod hessenberg;
mod lifting;
mod margins;
mod network;
mod pade;
mod poles;
mod response;
mod sampling;
mod sparse_lu;
mod tracing;
mod trees;
mod varying;

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use serde::Serialize;

use super::linearize::{Linearization, linearize};
use super::sides::SAME_SLOPE;
use crate::compiler::model::{Analysis, LinkTiming};
use crate::foundation::diagnostic::{Diagnostic, Warning, texts};
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::linear::SparseMatrix;
use crate::runtime::sim::{Document, Error, Options, Run};
use cut::{SampledCut, stability_without_surplus};
use lifting::{Frame, lifted};
pub use margins::Margins;
use network::{Delay, Network, Phasor, Rate};
use pade::Approximation;
use poles::{Poles, span};
use response::Responder;
use tracing::Sample;
use varying::VaryingLoop;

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
    /// That of a sampled path's response, and all those at which the path samples.
    pub period: Option<f64>,
    pub periods: Vec<f64>,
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
        LinkTiming::Samples(count, schedule) => {
            let rows = schedule.rows as u64;
            let rate = Rate { rows, offset: schedule.offset as u64 % rows, dt: clock.fraction() };
            Delay::lag(count as usize, rate)
        }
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

/// Frequencies that show all `marks` and crossovers.
fn telling_frequencies(
    network: &Network,
    mut marks: Vec<f64>,
    margins: Option<&Margins>,
) -> Vec<f64> {
    if let Some(margins) = margins {
        marks.extend(margins.gain_crossover);
        marks.extend(margins.phase_crossover);
    }
    marks.retain(|&mark| mark > 0.0 && mark.is_finite());
    let [from, to] = span(network, &marks, 1);
    frequencies_between(from, to)
}

fn check_frequencies(given: &[f64], period: Option<f64>) -> Result<(), Error> {
    let (Some(&first), Some(&last)) = (given.first(), given.last()) else { return Ok(()) };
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

/// What is found of a path.
struct Findings {
    margins: Option<Margins>,
    period: Option<f64>,
    omega: Vec<f64>,
}

#[derive(Clone, Copy)]
enum Subject {
    Path,
    /// With its stability, if its network cannot tell that.
    Loop {
        stable: Option<bool>,
    },
}

/// Fills in the channels of a time-invariant network, which go through the inputs for each output.
fn of_invariant(
    network: &Network,
    subject: Subject,
    frequencies: &[f64],
    channels: &mut [Channel],
) -> Result<Findings, Error> {
    check_frequencies(frequencies, network.period)?;
    let mut responder = Responder::new(network)?;
    let margins = match subject {
        Subject::Path => None,
        Subject::Loop { stable } => Some(margins::margins(&mut responder, stable)?),
    };
    let most_coupled =
        if frequencies.is_empty() { margins::MOST_COUPLED } else { MOST_COUPLED_FOR_PHASE };
    let poles = Poles::of(network, most_coupled)?;
    let mut omega = frequencies.to_vec();
    if omega.is_empty() {
        let mut marks = poles.sizes();
        if poles.are_bounds {
            // The lower bound is far too low to start from. The corner lies in the decade below this.
            marks[0] = first_corner(&mut responder, marks[0], marks[1]) / 10.0;
        }
        omega = telling_frequencies(network, marks, margins.as_ref());
    }
    // What comes back round a loop is its gain with the sign turned.
    let sign = if margins.is_some() { -1.0 } else { 1.0 };
    let inputs = network.inputs().len();
    for (number, channel) in channels.iter_mut().enumerate() {
        let response = |at| sign * responder.response(at, number / inputs, number % inputs);
        follow(channel, network, &poles, &omega, response);
    }
    Ok(Findings { margins, period: network.period, omega })
}

fn of_varying(
    varying: &VaryingLoop,
    frequencies: &[f64],
    channel: &mut Channel,
) -> Result<Findings, Error> {
    let VaryingLoop { grid, poles, .. } = varying;
    check_frequencies(frequencies, grid.period)?;
    let margins = varying.margins()?;
    let mut omega = frequencies.to_vec();
    if omega.is_empty() {
        omega = telling_frequencies(grid, poles.sizes(), Some(&margins));
    }
    follow(channel, grid, poles, &omega, varying.gain()?);
    Ok(Findings { margins: Some(margins), period: grid.period, omega })
}

fn of_sampled_loop(
    open: &Network,
    frame: Frame,
    frequencies: &[f64],
    channels: &mut [Channel],
) -> Result<Findings, Error> {
    let own = SampledCut::of(open);
    let equivalent = SampledCut::equivalent_to(open);
    let cuts = || own.iter().chain(&equivalent);
    let mut findings = match cuts().find(|cut| cut.rate.rows == frame.whole.rows) {
        Some(cut) => {
            let network = lifted(&cut.open, Frame { whole: cut.rate, ..frame })?;
            let stable = stability_without_surplus(&cut.open, frame.step)?;
            of_invariant(&network, Subject::Loop { stable }, frequencies, channels)?
        }
        None => {
            let varying = match cuts().next() {
                Some(cut) => VaryingLoop::new(&cut.open, Some(cut.rate), frame)?,
                None => VaryingLoop::new(open, None, frame)?,
            };
            of_varying(&varying, frequencies, &mut channels[0])?
        }
    };
    if let Some(margins) = &mut findings.margins
        && margins.stable
        && let Some(cut) = cuts().next()
    {
        if frame.has_one_rate() {
            margins.delay_margin = cut.delay_margin()?;
        } else if let Some(estimate) = margins.delay_margin {
            margins.delay_margin = Some(cut.delay_margin_near(estimate, frame)?);
        }
    }
    Ok(findings)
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
    let (continuous, mut warnings) = path(&found, options)?;
    if continuous.outputs().all(|row| continuous.matrix.row(row).is_empty()) {
        if is_loop {
            let first =
                format!("no loop passes through `{}` at t = {}", inputs[0], brief(run.time()));
            let lines = [vec![first], texts(&warnings)].concat();
            return Err(Diagnostic::plain(lines.join("\n")).hint(NO_PATH).into());
        }
        warnings.push(Warning::new(format!("no input reaches an output; {NO_PATH}")));
    }

    let Approximation { network: continuous, highest } = pade::approximated(continuous, is_loop);
    if frequencies.iter().any(|&omega| omega > highest) {
        return Err(Error::input(format!(
            "a sampled path with a continuous loop round a delay or a mean is followed only up to {} rad/s",
            brief(highest)
        )));
    }
    let mut responses = Vec::new();
    for output in outputs {
        responses.extend(inputs.iter().map(|input| Channel {
            input: input.clone(),
            output: output.clone(),
            magnitude: Vec::new(),
            phase: Vec::new(),
        }));
    }
    let subject = if is_loop { Subject::Loop { stable: None } } else { Subject::Path };
    let Findings { margins, period, mut omega } = match Frame::of(&continuous)? {
        None => of_invariant(&continuous, subject, frequencies, &mut responses)?,
        Some(frame) if is_loop => of_sampled_loop(&continuous, frame, frequencies, &mut responses)?,
        Some(frame) => {
            of_invariant(&lifted(&continuous, frame)?, subject, frequencies, &mut responses)?
        }
    };
    omega.retain(|&omega| omega <= highest);
    for channel in &mut responses {
        channel.magnitude.truncate(omega.len());
        channel.phase.truncate(omega.len());
    }
    let mut periods: Vec<_> =
        continuous.links.iter().filter_map(|link| link.rate()).map(Rate::period).collect();
    periods.sort_by(f64::total_cmp);
    periods.dedup();
    options.check_interrupt()?;
    let inputs = run.model.inputs();
    Ok(Bode { margins, period, periods, t: run.time(), warnings, omega, responses, inputs })
}
