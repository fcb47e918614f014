//! Leads an arrow from a named node of a tree to each node that reads it. It goes round the tree on
//! the nearer side, and reaches a card that others hide from there by a lane under their row.

use plotters::style::RGBColor;

use super::scene::{Primitive, Scene};
use super::sketch::Sketch;
use crate::tools::view::axes::PlotPoint;
use crate::tools::view::style;

const LANE: f64 = 9.0;
/// From the tree to the nearest link that passes it.
const CLEARANCE: f64 = 26.0;

pub fn colour() -> RGBColor {
    style::series(0)
}

/// Where a link meets a card: in a lane under its row, or else at its side.
struct End {
    card: usize,
    lane: Option<usize>,
}

/// The links from one named node, which share their way.
struct Bundle {
    /// The named node, then its readers.
    ends: Vec<End>,
    /// 1 on the right of the tree, and -1 on its left.
    side: f64,
    x: f64,
}

pub struct Links<'a> {
    sketch: &'a Sketch,
    x: &'a [f64],
    bundles: Vec<Bundle>,
    /// How many lanes each row has under it.
    lanes: Vec<usize>,
}

impl<'a> Links<'a> {
    /// `x` is the middle of each card, and `rows` the left and the right of each row.
    pub fn new(sketch: &'a Sketch, x: &'a [f64], depths: &[usize], rows: &[(f64, f64)]) -> Self {
        let mut links = Self { sketch, x, bundles: Vec::new(), lanes: vec![0; rows.len()] };
        // Of each row, the links that pass it included.
        let mut reaches = rows.to_vec();
        let mut bundles: Vec<Vec<_>> = (sketch.links.chunk_by(|a, b| a.0 == b.0))
            .map(|own| [own[0].0].into_iter().chain(own.iter().map(|link| link.1)).collect())
            .collect();
        let span = |cards: &[usize]| {
            let depths = cards.iter().map(|&card| depths[card]);
            depths.clone().min().unwrap_or(0)..=depths.max().unwrap_or(0)
        };
        // Short links go inside long ones.
        bundles.sort_by_key(|cards| span(cards).count());
        let mut taken = rustc_hash::FxHashSet::default();
        for cards in bundles {
            let passed = &mut reaches[span(&cards)];
            let left = passed.iter().map(|row| row.0).fold(f64::MAX, f64::min) - CLEARANCE;
            let right = passed.iter().map(|row| row.1).fold(f64::MIN, f64::max) + CLEARANCE;
            let detour = |to: f64| cards.iter().map(|&card| (to - x[card]).abs()).sum::<f64>();
            let is_right = detour(right) <= detour(left) + 1.0;
            let (side, way) = if is_right { (1.0, right) } else { (-1.0, left) };
            let edge = way - side * (CLEARANCE - 1.5 * LANE);
            passed.iter_mut().for_each(|row| *row = (row.0.min(edge), row.1.max(edge)));
            // With all its ends in one row, a link need not go round.
            let is_level = passed.len() == 1;
            let mut own_lanes = rustc_hash::FxHashMap::default();
            let end = |&card: &usize| {
                let depth = depths[card];
                let half = sketch.cards[card].width() / 2.0;
                let outermost = if is_right { rows[depth].1 } else { rows[depth].0 };
                let is_open = (x[card] + side * half - outermost).abs() < 1.0;
                let is_direct = is_open && !is_level && taken.insert((card, is_right));
                let lane = (!is_direct).then(|| {
                    *own_lanes.entry(depth).or_insert_with(|| {
                        links.lanes[depth] += 1;
                        links.lanes[depth]
                    })
                });
                End { card, lane }
            };
            let ends = cards.iter().map(end).collect();
            links.bundles.push(Bundle { ends, side, x: way });
        }
        links
    }

    /// The room that the links need under a row.
    pub fn room(&self, depth: usize) -> f64 {
        self.lanes[depth] as f64 * LANE
    }

    /// The way from a card to where its link passes the tree. `floor` is the bottom of its row.
    fn way_out(&self, bundle: &Bundle, end: &End, top: f64, floor: f64) -> Vec<PlotPoint> {
        let card = &self.sketch.cards[end.card];
        let x = self.x[end.card];
        let half = card.width() / 2.0;
        let Some(lane) = end.lane else {
            let y = top + card.height() / 2.0;
            return vec![(x + bundle.side * half, y), (bundle.x, y)];
        };
        // Beside the wire to its children, and the deeper lanes nearer to that.
        let x = x + bundle.side * (half - 6.0 - LANE * lane as f64).max(LANE);
        let y = floor + 7.0 + LANE * lane as f64;
        vec![(x, top + card.height()), (x, y), (bundle.x, y)]
    }

    /// `tops` and `floors` are the top and the bottom of each card's row.
    pub fn draw(&self, scene: &mut Scene, tops: &[f64], floors: &[f64]) {
        for bundle in &self.bundles {
            let mut ways = (bundle.ends.iter())
                .map(|end| self.way_out(bundle, end, tops[end.card], floors[end.card]));
            let Some(out) = ways.next() else { continue };
            for back in ways {
                let shared = usize::from(out.last() == back.last());
                let out = &out[..out.len() - shared];
                let back = &back[..back.len() - shared];
                let points = out.iter().chain(back.iter().rev()).copied();
                scene.arrow(Primitive::polyline(points, colour(), 1.4).dashed());
            }
        }
    }
}
