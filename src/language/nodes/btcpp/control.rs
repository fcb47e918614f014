//! The library's nodes with several children.

use super::operators::{equal, symbol_and_number};
use super::{ANY, Builtin, IDLE, LibraryNode, RUNNING, Ways, between, builtin, whole};
use crate::foundation::diagnostic::Result;
use crate::ir::{Label, Slot, Statement, Term};
use crate::language::nodes::{Param, Property, Role, Value};

macro_rules! switch {
    ($name:literal, $children:literal, $($case:literal),*) => {
        builtin!(
            $name,
            between($children, $children),
            [Param::new("variable", Role::Input).optional(), $(Param::input($case).optional()),*],
            WithChildren,
            switch
        )
        .having(&[Property::MatchesEnums])
    };
}

pub const CONTROL: &[Builtin] = &[
    builtin!("Sequence", ANY, [], WithChildren, |n| in_turn(n, true, Manner::Plain))
        .ending(|e| e.of_sequence()),
    builtin!("Fallback", ANY, [], WithChildren, |n| in_turn(n, false, Manner::Plain))
        .ending(|e| e.of_selector()),
    builtin!("AsyncSequence", ANY, [], ByItself, |n| in_turn(n, true, Manner::Yields))
        .having(&[Property::WakesBetweenChildren])
        .ending(|e| e.of_sequence()),
    builtin!("AsyncFallback", ANY, [], ByItself, |n| in_turn(n, false, Manner::Yields))
        .having(&[Property::WakesBetweenAlternatives])
        .ending(|e| e.of_selector()),
    builtin!("SequenceWithMemory", ANY, [], ByItself, |n| in_turn(n, true, Manner::Remembers))
        .having(&[Property::WakesBetweenChildren])
        .ending(|e| e.of_sequence()),
    builtin!("ReactiveSequence", ANY, [], WithChildren, |n| reactive(n, true))
        .having(&[Property::ResetsSiblings])
        .ending(|e| e.of_sequence()),
    builtin!("ReactiveFallback", ANY, [], WithChildren, |n| reactive(n, false))
        .having(&[Property::ResetsSiblings])
        .ending(|e| e.of_selector()),
    builtin!(
        "Parallel",
        ANY,
        [whole("success_count").or(-1.0), whole("failure_count").or(1.0)],
        ByItself,
        parallel
    ),
    builtin!("ParallelAll", ANY, [whole("max_failures").or(1.0)], WithChildren, parallel_all),
    builtin!("IfThenElse", between(2, 3), [], WithChildren, if_then_else)
        .having(&[Property::HasCondition]),
    builtin!("WhileDoElse", between(2, 3), [], WithChildren, while_do_else)
        .having(&[Property::HasCondition]),
    builtin!(
        "TryCatch",
        between(2, usize::MAX),
        [Param::flag("catch_on_halt")],
        WithChildren,
        try_catch
    ),
    switch!("Switch2", 3, "case_1", "case_2"),
    switch!("Switch3", 4, "case_1", "case_2", "case_3"),
    switch!("Switch4", 5, "case_1", "case_2", "case_3", "case_4"),
    switch!("Switch5", 6, "case_1", "case_2", "case_3", "case_4", "case_5"),
    switch!("Switch6", 7, "case_1", "case_2", "case_3", "case_4", "case_5", "case_6"),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Manner {
    Plain,
    /// It yields between two children.
    Yields,
    /// It does so too, and keeps its place after a failure and a halt.
    Remembers,
    /// It never yields, and keeps its place after a failure only.
    RemembersFailure,
}

/// The way on to the next child, and the way that ends the search.
pub fn onward_and_end(ways: Ways, is_sequence: bool) -> (Label, Label) {
    if is_sequence { (ways.success, ways.failure) } else { (ways.failure, ways.success) }
}

/// These ways, with `end` as the one that ends the search.
fn ending_at(ways: Ways, is_sequence: bool, end: Label) -> Ways {
    if is_sequence { Ways { failure: end, ..ways } } else { Ways { success: end, ..ways } }
}

pub fn in_turn(n: &mut LibraryNode, is_sequence: bool, manner: Manner) -> Result<()> {
    let g = n.b.g;
    let count = n.children.len();
    let (all_passed, ended) = onward_and_end(n.ways, is_sequence);
    let index = if manner == Manner::Remembers { n.b.slot() } else { n.progress() };
    let keeps_place = matches!(manner, Manner::Remembers | Manner::RemembersFailure);
    let skips = n.b.slot();
    n.b.set(skips, g.select(g.eq(n.status, IDLE), 0.0, skips));
    n.set_running();
    let starts = n.b.labels(count + 1);
    let stops = n.b.labels(count + 1);
    n.b.dispatch(index, starts.clone());
    for child in 0..count {
        n.b.place(starts[child]);
        let was_idle = n.note_idle(child);
        let stop = stops[if keeps_place { child } else { count }];
        let ways = ending_at(n.child_ways(), is_sequence, stop);
        let (onward, _) = onward_and_end(ways, is_sequence);
        n.tick(child, ways);
        n.b.place(ways.skipped);
        n.b.set_all([(index, g.constant(child as f64 + 1.0)), (skips, g.add(skips, 1.0))]);
        n.b.jump(starts[child + 1]);
        n.b.place(onward);
        n.b.set(index, child as f64 + 1.0);
        if matches!(manner, Manner::Yields | Manner::Remembers) && child + 1 < count {
            n.yield_if(was_idle);
        }
    }
    let all_skipped = n.b.local();
    let judge = n.b.label();
    n.b.place(starts[count]);
    n.b.set(all_skipped, g.eq(skips, count as f64));
    let reset = n.b.label();
    n.finish(reset, &[index, skips], judge);
    n.b.place(judge);
    n.b.branch(all_skipped, n.ways.skipped, all_passed);
    if keeps_place {
        for (child, &stop) in stops[..count].iter().enumerate() {
            n.b.place(stop);
            n.reset(child);
        }
        n.b.jump(ended);
    } else {
        n.finish(stops[count], &[index], ended);
    }
    Ok(())
}

fn reactive(n: &mut LibraryNode, is_sequence: bool) -> Result<()> {
    let g = n.b.g;
    let (all_passed, ended) = onward_and_end(n.ways, is_sequence);
    let all_skipped = n.b.local();
    let runner = n.b.local();
    let stop = n.b.label();
    let running = n.b.label();
    n.b.set(all_skipped, 1.0);
    n.set_running();
    for child in 0..n.children.len() {
        let ways = ending_at(Ways { running, ..n.child_ways() }, is_sequence, stop);
        let (onward, _) = onward_and_end(ways, is_sequence);
        let next = n.b.label();
        n.b.set(runner, child as f64);
        n.tick(child, ways);
        n.b.place(ways.skipped);
        n.reset(child);
        n.b.jump(next);
        n.b.place(onward);
        n.b.set(all_skipped, 0.0);
        n.b.place(next);
    }
    n.reset_children();
    n.b.branch(all_skipped, n.ways.skipped, all_passed);
    n.finish(stop, &[], ended);
    n.b.place(running);
    for child in 0..n.children.len() {
        let next = n.b.label();
        n.b.jump_if(g.eq(runner, child as f64), next);
        n.reset(child);
        n.b.place(next);
    }
    n.b.jump(n.ways.running);
    Ok(())
}

/// A port that counts children, from the end if it is negative. Also gives whether it is.
pub fn threshold(n: &mut LibraryNode, port: &str) -> Result<(Term, Term)> {
    let g = n.b.g;
    let count = n.children.len() as f64;
    let given = n.b.float(port)?;
    let message = format!("`{port}` is {{}}, but there are only {count} children");
    n.b.refuse(g.lt(count, given), given, message, "lower it, or write -1 for all")
        .map_err(|error| error.at(n.b.span(port)))?;
    let given = n.b.keep(given);
    let is_negative = g.lt(given, 0.0);
    let from_end = g.max(g.add(given, count + 1.0), 0.0);
    Ok((g.select(is_negative, from_end, given), is_negative))
}

/// How many children of a parallel node have succeeded, have failed, and are skipped in this tick.
#[derive(Clone, Copy)]
struct Tally {
    successes: Slot,
    failures: Slot,
    skips: Slot,
}

impl Tally {
    fn new(n: &mut LibraryNode) -> Self {
        Self { successes: n.progress(), failures: n.progress(), skips: n.b.local() }
    }
}

/// Ticks each child that has not finished, and has `judge` follow each child.
fn side_by_side(n: &mut LibraryNode, tally: Tally, mut judge: impl FnMut(&mut LibraryNode)) {
    let Tally { successes, failures, skips } = tally;
    n.set_running();
    n.b.set(skips, 0.0);
    for child in 0..n.children.len() {
        let is_done = n.progress();
        let next = n.b.label();
        let ways = Ways { running: next, ..n.child_ways() };
        n.b.jump_if(is_done, next);
        n.tick(child, ways);
        for (way, count) in
            [(ways.success, successes), (ways.failure, failures), (ways.skipped, skips)]
        {
            n.b.place(way);
            n.count_up(count);
            n.b.set(is_done, f64::from(way != ways.skipped));
            n.b.jump(next);
        }
        n.b.place(next);
        judge(n);
    }
}

pub fn end_side_by_side(n: &mut LibraryNode, success: Label, failure: Label) {
    let progress = n.forgotten.clone();
    n.finish(success, &progress, n.ways.success);
    n.finish(failure, &progress, n.ways.failure);
}

fn parallel(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let count = n.children.len() as f64;
    let (needed, counts_skips) = threshold(n, "success_count")?;
    let (tolerated, _) = threshold(n, "failure_count")?;
    let tally @ Tally { successes, failures, skips } = Tally::new(n);
    let success = n.b.label();
    let failure = n.b.label();
    side_by_side(n, tally, |n| {
        n.b.jump_if(g.le(needed, g.add(successes, g.select(counts_skips, skips, 0.0))), success);
        n.b.jump_if(g.or(g.lt(g.sub(count, failures), needed), g.eq(failures, tolerated)), failure);
    });
    n.b.branch(g.eq(skips, count), n.ways.skipped, n.ways.running);
    end_side_by_side(n, success, failure);
    Ok(())
}

fn parallel_all(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let count = n.children.len() as f64;
    let (tolerated, _) = threshold(n, "max_failures")?;
    let tally @ Tally { successes, failures, skips } = Tally::new(n);
    let success = n.b.label();
    let failure = n.b.label();
    side_by_side(n, tally, |_| {});
    n.b.jump_if(g.eq(skips, count), n.ways.skipped);
    n.b.jump_if(g.lt(g.add(g.add(successes, failures), skips), count), n.ways.running);
    n.b.branch(g.le(tolerated, failures), failure, success);
    end_side_by_side(n, success, failure);
    Ok(())
}

/// Labels at which a branch's result resets the children and `slots`, and is passed on.
fn passing_on(n: &mut LibraryNode, slots: &[Slot], body: impl FnOnce(&mut LibraryNode, Ways)) {
    let ends = n.child_ways();
    body(n, ends);
    for (from, to) in [
        (ends.success, n.ways.success),
        (ends.failure, n.ways.failure),
        (ends.skipped, n.ways.skipped),
    ] {
        n.finish(from, slots, to);
    }
}

fn tick_condition(n: &mut LibraryNode, success: Label, failure: Label) {
    let skipped = n.b.label();
    n.tick(0, Ways { success, failure, skipped, ..n.ways });
    n.b.place(skipped);
    n.throw(
        "the condition of this node was skipped",
        "move the `_skipIf` or `_while` to the node itself",
    );
}

fn if_then_else(n: &mut LibraryNode) -> Result<()> {
    let branch = n.progress();
    let starts = n.b.labels(n.children.len());
    n.set_running();
    n.b.dispatch(branch, starts.clone());
    n.b.place(starts[0]);
    tick_condition(n, starts[1], starts.get(2).copied().unwrap_or(n.ways.failure));
    passing_on(n, &[branch], |n, ends| {
        for (child, &start) in starts.iter().enumerate().skip(1) {
            n.b.place(start);
            n.b.set(branch, child as f64);
            n.tick(child, ends);
        }
    });
    Ok(())
}

pub fn while_do_else(n: &mut LibraryNode) -> Result<()> {
    let starts = n.b.labels(3);
    let has_else = n.children.len() == 3;
    n.set_running();
    passing_on(n, &[], |n, ends| {
        tick_condition(n, starts[1], if has_else { starts[2] } else { ends.failure });
        for (child, &start) in starts.iter().enumerate().take(n.children.len()).skip(1) {
            n.b.place(start);
            if has_else {
                n.reset(3 - child);
            }
            n.tick(child, ends);
        }
    });
    Ok(())
}

/// Whether one of two values is a symbol that names an enum, and the other is that enum's number.
fn names_number(n: &mut LibraryNode, a: &Value, b: &Value) -> Term {
    match symbol_and_number(a, b) {
        Some((symbol, number)) => n.b.g.eq(n.b.model.enum_value(symbol), number),
        None => n.b.g.constant(0.0),
    }
}

fn switch(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let cases = n.children.len() - 1;
    let chosen = n.b.local();
    let runner = n.progress();
    let variable = n.b.value("variable");
    let is_set = match n.b.argument("variable") {
        Some(key) => g.lt(0.0, n.b.model.version(key)),
        None => g.constant(0.0),
    };
    let mut choice = g.constant(cases as f64);
    // The first case that matches wins, so it is the last to overwrite the choice.
    for case in (0..cases).rev() {
        let port = format!("case_{}", case + 1);
        if n.b.has(&port) {
            let wanted = n.b.value(&port);
            let is_equal = equal(g, |text| n.b.design.symbol(text), &variable, &wanted);
            let matches = g.or(is_equal, names_number(n, &variable, &wanted));
            choice = g.select(g.and(is_set, matches), case as f64, choice);
        }
    }
    n.b.set(chosen, choice);
    for child in 0..=cases {
        let next = n.b.label();
        n.b.jump_if(g.or(g.ne(runner, child as f64 + 1.0), g.eq(chosen, child as f64)), next);
        n.reset(child);
        n.b.place(next);
    }
    let starts = n.b.labels(cases + 1);
    let ends = n.child_ways();
    n.b.set(runner, g.add(chosen, 1.0));
    n.b.dispatch(chosen, starts.clone());
    for (child, start) in starts.into_iter().enumerate() {
        n.b.place(start);
        n.tick(child, ends);
    }
    n.finish(ends.success, &[runner], n.ways.success);
    n.finish(ends.failure, &[runner], n.ways.failure);
    n.b.place(ends.skipped);
    n.clear(&[runner]);
    n.b.jump(n.ways.skipped);
    Ok(())
}

fn try_catch(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let tries = n.children.len() - 1;
    let index = n.progress();
    let skips = n.progress();
    let is_catching = n.progress();
    // A halt may tick the last child too, so its tick is a procedure.
    let tick_catch = n.b.model.code().begin_procedure();
    let end = n.b.label();
    n.tick(tries, Ways { success: end, failure: end, running: end, skipped: end });
    n.b.place(end);
    n.b.model.code().end_procedure();
    let on_halt = n.b.model.code().begin_procedure();
    let end = n.b.label();
    let is_wanted = n.b.float("catch_on_halt")?;
    n.b.jump_if(g.or(g.not(is_wanted), is_catching), end);
    for child in 0..tries {
        n.reset(child);
    }
    n.b.model.code().emit(Statement::Call(tick_catch));
    n.b.place(end);
    n.b.model.code().end_procedure();
    n.before_halt = Some(on_halt);

    let starts = n.b.labels(tries + 1);
    let catch = n.b.label();
    let failed = n.b.label();
    let caught = n.b.label();
    let passed = n.b.label();
    n.b.set(skips, g.select(g.eq(n.status, IDLE), 0.0, skips));
    n.set_running();
    n.b.jump_if(is_catching, catch);
    n.b.dispatch(index, starts.clone());
    for child in 0..tries {
        let skipped = n.b.label();
        n.b.place(starts[child]);
        n.b.set(index, child as f64);
        n.tick(child, Ways { success: starts[child + 1], failure: failed, skipped, ..n.ways });
        n.b.place(skipped);
        n.count_up(skips);
    }
    let all_skipped = n.b.local();
    n.b.place(starts[tries]);
    n.b.set(all_skipped, g.eq(skips, tries as f64));
    let reset = n.b.label();
    n.finish(reset, &[index, skips], passed);
    n.b.place(passed);
    n.b.branch(all_skipped, n.ways.skipped, n.ways.success);
    n.finish(failed, &[index], catch);
    n.b.place(catch);
    n.b.set(is_catching, 1.0);
    n.b.model.code().emit(Statement::Call(tick_catch));
    let status = n.child_status(tries);
    n.b.branch(g.eq(status, RUNNING), n.ways.running, caught);
    n.finish(caught, &[is_catching], n.ways.failure);
    Ok(())
}
