//! Lays panels out as one picture: those against time in a column, and the others beside it.

use plotters::prelude::*;
use plotters::style::text_anchor::HPos;

use super::axes::{AxisExtent, Drawn, LEFT_MARGIN, PlotArea, PlotPoint, fitted, write};
use super::canvas::{Canvas, blank, units};
use super::curves::TimeCurve;
use super::panels::{Content, PanelLine, PlotPanel, Timeline, at_most};
use super::style::{INK, TITLE_SIZE};
use crate::compiler::model::{Column, MOST_PLOTTED};
use crate::foundation::diagnostic::Diagnostic;
use crate::language::read::ast::Plot;
use crate::runtime::sim::{Compiled, Error, Recorder, Run};
use crate::tools::trace::Trace;
use crate::tools::trace::compare::matching;

pub const TITLE_HEIGHT: f64 = 56.0;
const TIME_WIDTH: f64 = 900.0;
const SIDE_WIDTH: f64 = 680.0;
const MOST_PANELS: usize = 40;
/// A world that is flatter than this gets the whole width.
const FLAT: f64 = 0.45;

#[derive(Clone, Copy)]
pub enum PictureFormat {
    Png,
    Svg,
}

impl PictureFormat {
    pub fn of(is_svg: bool) -> Self {
        if is_svg { Self::Svg } else { Self::Png }
    }

    pub fn extension(self) -> &'static str {
        ["png", "svg"][self as usize]
    }
}

pub struct Figure {
    title: String,
    panels: Vec<PlotPanel>,
    /// What there was no room for.
    cuts: Vec<String>,
    end: f64,
    /// A time that is marked in each panel.
    pub mark: Option<f64>,
}

/// A panel with its left, top, width and height.
type PlacedPanel<'a> = (&'a PlotPanel, [f64; 4]);

fn height_of(panels: &[&PlotPanel], width: f64) -> f64 {
    panels.iter().map(|panel| panel.height(width).0).sum()
}

/// Stacks panels to fill `height`, as far as they can grow.
fn stack<'a>(
    panels: &[&'a PlotPanel],
    [left, mut top, width, height]: [f64; 4],
) -> Vec<PlacedPanel<'a>> {
    let growing = panels.iter().filter(|panel| panel.height(width).1).count();
    let extra = ((height - height_of(panels, width)) / growing as f64).min(0.4 * SIDE_WIDTH);
    let place = |&panel: &&'a PlotPanel| {
        let (least, grows) = panel.height(width);
        let own = least + if grows { extra } else { 0.0 };
        top += own;
        (panel, [left, top - own, width, own])
    };
    panels.iter().map(place).collect()
}

impl Figure {
    /// The model's own panels.
    pub fn new(model: &Compiled, title: &str) -> Result<Self, Error> {
        let outputs = &model.outputs;
        let mut cuts = Vec::new();
        let recorded = outputs.observables[0].record.len();
        if model.design.plots.is_none() && recorded > MOST_PLOTTED {
            cuts.push(format!("the first {MOST_PLOTTED} of {recorded} recorded values"));
        }
        let mut panels = Vec::new();
        for written in &outputs.panels {
            let mut own = PlotPanel::all_for(model, &written.title, &written.plot, &mut cuts);
            own.iter_mut().take(1).try_for_each(|panel| panel.take_settings(model, written))?;
            panels.extend(own);
        }
        let panels = at_most(panels, MOST_PANELS, "panels", &mut cuts);
        Ok(Self { title: title.to_owned(), panels, cuts, end: 0.0, mark: None })
    }

    /// Says what the picture leaves out, if it does.
    pub fn warning(&self) -> Option<Diagnostic> {
        let message = format!("the picture shows only {}", self.cuts.join(", and "));
        let hint = "choose what to show under `plots`; `status` also takes the `name` of a subtree";
        let warning = Diagnostic { is_warning: true, ..Diagnostic::plain(message).hint(hint) };
        (!self.cuts.is_empty()).then_some(warning)
    }

    /// Puts a panel of these values first.
    pub fn lead_with(&mut self, model: &Compiled, title: &str, columns: &[Column]) {
        self.panels.splice(
            0..0,
            PlotPanel::all_for(
                model,
                &Some(title.to_owned()),
                &Plot::Time(vec![columns.to_vec()]),
                &mut self.cuts,
            ),
        );
    }

