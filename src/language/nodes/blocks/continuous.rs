//! Blocks whose state the solver moves, unless they are inside `sampled`.

use super::linear::{Phi, phi_times};
use super::mathematics::{LOWER, UPPER, bounds};
use super::systems::{Fraction, state_space, state_space_type, transfer_function};
use crate::foundation::diagnostic::Result;
use crate::ir::Term;
use crate::language::nodes::{
    Block, Kind, Param, Property, Role, Shape, StateCell, Type, Typing, Value,
};

pub const INITIAL: Param = Param::new("initial", Role::First).or(0.0);
pub const FIRST_STATE: Param = Param::new("initial", Role::First).whole().optional();

pub const CONTINUOUS: &[Kind] = &[
    Kind::block(
        "integrator",
        &[Param::new("input", Role::Sampled), INITIAL, LOWER, UPPER, Param::new("reset", Role::Sampled).optional(), Param::new("to", Role::Sampled).optional(), Param::new("track", Role::Sampled).or(0.0), Param::new("tracking", Role::Sampled).or(0.0)],
        integrator,
    ).typed(integrator_type)
    .having(&[Property::Integrates])
    .showing_state()
    .elementwise().doc(
        "integrator(u - y, initial=1)",
        "The integral of the input. The state is clamped at first, after an assignment, at \
             each stage and after each step; the rate is left alone. When `reset` comes true, the state \
             becomes `to`, which is `initial` by default. Being true at the start is no rise. While `tracking` holds it gives `track`, \
             and afterwards it goes on from the last value of that. If those two read the integrator itself, it follows them a sample late.",
    ),
    Kind::block(
        "transfer_function",
        &[Param::input("input"), Param::input("num"), Param::input("den"), FIRST_STATE],
        transfer_function,
    ).typed(Fraction::output_type)
    .with_state()
    .doc(
        "transfer_function(u, num=[1], den=[1, 2, 1])",
        "`num(s) / den(s)`, with coefficients from the highest power of s. It has no feedthrough when it is strictly proper. \
         It starts at rest: with the output 0, or with the float `initial`, as if the input had long held it there. A vector `initial` \
         gives the states of the observable canonical form, the first of which is the output without its feedthrough.",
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
    let mut names = vec!["input", "initial", "lower", "upper", "reset", "to"];
    // What is never tracked must not give the state its length.
    if let Some(tracking) = s.argument("tracking")
        && (s.numbers("tracking")?.shape != Shape::Single || s.known(tracking)? != Some(0.0))
    {
        names.extend(["track", "tracking"]);
    }
    // Where the input reads the integrator itself, only `initial` tells its length.
    let initial = s.numbers("initial")?;
    let types: Result<Vec<_>> = names.into_iter().map(|name| s.numbers(name)).collect();
    let shape = types.and_then(|types| Type::broadcast(&types));
    shape.map(Type::numbers).inspect_err(|_| s.model.suppose(initial))
}

/// A state jumps to `to` when the condition comes true.
#[derive(Clone, Copy)]
struct Jump {
    condition: Term,
    to: Term,
}

/// Has an integrator show `track` while `tracking` holds, and returns what it shows. Its state takes over
/// by a jump as that ends, for which `reset` must wait.
fn follow(
    b: &mut Block,
    state: StateCell,
    [track, tracking]: [Term; 2],
    reset: &mut Jump,
) -> Result<Term> {
    let g = b.g;
    b.require_finite(tracking);
    let was_tracking = b.model.state().discrete(g.constant(0.0))?;
    let last = b.model.state().discrete(g.constant(0.0))?;
    g.called("was tracking", was_tracking.slot);
    g.called("last tracked", last.slot);
    b.model.state().set_next(was_tracking, g.truth(tracking));
    b.model.state().set_next(last, g.select(tracking, track, last.value));

    // Between two rows, the earlier of them is the last that has been seen.
    let on_row = b.model.state().held(tracking);
    let latest = g.select(on_row, b.model.state().held(track), last.value);
    let is_recent = g.or(on_row, was_tracking.value);
    reset.condition = g.select(is_recent, g.not(tracking), reset.condition);
    reset.to = g.select(is_recent, latest, reset.to);

    let late = g.select(was_tracking.value, last.value, state.value);
    // In a tree, the jump comes only after the tick.
    let direct = g.select(tracking, track, g.phased(late, state.value, state.value));
    Ok(b.model.state().feedthrough(direct, late).value)
}

fn integrator(b: &mut Block) -> Result<Value> {
    let g = b.g;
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
    if b.has("track") && !b.has("tracking") {
        return Err(b
            .error("track", "`track` is followed while `tracking` holds, but there is none")
            .hint("add `tracking=` with a condition"));
    }
    let tracking = b.numbers("tracking")?;
    let never_tracks = tracking.ty.shape == Shape::Single
        && b.model.constants().is_special_case(g.not(tracking.terms[0]));
    let track = if never_tracks { tracking.clone() } else { b.numbers("track")? };
    let shape =
        Value::common_shape(&[&input, &initial, &lower, &upper, &reset, &to, &track, &tracking])?;
    // Even Euler's step loads, multiplies, adds and stores.
    b.model.spend(4 * shape.count())?;
    let is_bounded = b.has("lower") || b.has("upper");
    let element = |at| {
        let lower = lower.at(at);
        let upper = upper.at(at);
        let state = b.model.state().continuous(g.clamp(initial.at(at), lower, upper))?;
        let rate =
            if never_tracks { input.at(at) } else { g.select(tracking.at(at), 0.0, input.at(at)) };
        b.model.state().set_rate(state, rate, is_bounded.then_some((lower, upper)));
        if never_tracks && g.literal(reset.at(at)) == Some(0.0) {
            return Ok(state.value);
        }
        b.require_finite(reset.at(at));
        let to = if b.has("to") { to.at(at) } else { b.model.state().first(initial.at(at)) };
        let mut jump = Jump { condition: reset.at(at), to };
        let mut shown = state.value;
        if !never_tracks {
            let track = g.clamp(track.at(at), lower, upper);
            shown = follow(b, state, [track, tracking.at(at)], &mut jump)?;
        }
        b.model.state().set_reset(state, jump.condition, g.clamp(jump.to, lower, upper));
        Ok(shown)
    };
    Ok(Value::new(shape, (0..shape.count()).map(element).collect::<Result<Vec<_>>>()?))
}

/// The time from one sample to the next.
pub(super) fn period(b: &Block) -> Term {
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
