//! Checks the slopes at a point against small disturbances to both sides.
//!
//! The chain rule is exact unless a comparison, a `min` or the like is tied. On a tie it picks a
//! branch of each by itself, and the picks may not fit together: `max(u, 0) - max(-u, 0)` gets the
//! slope 2. So the equations are evaluated again just off the point, in several directions and at two
//! distances. What shrinks with the distance is curvature, and what stays is a kink or a jump.

use std::cmp::Ordering;

use indexmap::IndexMap;

use crate::ir::Origin;
use crate::runtime::sim::linear::{Entry, OperatingPoint, SparseMatrix, generic_weight};

/// Two values are tied if they differ by no more than this share of the numbers that they are made of.
const TIED: f64 = 1e-12;
/// A difference above this share is no rounding error.
const CLEAR: f64 = 1e-11;
/// The disturbance is the least of these shares of each variable that breaks the ties.
const DISTANCES: [f64; 6] = [1e-30, 1e-24, 1e-18, 1e-15, 1e-12, 1e-9];
/// The second distance, as a multiple of the first.
const FURTHER: f64 = 64.0;
/// Each is taken to both sides. The first raises all variables, and the others have random signs.
const DIRECTIONS: usize = 4;
/// Slopes that differ by less than this share are the same.
pub const SAME_SLOPE: f64 = 1e-6;
/// From the second distance to the first, what vanishes at the point shrinks below this share of itself,
/// what jumps there keeps more than the next, and a slope with no bound grows by more than the last.
const SHRINKING: f64 = 0.5;
const STAYING: f64 = 0.9;
const GROWING: f64 = 1.2;

/// A hold passes on no change above this share of its input. That is a jump, which its own row shows.
const LARGEST_HELD: f64 = 1e-4;
const MOST_HOLDS_IN_A_ROW: usize = 8;

/// How a disturbance moves a variable.
#[derive(Clone, Copy, PartialEq)]
pub enum Motion {
    Still,
    Free,
    /// As the cell that it holds. Two samples of one signal never lie on different sides of a kink.
    Holding(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Corner {
    /// The slope has this other value on another side.
    Kink(f64),
    Jump,
    /// The slope grows beyond all bounds.
    Steep,
}

/// An entry of the Jacobian that does not hold on some side.
#[derive(Clone, Copy)]
pub struct Mismatch {
    pub row: usize,
    pub column: usize,
    pub corner: Corner,
}

/// What does not hold on one side, and the switches that are set otherwise there.
pub struct Disagreement {
    /// In the order of their rows.
    pub mismatches: Vec<Mismatch>,
    switches: Vec<usize>,
}

pub struct CheckedSlopes {
    /// Where the sides differ, it is that of the side on which the slopes are steepest.
    pub jacobian: SparseMatrix,
    pub disagreements: Vec<Disagreement>,
}

/// What the equations come to as the point is approached from one direction.
struct Approach {
    /// The limit of each slope that is not the chain rule's.
    slopes: Vec<Entry>,
    /// The rows whose value is not that at the point.
    jumps: Vec<usize>,
    /// For each tie, how it is broken.
    signs: Vec<Option<Ordering>>,
}

/// The limit of a slope that is `near` at one distance and `far` at the next.
fn limit(at_point: f64, near: f64, far: f64) -> f64 {
    let gap = (near - at_point).abs();
    if gap < SHRINKING * (far - at_point).abs() || gap <= SAME_SLOPE * near.abs() {
        at_point
    } else if near.abs() < SHRINKING * far.abs() {
        0.0
    } else if far != 0.0 && near.abs() > GROWING * far.abs() {
        near * f64::INFINITY
    } else {
        near
    }
}

pub fn are_same_slope(one: f64, other: f64) -> bool {
    let differ = (one - other).abs() > SAME_SLOPE * one.abs().max(other.abs());
    !differ
}

struct Disturber<'a> {
    point: &'a OperatingPoint<'a>,
    motions: &'a [Motion],
    /// The slopes of the chain rule.
    at_point: &'a SparseMatrix,
    magnitudes: Vec<f64>,
    /// The cells whose switch is tied.
    ties: Vec<usize>,
}

impl<'a> Disturber<'a> {
    fn new(point: &'a OperatingPoint, motions: &'a [Motion], at_point: &'a SparseMatrix) -> Self {
        let magnitudes = point.magnitudes();
        let mut disturber = Self { point, motions, at_point, magnitudes, ties: Vec::new() };
        let is_tied = |&cell: &usize| disturber.gap(&point.values, cell).abs() <= TIED;
        disturber.ties = (0..point.values.len()).filter(is_tied).collect();
        disturber
    }

