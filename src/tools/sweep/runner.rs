//! Makes the row of one run of a plan.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use indexmap::IndexSet;

use super::models::{Models, SEED, numbers};
use super::{CaseRow, Cell, FinishedRuns, Plan, SweptRun, Workbench};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, FileCache, Report, Warning};
use crate::language::read::files::param_names;
use crate::numerics::solver::lanes::Lanes;
use crate::runtime::sim::state::checksum;
use crate::runtime::sim::{
    Compiled, Document, Ended, Error, ErrorKind, Input, Options, Run, SideBySide,
};
use crate::tools::trace::coverage::Coverage;
use crate::tools::trace::outcome::{ENDS_ONLY, RunOutcome};
use crate::tools::trace::verdict::{Judge, MonitorRows};

pub struct Sweep {
    pub(super) plan: Plan,
    pub count: u64,
    /// The params, and then the seed.
    pub inputs: Vec<String>,
    /// Where the plan has the seed, if it does.
    seed_at: Option<usize>,
    /// The first run's, which stands for all in titles.
    pub model: Arc<Compiled>,
    /// The seed from which samples are drawn.
    pub(super) first_seed: f64,
    judge: Judge,
    pub(super) models: Models,
    coverage: Mutex<Coverage>,
}

/// A longer model is not compiled once more for the first case. It goes without the warnings that
/// need the values of the varied params.
const MOST_BYTES_TO_CHECK_APART: usize = 100_000;

/// The columns that follow the results, and the two more of a sweep with margins.
const VERDICT_COLUMNS: [&str; 2] = ["expect", "error"];
const MARGIN_COLUMNS: [&str; 2] = ["failed_check", "margin"];

/// Refuses names that are no params, or that something else decides too.
fn check_names(names: &[String], document: &mut Document, options: &Options) -> Result<(), Error> {
    let mut report = Report::default();
    for name in names {
        if name == SEED {
            if document.item.get("params").is_some_and(|params| params.get(SEED).is_some()) {
                let error =
                    Diagnostic::plain("`seed` is ambiguous: it is the solver's, and a param");
                report.add(error.hint("rename the param"));
            }
            continue;
        }
        document.check_param("<sweep>", name, &mut report);
        if options.params.iter().any(|(set, _)| set == name) {
            let error = Diagnostic::plain(format!("`{name}` is both set and varied"));
            report.add(error.hint("leave one out"));
        }
    }
    if report.has_errors() {
        return Err(Error::refusal(&report, &document.sources));
    }
    Ok(())
}

/// The code that all cases share, if the model is large and the first case starts on it.
fn large_shared_model(models: &mut Models, first: &[Cell]) -> Option<Arc<Compiled>> {
    let texts = models.document.sources.cache.files.values().map(|(_, text)| text.len());
    if texts.sum::<usize>() <= MOST_BYTES_TO_CHECK_APART {
        return None;
    }
    let case = [first, &[Cell::Number(0.0)]].concat();
    let model = models.open(&case).ok()?;
    // A table that comes through a pipe can be read only once.
    models.document.sources.cache = model.sources().cache.clone();
    // Starting a model that calls out could be noticed.
    if !model.outputs.is_self_contained() {
        return None;
    }
    Run::start_again(None, &model, numbers(&case)).ok()?;
    Some(model)
}

/// Adds the results and the verdict of a run that has come to its end.
#[inline]
fn add_results(
    row: &mut Vec<Cell>,
    model: &Compiled,
    results: impl Iterator<Item = f64>,
    has_passed: bool,
) {
    for (column, value) in model.outputs.results.iter().zip(results) {
        row.push(if column.is_symbol {
            Cell::Text(model.symbol(value).to_owned().into())
        } else {
            Cell::Number(value)
        });
    }
    row.push(Cell::word(match has_passed {
        _ if model.outputs.monitors.is_empty() => "",
        true => "pass",
        false => "fail",
    }));
    row.push(Cell::EMPTY);
}

