//! Writes procedures as C functions. A value that is read once goes into the expression that reads it.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::compile::CutModel;
use super::expression::{CELL, CExpression, Helper};
use super::flow::{self, FlowLine};
use super::memory::StructLayout;
use super::names::{Identifiers, comment};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{FaultId, Instruction, Origin, ProcedureId, Register, Slot};
use crate::language::nodes::NodeId;

/// A longer expression gets a line of its own.
const LONGEST_INLINE: usize = 90;

/// What follows the prefix in the header's names. No name in the templates may end in one of these.
const PUBLIC_ENDINGS: [&str; 6] = ["model", "memory", "defaults", "start", "step", "fault_text"];

#[derive(Clone)]
pub struct CFunction {
    pub name: String,
    pub can_fail: bool,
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
    lines: Vec<FlowLine>,
    uses: Vec<usize>,
    /// The values that wait for their one reader, and those that can be read at any time.
    waiting: BTreeMap<Register, CExpression>,
    settled: FxHashMap<Register, CExpression>,
    temporaries: usize,
    can_fail: bool,
}

impl Draft {
    fn read(&mut self, register: Register) -> CExpression {
        self.waiting.remove(&register).unwrap_or_else(|| self.settled[&register].clone())
    }

    fn assign(&mut self, register: Register, value: &CExpression) {
        let temporary = self.settled.entry(register).or_insert_with(|| {
            self.temporaries += 1;
            CExpression::atom(format!("v{}", self.temporaries), Vec::new())
        });
        self.lines.push(FlowLine::Code(format!("{} = {};", temporary.text, value.text)));
    }

    fn define(&mut self, register: Register, value: CExpression) {
        match self.uses[register as usize] {
            _ if value.constant.is_some() => drop(self.settled.insert(register, value)),
            1 if value.text.len() <= LONGEST_INLINE => drop(self.waiting.insert(register, value)),
            _ => self.assign(register, &value),
        }
    }

    /// Computes the waiting values that a store into this slot would change, or else all.
    fn flush(&mut self, slot: Option<Slot>) {
        let due: Vec<_> = self
            .waiting
            .extract_if(.., |_, value| slot.is_none_or(|slot| value.reads.contains(&slot)))
            .collect();
        due.iter().for_each(|(register, value)| self.assign(*register, value));
    }

