//! How much of each cell a state keeps.
//!
//! A count or an age that grows for ever would make the states endless. So beyond a bound, all its
//! values are one range. That is always safe, since a range stands for each of its numbers. The bounds
//! start where the comparisons in the code stop telling values apart. If that is too coarse, the search
//! finds a counterexample that is none, and the cells that are to blame get wider bounds.

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::code::{Action, CLOCK, Cell, Formula, FormulaId, Purpose, RowCode};
use super::evaluate::Evaluator;
use super::search::{Limits, Obstacle};
use super::value::{LAST_ROW, Moment, Range, Value};
use crate::ir::{Binary, Unary};

/// A bound that proves too low is multiplied by this, and the next is added.
const GROWTH: f64 = 8.0;
const LEAST_GROWTH: f64 = 16.0;

#[derive(Clone, Copy)]
pub struct Detail {
    /// All numbers from this one up are one.
    ceiling: f64,
    /// All moments that lie at least so many rows back are one.
    memory: f64,
    /// All finite values are one.
    pub is_blurred: bool,
    /// A blur has led to a false counterexample.
    pub must_be_sharp: bool,
    /// It has lost something in the present search.
    has_lost: bool,
}

pub struct Precision {
    pub cells: Vec<Detail>,
    /// For each input and draw: the numbers that it, or a copy of it, is compared with.
    pub thresholds: Vec<Vec<f64>>,
    /// Whether a draw may differ each time that a loop goes round within a tick.
    pub redraws: bool,
    /// For each cell, those whose values go into its own.
    sources: Vec<Vec<Cell>>,
}

/// The cells whose values go into these formulas, and do not only choose among values.
pub fn sources_of(code: &RowCode, roots: impl IntoIterator<Item = FormulaId>) -> Vec<Cell> {
    code.cells_in(&code.walk(roots, |formula| match *formula {
        Formula::Select(_, then, otherwise) => SmallVec::from_slice(&[then, otherwise]),
        Formula::Binary(op, ..) if op.gives_truth() => SmallVec::new(),
        Formula::Unary(op, _) if op.gives_truth() => SmallVec::new(),
        _ => formula.operands(),
    }))
}

/// Whether a value adds to what the cell holds.
fn counts_up(code: &RowCode, cell: Cell, value: FormulaId) -> bool {
    let is_own = |mut formula: FormulaId| {
        if let Formula::Unary(Unary::Abs, inner) = code.formulas[formula] {
            formula = inner;
        }
        matches!(code.formulas[formula], Formula::Cell(own) if own == cell)
    };
    let is_step = |formula: FormulaId| {
        code.arms(formula).into_iter().all(|arm| match code.formulas[arm] {
            Formula::Number(step) => step >= 0.0,
            Formula::Unary(op, _) => op.gives_truth(),
            Formula::Binary(op, ..) => op.gives_truth(),
            _ => false,
        })
    };
    code.arms(value).into_iter().any(|arm| match code.formulas[arm] {
        Formula::Binary(Binary::Add, a, b) => {
            (is_own(a) && is_step(b)) || (is_own(b) && is_step(a))
        }
        _ => false,
    })
}

/// The formulas whose truth decides something.
fn tests(code: &RowCode) -> Vec<FormulaId> {
    let actions = || code.instructions.iter().map(|instruction| &instruction.action);
    let mut tests = FxHashSet::default();
    for action in actions() {
        if let Action::Branch(condition) = *action {
            tests.insert(condition);
        }
    }
    for formula in code.walk(actions().flat_map(Action::formulas), Formula::operands) {
        match code.formulas[formula] {
            Formula::Binary(op, ..) if op.gives_truth() => tests.insert(formula),
            Formula::Select(tested, ..)
            | Formula::Unary(Unary::IsZero | Unary::IsNonZero, tested) => tests.insert(tested),
            _ => false,
        };
    }
    tests.into_iter().collect()
}

/// The least whole number from which on `is_enough` holds, if there is one.
fn least(mut is_enough: impl FnMut(f64) -> bool) -> Option<f64> {
    let mut too_little = -1.0;
    let mut enough = 0.0;
    while !is_enough(enough) {
        too_little = enough;
        enough = 2.0 * enough + 1.0;
        if enough > LAST_ROW / 4.0 {
            return None;
        }
    }
    while enough - too_little > 1.0 {
        let middle = f64::midpoint(too_little, enough).floor();
        if is_enough(middle) {
            enough = middle;
        } else {
            too_little = middle;
        }
    }
    Some(enough)
}

fn from_ceiling(cell: Cell, ceiling: f64) -> Value {
    Range::between(ceiling, if cell == CLOCK { LAST_ROW } else { f64::MAX }).into()
}

fn long_ago(memory: f64, at_least: f64) -> Value {
    Value::Moment(Moment { earliest: -LAST_ROW, latest: 0.0 - memory, at_least })
}

impl Precision {
    pub fn new(code: &RowCode, limits: &Limits) -> Result<Self, Obstacle> {
        let stored = code.stored_values();
        let mut cells = Vec::new();
        for (cell, values) in stored.iter().enumerate() {
            let is_count =
                cell == CLOCK || values.iter().any(|&value| counts_up(code, cell, value));
            cells.push(Detail {
                ceiling: if is_count { 0.0 } else { f64::INFINITY },
                memory: 0.0,
                is_blurred: code.cells[cell].purpose == Purpose::Integrator,
                must_be_sharp: false,
                has_lost: false,
            });
        }
        let sources =
            stored.iter().map(|values| sources_of(code, values.iter().copied())).collect();
        let tests = tests(code);
        let thresholds = thresholds(code, &stored, &tests);
        let mut precision = Self { cells, thresholds, redraws: true, sources };
        precision.fit_to(code, &tests, limits)?;
        Ok(precision)
    }

