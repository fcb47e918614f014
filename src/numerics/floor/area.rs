//! Polygons with holes, read from WKT.

use std::sync::OnceLock;

use wkt::Wkt;

use super::cells::LazyCells;
use super::plane::{Point, Wall, add, between, bounds, dot, gap, minus, scaled, side};
use super::walls::Walls;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;

/// Its corners, without the first again. The area lies to the left of it.
pub type Ring = Vec<Point>;

const MOST_CORNERS: usize = 1_000_000;
/// Beyond this a float no longer holds a place to a millimetre's thousandth.
const FURTHEST: f64 = 1e9;
/// A collection of multipolygons needs four.
const DEEPEST_BRACKETS: i32 = 8;
const EXAMPLE: &str =
    "write it as in `POLYGON ((0 0, 4 0, 4 3, 0 3, 0 0))`, with each hole as a further ring";

pub struct Area {
    /// Each is its outline, and then its holes.
    pub polygons: Vec<Vec<Ring>>,
    pub bounds: Wall,
    pub size: f64,
    /// Its edges, for searches.
    pub(super) index: Walls,
    depth: OnceLock<f64>,
    /// Whether each cell lies `OUTSIDE`, `INSIDE` or `ON_AN_EDGE`.
    cells: LazyCells,
}

const OUTSIDE: u32 = 0;
const INSIDE: u32 = 1;
const ON_AN_EDGE: u32 = 2;

fn edges_of(ring: &[Point]) -> impl Iterator<Item = Wall> {
    (0..ring.len()).map(|at| [ring[at], ring[(at + 1) % ring.len()]])
}

/// Above 0 if the ring goes anticlockwise.
fn signed_size(ring: &[Point]) -> f64 {
    edges_of(ring).map(|[a, b]| side(ring[0], a, b)).sum::<f64>() / 2.0
}

pub(super) fn spelt([x, y]: Point) -> String {
    format!("({} {})", brief(x), brief(y))
}

fn ring_of(written: &wkt::types::LineString) -> Result<Ring> {
    let mut ring: Ring =
        written.coords().iter().map(|corner| [corner.x, corner.y].map(|part| part + 0.0)).collect();
    let refusal = |why: String| Err(Diagnostic::plain(why).hint(EXAMPLE));
    if let Some(&far) = ring.iter().find(|corner| !corner.iter().all(|part| part.abs() <= FURTHEST))
    {
        return refusal(format!("the corner {} lies beyond the limit of 1e9", spelt(far)));
    }
    if written.coords().windows(2).any(|pair| pair[0].z != pair[1].z) {
        return refusal("its corners have different heights, but a floor is flat".into());
    }
    let Some(&first) = ring.first() else { return refusal("one of its rings is empty".into()) };
    if ring.last() != Some(&first) {
        return refusal(format!("the ring that starts at {} does not end there", spelt(first)));
    }
    ring.dedup();
    ring.pop();
    if ring.len() < 3 {
        return refusal(format!(
            "the ring that starts at {} has fewer than three corners",
            spelt(first)
        ));
    }
    Ok(ring)
}

fn gather<'a>(shape: &'a Wkt, polygons: &mut Vec<&'a wkt::types::Polygon>) -> Result<()> {
    match shape {
        Wkt::Polygon(polygon) => polygons.push(polygon),
        Wkt::MultiPolygon(several) => polygons.extend(several.polygons()),
        Wkt::GeometryCollection(all) => {
            return all.geometries().iter().try_for_each(|one| gather(one, polygons));
        }
        _ => {
            return Err(
                Diagnostic::plain("it holds points or lines, which have no area").hint(EXAMPLE)
            );
        }
    }
    Ok(())
}

/// The parser takes no notice of what follows a whole shape, and recurses into each bracket.
fn check_brackets(text: &str) -> Result<()> {
    let mut depth = 0;
    for (at, byte) in text.bytes().enumerate() {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        if depth > DEEPEST_BRACKETS || (byte == b')' && depth == 0 && at + 1 < text.len()) {
            return Err(Diagnostic::plain(
                "it is more than one shape, or its brackets are nested too deep",
            )
            .hint("join several polygons as in `MULTIPOLYGON (((...)), ((...)))`"));
        }
    }
    Ok(())
}

/// The name of another format for plans that the text has, and of a Python tool that reads it.
fn other_format(text: &str) -> Option<(&'static str, &'static str)> {
    // A DXF file is pairs of a group code and a value. The code 999 stands before a comment.
    let mut lines = text.lines().map(str::trim);
    let first_pair = [lines.next()?, lines.next().unwrap_or("")];
    if matches!(first_pair, ["0", "SECTION"] | ["999", _]) || text.starts_with("AutoCAD Binary DXF")
    {
        Some(("DXF", "ezdxf"))
    } else if text.starts_with('{') && text.contains("\"type\"") {
        Some(("GeoJSON", "Shapely's `from_geojson`"))
    } else {
        None
    }
}

