//! Evaluates formulas over values that may be ranges.
//!
//! Arithmetic gives a range again. A comparison must give 0 or 1, so where its operands leave that
//! open, the evaluation ends in a [`Fork`]. If they follow from the range of one cell, that is split
//! at the very float where the outcome turns, and nothing is lost. Otherwise the outcome is guessed.

use super::code::{CLOCK, Cell, Formula, FormulaId, Purpose, RowCode};
use super::value::{Moment, Range, Value, halfway, is_tight_binary, is_tight_unary};
use crate::ir::{Binary, Unary};

/// A random duration or count with more values than this is kept as a range.
const MOST_ROUNDINGS: f64 = 100_000.0;

/// What a value that is no single number follows from.
#[derive(Clone, Copy, PartialEq)]
pub enum Source {
    Nothing,
    /// The range of this cell, which is read once and through tight operations.
    Cell(Cell),
    Several,
}

impl Source {
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Nothing, only) | (only, Self::Nothing) => only,
            _ => Self::Several,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Evaluated {
    pub value: Value,
    pub source: Source,
}

impl Evaluated {
    fn number(number: f64) -> Self {
        Self { value: Value::Number(number), source: Source::Nothing }
    }

    fn new(value: Value, source: Source) -> Self {
        let source = match value {
            Value::Number(_) => Source::Nothing,
            _ => source,
        };
        Self { value, source }
    }
}

/// Something that must have a single answer.
#[derive(Clone, Copy, PartialEq)]
pub enum Question {
    Compare(Binary, FormulaId, FormulaId),
    IsNonZero(FormulaId),
    IsNotFinite(FormulaId),
    Round(Unary, FormulaId),
    /// The formula as an index into so many things.
    Index(FormulaId, usize),
}

impl Question {
    pub fn formulas(self) -> [FormulaId; 2] {
        match self {
            Self::Compare(_, a, b) => [a, b],
            Self::IsNonZero(a) | Self::IsNotFinite(a) | Self::Round(_, a) | Self::Index(a, _) => {
                [a; 2]
            }
        }
    }
}

pub enum Fork {
    /// The cell holds either of these.
    Split(Cell, [Range; 2]),
    /// The answer is any whole number in the range.
    Guess { question: Question, answers: std::ops::RangeInclusive<usize>, reads_clock: bool },
}

enum Answer {
    Is(f64),
    Open(Source),
}

pub struct Evaluator<'c> {
    code: &'c RowCode,
    pub memory: Vec<Value>,
    /// What has been guessed for the present instruction.
    pub guesses: Vec<(Question, usize)>,
    /// A value that may be finite is taken to be so.
    pub trusts_values: bool,
    /// Each formula's value, and the turn for which that holds.
    known: Vec<(u64, Evaluated)>,
    turn: u64,
    has_read_clock: bool,
}

type Forked<T> = Result<T, Fork>;

impl<'c> Evaluator<'c> {
    pub fn new(code: &'c RowCode) -> Self {
        Self {
            code,
            memory: code.cells.iter().map(|cell| cell.usual).collect(),
            guesses: Vec::new(),
            trusts_values: false,
            known: vec![(0, Evaluated::number(0.0)); code.formulas.len()],
            turn: 1,
            has_read_clock: false,
        }
    }

    /// Call it whenever the memory or the guesses have changed.
    pub fn start_anew(&mut self) {
        self.turn += 1;
        self.has_read_clock = false;
    }

    pub fn now(&self) -> Range {
        self.memory[CLOCK].range(Range::ANY)
    }

    pub fn value(&mut self, formula: FormulaId) -> Forked<Evaluated> {
        match self.code.formulas[formula] {
            Formula::Number(number) => Ok(Evaluated::number(number)),
            Formula::Cell(cell) => self.cell(cell),
            _ if self.known[formula].0 == self.turn => Ok(self.known[formula].1),
            _ => {
                let evaluated = self.computed(formula)?;
                self.known[formula] = (self.turn, evaluated);
                Ok(evaluated)
            }
        }
    }

    pub fn holds(&mut self, formula: FormulaId) -> Forked<bool> {
        match self.value(formula)?.value {
            Value::Number(number) => Ok(number != 0.0),
            _ => Ok(self.answer(Question::IsNonZero(formula))? != 0.0),
        }
    }

