//! Diagnostics as text: `file:line:column`, the line behind a numbered gutter, and the hint.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use super::{Diagnostic, Sources, Span};

impl Diagnostic {
    pub fn render(&self, sources: &Sources) -> String {
        if self.span.is_none() && self.notes.is_empty() {
            let hint =
                self.hint.as_ref().map_or(String::new(), |hint| format!("\n  = hint: {hint}"));
            return format!(
                "{}: {}{hint}",
                if self.is_warning { "warning" } else { "error" },
                self.message
            );
        }
        let level = if self.is_warning { Level::WARNING } else { Level::ERROR };
        let mut group = Group::with_title(level.primary_title(&self.message));
        let primary = self.span.map(|span| (span, AnnotationKind::Primary, None));
        let notes =
            self.notes.iter().map(|(at, label)| (*at, AnnotationKind::Context, Some(label)));
        let marks: Vec<_> = primary.into_iter().chain(notes).collect();

        let mut shown = Vec::new();
        for source in marks.iter().map(|(span, ..)| span.source) {
            if shown.contains(&source) {
                continue;
            }
            shown.push(source);
            let text: &str = sources.text(source);
            let here = marks.iter().filter(|(span, ..)| span.source == source);
            let annotations =
                here.map(|(span, kind, label)| kind.span(first_line(text, *span)).label(*label));
            let snippet = Snippet::source(text)
                .line_start(sources.first_line(source))
                .path(sources.name(source));
            group = group.element(snippet.annotations(annotations));
        }
        if let Some(hint) = &self.hint {
            group = group.element(Level::HELP.with_name("hint").message(hint));
        }
        Renderer::plain().render(&[group])
    }
}

/// A node can span pages; its first line is enough to find it.
fn first_line(text: &str, span: Span) -> Range<usize> {
    let start = text.floor_char_boundary(span.start as usize);
    let end = text.floor_char_boundary(span.end as usize).max(start);
    start..start + text[start..end].lines().next().map_or(0, |line| line.trim_end().len())
}

/// Text that cannot steer a terminal: control characters, but for tabs and line feeds, are escaped.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}
