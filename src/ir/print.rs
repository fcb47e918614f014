//! Shows the IR as text, for `blocktree check --ir` and for snapshot tests.
//!
//! Slots go by their names in the model, or as `s7`. A term that a statement uses twice, or that
//! is long, gets a line of its own, as `%1`. The stores in one pair of braces all read before any
//! of them writes.

use rustc_hash::FxHashMap;

use super::walk::postorder;
use super::{
    ArrayOp, Binary, Effect, Graph, Instruction, Kernel, Label, Op, Outgoing, ProcedureId, Product,
    Program, Reduce, Slot, Statement, Term, Unary,
};
use crate::foundation::syntax::number::exact;

const LONGEST_NESTED: usize = 60;

/// The names of slots.
#[derive(Default)]
pub struct Names(pub FxHashMap<Slot, String>);

impl Names {
    pub fn of(&self, slot: Slot) -> String {
        self.0.get(&slot).cloned().unwrap_or_else(|| format!("s{}", slot.0))
    }

    fn list(&self, slots: impl IntoIterator<Item = Slot>) -> String {
        slots.into_iter().map(|slot| self.of(slot)).collect::<Vec<_>>().join(", ")
    }
}

fn infix(op: Binary) -> Option<&'static str> {
    Some(match op {
        Binary::Add => "+",
        Binary::Subtract => "-",
        Binary::Multiply => "*",
        Binary::Divide => "/",
        Binary::Less => "<",
        Binary::LessOrEqual => "<=",
        Binary::Equal => "==",
        Binary::NotEqual => "!=",
        Binary::Remainder => "%",
        Binary::Power => "^",
        Binary::Outweighs => return None,
        Binary::Min | Binary::Max | Binary::Atan2 | Binary::Random => return None,
    })
}

/// `IsNotFinite` becomes `is_not_finite`.
fn snake_case(name: impl std::fmt::Debug) -> String {
    let letter = |letter: char| {
        if letter.is_uppercase() { format!("_{letter}") } else { letter.to_string() }
    };
    format!("{name:?}").chars().map(letter).collect::<String>()[1..].to_lowercase()
}

fn operation(names: &Names, op: Op, operands: &[String]) -> String {
    let call = |name: &str| format!("{name}({})", operands.join(", "));
    match op {
        Op::Constant(bits) => exact(f64::from_bits(bits)),
        Op::Load(slot) => names.of(slot),
        Op::LoadAt(slot) => format!("{}[{}]", names.of(slot), operands[0]),
        Op::LoadAcross(slot) => format!("agent({}).{}", operands[0], names.of(slot)),
        Op::AgentId => "id".to_owned(),
        Op::Unary(Unary::Negate) => format!("-{}", operands[0]),
        Op::Unary(op) => call(&snake_case(op)),
        Op::Binary(op) => match infix(op) {
            Some(sign) => format!("{} {sign} {}", operands[0], operands[1]),
            None => call(&snake_case(op)),
        },
        Op::Select => call("if"),
        Op::Site(op) => call(&format!("site_{}", snake_case(op))),
        Op::Wire(number) => format!("wire{number}"),
        Op::Unknown(number) => format!("unknown{number}"),
        Op::Pair(geometry) => snake_case(geometry),
        Op::Column(group) => call(&format!("column{}", group.0)),
        Op::Array(ArrayOp::List) => call("list"),
        Op::Array(ArrayOp::Product(_)) => call("product"),
        Op::Grid { .. } => call("grid"),
        Op::Query(spec) => call(&format!("query_{}", snake_case(spec.fold))),
        Op::Solve(_) => call("solve"),
        Op::Fmu(fmu) => call(&format!("fmu{}_request{}", fmu.import, fmu.request)),
        Op::Output(index) => format!("{}.{index}", operands[0]),
        Op::Phased | Op::Other | Op::Across => call(&snake_case(op)),
    }
}

pub fn procedure_name(id: ProcedureId) -> String {
    format!("p{}", id.0)
}