/// The same for a run that has ended in its lane.
fn add_results_of_lane(row: &mut Vec<Cell>, ended: &Ended, lane: usize) {
    let model = &ended.runs.model;
    let get = |value| ended.runs.shown(value).at(lane);
    let passes = |monitor| MonitorRows::read(monitor, get).is_some_and(|rows| rows.have_passed());
    let results = model.outputs.results.iter().map(|column| get(column.value));
    add_results(row, model, results, model.outputs.monitors.iter().all(passes));
}

impl Sweep {
    /// Reads a model, and checks the plan against it. Files in `cache` are not read from disk.
    pub fn load(
        cache: FileCache,
        input: Input,
        options: &Options,
        mut plan: Plan,
    ) -> Result<Self, Error> {
        let mut report = Report::default();
        let mut document =
            Document::read_with(cache, input, options, &mut report)?.unless_refused(&report)?;
        if let Some(cases) = &mut plan.cases {
            let params = param_names(&document.item);
            cases.match_names(&[params, vec![SEED.into()]].concat())?;
        }
        let count = plan.count()?;
        let mut inputs = plan.names();
        check_names(&inputs, &mut document, options)?;
        let seed_at = inputs.iter().position(|name| name == SEED);
        inputs.retain(|name| name != SEED);
        plan.margins |= plan.find.is_some();
        let requests =
            Requests { margins: plan.margins, coverage: plan.coverage, ..Requests::default() };
        let mut models = Models::new(document, options, requests, inputs.clone());
        // Compiling a large model takes as long as several runs, so it is not done for a default.
        let has_seed =
            models.document.item.get("solver").is_some_and(|keys| keys.get(SEED).is_some());
        let mut first_seed = 0.0;
        if has_seed && let Ok(model) = models.checked(&[], &[]) {
            first_seed = model.outputs.settings.seed;
        }
        let mut first = CaseRow::new();
        plan.run(0, first_seed, &mut first);
        let model = if !has_seed
            && seed_at.is_none()
            && let Some(shared) = large_shared_model(&mut models, &first)
        {
            shared
        } else if let Ok(own) = models.checked(&plan.names(), &first) {
            own
        } else {
            // A first case that is refused gets its row like any other, if the model itself is good.
            models.checked(&[], &[])?
        };
        models.document.sources.cache = model.sources().cache.clone();
        let judge = Judge::new(&model, &mut models.document.sources.cache).with_all_references()?;
        if plan.find.is_some() && model.outputs.monitors.is_empty() {
            let message = "the model has no `expect`, so there is no failure to find";
            let hint = "say what must hold, as in `expect: [always: gap > 0.5]`";
            return Err(Diagnostic::plain(message).hint(hint).into());
        }
        inputs.push(SEED.into());
        let coverage = Mutex::default();
        Ok(Self { plan, count, inputs, seed_at, model, first_seed, judge, models, coverage })
    }

    /// That of all runs so far, if the plan asks for it.
    pub fn coverage(&self) -> MutexGuard<'_, Coverage> {
        self.coverage.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The warnings that concern the whole sweep: those of the first case, and of the references.
    pub fn warnings(&self) -> impl Iterator<Item = &Warning> {
        self.model.warnings().iter().chain(&self.judge.warnings)
    }

    pub fn header(&self) -> Vec<String> {
        let mut own = Vec::from(VERDICT_COLUMNS);
        if self.plan.margins {
            own.extend(MARGIN_COLUMNS);
        }
        let results = self.model.outputs.results.iter().map(|column| &column.name);
        let mut header = IndexSet::new();
        // A result may be called as a param is, but `seed`, `expect` and `error` always mean the same.
        for mut name in self.inputs.iter().chain(results).cloned() {
            while header.contains(&name) || own.contains(&name.as_str()) {
                name.push('_');
            }
            header.insert(name);
        }
        header.extend(own.into_iter().map(str::to_owned));
        header.into_iter().collect()
    }

    /// For each column, whether it holds anything but numbers.
    pub fn text_columns(&self) -> Vec<bool> {
        let mut columns: Vec<_> =
            self.inputs.iter().map(|name| self.plan.lists_text(name)).collect();
        columns.extend(self.model.outputs.results.iter().map(|column| column.is_symbol));
        columns.extend(VERDICT_COLUMNS.map(|_| true));
        if self.plan.margins {
            columns.extend([true, false]);
        }
        columns
    }

