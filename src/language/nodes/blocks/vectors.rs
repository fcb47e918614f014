//! Vectors, matrices, and reductions over a vector or a group of agents.

use super::INPUT;
use super::arithmetic::combine;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::foundation::syntax::number::brief;
use crate::ir::{ArrayOp, Binary, Fold, Graph, Op, ProductShape, Term, Traits, elements};
use crate::language::nodes::{
    Block, Diagram, FaultMessage, Gate, Kind, NeighbourQuery, Neighbours, NodeId, Param, Property,
    Queue, Role, Shape, Type, Typing, Value, typing,
};

/// A product of params with more multiplications than this is left to the start of the run.
const MOST_FOLDED: usize = 1 << 15;
const INPUTS: &[Param] = &[Param::new("inputs", Role::Inputs)];

pub const VECTORS: &[Kind] = &[
    Kind::block("norm", INPUT, |b| {
        let input = b.numbers_or_loop("input")?;
        norm(b, &input).map(Value::float)
    }).typed(|s| s.numbers("input").map(|_| Type::FLOAT))
        .doc("norm(p)", "The Euclidean length."),
    Kind::block("unit", INPUT, |b| {
        let g = b.g;
        let input = b.numbers_or_loop("input")?;
        let length = norm(b, &input)?;
        Ok(input.map(|x| g.select(length, g.div(x, length), 0.0)))
    })
    .doc("unit(p)", "The input divided by its length; of zero, zero."),
    Kind::block("dot", &[Param::input("a"), Param::input("b")], dot).typed(dot_type)
        .doc("dot([[1, 2], [3, 4]], p)", "The dot product of vectors, and the matrix product."),
    Kind::block("cross", &[Param::input("a"), Param::input("b")], cross).typed(cross_type).doc(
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
    }).typed(transpose_type)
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
    .typed(typing::gives_float)
    .having(&[Property::ReadsLength])
    .doc("len(p)", "The number of elements of a vector, of rows of a matrix, or of items in a queue."),
    Kind::block("fill", &[Param::input("value"), Param::input("n")], fill).typed(fill_type)
        .doc("fill(0, 5)", "A vector of `n` copies of a float, or a matrix of `n` copies of a row."),
    Kind::block("sum", INPUT, |b| total(b, false)).typed(|s| reduced_type(s, s.required("input")))
        .reading(Neighbours::Group)
        .doc("sum(p)", "The sum of a vector's elements, or of an expression over a group's agents."),
    Kind::block("mean", INPUT, |b| total(b, true)).typed(|s| reduced_type(s, s.required("input"))).reading(Neighbours::Group).doc(
        "mean(p)",
        "The mean of a vector's elements, or of an expression over a group's agents (0 of none).",
    ),
    Kind::block("min", INPUTS, |b| extreme(b, Binary::Min, Fold::Min)).typed(extreme_type).elementwise().reading(Neighbours::Group).doc(
        "min(u, 0.5)",
        "The least of its inputs, of one vector's elements, or over a group's agents (0 of none).",
    ),
    Kind::block("max", INPUTS, |b| extreme(b, Binary::Max, Fold::Max)).typed(extreme_type).elementwise().reading(Neighbours::Group).doc(
        "max(p)",
        "The greatest of its inputs, of one vector's elements, or over a group's agents (0 of none).",
    ),
    Kind::block("argmin", INPUTS, |b| position_of_extreme(b, Binary::Min, Fold::Min)).typed(position_type).reading(Neighbours::Group).doc(
        "argmin(p)",
        "The index of the least of its inputs or of one vector's elements; over a group's agents, the id (-1 of none). The first wins a tie.",
    ),
    Kind::block("argmax", INPUTS, |b| position_of_extreme(b, Binary::Max, Fold::Max)).typed(position_type)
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
    model.spend(0)?;
    let ty = Type { shape, ..base.ty };
    let mut base = base.clone();
    if model.loops().loops_over(ty) {
        base.terms = [model.loops().rolled(&base)][..].into();
    }
    model.loops().generate(ty, &|at| base.element(g, index(at)))
}

