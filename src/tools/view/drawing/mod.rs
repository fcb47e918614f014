//! Drawings of a model's trees and diagrams.
//!
//! `sketch` says what is joined to what. `tidy`, `links` and `layers` place that as a `scene` of
//! shapes, which is written as SVG or PNG; `dot` leaves the placing to Graphviz.

mod cards;
mod dot;
mod layers;
mod links;
mod scene;
mod sketch;
mod tidy;

use scene::{Primitive, Scene};
use sketch::{Sketch, Sketcher};

use super::style::{self, INK, MUTED};
use crate::compiler::model::Outcome;
use crate::foundation::diagnostic::Result;
use crate::ir::Level;
use crate::runtime::sim::{Compiled, Run};

const MARGIN: f64 = 24.0;
const HEADING: f64 = 34.0;

pub struct Drawing {
    title: String,
    sketches: Vec<Sketch>,
    legend: &'static [Outcome],
}

impl Drawing {
    /// With a run, each node shows its value and status on that run's row.
    pub fn new(model: &Compiled, title: &str, run: Option<&Run>) -> Self {
        let of_owner = |level| {
            let sketcher = Sketcher { model, level, run };
            [sketcher.tree(), sketcher.diagram()]
        };
        let sketches = model.design.levels().flat_map(of_owner);
        let sketches: Vec<_> = sketches.filter(|sketch| !sketch.cards.is_empty()).collect();
        let has_statuses = run.is_some() && sketches.iter().any(|sketch| sketch.is_tree);
        Self {
            title: title.to_owned(),
            sketches,
            legend: if has_statuses { Outcome::possible(model.design.has_xml) } else { &[] },
        }
    }

    pub fn is_empty(&self) -> bool {
        self.sketches.is_empty()
    }

    fn scene(&self) -> Result<Scene> {
        let mut whole = Scene::default();
        whole.add(Primitive::text(&self.title, (0.0, 10.0), 22.0, INK).left());
        let mut top = HEADING;
        if !self.legend.is_empty() {
            for (at, &outcome) in self.legend.iter().enumerate() {
                let x = at as f64 * 100.0;
                let colour = style::outcome(outcome);
                whole.add(Primitive::Box {
                    at: [x, top, 14.0, 14.0],
                    radius: 3.0,
                    fill: colour,
                    edge: None,
                });
                whole.add(
                    Primitive::text(outcome.name(), (x + 20.0, top + 7.0), 14.0, MUTED).left(),
                );
            }
            top += HEADING;
        }
        let mut left = 0.0;
        let scenes = self.sketches.iter().map(|sketch| {
            if sketch.is_tree { Ok(tidy::scene(sketch)) } else { layers::scene(sketch) }
        });
        let scenes = scenes.collect::<Result<Vec<_>>>()?;
        let widest = scenes.iter().map(Scene::width).fold(1400.0, f64::max);
        for (sketch, scene) in self.sketches.iter().zip(scenes) {
            if left > 0.0 && left + scene.width() > widest {
                left = 0.0;
                top = whole.bounds[3] + HEADING;
            }
            let heading = if self.sketches.len() > 1 { HEADING } else { 0.0 };
            if heading > 0.0 {
                whole.add(Primitive::text(&sketch.heading, (left, top + 10.0), 16.0, MUTED).left());
            }
            let width = scene.width().max(180.0);
            whole.place(scene, (left, top + heading));
            left += width + 2.0 * MARGIN;
        }
        Ok(whole)
    }

    pub fn svg(&self) -> Result<String> {
        Ok(self.scene()?.svg(MARGIN))
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        self.scene()?.png(MARGIN)
    }

    pub fn dot(&self) -> String {
        dot::graphs(&self.title, &self.sketches)
    }
}

/// A small diagram as SVG, in which each value's text is marked with its name, to be filled in.
pub fn live_diagram(model: &Compiled, level: Level) -> Option<String> {
    const MOST_CARDS: usize = 40;
    let mut sketch = Sketcher { model, level, run: None }.diagram();
    sketch.cards.iter_mut().for_each(cards::Card::leave_room_for_value);
    let is_worth_it = !sketch.wires.is_empty() && sketch.cards.len() <= MOST_CARDS;
    is_worth_it.then(|| layers::scene(&sketch).ok()).flatten().map(|scene| scene.svg(4.0))
}
