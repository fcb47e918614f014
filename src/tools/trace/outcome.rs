//! The one way to take a run to its end and judge it.
//!
//! `run`, `test`, `sweep`, the Rust API and Python all call [`Judge::run`], and only present the
//! [`RunOutcome`] that it gives. Rows go to a [`Recorder`] as they come, since a long run has more
//! of them than fit in memory.

use super::Trace;
use super::margins::MarginMeter;
use super::verdict::{Judge, Judgement, Violation};
use crate::foundation::diagnostic::Warning;
use crate::runtime::sim::{Compiled, Error, Recorder, Run, SpokenLine};

/// As the stride of [`Judge::run`], this records only the first row and the last.
pub const ENDS_ONLY: u64 = u64::MAX;

/// What came of a run.
#[derive(Default)]
pub struct RunOutcome {
    /// Every row, if a check compares them with a reference.
    pub rows: Option<Trace>,
    /// The value of each of the model's `results`. It is empty after a fault.
    pub results: Vec<f64>,
    /// One for each of the model's `expect`s. It is empty after a fault.
    pub verdicts: Vec<Judgement>,
    /// How far each of those was from failing, if the model was compiled to tell.
    pub margins: Vec<f64>,
    /// The same for each side of their `and`s, since one that is small but safe hides the others.
    pub leads: Vec<f64>,
    /// What the run warned of, up to its end or its fault.
    pub warnings: Vec<Warning>,
    /// The error that ended the run early.
    pub fault: Option<Error>,
}

/// The outcome of a run that could not start.
impl From<Error> for RunOutcome {
    fn from(fault: Error) -> Self {
        Self { fault: Some(fault), ..Self::default() }
    }
}

impl RunOutcome {
    /// The checks that failed, in the model's order.
    pub fn violations(&self) -> impl Iterator<Item = &Violation> {
        self.verdicts.iter().filter_map(Judgement::violation)
    }

    /// Their reports, as `blocktree test` prints them.
    pub fn failures(&self, model: &Compiled) -> Vec<String> {
        self.violations().map(|one| one.diagnostic.render(model.sources())).collect()
    }

    /// The number of the check that failed earliest in the run.
    pub fn first_failed(&self) -> Option<usize> {
        let times = self.verdicts.iter().enumerate().filter_map(|(check, verdict)| {
            Some((check, verdict.violation()?.time.unwrap_or(f64::INFINITY)))
        });
        times.min_by(|a, b| a.1.total_cmp(&b.1)).map(|first| first.0)
    }

    /// Adds to each violation the values that its check read, as in "where x = 2".
    ///
    /// Values of rows before the last take a second run, which is why this is a step of its own.
    /// A model with `call` is never run twice, since its functions may have side effects.
    pub fn add_values(&mut self, finished: &Run) -> Result<(), Error> {
        let model = &finished.model;
        let mut wanted = Vec::new();
        for (verdict, monitor) in self.verdicts.iter_mut().zip(&model.outputs.monitors) {
            if let Judgement::Failed(violation) = verdict
                && let Some(row) = violation.row
                && !monitor.witnesses.is_empty()
            {
                wanted.push((row, (violation, monitor)));
            }
        }
        wanted.sort_by(|a, b| a.0.total_cmp(&b.0));

        let mut second = None;
        for (row, (violation, monitor)) in wanted {
            if row == finished.row() {
                violation.add_values(finished, monitor);
            } else if model.outputs.host.functions.is_empty() {
                let run = match &mut second {
                    Some(run) => run,
                    None => {
                        second.insert(Run::start_with_flag(&finished.origin, finished.interrupt())?)
                    }
                };
                // A breakpoint ends an advance early.
                while run.row() < row && !run.is_finished() {
                    run.advance_to(row, &mut ())?;
                }
                run.inspect()?;
                violation.add_values(run, monitor);
            }
        }
        Ok(())
    }
}

impl Judge {
    /// Runs to the end, and gives `recorder` each `every`th row and the last.
    pub fn run(&self, run: &mut Run, every: u64, recorder: &mut impl Recorder) -> RunOutcome {
        let mut rows = self.needs_rows().then(|| Trace::for_model(&run.model));
        let mut meter = run.model.requests.margins.then(|| MarginMeter::new(&run.model));
        // References and margins take all rows, however few the recorder wants.
        let ending = if self.reads_rows_of(&run.model) {
            run.record(1, &mut Tee { rows: rows.as_mut(), meter: meter.as_mut(), every, recorder })
        } else {
            run.record(every, recorder)
        };
        let mut outcome = self.conclude(run, ending, rows, recorder);
        if let Some(meter) = meter
            && outcome.fault.is_none()
        {
            let parts = meter.parts(run);
            outcome.margins = MarginMeter::margins(&parts, &outcome.verdicts);
            outcome.leads = parts.concat();
        }
        outcome
    }

    /// What has come so far of a run that a host steps. It cannot be run again, so a violation tells the
    /// values that its check read only on its own row.
    pub fn so_far(&self, run: &mut Run, rows: Option<&Trace>) -> RunOutcome {
        let mut outcome = self.conclude(run, Ok(()), None, &mut ());
        if outcome.fault.is_some() {
            return outcome;
        }
        outcome.verdicts = self.verdicts_so_far(run, rows);
        for (verdict, monitor) in outcome.verdicts.iter_mut().zip(&run.model.outputs.monitors) {
            if let Judgement::Failed(violation) = verdict
                && violation.row == Some(run.row())
                && !monitor.witnesses.is_empty()
            {
                violation.add_values(run, monitor);
            }
        }
        outcome
    }

    /// Whether it must see every row of a run.
    pub fn reads_rows_of(&self, model: &Compiled) -> bool {
        self.needs_rows() || MarginMeter::needs_rows(model)
    }

    /// The second half of [`Judge::run`], for a caller that has stepped the run itself.
    pub fn conclude(
        &self,
        run: &mut Run,
        ending: Result<(), Error>,
        rows: Option<Trace>,
        recorder: &mut impl Recorder,
    ) -> RunOutcome {
        let fault = ending.and_then(|()| run.inspect()).err();
        run.pass_lines(recorder);
        let warnings = run.warnings().cloned().collect();
        let mut outcome = RunOutcome { rows, warnings, fault, ..RunOutcome::default() };
        if outcome.fault.is_none() {
            let results = run.model.outputs.results.iter();
            outcome.results = results.map(|column| run.get(column.value, 0)).collect();
            outcome.verdicts = self.verdicts(run, outcome.rows.as_ref());
        }
        outcome
    }
}

/// Takes every row, and passes each `every`th and the last on to another recorder.
struct Tee<'a, R> {
    rows: Option<&'a mut Trace>,
    meter: Option<&'a mut MarginMeter>,
    every: u64,
    recorder: &'a mut R,
}

impl<R: Recorder> Recorder for Tee<'_, R> {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        if let Some(rows) = &mut self.rows {
            rows.row(run)?;
        }
        if let Some(meter) = &mut self.meter {
            meter.row(run);
        }
        if run.is_due(self.every) { self.recorder.row(run) } else { Ok(()) }
    }

    fn progress(&mut self, row: f64) {
        self.recorder.progress(row);
    }

    fn listens(&self) -> bool {
        self.recorder.listens()
    }

    fn line(&mut self, line: SpokenLine) {
        self.recorder.line(line);
    }
}
