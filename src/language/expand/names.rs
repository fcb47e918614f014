//! Finds what a name means: an inner name hides an outer one, and any hides a built-in one.

use super::{DT, Expander, MODEL, Position};
use crate::foundation::diagnostic::{Diagnostic, Result, misspelt, nearest, suggest};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::yaml::truth;
use crate::ir::Group;
use crate::language::design::{Ambient, Binding, Form, Purpose, ScopeId};
use crate::language::nodes::{self, Absent, NodeId};
use crate::language::read::foreign::value_hint;

const NUMBERS: [(&str, f64); 6] = [
    ("pi", std::f64::consts::PI),
    ("inf", f64::INFINITY),
    ("true", 1.0),
    ("false", 0.0),
    ("forever", f64::INFINITY),
    ("all", f64::INFINITY),
];

pub(super) fn builtin_names<'a>() -> impl Iterator<Item = &'a str> {
    NUMBERS
        .iter()
        .map(|entry| entry.0)
        .chain(Ambient::ALL.iter().map(|entry| entry.0))
        .chain(["dt"])
}

impl Expander<'_> {
    fn scopes_around(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| self.design.scope(scope).parent)
    }

    pub(super) fn lookup(&self, name: &str, scope: ScopeId) -> Option<(ScopeId, Binding)> {
        // The prelude means the built-in `t`, whatever the model calls so.
        let is_prelude = self.design.scope(scope).used.as_ref().is_some_and(|used| used.is_prelude);
        let reach = if is_prelude && builtin_names().any(|builtin| builtin == name) {
            1
        } else {
            usize::MAX
        };
        self.scopes_around(scope)
            .take(reach)
            .find_map(|scope| Some((scope, *self.design.scope(scope).names.get(name)?)))
    }

    pub(super) fn name(&mut self, name: &Text, at: Position) -> Result<NodeId> {
        let text = name.as_str();
        if let Some(form) = self.loop_variable(text, at) {
            return Ok(self.leaf(name.span, at, form));
        }
        let symbol = self.design.symbols.get_index_of(text);
        let in_prelude = name.span.source == 0;
        let bare_define = self.defines.get(text).copied().filter(|_| !in_prelude);
        let is_own_define = bare_define.is_some_and(|define| !self.file.defines[define].is_prelude);
        let is_bare = |define: &usize| {
            self.file.defines[*define].args.iter().all(|arg| arg.default.is_some())
        };
        let is_symbol = symbol.is_some_and(|symbol| symbol < self.declared_symbols) && !in_prelude;
        let is_seen = |found: &(ScopeId, Binding)| !matches!(found.1, Binding::Unit(unit) if self.is_hidden_key(unit, text, at));
        let form = match self.lookup(text, at.scope).filter(is_seen) {
            Some((_, Binding::Unit(unit))) => Form::Read(unit),
            Some((scope, Binding::Behavior(node))) => {
                self.design.scopes[scope.0 as usize]
                    .names
                    .insert(name.text.clone(), Binding::Behavior(None));
                return node.ok_or_else(|| {
                    Diagnostic::plain(format!(
                        "`{text}` is a behavior, and so can be used only once"
                    ))
                    .hint("pass it twice, as two arguments, or put it under `repeat`")
                });
            }
            Some((_, Binding::Group(_))) => {
                return Err(Diagnostic::plain(format!(
                    "`{text}` is a group of agents, not a value"
                ))
                .hint(format!(
                    "read one agent, as in `{text}[0].pos`, or all, as in `mean({text}.pos)`"
                )));
            }
            None if is_symbol && !(at.is_child && is_own_define) => {
                Form::Symbol(symbol.unwrap_or(0))
            }
            None if !is_own_define && let Some(form) = self.builtin_value(text, at)? => form,
            None if let Some(define) = bare_define.filter(is_bare) => {
                return self.instance(
                    name.span,
                    define,
                    &vec![None; self.file.defines[define].args.len()],
                    at,
                );
            }
            None if let Some(form) = self.builtin_value(text, at)? => form,
            None if let Some(symbol) = symbol => Form::Symbol(symbol),
            // YAML's other spellings come last, so that they hide none of the model's names.
            None if !is_own_define && let Some(holds) = truth(text) => Form::Number(holds.into()),
            None => match nodes::find(text).filter(|_| !is_own_define) {
                Some(kind) if kind.params.iter().all(|param| param.absent != Absent::Refused) => {
                    return self.builtin(name.span, kind, &vec![None; kind.params.len()], at);
                }
                _ => return Err(self.unknown_name(text, at)),
            },
        };
        self.check_constant(text, &form)?;
        Ok(self.leaf(name.span, at, form))
    }

    fn builtin_value(&self, name: &str, at: Position) -> Result<Option<Form>> {
        if let Some(&(_, value)) = NUMBERS.iter().find(|entry| entry.0 == name) {
            return Ok(Some(Form::Number(value)));
        }
        Ok(match Ambient::ALL.iter().find(|entry| entry.0 == name).map(|entry| entry.1) {
            Some(Ambient::Id) if self.design.scope(at.scope).level.is_none() => {
                return Err(Diagnostic::plain(
                    "`id` is an agent's number, but this is outside any group",
                )
                .hint("move it under `agents`"));
            }
            Some(Ambient::Distance | Ambient::Away) if at.query.is_none() => {
                return Err(outside_query(name));
            }
            Some(ambient) => Some(Form::Ambient(ambient)),
            None => (name == "dt").then_some(Form::Read(DT)),
        })
    }

    /// Params and settings are constants, so they read nothing else.
    pub(super) fn check_constant(&self, name: &str, form: &Form) -> Result<()> {
        let is_constant = |purpose| matches!(purpose, Purpose::Param | Purpose::Setting(_));
        let root = self.design.unit(self.root);
        let varies = match *form {
            Form::Read(unit) => {
                let unit = self.design.unit(unit);
                !is_constant(unit.purpose) && self.design.scope(unit.scope).used.is_none()
            }
            Form::Ambient(ambient) => {
                matches!(ambient, Ambient::Time | Ambient::Row | Ambient::Item | Ambient::Active)
            }
            _ => false,
        };
        if varies && is_constant(root.purpose) {
            let message = format!(
                "`{}` is a constant, but reads `{name}`, which changes during the run",
                root.name.text
            );
            return Err(Diagnostic::plain(message).hint(
                "a constant may use numbers and params only; what changes goes under `signals`",
            ));
        }
        Ok(())
    }

    fn unknown_name(&self, name: &str, at: Position) -> Diagnostic {
        if name == "other" {
            return outside_query(name).hint("in a query such as `sum_near`, write `other.name`");
        }
        let error = Diagnostic::plain(format!("nothing is called `{name}`"));
        if self.report.is_full() {
            return error;
        }
        let scopes =
            self.scopes_around(at.scope).flat_map(|scope| self.design.scope(scope).names.keys());
        let known = scopes.chain(&self.design.symbols).map(|name| &**name);
        let near = nearest(name, known).or_else(|| misspelt(name, builtin_names()));
        let holder =
            self.design.levels().flatten().find(|&group| {
                self.design.find(self.design.owner(Some(group)).scope, name).is_some()
            });
        error.hint(match (holder.map(|group| self.design.group_name(group)), near) {
            (Some(group), _) => format!("it belongs to the agents of `{group}`: write `{group}[0].{name}` or `mean({group}.{name})`"),
            _ if self.file.captions.values().any(|caption| caption.name.as_deref() == Some(name)) => "a node in XML can be read only if no other has its `name`; a subtree that is called twice has each name twice".to_owned(),
            _ if nodes::find(name).is_some() || self.defines.contains_key(name) => {
                format!("`{name}` is a kind of node: use it as `{name}(...)`, or give a node a `name` to read it")
            }
            (_, Some(near)) => format!("did you mean `{near}`?"),
            _ if let Some(hint) = value_hint(name) => hint,
            _ => "declare it under `params`, `variables`, `commands`, `signals` or `symbols`; text goes in 'single quotes'".to_owned(),
        })
    }

    pub(super) fn has_place(&self, group: Group) -> Result<Group> {
        match self.design.find(self.design.owner(Some(group)).scope, "pos") {
            Some(_) => Ok(group),
            None => Err(Diagnostic::plain(format!(
                "the agents of `{}` have no `pos`",
                self.design.group_name(group)
            ))
            .hint("give the group a signal, variable or param `pos`, a vector of 2 or 3")),
        }
    }

    /// The group of this name, which must have a `pos`.
    pub(super) fn placed_group(&self, name: &Text) -> Result<Group> {
        self.has_place(self.group(name)?).map_err(|error| error.at(name.span))
    }

    pub(super) fn group(&self, name: &Text) -> Result<Group> {
        match self.design.scope(MODEL).names.get(name.as_str()) {
            Some(&Binding::Group(group)) => Ok(group),
            _ => Err(Diagnostic::error(
                name.span,
                format!("there is no group of agents called `{}`", name.text),
            )
            .hint(suggest(
                name.as_str(),
                self.file.groups.iter().map(|group| group.name.as_str()),
            ))),
        }
    }
}

pub(super) fn outside_query(name: &str) -> Diagnostic {
    Diagnostic::plain(format!(
        "`{name}` tells of a neighbour, but this is not the `input` or `where` of a query"
    ))
    .hint("write it as in `sum_near(away, radius=2)` or `count_near(radius=2, where=distance > 1)`")
}
