//! How dense a crowd is at each place, on average over the rows.

use rustc_hash::FxHashMap;

use super::axes::{Frame, Legend};
use super::scene::{Paint, Point, Rect, Scene};
use super::site;
use super::style::{Colour, PURPLE};
use super::ticks::Extent;
use crate::foundation::syntax::number::rounded;
use crate::ir::Group;
use crate::language::design::owner_index;
use crate::numerics::floor::Shut;
use crate::runtime::sim::{Compiled, Run};

/// A cell is this wide, unless the site would then have more than `MOST_ACROSS` along a side.
const CELL: f64 = 0.5;
const MOST_ACROSS: f64 = 150.0;
/// Beyond this many, cells are merged by fours.
const MOST_CELLS: usize = 60_000;

/// What a map shows.
#[derive(serde::Serialize)]
pub struct DensityCells {
    title: String,
    legend: Legend,
    /// Two opposite corners of each, and its colour.
    cells: Vec<([Point; 2], Colour)>,
}

#[derive(Clone)]
pub struct DensityMap {
    groups: Vec<Group>,
    from: f64,
    cell: f64,
    /// For each cell, the agents that were in it, summed over the rows.
    counts: FxHashMap<[i32; 2], u64>,
    rows: u64,
    shut: Shut,
    site: Vec<Point>,
}

impl DensityMap {
    pub fn new(model: &Compiled, is_wanted: impl Fn(&str) -> bool, from: f64) -> Self {
        let groups = model.design.levels().flatten();
        let mut map = Self {
            groups: groups.filter(|&group| is_wanted(model.design.group_name(group))).collect(),
            from,
            cell: CELL,
            counts: FxHashMap::default(),
            rows: 0,
            shut: 0,
            site: site::corners(model),
        };
        let [x, y] = map.extents();
        map.cell = (x.width().max(y.width()) / MOST_ACROSS / CELL).ceil().max(1.0) * CELL;
        map
    }

    pub fn row(&mut self, run: &Run) {
        // A run that ends early still shows its last row.
        if run.time() < self.from && !(run.is_finished() && self.rows == 0) {
            return;
        }
        self.rows += 1;
        self.shut = run.shut_doors();
        for &group in &self.groups {
            let observables = &run.model.outputs.observables[owner_index(Some(group))];
            let Some(place) = observables.place else { continue };
            for agent in 0..run.model.program.size(Some(group)) {
                if run.is_active(observables, agent) {
                    let cell = place.map(|axis| (run.get(axis, agent) / self.cell).floor() as i32);
                    *self.counts.entry(cell).or_default() += 1;
                }
            }
        }
        while self.counts.len() > MOST_CELLS {
            self.cell *= 2.0;
            for (cell, count) in std::mem::take(&mut self.counts) {
                *self.counts.entry(cell.map(|at| at.div_euclid(2))).or_default() += count;
            }
        }
    }

    /// Two opposite corners of a cell.
    fn corners(&self, cell: [i32; 2]) -> [Point; 2] {
        let [x, y] = cell.map(|at| f64::from(at) * self.cell);
        [(x, y), (x + self.cell, y + self.cell)]
    }

    pub fn extents(&self) -> [Extent; 2] {
        let corners = self.counts.keys().flat_map(|&cell| self.corners(cell));
        let extents = Extent::of_points(corners.chain(self.site.iter().copied()));
        extents.map(|extent| extent.padded(0.04))
    }

    pub fn cells(&self, title: Option<&str>) -> DensityCells {
        let most = self.counts.values().copied().max().unwrap_or(1) as f64;
        let greatest_density = most / self.rows.max(1) as f64 / (self.cell * self.cell);
        let entry = |share: f64| (rounded(share * greatest_density, 2), PURPLE.tint(share));
        let mut counts: Vec<_> = self.counts.iter().collect();
        counts.sort();
        let cell = |(&cell, &count): (&[i32; 2], &u64)| {
            (self.corners(cell), PURPLE.tint(count as f64 / most))
        };
        DensityCells {
            title: title.unwrap_or("mean density, per m²").to_owned(),
            legend: [0.25, 0.5, 1.0].map(entry).into(),
            cells: counts.into_iter().map(cell).collect(),
        }
    }

    pub fn draw(&self, scene: &mut Scene, area: Rect, model: &Compiled, title: Option<&str>) {
        let DensityCells { title, legend, cells } = self.cells(title);
        let mut axes = Frame::of_world(Some(&title), legend, self.extents()).draw(scene, area);
        site::draw_floor(&mut axes, model);
        for ([a, b], colour) in cells {
            // The edge hides the seam between two cells.
            axes.rect(a, b, Paint::fill(colour).with_edge(colour, 0.6));
        }
        site::draw_areas(&mut axes, model, false);
        site::draw_walls(&mut axes, model, self.shut);
    }
}