    pub fn index(&mut self, formula: FormulaId, len: usize) -> Forked<usize> {
        Ok(self.answer(Question::Index(formula, len))? as usize)
    }

    fn cell(&mut self, cell: Cell) -> Forked<Evaluated> {
        let value = self.memory[cell];
        let source = match value {
            Value::Number(_) | Value::Moment(_) => Source::Nothing,
            Value::Range(range) if range.may_be_nan => Source::Several,
            Value::Range(range) => match self.code.cells[cell].purpose {
                Purpose::Input { is_whole: true, .. } | Purpose::Outcome => {
                    return Err(Fork::Split(cell, range.split(range.low, true)));
                }
                _ => Source::Cell(cell),
            },
        };
        Ok(Evaluated { value, source })
    }

    /// A value as plain numbers. For a moment those depend on the clock.
    fn numbers(&mut self, evaluated: Evaluated) -> (Range, Source) {
        let now = self.now();
        let range = evaluated.value.range(now);
        let Value::Moment(moment) = evaluated.value else { return (range, evaluated.source) };
        self.has_read_clock = true;
        let source = if moment.earliest < moment.latest {
            Source::Several
        } else if now.low < now.high {
            Source::Cell(CLOCK)
        } else {
            Source::Nothing
        };
        (range, source)
    }

    /// A value that is no moment.
    fn absolute(&mut self, evaluated: Evaluated) -> Evaluated {
        if !matches!(evaluated.value, Value::Moment(_)) {
            return evaluated;
        }
        let (range, source) = self.numbers(evaluated);
        Evaluated::new(range.into(), source)
    }

    fn computed(&mut self, formula: FormulaId) -> Forked<Evaluated> {
        let code = self.code;
        let number = match code.formulas[formula] {
            Formula::Number(_) | Formula::Cell(_) => return self.value(formula),
            Formula::Now => {
                return Ok(Evaluated::new(Value::Moment(Moment::NOW), Source::Nothing));
            }
            Formula::Element(array, index) => {
                let index = self.index(index, array.len)?;
                return self.cell(array.first + index);
            }
            Formula::Table(ref data, index) => data[self.index(index, data.len())?],
            Formula::Select(when, then, otherwise) => {
                let arm = if self.holds(when)? { then } else { otherwise };
                return self.value(arm);
            }
            Formula::Unary(Unary::IsZero, x) => f64::from(!self.holds(x)?),
            Formula::Unary(Unary::IsNonZero, x) => f64::from(self.holds(x)?),
            Formula::Unary(Unary::IsNotFinite, x) => self.answer(Question::IsNotFinite(x))?,
            Formula::Unary(op, x) => return self.unary(op, x),
            Formula::Binary(op, a, b) if op.gives_truth() || op == Binary::Outweighs => {
                self.answer(Question::Compare(op, a, b))?
            }
            Formula::Binary(op, a, b) => return self.binary(op, a, b),
            Formula::Remembered { comparison, outcome, is_opposite } => {
                self.remembered(comparison, outcome, is_opposite)?
            }
        };
        Ok(Evaluated::number(number))
    }

    fn remembered(
        &mut self,
        comparison: FormulaId,
        outcome: Cell,
        is_opposite: bool,
    ) -> Forked<f64> {
        let Formula::Binary(op, a, b) = self.code.formulas[comparison] else {
            unreachable!("only a comparison is remembered");
        };
        let operands = [self.value(a)?, self.value(b)?];
        // With a NaN, a comparison and its opposite are both false.
        let may_be_nan = operands.iter().any(|it| it.value.range(Range::ANY).may_be_nan);
        match self.answer(Question::Compare(op, a, b)) {
            Err(Fork::Guess { .. }) if !may_be_nan => {
                let holds = self.cell(outcome)?.value.is(Value::Number(1.0));
                Ok(f64::from(holds != is_opposite))
            }
            other => other,
        }
    }

    fn unary(&mut self, op: Unary, x: FormulaId) -> Forked<Evaluated> {
        let operand = self.value(x)?;
        let Evaluated { value, source } = self.absolute(operand);
        let range = match value {
            Value::Range(range) => range,
            Value::Number(number) => return Ok(Evaluated::number(op.apply(number))),
            Value::Moment(_) => unreachable!("it is absolute"),
        };
        // A random duration becomes a number of rows here, and each of those is tried.
        if matches!(op, Unary::Floor | Unary::Ceil | Unary::Round)
            && matches!(source, Source::Cell(cell) if self.is_draw(cell))
            && range.is_finite()
            && range.high - range.low <= MOST_ROUNDINGS
        {
            return Ok(Evaluated::number(self.answer(Question::Round(op, x))?));
        }
        let source = if is_tight_unary(op) { source } else { Source::Several };
        Ok(Evaluated::new(range.unary(op), source))
    }

