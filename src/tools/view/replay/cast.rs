//! What the page shows of the model itself, or of one group: its values, its tree and its plots.

use rustc_hash::FxHashMap;
use serde::Serialize;

use super::Feed;
use crate::compiler::model::{
    Column, Decision, KeptValue, Lane, NamedValue, ShownId, TransitionLane,
};
use crate::foundation::diagnostic::{Span, shorten};
use crate::ir::{Level, Slot};
use crate::language::design::{Form, Purpose, owner_index};
use crate::language::nodes::{NodeId, Property, Role};
use crate::language::outline::Nature;
use crate::language::read::ast::Key;
use crate::runtime::sim::Compiled;
use crate::tools::view::drawing::live_diagram;
use crate::tools::view::panels::{Cuts, is_held};
use crate::tools::view::world::sample;

const MOST_AGENTS: usize = 2000;
const MOST_TRACKS_OF_A_GROUP: usize = 1_000_000;
const MOST_VALUES: usize = 500;

const MOST_SOURCE_LINES: usize = 40;
const LONGEST_EXCERPT: usize = 2000;

/// The model, or the agents of a group that are followed. A feed's number is its index in `feeds`.
#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplayCast {
    pub name: Option<String>,
    pub agents: Vec<usize>,
    #[serde(rename = "feedCount", serialize_with = "length")]
    pub feeds: Vec<(Feed, ShownId)>,
    /// The rows from one tick to the next.
    pub period: f64,
    active: Option<usize>,
    place: Option<[usize; 2]>,
    values: Vec<Named>,
    nodes: Vec<ReplayNode>,
    diagram: Option<String>,
}

impl ReplayCast {
    /// Leaves out all values, and has the tree tick on each row. Returns the feed of each node's status.
    pub fn keep_only_statuses(&mut self) -> Vec<usize> {
        self.period = 1.0;
        self.values.clear();
        self.diagram = None;
        for node in &mut self.nodes {
            node.value.clear();
            node.decisions.clear();
        }
        self.nodes.iter().map(|node| node.status).collect()
    }
}

fn length<S: serde::Serializer>(
    feeds: &[(Feed, ShownId)],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    feeds.len().serialize(serializer)
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ReplaySeries {
    pub name: String,
    pub feed: usize,
    pub is_symbol: bool,
}

#[derive(Clone, Serialize)]
#[serde(rename_all = "camelCase")]
struct Named {
    name: String,
    /// `param`, `variable` or `signal`.
    section: &'static str,
    source: String,
    /// It changes only in jumps.
    is_held: bool,
    elements: Vec<ReplaySeries>,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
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
    decisions: Vec<ReplayDecision>,
    /// It picks one child by a key, so no child is the cause of another's turn.
    picks_by_key: bool,
    /// Its children are goals, which tick by themselves from the tick after its success.
    spawns: bool,
}

#[derive(Clone, Serialize)]
struct ReplayDecision {
    setting: String,
    parts: Vec<ReplayPart>,
}

#[derive(Clone, Serialize)]
struct ReplayPart {
    text: String,
    /// The feed that tells on which row it was last read.
    stamp: usize,
    /// That of the signal or the argument that it names.
    formula: Option<String>,
    value: Vec<ReplaySeries>,
}

pub struct Caster<'a> {
    model: &'a Compiled,
    level: Level,
    feeds: Vec<(Feed, ShownId)>,
    numbers: FxHashMap<(Feed, Slot), usize>,
    cuts: Cuts,
}

impl<'a> Caster<'a> {
    pub fn new(model: &'a Compiled, level: Level) -> Self {
        Self {
            model,
            level,
            feeds: Vec::new(),
            numbers: FxHashMap::default(),
            cuts: Cuts::default(),
        }
    }

    fn feed(&mut self, feed: Feed, shown: ShownId) -> usize {
        *self.numbers.entry((feed, self.model.system.shown[shown.0])).or_insert_with(|| {
            self.feeds.push((feed, shown));
            self.feeds.len() - 1
        })
    }

    pub fn value(&mut self, shown: ShownId) -> usize {
        self.feed(Feed::Value, shown)
    }

