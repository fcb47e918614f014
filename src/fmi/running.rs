//! Answers a program's requests with one run's instance of an FMU.

use std::sync::{Arc, PoisonError};

use super::archive::{Archive, Unpacked};
use super::instance::{FmuResult, Instance, failure};
use super::{FmuFailure, FmuInterface, FmuRequest, Import};
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::number::brief;

const MOST_EVENT_ROUNDS: usize = 1000;
const MOST_EVENTS_IN_A_STEP: usize = 1_000_000;
/// A time event within this share of a step is due.
const SLACK: f64 = 1e-9;

pub struct Running {
    import: Arc<Import>,
    files: Arc<Unpacked>,
    started: Option<Started>,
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
    signs: Vec<f64>,
    inputs: Option<Vec<f64>>,
    completed: f64,
}

impl Import {
    fn implementation(&self) -> &super::description::Implementation {
        self.fmu.description.implementations[self.interface as usize]
            .as_ref()
            .expect("the kind has checked the interface")
    }

    fn instantiate(&self, files: &Arc<Unpacked>) -> FmuResult<Instance> {
        Instance::new(
            &self.fmu.description,
            self.interface,
            &self.implementation().identifier,
            files.clone(),
        )
    }

    fn time(&self, row: f64) -> f64 {
        row * self.dt[0] / self.dt[1]
    }
}

impl Running {
    pub fn new(import: &Arc<Import>) -> Result<Self> {
        let (fmu, implementation) = (&import.fmu, import.implementation());
        let unpack = || -> Result<_> {
            let files = Archive::open(&fmu.path).and_then(|mut archive| {
                archive.unpack(fmu.description.version, &implementation.identifier)
            });
            files.map(Arc::new).map_err(|error: Diagnostic| error.at(import.span))
        };
        let shared = &mut fmu.unpacked.lock().unwrap_or_else(PoisonError::into_inner)
            [import.interface as usize];
        let files = match shared {
            // A copy at another path is another library to the system, with globals of its own.
            _ if implementation.is_once_per_process => unpack()?,
            Some(files) => files.clone(),
            None => shared.insert(unpack()?).clone(),
        };
        Ok(Self { import: import.clone(), files, started: None })
    }

    pub fn answer(&mut self, request: usize, operands: &[f64], out: &mut [f64]) -> FmuResult {
        let import = self.import.clone();
        let outcome = match (&import.requests[request], &mut self.started) {
            (FmuRequest::Start, _) => self.start(operands, out),
            (request, Some(started)) => started.answer(request, operands[1], &operands[2..], out),
            (_, None) => failure("has not started"),
        };
        outcome.map_err(|cause| FmuFailure {
            message: format!("the FMU {} {cause}", import.fmu.path.display()),
            ..cause
        })
    }

    pub fn warning(&self) -> Option<String> {
        let said = self.started.as_ref()?.instance.warning()?;
        Some(format!(
            "warning: the FMU {} has returned a warning{said}",
            self.import.fmu.path.display()
        ))
    }

    /// Each start takes a new instance, since many FMUs crash or keep old values when they are reset.
    fn start(&mut self, params: &[f64], out: &mut [f64]) -> FmuResult {
        self.started = None;
        let import = self.import.clone();
        let mut started = Started {
            instance: import.instantiate(&self.files)?,
            end: None,
            row: 0.0,
            stepped: None,
            last_event: 0.0,
            next_event: None,
            signs: vec![1.0; import.fmu.description.indicators],
            inputs: None,
            completed: 0.0,
            import: import.clone(),
        };
        started.set(&import.params, params, true)?;
        started.instance.initialize()?;
        out[0] = 0.0;
        if import.interface == FmuInterface::ModelExchange {
            started.finish_event(&mut out[1..])?;
        }
        self.started = Some(started);
        Ok(())
    }
}

impl Started {
    fn set(&mut self, variables: &[usize], mut values: &[f64], also_discrete: bool) -> FmuResult {
        for variable in variables.iter().map(|&at| self.import.fmu.variable(at)) {
            let own = values.split_off(..variable.len).unwrap_or_default();
            if also_discrete || variable.is_continuous {
                self.instance.set(variable, own)?;
            }
        }
        Ok(())
    }

    fn get(&mut self, variables: &[usize], mut out: &mut [f64]) -> FmuResult {
        let mut variables = variables.iter().map(|&at| self.import.fmu.variable(at));
        variables.try_for_each(|variable| {
            self.instance.get(variable, out.split_off_mut(..variable.len).unwrap_or_default())
        })
    }

    fn slack(&self) -> f64 {
        self.import.time(SLACK)
    }

