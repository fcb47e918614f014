//! Nodes that speak to the user, or to the program that runs the model.

use crate::foundation::diagnostic::Result;
use crate::foundation::syntax::document::Text;
use crate::ir::Term;
use crate::language::nodes::{
    Behavior, Ends, Exits, FaultMessage, Gate, Kind, Param, Phrase, Property, Role, Runs,
};

const DO: Param = Param::child("do").optional();
const CALL: &[Param] =
    &[Param::new("function", Role::Text), Param::new("args", Role::Inputs).optional()];

/// A place where a tree calls a function of the host.
#[derive(Clone)]
pub struct HostCall {
    pub name: Text,
    /// For each element of `args`.
    pub are_symbols: Vec<bool>,
    /// An action gets an [`Occasion`] before those, and may answer [`HostCall::RUNNING`].
    pub is_action: bool,
}

impl HostCall {
    pub const RUNNING: f64 = 2.0;
}

/// Why a tree calls the host.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// The node is ticked, and was not running. It is the only one for a `call`.
    Start = 0,
    /// It is ticked again.
    Tick = 1,
    /// It was running, and is halted.
    Halt = 2,
}

pub const HOST: &[Kind] = &[
    Kind::behavior("say", &[Param::new("text", Role::Template), DO], Runs::AsItsChild, say)
        .ending(success_or_child)
        .having(&[Property::HasNoDiagram])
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
        CALL,
        Runs::Never,
        call,
    )
    .having(&[Property::HasNoDiagram])
    .doc(
        "{call: ring_bell, args: [u, p]}",
        "Calls a function that the host program registered with the elements of `args`, and \
         returns its value.",
    ),
    Kind::behavior("perform", CALL, Runs::ByItself, perform).doc(
        "{perform: ring_bell, args: [p]}",
        "As `call`, for an action that takes time. The function answers success, failure or running \
         on each tick. If the node is halted, the function is told, with the `args` of the last tick.",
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

/// The function of a node, and the elements of its `args`.
fn function_and_arguments(b: &mut Behavior, is_action: bool) -> (HostCall, Vec<Term>) {
    let name = b.text("function").expect("the reader requires it");
    let mut function = HostCall { name, are_symbols: Vec::new(), is_action };
    let mut arguments = Vec::new();
    for node in b.list("args") {
        let value = b.model.value(node, Gate::Open);
        for (at, &term) in value.terms.iter().enumerate() {
            let is_length = at == 0 && value.ty.is_queue();
            function.are_symbols.push(value.ty.is_symbol && !is_length);
            arguments.push(term);
        }
    }
    (function, arguments)
}

fn answer_of(b: &mut Behavior, function: &HostCall, arguments: &[Term]) -> Term {
    let answer = b.model.call_host(function.clone(), arguments);
    let message = format!("the function `{}` returned {{}}, or panicked", function.name.text);
    b.model.checks().require(
        b.g.not_finite(answer),
        answer,
        FaultMessage::Invalid { message, hint: "have it return 0 for a failure" },
    );
    answer
}

fn call(b: &mut Behavior, exits: Exits) -> Result<()> {
    let (function, arguments) = function_and_arguments(b, false);
    let answer = answer_of(b, &function, &arguments);
    b.jump_if(b.g.not(answer), exits.failure);
    b.succeed_with(exits, answer);
    Ok(())
}

fn perform(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let (function, arguments) = function_and_arguments(b, true);
    let kept: Vec<_> = arguments.iter().map(|_| b.slot()).collect();
    b.set_all(kept.iter().copied().zip(arguments));
    let told = |occasion: Term| -> Vec<Term> {
        std::iter::once(occasion).chain(kept.iter().map(|&slot| g.load(slot))).collect()
    };
    let number = |occasion: Occasion| g.constant(f64::from(occasion as u8));

    let halt = b.procedure(|b| {
        answer_of(b, &function, &told(number(Occasion::Halt)));
    });
    b.model.call_on_halt(halt);
    let occasion = g.select(b.is_running(), number(Occasion::Tick), number(Occasion::Start));
    let answer = answer_of(b, &function, &told(occasion));
    b.jump_if(g.eq(answer, HostCall::RUNNING), exits.running);
    b.jump_if(g.not(answer), exits.failure);
    b.succeed(exits);
    Ok(())
}
