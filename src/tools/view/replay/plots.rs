//! The panels of the model's picture, told to the page. They are the very panels of the PNG, with
//! its axes, pens and colours. Only their points are the page's own, so that it can zoom.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::cast::{Caster, ReplaySeries};
use crate::compiler::model::{Column, ShownId};
use crate::language::read::ast::Axis;
use crate::runtime::sim::{Compiled, Error, Run};
use crate::tools::view::chart::{Chart, Pen};
use crate::tools::view::density::DensityCells;
use crate::tools::view::panels::{Cuts, Description, Panel};
use crate::tools::view::scene::Point;
use crate::tools::view::style::Colour;

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum ReplayPanel {
    Curves(ReplayChart),
    Symbols { title: Option<String>, lanes: Vec<ReplaySeries> },
    Density(DensityCells),
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplayChart {
    title: Option<String>,
    x: ReplayAxis,
    y: ReplayAxis,
    /// What the curves are plotted against, unless that is time.
    across: Option<ReplaySeries>,
    curves: Vec<ReplayCurve>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReplayAxis {
    label: Option<String>,
    range: Option<[f64; 2]>,
    is_log: bool,
}

impl From<Axis> for ReplayAxis {
    fn from(Axis { label, range, is_log }: Axis) -> Self {
        Self { label, range, is_log }
    }
}

#[derive(Serialize)]
struct ReplayCurve {
    label: String,
    pen: Pen,
    colour: Colour,
    series: Option<ReplaySeries>,
    /// The track that also has the peaks of the series, if thinning has dropped rows.
    peaks: Option<usize>,
    /// Those of measurements, which have no series.
    points: Vec<Point>,
}

#[derive(Clone)]
pub struct Plots {
    panels: Vec<Panel>,
    /// The model's feed for each value that a panel shows.
    feeds: FxHashMap<ShownId, usize>,
}

impl Plots {
    pub fn new(model: &Compiled, caster: &mut Caster, cuts: &mut Cuts) -> Result<Self, Error> {
        let mut panels = Panel::all_of(model, cuts)?;
        // The page has the world and the statuses in panes of their own, which leave nothing out.
        cuts.0.retain(|cut| !cut.contains("lanes of the status"));
        panels.retain(|panel| panel.description().is_some());
        let mut values = Vec::new();
        for description in panels.iter().filter_map(Panel::description) {
            match description {
                Description::Curves { chart, across } => {
                    values.extend(across.map(|column| column.value));
                    values.extend(chart.curves.iter().filter_map(|curve| curve.value));
                }
                Description::Symbols { lanes, .. } => {
                    values.extend(lanes.iter().map(|&(_, value)| value));
                }
                Description::Density(_) => {}
            }
        }
        let feeds = values.into_iter().map(|value| (value, caster.value(value))).collect();
        Ok(Self { panels, feeds })
    }

    pub fn row(&mut self, run: &Run) {
        for panel in &mut self.panels {
            panel.row(run);
        }
    }

    fn series(&self, name: &str, value: ShownId, is_symbol: bool) -> ReplaySeries {
        ReplaySeries { name: name.to_owned(), feed: self.feeds[&value], is_symbol }
    }

    fn chart(
        &self,
        chart: Chart,
        across: Option<&Column>,
        keep_peaks: &mut impl FnMut(usize, &[Point]) -> Option<usize>,
    ) -> ReplayChart {
        let mut curves = Vec::new();
        for curve in &chart.curves {
            let mut told = ReplayCurve {
                label: chart.label(curve),
                pen: curve.pen,
                colour: curve.colour,
                series: curve.value.map(|value| self.series(&curve.name, value, false)),
                peaks: None,
                points: Vec::new(),
            };
            match &told.series {
                Some(series) if across.is_none() => {
                    told.peaks = keep_peaks(series.feed, &curve.points);
                }
                Some(_) => {}
                None => {
                    let points = curve.points.iter();
                    told.points.extend(points.filter(|(x, y)| x.is_finite() && y.is_finite()));
                }
            }
            curves.push(told);
        }
        ReplayChart {
            title: chart.title,
            x: chart.x.into(),
            y: chart.y.into(),
            across: across.map(|column| self.series(&column.name, column.value, column.is_symbol)),
            curves,
        }
    }

    /// `keep_peaks` gets the feed and the points of each curve against time, and may make a track of them.
    pub fn describe(
        &self,
        mut keep_peaks: impl FnMut(usize, &[Point]) -> Option<usize>,
    ) -> Vec<ReplayPanel> {
        let describe = |description| match description {
            Description::Curves { chart, across } => {
                ReplayPanel::Curves(self.chart(chart, across, &mut keep_peaks))
            }
            Description::Symbols { title, lanes } => ReplayPanel::Symbols {
                title: title.map(str::to_owned),
                lanes: lanes.iter().map(|&(name, value)| self.series(name, value, true)).collect(),
            },
            Description::Density(cells) => ReplayPanel::Density(cells),
        };
        self.panels.iter().filter_map(Panel::description).map(describe).collect()
    }
}
