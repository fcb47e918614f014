//! Errors and warnings, as data for a client.

use serde::Serialize;

use super::address::{Address, Place};
use super::analysis::{Analysis, deeply};
use super::edit::Change;
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, Report, Sources, suggested};
use crate::runtime::sim::{Document, Engine, Options};

#[derive(Clone, Debug, Serialize)]
pub struct Problem {
    pub is_warning: bool,
    pub message: String,
    pub hint: Option<String>,
    /// In one of the model's own files.
    pub place: Option<Place>,
    /// Other places that take part, each with a label.
    pub notes: Vec<(Place, String)>,
    pub address: Option<Address>,
    pub fix: Option<Fix>,
}

/// Does what a "did you mean" suggests.
#[derive(Clone, Debug, Serialize)]
pub struct Fix {
    pub title: String,
    pub change: Change,
}

impl Analysis {
    /// Those that `check` gives. The stages after typing run only if there is no error so far.
    pub(super) fn find_problems(&mut self) -> Vec<Problem> {
        let is_model = self.own_files().first().is_some_and(|file| !file.is_xml());
        let (Some(item), false, true) = (&self.document, self.report.has_errors(), is_model) else {
            return self.problems_of(self.report.sorted(), &self.sources);
        };
        let mut document = Document::new(item.clone(), self.sources.clone());
        let options = Options::new().engine(Engine::Interpreter);
        let refusal =
            match document.clone().compile(&options, &Requests::default(), Report::default()) {
                Ok(model) => {
                    self.loops = model.outputs.loops.clone();
                    let warnings = model.warnings().iter().map(|warning| &warning.diagnostic);
                    return self.problems_of(warnings, model.sources());
                }
                Err(refusal) => refusal,
            };
        // A refusal has lost its spans, so the front end runs again to give them.
        let mut report = Report::default();
        deeply(|| drop(document.check(&Requests::default(), &mut report)));
        if !report.has_errors() {
            let solver = item.get("solver").unwrap_or(item).span();
            for detail in refusal.details() {
                report.add(Diagnostic {
                    hint: detail.hint.clone(),
                    ..Diagnostic::error(solver, &detail.message)
                });
            }
        }
        self.problems_of(report.sorted(), &document.sources)
    }

    fn problems_of<'a>(
        &self,
        diagnostics: impl IntoIterator<Item = &'a Diagnostic>,
        sources: &Sources,
    ) -> Vec<Problem> {
        let mut problems = Vec::<Problem>::new();
        for diagnostic in diagnostics {
            let problem = self.problem(diagnostic, sources);
            // A file of XML is read once for each node that runs it.
            if !problems
                .iter()
                .any(|old| old.place == problem.place && old.message == problem.message)
            {
                problems.push(problem);
            }
        }
        problems
    }

    /// One that lies in a table or an FMU is moved to where the model reads that.
    fn problem(&self, diagnostic: &Diagnostic, sources: &Sources) -> Problem {
        let mut problem = Problem {
            is_warning: diagnostic.is_warning,
            message: diagnostic.message.clone(),
            hint: diagnostic.hint.clone(),
            place: None,
            notes: Vec::new(),
            address: None,
            fix: None,
        };
        let own_place =
            |span| Place::of(span, sources).filter(|place| self.own_file(&place.file).is_ok());
        for (span, label) in &diagnostic.notes {
            problem.notes.extend(own_place(*span).map(|place| (place, label.clone())));
        }
        let Some(span) = diagnostic.span else { return problem };
        let meant = diagnostic.hint.as_deref().and_then(suggested);
        if let Some(place) = own_place(span) {
            problem.fix = meant.and_then(|meant| self.fix(&place, meant));
            problem.place = Some(place);
        } else {
            problem.message += &format!(" ({})", sources.place(span));
            problem.place = problem.notes.first().map(|(place, _)| place.clone());
            if let (Some(place), Some(meant)) = (&problem.place, meant) {
                problem.fix = self.fix_setting(place, &diagnostic.message, meant);
            }
        }
        problem.address = problem.place.as_ref().and_then(|place| self.address_at(place));
        problem
    }
}
