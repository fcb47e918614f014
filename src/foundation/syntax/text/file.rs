//! A text file that is read in pieces, as often as needed, and never held whole.

use std::cell::{Cell, OnceCell};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::plain::Plain;
use super::{Stream, similar_file};
use crate::foundation::diagnostic::{Diagnostic, Result};

/// The most that is read from a pipe or a device, which has no size and may have no end.
const LARGEST_STREAM: u64 = 256 << 20;
/// The number of bytes that the detector of encodings is given at a time.
const PIECE: u64 = 8 << 10;
/// The number of bytes that are decoded at a time.
const BUFFER: usize = 32 << 10;
/// The detector takes a country's domain as a hint. With this one it leans to Windows-1252.
const WESTERN_DOMAIN: &[u8] = b"fr";

enum Bytes {
    /// With its size when it was opened, so that a log that grows reads the same each time.
    File(File, u64),
    /// A pipe cannot be read twice.
    Kept(Vec<u8>),
}

pub struct TextFile {
    path: PathBuf,
    bytes: Bytes,
    /// It is looked for once a byte is met that is not ASCII.
    encoding: OnceCell<&'static Encoding>,
    failure: OnceCell<io::Error>,
    has_nul: Cell<bool>,
}

static REFUSES_STREAMS: AtomicBool = AtomicBool::new(false);

/// From now on, this program refuses to read a pipe or a device.
pub fn read_only_regular_files() {
    REFUSES_STREAMS.store(true, Ordering::Relaxed);
}

/// Opens a file that a model names.
pub fn open(path: &Path) -> io::Result<File> {
    if REFUSES_STREAMS.load(Ordering::Relaxed) && !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::open(path)
}

pub(super) fn cannot_read(path: &Path, why: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::plain(format!("cannot read {}: {why}", path.display()))
}

impl TextFile {
    pub fn open(path: &Path, largest: u64) -> Result<Self> {
        let file = open(path).map_err(|error| {
            let hint = similar_file(path).map(|name| format!("did you mean `{name}`?"));
            Diagnostic { hint, ..cannot_read(path, error) }
        })?;
        let size = file.metadata().ok().filter(|about| about.is_file()).map(|about| about.len());
        let (largest, kind) = match size {
            None if largest > LARGEST_STREAM => (LARGEST_STREAM, " for a pipe or a device"),
            _ => (largest, ""),
        };
        // The files that a system makes up as they are read claim to be empty.
        let (size, bytes) = if let Some(size @ 1..) = size {
            (size, Bytes::File(file, size))
        } else {
            let mut bytes = Vec::new();
            let size = file.take(largest + 1).read_to_end(&mut bytes);
            (size.map_err(|error| cannot_read(path, error))? as u64, Bytes::Kept(bytes))
        };
        if size > largest {
            let why = format!("it is larger than the limit of {} MiB{kind}", largest >> 20);
            return Err(cannot_read(path, why));
        }
        Ok(Self {
            path: path.into(),
            bytes,
            encoding: OnceCell::new(),
            failure: OnceCell::new(),
            has_nul: Cell::new(false),
        })
    }

    /// The whole text.
    pub fn read(&self) -> Result<String> {
        let text = io::read_to_string(self.stream());
        self.check()?;
        text.map_err(|error| cannot_read(&self.path, error))
    }

    /// A stream just ends where the file cannot be read, or is no text. This tells whether one has.
    pub fn check(&self) -> Result<()> {
        if self.has_nul.get() {
            let error = cannot_read(&self.path, "it is not a text file");
            return Err(error.hint("save it as plain text in UTF-8"));
        }
        match self.failure.get() {
            Some(error) => Err(cannot_read(&self.path, error)),
            None => Ok(()),
        }
    }

    /// The bytes from a place on.
    pub(super) fn bytes(&self, position: u64) -> Box<dyn Read + '_> {
        match &self.bytes {
            Bytes::File(file, size) => Box::new(
                FileCursor { file, position, failure: &self.failure }.take(size - position),
            ),
            Bytes::Kept(bytes) => Box::new(&bytes[position as usize..]),
        }
    }

    /// The text from a place on, before which all is ASCII.
    fn decoded(&self, position: u64) -> Box<dyn Read + '_> {
        // A file that cannot be read only ends, and leaves its `failure`.
        let encoding = self.encoding.get_or_init(|| encoding_of(self.bytes(0)).unwrap_or(UTF_8));
        let mut decoder = DecodeReaderBytesBuilder::new();
        decoder.encoding(Some(encoding)).bom_sniffing(position == 0).bom_override(position == 0);
        let text = decoder.build_with_buffer(self.bytes(position), vec![0; BUFFER]);
        Box::new(text.expect("the buffer has room for a character"))
    }
}

