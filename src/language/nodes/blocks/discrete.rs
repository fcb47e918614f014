//! Blocks that remember samples.

use super::continuous::{FIRST_STATE, INITIAL};
use super::systems::{
    Fraction, discrete_state_space, discrete_transfer_function, state_space_type,
};
use super::transport::transport_delay;
use crate::foundation::diagnostic::Result;
use crate::ir::{Graph, Slot, Term};
use crate::language::nodes::{
    Block, Diagram, Gate, Kind, Lag, Link, Migration, Param, Property, Role, Schedule, StateCell,
    Type, Typing, Value, typing,
};

const PERIOD: Param = Param::input("period").optional();
const LOCATED: Param = Param::input("located").or(0.0);

pub const DISCRETE: &[Kind] = &[
    Kind::block(
        "delay",
        &[
            Param::new("input", Role::Sampled),
            Param::new("initial", Role::First).optional(),
            Param::input("steps").or(1.0),
            Param::input("time").optional(),
            PERIOD,
            LOCATED,
        ],
        delay,
    ).typed(type_with_initial)
    .showing_state()
    .elementwise().doc(
        "delay(u, initial=0, steps=2)",
        "`initial` (0), then the input of `steps` samples before. `time`, in place of `steps`, \
         must be whole samples. With a `period` it samples and changes only at its multiples. Held. \
         If it is `located`, it also samples at each event of error control and just before each row, \
         so it gives the input of a moment ago.",
    ),
    Kind::block("derivative", &[Param::input("input"), INITIAL, PERIOD], derivative).typed(numbers_with_initial).with_state().elementwise().doc(
        "derivative(u)",
        "`initial`, then the change since its last sample over the time since then. Held.",
    ),
    Kind::block("hold", &[Param::input("input"), PERIOD, LOCATED], hold).typed(typing::passes_input_on).having(&[Property::Holds]).with_state().elementwise().doc(
        "hold(u, period=0.5)",
        "The input, sampled at `t = 0, period, ...`, or when it is next live. Held. \
         If it is `located`, it is held only under a fixed step, and error control follows the input.",
    ),
    Kind::block("turning", &[Param::input("input")], |b| {
        let input = b.numbers("input")?;
        for &term in input.terms.iter() { b.model.state().locate_turns(term); }
        Ok(input)
    })
    .elementwise()
    .doc(
        "turning(u)",
        "The input. Error control makes an event of each of its maxima and minima, where a `located` delay then samples.",
    ),
    Kind::block("recent_peak", &[Param::input("input")], |b| {
        let g = b.g;
        Ok(b.numbers("input")?.map(|input| g.max(input, b.model.state().peak_since_row(input))))
    })
    .elementwise()
    .doc(
        "recent_peak(u)",
        "Under error control, the greatest value of the input since the row before. Under a fixed step, the input.",
    ),
    Kind::block("live_time", &[INITIAL], live_time).with_state().doc(
        "live_time(0)",
        "`initial` plus the time for which this node has been live. It is `integrator(1)` without rounding, \
         and without a continuous state.",
    ),
    Kind::block("sampled", &[Param::input("input"), Param::input("period"), Param::input("offset").or(0.0)], sampled).typed(typing::passes_input_on)
        .having(&[Property::HasOwnRate, Property::KeepsElementsApart])
        .with_state()
        .doc(
            "sampled(pid(1 - u, kp=2, ki=1), period=0.2)",
            "Runs all blocks of its input at `t = offset, offset + period, ...`, and holds the result; 0 before the first \
             sample. An agent from a `source` also samples as it enters. Inside, the time and every signal from outside are as at the latest sample, and a `delay` is one period. \
             A continuous block becomes a difference equation, which no solver sees: its zero-order-hold equivalent, or with \
             feedthrough its first-order-hold one. Held.",
        ),
    Kind::block(
        "discrete_transfer_function",
        &[Param::input("input"), Param::input("num"), Param::input("den"), PERIOD, FIRST_STATE],
        discrete_transfer_function,
    ).typed(Fraction::output_type)
    .with_state().doc(
        "discrete_transfer_function(u, num=[0.5], den=[1, -0.5], period=0.2)",
        "`num(z) / den(z)`, with coefficients from the highest power of z, sampled each `period`. \
         It has no feedthrough when it is strictly proper. It starts as a `transfer_function` does. Held.",
    ),
    Kind::block(
        "discrete_state_space",
        &[
            Param::input("input"),
            Param::input("a"),
            Param::input("b"),
            Param::input("c"),
            Param::input("d").or(0.0),
            INITIAL,
            PERIOD,
        ],
        discrete_state_space,
    ).typed(state_space_type)
    .with_state().doc(
        "discrete_state_space(u, a=[[1, 0.2], [0, 0.5]], b=[[0], [1]], c=[[1, 0]], period=0.2)",
        "`x[k+1] = a x[k] + b u[k]`, `y[k] = c x[k] + d u[k]`, sampled each `period`. Otherwise as `state_space`. Held.",
    ),
    Kind::block(
        "transport_delay",
        &[Param::input("input"), Param::input("time"), INITIAL, Param::input("longest").optional()],
        transport_delay,
    ).typed(numbers_with_initial)
    .with_state().elementwise().doc(
        "transport_delay(u, time=0.25)",
        "`input(t - time)` for any `time`, and `initial` before that. Under a fixed step it is linear between rows, and \
         a jump of a held input stays a jump. Error control keeps it to the tolerance. A `time` \
         that varies needs `longest`, and must stay between 0 and that; in a loop that has no state, between `dt` and that. \
         It has feedthrough only while `time` is below `dt`.",
    ),
];

