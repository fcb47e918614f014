//! Tells of the comparisons that have read NaN.

use super::Run;
use crate::compiler::model::NanReport;
use crate::runtime::engine::Message;

impl Run {
    pub(super) fn take_nan_reports(&mut self) {
        let mut found = Vec::new();
        for &NanReport { level, note, row } in &self.model.outputs.nan_reports {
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
        found.iter().for_each(|note| self.tell(note));
    }
}
