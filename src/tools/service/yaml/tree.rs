//! The concrete syntax tree of a YAML text.

use std::ops::Range;
use std::sync::Arc;

use granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use super::super::decoded::{Decoded, Spelling};
use super::super::rewrite::line_end;
use crate::foundation::syntax::yaml::{is_null, parser_options};

#[derive(Debug)]
pub struct Tree {
    pub text: Arc<str>,
    pub root: Arc<Node>,
    /// In order, each from its `#` to the end of its line.
    pub comments: Vec<Range<usize>>,
}

#[derive(Debug)]
pub struct Node {
    /// Its anchor and its tag. Without those, it is empty and lies at the start of `range`.
    pub properties: Range<usize>,
    /// With its quotes, its brackets or its `>-`.
    pub range: Range<usize>,
    pub form: Form,
}

#[derive(Debug)]
pub enum Form {
    Empty,
    Scalar(Decoded, Quotes),
    Alias(String),
    Collection(Collection),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Quotes {
    None,
    Single,
    Double,
    /// Lines below a `|` or a `>`.
    Block,
}

#[derive(Debug)]
pub struct Collection {
    pub is_map: bool,
    pub is_flow: bool,
    pub members: Vec<Member>,
}

/// An item of a list, or an entry of a map.
#[derive(Debug)]
pub struct Member {
    /// At its dash or its key.
    pub start: usize,
    /// After its dash or its colon, or where that would be.
    pub mark: usize,
    pub key: Option<Arc<Node>>,
    pub value: Arc<Node>,
}

impl Node {
    pub fn collection(&self) -> Option<&Collection> {
        if let Form::Collection(collection) = &self.form { Some(collection) } else { None }
    }

    pub fn members(&self) -> &[Member] {
        self.collection().map_or(&[], |collection| &collection.members)
    }

    pub fn scalar(&self) -> Option<&Decoded> {
        if let Form::Scalar(decoded, _) = &self.form { Some(decoded) } else { None }
    }

    pub fn is_map(&self) -> bool {
        self.collection().is_some_and(|collection| collection.is_map)
    }

    pub fn is_list(&self) -> bool {
        self.collection().is_some_and(|collection| !collection.is_map)
    }

    pub fn is_flow(&self) -> bool {
        self.collection().is_some_and(|collection| collection.is_flow)
    }

    pub fn is_block(&self) -> bool {
        self.collection().is_some_and(|collection| !collection.is_flow)
    }

    /// Whether it is nothing, `[]` or `{}`.
    pub fn is_empty(&self) -> bool {
        matches!(self.form, Form::Empty | Form::Collection(_)) && self.members().is_empty()
    }

    /// Visits this node and all below it, in the order of the text.
    pub fn visit<'a>(&'a self, with: &mut impl FnMut(&'a Node)) {
        with(self);
        for member in self.members() {
            if let Some(key) = &member.key {
                key.visit(with);
            }
            member.value.visit(with);
        }
    }
}

impl Member {
    pub fn end(&self) -> usize {
        self.value.range.end
    }

    pub fn key_text(&self) -> Option<&str> {
        Some(&self.key.as_ref()?.scalar()?.text)
    }
}

impl Tree {
    /// An alias may lack its anchor, as it does halfway through a move.
    pub fn parse(text: Arc<str>) -> Option<Arc<Self>> {
        let mut options = parser_options();
        options.emit_unresolved_aliases = true;
        let mut events = Vec::new();
        for event in Parser::new_from_str_with_options(&text, options) {
            let (event, span) = event.ok()?;
            events.push((event, span.byte_range()?));
        }
        events.reverse();
        let mut builder = Builder { text: &text, events, comments: Vec::new() };
        let root = builder.document()?;
        let comments = builder.comments;
        Some(Arc::new(Self { text: text.clone(), root, comments }))
    }

    /// The node that is reached by taking the member of each of these numbers in turn.
    pub fn node(&self, path: &[usize]) -> &Arc<Node> {
        path.iter().fold(&self.root, |node, &index| &node.members()[index].value)
    }

    pub fn comments_in(&self, range: Range<usize>) -> &[Range<usize>] {
        let first = self.comments.partition_point(|comment| comment.start < range.start);
        let last = self.comments.partition_point(|comment| comment.start < range.end);
        &self.comments[first..last.max(first)]
    }
}

fn in_single_quotes(written: &str) -> Spelling {
    if written.starts_with("''") {
        return Spelling { length: 2, is_space: false };
    }
    Spelling::plain(written)
}

fn in_double_quotes(written: &str) -> Spelling {
    let Some(code) = written.strip_prefix('\\').and_then(|rest| rest.chars().next()) else {
        return Spelling::plain(written);
    };
    let length = match code {
        'x' => r"\xFF".len(),
        'u' => r"\uFFFF".len(),
        'U' => r"\UFFFFFFFF".len(),
        _ => r"\n".len(),
    };
    let digits = written.get(2..length).and_then(|digits| u32::from_str_radix(digits, 16).ok());
    let is_space = match digits.and_then(char::from_u32) {
        Some(character) => character.is_whitespace(),
        None => "ntrvfN_LP \t\n".contains(code),
    };
    Spelling { length, is_space }
}

/// The parser's events give the places of scalars and brackets. All else is found between those.
struct Builder<'a> {
    text: &'a str,
    /// The next one is the last.
    events: Vec<(Event<'a>, Range<usize>)>,
    comments: Vec<Range<usize>>,
}

impl Builder<'_> {
    fn document(&mut self) -> Option<Arc<Node>> {
        self.events.pop();
        let root = match self.events.pop()? {
            (Event::DocumentStart { explicit, .. }, range) => {
                self.skip_gap(0);
                self.node(if explicit { range.end } else { 0 })?
            }
            _ => {
                let end = self.text.len();
                Arc::new(Node { properties: end..end, range: end..end, form: Form::Empty })
            }
        };
        self.skip_gap(0);
        self.skip_gap(root.range.end);
        Some(root)
    }

