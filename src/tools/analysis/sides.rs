//! Checks the slopes at a point against small disturbances to both sides.
//!
//! The chain rule is exact unless a comparison, a `min` or the like is tied. On a tie it picks a
//! branch of each by itself, and the picks may not fit together: `max(u, 0) - max(-u, 0)` gets the
//! slope 2. So the equations are evaluated again just off the point, in several directions and at two
//! distances. What shrinks with the distance is curvature, and what stays is a kink or a jump.

use nalgebra::DMatrix;

use crate::ir::Origin;
use crate::ir::equations::CellFormula;
use crate::runtime::sim::linear::{OperatingPoint, generic_weight};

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
    pub mismatches: Vec<Mismatch>,
    switches: Vec<usize>,
}

pub struct CheckedSlopes {
    /// Where the sides differ, it is that of the side on which the slopes are steepest.
    pub jacobian: DMatrix<f64>,
    pub disagreements: Vec<Disagreement>,
}

/// What the equations come to as the point is approached from one direction.
struct Approach {
    /// The row, the column and the limit of each slope that is not the chain rule's.
    slopes: Vec<(usize, usize, f64)>,
    /// The rows whose value is not that at the point.
    jumps: Vec<usize>,
    /// For each tie, how it is broken.
    signs: Vec<Option<std::cmp::Ordering>>,
}

/// The limit of a slope that is `near` at one distance and `far` at the next.
fn limit(at_point: f64, near: f64, far: f64) -> f64 {
    let gap = (near - at_point).abs();
    if gap < 0.5 * (far - at_point).abs() || gap <= SAME_SLOPE * near.abs() {
        at_point
    } else if near.abs() < 0.5 * far.abs() {
        0.0
    } else if far != 0.0 && near.abs() > 1.2 * far.abs() {
        near * f64::INFINITY
    } else {
        near
    }
}

struct Disturber<'a> {
    point: &'a OperatingPoint<'a>,
    motions: &'a [Motion],
    magnitudes: Vec<f64>,
    /// The cells whose switch is tied.
    ties: Vec<usize>,
}

impl Disturber<'_> {
    /// The difference of a switch's two sides, as a share of their size.
    fn gap(&self, values: &[f64], cell: usize) -> f64 {
        let Some([a, b]) = self.point.equations.cells[cell].switch else { return f64::NAN };
        (values[a] - values[b]) / self.magnitudes[a].max(self.magnitudes[b]).max(f64::MIN_POSITIVE)
    }

    fn moved(&self, direction: usize, distance: f64) -> Vec<f64> {
        let own = &self.point.values;
        let free_change = |(variable, &motion): (usize, &Motion)| {
            if motion != Motion::Free {
                return 0.0;
            }
            let size = if own[variable] == 0.0 { 1.0 } else { own[variable].abs() };
            let step = distance * size * generic_weight(variable, direction);
            let is_down = direction > 0 && generic_weight(variable, DIRECTIONS + direction) < 1.0;
            if is_down { -step } else { step }
        };
        let mut changes: Vec<_> = self.motions.iter().enumerate().map(free_change).collect();
        let mut values = self.point.disturbed(changes.iter().copied());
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
            values = self.point.disturbed(changes.iter().copied());
        }
        values
    }

    /// `None` if no disturbance breaks a tie.
    fn distance(&self) -> Option<f64> {
        let broken = DISTANCES.map(|distance| {
            let values = self.moved(0, distance);
            self.ties.iter().filter(|&&cell| self.gap(&values, cell).abs() > CLEAR).count()
        });
        let most = broken.into_iter().max().filter(|&most| most > 0)?;
        broken.iter().position(|&count| count == most).map(|at| DISTANCES[at])
    }

    fn approach(&self, at_point: &DMatrix<f64>, direction: usize, distance: f64) -> Approach {
        let point = self.point;
        let [near, far] = [distance, FURTHER * distance].map(|by| self.moved(direction, by));
        let jumps_at = |&row: &usize| {
            let cell = point.equations.rows[row];
            let [near, far] = [&near, &far].map(|values| (values[cell] - point.values[cell]).abs());
            near > 0.9 * far && near > CLEAR * self.magnitudes[cell]
        };
        let [near_slopes, far_slopes] = [&near, &far].map(|values| point.jacobian(values));
        let height = at_point.nrows();
        let entries = at_point.as_slice().iter().zip(near_slopes.as_slice());
        let mut slopes = Vec::new();
        for (at, ((&own, &near), &far)) in entries.zip(far_slopes.as_slice()).enumerate() {
            // A side on which a formula has no value, as below a square root, has no say.
            if near != own && !near.is_nan() && limit(own, near, far) != own {
                slopes.push((at % height, at / height, limit(own, near, far)));
            }
        }
        Approach {
            slopes,
            jumps: (0..height).filter(jumps_at).collect(),
            signs: self.ties.iter().map(|&cell| self.gap(&near, cell).partial_cmp(&0.0)).collect(),
        }
    }

    fn approaches(&self, at_point: &DMatrix<f64>) -> Vec<Approach> {
        let Some(distance) = self.distance() else { return Vec::new() };
        let sides = (0..DIRECTIONS).flat_map(|at| [(at, distance), (at, -distance)]);
        sides.map(|(direction, distance)| self.approach(at_point, direction, distance)).collect()
    }
}

