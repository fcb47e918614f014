//! The shortest ways to one area.
//!
//! Dijkstra's method gives each tip of the mesh its distance. From any other point, the way leads
//! straight to the area, or to the tip in view whose distance plus its own is least. That is exact.
//! To steer a crowd quickly, a grid keeps the answer for each of its corners.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Area;
use super::cells::LazyCells;
use super::mesh::{Mesh, Viewer};
use super::plane::{
    Point, Wall, between, bounds, closest_share, gap, side, square_distance, square_gap,
};
use super::walls::Walls;

/// A *target* is a vertex of the mesh, or, after those, a piece of the area's edge.
type RouteEnd = u32;
const NOWHERE: RouteEnd = u32::MAX - 1;

pub struct DistanceField {
    /// Of each vertex. For one on a wall, it is that of the better side.
    distances: Vec<f64>,
    /// The parts of the area's edges that lie in each triangle, one triangle after another.
    pieces: Vec<Wall>,
    first_pieces: Vec<u32>,
    corners: LazyCells,
    /// The one target of each cell that has no wall, no edge of the area and no watershed near it.
    plain: LazyCells,
}

/// Looks for the best target in view.
struct Seeker<'a> {
    mesh: &'a Mesh,
    field: &'a DistanceField,
    eye: Point,
    /// Whether tips count, and their distances can tell where not to look.
    knows_distances: bool,
    best: (f64, RouteEnd),
}

impl Viewer for Seeker<'_> {
    fn vertex(&mut self, vertex: usize) {
        if self.knows_distances && self.mesh.is_tip[vertex] {
            let way = gap(self.eye, self.mesh.vertices[vertex]);
            // Who stands on a tip goes on to the next.
            if way > self.mesh.walls.least_gap && way + self.field.distances[vertex] < self.best.0 {
                self.best = (way + self.field.distances[vertex], vertex as RouteEnd);
            }
        }
    }

    fn triangle(&mut self, triangle: usize, sees: impl Fn(Point) -> bool) {
        for piece in self.field.first_pieces[triangle]..self.field.first_pieces[triangle + 1] {
            let target = self.mesh.vertices.len() as RouteEnd + piece;
            let (point, _) = self.field.aim(self.mesh, target, self.eye);
            if gap(self.eye, point) < self.best.0 && sees(point) {
                self.best = (gap(self.eye, point), target);
            }
        }
    }

    fn looks_beyond(&self, ends: [usize; 2]) -> bool {
        let side @ [a, b] = ends.map(|end| self.mesh.vertices[end]);
        let [one, other] = ends.map(|end| self.field.distances[end]);
        // No point of the side is nearer to the area than its ends allow.
        let rest = if self.knows_distances && (one + other).is_finite() {
            ((one + other - gap(a, b)) / 2.0).max(0.0)
        } else {
            0.0
        };
        square_distance(side, self.eye).sqrt() + rest * (1.0 - 1e-6) < self.best.0
    }
}

/// Lets each vertex in view of a tip go by way of that tip.
struct Relaxer<'a> {
    mesh: &'a Mesh,
    tip: usize,
    distances: &'a mut [f64],
    waiting: &'a mut BinaryHeap<Reverse<(u64, usize)>>,
}

impl Viewer for Relaxer<'_> {
    fn vertex(&mut self, vertex: usize) {
        let distance = self.distances[self.tip]
            + gap(self.mesh.vertices[self.tip], self.mesh.vertices[vertex]);
        if distance < self.distances[vertex] {
            self.distances[vertex] = distance;
            self.waiting
                .extend(self.mesh.is_tip[vertex].then_some(Reverse((distance.to_bits(), vertex))));
        }
    }
}

/// The part of a segment within a triangle.
fn clipped(segment @ [p, q]: Wall, [a, b, c]: [Point; 3]) -> Option<Wall> {
    let mut from = 0.0f64;
    let mut to = 1.0f64;
    for [start, end] in [[a, b], [b, c], [c, a]] {
        let before = side(start, end, p);
        let after = side(start, end, q);
        match (before < 0.0, after < 0.0) {
            (true, true) => return None,
            (true, false) => from = from.max(before / (before - after)),
            (false, true) => to = to.min(before / (before - after)),
            (false, false) => {}
        }
    }
    (from < to).then(|| [from, to].map(|share| between(segment, share)))
}

impl DistanceField {
    pub fn new(mesh: &Mesh, area: &Area) -> Self {
        let edges = Walls::thin(area.edges());
        let mut pieces = Vec::new();
        let mut first_pieces = vec![0; mesh.triangle_count() + 1];
        for (triangle, corners) in mesh.free_triangles() {
            edges.each_within(bounds(corners), |edge| {
                // An edge that runs along a wall cannot be stepped over.
                let is_open =
                    |piece: &Wall| mesh.walls.distance(between(*piece, 0.5)) > mesh.walls.least_gap;
                pieces.extend(clipped(edge, corners).filter(is_open));
            });
            first_pieces[triangle + 1] = pieces.len() as u32;
        }
        (1..first_pieces.len())
            .for_each(|at| first_pieces[at] = first_pieces[at].max(first_pieces[at - 1]));
        let mut field = Self {
            distances: vec![f64::INFINITY; mesh.vertices.len()],
            pieces,
            first_pieces,
            corners: LazyCells::over(mesh.bounds),
            plain: LazyCells::over(mesh.bounds),
        };
        let directly = |(vertex, &eye): (usize, &Point)| {
            if area.contains(eye) {
                0.0
            } else {
                field.seek(mesh, eye, mesh.around(vertex), false).0
            }
        };
        let mut distances: Vec<_> = mesh.vertices.iter().enumerate().map(directly).collect();
        let tips = distances
            .iter()
            .zip(0..)
            .filter(|&(distance, vertex)| distance.is_finite() && mesh.is_tip[vertex]);
        let mut waiting: BinaryHeap<_> =
            tips.map(|(distance, tip)| Reverse((distance.to_bits(), tip))).collect();
        while let Some(Reverse((bits, tip))) = waiting.pop() {
            if bits == distances[tip].to_bits() {
                mesh.look(
                    mesh.vertices[tip],
                    mesh.around(tip),
                    &mut Relaxer { mesh, tip, distances: &mut distances, waiting: &mut waiting },
                );
            }
        }
        field.distances = distances;
        field
    }

