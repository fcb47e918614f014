//! Says which of a finished run's `expect`s held.
//!
//! Most checks are compiled into the model as monitors, which note the row at which they failed;
//! here that is only put into words. A `trace` check compares the run's rows with a reference file.

use std::path::{Path, PathBuf};

use super::Trace;
use super::compare::{Tolerance, compare};
use super::reading::TraceTable;
use crate::compiler::model::{Monitor, ShownId, Verdict};
use crate::foundation::diagnostic::{Diagnostic, FileCache, Sources, Warning};
use crate::foundation::syntax::number::exact;
use crate::foundation::syntax::table::Layout;
use crate::foundation::syntax::text;
use crate::language::read::ast::Claim;
use crate::runtime::sim::{Code, Compiled, Error, ErrorKind, Run};

/// A report lists at most this many of the differences from a reference.
const MOST_DIFFERENCES: usize = 10;

/// What became of one check.
pub enum Judgement {
    Passed,
    Failed(Box<Violation>),
    /// The user ended the run early, or the judge reads no references.
    Skipped,
}

impl Judgement {
    pub fn violation(&self) -> Option<&Violation> {
        match self {
            Self::Failed(violation) => Some(violation),
            Self::Passed | Self::Skipped => None,
        }
    }
}

impl From<Option<Violation>> for Judgement {
    fn from(violation: Option<Violation>) -> Self {
        match violation {
            Some(violation) => Self::Failed(Box::new(violation)),
            None => Self::Passed,
        }
    }
}

/// Why a check failed.
pub struct Violation {
    pub diagnostic: Diagnostic,
    pub time: Option<f64>,
    /// The row whose values tell why.
    pub row: Option<f64>,
    /// The columns that differ from the reference of a `trace` check.
    pub columns: Vec<String>,
    /// The error in that reference, if it exists but cannot be read.
    pub bad_reference: Option<Error>,
}

impl Violation {
    fn new(diagnostic: Diagnostic) -> Self {
        Self { diagnostic, time: None, row: None, columns: Vec::new(), bad_reference: None }
    }

    /// Adds the values that the check reads on the present row of `run`.
    pub(super) fn add_values(&mut self, run: &Run, monitor: &Monitor) {
        let check = run.model.sources().written(monitor.span);
        let values = monitor.witnesses.iter().map(|column| {
            let value = run.get(column.value, 0);
            let brief = run.model.brief(column, value);
            // Rounded to a bound or to a whole number, a value could seem to pass.
            let misleads =
                check.contains(brief.trim_start_matches('-')) || !brief.contains(['.', 'e']);
            let shown = if misleads { run.model.cell(column, value) } else { brief };
            format!("{} = {shown}", column.name)
        });
        self.diagnostic.message += &format!(", where {}", values.collect::<Vec<_>>().join(", "));
    }
}

/// The file that a `trace` check compares with.
struct Reference {
    path: PathBuf,
    trace: Result<Trace, Error>,
    is_missing: bool,
}

/// Judges any number of runs of one model, with its references read once.
pub struct Judge {
    /// One entry for each check.
    references: Vec<Option<Reference>>,
    /// What is doubtful in the references.
    pub warnings: Vec<Warning>,
}

impl Judge {
    /// Reads the references through `cache`. One that cannot be read fails its own check.
    pub fn new(model: &Compiled, cache: &mut FileCache) -> Self {
        let mut sources = Sources::default();
        sources.cache = std::mem::take(cache);
        let mut warnings = Vec::new();
        let reference = |monitor: &Monitor| {
            let Verdict::Trace { file, layout, .. } = &monitor.verdict else { return None };
            let path = model.sources().locate(file.span, file.as_str());
            let trace = read_into(&mut sources, &path, layout, &mut warnings);
            Some(Reference { is_missing: trace.is_err() && !path.exists(), path, trace })
        };
        let references = model.outputs.monitors.iter().map(reference).collect();
        *cache = sources.cache;
        Self { references, warnings }
    }

    /// A judge that skips `trace` checks, and so needs no rows in memory.
    pub fn without_references(model: &Compiled) -> Self {
        let references = model.outputs.monitors.iter().map(|_| None).collect();
        Self { references, warnings: Vec::new() }
    }

    /// Refuses the judge unless every reference could be read.
    pub fn with_all_references(self) -> Result<Self, Error> {
        for reference in self.references.iter().flatten() {
            if let Err(error) = &reference.trace {
                return Err(error.clone());
            }
        }
        Ok(self)
    }

    /// The reference of the check with this number.
    pub fn reference(&self, check: usize) -> Option<&Trace> {
        self.references[check].as_ref()?.trace.as_ref().ok()
    }

    pub fn needs_rows(&self) -> bool {
        self.references.iter().any(Option::is_some)
    }

    /// As [`Judge::verdicts`], with the checks that have failed for good in a run that still goes on.
    pub(super) fn verdicts_so_far(&self, run: &Run, rows: Option<&Trace>) -> Vec<Judgement> {
        let mut verdicts = self.verdicts(run, rows);
        for (verdict, monitor) in verdicts.iter_mut().zip(&run.model.outputs.monitors) {
            if let Verdict::Rows { failed, undefined, .. } = monitor.verdict
                && monitor.claim != Claim::Finally
                && [failed, undefined].iter().any(|&row| run.get(row, 0) >= 0.0)
            {
                *verdict = judge_monitor(run, monitor).into();
            }
        }
        verdicts
    }

