//! Ends a run in an error, and replays it to find the cause.

use super::super::{Error, ErrorKind};
use super::{Halt, Run};
use crate::compiler::step::Resume;
use crate::foundation::syntax::number::exact;
use crate::runtime::engine::{Blame, Stop};
use crate::runtime::sim::failure::{self, Incident};

/// A value that is not finite can wait in a delay or a held block for this many rows, unchecked.
const TRACED_ROWS: f64 = 2.0;

impl Run {
    /// Runs up to the failed row again, tracing its last steps.
    fn replay(&mut self, failed_row: f64) -> Result<(), Halt> {
        let mut blame = Blame::default();
        match self.checkpoint.take() {
            Some(saved) => {
                self.go_back_to(&saved).map_err(|error| self.refuse(error))?;
                if self.must_follow {
                    let _ = self.follow();
                }
            }
            None => {
                self.clear().map_err(|error| self.refuse(error))?;
                self.begin(Some(&mut blame))?;
            }
        }
        for writes in std::mem::take(&mut self.journal).chunk_by(|a, b| a.0 == b.0) {
            // A breakpoint ends an advance early.
            while self.row() < writes[0].0 && !self.is_finished() {
                self.machine.set(self.model.system.paused, 0, 0.0);
                self.enter(Resume::Advance, writes[0].0, None)?;
            }
            for &(_, (slot, agent, value)) in writes {
                self.machine.set(slot, agent, value);
            }
            // If this is what failed, it fails again below, where it is traced.
            let _ = self.follow();
        }
        if self.row() < failed_row - TRACED_ROWS {
            self.enter(Resume::Advance, failed_row - TRACED_ROWS, None)?;
        }
        self.enter(Resume::Settle, failed_row, Some(&mut blame))
    }

    pub(super) fn interruption(&self) -> Error {
        Error::interrupted(format!("interrupted at t = {}", exact(self.time())))
    }

    pub(super) fn fail(&mut self, halt: Halt) -> Error {
        let row = self.row();
        let error = match halt {
            Halt::Engine(Stop::Interrupted) => self.interruption(),
            Halt::Refused => return self.failure.clone().expect("a refusal leaves its error"),
            Halt::Solver { failure, time } => failure::of_solver(&self.model, failure, time),
            Halt::Engine(Stop::Fault { fault, value, agent, .. }) => {
                let mut culprit = None;
                if !value.is_finite()
                    && self.model.outputs.is_self_contained()
                    && let Err(Halt::Engine(Stop::Fault { culprit: traced, .. })) = self.replay(row)
                {
                    culprit = traced;
                }
                self.machine.set(self.model.system.row, 0, row);
                let host_error = self.machine.take_host_error();
                let incident = Incident { fault, value, agent, culprit, row, host_error };
                Error::new(
                    ErrorKind::Run,
                    &incident.explain(&self.model, self.explains),
                    self.model.sources(),
                )
                .with_code(incident.code(&self.model))
                .caused_by(incident.host_error)
            }
        };
        self.failure.insert(error).clone()
    }
}
