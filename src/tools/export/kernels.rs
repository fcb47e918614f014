//! Writes as C what the engine hands to Rust: the solver's updates, Newton's method, and calls of the host.

use super::expression::Helper;
use super::names::{identifier, literal};
use super::procedure::FunctionWriter;
use crate::foundation::diagnostic::Result;
use crate::ir::{Exit, Instruction, Kernel, Origin, Outgoing, Solve};
use crate::numerics::solver::runge_kutta::Update;

const NEWTON: Helper = ("newton", include_str!("c/newton.c"));

/// As [`Update::apply`], for the state `i`. The first two scratch vectors hold the saved states and the sum.
fn update(update: Update) -> Vec<String> {
    let [state, rate, saved, sum] = ["state[i]", "rate[i]", "scratch[0][i]", "scratch[1][i]"]
        .map(|cell| format!("m->own.{cell}"));
    let kept = |stage: usize| format!("m->own.scratch[{}][i]", 2 + stage);
    match update {
        Update::Finish { .. } => unreachable!("an exported step has no supervisor"),
        Update::Keep { stage } => vec![format!("{} = {rate};", kept(stage))],
        Update::AddKept { stage, step } => {
            vec![format!("{state} += {} * {};", literal(step), kept(stage))]
        }
        Update::Combine { weight, step, is_first, is_last } => {
            let weighted = if weight == 1.0 {
                rate.clone()
            } else {
                format!("({} * {rate})", literal(weight))
            };
            let step = literal(step);
            match (is_first, is_last) {
                (true, true) => vec![format!("{state} += {step} * {weighted};")],
                (true, false) => vec![
                    format!("{saved} = {state};"),
                    format!("{sum} = {weighted};"),
                    format!("{state} += {step} * {rate};"),
                ],
                (false, true) => {
                    vec![format!("{state} = {saved} + {step} * ({sum} + {weighted});")]
                }
                (false, false) => vec![
                    format!("{sum} += {weighted};"),
                    format!("{state} = {saved} + {step} * {rate};"),
                ],
            }
        }
    }
}

impl FunctionWriter<'_> {
    /// Lays the unknowns, the residuals and the matrix of each system of equations side by side.
    pub fn place_equations(&mut self) {
        let program = &self.model.program;
        for instruction in program.procedures.iter().flat_map(|procedure| &procedure.code) {
            let Instruction::Kernel(kernel) = *instruction else { continue };
            let Kernel::Solve(solve) = &program.kernels[kernel] else { continue };
            if self.layout.has_place(solve.unknowns[0]) {
                continue;
            }
            let count = solve.unknowns.len();
            let (name, meaning) = self.layout.describe(solve.origin);
            let array = self.layout.add_member(
                &format!("equations {name}"),
                count * (count + 2),
                &format!("unknowns, residuals and slopes; {meaning}"),
            );
            let vectors = solve.unknowns.iter().chain(&solve.residuals).copied().zip(0..);
            let entries = solve
                .jacobian
                .iter()
                .map(|&(row, column, slot)| (slot, (2 + row) * count + column));
            vectors
                .chain(entries)
                .for_each(|(slot, at)| self.layout.assign(slot, format!("{array}[{at}]")));
            self.most_unknowns = self.most_unknowns.max(count);
        }
    }

    fn solve(&mut self, solve: &Solve) -> Result<String> {
        self.helpers.insert(NEWTON);
        let residuals = self.function(solve.compute_residuals)?.name;
        let slopes = self.function(solve.compute_jacobian)?.name;
        let fallback =
            solve.fallback.map_or("0".into(), |slot| format!("&{}", self.layout.place(slot)));
        let [status, first] = [solve.status, solve.unknowns[0]].map(|slot| self.layout.place(slot));
        Ok(format!(
            "{status} = solve_equations(m, &{first}, {}, {residuals}, {slopes}, {}, {fallback});",
            solve.unknowns.len(),
            u8::from(solve.is_linear)
        ))
    }

    fn call_host(&mut self, function: usize, exit: &Exit, result: &str) -> String {
        let written = self.model.outputs.functions[function].as_str();
        if !self.host_functions.contains_key(written) {
            let name =
                self.names.new_name(&format!("{}_call_{}", self.prefix, identifier(written)));
            self.host_functions.insert(written.to_owned(), name);
        }
        let values: Vec<_> = exit.values.iter().map(|&slot| self.layout.place(slot)).collect();
        let list = if values.is_empty() { "0.0".into() } else { values.join(", ") };
        format!(
            "const double arguments[] = {{{list}}};\n    {result} = {}(m, arguments, {});",
            self.host_functions[written],
            values.len()
        )
    }

    /// The statements of a kernel, unless it has none in C.
    pub fn kernel(&mut self, index: usize) -> Result<Option<String>> {
        let program = &self.model.program;
        Ok(Some(match &program.kernels[index] {
            Kernel::Update(own) => {
                self.scratch_vectors = own
                    .scratch()
                    .into_iter()
                    .flatten()
                    .fold(self.scratch_vectors, |most, number| most.max(number + 1));
                format!(
                    "for (int i = 0; i < STATES; i++) {{\n    {}\n}}",
                    update(*own).join("\n    ")
                )
            }
            Kernel::CheckStates if program.states.is_empty() => return Ok(None),
            Kernel::CheckStates => {
                let check = |&(slot, fault)| {
                    let state = self.layout.place(slot);
                    format!("if (!isfinite({state})) {}", self.failing(fault, &state))
                };
                program.states.iter().map(check).collect::<Vec<_>>().join("\n")
            }
            Kernel::Solve(solve) => self.solve(solve)?,
            Kernel::Exit(exit @ Exit { what: Outgoing::Call { function, result }, .. }) => {
                let result = self.layout.place(*result);
                format!("{{\n    {}\n}}", self.call_host(*function, exit, &result))
            }
            Kernel::Exit(Exit { what: Outgoing::Note(_), .. }) => return Ok(None),
            Kernel::Fmu { call, .. } => {
                let node = self.model.outputs.faults[call.fault.0 as usize].node;
                return Err(
                    self.refusal(node.map_or(Origin::NONE, |node| Origin(node.0)), "an FMU")
                );
            }
            Kernel::Exit(_)
            | Kernel::Each { .. }
            | Kernel::Spread { .. }
            | Kernel::Greatest { .. }
            | Kernel::Reduce(_)
            | Kernel::Product(_)
            | Kernel::Grid(_)
            | Kernel::Query(_)
            | Kernel::Deliver(_)
            | Kernel::ImplicitStep(_) => {
                return Err(self.refusal(Origin::NONE, "what acts through agents or an FMU"));
            }
        }))
    }
}
