//! One row of a model as a graph of instructions, which is all that a search looks at.

use std::sync::Arc;

use smallvec::SmallVec;

use super::value::Value;
use crate::ir::{Binary, Origin, Unary};

/// One float of memory, by its number.
pub type Cell = usize;
/// An index into [`RowCode::formulas`]. Operands have lower numbers.
pub type FormulaId = usize;
/// An index into [`RowCode::instructions`].
pub type Position = usize;

/// The cell with the number of the present row.
pub const CLOCK: Cell = 0;

#[derive(Clone)]
pub enum Formula {
    Number(f64),
    /// The present row.
    Now,
    Cell(Cell),
    Element(Array, FormulaId),
    Table(Arc<Vec<f64>>, FormulaId),
    Unary(Unary, FormulaId),
    Binary(Binary, FormulaId, FormulaId),
    Select(FormulaId, FormulaId, FormulaId),
    /// A comparison of inputs. If ranges cannot tell its outcome, a cell keeps the guess for the row.
    Remembered {
        comparison: FormulaId,
        outcome: Cell,
        is_opposite: bool,
    },
}

impl Formula {
    pub fn operands(&self) -> SmallVec<[FormulaId; 3]> {
        match *self {
            Self::Number(_) | Self::Now | Self::Cell(_) => SmallVec::new(),
            Self::Element(_, a)
            | Self::Table(_, a)
            | Self::Unary(_, a)
            | Self::Remembered { comparison: a, .. } => SmallVec::from_slice(&[a]),
            Self::Binary(_, a, b) => SmallVec::from_slice(&[a, b]),
            Self::Select(a, b, c) => SmallVec::from_slice(&[a, b, c]),
        }
    }

