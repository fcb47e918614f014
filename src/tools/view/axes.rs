//! The frame of a panel: heading, legend, axes and grid.

use std::convert::Infallible;
use std::ops::Range;

use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::canvas::{Canvas, pixels, text_width, units};
use super::style::{GRID, HEADING_SIZE, INK, MUTED, SMALL_SIZE, TEXT_SIZE};
use crate::foundation::diagnostic::shorten;
use crate::foundation::syntax::number::rounded;

pub type PlotArea<'a> = DrawingArea<Canvas<'a>, Shift>;
pub type Chart<'a> = ChartContext<'a, Canvas<'a>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
pub type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<Infallible>>;
pub type PlotPoint = (f64, f64);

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
    area: &PlotArea,
    text: &str,
    (x, y): PlotPoint,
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

pub fn size_of(area: &PlotArea) -> PlotPoint {
    let (width, height) = area.dim_in_pixel();
    (pixels(width as i32), pixels(height as i32))
}

pub fn stroke(colour: impl Color, width: f64) -> ShapeStyle {
    colour.stroke_width(units(width) as u32)
}

/// The least and the greatest of some values.
#[derive(Clone, Copy)]
pub struct AxisExtent(pub f64, pub f64);

impl AxisExtent {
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

    /// The width of its longest tick label.
    fn label_width(self) -> f64 {
        let step = 10f64.powf((self.width() / 5.0).log10().floor());
        let ticks = (0..=10)
            .map(|at| ((self.0 + self.width() * f64::from(at) / 10.0) / step).round() * step);
        ticks.map(|tick| text_width(&self.tick_text(tick), SMALL_SIZE + 1.0)).fold(0.0, f64::max)
    }

    /// The room that it needs as a y axis.
    pub fn left_margin(self) -> f64 {
        LEFT_MARGIN.max(self.label_width() + 50.0)
    }

    /// For an extent of logarithms: the place of each grid line, and its label if it has one.
    fn log_ticks(self, most_labels: usize) -> Vec<(f64, Option<String>)> {
        let stride = (self.width() / most_labels as f64).ceil().max(1.0) as i32;
        let has_label = |digit: i32| match self.width() {
            ..0.8 => true,
            ..2.0 => matches!(digit, 1 | 2 | 5),
            _ => digit == 1,
        };
        let powers =
            (self.0.floor() as i32..=self.1.ceil() as i32).filter(|power| power % stride == 0);
        let tick = |(power, digit): (i32, i32)| {
            let text = if (-3..5).contains(&power) {
                format!("{digit}e{power}").parse::<f64>().unwrap_or(0.0).to_string()
            } else {
                format!("{digit}e{power}")
            };
            (
                f64::from(power) + f64::from(digit).log10(),
                has_label(digit).then(|| text.replace('-', "−")),
            )
        };
        let digits = if self.width() > 8.0 || stride > 1 { 1 } else { 9 };
        let all = powers.flat_map(|power| (1..=digits).map(move |digit| (power, digit))).map(tick);
        let mut ticks: Vec<_> =
            all.filter(|tick| (self.0 - 1e-9..=self.1 + 1e-9).contains(&tick.0)).collect();
        if ticks.len() < 2 {
            ticks = [0.1, 0.5, 0.9]
                .map(|share| self.0 + share * self.width())
                .map(|place| (place, Some(rounded(10f64.powf(place), 4))))
                .into();
        }
        ticks
    }

