//! Blocks whose state the solver moves, unless they are inside `sampled`.

use super::linear::{Phi, phi_times};
use super::mathematics::{LOWER, UPPER, bounds};
use crate::foundation::diagnostic::Result;
use crate::ir::{Graph, Term};
use crate::language::nodes::{
    Block, Gate, Kind, Param, Property, Role, Shape, StateCell, Type, Typing, Value, typing,
};

pub const INITIAL: Param = Param::new("initial", Role::First).or(0.0);

pub const CONTINUOUS: &[Kind] = &[
    Kind::block(
        "integrator",
        &[Param::new("input", Role::Sampled), INITIAL, LOWER, UPPER, Param::new("reset", Role::Sampled).optional(), Param::new("to", Role::Sampled).optional()],
        integrator,
    ).typed(integrator_type)
    .having(&[Property::Integrates])
    .showing_state()
    .elementwise().doc(
        "integrator(u - y, initial=1)",
        "The integral of the input. The state is clamped at first, after an assignment, at \
             each stage and after each step; the rate is left alone. When `reset` comes true, the state \
             becomes `to`, which is `initial` by default. Being true at the start is no rise.",
    ),
    Kind::block(
        "transfer_function",
        &[Param::input("input"), Param::input("num"), Param::input("den")],
        transfer_function,
    ).typed(Fraction::output_type)
    .with_state()
    .doc(
        "transfer_function(u, num=[1], den=[1, 2, 1])",
        "`num(s) / den(s)`, with coefficients from the highest power of s. At rest at first. It \
         has no feedthrough when it is strictly proper.",
    ),
    Kind::block(
        "state_space",
        &[
            Param::input("input"),
            Param::input("a"),
            Param::input("b"),
            Param::input("c"),
            Param::input("d").or(0.0),
            INITIAL,
        ],
        state_space,
    ).typed(state_space_type)
    .with_state()
    .doc(
        "state_space(u, a=[[0, 1], [-4, -1]], b=[[0], [1]], c=[[1, 0]])",
        "`x' = a x + b u`, `y = c x + d u`. One output is a float. It has no feedthrough where \
         `d` is 0. A float `d` stands for a matrix that is full of it.",
    ),
    Kind::block("derivative_term", &[Param::input("gain"), Param::input("slope"), Param::input("filter")], derivative_term)
    .elementwise()
    .doc(
        "derivative_term(0.1, 50 * (u - lowpass(u, tau=1 / 50)), filter=50)",
        "`gain * slope`, where `slope` is the rate of a low-pass filter of `filter` radians a second, as in `pid`. \
         Inside `sampled` it is the mean of that over the coming period, which is right however fast the filter is.",
    ),
];

fn integrator_type(s: &mut Typing) -> Result<Type> {
    // Where the input reads the integrator itself, only `initial` tells its length.
    let initial = s.numbers("initial")?;
    typing::broadcast(s).inspect_err(|_| s.model.suppose(initial))
}

fn integrator(b: &mut Block) -> Result<Value> {
    let input = b.numbers("input")?;
    let initial = b.numbers("initial")?;
    let (lower, upper) = bounds(b)?;
    let reset = b.numbers("reset")?;
    let to = b.numbers("to")?;
    if b.has("to") && !b.has("reset") {
        return Err(b
            .error("to", "`to` is the value after a `reset`, but there is none")
            .hint("add `reset=` with a condition"));
    }
    let shape = Value::common_shape(&[&input, &initial, &lower, &upper, &reset, &to])?;
    // Even Euler's step loads, multiplies, adds and stores.
    b.model.spend(4 * shape.count())?;
    let is_bounded = b.has("lower") || b.has("upper");
    let element = |at| {
        let lower = lower.at(at);
        let upper = upper.at(at);
        let state = b.model.state().continuous(b.g.clamp(initial.at(at), lower, upper))?;
        b.model.state().set_rate(state, input.at(at), is_bounded.then_some((lower, upper)));
        if b.g.literal(reset.at(at)) != Some(0.0) {
            b.require_finite(reset.at(at));
            let to = if b.has("to") { to.at(at) } else { b.model.state().first(initial.at(at)) };
            b.model.state().set_reset(state, reset.at(at), b.g.clamp(to, lower, upper));
        }
        Ok(state.value)
    };
    Ok(Value::new(shape, (0..shape.count()).map(element).collect::<Result<Vec<_>>>()?))
}

/// The time from one sample to the next.
fn period(b: &Block) -> Term {
    b.g.constant(b.time.period())
}

fn derivative_term(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let gain = b.numbers("gain")?;
    let mut slope = b.numbers("slope")?;
    let filter = b.numbers("filter")?;
    if b.time.is_periodic {
        let period = period(b);
        let shape = Value::common_shape(&[&slope, &filter])?;
        let mean = |at| {
            phi_times(b.model, g, Phi::First, period, &[g.neg(filter.at(at))], &[slope.at(at)])
        };
        slope =
            Value::new(shape, (0..shape.count()).map(mean).collect::<Result<Vec<_>>>()?.concat());
    }
    Value::zip([&gain, &slope], |[gain, slope]| g.mul(gain, slope))
}

