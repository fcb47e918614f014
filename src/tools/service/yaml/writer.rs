//! Spells pieces in the style of a file.

use super::super::rewrite::{column, line_end};
use super::piece::{Entry, Kept, Piece};
use super::tree::{Form, Node, Quotes, Tree};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::document::as_json_literal;
use crate::foundation::syntax::print;

const USUAL_INDENT: usize = 2;
const DASH: &str = "- ";

pub struct Writer {
    is_json: bool,
    prefers_single_quotes: bool,
    /// How far a map, and a list, is indented under its key.
    map_indent: usize,
    list_indent: usize,
    /// What stands between a brace and the entries within.
    padding: &'static str,
}

pub fn no_room_for_comments() -> Diagnostic {
    Diagnostic::plain("the comments of this node would have no place between brackets")
        .hint("write the list or map that it goes into on several lines, or remove the comments")
}

pub fn new_line(column: usize) -> String {
    format!("\n{}", " ".repeat(column))
}

/// The text with all lines but the first moved from one column to another.
fn shifted(text: &str, from: usize, to: usize) -> String {
    let mut lines = text.split('\n');
    let mut moved = lines.next().unwrap_or("").to_owned();
    for line in lines {
        let words = line.trim_start_matches(' ');
        let indent = line.len() - words.len();
        moved +=
            &new_line(if words.is_empty() { indent } else { (indent + to).saturating_sub(from) });
        moved += words;
    }
    moved
}

