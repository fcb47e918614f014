//! `verify`, on models whose answers can be worked out by hand.

mod brute_force;
mod logs;

use crate::support::{Folder, Said};

const GUARDED: &str = "
solver: {dt: 0.1}
commands: {v: 0}
signals: {estop: t > 500}
tree:
  reactive: true
  sequence:
    - not estop
    - retry: 3
      do: {timeout: 2, do: {action: {v: 1}, until: chance(0.1), fail_when: chance(0.1)}}
expect: [{never: estop and v != 0}]
";

#[track_caller]
fn proved(model: &str, flags: &str) -> Said {
    Folder::with_model(model).call(&format!("verify m.yaml {flags}")).is(0, &["proved: "])
}

/// Asserts the length of the counterexample, and that `test` fails on it.
#[track_caller]
fn refuted(model: &str, flags: &str, ticks: usize) -> Said {
    let folder = Folder::with_model(model);
    let said = folder.call(&format!("verify m.yaml {flags}"));
    let said = said.is(1, &[&format!("a shortest counterexample has {ticks} ")]);
    folder.call("test output/m.counter.yaml").is(1, &[]);
    said
}

#[track_caller]
fn undecided(model: &str, flags: &str, words: &[&str]) {
    let folder = Folder::with_model(model);
    folder.call(&format!("verify m.yaml {flags}")).is(3, words).is(3, &["not decided"]);
    assert!(!folder.path("output").exists());
}

#[test]
fn only_a_reactive_guard_is_safe() {
    proved(GUARDED, "--inputs estop");
    refuted(&GUARDED.replace("reactive: true", ""), "--inputs estop", 2)
        .is(1, &["tick 0, t = 0: estop = 0", "tick 1, t = 0.1: estop = 1", "running", "v = 1"]);
}

#[test]
fn an_input_may_change_between_two_ticks() {
    refuted(&GUARDED.replace("dt: 0.1", "dt: 0.05, period: 0.1"), "--inputs estop", 2)
        .is(1, &["row 1"]);
}

#[test]
fn a_run_of_bad_luck_is_found_and_replayed() {
    let model = "
variables: {misses: 0}
tree: {selector: [{sequence: [chance(0.999), {set: {misses: 0}}]}, {set: {misses: misses + 1}}]}
expect: [{never: misses >= 40}]";
    refuted(model, "", 40).is(1, &["ticks 0 to 39"]);
    proved(&model.replace("0.999", "1"), "").is(0, &["can never run: set misses = misses + 1"]);
}

#[test]
fn each_random_kind_may_go_any_way() {
    let model = |tree: &str, check: &str| {
        format!(
            "solver: {{dt: 1}}\nvariables: {{a: 0}}\ntree: {tree}\nexpect: [{{never: \"{check}\"}}]"
        )
    };
    refuted(&model("{maybe: 1e-9, do: {set: {a: 1}}}", "a"), "", 1);
    proved(&model("{maybe: 0, do: {set: {a: 1}}}", "a"), "");
    refuted(&model("{flaky: 0, on_call: 7}", "tree.failures > 0"), "", 7);
    proved(&model("{flaky: 0.5, do: {wait: 2}}", "tree.failures > 0 and t < 2"), "");
    let waits = "{sequence: [{name: w, random_wait: 2, upper: 5.5}, {action: {}}]}";
    refuted(&model(waits, "w.running and t >= 5"), "", 6);
    proved(&model(waits, "w.running and t >= 6"), "");
    let step = |digit: usize| format!("{{force_failure: {{set: {{a: 10 * a + {digit}}}}}}}");
    let order = format!("{{once: {{random_selector: [{}]}}}}", [1, 2, 3, 4].map(step).join(", "));
    refuted(&model(&order, "a == 3142"), "", 1);
    proved(&model(&order, "a == 3143"), "");
    refuted("params: {p: random()}\nexpect: [always: p < 0.999]", "", 1);
}

#[test]
fn a_block_draws_once_in_a_tick_and_a_mock_each_time() {
    let folder = Folder::new();
    folder.write(
        "t.xml",
        r#"<root BTCPP_format="4"><BehaviorTree ID="T"><RetryUntilSuccessful num_attempts="2"><Grasp name="grasp"/></RetryUntilSuccessful></BehaviorTree></root>"#,
    );
    folder.call("convert t.xml --mocks any -o any.yaml").is(0, &[]);
    let check = "extends: any.yaml\nexpect: [never: t == 0 and grasp.failures == 1 and grasp.successes == 1]\n";
    folder.write("m.yaml", check);
    folder.call("verify m.yaml").is(1, &["has 1 tick"]);
    folder.call("test output/m.counter.yaml").is(1, &["grasp.successes = 1"]);
    folder.write("m.yaml", format!("{check}define: {{Grasp: {{node: chance(0.5)}}}}"));
    folder.call("verify m.yaml").is(0, &[]);
}

