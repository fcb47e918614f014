//! Reads a text file however it was saved.

mod draft;
mod file;
mod plain;

use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::foundation::diagnostic::{Diagnostic, Result, Sources, Span, nearest, true_path};
pub use draft::{Draft, Splice, spliced};
pub use file::{TextFile, open, read_only_regular_files};
use plain::Plain;

/// The size of the largest model file, in bytes.
pub const LARGEST_MODEL: u64 = 64 << 20;
/// The size of the largest CSV file that is read, in bytes.
pub const LARGEST_TABLE: u64 = 2 << 30;

/// UTF-8 text with `\n` line ends, which can be read from its start any number of times.
pub trait Stream {
    fn stream(&self) -> Box<dyn Read + '_>;

    fn numbered_lines(&self) -> Box<dyn Iterator<Item = Line> + '_> {
        let texts = BufReader::new(self.stream()).lines().map_while(Result::ok);
        let mut end = 0;
        Box::new(texts.enumerate().map(move |(index, text)| {
            let start = end;
            end += text.len() + 1;
            Line { number: index + 1, start, text }
        }))
    }

    /// Has a message about a whole line of this text point into a source that holds only that line.
    fn quote(&self, mut message: Diagnostic, path: &Path, sources: &mut Sources) -> Diagnostic {
        let Some(span) = message.span else { return message };
        let source = match self.numbered_lines().find(|line| line.start == span.start as usize) {
            Some(line) => sources.add_line(path, line.number, line.text),
            None => sources.add_line(path, 1, String::new()),
        };
        message.span = Some(Span { source, start: 0, end: span.end - span.start });
        message
    }
}

pub struct Line {
    /// Counted from 1.
    pub number: usize,
    /// In bytes from the start of the text.
    pub start: usize,
    pub text: String,
}

impl<T: AsRef<str>> Stream for T {
    fn stream(&self) -> Box<dyn Read + '_> {
        Box::new(self.as_ref().as_bytes())
    }
}

/// The file's text with `\n` line ends and no byte-order mark.
pub fn read(path: &Path, largest: u64) -> Result<String> {
    TextFile::open(path, largest)?.read()
}

/// A file's one true path and its text, from the cache if it is there.
pub fn fetch(sources: &mut Sources, path: &Path, largest: u64) -> Result<(PathBuf, Arc<str>)> {
    if !sources.cache.files.contains_key(path) {
        let text = match sources.cache.unsaved.get(&true_path(path)) {
            Some(text) => text.clone(),
            None => {
                read(path, largest).inspect_err(|_| sources.unread.push(path.to_owned()))?.into()
            }
        };
        sources.cache.hold(path, text);
    }
    Ok(sources.cache.files[path].clone())
}

/// Reads a file, and returns its number as a source.
pub fn add(sources: &mut Sources, path: &Path, largest: u64) -> Result<u32> {
    let (_, text) = fetch(sources, path, largest)?;
    Ok(sources.add_file(path, text))
}

/// The name of a file beside `path` that was probably meant.
fn similar_file(path: &Path) -> Option<String> {
    /// A hint is not worth reading a huge folder for.
    const MOST_ENTRIES: usize = 10_000;
    let folder = match path.parent() {
        Some(folder) if folder != Path::new("") => folder,
        _ => Path::new("."),
    };
    let entries = folder.read_dir().ok()?.flatten().take(MOST_ENTRIES);
    let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let wanted = path.file_name()?.to_str()?;
    let with_extension = format!("{wanted}.yaml");
    if names.contains(&with_extension) {
        return Some(with_extension);
    }
    let others = names.iter().map(String::as_str).filter(|name| *name != wanted);
    nearest(wanted, others).map(str::to_owned)
}

/// Text as it would be read from a file.
pub fn normalize(text: &str) -> String {
    std::io::read_to_string(Plain::new(text.as_bytes())).expect("text in memory can be read")
}

/// The source and the text of a table that a model names. Each file is read once.
pub fn named_table(
    sources: &mut Sources,
    name: &super::document::Text,
) -> Result<(u32, std::sync::Arc<str>)> {
    let path = sources.locate(name.span, name.as_str());
    let source = match sources.find(&path) {
        Some(source) => source,
        None => add(sources, &path, LARGEST_TABLE).map_err(|error| error.at(name.span))?,
    };
    Ok((source, sources.text(source).clone()))
}
