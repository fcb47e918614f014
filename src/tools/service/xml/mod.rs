//! BehaviorTree.CPP's XML as it is written, and changes to it that leave all else as it is.

mod editor;
mod layout;

pub use editor::{Editor, Fragment};
pub use layout::{closing_tag, decoded};

use super::address::Step;
use crate::foundation::syntax::xml::Element;

pub const TREE: &str = "BehaviorTree";

/// The first step of an address in a `<BehaviorTree>`.
pub fn tree_step(tree: &Element) -> Step {
    tree.get("ID").map_or("", |id| id.as_str()).into()
}

/// Each `<BehaviorTree>`, with its position under the root.
pub fn trees(root: &Element) -> impl Iterator<Item = (usize, &Element)> {
    root.children.iter().enumerate().filter(|(_, child)| child.tag.as_str() == TREE)
}

/// The entries of each `<TreeNodesModel>`.
pub fn node_models(root: &Element) -> impl Iterator<Item = &Element> {
    let models = root.children.iter().filter(|child| child.tag.as_str() == "TreeNodesModel");
    models.flat_map(|models| &models.children)
}

/// What an address leads to.
pub struct Found<'a> {
    pub element: &'a Element,
    /// The positions of the children that lead to the element.
    pub path: Vec<usize>,
    /// The attribute that is meant, whether or not the element has it.
    pub attribute: Option<&'a str>,
}

pub fn find<'a>(root: &'a Element, address: &'a [Step]) -> Option<Found<'a>> {
    let (id, steps) = address.split_first()?;
    let (position, element) = trees(root).find(|(_, tree)| tree_step(tree) == *id)?;
    let mut found = Found { element, path: vec![position], attribute: None };
    for step in steps {
        match step {
            _ if found.attribute.is_some() => return None,
            Step::Index(index) => {
                found.element = found.element.children.get(*index)?;
                found.path.push(*index);
            }
            Step::Key(name) => found.attribute = Some(name),
        }
    }
    Some(found)
}
