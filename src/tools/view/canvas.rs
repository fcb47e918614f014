//! A back end for plotters that draws smoothly, with a built-in font.
//!
//! plotters rounds every point to a whole unit, so here a unit is a tenth of a pixel.

use std::convert::Infallible;
use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, OutlineCurve};
use plotters_backend::text_anchor::{HPos, VPos};
use plotters_backend::{
    BackendColor, BackendCoord, BackendStyle, BackendTextStyle, DrawingBackend, DrawingErrorKind,
    FontTransform,
};
use tiny_skia::{
    FillRule, LineCap, LineJoin, Paint, PathBuilder, PathSegment, Pixmap, Rect, Stroke, Transform,
};

const UNITS_PER_PIXEL: f64 = 10.0;
/// A long path is stroked in pieces, since the cost of one grows faster than its length.
const LONGEST_STROKE: usize = 256;

static FONT: LazyLock<FontRef> = LazyLock::new(|| {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the built-in font is valid")
});

pub fn units(pixels: f64) -> i32 {
    (pixels * UNITS_PER_PIXEL).round() as i32
}

pub fn pixels(units: i32) -> f64 {
    f64::from(units) / UNITS_PER_PIXEL
}

/// In the unit of `size`.
pub fn text_width(text: &str, size: f64) -> f64 {
    let advance: f32 =
        text.chars().map(|character| FONT.h_advance_unscaled(FONT.glyph_id(character))).sum();
    f64::from(advance / FONT.height_unscaled()) * size
}

pub fn blank(width: f64, height: f64) -> Pixmap {
    let mut pixmap = Pixmap::new(width as u32, height as u32).expect("a picture has a size");
    pixmap.fill(tiny_skia::Color::WHITE);
    pixmap
}

