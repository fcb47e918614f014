//! Writes a sweep's rows in order, in such a way that a kill loses none.
//!
//! The table grows in `NAME.partial`, and is renamed when it is whole. The hidden *journal*
//! `.NAME.resume` stands beside it. Its first line, the *head*, names the program's version, the
//! sweep's fingerprint and its range of runs. Each further line is a row that finished ahead of its
//! turn, after its number. Once the table is whole, one line with its length replaces those.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{CaseRow, Cell, FinishedRuns, Summary, Sweep, cells, push_row};
use crate::foundation::diagnostic::Diagnostic;
use crate::runtime::sim::Error;
use crate::tools::trace::csv::cells_of;
use crate::tools::trace::{Output, destination, is_stream};

/// Starts a journal. Another version may give other rows, so its work is not continued.
const VERSION: &str = concat!("blocktree ", env!("CARGO_PKG_VERSION"), " ");

enum Target {
    /// A pipe or a device, which cannot be resumed.
    Stream(Output),
    Files {
        table: File,
        journal: File,
    },
}

pub struct TableWriter {
    path: PathBuf,
    target: Target,
    /// The first run whose row is not in the table.
    pub next: u64,
    /// The rows that wait for earlier ones.
    pub ahead: BTreeMap<u64, CaseRow>,
    pub summary: Summary,
    /// It was asked to resume, but what it found was written by another version.
    pub starts_over: bool,
}

fn sibling(path: &Path, before: &str, after: &str) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.with_file_name(format!("{before}{name}{after}"))
}

fn journal_of(table: &Path) -> PathBuf {
    sibling(table, ".", ".resume")
}

/// The lines of a file with their ends. One that a kill has cut short is left out.
fn whole_lines(path: &Path) -> impl Iterator<Item = String> + use<> {
    let mut reader = File::open(path).ok().map(BufReader::new);
    std::iter::from_fn(move || {
        let mut line = String::new();
        reader.as_mut()?.read_line(&mut line).ok()?;
        line.ends_with('\n').then_some(line)
    })
}

/// The journal's last line, once this table is whole.
fn done_line(table: &Path) -> String {
    format!("done {}\n", table.metadata().map_or(0, |metadata| metadata.len()))
}

/// Some file systems, such as those of clusters, have no locks. A sweep goes on without one there.
fn unless_held(lock: Result<(), TryLockError>) -> io::Result<()> {
    match lock {
        Err(TryLockError::WouldBlock) => Err(io::Error::other("another sweep is writing it")),
        Ok(()) | Err(TryLockError::Error(_)) => Ok(()),
    }
}

/// The file with the rows of an earlier try, which this sweep is to continue.
fn earlier_table(path: &Path, head: &str, resumes: bool) -> Result<Option<PathBuf>, Error> {
    let partial = TableWriter::partial(path);
    let mut journal = whole_lines(&journal_of(path));
    if journal.next().as_deref() == Some(head) {
        // The rows of an unfinished try of this very sweep are never thrown away.
        if partial.exists() {
            return Ok(Some(partial));
        }
        // Unless the journal says that it is done, a whole table is that of an earlier sweep.
        let is_done = path.exists() && journal.next() == Some(done_line(path));
        return Ok((resumes && is_done).then(|| path.to_owned()));
    }
    match [&partial, path].into_iter().find(|file| file.exists()) {
        Some(file) if resumes => {
            let message = format!(
                "cannot resume {}: the model, a file that it reads or the sweep's flags have changed",
                file.display()
            );
            let hint = "put them back, or leave out `--resume` to start afresh";
            Err(Diagnostic::plain(message).hint(hint).into())
        }
        _ => Ok(None),
    }
}

/// Opens the growing table, locks it, and cuts it after `length` bytes.
fn open_partial(partial: &Path, earlier: Option<&Path>, length: u64) -> io::Result<File> {
    std::fs::create_dir_all(partial.parent().unwrap_or(Path::new("")))?;
    if let Some(earlier) = earlier {
        std::fs::rename(earlier, partial)?;
    }
    // Windows lets no file be cut that is open for appending.
    let mut table = OpenOptions::new().create(true).write(true).truncate(false).open(partial)?;
    unless_held(table.try_lock())?;
    table.set_len(length)?;
    table.seek(SeekFrom::End(0))?;
    Ok(table)
}

fn open_at_end(path: &Path) -> io::Result<File> {
    let mut file = OpenOptions::new().write(true).open(path)?;
    file.seek(SeekFrom::End(0))?;
    Ok(file)
}

fn push_journal_row(text: &mut Vec<u8>, run: u64, row: &[Cell]) {
    text.extend(format!("{run},").bytes());
    push_row(text, row);
}

impl TableWriter {
    /// The file in which the table grows.
    pub fn partial(path: &Path) -> PathBuf {
        sibling(path, "", ".partial")
    }

    /// With `resumes`, it refuses to replace the rows of another sweep.
    pub fn open(
        path: &Path,
        sweep: &Sweep,
        runs: &Range<u64>,
        resumes: bool,
    ) -> Result<Self, Error> {
        let mut header = Vec::new();
        push_row(&mut header, &cells(sweep.header()));
        let mut writer = Self {
            path: path.to_owned(),
            target: Target::Stream(Output::standard()),
            next: runs.start,
            ahead: BTreeMap::new(),
            summary: Summary::new(sweep),
            starts_over: false,
        };
        if path == Path::new("-") || is_stream(path) {
            if resumes {
                let error = Diagnostic::plain("only a file can be resumed");
                return Err(error.hint("leave out `--csv -`").into());
            }
            writer.target = Target::Stream(Output::create(path)?.holding(header));
            return Ok(writer);
        }
        if path.is_symlink() {
            writer.path = destination(path);
        }
        writer.open_files(sweep, runs, resumes, &header)?;
        // Rows that were ahead may be in turn now.
        writer.take(&FinishedRuns::default())?;
        Ok(writer)
    }

