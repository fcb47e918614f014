//! Builds vectors and matrices, and cuts parts out of them.

use super::INPUT;
use super::vectors::{gather, split_index};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;
use crate::ir::{Graph, Term, elements};
use crate::language::nodes::{
    Block, Gate, Kind, Meaning, NodeId, Param, Property, Role, Shape, Type, Value,
};

const fn size(name: &'static str) -> Param {
    Param::input(name).meaning(Meaning::Size)
}

pub const ARRAYS: &[Kind] = &[
    Kind::block("linspace", &[Param::input("from"), Param::input("to"), size("n")], linspace)
        .doc("linspace(0, 1, 5)", "`n` evenly spaced floats. The first is exactly `from`, and the last exactly `to`."),
    Kind::block("range", &[Param::new("bounds", Role::Inputs).meaning(Meaning::Size)], range).doc(
        "range(1, 7, 2)",
        "Whole numbers as in Python: `range(stop)`, `range(start, stop)` or `range(start, stop, step)`. `stop` is left out.",
    ),
    Kind::block("concat", &[Param::new("inputs", Role::Inputs)], concat).doc(
        "concat(0, p, u)",
        "Floats and vectors joined into one vector, or the rows of matrices into one matrix. Beside a matrix, a vector is a row.",
    ),
    Kind::block(
        "slice",
        &[
            Param::input("input"),
            size("start").optional(),
            size("stop").optional(),
            size("step").or(1.0),
        ],
        slice,
    )
    .having(&[Property::IsSlice])
    .doc("slice(p, start=1)", "`input[start:stop:step]`: some elements of a vector, or some rows of a matrix."),
    Kind::block("eye", &[size("n")], |b| {
        let n = b.whole("n", 1)?;
        let one = b.g.constant(1.0);
        diagonal_matrix(b, n, |_| one)
    })
    .doc("eye(3)", "The identity matrix of `n` by `n`."),
    Kind::block("diag", INPUT, diag)
        .doc("diag(p)", "The matrix with a vector on its diagonal, or the diagonal of a matrix."),
    Kind::block("outer", &[Param::input("a"), Param::input("b")], outer)
        .doc("outer(p, [1, 2, 3])", "The matrix with `a[i] * b[j]` in row `i` and column `j`."),
];

fn numbers(shape: Shape) -> Type {
    Type { shape, is_symbol: false }
}

fn linspace(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let count = b.whole("n", 1)?;
    let from = b.float("from")?;
    let to = b.float("to")?;
    b.model.generate(numbers(Shape::Vector(count)), &|at| spaced(g, from, to, count, at))
}

/// One of `count` evenly spaced floats, by NumPy's formula.
fn spaced(g: &Graph, from: Term, to: Term, count: usize, index: Term) -> Term {
    if count == 1 {
        return from;
    }
    let last = count as f64 - 1.0;
    let inside = g.add(from, g.mul(index, g.div(g.sub(to, from), last)));
    g.select(g.eq(index, last), to, g.select(index, inside, from))
}

/// An argument that is a whole number of either sign, and fixed before the run.
fn integer(b: &mut Block, node: NodeId, what: &str, hint: &str) -> Result<f64> {
    let span = b.model.span(node);
    let term = b.model.value(node, Gate::Open).into_float().map_err(|error| error.at(span))?;
    let value = b.model.known(term).ok_or_else(|| {
        Diagnostic::error(span, format!("{what} must be known before the run"))
            .hint("build it from numbers and params only")
    })?;
    if value.fract() != 0.0 {
        let message = format!("{what} must be a whole number, but is {}", brief(value));
        return Err(Diagnostic::error(span, message).hint(hint));
    }
    Ok(value)
}

/// How many steps fit from `start` up to, but not onto, `stop`.
fn count_steps(start: f64, stop: f64, step: f64) -> Result<usize> {
    if step == 0.0 {
        return Err(Diagnostic::plain("the step must not be 0")
            .hint("leave it out for a step of 1, or go backwards with -1"));
    }
    Ok(((stop - start) / step).ceil() as usize)
}

