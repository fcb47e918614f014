//! Errors and warnings, each beside its input.

use crate::support::Folder;

#[track_caller]
fn says(text: &str, code: i32, words: &[&str]) {
    Folder::with_model(text).call("run m.yaml --csv -").is(code, words);
}

#[test]
fn several_errors_are_reported_at_once_with_places_and_hints() {
    let text =
        "solver: {metod: rk4}\nsignals:\n  speed: 1\n  a: sped + 1\n  b: integrater(1)\n  c: 1 +\n";
    says(
        text,
        2,
        &[
            "m.yaml:1:10",
            "`method`?",
            "m.yaml:4:6",
            "`speed`?",
            "m.yaml:5:6",
            "`integrator`?",
            "m.yaml:6:",
        ],
    );
}

#[test]
fn shapes_are_checked_although_a_name_is_unknown() {
    let text =
        "signals:\n  a: sped + 1\n  b: '[1, 2] + [1, 2, 3]'\n  c: 'dot([1, 2], [1, 2, 3])'\n";
    says(text, 2, &["m.yaml:2:6", "m.yaml:3:", "lengths differ", "m.yaml:4:"]);
}

#[test]
fn a_broken_signal_does_not_spoil_those_that_read_it() {
    let said =
        Folder::with_model("signals:\n  a: '[1, 2] + [1, 2, 3]'\n  b: a.x\n  c: dot(a, [1, 1])\n")
            .call("check m.yaml")
            .is(2, &["lengths differ"]);
    assert_eq!(said.err.matches("error:").count(), 1, "{}", said.err);
}

#[test]
fn an_error_in_a_define_shows_the_definition_and_the_use() {
    says(
        "define:\n  side: {args: [v], node: v.z}\nsignals:\n  a: side([1, 2])\n",
        2,
        &["m.yaml:2:", "4 |", "in this use of `side`"],
    );
    says("signals:\n  a: angle(1)\n", 2, &["m.yaml:2:6", "in the built-in `angle`"]);
}

#[test]
fn cycles_are_refused_with_their_paths() {
    says(
        "solver: {loops: error}\nsignals:\n  a: b + 1\n  b: a / 2\n",
        2,
        &["a -> b -> a", "3 |", "4 |"],
    );
    says("params: {a: b, b: a}\n", 2, &["a -> b -> a"]);
    says(
        "signals:\n  a: integrator(1, initial=b)\n  b: integrator(1, initial=a)\n",
        2,
        &["a -> b -> a"],
    );
    says(
        "agents: {g: {count: 2, params: {pos: [id, 0]}, signals: {a: sum_near(other.a)}}}\n",
        2,
        &["through other agents", "g.a"],
    );
    says("signals:\n  a: [delay(a), delay(a)]\n", 2, &["m.yaml:2:"]);
    says("import: [m.yaml]\n", 2, &["cycle"]);
}

#[test]
fn limits_are_refused_by_name() {
    let doubling: String = (0..60)
        .map(|at| format!("  d{at}: {{args: [u], node: d{0}(u) + d{0}(u)}}\n", at + 1))
        .collect();
    says(
        &format!("define:\n{doubling}  d60: {{args: [u], node: u}}\nsignals: {{a: d0(t)}}\n"),
        2,
        &["10 million"],
    );
    says("signals:\n  a: fill(t, 1e12)\n", 2, &["16 GiB"]);
    says("signals:\n  a: delay(t, steps=1e12)\n", 2, &["16 GiB"]);
    says("agents: {g: {count: 1e12}}\n", 2, &["16 GiB"]);
    says("solver: {until: 1e300}\n", 2, &["2^53"]);
    says(
        &format!("signals:\n  a: {}1{}\n", "(".repeat(500), ")".repeat(500)),
        2,
        &["limit of 100"],
    );
    says(
        "solver: {method: trapezoid}\nagents: {g: {count: 3000, signals: {pos: '[id, 0]', a: 'integrator(sum_near(other.a, radius=2) - a)'}}}\n",
        2,
        &["2000 states at most"],
    );
}

