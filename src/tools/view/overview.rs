//! The picture of a sweep: for each result, curves, a heat map or histograms, as its params fit.
//!
//! Red means a failed run in every panel, and nothing else does.

use std::collections::{BTreeMap, BTreeSet};

use plotters::prelude::*;

use super::axes::{
    AxisExtent, Chart, Drawn, Frame, LEFT_MARGIN, PlotArea, PlotPoint, polyline, stroke,
};
use super::canvas::units;
use super::figure::{PictureFormat, TITLE_HEIGHT, titled};
use super::style::{self, LINE_WIDTH};
use crate::foundation::syntax::number::rounded;
use crate::runtime::sim::Error;
use crate::tools::sweep::{Measure, Summary};

const PANEL: PlotPoint = (760.0, 500.0);
/// A param with this few values gets a colour for each.
const FEW: usize = 5;
/// A param with more values than this is put into bins.
const MOST_LEVELS: usize = 200;
const BINS: usize = 30;
/// From dark to light, so that it reads in grey too.
const RAMP: [[f64; 3]; 5] = [
    [52.0, 20.0, 92.0],
    [52.0, 88.0, 150.0],
    [30.0, 148.0, 140.0],
    [112.0, 200.0, 90.0],
    [250.0, 228.0, 60.0],
];

const ALL_PASSED: RGBColor = RGBColor(0xdd, 0xe3, 0xe8);
/// The series of the usual palette that are far from red.
const FAMILY: [usize; FEW] = [0, 2, 4, 5, 6];

fn family_colour(member: usize) -> RGBColor {
    style::series(FAMILY[member % FEW])
}

/// One result of all runs.
#[derive(Clone, Copy)]
struct Observed<'a> {
    summary: &'a Summary,
    result: &'a Measure,
    is_rate: bool,
}

impl Observed<'_> {
    /// Each run that failed, with its result if it has one.
    fn failures(self) -> impl Iterator<Item = (usize, f64)> {
        let all = self.result.values.iter().copied().enumerate();
        all.filter(move |(run, _)| self.summary.has_failed[*run])
    }

    fn with_failures(self, mut legend: Vec<(String, RGBColor)>) -> Vec<(String, RGBColor)> {
        legend.extend(self.failures().next().map(|_| ("× failed".to_owned(), style::ALARM)));
        legend
    }
}

/// Marks failures, once where several would cover each other.
fn crosses(chart: &mut Chart, points: impl Iterator<Item = PlotPoint>, size: f64) -> Drawn {
    let mut taken = BTreeSet::new();
    let is_apart = |point: &PlotPoint| {
        let (x, y) = chart.backend_coord(point);
        taken.insert((x / units(3.0), y / units(3.0)))
    };
    let points: Vec<_> = points
        .filter(|point| point.0.abs() < 1e150 && point.1.abs() < 1e150)
        .filter(is_apart)
        .collect();
    for style in [stroke(WHITE, 0.9 * size), stroke(style::ALARM, 0.45 * size)] {
        chart.draw_series(points.iter().map(|&point| Cross::new(point, units(size), style)))?;
    }
    Ok(())
}

/// A param's values, and for each run the number of its own.
struct Levels<'a> {
    param: Option<&'a Measure>,
    middles: Vec<f64>,
    of_run: Vec<usize>,
    /// The middles are logarithms, since the values span decades.
    is_logarithmic: bool,
}

fn bin(AxisExtent(low, high): AxisExtent, count: usize, value: f64) -> usize {
    (((value - low) / (high - low) * count as f64) as usize).min(count - 1)
}

impl<'a> Levels<'a> {
    fn of(param: &'a Measure) -> Self {
        let mut middles = param.values.clone();
        middles.sort_by(f64::total_cmp);
        middles.dedup();
        let extent = AxisExtent::of(middles.iter().copied());
        let mut of_run: Vec<_> = param
            .values
            .iter()
            .map(|value| middles.partition_point(|middle| middle < value))
            .collect();
        let is_logarithmic = middles.len() <= MOST_LEVELS
            && extent.0 > 0.0
            && middles[(middles.len() - 1) / 2] < extent.1 / 20.0
            && extent.1 >= 100.0 * extent.0;
        if is_logarithmic {
            middles.iter_mut().for_each(|middle| *middle = middle.log10());
        }
        if middles.len() > MOST_LEVELS {
            middles = (0..BINS)
                .map(|at| extent.0 + extent.width() * (at as f64 + 0.5) / BINS as f64)
                .collect();
            of_run = param.values.iter().map(|&value| bin(extent, BINS, value)).collect();
        }
        Self { param: Some(param), middles, of_run, is_logarithmic }
    }

