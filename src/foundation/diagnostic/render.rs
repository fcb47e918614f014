//! Diagnostics as text: `file:line:column`, the line behind a numbered gutter, and the hint.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use indexmap::IndexSet;

use super::{Diagnostic, Sources, Span};

/// A place that is underlined.
struct Mark<'a> {
    span: Span,
    kind: AnnotationKind,
    label: Option<&'a String>,
}

impl Diagnostic {
    pub fn render(&self, sources: &Sources) -> String {
        let mut marks = Vec::new();
        if let Some(span) = self.span {
            marks.push(Mark { span, kind: AnnotationKind::Primary, label: None });
        }
        for (span, label) in &self.notes {
            marks.push(Mark { span: *span, kind: AnnotationKind::Context, label: Some(label) });
        }
        if marks.is_empty() {
            return self.render_without_place();
        }

        let level = if self.is_warning { Level::WARNING } else { Level::ERROR };
        let mut group = Group::with_title(level.primary_title(&self.message));
        let marked_sources: IndexSet<u32> = marks.iter().map(|mark| mark.span.source).collect();
        for source in marked_sources {
            let text: &str = sources.text(source);
            let mut snippet = Snippet::source(text)
                .line_start(sources.first_line(source))
                .path(sources.name(source));
            for mark in marks.iter().filter(|mark| mark.span.source == source) {
                let range = first_line(text, mark.span);
                snippet = snippet.annotation(mark.kind.span(range).label(mark.label));
            }
            group = group.element(snippet);
        }
        if let Some(hint) = &self.hint {
            group = group.element(Level::HELP.with_name("hint").message(hint));
        }
        Renderer::plain().render(&[group])
    }

    fn render_without_place(&self) -> String {
        let level = if self.is_warning { "warning" } else { "error" };
        match &self.hint {
            Some(hint) => format!("{level}: {}\n  = hint: {hint}", self.message),
            None => format!("{level}: {}", self.message),
        }
    }
}

/// A node can span pages; its first line is enough to find it.
fn first_line(text: &str, span: Span) -> Range<usize> {
    let start = text.floor_char_boundary(span.start as usize);
    let end = text.floor_char_boundary(span.end as usize).max(start);
    let line = text[start..end].lines().next().unwrap_or("");
    start..start + line.trim_end().len()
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
