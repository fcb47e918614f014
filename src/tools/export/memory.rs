//! Gives each slot a member of the model's struct, named after what the user wrote.

use rustc_hash::{FxHashMap, FxHashSet};

use super::compile::CutModel;
use super::names::{Identifiers, comment, literal};
use super::ports::{PortStruct, array_name};
use crate::compiler::model::{Port, SymbolRole};
use crate::foundation::diagnostic::shorten;
use crate::ir::{Instruction, Origin, Program, Slot, Space};
use crate::language::nodes::NodeId;

/// A member's name is cut after this many characters, and a comment's excerpt after that many.
const LONGEST_NAME: usize = 32;
const LONGEST_EXCERPT: usize = 60;
const NUMBERS_IN_A_LINE: usize = 6;

/// The members of `own` that the templates name.
const FIXED_MEMBERS: [&str; 12] = [
    "state",
    "rate",
    "scratch",
    "work",
    "mode",
    "crossing",
    "indicator",
    "element",
    "base",
    "implicit",
    "implicit_work",
    "has_factors",
];

/// Where C keeps the cells of a slot.
#[derive(Clone)]
pub enum Location {
    /// The expression for its one cell.
    Scalar(String),
    Array(String),
    /// Some cells of an array that holds other slots too.
    Part {
        array: String,
        start: String,
    },
}

impl Location {
    /// The expression for a cell. A scalar is the same at any index.
    pub fn at(&self, index: &str) -> String {
        match self {
            Self::Scalar(cell) => cell.clone(),
            Self::Array(array) => format!("{array}[{index}]"),
            Self::Part { array, start } if index == "0" => format!("{array}[{start}]"),
            Self::Part { array, start } => format!("{array}[{start} + {index}]"),
        }
    }
}

/// A continuous state, or a long vector of them.
pub struct State {
    /// What the model calls it.
    pub name: String,
    /// The constant with its index in the solver's vectors.
    pub index: String,
    pub len: usize,
}

/// What a slot that has no name in the model is called, and what its comment says.
pub struct Description {
    pub name: String,
    pub meaning: String,
}

pub struct StructLayout<'a> {
    model: &'a CutModel,
    pub params: PortStruct,
    pub inputs: PortStruct,
    pub outputs: PortStruct,
    /// In the order of the solver's vectors.
    pub states: Vec<State>,
    /// The members of `own`, and the constant tables, as they are declared.
    pub members: Vec<String>,
    pub tables: Vec<String>,
    locations: FxHashMap<Slot, Location>,
    /// The position in `states` of the one that starts at each index of the solver's vectors.
    state_at: FxHashMap<usize, usize>,
    written_names: FxHashMap<Slot, String>,
    names: Identifiers,
}

fn used_slots(program: &Program) -> FxHashSet<Slot> {
    let mut used = FxHashSet::default();
    for instruction in program.procedures.iter().flat_map(|procedure| &procedure.code) {
        used.extend(instruction.slot());
        if let Instruction::Kernel(kernel) = *instruction {
            used.extend(program.kernels[kernel].slots());
        }
    }
    used
}

/// The definition of a constant array.
pub fn table(name: &str, values: &[f64]) -> String {
    let line = |values: &[f64]| values.iter().copied().map(literal).collect::<Vec<_>>().join(", ");
    let lines: Vec<_> = values.chunks(NUMBERS_IN_A_LINE).map(line).collect();
    format!("static const double {name}[{}] = {{\n    {}\n}};", values.len(), lines.join(",\n    "))
}

impl<'a> StructLayout<'a> {
    pub fn new(model: &'a CutModel, macros: &[String]) -> Self {
        let used = used_slots(&model.program);
        let is_used = |port: &&Port| port.slots.iter().any(|slot| used.contains(slot));
        let params = model.outputs.ports.params.iter().filter(is_used);
        let taken = macros.iter().cloned().chain(FIXED_MEMBERS.map(String::from));
        let mut layout = Self {
            model,
            params: PortStruct::given("params", params, macros),
            inputs: PortStruct::given("inputs", &model.outputs.ports.inputs, macros),
            outputs: PortStruct::outputs(model, macros),
            states: Vec::new(),
            members: Vec::new(),
            tables: Vec::new(),
            locations: FxHashMap::default(),
            state_at: FxHashMap::default(),
            written_names: FxHashMap::default(),
            names: Identifiers::without(taken),
        };
        layout.place_params();
        layout.collect_written_names();
        let row = layout.add_member("row", 1, "the number of steps so far");
        layout.assign(model.system.row, row);
        let stage = layout.add_member("stage", 1, "how far into the step the solver is");
        layout.assign(model.system.stage, stage);
        layout.name_states(macros);
        layout
    }

    /// The code reads a param where the host has written it.
    fn place_params(&mut self) {
        for member in &self.params.members {
            for (at, element) in self.params.elements_of(member).iter().enumerate() {
                let slot = element.cell.slot;
                if self.cell_count(slot) == 1 {
                    self.locations.insert(slot, Location::Scalar(format!("m->{}", member.at(at))));
                } else if at == 0 {
                    self.locations.insert(slot, Location::Array(format!("m->{}", member.path)));
                }
            }
        }
    }

