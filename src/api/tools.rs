//! The commands `test`, `export` and `draw`, for a model that is loaded already.

use std::fmt;
use std::path::{Path, PathBuf};

use super::Model;
use super::model::owned;
use crate::foundation::diagnostic::{Report, texts};
use crate::foundation::fmi::FmiVersion;
use crate::runtime::sim::{Compiled, Error, ErrorKind, Options};
use crate::tools::draw::{self, DrawingFormat};
use crate::tools::export::{self, Precision, Selection};
use crate::tools::testing::Tester;
use crate::tools::trace;

/// What [`Model::test`] has found. It displays as the command's report.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TestReport {
    /// One for each `expect`. If the run has failed, there is one for that instead.
    pub checks: Vec<TestedCheck>,
    /// What no tree has done, as `--coverage` lists it, if that was asked for.
    pub coverage: Option<String>,
    /// Those of the model and of its run.
    pub warnings: Vec<String>,
    headline: String,
}

/// One check of a [`TestReport`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TestedCheck {
    /// As the model writes it.
    pub name: String,
    /// Why it has failed, if it has.
    pub failure: Option<String>,
}

impl TestReport {
    /// Whether there are checks, and all have held.
    pub fn has_passed(&self) -> bool {
        !self.checks.is_empty() && self.checks.iter().all(|check| check.failure.is_none())
    }
}

impl fmt::Display for TestReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.headline.trim_end())?;
        let failures = self.checks.iter().filter_map(|check| check.failure.as_ref());
        failures.chain(&self.coverage).try_for_each(|text| write!(f, "\n\n{}", text.trim_end()))
    }
}

/// What [`Model::export`] writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ExportFormat {
    /// A header, a source and a program that prints the trace.
    C,
    /// The same in single precision, as with `--float 32`.
    SingleC,
    /// An FMU of FMI 2.
    Fmi2,
    /// An FMU of FMI 3.
    Fmi3,
}

/// The files of an export, which are not written yet.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Export {
    /// The name and the bytes of each.
    pub files: Vec<(String, Vec<u8>)>,
    /// Each as the command line would print it.
    pub warnings: Vec<String>,
    /// Which params are fixed in the code, and how far single precision lies from the simulator.
    pub notes: Vec<String>,
}

/// The model's file, or a name for one that has none.
fn path(model: &Compiled) -> PathBuf {
    model.sources().name(model.document.item.span().source).trim_matches(['<', '>']).into()
}

pub(super) fn stem(model: &Compiled) -> String {
    trace::stem(&path(model))
}

impl Model {
    /// As `blocktree test`. The pictures of failed checks go into the folder `out`, if there is one.
    pub fn test(&self, has_coverage: bool, out: Option<&Path>) -> Result<TestReport, Error> {
        let path = &path(&self.compiled);
        let tester = Tester { path, stem: trace::stem(path), out, updates: false, has_coverage };
        let mut document = self.compiled.document.clone();
        document.sources.cache = (*self.cache).clone();
        let tested =
            tester.test(|requests| document.compile(&self.options(), requests, Report::default()));
        if tested.fault == Some(ErrorKind::Interrupted) {
            return Err(Error::interrupted("interrupted".into()));
        }
        let check = |case: &trace::junit::Case| TestedCheck {
            name: case.name.clone(),
            failure: case.problem.as_ref().map(|problem| problem.text.clone()),
        };
        Ok(TestReport {
            checks: tested.suite.cases.iter().map(check).collect(),
            coverage: has_coverage.then(|| tested.coverage.report()),
            warnings: texts(&tested.warnings),
            headline: tested.line(),
        })
    }

    /// As `blocktree export`. The files and C's names start with `name`, or else with that of the model's file.
    pub fn export(
        &self,
        format: ExportFormat,
        name: Option<&str>,
        inputs: &[&str],
        outputs: &[&str],
    ) -> Result<Export, Error> {
        let stem = name.map_or_else(|| stem(&self.compiled), str::to_owned);
        let precision =
            if format == ExportFormat::SingleC { Precision::Single } else { Precision::Double };
        let selection =
            Selection { stem, inputs: owned(inputs), outputs: owned(outputs), precision };
        let version = match format {
            ExportFormat::C | ExportFormat::SingleC => None,
            ExportFormat::Fmi2 => Some(FmiVersion::Two),
            ExportFormat::Fmi3 => Some(FmiVersion::Three),
        };
        let exported =
            export::export(self.compiled.document.clone(), &self.options(), &selection, version)?;
        Ok(Export {
            files: exported.files,
            warnings: texts(&exported.warnings),
            notes: exported.notes,
        })
    }

    /// As `blocktree draw`. With a time, it shows each node's value and status on the last row up to that.
    pub fn draw(&self, format: DrawingFormat, at: Option<f64>) -> Result<Vec<u8>, Error> {
        let (options, requests) = draw::settings(self.options(), at);
        let mut report = Report::default();
        let mut document = self.compiled.document.clone();
        // The document has the model's own options already, and its numbers.
        let added = options.solver[self.compiled.options.solver.len()..].to_vec();
        document.apply(&Options { solver: added, ..Options::new() }, &mut report);
        let model = document.compile(&options, &requests, report)?;
        draw::draw(&model, &stem(&self.compiled), at.is_some(), format)
    }
}
