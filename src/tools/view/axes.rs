//! The frame of a panel, with its heading, legend, axes and grid, and drawing in its coordinates.

use super::scene::{Anchor, Paint, Point, Rect, Scene, Text, fitted, text_width};
use super::style::{ALARM, Colour, GRID, HEADING_SIZE, INK, MUTED, TEXT_SIZE, TICK_SIZE};
use super::ticks::{Extent, LARGEST, Tick};

pub const LEFT_MARGIN: f64 = 96.0;
const RIGHT_MARGIN: f64 = 28.0;
const BOTTOM_MARGIN: f64 = 58.0;
const HEADER_HEIGHT: f64 = 38.0;
/// What a frame takes of a panel's width, and of its height, if its header has one line.
pub const FRAME_WIDTH: f64 = LEFT_MARGIN + RIGHT_MARGIN;
pub const FRAME_HEIGHT: f64 = HEADER_HEIGHT + BOTTOM_MARGIN;

const LEGEND_LINE: f64 = 26.0;
const MOST_LEGEND_LINES: usize = 3;
const LONGEST_LEGEND_LABEL: f64 = 300.0;
/// The width of an entry's stroke of colour with its gap, and the gap between two entries.
const SWATCH_WIDTH: f64 = 30.0;
const LEGEND_GAP: f64 = 18.0;

const TICK_LENGTH: f64 = 5.0;
/// The least distance between two labels of a y axis, and of an x axis.
const ROW_SPACING: f64 = 42.0;
const COLUMN_SPACING: f64 = 62.0;
/// The room that a y axis needs beside its tick labels, for the ticks and its own label.
const Y_LABEL_ROOM: f64 = 50.0;
/// A line's points are rounded to this part of a pixel, so that those that coincide can be dropped.
const STEPS_PER_PIXEL: f64 = 10.0;

pub type Legend = Vec<(String, Colour)>;

#[derive(Clone, Copy)]
pub struct Scale<'a> {
    pub extent: Extent,
    pub label: &'a str,
    /// The extent holds logarithms.
    pub is_log: bool,
}

impl<'a> Scale<'a> {
    pub fn linear(label: &'a str, extent: Extent) -> Self {
        Self { extent, label, is_log: false }
    }

    /// The room that it needs as a y axis.
    pub fn left_margin(self) -> f64 {
        if self.is_log {
            return LEFT_MARGIN;
        }
        LEFT_MARGIN.max(self.extent.label_width() + Y_LABEL_ROOM)
    }

    fn ticks(self, most: usize) -> Vec<Tick> {
        if self.is_log { self.extent.log_ticks(most) } else { self.extent.linear_ticks(most) }
    }

    fn grid_paint(self, tick: &Tick) -> Paint {
        match (self.is_log, &tick.label) {
            (false, _) => Paint::stroke(GRID, 1.0),
            (true, Some(_)) => Paint::stroke(GRID, 1.6),
            (true, None) => Paint::stroke(GRID, 0.8),
        }
    }
}

pub struct Frame<'a> {
    pub title: Option<&'a str>,
    pub legend: Legend,
    pub x: Scale<'a>,
    pub y: Scale<'a>,
    pub has_y_ticks: bool,
    pub has_equal_scales: bool,
    /// The least room on the left, by which panels above each other line up.
    pub left_margin: f64,
}

impl<'a> Frame<'a> {
    pub fn new(title: Option<&'a str>, legend: Legend, x: Scale<'a>, y: Scale<'a>) -> Self {
        let left_margin = LEFT_MARGIN;
        Self { title, legend, x, y, has_y_ticks: true, has_equal_scales: false, left_margin }
    }

    /// For a view from above.
    pub fn of_world(title: Option<&'a str>, legend: Legend, [x, y]: [Extent; 2]) -> Self {
        let frame = Self::new(title, legend, Scale::linear("x", x), Scale::linear("y", y));
        Self { has_equal_scales: true, ..frame }
    }

