//! The pictures of `bode`, `fit` and `compare`.

use super::axes::{LEFT_MARGIN, PlotPoint};
use super::canvas::units;
use super::chart::{Pen, PlotLine, XyChart};
use super::curves::TimeCurve;
use super::figure::{PictureFormat, TITLE_HEIGHT, titled};
use super::style::{self, ALARM, MUTED};
use crate::foundation::syntax::number::rounded;
use crate::language::read::ast::Axis;
use crate::runtime::sim::Error;
use crate::tools::analysis::{Bode, Fit};
use crate::tools::trace::Trace;
use crate::tools::trace::compare::{Difference, matching};

const WIDTH: f64 = 1100.0;
const MOST_COLUMNS: usize = 12;

type Picture = Result<Vec<u8>, Error>;

/// Charts of these heights, one above the other.
fn stacked(title: &str, width: f64, charts: &[(XyChart, f64)], format: PictureFormat) -> Picture {
    let margin = charts.iter().map(|chart| chart.0.left_margin()).fold(LEFT_MARGIN, f64::max);
    let height = TITLE_HEIGHT + charts.iter().map(|chart| chart.1).sum::<f64>() + 10.0;
    let mut top = TITLE_HEIGHT;
    titled(title, (width, height), format, |root| {
        charts.iter().try_for_each(|(chart, height)| {
            top += height;
            chart.draw(
                &root.clone().shrink((0, units(top - height)), (units(width), units(*height))),
                margin,
            )
        })
    })
}

fn guide(points: Vec<PlotPoint>) -> PlotLine {
    PlotLine { name: String::new(), points, pen: Pen::Line, colour: style::tint(MUTED, 0.5) }
}

fn loop_title(stem: &str, found: &Bode) -> String {
    let Some(margins) = &found.margins else { return stem.to_owned() };
    format!(
        "{stem}: the loop at {} is {}stable when closed",
        found.responses[0].input,
        if margins.stable { "" } else { "not " }
    )
}

pub fn bode(stem: &str, found: &Bode, format: PictureFormat) -> Picture {
    let against = |label| XyChart {
        axes: [Axis { is_log: true, ..Axis::named("frequency (rad/s)") }, Axis::named(label)],
        ..XyChart::default()
    };
    let mut gain = against("magnitude (dB)");
    let mut phase = against("phase (degrees)");
    for channel in found.responses.iter().take(MOST_COLUMNS) {
        let name = if found.margins.is_some() {
            String::new()
        } else {
            format!("{} / {}", channel.output, channel.input)
        };
        gain.add(
            &name,
            Pen::Line,
            found
                .omega
                .iter()
                .zip(&channel.magnitude)
                .map(|(&omega, size)| (omega, 20.0 * size.log10()))
                .collect(),
        );
        phase.add(
            &name,
            Pen::Line,
            found.omega.iter().copied().zip(channel.phase.iter().copied()).collect(),
        );
    }
    // A delay turns the phase without end, which would flatten all that matters.
    let phases = || found.responses.iter().flat_map(|channel| channel.phase.iter().copied());
    let top = phases().fold(f64::MIN, f64::max);
    phase.axes[1].range =
        phases().any(|phase| phase < top - 720.0).then_some([top - 540.0, top + 30.0]);
    if let Some(margins) = &found.margins {
        let level = |level| {
            guide(vec![(found.omega[0], level), (found.omega[found.omega.len() - 1], level)])
        };
        let text = |margin: Option<f64>, omega: Option<f64>, unit| {
            margin.zip(omega).map_or("infinite".into(), |(margin, omega)| {
                format!("{}{unit} at {} rad/s", rounded(margin, 3), rounded(omega, 3))
            })
        };
        gain.title =
            Some(format!("gain margin {}", text(margins.gain_margin, margins.phase_crossover, "")));
        phase.title = Some(format!(
            "phase margin {}",
            text(margins.phase_margin, margins.gain_crossover, "°")
        ));
        for (chart, height, mark) in [
            (&mut gain, 0.0, margins.phase_crossover),
            (&mut phase, -180.0, margins.gain_crossover),
        ] {
            chart.lines.insert(0, level(height));
            chart.marks.extend(mark.filter(|omega| omega.is_finite()));
        }
    }
    stacked(&loop_title(stem, found), WIDTH, &[(gain, 380.0), (phase, 380.0)], format)
}

