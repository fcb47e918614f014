//! A model with its `define`s expanded and its names resolved: an arena of nodes.

mod effects;
mod nesting;
mod reading;
mod sockets;

pub use sockets::Socket;

pub use nesting::Subtree;

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::read::ast::{Ast, Caption, Expectation, Key, Panel};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::expression::Operator;
use crate::ir::{Group, Level, Origin};
use crate::language::nodes::{Kind, NodeId, Property, Type};
use crate::numerics::solver::Method;

/// For each group that a read of other agents may reach, the node that reads it there.
pub type Members = Arc<[(Group, NodeId)]>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct UnitId(pub u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ScopeId(pub u32);

/// Nodes are stored children first, so the nodes below one are those from `first` up to it.
pub struct Node {
    pub span: Span,
    pub form: Form,
    pub first: NodeId,
    pub scope: ScopeId,
    /// The nearest name around it.
    pub unit: UnitId,
    /// Names the node's stream of random numbers.
    pub path: u64,
    pub is_behavior: bool,
    pub can_run: bool,
}

pub enum Form {
    Number(f64),
    Symbol(usize),
    Ambient(Ambient),
    Read(UnitId),
    /// A value of other agents: for each group, the node that reads it in that group.
    Remote(Whose, Members),
    Vector(Vec<NodeId>),
    Comprehension(Box<Comprehension>),
    /// The variable of the comprehension that goes over this sequence, in the copy for one item.
    LoopVariable {
        sequence: NodeId,
        index: usize,
    },
    /// A name after a dot, until it is resolved.
    Member(NodeId, Text),
    Element(NodeId, usize),
    /// Some elements that have a name of their own, as an FMU's output has.
    Part(NodeId, std::ops::Range<usize>),
    Status(NodeId, Status),
    Index(NodeId, NodeId),
    Chain(Vec<NodeId>, Vec<Operator>),
    Use(&'static Kind, Vec<Option<NodeId>>),
    /// One use of a define: the scope of its names, and its `node`.
    Instance(ScopeId, NodeId),
    Named(UnitId, NodeId),
    Restart(NodeId),
    List(Vec<NodeId>),
    Pairs(Vec<(NodeId, NodeId)>),
    Text(Text),
    /// One number for each agent, and whether those stand for symbols.
    Cells(Arc<[f64]>, bool),
    /// The first value of a blackboard key that the model does not declare.
    Unset,
    Broken,
}

/// A vector with one copy of a node for each item of a sequence.
pub struct Comprehension {
    pub variable: Text,
    pub sequence: NodeId,
    pub copies: Vec<NodeId>,
    /// Each copy gives several elements.
    pub is_flattened: bool,
    pub place: ComprehensionPlace,
}

/// Names a comprehension however many nodes come before it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ComprehensionPlace {
    pub path: u64,
    pub span: Span,
    /// The name of the unit of the model or of a group that it is part of.
    pub root: Span,
}

/// How many copies each comprehension needs, as far as that is known.
pub type Lengths = rustc_hash::FxHashMap<ComprehensionPlace, usize>;

/// The built-in names whose value depends on when and where they are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ambient {
    Time,
    Row,
    Period,
    Id,
    Elapsed,
    Distance,
    Away,
    Item,
    /// It is no name by itself, only after an agent and a dot.
    Active,
}

impl Ambient {
    pub const ALL: [(&str, Ambient); 8] = [
        ("t", Ambient::Time),
        ("row", Ambient::Row),
        ("period", Ambient::Period),
        ("id", Ambient::Id),
        ("elapsed", Ambient::Elapsed),
        ("distance", Ambient::Distance),
        ("away", Ambient::Away),
        ("item", Ambient::Item),
    ];

    pub fn name(self) -> &'static str {
        if self == Ambient::Active { "active" } else { Self::ALL[self as usize].0 }
    }
}

