//! Keeps what a picture needs of any number of rows, in bounded memory.

use super::scene::Point;
use super::ticks::{Extent, LARGEST};

/// More than a picture has pixels across.
const BUCKETS: usize = 2048;

/// The four points of some rows that decide how a line through all of them looks, if they share a
/// column of pixels. This is M4 aggregation, after Jugel and others.
#[derive(Clone, Copy)]
struct Bucket {
    first: Point,
    least: Point,
    greatest: Point,
    last: Point,
}

impl Bucket {
    fn of(point: Point) -> Self {
        Self { first: point, least: point, greatest: point, last: point }
    }

    fn followed_by(mut self, next: Self) -> Self {
        if next.least.1 < self.least.1 || self.least.1.is_nan() {
            self.least = next.least;
        }
        if next.greatest.1 > self.greatest.1 || self.greatest.1.is_nan() {
            self.greatest = next.greatest;
        }
        self.last = next.last;
        self
    }

    fn in_order(&self) -> [Point; 4] {
        if self.least.0 <= self.greatest.0 {
            [self.first, self.least, self.greatest, self.last]
        } else {
            [self.first, self.greatest, self.least, self.last]
        }
    }
}

/// A value against time.
#[derive(Clone, Default)]
pub struct TimeCurve {
    buckets: Vec<Bucket>,
    rows: u64,
    /// A bucket holds `2^doublings` rows.
    doublings: u32,
}

impl TimeCurve {
    pub fn push(&mut self, point: Point) {
        let starts_bucket = self.rows.trailing_zeros() >= self.doublings;
        self.rows += 1;
        if !starts_bucket && let Some(last) = self.buckets.last_mut() {
            *last = last.followed_by(Bucket::of(point));
            return;
        }
        if self.buckets.len() == 2 * BUCKETS {
            let pairs = self.buckets.chunks(2);
            self.buckets = pairs.map(|pair| pair[0].followed_by(pair[1])).collect();
            self.doublings += 1;
        }
        self.buckets.push(Bucket::of(point));
    }

    pub fn points(&self) -> Vec<Point> {
        let mut points: Vec<_> = self.buckets.iter().flat_map(Bucket::in_order).collect();
        points.dedup();
        points
    }
}

impl FromIterator<Point> for TimeCurve {
    fn from_iter<I: IntoIterator<Item = Point>>(points: I) -> Self {
        let mut curve = Self::default();
        for point in points {
            curve.push(point);
        }
        curve
    }
}

/// As many of these points as a picture can show.
pub fn thinned(xs: &[f64], ys: &[f64]) -> Vec<Point> {
    TimeCurve::from_iter(xs.iter().copied().zip(ys.iter().copied())).points()
}

#[derive(Clone, Copy)]
struct Change {
    time: f64,
    value: usize,
}

/// A stretch of time with one value.
pub struct Band {
    pub start: f64,
    pub end: f64,
    pub value: usize,
}

/// A value that is one of a few, kept as its changes.
#[derive(Clone, Default)]
pub struct Bands(Vec<Change>);

impl Bands {
    const MOST_IN_A_BUCKET: usize = 4;

    pub fn push(&mut self, time: f64, value: usize) {
        if self.0.last().is_some_and(|last| last.value == value) {
            return;
        }
        if self.0.len() >= 2 * (Self::MOST_IN_A_BUCKET + 1) * BUCKETS {
            self.thin(time);
        }
        self.0.push(Change { time, value });
    }

    /// Each bucket of time keeps one change to each of its values, and the one that it ends with.
    fn thin(&mut self, now: f64) {
        let bucket = |change: &Change| (change.time / now * BUCKETS as f64) as usize;
        let mut kept: Vec<Change> = Vec::new();
        for changes in self.0.chunk_by(|a, b| bucket(a) == bucket(b)) {
            let start = kept.len();
            for (at, &change) in changes.iter().enumerate() {
                let own = &kept[start..];
                let is_new = own.iter().all(|old| old.value != change.value);
                if (is_new && own.len() < Self::MOST_IN_A_BUCKET) || at + 1 == changes.len() {
                    kept.push(change);
                }
            }
        }
        self.0 = kept;
    }

    /// The last one lasts until `end`.
    pub fn bands(&self, end: f64) -> Vec<Band> {
        let ends = self.0.iter().skip(1).map(|next| next.time).chain([end]);
        let band =
            |(change, end): (&Change, f64)| Band { start: change.time, end, value: change.value };
        self.0.iter().zip(ends).map(band).collect()
    }
}

/// One value against another. Dropping rows would cut corners, so a long curve is inked into a
/// raster, whose cells double whenever the curve leaves it.
#[derive(Clone, Default)]
pub struct PhaseCurve {
    /// With a raster, only the latest.
    points: Vec<Point>,
    raster: Option<Raster>,
}

#[derive(Clone)]
struct Raster {
    corner: [f64; 2],
    cell: [f64; 2],
    is_inked: Vec<bool>,
}

