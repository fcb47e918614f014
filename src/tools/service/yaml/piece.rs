//! Values that are to be written.

use std::sync::Arc;

use super::tree::{Form, Node, Tree};

#[derive(Clone, Debug)]
pub enum Piece {
    Empty,
    Scalar(String),
    Collection { is_map: bool, is_flow: bool, entries: Vec<Entry> },
    Kept(Kept),
}

/// A value whose text is taken over as it is, as far as its new place allows.
#[derive(Clone, Debug)]
pub struct Kept {
    pub tree: Arc<Tree>,
    pub node: Arc<Node>,
    /// The column of the key or the dash that it stood under.
    pub column: usize,
}

/// A member that is to be written, with its comments.
#[derive(Clone, Debug)]
pub struct Entry {
    pub key: Option<String>,
    pub piece: Piece,
    /// The comments on the lines above it.
    pub above: Vec<String>,
    /// Those between its key or dash and a value that starts on a later line.
    pub lead: Vec<String>,
    /// The one on the line of its key, or at the end of a value that is no block, with the space before it.
    pub beside: String,
}

impl Entry {
    pub fn new(key: Option<&str>, piece: Piece) -> Self {
        let key = key.map(str::to_owned);
        Self { key, piece, above: Vec::new(), lead: Vec::new(), beside: String::new() }
    }

    pub fn has_comments(&self) -> bool {
        !self.above.is_empty() || !self.lead.is_empty() || !self.beside.is_empty()
    }
}

impl Piece {
    /// A map if the entries have keys, and else a list.
    pub fn collection(entries: Vec<Entry>, is_flow: bool) -> Self {
        Self::Collection {
            is_map: entries.iter().any(|entry| entry.key.is_some()),
            is_flow,
            entries,
        }
    }

    /// The value of a YAML text. Only a text with comments or anchors keeps its spelling.
    pub fn of_tree(tree: &Arc<Tree>) -> Self {
        let kept = Kept { tree: tree.clone(), node: tree.root.clone(), column: 0 };
        if tree.comments.is_empty() { kept.respelt() } else { Self::Kept(kept) }
    }

    pub fn is_map(&self) -> bool {
        match self {
            Piece::Collection { is_map, .. } => *is_map,
            Piece::Kept(kept) => kept.node.is_map(),
            _ => false,
        }
    }

    pub fn is_block(&self) -> bool {
        match self {
            Piece::Collection { is_flow, entries, .. } => !is_flow && !entries.is_empty(),
            Piece::Kept(kept) => kept.node.is_block(),
            _ => false,
        }
    }

    pub fn scalar(&self) -> Option<&str> {
        match self {
            Piece::Scalar(text) => Some(text),
            Piece::Kept(kept) if kept.node.properties.is_empty() => Some(&kept.node.scalar()?.text),
            _ => None,
        }
    }

    pub(super) fn value(&self) -> Value {
        match self {
            Piece::Empty => Value::Empty,
            Piece::Scalar(text) => Value::scalar(text),
            Piece::Collection { entries, .. } => Value::collection(
                entries.iter().map(|entry| (entry.key.clone(), entry.piece.value())).collect(),
            ),
            Piece::Kept(kept) => Value::of(&kept.node),
        }
    }
}

impl Kept {
    /// Its outermost level as a piece, whose members are made by `inner`.
    pub(super) fn opened(&self, inner: impl Fn(Kept) -> Piece) -> Piece {
        match &self.node.form {
            Form::Empty => Piece::Empty,
            Form::Scalar(decoded, _) => {
                Piece::Scalar(decoded.text.trim_end_matches('\n').to_owned())
            }
            Form::Alias(_) => Piece::Kept(self.clone()),
            Form::Collection(collection) => {
                let mut entries = Vec::new();
                for member in &collection.members {
                    let kept = Kept { node: member.value.clone(), ..self.clone() };
                    entries.push(Entry::new(member.key_text(), inner(kept)));
                }
                Piece::Collection {
                    is_map: collection.is_map,
                    is_flow: collection.is_flow,
                    entries,
                }
            }
        }
    }

    fn respelt(self) -> Piece {
        if self.node.properties.is_empty() { self.opened(Self::respelt) } else { Piece::Kept(self) }
    }
}

/// What a node says, however it is written. Nothing, `[]` and `{}` count as the same.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Empty,
    Scalar(String),
    Alias(String),
    Collection(Vec<(Option<String>, Value)>),
}

impl Value {
    /// A block scalar ends in a line feed, which means nothing in a model.
    pub fn scalar(text: &str) -> Self {
        Self::Scalar(text.trim_end_matches('\n').to_owned())
    }

    fn collection(members: Vec<(Option<String>, Value)>) -> Self {
        if members.is_empty() { Self::Empty } else { Self::Collection(members) }
    }

    pub fn of(node: &Node) -> Self {
        match &node.form {
            Form::Empty => Self::Empty,
            Form::Scalar(decoded, _) => Self::scalar(&decoded.text),
            Form::Alias(name) => Self::Alias(name.clone()),
            Form::Collection(collection) => {
                let mut members = Vec::new();
                for member in &collection.members {
                    members.push((member.key_text().map(str::to_owned), Self::of(&member.value)));
                }
                Self::collection(members)
            }
        }
    }

    pub fn at(&mut self, path: &[usize]) -> &mut Self {
        match (self, path.split_first()) {
            (Self::Collection(members), Some((&index, rest))) => members[index].1.at(rest),
            (this, _) => this,
        }
    }

    /// Changes the members of a collection.
    pub fn change(&mut self, with: impl FnOnce(&mut Vec<(Option<String>, Value)>)) {
        let mut members = match std::mem::replace(self, Self::Empty) {
            Self::Collection(members) => members,
            _ => Vec::new(),
        };
        with(&mut members);
        *self = Self::collection(members);
    }
}
