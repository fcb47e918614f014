//! Writes procedures as C functions.
//!
//! A procedure that runs for each element of a long vector becomes a loop over `i`. The functions
//! that such a loop calls find that index in the member `element`.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::compile::CutModel;
use super::draft::Draft;
use super::expression::{Arithmetic, CExpression};
use super::flow::{Action, Line};
use super::helpers::{self, Helpers};
use super::memory::StructLayout;
use super::names::{Identifiers, MATH_FUNCTIONS, comment};
use super::source::indented;
use super::types::{CType, Registers, Types};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{
    FaultId, Instruction, Kernel, Origin, Procedure, ProcedureId, Register, Slot, SlotRole, Space,
};
use crate::language::nodes::NodeId;

/// A function is named after at most this many characters of a node's name.
const LONGEST_NAME: usize = 32;

/// What follows the prefix in the header's names. No name in the templates may end in one of these.
const PUBLIC_ENDINGS: [&str; 7] =
    ["model", "memory", "wide", "defaults", "start", "step", "fault_text"];

/// What the statements of a function name, beside helpers and mathematical functions.
const USED_IN_FUNCTIONS: [&str; 17] = [
    "m",
    "i",
    "k",
    "row",
    "column",
    "sum",
    "arguments",
    "fault",
    "next",
    "isfinite",
    "solve_equations",
    "implicit_step",
    "Model",
    "Wide",
    "STATES",
    "ONWARD",
    "clear",
];

#[derive(Clone)]
pub struct CFunction {
    pub name: String,
    can_fail: bool,
    /// It reads the present element's index from the struct.
    takes_element: bool,
}

impl CFunction {
    /// A statement that calls it, in a function that has a `fault` and returns that.
    pub fn call(&self) -> String {
        if self.can_fail {
            format!("if ((fault = {}(m)) != 0) return fault;", self.name)
        } else {
            format!("{}(m);", self.name)
        }
    }
}

/// Collects what the functions need, as it writes them.
pub struct FunctionWriter<'a> {
    pub model: &'a CutModel,
    pub prefix: String,
    pub layout: StructLayout<'a>,
    pub types: &'a Types,
    /// The text of the functions, each after those that it calls.
    pub text: String,
    pub arithmetic: Arithmetic,
    pub uses_newton: bool,
    /// A fault's code is its position from 1.
    pub faults: IndexSet<FaultId>,
    /// The C name of each function of the host.
    pub host_functions: IndexMap<String, String>,
    pub most_unknowns: usize,
    pub scratch_vectors: usize,
    pub names: Identifiers,
    /// Those that no temporary may have.
    reserved: Identifiers,
    written: FxHashMap<ProcedureId, CFunction>,
}

/// A function with this body, and the declarations that the body turns out to need.
pub fn function_text(name: &str, body: &str) -> String {
    let mut lines = Vec::<String>::new();
    let code = || body.lines().filter(|line| !line.trim_start().starts_with("/*"));
    let mentions = |text: &str| code().any(|line| line.contains(text));
    if mentions("(fault = ") {
        lines.push("int fault;".into());
    }
    if !["m->", "(m)", "(m,"].into_iter().any(mentions) {
        lines.push("(void)m;".into());
    }
    lines.extend([body.into(), "return 0;".into()]);
    format!("static int {name}(Model *m)\n{{\n{}}}\n\n", indented(lines, 1))
}

impl<'a> FunctionWriter<'a> {
    pub fn new(model: &'a CutModel, types: &'a Types, prefix: String, macros: &[String]) -> Self {
        let public = PUBLIC_ENDINGS.map(|ending| format!("{prefix}_{ending}"));
        let functions =
            MATH_FUNCTIONS.into_iter().flat_map(|name| [name.to_owned(), format!("{name}f")]);
        let others = USED_IN_FUNCTIONS.into_iter().chain(helpers::names()).map(String::from);
        let mut writer = Self {
            model,
            layout: StructLayout::new(model, types, &prefix, macros),
            prefix,
            types,
            reserved: Identifiers::without(functions.chain(others).chain(macros.iter().cloned())),
            text: String::new(),
            arithmetic: Arithmetic { precision: model.precision, helpers: Helpers::default() },
            uses_newton: false,
            faults: IndexSet::new(),
            host_functions: IndexMap::new(),
            most_unknowns: 0,
            scratch_vectors: 0,
            names: Identifiers::without(public),
            written: FxHashMap::default(),
        };
        writer.place_equations();
        writer
    }

