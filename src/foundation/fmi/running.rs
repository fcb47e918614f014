//! Answers a program's requests with one run's instance of an FMU.

use std::sync::{Arc, PoisonError};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::archive::{Archive, Unpacked};
use super::exit::watching;
use super::instance::{FmuResult, Instance, failure};
use super::{FmuFailure, FmuInterface, FmuRequest, Import};
use crate::foundation::diagnostic::{Diagnostic, Result, Warning};
use crate::foundation::syntax::number::brief;

const MOST_EVENT_ROUNDS: usize = 1000;
const MOST_EVENTS_IN_A_STEP: usize = 1_000_000;
/// A time event within this share of a step is due.
const SLACK: f64 = 1e-9;
/// Event indicators are meant to be about 1 in size, so a delay by this much does not show.
const MOST_HYSTERESIS: f64 = 1e-6;
/// The hysteresis of an indicator, in units of how far the solver has overshot its last crossing.
const HYSTERESIS_PER_OVERSHOOT: f64 = 4.0;
/// An FMU sums its own time, so a row may lie this many [`SLACK`]s beyond the end that it reports.
const SLACKS_AFTER_END: f64 = 1e3;

/// Why a solver with error control makes its next requests.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Usual,
    /// It tries out a jump that it may not make. An FMU cannot undo an event, and so takes no part.
    Probe,
    /// It has accepted a step, and asks for the margins at the end of it.
    StepEnd,
}

pub struct Running {
    pub occasion: Occasion,
    import: Arc<Import>,
    files: Arc<Unpacked>,
    started: Option<Started>,
    /// What that was started with, until it is asked anything else.
    fresh: Option<FreshStart>,
    /// The trials have not agreed on the first values of the inputs.
    is_unsettled: bool,
}

struct FreshStart {
    given: Vec<f64>,
    states: Vec<f64>,
}

/// The latest event. The FMU has moved on, so asking about it again must be answered from here.
struct PastEvent {
    time: f64,
    operands: Vec<f64>,
    margins: Vec<f64>,
    result: Vec<f64>,
}

/// An instance, and what is known of where it stands.
struct Started {
    import: Arc<Import>,
    instance: Instance,
    /// The time at which the FMU has ended the simulation.
    end: Option<f64>,
    /// Under co-simulation: its row, and the outputs that the step to that has given.
    row: f64,
    stepped: Option<Vec<f64>>,
    /// Under model exchange: the time of the last event and the next, and what held after the last.
    last_event: f64,
    next_event: Option<f64>,
    sides: Vec<IndicatorSide>,
    inputs: Option<Vec<f64>>,
    past_event: Option<PastEvent>,
    are_events_located: bool,
    completed: f64,
    /// The solver sees each state divided by this, so that its tolerance follows the nominal value.
    scales: Vec<f64>,
    /// The values that the tunable params were last given, by their index.
    tuned: FxHashMap<usize, Vec<f64>>,
}

impl Import {
    fn implementation(&self) -> &super::description::Implementation {
        self.fmu.description.implementations[self.interface as usize]
            .as_ref()
            .expect("the kind has checked the interface")
    }

    fn instantiate(&self, files: &Arc<Unpacked>) -> FmuResult<Instance> {
        Instance::new(&self.fmu, self.interface, &self.implementation().identifier, files.clone())
    }

    fn time(&self, row: f64) -> f64 {
        row * self.dt[0] / self.dt[1]
    }
}

impl Running {
    pub fn new(import: &Arc<Import>) -> Result<Self> {
        let fmu = &import.fmu;
        let implementation = import.implementation();
        let unpack = || -> Result<_> {
            let placed = |error: Diagnostic| error.at(import.span);
            let mut archive = Archive::open(&fmu.path).map_err(placed)?;
            let files = archive.unpack(fmu.description.version, &implementation.identifier);
            Ok(Arc::new(files.map_err(placed)?))
        };
        let shared = &mut fmu.unpacked.lock().unwrap_or_else(PoisonError::into_inner)
            [import.interface as usize];
        let files = match shared {
            // A copy at another path is another library to the system, with globals of its own.
            _ if implementation.is_once_per_process => unpack()?,
            Some(files) => files.clone(),
            None => shared.insert(unpack()?).clone(),
        };
        Ok(Self {
            occasion: Occasion::Usual,
            import: import.clone(),
            files,
            started: None,
            fresh: None,
            is_unsettled: false,
        })
    }

