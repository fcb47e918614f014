//! Puts the header and the source together.

use std::fmt::Display;

use super::compile::{Cell, CutModel};
use super::expression::CExpression;
use super::memory::{Location, table};
use super::names::{Identifiers, comment, identifier, literal, string};
use super::ports::{PortStruct, SHORTEST_LOOP};
use super::precision::Precision;
use super::procedure::{FunctionWriter, function_text};
use super::types::Types;
use crate::compiler::system::EntryPoint;
use crate::foundation::diagnostic::{Result, shorten};
use crate::foundation::syntax::number::exact;
use crate::ir::{FaultId, ProcedureId};
use crate::language::nodes::FaultMessage;

/// Newton's method keeps so many vectors beside its matrix.
pub(super) const WORK_VECTORS: usize = 13;
/// C89's compilers need take no string of more than 509 characters, and a place is added to this.
const LONGEST_FAULT_TEXT: usize = 300;

const ROW_MEMBER: &str =
    "    long long row;     /* the number of steps so far, which stays exact where `t` cannot */\n";
const WIDE_TYPE: &str = "/* A time or an angle that has 48 bits, as a sum of two floats. */
typedef struct {
    float high, low;
} @PREFIX@_wide;

";

/// A model as C.
pub struct Translation<'a> {
    pub model: &'a CutModel,
    pub writer: FunctionWriter<'a>,
    pub title: String,
    /// The start of the names of its macros.
    pub capitals: String,
}

/// Fills the `@NAME@` marks of a template in one pass, so that no text that is put in is taken for a mark.
pub fn filled(template: &str, values: &[(&str, &str)]) -> String {
    let mut text = String::new();
    for (at, part) in template.split('@').enumerate() {
        if at % 2 == 0 {
            text += part;
        } else {
            let (_, value) =
                values.iter().find(|(mark, _)| *mark == part).expect("each mark has a value");
            text += value;
        }
    }
    text
}

/// Indents each line of some pieces of text.
pub fn indented(pieces: impl IntoIterator<Item = impl AsRef<str>>, depth: usize) -> String {
    let margin = "    ".repeat(depth);
    let mut text = String::new();
    for piece in pieces {
        for line in piece.as_ref().lines() {
            text.extend([&margin, line, "\n"]);
        }
    }
    text
}

pub fn for_loop(index: &str, count: impl Display, body: &[String]) -> String {
    format!("for (long {index} = 0; {index} < {count}; {index}++) {{\n{}}}", indented(body, 1))
}

/// Whether these are all the elements of one long vector, in their order.
fn is_column(cells: &[Cell]) -> bool {
    let slot = cells[0].slot;
    cells.len() > 1
        && cells.iter().enumerate().all(|(element, &cell)| cell == Cell { slot, element })
}

/// The statements that give each param or input its first value.
fn defaults(ports: &PortStruct) -> Vec<String> {
    let mut lines = Vec::new();
    for member in &ports.members {
        let values: Vec<_> = ports.elements_of(member).iter().map(|it| it.value).collect();
        let assignment =
            |index: &dyn Display, value: &str| format!("m->{} = {value};", member.at(index));
        let fill = |value: &str| for_loop("i", values.len(), &[assignment(&"i", value)]);
        if values.len() < SHORTEST_LOOP {
            for (at, &value) in values.iter().enumerate() {
                lines.push(assignment(&at, &literal(value)));
            }
        } else if values.iter().all(|value| value.to_bits() == values[0].to_bits()) {
            lines.push(fill(&literal(values[0])));
        } else {
            let block = indented([table("values", &values), fill("values[i]")], 1);
            lines.push(format!("{{\n{block}}}"));
        }
    }
    lines
}

fn port_declaration(ports: &PortStruct, name: &str, purpose: &str) -> String {
    if ports.members.is_empty() {
        return String::new();
    }
    let members = indented(ports.members.iter().map(|member| &member.declaration), 2);
    format!("    /* {purpose} */\n    struct {{\n{members}    }} {name};\n")
}

#[derive(Clone, Copy)]
enum Direction {
    /// From the inputs into the program's slots.
    In,
    /// From the program's slots to the outputs.
    Out,
}

