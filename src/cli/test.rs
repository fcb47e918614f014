//! `blocktree test`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use super::{ExitStatus, Overrides, catch_interrupt, has_extension, print, tell, tell_warnings};
use crate::compiler::model::{Monitor, Requests, Verdict};
use crate::foundation::diagnostic::{Diagnostic, Warning, counted, printable};
use crate::foundation::syntax::text;
use crate::runtime::sim::{Compiled, Error, ErrorKind, Input, Options, Run};
use crate::tools::trace::coverage::Coverage;
use crate::tools::trace::junit::{self, Case, Problem, Suite};
use crate::tools::trace::outcome::ENDS_ONLY;
use crate::tools::trace::verdict::{Judge, Violation};
use crate::tools::trace::{CsvWriter, Output, Trace, refuse_overwriting};
use crate::tools::view::{Figure, PictureFormat};

/// A check's text is cut to this length as the name of a case, and to that in a picture's title.
const LONGEST_NAME: usize = 120;
const LONGEST_TITLE: usize = 90;
/// The picture of a failed `trace` check shows at most this many of the columns that differ.
const MOST_PICTURED_COLUMNS: usize = 4;

#[derive(clap::Args)]
pub struct Arguments {
    /// Models, and folders in which to look for them
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Writes each `trace` reference that is missing or differs
    #[arg(long)]
    update: bool,
    /// Also writes the results as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Lists the nodes that never ran, succeeded or failed, and the transitions never taken
    #[arg(long)]
    coverage: bool,
    /// The folder for pictures of failures
    #[arg(long, value_name = "FOLDER", default_value = "output")]
    out: PathBuf,
    #[command(flatten)]
    overrides: Overrides,
}

struct Tested {
    suite: Suite,
    status: ExitStatus,
    notes: Vec<String>,
    warnings: Vec<Warning>,
    coverage: Coverage,
    inputs: Vec<PathBuf>,
}

/// JSON counts only if it may have checks, since most JSON is no model.
fn is_model(path: &Path) -> bool {
    if has_extension(path, "json") {
        let text = text::read(path, text::LARGEST_MODEL).unwrap_or_default();
        return text.contains("\"expect\"") || text.contains("\"extends\"");
    }
    has_extension(path, "yaml") || has_extension(path, "yml")
}

/// Hidden files, and links to folders, are left out.
fn find_models(folder: &Path, found: &mut Vec<PathBuf>) -> Result<(), Error> {
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0 || !entry.file_name().to_string_lossy().starts_with('.')
    };
    let walk = walkdir::WalkDir::new(folder).sort_by_file_name();
    for entry in walk.into_iter().filter_entry(is_visible) {
        let entry = entry
            .map_err(|error| Error::input(format!("cannot read {}: {error}", folder.display())))?;
        if !entry.file_type().is_dir() && is_model(entry.path()) {
            found.push(entry.into_path());
        }
    }
    Ok(())
}

struct Tester<'a> {
    arguments: &'a Arguments,
    options: &'a Options,
    path: &'a Path,
    /// Differs from that of every other model under test.
    stem: String,
}

