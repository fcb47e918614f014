//! Nodes that wrap one child. Unless its help says otherwise, one passes its child's value on.

use crate::foundation::diagnostic::Result;
use crate::ir::{Label, Term};
use crate::language::nodes::{
    Behavior, Block, Exits, Gate, Kind, LoopBound, Meaning, NodeId, Param, Property, Runs, Value,
};

const CHILD: &[Param] = &[Param::child("child")];
const DO: Param = Param::child("do");
const TIMES: Param = Param::input("times").meaning(Meaning::ReadAtStart);
const ATTEMPTS: Param = Param::input("attempts").meaning(Meaning::ReadAtStart);
const SECONDS: Param = Param::input("seconds").meaning(Meaning::ReadAtStart);

pub const DECORATORS: &[Kind] = &[
    Kind::behavior("not", CHILD, Runs::AsItsChild, |b, exits| settle(b, exits, false, true))
        .having(&[Property::IsPrefixOperator, Property::GivesTruth])
        .or_data(not_as_data)
        .ending(|e| (e.passed_on().1, e.passed_on().0))
        .doc("not: u > 0", "1 if the child fails, 0 if it succeeds; running passes through."),
    Kind::behavior("force_success", CHILD, Runs::AsItsChild, |b, exits| {
        settle(b, exits, true, true)
    })
    .ending(|e| (e.child_finishes(), false))
    .doc("force_success: u > 0", "1 once the child has finished; running passes through."),
    Kind::behavior("force_failure", CHILD, Runs::AsItsChild, |b, exits| {
        settle(b, exits, false, false)
    })
    .ending(|e| (false, e.child_finishes()))
    .doc("force_failure: {set: {a: 1}}", "0 once the child has finished; running passes through."),
    Kind::behavior("repeat", &[TIMES, DO], Runs::ByItself, |b, exits| repeat(b, exits, true))
        .having(&[Property::Repeats])
        .ending(|e| (!(e.is_endless)("times"), e.passed_on().1))
        .doc(
            "{repeat: 3, do: {wait: 1}}",
            "Runs the child again after a success, up to `times` runs in all, or `forever`; a \
             failure ends it. A child that was running starts again in the same tick, so timers \
             do not drift. One that started and finished in this tick waits for the next. \
             `repeat: 0` succeeds.",
        ),
    Kind::behavior("retry", &[ATTEMPTS, DO], Runs::ByItself, |b, exits| repeat(b, exits, false))
        .having(&[Property::Repeats])
        .ending(|e| (e.passed_on().0, !(e.is_endless)("attempts")))
        .doc(
            "{retry: 3, do: chance(0.5)}",
            "As `repeat`, but runs the child again after a failure; a success ends it. `retry: \
             0` fails.",
        ),
    Kind::behavior("until_fail", CHILD, Runs::ByItself, until_fail)
        .having(&[Property::Repeats])
        .ending(|e| (e.passed_on().1, false))
        .doc("until_fail: t < 1", "As `repeat: forever`, and succeeds when the child fails."),
    Kind::behavior("once", CHILD, Runs::AsItsChild, once)
        .ending(|e| e.passed_on())
        .doc("once: {set: {a: a + 1}}", "Once the child has finished, gives its result for good."),
    Kind::behavior("guard", &[Param::input("condition"), DO], Runs::AsItsChild, guard)
        .ending(|e| (e.passed_on().0, true))
        .doc(
            "{guard: u > 0, do: {wait: 5}}",
            "Checks the condition on each tick. When it is false, halts the child and fails.",
        ),
    Kind::behavior("timeout", &[SECONDS, DO], Runs::AsItsChild, timeout)
        .ending(|e| (e.passed_on().0, true))
        .doc(
            "{timeout: 2, do: {wait_until: u > 2}}",
            "Once the time has passed, halts the child without ticking it, and fails.",
        ),
    Kind::behavior("cooldown", &[SECONDS, DO], Runs::AsItsChild, cooldown)
        .ending(|e| (e.passed_on().0, true))
        .doc(
            "{cooldown: 3, do: {set: {a: a + 1}}}",
            "After the child finishes, fails for that long. A halt is no finish, and does not \
             reset it.",
        ),
    Kind::behavior("limit", &[TIMES, DO], Runs::AsItsChild, limit)
        .ending(|e| (e.passed_on().0, true))
        .doc(
            "{limit: 2, do: {set: {a: a + 1}}}",
            "Lets the child start that many times in the whole run, then fails.",
        ),
    Kind::behavior("during", &[Param::child("side"), DO], Runs::WithChildren, during)
        .ending(|e| e.passed_on())
        .doc(
            "{during: {set: {a: a + 1}}, do: {wait: 1}}",
            "Ticks `side` after `do` for as long as that is running, then halts it. `side` \
             restarts as under `repeat`, whatever its result.",
        ),
];

fn not_as_data(b: &mut Block) -> Result<Value> {
    let child = b.value_through("child", Gate::Ticked(b.g.constant(1.0))).into_float();
    let child = child.map_err(|error| error.at(b.span("child")))?;
    b.require_finite(child);
    Ok(Value::float(b.g.not(child)))
}

