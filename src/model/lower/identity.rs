//! Names each slot by its place in the model, so that a run can go on in a model of which one
//! subtree was replaced.

use std::hash::{BuildHasher, Hash};

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::Lowerer;
use crate::ir::{Label, Origin, Slot, Statement, Storage};
use crate::model::design::{Form, Purpose};
use crate::model::{Identity, Replaceable};
use crate::nodes::{Diagram, NodeId, Tree};

impl Lowerer<'_> {
    /// The `slot` nodes that have a name, each with its subtree.
    fn replaceable(&self) -> Vec<(String, NodeId, Option<NodeId>)> {
        let design = self.design;
        let named = design
            .units
            .iter()
            .filter(|unit| unit.purpose == Purpose::Named && self.requests.names);
        let blocks =
            named.filter_map(|unit| Some((unit.name.as_str().to_owned(), design.bare(unit.node?))));
        let slots =
            blocks.filter(|(_, node)| design.kind(*node).is_some_and(|kind| kind.name == "slot"));
        slots.map(|(name, node)| (name, node, self.arguments(node)[0])).collect()
    }

    fn slots_around(&self, all: &[(String, NodeId, Option<NodeId>)], node: NodeId) -> Vec<String> {
        let holds = |root: NodeId| self.design.holds(root, node);
        all.iter().filter(|entry| entry.2.is_some_and(holds)).map(|entry| entry.0.clone()).collect()
    }

    /// The start of an owner's tick: if the host is about to replace a subtree, that is halted, and
    /// nothing else is done.
    pub(super) fn eviction(&mut self, end: Label) -> Vec<Statement> {
        let (g, all) = (self.g, self.replaceable());
        if all.is_empty() {
            return Vec::new();
        }
        let evicted = *self.out.evicted.get_or_insert_with(|| g.slot(None));
        let (evict, tick, procedure) = (self.label(), self.label(), self.begin_procedure());
        for (name, node, subtree) in &all {
            let number = all.iter().position(|other| other.0 == *name).unwrap_or(0) as f64 + 1.0;
            if self.design.scope(self.design.node(*node).scope).level == self.at.level {
                let (yes, no) = (self.label(), self.label());
                self.emit(Statement::Branch { condition: g.eq(evicted, number), yes, no });
                self.emit(Statement::Label(yes));
                subtree.iter().for_each(|&subtree| self.halt(subtree));
                self.emit(Statement::Label(no));
                self.outputs.replaceable.insert(
                    name.clone(),
                    Replaceable { number, evicted, within: self.slots_around(&all, *node) },
                );
            }
        }
        self.end_procedure();
        let head = Statement::Branch { condition: g.load(evicted), yes: evict, no: tick };
        vec![
            head,
            Statement::Label(evict),
            Statement::Call(procedure),
            Statement::Jump(end),
            Statement::Label(tick),
        ]
    }

    pub(super) fn identify_slots(&mut self) {
        let (g, design) = (self.g, self.design);
        let of_node = |node: NodeId, role: usize| {
            let own = design.node(node);
            let form = if let Form::Use(kind, _) = own.form { kind.name } else { "" };
            hashed((own.path, form, std::mem::discriminant(&own.form), role))
        };
        // These are made when they are first needed, which need not be while their node is lowered.
        let flags = self.code.flags.iter().map(|(&node, &slot)| (slot, (node, 1)));
        let watches = self.code.watches.iter().flat_map(|(&node, watch)| {
            watch.slots().zip(2..).map(move |(slot, role)| (slot, (node, role)))
        });
        let known = self
            .code
            .known_slots
            .iter()
            .map(|(&(node, role), &slot)| (slot, (node, 16 + usize::from(role))));
        let lazy: FxHashMap<Slot, (NodeId, usize)> = flags.chain(watches).chain(known).collect();
        let (subtrees, mut seen) = (self.replaceable(), FxHashMap::<u64, u32>::default());
        let kept = g.slots().filter(|&slot| {
            g.info(slot).storage == Storage::Changing && !self.code.proxies.contains_key(&slot)
        });
        for slot in kept.filter(|&slot| Some(slot) != self.out.evicted) {
            let origin = Some(g.info(slot).origin)
                .filter(|&origin| origin != Origin::NONE)
                .map(|origin| (NodeId(origin.0), 0));
            let owner = lazy.get(&slot).copied().or(origin);
            let key = owner.map_or(0, |(node, role)| of_node(node, role));
            let key = hashed((key, *seen.entry(key).and_modify(|count| *count += 1).or_default()));
            let within = owner.map_or(Vec::new(), |(node, _)| self.slots_around(&subtrees, node));
            self.outputs.identities.insert(key, Identity { slot, within });
        }
    }
}

fn hashed(value: impl Hash) -> u64 {
    FxBuildHasher.hash_one(value)
}
