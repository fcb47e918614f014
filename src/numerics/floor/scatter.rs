//! Finds first places for agents: at random, apart from each other, and clear of walls.
//!
//! Random darts fill about three fifths of what a honeycomb does. A denser crowd stands on a honeycomb.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::plane::{Point, Wall, bounds, gap};
use super::walls::Shut;
use super::{Area, Site};

/// Darts are given up after this many misses in a row.
const MOST_MISSES: usize = 3000;
/// The most places of a honeycomb that are looked at.
const LARGEST_HONEYCOMB: f64 = 2e7;
const ROW_HEIGHT: f64 = 0.866_025_403_784_438_7;

/// The places that have been given out, each with its spacing.
#[derive(Default)]
pub struct Scatterer {
    placed: Vec<(Point, f64)>,
}

/// The places near a point.
#[derive(Clone)]
struct Taken {
    width: f64,
    cells: FxHashMap<[i64; 2], SmallVec<[(Point, f64); 1]>>,
}

impl Taken {
    fn cell(&self, point: Point) -> [i64; 2] {
        point.map(|part| (part / self.width).floor() as i64)
    }

    fn add(&mut self, point: Point, spacing: f64) {
        self.cells.entry(self.cell(point)).or_default().push((point, spacing));
    }

    fn has_room(&self, point: Point, spacing: f64) -> bool {
        let [x, y] = self.cell(point);
        let is_clear = |cell| {
            self.cells.get(&cell).is_none_or(|near| {
                near.iter().all(|&(other, own)| gap(point, other) >= spacing.max(own))
            })
        };
        // The point's own cell is the likeliest to refuse it.
        [x, x - 1, x + 1]
            .into_iter()
            .all(|x| is_clear([x, y]) && is_clear([x, y - 1]) && is_clear([x, y + 1]))
    }
}

impl Scatterer {
    /// `count` places, or else how many there is room for. `uniform` draws from 0 to 1.
    pub fn scatter(
        &mut self,
        site: &Site,
        area: &Area,
        count: usize,
        spacing: f64,
        uniform: &mut dyn FnMut() -> f64,
    ) -> Result<Vec<Point>, usize> {
        let widest = self.placed.iter().fold(spacing, |widest, place| widest.max(place.1));
        let mut taken = Taken {
            width: widest.max(1e-6 * gap(area.bounds[0], area.bounds[1])),
            cells: FxHashMap::default(),
        };
        self.placed.iter().for_each(|&(point, spacing)| taken.add(point, spacing));
        let is_open = |point: Point| is_open(site, area, spacing, point);
        let around = site.plan.floor.as_ref().map_or(area.bounds, |floor| floor.bounds);
        let places = match darts(
            (boxes(site, area), area.size),
            count,
            spacing,
            taken.clone(),
            &is_open,
            uniform,
        ) {
            places if places.len() == count => places,
            places => honeycomb(
                shared(area.bounds, around),
                count,
                spacing,
                &|point| is_open(point) && taken.has_room(point, spacing),
                uniform,
            )
            .map_err(|most| most.max(places.len()))?,
        };
        self.placed.extend(places.iter().map(|&point| (point, spacing)));
        Ok(places)
    }
}

/// Whether a point lies in the area and on the floor, half of `spacing` from all walls.
fn is_open(site: &Site, area: &Area, spacing: f64, point: Point) -> bool {
    let is_off_seam = site.plan.seam().is_none_or(|(axis, ends)| {
        ends.iter().all(|end| (point[axis] - end).abs() >= spacing / 2.0)
    });
    area.contains(point)
        && site.plan.is_on_floor(point)
        && is_off_seam
        && site.nearest(point, spacing / 2.0, Shut::MAX).is_none()
}

/// The box around each of an area's polygons, as far as that may lie on the floor.
fn boxes(site: &Site, area: &Area) -> Vec<Wall> {
    let around = site.plan.floor.as_ref().map_or(area.bounds, |floor| floor.bounds);
    area.polygons.iter().map(|rings| shared(bounds(rings[0].iter().copied()), around)).collect()
}

