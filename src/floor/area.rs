//! Polygons with holes, read from WKT.

use wkt::Wkt;

use super::cells::LazyCells;
use super::plane::{Point, Wall, between, bounds, dot, minus, side};
use super::walls::Walls;
use crate::diagnostic::{Diagnostic, Result};
use crate::syntax::number::brief;

/// Its corners, without the first again. The area lies to the left of it.
pub type Ring = Vec<Point>;

const MOST_CORNERS: usize = 1_000_000;
/// Beyond this a float no longer holds a place to a millimetre's thousandth.
const FURTHEST: f64 = 1e9;
const EXAMPLE: &str =
    "write it as in `POLYGON ((0 0, 4 0, 4 3, 0 3, 0 0))`, with each hole as a further ring";

pub struct Area {
    /// Each is its outline, and then its holes.
    pub polygons: Vec<Vec<Ring>>,
    pub bounds: Wall,
    pub size: f64,
    edges: Walls,
    /// 1 or 0 for a cell that lies wholly inside or outside, and otherwise 2.
    cells: LazyCells,
}

fn edges_of(ring: &[Point]) -> impl Iterator<Item = Wall> {
    (0..ring.len()).map(|at| [ring[at], ring[(at + 1) % ring.len()]])
}

/// Above 0 if the ring goes anticlockwise.
fn signed_size(ring: &[Point]) -> f64 {
    edges_of(ring).map(|[a, b]| side(ring[0], a, b)).sum::<f64>() / 2.0
}

fn spelt([x, y]: Point) -> String {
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
        if depth > 8 || (byte == b')' && depth == 0 && at + 1 < text.len()) {
            return Err(Diagnostic::plain(
                "it is more than one shape, or its brackets are nested too deep",
            )
            .hint("join several polygons as in `MULTIPOLYGON (((...)), ((...)))`"));
        }
    }
    Ok(())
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
            edges: Walls::thin(polygons.iter().flatten().flat_map(|ring| edges_of(ring))),
            polygons,
            bounds: around,
            cells: LazyCells::over(around),
        };
        area.check().map(|()| area)
    }

    pub fn edges(&self) -> impl Iterator<Item = Wall> {
        self.polygons.iter().flatten().flat_map(|ring| edges_of(ring))
    }

    /// Refuses edges that cross or run along each other, and rings that lie where they should not.
    fn check(&self) -> Result<()> {
        let hint =
            "rings may touch only at points; Shapely's `make_valid` or `union_all` mends a plan";
        for (number, edge @ [a, b]) in self.edges().enumerate() {
            let mut flaw = None;
            self.edges.each_along(edge, |other, [p, q]| {
                let (before, after) = (side(p, q, a), side(p, q, b));
                let along = [p, q]
                    .map(|end| dot(minus(end, a), minus(b, a)) / dot(minus(b, a), minus(b, a)));
                let (from, to) = (along[0].min(along[1]).max(0.0), along[0].max(along[1]).min(1.0));
                if before * after < 0.0 && side(a, b, p) * side(a, b, q) < 0.0 {
                    flaw = Some(format!(
                        "its edges cross at {}",
                        spelt(between(edge, before / (before - after)))
                    ));
                } else if other != number && before == 0.0 && after == 0.0 && from < to {
                    flaw = Some(format!(
                        "two of its edges run along each other at {}",
                        spelt(between(edge, from.midpoint(to)))
                    ));
                }
            });
            flaw.map_or(Ok(()), |flaw| Err(Diagnostic::plain(flaw).hint(hint)))?;
            // The area must lie just once on the left of each edge, and not on its right.
            let (middle, [x, y]) = (between(edge, 0.381_966), minus(b, a));
            let step = self.edges.least_gap / libm::hypot(x, y);
            let windings = [step, -step]
                .map(|step| self.winding([middle[0] - y * step, middle[1] + x * step]));
            if windings != [Some(1), Some(0)] {
                let flaw = "rings cross or overlap, or a hole lies outside its polygon";
                return Err(
                    Diagnostic::plain(format!("near {} its {flaw}", spelt(middle))).hint(hint)
                );
            }
        }
        Ok(())
    }

    /// How often the edges go round a point, unless it lies on one.
    fn winding(&self, point @ [x, y]: Point) -> Option<i32> {
        let mut winding = Some(0);
        self.edges.each_along([point, [self.bounds[1][0].max(x), y]], |_, [p, q]| {
            let side = side(p, q, point);
            let turn = i32::from(p[1] <= y && y < q[1] && side > 0.0)
                - i32::from(q[1] <= y && y < p[1] && side < 0.0);
            let is_on_edge = side == 0.0 && dot(minus(p, point), minus(q, point)) <= 0.0;
            winding = winding.filter(|_| !is_on_edge).map(|winding| winding + turn);
        });
        winding
    }

    /// Whether no part of it is within a distance of the point.
    pub fn is_beyond(&self, point: Point, distance: f64) -> bool {
        self.edges.distance(point) > distance && !self.contains(point)
    }

    /// Its edges count as inside.
    #[inline(always)]
    pub fn contains(&self, point: Point) -> bool {
        let Some(cell) = self.cells.cell_of(point) else { return false };
        let whole = move || {
            let middle = self.cells.place(cell, 0.5);
            if self.edges.distance(middle) > self.cells.reach() {
                u32::from(self.winding(middle) != Some(0))
            } else {
                2
            }
        };
        match self.cells.answer(cell, whole) {
            2 => self.winding(point) != Some(0),
            is_inside => is_inside == 1,
        }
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
