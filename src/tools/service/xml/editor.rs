//! Changes the elements and attributes of an XML text. An element is named by a path of child numbers.
//!
//! After each step the text is read again, and compared with what was meant.

use std::ops::Range;

use super::super::call::trimmed;
use super::super::decoded::range_of;
use super::super::rewrite::{
    Rewrite, difference, indentation, line_deletion, line_end, line_start, starts_line, unforeseen,
};
use super::layout::{attributes_end, content, decoded, extent, owns_lines};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::text::{Splice, spliced};
use crate::foundation::syntax::xml::{self, Element};

const USUAL_INDENT: &str = "  ";

/// What an element says, however it is written.
#[derive(Clone, PartialEq)]
struct Value {
    tag: String,
    attributes: Vec<(String, String)>,
    children: Vec<Value>,
}

impl Value {
    fn of(element: &Element) -> Self {
        let attributes = element.attributes.iter();
        Self {
            tag: element.tag.as_str().to_owned(),
            attributes: attributes
                .map(|(name, value)| (name.as_str().into(), value.as_str().into()))
                .collect(),
            children: element.children.iter().map(Self::of).collect(),
        }
    }
}

/// Elements and comments that are to be written.
pub struct Fragment {
    /// Each without the margin that it had. A line break within the value of an attribute parts no lines,
    /// since that value would change with its indentation.
    lines: Vec<String>,
    values: Vec<Value>,
}

impl Fragment {
    fn new(text: &str, range: Range<usize>, elements: &[Element]) -> Self {
        let mut rigid = Vec::new();
        for element in elements {
            element.visit(&mut |inner| {
                rigid.extend(inner.attributes.iter().map(|(_, value)| range_of(value.span)))
            });
        }
        let margin = indentation(text, range.start);
        let mut lines = Vec::<String>::new();
        let mut start = range.start;
        for line in text[range].split('\n') {
            let is_in_value = rigid
                .get(rigid.partition_point(|value| value.end < start))
                .is_some_and(|value| value.start < start);
            match lines.last_mut() {
                Some(last) if is_in_value => *last += &format!("\n{line}"),
                _ => lines.push(line.strip_prefix(margin).unwrap_or(line.trim_start()).to_owned()),
            }
            start += line.len() + 1;
        }
        Self { lines, values: elements.iter().map(Value::of).collect() }
    }

    /// One element, or only its tag.
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        let text = if text.starts_with('<') { text.to_owned() } else { format!("<{text}/>") };
        let element = xml::parse(0, &text).map_err(|error| Diagnostic { span: None, ..error })?;
        Ok(Self::new(&text, range_of(element.span), &[element]))
    }

    /// Its first line is indented already.
    fn written(&self, margin: &str) -> String {
        let mut text = self.lines[0].clone();
        for line in &self.lines[1..] {
            text += &format!("\n{}{line}", if line.is_empty() { "" } else { margin });
        }
        text
    }
}

/// Text as it must stand between these quotes.
fn escaped(text: &str, quote: char) -> String {
    let text = text
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('\n', "&#10;")
        .replace('\t', "&#9;");
    text.replace(quote, if quote == '"' { "&quot;" } else { "&apos;" })
}

pub struct Editor {
    text: String,
    root: Element,
    rewrite: Rewrite,
}

impl Editor {
    pub fn new(text: &str) -> Result<Self> {
        let root = xml::parse(0, text).map_err(super::super::rewrite::unmended)?;
        Ok(Self { text: text.to_owned(), root, rewrite: Rewrite::new(text) })
    }

    pub fn root(&self) -> &Element {
        &self.root
    }

    pub fn finish(self) -> Vec<Splice> {
        self.rewrite.finish()
    }

    pub fn element(&self, path: &[usize]) -> &Element {
        path.iter().fold(&self.root, |element, &index| &element.children[index])
    }

    /// Makes the splice if the text then says what `intend` makes of the element at `path`.
    fn commit(
        &mut self,
        splice: Splice,
        path: &[usize],
        intend: impl FnOnce(&mut Value),
    ) -> Result<()> {
        let mut intended = Value::of(&self.root);
        intend(path.iter().fold(&mut intended, |value, &index| &mut value.children[index]));
        let splices = [splice];
        let text = spliced(&self.text, &splices);
        match xml::parse(0, &text) {
            Ok(root) if Value::of(&root) == intended => self.root = root,
            _ => return Err(unforeseen()),
        }
        self.rewrite.apply(&splices);
        self.text = text;
        Ok(())
    }

    pub fn set_attribute(&mut self, path: &[usize], name: &str, value: &str) -> Result<()> {
        let element = self.element(path);
        let text = &self.text;
        let quote_of = |start: u32| if text[..start as usize].ends_with('\'') { '\'' } else { '"' };
        if let Some(position) = element.attributes.iter().position(|(own, _)| own.as_str() == name)
        {
            let (_, old) = &element.attributes[position];
            let quote = quote_of(old.span.start);
            let Splice { range, text: new } = difference(old.as_str(), value);
            let least = Splice::new(decoded(text, old).in_file(range), escaped(&new, quote));
            let whole = Splice::new(range_of(old.span), escaped(value, quote));
            let intend = |element: &mut Value| element.attributes[position].1 = value.to_owned();
            return self.commit(least, path, intend).or_else(|_| self.commit(whole, path, intend));
        }
        let mut gap = " ".to_owned();
        let mut quote = '"';
        if let Some((last, value)) = element.attributes.last() {
            quote = quote_of(value.span.start);
            if starts_line(text, last.span.start as usize) {
                gap = format!("\n{}", indentation(text, last.span.start as usize));
            }
        }
        let written = format!("{gap}{name}={quote}{}{quote}", escaped(value, quote));
        let splice = Splice::insertion(attributes_end(text, element), written);
        self.commit(splice, path, |element| element.attributes.push((name.into(), value.into())))
    }

