//! Comparisons that read NaN: which are reported, and which checks rest on them.

use crate::support::{Folder, Said};

const ENGINES: [&str; 2] = ["native", "interpreter"];

/// `x` is negative on the rows at t = 2 and 3, so `bad` reads NaN there.
const SIGNALS: &str = "solver: {dt: 1, until: 8}
variables: {a: 0, b: 0}
commands: {c: 0}
signals:
  x: if(1.5 < t < 3.5, -1, 0.25)
  bad: sqrt(x) > 1
";

/// The same for the second of three agents, of which only the first two are neighbours.
const CROWD: &str = "agents:
  crowd:
    count: 3
    variables: {own: 0}
    record: []
    signals:
      pos: '[id^2, 0]'
      root: sqrt(if(id == 1, x, 1))
";

fn call(command: &str, rest: &str, engine: &str) -> Said {
    let folder = Folder::with_model(&format!("{SIGNALS}{}", rest.replace("CROWD\n", CROWD)));
    folder.call(&format!("{command} m.yaml --engine {engine}"))
}

/// Each warning of a comparison, as its time, its agent and its line.
fn reports(rest: &str) -> Vec<String> {
    let of_engine = |engine| -> Vec<_> {
        let said = call("run --csv - --record t", rest, engine).is(0, &[]);
        let brief = |line: &str| {
            let (when, place) = line.split_once(": a comparison read NaN")?;
            let line = place.split("m.yaml:").nth(1)?.split_once(':')?.0;
            Some(format!("{} line {line}", when.trim_start_matches("warning: ")))
        };
        said.err.lines().filter_map(brief).collect()
    };
    let [native, interpreted] = ENGINES.map(of_engine);
    assert_eq!(native, interpreted, "{rest}");
    native
}

#[test]
fn a_decision_is_reported_once_with_its_place() {
    for rest in [
        "  y: integrator(if(bad, 1, 2))",
        "  y: integrator(1, reset=bad)",
        "  y: integrator(1, upper=5 + bad)",
        "  y: delay(bad) + delay(2 * bad, steps=3)",
        "  y: enabled(integrator(1), when=not bad)",
        "  y: sampled(integrator(bad), period=2)",
        "tree: {sequence: [bad, {action: {c: 1}}]}",
        "tree: {action: {c: 1}, until: bad}",
        "tree: {set: {a: bad}}",
        "tree: {switch: bad, cases: {0: {set: {a: 1}}, 1: {set: {a: 2}}}}",
    ] {
        assert_eq!(reports(rest), ["t = 2 line 6"], "{rest}");
    }
    for (rest, expected) in [
        ("  y: relay(log(x), 0, 1)", &["t = 2 line 7"][..]),
        ("  y: delay(if(log(x), 1, 2))", &["t = 2 line 7"]),
        (
            "  y: delay(0 / (t - 5) / (t - 5) < 1)\n  z: delay(bad)",
            &["t = 2 line 6", "t = 5 line 7"],
        ),
        ("  y: delay(exp(200 * t) / exp(200 * t) < 2)", &["t = 4 line 7"]),
        ("  y: integrator(1, initial=sqrt(-1) > 0)", &["t = 0 line 7"]),
        ("  y: integrator(p)\nparams: {p: sqrt(-1) > 0}", &["t = 0 line 8"]),
        ("  y: integrator(sqrt(linspace(1, 2, 300) * x) > 1)", &["t = 2 line 7"]),
        ("  y: 0.5 * y + bad\n  z: delay(y)", &["t = 2 line 6"]),
        ("CROWD\n    tree: {sequence: [root > 2, {set: {own: 1}}]}", &["t = 2, crowd[1] line 15"]),
        (
            "CROWD\n      y: delay(count_near(radius=2, where=other.root > 2))",
            &["t = 2, crowd[0] line 15"],
        ),
        (
            "CROWD\n      y: delay(sum_near(log(x * distance) > 2, radius=2))",
            &["t = 2, crowd[0] line 15"],
        ),
        ("  y: delay(sum(crowd.root > 2))\nCROWD\n", &["t = 2 line 7"]),
    ] {
        assert_eq!(reports(rest), expected, "{rest}");
    }
}

#[test]
fn what_decides_nothing_is_silent() {
    for rest in [
        "  y: 2 * bad",
        "  y: integrator(pulse(at=inf) + recently(x > 5, inf) + time_of(x, 0.25))",
        "  y: integrator(if(x > 0, bad, 0))",
        "  y: delay(x > 0 and bad) + delay(x < 0 or bad) + delay(bad and x > 0)",
        "  root: sqrt(x)\n  y: delay(root != root) + delay(if(root == root, root > 1, 0))",
        "  s: sign(sqrt(x))\n  y: delay(if(s != s, 0, s))",
        "  y: enabled(integrator(bad) + delay(bad), when=x > 0)",
        "  y: sampled(integrator(bad), period=4)",
        "  y: delay(1 / (t - 2) > 0) + delay(det([[t - 2, 0], [0, 0]]) == 0)",
        "tree: {sequence: [x > 0, bad, {action: {c: 1}}]}",
        "CROWD\n      y: delay(count_near(radius=2, where=x > 0 and other.root > 2))",
        "CROWD\n      y: delay(sum_near(other.root > 2, radius=2, where=other.id != 1))",
        "CROWD\n      y: delay(sum_near(other.root > 2, radius=0.5))",
        "CROWD\n      y: integrator(root > 2)\n    active: id != 1",
    ] {
        assert_eq!(reports(rest), [""; 0], "{rest}");
    }
    let said =
        call("run --html", "tree: {selector: ['if(x > 0, bad, 0)', 1]}\nrecord: [x]", "native");
    assert!(!said.is(0, &[]).err.contains("NaN"));
}

