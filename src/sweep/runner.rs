//! Runs the cases of a plan on all cores, with as few compilations as the model allows.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::Plan;
use crate::diagnostic::Report;
use crate::ir::Clock;
use crate::model::Wishes;
use crate::sim::{Compiled, Document, Engine, Error, ErrorKind, Options, Run};
use crate::syntax::number::exact;
use crate::trace::Trace;
use crate::trace::verdict::Judge;

const SEED: &str = "seed";
const MOST_KEPT_MODELS: usize = 256;
/// A thread hands its rows over about this often, or after each run that takes longer.
const CHUNK_TIME: Duration = Duration::from_millis(1);

/// The cells of one run: the params, the seed, the results, the verdict and the error.
pub type Row = Vec<String>;

#[derive(Default)]
struct Models {
    /// For each value of a case, whether code depends on it.
    is_baked: Vec<bool>,
    by_baked_values: FxHashMap<Vec<Option<String>>, Arc<Compiled>>,
}

impl Models {
    fn key(&self, case: &[String]) -> Vec<Option<String>> {
        let part = |(value, &is_baked): (&String, &bool)| {
            (is_baked || number(value).is_none()).then(|| value.clone())
        };
        case.iter().zip(&self.is_baked).map(part).collect()
    }
}

fn number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

pub struct Sweep {
    plan: Plan,
    pub count: u64,
    /// The params, and then the seed.
    pub inputs: Vec<String>,
    /// Where the plan has the seed, if it does.
    seed_at: Option<usize>,
    /// The first run's, which stands for all in titles and warnings.
    pub model: Arc<Compiled>,
    document: Document,
    options: Options,
    judge: Judge,
    models: Mutex<Models>,
}

/// `document` with the values of a case.
fn compile(
    document: &Document,
    options: &Options,
    names: &[String],
    case: &[String],
    stays_open: bool,
) -> Result<Arc<Compiled>, Error> {
    let (mut document, mut report, mut own) = (document.clone(), Report::default(), Options::new());
    for (name, value) in names.iter().zip(case) {
        own = if name == SEED { own.seed(value) } else { own.set(name, value) };
    }
    document.apply(&own, &mut report);
    let open = names.iter().zip(case).map(|(name, value)| {
        number(value).filter(|_| stays_open).map_or(String::new(), |_| name.clone())
    });
    document.compile(options, &Wishes { open: open.collect(), ..Wishes::default() }, report)
}

impl Sweep {
    pub fn new(mut document: Document, options: &Options, plan: Plan) -> Result<Self, Error> {
        let (count, mut inputs, mut report) = (plan.count()?, plan.names(), Report::default());
        let seed_at = inputs.iter().position(|name| name == SEED);
        inputs.retain(|name| name != SEED);
        inputs.iter().for_each(|name| document.check_param(name, &mut report));
        if report.has_errors() {
            return Err(Error::refusal(&report, &document.sources));
        }
        // A first case that is refused gets its row like any other, if the model itself is good.
        let checking = options.clone().engine(Engine::Interpreter);
        let model = compile(&document, &checking, &plan.names(), &plan.run(0, 0.0).0, false);
        let model = model.or_else(|_| compile(&document, &checking, &[], &[], false))?;
        document.sources.shelf = model.sources().shelf.clone();
        let judge = Judge::new(&model, &mut document.sources)?;
        inputs.push(SEED.into());
        let models =
            Mutex::new(Models { is_baked: vec![false; inputs.len()], ..Models::default() });
        Ok(Self {
            plan,
            count,
            inputs,
            seed_at,
            model,
            document,
            options: options.clone(),
            judge,
            models,
        })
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
        let (mut hasher, Options { params, solver, .. }) = (DefaultHasher::new(), &self.options);
        let mut texts: Vec<_> =
            self.document.sources.shelf.files.values().map(|file| &file.1).collect();
        texts.sort();
        (env!("CARGO_PKG_VERSION"), texts, params, solver, format!("{:?}", self.plan))
            .hash(&mut hasher);
        hasher.finish()
    }

    fn case(&self, run: u64) -> Vec<String> {
        let first_seed = self.model.outputs.seed;
        let (mut case, further) = self.plan.run(run, first_seed);
        let own = self.seed_at.map(|at| case.remove(at));
        let seed = own
            .as_deref()
            .map_or(Some(first_seed), number)
            .map(|seed| exact(seed + further as f64));
        case.extend(seed.or(own));
        case
    }

