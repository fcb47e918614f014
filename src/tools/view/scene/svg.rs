//! Writes shapes as SVG, to a tenth of a pixel.

use super::{Anchor, BASELINE, DASHES, Paint, Path, Rect, Segment, Shape, Text, font};
use crate::foundation::syntax::xml::escaped;
use crate::tools::view::style::Colour;

/// The attribute `fill` or `stroke`, with its opacity if it has one.
fn colour(attribute: &str, colour: Colour) -> String {
    let mut text = format!(r#" {attribute}="{}""#, colour.hex());
    if colour.opacity < 1.0 {
        text += &format!(r#" {attribute}-opacity="{:.3}""#, colour.opacity);
    }
    text
}

fn attributes(paint: Paint) -> String {
    let mut text = String::new();
    if let Some(fill) = paint.fill {
        text += &colour("fill", fill);
    }
    if let Some(stroke) = paint.stroke {
        text += &colour("stroke", stroke.colour);
        text += &format!(r#" stroke-width="{}""#, stroke.width as f32);
        if stroke.is_dashed {
            text += &format!(r#" stroke-dasharray="{} {}""#, DASHES[0], DASHES[1]);
        }
    }
    text
}

fn path_data(path: &Path) -> String {
    let mut data = format!("M{:.1},{:.1}", path.start.0, path.start.1);
    let mut last_command = "";
    for segment in &path.segments {
        let command = match segment {
            Segment::Line(_) => " L",
            Segment::Curve(_) => " C",
        };
        // A command holds until the next.
        if command != last_command {
            data += command;
            last_command = command;
        }
        for (x, y) in segment.points() {
            data += &format!(" {x:.1},{y:.1}");
        }
    }
    data
}

fn text_element(text: &Text) -> String {
    let (x, y) = text.at;
    let baseline = y + BASELINE * text.size;
    let size = font::em(text.size);
    let mut element = format!(r#"<text x="{x:.1}" y="{baseline:.1}" font-size="{size:.1}""#);
    element += &colour("fill", text.colour);
    element += match text.anchor {
        Anchor::Start => r#" text-anchor="start""#,
        Anchor::Middle => "",
        Anchor::End => r#" text-anchor="end""#,
    };
    if text.is_upright {
        element += &format!(r#" transform="rotate(-90 {x:.1} {y:.1})""#);
    }
    if let Some(name) = &text.name {
        element += &format!(r#" data-name="{}""#, escaped(name));
    }
    format!("{element}>{}</text>", escaped(&text.text))
}

fn element(shape: &Shape) -> String {
    match shape {
        &Shape::Rect { rect: Rect { left, top, width, height }, radius, paint } => {
            let corners =
                if radius > 0.0 { format!(r#" rx="{radius:.1}""#) } else { String::new() };
            let paint = attributes(paint);
            format!(
                r#"<rect x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}"{corners}{paint}/>"#
            )
        }
        &Shape::Circle { centre: (x, y), radius, paint } => {
            format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius:.1}"{}/>"#, attributes(paint))
        }
        Shape::Path { path, paint } => {
            format!(r#"<path d="{}"{}/>"#, path_data(path), attributes(*paint))
        }
        Shape::Text(text) => text_element(text),
        Shape::Group { mark, shapes } => {
            let inside: String = shapes.iter().map(element).collect();
            format!(r#"<g data-mark="{}">{inside}</g>"#, escaped(mark))
        }
    }
}

pub(super) fn document(shapes: &[Shape], Rect { left, top, width, height }: Rect) -> String {
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"{left} {top} {width} {height}\" \
         width=\"{width}\" height=\"{height}\" fill=\"none\" stroke-linecap=\"round\" \
         stroke-linejoin=\"round\" font-family=\"DejaVu Sans, Verdana, sans-serif\" \
         text-anchor=\"middle\">\n\
         <rect x=\"{left}\" y=\"{top}\" width=\"{width}\" height=\"{height}\" fill=\"#fff\"/>\n"
    );
    for shape in shapes {
        svg += &element(shape);
        svg.push('\n');
    }
    svg + "</svg>\n"
}
