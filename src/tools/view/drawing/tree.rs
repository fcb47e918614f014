//! Places a tree from the top down, as Reingold and Tilford do: each parent over the middle of its
//! children, and subtrees as close as their contours allow. A machine's states share a frame, with a
//! lane for each transition.

use super::cards::spread;
use super::links::Links;
use super::sketch::{Sketch, Transition, Wire};
use crate::tools::view::scene::{Paint, Path, Rect, Scene, Text, text_width};
use crate::tools::view::style::{self, INK, MUTED, PURPLE, WHITE};
use crate::tools::view::ticks::Extent;

/// The least distance between two cards side by side, and between two rows.
const GAP: f64 = 12.0;
const ROW_GAP: f64 = 34.0;
const LANE_HEIGHT: f64 = 21.0;
const LABEL_SIZE: f64 = 12.5;
const LINE_WIDTH: f64 = 1.3;
/// How far to the left of its state an arrow from nowhere starts.
const RUN_UP: f64 = 30.0;
/// The greatest distance between two arrows at one state, and the room that they leave to its corners.
const PORT_GAP: f64 = 13.0;
const CORNER_ROOM: f64 = 11.0;

/// The left and the right of a subtree at each depth, the deepest first.
#[derive(Clone, Default)]
struct Contour(Vec<Extent>);

impl Contour {
    fn shift(&mut self, by: f64) {
        for level in &mut self.0 {
            *level = Extent::new(level.min + by, level.max + by);
        }
    }

    /// How far another must move to the right, to clear this one at every depth.
    fn clearance(&self, other: &Self) -> f64 {
        let levels = self.0.iter().rev().zip(other.0.iter().rev());
        levels.map(|(own, other)| own.max + GAP - other.min).reduce(f64::max).unwrap_or(0.0)
    }

    fn merge(&mut self, mut other: Self) {
        if other.0.len() > self.0.len() {
            std::mem::swap(self, &mut other);
        }
        for (own, other) in self.0.iter_mut().rev().zip(other.0.iter().rev()) {
            *own = own.union(*other);
        }
    }
}

/// The top of the cards of one depth, and the bottom of the highest.
#[derive(Clone, Copy)]
pub struct Row {
    pub top: f64,
    pub bottom: f64,
}

/// Where an arrow meets the top of a state.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Port {
    state: usize,
    /// Orders the ports of a state from left to right, such that those of lower lanes lie outside.
    rank: i64,
    lane: usize,
    is_head: bool,
}

/// Where an arrow leaves, and where it arrives.
#[derive(Clone, Copy)]
struct Ends {
    from: f64,
    to: f64,
}

fn centred(middle: f64, width: f64) -> Extent {
    Extent::new(middle, middle).widened_by(width / 2.0)
}

/// The mark of the wire or the arrow that belongs to a marked card or label.
fn wire_mark(mark: &Option<String>) -> Option<String> {
    mark.as_ref().map(|mark| format!("{mark} wire"))
}

struct Layout<'a> {
    sketch: &'a Sketch,
    children: Vec<Vec<usize>>,
    depths: Vec<usize>,
    /// For each card, its transitions, the shortest first. Each has the lane of its position.
    transitions: Vec<Vec<&'a Transition>>,
    /// The middle of each card; while placing, from its parent's.
    x: Vec<f64>,
}

impl<'a> Layout<'a> {
    fn new(sketch: &'a Sketch) -> Self {
        let count = sketch.cards.len();
        let mut layout = Self {
            sketch,
            children: vec![Vec::new(); count],
            depths: vec![0; count],
            transitions: vec![Vec::new(); count],
            x: vec![0.0; count],
        };
        for wire in &sketch.wires {
            layout.children[wire.from].push(wire.to);
            layout.depths[wire.to] = layout.depths[wire.from] + 1;
        }
        for transition in &sketch.transitions {
            layout.transitions[transition.machine].push(transition);
        }
        for transitions in &mut layout.transitions {
            transitions.sort_by_key(|it| it.from.map_or(usize::MAX, |from| from.abs_diff(it.to)));
        }
        layout.place_across();
        layout
    }

    fn is_machine(&self, card: usize) -> bool {
        !self.transitions[card].is_empty()
    }

    fn ends(&self, transition: &Transition) -> Ends {
        let to = self.x[transition.to];
        let from = match transition.from {
            Some(from) if from != transition.to => self.x[from],
            _ => to - RUN_UP - text_width(&transition.label, LABEL_SIZE),
        };
        Ends { from, to }
    }

