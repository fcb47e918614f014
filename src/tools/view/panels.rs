//! The kinds of panels: what each keeps of a row, and how it is drawn.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axes::{
    AxisExtent, BOTTOM_MARGIN, Chart, Drawn, Frame, HEADER_LINE, LEFT_MARGIN, PlotArea, PlotPoint,
    fitted, polyline, stroke, write,
};
use super::canvas::{pixels, text_width, units};
use super::chart::{Pen, PlotLine, XyChart};
use super::curves::{Bands, PhaseCurve, TimeCurve};
use super::density::DensityMap;
use super::style::{self, ALARM, INK, SMALL_SIZE, tint};
use super::world::World;
use crate::compiler::model::{Column, Outcome, ShownId};
use crate::foundation::diagnostic::{Diagnostic, Span};
use crate::language::design::owner_index;
use crate::language::outline::Nature;
use crate::language::read::ast::{Axis, Panel, Plot};
use crate::runtime::sim::{Compiled, Error, ErrorKind, Run};
use crate::tools::trace::Trace;
use crate::tools::trace::compare::{matching, position_of};
use crate::tools::trace::reading::TraceTable;

const MOST_LANES: usize = 150;
const MOST_PHASE_LINES: usize = 10;
const LANE_HEIGHT: f64 = 24.0;
const INDENT: f64 = 12.0;
/// On a log axis of time, rows that are closer than this factor share a pixel.
const CLOSEST_TIMES: f64 = 1.0005;

pub struct PanelLine<Curve> {
    pub name: String,
    /// `None` for a curve that is given whole.
    pub value: Option<ShownId>,
    pub is_held: bool,
    pub curve: Curve,
}

impl<Curve: Default> PanelLine<Curve> {
    fn of(model: &Compiled, column: &Column) -> Self {
        let name = column.label.as_ref().unwrap_or(&column.name).clone();
        let is_held = model.system.held.get(column.value.0) == Some(&true);
        Self { name, value: Some(column.value), is_held, curve: Curve::default() }
    }
}

/// A row of bands: a symbol, or a node's status.
pub struct StatusLane {
    line: PanelLine<Bands>,
    depth: usize,
}

pub enum Content {
    Time(Vec<PanelLine<TimeCurve>>),
    Symbols(Vec<StatusLane>),
    Status { lanes: Vec<StatusLane>, agent: usize, period: f64 },
    Phase { x: Column, lines: Vec<PanelLine<PhaseCurve>> },
    Paths(World),
    Density(DensityMap),
}

pub struct PlotPanel {
    title: Option<String>,
    content: Content,
    axes: [Axis; 2],
    /// The columns of a file that are laid over it, each with the number of the line that has its name.
    measured: Vec<(String, Option<usize>, Vec<PlotPoint>)>,
    latest_time: f64,
}

/// What all panels against time share.
#[derive(Clone, Copy)]
pub struct Timeline {
    pub extent: AxisExtent,
    pub left_margin: f64,
    pub mark: Option<f64>,
}

/// The first `most` of some things. If there are more, `cuts` is told.
pub fn at_most<T>(
    all: impl IntoIterator<Item = T>,
    most: usize,
    what: &str,
    cuts: &mut Vec<String>,
) -> Vec<T> {
    let mut all = all.into_iter();
    let kept = all.by_ref().take(most).collect();
    let rest = all.count();
    cuts.extend((rest > 0).then(|| format!("the first {most} of {} {what}", most + rest)));
    kept
}

impl PlotPanel {
    pub fn new(title: Option<String>, content: Content) -> Self {
        Self { title, content, axes: Default::default(), measured: Vec::new(), latest_time: 0.0 }
    }

