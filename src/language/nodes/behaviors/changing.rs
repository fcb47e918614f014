//! Nodes that change a tree, or its variables, as it runs.
//!
//! A `spawn` has a compiled copy of its goal for each unit of capacity. To replace a `slot`, the
//! whole model is compiled again with the new subtree, and each value moves over by its place in the
//! model.

use crate::foundation::diagnostic::Result;
use crate::ir::Statement;
use crate::language::nodes::{Behavior, Exits, Kind, Meaning, Param, Property, Role, Runs, Value};

const VARIABLE: Param = Param::new("variable", Role::Target);
const BY: Param = Param::input("by").or(1.0);
const EVERY: Param = Param::input("every").or(1.0);

pub const CHANGING: &[Kind] = &[
    Kind::behavior(
        "increase",
        &[VARIABLE, BY, Param::input("upper").or(f64::INFINITY), EVERY],
        Runs::ByItself,
        |b, exits| drift(b, exits, "upper", 1.0),
    )
    .ending(|e| ((e.has)("upper"), false))
    .doc(
        "{increase: a, by: 2, upper: 5, every: 0.5}",
        "Running. Adds `by` to the variable each time that `every` seconds have passed, never \
         past `upper`, and succeeds there.",
    ),
    Kind::behavior(
        "decrease",
        &[VARIABLE, BY, Param::input("lower").or(f64::NEG_INFINITY), EVERY],
        Runs::ByItself,
        |b, exits| drift(b, exits, "lower", -1.0),
    )
    .ending(|e| ((e.has)("lower"), false))
    .doc("{decrease: a, by: 2, lower: -5}", "The mirror of `increase`."),
    Kind::behavior(
        "spawn",
        &[
            Param::new("goal", Role::Goal),
            Param::input("capacity").meaning(Meaning::Capacity).or(1.0),
        ],
        Runs::Never,
        spawn,
    )
    .having(&[Property::HasNoDiagram])
    .doc(
        "{spawn: {wait: 1, on_success: {a: a + 1}}, capacity: 3}",
        "Starts a copy of `goal` as a tree of its own, and succeeds; fails while `capacity` \
         copies are unfinished. If `goal` is a define, the arguments that it only reads stay as \
         they are now. Copies tick after their owner's tree, oldest first, from the next tick \
         until they finish, whatever becomes of the spawner.",
    ),
    Kind::behavior("slot", &[Param::child("default").optional()], Runs::ByItself, slot)
        .having(&[Property::IsReplaceable])
        .doc(
            "{slot: {wait: 1}, name: orders}",
            "A place with a `name`, whose subtree the host program can replace between steps. \
             Until then it is `default`, or fails.",
        ),
];

/// `sign` is 1 toward an upper bound, and -1 toward a lower one.
fn drift(b: &mut Behavior, exits: Exits, bound: &str, sign: f64) -> Result<()> {
    let g = b.g;
    let row = b.time.row;
    let clock = b.time.clock;
    let started = b.slot();
    let done = b.slot();
    let interval = b.at_start(|b| {
        b.set_all([(started, row), (done, g.constant(0.0))]);
        let every = b.float("every")?;
        b.refuse(
            g.not(g.lt(0.0, every)),
            every,
            "`every` must be above 0, but is {}".into(),
            "it is the time between two changes",
        )?;
        Ok(every)
    })?;
    let target = b.target("variable")?;
    let bound = b.float(bound)?;
    let by = b.float("by")?;
    b.refuse(
        g.not(g.le(0.0, by)),
        by,
        "`by` must be 0 or more, but is {}".into(),
        "`increase` goes up, and `decrease` down",
    )?;
    let old = target.value(g).into_float().map_err(|error| error.at(b.span("variable")))?;
    let has_arrived = g.le(g.mul(sign, bound), g.mul(sign, old));
    // Counting from the start keeps it from drifting where `every` is no whole number of ticks.
    let due = clock.intervals_term(g, g.sub(row, started), interval);
    b.when(g.and(g.lt(done, due), g.not(has_arrived)), |b| {
        let moved = g.add(old, g.mul(g.mul(sign, by), g.sub(due, done)));
        let bounded = if sign > 0.0 { g.min(moved, bound) } else { g.max(moved, bound) };
        b.model.write(&target, &Value::float(bounded))?;
        b.set(done, due);
        Ok(())
    })?;
    b.jump_if(g.not(has_arrived), exits.running);
    b.succeed(exits);
    Ok(())
}

fn spawn(b: &mut Behavior, exits: Exits) -> Result<()> {
    for goal in b.list("goal") {
        let (is_busy, start) = b.model.goal(goal);
        b.when(b.g.not(is_busy), |b| {
            b.model.code().emit(Statement::Call(start));
            b.succeed(exits);
            Ok(())
        })?;
    }
    b.jump(exits.failure);
    Ok(())
}

fn slot(b: &mut Behavior, exits: Exits) -> Result<()> {
    match b.argument("default") {
        Some(child) => b.tick(child, exits),
        None => b.jump(exits.failure),
    }
    Ok(())
}
