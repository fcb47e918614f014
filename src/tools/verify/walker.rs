//! Walks all ways through one row, depth first, and undoes its stores to go back.
//!
//! A row with a thousand choices has more ways than can be walked. But most of them meet again, once
//! what is dead has been forgotten. So a way ends at a fork that has been met with the same memory.

use std::ops::ControlFlow;

use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::code::{Action, Breach, CLOCK, Cell, FormulaId, Position, Purpose, RowCode, Store};
use super::evaluate::{Evaluator, Fork, Question, Source};
use super::liveness::Deaths;
use super::precision::Precision;
use super::state;
use super::value::{LAST_ROW, Moment, Range, Value};

/// The visitor is told after so many instructions, so that it can end a row that takes too long.
const PATIENCE: u64 = 1 << 14;

pub enum Event<'w> {
    /// A way has led to this state.
    Next(&'w [u64]),
    Breach(Breach),
    /// A while has passed.
    Working,
}

/// What has been chosen along a way.
#[derive(Clone, Copy)]
pub enum Choice {
    Narrowed(Cell, Range),
    Guessed { question: Question, reads_clock: bool },
    Redrawn(Cell),
}

/// Gives an input or a draw the one value that it is to have. It is told how often that was drawn anew.
pub type Supply<'s> = &'s mut dyn FnMut(Cell, usize) -> f64;

type Calls = SmallVec<[Position; 8]>;

/// A way that is still to be walked.
struct Way {
    position: Position,
    calls: Calls,
    /// How long the trail and the choices were at its fork.
    trail: usize,
    choices: usize,
    guesses: Vec<(Question, usize)>,
    choice: Option<Choice>,
}

pub struct Walker<'c> {
    code: &'c RowCode,
    deaths: &'c Deaths,
    pub precision: &'c mut Precision,
    evaluator: Evaluator<'c>,
    /// A bit for each cell that does not hold its usual value.
    unusual: Vec<u64>,
    /// The earlier values of the cells that the present way has written.
    trail: Vec<(Cell, Value)>,
    choices: Vec<Choice>,
    calls: Calls,
    waiting: Vec<Way>,
    forks: FxHashSet<Box<[u64]>>,
    pub fork_bytes: usize,
    pub is_seen: Vec<bool>,
    words: Vec<u64>,
    stores: Vec<(Cell, Value)>,
    instructions: u64,
}

/// What comes after an instruction.
enum Onward {
    To(Position),
    Breach(Breach),
    EndOfRow,
    Stop,
}

impl<'c> Walker<'c> {
    pub fn new(code: &'c RowCode, deaths: &'c Deaths, precision: &'c mut Precision) -> Self {
        Self {
            code,
            deaths,
            precision,
            evaluator: Evaluator::new(code),
            unusual: vec![0; code.cells.len().div_ceil(64)],
            trail: Vec::new(),
            choices: Vec::new(),
            calls: Calls::new(),
            waiting: Vec::new(),
            forks: FxHashSet::default(),
            fork_bytes: 0,
            is_seen: vec![false; code.sights],
            words: Vec::new(),
            stores: Vec::new(),
            instructions: 0,
        }
    }

    /// From now on, ways are walked again although they have been before.
    pub fn forget_forks(&mut self) {
        self.forks.clear();
        self.fork_bytes = 0;
    }

    /// Walks the row that follows a state, or the first row. Ways that earlier calls have walked are left out.
    pub fn walk<T>(
        &mut self,
        from: Option<&[u64]>,
        mut visit: impl FnMut(Event, &[Choice], usize) -> ControlFlow<T>,
    ) -> ControlFlow<T> {
        let start = self.load(from);
        let mut position = Some(start);
        while let Some(here) = position.or_else(|| self.take_waiting_way()) {
            self.instructions += 1;
            if self.instructions.is_multiple_of(PATIENCE) {
                visit(Event::Working, &[], self.fork_bytes)?;
            }
            position = None;
            match self.execute(here, false) {
                Ok(Onward::To(next)) => position = Some(next),
                Ok(Onward::Breach(breach)) => {
                    visit(Event::Breach(breach), &self.choices, self.fork_bytes)?
                }
                Ok(Onward::EndOfRow) => {
                    self.write_next_state(true);
                    visit(Event::Next(&self.words), &self.choices, self.fork_bytes)?;
                }
                Ok(Onward::Stop) => {}
                Err(fork) => self.fork(here, fork),
            }
        }
        ControlFlow::Continue(())
    }

