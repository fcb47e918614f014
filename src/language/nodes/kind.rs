//! An entry of the catalogue.

use super::typing::{self, TypeRule};
use super::{Behavior, Block, Exits, HOOKS, Meaning, PRIORITY, Property, Value};
use crate::foundation::diagnostic::Result;

pub type DataLowering = fn(&mut Block) -> Result<Value>;
pub type TickLowering = fn(&mut Behavior, Exits) -> Result<()>;

pub struct Kind {
    pub name: &'static str,
    pub alias: Option<&'static str>,
    pub params: &'static [Param],
    pub help: &'static str,
    /// One node, in YAML.
    pub example: &'static str,
    pub type_rule: TypeRule,
    /// Used unless a child is a behavior.
    pub data: Option<DataLowering>,
    pub tick: Option<TickLowering>,
    pub runs: Runs,
    /// Whether it may ever succeed, and ever fail. Warnings and coverage go by this.
    pub ends: fn(&Ends) -> (bool, bool),
    pub neighbours: Neighbours,
    /// It keeps something from row to row, and so must be live to change.
    pub has_state: bool,
    /// Its name in a tree gives its present output, not the value last returned.
    pub shows_state: bool,
    /// It draws a new random number on each row.
    pub draws: bool,
    /// Each element of its value and of its state depends only on the same element of its arguments.
    /// So for a long vector it is lowered once, as the body of a loop.
    pub is_elementwise: bool,
    /// It is a node of BehaviorTree.CPP, and so may be skipped.
    pub is_of_library: bool,
    /// It only adapts its child, so drawings and reports show that in its place.
    pub is_hidden: bool,
    pub takes_one_child: bool,
    pub properties: &'static [Property],
    /// Why an input cannot be a behavior, and a hint, where users often expect that it can.
    pub behavior_refusal: Option<(&'static str, &'static str)>,
}

/// What is known of one use of a kind before the run.
pub struct Ends<'a> {
    /// Whether each child may succeed, and may fail.
    pub children: &'a [(bool, bool)],
    /// Whether an argument is given, and whether it is `forever`, or `true`.
    pub has: &'a dyn Fn(&str) -> bool,
    pub is_endless: &'a dyn Fn(&str) -> bool,
    pub is_on: &'a dyn Fn(&str) -> bool,
}

impl Ends<'_> {
    /// The ends of the last child.
    pub fn passed_on(&self) -> (bool, bool) {
        self.children.last().copied().unwrap_or((true, true))
    }

    pub fn of_sequence(&self) -> (bool, bool) {
        (self.children.iter().all(|child| child.0), self.children.iter().any(|child| child.1))
    }

    pub fn of_selector(&self) -> (bool, bool) {
        (self.children.iter().any(|child| child.0), self.children.iter().all(|child| child.1))
    }

    pub fn child_finishes(&self) -> bool {
        self.passed_on() != (false, false)
    }
}

/// When a behavior can be running.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runs {
    Never,
    ByItself,
    /// Only if one of its children can.
    WithChildren,
    /// Exactly while its one child is.
    AsItsChild,
}

/// Whose values a kind's inputs may read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Neighbours {
    None,
    /// `other`, `distance` and `away`.
    Near,
    /// Nobody's, but the kind itself goes over the groups of its `among`.
    Placed,
    /// A lone input may go over a group, as in `sum(crowd.hp)`.
    Group,
    /// `other` is each agent of the group `to`.
    Receivers,
}

impl Kind {
    const fn new(name: &'static str, params: &'static [Param]) -> Self {
        Self {
            name,
            alias: None,
            params,
            help: "",
            example: "",
            type_rule: typing::settings_are_floats,
            data: None,
            tick: None,
            runs: Runs::Never,
            ends: |_| (true, true),
            neighbours: Neighbours::None,
            has_state: false,
            shows_state: false,
            draws: false,
            is_elementwise: false,
            is_of_library: false,
            is_hidden: false,
            takes_one_child: false,
            properties: &[],
            behavior_refusal: None,
        }
    }

    pub const fn block(name: &'static str, params: &'static [Param], lower: DataLowering) -> Self {
        Self { data: Some(lower), type_rule: typing::broadcast, ..Self::new(name, params) }
    }

    pub const fn behavior(
        name: &'static str,
        params: &'static [Param],
        runs: Runs,
        lower: TickLowering,
    ) -> Self {
        Self { tick: Some(lower), runs, ..Self::new(name, params) }
    }

    /// A group of settings that only its parent reads.
    pub const fn record(name: &'static str, params: &'static [Param]) -> Self {
        Self::new(name, params)
    }

    pub const fn typed(self, type_rule: TypeRule) -> Self {
        Self { type_rule, ..self }
    }

    pub const fn or_data(self, lower: DataLowering) -> Self {
        Self { data: Some(lower), ..self }
    }

    pub const fn doc(self, example: &'static str, help: &'static str) -> Self {
        Self { help, example, ..self }
    }

    pub const fn ending(self, ends: fn(&Ends) -> (bool, bool)) -> Self {
        Self { ends, ..self }
    }

    pub const fn alias(self, alias: &'static str) -> Self {
        Self { alias: Some(alias), ..self }
    }

    pub const fn reading(self, neighbours: Neighbours) -> Self {
        Self { neighbours, ..self }
    }

    pub const fn showing_state(self) -> Self {
        Self { shows_state: true, ..self.with_state() }
    }

