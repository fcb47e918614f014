//! Walls in a tree of bounding boxes, so that a question costs the logarithm of their number.

use crate::ir::{Wall, WallOp};

type WallPoint = [f64; 2];

const WALLS_IN_A_LEAF: usize = 4;

struct Branch {
    low: WallPoint,
    high: WallPoint,
    walls: std::ops::Range<usize>,
    /// The first child follows its parent; 0 in a leaf.
    second_child: usize,
}

impl Branch {
    fn square_distance(&self, point: WallPoint) -> f64 {
        let gap = |axis: usize| {
            (self.low[axis] - point[axis]).max(point[axis] - self.high[axis]).max(0.0)
        };
        gap(0) * gap(0) + gap(1) * gap(1)
    }

    fn may_meet(&self, a: WallPoint, b: WallPoint) -> bool {
        let overlaps = (0..2).all(|axis| {
            a[axis].min(b[axis]) <= self.high[axis] && a[axis].max(b[axis]) >= self.low[axis]
        });
        let corners =
            [self.low, self.high, [self.low[0], self.high[1]], [self.high[0], self.low[1]]];
        let sides = || corners.iter().map(|&corner| side(a, b, corner));
        overlaps && !sides().all(|side| side > 0.0) && !sides().all(|side| side < 0.0)
    }
}

/// Above 0 if `point` is to the left of the line from `a` to `b`.
fn side(a: WallPoint, b: WallPoint, point: WallPoint) -> f64 {
    (b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0])
}

/// A wall's own ends block the view, so that corners do not leak. A point on a wall is not behind it.
fn blocks([p, q]: Wall, a: WallPoint, b: WallPoint) -> bool {
    side(p, q, a) * side(p, q, b) < 0.0 && side(a, b, p) * side(a, b, q) <= 0.0
}

fn square_distance([p, q]: Wall, point: WallPoint) -> f64 {
    let ([dx, dy], [x, y]) = ([q[0] - p[0], q[1] - p[1]], [point[0] - p[0], point[1] - p[1]]);
    let share = if [dx, dy] == [0.0; 2] {
        0.0
    } else {
        ((x * dx + y * dy) / (dx * dx + dy * dy)).clamp(0.0, 1.0)
    };
    (x - share * dx).powi(2) + (y - share * dy).powi(2)
}

pub struct Walls {
    /// Each with its position in the model.
    walls: Vec<(Wall, usize)>,
    branches: Vec<Branch>,
}

impl Walls {
    pub fn new(walls: &[Wall]) -> Self {
        let mut tree =
            Self { walls: walls.iter().copied().zip(0..).collect(), branches: Vec::new() };
        tree.split(0..walls.len());
        tree
    }

    fn split(&mut self, range: std::ops::Range<usize>) {
        let ends = || self.walls[range.clone()].iter().flat_map(|(wall, _)| *wall);
        let low = [0, 1].map(|axis| ends().map(|end| end[axis]).fold(f64::INFINITY, f64::min));
        let high = [0, 1].map(|axis| ends().map(|end| end[axis]).fold(f64::NEG_INFINITY, f64::max));
        let (own, middle) = (self.branches.len(), range.start + range.len() / 2);
        self.branches.push(Branch { low, high, walls: range.clone(), second_child: 0 });
        if range.len() > WALLS_IN_A_LEAF {
            let axis = usize::from(high[1] - low[1] > high[0] - low[0]);
            let centre = |([p, q], _): &(Wall, usize)| p[axis] + q[axis];
            self.walls[range.clone()].sort_by(|a, b| centre(a).total_cmp(&centre(b)));
            self.split(range.start..middle);
            self.branches[own].second_child = self.branches.len();
            self.split(middle..range.end);
        }
    }

    pub fn apply(&self, op: WallOp, [ax, ay, bx, by]: [f64; 4]) -> f64 {
        match op {
            WallOp::Visible if (ax + ay + bx + by).is_nan() => f64::NAN,
            WallOp::Visible => f64::from(!self.is_blocked(0, [ax, ay], [bx, by])),
            WallOp::Nearest => {
                let mut best = (f64::INFINITY, 0);
                self.nearest(0, [ax, ay], &mut best);
                best.1 as f64
            }
        }
    }

    fn is_blocked(&self, at: usize, a: WallPoint, b: WallPoint) -> bool {
        let branch = &self.branches[at];
        branch.may_meet(a, b)
            && match branch.second_child {
                0 => self.walls[branch.walls.clone()].iter().any(|&(wall, _)| blocks(wall, a, b)),
                second => self.is_blocked(at + 1, a, b) || self.is_blocked(second, a, b),
            }
    }

    /// The first wall in the model wins a tie.
    fn nearest(&self, at: usize, point: WallPoint, best: &mut (f64, usize)) {
        let branch = &self.branches[at];
        if branch.second_child == 0 {
            for &(wall, index) in &self.walls[branch.walls.clone()] {
                let found = (square_distance(wall, point), index);
                *best = if found < *best { found } else { *best };
            }
            return;
        }
        let [a, b] = [at + 1, branch.second_child]
            .map(|child| (self.branches[child].square_distance(point), child));
        for (distance, child) in if a <= b { [a, b] } else { [b, a] } {
            if distance <= best.0 * (1.0 + 1e-12) {
                self.nearest(child, point, best);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Twenty upright walls from y = 0 to 1, at x = 0 to 19 in a shuffled order.
    fn fence() -> Vec<Wall> {
        (0..20).map(|at| f64::from(at * 7 % 20)).map(|x| [[x, 0.0], [x, 1.0]]).collect()
    }

    #[test]
    fn the_nearest_wall_is_the_first_of_those_at_the_least_distance() {
        let fence = fence();
        let walls = Walls::new(&fence);
        for x in (-8..88).map(|quarter| f64::from(quarter) / 4.0) {
            let gap = |at: &usize| (fence[*at][0][0] - x).abs();
            let first = (0..20).min_by(|a, b| gap(a).total_cmp(&gap(b))).unwrap();
            for y in [-2.0, 0.5] {
                assert_eq!(walls.apply(WallOp::Nearest, [x, y, 0.0, 0.0]), first as f64, "{x}");
            }
        }
    }

    #[test]
    fn a_wall_and_its_ends_block_the_view() {
        let walls = Walls::new(&fence());
        for x in (0..20).map(f64::from) {
            let is_seen = |from, to, y| walls.apply(WallOp::Visible, [x + from, y, x + to, y]);
            assert_eq!([0.5, 1.0, 1.25].map(|y| is_seen(-0.5, 0.5, y)), [0.0, 0.0, 1.0]);
            assert_eq!(is_seen(0.0, 0.75, 0.5), 1.0);
        }
        assert!(walls.apply(WallOp::Visible, [f64::NAN, 0.0, 1.0, 1.0]).is_nan());
    }
}
