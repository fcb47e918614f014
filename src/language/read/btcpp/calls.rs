//! Nodes that stand for something else: a subtree, or a kind that the model binds.

use super::super::ast::{Ast, Key, Written};
use super::blackboard::{Board, pointer};
use super::described::{default_of, described_ports};
use super::script;
use super::{XmlTranslator, as_name, builtin, ports};
use crate::foundation::diagnostic::{Diagnostic, Result, Span, nearest};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::xml::Element;
use crate::language::nodes::btcpp::{CHILD, CUSTOM};
use crate::language::read::application::{Application, Callee};

/// Whether an attribute is there, and true.
fn is_on(element: &Element, name: &str) -> bool {
    let Some(flag) = element.get(name) else { return false };
    script::number(flag.as_str()).is_some_and(|flag| flag != 0.0)
}

/// Whether a call lets its subtree see the caller's keys.
pub fn remaps_all(call: &Element) -> bool {
    ["__shared_blackboard", "_autoremap", "__autoremap"].iter().any(|flag| is_on(call, flag))
}

/// The `SubTree` of version 3 takes a key without braces, and no literal.
pub fn takes_literals(call: &Element, is_version_3: bool) -> bool {
    !is_version_3 || call.tag.as_str() == "SubTreePlus"
}

/// Gives each child to the argument `child1`, `child2` and so on, or an only one to `child` or `do`.
fn give_children(call: &mut Application, children: Vec<Ast>) -> Result<()> {
    let is_only = children.len() == 1;
    for (at, child) in children.into_iter().enumerate() {
        let numbered = format!("child{}", at + 1);
        let names = if is_only { vec!["child", "do", &numbered] } else { vec![&*numbered] };
        let Some(index) = names.iter().find_map(|name| call.position(name)) else {
            let message = format!("`{}` has no argument for this child", call.name.text);
            let hint = format!("add `{}` to its `args`", names[0]);
            return Err(Diagnostic::error(child.span, message).hint(hint));
        };
        call.give(index, Ast::new(child.span, Written::Builtin(&CHILD, vec![Some(child)])))?;
    }
    Ok(())
}

impl<'r> XmlTranslator<'r, '_> {
    pub(super) fn subtree(&mut self, element: &'r Element, id: &Text) -> Result<Ast> {
        let (name, tree) = self.forest.tree(id)?;
        if let Some(child) = element.children.first() {
            return Err(Diagnostic::error(child.tag.span, "a subtree's call has no children")
                .hint("its nodes stand under its own `<BehaviorTree>`"));
        }
        let board = self.board(element, id);
        let root = self.tree(name, tree, board)?;
        let kind = &builtin("SubTree").expect("it is built in").kind;
        self.assemble(element, kind, vec![root], vec![Some(Ast::text(id))])
    }

    /// The blackboard of the subtree that `element` calls.
    fn board(&mut self, element: &Element, id: &Text) -> Board {
        let is_shared = is_on(element, "__shared_blackboard");
        let remaps_all = remaps_all(element);
        let name = as_name(element.get("name").unwrap_or(id).as_str());
        let prefix = format!("{name}{0}{1}{0}", Key::SEPARATOR, self.reader.xml_nodes);
        let mut board = Board { prefix, remaps_all, ..Board::default() };

        // The defaults come first, so that the call's own ports replace them.
        let mut given = Vec::new();
        if !remaps_all && let Some(model) = self.forest.models.get(id.as_str()) {
            for (name, port) in described_ports(model) {
                if default_of(port).is_none() && element.get(name.as_str()).is_none() {
                    let what = format!(
                        "this call leaves out the port `{}`, which has no default",
                        name.text
                    );
                    let hint = "give it here, or give it a `default` in `<TreeNodesModel>`";
                    self.warn(id.span, what, hint);
                }
                if let Some(default) = port.get("default") {
                    given.push((name, default));
                }
            }
        }
        if !is_shared {
            given.extend(ports(element).map(|(port, value)| (port, value)));
        }

        for (port, value) in given {
            let key = match pointer(port.as_str(), value) {
                Some(outer) => self.boards.resolve(&outer),
                None if takes_literals(element, self.is_version_3) => {
                    let name = Text::new(&format!("{}{}", board.prefix, port.text), value.span);
                    Key { plain: name.text.clone(), name, first: Some(self.boards.literal(value)) }
                }
                None => self.boards.resolve(value),
            };
            board.remapped.insert(port.text.clone(), key);
        }
        board
    }

    /// `tag` is the node's type, or the ID of a subtree that the model stands in for.
    pub(super) fn custom(
        &mut self,
        element: &'r Element,
        tag: &Text,
        bound: Option<Text>,
    ) -> Result<Ast> {
        let model =
            self.forest.models.get(&tag.text).filter(|model| model.tag.as_str() != "SubTree");
        if let Some(model) = model {
            self.check_against(element, model);
        }
        let span = element.span;
        let children = self.children(element)?;
        let has_children = Ast::number(span, f64::from(!children.is_empty()));
        let kind = match bound {
            Some(kind) => kind,
            None if self.has_define(tag) => Text::new(&as_name(tag.as_str()), tag.span),
            None => {
                self.unbound.entry(tag.text.clone()).or_insert(tag.span);
                return Ok(Ast::new(span, Written::Broken));
            }
        };
        let mut call = self.reader.apply(&kind).ok_or_else(|| self.reader.unknown_kind(&kind))?;
        call.name.span = tag.span;
        self.give_ports(&mut call, element)?;
        give_children(&mut call, children)?;
        if let Some(model) = model {
            self.give_defaults(&mut call, model, span)?;
        }
        let mut bound = call.finish(span, None)?;
        if let Written::Defined(_, arguments) = &mut bound.form {
            for argument in arguments {
                argument.get_or_insert(Ast::new(span, Written::Private(None)));
            }
        }
        self.assemble(element, &CUSTOM, vec![bound], vec![Some(has_children)])
    }

    /// A mock need not take every port, so only a near miss earns a warning.
    fn give_ports(&mut self, call: &mut Application, element: &Element) -> Result<()> {
        let is_unfilled =
            |name: &&str| ports(element).all(|(port, _)| as_name(port.as_str()) != *name);
        for (port, value) in ports(element) {
            if let Some(index) = call.position(&as_name(port.as_str())) {
                call.give(index, self.boards.port(port.as_str(), value))?;
            } else if let Some(near) =
                nearest(port.as_str(), call.parameter_names().filter(is_unfilled))
            {
                let kind = &call.name.text;
                let message =
                    format!("`{kind}` has no argument `{}`, so this port is ignored", port.text);
                let hint = format!("did you mean `{near}`?");
                self.boards.warnings.push(Diagnostic::warning(port.span, message).hint(hint));
            }
        }
        Ok(())
    }

    /// Gives the ports that are left out their defaults from `<TreeNodesModel>`.
    fn give_defaults(&mut self, call: &mut Application, model: &Element, span: Span) -> Result<()> {
        for (name, port) in described_ports(model) {
            let Some(index) = call.position(&as_name(name.as_str())) else { continue };
            let Some(default) = default_of(port) else { continue };
            if call.arguments[index].is_some() {
                continue;
            }
            let value = self.boards.port(name.as_str(), default);
            if matches!(value.form, Written::Key(_)) || matches!(call.callee, Callee::Builtin(_)) {
                call.give(index, value)?;
            } else if port.tag.as_str() != "output_port" {
                call.give(index, Ast::new(span, Written::Private(Some(value.into()))))?;
            }
        }
        Ok(())
    }
}