    fn series<'c>(
        &mut self,
        feed: Feed,
        columns: impl IntoIterator<Item = &'c Column>,
    ) -> Vec<ReplaySeries> {
        let series = |column: &Column| ReplaySeries {
            name: column.name.clone(),
            feed: self.feed(feed, column.value),
            is_symbol: column.is_symbol,
        };
        columns.into_iter().map(series).collect()
    }

    /// The lines that hold a span, without their common indent.
    fn source(&self, span: Span) -> String {
        let sources = self.model.sources();
        let before = sources.text(span.source)[..span.start as usize].chars().rev();
        let indent = before.take(LONGEST_EXCERPT).take_while(|&it| it != '\n').count();
        let mut lines = Vec::new();
        for line in sources.written(span).trim_end().lines() {
            if lines.len() == MOST_SOURCE_LINES {
                lines.push("…".to_owned());
                break;
            }
            let blanks = line.len() - line.trim_start_matches([' ', '\t']).len();
            lines.push(shorten(&line[blanks.min(indent)..], LONGEST_EXCERPT));
        }
        lines.join("\n")
    }

    /// A built-in define may know one of the user's names by another.
    fn text(&self, node: NodeId) -> String {
        let design = &self.model.design;
        let node = design.node(node);
        match node.form {
            Form::Read(unit) if design.is_built_in(node.scope) => {
                Key::shown(design.unit(unit).name.as_str())
            }
            _ => self.model.sources().excerpt(node.span, LONGEST_EXCERPT),
        }
    }

    fn formula(&self, node: NodeId) -> Option<String> {
        let design = &self.model.design;
        let Form::Read(unit) = design.node(node).form else { return None };
        let unit = design.unit(unit);
        let formula = design.node(unit.node?);
        let is_computed = matches!(unit.purpose, Purpose::Signal | Purpose::Argument);
        if !is_computed || matches!(formula.form, Form::Number(_)) {
            return None;
        }
        Some(self.source(formula.span))
    }

    /// Whether a node is a `switch`, or a built-in define that is one.
    fn picks_by_key(&self, node: NodeId) -> bool {
        let design = &self.model.design;
        match design.node(node).form {
            Form::Instance(scope, inner) if design.is_built_in(scope) => self.picks_by_key(inner),
            _ => design.has(node, Property::ChoosesByKey),
        }
    }

    fn decision(&mut self, Decision { setting, parts }: &Decision) -> ReplayDecision {
        let part = |KeptValue { node, latest, value }: &KeptValue| ReplayPart {
            text: self.text(*node),
            formula: self.formula(*node),
            stamp: self.feed(Feed::Reason, *latest),
            value: self.series(Feed::Reason, value),
        };
        ReplayDecision { setting: setting.clone(), parts: parts.iter().map(part).collect() }
    }

    /// What a node and a transition have alike.
    fn row(&mut self, node: NodeId, status: usize, decisions: &[Decision]) -> ReplayNode {
        let span = self.model.design.node(node).span;
        ReplayNode {
            status,
            place: self.model.sources().place(span),
            source: self.source(span),
            decisions: decisions.iter().map(|decision| self.decision(decision)).collect(),
            ..ReplayNode::default()
        }
    }

    /// A node, and then its transitions.
    fn nodes(&mut self, lane: &Lane) -> Vec<ReplayNode> {
        let outlined = &lane.outlined;
        let nature =
            if outlined.nature == Nature::Machine { Nature::Control } else { outlined.nature };
        let status = self.feed(Feed::Status { latest_end: lane.latest_end }, lane.latest);
        let params = self.model.design.kind(outlined.node).map_or(&[][..], |kind| kind.params);
        let node = ReplayNode {
            picks_by_key: self.picks_by_key(outlined.node),
            spawns: params.iter().any(|param| param.role == Role::Goal),
            depth: outlined.depth,
            nature: format!("{nature:?}").to_lowercase(),
            name: outlined.name.clone().or(outlined.key.clone()),
            kind: outlined.kind.clone(),
            detail: outlined.detail.clone(),
            value: self.series(Feed::Value, &lane.value),
            ..self.row(outlined.node, status, &lane.decisions)
        };
        let mut nodes = vec![node];
        for TransitionLane { arrow, latest, decisions } in &lane.transitions {
            let when = if decisions.is_empty() { "" } else { "when " };
            let status = self.feed(Feed::Status { latest_end: None }, *latest);
            nodes.push(ReplayNode {
                depth: outlined.depth + 1,
                nature: "transition".into(),
                kind: arrow.way(),
                detail: format!("{when}{}", arrow.trigger),
                ..self.row(arrow.node, status, decisions)
            });
        }
        nodes
    }

    fn values(&mut self) -> Vec<Named> {
        let design = &self.model.design;
        let observables = &self.model.outputs.observables[owner_index(self.level)];
        let kept = self.cuts.first(&observables.values, MOST_VALUES, "values");
        let named = |NamedValue { unit: id, columns, len }: &NamedValue| {
            let name = Key::shown(design.unit(*id).name.as_str());
            let what = format!("elements of {name}");
            self.cuts.first(0..*len, columns.len(), &what);
            let section = match design.unit(*id).purpose {
                Purpose::Param => "param",
                Purpose::Signal => "signal",
                _ => "variable",
            };
            let source = design.unit(*id).node.map(|node| self.source(design.node(node).span));
            Named {
                name,
                section,
                source: source.unwrap_or_default(),
                is_held: columns.iter().all(|column| is_held(self.model, column)),
                elements: self.series(Feed::Value, columns),
            }
        };
        kept.into_iter().map(named).collect()
    }

    pub fn cast(mut self, cuts: &mut Vec<String>) -> ReplayCast {
        let model = self.model;
        let level = self.level;
        let observables = &model.outputs.observables[owner_index(level)];
        let cast = ReplayCast {
            name: level.map(|group| model.design.group_name(group).to_owned()),
            period: observables.period,
            active: observables.active.map(|active| self.value(active)),
            place: observables.place.map(|place| place.map(|axis| self.value(axis))),
            values: self.values(),
            nodes: observables.lanes.iter().flat_map(|lane| self.nodes(lane)).collect(),
            diagram: live_diagram(model, level),
            ..ReplayCast::default()
        };
        let most = (MOST_TRACKS_OF_A_GROUP / self.feeds.len().max(1)).clamp(1, MOST_AGENTS);
        let mut agents = sample(model.program.size(level), most);
        agents.sort_unstable();
        cuts.extend(self.cuts.0);
        ReplayCast { agents, feeds: self.feeds, ..cast }
    }
}
