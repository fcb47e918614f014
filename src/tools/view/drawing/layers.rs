//! Places a diagram from left to right, in layers (Sugiyama's method). A wire has a waypoint in each
//! layer that it crosses, so it passes between cards. Feedback turns round under its two ends.

use super::cards::Look;
use super::scene::{Primitive, Scene};
use super::sketch::Sketch;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::walk::components;
use crate::tools::view::axes::{AxisExtent, PlotPoint};
use crate::tools::view::style::{ALARM, MUTED};

const COLUMN_GAP: f64 = 64.0;
const CARD_GAP: f64 = 20.0;
const WIRE_GAP: f64 = 10.0;
const SWEEPS: usize = 12;
const MOST_WAYPOINTS: usize = 200_000;

/// A card, or a wire's waypoint.
#[derive(Clone, Default)]
struct Waypoint {
    layer: usize,
    /// With the gap around it.
    height: f64,
    y: f64,
    /// Its neighbours to the left and to the right.
    sides: [Vec<usize>; 2],
    /// The card that it stays under, on a side where it has no neighbour.
    anchors: [Option<usize>; 2],
}

/// The cards in an order in which only feedback goes backward: a depth-first search from the sources.
fn flow_order(sketch: &Sketch, onward: &[Vec<usize>]) -> Vec<usize> {
    let count = onward.len();
    let mut is_fed = vec![false; onward.len()];
    sketch.wires.iter().for_each(|wire| is_fed[wire.to] |= wire.from != wire.to);
    let mut roots: Vec<_> = (0..count).collect();
    roots.sort_by_key(|&card| (sketch.cards[card].look != Look::Control, is_fed[card]));
    let mut is_seen = vec![false; count];
    let mut finished = Vec::new();
    for root in roots {
        let mut path: Vec<_> = (!std::mem::replace(&mut is_seen[root], true))
            .then(|| (root, onward[root].iter()))
            .into_iter()
            .collect();
        while let Some((card, rest)) = path.last_mut() {
            match rest.find(|&&next| !std::mem::replace(&mut is_seen[next], true)) {
                Some(&next) => path.push((next, onward[next].iter())),
                None => {
                    finished.push(*card);
                    path.pop();
                }
            }
        }
    }
    finished.reverse();
    finished
}

/// Each card as far left as its inputs allow, and each source just before its first reader.
fn layer_of_cards(sketch: &Sketch) -> Vec<usize> {
    let mut onward = vec![Vec::new(); sketch.cards.len()];
    sketch.wires.iter().for_each(|wire| onward[wire.from].push(wire.to));
    let order = flow_order(sketch, &onward);
    let mut position = vec![0; onward.len()];
    order.iter().enumerate().for_each(|(at, &card)| position[card] = at);
    let position = &position;
    let mut layers = vec![0; onward.len()];
    let forward = |card: usize| {
        onward[card].iter().copied().filter(move |&next| position[next] > position[card])
    };
    for &card in &order {
        forward(card).for_each(|next| layers[next] = layers[next].max(layers[card] + 1));
    }
    for card in 0..layers.len() {
        if layers[card] == 0 {
            layers[card] = forward(card).map(|next| layers[next] - 1).min().unwrap_or(0);
        }
    }
    layers
}

/// Puts each stop of a layer as near to where it wants to be as their order and heights allow.
fn pack(stops: &mut [Waypoint], wanted: &[(f64, usize)]) {
    // Runs of touching stops: their number, and the sum of the tops that they ask of the layer.
    let mut runs = Vec::<(f64, f64)>::new();
    let mut offsets = Vec::new();
    let mut offset = 0.0;
    for &(y, stop) in wanted {
        offsets.push(offset + stops[stop].height / 2.0);
        let mut run = (1.0, y - offset - stops[stop].height / 2.0);
        while let Some(last) = runs.pop_if(|last| last.1 / last.0 > run.1 / run.0) {
            run = (run.0 + last.0, run.1 + last.1);
        }
        runs.push(run);
        offset += stops[stop].height;
    }
    let tops =
        runs.into_iter().flat_map(|(count, sum)| std::iter::repeat_n(sum / count, count as usize));
    wanted
        .iter()
        .zip(offsets)
        .zip(tops)
        .for_each(|((&(_, stop), offset), top)| stops[stop].y = top + offset);
}

