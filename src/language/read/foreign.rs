//! Hints for the names that people bring from MATLAB, NumPy, Simulink, py_trees and other tools.
//!
//! To add a name, add a row. When a name becomes a kind, take it out of its row; a test asks for it.

use self::Advice::{Lacking, Write};
use crate::foundation::diagnostic::{misspelt, suggested};

#[derive(Clone, Copy)]
enum Advice {
    /// The same thing in this language.
    Write(&'static str),
    /// A whole hint, with only expressions in backticks.
    Lacking(&'static str),
}

/// Each row has names with spaces between them. They match whatever their case and underscores.
type HintRows = &'static [(&'static str, Advice)];

const KINDS: HintRows = &[
    // Arithmetic
    ("ln", Write("log(x)")),
    ("log2", Write("log(x) / log(2)")),
    ("lg", Write("log10(x)")),
    ("log1p", Write("log(1 + x)")),
    ("expm1", Write("exp(x) - 1")),
    ("exp2 pow2", Write("2^x")),
    ("pow power mpower", Write("x^y")),
    ("sqr square", Write("x^2")),
    ("cbrt", Write("sign(x) * abs(x)^(1 / 3)")),
    ("hypot", Write("norm([x, y])")),
    ("fabs absolute", Write("abs(x)")),
    ("sgn signum", Write("sign(x)")),
    ("mod modulo", Write("x % y")),
    ("rem fmod", Write("sign(x) * (abs(x) % abs(y))")),
    ("fix trunc int", Write("sign(x) * floor(abs(x))")),
    ("ceiling", Write("ceil(x)")),
    ("floor_divide", Write("floor(x / y)")),
    ("reciprocal recip", Write("1 / x")),
    ("add plus", Write("x + y")),
    ("subtract minus", Write("x - y")),
    ("multiply times", Write("x * y")),
    ("product", Write("multiplier(a, b)")),
    ("divide rdivide", Write("x / y")),
    ("negative uminus unary_minus", Write("-x")),
    ("maximum fmax", Write("max(x, y)")),
    ("minimum fmin", Write("min(x, y)")),
    ("average avg", Write("mean(v)")),
    ("clip saturate saturation sat constrain", Write("clamp(x, lower, upper)")),
    ("where ifelse iif", Write("if(condition, a, b)")),
    ("xor logical_xor", Write("(not a) != (not b)")),
    ("logical_and", Write("a and b")),
    ("logical_or", Write("a or b")),
    ("logical_not invert", Write("not(x)")),
    ("any", Write("max(v != 0)")),
    ("all", Write("min(v != 0)")),
    ("isclose", Write("abs(x - y) <= tolerance")),
    ("sigmoid expit", Write("1 / (1 + exp(-x))")),
    ("relu", Write("max(x, 0)")),
    // Angles
    ("arcsin", Write("asin(x)")),
    ("arccos", Write("acos(x)")),
    ("arctan", Write("atan(x)")),
    ("arctan2", Write("atan2(y, x)")),
    ("asinh arcsinh", Write("sign(x) * log(abs(x) + sqrt(x^2 + 1))")),
    ("acosh arccosh", Write("log(x + sqrt(x^2 - 1))")),
    ("atanh arctanh", Write("log((1 + x) / (1 - x)) / 2")),
    ("sind", Write("sin(x * pi / 180)")),
    ("cosd", Write("cos(x * pi / 180)")),
    ("tand", Write("tan(x * pi / 180)")),
    ("asind", Write("asin(x) * 180 / pi")),
    ("acosd", Write("acos(x) * 180 / pi")),
    ("atand", Write("atan(x) * 180 / pi")),
    ("atan2d", Write("atan2(y, x) * 180 / pi")),
    ("cot", Write("1 / tan(x)")),
    ("sec", Write("1 / cos(x)")),
    ("csc", Write("1 / sin(x)")),
    ("sinc", Write("if(x == 0, 1, sin(pi * x) / (pi * x))")),
    ("deg2rad radians", Write("x * pi / 180")),
    ("rad2deg degrees", Write("x * 180 / pi")),
    ("wrap_to_pi", Write("wrap(x)")),
    ("wrap_to_2pi", Write("wrap(x, 0, 2 * pi)")),
    // Vectors and matrices
    ("zeros", Write("fill(0, n)")),
    ("ones", Write("fill(1, n)")),
    ("full repmat", Write("fill(value, n)")),
    ("length numel size", Write("len(v)")),
    ("matmul mtimes inner", Write("dot(a, b)")),
    ("normalize normalise", Write("unit(v)")),
    ("vecnorm magnitude", Write("norm(v)")),
    ("array asarray vector mux", Write("[a, b]")),
    ("identity", Write("eye(n)")),
    ("diagonal", Write("diag(m)")),
    ("arange colon", Write("range(start, stop, step)")),
    ("logspace", Write("10^linspace(from, to, n)")),
    ("concatenate cat vertcat vstack append", Write("concat(a, b)")),
    (
        "hstack horzcat",
        Lacking(
            "vectors are joined by `concat(a, b)`, and columns by \
             `transpose(concat(transpose(a), transpose(b)))`",
        ),
    ),
    ("flip flipud reverse reversed", Write("v[::-1]")),
    ("inverse", Lacking("did you mean `inv(m)`, or for a number `1 / x`?")),
    ("determinant", Write("det(m)")),
    ("mldivide linsolve", Write("solve(a, b)")),
    ("trace", Write("sum(diag(m))")),
    ("arrayfun map", Write("[sin(x) for x in v]")),
    ("interp2 interp2d interpn", Write("lookup2(x, y, xs, ys, zs)")),
    (
        "csvread readmatrix dlmread loadtxt genfromtxt",
        Lacking(
            "did you mean `matrix('file.csv')`, or for a signal over time `table('file.csv', \
             column='name')`?",
        ),
    ),
    ("demux", Write("v[0]")),
    ("interp interp1 lookup_table", Write("lookup(x, xs, ys)")),
    ("count", Write("sum(group.id >= 0)")),
    // Sources
    ("rand uniform", Write("random(lower, upper)")),
    ("randn normal gauss normrnd random_number", Write("noise(std, mean)")),
    ("randi randint", Write("floor(random(lower, upper))")),
    ("heaviside unit_step", Write("step(at)")),
    ("sine_wave", Write("sine(amplitude, frequency)")),
    ("pulse_generator square_wave", Write("pulse(period, duty)")),
    ("sawtooth", Write("t % period")),
    ("clock", Write("t")),
    (
        "readtable read_csv from_file from_workspace from_spreadsheet",
        Write("table('file.csv', column='name')"),
    ),
    // Blocks with state
    ("integral integ cumtrapz", Write("integrator(x)")),
    ("diff deriv der ddt gradient discrete_derivative", Write("derivative(x)")),
    ("tf transfer_fcn", Write("transfer_function(x, num, den)")),
    ("ss", Write("state_space(x, a, b, c, d)")),
    (
        "filter lfilter discrete_filter discrete_transfer_fcn",
        Write("discrete_transfer_function(x, num, den)"),
    ),
    ("unit_delay memory pre prev previous", Write("delay(x)")),
    ("zoh zero_order_hold sample sample_and_hold", Write("hold(x, period)")),
    ("time_delay dead_time variable_transport_delay", Write("transport_delay(x, time)")),
    ("dead_zone", Write("deadband(x, lower, upper)")),
    ("quantizer", Write("quantize(x, step)")),
    ("rate_limiter slew_rate", Write("rate_limit(x, rate)")),
    ("hysteresis schmitt", Write("relay(x, lower, upper)")),
    ("pid_controller pi_controller", Write("pid(error, kp, ki, kd)")),
    ("first_order lpf pt1", Write("lowpass(x, tau)")),
    ("highpass hpf", Write("x - lowpass(x, tau)")),
    ("algebraic_constraint fzero fsolve", Write("guess(x)")),
    // Behaviors
    ("fallback", Write("selector")),
    ("sleep pause timer", Write("wait")),
    ("one_shot", Write("once")),
    ("running", Write("action()")),
    ("eternal_guard", Write("guard")),
    ("failure_is_success", Write("force_success")),
    ("success_is_failure", Write("force_failure")),
    ("print disp fprintf printf", Write("say")),
    // What has no counterpart
    (
        "pinv lstsq",
        Lacking(
            "there is none; for least squares write `solve(dot(transpose(a), a), \
             dot(transpose(a), b))`",
        ),
    ),
    (
        "eig expm rank chol svd qr lu kron",
        Lacking(
            "there is none; matrices have `dot(a, b)`, `transpose(m)`, `solve(a, b)`, `inv(m)` \
             and `det(m)`",
        ),
    ),
    (
        "std var median mode prod cumsum cumprod sort",
        Lacking("there is none; a vector has `sum(v)`, `mean(v)`, `min(v)` and `max(v)`"),
    ),
    (
        "erf erfc gamma factorial fft conv unwrap real imag conj zpk c2d",
        Lacking("there is none; you can add a kind of your own under define"),
    ),
    (
        "isnan isinf isfinite",
        Lacking("there is none: a value that is NaN or infinite stops the run"),
    ),
    ("scope plot to_workspace", Lacking("there is none: list the signal under plots or record")),
    (
        "ode45 odeint solve_ivp",
        Lacking("there is none: write each state as `integrator(rate, initial)`"),
    ),
];

