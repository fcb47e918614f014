//! Changes to the arguments of a node that is written as a call. Each is a splice of its scalar's text.

use super::super::address::Step;
use super::super::call::{Call, trimmed};
use super::super::kinds::KnownKind;
use super::super::parts::{Holder, Part};
use super::super::yaml::{Entry, Piece};
use super::typed;
use crate::foundation::syntax::text::Splice;

/// A node that is written as a call, or as the name of its kind.
pub struct WrittenCall<'a> {
    part: &'a Part,
    kind: &'a KnownKind,
    text: &'a str,
    name: &'a str,
    end: usize,
    /// `None` for a name alone.
    call: Option<Call>,
}

impl<'a> WrittenCall<'a> {
    pub fn of(part: &'a Part) -> Option<Self> {
        let text = &part.node.scalar()?.text;
        let range = trimmed(text, part.within.clone().unwrap_or(0..text.len()));
        let written = text[range.clone()].trim_start_matches(['(', ' ']);
        let start = range.end - written.len();
        let name = written.split('(').next()?.trim_end();
        let call = written.contains('(').then(|| Call::after(text, start));
        Some(Self { part, kind: part.kind.as_deref()?, text, name, end: range.end, call })
    }

    /// Makes `written` the argument at `position`, or the last.
    pub fn insertion(&self, position: Option<usize>, written: &str) -> Splice {
        let Some(Call { inside, arguments }) = &self.call else {
            return Splice::insertion(self.end, format!("({written})"));
        };
        match (position.and_then(|position| arguments.get(position)), arguments.last()) {
            (Some(next), _) => Splice::insertion(next.start(), format!("{written}, ")),
            (None, Some(last)) => Splice::insertion(last.value.end, format!(", {written}")),
            (None, None) => Splice::insertion(*inside, written),
        }
    }

    /// Gives a parameter that has no argument yet. One that is required goes by position, if that is its turn.
    pub fn addition(&self, name: &str, entry: &Entry) -> Option<Splice> {
        let position = self.kind.parameters().iter().position(|own| own.name == name)?;
        let parameter = &self.kind.parameters()[position];
        if position == 0 && self.kind.listed().is_some() {
            let Piece::Collection { is_map: false, entries, .. } = &entry.piece else {
                return None;
            };
            let items: Option<Vec<_>> =
                entries.iter().map(|own| typed::as_argument(own, self.part.slot.content)).collect();
            return (!entries.is_empty()).then_some(self.insertion(Some(0), &items?.join(", ")));
        }
        let value = typed::as_argument(entry, parameter.content)?;
        let arguments = self.call.iter().flat_map(|call| &call.arguments);
        let unnamed = arguments.filter(|argument| argument.label.is_none()).count();
        if parameter.is_required && unnamed == position && self.kind.listed().is_none() {
            return Some(self.insertion(Some(position), &value));
        }
        Some(self.insertion(None, &format!("{name}={value}")))
    }

    /// The arguments after it that go by position get their names.
    pub fn removal(&self, position: usize) -> Option<Splice> {
        let arguments = &self.call.as_ref()?.arguments;
        let removed = arguments.get(position)?;
        let Some(next) = arguments.get(position + 1) else {
            let start = match position {
                0 => removed.start(),
                _ => arguments[position - 1].value.end,
            };
            // A comma may follow the last argument, but cannot stand alone.
            let rest = self.text[removed.value.end..].trim_start().strip_prefix(',');
            let end = rest.map_or(removed.value.end, |rest| self.text.len() - rest.len());
            return Some(Splice::deletion(start..end));
        };
        let mut splice = Splice::deletion(removed.start()..next.start());
        if self.kind.listed().is_none() {
            for (later, argument) in arguments.iter().enumerate().skip(position + 1) {
                if argument.label.is_none() {
                    splice.text += &self.text[splice.range.end..argument.start()];
                    splice.text += &format!("{}=", self.kind.parameters().get(later)?.name);
                    splice.range.end = argument.start();
                }
            }
        }
        Some(splice)
    }

    /// The same node as a map, unless an argument belongs to no parameter.
    pub fn as_map(&self) -> Option<Piece> {
        let mut entries = vec![Entry::new(Some(self.name), Piece::Empty)];
        let mut count = 0;
        for child in &self.part.children {
            let piece = if child.holder == Holder::Listed {
                let mut items = Vec::new();
                for item in &child.children {
                    items.push(Entry::new(
                        item.step.key(),
                        typed::of_argument(item.text()?, item.slot.content),
                    ));
                }
                count += items.len();
                Piece::collection(items, !child.slot.holds_children)
            } else {
                count += 1;
                typed::of_argument(child.text()?, child.slot.content)
            };
            if child.step == Step::from(self.kind.parameters()[0].name.as_str()) {
                entries[0].piece = piece;
            } else {
                entries.push(Entry::new(child.step.key(), piece));
            }
        }
        let written = self.call.as_ref().map_or(0, |call| call.arguments.len());
        (count == written).then(|| Piece::collection(entries, false))
    }
}
