//! Matches the arguments of a node to the parameters of its kind.

use std::sync::Arc;

use super::ast::{Ast, Written};
use super::defines::prelude_entries;
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::document::Text;
use crate::language::nodes::{Kind, Property, Role, WRAPPED, is_child_in_prelude};

#[derive(Clone, Copy)]
pub enum Callee {
    Builtin(&'static Kind),
    Defined(usize),
}

impl Callee {
    /// Whether it is a define of the model's, and not of the prelude's.
    pub fn is_own(self) -> bool {
        matches!(self, Self::Defined(index) if index >= prelude_entries().len())
    }
}

/// A formal parameter of a built-in kind or of a define.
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
    pub fn parameter_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.parameters.iter().map(|parameter| &*parameter.name)
    }

    pub fn position(&self, name: &str) -> Option<usize> {
        self.parameters.iter().position(|parameter| &*parameter.name == name)
    }

    /// Whether an argument is a child that cannot be a vector, so that a list of one can only mean its item.
    pub fn takes_child_at(&self, index: usize) -> bool {
        let parameter = &self.parameters[index];
        match self.callee {
            Callee::Builtin(kind) if kind.has(Property::ChoosesByKey) => false,
            Callee::Builtin(_) => matches!(parameter.role, Role::Child | Role::Goal),
            Callee::Defined(_) => {
                !self.callee.is_own()
                    && is_child_in_prelude(self.parameter_names(), &parameter.name)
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
        let names: Vec<_> = self.parameter_names().filter(|name| !name.is_empty()).collect();
        format!("it is written `{}({})`", self.name.text, names.join(", "))
    }

    /// The required parameters that have no argument yet.
    fn missing(&self) -> impl DoubleEndedIterator<Item = usize> {
        (0..self.parameters.len())
            .filter(|&at| self.parameters[at].is_required && self.arguments[at].is_none())
    }

    /// `child` is the node that this one is hung on through `with`.
    pub fn finish(mut self, span: Span, child: Option<Ast>) -> Result<Ast> {
        if let Some(child) = child {
            let last_missing = self.missing().next_back();
            match self.position(WRAPPED).or(last_missing) {
                Some(index) if self.parameters[index].role == Role::Child => {
                    self.give(index, child)?
                }
                _ => {
                    let message = format!(
                        "`{}` is not a decorator, or has its child already",
                        self.name.text
                    );
                    let hint = "under `with`, leave out the child, as in `{timeout: 5}`";
                    return Err(Diagnostic::error(span, message).hint(hint));
                }
            }
        }
        if let Some(index) = self.missing().next() {
            let message = format!("`{}` needs `{}`", self.name.text, self.parameters[index].name);
            return Err(Diagnostic::error(self.name.span, message).hint(self.usage()));
        }
        let form = match self.callee {
            Callee::Builtin(kind) => Written::Builtin(kind, self.arguments),
            Callee::Defined(index) => Written::Defined(index, self.arguments),
        };
        Ok(Ast::new(span, form))
    }
}
