//! The kinds of panels: what each keeps of a row, and how it is drawn.

use super::axes::{FRAME_HEIGHT, FRAME_WIDTH, LEFT_MARGIN};
use super::chart::{Chart, Curve, Pen};
use super::curves::{PhaseCurve, TimeCurve, thinned};
use super::density::{DensityCells, DensityMap};
use super::lanes::Lanes;
use super::scene::{Point, Rect, Scene};
use super::style;
use super::ticks::Extent;
use super::world::{Limits, World};
use crate::compiler::model::{Column, MOST_PLOTTED, ShownId};
use crate::foundation::diagnostic::{Diagnostic, Span};
use crate::foundation::syntax::document::Text;
use crate::language::read::ast::{self, Axis, Plot};
use crate::runtime::sim::{Compiled, Error, ErrorKind, Run};
use crate::tools::trace::Trace;
use crate::tools::trace::compare::{matching, position_of};
use crate::tools::trace::reading::TraceTable;

const MOST_PANELS: usize = 40;
const MOST_TIME_LINES: usize = 150;
const MOST_PHASE_LINES: usize = 10;
const PATH_LIMITS: Limits = Limits { agents: 500, frames: 1000 };
const TIME_HEIGHT: f64 = 300.0;
/// Longer names of lanes are cut.
const WIDEST_MARGIN: f64 = 380.0;
/// On a log axis of time, rows that are closer than this factor share a pixel.
const CLOSEST_TIMES: f64 = 1.0005;

/// What a picture has had no room for, each as in "the first 40 of 52 panels".
#[derive(Clone, Default)]
pub struct Cuts(pub Vec<String>);

impl Cuts {
    /// The first `most` of some things. It notes if there are more.
    pub fn first<T>(
        &mut self,
        all: impl IntoIterator<Item = T>,
        most: usize,
        what: &str,
    ) -> Vec<T> {
        let mut all = all.into_iter();
        let kept = all.by_ref().take(most).collect();
        let rest = all.count();
        if rest > 0 {
            self.0.push(format!("the first {most} of {} {what}", most + rest));
        }
        kept
    }
}

/// What all panels against time share.
#[derive(Clone, Copy)]
pub struct Timeline {
    pub extent: Extent,
    pub left_margin: f64,
    pub mark: Option<f64>,
}

pub fn label_of(column: &Column) -> String {
    column.label.as_ref().unwrap_or(&column.name).clone()
}

/// Whether a value changes only in jumps.
pub fn is_held(model: &Compiled, column: &Column) -> bool {
    model.system.held.get(column.value.0) == Some(&true)
}

#[derive(Clone)]
struct Line<Points> {
    name: String,
    /// `None` for a curve that is given whole.
    value: Option<ShownId>,
    is_held: bool,
    points: Points,
}

impl<Points: Default> Line<Points> {
    fn of(model: &Compiled, column: &Column) -> Self {
        let is_held = is_held(model, column);
        let value = Some(column.value);
        Self { name: label_of(column), value, is_held, points: Points::default() }
    }
}

#[derive(Clone)]
enum Content {
    Time(Vec<Line<TimeCurve>>),
    Lanes(Lanes),
    Phase { x: Column, lines: Vec<Line<PhaseCurve>> },
    Paths(World),
    Density(DensityMap),
}

impl Content {
    /// Symbols among the values against time get a panel of their own.
    fn against_time(model: &Compiled, columns: &[Vec<Column>], cuts: &mut Cuts) -> Vec<Self> {
        let (symbols, numbers): (Vec<_>, Vec<_>) =
            columns.iter().flatten().partition(|column| column.is_symbol);
        let mut contents = Vec::new();
        if !numbers.is_empty() {
            let lines = numbers.into_iter().map(|column| Line::of(model, column));
            contents.push(Self::Time(cuts.first(lines, MOST_TIME_LINES, "lines of a panel")));
        }
        if !symbols.is_empty() {
            contents.push(Self::Lanes(Lanes::of_symbols(symbols, cuts)));
        }
        contents
    }

    fn all_for(model: &Compiled, plot: &Plot<Vec<Column>>, cuts: &mut Cuts) -> Vec<Self> {
        let is_among = |names: &[Text], group: &str| names.iter().any(|it| it.as_str() == group);
        match plot {
            Plot::Time(columns) => Self::against_time(model, columns, cuts),
            Plot::Phase { x, y } => {
                let lines = y.iter().flatten().map(|column| Line::of(model, column));
                let lines = cuts.first(lines, MOST_PHASE_LINES, "lines of an x-y panel");
                vec![Self::Phase { x: x[0].clone(), lines }]
            }
            Plot::Paths(names, from) => {
                let world = World::new(model, |group| is_among(names, group), PATH_LIMITS);
                vec![Self::Paths(world.starting_at(*from))]
            }
            Plot::Density(names, from) => {
                vec![Self::Density(DensityMap::new(model, |group| is_among(names, group), *from))]
            }
            Plot::Status(name) => match Lanes::of_tree(model, name.as_str(), cuts) {
                Some(lanes) => vec![Self::Lanes(lanes)],
                None => Vec::new(),
            },
        }
    }
}

