//! Tests one model: runs it, judges its checks, draws those that fail, and may renew its references.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::trace::coverage::Coverage;
use super::trace::junit::{Case, Problem, Suite};
use super::trace::outcome::ENDS_ONLY;
use super::trace::verdict::{Judge, Violation};
use super::trace::{CsvWriter, Output, Trace, has_extension, refuse_overwriting};
use super::view::{Figure, PictureFormat};
use crate::compiler::model::{Monitor, Requests, Verdict};
use crate::foundation::diagnostic::{Warning, counted};
use crate::runtime::sim::{Compiled, Error, ErrorKind, Run};

/// A check's text is cut to this length as the name of a case, and to that in a picture's title.
const LONGEST_NAME: usize = 120;
const LONGEST_TITLE: usize = 90;
/// The picture of a failed `trace` check shows at most this many of the columns that differ.
const MOST_PICTURED_COLUMNS: usize = 4;

pub struct Tested {
    pub suite: Suite,
    /// The kind of the error that kept the model from its end.
    pub fault: Option<ErrorKind>,
    pub notes: Vec<String>,
    pub warnings: Vec<Warning>,
    pub coverage: Coverage,
    pub inputs: Vec<PathBuf>,
}

pub struct Tester<'a> {
    /// What the report calls the model.
    pub path: &'a Path,
    /// It starts the names of its pictures, and differs from that of every other model under test.
    pub stem: String,
    /// The folder for pictures of failures, if they are to be drawn.
    pub out: Option<&'a Path>,
    pub updates: bool,
    pub has_coverage: bool,
}

impl Tester<'_> {
    /// `load` compiles the model for some requests.
    pub fn test(&self, load: impl FnOnce(&Requests) -> Result<Arc<Compiled>, Error>) -> Tested {
        let started = Instant::now();
        let suite =
            Suite { name: self.path.display().to_string(), seconds: 0.0, cases: Vec::new() };
        let mut tested = Tested {
            suite,
            fault: None,
            notes: Vec::new(),
            warnings: Vec::new(),
            coverage: Coverage::default(),
            inputs: vec![self.path.to_owned()],
        };
        let requests = Requests { coverage: self.has_coverage, ..Requests::default() };
        if let Err(error) = load(&requests).and_then(|model| self.check(model, &mut tested)) {
            tested.inputs.extend_from_slice(error.files());
            tested.fault = Some(error.kind());
            tested.suite.cases.push(Case {
                name: "loads and runs".into(),
                problem: Some(Problem { is_error: true, text: error.to_string() }),
            });
        }
        tested.suite.seconds = started.elapsed().as_secs_f64();
        tested
    }

    fn check(&self, model: Arc<Compiled>, tested: &mut Tested) -> Result<(), Error> {
        tested.warnings = model.warnings().to_vec();
        tested.inputs = model.inputs();
        let monitors = &model.outputs.monitors;
        if monitors.is_empty() {
            return Ok(());
        }
        let judge = Judge::new(&model, &mut model.sources().cache.clone());
        let mut run = Run::start(&model)?;
        let mut outcome = judge.run(&mut run, ENDS_ONLY, &mut ());
        tested.warnings.extend(outcome.warnings.iter().chain(&judge.warnings).cloned());
        if let Some(fault) = outcome.fault {
            return Err(fault);
        }
        outcome.add_values(&run)?;
        tested.coverage = Coverage::of(&run);

        for (index, (monitor, verdict)) in monitors.iter().zip(&outcome.verdicts).enumerate() {
            let mut problem = None;
            if let Some(violation) = verdict.violation()
                && !(self.updates && update(&model, monitor, &mut tested.notes)?)
            {
                if let Some(error) = &violation.bad_reference {
                    return Err(error.clone());
                }
                let traces = outcome.rows.as_ref().zip(judge.reference(index));
                let mut text = violation.diagnostic.render(model.sources());
                if let Some(out) = self.out {
                    let path = out.join(format!("{}.expect-{}.png", self.stem, index + 1));
                    let picture = self.picture(&model, index, violation, traces);
                    text += &match picture.and_then(|png| Output::create(&path)?.whole(png)) {
                        Ok(path) => format!("\npicture: {}", path.display()),
                        Err(error) => format!("\n{error}"),
                    };
                }
                problem = Some(Problem { is_error: false, text });
            }
            let name = model.sources().excerpt(monitor.span, LONGEST_NAME);
            tested.suite.cases.push(Case { name, problem });
        }
        Ok(())
    }

    /// Runs the model again, to draw what a check reads above the model's own panels.
    /// `traces` are the rows and the reference of a `trace` check.
    fn picture(
        &self,
        model: &Arc<Compiled>,
        index: usize,
        violation: &Violation,
        traces: Option<(&Trace, &Trace)>,
    ) -> Result<Vec<u8>, Error> {
        let model = model.document.clone().compile(
            &model.options,
            &Requests { plots: true, ..Requests::default() },
            Default::default(),
        )?;
        let monitor = &model.outputs.monitors[index];
        let check = model.sources().excerpt(monitor.span, LONGEST_TITLE);
        let mut figure = Figure::new(&model, &format!("{} fails: {check}", self.stem))?;
        figure.lead_with(&model, "what the check reads", &monitor.witnesses);
        if let Some((trace, reference)) = traces {
            for name in violation.columns.iter().take(MOST_PICTURED_COLUMNS).rev() {
                figure.lead_with_reference(name, trace, reference);
            }
        }
        figure.mark = violation.time;
        Run::start(&model)?.record(1, &mut figure)?;
        figure.draw(&model, PictureFormat::Png)
    }
}

