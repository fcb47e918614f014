//! The values and the slopes of a model's equations, on a row or close to it.
//!
//! No run is needed for these, so an analysis can compare the two sides of a switch, or give a
//! comparison the share that holds the states. Slopes come from reverse-mode differentiation.

use std::collections::BinaryHeap;

use super::sparse::{Entry, SparseMatrix};
use crate::ir::equations::{CellFormula, FlatEquations};
use crate::ir::{Binary, Slot, Unary};

/// A loop starts next to its solution, and each kink in it may cost one iteration.
const LOOP_ITERATIONS: usize = 4;
/// An adjoint that is below this share of its parts is what rounding leaves of 0.
const CANCELLED: f64 = 4.0 * f64::EPSILON;

/// A number from 0.5 to 1.5 that bears no relation to those for other arguments.
pub fn generic_weight(variable: usize, draw: usize) -> f64 {
    0.5 + Binary::Random.apply((draw as f64, variable as f64))
}

/// A cell's slope with an earlier one.
#[derive(Clone, Copy)]
pub(super) struct Edge {
    pub operand: usize,
    pub slope: f64,
}

#[derive(Clone, Copy)]
struct Adjoint {
    sum: f64,
    /// The sum of the sizes of its parts.
    size: f64,
}

/// Equations at the values of one row. A slice of `values` has one for each cell.
pub struct OperatingPoint<'a> {
    pub equations: &'a FlatEquations,
    pub values: Vec<f64>,
    /// After a small change, such a cell follows its edges and not its formula. With none it keeps its value.
    pub(super) is_linearised: Vec<bool>,
    /// For each cell, the edges that it has beside its partial derivatives.
    pub(super) added_edges: Vec<Vec<Edge>>,
}

impl<'a> OperatingPoint<'a> {
    pub fn new(equations: &'a FlatEquations, read: impl Fn(Slot) -> f64) -> Self {
        let count = equations.cells.len();
        let mut values = Vec::with_capacity(count);
        for cell in &equations.cells {
            values.push(match cell.formula {
                CellFormula::Given(slot) => read(slot),
                _ => computed(equations, &values, values.len()),
            });
        }
        let added_edges = vec![Vec::new(); count];
        Self { equations, values, is_linearised: vec![false; count], added_edges }
    }

    /// The number of its variables and unknowns, whose cells come first.
    pub fn columns(&self) -> usize {
        self.equations.variables.len() + self.equations.unknowns
    }

    /// From now on no disturbance changes the answer of an `==` or `!=`.
    pub fn keep_equalities(&mut self) {
        for (at, cell) in self.equations.cells.iter().enumerate() {
            if let CellFormula::Binary(Binary::Equal | Binary::NotEqual, ..)
            | CellFormula::Unary(Unary::IsZero | Unary::IsNonZero, _) = cell.formula
            {
                self.is_linearised[at] = true;
            }
        }
    }

    /// Gives some comparisons an answer from 0 to 1 that no disturbance changes. With `None` they
    /// decide for themselves again.
    pub fn impose(&mut self, answers: impl IntoIterator<Item = (usize, Option<f64>)>) {
        for (cell, answer) in answers {
            self.is_linearised[cell] = answer.is_some();
            self.values[cell] = answer.unwrap_or_default();
        }
        self.values = self.disturbed(&[]);
    }

    /// How fast each cell changes, if the first variables change at these speeds.
    pub fn tangents(&self, speeds: &[f64]) -> Vec<f64> {
        let mut tangents = speeds.to_vec();
        for cell in speeds.len()..self.values.len() {
            let edges = self.edges(&self.values, cell);
            tangents.push(edges.map(|edge| edge.slope * tangents[edge.operand]).sum());
        }
        tangents
    }

    /// The cells that a cell follows by degrees, wherever the point lies.
    pub fn operands(&self, cell: usize) -> impl Iterator<Item = usize> {
        let partials = self.equations.cells[cell].partials.iter().map(|partial| partial.operand);
        partials.chain(self.added_edges[cell].iter().map(|edge| edge.operand))
    }

