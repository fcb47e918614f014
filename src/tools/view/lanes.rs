//! Values that are one of a few, as bands of colour against time: symbols, and the statuses of nodes.

use indexmap::IndexSet;

use super::axes::{Axes, FRAME_HEIGHT, Frame, Scale};
use super::curves::Bands;
use super::panels::{Cuts, Timeline, label_of};
use super::scene::{Anchor, Paint, Rect, Scene, Text, fitted, text_width};
use super::style::{self, Colour, INK, SMALL_SIZE};
use super::ticks::Extent;
use crate::compiler::model::{Column, Outcome, ShownId};
use crate::language::design::Subtree;
use crate::language::design::owner_index;
use crate::language::outline::Nature;
use crate::runtime::sim::{Compiled, Run};

const MOST_LANES: usize = 150;
const STATUS_HEIGHT: f64 = 24.0;
/// A symbol's band holds its name, and so is higher.
const SYMBOL_HEIGHT: f64 = 1.7 * STATUS_HEIGHT;
/// The share of a lane's height that its bands take.
const BAND_SHARE: f64 = 0.76;
/// Even the band of a single row is this wide.
const NARROWEST_BAND: f64 = 2.0;
/// A node's name starts at the margin, and is indented for each of its parents, up to a depth.
const MARGIN: f64 = 20.0;
const INDENT: f64 = 12.0;
const DEEPEST_INDENT: usize = 12;
/// The least gap between a text and what follows it.
const GAP: f64 = 8.0;

#[derive(Clone)]
struct Lane {
    name: String,
    depth: usize,
    value: ShownId,
    /// The number of a symbol or of an [`Outcome`]. No band is drawn for 0.
    bands: Bands,
}

impl Lane {
    fn indent(&self) -> f64 {
        MARGIN + INDENT * self.depth.min(DEEPEST_INDENT) as f64
    }
}

#[derive(Clone, Copy)]
enum Subject {
    Symbols,
    /// The nodes of one agent's tree, which ticks once in `period` rows.
    Statuses {
        agent: usize,
        period: f64,
    },
}

/// What a value's bands look like.
struct Look {
    value: usize,
    name: String,
    colour: Colour,
}

#[derive(Clone)]
pub struct Lanes {
    subject: Subject,
    lanes: Vec<Lane>,
}

impl Lanes {
    pub fn of_symbols(columns: Vec<&Column>, cuts: &mut Cuts) -> Self {
        let lane = |column: &Column| Lane {
            name: label_of(column),
            depth: 0,
            value: column.value,
            bands: Bands::default(),
        };
        let lanes = cuts.first(columns.into_iter().map(lane), MOST_LANES, "lanes of a panel");
        Self { subject: Subject::Symbols, lanes }
    }

    /// The nodes of the tree, or the subtree, that has this name.
    pub fn of_tree(model: &Compiled, name: &str, cuts: &mut Cuts) -> Option<Self> {
        let Subtree { level, agent, root } = model.design.tree_called(name)?;
        let observables = &model.outputs.observables[owner_index(level)];
        let root = model.design.unwrapped(root).0;
        let first = observables.lanes.iter().position(|lane| lane.outlined.node == root)?;
        let top = observables.lanes[first].outlined.depth;
        let mut lanes = Vec::new();
        for node in &observables.lanes[first..] {
            let is_root = lanes.is_empty();
            if !is_root && node.outlined.depth <= top {
                break;
            }
            if is_root || node.outlined.nature != Nature::Input {
                lanes.push(Lane {
                    name: node.outlined.label(),
                    depth: node.outlined.depth - top,
                    value: node.latest,
                    bands: Bands::default(),
                });
            }
        }
        let lanes = cuts.first(lanes, MOST_LANES, &format!("lanes of the status of `{name}`"));
        Some(Self { subject: Subject::Statuses { agent, period: observables.period }, lanes })
    }

    /// The name and the value of each lane, if they show symbols.
    pub fn symbols(&self) -> Option<Vec<(&str, ShownId)>> {
        let Subject::Symbols = self.subject else { return None };
        Some(self.lanes.iter().map(|lane| (lane.name.as_str(), lane.value)).collect())
    }

