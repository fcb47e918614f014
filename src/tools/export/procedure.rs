//! Writes procedures as C functions. A value that is read once goes into the expression that reads it.
//!
//! A procedure that runs for each element of a long vector becomes a loop over `i`. The functions
//! that such a loop calls find that index in the member `element`.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::compile::CutModel;
use super::expression::{CELL, CExpression, Helper};
use super::flow::{self, Line};
use super::memory::StructLayout;
use super::names::{Identifiers, comment};
use super::source::{for_loop, indented};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{
    FaultId, Instruction, Kernel, Origin, Procedure, ProcedureId, Register, Slot, Space,
};
use crate::language::nodes::NodeId;

/// A longer expression gets a line of its own.
const LONGEST_INLINE: usize = 90;
const TEMPORARIES_IN_A_LINE: usize = 14;
/// A function is named after at most this many characters of a node's name.
const LONGEST_NAME: usize = 24;

/// What follows the prefix in the header's names. No name in the templates may end in one of these.
const PUBLIC_ENDINGS: [&str; 6] = ["model", "memory", "defaults", "start", "step", "fault_text"];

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
    /// The text of the functions, each after those that it calls.
    pub text: String,
    pub helpers: IndexSet<Helper>,
    /// A fault's code is its position from 1.
    pub faults: IndexSet<FaultId>,
    /// The C name of each function of the host.
    pub host_functions: IndexMap<String, String>,
    pub most_unknowns: usize,
    pub scratch_vectors: usize,
    pub names: Identifiers,
    written: FxHashMap<ProcedureId, CFunction>,
}

/// One function in the making.
#[derive(Default)]
struct Draft {
    lines: Vec<Line>,
    /// How often each register is read.
    uses: Vec<usize>,
    /// The values that wait for their one reader.
    waiting: BTreeMap<Register, CExpression>,
    /// The values that can be read at any time.
    settled: FxHashMap<Register, CExpression>,
    temporaries: usize,
    can_fail: bool,
    /// The number of elements, if it is the body of a loop.
    loop_len: Option<usize>,
    reads_element: bool,
    /// It calls a function that reads the present element.
    passes_element: bool,
}

impl Draft {
    fn new(procedure: &Procedure, loop_len: Option<usize>) -> Self {
        let mut uses = vec![0; procedure.registers];
        for instruction in &procedure.code {
            instruction.for_each_read(|register| uses[register as usize] += 1);
        }
        Self { uses, loop_len, ..Self::default() }
    }

    fn read(&mut self, register: Register) -> CExpression {
        self.waiting.remove(&register).unwrap_or_else(|| self.settled[&register].clone())
    }

    /// Puts a value into the register's temporary.
    fn assign(&mut self, register: Register, value: &CExpression) {
        let temporary = self.settled.entry(register).or_insert_with(|| {
            self.temporaries += 1;
            CExpression::atom(format!("v{}", self.temporaries), Vec::new())
        });
        self.lines.push(Line::Code(format!("{} = {};", temporary.text, value.text)));
    }

    fn define(&mut self, register: Register, value: CExpression) {
        if value.constant.is_some() || value.offset_from_element.is_some() {
            self.settled.insert(register, value);
        } else if self.uses[register as usize] == 1 && value.text.len() <= LONGEST_INLINE {
            self.waiting.insert(register, value);
        } else {
            self.assign(register, &value);
        }
    }

    /// Computes the waiting values that pass a test now, before something changes what they read.
    fn compute_waiting(&mut self, is_due: impl Fn(&CExpression) -> bool) {
        let due: Vec<_> = self.waiting.extract_if(.., |_, value| is_due(value)).collect();
        for (register, value) in due {
            self.assign(register, &value);
        }
    }

    /// Adds a line that may jump, or may write any slot.
    fn push_barrier(&mut self, line: Line) {
        self.compute_waiting(|_| true);
        self.lines.push(line);
    }

