//! Gives each slot a member of the model's struct, named after what the user wrote.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::compile::CutModel;
use super::names::{Identifiers, comment, literal};
use crate::compiler::model::{Port, SymbolRole};
use crate::foundation::diagnostic::shorten;
use crate::ir::{Instruction, Origin, Slot};
use crate::language::nodes::NodeId;

const LONGEST_NAME: usize = 32;

/// One float of the params, the inputs or the outputs.
pub struct PortCell {
    /// As a trace calls it.
    pub name: String,
    /// As in `inputs.v[2]`.
    pub member: String,
    pub slot: Slot,
    pub value: f64,
    pub is_symbol: bool,
}

/// One of the structs that the host reads or writes.
#[derive(Default)]
pub struct PortStruct {
    pub cells: Vec<PortCell>,
    pub declarations: Vec<String>,
}

impl PortStruct {
    /// Elements that are numbered, and follow each other, make an array.
    fn new(title: &str, mut cells: Vec<PortCell>, macros: &[String]) -> Self {
        let mut names = Identifiers::without(macros.iter().cloned());
        let mut declarations = Vec::new();
        let base = |cell: &PortCell| {
            cell.name
                .trim_end_matches(|last: char| last.is_ascii_digit() || "[]".contains(last))
                .len()
        };
        let array = |cell: &PortCell| {
            cell.name[base(cell)..]
                .find('[')
                .filter(|_| cell.name.ends_with(']'))
                .map(|at| cell.name[..base(cell) + at].to_owned())
        };
        for group in cells.chunk_by_mut(|a, b| array(a).is_some() && array(a) == array(b)) {
            let written =
                array(&group[0]).filter(|_| group.len() > 1).unwrap_or(group[0].name.clone());
            let len = group.len();
            let name = names.new_name(&written);
            let index = |at: usize| if len > 1 { format!("[{at}]") } else { String::new() };
            let mut remarks = Vec::from_iter((name != written).then_some(written));
            remarks
                .extend((len > 1).then(|| format!("{} to {}", group[0].name, group[len - 1].name)));
            remarks.extend(group[0].is_symbol.then(|| "a symbol".to_owned()));
            let remark = if remarks.is_empty() {
                String::new()
            } else {
                format!(" {}", comment(&remarks.join(", ")))
            };
            declarations.push(format!("double {name}{};{remark}", index(len)));
            group
                .iter_mut()
                .enumerate()
                .for_each(|(at, cell)| cell.member = format!("{title}.{name}{}", index(at)));
        }
        Self { cells, declarations }
    }
}

fn cells_of(port: &Port) -> impl Iterator<Item = PortCell> {
    port.slots.iter().zip(&port.values).enumerate().map(|(at, (&slot, &value))| PortCell {
        name: format!("{}{}", port.name, port.ty.shape.suffix(at)),
        member: String::new(),
        slot,
        value,
        is_symbol: port.ty.is_symbol,
    })
}

pub struct StructLayout<'a> {
    model: &'a CutModel,
    pub params: PortStruct,
    pub inputs: PortStruct,
    pub outputs: PortStruct,
    /// The name of each state in the model, and that of its index in C.
    pub states: Vec<(String, String)>,
    /// The members of `own`, and the constant tables, as they are declared.
    pub members: Vec<String>,
    pub tables: Vec<String>,
    places: IndexMap<Slot, String>,
    written_names: FxHashMap<Slot, String>,
    names: Identifiers,
}