fn range(b: &mut Block) -> Result<Value> {
    let hint = "round it with `floor`; for fractional steps, use `linspace(from, to, n)`";
    let bounds = b.list("bounds").into_iter();
    let bounds = bounds.map(|node| integer(b, node, "an argument of `range`", hint));
    let (start, stop, step) = match bounds.collect::<Result<Vec<_>>>()?[..] {
        [stop] => (0.0, stop, 1.0),
        [start, stop] => (start, stop, 1.0),
        [start, stop, step] => (start, stop, step),
        _ => {
            return Err(Diagnostic::plain("`range` takes 1 to 3 arguments")
                .hint("write `range(stop)`, `range(start, stop)` or `range(start, stop, step)`"));
        }
    };
    let count = count_steps(start, stop, step)?;
    if count == 0 {
        let [start, stop, step] = [start, stop, step].map(brief);
        let message = format!("the range from {start} to {stop} in steps of {step} is empty");
        return Err(Diagnostic::plain(message)
            .hint("a vector needs at least one element, and `stop` itself is left out"));
    }
    let g = b.g;
    b.model.generate(numbers(Shape::Vector(count)), &|at| g.add(start, g.mul(at, step)))
}

fn concat(b: &mut Block) -> Result<Value> {
    let nodes = b.list("inputs");
    let values: Vec<_> =
        nodes.iter().map(|&node| b.model.value_or_loop(node, Gate::Open)).collect();
    let matrix = values.iter().find(|value| matches!(value.ty.shape, Shape::Matrix(..)));
    let Some(leader) = matrix.or(values.first()).map(|value| value.ty) else {
        return Err(Diagnostic::plain("`concat` needs at least one input")
            .hint("list what to join, as in `concat(0, v)`"));
    };
    let width = if let Shape::Matrix(_, columns) = leader.shape { Some(columns) } else { None };
    for (&node, value) in nodes.iter().zip(&values) {
        let hint = match (value.ty.shape, width) {
            (Shape::Queue(..), _) => "a queue changes its length; read its items, as in `q[0]`",
            _ if value.ty.is_symbol != leader.is_symbol => "symbols and numbers do not mix",
            (_, None) => continue,
            (Shape::Vector(len) | Shape::Matrix(_, len), Some(width)) if len == width => continue,
            _ => "matrices are joined by rows, which must have the same length",
        };
        let message = format!("`concat` cannot join {} to {leader}", value.ty);
        return Err(Diagnostic::error(b.model.span(node), message).hint(hint));
    }
    let count = values.iter().map(|value| value.ty.shape.count()).sum();
    let shape = width.map_or(Shape::Vector(count), |width| Shape::Matrix(count / width, width));
    joined(b, Type { shape, ..leader }, values)
}

/// The elements of all `parts`, one after another.
fn joined(b: &mut Block, ty: Type, parts: Vec<Value>) -> Result<Value> {
    let g = b.g;
    if !b.model.loops_over(ty) || !parts.iter().any(Value::is_loop) {
        b.model.spend(ty.shape.count())?;
        return Ok(Value::typed(ty, parts.into_iter().flat_map(|part| part.unrolled(g).terms)));
    }
    let index = elements::index(g);
    let mut start = 0.0;
    let mut all = None;
    for part in parts {
        let own = elements::at(g, b.model.rolled(&part)?, g.sub(index, start));
        all = Some(all.map_or(own, |before| g.select(g.lt(index, start), before, own)));
        start += part.ty.shape.count() as f64;
    }
    Ok(Value::typed(ty, all))
}

