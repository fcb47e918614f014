//! Tunes params for the least value of a result, among those with which every `expect` holds.
//!
//! COBYLA does the search, with the checks' margins as its constraints. It may end a hair outside
//! them, so the answer is always the best run that has passed.

use std::cell::RefCell;

use cobyla::{RhoBeg, StopTols};
use indexmap::IndexMap;
use serde::Serialize;

use super::free::{FreeParam, Trials, Unknown, attempted, drawn_start, require_some};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, suggest};
use crate::runtime::sim::{Document, Error, ErrorKind, Options};
use crate::tools::trace::outcome::{ENDS_ONLY, RunOutcome};
use crate::tools::trace::verdict::Judge;

const DRAWS_FOR_A_PARAM: usize = 12;
const RUNS_FOR_A_PARAM: usize = 150;
/// The search starts again from the best run with each of these first steps, as shares of a param's scale.
const FIRST_STEPS: [f64; 4] = [0.5, 0.2, 0.05, 0.01];
/// As shares of a param's scale: its least unit at first, a value that needs a smaller one, and the unit of 0 then.
const USUAL_UNIT: f64 = 0.1;
const TINY: f64 = 1e-3;
const LEAST_UNIT: f64 = 1e-7;
const MOST_RESCALINGS: usize = 4;

#[derive(Serialize)]
pub struct Tuned {
    pub params: IndexMap<String, f64>,
    /// All of the model's results, with those params.
    pub results: IndexMap<String, f64>,
    pub runs: usize,
    pub warnings: Vec<String>,
}

#[derive(Clone)]
struct Candidate {
    values: Vec<f64>,
    cost: f64,
    /// For each check, from -1 to 1.
    margins: Vec<f64>,
    /// 0 if all checks hold.
    violation: f64,
}

struct Tuning {
    trials: Trials,
    judge: Judge,
    result: usize,
    checks: usize,
    latest: Option<Candidate>,
    best: Option<Candidate>,
    runs: usize,
}

impl Tuning {
    fn run(&mut self, values: &[f64]) -> Result<RunOutcome, Error> {
        self.runs += 1;
        let outcome = self.judge.run(self.trials.start(values)?, ENDS_ONLY, &mut ());
        outcome.fault.clone().map_or(Ok(outcome), Err)
    }

    /// The optimiser asks for the cost and each margin in turn, so the latest run is kept.
    fn try_out(&mut self, values: Vec<f64>) -> Candidate {
        if let Some(latest) = self.latest.as_ref().filter(|latest| latest.values == values) {
            return latest.clone();
        }
        let outcome = attempted(self.run(&values))
            .ok()
            .flatten()
            .filter(|outcome| outcome.results[self.result].is_finite());
        let candidate = match outcome {
            Some(outcome) => {
                let bounded = |&margin: &f64| {
                    if margin.is_nan() { -1.0 } else { 1.0 - 1.0 / (1.0 + margin.abs()) }
                        .copysign(margin)
                };
                let margins: Vec<_> = outcome.margins.iter().map(bounded).collect();
                let shortfall: f64 = margins.iter().map(|margin| (-margin).max(0.0)).sum();
                let violation = if outcome.violations().count() == 0 {
                    0.0
                } else {
                    shortfall.max(f64::MIN_POSITIVE)
                };
                Candidate { values, cost: outcome.results[self.result], margins, violation }
            }
            None => {
                let cost =
                    self.best.as_ref().map_or(1e10, |best| best.cost + 10.0 * best.cost.abs());
                Candidate {
                    values,
                    cost,
                    margins: vec![-1.0; self.checks],
                    violation: f64::INFINITY,
                }
            }
        };
        if self
            .best
            .as_ref()
            .is_none_or(|best| (candidate.violation, candidate.cost) < (best.violation, best.cost))
        {
            self.best = Some(candidate.clone());
        }
        self.latest.insert(candidate).clone()
    }