    /// The number of the column `expect`, which `error` follows.
    pub fn verdict_column(&self) -> usize {
        self.inputs.len() + self.model.outputs.results.len()
    }

    /// Differs if anything does that a row depends on: a file, an option or the plan.
    pub fn fingerprint(&self) -> String {
        let Options { params, solver, .. } = &self.models.options;
        let files = self.models.document.sources.cache.files.values();
        // The same files may be reached by other paths, and so in another order.
        let mut files: Vec<_> = files.map(|(_, text)| checksum(text)).collect();
        let logs = self.models.document.sources.cache.logs.streamed_texts().unwrap_or_default();
        files.extend(logs.iter().map(|(_, text)| checksum(text)));
        files.sort();
        checksum(&serde_json::json!([files, params, solver, self.plan]).to_string())
    }

    /// Replaces `case` by that of a run.
    fn find_case(&self, run: u64, case: &mut CaseRow) {
        let further = self.plan.run(run, self.first_seed, case);
        self.add_seed(case, further);
    }

    /// Makes a case of values in the order of the plan's names. The seed is so far from the first.
    pub(super) fn add_seed(&self, case: &mut CaseRow, further: u64) {
        let first = match self.seed_at {
            None => self.seed_of_model(case),
            Some(at) => {
                let own = case.remove(at);
                let Some(first) = own.finite() else { return case.push(own) };
                first
            }
        };
        case.push(Cell::Number(first + further as f64));
    }

    /// The seed that the model itself has with these params.
    fn seed_of_model(&self, params: &[Cell]) -> f64 {
        if self.model.outputs.settings.seed_reads_params
            && let Ok(model) = self.models.checked(&self.inputs, params)
        {
            return model.outputs.settings.seed;
        }
        self.model.outputs.settings.seed
    }

    fn has_usual_results(&self, model: &Compiled) -> bool {
        let [own, usual] = [model, &self.model].map(|model| model.outputs.results.iter());
        own.map(|column| &column.name).eq(usual.map(|column| &column.name))
    }

    /// The warnings that a case's model has got as it loaded, apart from those of the first case.
    fn new_warnings<'a>(&'a self, model: &'a Compiled) -> impl Iterator<Item = &'a Warning> {
        model.warnings().iter().filter(|warning| !self.model.warnings().contains(warning))
    }

    /// Adds the cells that follow a case's own, unless the run has no results.
    fn add_cells(
        &self,
        row: &mut CaseRow,
        model: &Compiled,
        outcome: &RunOutcome,
    ) -> Result<(), Error> {
        if let Some(fault) = &outcome.fault {
            return Err(fault.clone());
        }
        if !self.has_usual_results(model) {
            return Err(Error::input("the results have other lengths than in the first run"));
        }
        add_results(row, model, outcome.results.iter().copied(), outcome.violations().count() == 0);
        if self.plan.margins {
            let failed_check = outcome.first_failed().map(|check| model.check_text(check).into());
            let least_margin = outcome.margins.iter().copied().reduce(f64::min).map(Cell::Number);
            row.extend([failed_check, least_margin].map(|cell| cell.unwrap_or(Cell::EMPTY)));
        }
        Ok(())
    }

    /// Whether judging a run takes each of its rows, which lanes do not show.
    pub(super) fn reads_rows(&self) -> bool {
        self.judge.reads_rows_of(&self.model)
    }

    /// Whether runs like this one can go side by side.
    pub(super) fn goes_wide(&self, number: u64) -> bool {
        let mut case = CaseRow::new();
        self.find_case(number, &mut case);
        !self.reads_rows() && self.models.open(&case).is_ok_and(|model| SideBySide::suits(&model))
    }

    /// Checking a fixed method costs more than a short run, so the two ends of the plan stand for all.
    fn is_audited(&self, number: u64) -> bool {
        (number == 0 || number + 1 == self.count) && self.model.rows.audited.is_some()
    }

