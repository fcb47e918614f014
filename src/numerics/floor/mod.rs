//! The geometry that agents live in: walls, doors, areas, and the shortest ways among them.
//!
//! A [`Site`] never changes. What it is asked depends only on the arguments, so its caches may fill in
//! any order, on any thread, and give the same bits.
//!
//! For routes, `corners` puts a bar across each gap that is narrower than the clearance, and `mesh`
//! cuts the free floor into triangles. In `route`, Dijkstra's method gives each corner that juts out
//! its distance to an area, and a way leads straight to the best such corner in view. Lazy `cells`
//! keep the answers. A way to a point is an A* search over the same corners, in `pursuit`.

mod area;
mod cells;
mod corners;
mod mesh;
mod noding;
mod plane;
mod pursuit;
mod route;
mod scatter;
mod validity;
mod walls;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

pub use area::Area;
pub use plane::{Point, Wall};
pub use pursuit::Way;
pub use scatter::{Scatterer, lone_place};
pub use walls::{Outlook, Shut};

use mesh::Mesh;
use plane::{add, between, closest_share, gap, minus, scaled, widened};
use pursuit::TipGraph;
use route::DistanceField;
use walls::{Barrier, Hit, Walls};

/// The sets of shut doors whose routes are kept for good. Beyond them, only the latest is.
const MOST_LAYOUTS: usize = 64;
/// A move slides along at most so many walls, and then ends.
const MOST_SLIDES: usize = 6;

/// Nobody fits through a gap that is narrower than this, so it comes from rounded coordinates.
pub const WIDEST_CRACK: f64 = 0.03;

/// What the free space depends on.
#[derive(Clone, Copy, PartialEq)]
struct Layout {
    clearance_bits: u64,
    shut: Shut,
}

impl Layout {
    #[inline(always)]
    fn new(clearance: f64, shut: Shut) -> Self {
        Self { clearance_bits: clearance.to_bits(), shut }
    }
}

/// The free space for one layout, and the ways through it to each area.
struct Navigation {
    layout: Layout,
    mesh: Mesh,
    fields: Vec<OnceLock<DistanceField>>,
    tips: OnceLock<TipGraph>,
}

/// What a model says of its site.
#[derive(Clone, Default)]
pub struct FloorPlan {
    pub walls: Vec<Wall>,
    pub doors: Vec<Wall>,
    /// Short walls that shut the cracks between the others. A [`Site`] adds them.
    pub seals: Vec<Wall>,
    /// By the numbers of their symbols.
    pub areas: Vec<Option<Arc<Area>>>,
    pub floor: Option<Arc<Area>>,
    /// The axis along which the floor's two ends are joined.
    pub joined: Option<usize>,
}

pub struct Site {
    pub plan: FloorPlan,
    /// The model's walls, the floor's edges and the doors, in that order.
    pub segments: Vec<Wall>,
    walls: Walls,
    layouts: [OnceLock<Navigation>; MOST_LAYOUTS],
    latest: Mutex<Option<Arc<Navigation>>>,
}

impl FloorPlan {
    /// The axis of a floor whose ends are joined, and those ends.
    pub fn seam(&self) -> Option<(usize, [f64; 2])> {
        let (axis, floor) = self.joined.zip(self.floor.as_ref())?;
        Some((axis, floor.bounds.map(|corner| corner[axis])))
    }

    pub fn is_on_seam(&self, wall: &Wall) -> bool {
        self.seam().is_some_and(|(axis, ends)| {
            wall[0][axis] == wall[1][axis] && ends.contains(&wall[0][axis])
        })
    }

    /// The model's walls, and the edges of the floor.
    pub fn fixed_walls(&self) -> impl Iterator<Item = Wall> {
        let edges = self.floor.iter().flat_map(|floor| floor.edges());
        self.walls
            .iter()
            .chain(&self.seals)
            .copied()
            .chain(edges.filter(|edge| !self.is_on_seam(edge)))
    }

    /// From each loose end of a wall or a door on the floor, the way to a wall that it only just misses.
    fn cracks(&self) -> Vec<Wall> {
        let Some(floor) = &self.floor else { return Vec::new() };
        let all = Walls::thin(self.fixed_walls().chain(self.doors.iter().copied()));
        let mut cracks = Vec::new();
        for &own in self.walls.iter().chain(&self.doors) {
            for end in own {
                if let Some(foot) = narrowly_missed(&all, own, end)
                    && floor.contains(end)
                {
                    cracks.push([end, foot]);
                }
            }
        }
        cracks
    }

    /// Without a floor, every point is.
    pub fn is_on_floor(&self, point: Point) -> bool {
        self.floor.as_ref().is_none_or(|floor| floor.contains(point))
    }

