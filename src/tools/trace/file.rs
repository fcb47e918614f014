//! Output that is put in place only when it is whole.

use std::io::{IsTerminal, Write};
use std::path::{Component, Path, PathBuf, Prefix};

use tempfile::{NamedTempFile, PersistError};

use crate::foundation::diagnostic::{Diagnostic, printable};
use crate::foundation::scratch::hidden_file;
use crate::runtime::sim::Error;

/// Output is written in pieces of this many bytes.
const BUFFER: usize = 1 << 16;

enum Destination {
    Standard,
    /// Renamed to the path at the end, or removed if that never comes.
    Temporary(NamedTempFile),
    /// A device or a pipe, which cannot be replaced.
    Direct(std::fs::File),
}

pub struct Output {
    pub path: PathBuf,
    /// Append to this, and call `flush_if_full` now and then.
    pub buffer: Vec<u8>,
    target: Destination,
}

/// Where a path will lead, once its missing folders are made.
pub fn destination(path: &Path) -> PathBuf {
    let mut so_far = Path::new(".").canonicalize().unwrap_or_default();
    for part in path.components() {
        if part == Component::ParentDir {
            so_far.pop();
        } else {
            so_far.push(part);
        }
        // A drive alone, such as `C:`, would stand for the current folder on it.
        let is_drive = matches!(part, Component::Prefix(_));
        if !is_drive && let Ok(resolved) = so_far.canonicalize() {
            so_far = resolved;
        }
    }
    so_far
}

/// Whether a path names a device or a pipe, which can be written to but not replaced.
pub fn is_stream(path: &Path) -> bool {
    // Windows has no metadata for `NUL`, and spells it out as `\\.\NUL`.
    if let Ok(absolute) = std::path::absolute(path)
        && let Some(Component::Prefix(start)) = absolute.components().next()
        && let Prefix::DeviceNS(_) = start.kind()
    {
        return true;
    }
    // These lead to a plain file if the shell redirects to one, and the shell keeps that open.
    let inherited = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
    inherited.iter().any(|start| path.starts_with(start))
        || path.metadata().is_ok_and(|metadata| !metadata.is_file())
}

/// Puts a whole file in its place. Windows refuses while a spreadsheet has the old one open, and
/// the new one is then kept beside it, as `NAME.new.csv` for `NAME.csv`.
fn replace(path: &Path, file: NamedTempFile) -> Result<(), Error> {
    let place = destination(path);
    let Err(PersistError { error, file }) = file.persist(&place) else { return Ok(()) };
    let spare =
        place.with_extension("new").with_added_extension(place.extension().unwrap_or_default());
    let kept =
        file.persist_noclobber(&spare).map(|_| spare).or_else(|PersistError { file, .. }| {
            // Under its own name, the next run would take it for abandoned.
            let last_resort = file.path().with_added_extension("kept");
            file.persist_noclobber(&last_resort).map(|_| last_resort)
        });
    let mut message = error.to_string();
    if let Ok(kept) = kept {
        message += &format!("; the output is kept as {}", kept.display());
    }
    Err(Error::writing(path, &std::io::Error::new(error.kind(), message)))
}

fn refuse_if_among(path: &Path, others: &[PathBuf], what: &str) -> Result<(), Error> {
    let own = destination(path);
    if path != Path::new("-") && others.iter().any(|other| destination(other) == own) {
        let message = format!("{} would be overwritten, but it is {what}", path.display());
        return Err(Diagnostic::plain(message).hint("choose another place for the output").into());
    }
    Ok(())
}

/// What the files that are made of a model are named after.
pub fn stem(path: &Path) -> String {
    path.file_stem().map_or("model".into(), |stem| stem.to_string_lossy().into_owned())
}

/// Whether a file's name has this ending, in any case.
pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

pub fn refuse_overwriting(path: &Path, inputs: &[PathBuf]) -> Result<(), Error> {
    refuse_if_among(path, inputs, "an input")
}

/// The paths that one command reads and writes.
pub struct Claims {
    inputs: Vec<PathBuf>,
    outputs: Vec<PathBuf>,
}