    /// The cells that it reads itself, and not through an operand.
    pub fn cells(&self) -> std::ops::Range<Cell> {
        match *self {
            Self::Cell(cell) | Self::Remembered { outcome: cell, .. } => cell..cell + 1,
            Self::Now => CLOCK..CLOCK + 1,
            Self::Element(array, _) => array.cells(),
            _ => 0..0,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Array {
    pub first: Cell,
    pub len: usize,
}

impl Array {
    pub fn cells(self) -> std::ops::Range<Cell> {
        self.first..self.first + self.len
    }
}

/// What a cell is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    State,
    /// The solver moves it.
    Integrator,
    /// It holds nothing from one row to the next.
    Scratch,
    /// An element of an input. One that `is_whole` is a condition or a symbol.
    Input {
        port: usize,
        element: usize,
        is_whole: bool,
        /// A tree may change it within a row.
        is_assigned: bool,
    },
    Draw(Draw),
    /// The guess for a [`Formula::Remembered`].
    Outcome,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Draw {
    pub key: u64,
    /// Its place among its node's draws of a row. `None` if it is drawn anew each time.
    pub number: Option<usize>,
    /// It is part of a first value.
    pub is_first: bool,
}

impl Purpose {
    /// Whether it may have any value of its range on each row, whatever came before.
    pub fn is_free(self) -> bool {
        matches!(self, Self::Input { .. } | Self::Draw(_) | Self::Outcome)
    }
}

pub struct CellInfo {
    pub purpose: Purpose,
    /// What it holds at first, and again once it is forgotten.
    pub usual: Value,
    pub origin: Origin,
}

#[derive(Clone, Copy)]
pub enum Store {
    Cell(Cell, FormulaId),
    Element {
        array: Array,
        index: FormulaId,
        value: FormulaId,
    },
    /// What the draw depends on has changed, so it is another draw from now on.
    Redraw(Cell),
}

impl Store {
    pub fn targets(self) -> std::ops::Range<Cell> {
        match self {
            Self::Cell(cell, _) | Self::Redraw(cell) => cell..cell + 1,
            Self::Element { array, .. } => array.cells(),
        }
    }

    pub fn value(self) -> Option<FormulaId> {
        match self {
            Self::Cell(_, value) | Self::Element { value, .. } => Some(value),
            Self::Redraw(_) => None,
        }
    }

    pub fn formulas(self) -> impl Iterator<Item = FormulaId> {
        let index = if let Self::Element { index, .. } = self { Some(index) } else { None };
        index.into_iter().chain(self.value())
    }
}

/// Why `test` would fail.
#[derive(Clone, Copy, PartialEq)]
pub enum Breach {
    /// The `expect` of this number.
    Check(usize),
    /// The run stops with an error.
    Fault,
}

pub enum Action {
    /// All values are read before any is written.
    Store(Vec<Store>),
    /// The run stops if the formula is not 0. One that `guards_value` only finds a NaN or an infinity.
    Fault {
        failed: FormulaId,
        guards_value: bool,
    },
    /// Notes that the sight of this number can be seen, if the formula may be other than 0.
    See(usize, FormulaId),
    Call(Position),
    Return,
    /// Takes the first way if the formula is not 0, and else the second.
    Branch(FormulaId),
    Dispatch(FormulaId),
    Fail(usize),
    /// `stop_when` holds.
    Stop,
    /// Its one way leads to the start of the next row.
    EndOfRow,
}

impl Action {
    pub fn stores(&self) -> &[Store] {
        if let Self::Store(stores) = self { stores } else { &[] }
    }

    pub fn formulas(&self) -> SmallVec<[FormulaId; 4]> {
        match *self {
            Self::Fault { failed: formula, .. }
            | Self::See(_, formula)
            | Self::Branch(formula)
            | Self::Dispatch(formula) => SmallVec::from_slice(&[formula]),
            _ => self.stores().iter().flat_map(|store| store.formulas()).collect(),
        }
    }
}

pub struct Instruction {
    pub action: Action,
    pub next: SmallVec<[Position; 2]>,
}

/// Instruction 0 gives the first values. Only a loop and the end of the row jump backward.
#[derive(Default)]
pub struct RowCode {
    pub formulas: Vec<Formula>,
    pub cells: Vec<CellInfo>,
    pub instructions: Vec<Instruction>,
    /// Where each row but the first starts.
    pub row_start: Position,
    pub sights: usize,
}

impl RowCode {
    pub fn number(&self, formula: FormulaId) -> Option<f64> {
        if let Formula::Number(number) = self.formulas[formula] { Some(number) } else { None }
    }

    /// The formulas under `roots`. The operands of one are those that `operands` gives.
    pub fn walk(
        &self,
        roots: impl IntoIterator<Item = FormulaId>,
        mut operands: impl FnMut(&Formula) -> SmallVec<[FormulaId; 3]>,
    ) -> Vec<FormulaId> {
        let mut found: indexmap::IndexSet<_, rustc_hash::FxBuildHasher> =
            roots.into_iter().collect();
        let mut next = 0;
        while let Some(&formula) = found.get_index(next) {
            found.extend(operands(&self.formulas[formula]));
            next += 1;
        }
        found.into_iter().collect()
    }

    pub fn cells_in(&self, formulas: &[FormulaId]) -> Vec<Cell> {
        let mut cells: Vec<_> = formulas.iter().flat_map(|&it| self.formulas[it].cells()).collect();
        cells.sort_unstable();
        cells.dedup();
        cells
    }

    /// The cells that these formulas read.
    pub fn reads(&self, roots: impl IntoIterator<Item = FormulaId>) -> Vec<Cell> {
        self.cells_in(&self.walk(roots, Formula::operands))
    }

    /// The formulas whose value this one may pass on as it is.
    pub fn arms(&self, root: FormulaId) -> Vec<FormulaId> {
        let mut arms = self.walk([root], |formula| match *formula {
            Formula::Select(_, then, otherwise) => SmallVec::from_slice(&[then, otherwise]),
            _ => SmallVec::new(),
        });
        arms.retain(|&arm| !matches!(self.formulas[arm], Formula::Select(..)));
        arms
    }

    /// What is compared where this cell keeps the outcome.
    pub fn operands_of_outcome(&self, cell: Cell) -> impl Iterator<Item = FormulaId> {
        self.formulas.iter().flat_map(move |formula| match *formula {
            Formula::Remembered { comparison, outcome, .. } if outcome == cell => {
                self.formulas[comparison].operands()
            }
            _ => SmallVec::new(),
        })
    }

    pub fn stores(&self) -> impl Iterator<Item = Store> {
        self.instructions.iter().flat_map(|instruction| instruction.action.stores()).copied()
    }

    /// For each cell, the values that are stored in it.
    pub fn stored_values(&self) -> Vec<Vec<FormulaId>> {
        let mut values = vec![Vec::new(); self.cells.len()];
        for store in self.stores() {
            for cell in store.targets() {
                values[cell].extend(store.value());
            }
        }
        values
    }
}
