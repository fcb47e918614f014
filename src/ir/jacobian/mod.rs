//! Where a program leaves the partial derivatives of the rates, and how they become one sparse matrix.
//!
//! The compiled code gives only *local* derivatives: those of each rate, and of each intermediate
//! array, with what it reads directly. That code is as long as the model, however many slices are
//! stacked. The [`JacobianReader`] applies the chain rule to the numbers, once it knows which element
//! each one belongs to.

mod elimination;

use std::cell::RefCell;
use std::ops::Range;

use super::{Group, Level, ProductShape, Program, Slot};
use crate::numerics::solver::linear::SparseJacobian;
use elimination::{Edge, Elimination, LinearisedGraph, Vertex};

#[derive(Clone)]
pub struct Jacobian {
    /// An intermediate comes after the intermediates that it reads.
    pub variables: Vec<Variable>,
    /// The slots of [`Partial::element`] that may differ from one point or run to the next.
    pub changing_elements: Vec<Slot>,
    /// The same for the values of constant [`Factor`]s.
    pub changing_factors: Vec<Slot>,
}

/// A float or an array of them, with the derivatives of its formula.
#[derive(Clone)]
pub struct Variable {
    pub role: Role,
    pub partials: Partials,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Its formula is its rate.
    State(Slot),
    /// The share of the step that has passed. It has no formula.
    Stage,
    /// An unknown of an algebraic loop, which equals its formula.
    Unknown,
    /// A value on the way from the states to the rates.
    Intermediate,
}

/// The derivatives that are not 0 by structure.
#[derive(Clone)]
pub enum Partials {
    /// One formula for the model, or for each agent of a group.
    Each(Level, Vec<Partial>),
    /// A formula for each element.
    Listed(Vec<Vec<Partial>>),
    /// One float: the sum of a formula over a group.
    Sum(Group, Vec<Partial>),
    /// A matrix product.
    Product { shape: ProductShape, left: Factor, right: Factor },
}

#[derive(Clone, Copy)]
pub struct Partial {
    /// The index of the variable with which it is taken.
    pub variable: usize,
    pub value: Slot,
    /// Holds the index of the element that is read, or -1 where the formula does not read it.
    /// Without this, each agent reads its own element.
    pub element: Option<Slot>,
}

/// One side of a matrix product.
#[derive(Clone, Copy)]
pub struct Factor {
    /// Its index among the variables, unless it is independent of them.
    pub variable: Option<usize>,
    /// Its elements, which are the derivatives with the other side, if that is a variable.
    pub values: Option<Slot>,
    /// It does not change during a run, so its zeros are left out of the matrix.
    pub is_constant: bool,
}

impl Jacobian {
    /// All slots that the reader reads.
    pub fn slots(&self) -> Vec<Slot> {
        let mut slots = Vec::new();
        for variable in &self.variables {
            let formulas = match &variable.partials {
                Partials::Each(_, partials) | Partials::Sum(_, partials) => {
                    std::slice::from_ref(partials)
                }
                Partials::Listed(formulas) => &formulas[..],
                Partials::Product { left, right, .. } => {
                    slots.extend(left.values);
                    slots.extend(right.values);
                    continue;
                }
            };
            for partial in formulas.iter().flatten() {
                slots.push(partial.value);
                slots.extend(partial.element);
            }
        }
        slots
    }
}

/// Reads the Jacobian of the rates from memory, with a row and a column for each cell of the states.
pub struct JacobianReader {
    jacobian: Jacobian,
    /// The cells of each slot that is read, by the slot's number.
    cells: Vec<Range<usize>>,
    group_sizes: Vec<usize>,
    /// The vertices of each variable's elements.
    elements: Vec<Range<usize>>,
    vertices: Vec<Vertex>,
    dt: f64,
    /// It is made at the first reading, and again whenever the structure has changed.
    plan: RefCell<Option<Plan>>,
}

struct Plan {
    /// What [`JacobianReader::structure`] gave when it was made.
    structure: Vec<u64>,
    elimination: Elimination,
}

impl JacobianReader {
    pub fn new(jacobian: &Jacobian, program: &Program, dt: f64) -> Self {
        let mut cells = vec![0..0; program.places.len()];
        for slot in jacobian.slots() {
            cells[slot.0 as usize] = program.cells(&[slot]);
        }
        let mut elements = Vec::new();
        let mut vertices = Vec::new();
        for variable in &jacobian.variables {
            let len = match &variable.partials {
                // An empty group has one cell too.
                Partials::Each(level, _) => program.size(*level).max(1),
                Partials::Listed(formulas) => formulas.len(),
                Partials::Sum(..) => 1,
                Partials::Product { shape, .. } => shape.rows as usize * shape.columns as usize,
            };
            elements.push(vertices.len()..vertices.len() + len);
            for element in 0..len {
                vertices.push(match variable.role {
                    Role::State(slot) => {
                        Vertex::State(program.place(slot).offset - program.vectors.state + element)
                    }
                    Role::Stage => Vertex::Time,
                    Role::Unknown => Vertex::Unknown,
                    Role::Intermediate => Vertex::Intermediate,
                });
            }
        }
        Self {
            jacobian: jacobian.clone(),
            cells,
            group_sizes: program.group_sizes.clone(),
            elements,
            vertices,
            dt,
            plan: RefCell::new(None),
        }
    }

