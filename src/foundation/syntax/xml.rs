//! Reads XML into elements with places, and escapes text for it. Text between elements is dropped.

use std::ops::Range;

use super::document::Text;
use super::{DEEPEST, too_deep};
use crate::foundation::diagnostic::{Diagnostic, Result, Span};

/// Whether a file starts as XML does.
pub fn is_xml(path: &std::path::Path) -> bool {
    super::text::read(path, super::text::LARGEST_MODEL).is_ok_and(|text| looks_like_xml(&text))
}

pub fn looks_like_xml(text: &str) -> bool {
    text.trim_start().starts_with('<')
}

/// Text as it must stand in XML, SVG or HTML.
pub fn escaped(text: &str) -> String {
    let mut out = String::new();
    for character in text.chars() {
        match character {
            '&' => out += "&amp;",
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '"' => out += "&quot;",
            '\n' | '\t' => out.push(character),
            // XML has no way to write these.
            '\0'..' ' | '\u{fffe}' | '\u{ffff}' => out.push('\u{fffd}'),
            _ => out.push(character),
        }
    }
    out
}

pub struct Element {
    pub tag: Text,
    /// From its start to its end.
    pub span: Span,
    pub attributes: Vec<(Text, Text)>,
    pub children: Vec<Element>,
}

impl Element {
    /// The value of an attribute.
    pub fn get(&self, name: &str) -> Option<&Text> {
        let (_, value) = self.attributes.iter().find(|(own, _)| own.as_str() == name)?;
        Some(value)
    }

    /// Visits this element and all below it.
    pub fn visit<'a>(&'a self, with: &mut impl FnMut(&'a Element)) {
        with(self);
        for child in &self.children {
            child.visit(with);
        }
    }
}

/// BehaviorTree.CPP's own parser lets `<` and `&` stand inside a value, and scripts are full of
/// them. They are swapped for this, which has their length, and back.
const STAND_IN: char = '\u{7f}';

pub const ENTITIES: [&str; 6] = ["&lt;", "&gt;", "&amp;", "&quot;", "&apos;", "&#"];
const COMMENT_START: &str = "<!--";
/// Each takes some hundred bytes of memory, however short it is written.
const MOST_TAGS: usize = 2_000_000;

/// Returns well-formed text of the same length, and refuses deep nesting before anything recurses.
fn well_formed(source: u32, text: &str) -> Result<String> {
    let mut out = String::new();
    let mut quote = None;
    let mut is_in_tag = false;
    let mut depth = 0usize;
    let mut comment = 0..0;
    for (at, mut character) in text.char_indices() {
        let rest = &text[at..];
        if at < comment.end {
            // The library's parser also lets a comment hold `--`.
            if character == '-' && at >= comment.start + COMMENT_START.len() {
                character = ' ';
            }
        } else if quote == Some(character) {
            quote = None;
        } else if quote.is_some() {
            let is_entity = || ENTITIES.iter().any(|entity| rest.starts_with(entity));
            if character == '<' || (character == '&' && !is_entity()) {
                character = STAND_IN;
            }
        } else if rest.starts_with(COMMENT_START) {
            comment = at..at + rest.find("-->").unwrap_or(rest.len());
        } else {
            match character {
                '"' | '\'' if is_in_tag => quote = Some(character),
                '<' => is_in_tag = true,
                '>' => is_in_tag = false,
                _ => {}
            }
            if rest.starts_with("</") || rest.starts_with("/>") {
                depth = depth.saturating_sub(1);
            } else if character == '<' && !rest[1..].starts_with(['?', '!']) {
                depth += 1;
            }
            if depth > DEEPEST {
                return Err(too_deep(Span::new(source, at, at + 1)));
            }
        }
        out.push(character);
    }
    Ok(out)
}

pub fn parse(source: u32, text: &str) -> Result<Element> {
    if let Some((at, _)) = text.match_indices('<').nth(MOST_TAGS) {
        let message = "this file has more than the limit of 2 million tags";
        return Err(Diagnostic::error(Span::new(source, at, at + 1), message));
    }
    let swapped = well_formed(source, text)?;
    // XML allows no space before its declaration, but the library does.
    let start = swapped.len() - swapped.trim_start().len();
    let file = XmlFile { source, start, written: &text[start..], parsed: &swapped[start..] };
    let options = roxmltree::ParsingOptions {
        allow_dtd: !swapped.contains("<!ENTITY"),
        ..Default::default()
    };
    match roxmltree::Document::parse_with_options(file.parsed, options) {
        Ok(document) => Ok(file.element(document.root_element())),
        Err(error) => Err(file.explain(&error)),
    }
}