    pub const fn with_state(self) -> Self {
        Self { has_state: true, ..self }
    }

    pub const fn elementwise(self) -> Self {
        Self { is_elementwise: true, ..self }
    }

    pub const fn drawing(self) -> Self {
        Self { draws: true, ..self }
    }

    pub const fn of_library(self) -> Self {
        Self { is_of_library: true, ..self }
    }

    pub const fn hidden(self) -> Self {
        Self { is_hidden: true, ..self }
    }

    pub const fn having(self, properties: &'static [Property]) -> Self {
        Self { properties, ..self }
    }

    pub const fn refusing_behaviors(self, reason: &'static str, hint: &'static str) -> Self {
        Self { behavior_refusal: Some((reason, hint)), ..self }
    }

    pub fn has(&self, property: Property) -> bool {
        self.properties.contains(&property)
    }

    /// Whether it ticks its children in order until one has a certain result.
    pub fn is_ordered(&self) -> bool {
        self.has(Property::StopsAtFailure) || self.has(Property::StopsAtSuccess)
    }

    pub fn position_of(&self, meaning: Meaning) -> Option<usize> {
        self.params.iter().position(|param| param.meaning == meaning)
    }

    pub fn names(&self) -> impl Iterator<Item = &'static str> + use<> {
        std::iter::once(self.name).chain(self.alias)
    }

    pub fn position(&self, param: &str) -> Option<usize> {
        self.params.iter().position(|candidate| candidate.name == param)
    }

    pub fn is(&self, other: &Kind) -> bool {
        self.name == other.name
    }

    /// Whether it wraps one child, and can both succeed and fail because that does.
    pub fn passes_result_on(&self) -> bool {
        let no = &|_: &str| false;
        let ends =
            |child| (self.ends)(&Ends { children: &[child], has: no, is_endless: no, is_on: no });
        self.runs == Runs::AsItsChild
            && ends((true, false)).0
            && ends((false, true)) == (false, true)
    }

    /// Whether it may have an XML tree ticked again within one tick.
    pub fn wakes_tree(&self) -> bool {
        self.has(Property::WakesAfterSuccess)
            || self.has(Property::WakesAfterFailure)
            || self.has(Property::WakesBetweenChildren)
            || self.has(Property::WakesBetweenAlternatives)
    }

    /// Whether the reader wraps a node in this kind for one of its options.
    pub fn is_option(&self) -> bool {
        self.is(&HOOKS) || self.is(&PRIORITY) || self.has(Property::Tags)
    }
}

pub struct Param {
    pub name: &'static str,
    pub role: Role,
    pub absent: Absent,
    pub meaning: Meaning,
    /// Every element of the result may read all of it, as with the points of a table.
    pub is_whole: bool,
}

/// What an argument is, which decides how it is read from the file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A data node: a block's input, or a behavior's setting.
    Input,
    /// A list of those.
    Inputs,
    /// An input with no feedthrough.
    Sampled,
    /// A data node that is read once, before the run.
    First,
    /// A data node that is read for each neighbour.
    Pair,
    /// Any node.
    Child,
    Children,
    /// A map from symbols or numbers to children.
    Cases,
    /// A map from new symbols to children.
    States,
    Transitions,
    /// A map from variables to data nodes.
    Assignments,
    /// The same, with the variables of other agents.
    Deliveries,
    /// A variable, or an element of one, that is written.
    Target,
    /// A node of which there is a copy for each unit of `capacity`.
    Goal,
    /// Text with expressions in braces.
    Template,
    /// A list of new symbols.
    Symbols,
    Text,
    Texts,
    /// A list of groups of agents.
    Groups,
    /// A map from texts to the names of kinds.
    Bindings,
    /// A map from texts to data nodes.
    Ports,
    /// A script of BehaviorTree.CPP: a list of assignments and data nodes.
    Script,
}

impl Role {
    /// A call lists these arguments one by one.
    pub fn is_listed(self) -> bool {
        matches!(self, Role::Inputs | Role::Children)
    }

    pub fn holds_children(self) -> bool {
        matches!(self, Role::Child | Role::Children | Role::Cases | Role::States | Role::Goal)
    }
}

/// What it means to leave an argument out.
#[derive(Clone, Copy, PartialEq)]
pub enum Absent {
    Refused,
    Allowed,
    Number(f64),
    False,
}

impl Param {
    pub const fn new(name: &'static str, role: Role) -> Self {
        Self { name, role, absent: Absent::Refused, meaning: Meaning::Plain, is_whole: false }
    }

    pub const fn input(name: &'static str) -> Self {
        Self::new(name, Role::Input)
    }

    pub const fn child(name: &'static str) -> Self {
        Self::new(name, Role::Child)
    }

    pub const fn flag(name: &'static str) -> Self {
        Self { absent: Absent::False, ..Self::input(name) }
    }

    pub const fn or(self, default: f64) -> Self {
        Self { absent: Absent::Number(default), ..self }
    }

    pub const fn meaning(self, meaning: Meaning) -> Self {
        Self { meaning, ..self }
    }

    pub fn is_required(&self) -> bool {
        self.absent == Absent::Refused
    }

    pub const fn whole(self) -> Self {
        Self { is_whole: true, ..self }
    }

    pub const fn optional(self) -> Self {
        Self { absent: Absent::Allowed, ..self }
    }
}