const VALUES: HintRows = &[
    ("yes on", Write("true")),
    ("no off", Write("false")),
    ("e", Write("exp(1)")),
    ("eps", Write("2^-52")),
    ("infinity infty", Write("inf")),
    ("m_pi π", Write("pi")),
    ("time clock", Write("t")),
    ("ts sample_time", Write("dt")),
    ("running", Write("action()")),
    ("success", Write("true")),
    ("failure", Write("false")),
    ("nan none", Lacking("there is no such value: every value is a number or a symbol")),
];

/// For kinds that are given more arguments than they take.
const SURPLUS: HintRows = &[
    ("sum", Write("adder")),
    ("mean norm", Lacking("put the values in one vector, as in `[a, b]`")),
];

/// A parameter of py_trees, the one that a kind must have for the hint to apply, and the hint.
const PARAMETERS: [[&str; 3]; 2] = [
    [
        "memory",
        "reactive",
        "it resumes at its running child, as with `memory=True`; for `memory=False`, write `reactive: true`",
    ],
    [
        "policy",
        "succeed",
        "`succeed` is the number of children that must succeed: 1, or by default `all`",
    ],
];

const MODULES: [&str; 4] = ["np", "numpy", "math", "scipy"];

fn find(rows: HintRows, name: &str) -> Option<String> {
    let plain = |name: &str| name.replace('_', "").to_lowercase();
    let wanted = plain(name);
    let (_, advice) =
        rows.iter().find(|(names, _)| names.split(' ').any(|own| plain(own) == wanted))?;
    Some(match *advice {
        Write(spelling) => format!("did you mean `{spelling}`?"),
        Lacking(hint) => hint.to_owned(),
    })
}

