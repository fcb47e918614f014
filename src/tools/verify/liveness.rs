//! Finds where each cell can be forgotten, since it will be written before it is read again.
//!
//! Two states that differ only in such cells are one. Plain liveness is not enough for a tree: the end
//! of a `wait` is read if its flag says that it is running, and so seems live for ever. So a cell may
//! also have *flags*, each of which makes it dead while it is 0. That is proved by the same backward
//! analysis, in which the flag is taken to be 0, and raising it counts as reading the cell.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::code::{Action, Cell, Formula, FormulaId, Position, Purpose, RowCode, Store};
use super::search::{Limits, Obstacle};

/// So many flags are tried for a cell, from the branches up to so many instructions before its uses.
const MOST_FLAGS: usize = 4;
const FARTHEST_BRANCH: usize = 4;

/// One bit for each of the lives that are followed together.
type Bits = u128;

/// A cell that is dead, either anyway or while a flag is 0.
#[derive(Clone, Copy)]
pub struct Dead {
    pub cell: Cell,
    pub unless: Option<Cell>,
}

pub struct Deaths {
    /// For each instruction: what dies on its way of some number.
    pub on_ways: Vec<Vec<(usize, Dead)>>,
    /// Whether each cell may be read in a later row.
    pub lasts: Vec<bool>,
    /// For each cell, the flags without which it does not last.
    pub flags: Vec<SmallVec<[Cell; 1]>>,
}

/// What the analysis knows of one cell, or of one cell under a flag.
struct Life {
    dead: Dead,
    reads: Vec<Position>,
    writes: Vec<Position>,
    /// Where the flag is written, and where it may be raised.
    flag_writes: Vec<Position>,
    raises: Vec<Position>,
    /// The ways that are not taken while the flag is 0.
    closed_ways: Vec<(Position, usize)>,
    ends_with_row: bool,
    ends_with_pass: bool,
}

struct Uses<'c> {
    code: &'c RowCode,
    readers: Vec<Vec<Position>>,
    writers: Vec<Vec<Position>>,
    predecessors: Vec<Vec<Position>>,
}

/// With `redraws`, a draw is forgotten whenever a loop goes round, as if it might then differ.
pub fn deaths(code: &RowCode, redraws: bool, limits: &Limits) -> Result<Deaths, Obstacle> {
    let uses = Uses::of(code, limits)?;
    let mut deaths = Deaths {
        on_ways: vec![Vec::new(); code.instructions.len()],
        lasts: vec![false; code.cells.len()],
        flags: vec![SmallVec::new(); code.cells.len()],
    };
    let read = (0..code.cells.len()).filter(|&cell| !uses.readers[cell].is_empty());
    let plain: Vec<_> = read.map(|cell| uses.plain_life(cell, redraws)).collect();
    let in_procedures = in_procedures(code);
    for lives in plain.chunks(Bits::BITS as usize) {
        limits.check()?;
        let lasting = follow(code, lives, &in_procedures, &mut deaths.on_ways);
        for (bit, life) in lives.iter().enumerate() {
            deaths.lasts[life.dead.cell] = lasting >> bit & 1 == 1 && !life.ends_with_row;
        }
    }

    let is_flag = uses.possible_flags();
    let mut flagged = Vec::new();
    for cell in (0..code.cells.len()).filter(|&cell| deaths.lasts[cell]) {
        limits.check()?;
        for flag in uses.flags_near(cell, &is_flag) {
            flagged.push(uses.flagged_life(cell, flag));
        }
    }
    for lives in flagged.chunks(Bits::BITS as usize) {
        limits.check()?;
        let lasting = follow(code, lives, &in_procedures, &mut deaths.on_ways);
        for (bit, life) in lives.iter().enumerate() {
            if lasting >> bit & 1 == 0 {
                deaths.flags[life.dead.cell].extend(life.dead.unless);
            }
        }
    }
    Ok(deaths)
}

/// Whether each instruction is part of a procedure. Nothing is forgotten there, since that depends on the caller.
fn in_procedures(code: &RowCode) -> Vec<bool> {
    let mut is_inside = vec![false; code.instructions.len()];
    for (position, instruction) in code.instructions.iter().enumerate() {
        if let Action::Call(callee) = instruction.action {
            is_inside[callee] = true;
        }
        for &next in &instruction.next {
            is_inside[next] |= is_inside[position];
        }
    }
    is_inside
}

