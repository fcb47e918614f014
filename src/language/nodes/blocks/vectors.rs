//! Vectors, matrices, and reductions over a vector or a group of agents.

use super::INPUT;
use super::arithmetic::combine;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;
use crate::ir::{ArrayOp, Binary, Fold, Graph, Op, ProductShape, Term, Traits, elements};
use crate::language::nodes::{
    Block, Diagram, FaultMessage, Gate, Kind, NeighbourQuery, Neighbours, NodeId, Param, Queue,
    Role, Shape, Type, Value,
};

/// A product of params with more multiplications than this is left to the start of the run.
const MOST_FOLDED: usize = 1 << 15;
const INPUTS: &[Param] = &[Param::new("inputs", Role::Inputs)];

pub const VECTORS: &[Kind] = &[
    Kind::block("norm", INPUT, |b| {
        let input = b.numbers_or_loop("input")?;
        norm(b, &input).map(Value::float)
    })
        .doc("norm(p)", "The Euclidean length."),
    Kind::block("unit", INPUT, |b| {
        let g = b.g;
        let input = b.numbers_or_loop("input")?;
        let length = norm(b, &input)?;
        Ok(input.map(|x| g.select(length, g.div(x, length), 0.0)))
    })
    .doc("unit(p)", "The input divided by its length; of zero, zero."),
    Kind::block("dot", &[Param::input("a"), Param::input("b")], dot)
        .doc("dot([[1, 2], [3, 4]], p)", "The dot product of vectors, and the matrix product."),
    Kind::block("cross", &[Param::input("a"), Param::input("b")], cross).doc(
        "cross(p, [0, 1])",
        "The cross product of two vectors of 3; of two vectors of 2, the float `a.x * b.y - a.y * b.x`.",
    ),
    Kind::block("transpose", INPUT, |b| {
        let g = b.g;
        let input = b.value_or_loop("input");
        let Shape::Matrix(rows, columns) = input.ty.shape else { return Ok(input) };
        gather(b.model, g, &input, Shape::Matrix(columns, rows), |at| {
            let (column, row) = split_index(g, at, rows);
            g.add(g.mul(row, columns as f64), column)
        })
    })
    .doc("transpose([[1, 2], [3, 4]])", "A matrix with rows and columns swapped. A vector stays as it is."),
    Kind::block("len", INPUT, |b| {
        let input = b.argument("input").expect("it is required");
        let input = b.model.value_or_loop(input, Gate::Queue);
        let len = match input.ty.shape {
            Shape::Queue(..) => return Ok(Value::float(Queue::of(b.g, input)?.len(b.g))),
            Shape::Single => 1,
            Shape::Vector(len) | Shape::Matrix(len, _) => len,
        };
        Ok(Value::float(b.g.constant(len as f64)))
    })
    .doc("len(p)", "The number of elements of a vector, of rows of a matrix, or of items in a queue."),
    Kind::block("fill", &[Param::input("value"), Param::input("n")], fill)
        .doc("fill(0, 5)", "A vector of `n` copies of a float, or a matrix of `n` copies of a row."),
    Kind::block("sum", INPUT, |b| total(b, false))
        .reading(Neighbours::Group)
        .doc("sum(p)", "The sum of a vector's elements, or of an expression over a group's agents."),
    Kind::block("mean", INPUT, |b| total(b, true)).reading(Neighbours::Group).doc(
        "mean(p)",
        "The mean of a vector's elements, or of an expression over a group's agents (0 of none).",
    ),
    Kind::block("min", INPUTS, |b| extreme(b, Binary::Min, Fold::Min)).elementwise().reading(Neighbours::Group).doc(
        "min(u, 0.5)",
        "The least of its inputs, of one vector's elements, or over a group's agents (0 of none).",
    ),
    Kind::block("max", INPUTS, |b| extreme(b, Binary::Max, Fold::Max)).elementwise().reading(Neighbours::Group).doc(
        "max(p)",
        "The greatest of its inputs, of one vector's elements, or over a group's agents (0 of none).",
    ),
    Kind::block("argmin", INPUTS, |b| position_of_extreme(b, Binary::Min, Fold::Min)).reading(Neighbours::Group).doc(
        "argmin(p)",
        "The index of the least of its inputs or of one vector's elements; over a group's agents, the id (-1 of none). The first wins a tie.",
    ),
    Kind::block("argmax", INPUTS, |b| position_of_extreme(b, Binary::Max, Fold::Max))
        .reading(Neighbours::Group)
        .doc("argmax(u, 0.5, 2)", "The same for the greatest."),
];

