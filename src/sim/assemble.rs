//! Takes a lowered model to a program: makes the system, fuses the method with it, and links.

use crate::diagnostic::Result;
use crate::ir::{Graph, Program, print};
use crate::model::{Dynamics, Outputs};
use crate::solver::Method;
use crate::step::{self, RowLoop};
use crate::system::{EntryPoint, Interface, System};

pub struct Assembly {
    pub system: Interface,
    pub rows: RowLoop,
    pub program: Program,
    /// Each stage as text, if that was asked for.
    pub ir: String,
}

pub fn assemble(
    g: &Graph,
    mut model: Dynamics,
    outputs: &mut Outputs,
    method: &Method,
    prints: bool,
) -> Result<Assembly> {
    let mut system = System::new(g, &mut model, outputs);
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
    Ok(Assembly { system, rows, program, ir })
}