    /// Whether the struct needs the member `element`.
    pub fn passes_element(&self) -> bool {
        self.written.values().any(|function| function.takes_element)
    }

    pub fn refusal(&self, origin: Origin, what: &str) -> Diagnostic {
        let error = Diagnostic::plain(format!("{what} cannot be exported"))
            .hint("cut the model with `--inputs` and `--outputs`, so that it is left out");
        if origin == Origin::NONE { error } else { error.at(self.model.span_of(NodeId(origin.0))) }
    }

    /// A statement that ends the function with a fault.
    pub fn failing(&mut self, fault: FaultId, value: &str) -> String {
        let (position, _) = self.faults.insert_full(fault);
        format!("return {}(m, {}, {value});", self.arithmetic.helpers.called("fail"), position + 1)
    }

    /// An index as a C integer that is clamped to `len` cells, as the engine clamps it.
    fn clamped(&mut self, draft: &Draft, index: &CExpression, len: usize) -> String {
        if let Some(index) = index.constant {
            return (index as usize).min(len - 1).to_string();
        }
        if let (Some(offset), Some(loop_len)) = (index.offset_from_element, draft.loop_len)
            && offset >= 0.0
            && offset + loop_len as f64 <= len as f64
        {
            return if offset == 0.0 { "i".into() } else { format!("i + {offset}") };
        }
        format!(
            "{}({}, {len})",
            self.arithmetic.helpers.called("cell"),
            self.arithmetic.real(index).text
        )
    }

    /// A cell of an array. A column has such an array for each element.
    fn cell(&mut self, draft: &mut Draft, array: Slot, index: &CExpression) -> String {
        let place = self.model.program.place(array);
        let location = self.layout.locate(array);
        let is_column = place.space == Space::Agent && location.at("i") != location.at("0");
        draft.reads_element |= is_column;
        let first = location.at(if is_column { "i" } else { "0" });
        let index = self.clamped(draft, index, place.len);
        if index == "0" {
            first
        } else if place.len == 1 {
            // A temporary that is not read would get a warning.
            format!("(&{first})[{index}]")
        } else if is_column {
            location.at(&format!("({index}) * {} + i", place.agents))
        } else {
            location.at(&index)
        }
    }

    /// The value that an instruction gives, unless it is a statement.
    fn value(
        &mut self,
        draft: &mut Draft,
        registers: &Registers,
        instruction: &Instruction,
    ) -> Option<CExpression> {
        let domain = registers.domain(instruction);
        let value = match *instruction {
            Instruction::Constant(_, value) => return Some(CExpression::constant(value)),
            Instruction::AgentId(_) => {
                draft.reads_element = true;
                CExpression::element()
            }
            Instruction::Load(_, slot) => {
                let cell = self.cell(draft, slot, &CExpression::constant(0.0));
                return Some(CExpression::cell(cell, self.types.of_slot(slot), slot));
            }
            Instruction::LoadAt { array, index, .. } => {
                let index = draft.read(index);
                let cell = self.cell(draft, array, &index);
                CExpression::atom(
                    cell,
                    self.types.of_slot(array),
                    [index.reads, vec![array]].concat(),
                )
            }
            Instruction::LoadAcross { column, agent, .. } => {
                let index = draft.read(agent);
                let len = self.model.program.place(column).agents;
                let element = self.clamped(draft, &index, len);
                let cell = match len {
                    1 => format!("(&{})[{element}]", self.layout.scalar(column)),
                    _ => self.layout.element(column, &element),
                };
                CExpression::atom(
                    cell,
                    self.types.of_slot(column),
                    [index.reads, vec![column]].concat(),
                )
            }
            Instruction::Unary(_, op, x) => self.arithmetic.unary(op, &draft.read(x), domain),
            Instruction::Binary(_, op, a, b) => {
                self.arithmetic.binary(op, &draft.read(a), &draft.read(b), domain)
            }
            Instruction::Select { to, when, then, otherwise } => {
                let [when, then, otherwise] =
                    [when, then, otherwise].map(|register| draft.read(register));
                self.arithmetic.select(&when, [&then, &otherwise], registers.type_of(to))
            }
            _ => return None,
        };
        Some(self.arithmetic.converted(&value, registers.type_of(instruction.written()?)))
    }

