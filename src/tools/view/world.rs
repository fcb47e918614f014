//! Where agents were, and the picture of that among the walls.

use super::axes::{Axes, Frame};
use super::scene::{Paint, Point, Rect, Scene};
use super::site;
use super::style::{self, WHITE};
use super::ticks::Extent;
use crate::language::design::owner_index;
use crate::numerics::floor::Shut;
use crate::runtime::sim::{Compiled, Run};

/// The agents of a group up to this size are drawn large and bold.
const FEW: usize = 3;
/// An agent that moves by more than this share of the world between two frames has left at one side
/// and come back at the other. That can be told only if there are enough frames.
const LONGEST_MOVE: f64 = 0.6;
const FEWEST_FRAMES_FOR_JUMPS: usize = 8;

const NOWHERE: Point = (f64::NAN, f64::NAN);

/// How much of a run is kept.
#[derive(Clone, Copy)]
pub struct Limits {
    /// Of each group.
    pub agents: usize,
    pub frames: usize,
}

/// The agents of one group on one row.
#[derive(Clone)]
struct Positions {
    /// Relative to the world's origin, so that single precision is enough. An agent that is not active is at NaN.
    places: Vec<(f32, f32)>,
    /// In a group with a source, who each agent is.
    serials: Vec<u32>,
}

#[derive(Clone)]
pub struct Snapshot {
    pub time: f64,
    pub shut: Shut,
    groups: Vec<Positions>,
}

#[derive(Clone)]
struct Group {
    name: String,
    /// Its index among the model's observables.
    owner: usize,
    size: usize,
    /// The agents that are followed: all, or an even sample.
    agents: Vec<usize>,
}

impl Group {
    fn label(&self) -> String {
        if self.agents.len() < self.size {
            format!("{} ({} of {})", self.name, self.agents.len(), self.size)
        } else {
            self.name.clone()
        }
    }

    /// The first place that is seen becomes the origin.
    fn positions(&self, run: &Run, origin: &mut Option<Point>) -> Positions {
        let observables = &run.model.outputs.observables[self.owner];
        let mut places = Vec::with_capacity(self.agents.len());
        let mut serials = Vec::new();
        for &agent in &self.agents {
            let (x, y) = match observables.place {
                Some([x, y]) if run.is_active(observables, agent) => {
                    (run.get(x, agent), run.get(y, agent))
                }
                _ => NOWHERE,
            };
            if origin.is_none() && (x + y).is_finite() {
                *origin = Some((x, y));
            }
            let (origin_x, origin_y) = origin.unwrap_or_default();
            places.push(((x - origin_x) as f32, (y - origin_y) as f32));
            if let Some(serial) = observables.serial {
                serials.push(run.get(serial, agent) as u32);
            }
        }
        Positions { places, serials }
    }
}

#[derive(Clone)]
pub struct World {
    groups: Vec<Group>,
    site: Vec<Point>,
    origin: Option<Point>,
    /// Each `stride`th row that was offered, and the run's last.
    snapshots: Vec<Snapshot>,
    most_snapshots: usize,
    from: f64,
    stride: u64,
    offered: u64,
}

/// All agents of a group, or an even sample that falls into no pattern of a grid.
pub fn sample(size: usize, most: usize) -> Vec<usize> {
    /// A prime near 2^32 over the golden ratio, as in Knuth's multiplicative hashing.
    const STRIDE: usize = 2_654_435_761;
    if size <= most {
        return (0..size).collect();
    }
    (0..most).map(|at| at * STRIDE % size).collect()
}

impl World {
    /// Follows the groups that have a place and are wanted.
    pub fn new(model: &Compiled, is_wanted: impl Fn(&str) -> bool, limits: Limits) -> Self {
        let mut groups = Vec::new();
        for group in model.design.levels().flatten() {
            let name = model.design.group_name(group);
            let owner = owner_index(Some(group));
            if model.outputs.observables[owner].place.is_some() && is_wanted(name) {
                let size = model.program.size(Some(group));
                let agents = sample(size, limits.agents);
                groups.push(Group { name: name.into(), owner, size, agents });
            }
        }
        Self {
            groups,
            site: site::corners(model),
            origin: None,
            snapshots: Vec::new(),
            most_snapshots: limits.frames,
            from: 0.0,
            stride: 1,
            offered: 0,
        }
    }

    pub fn starting_at(self, from: f64) -> Self {
        Self { from, ..self }
    }

    pub fn row(&mut self, run: &Run) {
        let is_last = run.is_finished();
        if run.time() < self.from && !is_last {
            return;
        }
        let is_due = self.offered.is_multiple_of(self.stride);
        self.offered += 1;
        if !is_due && !is_last {
            return;
        }
        let groups = self.groups.iter().map(|group| group.positions(run, &mut self.origin));
        let snapshot =
            Snapshot { time: run.time(), shut: run.shut_doors(), groups: groups.collect() };
        self.snapshots.push(snapshot);
        if self.snapshots.len() > self.most_snapshots && !is_last {
            self.snapshots = std::mem::take(&mut self.snapshots).into_iter().step_by(2).collect();
            self.stride *= 2;
        }
    }

