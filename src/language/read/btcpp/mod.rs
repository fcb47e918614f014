//! Reads a BehaviorTree.CPP tree as nodes of the model, with its subtrees written out.
//!
//! Each element becomes a node of a hidden kind from `nodes::btcpp`, and the keys of each subtree
//! are renamed apart. From there on the tree is checked and compiled like any other.

mod blackboard;
mod builtins;
mod calls;
pub mod described;
pub mod forest;
mod library;
pub mod log;
mod names;
mod script;
mod texts;

use std::sync::Arc;

pub use blackboard::pointer;
use blackboard::{Blackboards, Board};
pub use builtins::library_ports;
pub use calls::{remaps_all, takes_literals};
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
use crate::language::nodes::{Kind, Meaning, Property, Role};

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

/// The attributes with a leading `_` that are no pre- or post-conditions.
const MARKERS: [&str; 7] = [
    "_autoremap",
    "__autoremap",
    "__shared_blackboard",
    "_description",
    "_uid",
    "_fullpath",
    "_fullPath",
];
/// The most places that one error points at.
const MOST_NOTES: usize = 8;

fn renamed(name: &str) -> &str {
    match RENAMED.iter().find(|(old, _)| *old == name) {
        Some((_, new)) => new,
        None => name,
    }
}

pub fn builtin(tag: &str) -> Option<&'static Builtin> {
    btcpp::builtins().find(|builtin| builtin.kind.name == renamed(tag))
}

/// The ID of the tree that a `<SubTree>` calls.
pub fn called_tree(element: &Element) -> Option<&Text> {
    let builtin = builtin(element.tag.as_str())?;
    if builtin.kind.has(Property::IncludesTree) { element.get("ID") } else { None }
}

/// The attributes that are ports.
pub fn ports(element: &Element) -> impl Iterator<Item = &(Text, Text)> {
    let is_port = |name: &str| !matches!(name, "name" | "ID") && !name.starts_with('_');
    element.attributes.iter().filter(move |(name, _)| is_port(name.as_str()))
}

/// Whether an attribute of this name holds a script.
pub fn is_script(element: &Element, attribute: &str) -> bool {
    let own = builtin(type_of(element).as_str()).map_or(&[][..], |builtin| builtin.kind.params);
    let mut params = own.iter().chain(PRE_AND_POST.params);
    params.any(|param| param.role == Role::Script && attribute == param.name)
}

/// An entry of `bind`.
struct Binding {
    /// That of its name or tag.
    place: Span,
    kind: Text,
}

struct XmlTranslator<'r, 'a> {
    reader: &'r mut Reader<'a>,
    forest: &'r Forest,
    /// The kind that the model gives each node of this name or tag.
    bindings: FxHashMap<Arc<str>, Binding>,
    /// The model's default for the port `wrap_around`.
    wraps: Option<Ast>,
    boards: Blackboards,
    /// The IDs from the main tree to the one that is being read.
    open_trees: Vec<&'r str>,
    is_version_3: bool,
    /// The tags that nothing is bound to, each with its first place.
    unbound: IndexMap<Arc<str>, Span>,
    /// How many nodes have each name.
    names: FxHashMap<Arc<str>, usize>,
    depth: usize,
    /// The robot's log that the tree is to follow.
    log: Option<log::Casting>,
}

/// The text that an argument holds, if it is given.
fn text_in(argument: &Option<Ast>) -> Option<Text> {
    argument.as_ref()?.texts().pop()
}

fn bindings_in(argument: Option<Ast>) -> FxHashMap<Arc<str>, Binding> {
    let mut bindings = FxHashMap::default();
    if let Some(Ast { form: Written::Pairs(pairs), .. }) = argument {
        for (name, kind) in pairs {
            if let (Written::Text(name), Written::Text(kind)) = (name.form, kind.form) {
                bindings.insert(name.text, Binding { place: name.span, kind });
            }
        }
    }
    bindings
}