    /// Puts a panel first that shows a column of a trace beside that of its reference.
    pub fn lead_with_reference(&mut self, name: &str, trace: &Trace, reference: &Trace) {
        let line = |(trace, label): (&Trace, &str)| {
            let series = matching(trace, name).filter(|series| !series.is_symbol)?;
            let mut curve = TimeCurve::default();
            trace
                .times()
                .iter()
                .zip(&series.values)
                .for_each(|(&time, &value)| curve.push((time, value)));
            Some(PanelLine { name: label.to_owned(), value: None, is_held: false, curve })
        };
        if let Some(lines) =
            [(trace, name), (reference, "reference")].into_iter().map(line).collect()
        {
            self.panels.insert(0, PlotPanel::new(None, Content::Time(lines)));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.panels.is_empty()
    }

    /// Returns the panels with their places, and the size of the picture.
    fn layout(&self, left_margin: f64) -> (Vec<PlacedPanel<'_>>, f64, f64) {
        let (timed, others): (Vec<_>, Vec<_>) =
            self.panels.iter().partition(|panel| panel.is_against_time());
        let (flat, side): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|panel| panel.aspect() < FLAT);
        let (left, right) = match (&timed[..], &side[..]) {
            ([], [_, _, ..]) => side.split_at(side.len().div_ceil(2)),
            ([], _) => (&side[..], &[][..]),
            _ => (&timed[..], &side[..]),
        };
        let right_width = if right.is_empty() { 0.0 } else { SIDE_WIDTH };
        let left_width = match (timed.is_empty() && flat.is_empty(), right.is_empty()) {
            (true, true) => TIME_WIDTH,
            (true, false) => SIDE_WIDTH,
            (false, is_alone) => {
                TIME_WIDTH + left_margin - LEFT_MARGIN + if is_alone { 400.0 } else { 0.0 }
            }
        };
        let width = left_width + right_width;
        let top = TITLE_HEIGHT + height_of(&flat, width);
        let least = if timed.is_empty() || !flat.is_empty() { 0.0 } else { 460.0 };
        let height = height_of(left, left_width).max(height_of(right, right_width)).max(least);
        let placed = [
            stack(&flat, [0.0, TITLE_HEIGHT, width, top - TITLE_HEIGHT]),
            stack(left, [0.0, top, left_width, height]),
            stack(right, [left_width, top, right_width, height]),
        ];
        let bottom = placed
            .iter()
            .flatten()
            .map(|(_, place)| place[1] + place[3])
            .fold(TITLE_HEIGHT, f64::max);
        (placed.concat(), width, bottom + 10.0)
    }

    pub fn draw(&self, model: &Compiled, format: PictureFormat) -> Result<Vec<u8>, Error> {
        let left_margin =
            self.panels.iter().map(PlotPanel::left_margin).fold(LEFT_MARGIN, f64::max);
        let timeline = Timeline {
            extent: AxisExtent(model.clock.time(model.start_row()), self.end).padded(0.0),
            left_margin,
            mark: self.mark,
        };
        let (placed, width, height) = self.layout(left_margin);
        titled(&self.title, (width, height), format, |root| {
            placed.iter().try_for_each(|(panel, place)| {
                let [left, top, width, height] = place.map(units);
                panel.draw(&root.clone().shrink((left, top), (width, height)), model, timeline)
            })
        })
    }
}

/// A picture of this size with a title, and what `draw` puts below that.
pub fn titled(
    title: &str,
    (width, height): PlotPoint,
    format: PictureFormat,
    draw: impl FnOnce(&PlotArea) -> Drawn,
) -> Result<Vec<u8>, Error> {
    let title = fitted(title, TITLE_SIZE, width - 40.0);
    let whole = |root: PlotArea| {
        write(
            &root,
            &title,
            (width / 2.0, TITLE_HEIGHT / 2.0 + 4.0),
            TITLE_SIZE,
            INK,
            HPos::Center,
        )?;
        draw(&root)
    };
    let cannot = |why: String| Error::input(format!("cannot draw the picture: {why}"));
    if let PictureFormat::Svg = format {
        let mut svg = format!(
            "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 {width:.0} {height:.0}\" width=\"{width:.0}\" height=\"{height:.0}\" fill=\"none\" \
             stroke-linecap=\"round\" stroke-linejoin=\"round\" font-family=\"DejaVu Sans, Verdana, sans-serif\">\n\
             <rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n"
        );
        whole(Canvas::Svg(&mut svg, (width, height)).into_drawing_area())
            .map_err(|error| cannot(error.to_string()))?;
        return Ok((svg + "</svg>\n").into());
    }
    let mut pixmap = blank(width, height);
    whole(Canvas::Pixels(&mut pixmap).into_drawing_area())
        .map_err(|error| cannot(error.to_string()))?;
    pixmap.encode_png().map_err(|error| cannot(error.to_string()))
}

impl Recorder for Figure {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        self.end = run.time();
        self.panels.iter_mut().for_each(|panel| panel.row(run));
        Ok(())
    }
}
