//! Resolves what follows a dot: another agent's value, an inner name, a status or an element.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::names::outside_query;
use super::{Expander, Position};
use crate::foundation::diagnostic::{Diagnostic, Result, suggest};
use crate::foundation::syntax::document::Text;
use crate::ir::Group;
use crate::language::design::{
    Ambient, Binding, Form, Members, Purpose, Scope, ScopeId, Status, Whose,
};
use crate::language::nodes::NodeId;
use crate::language::read::ast::{Ast, Written};

/// The names of a vector's first elements.
pub const ELEMENTS: [&str; 3] = ["x", "y", "z"];

impl Expander<'_> {
    pub(super) fn member(&mut self, ast: &Ast, at: Position) -> Result<NodeId> {
        let mut base = ast;
        let mut names = Vec::new();
        let first = self.design.nodes.len();
        while let Written::Member(inner, name) = &base.form {
            names.insert(0, name);
            base = inner;
        }
        let (whose, groups) = match &base.form {
            Written::Name(name)
                if name.as_str() == "other"
                    && self.lookup("other", at.scope).is_none()
                    && self.loop_variable("other", at).is_none() =>
            {
                let query = at.query.ok_or_else(|| outside_query("other"))?;
                (Whose::Other, self.queries[query].clone())
            }
            _ if let Some(group) = self.group_named(base, at) => (Whose::Only, [group].into()),
            Written::Index(inner, index) if let Some(group) = self.group_named(inner, at) => {
                (Whose::At(self.data(index, at.below(1), Some("[]"))), [group].into())
            }
            _ => {
                let base = self.data(base, at.below(0), Some("."));
                return Ok(self.dotted(base, &names, at));
            }
        };
        let members = match (whose, &names[..]) {
            (Whose::Other, [define, inner]) if self.is_own_define(define, &groups, at) => {
                self.in_same_define(&groups, inner, at)?
            }
            _ => self.members(&groups, &names, at)?,
        };
        let node = self.push(ast.span, first, at, Form::Remote(whose, members));
        if let (Whose::Only, Some(reduction)) = (whose, at.reduction) {
            self.reductions[reduction].push(node);
        }
        Ok(node)
    }

    /// Whether `other.NAME` means the define that it stands in. A user's define yields to a group's own name.
    fn is_own_define(&self, name: &Text, groups: &[Group], at: Position) -> bool {
        let is_taken = |&group: &Group| self.design.find_in(group, name.as_str()).is_some();
        let used = self.design.scope(at.scope).used.as_ref();
        used.is_some_and(|used| {
            used.define.text == name.text && (used.is_prelude || !groups.iter().any(is_taken))
        })
    }

    fn in_same_define(&mut self, groups: &[Group], name: &Text, at: Position) -> Result<Members> {
        let found = self.design.find(at.scope, name.as_str());
        if found.is_none_or(|unit| self.design.unit(unit).scope != at.scope) {
            let message = format!("this define has no `{}`", name.text);
            return Err(Diagnostic::error(name.span, message));
        }
        let member = |&group: &Group| {
            let node = self.leaf(name.span, at, Form::Number(0.0));
            self.unresolved_peers.push((node, group, name.clone()));
            (group, node)
        };
        Ok(groups.iter().map(member).collect())
    }

    /// Queries over all groups share their members, or each group would need a node for every other.
    fn members(&mut self, groups: &Arc<[Group]>, names: &[&Text], at: Position) -> Result<Members> {
        // A constant must check what it reads.
        let root = self.design.unit(self.root).purpose;
        let mut is_shared = !matches!(root, Purpose::Param | Purpose::Setting(_))
            && groups.len() > 1
            && self.placed_groups.as_ref().is_some_and(|all| Arc::ptr_eq(all, groups));
        let key: Vec<_> = names.iter().map(|name| name.text.clone()).collect();
        if is_shared && let Some(members) = self.placed_members.get(&key) {
            return Ok(members.clone());
        }
        let mut members = Vec::new();
        for &group in groups.iter() {
            let form = self.of_agent(group, names[0], groups.len() > 1)?;
            self.check_constant(names[0].as_str(), &form)?;
            // A drawing links a named node to each node that reads it.
            is_shared &=
                !matches!(form, Form::Read(unit) if self.design.unit(unit).purpose.is_named());
            let read = self.leaf(names[0].span, at, form);
            members.push((group, self.dotted(read, &names[1..], at)));
        }
        let members = Members::from(members);
        if is_shared {
            self.placed_members.insert(key, members.clone());
        }
        Ok(members)
    }

    fn group_named(&self, ast: &Ast, at: Position) -> Option<Group> {
        match &ast.form {
            Written::Name(name) if self.loop_variable(name.as_str(), at).is_some() => None,
            Written::Name(name)
                if let Some((_, Binding::Group(group))) = self.lookup(name.as_str(), at.scope) =>
            {
                Some(group)
            }
            _ => None,
        }
    }

    fn of_agent(&self, group: Group, name: &Text, is_one_of_many: bool) -> Result<Form> {
        let scope = self.design.owner(Some(group)).scope;
        match self.design.find(scope, name.as_str()) {
            Some(unit) => Ok(Form::Read(unit)),
            None if name.as_str() == "id" => Ok(Form::Ambient(Ambient::Id)),
            None if name.as_str() == "active" => Ok(Form::Ambient(Ambient::Active)),
            None => {
                let known = self
                    .design
                    .scope(scope)
                    .names
                    .keys()
                    .map(|name| &**name)
                    .chain(["id", "active"]);
                let narrow =
                    if is_one_of_many { "; or leave this group out with `among`" } else { "" };
                let message = format!(
                    "the agents of `{}` have no `{}`",
                    self.design.group_name(group),
                    name.text
                );
                Err(Diagnostic::error(name.span, message)
                    .hint(suggest(name.as_str(), known) + narrow))
            }
        }
    }

    /// A node for each name after a dot. What those mean is resolved later.
    fn dotted(&mut self, mut base: NodeId, names: &[&Text], at: Position) -> NodeId {
        for &name in names {
            let span = self.design.node(base).span.to(name.span);
            let first = self.design.node(base).first;
            base = self.push(span, first.0 as usize, at, Form::Member(base, name.clone()));
            self.unresolved_members.push(base);
        }
        base
    }

    /// Runs once all units are expanded, since an inner name may be read before its define is used.
    pub(super) fn resolve_members(&mut self) {
        let mut first_uses = FxHashMap::default();
        for (scope, id) in self.design.scopes.iter().zip(0..) {
            if let Some(used) = &scope.used {
                first_uses.entry((scope.level, used.define.span)).or_insert(ScopeId(id));
            }
        }
        for (id, group, name) in std::mem::take(&mut self.unresolved_peers) {
            let own = self.design.node(id).scope;
            let Scope { level, used: Some(used), .. } = self.design.scope(own) else { continue };
            let peer = if *level == Some(group) {
                Some(own)
            } else {
                first_uses.get(&(Some(group), used.define.span)).copied()
            };
            if let Some(unit) = peer.and_then(|peer| self.design.find(peer, name.as_str())) {
                self.design.nodes[id.0 as usize].form = Form::Read(unit);
            }
        }
        for id in std::mem::take(&mut self.unresolved_members) {
            let Form::Member(base, name) = &self.design.node(id).form else { continue };
            let form = self.resolve_member(*base, name).unwrap_or_else(|error| {
                self.error(self.design.node(id).scope, error);
                Form::Broken
            });
            self.design.nodes[id.0 as usize].form = form;
        }
    }

    /// An FMU's output, a name inside a define, a node's status, or an element: the first that fits.
    fn resolve_member(&self, base: NodeId, name: &Text) -> Result<Form> {
        let design = &self.design;
        let unit = match design.node(base).form {
            Form::Broken => return Ok(Form::Broken),
            Form::Read(unit) => Some(design.unit(unit)),
            _ => None,
        };
        let layers = unit.map_or(Vec::new(), |unit| design.layers(unit));

        if let Some(fmu) = layers.iter().find_map(|&node| design.fmu(node)) {
            if let Some(elements) = fmu.member(name.as_str()) {
                return Ok(Form::Part(base, elements));
            }
            let outputs: Vec<_> = fmu.members().map(|(output, _)| output).collect();
            let hint = suggest(name.as_str(), outputs.iter().map(|output| output.as_str()));
            let message = format!("this FMU has no output `{}`", name.text);
            return Err(Diagnostic::error(name.span, message).hint(hint));
        }

        let mut known: Vec<&str> = Vec::new();
        for &layer in &layers {
            let Form::Instance(scope, _) = design.node(layer).form else { continue };
            if let Some(inner) = design.find(scope, name.as_str()) {
                return Ok(Form::Read(inner));
            }
            known.extend(design.scope(scope).names.keys().map(|name| &**name));
        }

        for (own, status) in Status::ALL {
            let Some(holder) = unit.and_then(|unit| design.holder_of(unit, status)) else {
                continue;
            };
            if own == name.as_str() {
                return Ok(Form::Status(holder, status));
            }
            known.push(own);
        }

        if let Some(index) = ELEMENTS.iter().position(|&own| own == name.as_str()) {
            return Ok(Form::Element(base, index));
        }
        known.extend(ELEMENTS);

        if layers.iter().any(|&node| matches!(design.node(node).form, Form::Broken)) {
            return Ok(Form::Broken);
        }
        let owner = unit.map_or("this value".to_owned(), |unit| format!("`{}`", unit.name.text));
        let message = format!("{owner} has no `{}`", name.text);
        Err(Diagnostic::error(name.span, message).hint(suggest(name.as_str(), known)))
    }
}
