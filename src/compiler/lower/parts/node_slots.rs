//! The slots and terms that belong to the nodes of trees.
//!
//! One node may ask about another that is not lowered yet, so most are made when first asked for.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::compiler::model::Outcome;
use crate::ir::{Graph, Label, Level, Origin, Slot, SlotRole, Term};
use crate::language::design::UnitId;
use crate::language::nodes::{NodeId, Value};

/// How often a node has had each outcome, and which it had last.
#[derive(Clone, Copy)]
pub struct Watch {
    /// In the order of [`Outcome::ALL`].
    pub counts: [Slot; 5],
    pub latest: Slot,
}

impl Watch {
    pub fn count(&self, outcome: Outcome) -> Slot {
        self.counts[outcome as usize - 1]
    }

    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        self.counts.into_iter().chain([self.latest])
    }
}

/// A place at which a node can be watched. The statement after the label is a `Do`.
pub struct Mark {
    pub node: NodeId,
    pub label: Label,
    pub sighting: Sighting,
}

pub enum Sighting {
    /// A node's tick starts.
    Start,
    /// A behavior ends its tick or is halted, or a transition is taken, if `happened` is 1.
    Outcome {
        outcome: Outcome,
        happened: Term,
        /// At the end of a tick: where a success leaves its value.
        result: Option<Slot>,
    },
    /// A data node has been read, if `is_reached` is not 0.
    Value {
        is_reached: Term,
        /// It succeeds if this is not 0.
        result: Term,
        /// Only if it is short enough to be shown.
        value: Option<Value>,
        /// A control node ticks it, so its result matters.
        is_ticked: bool,
    },
}

/// What is known of a slot that keeps what a named node last returned.
#[derive(Clone)]
pub struct LastValue {
    pub unit: UnitId,
    /// The outermost data node around it, unless it is a behavior.
    pub subdiagram: Option<NodeId>,
    /// The terms that decide the value.
    pub terms: Vec<Term>,
}

#[derive(Default)]
pub struct NodeSlots {
    pub flags: FxHashMap<NodeId, Slot>,
    watches: FxHashMap<NodeId, Watch>,
    shared: FxHashMap<(NodeId, u8), Slot>,
    machine_states: FxHashMap<NodeId, Term>,

    proxies: FxHashMap<Slot, (NodeId, usize)>,
    versions: FxHashMap<Slot, Slot>,
    /// The value of each data node that a control node ticks.
    pub ticked: FxHashMap<NodeId, Term>,
    pub last_values: IndexMap<Slot, LastValue>,
    /// Whether each named node is running.
    pub running: FxHashMap<NodeId, Term>,
    /// Each `breakpoint`, and the slot for the row on which it was last met, plus one.
    pub breakpoints: Vec<(NodeId, Slot)>,
    pub marks: Vec<Mark>,
    /// The values within the arguments and signals of a define that is a behavior. They are formulas,
    /// which have no place of their own in the tick.
    pub formulas: FxHashMap<NodeId, Value>,
}

impl NodeSlots {
    /// The slot that is 1 while the node is running.
    pub fn flag(&mut self, g: &Graph, node: NodeId, level: Level) -> Slot {
        *self
            .flags
            .entry(node)
            .or_insert_with(|| g.with_role(SlotRole::FlagOf(Origin(node.0)), g.slot(level)))
    }

    pub fn watch(&mut self, g: &Graph, node: NodeId, level: Level) -> Watch {
        let counts = || Outcome::ALL.map(|_| g.called("outcomes", g.slot(level)));
        let new = || Watch { counts: counts(), latest: g.called("latest outcome", g.slot(level)) };
        *self.watches.entry(node).or_insert_with(new)
    }

    pub fn watch_slots(&self) -> impl Iterator<Item = Slot> {
        self.watches.values().flat_map(Watch::slots)
    }

    /// A slot that a kind shares with other nodes, under a number of its choice.
    pub fn shared(&mut self, g: &Graph, node: NodeId, role: u8, level: Level) -> Slot {
        *self.shared.entry((node, role)).or_insert_with(|| g.slot(level))
    }

    /// For each flag, watch and shared slot: its node, and a number for its use there.
    pub fn owners(&self) -> FxHashMap<Slot, (NodeId, usize)> {
        let flags = self.flags.iter().map(|(&node, &slot)| (slot, (node, 1)));
        let watches = self.watches.iter().flat_map(|(&node, watch)| {
            watch.slots().zip(2..).map(move |(slot, role)| (slot, (node, role)))
        });
        let shared =
            self.shared.iter().map(|(&(node, role), &slot)| (slot, (node, 16 + usize::from(role))));
        flags.chain(watches).chain(shared).collect()
    }

    /// A wire for the symbol of a machine's present state.
    pub fn machine_state(&mut self, g: &Graph, machine: NodeId) -> Term {
        *self.machine_states.entry(machine).or_insert_with(|| g.wire())
    }

    /// Lets slots stand for the elements of an integrator's state, until all are lowered.
    pub fn add_proxies(&mut self, block: NodeId, proxies: &[Slot]) {
        self.proxies.extend(proxies.iter().enumerate().map(|(at, &proxy)| (proxy, (block, at))));
    }

    /// For each proxy, its integrator and element.
    pub fn proxies(&self) -> &FxHashMap<Slot, (NodeId, usize)> {
        &self.proxies
    }

    pub fn add_version(&mut self, first_slot: Slot, version: Slot) {
        self.versions.insert(first_slot, version);
    }

    /// The slot that counts the writes to the variable that starts at this one.
    pub fn version(&self, first_slot: Slot) -> Option<Slot> {
        self.versions.get(&first_slot).copied()
    }
}