#[test]
fn an_input_takes_each_range_between_thresholds() {
    let model = |first: &str, check: &str| {
        format!(
            "signals: {{x: {first}, y: 0}}\nsymbols: [red, green]\nexpect: [{{never: \"{check}\"}}]"
        )
    };
    refuted(&model("15", "x > 20.9999 and x < 21"), "--inputs x", 1);
    refuted(&model("15", "3 * x + 1 > 1e9 and abs(x) < 333333334"), "--inputs x", 1);
    proved(&model("15", "x > 21 and x / 3 < 7"), "--inputs x");
    refuted(&model("15", "delay(x, steps=3) == 7.25 and x == 2"), "--inputs x", 4);
    // Only a condition is 0 or 1.
    refuted(&model("0", "x != 0 and x != 1"), "--inputs x", 1);
    proved(&model("false", "x != 0 and x != 1"), "--inputs x");
    refuted(&model("red", "x == green and delay(x) == red"), "--inputs x", 2);
    refuted(&model("[0, 0]", "x[0] > 3 and x[1] < -3"), "--inputs x", 1);
    refuted(&model("0", "x > y + 5"), "--inputs x,y", 1);
    proved(&model("0", "x < y and x >= y"), "--inputs x,y");
    refuted(&model("0", "sqrt(x) < 0"), "--inputs x", 1).is(1, &["NaN"]);
    undecided(
        &model("0", "x * y == 1234.56789 and x > 3.3 and x < 3.31"),
        "--inputs x,y",
        &["the input `x`"],
    );
}

#[test]
fn a_zero_may_be_negative() {
    let model = "signals: {x: t}\nexpect: [never: 'x == 0 and atan2(x, -1) < 0']";
    refuted(model, "--inputs x", 1);
    proved(&model.replace("atan2(x, -1)", "cos(x)"), "--inputs x");
}

#[test]
fn a_tree_reads_what_it_has_assigned_to_an_input() {
    let tree = "tree: {sequence: [p < y, {set: {p: p + 10}}, p >= y, {set: {m: 1}}]}";
    for declared in [
        "variables: {m: 0, p: 0}\nsignals: {y: t}",
        "variables: {m: 0}\ncommands: {p: 0}\nsignals: {y: t}",
        "variables: {m: 0}\nsignals: {y: t, p: integrator(0)}",
    ] {
        let model = format!("{declared}\n{tree}\nexpect: [never: m]");
        Folder::with_model(&model).call("test m.yaml").is(1, &[]);
        undecided(&model, "--inputs p,y", &["a check fails after 1 tick"]);
    }
    let clears = "variables: {asked: false}\ntree: {sequence: [asked, {set: {asked: false}}]}";
    proved(&format!("{clears}\nexpect: [never: asked]"), "--inputs asked");
}

