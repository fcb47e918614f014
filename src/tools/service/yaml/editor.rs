//! Replaces, inserts and removes the values of a YAML text. A value is named by a path of member numbers.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::super::rewrite::{
    Rewrite, difference, indentation, line_deletion, line_end, line_start, starts_line, unforeseen,
    unmended,
};
use super::layout::Seat;
use super::piece::{Entry, Kept, Piece, Value};
use super::tree::{Form, Node, Quotes, Tree};
use super::writer::{Writer, escaped, new_line, no_room_for_comments};
use crate::foundation::diagnostic::{Diagnostic, Report, Result};
use crate::foundation::syntax::text::{Splice, spliced};
use crate::foundation::syntax::yaml;

/// A new map follows its neighbours into braces only if it is this short there.
const LONGEST_FLOW: usize = 90;

pub struct Editor {
    first: Arc<Tree>,
    tree: Arc<Tree>,
    writer: Writer,
    rewrite: Rewrite,
}

fn first_error(text: &str) -> Option<Diagnostic> {
    let mut report = Report::default();
    yaml::parse(0, text, &mut report);
    let error = report.diagnostics.into_iter().next()?;
    Some(Diagnostic { span: None, notes: Vec::new(), ..error })
}

/// Each alias by its name, with the value that it repeats.
fn aliases(tree: &Tree) -> Vec<(&str, Option<Value>)> {
    let mut anchored = FxHashMap::<&str, &Node>::default();
    let mut aliases = Vec::new();
    tree.root.visit(&mut |node| {
        let mut properties = tree.text[node.properties.clone()].split_whitespace();
        if let Some(name) = properties.find_map(|word| word.strip_prefix('&')) {
            anchored.insert(name, node);
        }
        if let Form::Alias(name) = &node.form {
            aliases.push((name.as_str(), anchored.get(name.as_str()).map(|node| Value::of(node))));
        }
    });
    aliases
}

impl Editor {
    pub fn new(text: &Arc<str>) -> Result<Self> {
        if let Some(error) = first_error(text) {
            return Err(unmended(error));
        }
        let tree = Tree::parse(text.clone()).ok_or_else(unforeseen)?;
        let writer = Writer::for_file(&tree);
        Ok(Self { first: tree.clone(), tree, writer, rewrite: Rewrite::new(text) })
    }

    pub fn tree(&self) -> &Arc<Tree> {
        &self.tree
    }

    /// All steps so far, as splices of the first text.
    pub fn finish(self) -> Result<Vec<Splice>> {
        let before = aliases(&self.first);
        if let Some((name, _)) = aliases(&self.tree).into_iter().find(|own| !before.contains(own)) {
            let message = format!("this would also change or break the alias `*{name}`");
            return Err(
                Diagnostic::plain(message).hint("write the alias out first, or use a define")
            );
        }
        match first_error(&self.tree.text) {
            Some(error) => Err(error),
            None => Ok(self.rewrite.finish()),
        }
    }

    /// Refuses unless every comment of the first text is still there.
    pub fn expect_all_comments(&self) -> Result<()> {
        let mut lost = FxHashMap::<&str, isize>::default();
        for (tree, count) in [(&self.first, 1), (&self.tree, -1)] {
            for comment in &tree.comments {
                *lost.entry(&tree.text[comment.clone()]).or_default() += count;
            }
        }
        if lost.values().any(|&count| count > 0) { Err(unforeseen()) } else { Ok(()) }
    }

    /// Makes the splices if the text then says what `intend` makes of the node at `path`.
    fn commit(
        &mut self,
        mut splices: Vec<Splice>,
        path: &[usize],
        intend: impl FnOnce(&mut Value),
    ) -> Result<()> {
        splices.sort_by_key(|splice| (splice.range.start, splice.range.end));
        if splices.windows(2).any(|pair| pair[0].range.end > pair[1].range.start) {
            return Err(unforeseen());
        }
        let mut intended = Value::of(&self.tree.root);
        intend(intended.at(path));
        let tree = Tree::parse(spliced(&self.tree.text, &splices).into()).ok_or_else(unforeseen)?;
        if Value::of(&tree.root) != intended {
            return Err(unforeseen());
        }
        self.rewrite.apply(&splices);
        self.tree = tree;
        Ok(())
    }