    pub fn answer(&mut self, request: usize, operands: &[f64], out: &mut [f64]) -> FmuResult {
        let import = self.import.clone();
        let outcome = watching(&import.fmu.path, || match &import.requests[request] {
            FmuRequest::Start => {
                self.is_unsettled = operands[0] != 0.0;
                out[0] = 0.0;
                out[1..].copy_from_slice(self.start(&operands[1..])?);
                Ok(())
            }
            FmuRequest::Trial => {
                out[0] = 0.0;
                // A guess may be one that the FMU refuses. If it refuses all, the real start says so.
                if self.try_start(&operands[1..], &mut out[1..]).is_err() {
                    self.fresh = None;
                    out[1..].fill(f64::NAN);
                }
                Ok(())
            }
            request => {
                self.fresh = None;
                let Some(started) = &mut self.started else { return failure("has not started") };
                let when = operands[1];
                let rest = &operands[2..];
                match (request, self.occasion) {
                    (FmuRequest::Event, Occasion::Probe) => {
                        out.copy_from_slice(&rest[..out.len()]);
                        Ok(())
                    }
                    (FmuRequest::Margins, Occasion::StepEnd) => {
                        started.are_events_located = true;
                        started.answer(&FmuRequest::Completed, when, rest, &mut [0.0])?;
                        started.answer(request, when, rest, out)
                    }
                    _ => started.answer(request, when, rest, out),
                }
            }
        });
        outcome.map_err(|cause| FmuFailure {
            message: format!("the FMU {} {cause}", import.fmu.path.display()),
            ..cause
        })
    }

    /// Each of the two things that an FMU can be warned of, if it has happened.
    pub fn warnings(&self) -> [Option<Warning>; 2] {
        let path = self.import.fmu.path.display();
        let mut unsettled = None;
        if self.is_unsettled {
            unsettled = Some(Warning::new(format!(
                "the first outputs of the FMU {path} depend on inputs that depend on them, so it \
                 is initialised with the start values of those inputs; to choose these, list the \
                 inputs under `params` too"
            )));
        }
        let said = self.started.as_ref().and_then(|started| started.instance.warning());
        let returned = |said| Warning::new(format!("the FMU {path} has returned a warning{said}"));
        [unsettled, said.map(returned)]
    }

    /// Returns the first states. Each start takes a new instance, since many FMUs crash or keep old
    /// values when they are reset. Only that of a trial with the same values is kept.
    fn start(&mut self, given: &[f64]) -> FmuResult<&[f64]> {
        let is_same = |fresh: &FreshStart| {
            fresh.given.iter().zip(given).all(|(then, now)| then.to_bits() == now.to_bits())
        };
        let fresh = match self.fresh.take() {
            Some(fresh) if is_same(&fresh) => fresh,
            _ => {
                self.started = None;
                let mut started = Started::new(&self.import, &self.files)?;
                let states = started.initialize(given)?;
                self.started = Some(started);
                FreshStart { given: given.to_vec(), states }
            }
        };
        Ok(&self.fresh.insert(fresh).states)
    }

    fn try_start(&mut self, given: &[f64], outputs: &mut [f64]) -> FmuResult {
        self.start(given)?;
        let started = self.started.as_mut().expect("it has just started");
        started.get(&self.import.fmu.outputs, outputs)
    }
}

/// The side of 0 that an event indicator was on after the last event. The standard counts 0 as below.
#[derive(Clone, Copy)]
struct IndicatorSide {
    is_above: bool,
    /// How far beyond 0 it must go for the next event.
    hysteresis: f64,
}

impl IndicatorSide {
    /// An event may leave an indicator at 0 or just beside it, as when a ball is put right on the ground.
    /// A solver cannot tell its next crossing from the one that it has just located, unless that is
    /// further off than the `overshoot` with which it has arrived.
    fn new(indicator: f64, overshoot: f64) -> Self {
        let reach = (HYSTERESIS_PER_OVERSHOOT * overshoot.abs()).min(MOST_HYSTERESIS);
        Self {
            is_above: indicator > 0.0,
            hysteresis: if indicator.abs() < reach { reach } else { 0.0 },
        }
    }

