//! Loops among the nodes of a tree, and numbers that stand where conditions do.

use approx::assert_abs_diff_eq;
use blocktree::{Model, Options};

use crate::support::{Folder, files, last, project, run};

fn warnings(text: &str) -> String {
    Model::parse(text, &Options::new()).unwrap().warnings().concat()
}

#[test]
fn a_node_that_reads_itself_is_told_both_ways_out() {
    let loops = [
        ("tree: {name: n, value: n + 1}", "n -> n"),
        ("tree: tree + 1", "tree -> tree"),
        ("tree: {name: n, adder: [1, hold(n)]}", "n -> n"),
        ("tree: {name: a, adder: [1, {name: b, multiplier: [0.5, a]}]}", "a -> "),
        ("tree: {adder: [{name: a, value: b + 1}, {name: b, value: a / 2}]}", "b -> a -> b"),
        ("signals: {half: n / 2}\ntree: {name: n, value: half + 1}", "n -> half -> n"),
        ("agents: {g: {count: 2, tree: {name: n, value: n + 1}}}", "g.n -> g.n"),
    ];
    for (text, path) in loops {
        let said = warnings(text);
        assert!(
            ["algebraic loop", path, "delay(", "guess("].iter().all(|word| said.contains(word)),
            "{text}\n{said}"
        );
        let refused = Model::parse(&format!("solver: {{loops: error}}\n{text}"), &Options::new());
        assert!(refused.unwrap_err().to_string().contains(path), "{text}");
    }
    let said = warnings("tree: {name: job, sequence: [{wait: 1}, job == 0]}");
    assert!(said.contains("job -> job"), "{said}");
}

#[test]
fn memory_or_order_makes_no_loop() {
    for tree in [
        "{name: n, value: delay(n) + 1}",
        "{name: n, adder: [1, {integrator: -hold(n)}]}",
        "{name: x, integrator: {name: v, integrator: {negator: x}, initial: 1}}",
        "{adder: [{name: a, value: t}, {name: b, value: a + 1}]}",
        "{adder: [b, {name: b, value: t}]}",
        "{parallel: [{name: a, sequence: [{wait: 1}, b == 0]}, {name: b, sequence: [{wait: 1}, a == 0]}]}",
    ] {
        assert_eq!(warnings(&format!("solver: {{loops: error}}\ntree: {tree}")), "", "{tree}");
    }
}

#[test]
fn feedback_that_is_only_sampled_earns_a_warning() {
    let model = |input: &str| {
        format!("solver: {{dt: 0.1, until: 1}}\ntree: {{name: y, lowpass: -{input}, initial: 1}}")
    };
    assert!(warnings(&model("y")).contains("`y` is fed back as it was on the last tick"));
    assert_eq!([warnings(&model("guess(y)")), warnings(&model("hold(y)"))], ["", ""]);
    assert_abs_diff_eq!(
        last(&run(&model("guess(y)"), &Options::new()), "y"),
        f64::exp(-2.0),
        epsilon = 1e-5
    );
    let solved =
        warnings("tree: {sequence: [{name: a, value: 1 + guess(b) / 2}, {name: b, value: a}]}");
    assert_eq!(solved, "");
}

#[test]
fn a_guess_in_a_tree_is_solved_at_the_solvers_stages_too() {
    // u = u / 2 - x gives x' = -2 x.
    let text = "tree: {name: x, initial: 1, integrator: {name: u, value: guess(u) / 2 - x}}";
    for (method, tolerance) in [("rk4", 1e-9), ("trapezoid", 1e-4)] {
        let trace = run(text, &Options::new().until(1).method(method));
        assert_abs_diff_eq!(last(&trace, "x"), f64::exp(-2.0), epsilon = tolerance);
        assert_abs_diff_eq!(last(&trace, "u"), -2.0 * f64::exp(-2.0), epsilon = tolerance);
    }
}

#[test]
fn a_loop_in_a_tree_needs_a_solution_only_when_it_is_ticked() {
    // n = t + n^2 has a solution up to t = 0.25.
    let model = |until| {
        format!(
            "solver: {{dt: 0.01, until: 1}}\ntree: {{guard: t <= {until}, do: {{name: n, value: t + guess(n)^2}}}}"
        )
    };
    assert_abs_diff_eq!(last(&run(&model(0.21), &Options::new()), "n"), 0.3, epsilon = 1e-12);
    Folder::with_model(&model(0.5))
        .call("run m.yaml --no-plots")
        .is(3, &["t = 0.26", "the algebraic loop n -> n"]);
}

#[test]
fn a_quantity_before_a_sibling_earns_a_warning() {
    let model = |child: &str, parent: &str| {
        format!(
            "variables: {{a: 0}}\nsignals: {{x: integrator(1), high: x > 1}}\n\
             tree:\n  {parent}:\n    - {child}\n    - {{set: {{a: 1}}}}"
        )
    };
    for child in [
        "x",
        "sin(t)",
        "delay(x)",
        "2 * x + 1",
        "lowpass(1)",
        "random()",
        "{timeout: 3, do: x}",
        "sequence(high, x)",
        "{value: x, on_start: {a: 2}}",
    ] {
        for parent in ["sequence", "selector", "parallel"] {
            assert!(
                warnings(&model(child, parent)).contains("is a quantity"),
                "{child} in {parent}"
            );
        }
    }
    for child in [
        "x > 0",
        "high",
        "a",
        "delay(high)",
        "high + high",
        "chance(x)",
        "row % 2",
        "step(at=1)",
        "not x",
        "{value: x, with: [force_success]}",
    ] {
        assert!(!warnings(&model(child, "sequence")).contains("is a quantity"), "{child}");
    }
    assert_eq!(warnings("tree: {sequence: [t > 1, integrator(1)]}"), "");
}

#[test]
fn no_model_of_the_gallery_is_warned_of_its_tree() {
    for path in files(&project("models"), "yaml") {
        let said = Model::load(&path, &Options::new()).unwrap().warnings().concat();
        let false_alarms = ["is a quantity", "returned last", "cannot show"];
        assert!(!false_alarms.iter().any(|words| said.contains(words)), "{said}");
    }
}