impl Area {
    pub fn read(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.bytes().filter(|&byte| byte == b',').count() > MOST_CORNERS {
            return Err(Diagnostic::plain("it has more than the limit of a million corners")
                .hint("simplify its outline"));
        }
        if text.starts_with("SRID=") {
            return Err(Diagnostic::plain(
                "it names a system of coordinates, which may be in degrees",
            )
            .hint("project it to metres if need be, and remove `SRID=...;`"));
        }
        if text.starts_with(['"', '\'']) {
            return Err(Diagnostic::plain("it stands in quotes").hint("remove them"));
        }
        if let Some((format, reader)) = other_format(text) {
            return Err(Diagnostic::plain(format!("it is {format}, not WKT")).hint(format!(
                "read it with {reader}, and write the walkable polygons with Shapely's `to_wkt`, in metres"
            )));
        }
        check_brackets(text)?;
        let shape: Wkt = text.parse().map_err(|why| {
            Diagnostic::plain(format!("it is not valid WKT: {why}")).hint(format!(
                "{EXAMPLE}; numbers have decimal points, and commas part the corners"
            ))
        })?;
        let mut written = Vec::new();
        gather(&shape, &mut written)?;
        let rings = |polygon: &wkt::types::Polygon| {
            polygon.rings().iter().map(ring_of).collect::<Result<Vec<_>>>()
        };
        let mut polygons = written.into_iter().map(rings).collect::<Result<Vec<_>>>()?;
        polygons.retain(|rings| !rings.is_empty());
        if polygons.is_empty() {
            return Err(Diagnostic::plain("it is empty").hint(EXAMPLE));
        }
        for (at, ring) in polygons.iter_mut().flat_map(|rings| rings.iter_mut().enumerate()) {
            if (signed_size(ring) < 0.0) == (at == 0) {
                ring.reverse();
            }
        }
        let around = bounds(polygons.iter().flatten().flatten().copied());
        let area = Self {
            size: polygons.iter().flatten().map(|ring| signed_size(ring)).sum(),
            depth: OnceLock::new(),
            index: Walls::thin(polygons.iter().flatten().flat_map(|ring| edges_of(ring))),
            polygons,
            bounds: around,
            cells: LazyCells::over(around),
        };
        super::validity::check(&area)?;
        Ok(area)
    }

    pub fn edges(&self) -> impl Iterator<Item = Wall> {
        self.polygons.iter().flatten().flat_map(|ring| edges_of(ring))
    }

    /// How often the edges go round a point, unless it lies on one.
    pub(super) fn winding(&self, point @ [x, y]: Point) -> Option<i32> {
        let mut winding = 0;
        let mut is_on_edge = false;
        // Sunday's method: each edge that crosses the ray to the right counts by its direction.
        self.index.each_along([point, [self.bounds[1][0].max(x), y]], |_, [p, q]| {
            let side = side(p, q, point);
            winding += i32::from(p[1] <= y && y < q[1] && side > 0.0);
            winding -= i32::from(q[1] <= y && y < p[1] && side < 0.0);
            is_on_edge |= side == 0.0 && dot(minus(p, point), minus(q, point)) <= 0.0;
        });
        if is_on_edge { None } else { Some(winding) }
    }

    /// The shares of a segment's length at which it meets an edge, in their order.
    fn meetings(&self, segment @ [a, b]: Wall) -> Vec<f64> {
        let mut shares = Vec::new();
        self.index.each_along(segment, |_, [p, q]| {
            let before = side(p, q, a);
            let after = side(p, q, b);
            if before * after < 0.0 && side(a, b, p) * side(a, b, q) <= 0.0 {
                shares.push(before / (before - after));
            }
        });
        shares.sort_by(f64::total_cmp);
        shares
    }

    /// The shortest way straight across it, from the middle of any edge.
    pub fn depth(&self) -> f64 {
        *self.depth.get_or_init(|| {
            let mut depth = gap(self.bounds[0], self.bounds[1]);
            for edge @ [a, b] in self.edges() {
                let inward = scaled([a[1] - b[1], b[0] - a[0]], 1.0 / gap(a, b));
                let middle = between(edge, 0.5);
                let ray = [self.index.tolerance, depth].map(|by| add(middle, scaled(inward, by)));
                depth *= self.meetings(ray).first().unwrap_or(&1.0);
            }
            depth
        })
    }

