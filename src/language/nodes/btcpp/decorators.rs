//! The library's nodes with one child.

use super::control::onward_and_end;
use super::node::script_holds;
use super::operators::equal;
use super::{
    Builtin, FAILURE, IDLE, LibraryNode, ONE, RUNNING, SUCCESS, Ways, builtin, script, whole,
};
use crate::foundation::diagnostic::Result;
use crate::ir::{Label, Term};
use crate::language::nodes::blocks::Choices;
use crate::language::nodes::{
    Gate, Meaning, Param, Property, Queue, Role, Shape, Type, Typing, Value,
};

const ENTRY: Param = Param::input("entry").meaning(Meaning::Entry);

macro_rules! each_item {
    ($name:literal) => {
        builtin!(
            $name,
            ONE,
            [
                Param::input("queue").meaning(Meaning::Items),
                Param::new("value", Role::Target).optional(),
                Param::input("if_empty").meaning(Meaning::Status).or(SUCCESS)
            ],
            ByItself,
            each_item
        )
        .typed(item_type)
    };
}

pub const DECORATORS: &[Builtin] = &[
    builtin!("SubTree", ONE, [Param::new("ID", Role::Text)], WithChildren, |n| mapping(n, n.ways))
        .having(&[Property::IncludesTree, Property::PassesTickOn])
        .ending(|e| e.passed_on()),
    builtin!("Inverter", ONE, [], WithChildren, |n| mapping(
        n,
        Ways { success: n.ways.failure, failure: n.ways.success, ..n.ways }
    ))
    .having(&[Property::PassesTickOn])
    .ending(|e| (e.passed_on().1, e.passed_on().0)),
    builtin!("ForceSuccess", ONE, [], WithChildren, |n| mapping(
        n,
        Ways { failure: n.ways.success, ..n.ways }
    ))
    .having(&[Property::PassesTickOn])
    .ending(|e| (e.child_finishes(), false)),
    builtin!("ForceFailure", ONE, [], WithChildren, |n| mapping(
        n,
        Ways { success: n.ways.failure, ..n.ways }
    ))
    .having(&[Property::PassesTickOn])
    .ending(|e| (false, e.child_finishes())),
    builtin!("KeepRunningUntilFailure", ONE, [], ByItself, |n| mapping(
        n,
        Ways { success: n.ways.running, skipped: n.ways.running, ..n.ways }
    ))
    .ending(|e| (false, e.passed_on().1)),
    builtin!("Repeat", ONE, [whole("num_cycles")], ByItself, |n| again(n, true, true))
        .having(&[Property::WakesAfterSuccess])
        .ending(|e| e.passed_on()),
    builtin!("RetryUntilSuccessful", ONE, [whole("num_attempts")], ByItself, |n| again(
        n, false, true
    ))
    .having(&[Property::WakesAfterFailure])
    .ending(|e| e.passed_on()),
    builtin!(
        "RunOnce",
        ONE,
        [Param::input("then_skip").meaning(Meaning::TrueByDefault).or(1.0)],
        WithChildren,
        run_once
    )
    .ending(|e| e.passed_on()),
    builtin!("Timeout", ONE, [whole("msec")], WithChildren, |n| timeout(n, |n| n.wake()))
        .having(&[Property::PassesTickOn, Property::LimitsTime])
        .ending(|e| (e.passed_on().0, true)),
    builtin!("Delay", ONE, [whole("delay_msec")], ByItself, |n| delay(n, |n| n.wake()))
        .having(&[Property::Waits])
        .ending(|e| e.passed_on()),
    builtin!(
        "Precondition",
        ONE,
        [script("if"), Param::input("else").meaning(Meaning::Status).or(FAILURE)],
        ByItself,
        precondition
    ),
    builtin!("SkipUnlessUpdated", ONE, [ENTRY], WithChildren, |n| if_updated(n, n.ways.skipped))
        .ending(|e| e.passed_on()),
    builtin!("WaitValueUpdate", ONE, [ENTRY], ByItself, |n| if_updated(n, n.ways.running))
        .ending(|e| e.passed_on()),
    builtin!(
        "BlackboardCheck",
        ONE,
        [
            Param::input("value_A"),
            Param::input("value_B"),
            Param::input("return_on_mismatch").meaning(Meaning::Status).or(FAILURE)
        ],
        ByItself,
        blackboard_check
    ),
    each_item!("LoopInt"),
    each_item!("LoopBool"),
    each_item!("LoopDouble"),
    each_item!("LoopString"),
];

/// Ticks the child, and sends each of its results along one of these ways.
fn mapping(n: &mut LibraryNode, ways: Ways) -> Result<()> {
    n.set_running();
    n.tick_only_child(ways, |_, _| {});
    Ok(())
}

