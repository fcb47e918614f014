//! The picture of a sweep: for each result, curves, a heat map or histograms, as its params fit.
//!
//! Red means a failed run in every panel, and nothing else does.

mod levels;

use std::collections::{BTreeMap, BTreeSet};

use super::axes::{Axes, Frame, Legend, Scale};
use super::figure::titled;
use super::scene::{Paint, PictureFormat, Point, Rect, Scene};
use super::style::{
    ALARM, BLUE, Colour, GREEN, LINE_WIDTH, MUTED, ORANGE, PURPLE, SKY_BLUE, WHITE,
};
use super::ticks::{Extent, LARGEST};
use crate::foundation::syntax::number::rounded;
use crate::runtime::sim::Error;
use crate::tools::sweep::{Measure, Summary};
use levels::{Levels, bin};

const PANEL_WIDTH: f64 = 760.0;
const PANEL_HEIGHT: f64 = 500.0;
/// A param with no more values than these gets a colour for each. They are far from red.
const FAMILY: [Colour; 5] = [BLUE, GREEN, ORANGE, SKY_BLUE, PURPLE];
/// A histogram needs this many runs.
const FEWEST_FOR_HISTOGRAM: usize = 20;
/// Whole results that span no more than this get a bar for each value.
const MOST_WHOLE_BARS: f64 = 100.0;
const MOST_DOTS_ON_CURVE: usize = 50;
/// From dark to light, so that it reads in grey too.
const RAMP: [u32; 5] = [0x34145c, 0x345896, 0x1e948c, 0x70c85a, 0xfae43c];
const ALL_PASSED: Colour = Colour::from_hex(0xdde3e8);
/// Half the width of a cross that marks a failure, and the least distance between two.
const CROSS_SIZE: f64 = 5.0;
const CROSS_SPACING: f64 = 3.0;

/// One result of all runs.
#[derive(Clone, Copy)]
struct Observed<'a> {
    summary: &'a Summary,
    result: &'a Measure,
    /// It is the percentage of runs that passed.
    is_pass_rate: bool,
}

/// The results at one place of a curve.
struct Spread {
    x: f64,
    mean: f64,
    range: Extent,
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// Even a single failure among many runs is a clear red.
fn failure_colour(share: f64) -> Colour {
    ALARM.tint(0.5 + 0.5 * share)
}

fn heat_colour(share: f64) -> Colour {
    let place = share.clamp(0.0, 1.0) * (RAMP.len() - 1) as f64;
    let below = (place as usize).min(RAMP.len() - 2);
    Colour::from_hex(RAMP[below]).toward(Colour::from_hex(RAMP[below + 1]), place - below as f64)
}

/// Marks failures, once where several would cover each other.
fn draw_crosses(axes: &mut Axes, points: impl Iterator<Item = Point>, size: f64) {
    let mut taken = BTreeSet::new();
    let mut centres = Vec::new();
    for point in points.filter(|&point| axes.contains(point)) {
        let (x, y) = axes.pixel(point);
        if taken.insert([x, y].map(|pixels| (pixels / CROSS_SPACING) as i32)) {
            centres.push((x, y));
        }
    }
    // A white rim sets them off from any colour.
    for paint in [Paint::stroke(WHITE, 0.9 * size), Paint::stroke(ALARM, 0.45 * size)] {
        for &(x, y) in &centres {
            axes.scene.polyline([(x - size, y - size), (x + size, y + size)], paint);
            axes.scene.polyline([(x - size, y + size), (x + size, y - size)], paint);
        }
    }
}

impl Observed<'_> {
    /// Each run that failed, with its result, which is NaN if it has none.
    fn failures(self) -> impl Iterator<Item = (usize, f64)> {
        let all = self.result.values.iter().copied().enumerate();
        all.filter(move |(run, _)| self.summary.has_failed[*run])
    }

    fn with_failures(self, mut legend: Legend) -> Legend {
        if self.failures().next().is_some() {
            legend.push(("× failed".to_owned(), ALARM));
        }
        legend
    }

    fn family_legend(self, family: &Levels) -> Legend {
        self.with_failures(family.labels().into_iter().zip(FAMILY).collect())
    }

    /// Its finite values in the even sample, for each pair of levels.
    fn cells(self, a: &Levels, b: &Levels) -> BTreeMap<(usize, usize), Vec<f64>> {
        let mut cells: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (run, &value) in self.result.values.iter().enumerate() {
            if value.abs() < LARGEST && self.summary.is_sampled(run) {
                cells.entry((a.of_run[run], b.of_run[run])).or_default().push(value);
            }
        }
        cells
    }