    /// The edges of a cell whose slopes are not 0.
    pub(super) fn edges(&self, values: &[f64], cell: usize) -> impl Iterator<Item = Edge> {
        let partials = self.equations.cells[cell].partials.iter();
        let edges =
            partials.map(|partial| Edge { operand: partial.operand, slope: values[partial.cell] });
        edges.filter(|edge| edge.slope != 0.0).chain(self.added_edges[cell].iter().copied())
    }

    /// For each cell, the size of the numbers that it is made of. Its rounding error is a share of that.
    pub fn magnitudes(&self) -> Vec<f64> {
        let mut sizes: Vec<f64> = Vec::with_capacity(self.values.len());
        for (cell, value) in self.values.iter().enumerate() {
            let mut size = value.abs();
            for edge in self.edges(&self.values, cell) {
                let part = edge.slope.abs() * sizes[edge.operand];
                if part.is_finite() {
                    size = size.max(part);
                }
            }
            sizes.push(size);
        }
        sizes
    }

    fn evaluate(&self, values: &mut [f64]) {
        for at in self.columns()..values.len() {
            values[at] = if self.is_linearised[at] {
                let change =
                    |edge: Edge| edge.slope * (values[edge.operand] - self.values[edge.operand]);
                self.values[at] + self.edges(&self.values, at).map(change).sum::<f64>()
            } else {
                computed(self.equations, values, at)
            };
        }
    }

    /// The values once the first variables have moved by `changes`, with the loops solved again.
    pub fn disturbed(&self, changes: &[f64]) -> Vec<f64> {
        let mut values = self.values.clone();
        for (value, change) in values.iter_mut().zip(changes) {
            *value += change;
        }
        self.evaluate(&mut values);
        if self.equations.unknowns > 0 {
            self.solve_loops(&mut values);
        }
        values
    }

    /// Newton's method, on the unknowns of the algebraic loops.
    fn solve_loops(&self, values: &mut [f64]) {
        let formulas = self.equations.loop_formulas();
        let first = self.equations.variables.len();
        for _ in 0..LOOP_ITERATIONS {
            let residual = |(row, &formula): (usize, &usize)| Entry {
                row,
                column: 0,
                value: values[formula] - values[first + row],
            };
            let residuals = formulas.iter().enumerate().map(residual).collect();
            let residuals = SparseMatrix::new(formulas.len(), 1, residuals);
            let slopes = self
                .direct_slopes(values, formulas)
                .rearranged([formulas.len(); 2], |row, column| {
                    Some((row, column.checked_sub(first)?))
                });
            let Some(step) = slopes.fixed_point(&residuals) else { break };
            for entry in step.entries() {
                values[first + entry.row] += entry.value;
            }
            self.evaluate(values);
        }
    }

    /// The slopes of some cells with the variables and the unknowns. It takes one reverse sweep for each,
    /// over only the cells that this one follows.
    pub fn direct_slopes(&self, values: &[f64], cells: &[usize]) -> SparseMatrix {
        let mut entries = Vec::new();
        let mut adjoints = vec![None; values.len()];
        let mut waiting = BinaryHeap::new();
        for (row, &root) in cells.iter().enumerate() {
            adjoints[root] = Some(Adjoint { sum: 1.0, size: 1.0 });
            waiting.push(root);
            while let Some(cell) = waiting.pop() {
                let Some(Adjoint { sum, size }) = adjoints[cell].take() else { continue };
                if sum == 0.0 || sum.abs() < CANCELLED * size {
                    continue;
                }
                if cell < self.columns() {
                    entries.push(Entry { row, column: cell, value: sum });
                }
                for Edge { operand, slope } in self.edges(values, cell) {
                    if adjoints[operand].is_none() {
                        waiting.push(operand);
                    }
                    let adjoint = adjoints[operand].get_or_insert(Adjoint { sum: 0.0, size: 0.0 });
                    adjoint.sum += sum * slope;
                    adjoint.size += (sum * slope).abs();
                }
            }
        }
        SparseMatrix::new(cells.len(), self.columns(), entries)
    }

