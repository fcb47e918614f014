//! Reads a text file however it was saved.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::diagnostic::{Diagnostic, Result, Sources, nearest};

/// The size of the largest model file, in bytes.
pub const LARGEST_MODEL: u64 = 64 << 20;
/// The size of the largest CSV file that is read whole, in bytes.
pub const LARGEST_TABLE: u64 = 2 << 30;
/// The most that is read from a pipe or a device, which has no size and may have no end.
const LARGEST_STREAM: u64 = 256 << 20;

/// The file's text with `\n` line ends and no byte-order mark.
pub fn read(path: &Path, largest: u64) -> Result<String> {
    let cannot = |why: String| Diagnostic::plain(format!("cannot read {}: {why}", path.display()));
    let file = File::open(path).map_err(|error| {
        let hint = similar_file(path).map(|name| format!("did you mean `{name}`?"));
        Diagnostic { hint, ..cannot(error.to_string()) }
    })?;
    let size = file.metadata().ok().filter(|metadata| metadata.is_file()).map(|file| file.len());
    let (largest, kind) = match size {
        None if largest > LARGEST_STREAM => (LARGEST_STREAM, " for a pipe or a device"),
        _ => (largest, ""),
    };
    let too_large =
        || cannot(format!("it is larger than the limit of {} MiB{kind}", largest >> 20));
    if size.is_some_and(|size| size > largest) {
        return Err(too_large());
    }
    let mut bytes = Vec::new();
    file.take(largest + 1).read_to_end(&mut bytes).map_err(|error| cannot(error.to_string()))?;
    if bytes.len() as u64 > largest {
        return Err(too_large());
    }
    let text = decode(&bytes);
    if text.contains('\0') {
        return Err(cannot("it is not a text file".into()).hint("save it as plain text in UTF-8"));
    }
    Ok(text)
}

/// A file's one true path and its text, from the cache if it is there.
pub fn fetch(sources: &mut Sources, path: &Path, largest: u64) -> Result<(PathBuf, Arc<str>)> {
    if !sources.cache.files.contains_key(path) {
        let text = read(path, largest).inspect_err(|_| sources.unread.push(path.to_owned()))?;
        let file = (path.canonicalize().unwrap_or_else(|_| path.to_owned()), text.into());
        sources.cache.files.insert(path.to_owned(), file);
    }
    Ok(sources.cache.files[path].clone())
}

/// Reads a file, and returns its number as a source.
pub fn add(sources: &mut Sources, path: &Path, largest: u64) -> Result<u32> {
    fetch(sources, path, largest).map(|(_, text)| sources.add_file(path, text))
}

fn similar_file(path: &Path) -> Option<String> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let entries = folder.read_dir().ok()?.flatten().take(10_000);
    let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let wanted = path.file_name()?.to_str()?;
    let with_extension = names.iter().find(|name| name.strip_suffix(".yaml") == Some(wanted));
    let near = || nearest(wanted, names.iter().map(String::as_str).filter(|name| *name != wanted));
    with_extension.map(String::as_str).or_else(near).map(str::to_owned)
}

fn decode(bytes: &[u8]) -> String {
    let encoding = match (Encoding::for_bom(bytes), bytes) {
        (Some((encoding, _)), _) => encoding,
        (None, [1..=255, 0, ..]) => UTF_16LE,
        (None, [0, 1..=255, ..]) => UTF_16BE,
        _ if std::str::from_utf8(bytes).is_ok() => encoding_rs::UTF_8,
        _ => WINDOWS_1252,
    };
    normalize(&encoding.decode_with_bom_removal(bytes).0)
}

/// Drops what editors add unseen: a byte-order mark, carriage returns, DOS's end-of-file mark.
pub fn normalize(text: &str) -> String {
    let text = text.trim_start_matches('\u{feff}').trim_end_matches('\u{1a}');
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() }
}

#[cfg(test)]
mod tests {
    use super::decode;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(order).collect()
        };
        let saved = [
            b"\xef\xbb\xbfa: \xc3\xa9\r\n".to_vec(),
            b"a: \xe9\r".to_vec(),
            utf16("\u{feff}a: é\r\n", u16::to_le_bytes),
            utf16("\u{feff}a: é\n", u16::to_be_bytes),
            utf16("a: é\n", u16::to_le_bytes),
        ];
        for bytes in saved {
            assert_eq!(decode(&bytes), "a: é\n");
        }
    }
}
