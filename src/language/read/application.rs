//! Matches the arguments of a node to the parameters of its kind.

use std::sync::Arc;

use super::ast::{Ast, Written};
use super::defines::prelude_entries;
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::document::Text;
use crate::language::nodes::{Kind, Property, Role, is_child_in_prelude};

#[derive(Clone, Copy)]
pub enum Callee {
    Builtin(&'static Kind),
    Defined(usize),
}

#[derive(Clone)]
pub struct Formal {
    pub name: Arc<str>,
    pub role: Role,
    pub is_required: bool,
}

/// A use of a kind whose arguments are being gathered.
pub struct Application {
    pub name: Text,
    pub callee: Callee,
    pub parameters: Arc<[Formal]>,
    pub arguments: Vec<Option<Ast>>,
}

impl Application {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| &*parameter.name == name)
    }

    /// Whether an argument is a child that cannot be a vector, so that a list of one can only mean its item.
    pub fn takes_child_at(&self, index: usize) -> bool {
        let parameter = &self.parameters[index];
        match self.callee {
            Callee::Builtin(kind) if kind.has(Property::ChoosesByKey) => false,
            Callee::Builtin(_) => matches!(parameter.role, Role::Child | Role::Goal),
            Callee::Defined(define) => {
                let names = self.parameters.iter().map(|parameter| &*parameter.name);
                define < prelude_entries().len() && is_child_in_prelude(names, &parameter.name)
            }
        }
    }

    pub fn give(&mut self, index: usize, argument: Ast) -> Result<()> {
        if self.arguments[index].is_some() {
            let message =
                format!("`{}` of `{}` is given twice", self.parameters[index].name, self.name.text);
            return Err(Diagnostic::error(argument.span, message).hint("remove one of them"));
        }
        self.arguments[index] = Some(argument);
        Ok(())
    }

    pub fn usage(&self) -> String {
        let names = self.parameters.iter().map(|parameter| &*parameter.name);
        let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
        format!("it is written `{}({})`", self.name.text, names.join(", "))
    }

    /// `child` is the node that this one is hung on through `with`.
    pub fn finish(mut self, span: Span, child: Option<Ast>) -> Result<Ast> {
        if let Some(child) = child {
            let is_open =
                |&at: &usize| self.parameters[at].is_required && self.arguments[at].is_none();
            let open = (0..self.parameters.len()).rfind(is_open);
            let index = self
                .position(crate::language::nodes::WRAPPED)
                .or(open)
                .filter(|&at| self.parameters[at].role == Role::Child);
            let index = index.ok_or_else(|| {
                Diagnostic::error(
                    span,
                    format!("`{}` is not a decorator, or has its child already", self.name.text),
                )
                .hint("under `with`, leave out the child, as in `{timeout: 5}`")
            })?;
            self.give(index, child)?;
        }
        let mut given = self.parameters.iter().zip(&self.arguments);
        if let Some((missing, _)) =
            given.find(|(parameter, argument)| parameter.is_required && argument.is_none())
        {
            let message = format!("`{}` needs `{}`", self.name.text, missing.name);
            return Err(Diagnostic::error(self.name.span, message).hint(self.usage()));
        }
        Ok(Ast::new(
            span,
            match self.callee {
                Callee::Builtin(kind) => Written::Builtin(kind, self.arguments),
                Callee::Defined(index) => Written::Defined(index, self.arguments),
            },
        ))
    }
}
