//! Keeps what a picture needs of any number of rows, in bounded memory.

use super::axes::{AxisExtent, PlotPoint};

/// More than a picture has pixels across.
const BUCKETS: usize = 2048;

/// A value against time: of each bucket of rows, the first, the least, the greatest and the last.
#[derive(Default)]
pub struct TimeCurve {
    buckets: Vec<[PlotPoint; 4]>,
    rows: u64,
    /// A bucket holds `2^doublings` rows.
    doublings: u32,
}

fn merged(a: [PlotPoint; 4], b: [PlotPoint; 4]) -> [PlotPoint; 4] {
    let pick =
        |old: PlotPoint, new: PlotPoint, wins: bool| if wins || old.1.is_nan() { new } else { old };
    [a[0], pick(a[1], b[1], b[1].1 < a[1].1), pick(a[2], b[2], b[2].1 > a[2].1), b[3]]
}

impl TimeCurve {
    pub fn push(&mut self, point: PlotPoint) {
        match self.buckets.last_mut() {
            Some(last) if self.rows.trailing_zeros() < self.doublings => {
                *last = merged(*last, [point; 4])
            }
            _ => {
                if self.buckets.len() == 2 * BUCKETS {
                    self.buckets =
                        self.buckets.chunks(2).map(|pair| merged(pair[0], pair[1])).collect();
                    self.doublings += 1;
                }
                self.buckets.push([point; 4]);
            }
        }
        self.rows += 1;
    }

    pub fn points(&self) -> Vec<PlotPoint> {
        let in_order = |&[first, least, greatest, last]: &[PlotPoint; 4]| {
            if least.0 <= greatest.0 {
                [first, least, greatest, last]
            } else {
                [first, greatest, least, last]
            }
        };
        let mut points: Vec<_> = self.buckets.iter().flat_map(in_order).collect();
        points.dedup();
        points
    }
}

/// A value that is one of a few: each change, with its time.
#[derive(Default)]
pub struct Bands(pub Vec<(f64, usize)>);

impl Bands {
    const MOST_IN_A_BUCKET: usize = 4;

    pub fn push(&mut self, time: f64, value: usize) {
        if self.0.last().is_some_and(|last| last.1 == value) {
            return;
        }
        if self.0.len() >= 2 * (Self::MOST_IN_A_BUCKET + 1) * BUCKETS {
            // Each bucket keeps a sight of its different values, and the one that it ends with.
            let bucket = |change: &(f64, usize)| (change.0 / time * BUCKETS as f64) as usize;
            let mut kept: Vec<(f64, usize)> = Vec::new();
            for changes in self.0.chunk_by(|a, b| bucket(a) == bucket(b)) {
                let start = kept.len();
                for (at, change) in changes.iter().enumerate() {
                    let is_new = kept.len() - start < Self::MOST_IN_A_BUCKET
                        && kept[start..].iter().all(|old| old.1 != change.1);
                    kept.extend((is_new || at + 1 == changes.len()).then_some(*change));
                }
            }
            self.0 = kept;
        }
        self.0.push((time, value));
    }

    /// The start, the end and the value of each band.
    pub fn spans(&self, end: f64) -> impl Iterator<Item = (f64, f64, usize)> {
        self.0.iter().enumerate().map(move |(at, &(start, value))| {
            (start, self.0.get(at + 1).map_or(end, |next| next.0), value)
        })
    }
}

/// One value against another. Dropping rows would cut corners, so a long curve is inked into a
/// raster, whose cells double whenever the curve leaves it.
#[derive(Default)]
pub struct PhaseCurve {
    points: Vec<PlotPoint>,
    raster: Option<Raster>,
}

struct Raster {
    corner: [f64; 2],
    cell: [f64; 2],
    is_inked: Vec<bool>,
}

impl Raster {
    const SIDE: usize = 1024;
    const MOST_DOTS_ON_A_LINE: f64 = 32.0;

    fn position(&self, (x, y): PlotPoint) -> [f64; 2] {
        [(x - self.corner[0]) / self.cell[0], (y - self.corner[1]) / self.cell[1]]
    }

    fn grow(&mut self, axis: usize, is_below: bool) {
        let old = std::mem::replace(&mut self.is_inked, vec![false; Self::SIDE * Self::SIDE]);
        for index in (0..old.len()).filter(|&index| old[index]) {
            let mut at = [index % Self::SIDE, index / Self::SIDE];
            at[axis] = (at[axis] + if is_below { Self::SIDE } else { 0 }) / 2;
            self.is_inked[at[1] * Self::SIDE + at[0]] = true;
        }
        self.corner[axis] -= if is_below { self.cell[axis] * Self::SIDE as f64 } else { 0.0 };
        self.cell[axis] *= 2.0;
    }

