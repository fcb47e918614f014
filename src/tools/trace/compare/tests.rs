//! Checks the sliding windows against a search of all rows.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Tolerance, compare};
use crate::foundation::syntax::table::Layout;
use crate::tools::trace::reading::TraceTable;

/// A row for each whole time, so that no rounding comes into it.
fn csv(cells: impl Iterator<Item = String>) -> String {
    cells.enumerate().fold("t,x\n".into(), |text, (time, cell)| text + &format!("{time},{cell}\n"))
}

/// The first time at which they differ, and the end of the message.
fn verdict(texts: [String; 2], tolerance: Tolerance) -> Option<(f64, String)> {
    let [actual, reference] =
        texts.each_ref().map(|text| TraceTable::new(0, text, &Layout::default()).unwrap().0);
    let difference = compare(&actual, &reference, tolerance, &Default::default()).pop()?;
    let count = difference.text.split("; ").nth(1)?.split(' ').next()?.to_owned();
    Some((difference.time?, count))
}

/// `is_met` is given a value and the other trace's values within the lag.
fn expected(
    rows: &[(u8, u8)],
    lag: usize,
    is_met: impl Fn(u8, &[u8]) -> bool,
) -> Option<(f64, String)> {
    let (ours, theirs): (Vec<_>, Vec<_>) = rows.iter().copied().unzip();
    let fails = |&row: &usize| {
        let near = row.saturating_sub(lag)..rows.len().min(row + lag + 1);
        !is_met(ours[row], &theirs[near.clone()]) || !is_met(theirs[row], &ours[near])
    };
    let failed: Vec<_> = (0..rows.len()).filter(fails).collect();
    Some((*failed.first()? as f64, failed.len().to_string()))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_number_is_met_if_the_other_trace_comes_close_or_passes_it_within_the_lag(
        rows in prop::collection::vec((0..12u8, 0..12u8), 1..60),
        lag in 0..9usize,
        abs in 0..3u8,
    ) {
        let is_met = |value: u8, near: &[u8]| {
            near.iter().any(|other| other.abs_diff(value) <= abs)
                || (near.iter().any(|&other| other < value) && near.iter().any(|&other| other > value))
        };
        let texts = [0, 1].map(|side| csv(rows.iter().map(|row| [row.0, row.1][side].to_string())));
        let tolerance = Tolerance { abs: abs.into(), rel: 0.0, lag: lag as f64 };
        prop_assert_eq!(verdict(texts, tolerance), expected(&rows, lag, is_met));
    }

    #[test]
    fn a_symbol_is_met_if_the_other_trace_has_it_within_the_lag(
        rows in prop::collection::vec((0..4u8, 0..4u8), 1..60),
        lag in 0..9usize,
    ) {
        let texts = [0, 1].map(|side| csv(rows.iter().map(|row| format!("s{}", [row.0, row.1][side]))));
        let tolerance = Tolerance { lag: lag as f64, ..Tolerance::USUAL };
        let is_met = |value: u8, near: &[u8]| near.contains(&value);
        prop_assert_eq!(verdict(texts, tolerance), expected(&rows, lag, is_met));
    }
}