    /// Passes white space and comments, and notes the latter.
    fn skip_gap(&mut self, mut at: usize) -> usize {
        loop {
            at = self.text.len() - self.text[at..].trim_start_matches([' ', '\t', '\n']).len();
            if !self.text[at..].starts_with('#') {
                return at;
            }
            let end = line_end(self.text, at);
            if self.comments.last().is_none_or(|last| last.start < at) {
                self.comments.push(at..end);
            }
            at = end;
        }
    }

    /// The place after `mark`, if that comes next.
    fn take(&mut self, at: usize, mark: char) -> Option<usize> {
        let next = self.skip_gap(at);
        self.text[next..].starts_with(mark).then_some(next + 1)
    }

    fn word_end(&self, at: usize) -> usize {
        let rest = &self.text[at..];
        at + rest.find([' ', '\t', '\n', ',', ']', '}']).unwrap_or(rest.len())
    }

    /// The next node, which starts somewhere after `from`.
    fn node(&mut self, from: usize) -> Option<Arc<Node>> {
        let (event, span) = self.events.pop()?;
        let is_alias = matches!(event, Event::Alias { .. } | Event::UnresolvedAlias { .. });
        let has_anchor = !is_alias && event.anchor_id().is_some();
        let mut properties = None::<Range<usize>>;
        let mut from = from;
        for _ in 0..usize::from(has_anchor) + usize::from(event.tag().is_some()) {
            let start = self.skip_gap(from);
            from = self.word_end(start);
            properties.get_or_insert(start..from).end = from;
        }
        let (range, form) = match event {
            Event::Scalar { style: ScalarStyle::Plain { .. }, .. } if span.is_empty() => {
                (from..from, Form::Empty)
            }
            Event::Scalar { value, style, .. } => self.scalar(&value, style, from, span)?,
            Event::SequenceStart { style, .. } => self.collection(false, style, from, span)?,
            Event::MappingStart { style, .. } => self.collection(true, style, from, span)?,
            _ if is_alias => {
                self.skip_gap(from);
                (span.clone(), Form::Alias(self.text.get(span.start + 1..span.end)?.to_owned()))
            }
            _ => return None,
        };
        let properties = properties.unwrap_or(range.start..range.start);
        Some(Arc::new(Node { properties, range, form }))
    }

    fn scalar(
        &mut self,
        value: &str,
        style: ScalarStyle,
        from: usize,
        span: Range<usize>,
    ) -> Option<(Range<usize>, Form)> {
        let start = self.skip_gap(from);
        let inside = span.start + 1..span.end.saturating_sub(1);
        let decoded = |range: Range<usize>, spelling| {
            self.text.get(range.clone())?;
            Some(Decoded::new(value, self.text, range, spelling))
        };
        let form = match style {
            ScalarStyle::Plain { .. } if is_null(value) => Form::Empty,
            ScalarStyle::Plain { .. } => {
                Form::Scalar(decoded(span.clone(), Spelling::plain)?, Quotes::None)
            }
            ScalarStyle::SingleQuoted { .. } => {
                Form::Scalar(decoded(inside, in_single_quotes)?, Quotes::Single)
            }
            ScalarStyle::DoubleQuoted { .. } => {
                Form::Scalar(decoded(inside, in_double_quotes)?, Quotes::Double)
            }
            _ => {
                let header_end = self.word_end(start);
                let lines = if value.trim().is_empty() {
                    header_end..header_end
                } else {
                    span.start..span.start + self.text.get(span)?.trim_end().len()
                };
                let form = Form::Scalar(decoded(lines.clone(), Spelling::plain)?, Quotes::Block);
                return Some((start..lines.end, form));
            }
        };
        Some((span, form))
    }

    fn collection(
        &mut self,
        is_map: bool,
        style: StructureStyle,
        from: usize,
        opener: Range<usize>,
    ) -> Option<(Range<usize>, Form)> {
        let is_flow = style == StructureStyle::Flow;
        // In `[a: 1]`, the map has no braces.
        let has_brackets = is_flow && !opener.is_empty();
        let start = self.skip_gap(from);
        let mut end = start + usize::from(has_brackets);
        let mut members = Vec::new();
        while !matches!(self.events.last()?.0, Event::SequenceEnd { .. } | Event::MappingEnd { .. })
        {
            if is_flow {
                end = self.take(end, ',').unwrap_or(end);
            }
            let member = self.member(is_map, is_flow, end)?;
            end = member.end();
            members.push(member);
        }
        let (_, closer) = self.events.pop()?;
        if has_brackets {
            end = self.take(end, ',').unwrap_or(end);
            self.skip_gap(end);
            end = closer.end;
        }
        Some((start..end, Form::Collection(Collection { is_map, is_flow, members })))
    }

    fn member(&mut self, is_map: bool, is_flow: bool, from: usize) -> Option<Member> {
        let start = self.skip_gap(from);
        if !is_map {
            let mark = if is_flow { start } else { self.take(start, '-')? };
            return Some(Member { start, mark, key: None, value: self.node(mark)? });
        }
        let is_explicit = ["? ", "?\n"].iter().any(|mark| self.text[start..].starts_with(mark));
        let key = self.node(start + usize::from(is_explicit))?;
        let mark = self.take(key.range.end, ':').unwrap_or(key.range.end);
        Some(Member { start, mark, key: Some(key), value: self.node(mark)? })
    }
}