    /// Takes the axes that the model asks for, and reads its file. Of that it shows the columns that
    /// are named as lines, or else all.
    pub fn take_settings(
        &mut self,
        model: &Compiled,
        written: &Panel<Vec<Column>>,
    ) -> Result<(), Error> {
        self.axes = written.axes.clone();
        let (Some(source), sources) = (written.data, model.sources()) else { return Ok(()) };
        let refusal = |error: Diagnostic| {
            Error::new(ErrorKind::Input, &error.at(Span::new(source, 0, 0)), sources)
        };
        let data = Trace::of(
            &TraceTable::new(source, sources.text(source), &Default::default()).map_err(refusal)?.0,
        );
        let (across, lines): (_, Vec<_>) = match &self.content {
            Content::Phase { x, lines } => {
                let missing = || {
                    refusal(Diagnostic::plain(format!(
                        "this file has no column `{}` for the panel's `x`",
                        x.name
                    )))
                };
                (
                    &matching(&data, &x.name).ok_or_else(missing)?.values[..],
                    lines.iter().map(|line| line.name.as_str()).collect(),
                )
            }
            Content::Time(lines) => {
                (data.times(), lines.iter().map(|line| line.name.as_str()).collect())
            }
            _ => return Ok(()),
        };
        let numbers = data.columns[1..]
            .iter()
            .filter(|series| !series.is_symbol && !std::ptr::eq(&series.values[..], across));
        let mut columns: Vec<_> =
            numbers.map(|series| (series, position_of(&lines, &series.name))).collect();
        if columns.iter().any(|column| column.1.is_some()) {
            columns.retain(|column| column.1.is_some());
        }
        let points = |values: &[f64]| {
            super::reports::thinned(across.iter().copied().zip(values.iter().copied()))
        };
        self.measured = columns
            .into_iter()
            .map(|(series, line)| (format!("{} (data)", series.name), line, points(&series.values)))
            .collect();
        Ok(())
    }

    /// What a panel of curves shows.
    fn chart(&self) -> Option<XyChart> {
        let mut chart =
            XyChart { title: self.title.clone(), axes: self.axes.clone(), ..XyChart::default() };
        let x_label = match &self.content {
            Content::Time(lines) => {
                lines.iter().for_each(|line| {
                    chart.add(
                        &line.name,
                        if line.is_held { Pen::Steps } else { Pen::Line },
                        line.curve.points(),
                    )
                });
                "t"
            }
            Content::Phase { x, lines } => {
                lines.iter().for_each(|line| chart.add(&line.name, Pen::Line, line.curve.points()));
                chart.prefers_equal_scales = true;
                &x.name
            }
            _ => return None,
        };
        chart.axes[0].label.get_or_insert_with(|| x_label.to_owned());
        if let [only] = &chart.lines[..] {
            chart.axes[1].label.get_or_insert_with(|| only.name.clone());
        }
        let own = chart.lines.len();
        for (at, (name, line, points)) in self.measured.iter().enumerate() {
            let colour = tint(style::series(line.unwrap_or(own + at)), 0.55);
            chart.lines.insert(
                at,
                PlotLine { name: name.clone(), points: points.clone(), pen: Pen::Dots, colour },
            );
        }
        Some(chart)
    }
    /// Symbols among the values against time get a panel of their own.
    pub fn all_for(
        model: &Compiled,
        title: &Option<String>,
        plot: &Plot<Vec<Column>>,
        cuts: &mut Vec<String>,
    ) -> Vec<Self> {
        let contents = match plot {
            Plot::Time(columns) => {
                let (symbols, numbers): (Vec<_>, Vec<_>) =
                    columns.iter().flatten().partition(|column| column.is_symbol);
                let lanes: Vec<_> = at_most(symbols, MOST_LANES, "lanes of a panel", cuts)
                    .into_iter()
                    .map(|column| StatusLane { line: PanelLine::of(model, column), depth: 0 })
                    .collect();
                let numbers = at_most(numbers, MOST_LANES, "lines of a panel", cuts);
                let lines = (!numbers.is_empty()).then(|| {
                    Content::Time(
                        numbers.into_iter().map(|column| PanelLine::of(model, column)).collect(),
                    )
                });
                lines
                    .into_iter()
                    .chain((!lanes.is_empty()).then_some(Content::Symbols(lanes)))
                    .collect()
            }
            Plot::Phase { x, y } => vec![Content::Phase {
                x: x[0].clone(),
                lines: at_most(
                    y.iter().flatten().map(|column| PanelLine::of(model, column)),
                    MOST_PHASE_LINES,
                    "lines of an x-y panel",
                    cuts,
                ),
            }],
            Plot::Paths(names, from) => vec![Content::Paths(
                World::new(
                    model,
                    |group| names.iter().any(|name| name.as_str() == group),
                    500,
                    1000,
                )
                .starting_at(*from),
            )],
            Plot::Density(names, from) => {
                vec![Content::Density(DensityMap::new(
                    model,
                    |group| names.iter().any(|name| name.as_str() == group),
                    *from,
                ))]
            }
            Plot::Status(name) => Self::status(model, name.as_str(), cuts).into_iter().collect(),
        };
        contents
            .into_iter()
            .enumerate()
            .map(|(at, content)| Self::new(title.clone().filter(|_| at == 0), content))
            .collect()
    }