    fn card_extent(&self, card: usize) -> Extent {
        centred(self.x[card], self.sketch.cards[card].width())
    }

    /// The left and the right of a machine's frame.
    fn frame(&self, machine: usize) -> Extent {
        let mut frame = self.card_extent(self.children[machine][0]);
        for &state in &self.children[machine] {
            frame = frame.union(self.card_extent(state));
        }
        for transition in &self.transitions[machine] {
            let Ends { from, to } = self.ends(transition);
            let width = text_width(&transition.label, LABEL_SIZE).max((to - from).abs());
            frame = frame.union(centred(from.midpoint(to), width).widened_by(GAP));
        }
        frame.widened_by(GAP)
    }

    fn place_across(&mut self) {
        let mut contours = vec![Contour::default(); self.x.len()];
        // Children come after their parents, and so are placed first.
        for card in (0..self.x.len()).rev() {
            let mut joined = Contour::default();
            let mut shift = 0.0;
            for &child in &self.children[card] {
                let mut contour = std::mem::take(&mut contours[child]);
                shift = joined.clearance(&contour);
                contour.shift(shift);
                joined.merge(contour);
                self.x[child] = shift;
            }
            let middle = shift / 2.0;
            for &child in &self.children[card] {
                self.x[child] -= middle;
            }
            joined.shift(-middle);
            if self.is_machine(card) {
                joined.0.pop();
                joined.0.push(self.frame(card));
            }
            let mut width = self.sketch.cards[card].width();
            if card > 0 {
                width = width.max(text_width(&self.sketch.wires[card - 1].label, LABEL_SIZE));
            }
            joined.0.push(centred(0.0, width));
            contours[card] = joined;
        }
        for wire in &self.sketch.wires {
            self.x[wire.to] += self.x[wire.from];
        }
    }

    fn row_count(&self) -> usize {
        self.depths.iter().max().map_or(0, |deepest| deepest + 1)
    }

    /// The left and the right of each row.
    fn row_extents(&self) -> Vec<Extent> {
        let mut rows = vec![Extent::new(f64::MAX, f64::MIN); self.row_count()];
        for (card, &depth) in self.depths.iter().enumerate() {
            rows[depth] = rows[depth].union(self.card_extent(card));
            if self.is_machine(card) {
                rows[depth + 1] = rows[depth + 1].union(self.frame(card));
            }
        }
        rows
    }

    fn lanes_height(&self, card: usize) -> f64 {
        if self.is_machine(card) {
            (self.transitions[card].len() + 1) as f64 * LANE_HEIGHT
        } else {
            0.0
        }
    }

    /// The row of each card.
    fn place_down(&self, links: &Links) -> Vec<Row> {
        let cards = &self.sketch.cards;
        let mut room_above = vec![0.0; self.row_count()];
        let mut heights = vec![0.0; self.row_count()];
        room_above[0] = cards[0].badges_height();
        heights[0] = cards[0].height();
        for wire in &self.sketch.wires {
            let depth = self.depths[wire.to];
            let card = &cards[wire.to];
            let label = if wire.label.is_empty() { 0.0 } else { LANE_HEIGHT };
            let above =
                card.badges_height() + label + self.lanes_height(wire.from) + links.room(depth - 1);
            room_above[depth] = above.max(room_above[depth]);
            heights[depth] = card.height().max(heights[depth]);
        }
        let mut rows = Vec::new();
        let mut free_from = 0.0;
        for (above, height) in room_above.into_iter().zip(heights) {
            let top = free_from + above;
            rows.push(Row { top, bottom: top + height });
            free_from = top + height + ROW_GAP;
        }
        self.depths.iter().map(|&depth| rows[depth]).collect()
    }

    /// The ends of a machine's arrows, once those at one state are spread over its top.
    fn spread_ends(&self, machine: usize) -> Vec<Ends> {
        let transitions = &self.transitions[machine];
        let mut ends: Vec<_> = transitions.iter().map(|transition| self.ends(transition)).collect();
        let mut ports = Vec::new();
        for (lane, transition) in transitions.iter().enumerate() {
            let direction = if ends[lane].from < ends[lane].to { 1 } else { -1 };
            let rank = direction * (transitions.len() - lane) as i64;
            ports.push(Port { state: transition.to, rank: -rank, lane, is_head: true });
            if let Some(state) = transition.from {
                ports.push(Port { state, rank, lane, is_head: false });
            }
        }
        ports.sort_unstable();
        for own in ports.chunk_by(|a, b| a.state == b.state) {
            let state = own[0].state;
            let room = self.sketch.cards[state].width() - 2.0 * CORNER_ROOM;
            let step = (room / own.len() as f64).min(PORT_GAP);
            for (at, port) in own.iter().enumerate() {
                let x = self.x[state] + spread(at, own.len(), step);
                if port.is_head {
                    ends[port.lane].to = x;
                } else {
                    ends[port.lane].from = x;
                }
            }
        }
        ends
    }

