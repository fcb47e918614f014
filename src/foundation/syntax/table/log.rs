//! Reads columns against time, for the block `table`.
//!
//! A model often reads several columns of one log, and is often compiled more than once. So one pass
//! over the text takes all the columns that the model may want, and they are kept. The text of a
//! long file is never held in memory.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::numbers::Survey;
use super::{Table, Times, Timing};
use crate::foundation::diagnostic::{Diagnostic, Result, Sources, one_of};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::text::{self, LARGEST_TABLE, Stream, TextFile};

/// Up to this many bytes, a file's text goes into the cache as any other that a model reads.
const LONGEST_HELD: u64 = 1 << 20;

/// One column of a log.
pub struct TimeSeries {
    /// The columns of one file share them.
    pub times: Arc<Vec<f64>>,
    pub values: Arc<Vec<f64>>,
    /// Some time is repeated.
    pub has_jumps: bool,
    /// Warnings that the file may not be read as it was meant.
    pub doubts: Vec<Diagnostic>,
}

/// The logs that have been read. Its clones share them.
#[derive(Clone, Default)]
pub struct LogCache(Arc<Mutex<BTreeMap<PathBuf, Log>>>);

enum LogText {
    Held(Arc<str>),
    Streamed(TextFile),
}

struct Log {
    text: LogText,
    passes: Vec<Pass>,
}

/// What decides the rows of a table, and their times.
#[derive(PartialEq)]
struct Framing {
    delimiter: u8,
    start: u64,
    time_column: usize,
    timing: Timing,
}

/// What one pass over a log has taken.
struct Pass {
    framing: Framing,
    /// Where the data start, below any row of units.
    start: u64,
    survey: Survey,
    times: Times,
    time_values: Arc<Vec<f64>>,
    /// `None` for a column that was not taken, or that has a cell which is no finite number.
    columns: Vec<Option<Arc<Vec<f64>>>>,
}

struct TakenColumn {
    column: usize,
    values: Vec<f64>,
    /// One of its cells is no finite number.
    is_spoilt: bool,
}

impl LogCache {
    fn logs(&self) -> MutexGuard<'_, BTreeMap<PathBuf, Log>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The path and the whole text of each log that is too long to be held.
    pub fn streamed_texts(&self) -> Result<Vec<(PathBuf, String)>> {
        let mut texts = Vec::new();
        for (path, log) in self.logs().iter() {
            if let LogText::Streamed(file) = &log.text {
                texts.push((path.clone(), file.read()?));
            }
        }
        Ok(texts)
    }
}

impl LogText {
    fn open(sources: &mut Sources, path: &Path) -> Result<Self> {
        let is_long = path.metadata().is_ok_and(|about| about.len() > LONGEST_HELD);
        if is_long && !sources.cache.files.contains_key(path) {
            let file = TextFile::open(path, LARGEST_TABLE);
            return file.map(Self::Streamed).inspect_err(|_| sources.unread.push(path.to_owned()));
        }
        let (_, text) = text::fetch(sources, path, LARGEST_TABLE)?;
        Ok(Self::Held(text))
    }

    fn as_stream(&self) -> &dyn Stream {
        match self {
            Self::Held(text) => text,
            Self::Streamed(file) => file,
        }
    }
}

impl Pass {
    /// Takes the columns for which `is_wanted` holds.
    fn take(table: &mut Table, framing: Framing, is_wanted: &[bool]) -> Result<Self> {
        let mut time_values = Vec::new();
        let mut taken = Vec::new();
        for column in (0..is_wanted.len()).filter(|&column| is_wanted[column]) {
            taken.push(TakenColumn { column, values: Vec::new(), is_spoilt: false });
        }
        let times = table.scan(framing.time_column, &framing.timing, |time, row| {
            time_values.push(time);
            for taken in taken.iter_mut().filter(|taken| !taken.is_spoilt) {
                match row.value(taken.column) {
                    Some(value) if value.is_finite() => taken.values.push(value),
                    _ => taken.is_spoilt = true,
                }
            }
        })?;
        let mut columns = vec![None; is_wanted.len()];
        for taken in taken.into_iter().filter(|taken| !taken.is_spoilt) {
            columns[taken.column] = Some(Arc::new(taken.values));
        }
        Ok(Self {
            framing,
            start: table.start,
            survey: table.survey.get().expect("the scan has taken it").clone(),
            times,
            time_values: time_values.into(),
            columns,
        })
    }
}

/// The column of times for the values of `column`.
fn time_column(table: &Table, timing: &Timing, column: usize) -> Result<usize> {
    if let Some(time) = table.time_column(timing)? {
        // Whoever asks for the values of `T` does not take it for time.
        let name = table.header[time].split([' ', '[', '(']).next();
        if time != column || timing.column.is_some() || name != Some("T") {
            return Ok(time);
        }
    }
    if !table.has_header {
        return Ok(0);
    }
    let names = one_of(table.header.iter().map(String::as_str).filter(|name| !name.is_empty()));
    Err(Diagnostic::error(table.header_span, "there is no column `t` or `time`")
        .hint(format!("name the column of times with `time='...'`; choose from {names}")))
}

