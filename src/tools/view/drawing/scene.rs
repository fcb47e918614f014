//! Shapes at their places, and the same picture of them as SVG and as PNG.

use plotters::style::RGBColor;
use tiny_skia::{FillRule, Paint, PathBuilder, Stroke, StrokeDash, Transform};

use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::xml::escaped;
use crate::tools::view::axes::PlotPoint;
use crate::tools::view::canvas::{blank, em, lettering, text_width};
use crate::tools::view::style::hex;

const MOST_PIXELS: f64 = 60e6;
const LONGEST_SIDE: f64 = 30_000.0;
/// Below this scale, text cannot be read.
const SMALLEST_SCALE: f64 = 0.5;
/// From the middle of a line of text to its baseline, in its size.
const BASELINE: f64 = 0.3;
const DASH: f32 = 6.0;
const SPACE: f32 = 3.0;

pub enum Primitive {
    /// Its left, top, width and height.
    Box { at: [f64; 4], radius: f64, fill: RGBColor, edge: Option<(RGBColor, f64)> },
    /// Cubic curves; a filled one has no width.
    Path {
        start: PlotPoint,
        curves: Vec<[PlotPoint; 3]>,
        colour: RGBColor,
        width: f64,
        is_dashed: bool,
    },
    /// Its place is its middle.
    Text { text: String, at: PlotPoint, size: f64, colour: RGBColor, name: Option<String> },
}

impl Primitive {
    pub fn text(text: &str, at: PlotPoint, size: f64, colour: RGBColor) -> Self {
        Self::Text { text: text.to_owned(), at, size, colour, name: None }
    }

    /// Text that starts at its place.
    pub fn left(mut self) -> Self {
        if let Self::Text { text, at, size, .. } = &mut self {
            at.0 += text_width(text, *size) / 2.0;
        }
        self
    }

    pub fn named(mut self, new: Option<String>) -> Self {
        if let Self::Text { name, .. } = &mut self {
            *name = new;
        }
        self
    }

    pub fn polyline(
        points: impl IntoIterator<Item = PlotPoint>,
        colour: RGBColor,
        width: f64,
    ) -> Self {
        let points: Vec<_> = points.into_iter().collect();
        Self::Path {
            start: points[0],
            curves: points.windows(2).map(|pair| [pair[0], pair[1], pair[1]]).collect(),
            colour,
            width,
            is_dashed: false,
        }
    }

    pub fn dashed(mut self) -> Self {
        if let Self::Path { is_dashed, .. } = &mut self {
            *is_dashed = true;
        }
        self
    }

    fn corners(&self) -> Vec<PlotPoint> {
        match self {
            &Self::Box { at: [x, y, width, height], .. } => vec![(x, y), (x + width, y + height)],
            Self::Path { start, curves, .. } => {
                curves.iter().flatten().chain([start]).copied().collect()
            }
            Self::Text { text, at: (x, y), size, .. } => {
                [-0.5, 0.5].map(|side| (x + side * text_width(text, *size), y + side * size)).into()
            }
        }
    }

    fn shift(&mut self, (right, down): PlotPoint) {
        let shift = |point: &mut PlotPoint| *point = (point.0 + right, point.1 + down);
        match self {
            Self::Box { at: [x, y, ..], .. } => (*x, *y) = (*x + right, *y + down),
            Self::Path { start, curves, .. } => {
                curves.iter_mut().flatten().chain([start]).for_each(shift)
            }
            Self::Text { at, .. } => shift(at),
        }
    }

