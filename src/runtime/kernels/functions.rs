//! Applies a costly operation, such as `exp` or a random draw, to many values at once.
//!
//! A first loop takes all values through the function's [usual form](crate::numerics::elementary),
//! and is vectorised. Where that leaves NaN, the whole function is asked.

#![expect(
    clippy::redundant_closure,
    reason = "a function would be called through a shim that is not inlined"
)]

use super::simd::Simd;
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

    /// The one result, if each operand is the same in all its lanes.
    #[inline]
    pub fn of_uniform(self, a: &[f64], b: &[f64]) -> Option<f64> {
        let is_unary = matches!(self, Self::Unary(_));
        (is_uniform(a) && (is_unary || is_uniform(b))).then(|| self.at(a[0], b[0]))
    }

    /// The operands are as long as `out`, and not empty. A lane that is not wanted gets any value.
    #[inline(always)]
    pub fn over(self, a: &[f64], b: &[f64], out: &mut [f64], is_wanted: impl Fn(usize) -> bool) {
        if self.over_usual(Simd::chosen(), a, b, out) {
            self.complete(a, b, out, is_wanted);
        }
    }

    /// Returns whether any result is NaN.
    #[inline(never)]
    fn over_usual(self, simd: Simd, a: &[f64], b: &[f64], out: &mut [f64]) -> bool {
        // Each loop must have its function inlined, to be compiled for the instruction set.
        macro_rules! each {
            (|$a:pat_param, $b:pat_param| $value:expr) => {
                simd.call(
                    #[inline(always)]
                    |a, b, out| {
                        fill(
                            a,
                            b,
                            out,
                            #[inline(always)]
                            |$a, $b| $value,
                        )
                    },
                    a,
                    b,
                    out,
                )
            };
        }
        match self {
            Self::Unary(Unary::Round) => each!(|x, _| x.round()),
            Self::Unary(Unary::Sin) => each!(|x, _| usual::sin(x)),
            Self::Unary(Unary::Cos) => each!(|x, _| usual::cos(x)),
            Self::Unary(Unary::Tan) => each!(|x, _| usual::tan(x)),
            Self::Unary(Unary::Asin) => each!(|x, _| usual::asin(x)),
            Self::Unary(Unary::Acos) => each!(|x, _| usual::acos(x)),
            Self::Unary(Unary::Atan) => each!(|x, _| usual::atan(x)),
            Self::Unary(Unary::Sinh) => each!(|x, _| usual::sinh(x)),
            Self::Unary(Unary::Cosh) => each!(|x, _| usual::cosh(x)),
            Self::Unary(Unary::Tanh) => each!(|x, _| usual::tanh(x)),
            Self::Unary(Unary::Exp) => each!(|x, _| usual::exp(x)),
            Self::Unary(Unary::Log) => each!(|x, _| usual::log(x)),
            Self::Unary(Unary::Log10) => each!(|x, _| usual::log10(x)),
            Self::Binary(Binary::Remainder) => each!(|a, b| usual::remainder(a, b)),
            Self::Binary(Binary::Atan2) => each!(|y, x| usual::atan2(y, x)),
            Self::Binary(Binary::Random) => each!(|key, counter| philox::uniform(key, counter)),
            Self::Binary(Binary::Power) => match WholePower::new(b[0]) {
                Some(power) if is_uniform(b) => {
                    simd.call(
                        #[inline(always)]
                        |a, power, out| whole_powers(a, power, out),
                        a,
                        power,
                        out,
                    );
                    false
                }
                None if b[0] == 0.5 && is_uniform(b) => each!(|base, _| usual::half_power(base)),
                _ => each!(|base, exponent| usual::power(base, exponent)),
            },
            _ => fill(a, b, out, |a, b| self.at(a, b)),
        }
    }

    #[cold]
    fn complete(self, a: &[f64], b: &[f64], out: &mut [f64], is_wanted: impl Fn(usize) -> bool) {
        for (lane, value) in out.iter_mut().enumerate() {
            if value.is_nan() && is_wanted(lane) {
                *value = self.at(a[lane], b[lane]);
            }
        }
    }
}

/// As [`Function::over`], for two functions that share most of their work.
#[inline(always)]
pub fn sin_cos(
    angles: &[f64],
    sines: &mut [f64],
    cosines: &mut [f64],
    is_wanted: impl Fn(usize) -> bool,
) {
    let has_nan = Simd::chosen().call(
        #[inline(always)]
        |angles, sines, cosines| usual_sin_cos(angles, sines, cosines),
        angles,
        &mut *sines,
        &mut *cosines,
    );
    if has_nan {
        Function::Unary(Unary::Sin).complete(angles, angles, sines, &is_wanted);
        Function::Unary(Unary::Cos).complete(angles, angles, cosines, &is_wanted);
    }
}

/// Its stores are as wide as the loads that follow, which would otherwise have to wait for the cache.
#[inline(always)]
pub fn fill_with(value: f64, out: &mut [f64]) {
    Simd::chosen().call(
        #[inline(always)]
        |value, out: &mut [f64], ()| out.fill(value),
        value,
        out,
        (),
    );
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
fn fill(a: &[f64], b: &[f64], out: &mut [f64], function: impl Fn(f64, f64) -> f64) -> bool {
    if is_uniform(a) && is_uniform(b) {
        let value = function(a[0], b[0]);
        out.fill(value);
        return value.is_nan();
    }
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

/// Returns whether any result is NaN.
#[inline(always)]
fn usual_sin_cos(angles: &[f64], sines: &mut [f64], cosines: &mut [f64]) -> bool {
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
                    if function.over_usual(*simd, a, b, &mut out) {
                        function.complete(a, b, &mut out, |_| true);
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
