//! The slots and terms that belong to the nodes of trees.
//!
//! One node may ask about another that is not lowered yet, so most are made when first asked for.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use crate::compiler::model::Outcome;
use crate::ir::{Graph, Level, Slot, Term};
use crate::language::design::UnitId;
use crate::language::nodes::{Migration, NodeId, Value};

/// How often a node has had each outcome, and which it had last.
#[derive(Clone, Copy)]
pub struct Watch {
    /// In the order of [`Outcome::ALL`].
    pub counts: [Slot; 5],
    pub latest: Slot,
}

impl Watch {
    pub fn slots(&self) -> impl Iterator<Item = Slot> + use<> {
        self.counts.into_iter().chain([self.latest])
    }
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
    flags: FxHashMap<NodeId, Slot>,
    watches: FxHashMap<NodeId, Watch>,
    shared: FxHashMap<(NodeId, u8), Slot>,
    machine_states: FxHashMap<NodeId, Term>,
    returned: FxHashMap<NodeId, Value>,
    ticked: FxHashMap<NodeId, Term>,
    last_values: IndexMap<Slot, LastValue>,
    proxies: FxHashMap<Slot, (NodeId, usize)>,
    versions: FxHashMap<Slot, (UnitId, Slot)>,
    migrations: FxHashMap<Slot, Migration>,
}

impl NodeSlots {
    /// The slot that is 1 while the node is running.
    pub fn flag(&mut self, g: &Graph, node: NodeId, level: Level) -> Slot {
        *self.flags.entry(node).or_insert_with(|| g.slot(level))
    }

    pub fn watch(&mut self, g: &Graph, node: NodeId, level: Level) -> Watch {
        let new = || Watch { counts: Outcome::ALL.map(|_| g.slot(level)), latest: g.slot(level) };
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

    pub fn set_returned(&mut self, node: NodeId, value: Value) {
        self.returned.insert(node, value);
    }

    /// What a node last returned, if that is kept for a drawing.
    pub fn returned(&self, node: NodeId) -> Option<&Value> {
        self.returned.get(&node)
    }

    pub fn set_ticked(&mut self, node: NodeId, value: Term) {
        self.ticked.insert(node, value);
    }

    /// The value of a data node that a control node ticks.
    pub fn ticked(&self, node: NodeId) -> Option<Term> {
        self.ticked.get(&node).copied()
    }

    pub fn add_last_value(&mut self, slot: Slot, last: LastValue) {
        self.last_values.insert(slot, last);
    }

    pub fn last_values(&self) -> &IndexMap<Slot, LastValue> {
        &self.last_values
    }

    /// Lets slots stand for the elements of an integrator's state, until all are lowered.
    pub fn add_proxies(&mut self, block: NodeId, proxies: &[Slot]) {
        self.proxies.extend(proxies.iter().enumerate().map(|(at, &proxy)| (proxy, (block, at))));
    }

    /// For each proxy, its integrator and element.
    pub fn proxies(&self) -> &FxHashMap<Slot, (NodeId, usize)> {
        &self.proxies
    }

    pub fn add_migration(&mut self, slot: Slot, migration: Migration) {
        self.migrations.insert(slot, migration);
    }

    pub fn migration(&self, slot: Slot) -> Option<Migration> {
        self.migrations.get(&slot).copied()
    }

    pub fn add_version(&mut self, first_slot: Slot, unit: UnitId, version: Slot) {
        self.versions.insert(first_slot, (unit, version));
    }

    /// The variable that starts at this slot, and the slot that counts the writes to it.
    pub fn version(&self, first_slot: Slot) -> Option<(UnitId, Slot)> {
        self.versions.get(&first_slot).copied()
    }
}
