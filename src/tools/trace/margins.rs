//! Tells how far each check of a run was from failing.
//!
//! This is the robustness of signal temporal logic. A *debt* is a row from which the condition must
//! come true in time, as after a `whenever`. Its margin is the greatest of its window, and that of the
//! check the least of its debts. Both slide in monotonic queues, as in Lemire's filter.
//! With `hold`, each row counts as the least of the rows that must follow it.

use std::collections::VecDeque;

use super::verdict::Judgement;
use crate::compiler::model::{Margin, Monitor};
use crate::runtime::sim::{Compiled, Run};

/// The margin of a check that fails exactly at its bound, which must still be negative.
const AT_THE_BOUND: f64 = -1e-300;

/// The condition's robustness on a row.
struct Sample {
    row: f64,
    robustness: f64,
}

struct Debt {
    /// The last row on which the condition may start to hold.
    deadline: f64,
    /// The greatest robustness that it has seen.
    best: f64,
}

/// Follows the debts of one check, in memory that is bounded by its windows.
#[derive(Default)]
struct Debts {
    /// The rows of the last `hold` that no later one undercuts.
    lows: VecDeque<Sample>,
    /// The rows of the debts whose first row has not been held long enough to tell.
    young: VecDeque<f64>,
    /// Of those with an equal `best`, only the earliest is kept.
    open: VecDeque<Debt>,
    /// The least margin of the debts that have fallen due.
    least: Option<f64>,
}

impl Debts {
    /// `deadline` gives that of a debt from its row.
    fn add(
        &mut self,
        row: f64,
        robustness: f64,
        opens: bool,
        hold: f64,
        deadline: impl Fn(f64) -> f64,
    ) {
        // Only now is it known how well the condition has held since this row.
        let start = row - hold;
        while self.lows.pop_back_if(|low| low.robustness >= robustness).is_some() {}
        self.lows.push_back(Sample { row, robustness });
        self.lows.pop_front_if(|low| low.row < start);
        let held = self.lows[0].robustness;

        if opens {
            self.young.push_back(row);
        }
        // All debts that have seen nothing better now have the same `best`.
        let mut earliest = self.young.pop_front_if(|debt| *debt <= start).map(deadline);
        while let Some(older) = self.open.pop_back_if(|debt| debt.best <= held) {
            earliest = Some(older.deadline);
        }
        if let Some(deadline) = earliest {
            self.open.push_back(Debt { deadline, best: held });
        }
        while let Some(due) = self.open.pop_front_if(|debt| debt.deadline <= start) {
            self.least = Some(due.best.min(self.least.unwrap_or(due.best)));
        }
    }

    fn margin(&self) -> f64 {
        if !self.young.is_empty() {
            return f64::NEG_INFINITY;
        }
        let all = self.open.iter().map(|debt| debt.best).chain(self.least);
        all.reduce(f64::min).unwrap_or(f64::NEG_INFINITY)
    }
}

/// The margins of one run's checks.
pub struct MarginMeter(Vec<Debts>);

impl MarginMeter {
    pub fn new(model: &Compiled) -> Self {
        Self(model.outputs.monitors.iter().map(|_| Debts::default()).collect())
    }

    /// Whether it must see every row.
    pub fn needs_rows(model: &Compiled) -> bool {
        model
            .outputs
            .monitors
            .iter()
            .any(|monitor| matches!(monitor.margin, Some(Margin::Followed { .. })))
    }

    pub fn row(&mut self, run: &Run) {
        for (monitor, debts) in run.model.outputs.monitors.iter().zip(&mut self.0) {
            if let Some(Margin::Followed { robustness, opens, within, hold, last_chance }) =
                monitor.margin
            {
                let deadline = |debt: f64| (debt + within).min(last_chance);
                debts.add(
                    run.row(),
                    run.get(robustness, 0),
                    run.get(opens, 0) != 0.0,
                    hold,
                    deadline,
                );
            }
        }
    }

    /// For each check, the margins of its parts. The run must have been inspected.
    pub fn parts(&self, run: &Run) -> Vec<Vec<f64>> {
        let parts = |(monitor, debts): (&Monitor, &Debts)| match &monitor.margin {
            Some(Margin::Kept(parts)) => parts.iter().map(|&part| run.get(part, 0)).collect(),
            Some(Margin::Followed { .. }) => vec![debts.margin()],
            None => Vec::new(),
        };
        run.model.outputs.monitors.iter().zip(&self.0).map(parts).collect()
    }

    /// One for each verdict, and negative exactly where that is a failure.
    pub fn margins(parts: &[Vec<f64>], verdicts: &[Judgement]) -> Vec<f64> {
        let mut margins = Vec::new();
        for (parts, verdict) in parts.iter().zip(verdicts) {
            let margin = parts.iter().copied().fold(f64::INFINITY, f64::min);
            margins.push(match verdict.violation() {
                // Adding 0 turns -0 into 0.
                None => margin.max(0.0) + 0.0,
                // No number tells how near it came, as when it read NaN.
                Some(_) if margin > 0.0 => f64::NEG_INFINITY,
                Some(_) => margin.min(AT_THE_BOUND),
            });
        }
        margins
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Debts;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_stream_gives_what_the_definition_does(
            rows in prop::collection::vec((-5..6i32, prop::bool::weighted(0.2)), 1..40),
            within in 0..12usize,
            hold in 0..5usize,
        ) {
            let mut debts = Debts::default();
            for (row, &(value, opens)) in rows.iter().enumerate() {
                debts.add(row as f64, value.into(), opens, hold as f64, |debt| debt + within as f64);
            }
            let held = |start: usize| rows.get(start..=start + hold)?.iter().map(|row: &(i32, bool)| row.0).min();
            let of_debt = |debt: usize| (debt..=debt + within).filter_map(held).max();
            let least = (0..rows.len()).filter(|&row| rows[row].1).map(of_debt).min().flatten();
            prop_assert_eq!(debts.margin(), least.map_or(f64::NEG_INFINITY, f64::from));
        }
    }
}
