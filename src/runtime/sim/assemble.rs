//! Takes a lowered model to a program: makes the system, fuses the method with it, and links.

use crate::compiler::model::{Dynamics, Outputs};
use crate::compiler::step::{self, RowLoop};
use crate::compiler::system::flow::DataFlow;
use crate::compiler::system::{EntryPoint, Interface, System, prune};
use crate::foundation::diagnostic::Result;
use crate::ir::{Graph, Program, print};
use crate::numerics::solver::Method;

pub struct Assembly {
    pub system: Interface,
    pub rows: RowLoop,
    pub program: Program,
    /// Each stage as text, if that was asked for.
    pub ir: String,
    pub lowered_slots: u32,
}

pub fn assemble(
    g: &Graph,
    mut model: Dynamics,
    outputs: &mut Outputs,
    method: &Method,
    prints: bool,
) -> Result<Assembly> {
    let lowered_slots = g.slots().count() as u32;
    if !outputs.ports.inputs.is_empty() {
        // The plant that a host stands in for must not fail, nor call for shorter steps.
        prune::unneeded_parts(g, &DataFlow::new(g, &model), &mut model);
    }
    let mut system = System::new(g, &mut model, outputs, step::timing(method));
    let rows = step::fuse(&mut system, method)?;
    system.procedure(EntryPoint::Outputs);
    system.procedure(EntryPoint::Jacobian);

    let names = prints.then(|| system.names(&[(rows.target, "target"), (rows.resume, "resume")]));
    let mut ir = names.as_ref().map_or(String::new(), |names| {
        let main =
            system.print(names, "main", &system.code.bodies[rows.main.0 as usize].statements);
        format!("== system ==\n\n{}== step: {} ==\n\n{main}", system.listing(names), method.name)
    });
    let (system, program) = system.link()?;
    ir.extend(names.map(|names| format!("== program ==\n\n{}", print::program(&names, &program))));
    Ok(Assembly { system, rows, program, ir, lowered_slots })
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::compiler::model::{Checked, Requests, SymbolRole};
    use crate::foundation::diagnostic::Report;
    use crate::runtime::engine::Machine;
    use crate::runtime::sim::{Document, Input, Options};

    fn lowered(text: &str) -> Checked {
        let mut report = Report::default();
        let mut document = Document::read(Input::Text(text), &Options::new(), &mut report).unwrap();
        document.check(&Requests::default(), &mut report).unwrap().2
    }

    fn started(system: &Interface, program: Program) -> Machine {
        let mut machine =
            Machine::new(program.into(), None, Vec::new(), 1, Default::default()).unwrap();
        machine.run(system.procedure(EntryPoint::Start).unwrap()).unwrap();
        machine
    }

    #[test]
    fn a_host_can_step_a_system_by_calling_its_entry_points() {
        use EntryPoint::*;
        let Checked { graph, mut dynamics, mut outputs } = lowered(
            "solver: {dt: 1}\ncommands: {u: 0}\nsignals: {x: 'integrator(u + delay(x), upper=20)'}\ntree: {action: {u: 1}}",
        );
        let mut system = System::new(
            &graph,
            &mut dynamics,
            &mut outputs,
            crate::compiler::model::Timing::OnRows,
        );
        let rate = system.rates[0];
        for entry in [Tick, Settle, Sample, Rates, Limit, Shift] {
            _ = system.procedure(entry);
        }
        let (system, program) = system.link().unwrap();
        let x = system.symbols.elements(SymbolRole::State)[0].1;
        let mut machine = started(&system, program);
        let call = |machine: &mut Machine, entries: &[EntryPoint]| {
            let procedures = entries.iter().filter_map(|&entry| system.procedure(entry));
            for procedure in procedures {
                machine.run(procedure).unwrap();
            }
        };
        // By Euler's method, each value is 1 more than the sum of the two before it.
        for expected in [1.0, 2.0, 4.0, 7.0, 12.0, 20.0, 20.0] {
            call(&mut machine, &[Tick, Settle, Sample, Rates]);
            machine.set(x, 0, machine.get(x, 0) + machine.get(rate, 0));
            call(&mut machine, &[Limit, Shift]);
            assert_eq!(machine.get(x, 0), expected);
        }
    }

    #[test]
    fn a_full_tableau_serves_a_small_and_a_large_model_alike() {
        let ends = [1, 500].map(|len| {
            let text = format!(
                "solver: {{dt: 0.1}}\nsignals: {{x: 'integrator(t - x, initial=fill(1, {len}))'}}"
            );
            let Checked { graph, dynamics, mut outputs } = lowered(&text);
            let Assembly { system, rows, program, .. } =
                assemble(&graph, dynamics, &mut outputs, &Method::THREE_EIGHTHS, false).unwrap();
            let mut machine = started(&system, program);
            machine.set(rows.target, 0, 10.0);
            machine.set(rows.resume, 0, f64::from(step::Resume::Tick as i8));
            machine.run(rows.main).unwrap();
            let states = system.symbols.elements(SymbolRole::State);
            let last = states[states.len() - 1].1;
            machine.memory()[machine.cells(last).end - 1]
        });
        assert_eq!(ends[0], ends[1]);
        assert_abs_diff_eq!(ends[0], 2.0 / std::f64::consts::E, epsilon = 1e-6);
    }

    #[test]
    fn a_count_that_nothing_reads_is_not_kept() {
        let length = |recorded: &str| {
            let text = format!("tree: {{name: n, wait: 1}}\nrecord: [{recorded}]");
            let Checked { graph, dynamics, mut outputs } = lowered(&text);
            assemble(&graph, dynamics, &mut outputs, Method::by_default(), true).unwrap().ir.len()
        };
        assert!(length("n.running") < length("n.successes"));
    }
}