    fn tick_text(self, value: f64) -> String {
        let size = self.0.abs().max(self.1.abs());
        let step = self.width() / 20.0;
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
    pub x: AxisExtent,
    pub y: AxisExtent,
    pub x_label: &'a str,
    /// Without one there is no y axis.
    pub y_label: Option<&'a str>,
    pub has_equal_scales: bool,
    /// Whether `x`, and `y`, hold logarithms.
    pub logs: [bool; 2],
    pub left_margin: f64,
}

impl<'a> Frame<'a> {
    /// For a view from above.
    pub fn of_world(
        title: Option<&'a str>,
        legend: Vec<(String, RGBColor)>,
        [x, y]: [AxisExtent; 2],
    ) -> Self {
        Self {
            title,
            legend,
            x,
            y,
            x_label: "x",
            y_label: Some("y"),
            has_equal_scales: true,
            logs: [false; 2],
            left_margin: LEFT_MARGIN,
        }
    }
    /// Writes the title and the legend, and returns the height that they take.
    fn header(&self, area: &PlotArea) -> Drawn<f64> {
        let left = self.left_margin;
        let right = size_of(area).0 - RIGHT_MARGIN;
        let mut x = left;
        let mut y = HEADER_LINE / 2.0 + 4.0;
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
            x = left;
            y = y + HEADER_LINE - 6.0;
        }
        for (index, (label, width)) in labels.iter().zip(widths).enumerate() {
            if x + width - 19.0 > right {
                x = left;
                y = y + HEADER_LINE - 6.0;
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

    pub fn draw<'c>(&self, area: &PlotArea<'c>) -> Drawn<Chart<'c>> {
        let top = self.header(area)?;
        let (width, height) = size_of(area);
        let mut x = self.x;
        let mut y = self.y;
        let for_y = if self.logs[1] { LEFT_MARGIN } else { y.left_margin() };
        let left = self.left_margin.max(for_y);
        let right = RIGHT_MARGIN.max(if self.logs[0] { 0.0 } else { x.label_width() / 2.0 + 4.0 });
        let inner_width = width - left - right;
        let inner_height = height - top - BOTTOM_MARGIN;
        if self.has_equal_scales {
            let scale = (x.width() / inner_width).max(y.width() / inner_height);
            x = x.widened_to(scale * inner_width);
            y = y.widened_to(scale * inner_height);
        }
        let mut chart = ChartBuilder::on(area)
            .margin_top(units(top))
            .margin_right(units(right))
            .x_label_area_size(units(BOTTOM_MARGIN))
            .y_label_area_size(units(left))
            .build_cartesian_2d(x.range(), y.range())?;
        let rows = if self.y_label.is_some() {
            // With room for fewer than five, some ranges would get a single label.
            (inner_height / 42.0).clamp(5.0, 11.0) as usize
        } else {
            0
        };
        let columns = (inner_width / (x.label_width() + 20.0).max(62.0)).clamp(3.0, 13.0) as usize;
        let lines = |axis: usize, extent: AxisExtent, most| {
            if self.logs[axis] { extent.log_ticks(most) } else { Vec::new() }
        };
        for (axis, (place, label)) in [lines(0, x, columns), lines(1, y, rows)]
            .into_iter()
            .enumerate()
            .flat_map(|(axis, all)| all.into_iter().map(move |tick| (axis, tick)))
        {
            let ends =
                if axis == 0 { [(place, y.0), (place, y.1)] } else { [(x.0, place), (x.1, place)] };
            chart.draw_series(LineSeries::new(
                ends,
                stroke(GRID, if label.is_some() { 1.6 } else { 0.8 }),
            ))?;
            let foot = chart.backend_coord(&ends[0]);
            let base = area.get_base_pixel();
            let foot_x = pixels(foot.0 - base.0);
            let foot_y = pixels(foot.1 - base.1);
            let (at, align) = if axis == 0 {
                ((foot_x, foot_y + 18.0), HPos::Center)
            } else {
                ((foot_x - 10.0, foot_y), HPos::Right)
            };
            write(area, &label.unwrap_or_default(), at, SMALL_SIZE + 1.0, MUTED, align)?;
        }
        chart
            .configure_mesh()
            .max_light_lines(0)
            .x_labels(if self.logs[0] { 0 } else { columns })
            .y_labels(if self.logs[1] { 0 } else { rows })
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
            (left + inner_width / 2.0, height - 16.0),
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
            (units(left - for_y + 18.0), units(top + inner_height / 2.0)),
        )?;
        Ok(chart)
    }
}

/// The part of a segment within two ranges.
fn clipped(from: PlotPoint, to: PlotPoint, ranges: &[Range<f64>; 2]) -> Option<[PlotPoint; 2]> {
    let mut first = 0.0f64;
    let mut last = 1.0f64;
    for ((start, end), range) in [(from.0, to.0), (from.1, to.1)].into_iter().zip(ranges) {
        if start == end {
            (range.start..=range.end).contains(&start).then_some(())?;
        } else {
            let [a, b] = [range.start, range.end].map(|edge| (edge - start) / (end - start));
            first = first.max(a.min(b));
            last = last.min(a.max(b));
        }
    }
    let at = |share: f64| {
        if share == 1.0 {
            to
        } else {
            (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1))
        }
    };
    (first <= last).then(|| [at(first), at(last)])
}

/// Draws a line through points, as far as it lies in the chart. One that is not finite leaves a gap.
pub fn polyline(chart: &mut Chart, points: &[PlotPoint], style: ShapeStyle) -> Drawn {
    let ranges = [chart.x_range(), chart.y_range()];
    let mut pieces = Vec::<Vec<PlotPoint>>::new();
    let bounded = |(x, y): PlotPoint| (x.clamp(-LARGEST, LARGEST), y.clamp(-LARGEST, LARGEST));
    for whole in points.split(|(x, y)| !(x.is_finite() && y.is_finite())) {
        let pairs = whole.iter().zip(whole.iter().skip(usize::from(whole.len() > 1)));
        for [from, to] in
            pairs.filter_map(|(&from, &to)| clipped(bounded(from), bounded(to), &ranges))
        {
            match pieces.last_mut().filter(|piece| piece.last() == Some(&from)) {
                Some(piece) => piece.push(to),
                None => pieces.push(vec![from, to]),
            }
        }
    }
    pieces
        .into_iter()
        .try_for_each(|piece| chart.draw_series(LineSeries::new(piece, style)).map(drop))
}
