//! Reads one node, in either spelling.

mod call;
mod map;

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::application::{Application, Callee, Formal};
use super::ast::{Ast, Caption, Written, WrittenComprehension};
use super::foreign::kind_hint;
use crate::foundation::diagnostic::{Diagnostic, Report, Result, Sources, Span};
use crate::foundation::fmi::OpenedFmu;
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::expression::{self, Expression, ExpressionForm};
use crate::foundation::syntax::{DEEPEST, is_name, too_deep};
use crate::language::nodes::{self, Absent, Property};

/// The keys that any node takes.
pub const OPTIONS: &[&str] = &[
    "name",
    "restart",
    "with",
    "priority",
    "tags",
    "on_start",
    "on_success",
    "on_failure",
    "on_halt",
    "on_end",
];

const NO_SUCH_KIND: &str = "`blocktree nodes` lists the kinds; add your own under `define`";

/// The state of reading one model. Most fields end up in its `ModelFile`, which explains them.
pub struct Reader<'a> {
    pub report: &'a mut Report,
    pub sources: &'a mut Sources,
    pub assigned_keys: FxHashSet<Arc<str>>,
    /// All keys that XML names.
    pub xml_keys: FxHashSet<Arc<str>>,
    pub captions: FxHashMap<Span, Caption>,
    pub maps: FxHashSet<Span>,
    pub fmus: FxHashMap<Span, Arc<OpenedFmu>>,
    pub logs: FxHashMap<Span, Arc<crate::language::nodes::btcpp::LogScript>>,
    pub hazards: Vec<(Arc<str>, Diagnostic)>,
    /// The number of nodes that have been read from XML.
    pub xml_nodes: usize,
    /// The defines that are visible, by name.
    pub defines: FxHashMap<Arc<str>, usize>,
    pub signatures: Vec<Arc<[Formal]>>,
    pub symbols: Vec<Text>,
    pub quoted: Vec<Text>,
    /// What the host has put into the `slot`s of these names.
    pub subtrees: IndexMap<String, Item>,
    builtin_signatures: FxHashMap<&'static str, Arc<[Formal]>>,
    pub depth: usize,
}

pub fn checked_name(name: &Text) -> Result<Text> {
    if is_name(name.as_str()) {
        return Ok(name.clone());
    }
    let hint = if name.as_str().starts_with(|first: char| first.is_ascii_digit()) {
        "a name starts with a letter; if this is part of a number, write decimals with a point"
    } else {
        "a name has letters, digits and `_` only, and is none of `and`, `or` and `not`"
    };
    Err(Diagnostic::error(name.span, format!("`{}` cannot be a name", name.text)).hint(hint))
}

fn builtin(name: &str, span: Span, argument: Ast) -> Ast {
    let kind = nodes::find(name).expect("the catalogue has the kinds behind operators");
    Ast::new(span, Written::Builtin(kind, vec![Some(argument)]))
}

/// The same index or slice, of a matrix's columns.
fn of_columns(subscript: Ast) -> Written {
    let columns = nodes::find("columns").expect("the catalogue has the kinds behind operators");
    let span = subscript.span;
    match subscript.form {
        Written::Builtin(_, arguments) => Written::Builtin(columns, arguments),
        Written::Index(matrix, index) => {
            // This refuses a vector, which `transpose` would pass on.
            let all =
                Ast::new(span, Written::Builtin(columns, vec![Some(*matrix), None, None, None]));
            Written::Index(builtin("transpose", span, all).into(), index)
        }
        broken => broken,
    }
}

impl<'a> Reader<'a> {
    pub fn new(sources: &'a mut Sources, report: &'a mut Report) -> Self {
        Self {
            report,
            sources,
            assigned_keys: Default::default(),
            xml_keys: Default::default(),
            captions: FxHashMap::default(),
            maps: Default::default(),
            fmus: FxHashMap::default(),
            logs: FxHashMap::default(),
            hazards: Vec::new(),
            xml_nodes: 0,
            defines: FxHashMap::default(),
            signatures: Vec::new(),
            symbols: Vec::new(),
            quoted: Vec::new(),
            subtrees: IndexMap::new(),
            builtin_signatures: FxHashMap::default(),
            depth: 0,
        }
    }

    pub fn node(&mut self, item: &Item) -> Ast {
        self.depth += 1;
        let outcome = match item {
            _ if self.depth > DEEPEST + 1 => Err(too_deep(item.span())
                .hint("give inner parts a name of their own under `signals` or `define`")),
            Item::Null(span) => Err(Diagnostic::error(*span, "a value is missing here")
                .hint("write it after the colon, or indent it on the lines below")),
            Item::Scalar(text) => expression::parse(text).map(|parsed| self.expression(parsed)),
            Item::List(span, items) => Ok(Ast::new(*span, Written::Vector(self.nodes(items)))),
            Item::Map(span, entries) => self.map(*span, entries, None),
        };
        self.depth -= 1;
        let node = self.or_broken(item.span(), outcome);
        let holds_map = match &node.form {
            Written::Vector(items) => items.iter().any(|item| self.maps.contains(&item.span)),
            _ => false,
        };
        if holds_map || matches!(item, Item::Map(..)) {
            self.maps.insert(node.span);
        }
        node
    }

