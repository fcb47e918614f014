//! Says which of a finished run's `expect`s held.

use super::Trace;
use super::compare::{Tolerance, compare};
use crate::diagnostic::{Diagnostic, Sources};
use crate::model::read::ast::Claim;
use crate::model::{Monitor, Verdict};
use crate::sim::{Compiled, Error, ErrorKind, Run};
use crate::syntax::document::Text;
use crate::syntax::number::exact;
use crate::syntax::table::Layout;
use crate::syntax::text;

pub struct Broken {
    pub diagnostic: Diagnostic,
    pub time: Option<f64>,
    /// The row whose values tell why.
    pub row: Option<f64>,
    /// The reference of a `trace`, with the columns that differ.
    pub reference: Option<(Trace, Vec<String>)>,
}

impl Broken {
    fn new(monitor: &Monitor, message: String) -> Self {
        Self {
            diagnostic: Diagnostic::error(monitor.span, message),
            time: None,
            row: None,
            reference: None,
        }
    }

    /// Adds the values that the check read where it failed, which takes a run up to there.
    pub fn add_values(
        &mut self,
        model: &std::sync::Arc<Compiled>,
        monitor: &Monitor,
    ) -> Result<(), Error> {
        let Some(row) = self.row.filter(|_| !monitor.witnesses.is_empty()) else { return Ok(()) };
        let mut run = Run::start(model)?;
        run.advance_to(row, &mut ())?;
        run.inspect()?;
        let values = monitor.witnesses.iter().map(|column| {
            format!("{} = {}", column.name, model.brief(column, run.get(column.value, 0)))
        });
        self.diagnostic.message += &format!(", where {}", values.collect::<Vec<_>>().join(", "));
        Ok(())
    }
}

/// Judges a check that was compiled into the run, which must have been inspected.
pub fn of_rows(run: &Run, monitor: &Monitor) -> Option<Broken> {
    let Verdict::Rows { looked, failed, owed, undefined } = monitor.verdict else { return None };
    let [looked, failed, owed, undefined] = [looked, failed, owed, undefined]
        .map(|value| Some(run.get(value, 0)).filter(|&row| row >= 0.0));
    let time = |row: f64| exact(run.model.clock.time(row));
    let (row, message) = match (looked, failed, owed) {
        _ if let Some(row) = undefined.filter(|&row| failed.is_none_or(|failed| row <= failed)) => {
            (row, format!("this read NaN at t = {}", time(row)))
        }
        (None, ..) => {
            let mut broken = Broken::new(
                monitor,
                format!(
                    "this check had no row to look at, or its `whenever` never came true, in a run that ended at t = {}",
                    time(run.row())
                ),
            );
            broken.diagnostic.hint = Some(
                "check `from`, `to` and `until`, and that `whenever` rises at least once".into(),
            );
            return Some(broken);
        }
        (_, Some(row), _) => (
            row,
            match monitor.claim {
                Claim::Never => format!("this became true at t = {}", time(row)),
                Claim::Eventually => format!("this was overdue at t = {}", time(row)),
                _ => format!("this was false at t = {}", time(row)),
            },
        ),
        (_, None, Some(since)) => (
            run.row(),
            format!(
                "this was owed since t = {}, and still was at the end, t = {}",
                time(since),
                time(run.row())
            ),
        ),
        (_, None, None) => return None,
    };
    Some(Broken {
        time: Some(run.model.clock.time(row)),
        row: Some(row),
        ..Broken::new(monitor, message)
    })
}

/// The checks on rows that failed. A run that the user has ended early proves nothing.
pub fn broken_checks(run: &Run) -> impl Iterator<Item = Broken> {
    let monitors = run.model.outputs.monitors.iter().filter(|_| run.is_finished());
    monitors.filter_map(|monitor| of_rows(run, monitor))
}

pub fn read_trace(
    path: &std::path::Path,
    layout: &Layout,
    warnings: &mut Vec<String>,
) -> Result<Trace, Error> {
    read_into(&mut Sources::default(), path, layout, warnings)
}