/// The mean of each state over the coming period, if `a` is their matrix, row by row.
///
/// Inside `sampled`, an output with feedthrough reads these. That makes the block its first-order-hold
/// equivalent. With the states themselves, a fast filter would take a step of its held input for a
/// steep slope, and multiply a derivative's gain by the filter's speed times the period.
fn mean_states(
    b: &mut Block,
    states: &[StateCell],
    a: &[Term],
    rates: &[Term],
) -> Result<Vec<StateCell>> {
    let g = b.g;
    let period = period(b);
    let speeds = phi_times(b.model, g, Phi::Second, period, a, rates)?;
    let mean = |(state, speed): (&StateCell, Term)| StateCell {
        value: g.add(state.value, g.mul(period, speed)),
        ..*state
    };
    Ok(states.iter().zip(speeds).map(mean).collect())
}

/// A proper fraction of polynomials, scaled so that the denominator starts with 1.
pub struct Fraction {
    /// The weight of the input itself in the output.
    pub direct: Option<Term>,
    /// The numerator's other coefficients, as many as the denominator's.
    pub numerator: Vec<Option<Term>>,
    /// Without the leading 1.
    pub denominator: Vec<Term>,
}

impl Fraction {
    /// The type rule of a transfer function, which filters each element of its input.
    pub fn output_type(s: &mut Typing) -> Result<Type> {
        for name in ["num", "den"] {
            if let Shape::Matrix(..) = s.numbers(name)?.shape {
                let message = format!("`{name}` must be a vector of coefficients, not a matrix");
                return Err(s.error(name, message));
            }
        }
        s.numbers("input")
    }

    pub fn read(b: &mut Block) -> Result<Self> {
        let g = b.g;
        let num = polynomial(b, "num")?;
        let den = polynomial(b, "den")?;
        let Some((&leading, rest)) = den.split_first() else {
            return Err(b
                .error("den", "`den` is zero")
                .hint("give it a coefficient that is not 0"));
        };
        if num.len() > den.len() {
            let message =
                "this transfer function is improper: `num` has a higher degree than `den`";
            return Err(b.error("num", message).hint("add a fast pole to `den`, as a filter"));
        }
        let padding = std::iter::repeat_n(None, den.len() - num.len());
        let mut numerator = padding.chain(num.into_iter().map(|term| Some(g.div(term, leading))));
        let denominator = rest.iter().map(|&term| g.div(term, leading)).collect();
        Ok(Self { direct: numerator.next().flatten(), numerator: numerator.collect(), denominator })
    }

    pub fn input(&self, b: &mut Block) -> Result<Value> {
        let gate = if self.direct.is_some() { Gate::Open } else { Gate::Sampled };
        let input = b.value_through("input", gate).numeric()?;
        b.model.spend(input.terms.len() * self.denominator.len() * 4)?;
        Ok(input)
    }

    /// The observable canonical form: the output, and each state's rate or next value.
    pub fn realize(&self, b: &Block, input: Term, states: &[StateCell]) -> (Term, Vec<Term>) {
        let g = b.g;
        let scaled = |weight: Option<Term>| weight.map(|weight| b.g.mul(weight, input));
        let state = |index: usize| states.get(index).map(|state| state.value);
        let output = g.sum(state(0).into_iter().chain(scaled(self.direct)));
        let change = |index: usize| {
            let forward = g.sum(state(index + 1).into_iter().chain(scaled(self.numerator[index])));
            g.sub(forward, g.mul(self.denominator[index], output))
        };
        (output, (0..states.len()).map(change).collect())
    }

    /// The matrix of that form, row by row.
    fn matrix(&self, g: &Graph) -> Vec<Term> {
        let n = self.denominator.len();
        let entry = |row: usize, column: usize| match column {
            0 => g.neg(self.denominator[row]),
            _ => g.constant(f64::from(column == row + 1)),
        };
        (0..n * n).map(|at| entry(at / n, at % n)).collect()
    }
}

/// Whether a coefficient is 0 for the whole run, so that what it weighs can be left out.
fn is_zero(b: &mut Block, coefficient: Term) -> bool {
    b.model.constants().is_special_case(b.g.not(coefficient))
}

/// Coefficients, without leading zeros.
fn polynomial(b: &mut Block, name: &str) -> Result<Vec<Term>> {
    let coefficients = b.numbers(name)?.terms;
    Ok(coefficients.into_iter().skip_while(|&term| is_zero(b, term)).collect())
}

fn transfer_function(b: &mut Block) -> Result<Value> {
    let fraction = Fraction::read(b)?;
    let input = fraction.input(b)?;
    let zero = b.g.constant(0.0);
    let element = |&input: &Term| {
        let states = fraction.denominator.iter().map(|_| b.model.state().continuous(zero));
        let states = states.collect::<Result<Vec<_>>>()?;
        let (output, rates) = fraction.realize(b, input, &states);
        for (&state, &rate) in states.iter().zip(&rates) {
            b.model.state().set_rate(state, rate, None);
        }
        if b.time.is_periodic && fraction.direct.is_some() {
            let means = mean_states(b, &states, &fraction.matrix(b.g), &rates)?;
            return Ok(fraction.realize(b, input, &means).0);
        }
        Ok(output)
    };
    Ok(Value::new(input.ty.shape, input.terms.iter().map(element).collect::<Result<Vec<_>>>()?))
}

