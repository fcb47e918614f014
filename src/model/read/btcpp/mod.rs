//! Reads a BehaviorTree.CPP tree as nodes of the model, with its subtrees written out.

mod blackboard;
pub mod forest;
mod script;

use std::sync::Arc;

use blackboard::{Blackboards, Board, pointer};
use forest::{Forest, Tree, type_of};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use script::Keys;

use super::ast::{Ast, Caption, Key, Written};
use super::node::Reader;
use crate::diagnostic::{Diagnostic, Result, Span, counted, nearest, one_of, suggest};
use crate::model::too_large;
use crate::nodes::btcpp::{self, Builtin, CHILD, CUSTOM, PRE_AND_POST, STATUSES};
use crate::nodes::{Absent, Role};
use crate::syntax::document::Text;
use crate::syntax::xml::Element;
use crate::syntax::{DEEPEST, MOST_OPERATIONS, is_name};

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

/// The attributes that are ports.
pub fn ports(element: &Element) -> impl Iterator<Item = &(Text, Text)> {
    let is_port = |name: &str| !matches!(name, "name" | "ID") && !name.starts_with('_');
    element.attributes.iter().filter(move |attribute| is_port(attribute.0.as_str()))
}

fn caption(element: &Element, name: Option<&Text>) -> Caption {
    let port = |(port, value): &(Text, Text)| match port.as_str() {
        "code" | "if" => value.as_str().to_owned(),
        port => format!("{port}={}", value.text),
    };
    let id = element.get("ID").filter(|_| element.tag.text.starts_with("SubTree"));
    let all: Vec<_> =
        id.map(|id| id.as_str().to_owned()).into_iter().chain(ports(element).map(port)).collect();
    Caption {
        tag: type_of(element).as_str().to_owned(),
        name: name.map(|name| name.as_str().to_owned()),
        ports: all.join(" ").split_whitespace().collect::<Vec<_>>().join(" "),
    }
}

/// The text as a name of ours.
pub fn as_name(text: &str) -> String {
    let name: String = text
        .chars()
        .map(|character| if is_name(&format!("a{character}")) { character } else { '_' })
        .collect();
    if is_name(&name) { name } else { format!("_{name}") }
}

