//! Ways to point at something that is written.

use std::ops::Range;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::decoded::range_of;
use crate::foundation::diagnostic::{Sources, Span, true_path};

/// A range of bytes in the text of a file.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Place {
    pub file: PathBuf,
    pub range: Range<usize>,
}

impl Place {
    /// The prelude and a flag are no files.
    pub fn of(span: Span, sources: &Sources) -> Option<Self> {
        Some(Self { file: true_path(sources.path(span.source)?), range: range_of(span) })
    }
}

/// Names a section, an entry, a node or a setting, whatever is changed elsewhere.
///
/// Below a node, a step is the name of a parameter, so it is the same for a call and for a map. In XML, the
/// first step is the ID of a tree, a number picks a child, and a last name picks an attribute.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Address {
    pub file: PathBuf,
    pub path: Vec<Step>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Step {
    Index(usize),
    Key(String),
}

impl From<usize> for Step {
    fn from(index: usize) -> Self {
        Self::Index(index)
    }
}

impl From<&str> for Step {
    fn from(key: &str) -> Self {
        Self::Key(key.to_owned())
    }
}

impl Step {
    pub fn key(&self) -> Option<&str> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

impl std::fmt::Display for Step {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Index(index) => write!(f, "{index}"),
            Self::Key(key) => f.write_str(key),
        }
    }
}

/// `path` and one more step.
pub fn below(path: &[Step], step: impl Into<Step>) -> Vec<Step> {
    let mut longer = path.to_vec();
    longer.push(step.into());
    longer
}

impl Address {
    pub fn child(&self, step: impl Into<Step>) -> Self {
        Self { file: self.file.clone(), path: below(&self.path, step) }
    }

    pub fn parent(&self) -> Option<Self> {
        let (_, path) = self.path.split_last()?;
        Some(Self { file: self.file.clone(), path: path.to_vec() })
    }
}

/// What sort of thing a heading, a name or a completion is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Sort {
    Section,
    Param,
    Variable,
    Command,
    Signal,
    Argument,
    Define,
    Group,
    State,
    Symbol,
    Node,
    /// A built-in kind, or a tag of BehaviorTree.CPP.
    Kind,
    /// A parameter of a kind, an option, or any other key.
    Setting,
    /// A `<BehaviorTree>`.
    Tree,
    Other,
}

pub fn holds(outer: &Range<usize>, inner: &Range<usize>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}