    fn single(runs: usize) -> Self {
        Self { param: None, middles: vec![0.0], of_run: vec![0; runs], is_logarithmic: false }
    }

    fn is_text(&self) -> bool {
        self.param.is_some_and(|param| !param.texts.is_empty())
    }

    fn name(&self) -> String {
        let name = self.param.map_or("", |param| &param.name);
        match () {
            () if self.is_text() => format!("{name}, by its place in the list"),
            () if self.is_logarithmic => format!("log10({name})"),
            () => name.to_owned(),
        }
    }

    fn legend(&self) -> Vec<(String, RGBColor)> {
        let Some(param) = self.param else { return Vec::new() };
        let text = |middle: f64| {
            let middle = if self.is_logarithmic { f64::powf(10.0, middle) } else { middle };
            param.texts.get_index(middle as usize).cloned().unwrap_or_else(|| rounded(middle, 4))
        };
        self.middles
            .iter()
            .enumerate()
            .map(|(at, &middle)| (format!("{} = {}", param.name, text(middle)), family_colour(at)))
            .collect()
    }

    /// The bounds of the cells around its values.
    fn edges(&self) -> Vec<f64> {
        let all = &self.middles;
        let last = self.middles.len() - 1;
        let inner = all.windows(2).map(|pair| pair[0].midpoint(pair[1]));
        [1.5 * all[0] - 0.5 * all[1]]
            .into_iter()
            .chain(inner)
            .chain([1.5 * all[last] - 0.5 * all[last - 1]])
            .collect()
    }
}

/// The finite values of a result, for each pair of levels.
fn cells(
    Observed { summary, result, .. }: Observed,
    [a, b]: [&Levels; 2],
) -> BTreeMap<(usize, usize), Vec<f64>> {
    let mut cells = BTreeMap::<_, Vec<_>>::new();
    for (run, &value) in result
        .values
        .iter()
        .enumerate()
        .filter(|(run, value)| value.abs() < 1e150 && summary.is_sampled(*run))
    {
        cells.entry((a.of_run[run], b.of_run[run])).or_default().push(value);
    }
    cells
}

fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

fn frame<'a>(
    title: Option<&'a str>,
    legend: Vec<(String, RGBColor)>,
    [x, y]: [AxisExtent; 2],
    [x_label, y_label]: [&'a str; 2],
) -> Frame<'a> {
    Frame {
        title,
        legend,
        x,
        y,
        x_label,
        y_label: Some(y_label),
        has_equal_scales: false,
        logs: [false; 2],
        left_margin: LEFT_MARGIN,
    }
}

/// The mean of each point's runs, in a band from their least to their greatest.
fn curves(area: &PlotArea, observed: Observed, across: &Levels, family: &Levels) -> Drawn {
    let result = observed.result;
    let has_band = !observed.is_rate;
    let mut lines = vec![Vec::new(); family.middles.len()];
    for ((line, at), values) in cells(observed, [family, across]) {
        lines[line].push((
            across.middles[at],
            mean(&values),
            AxisExtent::of(if has_band { values } else { vec![0.0, 100.0] }),
        ));
    }
    let bands = lines.iter().flatten().flat_map(|point| [point.2.0, point.2.1]);
    let y = AxisExtent::of(bands.chain(observed.failures().map(|failure| failure.1))).padded(0.06);
    let x = AxisExtent::of(across.middles.iter().copied()).padded(0.03);
    let mut chart = frame(
        None,
        observed.with_failures(family.legend()),
        [x, y],
        [&across.name(), &result.name],
    )
    .draw(area)?;
    for (line, colour) in lines.iter().zip((0..).map(family_colour)) {
        let band = line
            .iter()
            .map(|point| (point.0, point.2.0))
            .chain(line.iter().rev().map(|point| (point.0, point.2.1)));
        chart.draw_series(
            has_band.then(|| Polygon::new(band.collect::<Vec<_>>(), colour.mix(0.18))),
        )?;
        let means: Vec<_> = line.iter().map(|point| (point.0, point.1)).collect();
        polyline(&mut chart, &means, stroke(colour, LINE_WIDTH))?;
        chart.draw_series(
            means
                .iter()
                .filter(|_| means.len() <= 50)
                .map(|&point| Circle::new(point, units(4.0), colour.filled())),
        )?;
    }
    crosses(
        &mut chart,
        observed.failures().map(|(run, value)| (across.middles[across.of_run[run]], value)),
        5.0,
    )
}

