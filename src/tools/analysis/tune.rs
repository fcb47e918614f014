//! Tunes params for the least value of a result, among those with which every `expect` holds.
//!
//! COBYLA (Powell, 1994) does the search, with the checks' margins as its constraints. It may end just
//! outside them, so the answer is always the best run that has passed.
//!
//! COBYLA asks for one point at a time. So several descents go in lockstep, each on a thread that only
//! waits for its next value, and their points are run side by side.

use std::cell::RefCell;
use std::sync::mpsc::{Receiver, Sender, channel};

use cobyla::{RhoBeg, StopTols};
use indexmap::IndexMap;
use serde::Serialize;

use super::free::{FreeParam, Trials, Unknown, attempted, drawn_start, require_some};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Warning, suggest};
use crate::foundation::syntax::number::brief;
use crate::runtime::sim::{Document, Error, ErrorKind, Options};
use crate::tools::trace::outcome::{ENDS_ONLY, RunOutcome};
use crate::tools::trace::verdict::Judge;

const DRAWS_FOR_A_PARAM: usize = 12;
/// The most runs of one descent.
const RUNS_FOR_A_PARAM: usize = 150;
/// The first descents start from the model's values, and from so many of the best drawn ones.
const DRAWN_DESCENTS: usize = 3;
/// Steps are in a param's unit. The first descents begin with a long one, and end early.
const LONG_STEP: f64 = 0.5;
const COARSE_TOLERANCE: f64 = 1e-3;
/// Later descents all start from the best run, each with one of these steps.
const LATER_STEPS: [f64; 3] = [0.2, 0.05, 0.01];
const FINE_TOLERANCE: f64 = 1e-7;
/// COBYLA can stall on a kink. So those start again, at most so often, while their costs end apart by this share.
const MOST_RESTARTS: usize = 4;
const SAME_COST: f64 = 1e-6;
/// The halvings of the way from the best run that has passed to where COBYLA has ended.
const HALVINGS: usize = 20;

/// As shares of a param's scale: its least unit at first, a value that needs a smaller one, and the unit of 0 then.
const USUAL_UNIT: f64 = 0.1;
const TINY: f64 = 1e-3;
const UNIT_OF_ZERO: f64 = 1e-7;
const MOST_RESCALINGS: usize = 4;
/// A param with no range that has grown by this factor may grow without end.
const RUNAWAY: f64 = 1e3;
/// A run that fails costs more than the best by so many times its size, or this much if none has ended.
const FAILURE_PENALTY: f64 = 10.0;
const FIRST_FAILURE_COST: f64 = 1e10;

#[derive(Serialize)]
pub struct Tuned {
    pub params: IndexMap<String, f64>,
    /// All of the model's results, with those params.
    pub results: IndexMap<String, f64>,
    pub runs: usize,
    pub warnings: Vec<Warning>,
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

impl Candidate {
    fn rank(&self, other: &Self) -> std::cmp::Ordering {
        self.violation.total_cmp(&other.violation).then(self.cost.total_cmp(&other.cost))
    }

    fn keep_if_better(&mut self, other: &Self) {
        if other.rank(self).is_lt() {
            self.clone_from(other);
        }
    }
}

/// Brings a margin to between -1 and 1, so that an infinite one is a constraint like any other.
fn bounded(margin: f64) -> f64 {
    if margin.is_nan() { -1.0 } else { (1.0 - 1.0 / (1.0 + margin.abs())).copysign(margin) }
}

/// One run of COBYLA.
struct Descent {
    start: Candidate,
    first_step: f64,
    tolerance: f64,
    /// Each param moves in units of its value, or of this share of its scale if that is more.
    least_unit: f64,
}

/// A descent's way to have a point run. It gets no answer once the search is interrupted.
struct Oracle {
    ask: Sender<Vec<f64>>,
    answers: Receiver<Candidate>,
    /// COBYLA asks for the cost and each margin in turn, so the latest run is kept.
    latest: Candidate,
    best: Candidate,
}

impl Oracle {
    fn at(&mut self, values: Vec<f64>) -> &Candidate {
        if values != self.latest.values
            && self.ask.send(values).is_ok()
            && let Ok(answer) = self.answers.recv()
        {
            self.best.keep_if_better(&answer);
            self.latest = answer;
        }
        &self.latest
    }
}

impl Descent {
    fn unit(&self, unknown: &Unknown, value: f64) -> f64 {
        let least = if value == 0.0 { self.least_unit.max(UNIT_OF_ZERO) } else { self.least_unit };
        value.abs().max(least * unknown.scale()).min(unknown.width())
    }

