//! `blocktree test`.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use rayon::prelude::*;

use super::{Overrides, Status, catch_interrupt, print, tell};
use crate::diagnostic::{Diagnostic, counted};
use crate::model::{Monitor, Requests, Verdict};
use crate::sim::{Compiled, Error, ErrorKind, Input, Options, Run};
use crate::trace::compare::Tolerance;
use crate::trace::coverage::Coverage;
use crate::trace::junit::{self, Case, Problem, Suite};
use crate::trace::verdict::{self, Broken};
use crate::trace::{CsvWriter, Output, Trace, refuse_overwriting};
use crate::view::Figure;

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
    status: Status,
    notes: Vec<String>,
    warnings: Vec<String>,
    coverage: Coverage,
    inputs: Vec<PathBuf>,
}

/// Hidden files, and links to folders, are left out. So is JSON that is plainly no model.
fn find_models(path: &Path, found: &mut Vec<PathBuf>) -> Result<(), Error> {
    let cannot = |error| Error::input(format!("cannot read {}: {error}", path.display()));
    let mut entries =
        path.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(cannot)?;
    entries.sort_by_key(std::fs::DirEntry::path);
    for entry in
        entries.iter().filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'))
    {
        let (path, extension) = (
            entry.path(),
            entry.path().extension().map(|extension| extension.to_ascii_lowercase()),
        );
        let has_checks = || {
            crate::syntax::text::read(&path, crate::syntax::text::LARGEST_MODEL)
                .is_ok_and(|text| text.contains("\"expect\"") || text.contains("\"extends\""))
        };
        match extension.as_ref().and_then(|extension| extension.to_str()) {
            _ if entry.file_type().is_ok_and(|kind| kind.is_dir()) => find_models(&path, found)?,
            Some("yaml" | "yml") => found.push(path),
            Some("json") if has_checks() => found.push(path),
            _ => {}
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
        let (started, suite) = (
            Instant::now(),
            Suite { name: self.path.display().to_string(), seconds: 0.0, cases: Vec::new() },
        );
        let mut tested = Tested {
            suite,
            status: Status::Done,
            notes: Vec::new(),
            warnings: Vec::new(),
            coverage: Coverage::default(),
            inputs: vec![self.path.to_owned()],
        };
        if let Err(error) = self.check(&mut tested) {
            tested.inputs.extend_from_slice(error.files());
            // To a test, a run that fails is a check that fails.
            tested.status =
                if error.kind() == ErrorKind::Run { Status::Differs } else { Status::from(&error) };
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
        (tested.warnings, tested.inputs) = (model.warnings().to_vec(), model.inputs());
        let (monitors, mut trace) = (&model.outputs.monitors, Trace::for_model(&model));
        if monitors.is_empty() {
            return Ok(());
        }
        let mut run = Run::start(&model)?;
        if monitors.iter().any(|monitor| matches!(monitor.verdict, Verdict::Trace { .. })) {
            run.record(1, &mut trace)?;
        }
        run.advance_to(f64::INFINITY, &mut ())?;
        run.inspect()?;
        tested.warnings.extend(run.warnings().cloned());
        tested.coverage = Coverage::of(&run);
        for (index, monitor) in monitors.iter().enumerate() {
            let problem = self
                .judge(&run, monitor, &trace, &mut tested.notes, &mut tested.warnings)?
                .map(|mut broken| {
                    broken.add_values(&model, monitor)?;
                    let picture = self.picture(&model, index, &broken, &trace);
                    let picture = picture.map_or_else(
                        |error| error.to_string(),
                        |path| format!("picture: {}", path.display()),
                    );
                    tested.status = Status::Differs;
                    Ok::<_, Error>(Problem {
                        is_error: false,
                        text: format!("{}\n{picture}", broken.diagnostic.render(model.sources())),
                    })
                });
            tested.suite.cases.push(Case {
                name: model.sources().excerpt(monitor.span, 120),
                problem: problem.transpose()?,
            });
        }
        Ok(())
    }

    fn judge(
        &self,
        run: &Run,
        monitor: &Monitor,
        trace: &Trace,
        notes: &mut Vec<String>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Broken>, Error> {
        let &Verdict::Trace { ref file, ref layout, abs, rel, lag } = &monitor.verdict else {
            return Ok(verdict::of_rows(run, monitor));
        };
        let model = &run.model;
        let outcome = verdict::of_trace(
            model,
            monitor,
            file,
            layout,
            Tolerance::or_usual(abs, rel, lag),
            trace,
            warnings,
        );
        if !self.arguments.update || matches!(outcome, Ok(None)) {
            return outcome;
        }
        let path = model.sources().locate(file.span, file.as_str());
        // A scenario inherits its base's checks, and must not overwrite the base's reference.
        if model.sources().files().next() != Some(Path::new(model.sources().name(file.span.source)))
        {
            notes.push(format!(
                "left {} alone: it belongs to the model that this one extends",
                path.display()
            ));
            return outcome;
        }
        if *layout != Default::default() {
            notes.push(format!("left {} alone: it is laid out by another tool", path.display()));
            return outcome;
        }
        // A model from elsewhere must not be able to name just any file.
        if !path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("csv")) {
            notes.push(format!("left {} alone: its name does not end in .csv", path.display()));
            return outcome;
        }
        refuse_overwriting(
            &path,
            &model.sources().files().map(Path::to_owned).collect::<Vec<_>>(),
        )?;
        let mut writer = CsvWriter::new(model, None, Output::create(&path)?);
        Run::start(model)?.record(1, &mut writer)?;
        notes.push(format!("wrote {}", writer.output.finish()?.display()));
        Ok(None)
    }

    /// Runs the model again, to draw what a check reads above the model's own panels.
    fn picture(
        &self,
        model: &Arc<Compiled>,
        index: usize,
        broken: &Broken,
        trace: &Trace,
    ) -> Result<PathBuf, Error> {
        let model = model.document.clone().compile(
            self.options,
            &Requests { plots: true, ..Requests::default() },
            Default::default(),
        )?;
        let monitor = &model.outputs.monitors[index];
        let mut figure = Figure::new(
            &model,
            &format!("{} fails: {}", self.stem, model.sources().excerpt(monitor.span, 90)),
        );
        figure.lead_with(&model, "what the check reads", &monitor.witnesses);
        if let Some((reference, names)) = &broken.reference {
            names
                .iter()
                .take(4)
                .rev()
                .for_each(|name| figure.lead_with_reference(name, trace, reference));
        }
        figure.mark = broken.time;
        Run::start(&model)?.record(1, &mut figure)?;
        Output::create(&self.arguments.out.join(format!("{}.expect-{}.png", self.stem, index + 1)))?
            .whole(figure.png(&model)?)
    }
}

impl Tested {
    fn line(&self) -> String {
        let Suite { name, seconds, cases } = &self.suite;
        let (failed, checks) = (
            cases.iter().filter(|case| case.problem.is_some()).count(),
            counted(cases.len(), "check"),
        );
        let line = match cases.last().map(|case| &case.problem) {
            None => format!("skip  {name} (no checks)\n"),
            Some(Some(Problem { is_error: true, .. })) => format!("ERROR {name}\n"),
            _ if failed > 0 => format!("FAIL  {name} ({failed} of {checks})\n"),
            _ => format!("ok    {name} ({checks}, {seconds:.2} s)\n"),
        };
        self.notes.iter().fold(line, |text, note| format!("{text}      {note}\n"))
    }
}

pub fn main(arguments: &Arguments) -> Result<Status, Error> {
    let mut paths = Vec::new();
    for path in &arguments.paths {
        if path.is_dir() { find_models(path, &mut paths)? } else { paths.push(path.clone()) }
    }
    let mut options = arguments.overrides.options();
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(options.threads.min(paths.len())).build();
    let pool = pool.map_err(|error| Error::input(format!("cannot start threads: {error}")))?;
    options.threads = if paths.len() > 1 { 1 } else { options.threads };
    catch_interrupt(&options.interrupt);
    let test = |(index, path): (usize, &PathBuf)| {
        let stem = super::stem(path);
        let earlier = paths[..index].iter().filter(|other| super::stem(other) == stem).count();
        let stem = if earlier == 0 { stem } else { format!("{stem}-{}", earlier + 1) };
        Tester { arguments, options: &options, path, stem }.test()
    };
    let all: Vec<_> =
        pool.install(|| paths.par_iter().enumerate().with_max_len(1).map(test).collect());

    // A misspelt param injects no fault, and its scenario would pass in silence.
    let warnings: indexmap::IndexSet<_> = all.iter().flat_map(|tested| &tested.warnings).collect();
    warnings.into_iter().for_each(|warning| tell(format_args!("{warning}\n")));
    let mut text: String = all.iter().map(Tested::line).collect();
    let status = all.iter().map(|tested| tested.status).max().unwrap_or(Status::Done);
    options.check_interrupt()?;
    let inputs: Vec<_> = all.iter().flat_map(|tested| tested.inputs.clone()).collect();
    let (mut suites, mut coverage) = (Vec::new(), Coverage::default());
    for tested in all {
        coverage.absorb(tested.coverage);
        suites.push(tested.suite);
    }
    let cases = || suites.iter().flat_map(|suite| &suite.cases);
    let problems: Vec<_> = cases().filter_map(|case| case.problem.as_ref()).collect();
    text.extend(problems.iter().map(|problem| format!("\n{}\n", problem.text)));
    text.extend(arguments.coverage.then(|| format!("\n{}", coverage.report())));
    let text = crate::diagnostic::printable(&text);
    print(format!(
        "{text}\n{} passed, {} failed, in {}\n",
        cases().count() - problems.len(),
        problems.len(),
        counted(suites.len(), "model")
    ))?;
    if let Some(path) = &arguments.junit {
        refuse_overwriting(path, &inputs)?;
        Output::create(path)?.whole(junit::xml(&suites))?;
    }
    if cases().next().is_none() {
        tell(Error::from(
            Diagnostic::plain("no checks were found")
                .hint("list some under `expect`, as in `- always: x < 2`"),
        ));
        return Ok(Status::Differs);
    }
    Ok(status)
}
