//! Expands the uses of `define`s, after counting what they would come to.

use indexmap::IndexMap;

use super::{Expander, Position};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::expression::{Operator, Rank};
use crate::foundation::syntax::{DEEPEST, MOST_OPERATIONS};
use crate::ir::walk::components;
use crate::language::design::{Ambient, Binding, Form, Purpose, Scope, ScopeId, UseOfDefine};
use crate::language::nodes::{AMONG, NodeId, Role};
use crate::language::read::ast::{Ast, Define, Written};
use crate::language::too_large;

/// Whether both are the name, or the same member of it.
fn are_both(name: &str, a: &Ast, b: &Ast) -> bool {
    match (&a.form, &b.form) {
        (Written::Name(a), Written::Name(b)) => a.as_str() == name && b.as_str() == name,
        (Written::Member(a, of_a), Written::Member(b, of_b)) => {
            of_a.text == of_b.text && are_both(name, a, b)
        }
        _ => false,
    }
}

/// The place at which a node compares a name with itself or the like, and the words for that.
fn use_against_itself(ast: &Ast, name: &str) -> Option<(Span, &'static str)> {
    match &ast.form {
        Written::Chain(operands, operators) if operators[0].rank() == Rank::Comparison => {
            let pair = operands.windows(2).find(|pair| are_both(name, &pair[0], &pair[1]))?;
            Some((pair[0].span.to(pair[1].span), "compared with"))
        }
        Written::Chain(operands, operators) if operators[0] == Operator::Subtract => {
            are_both(name, &operands[0], &operands[1]).then_some((ast.span, "subtracted from"))
        }
        Written::Builtin(kind, arguments) => {
            let given = kind.params.iter().zip(arguments);
            for (_, argument) in given.filter(|(param, _)| param.role == Role::Assignments) {
                if let Some(Ast { form: Written::Pairs(pairs), .. }) = argument
                    && let Some(pair) = pairs.iter().find(|pair| are_both(name, &pair.0, &pair.1))
                {
                    return Some((pair.1.span, "assigned to"));
                }
            }
            None
        }
        _ => None,
    }
}

/// The size of some nodes as they are written.
#[derive(Default)]
struct Count {
    nodes: usize,
    /// The defines that they use, and where.
    uses: Vec<(usize, Span)>,
}

