//! Reads a BehaviorTree.CPP tree as nodes of the model, with its subtrees written out.

mod blackboard;
mod builtins;
mod calls;
pub mod described;
pub mod forest;
mod library;
mod names;
mod script;
mod texts;

use crate::language::nodes::{Meaning, Property};
use std::sync::Arc;

use blackboard::{Blackboards, Board};
use forest::{Forest, XmlTree, type_of};
use indexmap::IndexMap;
pub use names::as_name;
use names::{caption, keep_names};
use rustc_hash::FxHashMap;

use super::ast::{Ast, Written};
use super::node::Reader;
use crate::foundation::diagnostic::{Diagnostic, Result, Span, nearest, suggest};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::xml::Element;
use crate::foundation::syntax::{DEEPEST, MOST_OPERATIONS};
use crate::language::nodes::btcpp::{self, Builtin, PRE_AND_POST};

/// Version 3's names of nodes and of ports, with today's.
const RENAMED: [(&str, &str); 10] = [
    ("SequenceStar", "SequenceWithMemory"),
    ("RetryUntilSuccesful", "RetryUntilSuccessful"),
    ("SubTreePlus", "SubTree"),
    ("BlackboardCheckInt", "BlackboardCheck"),
    ("BlackboardCheckDouble", "BlackboardCheck"),
    ("BlackboardCheckString", "BlackboardCheck"),
    ("BlackboardCheckBool", "BlackboardCheck"),
    ("success_threshold", "success_count"),
    ("threshold", "success_count"),
    ("failure_threshold", "failure_count"),
];
/// A node of the library lowers to about 50 operations.
const MOST_NODES: usize = MOST_OPERATIONS / 50;

fn renamed(name: &str) -> &str {
    RENAMED.iter().find(|entry| entry.0 == name).map_or(name, |entry| entry.1)
}

pub fn builtin(tag: &str) -> Option<&'static Builtin> {
    btcpp::builtins().find(|builtin| builtin.0.name == renamed(tag))
}

/// The ID of the tree that a `<SubTree>` calls.
pub fn called_tree(element: &Element) -> Option<&Text> {
    let is_call =
        builtin(element.tag.as_str()).is_some_and(|own| own.0.has(Property::IncludesTree));
    element.get("ID").filter(|_| is_call)
}

/// The attributes that are ports.
pub fn ports(element: &Element) -> impl Iterator<Item = &(Text, Text)> {
    let is_port = |name: &str| !matches!(name, "name" | "ID") && !name.starts_with('_');
    element.attributes.iter().filter(move |attribute| is_port(attribute.0.as_str()))
}

struct XmlTranslator<'r, 'a> {
    reader: &'r mut Reader<'a>,
    forest: &'r Forest,
    bindings: FxHashMap<Arc<str>, Text>,
    wraps: Option<Ast>,
    boards: Blackboards,
    open_trees: Vec<&'r str>,
    is_version_3: bool,
    unbound: IndexMap<Arc<str>, Span>,
    names: FxHashMap<Arc<str>, usize>,
    depth: usize,
}

impl Reader<'_> {
    /// Gives an `xml` node its tree, as its last argument.
    pub(super) fn with_xml_tree(&mut self, mut node: Ast) -> Result<Ast> {
        let arguments = match &mut node.form {
            Written::Builtin(kind, arguments) if kind.has(Property::ReadsXml) => arguments,
            _ => return Ok(node),
        };
        let text =
            |ast: &Ast| if let Written::Text(text) = &ast.form { Some(text.clone()) } else { None };
        let [Some(file), main] = [0, 1].map(|at| arguments[at].as_ref().and_then(text)) else {
            return Ok(node);
        };
        let bindings = match arguments[2].take().map(|ast| ast.form) {
            Some(Written::Pairs(pairs)) => pairs
                .iter()
                .filter_map(|(name, kind)| Some((text(name)?.text, text(kind)?)))
                .collect(),
            _ => FxHashMap::default(),
        };
        let mut folders = Vec::new();
        arguments[5]
            .take()
            .iter()
            .for_each(|list| list.visit(&mut |ast| folders.extend(text(ast))));
        let path = self.sources.locate(file.span, file.as_str());
        let mut forest = Forest::load(&path, Some(file.span), self.sources)?;
        let folders: Vec<_> = folders
            .iter()
            .map(|folder| (self.sources.locate(folder.span, folder.as_str()), Some(folder.span)))
            .collect();
        forest.borrow_from(&folders, main.as_ref(), self.sources)?;
        let (id, tree) = forest.main(main.as_ref()).map_err(|error| error.at(file.span))?;
        let mut translator = XmlTranslator {
            reader: self,
            forest: &forest,
            bindings,
            wraps: arguments[3].take(),
            boards: Blackboards::default(),
            open_trees: Vec::new(),
            is_version_3: false,
            unbound: IndexMap::new(),
            names: FxHashMap::default(),

            depth: 0,
        };
        let mut root = translator.tree(id, tree, Board::default())?;
        translator.finish(&mut root, file.span)?;
        arguments[4] = Some(root);
        Ok(node)
    }
}

