//! Writes a sweep's rows in order, in such a way that a kill loses none.
//!
//! The table grows in `NAME.partial`, and is renamed when it is whole. A hidden `.NAME.resume` beside it
//! holds the sweep's fingerprint, and then each row that finished ahead of its turn, after its number;
//! or, at the end, the whole table's length.

use std::collections::BTreeMap;
use std::fs::{File, OpenOptions, TryLockError};
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use super::{CaseRow, Summary, Sweep};
use crate::foundation::diagnostic::Diagnostic;
use crate::runtime::sim::Error;
use crate::tools::trace::csv::{cells_of, push_cells};
use crate::tools::trace::{Output, destination, is_stream};

enum TableDestination {
    /// A pipe or a device, which cannot be resumed.
    Stream(Output),
    Files {
        table: File,
        ahead: File,
    },
}

pub struct TableWriter {
    path: PathBuf,
    target: TableDestination,
    /// The first run whose row is not in the table.
    pub next: u64,
    pub ahead: BTreeMap<u64, CaseRow>,
    pub summary: Summary,
}

fn sibling(path: &Path, before: &str, after: &str) -> PathBuf {
    path.with_file_name(format!(
        "{before}{}{after}",
        path.file_name().unwrap_or_default().to_string_lossy()
    ))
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

fn done_line(table: &Path) -> String {
    format!("done {}\n", table.metadata().map_or(0, |metadata| metadata.len()))
}

/// Some file systems, such as those of clusters, have no locks. A sweep goes on without one there.
fn unless_held(lock: Result<(), TryLockError>) -> std::io::Result<()> {
    match lock {
        Err(TryLockError::WouldBlock) => Err(std::io::Error::other("another sweep is writing it")),
        Ok(()) | Err(TryLockError::Error(_)) => Ok(()),
    }
}

impl TableWriter {
    pub fn partial(path: &Path) -> PathBuf {
        sibling(path, "", ".partial")
    }

    pub fn open(
        path: &Path,
        sweep: &Sweep,
        runs: &Range<u64>,
        resumes: bool,
    ) -> Result<Self, Error> {
        let mut header = Vec::new();
        let mut writer = Self {
            path: path.to_owned(),
            target: TableDestination::Stream(Output::standard()),
            next: runs.start,
            ahead: BTreeMap::new(),
            summary: Summary::new(sweep),
        };
        push_cells(&mut header, &sweep.header());
        if path == Path::new("-") || is_stream(path) {
            if resumes {
                return Err(Diagnostic::plain("only a file can be resumed")
                    .hint("leave out `--csv -`")
                    .into());
            }
            return Ok(Self {
                target: TableDestination::Stream(Output::create(path)?.holding(header)),
                ..writer
            });
        }
        if path.is_symlink() {
            writer.path = destination(path);
        }
        let path = &writer.path.clone();
        let partial = Self::partial(path);
        let journal = sibling(path, ".", ".resume");
        let mut kept = format!("{:016x} {runs:?}\n", sweep.fingerprint());
        // While this sweep is under way, a whole table there is an earlier sweep's.
        let is_foreign = || {
            let mut lines = whole_lines(&journal);
            lines.next().as_ref() == Some(&kept) && lines.next() != Some(done_line(path))
        };
        let head = whole_lines(&journal).next().unwrap_or_default();
        let is_other_shard = head != kept
            && head.split(' ').next() == kept.split(' ').next()
            && runs.end - runs.start < sweep.count;
        if is_other_shard && (path.exists() || partial.exists()) {
            return Err(Diagnostic::plain(format!(
                "{} holds another part of this sweep",
                path.display()
            ))
            .hint("give each shard its own `--csv`, or use `--out`")
            .into());
        }
        // The rows of an unfinished try of this very sweep are never thrown away.
        let resumes = resumes || (head == kept && partial.exists());
        let earlier = [Some(partial.as_path()), Some(path.as_path()).filter(|_| !is_foreign())];
        let earlier = earlier.into_iter().flatten().find(|earlier| resumes && earlier.exists());
        let length = earlier.map_or(Ok(0), |earlier| {
            writer.take_over(earlier, &journal, &mut kept, sweep.header().len())
        })?;
        let open_table = || {
            std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
            earlier.into_iter().try_for_each(|earlier| std::fs::rename(earlier, &partial))?;
            // Windows lets no file be cut that is open for appending.
            let mut table =
                OpenOptions::new().create(true).write(true).truncate(false).open(&partial)?;
            unless_held(table.try_lock())?;
            table.set_len(length)?;
            table.seek(SeekFrom::End(0))?;
            table.write_all(if length == 0 { &header } else { &[] }).map(|()| table)
        };
        let table = open_table().map_err(|error| Error::writing(path, &error))?;
        Output::create(&journal)?.whole(kept)?;
        let ahead = OpenOptions::new()
            .write(true)
            .open(&journal)
            .and_then(|mut file| file.seek(SeekFrom::End(0)).map(|_| file))
            .map_err(|error| Error::writing(&journal, &error))?;
        writer.target = TableDestination::Files { table, ahead };
        writer.take(Vec::new()).map(|()| writer)
    }

    /// Reads what an earlier try has left, and returns the length of the table's whole lines.
    fn take_over(
        &mut self,
        table: &Path,
        journal: &Path,
        kept: &mut String,
        width: usize,
    ) -> Result<u64, Error> {
        let mut lines = whole_lines(journal);
        if lines.next().as_ref() != Some(kept) {
            let message = format!(
                "cannot resume {}: the model, a file that it reads or the sweep's flags have changed",
                table.display()
            );
            return Err(Diagnostic::plain(message)
                .hint("put them back, or leave out `--resume` to start afresh")
                .into());
        }
        let mut rows = whole_lines(table);
        let mut length = rows.next().map_or(0, |header| header.len());
        for (line, row) in
            rows.map(|line| (line.len(), cells_of(&line))).take_while(|(_, row)| row.len() == width)
        {
            self.summary.add(&row);
            self.next = self.next + 1;
            length = length + line;
        }
        for line in lines {
            let ahead = line
                .split_once(',')
                .and_then(|(run, row)| Some((run.parse().ok()?, cells_of(row))));
            if let Some((run, row)) =
                ahead.filter(|(run, row)| *run >= self.next && row.len() == width)
            {
                self.ahead.insert(run, row);
                *kept += &line;
            }
        }
        Ok(length as u64)
    }

    pub fn take(&mut self, rows: Vec<(u64, CaseRow)>) -> Result<(), Error> {
        let mut in_turn = Vec::new();
        let mut early = Vec::new();
        let new = rows.iter().map(|row| row.0).collect::<Vec<_>>();
        self.ahead.extend(rows);
        while let Some(row) = self.ahead.remove(&self.next) {
            push_cells(&mut in_turn, &row);
            self.summary.add(&row);
            self.next += 1;
        }
        match &mut self.target {
            TableDestination::Stream(output) => {
                output.buffer.extend(in_turn);
                output.flush()
            }
            TableDestination::Files { table, ahead } => {
                for (run, row) in new.iter().filter_map(|run| self.ahead.get_key_value(run)) {
                    early.extend(format!("{run},").bytes());
                    push_cells(&mut early, row);
                }
                table
                    .write_all(&in_turn)
                    .and_then(|()| ahead.write_all(&early))
                    .map_err(|error| Error::writing(&self.path, &error))
            }
        }
    }

    /// Puts the table in place. The fingerprint stays, so that resuming it again does nothing.
    pub fn finish(self) -> Result<(PathBuf, Summary), Error> {
        let TableDestination::Files { mut ahead, .. } = self.target else {
            return Ok((
                if self.path == Path::new("-") { Output::standard().path } else { self.path },
                self.summary,
            ));
        };
        let head =
            whole_lines(&sibling(&self.path, ".", ".resume")).next().map_or(0, |line| line.len());
        let partial = Self::partial(&self.path);
        let outcome = ahead
            .set_len(head as u64)
            .and_then(|()| ahead.seek(SeekFrom::End(0)))
            .and_then(|_| ahead.write_all(done_line(&partial).as_bytes()))
            .and_then(|()| std::fs::rename(&partial, &self.path));
        outcome
            .map_err(|error| Error::writing(&self.path, &error))
            .map(|()| (self.path, self.summary))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_lock_that_is_held_stops_a_sweep() {
        assert!(unless_held(Err(TryLockError::WouldBlock)).is_err());
        assert!(
            unless_held(Err(TryLockError::Error(std::io::ErrorKind::Unsupported.into()))).is_ok()
        );
    }
}
