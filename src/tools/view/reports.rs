//! The pictures of `bode`, `fit` and `compare`.

use indexmap::{IndexMap, IndexSet};

use super::axes::LEFT_MARGIN;
use super::chart::{Chart, Curve, Pen};
use super::curves::{TimeCurve, thinned};
use super::figure::titled;
use super::scene::{PictureFormat, Point, Rect, Scene};
use super::style::{ALARM, BLUE, MUTED, series};
use crate::foundation::syntax::number::rounded;
use crate::language::read::ast::Axis;
use crate::runtime::sim::Error;
use crate::tools::analysis::{Bode, Fit, FittedColumn};
use crate::tools::trace::Trace;
use crate::tools::trace::compare::{Difference, matching};

const WIDTH: f64 = 1100.0;
/// The height of a chart of values, and that of the chart of their differences under it.
const MAIN_HEIGHT: f64 = 380.0;
const DIFFERENCE_HEIGHT: f64 = 240.0;
const NYQUIST_WIDTH: f64 = 860.0;
const NYQUIST_HEIGHT: f64 = 800.0;
const MOST_COLUMNS: usize = 12;
const TURN: f64 = 360.0;

type Picture = Result<Vec<u8>, Error>;

/// Charts of these heights, one above the other.
fn stacked(title: &str, width: f64, charts: &[(Chart, f64)], format: PictureFormat) -> Picture {
    let margin = charts.iter().map(|(chart, _)| chart.left_margin()).fold(LEFT_MARGIN, f64::max);
    let mut scene = Scene::default();
    let mut top = 0.0;
    for &(ref chart, height) in charts {
        chart.draw(&mut scene, Rect { left: 0.0, top, width, height }, margin);
        top += height;
    }
    titled(scene, title, width, top, format)
}

/// A faint line to measure the others against.
fn guide(points: Vec<Point>) -> Curve {
    Curve::new("", points, Pen::Line, MUTED.tint(0.5))
}

fn loop_title(stem: &str, found: &Bode) -> String {
    let Some(margins) = &found.margins else { return stem.to_owned() };
    let verdict = if margins.stable { "stable" } else { "not stable" };
    format!("{stem}: the loop at {} is {verdict} when closed", found.responses[0].input)
}

/// A margin with its unit, and the frequency at which it is measured.
fn margin_text(margin: Option<f64>, unit: &str, omega: Option<f64>) -> String {
    match (margin, omega) {
        (Some(margin), Some(omega)) => {
            format!("{}{unit} at {} rad/s", rounded(margin, 3), rounded(omega, 3))
        }
        _ => "infinite".into(),
    }
}

/// Shows the level whose crossing matters, and marks the frequency at which a margin is measured.
fn show_margin(chart: &mut Chart, omegas: &[f64], level: f64, crossover: Option<f64>) {
    chart.curves.insert(0, guide(vec![(omegas[0], level), (omegas[omegas.len() - 1], level)]));
    chart.marks.extend(crossover.filter(|omega| omega.is_finite()));
}

pub fn bode(stem: &str, found: &Bode, format: PictureFormat) -> Picture {
    let frequency = Axis { is_log: true, ..Axis::named("frequency (rad/s)") };
    let mut gain = Chart::new(frequency.clone(), Axis::named("magnitude (dB)"));
    let mut phase = Chart::new(frequency, Axis::named("phase (degrees)"));
    let omegas = || found.omega.iter().copied();
    for channel in found.responses.iter().take(MOST_COLUMNS) {
        let name = if found.margins.is_some() {
            String::new()
        } else {
            format!("{} / {}", channel.output, channel.input)
        };
        let decibels = channel.magnitude.iter().map(|size| 20.0 * size.log10());
        gain.add(&name, Pen::Line, omegas().zip(decibels).collect());
        phase.add(&name, Pen::Line, omegas().zip(channel.phase.iter().copied()).collect());
    }
    // A delay turns the phase without end, which would flatten all that matters.
    let phases = || found.responses.iter().flat_map(|channel| channel.phase.iter().copied());
    let top = phases().fold(f64::MIN, f64::max);
    if phases().any(|phase| phase < top - 2.0 * TURN) {
        phase.y.range = Some([top - 1.5 * TURN, top + 30.0]);
    }
    if let Some(margins) = &found.margins {
        let gain_margin = margin_text(margins.gain_margin, "", margins.phase_crossover);
        gain.title = Some(format!("gain margin {gain_margin}"));
        show_margin(&mut gain, &found.omega, 0.0, margins.phase_crossover);
        let phase_margin = margin_text(margins.phase_margin, "°", margins.gain_crossover);
        phase.title = Some(format!("phase margin {phase_margin}"));
        show_margin(&mut phase, &found.omega, -TURN / 2.0, margins.gain_crossover);
    }
    stacked(&loop_title(stem, found), WIDTH, &[(gain, MAIN_HEIGHT), (phase, MAIN_HEIGHT)], format)
}

fn polar(size: f64, degrees: f64) -> Point {
    let (sine, cosine) = degrees.to_radians().sin_cos();
    (size * cosine, size * sine)
}

pub fn nyquist(stem: &str, found: &Bode, format: PictureFormat) -> Picture {
    let channel = &found.responses[0];
    let response = channel.magnitude.iter().zip(&channel.phase);
    let points: Vec<_> = response.map(|(&size, &degrees)| polar(size, degrees)).collect();
    let mirrored = points.iter().map(|&(x, y)| (x, -y)).collect();
    let unit_circle = (0..=360).step_by(3).map(|degrees| polar(1.0, f64::from(degrees)));
    // What matters lies near -1.
    let reach = 1.1 * channel.magnitude.iter().copied().fold(0.0, f64::max).clamp(1.2, 4.0);
    let axis = |label| Axis { range: Some([-reach, reach]), ..Axis::named(label) };
    let mut chart = Chart::new(axis("real part"), axis("imaginary part"));
    chart.prefers_equal_scales = true;
    chart.curves = vec![
        guide(unit_circle.collect()),
        Curve::new("ω < 0", mirrored, Pen::Line, BLUE.tint(0.35)),
        Curve::new("ω > 0", points, Pen::Line, BLUE),
        Curve::new("−1", vec![(-1.0, 0.0)], Pen::Dots, ALARM),
    ];
    stacked(&loop_title(stem, found), NYQUIST_WIDTH, &[(chart, NYQUIST_HEIGHT)], format)
}