    #[inline(always)]
    pub fn area(&self, symbol: f64) -> Option<&Area> {
        self.areas.get(symbol as u32 as usize)?.as_deref()
    }
}

/// The nearest point of another wall, if there is just a crack between it and one end of this wall.
fn narrowly_missed(all: &Walls, own: Wall, end: Point) -> Option<Point> {
    let foot_on = |wall: Wall| between(wall, closest_share(wall, end));
    let mut width = WIDEST_CRACK;
    let mut nearest = None;
    all.each_within(widened([end; 2], WIDEST_CRACK), |other| {
        if other != own && gap(end, foot_on(other)) < width {
            width = gap(end, foot_on(other));
            nearest = Some(other);
        }
    });
    let other = nearest?;
    let foot = foot_on(other);
    let meets = width <= all.tolerance || noding::crossing(own, other).is_some();
    if meets || own.contains(&foot) { None } else { Some(foot) }
}

impl Default for Site {
    fn default() -> Self {
        Self::new(FloorPlan::default())
    }
}

impl Site {
    pub fn new(mut plan: FloorPlan) -> Self {
        plan.seals = plan.cracks();
        let thin_walls = plan.walls.len() + plan.seals.len();
        let mut all = Vec::new();
        for (number, wall) in plan.fixed_walls().enumerate() {
            all.push((wall, if number < thin_walls { Barrier::Thin } else { Barrier::Edge }));
        }
        for (&door, number) in plan.doors.iter().zip(0..) {
            all.push((door, Barrier::Door(number)));
        }
        // What lies beyond the seam is a copy of the floor.
        if let Some((axis, [low, high])) = plan.seam() {
            let originals = all.clone();
            for distance in [low - high, high - low] {
                let mut shift = [0.0; 2];
                shift[axis] = distance;
                for &(wall, barrier) in &originals {
                    all.push((wall.map(|end| add(end, shift)), barrier));
                }
            }
        }
        Self {
            segments: all.iter().map(|entry| entry.0).collect(),
            walls: Walls::new(all),
            plan,
            layouts: [const { OnceLock::new() }; _],
            latest: Mutex::default(),
        }
    }

    #[inline]
    pub fn is_visible(&self, from: Point, to: Point, shut: Shut) -> bool {
        self.walls.is_visible(from, to, shut)
    }

    /// No wall, and no door, is as near to the point as this.
    #[inline(always)]
    pub fn room_at(&self, point: Point) -> f64 {
        self.walls.room_at(point)
    }

