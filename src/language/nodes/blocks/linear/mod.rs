//! Linear systems, inverses and determinants.
//!
//! These are plain terms: Gaussian elimination, with a choice for each exchange of rows. Pivots are
//! compared by an operation of their own, `Outweighs`, for which error control makes no switch.

mod elimination;
mod entry;
mod exponential;

use elimination::{Factors, Pivoting};
use entry::MatrixEntry::{Known, Varying};
use entry::{Arithmetic, MatrixEntry};
pub use exponential::{MOST_STATES_LEFT_OPEN, Phi, phi_times};

use super::INPUT;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{Graph, Operand, Term};
use crate::language::nodes::{
    Block, FaultMessage, Kind, Param, Property, Shape, Type, Typing, Value,
};

pub const LINEAR: &[Kind] = &[
    Kind::block("solve", &[Param::input("a"), Param::input("b")], solve).typed(solve_type)
        .having(&[Property::NeedsRegularMatrix])
        .doc(
            "solve([[2, u], [u, 3]], p)",
            "The `x` for which `dot(a, x)` is `b`, a vector or a matrix. It is an error if `a` is singular, even to rounding.",
        ),
    Kind::block("inv", INPUT, inv).typed(|s| rows_of_square(s, "input").map(|_| s.any("input")))
        .having(&[Property::NeedsRegularMatrix])
        .doc("inv([[2, u], [u, 3]])", "The inverse of a square matrix. It is an error if that is singular, even to rounding."),
    Kind::block("det", INPUT, det).typed(|s| rows_of_square(s, "input").map(|_| Type::FLOAT))
        .doc("det([[2, u], [u, 3]])", "The determinant of a square matrix; of one that is singular to rounding, 0."),
];

/// Up to this many rows, a sweep's cases share one program. Beyond, the code for elimination would
/// cost more than compiling again for each value.
const MOST_ROWS_LEFT_OPEN: usize = 8;
/// The code for a matrix that changes grows with the cube of its rows.
const MOST_VARYING_ROWS: usize = 40;
const MOST_CONSTANT_ROWS: usize = 400;

/// The number of rows of a square matrix. A float counts as 1 by 1.
fn rows_of_square(s: &Typing, name: &str) -> Result<usize> {
    let matrix = s.numbers(name)?;
    let hint = match matrix.shape {
        Shape::Single => return Ok(1),
        Shape::Matrix(rows, columns) if rows == columns => return Ok(rows),
        Shape::Matrix(..) => {
            "for least squares, write `solve(dot(transpose(a), a), dot(transpose(a), b))`"
        }
        _ => {
            "a matrix is a list of rows, as in `[[1, 2], [3, 4]]`; `diag(v)` makes one of a vector"
        }
    };
    let message = format!("`{}` needs a square matrix, but this is {matrix}", s.kind.name);
    Err(s.error(name, message).hint(hint))
}

fn entry(b: &mut Block, term: Term) -> MatrixEntry {
    b.model.constants().peek(term).map_or(Varying(term), Known)
}

fn factor<'g>(
    b: &mut Block<'g>,
    matrix: &Value,
    n: usize,
    pivoting: Pivoting,
) -> Result<Factors<'g>> {
    let is_constant = matrix.terms.iter().all(|&term| b.model.constants().is_constant(term));
    let (most, sort, hint) = match is_constant {
        true => (MOST_CONSTANT_ROWS, "is constant", "split the system into smaller ones"),
        false => (
            MOST_VARYING_ROWS,
            "may change",
            "build the matrix from the model's params only, or write the equations as an algebraic loop",
        ),
    };
    if n > most {
        let message = format!(
            "{} is too large for `{}`: the limit is {most} rows for one that {sort}",
            matrix.ty, b.kind.name
        );
        return Err(Diagnostic::plain(message).hint(hint));
    }
    // This must not depend on what a sweep varies, since it decides whether zeros are skipped.
    let is_baked = is_constant && n > MOST_ROWS_LEFT_OPEN;
    b.model.spend(if is_baked { n.pow(3) / 32 } else { 5 * n.pow(3) })?;
    let entries = matrix.terms.iter().map(|&term| match is_baked {
        true => b.model.constants().known(term).map_or(Varying(term), Known),
        false => entry(b, term),
    });
    let entries = entries.collect();
    Ok(Factors::new(Arithmetic { g: b.g, skips_zeros: is_baked }, n, entries, pivoting))
}

