//! Writes out the uses of defines, or keeps them whole where that would change the model.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{Flattener, Surroundings, ast};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::language::design::{Binding, Form, Purpose, ScopeId};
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
        context: &Surroundings,
    ) -> Result<Ast> {
        let design = self.design;
        let used = design.scope(scope).used.as_ref().expect("an instance's scope tells of its use");
        let has_variables =
            used.units.iter().any(|&unit| design.unit(unit).purpose == Purpose::Variable);
        let is_looked_into = self.looked_into.contains(&scope.0);
        let is_own = |id: NodeId| matches!(design.node(id).form, Form::Read(unit) if design.unit(unit).scope == scope);
        let is_read_by_peers = design.subtree(node).any(|id| match &design.node(id).form {
            Form::Remote(_, members) => members.iter().any(|member| is_own(member.1)),
            _ => false,
        });
        let stays = is_read_by_peers
            || used.is_prelude
            || context.is_inline
            || has_variables
            || is_looked_into;
        let context = Surroundings { is_sampled: false, ..context.clone() };
        for &unit in
            used.units.iter().filter(|&&unit| design.unit(unit).purpose == Purpose::Argument)
        {
            let given = self.input(design.unit(unit).node.unwrap_or(inner), &context)?;
            self.inner.insert(unit, given);
        }
        if !stays {
            self.written_out.insert(scope.0);
            let own = design.scope(scope).names.keys().filter_map(|name| design.find(scope, name));
            let own: Vec<_> = own
                .filter(|&unit| {
                    design.unit(unit).scope == scope
                        && design.unit(unit).purpose != Purpose::Argument
                })
                .collect();
            let names: Vec<_> = own
                .iter()
                .map(|&unit| {
                    self.new_name(&format!("{}_{}", context.stem, design.unit(unit).name.text))
                })
                .collect();
            self.inner.extend(
                own.iter().zip(&names).map(|(&unit, new)| (unit, ast(Written::Name(new.clone())))),
            );
            for (unit, new) in own
                .into_iter()
                .zip(names)
                .filter(|&(unit, _)| design.unit(unit).purpose == Purpose::Signal)
            {
                let value = self.node(design.unit(unit).node.unwrap_or(inner), &context)?;
                self.signals.push((new, value));
            }
            return self.node(inner, &context);
        }
        let draws = |id: &NodeId| {
            design.node(*id).scope.0 >= scope.0
                && design.kind(*id).is_some_and(|kind| kind.draws)
                && self.is_inside(*id, scope)
        };
        if let Some(draw) = design.subtree(node).find(draws) {
            return Err(self.refuse(
                draw,
                "this draw would change, since its define has to stay whole",
                "pass the draw in as an argument",
            ));
        }
        if is_looked_into && (context.is_in_tree || context.gate.is_some()) {
            return Err(self.refuse(node, "the inner names of this node are read, which its form as a diagram would not allow", "move it to `signals`"));
        }
        let index = self
            .file
            .defines
            .iter()
            .position(|define| define.name.span == used.define.span)
            .unwrap_or(0);
        let given = self.file.defines[index].args.iter().map(|arg| {
            match design.scope(scope).names.get(arg.name.as_str()) {
                Some(&Binding::Unit(unit))
                    if design.unit(unit).scope == scope
                        && design
                            .unit(unit)
                            .node
                            .is_some_and(|node| design.node(node).scope == scope) =>
                {
                    None
                }
                Some(&Binding::Unit(unit)) => Some(self.read(unit)),
                None => used.among.clone(),
                _ => None,
            }
        });
        let value = ast(Written::Defined(index, given.collect()));
        let value = if context.restarts && context.gate.is_none() {
            ast(Written::Restart(value.into()))
        } else {
            value
        };
        Ok(self.stateful(value, &context))
    }

    fn is_inside(&self, node: NodeId, scope: ScopeId) -> bool {
        let callers = std::iter::successors(Some(self.design.node(node).scope), |&scope| {
            Some(self.design.scope(scope).used.as_ref()?.caller)
        });
        callers.into_iter().any(|caller| caller == scope)
    }

    /// The names that are read from the parts of the document that stay as they were.
    pub fn pinned_names(&self) -> FxHashSet<Arc<str>> {
        let design = self.design;
        let stays = |node: &crate::language::design::Node| {
            let root = design.unit(design.unit(node.unit).root);
            let is_in_define = design.scope(node.scope).used.is_some()
                && !self.written_out.contains(&node.scope.0);
            is_in_define || (is_kept(root.purpose) && root.purpose != Purpose::Output)
        };
        let read =
            design.nodes.iter().filter(|node| stays(node)).filter_map(|node| {
                if let Form::Read(unit) = node.form { Some(unit) } else { None }
            });
        read.map(|unit| design.unit(unit).name.text.clone()).chain(["pos".into()]).collect()
    }

    /// Whether any of the user's defines is still used.
    pub fn keeps_defines(&self) -> Result<bool> {
        let mut scopes = self.design.scopes.iter().zip(0..);
        let is_used = scopes.any(|(scope, id)| {
            scope.used.as_ref().is_some_and(|used| !used.is_prelude)
                && !self.written_out.contains(&id)
        });
        match self
            .file
            .defines
            .iter()
            .find(|define| is_used && INTRODUCED.contains(&define.name.as_str()))
        {
            Some(define) => Err(Diagnostic::error(
                define.name.span,
                "this define hides a block that the result needs",
            )
            .hint("rename it")),
            None => Ok(is_used),
        }
    }
}
