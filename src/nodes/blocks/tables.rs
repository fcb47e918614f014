//! Interpolation in tables.

use super::vectors::Choices;
use crate::diagnostic::{Diagnostic, Result};
use crate::ir::{Graph, Term};
use crate::nodes::{Block, Kind, Param, Role, Shape, Value};
use crate::syntax::table::Table;

pub const TABLES: &[Kind] = &[
    Kind::block("lookup", &[Param::input("input"), Param::input("xs"), Param::input("ys")], lookup).doc(
        "lookup(u, xs=[0, 1, 2], ys=[0, 10, 15])",
        "Linear between the points, flat outside. `xs` must rise.",
    ),
    Kind::block(
        "table",
        &[
            Param::new("file", Role::Text),
            Param::new("column", Role::Text),
            Param::new("time", Role::Text).optional(),
        ],
        table,
    )
    .doc(
        "table('drive_cycle.csv', column='speed')",
        "A CSV column against the column `time` (by default `t`): linear between rows, flat outside.",
    ),
];

fn lookup(b: &mut Block) -> Result<Value> {
    let (g, input, xs, ys) = (b.g, b.numbers("input")?, b.numbers("xs")?, b.numbers("ys")?);
    if xs.ty != ys.ty || !matches!(xs.ty.shape, Shape::Vector(_)) {
        let message = format!("`xs` is {} and `ys` is {}", xs.ty, ys.ty);
        return Err(b.error("xs", message).hint("give two vectors of the same length"));
    }
    for pair in xs.terms.windows(2) {
        let message = "`xs` must be sorted and rise from each point to the next, but {} does not";
        b.refuse(g.not(g.lt(pair[0], pair[1])), pair[1], message.into(), "sort the points by `xs`")
            .map_err(|error| error.at(b.span("xs")))?;
    }
    let len = xs.terms.len();
    let [xs, ys] = [xs, ys].map(|value| Choices::new(b.model, g, value.terms.to_vec()));
    let cost = if matches!((&xs, &ys), (Choices::Table(_), Choices::Table(_))) { 1 } else { len };
    b.model.spend(input.terms.len() * cost * (len.ilog2() as usize + 4))?;
    Ok(input.map(|x| interpolate(g, x, &xs, &ys, len)))
}

fn table(b: &mut Block) -> Result<Value> {
    let name = |param| b.text(param).map_or("t".into(), |text| text.text);
    let (column, time, file) = (name("column"), name("time"), b.text("file"));
    let file = file.expect("the reader refuses a table without a file");
    let (source, text) = b.model.read_file(&file)?;
    let read = || -> Result<_> {
        let table = Table::with_columns(source, &text, &[&time, &column])?;
        Ok((table.times(table.column(&time)?, false)?, table.numbers(table.column(&column)?)?))
    };
    let (times, values) = read().map_err(|error| {
        let lacks_time = !b.has("time") && error.message.contains("no column `t`");
        let hint = error.hint.clone().map(|hint| {
            if lacks_time {
                format!("name the column of times with `time='...'`; {hint}")
            } else {
                hint
            }
        });
        Diagnostic { hint, ..error }.note(file.span, "the table is read here")
    })?;
    let len = times.len();
    let [times, values] = [times, values].map(|data| Choices::Table(b.g.table(data)));
    Ok(Value::float(interpolate(b.g, b.model.time(), &times, &values, len)))
}

fn interpolate(g: &Graph, x: Term, xs: &Choices, ys: &Choices, len: usize) -> Term {
    // A binary search, unrolled, for the last point that is not beyond `x`.
    let mut low = g.constant(0.0);
    for stride in (0..=len.ilog2()).rev().map(|power| f64::from(1u32 << power)) {
        low = g.add(low, g.mul(stride, g.le(xs.at(g, g.add(low, stride)), x)));
    }
    let (high, first, last) = (g.add(low, 1.0), g.constant(0.0), g.constant(len as f64 - 1.0));
    let (x0, y0) = (xs.at(g, low), ys.at(g, low));
    let share = g.div(g.sub(x, x0), g.sub(xs.at(g, high), x0));
    let inside = g.add(y0, g.mul(share, g.sub(ys.at(g, high), y0)));
    let not_below = g.select(g.le(xs.at(g, last), x), ys.at(g, last), inside);
    g.select(g.lt(x, xs.at(g, first)), ys.at(g, first), not_below)
}