    fn check_end(&self, time: f64) -> FmuResult {
        match self.end {
            Some(end) if time > end + 1e3 * self.slack() => failure(format!(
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
                self.set(inputs, rest, true).and_then(|()| self.get(outputs, out))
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
            (self.row, self.stepped) = (row, None);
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

    fn exchange(
        &mut self,
        request: &FmuRequest,
        time: f64,
        rest: &[f64],
        out: &mut [f64],
    ) -> FmuResult {
        let import = self.import.clone();
        let count = import.fmu.description.states;
        let (states, values) = (&rest[..count], &rest[count + 1..]);
        // An event may have happened at a time that is later by rounding, and time never goes back from it.
        let time = time.max(self.last_event);
        self.instance.set_time_and_states(time, states)?;
        self.set(
            if let FmuRequest::Read { inputs, .. } = request { inputs } else { &import.inputs },
            values,
            false,
        )?;
        match request {
            FmuRequest::Read { outputs, .. } => self.get(outputs, out),
            FmuRequest::Rates => self.instance.rates(out),
            FmuRequest::Margins => self.margins(time, values, out),
            FmuRequest::Event => {
                let mut margins = vec![0.0; import.margins()];
                self.margins(time, values, &mut margins)?;
                if margins.iter().all(|&margin| margin >= 0.0) {
                    out.copy_from_slice(&rest[..=count]);
                    return Ok(());
                }
                out.copy_from_slice(&rest[..=count]);
                out[count] += 1.0;
                self.handle_events(time, values, &mut out[..count])
            }
            FmuRequest::Completed => {
                out[0] = 0.0;
                self.complete(time)
            }
            FmuRequest::Start | FmuRequest::Step { .. } => unreachable!("the callers answer these"),
        }
    }

    /// An FMU knows a time event only at its own time, so each that a fixed step has passed is told that time.
    fn handle_events(&mut self, time: f64, inputs: &[f64], states: &mut [f64]) -> FmuResult {
        let (import, latest) = (self.import.clone(), time + 2.0 * self.slack());
        self.inputs = Some(inputs.to_vec());
        for _ in 0..MOST_EVENTS_IN_A_STEP {
            self.last_event = self.next_event.filter(|&next| next < latest).unwrap_or(time);
            self.instance.set_time_and_states(self.last_event, states)?;
            self.instance.enter_event()?;
            self.set(&import.inputs, inputs, true)?;
            self.finish_event(states)?;
            if self.next_event.is_none_or(|next| next >= latest) {
                return Ok(());
            }
        }
        failure("has over a million time events in one step")
    }

    fn complete(&mut self, time: f64) -> FmuResult {
        self.check_end(time)?;
        if time > std::mem::replace(&mut self.completed, time) && self.end.is_none() {
            let [needs_event, terminates] = self.instance.complete_step()?;
            if needs_event {
                return failure(
                    "asks for an event at the end of a step, which cannot be given; use `interface: co_simulation`",
                );
            }
            self.end = terminates.then_some(time);
        }
        Ok(())
    }

    fn margins(&mut self, time: f64, inputs: &[f64], out: &mut [f64]) -> FmuResult {
        let (indicators, others) = out.split_at_mut(self.signs.len());
        self.instance.indicators(indicators)?;
        // The standard counts 0 as below.
        for (indicator, &sign) in indicators.iter_mut().zip(&self.signs) {
            *indicator = if sign > 0.0 && *indicator == 0.0 {
                -f64::MIN_POSITIVE
            } else {
                *indicator * sign
            };
        }
        others[0] = self.next_event.map_or(1.0, |next| next - self.slack() - time);
        let variables = self.import.inputs.iter().map(|&at| self.import.fmu.variable(at));
        let are_discrete = variables
            .flat_map(|variable| std::iter::repeat_n(!variable.is_continuous, variable.len));
        // The first row is an event too, since the FMU has started without its inputs.
        let has_changed = |(at, is_discrete): (usize, bool)| {
            self.inputs.as_ref().is_none_or(|old| is_discrete && old[at] != inputs[at])
        };
        others[1] = if are_discrete.enumerate().any(has_changed) { -1.0 } else { 1.0 };
        Ok(())
    }

    /// Lets the FMU's discrete states come to rest, and leaves its continuous ones in `states`.
    fn finish_event(&mut self, states: &mut [f64]) -> FmuResult {
        for round in 0..MOST_EVENT_ROUNDS {
            let outcome = self.instance.update_discrete_states()?;
            self.next_event =
                outcome.next_time.filter(|&next| next > self.last_event && !outcome.terminates);
            self.end = self.end.or(outcome.terminates.then_some(self.last_event));
            // A time event that is announced for this very moment gets a round of its own.
            let is_due_now = round == 0 && outcome.next_time == Some(self.last_event);
            if !(outcome.needs_another_round || is_due_now) || outcome.terminates {
                self.instance.leave_event()?;
                self.instance.indicators(&mut self.signs)?;
                self.signs.iter_mut().for_each(|sign| *sign = if *sign > 0.0 { 1.0 } else { -1.0 });
                return self.instance.states(states);
            }
        }
        failure("does not come to rest at an event")
    }
}
