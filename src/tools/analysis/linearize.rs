//! Linearises a model on one row, and says where the matrices do not hold.

use nalgebra::DMatrix;

use super::sides::{Corner, Mismatch, Motion, checked_slopes};
use super::slides::{constrain, find_slides, share_slopes};
use crate::compiler::model::{Analysis, LinkTiming, Requests, SymbolRole};
use crate::foundation::diagnostic::{Diagnostic, Report};
use crate::foundation::syntax::number::{brief, exact};
use crate::ir::{Origin, Space};
use crate::language::nodes::NodeId;
use crate::runtime::sim::linear::{OperatingPoint, operating_point};
use crate::runtime::sim::{Compiled, Document, Error, ErrorKind, Options, Run};

/// The matrices are dense, and so is the search for their eigenvalues.
pub(super) const MOST_STATES: usize = 2000;
/// Of the rows that differ on one side, so many are looked at, and so many places are shown.
const MOST_ROWS: usize = 50;
const MOST_PLACES: usize = 4;

/// `x' = a x + b u`, `y = c x + d u`, for small changes around one row.
#[derive(Clone)]
pub struct Linear {
    pub a: DMatrix<f64>,
    pub b: DMatrix<f64>,
    pub c: DMatrix<f64>,
    pub d: DMatrix<f64>,
}

impl Linear {
    fn of(jacobian: &DMatrix<f64>, states: usize) -> Self {
        // Adding 0 turns -0 into 0.
        Self {
            a: jacobian.view_range(..states, ..states).add_scalar(0.0),
            b: jacobian.view_range(..states, states..).add_scalar(0.0),
            c: jacobian.view_range(states.., ..states).add_scalar(0.0),
            d: jacobian.view_range(states.., states..).add_scalar(0.0),
        }
    }

    fn slope(&self, row: usize, column: usize) -> f64 {
        let states = self.a.nrows();
        match (row.checked_sub(states), column.checked_sub(states)) {
            (None, None) => self.a[(row, column)],
            (None, Some(input)) => self.b[(row, input)],
            (Some(output), None) => self.c[(output, column)],
            (Some(output), Some(input)) => self.d[(output, input)],
        }
    }

    /// As it is on another side. A jump stands in as a large change of the slope.
    fn with<'a>(&self, mismatches: impl IntoIterator<Item = &'a Mismatch>) -> Self {
        let states = self.a.nrows();
        let mut other = self.clone();
        for &Mismatch { row, column, corner } in mismatches {
            let entry = match (row.checked_sub(states), column.checked_sub(states)) {
                (None, None) => &mut other.a[(row, column)],
                (None, Some(input)) => &mut other.b[(row, input)],
                (Some(output), None) => &mut other.c[(output, column)],
                (Some(output), Some(input)) => &mut other.d[(output, input)],
            };
            *entry = match corner {
                Corner::Kink(slope) => slope,
                Corner::Jump | Corner::Steep => 2.0 * entry.abs() + 1.0,
            };
        }
        other
    }
}

/// A row of the matrices that does not hold on one side, and the nodes that may be why.
struct CorneredRow {
    mismatches: Vec<Mismatch>,
    places: Vec<Origin>,
}

pub struct Linearization {
    pub run: Run,
    pub linear: Linear,
    pub states: Vec<String>,
    /// All but those of [`Self::corners`].
    pub warnings: Vec<String>,
    /// For each side that differs from the matrices.
    other_sides: Vec<Vec<CorneredRow>>,
}

/// Refuses a model whose states are no plain vector of at most this length.
pub(super) fn check_states(model: &Compiled, most: usize, done: &str) -> Result<(), Error> {
    let states = model.system.symbols.all_states();
    if states.iter().any(|&(_, slot)| model.program.place(slot).space == Space::Agent) {
        let error =
            Diagnostic::plain(format!("a model whose agents have integrators cannot be {done}"));
        return Err(error.hint("write one agent's signals as the model's own").into());
    }
    if model.program.states.len() > most {
        return Err(Error::input(format!(
            "a model with more states than the limit of {most} cannot be {done}"
        )));
    }
    Ok(())
}

