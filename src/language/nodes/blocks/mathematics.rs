//! Functions that work element by element.

use super::INPUT;
use crate::foundation::diagnostic::Result;
use crate::ir::{Binary, Term, Unary};
use crate::language::nodes::{Block, Kind, Param, Value};

macro_rules! function {
    ($name:literal, $op:ident, $help:literal) => {
        Kind::block($name, INPUT, |b| Ok(b.numbers("input")?.map(|x| b.g.unary(Unary::$op, x))))
            .elementwise()
            .doc(concat!($name, "(0.5)"), $help)
    };
}

macro_rules! rounding {
    ($name:literal, $op:ident, $help:literal) => {
        Kind::block($name, INPUT, |b| rounded(b, Unary::$op))
            .elementwise()
            .doc(concat!($name, "(0.5)"), $help)
    };
}

pub const LOWER: Param = Param::input("lower").or(f64::NEG_INFINITY);
pub const UPPER: Param = Param::input("upper").or(f64::INFINITY);

pub const MATHEMATICS: &[Kind] = &[
    function!("sin", Sin, "The sine of an angle in radians."),
    function!("cos", Cos, "The cosine of an angle in radians."),
    function!("tan", Tan, "The tangent of an angle in radians."),
    function!("asin", Asin, "The inverse sine, from -pi/2 to pi/2."),
    function!("acos", Acos, "The inverse cosine, from 0 to pi."),
    function!("atan", Atan, "The inverse tangent, from -pi/2 to pi/2."),
    Kind::block("atan2", &[Param::input("y"), Param::input("x")], |b| {
        Value::zip([&b.numbers("y")?, &b.numbers("x")?], |[y, x]| b.g.binary(Binary::Atan2, y, x))
    })
    .elementwise()
    .doc("atan2(p.y, p.x)", "The angle of the point (x, y), from -pi to pi."),
    function!("sinh", Sinh, "The hyperbolic sine."),
    function!("cosh", Cosh, "The hyperbolic cosine."),
    function!("tanh", Tanh, "The hyperbolic tangent."),
    function!("exp", Exp, "e to the power of the input."),
    function!("log", Log, "The natural logarithm."),
    function!("log10", Log10, "The logarithm to base 10."),
    function!("sqrt", Sqrt, "The square root."),
    function!("abs", Abs, "The absolute value."),
    Kind::block("sign", INPUT, |b| {
        let g = b.g;
        // Adding to the input itself lets a NaN through.
        Ok(b.numbers("input")?
            .map(|x| g.select(g.lt(0.0, x), 1.0, g.select(g.lt(x, 0.0), -1.0, g.add(x, 0.0)))))
    })
    .elementwise()
    .doc("sign(u)", "-1, 0 or 1."),
    rounding!("floor", Floor, "The greatest whole number that is not above the input."),
    rounding!("ceil", Ceil, "The least whole number that is not below the input."),
    rounding!("round", Round, "The nearest whole number; halves go away from 0."),
    Kind::block("clamp", &[Param::input("input"), LOWER, UPPER], |b| {
        let input = b.numbers("input")?;
        let (lower, upper) = bounds(b)?;
        Value::zip([&input, &lower, &upper], |[x, lower, upper]| b.g.clamp(x, lower, upper))
    })
    .elementwise()
    .doc("clamp(u, -0.5, 0.5)", "The input, kept between `lower` and `upper`."),
];

fn rounded(b: &mut Block, op: Unary) -> Result<Value> {
    let g = b.g;
    let passes_through = b.time.skips_rounding;
    let input = b.numbers("input")?;
    Ok(input.map(|x| {
        let rounded = g.unary(op, x);
        if g.literal(passes_through).is_some() || b.model.constants().is_constant(x) {
            rounded
        } else {
            g.select(passes_through, x, rounded)
        }
    }))
}

/// The arguments `lower` and `upper`, unless they are the wrong way round.
pub fn bounds(b: &mut Block) -> Result<(Value, Value)> {
    let lower = b.numbers("lower")?;
    let upper = b.numbers("upper")?;
    let crossed = Value::zip([&lower, &upper], |[lower, upper]| b.g.lt(upper, lower))?;
    if crossed.terms.iter().any(|&term: &Term| b.model.checks().is_flawed(term)) {
        return Err(b
            .error("lower", "`lower` is above `upper`")
            .hint("the bounds come in that order, and a band around 0 starts below it"));
    }
    Ok((lower, upper))
}