/// Orders a layer by the mean height of each stop's neighbours on one side.
fn sweep(stops: &mut [Waypoint], layer: &[usize], side: usize) {
    let mean = |stop: usize| {
        let Waypoint { sides, y, .. } = &stops[stop];
        if sides[side].is_empty() {
            *y
        } else {
            sides[side].iter().map(|&other| stops[other].y).sum::<f64>() / sides[side].len() as f64
        }
    };
    let wish = |&stop: &usize| {
        (
            stops[stop].anchors[side]
                .map_or_else(|| mean(stop), |card| mean(card) + stops[card].height / 2.0),
            stop,
        )
    };
    let mut wanted: Vec<_> = layer.iter().map(wish).collect();
    wanted.sort_by(|a, b| a.0.total_cmp(&b.0));
    pack(stops, &wanted);
}

/// Adds each wire's waypoints, and returns them from left to right.
fn route(sketch: &Sketch, stops: &mut Vec<Waypoint>) -> Result<Vec<Vec<usize>>> {
    let mut routes = Vec::new();
    for wire in &sketch.wires {
        let from = stops[wire.from].layer;
        let to = stops[wire.to].layer;
        let first = stops.len();
        let crossed = if from < to { from + 1..to } else { to..from + 1 };
        stops.extend(crossed.map(|layer| Waypoint {
            layer,
            height: WIRE_GAP,
            ..Waypoint::default()
        }));
        if stops.len() > MOST_WAYPOINTS {
            return Err(Diagnostic::plain("this diagram is too large to be laid out")
                .hint("write it as DOT, with `-o FILE.dot`"));
        }
        let own: Vec<_> = (first..stops.len()).collect();
        let chain =
            if from < to { [&[wire.from], &own[..], &[wire.to]].concat() } else { own.clone() };
        for pair in chain.windows(2) {
            stops[pair[0]].sides[1].push(pair[1]);
            stops[pair[1]].sides[0].push(pair[0]);
        }
        if from >= to {
            stops[first].anchors[0] = Some(wire.to);
            stops[first + own.len() - 1].anchors[1] = Some(wire.from);
        }
        routes.push(own);
    }
    Ok(routes)
}

/// The stops of each connected part.
fn parts(sketch: &Sketch, stops: &[Waypoint], routes: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut links = vec![Vec::new(); stops.len()];
    let mut parts = Vec::new();
    for (wire, route) in sketch.wires.iter().zip(routes) {
        for &stop in route.iter().chain([&wire.to]) {
            links[wire.from].push(stop);
            links[stop].push(wire.from);
        }
    }
    let linked = |stop: usize| links[stop].iter().copied();
    components(stops.len(), 0..stops.len(), linked, |part| parts.push(part.to_vec()));
    parts.iter_mut().for_each(|part| part.sort_by_key(|&stop| (stops[stop].layer, stop)));
    parts
}

/// Gives the stops of a part their heights below `top`, and returns where it ends.
fn arrange(stops: &mut [Waypoint], part: &[usize], top: f64) -> f64 {
    let mut layers: Vec<_> = part.chunk_by(|&a, &b| stops[a].layer == stops[b].layer).collect();
    for turn in 0..=SWEEPS {
        layers.iter().for_each(|layer| sweep(stops, layer, turn % 2));
        layers.reverse();
    }
    let edges = part
        .iter()
        .flat_map(|&stop| [-0.5, 0.5].map(|side| stops[stop].y + side * stops[stop].height));
    let extent = AxisExtent::of(edges);
    part.iter().for_each(|&stop| stops[stop].y += top - extent.0);
    top + extent.width()
}

