//! Builds vectors and matrices, and cuts parts out of them.

use super::INPUT;
use super::vectors::{gather, split_index};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;
use crate::ir::{Graph, Term, elements};
use crate::language::nodes::{
    Arguments, Block, Gate, Kind, Meaning, NodeId, Param, Property, Role, Shape, Type, Typing,
    Value,
};

const fn size(name: &'static str) -> Param {
    Param::input(name).meaning(Meaning::Size)
}

pub const ARRAYS: &[Kind] = &[
    Kind::block("linspace", &[Param::input("from"), Param::input("to"), size("n")], linspace).typed(linspace_type)
        .doc("linspace(0, 1, 5)", "`n` evenly spaced floats. The first is exactly `from`, and the last exactly `to`."),
    Kind::block("range", &[Param::new("bounds", Role::Inputs).meaning(Meaning::Size)], range).typed(range_type).doc(
        "range(1, 7, 2)",
        "Whole numbers as in Python: `range(stop)`, `range(start, stop)` or `range(start, stop, step)`. `stop` is left out.",
    ),
    Kind::block("concat", &[Param::new("inputs", Role::Inputs)], concat).typed(concat_type).doc(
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
    ).typed(slice_type)
    .having(&[Property::IsSlice])
    .doc("slice(p, start=1)", "`input[start:stop:step]`: some elements of a vector, or some rows of a matrix."),
    Kind::block(
        "columns",
        &[
            Param::input("input"),
            size("start").optional(),
            size("stop").optional(),
            size("step").or(1.0),
        ],
        columns,
    ).typed(columns_type)
    .doc("columns(eye(3), start=1)", "`input[:, start:stop:step]`: some columns of a matrix."),
    Kind::block("eye", &[size("n")], |b| {
        let n = b.whole("n", 1)?;
        let one = b.g.constant(1.0);
        diagonal_matrix(b, n, |_| one)
    }).typed(|s| s.size("n").map(|n| Type::numbers(Shape::Matrix(n, n))))
    .doc("eye(3)", "The identity matrix of `n` by `n`."),
    Kind::block("diag", INPUT, diag).typed(diag_type)
        .doc("diag(p)", "The matrix with a vector on its diagonal, or the diagonal of a matrix."),
    Kind::block("outer", &[Param::input("a"), Param::input("b")], outer).typed(outer_type)
        .doc("outer(p, [1, 2, 3])", "The matrix with `a[i] * b[j]` in row `i` and column `j`."),
];

fn linspace_type(s: &mut Typing) -> Result<Type> {
    let count = s.size("n")?;
    s.floats(&["from", "to"])?;
    Ok(Type::numbers(Shape::Vector(count)))
}