    /// The node that an expression stands for.
    pub fn parsed(&mut self, text: &Text) -> Ast {
        self.node(&Item::Scalar(text.clone()))
    }

    pub fn nodes(&mut self, items: &[Item]) -> Vec<Ast> {
        items.iter().map(|item| self.node(item)).collect()
    }

    /// Reports an error, and returns what stands in for the node at `span`.
    pub fn broken(&mut self, span: Span, error: Diagnostic) -> Ast {
        self.report.add(error);
        Ast::new(span, Written::Broken)
    }

    pub fn or_broken(&mut self, span: Span, outcome: Result<Ast>) -> Ast {
        outcome.unwrap_or_else(|error| self.broken(span, error))
    }

    fn expression(&mut self, Expression { span, form }: Expression) -> Ast {
        let form = match form {
            ExpressionForm::Number(value) => Written::Number(value),
            ExpressionForm::Name(name) => Written::Name(name),
            ExpressionForm::Quoted(text) => {
                self.quoted.push(text.clone());
                Written::Symbol(text)
            }
            ExpressionForm::Vector(all) => Written::Vector(self.expressions(all)),
            ExpressionForm::Comprehension(element, clauses) => {
                let mut element = self.expression(*element);
                for (outward, (variable, sequence)) in clauses.into_iter().rev().enumerate() {
                    let sequence = self.expression(sequence);
                    let is_flattened = outward > 0;
                    let whole = WrittenComprehension { element, variable, sequence, is_flattened };
                    element = Ast::new(span, Written::Comprehension(whole.into()));
                }
                return element;
            }
            ExpressionForm::Member(base, name) => {
                Written::Member(self.expression(*base).into(), name)
            }
            ExpressionForm::Index(base, index) => {
                Written::Index(self.expression(*base).into(), self.expression(*index).into())
            }
            ExpressionForm::Slice(base, bounds) => {
                let mut arguments = vec![Some(self.expression(*base))];
                for bound in *bounds {
                    arguments.push(bound.map(|bound| self.expression(bound)));
                }
                Written::Builtin(nodes::with_property(Property::IsSlice), arguments)
            }
            ExpressionForm::OfColumns(subscript) => of_columns(self.expression(*subscript)),
            ExpressionForm::Chain(all, operators) => {
                Written::Chain(self.expressions(all), operators)
            }
            ExpressionForm::Negate(inner) => {
                return builtin("negator", span, self.expression(*inner));
            }
            ExpressionForm::Not(inner) => return builtin("not", span, self.expression(*inner)),
            ExpressionForm::Call(name, arguments) => {
                let outcome = self.call(span, &name, arguments, None);
                return self.or_broken(span, outcome);
            }
        };
        Ast::new(span, form)
    }

    fn expressions(&mut self, all: Vec<Expression>) -> Vec<Ast> {
        all.into_iter().map(|inner| self.expression(inner)).collect()
    }

    /// Starts a use of the kind of this name, if there is one. A define hides a built-in kind.
    pub(super) fn apply(&mut self, name: &Text) -> Option<Application> {
        let callee = match self.defines.get(&name.text) {
            Some(&index) => Callee::Defined(index),
            None => Callee::Builtin(nodes::find(name.as_str())?),
        };
        Some(self.application(name, callee))
    }

    fn application(&mut self, name: &Text, callee: Callee) -> Application {
        let parameters = match callee {
            Callee::Defined(index) => self.signatures[index].clone(),
            Callee::Builtin(kind) => {
                let parameters = kind.params.iter().map(|param| Formal {
                    name: param.name.into(),
                    role: param.role,
                    is_required: param.absent == Absent::Refused,
                });
                self.builtin_signatures
                    .entry(kind.name)
                    .or_insert_with(|| parameters.collect())
                    .clone()
            }
        };
        Application {
            name: name.clone(),
            callee,
            arguments: vec![None; parameters.len()],
            parameters,
        }
    }

    /// Names the kind that an unknown name may mean.
    fn likely_kind(&self, name: &Text) -> Option<String> {
        let mut known: Vec<&str> = nodes::names().collect();
        known.extend(self.defines.keys().map(|name| &**name));
        kind_hint(name.as_str(), &known)
    }

    pub(super) fn unknown_kind(&self, name: &Text) -> Diagnostic {
        let hint = self.likely_kind(name).unwrap_or_else(|| NO_SUCH_KIND.to_owned());
        Diagnostic::error(name.span, format!("there is no kind of node called `{}`", name.text))
            .hint(hint)
    }
}