    pub fn is_in_flow(&self, path: &[usize]) -> bool {
        Seat::at(&self.tree, path).is_some_and(|seat| seat.parent.is_flow())
    }

    /// Changes a part of a scalar's text. Its quotes and line breaks stay if they can.
    pub fn splice_scalar(&mut self, path: &[usize], splice: Splice) -> Result<()> {
        let node = self.tree.node(path).clone();
        let Form::Scalar(decoded, quotes) = &node.form else { return Err(unforeseen()) };
        let whole = spliced(&decoded.text, std::slice::from_ref(&splice));
        let range = decoded.in_file(splice.range);
        let text = &self.tree.text;
        let fits = text.is_char_boundary(range.start) && text.is_char_boundary(range.end);
        if fits && !(self.writer.is_json() && *quotes == Quotes::None) {
            let in_place = vec![Splice::new(range, escaped(&splice.text, *quotes))];
            if self.commit(in_place, path, |value| *value = Value::scalar(&whole)).is_ok() {
                return Ok(());
            }
        }
        self.fill(path, &Entry::new(None, Piece::Scalar(whole)))
    }

    /// Puts the value and the comments of `entry` in place of a value. The key stays.
    pub fn replace(&mut self, path: &[usize], entry: &Entry) -> Result<()> {
        let node = self.tree.node(path);
        if let (Some(old), Piece::Scalar(new), false) =
            (node.scalar(), &entry.piece, entry.has_comments())
        {
            let splice = difference(old.text.trim_end_matches('\n'), new);
            return self.splice_scalar(path, splice);
        }
        if node.is_block() {
            self.clear(path, node.properties.is_empty(), false)?;
        }
        self.fill(path, entry)
    }

    /// As [`Self::replace`], where the old value is no block.
    fn fill(&mut self, path: &[usize], entry: &Entry) -> Result<()> {
        let tree = self.tree.clone();
        let text = &*tree.text;
        let node = tree.node(path);
        let mut splices = Vec::new();
        match Seat::at(&tree, path) {
            None => {
                let before = &text[..node.range.start];
                let gap = if before.is_empty() || before.ends_with('\n') { "" } else { "\n" };
                let written = match node.is_flow() {
                    true => self.writer.inline(&entry.piece, true, 0)?,
                    false => format!("{gap}{}\n", self.writer.block(&entry.piece, 0)?),
                };
                splices.push(Splice::new(node.range.clone(), written));
            }
            Some(seat) if seat.parent.is_flow() => {
                if entry.has_comments() {
                    return Err(no_room_for_comments());
                }
                let column = indentation(text, seat.member().start).len();
                let mut written = self.writer.inline(&entry.piece, true, column)?;
                if node.range.is_empty() {
                    let has_colon = text[..seat.member().mark].ends_with(':');
                    written.insert_str(0, if has_colon { " " } else { ": " });
                }
                splices.push(Splice::new(node.range.clone(), written));
            }
            Some(seat) => splices = self.filling_in_block(seat, entry)?,
        }
        self.commit(splices, path, |value| *value = entry.piece.value())
    }

