//! Compiles the model for the cases of a sweep, as seldom as it allows.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rustc_hash::FxHashMap;

use crate::compiler::model::{Open, Requests};
use crate::foundation::diagnostic::Report;
use crate::foundation::syntax::number::finite;
use crate::ir::Clock;
use crate::runtime::sim::{Compiled, Document, Engine, Error, Options, Run};

pub const SEED: &str = "seed";
const MOST_KEPT: usize = 256;
/// Stands in the model's text for an open param, so that no stage can build on one case's value
/// unnoticed. A stage that needs the value refuses this, and the case is then compiled closed.
const NO_VALUE: &str = "0 / 0";

/// The values of a case as a run is given them. One that is no number is part of the code instead.
pub(super) fn numbers(case: &[String]) -> Vec<f64> {
    case.iter().map(|value| finite(value).unwrap_or(f64::NAN)).collect()
}

struct Kept {
    /// For each value of a case, whether code depends on it.
    is_baked: Vec<bool>,
    by_baked_values: FxHashMap<Vec<Option<String>>, Arc<Compiled>>,
}

impl Kept {
    fn key(&self, case: &[String]) -> Vec<Option<String>> {
        let part = |(value, &is_baked): (&String, &bool)| {
            (is_baked || finite(value).is_none()).then(|| value.clone())
        };
        case.iter().zip(&self.is_baked).map(part).collect()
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
        let kept =
            Kept { is_baked: vec![false; names.len()], by_baked_values: FxHashMap::default() };
        Self { document, options: options.clone(), requests, names, kept: Mutex::new(kept) }
    }

    fn compile(
        &self,
        engine: Engine,
        names: &[String],
        case: &[String],
        open: Vec<Option<Open>>,
    ) -> Result<Arc<Compiled>, Error> {
        let mut document = self.document.clone();
        let mut report = Report::default();
        let mut own = Options::new();
        for (name, value) in names.iter().zip(case) {
            own = if name == SEED { own.seed(value) } else { own.set(name, value) };
        }
        document.apply(&own, &mut report);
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
            let readable =
                run.model.outputs.names.get(name).filter(|own| own.ty == Default::default())?;
            Some(run.get(readable.values[0], 0))
        };
        names.iter().map(value).collect()
    }

    /// To look at, not to run.
    pub fn checked(&self, names: &[String], case: &[String]) -> Result<Arc<Compiled>, Error> {
        self.compile(Engine::Interpreter, names, case, Vec::new())
    }

    fn kept(&self) -> MutexGuard<'_, Kept> {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For these very values.
    fn closed(&self, case: &[String]) -> Result<Arc<Compiled>, Error> {
        let model = self.compile(self.options.engine, &self.names, case, Vec::new())?;
        // Later cases with the same values of these can then share their code.
        let design = &model.design;
        let mut kept = self.kept();
        for name in design.counting_params.iter().map(|&unit| design.full_name(unit)) {
            if let Some(input) = self.names.iter().position(|own| *own == name) {
                kept.is_baked[input] = true;
            }
        }
        Ok(model)
    }

    /// The run of a case, on its first row. `spare` is an old run, whose memory is used again.
    pub(super) fn start(&self, case: &[String], spare: Option<Run>) -> Result<Run, Error> {
        let given = numbers(case);
        let is_seed = |seed: &f64| {
            seed.is_sign_positive() && seed.fract() == 0.0 && *seed <= Clock::MOST_STEPS
        };
        if given.get(self.names.len() - 1).is_none_or(is_seed)
            && let Ok(model) = self.open(case)
            && let Ok(run) = Run::start_again(spare, &model, given)
        {
            return Ok(run);
        }
        // Only code that is made for these very values fails in the words that `run` would use.
        Run::start_again(None, &self.closed(case)?, Vec::new())
    }

    /// Whether [`Models::open`] would give this model for a case, without compiling.
    pub fn shares_code(&self, case: &[String], model: &Arc<Compiled>) -> bool {
        let kept = self.kept();
        kept.by_baked_values.get(&kept.key(case)).is_some_and(|own| Arc::ptr_eq(own, model))
    }

    /// One that takes this case's numbers as it starts.
    pub fn open(&self, case: &[String]) -> Result<Arc<Compiled>, Error> {
        let key = {
            let kept = self.kept();
            let key = kept.key(case);
            if let Some(model) = kept.by_baked_values.get(&key) {
                return Ok(model.clone());
            }
            key
        };
        let input = |((name, value), fixed): ((&String, &String), Option<String>)| match (
            fixed,
            finite(value),
        ) {
            (None, Some(_)) if name == SEED => (value.clone(), Some(Open::Seed)),
            (None, Some(number)) => (NO_VALUE.into(), Some(Open::Param(name.clone(), number))),
            _ => (value.clone(), None),
        };
        let (written, open): (Vec<_>, _) = self.names.iter().zip(case).zip(key).map(input).unzip();
        let model = self.compile(self.options.engine, &self.names, &written, open)?;
        let mut kept = self.kept();
        model.outputs.baked.iter().for_each(|&input| kept.is_baked[input] = true);
        if kept.by_baked_values.len() >= MOST_KEPT {
            kept.by_baked_values.clear();
        }
        let key = kept.key(case);
        kept.by_baked_values.insert(key, model.clone());
        Ok(model)
    }
}
