//! The keys of a BehaviorTree.CPP blackboard. One that the model does not declare becomes a variable
//! of the model, group or define in which the `xml` node stands.

use super::names::builtin_names;
use super::{Expander, Position};
use crate::diagnostic::Result;
use crate::model::design::{Binding, Form, Purpose, ScopeId, UnitId};
use crate::model::read::ast::{Ast, Key, Written};
use crate::nodes::NodeId;
use crate::syntax::document::Text;

/// Other built-in names, such as `distance`, are too likely to be meant as keys.
const BUILT_IN: [&str; 4] = ["t", "dt", "row", "pi"];

impl Expander<'_> {
    /// Whether the key means a name of the model's. A subtree sees no variables, and keeps what it assigns to.
    fn is_declared(&self, key: &Key, scope: ScopeId) -> bool {
        let is_local = key.plain != key.name.text;
        let is_assigned = self.file.assigned_keys.contains(&key.name.text);
        let is_id = &*key.plain == "id" && self.design.scope(scope).level.is_some();
        match self.lookup(&key.plain, scope) {
            _ if is_local && (is_assigned || key.first.is_some()) => false,
            Some((_, Binding::Unit(unit))) if !self.design.is_undeclared(unit) => {
                !is_local
                    || !matches!(self.design.unit(unit).purpose, Purpose::Variable | Purpose::Named)
            }
            _ => {
                !is_assigned
                    && (is_id
                        || BUILT_IN.contains(&&*key.plain)
                        || self.file.symbols.iter().any(|symbol| symbol.text == key.plain))
            }
        }
    }

    /// Declares the keys below a node, and the names that XML gives. Neither takes a name of the model's.
    /// Returns the new variables.
    pub(super) fn declare_from_xml(&mut self, ast: &Ast, scope: ScopeId) -> Vec<UnitId> {
        let mut variables = Vec::new();
        ast.visit(&mut |inner| match &inner.form {
            Written::Key(key) => variables.extend(self.declare_key(key, scope)),
            Written::Named(name, node)
                if node.is_of_library() && !self.is_taken(name.as_str(), scope) =>
            {
                self.declare(scope, name, Purpose::Named);
            }
            _ => {}
        });
        variables
    }

    fn is_taken(&self, name: &str, scope: ScopeId) -> bool {
        let groups = self.file.groups.iter().map(|group| &group.name);
        let mut others =
            self.file.symbols.iter().chain(groups).map(Text::as_str).chain(builtin_names());
        let is_own = |(_, binding)| !matches!(binding, Binding::Unit(unit) if self.design.unit(unit).scope != scope && self.design.unit(unit).purpose == Purpose::Named);
        self.lookup(name, scope).is_some_and(is_own) || others.any(|other| other == name)
    }

    fn declare_key(&mut self, key: &Key, scope: ScopeId) -> Option<UnitId> {
        if self.is_declared(key, scope) || self.design.find(scope, key.name.as_str()).is_some() {
            return None;
        }
        let unit = self.declare(scope, &key.name, Purpose::Variable);
        let at = self.place_of(unit);
        let node = match &key.first {
            Some(first) => self.node(first, at),
            None => self.leaf(key.name.span, at, Form::Unset),
        };
        self.design.units[unit.0 as usize].node = Some(node);
        for (_, hazard) in self.file.hazards.iter().filter(|hazard| hazard.0 == key.name.text) {
            self.report.add(hazard.clone());
        }
        Some(unit)
    }

    pub(super) fn key(&mut self, key: &Key, at: Position) -> Result<NodeId> {
        match self
            .design
            .find(at.scope, key.name.as_str())
            .filter(|_| !self.is_declared(key, at.scope))
        {
            Some(unit) => Ok(self.leaf(key.name.span, at, Form::Read(unit))),
            None => self.name(&Text { text: key.plain.clone(), span: key.name.span }, at),
        }
    }

    /// Whether a name in YAML means a built-in one, though some XML has a key that is called so.
    pub(super) fn is_hidden_key(&self, unit: UnitId, name: &str, at: Position) -> bool {
        let is_meant = match name {
            "distance" | "away" => at.query.is_some(),
            "id" => self.design.scope(at.scope).level.is_some(),
            "item" => false,
            _ => builtin_names().any(|builtin| builtin == name),
        };
        is_meant && self.design.is_undeclared(unit)
    }
}