    /// The difference of a switch's two sides, as a share of their size.
    fn gap(&self, values: &[f64], cell: usize) -> f64 {
        let Some([a, b]) = self.point.equations.cells[cell].switch else { return f64::NAN };
        (values[a] - values[b]) / self.magnitudes[a].max(self.magnitudes[b]).max(f64::MIN_POSITIVE)
    }

    /// All cells, at a distance from the point.
    fn moved(&self, direction: usize, distance: f64) -> Vec<f64> {
        let own = &self.point.values;
        let mut changes = vec![0.0; self.motions.len()];
        for variable in (0..changes.len()).filter(|&at| self.motions[at] == Motion::Free) {
            let size = if own[variable] == 0.0 { 1.0 } else { own[variable].abs() };
            let step = distance * size * generic_weight(variable, direction);
            let is_down = direction > 0 && generic_weight(variable, DIRECTIONS + direction) < 1.0;
            changes[variable] = if is_down { -step } else { step };
        }
        let mut values = self.point.disturbed(&changes);
        for _ in 0..MOST_HOLDS_IN_A_ROW {
            let before = changes.clone();
            for (change, &motion) in changes.iter_mut().zip(self.motions) {
                if let Motion::Holding(cell) = motion {
                    let input = values[cell] - own[cell];
                    let is_small = input.abs() < LARGEST_HELD * self.magnitudes[cell].max(1.0);
                    *change = if is_small { input } else { 0.0 };
                }
            }
            if changes == before {
                break;
            }
            values = self.point.disturbed(&changes);
        }
        values
    }

    /// The least distance that breaks the most ties. `None` if none breaks any.
    fn distance(&self) -> Option<f64> {
        let mut best = None;
        let mut most_broken = 0;
        for distance in DISTANCES {
            if most_broken == self.ties.len() {
                break;
            }
            let values = self.moved(0, distance);
            let is_broken = |&&cell: &&usize| self.gap(&values, cell).abs() > CLEAR;
            let broken = self.ties.iter().filter(is_broken).count();
            if broken > most_broken {
                most_broken = broken;
                best = Some(distance);
            }
        }
        best
    }

    fn approach(&self, direction: usize, distance: f64) -> Approach {
        let point = self.point;
        let near = self.moved(direction, distance);
        let far = self.moved(direction, FURTHER * distance);
        let mut jumps = Vec::new();
        for (row, &cell) in point.equations.root_cells().iter().enumerate() {
            let near_change = (near[cell] - point.values[cell]).abs();
            let far_change = (far[cell] - point.values[cell]).abs();
            if near_change > STAYING * far_change && near_change > CLEAR * self.magnitudes[cell] {
                jumps.push(row);
            }
        }

        let near_slopes = point.jacobian(&near);
        let mut slopes = Vec::new();
        if near_slopes != *self.at_point {
            let far_slopes = point.jacobian(&far);
            for (row, column) in self.at_point.places_with(&near_slopes) {
                let own = self.at_point.get(row, column);
                let near = near_slopes.get(row, column);
                let value = limit(own, near, far_slopes.get(row, column));
                // A side on which a formula has no value, as below a square root, has no say.
                if near != own && !near.is_nan() && value != own {
                    slopes.push(Entry { row, column, value });
                }
            }
        }
        let signs = self.ties.iter().map(|&cell| self.gap(&near, cell).partial_cmp(&0.0)).collect();
        Approach { slopes, jumps, signs }
    }