/// Text as it must stand between these quotes.
pub fn escaped(text: &str, quotes: Quotes) -> String {
    match quotes {
        Quotes::Single => text.replace('\'', "''"),
        Quotes::Double => {
            let quoted = serde_json::Value::from(text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        }
        Quotes::None | Quotes::Block => text.to_owned(),
    }
}

impl Writer {
    /// The first example of each habit decides.
    pub fn for_file(tree: &Tree) -> Self {
        let text = &tree.text;
        let mut quotes = None;
        let mut map_indent = None;
        let mut list_indent = None;
        let mut is_padded = None;
        tree.root.visit(&mut |node: &Node| {
            if let Form::Scalar(_, own @ (Quotes::Single | Quotes::Double)) = node.form {
                quotes.get_or_insert(own);
            }
            if node.is_map() && node.is_flow() && !node.is_empty() {
                is_padded.get_or_insert(text[node.range.clone()].starts_with("{ "));
            }
            for member in node.members().iter().filter(|own| node.is_map() && own.value.is_block())
            {
                let habit = if member.value.is_map() { &mut map_indent } else { &mut list_indent };
                habit.get_or_insert_with(|| {
                    column(text, member.value.range.start)
                        .saturating_sub(column(text, member.start))
                });
            }
        });
        let is_quoted = |at: usize| text[at..].starts_with('"');
        let map_indent = map_indent.unwrap_or(USUAL_INDENT);
        Self {
            is_json: tree.root.is_flow()
                && tree.root.members().iter().all(|own| is_quoted(own.start)),
            prefers_single_quotes: quotes == Some(Quotes::Single),
            map_indent,
            list_indent: list_indent.unwrap_or(map_indent),
            padding: if is_padded == Some(true) { " " } else { "" },
        }
    }

    pub fn is_json(&self) -> bool {
        self.is_json
    }

    fn key(&self, text: &str) -> String {
        if self.is_json {
            serde_json::Value::from(text).to_string()
        } else {
            self.scalar(text, true)
        }
    }

    fn scalar(&self, text: &str, in_flow: bool) -> String {
        if self.is_json && as_json_literal(text).is_none() {
            return self.key(text);
        }
        let written = print::scalar(text, in_flow);
        let needs_escapes = text.contains(|own: char| own == '\'' || own.is_control());
        if written != text && self.prefers_single_quotes && !needs_escapes {
            return format!("'{text}'");
        }
        written
    }

    /// A piece as a scalar or in brackets, under a key or a dash in `column`.
    pub fn inline(&self, piece: &Piece, in_flow: bool, column: usize) -> Result<String> {
        Ok(match piece {
            Piece::Empty if in_flow => "null".to_owned(),
            Piece::Empty => String::new(),
            Piece::Scalar(text) => self.scalar(text, in_flow),
            Piece::Kept(kept) => self.kept_inline(kept, in_flow, column)?,
            Piece::Collection { is_map, entries, .. } => {
                let mut members = Vec::new();
                for entry in entries {
                    if entry.has_comments() {
                        return Err(no_room_for_comments());
                    }
                    members.push(self.flow_member(entry, column)?);
                }
                let members = members.join(", ");
                match is_map {
                    true if entries.is_empty() => "{}".to_owned(),
                    true => format!("{{{0}{members}{0}}}", self.padding),
                    false => format!("[{members}]"),
                }
            }
        })
    }

    fn kept_inline(&self, kept: &Kept, in_flow: bool, column: usize) -> Result<String> {
        let Kept { tree, node, .. } = kept;
        let written = &tree.text[node.range.clone()];
        let fits = match &node.form {
            Form::Empty => false,
            Form::Scalar(_, Quotes::None) => {
                !in_flow || !written.contains([',', '[', ']', '{', '}'])
            }
            Form::Scalar(_, Quotes::Block) => !in_flow,
            Form::Collection(_) => node.is_flow() && written.starts_with(['[', '{']),
            Form::Scalar(..) | Form::Alias(_) => true,
        };
        let value = if fits {
            shifted(written, kept.column, column)
        } else if tree.comments_in(node.range.start..kept.end()).is_empty() {
            self.inline(&kept.opened(Piece::Kept), in_flow, column)?
        } else {
            return Err(no_room_for_comments());
        };
        let properties = &tree.text[node.properties.clone()];
        Ok(if properties.is_empty() { value } else { format!("{properties} {value}") })
    }

    /// Without its comments.
    pub fn flow_member(&self, entry: &Entry, column: usize) -> Result<String> {
        let value = self.inline(&entry.piece, true, column)?;
        Ok(match &entry.key {
            Some(key) => format!("{}: {value}", self.key(key)),
            None => value,
        })
    }

    /// A block whose first line is indented already.
    pub fn block(&self, piece: &Piece, to: usize) -> Result<String> {
        match piece {
            Piece::Kept(kept) => {
                let text = &kept.tree.text;
                let start = kept.node.range.start;
                Ok(shifted(&text[start..kept.end()], column(text, start), to))
            }
            Piece::Collection { entries, .. } => {
                let mut members = Vec::new();
                for entry in entries {
                    members.push(self.block_member(entry, to)?);
                }
                Ok(members.join(&new_line(to)))
            }
            _ => self.inline(piece, false, to),
        }
    }

    /// With its comments. Its first line is indented already.
    pub fn block_member(&self, entry: &Entry, column: usize) -> Result<String> {
        let mut text = String::new();
        for comment in entry.comments_above() {
            text += &format!("{comment}{}", new_line(column));
        }
        match &entry.key {
            Some(key) => text += &format!("{}:", self.key(key)),
            None => text += DASH.trim_end(),
        }
        Ok(text + &self.after_mark(entry, column)?)
    }

    /// What follows the colon or the dash of a member of a block.
    pub fn after_mark(&self, entry: &Entry, column: usize) -> Result<String> {
        let Entry { piece, beside, .. } = entry;
        if !piece.is_block() {
            let value = self.inline(piece, false, column)?;
            return Ok(if value.is_empty() { beside.clone() } else { format!(" {value}{beside}") });
        }
        let mut text = String::new();
        if let Piece::Kept(Kept { tree, node, .. }) = piece
            && !node.properties.is_empty()
        {
            text += &format!(" {}", &tree.text[node.properties.clone()]);
        }
        let inner = match entry.key {
            Some(_) if piece.is_map() => column + self.map_indent,
            Some(_) => column + self.list_indent,
            None => column + DASH.len(),
        };
        if entry.key.is_some() {
            text += beside;
            for comment in &entry.lead {
                text += &format!("{}{comment}", new_line(inner));
            }
        }
        let is_compact = entry.key.is_none() && text.is_empty();
        text += &if is_compact { " ".to_owned() } else { new_line(inner) };
        Ok(text + &self.block(piece, inner)?)
    }
}

impl Kept {
    /// A block takes along the comment on its last line.
    fn end(&self) -> usize {
        let end = self.node.range.end;
        if self.node.is_block() { line_end(&self.tree.text, end) } else { end }
    }
}

impl Entry {
    /// The comments that go above it, since [`Writer::after_mark`] has no place for them.
    pub(super) fn comments_above(&self) -> Vec<&str> {
        let mut comments: Vec<_> = self.above.iter().map(String::as_str).collect();
        let is_block = self.piece.is_block();
        if is_block && self.key.is_none() && !self.beside.is_empty() {
            comments.push(self.beside.trim_start());
        }
        if !is_block || self.key.is_none() {
            comments.extend(self.lead.iter().map(String::as_str));
        }
        comments
    }
}