#[test]
fn a_check_fails_from_the_row_that_a_nan_reaches() {
    for (rest, check, time) in [
        ("  y: delay(bad)", "never: y", 3),
        ("  y: delay(delay(bad, steps=3))", "never: y", 6),
        ("  y: hold(bad, period=3)", "never: y, from: 5", 5),
        ("  y: integrator(bad)", "finally: y == 0", 8),
        ("  y: integrator(integrator(bad))", "always: y == 0", 4),
        ("  y: integrator(1, reset=bad)", "finally: y > 0", 8),
        ("  y: sampled(lowpass(bad), period=2)", "always: y == 0", 4),
        ("  y: delay(sqrt(linspace(1, 2, 300) * x) > 1)", "never: 'y[7]'", 3),
        ("tree: {set: {a: bad}}", "never: a", 2),
        ("tree: {sequence: [bad, {set: {a: 1}}]}", "finally: a == 0", 8),
        ("tree: {sequence: [bad, {action: {c: 1}}]}", "never: c", 2),
        ("tree: {selector: [bad, {set: {a: 1}}]}", "always: a == 1", 2),
        ("tree: {sequence: [bad, {name: n, wait: 1}]}", "never: n.running", 2),
        (
            "tree: {sequence: [{force_success: {sequence: [bad, {set: {a: 1}}]}}, a, {set: {b: 1}}]}",
            "never: b",
            2,
        ),
        (
            "  y: crowd[0].near\nCROWD\n      near: count_near(radius=2, where=other.root > 2)",
            "never: y",
            2,
        ),
        (
            "  y: crowd[0].near\nCROWD\n      late: delay(root > 2)\n      near: sum_near(other.late, radius=2)",
            "never: y",
            3,
        ),
        ("CROWD\n    tree: {sequence: [root > 2, {set: {own: 1}}]}", "never: sum(crowd.own)", 2),
        (
            "CROWD\ntree: {sequence: [bad, {send: {own: 1}, to: crowd}]}",
            "finally: sum(crowd.own) == 0",
            8,
        ),
    ] {
        for engine in ENGINES {
            let said = call("test", &format!("{rest}\nexpect: [{{{check}}}]"), engine);
            assert!(said.code == 1, "{rest}\n{}{}", said.out, said.err);
            assert!(
                format!("{}{}", said.out, said.err)
                    .contains(&format!("this read NaN at t = {time},")),
                "{rest}\n{}{}",
                said.out,
                said.err
            );
        }
    }
}

#[test]
fn a_check_that_no_nan_reaches_passes() {
    for (rest, check) in [
        ("  y: delay(bad)", "never: y, from: 5"),
        ("  y: delay(bad, steps=3)", "never: y, to: 4"),
        ("  y: delay(bad)", "never: delay(x) > 0 and y"),
        ("  y: delay(bad)\n  z: integrator(1)", "always: z == t"),
        ("  y: delay(sqrt(linspace(-1, 2, 300)) > 9)", "never: 'y[200]'"),
        ("tree: {set: {a: bad}}", "never: a, from: 4"),
        ("tree: {sequence: [{set: {b: 1}}, bad, {set: {a: 1}}]}", "always: b == 1"),
        (
            "tree: {sequence: [{force_success: {sequence: [bad, {set: {a: 1}}]}}, {set: {b: 1}}]}",
            "always: b == 1",
        ),
        (
            "tree: {parallel: [{force_success: {sequence: [bad, {set: {a: 1}}]}}, {set: {b: 1}}]}",
            "always: b == 1",
        ),
        ("CROWD\n    tree: {sequence: [root > 2, {set: {own: 1}}]}", "never: 'crowd[0].own'"),
        (
            "  y: crowd[2].near\nCROWD\n      near: count_near(radius=2, where=other.root > 2)",
            "never: y",
        ),
    ] {
        for engine in ENGINES {
            let said = call("test", &format!("{rest}\nexpect: [{{{check}}}]"), engine);
            assert!(said.code == 0, "{rest}\n{}{}", said.out, said.err);
        }
    }
}

#[test]
fn a_result_behind_a_delay_is_warned_of_in_each_case_of_a_sweep() {
    let folder = Folder::with_model(
        "solver: {until: 20}\nparams: {p: 30}\nsignals: {y: 'integrator(sqrt(p - t) > 9)'}\nresults: {end: y}",
    );
    let said = folder.call("sweep m.yaml --vary p=30:60:1 --csv -").is(0, &[]);
    assert!(!said.err.contains("NaN"), "{}", said.err);
    folder
        .call("sweep m.yaml --vary p=19:60:1 --csv -")
        .is(0, &["t = 19.01: a comparison read NaN", "the result `end` rests on a NaN"]);
}

#[test]
fn what_is_proved_a_number_gets_no_code() {
    let folder = Folder::with_model(
        "floor: POLYGON ((0 0, 9 0, 9 9, 0 9, 0 0))
areas: {out: 'POLYGON ((0 0, 1 0, 1 1, 0 1, 0 0))'}
agents:
  crowd:
    count: 4
    params: {wish: 'noise(std=0.2, mean=1.34)'}
    active: not inside(pos, out)
    signals:
      pos: integrator(walk(wish * route(out)), initial=[2 + id, 5])
      near: delay(norm(mean_near(other.pos - pos, radius=2, where=dot(away, unit(pos)) > 0)) < 1)
    record: []",
    );
    let code = folder.call("check m.yaml --ir").is(0, &[]).out;
    let is_test_for_nan = |words: &[&str]| words[1] == "!=" && words[0] == words[2];
    let words: Vec<_> = code.split([' ', '(', ')', ',', '\n']).collect();
    assert!(words.len() > 1000 && !words.windows(3).any(is_test_for_nan));
}
