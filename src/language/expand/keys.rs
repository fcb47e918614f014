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
const BUILT_IN: [&str; 4] = ["t", "dt", "row", "pi"];

impl Expander<'_> {
    /// A key such as `arm/speed` may be declared as it is, or as `arm_speed`.
    fn spelling(&self, key: &Key, scope: ScopeId) -> Arc<str> {
        let is_declared = |name: &str| matches!(self.lookup(name, scope), Some((_, Binding::Unit(unit))) if !self.design.is_undeclared(unit));
        let plainer =
            Some(as_name(&key.plain)).filter(|name| !is_declared(&key.plain) && is_declared(name));
        plainer.map_or(key.plain.clone(), Into::into)
    }

    pub(super) fn knows_key(&self, key: &Key, scope: ScopeId) -> bool {
        self.is_declared(key, scope) || self.design.find(scope, key.name.as_str()).is_some()
    }

    /// Whether the key means a name of the model's. A subtree sees no variables, and keeps what it assigns to.
    fn is_declared(&self, key: &Key, scope: ScopeId) -> bool {
        let is_local = key.plain != key.name.text;
        let is_assigned = self.file.assigned_keys.contains(&key.name.text);
        let is_id = &*key.plain == "id" && self.design.scope(scope).level.is_some();
        match self.lookup(&self.spelling(key, scope), scope) {
            _ if is_local && (is_assigned || key.first.is_some()) => false,
            Some((_, Binding::Unit(unit))) if !self.design.is_undeclared(unit) => {
                !is_local
                    || !matches!(self.design.unit(unit).purpose, Purpose::Variable | Purpose::Named)
            }
            _ => {
                !is_assigned
                    && (is_id
                        || BUILT_IN.contains(&&*key.plain)
                        || self.file.symbols.iter().any(|symbol| symbol.text == key.plain))
            }
        }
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
        let is_own = |(_, binding)| !matches!(binding, Binding::Unit(unit) if self.design.unit(unit).scope != scope && self.design.unit(unit).purpose == Purpose::Named);
        self.lookup(name, scope).is_some_and(is_own) || others.any(|other| other == name)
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
        for (_, hazard) in self.file.hazards.iter().filter(|hazard| hazard.0 == key.name.text) {
            self.report.add(hazard.clone());
        }
        Some(unit)
    }

    pub(super) fn key(&mut self, key: &Key, at: Position) -> Result<NodeId> {
        match self
            .design
            .find(at.scope, key.name.as_str())
            .filter(|_| !self.is_declared(key, at.scope))
        {
            Some(unit) => Ok(self.leaf(key.name.span, at, Form::Read(unit))),
            None => {
                self.name(&Text { text: self.spelling(key, at.scope), span: key.name.span }, at)
            }
        }
    }

    /// Text that is known only while running is a symbol that says so. It may only be passed along.
    pub(super) fn joined(&mut self, span: Span, parts: &[Ast], at: Position) -> NodeId {
        let text: Option<String> =
            parts.iter().map(|part| self.text_at_load(part, at.scope)).collect();
        let symbol =
            self.design.symbols.insert_full(text.as_deref().unwrap_or("(joined text)").into()).0;
        let node = self.leaf(span, at, Form::Symbol(symbol));
        let key = |part: &Ast| {
            if let Written::Key(key) = &part.form {
                self.design.find(at.scope, key.name.as_str())
            } else {
                None
            }
        };
        self.joins.push((node, text.map(|_| parts.iter().filter_map(key).collect())));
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
            unit(node).into_iter().for_each(|unit| reads.entry(unit).or_default().push(node));
        }
        let written = design.written_by(nodes());
        for (join, _) in self
            .joins
            .iter()
            .filter(|join| join.1.iter().flatten().any(|key| written.contains(key)))
        {
            let message =
                "joining text while running cannot be simulated, and a node writes a part of this";
            self.report.add(
                Diagnostic::error(design.node(*join).span, message)
                    .hint("join a key that keeps its value"),
            );
        }
        let unknown = self.joins.iter().filter(|join| join.1.is_none());
        let mut waiting: Vec<_> = unknown.map(|&(join, _)| (join, join)).collect();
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
                let is_fixed = !self.file.assigned_keys.contains(&key.name.text);
                self.text_at_load(first, scope).filter(|_| is_fixed)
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
                    bodies.flat_map(|body| &body.params).find(|param| param.0.span == place)?;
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