/// The cells that `roots` depend on in any way.
fn cone(point: &OperatingPoint, roots: impl IntoIterator<Item = usize>) -> Vec<bool> {
    let equations = point.equations;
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
            _ if (equations.variables.len()..point.columns()).contains(&cell) => {
                waiting.push(equations.rows[equations.roots() + cell - equations.variables.len()]);
            }
            _ => {}
        }
    }
    is_within
}

impl Disagreement {
    /// The nodes whose switches have a say in this row.
    pub fn places(&self, point: &OperatingPoint, row: usize) -> Vec<Origin> {
        let is_within = cone(point, [point.equations.rows[row]]);
        let switches = self.switches.iter().filter(|&&cell| is_within[cell]);
        switches.map(|&cell| point.equations.cells[cell].origin).collect()
    }
}

/// `motions` has one for each variable.
pub fn checked_slopes(point: &mut OperatingPoint, motions: &[Motion]) -> CheckedSlopes {
    let at_point = point.jacobian(&point.values);
    let survey = |point: &OperatingPoint| {
        let magnitudes = point.magnitudes();
        let mut disturber = Disturber { point, motions, magnitudes, ties: Vec::new() };
        let is_tied = |&cell: &usize| disturber.gap(&point.values, cell).abs() <= TIED;
        disturber.ties = (0..point.values.len()).filter(is_tied).collect();
        let sides =
            if disturber.ties.is_empty() { vec![] } else { disturber.approaches(&at_point) };
        (disturber.ties, sides)
    };
    let (mut ties, mut sides) = survey(point);
    // An `==` that guards a division leaves the value whole. One that makes it jump tests a mode.
    if sides.iter().any(|side| !side.jumps.is_empty()) {
        point.keep_equalities();
        (ties, sides) = survey(point);
    }

    let steepness = |side: &Approach| -> f64 {
        let own = |row, column| Some(at_point[(row, column)]).filter(|own: &f64| own.is_finite());
        let gains = side
            .slopes
            .iter()
            .map(|&(row, column, slope)| slope.abs() - own(row, column).map_or(0.0, f64::abs));
        gains.sum()
    };
    // The answer is a side of the first direction, since in the others two equal filters would part.
    // At a jump, the model itself is on one of the sides, or on none.
    let best = sides.iter().take(2).min_by(|a, b| {
        a.jumps.len().cmp(&b.jumps.len()).then(steepness(b).total_cmp(&steepness(a)))
    });
    let Some(best) = best else {
        return CheckedSlopes { jacobian: at_point, disagreements: Vec::new() };
    };
    let mut jacobian = at_point.clone();
    for &(row, column, slope) in best.slopes.iter().filter(|entry| entry.2.is_finite()) {
        jacobian[(row, column)] = slope;
    }

    let disagreement = |side: &Approach| {
        let mut slopes: indexmap::IndexMap<_, _> =
            best.slopes.iter().map(|&(row, at, _)| ((row, at), at_point[(row, at)])).collect();
        slopes.extend(side.slopes.iter().map(|&(row, column, slope)| ((row, column), slope)));
        let mut mismatches = Vec::new();
        for ((row, column), slope) in slopes {
            let chosen = jacobian[(row, column)];
            if slope.is_infinite() {
                mismatches.push(Mismatch { row, column, corner: Corner::Steep });
            } else if (slope - chosen).abs() > SAME_SLOPE * slope.abs().max(chosen.abs()) {
                mismatches.push(Mismatch { row, column, corner: Corner::Kink(slope) });
            }
        }
        let others = if std::ptr::eq(side, best) { &sides[..] } else { std::slice::from_ref(best) };
        let is_flipped = |&at: &usize| others.iter().any(|other| other.signs[at] != side.signs[at]);
        let mut switches: Vec<_> = (0..ties.len()).filter(is_flipped).map(|at| ties[at]).collect();
        if switches.is_empty() {
            switches = ties.clone();
        }
        for &row in &side.jumps {
            let is_within = cone(point, [point.equations.rows[row]]);
            let causes = switches.iter().filter(|&&cell| is_within[cell]);
            let causes = causes.flat_map(|&cell| point.equations.cells[cell].switch).flatten();
            let is_cause = cone(point, causes);
            let columns =
                (0..motions.len()).filter(|&at| is_cause[at] && motions[at] != Motion::Still);
            mismatches.extend(columns.map(|column| Mismatch { row, column, corner: Corner::Jump }));
        }
        Disagreement { mismatches, switches }
    };
    let all = sides.iter().map(disagreement);
    let disagreements = all.filter(|side| !side.mismatches.is_empty()).collect();
    CheckedSlopes { jacobian, disagreements }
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
        (found.jacobian[(0, 0)], corners)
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
