//! `blocktree test`.

use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::{ExitStatus, Overrides, catch_interrupt, has_extension, print, tell, tell_warnings};
use crate::foundation::diagnostic::{Diagnostic, counted, printable};
use crate::foundation::syntax::text;
use crate::runtime::sim::{Compiled, Error, ErrorKind, Input};
use crate::tools::testing::{Tested, Tester};
use crate::tools::trace::coverage::Coverage;
use crate::tools::trace::{Output, junit, refuse_overwriting};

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

fn status_of(tested: &Tested) -> ExitStatus {
    match tested.fault {
        Some(ErrorKind::Input) => ExitStatus::BadInput,
        Some(ErrorKind::Interrupted) => ExitStatus::Interrupted,
        // To a test, a run that fails is a check that fails.
        _ if tested.suite.cases.iter().any(|case| case.problem.is_some()) => ExitStatus::Differs,
        _ => ExitStatus::Done,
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
        let Arguments { out, update, coverage, .. } = arguments;
        let tester =
            Tester { path, stem, out: Some(out), updates: *update, has_coverage: *coverage };
        tester.test(|requests| Compiled::load(Input::File(path), &options, requests))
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
        status = status.max(status_of(&tested));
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
