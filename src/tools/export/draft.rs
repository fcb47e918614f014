//! One function in the making: its lines, and its temporaries.
//!
//! A value that is read once goes into the expression that reads it, unless it is a signal of the model.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::compile::CutModel;
use super::expression::{CExpression, math_function};
use super::flow::{self, Action, Line};
use super::names::{Identifiers, identifier};
use super::source::{for_loop, indented};
use super::types::CType;
use crate::ir::{Binary, Instruction, Origin, Procedure, Register, Unary};
use crate::language::design::{Form, Purpose, node_of};
use crate::language::nodes::Property;

/// A longer expression gets a line of its own.
const LONGEST_INLINE: usize = 100;
/// Declarations go on in a new line after this many characters.
const WIDEST_DECLARATION: usize = 100;

/// A temporary must not hide a function, a table or the index of a state, whose names start so.
const STARTS_OF_GLOBALS: [&str; 4] = ["do_", "part_", "table_of_", "STATE_"];

/// What is known of a register before any code is written.
#[derive(Clone)]
struct Usage {
    reads: usize,
    /// The position of the last instruction that reads it.
    last_read: usize,
    /// The node that computes it, and whether another reads it.
    origin: Origin,
    leaves_node: bool,
    /// What sort of value it is.
    word: &'static str,
}

struct Temporary {
    name: String,
    /// It is free for another value after the instruction at this position.
    last_read: usize,
}

pub struct Draft<'a> {
    model: &'a CutModel,
    pub lines: Vec<Line>,
    usages: Vec<Usage>,
    /// No line is yet to read a temporary whose last reader lies before this position.
    written_up_to: usize,
    /// The values that wait for their one reader.
    waiting: BTreeMap<Register, CExpression>,
    /// The values that can be read at any time.
    settled: FxHashMap<Register, CExpression>,
    /// By their type, and by what they would like to be called.
    temporaries: IndexMap<(CType, String), Vec<Temporary>>,
    names: Identifiers,
    pub can_fail: bool,
    /// The number of elements, if it is the body of a loop.
    pub loop_len: Option<usize>,
    pub reads_element: bool,
    /// It calls a function that reads the present element.
    pub passes_element: bool,
}

fn word_for(instruction: &Instruction) -> &'static str {
    match *instruction {
        Instruction::Binary(_, op, ..) => match op {
            Binary::Add => "sum",
            Binary::Subtract => "difference",
            Binary::Multiply => "product",
            Binary::Divide => "ratio",
            Binary::Min => "least",
            Binary::Max => "greatest",
            Binary::Remainder => "remainder",
            Binary::Power => "power",
            Binary::Atan2 => "angle",
            Binary::Random => "draw",
            Binary::Less | Binary::LessOrEqual | Binary::Outweighs => "comparison",
            Binary::Equal | Binary::NotEqual => "match",
        },
        Instruction::Unary(_, Unary::Negate, _) => "negative",
        Instruction::Unary(_, op, _) => math_function(op).unwrap_or("test"),
        Instruction::Select { .. } | Instruction::Move { .. } => "choice",
        _ => "entry",
    }
}

fn usages(procedure: &Procedure) -> Vec<Usage> {
    let unused =
        Usage { reads: 0, last_read: 0, origin: Origin::NONE, leaves_node: false, word: "" };
    let mut usages = vec![unused; procedure.registers];
    let mut latest = Origin::NONE;
    for (position, (instruction, &origin)) in
        procedure.code.iter().zip(&procedure.origins).enumerate()
    {
        instruction.for_each_read(|register| {
            let usage = &mut usages[register as usize];
            usage.reads += 1;
            usage.last_read = position;
            usage.leaves_node |= usage.origin != origin;
        });
        if origin != Origin::NONE {
            latest = origin;
        }
        if let Some(register) = instruction.written() {
            usages[register as usize].origin = latest;
            usages[register as usize].word = word_for(instruction);
        }
    }
    usages
}

impl<'a> Draft<'a> {
    /// `names` holds those that a temporary must not hide.
    pub fn new(
        model: &'a CutModel,
        procedure: &Procedure,
        loop_len: Option<usize>,
        names: Identifiers,
    ) -> Self {
        Self {
            model,
            lines: Vec::new(),
            usages: usages(procedure),
            written_up_to: 0,
            waiting: BTreeMap::new(),
            settled: FxHashMap::default(),
            temporaries: IndexMap::new(),
            names,
            can_fail: false,
            loop_len,
            reads_element: false,
            passes_element: false,
        }
    }

    /// Comes to the instruction at this position.
    pub fn go_to(&mut self, position: usize) {
        if self.waiting.is_empty() {
            self.written_up_to = position;
        }
    }

    pub fn read(&mut self, register: Register) -> CExpression {
        self.waiting.remove(&register).unwrap_or_else(|| self.settled[&register].clone())
    }

    pub fn origin(&self, register: Register) -> Origin {
        self.usages[register as usize].origin
    }

