//! Sources that keep their value from one edge, or one row, to the next.

use std::f64::consts::TAU;

use super::discrete::sample_and_hold;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;
use crate::ir::{Graph, Term};
use crate::language::nodes::{Block, Kind, Meaning, Param, Property, Type, Typing, Value};

const KEY: Param = Param::input("key").meaning(Meaning::StreamKey).whole().optional();

pub const SOURCES: &[Kind] = &[
    Kind::block(
        "step",
        &[
            Param::input("at").or(0.0),
            Param::input("before").or(0.0),
            Param::input("after").or(1.0),
        ],
        step,
    ).typed(step_type).elementwise()
    .doc(
        "step(at=1)",
        "`after` from `at` on. Under a fixed step it is held, and comes on the first row at or after `at`.",
    ),
    Kind::block(
        "pulse",
        &[
            Param::input("period").or(1.0),
            Param::input("duty").or(0.5),
            Param::input("amplitude").or(1.0),
            Param::input("at").or(0.0),
        ],
        pulse,
    )
    .with_state()
    .doc(
        "pulse(period=1, duty=0.25)",
        "`amplitude` for the first share `duty` of each `period` from `at` on, otherwise 0. Under a \
         fixed step it is held, and an edge between two rows comes on the later one, with a warning.",
    ),
    Kind::block(
        "random",
        &[Param::input("lower").or(0.0), Param::input("upper").or(1.0), KEY],
        |b| {
            let g = b.g;
            let parameters = [b.numbers("lower")?, b.numbers("upper")?];
            draws(b, parameters, |[low, high], [u, _]| {
                g.add(low, g.mul(g.sub(high, low), u))
            })
        },
    )
    .drawing().elementwise()
    .doc(
        "random(-1, 1)",
        "A uniform draw on each row. Held. Nodes with the same `key` draw the same numbers.",
    ),
    Kind::block("noise", &[Param::input("std").or(1.0), Param::input("mean").or(0.0), KEY], |b| {
        let g = b.g;
        let parameters = [b.numbers("std")?, b.numbers("mean")?];
        draws(b, parameters, |[std, mean], uniform| g.add(mean, g.mul(std, normal(g, uniform))))
    }).having(&[Property::IsNoise])
    .drawing().elementwise()
    .doc("noise(std=0.1)", "A normal draw on each row. Held."),
    Kind::block("white_noise", &[Param::input("density").or(1.0), KEY], white_noise).having(&[Property::IsNoise])
    .drawing().elementwise()
    .doc(
        "white_noise(density=0.01)",
        "Noise whose effect does not depend on `dt`: its integral has the variance `density * t`. That is the two-sided power \
         spectral density, in squared units for each hertz. Each sample is a normal draw with the variance `density` over the time between samples. Held.",
    ),
    Kind::block("chance", &[Param::input("p"), KEY], chance)
    .drawing().elementwise()
    .having(&[Property::GivesTruth])
    .doc("chance(0.25)", "1 with probability `p`, otherwise 0, drawn on each row. Held."),
    Kind::block("draw", &[Param::input("key").meaning(Meaning::StreamKey).whole(), Param::input("number").or(0.0)], |b| {
        let key = b.whole("key", 0)? as f64;
        let number = b.float("number")?;
        let draw = b.model.draw(Some(key), number);
        Ok(Value::float(b.model.state().held(draw)))
    })
    .drawing()
    .doc(
        "draw(7, number=1)",
        "The uniform draw of this `number` that the stream `key` gives on each row, from 0 to below 1. \
         `random` and `chance` read the numbers 0, 2, 4, ... for their elements. Held.",
    ),
];

fn step_type(s: &mut Typing) -> Result<Type> {
    let at = s.numbers("at")?;
    let level = Type::common(&[s.any("before"), s.any("after")])?;
    Ok(Type { shape: Type::broadcast(&[at, level])?, ..level })
}

fn step(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let clock = b.time.clock;
    let row = b.time.row;
    let at = b.numbers("at")?;
    let before = b.value("before");
    let after = b.value("after");
    let value = Value::zip([&at, &before, &after], |[at, before, after]| {
        let on_rows =
            b.model.state().held(g.select(g.le(clock.rows_term(g, at), row), after, before));
        let is_between = is_between_rows(b, at);
        // The end of a step belongs to the time before it.
        let has_come = g.lt(clock.steps_term(g, at), rows_if(b, is_between));
        b.model
            .state()
            .located(on_rows, g.select(is_between, g.select(has_come, after, before), on_rows))
    })?;
    Ok(value.into_symbols_if(b.ty.is_symbol))
}

