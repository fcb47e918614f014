//! Writes out the uses of defines, or keeps them whole where that would change the model.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Context, Flattener, ast, callers};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::language::design::{Binding, Form, Node, Purpose, ScopeId, UnitId};
use crate::language::nodes::NodeId;
use crate::language::read::ast::{Ast, Written};
use crate::tools::convert::is_kept;

/// The kinds that the result may use where the model did not.
const INTRODUCED: [&str; 7] =
    ["adder", "multiplier", "negator", "test", "enabled", "hold", "value"];

impl Flattener<'_> {
    pub(super) fn instance(
        &mut self,
        node: NodeId,
        scope: ScopeId,
        inner: NodeId,
        context: &Context,
    ) -> Result<Ast> {
        let design = self.design;
        let used = design.scope(scope).used.as_ref().expect("an instance's scope tells of its use");
        let context = Context { is_sampled: false, ..context.clone() };
        for &unit in &used.units {
            if design.unit(unit).purpose == Purpose::Argument {
                let given = self.input(design.unit(unit).node.unwrap_or(inner), &context)?;
                self.inner.insert(unit, given);
            }
        }
        let has_variables =
            used.units.iter().any(|&unit| design.unit(unit).purpose == Purpose::Variable);
        let is_looked_into = self.looked_into.contains(&scope.0);
        let stays_whole = used.is_prelude
            || context.is_inline
            || has_variables
            || is_looked_into
            || self.is_read_by_peers(node, scope);
        if !stays_whole {
            return self.write_out(scope, inner, &context);
        }

        let draws_inside = |&own: &NodeId| {
            design.kind(own).is_some_and(|kind| kind.draws)
                && callers(design, design.node(own).scope).any(|caller| caller == scope)
        };
        if let Some(draw) = design.subtree(node).find(draws_inside) {
            let message = "this draw would change, since its define has to stay whole";
            return Err(self.refuse(draw, message, "pass the draw in as an argument"));
        }
        if is_looked_into && (context.is_in_tree || context.gate.is_some()) {
            let message = "the inner names of this node are read, which its form as a diagram would not allow";
            return Err(self.refuse(node, message, "move it to `signals`"));
        }
        let mut defines = self.file.defines.iter();
        let index = defines.position(|define| define.name.span == used.define.span).unwrap_or(0);
        let mut arguments = Vec::new();
        for arg in &self.file.defines[index].args {
            arguments.push(match design.scope(scope).names.get(arg.name.as_str()) {
                Some(&Binding::Unit(unit)) if !self.is_default(unit, scope) => {
                    Some(self.read(unit))
                }
                Some(_) => None,
                None => used.among.clone(),
            });
        }
        let mut value = ast(Written::Defined(index, arguments));
        if context.restarts && context.gate.is_none() {
            value = ast(Written::Restart(value.into()));
        }
        Ok(self.stateful(value, &context))
    }

    /// Whether an argument was not given, so that its formula is the define's own.
    fn is_default(&self, argument: UnitId, scope: ScopeId) -> bool {
        let unit = self.design.unit(argument);
        unit.scope == scope && unit.node.is_some_and(|node| self.design.node(node).scope == scope)
    }

    /// Whether agents read one of a define's inner names of each other.
    fn is_read_by_peers(&self, instance: NodeId, scope: ScopeId) -> bool {
        let design = self.design;
        let reads_own = |node: NodeId| match design.node(node).form {
            Form::Read(unit) => design.unit(unit).scope == scope,
            _ => false,
        };
        design.subtree(instance).any(|node| match &design.node(node).form {
            Form::Remote(_, members) => members.iter().any(|&(_, read)| reads_own(read)),
            _ => false,
        })
    }

    /// Gives each inner name of a define a name in the model, and makes signals of its signals.
    fn write_out(&mut self, scope: ScopeId, inner: NodeId, context: &Context) -> Result<Ast> {
        let design = self.design;
        self.written_out.insert(scope.0);
        // All get their names first, since they may read each other.
        let mut signals = Vec::new();
        for id in design.scope(scope).names.keys().filter_map(|name| design.find(scope, name)) {
            let unit = design.unit(id);
            if unit.scope != scope || unit.purpose == Purpose::Argument {
                continue;
            }
            let name = self.new_name(&format!("{}_{}", context.stem, unit.name.text));
            self.inner.insert(id, ast(Written::Name(name.clone())));
            if unit.purpose == Purpose::Signal {
                signals.push((name, unit.node.unwrap_or(inner)));
            }
        }
        for (name, node) in signals {
            let value = self.node(node, context)?;
            self.signals.push((name, value));
        }
        self.node(inner, context)
    }

    /// The names that are read from the parts of the document that stay as they were.
    pub fn pinned_names(&self) -> FxHashSet<Arc<str>> {
        let design = self.design;
        let stays = |node: &Node| {
            let root = design.unit(design.unit(node.unit).root);
            let is_in_define = design.scope(node.scope).used.is_some()
                && !self.written_out.contains(&node.scope.0);
            is_in_define || (is_kept(root.purpose) && root.purpose != Purpose::Output)
        };
        // Queries and pictures find an agent's place by this name.
        let mut pinned = FxHashSet::from_iter(["pos".into()]);
        for node in &design.nodes {
            if let Form::Read(unit) = node.form
                && stays(node)
            {
                pinned.insert(design.unit(unit).name.text.clone());
            }
        }
        pinned
    }

    /// Leaves the model's tree alone, and so needs none of the defines that are used in `replaced` units.
    pub fn leave_tree(&mut self, replaced: impl Fn(UnitId) -> bool) {
        self.leaves_tree = true;
        for (scope, id) in self.design.scopes.iter().zip(0..) {
            if scope.used.as_ref().is_some_and(|used| replaced(self.design.unit(used.unit).root)) {
                self.written_out.insert(id);
            }
        }
    }

    /// Whether any of the user's defines is still used.
    pub fn keeps_defines(&self) -> Result<bool> {
        let mut scopes = self.design.scopes.iter().zip(0..);
        let is_used = scopes.any(|(scope, id)| {
            scope.used.as_ref().is_some_and(|used| !used.is_prelude)
                && !self.written_out.contains(&id)
        });
        for define in &self.file.defines {
            if is_used && INTRODUCED.contains(&define.name.as_str()) {
                let message = "this define hides a block that the result needs";
                return Err(Diagnostic::error(define.name.span, message).hint("rename it"));
            }
        }
        Ok(is_used)
    }
}