    fn check(&mut self, draft: &mut Draft, failed: Register, value: Register, fault: FaultId) {
        let failed = draft.read(failed);
        let value = draft.read(value);
        let node = self.model.outputs.messages.faults[fault.0 as usize].node;
        let origin = node.map_or(Origin::NONE, |node| Origin(node.0));
        let code = if failed.constant != Some(0.0) {
            draft.can_fail = true;
            let failing = self.failing(fault, &self.arithmetic.real(&value).text);
            format!("if ({}) {failing}", self.arithmetic.condition(&failed).holds)
        } else if value.constant.is_none() && !value.is_cell {
            // A temporary that nothing else reads would get a warning.
            format!("(void)({});", value.text)
        } else {
            return;
        };
        draft.push(Action::Code(code), origin, format!("check {}", self.model.name_of(origin)));
    }

    fn store(&mut self, draft: &mut Draft, slot: Slot, index: &CExpression, value: Register) {
        let info = self.model.graph.info(slot);
        if info.role == SlotRole::Signpost {
            let comment = Some(comment(&self.model.source_of(info.origin)));
            let title = format!("tick {}", self.model.name_of(info.origin));
            return draft.lines.push(Line { action: Action::Nothing, comment, title });
        }
        let cell = self.cell(draft, slot, index);
        let value = self.arithmetic.converted(&draft.read(value), self.types.of_slot(slot));
        draft.compute_waiting(|value| value.reads.contains(&slot));
        let verb = if value.constant == Some(0.0) { "clear" } else { "set" };
        let title = format!("{verb} {}", self.layout.title(slot));
        draft.push(Action::Code(format!("{cell} = {};", value.text)), info.origin, title);
    }

    /// Adds a line that chooses its way by the value of a register.
    fn choice(
        &self,
        draft: &mut Draft,
        register: Register,
        action: impl FnOnce(&CExpression) -> Action,
    ) {
        let value = draft.read(register);
        let mut origin = draft.origin(register);
        let mut subject = self.model.name_of(origin);
        if let Some(&slot) = value.reads.first() {
            subject = self.layout.title(slot);
        }
        if value.is_cell {
            origin = Origin::NONE;
        }
        draft.push_barrier(action(&value), origin, format!("test {subject}"));
    }

    fn kernel_statement(&mut self, draft: &mut Draft, index: usize) -> Result<()> {
        let code = self.kernel(index)?;
        if let Kernel::Solve(solve) = &self.model.program.kernels[index] {
            let is_column = |slot| self.model.program.place(slot).space == Space::Agent;
            draft.reads_element |= is_column(solve.status) || solve.fallback.is_some_and(is_column);
            for callee in [solve.compute_residuals, solve.compute_jacobian] {
                draft.passes_element |= self.written[&callee].takes_element;
            }
        }
        if !code.is_empty() {
            draft.can_fail |= code.contains("return ");
            draft.push_barrier(Action::Code(code), Origin::NONE, "run kernel".into());
        }
        Ok(())
    }

    /// Jumps name labels here, and get their positions once all lines are there.
    fn statement(
        &mut self,
        draft: &mut Draft,
        registers: &Registers,
        instruction: &Instruction,
        origin: Origin,
    ) -> Result<()> {
        match *instruction {
            Instruction::Store(slot, value) => {
                self.store(draft, slot, &CExpression::constant(0.0), value)
            }
            Instruction::StoreAt { array, index, value } => {
                let index = draft.read(index);
                self.store(draft, array, &index, value);
            }
            Instruction::Move { to, from } => {
                let value = self.arithmetic.converted(&draft.read(from), registers.type_of(to));
                draft.assign(to, &value);
            }
            Instruction::Check { failed, value, fault } => self.check(draft, failed, value, fault),
            // The `for` around the body goes on to the next element.
            Instruction::Label | Instruction::NextAgent { .. } => draft.compute_waiting(|_| true),
            Instruction::Jump(label) => {
                draft.push_barrier(Action::Jump(label.0 as usize), Origin::NONE, "jump".into());
            }
            Instruction::Branch { condition, yes, no } => self.choice(draft, condition, |value| {
                let [yes, no] = [yes, no].map(|label| label.0 as usize);
                Action::Branch { condition: self.arithmetic.condition(value), yes, no }
            }),
            Instruction::Dispatch { index, ref targets } => self.choice(draft, index, |value| {
                let index =
                    if value.ty == CType::Wide { &self.arithmetic.real(value) } else { value };
                let targets = targets.iter().map(|label| label.0 as usize).collect();
                Action::Switch { index: index.text.clone(), targets }
            }),
            Instruction::Call(callee) => {
                let callee = self.function(callee)?;
                draft.can_fail |= callee.can_fail;
                draft.passes_element |= callee.takes_element;
                draft.push_barrier(
                    Action::Code(callee.call()),
                    Origin::NONE,
                    format!("call {}", callee.name),
                );
            }
            Instruction::Kernel(kernel) => self.kernel_statement(draft, kernel)?,
            Instruction::Site(..) => {
                return Err(self.refusal(origin, "a question about walls and areas"));
            }
            ref other => unreachable!("{other:?} gives a value"),
        }
        Ok(())
    }

