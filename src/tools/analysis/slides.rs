//! Linearises a model whose states a switch holds on its surface, as a locked clutch does.
//!
//! The comparisons on such a surface get a share from 0 to 1 as their answer: the one that keeps the
//! states there (Utkin's equivalent control). After a small change the share is whatever still keeps
//! them there, so it is eliminated from the Jacobian, and one state with it.

use nalgebra::{DMatrix, DVector};

use crate::ir::equations::CellFormula;
use crate::ir::{Binary, Origin};
use crate::numerics::differences::central;
use crate::runtime::sim::linear::{Entry, OperatingPoint, SparseMatrix};

/// The states are on a surface if they are off it by no more than this share of the numbers that are compared.
const ON_SURFACE: f64 = 1e-12;
/// Their speed across it jumps if it changes by more than this share of the terms of their rates.
const LEAST_JUMP: f64 = 1e-6;
/// The cosine above which two surfaces are one.
const PARALLEL: f64 = 1.0 - 1e-12;
/// Shares of surfaces that act on each other are found in turn, in so many rounds at most.
const MOST_ROUNDS: usize = 200;
const SETTLED_SHARE: f64 = 1e-13;
/// The step of the differences with a share, in which the rates are mostly linear.
const SHARE_STEP: f64 = 1e-6;
/// A slope that the share changes to less than this part of the change is 0.
const CANCELLED: f64 = 1e-9;

struct Comparison {
    cell: usize,
    /// It holds on the side that the normal points to.
    holds_above: bool,
}

pub struct Slide {
    /// Of length 1, and over the states.
    pub normal: DVector<f64>,
    comparisons: Vec<Comparison>,
    /// How much of the side that the normal points to is in the mix.
    share: f64,
    pub origin: Origin,
}

impl Slide {
    fn impose(&self, point: &mut OperatingPoint, share: Option<f64>) {
        point.impose(self.comparisons.iter().map(|comparison| {
            let answer = |share: f64| if comparison.holds_above { share } else { 1.0 - share };
            (comparison.cell, share.map(answer))
        }));
    }

    /// How fast the states cross the surface with this share.
    fn speed(&self, point: &mut OperatingPoint, share: f64) -> f64 {
        self.impose(point, Some(share));
        self.normal.dot(&root_values(point, self.normal.len()))
    }

    /// The share that stops them, or the side that they leave to.
    fn balance(&self, point: &mut OperatingPoint) -> f64 {
        if self.speed(point, 0.0) <= 0.0 {
            return 0.0;
        }
        if self.speed(point, 1.0) >= 0.0 {
            return 1.0;
        }
        let mut low = 0.0f64;
        let mut high = 1.0;
        while high - low > f64::EPSILON {
            let middle = low.midpoint(high);
            if self.speed(point, middle) < 0.0 {
                high = middle;
            } else {
                low = middle;
            }
        }
        low.midpoint(high)
    }

    /// Whether the speed across the surface jumps toward it.
    fn attracts(&self, point: &mut OperatingPoint, magnitudes: &[f64]) -> bool {
        let below = self.speed(point, 0.0);
        let above = self.speed(point, 1.0);
        self.impose(point, None);
        let rates = point.equations.rows.iter().zip(&self.normal);
        let size: f64 = rates.map(|(&cell, part)| part.abs() * magnitudes[cell]).sum();
        below - above > LEAST_JUMP * size
    }
}

/// The values of the first roots.
pub fn root_values(point: &OperatingPoint, count: usize) -> DVector<f64> {
    DVector::from_fn(count, |row, _| point.values[point.equations.rows[row]])
}

/// The normal of the surface on which two cells are equal, if the first variables alone place it.
/// An input that moves the surface itself would act by its derivative.
fn normal(point: &OperatingPoint, low: usize, high: usize, states: usize) -> Option<DVector<f64>> {
    let slopes = point.gradients(&point.values, &[low, high]).dense();
    let gradient = (slopes.row(1) - slopes.row(0)).transpose();
    if gradient.rows_range(states..).iter().any(|&slope| slope != 0.0) {
        return None;
    }
    gradient.rows(0, states).try_normalize(0.0)
}

/// Finds the surfaces that the states are on, and at which their speed across jumps toward it. Leaves
/// `point` with the shares that come nearest to holding them.
///
/// The states are the first variables. They count as on a surface that a move by `reach`, or back by as
/// much, would take them to.
pub fn attracting_surfaces(point: &mut OperatingPoint, reach: &[f64]) -> Vec<Slide> {
    let equations = point.equations;
    let moves = point.tangents(reach);
    let magnitudes = point.magnitudes();
    // Many comparisons only choose between partial derivatives.
    let is_read = point.cone(equations.root_cells().iter().copied());
    let mut slides: Vec<Slide> = Vec::new();
    for (cell, formula) in equations.cells.iter().enumerate().filter(|&(at, _)| is_read[at]) {
        let CellFormula::Binary(Binary::Less | Binary::LessOrEqual, low, high) = formula.formula
        else {
            continue;
        };
        let gap = (point.values[high] - point.values[low]).abs();
        let rounding = ON_SURFACE * magnitudes[low].max(magnitudes[high]);
        let is_on_surface =
            gap.is_finite() && gap <= rounding.max((moves[high] - moves[low]).abs());
        if !is_on_surface {
            continue;
        }
        let Some(normal) = normal(point, low, high, reach.len()) else { continue };
        if let Some(slide) = slides.iter_mut().find(|it| it.normal.dot(&normal).abs() > PARALLEL) {
            slide
                .comparisons
                .push(Comparison { cell, holds_above: slide.normal.dot(&normal) > 0.0 });
        } else {
            let comparisons = vec![Comparison { cell, holds_above: true }];
            slides.push(Slide { normal, comparisons, share: 0.5, origin: formula.origin });
        }
    }
    slides.retain(|slide| slide.attracts(point, &magnitudes));

    for _ in 0..MOST_ROUNDS {
        let mut has_moved = false;
        for slide in &mut slides {
            let share = slide.balance(point);
            slide.impose(point, Some(share));
            has_moved |= (share - slide.share).abs() > SETTLED_SHARE;
            slide.share = share;
        }
        if !has_moved {
            break;
        }
    }
    slides
}