impl<'a> Translation<'a> {
    pub fn new(model: &'a CutModel, types: &'a Types, stem: &str) -> Result<Self> {
        let prefix = identifier(stem);
        let capitals = prefix.to_uppercase();
        let macros = ["H_INCLUDED", "DT", "LAST_ROW"].map(|name| format!("{capitals}_{name}"));
        let title = model.design.title.clone().unwrap_or(stem.to_owned());
        let writer = FunctionWriter::new(model, types, prefix, &macros);
        let mut translation = Self { model, writer, title, capitals };
        translation.place_switches();
        translation.write_rows()?;
        translation.write_exchange()?;
        Ok(translation)
    }

    fn call(&mut self, procedure: ProcedureId) -> Result<String> {
        Ok(self.writer.function(procedure)?.call())
    }

    /// The calls of those entry points that do anything.
    fn calls(&mut self, entry_points: &[EntryPoint]) -> Result<String> {
        let mut calls = Vec::new();
        for &entry in entry_points {
            if let Some(procedure) = self.model.system.procedure(entry) {
                calls.push(self.call(procedure)?);
            }
        }
        Ok(calls.join("\n"))
    }

    fn add_function(&mut self, name: &str, purpose: &str, statements: &[&str]) {
        let text = function_text(name, &indented(statements, 0));
        self.writer.text += &format!("{}\n{text}", comment(purpose));
    }

    /// The statements that copy between each element of a port and its cell.
    fn copies(&mut self, direction: Direction, cells: &[Cell]) -> String {
        let FunctionWriter { layout, types, arithmetic, .. } = &mut self.writer;
        let members = match direction {
            Direction::In => layout.inputs.members.clone(),
            Direction::Out => layout.outputs.members.clone(),
        };
        let copy = |member: String, cell: String, slot| match direction {
            Direction::In => format!("{cell} = m->{member};"),
            Direction::Out => {
                let value = arithmetic.real(&CExpression::cell(cell, types.of_slot(slot), slot));
                format!("m->{member} = {};", value.text)
            }
        };
        let mut lines = Vec::new();
        for member in members {
            let cells = &cells[member.elements.clone()];
            if is_column(cells) {
                let line = copy(member.at("i"), layout.element(cells[0].slot, "i"), cells[0].slot);
                lines.push(for_loop("i", cells.len(), &[line]));
                continue;
            }
            for (at, cell) in cells.iter().enumerate() {
                let place = layout.element(cell.slot, &cell.element.to_string());
                lines.push(copy(member.at(at), place, cell.slot));
            }
        }
        lines.join("\n")
    }

    fn read_inputs(&mut self) -> String {
        self.copies(Direction::In, &self.writer.layout.inputs.cells())
    }

    fn write_rows(&mut self) -> Result<()> {
        let model = self.model;
        let start = self.calls(&[EntryPoint::Start])?;
        let tick = self.call(model.tick)?;
        self.writer.function(model.advance)?;
        let reads = self.read_inputs();
        let mut writes = self.copies(Direction::Out, &model.shown);
        let [numerator, denominator] = model.clock.fraction().map(literal);
        let row = match model.precision {
            Precision::Single => "m->row = m->own.row;\nm->t = (double)m->row",
            Precision::Double => "m->t = m->own.row",
        };
        writes += &format!("\n{row} * {numerator} / {denominator};");
        if self.writer.layout.is_placed(model.system.stop) {
            let stop = self.writer.layout.scalar(model.system.stop);
            let stop =
                CExpression::atom(stop, self.writer.types.of_slot(model.system.stop), Vec::new());
            writes +=
                &format!("\nm->has_stopped = {};", self.writer.arithmetic.condition(&stop).holds);
        }
        self.add_function(
            "prepare",
            "Comes to the start, before the first tick.",
            &["clear(&m->own, sizeof m->own);", &reads, &start],
        );
        self.add_function(
            "settle",
            "Takes the inputs, and gives the outputs of this row.",
            &[&reads, &tick, &writes],
        );
        Ok(())
    }

    /// The number of event indicators. A switch in a long vector has one for each element.
    pub fn indicator_count(&self) -> usize {
        self.model.switches().iter().map(|switch| switch.len).sum()
    }

    /// Puts the switches into arrays, over which the FMU's own code loops.
    fn place_switches(&mut self) {
        let count = self.indicator_count();
        if count == 0 {
            return;
        }
        self.writer.layout.members.push(format!(
            "double switch_mode[{count}], switch_value[{count}], switch_indicator[{count}];"
        ));
        let mut start = 0;
        for switch in self.model.switches() {
            for (slot, array) in
                [(switch.mode, "m->own.switch_mode"), (switch.value, "m->own.switch_value")]
            {
                let mut location = Location::Part { array: array.into(), start: start.to_string() };
                if switch.len == 1 {
                    location = Location::Scalar(location.at("0"));
                }
                self.writer.layout.assign(slot, location);
            }
            start += switch.len;
        }
    }