/// A column of a file that is laid over a panel.
#[derive(Clone)]
struct Measured {
    name: String,
    /// The number of the line that has its name.
    line: Option<usize>,
    points: Vec<Point>,
}

/// A panel for whoever draws it in another way than as a scene.
pub enum Description<'a> {
    /// Against time, unless they have a value to go `across`.
    Curves {
        chart: Chart,
        across: Option<&'a Column>,
    },
    Symbols {
        title: Option<&'a str>,
        lanes: Vec<(&'a str, ShownId)>,
    },
    Density(DensityCells),
}

#[derive(Clone)]
pub struct Panel {
    title: Option<String>,
    content: Content,
    x: Axis,
    y: Axis,
    measured: Vec<Measured>,
    latest_time: f64,
}

impl Panel {
    fn new(content: Content) -> Self {
        Self {
            title: None,
            content,
            x: Axis::default(),
            y: Axis::default(),
            measured: Vec::new(),
            latest_time: 0.0,
        }
    }

    /// The model's own panels, for its picture and its page alike.
    pub fn all_of(model: &Compiled, cuts: &mut Cuts) -> Result<Vec<Self>, Error> {
        let recorded = model.outputs.observables[0].record.len();
        if model.design.plots.is_none() && recorded > MOST_PLOTTED {
            cuts.0.push(format!("the first {MOST_PLOTTED} of {recorded} recorded values"));
        }
        let mut panels = Vec::new();
        for written in &model.outputs.panels {
            let mut own = Self::all_for(model, written.title.as_deref(), &written.plot, cuts);
            if let Some(first) = own.first_mut() {
                first.take_settings(model, written)?;
            }
            panels.extend(own);
        }
        Ok(cuts.first(panels, MOST_PANELS, "panels"))
    }

    /// The first of them has the title.
    pub fn all_for(
        model: &Compiled,
        title: Option<&str>,
        plot: &Plot<Vec<Column>>,
        cuts: &mut Cuts,
    ) -> Vec<Self> {
        let contents = Content::all_for(model, plot, cuts);
        let mut panels: Vec<_> = contents.into_iter().map(Self::new).collect();
        if let Some(first) = panels.first_mut() {
            first.title = title.map(str::to_owned);
        }
        panels
    }

    /// A column of a trace beside that of its reference, if both hold numbers.
    pub fn of_reference(name: &str, trace: &Trace, reference: &Trace) -> Option<Self> {
        let line = |trace: &Trace, label: &str| {
            let series = matching(trace, name).filter(|series| !series.is_symbol)?;
            let points = trace.times().iter().copied().zip(series.values.iter().copied());
            let name = label.to_owned();
            Some(Line { name, value: None, is_held: false, points: points.collect() })
        };
        Some(Self::new(Content::Time(vec![line(trace, name)?, line(reference, "reference")?])))
    }

    /// Takes the axes that the model asks for, and reads its file.
    fn take_settings(
        &mut self,
        model: &Compiled,
        written: &ast::Panel<Vec<Column>>,
    ) -> Result<(), Error> {
        [self.x, self.y] = written.axes.clone();
        let Some(source) = written.data else { return Ok(()) };
        let sources = model.sources();
        let refusal = |error: Diagnostic| {
            Error::new(ErrorKind::Input, &error.at(Span::new(source, 0, 0)), sources)
        };
        let table = TraceTable::new(source, sources.text(source), &Default::default());
        self.lay_over(&Trace::of(&table.map_err(refusal)?.0)).map_err(refusal)
    }

    /// Shows the columns of a file that are named as lines, or else all.
    fn lay_over(&mut self, data: &Trace) -> Result<(), Diagnostic> {
        let names: Vec<&str>;
        let xs = match &self.content {
            Content::Time(lines) => {
                names = lines.iter().map(|line| line.name.as_str()).collect();
                data.times()
            }
            Content::Phase { x, lines } => {
                names = lines.iter().map(|line| line.name.as_str()).collect();
                let Some(series) = matching(data, &x.name) else {
                    let message =
                        format!("this file has no column `{}` for the panel's `x`", x.name);
                    return Err(Diagnostic::plain(message));
                };
                &series.values[..]
            }
            _ => return Ok(()),
        };
        let mut columns: Vec<_> = data.columns[1..].iter().collect();
        columns.retain(|series| !series.is_symbol && !std::ptr::eq(&series.values[..], xs));
        let has_named = columns.iter().any(|series| position_of(&names, &series.name).is_some());
        for series in columns {
            let line = position_of(&names, &series.name);
            if line.is_some() || !has_named {
                let name = format!("{} (data)", series.name);
                self.measured.push(Measured { name, line, points: thinned(xs, &series.values) });
            }
        }
        Ok(())
    }

