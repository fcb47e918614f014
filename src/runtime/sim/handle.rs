//! A name that a host has looked up once.

use std::ops::Range;

use super::{Code, Compiled, Error};
use crate::compiler::model::Readable;
use crate::foundation::diagnostic::{Diagnostic, suggest};

/// A param, variable, signal or named node, or a part of one. It serves every simulation and batch
/// of its model, also after a subtree is replaced.
#[derive(Clone, Debug)]
pub struct Handle {
    name: String,
    /// The name without indices, and its place among the model's names.
    whole: String,
    index: usize,
    /// Its part of the whole's elements, which are counted on through the agents.
    pub(crate) elements: Range<usize>,
    shape: Vec<usize>,
    is_symbol: bool,
}

/// A name with indices, such as `crowd[1].pos[0]`.
struct Indexed {
    whole: String,
    indices: Vec<usize>,
    starts_with_agent: bool,
}

impl Indexed {
    fn parse(name: &str) -> Option<Self> {
        let (head, mut rest) = name.split_at(name.find('[')?);
        let mut indexed =
            Self { whole: head.to_owned(), indices: Vec::new(), starts_with_agent: false };
        while !rest.is_empty() {
            let (index, after) = rest.strip_prefix('[')?.split_once(']')?;
            indexed.indices.push(index.trim().parse().ok()?);
            rest = after;
            if indexed.indices.len() == 1 && rest.starts_with('.') {
                indexed.starts_with_agent = true;
                indexed.whole += rest.get(..rest.find('[').unwrap_or(rest.len()))?;
                rest = &rest[indexed.whole.len() - head.len()..];
            }
        }
        Some(indexed)
    }
}

/// The number of agents that have a value. The level of a long vector is its elements, not agents.
pub(super) fn agents_of(model: &Compiled, readable: &Readable) -> Option<usize> {
    let group = readable.level.filter(|&group| model.design.has_group(group))?;
    Some(model.program.size(Some(group)))
}

fn unknown(model: &Compiled, name: &str) -> Error {
    let hint = suggest(name, model.outputs.host.names.keys().map(String::as_str));
    Error::input(format!("nothing is called `{name}`: {hint}")).with_code(Code::UnknownName)
}

impl Handle {
    pub(crate) fn new(model: &Compiled, name: &str) -> Result<Self, Error> {
        let names = &model.outputs.host.names;
        let plain =
            || Indexed { whole: name.into(), indices: Vec::new(), starts_with_agent: false };
        let indexed = if names.contains_key(name) { None } else { Indexed::parse(name) };
        let Indexed { whole, indices, starts_with_agent } = indexed.unwrap_or_else(plain);
        let (index, _, readable) = names.get_full(&whole).ok_or_else(|| unknown(model, &whole))?;
        let agents = agents_of(model, readable);
        let mut shape: Vec<_> = agents.into_iter().chain(readable.ty.shape.axes()).collect();

        // A queue is read and written whole.
        let axes = if readable.is_ring() { usize::from(agents.is_some()) } else { shape.len() };
        if indices.len() > axes || (starts_with_agent && agents.is_none()) {
            let error = Error::input(format!("`{whole}` has no part `{name}`"));
            return Err(error.with_code(Code::UnknownName));
        }
        let mut first = 0;
        for index in indices {
            let len = shape.remove(0);
            if index >= len {
                let error =
                    Diagnostic::plain(format!("the index {index} of `{name}` is out of range"));
                let error = Error::from(error.hint(format!("it must be below {len}")));
                return Err(error.with_code(Code::UnknownName));
            }
            first += index * shape.iter().product::<usize>();
        }
        let elements = first..first + shape.iter().product::<usize>();
        let is_symbol = readable.ty.is_symbol;
        Ok(Self { name: name.to_owned(), whole, index, elements, shape, is_symbol })
    }

    /// The name as it was given.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The lengths of its axes, with the agents first. A single number has none.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of its elements.
    pub fn size(&self) -> usize {
        self.elements.len()
    }

    /// Whether its numbers stand for symbols.
    pub fn is_symbol(&self) -> bool {
        self.is_symbol
    }

    pub(crate) fn whole(&self) -> &str {
        &self.whole
    }

    /// What it names in a model, which need not be the one that it was looked up in.
    pub(crate) fn in_model<'a>(&self, model: &'a Compiled) -> Result<&'a Readable, Error> {
        let names = &model.outputs.host.names;
        let readable = match names.get_index(self.index) {
            Some((name, readable)) if *name == self.whole => readable,
            _ => names.get(&self.whole).ok_or_else(|| unknown(model, &self.whole))?,
        };
        let len = readable.ty.shape.count() * agents_of(model, readable).unwrap_or(1);
        let has_grown = self.elements.end < len && self.name == self.whole;
        if self.elements.end > len || has_grown {
            let message = format!("a param has given `{}` another size", self.whole);
            let hint =
                "look its name up again; for a batch or an environment, set sizes in the model";
            return Err(Diagnostic::plain(message).hint(hint).into());
        }
        Ok(readable)
    }

    /// The same, if the host may write it.
    pub(crate) fn writable_in<'a>(&self, model: &'a Compiled) -> Result<&'a Readable, Error> {
        let readable = self.in_model(model)?;
        if readable.slots.is_empty() {
            let message =
                format!("`{}` cannot be set: it is no param, variable or integrator", self.name);
            let hint = "to stand in for a signal, name it under `inputs` as you start";
            return Err(Diagnostic::plain(message).hint(hint).into());
        }
        Ok(readable)
    }

    /// For each of its elements, the agent and the number among that agent's.
    pub(crate) fn parts(
        &self,
        readable: &Readable,
    ) -> impl Iterator<Item = (usize, usize)> + use<> {
        let len = readable.values.len() as u32;
        self.elements
            .clone()
            .map(move |at| ((at as u32 / len) as usize, (at as u32 % len) as usize))
    }
}