/// Maps the child's success and its failure each to a success (true) or a failure.
fn settle(b: &mut Behavior, exits: Exits, on_success: bool, on_failure: bool) -> Result<()> {
    let succeed = b.label();
    let success = if on_success { succeed } else { exits.failure };
    let failure = if on_failure { succeed } else { exits.failure };
    b.tick(b.required("child"), Exits { success, failure, value: None, ..exits });
    b.place(succeed);
    b.succeed(exits);
    Ok(())
}

/// Ticks a child whose exit `again` starts it anew, after what `between` emits: at once if it was
/// running, and otherwise on the next tick, so that a tick always ends.
fn tick_in_loop(
    b: &mut Behavior,
    child: NodeId,
    exits: Exits,
    again: Label,
    between: impl FnOnce(&mut Behavior),
) {
    let top = b.label();
    let was_running = b.local();
    let is_running = b.model.is_running(child);
    b.model.code().bound_loop(LoopBound { heads: vec![top], passes: 2, idle: vec![child] });
    b.place(top);
    b.set(was_running, is_running);
    b.tick(child, exits);
    b.place(again);
    between(b);
    b.branch(was_running, top, exits.running);
}

fn repeat(b: &mut Behavior, exits: Exits, after_success: bool) -> Result<()> {
    let g = b.g;
    let left = b.slot_called("turns left");
    let again = b.label();
    b.on_start(|b| {
        let runs = b.count(b.kind.params[0].name)?;
        b.set(left, runs);
        b.when(g.not(left), |b| {
            if after_success {
                b.succeed(exits)
            } else {
                b.jump(exits.failure)
            }
            Ok(())
        })
    })?;
    let (inner, used_up) = if after_success {
        (Exits { success: again, ..exits }, exits.success)
    } else {
        (Exits { failure: again, ..exits }, exits.failure)
    };
    tick_in_loop(b, b.required("do"), inner, again, |b| {
        b.set(left, g.sub(left, 1.0));
        b.jump_if(g.not(left), used_up);
    });
    Ok(())
}

fn until_fail(b: &mut Behavior, exits: Exits) -> Result<()> {
    let again = b.label();
    let done = b.label();
    let inner = Exits { success: again, failure: done, value: None, ..exits };
    tick_in_loop(b, b.required("child"), inner, again, |_| {});
    b.place(done);
    b.succeed(exits);
    Ok(())
}

fn once(b: &mut Behavior, exits: Exits) -> Result<()> {
    let is_done = b.slot_called("is done");
    let result = b.slot_called("result");
    let done = b.label();
    let success = b.label();
    b.jump_if(is_done, done);
    let inner = Exits { success: done, failure: done, value: Some(result), ..exits };
    b.tick_then(b.required("child"), inner, |b, succeeded| {
        b.set(is_done, 1.0);
        if !succeeded {
            b.set(result, 0.0);
        }
    });
    b.place(done);
    b.branch(result, success, exits.failure);
    b.place(success);
    b.succeed_with(exits, result);
    Ok(())
}

/// Halts the child and fails if `stops` holds, and else ticks it.
fn tick_unless(b: &mut Behavior, exits: Exits, stops: Term) {
    let child = b.required("do");
    let stop = b.label();
    b.jump_if(stops, stop);
    b.tick(child, exits);
    b.place(stop);
    b.model.halt(child);
    b.jump(exits.failure);
}

fn guard(b: &mut Behavior, exits: Exits) -> Result<()> {
    let holds = b.condition("condition")?;
    tick_unless(b, exits, b.g.not(holds));
    Ok(())
}

fn timeout(b: &mut Behavior, exits: Exits) -> Result<()> {
    let row = b.time.row;
    let deadline = b.at_start(|b| Ok(b.g.add(row, b.duration("seconds")?)))?;
    tick_unless(b, exits, b.g.le(deadline, row));
    Ok(())
}

fn cooldown(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let row = b.time.row;
    let ready = b.slot_called("ready row");
    b.jump_if(g.lt(row, ready), exits.failure);
    let rows = b.at_start(|b| b.duration("seconds"))?;
    b.tick_then(b.required("do"), exits, |b, _| b.set(ready, g.add(row, rows)));
    Ok(())
}

fn limit(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let starts = b.slot_called("starts");
    b.on_start(|b| {
        let times = b.count("times")?;
        b.jump_if(g.le(times, starts), exits.failure);
        b.set(starts, g.add(starts, 1.0));
        Ok(())
    })?;
    b.tick(b.required("do"), exits);
    Ok(())
}

fn during(b: &mut Behavior, exits: Exits) -> Result<()> {
    let side = b.required("side");
    let running = b.label();
    let again = b.label();
    b.tick_then(b.required("do"), Exits { running, ..exits }, |b, _| b.model.halt(side));
    b.place(running);
    let inner = Exits { success: again, failure: again, value: None, ..exits };
    tick_in_loop(b, side, inner, again, |_| {});
    Ok(())
}
