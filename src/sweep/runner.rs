//! Makes the row of one run of a plan.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::Plan;
use super::models::{Models, SEED};
use crate::diagnostic::{Diagnostic, FileCache, Report};
use crate::engine::Backoff;
use crate::ir::Clock;
use crate::sim::{Compiled, Document, Error, ErrorKind, Input, Options, Run, SideBySide};
use crate::syntax::number::{exact, finite};
use crate::trace::outcome::{ENDS_ONLY, RunOutcome};
use crate::trace::verdict::Judge;

/// The cells of one run: the params, the seed, the results, the verdict and the error.
pub type Row = Vec<String>;

/// One finished run of a sweep.
pub struct SweptRun {
    pub number: u64,
    pub row: Row,
    /// The warnings that its case got as it loaded, apart from those of the first case.
    pub load_warnings: Vec<String>,
    /// What it warned of while it ran.
    pub warnings: Vec<String>,
}

pub struct Sweep {
    plan: Plan,
    pub count: u64,
    /// The params, and then the seed.
    pub inputs: Vec<String>,
    /// Where the plan has the seed, if it does.
    seed_at: Option<usize>,
    /// The first run's, which stands for all in titles.
    pub model: Arc<Compiled>,
    /// The seed from which samples are drawn.
    first_seed: f64,
    judge: Judge,
    pub(super) models: Models,
}

/// What a thread keeps from one run to the next.
#[derive(Default)]
pub(super) struct Workbench {
    /// Its last run, whose memory is used again.
    spare: Option<Run>,
    lanes: Option<SideBySide>,
    backoff: Backoff,
}