    /// Each direction to one side, and then to the other.
    fn approaches(&self) -> Vec<Approach> {
        let mut approaches = Vec::new();
        if let Some(distance) = self.distance() {
            for direction in 0..DIRECTIONS {
                approaches.push(self.approach(direction, distance));
                approaches.push(self.approach(direction, -distance));
            }
        }
        approaches
    }

    /// By how much the sizes of a side's slopes exceed those of the chain rule.
    fn steepness(&self, side: &Approach) -> f64 {
        let mut sum = 0.0;
        for entry in &side.slopes {
            let own = self.at_point.get(entry.row, entry.column);
            sum += entry.value.abs() - if own.is_finite() { own.abs() } else { 0.0 };
        }
        sum
    }

    /// The tied switches that are set otherwise on a side than on any of the `others`. If none is, all are.
    fn flipped(&self, side: &Approach, others: &[Approach]) -> Vec<usize> {
        let is_flipped = |&at: &usize| others.iter().any(|other| other.signs[at] != side.signs[at]);
        let flipped: Vec<_> =
            (0..self.ties.len()).filter(is_flipped).map(|at| self.ties[at]).collect();
        if flipped.is_empty() { self.ties.clone() } else { flipped }
    }

    /// The variables that work the `switches` which make a row jump.
    fn causes_of_jump(&self, row: usize, switches: &[usize]) -> Vec<usize> {
        let equations = self.point.equations;
        let is_within = self.point.cone([equations.rows[row]]);
        let causes = switches.iter().filter(|&&cell| is_within[cell]);
        let is_cause =
            self.point.cone(causes.flat_map(|&cell| equations.cells[cell].switch).flatten());
        let moves = |&at: &usize| is_cause[at] && self.motions[at] != Motion::Still;
        (0..self.motions.len()).filter(moves).collect()
    }

