//! Linearises a model on one row, and says where the matrices do not hold.

use nalgebra::{Complex, DMatrix};
use rustc_hash::FxHashMap;

use super::sides::{Corner, Disagreement, Mismatch, Motion, are_same_slope, checked_slopes};
use super::slides::{Constrained, constrain, find_slides, root_values, share_slopes};
use super::{check_model, listed, warning_at};
use crate::compiler::model::{Analysis, LinkTiming, Requests, SymbolRole};
use crate::foundation::diagnostic::{Diagnostic, Report, Warning};
use crate::foundation::syntax::number::{brief, exact};
use crate::ir::Origin;
use crate::language::nodes::NodeId;
use crate::runtime::sim::linear::{
    Entry, OperatingPoint, SparseMatrix, eigenvalues, operating_point,
};
use crate::runtime::sim::{Document, Engine, Error, ErrorKind, Options, Run};

/// The most states of matrices that are dense, as are those that `linearize` prints.
pub(super) const MOST_DENSE_STATES: usize = 2000;
/// The most states of a sparse Jacobian, and its most entries, which a dense one has room in.
const MOST_STATES: usize = 100_000;
const MOST_SLOPES: usize = 2 * MOST_DENSE_STATES * MOST_DENSE_STATES;
/// Of the rows that differ on one side, so many are looked at.
const MOST_ROWS: usize = 50;
/// The states are on a switch's surface if they would reach it within this share of `dt`.
const WITHIN_REACH: f64 = 1e-6;
/// A rounding's step may be this wide, in the units of a state or an input, and still count as fine.
const WIDEST_FINE_STEP: f64 = 0.101;

const ANOTHER_POINT: &str = "choose an operating point beside it with `--at`, `--set` or `--from`, or say with `steady` what stands in for it";

/// `x' = a x + b u`, `y = c x + d u`, for small changes around one row.
pub struct StateSpace {
    pub a: DMatrix<f64>,
    pub b: DMatrix<f64>,
    pub c: DMatrix<f64>,
    pub d: DMatrix<f64>,
}

/// A row of the Jacobian that does not hold on one side, and the nodes that may be why.
struct CorneredRow {
    mismatches: Vec<Mismatch>,
    places: Vec<Origin>,
}

pub struct Linearization {
    pub run: Run,
    /// The slopes of the rates and then the outputs, with the states and then the inputs. Any links
    /// are the last outputs and inputs.
    pub(super) jacobian: SparseMatrix,
    pub states: Vec<String>,
    /// All but those of [`Self::corners`].
    pub warnings: Vec<Warning>,
    /// For each side that differs from the Jacobian.
    other_sides: Vec<Vec<CorneredRow>>,
}

impl Linearization {
    pub fn state_space(&self) -> StateSpace {
        let states = self.states.len();
        let all = self.jacobian.dense();
        StateSpace {
            a: all.view_range(..states, ..states).into_owned(),
            b: all.view_range(..states, states..).into_owned(),
            c: all.view_range(states.., ..states).into_owned(),
            d: all.view_range(states.., states..).into_owned(),
        }
    }

    /// Those of the states, from the greatest real part down.
    pub fn eigenvalues(&self) -> Result<Vec<Complex<f64>>, Error> {
        let states = Vec::from_iter(0..self.states.len());
        eigenvalues(&self.jacobian.select(&states, &states), &self.run.model.options)
    }

    /// The name of an input or an output among `ports`, or of the link that follows them. `verb` leads to that.
    fn port_name(&self, ports: &[String], port: usize, verb: &str) -> String {
        let model = &self.run.model;
        let Some(link) = port.checked_sub(ports.len()) else { return format!("`{}`", ports[port]) };
        let unit = model.design.node(model.outputs.linear.links[link].0).unit;
        format!("what {verb} `{}`", model.design.full_name(unit))
    }

    fn row_name(&self, row: usize) -> String {
        let [_, outputs] = &self.run.model.outputs.linear.names;
        match row.checked_sub(self.states.len()) {
            Some(port) => self.port_name(outputs, port, "goes into"),
            None => format!("the rate of `{}`", self.states[row]),
        }
    }

    fn column_name(&self, column: usize) -> String {
        let [inputs, _] = &self.run.model.outputs.linear.names;
        match column.checked_sub(self.states.len()) {
            Some(port) => self.port_name(inputs, port, "comes from"),
            None => format!("`{}`", self.states[column]),
        }
    }

