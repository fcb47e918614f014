//! Tables of numbers, and interpolation in them.

use std::sync::Arc;

use super::vectors::Choices;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;
use crate::foundation::syntax::table::{NumberGrid, TimeSeries, Timing};
use crate::ir::{Clock, Graph, Term};
use crate::language::nodes::{
    Block, Kind, Meaning, Param, Role, Shape, Type, Typing, Value, typing,
};

const XS: Param = Param::input("xs").whole();
const YS: Param = Param::input("ys").whole();

pub const TABLES: &[Kind] = &[
    Kind::block("lookup", &[Param::input("input"), XS, YS], lookup).typed(lookup_type).elementwise().doc(
        "lookup(u, xs=[0, 1, 2], ys=[0, 10, 15])",
        "Linear between the points, flat outside. `xs` must not fall. Two points at one place are a jump, and the later holds there.",
    ),
    Kind::block(
        "lookup2",
        &[Param::input("x"), Param::input("y"), XS, YS, Param::input("zs").whole()],
        lookup2,
    )
    .typed(lookup2_type).elementwise()
    .doc(
        "lookup2(u, t, xs=[0, 1], ys=[0, 1, 2], zs=[[0, 1, 4], [2, 3, 9]])",
        "Bilinear between the points of a grid, flat outside. `zs[i][j]` is the value at `xs[i]` and `ys[j]`, which must not fall.",
    ),
    Kind::block("matrix", &[Param::new("file", Role::Text).meaning(Meaning::Path)], matrix).typed(matrix_type)
        .doc("matrix('drive_cycle.csv')", "All the numbers of a CSV file, with a header or without, as a matrix."),
    Kind::block(
        "table",
        &[
            Param::new("file", Role::Text).meaning(Meaning::Path),
            Param::new("column", Role::Text),
            Param::new("time", Role::Text).optional(),
            Param::input("scale").or(1.0),
            Param::new("origin", Role::Text).optional(),
        ],
        table,
    ).typed(typing::settings_are_floats)
    .doc(
        "table('drive_cycle.csv', column='speed')",
        "A CSV column, by name or number, against `(time - origin) * scale`: linear between rows, flat outside. A repeated time is a jump.",
    ),
];

fn lookup_type(s: &mut Typing) -> Result<Type> {
    let xs = s.numbers("xs")?;
    let ys = s.numbers("ys")?;
    if xs != ys || !matches!(xs.shape, Shape::Vector(_)) {
        let message = format!("`xs` is {xs} and `ys` is {ys}");
        return Err(s.error("xs", message).hint("give two vectors of the same length"));
    }
    typing::broadcast(s)
}

fn lookup(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let input = b.numbers("input")?;
    let xs = b.numbers("xs")?;
    let ys = b.numbers("ys")?;
    require_sorted(b, "xs", &xs)?;
    let len = xs.terms.len();
    let [xs, ys] = [xs, ys].map(|value| Choices::new(b.model, value.terms.to_vec()));
    let cost = if matches!((&xs, &ys), (Choices::Table(_), Choices::Table(_))) { 1 } else { len };
    b.model.spend(input.terms.len() * cost * (len.ilog2() as usize + 4))?;
    Ok(input.map(|x| interpolate(g, x, &xs, &ys, len, None)))
}

fn require_sorted(b: &mut Block, name: &str, points: &Value) -> Result<()> {
    let g = b.g;
    let hint = if name == "xs" { "sort the points by `xs`" } else { "sort the points by `ys`" };
    for pair in points.terms.windows(2) {
        let message = format!(
            "`{name}` must be sorted to rise from each point to the next, but {{}} does not"
        );
        b.refuse(g.not(g.le(pair[0], pair[1])), pair[1], message, hint)
            .map_err(|error| error.at(b.span(name)))?;
    }
    Ok(())
}

