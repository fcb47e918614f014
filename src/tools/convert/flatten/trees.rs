//! Refuses the trees that are no plain formula.

use rustc_hash::FxHashSet;

use super::Flattener;
use crate::foundation::diagnostic::Result;
use crate::language::design::{Form, Purpose};
use crate::language::nodes::NodeId;

impl Flattener<'_> {
    pub(super) fn check_tree(&self, root: NodeId, period: f64) -> Result<()> {
        let design = self.design;
        if let Some(node) = design.subtree(root).find(|&node| design.node(node).is_behavior) {
            let kind = match design.kind(node) {
                Some(kind) if kind.is_option() => "an `on_` or `priority` option",
                Some(kind) => kind.name,
                None => "this",
            };
            let message = format!(
                "`{kind}` is a behavior, which converts only to blocks, and not with agents"
            );
            return Err(self.refuse(
                node,
                message,
                "write one agent as a model of its own, and use `--to blocks`",
            ));
        }
        if period != 1.0 {
            return Err(self.refuse(
                root,
                "a tree with a `period` of its own converts only to blocks, and not with agents",
                "give its blocks a `period` instead",
            ));
        }
        // While the tree ticks, a signal sees what a named node returned a row ago.
        let mut waiting = vec![root];
        let mut seen = FxHashSet::default();
        while let Some(reader) = waiting.pop() {
            for node in design.subtree(reader) {
                let Form::Read(unit) = design.node(node).form else { continue };
                let owner = design.unit(unit).root;
                let purpose = design.unit(owner).purpose;
                if purpose == Purpose::Signal && seen.insert(owner) {
                    waiting.extend(design.unit(owner).node);
                }
                if purpose == Purpose::Tree && reader != root && !self.shows_state(unit) {
                    let message = "the tree reads this signal, which reads the tree's last result; \
                                   that has no form as a block diagram";
                    return Err(self.refuse(node, message, "move the named node to `signals`"));
                }
            }
        }
        Ok(())
    }
}
