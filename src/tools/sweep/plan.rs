//! Which values each run of a sweep has. Any run's can be found from its number alone.

use super::{CaseRow, Cases, Cell, cells};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::number::finite;
use crate::foundation::syntax::{expression, split_list};
use crate::ir::{Binary, Clock};

/// The end of a range counts as reached within this share of a step.
const ROUNDING: f64 = 1e-9;
/// Up to this exponent, a power of 10 is exact as a float.
const MOST_DECIMALS: i32 = 22;

pub fn check_syntax(value: &str) -> Result<()> {
    expression::parse(&Text::new(value, Span::new(0, 0, value.len()))).map(drop)
}

/// The values of one param. Each is a number or an expression, as for `--set`.
#[derive(Clone, Debug, serde::Serialize)]
pub enum Values {
    List(Vec<Cell>),
    /// A list that has only numbers, in a third of the memory.
    Numbers(Vec<f64>),
    /// `(first + i * step) / scale`, so that `0:1:0.1` has 0.3 itself.
    Steps {
        first: f64,
        step: f64,
        scale: f64,
        count: u64,
    },
    Between(f64, f64),
}

impl Values {
    /// Reads `1,2,5`, `FROM:TO:STEP` or `FROM:TO`.
    pub fn parse(text: &str) -> Result<Self> {
        let refusal = |why: &str| {
            Diagnostic::plain(format!("`{text}` {why}"))
                .hint("write a list as 1,2,5 and a range as FROM:TO:STEP, with decimal points")
        };
        if !text.contains(':') || text.contains('\'') {
            let list = split_list(&[text.to_owned()]);
            return match list.iter().find_map(|value| check_syntax(value).err()) {
                Some(error) => Err(refusal(&format!("is no list of values: {}", error.message))),
                None if list.is_empty() => Err(refusal("has no values")),
                None => Ok(Self::List(cells(list))),
            };
        }
        let numbers: Option<Vec<f64>> = text.split(':').map(|part| finite(part.trim())).collect();
        match numbers.as_deref() {
            Some(&[from, to]) if from <= to => Ok(Self::Between(from, to)),
            Some(&[from, to, step])
                if from != to && step.abs() > (to - from).abs() * (1.0 + ROUNDING) =>
            {
                Err(refusal("has a step that is larger than its range"))
            }
            Some(&[from, to, step]) if step != 0.0 && (to - from) / step >= 0.0 => {
                Ok(Self::steps(from, to, step))
            }
            Some([_, _] | [_, _, _]) => Err(refusal("never reaches its end")),
            _ => Err(refusal("is no range of plain numbers")),
        }
    }

    /// Counts in units of the last decimal, where there is one, so that no rounding adds up.
    fn steps(from: f64, to: f64, step: f64) -> Self {
        let count = (((to - from) / step + ROUNDING).floor() + 1.0) as u64;
        for decimals in 0..=MOST_DECIMALS {
            let scale = f64::powi(10.0, decimals);
            let scaled = |number: f64| (number * scale).round();
            if scaled(from) / scale == from && scaled(step) / scale == step {
                return Self::Steps { first: scaled(from), step: scaled(step), scale, count };
            }
        }
        Self::Steps { first: from, step, scale: 1.0, count }
    }

    /// The values of an array. Adding 0 turns -0 into 0.
    pub fn numbers(all: impl Iterator<Item = f64>) -> Self {
        Self::Numbers(all.map(|number| number + 0.0).collect())
    }

    pub(super) fn count(&self) -> Option<u64> {
        match self {
            Self::List(all) => Some(all.len() as u64),
            Self::Numbers(all) => Some(all.len() as u64),
            Self::Steps { count, .. } => Some(*count),
            Self::Between(..) => None,
        }
    }

    fn at(&self, index: u64) -> Cell {
        match *self {
            Self::List(ref all) => all[index as usize].clone(),
            Self::Numbers(ref all) => Cell::Number(all[index as usize]),
            Self::Steps { first, step, scale, .. } => {
                Cell::Number((first + index as f64 * step) / scale + 0.0)
            }
            Self::Between(from, _) => Cell::Number(from),
        }
    }

    /// `uniform` is from 0 to 1.
    pub(super) fn drawn(&self, uniform: f64) -> Cell {
        match *self {
            Self::Between(from, to) => Cell::Number((from + (to - from) * uniform).min(to)),
            _ => {
                let count = self.count().unwrap_or(1);
                self.at(((uniform * count as f64) as u64).min(count - 1))
            }
        }
    }

    /// The draw that comes nearest to a number, if the values are numbers.
    pub(super) fn draw_for(&self, number: f64) -> Option<f64> {
        let index = match *self {
            Self::Between(from, to) if from < to => {
                return Some(((number - from) / (to - from)).clamp(0.0, 1.0));
            }
            Self::Between(..) => return None,
            Self::Steps { first, step, scale, count } => {
                ((number * scale - first) / step).round().clamp(0.0, count as f64 - 1.0)
            }
            Self::List(_) | Self::Numbers(_) => {
                let gap = |at| Some((at, (self.at(at).finite()? - number).abs()));
                let gaps = (0..self.count()?).filter_map(gap);
                let (nearest, _) = gaps.min_by(|(_, a), (_, b)| a.total_cmp(b))?;
                nearest as f64
            }
        };
        Some((index + 0.5) / self.count()? as f64)
    }
}

