//! Compiles the model for the cases of a sweep, as seldom as it allows.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use super::{CaseRow, Cell};
use crate::compiler::model::{Open, Requests};
use crate::foundation::diagnostic::Report;
use crate::ir::Clock;
use crate::runtime::sim::{Compiled, Document, Engine, Error, Options, Run};

pub const SEED: &str = "seed";

/// The options that give a model the values of one case.
pub fn settings(names: &[String], case: &[impl std::fmt::Display]) -> Options {
    let mut own = Options::new();
    for (name, value) in names.iter().zip(case) {
        own = if name == SEED { own.seed(value) } else { own.set(name, value) };
    }
    own
}

/// For each family of models. A sweep comes back to the same values often.
const MOST_KEPT: usize = 256;

/// The values of a case as a run is given them. One that is no number is part of the code instead.
pub(super) fn numbers(case: &[Cell]) -> Vec<f64> {
    case.iter().map(|value| value.finite().unwrap_or(f64::NAN)).collect()
}

/// The values of a case that its code depends on, each with its place.
type BakedValues = Vec<(usize, Cell)>;

/// The compiled models whose code depends on the same values of a case.
struct Family {
    is_baked: Vec<bool>,
    by_baked_values: FxHashMap<BakedValues, Arc<Compiled>>,
}

impl Family {
    /// The values that the code depends on. It does on any that is no plain number.
    fn key(&self, case: &[Cell]) -> BakedValues {
        let mut key = Vec::new();
        for (at, (value, &is_baked)) in case.iter().zip(&self.is_baked).enumerate() {
            if is_baked || value.finite().is_none() {
                key.push((at, value.clone()));
            }
        }
        key
    }
}

/// The families with the most baked values come first, so a special case finds its own code.
#[derive(Default)]
struct Kept(Vec<Family>);

impl Kept {
    fn find(&self, case: &[Cell]) -> Option<&Arc<Compiled>> {
        // Code that was made for a case without a seed has the model's own built in.
        let mut families = self.0.iter().filter(|family| family.is_baked.len() == case.len());
        families.find_map(|family| family.by_baked_values.get(&family.key(case)))
    }

    fn add(&mut self, case: &[Cell], model: Arc<Compiled>) {
        let is_baked: Vec<_> =
            (0..case.len()).map(|at| model.outputs.params.baked.contains(&at)).collect();
        let known = self.0.iter().position(|family| family.is_baked == is_baked);
        let mut family = match known {
            Some(at) => self.0.remove(at),
            None => Family { is_baked, by_baked_values: FxHashMap::default() },
        };
        if family.by_baked_values.len() >= MOST_KEPT {
            family.by_baked_values.clear();
        }
        family.by_baked_values.insert(family.key(case), model);
        self.0.push(family);
        self.0.sort_by_key(|family| family.is_baked.iter().filter(|&&is_baked| !is_baked).count());
    }
}

pub struct Models {
    pub document: Document,
    pub options: Options,
    requests: Requests,
    /// Of the values of a case: the params, and then the seed. A case without a seed has the model's.
    names: Vec<String>,
    kept: Mutex<Kept>,
}

impl Models {
    pub fn new(
        document: Document,
        options: &Options,
        requests: Requests,
        mut names: Vec<String>,
    ) -> Self {
        names.push(SEED.into());
        Self { document, options: options.clone(), requests, names, kept: Mutex::default() }
    }

    fn document_of(&self, names: &[String], case: &[Cell], report: &mut Report) -> Document {
        let mut document = self.document.clone();
        document.apply(&settings(names, case), report);
        document
    }

    /// The same model, under another engine.
    pub fn with_engine(&self, engine: Engine) -> Self {
        Self {
            document: self.document.clone(),
            options: self.options.clone().engine(engine),
            requests: self.requests.clone(),
            names: self.names.clone(),
            kept: Mutex::default(),
        }
    }

