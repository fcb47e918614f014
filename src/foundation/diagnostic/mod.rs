//! Sources, places in them, and messages that point at those places.
//!
//! Every stage names a place by a [`Span`], which is cheap to copy. Only when a [`Diagnostic`] is
//! shown do the [`Sources`] turn it into a file, a line and a column.

mod render;
mod suggest;
mod warning;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use render::printable;
pub use suggest::{misspelt, nearest, one_of, suggest, suggested};
pub use warning::{Warning, texts};

/// A range of bytes in one source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    pub source: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(source: u32, start: usize, end: usize) -> Self {
        Self { source, start: start as u32, end: end as u32 }
    }

    /// From the start of this span to the end of `last`.
    pub fn to(self, last: Span) -> Span {
        Span { end: last.end.max(self.end), ..self }
    }
}

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The path as it was given. For text that is no file, it is a name such as `<model>` or `--set`.
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
}

#[derive(Clone)]
struct SourceText {
    name: String,
    path: Option<PathBuf>,
    text: Arc<str>,
    /// The number of the line that the text starts with.
    first_line: usize,
    /// It is one line of its file.
    is_excerpt: bool,
}

/// Every text that a model was read from.
#[derive(Clone, Default)]
pub struct Sources {
    all: Vec<SourceText>,
    pub cache: FileCache,
    /// The files that were asked for, but could not be read.
    pub unread: Vec<PathBuf>,
}

/// The files that have been read, so that compiling again, even on another machine, sees the same.
#[derive(Clone, Default)]
pub struct FileCache {
    /// By each path that was asked for: the file's one true path, and its text.
    pub files: std::collections::BTreeMap<PathBuf, (PathBuf, Arc<str>)>,
    /// What an editor holds in place of a file, by its true path.
    pub unsaved: std::collections::BTreeMap<PathBuf, Arc<str>>,
    /// The numbers that `table` has taken from files.
    pub logs: super::syntax::table::LogCache,
}

/// The one name of a file, however it was reached. Only its folder need exist.
pub fn true_path(path: &Path) -> PathBuf {
    let in_true_folder = || {
        let folder = std::path::absolute(path).ok()?.parent()?.canonicalize().ok()?;
        Some(folder.join(path.file_name()?))
    };
    path.canonicalize().ok().or_else(in_true_folder).unwrap_or_else(|| path.to_owned())
}

impl FileCache {
    /// Keeps a file's text, unless one is kept for this path already.
    pub fn hold(&mut self, path: &Path, text: Arc<str>) {
        if !self.files.contains_key(path) {
            self.files.insert(path.to_owned(), (true_path(path), text));
        }
    }
}

impl Sources {
    /// Adds a text that is no file, such as a command-line flag.
    pub fn add_text(&mut self, name: &str, text: impl Into<Arc<str>>) -> u32 {
        self.all.push(SourceText {
            name: name.to_owned(),
            path: None,
            text: text.into(),
            first_line: 1,
            is_excerpt: false,
        });
        self.all.len() as u32 - 1
    }

    pub fn add_file(&mut self, path: &Path, text: impl Into<Arc<str>>) -> u32 {
        let source = self.add_text(&path.display().to_string(), text);
        self.all[source as usize].path = Some(path.to_owned());
        source
    }

    /// Adds one line of a file that is too long to keep.
    pub fn add_line(&mut self, path: &Path, number: usize, text: String) -> u32 {
        let is_same = |old: &SourceText| {
            old.is_excerpt && old.first_line == number && old.path.as_deref() == Some(path)
        };
        if let Some(source) = self.all.iter().position(is_same) {
            return source as u32;
        }
        let source = self.add_file(path, text);
        self.all[source as usize].is_excerpt = true;
        self.all[source as usize].first_line = number;
        source
    }

    fn first_line(&self, source: u32) -> usize {
        self.all[source as usize].first_line
    }

    /// The source that holds the whole file at `path`.
    pub fn find(&self, path: &Path) -> Option<u32> {
        let is_it =
            |source: &SourceText| !source.is_excerpt && source.path.as_deref() == Some(path);
        self.all.iter().position(is_it).map(|at| at as u32)
    }

    pub fn text(&self, source: u32) -> &Arc<str> {
        &self.all[source as usize].text
    }

    pub fn name(&self, source: u32) -> &str {
        &self.all[source as usize].name
    }

    pub fn count(&self) -> u32 {
        self.all.len() as u32
    }

    /// The file of a source that holds all of one.
    pub fn path(&self, source: u32) -> Option<&Path> {
        let source = &self.all[source as usize];
        if source.is_excerpt { None } else { source.path.as_deref() }
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.all.iter().filter_map(|source| source.path.as_deref())
    }

    /// Where a path that is written at `span` leads: it is relative to the file that names it.
    pub fn locate(&self, span: Span, written: &str) -> PathBuf {
        let folder = self.all[span.source as usize].path.as_deref().and_then(Path::parent);
        folder.unwrap_or(Path::new("")).join(written)
    }

