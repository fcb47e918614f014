//! Points and segments in the plane.

pub type Point = [f64; 2];
pub type Wall = [Point; 2];

pub fn add(a: Point, b: Point) -> Point {
    [a[0] + b[0], a[1] + b[1]]
}

pub fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1]]
}

pub fn scaled(a: Point, by: f64) -> Point {
    [a[0] * by, a[1] * by]
}

pub fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}

pub fn square_gap(a: Point, b: Point) -> f64 {
    dot(minus(a, b), minus(a, b))
}

pub fn gap(a: Point, b: Point) -> f64 {
    square_gap(a, b).sqrt()
}

/// Above 0 if `point` is to the left of the line from `a` to `b`.
pub fn side(a: Point, b: Point, point: Point) -> f64 {
    (b[0] - a[0]) * (point[1] - a[1]) - (b[1] - a[1]) * (point[0] - a[0])
}

pub fn between([p, q]: Wall, share: f64) -> Point {
    add(p, scaled(minus(q, p), share))
}

/// How far along a segment its closest point is.
pub fn closest_share([p, q]: Wall, point: Point) -> f64 {
    let along = minus(q, p);
    if along == [0.0; 2] {
        0.0
    } else {
        (dot(minus(point, p), along) / dot(along, along)).clamp(0.0, 1.0)
    }
}

pub fn square_distance(wall @ [p, q]: Wall, point: Point) -> f64 {
    square_gap(minus(point, p), scaled(minus(q, p), closest_share(wall, point)))
}

/// The lowest and the highest corner of the box around some points.
pub fn bounds(points: impl IntoIterator<Item = Point>) -> Wall {
    let mut low = [f64::INFINITY; 2];
    let mut high = [f64::NEG_INFINITY; 2];
    for point in points {
        for axis in 0..2 {
            low[axis] = low[axis].min(point[axis]);
            high[axis] = high[axis].max(point[axis]);
        }
    }
    [low, high]
}

/// A length that is far below any detail of what lies in a box, and far above its rounding.
pub fn tolerance([low, high]: Wall) -> f64 {
    const OF_THE_SIZE: f64 = 1e-9;
    /// A plan that lies far from the origin is rounded more coarsely than its size suggests.
    const OF_THE_COORDINATES: f64 = 1e-13;
    const LEAST: f64 = 1e-30;

    let largest = low.into_iter().chain(high).fold(0.0, |most: f64, end| most.max(end.abs()));
    (OF_THE_SIZE * gap(low, high)).max(OF_THE_COORDINATES * largest).max(LEAST)
}

/// A box that reaches further on all sides.
pub fn widened([low, high]: Wall, margin: f64) -> Wall {
    [minus(low, [margin; 2]), add(high, [margin; 2])]
}

/// The point of a box that is nearest to another.
pub fn clamped(point: Point, [low, high]: Wall) -> Point {
    [0, 1].map(|axis| point[axis].clamp(low[axis], high[axis]))
}

/// Whether two boxes share a point.
#[inline]
pub fn overlap([low, high]: Wall, other: Wall) -> bool {
    let along = |axis: usize| (other[0][axis] <= high[axis]) & (other[1][axis] >= low[axis]);
    along(0) & along(1)
}
