//! The changes that a tool can ask for.
//!
//! An edit need not leave a model that loads, since models are built step by step. Only a rename and an
//! extraction promise to keep the meaning, and are checked against it.

mod calls;
mod extract;
mod rename;
mod typed;
mod xml;
mod yaml;

use std::ops::Range;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::address::{Address, Step};
use super::analysis::{Analysis, Depth, SourceFile};
use super::parts::Slot;
use super::workspace::Workspace;
use crate::foundation::diagnostic::{Diagnostic, Result, suggest};
use crate::foundation::syntax::expression::ExpressionForm;
use crate::foundation::syntax::text::Splice;
use crate::language::read::files::is_merged_by_name;
use crate::language::read::grammar::Content;
pub use typed::unquoted;
pub use yaml::YamlEdit;

/// A `value` is what one would type after the colon, with no care for YAML's quotes: `max(a, b)`, `wait: 1`.
/// In XML it is the text of an attribute, or for a node an element or just its tag.
#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "edit", rename_all = "snake_case")]
pub enum Edit {
    /// Gives a setting, an entry or a node a value, and makes the sections above it if they are missing.
    Set {
        at: Address,
        value: String,
    },
    /// Removes a setting, an entry or a node, with its comments.
    Remove {
        at: Address,
    },
    /// Adds to a section, a list, or the children of a node. Without an `index`, it comes last.
    Insert {
        into: Address,
        index: Option<usize>,
        key: Option<String>,
        value: String,
    },
    /// `index` counts as before the move.
    Move {
        node: Address,
        into: Address,
        index: Option<usize>,
        key: Option<String>,
    },
    Wrap {
        node: Address,
        wrapper: String,
    },
    /// Puts a node's children in its place.
    Unwrap {
        node: Address,
    },
    /// Has an input read a name. A list of inputs gets one more.
    Connect {
        input: Address,
        signal: String,
    },
    /// Renames the entry, the state or the named node at an address, and all its uses.
    Rename {
        at: Address,
        name: String,
    },
    /// Makes a define of a node, or in XML a subtree.
    Extract {
        node: Address,
        name: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Replacement {
    pub file: PathBuf,
    pub range: Range<usize>,
    pub text: String,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Change {
    /// Those of one file are in order, and all refer to its text before the change.
    pub replacements: Vec<Replacement>,
    /// Where the new or moved thing then is.
    pub selects: Option<Address>,
}

impl Change {
    pub(super) fn of_file(file: &Path, splices: Vec<Splice>, selects: Option<Vec<Step>>) -> Self {
        let replacement =
            |Splice { range, text }| Replacement { file: file.to_owned(), range, text };
        Self {
            replacements: splices.into_iter().map(replacement).collect(),
            selects: selects.map(|path| Address { file: file.to_owned(), path }),
        }
    }
}

/// Where something is to go.
#[derive(Clone)]
pub struct Target {
    pub path: Vec<Step>,
    pub index: Option<usize>,
    pub key: Option<String>,
}

impl Target {
    /// Makes it mean the same place once `node` is gone, which is at `position` in its parent.
    fn allow_for_removal(&mut self, node: &[Step], position: usize) -> Result<()> {
        if self.path.starts_with(node) {
            return Err(Diagnostic::plain("a node cannot be moved into itself"));
        }
        let parent = &node[..node.len() - 1];
        if !self.path.starts_with(parent) {
            return Ok(());
        }
        let index = match self.path.get_mut(parent.len()) {
            Some(Step::Index(index)) => Some(index),
            Some(Step::Key(_)) => None,
            None => self.index.as_mut(),
        };
        if let Some(index) = index
            && *index > position
        {
            *index -= 1;
        }
        Ok(())
    }
}

/// The edits that YAML and XML both have. Each gives the path that is to be selected.
trait Structure {
    fn set(&mut self, path: &[Step], value: &str) -> Result<()>;
    fn remove(&mut self, path: &[Step]) -> Result<()>;
    fn insert(&mut self, target: Target, value: &str) -> Result<Vec<Step>>;
    fn relocate(&mut self, node: &[Step], target: Target) -> Result<Vec<Step>>;
    fn wrap(&mut self, node: &[Step], wrapper: &str) -> Result<()>;
    fn unwrap(&mut self, node: &[Step]) -> Result<()>;
    fn finish(self: Box<Self>) -> Result<Vec<Splice>>;
}

fn nothing_at(path: &[Step]) -> Diagnostic {
    let steps: Vec<_> = path.iter().map(Step::to_string).collect();
    Diagnostic::plain(format!("there is nothing at `{}`", steps.join(".")))
}

impl Edit {
    fn address(&self) -> &Address {
        match self {
            Edit::Set { at, .. } | Edit::Remove { at } | Edit::Rename { at, .. } => at,
            Edit::Insert { into, .. } => into,
            Edit::Connect { input, .. } => input,
            Edit::Move { node, .. }
            | Edit::Wrap { node, .. }
            | Edit::Unwrap { node }
            | Edit::Extract { node, .. } => node,
        }
    }
}

impl Workspace {
    /// The change that an edit comes to, or why it is refused. Nothing is changed yet.
    pub fn edit(&self, model: &Path, edit: &Edit) -> Result<Change> {
        let needs_names =
            matches!(edit, Edit::Rename { .. } | Edit::Extract { .. } | Edit::Connect { .. });
        let mut analysis = self.read_to(model, Depth::Texts);
        if needs_names || analysis.own_file(&edit.address().file).is_err() {
            analysis = self.read(model);
        }
        let file = analysis.own_file(&edit.address().file)?;
        let change = match edit {
            Edit::Rename { at, name } => rename::rename_address(self, &analysis, at, name)?,
            Edit::Extract { node, name } => {
                extract::extract(self, &analysis, file, &node.path, name)?
            }
            Edit::Connect { input, signal } => {
                restructure(&analysis, file, &connection(&analysis, file, input, signal)?)?
            }
            _ => restructure(&analysis, file, edit)?,
        };
        // The file's encoding may lack a character.
        self.clone().apply(&change)?;
        Ok(change)
    }
}

fn restructure(analysis: &Analysis, file: &SourceFile, edit: &Edit) -> Result<Change> {
    let mut text: Box<dyn Structure> = match file.is_xml() {
        true => Box::new(xml::XmlEdit::new(&file.text)?),
        false => Box::new(YamlEdit::new(&file.text, &analysis.kinds)?),
    };
    let target = |into: &Address, index: &Option<usize>, key: &Option<String>| {
        if analysis.own_file(&into.file)?.path != file.path {
            return Err(Diagnostic::plain("a node can be moved only within its file"));
        }
        refuse_to_hide_base(analysis, file, &into.path, true)?;
        Ok(Target { path: into.path.clone(), index: *index, key: key.clone() })
    };
    let selects = match edit {
        Edit::Set { at, value } => {
            refuse_to_hide_base(analysis, file, &at.path, false)?;
            text.set(&at.path, value)?;
            Some(at.path.clone())
        }
        Edit::Remove { at } => {
            text.remove(&at.path)?;
            None
        }
        Edit::Insert { into, index, key, value } => {
            Some(text.insert(target(into, index, key)?, value)?)
        }
        Edit::Move { node, into, index, key } => {
            Some(text.relocate(&node.path, target(into, index, key)?)?)
        }
        Edit::Wrap { node, wrapper } => {
            text.wrap(&node.path, wrapper)?;
            Some(node.path.clone())
        }
        Edit::Unwrap { node } => {
            text.unwrap(&node.path)?;
            Some(node.path.clone())
        }
        Edit::Connect { .. } | Edit::Rename { .. } | Edit::Extract { .. } => {
            unreachable!("these are more than changes of structure")
        }
    };
    Ok(Change::of_file(&file.path, text.finish()?, selects))
}

/// A list, a tree, a group or a define replaces that of the model which the file extends. So the first part
/// of one would make all the rest vanish.
fn refuse_to_hide_base(
    analysis: &Analysis,
    file: &SourceFile,
    path: &[Step],
    goes_below: bool,
) -> Result<()> {
    let (Some(root), Some(Step::Key(section))) = (file.parts(), path.first()) else {
        return Ok(());
    };
    let length = if is_merged_by_name(section) { 2 } else { 1 };
    if section == "symbols" || path.len() + usize::from(goes_below) <= length {
        return Ok(());
    }
    let whole = &path[..length];
    if root.find(whole).is_some() || root.child(&"extends".into()).is_none() {
        return Ok(());
    }
    let has_it = |other: &&SourceFile| other.parts().is_some_and(|root| root.find(whole).is_some());
    let Some(base) = analysis.own_files().iter().find(has_it) else { return Ok(()) };
    let message = format!(
        "`{}` is written in {}, and this would replace all of it",
        whole[length - 1],
        base.name()
    );
    Err(Diagnostic::plain(message).hint("change it there, or copy it into this file first"))
}

/// The plain edit that a connection comes to.
fn connection(
    analysis: &Analysis,
    file: &SourceFile,
    input: &Address,
    signal: &str,
) -> Result<Edit> {
    let Some(root) = file.parts() else {
        return Ok(Edit::Set { at: input.clone(), value: format!("{{{signal}}}") });
    };
    let expression = super::decoded::expression_in(signal, 0..signal.len());
    let mut first = &expression.map_err(|error| Diagnostic { span: None, ..error })?;
    while let ExpressionForm::Member(base, _) | ExpressionForm::Index(base, _) = &first.form {
        first = base;
    }
    let visible = analysis.resolver().visible(&super::names::Owner::at(&input.path));
    let known = || visible.iter().map(|name| name.text.as_str());
    if !matches!(&first.form, ExpressionForm::Name(name) if known().any(|own| own == name.as_str()))
    {
        let message = format!("nothing is called `{signal}` here");
        return Err(Diagnostic::plain(message).hint(suggest(signal, known())));
    }
    let value = signal.to_owned();
    match root.slot_at(&input.path) {
        Some(Slot { content: Content::List(_), .. }) => {
            Ok(Edit::Insert { into: input.clone(), index: None, key: None, value })
        }
        Some(Slot { content: Content::Node, .. }) => Ok(Edit::Set { at: input.clone(), value }),
        _ => Err(Diagnostic::plain("this is no input, so it cannot read a signal")),
    }
}