    fn is_draw(&self, cell: Cell) -> bool {
        matches!(self.code.cells[cell].purpose, Purpose::Draw(_))
    }

    fn binary(&mut self, op: Binary, a: FormulaId, b: FormulaId) -> Forked<Evaluated> {
        let left = self.value(a)?;
        let right = self.value(b)?;
        if let (Value::Number(a), Value::Number(b)) = (left.value, right.value) {
            return Ok(Evaluated::number(op.apply((a, b))));
        }
        if let Some(value) = self.with_moment(op, left.value, right.value) {
            return Ok(Evaluated::new(value, Source::Several));
        }
        let [left, right] = [left, right].map(|operand| self.absolute(operand));
        if let (Value::Number(a), Value::Number(b)) = (left.value, right.value) {
            return Ok(Evaluated::number(op.apply((a, b))));
        }
        if is_tight_binary(op) && (left.value.is_nan() || right.value.is_nan()) {
            return Ok(Evaluated::number(f64::NAN));
        }
        let [x, y] = [left, right].map(|operand| operand.value.range(Range::ANY));
        if a == b && matches!(op, Binary::Add | Binary::Multiply) {
            // Twice a number, or its square, reads it only once.
            let x = if op == Binary::Add { x } else { x.unary(Unary::Abs).range(Range::ANY) };
            return Ok(Evaluated::new(x.binary(op, x).into(), left.source));
        }
        let source =
            if is_tight_binary(op) { left.source.and(right.source) } else { Source::Several };
        Ok(Evaluated::new(x.binary(op, y).into(), source))
    }

    /// The arithmetic in which the present row cancels out, or carries through.
    fn with_moment(&self, op: Binary, left: Value, right: Value) -> Option<Value> {
        use Value::{Moment, Number};
        match (op, left, right) {
            (Binary::Add, Moment(moment), Number(rows))
            | (Binary::Add, Number(rows), Moment(moment)) => moment.after(rows).map(Moment),
            (Binary::Subtract, Moment(moment), Number(rows)) => moment.after(-rows).map(Moment),
            (Binary::Subtract, Moment(a), Moment(b)) => {
                Some(a.offsets().binary(op, b.offsets()).into())
            }
            (Binary::Min | Binary::Max, Moment(a), Moment(b)) => Some(Moment(a.pick(op, b))),
            (Binary::Min | Binary::Max, Moment(_), Number(_))
            | (Binary::Min | Binary::Max, Number(_), Moment(_)) => {
                let now = self.now();
                let is_less = left.range(now).compare(Binary::Less, right.range(now))?;
                if left.is_nan() || right.is_nan() {
                    return None;
                }
                Some(if is_less == (op == Binary::Min) { left } else { right })
            }
            _ => None,
        }
    }

    fn answer(&mut self, question: Question) -> Forked<f64> {
        let source = match self.try_answer(question)? {
            Answer::Is(answer) => return Ok(answer),
            Answer::Open(source) => source,
        };
        if let Some(&(_, guess)) = self.guesses.iter().find(|(asked, _)| *asked == question) {
            return Ok(guess as f64);
        }
        if let Source::Cell(cell) = source
            && let Value::Range(range) = self.memory[cell]
            && range.low < range.high
        {
            let last = match self.plain_threshold(question, cell, range) {
                Some(last) => last,
                None => self.last_with_one_answer(question, cell, range),
            };
            let last = if cell == CLOCK { last.floor() } else { last };
            return Err(Fork::Split(cell, range.split(last, cell == CLOCK)));
        }
        let answers = match question {
            Question::Index(formula, len) => {
                let [first, last] = self.indices(formula, len)?.0;
                first..=last
            }
            _ => 0..=1,
        };
        Err(Fork::Guess { question, answers, reads_clock: self.has_read_clock })
    }