fn read_into(
    sources: &mut Sources,
    path: &std::path::Path,
    layout: &Layout,
    warnings: &mut Vec<String>,
) -> Result<Trace, Error> {
    let source = text::add(sources, path, text::LARGEST_TABLE)?;
    let (trace, doubts) = Trace::read(source, sources.text(source), layout)
        .map_err(|error| Error::new(ErrorKind::Input, &error, sources))?;
    warnings.extend(doubts.iter().map(|doubt| doubt.render(sources)));
    Ok(trace)
}

/// Judges many runs of one model, with its references read once.
pub struct Judge {
    references: Vec<Option<Result<Trace, Error>>>,
    /// What is doubtful in the references.
    pub warnings: Vec<String>,
}

impl Judge {
    /// A reference that cannot be read fails its own check.
    pub fn new(model: &Compiled, sources: &mut Sources) -> Self {
        let mut warnings = Vec::new();
        let reference = |monitor: &Monitor| match &monitor.verdict {
            Verdict::Trace { file, layout, .. } => {
                let path = model.sources().locate(file.span, file.as_str());
                Some(read_into(sources, &path, layout, &mut warnings))
            }
            Verdict::Rows { .. } => None,
        };
        Self { references: model.outputs.monitors.iter().map(reference).collect(), warnings }
    }

    pub fn with_all_references(self) -> Result<Self, Error> {
        let error = self.references.iter().flatten().find_map(|reference| reference.as_ref().err());
        error.cloned().map_or(Ok(self), Err)
    }

    pub fn needs_trace(&self) -> bool {
        self.references.iter().any(Option::is_some)
    }

    /// The run must have been inspected.
    pub fn failures(&self, run: &Run, trace: Option<&Trace>) -> impl Iterator<Item = Diagnostic> {
        run.model.outputs.monitors.iter().zip(&self.references).filter_map(
            move |(monitor, reference)| match (&monitor.verdict, trace, reference) {
                (&Verdict::Trace { abs, rel, lag, .. }, Some(trace), Some(Ok(reference))) => {
                    let difference = compare(trace, reference, Tolerance::or_usual(abs, rel, lag))
                        .into_iter()
                        .next()?;
                    Some(Diagnostic::error(
                        monitor.span,
                        format!("the trace differs: {}", difference.text),
                    ))
                }
                (_, _, Some(Err(error))) => Some(Diagnostic::error(monitor.span, error.headline())),
                _ => of_rows(run, monitor).map(|broken| broken.diagnostic),
            },
        )
    }

    /// `None` if there are no checks.
    pub fn passes(&self, run: &Run, trace: Option<&Trace>) -> Option<bool> {
        (!self.references.is_empty()).then(|| self.failures(run, trace).next().is_none())
    }
}

pub fn of_trace(
    model: &Compiled,
    monitor: &Monitor,
    file: &Text,
    layout: &Layout,
    tolerance: Tolerance,
    trace: &Trace,
    warnings: &mut Vec<String>,
) -> Result<Option<Broken>, Error> {
    let path = model.sources().locate(file.span, file.as_str());
    if !path.exists() {
        let mut broken =
            Broken::new(monitor, format!("the reference {} does not exist", path.display()));
        broken.diagnostic.hint = Some("write it with `blocktree test --update`".into());
        return Ok(Some(broken));
    }
    let reference = read_trace(&path, layout, warnings)?;
    let differences = compare(trace, &reference, tolerance);
    if differences.is_empty() {
        return Ok(None);
    }
    let lines: Vec<_> =
        differences.iter().take(10).map(|difference| difference.text.as_str()).collect();
    let mut broken = Broken::new(
        monitor,
        format!("the trace differs from {}:\n{}", path.display(), lines.join("\n")),
    );
    broken.diagnostic.hint = (*layout == Layout::default())
        .then(|| "if the change is meant, run `blocktree test --update`".into());
    broken.time =
        differences.iter().filter_map(|difference| difference.time).min_by(f64::total_cmp);
    broken.reference = Some((
        reference,
        differences.into_iter().filter_map(|difference| difference.column).collect(),
    ));
    Ok(Some(broken))
}
