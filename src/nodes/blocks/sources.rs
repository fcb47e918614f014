//! Sources that keep their value through a step.

use std::f64::consts::TAU;

use super::discrete::sample_and_hold;
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::Term;
use crate::nodes::{Block, Kind, Meaning, Param, Property, Value};
use crate::syntax::number::brief;

const KEY: Param = Param::input("key").meaning(Meaning::StreamKey).optional();

pub const SOURCES: &[Kind] = &[
    Kind::block(
        "step",
        &[
            Param::input("at").or(0.0),
            Param::input("before").or(0.0),
            Param::input("after").or(1.0),
        ],
        step,
    )
    .doc(
        "step(at=1)",
        "`after` from the first row at or after `at`. Held, so its integral is exact.",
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
        "`amplitude` for the first share `duty` of each `period` from `at` on, otherwise 0. Held, \
         so its integral is exact. An edge between two rows comes on the later one, with a warning.",
    ),
    Kind::block(
        "random",
        &[Param::input("lower").or(0.0), Param::input("upper").or(1.0), KEY],
        |b| {
            let g = b.g;
            draws(b, ["lower", "upper"], |[low, high], [u, _]| {
                g.add(low, g.mul(g.sub(high, low), u))
            })
        },
    )
    .drawing()
    .doc(
        "random(-1, 1)",
        "A uniform draw on each row. Held. Nodes with the same `key` draw the same numbers.",
    ),
    Kind::block("noise", &[Param::input("std").or(1.0), Param::input("mean").or(0.0), KEY], |b| {
        let g = b.g;
        // Box and Muller's transform.
        draws(b, ["std", "mean"], |[std, mean], [u, v]| {
            let radius = g.sqrt(g.mul(-2.0, g.log(g.sub(1.0, u))));
            g.add(mean, g.mul(std, g.mul(radius, g.cos(g.mul(TAU, v)))))
        })
    }).having(&[Property::IsNoise])
    .drawing()
    .doc("noise(std=0.1)", "A normal draw on each row. Held."),
    Kind::block("chance", &[Param::input("p"), KEY], |b| {
        let g = b.g;
        draws(b, ["p"], |[p], [u, _]| g.select(g.eq(p, p), g.lt(u, p), p))
    })
    .drawing()
    .having(&[Property::GivesTruth])
    .doc("chance(0.25)", "1 with probability `p`, otherwise 0, drawn on each row. Held."),
];

fn step(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let clock = b.model.clock();
    let row = b.model.row();
    let at = b.numbers("at")?;
    let before = b.value("before");
    let after = b.value("after");
    let is_symbol = Value::common_type(&[&before, &after])?.is_symbol;
    let mut value = Value::zip([&at, &before, &after], |[at, before, after]| {
        b.model.held(g.select(g.le(clock.rows_term(g, at), row), after, before))
    })?;
    value.ty.is_symbol = is_symbol;
    Ok(value)
}

fn pulse(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let clock = b.model.clock();
    let row = b.model.row();
    let (period, duty) = (b.numbers("period")?, b.numbers("duty")?);
    let (amplitude, at) = (b.numbers("amplitude")?, b.numbers("at")?);
    let shape = Value::common_shape(&[&period, &duty, &amplitude, &at])?;
    let element = |index| {
        let period = period.at(index);
        let duty = duty.at(index);
        let message = "`period` must be above 0, but is {}".to_owned();
        b.refuse(g.not(g.lt(0.0, period)), period, message, "it is the time from rise to rise")?;
        let is_share = g.and(g.le(0.0, duty), g.le(duty, 1.0));
        let message = "`duty` is a share, from 0 to 1, but is {}".to_owned();
        b.refuse(g.not(is_share), duty, message, "for a quarter of the time, write 0.25")?;
        warn_of_edges_between_rows(b, period, duty, at.at(index));

        let cycles = clock.cycles_term(g, row, at.at(index), period);
        let is_high = g.and(g.le(0.0, cycles), g.lt(g.rem(cycles, 1.0), duty));
        sample_and_hold(b, g.select(is_high, amplitude.at(index), 0.0))
    };
    Ok(Value::new(shape, (0..shape.count()).map(element).collect::<Result<Vec<_>>>()?))
}

fn warn_of_edges_between_rows(b: &mut Block, period: Term, duty: Term, at: Term) {
    let g = b.g;
    let clock = b.model.clock();
    let rows = b.model.sample_rows();
    let is_between = |time: Term| {
        let samples = g.div(clock.steps_term(g, time), rows);
        let off = g.abs(g.sub(samples, g.floor(g.add(samples, 0.5))));
        g.lt(g.mul(1e-9, g.max(g.abs(samples), 1.0)), off)
    };
    let has_edges = g.and(g.lt(0.0, duty), g.lt(duty, 1.0));
    if b.model.is_special_case(is_between(at)) {
        let warning = Diagnostic::warning(
            b.span("at"),
            "`at` lies between two rows, so the pulse starts late",
        );
        b.model
            .warn(warning.hint("each edge comes on the next row; choose a `dt` that divides `at`"));
    }
    let is_rounded = g.and(has_edges, g.or(is_between(period), is_between(g.mul(duty, period))));
    if b.model.is_special_case(is_rounded)
        && let (Some(period), Some(duty)) = (b.model.known(period), b.model.known(duty))
    {
        let step = clock.time(rows);
        let message = format!(
            "rows that are {} apart cannot show a period of {} with a duty of {}: the pulse would \
             be on for {} of {} rows",
            brief(step),
            brief(period),
            brief(duty),
            brief(duty * period / step),
            brief(period / step),
        );
        b.model.warn(Diagnostic::warning(b.span("duty"), message).hint(
            "each edge comes on the next row; choose a `dt` that divides both `period` and `duty * period`",
        ));
    }
}

/// Gives `formula` the parameters of each element, and two uniform draws of its own.
fn draws<const N: usize>(
    b: &mut Block,
    names: [&str; N],
    formula: impl Fn([Term; N], [Term; 2]) -> Term,
) -> Result<Value> {
    let key = if b.has("key") { Some(b.whole("key", 0)? as f64) } else { None };
    let values = names.iter().map(|name| b.numbers(name)).collect::<Result<Vec<_>>>()?;
    let probabilities = values
        .iter()
        .zip(names)
        .filter(|(_, name)| *name == "p")
        .flat_map(|(value, _)| &value.terms);
    if probabilities.into_iter().any(|&p| b.model.is_flawed(b.g.lt(2.0, p))) {
        return Err(b
            .error("p", "a probability is a share of 1, not a percentage")
            .hint("for one in two, write 0.5"));
    }
    let mut next = 0;
    Value::zip(std::array::from_fn(|index| &values[index]), |parameters| {
        let uniform = [b.model.draw(key, next), b.model.draw(key, next + 1)];
        next += 2;
        b.model.held(formula(parameters, uniform))
    })
}