    fn push(&mut self, line: FlowLine) {
        self.flush(None);
        self.lines.push(line);
    }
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

/// A function with this body, and the declarations that the body turns out to need.
pub fn function_text(name: &str, temporaries: usize, body: &str) -> String {
    let names: Vec<_> = (1..=temporaries).map(|number| format!("v{number}")).collect();
    let mut head: String =
        names.chunks(14).map(|names| format!("    double {};\n", names.join(", "))).collect();
    head += if body.contains("(fault = ") { "    int fault;\n" } else { "" };
    head += if body.contains("m->") || body.contains("(m)") || body.contains("(m,") {
        ""
    } else {
        "    (void)m;\n"
    };
    format!("static int {name}(Model *m)\n{{\n{head}{body}}}\n\n")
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

    pub fn refusal(&self, origin: Origin, what: &str) -> Diagnostic {
        let error = Diagnostic::plain(format!("{what} cannot be exported"))
            .hint("cut the model with `--inputs` and `--outputs`, so that it is left out");
        if origin == Origin::NONE { error } else { error.at(self.model.span_of(NodeId(origin.0))) }
    }

    /// A statement that ends the function with a fault.
    pub fn failing(&mut self, fault: FaultId, value: &str) -> String {
        format!("return fail(m, {}, {value});", self.faults.insert_full(fault).0 + 1)
    }

    fn cell(&mut self, array: Slot, index: &CExpression) -> String {
        let place = self.layout.place(array);
        let len = self.model.program.place(array).len;
        match index.constant {
            _ if len == 1 && index.constant.is_some() => place,
            Some(index) => format!("{place}[{}]", (index as usize).min(len - 1)),
            None => {
                self.helpers.insert(CELL);
                let array = if len == 1 { format!("(&{place})") } else { place };
                format!("{array}[cell({}, {len})]", index.text)
            }
        }
    }

    fn instruction(
        &mut self,
        draft: &mut Draft,
        instruction: &Instruction,
        origin: Origin,
    ) -> Result<()> {
        let (to, value) = match *instruction {
            Instruction::Constant(to, value) => (to, CExpression::constant(value)),
            Instruction::Load(to, slot) => {
                (to, CExpression::atom(self.cell(slot, &CExpression::constant(0.0)), vec![slot]))
            }
            Instruction::LoadAt { to, array, index } => {
                let index = draft.read(index);
                (
                    to,
                    CExpression::atom(
                        self.cell(array, &index),
                        [index.reads, vec![array]].concat(),
                    ),
                )
            }
            Instruction::Unary(to, op, x) => (to, CExpression::unary(op, &draft.read(x))),
            Instruction::Binary(to, op, a, b) => {
                let (value, helper) = CExpression::binary(op, &draft.read(a), &draft.read(b));
                self.helpers.extend(helper);
                (to, value)
            }
            Instruction::Select { to, when, then, otherwise } => (
                to,
                CExpression::select(&draft.read(when), &draft.read(then), &draft.read(otherwise)),
            ),
            Instruction::Site(..) => {
                return Err(self.refusal(origin, "a question about walls and areas"));
            }
            Instruction::LoadAcross { .. }
            | Instruction::AgentId(_)
            | Instruction::NextAgent { .. } => {
                return Err(self.refusal(origin, "a loop over agents"));
            }
            _ => return self.statement(draft, instruction),
        };
        draft.define(to, value);
        Ok(())
    }

    /// Jumps name labels here, and get their positions once all lines are there.
    fn statement(&mut self, draft: &mut Draft, instruction: &Instruction) -> Result<()> {
        let mut store = |draft: &mut Draft, slot, index: CExpression, value| {
            let line = format!("{} = {};", self.cell(slot, &index), draft.read(value).text);
            draft.flush(Some(slot));
            draft.lines.push(FlowLine::Code(line));
        };
        match *instruction {
            Instruction::Store(slot, value) => {
                store(draft, slot, CExpression::constant(0.0), value)
            }
            Instruction::StoreAt { array, index, value } => {
                let index = draft.read(index);
                store(draft, array, index, value);
            }
            Instruction::Move { to, from } => {
                let value = draft.read(from);
                draft.assign(to, &value);
            }
            Instruction::Check { failed, value, .. }
                if draft
                    .settled
                    .get(&failed)
                    .is_some_and(|failed| failed.constant == Some(0.0)) =>
            {
                // A temporary that nothing else reads would get a warning.
                let value = draft.read(value);
                draft.lines.extend(
                    value
                        .constant
                        .is_none()
                        .then(|| FlowLine::Code(format!("(void)({});", value.text))),
                );
            }
            Instruction::Check { failed, value, fault } => {
                let [condition, _] = draft.read(failed).conditions();
                let value = draft.read(value);
                draft.lines.push(FlowLine::Code(format!(
                    "if ({condition}) {}",
                    self.failing(fault, &value.text)
                )));
                draft.can_fail = true;
            }
            Instruction::Label => draft.flush(None),
            Instruction::Jump(label) => draft.push(FlowLine::Jump(label.0 as usize)),
            Instruction::Branch { condition, yes, no } => {
                let conditions = draft.read(condition).conditions();
                draft.push(FlowLine::Branch(conditions, [yes.0 as usize, no.0 as usize]));
            }
            Instruction::Dispatch { index, ref targets } => {
                let index = draft.read(index).text;
                draft.push(FlowLine::Switch(
                    index,
                    targets.iter().map(|label| label.0 as usize).collect(),
                ));
            }
            Instruction::Call(callee) => {
                let callee = self.function(callee)?;
                draft.can_fail |= callee.can_fail;
                draft.push(FlowLine::Code(callee.call()));
            }
            Instruction::Kernel(kernel) => {
                if let Some(code) = self.kernel(kernel)? {
                    draft.can_fail |= code.contains("return ");
                    draft.push(FlowLine::Code(code));
                }
            }
            ref other => unreachable!("{other:?} gives a value"),
        }
        Ok(())
    }

    /// Writes a procedure and all that it calls, once.
    pub fn function(&mut self, id: ProcedureId) -> Result<CFunction> {
        if let Some(written) = self.written.get(&id) {
            return Ok(written.clone());
        }
        let procedure = &self.model.program.procedures[id.0 as usize];
        let mut draft = Draft { uses: vec![0; procedure.registers], ..Draft::default() };
        let mut positions = Vec::new();
        procedure.code.iter().for_each(|instruction| {
            instruction.for_each_read(|register| draft.uses[register as usize] += 1)
        });
        for (instruction, &origin) in procedure.code.iter().zip(&procedure.origins) {
            self.instruction(&mut draft, instruction, origin)?;
            positions.push(draft.lines.len());
        }
        draft
            .lines
            .iter_mut()
            .flat_map(FlowLine::targets_mut)
            .for_each(|target| *target = positions[procedure.labels[*target]]);

        let origin = procedure.code.iter().find_map(|instruction| {
            if let Instruction::Store(slot, _) = instruction {
                Some(self.model.graph.info(*slot).origin)
            } else {
                None
            }
        });
        let (name, purpose) =
            match (procedure.name, self.layout.describe(origin.unwrap_or(Origin::NONE))) {
                (Some(name), _) => (format!("do_{name}"), purpose_of(name).to_owned()),
                (None, (name, meaning)) => {
                    (format!("part_{}", name.chars().take(24).collect::<String>()), meaning)
                }
            };
        let function = CFunction { name: self.names.new_name(&name), can_fail: draft.can_fail };
        self.text += &format!(
            "{}\n{}",
            comment(&purpose),
            function_text(&function.name, draft.temporaries, &flow::body(&mut draft.lines))
        );
        self.written.insert(id, function.clone());
        Ok(function)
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