#[test]
fn a_file_of_too_many_parts_is_refused_before_it_is_parsed() {
    let folder = Folder::with_model("params: {m: \"matrix('m.csv')\"}");
    folder.write("m.csv", "0,".repeat(11_000_000));
    folder.call("check m.yaml").is(2, &["5 million numbers"]);
    folder.write("m.yaml", "tree: {xml: t.xml}");
    folder.write("t.xml", "<a/>".repeat(2_000_001));
    folder.call("check m.yaml").is(2, &["2 million tags"]);
}

#[test]
fn a_value_that_is_not_finite_is_traced_to_its_maker() {
    let text = "solver: {dt: 1, until: 2000000}\nsignals:\n  root: sqrt(1500000 - t)\n  late: delay(root + 1)\n  x: integrator(late)\nrecord: [x]\n";
    Folder::with_model(text)
        .call("run m.yaml --csv - --every 1000000")
        .is(3, &["t = 1500002", "made in `root`", "m.yaml:3:9"]);
    says(
        "agents: {g: {count: 9, signals: {a: 1 / (id - 4), x: integrator(a)}}}\n",
        3,
        &["agent 4 of `g`", "made in `g.a`"],
    );
    says("params: {v: [1, 2]}\nsignals:\n  a: v[row]\n", 3, &["t = 0.02", "index 2"]);
}

#[test]
fn a_bad_index_is_found_in_a_query_and_within_a_tick() {
    says(
        "params: {v: [1, 2]}\nagents: {g: {count: 3, params: {pos: [id, 0]}, signals: {n: 'count_near(where=v[other.id] > 0)'}}}\n",
        3,
        &["index 2"],
    );
    let tree = "tree: {sequence: [{set: {i: 5}}, {force_success: e > 0}, {set: {i: 0}}]}";
    says(
        &format!("params: {{v: [1, 2]}}\nvariables: {{i: 0}}\nsignals: {{e: 'v[i]'}}\n{tree}\n"),
        3,
        &["index 5"],
    );
}

#[test]
fn a_step_that_is_too_large_is_told_what_would_do() {
    // RK4 is stable on the real axis up to 2.785 / 1000.
    let folder = Folder::with_model(
        "solver: {method: rk4}\nsignals:\n  x: integrator(-1000 * x, initial=1)\n",
    );
    folder
        .call("run m.yaml --no-plots")
        .is(3, &["too large for rk4", "eigenvalue -1000", "`dt: 0.002`"]);
    folder.call("run m.yaml --no-plots --dt 0.002").is(0, &[]);
    let growing = Folder::with_model("signals:\n  x: integrator(1000 * x, initial=1)\n")
        .call("run m.yaml --no-plots")
        .is(3, &[]);
    assert!(!growing.err.contains("too large"));
}

#[test]
fn a_table_names_what_is_wrong_with_it() {
    let folder = Folder::with_model("signals:\n  u: table('u.csv', column='speed')\n");
    let tables = [
        ("t,speed\n0,1\n2,1\n1,1\n", "not sorted", "u.csv:4:"),
        ("t,speed\n0,1\n1,\n2,1\n", "hole", "u.csv:3:"),
        ("t,speed,Speed \n0,1,2\n", "", ""),
        ("t,speed,speed\n0,1,2\n", "ambiguous", "u.csv:1:"),
        ("t,sped\n0,1\n", "`sped`?", "u.csv:1:"),
    ];
    for (table, cause, place) in tables {
        folder.write("u.csv", table);
        folder.call("check m.yaml").is(if cause.is_empty() { 0 } else { 2 }, &[cause, place]);
    }
}