    /// Writes a procedure and all that it calls, once.
    pub fn function(&mut self, id: ProcedureId) -> Result<CFunction> {
        self.write(id, None, None)
    }

    /// The same for a procedure that is run for each of `len` elements.
    pub fn loop_function(&mut self, id: ProcedureId, len: usize) -> Result<CFunction> {
        self.write(id, Some(len), None)
    }

    /// The same for one that gives Newton's method the `what` of a node's equations.
    pub fn function_of_equations(
        &mut self,
        id: ProcedureId,
        origin: Origin,
        what: &'static str,
    ) -> Result<CFunction> {
        self.write(id, None, Some((origin, what)))
    }

    fn write(
        &mut self,
        id: ProcedureId,
        loop_len: Option<usize>,
        subject: Option<(Origin, &str)>,
    ) -> Result<CFunction> {
        if let Some(written) = self.written.get(&id) {
            return Ok(written.clone());
        }
        let procedure = &self.model.program.procedures[id.0 as usize];
        let registers = self.types.registers(id);
        let mut draft = Draft::new(self.model, procedure, loop_len, self.reserved.clone());
        // For each instruction, the position of the line that follows it.
        let mut positions = Vec::new();
        for (instruction, &origin) in procedure.code.iter().zip(&procedure.origins) {
            draft.go_to(positions.len());
            match (self.value(&mut draft, registers, instruction), instruction.written()) {
                (Some(value), Some(register)) => draft.define(register, value),
                _ => self.statement(&mut draft, registers, instruction, origin)?,
            }
            positions.push(draft.lines.len());
        }
        for line in &mut draft.lines {
            line.retarget(|label| positions[procedure.labels[label]]);
        }

        let (name, purpose) = self.name_and_purpose(procedure, subject);
        let function = CFunction {
            name,
            can_fail: draft.can_fail,
            takes_element: loop_len.is_none() && (draft.reads_element || draft.passes_element),
        };
        let text = function_text(&function.name, &draft.body());
        self.text += &format!("{}\n{text}", comment(&purpose));
        self.written.insert(id, function.clone());
        Ok(function)
    }

    /// A procedure that is no entry point is named after its `subject`, or else after the first slot that it writes.
    fn name_and_purpose(
        &mut self,
        procedure: &Procedure,
        subject: Option<(Origin, &str)>,
    ) -> (String, String) {
        if let Some(name) = procedure.name {
            return (self.names.in_turn("do", name), purpose_of(name).to_owned());
        }
        let stored = |instruction: &Instruction| match instruction {
            Instruction::Store(slot, _) => Some(self.model.graph.info(*slot).origin),
            _ => None,
        };
        let first = procedure.code.iter().filter_map(stored).find(|&origin| origin != Origin::NONE);
        let (origin, what) = subject.unwrap_or((first.unwrap_or(Origin::NONE), ""));
        let name: String = self.model.name_of(origin).chars().take(LONGEST_NAME).collect();
        (self.names.in_turn("part", &format!("{name} {what}")), self.model.source_of(origin))
    }
}

fn purpose_of(entry_point: &str) -> &'static str {
    match entry_point {
        "start" => "Computes the first values, and all that follows from the params alone.",
        "tick" => "Ticks the tree, and computes the outputs of this row.",
        "advance" => "Takes one step, to the next row.",
        "rates" => "Computes the rate of each state.",
        "smooth_rates" => "Computes the rates as the modes of the switches choose them.",
        "crossings" => "Computes the value of each switch.",
        "jump" => "Makes the resets whose conditions have come true between two rows.",
        "limit" => "Brings the states within their limits.",
        "sample" => "Makes what was sampled take effect for the coming step.",
        "shift" => "Ends a step: delays shift, and the row counts on.",
        _ => "Computes the outputs between two rows.",
    }
}