fn kernel(names: &Names, kernel: &Kernel) -> String {
    let mut text = match kernel {
        Kernel::Each { group, in_order, .. } => {
            format!(
                "for each agent of group {}{}",
                group.0,
                if *in_order { " in order" } else { "" }
            )
        }
        Kernel::Update(update) => format!("update all states: {update:?}"),
        Kernel::CheckStates => "check all states".to_owned(),
        Kernel::Spread { to, .. } => format!("{} = spread of all states", names.of(*to)),
        Kernel::Greatest { column, to } => {
            format!("{} = max of {}", names.of(*to), names.of(*column))
        }
        Kernel::Reduce(Reduce { fold, column, to, .. }) => {
            format!("{} = {} of {}", names.of(*to), snake_case(fold), names.of(*column))
        }
        Kernel::Product(Product { left, right, to, .. }) => {
            format!("{} = product of {}", names.of(*to), names.list([*left, *right].into_iter()))
        }
        Kernel::Pack(pack) => {
            format!("{} = packed copy of {}", names.of(pack.to), names.of(pack.from))
        }
        Kernel::Grid(build) => format!("build grid {}", build.grid),
        Kernel::Query(query) => format!(
            "query grid {} into {}",
            query.grid,
            names.list(query.outputs.iter().chain(&query.count).copied())
        ),
        Kernel::Solve(solve) => format!("solve for {}", names.list(solve.unknowns.iter().copied())),
        Kernel::Exit(exit) => {
            let what = match exit.what {
                Outgoing::Note(number) => format!("say note {number}"),
                Outgoing::Letter(number) => format!("send message {number}"),
                Outgoing::Call { function, result } => {
                    format!("{} = function {function}", names.of(result))
                }
            };
            format!("{what} ({})", names.list(exit.values.iter().copied()))
        }
        Kernel::Fmu { call, operands, results } => {
            let [operands, results] =
                [operands, results].map(|slots| names.list(slots.iter().copied()));
            format!("{results} = fmu {}, request {} ({operands})", call.import, call.request)
        }
        Kernel::Deliver(_) => "deliver messages".to_owned(),
        Kernel::ImplicitStep(step) => format!("step all states with theta = {}", step.theta),
    };
    for callee in kernel.procedures() {
        text += &format!(", calling {}", procedure_name(callee));
    }
    text
}

/// Prints the statements of one procedure.
struct Printer<'a> {
    g: &'a Graph,
    names: &'a Names,
    lines: Vec<String>,
    labels: FxHashMap<Label, usize>,
    temporaries: usize,
}

impl Printer<'_> {
    fn label(&mut self, label: Label) -> String {
        let next = self.labels.len();
        format!("L{}", self.labels.entry(label).or_insert(next))
    }

    /// The text of each term that a statement reads, after the lines that those texts refer to.
    fn terms(&mut self, statement: &Statement) -> FxHashMap<Term, String> {
        let g = self.g;
        let order = postorder(g, statement.terms(), |_| true);
        let mut uses: FxHashMap<Term, usize> = FxHashMap::default();
        for term in order.iter().flat_map(|&term| g.operands(term)).chain(statement.terms()) {
            *uses.entry(term).or_default() += 1;
        }
        let is_infix = |term| matches!(g.op(term), Op::Binary(op) if infix(op).is_some());
        let mut texts: FxHashMap<Term, String> = FxHashMap::default();
        for term in order {
            let binds_tightly = is_infix(term) || g.op(term) == Op::Unary(Unary::Negate);
            let operand = |operand: Term| match &texts[&operand] {
                text if binds_tightly && is_infix(operand) && text.contains(' ') => {
                    format!("({text})")
                }
                text => text.clone(),
            };
            let operands: Vec<_> = g.operands(term).into_iter().map(operand).collect();
            let mut text = operation(self.names, g.op(term), &operands);
            if !g.is_leaf(term) && (uses[&term] > 1 || text.len() > LONGEST_NESTED) {
                self.temporaries += 1;
                self.lines.push(format!("  %{} = {text}", self.temporaries));
                text = format!("%{}", self.temporaries);
            }
            texts.insert(term, text);
        }
        texts
    }

    fn statement(&mut self, statement: &Statement, kernels: &[Kernel]) {
        let texts = self.terms(statement);
        let names = self.names;
        let effect = |effect: &Effect| match effect {
            Effect::Store(slot, value) => format!("{} = {}", names.of(*slot), texts[value]),
            Effect::StoreAt { array, index, value } => {
                format!("{}[{}] = {}", names.of(*array), texts[index], texts[value])
            }
            Effect::Check { failed, fault, .. } => {
                format!("fault {} if {}", fault.0, texts[failed])
            }
        };
        let line = match statement {
            Statement::Do(effects) => match &effects[..] {
                [] => return,
                [only] => effect(only),
                all => {
                    format!("{{ {} }}", all.iter().map(effect).collect::<Vec<_>>().join("\n    "))
                }
            },
            Statement::Label(label) => {
                let label = self.label(*label);
                return self.lines.push(format!("{label}:"));
            }
            Statement::Jump(label) => format!("jump {}", self.label(*label)),
            Statement::Branch { condition, yes, no } => {
                format!(
                    "if {} jump {} else {}",
                    texts[condition],
                    self.label(*yes),
                    self.label(*no)
                )
            }
            Statement::Dispatch { index, targets } => {
                let targets: Vec<_> = targets.iter().map(|&label| self.label(label)).collect();
                format!("jump [{}][{}]", targets.join(", "), texts[index])
            }
            Statement::Call(callee) => format!("call {}", procedure_name(*callee)),
            Statement::Kernel(number) => kernel(names, &kernels[*number]),
        };
        self.lines.push(format!("  {line}"));
    }
}