    fn collect_written_names(&mut self) {
        use SymbolRole::{Param, SampledState, State, Variable};
        let mut names = Vec::new();
        for role in [State, SampledState, Param, Variable] {
            names.extend(self.model.system.symbols.elements(role));
        }
        for element in self.outputs.elements.iter().chain(&self.inputs.elements) {
            names.push((element.name.clone(), element.cell.slot));
        }
        for (name, slot) in names {
            let name = match array_name(&name) {
                Some(array) if self.model.program.place(slot).agents > 1 => array.to_owned(),
                _ => name,
            };
            self.written_names.insert(slot, name);
        }
    }

    fn name_states(&mut self, macros: &[String]) {
        let program = &self.model.program;
        let mut indices = Identifiers::without(macros.iter().cloned());
        let mut states = Vec::new();
        for (name, slot) in self.model.system.symbols.elements(SymbolRole::State) {
            let place = program.place(slot);
            // A state that the outputs do not need has no place.
            if place.len > 0 && place.offset < program.vectors.len {
                let index = indices.new_name(&format!("STATE_{name}"));
                states.push((place.offset, State { name, index, len: place.agents }));
            }
        }
        states.sort_by_key(|(offset, _)| *offset);
        for (offset, state) in states {
            self.state_at.insert(offset, self.states.len());
            self.states.push(state);
        }
    }

    /// The number of floats in each of the solver's vectors.
    pub fn state_count(&self) -> usize {
        self.model.program.vectors.len
    }

    fn cell_count(&self, slot: Slot) -> usize {
        self.model.program.cells(&[slot]).len()
    }

    /// Declares a member of `own`.
    pub fn add_member(&mut self, name: &str, len: usize, meaning: &str) -> Location {
        let name = self.names.new_name(&name.chars().take(LONGEST_NAME).collect::<String>());
        let size = if len > 1 { format!("[{len}]") } else { String::new() };
        self.members.push(format!("double {name}{size}; {}", comment(meaning)));
        let path = format!("m->own.{name}");
        if len > 1 { Location::Array(path) } else { Location::Scalar(path) }
    }

    /// Puts a slot into a place of the caller's.
    pub fn assign(&mut self, slot: Slot, location: Location) {
        self.locations.insert(slot, location);
    }

    pub fn is_placed(&self, slot: Slot) -> bool {
        self.locations.contains_key(&slot)
    }

    pub fn describe(&self, origin: Origin) -> Description {
        if origin == Origin::NONE {
            return Description { name: "solver".into(), meaning: "of the solver".into() };
        }
        let CutModel { design, sources, .. } = self.model;
        let node = NodeId(origin.0);
        let unit = design.full_name(design.node(node).unit);
        let kind = design.kind(node).map_or("", |kind| kind.name);
        let excerpt = sources.excerpt(self.model.span_of(node), LONGEST_EXCERPT);
        let excerpt = shorten(&excerpt, LONGEST_EXCERPT);
        Description {
            name: format!("{unit} {kind}"),
            meaning: format!("{}: {excerpt}", self.model.line_of(node)),
        }
    }

    /// Where a slot is. The first call declares it.
    pub fn locate(&mut self, slot: Slot) -> Location {
        if let Some(location) = self.locations.get(&slot) {
            return location.clone();
        }
        let location = self.in_solver_vectors(slot).unwrap_or_else(|| self.declare(slot));
        self.locations.insert(slot, location.clone());
        location
    }

    /// The expression for a slot's first cell.
    pub fn scalar(&mut self, slot: Slot) -> String {
        self.locate(slot).at("0")
    }

    /// The expression for one element of a column. Any other slot is the same for all elements.
    pub fn element(&mut self, slot: Slot, index: &str) -> String {
        let is_column = self.model.program.place(slot).agents > 1;
        self.locate(slot).at(if is_column { index } else { "0" })
    }

    fn in_solver_vectors(&self, slot: Slot) -> Option<Location> {
        let program = &self.model.program;
        let place = program.place(slot);
        if place.len == 0 || place.space == Space::Local {
            return None;
        }
        let vectors = [("state", program.vectors.state), ("rate", program.vectors.rate)];
        for (vector, start) in vectors {
            let Some(offset) = place.offset.checked_sub(start) else { continue };
            if let Some(&state) = self.state_at.get(&offset) {
                let start = self.states[state].index.clone();
                let part = Location::Part { array: format!("m->own.{vector}"), start };
                return Some(if place.agents > 1 { part } else { Location::Scalar(part.at("0")) });
            }
        }
        None
    }

    fn declare(&mut self, slot: Slot) -> Location {
        let info = self.model.graph.info(slot);
        let Description { name, meaning } = self.describe(info.origin);
        if let Some(data) = &info.data {
            let name = format!("table{}", self.tables.len() + 1);
            self.tables.push(format!("{}\n{}\n", comment(&meaning), table(&name, data)));
            return Location::Array(name);
        }
        let len = self.cell_count(slot);
        match self.written_names.get(&slot).cloned() {
            Some(written) => {
                let meaning = format!("`{}`", shorten(&written, LONGEST_EXCERPT));
                self.add_member(&written, len, &meaning)
            }
            None => self.add_member(&name, len, &meaning),
        }
    }
}
