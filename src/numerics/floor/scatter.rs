//! Finds first places for agents: at random, apart from each other, and clear of walls.
//!
//! Random darts fill about three fifths of what a honeycomb does. A denser crowd stands on a honeycomb.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::plane::{Point, Wall, clamped, gap};
use super::walls::Shut;
use super::{Area, Site};

/// Darts are given up after this many misses in a row.
const MOST_MISSES: usize = 3000;
/// A thin area in a large box gets more, up to this many times as many.
const MOST_PATIENCE: f64 = 1000.0;
/// The cells of [`Taken`] are at least this share of the area wide, even with no spacing.
const FINEST_CELL: f64 = 1e-6;
/// The most places of a honeycomb that are looked at.
const LARGEST_HONEYCOMB: f64 = 2e7;
/// The height of an equilateral triangle whose sides are 1.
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
            width: widest.max(FINEST_CELL * gap(area.bounds[0], area.bounds[1])),
            cells: FxHashMap::default(),
        };
        for &(point, spacing) in &self.placed {
            taken.add(point, spacing);
        }
        let mut places = darts(site, area, count, spacing, taken.clone(), uniform);
        if places.len() < count {
            let is_free =
                |point| is_open(site, area, spacing, point) && taken.has_room(point, spacing);
            places = honeycomb(on_floor(site, area.bounds), count, spacing, &is_free, uniform)
                .map_err(|most| most.max(places.len()))?;
        }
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

/// The part of a box that may lie on the floor. It may have no size.
fn on_floor(site: &Site, corners: Wall) -> Wall {
    match &site.plan.floor {
        Some(floor) => corners.map(|corner| clamped(corner, floor.bounds)),
        None => corners,
    }
}

/// One place that takes no notice of the others, unless the darts all miss.
pub fn lone_place(
    site: &Site,
    area: &Area,
    spacing: f64,
    uniform: &mut dyn FnMut() -> f64,
) -> Option<Point> {
    let taken = Taken { width: 1.0, cells: FxHashMap::default() };
    darts(site, area, 1, spacing, taken, uniform).pop()
}

/// Rejection sampling. Throwing at each polygon's own box wastes few darts where those lie far apart.
fn darts(
    site: &Site,
    area: &Area,
    count: usize,
    spacing: f64,
    mut taken: Taken,
    uniform: &mut dyn FnMut() -> f64,
) -> Vec<Point> {
    let boxes: Vec<_> = area.boxes().map(|corners| on_floor(site, corners)).collect();
    let mut total = 0.0;
    let mut ends = Vec::new();
    for [low, high] in &boxes {
        total += (high[0] - low[0]) * (high[1] - low[1]);
        ends.push(total);
    }
    let patience = MOST_MISSES * (total / area.size).clamp(1.0, MOST_PATIENCE) as usize;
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
        if taken.has_room(point, spacing)
            && is_open(site, area, spacing, point)
            && !boxes[..picked].iter().any(holds)
        {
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
    /// Rounding must not bring places nearer than the spacing, to each other or to a wall.
    const TIGHTEST: f64 = 1.0 + 1e-9;
    const FROM_THE_EDGE: f64 = 0.500_001;
    /// Darts would have managed a crowd that fits a wider one.
    const WIDEST: f64 = 1.5;
    const BISECTIONS: usize = 8;

    let comb = |pitch: f64| {
        let columns = (high[0] - low[0]) / pitch + 1.0;
        let rows = (high[1] - low[1]) / (pitch * ROW_HEIGHT) + 1.0;
        let rows = if columns * rows <= LARGEST_HONEYCOMB { rows as usize } else { 0 };
        let first = low.map(|end| end + FROM_THE_EDGE * spacing);
        let mut places = Vec::new();
        for row in 0..rows {
            for column in 0..columns as usize {
                let x = first[0] + pitch * (column as f64 + (row % 2) as f64 / 2.0);
                let y = first[1] + pitch * ROW_HEIGHT * row as f64;
                if is_free([x, y]) {
                    places.push([x, y]);
                }
            }
        }
        places
    };
    let mut tight = TIGHTEST * spacing;
    let mut wide = WIDEST * spacing;
    let mut places = comb(tight);
    if places.len() < count {
        return Err(places.len());
    }
    for _ in 0..BISECTIONS {
        let pitch = tight.midpoint(wide);
        let wider = comb(pitch);
        if wider.len() >= count {
            tight = pitch;
            places = wider;
        } else {
            wide = pitch;
        }
    }
    // The first steps of Fisher and Yates's shuffle.
    for at in 0..count {
        let other = at + (uniform() * (places.len() - at) as f64) as usize;
        places.swap(at, other);
    }
    places.truncate(count);
    Ok(places)
}