/// The hint for a kind that is none of `known`, if there is a good one.
pub fn kind_hint(name: &str, known: &[&str]) -> Option<String> {
    if let Some((_, last)) = name.rsplit_once('.') {
        let advice = if known.contains(&last) {
            format!("write `{last}(...)`")
        } else {
            kind_hint(last, known).unwrap_or("`blocktree nodes` lists the kinds".to_owned())
        };
        return Some(format!("there are no modules or methods; {advice}"));
    }
    if let Some(hint) = find(KINDS, name) {
        return Some(hint);
    }
    let near = misspelt(name, known.iter().copied())?;
    Some(format!("did you mean `{near}`?"))
}

/// Whether the hint for a name suggests this formula.
pub fn is_advice_for(name: &str, formula: &str) -> bool {
    let mut hints = [KINDS, VALUES, SURPLUS].into_iter().filter_map(|rows| find(rows, name));
    hints.any(|hint| suggested(&hint) == Some(formula))
}

/// The hint for a call of a built-in kind with too many arguments, if there is a good one.
pub fn surplus_hint(kind: &str) -> Option<String> {
    find(SURPLUS, kind)
}

/// The hint for a parameter that is none of `known`, if it is another tool's.
pub fn parameter_hint<'a>(
    name: &str,
    mut known: impl Iterator<Item = &'a str>,
) -> Option<&'static str> {
    let [_, ours, hint] = PARAMETERS.into_iter().find(|[theirs, ..]| *theirs == name)?;
    known.any(|own| own == ours).then_some(hint)
}

/// The hint for a name of a value that nothing has.
pub fn value_hint(name: &str) -> Option<String> {
    if MODULES.contains(&name) {
        return Some(format!("there are no modules: leave out `{name}.`, as in `pi` or `sin(x)`"));
    }
    find(VALUES, name)
}

#[cfg(test)]
mod tests {
    use super::super::catalogue::entries;
    use super::{KINDS, Lacking, SURPLUS, VALUES, Write};
    use crate::foundation::diagnostic::Span;
    use crate::foundation::syntax::document::Text;
    use crate::foundation::syntax::expression::parse;
    use crate::foundation::syntax::is_name;

    fn is_kind(name: &str) -> bool {
        entries().iter().any(|entry| entry.name == name || entry.alias == Some(name))
    }

    #[test]
    fn each_suggestion_parses_and_calls_only_kinds_that_exist() {
        for (names, advice) in KINDS.iter().chain(VALUES).chain(SURPLUS) {
            let spellings: Vec<_> = match *advice {
                Write(spelling) => vec![spelling],
                Lacking(hint) => hint.split('`').skip(1).step_by(2).collect(),
            };
            for spelling in spellings {
                let text = Text::new(spelling, Span::new(0, 0, spelling.len()));
                assert!(parse(&text).is_ok(), "{names}: {spelling}");
                let before_brackets = spelling.match_indices('(').map(|(at, _)| &spelling[..at]);
                let called = before_brackets.filter_map(|text| {
                    text.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next()
                });
                let is_value = ["t", "dt", "pi", "inf", "true", "false"].contains(&spelling);
                for name in called.chain([spelling]).filter(|name| is_name(name) && !is_value) {
                    assert!(is_kind(name), "{names}: there is no `{name}`");
                }
            }
        }
    }

    #[test]
    fn no_foreign_name_is_a_kind_or_listed_twice() {
        let names: Vec<_> = KINDS.iter().flat_map(|row| row.0.split(' ')).collect();
        for (at, name) in names.iter().enumerate() {
            assert!(!is_kind(name), "`{name}` is a kind now: take it out, and mend its row's hint");
            assert!(!names[..at].contains(name), "`{name}` is listed twice");
        }
    }
}