#[derive(Clone, Copy)]
pub enum Whose {
    /// The neighbour in a query, or each agent in a reduction.
    Other,
    /// The only agent of a group.
    Only,
    At(NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Status {
    Running,
    Successes,
    Failures,
    Halts,
    State,
}

impl Status {
    pub const ALL: [(&str, Status); 5] = [
        ("running", Status::Running),
        ("successes", Status::Successes),
        ("failures", Status::Failures),
        ("halts", Status::Halts),
        ("state", Status::State),
    ];
}

/// Something with a name, or a setting: what is lowered once and read from anywhere.
pub struct Unit {
    pub name: Text,
    pub purpose: Purpose,
    pub scope: ScopeId,
    pub node: Option<NodeId>,
    /// The unit of the model or of a group that this one is part of.
    pub root: UnitId,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Param,
    Variable,
    Command,
    Signal,
    Argument,
    /// A node with a `name`.
    Named,
    Tree,
    /// A tree that the host has handed in.
    Goal,
    Setting(Setting),
    /// What is recorded, plotted or checked.
    Output,
}

impl Purpose {
    /// Whether it is the name of a node, as the root has one too.
    pub fn is_named(self) -> bool {
        matches!(self, Purpose::Named | Purpose::Tree)
    }
}

/// A value that must be known before the run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Setting {
    Dt,
    Until,
    Seed,
    Rtol,
    Atol,
    MaxStep,
    Period(Level),
    Count(Group),
    Wall,
    Door,
    Number,
}

#[derive(Clone, Copy)]
pub enum Binding {
    Unit(UnitId),
    Group(Group),
    /// An argument that is a behavior; `None` once it has been used.
    Behavior(Option<NodeId>),
}

pub struct Scope {
    pub parent: Option<ScopeId>,
    pub level: Level,
    pub names: IndexMap<Arc<str>, Binding, FxBuildHasher>,
    pub used: Option<UseOfDefine>,
    pub path: u64,
}

pub struct UseOfDefine {
    pub define: Text,
    pub is_prelude: bool,
    /// It is spawned, so its arguments are kept as they were then.
    pub is_goal: bool,
    pub span: Span,
    pub caller: ScopeId,
    /// The nearest name around the use.
    pub unit: UnitId,
    /// Its own arguments, variables and signals.
    pub units: Vec<UnitId>,
    /// The arguments that the use writes out: the name, the node, and whether it has a default.
    pub given: Vec<(Text, NodeId, bool)>,
    /// The groups that the queries in a built-in define go over, if its `among` lists any.
    pub among: Option<Ast>,
}

/// The model itself, or one group.
pub struct Owner {
    pub name: Option<Text>,
    pub scope: ScopeId,
    pub tree: Option<UnitId>,
    pub active: Option<UnitId>,
    pub source: Option<Source>,
    pub record: Vec<UnitId>,
}

/// What lets the agents of a group in.
#[derive(Clone, Copy)]
pub struct Source {
    pub arrivals: UnitId,
    pub spacing: UnitId,
}

pub struct Design {
    pub nodes: Vec<Node>,
    pub units: Vec<Unit>,
    pub scopes: Vec<Scope>,
    /// The groups that each query goes over.
    pub groups_of: rustc_hash::FxHashMap<NodeId, Arc<[Group]>>,
    /// The group that the input of each reduction goes over.
    pub reduced: rustc_hash::FxHashMap<NodeId, Group>,
    /// The `tag` nodes.
    pub tags: Vec<NodeId>,
    pub has_xml: bool,
    /// The places of the nodes that are written as maps, and of the lists that hold one.
    pub maps: rustc_hash::FxHashSet<Span>,
    pub fmus: rustc_hash::FxHashMap<Span, Arc<crate::foundation::fmi::OpenedFmu>>,
    /// The robots' logs that trees follow, by the place of each one's file name.
    pub logs: rustc_hash::FxHashMap<Span, Arc<crate::language::nodes::btcpp::LogScript>>,
    pub captions: rustc_hash::FxHashMap<Span, Caption>,
    /// The arguments that only lend a name to a define.
    pub aliases: Vec<NodeId>,
    /// A symbol's number is its index; 0 is the empty symbol.
    pub symbols: indexmap::IndexSet<Arc<str>, FxBuildHasher>,
    /// The model, then each group.
    pub owners: Vec<Owner>,
    /// The floor and the areas. Walls and doors are settings, which lowering adds.
    pub plan: crate::numerics::floor::FloorPlan,
    pub floor_span: Option<Span>,
    /// Whether each door is open.
    pub doors: Vec<UnitId>,
    pub title: Option<String>,
    pub method: &'static Method,
    pub refuses_loops: bool,
    pub stop_when: Option<UnitId>,
    pub plots: Option<Vec<Panel<UnitId>>>,
    pub expect: Vec<Expectation<UnitId>>,
    pub results: Vec<UnitId>,
    pub breaks: Vec<UnitId>,
    /// The params whose values decided how many nodes there are.
    pub counting_params: Vec<UnitId>,
    /// The units at which a client has cut the model open.
    pub openings: rustc_hash::FxHashMap<UnitId, Opening>,
    /// A client will work it out in 32 bits, which its clock must allow for.
    pub is_single_precision: bool,
    /// A sequence or selector of plain conditions becomes jumps, and not one formula. A search can
    /// then join its ways after each child.
    pub branches_on_conditions: bool,
    pub draws: super::read::draws::FixedDraws,
}

/// What the readers of a unit get in place of its value.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Opening {
    /// What the host writes.
    Input,
    /// What a search picks as each row starts. What a tree then assigns to it stands for the rest of the row.
    Searched,
    /// Its value plus a slot that stays 0, with respect to which derivatives are taken.
    Probe,
    /// The same, and no derivative passes through the value itself.
    LoopBreak,
}