    fn status(model: &Compiled, name: &str, cuts: &mut Vec<String>) -> Option<Content> {
        let (level, agent, root) = model.design.tree_called(name)?;
        let seen = &model.outputs.observables[owner_index(level)];
        let first = seen
            .lanes
            .iter()
            .position(|lane| lane.outlined.node == model.design.unwrapped(root).0)?;
        let top = seen.lanes[first].outlined.depth;
        let below = seen.lanes[first + 1..]
            .iter()
            .take_while(|lane| lane.outlined.depth > top)
            .filter(|lane| lane.outlined.nature != Nature::Input);
        let lanes = std::iter::once(&seen.lanes[first]).chain(below).map(|lane| StatusLane {
            line: PanelLine {
                name: lane.outlined.label(),
                value: Some(lane.latest),
                is_held: true,
                curve: Bands::default(),
            },
            depth: (lane.outlined.depth - top).min(12),
        });
        let lanes = at_most(lanes, MOST_LANES, &format!("lanes of the status of `{name}`"), cuts);
        Some(Content::Status { lanes, agent, period: seen.period })
    }

    pub fn row(&mut self, run: &Run) {
        let (time, get) =
            (run.time(), |value: Option<ShownId>, agent| value.map(|value| run.get(value, agent)));
        if let Content::Time(_) = self.content {
            // Thinning spreads its points evenly over the rows that it gets, so it gets only those that show.
            let is_far = self.axes[0]
                .range
                .is_some_and(|[from, to]| time < 2.0 * from - to || self.latest_time > to);
            if is_far
                || (self.axes[0].is_log
                    && time <= CLOSEST_TIMES * self.latest_time
                    && !run.is_finished())
            {
                return;
            }
            self.latest_time = time;
        }
        match &mut self.content {
            Content::Time(lines) => lines.iter_mut().for_each(|line| {
                get(line.value, 0).into_iter().for_each(|y| line.curve.push((time, y)))
            }),
            Content::Symbols(lanes) => lanes.iter_mut().for_each(|StatusLane { line, .. }| {
                line.curve.push(time, get(line.value, 0).unwrap_or(0.0) as usize)
            }),
            Content::Status { lanes, agent, period } => {
                for StatusLane { line, .. } in lanes {
                    let outcome =
                        line.value.and_then(|latest| run.outcome(latest, *agent, *period));
                    line.curve.push(time, outcome.map_or(0, |outcome| outcome as usize));
                }
            }
            Content::Phase { x, lines } => {
                lines.iter_mut().for_each(|line| {
                    line.curve.push((run.get(x.value, 0), get(line.value, 0).unwrap_or(f64::NAN)))
                });
            }
            Content::Paths(world) => world.row(run),
            Content::Density(map) => map.row(run),
        }
    }

    pub fn is_against_time(&self) -> bool {
        !matches!(self.content, Content::Phase { .. } | Content::Paths(_) | Content::Density(_))
    }

    fn lanes(&self) -> &[StatusLane] {
        match &self.content {
            Content::Symbols(lanes) | Content::Status { lanes, .. } => lanes,
            _ => &[],
        }
    }

    pub fn left_margin(&self) -> f64 {
        let widths = self.lanes().iter().map(|lane| {
            text_width(&lane.line.name, SMALL_SIZE) + INDENT * lane.depth as f64 + 36.0
        });
        let of_ticks =
            self.chart().filter(|_| self.is_against_time()).map(|chart| chart.left_margin());
        widths.chain(of_ticks).fold(LEFT_MARGIN, f64::max).min(380.0)
    }

    /// Its height at a given width, and whether it looks as good when it is higher.
    pub fn height(&self, width: f64) -> (f64, bool) {
        let frame = HEADER_LINE + 6.0 + BOTTOM_MARGIN;
        match &self.content {
            Content::Time(_) => (300.0, true),
            Content::Symbols(lanes) => (frame + 1.7 * LANE_HEIGHT * lanes.len() as f64, false),
            Content::Status { lanes, .. } => (frame + LANE_HEIGHT * lanes.len() as f64, false),
            Content::Phase { .. } => (width - 28.0, true),
            Content::Paths(_) | Content::Density(_) => {
                (frame + (width - 124.0) * self.aspect().clamp(0.15, 1.1), true)
            }
        }
    }

    /// The height of the world over its width.
    pub fn aspect(&self) -> f64 {
        let [x, y] = match &self.content {
            Content::Paths(world) => world.extents(),
            Content::Density(map) => map.extents(),
            _ => return 1.0,
        };
        y.width() / x.width()
    }