/// The row and the column of an index that counts row by row.
pub fn split_index(g: &Graph, index: Term, columns: usize) -> (Term, Term) {
    let row = g.floor(g.div(index, columns as f64));
    (row, g.sub(index, g.mul(row, columns as f64)))
}

/// The value whose elements are those of `base` at other indices.
pub fn gather(
    model: &mut dyn Diagram,
    g: &Graph,
    base: &Value,
    shape: Shape,
    index: impl Fn(Term) -> Term,
) -> Result<Value> {
    let ty = Type { shape, ..base.ty };
    let mut base = base.clone();
    if model.loops_over(ty) {
        base.terms = [model.rolled(&base)?][..].into();
    }
    model.generate(ty, &|at| base.element(g, index(at)))
}

/// Folds all elements, from the first to the last.
fn reduce(b: &mut Block, value: &Value, op: Binary, fold: Fold) -> Result<Term> {
    if value.is_loop() {
        return Ok(elements::fold(b.g, b.model.in_memory(value)?, fold));
    }
    b.model.spend(value.terms.len())?;
    Ok(value.terms[1..].iter().fold(value.terms[0], |all, &next| b.g.binary(op, all, next)))
}

fn norm(b: &mut Block, value: &Value) -> Result<Term> {
    let g = b.g;
    if value.ty.shape.count() == 1 {
        return Ok(g.abs(value.terms[0]));
    }
    Ok(g.sqrt(reduce(b, &value.map(|x| g.mul(x, x)), Binary::Add, Fold::Sum)?))
}

fn dot(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let left = b.numbers_or_loop("a")?;
    let right = b.numbers_or_loop("b")?;
    let (rows, inner, columns, shape) = match (left.ty.shape, right.ty.shape) {
        (Shape::Single, Shape::Single) => (1, 1, 1, Shape::Single),
        (Shape::Vector(n), Shape::Vector(m)) if n == m => (1, n, 1, Shape::Single),
        (Shape::Matrix(rows, 1), Shape::Single) => (rows, 1, 1, Shape::Vector(rows)),
        (Shape::Matrix(rows, n), Shape::Vector(m)) if n == m => (rows, n, 1, Shape::Vector(rows)),
        (Shape::Vector(n), Shape::Matrix(m, wide)) if n == m => (1, n, wide, Shape::Vector(wide)),
        (Shape::Matrix(rows, n), Shape::Matrix(m, wide)) if n == m => {
            (rows, n, wide, Shape::Matrix(rows, wide))
        }
        (Shape::Matrix(len, _), Shape::Single) | (Shape::Single, Shape::Matrix(_, len)) => {
            b.model.suppose(Type { shape: Shape::Vector(len), is_symbol: false });
            return Err(mismatch(&left, &right));
        }
        _ => return Err(mismatch(&left, &right)),
    };
    if shape == Shape::Single && left.is_loop() && right.is_loop() {
        let products = left.map(|x| g.mul(x, right.terms[0]));
        return reduce(b, &products, Binary::Add, Fold::Sum).map(Value::float);
    }
    let is_fixed = [&left, &right]
        .iter()
        .all(|side| side.terms.iter().all(|&term| !g.has(term, Traits::VARYING)));
    let work = rows.saturating_mul(inner).saturating_mul(columns);
    // A small product of params stays known at load.
    if b.model.multiplies_in_kernel(inner * rows.max(columns)) && !(is_fixed && work <= MOST_FOLDED)
    {
        let [rows, inner, columns] = [rows, inner, columns].map(|len| len as u32);
        let op = Op::Array(ArrayOp::Product(ProductShape { rows, inner, columns }));
        let product = g.make(op, &[b.model.in_memory(&left)?, b.model.in_memory(&right)?]);
        return b
            .model
            .generate(Type { shape, is_symbol: false }, &|at| g.make(Op::Across, &[product, at]));
    }
    b.model.spend(work.saturating_mul(2))?;
    let left = left.unrolled(g);
    let right = right.unrolled(g);
    let element = |at: usize| {
        let row = at / columns;
        let column = at % columns;
        g.sum(
            (0..inner)
                .map(|k| g.mul(left.terms[row * inner + k], right.terms[k * columns + column])),
        )
    };
    Ok(Value::new(shape, (0..rows * columns).map(element)))
}

