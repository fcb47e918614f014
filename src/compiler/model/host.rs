//! What a host program can read, write and change in a model.

use indexmap::IndexMap;

use super::ShownId;
use crate::ir::{Level, Slot};
use crate::language::nodes::{HostCall, NodeId, Type};

/// For the library, Python and the debugger.
#[derive(Default)]
pub struct HostInterface {
    pub names: IndexMap<String, Readable>,
    /// One for each `call` and `perform`.
    pub functions: Vec<HostCall>,
    pub replaceable: IndexMap<String, Replaceable>,
    /// The birth number of each goal that the host has handed in, and the count of births.
    pub goals: IndexMap<String, Slot>,
    pub births: Option<Slot>,
    /// The debugger's conditions.
    pub breaks: Vec<ShownId>,
    /// Each `breakpoint`, and the row on which it was last met, plus one.
    pub breakpoints: Vec<(NodeId, Level, ShownId)>,
}

/// For an export.
#[derive(Default)]
pub struct Ports {
    pub params: Vec<Port>,
    /// The names of the params that the code is built on.
    pub fixed: Vec<String>,
    pub inputs: Vec<Port>,
}

/// For a sweep or a search, which gives params other values from run to run.
#[derive(Default)]
pub struct OpenParams {
    /// Each slot that the host gives, after the place of its first cell among the given numbers. Those
    /// are the elements of the open params, in the order of the requests, and then a host's first inputs.
    pub open: Vec<(usize, Slot)>,
    /// The open params on whose present values the code depends after all.
    pub baked: Vec<usize>,
}

/// A value that the host can read by name.
pub struct Readable {
    pub level: Level,
    pub ty: Type,
    pub values: Vec<ShownId>,
    pub is_param: bool,
    /// It is a param that is written as plain numbers, and that the code does not depend on.
    pub is_tunable: bool,
    /// Where it can be written, if it is a variable, an integrator or an input.
    pub slots: Vec<Slot>,
    /// For each of those, the slot from which the coming step will overwrite it, if there are such.
    pub sources: Vec<Slot>,
    /// The lower and upper limit of each element, if it is an integrator that has such.
    pub limits: Vec<[ShownId; 2]>,
}

impl Readable {
    /// Whether it is a queue variable. Its slots are then those of a ring, not one for each element.
    pub fn is_ring(&self) -> bool {
        matches!(self.ty.shape, crate::language::nodes::Shape::Queue(..)) && !self.slots.is_empty()
    }
}

/// A `slot` with a name.
#[derive(Clone)]
pub struct Replaceable {
    pub number: f64,
    pub evicted: Slot,
    /// The names of the `slot`s around it.
    pub within: Vec<String>,
}

/// A param or an input of an exported model, which the host writes.
pub struct Port {
    pub name: String,
    pub ty: Type,
    pub slots: Vec<Slot>,
    /// What each element holds until then.
    pub values: Vec<f64>,
}