    /// What a panel of curves shows.
    fn chart(&self) -> Chart {
        let mut chart = Chart::new(self.x.clone(), self.y.clone());
        chart.title = self.title.clone();
        if let Content::Time(lines) = &self.content {
            for line in lines {
                let pen = if line.is_held { Pen::Steps } else { Pen::Line };
                chart.add(&line.name, pen, line.points.points()).value = line.value;
            }
            chart.x.label.get_or_insert_with(|| "t".to_owned());
        }
        if let Content::Phase { x, lines } = &self.content {
            for line in lines {
                chart.add(&line.name, Pen::Line, line.points.points()).value = line.value;
            }
            chart.x.label.get_or_insert_with(|| x.name.clone());
            chart.prefers_equal_scales = true;
        }
        if let [only] = &chart.curves[..] {
            chart.y.label.get_or_insert_with(|| only.name.clone());
        }
        // Measurements go under the lines, in a lighter colour.
        let own = chart.curves.len();
        for (at, Measured { name, line, points }) in self.measured.iter().enumerate() {
            let colour = style::series(line.unwrap_or(own + at)).tint(0.55);
            chart.curves.insert(at, Curve::new(name, points.clone(), Pen::Dots, colour));
        }
        chart
    }

    /// What it shows, unless that is the world or a tree's statuses.
    pub fn description(&self) -> Option<Description<'_>> {
        let title = self.title.as_deref();
        match &self.content {
            Content::Time(_) => Some(Description::Curves { chart: self.chart(), across: None }),
            Content::Phase { x, .. } => {
                Some(Description::Curves { chart: self.chart(), across: Some(x) })
            }
            Content::Lanes(lanes) => Some(Description::Symbols { title, lanes: lanes.symbols()? }),
            Content::Density(map) => Some(Description::Density(map.cells(title))),
            Content::Paths(_) => None,
        }
    }

    /// Thinning spreads its points evenly over the rows that it gets, so it gets only those that show.
    fn shows_time_of(&self, run: &Run) -> bool {
        let time = run.time();
        if let Some([from, to]) = self.x.range
            && (time < from - (to - from) || self.latest_time > to)
        {
            return false;
        }
        let shares_pixel = self.x.is_log && time <= CLOSEST_TIMES * self.latest_time;
        !shares_pixel || run.is_finished()
    }

    pub fn row(&mut self, run: &Run) {
        if let Content::Time(_) = self.content
            && !self.shows_time_of(run)
        {
            return;
        }
        self.latest_time = run.time();
        match &mut self.content {
            Content::Time(lines) => {
                for line in lines {
                    if let Some(value) = line.value {
                        line.points.push((self.latest_time, run.get(value, 0)));
                    }
                }
            }
            Content::Phase { x, lines } => {
                for line in lines {
                    if let Some(value) = line.value {
                        line.points.push((run.get(x.value, 0), run.get(value, 0)));
                    }
                }
            }
            Content::Lanes(lanes) => lanes.row(run),
            Content::Paths(world) => world.row(run),
            Content::Density(map) => map.row(run),
        }
    }

    pub fn is_against_time(&self) -> bool {
        matches!(self.content, Content::Time(_) | Content::Lanes(_))
    }

    /// The room that it needs on the left of the time axis.
    pub fn left_margin(&self) -> f64 {
        let needed = match &self.content {
            Content::Time(_) => self.chart().left_margin(),
            Content::Lanes(lanes) => lanes.left_margin(),
            _ => 0.0,
        };
        needed.clamp(LEFT_MARGIN, WIDEST_MARGIN)
    }

    /// Its least height at a given width.
    pub fn height(&self, width: f64) -> f64 {
        let with_aspect = |aspect: f64| FRAME_HEIGHT + (width - FRAME_WIDTH) * aspect;
        match &self.content {
            Content::Time(_) => TIME_HEIGHT,
            Content::Lanes(lanes) => lanes.height(),
            Content::Phase { .. } => with_aspect(1.0),
            Content::Paths(_) | Content::Density(_) => with_aspect(self.aspect().clamp(0.15, 1.1)),
        }
    }

    /// Whether it looks as good when it is higher.
    pub fn can_grow(&self) -> bool {
        !matches!(self.content, Content::Lanes(_))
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

    pub fn draw(&self, scene: &mut Scene, area: Rect, model: &Compiled, timeline: Timeline) {
        let title = self.title.as_deref();
        match &self.content {
            Content::Time(_) => {
                let mut chart = self.chart();
                if !chart.x.is_log {
                    chart.x.range.get_or_insert([timeline.extent.min, timeline.extent.max]);
                }
                chart.marks.extend(timeline.mark);
                chart.draw(scene, area, timeline.left_margin);
            }
            Content::Lanes(lanes) => lanes.draw(scene, area, model, title, timeline),
            Content::Phase { .. } => self.chart().draw(scene, area, LEFT_MARGIN),
            Content::Paths(world) => world.draw_paths(scene, area, model, title),
            Content::Density(map) => map.draw(scene, area, model, title),
        }
    }
}