    /// The extent of some of its values, and of those of all failures.
    fn extent_with_failures(self, values: impl Iterator<Item = f64>) -> Extent {
        Extent::of(values.chain(self.failures().map(|(_, value)| value)))
    }

    /// The mean of each point's runs, in a band from their least to their greatest.
    fn draw_curves(self, scene: &mut Scene, area: Rect, across: &Levels, family: &Levels) {
        let mut curves: Vec<Vec<Spread>> = (0..family.len()).map(|_| Vec::new()).collect();
        for ((member, level), values) in self.cells(family, across) {
            let mean = mean(&values);
            let range =
                if self.is_pass_rate { Extent::new(0.0, 100.0) } else { Extent::of(values) };
            curves[member].push(Spread { x: across.middles[level], mean, range });
        }
        let ends = curves.iter().flatten().flat_map(|spread| [spread.range.min, spread.range.max]);
        let y = Scale::linear(&self.result.name, self.extent_with_failures(ends).padded(0.06));
        let x_label = across.axis_label();
        let x = Scale::linear(&x_label, Extent::of(across.middles.iter().copied()).padded(0.03));
        let mut axes = Frame::new(None, self.family_legend(family), x, y).draw(scene, area);
        for (curve, colour) in curves.iter().zip(FAMILY) {
            if !self.is_pass_rate {
                let lower = curve.iter().map(|spread| (spread.x, spread.range.min));
                let upper = curve.iter().rev().map(|spread| (spread.x, spread.range.max));
                axes.polygon(&lower.chain(upper).collect::<Vec<_>>(), colour.with_opacity(0.18));
            }
            let means: Vec<_> = curve.iter().map(|spread| (spread.x, spread.mean)).collect();
            axes.line(&means, Paint::stroke(colour, LINE_WIDTH));
            if means.len() <= MOST_DOTS_ON_CURVE {
                for point in means {
                    axes.dot(point, 4.0, Paint::fill(colour));
                }
            }
        }
        let place = |(run, value): (usize, f64)| (across.middles[across.of_run[run]], value);
        draw_crosses(&mut axes, self.failures().map(place), CROSS_SIZE);
    }

    fn heat_legend(self, range: Extent) -> Legend {
        if self.is_pass_rate {
            return vec![
                ("0".into(), failure_colour(1.0)),
                ("50".into(), failure_colour(0.5)),
                ("below 100".into(), failure_colour(0.0)),
                ("100".into(), ALL_PASSED),
            ];
        }
        let entry = |share| (rounded(range.at(share), 3), heat_colour(share));
        self.with_failures([0.0, 0.25, 0.5, 0.75, 1.0].map(entry).into())
    }

    /// A cell for each pair of levels, or a dot where most cells would be empty.
    fn draw_heat_map(self, scene: &mut Scene, area: Rect, across: &Levels, up: &Levels) {
        let failed: BTreeSet<_> =
            self.failures().map(|(run, _)| (across.of_run[run], up.of_run[run])).collect();
        let cells = self.cells(across, up);
        let range = Extent::of(cells.values().map(|values| mean(values))).padded(0.0);
        let cell_count = across.len() * up.len();
        let is_sparse = 2 * cells.len() < cell_count;
        let xs = across.edges();
        let ys = up.edges();
        let margin = if is_sparse { 0.03 } else { 0.0 };
        let x_label = across.axis_label();
        let y_label = up.axis_label();
        let x = Scale::linear(&x_label, Extent::of(xs.iter().copied()).padded(margin));
        let y = Scale::linear(&y_label, Extent::of(ys.iter().copied()).padded(margin));
        let frame = Frame::new(Some(&self.result.name), self.heat_legend(range), x, y);
        let mut axes = frame.draw(scene, area);

        let middle = |&(x, y): &(usize, usize)| (across.middles[x], up.middles[y]);
        for (cell @ &(x, y), values) in &cells {
            let colour = if !self.is_pass_rate {
                heat_colour(range.share_of(mean(values)))
            } else if failed.contains(cell) {
                failure_colour(1.0 - mean(values) / 100.0)
            } else {
                ALL_PASSED
            };
            if is_sparse {
                axes.dot(middle(cell), 6.0, Paint::fill(colour).with_edge(MUTED, 0.8));
            } else {
                // The edge hides the seam between two cells.
                let paint = Paint::fill(colour).with_edge(colour, 1.0);
                axes.rect((xs[x], ys[y]), (xs[x + 1], ys[y + 1]), paint);
            }
        }
        // Where failures are common, large marks would hide the result.
        let are_rare = failed.len() <= 30.max(cell_count / 50);
        if are_rare {
            draw_crosses(&mut axes, failed.iter().map(middle), CROSS_SIZE);
        } else if !self.is_pass_rate {
            let size = (90.0 / across.len().max(up.len()) as f64).min(3.5);
            draw_crosses(&mut axes, failed.iter().map(middle), size);
        }
    }