fn linspace(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let count = b.whole("n", 1)?;
    let from = b.float("from")?;
    let to = b.float("to")?;
    b.model.loops().generate(b.ty, &|at| spaced(g, from, to, count, at))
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

/// Gives the value of a float, if that is known before the run.
type Known<'a> = &'a mut dyn FnMut(NodeId) -> Result<Option<f64>>;

/// An argument that is a whole number of either sign, and fixed before the run.
fn integer(given: Arguments, known: Known, node: NodeId, what: &str, hint: &str) -> Result<f64> {
    let span = given.design.span(node);
    let Some(value) = known(node)? else {
        return Err(Diagnostic::error(span, format!("{what} must be known before the run"))
            .hint("build it from numbers and params only"));
    };
    if value.fract() != 0.0 {
        let message = format!("{what} must be a whole number, but is {}", brief(value));
        return Err(Diagnostic::error(span, message).hint(hint));
    }
    Ok(value)
}

/// The whole numbers of a range, or the indices of a slice.
#[derive(Clone, Copy)]
struct Progression {
    start: f64,
    step: f64,
    count: usize,
}

/// How many steps fit from `start` up to, but not onto, `stop`.
fn count_steps(start: f64, stop: f64, step: f64) -> Result<usize> {
    if step == 0.0 {
        return Err(Diagnostic::plain("the step must not be 0")
            .hint("leave it out for a step of 1, or go backwards with -1"));
    }
    Ok(((stop - start) / step).ceil() as usize)
}

fn read_range(given: Arguments, known: Known) -> Result<Progression> {
    let hint = "round it with `floor`; for fractional steps, use `linspace(from, to, n)`";
    let bounds = given.list("bounds").into_iter();
    let bounds = bounds.map(|node| integer(given, known, node, "an argument of `range`", hint));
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
    Ok(Progression { start, step, count })
}

fn range_type(s: &mut Typing) -> Result<Type> {
    let range = read_range(s.given, &mut |node| s.known(node))?;
    Ok(Type::numbers(Shape::Vector(range.count)))
}

fn range(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let Progression { start, step, .. } = read_range(b.given, &mut |node| b.known(node))?;
    b.model.loops().generate(b.ty, &|at| g.add(start, g.mul(at, step)))
}

fn concat_type(s: &mut Typing) -> Result<Type> {
    let nodes = s.list("inputs");
    let parts: Vec<_> = nodes.iter().map(|&node| s.model.type_of(node)).collect();
    let matrix = parts.iter().find(|part| matches!(part.shape, Shape::Matrix(..)));
    let Some(&leader) = matrix.or(parts.first()) else {
        return Err(Diagnostic::plain("`concat` needs at least one input")
            .hint("list what to join, as in `concat(0, v)`"));
    };
    let width = if let Shape::Matrix(_, columns) = leader.shape { Some(columns) } else { None };
    for (&node, part) in nodes.iter().zip(&parts) {
        let hint = match (part.shape, width) {
            (Shape::Queue(..), _) => "a queue changes its length; read its items, as in `q[0]`",
            _ if part.is_symbol != leader.is_symbol => "symbols and numbers do not mix",
            (_, None) => continue,
            (Shape::Vector(len) | Shape::Matrix(_, len), Some(width)) if len == width => continue,
            _ => "matrices are joined by rows, which must have the same length",
        };
        let message = format!("`concat` cannot join {part} to {leader}");
        return Err(Diagnostic::error(s.design.span(node), message).hint(hint));
    }
    let count = parts.iter().map(|part| part.shape.count()).sum();
    let shape = match width {
        Some(width) => Shape::Matrix(count / width, width),
        None => Shape::Vector(count),
    };
    Ok(Type { shape, ..leader })
}

fn concat(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let ty = b.ty;
    let inputs = b.list("inputs").into_iter();
    let parts: Vec<_> = inputs.map(|node| b.model.value_or_loop(node, Gate::Open)).collect();
    if !b.model.loops().loops_over(ty) || !parts.iter().any(Value::is_loop) {
        b.model.spend(ty.shape.count())?;
        return Ok(Value::typed(ty, parts.into_iter().flat_map(|part| part.unrolled(g).terms)));
    }
    let index = elements::index(g);
    let mut start = 0.0;
    let mut all = None;
    for part in parts {
        let own = elements::at(g, b.model.loops().rolled(&part), g.sub(index, start));
        all = Some(match all {
            Some(before) => g.select(g.lt(index, start), before, own),
            None => own,
        });
        start += part.ty.shape.count() as f64;
    }
    Ok(Value::typed(ty, all))
}

/// `len` is the number of the elements, rows or columns of `base` that it picks from.
fn read_slice(given: Arguments, known: Known, base: Type, len: usize) -> Result<Progression> {
    let len = len as f64;
    let mut bound = |name: &str| {
        let hint = "round it with `floor` or `ceil`";
        let what = format!("the {name} of a slice");
        given.argument(name).map(|node| integer(given, known, node, &what, hint)).transpose()
    };
    let start = bound("start")?;
    let stop = bound("stop")?;
    let step = bound("step")?.unwrap_or(1.0);
    // Going backwards, a slice ends before element 0.
    let (first, end) = if step < 0.0 { (len - 1.0, -1.0) } else { (0.0, len) };
    let place = |name: &str, bound: Option<f64>, default: f64| {
        let Some(bound) = bound else { return Ok(default) };
        let place = if bound < 0.0 { bound + len } else { bound };
        if (first.min(end)..=first.max(end)).contains(&place) {
            return Ok(place);
        }
        let message = format!("the slice's {name} {} is out of range for {}", brief(bound), base);
        Err(given.error(name, message).hint(
            "a slice is never cut short; bounds count from 0, or from the end if they are negative",
        ))
    };
    let start = place("start", start, first)?;
    let stop = place("stop", stop, end)?;
    let count = count_steps(start, stop, step)?;
    if count == 0 {
        let [start, stop] = [start, stop].map(brief);
        let message = format!("this slice of {base} is empty: its range is {start} to {stop}");
        return Err(Diagnostic::plain(message)
            .hint("a vector needs at least one element, and the one at `stop` is left out"));
    }
    Ok(Progression { start, step: step.clamp(-len, len), count })
}

fn slice_type(s: &mut Typing) -> Result<Type> {
    let base = s.any("input");
    let count = read_slice(s.given, &mut |node| s.known(node), base, base.parts()?.0)?.count;
    let shape = match base.shape {
        Shape::Matrix(_, columns) => Shape::Matrix(count, columns),
        _ => Shape::Vector(count),
    };
    Ok(Type { shape, ..base })
}

fn slice(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let base = b.value_or_loop("input");
    let (len, part) = base.ty.parts()?;
    let Progression { start, step, .. } =
        read_slice(b.given, &mut |node| b.known(node), base.ty, len)?;
    let width = part.count();
    gather(b.model, g, &base, b.ty.shape, |at| {
        let (row, column) = split_index(g, at, width);
        let from_start = match (step, width) {
            (1.0, _) | (_, 1) => g.mul(at, step),
            _ => g.add(g.mul(row, step * width as f64), column),
        };
        g.add(from_start, start * width as f64)
    })
}

fn columns_type(s: &mut Typing) -> Result<Type> {
    let base = s.any("input");
    let Shape::Matrix(rows, width) = base.shape else {
        let message = format!("only a matrix has columns, but this is {base}");
        return Err(s.error("input", message).hint("a vector takes one index, or one slice"));
    };
    let count = read_slice(s.given, &mut |node| s.known(node), base, width)?.count;
    Ok(Type { shape: Shape::Matrix(rows, count), ..base })
}

fn columns(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let base = b.value_or_loop("input");
    let width = base.ty.parts()?.1.count();
    let Progression { start, step, count } =
        read_slice(b.given, &mut |node| b.known(node), base.ty, width)?;
    gather(b.model, g, &base, b.ty.shape, |at| {
        let (row, column) = split_index(g, at, count);
        g.add(g.mul(row, width as f64), g.add(g.mul(column, step), start))
    })
}

fn diagonal_matrix(b: &mut Block, n: usize, entry: impl Fn(usize) -> Term) -> Result<Value> {
    b.model.spend(n.saturating_mul(n))?;
    let zero = b.g.constant(0.0);
    let terms = (0..n * n).map(|at| if at / n == at % n { entry(at / n) } else { zero });
    Ok(Value::new(Shape::Matrix(n, n), terms))
}

fn diag_type(s: &mut Typing) -> Result<Type> {
    let input = s.numbers("input")?;
    match input.shape {
        Shape::Vector(n) => Ok(Type::numbers(Shape::Matrix(n, n))),
        Shape::Matrix(rows, columns) => Ok(Type::numbers(Shape::Vector(rows.min(columns)))),
        _ => Err(s
            .error("input", format!("`diag` needs a vector or a matrix, but this is {input}"))
            .hint("write `diag([a, b])`, or `x * eye(n)` for one number all along the diagonal")),
    }
}

fn diag(b: &mut Block) -> Result<Value> {
    let input = b.numbers_or_loop("input")?;
    let g = b.g;
    if let Shape::Matrix(_, columns) = input.ty.shape {
        return gather(b.model, g, &input, b.ty.shape, |at| g.mul(at, columns as f64 + 1.0));
    }
    b.model.spend(input.ty.shape.count())?;
    let input = input.unrolled(g);
    diagonal_matrix(b, input.terms.len(), |at| input.terms[at])
}

fn outer_type(s: &mut Typing) -> Result<Type> {
    let left = s.numbers("a")?;
    let right = s.numbers("b")?;
    let (Shape::Vector(rows), Shape::Vector(columns)) = (left.shape, right.shape) else {
        return Err(Diagnostic::plain(format!("`outer` cannot multiply {left} by {right}"))
            .hint("give it two vectors; the matrix product is `dot(a, b)`"));
    };
    Ok(Type::numbers(Shape::Matrix(rows, columns)))
}

fn outer(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let left = b.numbers_or_loop("a")?;
    let right = b.numbers_or_loop("b")?;
    let columns = right.ty.shape.count();
    let left = gather(b.model, g, &left, b.ty.shape, |at| split_index(g, at, columns).0)?;
    let right = gather(b.model, g, &right, b.ty.shape, |at| split_index(g, at, columns).1)?;
    let products = left.terms.iter().zip(&right.terms).map(|(&x, &y)| g.mul(x, y));
    Ok(Value::typed(b.ty, products))
}