    fn compile(
        &self,
        engine: Engine,
        names: &[String],
        case: &[Cell],
        open: Vec<Option<Open>>,
    ) -> Result<Arc<Compiled>, Error> {
        let mut report = Report::default();
        let document = self.document_of(names, case, &mut report);
        let options = self.options.clone().engine(engine).threads(1);
        document.compile(&options, &Requests { open, ..self.requests.clone() }, report)
    }

    /// The number that the model itself gives each param, where that is one number.
    pub fn own_values(&self, names: &[String]) -> Vec<Option<f64>> {
        let options = self.options.clone().engine(Engine::Interpreter);
        let requests = Requests { names: true, ..Requests::default() };
        let model = self.document.clone().compile(&options, &requests, Report::default());
        let mut run = model.and_then(|model| Run::start(&model)).ok();
        let value = |name: &String| {
            let run = run.as_mut()?;
            run.inspect().ok()?;
            let readable = run
                .model
                .outputs
                .host
                .names
                .get(name)
                .filter(|own| own.ty == Default::default())?;
            Some(run.get(readable.values[0], 0))
        };
        names.iter().map(value).collect()
    }

    /// To look at, not to run.
    pub fn checked(&self, names: &[String], case: &[Cell]) -> Result<Arc<Compiled>, Error> {
        self.compile(Engine::Interpreter, names, case, Vec::new())
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For these very values.
    fn closed(&self, case: &[Cell]) -> Result<Arc<Compiled>, Error> {
        self.compile(self.options.engine, &self.names, case, Vec::new())
    }

    fn has_valid_seed(&self, case: &[Cell]) -> bool {
        let Some(seed) = case.get(self.names.len() - 1) else { return true };
        let is_whole = |seed: f64| seed.is_sign_positive() && seed as i64 as f64 == seed;
        seed.finite().is_some_and(|seed| is_whole(seed) && seed <= Clock::MOST_STEPS)
    }

    /// The run of a case, on its first row. `spare` is an old run, whose memory is used again.
    pub(super) fn start(&self, case: &[Cell], spare: Option<Run>) -> Result<Run, Error> {
        let given = numbers(case);
        if self.has_valid_seed(case)
            && let Ok(model) = self.open(case)
            && let Ok(run) = Run::start_again(spare, &model, given)
        {
            return Ok(run);
        }
        // Only code that is made for these very values fails in the words that `run` would use.
        Run::start_again(None, &self.closed(case)?, Vec::new())
    }

    /// The mask of the cases that can start on this model, which [`Models::open`] gives for the first.
    pub fn sharing(&self, cases: &[CaseRow], model: &Arc<Compiled>) -> u64 {
        let kept = self.kept();
        let bakes_nothing = kept.0.iter().all(|family| !family.is_baked.contains(&true));
        let has_only_numbers = |case: &[Cell]| case.iter().all(|value| value.finite().is_some());
        let takes_any_numbers = bakes_nothing && has_only_numbers(&cases[0]);
        let mut lanes = 0;
        for (lane, case) in cases.iter().enumerate() {
            let shares = (takes_any_numbers && has_only_numbers(case))
                || kept.find(case).is_some_and(|own| Arc::ptr_eq(own, model));
            lanes |= u64::from(shares && self.has_valid_seed(case)) << lane;
        }
        lanes
    }

    /// One that takes this case's numbers as it starts.
    pub fn open(&self, case: &[Cell]) -> Result<Arc<Compiled>, Error> {
        if let Some(model) = self.kept().find(case) {
            return Ok(model.clone());
        }
        let mut open = Vec::new();
        for (name, value) in self.names.iter().zip(case) {
            let own = if name == SEED { Open::Seed } else { Open::Param(name.clone()) };
            open.push(value.finite().map(|_| own));
        }
        let model = self.compile(self.options.engine, &self.names, case, open)?;
        self.kept().add(case, model.clone());
        Ok(model)
    }
}
