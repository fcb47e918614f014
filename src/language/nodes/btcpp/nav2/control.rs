//! Nav2's nodes with several children.

use super::super::{ANY, Builtin, IDLE, LibraryNode, Ways, between, builtin, whole};
use super::{HIDDEN_BY_DEFINE, of_model, unused};
use crate::foundation::diagnostic::Result;
use crate::ir::{Label, Slot};
use crate::language::nodes::{Meaning, Param, Role, Value};

pub const NAV2_CONTROL: &[Builtin] = &[
    builtin!("PipelineSequence", ANY, [], WithChildren, pipeline).ending(|e| e.of_sequence()),
    builtin!(
        "RecoveryNode",
        between(2, 2),
        [whole("number_of_retries").or(1.0)],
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
    builtin!("NonblockingSequence", ANY, [], WithChildren, nonblocking)
        .having(HIDDEN_BY_DEFINE)
        .ending(|e| e.of_sequence()),
    builtin!(
        "PersistentSequence",
        ANY,
        [Param::new("current_child_idx", Role::Target).meaning(Meaning::Whole)],
        WithChildren,
        persistent
    )
    .having(HIDDEN_BY_DEFINE)
    .ending(|e| e.of_sequence()),
    builtin!(
        "PauseResumeController",
        between(1, 4),
        [
            unused("pause_service_name"),
            unused("resume_service_name"),
            of_model("paused", "whether a pause is asked for", "false")
        ],
        ByItself,
        pause_resume
    )
    .having(HIDDEN_BY_DEFINE)
    .ending(|e| (e.children[0].0, e.of_sequence().1)),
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
        let next = n.b.label();
        let running = n.b.label();
        let skipped = n.b.label();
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
    let is_recovering = n.progress();
    let retries = n.progress();
    let progress = [is_recovering, retries];
    let starts = n.b.labels(2);
    let most = n.b.float("number_of_retries")?;
    let main = n.child_ways();
    let cure = n.child_ways();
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
    let failure = n.ways.failure;
    let mut end_recovery = |from: Label, retried: f64, to: Label| {
        n.b.place(from);
        n.reset(1);
        n.b.set_all([(is_recovering, g.constant(0.0)), (retries, g.add(retries, retried))]);
        n.b.jump(to);
    };
    end_recovery(cure.success, 1.0, starts[0]);
    end_recovery(cure.skipped, 0.0, failure);
    end_at(n, main.success, &progress, n.ways.success);
    end_at(n, main.skipped, &progress, n.ways.skipped);
    end_at(n, give_up, &progress, failure);
    Ok(())
}

fn round_robin(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let count = n.children.len();
    let index = n.progress();
    let failures = n.progress();
    let progress = [index, failures];
    let skips = n.b.local();
    let wraps = n.port_when_built("wrap_around")?;
    let starts = n.b.labels(count);
    let ways = n.child_ways();
    let top = n.b.label();
    let end = n.b.label();
    let judge = n.b.label();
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

fn nonblocking(n: &mut LibraryNode) -> Result<()> {
    let is_any_running = n.b.local();
    let succeeded = n.b.label();
    let failed = n.b.label();
    let skipped = n.b.label();
    n.b.set(is_any_running, 0.0);
    for child in 0..n.children.len() {
        let next = n.b.label();
        let running = n.b.label();
        n.tick(child, Ways { success: next, failure: failed, running, skipped });
        n.b.place(running);
        n.b.set(is_any_running, 1.0);
        n.b.place(next);
    }
    n.b.jump_if(is_any_running, n.ways.running);
    n.finish(succeeded, &[], n.ways.success);
    n.finish(failed, &[], n.ways.failure);
    n.b.place(skipped);
    n.throw(
        "a child of this NonblockingSequence was skipped",
        "write `_successIf` in place of `_skipIf` or `_while`",
    );
    Ok(())
}

fn persistent(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let count = n.children.len();
    let key = n.b.target("current_child_idx")?;
    let index = n.b.count("current_child_idx")?;
    let store = |n: &mut LibraryNode, index: usize| {
        n.b.model.write(&key, &Value::float(g.constant(index as f64)))
    };
    let starts = n.b.labels(count + 1);
    let failed = n.b.label();
    n.set_running();
    n.b.dispatch(g.min(index, count as f64), starts.clone());
    for (child, &start) in starts[..count].iter().enumerate() {
        let passed = n.b.label();
        n.b.place(start);
        n.tick(child, Ways { success: passed, skipped: passed, failure: failed, ..n.ways });
        n.b.place(passed);
        store(n, child + 1)?;
    }
    for (from, to) in [(starts[count], n.ways.success), (failed, n.ways.failure)] {
        n.b.place(from);
        n.reset_children();
        store(n, 0)?;
        n.b.jump(to);
    }
    Ok(())
}

/// Its state is the number of the child that it ticks. The model's `paused` stands for a client that
/// calls the services until the node has done as it asks.
fn pause_resume(n: &mut LibraryNode) -> Result<()> {
    const RESUMED: usize = 0;
    const PAUSED: usize = 1;
    const ON_PAUSE: usize = 2;
    const ON_RESUME: usize = 3;
    let g = n.b.g;
    let state = n.progress();
    let is_asked = n.b.condition("paused")?;
    n.b.set(state, g.select(g.eq(n.status, IDLE), RESUMED as f64, state));
    n.set_running();
    let is_in = |wanted: usize| g.eq(state, wanted as f64);
    let pauses = g.or(is_in(RESUMED), is_in(ON_RESUME));
    let resumes = is_in(PAUSED);
    let unchanged = n.b.label();
    n.b.jump_if(g.not(g.select(is_asked, pauses, resumes)), unchanged);
    n.b.set(state, g.select(is_asked, ON_PAUSE as f64, ON_RESUME as f64));
    n.reset_children();
    n.b.place(unchanged);
    let starts = n.b.labels(4);
    n.b.dispatch(state, starts.clone());
    for (child, next) in [RESUMED, PAUSED, PAUSED, RESUMED].into_iter().enumerate() {
        let passed = n.b.label();
        n.b.place(starts[child]);
        if child < n.children.len() {
            n.tick(child, Ways { success: passed, skipped: passed, ..n.ways });
        }
        n.b.place(passed);
        n.b.set(state, next as f64);
        n.b.jump(if child == RESUMED { n.ways.success } else { n.ways.running });
    }
    Ok(())
}