    fn filling_in_block(&self, seat: Seat, entry: &Entry) -> Result<Vec<Splice>> {
        let text = &*self.tree.text;
        let member = seat.member();
        let node = &member.value;
        let mut entry = Entry { key: member.key_text().map(str::to_owned), ..entry.clone() };
        let start = if node.properties.is_empty() { member.mark } else { node.properties.end };
        let mut range = start..node.range.end;
        let is_plain_swap = !entry.piece.is_block() && !matches!(entry.piece, Piece::Empty);
        // A comment at the end of the line stays on the line of the key.
        let rest = seat.rest_of_line();
        if entry.piece.is_block() && entry.key.is_some() && !text[rest.clone()].trim().is_empty() {
            entry.lead.extend((!entry.beside.is_empty()).then(|| entry.beside.trim().to_owned()));
            entry.beside = text[rest.clone()].to_owned();
            range.end = rest.end;
        }
        if !is_plain_swap {
            let passed = self.tree.comments_in(start..node.range.start);
            entry.lead.extend(passed.iter().map(|comment| text[comment.clone()].to_owned()));
        }
        let mut written = self.writer.after_mark(&entry, seat.column())?;
        if is_plain_swap && !node.range.is_empty() {
            range.start = node.range.start;
            written.remove(0);
        }
        let mut splices = vec![Splice::new(range, written)];
        let margin = indentation(text, member.start);
        for comment in entry.comments_above() {
            splices.push(Splice::insertion(
                line_start(text, member.start),
                format!("{margin}{comment}\n"),
            ));
        }
        Ok(splices)
    }

    /// Leaves a member without a value. A comment on the line of the key of a block stays.
    fn clear(&mut self, path: &[usize], with_properties: bool, with_comment: bool) -> Result<()> {
        let tree = self.tree.clone();
        let node = tree.node(path);
        let splice = match Seat::at(&tree, path) {
            None => Splice::deletion(node.range.start..line_end(&tree.text, node.range.end)),
            Some(seat) if seat.parent.is_flow() => {
                Splice::new(node.properties.start..node.range.end, "null")
            }
            Some(seat) => {
                let member = seat.member();
                let start = if with_properties { member.mark } else { node.properties.end };
                let key_line_end = line_end(&tree.text, start);
                if with_comment || !node.is_block() || key_line_end > node.range.start {
                    Splice::deletion(start..seat.rest_of_line().end)
                } else {
                    Splice::deletion(key_line_end..seat.rest_of_line().end)
                }
            }
        };
        self.commit(vec![splice], path, |value| *value = Value::Empty)
    }

    /// A member's value with the comments within it and beside it.
    pub fn copy_value(&self, path: &[usize]) -> Entry {
        let tree = &self.tree;
        let text = &*tree.text;
        let node = tree.node(path).clone();
        let Some(seat) = Seat::at(tree, path) else {
            return Entry::new(None, Piece::of_tree(tree));
        };
        let member = seat.member();
        let column = match seat.parent.is_flow() {
            true => indentation(text, member.start).len(),
            false => seat.column(),
        };
        let mut entry = Entry::new(None, Piece::Kept(Kept { tree: tree.clone(), node, column }));
        if seat.parent.is_flow() {
            return entry;
        }
        let node = &member.value;
        let with_space = |comment: &Range<usize>| {
            text[text[..comment.start].trim_end_matches([' ', '\t']).len()..comment.end].to_owned()
        };
        for comment in tree.comments_in(member.mark..node.range.start) {
            if node.is_block() && !starts_line(text, comment.start) && entry.beside.is_empty() {
                entry.beside = with_space(comment);
            } else {
                entry.lead.push(text[comment.clone()].to_owned());
            }
        }
        if !node.is_block()
            && let Some(comment) = tree.comments_in(seat.rest_of_line()).first()
        {
            entry.beside = with_space(comment);
        }
        entry
    }

    /// The same, and leaves the member empty.
    pub fn cut_value(&mut self, path: &[usize]) -> Result<Entry> {
        let entry = self.copy_value(path);
        self.clear(path, true, true)?;
        Ok(entry)
    }

    /// The comments that [`Self::remove`] would take, but [`Self::copy_value`] does not.
    pub fn outer_comments(&self, path: &[usize]) -> Vec<String> {
        let Some(seat) = Seat::at(&self.tree, path) else { return Vec::new() };
        let member = seat.member();
        let mut comments = self.tree.comments_in(seat.top()..member.start).to_vec();
        if !seat.parent.is_flow() {
            comments
                .extend_from_slice(self.tree.comments_in(seat.rest_of_line().end..seat.bottom()));
        } else if seat.owns_lines() {
            comments.extend_from_slice(self.tree.comments_in(member.end()..seat.bottom()));
        } else {
            comments.clear();
        }
        comments.into_iter().map(|comment| self.tree.text[comment].to_owned()).collect()
    }

