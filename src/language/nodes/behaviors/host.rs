//! Nodes that speak to the user, or to the program that runs the model.

use crate::foundation::diagnostic::Result;
use crate::language::nodes::{
    Behavior, Ends, Exits, FaultMessage, Gate, Kind, Param, Phrase, Role, Runs,
};

const DO: Param = Param::child("do").optional();

pub const HOST: &[Kind] = &[
    Kind::behavior("say", &[Param::new("text", Role::Template), DO], Runs::AsItsChild, say)
        .ending(success_or_child)
        .doc(
            "say: u is {round(u)} now",
            "Prints a line with the time and the agent, and succeeds. An expression in `{}` is \
             filled in, and `{{` is a brace. As a decorator it speaks when its child starts.",
        ),
    Kind::behavior(
        "breakpoint",
        &[Param::input("condition").or(1.0), DO],
        Runs::AsItsChild,
        breakpoint,
    )
    .ending(success_or_child)
    .doc(
        "breakpoint: u > 0.5",
        "Succeeds. Where the condition holds, `run --debug` stops after this row, and so does a \
         host program's `run_until`. As a decorator it acts when its child starts.",
    ),
    Kind::behavior(
        "call",
        &[Param::new("function", Role::Text), Param::new("args", Role::Inputs).optional()],
        Runs::Never,
        call,
    )
    .doc(
        "{call: ring_bell, args: [u, p]}",
        "Calls a function that the host program registered with the elements of `args`, and \
         returns its value.",
    ),
];

fn success_or_child(e: &Ends) -> (bool, bool) {
    if e.children.is_empty() { (true, false) } else { e.passed_on() }
}

fn say(b: &mut Behavior, exits: Exits) -> Result<()> {
    before_child(b, exits, |b| {
        let mut phrases = Vec::new();
        for part in b.list("text") {
            phrases.push(match b.design.text(part) {
                Some(text) => Phrase::Text(text.clone()),
                None => Phrase::Value(b.model.value(part, Gate::Open)),
            });
        }
        b.model.say(phrases);
        Ok(())
    })
}

fn breakpoint(b: &mut Behavior, exits: Exits) -> Result<()> {
    before_child(b, exits, |b| {
        let holds = b.condition("condition")?;
        b.model.pause_if(holds);
        Ok(())
    })
}

/// Acts when the node starts, and then ticks its child, or succeeds if it has none.
fn before_child(
    b: &mut Behavior,
    exits: Exits,
    act: impl FnOnce(&mut Behavior) -> Result<()>,
) -> Result<()> {
    b.on_start(act)?;
    match b.argument("do") {
        Some(child) => b.tick(child, exits),
        None => b.succeed(exits),
    }
    Ok(())
}

fn call(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let function = b.text("function").expect("the reader requires it");
    let arguments: Vec<_> =
        b.all_numbers("args")?.into_iter().flat_map(|value| value.terms).collect();
    let result = b.model.call_host(&function, &arguments);
    let message = format!("the function `{}` returned {{}}, or panicked", function.text);
    b.model.checks().require(
        g.not_finite(result),
        result,
        FaultMessage::Invalid { message, hint: "have it return 0 for a failure" },
    );
    b.jump_if(g.not(result), exits.failure);
    b.succeed_with(exits, result);
    Ok(())
}
