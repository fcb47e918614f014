//! The model as it now is: its files, what is known of them, the values on trial, and its history.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use serde::Serialize;

use super::files::Files;
use super::runner::{Consent, Job, Runner};
use super::subject::Sort;
use super::{Subject, UnsavedText, fence};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::btlog;
use crate::foundation::syntax::number::finite;
use crate::runtime::sim::{Error, Options};
use crate::tools::serve::Feed;
use crate::tools::service::{Address, Analysis, Edit, Place, Problem, Undo, Workspace};

/// The edits of one gesture, which are taken back together, the last one first.
type Step = Vec<Undo>;

/// For each param that is on trial, the value that runs have in place of the file's.
pub type Trials = BTreeMap<String, String>;

pub struct Session {
    subject: Subject,
    files: Files,
    /// The path of the model that is run.
    pub model: PathBuf,
    pub analysis: Arc<Analysis>,
    inputs: Vec<PathBuf>,
    /// It grows with each change of the files.
    pub revision: u64,
    undos: Vec<Step>,
    redos: Vec<Step>,
    save_failure: Option<String>,
    trials: Trials,
    consent: Consent,
    pub runner: Runner,
    feed: Arc<Feed>,
}

/// What every page is told after a change.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Told<'a> {
    revision: u64,
    sort: Sort,
    /// The model that is run.
    model: &'a PathBuf,
    problems: Vec<PlacedProblem<'a>>,
    can_undo: bool,
    can_redo: bool,
    save_failure: &'a Option<String>,
    unsaved: Vec<UnsavedText>,
    displaced: &'a [UnsavedText],
}

#[derive(Serialize)]
struct PlacedProblem<'a> {
    #[serde(flatten)]
    problem: &'a Problem,
    /// As in `model.yaml:3`.
    line: Option<String>,
}

impl Session {
    pub fn open(subject: Subject, feed: Arc<Feed>, loads_fmus: bool) -> Result<Self, Error> {
        subject.check()?;
        let mut files = Files::default();
        if subject.can_edit(&subject.path) {
            files.adopt(&subject.path);
        }
        let model = subject.model(&mut files.workspace);
        let analysis = Arc::new(files.workspace.analyse(&model));
        let mut session = Self {
            subject,
            files,
            model,
            analysis: analysis.clone(),
            inputs: Vec::new(),
            revision: 0,
            undos: Vec::new(),
            redos: Vec::new(),
            save_failure: None,
            trials: Trials::new(),
            consent: if loads_fmus { Consent::ToAll } else { Consent::To(Vec::new()) },
            runner: Runner::start(feed.clone()),
            feed,
        };
        session.show(analysis);
        Ok(session)
    }

    pub fn workspace(&self) -> &Workspace {
        &self.files.workspace
    }

    pub fn inputs(&self) -> &[PathBuf] {
        &self.inputs
    }

    /// Whether the page may change what is at an address. A model of mocks is no file.
    pub fn can_edit(&self, address: &Address) -> bool {
        self.files.has(&address.file)
    }

    /// Whether the model has nothing in it yet, which is no error here.
    fn is_blank(&self) -> bool {
        let is_blank =
            |line: &str| matches!(line.trim(), "" | "{}") || line.trim().starts_with('#');
        self.workspace().draft(&self.model).is_ok_and(|draft| draft.text().lines().all(is_blank))
    }

    fn line_of(&self, Place { file, range }: &Place) -> Option<String> {
        let draft = self.workspace().draft(file).ok()?;
        let line = draft.text().get(..range.start)?.matches('\n').count() + 1;
        Some(format!("{}:{line}", file.file_name()?.display()))
    }

    fn tell(&self) {
        let mut problems = Vec::new();
        for problem in self.analysis.problems.iter().filter(|_| !self.is_blank()) {
            // What is doubtful in mocks is nothing that the user could mend.
            let is_in_mocks = problem.place.as_ref().is_some_and(|it| !self.files.has(&it.file));
            if problem.is_warning && is_in_mocks {
                continue;
            }
            let line = problem.place.as_ref().and_then(|place| self.line_of(place));
            problems.push(PlacedProblem { problem, line });
        }
        let told = Told {
            revision: self.revision,
            sort: self.subject.sort,
            model: &self.model,
            problems,
            can_undo: !self.undos.is_empty(),
            can_redo: !self.redos.is_empty(),
            save_failure: &self.save_failure,
            unsaved: self.files.unsaved(),
            displaced: &self.files.displaced,
        };
        self.feed.publish("document", &told);
    }

    fn show(&mut self, analysis: Arc<Analysis>) {
        self.analysis = analysis;
        self.revision += 1;
        for path in self.analysis.files() {
            if self.subject.can_edit(&path) {
                self.files.adopt(&path);
            }
        }
        self.inputs = fence::inputs(self.analysis.sources(), self.analysis.design());
        self.inputs.push(self.subject.path.clone());
        if let Some(design) = self.analysis.design() {
            self.trials.retain(|name, _| design.param_called(name).is_some());
        }
        self.tell();
        self.run(None);
    }

    fn read_model(&mut self) {
        self.model = self.subject.model(&mut self.files.workspace);
        self.show(Arc::new(self.workspace().analyse(&self.model)));
    }

    fn options(trials: &Trials) -> Options {
        trials.iter().fold(Options::new(), |options, (name, value)| options.set(name, value))
    }

