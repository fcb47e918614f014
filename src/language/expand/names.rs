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

pub fn builtin_names<'a>() -> impl Iterator<Item = &'a str> {
    let numbers = NUMBERS.iter().map(|&(name, _)| name);
    let ambients = Ambient::ALL.iter().map(|&(name, _)| name);
    numbers.chain(ambients).chain(["dt"])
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

    /// The meanings of a name are tried in the order in which they hide each other.
    pub(super) fn name(&mut self, name: &Text, at: Position) -> Result<NodeId> {
        let text = name.as_str();
        if let Some(form) = self.loop_variable(text, at) {
            return Ok(self.leaf(name.span, at, form));
        }
        let form = match self.lookup(text, at.scope) {
            Some((_, Binding::Unit(unit))) if !self.is_hidden_key(unit, text, at) => {
                Form::Read(unit)
            }
            Some((scope, Binding::Behavior(node))) => return self.take_behavior(scope, name, node),
            Some((_, Binding::Group(_))) => {
                let message = format!("`{text}` is a group of agents, not a value");
                let hint = format!(
                    "read one agent, as in `{text}[0].pos`, or all, as in `mean({text}.pos)`"
                );
                return Err(Diagnostic::plain(message).hint(hint));
            }
            _ => return self.undeclared_name(name, at),
        };
        self.named_leaf(name, form, at)
    }

    fn named_leaf(&mut self, name: &Text, form: Form, at: Position) -> Result<NodeId> {
        self.check_constant(name.as_str(), &form)?;
        Ok(self.leaf(name.span, at, form))
    }

    /// An argument that is a behavior has a state of its own, so it can stand in one place only.
    fn take_behavior(
        &mut self,
        scope: ScopeId,
        name: &Text,
        node: Option<NodeId>,
    ) -> Result<NodeId> {
        let names = &mut self.design.scopes[scope.0 as usize].names;
        names.insert(name.text.clone(), Binding::Behavior(None));
        node.ok_or_else(|| {
            let message = format!("`{}` is a behavior, and so can be used only once", name.text);
            Diagnostic::plain(message)
                .hint("pass it twice, as two arguments, or put it under `repeat`")
        })
    }

    /// A symbol, a built-in value, or a define or a kind that needs no arguments.
    fn undeclared_name(&mut self, name: &Text, at: Position) -> Result<NodeId> {
        let text = name.as_str();
        let is_in_prelude = name.span.source == 0;
        let symbol = self.design.symbols.get_index_of(text);
        let define = if is_in_prelude { None } else { self.defines.get(text).copied() };
        let is_own_define = define.is_some_and(|define| !self.file.defines[define].is_prelude);

        if let Some(symbol) = symbol
            && symbol < self.declared_symbols
            && !is_in_prelude
            && !(at.is_child && is_own_define)
        {
            return self.named_leaf(name, Form::Symbol(symbol), at);
        }
        if !is_own_define && let Some(form) = self.builtin_value(text, at)? {
            return self.named_leaf(name, form, at);
        }
        if let Some(define) = define
            && self.needs_no_arguments(define)
        {
            let arguments = vec![None; self.file.defines[define].args.len()];
            return self.instance(name.span, define, &arguments, at);
        }
        if let Some(form) = self.builtin_value(text, at)? {
            return self.named_leaf(name, form, at);
        }
        if let Some(symbol) = symbol {
            return self.named_leaf(name, Form::Symbol(symbol), at);
        }
        if is_own_define {
            return Err(self.unknown_name(text, at));
        }
        // YAML's other spellings come last, so that they hide none of the model's names.
        if let Some(holds) = truth(text) {
            return self.named_leaf(name, Form::Number(holds.into()), at);
        }
        match nodes::find(text) {
            Some(kind) if kind.params.iter().all(|param| param.absent != Absent::Refused) => {
                self.builtin(name.span, kind, &vec![None; kind.params.len()], at)
            }
            _ => Err(self.unknown_name(text, at)),
        }
    }

    fn builtin_value(&self, name: &str, at: Position) -> Result<Option<Form>> {
        if name == "dt" {
            return Ok(Some(Form::Read(DT)));
        }
        if let Some(&(_, value)) = NUMBERS.iter().find(|&&(own, _)| own == name) {
            return Ok(Some(Form::Number(value)));
        }
        let Some(&(_, ambient)) = Ambient::ALL.iter().find(|&&(own, _)| own == name) else {
            return Ok(None);
        };
        match ambient {
            Ambient::Id if self.design.scope(at.scope).level.is_none() => {
                let message = "`id` is an agent's number, but this is outside any group";
                Err(Diagnostic::plain(message).hint("move it under `agents`"))
            }
            Ambient::Distance | Ambient::Away if at.query.is_none() => Err(outside_query(name)),
            _ => Ok(Some(Form::Ambient(ambient))),
        }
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
        error.hint(self.hint_for_unknown(name, at))
    }

    fn hint_for_unknown(&self, name: &str, at: Position) -> String {
        let mut groups = self.design.levels().flatten();
        if let Some(group) = groups.find(|&group| self.design.find_in(group, name).is_some()) {
            let group = self.design.group_name(group);
            return format!(
                "it belongs to the agents of `{group}`: write `{group}[0].{name}` or `mean({group}.{name})`"
            );
        }
        if self.file.captions.values().any(|caption| caption.name.as_deref() == Some(name)) {
            return "a node in XML can be read only if no other has its `name`; a subtree that is \
                    called twice has each name twice"
                .into();
        }
        if nodes::find(name).is_some() || self.defines.contains_key(name) {
            return format!(
                "`{name}` is a kind of node: use it as `{name}(...)`, or give a node a `name` to read it"
            );
        }
        let scopes = self.scopes_around(at.scope);
        let declared = scopes.flat_map(|scope| self.design.scope(scope).names.keys());
        let known = declared.chain(&self.design.symbols).map(|name| &**name);
        if let Some(near) = nearest(name, known).or_else(|| misspelt(name, builtin_names())) {
            return format!("did you mean `{near}`?");
        }
        let general = "declare it under `params`, `variables`, `commands`, `signals` or `symbols`; \
                       text goes in 'single quotes'";
        value_hint(name).unwrap_or_else(|| general.into())
    }

    pub(super) fn has_place(&self, group: Group) -> Result<Group> {
        if self.design.find_in(group, "pos").is_some() {
            return Ok(group);
        }
        let message = format!("the agents of `{}` have no `pos`", self.design.group_name(group));
        let hint = "give the group a signal, variable or param `pos`, a vector of 2 or 3";
        Err(Diagnostic::plain(message).hint(hint))
    }

    /// The group of this name, which must have a `pos`.
    pub(super) fn placed_group(&self, name: &Text) -> Result<Group> {
        self.has_place(self.group(name)?).map_err(|error| error.at(name.span))
    }

    pub(super) fn group(&self, name: &Text) -> Result<Group> {
        if let Some(&Binding::Group(group)) = self.design.scope(MODEL).names.get(name.as_str()) {
            return Ok(group);
        }
        let message = format!("there is no group of agents called `{}`", name.text);
        let groups = self.file.groups.iter().map(|group| group.name.as_str());
        Err(Diagnostic::error(name.span, message).hint(suggest(name.as_str(), groups)))
    }
}

pub(super) fn outside_query(name: &str) -> Diagnostic {
    Diagnostic::plain(format!(
        "`{name}` tells of a neighbour, but this is not the `input` or `where` of a query"
    ))
    .hint("write it as in `sum_near(away, radius=2)` or `count_near(radius=2, where=distance > 1)`")
}
