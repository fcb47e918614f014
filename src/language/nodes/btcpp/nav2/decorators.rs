//! Nav2's nodes that decide when to tick a child, and its timer.

use super::super::{Builtin, IDLE, LibraryNode, NONE, ONE, RUNNING, builtin};
use super::{HIDDEN_BY_DEFINE, of_model, unused};
use crate::foundation::diagnostic::Result;
use crate::ir::{Graph, Operand, Slot, Term};
use crate::language::nodes::{Meaning, Param, Property};

const GOAL: Param = Param::input("goal").meaning(Meaning::PortOrKey);
const GOALS: Param = Param::input("goals").meaning(Meaning::PortOrKey);
const THROTTLES: &[Property] = &[Property::Throttles, Property::YieldsToDefine];

pub const NAV2_DECORATORS: &[Builtin] = &[
    builtin!("RateController", ONE, [Param::input("hz").or(10.0)], ByItself, rate_controller)
        .having(&[Property::Throttles])
        .ending(|e| e.passed_on()),
    builtin!("GoalUpdatedController", ONE, [GOAL, GOALS], ByItself, goal_updated_controller)
        .having(THROTTLES)
        .ending(|e| e.passed_on()),
    builtin!(
        "DistanceController",
        ONE,
        [
            built("distance").or(1.0),
            unused("global_frame"),
            unused("robot_base_frame"),
            of_model("pos", "where the robot is", "[0.5 * t, 0]")
        ],
        ByItself,
        distance_controller
    )
    .having(THROTTLES)
    .ending(|e| e.passed_on()),
    builtin!(
        "SpeedController",
        ONE,
        [
            built("min_rate").or(0.1),
            built("max_rate").or(1.0),
            built("min_speed").or(0.0),
            built("max_speed").or(0.5),
            GOAL,
            GOALS,
            of_model("speed", "how fast the robot moves", "0.5")
        ],
        ByItself,
        speed_controller
    )
    .having(THROTTLES)
    .ending(|e| e.passed_on()),
    builtin!("SingleTrigger", ONE, [], WithChildren, single_trigger)
        .having(HIDDEN_BY_DEFINE)
        .ending(|e| (e.passed_on().0, true)),
    builtin!(
        "PathLongerOnApproach",
        ONE,
        [
            unused("path"),
            Param::input("prox_len").or(3.0),
            Param::input("length_factor").or(2.0),
            GOAL,
            of_model("path_length", "the length of the latest plan, or 0 for none", "0")
        ],
        WithChildren,
        path_longer_on_approach
    )
    .having(&[Property::YieldsToDefine, Property::TicksChildRarely])
    .ending(|e| (true, e.passed_on().1)),
    builtin!("TimeExpired", NONE, [Param::input("seconds").or(1.0)], Never, time_expired)
        .having(HIDDEN_BY_DEFINE),
];

/// A port that Nav2 reads in the node's constructor.
const fn built(name: &'static str) -> Param {
    Param::input(name).meaning(Meaning::ReadWhenBuilt)
}

fn has_passed(n: &LibraryNode, seconds: Term, since: Slot) -> Term {
    let g = n.b.g;
    g.le(n.b.time.clock.rows_term(g, seconds), g.sub(n.b.time.row, since))
}

fn length(g: &Graph, elements: impl Iterator<Item = Term>) -> Term {
    g.sqrt(g.sum(elements.map(|element| g.mul(element, element))))
}

/// Gives RUNNING, unless the node is entered, its child is running, or `is_due` holds.
fn unless_due(n: &mut LibraryNode, is_due: Term) {
    let g = n.b.g;
    let is_due = n.acts_in_log().unwrap_or(is_due);
    let child = n.child_status(0);
    let ticks_anyway = g.or(g.eq(n.status, IDLE), g.eq(child, RUNNING));
    n.b.jump_if(g.not(g.or(ticks_anyway, is_due)), n.ways.running);
    n.set_running();
}

/// Whether one of these ports differs from what it was when it was last looked at, which it is
/// where `looks` holds.
fn has_changed(n: &mut LibraryNode, ports: &[&str], looks: impl Operand) -> Term {
    let g = n.b.g;
    let looks = looks.term(g);
    let mut differs = g.constant(0.0);
    let mut stores = Vec::new();
    let terms: Vec<_> = ports.iter().flat_map(|port| n.b.value(port).terms).collect();
    for now in terms {
        let seen = n.b.slot();
        differs = g.or(differs, g.ne(seen, now));
        stores.push((seen, g.select(looks, now, seen)));
    }
    let answer = n.b.local();
    stores.push((answer, g.and(looks, differs)));
    n.b.set_all(stores);
    g.load(answer)
}

fn rate_controller(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let row = n.b.time.row;
    let since = n.b.slot();
    let rate = n.port_on_entry("hz")?;
    n.b.set(since, g.select(g.eq(n.status, IDLE), row, since));
    unless_due(n, has_passed(n, g.div(1.0, rate), since));
    n.tick_only_child(n.ways, |n, succeeded| {
        n.b.set(since, if succeeded { row } else { g.load(since) })
    });
    Ok(())
}

