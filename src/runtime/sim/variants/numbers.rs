//! The values that a host gives a run in place of the model's own.

use serde::{Deserialize, Serialize};

use crate::compiler::model::Readable;
use crate::foundation::diagnostic::{Diagnostic, counted, suggest};
use crate::foundation::syntax::number::exact;
use crate::ir::Clock;
use crate::runtime::sim::{Code, Compiled, Error, Options};

/// Other values of params, another seed, and the first values of inputs. Unlike [`Options`], they
/// need no compilation for each run. A list or a matrix keeps its shape, and is given as its elements.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Numbers {
    pub(crate) params: Vec<Named>,
    pub(crate) seed: Option<u64>,
    pub(crate) inputs: Vec<Named>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Named {
    pub name: String,
    pub values: Vec<f64>,
}

fn put(list: &mut Vec<Named>, name: &str, values: &[f64]) {
    match list.iter_mut().find(|named| named.name == name) {
        Some(named) => values.clone_into(&mut named.values),
        None => list.push(Named { name: name.to_owned(), values: values.to_vec() }),
    }
}

/// Refuses values that are not `len` finite numbers.
pub fn require_finite(name: &str, values: &[f64], len: usize) -> Result<(), Error> {
    // Without a way out, the loop can run in SIMD lanes.
    let are_finite = values.iter().fold(true, |are_finite, value| are_finite & value.is_finite());
    if values.len() == len && are_finite {
        return Ok(());
    }
    Err(Error::input(format!("`{name}` needs {}", counted(len, "finite number"))))
}

fn unknown<'a>(what: &str, name: &str, known: impl Iterator<Item = &'a String>) -> Error {
    let error = Diagnostic::plain(format!("the model has no {what} `{name}`"));
    Error::from(error.hint(suggest(name, known.map(String::as_str)))).with_code(Code::UnknownName)
}

/// A value as the model would write it.
fn written(model: &Compiled, param: &Readable, values: &[f64]) -> String {
    let element = |&value: &f64| {
        if param.ty.is_symbol { format!("'{}'", model.symbol(value)) } else { exact(value) }
    };
    let mut parts: Vec<_> = values.iter().map(element).collect();
    for len in param.ty.shape.axes().into_iter().rev() {
        parts = parts.chunks(len.max(1)).map(|list| format!("[{}]", list.join(", "))).collect();
    }
    parts.concat()
}

impl Numbers {
    /// The greatest seed.
    pub const LAST_SEED: u64 = Clock::MOST_STEPS as u64;

    /// Changes nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives the param `name`, or `group.name`, other elements.
    pub fn set(mut self, name: &str, values: &[f64]) -> Self {
        put(&mut self.params, name, values);
        self
    }

    /// The seed of all random draws.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// What an input holds on the first row.
    pub fn input(mut self, name: &str, values: &[f64]) -> Self {
        put(&mut self.inputs, name, values);
        self
    }

    pub(crate) fn param(&self, name: &str) -> Option<&[f64]> {
        Some(&self.params.iter().find(|param| param.name == name)?.values)
    }

    pub(super) fn first_input(&self, name: &str) -> Option<&[f64]> {
        Some(&self.inputs.iter().find(|input| input.name == name)?.values)
    }

    pub(crate) fn absorb(&mut self, other: &Self) {
        for Named { name, values } in &other.params {
            put(&mut self.params, name, values);
        }
        for Named { name, values } in &other.inputs {
            put(&mut self.inputs, name, values);
        }
        self.seed = other.seed.or(self.seed);
    }

    /// Refuses what does not fit a model that is cut at these inputs.
    pub(crate) fn check(&self, model: &Compiled, inputs: &[String]) -> Result<(), Error> {
        let names = &model.outputs.host.names;
        for Named { name, values } in &self.params {
            let Some(param) = names.get(name).filter(|readable| readable.is_param) else {
                let params = names.iter().filter(|(_, readable)| readable.is_param);
                return Err(unknown("param", name, params.map(|(name, _)| name)));
            };
            require_finite(name, values, param.ty.shape.count())?;
        }
        for Named { name, values } in &self.inputs {
            let Some(input) = names.get(name).filter(|_| inputs.contains(name)) else {
                return Err(unknown("input", name, inputs.iter()));
            };
            require_finite(name, values, input.ty.shape.count())?;
        }
        if self.seed.is_some_and(|seed| seed > Self::LAST_SEED) {
            return Err(Error::input("a seed is a whole number from 0 up to 2^53"));
        }
        Ok(())
    }

    /// They must have been checked against the model.
    pub(crate) fn as_options(&self, model: &Compiled) -> Options {
        let mut options = Options::new();
        for Named { name, values } in &self.params {
            options = options.set(name, written(model, &model.outputs.host.names[name], values));
        }
        self.seed.into_iter().fold(options, Options::seed)
    }
}
