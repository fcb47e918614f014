//! Decides what each mock does, from where its node stands, so that the tree gets to its main work.
//!
//! The main work of a fallback is its child with the most actions that need not fail, so conditions
//! before that must fail. An action that a reactive node ticks again and again ahead of another must take no time,
//! or it would halt that other for ever.

use std::cmp::Ordering;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::foundation::syntax::DEEPEST;
use crate::foundation::syntax::xml::Element;
use crate::language::nodes::{Ends, Kind, Meaning, Property};
use crate::language::read::btcpp::described::described_ports;
use crate::language::read::btcpp::forest::{Forest, type_of};
use crate::language::read::btcpp::{as_name, builtin, ports};

/// Without a `<TreeNodesModel>`, a leaf whose name starts so, or ends in "ed", is taken for a condition.
const QUESTIONS: [&str; 6] = ["Is", "Has", "Can", "Would", "Are", "Check"];
/// A mock takes a second, and up to two ticks more to be seen to end.
const ACTION_TIME: f64 = 1.2;
/// A run lasts a multiple of this many seconds, between the two below.
const ROUND_TIME: f64 = 10.0;
const SHORTEST_RUN: f64 = 30.0;
const LONGEST_RUN: f64 = 3600.0;

/// Whether a node can succeed, and whether it can fail.
const ONLY_SUCCEEDS: (bool, bool) = (true, false);
const ONLY_FAILS: (bool, bool) = (false, true);

#[derive(Default)]
pub struct Mock {
    pub ports: IndexSet<String>,
    pub most_children: usize,
    pub is_condition: bool,
    /// The XML says so, and it is no guess.
    pub is_declared_condition: bool,
    pub is_instant: bool,
    /// It stands for a tree that is in no file.
    pub is_subtree: bool,
    /// Whether its first place wants it to succeed, for each [`Stake`].
    wishes: [Option<bool>; 3],
    /// The main work needs it to succeed in one place, and to fail in another.
    pub is_torn: bool,
}

impl Mock {
    pub fn fails(&self) -> bool {
        self.wishes.into_iter().flatten().next() == Some(false)
    }

    pub fn is_guess(&self) -> bool {
        self.is_subtree || self.most_children > 0
    }
}

/// What the nodes around a node want of it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Demand {
    success: bool,
    at_once: bool,
    /// There are actions that start only after it has succeeded.
    is_followed: bool,
    stake: Stake,
}

/// How much a node's result matters, the most first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Stake {
    Vital,
    /// The other result only passes over some work.
    Preferred,
    /// It is reached only if something goes wrong.
    Aside,
}

/// How much there is to do below a node.
#[derive(Clone, Copy, Default)]
struct Effort {
    actions: f64,
    seconds: f64,
    /// It cannot succeed, whatever the conditions say.
    never_succeeds: bool,
    /// It cannot fail, or need not.
    never_fails: bool,
}

impl Effort {
    const OF_AN_ACTION: Self =
        Self { actions: 1.0, seconds: ACTION_TIME, never_succeeds: false, never_fails: true };

    /// Whether it ends in failure, whatever the conditions say.
    fn is_doomed(self) -> bool {
        self.never_succeeds && !self.never_fails
    }

    /// Sets how a built-in node ends, from how its children do.
    fn set_ends(&mut self, kind: &Kind, children: &[Effort]) {
        let possible = children.iter().map(|child| (!child.never_succeeds, !child.never_fails));
        let (succeeds, fails) = ends_of(kind, possible);
        let at_best = children.iter().map(|child| (!child.never_succeeds, child.is_doomed()));
        let (_, fails_at_best) = ends_of(kind, at_best);
        self.never_succeeds = !succeeds;
        self.never_fails = !fails || (!succeeds && !fails_at_best);
    }
}

pub struct Survey<'f> {
    forest: &'f Forest,
    /// By the names of their defines.
    pub mocks: IndexMap<String, Mock>,
    /// The values that built-in nodes read of the model: what each is, and a formula for it.
    pub needs: IndexMap<&'static str, (&'static str, &'static str)>,
    inverted: FxHashSet<String>,
    efforts: FxHashMap<&'f str, Effort>,
    visited: IndexSet<(&'f str, Demand)>,
    seconds: f64,
    depth: usize,
}

/// Whether a kind can succeed and can fail, given the same of each child, and with no port set.
fn ends_of(kind: &Kind, children: impl Iterator<Item = (bool, bool)>) -> (bool, bool) {
    let children: Vec<_> = children.collect();
    let no = &|_: &str| false;
    (kind.ends)(&Ends { children: &children, has: no, is_endless: no, is_on: no })
}

/// The same if each child only succeeds, or only fails.
fn ends(kind: &Kind, children: &[bool]) -> (bool, bool) {
    ends_of(kind, children.iter().map(|&succeeds| (succeeds, !succeeds)))
}

