//! The kind `transport_delay`.
//!
//! Under a fixed step it knows its input on rows, and draws straight lines between them. Error control
//! keeps a finer past of its own, and starts that from these rows.

use super::discrete::{DelayRing, Sampler, each, with_initial};
use crate::foundation::diagnostic::Result;
use crate::ir::{Slot, Term};
use crate::language::nodes::{Block, Delayed, Gate, Lag, Link, RowHistory, Shortfall, Value};

/// No step is longer than a dead time. For one of fewer rows than this, the lines are good enough.
const SHORTEST_KEPT: f64 = 1e-3;
/// A dead time that varies may pass its ends by so many rows.
const ROUNDING: f64 = 1e-9;
/// A dead time that varies is never looked up for less than a row, or under error control for less than
/// this many rows. Below that, the output lies on a line to the input itself.
const SHORTEST_LOOKED_UP: f64 = 1.0 / 16.0;

/// A dead time.
#[derive(Clone, Copy)]
struct Length {
    time: Term,
    rows: Term,
    varies: bool,
    /// The most rows that it can be.
    most: f64,
}

fn length(b: &mut Block) -> Result<Length> {
    let g = b.g;
    let clock = b.time.clock;
    let time = b.float("time")?;
    match b.model.constants().known(time) {
        Some(time) if time >= 0.0 => {
            let most = clock.steps(time);
            Ok(Length { time: g.constant(time), rows: g.constant(most), varies: false, most })
        }
        Some(_) => Err(b.error("time", "a delay cannot be negative")),
        None if b.has("longest") => {
            let rows = clock.steps_term(g, time);
            let most = clock.steps(b.fixed("longest")?).max(1.0);
            let is_bad = g.not(g.and(g.le(-ROUNDING, rows), g.le(rows, most + ROUNDING)));
            let message = "the delay of {} is not between 0 and `longest`".to_owned();
            b.refuse(is_bad, time, message, "raise `longest`, or `clamp` the time")?;
            let rows = g.clamp(rows, 0.0, most);
            let time = clock.time_term(g, g.max(rows, SHORTEST_LOOKED_UP));
            Ok(Length { time, rows, varies: true, most })
        }
        None => Err(b
            .error("time", "a `time` that varies needs `longest`")
            .hint("add `longest=`, the greatest delay that can occur")),
    }
}

/// A place in the past, counted back from the present row.
struct Past {
    rows: Term,
    /// The row at or after it, and the share of a row by which it lies before that.
    whole: Term,
    share: Term,
}

/// How far the input lay off the line between two rows, by the parabola through a third one.
fn bulge(b: &Block, ring: &DelayRing, [on_rows, before_rows]: [Slot; 2], past: &Past) -> Term {
    let g = b.g;
    // A change within a step leaves out the jumps on its rows.
    let change = |shift: f64| {
        let end = g.add(past.whole, shift);
        g.sub(ring.before(b, before_rows, end), ring.before(b, on_rows, g.add(end, 1.0)))
    };
    let has_newer = g.le(2.0, past.whole);
    let has_older = g.lt(g.add(past.whole, 2.0), g.min(ring.filled.value, ring.len as f64));
    let by_older = g.select(has_older, g.sub(change(0.0), change(1.0)), 0.0);
    let curvature = g.select(has_newer, g.sub(change(-1.0), change(0.0)), by_older);
    g.mul(g.mul(0.5, curvature), g.mul(past.share, g.sub(past.share, 1.0)))
}