/// `Repeat` or `RetryUntilSuccessful`. In version 4 it `yields` after a child that ended at once.
pub fn again(n: &mut LibraryNode, after_success: bool, yields: bool) -> Result<()> {
    let g = n.b.g;
    let runs = n.progress();
    let top = n.b.label();
    let ways = n.child_ways();
    let port = n.b.kind.params[2].name;
    let most = n.b.float(port)?;
    let varies = !n.b.model.constants().is_constant(most);
    let most = n.b.keep(most);
    let own = n.ways;
    let goes_on = g.or(g.lt(runs, most), g.eq(most, -1.0));
    let (onward, stop) = onward_and_end(ways, after_success);
    let (used_up, stopped) = onward_and_end(own, after_success);
    let done = n.b.label();
    let passes = n.b.local();
    n.b.set(passes, 0.0);
    n.set_running();
    n.b.place(top);
    n.b.jump_if(g.not(goes_on), done);
    let was_idle = n.note_idle(0);
    n.tick(0, ways);
    n.b.place(onward);
    n.count_up(runs);
    // Version 4 lets a child that fails change the number of attempts.
    if varies
        && yields
        && !after_success
        && let Some(kept) = g.op(most).loaded()
    {
        let attempts = n.b.float(port)?;
        n.b.set(kept, attempts);
    }
    n.reset_children();
    if yields {
        n.yield_if(g.and(was_idle, goes_on));
    } else {
        n.count_up(passes);
        let message = format!(
            "this {} has run its child {{}} times within one tick, and goes on",
            n.b.kind.name
        );
        n.limit_passes(passes, message, "in version 3 it never yields: let its child take time");
    }
    n.b.jump(top);
    n.b.place(done);
    n.clear(&[runs]);
    n.b.jump(used_up);
    n.finish(stop, &[runs], stopped);
    n.finish(ways.skipped, &[], own.skipped);
    Ok(())
}

fn run_once(n: &mut LibraryNode) -> Result<()> {
    let result = n.b.slot();
    let first = n.b.label();
    let then_skip = n.b.float("then_skip")?;
    n.b.jump_if(n.b.g.not(result), first);
    n.b.jump_if(then_skip, n.ways.skipped);
    n.give(result);
    n.b.place(first);
    n.set_running();
    n.tick_only_child(n.ways, |n, succeeded| {
        n.b.set(result, if succeeded { SUCCESS } else { FAILURE })
    });
    Ok(())
}

pub fn timeout(n: &mut LibraryNode, on_expiry: fn(&mut LibraryNode)) -> Result<()> {
    let g = n.b.g;
    let has_started = n.progress();
    let timer = n.progress();
    let has_expired = n.progress();
    let started = n.b.label();
    n.b.jump_if(has_started, started);
    let deadline = n.deadline("msec")?;
    let is_none = g.le(deadline, g.add(n.b.time.row, 1.0));
    n.b.set_all([(has_started, g.constant(1.0)), (timer, g.select(is_none, 0.0, deadline))]);
    n.set_running();
    n.b.place(started);
    n.on_expiry(timer, |n| {
        let status = n.child_status(0);
        let end = n.b.label();
        n.b.jump_if(g.ne(status, RUNNING), end);
        n.b.set(has_expired, 1.0);
        n.reset_children();
        on_expiry(n);
        n.b.place(end);
    });
    let expired = n.b.label();
    n.b.jump_if(has_expired, expired);
    n.tick_only_child(n.ways, |n, _| n.clear(&[has_started, timer]));
    n.finish(expired, &[has_started, has_expired], n.ways.failure);
    Ok(())
}

pub fn delay(n: &mut LibraryNode, on_expiry: fn(&mut LibraryNode)) -> Result<()> {
    let has_started = n.progress();
    let timer = n.progress();
    let started = n.b.label();
    n.b.jump_if(has_started, started);
    let deadline = n.deadline("delay_msec")?;
    n.b.set_all([(has_started, n.b.g.constant(1.0)), (timer, deadline)]);
    n.set_running();
    n.b.place(started);
    n.on_expiry(timer, on_expiry);
    n.b.jump_if(timer, n.ways.running);
    n.tick_only_child(n.ways, |n, _| n.clear(&[has_started]));
    Ok(())
}

/// A halt leaves it open, as in the library.
fn precondition(n: &mut LibraryNode) -> Result<()> {
    let is_open = n.b.slot();
    let open = n.b.label();
    n.b.jump_if(is_open, open);
    let holds = script_holds(n.b, n.b.required("if"))?;
    n.b.set(is_open, n.b.g.truth(holds));
    n.b.jump_if(is_open, open);
    let otherwise = n.b.float("else")?;
    n.give(otherwise);
    n.b.place(open);
    n.tick_only_child(n.ways, |n, _| n.clear(&[is_open]));
    Ok(())
}

