//! Applies a costly operation, such as `exp` or a random draw, to many values at once.
//!
//! A first loop takes all values through the function's [usual form](crate::numerics::elementary),
//! and is vectorised. Where that leaves NaN, the whole function is asked.

use super::simd::{Simd, Work};
use crate::ir::{Binary, Unary};
use crate::numerics::elementary::{self, WholePower, usual};
use crate::numerics::philox;

/// An operation of the IR. One with a single operand ignores the second.
#[derive(Clone, Copy)]
pub enum Function {
    Unary(Unary),
    Binary(Binary),
}

impl Function {
    #[inline(never)]
    pub fn at(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Unary(op) => op.apply(a),
            Self::Binary(op) => op.apply((a, b)),
        }
    }

    /// The operands are as long as `out`, and not empty. A lane that is not wanted gets any value.
    pub fn over(self, operands: [&[f64]; 2], out: &mut [f64], is_wanted: impl Fn(usize) -> bool) {
        if self.over_usual(operands, out) {
            self.complete(operands, out, is_wanted);
        }
    }

    /// Returns whether any result is NaN. It is kept apart so that its loops are compiled only once.
    #[inline(never)]
    fn over_usual(self, operands: [&[f64]; 2], out: &mut [f64]) -> bool {
        Simd::chosen().run(Usual { function: self, operands, out })
    }

    #[cold]
    fn complete(self, [a, b]: [&[f64]; 2], out: &mut [f64], is_wanted: impl Fn(usize) -> bool) {
        for (lane, value) in out.iter_mut().enumerate() {
            if value.is_nan() && is_wanted(lane) {
                *value = self.at(a[lane], b[lane]);
            }
        }
    }
}

/// As [`Function::over`], for two functions that share most of their work.
pub fn sin_cos(
    angles: &[f64],
    sines: &mut [f64],
    cosines: &mut [f64],
    is_wanted: impl Fn(usize) -> bool,
) {
    if Simd::chosen().run(UsualSinCos { angles, sines, cosines }) {
        Function::Unary(Unary::Sin).complete([angles; 2], sines, &is_wanted);
        Function::Unary(Unary::Cos).complete([angles; 2], cosines, &is_wanted);
    }
}

/// Whether all values have the same bits, as a function of the time has in all runs of a sweep.
#[inline(always)]
fn is_uniform(values: &[f64]) -> bool {
    let first = values[0].to_bits();
    if values[values.len() - 1].to_bits() != first {
        return false;
    }
    let mut differences = 0;
    for value in values {
        differences |= value.to_bits() ^ first;
    }
    differences == 0
}

/// Returns whether any result is NaN.
#[inline(always)]
fn fill([a, b]: [&[f64]; 2], out: &mut [f64], function: impl Fn(f64, f64) -> f64) -> bool {
    // A loop over zipped iterators has a second way out, and is then not always vectorised.
    let a = &a[..out.len()];
    let b = &b[..out.len()];
    let mut has_nan = false;
    for lane in 0..out.len() {
        let value = function(a[lane], b[lane]);
        out[lane] = value;
        has_nan |= value.is_nan();
    }
    has_nan
}

struct Usual<'a> {
    function: Function,
    operands: [&'a [f64]; 2],
    out: &'a mut [f64],
}

impl Work for Usual<'_> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) -> bool {
        let Self { function, operands: operands @ [first, second], out } = self;
        let is_first_uniform = is_uniform(first);
        let is_second_uniform = match function {
            Function::Unary(_) => is_first_uniform,
            Function::Binary(_) => is_uniform(second),
        };
        if is_first_uniform && is_second_uniform {
            out.fill(function.at(first[0], second[0]));
            return false;
        }
        // Each loop must have its function inlined, to be compiled for this instruction set.
        macro_rules! each {
            (|$a:pat_param, $b:pat_param| $value:expr) => {
                fill(
                    operands,
                    out,
                    #[inline(always)]
                    |$a, $b| $value,
                )
            };
        }
        match function {
            Function::Unary(Unary::Round) => each!(|x, _| x.round()),
            Function::Unary(Unary::Sin) => each!(|x, _| usual::sin(x)),
            Function::Unary(Unary::Cos) => each!(|x, _| usual::cos(x)),
            Function::Unary(Unary::Tan) => each!(|x, _| usual::tan(x)),
            Function::Unary(Unary::Asin) => each!(|x, _| usual::asin(x)),
            Function::Unary(Unary::Acos) => each!(|x, _| usual::acos(x)),
            Function::Unary(Unary::Atan) => each!(|x, _| usual::atan(x)),
            Function::Unary(Unary::Sinh) => each!(|x, _| usual::sinh(x)),
            Function::Unary(Unary::Cosh) => each!(|x, _| usual::cosh(x)),
            Function::Unary(Unary::Tanh) => each!(|x, _| usual::tanh(x)),
            Function::Unary(Unary::Exp) => each!(|x, _| usual::exp(x)),
            Function::Unary(Unary::Log) => each!(|x, _| usual::log(x)),
            Function::Unary(Unary::Log10) => each!(|x, _| usual::log10(x)),
            Function::Binary(Binary::Remainder) => each!(|a, b| usual::remainder(a, b)),
            Function::Binary(Binary::Atan2) => each!(|y, x| usual::atan2(y, x)),
            Function::Binary(Binary::Random) => each!(|a, b| philox::uniform(a, b)),
            Function::Binary(Binary::Power) => match WholePower::new(second[0]) {
                Some(power) if is_second_uniform => {
                    whole_powers(first, power, out);
                    false
                }
                None if is_second_uniform && second[0] == 0.5 => {
                    each!(|base, _| usual::half_power(base))
                }
                _ => each!(|base, exponent| usual::power(base, exponent)),
            },
            _ => each!(|a, b| function.at(a, b)),
        }
    }
}