    /// Makes up to [`LANES`](crate::runtime::engine::LANES) runs, and adds them to `finished`. That goes
    /// to `offer` after each run that was finished alone, since those may take long. `cases` is a buffer.
    pub(super) fn run_some(
        &self,
        runs: &[u64],
        (bench, cases): (&mut Workbench, &mut Vec<CaseRow>),
        finished: &mut FinishedRuns,
        mut offer: impl FnMut(&mut FinishedRuns) -> Result<(), Error>,
    ) -> Result<(), Error> {
        cases.resize_with(runs.len(), CaseRow::new);
        for (case, &number) in cases.iter_mut().zip(runs) {
            self.find_case(number, case);
        }
        bench.load(&self.models, cases);
        bench.advance(&[], |_, _| {})?;

        let ends_alone = self.plan.margins || self.plan.coverage;
        let mut ended = if ends_alone { Vec::new() } else { bench.end()? };
        ended.retain(|Ended { runs, .. }| {
            self.has_usual_results(&runs.model) && self.new_warnings(&runs.model).count() == 0
        });
        let mut alone = Vec::new();
        for (lane, &number) in runs.iter().enumerate() {
            match ended.iter().find(|ended| ended.lanes.contains(lane)) {
                Some(ended) if !self.is_audited(number) => {
                    let row = finished.begin_row(number);
                    row.extend_from_slice(&cases[lane]);
                    add_results_of_lane(row, ended, lane);
                }
                _ => alone.push((lane, number)),
            }
        }
        for (lane, number) in alone {
            let case = &cases[lane];
            let run = if self.is_audited(number) {
                bench.start(&self.models, case).map(Run::audited)
            } else {
                bench.resume(&self.models, lane, case)
            };
            finished.add(self.finish(number, case.clone(), run)?);
            offer(finished)?;
        }
        Ok(())
    }

    /// Makes the runs of as many cases that have no number in the plan.
    pub(super) fn run_cases(
        &self,
        cases: &[CaseRow],
        bench: &mut Workbench,
    ) -> Result<Vec<SweptRun>, Error> {
        bench.load(&self.models, cases);
        bench.advance(&[], |_, _| {})?;
        let mut runs = Vec::new();
        for (lane, case) in cases.iter().enumerate() {
            runs.push(self.finish(0, case.clone(), bench.resume(&self.models, lane, case))?);
        }
        Ok(runs)
    }

    /// Takes a run to its end, and fills in what came of it.
    fn judge(&self, run: &mut Run, swept: &mut SweptRun) -> Result<(), Error> {
        swept.load_warnings = self.new_warnings(&run.model).cloned().collect();
        let outcome = self.judge.run(run, ENDS_ONLY, &mut ());
        if self.plan.coverage {
            let own = Coverage::of(run);
            self.coverage().absorb(own);
        }
        let added = self.add_cells(&mut swept.row, &run.model, &outcome);
        swept.warnings = outcome.warnings;
        swept.leads = outcome.leads;
        if added.is_ok() {
            swept.margins = outcome.margins;
        }
        added
    }

    /// Takes a run to its end. Its fault goes into its row, so only an interrupt is an error.
    fn finish(
        &self,
        number: u64,
        row: CaseRow,
        run: Result<&mut Run, Error>,
    ) -> Result<SweptRun, Error> {
        let mut swept = SweptRun { number, row, ..SweptRun::default() };
        let Err(error) = run.and_then(|run| self.judge(run, &mut swept)) else { return Ok(swept) };
        // A case that is refused is no failure that a search could have found.
        let ends_search = error.kind() == ErrorKind::Input && self.plan.find.is_some();
        if ends_search || error.kind() == ErrorKind::Interrupted {
            return Err(error);
        }
        swept.row.resize(self.verdict_column(), Cell::EMPTY);
        swept.row.extend([Cell::word("error"), error.headline().into()]);
        if self.plan.margins {
            swept.row.extend(MARGIN_COLUMNS.map(|_| Cell::EMPTY));
        }
        Ok(swept)
    }
}