    /// The point to head for, and the way that is left from there.
    #[inline(always)]
    fn aim(&self, mesh: &Mesh, target: RouteEnd, eye: Point) -> (Point, f64) {
        match (target as usize).checked_sub(mesh.vertices.len()) {
            // The very end of a piece may lie on a wall, and so be out of reach.
            Some(piece) => (
                between(
                    self.pieces[piece],
                    closest_share(self.pieces[piece], eye).clamp(1e-5, 1.0 - 1e-5),
                ),
                0.0,
            ),
            None => (mesh.vertices[target as usize], self.distances[target as usize]),
        }
    }

    fn seek(
        &self,
        mesh: &Mesh,
        eye: Point,
        triangles: impl IntoIterator<Item = usize>,
        knows_distances: bool,
    ) -> (f64, RouteEnd) {
        let mut seeker =
            Seeker { mesh, field: self, eye, knows_distances, best: (f64::INFINITY, NOWHERE) };
        mesh.look(eye, triangles, &mut seeker);
        seeker.best
    }

    /// The best target from anywhere.
    fn exact(&self, mesh: &Mesh, point: Point) -> Option<RouteEnd> {
        let (eye, triangles) = mesh.standpoint(point)?;
        Some(self.seek(mesh, eye, triangles, true).1).filter(|&target| target != NOWHERE)
    }

    pub fn length(&self, mesh: &Mesh, point: Point) -> Option<f64> {
        let (next, rest) = self.aim(mesh, self.exact(mesh, point)?, point);
        Some(gap(point, next) + rest)
    }

    fn corner_targets(&self, mesh: &Mesh, cell: usize) -> [RouteEnd; 4] {
        self.corners.square(cell).map(|corner| {
            self.corners.answer(corner, move || {
                let eye = self.corners.place(corner, 0.0);
                self.seek(mesh, eye, mesh.locate(eye), true).1
            })
        })
    }

    fn plain_target(&self, mesh: &Mesh, area: &Area, cell: usize) -> RouteEnd {
        let middle = self.plain.place(cell, 0.5);
        let reach = self.plain.reach();
        let [first, others @ ..] = self.corner_targets(mesh, cell);
        let is_plain = others == [first; 3]
            && mesh.walls.distance(middle) > 3.0 * reach
            && area.is_beyond(middle, reach);
        if is_plain { first } else { NOWHERE }
    }

    /// The best of the targets that the corners of the point's cell have, unless that may mislead.
    fn by_corners(&self, mesh: &Mesh, point: Point) -> Option<Point> {
        let cell = self.corners.cell_of(point)?;
        let width = self.corners.width;
        let cells = self.corners.square(cell);
        let targets = self.corner_targets(mesh, cell);
        let is_open = mesh.walls.room_at(point) > 1.42 * width;
        let mut best: Option<(f64, Point)> = None;
        for (target, cell) in targets.into_iter().zip(cells).filter(|entry| entry.0 != NOWHERE) {
            let (next, rest) = self.aim(mesh, target, point);
            let length = gap(point, next) + rest;
            let sees = |other| mesh.walls.is_visible(point, other, 0);
            // In the open, a target that only a corner sees lies nearly in line with the tip that hides it.
            if best.is_none_or(|best| length < best.0)
                && (is_open || (sees(self.corners.place(cell, 0.0)) && sees(next)))
            {
                best = Some((length, next));
            }
        }
        // Beside a tip, all corners may lead to it though the point has passed it.
        best.map(|best| best.1).filter(|&next| square_gap(point, next) > 0.25 * width * width)
    }

    /// Within the area it is the point itself.
    #[inline(always)]
    pub fn waypoint(&self, mesh: &Mesh, area: &Area, point: Point) -> Option<Point> {
        let plain = |cell| self.plain.answer(cell, move || self.plain_target(mesh, area, cell));
        match self.plain.cell_of(point).map_or(NOWHERE, plain) {
            NOWHERE => self.searched_waypoint(mesh, area, point[0], point[1]),
            target => Some(self.aim(mesh, target, point).0),
        }
    }

    /// The coordinates come apart, so that the caller can keep them in registers.
    #[inline(never)]
    fn searched_waypoint(&self, mesh: &Mesh, area: &Area, x: f64, y: f64) -> Option<Point> {
        let point = [x, y];
        if area.contains(point) {
            return Some(point);
        }
        let next_from = |point| Some(self.aim(mesh, self.exact(mesh, point)?, point).0);
        self.by_corners(mesh, point).or_else(|| {
            let next = next_from(point)?;
            let goes_on = mesh.has_reached(point, next) && !area.contains(next);
            if goes_on { next_from(next) } else { Some(next) }
        })
    }
}
