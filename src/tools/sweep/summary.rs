//! What is kept of a sweep's rows, for its report and its picture.

use indexmap::IndexSet;

use super::{CaseRow, Sweep};
use crate::foundation::syntax::number::finite;

/// The picture is drawn from an even sample of at most this many rows.
const MOST_POINTS: usize = 1 << 19;
const MOST_RESULTS: usize = 6;
/// So many failures are kept beside that sample, so that a rare one still shows.
const MOST_FAILURES: usize = 1000;

/// A param or a result. Text is kept as its number among the column's texts.
pub struct Measure {
    pub name: String,
    cell: usize,
    pub values: Vec<f64>,
    pub texts: IndexSet<String>,
}

#[derive(Default)]
pub struct Summary {
    pub runs: u64,
    pub passed: u64,
    pub failed: u64,
    pub errors: u64,
    pub first_failure: Option<CaseRow>,
    pub params: Vec<Measure>,
    /// With checks, the first is 100 for a pass and otherwise 0.
    pub results: Vec<Measure>,
    /// The results that the picture has no room for.
    pub left_out: Vec<String>,
    pub has_checks: bool,
    /// The column `expect`.
    verdict: usize,
    /// For each row that is kept, whether it failed or ended in an error.
    pub has_failed: Vec<bool>,
    /// One row in `2^doublings` is kept.
    doublings: u32,
    /// Decides which, since each Nth would fall into the pattern of a grid.
    lots: Vec<u64>,
}

impl Summary {
    pub fn new(sweep: &Sweep) -> Self {
        let header = sweep.header();
        let outputs = &sweep.model.outputs;
        let inputs = sweep.inputs.len();
        let measure = |cell: usize| Measure {
            name: header[cell].clone(),
            cell,
            values: Vec::new(),
            texts: IndexSet::new(),
        };
        let has_checks = !outputs.monitors.is_empty();
        let passes = has_checks
            .then(|| Measure { name: "passed, %".into(), ..measure(sweep.verdict_column()) });
        let numbers = outputs.results.iter().zip(inputs..).filter(|(column, _)| !column.is_symbol);
        let left_out = numbers.clone().skip(MOST_RESULTS).map(|(_, cell)| header[cell].clone());
        let results = passes
            .into_iter()
            .chain(numbers.take(MOST_RESULTS).map(|(_, cell)| measure(cell)))
            .collect();
        Self {
            params: (0..inputs - 1).map(measure).collect(),
            results,
            left_out: left_out.collect(),
            has_checks,
            verdict: sweep.verdict_column(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, row: &CaseRow) {
        self.runs += 1;
        let verdict = row[self.verdict].as_str();
        let has_failed = matches!(verdict, "fail" | "error");
        self.passed += u64::from(verdict == "pass");
        self.failed += u64::from(verdict == "fail");
        self.errors += u64::from(verdict == "error");
        if self.first_failure.is_none() && has_failed {
            self.first_failure = Some(row.clone());
        }
        let lot = self.runs.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let is_rare = has_failed && self.failed + self.errors <= MOST_FAILURES as u64;
        if lot.leading_zeros() < self.doublings && !is_rare {
            return;
        }
        self.lots.push(lot);
        self.has_failed.push(has_failed);
        for Measure { cell, values, texts, .. } in &mut self.params {
            let text = &row[*cell];
            let number = finite(text).filter(|_| texts.is_empty());
            if number.is_none() && texts.is_empty() {
                values
                    .iter_mut()
                    .for_each(|value| *value = texts.insert_full(value.to_string()).0 as f64);
            }
            values.push(number.unwrap_or_else(|| texts.insert_full(text.clone()).0 as f64));
        }
        for Measure { cell, values, .. } in &mut self.results {
            values.push(if *cell == self.verdict {
                100.0 * f64::from(verdict == "pass")
            } else {
                row[*cell].parse().unwrap_or(f64::NAN)
            });
        }
        if self.lots.len() > MOST_POINTS {
            self.thin();
        }
    }

    /// Whether a row that is kept belongs to the even sample, and so counts in means.
    pub fn is_sampled(&self, row: usize) -> bool {
        self.lots[row].leading_zeros() >= self.doublings
    }

    fn thin(&mut self) {
        fn keep<T>(all: &mut Vec<T>, kept: &[bool]) {
            let mut kept = kept.iter();
            all.retain(|_| kept.next() == Some(&true));
        }
        self.doublings += 1;
        let mut failures = 0;
        let is_kept = |(row, &has_failed): (usize, &bool)| {
            failures += usize::from(has_failed);
            self.is_sampled(row) || (has_failed && failures <= MOST_FAILURES)
        };
        let kept: Vec<_> = self.has_failed.iter().enumerate().map(is_kept).collect();
        self.params
            .iter_mut()
            .chain(&mut self.results)
            .for_each(|measure| keep(&mut measure.values, &kept));
        keep(&mut self.lots, &kept);
        keep(&mut self.has_failed, &kept);
    }
}