    /// Writes the title and the legend, and returns the height that they take.
    fn draw_header(&self, scene: &mut Scene, area: Rect) -> f64 {
        let left = area.left + self.left_margin;
        let right = area.right() - RIGHT_MARGIN;
        let middle_of = |line: usize| area.top + 20.0 + line as f64 * LEGEND_LINE;
        let write = |scene: &mut Scene, text: &str, at, size, colour| {
            scene.text(Text::new(text, at, size, colour).anchored(Anchor::Start));
        };
        let mut x = left;
        if let Some(title) = self.title {
            let title = fitted(title, HEADING_SIZE, right - left);
            write(scene, &title, (x, middle_of(0)), HEADING_SIZE, INK);
            x += text_width(&title, HEADING_SIZE) + SWATCH_WIDTH;
        }

        let cut = |(label, _): &(String, Colour)| fitted(label, TEXT_SIZE, LONGEST_LEGEND_LABEL);
        let labels: Vec<_> = self.legend.iter().map(cut).collect();
        let width_of = |label: &String| SWATCH_WIDTH + text_width(label, TEXT_SIZE);
        let total: f64 = labels.iter().map(|label| width_of(label) + LEGEND_GAP).sum();
        let mut line = 0;
        // A legend stands at the right if it fits in one line, and otherwise starts under the title.
        if x + total - LEGEND_GAP <= right {
            x = right - total + LEGEND_GAP;
        } else if x > left {
            x = left;
            line += 1;
        }
        for (at, (label, (_, colour))) in labels.iter().zip(&self.legend).enumerate() {
            if x + width_of(label) > right + 1.0 {
                x = left;
                line += 1;
            }
            let y = middle_of(line);
            if line == MOST_LEGEND_LINES {
                write(scene, &format!("and {} more", labels.len() - at), (x, y), TEXT_SIZE, MUTED);
                break;
            }
            scene.polyline([(x + 2.0, y), (x + 21.0, y)], Paint::stroke(*colour, 5.0));
            write(scene, label, (x + SWATCH_WIDTH, y), TEXT_SIZE, INK);
            x += width_of(label) + LEGEND_GAP;
        }
        HEADER_HEIGHT + line as f64 * LEGEND_LINE
    }

    pub fn draw<'s>(mut self, scene: &'s mut Scene, area: Rect) -> Axes<'s> {
        let header = self.draw_header(scene, area);
        let own_margin = self.y.left_margin();
        let left = self.left_margin.max(own_margin);
        // The last label of the x axis may stand half beyond its end.
        let overhang = if self.x.is_log { 0.0 } else { self.x.extent.label_width() / 2.0 + 4.0 };
        let inner = Rect {
            left: area.left + left,
            top: area.top + header,
            width: area.width - left - RIGHT_MARGIN.max(overhang),
            height: area.height - header - BOTTOM_MARGIN,
        };
        if self.has_equal_scales {
            let per_pixel =
                (self.x.extent.width() / inner.width).max(self.y.extent.width() / inner.height);
            self.x.extent = self.x.extent.widened_to(per_pixel * inner.width);
            self.y.extent = self.y.extent.widened_to(per_pixel * inner.height);
        }

        let (middle_x, middle_y) = inner.middle();
        let x_label = fitted(self.x.label, TEXT_SIZE, inner.width);
        scene.text(Text::new(x_label, (middle_x, area.bottom() - 16.0), TEXT_SIZE, INK));
        let y_label = fitted(self.y.label, TEXT_SIZE, inner.height);
        let y_label_at = (inner.left - own_margin + 18.0, middle_y);
        scene.text(Text::new(y_label, y_label_at, TEXT_SIZE, INK).upright());

        let mut axes = Axes { scene, inner, x: self.x.extent, y: self.y.extent };
        axes.draw_x_ticks(self.x);
        if self.has_y_ticks {
            axes.draw_y_ticks(self.y);
        }
        let corner = (inner.left, inner.bottom());
        let ends = [(inner.left, inner.top), corner, (inner.right(), inner.bottom())];
        axes.scene.polyline(ends, axis_paint());
        axes
    }
}

fn axis_paint() -> Paint {
    Paint::stroke(MUTED, 1.2)
}

/// The inside of a frame. Places are given in the units of its axes, and sizes in pixels.
pub struct Axes<'s> {
    pub scene: &'s mut Scene,
    inner: Rect,
    pub x: Extent,
    pub y: Extent,
}