/// Whether the port `entry` has been written since this was last asked.
pub fn was_updated(n: &mut LibraryNode) -> Term {
    let g = n.b.g;
    let seen = n.b.slot();
    let is_new = n.b.local();
    let version = n.b.model.version(n.b.required("entry"));
    let is_set = g.lt(0.0, version);
    n.b.set_all([
        (is_new, g.and(is_set, g.ne(version, seen))),
        (seen, g.select(is_set, version, seen)),
    ]);
    g.load(is_new)
}

fn if_updated(n: &mut LibraryNode, otherwise: Label) -> Result<()> {
    let is_busy = n.progress();
    let go = n.b.label();
    let running = n.b.label();
    n.b.jump_if(is_busy, go);
    let is_new = was_updated(n);
    n.b.branch(is_new, go, otherwise);
    n.b.place(go);
    n.clear(&[is_busy]);
    n.tick_only_child(Ways { running, ..n.ways }, |_, _| {});
    n.b.place(running);
    n.b.set(is_busy, 1.0);
    n.b.jump(n.ways.running);
    Ok(())
}

fn blackboard_check(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let mismatch = n.b.label();
    let are_set =
        ["value_A", "value_B"].map(|port| g.lt(0.0, n.b.model.version(n.b.required(port))));
    let [a, b] = ["value_A", "value_B"].map(|port| n.b.value(port));
    let matches = equal(g, |text| n.b.design.symbol(text), &a, &b);
    n.b.jump_if(g.not(g.and(g.and(are_set[0], are_set[1]), matches)), mismatch);
    mapping(n, n.ways)?;
    n.b.place(mismatch);
    n.reset_children();
    let result = n.b.float("return_on_mismatch")?;
    n.give(result);
    Ok(())
}

/// A key that the model does not declare takes the type of the items.
fn item_type(s: &mut Typing) -> Result<Type> {
    let items = s.any("queue");
    if items != Type::SYMBOL
        && let Some(target) = s.argument("value")
    {
        s.model.writes(target, items.item().unwrap_or(Type { shape: Shape::Single, ..items }));
    }
    Ok(Type::FLOAT)
}

/// A queue variable is used up. Any other value is gone through as it was at the start.
fn each_item(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let taken = n.b.slot();
    let is_busy = n.b.slot();
    let go = n.b.label();
    let empty = n.b.label();
    let running = n.b.label();
    let is_idle = g.eq(n.status, IDLE);
    let given = n.b.value_through("queue", Gate::Queue);
    n.b.set_all([taken, is_busy].map(|slot| (slot, g.select(is_idle, 0.0, slot))));
    n.b.jump_if(is_busy, go);
    let value = if n.b.has("value") { Some(n.b.target("value")?) } else { None };
    let write = |n: &mut LibraryNode, item: &Value| match &value {
        Some(target) => n.b.model.write(target, item),
        None => Ok(()),
    };
    if let Shape::Queue(..) = given.ty.shape {
        let target = n.b.target("queue")?;
        let queue = Queue::of(g, target.value(g))?;
        n.b.jump_if(g.not(queue.len(g)), empty);
        write(n, &queue.at(g, g.constant(0.0)))?;
        Queue::remove(n.b, &target, None)?;
    } else {
        let is_text = given.ty == Type { shape: Shape::Single, is_symbol: true };
        if is_text && g.literal(given.terms[0]) != Some(0.0) {
            let hint = "declare this key under `variables`, as a list of symbols or as a queue";
            return Err(n.b.error("queue", "text cannot be split while running").hint(hint));
        }
        n.b.jump_if(f64::from(is_text), empty);
        let kept: Vec<_> = given.terms.iter().map(|&term| (n.b.slot(), term)).collect();
        n.b.set_all(kept.iter().map(|&(slot, term)| (slot, g.select(taken, slot, term))));
        let is_unset = g.le(n.b.model.version(n.b.required("queue")), 0.0);
        n.b.jump_if(g.or(is_unset, g.le(kept.len() as f64, taken)), empty);
        let items = Choices::Terms(kept.iter().map(|&(slot, _)| g.load(slot)).collect());
        let item = items.at(g, g.load(taken));
        if !is_text {
            write(n, &Value::typed(Type { shape: Shape::Single, ..given.ty }, [item]))?;
        }
        n.count_up(taken);
    }
    n.b.place(go);
    n.set_running();
    n.clear(&[is_busy]);
    n.tick_only_child(
        Ways { success: n.ways.running, skipped: n.ways.running, running, ..n.ways },
        |_, _| {},
    );
    n.b.place(running);
    n.b.set(is_busy, 1.0);
    n.b.jump(n.ways.running);
    n.b.place(empty);
    let result = n.b.float("if_empty")?;
    n.give(result);
    Ok(())
}
