//! The frame of a panel: heading, legend, axes and grid.

use std::convert::Infallible;
use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{Canvas, pixels, text_width, units};
use super::style::{GRID, HEADING_SIZE, INK, MUTED, SMALL_SIZE, TEXT_SIZE};
use crate::diagnostic::shorten;

pub type Area<'a> = DrawingArea<Canvas<'a>, Shift>;
pub type Chart<'a> = ChartContext<'a, Canvas<'a>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
pub type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<Infallible>>;
pub type Point = (f64, f64);

pub const LEFT_MARGIN: f64 = 96.0;
const RIGHT_MARGIN: f64 = 28.0;
pub const BOTTOM_MARGIN: f64 = 58.0;
pub const HEADER_LINE: f64 = 32.0;
/// Beyond this the arithmetic of an axis would overflow.
const LARGEST: f64 = 1e150;

pub fn font(size: f64, colour: &RGBColor) -> TextStyle<'static> {
    ("sans-serif", f64::from(units(size))).into_font().color(colour)
}

pub fn write(
    area: &Area,
    text: &str,
    (x, y): Point,
    size: f64,
    colour: RGBColor,
    align: HPos,
) -> Drawn {
    area.draw_text(
        text,
        &font(size, &colour).pos(Pos::new(align, VPos::Center)),
        (units(x), units(y)),
    )
}

/// `text`, cut to fit a width.
pub fn fitted(text: &str, size: f64, width: f64) -> String {
    let cuts = (2..=text.chars().count().clamp(2, 400)).rev().map(|longest| shorten(text, longest));
    cuts.into_iter().find(|cut| text_width(cut, size) <= width).unwrap_or_default()
}

pub fn size_of(area: &Area) -> Point {
    let (width, height) = area.dim_in_pixel();
    (pixels(width as i32), pixels(height as i32))
}

pub fn stroke(colour: impl Color, width: f64) -> ShapeStyle {
    colour.stroke_width(units(width) as u32)
}

/// The least and the greatest of some values.
#[derive(Clone, Copy)]
pub struct Extent(pub f64, pub f64);

impl Extent {
    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let finite = values
            .into_iter()
            .filter(|value| value.is_finite())
            .map(|value| value.clamp(-LARGEST, LARGEST));
        let (low, high) = finite
            .fold((f64::MAX, f64::MIN), |(low, high), value| (low.min(value), high.max(value)));
        if low <= high { Self(low, high) } else { Self(0.0, 1.0) }
    }

    fn middle(self) -> f64 {
        (self.0 + self.1) / 2.0
    }

    pub fn width(self) -> f64 {
        self.1 - self.0
    }

    fn widened_to(self, width: f64) -> Self {
        Self(self.middle() - width / 2.0, self.middle() + width / 2.0)
    }

    /// With a margin at each end, and never so narrow that its ticks would be rounding.
    pub fn padded(self, share: f64) -> Self {
        let size = self.middle().abs();
        match self.width() {
            width if width > (1e-9 * size).max(1e-150) => {
                Self(self.0 - share * width, self.1 + share * width)
            }
            _ => self.widened_to(if size > 1e-150 { 0.2 * size } else { 2.0 }),
        }
    }

    fn range(self) -> Range<f64> {
        self.0..self.1
    }

    fn tick_text(self, value: f64) -> String {
        let (size, step) = (self.0.abs().max(self.1.abs()), self.width() / 20.0);
        if value.abs() < step / 100.0 {
            return "0".to_owned();
        }
        let digits = (value.abs() / step).log10().ceil().clamp(0.0, 14.0) as usize + 1;
        let rounded: f64 = format!("{value:.digits$e}").parse().unwrap_or(value);
        if (1e-3..1e6).contains(&size) { format!("{rounded}") } else { format!("{rounded:e}") }
            .replace('-', "−")
    }
}

pub struct Frame<'a> {
    pub title: Option<&'a str>,
    pub legend: Vec<(String, RGBColor)>,
    pub x: Extent,
    pub y: Extent,
    pub x_label: &'a str,
    /// Without one there is no y axis.
    pub y_label: Option<&'a str>,
    pub has_equal_scales: bool,
    pub left_margin: f64,
}