    /// The Jacobian as it is on another side. A jump stands in as a large change of the slope.
    fn other_side<'a>(&self, mismatches: impl IntoIterator<Item = &'a Mismatch>) -> SparseMatrix {
        self.jacobian.with(mismatches.into_iter().map(|&Mismatch { row, column, corner }| {
            let value = match corner {
                Corner::Kink(slope) => slope,
                Corner::Jump | Corner::Steep => 2.0 * self.jacobian.get(row, column).abs() + 1.0,
            };
            Entry { row, column, value }
        }))
    }

    /// A slope with no bound is an error.
    fn describe(&self, row: &CorneredRow) -> Result<Diagnostic, Error> {
        let model = &self.run.model;
        let rank = |mismatch: &&Mismatch| match mismatch.corner {
            Corner::Steep => 0,
            Corner::Jump => 1,
            Corner::Kink(_) => 2,
        };
        let worst = row.mismatches.iter().min_by_key(rank).expect("the row differs");
        let output = self.row_name(worst.row);
        let input = self.column_name(worst.column);
        let time = brief(self.run.time());
        let message = |place: &str| match worst.corner {
            Corner::Kink(slope) => format!(
                "at t = {time}, {place} is on a kink: the slope of {output} with {input} is taken as {}, but is {} on the other side",
                brief(self.jacobian.get(worst.row, worst.column)),
                brief(slope)
            ),
            Corner::Jump => format!(
                "at t = {time}, {place} is on a jump: {output} differs on its two sides, and the linear model leaves that out"
            ),
            Corner::Steep => format!(
                "at t = {time}, {place} makes the slope of {output} with {input} a number that is not finite"
            ),
        };
        let warning = warning_at(model, &row.places, message).hint(ANOTHER_POINT);
        if worst.corner == Corner::Steep {
            let error = Diagnostic { is_warning: false, ..warning };
            return Err(Error::new(ErrorKind::Run, &error, model.sources()));
        }
        Ok(warning)
    }

    /// A warning for each kink or jump that the point lies on, if the Jacobian of its other side `matters`.
    pub fn corners(
        &self,
        mut matters: impl FnMut(&SparseMatrix) -> Result<bool, Error>,
    ) -> Result<Vec<Warning>, Error> {
        let mut found: Vec<Diagnostic> = Vec::new();
        for side in &self.other_sides {
            if !matters(&self.other_side(side.iter().flat_map(|row| &row.mismatches)))? {
                continue;
            }
            let rows = &side[..side.len().min(MOST_ROWS)];
            for (number, row) in rows.iter().enumerate() {
                // The rows may matter only together.
                let is_last_chance = found.is_empty() && number + 1 == rows.len();
                let described = self.describe(row);
                if let Ok(warning) = &described
                    && found.iter().any(|other| other.span == warning.span)
                {
                    continue;
                }
                if is_last_chance || matters(&self.other_side(&row.mismatches))? {
                    found.push(described?);
                }
            }
        }
        Ok(found
            .into_iter()
            .map(|found| Warning::quoting(found, self.run.model.sources()))
            .collect())
    }

    fn refuse_infinite_slopes(&self) -> Result<(), Error> {
        let Some(entry) = self.jacobian.entries().iter().find(|entry| !entry.value.is_finite())
        else {
            return Ok(());
        };
        // This names the place, if a switch is why.
        self.corners(|_| Ok(true))?;
        let output = self.row_name(entry.row);
        let input = self.column_name(entry.column);
        Err(failure(&self.run, &format!("{output} has a slope that is not finite, with {input}")))
    }
}

/// An error for what is so on the row of a run.
fn failure(run: &Run, message: &str) -> Error {
    let error = Diagnostic::plain(format!("at t = {} {message}", exact(run.time())));
    Error::new(ErrorKind::Run, &error.hint("choose another time with `--at`"), run.model.sources())
}

/// Refuses equations whose Jacobian would fill the memory.
pub(super) fn refuse_dense(point: &OperatingPoint) -> Result<(), Error> {
    if point.has_more_slopes_than(MOST_SLOPES) {
        return Err(Error::input(format!(
            "a model in which most states act on each other may have no more than the limit of {MOST_DENSE_STATES} states"
        )));
    }
    Ok(())
}