impl Raster {
    const SIDE: usize = 1024;
    /// A longer line is dotted, so that a curve that leaps about takes no longer than a smooth one.
    const MOST_DOTS_ON_A_LINE: f64 = 32.0;

    fn of(points: &[Point]) -> Self {
        let extents = Extent::of_points(points.iter().copied()).map(|extent| extent.padded(0.02));
        let mut raster = Self {
            corner: extents.map(|extent| extent.min),
            cell: extents.map(|extent| extent.width() / Self::SIDE as f64),
            is_inked: vec![false; Self::SIDE * Self::SIDE],
        };
        for pair in points.windows(2) {
            raster.line(pair[0], pair[1]);
        }
        raster
    }

    /// In cells from the corner.
    fn position(&self, (x, y): Point) -> [f64; 2] {
        [(x - self.corner[0]) / self.cell[0], (y - self.corner[1]) / self.cell[1]]
    }

    /// Doubles its reach along an axis, below the old cells or above them.
    fn grow(&mut self, axis: usize, is_below: bool) {
        let new_cells_before = if is_below { Self::SIDE } else { 0 };
        let old = std::mem::replace(&mut self.is_inked, vec![false; Self::SIDE * Self::SIDE]);
        for index in (0..old.len()).filter(|&index| old[index]) {
            let mut at = [index % Self::SIDE, index / Self::SIDE];
            at[axis] = (at[axis] + new_cells_before) / 2;
            self.is_inked[at[1] * Self::SIDE + at[0]] = true;
        }
        self.corner[axis] -= self.cell[axis] * new_cells_before as f64;
        self.cell[axis] *= 2.0;
    }

    fn line(&mut self, from: Point, to: Point) {
        if ![from.0, from.1, to.0, to.1].iter().all(|value| value.abs() < LARGEST) {
            return;
        }
        for axis in 0..2 {
            while !(0.0..Self::SIDE as f64).contains(&self.position(to)[axis]) {
                self.grow(axis, self.position(to)[axis] < 0.0);
            }
        }
        let from = self.position(from);
        let to = self.position(to);
        let length = (to[0] - from[0]).abs().max((to[1] - from[1]).abs());
        let dots = length.ceil().clamp(1.0, Self::MOST_DOTS_ON_A_LINE);
        // Shifting the dots by where the line starts keeps sparse ones from lining up.
        let shift = if dots == Self::MOST_DOTS_ON_A_LINE { (from[0] * 1e3).fract() } else { 1.0 };
        for dot in 0..dots as usize {
            let share = (dot as f64 + shift) / dots;
            let cell = |axis: usize| {
                ((from[axis] + share * (to[axis] - from[axis])) as usize).min(Self::SIDE - 1)
            };
            self.is_inked[cell(1) * Self::SIDE + cell(0)] = true;
        }
    }

    /// A level stroke for each run of inked cells. A NaN parts one from the next.
    fn strokes(&self) -> Vec<Point> {
        let middle =
            |axis: usize, at: usize| self.corner[axis] + (at as f64 + 0.5) * self.cell[axis];
        let mut points = Vec::new();
        for (row, cells) in self.is_inked.chunks(Self::SIDE).enumerate() {
            let y = middle(1, row);
            let mut column = 0;
            for run in cells.chunk_by(|a, b| a == b) {
                if run[0] {
                    points.push((middle(0, column), y));
                    points.push((middle(0, column + run.len() - 1), y));
                    points.push((f64::NAN, f64::NAN));
                }
                column += run.len();
            }
        }
        points
    }
}

impl PhaseCurve {
    const MOST_POINTS: usize = 200_000;

    pub fn push(&mut self, point: Point) {
        if self.points.len() == Self::MOST_POINTS {
            self.raster = Some(Raster::of(&self.points));
            self.points = self.points.split_off(Self::MOST_POINTS - 1);
        }
        if let Some(raster) = &mut self.raster {
            raster.line(self.points[0], point);
            self.points[0] = point;
        } else {
            self.points.push(point);
        }
    }

    /// A NaN parts one stroke from the next.
    pub fn points(&self) -> Vec<Point> {
        match &self.raster {
            Some(raster) => raster.strokes(),
            None => self.points.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{BUCKETS, PhaseCurve, TimeCurve};

    #[test]
    fn thinning_keeps_a_spike_of_one_row() {
        let rows = (0..1_000_000).map(|row| (f64::from(row), f64::from(row == 777_777)));
        let points = TimeCurve::from_iter(rows).points();
        assert!(points.contains(&(777_777.0, 1.0)) && points.len() <= 8 * BUCKETS);
    }

    #[test]
    fn a_long_circle_gains_no_chords() {
        let mut curve = PhaseCurve::default();
        for row in 0..600_000 {
            curve.push((f64::from(row) * 0.01).sin_cos());
        }
        let mut radii: Vec<_> = curve.points().iter().map(|(x, y)| x.hypot(*y)).collect();
        radii.retain(|radius| !radius.is_nan());
        assert!(radii.len() > 1000 && radii.iter().all(|radius| (radius - 1.0).abs() < 0.005));
    }
}
