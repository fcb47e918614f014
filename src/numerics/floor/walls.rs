//! Walls in a tree of bounding boxes, so that a question costs the logarithm of their number.
//!
//! Most questions come from open space. A grid knows how far each cell is from all walls, and answers those at once.

use std::ops::Range;

use smallvec::SmallVec;

use super::cells::LazyCells;
use super::plane::{
    Point, Wall, bounds, gap, minus, overlap, scaled, side, square_distance, square_gap, tolerance,
};

/// A bit for each door that is shut.
pub type Shut = u64;

/// A few walls are quicker tested than searched.
const WALLS_IN_A_LEAF: usize = 4;
/// With fewer walls near, testing each against each point is quicker than a search for each point.
const FEW_WALLS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
pub enum Barrier {
    Thin,
    /// An edge of the floor, which lies to its left.
    Edge,
    Door(u8),
}

/// Where a move first touches a wall.
#[derive(Clone, Copy)]
pub struct Hit {
    /// How far along the move that is.
    pub share: f64,
    /// The wall's unit normal, on the mover's side.
    pub normal: Point,
}

/// The best wall of a search so far. Of two at one distance, the first is less.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
struct Closest {
    square_distance: f64,
    number: usize,
}

impl Closest {
    const NO_WALL: usize = usize::MAX;

    fn none_within(reach: f64) -> Self {
        Self { square_distance: reach * reach, number: Self::NO_WALL }
    }
}

/// A node of the bounding volume hierarchy.
struct Branch {
    low: Point,
    high: Point,
    walls: Range<usize>,
    /// The first child follows its parent; 0 in a leaf.
    second_child: usize,
    /// The first branch after all that lie below this one.
    after: usize,
}

impl Branch {
    fn square_distance(&self, point: Point) -> f64 {
        let gap = |axis: usize| {
            (self.low[axis] - point[axis]).max(point[axis] - self.high[axis]).max(0.0)
        };
        gap(0) * gap(0) + gap(1) * gap(1)
    }

    fn overlaps(&self, other: Wall) -> bool {
        overlap([self.low, self.high], other)
    }

    #[inline(always)]
    fn may_meet(&self, a: Point, b: Point) -> bool {
        if !self.overlaps(bounds([a, b])) {
            return false;
        }
        let corners =
            [self.low, self.high, [self.low[0], self.high[1]], [self.high[0], self.low[1]]];
        let sides = || corners.iter().map(|&corner| side(a, b, corner));
        !sides().all(|side| side > 0.0) && !sides().all(|side| side < 0.0)
    }
}

/// A wall's own ends block the view, so that corners do not leak. A point on a wall is not behind it.
#[inline(always)]
fn hides([p, q]: Wall, a: Point, b: Point) -> bool {
    (side(p, q, a) * side(p, q, b) < 0.0) & (side(a, b, p) * side(a, b, q) <= 0.0)
}

struct Indexed {
    wall: Wall,
    barrier: Barrier,
    /// Its position in the list that was given.
    number: usize,
}

impl Indexed {
    fn stands(&self, shut: Shut) -> bool {
        !matches!(self.barrier, Barrier::Door(door) if shut >> door & 1 == 0)
    }
}

pub struct Walls {
    walls: Vec<Indexed>,
    branches: Vec<Branch>,
    /// How far each cell is from all walls at least, as the bits of an `f32`.
    room: LazyCells,
    pub tolerance: f64,
}

/// Tells what [`Walls::is_visible`] would, for many points in a box. They share one search of the tree.
pub struct Outlook<'a> {
    walls: &'a Walls,
    eye: Point,
    shut: Shut,
    near: SmallVec<[&'a Wall; FEW_WALLS]>,
}

impl Outlook<'_> {
    #[inline(always)]
    pub fn sees(&self, point: Point) -> bool {
        match self.near.len() {
            FEW_WALLS => self.walls.is_visible(self.eye, point, self.shut),
            _ => !self.near.iter().any(|&&wall| hides(wall, self.eye, point)),
        }
    }
}

