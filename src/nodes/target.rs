//! What an assignment writes.

use super::{Shape, Type, Value};
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::{Graph, Slot, Term};

#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub ty: Type,
    /// The slots that it may be, each run of them with the condition under which it is.
    pub choices: Vec<(Term, Vec<Slot>)>,
    /// The first slot of the whole, of which this may be an element.
    pub first_slot: Slot,
}

impl Target {
    pub fn value(&self, g: &Graph) -> Value {
        let element = |at: usize| {
            self.choices.iter().fold(g.constant(f64::NAN), |rest, (condition, slots)| {
                g.select(*condition, slots[at], rest)
            })
        };
        Value::typed(self.ty, (0..self.ty.shape.count()).map(element))
    }

    /// Refuses a value that a place of type `ty` cannot take. A single value spreads.
    pub fn accept(&self, ty: Type, value: &Value) -> Result<()> {
        if value.ty.is_symbol != ty.is_symbol
            || ![Shape::Single, ty.shape].contains(&value.ty.shape)
        {
            return Err(Diagnostic::plain(format!("this holds {ty}, but is given {}", value.ty))
                .hint(format!(
                    "`{}` keeps the type of its first value; change that where it is declared",
                    self.name
                )));
        }
        Ok(())
    }
}

/// A queue's value is its length, and then room for its items, oldest first.
pub struct Queue {
    pub whole: Value,
    pub capacity: usize,
    pub item: Type,
}

impl Queue {
    pub fn of(whole: Value) -> Result<Self> {
        let Shape::Queue(capacity, width) = whole.ty.shape else {
            return Err(Diagnostic::plain(format!("this is {}, but a queue is needed", whole.ty))
                .hint("declare one under `variables`, as in `inbox: {queue: 8, like: [0, 0]}`"));
        };
        Ok(Self {
            capacity,
            item: Type { shape: width.map_or(Shape::Single, Shape::Vector), ..whole.ty },
            whole,
        })
    }

    pub fn len(&self) -> Term {
        self.whole.terms[0]
    }

    pub fn is_full(&self, g: &Graph) -> Term {
        g.le(self.capacity as f64, self.len())
    }

    /// All its room, as a vector or a matrix.
    pub fn items(&self) -> Value {
        let shape = if let Shape::Vector(width) = self.item.shape {
            Shape::Matrix(self.capacity, width)
        } else {
            Shape::Vector(self.capacity)
        };
        Value::typed(Type { shape, ..self.item }, self.whole.terms[1..].iter().copied())
    }

    /// `cell` is given an item's position, an element's, and that element's present term.
    fn changed(&self, len: Term, cell: impl Fn(usize, usize, Term) -> Term) -> Value {
        let width = self.item.shape.count();
        let cells = self.whole.terms[1..]
            .iter()
            .enumerate()
            .map(|(at, &old)| cell(at / width, at % width, old));
        Value::typed(self.whole.ty, std::iter::once(len).chain(cells))
    }

    /// A full queue stays as it is.
    pub fn pushed(&self, g: &Graph, item: &Value) -> Value {
        let len = g.min(g.add(self.len(), 1.0), self.capacity as f64);
        self.changed(len, |position, element, old| {
            g.select(g.eq(self.len(), position as f64), item.at(element), old)
        })
    }

    pub fn without(&self, g: &Graph, index: Term) -> Value {
        let next = |position: usize, element: usize| {
            self.whole.terms.get(1 + (position + 1) * self.item.shape.count() + element).copied()
        };
        self.changed(g.sub(self.len(), 1.0), |position, element, old| {
            g.select(
                g.le(index, position as f64),
                next(position, element).unwrap_or(g.constant(0.0)),
                old,
            )
        })
    }
}
