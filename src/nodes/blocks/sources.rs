//! Sources that keep their value through a step.

use std::f64::consts::TAU;

use crate::diagnostic::Result;
use crate::ir::Term;
use crate::nodes::{Block, Kind, Param, Value};

const KEY: Param = Param::input("key").optional();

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
    })
    .drawing()
    .doc("noise(std=0.1)", "A normal draw on each row. Held."),
    Kind::block("chance", &[Param::input("p"), KEY], |b| {
        let g = b.g;
        draws(b, ["p"], |[p], [u, _]| g.select(g.eq(p, p), g.lt(u, p), p))
    })
    .drawing()
    .doc("chance(0.25)", "1 with probability `p`, otherwise 0, drawn on each row. Held."),
];

fn step(b: &mut Block) -> Result<Value> {
    let (g, clock, row) = (b.g, b.model.clock(), b.model.row());
    let (at, before, after) = (b.numbers("at")?, b.value("before"), b.value("after"));
    let is_symbol = Value::common_type(&[&before, &after])?.is_symbol;
    let mut value = Value::zip([&at, &before, &after], |[at, before, after]| {
        b.model.held(g.select(g.le(clock.rows_term(g, at), row), after, before))
    })?;
    value.ty.is_symbol = is_symbol;
    Ok(value)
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
