//! The box that stands for one node or signal.

use crate::compiler::model::Outcome;
use crate::tools::view::scene::{Paint, Point, Rect, Scene, Text, text_width};
use crate::tools::view::style::{
    self, ALARM, BLUE, BROWN, Colour, INK, MUTED, ORANGE, PURPLE, WHITE,
};

const TITLE_SIZE: f64 = 15.0;
const SMALL_SIZE: f64 = 13.0;
const LINE_HEIGHT: f64 = 17.0;
const BADGE_HEIGHT: f64 = 19.0;
/// The room above and below a card's text, and that on each side of it.
const PADDING: f64 = 7.0;
const SIDE_PADDING: f64 = 12.0;
const NARROWEST_TEXT: f64 = 24.0;
/// The replay fills in values of up to this many characters.
const LONGEST_VALUE: usize = 13;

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

impl Look {
    pub fn is_rounded(self) -> bool {
        matches!(self, Self::Condition | Self::Variable | Self::State)
    }
}

/// A decorator, which is drawn on top of its child's card.
pub struct Badge {
    pub text: String,
    pub outcome: Option<Outcome>,
    pub mark: Option<String>,
}

pub struct Colours {
    pub fill: Colour,
    pub edge: Colour,
}

impl Colours {
    /// With a tint of the edge as the fill.
    fn tinted(edge: Colour, strength: f64) -> Self {
        Self { fill: edge.tint(strength), edge }
    }

    fn of_outcome(outcome: Outcome) -> Self {
        Self::tinted(style::outcome(outcome), 0.22)
    }

    fn paint(self, edge_width: f64) -> Paint {
        Paint::fill(self.fill).with_edge(self.edge, edge_width)
    }
}

pub struct Line<'a> {
    pub text: &'a str,
    size: f64,
    colour: Colour,
    /// The name by which the replay finds it.
    name: Option<&'a str>,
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
    /// What the workbench finds it by.
    pub mark: Option<String>,
    /// The outermost first.
    pub badges: Vec<Badge>,
}

impl Card {
    pub fn leave_room_for_value(&mut self) {
        if self.name.is_some() {
            self.value = Some("0".repeat(LONGEST_VALUE));
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let value = self.value.as_deref().unwrap_or("");
        let lines = [
            Line { text: &self.title, size: TITLE_SIZE, colour: INK, name: None },
            Line { text: &self.detail, size: SMALL_SIZE, colour: MUTED, name: None },
            Line { text: value, size: SMALL_SIZE, colour: BLUE, name: self.name.as_deref() },
        ];
        lines.into_iter().filter(|line| !line.text.is_empty())
    }

    /// With its badges.
    pub fn width(&self) -> f64 {
        let own = self.lines().map(|line| text_width(line.text, line.size));
        let badges = self.badges.iter().map(|badge| text_width(&badge.text, SMALL_SIZE));
        own.chain(badges).fold(NARROWEST_TEXT, f64::max) + 2.0 * SIDE_PADDING
    }

    /// Without its badges.
    pub fn height(&self) -> f64 {
        self.lines().count().max(1) as f64 * LINE_HEIGHT + 2.0 * PADDING
    }

    pub fn badges_height(&self) -> f64 {
        self.badges.len() as f64 * BADGE_HEIGHT
    }

    pub fn colours(&self) -> Colours {
        if let Some(outcome) = self.outcome {
            return Colours::of_outcome(outcome);
        }
        match self.look {
            Look::Control => Colours::tinted(MUTED, 0.1),
            Look::Action | Look::Condition | Look::Block => Colours { fill: WHITE, edge: MUTED },
            Look::State => Colours::tinted(PURPLE, 0.12),
            Look::Memory => Colours::tinted(BLUE, 0.1),
            Look::Variable => Colours { fill: ORANGE.tint(0.14), edge: BROWN },
            Look::Looped => Colours::tinted(ALARM, 0.08),
        }
    }

    /// `x` is its middle, and `top` the top of its box.
    pub fn draw(&self, scene: &mut Scene, (x, top): Point) {
        for (at, badge) in self.badges.iter().rev().enumerate() {
            let middle = (x, top - BADGE_HEIGHT * (at as f64 + 0.5));
            let width = text_width(&badge.text, SMALL_SIZE) + 16.0;
            let colours = match badge.outcome {
                Some(outcome) => Colours::of_outcome(outcome),
                None => Colours { fill: ORANGE.tint(0.2), edge: BROWN },
            };
            scene.marked(badge.mark.as_deref(), |scene| {
                let rect = Rect::around(middle, width, BADGE_HEIGHT);
                scene.rounded_rect(rect, 6.0, colours.paint(1.0));
                scene.text(Text::new(&badge.text, middle, SMALL_SIZE, INK));
            });
        }
        scene.marked(self.mark.as_deref(), |scene| self.draw_box(scene, (x, top)));
    }

    fn draw_box(&self, scene: &mut Scene, (x, top): Point) {
        let width = self.width();
        let rect = Rect { left: x - width / 2.0, top, width, height: self.height() };
        let radius = if self.look.is_rounded() { 15.0 } else { 4.0 };
        let stands_out = self.outcome.is_some() || self.look == Look::Looped;
        scene.rounded_rect(rect, radius, self.colours().paint(if stands_out { 2.2 } else { 1.2 }));
        for (at, line) in self.lines().enumerate() {
            let y = top + PADDING + LINE_HEIGHT * (at as f64 + 0.5);
            let text = Text::new(line.text, (x, y), line.size, line.colour);
            scene.text(text.named(line.name.map(str::to_owned)));
        }
    }
}

/// The offset of one of `count` things from their middle, if they are `step` apart.
pub fn spread(at: usize, count: usize, step: f64) -> f64 {
    step * (at as f64 - (count - 1) as f64 / 2.0)
}