impl<'a> StructLayout<'a> {
    pub fn new(model: &'a CutModel, macros: &[String]) -> Self {
        let CutModel { program, system, outputs, .. } = model;
        let code = program.procedures.iter().flat_map(|procedure| &procedure.code);
        let used: rustc_hash::FxHashSet<_> = code.filter_map(Instruction::slot).collect();
        let params = outputs
            .param_ports
            .iter()
            .filter(|port| port.slots.iter().any(|slot| used.contains(slot)));
        let column = |column: &crate::compiler::model::Column| PortCell {
            name: column.name.clone(),
            member: String::new(),
            slot: system.shown[column.value.0],
            value: 0.0,
            is_symbol: column.is_symbol,
        };
        let taken = macros.iter().cloned().chain(
            ["state", "rate", "scratch", "work", "mode", "crossing", "indicator"].map(String::from),
        );
        let mut this = Self {
            model,
            params: PortStruct::new("params", params.flat_map(cells_of).collect(), macros),
            inputs: PortStruct::new(
                "inputs",
                outputs.input_ports.iter().flat_map(cells_of).collect(),
                macros,
            ),
            outputs: PortStruct::new(
                "outputs",
                model.columns().iter().map(column).collect(),
                macros,
            ),
            states: vec![Default::default(); program.vectors.len],
            members: Vec::new(),
            tables: Vec::new(),
            places: IndexMap::new(),
            written_names: FxHashMap::default(),
            names: Identifiers::without(taken),
        };
        this.places.extend(
            this.params.cells.iter().map(|cell| (cell.slot, format!("m->{}", cell.member))),
        );
        let ports = this
            .outputs
            .cells
            .iter()
            .chain(&this.inputs.cells)
            .map(|cell| (cell.name.clone(), cell.slot));
        let symbols =
            [SymbolRole::State, SymbolRole::SampledState, SymbolRole::Param, SymbolRole::Variable]
                .into_iter()
                .flat_map(|role| system.symbols.elements(role));
        this.written_names = symbols.chain(ports).map(|(name, slot)| (slot, name)).collect();
        for (slot, name, meaning) in [
            (system.row, "row", "the number of steps so far"),
            (system.stage, "stage", "how far into the step the solver is"),
        ] {
            let member = this.add_member(name, 1, meaning);
            this.places.insert(slot, member);
        }
        let state_names = system.symbols.elements(SymbolRole::State);
        let mut indices = Identifiers::without(macros.iter().cloned());
        for (name, slot) in state_names.into_iter().filter(|state| program.place(state.1).len > 0) {
            if let Some(state) = this.states.get_mut(program.place(slot).offset) {
                *state = (name.clone(), indices.new_name(&format!("STATE_{name}")));
            }
        }
        this
    }

    /// Declares a member of `own`, and gives the expression for it.
    pub fn add_member(&mut self, name: &str, len: usize, meaning: &str) -> String {
        let name = self.names.new_name(&name.chars().take(LONGEST_NAME).collect::<String>());
        let size = if len > 1 { format!("[{len}]") } else { String::new() };
        self.members.push(format!("double {name}{size}; {}", comment(meaning)));
        format!("m->own.{name}")
    }

    /// Puts a slot into a place of the caller's.
    pub fn assign(&mut self, slot: Slot, place: String) {
        self.places.insert(slot, place);
    }

    pub fn has_place(&self, slot: Slot) -> bool {
        self.places.contains_key(&slot)
    }

    /// The name and the meaning of a slot that has none in the model.
    pub fn describe(&self, origin: Origin) -> (String, String) {
        let design = &self.model.design;
        let node = NodeId(origin.0);
        if origin == Origin::NONE {
            return ("solver".into(), "of the solver".into());
        }
        let unit = design.full_name(design.node(node).unit);
        let kind = design.kind(node).map_or("", |kind| kind.name);
        (
            format!("{unit} {kind}"),
            format!(
                "{}: {}",
                self.model.line_of(node),
                shorten(&self.model.sources.excerpt(self.model.span_of(node), 50), 50)
            ),
        )
    }

    /// The expression for a slot, or for the array that it is.
    pub fn place(&mut self, slot: Slot) -> String {
        if let Some(place) = self.places.get(&slot) {
            return place.clone();
        }
        let info = self.model.graph.info(slot);
        let at = self.model.program.place(slot);
        let count = self.states.len();
        let (name, meaning) = self.describe(info.origin);
        let place = match (&info.data, self.written_names.get(&slot).cloned()) {
            _ if at.len > 0 && at.offset < 2 * count => {
                format!(
                    "m->own.{}[{}]",
                    ["state", "rate"][at.offset / count],
                    self.states[at.offset % count].1
                )
            }
            (Some(data), _) => {
                let name = format!("table{}", self.tables.len() + 1);
                let rows: Vec<_> = data
                    .chunks(6)
                    .map(|row| row.iter().copied().map(literal).collect::<Vec<_>>().join(", "))
                    .collect();
                self.tables.push(format!(
                    "{}\nstatic const double {name}[{}] = {{\n    {}\n}};\n",
                    comment(&meaning),
                    data.len(),
                    rows.join(",\n    ")
                ));
                if data.len() == 1 { name + "[0]" } else { name }
            }
            (None, Some(written)) => {
                self.add_member(&written, info.len, &format!("`{}`", shorten(&written, 60)))
            }
            (None, None) => self.add_member(&name, info.len, &meaning),
        };
        self.places.insert(slot, place.clone());
        place
    }
}