    /// Below 0 once the indicator has left this side, and else above.
    fn margin(self, indicator: f64) -> f64 {
        let margin = self.hysteresis + if self.is_above { indicator } else { -indicator };
        match margin {
            0.0 if self.is_above => -f64::MIN_POSITIVE,
            0.0 => f64::MIN_POSITIVE,
            _ => margin,
        }
    }
}

/// The power of 2 that is nearest to a nominal value, so that scaling a state does not round it.
fn scale_of(nominal: f64) -> f64 {
    if nominal.is_normal() {
        let exponent = libm::log2(nominal.abs()).round();
        libm::exp2(exponent.min(f64::from(f64::MAX_EXP - 1)))
    } else {
        1.0
    }
}

impl Started {
    fn new(import: &Arc<Import>, files: &Arc<Unpacked>) -> FmuResult<Self> {
        Ok(Self {
            instance: import.instantiate(files)?,
            end: None,
            row: 0.0,
            stepped: None,
            last_event: 0.0,
            next_event: None,
            sides: vec![IndicatorSide::new(1.0, 0.0); import.fmu.description.indicators],
            inputs: None,
            past_event: None,
            are_events_located: false,
            completed: 0.0,
            scales: Vec::new(),
            tuned: FxHashMap::default(),
            import: import.clone(),
        })
    }

    /// Takes the params and then the inputs. Returns the first states.
    fn initialize(&mut self, given: &[f64]) -> FmuResult<Vec<f64>> {
        let import = self.import.clone();
        let (params, inputs) = given.split_at(import.fmu.elements(&import.params));
        self.set_known(&import.params, params)?;
        self.instance.enter_initialization(import.start_time)?;
        self.set_known(&import.inputs, inputs)?;
        self.instance.exit_initialization()?;
        if import.interface == FmuInterface::CoSimulation {
            return Ok(Vec::new());
        }
        let mut states = vec![0.0; import.fmu.description.states];
        self.scales = vec![1.0; states.len()];
        self.finish_event(&vec![0.0; self.sides.len()], &mut states)?;
        self.instance.nominals(&mut self.scales)?;
        for (state, scale) in states.iter_mut().zip(&mut self.scales) {
            *scale = scale_of(*scale);
            *state /= *scale;
        }
        Ok(states)
    }

    /// Passes over a variable that has no usable value yet, such as a command before the first tick.
    fn set_known(&mut self, variables: &[usize], mut values: &[f64]) -> FmuResult {
        for variable in variables.iter().map(|&at| self.import.fmu.variable(at)) {
            let own = values.split_off(..variable.len).unwrap_or_default();
            let [least, greatest] = variable.tolerated();
            if own.iter().all(|value| (least..=greatest).contains(value)) {
                self.instance.set(variable, own)?;
            }
        }
        Ok(())
    }

    fn set(&mut self, variables: &[usize], mut values: &[f64], also_discrete: bool) -> FmuResult {
        for &index in variables {
            let variable = self.import.fmu.variable(index);
            let own = values.split_off(..variable.len).unwrap_or_default();
            if !(also_discrete || variable.is_continuous) {
                continue;
            }
            // Setting a param may have the FMU compute much anew.
            if variable.is_tunable
                && self.tuned.insert(index, own.to_vec()).is_some_and(|old| old == own)
            {
                continue;
            }
            self.instance.set(variable, own)?;
        }
        Ok(())
    }

    fn move_to(&mut self, time: f64, states: &[f64]) -> FmuResult {
        let own: SmallVec<[f64; 16]> =
            states.iter().zip(&self.scales).map(|(state, scale)| state * scale).collect();
        self.instance.set_time_and_states(time, &own)
    }

    /// Turns the FMU's states or rates into the solver's.
    fn scale(&self, values: &mut [f64]) {
        for (value, scale) in values.iter_mut().zip(&self.scales) {
            *value /= scale;
        }
    }

    fn get(&mut self, variables: &[usize], mut out: &mut [f64]) -> FmuResult {
        for &index in variables {
            let variable = self.import.fmu.variable(index);
            let own = out.split_off_mut(..variable.len).unwrap_or_default();
            self.instance.get(variable, own)?;
        }
        Ok(())
    }