/// A walk follows reads within a define this deep, and beyond that treats them as feedback, which costs no stack.
pub const DEEPEST_DEMAND: usize = 150;

/// The node that a term or a slot was made for.
pub fn node_of(origin: Origin) -> Option<NodeId> {
    (origin != Origin::NONE).then_some(NodeId(origin.0))
}

/// The position of the model or a group in lists that hold the model first.
pub fn owner_index(level: Level) -> usize {
    level.map_or(0, |group| group.0 as usize + 1)
}

impl Design {
    pub fn node(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }

    pub fn unit(&self, id: UnitId) -> &Unit {
        &self.units[id.0 as usize]
    }

    pub fn scope(&self, id: ScopeId) -> &Scope {
        &self.scopes[id.0 as usize]
    }

    pub fn owner(&self, level: Level) -> &Owner {
        &self.owners[owner_index(level)]
    }

    pub fn levels(&self) -> impl Iterator<Item = Level> + use<> {
        std::iter::once(None).chain((1..self.owners.len() as u32).map(|at| Some(Group(at - 1))))
    }

    pub fn unit_ids(&self) -> impl Iterator<Item = UnitId> + use<> {
        (0..self.units.len() as u32).map(UnitId)
    }

    pub fn level_of(&self, unit: UnitId) -> Level {
        self.scope(self.unit(unit).scope).level
    }

    pub fn level_of_node(&self, node: NodeId) -> Level {
        self.scope(self.node(node).scope).level
    }

    /// The unit of the model or of a group that a node is part of.
    pub fn root_of(&self, node: NodeId) -> UnitId {
        self.unit(self.node(node).unit).root
    }

    /// Whether a node only measures the run, as part of what is recorded, plotted or checked.
    pub fn is_measure(&self, node: NodeId) -> bool {
        self.unit(self.root_of(node)).purpose == Purpose::Output
    }

    /// Whether a scope is that of a use of a define in the prelude.
    pub fn is_built_in(&self, scope: ScopeId) -> bool {
        self.scope(scope).used.as_ref().is_some_and(|used| used.is_prelude)
    }

    /// Whether a linearisation has inputs in it.
    pub fn has_probes(&self) -> bool {
        self.openings.values().any(|opening| matches!(opening, Opening::Probe | Opening::LoopBreak))
    }

    /// The param `name`, or `group.name`.
    pub fn param_called(&self, name: &str) -> Option<UnitId> {
        let is_param = |&unit: &UnitId| self.unit(unit).purpose == Purpose::Param;
        self.unit_ids().filter(is_param).find(|&unit| self.full_name(unit) == name)
    }

    /// The param that a symbol stands for as an enum of the robot's program.
    pub fn enum_called(&self, level: Level, symbol: &str) -> Option<UnitId> {
        let scopes = [level, None].map(|level| self.owner(level).scope);
        let unit = scopes.iter().find_map(|&scope| self.find(scope, symbol))?;
        (self.unit(unit).purpose == Purpose::Param).then_some(unit)
    }

    /// Whether it is a group of agents, and not the elements of the long vectors of one length.
    pub fn has_group(&self, group: Group) -> bool {
        (group.0 as usize) < self.owners.len() - 1
    }

    pub fn group_name(&self, group: Group) -> &str {
        self.owner(Some(group)).name.as_ref().map_or("", Text::as_str)
    }

    /// The unit that the agents of a group know by this name.
    pub fn find_in(&self, group: Group, name: &str) -> Option<UnitId> {
        self.find(self.owner(Some(group)).scope, name)
    }

    pub fn find(&self, scope: ScopeId, name: &str) -> Option<UnitId> {
        match self.scope(scope).names.get(name) {
            Some(&Binding::Unit(unit)) => Some(unit),
            _ => None,
        }
    }

    /// The node and all below it.
    pub fn subtree(&self, node: NodeId) -> impl Iterator<Item = NodeId> + use<> {
        (self.node(node).first.0..=node.0).map(NodeId)
    }

    /// The members of an `other.name` that an earlier one holds, and that so lie outside its subtree.
    pub fn borrowed_members(&self, node: NodeId) -> &[(Group, NodeId)] {
        match &self.node(node).form {
            Form::Remote(_, members) if !self.holds(node, members[0].1) => members,
            _ => &[],
        }
    }