    fn push_store(&mut self, slot: Slot, cell: &str, value: Register) {
        let line = format!("{cell} = {};", self.read(value).text);
        self.compute_waiting(|value| value.reads.contains(&slot));
        self.lines.push(Line::Code(line));
    }

    fn body(&mut self) -> String {
        let Some(len) = self.loop_len else {
            let body = flow::body(&self.lines, "return 0;");
            if self.reads_element {
                return format!("const long i = m->own.element;\n{body}");
            }
            return body;
        };
        let mut lines = vec![flow::body(&self.lines, "continue;")];
        if self.passes_element {
            lines.insert(0, "m->own.element = i;".into());
        }
        for_loop("i", len, &lines)
    }
}

/// A function with this body, and the declarations that the body turns out to need.
pub fn function_text(name: &str, temporaries: usize, body: &str) -> String {
    let names: Vec<_> = (1..=temporaries).map(|number| format!("v{number}")).collect();
    let mut lines = Vec::new();
    for names in names.chunks(TEMPORARIES_IN_A_LINE) {
        lines.push(format!("double {};", names.join(", ")));
    }
    if body.contains("(fault = ") {
        lines.push("int fault;".into());
    }
    if !["m->", "(m)", "(m,"].iter().any(|mention| body.contains(mention)) {
        lines.push("(void)m;".into());
    }
    lines.extend([body.into(), "return 0;".into()]);
    format!("static int {name}(Model *m)\n{{\n{}}}\n\n", indented(lines, 1))
}