fn pulse(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let clock = b.time.clock;
    let row = b.time.row;
    let period = b.numbers("period")?;
    let duty = b.numbers("duty")?;
    let amplitude = b.numbers("amplitude")?;
    let at = b.numbers("at")?;
    let shape = Value::common_shape(&[&period, &duty, &amplitude, &at])?;
    let element = |index| {
        let period = period.at(index);
        let duty = duty.at(index);
        let message = "`period` must be above 0, but is {}".to_owned();
        b.refuse(g.not(g.lt(0.0, period)), period, message, "it is the time from rise to rise")?;
        let is_share = g.and(g.le(0.0, duty), g.le(duty, 1.0));
        let message = "`duty` is a share, from 0 to 1, but is {}".to_owned();
        b.refuse(g.not(is_share), duty, message, "for a quarter of the time, write 0.25")?;
        let at = at.at(index);
        let is_between = warn_of_edges_between_rows(b, period, duty, at);

        let level = |cycles| {
            let is_high = g.and(g.le(0.0, cycles), g.lt(g.rem(cycles, 1.0), duty));
            g.select(is_high, amplitude.at(index), 0.0)
        };
        let on_rows = sample_and_hold(b, level(clock.cycles_term(g, row, at, period)))?;
        let since = g.sub(rows_if(b, is_between), clock.steps_term(g, at));
        let exact = level(g.div(since, clock.steps_term(g, period)));
        Ok(b.model.state().located(on_rows, g.select(is_between, exact, on_rows)))
    };
    Ok(Value::new(shape, (0..shape.count()).map(element).collect::<Result<Vec<_>>>()?))
}

/// Whether a time is no whole number of samples.
fn is_between_rows(b: &Block, time: Term) -> Term {
    let g = b.g;
    let samples = g.div(b.time.clock.steps_term(g, time), b.time.samples.rows);
    let off = g.abs(g.sub(samples, g.floor(g.add(samples, 0.5))));
    g.lt(g.mul(1e-9, g.max(g.abs(samples), 1.0)), off)
}

/// The time in rows. Where it is not needed it stands still, and so makes no event.
fn rows_if(b: &Block, is_needed: Term) -> Term {
    b.g.select(is_needed, b.g.add(b.time.row, b.time.stage), -0.5)
}

/// Returns whether any edge of a pulse lies between two rows.
fn warn_of_edges_between_rows(b: &mut Block, period: Term, duty: Term, at: Term) -> Term {
    let g = b.g;
    let starts_late = is_between_rows(b, at);
    let has_edges = g.and(g.lt(0.0, duty), g.lt(duty, 1.0));
    let [is_period_off, is_width_off] =
        [period, g.mul(duty, period)].map(|it| is_between_rows(b, it));
    let is_rounded = g.and(has_edges, g.or(is_period_off, is_width_off));
    let cause = "on the rows, and under a fixed step, each edge comes on the next row";
    if b.model.constants().is_special_case(starts_late) {
        let warning = Diagnostic::warning(b.span("at"), "`at` lies between two rows");
        b.model
            .checks()
            .warn_of_rows(warning.hint(format!("{cause}; choose a `dt` that divides `at`")));
    }
    if b.model.constants().is_special_case(is_rounded)
        && let (Some(period), Some(duty)) =
            (b.model.constants().known(period), b.model.constants().known(duty))
    {
        let step = b.time.period();
        let message = format!(
            "rows that are {} apart cannot show a period of {} with a duty of {}: the pulse would \
             be on for {} of {} rows",
            brief(step),
            brief(period),
            brief(duty),
            brief(duty * period / step),
            brief(period / step),
        );
        let warning = Diagnostic::warning(b.span("duty"), message);
        b.model.checks().warn_of_rows(warning.hint(format!(
            "{cause}; choose a `dt` that divides both `period` and `duty * period`"
        )));
    }
    g.or(starts_late, is_rounded)
}

/// A standard normal draw from two uniform ones, by Box and Muller's transform.
fn normal(g: &Graph, [u, v]: [Term; 2]) -> Term {
    let radius = g.sqrt(g.mul(-2.0, g.log(g.sub(1.0, u))));
    g.mul(radius, g.cos(g.mul(TAU, v)))
}

fn white_noise(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let density = b.numbers("density")?;
    for &density in &density.terms {
        let message = "`density` cannot be negative, but is {}".to_owned();
        b.refuse(g.lt(density, 0.0), density, message, "it is a variance for each unit of time")?;
    }
    let period = b.time.period();
    draws(b, [density], |[density], uniform| {
        g.mul(g.sqrt(g.div(density, period)), normal(g, uniform))
    })
}

fn chance(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let p = b.numbers("p")?;
    if p.terms.iter().any(|&p| b.model.checks().is_flawed(g.lt(2.0, p))) {
        return Err(b
            .error("p", "a probability is a share of 1, not a percentage")
            .hint("for one in two, write 0.5"));
    }
    draws(b, [p], |[p], [u, _]| g.select(g.eq(p, p), g.lt(u, p), p))
}

/// Gives `formula` the parameters of each element, and two uniform draws of its own.
fn draws<const N: usize>(
    b: &mut Block,
    values: [Value; N],
    formula: impl Fn([Term; N], [Term; 2]) -> Term,
) -> Result<Value> {
    let key = if b.has("key") { Some(b.whole("key", 0)? as f64) } else { None };
    let g = b.g;
    let mut element = 0;
    Value::zip(values.each_ref(), |parameters| {
        let first = g.mul(2.0, b.model.loops().index(element));
        let uniform = [b.model.draw(key, first), b.model.draw(key, g.add(first, 1.0))];
        element += 1;
        b.model.state().held(formula(parameters, uniform))
    })
}