    fn write_switches(&mut self, reads: &str) -> Result<()> {
        let crossings = self.calls(&[EntryPoint::Crossings])?;
        self.add_function("watch", "Gives the value of each switch.", &[reads, &crossings]);
        let rates = self.calls(&[EntryPoint::SmoothRates])?;
        let purpose = "Gives the rates that the modes choose.";
        self.add_function("follow_modes", purpose, &[reads, &rates]);
        let jump = self.calls(&[EntryPoint::Jump, EntryPoint::Limit])?;
        self.add_function("jump", "Makes the resets that the modes call for.", &[reads, &jump]);
        Ok(())
    }

    /// The functions that an FMU needs for model exchange.
    fn write_exchange(&mut self) -> Result<()> {
        let Some(exchange) = &self.model.exchange else { return Ok(()) };
        let rates = self.calls(&[EntryPoint::Limit, EntryPoint::Rates])?;
        let observe = self.call(exchange.observe)?;
        let shift = self.calls(&[EntryPoint::Limit, EntryPoint::Shift])?;
        let sample = self.calls(&[EntryPoint::Sample])?;
        let reads = self.read_inputs();
        let writes = self.copies(Direction::Out, &exchange.shown);
        if !exchange.switches.is_empty() {
            self.write_switches(&reads)?;
        }
        self.add_function(
            "evaluate",
            "Gives the rates and the outputs at any time within a step.",
            &[&reads, &rates, &observe, &writes],
        );
        let purpose = "Comes to the next row, once the states have moved.";
        self.add_function("reach_row", purpose, &[&shift]);
        self.add_function("leave_row", "Leaves a row that has settled.", &[&sample]);
        Ok(())
    }

    fn fault_text(&self, fault: FaultId) -> String {
        let messages = &self.model.outputs.messages;
        let is_of_loop = messages.faults_of_elements.contains_key(&fault);
        let fault = &messages.faults[fault.0 as usize];
        let text = match &fault.message {
            FaultMessage::NotFinite(first) if is_of_loop => {
                format!("an element of {} is not finite", first.replace("[0]", ""))
            }
            FaultMessage::NotFinite(what) => format!("{what} is not finite"),
            FaultMessage::Invalid { message, .. } => {
                message.replace("{}", "`fault_value`").replace("{symbol}", "`fault_value`")
            }
            FaultMessage::Unsolved(what) => format!("{what} has found no solution"),
        };
        let text = shorten(&text, LONGEST_FAULT_TEXT);
        match fault.node {
            Some(node) => format!("{text} ({})", self.model.line_of(node)),
            None => text,
        }
    }

    fn own_members(&self) -> Vec<String> {
        let FunctionWriter { layout, scratch_vectors, most_unknowns, .. } = &self.writer;
        let states = layout.state_count();
        let mut members = Vec::new();
        if states > 0 {
            members.push(format!(
                "double state[{states}], rate[{states}]; /* the continuous states */"
            ));
        }
        if *scratch_vectors > 0 {
            members.push(format!(
                "double scratch[{scratch_vectors}][{states}]; /* of the solver's stages */"
            ));
        }
        if *most_unknowns > 0 {
            let len = most_unknowns * (most_unknowns + WORK_VECTORS);
            members.push(format!("double newton_work[{len}];"));
        }
        if self.writer.passes_element() {
            members.push("long element; /* of a long vector, that a loop has come to */".into());
        }
        members.extend(layout.members.iter().cloned());
        members
    }

    /// The constants for the symbols, if a port holds one.
    fn symbol_constants(&self) -> String {
        let FunctionWriter { layout, prefix, .. } = &self.writer;
        let ports = [&layout.params, &layout.inputs, &layout.outputs];
        if !ports.iter().flat_map(|ports| &ports.elements).any(|element| element.is_symbol) {
            return String::new();
        }
        let mut names = Identifiers::default();
        let mut constants = Vec::new();
        for (number, symbol) in self.model.design.symbols.iter().enumerate() {
            let symbol = if symbol.is_empty() { "none" } else { symbol };
            let name = names.new_name(&format!("{prefix}_symbol_{symbol}"));
            constants.push(format!("    {name} = {number}"));
        }
        format!("/* The number of each symbol. */\nenum {{\n{}\n}};\n\n", constants.join(",\n"))
    }