impl Log {
    /// `model` is the text that asks for the column. It may name others, which are taken too.
    fn series(&mut self, name: &str, timing: &Timing, model: &str) -> Result<TimeSeries> {
        let text = self.text.as_stream();
        let mut table = Table::with_columns(0, text, timing.column.as_deref(), &[name])?;
        let column = table.column(name)?;
        let framing = Framing {
            delimiter: table.delimiter,
            start: table.start,
            time_column: time_column(&table, timing, column)?,
            timing: timing.clone(),
        };
        let mut earlier = self.passes.iter().position(|pass| pass.framing == framing);
        let has_guessed_wrong = earlier.is_some_and(|at| self.passes[at].columns[column].is_none());
        if has_guessed_wrong {
            self.passes.retain(|pass| pass.framing != framing);
            earlier = None;
        }
        let pass = match earlier {
            Some(at) => &self.passes[at],
            None => {
                let may_be_asked = |name: &String| has_guessed_wrong || model.contains(name);
                let mut is_wanted: Vec<_> = table.header.iter().map(may_be_asked).collect();
                is_wanted[framing.time_column] = false;
                is_wanted[column] = true;
                self.passes.push(Pass::take(&mut table, framing, &is_wanted)?);
                &self.passes[self.passes.len() - 1]
            }
        };
        table.start = pass.start;
        table.survey = pass.survey.clone().into();
        table.format(column)?;
        let values = match &pass.columns[column] {
            Some(values) => values.clone(),
            // This finds the cell that is no number, and tells of it.
            None => table.numbers(column)?.into(),
        };
        Ok(TimeSeries {
            times: pass.time_values.clone(),
            values,
            has_jumps: pass.times.extent.has_jumps(),
            doubts: table.doubts(timing, &pass.times, &[name]),
        })
    }
}

impl TimeSeries {
    /// Reads a column of the file that a model names.
    pub fn read(sources: &mut Sources, file: &Text, column: &str, timing: &Timing) -> Result<Self> {
        let path = sources.locate(file.span, file.as_str());
        let cache = sources.cache.logs.clone();
        let mut logs = cache.logs();
        if !logs.contains_key(&path) {
            let text = LogText::open(sources, &path).map_err(|error| error.at(file.span))?;
            logs.insert(path.clone(), Log { text, passes: Vec::new() });
        }
        let log = logs.get_mut(&path).expect("it was just put there");
        // This makes it one of the model's files.
        sources.add_line(&path, 0, String::new());

        let outcome = log.series(column, timing, sources.text(file.span.source));
        match &log.text {
            LogText::Held(text) => sources.cache.hold(&path, text.clone()),
            LogText::Streamed(stream) => stream.check().map_err(|error| error.at(file.span))?,
        }
        let mut quote = |message: Diagnostic| {
            if message.span.is_none() {
                return message;
            }
            let quoted = log.text.as_stream().quote(message, &path, sources);
            quoted.note(file.span, "the table is read here")
        };
        let mut series = outcome.map_err(&mut quote)?;
        series.doubts = series.doubts.into_iter().map(quote).collect();
        Ok(series)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::foundation::diagnostic::Span;

    #[test]
    fn a_long_log_is_read_once_and_not_held_and_its_errors_have_their_lines() {
        const ROWS: u32 = 60_000;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("log.csv");
        let mut text = "t,up,down,spoilt\n".to_owned();
        for row in 0..ROWS {
            let spoilt = if row == 50_000 { "x" } else { "1" };
            text += &format!("{row},{row}.5,-{row},{spoilt}\n");
        }
        std::fs::write(&path, &text).unwrap();
        let mut sources = Sources::default();
        let model = sources.add_text("model", "up");
        let file = Text::new(path.to_str().unwrap(), Span::new(model, 0, 2));
        let mut read = |name| TimeSeries::read(&mut sources, &file, name, &Timing::default());

        // The model's text does not name this one, so it takes a second pass.
        assert_eq!(read("up").unwrap().values[7], 7.5);
        let down = read("down").unwrap();
        assert!(down.values.iter().copied().eq((0..ROWS).map(|row| -f64::from(row))));
        assert!(Arc::ptr_eq(&read("up").unwrap().times, &down.times));

        let error = read("spoilt").err().unwrap();
        assert_eq!(sources.location(error.span.unwrap()).line, 50_002);
        assert!(sources.cache.files.is_empty());
        assert!(sources.files().any(|file| file == path));
        assert_eq!(sources.cache.logs.streamed_texts().unwrap(), [(path, text)]);
    }
}