/// Refuses a singular matrix. Returns what to subtract from each result: 0, or else NaN, since no
/// check is made at the solver's stages.
fn require_regular(b: &mut Block, matrix: &Value, factors: &Factors) -> Result<Term> {
    let g = b.g;
    let is_regular = factors.is_regular().term(g);
    // A matrix that is not finite is left to the check that names where its value was made.
    let is_finite = g.not(g.not_finite(g.sum(matrix.terms.iter().copied())));
    let failed = g.and(g.not(is_regular), is_finite);
    let message =
        format!("the matrix handed to `{}` is singular, or within rounding of it", b.kind.name);
    let hint = "one of its rows is 0 or follows from the others; where that may happen, guard it with `if(det(m) != 0, ...)`";
    if b.model.is_unconditional() && b.model.checks().is_flawed(failed) {
        let name = b.design.name_around(b.node);
        return Err(Diagnostic::plain(format!("in `{name}`: {message}")).hint(hint));
    }
    if !b.model.constants().is_ruled_out(failed) {
        b.model.checks().require(failed, failed, FaultMessage::Invalid { message, hint });
    }
    Ok(g.div(0.0, is_regular))
}

fn spoilt(
    g: &Graph,
    shape: Shape,
    entries: impl Iterator<Item = MatrixEntry>,
    flaw: Term,
) -> Value {
    Value::new(shape, entries.map(|entry| g.sub(entry, flaw)))
}

fn solve_type(s: &mut Typing) -> Result<Type> {
    let right = s.numbers("b")?;
    s.model.suppose(right);
    let n = rows_of_square(s, "a")?;
    let rows = right.shape.axes().first().copied().unwrap_or(1);
    if rows == n {
        return Ok(right);
    }
    if right == Type::FLOAT {
        s.model.suppose(Type::numbers(Shape::Vector(n)));
    }
    Err(Diagnostic::plain(format!("`solve` cannot solve {} for {right}", s.any("a")))
        .hint("`b` needs an element, or a row, for each row of `a`"))
}

fn solve(b: &mut Block) -> Result<Value> {
    let matrix = b.numbers("a")?;
    let right = b.numbers("b")?;
    let n = matrix.terms.len().isqrt();
    let width = right.terms.len() / n;
    let factors = factor(b, &matrix, n, Pivoting::Rows)?;
    let flaw = require_regular(b, &matrix, &factors)?;
    let entries: Vec<_> = right.terms.iter().map(|&term| entry(b, term)).collect();
    let is_known = entries.iter().all(|entry| matches!(entry, Known(_)));
    b.model.spend(n * n * width / if is_known { 32 } else { 1 })?;
    let column = |at: usize| factors.solve(entries[at..].iter().copied().step_by(width).collect());
    let columns: Vec<_> = (0..width).map(column).collect();
    Ok(spoilt(b.g, right.ty.shape, (0..n * width).map(|at| columns[at % width][at / width]), flaw))
}

fn inv(b: &mut Block) -> Result<Value> {
    let matrix = b.numbers("input")?;
    let n = matrix.terms.len().isqrt();
    let factors = factor(b, &matrix, n, Pivoting::Rows)?;
    let flaw = require_regular(b, &matrix, &factors)?;
    Ok(spoilt(b.g, matrix.ty.shape, factors.inverse().into_iter(), flaw))
}

fn det(b: &mut Block) -> Result<Value> {
    const HUGE: f64 = f64::MAX / 2.0;
    let g = b.g;
    let matrix = b.numbers("input")?;
    let n = matrix.terms.len().isqrt();
    let factors = factor(b, &matrix, n, Pivoting::Complete)?;
    let product = factors.determinant();
    // This rounds what is left of a singular matrix's determinant to 0, and keeps its derivative.
    let rounded = g.sub(g.add(product, HUGE), HUGE);
    Ok(Value::float(g.select(factors.is_regular(), product, rounded)))
}