impl Axes<'_> {
    pub fn pixel(&self, (x, y): Point) -> Point {
        let right = self.x.share_of(x) * self.inner.width;
        let up = self.y.share_of(y) * self.inner.height;
        (self.inner.left + right, self.inner.bottom() - up)
    }

    pub fn contains(&self, (x, y): Point) -> bool {
        self.x.contains(x) && self.y.contains(y)
    }

    fn draw_x_ticks(&mut self, scale: Scale) {
        let spacing = (self.x.label_width() + 20.0).max(COLUMN_SPACING);
        let bottom = self.inner.bottom();
        for tick in scale.ticks((self.inner.width / spacing).clamp(3.0, 13.0) as usize) {
            let (x, _) = self.pixel((tick.value, 0.0));
            self.scene.polyline([(x, self.inner.top), (x, bottom)], scale.grid_paint(&tick));
            if let Some(label) = tick.label {
                self.scene.polyline([(x, bottom), (x, bottom + TICK_LENGTH)], axis_paint());
                self.scene.text(Text::new(label, (x, bottom + 18.0), TICK_SIZE, MUTED));
            }
        }
    }

    fn draw_y_ticks(&mut self, scale: Scale) {
        let left = self.inner.left;
        // With room for fewer than five, some ranges would get a single label.
        for tick in scale.ticks((self.inner.height / ROW_SPACING).clamp(5.0, 11.0) as usize) {
            let (_, y) = self.pixel((0.0, tick.value));
            self.scene.polyline([(left, y), (self.inner.right(), y)], scale.grid_paint(&tick));
            if let Some(label) = tick.label {
                self.scene.polyline([(left - TICK_LENGTH, y), (left, y)], axis_paint());
                let label = Text::new(label, (left - 2.0 * TICK_LENGTH, y), TICK_SIZE, MUTED);
                self.scene.text(label.anchored(Anchor::End));
            }
        }
    }

    /// The part of a segment that lies inside, by Liang and Barsky's method.
    fn clipped(&self, from: Point, to: Point) -> Option<[Point; 2]> {
        let mut enters = 0.0f64;
        let mut leaves = 1.0f64;
        for (start, end, extent) in [(from.0, to.0, self.x), (from.1, to.1, self.y)] {
            if start != end {
                let [a, b] = [extent.min, extent.max].map(|edge| (edge - start) / (end - start));
                enters = enters.max(a.min(b));
                leaves = leaves.min(a.max(b));
            } else if !extent.contains(start) {
                return None;
            }
        }
        let at = |share: f64| (from.0 + share * (to.0 - from.0), from.1 + share * (to.1 - from.1));
        // The very end is kept, so that the next segment is seen to start there.
        let end = if leaves == 1.0 { to } else { at(leaves) };
        (enters <= leaves).then(|| [at(enters), end])
    }

    /// Draws a line through points, as far as it lies inside. One that is not finite leaves a gap.
    pub fn line(&mut self, points: &[Point], paint: Paint) {
        let bounded = |(x, y): Point| (x.clamp(-LARGEST, LARGEST), y.clamp(-LARGEST, LARGEST));
        let mut pieces: Vec<Vec<Point>> = Vec::new();
        for unbroken in points.split(|(x, y)| !x.is_finite() || !y.is_finite()) {
            // A lone point is a segment from itself to itself, and shows as a dot.
            let ends = if unbroken.len() > 1 { &unbroken[1..] } else { unbroken };
            for (&from, &to) in unbroken.iter().zip(ends) {
                let Some([from, to]) = self.clipped(bounded(from), bounded(to)) else { continue };
                match pieces.last_mut() {
                    Some(piece) if piece.last() == Some(&from) => piece.push(to),
                    _ => pieces.push(vec![from, to]),
                }
            }
        }
        let snapped = |pixels: f64| (pixels * STEPS_PER_PIXEL).round() / STEPS_PER_PIXEL;
        for piece in pieces {
            let pixels = piece.into_iter().map(|point| self.pixel(point));
            let mut pixels: Vec<_> = pixels.map(|(x, y)| (snapped(x), snapped(y))).collect();
            pixels.dedup();
            if let [only] = pixels[..] {
                pixels.push(only);
            }
            self.scene.polyline(pixels, paint);
        }
    }

    pub fn polygon(&mut self, corners: &[Point], fill: Colour) {
        let pixels: Vec<_> = corners.iter().map(|&corner| self.pixel(corner)).collect();
        if !pixels.is_empty() {
            self.scene.polyline(pixels, Paint::fill(fill));
        }
    }

    /// With these two opposite corners.
    pub fn rect(&mut self, a: Point, b: Point, paint: Paint) {
        self.scene.rect(Rect::between(self.pixel(a), self.pixel(b)), paint);
    }

    /// Draws nothing for a place outside.
    pub fn dot(&mut self, centre: Point, radius: f64, paint: Paint) {
        if self.contains(centre) {
            self.scene.circle(self.pixel(centre), radius, paint);
        }
    }

    /// Marks a value of x with a red line.
    pub fn mark(&mut self, x: f64) {
        self.line(&[(x, self.y.min), (x, self.y.max)], Paint::stroke(ALARM, 1.8));
    }
}
