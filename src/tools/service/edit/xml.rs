//! Edits of BehaviorTree.CPP's XML, by address.

use super::super::address::{Step, below};
use super::super::xml::{Editor, Found, Fragment, TREE, find};
use super::{Structure, Target, nothing_at};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::text::Splice;
use crate::foundation::syntax::xml::Element;
use crate::language::read::btcpp::forest::type_of;
use crate::language::read::btcpp::{builtin, called_tree};

pub struct XmlEdit {
    pub(super) editor: Editor,
}

/// Refuses more children than the library allows.
fn check_room(parent: &Element, more: usize) -> Result<()> {
    let tag = type_of(parent).as_str();
    let most = match builtin(tag) {
        _ if called_tree(parent).is_some() => 0,
        Some(builtin) => builtin.arity.most,
        None if tag == TREE => 1,
        None => usize::MAX,
    };
    if parent.children.len() + more > most {
        let message = format!("`{tag}` has no room for another child");
        return Err(
            Diagnostic::plain(message).hint("wrap a node in a `Sequence` to put others beside it")
        );
    }
    Ok(())
}

impl XmlEdit {
    pub fn new(text: &str) -> Result<Self> {
        Ok(Self { editor: Editor::new(text)? })
    }

    /// The positions that lead to a tree or a node.
    fn element(&self, address: &[Step]) -> Result<Vec<usize>> {
        match find(self.editor.root(), address) {
            Some(Found { path, attribute: None, .. }) => Ok(path),
            _ => Err(nothing_at(address)),
        }
    }

    pub(super) fn node(&self, address: &[Step]) -> Result<Vec<usize>> {
        let path = self.element(address)?;
        if path.len() < 2 {
            Err(Diagnostic::plain("this is a whole tree, and no node"))
        } else {
            Ok(path)
        }
    }

    fn place(&mut self, target: Target, fragment: Fragment) -> Result<Vec<Step>> {
        let path = self.element(&target.path)?;
        let parent = self.editor.element(&path);
        check_room(parent, 1)?;
        let index = target.index.unwrap_or(parent.children.len());
        if index > parent.children.len() {
            return Err(nothing_at(&below(&target.path, index)));
        }
        self.editor.insert(&path, index, fragment)?;
        Ok(below(&target.path, index))
    }
}

impl Structure for XmlEdit {
    fn set(&mut self, address: &[Step], value: &str) -> Result<()> {
        match find(self.editor.root(), address) {
            Some(Found { path, attribute: Some(name), .. }) => {
                let name = name.to_owned();
                self.editor.set_attribute(&path, &name, value)
            }
            _ => self.editor.replace(&self.node(address)?, Fragment::parse(value)?),
        }
    }

    fn remove(&mut self, address: &[Step]) -> Result<()> {
        let Found { element, path, attribute } =
            find(self.editor.root(), address).ok_or_else(|| nothing_at(address))?;
        let Some(name) = attribute else { return self.editor.remove(&path) };
        let position = element.attributes.iter().position(|(own, _)| own.as_str() == name);
        self.editor.remove_attribute(&path, position.ok_or_else(|| nothing_at(address))?)
    }

    fn insert(&mut self, target: Target, value: &str) -> Result<Vec<Step>> {
        self.place(target, Fragment::parse(value)?)
    }

    fn relocate(&mut self, node: &[Step], mut target: Target) -> Result<Vec<Step>> {
        let path = self.node(node)?;
        let (&position, above) = path.split_last().expect("a node has a parent");
        let last = self.editor.element(above).children.len() - 1;
        let stays_in_parent = self.element(&target.path)? == above;
        target.allow_for_removal(node, position)?;
        if stays_in_parent && target.index.unwrap_or(last) == position {
            return Ok(node.to_vec());
        }
        let fragment = self.editor.copy(&path);
        self.editor.remove(&path)?;
        self.place(target, fragment)
    }

    fn wrap(&mut self, node: &[Step], wrapper: &str) -> Result<()> {
        let mut path = self.node(node)?;
        let fragment = self.editor.copy(&path);
        let position = path.pop().expect("a node has a parent");
        self.editor.insert(&path, position + 1, Fragment::parse(wrapper)?)?;
        path.push(position);
        self.editor.remove(&path)?;
        self.place(Target { path: node.to_vec(), index: None, key: None }, fragment).map(drop)
    }

    fn unwrap(&mut self, node: &[Step]) -> Result<()> {
        let path = self.node(node)?;
        let count = self.editor.element(&path).children.len();
        let Some(content) = self.editor.copy_content(&path).filter(|_| count > 0) else {
            return Err(Diagnostic::plain("this node has no child to take its place"));
        };
        if count > 1 {
            check_room(self.editor.element(&path[..path.len() - 1]), count - 1)?;
        }
        self.editor.replace(&path, content)
    }

    fn finish(self: Box<Self>) -> Result<Vec<Splice>> {
        Ok(self.editor.finish())
    }
}