fn cross(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let left = b.numbers("a")?;
    let right = b.numbers("b")?;
    let minor = |i: usize, j: usize| {
        g.sub(g.mul(left.terms[i], right.terms[j]), g.mul(left.terms[j], right.terms[i]))
    };
    match (left.ty.shape, right.ty.shape) {
        (Shape::Vector(2), Shape::Vector(2)) => Ok(Value::float(minor(0, 1))),
        (Shape::Vector(3), Shape::Vector(3)) => {
            Ok(Value::vector([minor(1, 2), minor(2, 0), minor(0, 1)]))
        }
        (one, other) => {
            if [one, other].contains(&Shape::Vector(3)) {
                b.model.suppose(Type { shape: Shape::Vector(3), is_symbol: false });
            }
            Err(Diagnostic::plain(format!("`cross` cannot multiply {} by {}", left.ty, right.ty))
                .hint("give it two vectors of 2, or two of 3"))
        }
    }
}

fn mismatch(left: &Value, right: &Value) -> Diagnostic {
    Diagnostic::plain(format!("`dot` cannot multiply {} by {}", left.ty, right.ty))
        .hint("the first needs as many columns as the second has rows; to scale, use `*`")
}

fn fill(b: &mut Block) -> Result<Value> {
    let value = b.value_or_loop("value");
    let count = b.whole("n", 1)?;
    let shape = match value.ty.shape {
        Shape::Single => Shape::Vector(count),
        Shape::Vector(columns) => Shape::Matrix(count, columns),
        Shape::Matrix(..) | Shape::Queue(..) => {
            return Err(b.error("value", "`fill` repeats a float or a vector, not a matrix"));
        }
    };
    let g = b.g;
    match value.ty.shape.count() {
        1 => b.model.generate(Type { shape, ..value.ty }, &|_| value.terms[0]),
        columns => gather(b.model, g, &value, shape, |at| split_index(g, at, columns).1),
    }
}

/// Folds `input` over the group that it reads, if it reads one. Also gives the number of agents.
fn over_group(b: &mut Block, input: NodeId, fold: Fold) -> Result<Option<(Value, Term)>> {
    let Some(group) = b.model.reduced_group(input) else { return Ok(None) };
    let value = b.model.value(input, Gate::Pair).numeric()?;
    let values = &value.terms[..];
    let folded = b.model.ask(NeighbourQuery::over_group(b.g, &group, fold, values))?;
    let count = folded[values.len()];
    let folded = &folded[..values.len()];
    Ok(Some((Value::new(value.ty.shape, folded.iter().copied()), count)))
}

