//! What the page is told about the model. `page/src/data.js` describes the same, for its reader.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Feed;
use crate::diagnostic::{Span, shorten};
use crate::floor::{Point, Wall};
use crate::ir::{Level, Slot};
use crate::model::design::{Purpose, owner_index};
use crate::model::outline::Nature;
use crate::model::read::ast::{Key, Plot};
use crate::model::{Column, Lane, Outcome, ShownId};
use crate::sim::Compiled;
use crate::view::drawing::live_diagram;
use crate::view::panels::at_most;
use crate::view::world::sample;

const MOST_AGENTS: usize = 2000;
const MOST_TRACKS_OF_A_GROUP: usize = 300_000;
/// A larger group keeps single precision, and no signals but those that it records.
const SMALL_GROUP: usize = 50;
const MOST_VALUES: usize = 500;
const MOST_ELEMENTS: usize = 16;
const MOST_SOURCE_LINES: usize = 14;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Contents {
    pub title: String,
    /// The numerator and the denominator of `dt`.
    step: [f64; 2],
    /// The run's own number of the page's first row. All other rows count from that.
    pub first_row: u64,
    pub last_row: u64,
    pub stride: u64,
    pub notices: Vec<String>,
    statuses: Vec<&'static str>,
    symbols: Vec<String>,
    site: ReplaySite,
    pub casts: Vec<ReplayCast>,
    panels: Vec<ReplayPanel>,
    pub lines: Vec<Remark>,
    pub failures: Vec<Remark>,
}

/// An area is a list of rings.
#[derive(Serialize)]
struct ReplaySite {
    walls: Vec<Wall>,
    doors: Vec<Wall>,
    /// The model's feed that has a bit for each door that is shut.
    shut: Option<usize>,
    floor: Option<Vec<Vec<Point>>>,
    areas: Vec<(String, Vec<Vec<Point>>)>,
}

#[derive(Serialize)]
pub struct Remark {
    pub row: f64,
    pub text: String,
}

/// The model, or the agents of a group that are followed. A feed's number is its index in `feeds`.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplayCast {
    name: Option<String>,
    pub agents: Vec<usize>,
    #[serde(rename = "feedCount", serialize_with = "length")]
    pub feeds: Vec<Feed>,
    #[serde(skip)]
    pub period: f64,
    active: Option<usize>,
    place: Option<[usize; 2]>,
    values: Vec<Named>,
    nodes: Vec<ReplayNode>,
    diagram: Option<String>,
}

fn length<S: serde::Serializer>(feeds: &[Feed], serializer: S) -> Result<S::Ok, S::Error> {
    feeds.len().serialize(serializer)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ReplaySeries {
    name: String,
    feed: usize,
    is_symbol: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    name: String,
    is_variable: bool,
    elements: Vec<ReplaySeries>,
}

#[derive(Serialize)]
struct ReplayNode {
    depth: usize,
    nature: String,
    name: Option<String>,
    kind: String,
    detail: String,
    status: usize,
    value: Vec<ReplaySeries>,
    place: String,
    source: String,
}

#[derive(Serialize)]
struct ReplayPanel {
    title: Option<String>,
    x: Option<ReplaySeries>,
    lines: Vec<ReplaySeries>,
}

struct Caster<'a> {
    model: &'a Compiled,
    level: Level,
    feeds: Vec<Feed>,
    feed_of_slot: FxHashMap<Slot, usize>,
    has_cut_elements: bool,
    cuts: Vec<String>,
}