impl Walls {
    pub fn new(walls: impl IntoIterator<Item = (Wall, Barrier)>) -> Self {
        let walls: Vec<_> = walls
            .into_iter()
            .zip(0..)
            .map(|((wall, barrier), number)| Indexed { wall, barrier, number })
            .collect();
        let around = bounds(walls.iter().flat_map(|entry| entry.wall));
        let mut tree = Self {
            walls,
            branches: Vec::new(),
            room: LazyCells::over(around),
            tolerance: tolerance(around),
        };
        tree.split(0..tree.walls.len());
        tree
    }

    pub fn thin(walls: impl IntoIterator<Item = Wall>) -> Self {
        Self::new(walls.into_iter().map(|wall| (wall, Barrier::Thin)))
    }

    fn split(&mut self, range: Range<usize>) {
        let [low, high] = bounds(self.walls[range.clone()].iter().flat_map(|entry| entry.wall));
        let own = self.branches.len();
        let middle = range.start + range.len() / 2;
        self.branches.push(Branch { low, high, walls: range.clone(), second_child: 0, after: 0 });
        if range.len() > WALLS_IN_A_LEAF {
            let axis = usize::from(high[1] - low[1] > high[0] - low[0]);
            let centre = |entry: &Indexed| entry.wall[0][axis] + entry.wall[1][axis];
            self.walls[range.clone()].sort_by(|a, b| centre(a).total_cmp(&centre(b)));
            self.split(range.start..middle);
            self.branches[own].second_child = self.branches.len();
            self.split(middle..range.end);
        }
        self.branches[own].after = self.branches.len();
    }

    /// No wall, and no door, is as near to the point as this.
    #[inline(always)]
    pub fn room_at(&self, point: Point) -> f64 {
        let Some(cell) = self.room.cell_of(point) else { return 0.0 };
        f64::from(f32::from_bits(self.room.answer(cell, move || self.room_of(cell).to_bits())))
    }

    #[cold]
    fn room_of(&self, cell: usize) -> f32 {
        let room = self.distance(self.room.place(cell, 0.5)) - self.room.reach();
        (room as f32).next_down().max(0.0)
    }

    /// To the nearest wall or door.
    pub fn distance(&self, point: Point) -> f64 {
        let mut best = Closest::none_within(f64::INFINITY);
        self.search(0, point, Shut::MAX, &mut best);
        best.square_distance.sqrt()
    }

    #[inline(always)]
    fn is_in_open(&self, a: Point, b: Point) -> bool {
        let room = self.room_at(a);
        square_gap(a, b) < room * room || a == b
    }

    /// Whether `test` holds for any wall in the boxes that the search `enters`.
    #[inline(always)]
    fn any<'a>(
        &'a self,
        enters: impl Fn(&Branch) -> bool,
        mut test: impl FnMut(&'a Indexed) -> bool,
    ) -> bool {
        let mut at = 0;
        while let Some(branch) = self.branches.get(at) {
            if !enters(branch) {
                at = branch.after;
                continue;
            }
            if branch.second_child == 0 && self.walls[branch.walls.clone()].iter().any(&mut test) {
                return true;
            }
            at += 1;
        }
        false
    }

    fn any_along(&self, [a, b]: Wall, test: impl FnMut(&Indexed) -> bool) -> bool {
        self.any(|branch| branch.may_meet(a, b), test)
    }

    /// Hands out the walls that may meet a segment, each after its number.
    pub fn each_along(&self, segment: Wall, mut visit: impl FnMut(usize, Wall)) {
        self.any_along(segment, |entry| {
            visit(entry.number, entry.wall);
            false
        });
    }

    /// Hands out the walls that may lie in a box.
    pub fn each_within(&self, [low, high]: Wall, mut visit: impl FnMut(Wall)) {
        self.any(
            |branch| branch.overlaps([low, high]),
            |entry| {
                visit(entry.wall);
                false
            },
        );
    }

    #[inline]
    pub fn is_visible(&self, a: Point, b: Point, shut: Shut) -> bool {
        let blocks = |entry: &Indexed| hides(entry.wall, a, b) && entry.stands(shut);
        self.is_in_open(a, b) || !self.any_along([a, b], blocks)
    }

