//! Takes the compiler's statements to [`RowCode`].
//!
//! A slot that never changes becomes its number, an input or a draw becomes a cell that is free, and
//! the counts of coverage become sights.

use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::smallvec;

use super::code::{
    Action, Array, CLOCK, Cell, CellInfo, Draw, Formula, FormulaId, Instruction, Position, Purpose,
    RowCode, Store,
};
use super::value::{Range, Value};
use crate::compiler::model::Fault;
use crate::compiler::system::System;
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{
    Binary, DrawTerms, Effect, Exit, Graph, Kernel, Op, Origin, Outgoing, ProcedureId, Slot,
    Statement, Storage, Term,
};
use crate::language::nodes::FaultMessage;

/// A longer queue or dead time has too many states anyway.
const LONGEST_ARRAY: usize = 10_000;

/// The parts of a row, and what is looked at when it has settled.
pub struct RowStatements {
    pub first_values: Vec<Effect>,
    pub until_settled: Vec<Statement>,
    pub advance: Vec<Statement>,
    /// For each check that is searched: its number, whether it has failed, and whether it would at a stop.
    pub checks: Vec<Judged>,
    pub stops: Term,
    /// The counts of what nodes do, each with its sight.
    pub counts: FxHashMap<Slot, usize>,
    /// Sights that are seen where a term is not 0.
    pub sights: Vec<(usize, Term)>,
    pub inputs: FxHashMap<Slot, (Purpose, Range)>,
}

pub struct Judged {
    pub check: usize,
    pub has_failed: Term,
    pub is_owed: Term,
}

/// What a search cannot follow, and where that is.
pub struct Unsupported {
    pub what: &'static str,
    pub origin: Origin,
}

struct Translator<'s, 'a> {
    g: &'a Graph,
    system: &'s System<'a>,
    faults: &'s [Fault],
    row: &'s RowStatements,
    /// The first value of each slot for which that is a number.
    first_numbers: FxHashMap<Slot, f64>,
    changing: FxHashSet<Slot>,
    folder: Rewriter,
    /// A slot stands for each draw.
    draws: FxHashMap<Slot, Draw>,
    /// For a slot, those of the draws whose streams it is part of.
    redraws: FxHashMap<Slot, Vec<Slot>>,
    formulas: FxHashMap<Term, FormulaId>,
    /// The formulas that read only inputs, and so keep their value through a row.
    of_inputs: FxHashSet<FormulaId>,
    outcomes: FxHashMap<(Binary, FormulaId, FormulaId), Cell>,
    cells: FxHashMap<Slot, Array>,
    procedures: FxHashMap<ProcedureId, Position>,
    code: RowCode,
}

type Translated<T> = Result<T, Unsupported>;

pub fn translate(system: &System, faults: &[Fault], row: &RowStatements) -> Translated<RowCode> {
    let mut translator = Translator {
        g: system.g,
        system,
        faults,
        row,
        first_numbers: FxHashMap::default(),
        changing: FxHashSet::default(),
        folder: Rewriter::default(),
        draws: FxHashMap::default(),
        redraws: FxHashMap::default(),
        formulas: FxHashMap::default(),
        of_inputs: FxHashSet::default(),
        outcomes: FxHashMap::default(),
        cells: FxHashMap::default(),
        procedures: FxHashMap::default(),
        code: RowCode::default(),
    };
    assert_eq!(translator.add_cell(Purpose::State, Value::Number(0.0), Origin::NONE), CLOCK);
    translator.whole_row()?;
    Ok(translator.code)
}

impl Translator<'_, '_> {
    fn whole_row(&mut self) -> Translated<()> {
        let row = self.row;
        let called = self.system.code.called_by(&[&row.until_settled[..], &row.advance].concat());
        let all = || {
            let own = row.until_settled.iter().chain(&row.advance);
            own.chain(self.system.code.statements(&called))
        };
        let first_values = self.find_constants(all());
        // A store must know the draws that depend on it, so all are found first.
        for term in all().flat_map(Statement::terms) {
            self.folded(term);
        }

        self.statements(&[Statement::Do(first_values)])?;
        self.code.row_start = self.code.instructions.len();
        self.statements(&row.until_settled)?;
        self.judge()?;
        self.statements(&row.advance)?;
        self.emit_with(Action::EndOfRow, &[self.code.row_start]);
        for &procedure in &called {
            self.procedures.insert(procedure, self.code.instructions.len());
            self.statements(&self.system.code.bodies[procedure.0 as usize].statements)?;
            self.emit_with(Action::Return, &[]);
        }
        for instruction in &mut self.code.instructions {
            if let Action::Call(callee) = &mut instruction.action {
                *callee = self.procedures[&ProcedureId(*callee as u32)];
            }
        }
        Ok(())
    }

