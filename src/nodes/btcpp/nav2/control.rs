//! Nav2's own control nodes and its rate controller.

use super::{ANY, Builtin, IDLE, LibraryNode, ONE, RUNNING, Ways, builtin};
use crate::diagnostic::Result;
use crate::ir::{Label, Slot};
use crate::nodes::Meaning;
use crate::nodes::Param;
use crate::nodes::Property;

pub const NAV2: &[Builtin] = &[
    builtin!("PipelineSequence", ANY, [], WithChildren, pipeline).ending(|e| e.of_sequence()),
    builtin!(
        "RecoveryNode",
        (2, 2),
        [Param::input("number_of_retries").or(1.0)],
        WithChildren,
        recovery
    )
    .ending(|e| e.children[0]),
    builtin!(
        "RoundRobin",
        ANY,
        [Param::flag("wrap_around").meaning(Meaning::WrapsAround)],
        WithChildren,
        round_robin
    )
    .ending(|e| (e.of_selector().0, e.of_selector().1 || !(e.is_on)("wrap_around"))),
    builtin!("RateController", ONE, [Param::input("hz").or(10.0)], ByItself, rate_controller)
        .having(&[Property::Throttles])
        .ending(|e| e.passed_on()),
];

/// These nodes end by halting themselves, which leaves them idle if they then give SKIPPED.
fn end_at(n: &mut LibraryNode, from: Label, progress: &[Slot], to: Label) {
    n.finish(from, &[progress, &[n.status]].concat(), to);
}

fn pipeline(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let furthest = n.progress();
    let skips = n.b.local();
    let failed = n.b.label();
    n.b.set(skips, 0.0);
    for child in 0..n.children.len() {
        let [next, running, skipped] = [(); 3].map(|()| n.b.label());
        n.tick(child, Ways { success: next, failure: failed, running, skipped });
        n.b.place(running);
        n.b.jump_if(g.lt(child as f64, furthest), next);
        n.b.set(furthest, child as f64);
        n.b.jump(n.ways.running);
        n.b.place(skipped);
        n.count_up(skips);
        n.b.place(next);
    }
    n.reset_children();
    n.clear(&[furthest]);
    n.b.branch(g.eq(skips, n.children.len() as f64), n.ways.skipped, n.ways.success);
    n.finish(failed, &[furthest], n.ways.failure);
    Ok(())
}

fn recovery(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let progress @ [is_recovering, retries] = [n.progress(), n.progress()];
    let starts = n.b.labels(2);
    let most = n.b.float("number_of_retries")?;
    let [main, cure] = [n.child_ways(), n.child_ways()];
    let give_up = n.b.label();
    let most = n.b.keep(most);
    let passes = n.b.local();
    n.b.set(passes, 0.0);
    n.set_running();
    n.b.jump_if(g.lt(most, retries), give_up);
    n.b.dispatch(is_recovering, starts.clone());
    n.b.place(starts[0]);
    n.tick(0, main);
    n.b.place(main.failure);
    n.b.jump_if(g.le(most, retries), give_up);
    n.limit_passes(
        passes,
        "this RecoveryNode has recovered {} times within one tick, and goes on".into(),
        "let the recovery take time, or lower `number_of_retries`",
    );
    n.count_up(passes);
    n.reset(0);
    n.b.set(is_recovering, 1.0);
    n.b.place(starts[1]);
    n.tick(1, Ways { failure: give_up, ..cure });
    for (from, retried, to) in [(cure.success, 1.0, starts[0]), (cure.skipped, 0.0, n.ways.failure)]
    {
        n.b.place(from);
        n.reset(1);
        n.b.set_all([(is_recovering, g.constant(0.0)), (retries, g.add(retries, retried))]);
        n.b.jump(to);
    }
    for (from, to) in
        [(main.success, n.ways.success), (main.skipped, n.ways.skipped), (give_up, n.ways.failure)]
    {
        end_at(n, from, &progress, to);
    }
    Ok(())
}

fn round_robin(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let count = n.children.len();
    let progress @ [index, failures] = [n.progress(), n.progress()];
    let skips = n.b.local();
    let wraps = n.b.float("wrap_around")?;
    let starts = n.b.labels(count);
    let ways = n.child_ways();
    let [top, end, judge] = [(); 3].map(|()| n.b.label());
    n.set_running();
    n.b.set(skips, 0.0);
    n.b.place(top);
    n.b.jump_if(g.le(count as f64, g.add(failures, skips)), end);
    n.b.dispatch(index, starts.clone());
    for (child, start) in starts.into_iter().enumerate() {
        n.b.place(start);
        n.tick(child, ways);
    }
    for (way, tally) in
        [(ways.failure, Some(failures)), (ways.skipped, Some(skips)), (ways.success, None)]
    {
        n.b.place(way);
        if let Some(tally) = tally {
            n.count_up(tally);
        }
        let is_last = g.eq(index, count as f64 - 1.0);
        n.b.jump_if(g.and(is_last, g.not(wraps)), end);
        n.b.set(index, g.select(is_last, 0.0, g.add(index, 1.0)));
        if tally.is_some() {
            n.b.jump(top);
        }
    }
    let succeeded = n.b.label();
    n.finish(succeeded, &[failures], n.ways.success);
    end_at(n, end, &progress, judge);
    n.b.place(judge);
    n.b.branch(g.eq(skips, count as f64), n.ways.skipped, n.ways.failure);
    Ok(())
}

fn rate_controller(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let row = n.b.model.row();
    let since = n.b.slot();
    let is_due = n.b.local();
    let child = n.child_status(0);
    let rate = n.b.float("hz")?;
    let is_entered = g.eq(n.status, IDLE);
    let has_passed = g.le(n.b.model.clock().rows_term(g, g.div(1.0, rate)), g.sub(row, since));
    n.b.set_all([
        (is_due, g.or(g.or(is_entered, g.eq(child, RUNNING)), has_passed)),
        (since, g.select(is_entered, row, since)),
    ]);
    n.set_running();
    n.b.jump_if(g.not(is_due), n.ways.running);
    n.tick_only_child(n.ways, |n, succeeded| {
        n.b.set(since, if succeeded { row } else { g.load(since) })
    });
    Ok(())
}