/// Where each wire meets the left of its card. They are spread in the order in which they arrive.
fn inlets(sketch: &Sketch, stops: &[Waypoint], routes: &[Vec<usize>]) -> Vec<f64> {
    let arrival = |(at, route): (usize, &Vec<usize>)| {
        let wire = &sketch.wires[at];
        // Feedback comes last, and its turns nest.
        let is_forward = stops[wire.from].layer < stops[wire.to].layer;
        (
            wire.to,
            if is_forward {
                stops[*route.last().unwrap_or(&wire.from)].y
            } else {
                1e9 - stops[route[0]].y
            },
            at,
        )
    };
    let (mut arrivals, mut heights): (Vec<_>, _) =
        (routes.iter().enumerate().map(arrival).collect(), vec![0.0; routes.len()]);
    arrivals.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    for own in arrivals.chunk_by(|a, b| a.0 == b.0) {
        let step = ((sketch.cards[own[0].0].height() - 10.0) / own.len() as f64).min(12.0);
        for (at, &(card, _, wire)) in own.iter().enumerate() {
            heights[wire] = stops[card].y + step * (at as f64 - (own.len() - 1) as f64 / 2.0);
        }
    }
    heights
}

/// A curve that leaves `from` and reaches `to` level. `ways` are 1 for rightward and -1 for leftward.
fn bend(from: PlotPoint, to: PlotPoint, ways: [f64; 2]) -> [PlotPoint; 3] {
    let reach = if ways[0] == ways[1] {
        (to.0 - from.0).abs() / 2.0
    } else {
        (14.0 + (to.1 - from.1).abs() / 3.0).min(0.7 * COLUMN_GAP)
    };
    [(from.0 + ways[0] * reach, from.1), (to.0 - ways[1] * reach, to.1), to]
}

pub fn scene(sketch: &Sketch) -> Result<Scene> {
    let stop = |(layer, card): (usize, &super::cards::Card)| Waypoint {
        layer,
        height: card.height() + CARD_GAP,
        ..Waypoint::default()
    };
    let mut stops: Vec<_> =
        layer_of_cards(sketch).into_iter().zip(&sketch.cards).map(stop).collect();
    let routes = route(sketch, &mut stops)?;
    let mut layers = vec![Vec::new(); stops.iter().map(|stop| stop.layer + 1).max().unwrap_or(0)];
    stops.iter().enumerate().for_each(|(at, stop)| layers[stop.layer].push(at));
    parts(sketch, &stops, &routes).iter().fold(0.0, |top, part| arrange(&mut stops, part, top));

    let mut right = -COLUMN_GAP;
    let column = |layer: &Vec<usize>| {
        let left = right + COLUMN_GAP;
        right = left
            + layer
                .iter()
                .filter_map(|&stop| Some(sketch.cards.get(stop)?.width()))
                .fold(0.0, f64::max);
        [left, right]
    };
    let columns: Vec<_> = layers.iter().map(column).collect();
    let sides = |stop: usize| columns[stops[stop].layer];
    let middle = |card: usize| (sides(card)[0] + sides(card)[1]) / 2.0;
    let mut scene = Scene::default();
    for ((wire, route), inlet) in
        sketch.wires.iter().zip(&routes).zip(inlets(sketch, &stops, &routes))
    {
        let way = if stops[wire.from].layer < stops[wire.to].layer { 1.0 } else { -1.0 };
        // Each leg is a level stretch through one layer.
        let across = |&stop: &usize| (sides(stop), stops[stop].y, way);
        let mut legs: Vec<_> = route.iter().map(across).collect();
        if way < 0.0 {
            legs.reverse();
            legs.iter_mut().for_each(|leg| leg.0.reverse());
        }
        legs.push((
            [sides(wire.to)[0] - 8.0, middle(wire.to) - sketch.cards[wire.to].width() / 2.0],
            inlet,
            1.0,
        ));
        let start = (middle(wire.from), stops[wire.from].y);
        let mut at = (sides(wire.from)[1], start.1);
        let mut heading = 1.0;
        let mut curves = vec![[start, at, at]];
        for ([enter, leave], y, way) in legs {
            curves.extend([
                bend(at, (enter, y), [heading, way]),
                [(enter, y), (leave, y), (leave, y)],
            ]);
            at = (leave, y);
            heading = way;
        }
        let (colour, width) = if wire.is_looped { (ALARM, 2.2) } else { (MUTED, 1.3) };
        scene.arrow(Primitive::Path { start, curves, colour, width, is_dashed: false });
    }
    for (at, card) in sketch.cards.iter().enumerate() {
        card.draw(&mut scene, (middle(at), stops[at].y - card.height() / 2.0));
    }
    Ok(scene)
}