/// When a block takes its samples.
#[derive(Clone, Copy)]
pub(super) struct Sampler {
    is_due: Term,
    rows: f64,
    is_slow: bool,
}

/// What a block does about a multiple of its period on which it was not live.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Missed {
    /// It waits for the next, since its output is right only if samples are evenly spaced.
    Skip,
    /// It samples when it is next live.
    CatchUp,
}

impl Sampler {
    pub(super) fn of_each_row(b: &Block) -> Self {
        Self { is_due: b.g.constant(1.0), rows: b.time.samples.rows, is_slow: b.time.is_periodic }
    }

    pub(super) fn new(b: &mut Block, missed: Missed) -> Result<Self> {
        let g = b.g;
        let usual = b.time.samples.rows;
        let rows = if b.has("period") { b.intervals("period", 1.0)? } else { 1.0 };
        if rows == 0.0 {
            return Err(b
                .error("period", "`period` must be above 0")
                .hint("leave it out to sample each row"));
        }
        if rows == 1.0 {
            return Ok(Self::of_each_row(b));
        }
        let slow = |is_due| Self { is_due, rows: rows.max(usual), is_slow: true };
        let row = b.time.row;
        let multiple = g.mul(g.floor(g.div(row, rows)), rows);
        if missed == Missed::Skip {
            // A multiple between two ticks of a tree belongs to the later one.
            return Ok(slow(g.lt(g.sub(row, multiple), usual)));
        }
        let next = b.model.state().discrete(g.constant(0.0))?;
        g.called("due row", next.slot);
        let sampler = slow(g.le(next.value, row));
        sampler.set_next(b, next, g.add(multiple, rows));
        Ok(sampler)
    }

    fn set_next(self, b: &mut Block, state: StateCell, next: Term) {
        b.model.state().set_next(state, b.g.select(self.is_due, next, state.value));
    }

    /// `fresh` on a row with a sample, and the last of those on other rows.
    fn hold(self, b: &mut Block, fresh: Term, initial: Term) -> Result<Term> {
        let output = hold_when(b.model, b.g, self.is_due, fresh, initial)?;
        Ok(self.linked(b, fresh, output.value, 0, Some(output.slot)))
    }

    /// Makes states that move on at each sample, and returns the held outputs. `equations` gives the
    /// outputs, and each state's next value.
    pub(super) fn difference_equations(
        self,
        b: &mut Block,
        first_states: &[Term],
        equations: impl FnOnce(&Block, &[StateCell]) -> (Vec<Term>, Vec<Term>),
    ) -> Result<Vec<Term>> {
        let g = b.g;
        let states = first_states.iter().map(|&first| b.model.state().discrete(first));
        let states = states.collect::<Result<Vec<_>>>()?;
        let wires: Vec<_> = states.iter().map(|_| g.wire()).collect();
        let linked = |(&state, &next): (&StateCell, &Term)| StateCell {
            value: self.linked(b, next, state.value, 1, Some(state.slot)),
            ..state
        };
        let linked: Vec<_> = states.iter().zip(&wires).map(linked).collect();
        let (outputs, nexts) = equations(b, &linked);
        for ((state, wire), next) in states.into_iter().zip(wires).zip(nexts) {
            g.connect(wire, next);
            self.set_next(b, state, next);
        }
        outputs.into_iter().map(|output| self.hold(b, output, g.constant(0.0))).collect()
    }

    fn linked(
        self,
        b: &mut Block,
        input: Term,
        output: Term,
        samples: usize,
        past: Option<Slot>,
    ) -> Term {
        b.model.state().link(Link {
            input,
            output,
            lag: Lag::Samples { count: samples as f64, rows: self.rows },
            past,
        })
    }
}

