//! The rows around each failure, which thinning must spare.

use std::collections::{BTreeMap, VecDeque};

use crate::compiler::model::{ShownId, Verdict};
use crate::language::read::ast::Claim;
use crate::runtime::sim::{Compiled, Run};

const MOST_ROWS_AROUND: usize = 50;
/// The rows around all failures together hold about this many values.
const MOST_VALUES: usize = 1 << 22;

#[derive(Clone)]
pub struct CloseUps {
    /// For each check that has not yet failed, the row on which it did, or -1.
    alarms: Vec<ShownId>,
    rows_around: usize,
    recent: VecDeque<(u64, Vec<f64>)>,
    kept: BTreeMap<u64, Vec<f64>>,
    /// How many more rows follow the latest failure.
    wanted: usize,
}

impl CloseUps {
    pub fn new(model: &Compiled, values_of_a_row: usize) -> Self {
        let monitors = &model.outputs.monitors;
        let alarms = monitors.iter().filter_map(|monitor| match monitor.verdict {
            _ if monitor.claim == Claim::Finally => None,
            Verdict::Rows { failed, undefined, .. } => Some([failed, undefined]),
            Verdict::Trace { .. } => None,
        });
        let rows = MOST_VALUES / values_of_a_row.max(1) / (2 * monitors.len() + 1);
        Self {
            alarms: alarms.flatten().collect(),
            rows_around: rows.min(MOST_ROWS_AROUND),
            recent: VecDeque::new(),
            kept: BTreeMap::new(),
            wanted: 0,
        }
    }

    pub fn note(&mut self, run: &Run, row: u64, values: &[f64]) {
        // The oldest row lends its memory.
        let mut copy = Vec::new();
        if self.recent.len() > self.rows_around
            && let Some((_, oldest)) = self.recent.pop_front()
        {
            copy = oldest;
        }
        values.clone_into(&mut copy);
        self.recent.push_back((row, copy));

        let waiting = self.alarms.len();
        self.alarms.retain(|&alarm| run.get(alarm, 0) < 0.0);
        if self.alarms.len() < waiting {
            self.wanted = self.rows_around + 1;
        }
        if self.wanted > 0 {
            self.wanted -= 1;
            self.kept.extend(self.recent.drain(..));
        }
    }

    /// The last rows are among them, since that is where an error ends a run.
    pub fn rows(&self) -> BTreeMap<u64, &[f64]> {
        let recent = self.recent.iter().map(|(row, values)| (row, values));
        self.kept.iter().chain(recent).map(|(&row, values)| (row, &values[..])).collect()
    }
}
