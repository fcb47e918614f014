//! How dense a crowd is at each place, on average over the rows.

use plotters::prelude::*;
use rustc_hash::FxHashMap;

use super::axes::{AxisExtent, Drawn, Frame, PlotArea, stroke};
use super::site;
use super::style::{self, tint};
use crate::foundation::syntax::number::rounded;
use crate::runtime::sim::{Compiled, Run};

/// A cell is this wide, unless the site would then have more than `MOST_ACROSS` along a side.
const CELL: f64 = 0.5;
const MOST_ACROSS: f64 = 150.0;
/// Beyond this many, cells are merged by fours.
const MOST_CELLS: usize = 60_000;

pub struct DensityMap {
    /// The groups, by their places among the model's observables.
    owners: Vec<usize>,
    from: f64,
    cell: f64,
    counts: FxHashMap<[i32; 2], u64>,
    rows: u64,
    shut: u64,
    site: Vec<(f64, f64)>,
}

impl DensityMap {
    pub fn new(model: &Compiled, wanted: impl Fn(&str) -> bool, from: f64) -> Self {
        let groups =
            model.design.levels().flatten().filter(|&group| wanted(model.design.group_name(group)));
        let mut map = Self {
            owners: groups.map(|group| group.0 as usize + 1).collect(),
            from,
            cell: CELL,
            counts: FxHashMap::default(),
            rows: 0,
            shut: 0,
            site: site::corners(model).collect(),
        };
        map.cell = map.extents().iter().fold(CELL, |cell, extent| {
            cell.max((extent.width() / MOST_ACROSS / CELL).ceil() * CELL)
        });
        map
    }

    pub fn row(&mut self, run: &Run) {
        if run.time() < self.from && !(run.is_finished() && self.rows == 0) {
            return;
        }
        self.rows += 1;
        self.shut = run.shut_doors();
        for &owner in &self.owners {
            let seen = &run.model.outputs.observables[owner];
            let agents = (0..run.model.program.group_sizes[owner - 1])
                .filter(|&agent| run.is_active(seen, agent));
            for (agent, place) in agents.filter_map(|agent| Some((agent, seen.place?))) {
                *self
                    .counts
                    .entry(place.map(|axis| (run.get(axis, agent) / self.cell).floor() as i32))
                    .or_default() += 1;
            }
        }
        while self.counts.len() > MOST_CELLS {
            self.cell *= 2.0;
            for (cell, count) in std::mem::take(&mut self.counts) {
                *self.counts.entry(cell.map(|at| at >> 1)).or_default() += count;
            }
        }
    }

    fn corner(&self, [x, y]: [i32; 2], share: f64) -> (f64, f64) {
        ((f64::from(x) + share) * self.cell, (f64::from(y) + share) * self.cell)
    }

    pub fn extents(&self) -> [AxisExtent; 2] {
        let points = || {
            self.counts
                .keys()
                .flat_map(|&cell| [0.0, 1.0].map(|share| self.corner(cell, share)))
                .chain(self.site.iter().copied())
        };
        [
            AxisExtent::of(points().map(|point| point.0)),
            AxisExtent::of(points().map(|point| point.1)),
        ]
        .map(|extent| extent.padded(0.04))
    }

    pub fn draw(&self, area: &PlotArea, model: &Compiled, title: Option<&str>) -> Drawn {
        let most = self.counts.values().copied().max().unwrap_or(1) as f64;
        let colour = |share: f64| tint(style::series(6), share);
        let density = |share: f64| {
            rounded(share * most / self.rows.max(1) as f64 / (self.cell * self.cell), 2)
        };
        let legend = [0.25, 0.5, 1.0].map(|share| (density(share), colour(share))).into();
        let title = Some(title.unwrap_or("mean density, per m²"));
        let mut chart = Frame::of_world(title, legend, self.extents()).draw(area)?;
        site::draw_floor(&mut chart, model)?;
        let mut cells: Vec<_> = self.counts.iter().collect();
        cells.sort();
        for (&cell, &count) in cells {
            let corners = [0.0, 1.0].map(|share| self.corner(cell, share));
            let colour = colour(count as f64 / most);
            // The edge hides the seam between two cells.
            chart.draw_series(
                [colour.filled(), stroke(colour, 0.6)].map(|style| Rectangle::new(corners, style)),
            )?;
        }
        site::draw_areas(&mut chart, model, false)?;
        site::draw_walls(&mut chart, model, self.shut)
    }
}
