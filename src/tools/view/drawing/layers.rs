//! Places a diagram from left to right, by Sugiyama's method:
//!
//! 1. Each card gets a layer, such that only feedback goes backward.
//! 2. A wire gets a dummy vertex in each layer that it crosses, so that it passes between cards.
//! 3. Sweeps to and fro move each vertex to the barycentre of its neighbours, which removes crossings.
//!
//! Feedback turns round under its two ends.

use super::cards::{Look, spread};
use super::sketch::{Sketch, Wire};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::walk::components;
use crate::tools::view::scene::{Paint, Path, Point, Scene};
use crate::tools::view::style::{ALARM, MUTED};
use crate::tools::view::ticks::Extent;

const COLUMN_GAP: f64 = 64.0;
const CARD_GAP: f64 = 20.0;
const WIRE_GAP: f64 = 10.0;
/// The greatest distance between two wires that enter one card.
const INLET_GAP: f64 = 12.0;
/// A wire runs level for at least this far into a card, which leaves room for its head.
const APPROACH: f64 = 8.0;
const SWEEPS: usize = 12;
const MOST_VERTICES: usize = 200_000;

/// Indices of a vertex's two sides.
const LEFT: usize = 0;
const RIGHT: usize = 1;

/// A card, or a dummy on a wire. The cards come first, with their own numbers.
#[derive(Clone, Default)]
struct Vertex {
    layer: usize,
    /// With the gap around it.
    height: f64,
    y: f64,
    neighbours: [Vec<usize>; 2],
    /// At the turn of a feedback wire, the card that it stays under.
    anchors: [Option<usize>; 2],
}

/// The cards in the reverse postorder of a depth-first search, in which only feedback goes backward.
fn flow_order(sketch: &Sketch, successors: &[Vec<usize>]) -> Vec<usize> {
    let count = successors.len();
    let mut is_fed = vec![false; count];
    for wire in &sketch.wires {
        is_fed[wire.to] |= wire.from != wire.to;
    }
    // The search starts from the tree, and then from the sources.
    let mut roots: Vec<_> = (0..count).collect();
    roots.sort_by_key(|&card| (sketch.cards[card].look != Look::Control, is_fed[card]));
    let mut is_seen = vec![false; count];
    let mut finished = Vec::new();
    for root in roots {
        if is_seen[root] {
            continue;
        }
        is_seen[root] = true;
        let mut path = vec![(root, successors[root].iter())];
        while let Some((card, rest)) = path.last_mut() {
            if let Some(&next) = rest.find(|&&next| !is_seen[next]) {
                is_seen[next] = true;
                path.push((next, successors[next].iter()));
            } else {
                finished.push(*card);
                path.pop();
            }
        }
    }
    finished.reverse();
    finished
}

/// Each card as far left as its inputs allow, and each source just before its first reader.
fn layer_of_cards(sketch: &Sketch) -> Vec<usize> {
    let count = sketch.cards.len();
    let mut successors = vec![Vec::new(); count];
    for wire in &sketch.wires {
        successors[wire.from].push(wire.to);
    }
    let order = flow_order(sketch, &successors);
    let mut position = vec![0; count];
    for (at, &card) in order.iter().enumerate() {
        position[card] = at;
    }
    for (card, own) in successors.iter_mut().enumerate() {
        own.retain(|&next| position[next] > position[card]);
    }

    let mut layers = vec![0; count];
    for &card in &order {
        for &next in &successors[card] {
            layers[next] = layers[next].max(layers[card] + 1);
        }
    }
    for card in 0..count {
        if layers[card] == 0 {
            layers[card] = successors[card].iter().map(|&next| layers[next] - 1).min().unwrap_or(0);
        }
    }
    layers
}

/// Vertices that touch, and so move as one.
struct Pool {
    count: usize,
    /// The sum of where each would have the layer start.
    sum_of_tops: f64,
}

impl Pool {
    fn top(&self) -> f64 {
        self.sum_of_tops / self.count as f64
    }
}

/// A level stretch of a wire through one layer.
struct Leg {
    enter: f64,
    leave: f64,
    y: f64,
    /// 1 for rightward, and -1 for leftward.
    heading: f64,
}

struct Layout<'a> {
    sketch: &'a Sketch,
    vertices: Vec<Vertex>,
    /// The dummies of each wire, from left to right.
    routes: Vec<Vec<usize>>,
    /// The left and the right of each layer.
    columns: Vec<Extent>,
}

impl<'a> Layout<'a> {
    fn new(sketch: &'a Sketch) -> Result<Self> {
        let mut vertices = Vec::new();
        for (card, layer) in sketch.cards.iter().zip(layer_of_cards(sketch)) {
            vertices.push(Vertex { layer, height: card.height() + CARD_GAP, ..Vertex::default() });
        }
        let mut layout = Self { sketch, vertices, routes: Vec::new(), columns: Vec::new() };
        for wire in &sketch.wires {
            layout.add_route(wire)?;
        }
        let mut top = 0.0;
        for component in layout.components() {
            top = layout.arrange(&component, top);
        }
        layout.place_columns();
        Ok(layout)
    }

