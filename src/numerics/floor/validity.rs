//! Tells whether an area's rings make valid polygons, and if not, where they fail.
//!
//! The `geo` crate decides, with exact predicates. But it names no place, and compares each pair of
//! rings. So a quick search first looks for edges that seem flawed, and `geo` gets the rings near those.

use geo::Validation;
use rustc_hash::FxHashSet;

use super::area::{Area, Ring, spelt};
use super::plane::{Wall, between, bounds, dot, gap, minus, overlap, side, widened};
use crate::foundation::diagnostic::{Diagnostic, Result};

/// A share of an edge's length at which no other ring of a plan in round numbers touches it.
const ODD_SHARE: f64 = 0.381_966;

/// Refuses edges that cross or run along each other, and rings that lie where they should not.
pub fn check(area: &Area) -> Result<()> {
    let ring_bounds = |ring: &Ring| bounds(ring.iter().copied());
    let boxes: Vec<Vec<_>> =
        area.polygons.iter().map(|rings| rings.iter().map(ring_bounds).collect()).collect();
    let mut approved = FxHashSet::default();
    for (number, edge) in area.edges().enumerate() {
        let Some(flaw) = meeting(area, number, edge).or_else(|| misplacement(area, edge)) else {
            continue;
        };
        let near = rings_within(&boxes, widened(bounds(edge), area.index.tolerance));
        if !approved.contains(&near) && !is_valid(area, &near) {
            return Err(Diagnostic::plain(flaw).hint(
                "rings may touch only at points; Shapely's `make_valid` or `union_all` mends a plan",
            ));
        }
        approved.insert(near);
    }
    Ok(())
}

/// For each polygon, the numbers of its rings that reach into a box. A hole brings its outline along.
fn rings_within(boxes: &[Vec<Wall>], around: Wall) -> Vec<(usize, Vec<usize>)> {
    let mut found = Vec::new();
    for (polygon, boxes) in boxes.iter().enumerate() {
        let holes: Vec<_> = (1..boxes.len()).filter(|&ring| overlap(boxes[ring], around)).collect();
        if !holes.is_empty() || overlap(boxes[0], around) {
            found.push((polygon, holes));
        }
    }
    found
}

fn is_valid(area: &Area, part: &[(usize, Vec<usize>)]) -> bool {
    let polygon = |(polygon, holes): &(usize, Vec<usize>)| {
        let ring = |ring: usize| geo::LineString::from(area.polygons[*polygon][ring].clone());
        geo::Polygon::new(ring(0), holes.iter().copied().map(ring).collect())
    };
    geo::MultiPolygon::new(part.iter().map(polygon).collect()).is_valid()
}

/// Says where another edge seems to cross this one, or to run along it.
fn meeting(area: &Area, number: usize, edge @ [a, b]: Wall) -> Option<String> {
    let mut flaw = None;
    area.index.each_along(edge, |other, [p, q]| {
        let before = side(p, q, a);
        let after = side(p, q, b);
        let along =
            [p, q].map(|end| dot(minus(end, a), minus(b, a)) / dot(minus(b, a), minus(b, a)));
        let from = along[0].min(along[1]).max(0.0);
        let to = along[0].max(along[1]).min(1.0);
        if before * after < 0.0 && side(a, b, p) * side(a, b, q) < 0.0 {
            let place = spelt(between(edge, before / (before - after)));
            flaw = Some(format!("its edges cross at {place}"));
        } else if other != number && before == 0.0 && after == 0.0 && from < to {
            let place = spelt(between(edge, from.midpoint(to)));
            flaw = Some(format!("two of its edges run along each other at {place}"));
        }
    });
    flaw
}

/// The area must lie just once on the left of each edge, and not on its right.
fn misplacement(area: &Area, edge @ [a, b]: Wall) -> Option<String> {
    let middle = between(edge, ODD_SHARE);
    let [x, y] = minus(b, a);
    let step = area.index.tolerance / gap(a, b);
    let windings =
        [step, -step].map(|step| area.winding([middle[0] - y * step, middle[1] + x * step]));
    let flaw = "rings cross or overlap, or a hole lies outside its polygon";
    if windings == [Some(1), Some(0)] {
        return None;
    }
    Some(format!("near {} its {flaw}", spelt(middle)))
}