fn lookup2_type(s: &mut Typing) -> Result<Type> {
    let xs = s.numbers("xs")?;
    let ys = s.numbers("ys")?;
    let zs = s.numbers("zs")?;
    let (Shape::Vector(rows), Shape::Vector(columns)) = (xs.shape, ys.shape) else {
        let name = if matches!(xs.shape, Shape::Vector(_)) { "ys" } else { "xs" };
        let message = format!("`xs` is {xs} and `ys` is {ys}");
        return Err(s.error(name, message).hint("give two vectors; a row of a matrix is `m[0]`"));
    };
    if zs.shape != Shape::Matrix(rows, columns) {
        let message =
            format!("`zs` is {zs}, but `xs` and `ys` call for a matrix of {rows} by {columns}");
        return Err(s.error("zs", message).hint(
            "`zs` has a row for each of `xs`, and a column for each of `ys`; `transpose` swaps the two",
        ));
    }
    typing::broadcast(s)
}

fn lookup2(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let x = b.numbers("x")?;
    let y = b.numbers("y")?;
    let xs = b.numbers("xs")?;
    let ys = b.numbers("ys")?;
    let zs = b.numbers("zs")?;
    let rows = xs.terms.len();
    let columns = ys.terms.len();
    require_sorted(b, "xs", &xs)?;
    require_sorted(b, "ys", &ys)?;
    let [xs, ys, zs] = [xs, ys, zs].map(|value| Choices::new(b.model, value.terms.to_vec()));
    let cost = |choices: &Choices, len: usize| match choices {
        Choices::Table(_) => 1,
        Choices::Terms(_) => len,
    };
    let search = |choices, len: usize| cost(choices, len) * (len.ilog2() as usize + 4);
    let each = search(&xs, rows) + search(&ys, columns) + 4 * cost(&zs, rows * columns);
    b.model.spend(Value::common_shape(&[&x, &y])?.count().saturating_mul(each))?;
    Value::zip([&x, &y], |[x, y]| {
        let down = Interval::of(g, x, &xs, rows);
        let across = Interval::of(g, y, &ys, columns);
        down.blend(g, |row| {
            across.blend(g, |column| zs.at(g, g.add(g.mul(row, columns as f64), column)))
        })
    })
}

/// The two points around a place. Outside all points, both are the nearest.
struct Interval {
    low: Term,
    high: Term,
    /// How far the place is from `low` to `high`.
    share: Term,
}

impl Interval {
    fn of(g: &Graph, x: Term, xs: &Choices, len: usize) -> Self {
        let last = g.constant(len as f64 - 1.0);
        let is_beyond = g.le(xs.at(g, last), x);
        let is_outside = g.or(g.lt(x, xs.at(g, g.constant(0.0))), is_beyond);
        let low = g.select(is_beyond, last, last_reached(g, xs, len, |point| g.le(point, x)));
        let high = g.select(is_outside, low, g.add(low, 1.0));
        let x0 = xs.at(g, low);
        let share = g.div(g.sub(x, x0), g.sub(xs.at(g, high), x0));
        Self { low, high, share: g.select(is_outside, 0.0, share) }
    }

    fn blend(&self, g: &Graph, value_at: impl Fn(Term) -> Term) -> Term {
        let low = value_at(self.low);
        g.add(low, g.mul(self.share, g.sub(value_at(self.high), low)))
    }
}

fn matrix_type(s: &mut Typing) -> Result<Type> {
    let node = s.node;
    let file = s.text("file").expect("the reader asks for it");
    let (source, text) = s.model.read_file(&file)?;
    let in_context = |error: Diagnostic| error.note(file.span, "the matrix is read here");
    let NumberGrid { columns, numbers, doubt } =
        NumberGrid::read(source, &text).map_err(in_context)?;
    if let Some(doubt) = doubt {
        s.model.warn(node, in_context(doubt));
    }
    let shape = Shape::Matrix(numbers.len() / columns, columns);
    s.model.keep_numbers(node, numbers);
    Ok(Type::numbers(shape))
}

fn matrix(b: &mut Block) -> Result<Value> {
    let numbers = b.model.kept_numbers();
    Ok(Value::typed(b.ty, numbers.iter().map(|&number| b.g.constant(number))))
}

