//! Sources, places in them, and messages that point at those places.

mod render;
mod suggest;

use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use render::printable;
pub use suggest::{misspelt, nearest, one_of, suggest};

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

#[derive(Clone)]
struct Source {
    name: String,
    path: Option<PathBuf>,
    text: Arc<str>,
}

/// Every text that a model was read from.
#[derive(Clone, Default)]
pub struct Sources {
    all: Vec<Source>,
    pub cache: FileCache,
    /// The files that were asked for, but could not be read.
    pub unread: Vec<PathBuf>,
}

/// The files that have been read, so that compiling again, even on another machine, sees the same.
#[derive(Clone, Default)]
pub struct FileCache {
    /// By each path that was asked for: the file's one true path, and its text.
    pub files: std::collections::BTreeMap<PathBuf, (PathBuf, Arc<str>)>,
}

impl Sources {
    /// Adds a text that is no file, such as a command-line flag.
    pub fn add_text(&mut self, name: &str, text: impl Into<Arc<str>>) -> u32 {
        self.all.push(Source { name: name.to_owned(), path: None, text: text.into() });
        self.all.len() as u32 - 1
    }

    pub fn add_file(&mut self, path: &Path, text: impl Into<Arc<str>>) -> u32 {
        let source = self.add_text(&path.display().to_string(), text);
        self.all[source as usize].path = Some(path.to_owned());
        source
    }

    pub fn find(&self, path: &Path) -> Option<u32> {
        self.all.iter().position(|source| source.path.as_deref() == Some(path)).map(|at| at as u32)
    }

    pub fn text(&self, source: u32) -> &Arc<str> {
        &self.all[source as usize].text
    }

    pub fn name(&self, source: u32) -> &str {
        &self.all[source as usize].name
    }

    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.all.iter().filter_map(|source| source.path.as_deref())
    }

    /// Where a path that is written at `span` leads: it is relative to the file that names it.
    pub fn locate(&self, span: Span, written: &str) -> PathBuf {
        let folder = self.all[span.source as usize].path.as_deref().and_then(Path::parent);
        folder.unwrap_or(Path::new("")).join(written)
    }

    /// The text at `span` on one line, cut to `longest` characters.
    pub fn excerpt(&self, span: Span, longest: usize) -> String {
        let text = self.text(span.source).get(span.start as usize..span.end as usize);
        let words = text.unwrap_or("").split_whitespace().take(longest);
        shorten(&words.collect::<Vec<_>>().join(" "), longest)
    }

    /// `file:line`.
    pub fn place(&self, span: Span) -> String {
        let before = &self.text(span.source).as_bytes()[..span.start as usize];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        format!("{}:{line}", self.name(span.source))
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
#[derive(Default)]
pub struct Report {
    pub diagnostics: Vec<Diagnostic>,
    errors: usize,
}

impl Report {
    /// More than this many are never read, and finding hints for them takes time.
    const MOST: usize = 50;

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
        other.diagnostics.into_iter().for_each(|diagnostic| self.add(diagnostic));
    }

    pub fn has_errors(&self) -> bool {
        self.errors > 0
    }

    pub fn is_full(&self) -> bool {
        self.errors >= Self::MOST
    }

    /// All diagnostics as text, in the order of their places.
    pub fn render(&self, sources: &Sources) -> Vec<String> {
        let mut sorted: Vec<_> = self.diagnostics.iter().collect();
        sorted.sort_by_key(|diagnostic| (diagnostic.is_warning, diagnostic.span));
        sorted.into_iter().map(|diagnostic| diagnostic.render(sources)).collect()
    }
}
