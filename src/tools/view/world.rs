//! Where agents were, and the picture of that among the walls.

use plotters::prelude::*;

use super::axes::{AxisExtent, Chart, Drawn, Frame, PlotArea, PlotPoint, polyline, stroke};
use super::canvas::units;
use super::site;
use super::style::{self, tint};
use crate::compiler::model::Observables;
use crate::numerics::floor::Shut;
use crate::runtime::sim::{Compiled, Run};

/// An agent that is not active is at NaN.
type Places = Vec<Vec<(f32, f32)>>;

pub struct WorldFrame {
    pub time: f64,
    pub places: Places,
    pub shut: Shut,
    /// In groups with a source, who each agent is.
    serials: Vec<Vec<u32>>,
}

struct Cast {
    name: String,
    /// Its index in the model's `seen`.
    owner: usize,
    size: usize,
    /// The agents that are followed: all, or an even sample.
    agents: Vec<usize>,
}

pub struct World {
    casts: Vec<Cast>,
    site: Vec<PlotPoint>,
    /// Places are kept relative to the first one, so that single precision is enough.
    origin: Option<PlotPoint>,
    /// Each `stride`th row that was offered, and then the latest.
    frames: Vec<WorldFrame>,
    latest: Option<WorldFrame>,
    most_frames: usize,
    from: f64,
    stride: u64,
    offered: u64,
}

/// All agents of a group, or an even sample that falls into no pattern of a grid.
pub fn sample(size: usize, most: usize) -> Vec<usize> {
    let pick = |at: usize| if size > most { at * 2_654_435_761 % size } else { at };
    (0..size.min(most)).map(pick).collect()
}

fn place(run: &Run, seen: &Observables, agent: usize) -> PlotPoint {
    match seen.place {
        Some([x, y]) if run.is_active(seen, agent) => (run.get(x, agent), run.get(y, agent)),
        _ => (f64::NAN, f64::NAN),
    }
}

impl World {
    /// Follows the groups with a place that `wanted` accepts.
    pub fn new(
        model: &Compiled,
        wanted: impl Fn(&str) -> bool,
        most_agents: usize,
        most_frames: usize,
    ) -> Self {
        let cast = |group: crate::ir::Group| {
            let name = model.design.group_name(group);
            let owner = group.0 as usize + 1;
            let size = model.program.size(Some(group));
            let agents = sample(size, most_agents);
            (model.outputs.observables[owner].place.is_some() && wanted(name)).then(|| Cast {
                name: name.into(),
                owner,
                size,
                agents,
            })
        };
        let casts = model.design.levels().flatten().filter_map(cast).collect();
        Self {
            casts,
            site: site::corners(model).collect(),
            origin: None,
            frames: Vec::new(),
            latest: None,
            most_frames,
            from: 0.0,
            stride: 1,
            offered: 0,
        }
    }

    pub fn starting_at(self, from: f64) -> Self {
        Self { from, ..self }
    }

    pub fn row(&mut self, run: &Run) {
        if run.time() < self.from && !run.is_finished() {
            return;
        }
        let is_due = self.offered.is_multiple_of(self.stride);
        self.offered += 1;
        if !is_due && !run.is_finished() {
            return;
        }
        let mut relative = |(x, y): PlotPoint| {
            let origin =
                if (x + y).is_finite() { *self.origin.get_or_insert((x, y)) } else { (0.0, 0.0) };
            ((x - origin.0) as f32, (y - origin.1) as f32)
        };
        let of_cast = |cast: &Cast| {
            cast.agents
                .iter()
                .map(|&agent| {
                    relative(place(run, &run.model.outputs.observables[cast.owner], agent))
                })
                .collect()
        };
        let serials = |cast: &Cast| {
            let serial = run.model.outputs.observables[cast.owner].serial;
            cast.agents.iter().filter_map(|&agent| Some(run.get(serial?, agent) as u32)).collect()
        };
        let frame = WorldFrame {
            time: run.time(),
            places: self.casts.iter().map(of_cast).collect(),
            shut: run.shut_doors(),
            serials: self.casts.iter().map(serials).collect(),
        };
        if !is_due {
            self.latest = Some(frame);
            return;
        }
        self.frames.push(frame);
        if self.frames.len() > self.most_frames && !run.is_finished() {
            self.frames = std::mem::take(&mut self.frames).into_iter().step_by(2).collect();
            self.stride *= 2;
        }
    }

    pub fn all_frames(&self) -> impl Iterator<Item = &WorldFrame> {
        self.frames.iter().chain(&self.latest)
    }

    fn absolute(&self, (x, y): (f32, f32)) -> PlotPoint {
        let origin = self.origin.unwrap_or_default();
        (origin.0 + f64::from(x), origin.1 + f64::from(y))
    }

