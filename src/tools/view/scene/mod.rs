//! Shapes at their places, in pixels from the top left. `svg` and `raster` give the same picture of them.

mod font;
mod raster;
mod svg;

pub use font::{fitted, text_width};

use super::style::Colour;
use crate::foundation::diagnostic::{Diagnostic, Result};

pub type Point = (f64, f64);

/// From the middle of a line of text down to its baseline, as a share of its size.
const BASELINE: f64 = 0.3;
/// The length of a dash, and that of the gap after it.
const DASHES: [f32; 2] = [5.0, 4.5];

#[derive(Clone, Copy)]
pub enum PictureFormat {
    Png,
    Svg,
}

impl PictureFormat {
    pub fn of(is_svg: bool) -> Self {
        if is_svg { Self::Svg } else { Self::Png }
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::Png => "png",
            Self::Svg => "svg",
        }
    }
}

#[derive(Clone, Copy, Default)]
pub struct Rect {
    pub left: f64,
    pub top: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    /// With these two opposite corners.
    pub fn between(a: Point, b: Point) -> Self {
        Self {
            left: a.0.min(b.0),
            top: a.1.min(b.1),
            width: (a.0 - b.0).abs(),
            height: (a.1 - b.1).abs(),
        }
    }

    pub fn around((x, y): Point, width: f64, height: f64) -> Self {
        Self { left: x - width / 2.0, top: y - height / 2.0, width, height }
    }

    pub fn right(self) -> f64 {
        self.left + self.width
    }

    pub fn bottom(self) -> f64 {
        self.top + self.height
    }

    pub fn middle(self) -> Point {
        (self.left + self.width / 2.0, self.top + self.height / 2.0)
    }

    fn union(self, other: Self) -> Self {
        let top_left = (self.left.min(other.left), self.top.min(other.top));
        Self::between(
            top_left,
            (self.right().max(other.right()), self.bottom().max(other.bottom())),
        )
    }

    /// With a margin all round, on whole pixels.
    pub fn framed(self, margin: f64) -> Self {
        Self {
            left: (self.left - margin).round(),
            top: (self.top - margin).round(),
            width: (self.width + 2.0 * margin).round(),
            height: (self.height + 2.0 * margin).round(),
        }
    }
}

#[derive(Clone, Copy)]
struct Stroke {
    colour: Colour,
    width: f64,
    is_dashed: bool,
}

/// How a shape is filled, and how its outline is drawn.
#[derive(Clone, Copy)]
pub struct Paint {
    fill: Option<Colour>,
    stroke: Option<Stroke>,
}

impl Paint {
    pub fn fill(colour: Colour) -> Self {
        Self { fill: Some(colour), stroke: None }
    }

    pub fn stroke(colour: Colour, width: f64) -> Self {
        Self { fill: None, stroke: Some(Stroke { colour, width, is_dashed: false }) }
    }

    pub fn dashed(colour: Colour, width: f64) -> Self {
        Self { fill: None, stroke: Some(Stroke { colour, width, is_dashed: true }) }
    }

    pub fn with_edge(self, colour: Colour, width: f64) -> Self {
        Self { fill: self.fill, ..Self::stroke(colour, width) }
    }
}

#[derive(Clone, Copy)]
enum Segment {
    Line(Point),
    /// A cubic Bézier curve: its two control points, and its end.
    Curve([Point; 3]),
}

impl Segment {
    fn points(&self) -> &[Point] {
        match self {
            Self::Line(end) => std::slice::from_ref(end),
            Self::Curve(points) => points,
        }
    }

    fn points_mut(&mut self) -> &mut [Point] {
        match self {
            Self::Line(end) => std::slice::from_mut(end),
            Self::Curve(points) => points,
        }
    }
}

pub struct Path {
    start: Point,
    segments: Vec<Segment>,
}

impl Path {
    pub fn new(start: Point) -> Self {
        Self { start, segments: Vec::new() }
    }

    /// Straight lines through at least one point.
    pub fn through(points: impl IntoIterator<Item = Point>) -> Self {
        let mut points = points.into_iter();
        let start = points.next().expect("a path has a point");
        Self { start, segments: points.map(Segment::Line).collect() }
    }

    pub fn line_to(&mut self, end: Point) {
        self.segments.push(Segment::Line(end));
    }

    pub fn curve_to(&mut self, first_control: Point, second_control: Point, end: Point) {
        self.segments.push(Segment::Curve([first_control, second_control, end]));
    }

    fn points(&self) -> impl DoubleEndedIterator<Item = Point> {
        let rest = self.segments.iter().flat_map(Segment::points).copied();
        std::iter::once(self.start).chain(rest)
    }
}