    /// Each param moves in units of its value, or of `least_share` of its scale if that is more.
    fn descend(&mut self, first_step: f64, least_share: f64) {
        let Some(best) = self.best.clone() else { return };
        let unknowns = self.trials.unknowns.clone();
        let checks = self.checks;
        let scales: Vec<_> = unknowns
            .iter()
            .zip(&best.values)
            .map(|(unknown, value)| {
                let least = if *value == 0.0 { least_share.max(LEAST_UNIT) } else { least_share };
                value.abs().max(least * unknown.scale()).min(unknown.upper - unknown.lower)
            })
            .collect();
        let placed = |free: &[f64]| {
            (0..free.len()).map(|at| unknowns[at].clamp(free[at] * scales[at])).collect::<Vec<_>>()
        };
        let start: Vec<_> =
            best.values.iter().zip(&scales).map(|(value, scale)| value / scale).collect();
        let bounds: Vec<_> = unknowns
            .iter()
            .zip(&scales)
            .map(|(unknown, scale)| (unknown.lower / scale, unknown.upper / scale))
            .collect();
        let tuning = RefCell::new(self);
        // The crate needs the cost and the constraints to be of one type.
        let part = |check: Option<usize>| {
            let tuning = &tuning;
            let placed = &placed;
            move |free: &[f64], (): &mut ()| {
                let candidate = tuning.borrow_mut().try_out(placed(free));
                check.map_or(candidate.cost, |check| candidate.margins[check])
            }
        };
        let constraints: Vec<_> = (0..checks).map(Some).map(part).collect();
        let ends = StopTols { xtol_abs: vec![1e-7; start.len()], ..StopTols::default() };
        let outcome = cobyla::minimize(
            part(None),
            &start,
            &bounds,
            &constraints,
            (),
            RUNS_FOR_A_PARAM * start.len(),
            RhoBeg::All(first_step),
            Some(ends),
        );
        let mut outside = placed(&outcome.map_or_else(|end| end.1, |end| end.1));
        let tuning = tuning.into_inner();
        for _ in 0..20 {
            let Some(inside) =
                tuning.best.clone().filter(|best| best.violation == 0.0 && best.values != outside)
            else {
                break;
            };
            let middle: Vec<_> =
                inside.values.iter().zip(&outside).map(|(a, b)| a.midpoint(*b)).collect();
            let candidate = tuning.try_out(middle.clone());
            if candidate.violation > 0.0 || candidate.cost >= inside.cost {
                outside = middle;
            }
        }
    }
}

pub fn tune(
    document: Document,
    options: &Options,
    free: &[FreeParam],
    result: &str,
) -> Result<Tuned, Error> {
    require_some(free)?;
    let mut trials =
        Trials::new(document, options, Requests { margins: true, ..Requests::default() }, free)?;
    let start = trials.starts();
    let unknowns = trials.unknowns.clone();
    let model = trials.start(&start)?.model.clone();
    let results = &model.outputs.results;
    let result = results
        .iter()
        .position(|column| column.name == result && !column.is_symbol)
        .ok_or_else(|| {
            Diagnostic::plain(format!("the model has no number `{result}` under `results`"))
                .hint(suggest(result, results.iter().map(|column| column.name.as_str())))
        })?;
    let judge = Judge::new(&model, &mut model.sources().cache.clone()).with_all_references()?;
    let mut tuning = Tuning {
        trials,
        judge,
        result,
        checks: model.outputs.monitors.len(),
        latest: None,
        best: None,
        runs: 0,
    };
    tuning.try_out(start.clone());
    tuning.descend(FIRST_STEPS[0], USUAL_UNIT);
    (1..=DRAWS_FOR_A_PARAM * start.len())
        .for_each(|number| _ = tuning.try_out(drawn_start(&unknowns, number)));
    FIRST_STEPS.into_iter().for_each(|step| tuning.descend(step, USUAL_UNIT));
    // A value far below the one that it started from has no digits yet, and gets a unit of its own.
    for _ in 0..MOST_RESCALINGS {
        let Some(before) = tuning.best.clone() else { break };
        let is_tiny = |(value, unknown): (&f64, &Unknown)| {
            value.abs() < TINY * unknown.scale() && !unknown.is_at_end(*value)
        };
        if !before.values.iter().zip(&unknowns).any(is_tiny) {
            break;
        }
        tuning.descend(FIRST_STEPS[0], 0.0);
        if tuning.best.as_ref().is_some_and(|best| best.values == before.values) {
            break;
        }
    }
    let values = tuning.best.take().map_or(start, |best| best.values);
    let outcome = tuning.run(&values)?;
    let params = tuning.trials.by_name(values.iter().copied());
    if let Some(violation) = outcome.violations().next() {
        let nearest: Vec<_> = params
            .iter()
            .map(|(name, &value)| {
                format!("{name} = {}", crate::foundation::syntax::number::brief(value))
            })
            .collect();
        let message = format!(
            "no params were found with which all checks hold; with the nearest, {}, {}",
            nearest.join(", "),
            violation.diagnostic.message
        );
        let error = Diagnostic { message, ..violation.diagnostic.clone() }
            .hint("loosen the check, free more params, or widen their ranges");
        return Err(Error::new(ErrorKind::Run, &error, model.sources()));
    }
    tuning.trials.warn_of_ends(&values);
    for ((name, value), unknown) in params.iter().zip(&unknowns) {
        if value.abs() > 1e3 * unknown.scale() && !(unknown.upper - unknown.lower).is_finite() {
            tuning.trials.warnings.push(format!("warning: `{name}` has grown over a thousandfold, so there may be no least value; give it a range"));
        }
    }
    let numbers = results.iter().zip(outcome.results).filter(|(column, _)| !column.is_symbol);
    Ok(Tuned {
        params,
        results: numbers.map(|(column, value)| (column.name.clone(), value)).collect(),
        runs: tuning.runs,
        warnings: [tuning.trials.warnings, outcome.warnings].concat(),
    })
}