pub fn nyquist(stem: &str, found: &Bode, format: PictureFormat) -> Picture {
    let (channel, polar) = (&found.responses[0], |size: f64, degrees: f64| {
        (size * degrees.to_radians().cos(), size * degrees.to_radians().sin())
    });
    let points: Vec<_> = channel
        .magnitude
        .iter()
        .zip(&channel.phase)
        .map(|(&size, &degrees)| polar(size, degrees))
        .collect();
    // What matters lies near -1.
    let reach =
        1.1 * channel.magnitude.iter().fold(1.2, |most: f64, &size| most.max(size)).min(4.0);
    let axes = ["real part", "imaginary part"]
        .map(|label| Axis { range: Some([-reach, reach]), ..Axis::named(label) });
    let lines = vec![
        guide((0..=120).map(|step| polar(1.0, 3.0 * f64::from(step))).collect()),
        PlotLine {
            name: "ω < 0".into(),
            points: points.iter().map(|&(x, y)| (x, -y)).collect(),
            pen: Pen::Line,
            colour: style::tint(style::series(0), 0.35),
        },
        PlotLine { name: "ω > 0".into(), points, pen: Pen::Line, colour: style::series(0) },
        PlotLine { name: "−1".into(), points: vec![(-1.0, 0.0)], pen: Pen::Dots, colour: ALARM },
    ];
    stacked(
        &loop_title(stem, found),
        860.0,
        &[(XyChart { axes, lines, prefers_equal_scales: true, ..XyChart::default() }, 800.0)],
        format,
    )
}

fn against_time(label: &str) -> XyChart {
    XyChart { axes: [Axis::named("t"), Axis::named(label)], ..XyChart::default() }
}

pub fn thinned(points: impl IntoIterator<Item = PlotPoint>) -> Vec<PlotPoint> {
    let mut curve = TimeCurve::default();
    points.into_iter().for_each(|point| curve.push(point));
    curve.points()
}

pub fn fit(stem: &str, found: &Fit, format: PictureFormat) -> Picture {
    let mut charts = Vec::new();
    for column in found.columns.iter().take(MOST_COLUMNS) {
        let mut both = against_time(&column.name);
        let mut gaps = against_time("data − fit");
        both.add("data", Pen::Dots, thinned(column.measured.iter().copied()));
        both.add("fit", Pen::Line, column.curve.clone());
        gaps.add(
            "",
            Pen::Dots,
            thinned(
                column
                    .measured
                    .iter()
                    .zip(&column.fitted)
                    .map(|(&(time, value), fitted)| (time, value - fitted)),
            ),
        );
        gaps.lines.insert(0, guide(column.curve.iter().map(|point| (point.0, 0.0)).collect()));
        charts.extend([(both, 380.0), (gaps, 240.0)]);
    }
    stacked(&format!("{stem}: rms {}", rounded(found.rms, 3)), WIDTH, &charts, format)
}

/// The value of a column at any time, on a line between its rows.
fn between_rows(times: &[f64], values: &[f64], time: f64) -> f64 {
    match times.partition_point(|&own| own <= time) {
        after if after > 0 && times[after - 1] == time => values[after - 1],
        after if after == 0 || after == times.len() => f64::NAN,
        after => {
            values[after - 1]
                + (values[after] - values[after - 1]) * (time - times[after - 1])
                    / (times[after] - times[after - 1])
        }
    }
}

/// The columns that differ, or all if none does.
pub fn comparison(
    names: &[String; 2],
    traces @ [trace, reference]: [&Trace; 2],
    differences: &[Difference],
    format: PictureFormat,
) -> Picture {
    let difference = |name: &str| {
        differences.iter().find(|difference| difference.column.as_deref() == Some(name))
    };
    let numbers = |trace, name| {
        matching(trace, name).filter(|series| !series.is_symbol).map(|series| &series.values[..])
    };
    let mut columns: Vec<_> = reference
        .names()
        .skip(1)
        .filter_map(|name| Some((name, [numbers(trace, name)?, numbers(reference, name)?])))
        .collect();
    if columns.iter().any(|column| difference(column.0).is_some()) {
        columns.retain(|column| difference(column.0).is_some());
    }
    let mut charts = Vec::new();
    for &(name, values) in columns.iter().take(MOST_COLUMNS) {
        let mut both = against_time(name);
        let mut gap = against_time("difference");
        (0..2).for_each(|side| {
            both.add(
                &names[side],
                Pen::Line,
                thinned(traces[side].times().iter().copied().zip(values[side].iter().copied())),
            )
        });
        let at = |side: usize, time| between_rows(traces[side].times(), values[side], time);
        let coarser = if trace.times().len() < reference.times().len() { trace } else { reference };
        gap.add(
            "",
            Pen::Line,
            thinned(coarser.times().iter().map(|&time| (time, at(0, time) - at(1, time)))),
        );
        gap.marks.extend(difference(name).and_then(|difference| difference.time));
        charts.extend([(both, 320.0), (gap, 220.0)]);
    }
    let cut = if columns.len() > MOST_COLUMNS {
        format!(": {MOST_COLUMNS} of {} columns", columns.len())
    } else {
        String::new()
    };
    stacked(
        &format!("The traces {}{cut}", if differences.is_empty() { "agree" } else { "differ" }),
        WIDTH,
        &charts,
        format,
    )
}