impl Claims {
    pub fn new(inputs: Vec<PathBuf>) -> Self {
        Self { inputs, outputs: Vec::new() }
    }

    pub fn claim(&mut self, path: &Path) -> Result<(), Error> {
        refuse_overwriting(path, &self.inputs)?;
        refuse_if_among(path, &self.outputs, "another output")?;
        self.outputs.push(path.to_owned());
        Ok(())
    }

    pub fn create(&mut self, path: &Path) -> Result<Output, Error> {
        self.claim(path)?;
        Output::create(path)
    }
}

impl Output {
    pub fn standard() -> Self {
        Self { path: "standard output".into(), buffer: Vec::new(), target: Destination::Standard }
    }

    /// `-` is standard output. Folders are made as needed.
    pub fn create(path: &Path) -> Result<Self, Error> {
        if path == Path::new("-") {
            return Ok(Self::standard());
        }
        let open = || {
            if is_stream(path) {
                return std::fs::OpenOptions::new()
                    .append(true)
                    .open(path)
                    .map(Destination::Direct);
            }
            if path.to_string_lossy().ends_with(std::path::is_separator) {
                return Err(std::io::ErrorKind::IsADirectory.into());
            }
            // A link stays, and the file that it leads to is replaced.
            let place = destination(path);
            let folder = place.parent().unwrap_or(&place);
            std::fs::create_dir_all(folder)?;
            hidden_file(folder).map(Destination::Temporary)
        };
        let target = open().map_err(|error| Error::writing(path, &error))?;
        Ok(Self { path: path.to_owned(), buffer: Vec::new(), target })
    }

    /// Writes all there is, and puts it in place.
    pub fn whole(self, bytes: impl Into<Vec<u8>>) -> Result<PathBuf, Error> {
        self.holding(bytes.into()).finish()
    }

    pub fn holding(self, buffer: Vec<u8>) -> Self {
        Self { buffer, ..self }
    }

    pub fn flush_if_full(&mut self) -> Result<(), Error> {
        if self.buffer.len() < BUFFER { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<(), Error> {
        let outcome = match &mut self.target {
            Destination::Standard => {
                if std::io::stdout().is_terminal() {
                    self.buffer = printable(&String::from_utf8_lossy(&self.buffer)).into();
                }
                std::io::stdout().write_all(&self.buffer).and_then(|()| std::io::stdout().flush())
            }
            Destination::Temporary(file) => file.as_file_mut().write_all(&self.buffer),
            Destination::Direct(file) => file.write_all(&self.buffer),
        };
        self.buffer.clear();
        outcome.map_err(|error| Error::writing(&self.path, &error))
    }

    pub fn finish(mut self) -> Result<PathBuf, Error> {
        self.flush()?;
        if let Destination::Temporary(file) = self.target {
            replace(&self.path, file)?;
        }
        Ok(self.path)
    }

    /// Writes all of several outputs before it puts any in place.
    pub fn finish_all(mut outputs: Vec<Self>) -> Result<Vec<PathBuf>, Error> {
        for output in &mut outputs {
            output.flush()?;
        }
        outputs.into_iter().map(Self::finish).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn output_that_cannot_take_its_place_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rows.csv");
        let output = Output::create(&path).unwrap();
        std::fs::create_dir(&path).unwrap();
        let message = output.whole("1,2").unwrap_err().to_string();
        let kept = message.split("kept as ").nth(1).unwrap().lines().next().unwrap();
        assert!(kept.ends_with("rows.new.csv"), "{message}");
        assert_eq!(std::fs::read_to_string(kept).unwrap(), "1,2");
    }

    #[cfg(unix)]
    #[test]
    fn a_link_is_written_through() {
        let folder = tempfile::tempdir().unwrap();
        let [link, file] = ["link.csv", "file.csv"].map(|name| folder.path().join(name));
        std::fs::write(&file, "old").unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        Output::create(&link).unwrap().whole("new").unwrap();
        assert_eq!(std::fs::read_to_string(file).unwrap(), "new");
    }
}