/// One place that takes no notice of the others, unless the darts all miss.
pub fn lone_place(
    site: &Site,
    area: &Area,
    spacing: f64,
    uniform: &mut dyn FnMut() -> f64,
) -> Option<Point> {
    let taken = Taken { width: 1.0, cells: FxHashMap::default() };
    let is_open = |point: Point| is_open(site, area, spacing, point);
    darts((boxes(site, area), area.size), 1, spacing, taken, &is_open, uniform).pop()
}

/// The part of one box that lies in another. It may have no size.
fn shared([low, high]: Wall, other: Wall) -> Wall {
    [low, high].map(|corner| [0, 1].map(|axis| corner[axis].clamp(other[0][axis], other[1][axis])))
}

/// Throwing at each polygon's own box wastes few darts where the polygons lie far apart.
fn darts(
    (boxes, size): (Vec<Wall>, f64),
    count: usize,
    spacing: f64,
    mut taken: Taken,
    is_open: &dyn Fn(Point) -> bool,
    uniform: &mut dyn FnMut() -> f64,
) -> Vec<Point> {
    let mut total = 0.0;
    let sizes = boxes.iter().map(|[low, high]| {
        total += (high[0] - low[0]) * (high[1] - low[1]);
        total
    });
    let ends: Vec<_> = sizes.collect();
    let patience = MOST_MISSES * (total / size).clamp(1.0, 1000.0) as usize;
    let mut places = Vec::new();
    let mut misses = 0;
    while places.len() < count && misses < patience {
        let share = uniform() * total;
        let picked = ends.partition_point(|&end| end <= share).min(boxes.len() - 1);
        let [low, high] = boxes[picked];
        let point = [0, 1].map(|axis| low[axis] + uniform() * (high[axis] - low[axis]));
        // Where boxes overlap, only the first counts, so that all places are as likely.
        let holds = |[low, high]: &[Point; 2]| {
            (0..2).all(|axis| (low[axis]..=high[axis]).contains(&point[axis]))
        };
        misses += 1;
        if taken.has_room(point, spacing) && is_open(point) && !boxes[..picked].iter().any(holds) {
            taken.add(point, spacing);
            places.push(point);
            misses = 0;
        }
    }
    places
}

/// Takes the widest honeycomb that has places enough, and leaves some of those out at random.
fn honeycomb(
    [low, high]: Wall,
    count: usize,
    spacing: f64,
    is_free: &dyn Fn(Point) -> bool,
    uniform: &mut dyn FnMut() -> f64,
) -> Result<Vec<Point>, usize> {
    let comb = |pitch: f64| {
        let columns = (high[0] - low[0]) / pitch + 1.0;
        let rows = (high[1] - low[1]) / (pitch * ROW_HEIGHT) + 1.0;
        let rows = if columns * rows <= LARGEST_HONEYCOMB { rows as usize } else { 0 };
        let first = low.map(|end| end + 0.500_001 * spacing);
        let place = move |row: usize, column: usize| {
            [
                first[0] + pitch * (column as f64 + (row % 2) as f64 / 2.0),
                first[1] + pitch * ROW_HEIGHT * row as f64,
            ]
        };
        (0..rows)
            .flat_map(|row| (0..columns as usize).map(move |column| place(row, column)))
            .filter(|&point| is_free(point))
            .collect::<Vec<_>>()
    };
    let mut tight = spacing * (1.0 + 1e-9);
    let mut wide = 1.5 * spacing;
    let mut places = comb(tight);
    if places.len() < count {
        return Err(places.len());
    }
    for _ in 0..8 {
        match comb(tight.midpoint(wide)) {
            wider if wider.len() >= count => (tight, places) = (tight.midpoint(wide), wider),
            _ => wide = tight.midpoint(wide),
        }
    }
    for at in 0..count {
        let other = at + (uniform() * (places.len() - at) as f64) as usize;
        places.swap(at, other);
    }
    places.truncate(count);
    Ok(places)
}