#[test]
fn real_mistakes_are_warned_of() {
    says(
        "tree:\n  selector:\n    - wait: 1\n    - wait: 2\n",
        0,
        &["never be reached", "m.yaml:4:"],
    );
    says(
        "tree: {machine: {a: {wait: 1}, b: {wait: 1}}, initial: a}\n",
        0,
        &["state can never be reached"],
    );
    says(
        "solver: {method: rk4, dt: 0.1}\nsignals: {u: 'pid(1, kd=1, lower=-5, upper=5)'}\n",
        0,
        &["warning: dt = 0.1 is too large"],
    );
    says("variables: {a: 0}\n", 0, &["nothing writes `a`"]);
    says(
        "symbols: [on, off]\nvariables: {a: on}\ntree: {sequence: [a == off, {set: {a: on}}]}\n",
        0,
        &["`off` is compared"],
    );
    says(
        "commands: {velocity: [0, 0]}\nsignals: {pos: integrator(velocity)}\ntree: move_to(random([0, 0], 5))\n",
        0,
        &["drawn again"],
    );
    let text = "define: {nap: {args: [time], node: wait(time)}}\nvariables: {a: 0}\ntree: {nap: random(), on_start: {a: random()}}\n";
    assert_eq!(Folder::with_model(text).call("check m.yaml").err, "m.yaml: ok\n");
}

#[test]
fn slopes_whose_squares_overflow_still_get_an_answer() {
    let robertson = std::fs::read_to_string(crate::support::project("models/robertson.yaml"));
    Folder::with_model(&robertson.unwrap())
        .call("run m.yaml --method rk4 --dt 0.01 --csv -")
        .is(3, &["too large for rk4"]);
    Folder::with_model("signals: {x: integrator(1e200 * y), y: integrator(-1e200 * x)}")
        .call("linearize m.yaml")
        .is(0, &["0 + 1e+200i"]);
}

#[test]
fn a_crowd_that_fails_is_not_solved_again_for_advice() {
    let model = "
solver: {method: euler, dt: 0.5, until: 4}
agents:
  crowd:
    count: 900
    signals:
      pos: integrator([1, 0.1 * crush], initial=[6 * random(), 6 * random()])
      crush: sum_near(distance, radius=2)
signals:
  x: integrator(sqrt(1 - t))
";
    Folder::with_model(model).call("run m.yaml --no-plots").is(3, &["`x`", "NaN"]);
}

#[test]
fn names_from_other_tools_get_their_spelling_here() {
    for (written, hint) in [
        ("ln(2)", "`log(x)`"),
        ("Product(t, 2)", "`multiplier(a, b)`"),
        ("sum(t, 2)", "`adder`"),
        ("inverse(2)", "`1 / x`"),
        ("power(2, 3)", "`x^y`"),
        ("mod(5, 3)", "`x % y`"),
        ("zeros(3)", "`fill(0, n)`"),
        ("arctan2(1, 2)", "`atan2(y, x)`"),
        ("Gain(t)", "`gain`"),
        ("UnitDelay(t)", "`delay(x)`"),
        ("tf(t)", "`transfer_function("),
        ("median([1, 2])", "there is none"),
        ("np.sin(t)", "write `sin(...)`"),
        ("np.random.randn()", "`noise("),
        ("math.pi", "leave out `math.`"),
        ("PI", "`pi`"),
        ("time", "`t`"),
        ("t ~= 1", "`!=`"),
        ("t .* t", "element by element"),
        ("t // 2", "floor(a / b)"),
        ("1 if t else 2", "if(condition, a, b)"),
        ("[1 2]", "commas"),
        ("sqtr(2)", "`sqrt`"),
        ("clmp(2)", "`clamp`"),
    ] {
        says(&format!("signals:\n  speed: \"{written}\"\n"), 2, &[hint]);
    }
}

#[test]
fn names_from_py_trees_get_their_equivalents() {
    for (written, hint) in [
        ("{sequence: [1], memory: true}", "`reactive: true`"),
        ("selector(1, memory=False)", "`reactive: true`"),
        ("{oneshot: 1}", "`once`"),
        ("{sequence: [running]}", "`action()`"),
        ("Running()", "`action()`"),
    ] {
        says(&format!("tree: {written}"), 2, &[hint]);
    }
}