pub fn transport_delay(b: &mut Block) -> Result<Value> {
    if b.time.samples.rows != 1.0 {
        return Err(b
            .error("input", "`transport_delay` must sample every row, but this runs less often")
            .hint("move it to `signals`"));
    }
    let g = b.g;
    let length = length(b)?;
    let stage = b.time.stage;
    let is_short = length.most < 1.0;
    let input = b.value_through("input", if is_short { Gate::Open } else { Gate::Sampled });
    let (input, initial) = with_initial(b, input.numeric()?)?;
    let sampler = Sampler::of_each_row(b);
    let ring = DelayRing::new(b, sampler, (length.most.ceil() as usize).saturating_add(2))?;

    let looked_up = if length.varies { g.max(length.rows, 1.0) } else { length.rows };
    let rows = g.sub(looked_up, stage);
    let past = Past { rows, whole: g.floor(rows), share: g.sub(rows, g.floor(rows)) };
    let between = |a, b, share| g.add(a, g.mul(share, g.sub(b, a)));
    // The end of a step belongs to the time before it, so that a jump is not seen early.
    let is_at_end = g.eq(stage, 1.0);
    let filled = ring.filled.value;
    let is_early = g.select(is_at_end, g.le(filled, past.rows), g.lt(filled, past.rows));
    each(&input, |at| {
        let input = input.terms[at];
        // A step runs from one row's value to the value just before the next row, which differs
        // from that row's own where a held input jumps.
        let arriving = b.model.state().left_limit(input);
        let arriving = g.select(g.not_finite(arriving), input, arriving);
        let on_rows = ring.record(b, sampler, input)?;
        let older = ring.before(b, on_rows, g.add(past.whole, 1.0));
        let before_rows = if is_short { on_rows } else { ring.record(b, sampler, arriving)? };
        let (on_line, estimate) = if is_short {
            let now = b.model.state().held(input);
            let arriving = b.model.state().held(arriving);
            let within_step = between(now, input, g.div(g.neg(past.rows), stage));
            let newer = g.select(g.lt(0.0, past.rows), arriving, now);
            let on_line =
                g.select(g.lt(past.rows, 0.0), within_step, between(newer, older, past.rows));
            (on_line, on_line)
        } else {
            let [arriving, on_row] =
                [before_rows, on_rows].map(|array| ring.before(b, array, past.whole));
            let newer = g.select(g.or(g.lt(0.0, past.share), is_at_end), arriving, on_row);
            let on_line = g.select(g.lt(0.0, past.share), between(newer, older, past.share), newer);
            (on_line, g.add(on_line, bulge(b, &ring, [on_rows, before_rows], &past)))
        };
        let first = b.model.state().past(initial.terms[at]);
        let mut by_rows = g.select(is_early, first, on_line);
        let mut estimate = g.select(is_early, first, estimate);
        let mut shortfall = None;
        if length.varies {
            let present = b.model.state().feedthrough(input, g.constant(0.0));
            let is_short = g.lt(length.rows, 1.0 - ROUNDING);
            let message =
                "the delay is {} of a step, which is too short for a loop that has no state"
                    .to_owned();
            let hint = "put a `lowpass` into the loop, or `clamp` the time";
            b.refuse(g.and(is_short, g.not(present.is_direct)), length.rows, message, hint)?;
            // An analysis follows the link.
            let is_short = g.and(is_short, g.not(b.time.is_steady));
            let of_a_row = Shortfall { present: present.value, is_short, share: length.rows };
            let near = Past { share: length.rows, ..past };
            let curve = g.select(is_short, bulge(b, &ring, [on_rows, before_rows], &near), 0.0);
            by_rows = of_a_row.applied(g, by_rows);
            estimate = g.add(of_a_row.applied(g, estimate), curve);
            let share = g.div(length.rows, SHORTEST_LOOKED_UP);
            shortfall =
                Some(Shortfall { is_short: g.and(is_short, g.lt(share, 1.0)), share, ..of_a_row });
        }
        let output = if length.most >= SHORTEST_KEPT {
            let ring = RowHistory {
                len: ring.len,
                head: ring.head.slot,
                filled: ring.filled.slot,
                on_rows,
                before_rows,
                past: first,
            };
            let lag = length.time;
            b.model.state().dead_time(Delayed { input, lag, shortfall, ring, by_rows, estimate })
        } else {
            by_rows
        };
        let lag = Lag::Time(b.time.clock.time_term(g, length.rows));
        Ok(b.model.state().link(Link { input, output, lag, past: Some(first) }))
    })
}
