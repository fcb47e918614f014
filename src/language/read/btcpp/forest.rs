//! Gathers the trees of an XML file and of those that it includes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;

use crate::foundation::diagnostic::{Diagnostic, Result, Sources, Span, one_of, suggest};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::xml::{self, Element};
use crate::foundation::syntax::{DEEPEST, btlog, text};

/// What only version 3 has. A missing `BTCPP_format` alone does not mean that version.
const OF_VERSION_3: [&str; 6] = [
    "SequenceStar",
    "RetryUntilSuccesful",
    "SubTreePlus",
    "BlackboardCheck",
    "__shared_blackboard",
    "success_threshold",
];

pub(super) const NO_TREE_FILE: &str = "this is no BehaviorTree.CPP file";

pub struct XmlTree {
    pub root: Element,
    pub is_version_3: bool,
}

#[derive(Default)]
pub struct Forest {
    pub trees: IndexMap<Arc<str>, XmlTree>,
    /// The entries of each `<TreeNodesModel>`, by their IDs.
    pub models: IndexMap<Arc<str>, Element>,
    main: Option<Text>,
    /// The IDs of the trees that the first file holds itself.
    pub(super) own: Vec<Arc<str>>,
    /// Why each file of the library that could not be read was passed over.
    pub(super) unreadable: Vec<String>,
    /// The true paths of the files that are being read, and of all so far.
    open: Vec<PathBuf>,
    read: Vec<PathBuf>,
}

pub fn is_version_3(root: &Element) -> bool {
    if let Some(format) = root.get("BTCPP_format") {
        return format.as_str() == "3";
    }
    let is_old = |name: &Text| OF_VERSION_3.iter().any(|old| name.as_str().starts_with(old));
    let mut has_old_names = false;
    root.visit(&mut |element| {
        has_old_names |= is_old(type_of(element));
        has_old_names |= element.attributes.iter().any(|(name, _)| is_old(name));
    });
    has_old_names
}

impl Forest {
    pub fn load(path: &Path, named_at: Option<Span>, sources: &mut Sources) -> Result<Self> {
        let mut forest = Self::default();
        forest.include(path, named_at, sources)?;
        Ok(forest)
    }

    fn include(
        &mut self,
        path: &Path,
        named_at: Option<Span>,
        sources: &mut Sources,
    ) -> Result<()> {
        let placed = |error| Diagnostic { span: named_at, ..error };
        let is_log = btlog::is_log(path);
        if is_log && !sources.cache.files.contains_key(path) {
            let xml = btlog::read(path).map_err(placed)?.xml;
            sources.cache.hold(path, xml.into());
        }
        let (identity, text) = text::fetch(sources, path, text::LARGEST_MODEL).map_err(placed)?;
        if self.open.contains(&identity) || self.open.len() >= DEEPEST {
            return Err(placed(Diagnostic::plain(format!(
                "{} is part of a cycle of includes, or nested over {DEEPEST} deep",
                path.display()
            ))));
        }
        if self.read.contains(&identity) {
            return Ok(());
        }

        let root = xml::parse(sources.add_file(path, text.clone()), &text)?;
        if root.tag.as_str() != "root" {
            return Err(Diagnostic::error(root.tag.span, NO_TREE_FILE)
                .hint("its outermost element must be `<root>`"));
        }
        let is_version_3 = is_version_3(&root);
        if self.open.is_empty() {
            self.main = root.get("main_tree_to_execute").cloned();
        }
        self.read.push(identity.clone());
        self.open.push(identity);
        for element in root.children {
            // A log has its main tree first, and a copy of each subtree for each call.
            if is_log && let Some(id) = element.get("ID") {
                self.main.get_or_insert_with(|| id.clone());
                if self.trees.contains_key(&id.text) {
                    continue;
                }
            }
            self.add(element, is_version_3, sources)?;
        }
        self.open.pop();
        Ok(())
    }