    fn draw_histograms(self, scene: &mut Scene, area: Rect, family: &Levels) {
        let cells = self.cells(family, family);
        let mut range = self.extent_with_failures(cells.values().flatten().copied());
        // The square-root rule.
        let mut bins = (self.result.values.len() / family.len()).isqrt().clamp(5, 50);
        let are_whole = cells.values().flatten().all(|value| value.fract() == 0.0);
        if are_whole && range.width() <= MOST_WHOLE_BARS {
            bins = range.width() as usize + 1;
            range = range.widened_by(0.5);
        }
        let range = range.padded(0.0);
        let mut counts = vec![vec![0.0; bins]; family.len()];
        for (&(member, _), values) in &cells {
            for &value in values {
                counts[member][bin(range, bins, value)] += 1.0;
            }
        }

        let top = 1.06 * counts.iter().flatten().copied().fold(1.0, f64::max);
        let x = Scale::linear(&self.result.name, range.padded(if bins == 1 { 3.0 } else { 0.03 }));
        let y = Scale::linear("runs", Extent::new(0.0, top));
        let mut axes = Frame::new(None, self.family_legend(family), x, y).draw(scene, area);
        let edge = |at: usize| range.at(at as f64 / bins as f64);
        for (counts, colour) in counts.iter().zip(FAMILY) {
            let mut outline = vec![(range.min, 0.0)];
            for (at, &count) in counts.iter().enumerate() {
                outline.extend([(edge(at), count), (edge(at + 1), count)]);
            }
            outline.push((range.max, 0.0));
            axes.polygon(&outline, colour.with_opacity(0.25));
            axes.line(&outline, Paint::stroke(colour, 2.0));
        }
        draw_crosses(&mut axes, self.failures().map(|(_, value)| (value, 0.025 * top)), CROSS_SIZE);
    }

    /// `varied` has the params with the most values first.
    fn draw(self, scene: &mut Scene, area: Rect, varied: &[Levels]) {
        let runs = self.result.values.len();
        let is_family = |levels: &Levels| levels.len() <= FAMILY.len();
        match varied {
            [] => self.draw_histograms(scene, area, &Levels::single(runs)),
            [only] => {
                let has_many_runs = runs >= FEWEST_FOR_HISTOGRAM * only.len();
                if is_family(only) && has_many_runs && !self.is_pass_rate {
                    self.draw_histograms(scene, area, only);
                } else {
                    self.draw_curves(scene, area, only, &Levels::single(runs));
                }
            }
            [across, family, ..] if is_family(family) => {
                self.draw_curves(scene, area, across, family);
            }
            [across, up, ..] => self.draw_heat_map(scene, area, across, up),
        }
    }
}

/// `None` if the model has no checks and no results that are numbers.
pub fn overview(summary: &Summary, title: &str) -> Option<Result<Vec<u8>, Error>> {
    if summary.results.is_empty() {
        return None;
    }
    let mut varied: Vec<_> = summary.params.iter().map(Levels::of).collect();
    varied.retain(|levels| levels.len() > 1);
    varied.sort_by_key(|levels| (levels.is_text(), std::cmp::Reverse(levels.len())));
    // A panel shows two params, and pools the runs of the others.
    let pooled = varied.iter().skip(2).filter_map(|levels| levels.param);
    let pooled: Vec<_> = pooled.map(|param| param.name.as_str()).collect();
    let mut title = title.to_owned();
    if !pooled.is_empty() {
        title += &format!(", over all {}", pooled.join(", "));
    }

    let mut shown = Vec::new();
    for (at, result) in summary.results.iter().enumerate() {
        let is_pass_rate = summary.has_checks && at == 0;
        // With nothing varied, the marks in the other panels tell as much.
        if !(is_pass_rate && varied.is_empty() && summary.results.len() > 1) {
            shown.push(Observed { summary, result, is_pass_rate });
        }
    }
    let columns = shown.len().min(2);
    let mut scene = Scene::default();
    for (at, observed) in shown.iter().enumerate() {
        let area = Rect {
            left: PANEL_WIDTH * (at % columns) as f64,
            top: PANEL_HEIGHT * (at / columns) as f64,
            width: PANEL_WIDTH,
            height: PANEL_HEIGHT,
        };
        observed.draw(&mut scene, area, &varied);
    }
    let height = PANEL_HEIGHT * shown.len().div_ceil(columns) as f64;
    Some(titled(scene, &title, PANEL_WIDTH * columns as f64, height, PictureFormat::Png))
}