    fn model_for(&self, case: &[String]) -> Result<Arc<Compiled>, Error> {
        let models = || self.models.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(model) =
            Some(models()).and_then(|models| models.by_baked_values.get(&models.key(case)).cloned())
        {
            return Ok(model);
        }
        let model =
            compile(&self.document, &self.options.clone().threads(1), &self.inputs, case, true)?;
        let mut models = models();
        model.outputs.baked.iter().for_each(|&input| models.is_baked[input] = true);
        if models.by_baked_values.len() >= MOST_KEPT_MODELS {
            models.by_baked_values.clear();
        }
        let key = models.key(case);
        models.by_baked_values.insert(key, model.clone());
        Ok(model)
    }

    /// `spare` is this thread's last run, whose memory is used again.
    fn results(&self, case: &[String], spare: &mut Option<Run>) -> Result<Row, Error> {
        let given: Vec<_> = case.iter().map(|value| number(value).unwrap_or(f64::NAN)).collect();
        let is_seed = |seed: &f64| {
            seed.is_sign_positive() && seed.fract() == 0.0 && *seed <= Clock::MOST_STEPS
        };
        let started = given
            .last()
            .is_some_and(is_seed)
            .then(|| Run::start_again(spare.take(), &self.model_for(case)?, given));
        // Only code that is made for these very values says what `run` would.
        let run = spare.insert(match started {
            Some(Ok(run)) => run,
            _ => Run::start_again(
                None,
                &compile(
                    &self.document,
                    &self.options.clone().threads(1),
                    &self.inputs,
                    case,
                    false,
                )?,
                Vec::new(),
            )?,
        });
        let mut trace = self.judge.needs_trace().then(|| Trace::for_model(&run.model));
        trace.iter_mut().try_for_each(|trace| run.record(1, trace))?;
        run.advance_to(f64::INFINITY, &mut ())?;
        run.inspect()?;
        let (results, usual) = (&run.model.outputs.results, &self.model.outputs.results);
        if !results.iter().map(|column| &column.name).eq(usual.iter().map(|column| &column.name)) {
            return Err(Error::input("the results have other lengths than in the first run"));
        }
        let cell = |column: &crate::model::Column| match run.get(column.value, 0) {
            symbol if column.is_symbol => run.model.symbol(symbol).to_owned(),
            number => exact(number),
        };
        let verdict = self
            .judge
            .passes(run, trace.as_ref())
            .map_or("", |passes| if passes { "pass" } else { "fail" });
        Ok(results.iter().map(cell).chain([verdict.to_owned(), String::new()]).collect())
    }

    fn row(&self, run: u64, spare: &mut Option<Run>) -> Result<Row, Error> {
        let mut row = self.case(run);
        match self.results(&row, spare) {
            Ok(results) => row.extend(results),
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                row.resize(row.len() + self.model.outputs.results.len(), String::new());
                row.extend(["error".to_owned(), error.headline()]);
            }
        }
        Ok(row)
    }

    /// Hands each run that is not done yet to `take`, in no particular order.
    pub fn run(
        &self,
        runs: Range<u64>,
        is_done: impl Fn(u64) -> bool + Sync,
        take: impl FnMut(Vec<(u64, Row)>) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let (next, take) = (AtomicU64::new(runs.start), Mutex::new(take));
        let work = || {
            let (mut spare, mut size) = (None, 1);
            loop {
                let (first, started, mut rows) =
                    (next.fetch_add(size, Relaxed), Instant::now(), Vec::new());
                if first >= runs.end {
                    return Ok(());
                }
                let mut chunk = (first..runs.end.min(first + size)).filter(|&run| !is_done(run));
                let outcome = chunk
                    .try_for_each(|run| self.row(run, &mut spare).map(|row| rows.push((run, row))));
                size = if started.elapsed() < CHUNK_TIME && !rows.is_empty() {
                    size + size.div_ceil(2)
                } else {
                    size.div_ceil(2)
                };
                let taken = take.lock().unwrap_or_else(PoisonError::into_inner)(rows);
                taken
                    .and(outcome)
                    .and_then(|()| self.options.check_interrupt())
                    .inspect_err(|_| next.store(runs.end, Relaxed))?;
            }
        };
        let threads =
            crate::engine::threads_for(self.options.threads).min((runs.end - runs.start) as usize);
        std::thread::scope(|scope| {
            let helpers: Vec<_> = (1..threads)
                .filter_map(|_| std::thread::Builder::new().spawn_scoped(scope, work).ok())
                .collect();
            let own = work();
            helpers
                .into_iter()
                .map(|helper| {
                    helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .fold(own, Result::and)
        })
    }
}
