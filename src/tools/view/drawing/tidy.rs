//! Places a tree from the top down: each parent over the middle of its children, and subtrees as
//! close as their outlines allow. A machine's states share a frame, with a lane for each arrow.

use plotters::style::WHITE;

use super::links::Links;
use super::scene::{Primitive, Scene};
use super::sketch::{MachineEdge, Sketch};
use crate::tools::view::canvas::text_width;
use crate::tools::view::style::{self, INK, MUTED, tint};

const GAP: f64 = 12.0;
const DROP: f64 = 34.0;
const LANE: f64 = 21.0;
const LABEL: f64 = 12.5;
/// How far to the left of its state an arrow from nowhere starts.
const RUN_UP: f64 = 30.0;

struct Tidy<'a> {
    sketch: &'a Sketch,
    children: Vec<Vec<usize>>,
    /// For each card, its transitions, the shortest first.
    transitions: Vec<Vec<&'a MachineEdge>>,
    /// The middle of each card; while placing, from its parent's.
    x: Vec<f64>,
}

impl Tidy<'_> {
    fn ends(&self, transition: &MachineEdge) -> (f64, f64) {
        let to = self.x[transition.to];
        let width = text_width(&transition.label, LABEL);
        match transition.from {
            Some(from) if from != transition.to => (self.x[from], to),
            _ => (to - RUN_UP - width, to),
        }
    }

    /// The left and right of a machine's frame.
    fn frame(&self, machine: usize) -> (f64, f64) {
        let states = self.children[machine]
            .iter()
            .map(|&state| (self.x[state], self.sketch.cards[state].width()));
        let labels = self.transitions[machine].iter().map(|transition| {
            let (from, to) = self.ends(transition);
            (
                (from + to) / 2.0,
                text_width(&transition.label, LABEL).max((to - from).abs()) + 2.0 * GAP,
            )
        });
        states.chain(labels).fold((f64::MAX, f64::MIN), |(left, right), (middle, width)| {
            (left.min(middle - width / 2.0 - GAP), right.max(middle + width / 2.0 + GAP))
        })
    }

    fn place_across(&mut self) {
        // The left and right of each subtree at each depth, the deepest first.
        let mut outlines: Vec<Vec<(f64, f64)>> = vec![Vec::new(); self.x.len()];
        for card in (0..self.x.len()).rev() {
            let mut joined: Vec<(f64, f64)> = Vec::new();
            for &child in &self.children[card] {
                let mut own = std::mem::take(&mut outlines[child]);
                let overlaps =
                    joined.iter().rev().zip(own.iter().rev()).map(|(old, new)| old.1 + GAP - new.0);
                let shift = overlaps.reduce(f64::max).unwrap_or(0.0);
                own.iter_mut().for_each(|level| *level = (level.0 + shift, level.1 + shift));
                if own.len() > joined.len() {
                    std::mem::swap(&mut own, &mut joined);
                }
                joined
                    .iter_mut()
                    .rev()
                    .zip(own.iter().rev())
                    .for_each(|(a, b)| *a = (a.0.min(b.0), a.1.max(b.1)));
                self.x[child] = shift;
            }
            let middle = self.children[card].last().map_or(0.0, |&last| self.x[last] / 2.0);
            self.children[card].iter().for_each(|&child| self.x[child] -= middle);
            joined.iter_mut().for_each(|level| *level = (level.0 - middle, level.1 - middle));
            if let Some(states) = joined.last_mut().filter(|_| !self.transitions[card].is_empty()) {
                *states = self.frame(card);
            }
            let label = card
                .checked_sub(1)
                .map_or(0.0, |wire| text_width(&self.sketch.wires[wire].label, LABEL));
            let half = self.sketch.cards[card].width().max(label) / 2.0;
            joined.push((-half, half));
            outlines[card] = joined;
        }
        self.sketch.wires.iter().for_each(|wire| self.x[wire.to] += self.x[wire.from]);
    }

    /// The left and the right of each row.
    fn extents(&self, depths: &[usize]) -> Vec<(f64, f64)> {
        let mut rows = vec![(f64::MAX, f64::MIN); depths.iter().max().map_or(0, |last| last + 1)];
        let mut widen = |depth: usize, (left, right): (f64, f64)| {
            rows[depth] = (rows[depth].0.min(left), rows[depth].1.max(right));
        };
        for (at, (card, &depth)) in self.sketch.cards.iter().zip(depths).enumerate() {
            widen(depth, (self.x[at] - card.width() / 2.0, self.x[at] + card.width() / 2.0));
            if !self.transitions[at].is_empty() {
                widen(depth + 1, self.frame(at));
            }
        }
        rows
    }

    /// The top and the bottom of each card's row, which all cards of one depth share.
    fn place_down(&self, depths: &[usize], links: &Links) -> (Vec<f64>, Vec<f64>) {
        let cards = &self.sketch.cards;
        let mut rows = vec![(cards[0].badges_height(), cards[0].height())];
        for wire in &self.sketch.wires {
            let depth = depths[wire.to];
            let card = &cards[wire.to];
            rows.resize(rows.len().max(depth + 1), (0.0, 0.0));
            let label = if wire.label.is_empty() { 0.0 } else { LANE };
            let above =
                card.badges_height() + label + self.lanes_height(wire.from) + links.room(depth - 1);
            rows[depth] = (rows[depth].0.max(above), rows[depth].1.max(card.height()));
        }
        let mut bottom = -DROP;
        let tops: Vec<_> = rows
            .iter()
            .map(|(above, height)| {
                bottom += DROP + above + height;
                (bottom - height, bottom)
            })
            .collect();
        depths.iter().map(|&depth| tops[depth]).unzip()
    }

    fn lanes_height(&self, machine: usize) -> f64 {
        let count = self.transitions[machine].len();
        if count == 0 { 0.0 } else { (count + 1) as f64 * LANE }
    }

    fn draw_machine(&self, scene: &mut Scene, machine: usize, top: f64) {
        let all = &self.transitions[machine];
        let (left, right) = self.frame(machine);
        let colour = style::series(6);
        let above = self.lanes_height(machine);
        let height = above + self.sketch.cards[self.children[machine][0]].height() + GAP;
        scene.add(Primitive::Box {
            at: [left, top - above, right - left, height],
            radius: 10.0,
            fill: tint(colour, 0.04),
            edge: Some((tint(colour, 0.5), 1.0)),
        });
        // The arrows at one state are spread over its top, so that those of lower lanes lie outside.
        let mut ports: Vec<_> = all
            .iter()
            .enumerate()
            .flat_map(|(lane, transition)| {
                let (from, to) = self.ends(transition);
                let side = if from < to { 1 } else { -1 };
                let rank = (all.len() - lane) as i64;
                [
                    Some((transition.to, -side * rank, lane, 1)),
                    transition.from.map(|from| (from, side * rank, lane, 0)),
                ]
            })
            .flatten()
            .collect();
        ports.sort_unstable();
        let mut ends: Vec<[f64; 2]> =
            all.iter().map(|transition| self.ends(transition).into()).collect();
        for own in ports.chunk_by(|a, b| a.0 == b.0) {
            let step = ((self.sketch.cards[own[0].0].width() - 22.0) / own.len() as f64).min(13.0);
            for (at, &(state, _, lane, end)) in own.iter().enumerate() {
                ends[lane][end] = self.x[state] + step * (at as f64 - (own.len() - 1) as f64 / 2.0);
            }
        }
        let y = |lane: usize| top - LANE * (lane as f64 + 1.0);
        for (lane, (transition, [from, to])) in all.iter().zip(ends).enumerate() {
            let start = transition.from.map(|_| (from, top));
            scene.arrow(Primitive::polyline(
                start.into_iter().chain([(from, y(lane)), (to, y(lane)), (to, top)]),
                colour,
                1.3,
            ));
            if start.is_none() {
                scene.add(Primitive::Box {
                    at: [from - 4.0, y(lane) - 4.0, 8.0, 8.0],
                    radius: 4.0,
                    fill: colour,
                    edge: None,
                });
            }
        }
        for (lane, transition) in all.iter().enumerate() {
            let (from, to) = self.ends(transition);
            scene.label(
                &transition.label,
                ((from + to) / 2.0, y(lane) - 9.0),
                LABEL,
                INK,
                tint(colour, 0.04),
            );
        }
    }
}

