//! The keys of a BehaviorTree.CPP blackboard. One that the model does not declare becomes a variable
//! of the model, group or define in which the `xml` node stands.

use std::sync::Arc;

use super::names::builtin_names;
use super::{Expander, Position};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};
use crate::foundation::syntax::document::Text;
use crate::language::design::{Binding, Form, Purpose, ScopeId, UnitId};
use crate::language::nodes::NodeId;
use crate::language::read::ast::{Ast, Key, Written};
use crate::language::read::btcpp::as_name;
use rustc_hash::{FxHashMap, FxHashSet};

/// Other built-in names, such as `distance`, are too likely to be meant as keys.
pub const BUILT_IN_KEYS: [&str; 4] = ["t", "dt", "row", "pi"];

/// A place where a script joins text.
pub(super) struct Join {
    node: NodeId,
    /// The keys whose texts it has taken at load. `None` if the text is known only while running.
    keys: Option<Vec<UnitId>>,
}

impl Expander<'_> {
    /// The unit of this name that the model itself declares.
    fn declared_unit(&self, name: &str, scope: ScopeId) -> Option<UnitId> {
        match self.lookup(name, scope) {
            Some((_, Binding::Unit(unit))) if !self.design.is_undeclared(unit) => Some(unit),
            _ => None,
        }
    }

    /// A key such as `arm/speed` may be declared as it is, or as `arm_speed`.
    fn spelling(&self, key: &Key, scope: ScopeId) -> Arc<str> {
        let is_declared = |name: &str| self.declared_unit(name, scope).is_some();
        let plainer = as_name(&key.plain);
        if !is_declared(&key.plain) && is_declared(&plainer) {
            plainer.into()
        } else {
            key.plain.clone()
        }
    }

    pub(super) fn knows_key(&self, key: &Key, scope: ScopeId) -> bool {
        self.is_declared(key, scope) || self.design.find(scope, key.name.as_str()).is_some()
    }

    /// Whether the key means a name of the model's. A subtree sees no variables, and keeps what it assigns to.
    fn is_declared(&self, key: &Key, scope: ScopeId) -> bool {
        let is_local = key.plain != key.name.text;
        let is_assigned = self.file.assigned_keys.contains(&key.name.text);
        if is_local && (is_assigned || key.first.is_some()) {
            return false;
        }
        if let Some(unit) = self.declared_unit(&self.spelling(key, scope), scope) {
            let is_variable =
                matches!(self.design.unit(unit).purpose, Purpose::Variable | Purpose::Named);
            return !(is_local && is_variable);
        }
        let is_id = &*key.plain == "id" && self.design.scope(scope).level.is_some();
        let is_symbol = self.file.symbols.iter().any(|symbol| symbol.text == key.plain);
        !is_assigned && (is_id || is_symbol || BUILT_IN_KEYS.contains(&&*key.plain))
    }

    /// Declares the keys below a node, and the names that XML gives. Neither takes a name of the model's.
    /// Returns the new variables.
    pub(super) fn declare_from_xml(&mut self, ast: &Ast, scope: ScopeId) -> Vec<UnitId> {
        let mut variables = Vec::new();
        ast.visit(&mut |inner| match &inner.form {
            Written::Key(key) => variables.extend(self.declare_key(key, scope)),
            Written::Named(name, node)
                if node.is_of_library() && !self.is_taken(name.as_str(), scope) =>
            {
                self.declare(scope, name, Purpose::Named);
            }
            _ => {}
        });
        variables
    }

    fn is_taken(&self, name: &str, scope: ScopeId) -> bool {
        let groups = self.file.groups.iter().map(|group| &group.name);
        let mut others =
            self.file.symbols.iter().chain(groups).map(Text::as_str).chain(builtin_names());
        let is_bound = match self.lookup(name, scope) {
            // The name of a node in an outer scope may be hidden.
            Some((_, Binding::Unit(unit))) => {
                let unit = self.design.unit(unit);
                unit.scope == scope || unit.purpose != Purpose::Named
            }
            found => found.is_some(),
        };
        is_bound || others.any(|other| other == name)
    }

    fn declare_key(&mut self, key: &Key, scope: ScopeId) -> Option<UnitId> {
        if self.knows_key(key, scope) {
            return None;
        }
        let unit = self.declare(scope, &key.name, Purpose::Variable);
        let at = self.place_of(unit);
        let node = match &key.first {
            Some(first) => self.node(first, at),
            None => self.leaf(key.name.span, at, Form::Unset),
        };
        self.design.units[unit.0 as usize].node = Some(node);
        for (name, hazard) in &self.file.hazards {
            if *name == key.name.text {
                self.report.add(hazard.clone());
            }
        }
        Some(unit)
    }

    pub(super) fn key(&mut self, key: &Key, at: Position) -> Result<NodeId> {
        let span = key.name.span;
        if !self.is_declared(key, at.scope)
            && let Some(unit) = self.design.find(at.scope, key.name.as_str())
        {
            return Ok(self.leaf(span, at, Form::Read(unit)));
        }
        self.name(&Text { text: self.spelling(key, at.scope), span }, at)
    }

    /// Text that is known only while running is a symbol that says so. It may only be passed along.
    pub(super) fn joined(&mut self, span: Span, parts: &[Ast], at: Position) -> NodeId {
        let text: Option<String> =
            parts.iter().map(|part| self.text_at_load(part, at.scope)).collect();
        let shown = text.as_deref().unwrap_or("(joined text)");
        let (symbol, _) = self.design.symbols.insert_full(shown.into());
        let node = self.leaf(span, at, Form::Symbol(symbol));
        let key = |part: &Ast| {
            if let Written::Key(key) = &part.form {
                self.design.find(at.scope, key.name.as_str())
            } else {
                None
            }
        };
        let keys = parts.iter().filter_map(key).collect();
        self.joins.push(Join { node, keys: text.and(Some(keys)) });
        node
    }

    /// Follows such text through the keys that it is copied to.
    pub(super) fn refuse_reads_of_unknown_text(&mut self) {
        let design = &self.design;
        if self.joins.is_empty() {
            return;
        }
        let nodes = || (0..design.nodes.len() as u32).map(NodeId);
        let unit = |node: NodeId| {
            if let Form::Read(unit) = design.node(node).form { Some(unit) } else { None }
        };
        let pairs = nodes().flat_map(|node| design.pairs(node));
        let copies: FxHashMap<_, _> =
            pairs.filter_map(|&(target, value)| Some((value, unit(target)?))).collect();
        let harmless: FxHashSet<_> = nodes()
            .flat_map(|node| design.targets(node))
            .chain(design.aliases.iter().copied())
            .collect();
        let mut reads = FxHashMap::<_, Vec<_>>::default();
        for node in nodes().filter(|node| !harmless.contains(node)) {
            if let Some(unit) = unit(node) {
                reads.entry(unit).or_default().push(node);
            }
        }
        let written = design.written_by(nodes());
        for join in &self.joins {
            if !join.keys.iter().flatten().any(|key| written.contains(key)) {
                continue;
            }
            let message =
                "joining text while running cannot be simulated, and a node writes a part of this";
            self.report.add(
                Diagnostic::error(design.node(join.node).span, message)
                    .hint("join a key that keeps its value"),
            );
        }
        let unknown = self.joins.iter().filter(|join| join.keys.is_none());
        let mut waiting: Vec<_> = unknown.map(|join| (join.node, join.node)).collect();
        while let Some((node, join)) = waiting.pop() {
            if let Some(key) = copies.get(&node) {
                waiting.extend(reads.remove(key).into_iter().flatten().map(|read| (read, join)));
                continue;
            }
            let error = Diagnostic::error(design.node(join).span, "joining text while running cannot be simulated")
                .note(design.node(node).span, "the text is needed here")
                .hint("such text can only be passed along; to read it, join only literals, whole numbers and params");
            self.report.add(error);
        }
    }

    fn text_at_load(&mut self, part: &Ast, scope: ScopeId) -> Option<String> {
        match &part.form {
            Written::Symbol(text) => Some(text.as_str().to_owned()),
            Written::Number(number) if number.fract() == 0.0 => Some(format!("{number}")),
            Written::Name(name) if self.file.symbols.iter().any(|own| own.text == name.text) => {
                Some(name.as_str().to_owned())
            }
            Written::Key(key) if let Some(first) = &key.first => {
                let text = self.text_at_load(first, scope);
                if self.file.assigned_keys.contains(&key.name.text) { None } else { text }
            }
            Written::Key(key) if self.is_declared(key, scope) => {
                let (_, Binding::Unit(unit)) = self.lookup(&self.spelling(key, scope), scope)?
                else {
                    return None;
                };
                let bodies =
                    self.file.groups.iter().map(|group| &group.body).chain([&self.file.body]);
                let place = self.design.unit(unit).name.span;
                let (_, value) =
                    bodies.flat_map(|body| &body.params).find(|(name, _)| name.span == place)?;
                self.design.counting_params.push(unit);
                self.text_at_load(value, scope)
            }
            _ => None,
        }
    }

    /// Whether a name in YAML means a built-in one, though some XML has a key that is called so.
    pub(super) fn is_hidden_key(&self, unit: UnitId, name: &str, at: Position) -> bool {
        let is_meant = match name {
            "distance" | "away" => at.query.is_some(),
            "id" => self.design.scope(at.scope).level.is_some(),
            "item" => false,
            _ => builtin_names().any(|builtin| builtin == name),
        };
        is_meant && self.design.is_undeclared(unit)
    }
}
