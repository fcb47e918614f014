//! The type of each node and each unit.

use std::cell::{Cell, RefCell};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::language::design::{Design, UnitId};
use crate::language::nodes::{NodeId, Type};

/// Methods take `&self`, since sizes are evaluated from these types while others are still inferred.
pub struct Shapes {
    nodes: Vec<Cell<Type>>,
    units: Vec<Cell<Type>>,
    /// The numbers of the files whose shapes had to be read.
    numbers: RefCell<FxHashMap<NodeId, Arc<[f64]>>>,
}

impl Shapes {
    /// Everything starts as a float.
    pub fn new(design: &Design) -> Self {
        Self {
            nodes: vec![Cell::new(Type::FLOAT); design.nodes.len()],
            units: vec![Cell::new(Type::FLOAT); design.units.len()],
            numbers: RefCell::default(),
        }
    }

    pub fn of_node(&self, node: NodeId) -> Type {
        self.nodes[node.0 as usize].get()
    }

    pub fn of_unit(&self, unit: UnitId) -> Type {
        self.units[unit.0 as usize].get()
    }

    pub fn set_node(&self, node: NodeId, ty: Type) {
        self.nodes[node.0 as usize].set(ty);
    }

    pub fn set_unit(&self, unit: UnitId, ty: Type) {
        self.units[unit.0 as usize].set(ty);
    }

    pub fn keep_numbers(&self, node: NodeId, numbers: Vec<f64>) {
        self.numbers.borrow_mut().insert(node, numbers.into());
    }

    pub fn numbers(&self, node: NodeId) -> Arc<[f64]> {
        self.numbers.borrow().get(&node).cloned().unwrap_or_default()
    }
}