fn numbers(case: &[String]) -> Vec<f64> {
    case.iter().map(|value| finite(value).unwrap_or(f64::NAN)).collect()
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
            let params = crate::model::read::files::param_names(&document.item);
            cases.match_names(&[params, vec![SEED.into()]].concat())?;
        }
        let count = plan.count()?;
        let mut inputs = plan.names();
        let seed_at = inputs.iter().position(|name| name == SEED);
        inputs.retain(|name| name != SEED);
        inputs.iter().for_each(|name| document.check_param(name, &mut report));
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
        let mut models = Models::new(document, options, inputs.clone());
        let plain = || models.checked(&[], &[]);
        // Compiling a large model takes as long as several runs, so it is not done for a default.
        let has_seed =
            models.document.item.get("solver").is_some_and(|keys| keys.get(SEED).is_some());
        let first_seed =
            if has_seed { plain().map_or(0.0, |model| model.outputs.seed) } else { 0.0 };
        // A first case that is refused gets its row like any other, if the model itself is good.
        let model =
            models.checked(&plan.names(), &plan.run(0, first_seed).0).or_else(|_| plain())?;
        models.document.sources.cache = model.sources().cache.clone();
        let judge = Judge::new(&model, &mut models.document.sources.cache).with_all_references()?;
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
        // A result may be called as a param is, but `seed`, `expect` and `error` always mean the same.
        for name in self.inputs.iter().cloned().chain(results) {
            let is_free = |name: &String| {
                !header.contains(name) && !["expect", "error"].contains(&name.as_str())
            };
            header.extend(
                std::iter::successors(Some(name), |name| Some(format!("{name}_"))).find(is_free),
            );
        }
        header.into_iter().chain(["expect".into(), "error".into()]).collect()
    }

    /// Differs if anything does that a row depends on.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let Options { params, solver, .. } = &self.models.options;
        let mut texts: Vec<_> =
            self.models.document.sources.cache.files.values().map(|file| &file.1).collect();
        texts.sort();
        (env!("CARGO_PKG_VERSION"), texts, params, solver, format!("{:?}", self.plan))
            .hash(&mut hasher);
        hasher.finish()
    }

    fn case(&self, run: u64) -> Vec<String> {
        let (mut case, further) = self.plan.run(run, self.first_seed);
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

    /// Starts the run of a case. `spare` is this thread's last run, whose memory is used again.
    fn start(&self, case: &[String], spare: Option<Run>) -> Result<Run, Error> {
        let given = numbers(case);
        let is_seed = |seed: &f64| {
            seed.is_sign_positive() && seed.fract() == 0.0 && *seed <= Clock::MOST_STEPS
        };
        let started = given
            .last()
            .is_some_and(is_seed)
            .then(|| Run::start_again(spare, &self.models.open(case)?, given));
        match started {
            Some(Ok(run)) => Ok(run),
            // Only code that is made for these very values fails in the words that `run` would use.
            _ => Run::start_again(None, &self.models.closed(case)?, Vec::new()),
        }
    }

    /// The cells that follow a case's own: the results, the verdict and an empty error.
    fn cells(&self, model: &Compiled, outcome: &RunOutcome) -> Result<Row, Error> {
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
        Ok(results.chain([verdict.to_owned(), String::new()]).collect())
    }

    /// Whether runs like this one can go side by side.
    pub(super) fn goes_wide(&self, number: u64) -> bool {
        let suits = |model: Arc<Compiled>| SideBySide::suits(&model);
        !self.judge.needs_rows() && self.models.open(&self.case(number)).is_ok_and(suits)
    }

    /// Takes runs through their rows side by side, as far as that pays. Returns those that it took.
    fn advance_together(&self, cases: &[Row], bench: &mut Workbench) -> Result<u64, Error> {
        let Workbench { spare, lanes, backoff } = bench;
        let model = (cases.len() > 1 && backoff.takes_turn()).then(|| self.models.open(&cases[0]));
        let Some(Ok(model)) = model else { return Ok(0) };
        *lanes = lanes
            .take()
            .filter(|old| Arc::ptr_eq(&old.model, &model))
            .or_else(|| SideBySide::new(&model));
        let Some(lanes) = lanes else { return Ok(0) };
        lanes.clear();
        let mut taken = 0;
        for (lane, case) in cases.iter().enumerate() {
            // Starting a case that needs code of its own would compile it twice.
            if self.models.shares_code(case, &model) {
                *spare = self.start(case, spare.take()).ok();
                taken |= u64::from(spare.as_ref().is_some_and(|run| lanes.add(lane, run))) << lane;
            }
        }
        let any =
            Run::start_again(spare.take(), &model, numbers(&cases[taken.max(1).ilog2() as usize]));
        let Ok(any) = any else { return Ok(0) };
        backoff.note(lanes.advance(spare.insert(any))?);
        Ok(taken)
    }

    /// Makes up to [`LANES`](crate::engine::LANES) runs, and hands each to `take`.
    pub(super) fn run_some(
        &self,
        runs: &[u64],
        bench: &mut Workbench,
        mut take: impl FnMut(SweptRun) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let cases: Vec<_> = runs.iter().map(|&number| self.case(number)).collect();
        let together = self.advance_together(&cases, bench)?;
        let Workbench { spare, lanes, .. } = bench;
        for (lane, (case, &number)) in cases.into_iter().zip(runs).enumerate() {
            let lanes = lanes.as_ref().filter(|_| together >> lane & 1 == 1);
            let advanced = lanes.and_then(|lanes| lanes.take(lane, spare, numbers(&case)));
            let run = advanced.map_or_else(|| self.start(&case, spare.take()), Ok);
            take(self.finish(number, case, run, spare)?)?;
        }
        Ok(())
    }

    /// Takes a run to its end. Its fault goes into its row, so only an interrupt is an error.
    fn finish(
        &self,
        number: u64,
        row: Row,
        run: Result<Run, Error>,
        spare: &mut Option<Run>,
    ) -> Result<SweptRun, Error> {
        let mut swept = SweptRun { number, row, load_warnings: Vec::new(), warnings: Vec::new() };
        let cells = run.and_then(|run| {
            let run = spare.insert(run);
            let is_new = |warning: &&String| !self.model.warnings().contains(warning);
            swept.load_warnings = run.model.warnings().iter().filter(is_new).cloned().collect();
            let outcome = self.judge.run(run, ENDS_ONLY, &mut ());
            let cells = self.cells(&run.model, &outcome);
            swept.warnings = outcome.warnings;
            cells
        });
        match cells {
            Ok(cells) => swept.row.extend(cells),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                swept.row.extend(self.model.outputs.results.iter().map(|_| String::new()));
                swept.row.extend(["error".to_owned(), error.headline()]);
            }
        }
        Ok(swept)
    }
}