impl Stream for TextFile {
    fn stream(&self) -> Box<dyn Read + '_> {
        let text = Decoding { file: self, text: self.bytes(0), ascii_len: Some(0) };
        Box::new(Plain::new(UpToNul { text, has_nul: &self.has_nul }))
    }
}

/// A file as UTF-8. Most are all ASCII, which reads the same in any encoding that has no byte-order mark.
/// So the file goes through a decoder only from the first piece that has another byte.
struct Decoding<'a> {
    file: &'a TextFile,
    text: Box<dyn Read + 'a>,
    /// The number of bytes that were read, until the decoder takes over.
    ascii_len: Option<u64>,
}

impl Read for Decoding<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.text.read(out)?;
        let Some(position) = self.ascii_len else { return Ok(len) };
        if out[..len].is_ascii() {
            self.ascii_len = Some(position + len as u64);
            return Ok(len);
        }
        self.ascii_len = None;
        self.text = self.file.decoded(position);
        self.text.read(out)
    }
}

/// One of several readers of a file, each with a position of its own.
struct FileCursor<'a> {
    file: &'a File,
    position: u64,
    failure: &'a OnceCell<io::Error>,
}

impl Read for FileCursor<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let outcome = self.file.seek(SeekFrom::Start(self.position));
        let len = match outcome.and_then(|_| self.file.read_exact(out)) {
            Ok(()) => out.len(),
            Err(mut error) => {
                if error.kind() == io::ErrorKind::UnexpectedEof {
                    error = io::Error::other("it became shorter while it was read");
                }
                self.failure.get_or_init(|| error);
                0
            }
        };
        self.position += len as u64;
        Ok(len)
    }
}

/// The encoding of a file that has no byte-order mark, as Firefox's detector guesses it.
pub(super) fn encoding_of(mut bytes: impl Read) -> io::Result<&'static Encoding> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let mut piece = Vec::new();
    // The detector skips ASCII quickly, but is slow from the first other byte on. So it gets the
    // piece with that byte and one more, which completes any character that the first has cut.
    let mut telling_pieces = 0;
    while telling_pieces < 2 {
        piece.clear();
        let is_last = bytes.by_ref().take(PIECE).read_to_end(&mut piece)? == 0;
        telling_pieces += u32::from(detector.feed(&piece, is_last));
        if is_last {
            break;
        }
    }
    Ok(detector.guess(Some(WESTERN_DOMAIN), Utf8Detection::Allow))
}

/// Ends a text at its first NUL, which no text file has.
struct UpToNul<'a, R> {
    text: R,
    has_nul: &'a Cell<bool>,
}

impl<R: Read> Read for UpToNul<'_, R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.text.read(out)?;
        if memchr::memchr(0, &out[..len]).is_some() {
            self.has_nul.set(true);
        }
        Ok(if self.has_nul.get() { 0 } else { len })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{LARGEST_TABLE, read};

    #[test]
    fn units_and_western_names_in_windows_1252_are_not_taken_for_another_script() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for name in ["°C", "µs", "m³/h", "£", "±0.5", "Ø", "naïve", "Œuvre", "größe", "€"]
        {
            let text = format!("t,{name}\n0,1\n");
            std::fs::write(file.path(), encoding_rs::WINDOWS_1252.encode(&text).0).unwrap();
            assert_eq!(read(file.path(), LARGEST_TABLE).unwrap(), text);
        }
    }

    #[test]
    fn every_encoding_gives_the_same_text() {
        let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| -> Vec<u8> {
            text.encode_utf16().flat_map(order).collect()
        };
        let file = tempfile::NamedTempFile::new().unwrap();
        // The last line lies at the start of the file, across two pieces of it, and beyond them.
        for len in [0, 4093, 8187, 8188, 8189, 20_000] {
            let above = "x".repeat(len);
            let saved = [
                format!("\u{feff}{above}a: é\r\n").into_bytes(),
                format!("{above}a: é\r\n\u{1a}").into_bytes(),
                [above.as_bytes(), b"a: \xe9\r"].concat(),
                utf16(&format!("\u{feff}{above}a: é\r\n"), u16::to_le_bytes),
                utf16(&format!("\u{feff}{above}a: é\n"), u16::to_be_bytes),
            ];
            for bytes in saved {
                std::fs::write(file.path(), bytes).unwrap();
                assert_eq!(read(file.path(), LARGEST_TABLE).unwrap(), format!("{above}a: é\n"));
            }
        }
    }
}