/// Which part of a text lies at its place.
#[derive(Clone, Copy, PartialEq)]
pub enum Anchor {
    Start,
    Middle,
    End,
}

/// One line of text. Its place is at half its height.
pub struct Text {
    text: String,
    at: Point,
    size: f64,
    colour: Colour,
    anchor: Anchor,
    /// It reads from the bottom up.
    is_upright: bool,
    /// The name by which the replay finds it, to fill in a value.
    name: Option<String>,
}

impl Text {
    /// With its middle at a place.
    pub fn new(text: impl Into<String>, at: Point, size: f64, colour: Colour) -> Self {
        let text = text.into();
        Self { text, at, size, colour, anchor: Anchor::Middle, is_upright: false, name: None }
    }

    pub fn anchored(self, anchor: Anchor) -> Self {
        Self { anchor, ..self }
    }

    pub fn upright(self) -> Self {
        Self { is_upright: true, ..self }
    }

    pub fn named(self, name: Option<String>) -> Self {
        Self { name, ..self }
    }

    /// From its place back to where it starts.
    fn lead(&self) -> f64 {
        match self.anchor {
            Anchor::Start => 0.0,
            Anchor::Middle => text_width(&self.text, self.size) / 2.0,
            Anchor::End => text_width(&self.text, self.size),
        }
    }

    fn bounds(&self) -> Rect {
        let (x, y) = self.at;
        let length = text_width(&self.text, self.size);
        let half = self.size / 2.0;
        if self.is_upright {
            Rect { left: x - half, top: y + self.lead() - length, width: self.size, height: length }
        } else {
            Rect { left: x - self.lead(), top: y - half, width: length, height: self.size }
        }
    }
}

enum Shape {
    /// `radius` is that of its corners.
    Rect {
        rect: Rect,
        radius: f64,
        paint: Paint,
    },
    Circle {
        centre: Point,
        radius: f64,
        paint: Paint,
    },
    Path {
        path: Path,
        paint: Paint,
    },
    Text(Text),
    /// Shapes that a page finds by their mark.
    Group {
        mark: String,
        shapes: Vec<Shape>,
    },
}

fn bounds_of(shapes: &[Shape]) -> Rect {
    shapes.iter().map(Shape::bounds).reduce(Rect::union).unwrap_or_default()
}

impl Shape {
    fn bounds(&self) -> Rect {
        match self {
            Self::Rect { rect, .. } => *rect,
            Self::Circle { centre, radius, .. } => {
                Rect::around(*centre, 2.0 * radius, 2.0 * radius)
            }
            Self::Path { path, .. } => {
                let dot = |point| Rect::between(point, point);
                path.points().map(dot).fold(dot(path.start), Rect::union)
            }
            Self::Text(text) => text.bounds(),
            Self::Group { shapes, .. } => bounds_of(shapes),
        }
    }

    fn shift(&mut self, right: f64, down: f64) {
        let shift = |point: &mut Point| *point = (point.0 + right, point.1 + down);
        match self {
            Self::Rect { rect, .. } => {
                rect.left += right;
                rect.top += down;
            }
            Self::Circle { centre, .. } => shift(centre),
            Self::Path { path, .. } => {
                shift(&mut path.start);
                for point in path.segments.iter_mut().flat_map(Segment::points_mut) {
                    shift(point);
                }
            }
            Self::Text(text) => shift(&mut text.at),
            Self::Group { shapes, .. } => {
                for shape in shapes {
                    shape.shift(right, down);
                }
            }
        }
    }
}

/// Later shapes cover earlier ones.
#[derive(Default)]
pub struct Scene {
    shapes: Vec<Shape>,
}

impl Scene {
    pub fn rect(&mut self, rect: Rect, paint: Paint) {
        self.rounded_rect(rect, 0.0, paint);
    }

    pub fn rounded_rect(&mut self, rect: Rect, radius: f64, paint: Paint) {
        let radius = radius.min(rect.height / 2.0).min(rect.width / 2.0);
        self.shapes.push(Shape::Rect { rect, radius, paint });
    }

    pub fn circle(&mut self, centre: Point, radius: f64, paint: Paint) {
        self.shapes.push(Shape::Circle { centre, radius, paint });
    }

    pub fn polyline(&mut self, points: impl IntoIterator<Item = Point>, paint: Paint) {
        self.shapes.push(Shape::Path { path: Path::through(points), paint });
    }

    pub fn text(&mut self, text: Text) {
        if !text.text.is_empty() {
            self.shapes.push(Shape::Text(text));
        }
    }

    /// Text on a patch of colour, which hides what is behind it.
    pub fn label(&mut self, text: Text, background: Colour) {
        let bounds = text.bounds();
        let patch = Rect::around(bounds.middle(), bounds.width + 6.0, bounds.height + 2.0);
        self.rounded_rect(patch, 2.0, Paint::fill(background));
        self.text(text);
    }