fn hold_when(
    model: &mut dyn Diagram,
    g: &Graph,
    is_due: Term,
    fresh: Term,
    initial: Term,
) -> Result<StateCell> {
    let shown = model.state().discrete(initial)?;
    g.called("held", shown.slot);
    let output = g.select(g.and(model.time().is_sampling, is_due), fresh, shown.value);
    model.state().set_next(shown, output);
    Ok(StateCell { value: model.state().held(output), ..shown })
}

/// A value as it was when the blocks here last took a sample.
pub fn as_last_sampled(model: &mut dyn Diagram, g: &Graph, value: &Value) -> Result<Value> {
    each(value, |at| {
        let input = value.terms[at];
        if model.constants().is_constant(input) {
            return Ok(input);
        }
        let output = hold_when(model, g, g.constant(1.0), input, g.constant(0.0))?;
        let lag = Lag::Samples { count: 0.0, rows: model.time().samples.rows };
        Ok(model.state().link(Link { input, output: output.value, lag, past: Some(output.slot) }))
    })
}

fn sampled(b: &mut Block) -> Result<Value> {
    let schedule =
        Schedule { rows: b.intervals("period", 1.0)?, offset: b.intervals("offset", 1.0)? };
    if schedule.offset >= schedule.rows {
        return Err(b.error("period", "`period` must be above 0, and above `offset`"));
    }
    if schedule.rows % b.time.samples.rows != 0.0 {
        return Err(b
            .error(
                "period",
                "`period` must be a whole multiple of the period at which this runs already",
            )
            .hint("change it, or move this to `signals`"));
    }
    let input = b.required("input");
    Ok(b.model.value_or_loop(input, Gate::Periodic(schedule)))
}

/// The value of a term on the latest row on which the block was live.
pub fn sample_and_hold(b: &mut Block, term: Term) -> Result<Term> {
    Sampler::of_each_row(b).hold(b, term, b.g.constant(0.0))
}

/// The bookkeeping of ring buffers that all have the same length.
pub(super) struct DelayRing {
    pub len: usize,
    /// The cell for the coming sample.
    pub head: StateCell,
    /// How many samples were taken, up to the length.
    pub filled: StateCell,
}

impl DelayRing {
    pub fn new(b: &mut Block, sampler: Sampler, len: usize) -> Result<Self> {
        let g = b.g;
        let zero = b.g.constant(0.0);
        let head = b.model.state().discrete(zero)?;
        let filled = b.model.state().discrete(zero)?;
        g.called("head", head.slot);
        g.called("filled", filled.slot);
        let next = g.add(head.value, 1.0);
        sampler.set_next(b, head, g.select(g.lt(next, len as f64), next, 0.0));
        sampler.set_next(b, filled, g.min(g.add(filled.value, 1.0), len as f64));
        Ok(Self { len, head, filled })
    }

    pub fn record(&self, b: &mut Block, sampler: Sampler, input: Term) -> Result<Slot> {
        let array = b.g.called("samples", b.model.state().array(self.len)?);
        let sample = b.g.select(sampler.is_due, input, 0.0);
        b.model.state().sample_into(array, self.head.value, sample);
        Ok(array)
    }

    pub fn before(&self, b: &Block, array: Slot, samples: Term) -> Term {
        let g = b.g;
        let index = b.g.sub(self.head.value, samples);
        g.load_at(array, g.select(g.lt(index, 0.0), g.add(index, self.len as f64), index))
    }
}

pub(super) fn each(like: &Value, element: impl FnMut(usize) -> Result<Term>) -> Result<Value> {
    Ok(Value::typed(like.ty, (0..like.terms.len()).map(element).collect::<Result<Vec<_>>>()?))
}

/// The type rule of a block that gives `initial` at first, and later what it makes of its input.
fn type_with_initial(s: &mut Typing) -> Result<Type> {
    for setting in s.kind.params.iter().filter(|param| !["input", "initial"].contains(&param.name))
    {
        s.float(setting.name)?;
    }
    let input = s.any("input");
    let initial = if s.has("initial") {
        s.any("initial")
    } else {
        Type { is_symbol: input.is_symbol, ..Type::FLOAT }
    };
    // Where the input reads the block itself, only `initial` tells its type.
    s.model.suppose(initial);
    Type::common(&[input, initial])
}

fn numbers_with_initial(s: &mut Typing) -> Result<Type> {
    s.numbers("input")?;
    type_with_initial(s)
}