    /// If a move from outside leaps over the area, the middle of its first stretch within.
    pub fn leapt_over(&self, step @ [from, to]: Wall) -> Option<Point> {
        if gap(from, to) < self.depth() || self.contains(from) || self.contains(to) {
            return None;
        }
        let shares = self.meetings(step);
        let mut middles = shares.windows(2).map(|ends| between(step, ends[0].midpoint(ends[1])));
        middles.find(|&middle| self.contains(middle))
    }

    /// Whether no part of it is within a distance of the point.
    pub fn is_beyond(&self, point: Point, distance: f64) -> bool {
        self.index.distance(point) > distance && !self.contains(point)
    }

    /// Its edges count as inside.
    #[inline(always)]
    pub fn contains(&self, point: Point) -> bool {
        let Some(cell) = self.cells.cell_of(point) else { return false };
        match self.cells.answer(cell, move || self.classify(cell)) {
            ON_AN_EDGE => self.winding(point) != Some(0),
            class => class == INSIDE,
        }
    }

    fn classify(&self, cell: usize) -> u32 {
        let middle = self.cells.place(cell, 0.5);
        if self.index.distance(middle) <= self.cells.reach() {
            ON_AN_EDGE
        } else if self.winding(middle) == Some(0) {
            OUTSIDE
        } else {
            INSIDE
        }
    }

    /// The box around each of its polygons.
    pub(super) fn boxes(&self) -> impl Iterator<Item = Wall> {
        self.polygons.iter().map(|rings| bounds(rings[0].iter().copied()))
    }
}

#[cfg(test)]
mod tests {
    use super::Area;

    #[test]
    fn edges_are_inside_and_holes_are_not() {
        let area = Area::read("polygon((0 0,0 4,4 4,4 0,0 0),(1 1,3 1,2 3,1 1))").unwrap();
        assert_eq!(area.size, 14.0);
        let points = [
            [0.0, 0.0],
            [4.0, 2.0],
            [2.0, 1.0],
            [1.5, 2.0],
            [0.5, 3.0],
            [2.0, 2.0],
            [-1e-12, 2.0],
            [9.0, 0.0],
        ];
        assert_eq!(
            points.map(|point| area.contains(point)),
            [true, true, true, true, true, false, false, false]
        );
    }

    #[test]
    fn hairline_notches_and_slivers_are_valid() {
        for hole in [
            "(20 20, 30 20, 30 30, 20 30, 20 29.99998, 19.99999997 29.99999, 20 20)",
            "(30 10, 30 11, 30.00000002 10.5, 30 10)",
            "(30 0.00000001, 31 0.00000001, 31 1, 30 0.00000001)",
        ] {
            let area = Area::read(&format!("POLYGON ((0 0, 60 0, 60 60, 0 60, 0 0), {hole})"));
            assert!(area.is_ok_and(|area| area.contains([5.0, 5.0])), "{hole}");
        }
    }

    #[test]
    fn the_depth_is_that_of_the_thinnest_arm() {
        let area = Area::read("POLYGON ((0 0, 9 0, 9 0.25, 4 0.25, 4 4, 0 4, 0 0))").unwrap();
        assert!((area.depth() - 0.25).abs() < 1e-6);
    }

    #[test]
    fn a_bad_shape_is_refused_with_its_place() {
        let square = "(0 0, 4 0, 4 4, 0 4, 0 0)";
        for (text, words) in [
            ("POLYGON ((0 0, 4 4, 4 0, 0 4, 0 0))".to_owned(), "cross at (2 2)"),
            ("POLYGON ((0 0, 2 2, 4 4, 4 0, 2 2, 0 4, 0 0))".to_owned(), "cross or overlap"),
            (format!("POLYGON ({square}, (5 5, 6 5, 6 6, 5 5))"), "outside its polygon"),
            (format!("MULTIPOLYGON (({square}), ((1 1, 2 1, 2 2, 1 1)))"), "overlap"),
            (
                format!("MULTIPOLYGON (({square}), ((4 0, 8 0, 4 4, 4 0)))"),
                "along each other at (4 2)",
            ),
            (format!("POLYGON ({square}) POLYGON ({square})"), "more than one shape"),
            ("POLYGON ((0 0, 4 0, 4 4))".to_owned(), "does not end there"),
            ("POLYGON ((0 0, 4 0, 8 0, 0 0))".to_owned(), "along each other"),
            ("LINESTRING (0 0, 1 1)".to_owned(), "no area"),
            ("POLYGON EMPTY".to_owned(), "empty"),
        ] {
            let message = Area::read(&text).err().unwrap().message;
            assert!(message.contains(words), "{text}: {message}");
        }
    }
}