    /// The run must have been inspected.
    pub(super) fn verdicts(&self, run: &Run, rows: Option<&Trace>) -> Vec<Judgement> {
        let mut verdicts = Vec::new();
        for (monitor, reference) in run.model.outputs.monitors.iter().zip(&self.references) {
            verdicts.push(match (&monitor.verdict, reference, rows) {
                _ if !run.is_finished() => Judgement::Skipped,
                (Verdict::Rows { .. }, ..) => judge_monitor(run, monitor).into(),
                (_, Some(reference), Some(rows)) => reference.judge(monitor, rows).into(),
                _ => Judgement::Skipped,
            });
        }
        verdicts
    }
}

/// The rows that a compiled check has noted during a run.
pub struct MonitorRows {
    looked: Option<f64>,
    failed: Option<f64>,
    owed: Option<f64>,
    undefined: Option<f64>,
}

impl MonitorRows {
    /// `get` gives the values of a finished run. `None` for a check that is not compiled.
    #[inline]
    pub fn read(monitor: &Monitor, get: impl Fn(ShownId) -> f64) -> Option<Self> {
        let Verdict::Rows { looked, failed, owed, undefined } = monitor.verdict else {
            return None;
        };
        // Each is a row, or -1.
        let row = |value| Some(get(value)).filter(|&row| row >= 0.0);
        Some(Self {
            looked: row(looked),
            failed: row(failed),
            owed: row(owed),
            undefined: row(undefined),
        })
    }

    pub fn have_passed(&self) -> bool {
        self.looked.is_some() && self.failed.or(self.owed).or(self.undefined).is_none()
    }
}

/// Says why a compiled check has failed, if it has.
fn judge_monitor(run: &Run, monitor: &Monitor) -> Option<Violation> {
    let rows = MonitorRows::read(monitor, |value| run.get(value, 0))?;
    if rows.have_passed() {
        return None;
    }
    let MonitorRows { looked, failed, owed, undefined } = rows;
    let time = |row: f64| exact(run.model.clock.time(row));
    let at = |row: f64, message: String| Violation {
        time: Some(run.model.clock.time(row)),
        row: Some(row),
        ..Violation::new(Diagnostic::error(monitor.span, message))
    };

    if let Some(row) = undefined.filter(|&row| failed.is_none_or(|failed| row <= failed)) {
        return Some(at(row, format!("this read NaN at t = {}", time(row))));
    }
    if looked.is_none() {
        let (or, and) = match monitor.claim {
            Claim::Eventually => (
                ", or its `whenever` never came true,",
                ", and that `whenever` rises at least once",
            ),
            _ => ("", ""),
        };
        let end = time(run.row());
        let message =
            format!("this check had no row to look at{or} in a run that ended at t = {end}");
        let hint = format!("check `from`, `to` and `until`{and}");
        return Some(Violation::new(Diagnostic::error(monitor.span, message).hint(hint)));
    }
    if let Some(row) = failed {
        let what = match monitor.claim {
            Claim::Never => "became true",
            Claim::Eventually => "was overdue",
            _ => "was false",
        };
        if row.fract() != 0.0 {
            let [before, after] = [row.floor(), row.ceil()].map(time);
            let message = format!("this {what} between the rows at t = {before} and t = {after}");
            return Some(Violation { row: None, ..at(row, message) });
        }
        return Some(at(row, format!("this {what} at t = {}", time(row))));
    }
    let since = time(owed?);
    let end = time(run.row());
    Some(at(
        run.row(),
        format!(
            "this had to come true from t = {since} on, but had not when the run ended at t = {end}"
        ),
    ))
}

impl Reference {
    fn judge(&self, monitor: &Monitor, rows: &Trace) -> Option<Violation> {
        let Verdict::Trace { layout, abs, rel, lag, own, .. } = &monitor.verdict else {
            return None;
        };
        let tolerance = Tolerance::or_usual(*abs, *rel, *lag);
        let path = self.path.display();
        let report = |message| Diagnostic::error(monitor.span, message);
        let differences = match &self.trace {
            Ok(reference) => compare(rows, reference, tolerance, own),
            Err(_) if self.is_missing => {
                let missing = report(format!("the reference {path} does not exist"));
                return Some(Violation::new(
                    missing.hint("write it with `blocktree test --update`"),
                ));
            }
            Err(error) => {
                let bad_reference = Some(error.clone());
                return Some(Violation {
                    bad_reference,
                    ..Violation::new(report(error.headline()))
                });
            }
        };
        if differences.is_empty() {
            return None;
        }
        let lines: Vec<_> =
            differences.iter().take(MOST_DIFFERENCES).map(|one| &*one.text).collect();
        let mut diagnostic =
            report(format!("the trace differs from {path}:\n{}", lines.join("\n")));
        if *layout == Layout::default() {
            diagnostic = diagnostic.hint("if the change is meant, run `blocktree test --update`");
        }
        Some(Violation {
            time: differences.iter().filter_map(|one| one.time).min_by(f64::total_cmp),
            columns: differences.into_iter().filter_map(|one| one.column).collect(),
            ..Violation::new(diagnostic)
        })
    }
}

/// Reads a trace from a CSV file, and adds what is doubtful in it to `warnings`.
fn read_into(
    sources: &mut Sources,
    path: &Path,
    layout: &Layout,
    warnings: &mut Vec<Warning>,
) -> Result<Trace, Error> {
    let source = text::add(sources, path, text::LARGEST_TABLE)
        .map_err(|error| Error::from(error).with_code(Code::UnreadableFile))?;
    let (table, doubts) = TraceTable::new(source, sources.text(source), layout)
        .map_err(|error| Error::new(ErrorKind::Input, &error, sources))?;
    warnings.extend(doubts.into_iter().map(|doubt| Warning::quoting(doubt, sources)));
    Ok(Trace::of(&table))
}
