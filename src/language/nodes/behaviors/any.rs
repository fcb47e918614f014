//! Mocks that may give any result, for a search through all that a tree can do.

use crate::foundation::diagnostic::Result;
use crate::ir::{Statement, Term};
use crate::language::nodes::{Behavior, Exits, Kind, Param, Property, Role, Runs};

/// In a plain run, an action ends in each way on this share of its ticks.
const SUCCEEDS: f64 = 0.1;
const FAILS: f64 = 0.02;

pub const ANY: &[Kind] = &[
    Kind::behavior(
        "any_action",
        &[Param::new("assignments", Role::Assignments).optional()],
        Runs::ByItself,
        any_action,
    )
    .having(&[Property::KeepsNoResult])
    .doc(
        "any_action: {a: 1}",
        "An `action` that may succeed, fail or keep running each time that it is ticked, also twice \
         in one tick. `verify` tries all three, and a run has it succeed on a tenth of its ticks \
         and fail on a fiftieth.",
    ),
    Kind::behavior("any_condition", &[], Runs::Never, any_condition)
        .doc("any_condition", "Succeeds or fails, by a new toss each time that it is ticked."),
];

/// A uniform draw that differs each time that it is made. A block's is the same throughout a tick.
fn new_draw(b: &mut Behavior) -> Term {
    let g = b.g;
    // The row of the latest draw, plus one, and how many came before it on that row.
    let drawn_on = b.slot();
    let number = b.slot();
    let now = g.add(b.time.row, 1.0);
    b.set_all([(number, g.select(g.eq(drawn_on, now), g.add(number, 1.0), 0.0)), (drawn_on, now)]);
    b.model.draw(None, g.load(number))
}

fn any_condition(b: &mut Behavior, exits: Exits) -> Result<()> {
    let draw = new_draw(b);
    b.jump_if(b.g.le(0.5, draw), exits.failure);
    b.succeed(exits);
    Ok(())
}

fn any_action(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let take_back = match b.argument("assignments") {
        Some(assignments) => b.model.assign_while_running(assignments),
        None => Vec::new(),
    };
    let draw = new_draw(b);
    b.jump_if(g.le(SUCCEEDS + FAILS, draw), exits.running);
    b.model.code().emit(Statement::Do(take_back));
    b.jump_if(g.le(SUCCEEDS, draw), exits.failure);
    b.succeed(exits);
    Ok(())
}
