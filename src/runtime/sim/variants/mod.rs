//! Gives a host its model in the form and with the numbers that it asks for, and compiles as seldom as it can.
//!
//! A *variant* is code for one [`Form`], in which the params that the host has named, and the seed, are left
//! open. It serves all other [`Numbers`] for the same names, unless its code depends on one that differs.
//! A [`Setup`] is such a wish. All setups that stem from one loaded model share its variants.

mod form;
mod numbers;

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub use form::{Changes, Drawn, Form};
pub use numbers::{Numbers, require_finite};

use super::{Compiled, Error, Handle, Run};
use crate::compiler::model::{Open, Requests};
use crate::foundation::diagnostic::{Diagnostic, Report};

/// A program that loops over a count would otherwise hold on to code for each of its values.
const MOST_KEPT: usize = 16;

pub struct Variant {
    form: Form,
    /// The values that were in the model as it was compiled.
    pub made_for: Numbers,
    pub model: Arc<Compiled>,
}

impl Variant {
    /// Whether the code depends on the param with this number. The seed comes after the params.
    fn is_fixed(&self, number: usize) -> bool {
        self.model.requests.open[number].is_none()
            || self.model.outputs.params.baked.contains(&number)
    }

    /// Whether these differ from its own numbers only in what is open. They may still break an assumption.
    pub fn takes(&self, numbers: &Numbers) -> bool {
        let own = &self.made_for;
        if own.params.len() != numbers.params.len() || own.seed.is_some() != numbers.seed.is_some()
        {
            return false;
        }
        for (number, (own, other)) in own.params.iter().zip(&numbers.params).enumerate() {
            if own.name != other.name || (self.is_fixed(number) && own.values != other.values) {
                return false;
            }
        }
        own.seed == numbers.seed || !self.is_fixed(own.params.len())
    }

    /// Adds what a run is given for these numbers. Returns false if they lack the first value of an input.
    pub fn give(&self, numbers: &Numbers, given: &mut Vec<f64>) -> bool {
        if self.model.outputs.params.open.is_empty() {
            return true;
        }
        for param in &numbers.params {
            given.extend(&param.values);
        }
        given.extend(numbers.seed.map(|seed| seed as f64));
        let mut is_complete = true;
        for port in &self.model.outputs.ports.inputs {
            let values = numbers.first_input(&port.name);
            is_complete &= values.is_some();
            given.extend(values.unwrap_or(&port.values));
        }
        is_complete
    }

    /// The model with these numbers, in this code.
    fn lend(&self, numbers: &Numbers) -> Arc<Compiled> {
        let mut given = Vec::new();
        self.give(numbers, &mut given);
        if given.is_empty() {
            return self.model.clone();
        }
        let mut document = self.model.document.clone();
        document.apply(&numbers.as_options(&self.model), &mut Report::default());
        self.model.lend(document, &self.model.options, given)
    }
}

struct Family {
    loaded: Arc<Compiled>,
    /// The newest comes first.
    variants: Mutex<VecDeque<Arc<Variant>>>,
}

impl Family {
    fn variants(&self) -> MutexGuard<'_, VecDeque<Arc<Variant>>> {
        self.variants.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Which of the numbers the code may leave open.
    fn open(&self, form: &Form, numbers: &Numbers) -> Vec<Option<Open>> {
        // Error control goes on from a saved state to the same bits only in code that is given nothing.
        let is_resumed = self.loaded.document.from.is_some() && !form.is_batch;
        // An FMU is started with its values.
        let has_fmus = !self.loaded.outputs.imports.is_empty();
        let mut open = Vec::new();
        for param in &numbers.params {
            let list = Open::List(param.name.clone(), param.values.len());
            open.push(if is_resumed || has_fmus { None } else { Some(list) });
        }
        if numbers.seed.is_some() {
            open.push(if is_resumed { None } else { Some(Open::Seed) });
        }
        open
    }

    fn compile(&self, form: &Form, numbers: &Numbers) -> Result<Arc<Variant>, Error> {
        let loaded = &self.loaded;
        let mut report = Report::default();
        let mut document = loaded.document.clone();
        // Another value of a param must not number the symbols anew.
        document.edits.symbols = loaded.design.symbols.iter().cloned().collect();
        document.apply(&numbers.as_options(loaded), &mut report);
        let requests = Requests { open: self.open(form, numbers), ..loaded.requests.clone() };
        let requests = form.apply(&mut document, requests, &mut report)?;
        let threads = if form.is_batch { 1 } else { loaded.options.threads };
        let model =
            document.compile(&loaded.options.clone().threads(threads), &requests, report)?;

        let variant = Arc::new(Variant { form: form.clone(), made_for: numbers.clone(), model });
        let mut variants = self.variants();
        variants.push_front(variant.clone());
        variants.truncate(MOST_KEPT);
        Ok(variant)
    }
}

#[derive(Clone)]
pub struct Setup {
    family: Arc<Family>,
    pub form: Form,
    pub numbers: Numbers,
    /// The variant that has served it last, which is tried first.
    variant: Option<Arc<Variant>>,
}

impl Setup {
    /// The model must have been compiled with its names.
    pub fn new(loaded: Arc<Compiled>) -> Self {
        let family = Arc::new(Family { loaded, variants: Mutex::default() });
        Self { family, form: Form::default(), numbers: Numbers::new(), variant: None }
    }