fn against_time(label: &str) -> Chart {
    Chart::new(Axis::named("t"), Axis::named(label))
}

/// The charts of one signal, and of its gaps. Each of all `experiments` has a colour.
fn fitted_charts(
    columns: &[&FittedColumn],
    experiments: &IndexSet<Option<String>>,
) -> [(Chart, f64); 2] {
    let mut both = against_time(&columns[0].name);
    let mut residuals = against_time("data − fit");
    for column in columns {
        let data = TimeCurve::from_iter(column.measured.iter().copied()).points();
        let pairs = column.measured.iter().zip(&column.fitted);
        let gaps: TimeCurve =
            pairs.map(|(&(time, value), fitted)| (time, value - fitted)).collect();
        let colour = series(experiments.get_index_of(&column.experiment).unwrap_or(0));
        residuals.curves.push(Curve::new("", gaps.points(), Pen::Dots, colour));
        let Some(file) = &column.experiment else {
            both.add("data", Pen::Dots, data);
            both.add("fit", Pen::Line, column.curve.clone());
            continue;
        };
        both.curves.push(Curve::new("", data, Pen::Dots, colour.tint(0.5)));
        both.curves.push(Curve::new(file, column.curve.clone(), Pen::Line, colour));
    }
    let times = || columns.iter().flat_map(|column| &column.curve).map(|&(time, _)| time);
    let ends = [times().fold(f64::INFINITY, f64::min), times().fold(0.0, f64::max)];
    residuals.curves.insert(0, guide(ends.map(|time| (time, 0.0)).into()));
    [(both, MAIN_HEIGHT), (residuals, DIFFERENCE_HEIGHT)]
}

pub fn fit(stem: &str, found: &Fit, format: PictureFormat) -> Picture {
    let mut signals = IndexMap::<_, Vec<_>>::new();
    for column in &found.columns {
        signals.entry(&column.name).or_default().push(column);
    }
    let experiments: IndexSet<_> =
        found.columns.iter().map(|column| column.experiment.clone()).collect();
    let shown = signals.values().take(MOST_COLUMNS);
    let charts: Vec<_> = shown.flat_map(|columns| fitted_charts(columns, &experiments)).collect();
    stacked(&format!("{stem}: rms {}", rounded(found.rms, 3)), WIDTH, &charts, format)
}

/// A column of numbers with its times.
#[derive(Clone, Copy)]
struct Samples<'a> {
    times: &'a [f64],
    values: &'a [f64],
}

impl<'a> Samples<'a> {
    fn of(trace: &'a Trace, name: &str) -> Option<Self> {
        let series = matching(trace, name).filter(|series| !series.is_symbol)?;
        Some(Self { times: trace.times(), values: &series.values })
    }

    /// The value on a line between two rows. It is NaN outside them all.
    fn at(self, time: f64) -> f64 {
        let Self { times, values } = self;
        let after = times.partition_point(|&own| own <= time);
        let Some(before) = after.checked_sub(1) else { return f64::NAN };
        if times[before] == time {
            return values[before];
        }
        if after == times.len() {
            return f64::NAN;
        }
        let share = (time - times[before]) / (times[after] - times[before]);
        values[before] + share * (values[after] - values[before])
    }
}

/// The columns that differ, or all if none does.
pub fn comparison(
    [trace_name, reference_name]: &[String; 2],
    [trace, reference]: [&Trace; 2],
    differences: &[Difference],
    format: PictureFormat,
) -> Picture {
    let difference_in = |name: &str| {
        differences.iter().find(|difference| difference.column.as_deref() == Some(name))
    };
    let mut columns = Vec::new();
    for name in reference.names().skip(1) {
        if let (Some(own), Some(wanted)) = (Samples::of(trace, name), Samples::of(reference, name))
        {
            columns.push((name, [own, wanted]));
        }
    }
    if columns.iter().any(|(name, _)| difference_in(name).is_some()) {
        columns.retain(|(name, _)| difference_in(name).is_some());
    }

    let mut charts = Vec::new();
    for &(name, [own, wanted]) in columns.iter().take(MOST_COLUMNS) {
        let mut both = against_time(name);
        both.add(trace_name, Pen::Line, thinned(own.times, own.values));
        both.add(reference_name, Pen::Line, thinned(wanted.times, wanted.values));
        charts.push((both, MAIN_HEIGHT));

        let coarser = if own.times.len() < wanted.times.len() { own.times } else { wanted.times };
        let gaps: TimeCurve =
            coarser.iter().map(|&time| (time, own.at(time) - wanted.at(time))).collect();
        let mut gap = against_time("difference");
        gap.add("", Pen::Line, gaps.points());
        gap.marks.extend(difference_in(name).and_then(|difference| difference.time));
        charts.push((gap, DIFFERENCE_HEIGHT));
    }
    let verdict = if differences.is_empty() { "agree" } else { "differ" };
    let mut title = format!("The traces {verdict}");
    if columns.len() > MOST_COLUMNS {
        title += &format!(": {MOST_COLUMNS} of {} columns", columns.len());
    }
    stacked(&title, WIDTH, &charts, format)
}
