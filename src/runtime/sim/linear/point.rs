//! The values and the slopes of a model's equations, on a row or close to it.

use std::collections::BinaryHeap;

use nalgebra::{DMatrix, DVector};

use crate::ir::equations::{CellFormula, FlatEquations};
use crate::ir::{Binary, Slot, Unary};

/// A sum that is below this share of its parts is what rounding leaves of 0.
const CANCELLED: f64 = 1e-13;
/// A loop starts next to its solution, and each kink in it may cost one iteration.
const LOOP_ITERATIONS: usize = 4;

/// How a small change passes through a cell.
#[derive(Clone, Copy, PartialEq)]
enum Passage {
    Exact,
    /// A rounding passes it on, as if its steps were fine.
    Through(usize),
    /// A remainder does not wrap, and follows its partial derivatives.
    Unwrapped,
    /// A sum leaves out this operand, whose rounding would cancel the other.
    Without(usize),
    /// A comparison keeps its answer.
    Kept,
}

/// A number from 0.5 to 1.5 that bears no relation to those for other arguments.
pub fn generic_weight(variable: usize, draw: usize) -> f64 {
    0.5 + Binary::Random.apply((draw as f64, variable as f64))
}

/// Equations at the values of one row. A slice of `values` has one for each cell.
pub struct OperatingPoint<'a> {
    pub equations: &'a FlatEquations,
    pub values: Vec<f64>,
    passages: Vec<Passage>,
}

impl<'a> OperatingPoint<'a> {
    pub fn new(equations: &'a FlatEquations, read: impl Fn(Slot) -> f64) -> Self {
        let mut values = Vec::with_capacity(equations.cells.len());
        for cell in &equations.cells {
            values.push(match cell.formula {
                CellFormula::Given(slot) => read(slot),
                _ => computed(equations, &values, values.len()),
            });
        }
        Self { equations, passages: vec![Passage::Exact; values.len()], values }
    }

    /// The number of its variables and unknowns, whose cells come first.
    pub fn columns(&self) -> usize {
        self.equations.variables.len() + self.equations.unknowns
    }

    /// Has `floor`, `ceil` and `round` pass their input on, so that a converter does not open a loop.
    ///
    /// A rounding never cancels a path, though. `a - 2 * pi * round(a / (2 * pi))` wraps an angle and
    /// `y - y % step` quantises, and both have the slope 1. Such a sum shows by cancelling along a
    /// generic direction, and then leaves out the operand that lies behind more roundings.
    ///
    /// One whose steps are wider than `widest`, in each variable that it reads, stays constant. Returns those.
    pub fn smooth_roundings(&mut self, widest: f64) -> Vec<usize> {
        let count = self.values.len();
        let mut coarse = Vec::new();
        // About the greatest slope of each cell with any variable.
        let mut gains = vec![1.0; self.columns()];
        let mut tangents: Vec<_> = (0..self.columns()).map(|at| generic_weight(at, 0)).collect();
        let mut depths = vec![0u32; count];
        for at in self.columns()..count {
            let cell = &self.equations.cells[at];
            self.passages[at] = match cell.formula {
                CellFormula::Unary(Unary::Floor | Unary::Ceil | Unary::Round, input) => {
                    if gains[input] > 0.0 && gains[input] * widest < 1.0 {
                        coarse.push(at);
                        Passage::Exact
                    } else {
                        Passage::Through(input)
                    }
                }
                CellFormula::Binary(Binary::Remainder, ..) => Passage::Unwrapped,
                CellFormula::Binary(op @ (Binary::Add | Binary::Subtract), a, b)
                    if depths[a] != depths[b]
                        && op.apply((tangents[a], tangents[b])).abs()
                            < CANCELLED * tangents[a].abs() =>
                {
                    Passage::Without(if depths[a] > depths[b] { a } else { b })
                }
                _ if matches!(self.passages[at], Passage::Without(_)) => Passage::Exact,
                _ => self.passages[at],
            };
            let edges = || self.edges(&self.values, at);
            let tangent = edges().map(|(operand, slope)| slope * tangents[operand]).sum();
            let is_rounding = matches!(self.passages[at], Passage::Through(_) | Passage::Unwrapped);
            let depth = edges().map(|(operand, _)| depths[operand]).max().unwrap_or(0);
            let gain =
                edges().map(|(operand, slope)| slope.abs() * gains[operand]).fold(0.0, f64::max);
            depths[at] = depth + u32::from(is_rounding);
            tangents.push(tangent);
            gains.push(gain);
        }
        coarse
    }

