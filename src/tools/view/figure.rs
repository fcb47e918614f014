//! Lays panels out as one picture: those against time in a column, and the others beside it.

use super::axes::LEFT_MARGIN;
use super::panels::{Cuts, Panel, Timeline};
use super::scene::{PictureFormat, Rect, Scene, Text, fitted};
use super::style::{INK, TITLE_SIZE};
use super::ticks::Extent;
use crate::compiler::model::Column;
use crate::foundation::diagnostic::Diagnostic;
use crate::language::read::ast::Plot;
use crate::runtime::sim::{Compiled, Error, Recorder, Run};
use crate::tools::trace::Trace;

const TITLE_HEIGHT: f64 = 56.0;
const BOTTOM_MARGIN: f64 = 10.0;
/// The width of the column against time, beside another column and alone.
const TIME_WIDTH: f64 = 900.0;
const LONE_TIME_WIDTH: f64 = 1300.0;
const SIDE_WIDTH: f64 = 680.0;
const LEAST_TIME_HEIGHT: f64 = 460.0;
/// A panel grows by at most this much to fill its column.
const MOST_GROWTH: f64 = 0.4 * SIDE_WIDTH;
/// A world whose height is less than this share of its width gets the picture's whole width.
const FLAT: f64 = 0.45;

/// A picture of this size, under a title. The scene's origin is at the top left of that room.
pub(super) fn titled(
    mut scene: Scene,
    title: &str,
    width: f64,
    height: f64,
    format: PictureFormat,
) -> Result<Vec<u8>, Error> {
    let title = fitted(title, TITLE_SIZE, width - 40.0);
    scene.text(Text::new(title, (width / 2.0, 4.0 - TITLE_HEIGHT / 2.0), TITLE_SIZE, INK));
    let view = Rect::between((0.0, -TITLE_HEIGHT), (width, height + BOTTOM_MARGIN)).framed(0.0);
    match format {
        PictureFormat::Svg => Ok(scene.svg(view).into()),
        PictureFormat::Png => Ok(scene.png(view, 1.0)?),
    }
}

#[derive(Clone)]
pub struct Figure {
    title: String,
    panels: Vec<Panel>,
    cuts: Cuts,
    end: f64,
    /// A time that is marked in each panel.
    pub mark: Option<f64>,
}

/// Panels with their places.
#[derive(Default)]
struct Layout<'a> {
    places: Vec<(&'a Panel, Rect)>,
    width: f64,
    height: f64,
}

fn height_of(panels: &[&Panel], width: f64) -> f64 {
    panels.iter().map(|panel| panel.height(width)).sum()
}

impl<'a> Layout<'a> {
    /// Flat worlds come first, across the whole width. Under them are one or two columns.
    fn new(panels: &'a [Panel], left_margin: f64) -> Self {
        let (timed, others): (Vec<_>, Vec<_>) =
            panels.iter().partition(|panel| panel.is_against_time());
        let (flat, square): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|panel| panel.aspect() < FLAT);
        let (left, right) = if timed.is_empty() {
            square.split_at(square.len().div_ceil(2))
        } else {
            (&timed[..], &square[..])
        };
        let is_wide = !timed.is_empty() || !flat.is_empty();
        let extra_margin = left_margin - LEFT_MARGIN;
        let left_width = match (is_wide, right.is_empty()) {
            (true, true) => LONE_TIME_WIDTH + extra_margin,
            (true, false) => TIME_WIDTH + extra_margin,
            (false, true) => TIME_WIDTH,
            (false, false) => SIDE_WIDTH,
        };
        let right_width = if right.is_empty() { 0.0 } else { SIDE_WIDTH };
        let width = left_width + right_width;
        let top = height_of(&flat, width);
        let mut height = height_of(left, left_width).max(height_of(right, right_width));
        if !timed.is_empty() && flat.is_empty() {
            height = height.max(LEAST_TIME_HEIGHT);
        }

        let mut layout = Self { width, ..Self::default() };
        layout.stack(&flat, Rect { left: 0.0, top: 0.0, width, height: top });
        layout.stack(left, Rect { left: 0.0, top, width: left_width, height });
        layout.stack(right, Rect { left: left_width, top, width: right_width, height });
        layout
    }

    /// Stacks panels to fill a column, as far as they can grow.
    fn stack(&mut self, panels: &[&'a Panel], column: Rect) {
        let growing = panels.iter().filter(|panel| panel.can_grow()).count();
        let spare = column.height - height_of(panels, column.width);
        let growth = (spare / growing as f64).min(MOST_GROWTH);
        let mut top = column.top;
        for &panel in panels {
            let mut height = panel.height(column.width);
            if panel.can_grow() {
                height += growth;
            }
            self.places.push((panel, Rect { top, height, ..column }));
            top += height;
            self.height = self.height.max(top);
        }
    }
}

impl Figure {
    /// The model's own panels.
    pub fn new(model: &Compiled, title: &str) -> Result<Self, Error> {
        let mut cuts = Cuts::default();
        let panels = Panel::all_of(model, &mut cuts)?;
        Ok(Self { title: title.to_owned(), panels, cuts, end: 0.0, mark: None })
    }

    /// Says what the picture leaves out, if it does.
    pub fn warning(&self) -> Option<Diagnostic> {
        if self.cuts.0.is_empty() {
            return None;
        }
        let message = format!("the picture shows only {}", self.cuts.0.join(", and "));
        let hint = "choose what to show under `plots`; `status` also takes the `name` of a subtree";
        Some(Diagnostic { is_warning: true, ..Diagnostic::plain(message).hint(hint) })
    }

    /// Puts a panel of these values first.
    pub fn lead_with(&mut self, model: &Compiled, title: &str, columns: &[Column]) {
        let plot = Plot::Time(vec![columns.to_vec()]);
        self.panels.splice(0..0, Panel::all_for(model, Some(title), &plot, &mut self.cuts));
    }

    /// Puts a panel first that shows a column of a trace beside that of its reference.
    pub fn lead_with_reference(&mut self, name: &str, trace: &Trace, reference: &Trace) {
        if let Some(panel) = Panel::of_reference(name, trace, reference) {
            self.panels.insert(0, panel);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.panels.is_empty()
    }

    pub fn draw(&self, model: &Compiled, format: PictureFormat) -> Result<Vec<u8>, Error> {
        let left_margin = self.panels.iter().map(Panel::left_margin).fold(LEFT_MARGIN, f64::max);
        let extent = Extent::new(model.clock.time(model.start_row()), self.end).padded(0.0);
        let timeline = Timeline { extent, left_margin, mark: self.mark };
        let layout = Layout::new(&self.panels, left_margin);
        let mut scene = Scene::default();
        for (panel, area) in layout.places {
            panel.draw(&mut scene, area, model, timeline);
        }
        titled(scene, &self.title, layout.width, layout.height, format)
    }
}

impl Recorder for Figure {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        self.end = run.time();
        for panel in &mut self.panels {
            panel.row(run);
        }
        Ok(())
    }
}