    pub fn outlook(&self, eye: Point, around: Wall, shut: Shut) -> Outlook<'_> {
        let mut near = SmallVec::new();
        self.any(
            |branch| branch.overlaps(around),
            |entry| {
                if entry.stands(shut) && overlap(bounds(entry.wall), around) {
                    near.push(&entry.wall);
                }
                near.len() == FEW_WALLS
            },
        );
        Outlook { walls: self, eye, shut, near }
    }

    #[inline(always)]
    pub fn first_hit(&self, a: Point, b: Point, shut: Shut) -> Option<Hit> {
        if self.is_in_open(a, b) { None } else { self.search_hit(a, b, shut) }
    }

    fn search_hit(&self, a: Point, b: Point, shut: Shut) -> Option<Hit> {
        let mut first: Option<Hit> = None;
        self.any_along([a, b], |entry| {
            let [p, q] = entry.wall;
            let before = side(p, q, a);
            let after = side(p, q, b);
            // From a place on a thin wall, either side is open. From one on an edge, only the floor is.
            let leaves_floor = entry.barrier == Barrier::Edge && before == 0.0 && after < 0.0;
            let crosses = (before != 0.0 && before * after <= 0.0) || leaves_floor;
            if crosses && side(a, b, p) * side(a, b, q) <= 0.0 && entry.stands(shut) {
                let share = before / (before - after);
                let [x, y] = minus(q, p);
                let normal = scaled([-y, x], if before < 0.0 { -1.0 } else { 1.0 } / gap(p, q));
                if !first.is_some_and(|first| first.share <= share) {
                    first = Some(Hit { share, normal });
                }
            }
            false
        });
        first
    }

    /// The number of the closest wall within reach. The first wins a tie.
    #[inline(always)]
    pub fn nearest(&self, point: Point, reach: f64, shut: Shut) -> Option<usize> {
        if reach.is_finite() && self.room_at(point) >= reach {
            return None;
        }
        let mut best = Closest::none_within(reach);
        self.search(0, point, shut, &mut best);
        if best.number == Closest::NO_WALL { None } else { Some(best.number) }
    }

    /// Branch and bound, with the nearer child first.
    fn search(&self, at: usize, point: Point, shut: Shut, best: &mut Closest) {
        /// A box may seem a rounding further away than a wall on its edge.
        const ROUNDING: f64 = 1e-12;

        let branch = &self.branches[at];
        if branch.second_child == 0 {
            for entry in &self.walls[branch.walls.clone()] {
                let square_distance = square_distance(entry.wall, point);
                let found = Closest { square_distance, number: entry.number };
                if entry.stands(shut) && found < *best {
                    *best = found;
                }
            }
            return;
        }
        let [a, b] = [at + 1, branch.second_child]
            .map(|child| (self.branches[child].square_distance(point), child));
        for (distance, child) in if a <= b { [a, b] } else { [b, a] } {
            if distance <= best.square_distance * (1.0 + ROUNDING) {
                self.search(child, point, shut, best);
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
        let walls = Walls::thin(fence.clone());
        for x in (-8..88).map(|quarter| f64::from(quarter) / 4.0) {
            let gap = |at: &usize| (fence[*at][0][0] - x).abs();
            let first = (0..20).min_by(|a, b| gap(a).total_cmp(&gap(b))).unwrap();
            for y in [-2.0, 0.5] {
                assert_eq!(walls.nearest([x, y], f64::INFINITY, 0), Some(first), "{x}");
            }
            assert_eq!(walls.nearest([x, 0.5], 0.3, 0).is_some(), gap(&first) < 0.3, "{x}");
        }
    }

    #[test]
    fn a_wall_and_its_ends_block_the_view() {
        let walls = Walls::thin(fence());
        for x in (0..20).map(f64::from) {
            let is_seen = |from, to, y| walls.is_visible([x + from, y], [x + to, y], 0);
            assert_eq!([0.5, 1.0, 1.25].map(|y| is_seen(-0.5, 0.5, y)), [false, false, true]);
            assert!(is_seen(0.0, 0.75, 0.5));
        }
    }
}
