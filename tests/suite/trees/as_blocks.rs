//! `convert --to blocks` makes a diagram of any tree, with the same trace.

use crate::support::{Folder, project, seeded};

/// Returns the diagram.
#[track_caller]
fn keeps_its_trace_in(folder: &Folder, flags: &str) -> String {
    let model = folder.read("m.yaml");
    let converted = folder.call("convert m.yaml --to blocks -o b.yaml");
    assert_eq!(converted.code, 0, "{}\n{model}", converted.err);
    let diagram = folder.read("b.yaml");
    let is_of_tree =
        |line: &&str| ["tree:", "variables:", "commands:"].iter().any(|key| line.starts_with(key));
    assert_eq!(diagram.lines().find(is_of_tree), None);
    let trace = |file: &str| {
        folder.call(&format!("run {file} --csv - --engine interpreter {flags}")).is(0, &[]).out
    };
    assert!(trace("m.yaml") == trace("b.yaml"), "{model}\n{diagram}");
    diagram
}

#[track_caller]
fn keeps_its_trace(model: &str) -> String {
    keeps_its_trace_in(&Folder::with_model(model), "")
}

#[test]
fn random_trees_keep_their_traces() {
    for seed in 0..seeded(60).cases {
        let mut model = super::generate::model(seed).to_string();
        if seed % 2 == 1 {
            // The tree leaves this plant's integrator alone, so that it can stay as it is.
            model = model
                .replace("x: integrator(c)", "y: integrator(c + x)")
                .replace("variables: {", "variables: {x: 0, ")
                .replace("record: [", "record: [y, ");
        }
        keeps_its_trace(&model);
    }
}

#[test]
fn the_plant_stays_blocks_and_the_checks_still_pass() {
    let folder =
        Folder::with_model(&std::fs::read_to_string(project("models/thermostat.yaml")).unwrap());
    assert!(keeps_its_trace_in(&folder, "").contains("integrator("));
    folder.call("test b.yaml").is(0, &[]);
}

#[test]
fn params_draws_symbols_and_vectors_carry_over() {
    let folder = Folder::with_model(
        "solver: {dt: 0.1, until: 30, seed: 3}
params: {pause: 0.3, first: 2, mode: quick}
symbols: [quick, slow]
variables: {count: first, place: '[0, random(1, 2)]', said: slow}
signals: {light: lights.state, pushed: 'lowpass(count + lights.running, 2)'}
tree:
  name: lights
  initial: red
  machine:
    red: {repeat: forever, do: {sequence: [{wait: pause}, chance(0.7), {set: {count: count + 1, said: mode}}]}}
    green:
      random_selector: [{flaky: 0.5, do: {random_wait: 0, upper: 1}}, {set: {place.x: pushed + noise()}}, any_action]
      weights: [1, 2, 0.5]
  transitions: [{from: red, to: green, after: failure}, {from: green, to: red, after: success}]
expect: [{always: light == red or light == green}]",
    );
    keeps_its_trace_in(&folder, "--set pause=0.5 --set first=7 --seed 8");
}

#[test]
fn the_diagram_grows_in_line_with_the_tree() {
    let leaf = |at: usize| format!("{{action: {{v: {at}}}, until: t % {} < 1}}", at + 2);
    let wide = |size: usize| {
        let branches: Vec<_> = (0..size)
            .map(|at| format!("{{guard: t > {at}, do: {{retry: 2, do: {}}}}}", leaf(at)))
            .collect();
        format!("{{reactive: true, selector: [{}]}}", branches.join(", "))
    };
    let ring = |size: usize| {
        let states: Vec<_> = (0..size).map(|at| format!("s{at}: {}", leaf(at))).collect();
        let ways: Vec<_> = (0..size)
            .map(|at| format!("{{from: s{at}, to: s{}, after: success}}", (at + 1) % size))
            .collect();
        format!(
            "{{machine: {{{}}}, initial: s0, transitions: [{}]}}",
            states.join(", "),
            ways.join(", ")
        )
    };
    let deep = |size: usize| {
        (0..size).fold(leaf(0), |inner, _| {
            format!("{{timeout: 9, do: {{sequence: [{{wait: 1}}, {inner}]}}}}")
        })
    };
    for tree in [&wide as &dyn Fn(usize) -> String, &ring, &deep] {
        let size = |size| {
            keeps_its_trace(&format!(
                "solver: {{dt: 1, until: 40}}\ncommands: {{v: 0}}\ntree: {}",
                tree(size)
            ))
            .len()
        };
        assert!(size(20) < 3 * size(10), "{}", tree(2));
    }
}

#[test]
fn what_no_diagram_can_do_is_refused_by_name() {
    for (model, words) in [
        ("variables: {q: queue(2)}\ntree: {push: 1, into: q}", "`queue`"),
        ("tree: {call: f}", "`call`"),
        ("tree: {say: hello}", "`say`"),
        ("tree: {spawn: {wait: 1}}", "`spawn`"),
        ("agents: {a: {count: 2, tree: {wait: 1}}}", "agents"),
        (
            "solver: {method: rk45}\nsignals: {x: integrator(1)}\ntree: {sequence: [x > 1, {set: {x: 0}}]}",
            "`method`",
        ),
    ] {
        Folder::with_model(model).call("convert m.yaml --to blocks").is(2, &[words, "m.yaml:"]);
    }
}

#[test]
fn an_xml_tree_converts_unless_it_loops_within_a_tick() {
    let folder = Folder::new();
    let with_mocks = |tree: &str| {
        folder.write("t.xml", format!("<root><BehaviorTree>{tree}</BehaviorTree></root>"));
        folder.call("convert t.xml --mocks any -o m.yaml").is(0, &[]);
    };
    with_mocks(
        "<ReactiveSequence><IsClear/><Fallback><Drive/><Honk/></Fallback></ReactiveSequence>",
    );
    keeps_its_trace_in(&folder, "");
    with_mocks("<RetryUntilSuccessful num_attempts='3'><Grasp/></RetryUntilSuccessful>");
    folder.call("convert m.yaml --to blocks").is(2, &["a loop within one tick"]);
}