    /// How far two times may differ by rounding alone.
    fn slack(&self) -> f64 {
        self.import.time(SLACK).max(4.0 * f64::EPSILON * self.import.start_time.abs())
    }

    fn check_end(&self, time: f64) -> FmuResult {
        match self.end {
            Some(end) if time > end + SLACKS_AFTER_END * self.slack() => failure(format!(
                "has ended the simulation at t = {}; end the run no later, with `until`",
                brief(end)
            )),
            _ => Ok(()),
        }
    }

    /// `when` is a row under co-simulation, and a time under model exchange.
    fn answer(
        &mut self,
        request: &FmuRequest,
        when: f64,
        rest: &[f64],
        out: &mut [f64],
    ) -> FmuResult {
        match (self.import.interface, request) {
            (_, FmuRequest::Step { outputs }) => self.step(when, rest, outputs, out),
            (FmuInterface::CoSimulation, FmuRequest::Read { inputs, outputs }) => {
                self.set(inputs, rest, true)?;
                self.get(outputs, out)
            }
            _ => match self.exchange(request, when, rest, out) {
                // A solver with error control then takes a shorter step.
                Err(cause) if cause.is_discard && matches!(request, FmuRequest::Rates) => {
                    out.fill(f64::NAN);
                    Ok(())
                }
                outcome => outcome,
            },
        }
    }

    fn step(&mut self, row: f64, inputs: &[f64], outputs: &[usize], out: &mut [f64]) -> FmuResult {
        let import = self.import.clone();
        if row != self.row {
            if row != self.row + 1.0 {
                return failure("can only go on from one row to the next");
            }
            self.check_end(import.time(row))?;
            self.set(&import.inputs, inputs, true)?;
            self.end = self.instance.step(import.time(self.row), import.time(1.0))?;
            self.check_end(import.time(row))?;
            self.row = row;
            self.stepped = None;
        }
        match &self.stepped {
            Some(known) => out.copy_from_slice(known),
            None => {
                out[0] = 0.0;
                self.get(outputs, &mut out[1..])?;
                self.stepped = Some(out.to_vec());
            }
        }
        Ok(())
    }

    /// Answers a request under model exchange. `rest` is the states, the count of events and the inputs.
    fn exchange(
        &mut self,
        request: &FmuRequest,
        time: f64,
        rest: &[f64],
        out: &mut [f64],
    ) -> FmuResult {
        let import = self.import.clone();
        let count = import.fmu.description.states;
        let states = &rest[..count];
        let values = &rest[count + 1..];
        if let Some(past) = &self.past_event
            && past.time == time
            && past.operands == rest
            && let FmuRequest::Margins | FmuRequest::Event = request
        {
            let is_event = matches!(request, FmuRequest::Event);
            out.copy_from_slice(if is_event { &past.result } else { &past.margins });
            return Ok(());
        }
        let asked_time = time;
        // An event may have happened at a time that is later by rounding, and time never goes back from it.
        let time = time.max(self.last_event);
        self.move_to(time, states)?;
        let inputs = match request {
            FmuRequest::Read { inputs, .. } => inputs,
            _ => &import.inputs,
        };
        self.set(inputs, values, false)?;
        match request {
            FmuRequest::Read { outputs, .. } => self.get(outputs, out),
            FmuRequest::Rates => {
                self.instance.rates(out)?;
                self.scale(out);
                Ok(())
            }
            FmuRequest::Margins => self.margins(time, values, out),
            FmuRequest::Event => {
                let mut margins = vec![0.0; import.margins()];
                self.margins(time, values, &mut margins)?;
                out.copy_from_slice(&rest[..=count]);
                if margins.iter().all(|&margin| margin > 0.0) {
                    return Ok(());
                }
                out[count] += 1.0;
                self.handle_events(time, values, &mut out[..count])?;
                self.past_event = Some(PastEvent {
                    time: asked_time,
                    operands: rest.to_vec(),
                    margins,
                    result: out.to_vec(),
                });
                Ok(())
            }
            FmuRequest::Completed => {
                out[0] = 0.0;
                self.check_end(time)?;
                if self.complete_step(time)? {
                    return failure(
                        "asks for an event at the end of a step, which cannot be given; use \
                         `interface: co_simulation`",
                    );
                }
                Ok(())
            }
            FmuRequest::Start | FmuRequest::Trial | FmuRequest::Step { .. } => {
                unreachable!("the callers answer these")
            }
        }
    }