    /// `read` gives the value of a cell. `out` holds nothing, or what an earlier call left there.
    pub fn read(&self, read: impl Fn(usize) -> f64, out: &mut SparseJacobian) {
        let mut plan = self.plan.borrow_mut();
        plan.take_if(|plan| !self.structure(&read).eq(plan.structure.iter().copied()));
        let plan = plan.get_or_insert_with(|| Plan {
            structure: self.structure(&read).collect(),
            elimination: Elimination::new(&Point { reader: self, read: &read }),
        });
        let pattern = &plan.elimination.pattern;
        out.is_pattern_fixed = plan.structure.is_empty();
        if out.pattern.len != pattern.len || !out.is_pattern_fixed {
            out.pattern.len = pattern.len;
            out.pattern.entries.clone_from(&pattern.entries);
        }
        plan.elimination.evaluate(&read, out);
        for slope in &mut out.with_time {
            *slope /= self.dt;
        }
    }

    /// All that the matrix's pattern depends on, and that may change.
    fn structure(&self, read: &impl Fn(usize) -> f64) -> impl Iterator<Item = u64> {
        let cells = |slot: &Slot| self.cells[slot.0 as usize].clone();
        let elements = self.jacobian.changing_elements.iter().flat_map(cells);
        let factors = self.jacobian.changing_factors.iter().flat_map(cells);
        let elements = elements.map(move |cell| read(cell).to_bits());
        elements.chain(factors.map(move |cell| u64::from(read(cell) == 0.0)))
    }

    fn cell(&self, slot: Slot, element: usize) -> usize {
        nth_or_last(&self.cells[slot.0 as usize], element)
    }
}

/// Indices are clamped, as the engines do. So what the model has once is the same for every agent.
fn nth_or_last(range: &Range<usize>, index: usize) -> usize {
    range.start + index.min(range.len() - 1)
}

/// The graph of the derivatives, as the memory has it now.
struct Point<'a> {
    reader: &'a JacobianReader,
    read: &'a dyn Fn(usize) -> f64,
}

impl Point<'_> {
    fn formula_edges(&self, partials: &[Partial], agent: usize, edges: &mut Vec<Edge>) {
        let reader = self.reader;
        for partial in partials {
            let element = match partial.element {
                Some(slot) => (self.read)(reader.cell(slot, agent)),
                None => agent as f64,
            };
            if element < 0.0 {
                continue;
            }
            edges.push(Edge {
                source: nth_or_last(&reader.elements[partial.variable], element as usize),
                cell: reader.cell(partial.value, agent),
            });
        }
    }

    /// The derivative of a product of two elements with the first, which is the second.
    fn factor_edge(&self, own: (Factor, usize), other: (Factor, usize)) -> Option<Edge> {
        let (own, own_element) = own;
        let (other, other_element) = other;
        let source = nth_or_last(&self.reader.elements[own.variable?], own_element);
        let cell = self.reader.cell(other.values?, other_element);
        if other.is_constant && (self.read)(cell) == 0.0 {
            return None;
        }
        Some(Edge { source, cell })
    }
}

impl LinearisedGraph for Point<'_> {
    fn vertices(&self) -> &[Vertex] {
        &self.reader.vertices
    }

    fn edges_into(&self, vertex: usize, edges: &mut Vec<Edge>) {
        let reader = self.reader;
        let variable = reader.elements.partition_point(|elements| elements.end <= vertex);
        let element = vertex - reader.elements[variable].start;
        edges.clear();
        match reader.jacobian.variables[variable].partials {
            Partials::Each(_, ref partials) => self.formula_edges(partials, element, edges),
            Partials::Listed(ref formulas) => self.formula_edges(&formulas[element], 0, edges),
            Partials::Sum(group, ref partials) => {
                for agent in 0..reader.group_sizes[group.0 as usize] {
                    self.formula_edges(partials, agent, edges);
                }
            }
            Partials::Product { shape, left, right } => {
                let inner = shape.inner as usize;
                let columns = shape.columns as usize;
                for k in 0..inner {
                    let left = (left, element / columns * inner + k);
                    let right = (right, k * columns + element % columns);
                    edges.extend(self.factor_edge(left, right));
                    edges.extend(self.factor_edge(right, left));
                }
            }
        }
    }
}