    /// A stroked path that ends in a straight line, with a head on that.
    pub fn arrow(&mut self, mut path: Path, paint: Paint) {
        const HEAD_LENGTH: f64 = 8.0;
        const HEAD_HALF_WIDTH: f64 = 3.8;
        /// The line ends this far inside the head, so that its own end does not blunt the tip.
        const SHORTENING: f64 = 6.0;

        let last: Vec<_> = path.points().rev().take(2).collect();
        let (&[tip, from], Some(stroke)) = (&last[..], paint.stroke) else { return };
        let length = (tip.0 - from.0).hypot(tip.1 - from.1).max(f64::EPSILON);
        let dx = (tip.0 - from.0) / length;
        let dy = (tip.1 - from.1) / length;
        let behind_tip = |back: f64, aside: f64| {
            (tip.0 - back * dx - aside * dy, tip.1 - back * dy + aside * dx)
        };
        path.segments.pop();
        path.line_to(behind_tip(SHORTENING, 0.0));
        self.shapes.push(Shape::Path { path, paint });
        let left = behind_tip(HEAD_LENGTH, HEAD_HALF_WIDTH);
        let right = behind_tip(HEAD_LENGTH, -HEAD_HALF_WIDTH);
        self.polyline([tip, left, right], Paint::fill(stroke.colour));
    }

    /// Gives what `draw` adds a mark, if there is one.
    pub fn marked(&mut self, mark: Option<&str>, draw: impl FnOnce(&mut Scene)) {
        let first = self.shapes.len();
        draw(self);
        if let Some(mark) = mark {
            let shapes = self.shapes.split_off(first);
            self.shapes.push(Shape::Group { mark: mark.to_owned(), shapes });
        }
    }

    /// Takes in another scene, with its top left corner at a place.
    pub fn insert(&mut self, other: Scene, (x, y): Point) {
        let bounds = other.bounds();
        for mut shape in other.shapes {
            shape.shift(x - bounds.left, y - bounds.top);
            self.shapes.push(shape);
        }
    }

    /// The least rectangle around all shapes.
    pub fn bounds(&self) -> Rect {
        bounds_of(&self.shapes)
    }

    /// What lies in `view`, on white.
    pub fn svg(&self, view: Rect) -> String {
        svg::document(&self.shapes, view)
    }

    /// The same with `scale` pixels for each of the scene's.
    pub fn pixels(&self, view: Rect, scale: f64) -> tiny_skia::Pixmap {
        raster::pixmap(&self.shapes, view, scale)
    }

    pub fn png(&self, view: Rect, scale: f64) -> Result<Vec<u8>> {
        let png = self.pixels(view, scale).encode_png();
        png.map_err(|error| Diagnostic::plain(format!("cannot draw the picture: {error}")))
    }
}

#[cfg(test)]
mod tests {
    use super::super::style::{BLUE, INK};
    use super::*;

    #[test]
    fn both_formats_put_a_shape_at_the_same_place() {
        let mut inner = Scene::default();
        inner.rect(Rect::between((-5.0, -5.0), (5.0, 5.0)), Paint::fill(BLUE));
        let mut scene = Scene::default();
        scene.insert(inner, (20.0, 30.0));
        let view = Rect { left: 10.0, top: 10.0, width: 40.0, height: 40.0 };

        let svg = scene.svg(view);
        assert!(svg.contains(r#"viewBox="10 10 40 40""#), "{svg}");
        assert!(svg.contains(r##"x="20.0" y="30.0" width="10.0" height="10.0" fill="#0072b2""##));
        let pixels = scene.pixels(view, 2.0);
        let red_at = |x, y| pixels.pixel(x, y).unwrap().red();
        assert_eq!(
            [red_at(19, 40), red_at(20, 40), red_at(39, 59), red_at(39, 60)],
            [255, 0, 0, 255]
        );
    }

    #[test]
    fn text_is_inked_within_its_bounds() {
        for anchor in [Anchor::Start, Anchor::Middle, Anchor::End] {
            for is_upright in [false, true] {
                let text = Text::new("Wide", (100.0, 100.0), 20.0, INK).anchored(anchor);
                let mut scene = Scene::default();
                scene.text(Text { is_upright, ..text });
                let ink = |view| {
                    scene.pixels(view, 1.0).pixels().iter().filter(|it| it.red() < 128).count()
                };
                let all = ink(Rect::between((0.0, 0.0), (200.0, 200.0)));
                assert!(all > 50);
                assert_eq!(ink(scene.bounds().framed(1.0)), all);
            }
        }
    }
}
