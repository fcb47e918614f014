//! Makes the row of one run of a plan.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::{Arc, Mutex, PoisonError};

use super::Plan;
use super::models::{Models, SEED};
use crate::diagnostic::{Diagnostic, Report};
use crate::ir::Clock;
use crate::sim::{Compiled, Document, Error, ErrorKind, Options, Run};
use crate::syntax::number::{exact, finite};
use crate::trace::Trace;
use crate::trace::verdict::Judge;

/// The cells of one run: the params, the seed, the results, the verdict and the error.
pub type Row = Vec<String>;

/// The runs that gave warnings.
#[derive(Clone, Default)]
pub struct Warned {
    pub count: u64,
    /// The earliest one's number, its case, and its warnings.
    pub first: Option<(u64, Row, Vec<String>)>,
    /// The earliest warnings at load that the first case lacks, each after its earliest run.
    pub at_load: Vec<(u64, String, Row)>,
    pub has_more_at_load: bool,
}

impl Warned {
    /// A warning may name a value, and so differ in each of a million cases.
    const MOST_AT_LOAD: usize = 20;

    /// What is kept does not depend on the order in which threads come here.
    fn add_at_load(&mut self, run: u64, warning: &str, case: &[String]) {
        if self.at_load.iter().any(|old| old.0 <= run && old.1 == warning) {
            return;
        }
        self.at_load.retain(|old| old.1 != warning);
        let place = self.at_load.partition_point(|old| old.0 <= run);
        self.at_load.insert(place, (run, warning.into(), case.into()));
        self.has_more_at_load |= self.at_load.len() > Self::MOST_AT_LOAD;
        self.at_load.truncate(Self::MOST_AT_LOAD);
    }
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
    pub judge: Judge,
    pub(super) models: Models,
    warned: Mutex<Warned>,
}

impl Sweep {
    pub fn new(mut document: Document, options: &Options, mut plan: Plan) -> Result<Self, Error> {
        if let Some(cases) = &mut plan.cases {
            let params = crate::model::read::files::param_names(&document.item);
            cases.match_names(&[params, vec![SEED.into()]].concat())?;
        }
        let (count, mut inputs, mut report) = (plan.count()?, plan.names(), Report::default());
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
        let plain = models.checked(&[], &[]);
        let first_seed = plain.as_ref().map_or(0.0, |model| model.outputs.seed);
        // A first case that is refused gets its row like any other, if the model itself is good.
        let model = models.checked(&plan.names(), &plan.run(0, first_seed).0).or(plain)?;
        models.document.sources.cache = model.sources().cache.clone();
        let judge = Judge::new(&model, &mut models.document.sources).with_all_references()?;
        inputs.push(SEED.into());
        Ok(Self {
            plan,
            count,
            inputs,
            seed_at,
            model,
            first_seed,
            judge,
            models,
            warned: Mutex::default(),
        })
    }

    pub fn warned(&self) -> Warned {
        self.warned.lock().unwrap_or_else(PoisonError::into_inner).clone()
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
        let (mut hasher, Options { params, solver, .. }) =
            (DefaultHasher::new(), &self.models.options);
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

    /// `spare` is this thread's last run, whose memory is used again.
    fn results(&self, number: u64, case: &[String], spare: &mut Option<Run>) -> Result<Row, Error> {
        let given: Vec<_> = case.iter().map(|value| finite(value).unwrap_or(f64::NAN)).collect();
        let is_seed = |seed: &f64| {
            seed.is_sign_positive() && seed.fract() == 0.0 && *seed <= Clock::MOST_STEPS
        };
        let started = given
            .last()
            .is_some_and(is_seed)
            .then(|| Run::start_again(spare.take(), &self.models.open(case)?, given));
        // Only code that is made for these very values says what `run` would.
        let run = spare.insert(match started {
            Some(Ok(run)) => run,
            _ => Run::start_again(None, &self.models.closed(case)?, Vec::new())?,
        });
        let is_new = |warning: &&String| !self.model.warnings().contains(warning);
        for warning in run.model.warnings().iter().filter(is_new) {
            let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
            warned.add_at_load(number, warning, case);
        }
        let mut trace = self.judge.needs_trace().then(|| Trace::for_model(&run.model));
        trace.iter_mut().try_for_each(|trace| run.record(1, trace))?;
        run.advance_to(f64::INFINITY, &mut ())?;
        run.inspect()?;
        let (results, usual) = (&run.model.outputs.results, &self.model.outputs.results);
        if !results.iter().map(|column| &column.name).eq(usual.iter().map(|column| &column.name)) {
            return Err(Error::input("the results have other lengths than in the first run"));
        }
        let verdict = self
            .judge
            .passes(run, trace.as_ref())
            .map_or("", |passes| if passes { "pass" } else { "fail" });
        Ok(results
            .iter()
            .map(|column| run.cell(column))
            .chain([verdict.to_owned(), String::new()])
            .collect())
    }

    pub(super) fn row(&self, run: u64, spare: &mut Option<Run>) -> Result<Row, Error> {
        let mut row = self.case(run);
        match self.results(run, &row, spare) {
            Ok(results) => {
                let warnings: Vec<_> = spare.iter().flat_map(Run::warnings).cloned().collect();
                if !warnings.is_empty() {
                    let mut warned = self.warned.lock().unwrap_or_else(PoisonError::into_inner);
                    warned.count += 1;
                    if warned.first.as_ref().is_none_or(|first| run < first.0) {
                        warned.first = Some((run, row.clone(), warnings));
                    }
                }
                row.extend(results)
            }
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(error) => {
                row.resize(row.len() + self.model.outputs.results.len(), String::new());
                row.extend(["error".to_owned(), error.headline()]);
            }
        }
        Ok(row)
    }
}