/// Runs go through the cases, then each varied param in turn, and fastest through the seeds.
#[derive(Clone, Debug, Default, serde::Serialize)]
pub struct Plan {
    pub cases: Option<Cases>,
    pub varied: Vec<(String, Values)>,
    /// So many draws of the varied params, in place of all their combinations.
    pub sample: Option<u64>,
    pub seeds: Option<u64>,
    /// The table tells each run's first failed check, and its least margin.
    pub margins: bool,
    /// Adds up what the nodes of trees do in all runs.
    #[serde(skip)]
    pub coverage: bool,
    /// At most so many runs, which a search picks, in place of all combinations.
    pub find: Option<u64>,
}

impl Plan {
    pub fn names(&self) -> Vec<String> {
        let mut names = Vec::new();
        if let Some(cases) = &self.cases {
            names.extend(cases.names.iter().cloned());
        }
        names.extend(self.varied.iter().map(|(name, _)| name.clone()));
        names
    }

    /// Whether any of the values that it lists for a param is no number.
    pub(super) fn lists_text(&self, name: &str) -> bool {
        let is_text = |cell: &Cell| cell.float().is_none();
        if let Some(cases) = &self.cases
            && let Some(column) = cases.names.iter().position(|own| own == name)
        {
            return cases.rows.iter().any(|row| is_text(&row[column]));
        }
        let values = self.varied.iter().find(|(own, _)| own == name);
        matches!(values, Some((_, Values::List(all))) if all.iter().any(is_text))
    }

    /// The number of draws that take the place of all combinations, if any do.
    fn draws(&self) -> Option<u64> {
        self.sample.or(self.find)
    }

    fn check(&self) -> Result<()> {
        let names = self.names();
        for (at, name) in names.iter().enumerate() {
            if names[..at].contains(name) {
                return Err(Diagnostic::plain(format!("`{name}` is varied twice"))
                    .hint("give all its values in one place"));
            }
        }
        let varies_nothing = names.is_empty() && self.seeds.is_none();
        if self.find.is_some() && (self.sample.is_some() || varies_nothing) {
            let message = "a search needs ranges or seeds, and picks its own samples";
            let hint = "write it as in `--find 2000 --vary kp=0:10 --seeds 50`, with no `--sample`";
            return Err(Diagnostic::plain(message).hint(hint));
        }
        if self.sample.is_some() && self.varied.is_empty() {
            return Err(Diagnostic::plain("there is nothing to sample")
                .hint("give a range, as in `--vary kp=0:10`"));
        }
        Ok(())
    }

    /// The number of combinations of the varied params.
    fn combinations(&self) -> Result<u64> {
        let mut combinations = 1u64;
        for (name, values) in &self.varied {
            let Some(count) = values.count() else {
                return Err(Diagnostic::plain(format!("the range of `{name}` has no step"))
                    .hint("write FROM:TO:STEP, or draw from it with `--sample N`"));
            };
            combinations = combinations.saturating_mul(count);
        }
        Ok(combinations)
    }

    /// The number of runs, if the plan makes sense.
    pub fn count(&self) -> Result<u64> {
        self.check()?;
        let mut count = match self.draws() {
            Some(draws) => draws,
            None => self.combinations()?,
        };
        count = count.saturating_mul(self.seeds.unwrap_or(1));
        if let Some(cases) = &self.cases {
            count = count.saturating_mul(cases.rows.len() as u64);
        }
        if count == 0 {
            return Err(Diagnostic::plain("this sweep has no runs")
                .hint("give each param a value, and at least one case, draw and seed"));
        }
        if count as f64 > Clock::MOST_STEPS {
            return Err(Diagnostic::plain("this sweep has more than the limit of 2^53 runs")
                .hint("use `--sample N`"));
        }
        Ok(count)
    }

    /// Replaces `case` by a run's values, in the order of `names`. Returns how far its seed is from the first.
    ///
    /// The run's number is read in a mixed radix, from its last digit: the seed, the draw or each
    /// varied param, and the case.
    pub fn run(&self, number: u64, first_seed: f64, case: &mut CaseRow) -> u64 {
        let mut rest = number;
        let mut digit = |base: u64| {
            let digit = rest % base;
            rest /= base;
            digit
        };
        let seed = digit(self.seeds.unwrap_or(1));
        let draw = self.draws().map(&mut digit);
        case.clear();
        for (at, (_, values)) in self.varied.iter().enumerate().rev() {
            case.push(match draw {
                Some(draw) => {
                    let stream = Binary::Random.apply((first_seed, at as f64));
                    values.drawn(Binary::Random.apply((stream, draw as f64)))
                }
                None => values.at(digit(values.count().unwrap_or(1))),
            });
        }
        if let Some(cases) = &self.cases {
            case.extend(cases.rows[rest as usize].iter().rev().cloned());
        }
        case.reverse();
        seed
    }
}