    fn is_forward(&self, wire: &Wire) -> bool {
        self.vertices[wire.from].layer < self.vertices[wire.to].layer
    }

    fn add_route(&mut self, wire: &Wire) -> Result<()> {
        let from = self.vertices[wire.from].layer;
        let to = self.vertices[wire.to].layer;
        let is_forward = self.is_forward(wire);
        let crossed = if is_forward { from + 1..to } else { to..from + 1 };
        let mut dummies = Vec::new();
        for layer in crossed {
            dummies.push(self.vertices.len());
            self.vertices.push(Vertex { layer, height: WIRE_GAP, ..Vertex::default() });
        }
        if self.vertices.len() > MOST_VERTICES {
            return Err(Diagnostic::plain("this diagram is too large to be laid out")
                .hint("write it as DOT, with `-o FILE.dot`"));
        }
        let mut chain = dummies.clone();
        if is_forward {
            chain.insert(0, wire.from);
            chain.push(wire.to);
        } else {
            self.vertices[chain[0]].anchors[LEFT] = Some(wire.to);
            self.vertices[chain[chain.len() - 1]].anchors[RIGHT] = Some(wire.from);
        }
        for pair in chain.windows(2) {
            self.vertices[pair[0]].neighbours[RIGHT].push(pair[1]);
            self.vertices[pair[1]].neighbours[LEFT].push(pair[0]);
        }
        self.routes.push(dummies);
        Ok(())
    }

    /// The vertices of each connected component, by their layers.
    fn components(&self) -> Vec<Vec<usize>> {
        let count = self.vertices.len();
        let mut links = vec![Vec::new(); count];
        for (wire, route) in self.sketch.wires.iter().zip(&self.routes) {
            for &vertex in route.iter().chain([&wire.to]) {
                links[wire.from].push(vertex);
                links[vertex].push(wire.from);
            }
        }
        let mut found = Vec::new();
        let linked = |vertex: usize| links[vertex].iter().copied();
        components(count, 0..count, linked, |component| found.push(component.to_vec()));
        for component in &mut found {
            component.sort_by_key(|&vertex| (self.vertices[vertex].layer, vertex));
        }
        found
    }

    /// The mean height of a vertex's neighbours on one side, or its own if it has none.
    fn barycentre(&self, vertex: usize, side: usize) -> f64 {
        let neighbours = &self.vertices[vertex].neighbours[side];
        if neighbours.is_empty() {
            return self.vertices[vertex].y;
        }
        let sum: f64 = neighbours.iter().map(|&other| self.vertices[other].y).sum();
        sum / neighbours.len() as f64
    }

    /// Orders a layer by the barycentres on one side, and moves each vertex toward its own.
    fn sweep(&mut self, layer: &[usize], side: usize) {
        let mut targets = Vec::new();
        for &vertex in layer {
            let y = match self.vertices[vertex].anchors[side] {
                Some(card) => self.barycentre(card, side) + self.vertices[card].height / 2.0,
                None => self.barycentre(vertex, side),
            };
            targets.push((vertex, y));
        }
        targets.sort_by(|(_, a), (_, b)| a.total_cmp(b));
        self.pack(&targets);
    }

    /// Puts each vertex as near to its target as their order and heights allow. That is isotonic
    /// regression, which pooling adjacent violators solves.
    fn pack(&mut self, targets: &[(usize, f64)]) {
        let mut pools: Vec<Pool> = Vec::new();
        // Where each vertex would be, if all touched and started at 0.
        let mut offsets = Vec::new();
        let mut filled = 0.0;
        for &(vertex, y) in targets {
            let height = self.vertices[vertex].height;
            let offset = filled + height / 2.0;
            offsets.push(offset);
            filled += height;
            let mut pool = Pool { count: 1, sum_of_tops: y - offset };
            while let Some(above) = pools.pop_if(|above| above.top() > pool.top()) {
                pool.count += above.count;
                pool.sum_of_tops += above.sum_of_tops;
            }
            pools.push(pool);
        }
        let tops = pools.iter().flat_map(|pool| std::iter::repeat_n(pool.top(), pool.count));
        for (at, top) in tops.enumerate() {
            let (vertex, _) = targets[at];
            self.vertices[vertex].y = top + offsets[at];
        }
    }

    /// Gives the vertices of a component their heights below `top`, and returns where it ends.
    fn arrange(&mut self, component: &[usize], top: f64) -> f64 {
        let is_one_layer =
            |&a: &usize, &b: &usize| self.vertices[a].layer == self.vertices[b].layer;
        let mut layers: Vec<_> = component.chunk_by(is_one_layer).collect();
        for sweep in 0..=SWEEPS {
            let side = if sweep % 2 == 0 { LEFT } else { RIGHT };
            for layer in &layers {
                self.sweep(layer, side);
            }
            layers.reverse();
        }
        let extent = Extent::of(component.iter().flat_map(|&vertex| {
            let Vertex { y, height, .. } = self.vertices[vertex];
            [y - height / 2.0, y + height / 2.0]
        }));
        for &vertex in component {
            self.vertices[vertex].y += top - extent.min;
        }
        top + extent.width()
    }

