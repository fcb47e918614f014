//! Which lines and comments belong to a member of a list or a map.

use std::ops::Range;

use super::super::rewrite::{column, line_end, line_start, starts_line};
use super::tree::{Member, Node, Tree};

/// A member where it stands.
#[derive(Clone, Copy)]
pub struct Seat<'a> {
    pub tree: &'a Tree,
    pub parent: &'a Node,
    pub index: usize,
}

impl<'a> Seat<'a> {
    /// The root has no seat.
    pub fn at(tree: &'a Tree, path: &[usize]) -> Option<Self> {
        let (&index, above) = path.split_last()?;
        Some(Self { tree, parent: tree.node(above), index })
    }

    pub fn member(self) -> &'a Member {
        &self.parent.members()[self.index]
    }

    pub fn sibling(self, index: usize) -> Self {
        Self { index, ..self }
    }

    pub fn is_last(self) -> bool {
        self.index + 1 == self.parent.members().len()
    }

    pub fn column(self) -> usize {
        column(&self.tree.text, self.member().start)
    }

    pub fn starts_line(self) -> bool {
        starts_line(&self.tree.text, self.member().start)
    }

    /// The place of the comma after a member of a flow collection.
    pub fn comma(self) -> Option<usize> {
        let end = self.member().end();
        let mut commas = self.tree.text[end..self.parent.range.end].match_indices(',');
        let is_in_comment = |at: usize| {
            self.tree.comments_in(end..at).last().is_some_and(|comment| comment.contains(&at))
        };
        commas.find_map(|(at, _)| if is_in_comment(end + at) { None } else { Some(end + at) })
    }

    /// What follows it on its last line, after any comma.
    pub fn rest_of_line(self) -> Range<usize> {
        let text = &self.tree.text;
        let end = self.member().end();
        let line_end = line_end(text, end);
        match text[end..line_end].trim_start().strip_prefix(',') {
            Some(rest) => line_end - rest.len()..line_end,
            None => end..line_end,
        }
    }

    /// Whether nothing but comments shares its lines.
    pub fn owns_lines(self) -> bool {
        let rest = self.tree.text[self.rest_of_line()].trim_start();
        self.starts_line() && (rest.is_empty() || rest.starts_with('#'))
    }

    fn is_comment_line(self, start: usize) -> Option<usize> {
        let text = &self.tree.text;
        let comment = self.tree.comments_in(start..line_end(text, start)).first()?;
        starts_line(text, comment.start).then(|| comment.start - start)
    }

    /// The start of its first line, or of the comments right above that. Those at the top of a file
    /// are the file's.
    pub fn top(self) -> usize {
        let text = &self.tree.text;
        let mut top = line_start(text, self.member().start);
        if !self.starts_line() || (self.index == 0 && std::ptr::eq(self.parent, &*self.tree.root)) {
            return top;
        }
        while top > 0
            && let above = line_start(text, top - 1)
            && self.is_comment_line(above) == Some(self.column())
        {
            top = above;
        }
        top
    }

    /// The end of its last line, or of the comments below that which are indented further.
    pub fn bottom(self) -> usize {
        let text = &self.tree.text;
        let mut bottom = line_end(text, self.member().end());
        while bottom < text.len()
            && self.is_comment_line(bottom + 1).is_some_and(|column| column > self.column())
        {
            bottom = line_end(text, bottom + 1);
        }
        bottom
    }

    /// Whether a blank line parts it from the member before it.
    pub fn is_set_apart(self) -> bool {
        self.index > 0 && self.tree.text[..self.top()].ends_with("\n\n")
    }
}