fn total(b: &mut Block, is_mean: bool) -> Result<Value> {
    let g = b.g;
    let (sum, count) = match over_group(b, b.required("input"), Fold::Sum)? {
        // A group's sum is never -0.
        Some((sum, count)) => (sum.map(|sum| g.add(sum, 0.0)), count),
        None => {
            let input = b.numbers_or_loop("input")?;
            let sum = reduce(b, &input, Binary::Add, Fold::Sum)?;
            (Value::float(sum), g.constant(input.ty.shape.count() as f64))
        }
    };
    Ok(if is_mean { sum.map(|sum| g.select(count, g.div(sum, count), 0.0)) } else { sum })
}

fn extreme(b: &mut Block, op: Binary, fold: Fold) -> Result<Value> {
    let g = b.g;
    match b.list("inputs")[..] {
        [] => Err(Diagnostic::plain(format!("`{}` needs at least one input", b.kind.name))),
        [input] => match over_group(b, input, fold)? {
            Some((folded, count)) => Ok(folded.map(|folded| g.select(count, folded, 0.0))),
            None => {
                let value = b.model.value_or_loop(input, Gate::Open).numeric();
                let value = value.map_err(|error| error.at(b.model.span(input)))?;
                reduce(b, &value, op, fold).map(Value::float)
            }
        },
        _ => combine(b, op),
    }
}

/// Where the least or the greatest value is. A NaN among the values gives NaN.
fn position_of_extreme(b: &mut Block, op: Binary, fold: Fold) -> Result<Value> {
    let g = b.g;
    let or_nan = |best: Term, position: Term| g.select(g.ne(best, best), best, position);
    let values = match b.list("inputs")[..] {
        [] => return Err(Diagnostic::plain(format!("`{}` needs at least one input", b.kind.name))),
        [input] if let Some(group) = b.model.reduced_group(input) => {
            let value = b.model.value(input, Gate::Pair).numeric()?;
            let mut best =
                b.model.ask(NeighbourQuery::over_group(g, &group, fold, &value.terms))?;
            let count = best.pop().expect("the count comes last");
            let id = g.make(Op::Other, &[g.make(Op::Column(group), &[g.make(Op::AgentId, &[])])]);
            let id_if_best = |(&own, &best)| g.select(g.eq(own, best), id, f64::INFINITY);
            let ids: Vec<_> = value.terms.iter().zip(&best).map(id_if_best).collect();
            let first = b.model.ask(NeighbourQuery::over_group(g, &group, Fold::Min, &ids))?;
            let found = |(&best, &id)| g.select(count, or_nan(best, id), -1.0);
            return Ok(Value::new(value.ty.shape, best.iter().zip(&first).map(found)));
        }
        [input] => {
            let value = b.model.value_or_loop(input, Gate::Open).numeric();
            value.map_err(|error| error.at(b.model.span(input)))?
        }
        _ => {
            let all = b.all_numbers("inputs")?.into_iter().map(Value::into_float);
            Value::vector(all.collect::<Result<Vec<_>>>()?)
        }
    };
    if let Shape::Matrix(..) = values.ty.shape {
        return Err(Diagnostic::plain(format!(
            "`{}` needs a vector, but this is {}",
            b.kind.name, values.ty
        ))
        .hint("pick a row, as in `m[0]`"));
    }
    if values.is_loop() {
        let best = reduce(b, &values, op, fold)?;
        let indices =
            values.map(|own| g.select(g.eq(own, best), g.make(Op::AgentId, &[]), f64::INFINITY));
        return Ok(Value::float(or_nan(best, reduce(b, &indices, Binary::Min, Fold::Min)?)));
    }
    b.model.spend(3 * values.terms.len())?;
    let mut best = values.terms[0];
    let mut position = g.constant(0.0);
    for (at, &own) in values.terms.iter().enumerate().skip(1) {
        let is_better = if op == Binary::Min { g.lt(own, best) } else { g.lt(best, own) };
        position = g.select(is_better, at as f64, position);
        best = g.binary(op, best, own);
    }
    Ok(Value::float(or_nan(best, position)))
}