pub fn scene(sketch: &Sketch) -> Scene {
    let count = sketch.cards.len();
    let mut tidy = Tidy {
        sketch,
        children: vec![Vec::new(); count],
        transitions: vec![Vec::new(); count],
        x: vec![0.0; count],
    };
    sketch.wires.iter().for_each(|wire| tidy.children[wire.from].push(wire.to));
    sketch
        .transitions
        .iter()
        .for_each(|transition| tidy.transitions[transition.machine].push(transition));
    tidy.transitions.iter_mut().for_each(|all| {
        all.sort_by_key(|one| one.from.map_or(usize::MAX, |from| from.abs_diff(one.to)))
    });
    tidy.place_across();
    let mut depths = vec![0; count];
    sketch.wires.iter().for_each(|wire| depths[wire.to] = depths[wire.from] + 1);
    let links = Links::new(sketch, &tidy.x, &depths, &tidy.extents(&depths));
    let (tops, bottoms) = tidy.place_down(&depths, &links);
    let mut scene = Scene::default();
    for (card, children) in
        tidy.children.iter().enumerate().filter(|(_, children)| !children.is_empty())
    {
        let x = tidy.x[card];
        let bottom = tops[card] + sketch.cards[card].height();
        if !tidy.transitions[card].is_empty() {
            scene.add(Primitive::polyline(
                [(x, bottom), (x, tops[children[0]] - tidy.lanes_height(card))],
                MUTED,
                1.3,
            ));
            tidy.draw_machine(&mut scene, card, tops[children[0]]);
        }
    }
    // Lit wires go on top of those that share their way.
    let mut wires: Vec<_> =
        sketch.wires.iter().filter(|wire| tidy.transitions[wire.from].is_empty()).collect();
    wires.sort_by_key(|wire| {
        sketch.cards[wire.to].outcome.map(|outcome| std::cmp::Reverse(outcome as u8))
    });
    for wire in wires {
        let child = &sketch.cards[wire.to];
        let from = tidy.x[wire.from];
        let to = tidy.x[wire.to];
        let bottom = tops[wire.from] + sketch.cards[wire.from].height();
        let top = tops[wire.to] - child.badges_height();
        let turn = bottoms[wire.from] + links.room(depths[wire.from]) + DROP / 2.0;
        let (colour, width) =
            child.outcome.map_or((tint(MUTED, 0.7), 1.3), |outcome| (style::outcome(outcome), 2.6));
        scene.add(Primitive::polyline(
            [(from, bottom), (from, turn), (to, turn), (to, top)],
            colour,
            width,
        ));
        if !wire.label.is_empty() {
            scene.label(&wire.label, (to, top - 15.0), LABEL, INK, WHITE);
        }
    }
    links.draw(&mut scene, &tops, &bottoms);
    sketch
        .cards
        .iter()
        .zip(tidy.x.into_iter().zip(tops))
        .for_each(|(card, at)| card.draw(&mut scene, at));
    scene
}