impl Reader<'_> {
    /// Gives an `xml` node its tree. Any other node is returned as it is.
    pub(super) fn with_xml_tree(&mut self, mut node: Ast) -> Result<Ast> {
        let arguments = match &mut node.form {
            Written::Builtin(kind, arguments) if kind.has(Property::ReadsXml) => arguments,
            _ => return Ok(node),
        };
        let [file, main, bind, wrap_around, root, library, log] = &mut arguments[..] else {
            unreachable!("these are the parameters of `xml`");
        };
        let Some(file) = text_in(file) else { return Ok(node) };
        let main = text_in(main);
        let mut folders = Vec::new();
        if let Some(library) = library.take() {
            for folder in library.texts() {
                folders
                    .push((self.sources.locate(folder.span, folder.as_str()), Some(folder.span)));
            }
        }
        let path = self.sources.locate(file.span, file.as_str());
        let mut forest = Forest::load(&path, Some(file.span), self.sources)?;
        forest.borrow_from(&folders, main.as_ref(), self.sources)?;
        let (id, tree) = forest.main(main.as_ref()).map_err(|error| error.at(file.span))?;
        let log_file = text_in(log);
        let log = log_file
            .as_ref()
            .map(|file| log::Casting::read(file, &forest, self.sources))
            .transpose()?;
        let mut translator = XmlTranslator {
            log,
            reader: self,
            forest: &forest,
            bindings: bindings_in(bind.take()),
            wraps: wrap_around.take(),
            boards: Blackboards::default(),
            open_trees: Vec::new(),
            is_version_3: false,
            unbound: IndexMap::new(),
            names: FxHashMap::default(),
            depth: 0,
        };
        let mut top = translator.tree(id, tree, Board::default())?;
        translator.refuse_unbound(file.span)?;
        if let (Some(file), Some(casting)) = (log_file, translator.log.take()) {
            let script = casting.into_script();
            translator
                .reader
                .quoted
                .extend(script.phrases().map(|phrase| Text::new(&phrase, file.span)));
            translator.reader.logs.insert(file.span, script.into());
        }
        translator.finish(&mut top);
        *root = Some(top);
        Ok(node)
    }
}

