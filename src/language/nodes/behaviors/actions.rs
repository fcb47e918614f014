//! The leaves that write or wait.

use crate::foundation::diagnostic::Result;
use crate::ir::Statement;
use crate::language::nodes::{Behavior, Exits, Kind, Meaning, Param, Property, Role, Runs};

const ASSIGNMENTS: Param = Param::new("assignments", Role::Assignments);
const SECONDS: Param = Param::input("seconds").meaning(Meaning::ReadAtStart);

pub const ACTIONS: &[Kind] = &[
    Kind::behavior("set", &[ASSIGNMENTS], Runs::Never, set)
        .having(&[Property::AssignsOnce])
        .ending(|_| (true, false))
        .doc(
            "set: {a: b, b: a}",
            "Writes variables and named integrators, or their elements, and succeeds. All right \
             sides are read first.",
        ),
    Kind::behavior(
        "action",
        &[
            ASSIGNMENTS.optional(),
            Param::input("until").optional(),
            Param::input("fail_when").optional(),
        ],
        Runs::ByItself,
        action,
    )
    .ending(|e| ((e.has)("until"), (e.has)("fail_when")))
    .doc(
        "{action: {a: 1}, until: u > 0.5}",
        "On each tick: assigns, then fails if `fail_when`, succeeds if `until`, and else is \
         running. On the tick on which it ends, the commands that it assigned go back to what \
         they were before it.",
    ),
    Kind::behavior("wait", &[SECONDS], Runs::ByItself, wait)
        .ending(|_| (true, false))
        .doc("wait: 1.5", "Running until the time has passed. The time is read when it starts."),
    Kind::behavior("wait_until", &[Param::input("condition")], Runs::ByItself, wait_until)
        .ending(|_| (true, false))
        .doc("wait_until: u > 0.5", "Running until the condition holds."),
];

fn set(b: &mut Behavior, exits: Exits) -> Result<()> {
    b.model.assign(b.required("assignments"));
    b.succeed(exits);
    Ok(())
}

fn wait(b: &mut Behavior, exits: Exits) -> Result<()> {
    let row = b.time.row;
    let end = b.at_start(|b| Ok(b.g.add(row, b.duration("seconds")?)))?;
    b.jump_if(b.g.lt(row, end), exits.running);
    b.succeed(exits);
    Ok(())
}

fn wait_until(b: &mut Behavior, exits: Exits) -> Result<()> {
    let holds = b.condition("condition")?;
    b.jump_if(b.g.not(holds), exits.running);
    b.succeed(exits);
    Ok(())
}

fn action(b: &mut Behavior, exits: Exits) -> Result<()> {
    let take_back = match b.argument("assignments") {
        Some(assignments) => b.model.assign_while_running(assignments),
        None => Vec::new(),
    };
    // Without a way to end, nothing reads the copies of the commands, and so they cost nothing.
    if b.has("fail_when") {
        let fails = b.condition("fail_when")?;
        b.when(fails, |b| {
            b.model.code().emit(Statement::Do(take_back.clone()));
            b.jump(exits.failure);
            Ok(())
        })?;
    }
    let is_done = b.condition("until")?;
    b.jump_if(b.g.not(is_done), exits.running);
    if b.has("until") {
        b.model.code().emit(Statement::Do(take_back));
    }
    b.succeed(exits);
    Ok(())
}