    /// The first and the last index that a formula may give.
    fn indices(&mut self, formula: FormulaId, len: usize) -> Forked<([usize; 2], Source)> {
        let evaluated = self.value(formula)?;
        let clamped = |index: f64| (index as usize).min(len - 1);
        if let Value::Number(index) = evaluated.value {
            return Ok(([clamped(index); 2], Source::Nothing));
        }
        let (range, source) = self.numbers(evaluated);
        let first = if range.may_be_nan { 0 } else { clamped(range.low) };
        Ok(([first, clamped(range.high)], source))
    }

    fn try_answer(&mut self, question: Question) -> Forked<Answer> {
        let (answer, source) = match question {
            Question::Compare(op, a, b) => {
                let operands = [self.value(a)?, self.value(b)?];
                return Ok(self.compare(op, operands));
            }
            Question::IsNonZero(x) => {
                let operands = [self.value(x)?, Evaluated::number(0.0)];
                return Ok(self.compare(Binary::NotEqual, operands));
            }
            Question::IsNotFinite(x) => match self.value(x)? {
                Evaluated { value: Value::Number(x), .. } => {
                    return Ok(Answer::Is(f64::from(!x.is_finite())));
                }
                Evaluated { value: Value::Range(range), source }
                    if !range.is_finite() && !self.trusts_values =>
                {
                    (None, source)
                }
                _ => return Ok(Answer::Is(0.0)),
            },
            Question::Round(op, x) => {
                let operand = self.value(x)?;
                let (range, source) = self.numbers(operand);
                let [low, high] = [range.low, range.high].map(|end| op.apply(end));
                ((low == high).then_some(high), source)
            }
            Question::Index(formula, len) => {
                let ([first, last], source) = self.indices(formula, len)?;
                ((first == last).then_some(first as f64), source)
            }
        };
        Ok(answer.map_or(Answer::Open(source), Answer::Is))
    }

    fn compare(&mut self, op: Binary, [left, right]: [Evaluated; 2]) -> Answer {
        let (outcome, source) = match (left.value, right.value) {
            (Value::Number(a), Value::Number(b)) => return Answer::Is(op.apply((a, b))),
            (a, b) if a.is_nan() || b.is_nan() => return Answer::Is(op.apply((f64::NAN, 0.0))),
            (Value::Moment(a), Value::Moment(b)) if op.gives_truth() => {
                (a.offsets().compare(op, b.offsets()), Source::Several)
            }
            _ => {
                let has_read_clock = self.has_read_clock;
                let (a, of_a) = self.numbers(left);
                let (b, of_b) = self.numbers(right);
                let outcome = a.compare(op, b);
                if outcome.is_some() {
                    self.has_read_clock = has_read_clock;
                }
                (outcome, if op.gives_truth() { of_a.and(of_b) } else { Source::Several })
            }
        };
        match outcome {
            Some(holds) => Answer::Is(f64::from(holds)),
            None => Answer::Open(source),
        }
    }

    /// Where to split a cell that is itself compared with a number, as most are.
    fn plain_threshold(&self, question: Question, cell: Cell, range: Range) -> Option<f64> {
        let code = self.code;
        let is_cell = |formula: FormulaId| matches!(code.formulas[formula], Formula::Cell(own) if own == cell);
        match question {
            Question::IsNonZero(x) if is_cell(x) => range.split_point(0.0),
            Question::Compare(op, a, b) if is_cell(a) || is_cell(b) => {
                let threshold = code.number(if is_cell(a) { b } else { a })?;
                match (op, is_cell(a)) {
                    (Binary::Less, true) | (Binary::LessOrEqual, false) => {
                        Some(threshold.next_down())
                    }
                    (Binary::Less, false) | (Binary::LessOrEqual, true) => Some(threshold),
                    _ => range.split_point(threshold),
                }
            }
            _ => None,
        }
    }

    /// The greatest float up to which a cell's range leaves one answer, by bisection.
    fn last_with_one_answer(&mut self, question: Question, cell: Cell, range: Range) -> f64 {
        let mut answered = range.low;
        let mut open = range.high;
        loop {
            let middle = halfway(answered, open);
            if middle == answered {
                break;
            }
            self.memory[cell] = Range::between(range.low, middle).into();
            self.turn += 1;
            if matches!(self.try_answer(question), Ok(Answer::Is(_))) {
                answered = middle;
            } else {
                open = middle;
            }
        }
        self.memory[cell] = Value::Range(range);
        self.turn += 1;
        answered
    }
}
