//! Sums up the warnings of many runs, so that a sweep's report stays short.

use super::{CaseRow, SweptRun};
use crate::foundation::diagnostic::texts;

/// A warning may name a value, and so differ in each of a million cases.
const MOST_AT_LOAD: usize = 20;

/// A warning, and the earliest run that gave it.
pub struct Example {
    run: u64,
    pub row: CaseRow,
    pub text: String,
}

/// What is kept does not depend on the order in which runs are added.
#[derive(Default)]
pub struct WarningDigest {
    /// The number of runs that warned while they ran.
    pub count: u64,
    /// The warnings of the earliest of those.
    pub first: Option<Example>,
    /// The earliest warnings at load that the first case lacks.
    pub at_load: Vec<Example>,
    pub has_more_at_load: bool,
}

impl WarningDigest {
    pub fn add(&mut self, run: &SweptRun) {
        let example = |text| Example { run: run.number, row: run.row.clone(), text };
        for warning in texts(&run.load_warnings) {
            if self.at_load.iter().any(|old| old.run <= run.number && old.text == warning) {
                continue;
            }
            self.at_load.retain(|old| old.text != warning);
            let place = self.at_load.partition_point(|old| old.run <= run.number);
            self.at_load.insert(place, example(warning));
            self.has_more_at_load |= self.at_load.len() > MOST_AT_LOAD;
            self.at_load.truncate(MOST_AT_LOAD);
        }
        if !run.warnings.is_empty() {
            self.count += 1;
            if self.first.as_ref().is_none_or(|first| run.number < first.run) {
                self.first = Some(example(texts(&run.warnings).join("\n")));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{MOST_AT_LOAD, SweptRun, WarningDigest};
    use crate::foundation::diagnostic::Warning;

    #[test]
    fn the_earliest_runs_are_kept_in_whatever_order_they_come() {
        let mut digest = WarningDigest::default();
        for number in (1..=60).rev() {
            let load_warnings = vec![Warning::new(format!("load {}", number / 2))];
            let warnings = vec![Warning::new(format!("run {number}"))];
            digest.add(&SweptRun { number, load_warnings, warnings, ..SweptRun::default() });
        }
        assert_eq!(digest.count, 60);
        assert_eq!(digest.first.unwrap().text, "warning: run 1");
        let runs: Vec<_> = digest.at_load.iter().map(|example| example.run).collect();
        assert_eq!(runs[..4], [1, 2, 4, 6]);
        assert_eq!(runs.len(), MOST_AT_LOAD);
        assert!(digest.has_more_at_load);
    }
}
