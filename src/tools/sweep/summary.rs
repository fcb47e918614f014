//! What is kept of a sweep's rows, for its report and its picture.

use indexmap::IndexSet;

use super::{CaseRow, Cell, Sweep};

/// The picture is drawn from an even sample of at most this many rows.
const MOST_POINTS: usize = 1 << 19;
const MOST_RESULTS: usize = 6;
/// So many failures are kept beside that sample, so that a rare one still shows.
const MOST_FAILURES: usize = 1000;
/// 2^64 over the golden ratio. Its multiples spread evenly over all words (Fibonacci hashing).
const GOLDEN_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

/// A param or a result. Text is kept as its number among the column's texts.
pub struct Measure {
    pub name: String,
    cell: usize,
    pub values: Vec<f64>,
    pub texts: IndexSet<String>,
}

impl Measure {
    /// The first value that is no number turns all of a param's values into texts.
    fn push_param(&mut self, cell: &Cell) {
        if self.texts.is_empty() {
            if let Some(number) = cell.finite() {
                self.values.push(number);
                return;
            }
            for value in &mut self.values {
                let (index, _) = self.texts.insert_full(value.to_string());
                *value = index as f64;
            }
        }
        let (index, _) = self.texts.insert_full(cell.to_string());
        self.values.push(index as f64);
    }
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
        let mut numbers = Vec::new();
        for (at, column) in outputs.results.iter().enumerate() {
            if !column.is_symbol {
                numbers.push(inputs + at);
            }
        }
        let (shown, left_out) = numbers.split_at(numbers.len().min(MOST_RESULTS));
        let mut results = Vec::new();
        if has_checks {
            results.push(Measure { name: "passed, %".into(), ..measure(sweep.verdict_column()) });
        }
        results.extend(shown.iter().map(|&cell| measure(cell)));
        Self {
            params: (0..inputs - 1).map(measure).collect(),
            results,
            left_out: left_out.iter().map(|&cell| header[cell].clone()).collect(),
            has_checks,
            verdict: sweep.verdict_column(),
            ..Self::default()
        }
    }

    pub fn add(&mut self, row: &[Cell]) {
        self.runs += 1;
        let verdict = &*row[self.verdict].text();
        let has_failed = matches!(verdict, "fail" | "error");
        match verdict {
            "pass" => self.passed += 1,
            "fail" => self.failed += 1,
            "error" => self.errors += 1,
            _ => {}
        }
        if self.first_failure.is_none() && has_failed {
            self.first_failure = Some(row.to_vec());
        }
        let lot = self.runs.wrapping_mul(GOLDEN_STEP);
        let is_rare = has_failed && self.failed + self.errors <= MOST_FAILURES as u64;
        if lot.leading_zeros() < self.doublings && !is_rare {
            return;
        }
        self.lots.push(lot);
        self.has_failed.push(has_failed);
        for param in &mut self.params {
            param.push_param(&row[param.cell]);
        }
        for Measure { cell, values, .. } in &mut self.results {
            values.push(if *cell == self.verdict {
                100.0 * f64::from(verdict == "pass")
            } else {
                row[*cell].float().unwrap_or(f64::NAN)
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

    /// Halves the sample.
    fn thin(&mut self) {
        fn keep<T>(all: &mut Vec<T>, kept: &[bool]) {
            let mut kept = kept.iter();
            all.retain(|_| kept.next() == Some(&true));
        }
        self.doublings += 1;
        let mut failures = 0;
        let mut kept = Vec::new();
        for (row, &has_failed) in self.has_failed.iter().enumerate() {
            failures += usize::from(has_failed);
            kept.push(self.is_sampled(row) || (has_failed && failures <= MOST_FAILURES));
        }
        for measure in self.params.iter_mut().chain(&mut self.results) {
            keep(&mut measure.values, &kept);
        }
        keep(&mut self.lots, &kept);
        keep(&mut self.has_failed, &kept);
    }
}