    /// The text at `span`. That of a node starts at its kind, so it may close a brace that it did not open.
    pub fn written(&self, span: Span) -> &str {
        let text = self.text(span.source).get(span.start as usize..span.end as usize).unwrap_or("");
        match text.strip_suffix('}') {
            Some(rest) if rest.matches('{').count() == rest.matches('}').count() => rest,
            _ => text,
        }
    }

    /// The text at `span` on one line, cut to `longest` characters.
    pub fn excerpt(&self, span: Span, longest: usize) -> String {
        let words = self.written(span).split_whitespace().take(longest);
        shorten(&words.collect::<Vec<_>>().join(" "), longest)
    }

    /// Where `span` starts.
    pub fn location(&self, span: Span) -> Location {
        let text = self.text(span.source);
        let before = &text[..text.floor_char_boundary(span.start as usize)];
        let own_line = before.rsplit('\n').next().unwrap_or(before);
        let lines_above = before.bytes().filter(|&byte| byte == b'\n').count();
        Location {
            file: self.name(span.source).to_owned(),
            line: self.first_line(span.source) + lines_above,
            column: 1 + own_line.chars().count(),
        }
    }

    /// `file:line`.
    pub fn place(&self, span: Span) -> String {
        let Location { file, line, .. } = self.location(span);
        format!("{file}:{line}")
    }
}

/// `text`, cut to `longest` characters.
pub fn shorten(text: &str, longest: usize) -> String {
    if text.chars().nth(longest).is_none() {
        return text.to_owned();
    }
    text.chars().take(longest - 1).chain(['…']).collect()
}

/// "1 row", "2 rows".
pub fn counted(count: impl TryInto<u64>, noun: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// An error or a warning: a place, a lower-case message and a hint that shows the fix.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub message: String,
    pub span: Option<Span>,
    /// Other places that take part, each with a label.
    pub notes: Vec<(Span, String)>,
    pub hint: Option<String>,
    pub is_warning: bool,
}

pub type Result<T, E = Diagnostic> = std::result::Result<T, E>;

impl Diagnostic {
    pub fn error(span: Span, message: impl Into<String>) -> Self {
        Self { span: Some(span), ..Self::plain(message) }
    }

    pub fn warning(span: Span, message: impl Into<String>) -> Self {
        Self { is_warning: true, ..Self::error(span, message) }
    }

    /// An error with no place in any source.
    pub fn plain(message: impl Into<String>) -> Self {
        Self { message: message.into(), span: None, notes: vec![], hint: None, is_warning: false }
    }

    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    pub fn note(mut self, span: Span, label: impl Into<String>) -> Self {
        self.notes.push((span, label.into()));
        self
    }

    /// Gives the error a place, unless it has one.
    pub fn at(mut self, span: Span) -> Self {
        self.span.get_or_insert(span);
        self
    }
}

/// Collects diagnostics, so that several are reported at once.
#[derive(Clone, Default)]
pub struct Report {
    pub diagnostics: Vec<Diagnostic>,
    errors: usize,
}

impl Report {
    /// More than this many are never read, and finding hints for them takes time.
    const MOST: usize = 50;

    /// Drops a diagnostic that repeats an earlier one. Warnings never crowd out an error.
    pub fn add(&mut self, diagnostic: Diagnostic) {
        let repeats =
            |old: &Diagnostic| old.span == diagnostic.span && old.message == diagnostic.message;
        let has_room = if diagnostic.is_warning {
            self.diagnostics.len() < Self::MOST
        } else {
            !self.is_full()
        };
        if has_room && !self.diagnostics.iter().any(repeats) {
            self.errors += usize::from(!diagnostic.is_warning);
            self.diagnostics.push(diagnostic);
        }
    }

    /// Keeps the error of `result`, if it is one.
    pub fn keep<T>(&mut self, result: Result<T>) -> Option<T> {
        result.map_err(|error| self.add(error)).ok()
    }

    pub fn absorb(&mut self, other: Report) {
        for diagnostic in other.diagnostics {
            self.add(diagnostic);
        }
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    pub fn is_full(&self) -> bool {
        self.errors >= Self::MOST
    }

    /// The errors and then the warnings, each in the order of their places.
    pub fn sorted(&self) -> Vec<&Diagnostic> {
        let mut sorted: Vec<_> = self.diagnostics.iter().collect();
        sorted.sort_by_key(|diagnostic| (diagnostic.is_warning, diagnostic.span));
        sorted
    }

    /// All diagnostics as text, sorted.
    pub fn render(&self, sources: &Sources) -> Vec<String> {
        self.sorted().into_iter().map(|diagnostic| diagnostic.render(sources)).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::{Diagnostic, Sources, Span};

    #[test]
    fn a_location_counts_characters_as_the_rendered_text_does() {
        let text = "a: 1\nöß: x\n";
        let mut sources = Sources::default();
        let source = sources.add_text("m", text);
        for (start, line, column) in [(0, 1, 1), (5, 2, 1), (text.find('x').unwrap(), 2, 5)] {
            let span = Span::new(source, start, start + 1);
            let location = sources.location(span);
            assert_eq!((location.line, location.column), (line, column));
            let rendered = Diagnostic::error(span, "wrong").render(&sources);
            assert!(rendered.contains(&format!("m:{line}:{column}")), "{rendered}");
        }
    }
}
