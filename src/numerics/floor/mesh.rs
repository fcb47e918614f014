//! The free space as triangles, through which a point looks around.

use std::sync::OnceLock;

use rustc_hash::FxHashMap;
use spade::handles::FixedVertexHandle;
use spade::{ConstrainedDelaunayTriangulation, Point2, PositionInTriangulation, Triangulation};

use super::FloorPlan;
use super::cells::LazyCells;
use super::corners::Corners;
use super::noding::noded;
use super::plane::{Point, Wall, between, bounds, closest_share, gap, side, widened};
use super::walls::{Shut, Walls};

/// A tip counts as reached from this share of its spur's length away. Otherwise a person whom
/// others push aside could miss it again and again.
const TIP_REACH: f64 = 0.2;

/// The triangles reach beyond the walls by this share of the plan's diagonal, and by the clearance twice.
const MARGIN: f64 = 0.1;
/// The triangulation's predicates may overflow beyond this.
const FURTHEST: f64 = 1e30;
/// So many cells along each axis share a hint, so that few have to be looked for from afar.
const CELLS_OF_A_HINT: usize = 8;

type Triangles = ConstrainedDelaunayTriangulation<Point2<f64>>;

/// A side of a triangle, which lies to its left. Triangle `n` has the sides from `3 * n` on.
#[derive(Clone, Copy)]
struct HalfEdge {
    from: u32,
    to: u32,
    /// The same side in the next triangle, unless a wall stands on it.
    beyond: Option<u32>,
}

pub struct Mesh {
    triangles: Triangles,
    sides: Vec<HalfEdge>,
    is_free: Vec<bool>,
    pub vertices: Vec<Point>,
    pub is_tip: Vec<bool>,
    /// By the bits of their tips.
    spur_lengths: FxHashMap<[u64; 2], f64>,
    /// With the spurs and the bars.
    pub walls: Walls,
    pub bounds: Wall,
    /// There is no floor, so free space goes on beyond the triangles.
    pub is_unbounded: bool,
    has_bars: bool,
    rooms: OnceLock<Rooms>,
    /// A vertex near each cell, from which a point's triangle is looked for.
    hints: LazyCells,
}

/// The parts of the plane that walls cut off from each other.
struct Rooms {
    of_triangles: Vec<usize>,
    /// Twice each one's size over the length of its walls. For a corridor that is its width.
    widths: Vec<f64>,
}

/// The triangles that hold a point.
pub type Holders = smallvec::SmallVec<[usize; 8]>;

/// What a point sees through one side of a triangle: all between the rays to two points.
#[derive(Clone, Copy)]
pub struct Cone {
    side: u32,
    pub right: Point,
    pub left: Point,
}

/// Is told what a point sees.
pub trait Viewer {
    fn vertex(&mut self, vertex: usize);
    /// `sees` tells whether a point of this triangle is in view.
    fn triangle(&mut self, _triangle: usize, _sees: impl Fn(Point) -> bool) {}
    /// Whether to look through the side between two vertices.
    fn looks_beyond(&self, _ends: [usize; 2], _cone: &Cone) -> bool {
        true
    }
}

fn spade_point([x, y]: Point) -> Point2<f64> {
    spade::mitigate_underflow(Point2::new(x, y))
}

/// The walls become constraints, and are cut where they cross.
pub(super) fn triangulate(walls: &[Wall], corners: &[Point]) -> Triangles {
    let walls = noded(walls);
    let points = walls.iter().flatten().chain(corners).copied().map(spade_point).collect();
    let edges = (0..walls.len()).map(|wall| [2 * wall, 2 * wall + 1]).collect();
    Triangles::try_bulk_load_cdt(points, edges, |_| {}).expect("all places are finite")
}

fn standing_walls(plan: &FloorPlan, shut: Shut) -> Vec<Wall> {
    let mut walls = [&plan.walls[..], &plan.seals].concat();
    if let Some(floor) = &plan.floor {
        walls.extend(floor.edges());
    }
    for (number, &door) in plan.doors.iter().enumerate() {
        if shut >> number & 1 == 1 {
            walls.push(door);
        }
    }
    walls.retain(|wall| wall[0] != wall[1]);
    walls
}

fn half_edges(triangles: &Triangles) -> Vec<HalfEdge> {
    let edges = || triangles.inner_faces().flat_map(|face| face.adjacent_edges());
    let mut numbers = vec![None; triangles.num_directed_edges()];
    for (edge, number) in edges().zip(0..) {
        numbers[edge.index()] = Some(number);
    }
    let mut sides = Vec::new();
    for edge in edges() {
        sides.push(HalfEdge {
            from: edge.from().index() as u32,
            to: edge.to().index() as u32,
            beyond: if edge.is_constraint_edge() { None } else { numbers[edge.rev().index()] },
        });
    }
    sides
}

