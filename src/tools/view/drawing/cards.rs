//! The box that stands for one node or signal.

use plotters::style::{RGBColor, WHITE};

use super::scene::{Primitive, Scene};
use crate::compiler::model::Outcome;
use crate::tools::view::axes::PlotPoint;
use crate::tools::view::canvas::text_width;
use crate::tools::view::style::{self, ALARM, INK, MUTED, tint};

const TITLE: f64 = 15.0;
const SMALL: f64 = 13.0;
const LINE: f64 = 17.0;
const PADDING: f64 = 7.0;
pub const BADGE: f64 = 19.0;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Look {
    Control,
    #[default]
    Action,
    Condition,
    State,
    Block,
    /// A block with a state of its own.
    Memory,
    Variable,
    /// A signal that is part of an algebraic loop.
    Looped,
}

#[derive(Default)]
pub struct Card {
    pub look: Look,
    pub title: String,
    pub detail: String,
    pub value: Option<String>,
    /// The name by which the replay finds its value.
    pub name: Option<String>,
    pub outcome: Option<Outcome>,
    /// Its decorators, the outermost first.
    pub badges: Vec<(String, Option<Outcome>)>,
}

impl Card {
    pub fn leave_room_for_value(&mut self) {
        self.value = self.name.as_ref().map(|_| "0".repeat(13));
    }

    pub fn lines(&self) -> impl Iterator<Item = (&str, f64, RGBColor)> {
        let lines = [
            (&*self.title, TITLE, INK),
            (&*self.detail, SMALL, MUTED),
            (self.value.as_deref().unwrap_or(""), SMALL, style::series(0)),
        ];
        lines.into_iter().filter(|line| !line.0.is_empty())
    }

    /// With its badges.
    pub fn width(&self) -> f64 {
        let own = self.lines().map(|(text, size, _)| text_width(text, size));
        let badges = self.badges.iter().map(|badge| text_width(&badge.0, SMALL));
        own.chain(badges).fold(24.0, f64::max) + 24.0
    }

    /// Without its badges.
    pub fn height(&self) -> f64 {
        self.lines().count().max(1) as f64 * LINE + 2.0 * PADDING
    }

    pub fn badges_height(&self) -> f64 {
        self.badges.len() as f64 * BADGE
    }

    /// Its fill and its edge.
    pub fn colours(&self) -> (RGBColor, RGBColor) {
        let plain = match self.look {
            Look::Control => (tint(MUTED, 0.1), MUTED),
            Look::Action | Look::Condition | Look::Block => (WHITE, MUTED),
            Look::State => (tint(style::series(6), 0.12), style::series(6)),
            Look::Memory => (tint(style::series(0), 0.1), style::series(0)),
            Look::Variable => (tint(style::series(4), 0.14), style::series(7)),
            Look::Looped => (tint(ALARM, 0.08), ALARM),
        };
        self.outcome.map_or(plain, lit)
    }

    /// `x` is its middle, and `top` the top of its box.
    pub fn draw(&self, scene: &mut Scene, (x, top): PlotPoint) {
        let width = self.width();
        let height = self.height();
        let (fill, edge) = self.colours();
        for (at, (text, outcome)) in self.badges.iter().rev().enumerate() {
            let y = top - BADGE * (at + 1) as f64;
            let own = text_width(text, SMALL) + 16.0;
            let (fill, edge) = outcome.map_or((tint(style::series(4), 0.2), style::series(7)), lit);
            scene.add(Primitive::Box {
                at: [x - own / 2.0, y, own, BADGE],
                radius: 6.0,
                fill,
                edge: Some((edge, 1.0)),
            });
            scene.add(Primitive::text(text, (x, y + BADGE / 2.0), SMALL, INK));
        }
        let radius = if matches!(self.look, Look::Condition | Look::Variable | Look::State) {
            15.0
        } else {
            4.0
        };
        let edge = Some((
            edge,
            if self.outcome.is_some() || self.look == Look::Looped { 2.2 } else { 1.2 },
        ));
        scene.add(Primitive::Box { at: [x - width / 2.0, top, width, height], radius, fill, edge });
        let last = self.lines().count();
        for (at, (text, size, colour)) in self.lines().enumerate() {
            let name = self.name.clone().filter(|_| self.value.is_some() && at + 1 == last);
            scene.add(
                Primitive::text(text, (x, top + PADDING + LINE * (at as f64 + 0.5)), size, colour)
                    .named(name),
            );
        }
    }
}

fn lit(outcome: Outcome) -> (RGBColor, RGBColor) {
    (tint(style::outcome(outcome), 0.22), style::outcome(outcome))
}