    /// A new map is written in braces if the nearest map beside it is, and as a block if that is one.
    pub fn in_style_of_neighbours(&self, path: &[usize], index: usize, piece: Piece) -> Piece {
        let Piece::Collection { is_map: true, entries, .. } = &piece else { return piece };
        let members = self.tree.node(path).members().iter().enumerate();
        let maps = members.filter(|(_, own)| own.value.is_map() && !own.value.is_empty());
        let Some((_, nearest)) = maps.min_by_key(|(own, _)| (2 * own + 1).abs_diff(2 * index))
        else {
            return piece;
        };
        let is_short =
            self.writer.inline(&piece, true, 0).is_ok_and(|line| line.len() <= LONGEST_FLOW);
        // An empty list is yet to be filled, which would make one long line.
        let will_grow = entries.iter().any(|entry| {
            matches!(&entry.piece, Piece::Collection { is_map: false, entries, .. } if entries.is_empty())
        });
        Piece::collection(entries.clone(), nearest.value.is_flow() && is_short && !will_grow)
    }

    /// Inserts into a list or a map that has members, or that stands in brackets.
    pub fn insert(&mut self, path: &[usize], index: usize, entry: &Entry) -> Result<()> {
        let tree = self.tree.clone();
        let parent = tree.node(path);
        if parent.collection().is_none_or(|own| own.is_map != entry.key.is_some()) {
            return Err(unforeseen());
        }
        let neighbour = Seat { tree: &tree, parent, index: index.saturating_sub(1) };
        let splices = if parent.is_empty() {
            let written =
                self.writer.inline(&Piece::collection(vec![entry.clone()], true), true, 0)?;
            vec![Splice::insertion(parent.range.start + 1, &written[1..written.len() - 1])]
        } else if parent.is_flow() {
            self.flow_insertion(neighbour, index, entry)?
        } else {
            let written = self.writer.block_member(entry, neighbour.column())?;
            vec![self.line_insertion(neighbour, index, &written)]
        };
        let member = (entry.key.clone(), entry.piece.value());
        self.commit(splices, path, |value| value.change(|members| members.insert(index, member)))
    }

    /// Puts lines after `neighbour`, or before it if they are the first.
    fn line_insertion(&self, neighbour: Seat, index: usize, lines: &str) -> Splice {
        let count = neighbour.parent.members().len();
        let are_set_apart =
            count > 1 && (1..count).all(|own| neighbour.sibling(own).is_set_apart());
        let gap = if are_set_apart { "\n" } else { "" };
        let next_line = match neighbour.starts_line() {
            true => format!("\n{}", indentation(&self.tree.text, neighbour.member().start)),
            false => new_line(neighbour.column()),
        };
        if index > 0 {
            Splice::insertion(neighbour.bottom(), format!("{gap}{next_line}{lines}"))
        } else if neighbour.starts_line() {
            Splice::insertion(neighbour.top(), format!("{}{lines}{gap}\n", &next_line[1..]))
        } else {
            Splice::insertion(neighbour.member().start, format!("{lines}{next_line}"))
        }
    }