impl<'a> FunctionWriter<'a> {
    pub fn new(model: &'a CutModel, prefix: String, macros: &[String]) -> Self {
        let public = PUBLIC_ENDINGS.map(|ending| format!("{prefix}_{ending}"));
        let mut writer = Self {
            model,
            prefix,
            layout: StructLayout::new(model, macros),
            text: String::new(),
            helpers: IndexSet::new(),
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
        format!("return fail(m, {}, {value});", position + 1)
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
        self.helpers.insert(CELL);
        format!("cell({}, {len})", index.as_double())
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
    fn value(&mut self, draft: &mut Draft, instruction: &Instruction) -> Option<CExpression> {
        Some(match *instruction {
            Instruction::Constant(_, value) => CExpression::constant(value),
            Instruction::AgentId(_) => {
                draft.reads_element = true;
                CExpression::element()
            }
            Instruction::Load(_, slot) => {
                CExpression::atom(self.cell(draft, slot, &CExpression::constant(0.0)), vec![slot])
            }
            Instruction::LoadAt { array, index, .. } => {
                let index = draft.read(index);
                let cell = self.cell(draft, array, &index);
                CExpression::atom(cell, [index.reads, vec![array]].concat())
            }
            Instruction::LoadAcross { column, agent, .. } => {
                let index = draft.read(agent);
                let len = self.model.program.place(column).agents;
                let element = self.clamped(draft, &index, len);
                let cell = match len {
                    1 => format!("(&{})[{element}]", self.layout.scalar(column)),
                    _ => self.layout.element(column, &element),
                };
                CExpression::atom(cell, [index.reads, vec![column]].concat())
            }
            Instruction::Unary(_, op, x) => CExpression::unary(op, &draft.read(x)),
            Instruction::Binary(_, op, a, b) => {
                CExpression::binary(op, &draft.read(a), &draft.read(b), &mut self.helpers)
            }
            Instruction::Select { when, then, otherwise, .. } => {
                CExpression::select(&draft.read(when), &draft.read(then), &draft.read(otherwise))
            }
            _ => return None,
        })
    }

    fn check(&mut self, draft: &mut Draft, failed: Register, value: Register, fault: FaultId) {
        let failed = draft.read(failed);
        let value = draft.read(value);
        if failed.constant != Some(0.0) {
            let failing = self.failing(fault, &value.text);
            draft.lines.push(Line::Code(format!("if ({}) {failing}", failed.condition().holds)));
            draft.can_fail = true;
        } else if value.constant.is_none() {
            // A temporary that nothing else reads would get a warning.
            draft.lines.push(Line::Code(format!("(void)({});", value.text)));
        }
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
            draft.push_barrier(Line::Code(code));
        }
        Ok(())
    }

    /// Jumps name labels here, and get their positions once all lines are there.
    fn statement(
        &mut self,
        draft: &mut Draft,
        instruction: &Instruction,
        origin: Origin,
    ) -> Result<()> {
        match *instruction {
            Instruction::Store(slot, value) => {
                let cell = self.cell(draft, slot, &CExpression::constant(0.0));
                draft.push_store(slot, &cell, value);
            }
            Instruction::StoreAt { array, index, value } => {
                let index = draft.read(index);
                let cell = self.cell(draft, array, &index);
                draft.push_store(array, &cell, value);
            }
            Instruction::Move { to, from } => {
                let value = draft.read(from);
                draft.assign(to, &value);
            }
            Instruction::Check { failed, value, fault } => self.check(draft, failed, value, fault),
            // The `for` around the body goes on to the next element.
            Instruction::Label | Instruction::NextAgent { .. } => draft.compute_waiting(|_| true),
            Instruction::Jump(label) => draft.push_barrier(Line::Jump(label.0 as usize)),
            Instruction::Branch { condition, yes, no } => {
                let condition = draft.read(condition).condition();
                let [yes, no] = [yes, no].map(|label| label.0 as usize);
                draft.push_barrier(Line::Branch(flow::Branch { condition, yes, no }));
            }
            Instruction::Dispatch { index, ref targets } => {
                let index = draft.read(index).text;
                let targets = targets.iter().map(|label| label.0 as usize).collect();
                draft.push_barrier(Line::Switch { index, targets });
            }
            Instruction::Call(callee) => {
                let callee = self.function(callee)?;
                draft.can_fail |= callee.can_fail;
                draft.passes_element |= callee.takes_element;
                draft.push_barrier(Line::Code(callee.call()));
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
        self.write(id, None)
    }

    /// The same for a procedure that is run for each of `len` elements.
    pub fn loop_function(&mut self, id: ProcedureId, len: usize) -> Result<CFunction> {
        self.write(id, Some(len))
    }

    fn write(&mut self, id: ProcedureId, loop_len: Option<usize>) -> Result<CFunction> {
        if let Some(written) = self.written.get(&id) {
            return Ok(written.clone());
        }
        let procedure = &self.model.program.procedures[id.0 as usize];
        let mut draft = Draft::new(procedure, loop_len);
        // For each instruction, the position of the line that follows it.
        let mut positions = Vec::new();
        for (instruction, &origin) in procedure.code.iter().zip(&procedure.origins) {
            match (self.value(&mut draft, instruction), instruction.written()) {
                (Some(value), Some(register)) => draft.define(register, value),
                _ => self.statement(&mut draft, instruction, origin)?,
            }
            positions.push(draft.lines.len());
        }
        for line in &mut draft.lines {
            line.retarget(|label| positions[procedure.labels[label]]);
        }

        let (name, purpose) = self.name_and_purpose(procedure);
        let function = CFunction {
            name: self.names.new_name(&name),
            can_fail: draft.can_fail,
            takes_element: loop_len.is_none() && (draft.reads_element || draft.passes_element),
        };
        let text = function_text(&function.name, draft.temporaries, &draft.body());
        self.text += &format!("{}\n{text}", comment(&purpose));
        self.written.insert(id, function.clone());
        Ok(function)
    }

    /// A procedure that is no entry point is named after the first slot that it writes.
    fn name_and_purpose(&self, procedure: &Procedure) -> (String, String) {
        if let Some(name) = procedure.name {
            return (format!("do_{name}"), purpose_of(name).to_owned());
        }
        let origin = procedure.code.iter().find_map(|instruction| match instruction {
            Instruction::Store(slot, _) => Some(self.model.graph.info(*slot).origin),
            _ => None,
        });
        let about = self.layout.describe(origin.unwrap_or(Origin::NONE));
        let name: String = about.name.chars().take(LONGEST_NAME).collect();
        (format!("part_{name}"), about.meaning)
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
