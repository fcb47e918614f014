//! The traps of BehaviorTree.CPP that a tree would meet on the robot.

use rustc_hash::FxHashSet;

use super::Linter;
use crate::foundation::diagnostic::Diagnostic;
use crate::language::design::{Form, Purpose, UnitId};
use crate::language::nodes::btcpp::CUSTOM;
use crate::language::nodes::{Meaning, NodeId, Property};

/// A count of cycles or attempts that has no end.
const FOREVER: f64 = -1.0;

impl Linter<'_> {
    /// The name of a node of the library.
    fn tag(&self, node: NodeId) -> &'static str {
        match self.design.kind(self.design.bare(node)) {
            Some(kind) if kind.is_of_library => kind.name,
            _ => "",
        }
    }

    fn has(&self, node: NodeId, property: Property) -> bool {
        self.design.has(self.design.bare(node), property)
    }

    fn below(&self, node: NodeId) -> Vec<NodeId> {
        self.design.children(self.design.bare(node))
    }

    /// The first port, if it is a literal. It follows the children and the conditions.
    fn first_port(&self, node: NodeId) -> Option<f64> {
        let [_, _, Some(port), ..] = *self.design.arguments(self.design.bare(node)) else {
            return None;
        };
        match self.design.node(port).form {
            Form::Number(number) => Some(number),
            _ => None,
        }
    }

    /// The node under those that only pass a tick on.
    fn core(&self, mut node: NodeId) -> NodeId {
        while self.has(node, Property::PassesTickOn) {
            node = self.below(node)[0];
        }
        node
    }

    /// Whether it gives RUNNING only to be woken at once, each time that it starts.
    fn yields_at_start(&self, node: NodeId) -> bool {
        let node = self.core(node);
        let children = self.below(node);
        let Some(&first) = children.first() else { return false };
        let goes_on = if self.has(node, Property::WakesAfterSuccess) {
            self.first_port(node).is_none_or(|runs| !(0.0..=1.0).contains(&runs))
        } else {
            self.has(node, Property::WakesBetweenChildren) && children.len() > 1
        };
        goes_on && !self.design.node(first).can_run && !self.has(first, Property::AlwaysFails)
    }

    /// Whether it gives its old result until it is reset.
    fn is_stateful(&self, node: NodeId) -> bool {
        let design = self.design;
        let is_custom = design.kind(design.bare(node)).is_some_and(|kind| kind.is(&CUSTOM));
        self.has(node, Property::KeepsResult) || (is_custom && design.node(node).can_run)
    }

    pub(super) fn library_traps(&mut self, node: NodeId) {
        let design = self.design;
        let Some(kind) = design.kind(node).filter(|kind| kind.is_of_library) else { return };
        let children = self.below(node);
        let Some(&first) = children.first() else { return };
        let is_endless = self.first_port(node) == Some(FOREVER);
        let tag = kind.name;
        if kind.has(Property::HasCondition) && self.is_stateful(first) {
            let message = format!(
                "this condition of {tag} is a stateful action: once it has finished it may not \
                 be reset, and then gives its old result"
            );
            let hint = "use a condition that is never running, or wrap it in a `<Sequence>`";
            self.warn(first, message, hint);
        } else if kind.has(Property::WakesAfterSuccess) && is_endless && self.yields_at_start(node)
        {
            let (_, can_fail) = design.possible_ends(first);
            if !can_fail {
                let message = "this Repeat wakes the tree after each instant success, so a tick \
                               can never end";
                self.warn(node, message, "use KeepRunningUntilFailure, or a child that takes time");
            }
        } else if kind.has(Property::WakesAfterFailure) && is_endless && !design.node(first).can_run
        {
            let message = "this retry wakes the tree after each instant failure, so a tick can \
                           never end while its child fails";
            self.warn(node, message, "put a Delay or a Sleep in it, or limit `num_attempts`");
        } else if kind.has(Property::ResetsSiblings) {
            self.reactive_traps(tag, &children);
        }
    }

    /// Warns of a key that changes, in a port that is read only when the tree is built.
    pub(super) fn ports_read_too_early(&mut self, node: NodeId, written: &FxHashSet<UnitId>) {
        let design = self.design;
        let Some(kind) = design.kind(node) else { return };
        for (param, &port) in kind.params.iter().zip(design.arguments(node)) {
            if let (Meaning::ReadWhenBuilt | Meaning::WrapsAround, Some(port)) =
                (param.meaning, port)
                && let Form::Read(key) = design.node(port).form
                && (written.contains(&key) || design.unit(key).purpose == Purpose::Signal)
            {
                let message = format!(
                    "Nav2 reads `{}` once, when it builds the tree, so it never sees a later \
                     value of this key",
                    param.name
                );
                self.warn(port, message, "write a literal, or declare the key under `params`");
            }
        }
    }

    fn reactive_traps(&mut self, parent: &str, children: &[NodeId]) {
        let design = self.design;
        // The nearest later siblings that can be running, and that yield.
        let mut runner = None;
        let mut yielder = None;
        for &child in children.iter().rev() {
            let core = self.core(child);
            let tag = self.tag(core);
            let yields = self.yields_at_start(child);
            let throttles = self.has(core, Property::Throttles);
            let mut warn = |sibling: NodeId, what: &str| {
                let message = format!("under {parent}, this {tag} {what}");
                let hint = "move it out of the reactive node; Nav2's PipelineSequence does not \
                            reset earlier children";
                let warning = Diagnostic::warning(design.node(core).span, message).hint(hint);
                self.report.add(warning.note(design.node(sibling).span, "the sibling"));
            };
            if yields && let Some(sibling) = yielder {
                let what = "and the later one reset each other and wake the tree each time, so a \
                            tick can never end";
                warn(sibling, what);
            } else if yields && let Some(sibling) = runner {
                let what = "gives RUNNING between its runs, and so halts the running sibling on \
                            every tick";
                warn(sibling, what);
            } else if throttles && let Some(sibling) = runner {
                let what = "is reset whenever a later sibling is running, and so ticks its child \
                            on every tick";
                warn(sibling, what);
            }
            if yields {
                yielder = Some(child);
            }
            if design.node(child).can_run {
                runner = Some(child);
            }
        }
    }
}