    /// From now on no disturbance changes the answer of an `==` or `!=`.
    pub fn keep_equalities(&mut self) {
        for (passage, cell) in self.passages.iter_mut().zip(&self.equations.cells) {
            if let CellFormula::Binary(Binary::Equal | Binary::NotEqual, ..)
            | CellFormula::Unary(Unary::IsZero | Unary::IsNonZero, _) = cell.formula
            {
                *passage = Passage::Kept;
            }
        }
    }

    /// Gives some comparisons an answer from 0 to 1 that no disturbance changes. With `None` they
    /// decide for themselves again.
    pub fn impose(&mut self, answers: impl IntoIterator<Item = (usize, Option<f64>)>) {
        for (cell, answer) in answers {
            self.passages[cell] = if answer.is_some() { Passage::Kept } else { Passage::Exact };
            self.values[cell] = answer.unwrap_or_default();
        }
        self.values = self.disturbed(std::iter::empty());
    }

    /// How fast each cell changes, if the first variables change at these speeds.
    pub fn tangents(&self, speeds: &[f64]) -> Vec<f64> {
        let mut tangents = speeds.to_vec();
        for cell in speeds.len()..self.values.len() {
            let edges = self.edges(&self.values, cell);
            tangents.push(edges.map(|(operand, slope)| slope * tangents[operand]).sum());
        }
        tangents
    }

    /// The operands that a cell follows by degrees, wherever the point lies.
    pub fn operands(&self, cell: usize) -> impl Iterator<Item = usize> {
        let through = match self.passages[cell] {
            Passage::Through(input) => Some(input),
            _ => None,
        };
        self.equations.cells[cell].partials.iter().map(|edge| edge.0).chain(through)
    }

    /// The operands with which a cell has a slope that is not 0, and that slope.
    fn edges(&self, values: &[f64], cell: usize) -> impl Iterator<Item = (usize, f64)> {
        let passage = self.passages[cell];
        let through = match passage {
            Passage::Through(input) => Some((input, 1.0)),
            _ => None,
        };
        let partials = self.equations.cells[cell].partials.iter();
        partials
            .map(|&(operand, partial)| (operand, values[partial]))
            .filter(move |&(operand, slope)| slope != 0.0 && passage != Passage::Without(operand))
            .chain(through)
    }

    /// For each cell, the size of the numbers that it is made of. Its rounding error is a share of that.
    pub fn magnitudes(&self) -> Vec<f64> {
        let mut sizes: Vec<f64> = Vec::with_capacity(self.values.len());
        for (cell, value) in self.values.iter().enumerate() {
            let parts = self.edges(&self.values, cell).map(|(at, slope)| slope.abs() * sizes[at]);
            sizes.push(parts.filter(|part| part.is_finite()).fold(value.abs(), f64::max));
        }
        sizes
    }

    fn evaluate(&self, values: &mut [f64]) {
        for at in self.columns()..values.len() {
            let own = self.values[at];
            let change = |operand: usize| values[operand] - self.values[operand];
            values[at] = match self.passages[at] {
                Passage::Exact => computed(self.equations, values, at),
                _ => {
                    let edges = self.edges(&self.values, at);
                    own + edges.map(|(operand, slope)| slope * change(operand)).sum::<f64>()
                }
            };
        }
    }

