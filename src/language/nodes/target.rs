//! What an assignment writes.

use super::{Shape, Type, Value};
use crate::foundation::diagnostic::Result;
use crate::ir::{Graph, Slot, Term};

#[derive(Clone)]
pub struct Target {
    pub name: String,
    pub ty: Type,
    /// The slots that it may be, each run of them with the condition under which it is.
    pub choices: Vec<(Term, Vec<Slot>)>,
    /// The first slot of the whole, of which this may be an element.
    pub first_slot: Slot,
    pub is_command: bool,
}

impl Target {
    /// A queue is left in its ring.
    pub fn value(&self, g: &Graph) -> Value {
        let element = |at: usize| {
            self.choices.iter().fold(g.constant(f64::NAN), |rest, (condition, slots)| {
                g.select(*condition, slots[at], rest)
            })
        };
        let len = match self.ty.shape {
            Shape::Queue(..) => self.choices[0].1.len(),
            shape => shape.count(),
        };
        Value::typed(self.ty, (0..len).map(element))
    }

    /// Refuses a value that a place of type `ty` cannot take. A single value spreads.
    pub fn accept(&self, ty: Type, value: &Value) -> Result<()> {
        ty.accept(value.ty, &self.name)
    }
}