/// Adds where the lives end. Returns those that are live at the start of a row.
fn follow(
    code: &RowCode,
    lives: &[Life],
    in_procedures: &[bool],
    deaths: &mut [Vec<(usize, Dead)>],
) -> Bits {
    let count = code.instructions.len();
    let bits_at = |positions: fn(&Life) -> &[Position]| {
        let mut bits: Vec<Bits> = vec![0; count];
        for (bit, life) in lives.iter().enumerate() {
            for &position in positions(life) {
                bits[position] |= 1 << bit;
            }
        }
        bits
    };
    let reads = bits_at(|life| &life.reads);
    let writes = bits_at(|life| &life.writes);
    let raises = bits_at(|life| &life.raises);
    let flag_writes = bits_at(|life| &life.flag_writes);
    let mut closed: Vec<[Bits; 2]> = vec![[0; 2]; count];
    let mut end_with_row: Bits = 0;
    let mut end_with_pass: Bits = 0;
    for (bit, life) in lives.iter().enumerate() {
        for &(position, way) in &life.closed_ways {
            closed[position][way] |= 1 << bit;
        }
        end_with_row |= Bits::from(life.ends_with_row) << bit;
        end_with_pass |= Bits::from(life.ends_with_pass) << bit;
    }

    let on_way = |live: &[Bits], from: Position, to: Position| {
        if to <= from { live[to] & !end_with_pass } else { live[to] }
    };
    let mut live: Vec<Bits> = vec![0; count];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for (position, instruction) in code.instructions.iter().enumerate().rev() {
            let mut after = raises[position];
            for (way, &next) in instruction.next.iter().enumerate() {
                after |= on_way(&live, position, next) & !closed[position].get(way).unwrap_or(&0);
            }
            match instruction.action {
                Action::Call(callee) => after |= live[callee],
                Action::EndOfRow => after &= !end_with_row,
                _ => {}
            }
            let before = reads[position] | (after & !writes[position]);
            has_changed |= std::mem::replace(&mut live[position], before) != before;
        }
    }

    for (position, instruction) in code.instructions.iter().enumerate() {
        if in_procedures[position] || matches!(instruction.action, Action::EndOfRow) {
            continue;
        }
        let held = live[position] | writes[position] | flag_writes[position];
        for (way, &next) in instruction.next.iter().enumerate() {
            // A way that ends here is not worth tidying up.
            if code.instructions[next].next.is_empty() {
                continue;
            }
            let mut dying = held & !on_way(&live, position, next);
            while dying != 0 {
                deaths[position].push((way, lives[dying.trailing_zeros() as usize].dead));
                dying &= dying - 1;
            }
        }
    }
    live[code.row_start]
}

impl<'c> Uses<'c> {
    fn of(code: &'c RowCode, limits: &Limits) -> Result<Self, Obstacle> {
        let mut uses = Self {
            code,
            readers: vec![Vec::new(); code.cells.len()],
            writers: vec![Vec::new(); code.cells.len()],
            predecessors: vec![Vec::new(); code.instructions.len()],
        };
        for (position, instruction) in code.instructions.iter().enumerate() {
            limits.check()?;
            for cell in code.reads(instruction.action.formulas()) {
                uses.readers[cell].push(position);
            }
            // A store to an element of an array leaves the others as they were.
            for &store in instruction.action.stores() {
                if let Store::Cell(cell, _) | Store::Redraw(cell) = store {
                    uses.writers[cell].push(position);
                }
            }
            for &next in &instruction.next {
                uses.predecessors[next].push(position);
            }
        }
        // Any moment may be compared with a number, which takes the clock.
        uses.readers[super::code::CLOCK].clear();
        Ok(uses)
    }

    fn plain_life(&self, cell: Cell, redraws: bool) -> Life {
        let purpose = self.code.cells[cell].purpose;
        Life {
            dead: Dead { cell, unless: None },
            reads: self.readers[cell].clone(),
            writes: self.writers[cell].clone(),
            flag_writes: Vec::new(),
            raises: Vec::new(),
            closed_ways: Vec::new(),
            ends_with_row: purpose.is_free() || purpose == Purpose::Scratch,
            ends_with_pass: redraws && matches!(purpose, Purpose::Draw(_)),
        }
    }

