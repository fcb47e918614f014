//! The blocks without state that every diagram is made of.

use super::INPUT;
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{Binary, Term};
use crate::language::nodes::is_mean_of_window;
use crate::language::nodes::{
    Block, Gate, Kind, Lag, Link, Param, Property, Role, Runs, Shape, Type, Typing, Value, typing,
};

const INPUTS: &[Param] = &[Param::new("inputs", Role::Inputs)];

pub const ARITHMETIC: &[Kind] = &[
    Kind::block("constant", &[Param::input("value")], |b| Ok(b.value("value"))).typed(typing::passes_input_on)
        .elementwise().doc("constant(9.81)", "The value."),
    Kind::behavior("value", &[Param::child("input")], Runs::AsItsChild, |b, exits| {
        b.tick(b.required("input"), exits);
        Ok(())
    }).having(&[Property::IsIdentity])
    .or_data(|b| Ok(b.value_through("input", Gate::Ticked(b.g.constant(1.0))))).typed(typing::passes_input_on)
    .ending(|e| e.passed_on())
.doc("{value: u > 0.5, name: high}", "Its input. It lets an expression carry a `name`."),
    Kind::block("adder", INPUTS, |b| combine(b, Binary::Add))
        .elementwise().doc("adder(u, 1, t)", "The sum, from left to right; 0 with no inputs."),
    Kind::block("multiplier", INPUTS, |b| combine(b, Binary::Multiply))
        .elementwise().doc("multiplier(u, 2)", "The product, from left to right; 0 with no inputs."),
    Kind::block("negator", INPUT, |b| Ok(b.numbers("input")?.map(|x| b.g.neg(x))))
        .having(&[Property::SoundsLikeNot])
        .elementwise().doc("negator(u)", "`-input`."),
    Kind::block("inverter", INPUT, |b| Ok(b.numbers("input")?.map(|x| b.g.div(1.0, x))))
        .having(&[Property::SoundsLikeNot, Property::IsReciprocal])
        .refusing_behaviors("`inverter` is `1 / input`", "to invert a result in `tree`, use `not`")
        .elementwise().doc("inverter(1 + t)", "`1 / input`. The logical inverter is `not`."),
    Kind::block("test", &[Param::input("condition"), Param::input("then"), Param::input("else")], test).typed(test_type)
        .refusing_behaviors("`if` chooses between values", "to choose between behaviors in `tree`, use `switch`, or a `selector` of `guard`s").having(&[Property::ChoosesByCondition])
        .alias("if")
        .elementwise().doc(
            "if(u > 0, u, 0)",
            "`then` where `condition` is not 0, otherwise `else`. Blocks on both sides stay live.",
        ),
    Kind::block("enabled", &[Param::input("input"), Param::input("when")], enabled).typed(typing::passes_input_on).having(&[Property::GatesInput, Property::KeepsElementsApart]).doc(
        "enabled(integrator(u), when=t > 1)",
        "Its input, whose blocks are live only on the rows where `when` holds. On other rows \
         they keep their state and still give their output.",
    ),
    Kind::block("require", &[Param::input("input"), Param::input("condition"), Param::new("message", Role::Text)], require).typed(require_type).having(&[Property::KeepsElementsApart]).doc(
        "require(u, u > -2, 'u must stay above -2')",
        "Its input. Where the condition is false it is an error with this message: at load if that is \
         known by then, or else in the run. A define can check its arguments with it.",
    ),
    Kind::block("steady", &[Param::input("input"), Param::input("instead"), Param::new("warning", Role::Text).optional(), Param::input("window").optional()], steady)
    .elementwise()
    .doc(
        "steady(quantize(u, 0.1), u)",
        "Its input. But `trim`, `linearize` and `bode` read `instead`, so that they can see through a quantizer or a stiction. \
         They then give the `warning`, if there is one. With a `window`, `bode` takes the mean of `instead` over that much time.",
    ),
    Kind::block("known", &[Param::input("condition")], |b| {
        Ok(b.numbers("condition")?.map(|holds| b.g.constant(f64::from(b.model.constants().is_special_case(holds)))))
    })
    .doc(
        "if(known(dt > 1), 0, u)",
        "1 if the condition depends only on the model's params and holds, otherwise 0. An `if` on it \
         is decided at load, so the side that it drops makes no algebraic loop.",
    ),
    Kind::block( "guess", &[Param::input("input"), Param::new("start", Role::First).or(0.0)], guess).doc(
        "0.21 + guess(y, start=1)^2",
        "Its input. In an algebraic loop it marks an unknown, and where Newton's method starts. In a \
         tree it reads the value that a node is about to return, which has the loop solved.",
    ),
];

