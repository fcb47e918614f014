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

/// The names of a lookup's arguments.
struct Grid {
    /// Each input, and the points along its axis.
    axes: &'static [[&'static str; 2]],
    values: &'static str,
}

const LINE: Grid = Grid { axes: &[["input", "xs"]], values: "ys" };
const PLANE: Grid = Grid { axes: &[["x", "xs"], ["y", "ys"]], values: "zs" };
const SPACE: Grid = Grid { axes: &[["x", "xs"], ["y", "ys"], ["z", "zs"]], values: "values" };

pub const TABLES: &[Kind] = &[
    Kind::block("lookup", &[Param::input("input"), XS, YS], lookup).typed(lookup_type).elementwise().doc(
        "lookup(u, xs=[0, 1, 2], ys=[0, 10, 15])",
        "Linear between the points, flat outside. `xs` must not fall. Two points at one place are a jump, and the later holds there. \
         If `ys` is a matrix with a row for each point, it gives a vector, as a schedule of gains needs.",
    ),
    Kind::block(
        "lookup2",
        &[Param::input("x"), Param::input("y"), XS, YS, Param::input("zs").whole()],
        |b| on_grid(b, &PLANE),
    )
    .typed(|s| type_on_grid(s, &PLANE)).elementwise()
    .doc(
        "lookup2(u, t, xs=[0, 1], ys=[0, 1, 2], zs=[[0, 1, 4], [2, 3, 9]])",
        "Bilinear between the points of a grid, flat outside. `zs[i][j]` is the value at `xs[i]` and `ys[j]`, which must not fall. \
         To give a vector, `zs` has a row for each point of the grid, with `ys` changing fastest.",
    ),
    Kind::block(
        "lookup3",
        &[Param::input("x"), Param::input("y"), Param::input("z"), XS, YS, Param::input("zs").whole(), Param::input("values").whole()],
        |b| on_grid(b, &SPACE),
    )
    .typed(|s| type_on_grid(s, &SPACE)).elementwise()
    .doc(
        "lookup3(u, t, 0.5, xs=[0, 1], ys=[0, 2], zs=[0, 1], values=concat([[0, 1], [2, 3]], [[4, 5], [6, 7]]))",
        "Trilinear between the points of a grid, flat outside. `values` joins one table as for `lookup2`, over `ys` and `zs`, for each of `xs`. \
         To give a vector, it has a row for each point of the grid, with `zs` changing fastest.",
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
    if matches!((xs.shape, ys.shape), (Shape::Vector(points), Shape::Matrix(rows, _)) if points == rows)
    {
        return type_on_grid(s, &LINE);
    }
    if xs != ys || !matches!(xs.shape, Shape::Vector(_)) {
        let message = format!("`xs` is {xs} and `ys` is {ys}");
        return Err(s.error("xs", message).hint(
            "give two vectors of the same length, or a matrix `ys` with a row for each of `xs`",
        ));
    }
    typing::broadcast(s)
}

fn lookup(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let input = b.numbers("input")?;
    let xs = b.numbers("xs")?;
    let ys = b.numbers("ys")?;
    if let Shape::Matrix(..) = ys.ty.shape {
        return blended(b, &LINE, &[Axis { input, points: xs }], ys);
    }
    require_sorted(b, "xs", &xs)?;
    let len = xs.terms.len();
    let [xs, ys] = [xs, ys].map(|value| Choices::new(b.model, value.terms.to_vec()));
    let cost = if matches!((&xs, &ys), (Choices::Table(_), Choices::Table(_))) { 1 } else { len };
    b.model.spend(input.terms.len() * cost * (len.ilog2() as usize + 4))?;
    Ok(input.map(|x| interpolate(g, x, &xs, &ys, len, None)))
}

fn require_sorted(b: &mut Block, name: &str, points: &Value) -> Result<()> {
    let g = b.g;
    let hint = "sort the points, and their values with them";
    for pair in points.terms.windows(2) {
        let message = format!(
            "`{name}` must be sorted to rise from each point to the next, but {{}} does not"
        );
        b.refuse(g.not(g.le(pair[0], pair[1])), pair[1], message, hint)
            .map_err(|error| error.at(b.span(name)))?;
    }
    Ok(())
}

fn type_on_grid(s: &mut Typing, grid: &Grid) -> Result<Type> {
    let mut points = 1usize;
    let mut last_len = 1;
    for &[_, name] in grid.axes {
        let axis = s.numbers(name)?;
        let Shape::Vector(len) = axis.shape else {
            let message = format!("`{name}` is {axis}");
            return Err(s.error(name, message).hint("give a vector; a row of a matrix is `m[0]`"));
        };
        points = points.saturating_mul(len);
        last_len = len;
    }
    let name = grid.values;
    let values = s.numbers(name)?;
    let rows = points / last_len;
    match values.shape {
        shape if grid.axes.len() > 1 && shape == Shape::Matrix(rows, last_len) => {
            typing::broadcast(s)
        }
        Shape::Matrix(rows, width) if rows == points => {
            for &[input, _] in grid.axes {
                s.float(input)?;
            }
            Ok(Type::numbers(Shape::Vector(width)))
        }
        _ => {
            let [_, last] = grid.axes[grid.axes.len() - 1];
            let message = format!(
                "`{name}` is {values}, but the points call for a matrix of {rows} by {last_len}"
            );
            Err(s.error(name, message).hint(format!(
                "`{name}` has a column for each of `{last}`; `transpose` swaps rows and columns"
            )))
        }
    }
}

struct Axis {
    input: Value,
    points: Value,
}

fn on_grid(b: &mut Block, grid: &Grid) -> Result<Value> {
    let inputs: Result<Vec<_>> = grid.axes.iter().map(|[input, _]| b.numbers(input)).collect();
    let mut axes = Vec::new();
    for (input, [_, points]) in inputs?.into_iter().zip(grid.axes) {
        axes.push(Axis { input, points: b.numbers(points)? });
    }
    let values = b.numbers(grid.values)?;
    blended(b, grid, &axes, values)
}

/// Interpolates along each axis in turn.
fn blended(b: &mut Block, grid: &Grid, axes: &[Axis], values: Value) -> Result<Value> {
    let g = b.g;
    let cost = |choices: &Choices| match choices {
        Choices::Table(_) => 1,
        Choices::Terms(terms) => terms.len(),
    };
    let mut searched = Vec::new();
    let mut searching = 0;
    for (axis, [_, name]) in axes.iter().zip(grid.axes) {
        require_sorted(b, name, &axis.points)?;
        let points = Choices::new(b.model, axis.points.terms.to_vec());
        searching += cost(&points) * (axis.points.terms.len().ilog2() as usize + 4);
        searched.push(points);
    }
    let points: usize = axes.iter().map(|axis| axis.points.terms.len()).product();
    let width = values.terms.len() / points;
    let is_of_vectors =
        values.ty.shape == Shape::Matrix(points, width) && b.ty.shape == Shape::Vector(width);
    let values = Choices::new(b.model, values.terms.to_vec());
    let shape = Value::common_shape(&axes.iter().map(|axis| &axis.input).collect::<Vec<_>>())?;
    let each = searching + (width << axes.len()) * cost(&values);
    b.model.spend(shape.count().saturating_mul(each))?;

    let mut terms = Vec::new();
    for at in 0..shape.count() {
        let interval = |(axis, points): (&Axis, &Choices)| {
            Interval::of(g, axis.input.at(at), points, axis.points.terms.len())
        };
        let intervals: Vec<_> = axes.iter().zip(&searched).map(interval).collect();
        for column in 0..width {
            let value_at = |point: Term| match column {
                0 => values.at(g, g.mul(point, width as f64)),
                _ => values.at(g, g.add(g.mul(point, width as f64), column as f64)),
            };
            terms.push(blend(g, &intervals, None, &value_at));
        }
    }
    Ok(Value::new(if is_of_vectors { Shape::Vector(width) } else { shape }, terms))
}

/// The value within some `intervals`. `outer` numbers the point that the axes before them have come to.
fn blend(
    g: &Graph,
    intervals: &[Interval],
    outer: Option<Term>,
    value_at: &dyn Fn(Term) -> Term,
) -> Term {
    let (interval, inner) = intervals.split_first().expect("a grid has an axis");
    let [low, high] = [interval.low, interval.high].map(|index| {
        let point = outer.map_or(index, |outer| g.add(g.mul(outer, interval.len as f64), index));
        if inner.is_empty() { value_at(point) } else { blend(g, inner, Some(point), value_at) }
    });
    g.add(low, g.mul(interval.share, g.sub(high, low)))
}

/// The two points around a place. Outside all points, both are the nearest.
struct Interval {
    low: Term,
    high: Term,
    /// How far the place is from `low` to `high`.
    share: Term,
    /// The number of all points.
    len: usize,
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
        Self { low, high, share: g.select(is_outside, 0.0, share), len }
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

/// A binary search, unrolled, for the last point that is reached. It means nothing if that is the last of all.
fn last_reached(g: &Graph, xs: &Choices, len: usize, reaches: impl Fn(Term) -> Term) -> Term {
    let mut low = g.constant(0.0);
    let halvings = (len - 1).next_power_of_two().ilog2();
    for stride in (0..halvings).rev().map(|power| f64::from(1u32 << power)) {
        low = g.add(low, g.mul(stride, reaches(xs.at(g, g.add(low, stride)))));
    }
    low
}