fn slice(b: &mut Block) -> Result<Value> {
    let base = b.value_or_loop("input");
    let len = base.ty.parts()?.0 as f64;
    let mut given = |name: &str| {
        let hint = "round it with `floor` or `ceil`";
        let what = format!("the {name} of a slice");
        b.argument(name).map(|node| integer(b, node, &what, hint)).transpose()
    };
    let start = given("start")?;
    let stop = given("stop")?;
    let step = given("step")?.unwrap_or(1.0);
    // Going backwards, a slice ends before element 0.
    let (first, end) = if step < 0.0 { (len - 1.0, -1.0) } else { (0.0, len) };
    let place = |name: &str, bound: Option<f64>, default: f64| {
        let Some(bound) = bound else { return Ok(default) };
        let place = if bound < 0.0 { bound + len } else { bound };
        if (first.min(end)..=first.max(end)).contains(&place) {
            return Ok(place);
        }
        let message =
            format!("the slice's {name} {} is out of range for {}", brief(bound), base.ty);
        Err(b.error(name, message).hint(
            "a slice is never cut short; bounds count from 0, or from the end if they are negative",
        ))
    };
    let start = place("start", start, first)?;
    let stop = place("stop", stop, end)?;
    let count = count_steps(start, stop, step)?;
    if count == 0 {
        let [start, stop] = [start, stop].map(brief);
        let message = format!("this slice of {} is empty: its range is {start} to {stop}", base.ty);
        return Err(Diagnostic::plain(message)
            .hint("a vector needs at least one element, and the one at `stop` is left out"));
    }
    strided(b, &base, start, step.clamp(-len, len), count)
}

/// `count` elements of a vector or rows of a matrix, from `start` on and `step` apart.
fn strided(b: &mut Block, base: &Value, start: f64, step: f64, count: usize) -> Result<Value> {
    let g = b.g;
    let (shape, width) = match base.ty.shape {
        Shape::Matrix(_, columns) => (Shape::Matrix(count, columns), columns),
        _ => (Shape::Vector(count), 1),
    };
    gather(b.model, g, base, shape, |at| {
        let (row, column) = split_index(g, at, width);
        let from_start = match (step, width) {
            (1.0, _) | (_, 1) => g.mul(at, step),
            _ => g.add(g.mul(row, step * width as f64), column),
        };
        g.add(from_start, start * width as f64)
    })
}

fn diagonal_matrix(b: &mut Block, n: usize, entry: impl Fn(usize) -> Term) -> Result<Value> {
    b.model.spend(n.saturating_mul(n))?;
    let zero = b.g.constant(0.0);
    let terms = (0..n * n).map(|at| if at / n == at % n { entry(at / n) } else { zero });
    Ok(Value::new(Shape::Matrix(n, n), terms))
}

fn diag(b: &mut Block) -> Result<Value> {
    let input = b.numbers("input")?;
    match input.ty.shape {
        Shape::Vector(n) => diagonal_matrix(b, n, |at| input.terms[at]),
        Shape::Matrix(rows, columns) => {
            Ok(Value::vector((0..rows.min(columns)).map(|at| input.terms[at * columns + at])))
        }
        _ => Err(b
            .error("input", format!("`diag` needs a vector or a matrix, but this is {}", input.ty))
            .hint("write `diag([a, b])`, or `x * eye(n)` for one number all along the diagonal")),
    }
}

fn outer(b: &mut Block) -> Result<Value> {
    let left = b.numbers("a")?;
    let right = b.numbers("b")?;
    let (Shape::Vector(rows), Shape::Vector(columns)) = (left.ty.shape, right.ty.shape) else {
        let message = format!("`outer` cannot multiply {} by {}", left.ty, right.ty);
        return Err(Diagnostic::plain(message)
            .hint("give it two vectors; the matrix product is `dot(a, b)`"));
    };
    b.model.spend(rows.saturating_mul(columns))?;
    let entry = |at: usize| b.g.mul(left.terms[at / columns], right.terms[at % columns]);
    Ok(Value::new(Shape::Matrix(rows, columns), (0..rows * columns).map(entry)))
}
