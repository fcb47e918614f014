//! Makes the row of one run of a plan.

use std::sync::Arc;

use super::models::{Models, SEED, numbers};
use super::{Plan, Workbench};
use crate::compiler::model::Requests;
use crate::foundation::diagnostic::{Diagnostic, FileCache, Report};
use crate::foundation::syntax::number::{exact, finite};
use crate::runtime::sim::state::checksum;
use crate::runtime::sim::{Compiled, Document, Error, ErrorKind, Input, Options, Run, SideBySide};
use crate::tools::trace::outcome::{ENDS_ONLY, RunOutcome};
use crate::tools::trace::verdict::Judge;

/// The cells of one run: the params, the seed, the results, the verdict and the error,
/// and with margins the first failed check and the least margin.
pub type CaseRow = Vec<String>;

/// One finished run of a sweep.
pub struct SweptRun {
    pub number: u64,
    pub row: CaseRow,
    /// The warnings that its case got as it loaded, apart from those of the first case.
    pub load_warnings: Vec<String>,
    /// What it warned of while it ran.
    pub warnings: Vec<String>,
    /// That of each check, if they are asked for and the run came to its end.
    pub margins: Vec<f64>,
    /// See [`RunOutcome::leads`].
    pub leads: Vec<f64>,
}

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
}

/// A longer model is not compiled once more for the first case. It goes without the warnings that
/// need the values of the varied params.
const MOST_BYTES_TO_CHECK_APART: usize = 100_000;

