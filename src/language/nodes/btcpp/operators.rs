//! The operators of the library's scripts that differ from ours.

use crate::foundation::syntax::number::exact;
use crate::ir::{Graph, Term};
use crate::language::nodes::{Diagram, Kind, Param, ReadDesign, Value, typing};

/// Bitwise operators work on whole numbers of this many bits, with a sign.
const WIDTH: i32 = 40;

/// Numbers are equal within a single-precision epsilon. A symbol equals a literal number that is spelt so.
pub fn equal(g: &Graph, design: &dyn ReadDesign, a: &Value, b: &Value) -> Term {
    let (text, number) = if a.ty.is_symbol { (a, b) } else { (b, a) };
    if let ([symbol], &[number], true) =
        (&text.terms[..], &number.terms[..], text.ty.is_symbol != number.ty.is_symbol)
    {
        let spellings = g.literal(number).into_iter().flat_map(|number| {
            [exact(number), (number != 0.0).to_string()]
                .into_iter()
                .take(if number == 0.0 || number == 1.0 { 2 } else { 1 })
        });
        return spellings
            .map(|spelling| design.symbol(&spelling))
            .filter(|&own| own != 0.0)
            .fold(g.constant(0.0), |any, own| g.or(any, g.eq(*symbol, own)));
    }
    let close = a
        .terms
        .iter()
        .zip(&b.terms)
        .map(|(&a, &b)| g.le(g.abs(g.sub(a, b)), f64::from(f32::EPSILON)));
    close.fold(g.constant(f64::from(a.ty == b.ty)), |all, one| g.and(all, one))
}

pub static EQUAL: Kind = Kind::block("==", &[Param::input("a"), Param::input("b")], |b| {
    let sides = [b.value("a"), b.value("b")];
    Ok(Value::float(equal(b.g, b.design, &sides[0], &sides[1])))
})
.typed(typing::gives_float);

/// `sum * (a + b) + both * (a & b)`, which with the right weights is and, or, and exclusive or.
pub static BITS: Kind = Kind::block(
    "&",
    &[Param::input("a"), Param::input("b"), Param::input("sum"), Param::input("both")],
    |b| {
        let g = b.g;
        let sides = [b.float("a")?, b.float("b")?];
        b.model.spend(12 * WIDTH as usize)?;
        for side in sides {
            let bound = f64::powi(2.0, WIDTH);
            let fits =
                g.and(g.eq(g.floor(side), side), g.and(g.le(-bound, side), g.lt(side, bound)));
            b.refuse(
                g.not(fits),
                side,
                format!("`&`, `|` and `^` take whole numbers of up to {WIDTH} bits, but got {{}}"),
                "to join conditions, write `&&` or `||`",
            )?;
        }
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
)
.typed(typing::settings_are_floats);
