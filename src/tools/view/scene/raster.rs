//! Paints shapes as smooth pixels, with tiny-skia.

use tiny_skia::{FillRule, LineCap, LineJoin, PathBuilder, Pixmap, StrokeDash, Transform};

use super::{BASELINE, DASHES, Paint, Path, Point, Rect, Segment, Shape, Text, font};
use crate::tools::view::style::Colour;

/// A path is stroked in pieces of this many segments, since the cost of one grows faster than its length.
const LONGEST_STROKE: usize = 256;
/// With its control points this share of the way to a corner, a cubic curve is nearly a quarter circle.
const ARC_CONTROL: f64 = 0.5523;

struct Painter {
    pixmap: Pixmap,
    transform: Transform,
}

fn ink(Colour { rgb: [red, green, blue], opacity }: Colour) -> tiny_skia::Paint<'static> {
    let mut ink = tiny_skia::Paint::default();
    ink.set_color_rgba8(red, green, blue, (opacity * 255.0).round() as u8);
    ink
}

fn outline(start: Point, segments: &[Segment]) -> PathBuilder {
    let mut builder = PathBuilder::new();
    builder.move_to(start.0 as f32, start.1 as f32);
    for segment in segments {
        match *segment {
            Segment::Line((x, y)) => builder.line_to(x as f32, y as f32),
            Segment::Curve(points) => {
                let [a, b, end] = points.map(|(x, y)| (x as f32, y as f32));
                builder.cubic_to(a.0, a.1, b.0, b.1, end.0, end.1);
            }
        }
    }
    builder
}

fn rect_outline(rect: Rect, radius: f64) -> Option<tiny_skia::Path> {
    let Rect { left, top, .. } = rect;
    let right = rect.right();
    let bottom = rect.bottom();
    // For each corner: where its arc starts, the corner itself, and where the arc ends.
    let corners = [
        [(left, top + radius), (left, top), (left + radius, top)],
        [(right - radius, top), (right, top), (right, top + radius)],
        [(right, bottom - radius), (right, bottom), (right - radius, bottom)],
        [(left + radius, bottom), (left, bottom), (left, bottom - radius)],
    ];
    let mut path = Path::new(corners[0][0]);
    for [start, corner, end] in corners {
        let control =
            |(x, y): Point| (x + ARC_CONTROL * (corner.0 - x), y + ARC_CONTROL * (corner.1 - y));
        path.line_to(start);
        if radius > 0.0 {
            path.curve_to(control(start), control(end), end);
        }
    }
    let mut builder = outline(path.start, &path.segments);
    builder.close();
    builder.finish()
}

fn text_outline(text: &Text) -> Option<tiny_skia::Path> {
    let turn = if text.is_upright { -90.0 } else { 0.0 };
    let placing = Transform::from_translate(text.at.0 as f32, text.at.1 as f32)
        .pre_rotate(turn)
        .pre_translate(-text.lead() as f32, (BASELINE * text.size) as f32);
    font::outlines(&text.text, text.size)?.transform(placing)
}

impl Painter {
    /// An outline is `None` if it is empty.
    fn paint(&mut self, outline: Option<tiny_skia::Path>, paint: Paint) {
        let Some(outline) = outline else { return };
        if let Some(fill) = paint.fill {
            self.pixmap.fill_path(&outline, &ink(fill), FillRule::Winding, self.transform, None);
        }
        if let Some(stroke) = paint.stroke {
            let pen = tiny_skia::Stroke {
                width: stroke.width as f32,
                line_cap: LineCap::Round,
                line_join: LineJoin::Round,
                dash: if stroke.is_dashed { StrokeDash::new(DASHES.into(), 0.0) } else { None },
                ..tiny_skia::Stroke::default()
            };
            self.pixmap.stroke_path(&outline, &ink(stroke.colour), &pen, self.transform, None);
        }
    }

    fn shapes(&mut self, shapes: &[Shape]) {
        for shape in shapes {
            match shape {
                &Shape::Rect { rect, radius, paint } => {
                    self.paint(rect_outline(rect, radius), paint)
                }
                &Shape::Circle { centre: (x, y), radius, paint } => {
                    self.paint(PathBuilder::from_circle(x as f32, y as f32, radius as f32), paint);
                }
                Shape::Path { path, paint } => self.path(path, *paint),
                Shape::Text(text) => self.paint(text_outline(text), Paint::fill(text.colour)),
                Shape::Group { shapes, .. } => self.shapes(shapes),
            }
        }
    }

    fn path(&mut self, path: &Path, paint: Paint) {
        if paint.fill.is_some() {
            return self.paint(outline(path.start, &path.segments).finish(), paint);
        }
        let mut start = path.start;
        for piece in path.segments.chunks(LONGEST_STROKE) {
            self.paint(outline(start, piece).finish(), paint);
            start = *piece[piece.len() - 1].points().last().expect("a segment has an end");
        }
    }
}

pub(super) fn pixmap(shapes: &[Shape], view: Rect, scale: f64) -> Pixmap {
    let pixmap = Pixmap::new((view.width * scale) as u32, (view.height * scale) as u32);
    let mut painter = Painter {
        pixmap: pixmap.expect("a picture has a size"),
        transform: Transform::from_scale(scale as f32, scale as f32)
            .pre_translate(-view.left as f32, -view.top as f32),
    };
    painter.pixmap.fill(tiny_skia::Color::WHITE);
    painter.shapes(shapes);
    painter.pixmap
}