/// Writes the reference of a `trace` check anew, if it may, and says whether it did.
fn update(
    model: &Arc<Compiled>,
    monitor: &Monitor,
    notes: &mut Vec<String>,
) -> Result<bool, Error> {
    let Verdict::Trace { file, layout, .. } = &monitor.verdict else { return Ok(false) };
    let sources = model.sources();
    let path = sources.locate(file.span, file.as_str());
    let objection = if sources.files().next() != Some(Path::new(sources.name(file.span.source))) {
        // A scenario inherits its base's checks, and must not overwrite the base's reference.
        Some("it belongs to the model that this one extends")
    } else if *layout != Default::default() {
        Some("it is laid out by another tool")
    } else if !has_extension(&path, "csv") {
        // A model from elsewhere must not be able to name just any file.
        Some("its name does not end in .csv")
    } else {
        None
    };
    if let Some(objection) = objection {
        notes.push(format!("left {} alone: {objection}", path.display()));
        return Ok(false);
    }
    refuse_overwriting(&path, &sources.files().map(Path::to_owned).collect::<Vec<_>>())?;
    let mut writer = CsvWriter::new(model, None, Output::create(&path)?);
    Run::start(model)?.record(1, &mut writer)?;
    let note = format!("wrote {}", writer.output.finish()?.display());
    // Several checks may share a reference.
    if !notes.contains(&note) {
        notes.push(note);
    }
    Ok(true)
}

impl Tested {
    /// Its line of the report.
    pub fn line(&self) -> String {
        let Suite { name, seconds, cases } = &self.suite;
        let failed = cases.iter().filter(|case| case.problem.is_some()).count();
        let checks = counted(cases.len(), "check");
        let mut text = match cases.last().map(|case| &case.problem) {
            None => format!("skip  {name} (no checks)\n"),
            Some(Some(Problem { is_error: true, .. })) => format!("ERROR {name}\n"),
            _ if failed > 0 => format!("FAIL  {name} ({failed} of {checks})\n"),
            _ => format!("ok    {name} ({checks}, {seconds:.2} s)\n"),
        };
        for note in &self.notes {
            text += &format!("      {note}\n");
        }
        text
    }
}