impl Expander<'_> {
    /// Such a define may be used by its name alone.
    pub(super) fn needs_no_arguments(&self, define: usize) -> bool {
        self.file.defines[define].args.iter().all(|arg| arg.default.is_some())
    }

    fn count<'t>(&self, all: impl Iterator<Item = &'t Ast>) -> Count {
        let mut count = Count::default();
        for ast in all {
            ast.visit(&mut |inner| {
                count.nodes += 1;
                match &inner.form {
                    Written::Defined(define, _) => count.uses.push((*define, inner.span)),
                    Written::Name(name) => {
                        if let Some(&define) = self.defines.get(name.as_str())
                            && self.needs_no_arguments(define)
                        {
                            count.uses.push((define, inner.span));
                        }
                    }
                    _ => {}
                }
            });
        }
        count
    }

    /// Refuses a model whose defines would expand to too many nodes, without expanding them.
    pub(super) fn check_size(&self) -> Result<()> {
        let file = self.file;
        let counts: Vec<_> =
            file.defines.iter().map(|define| self.count(define.bodies())).collect();
        let mut sizes = vec![0; counts.len()];
        let used = |define: usize| counts[define].uses.iter().map(|&(inner, _)| inner);
        components(counts.len(), 0..counts.len(), used, |members| {
            for &define in members {
                let mut size = counts[define].nodes;
                for inner in used(define) {
                    size = size.saturating_add(sizes[inner]);
                }
                sizes[define] = size;
            }
        });
        let Count { nodes: mut total, uses } = self.count(file.nodes());
        for (define, span) in uses {
            total = total.saturating_add(sizes[define]);
            if total > MOST_OPERATIONS {
                return Err(too_large().at(span));
            }
        }
        Ok(())
    }

    fn check_nesting(&self, define: usize) -> Result<()> {
        let name = |define: &usize| self.file.defines[*define].name.as_str();
        if let Some(start) = self.open_defines.iter().position(|&open| open == define) {
            let path: Vec<_> =
                self.open_defines[start..].iter().chain([&define]).map(name).collect();
            return Err(Diagnostic::plain(format!(
                "`{}` is recursive: {}",
                name(&define),
                path.join(" -> ")
            ))
            .hint("a define cannot use itself; to do something again, use `repeat`"));
        }
        if self.open_defines.len() >= DEEPEST {
            return Err(Diagnostic::plain(format!(
                "defines are nested deeper than the limit of {DEEPEST}"
            )));
        }
        Ok(())
    }

    /// Whether an argument is the child of a built-in decorator. Such a data node is ticked where
    /// it stands, so that it is live and counted only then. `elapsed` needs it to stay a setting.
    fn is_child(&self, define: &Define, position: usize, node: NodeId) -> bool {
        let is_elapsed =
            |node| matches!(self.design.node(node).form, Form::Ambient(Ambient::Elapsed));
        define.is_prelude
            && crate::language::nodes::is_child_in_prelude(
                define.args.iter().map(|arg| arg.name.as_str()),
                define.args[position].name.as_str(),
            )
            && !self.design.subtree(node).any(is_elapsed)
    }

    /// Warns where an argument hides a name, and the define sets the two against each other.
    fn warn_of_hidden_names(&mut self, define: &Define, outside: ScopeId) {
        if define.is_prelude {
            return;
        }
        for arg in &define.args {
            let name = arg.name.as_str();
            let Some((_, Binding::Unit(hidden))) = self.lookup(name, outside) else { continue };
            let mut found = Vec::new();
            for body in define.bodies() {
                body.visit(&mut |ast| found.extend(use_against_itself(ast, name)));
            }
            for (span, verb) in found {
                let message = format!(
                    "the argument `{name}` hides the model's `{name}`, so here it is {verb} itself"
                );
                let warning = Diagnostic::warning(span, message)
                    .note(self.design.unit(hidden).name.span, "this is hidden")
                    .hint(format!(
                        "rename one of them; if XML fixes both names, add a signal such as `actual_{name}: {name}`, and read that"
                    ));
                self.report.add(warning);
            }
        }
    }

    /// Whether an `among` is written as its default.
    fn means_all_groups(&self, listed: &Ast) -> bool {
        let Written::List(names) = &listed.form else { return false };
        matches!(&names[..], [Ast { form: Written::Text(name), .. }]
            if name.as_str() == "all" && self.group(name).is_err())
    }

    pub(super) fn instance(
        &mut self,
        span: Span,
        index: usize,
        arguments: &[Option<Ast>],
        at: Position,
    ) -> Result<NodeId> {
        self.check_nesting(index)?;
        let define = &self.file.defines[index];
        let outside = self.design.owner(self.design.scope(at.scope).level).scope;
        self.warn_of_hidden_names(define, outside);
        let first = self.design.nodes.len();
        if first > MOST_OPERATIONS {
            return Err(too_large());
        }
        let scope = ScopeId(self.design.scopes.len() as u32);
        let level = self.design.scope(at.scope).level;
        let lists_groups =
            define.is_prelude && define.args.last().is_some_and(|arg| arg.name.as_str() == AMONG);
        let (arguments, among) = match arguments.split_last() {
            Some((among, others)) if lists_groups => (others, among.clone()),
            _ => (arguments, None),
        };
        let among = among.filter(|listed| !self.means_all_groups(listed));
        if let Some(listed) = &among {
            self.listed_groups(listed)?;
        }
        let used = UseOfDefine {
            define: define.name.clone(),
            is_prelude: define.is_prelude,
            is_goal: at.is_goal,
            span,
            caller: at.scope,
            unit: at.unit,
            units: Vec::new(),
            given: Vec::new(),
            among,
        };
        let parent = Some(self.design.owner(level).scope);
        self.design.scopes.push(Scope {
            parent,
            level,
            names: IndexMap::default(),
            used: Some(used),
            path: at.path,
        });
        let inside = Position {
            scope,
            query: None,
            reduction: None,
            variable: None,
            is_child: true,
            is_goal: false,
            ..at
        };

        let is_private = |ast: &Ast| matches!(ast.form, Written::Private(_));
        let given = arguments.iter().enumerate().map(|(step, ast)| {
            let ast = match &ast.as_ref()?.form {
                Written::Private(default) => default.as_deref()?,
                _ => ast.as_ref()?,
            };
            Some(self.node(ast, at.below(step)))
        });
        let given: Vec<_> = given.collect();
        let stated = define.args.iter().zip(&given);
        let stated = stated
            .filter_map(|(arg, &node)| Some((arg.name.clone(), node?, arg.default.is_some())));
        let stated = stated.collect();
        self.open_defines.push(index);
        for body in define.bodies() {
            self.declare_named_nodes(scope, body);
        }
        let mut units = Vec::new();
        let mut private = Vec::new();
        for (step, (arg, given)) in define.args.iter().zip(given).enumerate() {
            let node = given.or_else(|| Some(self.node(arg.default.as_ref()?, inside.below(step))));
            let node = node.unwrap_or_else(|| self.leaf(span, at, Form::Broken));
            let is_private = arguments[step].as_ref().is_some_and(is_private);
            match self.design.node(node).form {
                _ if self.design.node(node).is_behavior || self.is_child(define, step, node) => {
                    self.bind(scope, &arg.name, Binding::Behavior(Some(node)))
                }
                Form::Read(unit) if !at.is_goal && !is_private => {
                    self.design.aliases.push(node);
                    self.bind(scope, &arg.name, Binding::Unit(unit))
                }
                _ => {
                    let unit = self.declare(scope, &arg.name, Purpose::Argument);
                    self.design.units[unit.0 as usize].node = Some(node);
                    units.push(unit);
                    if is_private {
                        private.push(unit);
                    }
                }
            }
        }
        let variables = define.variables.iter().map(|entry| (Purpose::Variable, entry));
        let entries = variables.chain(define.signals.iter().map(|entry| (Purpose::Signal, entry)));
        let own: Vec<_> = entries
            .map(|(purpose, (name, ast))| (self.declare(scope, name, purpose), ast))
            .collect();
        units.extend(self.declare_from_xml(&define.node, scope));
        for (unit, ast) in own {
            let node = self.data(ast, self.place_of(unit), None);
            self.design.units[unit.0 as usize].node = Some(node);
            units.push(unit);
        }
        let node =
            self.node(&define.node, Position { is_child: true, ..inside.below(u32::MAX as usize) });
        self.open_defines.pop();
        if let Some(used) = &mut self.design.scopes[scope.0 as usize].used {
            used.units = units;
            used.given = stated;
        }
        let instance = self.wrapper(span, first, at, Form::Instance(scope, node));
        if !private.is_empty() {
            let written = self.design.written_by(self.design.subtree(instance));
            for unit in private.into_iter().filter(|unit| written.contains(unit)) {
                self.design.units[unit.0 as usize].purpose = Purpose::Variable;
            }
        }
        Ok(instance)
    }
}
