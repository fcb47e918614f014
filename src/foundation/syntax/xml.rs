//! Reads XML into elements with places, and escapes text for it. Text between elements is dropped.

use super::DEEPEST;
use super::document::Text;
use crate::foundation::diagnostic::{Diagnostic, Result, Span};

/// Whether a file starts as XML does.
pub fn is_xml(path: &std::path::Path) -> bool {
    super::text::read(path, super::text::LARGEST_MODEL)
        .is_ok_and(|text| text.trim_start().starts_with('<'))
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
    pub fn get(&self, name: &str) -> Option<&Text> {
        self.attributes
            .iter()
            .find(|attribute| attribute.0.as_str() == name)
            .map(|attribute| &attribute.1)
    }

    /// Visits this element and all below it.
    pub fn visit<'a>(&'a self, with: &mut impl FnMut(&'a Element)) {
        with(self);
        self.children.iter().for_each(|child| child.visit(with));
    }
}

/// BehaviorTree.CPP's own parser lets `<` and `&` stand inside a value, and scripts are full of
/// them. They are swapped for this, which has their length, and back.
const STAND_IN: char = '\u{7f}';

/// Returns the text with those swapped, and refuses deep nesting before anything recurses.
fn lenient(source: u32, text: &str) -> Result<String> {
    let mut out = String::new();
    let mut quote = None;
    let mut is_in_tag = false;
    let mut depth = 0usize;
    let mut skip_to = 0;
    let mut comment = 0;
    for (at, mut character) in text.char_indices() {
        let rest = &text[at..];
        match (character, quote) {
            // It also lets a comment hold `--`.
            ('-', _) if at < skip_to && at >= comment + 4 => character = ' ',
            _ if at < skip_to => {}
            (_, Some(open)) if character == open => quote = None,
            ('<', Some(_)) => character = STAND_IN,
            ('&', Some(_))
                if !["&lt;", "&gt;", "&amp;", "&quot;", "&apos;", "&#"]
                    .iter()
                    .any(|entity| rest.starts_with(entity)) =>
            {
                character = STAND_IN;
            }
            (_, Some(_)) => {}
            ('"' | '\'', None) if is_in_tag => quote = Some(character),
            ('<', None) if rest.starts_with("<!--") => {
                (comment, skip_to) = (at, at + rest.find("-->").unwrap_or(rest.len()))
            }
            ('<', None) => {
                is_in_tag = true;
                depth = if rest.starts_with("</") {
                    depth.saturating_sub(1)
                } else {
                    depth + usize::from(!rest[1..].starts_with(['?', '!']))
                };
                if depth > DEEPEST {
                    return Err(Diagnostic::error(
                        Span::new(source, at, at + 1),
                        format!("this is nested deeper than the limit of {DEEPEST}"),
                    ));
                }
            }
            ('/', None) if rest.starts_with("/>") => depth = depth.saturating_sub(1),
            ('>', None) => is_in_tag = false,
            _ => {}
        }
        out.push(character);
    }
    Ok(out)
}

/// Each takes some hundred bytes of memory, however short it is written.
const MOST_TAGS: usize = 2_000_000;

pub fn parse(source: u32, text: &str) -> Result<Element> {
    if let Some((at, _)) = text.match_indices('<').nth(MOST_TAGS) {
        let message = "this file has more than the limit of 2 million tags";
        return Err(Diagnostic::error(Span::new(source, at, at + 1), message));
    }
    let swapped = lenient(source, text)?;
    let start = swapped.len() - swapped.trim_start().len();
    let options = roxmltree::ParsingOptions {
        allow_dtd: !swapped.contains("<!ENTITY"),
        ..Default::default()
    };
    let document =
        roxmltree::Document::parse_with_options(&swapped[start..], options).map_err(|error| {
            let line = text[start..]
                .split_inclusive('\n')
                .take(error.pos().row as usize - 1)
                .map(str::len)
                .sum::<usize>()
                + start;
            let at = text[line..]
                .char_indices()
                .nth(error.pos().col as usize - 1)
                .map_or(text.len(), |found| line + found.0);
            let hint = match error {
                roxmltree::Error::DtdDetected => {
                    "BehaviorTree.CPP expands no entities of a DOCTYPE: remove them"
                }
                _ if text[line..].lines().next().is_some_and(|line| line.contains(['“', '”'])) => {
                    "write straight quotes"
                }
                _ => "check that each tag is closed, and each value quoted",
            };
            let why = error.to_string();
            Diagnostic::error(
                Span::new(source, at, at),
                format!("this is not valid XML: {}", why.split(" at ").next().unwrap_or(&why)),
            )
            .hint(hint)
        })?;
    Ok(element(document.root_element(), [&text[start..], &swapped[start..]], &|range| {
        Span::new(source, start + range.start, start + range.end)
    }))
}

/// `texts` are the file as it is written, and as it was parsed.
fn element(
    node: roxmltree::Node,
    texts: [&str; 2],
    span: &impl Fn(std::ops::Range<usize>) -> Span,
) -> Element {
    let name = node.tag_name().name();
    let start = node.range().start + 1;
    let attribute = |attribute: roxmltree::Attribute| {
        let [written, parsed] = texts.map(|text| text[attribute.range_value()].chars());
        let mut own = written.zip(parsed).filter(|pair| pair.1 == STAND_IN).map(|pair| pair.0);
        let value: String =
            attribute
                .value()
                .chars()
                .map(|character| {
                    if character == STAND_IN { own.next().unwrap_or(character) } else { character }
                })
                .collect();
        (
            Text::new(attribute.name(), span(attribute.range_qname())),
            Text::new(&value, span(attribute.range_value())),
        )
    };
    Element {
        tag: Text::new(name, span(start..start + name.len())),
        span: span(node.range()),
        attributes: node.attributes().map(attribute).collect(),
        children: node
            .children()
            .filter(roxmltree::Node::is_element)
            .map(|child| element(child, texts, span))
            .collect(),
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