    fn line(&mut self, from: PlotPoint, to: PlotPoint) {
        if ![from.0, from.1, to.0, to.1].iter().all(|value| value.abs() < 1e150) {
            return;
        }
        for axis in 0..2 {
            while !(0.0..Self::SIDE as f64).contains(&self.position(to)[axis]) {
                self.grow(axis, self.position(to)[axis] < 0.0);
            }
        }
        let from = self.position(from);
        let to = self.position(to);
        let dots = (to[0] - from[0])
            .abs()
            .max((to[1] - from[1]).abs())
            .ceil()
            .clamp(1.0, Self::MOST_DOTS_ON_A_LINE);
        // Shifting the dots by where the line starts keeps sparse ones from lining up.
        let shift = if dots == Self::MOST_DOTS_ON_A_LINE { (from[0] * 1e3).fract() } else { 1.0 };
        for share in (0..dots as usize).map(|dot| (dot as f64 + shift) / dots) {
            let [x, y] = [0, 1].map(|axis| {
                ((from[axis] + share * (to[axis] - from[axis])) as usize).min(Self::SIDE - 1)
            });
            self.is_inked[y * Self::SIDE + x] = true;
        }
    }
}

impl PhaseCurve {
    const MOST_POINTS: usize = 200_000;

    pub fn push(&mut self, point: PlotPoint) {
        if self.points.len() == Self::MOST_POINTS {
            let extents = [
                AxisExtent::of(self.points.iter().map(|point| point.0)),
                AxisExtent::of(self.points.iter().map(|point| point.1)),
            ];
            let extents = extents.map(|extent| extent.padded(0.02));
            let corner = extents.map(|extent| extent.0);
            let cell = extents.map(|extent| extent.width() / Raster::SIDE as f64);
            let raster = self.raster.insert(Raster {
                corner,
                cell,
                is_inked: vec![false; Raster::SIDE * Raster::SIDE],
            });
            self.points.windows(2).for_each(|pair| raster.line(pair[0], pair[1]));
            self.points = self.points.split_off(Self::MOST_POINTS - 1);
        }
        match &mut self.raster {
            Some(raster) => raster.line(std::mem::replace(&mut self.points[0], point), point),
            None => self.points.push(point),
        }
    }

    /// A NaN parts one stroke from the next.
    pub fn points(&self) -> Vec<PlotPoint> {
        let Some(raster) = &self.raster else { return self.points.clone() };
        let at = |x: usize, y: usize| {
            (
                raster.corner[0] + (x as f64 + 0.5) * raster.cell[0],
                raster.corner[1] + (y as f64 + 0.5) * raster.cell[1],
            )
        };
        let mut points = Vec::new();
        for (y, row) in raster.is_inked.chunks(Raster::SIDE).enumerate() {
            let mut x = 0;
            for run in row.chunk_by(|a, b| a == b) {
                points.extend(
                    [at(x, y), at(x + run.len() - 1, y), (f64::NAN, f64::NAN)]
                        .into_iter()
                        .filter(|_| run[0]),
                );
                x += run.len();
            }
        }
        points
    }
}

#[cfg(test)]
mod tests {
    use super::{BUCKETS, PhaseCurve, TimeCurve};

    #[test]
    fn thinning_keeps_a_spike_of_one_row() {
        let mut curve = TimeCurve::default();
        (0..1_000_000).for_each(|row| curve.push((f64::from(row), f64::from(row == 777_777))));
        let points = curve.points();
        assert!(points.contains(&(777_777.0, 1.0)) && points.len() <= 8 * BUCKETS);
    }

    #[test]
    fn a_long_circle_gains_no_chords() {
        let mut curve = PhaseCurve::default();
        (0..600_000).map(|row| f64::from(row) * 0.01).for_each(|angle| curve.push(angle.sin_cos()));
        let radii: Vec<_> = curve
            .points()
            .iter()
            .map(|(x, y)| x.hypot(*y))
            .filter(|radius| !radius.is_nan())
            .collect();
        assert!(radii.len() > 1000 && radii.iter().all(|radius| (radius - 1.0).abs() < 0.005));
    }
}