    /// The slopes of the roots with the variables.
    pub fn jacobian(&self, values: &[f64]) -> SparseMatrix {
        self.gradients(values, self.equations.root_cells())
    }

    /// Whether the Jacobian has more than so many entries. It never holds many more than that.
    pub fn has_more_slopes_than(&self, most: usize) -> bool {
        let rows = &self.equations.rows;
        if rows.len() * self.columns() <= most {
            return false;
        }
        let mut count = 0;
        for part in rows.chunks(1 + most / self.columns()) {
            count += self.direct_slopes(&self.values, part).entries().len();
            if count > most {
                return true;
            }
        }
        false
    }

    /// The slopes of some cells with the variables, through the algebraic loops. If those are singular,
    /// each slope that leads through them is NaN.
    pub fn gradients(&self, values: &[f64], cells: &[usize]) -> SparseMatrix {
        if self.equations.unknowns == 0 {
            return self.direct_slopes(values, cells);
        }
        let variables = self.equations.variables.len();
        let all = self.direct_slopes(values, &[cells, self.equations.loop_formulas()].concat());
        let formulas: Vec<_> = (cells.len()..all.nrows()).collect();
        let unknowns: Vec<_> = (variables..self.columns()).collect();
        if let Some(slopes) = all.with_feedback(&formulas, &unknowns) {
            return slopes;
        }
        let feeds = formulas.iter().flat_map(|&row| all.row(row)).map(|entry| entry.column).min();
        let mut entries = Vec::new();
        for &entry in all.entries().iter().take_while(|entry| entry.row < cells.len()) {
            if entry.column < variables {
                entries.push(entry);
            } else if let Some(column) = feeds
                && column < variables
            {
                entries.push(Entry { column, value: f64::NAN, ..entry });
            }
        }
        SparseMatrix::new(cells.len(), variables, entries)
    }

    /// Marks the cells that `roots` depend on in any way.
    pub fn cone(&self, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
        let equations = self.equations;
        let unknowns = equations.variables.len()..self.columns();
        let mut is_within = vec![false; equations.cells.len()];
        let mut waiting = Vec::from_iter(roots);
        while let Some(cell) = waiting.pop() {
            if std::mem::replace(&mut is_within[cell], true) {
                continue;
            }
            match equations.cells[cell].formula {
                CellFormula::Unary(_, x) | CellFormula::Table(_, x) => waiting.push(x),
                CellFormula::Binary(_, a, b) => waiting.extend([a, b]),
                CellFormula::Select(operands) => waiting.extend(operands),
                _ if unknowns.contains(&cell) => {
                    waiting.push(equations.loop_formulas()[cell - unknowns.start]);
                }
                CellFormula::Constant(_) | CellFormula::Given(_) => {}
            }
        }
        is_within
    }
}

/// A condition that is neither true nor false is the share of a slide, and mixes what it chooses from.
fn computed(equations: &FlatEquations, values: &[f64], cell: usize) -> f64 {
    let is_share = |at: usize| equations.cells[at].is_truth && values[at].fract() > 0.0;
    match equations.cells[cell].formula {
        CellFormula::Unary(Unary::IsZero, x) if is_share(x) => 1.0 - values[x],
        CellFormula::Select([when, then, otherwise]) if is_share(when) => {
            values[otherwise] + values[when] * (values[then] - values[otherwise])
        }
        CellFormula::Constant(value) => value,
        CellFormula::Given(_) => values[cell],
        CellFormula::Unary(op, x) => op.apply(values[x]),
        CellFormula::Binary(op, a, b) => op.apply((values[a], values[b])),
        CellFormula::Select([when, then, otherwise]) => {
            values[if values[when] != 0.0 { then } else { otherwise }]
        }
        CellFormula::Table(ref data, index) => data[(values[index] as usize).min(data.len() - 1)],
    }
}