/// The code that all cases share, if the model is large and the first case starts on it.
fn large_shared_model(models: &mut Models, first: &[String]) -> Option<Arc<Compiled>> {
    let texts = models.document.sources.cache.files.values().map(|file| file.1.len());
    if texts.sum::<usize>() <= MOST_BYTES_TO_CHECK_APART {
        return None;
    }
    let case = [first, &[exact(0.0)]].concat();
    let model = models.open(&case).ok()?;
    // A table that comes through a pipe can be read only once.
    models.document.sources.cache = model.sources().cache.clone();
    // Starting a model that calls out could be noticed.
    let suits = model.outputs.is_self_contained();
    (suits && Run::start_again(None, &model, numbers(&case)).is_ok()).then_some(model)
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
            let params = crate::language::read::files::param_names(&document.item);
            cases.match_names(&[params, vec![SEED.into()]].concat())?;
        }
        let count = plan.count()?;
        let mut inputs = plan.names();
        let seed_at = inputs.iter().position(|name| name == SEED);
        inputs.retain(|name| name != SEED);
        inputs.iter().for_each(|name| document.check_param("<sweep>", name, &mut report));
        if let Some(name) =
            inputs.iter().find(|&name| options.params.iter().any(|set| &set.0 == name))
        {
            report.add(
                Diagnostic::plain(format!("`{name}` is both set and varied")).hint("leave one out"),
            );
        }
        if seed_at.is_some()
            && document.item.get("params").is_some_and(|params| params.get(SEED).is_some())
        {
            report.add(
                Diagnostic::plain("`seed` is ambiguous: it is the solver's, and a param")
                    .hint("rename the param"),
            );
        }
        if report.has_errors() {
            return Err(Error::refusal(&report, &document.sources));
        }
        plan.margins |= plan.find.is_some();
        let requests = Requests { margins: plan.margins, ..Requests::default() };
        let mut models = Models::new(document, options, requests, inputs.clone());
        let plain = |models: &Models| models.checked(&[], &[]);
        // Compiling a large model takes as long as several runs, so it is not done for a default.
        let has_seed =
            models.document.item.get("solver").is_some_and(|keys| keys.get(SEED).is_some());
        let first_seed =
            if has_seed { plain(&models).map_or(0.0, |model| model.outputs.seed) } else { 0.0 };
        let first = plan.run(0, first_seed).0;
        let shared =
            (!has_seed && seed_at.is_none()).then(|| large_shared_model(&mut models, &first));
        // A first case that is refused gets its row like any other, if the model itself is good.
        let own = || models.checked(&plan.names(), &first).or_else(|_| plain(&models));
        let model = shared.flatten().map_or_else(own, Ok)?;
        models.document.sources.cache = model.sources().cache.clone();
        let judge = Judge::new(&model, &mut models.document.sources.cache).with_all_references()?;
        if plan.find.is_some() && model.outputs.monitors.is_empty() {
            let error =
                Diagnostic::plain("the model has no `expect`, so there is no failure to find");
            return Err(error
                .hint("say what must hold, as in `expect: [always: gap > 0.5]`")
                .into());
        }
        inputs.push(SEED.into());
        Ok(Self { plan, count, inputs, seed_at, model, first_seed, judge, models })
    }

    /// The warnings that concern the whole sweep: those of the first case, and of the references.
    pub fn warnings(&self) -> impl Iterator<Item = &String> {
        self.model.warnings().iter().chain(&self.judge.warnings)
    }

    pub fn header(&self) -> Vec<String> {
        let results = self.model.outputs.results.iter().map(|column| column.name.clone());
        let mut header = indexmap::IndexSet::new();
        let own =
            &["expect", "error", "failed_check", "margin"][..if self.plan.margins { 4 } else { 2 }];
        // A result may be called as a param is, but `seed`, `expect` and `error` always mean the same.
        for name in self.inputs.iter().cloned().chain(results) {
            let is_free = |name: &String| !header.contains(name) && !own.contains(&name.as_str());
            header.extend(
                std::iter::successors(Some(name), |name| Some(format!("{name}_"))).find(is_free),
            );
        }
        header.into_iter().chain(own.iter().map(|&name| name.into())).collect()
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

    pub(super) fn case(&self, run: u64) -> Vec<String> {
        let (values, further) = self.plan.run(run, self.first_seed);
        self.with_seed(values, further)
    }

    /// Takes values in the order of the plan's names, and how far the seed is from the first.
    pub(super) fn with_seed(&self, mut case: Vec<String>, further: u64) -> Vec<String> {
        let own = self.seed_at.map(|at| case.remove(at));
        let of_model = || {
            let model = self
                .model
                .outputs
                .seed_reads_params
                .then(|| self.models.checked(&self.inputs, &case).ok());
            model.flatten().as_ref().unwrap_or(&self.model).outputs.seed
        };
        let seed = own
            .as_deref()
            .map_or_else(|| Some(of_model()), finite)
            .map(|seed| exact(seed + further as f64));
        case.extend(seed.or(own));
        case
    }

    /// The cells that follow a case's own.
    fn cells(&self, model: &Compiled, outcome: &RunOutcome) -> Result<CaseRow, Error> {
        if let Some(fault) = &outcome.fault {
            return Err(fault.clone());
        }
        let columns = &model.outputs.results;
        let usual = &self.model.outputs.results;
        if !columns.iter().map(|column| &column.name).eq(usual.iter().map(|column| &column.name)) {
            return Err(Error::input("the results have other lengths than in the first run"));
        }
        let verdict = match outcome.violations().next() {
            Some(_) => "fail",
            None if outcome.verdicts.is_empty() => "",
            None => "pass",
        };
        let results = columns.iter().zip(&outcome.results);
        let results = results.map(|(column, &value)| model.cell(column, value));
        let mut cells: CaseRow = results.chain([verdict.to_owned(), String::new()]).collect();
        if self.plan.margins {
            cells.push(
                outcome.first_failed().map_or(String::new(), |check| model.check_text(check)),
            );
            cells.push(
                outcome.margins.iter().copied().reduce(f64::min).map_or(String::new(), exact),
            );
        }
        Ok(cells)
    }

    /// Whether judging a run takes each of its rows, which lanes do not show.
    pub(super) fn reads_rows(&self) -> bool {
        self.judge.reads_rows_of(&self.model)
    }

    /// Whether runs like this one can go side by side.
    pub(super) fn goes_wide(&self, number: u64) -> bool {
        let suits = |model: Arc<Compiled>| SideBySide::suits(&model);
        !self.reads_rows() && self.models.open(&self.case(number)).is_ok_and(suits)
    }

    /// Makes up to [`LANES`](crate::runtime::engine::LANES) runs, and hands each to `take`.
    pub(super) fn run_some(
        &self,
        runs: &[u64],
        bench: &mut Workbench,
        mut take: impl FnMut(SweptRun) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let cases: Vec<_> = runs.iter().map(|&number| self.case(number)).collect();
        bench.load(&self.models, &cases);
        bench.advance(&[], |_, _| {})?;
        for (lane, (case, &number)) in cases.into_iter().zip(runs).enumerate() {
            // Checking a fixed method costs more than a short run, so the two ends of the plan stand for all.
            let is_audited = number == 0 || number + 1 == self.count;
            let mut run = if is_audited && self.model.rows.audited.is_some() {
                bench.start(&self.models, &case)
            } else {
                bench.resume(&self.models, lane, &case)
            };
            if is_audited && let Ok(run) = &mut run {
                run.audit();
            }
            take(self.finish(number, case, run)?)?;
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

    /// Takes a run to its end. Its fault goes into its row, so only an interrupt is an error.
    fn finish(
        &self,
        number: u64,
        row: CaseRow,
        run: Result<&mut Run, Error>,
    ) -> Result<SweptRun, Error> {
        let mut swept = SweptRun {
            number,
            row,
            load_warnings: Vec::new(),
            warnings: Vec::new(),
            margins: Vec::new(),
            leads: Vec::new(),
        };
        let cells = run.and_then(|run| {
            let is_new = |warning: &&String| !self.model.warnings().contains(warning);
            swept.load_warnings = run.model.warnings().iter().filter(is_new).cloned().collect();
            let outcome = self.judge.run(run, ENDS_ONLY, &mut ());
            let cells = self.cells(&run.model, &outcome);
            swept.warnings = outcome.warnings;
            swept.leads = outcome.leads;
            swept.margins = if cells.is_ok() { outcome.margins } else { Vec::new() };
            cells
        });
        match cells {
            Ok(cells) => swept.row.extend(cells),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            // A case that is refused is no failure that a search could have found.
            Err(error) if error.kind() == ErrorKind::Input && self.plan.find.is_some() => {
                return Err(error);
            }
            Err(error) => {
                swept.row.extend(self.model.outputs.results.iter().map(|_| String::new()));
                swept.row.extend(["error".to_owned(), error.headline()]);
                swept.row.extend(vec![String::new(); if self.plan.margins { 2 } else { 0 }]);
            }
        }
        Ok(swept)
    }
}
