//! Gives each slot a member of the model's struct, named after what the user wrote.

use rustc_hash::{FxHashMap, FxHashSet};

use super::compile::CutModel;
use super::names::{Identifiers, comment, literal};
use super::ports::{PortStruct, array_name};
use super::types::{CType, Types};
use crate::compiler::model::{Port, SymbolRole};
use crate::foundation::diagnostic::shorten;
use crate::ir::{Instruction, Kernel, Origin, Program, Slot, SlotRole};
use crate::language::design::node_of;

/// A member's name is cut after this many characters, and its name in a comment after that many.
const LONGEST_NAME: usize = 56;
const LONGEST_EXCERPT: usize = 60;
const NUMBERS_IN_A_LINE: usize = 6;

/// The members of `own` that the templates name.
const FIXED_MEMBERS: [&str; 12] = [
    "state",
    "rate",
    "scratch",
    "newton_work",
    "switch_mode",
    "switch_value",
    "switch_indicator",
    "element",
    "implicit_base",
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

/// Slots that one node keeps for one purpose, such as those of a short vector. They share a member.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Family {
    /// What the model calls it, or its node.
    name: String,
    role: String,
    meaning: String,
    /// The node, unless the model names it.
    node: Option<u32>,
    ty: CType,
    /// A slot that is an array has a member to itself.
    array: Option<Slot>,
}