    /// Runs the model, unless it has an error. With a `speed`, the clock paces the run.
    pub fn run(&mut self, speed: Option<f64>) {
        self.feed.publish("trials", &self.trials);
        if self.analysis.problems.iter().any(|problem| !problem.is_warning) {
            return self.runner.cancel();
        }
        self.runner.run(Job {
            model: self.model.clone(),
            cache: self.workspace().cache(),
            options: Self::options(&self.trials),
            analysis: self.analysis.clone(),
            revision: self.revision,
            consent: self.consent.clone(),
            speed,
            log: (self.subject.sort == Sort::Log).then(|| self.subject.path.clone()),
        });
    }

    /// Lets runs load the FMUs that the model names now.
    pub fn load_fmus(&mut self) {
        if let (Consent::To(paths), Some(design)) = (&mut self.consent, self.analysis.design()) {
            paths.extend(design.fmus.values().map(|fmu| fmu.path.clone()));
        }
        self.run(None);
    }

    pub fn try_values(&mut self, trials: Trials) -> Result<()> {
        if trials.values().any(|value| finite(value).is_none()) {
            let inputs =
                fence::inputs_with(self.workspace().cache(), &self.model, &Self::options(&trials));
            fence::check(&inputs, &self.inputs, self.subject.folder())?;
        }
        self.trials = trials;
        self.run(None);
        Ok(())
    }

    /// Takes in what another editor has saved. Returns whether there was any such thing.
    fn follow_disk(&mut self) -> bool {
        if !self.files.read_again() {
            return false;
        }
        // Neither an undo nor a trial may hide what the user has written there.
        self.undos.clear();
        self.redos.clear();
        self.trials.clear();
        if self.files.unsaved().is_empty() {
            self.save_failure = None;
        }
        self.read_model();
        true
    }

    /// Is told of files that have been written, perhaps by this session.
    pub fn notice(&mut self, changed: &[PathBuf]) {
        let is_data = |path: &PathBuf| !self.files.has(path) && self.inputs.contains(path);
        let has_new_data = changed.iter().any(is_data);
        if self.follow_disk() || !has_new_data {
            return;
        }
        if self.has_only_grown() { self.run(None) } else { self.read_model() }
    }

    /// Whether it is a log, and still has the tree that is drawn.
    fn has_only_grown(&self) -> bool {
        let sources = self.analysis.sources();
        let path = &self.subject.path;
        match sources.find(path) {
            Some(tree) if self.subject.sort == Sort::Log => {
                btlog::read(path).is_ok_and(|log| log.xml == **sources.text(tree))
            }
            _ => false,
        }
    }

    /// Refuses a gesture that was made on a picture of another text than the present one.
    fn check_revision(&mut self, revision: u64) -> Result<()> {
        self.follow_disk();
        if revision == self.revision {
            return Ok(());
        }
        Err(Diagnostic::plain("the file has just been changed elsewhere, so this was not done")
            .hint("look at the model as it is now, and try again"))
    }

    fn save(&mut self) {
        self.save_failure = self.files.save().err().map(|failure| failure.message);
    }

    /// Tries again after a save has failed.
    pub fn save_again(&mut self) {
        self.follow_disk();
        self.save();
        self.tell();
    }

    /// Makes the edits of one gesture, all or none. `kept` are the trials that they put into the file.
    /// Returns where the last one's result is.
    pub fn edit(
        &mut self,
        revision: u64,
        edits: &[Edit],
        kept: &[String],
    ) -> Result<Option<Address>> {
        self.check_revision(revision)?;
        let mut workspace = self.workspace().clone();
        let mut step = Step::new();
        let mut selects = None;
        for edit in edits {
            let change = workspace.edit(&self.model, edit)?;
            if change.replacements.iter().any(|it| !self.files.has(&it.file)) {
                return Err(Diagnostic::plain(
                    "this is part of a log or of mocks, which cannot be changed",
                )
                .hint("to have a model of your own, write one with `blocktree convert`"));
            }
            if !change.replacements.is_empty() {
                step.push(workspace.apply(&change)?);
            }
            selects = change.selects;
        }
        let analysis = workspace.analyse(&self.model);
        let inputs = fence::inputs(analysis.sources(), analysis.design());
        fence::check(&inputs, &self.inputs, self.subject.folder())?;

        self.files.workspace = workspace;
        self.trials.retain(|name, _| !kept.contains(name));
        if !step.is_empty() {
            self.undos.push(step);
            self.redos.clear();
        }
        self.save();
        match self.subject.stand_in() {
            Some(_) => self.read_model(),
            None => self.show(Arc::new(analysis)),
        }
        Ok(selects)
    }

    /// Takes the latest gesture back, or makes the latest such one again.
    pub fn retrace(&mut self, revision: u64, is_redo: bool) -> Result<()> {
        self.check_revision(revision)?;
        let (from, to) = match is_redo {
            true => (&mut self.redos, &mut self.undos),
            false => (&mut self.undos, &mut self.redos),
        };
        let Some(step) = from.last() else { return Ok(()) };
        let mut workspace = self.files.workspace.clone();
        to.push(step.iter().rev().map(|undo| workspace.undo(undo)).collect::<Result<_>>()?);
        from.pop();
        self.files.workspace = workspace;
        self.save();
        self.read_model();
        Ok(())
    }

    /// The user has seen the text that another editor displaced.
    pub fn forget_displaced(&mut self) {
        self.files.displaced.clear();
        self.tell();
    }

    /// Returns what could not be saved.
    pub fn close(&mut self) -> Vec<UnsavedText> {
        self.runner.cancel();
        self.save();
        [self.files.unsaved(), self.files.displaced.clone()].concat()
    }
}
