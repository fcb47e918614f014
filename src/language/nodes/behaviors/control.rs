//! Nodes with several children.

use super::ordered::{self, GoesOn, halt_one};
use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::{Statement, Term};
use crate::language::nodes::{
    Behavior, Block, Diagram, Ends, Exits, Gate, Kind, NodeId, Param, Property, Role, Runs, Shape,
    Type, Typing, Use, Value, typing,
};

const CHILDREN: Param = Param::new("children", Role::Children);
const REACTIVE: Param = Param::flag("reactive");

pub const CONTROL: &[Kind] = &[
    Kind::behavior("sequence", &[CHILDREN, REACTIVE], Runs::WithChildren, |b, exits| {
        ordered::as_behavior(b, exits, GoesOn::AfterSuccess)
    })
    .having(&[Property::StopsAtFailure])
    .or_data(|b| ordered::as_data(b, GoesOn::AfterSuccess))
    .ending(|e| e.of_sequence())
    .doc(
        "sequence: [u > 0, {wait: 1}, {set: {a: 1}}]",
        "Ticks its children in turn until one fails or is running, and returns the last one's \
         value. It resumes at the running child. A `reactive` one starts from the first on each \
         tick and, after an earlier child fails or is running, halts the one that was running.",
    ),
    Kind::behavior("selector", &[CHILDREN, REACTIVE], Runs::WithChildren, |b, exits| {
        ordered::as_behavior(b, exits, GoesOn::AfterFailure)
    })
    .having(&[Property::StopsAtSuccess])
    .or_data(|b| ordered::as_data(b, GoesOn::AfterFailure))
    .ending(|e| e.of_selector())
    .doc(
        "{selector: [u > 0, {action: {a: 1}}], reactive: true}",
        "The mirror of `sequence`: ticks its children in turn until one succeeds or is running, \
         and returns the first value that is not 0.",
    ),
    Kind::behavior(
        "random_selector",
        &[CHILDREN, Param::input("weights").or(1.0)],
        Runs::WithChildren,
        ordered::random_selector,
    )
    .typed(typing::gives_float)
    .ending(|e| e.of_selector())
    .doc(
        "{random_selector: [{set: {a: 1}}, {set: {a: 2}}], weights: [1, 3]}",
        "A selector whose order is drawn when it starts: each next child in proportion to \
         `weights`. A child of weight 0 is left out.",
    ),
    Kind::behavior(
        "parallel",
        &[CHILDREN, Param::input("succeed").or(f64::INFINITY), Param::input("fail").or(1.0)],
        Runs::WithChildren,
        parallel,
    )
    .having(&[Property::HaltsAfterTicking])
    .ending(parallel_ends)
    .doc(
        "{parallel: [{wait: 1}, {wait_until: u > 0.5}], succeed: 1}",
        "Ticks its unfinished children in turn. After each: success at `succeed` successes \
         (`all`); failure at `fail` failures, or when success is out of reach. Finishing halts \
         the rest.",
    ),
    Kind::behavior(
        "switch",
        &[
            Param::input("key"),
            Param::new("cases", Role::Cases),
            Param::child("otherwise").optional(),
            REACTIVE,
        ],
        Runs::WithChildren,
        switch,
    )
    .typed(switch_type)
    .having(&[Property::ChoosesByKey])
    .or_data(switch_data)
    .doc(
        "{switch: a, cases: {0: {wait: 1}, 1: {wait: 2}}}",
        "Ticks the one case that matches the key, or `otherwise` (0), and returns its result. A \
         `reactive` one reads the key on each tick, and halts the old case before the new one \
         ticks.",
    ),
];

fn parallel_ends(e: &Ends) -> (bool, bool) {
    let (any_succeeds, _) = e.of_selector();
    let (_, any_fails) = e.of_sequence();
    (any_succeeds || e.children.is_empty(), any_fails)
}

