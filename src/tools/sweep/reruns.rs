//! Gives a loaded model other numbers, one case at a time, without compiling it for each.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::cells;
use super::models::{Models, SEED};
use crate::runtime::sim::Compiled;

/// A program that loops over a count would otherwise hold on to a model for each of its values.
const MOST_KEPT: usize = 8;

pub struct Reruns {
    model: Arc<Compiled>,
    by_varied_params: Mutex<FxHashMap<Vec<String>, Arc<Models>>>,
}

impl Reruns {
    pub fn new(model: Arc<Compiled>) -> Self {
        Self { model, by_varied_params: Mutex::default() }
    }

    /// The model with other values of these params, and perhaps another seed.
    ///
    /// `None` means that the caller must compile it, which also gives any error its words.
    pub fn with(
        &self,
        names: &[String],
        values: Vec<String>,
        seed: Option<String>,
    ) -> Option<Arc<Compiled>> {
        let case = cells(values.into_iter().chain(seed));
        let are_numbers = case.iter().all(|value| value.finite().is_some());
        // A saved state is fitted to the code, and an FMU is started with its values.
        let is_bound = self.model.requests.state || !self.model.outputs.imports.is_empty();
        if !are_numbers || is_bound || names.iter().any(|name| name == SEED) {
            return None;
        }
        self.models(names).borrowing(&case)
    }

    fn models(&self, names: &[String]) -> Arc<Models> {
        let mut known = self.by_varied_params.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(models) = known.get(names) {
            return models.clone();
        }
        if known.len() >= MOST_KEPT {
            known.clear();
        }
        let Compiled { document, options, requests, .. } = &*self.model;
        let models = Models::new(document.clone(), options, requests.clone(), names.to_vec());
        let models = Arc::new(models.keeping(MOST_KEPT));
        known.insert(names.to_vec(), models.clone());
        models
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::sim::{Input, Options, Run};

    const MODEL: &str = "params: {k: 1}\nsignals: {x: k * random()}";

    fn first_value(model: &Arc<Compiled>) -> f64 {
        let run = Run::start(model).unwrap();
        run.get(model.outputs.observables[0].record[0].value, 0)
    }

    #[test]
    fn each_case_has_the_values_of_a_fresh_load_with_a_seed_or_without() {
        let load = |options: &Options| {
            Compiled::load(Input::Text(MODEL), options, &Default::default()).unwrap()
        };
        let reruns = Reruns::new(load(&Options::new()));
        let mut programs = Vec::new();
        for (k, seed) in [("2", None), ("2", Some("5")), ("3", Some("6")), ("4", None)] {
            let model = reruns.with(&["k".into()], vec![k.into()], seed.map(Into::into)).unwrap();
            let fresh = load(&Options::new().set("k", k).seed(seed.unwrap_or("0")));
            assert_eq!(first_value(&model), first_value(&fresh), "{k}, {seed:?}");
            programs.push(model.program.clone());
        }
        assert!(Arc::ptr_eq(&programs[0], &programs[3]) && Arc::ptr_eq(&programs[1], &programs[2]));
    }
}
