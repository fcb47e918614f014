//! The questions that code asks of the model's [`Site`], and their one definition.

use super::{Binary, Graph, Term};
use crate::numerics::floor::{Point, Shut, Site, lone_place};

/// Comments list the operands. `shut` has a bit for each door that is shut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SiteOp {
    /// `ax, ay, bx, by, shut`: 1 if no wall lies between the points.
    Visible,
    /// `x, y, reach, shut`: the index of the closest wall, or -1 if none is within reach.
    Nearest,
    /// `ax, ay, bx, by, shut`: 1 if a move from one point ends at the other.
    IsFree,
    /// The same operands: a coordinate of the place where the move ends.
    SlideX,
    SlideY,
    /// `x, y, area`.
    Inside,
    /// `x, y, area, clearance, shut`: the first direction of the shortest way, as [`direction`] reads it.
    Heading,
    /// The same operands. Both give -1 if there is no way.
    Length,
    /// `x, y, goal x, goal y, clearance, shut`: as `Heading` and `Length`, to a point.
    HeadingToPoint,
    LengthToPoint,
    /// `ax, ay, bx, by, area`: a coordinate of the place where a move ends that must not leap over the area.
    StopX,
    StopY,
    /// `stream, area, spacing`: a coordinate of a random place in the area, or NaN if none was found.
    DrawX,
    DrawY,
}

/// Each operation is handed this many operands, and ignores those that it does not need.
pub const SITE_OPERANDS: usize = 6;

const NO_WAY: f64 = -1.0;
/// The heading of one who has arrived.
const NO_HEADING: f64 = 8.0;
/// Is added to a heading that points down.
const DOWNWARD: f64 = 4.0;

/// An operation gives one number, so a direction is told by where it meets the diamond `|x| + |y| = 1`.
fn heading([x, y]: [f64; 2]) -> f64 {
    let size = x.abs() + y.abs();
    // A branch here would be guessed wrong for half of a crowd.
    let downward = DOWNWARD * f64::from(u8::from(y < 0.0));
    if size == 0.0 { NO_HEADING } else { 1.0 + x / size + downward }
}

/// The unit vector of a heading, or 0 if there is none.
pub fn direction(g: &Graph, heading: Term) -> [Term; 2] {
    let is_down = g.le(DOWNWARD, heading);
    let x = g.sub(heading, g.select(is_down, DOWNWARD + 1.0, 1.0));
    let rest = g.sub(1.0, g.abs(x));
    let y = g.select(is_down, g.neg(rest), rest);
    let size = g.sqrt(g.add(g.mul(x, x), g.mul(y, y)));
    let is_none = g.or(g.lt(heading, 0.0), g.eq(heading, NO_HEADING));
    // The size is never below this, and saying so proves that the direction is never NaN.
    let size = g.max(size, 0.5);
    [x, y].map(|part| g.select(is_none, 0.0, g.div(part, size)))
}

/// The uniform draws of a stream, one after another.
pub fn draws(stream: f64) -> impl FnMut() -> f64 {
    let mut count = -1.0;
    move || {
        count += 1.0;
        Binary::Random.apply((stream, count))
    }
}

fn drawn_place(site: &Site, stream: f64, symbol: f64, spacing: f64) -> Point {
    let area = site.plan.area(symbol);
    let place = area.and_then(|area| lone_place(site, area, spacing, &mut draws(stream)));
    place.unwrap_or([f64::NAN; 2])
}

impl SiteOp {
    /// How many of the operands it needs.
    #[inline(always)]
    pub fn arity(self) -> usize {
        match self {
            Self::Inside | Self::DrawX | Self::DrawY => 3,
            Self::Nearest => 4,
            Self::HeadingToPoint | Self::LengthToPoint => 6,
            _ => 5,
        }
    }

    /// Does `work` with the operation as a constant, so that a loop in it tests for no other.
    #[inline(always)]
    pub fn specialized(self, work: impl Fn(Self)) {
        match self {
            Self::Nearest => work(Self::Nearest),
            Self::IsFree => work(Self::IsFree),
            Self::Inside => work(Self::Inside),
            Self::Heading => work(Self::Heading),
            rare => work(rare),
        }
    }

    #[inline(always)]
    pub fn apply(self, site: &Site, operands: [f64; SITE_OPERANDS]) -> f64 {
        let [x, y, third, fourth, fifth, sixth] = operands;
        let point = [x, y];
        let other = [third, fourth];
        let shut = fifth as i64 as Shut;
        match self {
            Self::Nearest => match site.nearest(point, third, fourth as Shut) {
                Some(wall) => wall as f64,
                None if third.is_finite() => -1.0,
                None => 0.0,
            },
            Self::Visible if (x + y + third + fourth).is_nan() => f64::NAN,
            Self::Visible => site.is_visible(point, other, shut).into(),
            Self::IsFree => site.is_free(point, other, shut).into(),
            Self::SlideX => site.slide(point, other, shut)[0],
            Self::SlideY => site.slide(point, other, shut)[1],
            Self::StopX => site.stop_in(point, other, fifth)[0],
            Self::StopY => site.stop_in(point, other, fifth)[1],
            Self::DrawX => drawn_place(site, x, y, third)[0],
            Self::DrawY => drawn_place(site, x, y, third)[1],
            _ if !(x + y).is_finite() => f64::NAN,
            // A closure here may not be inlined, which slows a crowd by a tenth.
            Self::Inside => match site.plan.area(third) {
                Some(area) => area.contains(point).into(),
                None => 0.0,
            },
            Self::Heading => match site.waypoint(point, third, fourth, shut) {
                Some(next) => heading([next[0] - x, next[1] - y]),
                None => NO_WAY,
            },
            Self::Length => site.route_length(point, third, fourth, shut).unwrap_or(NO_WAY),
            _ if !(third + fourth).is_finite() => f64::NAN,
            Self::HeadingToPoint | Self::LengthToPoint => {
                match site.way_to(point, other, fifth, sixth as Shut) {
                    Some(way) if self == Self::LengthToPoint => way.length,
                    Some(way) => heading([way.next[0] - x, way.next[1] - y]),
                    None => NO_WAY,
                }
            }
        }
    }
}