/// How a small change reaches each variable. A link that carries a count or a mode stays still.
fn motions(point: &OperatingPoint, links: &[(NodeId, LinkTiming)]) -> Vec<Motion> {
    let equations = point.equations;
    let first_link = equations.variables.len() - links.len();
    let mut motions = vec![Motion::Free; first_link];
    if links.is_empty() {
        return motions;
    }
    // Each link's output follows its input, as each unknown follows its formula.
    let sources = &equations.rows[equations.root_cells().len() - links.len()..];
    let mut readers = vec![Vec::new(); equations.cells.len()];
    for cell in 0..equations.cells.len() {
        for operand in point.operands(cell) {
            readers[operand].push(cell);
        }
    }
    for (at, &source) in sources.iter().enumerate() {
        readers[source].push(first_link + at);
    }
    let mut moves = vec![false; equations.cells.len()];
    let mut waiting: Vec<_> = (0..first_link).collect();
    while let Some(cell) = waiting.pop() {
        if !std::mem::replace(&mut moves[cell], true) {
            waiting.extend(&readers[cell]);
        }
    }
    for (at, (_, timing)) in links.iter().enumerate() {
        motions.push(match timing {
            _ if !moves[first_link + at] => Motion::Still,
            LinkTiming::Samples(0.0, _) => Motion::Holding(sources[at]),
            _ => Motion::Free,
        });
    }
    motions
}

fn limit_warnings(run: &Run) -> Vec<Warning> {
    let states = run.model.system.symbols.elements(SymbolRole::State);
    let names: FxHashMap<_, _> = states.iter().map(|(name, slot)| (*slot, name)).collect();
    let mut pinned = Vec::new();
    let mut resting = Vec::new();
    for limited in &run.model.outputs.linear.limits {
        if run.get(limited.is_pinned, 0) != 0.0 {
            pinned.push(names[&limited.slot]);
        } else if run.get(limited.is_at_limit, 0) != 0.0 && run.get(limited.rate, 0) == 0.0 {
            resting.push(names[&limited.slot]);
        }
    }
    let mut warnings = Vec::new();
    if !pinned.is_empty() {
        let pinned = listed(pinned);
        warnings.push(Warning::new(format!(
            "{pinned} is pinned at its limit, so no small change moves it off there"
        )));
    }
    if !resting.is_empty() {
        let resting = listed(resting);
        warnings.push(Warning::new(format!("{resting} is at its limit, so the answer holds only for changes that lead away from there")));
    }
    warnings
}

/// Takes each rounding to wide steps, such as a gear's number, for constant. Returns their places,
/// if that changes a slope.
fn hold_coarse_roundings(point: &mut OperatingPoint) -> Vec<Origin> {
    let passed_on = point.jacobian(&point.values);
    let coarse = point.smooth_roundings(WIDEST_FINE_STEP);
    if coarse.is_empty() {
        return Vec::new();
    }
    let held = point.jacobian(&point.values);
    let is_same = |(row, column)| are_same_slope(held.get(row, column), passed_on.get(row, column));
    if held.places_with(&passed_on).into_iter().all(is_same) {
        return Vec::new();
    }
    coarse.into_iter().map(|cell| point.equations.cells[cell].origin).collect()
}

fn cornered_rows(side: &Disagreement, point: &OperatingPoint) -> Vec<CorneredRow> {
    let mut rows = Vec::new();
    for mismatches in side.mismatches.chunk_by(|a, b| a.row == b.row) {
        let is_shown = rows.len() < MOST_ROWS;
        let places = if is_shown { side.places(point, mismatches[0].row) } else { Vec::new() };
        rows.push(CorneredRow { mismatches: mismatches.to_vec(), places });
    }
    rows
}

/// A run on its first row, which ends at the time `until`.
pub(super) fn run_for_analysis(
    mut document: Document,
    options: &Options,
    requests: &Requests,
    until: f64,
) -> Result<Run, Error> {
    let mut report = Report::default();
    document.apply(&Options::new().until(exact(until)), &mut report);
    let model = document.compile(options, requests, report)?;
    let is_dense = requests.analysis == Some(Analysis::Matrices);
    check_model(&model, if is_dense { MOST_DENSE_STATES } else { MOST_STATES }, "linearised")?;
    Run::start(&model)
}

