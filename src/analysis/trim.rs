//! Finds the states and params at which a model stands still.
//!
//! Each trial starts the model with other first values and looks at its first row. So loops, holds and
//! the trees' first tick all count, which the exact Jacobian would leave out. Newton's method works on that,
//! with least-norm steps, so that what nothing determines stays where it was.

use indexmap::IndexMap;
use nalgebra::{DMatrix, DVector};
use serde::Serialize;

use super::free::{FreeParam, Trials, Unknown, attempted, drawn_start, slopes};
use super::linearize::check_states;
use super::listed;
use crate::diagnostic::{Diagnostic, Report, counted, suggest};
use crate::model::{Analysis, Balance, Requests, SymbolRole};
use crate::sim::state::SavedState;
use crate::sim::{Compiled, Document, Error, ErrorKind, Options, Run};
use crate::syntax::document::Item;
use crate::syntax::number::{brief, exact};

const MOST_ITERATIONS: usize = 100;
const DRAWN_STARTS: usize = 8;
const MOST_LIMIT_ROUNDS: usize = 8;
/// A run of at most so many rows gives the second guess.
const MOST_SETTLING_ROWS: f64 = 1e6;
/// An equation holds if it is off by no more than this share of its terms.
const TOLERANCE: f64 = 1e-12;
/// Below this share of the greatest, a singular value is the error of the differences.
const LEAST_SINGULAR: f64 = 1e-8;

#[derive(Default)]
pub struct TrimGoal {
    pub free: Vec<FreeParam>,
    pub conditions: Vec<String>,
    /// The states whose rates need not be 0.
    pub drifting: Vec<String>,
}

#[derive(Serialize)]
pub struct Trimmed {
    pub states: IndexMap<String, f64>,
    pub params: IndexMap<String, f64>,
    /// The rate of each state that is left to drift.
    pub drifting: IndexMap<String, f64>,
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub state: SavedState,
    /// The files that the model reads.
    #[serde(skip)]
    pub inputs: Vec<std::path::PathBuf>,
}

/// A condition as an expression that is 0 where it holds.
fn residual_of(condition: &str) -> Result<String, Error> {
    let parts = |operator| {
        Some(condition.split(operator).collect::<Vec<_>>()).filter(|parts| parts.len() == 2)
    };
    match ["==", "<=", ">="].map(parts) {
        _ if condition.split_whitespace().any(|word| matches!(word, "and" | "or")) => None,
        [Some(sides), ..] => Some(format!("({}) - ({})", sides[0], sides[1])),
        [_, Some(sides), None] => Some(format!("max(({}) - ({}), 0)", sides[0], sides[1])),
        [_, None, Some(sides)] => Some(format!("min(({}) - ({}), 0)", sides[0], sides[1])),
        _ => None,
    }
    .ok_or_else(|| {
        let error = Diagnostic::plain(format!("`{condition}` is not one equation or bound"));
        error.hint("write `y == 4`, `y <= 4` or `y >= 4`, with a `--where` for each").into()
    })
}

/// The unknowns are the balances, and then the free params. The equations are the balances, and then the conditions.
struct TrimProblem {
    trials: Trials,
    unknowns: Vec<Unknown>,
    balances: usize,
}

/// Where a search has ended.
#[derive(Clone)]
struct Ending {
    values: Vec<f64>,
    residuals: DVector<f64>,
    /// The equations that are in force and do not hold.
    left_over: Vec<usize>,
    undetermined: Vec<usize>,
    rank: usize,
}

fn writes(model: &Compiled, values: &[f64]) -> Vec<(crate::ir::Slot, f64)> {
    model.outputs.balances.iter().map(|balance| balance.slot).zip(values.iter().copied()).collect()
}

impl TrimProblem {
    fn row(&mut self, values: &[f64]) -> Result<&mut Run, Error> {
        let run = self.trials.start(&values[self.balances..])?;
        let steady = run.model.outputs.steady.map(|flag| (flag, 1.0));
        run.start_over([writes(&run.model, values), steady.into_iter().collect()].concat())?;
        run.inspect().map(|()| run)
    }