    fn uses_wide(&self) -> bool {
        self.writer.arithmetic.helpers.texts().iter().any(|text| text.contains("Wide "))
    }

    fn fixed_params(&self) -> String {
        let fixed = &self.model.outputs.ports.fixed;
        if fixed.is_empty() {
            return String::new();
        }
        comment(&format!("These params are fixed in the code: {}.", fixed.join(", "))) + "\n"
    }

    pub fn header(&self) -> String {
        let FunctionWriter { layout, prefix, host_functions, .. } = &self.writer;
        let ports = [
            port_declaration(&layout.params, "params", "Read by the start."),
            port_declaration(&layout.inputs, "inputs", "Read by the start, and by each step."),
            port_declaration(&layout.outputs, "outputs", "Written by the start, and by each step."),
        ];
        let mut prototypes = String::new();
        for (written, name) in host_functions {
            let purpose = comment(&format!(
                "The host supplies this, for `call: {written}`. It returns 0 for a failure."
            ));
            prototypes += &format!(
                "\n{purpose}\ndouble {name}({prefix}_model *m, const double *arguments, int count);\n"
            );
        }
        let last_row = self.model.outputs.settings.last_row;
        let (last_row, row) = match self.model.precision {
            Precision::Single => (format!("{last_row:.0}"), ROW_MEMBER),
            Precision::Double => (literal(last_row), ""),
        };
        let wide =
            if self.uses_wide() { filled(WIDE_TYPE, &[("PREFIX", prefix)]) } else { String::new() };
        let text = filled(
            include_str!("c/model.h.in"),
            &[
                ("ROW", row),
                ("WIDE", &wide),
                ("FIXED", &self.fixed_params()),
                ("TITLE", &comment(&self.title)),
                ("PREFIX", prefix),
                ("CAPITALS", &self.capitals),
                ("DT", &literal(self.model.clock.dt)),
                ("LAST_ROW", &last_row),
                ("SYMBOLS", &self.symbol_constants()),
                ("OWN", &indented(self.own_members(), 1)),
                ("PORTS", &ports.concat()),
                ("HOST_FUNCTIONS", &prototypes),
            ],
        );
        self.model.precision.applied(text)
    }

    /// The index of each state in the solver's vectors, and their length.
    fn state_indices(&self) -> String {
        let mut constants = Vec::new();
        let mut start = 0;
        for state in &self.writer.layout.states {
            constants.push(format!("{} = {start},", state.index));
            start += state.len;
        }
        format!("enum {{\n{}    STATES = {start}\n}};\n", indented(constants, 1))
    }

    pub fn source(&self, stem: &str) -> String {
        let FunctionWriter { layout, prefix, arithmetic, faults, text, .. } = &self.writer;
        let precision = self.model.precision;
        let mut shared = Vec::new();
        if self.uses_wide() {
            shared.push(format!("typedef {prefix}_wide Wide;\n"));
        }
        if !layout.states.is_empty() {
            shared.push(self.state_indices());
        }
        shared.extend(layout.tables.iter().cloned());
        shared.extend(arithmetic.helpers.texts().into_iter().map(|text| format!("{text}\n")));
        if self.writer.uses_newton {
            shared.extend(
                [precision.newton_constants(), include_str!("c/newton.c")].map(String::from),
            );
        }

        let mut cases = Vec::new();
        for (position, &fault) in faults.iter().enumerate() {
            let text = string(&self.fault_text(fault));
            cases.push(format!("case {}: return {text};", position + 1));
        }
        let method = self.model.design.method.name;
        let defaults = [defaults(&layout.params), defaults(&layout.inputs)].concat();
        let text = filled(
            include_str!("c/model.c.in"),
            &[
                ("BYTES", if precision == Precision::Single { "4" } else { "8" }),
                ("TITLE", &comment(&self.title)),
                ("METHOD", &format!("{method}, with dt = {}", exact(self.model.clock.dt))),
                ("STEM", stem),
                ("PREFIX", prefix),
                ("SHARED", &shared.into_iter().map(|part| part + "\n").collect::<String>()),
                ("FUNCTIONS", text),
                ("DEFAULTS", &indented(defaults, 1)),
                ("FAULTS", &indented(cases, 1)),
            ],
        );
        precision.applied(text)
    }
}
