//! Colours and sizes. Sizes are in pixels.

use plotters::style::RGBColor;

use crate::compiler::model::Outcome;

pub const INK: RGBColor = RGBColor(0x22, 0x26, 0x2b);
pub const MUTED: RGBColor = RGBColor(0x5c, 0x63, 0x6b);
pub const GRID: RGBColor = RGBColor(0xe6, 0xe8, 0xeb);
pub const ALARM: RGBColor = RGBColor(0xcc, 0x22, 0x22);

pub const TITLE_SIZE: f64 = 30.0;
pub const HEADING_SIZE: f64 = 22.0;
pub const TEXT_SIZE: f64 = 19.0;
pub const SMALL_SIZE: f64 = 16.0;
pub const LINE_WIDTH: f64 = 2.4;

/// The first six are from Okabe and Ito's palette, which colour-blind readers can tell apart.
const SERIES: [RGBColor; 10] = [
    RGBColor(0x00, 0x72, 0xb2),
    RGBColor(0xd5, 0x5e, 0x00),
    RGBColor(0x00, 0x9e, 0x73),
    RGBColor(0xcc, 0x79, 0xa7),
    RGBColor(0xe6, 0x9f, 0x00),
    RGBColor(0x56, 0xb4, 0xe9),
    RGBColor(0x6a, 0x4c, 0x9c),
    RGBColor(0x8c, 0x6d, 0x31),
    RGBColor(0x7f, 0x7f, 0x7f),
    RGBColor(0x9a, 0xb0, 0x1c),
];

pub fn series(index: usize) -> RGBColor {
    SERIES[index % SERIES.len()]
}

pub fn outcome(outcome: Outcome) -> RGBColor {
    match outcome {
        Outcome::Running => RGBColor(0x56, 0xb4, 0xe9),
        Outcome::Success => RGBColor(0x00, 0x8a, 0x60),
        Outcome::Failure => RGBColor(0xf0, 0xa0, 0x70),
        Outcome::Halted => INK,
        Outcome::Skipped => RGBColor(0xc4, 0xbb, 0xd9),
    }
}

pub fn hex(RGBColor(r, g, b): RGBColor) -> String {
    format!("#{r:02x}{g:02x}{b:02x}")
}

/// A colour mixed with white; a share of 1 leaves it as it is.
pub fn tint(RGBColor(r, g, b): RGBColor, share: f64) -> RGBColor {
    let [r, g, b] =
        [r, g, b].map(|channel| (255.0 - (255.0 - f64::from(channel)) * share).round() as u8);
    RGBColor(r, g, b)
}
