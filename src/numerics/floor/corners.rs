//! What keeps a way clear of the corners that jut out.
//!
//! A shortest way bends only at such corners. Each gets a few thin *spurs*, whose *tips* outline a
//! circle around it, so that a way bends only at tips. A spur reaches less than half way to any other
//! wall, so it narrows a passage but never shuts it. A gap that is narrower than the clearance gets
//! a *bar* across it.

use std::f64::consts::{FRAC_PI_2, FRAC_PI_4, PI, TAU};

use spade::{Point2, Triangulation};

use super::FloorPlan;
use super::mesh::triangulate;
use super::plane::{
    Point, Wall, add, between, bounds, closest_share, dot, gap, minus, scaled, tolerance, widened,
};
use super::walls::Walls;

/// Lengths and directions that differ by less than this share count as equal.
const TOLERANCE: f64 = 1e-6;
/// A corner juts out if it has this much more than half a turn of open space.
const LEAST_TURN: f64 = 1e-7;
/// Even with no clearance a spur is this many tolerances long, so that its tip is a point of its own.
const SHORTEST_SPUR: f64 = 30.0;

struct JuttingCorner {
    place: Point,
    /// The directions of its two walls. From the first to the second is over half a turn of open space.
    angles: [f64; 2],
}

/// The corners of some walls that jut out.
pub struct Corners<'a> {
    plan: &'a FloorPlan,
    all: Vec<JuttingCorner>,
    walls: Walls,
    shortest_spur: f64,
}

fn direction(angle: f64) -> Point {
    [libm::cos(angle), libm::sin(angle)]
}

impl<'a> Corners<'a> {
    /// `frame` is the corners of a box around the walls.
    pub fn of(plan: &'a FloorPlan, walls: &[Wall], frame: &[Point]) -> Self {
        let mut all = Vec::new();
        for vertex in triangulate(walls, frame).vertices() {
            let place: Point = vertex.position().into();
            let angle_to = |end: Point2<f64>| libm::atan2(end.y - place[1], end.x - place[0]);
            let walls = vertex.out_edges().filter(|edge| edge.is_constraint_edge());
            let mut angles: Vec<_> = walls.map(|edge| angle_to(edge.to().position())).collect();
            angles.sort_by(f64::total_cmp);
            angles.extend(angles.first().map(|first| first + TAU));
            if let Some(pair) = angles.windows(2).find(|pair| pair[1] - pair[0] > PI + LEAST_TURN) {
                all.push(JuttingCorner { place, angles: [pair[0], pair[1]] });
            }
        }
        let shortest_spur = SHORTEST_SPUR * tolerance(bounds(frame.iter().copied()));
        Self { plan, all, walls: Walls::thin(walls.iter().copied()), shortest_spur }
    }

    /// A bar across each gap that is narrower than the clearance, where it is narrowest.
    pub fn bars(&self, clearance: f64) -> Vec<Wall> {
        let mut bars = Vec::new();
        for &JuttingCorner { place, angles } in &self.all {
            let own_walls = angles.map(direction);
            self.walls.each_within(widened([place; 2], clearance), |wall| {
                let foot = between(wall, closest_share(wall, place));
                let width = gap(place, foot);
                let middle = between([place, foot], 0.5);
                let is_narrow =
                    self.walls.tolerance < width && width < clearance * (1.0 - TOLERANCE);
                // A bar that leans towards the corner's own wall would only cut off a piece of floor.
                let leans = |&own: &Point| dot(own, minus(foot, place)) > TOLERANCE * width;
                if is_narrow
                    && !own_walls.iter().any(leans)
                    && self.walls.distance(middle) > width / 2.0 * (1.0 - TOLERANCE)
                    && self.plan.is_on_floor(middle)
                {
                    bars.push([place, foot]);
                }
            });
        }
        bars
    }

    /// The spurs of all corners on the floor.
    pub fn spurs(&self, clearance: f64) -> Vec<Wall> {
        /// A turn that is a whole number of eighths but for rounding gets no spur more.
        const ROUNDING: f64 = 1e-9;

        let mut spurs = Vec::new();
        for &JuttingCorner { place, angles } in &self.all {
            // The way turns by at most an eighth at each tip.
            let turn = angles[1] - angles[0] - PI;
            let count = (turn / FRAC_PI_4 - ROUNDING).ceil();
            // The tips are the corners of a polygon whose sides keep the clearance.
            let wanted = (clearance / libm::cos(turn / count / 2.0)).max(self.shortest_spur);
            for at in 0..count as usize {
                let angle = angles[0] + FRAC_PI_2 + turn * (at as f64 + 0.5) / count;
                if let Some(tip) = self.tip(place, direction(angle), wanted)
                    && self.plan.is_on_floor(tip)
                {
                    spurs.push([place, tip]);
                }
            }
        }
        spurs
    }

    /// Shortens a spur until its corner is nearer to its tip than any other wall is.
    fn tip(&self, corner: Point, direction: Point, wanted: f64) -> Option<Point> {
        const SHORTENING: f64 = 0.9;
        /// The test is made a little beyond the tip, and allows for the corner's own distance.
        const BEYOND: f64 = 1.05;
        const ROOM: f64 = 1.04;

        let along = |length: f64| add(corner, scaled(direction, length));
        let mut length = wanted;
        while length > self.shortest_spur / 4.0 {
            if self.walls.distance(along(BEYOND * length)) > ROOM * length {
                return Some(along(length));
            }
            length *= SHORTENING;
        }
        None
    }
}