    /// Returns the best run that it has seen.
    fn run(&self, unknowns: &[Unknown], oracle: Oracle) -> Candidate {
        let mut units = Vec::new();
        let mut start = Vec::new();
        let mut bounds = Vec::new();
        for (unknown, &value) in unknowns.iter().zip(&self.start.values) {
            let unit = self.unit(unknown, value);
            units.push(unit);
            start.push(value / unit);
            bounds.push((unknown.lower / unit, unknown.upper / unit));
        }
        let unscaled = |scaled: &[f64]| -> Vec<f64> {
            (0..scaled.len()).map(|at| unknowns[at].clamp(scaled[at] * units[at])).collect()
        };
        let oracle = RefCell::new(oracle);
        // The crate needs the cost and the constraints to be of one type.
        let function = |check: Option<usize>| {
            let oracle = &oracle;
            move |scaled: &[f64], (): &mut ()| {
                let mut oracle = oracle.borrow_mut();
                let candidate = oracle.at(unscaled(scaled));
                match check {
                    Some(check) => candidate.margins[check],
                    None => candidate.cost,
                }
            }
        };
        let constraints: Vec<_> =
            (0..self.start.margins.len()).map(|check| function(Some(check))).collect();
        let (Ok((_, end, _)) | Err((_, end, _))) = cobyla::minimize(
            function(None),
            &start,
            &bounds,
            &constraints,
            (),
            RUNS_FOR_A_PARAM * start.len(),
            RhoBeg::All(self.first_step),
            Some(StopTols { xtol_abs: vec![self.tolerance; start.len()], ..StopTols::default() }),
        );

        let mut oracle = oracle.into_inner();
        let mut outside = unscaled(&end);
        for _ in 0..HALVINGS {
            let inside = oracle.best.clone();
            let is_near =
                |at: usize| (inside.values[at] - outside[at]).abs() <= self.tolerance * units[at];
            if inside.violation > 0.0 || (0..units.len()).all(is_near) {
                break;
            }
            let middle = inside.values.iter().zip(&outside).map(|(a, b)| a.midpoint(*b)).collect();
            let candidate = oracle.at(middle);
            if candidate.rank(&inside).is_ge() {
                outside = candidate.values.clone();
            }
        }
        oracle.best
    }
}

struct Tuning {
    trials: Trials,
    judge: Judge,
    /// The number of the result that is the cost.
    result: usize,
    checks: usize,
    best: Option<Candidate>,
    runs: usize,
}

impl Tuning {
    /// `outcome` is `None` if the run could not start.
    fn candidate(&self, values: Vec<f64>, outcome: Option<RunOutcome>) -> Candidate {
        if let Some(outcome) = outcome
            && let Some(&cost) = outcome.results.get(self.result)
            && cost.is_finite()
        {
            let margins: Vec<_> = outcome.margins.iter().copied().map(bounded).collect();
            let shortfall: f64 = margins.iter().map(|margin| (-margin).max(0.0)).sum();
            let has_failed = outcome.violations().next().is_some();
            let violation = if has_failed { shortfall.max(f64::MIN_POSITIVE) } else { 0.0 };
            return Candidate { values, cost, margins, violation };
        }
        let cost = match &self.best {
            Some(best) => best.cost + FAILURE_PENALTY * best.cost.abs(),
            None => FIRST_FAILURE_COST,
        };
        Candidate { values, cost, margins: vec![-1.0; self.checks], violation: f64::INFINITY }
    }

