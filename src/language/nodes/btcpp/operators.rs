//! The operators of the library's scripts that differ from ours.

use crate::foundation::diagnostic::Result;
use crate::foundation::syntax::number::exact;
use crate::ir::{Graph, Term};
use crate::language::nodes::{Block, Kind, Param, Value, typing};

/// Bitwise operators work on whole numbers of this many bits, with a sign.
const WIDTH: i32 = 40;
/// About so many operations go into each bit.
const OPERATIONS_PER_BIT: usize = 12;

/// The symbol and the number among two values, if they are one of each.
pub fn symbol_and_number(a: &Value, b: &Value) -> Option<(Term, Term)> {
    match (&a.terms[..], &b.terms[..]) {
        (&[symbol], &[number]) if a.ty.is_symbol && !b.ty.is_symbol => Some((symbol, number)),
        (&[number], &[symbol]) if b.ty.is_symbol && !a.ty.is_symbol => Some((symbol, number)),
        _ => None,
    }
}

/// The texts that the library reads as this number.
fn spellings(number: f64) -> Vec<String> {
    match number {
        0.0 => vec![exact(number), "false".into()],
        1.0 => vec![exact(number), "true".into()],
        _ => vec![exact(number)],
    }
}

/// Numbers are equal within a single-precision epsilon. A symbol equals a literal number that is
/// spelt so. `symbol_of` gives the symbol of a text, or 0 if the model has none.
pub fn equal(g: &Graph, symbol_of: impl Fn(&str) -> f64, a: &Value, b: &Value) -> Term {
    if let Some((symbol, number)) = symbol_and_number(a, b) {
        let mut any = g.constant(0.0);
        let Some(number) = g.literal(number) else { return any };
        for spelling in spellings(number) {
            let spelt = symbol_of(&spelling);
            if spelt != 0.0 {
                any = g.or(any, g.eq(symbol, spelt));
            }
        }
        return any;
    }
    let mut all = g.constant(f64::from(a.ty == b.ty));
    for (&a, &b) in a.terms.iter().zip(&b.terms) {
        all = g.and(all, g.le(g.abs(g.sub(a, b)), f64::from(f32::EPSILON)));
    }
    all
}

pub static EQUAL: Kind = Kind::block("==", &[Param::input("a"), Param::input("b")], |b| {
    let left = b.value("a");
    let right = b.value("b");
    Ok(Value::float(equal(b.g, |text| b.design.symbol(text), &left, &right)))
})
.typed(typing::gives_float);

/// `sum * (a + b) + both * (a & b)`, which with the right weights is and, or, and exclusive or.
pub static BITS: Kind = Kind::block(
    "&",
    &[Param::input("a"), Param::input("b"), Param::input("sum"), Param::input("both")],
    bits,
)
.typed(typing::settings_are_floats);

fn bits(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let left = b.float("a")?;
    let right = b.float("b")?;
    b.model.spend(OPERATIONS_PER_BIT * WIDTH as usize)?;
    let bound = f64::powi(2.0, WIDTH);
    for side in [left, right] {
        let is_whole = g.eq(g.floor(side), side);
        let fits = g.and(is_whole, g.and(g.le(-bound, side), g.lt(side, bound)));
        let message =
            format!("`&`, `|` and `^` take whole numbers of up to {WIDTH} bits, but got {{}}");
        b.refuse(g.not(fits), side, message, "to join conditions, write `&&` or `||`")?;
    }
    let both = bitwise_and(g, left, right);
    let of_sum = g.mul(b.float("sum")?, g.add(left, right));
    Ok(Value::float(g.add(of_sum, g.mul(b.float("both")?, both))))
}

/// In two's complement, where the top bit has a negative weight.
fn bitwise_and(g: &Graph, a: Term, b: Term) -> Term {
    let shifted = |side: Term, by: i32| g.floor(g.div(side, f64::powi(2.0, by)));
    let bit = |side: Term, at: i32| g.sub(shifted(side, at), g.mul(2.0, shifted(side, at + 1)));
    let weight = |at: i32| f64::powi(2.0, at) * if at == WIDTH { -1.0 } else { 1.0 };
    g.sum((0..=WIDTH).map(|at| g.mul(weight(at), g.mul(bit(a, at), bit(b, at)))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bitwise_and_agrees_with_that_of_integers() {
        let g = Graph::new();
        let numbers: [i64; 8] = [0, 1, -1, 12, -10, 0x5a5a_5a5a, (1 << WIDTH) - 1, -(1 << WIDTH)];
        for a in numbers {
            for b in numbers {
                let both = bitwise_and(&g, g.constant(a as f64), g.constant(b as f64));
                assert_eq!(g.literal(both), Some((a & b) as f64), "{a} & {b}");
            }
        }
    }

    #[test]
    fn numbers_are_equal_within_an_epsilon_and_symbols_by_their_spelling() {
        let g = Graph::new();
        let symbols = ["", "true", "2.5"];
        let symbol_of =
            |text: &str| symbols.iter().position(|own| *own == text).unwrap_or(0) as f64;
        let number = |value: f64| Value::float(g.constant(value));
        let symbol = |text| number(symbol_of(text)).into_symbols_if(true);
        let holds = |a, b| g.literal(equal(&g, symbol_of, &a, &b)) == Some(1.0);
        assert!(holds(number(1.0), number(1.0 + 1e-7)));
        assert!(!holds(number(1.0), number(1.0 + 2e-7)));
        assert!(holds(symbol("true"), number(1.0)));
        assert!(holds(number(2.5), symbol("2.5")));
        // This symbol is stored as 2.
        assert!(!holds(number(2.0), symbol("2.5")));
        assert!(!holds(symbol(""), number(0.0)));
    }
}
