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

/// Appends one cell, which stays on its line. A number stays a number.
#[cfg(feature = "cli")]
pub fn push_text(buffer: &mut Vec<u8>, cell: &str) {
    if cell.bytes().all(|byte| byte.is_ascii_alphanumeric()) || cell.parse::<f64>().is_ok() {
        buffer.extend(cell.bytes());
    } else {
        buffer.extend(record([cell.replace(['\n', '\r'], " ").as_str()].into_iter()));
        buffer.pop();
    }
}

/// Reads a line of the cells that `push_text` wrote.
pub fn cells_of(line: &str) -> Vec<String> {
    if !line.contains('"') {
        return line
            .trim_end_matches('\n')
            .split(',')
            .map(|cell| restored(cell).to_owned())
            .collect();
    }
    let mut reader = csv::ReaderBuilder::new().has_headers(false).from_reader(line.as_bytes());
    match reader.records().next() {
        Some(Ok(record)) => record.iter().map(|cell| restored(cell).to_owned()).collect(),
        _ => Vec::new(),
    }
}

fn record<'a>(cells: impl Iterator<Item = &'a str>) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(cells.map(defused)).expect("memory can be written");
    writer.into_inner().expect("memory can be written")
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
        let mut names = if level.is_some() { vec!["t", "id"] } else { vec!["t"] };
        let recorded = &model.outputs.observables[owner_index(level)].record;
        names.extend(recorded.iter().map(|column| column.name.as_str()));
        output.buffer = record(names.into_iter());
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
        let observables = &run.model.outputs.observables[owner_index(self.level)];
        for agent in (0..run.model.program.size(self.level))
            .filter(|&agent| run.is_active(observables, agent))
        {
            let buffer = &mut self.output.buffer;
            push_number(buffer, run.time());
            if self.level.is_some() {
                buffer.push(b',');
                push_number(buffer, agent as f64);
            }
            for column in &observables.record {
                buffer.push(b',');
                let value = run.get(column.value, agent);
                if !column.is_symbol {
                    push_number(buffer, value);
                } else if let Some(symbol) = self.symbols.get(value as usize) {
                    buffer.extend(symbol);
                }
            }
            buffer.push(b'\n');
            self.output.flush_if_full()?;
        }
        Ok(())
    }
}
