//! The keys of a BehaviorTree.CPP blackboard. One that the model does not declare becomes a variable.

use super::names::builtin_names;
use super::{Expander, Place};
use crate::diagnostic::Result;
use crate::model::design::{Binding, Form, Purpose, ScopeId};
use crate::model::read::ast::{Ast, Key, Written};
use crate::nodes::NodeId;
use crate::syntax::document::Text;

/// Other built-in names, such as `distance`, are too likely to be meant as keys.
const BUILT_IN: [&str; 4] = ["t", "dt", "row", "pi"];

impl Expander<'_> {
    /// Whether the key means a name of the model's. A subtree sees all but its variables.
    fn is_declared(&self, key: &Key, scope: ScopeId) -> bool {
        let is_own = key.plain == key.name.text;
        match self.lookup(&key.plain, scope) {
            Some((_, Binding::Unit(unit))) => {
                is_own
                    || !matches!(self.design.unit(unit).purpose, Purpose::Variable | Purpose::Named)
            }
            _ => {
                BUILT_IN.contains(&&*key.plain)
                    || self.file.symbols.iter().any(|symbol| symbol.text == key.plain)
            }
        }
    }

    /// Declares a key, or the name of a node. Neither takes a name that the model has given.
    pub(super) fn declare_from_xml(&mut self, ast: &Ast, scope: ScopeId) {
        match &ast.form {
            Written::Key(key) => self.declare_key(key, scope),
            Written::Named(name, _) => {
                let name_is = |other: &str| other == name.as_str();
                let is_taken = self.lookup(name.as_str(), scope).is_some()
                    || builtin_names().any(name_is)
                    || self
                        .file
                        .symbols
                        .iter()
                        .chain(self.file.groups.iter().map(|group| &group.name))
                        .map(Text::as_str)
                        .any(name_is);
                if !is_taken {
                    self.declare(scope, name, Purpose::Named);
                }
            }
            _ => {}
        }
    }

    fn declare_key(&mut self, key: &Key, scope: ScopeId) {
        let owner = self.design.owner(self.design.scope(scope).level).scope;
        if self.is_declared(key, scope) || self.design.find(owner, key.name.as_str()).is_some() {
            return;
        }
        let unit = self.declare(owner, &key.name, Purpose::Variable);
        let at = self.place_of(unit);
        let node = match &key.first {
            Some(first) => self.node(first, at),
            None => self.leaf(key.name.span, at, Form::Unset),
        };
        self.design.units[unit.0 as usize].node = Some(node);
        for (_, hazard) in self.file.hazards.iter().filter(|hazard| hazard.0 == key.name.text) {
            self.report.add(hazard.clone());
        }
    }

    pub(super) fn key(&mut self, key: &Key, at: Place) -> Result<NodeId> {
        let name = if self.is_declared(key, at.scope) { &key.plain } else { &key.name.text };
        self.name(&Text { text: name.clone(), span: key.name.span }, at)
    }
}