    /// An FMU knows a time event only at its own time, so each that a fixed step has passed is told that time.
    fn handle_events(&mut self, time: f64, inputs: &[f64], states: &mut [f64]) -> FmuResult {
        let import = self.import.clone();
        let latest = time + 2.0 * self.slack();
        self.inputs = Some(inputs.to_vec());
        for _ in 0..MOST_EVENTS_IN_A_STEP {
            self.last_event = match self.next_event {
                Some(next) if next < latest => next,
                _ => time,
            };
            self.move_to(self.last_event, states)?;
            let overshoots = self.overshoots()?;
            // The step that has led to an event is complete before the event is handled.
            self.complete_step(self.last_event)?;
            self.instance.enter_event()?;
            self.set(&import.inputs, inputs, true)?;
            self.finish_event(&overshoots, states)?;
            if self.next_event.is_none_or(|next| next >= latest) {
                return Ok(());
            }
        }
        failure("has over a million time events in one step")
    }

    /// How far beyond its surface a solver has found each indicator. A fixed step looks for none.
    fn overshoots(&mut self) -> FmuResult<Vec<f64>> {
        let mut all = vec![0.0; self.sides.len()];
        if self.are_events_located {
            self.instance.indicators(&mut all)?;
            for (indicator, side) in all.iter_mut().zip(&self.sides) {
                *indicator = side.margin(*indicator).min(0.0);
            }
        }
        Ok(all)
    }

    /// Returns whether the FMU asks for an event.
    fn complete_step(&mut self, time: f64) -> FmuResult<bool> {
        if time <= self.completed || self.end.is_some() {
            return Ok(false);
        }
        self.completed = time;
        let outcome = self.instance.complete_step()?;
        if outcome.terminates {
            self.end = Some(time);
        }
        Ok(outcome.needs_event)
    }

    fn margins(&mut self, time: f64, inputs: &[f64], out: &mut [f64]) -> FmuResult {
        let (indicators, others) = out.split_at_mut(self.sides.len());
        self.instance.indicators(indicators)?;
        for (indicator, side) in indicators.iter_mut().zip(&self.sides) {
            *indicator = side.margin(*indicator);
        }
        others[0] = match self.next_event {
            Some(next) => next - self.slack() - time,
            None => 1.0,
        };
        others[1] = if self.has_discrete_change(inputs) { -1.0 } else { 1.0 };
        Ok(())
    }

    /// Whether a discrete input differs from its value at the last event.
    fn has_discrete_change(&self, inputs: &[f64]) -> bool {
        // The first row is an event too, since its inputs may differ from their first values.
        let Some(old) = &self.inputs else { return !inputs.is_empty() };
        let mut start = 0;
        for &index in &self.import.inputs {
            let variable = self.import.fmu.variable(index);
            let own = start..start + variable.len;
            start = own.end;
            if !variable.is_continuous && old[own.clone()] != inputs[own] {
                return true;
            }
        }
        false
    }

    /// Lets the FMU's discrete states come to rest, and leaves its continuous ones in `states`.
    fn finish_event(&mut self, overshoots: &[f64], states: &mut [f64]) -> FmuResult {
        for round in 0..MOST_EVENT_ROUNDS {
            let outcome = self.instance.update_discrete_states()?;
            self.next_event =
                outcome.next_time.filter(|&next| next > self.last_event && !outcome.terminates);
            if outcome.terminates && self.end.is_none() {
                self.end = Some(self.last_event);
            }
            // A time event that is announced for this very moment gets a round of its own.
            let is_due_now = round == 0 && outcome.next_time == Some(self.last_event);
            if !(outcome.needs_another_round || is_due_now) || outcome.terminates {
                self.instance.leave_event()?;
                let mut after = vec![0.0; overshoots.len()];
                self.instance.indicators(&mut after)?;
                for (at, side) in self.sides.iter_mut().enumerate() {
                    *side = IndicatorSide::new(after[at], overshoots[at]);
                }
                self.instance.states(states)?;
                self.scale(states);
                return Ok(());
            }
        }
        failure("does not come to rest at an event")
    }
}
