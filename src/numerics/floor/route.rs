//! The shortest ways to one area.
//!
//! Dijkstra's method gives each tip of the mesh its distance. From any other point, the way leads
//! straight to the area, or to the tip in view whose distance plus its own is least. That is exact.
//! To steer a crowd quickly, a grid keeps the answer for each of its corners.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;

use super::Area;
use super::cells::LazyCells;
use super::mesh::{Cone, Mesh, Viewer};
use super::plane::{
    Point, Wall, add, between, bounds, clamped, closest_share, dot, gap, minus, side,
    square_distance, square_gap,
};
use super::walls::Walls;

/// What a way heads for: a vertex of the mesh, or, after those, a piece of the area's edge.
type Target = u32;
const NOWHERE: Target = u32::MAX - 1;

/// A lower bound is made smaller by this share, since the distances that it rests on are rounded.
const SLACK: f64 = 1e-6;
/// An area of more polygons than this counts as one box for the lower bounds.
const MOST_BOXES: usize = 64;

pub struct DistanceField {
    /// Of each vertex. For one on a wall, it is that of the better side.
    distances: Vec<f64>,
    /// The parts of the area's edges that lie in each triangle, one triangle after another.
    pieces: Vec<Wall>,
    first_pieces: Vec<u32>,
    /// Together they hold the area.
    boxes: Vec<Wall>,
    /// The target of each cell's lowest corner.
    corners: LazyCells,
    /// The one target of each cell that has no wall, no edge of the area and no watershed near it.
    plain: LazyCells,
}

#[derive(Clone, Copy)]
struct Best {
    /// Of the whole way.
    length: f64,
    target: Target,
}

/// The straight line to the nearest point of one of the area's boxes, through any walls.
struct Beeline {
    offset: Point,
    length: f64,
}

impl Beeline {
    fn new(from: Point, corners: Wall) -> Self {
        let end = clamped(from, corners);
        Self { offset: minus(end, from), length: gap(from, end) }
    }

    /// No way to the box is shorter than this, if its first `distance` is straight and within a cone.
    /// All of the box lies beyond the line across the beeline's end, so a step at an angle to the
    /// beeline gains only its cosine.
    fn least_length(&self, eye: Point, cone: &Cone, distance: f64) -> f64 {
        let end = add(eye, self.offset);
        if side(eye, cone.right, end) >= 0.0 && side(eye, cone.left, end) <= 0.0 {
            return self.length;
        }
        let cosine = |ray: Point| dot(minus(ray, eye), self.offset) / (gap(eye, ray) * self.length);
        self.length + distance * (1.0 - cosine(cone.right).max(cosine(cone.left)))
    }
}

/// Looks for the best target in view, by branch and bound.
struct Seeker<'a> {
    mesh: &'a Mesh,
    field: &'a DistanceField,
    eye: Point,
    /// `None` while the tips have no distances yet, and only the area itself counts.
    beelines: Option<&'a [Beeline]>,
    best: Best,
}

impl Seeker<'_> {
    fn offer(&mut self, length: f64, target: Target) {
        if length < self.best.length {
            self.best = Best { length, target };
        }
    }
}

impl Viewer for Seeker<'_> {
    fn vertex(&mut self, vertex: usize) {
        if self.beelines.is_some() && self.mesh.is_tip[vertex] {
            let way = gap(self.eye, self.mesh.vertices[vertex]);
            // Who stands on a tip goes on to the next.
            if way > self.mesh.walls.tolerance {
                self.offer(way + self.field.distances[vertex], vertex as Target);
            }
        }
    }

    fn triangle(&mut self, triangle: usize, sees: impl Fn(Point) -> bool) {
        for piece in self.field.first_pieces[triangle]..self.field.first_pieces[triangle + 1] {
            let target = self.mesh.vertices.len() as Target + piece;
            let (point, _) = self.field.aim(self.mesh, target, self.eye);
            if sees(point) {
                self.offer(gap(self.eye, point), target);
            }
        }
    }

    fn looks_beyond(&self, ends: [usize; 2], cone: &Cone) -> bool {
        let side @ [a, b] = ends.map(|end| self.mesh.vertices[end]);
        let distance = square_distance(side, self.eye).sqrt();
        let Some(beelines) = self.beelines else { return distance < self.best.length };
        // No point of the side is nearer to the area than its ends allow.
        let of_ends = self.field.distances[ends[0]] + self.field.distances[ends[1]];
        let rest = if of_ends.is_finite() { ((of_ends - gap(a, b)) / 2.0).max(0.0) } else { 0.0 };
        let may_be_shorter = |beeline: &Beeline| {
            let least = beeline.least_length(self.eye, cone, distance) * (1.0 - SLACK);
            least < self.best.length || least.is_nan()
        };
        distance + rest * (1.0 - SLACK) < self.best.length && beelines.iter().any(may_be_shorter)
    }
}