    pub fn remove_attribute(&mut self, path: &[usize], position: usize) -> Result<()> {
        let attributes = &self.element(path).attributes;
        let (name, value) = &attributes[position];
        let range = match attributes.get(position + 1) {
            Some((next, _)) if position == 0 => name.span.start as usize..next.span.start as usize,
            _ => {
                self.text[..name.span.start as usize].trim_end().len()..value.span.end as usize + 1
            }
        };
        self.commit(Splice::deletion(range), path, |element| {
            drop(element.attributes.remove(position))
        })
    }

    fn extent(&self, path: &[usize]) -> Range<usize> {
        let (&index, above) = path.split_last().expect("the root is never moved");
        extent(&self.text, self.element(above), index)
    }

    /// An element with its comments.
    pub fn copy(&self, path: &[usize]) -> Fragment {
        Fragment::new(&self.text, self.extent(path), std::slice::from_ref(self.element(path)))
    }

    /// All that stands between an element's tags.
    pub fn copy_content(&self, path: &[usize]) -> Option<Fragment> {
        let element = self.element(path);
        let range = trimmed(&self.text, content(&self.text, element)?);
        Some(Fragment::new(&self.text, range, &element.children))
    }

    /// The element's comments stay.
    pub fn replace(&mut self, path: &[usize], fragment: Fragment) -> Result<()> {
        let (&index, above) = path.split_last().ok_or_else(unforeseen)?;
        let range = range_of(self.element(path).span);
        let splice =
            Splice::new(range.clone(), fragment.written(indentation(&self.text, range.start)));
        self.commit(splice, above, |parent| {
            drop(parent.children.splice(index..=index, fragment.values))
        })
    }

    pub fn remove(&mut self, path: &[usize]) -> Result<()> {
        let (&index, above) = path.split_last().ok_or_else(unforeseen)?;
        let range = self.extent(path);
        let splice = if owns_lines(&self.text, &range) {
            let lines = line_start(&self.text, range.start)..line_end(&self.text, range.end);
            line_deletion(
                &self.text,
                lines,
                index == 0,
                index + 1 == self.element(above).children.len(),
            )
        } else {
            Splice::deletion(range)
        };
        self.commit(splice, above, |parent| drop(parent.children.remove(index)))
    }

    /// How much further a child is indented than its parent, by the nearest example above `path`.
    fn indent_step(&self, path: &[usize]) -> &str {
        let margin =
            |path: &[usize]| indentation(&self.text, self.element(path).span.start as usize);
        let step =
            |length: usize| margin(&path[..length]).strip_prefix(margin(&path[..length - 1]));
        let mut steps = (1..=path.len()).rev().filter_map(step);
        steps.find(|step| !step.is_empty()).unwrap_or(USUAL_INDENT)
    }

    pub fn insert(&mut self, path: &[usize], index: usize, fragment: Fragment) -> Result<()> {
        let text = &self.text;
        let parent = self.element(path);
        let splice = if parent.children.is_empty() {
            self.first_child(path, &fragment)
        } else {
            let neighbour = extent(text, parent, index.saturating_sub(1));
            let margin = indentation(text, neighbour.start);
            let is_set_apart = |own: usize| {
                text[..line_start(text, extent(text, parent, own).start)].ends_with("\n\n")
            };
            let gap = match owns_lines(text, &neighbour) {
                false => String::new(),
                true if parent.children.len() > 1
                    && (1..parent.children.len()).all(is_set_apart) =>
                {
                    format!("\n\n{margin}")
                }
                true => format!("\n{margin}"),
            };
            match index {
                0 => Splice::insertion(neighbour.start, fragment.written(margin) + &gap),
                _ => Splice::insertion(neighbour.end, gap + &fragment.written(margin)),
            }
        };
        self.commit(splice, path, |parent| {
            drop(parent.children.splice(index..index, fragment.values))
        })
    }

    fn first_child(&self, path: &[usize], fragment: &Fragment) -> Splice {
        let text = &self.text;
        let parent = self.element(path);
        let start = parent.span.start as usize;
        let outer = indentation(text, start);
        let inner = format!("{outer}{}", self.indent_step(path));
        let written = match starts_line(text, start) {
            true => format!("\n{inner}{}\n{outer}", fragment.written(&inner)),
            false => fragment.written(outer),
        };
        match content(text, parent) {
            Some(range) => Splice::new(text[..range.end].trim_end().len()..range.end, written),
            None => {
                let end = parent.span.end as usize;
                let slash = text[..end - "/>".len()].trim_end().len();
                Splice::new(slash..end, format!(">{written}</{}>", parent.tag.text))
            }
        }
    }
}