/// A heading and the statements below it, or nothing if they do nothing.
pub fn procedure(
    g: &Graph,
    names: &Names,
    heading: &str,
    statements: &[Statement],
    kernels: &[Kernel],
) -> String {
    let mut printer =
        Printer { g, names, lines: Vec::new(), labels: FxHashMap::default(), temporaries: 0 };
    for statement in statements {
        printer.statement(statement, kernels);
    }
    if printer.lines.is_empty() {
        String::new()
    } else {
        format!("{heading}\n{}\n\n", printer.lines.join("\n"))
    }
}

fn instruction(
    names: &Names,
    program: &Program,
    labels: &FxHashMap<usize, usize>,
    position: usize,
    instruction: &Instruction,
) -> String {
    let mut reads = Vec::new();
    instruction.for_each_read(|register| reads.push(format!("r{register}")));
    let computed = |op| operation(names, op, &reads);
    let text = match *instruction {
        Instruction::Constant(_, value) => exact(value),
        Instruction::Load(_, slot) => names.of(slot),
        Instruction::LoadAt { array, .. } => computed(Op::LoadAt(array)),
        Instruction::LoadAcross { column, .. } => computed(Op::LoadAcross(column)),
        Instruction::AgentId(_) => computed(Op::AgentId),
        Instruction::Unary(_, op, _) => computed(Op::Unary(op)),
        Instruction::Binary(_, op, ..) => computed(Op::Binary(op)),
        Instruction::Select { .. } => computed(Op::Select),
        Instruction::Site(_, op, _) => computed(Op::Site(op)),
        Instruction::Move { .. } => reads[0].clone(),
        Instruction::Store(slot, _) => format!("{} = {}", names.of(slot), reads[0]),
        Instruction::StoreAt { array, .. } => {
            format!("{}[{}] = {}", names.of(array), reads[0], reads[1])
        }
        Instruction::Check { fault, .. } => format!("fault {} if {}", fault.0, reads[0]),
        Instruction::Label => return format!("L{}:\n", labels[&position]),
        Instruction::Jump(label) => format!("jump L{}", label.0),
        Instruction::Branch { yes, no, .. } => {
            format!("if {} jump L{} else L{}", reads[0], yes.0, no.0)
        }
        Instruction::Dispatch { ref targets, .. } => {
            let targets: Vec<_> = targets.iter().map(|label| format!("L{}", label.0)).collect();
            format!("jump [{}][{}]", targets.join(", "), reads[0])
        }
        Instruction::Call(callee) => format!("call {}", procedure_name(callee)),
        Instruction::Kernel(number) => kernel(names, &program.kernels[number]),
        Instruction::NextAgent { again } => format!("jump L{} with the next agent", again.0),
    };
    match instruction.written() {
        Some(to) => format!("  r{to} = {text}\n"),
        None => format!("  {text}\n"),
    }
}

pub fn program(names: &Names, program: &Program) -> String {
    let mut text = String::new();
    for (id, procedure) in (0..).map(ProcedureId).zip(&program.procedures) {
        if procedure.code.is_empty() {
            continue;
        }
        text += &match procedure.name {
            Some(name) => format!("{name}\n"),
            None => format!("{}\n", procedure_name(id)),
        };
        let labels = procedure.labels.iter().copied().zip(0..).collect();
        for (position, line) in procedure.code.iter().enumerate() {
            text += &instruction(names, program, &labels, position, line);
        }
        text += "\n";
    }
    text
}