    /// Raises each bound until the tests that read only that cell have one answer beyond it.
    fn fit_to(
        &mut self,
        code: &RowCode,
        tests: &[FormulaId],
        limits: &Limits,
    ) -> Result<(), Obstacle> {
        let mut evaluator = Evaluator::new(code);
        evaluator.memory[CLOCK] = from_ceiling(CLOCK, 0.0);
        let mut least_for = |test: FormulaId, cell: Cell, value: &dyn Fn(f64) -> Value| {
            let usual = evaluator.memory[cell];
            let bound = least(|bound| {
                evaluator.memory[cell] = value(bound);
                evaluator.start_anew();
                evaluator.holds(test).is_ok()
            });
            evaluator.memory[cell] = usual;
            bound
        };
        for &test in tests {
            limits.check()?;
            match code.reads([test])[..] {
                [cell] if self.cells[cell].ceiling.is_finite() => {
                    let ceiling = least_for(test, cell, &|ceiling| from_ceiling(cell, ceiling));
                    let detail = &mut self.cells[cell];
                    detail.ceiling = detail.ceiling.max(ceiling.unwrap_or(0.0));
                }
                [CLOCK, cell] if self.cells[cell].ceiling.is_infinite() => {
                    let memory = least_for(test, cell, &|memory| long_ago(memory, 0.0));
                    let detail = &mut self.cells[cell];
                    detail.memory = detail.memory.max(memory.unwrap_or(0.0));
                }
                _ => {
                    // A count that is compared with a setting most often stops there.
                    if let Formula::Binary(_, a, b) = code.formulas[test]
                        && let (&Formula::Cell(a), &Formula::Cell(b)) =
                            (&code.formulas[a], &code.formulas[b])
                    {
                        self.cells[a].ceiling = f64::INFINITY;
                        self.cells[b].ceiling = f64::INFINITY;
                    }
                }
            }
        }
        Ok(())
    }

    /// What a state keeps of a cell's value.
    pub fn widened(&mut self, cell: Cell, value: Value, now: Range) -> Value {
        let detail = &mut self.cells[cell];
        let range = value.range(now);
        let kept = match value {
            _ if !range.is_finite() => value,
            _ if detail.is_blurred && cell == CLOCK => from_ceiling(CLOCK, 0.0),
            _ if detail.is_blurred => Range::FINITE.into(),
            Value::Moment(moment) if moment.latest <= -detail.memory => {
                long_ago(detail.memory, moment.at_least)
            }
            Value::Moment(_) => value,
            _ if range.low >= detail.ceiling => from_ceiling(cell, detail.ceiling),
            _ => value,
        };
        detail.has_lost |= !kept.is(value);
        kept
    }

    /// The cells whose values go into these, by any way.
    pub fn behind(&self, cells: impl IntoIterator<Item = Cell>) -> Vec<Cell> {
        let mut found: indexmap::IndexSet<_> = cells.into_iter().collect();
        let mut next = 0;
        while let Some(&cell) = found.get_index(next) {
            found.extend(&self.sources[cell]);
            next += 1;
        }
        found.into_iter().collect()
    }

    /// Keeps more of a cell from now on. Returns whether there is more to keep.
    pub fn sharpen(&mut self, cell: Cell) -> bool {
        let detail = &mut self.cells[cell];
        if !std::mem::take(&mut detail.has_lost) {
            return false;
        }
        detail.must_be_sharp |= detail.is_blurred;
        if !std::mem::take(&mut detail.is_blurred) {
            detail.ceiling = GROWTH * detail.ceiling + LEAST_GROWTH;
            detail.memory = GROWTH * detail.memory + LEAST_GROWTH;
        }
        true
    }

    pub fn start_search(&mut self) {
        for detail in &mut self.cells {
            detail.has_lost = false;
        }
    }
}

fn thresholds(code: &RowCode, stored: &[Vec<FormulaId>], tests: &[FormulaId]) -> Vec<Vec<f64>> {
    let passed_on = |formula: FormulaId| {
        let arms = code.arms(formula);
        code.cells_in(&arms)
    };
    let mut own = vec![Vec::new(); code.cells.len()];
    for &test in tests {
        let (tested, threshold) = match code.formulas[test] {
            Formula::Binary(op, a, b) if op.gives_truth() => match (code.number(a), code.number(b))
            {
                (Some(threshold), None) => (b, threshold),
                (None, Some(threshold)) => (a, threshold),
                _ => continue,
            },
            _ => (test, 0.0),
        };
        for cell in passed_on(tested) {
            own[cell].push(threshold);
        }
    }
    let mut copies = vec![Vec::new(); code.cells.len()];
    for (copy, values) in stored.iter().enumerate() {
        for original in values.iter().flat_map(|&value| passed_on(value)) {
            copies[original].push(copy);
        }
    }
    let mut thresholds = vec![Vec::new(); code.cells.len()];
    for cell in (0..code.cells.len()).filter(|&cell| code.cells[cell].purpose.is_free()) {
        let mut reached = indexmap::IndexSet::from([cell]);
        let mut next = 0;
        while let Some(&copy) = reached.get_index(next) {
            reached.extend(&copies[copy]);
            thresholds[cell].extend(&own[copy]);
            next += 1;
        }
        thresholds[cell].sort_by(f64::total_cmp);
        thresholds[cell].dedup();
    }
    thresholds
}