    /// Whether each cell is only ever given numbers that are written out, as flags and statuses are.
    fn possible_flags(&self) -> Vec<bool> {
        let code = self.code;
        let mut is_flag: Vec<_> = self.writers.iter().map(|all| !all.is_empty()).collect();
        for (cell, values) in code.stored_values().into_iter().enumerate() {
            let is_plain = |arm: FormulaId| match code.formulas[arm] {
                Formula::Cell(own) => own == cell,
                ref other => matches!(other, Formula::Number(_)),
            };
            is_flag[cell] &= code.cells[cell].purpose == Purpose::State
                && values.into_iter().flat_map(|value| code.arms(value)).all(is_plain);
        }
        is_flag
    }

    /// The flags that are tested where a cell is used, or shortly before. The nearest come first.
    fn flags_near(&self, cell: Cell, is_flag: &[bool]) -> Vec<Cell> {
        let mut flags = Vec::new();
        if self.writers[cell].is_empty() {
            return flags;
        }
        let mut positions = [&self.writers[cell][..], &self.readers[cell]].concat();
        for distance in 0..=FARTHEST_BRANCH {
            let mut earlier = Vec::new();
            for &position in &positions {
                let action = &self.code.instructions[position].action;
                if distance == 0 || matches!(action, Action::Branch(_)) {
                    for flag in self.code.reads(action.formulas()) {
                        if is_flag[flag] && flag != cell && !flags.contains(&flag) {
                            flags.push(flag);
                        }
                    }
                }
                if flags.len() >= MOST_FLAGS {
                    flags.truncate(MOST_FLAGS);
                    return flags;
                }
                let is_test = distance > 0 && matches!(action, Action::Branch(_));
                if !is_test && let [only] = self.predecessors[position][..] {
                    earlier.push(only);
                }
            }
            positions = earlier;
        }
        flags
    }

    fn flagged_life(&self, cell: Cell, flag: Cell) -> Life {
        let code = self.code;
        let mut lowered = WithFlagDown { code, flag, known: FxHashMap::default() };
        let mut life = self.plain_life(cell, false);
        life.dead.unless = Some(flag);
        life.reads.retain(|&position| lowered.reads(&code.instructions[position].action, cell));
        life.flag_writes = self.writers[flag].clone();
        for &position in &self.writers[flag] {
            for &store in code.instructions[position].action.stores() {
                if matches!(store, Store::Cell(own, value) if own == flag && lowered.value(value) != Some(0.0))
                {
                    life.raises.push(position);
                }
            }
        }
        for &position in &self.readers[flag] {
            if let Action::Branch(condition) = code.instructions[position].action
                && let Some(value) = lowered.value(condition)
            {
                life.closed_ways.push((position, usize::from(value != 0.0)));
            }
        }
        life
    }
}

/// Evaluates formulas as far as that can be done if a flag is 0.
struct WithFlagDown<'c> {
    code: &'c RowCode,
    flag: Cell,
    known: FxHashMap<FormulaId, Option<f64>>,
}

impl WithFlagDown<'_> {
    fn value(&mut self, formula: FormulaId) -> Option<f64> {
        if let Some(&known) = self.known.get(&formula) {
            return known;
        }
        let value = self.computed(formula);
        self.known.insert(formula, value);
        value
    }

    fn computed(&mut self, formula: FormulaId) -> Option<f64> {
        match self.code.formulas[formula] {
            Formula::Number(number) => Some(number),
            Formula::Cell(cell) if cell == self.flag => Some(0.0),
            Formula::Unary(op, x) => Some(op.apply(self.value(x)?)),
            Formula::Binary(op, a, b) => Some(op.apply((self.value(a)?, self.value(b)?))),
            Formula::Select(when, then, otherwise) => {
                let holds = self.value(when)? != 0.0;
                self.value(if holds { then } else { otherwise })
            }
            _ => None,
        }
    }

    fn reads(&mut self, action: &Action, cell: Cell) -> bool {
        let code = self.code;
        let reached = code.walk(action.formulas(), |formula| match *formula {
            Formula::Select(when, then, otherwise) if let Some(value) = self.value(when) => {
                SmallVec::from_slice(&[if value != 0.0 { then } else { otherwise }])
            }
            _ => formula.operands(),
        });
        reached.into_iter().any(|formula| code.formulas[formula].cells().contains(&cell))
    }
}