impl Mesh {
    pub fn new(plan: &FloorPlan, clearance: f64, shut: Shut) -> Self {
        let mut walls = standing_walls(plan, shut);
        let areas = plan.areas.iter().flatten().flat_map(|area| area.bounds);
        let [low, high] = bounds(walls.iter().flatten().copied().chain(areas));
        let around @ [low, high] = widened([low, high], 2.0 * clearance + MARGIN * gap(low, high));
        let corners = [low, high, [low[0], high[1]], [high[0], low[1]]];
        let mut jutting = Corners::of(plan, &walls, &corners);
        let bars = jutting.bars(clearance);
        if !bars.is_empty() {
            walls.extend(&bars);
            jutting = Corners::of(plan, &walls, &corners);
        }
        let spurs = jutting.spurs(clearance);
        walls.extend(&spurs);
        let triangles = triangulate(&walls, &corners);
        let vertices: Vec<Point> =
            triangles.vertices().map(|vertex| vertex.position().into()).collect();
        let sides = half_edges(&triangles);
        let is_free = |face: spade::handles::FaceHandle<_, _, _, _, _>| {
            plan.is_on_floor(face.center().into())
        };
        let tips: FxHashMap<_, _> =
            spurs.iter().map(|&[corner, tip]| (tip.map(f64::to_bits), gap(corner, tip))).collect();
        Self {
            is_free: triangles.inner_faces().map(is_free).collect(),
            is_tip: vertices
                .iter()
                .map(|vertex| tips.contains_key(&vertex.map(f64::to_bits)))
                .collect(),
            spur_lengths: tips,
            is_unbounded: plan.floor.is_none(),
            has_bars: !bars.is_empty(),
            rooms: OnceLock::new(),
            hints: LazyCells::over(around),
            walls: Walls::thin(walls),
            bounds: match &plan.floor {
                Some(floor) => floor.bounds,
                None => around,
            },
            triangles,
            sides,
            vertices,
        }
    }

    /// The corners of each triangle on the floor, after its number.
    pub fn free_triangles(&self) -> impl Iterator<Item = (usize, [Point; 3])> {
        let corners =
            |sides: &[HalfEdge]| [0, 1, 2].map(|at| self.vertices[sides[at].from as usize]);
        self.sides.chunks(3).map(corners).enumerate().filter(|triangle| self.is_free[triangle.0])
    }

    pub fn triangle_count(&self) -> usize {
        self.is_free.len()
    }

    pub fn corners_of(&self, triangle: usize) -> [usize; 3] {
        [0, 1, 2].map(|at| self.sides[3 * triangle + at].from as usize)
    }

    /// The triangle of one of the triangulation's faces, if it is on the floor. The first face is the outer one.
    fn free_triangle(&self, face: usize) -> Option<usize> {
        face.checked_sub(1).filter(|&triangle| self.is_free[triangle])
    }

    /// The triangles on the floor that a vertex is a corner of.
    pub fn around(&self, vertex: usize) -> impl Iterator<Item = usize> {
        let edges = self.triangles.vertex(FixedVertexHandle::from_index(vertex)).out_edges();
        edges.filter_map(|edge| self.free_triangle(edge.face().index()))
    }

    fn position(&self, point: Point, from_vertex: usize) -> PositionInTriangulation {
        let hint = FixedVertexHandle::from_index(from_vertex);
        self.triangles.locate_with_hint(spade_point(point), hint)
    }

    /// A vertex near a point.
    fn hint(&self, point: Point) -> usize {
        let Some(cell) = self.hints.cell_of(point) else { return 0 };
        let block = self.hints.first_of_block(cell, CELLS_OF_A_HINT);
        let near_middle =
            || match self.position(self.hints.place(block, CELLS_OF_A_HINT as f64 / 2.0), 0) {
                PositionInTriangulation::OnFace(face) => self.sides[3 * (face.index() - 1)].from,
                _ => 0,
            };
        self.hints.answer(block, near_middle) as usize
    }

    /// The triangles on the floor that hold a point.
    pub fn locate(&self, point: Point) -> Holders {
        let mut holders = Holders::new();
        if !point.iter().all(|part| part.abs() < FURTHEST) {
            return holders;
        }
        match self.position(point, self.hint(point)) {
            PositionInTriangulation::OnFace(face) => {
                holders.extend(self.free_triangle(face.index()));
            }
            PositionInTriangulation::OnEdge(edge) => {
                let edge = self.triangles.directed_edge(edge);
                for side in [edge, edge.rev()] {
                    holders.extend(self.free_triangle(side.face().index()));
                }
            }
            PositionInTriangulation::OnVertex(vertex) => {
                holders.extend(self.around(vertex.index()))
            }
            _ => {}
        }
        holders
    }

    /// Where a way from a point starts, and the triangles there. A solver's stage may lie a little
    /// off the floor.
    pub fn standpoint(&self, point: Point) -> Option<(Point, Holders)> {
        let triangles = self.locate(point);
        if triangles.is_empty() {
            return self.brought_in(point).map(|eye| (eye, self.locate(eye)));
        }
        Some((point, triangles))
    }