    fn flow_insertion(&self, neighbour: Seat, index: usize, entry: &Entry) -> Result<Vec<Splice>> {
        let text = &*self.tree.text;
        let members = neighbour.parent.members();
        let margin = indentation(text, neighbour.member().start);
        let written = self.writer.flow_member(entry, margin.len())?;
        if neighbour.owns_lines() {
            let has_comma = neighbour.comma().is_some();
            let mut lines = String::new();
            for comment in entry.above.iter().chain(&entry.lead) {
                lines += &format!("{comment}\n{margin}");
            }
            let comma = if has_comma || index == 0 { "," } else { "" };
            lines += &format!("{written}{comma}{}", entry.beside);
            let mut splices = Vec::new();
            if index > 0 && !has_comma {
                splices.push(Splice::insertion(neighbour.member().end(), ","));
            }
            splices.push(self.line_insertion(neighbour, index, &lines));
            return Ok(splices);
        }
        if entry.has_comments() {
            return Err(no_room_for_comments());
        }
        let separator = match members {
            [first, second, ..] if &text[first.end()..second.start] == "," => ",",
            _ => ", ",
        };
        let mut splices = vec![match index {
            0 => Splice::insertion(members[0].start, format!("{written}{separator}")),
            _ => Splice::insertion(neighbour.member().end(), format!("{separator}{written}")),
        }];
        // The map in `[a: 1]` needs braces once it has two entries.
        let range = &neighbour.parent.range;
        if range.start == members[0].start {
            splices.insert(0, Splice::insertion(range.start, "{"));
            splices.push(Splice::insertion(range.end, "}"));
        }
        Ok(splices)
    }

    /// Removes a member with its comments. The last of a block leaves `[]` or `{}`.
    pub fn remove(&mut self, path: &[usize]) -> Result<()> {
        let tree = self.tree.clone();
        let text = &*tree.text;
        let seat = Seat::at(&tree, path).ok_or_else(unforeseen)?;
        let above = &path[..path.len() - 1];
        let member = seat.member();
        let is_only = seat.parent.members().len() == 1;
        let brackets = if seat.parent.is_map() { "{}" } else { "[]" };
        let lines = line_deletion(text, seat.top()..seat.bottom(), seat.index == 0, seat.is_last());
        let splices = if seat.parent.is_flow() {
            flow_removal(seat, lines)
        } else if seat.starts_line() {
            let mut splices = vec![lines];
            if is_only && let Some(holder) = Seat::at(&tree, above) {
                let properties = &seat.parent.properties;
                let at = if properties.is_empty() { holder.member().mark } else { properties.end };
                splices.push(Splice::insertion(at, format!(" {brackets}")));
            }
            splices
        } else if is_only {
            vec![Splice::new(member.start..seat.bottom(), brackets)]
        } else {
            // The next line moves up to the dash.
            let next = text.len() - text[seat.bottom()..].trim_start().len();
            vec![Splice::deletion(member.start..next)]
        };
        self.commit(splices, above, |value| {
            value.change(|members| drop(members.remove(seat.index)))
        })
    }
}

/// `lines` deletes the member's lines.
fn flow_removal(seat: Seat, lines: Splice) -> Vec<Splice> {
    let text = &*seat.tree.text;
    let member = seat.member();
    let parent = &seat.parent.range;
    if parent.start == member.start {
        return vec![Splice::new(parent.clone(), "{}")];
    }
    if seat.parent.members().len() == 1 && seat.tree.comments_in(parent.clone()).is_empty() {
        return vec![Splice::deletion(parent.start + 1..parent.end - 1)];
    }
    let own = if seat.owns_lines() { lines } else { Splice::deletion(member.start..member.end()) };
    let comma = match seat.comma() {
        Some(comma) if own.range.contains(&comma) => return vec![own],
        Some(comma) => comma,
        None if seat.index == 0 => return vec![own],
        None => seat.sibling(seat.index - 1).comma().unwrap_or(member.start),
    };
    if comma < member.start {
        if text[comma + 1..member.start].trim().is_empty() && !seat.owns_lines() {
            return vec![Splice::deletion(comma..member.end())];
        }
        return vec![Splice::deletion(comma..comma + 1), own];
    }
    let after = &text[comma + 1..];
    let is_before_comment = after.trim_start_matches(' ').starts_with('#');
    let spaces =
        if is_before_comment { 0 } else { after.len() - after.trim_start_matches(' ').len() };
    vec![own, Splice::deletion(comma..comma + 1 + spaces)]
}
