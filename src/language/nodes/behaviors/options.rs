//! The options that any node takes. The reader wraps the node in these kinds.

use crate::foundation::diagnostic::Result;
use crate::ir::Statement;
use crate::language::nodes::{Behavior, Exits, Kind, Param, Role, Runs};

const fn hook(name: &'static str) -> Param {
    Param::new(name, Role::Assignments).optional()
}

pub static HOOKS: Kind = Kind::behavior(
    "on_",
    &[
        Param::child("child"),
        hook("on_start"),
        hook("on_success"),
        hook("on_failure"),
        hook("on_halt"),
        hook("on_end"),
    ],
    Runs::AsItsChild,
    hooks,
)
.ending(|e| e.passed_on());

/// The parent reads the priority.
pub static PRIORITY: Kind = Kind::behavior(
    "priority",
    &[Param::child("child"), Param::input("priority")],
    Runs::AsItsChild,
    |b, exits| {
        b.tick(b.required("child"), exits);
        Ok(())
    },
)
.ending(|e| e.passed_on());

fn run_hook(b: &mut Behavior, name: &str) {
    if let Some(assignments) = b.argument(name) {
        b.model.assign(assignments);
    }
}

fn hooks(b: &mut Behavior, exits: Exits) -> Result<()> {
    b.on_start(|b| {
        run_hook(b, "on_start");
        Ok(())
    })?;
    // Three ways lead to `on_end`, so its code is a procedure.
    let mut on_end = None;
    if b.has("on_end") {
        on_end = Some(b.procedure(|b| run_hook(b, "on_end")));
    }
    let finish = |b: &mut Behavior, hook| {
        run_hook(b, hook);
        if let Some(procedure) = on_end {
            b.model.code().emit(Statement::Call(procedure));
        }
    };
    b.tick_then(b.required("child"), exits, |b, succeeded| {
        finish(b, if succeeded { "on_success" } else { "on_failure" });
    });
    if b.has("on_halt") || b.has("on_end") {
        let on_halt = b.procedure(|b| finish(b, "on_halt"));
        b.model.call_on_halt(on_halt);
    }
    Ok(())
}