fn parallel(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let children = b.list("children");
    let total = children.len() as f64;
    let successes = b.slot_called("successes");
    let failures = b.slot_called("failures");
    let finished: Vec<_> = children.iter().map(|_| b.slot_called("finished")).collect();
    let needed = b.at_start(|b| {
        b.set_all(
            finished.iter().chain([&successes, &failures]).map(|&slot| (slot, g.constant(0.0))),
        );
        let needed = b.count("succeed")?;
        if b.model.checks().is_flawed(g.and(g.lt(total, needed), g.not(g.not_finite(needed)))) {
            let message = format!("`succeed` is more than the {total} children can give");
            return Err(b.error("succeed", message).hint("lower it, or write `all`"));
        }
        Ok(g.select(g.not_finite(needed), total, needed))
    })?;
    let tolerated = b.at_start(|b| b.count("fail"))?;

    let success = b.label();
    let failure = b.label();
    for (&child, &is_finished) in children.iter().zip(&finished) {
        let judge = b.label();
        let next = b.label();
        b.jump_if(is_finished, next);
        let judged = Exits { success: judge, failure: judge, running: judge, value: None };
        b.tick_then(child, judged, |b, succeeded| {
            let count = if succeeded { successes } else { failures };
            b.set_all([(count, g.add(count, 1.0)), (is_finished, g.constant(1.0))]);
        });
        b.place(judge);
        b.jump_if(g.le(needed, successes), success);
        let has_too_many_failures = g.le(tolerated, failures);
        let is_out_of_reach = g.lt(g.sub(total, failures), needed);
        b.branch(g.or(has_too_many_failures, is_out_of_reach), failure, next);
        b.place(next);
    }
    b.jump(if children.is_empty() { success } else { exits.running });

    let halt_rest = b.procedure(|b| {
        for &child in &children {
            b.model.halt(child);
        }
    });
    b.place(success);
    b.model.code().emit(Statement::Call(halt_rest));
    b.succeed(exits);
    b.place(failure);
    b.model.code().emit(Statement::Call(halt_rest));
    b.jump(exits.failure);
    Ok(())
}

fn switch_type(s: &mut Typing) -> Result<Type> {
    let key = s.any("key");
    if key.shape != Shape::Single {
        return Err(s.error("key", format!("the key must be a float or a symbol, but is {key}")));
    }
    let cases = s.design.pairs(s.required("cases"));
    let mut result = s.any("otherwise");
    if !s.has("otherwise") {
        result.is_symbol = cases.iter().any(|&(_, case)| s.model.type_of(case).is_symbol);
    }
    for &(label, case) in cases {
        Type::common(&[key, s.model.type_of(label)])
            .map_err(|error| error.at(s.design.span(label)))?;
        let merged = Type::common(&[result, s.model.type_of(case)]);
        result = merged.map_err(|error| error.at(s.design.span(case)))?;
    }
    Ok(result)
}

/// Each case, with the term that tells whether the key matches it.
fn cases<Model: Diagram + ?Sized>(b: &mut Use<Model>) -> Result<Vec<(Term, NodeId)>> {
    let key = b.value("key");
    b.require_finite(key.terms[0]);
    let pairs = b.design.pairs(b.required("cases")).to_vec();
    let mut seen = rustc_hash::FxHashSet::default();
    let mut cases = Vec::new();
    for (label, child) in pairs {
        let span = b.design.span(label);
        let value = b.model.value(label, Gate::Open);
        let known = match b.model.constants().known(value.terms[0]) {
            Some(known) if value.ty.shape == Shape::Single => known,
            _ => return Err(Diagnostic::error(span, "a case must be a number or a symbol")),
        };
        // Adding 0 turns -0 into 0.
        if !seen.insert((known + 0.0).to_bits()) {
            let error = Diagnostic::error(span, "this case is given twice");
            return Err(error.hint("remove one of them"));
        }
        cases.push((b.g.eq(key.terms[0], value.terms[0]), child));
    }
    Ok(cases)
}

fn switch_data(b: &mut Block) -> Result<Value> {
    b.flag("reactive")?;
    let g = b.g;
    let cases = cases(b)?;
    let values: Vec<_> =
        cases.iter().map(|&(matches, case)| b.model.value(case, Gate::Ticked(matches))).collect();
    let any = cases.iter().fold(g.constant(0.0), |any, &(matches, _)| g.or(any, matches));
    let mut result = b.value_through("otherwise", Gate::Ticked(g.not(any)));
    for (&(matches, _), value) in cases.iter().zip(&values) {
        result = Value::zip([value, &result], |[new, old]| g.select(matches, new, old))?;
    }
    Ok(result.into_symbols_if(b.ty.is_symbol))
}

fn switch(b: &mut Behavior, exits: Exits) -> Result<()> {
    let g = b.g;
    let current = b.slot_called("current child");
    let resume = b.label();
    let is_running = b.is_running();
    let is_reactive = b.flag("reactive")?;
    if !is_reactive {
        b.jump_if(is_running, resume);
    }
    let cases = cases(b)?;
    let mut children: Vec<_> = cases.iter().map(|&(_, child)| child).collect();
    children.extend(b.argument("otherwise"));
    let mut choice = g.constant(cases.len() as f64);
    for (at, &(matches, _)) in cases.iter().enumerate() {
        choice = g.select(matches, at as f64, choice);
    }
    let chosen = b.local();
    b.set(chosen, choice);
    if is_reactive {
        b.when(g.and(is_running, g.ne(chosen, current)), |b| {
            halt_one(b, &children, g.load(current));
            Ok(())
        })?;
    }
    b.set(current, chosen);
    b.place(resume);
    let starts = b.labels(children.len());
    b.dispatch(current, starts.iter().copied().chain([exits.failure]).collect());
    for (child, start) in children.into_iter().zip(starts) {
        b.place(start);
        b.tick(child, exits);
    }
    Ok(())
}