    fn residuals(&mut self, values: &[f64]) -> Result<Option<DVector<f64>>, Error> {
        let Some(run) = attempted(self.row(values))? else { return Ok(None) };
        let outputs = &run.model.outputs;
        let shown = outputs
            .balances
            .iter()
            .map(|balance| balance.change)
            .chain(outputs.results.iter().map(|column| column.value));
        let residuals: Vec<_> = shown.map(|value| run.get(value, 0)).collect();
        Ok(residuals.iter().all(|residual| residual.is_finite()).then(|| residuals.into()))
    }

    /// Newton's method. The balances in `fixed` keep their values, and their equations are not in force.
    fn solve(&mut self, mut values: Vec<f64>, fixed: &[usize]) -> Result<Option<Ending>, Error> {
        let (unknowns, mut ending) = (self.unknowns.clone(), None);
        let Some(mut residuals) = self.residuals(&values)? else { return Ok(None) };
        for _ in 0..MOST_ITERATIONS {
            let mut matrix = slopes(
                &mut |values| self.residuals(values),
                &unknowns,
                (&values, &residuals),
                &vec![6e-6; values.len()],
            )?;
            let sizes: Vec<_> = values
                .iter()
                .zip(&unknowns)
                .map(|(value, unknown)| value.abs().max(unknown.scale().min(1.0)))
                .collect();
            matrix.column_iter_mut().zip(&sizes).for_each(|(mut column, &size)| column *= size);
            fixed.iter().for_each(|&at| matrix.column_mut(at).fill(0.0));
            let weight = |row: usize| match matrix.row(row).norm() {
                _ if fixed.contains(&row) => 0.0,
                0.0 => 1.0,
                terms => 1.0 / terms,
            };
            let weights = DVector::from_fn(residuals.len(), |row, _| weight(row));
            matrix.row_iter_mut().zip(&weights).for_each(|(mut row, &weight)| row *= weight);
            let off = residuals.component_mul(&weights);
            let Some((step, undetermined, rank)) = least_step(matrix, &off) else { break };
            let left_over = (0..off.len()).filter(|&row| off[row].abs() > TOLERANCE).collect();
            ending =
                Some(Ending { values: values.clone(), residuals, left_over, undetermined, rank });

            let mut better = None;
            for share in
                (0..30).map(|halvings| 0.5f64.powi(halvings)).take_while(|_| off.amax() > 1e-15)
            {
                let moved: Vec<_> = (0..values.len())
                    .map(|at| unknowns[at].clamp(values[at] - share * step[at] * sizes[at]))
                    .collect();
                let is_better = |new: &DVector<f64>| {
                    new.component_mul(&weights).norm() < (1.0 - 1e-4 * share) * off.norm()
                };
                if let Some(new) = self.residuals(&moved)?.filter(is_better) {
                    better = Some((moved, new));
                    break;
                }
            }
            let Some(next) = better else { break };
            (values, residuals) = next;
        }
        Ok(ending)
    }

    /// Where Newton's method leaves a limited state pushing, it may rest against its limit.
    fn solve_within_limits(
        &mut self,
        start: Vec<f64>,
        drifting: &[usize],
    ) -> Result<Option<Ending>, Error> {
        let Some(free) = self.solve(start, drifting)? else { return Ok(None) };
        let (mut ending, mut fixed) = (free.clone(), drifting.to_vec());
        let limit =
            |unknown: &Unknown, rate: f64| if rate > 0.0 { unknown.upper } else { unknown.lower };
        while let Some(&row) = ending.left_over.iter().find(|&&row| {
            row < self.balances && limit(&self.unknowns[row], ending.residuals[row]).is_finite()
        }) {
            ending.values[row] = limit(&self.unknowns[row], ending.residuals[row]);
            fixed.push(row);
            let Some(next) = self.solve(ending.values, &fixed)? else { return Ok(Some(free)) };
            ending = next;
        }
        let rests = |&row: &usize| {
            ending.residuals[row] == 0.0
                || ending.values[row] == limit(&self.unknowns[row], ending.residuals[row])
        };
        ending.undetermined.retain(|at| !fixed.contains(at));
        Ok(Some(if ending.left_over.is_empty() && fixed[drifting.len()..].iter().all(rests) {
            ending
        } else {
            free
        }))
    }