/// The rows of a matrix, without the entries that are known to be 0.
type Sparse = Vec<Vec<(usize, Term)>>;

/// The numbers of a state space's states, inputs and outputs.
struct Dimensions {
    n: usize,
    m: usize,
    p: usize,
}

impl Dimensions {
    /// A vector may stand for a matrix of one row or one column.
    fn of(a: Shape, b: Shape, c: Shape) -> Self {
        let n = if let Shape::Matrix(rows, _) = a { rows } else { 1 };
        let m = if let Shape::Matrix(_, columns) = b { columns } else { b.count().div_ceil(n) };
        let p = if let Shape::Matrix(rows, _) = c { rows } else { c.count().div_ceil(n) };
        Self { n, m, p }
    }
}

fn state_space_type(s: &mut Typing) -> Result<Type> {
    let Dimensions { n, m, p } =
        Dimensions::of(s.numbers("a")?.shape, s.numbers("b")?.shape, s.numbers("c")?.shape);
    for (name, rows, columns) in [("a", n, n), ("b", n, m), ("c", p, n), ("d", p, m)] {
        let given = s.numbers(name)?;
        let fits = match given.shape {
            Shape::Single => rows * columns == 1 || name == "d",
            Shape::Vector(len) => len == rows * columns && rows.min(columns) == 1,
            shape => shape == Shape::Matrix(rows, columns),
        };
        if !fits {
            let message =
                format!("`{name}` must be a matrix of {rows} by {columns}, but is {given}");
            return Err(s.error(name, message).hint(
                "with n states, m inputs and p outputs: `a` is n by n, `b` n by m, `c` p by n, `d` p by m",
            ));
        }
    }
    for (name, len) in [("input", m), ("initial", n)] {
        let given = s.numbers(name)?;
        if given.shape != Shape::Single && given.shape.count() != len {
            return Err(s.error(name, format!("`{name}` is {given}, but the matrices need {len}")));
        }
    }
    Ok(Type::numbers(Shape::of_len(p)))
}

fn sparse(b: &mut Block, matrix: &Value, rows: usize, columns: usize) -> Result<Sparse> {
    b.model.spend(2 * rows * columns)?;
    let row = |row: usize| {
        let entries = (0..columns).map(|column| (column, matrix.at(row * columns + column)));
        entries.filter(|&(_, term)| !is_zero(b, term)).collect()
    };
    Ok((0..rows).map(row).collect())
}

fn state_space(b: &mut Block) -> Result<Value> {
    let given = [b.numbers("a")?, b.numbers("b")?, b.numbers("c")?, b.numbers("d")?];
    let Dimensions { n, m, p } =
        Dimensions::of(given[0].ty.shape, given[1].ty.shape, given[2].ty.shape);
    let a = sparse(b, &given[0], n, n)?;
    let input_matrix = sparse(b, &given[1], n, m)?;
    let c = sparse(b, &given[2], p, n)?;
    let d = sparse(b, &given[3], p, m)?;

    let gate = if d.iter().all(Vec::is_empty) { Gate::Sampled } else { Gate::Open };
    let input = b.value_through("input", gate).numeric()?;
    let initial = b.numbers("initial")?;
    let states =
        (0..n).map(|at| b.model.state().continuous(initial.at(at))).collect::<Result<Vec<_>>>()?;
    let g = b.g;
    let combine = |states: &[StateCell],
                   of_states: &[(usize, Term)],
                   of_inputs: &[(usize, Term)]| {
        let from_states = of_states.iter().map(|&(at, weight)| g.mul(weight, states[at].value));
        g.sum(from_states.chain(of_inputs.iter().map(|&(at, weight)| g.mul(weight, input.at(at)))))
    };
    let rates: Vec<_> = (0..n).map(|row| combine(&states, &a[row], &input_matrix[row])).collect();
    for (&state, &rate) in states.iter().zip(&rates) {
        b.model.state().set_rate(state, rate, None);
    }
    let mut means = None;
    if b.time.is_periodic && d.iter().any(|row| row.len() == m) {
        let mut matrix = vec![g.constant(0.0); n * n];
        for (row, entries) in a.iter().enumerate() {
            for &(column, entry) in entries.iter() {
                matrix[row * n + column] = entry;
            }
        }
        means = Some(mean_states(b, &states, &matrix, &rates)?);
    }
    // The means read all inputs, so they must not give an output a feedthrough that it lacks.
    let output = |row: usize| match &means {
        Some(means) if d[row].len() == m => combine(means, &c[row], &d[row]),
        _ => combine(&states, &c[row], &d[row]),
    };
    Ok(Value::typed(b.ty, (0..p).map(output)))
}