fn table(b: &mut Block) -> Result<Value> {
    let text_of = |param| b.text(param).map(|text| text.as_str().to_owned());
    let column = text_of("column");
    let time = text_of("time");
    let origin = text_of("origin");
    let (file, column) = b.text("file").zip(column).expect("the reader asks for both");
    let scale = b.has("scale").then(|| b.fixed("scale")).transpose()?;
    let timing = Timing { column: time, scale, origin };
    let TimeSeries { mut times, values, has_jumps, doubts } =
        TimeSeries::read(b.model.sources(), &file, &column, &timing)?;
    for doubt in doubts {
        b.model.checks().warn(doubt);
    }
    warn_if_outside_run(b, &times);
    let g = b.g;
    let mut from_left = None;
    if has_jumps {
        // A step that ends at a jump belongs to the time before it.
        from_left = Some(g.lt(0.0, b.time.stage));
        snap_jumps(Arc::make_mut(&mut times).as_mut_slice(), b.time.clock);
    }
    let len = times.len();
    let times = Choices::Table(g.shared_table(times));
    let values = Choices::Table(g.shared_table(values));
    Ok(Value::float(interpolate(g, b.time.now, &times, &values, len, from_left)))
}

fn warn_if_outside_run(b: &mut Block, times: &[f64]) {
    let first = times[0];
    let last = times[times.len() - 1];
    let end = b.time.end();
    if first > end || last < 0.0 {
        let [first, last, end] = [first, last, end].map(brief);
        let message = format!(
            "this table gives one value only: its times, {first} to {last}, lie outside the run, 0 to {end}"
        );
        let warning = Diagnostic::warning(b.span("file"), message);
        b.model.checks().warn(warning.hint(
            "`origin='first'` starts it at t = 0, and `scale=1e-9` turns nanoseconds into seconds",
        ));
    }
}

/// Other tools add up their steps. A jump that misses a row only by that rounding moves onto it.
fn snap_jumps(times: &mut [f64], clock: Clock) {
    let mut start = 0;
    while let Some(&time) = times.get(start) {
        let end = start + times[start..].iter().take_while(|&&other| other == time).count();
        let steps = clock.steps(time);
        let on_row = clock.time(clock.steps(time));
        let keeps_order = times[..start].last().is_none_or(|&before| before <= on_row)
            && times.get(end).is_none_or(|&after| on_row <= after);
        if end - start > 1 && steps.fract() == 0.0 && keeps_order {
            times[start..end].fill(on_row);
        }
        start = end;
    }
}

/// At a jump this gives the later value, or the earlier one where `from_left` holds.
fn interpolate(
    g: &Graph,
    x: Term,
    xs: &Choices,
    ys: &Choices,
    len: usize,
    from_left: Option<Term>,
) -> Term {
    let reaches = |point: Term| match from_left {
        Some(from_left) => g.select(from_left, g.lt(point, x), g.le(point, x)),
        None => g.le(point, x),
    };
    let low = last_reached(g, xs, len, reaches);
    let high = g.add(low, 1.0);
    let first = g.constant(0.0);
    let last = g.constant(len as f64 - 1.0);
    let x0 = xs.at(g, low);
    let y0 = ys.at(g, low);
    let share = g.div(g.sub(x, x0), g.sub(xs.at(g, high), x0));
    let inside = g.add(y0, g.mul(share, g.sub(ys.at(g, high), y0)));
    let not_below = g.select(reaches(xs.at(g, last)), ys.at(g, last), inside);
    let is_below = match from_left {
        Some(_) => g.not(reaches(xs.at(g, first))),
        None => g.lt(x, xs.at(g, first)),
    };
    g.select(is_below, ys.at(g, first), not_below)
}

/// A binary search, unrolled, for the last point that is reached. It may end beyond the last point.
fn last_reached(g: &Graph, xs: &Choices, len: usize, reaches: impl Fn(Term) -> Term) -> Term {
    let mut low = g.constant(0.0);
    for stride in (0..=len.ilog2()).rev().map(|power| f64::from(1u32 << power)) {
        low = g.add(low, g.mul(stride, reaches(xs.at(g, g.add(low, stride)))));
    }
    low
}