pub enum Canvas<'a> {
    Pixels(&'a mut Pixmap),
    /// The elements of an SVG picture of this size.
    Svg(&'a mut String, (f64, f64)),
}

/// An attribute with a colour, and one with its opacity if it has any.
fn svg_colour(attribute: &str, BackendColor { rgb: (r, g, b), alpha }: BackendColor) -> String {
    let opacity =
        if alpha < 1.0 { format!(r#" {attribute}-opacity="{alpha:.3}""#) } else { String::new() };
    format!(r##"{attribute}="#{r:02x}{g:02x}{b:02x}"{opacity}"##)
}

fn svg_path(path: &tiny_skia::Path) -> String {
    let step = |segment| {
        let (letter, points) = match segment {
            PathSegment::MoveTo(to) => ('M', vec![to]),
            PathSegment::LineTo(to) => ('L', vec![to]),
            PathSegment::QuadTo(by, to) => ('Q', vec![by, to]),
            PathSegment::CubicTo(a, b, to) => ('C', vec![a, b, to]),
            PathSegment::Close => ('Z', Vec::new()),
        };
        let points: Vec<_> = points
            .iter()
            .map(|point| {
                format!("{} {}", pixels(point.x.round() as i32), pixels(point.y.round() as i32))
            })
            .collect();
        format!("{letter}{}", points.join(" "))
    };
    path.segments().map(step).collect()
}

type Painted<T = ()> = Result<T, DrawingErrorKind<Infallible>>;

fn paint(BackendColor { rgb: (r, g, b), alpha }: BackendColor) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(r, g, b, (alpha * 255.0) as u8);
    paint
}

fn to_pixels() -> Transform {
    Transform::from_scale(1.0 / UNITS_PER_PIXEL as f32, 1.0 / UNITS_PER_PIXEL as f32)
}

/// The outlines of a line of text, in the font's units.
fn outlines(text: &str) -> PathBuilder {
    let mut path = PathBuilder::new();
    let mut pen = 0.0;
    for glyph in text
        .chars()
        .map(|character| FONT.glyph_id(if character.is_whitespace() { ' ' } else { character }))
    {
        let mut at = None;
        for curve in FONT.outline(glyph).map_or(Vec::new(), |outline| outline.curves) {
            let (OutlineCurve::Line(from, to)
            | OutlineCurve::Quad(from, _, to)
            | OutlineCurve::Cubic(from, _, _, to)) = curve;
            if at.replace(to) != Some(from) {
                path.move_to(pen + from.x, -from.y);
            }
            match curve {
                OutlineCurve::Line(..) => path.line_to(pen + to.x, -to.y),
                OutlineCurve::Quad(_, by, _) => path.quad_to(pen + by.x, -by.y, pen + to.x, -to.y),
                OutlineCurve::Cubic(_, a, b, _) => {
                    path.cubic_to(pen + a.x, -a.y, pen + b.x, -b.y, pen + to.x, -to.y)
                }
            }
        }
        pen += FONT.h_advance_unscaled(glyph);
    }
    path
}

/// The font size that SVG needs for text of this height.
pub fn em(size: f64) -> f64 {
    size * f64::from(FONT.units_per_em().unwrap_or(2048.0) / FONT.height_unscaled())
}

/// The outlines of text whose baseline starts at a point.
pub fn lettering(text: &str, size: f64, (x, y): (f64, f64)) -> Option<tiny_skia::Path> {
    let scale = size as f32 / FONT.height_unscaled();
    outlines(text)
        .finish()?
        .transform(Transform::from_translate(x as f32, y as f32).pre_scale(scale, scale))
}

impl Canvas<'_> {
    fn shape(
        &mut self,
        path: Option<tiny_skia::Path>,
        style: &impl BackendStyle,
        is_filled: bool,
    ) -> Painted {
        let stroke = Stroke {
            width: style.stroke_width() as f32,
            line_cap: LineCap::Round,
            line_join: LineJoin::Round,
            ..Stroke::default()
        };
        let Some(path) = path.filter(|_| style.color().alpha > 0.0) else { return Ok(()) };
        match (self, is_filled) {
            (Self::Pixels(pixmap), true) => {
                pixmap.fill_path(&path, &paint(style.color()), FillRule::Winding, to_pixels(), None)
            }
            (Self::Pixels(pixmap), false) => {
                pixmap.stroke_path(&path, &paint(style.color()), &stroke, to_pixels(), None)
            }
            (Self::Svg(svg, _), true) => {
                **svg += &format!(
                    "<path d=\"{}\" {}/>\n",
                    svg_path(&path),
                    svg_colour("fill", style.color())
                )
            }
            (Self::Svg(svg, _), false) => {
                let colour = svg_colour("stroke", style.color());
                let width = pixels(style.stroke_width() as i32);
                **svg += &format!(
                    "<path d=\"{}\" {colour} stroke-width=\"{width}\"/>\n",
                    svg_path(&path)
                );
            }
        }
        Ok(())
    }
}

impl DrawingBackend for Canvas<'_> {
    type ErrorType = Infallible;

    fn get_size(&self) -> (u32, u32) {
        let (width, height) = match self {
            Self::Pixels(pixmap) => (pixmap.width().into(), pixmap.height().into()),
            Self::Svg(_, size) => *size,
        };
        (units(width) as u32, units(height) as u32)
    }

    fn ensure_prepared(&mut self) -> Painted {
        Ok(())
    }

    fn present(&mut self) -> Painted {
        Ok(())
    }

    fn draw_pixel(&mut self, (x, y): BackendCoord, color: BackendColor) -> Painted {
        self.draw_rect((x, y), (x + 1, y + 1), &color, true)
    }

    fn draw_line<S: BackendStyle>(
        &mut self,
        from: BackendCoord,
        to: BackendCoord,
        style: &S,
    ) -> Painted {
        self.draw_path([from, to], style)
    }

    fn draw_rect<S: BackendStyle>(
        &mut self,
        a: BackendCoord,
        b: BackendCoord,
        style: &S,
        is_filled: bool,
    ) -> Painted {
        let rect = Rect::from_ltrb(
            a.0.min(b.0) as f32,
            a.1.min(b.1) as f32,
            a.0.max(b.0) as f32,
            a.1.max(b.1) as f32,
        );
        self.shape(rect.map(PathBuilder::from_rect), style, is_filled)
    }

    fn draw_path<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        points: I,
        style: &S,
    ) -> Painted {
        let mut points: Vec<_> = points.into_iter().collect();
        points.dedup();
        for start in (0..points.len()).step_by(LONGEST_STROKE) {
            let mut path = PathBuilder::new();
            path.move_to(points[start].0 as f32, points[start].1 as f32);
            points[start..]
                .iter()
                .take(LONGEST_STROKE + 1)
                .for_each(|&(x, y)| path.line_to(x as f32, y as f32));
            self.shape(path.finish(), style, false)?;
        }
        Ok(())
    }

    fn fill_polygon<S: BackendStyle, I: IntoIterator<Item = BackendCoord>>(
        &mut self,
        corners: I,
        style: &S,
    ) -> Painted {
        let mut path = PathBuilder::new();
        for (x, y) in corners {
            if path.is_empty() {
                path.move_to(x as f32, y as f32)
            } else {
                path.line_to(x as f32, y as f32)
            }
        }
        self.shape(path.finish(), style, true)
    }

    fn draw_circle<S: BackendStyle>(
        &mut self,
        (x, y): BackendCoord,
        radius: u32,
        style: &S,
        is_filled: bool,
    ) -> Painted {
        self.shape(PathBuilder::from_circle(x as f32, y as f32, radius as f32), style, is_filled)
    }

    fn draw_text<S: BackendTextStyle>(
        &mut self,
        text: &str,
        style: &S,
        (x, y): BackendCoord,
    ) -> Painted {
        let size = style.size() as f32;
        let width = text_width(text, style.size()) as f32;
        let anchor = style.anchor();
        let across = match anchor.h_pos {
            HPos::Left => 0.0,
            HPos::Center => -width / 2.0,
            HPos::Right => -width,
        };
        let baseline = match anchor.v_pos {
            VPos::Top => 0.75,
            VPos::Center => 0.3,
            VPos::Bottom => -0.2,
        };
        let turn = if matches!(style.transform(), FontTransform::Rotate270) { -90.0 } else { 0.0 };
        let pixmap = match self {
            Self::Pixels(pixmap) => pixmap,
            Self::Svg(..) if text.is_empty() => return Ok(()),
            Self::Svg(svg, _) => {
                let align = ["start", "middle", "end"][(-2.0 * across / width).round() as usize];
                **svg += &format!(
                    "<text transform=\"translate({} {}) rotate({turn})\" y=\"{:.1}\" font-size=\"{:.1}\" text-anchor=\"{align}\" {}>{}</text>\n",
                    pixels(x),
                    pixels(y),
                    f64::from(baseline * size) / UNITS_PER_PIXEL,
                    em(style.size()) / UNITS_PER_PIXEL,
                    svg_colour("fill", style.color()),
                    crate::foundation::syntax::xml::escaped(text),
                );
                return Ok(());
            }
        };
        let scale = size / FONT.height_unscaled();
        let transform = to_pixels()
            .pre_translate(x as f32, y as f32)
            .pre_rotate(turn)
            .pre_translate(across, baseline * size)
            .pre_scale(scale, scale);
        if let Some(path) = outlines(text).finish() {
            pixmap.fill_path(&path, &paint(style.color()), FillRule::Winding, transform, None);
        }
        Ok(())
    }

    fn estimate_text_size<S: BackendTextStyle>(
        &self,
        text: &str,
        style: &S,
    ) -> Painted<(u32, u32)> {
        Ok((text_width(text, style.size()) as u32, style.size() as u32))
    }
}