#[test]
fn a_key_that_is_an_input_is_updated() {
    let folder = Folder::with_model(
        "variables: {goal: 0}\ntree: {xml: t.xml}\nexpect: [never: tree.successes > 1]",
    );
    let tree = r#"<BehaviorTree ID="T"><WasEntryUpdated entry="{goal}"/></BehaviorTree>"#;
    folder.write("t.xml", format!(r#"<root BTCPP_format="4">{tree}</root>"#));
    folder.call("verify m.yaml --inputs goal").is(1, &["has 2 ticks"]);
}

#[test]
fn what_error_control_finds_between_the_rows_is_no_proof() {
    let blip = "relay(step(at=2.2) - step(at=2.8), lower=-1, upper=0.5)";
    let latch = format!(
        "solver: {{dt: 1}}\nsignals:\n  r: {blip}\n  z: integrator(r - z)\nexpect: [never: r]"
    );
    let window = "solver: {dt: 1, method: rk45}\nexpect: [never: 2.2 < t < 2.8]";
    for model in [latch.as_str(), window] {
        Folder::with_model(model).call("test m.yaml").is(1, &[]);
        undecided(model, "", &["between the rows", "--method rk4"]);
        proved(model, "--method rk4");
    }
    // An input changes only on rows.
    let hysteresis = "solver: {method: rk45}\nsignals: {x: integrator(1), on: 'relay(x, 20, 80)'}";
    proved(&format!("{hysteresis}\nexpect: [never: on and x < 10]"), "--inputs x");
}

#[test]
fn timers_count_from_now() {
    let model = "
solver: {dt: 0.5}
commands: {valve: 0}
signals: {asked: t > 1}
tree: {cooldown: 2, do: {guard: asked, do: {timeout: 30, do: {action: {valve: 1}}}}}
expect: [{whenever: valve == 1, eventually: valve == 0, within: 30}]";
    proved(model, "--inputs asked");
    refuted(&model.replace("within: 30", "within: 29.5"), "--inputs asked", 60);
    proved(&model.replace("whenever: valve == 1", "whenever: valve == 2"), "--inputs asked")
        .is(0, &["can never come true"]);
    refuted("solver: {dt: 1, until: 5}\nexpect: [{never: t % 1000 == 999, from: 1000}]", "", 2000);
}

#[test]
fn what_no_check_needs_is_left_out() {
    let model = "
variables: {n: 0, log: 0}
commands: {v: 0}
signals: {x: integrator(v + sin(t)), estop: x > 1, root: 0.21 + root^2}
tree:
  parallel:
    - {repeat: forever, do: {force_success: {sequence: [sin(t) > 0, {set: {log: log * 0.9 + t, n: n + 1}}]}}}
    - {retry: forever, do: {guard: not estop, do: {action: {v: 1}, until: n > 1e9}}}
expect: [{never: estop and v != 0}]";
    proved(model, "--inputs estop");
}

#[test]
fn giving_up_is_no_proof() {
    let counts = "variables: {n: 0}\ntree: {set: {n: n + 1}}\nexpect: [{never: n == 1e12}]";
    undecided(counts, "--megabytes 5", &["5 MB", "`n`", "safe for the first"]);
    undecided(counts, "--seconds 0", &["0 s"]);
    undecided(
        "expect: [always: t >= 0, finally: t > 1]",
        "",
        &["proved       m.yaml:1", "one whole run"],
    );
    undecided("expect: [{whenever: t > 1, eventually: t > 2}]", "", &["`within`"]);
    undecided("agents: {a: {count: 2}}\nexpect: [always: t >= 0]", "", &["agents"]);
    let tank = "solver: {dt: 1}\nsignals: {x: 'integrator(1, upper=3)'}\nexpect: [always: x < 4]";
    undecided(tank, "", &["`x`", "--method rk4"]);
    proved(tank, "--method rk4");
}

#[test]
fn a_counterexample_keeps_the_flags_and_ends_where_the_run_does() {
    let model = "
solver: {dt: 1, stop_when: n == 5}
params: {most: 5}
variables: {n: 0}
tree: {maybe: 0.5, do: {set: {n: n + 1}}}
expect: [always: n <= most]";
    proved(model, "").is(0, &["until `stop_when` holds"]);
    refuted(model, "--set most=2 --dt 0.25", 3).is(1, &["t = 0.5"]);
    refuted(&model.replace("n + 1", "1 / n"), "", 1).is(1, &["stop with an error"]);
}

#[test]
fn bad_input_is_refused() {
    let folder = Folder::with_model(GUARDED);
    folder.call("verify m.yaml --inputs estp").is(2, &["`estop`?"]);
    Folder::with_model("tree: {wait: 1}").call("verify m.yaml").is(2, &["no checks"]);
    for (draws, words) in [
        ("x: {}", "whole number"),
        ("1: {a: 0.5}", "number of a row"),
        ("1: {0: 1}", "below 1"),
        ("1: {99999999999: 0}", "limit"),
    ] {
        Folder::with_model(&format!("draws: {{{draws}}}")).call("check m.yaml").is(2, &[words]);
    }
}

#[test]
fn the_ways_through_a_long_checklist_are_joined() {
    let item = "{selector: [chance(0.9), {retry: 2, do: chance(0.5)}, {action: {v: 1}, until: chance(0.5)}]}";
    let list = format!("    - sequence: [{}]\n    - retry", vec![item; 60].join(", "));
    proved(&GUARDED.replace("    - retry", &list), "--inputs estop");
}

#[test]
fn a_tree_with_more_ways_through_a_tick_than_can_be_walked_has_one_state_for_each_leaf() {
    let leaf = "{action: {v: 1}, until: chance(0.5), fail_when: chance(0.5)}".to_owned();
    let levels = ["selector", "sequence"].into_iter().cycle().take(7);
    let work = levels.fold(leaf, |half, kind| format!("{{{kind}: [{half}, {half}]}}"));
    let model = format!(
        "commands: {{v: 0}}\nsignals: {{estop: false}}\nexpect: [never: estop and v != 0]
tree: {{guard: not estop, do: {{repeat: forever, do: {work}}}}}"
    );
    proved(&model, "--inputs estop").is(0, &["in 131 states"]);
}