    fn open_files(
        &mut self,
        sweep: &Sweep,
        runs: &Range<u64>,
        resumes: bool,
        header: &[u8],
    ) -> Result<(), Error> {
        let path = self.path.clone();
        let partial = Self::partial(&path);
        let journal = journal_of(&path);
        let this_sweep = format!("{VERSION}{} ", sweep.fingerprint());
        let head = format!("{this_sweep}{}..{}\n", runs.start, runs.end);
        if let Some(old_head) = whole_lines(&journal).next()
            && (path.exists() || partial.exists())
        {
            let is_shard = runs.end - runs.start < sweep.count;
            if is_shard && old_head.starts_with(&this_sweep) && old_head != head {
                let message = format!("{} holds another part of this sweep", path.display());
                let hint = "give each shard its own `--csv`, or use `--out`";
                return Err(Diagnostic::plain(message).hint(hint).into());
            }
            self.starts_over = resumes && !old_head.starts_with(VERSION);
        }

        let earlier = earlier_table(&path, &head, resumes && !self.starts_over)?;
        let mut length = 0;
        if let Some(earlier) = &earlier {
            let width = sweep.header().len();
            length = self.read_rows_in_turn(earlier, width);
            self.read_rows_ahead(&journal, width);
        }
        let cannot_write = |error| Error::writing(&path, &error);
        let mut table = open_partial(&partial, earlier.as_deref(), length).map_err(cannot_write)?;
        if length == 0 {
            table.write_all(header).map_err(cannot_write)?;
        }

        let mut journal_text = head.into_bytes();
        for (&run, row) in &self.ahead {
            push_journal_row(&mut journal_text, run, row);
        }
        Output::create(&journal)?.whole(journal_text)?;
        let journal = open_at_end(&journal).map_err(|error| Error::writing(&journal, &error))?;
        self.target = Target::Files { table, journal };
        Ok(())
    }

    /// Counts the whole rows of an earlier try, and returns the number of bytes up to their end.
    fn read_rows_in_turn(&mut self, table: &Path, width: usize) -> u64 {
        let mut lines = whole_lines(table);
        let mut length = lines.next().map_or(0, |header| header.len());
        for line in lines {
            let row = cells(cells_of(&line));
            if row.len() != width {
                break;
            }
            self.summary.add(&row);
            self.next += 1;
            length += line.len();
        }
        length as u64
    }

    fn read_rows_ahead(&mut self, journal: &Path, width: usize) {
        for line in whole_lines(journal).skip(1) {
            let Some((run, row)) = line.split_once(',') else { continue };
            let Ok(run) = run.parse() else { continue };
            let row = cells(cells_of(row));
            if run >= self.next && row.len() == width {
                self.ahead.insert(run, row);
            }
        }
    }

    /// Adds a row to the lines that are in turn.
    fn add_in_turn(&mut self, lines: &mut Vec<u8>, row: &[Cell]) {
        push_row(lines, row);
        self.summary.add(row);
        self.next += 1;
    }

    pub fn take(&mut self, finished: &FinishedRuns) -> Result<(), Error> {
        let mut in_turn = Vec::new();
        let mut new_runs = Vec::new();
        for (run, row) in finished.rows() {
            if run == self.next {
                self.add_in_turn(&mut in_turn, row);
            } else {
                self.ahead.insert(run, row.to_vec());
                new_runs.push(run);
            }
        }
        while let Some(row) = self.ahead.remove(&self.next) {
            self.add_in_turn(&mut in_turn, &row);
        }
        match &mut self.target {
            Target::Stream(output) => {
                output.buffer.extend(in_turn);
                output.flush()
            }
            Target::Files { table, journal } => {
                let mut early = Vec::new();
                for run in new_runs {
                    if let Some(row) = self.ahead.get(&run) {
                        push_journal_row(&mut early, run, row);
                    }
                }
                let cannot_write = |error| Error::writing(&self.path, &error);
                table.write_all(&in_turn).map_err(cannot_write)?;
                journal.write_all(&early).map_err(cannot_write)
            }
        }
    }

    /// Puts the table in place. The journal's head stays, so that resuming it again does nothing.
    pub fn finish(mut self) -> Result<(PathBuf, Summary), Error> {
        if let Target::Files { journal, .. } = &mut self.target {
            put_in_place(&self.path, journal)
                .map_err(|error| Error::writing(&self.path, &error))?;
        } else if self.path == Path::new("-") {
            self.path = Output::standard().path;
        }
        Ok((self.path, self.summary))
    }
}

fn put_in_place(path: &Path, journal: &mut File) -> io::Result<()> {
    let head = whole_lines(&journal_of(path)).next().unwrap_or_default();
    let partial = TableWriter::partial(path);
    journal.set_len(head.len() as u64)?;
    journal.seek(SeekFrom::End(0))?;
    journal.write_all(done_line(&partial).as_bytes())?;
    std::fs::rename(partial, path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lock_that_is_held_stops_a_sweep() {
        assert!(unless_held(Err(TryLockError::WouldBlock)).is_err());
        assert!(unless_held(Err(TryLockError::Error(io::ErrorKind::Unsupported.into()))).is_ok());
    }
}
