//! Random models that always load. Nodes are in YAML's flow style, so that they nest as text.

use proptest::prelude::*;
use proptest::sample::select;

const SIGNALS: usize = 5;

fn list(item: impl Strategy<Value = String>, most: usize) -> impl Strategy<Value = String> {
    prop::collection::vec(item, 1..=most).prop_map(|items| format!("[{}]", items.join(", ")))
}

/// Fills the `#`s of a template in turn.
fn filled(
    templates: &'static [&'static str],
    part: BoxedStrategy<String>,
) -> impl Strategy<Value = String> {
    select(templates).prop_flat_map(move |template| {
        let parts = prop::collection::vec(part.clone(), template.matches('#').count());
        parts.prop_map(move |parts| {
            parts.iter().fold(template.to_owned(), |text, part| text.replacen('#', part, 1))
        })
    })
}

/// An expression of `names`. States are fed through `tanh`, so most models stay finite.
fn expression(names: Vec<String>) -> BoxedStrategy<String> {
    let leaf = prop_oneof![3 => select(names), 1 => select(&["0", "1", "2", "0.3", "(-1.5)", "t", "(row % 3)", "random()", "step(at=0.5)"][..]).prop_map(str::to_owned)];
    const FORMS: &[&str] = &[
        "(# + # - #)",
        "(# * #)",
        "(# / (2 + abs(#)))",
        "(-#)",
        "(# % 0.7)",
        "(abs(#) ^ 0.5)",
        "(# < #)",
        "(# <= # < #)",
        "(# == #)",
        "(# and #)",
        "(# or #)",
        "(not #)",
        "if(# > 0.2, #, #)",
        "min(#, #)",
        "max([#, #])",
        "sin(#)",
        "floor(#)",
        "round(3 * #)",
        "sign(#)",
        "clamp(#, -0.5, 1)",
        "norm([#, #])",
        "[#, #][row % 2]",
        "sequence(# > 0, #)",
        "selector(# > 0.5, #)",
        "lookup(#, xs=[0, 1, 2], ys=[1, 0, 3])",
        "integrator(tanh(#), initial=0.5)",
        "integrator(tanh(#), lower=-0.2, upper=0.3)",
        "delay(#)",
        "delay(#, steps=3, initial=1)",
        "derivative(tanh(#))",
        "hold(#, period=0.5)",
        "lowpass(#, tau=2)",
        "pid(tanh(#), ki=1, upper=1)",
        "lag(#)",
    ];
    leaf.prop_recursive(3, 12, 3, |inner| filled(FORMS, inner)).boxed()
}

fn data(names: Vec<String>) -> BoxedStrategy<String> {
    const FORMS: &[&str] = &[
        "{sequence: [\"row % 4 < 2\", #, #]}",
        "{selector: [\"row % 5 < 2\", #], restart: true}",
        "{adder: [#, #]}",
        "{not: #}",
        "{switch: \"row % 3\", cases: {0: #, 1: #}, otherwise: #}",
        "{integrator: {tanh: #}, restart: true}",
    ];
    expression(names)
        .prop_map(|text| format!("\"{text}\""))
        .prop_recursive(2, 6, 3, |inner| filled(FORMS, inner))
        .boxed()
}

fn behavior(names: Vec<String>) -> BoxedStrategy<String> {
    const LEAVES: &[&str] = &[
        "#",
        "{set: {a: {tanh: #}, b: a}}",
        "{set: {x0: {tanh: #}}}",
        "{wait: 0.5}",
        "{wait_until: #}",
        "{action: {c: #}, until: elapsed >= 0.5}",
        "{action: {b: b + 1}, until: #, fail_when: #}",
        "{job: #}",
        "{spawn: {job: #}, capacity: 2}",
        "{increase: b, by: 0.5, upper: 4, every: 0.3}",
        "{push: #, into: q}",
        "{take: q, into: a, where: item > 0.2}",
    ];
    const PARENTS: &[&str] = &[
        "{not: #}",
        "{semaphore: b, do: #}",
        "{force_failure: #}",
        "{repeat: 2, do: #}",
        "{retry: 3, do: #}",
        "{until_fail: #}",
        "{once: #}",
        "{guard: \"row % 7 < 5\", do: #}",
        "{timeout: 0.75, do: #}",
        "{cooldown: 0.5, do: #}",
        "{limit: 3, do: #}",
        "{during: #, do: #}",
        "{parallel: [#, #, #], succeed: 2}",
        "{random_selector: [#, #], weights: [1, 2]}",
        "{switch: \"row % 5 < 3\", cases: {0: #, 1: #}, reactive: true}",
        "{value: #, on_start: {a: a / 2 + 1}, on_halt: {b: b - 1}, on_end: {c: 7}, restart: true}",
        "{selector: [{value: #, priority: sin(t)}, #], reactive: true}",
        "{machine: {p: #, q: #}, initial: p, transitions: [{from: p, to: q, after: success}, {to: p, when: elapsed > 0.6}]}",
    ];
    let ordered = |inner| (select(&["sequence", "selector"][..]), list(inner, 4), any::<bool>());
    let ordered = move |inner| {
        ordered(inner).prop_map(|(kind, children, reactive)| {
            format!("{{{kind}: {children}, reactive: {reactive}}}")
        })
    };
    filled(LEAVES, data(names))
        .prop_recursive(4, 24, 3, move |inner| {
            prop_oneof![filled(PARENTS, inner.clone()), ordered(inner)]
        })
        .boxed()
}

