//! Drawings of a model's trees and diagrams.
//!
//! `sketch` and `signals` say what is joined to what. `tree`, `links` and `layers` place that as a scene, and
//! `dot` leaves the placing to Graphviz.

mod cards;
mod dot;
mod layers;
mod links;
mod signals;
mod sketch;
mod tree;

pub use signals::SignalSketch;
pub use sketch::{Sketch, Sketcher};

use super::scene::{Anchor, Paint, Rect, Scene, Text};
use super::style::{self, HEADING_SIZE, INK, MUTED, SMALL_SIZE};
use crate::compiler::model::Outcome;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::Level;
use crate::runtime::sim::{Compiled, Run};

const MARGIN: f64 = 24.0;
/// The height of the title, of the legend, and of a sketch's heading.
const LINE_HEIGHT: f64 = 34.0;
const LEGEND_SIZE: f64 = 14.0;
const LEGEND_SPACING: f64 = 100.0;
/// Sketches stand side by side up to this width. Each takes at least the room for its heading.
const ROW_WIDTH: f64 = 1400.0;
const NARROWEST_SKETCH: f64 = 180.0;

/// A PNG has this many pixels for each of the scene's, unless it would pass the limits below.
const BEST_SCALE: f64 = 1.5;
const MOST_PIXELS: f64 = 60e6;
const LONGEST_SIDE: f64 = 30_000.0;
/// Below this scale, text cannot be read.
const SMALLEST_SCALE: f64 = 0.5;

/// A larger diagram is left out of the replay.
const MOST_LIVE_CARDS: usize = 40;
const LIVE_MARGIN: f64 = 16.0;

pub struct Drawing {
    title: String,
    sketches: Vec<Sketch>,
    legend: &'static [Outcome],
}

fn heading(model: &Compiled, sketcher: &Sketcher, what: &str) -> String {
    let Some(group) = sketcher.level else { return what.to_owned() };
    let name = model.design.group_name(group);
    match model.program.size(sketcher.level) {
        1 => format!("{name}: {what}"),
        _ if sketcher.run.is_some() => format!("{name}[0]: {what}"),
        size => format!("{name} ({size} agents): {what}"),
    }
}

impl Sketch {
    fn scene(&self) -> Result<Scene> {
        if self.is_tree { Ok(tree::scene(self)) } else { layers::scene(self) }
    }

    /// As SVG for a page, in which each value's text is marked with its name, to be filled in.
    pub fn live_svg(mut self) -> Result<String> {
        for card in &mut self.cards {
            card.leave_room_for_value();
        }
        let scene = self.scene()?;
        Ok(scene.svg(scene.bounds().framed(LIVE_MARGIN)))
    }
}

impl Drawing {
    /// With a run, each node shows its value and status on that run's row.
    pub fn new(model: &Compiled, title: &str, run: Option<&Run>) -> Self {
        let mut sketches = Vec::new();
        for level in model.design.levels() {
            let sketcher = Sketcher::of(model, level, run);
            let heading = |what| heading(model, &sketcher, what);
            let tree = sketcher.tree(&sketcher.outline(), &Default::default());
            sketches.push(Sketch { heading: heading("tree"), ..tree });
            sketches.push(Sketch { heading: heading("signals"), ..sketcher.diagram().sketch });
        }
        sketches.retain(|sketch| !sketch.cards.is_empty());
        let has_statuses = run.is_some() && sketches.iter().any(|sketch| sketch.is_tree);
        let legend = if has_statuses { Outcome::possible(model.design.has_xml) } else { &[] };
        Self { title: title.to_owned(), sketches, legend }
    }

    pub fn is_empty(&self) -> bool {
        self.sketches.is_empty()
    }

    /// Draws the title and the legend, and returns their height.
    fn draw_header(&self, scene: &mut Scene) -> f64 {
        scene.text(Text::new(&self.title, (0.0, 10.0), HEADING_SIZE, INK).anchored(Anchor::Start));
        for (at, &outcome) in self.legend.iter().enumerate() {
            let left = at as f64 * LEGEND_SPACING;
            let swatch = Rect { left, top: LINE_HEIGHT, width: LEGEND_SIZE, height: LEGEND_SIZE };
            scene.rounded_rect(swatch, 3.0, Paint::fill(style::outcome(outcome)));
            let at = (swatch.right() + 6.0, swatch.middle().1);
            scene.text(Text::new(outcome.name(), at, LEGEND_SIZE, MUTED).anchored(Anchor::Start));
        }
        if self.legend.is_empty() { LINE_HEIGHT } else { 2.0 * LINE_HEIGHT }
    }

    fn scene(&self) -> Result<Scene> {
        let mut parts = Vec::new();
        for sketch in &self.sketches {
            parts.push(sketch.scene()?);
        }
        let row_width = parts.iter().map(|part| part.bounds().width).fold(ROW_WIDTH, f64::max);

        let mut whole = Scene::default();
        let mut top = self.draw_header(&mut whole);
        let mut left = 0.0;
        for (sketch, part) in self.sketches.iter().zip(parts) {
            let width = part.bounds().width;
            if left > 0.0 && left + width > row_width {
                left = 0.0;
                top = whole.bounds().bottom() + LINE_HEIGHT;
            }
            if self.sketches.len() > 1 {
                let heading = Text::new(&sketch.heading, (left, top + 10.0), SMALL_SIZE, MUTED);
                whole.text(heading.anchored(Anchor::Start));
                whole.insert(part, (left, top + LINE_HEIGHT));
            } else {
                whole.insert(part, (left, top));
            }
            left += width.max(NARROWEST_SKETCH) + 2.0 * MARGIN;
        }
        Ok(whole)
    }

    pub fn svg(&self) -> Result<String> {
        let scene = self.scene()?;
        Ok(scene.svg(scene.bounds().framed(MARGIN)))
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        let scene = self.scene()?;
        let view = scene.bounds().framed(MARGIN);
        let scale = BEST_SCALE
            .min((MOST_PIXELS / (view.width * view.height)).sqrt())
            .min(LONGEST_SIDE / view.width.max(view.height));
        if scale < SMALLEST_SCALE {
            return Err(Diagnostic::plain("this drawing is too large for a PNG")
                .hint("write it as SVG, with `-o FILE.svg`"));
        }
        scene.png(view, scale)
    }

    pub fn dot(&self) -> String {
        dot::graphs(&self.title, &self.sketches)
    }
}

/// The diagram of the replay, if it is small and has wires.
pub fn live_diagram(model: &Compiled, level: Level) -> Option<String> {
    let sketch = Sketcher::of(model, level, None).diagram().sketch;
    if sketch.wires.is_empty() || sketch.cards.len() > MOST_LIVE_CARDS {
        return None;
    }
    sketch.live_svg().ok()
}