/// Folds all elements, from the first to the last.
fn reduce(b: &mut Block, value: &Value, op: Binary, fold: Fold) -> Result<Term> {
    if value.is_loop() {
        return Ok(elements::fold(b.g, b.model.loops().in_memory(value), fold));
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

fn transpose_type(s: &mut Typing) -> Result<Type> {
    let input = s.any("input");
    match input.shape {
        Shape::Matrix(rows, columns) => Ok(Type { shape: Shape::Matrix(columns, rows), ..input }),
        _ => Ok(input),
    }
}

fn dot_type(s: &mut Typing) -> Result<Type> {
    let left = s.numbers("a")?;
    let right = s.numbers("b")?;
    let shape = match (left.shape, right.shape) {
        (Shape::Single, Shape::Single) => Shape::Single,
        (Shape::Vector(n), Shape::Vector(m)) if n == m => Shape::Single,
        (Shape::Matrix(rows, 1), Shape::Single) => Shape::Vector(rows),
        (Shape::Matrix(rows, n), Shape::Vector(m)) if n == m => Shape::Vector(rows),
        (Shape::Vector(n), Shape::Matrix(m, columns)) if n == m => Shape::Vector(columns),
        (Shape::Matrix(rows, n), Shape::Matrix(m, columns)) if n == m => {
            Shape::Matrix(rows, columns)
        }
        shapes => {
            if let (Shape::Matrix(len, _), Shape::Single) | (Shape::Single, Shape::Matrix(_, len)) =
                shapes
            {
                s.model.suppose(Type::numbers(Shape::Vector(len)));
            }
            return Err(Diagnostic::plain(format!("`dot` cannot multiply {left} by {right}"))
                .hint(
                    "the first needs as many columns as the second has rows; to scale, use `*`",
                ));
        }
    };
    Ok(Type::numbers(shape))
}

fn dot(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let shape = b.ty.shape;
    let left = b.numbers_or_loop("a")?;
    let right = b.numbers_or_loop("b")?;
    let rows = if let Shape::Matrix(rows, _) = left.ty.shape { rows } else { 1 };
    let inner = left.ty.shape.count() / rows;
    let columns = right.ty.shape.count() / inner;
    if shape == Shape::Single && left.is_loop() && right.is_loop() {
        let products = left.map(|x| g.mul(x, right.terms[0]));
        return reduce(b, &products, Binary::Add, Fold::Sum).map(Value::float);
    }
    let is_fixed = [&left, &right]
        .iter()
        .all(|side| side.terms.iter().all(|&term| !g.has(term, Traits::VARYING)));
    let work = rows.saturating_mul(inner).saturating_mul(columns);
    // A small product of params stays known at load.
    let larger = if rows > columns { left.ty } else { right.ty };
    if b.model.loops().loops_over(larger) && !(is_fixed && work <= MOST_FOLDED) {
        let [rows, inner, columns] = [rows, inner, columns].map(|len| len as u32);
        let op = Op::Array(ArrayOp::Product(ProductShape { rows, inner, columns }));
        let product = g.make(op, &[&left, &right].map(|side| b.model.loops().in_memory(side)));
        return b.model.loops().generate(b.ty, &|at| g.make(Op::Across, &[product, at]));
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

fn cross_type(s: &mut Typing) -> Result<Type> {
    const IN_SPACE: Type = Type::numbers(Shape::Vector(3));
    let left = s.numbers("a")?;
    let right = s.numbers("b")?;
    if left == IN_SPACE || right == IN_SPACE {
        s.model.suppose(IN_SPACE);
    }
    match (left.shape, right.shape) {
        (Shape::Vector(2), Shape::Vector(2)) => Ok(Type::FLOAT),
        (Shape::Vector(3), Shape::Vector(3)) => Ok(IN_SPACE),
        _ => Err(Diagnostic::plain(format!("`cross` cannot multiply {left} by {right}"))
            .hint("give it two vectors of 2, or two of 3")),
    }
}

fn cross(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let left = b.numbers("a")?;
    let right = b.numbers("b")?;
    let minor = |i: usize, j: usize| {
        g.sub(g.mul(left.terms[i], right.terms[j]), g.mul(left.terms[j], right.terms[i]))
    };
    if b.ty == Type::FLOAT {
        return Ok(Value::float(minor(0, 1)));
    }
    Ok(Value::vector([minor(1, 2), minor(2, 0), minor(0, 1)]))
}

fn fill_type(s: &mut Typing) -> Result<Type> {
    let value = s.any("value");
    let count = s.size("n")?;
    match value.shape {
        Shape::Single => Ok(Type { shape: Shape::Vector(count), ..value }),
        Shape::Vector(columns) => Ok(Type { shape: Shape::Matrix(count, columns), ..value }),
        _ => Err(s.error("value", "`fill` repeats a float or a vector, not a matrix")),
    }
}

fn fill(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let value = b.value_or_loop("value");
    b.bake_size("n")?;
    match value.ty.shape.count() {
        1 => b.model.loops().generate(b.ty, &|_| value.terms[0]),
        columns => gather(b.model, g, &value, b.ty.shape, |at| split_index(g, at, columns).1),
    }
}

/// A reduction over a group keeps the type of its input, and one over a vector gives a float.
fn reduced_type(s: &Typing, input: NodeId) -> Result<Type> {
    let ty = s.checked(input, Type::numeric)?;
    Ok(if s.design.reduced_group(input).is_some() { ty } else { Type::FLOAT })
}

fn no_input(s: &Typing) -> Diagnostic {
    Diagnostic::plain(format!("`{}` needs at least one input", s.kind.name))
}

fn extreme_type(s: &mut Typing) -> Result<Type> {
    match s.list("inputs")[..] {
        [] => Err(no_input(s)),
        [input] => reduced_type(s, input),
        _ => typing::broadcast(s),
    }
}

fn position_type(s: &mut Typing) -> Result<Type> {
    match s.list("inputs")[..] {
        [] => Err(no_input(s)),
        [input] => {
            let ty = s.model.type_of(input);
            if matches!(ty.shape, Shape::Matrix(..)) && s.design.reduced_group(input).is_none() {
                let message = format!("`{}` needs a vector, but this is {ty}", s.kind.name);
                return Err(Diagnostic::plain(message).hint("pick a row, as in `m[0]`"));
            }
            reduced_type(s, input)
        }
        ref inputs => {
            for &input in inputs {
                s.checked(input, Type::float)?;
            }
            Ok(Type::FLOAT)
        }
    }
}

/// Folds `input` over the group that it reads, if it reads one. Also gives the number of agents.
fn over_group(b: &mut Block, input: NodeId, fold: Fold) -> Result<Option<(Value, Term)>> {
    let Some(group) = b.design.reduced_group(input) else { return Ok(None) };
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
        [input] => match over_group(b, input, fold)? {
            Some((folded, count)) => Ok(folded.map(|folded| g.select(count, folded, 0.0))),
            None => {
                let value = b.model.value_or_loop(input, Gate::Open);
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
        [input] if let Some(group) = b.design.reduced_group(input) => {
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
        [input] => b.model.value_or_loop(input, Gate::Open),
        _ => {
            let all = b.all_numbers("inputs")?.into_iter().map(Value::into_float);
            Value::vector(all.collect::<Result<Vec<_>>>()?)
        }
    };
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
        model.checks().require(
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
    // A table of constants costs the same at any index, so a param that picks from it stays a symbol.
    let is_table = g.literal(index).is_none()
        && width == 1
        && !base.is_loop()
        && model.constants().is_constant(index)
        && base.terms.iter().all(|&term| model.constants().is_constant(term));
    if is_table && model.constants().is_ruled_out(is_out_of_range(g, index, len)) {
        return Ok(Value::typed(ty, [Choices::new(model, base.terms.to_vec()).at(g, index)]));
    }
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
        g.select(is_bad, f64::NAN, Choices::new(model, choices).at(g, index))
    };
    Ok(Value::typed(ty, (0..width).map(column)))
}

fn is_out_of_range(g: &Graph, index: Term, len: usize) -> Term {
    let is_inside = g.and(g.le(0.0, index), g.lt(index, len as f64));
    g.not(g.and(is_inside, g.eq(index, g.floor(index))))
}

/// The index, as a literal if it is known and good, and the term that tells whether it is bad.
pub fn checked_index(
    model: &mut dyn Diagram,
    g: &Graph,
    index: Term,
    len: usize,
    of: &str,
) -> Result<(Term, Term)> {
    let is_bad = is_out_of_range(g, index, len);
    let message = format!("the index {{}} is fractional or out of range for {of}");
    let hint =
        "an index is a whole number, from 0 to one less than the length; the last is `len(v) - 1`";
    match (model.constants().known(index), model.constants().known(is_bad)) {
        (Some(known), Some(0.0)) => return Ok((g.constant(known), g.constant(0.0))),
        (Some(known), _) if model.is_unconditional() || g.literal(index).is_some() => {
            return Err(Diagnostic::plain(message.replace("{}", &brief(known))).hint(hint));
        }
        _ => model.checks().require(is_bad, index, FaultMessage::Invalid { message, hint }),
    }
    Ok((index, is_bad))
}

/// Terms to pick from while running.
pub enum Choices {
    Table(crate::ir::Slot),
    Terms(Vec<Term>),
}

impl Choices {
    pub fn new(model: &mut dyn Diagram, terms: Vec<Term>) -> Self {
        match model.constants().array(&terms) {
            Some(array) => Choices::Table(array),
            None => Choices::Terms(terms),
        }
    }

    /// An index beyond the end picks the last.
    pub fn at(&self, g: &Graph, index: Term) -> Term {
        match self {
            Choices::Table(slot) => g.load_at(*slot, index),
            Choices::Terms(terms) => g.choose(index, terms),
        }
    }
}
