//! Linearises a model whose states a switch holds on its surface, as a locked clutch does.
//!
//! The comparisons on such a surface get a share from 0 to 1 as their answer: the one that keeps the
//! states there (Utkin's equivalent control). After a small change the share is whatever still keeps
//! them there, so it is eliminated from the Jacobian, and one state with it.

use nalgebra::{DMatrix, DVector};

use crate::ir::equations::CellFormula;
use crate::ir::{Binary, Origin};
use crate::runtime::sim::linear::OperatingPoint;

/// The states are on a surface if they would reach it within this share of `dt`.
const WITHIN_REACH: f64 = 1e-6;
/// Or if they are off it by no more than this share of the numbers that are compared.
const ON_SURFACE: f64 = 1e-12;
const PARALLEL: f64 = 1.0 - 1e-12;
/// Shares of surfaces that act on each other are found in turn, in so many rounds at most.
const MOST_ROUNDS: usize = 200;
const SETTLED_SHARE: f64 = 1e-13;
/// The step of the differences with a share, in which the rates are mostly linear.
const SHARE_STEP: f64 = 1e-6;

pub struct Slide {
    /// Of length 1, and over the states.
    normal: DVector<f64>,
    /// Each comparison's cell, and whether it holds on the side that the normal points to.
    comparisons: Vec<(usize, bool)>,
    /// How much of that side is in the mix.
    share: f64,
    pub origin: Origin,
}

impl Slide {
    fn impose(&self, point: &mut OperatingPoint, share: Option<f64>) {
        point.impose(self.comparisons.iter().map(|&(cell, holds_above)| {
            (cell, share.map(|share| if holds_above { share } else { 1.0 - share }))
        }));
    }

    /// How fast the states cross the surface with this share.
    fn speed(&self, point: &mut OperatingPoint, share: f64) -> f64 {
        self.impose(point, Some(share));
        self.normal.dot(&rows(point, self.normal.len()))
    }

    /// The share that stops them, or the side that they leave to.
    fn balance(&self, point: &mut OperatingPoint) -> f64 {
        if self.speed(point, 0.0) <= 0.0 {
            return 0.0;
        }
        if self.speed(point, 1.0) >= 0.0 {
            return 1.0;
        }
        let mut ends = [0.0f64, 1.0];
        while ends[1] - ends[0] > f64::EPSILON {
            let middle = ends[0].midpoint(ends[1]);
            ends[usize::from(self.speed(point, middle) < 0.0)] = middle;
        }
        ends[0].midpoint(ends[1])
    }
}

/// The values of the first rows.
fn rows(point: &OperatingPoint, count: usize) -> DVector<f64> {
    DVector::from_fn(count, |row, _| point.values[point.equations.rows[row]])
}

/// The surfaces that the states are on, and at which their speed across jumps toward it.
fn surfaces(point: &mut OperatingPoint, states: usize, dt: f64) -> Vec<Slide> {
    let speeds = point.tangents(rows(point, states).as_slice());
    let magnitudes = point.magnitudes();
    let mut found: Vec<Slide> = Vec::new();
    for (at, cell) in point.equations.cells.iter().enumerate() {
        let CellFormula::Binary(Binary::Less | Binary::LessOrEqual, low, high) = cell.formula
        else {
            continue;
        };
        let reach = WITHIN_REACH * dt * (speeds[high] - speeds[low]).abs();
        let rounding = ON_SURFACE * magnitudes[low].max(magnitudes[high]);
        let gap = (point.values[high] - point.values[low]).abs();
        if !(gap.is_finite() && gap <= reach.max(rounding)) {
            continue;
        }
        let slopes = point.gradients(&point.values, &[low, high]);
        let gradient = (slopes.row(1) - slopes.row(0)).transpose();
        // An input that moves the surface itself would act by its derivative.
        if gradient.rows_range(states..).iter().any(|&slope| slope != 0.0) {
            continue;
        }
        let Some(normal) = gradient.rows(0, states).try_normalize(0.0) else { continue };
        match found.iter_mut().find(|slide| slide.normal.dot(&normal).abs() > PARALLEL) {
            Some(slide) => slide.comparisons.push((at, slide.normal.dot(&normal) > 0.0)),
            None => found.push(Slide {
                normal,
                comparisons: vec![(at, true)],
                share: 0.5,
                origin: cell.origin,
            }),
        }
    }
    found.retain(|slide| {
        let [below, above] = [0.0, 1.0].map(|share| slide.speed(point, share));
        slide.impose(point, None);
        let rates = point.equations.rows[..states].iter().zip(&slide.normal);
        let size: f64 = rates.map(|(&cell, part)| part.abs() * magnitudes[cell]).sum();
        below - above > WITHIN_REACH * size
    });
    found
}

/// Finds the slides, and leaves `point` with their shares. Its first variables are the `states`.
pub fn find_slides(point: &mut OperatingPoint, states: usize, dt: f64) -> Vec<Slide> {
    let mut slides = surfaces(point, states, dt);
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
    let (held, left): (Vec<_>, Vec<_>) =
        slides.into_iter().partition(|slide| slide.share.fract() > 0.0);
    left.iter().for_each(|slide| slide.impose(point, None));
    held
}

/// The slopes of all roots with each slide's share, as columns.
pub fn share_slopes(point: &mut OperatingPoint, slides: &[Slide]) -> DMatrix<f64> {
    let count = point.equations.roots();
    let mut slopes = DMatrix::zeros(count, slides.len());
    for (column, slide) in slides.iter().enumerate() {
        let ends = [(slide.share - SHARE_STEP).max(0.0), (slide.share + SHARE_STEP).min(1.0)];
        let [below, above] = ends.map(|share| {
            slide.impose(point, Some(share));
            rows(point, count)
        });
        slide.impose(point, Some(slide.share));
        slopes.set_column(column, &((above - below) / (ends[1] - ends[0])));
    }
    slopes
}

/// Keeps the states on the surfaces. Returns the state that each slide ties to the others: nothing
/// reads it any more. `None` if the slides do not determine their shares.
pub fn constrain(
    jacobian: &mut DMatrix<f64>,
    slides: &[Slide],
    share_slopes: &DMatrix<f64>,
) -> Option<Vec<usize>> {
    let Some(states) = slides.first().map(|slide| slide.normal.len()) else { return Some(vec![]) };
    let mut normals = DMatrix::from_fn(slides.len(), states, |at, state| slides[at].normal[state]);
    let shares = (&normals * share_slopes.rows(0, states))
        .lu()
        .solve(&(&normals * jacobian.rows(0, states)))?;
    let change = share_slopes * shares;
    jacobian.zip_apply(&change, |slope, change| {
        let is_cancelled = (*slope - change).abs() < 1e-9 * change.abs();
        *slope = if is_cancelled { 0.0 } else { *slope - change };
    });
    let mut tied = Vec::new();
    for at in 0..slides.len() {
        let state = normals.row(at).transpose().iamax();
        let weights = normals.row(at) / normals[(at, state)];
        let column = jacobian.column(state).into_owned();
        let mut by_states = jacobian.columns_mut(0, states);
        by_states -= column * &weights;
        normals -= normals.column(state).into_owned() * &weights;
        tied.push(state);
    }
    Some(tied)
}