#[inline(always)]
fn whole_powers(bases: &[f64], power: WholePower, out: &mut [f64]) {
    const CHUNK: usize = 8;
    type Chunk = [f64; CHUNK];
    let multiply = |a: Chunk, b: Chunk| std::array::from_fn(|lane| a[lane] * b[lane]);
    let (chunks, rest) = bases.as_chunks::<CHUNK>();
    let (out_chunks, out_rest) = out.as_chunks_mut::<CHUNK>();
    for (out, &chunk) in out_chunks.iter_mut().zip(chunks) {
        let product = power.product(chunk, multiply).unwrap_or([1.0; CHUNK]);
        *out = if power.is_negative() { product.map(f64::recip) } else { product };
    }
    for (out, &base) in out_rest.iter_mut().zip(rest) {
        *out = power.of_number(base);
    }
}

struct UsualSinCos<'a> {
    angles: &'a [f64],
    sines: &'a mut [f64],
    cosines: &'a mut [f64],
}

impl Work for UsualSinCos<'_> {
    type Output = bool;

    #[inline(always)]
    unsafe fn run<const LANES: usize>(self) -> bool {
        let Self { angles, sines, cosines } = self;
        if is_uniform(angles) {
            sines.fill(elementary::sin(angles[0]));
            cosines.fill(elementary::cos(angles[0]));
            return false;
        }
        let sines = &mut sines[..angles.len()];
        let cosines = &mut cosines[..angles.len()];
        let mut has_nan = false;
        for lane in 0..angles.len() {
            let (sine, cosine) = usual::sin_cos(angles[lane]);
            sines[lane] = sine;
            cosines[lane] = cosine;
            has_nan |= sine.is_nan();
        }
        has_nan
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_instruction_set_gives_each_lane_the_bits_of_one_value() {
        use Binary::{Atan2, Power, Random, Remainder};
        use Unary::*;
        let unary =
            [Round, Floor, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Exp, Log, Log10];
        let binary = [Remainder, Power, Atan2, Random];
        let functions = unary.map(Function::Unary).into_iter().chain(binary.map(Function::Binary));

        let rare = [0.0, -0.0, 1.0, 3.0, 5e-324, 1e22, -800.0, f64::INFINITY, f64::NAN];
        let plain = (0..52).map(|at| 1.01 * libm::tan(f64::from(at)));
        let varied: Vec<_> = rare.into_iter().chain(plain).collect();
        let reversed: Vec<_> = varied.iter().rev().copied().collect();
        let uniform = [-3.0, 0.0, 0.5, 7.0].map(|value| vec![value; varied.len()]);
        let all = || uniform.iter().chain([&varied, &reversed]);

        let sets = Simd::for_tests();
        for function in functions {
            for (a, b) in all().flat_map(|a| all().map(move |b| (a, b))) {
                for simd in &sets {
                    let mut out = vec![0.0; a.len()];
                    if simd.run(Usual { function, operands: [a, b], out: &mut out }) {
                        function.complete([a, b], &mut out, |_| true);
                    }
                    for (lane, value) in out.into_iter().enumerate() {
                        let expected = function.at(a[lane], b[lane]);
                        assert_eq!(format!("{value:?}"), format!("{expected:?}"), "{simd:?}");
                    }
                }
            }
        }
    }
}
