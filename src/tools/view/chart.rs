//! Curves in a frame, on linear or log axes.

use plotters::prelude::*;

use super::axes::{AxisExtent, Drawn, Frame, PlotArea, PlotPoint, polyline, stroke};
use super::canvas::units;
use super::style::{self, ALARM, LINE_WIDTH};
use crate::language::read::ast::Axis;

/// A chart whose ranges differ by more than this factor would be a line at equal scales.
const MOST_UNEQUAL: f64 = 10.0;
/// More measurements than this get small dots.
const MOST_LARGE_DOTS: usize = 300;

#[derive(Clone, Copy, PartialEq)]
pub enum Pen {
    Line,
    /// Each value stays until the next.
    Steps,
    Dots,
}

pub struct PlotLine {
    /// Without one it is left out of the legend.
    pub name: String,
    pub points: Vec<PlotPoint>,
    pub pen: Pen,
    pub colour: RGBColor,
}

#[derive(Default)]
pub struct XyChart {
    pub title: Option<String>,
    pub axes: [Axis; 2],
    pub lines: Vec<PlotLine>,
    /// The values of x that are marked.
    pub marks: Vec<f64>,
    pub prefers_equal_scales: bool,
}

impl Axis {
    pub fn named(label: &str) -> Self {
        Self { label: Some(label.to_owned()), ..Self::default() }
    }

    /// Where a value lies along it. One that a log axis cannot show is not finite.
    fn place(&self, value: f64) -> f64 {
        if self.is_log { value.log10() } else { value }
    }
}

impl XyChart {
    /// Adds a line in the next colour.
    pub fn add(&mut self, name: &str, pen: Pen, points: Vec<PlotPoint>) {
        self.lines.push(PlotLine {
            name: name.to_owned(),
            points,
            pen,
            colour: style::series(self.lines.len()),
        });
    }

    fn placed(&self, line: &PlotLine) -> Vec<PlotPoint> {
        let mut points: Vec<PlotPoint> = Vec::with_capacity(line.points.len());
        for &(x, y) in &line.points {
            let point = (self.axes[0].place(x), self.axes[1].place(y));
            points.extend(
                points
                    .last()
                    .filter(|last| line.pen == Pen::Steps && last.1 != point.1)
                    .map(|last| (point.0, last.1)),
            );
            points.push(point);
        }
        points
    }

    /// A curve's name in the legend, which tells if a log axis cannot show all its values.
    fn label(&self, line: &PlotLine) -> String {
        let is_lost = |&(x, y): &PlotPoint| {
            self.axes[1].is_log && y <= 0.0 && self.axes[0].place(x).is_finite()
        };
        let remark = if line.points.iter().any(is_lost) { " (not shown where ≤ 0)" } else { "" };
        format!("{}{remark}", line.name)
    }

    fn extents(&self, curves: &[Vec<PlotPoint>]) -> [AxisExtent; 2] {
        let given =
            |axis: &Axis| axis.range.map(|[from, to]| AxisExtent(axis.place(from), axis.place(to)));
        let points = || curves.iter().flatten();
        let across = given(&self.axes[0]);
        let is_shown = |point: &&PlotPoint| {
            point.0.is_finite()
                && across.is_none_or(|across| (across.0..=across.1).contains(&point.0))
        };
        [
            across.unwrap_or_else(|| {
                AxisExtent::of(points().map(|point| point.0)).padded(if self.prefers_equal_scales {
                    0.06
                } else {
                    0.0
                })
            }),
            given(&self.axes[1]).unwrap_or_else(|| {
                AxisExtent::of(points().filter(is_shown).map(|point| point.1)).padded(0.07)
            }),
        ]
    }

    /// The room that its y axis needs.
    pub fn left_margin(&self) -> f64 {
        let curves: Vec<_> = self.lines.iter().map(|line| self.placed(line)).collect();
        if self.axes[1].is_log {
            super::axes::LEFT_MARGIN
        } else {
            self.extents(&curves)[1].left_margin()
        }
    }

    pub fn draw(&self, area: &PlotArea, left_margin: f64) -> Drawn {
        let curves: Vec<_> = self.lines.iter().map(|line| self.placed(line)).collect();
        let [x, y] = self.extents(&curves);
        let logs = self.axes.each_ref().map(|axis| axis.is_log);
        let is_free = self.axes.iter().all(|axis| !axis.is_log && axis.range.is_none())
            || x.width() == y.width();
        let frame = Frame {
            title: self.title.as_deref(),
            legend: self
                .lines
                .iter()
                .map(|line| (self.label(line), line.colour))
                .filter(|entry| !entry.0.is_empty())
                .collect(),
            x,
            y,
            x_label: self.axes[0].label.as_deref().unwrap_or(""),
            y_label: Some(self.axes[1].label.as_deref().unwrap_or("")),
            has_equal_scales: self.prefers_equal_scales
                && is_free
                && (1.0 / MOST_UNEQUAL..=MOST_UNEQUAL).contains(&(x.width() / y.width())),
            logs,
            left_margin,
        };
        let mut chart = frame.draw(area)?;
        let across = chart.x_range();
        let up = chart.y_range();
        for (line, points) in self.lines.iter().zip(&curves) {
            if line.pen == Pen::Dots || points.len() == 1 {
                let radius = units(if points.len() > MOST_LARGE_DOTS { 1.6 } else { 3.4 });
                let shown = points.iter().filter(|(x, y)| {
                    (across.start..=across.end).contains(x) && (up.start..=up.end).contains(y)
                });
                chart.draw_series(
                    shown.map(|&point| Circle::new(point, radius, line.colour.filled())),
                )?;
            } else {
                polyline(
                    &mut chart,
                    points,
                    stroke(
                        line.colour,
                        if points.len() < 20_000 { LINE_WIDTH } else { LINE_WIDTH / 2.2 },
                    ),
                )?;
            }
        }
        let mut marks = self.marks.iter().map(|&mark| self.axes[0].place(mark));
        marks.try_for_each(|mark| {
            polyline(&mut chart, &[(mark, up.start), (mark, up.end)], stroke(ALARM, 1.8))
        })
    }
}
