//! Nodes that stand for something else: a subtree, or a kind that the model binds.

use super::super::ast::{Ast, Key, Written};
use super::blackboard::{Board, pointer};
use super::described::{default_of, described_ports};
use super::script;
use super::{XmlTranslator, as_name, builtin, ports};
use crate::foundation::diagnostic::{Diagnostic, Result, nearest};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::xml::Element;
use crate::language::nodes::btcpp::{CHILD, CUSTOM};
use crate::language::read::application::Callee;
use rustc_hash::FxHashMap;

impl<'r> XmlTranslator<'r, '_> {
    pub(super) fn subtree(&mut self, element: &'r Element, id: &Text) -> Result<Ast> {
        let forest = self.forest;
        let is_old = self.is_version_3 && element.tag.as_str() != "SubTreePlus";
        let (name, tree) = forest.tree(id)?;
        if let Some(child) = element.children.first() {
            return Err(Diagnostic::error(child.tag.span, "a subtree's call has no children")
                .hint("its nodes stand under its own `<BehaviorTree>`"));
        }
        let is_on = |name: &str| {
            element
                .get(name)
                .and_then(|flag| script::number(flag.as_str()))
                .is_some_and(|flag| flag != 0.0)
        };
        let remaps_all =
            ["_autoremap", "__autoremap", "__shared_blackboard"].into_iter().any(is_on);
        let mut board = Board {
            prefix: format!(
                "{1}{0}{2}{0}",
                Key::SEPARATOR,
                as_name(element.get("name").map_or(name, Text::as_str)),
                self.reader.xml_nodes
            ),
            remaps_all,
            remapped: FxHashMap::default(),
        };
        let model = forest.models.get(name).filter(|_| !remaps_all);
        let described = || model.into_iter().flat_map(described_ports);
        for (port, _) in described().filter(|(name, port)| {
            default_of(port).is_none() && element.get(name.as_str()).is_none()
        }) {
            let what =
                format!("this call leaves out the port `{}`, which has no default", port.text);
            self.warn(id.span, what, "give it here, or give it a `default` in `<TreeNodesModel>`");
        }
        let defaults = described().filter_map(|(name, port)| Some((name, port.get("default")?)));
        for (port, value) in defaults.chain(
            ports(element)
                .filter(|_| !is_on("__shared_blackboard"))
                .map(|(port, value)| (port, value)),
        ) {
            let key = match pointer(port.as_str(), value).or(is_old.then(|| value.clone())) {
                Some(outer) => self.boards.resolve(&outer),
                None => {
                    let name = Text::new(&format!("{}{}", board.prefix, port.text), value.span);
                    Key { plain: name.text.clone(), name, first: Some(self.boards.literal(value)) }
                }
            };
            board.remapped.insert(port.text.clone(), key);
        }
        let root = self.tree(name, tree, board)?;
        let kind = &builtin("SubTree").expect("it is built in").0;
        self.assemble(
            element,
            kind,
            vec![root],
            vec![Some(Ast::new(id.span, Written::Text(id.clone())))],
        )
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
        model.into_iter().for_each(|model| self.check_against(element, model));
        let span = element.span;
        let children = self.children(element)?;
        let is_defined = |name: &Text| self.reader.defines.contains_key(&name.text);
        let Some(kind) =
            bound.or_else(|| Some(Text::new(&as_name(tag.as_str()), tag.span)).filter(is_defined))
        else {
            self.unbound.entry(tag.text.clone()).or_insert(tag.span);
            return Ok(Ast::new(span, Written::Broken));
        };
        let mut call = self.reader.apply(&kind).ok_or_else(|| self.reader.unknown_kind(&kind))?;
        call.name.span = tag.span;
        for (port, value) in ports(element) {
            if let Some(index) = call.position(&as_name(port.as_str())) {
                call.give(index, self.boards.port(port.as_str(), value))?;
            } else {
                let unfilled =
                    call.parameters.iter().map(|parameter| &*parameter.name).filter(|name| {
                        ports(element).all(|(port, _)| as_name(port.as_str()) != *name)
                    });
                let warning = |near| {
                    Diagnostic::warning(
                        port.span,
                        format!(
                            "`{}` has no argument `{}`, so this port is ignored",
                            kind.text, port.text
                        ),
                    )
                    .hint(format!("did you mean `{near}`?"))
                };
                self.boards.doubts.extend(nearest(port.as_str(), unfilled).map(warning));
            }
        }
        let count = children.len();
        for (at, child) in children.into_iter().enumerate() {
            let numbered = format!("child{}", at + 1);
            let index = ["child", "do"]
                .into_iter()
                .filter(|_| count == 1)
                .chain([numbered.as_str()])
                .find_map(|name| call.position(name))
                .ok_or_else(|| {
                    let argument = if count == 1 { "child" } else { &numbered };
                    Diagnostic::error(
                        child.span,
                        format!("`{}` has no argument for this child", kind.text),
                    )
                    .hint(format!("add `{argument}` to its `args`"))
                })?;
            call.give(index, Ast::new(child.span, Written::Builtin(&CHILD, vec![Some(child)])))?;
        }
        for (name, port) in model.into_iter().flat_map(described_ports) {
            let left_out =
                call.position(&as_name(name.as_str())).filter(|&at| call.arguments[at].is_none());
            let (Some(index), Some(default)) = (left_out, default_of(port)) else { continue };
            let is_output = port.tag.as_str() == "output_port";
            let value = self.boards.port(name.as_str(), default);
            match (&value.form, call.callee) {
                (Written::Key(_), _) | (_, Callee::Builtin(_)) => call.give(index, value)?,
                _ if is_output => {}
                _ => call.give(index, Ast::new(span, Written::Private(Some(value.into()))))?,
            }
        }
        let mut bound = call.finish(span, None)?;
        if let Written::Defined(_, arguments) = &mut bound.form {
            for argument in arguments {
                argument.get_or_insert(Ast::new(span, Written::Private(None)));
            }
        }
        self.assemble(
            element,
            &CUSTOM,
            vec![bound],
            vec![Some(Ast::new(span, Written::Number(f64::from(count > 0))))],
        )
    }
}
