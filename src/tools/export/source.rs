//! Puts the header, the source and a main program together.

use super::compile::{CutModel, ExportedSwitch};
use super::memory::{PortCell, PortStruct};
use super::names::{Identifiers, comment, identifier, literal, string};
use super::procedure::{CFunction, FunctionWriter, function_text};
use crate::compiler::system::EntryPoint;
use crate::foundation::diagnostic::Result;
use crate::foundation::syntax::number::exact;
use crate::ir::{FaultId, ProcedureId};
use crate::language::nodes::FaultMessage;
use crate::tools::trace::csv;

/// Newton's method keeps so many vectors beside its matrix.
const WORK_VECTORS: usize = 8;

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
    let part = |(at, part)| {
        if at % 2 == 0 {
            part
        } else {
            values.iter().find(|value| value.0 == part).expect("each mark has a value").1
        }
    };
    template.split('@').enumerate().map(part).collect()
}

pub fn indented(lines: impl IntoIterator<Item = String>, depth: usize) -> String {
    lines.into_iter().map(|line| format!("{}{line}\n", "    ".repeat(depth))).collect()
}

impl<'a> Translation<'a> {
    pub fn new(model: &'a CutModel, stem: &str) -> Result<Self> {
        let prefix = identifier(stem);
        let capitals = prefix.to_uppercase();
        let macros = ["H_INCLUDED", "DT", "LAST_ROW"].map(|name| format!("{capitals}_{name}"));
        let title = model.design.title.clone().unwrap_or(stem.to_owned());
        let mut this =
            Self { model, writer: FunctionWriter::new(model, prefix, &macros), title, capitals };
        this.place_switches();
        this.write_rows()?;
        this.write_exchange()?;
        Ok(this)
    }

    fn calls(
        &mut self,
        procedures: impl IntoIterator<Item = Option<ProcedureId>>,
    ) -> Result<Vec<String>> {
        procedures
            .into_iter()
            .flatten()
            .map(|id| self.writer.function(id).as_ref().map(CFunction::call).map_err(Clone::clone))
            .collect()
    }

    fn add_function(&mut self, name: &str, purpose: &str, lines: Vec<String>) {
        self.writer.text += &format!(
            "{}\n{}",
            comment(purpose),
            function_text(name, 0, &(indented(lines, 1) + "    return 0;\n"))
        );
    }

    /// Copies the inputs in, and the outputs out of these slots.
    fn copies(&mut self, outputs: &[crate::ir::Slot]) -> [Vec<String>; 2] {
        let layout = &mut self.writer.layout;
        let [inputs, members] = [&layout.inputs, &layout.outputs].map(|ports| {
            ports.cells.iter().map(|cell| (cell.slot, cell.member.clone())).collect::<Vec<_>>()
        });
        let reads = inputs
            .iter()
            .map(|(slot, member)| format!("{} = m->{member};", layout.place(*slot)))
            .collect();
        let first = |place: String, slot| {
            if self.model.graph.info(slot).len > 1 { place + "[0]" } else { place }
        };
        [
            reads,
            members
                .iter()
                .zip(outputs)
                .map(|((_, member), &slot)| {
                    format!("m->{member} = {};", first(layout.place(slot), slot))
                })
                .collect(),
        ]
    }

    fn write_rows(&mut self) -> Result<()> {
        let model = self.model;
        let start = self.calls([model.system.procedure(EntryPoint::Start)])?;
        let tick = self.calls([Some(model.tick)])?;
        self.writer.function(model.advance)?;
        let shown: Vec<_> = self.writer.layout.outputs.cells.iter().map(|cell| cell.slot).collect();
        let [reads, mut writes] = self.copies(&shown);
        let [numerator, denominator] = model.clock.fraction().map(literal);
        writes.push(format!("m->t = m->own.row * {numerator} / {denominator};"));
        if self.writer.layout.has_place(model.system.stop) {
            writes.push(format!(
                "m->has_stopped = {} != 0.0;",
                self.writer.layout.place(model.system.stop)
            ));
        }
        self.add_function(
            "prepare",
            "Comes to the start, before the first tick.",
            [vec!["clear(&m->own, sizeof m->own);".into()], reads.clone(), start].concat(),
        );
        self.add_function(
            "settle",
            "Takes the inputs, and gives the outputs of this row.",
            [reads, tick, writes].concat(),
        );
        Ok(())
    }