impl<'r> XmlTranslator<'r, '_> {
    /// Warns of what is read here, though the library would not load it.
    fn warn(&mut self, span: Span, what: String, hint: &str) {
        let message = format!("BehaviorTree.CPP 4 would refuse this: {what}");
        self.reader.report.add(Diagnostic::warning(span, message).hint(hint));
    }

    fn refuse_unbound(&self, file: Span) -> Result<()> {
        let Some((first, &span)) = self.unbound.first() else { return Ok(()) };
        let all: Vec<_> = self.unbound.keys().map(|tag| format!("`{tag}`")).collect();
        let mut error = Diagnostic::error(span, format!("nothing is bound to {}", all.join(", ")))
            .note(file, "the tree is read here");
        for &span in self.unbound.values().skip(1).take(MOST_NOTES) {
            error = error.note(span, "nor to this");
        }
        let mut hint = format!(
            "add a `define` of each name, or `bind: {{{first}: kind}}`; `blocktree convert \
             FILE.xml` writes a mock for each"
        );
        let mut known: Vec<&str> = btcpp::builtins().map(|builtin| builtin.kind.name).collect();
        known.extend(self.reader.defines.keys().map(|name| &**name));
        if let Some(near) = nearest(first, known) {
            hint = format!("did you mean `{near}`? Otherwise {hint}");
        }
        Err(error.hint(hint))
    }

    fn warn_of_unused_bindings(&mut self) {
        let mut known = Vec::new();
        for tree in self.forest.trees.values() {
            tree.root.visit(&mut |element| {
                known.push(type_of(element).as_str());
                known.extend(element.get("name").map(Text::as_str));
                known.extend(called_tree(element).map(Text::as_str));
            });
        }
        for (name, binding) in &self.bindings {
            if !known.contains(&&**name) {
                let message = format!("no node in the XML has the name or tag `{name}`");
                let hint = suggest(name, known.iter().copied());
                self.boards.warnings.push(Diagnostic::warning(binding.place, message).hint(hint));
            }
        }
    }

    /// Does what needs the whole tree, and hands the reader what has been learnt of its keys.
    fn finish(mut self, root: &mut Ast) {
        // An expression can read a node only by a name that no other node and no key has.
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
        self.warn_of_unused_bindings();
        self.reader.hazards.extend(self.boards.hazards());
        for warning in self.boards.warnings {
            self.reader.report.add(warning);
        }
        self.reader.assigned_keys.extend(self.boards.assigned);
        self.reader.quoted.extend(self.boards.symbols);
    }

    fn tree(&mut self, id: &'r str, tree: &'r XmlTree, board: Board) -> Result<Ast> {
        if self.open_trees.contains(&id) {
            let calls = self.open_trees.join(" -> ");
            return Err(Diagnostic::plain(format!(
                "the tree `{id}` calls itself: {calls} -> {id}"
            )));
        }
        self.open_trees.push(id);
        self.boards.open.push(board);
        let outer = std::mem::replace(&mut self.is_version_3, tree.is_version_3);
        let root = self.node(&tree.root);
        self.is_version_3 = outer;
        self.open_trees.pop();
        self.boards.open.pop();
        root
    }

    /// Only an error of size ends the reading; others are reported, so that several are found.
    fn node(&mut self, element: &'r Element) -> Result<Ast> {
        self.reader.xml_nodes += 1;
        self.depth += 1;
        if self.reader.xml_nodes > MOST_NODES {
            let message = format!(
                "with its subtrees written out, this tree has more than the limit of \
                 {MOST_NODES} nodes"
            );
            return Err(Diagnostic::error(element.tag.span, message)
                .hint("test its subtrees one by one, with `main`"));
        }
        let outcome = if self.depth <= DEEPEST {
            self.unnamed(element)
        } else {
            Err(Diagnostic::plain(format!("subtrees nest this deeper than the limit of {DEEPEST}")))
        };
        self.depth -= 1;
        let node = match outcome {
            Ok(node) => node,
            Err(error) if self.reader.xml_nodes > MOST_NODES => return Err(error),
            Err(error) => self.reader.broken(element.span, error.at(element.tag.span)),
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

    fn has_define(&self, name: &Text) -> bool {
        self.reader.defines.contains_key(&*as_name(name.as_str()))
    }

    fn is_tree(&self, id: &Text) -> bool {
        self.forest.trees.contains_key(&id.text)
    }

    /// The kind that the model binds an element to, by its name or else by its type.
    fn binding(&self, element: &Element) -> Option<Text> {
        if let Some(name) = element.get("name")
            && let Some(kind) = self.bound_kind(name)
        {
            return Some(kind);
        }
        self.bound_kind(type_of(element))
    }

    fn bound_kind(&self, name: &Text) -> Option<Text> {
        Some(self.bindings.get(&name.text)?.kind.clone())
    }

    /// The library's node of this type, in the version of the open tree.
    fn library_node(&self, tag: &Text) -> Option<&'static Builtin> {
        let names = [tag.as_str(), renamed(tag.as_str())];
        let node = match btcpp::VERSION_3.iter().find(|builtin| names.contains(&builtin.kind.name))
        {
            Some(older) if self.is_version_3 => older,
            _ => builtin(tag.as_str())?,
        };
        let is_hidden =
            node.kind.has(Property::YieldsToDefine) && (self.has_define(tag) || self.is_tree(tag));
        if is_hidden { None } else { Some(node) }
    }

    fn unnamed(&mut self, element: &'r Element) -> Result<Ast> {
        let tag = type_of(element);
        if let Some(kind) = self.binding(element) {
            return self.custom(element, tag, Some(kind));
        }
        // The model may stand in for a subtree that no file holds.
        if let Some(id) = called_tree(element)
            && !self.is_tree(id)
            && (self.has_define(id) || self.bindings.contains_key(&id.text))
        {
            return self.custom(element, id, self.bound_kind(id));
        }
        if let Some(node) = self.as_logged(element) {
            return node;
        }
        match self.library_node(tag) {
            Some(builtin) if builtin.kind.has(Property::IncludesTree) => match element.get("ID") {
                Some(id) => self.subtree(element, id),
                None => Err(Diagnostic::plain("a subtree needs an `ID`")),
            },
            Some(builtin) => self.builtin(element, builtin),
            None if self.is_tree(tag) => {
                let what = format!("`{}` is a tree, which is called here", tag.text);
                self.warn(tag.span, what, "write `<SubTree ID=\"...\"/>`");
                self.subtree(element, tag)
            }
            None if tag.as_str() == "ManualSelector" => {
                let message =
                    "`ManualSelector` waits for a person at a terminal, so it cannot be simulated";
                Err(Diagnostic::plain(message).hint("bind it to a define of your own"))
            }
            None => self.custom(element, tag, None),
        }
    }

    fn warn_of_misspelt_conditions(&mut self, element: &Element) {
        let known = || PRE_AND_POST.params.iter().map(|param| param.name).chain(MARKERS);
        for (name, _) in &element.attributes {
            if name.text.starts_with('_')
                && known().all(|known| known != name.as_str())
                && let Some(near) = nearest(name.as_str(), known())
            {
                let message = format!("`{}` is no condition, and is ignored", name.text);
                let hint = format!("did you mean `{near}`?");
                self.boards.warnings.push(Diagnostic::warning(name.span, message).hint(hint));
            }
        }
    }

    /// The pre- and post-conditions of an element, if it has any.
    fn conditions(&mut self, element: &Element) -> Result<Option<Ast>> {
        self.warn_of_misspelt_conditions(element);
        let mut scripts = Vec::new();
        for param in PRE_AND_POST.params {
            scripts.push(match element.get(param.name) {
                None => None,
                Some(code) if code.text.trim().is_empty() => None,
                Some(code) if param.meaning == Meaning::Statements => {
                    Some(script::parse(code, &mut self.boards)?)
                }
                Some(code) => Some(script::condition(code, &mut self.boards)?),
            });
        }
        if scripts.iter().all(Option::is_none) {
            return Ok(None);
        }
        Ok(Some(Ast::new(element.span, Written::Builtin(&PRE_AND_POST, scripts))))
    }

    fn children(&mut self, element: &'r Element) -> Result<Vec<Ast>> {
        element.children.iter().map(|child| self.node(child)).collect()
    }

    /// A node of the library, whose arguments are its children, its conditions, and its ports.
    fn assemble(
        &mut self,
        element: &Element,
        kind: &'static Kind,
        children: Vec<Ast>,
        ports: Vec<Option<Ast>>,
    ) -> Result<Ast> {
        let children = Ast::new(element.span, Written::List(children));
        let mut arguments = vec![Some(children), self.conditions(element)?];
        arguments.extend(ports);
        Ok(Ast::new(element.span, Written::Builtin(kind, arguments)))
    }
}
