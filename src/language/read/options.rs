//! Unfolds the options that any node takes into nodes around it.

use super::ast::{Ast, Written};
use super::node::{Reader, checked_name};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::expression::{self, ExpressionForm};
use crate::foundation::syntax::yaml::truth;
use crate::foundation::syntax::{DEEPEST, too_deep};
use crate::language::nodes::{self, HOOKS, Kind, PRIORITY, Property};

fn restarts(options: &Item) -> Result<bool> {
    let Some(flag) = options.get("restart") else { return Ok(false) };
    match flag.text("`restart`")?.as_str() {
        word if let Some(holds) = truth(word) => Ok(holds),
        "1" => Ok(true),
        "0" => Ok(false),
        _ => Err(Diagnostic::error(flag.span(), "`restart` is `true` or `false`")),
    }
}

impl Reader<'_> {
    /// From the inside out: `name`, hooks, `restart`, `tags`, `with`, `priority`.
    pub(super) fn with_options(&mut self, mut node: Ast, options: &Item) -> Result<Ast> {
        let span = node.span;
        let name = options.get("name").and_then(|name| name.text("").ok());
        if let (Written::Builtin(kind, arguments), Some(name)) = (&mut node.form, name)
            && kind.has(Property::IsReplaceable)
            && let Some(subtree) = self.subtrees.get(name.as_str()).cloned()
        {
            arguments[0] = Some(self.node(&subtree));
        }
        let restarts = restarts(options)?;
        let with_restart = |node: Ast| {
            if restarts { Ast::new(node.span, Written::Restart(node.into())) } else { node }
        };
        if let Some(name) = options.get("name") {
            node = Ast::new(span, Written::Named(checked_name(name.text("`name`")?)?, node.into()));
        }
        node = with_restart(self.wrap(&HOOKS, node, options)?);
        node = self.wrap(nodes::with_property(Property::Tags), node, options)?;
        let decorators = options.items_of("with");
        if decorators.len() + self.depth > DEEPEST {
            return Err(too_deep(span));
        }
        for decorator in decorators.iter().rev() {
            node = self.decorate(decorator, node)?;
        }
        node = self.wrap(&PRIORITY, node, options)?;
        // The parent reads the priority, from outside the `restart` above.
        if let Written::Builtin(kind, arguments) = &mut node.form
            && kind.is(&PRIORITY)
        {
            arguments[1] = arguments[1].take().map(with_restart);
        }
        Ok(node)
    }

    /// Wraps the node in `kind`, if any of the options is one of its parameters.
    fn wrap(&mut self, kind: &'static Kind, node: Ast, options: &Item) -> Result<Ast> {
        let own =
            options.entries("")?.iter().filter(|(key, _)| kind.position(key.as_str()).is_some());
        let own: Vec<_> = own.cloned().collect();
        if own.is_empty() {
            return Ok(node);
        }
        self.settings(kind, &Item::Map(node.span, own.into()), Some(node))
    }

    fn decorate(&mut self, decorator: &Item, child: Ast) -> Result<Ast> {
        let refusal = || {
            Diagnostic::error(decorator.span(), "this is not a decorator")
                .hint("write `with: [{timeout: 5}, not]`")
        };
        match decorator {
            Item::Map(span, entries) => self.map(*span, entries, Some(child)),
            Item::Scalar(name) if !name.as_str().contains('(') => {
                self.call(name.span, name, Vec::new(), Some(child))
            }
            Item::Scalar(text) => match expression::parse(text)?.form {
                ExpressionForm::Call(name, arguments) => {
                    self.call(text.span, &name, arguments, Some(child))
                }
                _ => Err(refusal()),
            },
            _ => Err(refusal()),
        }
    }
}