/// Even a single failure among many runs is a clear red.
fn of_failures(share: f64) -> RGBColor {
    style::tint(style::ALARM, 0.5 + 0.5 * share)
}

fn heat(share: f64) -> RGBColor {
    let place = share.clamp(0.0, 1.0) * (RAMP.len() - 1) as f64;
    let below = (place as usize).min(RAMP.len() - 2);
    let [r, g, b] = [0, 1, 2].map(|channel| {
        (RAMP[below][channel]
            + (RAMP[below + 1][channel] - RAMP[below][channel]) * (place - below as f64))
            as u8
    });
    RGBColor(r, g, b)
}

fn heat_map(area: &PlotArea, observed: Observed, across: &Levels, up: &Levels) -> Drawn {
    let result = observed.result;
    let failed: BTreeSet<_> =
        observed.failures().map(|(run, _)| (across.of_run[run], up.of_run[run])).collect();
    let means: Vec<_> = cells(observed, [across, up])
        .into_iter()
        .map(|(cell, values)| (cell, mean(&values)))
        .collect();
    let range = AxisExtent::of(means.iter().map(|cell| cell.1)).padded(0.0);
    let xs = across.edges();
    let ys = up.edges();
    let is_sparse = 2 * means.len() < across.middles.len() * up.middles.len();
    let legend = [0.0, 0.25, 0.5, 0.75, 1.0]
        .map(|share| (rounded(range.0 + share * range.width(), 3), heat(share)));
    let legend = match observed.is_rate {
        true => vec![
            ("0".into(), of_failures(1.0)),
            ("50".into(), of_failures(0.5)),
            ("below 100".into(), of_failures(0.0)),
            ("100".into(), ALL_PASSED),
        ],
        false => observed.with_failures(legend.into()),
    };
    let extents = [&xs, &ys].map(|edges| {
        AxisExtent::of(edges.iter().copied()).padded(if is_sparse { 0.03 } else { 0.0 })
    });
    let mut chart =
        frame(Some(&result.name), legend, extents, [&across.name(), &up.name()]).draw(area)?;
    for ((x, y), value) in means {
        let corners = [(xs[x], ys[y]), (xs[x + 1], ys[y + 1])];
        let colour = match observed.is_rate {
            true if failed.contains(&(x, y)) => of_failures(1.0 - value / 100.0),
            true => ALL_PASSED,
            false => heat((value - range.0) / range.width()),
        };
        if is_sparse {
            let dot = |style| Circle::new((across.middles[x], up.middles[y]), units(6.0), style);
            chart.draw_series([colour.filled(), stroke(style::MUTED, 0.8)].map(dot))?;
            continue;
        }
        // The edge hides the seam between two cells.
        chart.draw_series(
            [colour.filled(), stroke(colour, 1.0)].map(|style| Rectangle::new(corners, style)),
        )?;
    }
    // Where failures are common, large marks would hide the result.
    let are_rare = failed.len() <= 30.max(across.middles.len() * up.middles.len() / 50);
    let size = if are_rare {
        5.0
    } else {
        (90.0 / across.middles.len().max(up.middles.len()) as f64).min(3.5)
    };
    let marked = failed.iter().filter(|_| are_rare || !observed.is_rate);
    crosses(&mut chart, marked.map(|&(x, y)| (across.middles[x], up.middles[y])), size)
}