impl Tester<'_> {
    fn test(&self) -> Tested {
        let started = Instant::now();
        let suite =
            Suite { name: self.path.display().to_string(), seconds: 0.0, cases: Vec::new() };
        let mut tested = Tested {
            suite,
            status: ExitStatus::Done,
            notes: Vec::new(),
            warnings: Vec::new(),
            coverage: Coverage::default(),
            inputs: vec![self.path.to_owned()],
        };
        if let Err(error) = self.check(&mut tested) {
            tested.inputs.extend_from_slice(error.files());
            // To a test, a run that fails is a check that fails.
            tested.status = if error.kind() == ErrorKind::Run {
                ExitStatus::Differs
            } else {
                ExitStatus::from(&error)
            };
            tested.suite.cases.push(Case {
                name: "loads and runs".into(),
                problem: Some(Problem { is_error: true, text: error.to_string() }),
            });
        }
        tested.suite.seconds = started.elapsed().as_secs_f64();
        tested
    }

    fn check(&self, tested: &mut Tested) -> Result<(), Error> {
        let model = Compiled::load(
            Input::File(self.path),
            self.options,
            &Requests { coverage: self.arguments.coverage, ..Requests::default() },
        )?;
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
                && !(self.arguments.update && update(&model, monitor, &mut tested.notes)?)
            {
                if let Some(error) = &violation.bad_reference {
                    return Err(error.clone());
                }
                let traces = outcome.rows.as_ref().zip(judge.reference(index));
                let picture = match self.picture(&model, index, violation, traces) {
                    Ok(path) => format!("picture: {}", path.display()),
                    Err(error) => error.to_string(),
                };
                let text = format!("{}\n{picture}", violation.diagnostic.render(model.sources()));
                problem = Some(Problem { is_error: false, text });
                tested.status = ExitStatus::Differs;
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
    ) -> Result<PathBuf, Error> {
        let model = model.document.clone().compile(
            self.options,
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
        let path = self.arguments.out.join(format!("{}.expect-{}.png", self.stem, index + 1));
        Output::create(&path)?.whole(figure.draw(&model, PictureFormat::Png)?)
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
    fn line(&self) -> String {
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

/// Tests models side by side.
fn test_all(arguments: &Arguments, paths: &[PathBuf]) -> Result<Vec<Tested>, Error> {
    let mut options = arguments.overrides.options();
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(options.threads.min(paths.len())).build();
    let pool = pool.map_err(|error| Error::input(format!("cannot start threads: {error}")))?;
    if paths.len() > 1 {
        options.threads = 1;
    }
    catch_interrupt(&options.interrupt);
    let test = |(index, path): (usize, &PathBuf)| {
        let mut stem = super::stem(path);
        let earlier = paths[..index].iter().filter(|other| super::stem(other) == stem).count();
        if earlier > 0 {
            stem += &format!("-{}", earlier + 1);
        }
        Tester { arguments, options: &options, path, stem }.test()
    };
    let all: Vec<_> =
        pool.install(|| paths.par_iter().enumerate().with_max_len(1).map(test).collect());
    // A misspelt param injects no fault, and its scenario would pass in silence.
    let warnings: indexmap::IndexSet<_> = all.iter().flat_map(|tested| &tested.warnings).collect();
    tell_warnings(warnings);
    options.check_interrupt()?;
    Ok(all)
}

pub fn main(arguments: &Arguments) -> Result<ExitStatus, Error> {
    let mut paths = Vec::new();
    for path in &arguments.paths {
        if path.is_dir() {
            find_models(path, &mut paths)?;
        } else {
            paths.push(path.clone());
        }
    }
    let mut text = String::new();
    let mut status = ExitStatus::Done;
    let mut inputs = Vec::new();
    let mut suites = Vec::new();
    let mut coverage = Coverage::default();
    for tested in test_all(arguments, &paths)? {
        text += &tested.line();
        status = status.max(tested.status);
        inputs.extend(tested.inputs);
        coverage.absorb(tested.coverage);
        suites.push(tested.suite);
    }

    let cases: Vec<_> = suites.iter().flat_map(|suite| &suite.cases).collect();
    let mut failed = 0;
    for problem in cases.iter().filter_map(|case| case.problem.as_ref()) {
        text += &format!("\n{}\n", problem.text);
        failed += 1;
    }
    if arguments.coverage {
        text += &format!("\n{}", coverage.report());
    }
    let passed = cases.len() - failed;
    let models = counted(suites.len(), "model");
    print(format!("{}\n{passed} passed, {failed} failed, in {models}\n", printable(&text)))?;
    if let Some(path) = &arguments.junit {
        refuse_overwriting(path, &inputs)?;
        Output::create(path)?.whole(junit::xml(&suites))?;
    }
    if cases.is_empty() {
        let error = Diagnostic::plain("no checks were found");
        tell(Error::from(error.hint("list some under `expect`, as in `- always: x < 2`")));
        return Ok(ExitStatus::Differs);
    }
    Ok(status)
}