/// `base[index]`: an element of a vector, or a row of a matrix.
pub fn pick(model: &mut dyn Diagram, g: &Graph, base: &Value, index: Term) -> Result<Value> {
    if let Ok(queue) = Queue::of(g, base.clone()) {
        let is_beyond = g.le(queue.len(g), index);
        let message = "there is no item {} in the queue".to_owned();
        model.require(
            is_beyond,
            index,
            FaultMessage::Invalid { message, hint: "check its `len` first" },
        );
        let item = if queue.is_in_ring() {
            let of = queue.room().to_string();
            let (index, is_bad) = checked_index(model, g, index, queue.capacity, &of)?;
            queue.at(g, index).map(|term| g.select(is_bad, f64::NAN, term))
        } else {
            pick(model, g, &queue.items(), index)?
        };
        return Ok(item.map(|term| g.select(is_beyond, f64::NAN, term)));
    }
    let (len, shape) = base.ty.parts()?;
    let width = shape.count();
    let ty = Type { shape, ..base.ty };
    let (index, is_bad) = checked_index(model, g, index, len, &base.ty.to_string())?;
    if base.is_loop() {
        let first = g.mul(index, width as f64);
        let part =
            gather(model, g, base, shape, |at| if width == 1 { index } else { g.add(at, first) })?;
        return Ok(part.map(|term| g.select(is_bad, f64::NAN, term)));
    }
    if let Some(index) = g.literal(index) {
        return Ok(Value::typed(ty, base.terms[index as usize * width..][..width].iter().copied()));
    }
    model.spend(base.terms.len())?;
    let column = |at: usize| {
        let choices: Vec<_> = base.terms.iter().copied().skip(at).step_by(width).collect();
        g.select(is_bad, f64::NAN, Choices::new(model, g, choices).at(g, index))
    };
    Ok(Value::typed(ty, (0..width).map(column)))
}

/// The index, as a literal if it is known and good, and the term that tells whether it is bad.
pub fn checked_index(
    model: &mut dyn Diagram,
    g: &Graph,
    index: Term,
    len: usize,
    of: &str,
) -> Result<(Term, Term)> {
    let is_inside = g.and(g.le(0.0, index), g.lt(index, len as f64));
    let is_bad = g.not(g.and(is_inside, g.eq(index, g.floor(index))));
    let message = format!("the index {{}} is fractional or out of range for {of}");
    let hint =
        "an index is a whole number, from 0 to one less than the length; the last is `len(v) - 1`";
    match (model.peek(index), model.peek(is_bad)) {
        (Some(known), Some(0.0)) => return Ok((g.constant(known), g.constant(0.0))),
        (Some(known), _) if model.is_unconditional() || g.literal(index).is_some() => {
            return Err(Diagnostic::plain(message.replace("{}", &brief(known))).hint(hint));
        }
        _ => model.require(is_bad, index, FaultMessage::Invalid { message, hint }),
    }
    Ok((index, is_bad))
}

/// Terms to pick from while running.
pub enum Choices {
    Table(crate::ir::Slot),
    Terms(Vec<Term>),
}

impl Choices {
    pub fn new(model: &mut dyn Diagram, g: &Graph, terms: Vec<Term>) -> Self {
        let known: Option<Vec<f64>> = terms.iter().map(|&term| model.peek(term)).collect();
        known.map_or(Choices::Terms(terms), |data| Choices::Table(g.table(data)))
    }

    /// An index beyond the end picks the last.
    pub fn at(&self, g: &Graph, index: Term) -> Term {
        fn bisect(g: &Graph, index: Term, first: usize, terms: &[Term]) -> Term {
            if let [only] = terms {
                return *only;
            }
            let (low, high) = terms.split_at(terms.len() / 2);
            let middle = first + low.len();
            let low = bisect(g, index, first, low);
            let high = bisect(g, index, middle, high);
            g.select(g.lt(index, middle as f64), low, high)
        }
        match self {
            Choices::Table(slot) => g.load_at(*slot, index),
            Choices::Terms(terms) => bisect(g, index, 0, terms),
        }
    }
}