/// The tips whose distances may be final, each after the bits of its distance.
type Frontier = BinaryHeap<Reverse<(u64, usize)>>;

/// Lets each vertex in view of a tip go by way of that tip.
struct Relaxer<'a> {
    mesh: &'a Mesh,
    tip: usize,
    distances: &'a mut [f64],
    frontier: &'a mut Frontier,
}

impl Viewer for Relaxer<'_> {
    fn vertex(&mut self, vertex: usize) {
        let step = gap(self.mesh.vertices[self.tip], self.mesh.vertices[vertex]);
        let distance = self.distances[self.tip] + step;
        if distance < self.distances[vertex] {
            self.distances[vertex] = distance;
            if self.mesh.is_tip[vertex] {
                self.frontier.push(Reverse((distance.to_bits(), vertex)));
            }
        }
    }
}

/// Dijkstra's method. At first the distances are those of the straight ways.
fn relax_all(mesh: &Mesh, distances: &mut [f64]) {
    let mut frontier = Frontier::new();
    for (vertex, distance) in distances.iter().enumerate() {
        if distance.is_finite() && mesh.is_tip[vertex] {
            frontier.push(Reverse((distance.to_bits(), vertex)));
        }
    }
    while let Some(Reverse((bits, tip))) = frontier.pop() {
        if bits == distances[tip].to_bits() {
            let mut relaxer = Relaxer { mesh, tip, distances, frontier: &mut frontier };
            mesh.look(mesh.vertices[tip], mesh.around(tip), &mut relaxer);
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
    if from < to { Some([from, to].map(|share| between(segment, share))) } else { None }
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
                    |piece: &Wall| mesh.walls.distance(between(*piece, 0.5)) > mesh.walls.tolerance;
                pieces.extend(clipped(edge, corners).filter(is_open));
            });
            first_pieces[triangle + 1] = pieces.len() as u32;
        }
        // A triangle that is off the floor has no pieces.
        for triangle in 0..mesh.triangle_count() {
            first_pieces[triangle + 1] = first_pieces[triangle + 1].max(first_pieces[triangle]);
        }
        let has_few_polygons = area.polygons.len() <= MOST_BOXES;
        let mut field = Self {
            distances: Vec::new(),
            pieces,
            first_pieces,
            boxes: if has_few_polygons { area.boxes().collect() } else { vec![area.bounds] },
            corners: LazyCells::over(mesh.bounds),
            plain: LazyCells::over(mesh.bounds),
        };
        let mut distances: Vec<_> =
            (0..mesh.vertices.len()).map(|vertex| field.straight_way(mesh, area, vertex)).collect();
        relax_all(mesh, &mut distances);
        field.distances = distances;
        field
    }

    /// Infinite if the area is out of sight.
    fn straight_way(&self, mesh: &Mesh, area: &Area, vertex: usize) -> f64 {
        let eye = mesh.vertices[vertex];
        if area.contains(eye) {
            return 0.0;
        }
        let best = Best { length: f64::INFINITY, target: NOWHERE };
        let mut seeker = Seeker { mesh, field: self, eye, beelines: None, best };
        mesh.look(eye, mesh.around(vertex), &mut seeker);
        seeker.best.length
    }

    /// The point to head for, and the way that is left from there.
    #[inline(always)]
    fn aim(&self, mesh: &Mesh, target: Target, eye: Point) -> (Point, f64) {
        /// The very end of a piece may lie on a wall, and so be out of reach.
        const FROM_THE_END: f64 = 1e-5;

        match (target as usize).checked_sub(mesh.vertices.len()) {
            Some(piece) => {
                let piece = self.pieces[piece];
                let share = closest_share(piece, eye).clamp(FROM_THE_END, 1.0 - FROM_THE_END);
                (between(piece, share), 0.0)
            }
            None => (mesh.vertices[target as usize], self.distances[target as usize]),
        }
    }

    fn beeline_length(&self, from: Point) -> f64 {
        let lengths = self.boxes.iter().map(|&corners| Beeline::new(from, corners).length);
        lengths.fold(f64::INFINITY, f64::min)
    }

    /// Rising guesses at a length that the way from a point stays below. Its detour is likely to be
    /// that of a corner of its triangle.
    fn likely_bounds(&self, mesh: &Mesh, eye: Point, triangle: usize) -> [f64; 3] {
        const MARGIN: f64 = 1.001;

        let detour =
            |vertex: usize| self.distances[vertex] - self.beeline_length(mesh.vertices[vertex]);
        let [a, b, c] = mesh.corners_of(triangle).map(detour);
        let beeline = self.beeline_length(eye);
        [a.min(b).min(c), a.max(b).max(c), f64::INFINITY].map(|detour| MARGIN * (beeline + detour))
    }

    /// The best target from a point that lies in these triangles. A search that knows a bound from the
    /// start looks in few directions, and finds the same target if that is within the bound.
    fn seek(&self, mesh: &Mesh, eye: Point, triangles: &[usize]) -> Target {
        let Some(&first) = triangles.first() else { return NOWHERE };
        for bound in self.likely_bounds(mesh, eye, first) {
            let beelines = self.boxes.iter().map(|&corners| Beeline::new(eye, corners));
            let beelines: SmallVec<[_; 4]> = beelines.filter(|it| it.length < bound).collect();
            let best = Best { length: bound, target: NOWHERE };
            let mut seeker = Seeker { mesh, field: self, eye, beelines: Some(&beelines), best };
            mesh.look(eye, triangles.iter().copied(), &mut seeker);
            if seeker.best.target != NOWHERE || bound == f64::INFINITY {
                return seeker.best.target;
            }
        }
        NOWHERE
    }

    /// The best target from anywhere.
    fn exact(&self, mesh: &Mesh, point: Point) -> Option<Target> {
        let (eye, triangles) = mesh.standpoint(point)?;
        match self.seek(mesh, eye, &triangles) {
            NOWHERE => None,
            target => Some(target),
        }
    }

    pub fn length(&self, mesh: &Mesh, point: Point) -> Option<f64> {
        let (next, rest) = self.aim(mesh, self.exact(mesh, point)?, point);
        Some(gap(point, next) + rest)
    }

    fn corner_targets(&self, mesh: &Mesh, cell: usize) -> [Target; 4] {
        self.corners.square(cell).map(|corner| {
            self.corners.answer(corner, move || {
                let eye = self.corners.place(corner, 0.0);
                self.seek(mesh, eye, &mesh.locate(eye))
            })
        })
    }

    fn plain_target(&self, mesh: &Mesh, area: &Area, cell: usize) -> Target {
        /// In half diagonals of a cell, from its middle. Nearer to a wall, a tip may lie between the corners.
        const FROM_WALLS: f64 = 3.0;

        let middle = self.plain.place(cell, 0.5);
        let reach = self.plain.reach();
        let [first, others @ ..] = self.corner_targets(mesh, cell);
        let is_plain = others == [first; 3]
            && mesh.walls.distance(middle) > FROM_WALLS * reach
            && area.is_beyond(middle, reach);
        if is_plain { first } else { NOWHERE }
    }

    /// The best of the targets that the corners of the point's cell have, unless that may mislead.
    fn by_corners(&self, mesh: &Mesh, point: Point) -> Option<Point> {
        /// That of a square of width 1, rounded up.
        const DIAGONAL: f64 = 1.42;

        let cell = self.corners.cell_of(point)?;
        let width = self.corners.width;
        let is_open = mesh.walls.room_at(point) > DIAGONAL * width;
        let sees = |other| mesh.walls.is_visible(point, other, 0);
        let mut shortest = f64::INFINITY;
        let mut best = None;
        let targets = self.corner_targets(mesh, cell);
        for (target, corner) in targets.into_iter().zip(self.corners.square(cell)) {
            if target == NOWHERE {
                continue;
            }
            let (next, rest) = self.aim(mesh, target, point);
            let length = gap(point, next) + rest;
            // In the open, a target that only a corner sees lies nearly in line with the tip that hides it.
            if length < shortest
                && (is_open || (sees(self.corners.place(corner, 0.0)) && sees(next)))
            {
                shortest = length;
                best = Some(next);
            }
        }
        // Beside a tip, all corners may lead to it though the point has passed it.
        best.filter(|&next| square_gap(point, next) > 0.25 * width * width)
    }

    /// Within the area it is the point itself.
    #[inline(always)]
    pub fn waypoint(&self, mesh: &Mesh, area: &Area, point: Point) -> Option<Point> {
        if let Some(cell) = self.plain.cell_of(point) {
            let target = self.plain.answer(cell, move || self.plain_target(mesh, area, cell));
            if target != NOWHERE {
                return Some(self.aim(mesh, target, point).0);
            }
        }
        self.searched_waypoint(mesh, area, point[0], point[1])
    }

    /// The coordinates come apart, so that the caller can keep them in registers.
    #[inline(never)]
    fn searched_waypoint(&self, mesh: &Mesh, area: &Area, x: f64, y: f64) -> Option<Point> {
        let point = [x, y];
        if area.contains(point) {
            return Some(point);
        }
        if let Some(next) = self.by_corners(mesh, point) {
            return Some(next);
        }
        let next_from = |point| Some(self.aim(mesh, self.exact(mesh, point)?, point).0);
        let next = next_from(point)?;
        let goes_on = mesh.has_reached(point, next) && !area.contains(next);
        if goes_on { next_from(next) } else { Some(next) }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::super::FloorPlan;
    use super::*;

    #[test]
    fn the_bounds_never_hide_the_best_target() {
        let mut floor = "POLYGON ((0 0, 30 0, 30 20, 0 20, 0 0)".to_owned();
        for (x, y) in [(5, 4), (11, 9), (12, 15), (18, 5), (19, 12), (25, 9)] {
            floor += &format!(", ({x} {y}, {} {y}, {x} {}, {x} {y})", x + 2, y + 3);
        }
        let floor = Some(Arc::new(Area::read(&(floor + ")")).unwrap()));
        let exits = "MULTIPOLYGON (((29 8, 30 8, 30 11, 29 8)), ((0 18, 1 18, 1 20, 0 18)))";
        let walls = vec![[[3.0, 20.0], [3.0, 10.0]]];
        let mesh = Mesh::new(&FloorPlan { floor, walls, ..FloorPlan::default() }, 0.2, 0);
        let field = DistanceField::new(&mesh, &Area::read(exits).unwrap());
        for at in 0..600 {
            let eye = [0.37 + f64::from(at % 30), 0.41 + f64::from(at / 30)];
            if mesh.locate(eye).is_empty() {
                continue;
            }
            // This tries every target, and tests the view against the walls.
            let tips = (0..mesh.vertices.len()).filter(|&vertex| mesh.is_tip[vertex]);
            let pieces = mesh.vertices.len()..mesh.vertices.len() + field.pieces.len();
            let mut shortest = f64::INFINITY;
            for target in tips.chain(pieces) {
                let (next, rest) = field.aim(&mesh, target as Target, eye);
                if mesh.walls.is_visible(eye, next, 0) {
                    shortest = shortest.min(gap(eye, next) + rest);
                }
            }
            assert_eq!(field.length(&mesh, eye), Some(shortest), "{eye:?}");
        }
    }
}
