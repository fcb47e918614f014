//! Leads an arrow from a named node of a tree to each node that reads it. It goes round the tree on
//! the nearer side, and reaches a card that others hide from there by a lane under their row.

use std::ops::RangeInclusive;

use rustc_hash::{FxHashMap, FxHashSet};

use super::sketch::Sketch;
use super::tree::Row;
use crate::tools::view::scene::{Paint, Path, Point, Scene};
use crate::tools::view::style::{BLUE, Colour};
use crate::tools::view::ticks::Extent;

pub const COLOUR: Colour = BLUE;
const LANE_HEIGHT: f64 = 9.0;
/// From the tree to the nearest link that passes it, and from one link to the next.
const CLEARANCE: f64 = 26.0;
const LINK_GAP: f64 = 1.5 * LANE_HEIGHT;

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
    /// Where it passes the tree.
    x: f64,
}

pub struct Links<'a> {
    sketch: &'a Sketch,
    x: &'a [f64],
    depths: &'a [usize],
    bundles: Vec<Bundle>,
    /// How many lanes each row has under it.
    lanes: Vec<usize>,
    /// The left and the right of each row, with the links that pass it.
    reaches: Vec<Extent>,
    /// The cards that have a link at their side, and whether that is the right one.
    taken_sides: FxHashSet<(usize, bool)>,
}

impl<'a> Links<'a> {
    /// `x` is the middle of each card, and `rows` the left and the right of each row.
    pub fn new(sketch: &'a Sketch, x: &'a [f64], depths: &'a [usize], rows: &[Extent]) -> Self {
        let mut links = Self {
            sketch,
            x,
            depths,
            bundles: Vec::new(),
            lanes: vec![0; rows.len()],
            reaches: rows.to_vec(),
            taken_sides: FxHashSet::default(),
        };
        let mut bundles = Vec::new();
        for own in sketch.links.chunk_by(|(a, _), (b, _)| a == b) {
            let mut cards = vec![own[0].0];
            cards.extend(own.iter().map(|&(_, reader)| reader));
            bundles.push(cards);
        }
        // Short links go inside long ones.
        bundles.sort_by_key(|cards| links.rows_passed(cards).count());
        for cards in bundles {
            links.add_bundle(&cards, rows);
        }
        links
    }

    fn rows_passed(&self, cards: &[usize]) -> RangeInclusive<usize> {
        let depths = cards.iter().map(|&card| self.depths[card]);
        depths.clone().min().unwrap_or(0)..=depths.max().unwrap_or(0)
    }

    fn add_bundle(&mut self, cards: &[usize], rows: &[Extent]) {
        let passed = self.rows_passed(cards);
        let passed = &mut self.reaches[passed];
        let around = passed.iter().copied().fold(passed[0], Extent::union).widened_by(CLEARANCE);
        let detour = |to: f64| cards.iter().map(|&card| (to - self.x[card]).abs()).sum::<f64>();
        // A tie goes to the right, whatever the rounding.
        let is_right = detour(around.max) <= detour(around.min) + 1.0;
        let side = if is_right { 1.0 } else { -1.0 };
        let x = if is_right { around.max } else { around.min };
        let edge = x - side * (CLEARANCE - LINK_GAP);
        for reach in passed.iter_mut() {
            *reach = reach.union(Extent::new(edge, edge));
        }

        // With all its ends in one row, a link need not go round.
        let is_level = passed.len() == 1;
        let mut own_lanes = FxHashMap::default();
        let mut ends = Vec::new();
        for &card in cards {
            let depth = self.depths[card];
            let card_edge = self.x[card] + side * self.sketch.cards[card].width() / 2.0;
            let row_edge = if is_right { rows[depth].max } else { rows[depth].min };
            let is_outermost = (card_edge - row_edge).abs() < 1.0;
            if is_outermost && !is_level && self.taken_sides.insert((card, is_right)) {
                ends.push(End { card, lane: None });
                continue;
            }
            let lane = *own_lanes.entry(depth).or_insert_with(|| {
                self.lanes[depth] += 1;
                self.lanes[depth]
            });
            ends.push(End { card, lane: Some(lane) });
        }
        self.bundles.push(Bundle { ends, side, x });
    }

    /// The room that the links need under a row.
    pub fn room(&self, depth: usize) -> f64 {
        self.lanes[depth] as f64 * LANE_HEIGHT
    }

    /// The way from a card to where its link passes the tree.
    fn way_out(&self, bundle: &Bundle, end: &End, row: Row) -> Vec<Point> {
        let card = &self.sketch.cards[end.card];
        let x = self.x[end.card];
        let half = card.width() / 2.0;
        let Some(lane) = end.lane else {
            let y = row.top + card.height() / 2.0;
            return vec![(x + bundle.side * half, y), (bundle.x, y)];
        };
        // It leaves beside the wire to its children, and for a deeper lane nearer to that.
        let depth = LANE_HEIGHT * lane as f64;
        let x = x + bundle.side * (half - 6.0 - depth).max(LANE_HEIGHT);
        let y = row.bottom + 7.0 + depth;
        vec![(x, row.top + card.height()), (x, y), (bundle.x, y)]
    }

    /// `rows` has the row of each card.
    pub fn draw(&self, scene: &mut Scene, rows: &[Row]) {
        for bundle in &self.bundles {
            let way = |end: &End| self.way_out(bundle, end, rows[end.card]);
            for reader in &bundle.ends[1..] {
                let mut out = way(&bundle.ends[0]);
                let mut back = way(reader);
                // Two ends in one lane meet without going out to the side.
                if out.last() == back.last() {
                    out.pop();
                    back.pop();
                }
                out.extend(back.into_iter().rev());
                scene.arrow(Path::through(out), Paint::dashed(COLOUR, 1.4));
            }
        }
    }
}