    pub fn snapshots(&self) -> &[Snapshot] {
        &self.snapshots
    }

    fn absolute(&self, (x, y): (f32, f32)) -> Point {
        let (origin_x, origin_y) = self.origin.unwrap_or_default();
        (origin_x + f64::from(x), origin_y + f64::from(y))
    }

    pub fn extents(&self) -> [Extent; 2] {
        let groups = self.snapshots.iter().flat_map(|snapshot| &snapshot.groups);
        let places = groups.flat_map(|group| &group.places).map(|&place| self.absolute(place));
        let [x, y] = Extent::of_points(places.chain(self.site.iter().copied()));
        let margin = 0.04 * x.width().max(y.width());
        [x, y].map(|extent| extent.widened_by(margin).padded(0.0))
    }

    pub fn frame<'a>(&self, title: Option<&'a str>, extents: [Extent; 2]) -> Frame<'a> {
        let entry = |(at, group): (usize, &Group)| (group.label(), style::series(at));
        Frame::of_world(title, self.groups.iter().enumerate().map(entry).collect(), extents)
    }

    /// The largest group first, so that a lone agent is drawn on top.
    fn by_size(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.groups.len()).collect();
        order.sort_by_key(|&group| std::cmp::Reverse(self.groups[group].size));
        order
    }

    /// The dots of a crowd take about the same area together, however many they are.
    fn radius(&self, group: usize) -> f64 {
        if self.groups[group].size <= FEW {
            return 8.0;
        }
        let shown: usize = self.groups.iter().map(|group| group.agents.len()).sum();
        (65.0 / (shown as f64).sqrt()).clamp(1.0, 6.0)
    }

    pub fn draw_agents(&self, axes: &mut Axes, snapshot: &Snapshot) {
        for group in self.by_size() {
            let radius = self.radius(group);
            for &place in &snapshot.groups[group].places {
                axes.dot(self.absolute(place), radius, Paint::fill(style::series(group)));
            }
        }
    }

    /// The path of one who has left does not lead on to the next who enters with the same id.
    fn path(&self, group: usize, agent: usize) -> Vec<Point> {
        let mut points = Vec::new();
        let mut last_serial = None;
        for snapshot in &self.snapshots {
            let positions = &snapshot.groups[group];
            let serial = positions.serials.get(agent);
            if serial != last_serial {
                points.push(NOWHERE);
                last_serial = serial;
            }
            points.push(self.absolute(positions.places[agent]));
        }
        points
    }

    /// A path ends in a dot. In a group of a few it is bold, and starts at a ring.
    fn draw_group_paths(&self, axes: &mut Axes, group: usize, [x, y]: [Extent; 2]) {
        let is_step = |a: &Point, b: &Point| {
            let is_short = (a.0 - b.0).abs() < LONGEST_MOVE * x.width()
                && (a.1 - b.1).abs() < LONGEST_MOVE * y.width();
            is_short || self.snapshots.len() < FEWEST_FRAMES_FOR_JUMPS
        };
        let colour = style::series(group);
        let is_few = self.groups[group].size <= FEW;
        let mut radius = self.radius(group);
        let mut paint = Paint::stroke(colour, 3.4);
        if !is_few {
            radius = radius.min(4.5);
            paint = Paint::stroke(colour.tint(0.75).with_opacity(0.6), 1.4);
        }
        let agents = 0..self.groups[group].agents.len();
        let paths: Vec<_> = agents.map(|agent| self.path(group, agent)).collect();
        for stretch in paths.iter().flat_map(|path| path.chunk_by(is_step)) {
            axes.line(stretch, paint);
        }
        for path in &paths {
            if is_few && let Some(&start) = path.iter().find(|(x, _)| !x.is_nan()) {
                axes.dot(start, radius - 1.0, Paint::fill(WHITE).with_edge(colour, 2.6));
            }
        }
        for &end in paths.iter().filter_map(|path| path.last()) {
            axes.dot(end, radius, Paint::fill(colour));
        }
    }

    pub fn draw_paths(&self, scene: &mut Scene, area: Rect, model: &Compiled, title: Option<&str>) {
        let extents = self.extents();
        let mut axes = self.frame(title, extents).draw(scene, area);
        site::draw(&mut axes, model, self.snapshots.last().map_or(0, |last| last.shut));
        for group in self.by_size() {
            self.draw_group_paths(&mut axes, group, extents);
        }
        site::draw_names(&mut axes, model);
    }
}