/// The input and the initial value, spread to one type.
pub(super) fn with_initial(b: &mut Block, input: Value) -> Result<(Value, Value)> {
    let initial = b.value("initial");
    let ty = Type { shape: Value::common_shape(&[&input, &initial])?, ..b.ty };
    let spread = |value: &Value| Value::typed(ty, (0..ty.shape.count()).map(|at| value.at(at)));
    Ok((spread(&input), spread(&initial)))
}

fn is_located(b: &mut Block, is_one_sample: bool) -> Result<bool> {
    let is_located = b.flag("located")?;
    if is_located && (b.has("period") || !is_one_sample) {
        return Err(b
            .error("located", "a block that is `located` has no `period`, and only one sample")
            .hint("for a dead time, use `transport_delay`"));
    }
    Ok(is_located)
}

fn delay(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let sampler = Sampler::new(b, Missed::Skip)?;
    if b.has("time") && b.has("steps") {
        return Err(b
            .error("time", "a delay takes `steps` or `time`, not both")
            .hint("remove one"));
    }
    let steps = if b.has("time") {
        b.intervals("time", sampler.rows)? as usize
    } else {
        b.whole("steps", 0)?
    };
    let is_located = is_located(b, steps == 1)?;
    let input = b.value_through("input", if steps == 0 { Gate::Open } else { Gate::Sampled });
    let (input, initial) = with_initial(b, input)?;
    let ring =
        (steps > 1).then(|| DelayRing::new(b, sampler, steps.saturating_add(1))).transpose()?;
    each(&input, |at| {
        let input = input.terms[at];
        let initial = initial.terms[at];
        let old = match &ring {
            None if steps == 0 => return sampler.hold(b, input, initial),
            None => {
                let last = b.model.state().discrete(initial)?;
                sampler.set_next(b, last, input);
                if is_located {
                    b.model.state().sample_at_events(last, input);
                }
                sampler.linked(b, input, last.value, 1, Some(last.slot))
            }
            Some(ring) => {
                let array = ring.record(b, sampler, input)?;
                let count = g.constant(steps as f64);
                let past = b.model.state().past(initial);
                let old =
                    g.select(g.lt(ring.filled.value, count), past, ring.before(b, array, count));
                sampler.linked(b, input, old, steps, Some(past))
            }
        };
        if sampler.is_slow { sampler.hold(b, old, initial) } else { Ok(old) }
    })
}

fn derivative(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let sampler = Sampler::new(b, Missed::CatchUp)?;
    let row = b.time.row;
    let input = b.numbers("input")?;
    let (input, initial) = with_initial(b, input)?;
    let last_row = b.model.state().discrete(g.constant(-1.0))?;
    g.called("last row", last_row.slot);
    sampler.set_next(b, last_row, row);
    let interval = b.time.clock.time_term(g, g.sub(row, last_row.value));
    each(&input, |at| {
        let last = b.model.state().discrete(g.constant(0.0))?;
        sampler.set_next(b, last, input.terms[at]);
        let slope = g.div(g.sub(input.terms[at], last.value), interval);
        // `trim` steps a model while its rows stand still.
        let slope = g.select(g.and(b.time.is_steady, g.not(interval)), 0.0, slope);
        let fresh =
            g.select(g.lt(last_row.value, 0.0), b.model.state().first(initial.terms[at]), slope);
        let output = hold_when(b.model, g, sampler.is_due, fresh, initial.terms[at])?;
        // To an analysis, the samples are evenly spaced, and this is not the first.
        let before = sampler.linked(b, input.terms[at], last.value, 1, Some(last.slot));
        let usual = g.div(g.sub(input.terms[at], before), b.time.clock.time(sampler.rows));
        Ok(sampler.linked(b, usual, output.value, 0, Some(output.slot)))
    })
}

fn hold(b: &mut Block) -> Result<Value> {
    let sampler = Sampler::new(b, Missed::CatchUp)?;
    let is_located = is_located(b, true)?;
    let input = b.value("input");
    each(&input, |at| {
        let held = sampler.hold(b, input.terms[at], b.g.constant(0.0))?;
        Ok(if is_located { b.model.state().located(held, input.terms[at]) } else { held })
    })
}

fn live_time(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let rows = b.model.state().discrete(g.constant(0.0))?;
    // `trim` steps a model while its rows stand still.
    let step = g.select(b.time.is_steady, 0.0, b.time.samples.rows);
    b.model.state().set_next(rows, g.add(rows.value, step));
    let schedule = b.time.samples;
    b.model.state().migrate(rows.slot, Migration::CountOfRows(schedule));
    let missed = b.time.clock.time_term(g, g.sub(b.time.row, rows.value));
    let lived = g.sub(b.time.now, missed);
    Ok(b.numbers("initial")?.map(|initial| g.add(initial, lived)))
}