/// States may read any signal, and other signals only those before them, so there is no loop.
fn signals(extra: &'static [&'static str]) -> impl Strategy<Value = String> {
    let formulas: Vec<_> = (0..SIGNALS).map(|index| data(names(index, extra))).collect();
    let rates = prop::collection::vec(expression(names(SIGNALS, extra)), 2);
    (formulas, rates).prop_map(|(formulas, rates)| {
        let formulas =
            formulas.iter().enumerate().map(|(index, formula)| format!("s{index}: {formula}"));
        let states = rates.iter().enumerate().map(|(index, rate)| {
            format!("x{index}: \"integrator(tanh({rate}) - x{index}, initial=1)\"")
        });
        formulas.chain(states).collect::<Vec<_>>().join(", ")
    })
}

fn names(signals: usize, extra: &[&str]) -> Vec<String> {
    let fixed = ["x0", "x1", "k"].iter().chain(extra).map(|name| name.to_string());
    (0..signals).map(|index| format!("s{index}")).chain(fixed).collect()
}

fn head(
    methods: &'static [&'static str],
    periods: &'static [f64],
) -> impl Strategy<Value = String> {
    (select(methods), select(periods), 0..100).prop_map(|(method, period, seed)| {
        format!(
            "solver: {{method: {method}, dt: 0.25, period: {period}, until: 6, seed: {seed}}}\nparams: {{k: 0.7}}\ndefine:\n  \
             lag: {{args: [u], signals: {{y: integrator(tanh(u) - y + random())}}, node: y + delay(u)}}\n  \
             job: {{args: [u], signals: {{done: integrator(1 + abs(tanh(u)))}}, node: {{wait_until: done % 1 > 0.6}}}}\n"
        )
    })
}

pub const EXPLICIT: &[&str] = &["euler", "heun", "rk4"];
pub const IMPLICIT: &[&str] = &["backward_euler", "trapezoid"];
pub const METHODS: &[&str] = &["euler", "heun", "rk4", "backward_euler", "trapezoid"];
const BLACKBOARD: &str = "variables: {a: 0, b: 1, q: queue(3)}, commands: {c: 0}";

/// Signals, and a tree of data nodes.
pub fn diagram() -> impl Strategy<Value = String> {
    let tree = (data(names(SIGNALS, &[])), data(names(SIGNALS, &["inner"])));
    (head(EXPLICIT, &[0.25]), signals(&[]), tree).prop_map(|(head, signals, (first, second))| {
        format!("{head}signals: {{{signals}}}\ntree: {{selector: [\"row % 6 == 2\", {{adder: [{{name: inner, value: {first}}}, {second}]}}]}}\n")
    })
}

/// A linear loop and a nonlinear one, which signals drive and the state `y` reads. Each is a
/// contraction, so it has one solution.
pub fn with_loops() -> impl Strategy<Value = String> {
    (head(METHODS, &[0.25]), signals(&[])).prop_map(|(head, signals)| {
        format!(
            "{head}signals: {{{signals}, u: tanh(s4) + y, y: integrator(n0 - l1 - 3 * y), l0: u + l1 / 2, \
             l1: x0 - l0 / 4, n0: sin(n1 + l0) / 2, n1: u - tanh(n0)}}\n"
        )
    })
}

pub fn with_behaviors(methods: &'static [&'static str]) -> impl Strategy<Value = String> {
    const SEEN: &[&str] = &["a", "b", "c"];
    (head(methods, &[0.25, 0.5]), signals(SEEN), behavior(names(SIGNALS, SEEN))).prop_map(
        |(head, signals, tree)| {
            format!(
                "{head}{}\nsignals: {{{signals}}}\ntree: {tree}\n",
                BLACKBOARD.replace("}, ", "}\n")
            )
        },
    )
}