    /// The values once the variables have moved by `changes`, with the loops solved again.
    pub fn disturbed(&self, changes: impl Iterator<Item = f64>) -> Vec<f64> {
        let FlatEquations { variables, unknowns, rows, .. } = self.equations;
        let mut values = self.values.clone();
        values.iter_mut().zip(changes).for_each(|(value, change)| *value += change);
        self.evaluate(&mut values);
        for _ in 0..if *unknowns > 0 { LOOP_ITERATIONS } else { 0 } {
            let formulas = &rows[self.equations.roots()..];
            let residual = |at: usize, _| values[formulas[at]] - values[variables.len() + at];
            let residuals = DVector::from_fn(*unknowns, residual);
            let slopes = self.dense_slopes(&values, formulas);
            let Some(step) = self.loop_matrix(&slopes).lu().solve(&residuals) else { break };
            values[variables.len()..].iter_mut().zip(&step).for_each(|(value, by)| *value += by);
            self.evaluate(&mut values);
        }
        values
    }

    /// Tells of each slope of the `rows`, by the row's position and the column. It takes one reverse
    /// sweep for each row, over only the cells that this row follows.
    pub fn each_slope(
        &self,
        values: &[f64],
        rows: &[usize],
        mut found: impl FnMut(usize, usize, f64),
    ) {
        // Each cell's adjoint, and the sum of the sizes of its parts.
        let mut adjoints: Vec<Option<(f64, f64)>> = vec![None; values.len()];
        let mut waiting = BinaryHeap::new();
        for (position, &row) in rows.iter().enumerate() {
            adjoints[row] = Some((1.0, 1.0));
            waiting.push(row);
            while let Some(cell) = waiting.pop() {
                let (adjoint, parts) = adjoints[cell].take().unwrap_or_default();
                if adjoint == 0.0 || adjoint.abs() < 4.0 * f64::EPSILON * parts {
                    continue;
                }
                if cell < self.columns() {
                    found(position, cell, adjoint);
                }
                for (operand, slope) in self.edges(values, cell) {
                    let sums = adjoints[operand].get_or_insert_with(|| {
                        waiting.push(operand);
                        (0.0, 0.0)
                    });
                    sums.0 += adjoint * slope;
                    sums.1 += (adjoint * slope).abs();
                }
            }
        }
    }

    fn dense_slopes(&self, values: &[f64], rows: &[usize]) -> DMatrix<f64> {
        let mut slopes = DMatrix::zeros(rows.len(), self.columns());
        self.each_slope(values, rows, |row, column, slope| slopes[(row, column)] = slope);
        slopes
    }

    /// The slopes of `z - f(x, z)` with the unknowns `z`, from those of `f`.
    fn loop_matrix(&self, slopes: &DMatrix<f64>) -> DMatrix<f64> {
        let unknowns = self.equations.unknowns;
        DMatrix::identity(unknowns, unknowns)
            - slopes.columns(self.equations.variables.len(), unknowns)
    }

    /// The slopes of the roots with the variables.
    pub fn jacobian(&self, values: &[f64]) -> DMatrix<f64> {
        self.gradients(values, &self.equations.rows[..self.equations.roots()])
    }

    /// The slopes of some cells with the variables, through the algebraic loops.
    pub fn gradients(&self, values: &[f64], cells: &[usize]) -> DMatrix<f64> {
        let FlatEquations { variables, unknowns, rows, .. } = self.equations;
        let formulas = &rows[self.equations.roots()..];
        let direct = self.dense_slopes(values, cells);
        if *unknowns == 0 {
            return direct;
        }
        let of_loops = self.dense_slopes(values, formulas);
        let response =
            self.loop_matrix(&of_loops).lu().solve(&of_loops.columns(0, variables.len()));
        let response = response.unwrap_or(DMatrix::repeat(*unknowns, variables.len(), f64::NAN));
        direct.columns(0, variables.len()) + direct.columns(variables.len(), *unknowns) * response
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