    /// Whether the next point of a way is a tip that has been reached.
    pub fn has_reached(&self, point: Point, next: Point) -> bool {
        let spur = self.spur_lengths.get(&next.map(f64::to_bits));
        spur.is_some_and(|length| gap(point, next) < TIP_REACH * length)
    }

    fn rooms(&self) -> &Rooms {
        self.rooms.get_or_init(|| {
            const UNSEEN: usize = usize::MAX;
            let mut of_triangles = vec![UNSEEN; self.triangle_count()];
            let mut widths = Vec::new();
            for first in 0..of_triangles.len() {
                if of_triangles[first] != UNSEEN {
                    continue;
                }
                let mut twice_size = 0.0;
                let mut outline = 0.0;
                let mut waiting = vec![first];
                while let Some(triangle) = waiting.pop() {
                    if std::mem::replace(&mut of_triangles[triangle], widths.len()) != UNSEEN {
                        continue;
                    }
                    let sides = &self.sides[3 * triangle..][..3];
                    let corners = [0, 1, 2].map(|at| self.vertices[sides[at].from as usize]);
                    twice_size += side(corners[0], corners[1], corners[2]);
                    for (edge, from) in sides.iter().zip(corners) {
                        match edge.beyond {
                            Some(beyond) => waiting.push(beyond as usize / 3),
                            None => outline += gap(from, self.vertices[edge.to as usize]),
                        }
                    }
                }
                widths.push(twice_size / outline);
            }
            Rooms { of_triangles, widths }
        })
    }

    /// The same for two triangles just if a way leads from one to the other.
    pub fn room_of(&self, triangle: usize) -> usize {
        self.rooms().of_triangles[triangle]
    }

    /// Whether a point lies between the bars of a gap that is narrower than the clearance.
    pub fn is_in_gap(&self, point: Point, clearance: f64) -> bool {
        let is_narrow = |&triangle: &usize| self.rooms().widths[self.room_of(triangle)] < clearance;
        self.has_bars && self.standpoint(point).is_some_and(|(_, held)| held.iter().all(is_narrow))
    }

    /// The closest place in free space to a point that is off the floor, or far out in the open.
    fn brought_in(&self, point: Point) -> Option<Point> {
        /// It goes this share of the way on to the triangle's middle, so as not to lie on a wall.
        const INWARD: f64 = 1e-6;

        let mut closest = None;
        for (_, [a, b, c]) in self.free_triangles() {
            let middle = between([between([a, b], 0.5), c], 1.0 / 3.0);
            for side in [[a, b], [b, c], [c, a]] {
                let place = between([between(side, closest_share(side, point)), middle], INWARD);
                if closest.is_none_or(|closest| gap(place, point) < gap(closest, point)) {
                    closest = Some(place);
                }
            }
        }
        closest
    }

    fn ends(&self, side: u32) -> [usize; 2] {
        let HalfEdge { from, to, .. } = self.sides[side as usize];
        [from as usize, to as usize]
    }

    /// Shows a viewer all that can be seen from a point, which lies in these triangles. This is the
    /// triangular expansion of Bungiu and others (2014): a cone goes from triangle to triangle, and
    /// splits at each vertex that it meets.
    pub fn look(
        &self,
        eye: Point,
        triangles: impl IntoIterator<Item = usize>,
        viewer: &mut impl Viewer,
    ) {
        let mut cones = smallvec::SmallVec::<[Cone; 32]>::new();
        for triangle in triangles {
            viewer.triangle(triangle, |_| true);
            for number in 3 * triangle as u32..3 * triangle as u32 + 3 {
                let ends = self.ends(number);
                let [right, left] = ends.map(|end| self.vertices[end]);
                viewer.vertex(ends[0]);
                if side(right, left, eye) > 0.0 {
                    cones.push(Cone { side: number, right, left });
                }
            }
        }
        while let Some(cone @ Cone { side: through, right, left }) = cones.pop() {
            let Some(entry) = self.sides[through as usize].beyond else { continue };
            if !viewer.looks_beyond(self.ends(through), &cone) {
                continue;
            }
            let first = entry - entry % 3;
            let [on_right, on_left] = [1, 2].map(|step| first + (entry + step) % 3);
            let far = self.sides[on_right as usize].to as usize;
            let apex = self.vertices[far];
            let of_right = side(eye, right, apex);
            let of_left = side(eye, left, apex);
            viewer.triangle(first as usize / 3, |point| {
                side(eye, right, point) >= 0.0 && side(eye, left, point) <= 0.0
            });
            if of_right >= 0.0 && of_left <= 0.0 {
                viewer.vertex(far);
            }
            if of_right > 0.0 {
                let left = if of_left < 0.0 { apex } else { left };
                cones.push(Cone { side: on_right, right, left });
            }
            if of_left < 0.0 {
                let right = if of_right > 0.0 { apex } else { right };
                cones.push(Cone { side: on_left, right, left });
            }
        }
    }
}
