//! Linear systems: transfer functions and state spaces, in continuous time and in samples.

use super::continuous::period;
use super::discrete::{Missed, Sampler, each};
use super::linear::{Phi, phi_times};
use crate::foundation::diagnostic::Result;
use crate::ir::{Graph, Term};
use crate::language::nodes::{Block, Gate, Shape, StateCell, Type, Typing, Value};

#[derive(Clone, Copy, PartialEq)]
enum Domain {
    Continuous,
    Discrete,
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
    direct: Option<Term>,
    /// The numerator's other coefficients, as many as the denominator's.
    numerator: Vec<Option<Term>>,
    /// Without the leading 1.
    denominator: Vec<Term>,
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
        s.numbers("initial")?;
        s.numbers("input")
    }

    fn read(b: &mut Block) -> Result<Self> {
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

    fn input(&self, b: &mut Block) -> Result<Value> {
        let gate = if self.direct.is_some() { Gate::Open } else { Gate::Sampled };
        let input = b.value_through("input", gate).numeric()?;
        b.model.spend(input.terms.len() * self.denominator.len() * 4)?;
        Ok(input)
    }

    /// The observable canonical form: the output, and each state's rate or next value.
    fn realize(&self, b: &Block, input: Term, states: &[StateCell]) -> (Term, Vec<Term>) {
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

    /// The states of that form at the start.
    fn first_states(&self, b: &mut Block, domain: Domain) -> Result<Vec<Term>> {
        let order = self.denominator.len();
        if !b.has("initial") {
            return Ok(vec![b.g.constant(0.0); order]);
        }
        let initial = b.numbers("initial")?;
        match initial.ty.shape {
            Shape::Single if order > 0 => Ok(self.at_rest(b.g, initial.terms[0], domain)),
            Shape::Vector(len) if len == order => Ok(initial.terms.to_vec()),
            _ => {
                let message =
                    format!("`initial` is {}, but `den` has the degree {order}", initial.ty);
                Err(b
                    .error("initial", message)
                    .hint("give the first output, or a vector with one state for each degree"))
            }
        }
    }

    /// The states that a constant input holds still at this output. If none does, that input counts as 0.
    fn at_rest(&self, g: &Graph, output: Term, domain: Domain) -> Vec<Term> {
        let zero = g.constant(0.0);
        let direct = self.direct.unwrap_or(zero);
        let weights: Vec<_> = self.numerator.iter().map(|weight| weight.unwrap_or(zero)).collect();
        let last = weights.len() - 1;
        // The two polynomials at s = 0, or at z = 1.
        let [num, den] = match domain {
            Domain::Continuous => [weights[last], self.denominator[last]],
            Domain::Discrete => [
                g.add(direct, g.sum(weights.iter().copied())),
                g.add(1.0, g.sum(self.denominator.iter().copied())),
            ],
        };
        let input = g.select(num, g.div(g.mul(output, den), num), 0.0);
        let mut states = vec![g.sub(output, g.mul(direct, input))];
        for at in 0..last {
            let balance = g.sub(g.mul(self.denominator[at], output), g.mul(weights[at], input));
            states.push(if domain == Domain::Discrete {
                g.add(states[at], balance)
            } else {
                balance
            });
        }
        states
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

pub fn transfer_function(b: &mut Block) -> Result<Value> {
    let fraction = Fraction::read(b)?;
    let input = fraction.input(b)?;
    let first_states = fraction.first_states(b, Domain::Continuous)?;
    let element = |&input: &Term| {
        let states = first_states.iter().map(|&first| b.model.state().continuous(first));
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

pub fn discrete_transfer_function(b: &mut Block) -> Result<Value> {
    let sampler = Sampler::new(b, Missed::Skip)?;
    let fraction = Fraction::read(b)?;
    let input = fraction.input(b)?;
    let first_states = fraction.first_states(b, Domain::Discrete)?;
    each(&input, |at| {
        let equations = |b: &Block, states: &[StateCell]| {
            let (output, nexts) = fraction.realize(b, input.terms[at], states);
            (vec![output], nexts)
        };
        Ok(sampler.difference_equations(b, &first_states, equations)?[0])
    })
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

pub fn state_space_type(s: &mut Typing) -> Result<Type> {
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

/// A state space with its input and its first state.
struct StateSpace {
    a: Sparse,
    b: Sparse,
    c: Sparse,
    d: Sparse,
    inputs: Vec<Term>,
    first_states: Vec<Term>,
}

impl StateSpace {
    fn read(block: &mut Block) -> Result<Self> {
        let given =
            [block.numbers("a")?, block.numbers("b")?, block.numbers("c")?, block.numbers("d")?];
        let Dimensions { n, m, p } =
            Dimensions::of(given[0].ty.shape, given[1].ty.shape, given[2].ty.shape);
        let a = sparse(block, &given[0], n, n)?;
        let b = sparse(block, &given[1], n, m)?;
        let c = sparse(block, &given[2], p, n)?;
        let d = sparse(block, &given[3], p, m)?;

        let gate = if d.iter().all(Vec::is_empty) { Gate::Sampled } else { Gate::Open };
        let input = block.value_through("input", gate).numeric()?;
        let initial = block.numbers("initial")?;
        let inputs = (0..m).map(|at| input.at(at)).collect();
        let first_states = (0..n).map(|at| initial.at(at)).collect();
        Ok(Self { a, b, c, d, inputs, first_states })
    }

    /// One row of `of_states * states + of_inputs * inputs`.
    fn combine(
        &self,
        g: &Graph,
        [of_states, of_inputs]: [&[(usize, Term)]; 2],
        states: &[StateCell],
    ) -> Term {
        let from_states = of_states.iter().map(|&(at, weight)| g.mul(weight, states[at].value));
        let from_inputs = of_inputs.iter().map(|&(at, weight)| g.mul(weight, self.inputs[at]));
        g.sum(from_states.chain(from_inputs))
    }

    /// The rate or the next value of each state.
    fn changes(&self, g: &Graph, states: &[StateCell]) -> Vec<Term> {
        self.a.iter().zip(&self.b).map(|(a, b)| self.combine(g, [a, b], states)).collect()
    }

    fn output(&self, g: &Graph, row: usize, states: &[StateCell]) -> Term {
        self.combine(g, [&self.c[row], &self.d[row]], states)
    }
}

pub fn state_space(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let system = StateSpace::read(b)?;
    let states = system.first_states.iter().map(|&first| b.model.state().continuous(first));
    let states = states.collect::<Result<Vec<_>>>()?;
    let rates = system.changes(g, &states);
    for (&state, &rate) in states.iter().zip(&rates) {
        b.model.state().set_rate(state, rate, None);
    }
    let reads_all_inputs = |row: usize| system.d[row].len() == system.inputs.len();
    let outputs = 0..system.c.len();
    let mut means = None;
    if b.time.is_periodic && outputs.clone().any(reads_all_inputs) {
        let n = states.len();
        let mut matrix = vec![g.constant(0.0); n * n];
        for (row, entries) in system.a.iter().enumerate() {
            for &(column, entry) in entries.iter() {
                matrix[row * n + column] = entry;
            }
        }
        means = Some(mean_states(b, &states, &matrix, &rates)?);
    }
    // The means read all inputs, so they must not give an output a feedthrough that it lacks.
    let output = |row: usize| match &means {
        Some(means) if reads_all_inputs(row) => system.output(g, row, means),
        _ => system.output(g, row, &states),
    };
    Ok(Value::typed(b.ty, outputs.map(output)))
}

pub fn discrete_state_space(b: &mut Block) -> Result<Value> {
    let sampler = Sampler::new(b, Missed::Skip)?;
    let system = StateSpace::read(b)?;
    let equations = |b: &Block, states: &[StateCell]| {
        let outputs = (0..system.c.len()).map(|row| system.output(b.g, row, states));
        (outputs.collect(), system.changes(b.g, states))
    };
    let outputs = sampler.difference_equations(b, &system.first_states, equations)?;
    Ok(Value::typed(b.ty, outputs))
}