    /// The model as it was loaded.
    pub fn loaded(&self) -> &Arc<Compiled> {
        &self.family.loaded
    }

    pub fn variant(&self) -> Option<&Arc<Variant>> {
        self.variant.as_ref()
    }

    /// The same with these numbers laid over its own.
    pub fn with(&self, numbers: &Numbers) -> Result<Self, Error> {
        numbers.check(self.loaded(), &self.form.inputs)?;
        let mut setup = self.clone();
        setup.numbers.absorb(numbers);
        Ok(setup)
    }

    /// The same in another form. One that is steered leaves the seed open, so that it can be reseeded.
    pub fn in_form(&self, form: Form) -> Result<Self, Error> {
        let loaded = self.loaded();
        let is_resumed = loaded.document.from.is_some();
        if is_resumed && !form.inputs.is_empty() {
            let error =
                Diagnostic::plain("a saved state does not fit a model that is cut at inputs");
            return Err(error.hint("make them `variables`, or start from the first values").into());
        }
        let mut numbers = self.numbers.clone();
        let settings = &loaded.outputs.settings;
        if form.is_steered && !settings.seed_reads_params && (form.is_batch || !is_resumed) {
            numbers.seed.get_or_insert(settings.seed as u64);
        }
        Ok(Self { family: self.family.clone(), form, numbers, variant: None })
    }

    /// Has it try first the code that was made for these very numbers.
    pub fn prefer_code_for(&mut self, numbers: &Numbers) -> Result<(), Error> {
        let is_it = |it: &&Arc<Variant>| it.form == self.form && it.made_for == *numbers;
        let known = self.family.variants().iter().find(is_it).cloned();
        self.variant = Some(match known {
            Some(variant) => variant,
            None => self.family.compile(&self.form, numbers)?,
        });
        Ok(())
    }

    /// The model in its form and with its numbers.
    pub fn compiled(&mut self) -> Result<Arc<Compiled>, Error> {
        if self.form == Form::default() && self.numbers == Numbers::new() {
            return Ok(self.loaded().clone());
        }
        let known: Vec<_> = self.family.variants().iter().cloned().collect();
        for variant in self.variant.take().into_iter().chain(known) {
            if variant.form != self.form || !variant.takes(&self.numbers) {
                continue;
            }
            let model = variant.lend(&self.with_first_inputs(&variant)?);
            // Numbers that break an assumption get code of their own, or an error in the usual words.
            if variant.made_for.params == self.numbers.params || Run::can_start(&model) {
                self.variant = Some(variant);
                return Ok(model);
            }
        }
        let variant = self.family.compile(&self.form, &self.numbers)?;
        let model = variant.lend(&self.with_first_inputs(&variant)?);
        self.variant = Some(variant);
        Ok(model)
    }

    /// Unless the host gives it, an input starts with what the whole model has on its first row.
    fn with_first_inputs(&self, variant: &Variant) -> Result<Numbers, Error> {
        let mut numbers = self.numbers.clone();
        let ports = &variant.model.outputs.ports.inputs;
        if ports.iter().all(|port| numbers.first_input(&port.name).is_some()) {
            return Ok(numbers);
        }
        let mut whole = self.in_form(Form::default())?;
        whole.numbers.inputs.clear();
        let whole = whole.compiled()?;
        let mut first_row = Run::foresee(&whole);
        for port in ports.iter().filter(|port| self.numbers.first_input(&port.name).is_none()) {
            let mut values = port.values.clone();
            if let Some(run) = &mut first_row {
                run.read(&Handle::new(&whole, &port.name)?, &mut values)?;
            }
            numbers = numbers.input(&port.name, &values);
        }
        Ok(numbers)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::sim::{Input, Options};

    const MODEL: &str = "
params: {k: 1, gains: [1, 2], n: 2}
signals: {x: 'k * random() + sum(gains) + sum(fill(1, n))'}";

    fn load(options: &Options) -> Arc<Compiled> {
        let requests = Requests { names: true, ..Requests::default() };
        Compiled::load(Input::Text(MODEL), options, &requests).unwrap()
    }

    fn first_value(model: &Arc<Compiled>) -> f64 {
        Run::start(model).unwrap().get(model.outputs.observables[0].record[0].value, 0)
    }

    #[test]
    fn numbers_share_code_unless_one_sets_a_size() {
        let setup = Setup::new(load(&Options::new()));
        let mut programs = Vec::new();
        for (k, seed, n) in [(2.0, 5, 2.0), (3.0, 6, 2.0), (3.0, 6, 4.0), (4.0, 7, 2.0)] {
            let numbers = Numbers::new().set("k", &[k]).set("gains", &[k, 7.0]).set("n", &[n]);
            let model = setup.with(&numbers.seed(seed)).unwrap().compiled().unwrap();
            let options = Options::new().set("k", k).set("gains", format!("[{k}, 7]"));
            assert_eq!(first_value(&model), first_value(&load(&options.set("n", n).seed(seed))));
            programs.push(model.program.clone());
        }
        let is_first = programs.iter().map(|program| Arc::ptr_eq(program, &programs[0]));
        assert!(is_first.eq([true, true, false, true]));
    }
}