fn goal_updated_controller(n: &mut LibraryNode) -> Result<()> {
    let is_new = has_changed(n, &["goal", "goals"], 1.0);
    unless_due(n, is_new);
    n.tick_only_child(n.ways, |_, _| {});
    Ok(())
}

fn distance_controller(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let distance = n.port_when_built("distance")?;
    // Nav2 measures in the plane.
    let place = n.b.numbers("pos")?.terms.into_iter().take(2);
    let starts: Vec<_> = place.map(|term| (n.b.slot(), term)).collect();
    let is_entered = g.eq(n.status, IDLE);
    n.b.set_all(starts.iter().map(|&(start, now)| (start, g.select(is_entered, now, start))));
    let covered = length(g, starts.iter().map(|&(start, now)| g.sub(now, start)));
    n.b.require_finite(covered);
    unless_due(n, g.le(distance, covered));
    n.tick_only_child(n.ways, |n, succeeded| {
        if succeeded {
            let place = n.b.value("pos").terms;
            n.b.set_all(starts.iter().map(|&(start, _)| start).zip(place));
        }
    });
    Ok(())
}

fn speed_controller(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let row = n.b.time.row;
    let since = n.b.slot();
    let period = n.b.slot();
    let is_due = n.b.local();
    let is_new = has_changed(n, &["goal", "goals"], 1.0);
    let slowest = n.port_when_built("min_rate")?;
    let fastest = n.port_when_built("max_rate")?;
    let low = n.port_when_built("min_speed")?;
    let high = n.port_when_built("max_speed")?;
    let least = g.min(slowest, fastest);
    let message = "SpeedController throws on a rate of {}".to_owned();
    n.b.refuse(g.not(g.lt(0.0, least)), least, message, "make both rates greater than 0")?;
    let message = "`min_speed` and `max_speed` are both {}".to_owned();
    n.b.refuse(g.eq(low, high), low, message, "the rate rises between them, so they must differ")?;
    let speed = length(g, n.b.numbers("speed")?.terms.into_iter().take(2));
    n.b.require_finite(speed);
    let restarts = g.or(g.eq(n.status, IDLE), is_new);
    n.b.set_all([
        (since, g.select(restarts, row, since)),
        (period, g.select(restarts, g.div(1.0, fastest), period)),
    ]);
    let share = g.div(g.sub(speed, low), g.sub(high, low));
    let unbounded = g.add(g.mul(share, g.sub(fastest, slowest)), slowest);
    let rate = g.max(g.min(unbounded, fastest), slowest);
    let has_ended = has_passed(n, g.load(period), since);
    n.b.set_all([
        (is_due, g.or(is_new, has_ended)),
        (since, g.select(has_ended, row, since)),
        (period, g.select(has_ended, g.div(1.0, rate), period)),
    ]);
    unless_due(n, g.load(is_due));
    n.tick_only_child(n.ways, |_, _| {});
    Ok(())
}

fn single_trigger(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let is_spent = n.b.slot();
    n.b.set(is_spent, g.and(is_spent, g.ne(n.status, IDLE)));
    n.set_running();
    n.b.jump_if(is_spent, n.ways.failure);
    n.tick_only_child(n.ways, |n, _| n.b.set(is_spent, 1.0));
    Ok(())
}

/// Nav2 compares the ends of two paths. Here a path is known by its length, and ends at the goal of the
/// tick on which that length is first seen.
fn path_longer_on_approach(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let old = n.b.slot();
    let new = n.b.slot();
    let near = n.b.float("prox_len")?;
    let factor = n.b.float("length_factor")?;
    let path_length = n.b.condition("path_length")?;
    let has_new_goal = has_changed(n, &["goal"], g.ne(path_length, new));
    n.b.set(new, path_length);
    n.set_running();
    let is_updated = g.and(g.and(old, g.ne(new, old)), g.not(has_new_goal));
    let is_detour = g.and(g.lt(old, near), g.lt(g.mul(factor, old), new));
    let detour = n.b.label();
    n.b.jump_if(g.and(is_updated, is_detour), detour);
    n.b.set(old, new);
    n.b.jump(n.ways.success);
    n.b.place(detour);
    n.tick_only_child(n.ways, |n, _| n.b.set(old, new));
    Ok(())
}

fn time_expired(n: &mut LibraryNode) -> Result<()> {
    let g = n.b.g;
    let row = n.b.time.row;
    let since = n.b.slot();
    let has_expired = n.b.local();
    let is_entered = g.eq(n.status, IDLE);
    let seconds = n.b.float("seconds")?;
    let period = n.b.slot();
    n.b.set(period, g.select(is_entered, seconds, period));
    let is_over = g.and(g.not(is_entered), has_passed(n, g.load(period), since));
    n.b.set_all([(has_expired, is_over), (since, g.select(g.or(is_entered, is_over), row, since))]);
    n.b.branch(has_expired, n.ways.success, n.ways.failure);
    Ok(())
}
