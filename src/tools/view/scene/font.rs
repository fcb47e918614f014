//! The built-in font. A text's size is its height from the ascent to the descent.

use std::sync::LazyLock;

use ab_glyph::{Font, FontRef, GlyphId, OutlineCurve};
use tiny_skia::{PathBuilder, Transform};

use crate::foundation::diagnostic::shorten;

/// No picture has room for more characters in a line.
const LONGEST_TEXT: usize = 400;

static FONT: LazyLock<FontRef> = LazyLock::new(|| {
    FontRef::try_from_slice(dejavu::sans::regular()).expect("the built-in font is valid")
});

fn glyphs(text: &str) -> impl Iterator<Item = GlyphId> {
    let printable = |character: char| if character.is_whitespace() { ' ' } else { character };
    text.chars().map(move |character| FONT.glyph_id(printable(character)))
}

/// In the unit of `size`.
pub fn text_width(text: &str, size: f64) -> f64 {
    let advance: f32 = glyphs(text).map(|glyph| FONT.h_advance_unscaled(glyph)).sum();
    f64::from(advance / FONT.height_unscaled()) * size
}

/// `text`, cut to fit a width.
pub fn fitted(text: &str, size: f64, width: f64) -> String {
    let longest = text.chars().count().clamp(2, LONGEST_TEXT);
    let mut cuts = (2..=longest).rev().map(|length| shorten(text, length));
    cuts.find(|cut| text_width(cut, size) <= width).unwrap_or_default()
}

/// The font size that SVG needs for text of this size.
pub(super) fn em(size: f64) -> f64 {
    let units_per_em = FONT.units_per_em().expect("the built-in font is scalable");
    size * f64::from(units_per_em / FONT.height_unscaled())
}

/// The outlines of a text whose baseline starts at the origin, with y pointing down.
pub(super) fn outlines(text: &str, size: f64) -> Option<tiny_skia::Path> {
    let mut path = PathBuilder::new();
    let mut pen = 0.0;
    for glyph in glyphs(text) {
        let mut last_end = None;
        for curve in FONT.outline(glyph).into_iter().flat_map(|outline| outline.curves) {
            let (OutlineCurve::Line(from, to)
            | OutlineCurve::Quad(from, _, to)
            | OutlineCurve::Cubic(from, _, _, to)) = curve;
            if last_end != Some(from) {
                path.move_to(pen + from.x, from.y);
            }
            last_end = Some(to);
            match curve {
                OutlineCurve::Line(..) => path.line_to(pen + to.x, to.y),
                OutlineCurve::Quad(_, by, _) => path.quad_to(pen + by.x, by.y, pen + to.x, to.y),
                OutlineCurve::Cubic(_, a, b, _) => {
                    path.cubic_to(pen + a.x, a.y, pen + b.x, b.y, pen + to.x, to.y);
                }
            }
        }
        pen += FONT.h_advance_unscaled(glyph);
    }
    let scale = size as f32 / FONT.height_unscaled();
    path.finish()?.transform(Transform::from_scale(scale, -scale))
}