    pub fn row(&mut self, run: &Run) {
        for lane in &mut self.lanes {
            let value = match self.subject {
                Subject::Symbols => run.get(lane.value, 0) as usize,
                Subject::Statuses { agent, period } => {
                    run.outcome(lane.value, agent, period).map_or(0, |outcome| outcome as usize)
                }
            };
            lane.bands.push(run.time(), value);
        }
    }

    /// The room that the names need.
    pub fn left_margin(&self) -> f64 {
        let end_of_name = |lane: &Lane| lane.indent() + text_width(&lane.name, SMALL_SIZE);
        self.lanes.iter().map(end_of_name).fold(0.0, f64::max) + 2.0 * GAP
    }

    pub fn height(&self) -> f64 {
        let lane = match self.subject {
            Subject::Symbols => SYMBOL_HEIGHT,
            Subject::Statuses { .. } => STATUS_HEIGHT,
        };
        FRAME_HEIGHT + lane * self.lanes.len() as f64
    }

    fn looks(&self, model: &Compiled, end: f64) -> Vec<Look> {
        if let Subject::Statuses { .. } = self.subject {
            let look = |&outcome: &Outcome| Look {
                value: outcome as usize,
                name: outcome.name().to_owned(),
                colour: style::outcome(outcome),
            };
            return Outcome::possible(model.design.has_xml).iter().map(look).collect();
        }
        let bands = self.lanes.iter().flat_map(|lane| lane.bands.bands(end));
        let symbols: IndexSet<_> = bands.map(|band| band.value).filter(|&it| it != 0).collect();
        let look = |(at, value)| Look {
            value,
            name: model.symbol(value as f64).to_owned(),
            colour: style::series(at).tint(0.5),
        };
        symbols.into_iter().enumerate().map(look).collect()
    }

    pub fn draw(
        &self,
        scene: &mut Scene,
        area: Rect,
        model: &Compiled,
        title: Option<&str>,
        timeline: Timeline,
    ) {
        let looks = self.looks(model, timeline.extent.max);
        let legend = looks.iter().map(|look| (look.name.clone(), look.colour)).collect();
        let count = self.lanes.len() as f64;
        let time = Scale::linear("t", timeline.extent);
        let frame = Frame {
            has_y_ticks: false,
            left_margin: timeline.left_margin,
            ..Frame::new(title, legend, time, Scale::linear("", Extent::new(0.0, count)))
        };
        let mut axes = frame.draw(scene, area);
        for (at, lane) in self.lanes.iter().enumerate() {
            let middle = count - at as f64 - 0.5;
            let (_, y) = axes.pixel((0.0, middle));
            let name = fitted(&lane.name, SMALL_SIZE, timeline.left_margin - lane.indent() - GAP);
            let name = Text::new(name, (area.left + lane.indent(), y), SMALL_SIZE, INK);
            axes.scene.text(name.anchored(Anchor::Start));
            self.draw_bands(&mut axes, lane, middle, &looks);
        }
        if let Some(time) = timeline.mark {
            axes.mark(time);
        }
    }

    fn draw_bands(&self, axes: &mut Axes, lane: &Lane, middle: f64, looks: &[Look]) {
        // Short bands go on top, since they are widened to be seen.
        let mut bands = lane.bands.bands(axes.x.max);
        bands.sort_by(|a, b| (b.end - b.start).total_cmp(&(a.end - a.start)));
        for band in bands {
            let Some(look) = looks.iter().find(|look| look.value == band.value) else { continue };
            let mut rect = Rect::between(
                axes.pixel((band.start, middle + BAND_SHARE / 2.0)),
                axes.pixel((band.end, middle - BAND_SHARE / 2.0)),
            );
            rect.width = rect.width.max(NARROWEST_BAND);
            axes.scene.rect(rect, Paint::fill(look.colour));
            if let Subject::Symbols = self.subject
                && text_width(&look.name, SMALL_SIZE) + GAP < rect.width
            {
                axes.scene.text(Text::new(&look.name, rect.middle(), SMALL_SIZE, INK));
            }
        }
    }
}