impl Caster<'_> {
    fn is_small(&self) -> bool {
        self.model.program.size(self.level) <= SMALL_GROUP
    }

    fn add(&mut self, feed: Feed) -> usize {
        self.feeds.push(feed);
        self.feeds.len() - 1
    }

    fn feed(&mut self, value: ShownId) -> usize {
        let (slot, feed) = (
            self.model.system.shown[value.0],
            if self.is_small() { Feed::Value(value) } else { Feed::Rough(value) },
        );
        let number = self.feed_of_slot.get(&slot).copied().unwrap_or_else(|| self.add(feed));
        *self.feed_of_slot.entry(slot).or_insert(number)
    }

    fn series(&mut self, columns: &[Column]) -> Vec<ReplaySeries> {
        let series = |column: &Column| ReplaySeries {
            name: column.name.clone(),
            feed: self.feed(column.value),
            is_symbol: column.is_symbol,
        };
        let kept = columns.iter().take(MOST_ELEMENTS).map(series).collect();
        self.has_cut_elements |= columns.len() > MOST_ELEMENTS;
        kept
    }

    /// The lines that hold a span, without their common indent.
    fn source(&self, span: Span) -> String {
        let text = self.model.sources().text(span.source);
        let (start, end) = (span.start as usize, span.end as usize);
        let indent = text[..start]
            .chars()
            .rev()
            .take_while(|&character| character != '\n')
            .take(200)
            .count();
        let line = |(at, line): (usize, &str)| {
            let blank = line.len() - line.trim_start_matches([' ', '\t']).len();
            if at == MOST_SOURCE_LINES {
                "…".into()
            } else {
                shorten(&line[blank.min(indent)..], 200)
            }
        };
        text[start..end]
            .trim_end()
            .lines()
            .take(MOST_SOURCE_LINES + 1)
            .enumerate()
            .map(line)
            .collect::<Vec<_>>()
            .join("\n")
    }

    fn node(&mut self, Lane { outlined, latest, value, .. }: &Lane) -> ReplayNode {
        let span = self.model.design.node(outlined.node).span;
        let nature =
            if outlined.nature == Nature::Machine { Nature::Control } else { outlined.nature };
        ReplayNode {
            depth: outlined.depth,
            nature: format!("{nature:?}").to_lowercase(),
            name: outlined.name.clone().or(outlined.key.clone()),
            kind: outlined.kind.clone(),
            detail: outlined.detail.clone(),
            status: self.add(Feed::Status(*latest)),
            value: self.series(value),
            place: self.model.sources().place(span),
            source: self.source(span),
        }
    }

    fn values(&mut self) -> Vec<Named> {
        let (design, seen) =
            (&self.model.design, &self.model.outputs.observables[owner_index(self.level)]);
        let (recorded, is_small) = (&design.owner(self.level).record, self.is_small());
        let is_variable = |id| design.unit(id).purpose != Purpose::Signal;
        let is_shown = |(id, _): &&(_, _)| is_variable(*id) || is_small || recorded.contains(id);
        let named = |(id, columns): &(_, Vec<Column>)| Named {
            name: Key::shown(design.unit(*id).name.as_str()),
            is_variable: is_variable(*id),
            elements: self.series(columns),
        };
        let mut cuts = Vec::new();
        let kept = at_most(seen.values.iter().filter(is_shown), MOST_VALUES, "values", &mut cuts);
        let kept = kept.into_iter().map(named).collect();
        self.cuts.extend(cuts);
        kept
    }

    fn panels(&mut self) -> Vec<ReplayPanel> {
        let all = &self.model.outputs.panels;
        let panel = |panel: &crate::model::read::ast::Panel<Vec<Column>>| {
            let (x, lines) = match &panel.plot {
                Plot::Time(lines) => (None, lines),
                Plot::Phase { x, y } => (self.series(x).pop(), y),
                Plot::Paths(..) | Plot::Density(..) | Plot::Status(_) => return None,
            };
            Some(ReplayPanel { title: panel.title.clone(), x, lines: self.series(&lines.concat()) })
        };
        all.iter().filter_map(panel).collect()
    }

    fn cast(mut self, cuts: &mut Vec<String>) -> ReplayCast {
        let (model, level) = (self.model, self.level);
        let seen = &model.outputs.observables[owner_index(level)];
        let cast = ReplayCast {
            name: level.map(|group| model.design.group_name(group).to_owned()),
            period: seen.period,
            active: seen.active.map(|active| self.feed(active)),
            place: seen.place.map(|place| place.map(|axis| self.feed(axis))),
            values: self.values(),
            nodes: seen.lanes.iter().map(|lane| self.node(lane)).collect(),
            diagram: live_diagram(model, level).filter(|_| self.is_small()),
            ..ReplayCast::default()
        };
        let most = (MOST_TRACKS_OF_A_GROUP / self.feeds.len().max(1)).clamp(1, MOST_AGENTS);
        let mut agents = sample(model.program.size(level), most);
        agents.sort_unstable();
        let elements =
            format!("the first {MOST_ELEMENTS} elements of a vector, or lines of a plot,");
        cuts.extend(self.cuts.into_iter().chain(self.has_cut_elements.then_some(elements)));
        ReplayCast { agents, feeds: self.feeds, ..cast }
    }
}

impl Contents {
    pub fn of(model: &Compiled, title: &str) -> Self {
        let caster = |level| Caster {
            model,
            level,
            feeds: Vec::new(),
            feed_of_slot: FxHashMap::default(),
            has_cut_elements: false,
            cuts: Vec::new(),
        };
        let (mut own, mut cuts) = (caster(None), Vec::new());
        let (panels, plan) = (own.panels(), &model.program.site.plan);
        let site = ReplaySite {
            walls: plan.fixed_walls().collect(),
            doors: plan.doors.clone(),
            shut: model.outputs.shut_doors.map(|shut| own.feed(shut)),
            floor: plan.floor.as_ref().map(|floor| floor.polygons.concat()),
            areas: crate::view::site::named_areas(model)
                .map(|(name, area)| (name.to_owned(), area.polygons.concat()))
                .collect(),
        };
        let casts: Vec<_> = std::iter::once(own)
            .chain(model.design.levels().skip(1).map(caster))
            .map(|caster| caster.cast(&mut cuts))
            .collect();
        cuts.dedup();
        let cuts = cuts.iter().map(|cut| format!("Only {cut} are shown."));
        let notice = |(cast, level): (&ReplayCast, Level)| {
            let (name, shown, size) =
                (cast.name.as_ref()?, cast.agents.len(), model.program.size(level));
            (shown < size)
                .then(|| format!("Only {shown} of the {size} agents of {name} are shown."))
        };
        Self {
            title: title.to_owned(),
            step: model.clock.fraction(),
            first_row: model.start_row() as u64,
            last_row: 0,
            stride: 1,
            notices: casts
                .iter()
                .zip(model.design.levels())
                .filter_map(notice)
                .chain(cuts)
                .collect(),
            symbols: model.design.symbols.iter().map(|symbol| symbol.to_string()).collect(),
            statuses: ["idle"]
                .into_iter()
                .chain(Outcome::possible(model.design.has_xml).iter().map(|outcome| outcome.name()))
                .collect(),
            site,
            casts,
            panels,
            lines: Vec::new(),
            failures: Vec::new(),
        }
    }
}