/// What a built-in node does with its children's results.
#[derive(Clone, Copy, PartialEq)]
enum Logic {
    /// It succeeds if any child does.
    Fallback,
    /// It succeeds if its first child does, and the others only help that to.
    Recovery,
    /// Its first child chooses among the others.
    Conditional,
    Other,
}

impl Logic {
    fn of(kind: &Kind, child_count: usize) -> Self {
        let succeeds_with =
            |first| child_count > 1 && ends(kind, &[first, !first]) == ONLY_SUCCEEDS;
        if succeeds_with(true) && succeeds_with(false) {
            Self::Fallback
        } else if kind.has(Property::HasCondition) {
            Self::Conditional
        } else if succeeds_with(true) {
            Self::Recovery
        } else {
            Self::Other
        }
    }
}

/// The position of the child with the main work.
fn main_child(kind: &Kind, efforts: &[Effort], demand: Demand) -> usize {
    // A branch that gives up, or that would keep later work from starting, is no main work.
    let leads_on = |effort: Effort| {
        let is_dead_end = effort.is_doomed() || (demand.is_followed && effort.never_succeeds);
        !(demand.success && is_dead_end)
    };
    let by_actions = |&a: &usize, &b: &usize| {
        let a = efforts[a];
        let b = efforts[b];
        leads_on(a).cmp(&leads_on(b)).then(a.actions.total_cmp(&b.actions))
    };
    // Of equals, a reactive node keeps the last for when all is well, and any other tries the first.
    let main = if kind.has(Property::HasCondition) {
        (1..efforts.len()).rev().max_by(by_actions)
    } else if kind.has(Property::ResetsSiblings) {
        (0..efforts.len()).max_by(by_actions)
    } else {
        (0..efforts.len()).rev().max_by(by_actions)
    };
    main.unwrap_or(0)
}

fn inverts(kind: &Kind) -> bool {
    kind.takes_one_child
        && ends(kind, &[true]) == ONLY_FAILS
        && ends(kind, &[false]) == ONLY_SUCCEEDS
}

/// The tags that stand directly under an `Inverter` somewhere.
fn inverted_tags(forest: &Forest) -> FxHashSet<String> {
    let mut tags = FxHashSet::default();
    for tree in forest.trees.values() {
        tree.root.visit(&mut |element| {
            if builtin(type_of(element).as_str()).is_some_and(|own| inverts(&own.kind)) {
                tags.extend(
                    element.children.iter().map(|child| type_of(child).as_str().to_owned()),
                );
            }
        });
    }
    tags
}

fn first_number(element: &Element) -> Option<f64> {
    ports(element)
        .find_map(|port| port.1.as_str().trim().parse().ok())
        .filter(|number: &f64| number.is_finite())
}

impl<'f> Survey<'f> {
    pub fn of(forest: &'f Forest, main: &'f str) -> Self {
        let mut survey = Self {
            forest,
            mocks: IndexMap::new(),
            needs: IndexMap::new(),
            inverted: inverted_tags(forest),
            efforts: FxHashMap::default(),
            visited: IndexSet::new(),
            seconds: 0.0,
            depth: 0,
        };
        survey.seconds = survey.effort_of_tree(main).seconds;
        survey.tree(
            main,
            Demand { success: true, at_once: false, is_followed: false, stake: Stake::Vital },
        );
        survey
    }

    pub fn lacks_trees(&self) -> bool {
        self.mocks.values().any(|mock| mock.is_subtree)
    }

    /// Time enough for the tree to end.
    pub fn until(&self) -> f64 {
        (ROUND_TIME * (self.seconds / ROUND_TIME).ceil()).clamp(SHORTEST_RUN, LONGEST_RUN)
    }

    fn is_condition(&self, element: &Element) -> bool {
        let tag = type_of(element).as_str();
        let starts_with = |word: &&str| {
            tag.strip_prefix(word).is_some_and(|rest| rest.starts_with(char::is_uppercase))
        };
        match self.forest.models.get(tag).unwrap_or(element).tag.as_str() {
            "Action" | "SubTree" | "SubTreePlus" => false,
            "Condition" => true,
            _ => {
                (tag.ends_with("ed") && !tag.ends_with("eed") && !starts_with(&"Set"))
                    || tag.contains("Updated")
                    || tag.contains("Expir")
                    || self.inverted.contains(tag)
                    || QUESTIONS.iter().any(starts_with)
            }
        }
    }

    fn effort_of_tree(&mut self, id: &'f str) -> Effort {
        let Some(tree) = self.forest.trees.get(id) else {
            return Effort::OF_AN_ACTION;
        };
        // A tree that calls itself, or lies too deep, is refused later.
        if !self.efforts.contains_key(id) && self.depth < DEEPEST {
            self.efforts.insert(id, Effort::default());
            self.depth += 1;
            let effort = self.effort(&tree.root);
            self.depth -= 1;
            self.efforts.insert(id, effort);
        }
        self.efforts.get(id).copied().unwrap_or_default()
    }

