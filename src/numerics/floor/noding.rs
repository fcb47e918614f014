//! Cuts walls where they meet, so that no two cross or overlap, as a triangulation needs.

use rustc_hash::FxHashMap;

use super::plane::{
    Point, Wall, between, bounds, closest_share, gap, side, square_distance, tolerance, widened,
};
use super::walls::Walls;

/// A cut moves a wall by its rounding, which may make it meet another.
const MOST_ROUNDS: usize = 6;

/// Makes points that lie within the tolerance of each other one point.
struct Junctions {
    tolerance: f64,
    cells: FxHashMap<[i64; 2], Point>,
}

impl Junctions {
    fn snapped(&mut self, point: Point) -> Point {
        let [x, y] = point.map(|part| (part / self.tolerance).floor() as i64);
        for across in -1..=1 {
            for up in -1..=1 {
                if let Some(&junction) = self.cells.get(&[x + across, y + up]) {
                    return junction;
                }
            }
        }
        self.cells.insert([x, y], point);
        point
    }
}

/// Where two walls cross, if they do.
pub fn crossing(wall @ [a, b]: Wall, [p, q]: Wall) -> Option<Point> {
    let before = side(p, q, a);
    let after = side(p, q, b);
    let crosses = before * after < 0.0 && side(a, b, p) * side(a, b, q) < 0.0;
    if crosses { Some(between(wall, before / (before - after))) } else { None }
}

/// A wall's ends, and the points at which the others touch or cross it.
fn cuts(wall: Wall, others: &Walls, tolerance: f64) -> Vec<Point> {
    let touches = |wall: Wall, point: Point| square_distance(wall, point) <= tolerance * tolerance;
    let mut cuts = wall.to_vec();
    others.each_within(widened(bounds(wall), tolerance), |other| {
        cuts.extend(other.into_iter().filter(|&end| touches(wall, end)));
        let ends_touch = other.iter().any(|&end| touches(wall, end))
            || wall.iter().any(|&end| touches(other, end));
        if !ends_touch {
            // Both walls must get the very same point.
            cuts.extend(if wall < other { crossing(wall, other) } else { crossing(other, wall) });
        }
    });
    cuts
}

/// Iterated noding, in which points that lie within the tolerance are snapped together.
pub fn noded(walls: &[Wall]) -> Vec<Wall> {
    let tolerance = tolerance(bounds(walls.iter().flatten().copied()));
    let mut junctions = Junctions { tolerance: tolerance / 4.0, cells: FxHashMap::default() };
    let mut walls = walls.to_vec();
    for _ in 0..MOST_ROUNDS {
        let index = Walls::thin(walls.iter().copied());
        let mut pieces = Vec::new();
        let mut is_cut = false;
        for &wall in &walls {
            let mut cuts = cuts(wall, &index, tolerance);
            for cut in &mut cuts {
                *cut = junctions.snapped(*cut);
            }
            let along = |point: Point| (closest_share(wall, point), gap(wall[0], point));
            cuts.sort_by(|&a, &b| along(a).partial_cmp(&along(b)).expect("all places are finite"));
            cuts.dedup();
            is_cut |= cuts.len() > 2;
            for &[a, b] in cuts.array_windows() {
                pieces.push(if a < b { [a, b] } else { [b, a] });
            }
        }
        pieces.sort_by(|a, b| a.partial_cmp(b).expect("all places are finite"));
        pieces.dedup();
        walls = pieces;
        if !is_cut {
            break;
        }
    }
    walls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn walls_along_a_slant_share_their_pieces() {
        let walls =
            [[[0.0, 0.0], [10.0, 3.5]], [[4.5, 1.575], [1.4, 0.49]], [[2.0, 0.0], [2.0, 2.0]]];
        let pieces = noded(&walls);
        assert_eq!(pieces.len(), 6);
        assert!(pieces.iter().all(|&a| pieces.iter().all(|&b| crossing(a, b).is_none())));
    }
}
