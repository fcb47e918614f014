//! What the code calls the nodes of the model, and what its comments say of them.

use super::compile::CutModel;
use super::names::comment;
use crate::ir::Origin;
use crate::language::design::{Form, Purpose, UnitId, node_of};
use crate::language::nodes::NodeId;

/// A comment quotes at most this many characters of a node, and that many of a signal.
const LONGEST_EXCERPT: usize = 100;
const LONGEST_SIGNAL: usize = 200;

impl CutModel {
    /// A unit's name, after those of the uses of defines around it. Built-in defines count too.
    fn path_of(&self, id: UnitId) -> String {
        let unit = self.design.unit(id);
        match &self.design.scope(unit.scope).used {
            Some(used) => format!("{} {}", self.path_of(used.unit), unit.name.text),
            None if unit.purpose == Purpose::Output => "output".into(),
            None => self.design.full_name(id),
        }
    }

    /// The name of the unit whose whole value a node is, if it is one.
    pub fn unit_at(&self, node: NodeId) -> Option<String> {
        let id = self.design.node(node).unit;
        let unit = self.design.unit(id);
        let is_root = unit.node.is_some_and(|root| root == node || self.design.bare(root) == node);
        is_root.then(|| self.path_of(id))
    }

    /// The nearest name around a node, and what the node is if it is only a part of that.
    pub fn name_of(&self, origin: Origin) -> String {
        let Some(id) = node_of(origin) else { return "solver".into() };
        let design = &self.design;
        let node = design.node(id);
        let part = match &node.form {
            _ if let Some(name) = self.unit_at(id) => return name,
            Form::Use(kind, _) => kind.name,
            Form::Read(unit) => design.unit(*unit).name.as_str(),
            Form::Instance(scope, _) => {
                design.scope(*scope).used.as_ref().map_or("", |used| used.define.as_str())
            }
            _ => "",
        };
        format!("{} {part}", self.path_of(node.unit))
    }

    /// A node's place and its text.
    pub fn source_of(&self, origin: Origin) -> String {
        match node_of(origin) {
            Some(node) => format!(
                "{}: {}",
                self.line_of(node),
                self.sources.excerpt(self.span_of(node), LONGEST_EXCERPT)
            ),
            None => "of the solver".into(),
        }
    }

    /// The comment for code of the signal that a node is part of. In a tree, signposts say where the code is.
    pub fn comment_on_signal(&self, origin: Origin) -> Option<String> {
        let design = &self.design;
        let mut id = design.node(node_of(origin)?).unit;
        while let Some(used) = &design.scope(design.unit(id).scope).used
            && (used.is_prelude || design.unit(id).purpose == Purpose::Argument)
        {
            id = used.unit;
        }
        let unit = design.unit(id);
        let root = unit.node.filter(|&root| !design.node(root).is_behavior)?;
        let text = self.sources.excerpt(self.span_of(root), LONGEST_SIGNAL);
        let line = self.line_of(root);
        Some(comment(&match unit.purpose {
            Purpose::Variable | Purpose::Command => return None,
            // The host may have changed it.
            Purpose::Param if matches!(design.node(root).form, Form::Number(_)) => return None,
            Purpose::Signal | Purpose::Param => {
                format!("{line}: {} = {text}", design.full_name(id))
            }
            _ => format!("{line}: {text}"),
        }))
    }
}
