//! The shortest way to a point, which may be another at each question.
//!
//! Distances to a goal that moves are not worth keeping. So each question is an A* search over the
//! tips of the mesh, and only which tips see each other is kept.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::OnceLock;

use rustc_hash::{FxHashMap, FxHashSet};

use super::mesh::{Mesh, Viewer};
use super::plane::{Point, between, gap};

/// The start of a shortest way, and its whole length.
#[derive(Clone, Copy)]
pub struct Way {
    /// The next point to head for.
    pub next: Point,
    pub length: f64,
}

/// The tips that each tip sees.
pub struct TipGraph(Vec<OnceLock<Vec<usize>>>);

struct TipFinder<'a> {
    mesh: &'a Mesh,
    tips: Vec<usize>,
}

impl Viewer for TipFinder<'_> {
    fn vertex(&mut self, vertex: usize) {
        if self.mesh.is_tip[vertex] {
            self.tips.push(vertex);
        }
    }
}

/// The tips in view of a point that lies in these triangles.
fn tips_in_view(mesh: &Mesh, eye: Point, triangles: impl IntoIterator<Item = usize>) -> Vec<usize> {
    let mut finder = TipFinder { mesh, tips: Vec::new() };
    mesh.look(eye, triangles, &mut finder);
    finder.tips
}

impl TipGraph {
    pub fn new(mesh: &Mesh) -> Self {
        Self(mesh.vertices.iter().map(|_| OnceLock::new()).collect())
    }

    /// The goal must lie on the floor.
    pub fn way(&self, mesh: &Mesh, point: Point, goal: Point) -> Option<Way> {
        let way = self.shortest(mesh, point, goal)?;
        if !mesh.has_reached(point, way.next) {
            return Some(way);
        }
        Some(Way { next: self.shortest(mesh, way.next, goal)?.next, ..way })
    }

    fn shortest(&self, mesh: &Mesh, point: Point, goal: Point) -> Option<Way> {
        let (eye, around_eye) = mesh.standpoint(point)?;
        let (end, around_end) = mesh.standpoint(goal)?;
        let shares_room =
            |&one: &usize| around_end.iter().any(|&other| mesh.room_of(one) == mesh.room_of(other));
        if !around_eye.iter().any(shares_room) {
            return None;
        }
        // Without a floor, places beyond the mesh are as good as any.
        let [eye, end] = if mesh.is_unbounded { [point, goal] } else { [eye, end] };
        // Two points on the edges of one obstacle are not behind those edges.
        let is_open = mesh.is_unbounded || !mesh.locate(between([eye, end], 0.5)).is_empty();
        if is_open && mesh.walls.is_visible(eye, end, 0) {
            return Some(Way { next: goal, length: gap(point, goal) });
        }
        let in_view = |place: Point| {
            let triangles = mesh.locate(place);
            if !triangles.is_empty() {
                return tips_in_view(mesh, place, triangles);
            }
            let is_seen = |&tip: &usize| {
                mesh.is_tip[tip] && mesh.walls.is_visible(place, mesh.vertices[tip], 0)
            };
            (0..mesh.vertices.len()).filter(is_seen).collect()
        };
        self.search(mesh, [point, goal], in_view(eye), in_view(end).into_iter().collect())
    }

    /// The best way that starts with one of the `first` tips, and ends with one of the `last`.
    fn search(
        &self,
        mesh: &Mesh,
        [point, goal]: [Point; 2],
        first: Vec<usize>,
        last: FxHashSet<usize>,
    ) -> Option<Way> {
        let mut frontier =
            Frontier { mesh, goal, ways: FxHashMap::default(), waiting: BinaryHeap::new() };
        for tip in first {
            let next = mesh.vertices[tip];
            // Who stands on a tip goes on to the next.
            if gap(point, next) > mesh.walls.tolerance {
                frontier.offer(tip, Way { next, length: gap(point, next) });
            }
        }
        while let Some(Reverse((estimate, tip))) = frontier.waiting.pop() {
            let way = frontier.ways[&tip];
            let place = mesh.vertices[tip];
            let length = way.length + gap(place, goal);
            if length.to_bits() != estimate {
                continue;
            }
            if last.contains(&tip) {
                return Some(Way { length, ..way });
            }
            for &onward in self.0[tip].get_or_init(|| tips_in_view(mesh, place, mesh.around(tip))) {
                let length = way.length + gap(place, mesh.vertices[onward]);
                frontier.offer(onward, Way { length, ..way });
            }
        }
        None
    }
}

/// The tips that a search has reached.
struct Frontier<'a> {
    mesh: &'a Mesh,
    goal: Point,
    /// The best way so far to each.
    ways: FxHashMap<usize, Way>,
    /// Each after the bits of the least length that a way through it can have.
    waiting: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Frontier<'_> {
    fn offer(&mut self, tip: usize, way: Way) {
        if self.ways.get(&tip).is_none_or(|known| way.length < known.length) {
            self.ways.insert(tip, way);
            let estimate = way.length + gap(self.mesh.vertices[tip], self.goal);
            self.waiting.push(Reverse((estimate.to_bits(), tip)));
        }
    }
}