    fn draw_machine(&self, scene: &mut Scene, machine: usize, rows: &[Row]) {
        let first_state = self.children[machine][0];
        let top = rows[first_state].top;
        let frame_top = top - self.lanes_height(machine);
        let x = self.x[machine];
        let bottom = rows[machine].top + self.sketch.cards[machine].height();
        scene.polyline([(x, bottom), (x, frame_top)], Paint::stroke(MUTED, LINE_WIDTH));

        let frame = self.frame(machine);
        let frame_bottom = top + self.sketch.cards[first_state].height() + GAP;
        let frame = Rect::between((frame.min, frame_top), (frame.max, frame_bottom));
        let background = PURPLE.tint(0.04);
        scene.rounded_rect(frame, 10.0, Paint::fill(background).with_edge(PURPLE.tint(0.5), 1.0));

        let transitions = &self.transitions[machine];
        let y_of = |lane: usize| top - LANE_HEIGHT * (lane as f64 + 1.0);
        for (lane, Ends { from, to }) in self.spread_ends(machine).into_iter().enumerate() {
            let y = y_of(lane);
            let mut corners = vec![(from, y), (to, y), (to, top)];
            if transitions[lane].from.is_some() {
                corners.insert(0, (from, top));
            } else {
                scene.circle((from, y), 4.0, Paint::fill(PURPLE));
            }
            scene.marked(wire_mark(&transitions[lane].mark).as_deref(), |scene| {
                scene.arrow(Path::through(corners), Paint::stroke(PURPLE, LINE_WIDTH));
            });
        }
        for (lane, transition) in transitions.iter().enumerate() {
            let Ends { from, to } = self.ends(transition);
            let at = (from.midpoint(to), y_of(lane) - 9.0);
            scene.marked(transition.mark.as_deref(), |scene| {
                scene.label(Text::new(&transition.label, at, LABEL_SIZE, INK), background);
            });
        }
    }

    fn draw_wire(&self, scene: &mut Scene, wire: &Wire, rows: &[Row], links: &Links) {
        let child = &self.sketch.cards[wire.to];
        let from = self.x[wire.from];
        let to = self.x[wire.to];
        let bottom = rows[wire.from].top + self.sketch.cards[wire.from].height();
        let turn = rows[wire.from].bottom + links.room(self.depths[wire.from]) + ROW_GAP / 2.0;
        let top = rows[wire.to].top - child.badges_height();
        let paint = match child.outcome {
            Some(outcome) => Paint::stroke(style::outcome(outcome), 2.0 * LINE_WIDTH),
            None => Paint::stroke(MUTED.tint(0.7), LINE_WIDTH),
        };
        scene.marked(wire_mark(&child.mark).as_deref(), |scene| {
            scene.polyline([(from, bottom), (from, turn), (to, turn), (to, top)], paint);
        });
        if !wire.label.is_empty() {
            scene.label(Text::new(&wire.label, (to, top - 15.0), LABEL_SIZE, INK), WHITE);
        }
    }
}

pub fn scene(sketch: &Sketch) -> Scene {
    let layout = Layout::new(sketch);
    let links = Links::new(sketch, &layout.x, &layout.depths, &layout.row_extents());
    let rows = layout.place_down(&links);
    let mut scene = Scene::default();
    for card in 0..sketch.cards.len() {
        if layout.is_machine(card) {
            layout.draw_machine(&mut scene, card, &rows);
        }
    }
    // Lit wires go on top of those that share their way.
    let mut wires: Vec<_> = sketch.wires.iter().filter(|it| !layout.is_machine(it.from)).collect();
    wires.sort_by_key(|wire| {
        sketch.cards[wire.to].outcome.map(|outcome| std::cmp::Reverse(outcome as u8))
    });
    for wire in wires {
        layout.draw_wire(&mut scene, wire, &rows, &links);
    }
    links.draw(&mut scene, &rows);
    for (at, card) in sketch.cards.iter().enumerate() {
        card.draw(&mut scene, (layout.x[at], rows[at].top));
    }
    scene
}
