//! Reads YAML, and so JSON, into a document. Catches the places where YAML would silently take
//! part of an expression for its own punctuation.

use granit_parser::{
    ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, StructureStyle, Tag,
};
use rustc_hash::FxHashMap;

use super::document::{Item, Text};
use super::{DEEPEST, MOST_OPERATIONS};
use crate::foundation::diagnostic::{Diagnostic, Report, Result, Span, shorten};

/// A node takes up to three levels of maps and lists.
const DEEPEST_COLLECTION: usize = 3 * DEEPEST + 20;
/// A scalar counts as one operation, and one more for each so many bytes.
const BYTES_PER_OPERATION: usize = 8;
/// What the parser gives a node that has no anchor.
const NO_ANCHOR: usize = 0;
/// The most characters of an expression that a hint repeats.
const LONGEST_QUOTE: usize = 70;

/// YAML's words for true and false. BehaviorTree.CPP has the same.
pub fn truth(word: &str) -> Option<bool> {
    match word {
        "true" | "True" | "TRUE" => Some(true),
        "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// Whether a scalar without quotes stands for no value.
pub fn is_null(plain: &str) -> bool {
    matches!(plain, "" | "~" | "null" | "Null" | "NULL")
}

pub fn parser_options() -> Options {
    let mut options = Options::default();
    options.flow_nesting_limit = DEEPEST_COLLECTION;
    options.block_nesting_limit = DEEPEST_COLLECTION;
    options
}

/// Returns the document, unless it is too broken to look for more errors in.
pub fn parse(source: u32, text: &str, report: &mut Report) -> Option<Item> {
    let mut reader = YamlReader {
        source,
        text,
        open: Vec::new(),
        anchors: FxHashMap::default(),
        root: None,
        expanded: 0,
        is_misread: false,
        report,
    };
    let outcome = reader.read();
    let root = reader.root.take().unwrap_or(Item::Null(Span::new(source, 0, 0)));
    let is_misread = reader.is_misread;
    report.keep(outcome)?;
    if is_misread { None } else { Some(root) }
}

/// A map or list whose end is still to come.
struct Collection {
    start: Span,
    is_map: bool,
    is_flow: bool,
    anchor: usize,
    items: Vec<Item>,
    expanded_before: usize,
    /// The most levels of collections within one of its items.
    height: usize,
}

#[derive(Clone)]
struct Finished {
    item: Item,
    /// The size with aliases written out.
    size: usize,
    height: usize,
}

struct YamlReader<'a> {
    source: u32,
    text: &'a str,
    open: Vec<Collection>,
    anchors: FxHashMap<usize, Finished>,
    root: Option<Item>,
    /// The size so far with aliases written out, which a few lines can make huge.
    expanded: usize,
    /// YAML has taken a part of an expression for its own, so that further errors would be false.
    is_misread: bool,
    report: &'a mut Report,
}

impl YamlReader<'_> {
    fn read(&mut self) -> Result<()> {
        // Counting is far quicker than reading, and each of these stands for an operation.
        let is_mark = |(_, byte): &(usize, u8)| matches!(byte, b',' | b'+' | b'*');
        if let Some((at, _)) = self.text.bytes().enumerate().filter(is_mark).nth(MOST_OPERATIONS) {
            self.grow(usize::MAX, Span::new(self.source, at, at + 1))?;
        }
        for event in Parser::new_from_str_with_options(self.text, parser_options()) {
            let (event, marks) = event.map_err(|error| self.explain(&error))?;
            let range = marks.byte_range().unwrap_or(0..0);
            let span = Span::new(self.source, range.start, range.end.max(range.start));
            if let Some(tag) = event.tag() {
                let start = marks.tag_start().and_then(|mark| mark.byte_offset());
                self.refuse_tag(tag, start.unwrap_or(range.start));
            }
            match event {
                Event::Scalar { value, style, anchor_id, .. } => {
                    let item = self.scalar(&value, style, span);
                    let size = 1 + value.len() / BYTES_PER_OPERATION;
                    self.grow(size, span)?;
                    self.finish(Finished { item, size, height: 0 }, anchor_id)?;
                }
                Event::SequenceStart { style, anchor_id, .. } => {
                    self.begin(span, false, style, anchor_id);
                }
                Event::MappingStart { style, anchor_id, .. } => {
                    self.begin(span, true, style, anchor_id);
                }
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => self.end(span)?,
                Event::Alias { anchor_id, .. } => {
                    let shared = self.anchors.get(&anchor_id).cloned().ok_or_else(|| {
                        Diagnostic::error(span, "this alias stands inside the node that it repeats")
                    })?;
                    self.grow(shared.size, span)?;
                    self.finish(shared, NO_ANCHOR)?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn grow(&mut self, size: usize, span: Span) -> Result<()> {
        self.expanded = self.expanded.saturating_add(size);
        if self.expanded > MOST_OPERATIONS {
            let message = "with any aliases written out, this file is over the limit of 10 \
                           million operations";
            return Err(Diagnostic::error(span, message)
                .hint("use agents for what repeats, and a `table` for data"));
        }
        Ok(())
    }

    fn begin(&mut self, start: Span, is_map: bool, style: StructureStyle, anchor: usize) {
        let is_flow = style == StructureStyle::Flow;
        let items = Vec::new();
        let expanded_before = self.expanded;
        self.expanded += 1;
        self.open.push(Collection {
            start,
            is_map,
            is_flow,
            anchor,
            items,
            expanded_before,
            height: 0,
        });
    }

    fn end(&mut self, last: Span) -> Result<()> {
        let Some(done) = self.open.pop() else { return Ok(()) };
        // Block style has no closing mark, and its end is noticed only at the next token.
        let span = match done.items.last() {
            Some(item) if !done.is_flow => done.start.to(item.span()),
            _ => done.start.to(last),
        };
        let item = if done.is_map {
            self.map(span, done.items)?
        } else {
            Item::List(span, done.items.into())
        };
        if done.height >= DEEPEST_COLLECTION {
            return Err(too_deep(span));
        }
        let size = self.expanded - done.expanded_before;
        self.finish(Finished { item, size, height: done.height + 1 }, done.anchor)
    }

    fn finish(&mut self, node: Finished, anchor: usize) -> Result<()> {
        if anchor != NO_ANCHOR {
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.height = parent.height.max(node.height);
                parent.items.push(node.item);
            }
            None if node.item.is_null() => {}
            None if self.root.is_some() => {
                return Err(Diagnostic::error(node.item.span(), "a second document starts here")
                    .hint("a file holds one model: remove the `---`, or split the file"));
            }
            None => self.root = Some(node.item),
        }
        Ok(())
    }

    fn map(&mut self, span: Span, items: Vec<Item>) -> Result<Item> {
        let mut entries = Vec::with_capacity(items.len() / 2);
        let mut seen = FxHashMap::default();
        let mut items = items.into_iter();
        while let (Some(key), Some(value)) = (items.next(), items.next()) {
            let Item::Scalar(key) = key else {
                return Err(Diagnostic::error(key.span(), "a key must be a name")
                    .hint("if this is an expression or text, quote it"));
            };
            if let Some(first) = seen.insert(key.text.clone(), key.span) {
                let message = format!("the key `{}` is given twice", key.text);
                let error = Diagnostic::error(key.span, message).note(first, "first given here");
                self.report.add(error.hint("remove or rename one of them"));
                continue;
            }
            // An absent value has no place of its own.
            let value = if value.is_null() { Item::Null(key.span) } else { value };
            entries.push((key, value));
        }
        Ok(Item::Map(span, entries.into()))
    }

    fn scalar(&mut self, value: &str, style: ScalarStyle, span: Span) -> Item {
        let is_plain = matches!(style, ScalarStyle::Plain { .. });
        if is_plain && is_null(value) {
            return Item::Null(span);
        }
        let written = self.text.get(span.start as usize..span.end as usize).unwrap_or("");
        let in_flow = self.open.last().is_some_and(|parent| parent.is_flow);
        if is_plain && in_flow && value.matches('(').count() > value.matches(')').count() {
            let rest = self.text.get(span.end as usize..).unwrap_or("");
            if rest.trim_start().starts_with(',') {
                self.is_misread = true;
                let whole = balanced(&self.text[span.start as usize..]);
                self.report.add(
                    Diagnostic::error(span, "inside `{}` or `[]`, YAML cuts this at its comma")
                        .hint(format!("quote it: \"{}\"", shorten(whole, LONGEST_QUOTE))),
                );
            }
        }
        // Point inside the quotes, so that places within an expression are exact.
        let span = match written.find(value) {
            Some(offset) => {
                let start = span.start as usize + offset;
                Span::new(self.source, start, start + value.len())
            }
            None => span,
        };
        Item::Scalar(Text::new(value, span))
    }

    fn refuse_tag(&mut self, tag: &Tag, start: usize) {
        if !matches!(tag.core_suffix(), Some("str" | "int" | "float" | "bool" | "seq" | "map")) {
            self.is_misread = true;
            self.report.add(
                Diagnostic::error(
                    Span::new(self.source, start, start + 1),
                    "YAML takes a `!` at the start of a value for a tag",
                )
                .hint("write `not` in its place, as in `not a and b`"),
            );
        }
    }

    fn explain(&self, error: &ScanError) -> Diagnostic {
        let at = self.text.floor_char_boundary(error.marker().byte_offset().unwrap_or(0));
        let span = Span::new(self.source, at, self.text.ceil_char_boundary(at + 1));
        let line_start = self.text[..at].trim_end_matches(|character| character != '\n').len();
        let line = self.text[line_start..].lines().next().unwrap_or("");
        let indent = &line[..line.len() - line.trim_start().len()];
        let value = match line.split_once(": ") {
            Some((_, value)) => value.trim(),
            None => line.trim(),
        };
        // The parser may stumble only a line or two after the cause.
        let before = self.text[..line_start].lines().rev().filter(|line| !line.trim().is_empty());
        let near: Vec<_> = before.take(2).chain([line]).map(str::trim_start).collect();
        let hint = match error.kind() {
            ErrorKind::RecursionLimitExceeded => return too_deep(span),
            _ if near.iter().any(|line| line.starts_with("```")) => {
                "remove the lines of ``` around the model"
            }
            _ if near.iter().any(|line| line.starts_with("//")) => {
                "a comment starts with `#`, not `//`"
            }
            _ if near.iter().any(|line| line.contains(":\u{a0}")) => {
                "put a plain space after each `:`, not a no-break one"
            }
            _ if indent.contains('\t') => "indent with spaces, not tabs",
            _ if indent.contains('\u{a0}') => "indent with plain spaces, not no-break ones",
            _ if value.trim_start_matches("- ").starts_with('!') => {
                "write `not` in place of `!`, which YAML takes for a tag"
            }
            ErrorKind::UnclosedQuotedScalar => "close the quotes",
            ErrorKind::UnclosedFlowCollection { .. }
            | ErrorKind::UnexpectedEofFlowSequence
            | ErrorKind::UnexpectedEofFlowMapping => "close the bracket",
            _ if value.contains(['[', '{', '\'', '"', '*', '%', '?']) || value.contains(": ") => {
                "if this is an expression or text, quote it, as in \"v[0] * 2\"; otherwise check \
                 that its brackets match"
            }
            _ => "check that the line is indented like its neighbours and has `: ` after its key",
        };
        Diagnostic::error(span, format!("this is not valid YAML: {}", error.info())).hint(hint)
    }
}

fn too_deep(span: Span) -> Diagnostic {
    super::too_deep(span).hint("give inner parts a name of their own under `signals` or `define`")
}

/// The start of `text`, up to the first comma or closing bracket outside parentheses.
fn balanced(text: &str) -> &str {
    let mut depth = 0;
    for (at, character) in text.char_indices() {
        match character {
            '(' => depth += 1,
            ')' => depth -= 1,
            '\n' => return text[..at].trim_end(),
            ',' | ']' | '}' if depth <= 0 => return text[..at].trim_end(),
            _ => {}
        }
    }
    text.trim_end()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn block_and_flow_styles_read_as_the_same_json() {
        let json = r#"{"a":[1,"x + y"],"b":[1,"x + y"],"c":null}"#;
        for text in [json, "a: &both\n  - 1\n  - x + y # a comment\nb: *both\nc:\n"] {
            let item = parse(0, text, &mut Report::default()).unwrap();
            assert_eq!(serde_json::to_string(&item).unwrap(), json);
        }
    }

    #[test]
    fn a_scalar_keeps_its_text_and_its_place() {
        let text = "é: 1\nb: 1.50\n";
        let item = parse(0, text, &mut Report::default()).unwrap();
        let scalar = item.get("b").unwrap().text("b").unwrap();
        assert_eq!(scalar.as_str(), "1.50");
        assert_eq!(&text[scalar.span.start as usize..scalar.span.end as usize], "1.50");
    }

    #[test]
    fn what_would_be_misread_is_reported() {
        for text in ["a: 1\na: 2", "a: !ready b", "a: [1", "a: &x [*x]"] {
            let mut report = Report::default();
            parse(0, text, &mut report);
            assert!(
                report.diagnostics.iter().any(|it| !it.is_warning && it.span.is_some()),
                "{text}"
            );
        }
    }
}