fn histograms(area: &PlotArea, observed: Observed, family: &Levels) -> Drawn {
    let result = observed.result;
    let cells = cells(observed, [family, family]);
    let mut range = AxisExtent::of(
        cells.values().flatten().copied().chain(observed.failures().map(|failure| failure.1)),
    );
    let mut bins = ((result.values.len() / family.middles.len()).isqrt()).clamp(5, 50);
    if range.width() <= 100.0 && cells.values().flatten().all(|value| value.fract() == 0.0) {
        (range, bins) = (AxisExtent(range.0 - 0.5, range.1 + 0.5), range.width() as usize + 1);
    }
    let range = range.padded(0.0);
    let mut counts = vec![vec![0.0; bins]; family.middles.len()];
    cells.iter().for_each(|(cell, values)| {
        values.iter().for_each(|&value| counts[cell.0][bin(range, bins, value)] += 1.0)
    });
    let top = AxisExtent(
        0.0,
        1.06 * counts.iter().flatten().fold(1.0, |most, &count| f64::max(most, count)),
    );
    let mut chart = frame(
        None,
        observed.with_failures(family.legend()),
        [range.padded(if bins == 1 { 3.0 } else { 0.03 }), top],
        [&result.name, "runs"],
    )
    .draw(area)?;
    let edge = |at: usize| range.0 + range.width() * at as f64 / bins as f64;
    for (counts, colour) in counts.iter().zip((0..).map(family_colour)) {
        let tops = counts
            .iter()
            .enumerate()
            .flat_map(|(at, &count)| [(edge(at), count), (edge(at + 1), count)]);
        let outline: Vec<_> =
            [(range.0, 0.0)].into_iter().chain(tops).chain([(range.1, 0.0)]).collect();
        chart.draw_series([Polygon::new(outline.clone(), colour.mix(0.25))])?;
        polyline(&mut chart, &outline, stroke(colour, 2.0))?;
    }
    crosses(&mut chart, observed.failures().map(|(_, value)| (value, 0.025 * top.1)), 5.0)
}

/// `None` if the model has no checks and no results that are numbers.
pub fn overview(summary: &Summary, title: &str) -> Option<Result<Vec<u8>, Error>> {
    let runs = summary.results.first()?.values.len();
    let mut varied: Vec<_> =
        summary.params.iter().map(Levels::of).filter(|levels| levels.middles.len() > 1).collect();
    varied.sort_by_key(|levels| (levels.is_text(), std::cmp::Reverse(levels.middles.len())));
    let pooled: Vec<_> =
        varied.iter().skip(2).filter_map(|levels| Some(levels.param?.name.as_str())).collect();
    let title = if pooled.is_empty() {
        title.to_owned()
    } else {
        format!("{title}, over all {}", pooled.join(", "))
    };
    let single = Levels::single(runs);
    let is_rate = |at: usize| summary.has_checks && at == 0;
    let shown: Vec<_> = summary
        .results
        .iter()
        .enumerate()
        .filter(|&(at, _)| !(is_rate(at) && varied.is_empty() && summary.results.len() > 1))
        .collect();
    let draw = |area: &PlotArea, observed: Observed| match &varied[..] {
        [] => histograms(area, observed, &single),
        [only]
            if only.middles.len() <= FEW
                && runs >= 20 * only.middles.len()
                && !observed.is_rate =>
        {
            histograms(area, observed, only)
        }
        [only] => curves(area, observed, only, &single),
        [across, family, ..] if family.middles.len() <= FEW => {
            curves(area, observed, across, family)
        }
        [across, up, ..] => heat_map(area, observed, across, up),
    };
    let columns = shown.len().min(2);
    let size = (
        PANEL.0 * columns as f64,
        TITLE_HEIGHT + PANEL.1 * shown.len().div_ceil(columns) as f64 + 10.0,
    );
    Some(titled(&title, size, PictureFormat::Png, |root| {
        shown.iter().enumerate().try_for_each(|(place, &(at, result))| {
            let corner = (
                units(PANEL.0 * (place % columns) as f64),
                units(TITLE_HEIGHT + PANEL.1 * (place / columns) as f64),
            );
            draw(
                &root.clone().shrink(corner, (units(PANEL.0), units(PANEL.1))),
                Observed { summary, result, is_rate: is_rate(at) },
            )
        })
    }))
}