    /// A limit may follow a param or a state. Takes the limits at these values, and says whether one has moved that matters.
    fn update_limits(&mut self, values: &[f64]) -> Result<bool, Error> {
        let run = self.row(values)?;
        let limits = |balance: &Balance| Some(balance.limits?.map(|limit| run.get(limit, 0)));
        let all: Vec<_> = run.model.outputs.balances.iter().map(limits).collect();
        let mut matters = false;
        for ((unknown, limits), value) in self.unknowns.iter_mut().zip(all).zip(values) {
            if let Some([lower, upper]) = limits {
                let has_left = |old: f64, new: f64| old == *value && old != new;
                matters |= has_left(unknown.lower, lower)
                    || has_left(unknown.upper, upper)
                    || !(lower..=upper).contains(value);
                (unknown.lower, unknown.upper) = (lower, upper);
                unknown.start = unknown.clamp(unknown.start);
            }
        }
        Ok(matters)
    }

    fn search(&mut self, drifting: &[usize]) -> Result<Option<Ending>, Error> {
        for _ in 0..MOST_LIMIT_ROUNDS {
            match self.search_within_limits(drifting)? {
                Some(ending) if self.update_limits(&ending.values)? => {}
                ending => return Ok(ending),
            }
        }
        Err(Diagnostic::plain(
            "no steady state was found, since the limit that a state rests on keeps moving",
        )
        .hint("set the params of that limit")
        .into())
    }

    /// The states that a run comes to.
    fn settled(&mut self, start: &[f64]) -> Result<Option<Vec<f64>>, Error> {
        let params = &start[self.balances..];
        attempted(self.trials.start(params).and_then(|run| {
            run.advance_to(MOST_SETTLING_ROWS, &mut ())?;
            Ok(run
                .model
                .outputs
                .balances
                .iter()
                .map(|balance| run.slot(balance.slot))
                .chain(params.iter().copied())
                .collect())
        }))
    }

    /// The first ending that solves all equations and determines all params, or else the first that solves them, or else the first.
    fn search_within_limits(&mut self, drifting: &[usize]) -> Result<Option<Ending>, Error> {
        let start: Vec<_> = self.unknowns.iter().map(|unknown| unknown.start).collect();
        let (mut best, balances): (Option<Ending>, _) = (None, self.balances);
        let flaws = |ending: &Ending| {
            if ending.left_over.is_empty() {
                usize::from(ending.undetermined.iter().any(|&at| at >= balances))
            } else {
                2
            }
        };
        for number in 0..DRAWN_STARTS + 2 {
            let guess = match number {
                0 => Some(start.clone()),
                1 => self.settled(&start)?,
                _ => Some(drawn_start(&self.unknowns, number)),
            };
            let Some(mut guess) = guess else { continue };
            // What nothing determines is to stay at its first value.
            let loose = best
                .iter()
                .flat_map(|best| &best.undetermined)
                .filter(|_| number > 1 && number % 2 == 0);
            drifting.iter().chain(loose).for_each(|&at| guess[at] = start[at]);
            best = best
                .into_iter()
                .chain(self.solve_within_limits(guess, drifting)?)
                .min_by_key(flaws);
            if best.as_ref().is_some_and(|best| flaws(best) == 0) {
                break;
            }
        }
        Ok(best)
    }
}

/// The shortest step that best takes `off` away, the unknowns that the equations leave open, and their rank.
fn least_step(
    matrix: DMatrix<f64>,
    off: &DVector<f64>,
) -> Option<(DVector<f64>, Vec<usize>, usize)> {
    let count = matrix.ncols();
    if matrix.iter().all(|&entry| entry == 0.0) {
        return Some((DVector::zeros(count), (0..count).collect(), 0));
    }
    let parts = matrix.try_svd(true, true, f64::EPSILON, 1000 * count)?;
    let least = LEAST_SINGULAR * parts.singular_values.max();
    let (rank, directions) = (parts.rank(least), parts.v_t.as_ref()?);
    let undetermined = (0..count)
        .filter(|&at| directions.view((0, at), (rank, 1)).norm_squared() < 1.0 - 1e-8)
        .collect();
    Some((parts.solve(off, least).ok()?, undetermined, rank))
}