/// A group whose agents read each other, in their signals and their trees.
pub fn with_agents(
    methods: &'static [&'static str],
    count: std::ops::RangeInclusive<usize>,
) -> impl Strategy<Value = String> {
    const SEEN: &[&str] = &[
        "a",
        "b",
        "c",
        "id",
        "count_near(radius=1.5)",
        "sum_near(other.a * away.x + a, radius=2)",
        "nearest(other.x1)",
        "mean(g.b)",
        "g[(id + 1) % size].a",
    ];
    (head(methods, &[0.25, 0.5]), count, signals(SEEN), behavior(names(SIGNALS, SEEN))).prop_map(|(head, count, signals, tree)| {
        format!(
            "{head}agents: {{g: {{count: {count}, params: {{size: {count}}}, active: (row + id) % 9 > 0, {BLACKBOARD}, signals: {{{signals}, pos: \"[id + x0, x1]\"}}, tree: {tree}}}}}\n\
             signals: {{all: \"sum([g.a, g.b, g.c, g.x0, g.s4, g.tree])\"}}\n"
        )
    })
}

/// A group whose agents differ, but read nothing of each other, so that all its loops can run wide.
pub fn with_lone_agents() -> impl Strategy<Value = String> {
    const SEEN: &[&str] = &["a", "b", "c", "(id / 50)", "(id % 3)", "lead"];
    (head(EXPLICIT, &[0.25, 0.5]), 32..150usize, signals(SEEN), behavior(names(SIGNALS, SEEN))).prop_map(|(head, count, signals, tree)| {
        format!(
            "{head}agents: {{g: {{count: {count}, {BLACKBOARD}, signals: {{{signals}}}, tree: {tree}}}}}\n\
             signals: {{lead: integrator(cos(t) - lead), all: \"sum([g.a, g.b, g.c, g.x0, g.x1, g.s4, g.tree])\"}}\n"
        )
    })
}

/// Formulas of vectors of `n`, in which `u` and `w` are states. The model's tree reads them too.
pub fn with_long_vectors(
    methods: &'static [&'static str],
    len: std::ops::Range<usize>,
) -> impl Strategy<Value = String> {
    const LEAVES: &[&str] = &["u", "w", "u", "p", "fill(t, n)", "range(n) / n", "fill(a, n)", "s"];
    const FORMS: &[&str] = &[
        "(# + # * 0.5)",
        "(# * #)",
        "(# / (2 + abs(#)))",
        "(# < #)",
        "(# and #)",
        "sin(#)",
        "floor(3 * #)",
        "min(#, #)",
        "max(#, 0.2)",
        "if(# > 0.1, #, -1)",
        "if(t > 1, #, #)",
        "clamp(#, -p - 1, p + 1)",
        "concat(0, (#)[:-1])",
        "concat((#)[2:], t, k)",
        "concat((#)[100:], (#)[:100])",
        "(#)[::-1]",
        "(# - mean(#))",
        "(# * max(#) / (1 + norm(#)))",
        "(# + (#)[row % 7] + (#)[n - 1])",
        "(# + dot(#, #) / n)",
        "unit(#)",
        "dot(transpose(fill(#, 2)), [t, 0.5])",
        "(# + dot(fill(#, 3), #).y / n)",
        "lookup(#, xs=[0, 1, 2], ys=[1, 0, 3])",
        "(# + random(-p * p))",
        "integrator(tanh(#), lower=-0.2, upper=0.3)",
        "integrator(tanh(#), reset=# > 0.4, to=k)",
        "enabled(integrator(tanh(#)), when=row % 4 < 2)",
        "delay(#)",
        "delay(#, steps=3, initial=p)",
        "derivative(tanh(#))",
        "hold(#, period=0.5)",
        "lowpass(#, tau=2)",
        "pid(tanh(#), ki=1, upper=1)",
    ];
    let formula = || {
        select(LEAVES)
            .prop_map(str::to_owned)
            .prop_recursive(3, 10, 3, |inner| filled(FORMS, inner))
    };
    (head(methods, &[0.25]), len, formula(), formula(), formula()).prop_map(|(head, n, s, u, w)| {
        let head = head.replace("{k: 0.7}", &format!("{{k: 0.7, n: {n}, p: \"cos(linspace(0, 9, n))\"}}"));

        format!(
            "{head}variables: {{a: 0}}\nsignals:\n  s: \"delay(tanh({s}), initial=p)\"\n  \
             u: \"integrator(tanh({u}) - u, initial=p)\"\n  w: \"integrator(tanh({w}) - w * u[5], initial=0 * p)\"\n\
             tree: {{set: {{a: \"tanh(u[3] + mean(w))\"}}}}\nrecord: [a, u, sum(w), min(s)]\n"
        )
    })
}