struct Translator<'r, 'a> {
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
        let Written::Builtin(crate::nodes::Kind { name: "xml", .. }, arguments) = &mut node.form
        else {
            return Ok(node);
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
        let forest = Forest::load(
            &self.sources.locate(file.span, file.as_str()),
            Some(file.span),
            self.sources,
        )?;
        let (id, tree) = forest.main(main.as_ref()).map_err(|error| error.at(file.span))?;
        let mut translator = Translator {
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

impl<'r> Translator<'r, '_> {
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
        let mut known = Vec::new();
        self.forest.trees.values().for_each(|tree| {
            tree.root.visit(&mut |element| {
                known.extend(
                    [type_of(element)].into_iter().chain(element.get("name")).map(Text::as_str),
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

    fn tree(&mut self, id: &'r str, tree: &'r Tree, board: Board) -> Result<Ast> {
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
        (self.is_version_3, _, _) = (outer, self.open_trees.pop(), self.boards.open.pop());
        root
    }

    /// Only an error of size ends the reading; others are reported, so that several are found.
    fn node(&mut self, element: &'r Element) -> Result<Ast> {
        (self.reader.xml_nodes, self.depth) = (self.reader.xml_nodes + 1, self.depth + 1);
        if self.reader.xml_nodes > MOST_NODES {
            return Err(too_large().at(element.tag.span));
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
        match (builtin(tag.as_str()), bound) {
            (Some(builtin), None) if builtin.0.name == "SubTree" => self.subtree(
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
            (_, bound) => self.custom(element, bound),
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
        let script = |param: &crate::nodes::Param| {
            element
                .get(param.name)
                .filter(|code| !code.text.trim().is_empty())
                .map(|code| {
                    if param.name.starts_with("_on") || param.name == "_post" {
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
        kind: &'static crate::nodes::Kind,
        children: Vec<Ast>,
        ports: Vec<Option<Ast>>,
    ) -> Result<Ast> {
        let head =
            [Some(Ast::new(element.span, Written::List(children))), self.conditions(element)?];
        Ok(Ast::new(element.span, Written::Builtin(kind, head.into_iter().chain(ports).collect())))
    }

    fn builtin(
        &mut self,
        element: &'r Element,
        Builtin(kind, fewest, most): &'static Builtin,
    ) -> Result<Ast> {
        let tag = type_of(element);
        if !(*fewest..=*most).contains(&element.children.len()) {
            let wanted = if element.children.len() < *fewest {
                format!("at least {fewest}")
            } else {
                format!("at most {most}")
            };
            return Err(Diagnostic::plain(format!(
                "`{}` has {} under it, but takes {wanted}",
                tag.text,
                counted(element.children.len(), "node")
            )));
        }
        if tag.as_str() != kind.name && !self.is_version_3 {
            self.warn(
                tag.span,
                format!("`{}` is a name of version 3", tag.text),
                "write today's name, or `BTCPP_format=\"3\"`",
            );
        }
        let is_setter = kind.name == "SetBlackboard";
        let own: Vec<_> = if is_setter {
            vec!["value", "output_key"]
        } else {
            kind.params[2..].iter().map(|param| param.name).collect()
        };
        for (name, _) in ports(element).filter(|(name, _)| !own.contains(&renamed(name.as_str()))) {
            self.warn(
                name.span,
                format!("`{}` has no port `{}`, so it is ignored", tag.text, name.text),
                &suggest(name.as_str(), own.iter().copied()),
            );
        }
        let given = |port: &str| {
            ports(element)
                .find(|(name, _)| renamed(name.as_str()) == port)
                .map(|attribute| &attribute.1)
        };
        let missing =
            |port: &str| Diagnostic::plain(format!("`{}` needs the port `{port}`", tag.text));
        let mut arguments = Vec::new();
        for param in &kind.params[2..] {
            arguments.push(match (given(param.name), param.name) {
                _ if is_setter => {
                    let [value, key] = ["value", "output_key"]
                        .map(|port| given(port).ok_or_else(|| missing(port)));
                    let (value, key) = (self.boards.port("value", value?), key?);
                    let key = self.named_key(kind.name, pointer("output_key", key), key);
                    let pair = (self.boards.port_key(&key), value);
                    self.boards.assigned(&pair.0, ":=", &Text::new("", key.span));
                    Some(Ast::new(
                        element.span,
                        Written::List(vec![Ast::new(element.span, Written::Pairs(vec![pair]))]),
                    ))
                }
                (Some(value), _) => Some(self.port(kind.name, param, value)?),
                (None, "wrap_around") => self.wraps.clone(),
                (None, port) if param.absent == Absent::Refused => return Err(missing(port)),
                (None, _) => None,
            });
        }
        let children = self.children(element)?;
        self.assemble(element, kind, children, arguments)
    }

    /// The key that a port names. In braces, the library takes the name from that key's value.
    fn named_key(&mut self, node: &str, pointed: Option<Text>, value: &Text) -> Text {
        if let Some(key) = &pointed {
            let message = format!(
                "in BehaviorTree.CPP, {node} takes the name of its key from the value of `{}`",
                key.text
            );
            self.boards.doubts.push(
                Diagnostic::warning(value.span, message)
                    .hint("here it acts on that key itself; leave out the braces"),
            );
        }
        pointed.unwrap_or(value.clone())
    }

    fn port(&mut self, node: &str, param: &crate::nodes::Param, value: &Text) -> Result<Ast> {
        Ok(match (param.name, pointer(param.name, value)) {
            _ if node == "Script" => script::parse(value, &mut self.boards)?,
            _ if param.role == Role::Script => script::condition(value, &mut self.boards)?,
            ("key", key) => {
                let name = self.named_key(node, key, value);
                self.boards.local(&name)
            }
            ("entry", key) => self.boards.key(key.as_ref().unwrap_or(value)),
            ("else" | "if_empty" | "return_on_mismatch", _) => {
                let status = STATUSES.iter().find(|status| status.0 == value.as_str().trim());
                let error = || {
                    Diagnostic::error(value.span, format!("`{}` must be a status", param.name))
                        .hint(format!("write {}", one_of(STATUSES.map(|status| status.0))))
                };
                Ast::new(value.span, Written::Number(status.ok_or_else(error)?.1))
            }
            ("queue", None)
                if value
                    .as_str()
                    .split(';')
                    .any(|item| script::number(item).is_none() && !item.is_empty()) =>
            {
                let items = value.as_str().split(';').filter(|item| !item.is_empty());
                Ast::new(
                    value.span,
                    Written::Vector(
                        items
                            .map(|item| self.boards.symbol(&Text::new(item, value.span)))
                            .collect(),
                    ),
                )
            }
            _ => self.boards.port(param.name, value),
        })
    }

    fn subtree(&mut self, element: &'r Element, id: &Text) -> Result<Ast> {
        let (forest, is_old) =
            (self.forest, self.is_version_3 && element.tag.as_str() != "SubTreePlus");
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
        let described = forest
            .models
            .get(name)
            .into_iter()
            .filter(|_| !remaps_all)
            .flat_map(|model| &model.children);
        let defaults = described.filter_map(|port| Some((port.get("name")?, port.get("default")?)));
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
        let (root, kind) =
            (self.tree(name, tree, board)?, &builtin("SubTree").expect("it is built in").0);
        self.assemble(
            element,
            kind,
            vec![root],
            vec![Some(Ast::new(id.span, Written::Text(id.clone())))],
        )
    }

    fn custom(&mut self, element: &'r Element, bound: Option<Text>) -> Result<Ast> {
        let (tag, span, children) = (type_of(element), element.span, self.children(element)?);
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
        let mut bound = call.finish(span, None)?;
        if let Written::Defined(_, arguments) = &mut bound.form {
            for argument in arguments {
                argument.get_or_insert(Ast::new(span, Written::Private));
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

/// Takes the names off the nodes that `is_readable` refuses.
fn keep_names(ast: &mut Ast, is_readable: &impl Fn(&Text) -> bool) {
    match &mut ast.form {
        Written::Named(name, inner) => {
            keep_names(inner, is_readable);
            if !is_readable(name) {
                *ast = std::mem::replace(inner, Ast::new(name.span, Written::Broken));
            }
        }
        Written::List(all) => all.iter_mut().for_each(|inner| keep_names(inner, is_readable)),
        Written::Builtin(_, all) | Written::Defined(_, all) => {
            all.iter_mut().flatten().for_each(|inner| keep_names(inner, is_readable))
        }
        _ => {}
    }
}