    /// What can be seen from a point, within a box around it.
    pub fn outlook(&self, eye: Point, around: Wall, shut: Shut) -> Outlook<'_> {
        self.walls.outlook(eye, around, shut)
    }

    /// The number of the closest of the segments, if one is within reach.
    #[inline(always)]
    pub fn nearest(&self, point: Point, reach: f64, shut: Shut) -> Option<usize> {
        self.walls.nearest(point, reach, shut)
    }

    #[inline(always)]
    pub fn is_free(&self, from: Point, to: Point, shut: Shut) -> bool {
        self.walls.first_hit(from, to, shut).is_none() && self.wrapped(to) == to
    }

    fn wrapped(&self, mut point: Point) -> Point {
        if let Some((axis, [low, high])) = self.plan.seam()
            && !(low..=high).contains(&point[axis])
        {
            point[axis] = low + (point[axis] - low).rem_euclid(high - low);
        }
        point
    }

    /// Where a move ends that slides along each wall that it meets.
    pub fn slide(&self, from: Point, to: Point, shut: Shut) -> Point {
        let mut here = from;
        let mut target = to;
        for _ in 0..MOST_SLIDES {
            let Some(Hit { share, normal }) = self.walls.first_hit(here, target, shut) else {
                here = target;
                break;
            };
            let step = minus(target, here);
            let tolerance = self.walls.tolerance;
            let into = -plane::dot(step, normal);
            // It stops just before the wall, so that it stays on its own side whatever the rounding.
            let share = (share - tolerance / into).max(0.0);
            let touch = add(here, scaled(step, share));
            target = add(target, scaled(normal, (1.0 - share) * into + tolerance / 2.0));
            here = touch;
        }
        let here = self.wrapped(here);
        let is_lost = !self.plan.is_on_floor(here);
        // A NaN goes on, for the run to report.
        if is_lost && (to[0] + to[1]).is_finite() { from } else { here }
    }

    /// Where a move ends that must not leap over an area.
    pub fn stop_in(&self, from: Point, to: Point, symbol: f64) -> Point {
        let Some(area) = self.plan.area(symbol) else { return to };
        // A move over the seam is seen from both ends of the floor.
        let mut jump = [0.0; 2];
        if let Some((axis, [low, high])) = self.plan.seam() {
            jump[axis] = ((to[axis] - from[axis]) / (high - low)).round() * (high - low);
        }
        for step in [[from, minus(to, jump)], [add(from, jump), to]] {
            if let Some(stop) = area.leapt_over(step)
                && self.plan.is_on_floor(stop)
                && self.is_visible(step[0], stop, 0)
            {
                return stop;
            }
        }
        to
    }

    /// The ways to an area, if they have been worked out and kept.
    #[inline(always)]
    fn kept(&self, symbol: f64, clearance: f64, shut: Shut) -> Option<(&Mesh, &DistanceField)> {
        let layout = Layout::new(clearance, shut);
        let kept =
            self.layouts.iter().map_while(OnceLock::get).find(|kept| kept.layout == layout)?;
        Some((&kept.mesh, kept.fields[symbol as u32 as usize].get()?))
    }

    fn with_navigation<R>(
        &self,
        clearance: f64,
        shut: Shut,
        ask: impl FnOnce(&Navigation) -> R,
    ) -> R {
        let layout = Layout::new(clearance, shut);
        let build = || Navigation {
            layout,
            mesh: Mesh::new(&self.plan, clearance, shut),
            fields: self.plan.areas.iter().map(|_| OnceLock::new()).collect(),
            tips: OnceLock::new(),
        };
        for place in &self.layouts {
            let kept = place.get_or_init(build);
            if kept.layout == layout {
                return ask(kept);
            }
        }
        let latest = {
            let mut latest = self.latest.lock().unwrap_or_else(PoisonError::into_inner);
            latest.take_if(|latest| latest.layout != layout);
            latest.get_or_insert_with(|| Arc::new(build())).clone()
        };
        ask(&latest)
    }

    /// Asks about a way from a point. Who is in a gap that is too narrow already keeps no clearance,
    /// and so gets out of it.
    fn navigate<R>(
        &self,
        point: Point,
        clearance: f64,
        shut: Shut,
        ask: impl Fn(&Navigation) -> Option<R>,
    ) -> Option<R> {
        self.with_navigation(clearance, shut, |navigation| match ask(navigation) {
            None if navigation.mesh.is_in_gap(point, clearance) => {
                self.with_navigation(0.0, shut, &ask)
            }
            answer => answer,
        })
    }

    /// The next point to head for on the shortest way to an area. Within the area it is the point itself.
    #[inline(always)]
    pub fn waypoint(&self, point: Point, symbol: f64, clearance: f64, shut: Shut) -> Option<Point> {
        let area = self.plan.area(symbol)?;
        if let Some((mesh, field)) = self.kept(symbol, clearance, shut)
            && let Some(next) = field.waypoint(mesh, area, point)
        {
            return Some(next);
        }
        self.searched_waypoint(point[0], point[1], symbol, clearance, shut)
    }

    /// The coordinates come apart, so that the caller can keep them in registers.
    #[inline(never)]
    fn searched_waypoint(
        &self,
        x: f64,
        y: f64,
        symbol: f64,
        clearance: f64,
        shut: Shut,
    ) -> Option<Point> {
        let area = self.plan.area(symbol)?;
        self.navigate([x, y], clearance, shut, |navigation| {
            navigation.field(symbol, area).waypoint(&navigation.mesh, area, [x, y])
        })
    }

    pub fn route_length(
        &self,
        point: Point,
        symbol: f64,
        clearance: f64,
        shut: Shut,
    ) -> Option<f64> {
        let area = self.plan.area(symbol)?;
        if area.contains(point) {
            return Some(0.0);
        }
        self.navigate(point, clearance, shut, |navigation| {
            navigation.field(symbol, area).length(&navigation.mesh, point)
        })
    }

    /// The shortest way from one point to another.
    pub fn way_to(&self, point: Point, goal: Point, clearance: f64, shut: Shut) -> Option<Way> {
        if !self.plan.is_on_floor(goal) {
            return None;
        }
        if self.segments.iter().all(|wall| wall[0] == wall[1]) {
            return Some(Way { next: goal, length: gap(point, goal) });
        }
        self.navigate(point, clearance, shut, |Navigation { mesh, tips, .. }| {
            tips.get_or_init(|| TipGraph::new(mesh)).way(mesh, point, goal)
        })
    }
}

impl Navigation {
    fn field(&self, symbol: f64, area: &Area) -> &DistanceField {
        self.fields[symbol as usize].get_or_init(|| DistanceField::new(&self.mesh, area))
    }
}