impl Frame<'_> {
    /// Writes the title and the legend, and returns the height that they take.
    fn header(&self, area: &Area) -> Drawn<f64> {
        let (left, right) = (self.left_margin, size_of(area).0 - RIGHT_MARGIN);
        let (mut x, mut y) = (left, HEADER_LINE / 2.0 + 4.0);
        if let Some(title) = self.title {
            let title = fitted(title, HEADING_SIZE, right - left);
            write(area, &title, (x, y), HEADING_SIZE, INK, HPos::Left)?;
            x += text_width(&title, HEADING_SIZE) + 30.0;
        }
        let labels: Vec<_> =
            self.legend.iter().map(|(label, _)| fitted(label, TEXT_SIZE, 300.0)).collect();
        let widths: Vec<_> =
            labels.iter().map(|label| text_width(label, TEXT_SIZE) + 48.0).collect();
        let total = widths.iter().sum::<f64>() - 18.0;
        if x + total <= right {
            x = right - total;
        } else if x > left {
            (x, y) = (left, y + HEADER_LINE - 6.0);
        }
        for (index, (label, width)) in labels.iter().zip(widths).enumerate() {
            if x + width - 19.0 > right {
                (x, y) = (left, y + HEADER_LINE - 6.0);
            }
            if y > 3.0 * HEADER_LINE {
                write(
                    area,
                    &format!("and {} more", labels.len() - index),
                    (x, y),
                    TEXT_SIZE,
                    MUTED,
                    HPos::Left,
                )?;
                break;
            }
            area.draw(&PathElement::new(
                [(units(x + 2.0), units(y)), (units(x + 21.0), units(y))],
                stroke(self.legend[index].1, 5.0),
            ))?;
            write(area, label, (x + 30.0, y), TEXT_SIZE, INK, HPos::Left)?;
            x += width;
        }
        Ok(y + HEADER_LINE / 2.0 + 2.0)
    }

    pub fn draw<'c>(&self, area: &Area<'c>) -> Drawn<Chart<'c>> {
        let (top, (width, height), mut x, mut y) =
            (self.header(area)?, size_of(area), self.x, self.y);
        let (inner_width, inner_height) =
            (width - self.left_margin - RIGHT_MARGIN, height - top - BOTTOM_MARGIN);
        if self.has_equal_scales {
            let scale = (x.width() / inner_width).max(y.width() / inner_height);
            (x, y) = (x.widened_to(scale * inner_width), y.widened_to(scale * inner_height));
        }
        let mut chart = ChartBuilder::on(area)
            .margin_top(units(top))
            .margin_right(units(RIGHT_MARGIN))
            .x_label_area_size(units(BOTTOM_MARGIN))
            .y_label_area_size(units(self.left_margin))
            .build_cartesian_2d(x.range(), y.range())?;
        let rows = if self.y_label.is_some() {
            // With room for fewer than five, some ranges would get a single label.
            (inner_height / 42.0).clamp(5.0, 11.0) as usize
        } else {
            0
        };
        chart
            .configure_mesh()
            .max_light_lines(0)
            .x_labels((inner_width / 62.0).clamp(3.0, 13.0) as usize)
            .y_labels(rows)
            .bold_line_style(stroke(GRID, 1.0))
            .axis_style(stroke(MUTED, 1.2))
            .set_all_tick_mark_size(units(5.0))
            .label_style(font(SMALL_SIZE + 1.0, &MUTED))
            .x_label_formatter(&|&value| x.tick_text(value))
            .y_label_formatter(&|&value| y.tick_text(value))
            .draw()?;
        let x_label = fitted(self.x_label, TEXT_SIZE, inner_width);
        write(
            area,
            &x_label,
            (self.left_margin + inner_width / 2.0, height - 16.0),
            TEXT_SIZE,
            INK,
            HPos::Center,
        )?;
        let upright = font(TEXT_SIZE, &INK)
            .transform(FontTransform::Rotate270)
            .pos(Pos::new(HPos::Center, VPos::Center));
        let y_label = fitted(self.y_label.unwrap_or(""), TEXT_SIZE, inner_height);
        area.draw_text(
            &y_label,
            &upright,
            (units(self.left_margin - LEFT_MARGIN + 18.0), units(top + inner_height / 2.0)),
        )?;
        Ok(chart)
    }
}

/// Draws a line through points. One that is not finite leaves a gap.
pub fn polyline(chart: &mut Chart, points: &[Point], style: ShapeStyle) -> Drawn {
    for piece in points.split(|(x, y)| !(x.is_finite() && y.is_finite())) {
        let bounded =
            piece.iter().map(|(x, y)| (x.clamp(-LARGEST, LARGEST), y.clamp(-LARGEST, LARGEST)));
        chart.draw_series(LineSeries::new(bounded, style))?;
    }
    Ok(())
}