/// A file from its first character that is no space.
struct XmlFile<'a> {
    source: u32,
    /// The number of bytes before that character.
    start: usize,
    written: &'a str,
    /// The same after [`well_formed`].
    parsed: &'a str,
}

impl XmlFile<'_> {
    fn span(&self, range: Range<usize>) -> Span {
        Span::new(self.source, self.start + range.start, self.start + range.end)
    }

    fn element(&self, node: roxmltree::Node) -> Element {
        let tag = node.tag_name().name();
        let tag_start = node.range().start + "<".len();
        let mut attributes = Vec::new();
        for attribute in node.attributes() {
            let name = Text::new(attribute.name(), self.span(attribute.range_qname()));
            attributes.push((name, self.value(&attribute)));
        }
        let children = node.children().filter(roxmltree::Node::is_element);
        Element {
            tag: Text::new(tag, self.span(tag_start..tag_start + tag.len())),
            span: self.span(node.range()),
            attributes,
            children: children.map(|child| self.element(child)).collect(),
        }
    }

    /// An attribute's value, with each [`STAND_IN`] swapped back.
    fn value(&self, attribute: &roxmltree::Attribute) -> Text {
        let range = attribute.range_value();
        let mut stand_ins = self.parsed[range.clone()].match_indices(STAND_IN);
        let mut value = String::new();
        for character in attribute.value().chars() {
            if character == STAND_IN
                && let Some((at, _)) = stand_ins.next()
            {
                value.push(self.written.as_bytes()[range.start + at].into());
            } else {
                value.push(character);
            }
        }
        Text::new(&value, self.span(range))
    }

    fn explain(&self, error: &roxmltree::Error) -> Diagnostic {
        let lines_above = self.written.split_inclusive('\n').take(error.pos().row as usize - 1);
        let line_start: usize = lines_above.map(str::len).sum();
        let rest = &self.written[line_start..];
        let at = match rest.char_indices().nth(error.pos().col as usize - 1) {
            Some((offset, _)) => line_start + offset,
            None => self.written.len(),
        };
        let line = rest.lines().next().unwrap_or("");
        let hint = if matches!(error, roxmltree::Error::DtdDetected) {
            "BehaviorTree.CPP expands no entities of a DOCTYPE: remove them"
        } else if line.contains(['“', '”']) {
            "write straight quotes"
        } else {
            "check that each tag is closed, and each value quoted"
        };
        // The parser's message ends in the place, which the diagnostic shows by itself.
        let message = error.to_string();
        let why = message.split(" at ").next().unwrap_or(&message);
        Diagnostic::error(self.span(at..at), format!("this is not valid XML: {why}")).hint(hint)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_may_hold_bare_signs_beside_entities() {
        let text = "\n<a><!-- x -- y --><b code='x < 1 && y &gt; 2'/>dropped</a>";
        let root = parse(0, text).unwrap();
        let code = root.children[0].get("code").unwrap();
        assert_eq!(code.as_str(), "x < 1 && y > 2");
        assert_eq!(&text[code.span.start as usize..code.span.end as usize], "x < 1 && y &gt; 2");
    }

    #[test]
    fn escaped_text_reads_back_as_itself() {
        let text = "<é> & \"&amp;\"";
        let root = parse(0, &format!("<a b=\"{}\"/>", escaped(text))).unwrap();
        assert_eq!(root.get("b").unwrap().as_str(), text);
    }

    #[test]
    fn a_wrong_closing_tag_and_deep_nesting_are_refused_at_their_place() {
        let start = |text: &str| parse(0, text).err().unwrap().span.unwrap().start as usize;
        assert_eq!(start("<a>\né</b>"), 6);
        assert_eq!(start(&"<a>".repeat(10 * DEEPEST)), 3 * DEEPEST);
    }
}