    fn effort(&mut self, element: &'f Element) -> Effort {
        if let Some(id) = self.forest.callee(element) {
            return self.effort_of_tree(id.as_str());
        }
        let children: Vec<_> = element.children.iter().map(|child| self.effort(child)).collect();
        let mut all = Effort {
            actions: children.iter().map(|child| child.actions).sum(),
            seconds: children.iter().map(|child| child.seconds).sum(),
            ..Effort::default()
        };
        let kind = builtin(type_of(element).as_str()).map(|own| &own.kind);
        // A node with too few children is refused later.
        if let Some(kind) =
            kind.filter(|kind| !children.is_empty() || kind.has(Property::AlwaysFails))
        {
            all.set_ends(kind, &children);
        }
        let number = first_number(element).unwrap_or(1.0).max(1.0);
        match kind {
            Some(kind) if kind.has(Property::Waits) => all.seconds += number / 1000.0,
            Some(kind) if kind.has(Property::WakesAfterSuccess) => all.seconds *= number,
            None if element.children.is_empty() && !self.is_condition(element) => {
                all = Effort::OF_AN_ACTION;
            }
            _ => {}
        }
        all
    }

    fn tree(&mut self, id: &'f str, demand: Demand) {
        if self.depth < DEEPEST && self.visited.insert((id, demand)) {
            self.depth += 1;
            self.node(&self.forest.trees[id].root, demand);
            self.depth -= 1;
        }
    }

    fn node(&mut self, element: &'f Element, demand: Demand) {
        let tag = type_of(element).as_str();
        match (self.forest.callee(element), builtin(tag)) {
            (Some(id), _) if self.forest.trees.contains_key(&id.text) => {
                self.tree(id.as_str(), demand)
            }
            (Some(id), _) => self.mock(id.as_str(), element, demand).is_subtree = true,
            (None, Some(own)) => self.builtin(&own.kind, element, demand),
            (None, None) => {
                self.mock(tag, element, demand);
                for child in &element.children {
                    self.node(child, demand);
                }
            }
        }
    }

    fn mock(&mut self, tag: &str, element: &Element, demand: Demand) -> &mut Mock {
        let is_condition = self.is_condition(element);
        let sort = &self.forest.models.get(tag).unwrap_or(element).tag;
        let described = self.forest.models.get(tag).into_iter().flat_map(described_ports);
        let mock = self.mocks.entry(as_name(tag)).or_default();
        let names = ports(element).map(|port| &port.0).chain(described.map(|port| port.0));
        mock.ports.extend(names.map(|port| as_name(port.as_str())));
        mock.most_children = mock.most_children.max(element.children.len());
        mock.is_condition |= is_condition;
        mock.is_declared_condition |= sort.as_str() == "Condition";
        mock.is_instant |= demand.at_once || tag.ends_with("Selector");
        // News such as `GoalUpdated` is the exception on a robot, wherever it is asked for.
        let wish = demand.success && !tag.contains("Updated");
        let first_wish = *mock.wishes[demand.stake as usize].get_or_insert(wish);
        mock.is_torn |= first_wish != wish && demand.stake == Stake::Vital;
        mock
    }

    fn builtin(&mut self, kind: &'static Kind, element: &'f Element, demand: Demand) {
        for param in kind.params {
            if let Meaning::OfModel { what, mock } = param.meaning {
                self.needs.insert(param.name, (what, mock));
            }
        }
        let efforts: Vec<_> = element.children.iter().map(|child| self.effort(child)).collect();
        let logic = Logic::of(kind, efforts.len());
        let main = main_child(kind, &efforts, demand);
        let is_reactive = kind.has(Property::ResetsSiblings);
        let inverts = efforts.len() == 1 && inverts(kind);
        let seconds: f64 = efforts.iter().map(|effort| effort.seconds).sum();
        let is_hurried = kind.has(Property::LimitsTime)
            && first_number(element).is_some_and(|msec| 0.0 < msec && msec / 1000.0 <= seconds);
        for (at, child) in element.children.iter().enumerate() {
            let mut own = Demand { success: demand.success != inverts, ..demand };
            let precedes_work = efforts[at + 1..].iter().any(|later| later.actions > 0.0);
            own.at_once |= is_hurried || (is_reactive && precedes_work);
            own.is_followed |= precedes_work && !matches!(logic, Logic::Fallback | Logic::Recovery);
            let stake = match logic {
                Logic::Fallback => {
                    own.success &= at >= main;
                    match at.cmp(&main) {
                        Ordering::Less if !is_reactive => Stake::Preferred,
                        Ordering::Greater if demand.success => Stake::Aside,
                        _ => Stake::Vital,
                    }
                }
                Logic::Conditional if at == 0 => {
                    own.success = main == 1;
                    own.at_once = true;
                    Stake::Preferred
                }
                Logic::Conditional if at != main => Stake::Aside,
                Logic::Recovery if at > 0 => Stake::Aside,
                _ if kind.has(Property::TicksChildRarely) => Stake::Aside,
                _ => Stake::Vital,
            };
            self.node(child, Demand { stake: stake.max(demand.stake), ..own });
        }
    }
}