pub struct StructLayout<'a> {
    model: &'a CutModel,
    types: &'a Types,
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
    /// All of those names.
    claimed: FxHashSet<String>,
    families: FxHashMap<Family, Vec<Slot>>,
    /// The name of the type `Wide` in the header.
    wide: String,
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
    pub fn new(model: &'a CutModel, types: &'a Types, prefix: &str, macros: &[String]) -> Self {
        let used = used_slots(&model.program);
        let is_used = |port: &&Port| port.slots.iter().any(|slot| used.contains(slot));
        let params = model.outputs.ports.params.iter().filter(is_used);
        let taken = macros.iter().cloned().chain(FIXED_MEMBERS.map(String::from));
        let mut layout = Self {
            model,
            types,
            claimed: FxHashSet::default(),
            families: FxHashMap::default(),
            wide: format!("{prefix}_wide"),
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
        let row = layout.add_member(
            &["row".into()],
            types.of_slot(model.system.row),
            1,
            "the number of steps so far",
        );
        layout.assign(model.system.row, row);
        let stage = layout.add_member(
            &["stage".into()],
            CType::Real,
            1,
            "how far into the step the solver is",
        );
        layout.assign(model.system.stage, stage);
        layout.name_states(macros);
        layout.gather_families(used);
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
        let mut names = Vec::new();
        for role in [SymbolRole::Param, SymbolRole::Variable] {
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
            self.claimed.insert(name.clone());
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
                // The states within a built-in block only have numbers in the model.
                let origin = self.model.graph.info(slot).origin;
                let title =
                    if name.contains('#') { self.model.name_of(origin) } else { name.clone() };
                let index = indices.in_turn("STATE", &title);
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

    /// Declares a member of `own`, under the first of some names that is free.
    pub fn add_member(
        &mut self,
        names: &[String],
        ty: CType,
        len: usize,
        meaning: &str,
    ) -> Location {
        let names: Vec<_> =
            names.iter().map(|name| name.chars().take(LONGEST_NAME).collect()).collect();
        let name = self.names.first_free(&names);
        let size = if len > 1 { format!("[{len}]") } else { String::new() };
        self.members.push(format!("{} {name}{size}; {}", ty.name(&self.wide), comment(meaning)));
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

    fn family_of(&self, slot: Slot) -> Family {
        let info = self.model.graph.info(slot);
        let ty = self.types.of_slot(slot);
        let array = (self.cell_count(slot) > 1).then_some(slot);
        if let Some(name) = self.written_names.get(&slot) {
            let meaning = format!("`{}`", shorten(name, LONGEST_EXCERPT));
            return Family {
                name: name.clone(),
                role: String::new(),
                meaning,
                node: None,
                ty,
                array,
            };
        }
        let mut origin = info.origin;
        let role = match info.role {
            SlotRole::NextOf(present) => {
                let present = self.family_of(present);
                return Family { role: present.role + " next", ty, array, ..present };
            }
            SlotRole::Called(role) => role.to_owned(),
            SlotRole::Plain if info.is_scratch => "value".into(),
            SlotRole::Plain => String::new(),
            SlotRole::FlagOf(node) => {
                origin = node;
                "is running".into()
            }
            SlotRole::Signpost => "start".into(),
        };
        let name = self.model.name_of(origin);
        Family {
            name,
            role,
            meaning: self.model.source_of(origin),
            node: Some(origin.0),
            ty,
            array,
        }
    }

    fn gather_families(&mut self, mut used: FxHashSet<Slot>) {
        // These get their places elsewhere.
        for switch in self.model.switches() {
            used.remove(&switch.mode);
            used.remove(&switch.value);
        }
        for kernel in &self.model.program.kernels {
            if let Kernel::Solve(solve) = kernel {
                let slopes = solve.jacobian.iter().map(|(_, _, slot)| slot);
                for slot in solve.unknowns.iter().chain(&solve.residuals).chain(slopes) {
                    used.remove(slot);
                }
            }
        }
        let mut slots = Vec::from_iter(used);
        slots.sort_unstable();
        for slot in slots {
            if !self.is_placed(slot)
                && self.in_solver_vectors(slot).is_none()
                && self.model.graph.info(slot).data.is_none()
            {
                self.families.entry(self.family_of(slot)).or_default().push(slot);
            }
        }
    }

    /// What a slot is for, in words.
    pub fn title(&self, slot: Slot) -> String {
        let Family { name, role, .. } = self.family_of(slot);
        format!("{name} {role}")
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
        let (vector, offset) = self.model.solver_vector_of(slot)?;
        let start = self.states[*self.state_at.get(&offset)?].index.clone();
        let part = Location::Part { array: format!("m->own.{vector}"), start };
        let is_column = self.model.program.place(slot).agents > 1;
        Some(if is_column { part } else { Location::Scalar(part.at("0")) })
    }

    fn declare_table(&mut self, origin: Origin, data: &[f64]) -> Location {
        let name = self.names.new_name(&format!("table of {}", self.model.name_of(origin)));
        self.tables.push(format!(
            "{}\n{}\n",
            comment(&self.model.source_of(origin)),
            table(&name, data)
        ));
        Location::Array(name)
    }

    fn declare(&mut self, slot: Slot) -> Location {
        let info = self.model.graph.info(slot);
        if let Some(data) = &info.data {
            return self.declare_table(info.origin, data);
        }
        let family = self.family_of(slot);
        let slots = self
            .families
            .get(&family)
            .filter(|slots| slots.contains(&slot))
            .cloned()
            .unwrap_or(vec![slot]);
        let Family { name, role, meaning, ty, .. } = family;
        let mut names = vec![format!("{name} {role}")];
        if role.is_empty() {
            names.push(format!("{name} value"));
        }
        if let Some(node) = family.node.map(Origin).and_then(node_of) {
            let line = self.model.sources.location(self.model.span_of(node)).line;
            names.push(format!("{name} {role} line{line}"));
        }
        // What the model itself names has the first claim to that name.
        if family.node.is_some() && self.claimed.contains(names[0].trim()) {
            names[0] = format!("{name} state");
        }
        if let [only] = slots[..] {
            return self.add_member(&names, ty, self.cell_count(only), &meaning);
        }
        let member = self.add_member(&names, ty, slots.len(), &meaning);
        for (at, &slot) in slots.iter().enumerate() {
            self.assign(slot, Location::Scalar(member.at(&at.to_string())));
        }
        self.locations[&slot].clone()
    }
}
