//! Cuts walls where they meet, so that no two cross or overlap, as a triangulation needs.

use rustc_hash::FxHashMap;

use super::plane::{
    Point, Wall, add, between, bounds, closest_share, gap, hair, minus, side, square_distance,
};
use super::walls::Walls;

/// A cut moves a wall by its rounding, which may make it meet another.
const MOST_ROUNDS: usize = 6;

/// Makes points that lie within a hair of each other one point.
struct Junctions {
    hair: f64,
    cells: FxHashMap<[i64; 2], Point>,
}

impl Junctions {
    fn snapped(&mut self, point: Point) -> Point {
        let [x, y] = point.map(|part| (part / self.hair).floor() as i64);
        let mut near = (-1..=1).flat_map(|across| (-1..=1).map(move |up| [x + across, y + up]));
        near.find_map(|cell| self.cells.get(&cell).copied())
            .unwrap_or_else(|| *self.cells.entry([x, y]).or_insert(point))
    }
}

/// Where two walls cross, if they do.
pub fn crossing(wall @ [a, b]: Wall, [p, q]: Wall) -> Option<Point> {
    let before = side(p, q, a);
    let after = side(p, q, b);
    (before * after < 0.0 && side(a, b, p) * side(a, b, q) < 0.0)
        .then(|| between(wall, before / (before - after)))
}

pub fn noded(walls: &[Wall]) -> Vec<Wall> {
    let hair = hair(bounds(walls.iter().flatten().copied()));
    let mut junctions = Junctions { hair: hair / 4.0, cells: FxHashMap::default() };
    let mut walls = walls.to_vec();
    let touches = |wall: Wall, point: Point| square_distance(wall, point) <= hair * hair;
    for _ in 0..MOST_ROUNDS {
        let index = Walls::thin(walls.iter().copied());
        let mut pieces = Vec::new();
        let mut is_cut = false;
        for &wall in &walls {
            let mut cuts = wall.to_vec();
            let [low, high] = bounds(wall);
            index.each_within([minus(low, [hair; 2]), add(high, [hair; 2])], |other| {
                cuts.extend(other.into_iter().filter(|&end| touches(wall, end)));
                if !other.iter().any(|&end| touches(wall, end))
                    && !wall.iter().any(|&end| touches(other, end))
                {
                    // Both walls must get the very same point.
                    cuts.extend(if wall < other {
                        crossing(wall, other)
                    } else {
                        crossing(other, wall)
                    });
                }
            });
            cuts.iter_mut().for_each(|cut| *cut = junctions.snapped(*cut));
            cuts.sort_by(|&a, &b| {
                (closest_share(wall, a), gap(wall[0], a))
                    .partial_cmp(&(closest_share(wall, b), gap(wall[0], b)))
                    .expect("all places are finite")
            });
            cuts.dedup();
            is_cut |= cuts.len() > 2;
            pieces.extend(cuts.windows(2).map(|ends| {
                if ends[0] < ends[1] { [ends[0], ends[1]] } else { [ends[1], ends[0]] }
            }));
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