    pub fn extents(&self) -> [AxisExtent; 2] {
        let places = || {
            self.all_frames()
                .flat_map(|frame| frame.places.iter().flatten())
                .map(|&place| self.absolute(place))
        };
        let points = || places().chain(self.site.iter().copied());
        let [x, y] = [
            AxisExtent::of(points().map(|point| point.0)),
            AxisExtent::of(points().map(|point| point.1)),
        ];
        let margin = 0.04 * x.width().max(y.width());
        [x, y].map(|AxisExtent(low, high)| AxisExtent(low - margin, high + margin).padded(0.0))
    }

    /// Draws the frame of the panel, and the site.
    pub fn stage<'c>(
        &self,
        area: &PlotArea<'c>,
        (model, shut): (&Compiled, Shut),
        title: Option<&str>,
        [x, y]: [AxisExtent; 2],
    ) -> Drawn<Chart<'c>> {
        let label = |cast: &Cast| match cast.agents.len() {
            shown if shown < cast.size => format!("{} ({shown} of {})", cast.name, cast.size),
            _ => cast.name.clone(),
        };
        let legend = self
            .casts
            .iter()
            .enumerate()
            .map(|(index, cast)| (label(cast), style::series(index)))
            .collect();
        let mut chart = Frame::of_world(title, legend, [x, y]).draw(area)?;
        site::draw_floor(&mut chart, model)?;
        site::draw_areas(&mut chart, model, true)?;
        site::draw_walls(&mut chart, model, shut)?;
        Ok(chart)
    }

    /// The largest group first, so that a lone agent is drawn on top.
    fn by_size(&self) -> Vec<usize> {
        let mut order: Vec<_> = (0..self.casts.len()).collect();
        order.sort_by_key(|&cast| std::cmp::Reverse(self.casts[cast].size));
        order
    }

    fn radius(&self, cast: usize) -> f64 {
        let shown: usize = self.casts.iter().map(|cast| cast.agents.len()).sum();
        if self.casts[cast].size <= 3 {
            8.0
        } else {
            (65.0 / (shown as f64).sqrt()).clamp(1.0, 6.0)
        }
    }

    fn dots(
        &self,
        chart: &mut Chart,
        points: impl Iterator<Item = PlotPoint>,
        radius: f64,
        style: ShapeStyle,
    ) -> Drawn {
        chart
            .draw_series(
                points
                    .filter(|(x, y)| (x + y).abs() < 1e150)
                    .map(|point| Circle::new(point, units(radius), style)),
            )
            .map(drop)
    }

    pub fn draw_agents(&self, chart: &mut Chart, places: &Places) -> Drawn {
        for cast in self.by_size() {
            self.dots(
                chart,
                places[cast].iter().map(|&place| self.absolute(place)),
                self.radius(cast),
                style::series(cast).filled(),
            )?;
        }
        Ok(())
    }

    /// A path ends in a dot. In a group of a few it is bold, and starts at a ring.
    pub fn draw_paths(&self, area: &PlotArea, model: &Compiled, title: Option<&str>) -> Drawn {
        let extents = self.extents();
        let mut chart = self.stage(
            area,
            (model, self.all_frames().last().map_or(0, |frame| frame.shut)),
            title,
            extents,
        )?;
        // An agent that leaves at one side and comes back at the other has not crossed the world.
        let is_step = |a: &PlotPoint, b: &PlotPoint| {
            (a.0 - b.0).abs() < 0.6 * extents[0].width()
                && (a.1 - b.1).abs() < 0.6 * extents[1].width()
                || self.frames.len() < 8
        };
        for cast in self.by_size() {
            let colour = style::series(cast);
            let is_lone = self.casts[cast].size <= 3;
            let radius = self.radius(cast);
            let path = |agent: usize| {
                let mut points = Vec::new();
                let mut serial = None;
                for frame in self.all_frames() {
                    // The path of one who has left does not lead on to the next who enters.
                    let own = frame.serials[cast].get(agent);
                    points.extend(
                        (std::mem::replace(&mut serial, own) != own)
                            .then_some((f64::NAN, f64::NAN)),
                    );
                    points.push(self.absolute(frame.places[cast][agent]));
                }
                points
            };
            let paths: Vec<_> = (0..self.casts[cast].agents.len()).map(path).collect();
            for path in paths.iter().flat_map(|path| path.chunk_by(is_step)) {
                polyline(
                    &mut chart,
                    path,
                    if is_lone {
                        stroke(colour, 3.4)
                    } else {
                        stroke(tint(colour, 0.75).mix(0.6), 1.4)
                    },
                )?;
            }
            let starts = || {
                paths
                    .iter()
                    .filter(|_| is_lone)
                    .filter_map(|path| path.iter().copied().find(|point| !point.0.is_nan()))
            };
            self.dots(&mut chart, starts(), radius - 1.0, WHITE.filled())?;
            self.dots(&mut chart, starts(), radius - 1.0, stroke(colour, 2.6))?;
            self.dots(
                &mut chart,
                paths.iter().filter_map(|path| path.last().copied()),
                radius.min(if is_lone { 8.0 } else { 4.5 }),
                colour.filled(),
            )?;
        }
        site::draw_names(&mut chart, model)
    }
}