/// Folds the listed inputs element by element.
pub fn combine(b: &mut Block, op: Binary) -> Result<Value> {
    let mut inputs = b.all_numbers("inputs")?.into_iter();
    let first = inputs.next().unwrap_or_else(|| Value::float(b.g.constant(0.0)));
    inputs.try_fold(first, |total, next| {
        b.model.spend(total.terms.len())?;
        Value::zip([&total, &next], |[x, y]| b.g.binary(op, x, y))
    })
}

fn test_type(s: &mut Typing) -> Result<Type> {
    let condition = s.numbers("condition")?;
    let chosen = Type::common(&[s.any("then"), s.any("else")])?;
    Ok(Type { shape: Type::broadcast(&[condition, chosen])?, ..chosen })
}

fn test(b: &mut Block) -> Result<Value> {
    let g = b.g;
    let condition = b.numbers("condition")?;
    let gates = match condition.ty.shape {
        Shape::Single => [condition.terms[0], g.not(condition.terms[0])].map(Gate::Chosen),
        _ => [Gate::Open; 2],
    };
    let then = b.value_through("then", gates[0]);
    let otherwise = b.value_through("else", gates[1]);
    let is_symbol = b.ty.is_symbol;
    let choose = |[holds, x, y]: [Term; 3]| g.select(holds, x, y);
    Ok(Value::zip([&condition, &then, &otherwise], choose)?.into_symbols_if(is_symbol))
}

fn enabled(b: &mut Block) -> Result<Value> {
    let when = b.float("when")?;
    b.require_finite(when);
    let input = b.required("input");
    Ok(b.model.value_or_loop(input, Gate::Ticked(when)))
}

fn require_type(s: &mut Typing) -> Result<Type> {
    s.numbers("condition")?;
    Ok(s.any("input"))
}

fn require(b: &mut Block) -> Result<Value> {
    let input = b.value_or_loop("input");
    let message = b.text("message").expect("the reader requires it");
    for &holds in &b.numbers("condition")?.terms {
        b.refuse(
            b.g.not(holds),
            holds,
            message.as_str().to_owned(),
            "`blocktree nodes KIND` explains a built-in kind's arguments",
        )?;
    }
    Ok(input)
}

fn steady(b: &mut Block) -> Result<Value> {
    let input = b.numbers("input")?;
    let mut instead = b.numbers("instead")?;
    let is_steady = b.time.is_steady;
    if let Some(warning) = b.text("warning") {
        let warning = Diagnostic::warning(b.span("input"), warning.as_str());
        b.model.checks().warn_analysis(warning);
    }
    if b.has("window") {
        let window = b.numbers("window")?;
        instead = Value::zip([&instead, &window], |[input, window]| {
            let link = Link { input, output: input, lag: Lag::Mean(window), past: None };
            b.g.select(is_mean_of_window(b.g, is_steady), b.model.state().link(link), 0.0)
        })?;
    }
    let shape = Value::common_shape(&[&input, &instead])?;
    let chosen = |at| b.g.select(is_steady, instead.at(at), input.at(at));
    Ok(Value::new(shape, (0..shape.count()).map(chosen)))
}

fn guess(b: &mut Block) -> Result<Value> {
    let input = b.value_through("input", Gate::Guessed).numeric();
    let input = input.map_err(|error| error.at(b.span("input")))?;
    let start = b.numbers("start")?;
    Value::zip([&input, &start], |[input, start]| b.model.state().guess(input, start))
}
