//! Collects what a run has to say: the lines of its trees, and each warning once.

use super::{Recorder, Run};
use crate::compiler::model::NanReport;
use crate::foundation::diagnostic::Warning;
use crate::runtime::engine::Message;
use crate::runtime::sim::{SpokenLine, notes};

/// Lines that nobody takes are dropped beyond this many, oldest first.
const MOST_LINES: usize = 100_000;

/// The numbers of the warnings that are no notes. Those of FMUs count down from the second.
pub(super) const AUDIT_WARNING: usize = usize::MAX;
const FMU_WARNING: usize = AUDIT_WARNING - 1;

impl Run {
    /// Gives the warning of this number, unless the run has given it already.
    pub(super) fn warn_once(&mut self, number: usize, row: f64, warning: Warning) {
        if !self.warned.contains_key(&number) {
            self.lines.push_back(SpokenLine { row, text: warning.to_string() });
            self.warned.insert(number, warning);
        }
    }

    fn take_fmu_warnings(&mut self) {
        for (number, warning) in (0..=FMU_WARNING).rev().zip(self.machine.fmu_warnings()) {
            if let Some(warning) = warning {
                self.warn_once(number, self.row(), warning);
            }
        }
    }

    #[inline]
    pub(super) fn take_notes(&mut self) {
        if !self.model.outputs.imports.is_empty() {
            self.take_fmu_warnings();
        }
        if !self.model.outputs.messages.notes.is_empty() {
            self.take_own_notes();
        }
    }

    fn take_own_notes(&mut self) {
        for note in self.machine.take_notes() {
            self.tell(&note);
        }
        self.take_nan_reports();
        for note in self.solver_warnings() {
            self.tell(&note);
        }
    }

    fn solver_warnings(&self) -> Vec<Message> {
        let (Some(solver), Some(controlled)) = (&self.solver, &self.model.rows.controlled) else {
            return Vec::new();
        };
        let mut messages = Vec::new();
        for &(warning, time) in solver.integrator.warnings() {
            if let Some(&(_, number)) = controlled.notes.iter().find(|note| note.0 == warning) {
                let values = [self.model.clock.steps(time)][..].into();
                messages.push(Message { number, level: None, agent: 0, values });
            }
        }
        messages
    }

    pub(super) fn take_final_notes(&mut self) {
        self.take_nan_reports();
        for index in 0..self.model.outputs.messages.final_notes.len() {
            let (number, row) = self.model.outputs.messages.final_notes[index];
            let row = self.get(row, 0);
            if row >= 0.0 && self.is_finished() {
                self.tell(&Message { number, level: None, agent: 0, values: [row][..].into() });
            }
        }
    }

    fn tell(&mut self, note: &Message) {
        let row = note.values[0];
        if !self.model.outputs.messages.notes[note.number].is_warning {
            self.lines.push_back(SpokenLine { row, text: notes::text(&self.model, note) });
        } else if !self.warned.contains_key(&note.number) {
            self.warn_once(note.number, row, notes::warning(&self.model, note));
        }
    }

    /// What the run has warned of so far, for those who do not listen to its lines.
    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        self.warned.values()
    }

    pub fn say(&mut self, line: SpokenLine) {
        self.lines.push_back(line);
        self.pass_lines(&mut ());
    }

    /// Gives the waiting lines to a listener. If it does not listen, only the latest are kept.
    pub fn pass_lines(&mut self, listener: &mut impl Recorder) {
        if self.lines.is_empty() {
            return;
        }
        let kept = if listener.listens() { 0 } else { MOST_LINES };
        for line in self.lines.drain(..self.lines.len().saturating_sub(kept)) {
            listener.line(line);
        }
    }

    /// Tells of the comparisons that have read NaN.
    fn take_nan_reports(&mut self) {
        let mut found = Vec::new();
        for &NanReport { level, note, row } in &self.model.outputs.messages.nan_reports {
            let cells = self.machine.cells(self.model.system.shown[note.0]);
            for (agent, &note) in self.machine.memory()[cells].iter().enumerate() {
                if note != 0.0 && !self.warned.contains_key(&(note as usize - 1)) {
                    let values = [self.get(row, agent)][..].into();
                    found.push(Message { number: note as usize - 1, level, agent, values });
                }
            }
        }
        // Each is told once, of the earliest row, however the rows were cut into batches.
        found.sort_by(|a, b| a.values[0].total_cmp(&b.values[0]));
        for note in &found {
            self.tell(note);
        }
    }
}