    /// Chooses a side, and tells how each side differs from it.
    fn judge(&self, sides: &[Approach]) -> CheckedSlopes {
        // The answer is a side of the first direction, since in the others two equal filters would part.
        // At a jump, the model itself is on one of the sides, or on none.
        let [up, down, ..] = sides else {
            return CheckedSlopes { jacobian: self.at_point.clone(), disagreements: Vec::new() };
        };
        let by_steepness = self.steepness(up).total_cmp(&self.steepness(down));
        let best = usize::from(down.jumps.len().cmp(&up.jumps.len()).then(by_steepness).is_lt());
        let chosen = sides[best].slopes.iter().filter(|entry| entry.value.is_finite());
        let jacobian = self.at_point.with(chosen.copied());

        let mut disagreements = Vec::new();
        for (number, side) in sides.iter().enumerate() {
            // A side has the chain rule's slope wherever it has none of its own.
            let mut slopes = IndexMap::new();
            for &Entry { row, column, .. } in &sides[best].slopes {
                slopes.insert((row, column), self.at_point.get(row, column));
            }
            slopes.extend(side.slopes.iter().map(|entry| ((entry.row, entry.column), entry.value)));
            let mut mismatches = Vec::new();
            for ((row, column), slope) in slopes {
                if slope.is_infinite() {
                    mismatches.push(Mismatch { row, column, corner: Corner::Steep });
                } else if !are_same_slope(slope, jacobian.get(row, column)) {
                    mismatches.push(Mismatch { row, column, corner: Corner::Kink(slope) });
                }
            }
            let switches =
                self.flipped(side, if number == best { sides } else { &sides[best..=best] });
            for &row in &side.jumps {
                for column in self.causes_of_jump(row, &switches) {
                    mismatches.push(Mismatch { row, column, corner: Corner::Jump });
                }
            }
            if !mismatches.is_empty() {
                mismatches.sort_by_key(|mismatch| mismatch.row);
                disagreements.push(Disagreement { mismatches, switches });
            }
        }
        CheckedSlopes { jacobian, disagreements }
    }
}

impl Disagreement {
    /// The nodes whose switches have a say in this row.
    pub fn places(&self, point: &OperatingPoint, row: usize) -> Vec<Origin> {
        let is_within = point.cone([point.equations.rows[row]]);
        let switches = self.switches.iter().filter(|&&cell| is_within[cell]);
        switches.map(|&cell| point.equations.cells[cell].origin).collect()
    }
}

/// `motions` has one for each variable.
pub fn checked_slopes(point: &mut OperatingPoint, motions: &[Motion]) -> CheckedSlopes {
    let at_point = point.jacobian(&point.values);
    let disturber = Disturber::new(point, motions, &at_point);
    let sides = disturber.approaches();
    if sides.iter().all(|side| side.jumps.is_empty()) {
        return disturber.judge(&sides);
    }
    // An `==` that guards a division leaves the value whole. One that makes it jump tests a mode.
    point.keep_equalities();
    let disturber = Disturber::new(point, motions, &at_point);
    disturber.judge(&disturber.approaches())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::equations::FlatEquations;
    use crate::ir::{Graph, Term, Unary};

    /// The slope of a function at a place, and the corners that are found there.
    fn checked(at: f64, function: impl Fn(&Graph, Term) -> Term) -> (f64, Vec<Corner>) {
        let g = Graph::new();
        let slot = g.slot(None);
        let root = function(&g, g.load(slot));
        let (equations, _) = FlatEquations::new(&g, vec![root], vec![slot], &[]).unwrap();
        let mut point = OperatingPoint::new(&equations, |_| at);
        point.smooth_roundings(f64::INFINITY);
        let found = checked_slopes(&mut point, &[Motion::Free]);
        let mismatches = found.disagreements.iter().flat_map(|side| &side.mismatches);
        let mut corners: Vec<_> = mismatches.map(|mismatch| mismatch.corner).collect();
        corners.dedup();
        (found.jacobian.get(0, 0), corners)
    }

    #[test]
    fn kinks_that_cancel_are_smooth_at_any_scale() {
        for at in [0.0, 1e-15, 3.0, -1e12] {
            let split = |g: &Graph, x| g.sub(g.max(x, at), g.max(g.neg(x), -at));
            assert_eq!(checked(at, split), (1.0, vec![]));
            let drag = |g: &Graph, x| g.mul(g.sub(x, at), g.abs(g.sub(x, at)));
            assert_eq!(checked(at, drag), (0.0, vec![]));
        }
        assert_eq!(checked(0.0, |g, x| g.mul(x, g.sqrt(g.mul(x, x)))), (0.0, vec![]));
        assert_eq!(checked(0.0, |g, x| g.select(g.eq(x, 0.0), 0.0, x)), (1.0, vec![]));
    }

    #[test]
    fn true_corners_are_told_apart() {
        assert_eq!(checked(0.0, |g, x| g.min(x, 0.0)), (1.0, vec![Corner::Kink(0.0)]));
        assert_eq!(checked(1.0, |g, x| g.add(x, g.lt(x, 1.0))), (1.0, vec![Corner::Jump]));
        assert_eq!(checked(0.0, |g, x| g.sqrt(g.abs(x))).1, [Corner::Steep]);
        assert_eq!(checked(1e-20, |g, x| g.min(x, 0.0)), (0.0, vec![]));
        assert_eq!(checked(2.0, |g, x| g.select(g.eq(x, 2.0), x, 7.0)), (1.0, vec![]));
    }

    #[test]
    fn a_rounding_passes_its_input_on_and_cancels_no_path() {
        for at in [0.0, 0.3, 2.5] {
            let stairs = |g: &Graph, x| g.mul(0.1, g.unary(Unary::Round, g.div(x, 0.1)));
            assert_eq!(checked(at, stairs), (1.0, vec![]));
            assert_eq!(checked(at, |g, x| g.sub(x, stairs(g, x))), (1.0, vec![]));
            assert_eq!(checked(at, |g, x| g.sub(x, g.rem(x, 0.1))), (1.0, vec![]));
            assert_eq!(checked(at, |g, x| g.add(x, g.floor(x))), (2.0, vec![]));
        }
    }
}