    /// Returns the first values that are left to be computed.
    fn find_constants<'t>(&mut self, row: impl Iterator<Item = &'t Statement>) -> Vec<Effect> {
        let g = self.g;
        let mut computed = Vec::new();
        for effect in &self.row.first_values {
            match *effect {
                Effect::Store(slot, value) if let Some(number) = self.first_number(value) => {
                    self.first_numbers.insert(slot, number);
                }
                _ => {
                    self.changing.extend(effect.target());
                    computed.push(effect.clone());
                }
            }
        }
        for effect in row.flat_map(Statement::effects) {
            match *effect {
                Effect::Store(slot, value) if value == g.constant(self.usual(slot)) => {}
                _ => self.changing.extend(effect.target()),
            }
        }
        self.changing.extend(self.row.inputs.keys());
        computed
    }

    /// Folding leaves what is not finite to the run, so `1 / 0` is no literal.
    fn first_number(&self, value: Term) -> Option<f64> {
        crate::ir::walk::Evaluator::default()
            .value(self.g, value, |_, _| crate::ir::walk::Leaf::Unknown)
    }

    fn usual(&self, slot: Slot) -> f64 {
        self.first_numbers.get(&slot).copied().unwrap_or(0.0)
    }

    /// The term with constants as numbers, and with draws as slots.
    fn folded(&mut self, root: Term) -> Term {
        let g = self.g;
        let mut folder = std::mem::take(&mut self.folder);
        let folded = folder.apply(g, root, |term| match g.op(term) {
            Op::Load(slot) if !self.changing.contains(&slot) && g.level(slot).is_none() => {
                Step::Become(g.constant(self.usual(slot)))
            }
            _ if let Some(draw) = DrawTerms::of(g, term) => {
                Step::Become(g.load(self.add_draw(term, draw)))
            }
            _ => Step::Rebuild,
        });
        self.folder = folder;
        folded
    }

    fn add_draw(&mut self, term: Term, DrawTerms { key, number, row }: DrawTerms) -> Slot {
        let g = self.g;
        let slot = g.slot(None);
        g.change_slot(slot, |info| info.origin = g.origin_of(term));
        let is_first = g.literal(row).is_some();
        let number = g.literal(number).map(|number| number as usize);
        self.draws.insert(slot, Draw { key: key as u64, number, is_first });
        for part in postorder(g, [g.operand(term, 0)], |_| true) {
            if let Some(read) = g.op(part).loaded()
                && g.info(read).storage != Storage::Constant
            {
                self.redraws.entry(read).or_default().push(slot);
            }
        }
        slot
    }

    fn add_cell(&mut self, purpose: Purpose, usual: Value, origin: Origin) -> Cell {
        self.code.cells.push(CellInfo { purpose, usual, origin });
        self.code.cells.len() - 1
    }

    fn cells_of(&mut self, slot: Slot) -> Translated<Array> {
        if let Some(&array) = self.cells.get(&slot) {
            return Ok(array);
        }
        let info = self.g.info(slot);
        if info.level.is_some() || info.len > LONGEST_ARRAY {
            return Err(Unsupported { what: "agents or long vectors", origin: info.origin });
        }
        let states = &self.system.model.continuous.states;
        let mut usual = Value::Number(self.usual(slot));
        let purpose = if let Some(&(purpose, range)) = self.row.inputs.get(&slot) {
            usual = range.into();
            purpose
        } else if let Some(&draw) = self.draws.get(&slot) {
            usual = Range::UNIFORM.into();
            Purpose::Draw(draw)
        } else if info.is_scratch {
            Purpose::Scratch
        } else if states.binary_search_by_key(&slot, |state| state.slot).is_ok() {
            Purpose::Integrator
        } else {
            Purpose::State
        };
        let array = Array { first: self.code.cells.len(), len: info.len };
        for _ in 0..info.len {
            self.add_cell(purpose, usual, info.origin);
        }
        self.cells.insert(slot, array);
        Ok(array)
    }

    fn formula(&mut self, term: Term) -> Translated<FormulaId> {
        let root = self.folded(term);
        if let Some(&known) = self.formulas.get(&root) {
            return Ok(known);
        }
        for term in postorder(self.g, [root], |term| !self.formulas.contains_key(&term)) {
            if !self.formulas.contains_key(&term) {
                let formula = self.new_formula(term)?;
                self.formulas.insert(term, formula);
            }
        }
        Ok(self.formulas[&root])
    }

    /// Its operands have been translated.
    fn new_formula(&mut self, term: Term) -> Translated<FormulaId> {
        let g = self.g;
        let operands: Vec<_> = g.operands(term).iter().map(|it| self.formulas[it]).collect();
        let formula = match (g.op(term), &operands[..]) {
            (Op::Constant(bits), _) => Formula::Number(f64::from_bits(bits)),
            (Op::Load(slot), _) if slot == self.system.model.row => Formula::Now,
            (Op::Load(slot), _) => Formula::Cell(self.cells_of(slot)?.first),
            (Op::LoadAt(slot), &[index]) => match g.info(slot).data {
                Some(data) => Formula::Table(data, index),
                None => Formula::Element(self.cells_of(slot)?, index),
            },
            (Op::Unary(op), &[x]) => Formula::Unary(op, x),
            (Op::Binary(op), &[a, b]) if op != Binary::Random => Formula::Binary(op, a, b),
            (Op::Select, &[when, then, otherwise]) => Formula::Select(when, then, otherwise),
            _ => {
                return Err(Unsupported {
                    what: "walls, agents or an algebraic loop",
                    origin: g.origin_of(term),
                });
            }
        };
        let id = self.push(formula.clone());
        match formula {
            Formula::Binary(op, a, b) if op.gives_truth() && self.of_inputs.contains(&id) => {
                Ok(self.remembered(id, op, [a, b]))
            }
            _ => Ok(id),
        }
    }

    fn push(&mut self, formula: Formula) -> FormulaId {
        let id = self.code.formulas.len();
        let is_of_inputs = match formula {
            Formula::Number(_) => true,
            Formula::Cell(cell) => {
                matches!(self.code.cells[cell].purpose, Purpose::Input { is_assigned: false, .. })
            }
            Formula::Now | Formula::Element(..) => false,
            _ => formula.operands().iter().all(|operand| self.of_inputs.contains(operand)),
        };
        if is_of_inputs {
            self.of_inputs.insert(id);
        }
        self.code.formulas.push(formula);
        id
    }

    /// `a < b` and `b <= a` share an outcome, as `a == b` and `a != b` do.
    fn remembered(
        &mut self,
        comparison: FormulaId,
        op: Binary,
        [a, b]: [FormulaId; 2],
    ) -> FormulaId {
        let is_leaf = |operand: FormulaId| self.code.formulas[operand].operands().is_empty();
        let has_number = self.code.number(a).is_some() || self.code.number(b).is_some();
        if is_leaf(a) && is_leaf(b) && has_number {
            return comparison;
        }
        let key = match op {
            Binary::Less => (op, a, b),
            Binary::LessOrEqual => (Binary::Less, b, a),
            _ => (Binary::Equal, a.min(b), a.max(b)),
        };
        let outcome = match self.outcomes.get(&key) {
            Some(&cell) => cell,
            None => self.add_cell(Purpose::Outcome, Range::between(0.0, 1.0).into(), Origin::NONE),
        };
        self.outcomes.insert(key, outcome);
        self.push(Formula::Remembered { comparison, outcome, is_opposite: key.0 != op })
    }

    fn emit_with(&mut self, action: Action, next: &[Position]) {
        self.code.instructions.push(Instruction { action, next: next.into() });
    }

    fn emit(&mut self, action: Action) {
        self.emit_with(action, &[self.code.instructions.len() + 1]);
    }

    fn see(&mut self, sight: usize, when: Term) -> Translated<()> {
        let when = self.formula(when)?;
        self.emit(Action::See(sight, when));
        Ok(())
    }

    /// Ends the way with `ending` where a condition holds.
    fn end_if(&mut self, condition: Term, ending: Action) -> Translated<()> {
        let here = self.code.instructions.len();
        let condition = self.formula(condition)?;
        self.emit_with(Action::Branch(condition), &[here + 1, here + 2]);
        self.emit_with(ending, &[]);
        Ok(())
    }

    fn judge(&mut self) -> Translated<()> {
        let row = self.row;
        for &(sight, when) in &row.sights {
            self.see(sight, when)?;
        }
        for judged in &row.checks {
            self.end_if(judged.has_failed, Action::Fail(judged.check))?;
            self.end_if(self.g.and(row.stops, judged.is_owed), Action::Fail(judged.check))?;
        }
        self.end_if(row.stops, Action::Stop)
    }

    fn statements(&mut self, statements: &[Statement]) -> Translated<()> {
        let mut labels = FxHashMap::default();
        let mut jumps = Vec::new();
        for statement in statements {
            let action = match statement {
                Statement::Label(label) => {
                    labels.insert(*label, self.code.instructions.len());
                    continue;
                }
                Statement::Do(effects) => self.effects(effects)?,
                Statement::Jump(_) => Action::Store(Vec::new()),
                Statement::Branch { condition, .. } => Action::Branch(self.formula(*condition)?),
                Statement::Dispatch { index, .. } => Action::Dispatch(self.formula(*index)?),
                Statement::Call(callee) => Action::Call(callee.0 as usize),
                Statement::Kernel(kernel) => {
                    refuse_kernel(&self.system.code.kernels[*kernel])?;
                    continue;
                }
            };
            if statement.is_jump() {
                jumps.push((self.code.instructions.len(), statement.targets()));
            }
            self.emit(action);
        }
        for (position, targets) in jumps {
            let mut next = smallvec![];
            next.extend(targets.iter().map(|label| labels[label]));
            self.code.instructions[position].next = next;
        }
        Ok(())
    }

    /// Emits the checks and the sights among some effects, and returns their stores.
    fn effects(&mut self, effects: &[Effect]) -> Translated<Action> {
        let g = self.g;
        let mut stores = Vec::new();
        for effect in effects {
            match *effect {
                Effect::Check { failed, fault, .. } => {
                    let message = &self.faults[fault.0 as usize].message;
                    let guards_value = matches!(message, FaultMessage::NotFinite(_));
                    let failed = self.formula(failed)?;
                    self.emit(Action::Fault { failed, guards_value });
                }
                Effect::Store(slot, _) if slot == self.system.model.row => {}
                Effect::Store(slot, _) if !self.changing.contains(&slot) => {}
                Effect::Store(slot, value) => {
                    if let Some(&sight) = self.row.counts.get(&slot) {
                        let adds = g.op(value) == Op::Binary(Binary::Add);
                        self.see(sight, if adds { g.operand(value, 1) } else { g.constant(1.0) })?;
                    }
                    stores.push(Store::Cell(self.cells_of(slot)?.first, self.formula(value)?));
                    for draw in self.redraws.get(&slot).cloned().unwrap_or_default() {
                        stores.push(Store::Redraw(self.cells_of(draw)?.first));
                    }
                }
                Effect::StoreAt { array, index, value } => stores.push(Store::Element {
                    array: self.cells_of(array)?,
                    index: self.formula(index)?,
                    value: self.formula(value)?,
                }),
            }
        }
        Ok(Action::Store(stores))
    }
}

/// Lets pass the kernels that change nothing.
fn refuse_kernel(kernel: &Kernel) -> Translated<()> {
    let what = match kernel {
        Kernel::Exit(Exit { what: Outgoing::Note(_), .. }) | Kernel::CheckStates => return Ok(()),
        Kernel::Exit(Exit { what: Outgoing::Call { .. }, .. }) => "a `call` of the host",
        Kernel::Solve(_) => "an algebraic loop",
        _ => "agents, long vectors or an FMU",
    };
    Err(Unsupported { what, origin: Origin::NONE })
}