/// Of those surfaces, the ones that hold the states.
pub fn find_slides(point: &mut OperatingPoint, reach: &[f64]) -> Vec<Slide> {
    let mut slides = attracting_surfaces(point, reach);
    for left in slides.extract_if(.., |slide| slide.share.fract() == 0.0) {
        left.impose(point, None);
    }
    slides
}

/// The slopes of all roots with each slide's share, as columns.
pub fn share_slopes(point: &mut OperatingPoint, slides: &[Slide]) -> SparseMatrix {
    let count = point.equations.root_cells().len();
    let mut slopes = DMatrix::zeros(count, slides.len());
    for (slide, mut column) in slides.iter().zip(slopes.column_iter_mut()) {
        let ends = [(slide.share - SHARE_STEP).max(0.0), (slide.share + SHARE_STEP).min(1.0)];
        let roots_with = |share: f64, out: &mut [f64]| {
            slide.impose(point, Some(share));
            out.copy_from_slice(root_values(point, count).as_slice());
        };
        central(roots_with, ends, &mut vec![0.0; count], column.as_mut_slice());
        slide.impose(point, Some(slide.share));
    }
    SparseMatrix::from_dense(&slopes)
}

/// A Jacobian whose states stay on some surfaces.
pub struct Constrained {
    pub jacobian: SparseMatrix,
    /// The state that each slide ties to the others. Nothing reads it any more.
    pub tied: Vec<usize>,
}

/// `None` if the slides do not determine their shares.
pub fn constrain(
    mut jacobian: SparseMatrix,
    slides: &[Slide],
    share_slopes: &SparseMatrix,
) -> Option<Constrained> {
    let mut tied = Vec::new();
    let Some(first) = slides.first() else { return Some(Constrained { jacobian, tied }) };
    let states = first.normal.len();
    let mut normals = DMatrix::from_fn(slides.len(), states, |at, state| slides[at].normal[state]);

    // The shares change so that the speeds across the surfaces stay 0.
    let across =
        SparseMatrix::from_dense(&normals.clone().resize_horizontally(jacobian.nrows(), 0.0));
    let of_shares = across.product(share_slopes).dense();
    let shares = of_shares.lu().solve(&across.product(&jacobian).dense())?;
    let changes = share_slopes.product(&SparseMatrix::from_dense(&shares));
    let changed = changes.entries().iter().map(|&change| {
        let slope = jacobian.get(change.row, change.column) - change.value;
        let is_cancelled = slope.abs() < CANCELLED * change.value.abs();
        Entry { value: if is_cancelled { 0.0 } else { slope }, ..change }
    });
    jacobian = jacobian.with(changed);

    for at in 0..slides.len() {
        let state = normals.row(at).transpose().iamax();
        let weights = normals.row(at) / normals[(at, state)];
        let mut entries = jacobian.entries().to_vec();
        for reader in jacobian.entries().iter().filter(|entry| entry.column == state) {
            for (column, &weight) in weights.iter().enumerate().filter(|(_, it)| **it != 0.0) {
                entries.push(Entry { row: reader.row, column, value: -reader.value * weight });
            }
        }
        jacobian = SparseMatrix::new(jacobian.nrows(), jacobian.ncols(), entries);
        normals -= normals.column(state).into_owned() * &weights;
        tied.push(state);
    }
    Some(Constrained { jacobian, tied })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Graph;
    use crate::ir::equations::FlatEquations;

    /// The Jacobian of a clutch between two unit masses, of which the second has a drag.
    fn locked(drive: f64) -> Option<DMatrix<f64>> {
        let g = Graph::new();
        let slots = vec![g.slot(None), g.slot(None)];
        let engine = slots[0];
        let wheel = slots[1];
        let torque = g.select(g.lt(wheel, engine), 2.0, -2.0);
        let rates = vec![g.sub(drive, torque), g.sub(torque, wheel)];
        let (equations, _) = FlatEquations::new(&g, rates, slots, &[]).unwrap();
        let mut point = OperatingPoint::new(&equations, |_| 1.0);
        let slides = find_slides(&mut point, &[0.0; 2]);
        let with_shares = share_slopes(&mut point, &slides);
        let found = constrain(point.jacobian(&point.values), &slides, &with_shares).unwrap();
        (found.tied.len() == 1).then(|| found.jacobian.dense())
    }

    #[test]
    fn a_clutch_joins_two_masses_unless_it_slips() {
        approx::assert_abs_diff_eq!(locked(1.0).unwrap().trace(), -0.5, epsilon = 1e-9);
        assert_eq!(locked(4.0), None);
    }
}