    /// A subtree, with the members that it borrows.
    pub fn subtree_in_full(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        self.subtree(node).flat_map(|node| {
            let members = self.borrowed_members(node).iter();
            members.flat_map(|member| self.subtree(member.1)).chain([node])
        })
    }

    pub fn list(&self, node: NodeId) -> &[NodeId] {
        if let Form::List(all) = &self.node(node).form { all } else { &[] }
    }

    pub fn pairs(&self, node: NodeId) -> &[(NodeId, NodeId)] {
        if let Form::Pairs(all) = &self.node(node).form { all } else { &[] }
    }

    pub fn text(&self, node: NodeId) -> Option<&Text> {
        if let Form::Text(text) = &self.node(node).form { Some(text) } else { None }
    }

    pub fn arguments(&self, node: NodeId) -> &[Option<NodeId>] {
        if let Form::Use(_, arguments) = &self.node(node).form { arguments } else { &[] }
    }

    pub fn argument(&self, node: NodeId, name: &str) -> Option<NodeId> {
        self.arguments(node)[self.kind(node)?.position(name)?]
    }

    pub fn holds(&self, outer: NodeId, inner: NodeId) -> bool {
        (self.node(outer).first.0..=outer.0).contains(&inner.0)
    }

    pub fn is_of_library(&self, node: NodeId) -> bool {
        self.kind(self.bare(node)).is_some_and(|kind| kind.is_of_library)
    }

    /// Whether it is a key that only a BehaviorTree.CPP tree names.
    pub fn is_undeclared(&self, unit: UnitId) -> bool {
        self.unit(unit).node.is_some_and(|node| matches!(self.node(node).form, Form::Unset))
    }

    /// Whether a node is a use of a kind with this property.
    pub fn has(&self, node: NodeId, property: Property) -> bool {
        self.kind(node).is_some_and(|kind| kind.has(property))
    }

    /// The FMU that a node runs.
    pub fn fmu(&self, node: NodeId) -> Option<&Arc<crate::foundation::fmi::OpenedFmu>> {
        let file = self.has(node, Property::ReadsFmu).then(|| self.arguments(node)[0])??;
        self.fmus.get(&self.text(file)?.span)
    }

    pub fn is_integrator(&self, node: NodeId) -> bool {
        self.has(self.bare(node), Property::Integrates)
    }

    pub fn kind(&self, node: NodeId) -> Option<&'static Kind> {
        if let Form::Use(kind, _) = self.node(node).form { Some(kind) } else { None }
    }

    /// The name of a node's stream of random numbers.
    pub fn stream(&self, node: NodeId) -> f64 {
        (self.node(node).path >> 11) as f64
    }

    /// A unit's name as the model would write it, such as `crowd.smooth.y`.
    pub fn full_name(&self, id: UnitId) -> String {
        let unit = self.unit(id);
        let scope = self.scope(unit.scope);
        match (&scope.used, scope.level) {
            (Some(used), _) if used.is_prelude || unit.purpose == Purpose::Argument => {
                self.full_name(used.unit)
            }
            (Some(used), _) => format!("{}.{}", self.full_name(used.unit), unit.name.text),
            (None, Some(group)) => format!("{}.{}", self.group_name(group), unit.name.text),
            (None, None) => Key::shown(unit.name.as_str()),
        }
    }

    /// Refuses a group's `pos` that is no point. `reader` is the node that needs it.
    pub fn require_place(&self, pos: UnitId, ty: Type, reader: NodeId) -> Result<()> {
        if ty.is_point() {
            return Ok(());
        }
        let message = format!("an agent's `pos` must be a vector of 2 or 3, but is {ty}");
        Err(Diagnostic::error(self.unit(pos).name.span, message)
            .note(self.node(reader).span, "it is needed here")
            .hint("give it a place such as `[x, 0]`, or as its `initial`"))
    }

    /// Gives an error a node's place, unless it has one, and names the defines around that node.
    pub fn at_node(&self, node: NodeId, error: Diagnostic) -> Diagnostic {
        let node = self.node(node);
        self.in_context(error.at(node.span), node.scope)
    }

    /// Adds the uses of the defines around `scope`. An error in the prelude moves to its use.
    pub fn in_context(&self, mut error: Diagnostic, mut scope: ScopeId) -> Diagnostic {
        while let Some(used) = &self.scope(scope).used {
            let name = &used.define.text;
            match error.span {
                Some(inner) if inner.source == 0 => {
                    error.span = Some(used.span);
                    error.notes.push((inner, format!("in the built-in `{name}`")));
                }
                _ if error.notes.len() < 4 => {
                    error.notes.push((used.span, format!("in this use of `{name}`")))
                }
                _ => {}
            }
            scope = used.caller;
        }
        error
    }
}