    /// Takes the one way on which `supply` gives all that is free, and widens nothing. Gives the next
    /// state, unless the run ends.
    pub fn run(
        &mut self,
        from: Option<&[u64]>,
        supply: Supply,
    ) -> Result<Vec<u64>, Option<Breach>> {
        let mut position = self.load(from);
        loop {
            for cell in self.code.reads(self.code.instructions[position].action.formulas()) {
                let purpose = self.code.cells[cell].purpose;
                let is_open = matches!(self.evaluator.memory[cell], Value::Range(_));
                if is_open && purpose.is_free() && purpose != Purpose::Outcome {
                    let is_own =
                        |choice: &&Choice| matches!(choice, Choice::Redrawn(own) if *own == cell);
                    let redrawn = self.choices.iter().filter(is_own).count();
                    self.write(cell, Value::Number(supply(cell, redrawn)));
                }
            }
            match self.execute(position, true) {
                Ok(Onward::To(next)) => position = next,
                Ok(Onward::Breach(breach)) => return Err(Some(breach)),
                Ok(Onward::EndOfRow) => {
                    self.write_next_state(false);
                    return Ok(self.words.clone());
                }
                Ok(Onward::Stop) | Err(_) => return Err(None),
            }
        }
    }

    /// Returns where the row starts.
    fn load(&mut self, state: Option<&[u64]>) -> Position {
        self.undo(0);
        self.choices.clear();
        self.calls.clear();
        self.waiting.clear();
        self.evaluator.guesses.clear();
        let Some(state) = state else { return 0 };
        for (cell, value) in state::cells(state) {
            self.write(cell, value);
        }
        self.code.row_start
    }

    fn set(&mut self, cell: Cell, value: Value) {
        self.evaluator.memory[cell] = value;
        let bit = 1 << (cell % 64);
        if value.is(self.code.cells[cell].usual) {
            self.unusual[cell / 64] &= !bit;
        } else {
            self.unusual[cell / 64] |= bit;
        }
    }

    fn write(&mut self, cell: Cell, value: Value) {
        let old = self.evaluator.memory[cell];
        if !old.is(value) {
            self.trail.push((cell, old));
            self.set(cell, value);
        }
    }

    fn undo(&mut self, trail: usize) {
        while self.trail.len() > trail {
            let (cell, old) = self.trail.pop().expect("it is longer");
            self.set(cell, old);
        }
    }

    fn unusual_cells(unusual: &[u64]) -> impl Iterator<Item = Cell> {
        unusual.iter().enumerate().filter(|(_, bits)| **bits != 0).flat_map(|(word, &bits)| {
            let rests = std::iter::successors(Some(bits), |&rest| {
                Some(rest & (rest - 1)).filter(|&it| it != 0)
            });
            rests.map(move |rest| 64 * word + rest.trailing_zeros() as usize)
        })
    }

    fn take_waiting_way(&mut self) -> Option<Position> {
        let way = self.waiting.pop()?;
        self.undo(way.trail);
        self.choices.truncate(way.choices);
        self.choices.extend(way.choice);
        self.calls = way.calls;
        self.evaluator.guesses = way.guesses;
        if let Some(Choice::Narrowed(cell, range)) = way.choice {
            self.write(cell, range.into());
        }
        Some(way.position)
    }

    /// Whether this is the first time here, with this memory.
    fn is_new_fork(&mut self, position: Position) -> bool {
        self.words.clear();
        self.words.push((position as u64) << 32 | self.calls.len() as u64);
        self.words.extend(self.calls.iter().map(|&call| call as u64));
        for cell in Self::unusual_cells(&self.unusual) {
            state::push(&mut self.words, cell, self.evaluator.memory[cell]);
        }
        if self.forks.contains(&self.words[..]) {
            return false;
        }
        self.fork_bytes += state::bytes(self.words.len());
        self.forks.insert(self.words[..].into())
    }

    fn fork(&mut self, position: Position, fork: Fork) {
        let guesses = std::mem::take(&mut self.evaluator.guesses);
        if guesses.is_empty() && !self.is_new_fork(position) {
            return;
        }
        let mut add = |guess: Option<(Question, usize)>, choice: Choice| {
            self.waiting.push(Way {
                position,
                calls: self.calls.clone(),
                trail: self.trail.len(),
                choices: self.choices.len(),
                guesses: guesses.iter().copied().chain(guess).collect(),
                choice: Some(choice),
            });
        };
        match fork {
            Fork::Split(cell, parts) => {
                for part in parts.into_iter().rev() {
                    add(None, Choice::Narrowed(cell, part));
                }
            }
            Fork::Guess { question, answers, reads_clock } => {
                for answer in answers.rev() {
                    add(Some((question, answer)), Choice::Guessed { question, reads_clock });
                }
            }
        }
    }