    fn try_all(&mut self, points: Vec<Vec<f64>>) -> Result<Vec<Candidate>, Error> {
        let judge = &self.judge;
        let outcomes = self.trials.run_all(&points, |models, cases, bench| {
            bench.load(models, cases);
            bench.advance(&[], |_, _| {})?;
            let mut outcomes = Vec::new();
            for (lane, case) in cases.iter().enumerate() {
                let run = attempted(bench.resume(models, lane, case))?;
                outcomes.push(run.map(|run| judge.run(run, ENDS_ONLY, &mut ())));
            }
            Ok(outcomes)
        })?;
        self.trials.models.options.check_interrupt()?;
        self.runs += points.len();
        let mut candidates = Vec::new();
        for (values, outcome) in points.into_iter().zip(outcomes) {
            let candidate = self.candidate(values, outcome);
            self.best.get_or_insert_with(|| candidate.clone()).keep_if_better(&candidate);
            candidates.push(candidate);
        }
        Ok(candidates)
    }

    fn best(&self) -> Candidate {
        self.best.clone().expect("the start has been tried")
    }

    /// Takes descents to their ends in lockstep, and returns the best run of each.
    fn descend(&mut self, descents: &[Descent]) -> Result<Vec<Candidate>, Error> {
        struct Waiting {
            point: Vec<f64>,
            questions: Receiver<Vec<f64>>,
            answer: Sender<Candidate>,
        }

        let unknowns = &self.trials.unknowns.clone();
        std::thread::scope(|scope| {
            let mut threads = Vec::new();
            let mut waiting = Vec::new();
            for descent in descents {
                let (ask, questions) = channel();
                let (answer, answers) = channel();
                let latest = descent.start.clone();
                let oracle = Oracle { ask, answers, best: latest.clone(), latest };
                let work = move || descent.run(unknowns, oracle);
                let thread = std::thread::Builder::new().spawn_scoped(scope, work);
                threads.push(
                    thread.map_err(|why| Error::input(format!("cannot start a thread: {why}")))?,
                );
                // The crate sets a global clock as it starts, so the next must not start before this.
                if let Ok(point) = questions.recv() {
                    waiting.push(Waiting { point, questions, answer });
                }
            }
            while !waiting.is_empty() {
                let points = waiting.iter().map(|descent| descent.point.clone()).collect();
                for (descent, candidate) in waiting.iter().zip(self.try_all(points)?) {
                    descent.answer.send(candidate).ok();
                }
                waiting.retain_mut(|descent| {
                    let Ok(point) = descent.questions.recv() else { return false };
                    descent.point = point;
                    true
                });
            }
            let ends = threads.into_iter().map(|thread| thread.join());
            Ok(ends
                .map(|end| end.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect())
        })
    }

    /// Descends roughly from the model's values, and from the best of some drawn ones.
    fn explore(&mut self) -> Result<(), Error> {
        let mut points = vec![self.trials.starts()];
        for number in 1..=DRAWS_FOR_A_PARAM * self.trials.unknowns.len() {
            points.push(drawn_start(&self.trials.unknowns, number));
        }
        let mut starts = self.try_all(points)?;
        starts[1..].sort_by(Candidate::rank);
        starts.truncate(1 + DRAWN_DESCENTS);
        let descent = |start| Descent {
            start,
            first_step: LONG_STEP,
            tolerance: COARSE_TOLERANCE,
            least_unit: USUAL_UNIT,
        };
        self.descend(&starts.into_iter().map(descent).collect::<Vec<_>>())?;
        Ok(())
    }

    /// Descends from the best run, until descents with different first steps agree.
    fn refine(&mut self) -> Result<(), Error> {
        for _ in 0..MOST_RESTARTS {
            let ends = self.descend(&LATER_STEPS.map(|first_step| Descent {
                start: self.best(),
                first_step,
                tolerance: FINE_TOLERANCE,
                least_unit: USUAL_UNIT,
            }))?;
            let best = self.best();
            let agrees = |end: &Candidate| {
                (end.violation - best.violation).abs() <= SAME_COST * best.violation
                    && (end.cost - best.cost).abs() <= SAME_COST * best.cost.abs()
            };
            if ends.iter().all(agrees) {
                break;
            }
        }
        Ok(())
    }

    /// A value far below the one that it started from has no digits yet, and gets a unit of its own.
    fn rescale(&mut self) -> Result<(), Error> {
        let is_tiny = |(value, unknown): (&f64, &Unknown)| {
            value.abs() < TINY * unknown.scale() && !unknown.is_at_end(*value)
        };
        for _ in 0..MOST_RESCALINGS {
            let before = self.best();
            if !before.values.iter().zip(&self.trials.unknowns).any(is_tiny) {
                break;
            }
            self.descend(&[Descent {
                start: before.clone(),
                first_step: LONG_STEP,
                tolerance: FINE_TOLERANCE,
                least_unit: 0.0,
            }])?;
            if self.best().values == before.values {
                break;
            }
        }
        Ok(())
    }
}

pub fn tune(
    document: Document,
    options: &Options,
    free: &[FreeParam],
    name: &str,
) -> Result<Tuned, Error> {
    require_some(free)?;
    let requests = Requests { margins: true, ..Requests::default() };
    let mut trials = Trials::new(document, options, requests, free)?;
    let model = trials.start(&trials.starts())?.model.clone();
    let results = &model.outputs.results;
    let Some(result) = results.iter().position(|column| column.name == name && !column.is_symbol)
    else {
        let error = Diagnostic::plain(format!("the model has no number `{name}` under `results`"));
        let known = results.iter().map(|column| column.name.as_str());
        return Err(error.hint(suggest(name, known)).into());
    };
    let judge = Judge::new(&model, &mut model.sources().cache.clone()).with_all_references()?;
    if judge.reads_rows_of(&model) {
        trials.workers.forgo_lanes();
    }
    let checks = model.outputs.monitors.len();
    let mut tuning = Tuning { trials, judge, result, checks, best: None, runs: 0 };
    tuning.explore()?;
    tuning.refine()?;
    tuning.rescale()?;

    let values = tuning.best().values;
    let Tuning { mut trials, judge, runs, .. } = tuning;
    let outcome = judge.run(trials.start(&values)?, ENDS_ONLY, &mut ());
    if let Some(fault) = outcome.fault {
        return Err(fault);
    }
    let params = trials.by_name(values.iter().copied());
    if let Some(violation) = outcome.violations().next() {
        let nearest: Vec<_> =
            params.iter().map(|(name, &value)| format!("{name} = {}", brief(value))).collect();
        let message = format!(
            "no params were found with which all checks hold; with the nearest, {}, {}",
            nearest.join(", "),
            violation.diagnostic.message
        );
        let error = Diagnostic { message, ..violation.diagnostic.clone() }
            .hint("loosen the check, free more params, or widen their ranges");
        return Err(Error::new(ErrorKind::Run, &error, model.sources()));
    }
    trials.warn_of_ends(&values);
    let mut warnings = trials.warnings;
    for ((name, value), unknown) in params.iter().zip(&trials.unknowns) {
        if value.abs() > RUNAWAY * unknown.scale() && !unknown.width().is_finite() {
            warnings.push(Warning::new(format!("`{name}` has grown over a thousandfold, so there may be no least value; give it a range")));
        }
    }
    warnings.extend(outcome.warnings);
    let numbers = results.iter().zip(outcome.results).filter(|(column, _)| !column.is_symbol);
    let results = numbers.map(|(column, value)| (column.name.clone(), value)).collect();
    Ok(Tuned { params, results, runs, warnings })
}
