//! The traps of BehaviorTree.CPP that a tree would meet on the robot.

use rustc_hash::FxHashSet;

use super::Linter;
use crate::foundation::diagnostic::Diagnostic;
use crate::language::design::{Form, Purpose, UnitId};
use crate::language::nodes::{Meaning, NodeId, Property};

impl Linter<'_> {
    /// The name of a node of the library.
    fn tag(&self, node: NodeId) -> &'static str {
        self.design
            .kind(self.design.bare(node))
            .filter(|kind| kind.is_of_library)
            .map_or("", |kind| kind.name)
    }

    fn has(&self, node: NodeId, property: Property) -> bool {
        self.design.has(self.design.bare(node), property)
    }

    fn below(&self, node: NodeId) -> Vec<NodeId> {
        self.design.children(self.design.bare(node))
    }

    fn first_port(&self, node: NodeId) -> Option<f64> {
        let Form::Use(_, arguments) = &self.design.node(self.design.bare(node)).form else {
            return None;
        };
        if let Form::Number(number) = self.design.node((*arguments.get(2)?)?).form {
            Some(number)
        } else {
            None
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
        let is_instant = |child: &NodeId| !self.design.node(*child).can_run;
        let repeats = if self.has(node, Property::WakesAfterSuccess) {
            self.first_port(node).is_none_or(|runs| !(0.0..=1.0).contains(&runs))
        } else {
            self.has(node, Property::WakesBetweenChildren) && self.below(node).len() > 1
        };
        repeats
            && self
                .below(node)
                .first()
                .is_some_and(|child| is_instant(child) && !self.has(*child, Property::AlwaysFails))
    }

    pub(super) fn library_traps(&mut self, node: NodeId) {
        let design = self.design;
        let Some(kind) = design.kind(node).filter(|kind| kind.is_of_library) else { return };
        let children = self.below(node);
        let is_stateful = |child: NodeId| {
            let is_custom = design
                .kind(design.bare(child))
                .is_some_and(|kind| kind.is(&crate::language::nodes::btcpp::CUSTOM));
            self.has(child, Property::KeepsResult) || (is_custom && design.node(child).can_run)
        };
        let tag = kind.name;
        if kind.has(Property::HasCondition) && is_stateful(children[0]) {
            let message = format!(
                "this condition of {tag} is a stateful action: once it has finished it may not be reset, and then gives its old result"
            );
            self.warn(
                children[0],
                message,
                "use a condition that is never running, or wrap it in a `<Sequence>`",
            );
        } else if kind.has(Property::WakesAfterSuccess)
            && self.first_port(node) == Some(-1.0)
            && self.yields_at_start(node)
            && !design.possible_ends(children[0]).1
        {
            let message =
                "this Repeat wakes the tree after each instant success, so a tick can never end";
            self.warn(
                node,
                message.into(),
                "use KeepRunningUntilFailure, or a child that takes time",
            );
        } else if kind.has(Property::WakesAfterFailure)
            && self.first_port(node) == Some(-1.0)
            && !design.node(children[0]).can_run
        {
            let message = "this retry wakes the tree after each instant failure, so a tick can never end while its child fails";
            self.warn(
                node,
                message.into(),
                "put a Delay or a Sleep in it, or limit `num_attempts`",
            );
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
                    "Nav2 reads `{}` once, when it builds the tree, so it never sees a later value of this key",
                    param.name
                );
                self.warn(port, message, "write a literal, or declare the key under `params`");
            }
        }
    }

    fn reactive_traps(&mut self, parent: &str, children: &[NodeId]) {
        let design = self.design;
        let mut runner = None;
        let mut yielder = None;
        for &child in children.iter().rev() {
            let core = self.core(child);
            let yields = self.yields_at_start(child);
            let trap = match (yielder, runner) {
                (Some(other), _) if yields => Some((
                    other,
                    "and the later one reset each other and wake the tree each time, so a tick can never end",
                )),
                (_, Some(other)) if yields => Some((
                    other,
                    "gives RUNNING between its runs, and so halts the running sibling on every tick",
                )),
                (_, Some(other)) if self.has(core, Property::Throttles) => Some((
                    other,
                    "is reset whenever a later sibling is running, and so ticks its child on every tick",
                )),
                _ => None,
            };
            if let Some((other, what)) = trap {
                let warning = Diagnostic::warning(
                    design.node(core).span,
                    format!("under {parent}, this {} {what}", self.tag(core)),
                );
                let hint = "move it out of the reactive node; Nav2's PipelineSequence does not reset earlier children";
                self.report.add(warning.note(design.node(other).span, "the sibling").hint(hint));
            }
            yielder = yields.then_some(child).or(yielder);
            runner = design.node(child).can_run.then_some(child).or(runner);
        }
    }
}