    fn place_columns(&mut self) {
        let count = self.vertices.iter().map(|vertex| vertex.layer + 1).max().unwrap_or(0);
        let mut widths = vec![0.0; count];
        for (card, vertex) in self.sketch.cards.iter().zip(&self.vertices) {
            widths[vertex.layer] = card.width().max(widths[vertex.layer]);
        }
        let mut left = 0.0;
        for width in widths {
            self.columns.push(Extent::new(left, left + width));
            left += width + COLUMN_GAP;
        }
    }

    fn column(&self, vertex: usize) -> Extent {
        self.columns[self.vertices[vertex].layer]
    }

    fn middle(&self, vertex: usize) -> Point {
        (self.column(vertex).at(0.5), self.vertices[vertex].y)
    }

    /// The height at which each wire meets its card. Wires are spread in the order in which they arrive.
    fn inlets(&self) -> Vec<f64> {
        let wires = &self.sketch.wires;
        // Feedback comes last, and its turns nest.
        let arrival = |at: usize| {
            let route = &self.routes[at];
            if self.is_forward(&wires[at]) {
                (false, self.vertices[*route.last().unwrap_or(&wires[at].from)].y)
            } else {
                (true, -self.vertices[route[0]].y)
            }
        };
        let mut incoming = vec![Vec::new(); self.sketch.cards.len()];
        for (at, wire) in wires.iter().enumerate() {
            incoming[wire.to].push(at);
        }
        let mut heights = vec![0.0; wires.len()];
        for (card, mut own) in incoming.into_iter().enumerate() {
            own.sort_by(|&a, &b| arrival(a).partial_cmp(&arrival(b)).expect("heights are finite"));
            let room = self.sketch.cards[card].height() - WIRE_GAP;
            let step = (room / own.len() as f64).min(INLET_GAP);
            for (at, &wire) in own.iter().enumerate() {
                heights[wire] = self.vertices[card].y + spread(at, own.len(), step);
            }
        }
        heights
    }

    fn legs(&self, wire: &Wire, route: &[usize], inlet: f64) -> Vec<Leg> {
        let mut legs = Vec::new();
        for &dummy in route {
            let Extent { min: left, max: right } = self.column(dummy);
            let y = self.vertices[dummy].y;
            legs.push(if self.is_forward(wire) {
                Leg { enter: left, leave: right, y, heading: 1.0 }
            } else {
                Leg { enter: right, leave: left, y, heading: -1.0 }
            });
        }
        if !self.is_forward(wire) {
            legs.reverse();
        }
        let column = self.column(wire.to);
        let card_edge = column.at(0.5) - self.sketch.cards[wire.to].width() / 2.0;
        legs.push(Leg { enter: column.min - APPROACH, leave: card_edge, y: inlet, heading: 1.0 });
        legs
    }

    /// Joins the legs of a wire with curves that start and end level.
    fn path(&self, wire: &Wire, legs: Vec<Leg>) -> Path {
        let (start_x, mut y) = self.middle(wire.from);
        let mut path = Path::new((start_x, y));
        let mut x = self.column(wire.from).max;
        let mut heading = 1.0;
        path.line_to((x, y));
        for leg in legs {
            let reach = if heading == leg.heading {
                (leg.enter - x).abs() / 2.0
            } else {
                // A turn bulges with its height, but stays between the columns.
                (14.0 + (leg.y - y).abs() / 3.0).min(0.7 * COLUMN_GAP)
            };
            let second_control = (leg.enter - leg.heading * reach, leg.y);
            path.curve_to((x + heading * reach, y), second_control, (leg.enter, leg.y));
            path.line_to((leg.leave, leg.y));
            x = leg.leave;
            y = leg.y;
            heading = leg.heading;
        }
        path
    }
}

pub fn scene(sketch: &Sketch) -> Result<Scene> {
    let layout = Layout::new(sketch)?;
    let inlets = layout.inlets();
    let mut scene = Scene::default();
    for (at, wire) in sketch.wires.iter().enumerate() {
        let path = layout.path(wire, layout.legs(wire, &layout.routes[at], inlets[at]));
        let paint =
            if wire.is_looped { Paint::stroke(ALARM, 2.2) } else { Paint::stroke(MUTED, 1.3) };
        scene.arrow(path, paint);
    }
    for (at, card) in sketch.cards.iter().enumerate() {
        let (x, y) = layout.middle(at);
        card.draw(&mut scene, (x, y - card.height() / 2.0));
    }
    Ok(scene)
}
