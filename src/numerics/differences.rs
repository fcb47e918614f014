//! Derivatives by finite differences, for functions that can only be called.
//!
//! A function here takes its argument and fills a vector. The caller chooses the step, since only
//! it knows the size of the argument and how rough the function is. Each quotient divides by the
//! step that was really taken, after rounding (Dennis and Schnabel, section 5.4).

/// The step of a forward difference in an argument of this size. It balances the error of the
/// formula against that of rounding, which leaves half the digits.
pub fn forward_step(size: f64) -> f64 {
    f64::EPSILON.sqrt() * size
}

/// Turns the values at `above` into the slopes from `below`, which lies `width` before it.
pub fn quotient(above: &mut [f64], below: &[f64], width: f64) {
    for (above, below) in above.iter_mut().zip(below) {
        *above = (*above - below) / width;
    }
}

/// Fills `out` with the derivative at `argument`, where the function gives `known`.
pub fn forward(
    function: impl FnOnce(f64, &mut [f64]),
    argument: f64,
    step: f64,
    known: &[f64],
    out: &mut [f64],
) {
    let moved = argument + step;
    function(moved, out);
    quotient(out, known, moved - argument);
}

/// Fills `out` with one column of the Jacobian at `x`, where the function gives `known`. It leaves
/// `x` as it was.
pub fn forward_column(
    function: impl FnOnce(&[f64], &mut [f64]),
    x: &mut [f64],
    column: usize,
    step: f64,
    known: &[f64],
    out: &mut [f64],
) {
    let argument = x[column];
    let along_column = |moved: f64, out: &mut [f64]| {
        x[column] = moved;
        function(x, out);
    };
    forward(along_column, argument, step, known, out);
    x[column] = argument;
}

/// Fills `out` with the slopes between two arguments, which is the derivative midway between them
/// to second order. `buffer` is as long as `out`.
pub fn central(
    mut function: impl FnMut(f64, &mut [f64]),
    [below, above]: [f64; 2],
    buffer: &mut [f64],
    out: &mut [f64],
) {
    function(below, buffer);
    function(above, out);
    quotient(out, buffer, above - below);
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    #[test]
    fn a_forward_column_has_half_the_digits() {
        let function = |x: &[f64], out: &mut [f64]| out.copy_from_slice(&[x[0] * x[1], x[1].exp()]);
        let mut x = [3.0, 1.0];
        let mut column = [0.0; 2];
        let known = [3.0, std::f64::consts::E];
        forward_column(function, &mut x, 1, forward_step(1.0), &known, &mut column);
        assert_abs_diff_eq!(column[..], known, epsilon = 1e-7);
        assert_eq!(x, [3.0, 1.0]);
    }

    #[test]
    fn a_central_difference_is_exact_for_a_parabola() {
        let mut slope = [0.0];
        central(|x, out| out[0] = x * x, [2.0, 4.0], &mut [0.0], &mut slope);
        assert_eq!(slope, [6.0]);
    }
}
