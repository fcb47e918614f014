//! The free space as triangles, through which a point looks around.
//!
//! A shortest way bends only at corners that jut out. To keep it clear of them, each such corner gets
//! a few thin *spurs*, whose *tips* outline a circle around it. A way then bends only at tips. A spur
//! reaches less than half way to any other wall, so it narrows a passage but never shuts it.

use std::f64::consts::{FRAC_PI_4, PI, TAU};

use spade::handles::FixedVertexHandle;
use spade::{ConstrainedDelaunayTriangulation, Point2, PositionInTriangulation, Triangulation};

use super::FloorPlan;
use super::cells::LazyCells;
use super::noding::noded;
use super::plane::{
    Point, Wall, add, between, bounds, closest_share, gap, hair, minus, scaled, side,
};
use super::walls::{Shut, Walls};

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
    /// With the spurs.
    pub walls: Walls,
    pub bounds: Wall,
    /// A vertex near each cell, from which a point's triangle is looked for.
    hints: LazyCells,
}

/// What a point sees through one side of a triangle: all between the rays to two points.
#[derive(Clone, Copy)]
struct Cone {
    side: u32,
    right: Point,
    left: Point,
}

/// Is told what a point sees.
pub trait Viewer {
    fn vertex(&mut self, vertex: usize);
    /// `sees` tells whether a point of this triangle is in view.
    fn triangle(&mut self, _triangle: usize, _sees: impl Fn(Point) -> bool) {}
    /// Whether to look through the side between two vertices.
    fn looks_beyond(&self, _ends: [usize; 2]) -> bool {
        true
    }
}

fn spade_point([x, y]: Point) -> Point2<f64> {
    spade::mitigate_underflow(Point2::new(x, y))
}

/// The walls become constraints, and are cut where they cross.
fn triangulate(walls: &[Wall], corners: &[Point]) -> Triangles {
    let walls = noded(walls);
    let points = walls.iter().flatten().chain(corners).copied().map(spade_point).collect();
    let edges = (0..walls.len()).map(|wall| [2 * wall, 2 * wall + 1]).collect();
    Triangles::try_bulk_load_cdt(points, edges, |_| {}).expect("all places are finite")
}

/// The spurs of all corners on the floor that jut out.
fn spurs(plan: &FloorPlan, walls: &[Wall], corners: &[Point], clearance: f64) -> Vec<Wall> {
    let (triangles, index) = (triangulate(walls, corners), Walls::thin(walls.iter().copied()));
    let least = 30.0 * hair(bounds(corners.iter().copied()));
    let mut spurs = Vec::new();
    for vertex in triangles.vertices() {
        let corner: Point = vertex.position().into();
        let angle_to = |end: Point2<f64>| libm::atan2(end.y - corner[1], end.x - corner[0]);
        let walls = vertex.out_edges().filter(|edge| edge.is_constraint_edge());
        let mut angles: Vec<_> = walls.map(|edge| angle_to(edge.to().position())).collect();
        angles.sort_by(f64::total_cmp);
        angles.extend(angles.first().map(|first| first + TAU));
        let Some(pair) = angles.windows(2).find(|pair| pair[1] - pair[0] > PI + 1e-7) else {
            continue;
        };
        let turn = pair[1] - pair[0] - PI;
        let count = (turn / FRAC_PI_4 - 1e-9).ceil();
        for at in 0..count as usize {
            let angle = pair[0] + PI / 2.0 + turn * (at as f64 + 0.5) / count;
            let tip =
                |length: f64| add(corner, scaled([libm::cos(angle), libm::sin(angle)], length));
            let has_room = |length: &f64| index.distance(tip(1.05 * length)) > 1.04 * length;
            let wanted = (clearance / libm::cos(turn / count / 2.0)).max(least);
            let lengths = std::iter::successors(Some(wanted), |length| Some(0.9 * length));
            let tip = lengths.take_while(|&length| length > least / 4.0).find(has_room).map(tip);
            spurs.extend(
                tip.filter(|&tip| plan.floor.as_ref().is_none_or(|floor| floor.contains(tip)))
                    .map(|tip| [corner, tip]),
            );
        }
    }
    spurs
}

