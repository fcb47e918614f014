//! Reads `draws`, which fixes random numbers, as a counterexample must.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::number::finite;
use crate::ir::{Graph, Term};

/// The most numbers that the tables of all keys may have room for.
const MOST_CELLS: usize = 20_000_000;
/// A cell that leaves its draw to chance.
const NOT_FIXED: f64 = -1.0;

/// By the key of each stream.
pub type FixedDraws = FxHashMap<u64, FixedStream>;

/// A table with a line for the first values and for each row, and a last cell that is not fixed.
#[derive(Clone)]
pub struct FixedStream {
    cells: Arc<Vec<f64>>,
    /// The number of draws in a line.
    width: usize,
}

impl FixedStream {
    /// The draw of this number on a row: the fixed one if there is one, and else `drawn`.
    pub fn or(&self, g: &Graph, drawn: Term, row: Term, number: Term) -> Term {
        let width = self.width as f64;
        let cell = g.add(g.mul(g.add(row, 1.0), width), number);
        let cell = g.min(cell, self.cells.len() as f64 - 1.0);
        let fixed = g.load_at(g.shared_table(self.cells.clone()), cell);
        g.select(g.and(g.lt(number, width), g.le(0.0, fixed)), fixed, drawn)
    }
}

pub fn read(document: &Item) -> Result<FixedDraws> {
    let mut streams = FixedDraws::default();
    let Some(section) = document.get("draws") else { return Ok(streams) };
    let mut room = MOST_CELLS;
    for (key, rows) in section.entries("`draws`")? {
        let number = key.as_str().parse().map_err(|_| {
            Diagnostic::error(key.span, "the key of a stream is a whole number").hint(
                "it is the `key` of a block such as `chance`, or one that `verify` has written",
            )
        })?;
        let stream = stream(key, rows, room)?;
        room -= stream.cells.len();
        streams.insert(number, stream);
    }
    Ok(streams)
}

fn stream(key: &Text, rows: &Item, room: usize) -> Result<FixedStream> {
    let mut lines = Vec::new();
    for (row, draws) in rows.entries("the draws of a key")? {
        lines.push((line_of(row)?, draws.items()));
    }
    let width = lines.iter().map(|(_, draws)| draws.len()).max().unwrap_or(0);
    let height = lines.iter().map(|&(line, _)| line.saturating_add(1)).max().unwrap_or(0);
    if height.saturating_mul(width) >= room {
        let message = format!("`draws` spans more than the limit of {MOST_CELLS} numbers");
        return Err(Diagnostic::error(key.span, message).hint("fix the draws of fewer rows"));
    }
    let mut cells = vec![NOT_FIXED; height * width + 1];
    for (line, draws) in lines {
        for (number, draw) in draws.iter().enumerate().filter(|(_, draw)| !draw.is_null()) {
            let share = finite(draw.text("a draw")?.as_str());
            let Some(share) = share.filter(|share| (0.0..1.0).contains(share)) else {
                let error = Diagnostic::error(draw.span(), "a draw is a number from 0 to below 1");
                return Err(error.hint("`chance(p)` holds if its draw is below `p`"));
            };
            cells[line * width + number] = share;
        }
    }
    Ok(FixedStream { cells: Arc::new(cells), width })
}

fn line_of(row: &Text) -> Result<usize> {
    if row.as_str() == "first" {
        return Ok(0);
    }
    match row.as_str().parse::<usize>() {
        Ok(row) => Ok(row.saturating_add(1)),
        Err(_) => Err(Diagnostic::error(row.span, "this is not the number of a row")
            .hint("write a whole number from 0 up, or `first` for a param or an initial value")),
    }
}