    pub fn draw(&self, area: &PlotArea, model: &Compiled, timeline: Timeline) -> Drawn {
        let against_time = |legend, y, y_label| Frame {
            title: self.title.as_deref(),
            legend,
            x: timeline.extent,
            y,
            x_label: "t",
            y_label,
            has_equal_scales: false,
            logs: [false; 2],
            left_margin: timeline.left_margin,
        };
        let rows = self.lanes().len() as f64;
        let all_lanes = self.lanes();
        let mut chart = match &self.content {
            Content::Paths(world) => return world.draw_paths(area, model, self.title.as_deref()),
            Content::Density(map) => return map.draw(area, model, self.title.as_deref()),
            Content::Phase { .. } => {
                return self.chart().map_or(Ok(()), |chart| chart.draw(area, LEFT_MARGIN));
            }
            Content::Time(_) => {
                let mut chart = self.chart().unwrap_or_default();
                if !chart.axes[0].is_log {
                    chart.axes[0].range.get_or_insert([timeline.extent.0, timeline.extent.1]);
                }
                chart.marks.extend(timeline.mark);
                return chart.draw(area, timeline.left_margin);
            }
            Content::Symbols(_) => {
                let used: indexmap::IndexSet<_> = all_lanes
                    .iter()
                    .flat_map(|lane| &lane.line.curve.0)
                    .map(|change| change.1)
                    .filter(|&symbol| symbol != 0)
                    .collect();
                let look = |symbol: usize| {
                    Some((
                        model.symbol(symbol as f64),
                        tint(style::series(used.get_index_of(&symbol)?), 0.5),
                    ))
                };
                let legend = used
                    .iter()
                    .filter_map(|&symbol| look(symbol))
                    .map(|(name, colour)| (name.to_owned(), colour))
                    .collect();
                let chart = against_time(legend, AxisExtent(0.0, rows), None).draw(area)?;
                self.draw_lanes(area, &chart, timeline, look)?;
                chart
            }
            Content::Status { .. } => {
                let legend = Outcome::possible(model.design.has_xml)
                    .iter()
                    .map(|&outcome| (outcome.name().to_owned(), style::outcome(outcome)))
                    .collect();
                let chart = against_time(legend, AxisExtent(0.0, rows), None).draw(area)?;
                self.draw_lanes(area, &chart, timeline, |code| {
                    Some(("", style::outcome(*Outcome::ALL.get(code.checked_sub(1)?)?)))
                })?;
                chart
            }
        };
        let y = chart.y_range();
        timeline.mark.map_or(Ok(()), |time| {
            polyline(&mut chart, &[(time, y.start), (time, y.end)], stroke(ALARM, 1.8))
        })
    }

    /// `look` gives the text and the colour of a band's value.
    fn draw_lanes<'m>(
        &self,
        area: &PlotArea,
        chart: &Chart,
        timeline: Timeline,
        look: impl Fn(usize) -> Option<(&'m str, RGBColor)>,
    ) -> Drawn {
        let base = area.get_base_pixel();
        let count = self.lanes().len();
        let at = |time: f64, height: f64| {
            let (x, y) = chart.backend_coord(&(time, height));
            (pixels(x - base.0), pixels(y - base.1))
        };
        for (StatusLane { line, depth }, middle) in
            self.lanes().iter().zip((0..count).rev().map(|row| row as f64 + 0.5))
        {
            let indent = 20.0 + INDENT * *depth as f64;
            let y = at(timeline.extent.0, middle).1;
            write(
                area,
                &fitted(&line.name, SMALL_SIZE, timeline.left_margin - indent - 8.0),
                (indent, y),
                SMALL_SIZE,
                INK,
                HPos::Left,
            )?;
            // Short bands go on top, and are wide enough to be seen.
            let mut spans: Vec<_> = line.curve.spans(timeline.extent.1).collect();
            spans.sort_by(|a, b| (b.1 - b.0).total_cmp(&(a.1 - a.0)));
            for (start, end, (text, colour)) in
                spans.into_iter().filter_map(|(start, end, value)| Some((start, end, look(value)?)))
            {
                let (left, top) = at(start, middle + 0.38);
                let (right, bottom) = at(end, middle - 0.38);
                area.draw(&Rectangle::new(
                    [(units(left), units(top)), (units(right.max(left + 2.0)), units(bottom))],
                    colour.filled(),
                ))?;
                if text_width(text, SMALL_SIZE) + 8.0 < right - left {
                    write(area, text, ((left + right) / 2.0, y), SMALL_SIZE, INK, HPos::Center)?;
                }
            }
        }
        Ok(())
    }
}