    pub fn switches(&self) -> &'a [ExportedSwitch] {
        self.model.exchange.as_ref().map_or(&[], |exchange| &exchange.switches)
    }

    /// Puts the switches into arrays, over which the FMU's own code loops.
    fn place_switches(&mut self) {
        let switches = self.switches();
        let layout = &mut self.writer.layout;
        if !switches.is_empty() {
            let count = switches.len();
            layout.members.push(format!(
                "double mode[{count}], crossing[{count}], indicator[{count}]; /* of the switches */"
            ));
        }
        for (at, switch) in switches.iter().enumerate() {
            layout.assign(switch.mode, format!("m->own.mode[{at}]"));
            layout.assign(switch.value, format!("m->own.crossing[{at}]"));
        }
    }

    fn write_switches(&mut self, reads: &[String]) -> Result<()> {
        let system = &self.model.system;
        let functions = [
            ("watch", "Gives the value of each switch.", &[EntryPoint::Crossings][..]),
            ("follow_modes", "Gives the rates that the modes choose.", &[EntryPoint::SmoothRates]),
            (
                "jump",
                "Makes the resets that the modes call for.",
                &[EntryPoint::Jump, EntryPoint::Limit],
            ),
        ];
        for (name, purpose, entries) in functions {
            let calls = self.calls(entries.iter().map(|&entry| system.procedure(entry)))?;
            self.add_function(name, purpose, [reads, &calls].concat());
        }
        Ok(())
    }

    fn write_exchange(&mut self) -> Result<()> {
        let (system, Some(exchange)) = (&self.model.system, &self.model.exchange) else {
            return Ok(());
        };
        let [sample, rates, limit, shift] =
            [EntryPoint::Sample, EntryPoint::Rates, EntryPoint::Limit, EntryPoint::Shift]
                .map(|entry| system.procedure(entry));
        let observe = self.calls([limit, rates, Some(exchange.observe)])?;
        let leave = self.calls([limit, shift])?;
        let enter = self.calls([sample])?;
        let [reads, writes] = self.copies(&exchange.slots);
        if !exchange.switches.is_empty() {
            self.write_switches(&reads)?;
        }
        self.add_function(
            "evaluate",
            "Gives the rates and the outputs at any time within a step.",
            [reads, observe, writes].concat(),
        );
        self.add_function("reach_row", "Comes to the next row, once the states have moved.", leave);
        self.add_function("leave_row", "Leaves a row that has settled.", enter);
        Ok(())
    }

    fn fault_text(&self, fault: FaultId) -> String {
        let fault = &self.model.outputs.faults[fault.0 as usize];
        let text = match &fault.message {
            FaultMessage::NotFinite(what) => format!("{what} is not finite"),
            FaultMessage::Invalid { message, .. } => {
                message.replace("{}", "`fault_value`").replace("{symbol}", "`fault_value`")
            }
            FaultMessage::Unsolved(what) => format!("{what} has found no solution"),
        };
        crate::foundation::diagnostic::shorten(&text, 300)
            + &fault.node.map_or(String::new(), |node| format!(" ({})", self.model.line_of(node)))
    }

    fn own_members(&self) -> Vec<String> {
        let FunctionWriter { layout, scratch_vectors, most_unknowns, .. } = &self.writer;
        let states = layout.states.len();
        let solver = [
            (
                states,
                format!("double state[{states}], rate[{states}]; /* the continuous states */"),
            ),
            (
                *scratch_vectors,
                format!(
                    "double scratch[{scratch_vectors}][{states}]; /* of the solver's stages */"
                ),
            ),
            (
                *most_unknowns,
                format!(
                    "double work[{}]; /* of Newton's method */",
                    most_unknowns * (most_unknowns + WORK_VECTORS)
                ),
            ),
        ];
        solver
            .into_iter()
            .filter(|member| member.0 > 0)
            .map(|member| member.1)
            .chain(layout.members.iter().cloned())
            .collect()
    }

    fn port_cells(&self) -> impl Iterator<Item = &PortCell> {
        let layout = &self.writer.layout;
        [&layout.params, &layout.inputs, &layout.outputs].into_iter().flat_map(|ports| &ports.cells)
    }

    pub fn header(&self) -> String {
        let FunctionWriter { layout, prefix, host_functions, .. } = &self.writer;
        let declared = |(ports, name, purpose): (&PortStruct, &str, &str)| match ports.cells.len() {
            0 => String::new(),
            _ => format!(
                "    /* {purpose} */\n    struct {{\n{}    }} {name};\n",
                indented(ports.declarations.iter().cloned(), 2)
            ),
        };
        let ports = [
            (&layout.params, "params", "Read by the start."),
            (&layout.inputs, "inputs", "Read by the start, and by each step."),
            (&layout.outputs, "outputs", "Written by the start, and by each step."),
        ];
        let mut names = Identifiers::default();
        let symbol = |(number, text): (usize, &std::sync::Arc<str>)| {
            let name = names.new_name(&format!(
                "{prefix}_symbol_{}",
                if text.is_empty() { "none" } else { text }
            ));
            format!("    {name} = {number}")
        };
        let symbols: Vec<_> = self.model.design.symbols.iter().enumerate().map(symbol).collect();
        let symbols = self.port_cells().any(|cell| cell.is_symbol).then(|| {
            format!("/* The number of each symbol. */\nenum {{\n{}\n}};\n\n", symbols.join(",\n"))
        });
        let host_function = |(written, name): (&String, &String)| {
            let purpose = comment(&format!(
                "The host supplies this, for `call: {written}`. It returns 0 for a failure."
            ));
            format!(
                "\n{purpose}\ndouble {name}({prefix}_model *m, const double *arguments, int count);\n"
            )
        };
        filled(
            include_str!("c/model.h.in"),
            &[
                ("TITLE", &comment(&self.title)),
                ("PREFIX", prefix),
                ("CAPITALS", &self.capitals),
                ("DT", &literal(self.model.clock.dt)),
                ("LAST_ROW", &literal(self.model.outputs.last_row)),
                ("SYMBOLS", &symbols.unwrap_or_default()),
                ("OWN", &indented(self.own_members(), 1)),
                ("PORTS", &ports.map(declared).concat()),
                ("HOST_FUNCTIONS", &host_functions.iter().map(host_function).collect::<String>()),
            ],
        )
    }

    pub fn source(&self, stem: &str) -> String {
        let FunctionWriter { layout, prefix, helpers, faults, text, .. } = &self.writer;
        let indices = indented(layout.states.iter().map(|state| format!("{},", state.1)), 1);
        let states =
            (!layout.states.is_empty()).then(|| format!("enum {{\n{indices}    STATES\n}};\n"));
        let failing = (!faults.is_empty()).then(|| include_str!("c/fail.c").to_owned());
        let shared = states
            .into_iter()
            .chain(layout.tables.iter().cloned())
            .chain(failing)
            .chain(helpers.iter().map(|helper| helper.1.to_owned()));
        let default = |cell: &PortCell| format!("m->{} = {};", cell.member, literal(cell.value));
        let case = |(&fault, code): (&FaultId, usize)| {
            format!("case {code}: return {};", string(&self.fault_text(fault)))
        };
        filled(
            include_str!("c/model.c.in"),
            &[
                ("TITLE", &comment(&self.title)),
                (
                    "METHOD",
                    &format!(
                        "{}, with dt = {}",
                        self.model.design.method.name,
                        exact(self.model.clock.dt)
                    ),
                ),
                ("STEM", stem),
                ("PREFIX", prefix),
                ("SHARED", &shared.map(|part| part + "\n").collect::<String>()),
                ("FUNCTIONS", text),
                (
                    "DEFAULTS",
                    &indented(
                        layout.params.cells.iter().chain(&layout.inputs.cells).map(default),
                        1,
                    ),
                ),
                ("FAULTS", &indented(faults.iter().zip(1..).map(case), 1)),
            ],
        )
    }

    fn main(&self, stem: &str) -> String {
        let FunctionWriter { layout, prefix, .. } = &self.writer;
        let column = |cell: &PortCell| {
            format!(
                "{{{}, &model.{}, {}}},",
                string(&csv::cell(&cell.name)),
                cell.member,
                u8::from(cell.is_symbol)
            )
        };
        filled(
            include_str!("c/main.c.in"),
            &[
                ("STEM", stem),
                ("PREFIX", prefix),
                ("CAPITALS", &self.capitals),
                (
                    "SYMBOLS",
                    &indented(
                        self.model
                            .design
                            .symbols
                            .iter()
                            .map(|symbol| string(&csv::cell(symbol)) + ","),
                        1,
                    ),
                ),
                ("INPUTS", &indented(layout.inputs.cells.iter().map(column), 2)),
                ("OUTPUTS", &indented(layout.outputs.cells.iter().map(column), 2)),
            ],
        )
    }

    pub fn files(&self, stem: &str) -> [(String, String); 3] {
        [
            (format!("{stem}.h"), self.header()),
            (format!("{stem}.c"), self.source(stem)),
            (format!("{stem}_main.c"), self.main(stem)),
        ]
    }
}
