//! Curves in a frame, on linear or log axes.

use super::axes::{Frame, Scale};
use super::scene::{Paint, Point, Rect, Scene};
use super::style::{self, Colour, LINE_WIDTH};
use super::ticks::Extent;
use crate::compiler::model::ShownId;
use crate::language::read::ast::Axis;

/// A chart whose ranges differ by more than this factor would be a line at equal scales.
const MOST_UNEQUAL: f64 = 10.0;
/// More measurements than this get small dots.
const MOST_LARGE_DOTS: usize = 300;
/// A curve with more points than this gets a thin line, so that its turns stay apart.
const MOST_POINTS_OF_THICK_LINE: usize = 20_000;

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Pen {
    Line,
    /// Each value stays until the next.
    Steps,
    Dots,
}

pub struct Curve {
    /// Without one it is left out of the legend.
    pub name: String,
    pub points: Vec<Point>,
    pub pen: Pen,
    pub colour: Colour,
    /// The value of a run that it follows, unless it is given whole.
    pub value: Option<ShownId>,
}

impl Curve {
    pub fn new(name: &str, points: Vec<Point>, pen: Pen, colour: Colour) -> Self {
        Self { name: name.to_owned(), points, pen, colour, value: None }
    }
}

#[derive(Default)]
pub struct Chart {
    pub title: Option<String>,
    pub x: Axis,
    pub y: Axis,
    pub curves: Vec<Curve>,
    /// The values of x that are marked.
    pub marks: Vec<f64>,
    pub prefers_equal_scales: bool,
}

impl Axis {
    pub(super) fn named(label: &str) -> Self {
        Self { label: Some(label.to_owned()), ..Self::default() }
    }

    /// Where a value lies along it. One that a log axis cannot show is not finite.
    fn place(&self, value: f64) -> f64 {
        if self.is_log { value.log10() } else { value }
    }

    fn given_extent(&self) -> Option<Extent> {
        let [from, to] = self.range?;
        Some(Extent::new(self.place(from), self.place(to)))
    }

    fn scale(&self, extent: Extent) -> Scale<'_> {
        Scale { extent, label: self.label.as_deref().unwrap_or(""), is_log: self.is_log }
    }

    fn is_free(&self) -> bool {
        !self.is_log && self.range.is_none()
    }
}

impl Chart {
    pub fn new(x: Axis, y: Axis) -> Self {
        Self { x, y, ..Self::default() }
    }

    /// Adds a curve in the next colour.
    pub fn add(&mut self, name: &str, pen: Pen, points: Vec<Point>) -> &mut Curve {
        let colour = style::series(self.curves.len());
        self.curves.push_mut(Curve::new(name, points, pen, colour))
    }

    /// A curve's corners along the axes.
    fn placed(&self, curve: &Curve) -> Vec<Point> {
        let mut points: Vec<Point> = Vec::with_capacity(curve.points.len());
        for &(x, y) in &curve.points {
            let x = self.x.place(x);
            let y = self.y.place(y);
            if curve.pen == Pen::Steps
                && let Some(&(_, held)) = points.last()
                && held != y
            {
                points.push((x, held));
            }
            points.push((x, y));
        }
        points
    }

    /// A curve's name in the legend, which tells if a log axis cannot show all its values.
    pub fn label(&self, curve: &Curve) -> String {
        let is_lost = |&(x, y): &Point| y <= 0.0 && self.x.place(x).is_finite();
        if self.y.is_log && curve.points.iter().any(is_lost) {
            format!("{} (not shown where ≤ 0)", curve.name)
        } else {
            curve.name.clone()
        }
    }

    fn scales(&self, placed: &[Vec<Point>]) -> [Scale<'_>; 2] {
        let points = || placed.iter().flatten();
        let given_x = self.x.given_extent();
        let x = given_x.unwrap_or_else(|| {
            let margin = if self.prefers_equal_scales { 0.06 } else { 0.0 };
            Extent::of(points().map(|&(x, _)| x)).padded(margin)
        });
        let y = self.y.given_extent().unwrap_or_else(|| {
            let is_shown = |x: f64| x.is_finite() && given_x.is_none_or(|given| given.contains(x));
            Extent::of(points().filter(|&&(x, _)| is_shown(x)).map(|&(_, y)| y)).padded(0.07)
        });
        [self.x.scale(x), self.y.scale(y)]
    }

    /// The room that its y axis needs.
    pub fn left_margin(&self) -> f64 {
        let placed: Vec<_> = self.curves.iter().map(|curve| self.placed(curve)).collect();
        let [_, y] = self.scales(&placed);
        y.left_margin()
    }

    fn has_equal_scales(&self, x: Extent, y: Extent) -> bool {
        let may_widen = self.x.is_free() && self.y.is_free();
        let ratio = x.width() / y.width();
        self.prefers_equal_scales
            && (may_widen || ratio == 1.0)
            && (1.0 / MOST_UNEQUAL..=MOST_UNEQUAL).contains(&ratio)
    }

    pub fn draw(&self, scene: &mut Scene, area: Rect, left_margin: f64) {
        let placed: Vec<_> = self.curves.iter().map(|curve| self.placed(curve)).collect();
        let [x, y] = self.scales(&placed);
        let mut legend: Vec<_> =
            self.curves.iter().map(|curve| (self.label(curve), curve.colour)).collect();
        legend.retain(|(label, _)| !label.is_empty());
        let frame = Frame {
            has_equal_scales: self.has_equal_scales(x.extent, y.extent),
            left_margin,
            ..Frame::new(self.title.as_deref(), legend, x, y)
        };
        let mut axes = frame.draw(scene, area);
        for (curve, points) in self.curves.iter().zip(&placed) {
            if curve.pen == Pen::Dots || points.len() == 1 {
                let radius = if points.len() > MOST_LARGE_DOTS { 1.6 } else { 3.4 };
                for &point in points {
                    axes.dot(point, radius, Paint::fill(curve.colour));
                }
            } else {
                let width = if points.len() < MOST_POINTS_OF_THICK_LINE { LINE_WIDTH } else { 1.1 };
                axes.line(points, Paint::stroke(curve.colour, width));
            }
        }
        for &mark in &self.marks {
            axes.mark(self.x.place(mark));
        }
    }
}