/// A run that has come to the time `at`.
fn run_to(
    mut document: Document,
    options: &Options,
    ports: [&[String]; 2],
    at: Option<f64>,
    analysis: Analysis,
) -> Result<Run, Error> {
    let mut texts = |flag: &str, names: &[String]| {
        let flag = if analysis == Analysis::OpenLoop { "--loop" } else { flag };
        names.iter().map(|name| document.flag_text(flag, name)).collect()
    };
    let requests = Requests {
        linear: Some((texts("--inputs", ports[0]), texts("--outputs", ports[1]))),
        analysis: Some(analysis),
        ..Requests::default()
    };
    let first = match &document.from {
        Some(state) => state.t,
        None => 0.0,
    };
    let mut options = options.clone();
    let until = at.unwrap_or(first);
    // One row does not repay compiling it.
    if until == first {
        options = options.engine(Engine::Interpreter);
    }
    let mut run = run_for_analysis(document, &options, &requests, until)?;
    while !run.is_finished() {
        run.advance_to(f64::INFINITY, &mut ())?;
    }
    if run.row() < run.model.outputs.settings.last_row {
        let message = format!("`stop_when` ends the run at t = {}", exact(run.time()));
        return Err(Diagnostic::plain(message)
            .hint("give `--at` that time or an earlier one")
            .into());
    }
    Ok(run)
}

/// The model runs to the time `at` first. Without one, its first row is taken. `ports` are the names
/// of the inputs, and those of the outputs.
pub fn linearize(
    document: Document,
    options: &Options,
    ports: [&[String]; 2],
    at: Option<f64>,
    analysis: Analysis,
) -> Result<Linearization, Error> {
    let mut run = run_to(document, options, ports, at, analysis)?;
    let mut warnings = run.origin.warnings().to_vec();
    let model = run.model.clone();
    let is_constrained = run.is_constrained();
    run.write(model.outputs.trim.steady.map(|steady| (steady, 0, 1.0)))?;
    let states = model.system.symbols.elements(SymbolRole::State);
    let states: Vec<_> = states.into_iter().map(|(name, _)| name).collect();

    let mut point = operating_point(&model, &mut run)?;
    refuse_dense(&point)?;
    let reach = root_values(&point, states.len()) * (WITHIN_REACH * model.clock.dt);
    let slides = find_slides(&mut point, reach.as_slice());
    let share_slopes = share_slopes(&mut point, &slides);
    // A margin must hold for every loop that a rounding closes, but the matrices are of small changes.
    point.smooth_roundings(f64::INFINITY);
    let coarse =
        if analysis == Analysis::Matrices { hold_coarse_roundings(&mut point) } else { Vec::new() };
    let motions = motions(&point, &model.outputs.linear.links);
    let checked = checked_slopes(&mut point, &motions);
    let Some(Constrained { jacobian, tied }) = constrain(checked.jacobian, &slides, &share_slopes)
    else {
        let message = "several switches hold the same states, with forces that are not determined";
        return Err(failure(&run, message));
    };
    let limits = &model.outputs.linear.limits;
    let is_at_limit = limits.iter().any(|limit| run.get(limit.is_at_limit, 0) != 0.0);
    if is_constrained && slides.is_empty() && !is_at_limit {
        let message = "a state rests on the surface of a switch, where it has no linear model";
        return Err(failure(&run, message));
    }

    for cut in &model.outputs.linear.cuts {
        let name = &cut.name;
        warnings.push(Warning::new(format!(
            "{name} counts as constant, so the path through it is left out"
        )));
    }
    warnings.extend(limit_warnings(&run));
    if !coarse.is_empty() {
        let message =
            |place: &str| format!("{place} rounds to wide steps, so it counts as constant");
        let hint = "to have small changes passed on, use `quantize`";
        let warning = warning_at(&model, &coarse, message).hint(hint);
        warnings.push(Warning::quoting(warning, model.sources()));
    }
    for (slide, &state) in slides.iter().zip(&tied) {
        let message = |place: &str| {
            format!(
                "at t = {}, {place} is on a jump that holds the states, so no small change moves `{}` by itself",
                exact(run.time()),
                states[state]
            )
        };
        let hint =
            "for the free motion, choose another operating point with `--at`, `--set` or `--from`";
        let warning = warning_at(&model, &[slide.origin], message).hint(hint);
        warnings.push(Warning::quoting(warning, model.sources()));
    }

    let other_sides =
        checked.disagreements.iter().map(|side| cornered_rows(side, &point)).collect();
    let found = Linearization { run, jacobian, states, warnings, other_sides };
    found.refuse_infinite_slopes()?;
    Ok(found)
}
