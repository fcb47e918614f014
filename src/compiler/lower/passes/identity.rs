//! Names each slot by its place in the model, so that a run can go on in a model of which one
//! subtree was replaced.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::compiler::lower::parts::node_slots::NodeSlots;
use crate::compiler::model::{Dynamics, Identity, Outputs};
use crate::ir::{Graph, Origin, Storage};
use crate::language::design::{Design, Form, Purpose};
use crate::language::nodes::{NodeId, Property};

/// A named node whose subtree the host may replace.
pub struct Socket {
    pub name: String,
    pub node: NodeId,
    pub subtree: Option<NodeId>,
}

pub fn sockets(design: &Design) -> Vec<Socket> {
    let named = design.units.iter().filter(|unit| unit.purpose == Purpose::Named);
    let socket = |unit: &crate::language::design::Unit| {
        let node = design.bare(unit.node?);
        design.kind(node).filter(|kind| kind.has(Property::IsReplaceable))?;
        Some(Socket {
            name: unit.name.as_str().to_owned(),
            node,
            subtree: design.arguments(node)[0],
        })
    };
    named.filter_map(socket).collect()
}

/// The names of the sockets whose subtrees hold a node.
pub fn sockets_around(design: &Design, all: &[Socket], node: NodeId) -> Vec<String> {
    let holds = |socket: &&Socket| socket.subtree.is_some_and(|root| design.holds(root, node));
    all.iter().filter(holds).map(|socket| socket.name.clone()).collect()
}

pub fn identify_slots(
    design: &Design,
    g: &Graph,
    model: &Dynamics,
    slots: &NodeSlots,
    outputs: &mut Outputs,
) {
    let of_node = |node: NodeId, role: usize| {
        let own = design.node(node);
        let form = if let Form::Use(kind, _) = own.form { kind.name } else { "" };
        hashed((own.path, form, std::mem::discriminant(&own.form), role))
    };
    // These are made when they are first needed, which need not be while their node is lowered.
    let lazy = slots.owners();
    let sockets = sockets(design);
    let mut seen = FxHashMap::<u64, u32>::default();
    let kept = g.slots().filter(|&slot| {
        g.info(slot).storage == Storage::Changing && !slots.proxies().contains_key(&slot)
    });
    for slot in kept.filter(|&slot| Some(slot) != model.evicted) {
        let origin = Some(g.info(slot).origin)
            .filter(|&origin| origin != Origin::NONE)
            .map(|origin| (NodeId(origin.0), 0));
        let owner = lazy.get(&slot).copied().or(origin);
        let key = owner.map_or(0, |(node, role)| of_node(node, role));
        let key = hashed((key, *seen.entry(key).and_modify(|count| *count += 1).or_default()));
        let within = owner.map_or(Vec::new(), |(node, _)| sockets_around(design, &sockets, node));
        outputs.identities.insert(key, Identity { slot, within });
    }
}

fn hashed(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}