/// A warning that points at the first of some nodes, and marks the others. `message` gets that one's name.
fn warning_at(model: &Compiled, places: &[Origin], message: impl Fn(&str) -> String) -> Diagnostic {
    let design = &model.design;
    let mut nodes = places.iter().filter(|&&origin| origin != Origin::NONE);
    let placed = |origin: &Origin| {
        let node = design.node(NodeId(origin.0));
        let name = format!("`{}`", design.full_name(node.unit));
        design.in_context(Diagnostic::warning(node.span, message(&name)), node.scope)
    };
    let unplaced = || Diagnostic { is_warning: true, ..Diagnostic::plain(message("the model")) };
    let mut warning = nodes.next().map_or_else(unplaced, placed);
    // The lines of a built-in block would only distract.
    warning.notes.retain(|note| note.0.source != 0);
    for span in nodes.filter_map(|origin| placed(origin).span) {
        let is_new = warning.span != Some(span) && warning.notes.iter().all(|note| note.0 != span);
        if is_new && warning.notes.len() + 1 < MOST_PLACES {
            warning = warning.note(span, "this switches here too");
        }
    }
    warning
}

impl Linearization {
    /// What a row or a column stands for. `side` is 0 for a column, and 1 for a row.
    fn name(&self, side: usize, at: usize) -> String {
        let model = &self.run.model;
        let ports = &model.outputs.linear_names[side];
        let Some(port) = at.checked_sub(self.states.len()) else {
            return format!("{}`{}`", ["", "the rate of "][side], self.states[at]);
        };
        let Some(link) = port.checked_sub(ports.len()) else { return format!("`{}`", ports[port]) };
        let unit = model.design.node(model.outputs.links[link].0).unit;
        format!("what {} `{}`", ["comes from", "goes into"][side], model.design.full_name(unit))
    }

    fn describe(&self, row: &CorneredRow) -> Result<Diagnostic, Error> {
        let model = &self.run.model;
        let rank = |mismatch: &&Mismatch| match mismatch.corner {
            Corner::Steep => 0,
            Corner::Jump => 1,
            Corner::Kink(_) => 2,
        };
        let worst = row.mismatches.iter().min_by_key(rank).expect("the row differs");
        let output = self.name(1, worst.row);
        let input = self.name(0, worst.column);
        let time = brief(self.run.time());
        let message = |place: &str| match worst.corner {
            Corner::Kink(slope) => format!(
                "at t = {time}, {place} is on a kink: the slope of {output} with {input} is taken as {}, but is {} on the other side",
                brief(self.linear.slope(worst.row, worst.column)),
                brief(slope + 0.0)
            ),
            Corner::Jump => format!(
                "at t = {time}, {place} is on a jump: {output} differs on its two sides, and the linear model leaves that out"
            ),
            Corner::Steep => format!(
                "at t = {time}, {place} makes the slope of {output} with {input} a number that is not finite"
            ),
        };
        let hint = "choose an operating point beside it with `--at`, `--set` or `--from`, or say with `steady` what stands in for it";
        let warning = warning_at(model, &row.places, message).hint(hint);
        if worst.corner == Corner::Steep {
            let error = Diagnostic { is_warning: false, ..warning };
            return Err(Error::new(ErrorKind::Run, &error, model.sources()));
        }
        Ok(warning)
    }

    /// A warning for each kink or jump that the point lies on, if the model of its other side `matters`.
    pub fn corners(&self, matters: impl Fn(&Linear) -> bool) -> Result<Vec<String>, Error> {
        let mut found: Vec<Diagnostic> = Vec::new();
        for side in &self.other_sides {
            if !matters(&self.linear.with(side.iter().flat_map(|row| &row.mismatches))) {
                continue;
            }
            for (number, row) in side.iter().enumerate() {
                let is_last_chance = found.is_empty() && number + 1 == side.len().min(MOST_ROWS);
                if number < MOST_ROWS
                    && (is_last_chance || matters(&self.linear.with(&row.mismatches)))
                {
                    let warning = self.describe(row)?;
                    if found.iter().all(|other| other.span != warning.span) {
                        found.push(warning);
                    }
                }
            }
        }
        Ok(found.iter().map(|warning| warning.render(self.run.model.sources())).collect())
    }
}

