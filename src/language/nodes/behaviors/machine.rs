//! State machines whose states are nodes.

use super::ordered::halt_one;
use crate::foundation::diagnostic::{Diagnostic, Result, suggest};
use crate::foundation::syntax::document::Text;
use crate::ir::{Slot, Statement, Storage, Term};
use crate::language::nodes::{Behavior, Exits, Kind, LoopBound, NodeId, Param, Role, Runs};

pub const MACHINES: &[Kind] = &[Kind::behavior(
    "machine",
    &[
        Param::new("states", Role::States),
        Param::new("initial", Role::Text),
        Param::new("transitions", Role::Transitions).optional(),
    ],
    Runs::ByItself,
    machine,
)
.doc(
    "machine: {red: {wait: 2}, green: {wait: 3}}\ninitial: red\ntransitions:\n  \
     - {from: red, to: green, after: success}\n  - {to: red, when: u > 0.9}",
    "A state machine whose states are nodes and whose state names are symbols. A transition is \
     `{from, to, when}` or `{from, to, after: success}` (or `failure`); `from` may list several \
     states, and without it means any other. On each tick the first true `when` halts the state \
     and enters `to`; then the state ticks. If it finishes, the first matching `after` enters \
     `to` and ticks it, unless that has already started in this tick, when it waits for the next. \
     With no match the machine returns the state's result. `name.state` is the state.",
)];

pub static TRANSITION: Kind = Kind::record(
    "transition",
    &[
        Param::new("from", Role::Texts).optional(),
        Param::new("to", Role::Text),
        Param::input("when").optional(),
        Param::new("after", Role::Text).optional(),
    ],
);

enum Trigger {
    When(NodeId),
    After { success: bool },
}

struct Transition {
    node: NodeId,
    /// Empty for any state but `to`.
    from: Vec<usize>,
    to: usize,
    trigger: Trigger,
}

impl Transition {
    /// Whether it is taken when a state ends in this way.
    fn follows(&self, state: usize, succeeded: bool) -> bool {
        let applies =
            if self.from.is_empty() { state != self.to } else { self.from.contains(&state) };
        applies && matches!(self.trigger, Trigger::After { success } if success == succeeded)
    }
}

struct StateMachine {
    names: Vec<Text>,
    children: Vec<NodeId>,
    /// The index of the present state.
    current: Slot,
    /// Its name, which `name.state` reads.
    symbol: Slot,
    /// The row on which it was entered, from which `elapsed` counts.
    entered: Slot,
}

fn state_index(names: &[Text], wanted: &Text) -> Result<usize> {
    let name = wanted.as_str().trim_matches('\'');
    names.iter().position(|state| state.as_str() == name).ok_or_else(|| {
        Diagnostic::error(wanted.span, format!("this machine has no state `{name}`"))
            .hint(suggest(name, names.iter().map(Text::as_str)))
    })
}

fn transition(b: &Behavior, names: &[Text], node: NodeId) -> Result<Transition> {
    let &[from, Some(to), when, after] = b.design.arguments(node) else {
        unreachable!("the reader gives a transition these four arguments");
    };
    let text = |node| b.design.text(node).expect("these arguments are read as text");
    let trigger = match (when, after.map(text)) {
        (Some(condition), None) => Trigger::When(condition),
        (None, Some(after)) if matches!(after.as_str(), "success" | "failure") => {
            Trigger::After { success: after.as_str() == "success" }
        }
        (None, Some(after)) => {
            return Err(Diagnostic::error(after.span, "`after` is `success` or `failure`")
                .hint("to leave after some time, write `when: elapsed >= 2`"));
        }
        _ => {
            return Err(Diagnostic::error(
                b.design.span(node),
                "a transition needs either `when` or `after`",
            )
            .hint("write `when: condition`, `after: success` or `after: failure`"));
        }
    };
    let mut sources = Vec::new();
    if let Some(list) = from {
        for &name in b.design.list(list) {
            sources.push(state_index(names, text(name))?);
        }
    }
    Ok(Transition { node, from: sources, to: state_index(names, text(to))?, trigger })
}