    fn add(&mut self, element: Element, is_version_3: bool, sources: &mut Sources) -> Result<()> {
        let at = element.tag.span;
        match element.tag.as_str() {
            "include" if element.get("ros_pkg").is_some() => {
                Err(Diagnostic::error(at, "`ros_pkg` cannot be looked up without ROS")
                    .hint("give a `path` that is relative to this file"))
            }
            "include" => {
                let path = element
                    .get("path")
                    .ok_or_else(|| Diagnostic::error(at, "an include needs a `path`"))?;
                self.include(&sources.locate(path.span, path.as_str()), Some(path.span), sources)
            }
            "TreeNodesModel" => {
                for model in element.children {
                    if let Some(id) = model.get("ID") {
                        self.models.insert(id.text.clone(), model);
                    }
                }
                Ok(())
            }
            "BehaviorTree" => self.add_tree(element, is_version_3),
            other => Err(Diagnostic::error(at, format!("`{other}` cannot stand under `<root>`"))
                .hint(suggest(other, ["BehaviorTree", "include", "TreeNodesModel"]))),
        }
    }

    fn add_tree(&mut self, element: Element, is_version_3: bool) -> Result<()> {
        let at = element.tag.span;
        let id = match element.get("ID") {
            Some(id) => id.text.clone(),
            None => format!("BehaviorTree_{}", self.trees.len()).into(),
        };
        let Ok([root]) = <[Element; 1]>::try_from(element.children) else {
            let error = Diagnostic::error(at, "a tree has exactly one root node");
            return Err(error.hint("put several under a `<Sequence>`"));
        };
        if let Some(old) = self.trees.insert(id.clone(), XmlTree { root, is_version_3 }) {
            let error = Diagnostic::error(at, format!("two trees have the ID `{id}`"));
            return Err(error.note(old.root.tag.span, "the other one"));
        }
        if self.open.len() == 1 {
            self.own.push(id);
        }
        Ok(())
    }

    pub fn tree(&self, id: &Text) -> Result<(&str, &XmlTree)> {
        if let Some((id, tree)) = self.trees.get_key_value(id.as_str()) {
            return Ok((id, tree));
        }
        let mut hint = suggest(id.as_str(), self.trees.keys().map(|id| &**id));
        hint += "\nif it is in another file, name that file's folder under `library`; \
             a define of this name may also stand in for it";
        if let Some(why) = self.unreadable.first() {
            hint += &format!("\n{why}");
        }
        let message = format!("there is no tree with the ID `{}`", id.text);
        Err(Diagnostic::error(id.span, message).hint(hint))
    }

    /// The tree that is asked for, or else the file's own choice, or else its only one.
    pub fn main(&self, asked: Option<&Text>) -> Result<(&str, &XmlTree)> {
        match (asked.or(self.main.as_ref()), self.trees.first()) {
            (Some(id), _) => self.tree(id),
            (None, _) if let [only] = &self.own[..] => Ok((only, &self.trees[only])),
            (None, Some((id, tree))) if self.trees.len() == 1 => Ok((id, tree)),
            (None, None) => Err(Diagnostic::plain("this file holds no `<BehaviorTree>`")),
            _ => Err(Diagnostic::plain("there are several trees, and none is the main one")
                .hint(format!("pick {} with `main`", one_of(self.trees.keys().map(|id| &**id))))),
        }
    }

    /// The ID of the tree that an element calls, if it calls one.
    pub fn callee<'e>(&self, element: &'e Element) -> Option<&'e Text> {
        let tag = type_of(element);
        if super::builtin(tag.as_str()).is_none() && self.trees.contains_key(&tag.text) {
            return Some(tag);
        }
        super::called_tree(element)
    }
}

/// A node's type: its tag, or the `ID` of an `<Action>` and its kin.
pub fn type_of(element: &Element) -> &Text {
    let is_generic =
        matches!(element.tag.as_str(), "Action" | "Condition" | "Decorator" | "Control");
    match element.get("ID") {
        Some(id) if is_generic => id,
        _ => &element.tag,
    }
}