/// How a small change reaches each variable. A link that carries a count or a mode stays still.
fn motions(point: &OperatingPoint, timings: &[(NodeId, LinkTiming)]) -> Vec<Motion> {
    let links = timings.len();
    let equations = point.equations;
    let first_link = equations.variables.len() - links;
    // Each link's output follows its input, as each unknown follows its formula.
    let sources = &equations.rows[equations.roots() - links..];
    let mut readers = vec![Vec::new(); equations.cells.len()];
    for cell in 0..equations.cells.len() {
        point.operands(cell).for_each(|operand| readers[operand].push(cell));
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
    let of_link = |(at, (_, timing)): (usize, &(NodeId, LinkTiming))| match timing {
        _ if !moves[first_link + at] => Motion::Still,
        LinkTiming::Samples(0.0, _) => Motion::Holding(sources[at]),
        _ => Motion::Free,
    };
    std::iter::repeat_n(Motion::Free, first_link)
        .chain(timings.iter().enumerate().map(of_link))
        .collect()
}

fn limit_warnings(run: &Run) -> Vec<String> {
    let states = run.model.system.symbols.elements(SymbolRole::State);
    let names: rustc_hash::FxHashMap<_, _> =
        states.iter().map(|(name, slot)| (*slot, name)).collect();
    let mut pinned = Vec::new();
    let mut resting = Vec::new();
    for limited in &run.model.outputs.linear_limits {
        if run.get(limited.is_pinned, 0) != 0.0 {
            pinned.push(names[&limited.slot]);
        } else if run.get(limited.is_at_limit, 0) != 0.0 && run.get(limited.rate, 0) == 0.0 {
            resting.push(names[&limited.slot]);
        }
    }
    let mut warnings = Vec::new();
    if !pinned.is_empty() {
        let pinned = super::listed(pinned);
        warnings.push(format!(
            "warning: {pinned} is pinned at its limit, so no small change moves it off there"
        ));
    }
    if !resting.is_empty() {
        let resting = super::listed(resting);
        warnings.push(format!("warning: {resting} is at its limit, so the answer holds only for changes that lead away from there"));
    }
    warnings
}

/// Takes each rounding to wide steps, such as a gear's number, for constant. Returns their places,
/// if that changes a slope.
fn hold_coarse_roundings(point: &mut OperatingPoint) -> Vec<Origin> {
    /// A step may be this wide, in the units of a state or an input, and still count as fine.
    const WIDEST_FINE_STEP: f64 = 0.101;
    let passed_on = point.jacobian(&point.values);
    let coarse = point.smooth_roundings(WIDEST_FINE_STEP);
    if coarse.is_empty() || point.jacobian(&point.values) == passed_on {
        return Vec::new();
    }
    coarse.into_iter().map(|cell| point.equations.cells[cell].origin).collect()
}

/// A run that has come to the time `until`.
pub(super) fn run_for_analysis(
    mut document: Document,
    options: &Options,
    requests: &Requests,
    until: f64,
) -> Result<Run, Error> {
    let mut report = Report::default();
    document.apply(&Options::new().until(exact(until)), &mut report);
    let model = document.compile(options, requests, report)?;
    check_states(&model, MOST_STATES, "linearised")?;
    Run::start(&model)
}

/// The model runs to the time `at` first. Without one, its first row is taken.
pub fn linearize(
    mut document: Document,
    options: &Options,
    ports: [&[String]; 2],
    at: Option<f64>,
    analysis: Analysis,
) -> Result<Linearization, Error> {
    let first = document.from.as_ref().map_or(0.0, |state| state.t);
    let flags =
        if analysis == Analysis::OpenLoop { ["--loop"; 2] } else { ["--inputs", "--outputs"] };
    let [inputs, outputs] = [0, 1]
        .map(|side| ports[side].iter().map(|name| document.flag_text(flags[side], name)).collect());
    let requests = Requests {
        linear: Some((inputs, outputs)),
        analysis: Some(analysis),
        ..Requests::default()
    };
    let mut run = run_for_analysis(document, options, &requests, at.unwrap_or(first))?;
    let model = run.model.clone();
    while !run.is_finished() {
        run.advance_to(f64::INFINITY, &mut ())?;
    }
    if run.row() < model.outputs.last_row {
        let error =
            Diagnostic::plain(format!("`stop_when` ends the run at t = {}", exact(run.time())));
        return Err(error.hint("give `--at` that time or an earlier one").into());
    }
    let is_constrained = run.is_constrained();
    run.write(model.outputs.steady.map(|steady| (steady, 0, 1.0)))?;
    let states = model.system.symbols.elements(SymbolRole::State);
    let states: Vec<_> = states.into_iter().map(|state| state.0).collect();

    let mut point = operating_point(&model, &mut run)?;
    let slides = find_slides(&mut point, states.len(), model.clock.dt);
    let share_slopes = share_slopes(&mut point, &slides);
    // A margin must hold for every loop that a rounding closes, but the matrices are of small changes.
    point.smooth_roundings(f64::INFINITY);
    let coarse =
        if analysis == Analysis::Matrices { hold_coarse_roundings(&mut point) } else { Vec::new() };
    let motions = motions(&point, &model.outputs.links);
    let mut checked = checked_slopes(&mut point, &motions);
    let tied = constrain(&mut checked.jacobian, &slides, &share_slopes);
    let time = exact(run.time());
    let failure = |message: &str| {
        let error = Diagnostic::plain(format!("at t = {time} {message}"));
        Error::new(ErrorKind::Run, &error.hint("choose another time with `--at`"), model.sources())
    };
    let tied = tied.ok_or_else(|| {
        failure("several switches hold the same states, with forces that are not determined")
    })?;

    let mut warnings = model.warnings().to_vec();
    warnings.extend(model.outputs.linear_cuts.iter().map(|cut| {
        format!("warning: {} counts as constant, so the path through it is left out", cut.name)
    }));
    warnings.extend(limit_warnings(&run));
    if !coarse.is_empty() {
        let message =
            |place: &str| format!("{place} rounds to wide steps, so it counts as constant");
        let hint = "to have small changes passed on, use `quantize`";
        warnings.push(warning_at(&model, &coarse, message).hint(hint).render(model.sources()));
    }
    for (slide, &state) in slides.iter().zip(&tied) {
        let message = |place: &str| {
            format!(
                "at t = {time}, {place} is on a jump that holds the states, so no small change moves `{}` by itself",
                states[state]
            )
        };
        let hint =
            "for the free motion, choose another operating point with `--at`, `--set` or `--from`";
        warnings
            .push(warning_at(&model, &[slide.origin], message).hint(hint).render(model.sources()));
    }
    let is_pinned =
        model.outputs.linear_limits.iter().any(|limit| run.get(limit.is_at_limit, 0) != 0.0);
    if is_constrained && slides.is_empty() && !is_pinned {
        return Err(failure(
            "a state rests on the surface of a switch, where it has no linear model",
        ));
    }

    let mut other_sides = Vec::new();
    for side in &mut checked.disagreements {
        side.mismatches.sort_by_key(|mismatch| mismatch.row);
        let rows = side.mismatches.chunk_by(|a, b| a.row == b.row).enumerate();
        let cornered = |(number, row): (usize, &[Mismatch])| CorneredRow {
            mismatches: row.to_vec(),
            places: if number < MOST_ROWS { side.places(&point, row[0].row) } else { Vec::new() },
        };
        other_sides.push(rows.map(cornered).collect());
    }
    let linear = Linear::of(&checked.jacobian, states.len());
    let found = Linearization { run, linear, states, warnings, other_sides };
    if let Some(at) = checked.jacobian.iter().position(|slope| !slope.is_finite()) {
        // This names the place, if a switch is why.
        found.corners(|_| true)?;
        let output = found.name(1, at % checked.jacobian.nrows());
        let input = found.name(0, at / checked.jacobian.nrows());
        return Err(failure(&format!("{output} has a slope that is not finite, with {input}")));
    }
    Ok(found)
}