fn balance_names(model: &Compiled) -> Vec<String> {
    let states: rustc_hash::FxHashMap<_, _> = model
        .system
        .symbols
        .elements(SymbolRole::State)
        .into_iter()
        .map(|(name, slot)| (slot, name))
        .collect();
    let of_delay = |balance: &Balance| model.design.full_name(model.design.node(balance.node).unit);
    model
        .outputs
        .balances
        .iter()
        .map(|balance| states.get(&balance.slot).cloned().unwrap_or_else(|| of_delay(balance)))
        .collect()
}

fn drifting_balances(names: &[String], wanted: &[String]) -> Result<Vec<usize>, Error> {
    let is_part = |name: &str, whole: &str| {
        name.strip_prefix(whole)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[', '#']))
    };
    if let Some(unknown) =
        wanted.iter().find(|whole| !names.iter().any(|name| is_part(name, whole)))
    {
        let error =
            Diagnostic::plain(format!("the model has no state `{unknown}` that could drift"));
        return Err(error.hint(suggest(unknown, names.iter().map(String::as_str))).into());
    }
    Ok((0..names.len())
        .filter(|&at| wanted.iter().any(|whole| is_part(&names[at], whole)))
        .collect())
}

fn no_solution(model: &Compiled, names: &[String], ending: &Ending) -> Error {
    let line = |&row: &usize| match row.checked_sub(model.outputs.balances.len()) {
        Some(at) => format!(
            "`{}` is off by {}",
            model.outputs.results[at].name,
            brief(ending.residuals[row])
        ),
        None => format!("`{}` still changes, by {}", names[row], brief(ending.residuals[row])),
    };
    let lines: Vec<_> = ending.left_over.iter().take(12).map(line).collect();
    let hint = "free a param for each condition, widen a range, let a state `--drift`, or start nearer with `initial` and `--set`";
    let error = Diagnostic::plain(format!(
        "no steady state was found; this is left over:\n{}",
        lines.join("\n")
    ))
    .hint(hint);
    Error::new(ErrorKind::Run, &error, model.sources())
}

/// The state of the model as it is written, with these values.
fn saved(
    mut document: Document,
    options: &Options,
    trials: &Trials,
    values: &[f64],
    looked_at: &Compiled,
) -> Result<SavedState, Error> {
    let params = trials.names.iter().zip(&values[looked_at.outputs.balances.len()..]);
    let own = params.fold(Options::new(), |own, (name, &value)| own.set(name, exact(value)));
    document.apply(&own, &mut Report::default());
    let options =
        Options { params: [&options.params[..], &own.params].concat(), ..options.clone() };
    let model = document.compile(
        &options,
        &Requests { state: true, ..Requests::default() },
        Report::default(),
    )?;
    // The two have other slots, but give them the same names.
    let parts: rustc_hash::FxHashMap<_, _> = model
        .outputs
        .carried
        .iter()
        .map(|part| ((part.section as u8, &part.name), &part.slots))
        .collect();
    let same = looked_at.outputs.carried.iter().filter_map(|part| {
        Some(part.slots.iter().zip(*parts.get(&(part.section as u8, &part.name))?))
    });
    let same: rustc_hash::FxHashMap<_, _> = same.flatten().collect();
    let mut run = Run::start(&model)?;
    run.start_over(
        writes(looked_at, values)
            .into_iter()
            .filter_map(|(slot, value)| Some((**same.get(&slot)?, value)))
            .collect(),
    )?;
    run.state()
}

pub fn trim(written: Document, options: &Options, goal: &TrimGoal) -> Result<Trimmed, Error> {
    if written.from.is_some() {
        return Err(Diagnostic::plain(
            "`trim` looks at a model's first row, so it takes no saved state",
        )
        .hint("leave out `--from`")
        .into());
    }
    let (mut document, mut conditions) = (written.clone(), Vec::new());
    for condition in &goal.conditions {
        let residual = document.flag_text("--where", &residual_of(condition)?);
        conditions.push((crate::syntax::document::Text::new(condition, residual.span), residual));
    }
    document.edits.results = Some(conditions);
    document.item = document
        .item
        .with("expect", None)
        .with("record", Some(Item::List(document.item.span(), [].into())));
    let requests = Requests { analysis: Some(Analysis::Trim), state: true, ..Requests::default() };
    let mut trials = Trials::new(document, options, requests, &goal.free)?;
    let run = trials.start(&trials.starts())?;
    let model = run.model.clone();
    check_states(&model, "trimmed")?;
    run.inspect()?;
    let balances = &model.outputs.balances;
    let unknown = |balance: &Balance| {
        let [lower, upper] = balance.limits.map_or([f64::NEG_INFINITY, f64::INFINITY], |limits| {
            limits.map(|limit| run.get(limit, 0))
        });
        Unknown { start: run.slot(balance.slot), lower, upper }
    };
    let unknowns: Vec<_> = balances.iter().map(unknown).collect();
    let names = [balance_names(&model), trials.names.clone()].concat();
    let mut problem = TrimProblem {
        unknowns: [unknowns, trials.unknowns.clone()].concat(),
        trials,
        balances: balances.len(),
    };
    let mut drifting = drifting_balances(&names[..balances.len()], &goal.drifting)?;

    let failed = || {
        Error::input("the model fails, or has a rate that is not finite, wherever `trim` starts it")
    };
    let mut ending = problem.search(&drifting)?.ok_or_else(failed)?;
    let mut warnings = std::mem::take(&mut problem.trials.warnings);
    // A position that nothing reads cannot stand still at a speed that the conditions ask for.
    let unread: Vec<_> = (0..balances.len())
        .filter(|&at| !balances[at].is_read && !drifting.contains(&at))
        .collect();
    if !(ending.left_over.is_empty() || unread.is_empty() || unread.len() == balances.len())
        && let Some(moving) = problem.search(&[&drifting[..], &unread].concat())?
    {
        let moves: Vec<_> =
            unread.iter().copied().filter(|&at| moving.residuals[at].abs() > TOLERANCE).collect();
        // With no condition that asks for motion, the user is told which state to let drift.
        if goal.conditions.is_empty() {
            let left_over = [&moving.left_over[..], &moves].concat();
            return Err(no_solution(&model, &names, &Ending { left_over, ..moving }));
        }
        warnings.push(format!(
            "warning: {} cannot stand still, and nothing reads it, so it is left to drift",
            listed(moves.iter().map(|&at| &names[at]))
        ));
        drifting.extend(unread);
        ending = moving;
    }
    if !ending.left_over.is_empty() {
        return Err(no_solution(&model, &names, &ending));
    }
    ending.undetermined.retain(|&at| {
        !drifting.contains(&at) && balances.get(at).is_none_or(|balance| !balance.is_inner)
    });
    let open = listed(ending.undetermined.iter().map(|&at| &names[at]));
    if ending.undetermined.iter().any(|&at| at >= balances.len()) {
        let (unknowns, equations) = (
            counted(names.len() - drifting.len(), "unknown"),
            counted(ending.rank, "independent equation"),
        );
        let error = Diagnostic::plain(format!(
            "there are too many unknowns: {unknowns} for {equations}, which leaves {open} open"
        ));
        return Err(error.hint("free fewer params, or add a `--where`").into());
    }
    if !open.is_empty() {
        warnings.push(format!(
            "warning: many steady states exist, which differ in {open}; `--where` picks one"
        ));
    }
    let state = saved(written, options, &problem.trials, &ending.values, &model)?;
    let run = problem.row(&ending.values)?;
    let inputs = run.model.inputs();
    let states = run
        .model
        .system
        .symbols
        .elements(SymbolRole::State)
        .into_iter()
        .map(|(name, slot)| (name, run.slot(slot) + 0.0))
        .collect();
    Ok(Trimmed {
        states,
        params: problem.trials.by_name(ending.values[balances.len()..].iter().copied()),
        drifting: drifting.iter().map(|&at| (names[at].clone(), ending.residuals[at])).collect(),
        warnings,
        state,
        inputs,
    })
}