impl StateMachine {
    fn enter(&self, b: &mut Behavior, state: usize) {
        let g = b.g;
        let symbol = b.design.symbol(self.names[state].as_str());
        let state = g.constant(state as f64);
        let symbol = g.constant(symbol);
        b.set_all([(self.current, state), (self.symbol, symbol), (self.entered, b.time.row)]);
    }

    fn applies(&self, b: &Behavior, transition: &Transition) -> Term {
        let from = transition.from.iter().map(|&state| b.g.eq(self.current, state as f64));
        from.reduce(|x, y| b.g.or(x, y))
            .unwrap_or_else(|| b.g.ne(self.current, transition.to as f64))
    }
}

fn machine(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let states = b.design.pairs(b.required("states"));
    let names: Vec<_> =
        states.iter().filter_map(|&(name, _)| b.design.text(name).cloned()).collect();
    let children = states.iter().map(|&(_, child)| child).collect();
    let initial = state_index(&names, &b.text("initial").expect("the reader requires it"))?;
    let transitions = b.list("transitions").into_iter().map(|node| transition(b, &names, node));
    let transitions = transitions.collect::<Result<Vec<_>>>()?;
    let symbol =
        g.slot_from(b.model.level(), Storage::Changing, b.design.symbol(names[initial].as_str()));
    b.model.show_state(g.load(symbol));
    let machine = StateMachine {
        names,
        children,
        current: b.slot_called("current state"),
        symbol,
        entered: b.slot_called("entry row"),
    };

    b.on_start(|b| {
        machine.enter(b, initial);
        Ok(())
    })?;
    let has_started: Vec<_> = machine.children.iter().map(|_| b.local()).collect();
    b.set_all(has_started.iter().map(|&slot| (slot, g.constant(0.0))));

    let starts = b.labels(machine.children.len());
    let tick_state = b.label();
    let halt_state = b.procedure(|b| halt_one(b, &machine.children, g.load(machine.current)));
    for transition in &transitions {
        let Trigger::When(condition) = transition.trigger else { continue };
        b.when(machine.applies(b, transition), |b| {
            let value = b.model.value_since(condition, machine.entered).into_float();
            let value = value.map_err(|error| error.at(b.design.span(condition)))?;
            b.require_finite(value);
            b.when(value, |b| {
                b.model.count_taken(transition.node);
                b.model.code().emit(Statement::Call(halt_state));
                machine.enter(b, transition.to);
                b.jump(tick_state);
                Ok(())
            })
        })?;
    }
    b.place(tick_state);
    b.dispatch(machine.current, starts.clone());

    let mut heads = Vec::new();
    for (state, &child) in machine.children.iter().enumerate() {
        b.place(starts[state]);
        let was_running = b.model.is_running(child);
        b.set(has_started[state], g.not(was_running));
        let own = Exits { success: b.label(), failure: b.label(), ..exits };
        b.tick(child, own);
        for (label, succeeded, exit) in
            [(own.success, true, exits.success), (own.failure, false, exits.failure)]
        {
            b.place(label);
            let Some(transition) = transitions.iter().find(|it| it.follows(state, succeeded))
            else {
                b.jump(exit);
                continue;
            };
            b.model.count_taken(transition.node);
            machine.enter(b, transition.to);
            // A state starts at most once in a tick, so that the tick ends.
            b.branch(has_started[transition.to], exits.running, starts[transition.to]);
            if transition.to <= state && !heads.contains(&starts[transition.to]) {
                heads.push(starts[transition.to]);
            }
        }
    }
    let passes = heads.len() + 1;
    b.model.code().bound_loop(LoopBound { heads, passes, idle: machine.children });
    Ok(())
}
