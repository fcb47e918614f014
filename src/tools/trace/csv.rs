//! Streams the rows of the model, or of a group's agents, as CSV.

#[cfg(feature = "cli")]
use super::Output;
use crate::foundation::syntax::number::with_exact;
use crate::ir::Level;
use crate::language::design::owner_index;
use crate::runtime::sim::{Compiled, Error, Recorder, Run};

#[cfg(feature = "cli")]
pub struct CsvWriter {
    pub output: Output,
    level: Level,
    /// Each symbol as a cell.
    symbols: Vec<Vec<u8>>,
}

/// A spreadsheet would run a cell that starts like a formula, unless an apostrophe marks it as text.
fn defused(text: &str) -> String {
    if text.starts_with(['=', '+', '-', '@', '\t', '\r']) {
        format!("'{text}")
    } else {
        text.to_owned()
    }
}

pub fn restored(cell: &str) -> &str {
    cell.strip_prefix('\'').filter(|rest| defused(rest) == cell).unwrap_or(cell)
}

/// Appends cells as one line. Those that are numbers stay numbers.
pub fn push_cells(buffer: &mut Vec<u8>, cells: &[String]) {
    for cell in cells {
        if cell.is_empty()
            || cell.parse::<f64>().is_ok()
            || cell.bytes().all(|byte| byte.is_ascii_alphanumeric())
        {
            buffer.extend(cell.bytes());
            buffer.push(b',');
        } else {
            buffer.extend(record([cell.replace(['\n', '\r'], " ").as_str()].into_iter()));
            buffer.pop();
            buffer.push(b',');
        }
    }
    buffer.pop();
    buffer.push(b'\n');
}

/// Reads what `push_cells` wrote.
pub fn cells_of(line: &str) -> Vec<String> {
    if !line.contains('"') {
        return line
            .trim_end_matches('\n')
            .split(',')
            .map(|cell| restored(cell).to_owned())
            .collect();
    }
    let record = csv::ReaderBuilder::new()
        .has_headers(false)
        .from_reader(line.as_bytes())
        .into_records()
        .flatten()
        .next();
    record.iter().flatten().map(|cell| restored(cell).to_owned()).collect()
}

fn record<'a>(cells: impl Iterator<Item = &'a str>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer
        .write_record(cells.map(defused))
        .ok()
        .and_then(|()| writer.into_inner().ok())
        .unwrap_or_default()
}

/// A name or a symbol as it stands in a cell.
#[cfg(feature = "cli")]
pub fn cell(text: &str) -> String {
    let line = if text.is_empty() { Vec::new() } else { record([text].into_iter()) };
    String::from_utf8_lossy(line.strip_suffix(b"\n").unwrap_or_default()).into_owned()
}

pub fn push_number(buffer: &mut Vec<u8>, value: f64) {
    with_exact(value, |text| buffer.extend_from_slice(text.as_bytes()));
}

#[cfg(feature = "cli")]
impl CsvWriter {
    pub fn new(model: &Compiled, level: Level, mut output: Output) -> Self {
        let names = model.outputs.observables[owner_index(level)]
            .record
            .iter()
            .map(|column| column.name.as_str());
        output.buffer = record(["t"].into_iter().chain(level.map(|_| "id")).chain(names));
        Self {
            output,
            level,
            symbols: model.design.symbols.iter().map(|symbol| cell(symbol).into()).collect(),
        }
    }
}

#[cfg(feature = "cli")]
impl Recorder for CsvWriter {
    fn row(&mut self, run: &Run) -> Result<(), Error> {
        let seen = &run.model.outputs.observables[owner_index(self.level)];
        for agent in
            (0..run.model.program.size(self.level)).filter(|&agent| run.is_active(seen, agent))
        {
            let buffer = &mut self.output.buffer;
            push_number(buffer, run.time());
            if self.level.is_some() {
                buffer.push(b',');
                push_number(buffer, agent as f64);
            }
            for column in &seen.record {
                buffer.push(b',');
                match run.get(column.value, agent) {
                    symbol if column.is_symbol => {
                        buffer.extend(self.symbols.get(symbol as usize).into_iter().flatten())
                    }
                    number => push_number(buffer, number),
                }
            }
            buffer.push(b'\n');
            self.output.flush_if_full()?;
        }
        Ok(())
    }
}