    /// An instruction that forks changes nothing, and is executed again on each way.
    fn execute(&mut self, position: Position, is_concrete: bool) -> Result<Onward, Fork> {
        let code = self.code;
        let instruction = &code.instructions[position];
        self.evaluator.start_anew();
        let mut way = 0;
        match instruction.action {
            Action::Store(ref stores) => self.store(stores)?,
            Action::Fault { failed, .. } => {
                if self.has_fault(failed)? {
                    return Ok(Onward::Breach(Breach::Fault));
                }
            }
            Action::See(sight, when) => {
                if !self.is_seen[sight] {
                    self.is_seen[sight] = self.evaluator.holds(when).unwrap_or(true);
                }
            }
            Action::Call(callee) => {
                self.calls.push(position);
                return Ok(Onward::To(callee));
            }
            Action::Return => {
                let call = self.calls.pop().expect("a procedure was called");
                return Ok(self.go_on(call, 0, is_concrete));
            }
            Action::Branch(condition) => way = usize::from(!self.evaluator.holds(condition)?),
            Action::Dispatch(index) => way = self.evaluator.index(index, instruction.next.len())?,
            Action::Fail(check) => return Ok(Onward::Breach(Breach::Check(check))),
            Action::Stop => return Ok(Onward::Stop),
            Action::EndOfRow => return Ok(Onward::EndOfRow),
        }
        self.evaluator.guesses.clear();
        Ok(self.go_on(position, way, is_concrete))
    }

    fn go_on(&mut self, position: Position, way: usize, is_concrete: bool) -> Onward {
        let next = self.code.instructions[position].next[way];
        for &(_, dead) in self.deaths.on_ways[position].iter().filter(|(own, _)| *own == way) {
            let info = &self.code.cells[dead.cell];
            if dead.unless.is_some_and(|flag| !self.is_down(flag))
                || self.evaluator.memory[dead.cell].is(info.usual)
                || (is_concrete && info.purpose.is_free())
            {
                continue;
            }
            self.write(dead.cell, info.usual);
        }
        Onward::To(next)
    }

    fn is_down(&self, flag: Cell) -> bool {
        self.evaluator.memory[flag].is(Value::Number(0.0))
    }

    /// A fault that cannot be told for sure is passed over. That only adds to the rows that are checked.
    fn has_fault(&mut self, failed: FormulaId) -> Result<bool, Fork> {
        self.evaluator.trusts_values = true;
        let outcome = self.evaluator.holds(failed);
        self.evaluator.trusts_values = false;
        match outcome {
            Err(Fork::Split(cell, _)) if !self.code.cells[cell].purpose.is_free() => Ok(false),
            Err(Fork::Guess { .. }) => Ok(false),
            other => other,
        }
    }

    fn store(&mut self, stores: &[Store]) -> Result<(), Fork> {
        self.stores.clear();
        for &store in stores {
            let stored = match store {
                Store::Cell(cell, value) => (cell, self.value_to_store(value)?),
                Store::Element { array, index, value } => {
                    let cell = array.first + self.evaluator.index(index, array.len)?;
                    (cell, self.value_to_store(value)?)
                }
                Store::Redraw(cell) => (cell, self.code.cells[cell].usual),
            };
            self.stores.push(stored);
        }
        for (at, store) in stores.iter().enumerate() {
            let (cell, value) = self.stores[at];
            self.write(cell, value);
            if let Store::Redraw(cell) = *store {
                self.choices.push(Choice::Redrawn(cell));
            }
        }
        Ok(())
    }

    /// A copy does not follow its original when that is split. So an input is split at all its thresholds first.
    fn value_to_store(&mut self, formula: FormulaId) -> Result<Value, Fork> {
        let evaluated = self.evaluator.value(formula)?;
        if let Source::Cell(cell) = evaluated.source
            && let Value::Range(range) = self.evaluator.memory[cell]
            && let Some(last) =
                self.precision.thresholds[cell].iter().find_map(|&it| range.split_point(it))
        {
            return Err(Fork::Split(cell, range.split(last, false)));
        }
        Ok(evaluated.value)
    }

    /// Leaves in `words` what the next row may read.
    fn write_next_state(&mut self, widens: bool) {
        let now = self.evaluator.now();
        let next = Range::between(now.low + 1.0, (now.high + 1.0).min(LAST_ROW));
        let mut words = std::mem::take(&mut self.words);
        words.clear();
        let lasting = Self::unusual_cells(&self.unusual).filter(|&cell| self.deaths.lasts[cell]);
        for cell in std::iter::once(CLOCK).chain(lasting) {
            if self.deaths.flags[cell].iter().any(|&flag| self.is_down(flag)) {
                continue;
            }
            let mut value = match self.evaluator.memory[cell] {
                _ if cell == CLOCK => next.into(),
                moment @ Value::Moment(Moment { earliest, latest, .. }) => Value::Moment(Moment {
                    earliest: (earliest - 1.0).max(-LAST_ROW),
                    latest: latest - 1.0,
                    // This is enough to tell it from "none", and makes no new state of each row.
                    at_least: moment.range(now).low.min(1.0),
                }),
                other => other,
            };
            if widens {
                value = self.precision.widened(cell, value, next);
            }
            state::push(&mut words, cell, value);
        }
        self.words = words;
    }
}
