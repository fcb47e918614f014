//! Says of each slot that changes whose it is, and what for.
//!
//! That outlasts a compilation, where a slot's number does not. A saved state makes a
//! [name](super::carried) of it. A run that goes on in an edited model makes a key of it, from the node's path.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::unroll::Unrolled;
use crate::compiler::lower::Lowered;
use crate::compiler::model::Identity;
use crate::ir::{Slot, Storage};
use crate::language::design::{Form, UnitId, node_of};
use crate::language::nodes::NodeId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SlotRole {
    /// A constant of an agent, which each arrival from a `source` has anew.
    Renewed,
    Variable(UnitId),
    ContinuousState,
    /// What a state inside `sampled` is yet to add.
    Increment,
    /// One of the slots that watch a node, by its number among the node's.
    Watch(usize),
    /// A running flag, or a slot that a kind shares with other nodes, by the same numbers.
    Shared(usize),
    Memory,
}

pub struct OwnedSlot {
    /// As lowering has made it.
    pub slot: Slot,
    /// Itself, or one for each element if it was part of a loop that is written out.
    pub slots: Vec<Slot>,
    pub node: Option<NodeId>,
    pub role: SlotRole,
}

/// In the order in which lowering has made them.
pub fn owned_slots(model: &Lowered, unrolled: &Unrolled) -> Vec<OwnedSlot> {
    let g = model.g;
    let table = &model.states;
    let mut variables = FxHashMap::default();
    for unit in model.design.unit_ids() {
        variables.extend(model.units[unit].slots.iter().map(|&slot| (slot, unit)));
    }
    let states: FxHashSet<_> =
        table.solved.values().chain(table.sampled.values()).flatten().collect();
    let watches: FxHashSet<_> = model.slots.watch_slots().collect();
    // These are made when they are first needed, which need not be while their node is lowered.
    let made_on_demand = model.slots.owners();

    let mut owned = Vec::new();
    for slot in g.slots() {
        let info = g.info(slot);
        let is_stand_in = model.slots.proxies().contains_key(&slot) || unrolled.is_new(slot);
        if info.storage != Storage::Changing
            || info.is_scratch
            || is_stand_in
            || Some(slot) == model.dynamics.trees.evicted
        {
            continue;
        }
        let slots = unrolled.slots(g, slot);
        let demanded = made_on_demand.get(&slot).copied();
        let role = match demanded {
            _ if table.renewed.contains(&slot) => SlotRole::Renewed,
            _ if let Some(&unit) = variables.get(&slot) => SlotRole::Variable(unit),
            _ if states.contains(&slots[0]) => SlotRole::ContinuousState,
            _ if table.increments.contains_key(&slots[0]) => SlotRole::Increment,
            Some((_, number)) if watches.contains(&slot) => SlotRole::Watch(number),
            Some((_, number)) => SlotRole::Shared(number),
            None => SlotRole::Memory,
        };
        let node = demanded.map(|(node, _)| node).or(node_of(info.origin));
        owned.push(OwnedSlot { slot, slots, node, role });
    }
    owned
}

/// Keys that stay the same when a subtree elsewhere in the model is replaced.
pub fn keys(model: &Lowered, owned: &[OwnedSlot]) -> FxHashMap<u64, Identity> {
    let design = model.design;
    let sockets = design.sockets();
    let mut counts = FxHashMap::<u64, u32>::default();
    let mut identities = FxHashMap::default();
    for own in owned {
        let number = match own.role {
            SlotRole::Watch(number) | SlotRole::Shared(number) => number,
            _ => 0,
        };
        let mut owner = 0;
        let mut within = Vec::new();
        if let Some(id) = own.node {
            let node = design.node(id);
            let kind = design.kind(id).map(|kind| kind.name);
            owner = hashed((node.path, kind, std::mem::discriminant::<Form>(&node.form), number));
            within = design.sockets_around(&sockets, id);
        }
        let count = counts.entry(owner).or_default();
        *count += 1;
        identities.insert(hashed((owner, *count)), Identity { slots: own.slots.clone(), within });
    }
    identities
}

fn hashed(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}
