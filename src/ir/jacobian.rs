//! Where a program leaves the entries of a Jacobian, and how they become one sparse matrix.

use super::{Level, Program, Slot};
use crate::numerics::solver::linear::{Pattern, Slopes};

/// A row or a column. One that belongs to a group stands for one of each agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Variable {
    /// As a row, its rate.
    State(Slot),
    /// The unknown of this number in an algebraic loop. As a row, the formula that it equals.
    Unknown(usize),
    /// The share of the step that has passed.
    Stage,
}

#[derive(Clone, Copy)]
pub struct JacobianEntry {
    pub row: Variable,
    pub column: Variable,
    pub value: Slot,
    /// Holds the id of the agent whose column it is, where that is not the row's own agent.
    pub agent: Option<Slot>,
}

#[derive(Clone)]
pub struct Jacobian {
    /// Those that are not 0 by structure. Several at one place add up.
    pub entries: Vec<JacobianEntry>,
    /// Whose each unknown is.
    pub unknowns: Vec<Level>,
}

impl Jacobian {
    pub fn slots(&self) -> impl Iterator<Item = Slot> {
        self.entries.iter().flat_map(|entry| entry.agent.into_iter().chain([entry.value]))
    }
}

/// An entry whose column is known only while the model runs.
struct Moving {
    entry: usize,
    /// The columns that it may be in, and the cell that tells which.
    columns: std::ops::Range<usize>,
    cell: usize,
}

/// Reads the Jacobian of the rates from memory, with a row and a column for each cell of the states.
pub struct JacobianReader {
    pattern: Pattern,
    cells: Vec<usize>,
    moving: Vec<Moving>,
    /// The row and the cell of each slope with time.
    with_time: Vec<(usize, usize)>,
    dt: f64,
}

impl JacobianReader {
    pub fn new(jacobian: &Jacobian, program: &Program, dt: f64) -> Self {
        let mut len = program.vectors.len;
        let mut after_the_states = |&level: &Level| {
            len += program.size(level);
            len - program.size(level)..len
        };
        let unknowns: Vec<_> = jacobian.unknowns.iter().map(&mut after_the_states).collect();
        let cells = |slot: Slot| {
            program.place(slot).offset..program.place(slot).offset + program.place(slot).agents
        };
        let indices = |variable| match variable {
            Variable::State(slot) => Some(cells(slot)),
            Variable::Unknown(number) => Some(unknowns[number].clone()),
            Variable::Stage => None,
        };
        // What the model has once is the same for every agent.
        let of_agent =
            |all: &std::ops::Range<usize>, agent: usize| all.start + agent.min(all.len() - 1);
        let pattern = Pattern { len, entries: Vec::new() };
        let mut reader =
            Self { pattern, cells: Vec::new(), moving: Vec::new(), with_time: Vec::new(), dt };
        for entry in &jacobian.entries {
            for (agent, row) in indices(entry.row).into_iter().flatten().enumerate() {
                let cell = of_agent(&cells(entry.value), agent);
                match indices(entry.column) {
                    Some(columns) => {
                        reader.pattern.entries.push((row, of_agent(&columns, agent)));
                        let moving = |slot| Moving {
                            entry: reader.cells.len(),
                            columns,
                            cell: of_agent(&cells(slot), agent),
                        };
                        reader.moving.extend(entry.agent.map(moving));
                        reader.cells.push(cell);
                    }
                    None if entry.column == Variable::Stage => reader.with_time.push((row, cell)),
                    None => {}
                }
            }
        }
        reader
    }

    /// `read` gives the value of a cell. `out` holds nothing, or what an earlier call left there.
    pub fn read(&self, read: impl Fn(usize) -> f64, out: &mut Slopes) {
        if out.pattern.len != self.pattern.len {
            out.pattern = self.pattern.clone();
        }
        out.is_pattern_fixed = self.moving.is_empty();
        for Moving { entry, columns, cell } in &self.moving {
            out.pattern.entries[*entry].1 =
                columns.start + (read(*cell) as usize).min(columns.len() - 1);
        }
        out.values.clear();
        out.values.extend(self.cells.iter().map(|&cell| read(cell)));
        out.with_time.clear();
        out.with_time.resize(if self.with_time.is_empty() { 0 } else { self.pattern.len }, 0.0);
        self.with_time.iter().for_each(|&(row, cell)| out.with_time[row] += read(cell) / self.dt);
    }
}
