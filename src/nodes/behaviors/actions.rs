//! The leaves that write or wait.

use crate::diagnostic::Result;
use crate::nodes::{Behavior, Exits, Kind, Meaning, Param, Property, Role, Runs};

const ASSIGNMENTS: Param = Param::new("assignments", Role::Assignments);

pub const ACTIONS: &[Kind] = &[
    Kind::behavior("set", &[ASSIGNMENTS], Runs::Never, |b, exits| {
        b.model.assign(b.required("assignments"));
        b.succeed(exits);
        Ok(())
    }).having(&[Property::AssignsOnce])
    .ending(|_| (true, false))
.doc(
        "set: {a: b, b: a}",
        "Writes variables and named integrators, or their elements, and succeeds. All right sides \
         are read first.",
    ),
    Kind::behavior(
        "action",
        &[ASSIGNMENTS.optional(), Param::input("until").optional(), Param::input("fail_when").optional()],
        Runs::ByItself,
        action,
    )
    .ending(|e| ((e.has)("until"), (e.has)("fail_when")))
.doc(
        "{action: {a: 1}, until: u > 0.5}",
        "On each tick: assigns, then fails if `fail_when`, succeeds if `until`, and else is running.",
    ),
    Kind::behavior("wait", &[Param::input("seconds").meaning(Meaning::ReadAtStart)], Runs::ByItself, |b, exits| {
        let row = b.model.row();
        let end = b.at_start(|b| Ok(b.g.add(row, b.duration("seconds")?)))?;
        b.jump_if(b.g.lt(row, end), exits.running);
        b.succeed(exits);
        Ok(())
    })
    .ending(|_| (true, false))
.doc("wait: 1.5", "Running until the time has passed. The time is read when it starts."),
    Kind::behavior("wait_until", &[Param::input("condition")], Runs::ByItself, |b, exits| {
        let holds = b.condition("condition")?;
        b.jump_if(b.g.not(holds), exits.running);
        b.succeed(exits);
        Ok(())
    })
    .ending(|_| (true, false))
.doc("wait_until: u > 0.5", "Running until the condition holds."),
];

fn action(b: &mut Behavior, exits: Exits) -> Result<()> {
    if let Some(assignments) = b.argument("assignments") {
        b.model.assign(assignments);
    }
    let fails = b.condition("fail_when")?;
    b.jump_if(fails, exits.failure);
    let is_done = b.condition("until")?;
    b.jump_if(b.g.not(is_done), exits.running);
    b.succeed(exits);
    Ok(())
}