    /// The name of the signal that a register holds. Only a formula surely ends with its own value.
    fn signal_in(&self, register: Register, ty: CType) -> Option<String> {
        let Usage { origin, leaves_node, word, .. } = self.usages[register as usize];
        let design = &self.model.design;
        let node = node_of(origin)?;
        let is_formula = match design.node(node).form {
            Form::Chain(..) => word != "test",
            Form::Use(kind, _) => !kind.has_state && ty != CType::Truth,
            _ => false,
        };
        let is_signal = matches!(
            design.unit(design.node(node).unit).purpose,
            Purpose::Signal | Purpose::Argument
        );
        if is_formula && is_signal && leaves_node { self.model.unit_at(node) } else { None }
    }

    /// A temporary for a register. One that has served a value of the same name is used again.
    fn temporary(&mut self, register: Register, ty: CType) -> String {
        let Usage { origin, last_read, mut word, .. } = self.usages[register as usize];
        let samples =
            node_of(origin).is_some_and(|node| self.model.design.has(node, Property::HasOwnRate));
        if samples && word == "comparison" {
            word = "is due";
        } else if ty == CType::Count {
            word = "count";
        }
        let wish = self.signal_in(register, ty).unwrap_or_else(|| {
            let node = self.model.name_of(origin);
            format!("{} {word}", node.strip_suffix(&format!(" {word}")).unwrap_or(&node))
        });
        let others = self.temporaries.entry((ty, wish.clone())).or_default();
        if let Some(free) = others.iter_mut().find(|other| other.last_read < self.written_up_to) {
            free.last_read = last_read;
            return free.name.clone();
        }
        let is_clear = !STARTS_OF_GLOBALS.iter().any(|start| identifier(&wish).starts_with(start));
        let wish = if is_clear { wish } else { format!("the {wish}") };
        let name = self.names.in_turn("", &wish);
        others.push(Temporary { name: name.clone(), last_read });
        name
    }

    /// `title` says in words what the line does.
    pub fn push(&mut self, action: Action, origin: Origin, title: String) {
        self.lines.push(Line { action, comment: self.model.comment_on_signal(origin), title });
    }

    /// Puts a value into the register's temporary.
    pub fn assign(&mut self, register: Register, value: &CExpression) {
        if !self.settled.contains_key(&register) {
            let name = self.temporary(register, value.ty);
            self.settled.insert(register, CExpression::atom(name, value.ty, Vec::new()));
        }
        let name = &self.settled[&register].text;
        let title = format!("compute {name}");
        self.push(Action::Code(format!("{name} = {};", value.text)), self.origin(register), title);
    }

    pub fn define(&mut self, register: Register, value: CExpression) {
        let is_short = value.text.len() <= LONGEST_INLINE;
        if value.constant.is_some() || value.offset_from_element.is_some() {
            self.settled.insert(register, value);
        } else if self.usages[register as usize].reads == 1
            && (value.is_cell || (is_short && self.signal_in(register, value.ty).is_none()))
        {
            self.waiting.insert(register, value);
        } else {
            self.assign(register, &value);
        }
    }

    /// Computes the waiting values that pass a test now, before something changes what they read.
    pub fn compute_waiting(&mut self, is_due: impl Fn(&CExpression) -> bool) {
        let due: Vec<_> = self.waiting.extract_if(.., |_, value| is_due(value)).collect();
        for (register, value) in due {
            self.assign(register, &value);
        }
    }

    /// Adds a line that may jump, or may write any slot.
    pub fn push_barrier(&mut self, action: Action, origin: Origin, title: String) {
        self.compute_waiting(|_| true);
        self.push(action, origin, title);
    }

    fn declarations(&self) -> Vec<String> {
        let mut by_type = IndexMap::<_, Vec<String>>::new();
        for ((ty, _), temporaries) in &self.temporaries {
            let lines = by_type.entry(ty.name("Wide")).or_default();
            for Temporary { name, .. } in temporaries {
                match lines.last_mut() {
                    Some(line) if line.len() + name.len() < WIDEST_DECLARATION => {
                        line.extend([", ", name])
                    }
                    _ => lines.push(name.clone()),
                }
            }
        }
        let declared = |(ty, lines): (_, Vec<String>)| {
            lines.into_iter().map(move |names| format!("{ty} {names};"))
        };
        by_type.into_iter().flat_map(declared).collect()
    }

    /// Its declarations and its statements.
    pub fn body(mut self) -> String {
        let flow::Body { declaration, statements } = flow::body(&self.lines, &mut self.names);
        let mut lines = self.declarations();
        lines.extend(declaration);
        match self.loop_len {
            None if self.reads_element => lines.push("const long i = m->own.element;".into()),
            Some(_) if self.passes_element => lines.push("m->own.element = i;".into()),
            _ => {}
        }
        lines.push(statements);
        match self.loop_len {
            Some(len) => for_loop("i", len, &lines),
            None => indented(lines, 0),
        }
    }
}