#[test]
fn a_section_that_is_indented_too_far_is_pointed_out() {
    let warning = "is indented under";
    says(
        "signals:\n  a: t\n  record: [a]\n",
        0,
        &["m.yaml:3:3", "`record` is indented under `signals`"],
    );
    says("params:\n  a: 1\n  signals:\n    b: a\n", 2, &["`signals` is indented under `params`"]);
    says("agents:\n  g:\n    params:\n      a: 1\n      count: 5\n", 0, &[warning]);
    for meant in [
        "signals: {floor: floor(t), doors: 2, count: 1, record: 2 * t}",
        "params: {walls: [1, 2]}\nsignals: {a: walls.x}",
        "agents: {g: {params: {count: 5}}}\nsignals: {a: g.count}",
    ] {
        let said = Folder::with_model(meant).call("check m.yaml").is(0, &[]);
        assert!(!said.err.contains(warning), "{}", said.err);
    }
}

#[test]
fn a_near_name_that_means_something_else_is_not_suggested() {
    for written in ["lag(t)", "sub(t)", "cost(t)", "inverts(t)", "dx", "phi"] {
        let folder = Folder::with_model(&format!("signals:\n  speed: {written}\n"));
        let said = folder.call("check m.yaml").is(2, &[]);
        assert!(!said.err.contains("did you mean"), "{}", said.err);
    }
}

#[test]
fn arithmetic_in_place_of_not_is_pointed_out() {
    let model = |first: &str| {
        format!(
            "variables: {{a: 1}}\nsignals: {{early: t < 99}}\ntree: {{sequence: [{first}, {{set: {{a: 2}}}}]}}"
        )
    };
    for first in [
        "{inverter: t < 99}",
        "inverter(early)",
        "inverter(not t > 99)",
        "inverter(a)",
        "{negator: early}",
    ] {
        says(&model(first), 0, &["warning", "write `not`"]);
    }
    says(&model("{inverter: [t < 99]}"), 2, &["write `not`"]);
    for first in ["inverter(2)", "inverter(a) > 0", "-early < 0", "inverter(1 + early)"] {
        let said = Folder::with_model(&model(first)).call("check m.yaml").is(0, &[]);
        assert!(!said.err.contains("warning"), "{}", said.err);
    }
}

#[test]
fn an_argument_that_hides_a_name_and_meets_itself_is_pointed_out() {
    let model = |argument: &str, node: &str| {
        format!(
            "variables: {{mode: 0, b: 0}}\ndefine: {{Leaf: {{args: [{argument}], node: {node}}}}}\n\
             tree: {{sequence: [{{set: {{mode: 1, b: 1}}}}, Leaf(b)]}}"
        )
    };
    says(&model("mode", "mode == mode"), 0, &["hides the model's `mode`", "compared with itself"]);
    says(&model("mode", "abs(mode - mode) < 1"), 0, &["subtracted from itself"]);
    says(&model("mode", "{set: {mode: mode}}"), 0, &["assigned to itself"]);
    for harmless in [model("mode", "mode == 1"), model("x", "x != x"), model("x", "x == b")] {
        let said = Folder::with_model(&harmless).call("check m.yaml").is(0, &[]);
        assert!(!said.err.contains("warning"), "{}", said.err);
    }
}

#[test]
fn a_loop_in_a_tree_lists_the_named_nodes_on_its_path() {
    let data = "tree: {name: a, adder: [{name: aside, value: delay(a)}, {name: b, negator: {name: c, value: a / 2}}]}";
    says(data, 0, &["a -> b -> c -> a"]);
    let behaviors =
        "tree: {name: a, sequence: [{name: b, sequence: [a < 1, {wait: 1}]}, {name: c, wait: 1}]}";
    says(behaviors, 0, &["a -> b -> a"]);
}