    fn svg(&self) -> String {
        let stroke =
            |colour, width: f64| format!(r#" stroke="{}" stroke-width="{width}""#, hex(colour));
        match self {
            Self::Box { at: [x, y, width, height], radius, fill, edge } => format!(
                r#"<rect x="{x:.1}" y="{y:.1}" width="{width:.1}" height="{height:.1}" rx="{radius}" fill="{}"{}/>"#,
                hex(*fill),
                edge.map_or(String::new(), |(colour, width)| stroke(colour, width))
            ),
            Self::Path { start: (x, y), curves, colour, width, is_dashed } => {
                let points: String =
                    curves.iter().flatten().map(|(x, y)| format!(" {x:.1},{y:.1}")).collect();
                let paint = if *width > 0.0 {
                    format!(r#"none"{}"#, stroke(*colour, *width))
                } else {
                    hex(*colour) + "\""
                };
                let dashes = is_dashed.then(|| format!(r#" stroke-dasharray="{DASH} {SPACE}""#));
                let dashes = dashes.unwrap_or_default();
                format!(r#"<path d="M{x:.1},{y:.1} C{points}" fill="{paint}{dashes}/>"#)
            }
            Self::Text { text, at: (x, y), size, colour, name } => format!(
                r#"<text x="{x:.1}" y="{:.1}" font-size="{:.1}" fill="{}"{}>{}</text>"#,
                y + BASELINE * size,
                em(*size),
                hex(*colour),
                name.as_ref()
                    .map_or(String::new(), |name| format!(r#" data-name="{}""#, escaped(name))),
                escaped(text)
            ),
        }
    }

    /// Its outline, the colour that fills that, and its stroke.
    fn outline(&self) -> (Option<tiny_skia::Path>, Option<RGBColor>, Option<(RGBColor, f64)>) {
        let mut path = PathBuilder::new();
        match *self {
            Self::Box { at, radius, fill, edge } => {
                let [x, y, width, height] = at.map(|number| number as f32);
                let r = radius.min(at[3] / 2.0) as f32;
                let right = x + width;
                let bottom = y + height;
                path.move_to(x, y + r);
                let corners = [
                    [x, y + r, x, y, x + r, y],
                    [right - r, y, right, y, right, y + r],
                    [right, bottom - r, right, bottom, right - r, bottom],
                    [x + r, bottom, x, bottom, x, bottom - r],
                ];
                for [ax, ay, cx, cy, bx, by] in corners {
                    // This far toward the corner, a cubic curve is nearly an arc.
                    let toward = |from: f32, corner: f32| from + 0.55 * (corner - from);
                    path.line_to(ax, ay);
                    path.cubic_to(
                        toward(ax, cx),
                        toward(ay, cy),
                        toward(bx, cx),
                        toward(by, cy),
                        bx,
                        by,
                    );
                }
                path.close();
                (path.finish(), Some(fill), edge)
            }
            Self::Path { start, ref curves, colour, width, .. } => {
                path.move_to(start.0 as f32, start.1 as f32);
                for [a, b, c] in curves.iter().map(|curve| curve.map(|(x, y)| (x as f32, y as f32)))
                {
                    path.cubic_to(a.0, a.1, b.0, b.1, c.0, c.1);
                }
                (
                    path.finish(),
                    (width == 0.0).then_some(colour),
                    (width > 0.0).then_some((colour, width)),
                )
            }
            Self::Text { ref text, at: (x, y), size, colour, .. } => (
                lettering(text, size, (x - text_width(text, size) / 2.0, y + BASELINE * size)),
                Some(colour),
                None,
            ),
        }
    }
}

pub struct Scene {
    shapes: Vec<Primitive>,
    /// Its left, top, right and bottom.
    pub bounds: [f64; 4],
}

impl Default for Scene {
    fn default() -> Self {
        Self { shapes: Vec::new(), bounds: [f64::MAX, f64::MAX, f64::MIN, f64::MIN] }
    }
}

impl Scene {
    pub fn add(&mut self, shape: Primitive) {
        for (x, y) in shape.corners() {
            let [left, top, right, bottom] = self.bounds;
            self.bounds = [left.min(x), top.min(y), right.max(x), bottom.max(y)];
        }
        self.shapes.push(shape);
    }

    /// A path that ends in a straight stretch, with a head on that.
    pub fn arrow(&mut self, mut path: Primitive) {
        let Primitive::Path { curves, colour, .. } = &mut path else { return };
        let Some(last @ &mut [from, _, tip]) = curves.last_mut() else { return };
        let length = (tip.0 - from.0).hypot(tip.1 - from.1).max(1e-9);
        let dx = (tip.0 - from.0) / length;
        let dy = (tip.1 - from.1) / length;
        let back =
            |by: f64, aside: f64| (tip.0 - by * dx - aside * dy, tip.1 - by * dy + aside * dx);
        last[1..].fill(back(6.0, 0.0));
        let head = Primitive::polyline([tip, back(8.0, 3.8), back(8.0, -3.8)], *colour, 0.0);
        [path, head].into_iter().for_each(|shape| self.add(shape));
    }

    /// Text that hides what is behind it.
    pub fn label(
        &mut self,
        text: &str,
        (x, y): PlotPoint,
        size: f64,
        colour: RGBColor,
        fill: RGBColor,
    ) {
        let width = text_width(text, size) + 6.0;
        self.add(Primitive::Box {
            at: [x - width / 2.0, y - size / 2.0 - 1.0, width, size + 2.0],
            radius: 2.0,
            fill,
            edge: None,
        });
        self.add(Primitive::text(text, (x, y), size, colour));
    }

    /// Takes in another scene, with its top left corner at a place.
    pub fn place(&mut self, other: Scene, (x, y): PlotPoint) {
        for mut shape in other.shapes {
            shape.shift((x - other.bounds[0], y - other.bounds[1]));
            self.add(shape);
        }
    }

    pub fn width(&self) -> f64 {
        self.bounds[2] - self.bounds[0]
    }

    fn framed(&self, margin: f64) -> [f64; 4] {
        let [left, top, _, bottom] = self.bounds;
        [left - margin, top - margin, self.width() + 2.0 * margin, bottom - top + 2.0 * margin]
            .map(f64::round)
    }

    pub fn svg(&self, margin: f64) -> String {
        let [x, y, width, height] = self.framed(margin);
        let shapes: String = self.shapes.iter().map(|shape| shape.svg() + "\n").collect();
        format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"{x} {y} {width} {height}\" width=\"{width}\" height=\"{height}\" \
             font-family=\"DejaVu Sans, Verdana, sans-serif\" text-anchor=\"middle\">\n\
             <rect x=\"{x}\" y=\"{y}\" width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n{shapes}</svg>\n"
        )
    }

    pub fn png(&self, margin: f64) -> Result<Vec<u8>> {
        let [x, y, width, height] = self.framed(margin);
        let scale =
            (MOST_PIXELS / (width * height)).sqrt().min(LONGEST_SIDE / width.max(height)).min(1.5);
        if scale < SMALLEST_SCALE {
            return Err(Diagnostic::plain("this drawing is too large for a PNG")
                .hint("write it as SVG, with `-o FILE.svg`"));
        }
        let mut pixmap = blank(width * scale, height * scale);
        let transform =
            Transform::from_scale(scale as f32, scale as f32).pre_translate(-x as f32, -y as f32);
        let paint = |RGBColor(r, g, b)| {
            let mut paint = Paint::default();
            paint.set_color_rgba8(r, g, b, 255);
            paint
        };
        for shape in &self.shapes {
            let (Some(path), fill, edge) = shape.outline() else { continue };
            let is_dashed = matches!(shape, Primitive::Path { is_dashed: true, .. });
            let dash = is_dashed.then(|| StrokeDash::new(vec![DASH, SPACE], 0.0)).flatten();
            fill.into_iter().for_each(|colour| {
                pixmap.fill_path(&path, &paint(colour), FillRule::Winding, transform, None)
            });
            if let Some((colour, width)) = edge {
                pixmap.stroke_path(
                    &path,
                    &paint(colour),
                    &Stroke { width: width as f32, dash, ..Stroke::default() },
                    transform,
                    None,
                );
            }
        }
        pixmap
            .encode_png()
            .map_err(|error| Diagnostic::plain(format!("cannot draw the picture: {error}")))
    }
}
