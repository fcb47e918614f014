//! The operators of the library's scripts that differ from ours.

use crate::ir::{Graph, Term};
use crate::nodes::{Kind, Param, Value};

/// Bitwise operators work on whole numbers of this many bits, with a sign.
const WIDTH: i32 = 40;

/// Numbers are equal within a single-precision epsilon. Values of different types never are.
pub fn equal(g: &Graph, a: &Value, b: &Value) -> Term {
    let close = a
        .terms
        .iter()
        .zip(&b.terms)
        .map(|(&a, &b)| g.le(g.abs(g.sub(a, b)), f64::from(f32::EPSILON)));
    close.fold(g.constant(f64::from(a.ty == b.ty)), |all, one| g.and(all, one))
}

pub static EQUAL: Kind = Kind::block("==", &[Param::input("a"), Param::input("b")], |b| {
    Ok(Value::float(equal(b.g, &b.value("a"), &b.value("b"))))
});

/// `sum * (a + b) + both * (a & b)`, which with the right weights is and, or, and exclusive or.
pub static BITS: Kind = Kind::block(
    "&",
    &[Param::input("a"), Param::input("b"), Param::input("sum"), Param::input("both")],
    |b| {
        let (g, sides) = (b.g, [b.float("a")?, b.float("b")?]);
        b.model.spend(12 * WIDTH as usize)?;
        let shifted = |side: Term, by: i32| g.floor(g.div(side, f64::powi(2.0, by)));
        let bit = |side: Term, at: i32| g.sub(shifted(side, at), g.mul(2.0, shifted(side, at + 1)));
        let weight = |at: i32| f64::powi(2.0, at) * if at == WIDTH { -1.0 } else { 1.0 };
        let both = g.sum(
            (0..=WIDTH).map(|at| g.mul(weight(at), g.mul(bit(sides[0], at), bit(sides[1], at)))),
        );
        Ok(Value::float(
            g.add(g.mul(b.float("sum")?, g.add(sides[0], sides[1])), g.mul(b.float("both")?, both)),
        ))
    },
);
