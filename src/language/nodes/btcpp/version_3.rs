//! The nodes whose rules were different in BehaviorTree.CPP 3.8, where nothing wakes the tree.

use super::control::{Manner, end_side_by_side, in_turn, threshold, while_do_else};
use super::decorators::{again, delay, timeout};
use super::{ANY, Builtin, FAILURE, LibraryNode, ONE, SUCCESS, Ways, between, builtin, whole};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::language::nodes::Property;

pub const VERSION_3: &[Builtin] = &[
    builtin!("SequenceStar", ANY, [], WithChildren, |n| in_turn(n, true, Manner::RemembersFailure))
        .ending(|e| e.of_sequence()),
    builtin!("Repeat", ONE, [whole("num_cycles")], WithChildren, |n| again(n, true, false))
        .ending(|e| e.passed_on()),
    builtin!("RetryUntilSuccessful", ONE, [whole("num_attempts")], WithChildren, |n| again(
        n, false, false
    ))
    .ending(|e| e.passed_on()),
    builtin!("Timeout", ONE, [whole("msec")], WithChildren, |n| timeout(n, |_| {}))
        .having(&[Property::PassesTickOn, Property::LimitsTime])
        .ending(|e| (e.passed_on().0, true)),
    builtin!("Delay", ONE, [whole("delay_msec")], ByItself, |n| delay(n, |_| {}))
        .having(&[Property::Waits])
        .ending(|e| e.passed_on()),
    builtin!(
        "Parallel",
        ANY,
        [whole("success_count").or(-1.0), whole("failure_count").or(1.0)],
        ByItself,
        parallel
    ),
    builtin!("WhileDoElse", between(2, 3), [], WithChildren, |n| {
        if n.children.len() < 3 {
            throws(n, "its WhileDoElse needs three children", "add an `<AlwaysFailure/>`");
        }
        while_do_else(n)
    })
    .having(&[Property::HasCondition]),
];

fn throws(n: &mut LibraryNode, why: &str, hint: &str) {
    let message = format!("BehaviorTree.CPP 3 would throw here: {why}");
    let warning = Diagnostic::warning(n.b.design.span(n.b.node), message);
    n.b.model.checks().warn(warning.hint(hint));
}

/// It counts afresh on each tick, so a child that has finished counts only when its turn comes.
fn parallel(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    if !n.b.has("success_count") {
        throws(n, "its Parallel needs `success_threshold`", "write -1 for all children");
    }
    let (needed, _) = threshold(n, "success_count")?;
    let (tolerated, _) = threshold(n, "failure_count")?;
    let spare = g.sub(n.children.len() as f64, needed);
    let successes = n.b.local();
    let failures = n.b.local();
    let counts = [successes, failures];
    let success = n.b.label();
    let failure = n.b.label();
    n.clear(&counts);
    for child in 0..n.children.len() {
        let next = n.b.label();
        let status = n.child_status(child);
        let ways = Ways { running: next, skipped: next, ..n.child_ways() };
        n.b.jump_if(g.eq(status, SUCCESS), ways.success);
        n.b.jump_if(g.eq(status, FAILURE), ways.failure);
        n.tick(child, ways);
        n.b.place(ways.success);
        n.count_up(successes);
        n.b.branch(g.eq(successes, needed), success, next);
        n.b.place(ways.failure);
        n.count_up(failures);
        n.b.branch(g.or(g.lt(spare, failures), g.eq(failures, tolerated)), failure, next);
        n.b.place(next);
    }
    n.b.jump(n.ways.running);
    end_side_by_side(n, success, failure);
    Ok(())
}