impl Mesh {
    pub fn new(plan: &FloorPlan, clearance: f64, shut: Shut) -> Self {
        let doors =
            plan.doors.iter().zip(0..).filter(|(_, at)| shut >> at & 1 == 1).map(|door| *door.0);
        let edges = plan.floor.iter().flat_map(|floor| floor.edges());
        let mut walls: Vec<_> = plan
            .walls
            .iter()
            .copied()
            .chain(plan.seals.iter().copied())
            .chain(edges)
            .chain(doors)
            .filter(|wall| wall[0] != wall[1])
            .collect();
        let areas = plan.areas.iter().flatten().flat_map(|area| area.bounds);
        let [low, high] = bounds(walls.iter().flatten().copied().chain(areas));
        let margin = [2.0 * clearance + 0.1 * gap(low, high); 2];
        let around @ [low, high] = [minus(low, margin), add(high, margin)];
        let corners = [low, high, [low[0], high[1]], [high[0], low[1]]];
        let spurs = spurs(plan, &walls, &corners, clearance);
        walls.extend(&spurs);
        let triangles = triangulate(&walls, &corners);
        let vertices: Vec<Point> =
            triangles.vertices().map(|vertex| vertex.position().into()).collect();
        // The first face is the outer one.
        let mut numbers = vec![None; triangles.num_directed_edges()];
        let all_sides = || triangles.inner_faces().flat_map(|face| face.adjacent_edges());
        all_sides().zip(0..).for_each(|(edge, number)| numbers[edge.index()] = Some(number));
        let sides: Vec<_> = all_sides()
            .map(|edge| HalfEdge {
                from: edge.from().index() as u32,
                to: edge.to().index() as u32,
                beyond: numbers[edge.rev().index()].filter(|_| !edge.is_constraint_edge()),
            })
            .collect();
        let is_free = |face: spade::handles::FaceHandle<_, _, _, _, _>| {
            plan.floor
                .as_ref()
                .is_none_or(|floor| floor.contains(Point2::<f64>::into(face.center())))
        };
        let tips: rustc_hash::FxHashSet<_> =
            spurs.iter().map(|spur| spur[1].map(f64::to_bits)).collect();
        Self {
            is_free: triangles.inner_faces().map(is_free).collect(),
            is_tip: vertices
                .iter()
                .map(|vertex| tips.contains(&vertex.map(f64::to_bits)))
                .collect(),
            hints: LazyCells::over(around),
            walls: Walls::thin(walls),
            bounds: plan.floor.as_ref().map_or(around, |floor| floor.bounds),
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

    /// The triangles on the floor that a vertex is a corner of.
    pub fn around(&self, vertex: usize) -> impl Iterator<Item = usize> {
        let edges = self.triangles.vertex(FixedVertexHandle::from_index(vertex)).out_edges();
        edges
            .filter_map(|edge| edge.face().index().checked_sub(1))
            .filter(|&triangle| self.is_free[triangle])
    }

    /// The triangles on the floor that hold a point.
    pub fn locate(&self, point: Point) -> smallvec::SmallVec<[usize; 8]> {
        if !point.iter().all(|part| part.abs() < 1e30) {
            return Default::default();
        }
        let near = |point: Point, from: usize| {
            self.triangles.locate_with_hint(spade_point(point), FixedVertexHandle::from_index(from))
        };
        // Many cells share a hint, so that few have to be looked for from afar.
        let hint = self.hints.cell_of(point).map(|cell| self.hints.first_of_block(cell, 8)).map_or(
            0,
            |cell| {
                self.hints.answer(cell, || match near(self.hints.place(cell, 4.0), 0) {
                    PositionInTriangulation::OnFace(face) => {
                        self.sides[3 * (face.index() - 1)].from
                    }
                    _ => 0,
                })
            },
        );
        let is_free = |triangle: &usize| self.is_free[*triangle];
        match near(point, hint as usize) {
            PositionInTriangulation::OnFace(face) => {
                std::iter::once(face.index() - 1).filter(is_free).collect()
            }
            PositionInTriangulation::OnEdge(edge) => {
                let edge = self.triangles.directed_edge(edge);
                [edge, edge.rev()]
                    .into_iter()
                    .filter_map(|edge| edge.face().index().checked_sub(1))
                    .filter(is_free)
                    .collect()
            }
            PositionInTriangulation::OnVertex(vertex) => self.around(vertex.index()).collect(),
            _ => Default::default(),
        }
    }

    /// The closest place in free space to a point that is off the floor, or far out in the open.
    pub fn brought_in(&self, point: Point) -> Option<Point> {
        let sides = self.free_triangles().flat_map(|(_, [a, b, c])| {
            [[a, b], [b, c], [c, a]]
                .map(|side| (side, between([between([a, b], 0.5), c], 1.0 / 3.0)))
        });
        let closest = sides.map(|(side, middle)| {
            between([between(side, closest_share(side, point)), middle], 1e-6)
        });
        closest.min_by(|a, b| gap(*a, point).total_cmp(&gap(*b, point)))
    }

    /// Shows a viewer all that can be seen from a point, which lies in these triangles.
    pub fn look(
        &self,
        eye: Point,
        triangles: impl IntoIterator<Item = usize>,
        viewer: &mut impl Viewer,
    ) {
        let mut cones = smallvec::SmallVec::<[Cone; 32]>::new();
        let ends = |side: u32| {
            [self.sides[side as usize].from, self.sides[side as usize].to].map(|end| end as usize)
        };
        for triangle in triangles {
            viewer.triangle(triangle, |_| true);
            for number in 3 * triangle as u32..3 * triangle as u32 + 3 {
                let [right, left] = ends(number).map(|end| self.vertices[end]);
                viewer.vertex(ends(number)[0]);
                cones.extend((side(right, left, eye) > 0.0).then_some(Cone {
                    side: number,
                    right,
                    left,
                }));
            }
        }
        while let Some(Cone { side: through, right, left }) = cones.pop() {
            let Some(entry) =
                self.sides[through as usize].beyond.filter(|_| viewer.looks_beyond(ends(through)))
            else {
                continue;
            };
            let first = entry - entry % 3;
            let [on_right, on_left] = [1, 2].map(|step| first + (entry + step) % 3);
            let far = self.sides[on_right as usize].to as usize;
            let apex = self.vertices[far];
            let (of_right, of_left) = (side(eye, right, apex), side(eye, left, apex));
            viewer.triangle(first as usize / 3, |point| {
                side(eye, right, point) >= 0.0 && side(eye, left, point) <= 0.0
            });
            if of_right >= 0.0 && of_left <= 0.0 {
                viewer.vertex(far);
            }
            if of_right > 0.0 {
                cones.push(Cone {
                    side: on_right,
                    right,
                    left: if of_left < 0.0 { apex } else { left },
                });
            }
            if of_left < 0.0 {
                cones.push(Cone {
                    side: on_left,
                    right: if of_right > 0.0 { apex } else { right },
                    left,
                });
            }
        }
    }
}