impl<'r> XmlTranslator<'r, '_> {
    fn warn(&mut self, span: Span, what: String, hint: &str) {
        self.reader.report.add(
            Diagnostic::warning(span, format!("BehaviorTree.CPP 4 would refuse this: {what}"))
                .hint(hint),
        );
    }

    fn finish(mut self, root: &mut Ast, file: Span) -> Result<()> {
        if !self.unbound.is_empty() {
            let all: Vec<_> = self.unbound.keys().map(|tag| format!("`{tag}`")).collect();
            let (first, span) = self.unbound.first().map_or(("", file), |(tag, &span)| (tag, span));
            let known = btcpp::builtins()
                .map(|builtin| builtin.0.name)
                .chain(self.reader.defines.keys().map(|name| &**name));
            let near = nearest(first, known)
                .map_or(String::new(), |near| format!("did you mean `{near}`? Otherwise "));
            let hint = format!(
                "{near}add a `define` of each name, or `bind: {{{first}: kind}}`; `blocktree convert FILE.xml` writes a mock for each"
            );
            let error = Diagnostic::error(span, format!("nothing is bound to {}", all.join(", ")))
                .note(file, "the tree is read here");
            return Err(self
                .unbound
                .values()
                .skip(1)
                .take(8)
                .fold(error, |error, &span| error.note(span, "nor to this"))
                .hint(hint));
        }
        let is_readable = |name: &Text| {
            self.names.get(&name.text) == Some(&1) && !self.boards.used.contains(&name.text)
        };
        keep_names(root, &is_readable);
        texts::settle_texts(root, &mut self.boards);
        root.visit(&mut |ast| {
            if let Written::Key(key) = &ast.form {
                self.reader.xml_keys.insert(key.plain.clone());
            }
        });
        let mut known = Vec::new();
        self.forest.trees.values().for_each(|tree| {
            tree.root.visit(&mut |element| {
                known.extend(
                    [type_of(element)]
                        .into_iter()
                        .chain(element.get("name"))
                        .chain(called_tree(element))
                        .map(Text::as_str),
                )
            })
        });
        for (name, kind) in self.bindings.iter().filter(|(name, _)| !known.contains(&&***name)) {
            let warning = Diagnostic::warning(
                kind.span,
                format!("no node in the XML has the name or tag `{name}`"),
            );
            self.boards.doubts.push(warning.hint(suggest(name, known.iter().copied())));
        }
        self.boards.doubts.drain(..).for_each(|warning| self.reader.report.add(warning));
        self.reader.assigned_keys.extend(self.boards.assigned.drain());
        self.reader.hazards.extend(self.boards.hazards());
        self.reader.quoted.append(&mut self.boards.symbols);
        Ok(())
    }

    fn tree(&mut self, id: &'r str, tree: &'r XmlTree, board: Board) -> Result<Ast> {
        if self.open_trees.contains(&id) {
            return Err(Diagnostic::plain(format!(
                "the tree `{id}` calls itself: {} -> {id}",
                self.open_trees.join(" -> ")
            )));
        }
        self.open_trees.push(id);
        self.boards.open.push(board);
        let outer = std::mem::replace(&mut self.is_version_3, tree.is_version_3);
        let root = self.node(&tree.root);
        self.is_version_3 = outer;
        _ = self.open_trees.pop();
        _ = self.boards.open.pop();
        root
    }

    /// Only an error of size ends the reading; others are reported, so that several are found.
    fn node(&mut self, element: &'r Element) -> Result<Ast> {
        self.reader.xml_nodes = self.reader.xml_nodes + 1;
        self.depth = self.depth + 1;
        if self.reader.xml_nodes > MOST_NODES {
            let message = format!(
                "with its subtrees written out, this tree has more than the limit of {MOST_NODES} nodes"
            );
            return Err(Diagnostic::error(element.tag.span, message)
                .hint("test its subtrees one by one, with `main`"));
        }
        let outcome = match self.depth {
            ..=DEEPEST => self.unnamed(element),
            _ => Err(Diagnostic::plain(format!(
                "subtrees nest this deeper than the limit of {DEEPEST}"
            ))),
        };
        self.depth -= 1;
        let node = match outcome {
            Err(error) if self.reader.xml_nodes > MOST_NODES => return Err(error),
            outcome => self
                .reader
                .report
                .keep(outcome.map_err(|error| error.at(element.tag.span)))
                .unwrap_or(Ast::new(element.span, Written::Broken)),
        };
        let name = element.get("name").filter(|name| !name.text.is_empty());
        self.reader.captions.insert(element.span, caption(element, name));
        let Some(name) = name else {
            return Ok(node);
        };
        let name = Text::new(&as_name(name.as_str()), name.span);
        *self.names.entry(name.text.clone()).or_default() += 1;
        Ok(Ast::new(element.span, Written::Named(name, node.into())))
    }

    fn unnamed(&mut self, element: &'r Element) -> Result<Ast> {
        let tag = type_of(element);
        let bound = element
            .get("name")
            .and_then(|name| self.bindings.get(&name.text))
            .or(self.bindings.get(&tag.text))
            .cloned();
        let has_define = |name: &Text| self.reader.defines.contains_key(&*as_name(name.as_str()));
        if let Some(id) = called_tree(element)
            .filter(|id| bound.is_none() && !self.forest.trees.contains_key(&id.text))
            && (has_define(id) || self.bindings.contains_key(&id.text))
        {
            return self.custom(element, id, self.bindings.get(&id.text).cloned());
        }
        let is_hidden = |own: &Builtin| {
            own.0.has(Property::YieldsToDefine)
                && (has_define(tag) || self.forest.trees.contains_key(&tag.text))
        };
        let older = btcpp::VERSION_3
            .iter()
            .filter(|_| self.is_version_3)
            .find(|old| old.0.name == tag.as_str() || old.0.name == renamed(tag.as_str()));
        match (older.or(builtin(tag.as_str())).filter(|own| !is_hidden(own)), bound) {
            (Some(builtin), None) if builtin.0.has(Property::IncludesTree) => self.subtree(
                element,
                element.get("ID").ok_or_else(|| Diagnostic::plain("a subtree needs an `ID`"))?,
            ),
            (Some(builtin), None) => self.builtin(element, builtin),
            (None, None) if self.forest.trees.contains_key(&tag.text) => {
                self.warn(
                    tag.span,
                    format!("`{}` is a tree, which is called here", tag.text),
                    "write `<SubTree ID=\"...\"/>`",
                );
                self.subtree(element, tag)
            }
            (None, None) if tag.as_str() == "ManualSelector" => Err(Diagnostic::plain(
                "`ManualSelector` waits for a person at a terminal, so it cannot be simulated",
            )
            .hint("bind it to a define of your own")),
            (_, bound) => self.custom(element, tag, bound),
        }
    }

    fn conditions(&mut self, element: &Element) -> Result<Option<Ast>> {
        let known = || {
            PRE_AND_POST.params.iter().map(|param| param.name).chain([
                "_autoremap",
                "__autoremap",
                "__shared_blackboard",
                "_description",
                "_uid",
                "_fullpath",
                "_fullPath",
            ])
        };
        for (name, _) in element.attributes.iter().filter(|(name, _)| {
            name.text.starts_with('_') && known().all(|known| known != name.as_str())
        }) {
            let warning = |near| {
                Diagnostic::warning(
                    name.span,
                    format!("`{}` is no condition, and is ignored", name.text),
                )
                .hint(format!("did you mean `{near}`?"))
            };
            self.boards.doubts.extend(nearest(name.as_str(), known()).map(warning));
        }
        let script = |param: &crate::language::nodes::Param| {
            element
                .get(param.name)
                .filter(|code| !code.text.trim().is_empty())
                .map(|code| {
                    if param.meaning == Meaning::Statements {
                        script::parse(code, &mut self.boards)
                    } else {
                        script::condition(code, &mut self.boards)
                    }
                })
                .transpose()
        };
        let scripts = PRE_AND_POST.params.iter().map(script).collect::<Result<Vec<_>>>()?;
        Ok(scripts
            .iter()
            .any(Option::is_some)
            .then(|| Ast::new(element.span, Written::Builtin(&PRE_AND_POST, scripts))))
    }

    fn children(&mut self, element: &'r Element) -> Result<Vec<Ast>> {
        element.children.iter().map(|child| self.node(child)).collect()
    }

    fn assemble(
        &mut self,
        element: &Element,
        kind: &'static crate::language::nodes::Kind,
        children: Vec<Ast>,
        ports: Vec<Option<Ast>>,
    ) -> Result<Ast> {
        let head =
            [Some(Ast::new(element.span, Written::List(children))), self.conditions(element)?];
        Ok(Ast::new(element.span, Written::Builtin(kind, head.into_iter().chain(ports).collect())))
    }
}
