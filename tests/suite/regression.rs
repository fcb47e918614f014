//! `expect`, `test` and `compare`.

use crate::support::Folder;

#[test]
fn each_check_passes_and_fails_where_it_should() {
    // `on` is true on rows 2, 3 and 7, 8, 9.
    let checks = [
        ("{always: t < 5, to: 4}", None),
        ("{always: t < 5}", Some("false at t = 5")),
        ("{never: on, from: 4, to: 6}", None),
        ("{never: on, from: 4}", Some("true at t = 7, where on = 1")),
        ("{always: true, from: 11}", Some("no row")),
        ("{eventually: on, within: 2}", None),
        ("{eventually: on, within: 1}", Some("at t = 1")),
        ("{eventually: on, hold: 2}", None),
        ("{eventually: on, hold: 2, within: 6}", Some("at t = 6")),
        ("{eventually: on, hold: 3}", Some("from t = 0")),
        ("{whenever: on, eventually: not on, within: 3}", None),
        ("{whenever: on, eventually: not on, within: 2}", Some("at t = 9")),
        ("{whenever: t > 9, eventually: on}", Some("from t = 10")),
        ("{whenever: t > 20, eventually: on}", Some("no row")),
        (
            "{whenever: t == 0 or t == 2 or t == 4, eventually: t <= 3 or t >= 7, hold: 3, within: 4}",
            Some("at t = 6"),
        ),
        (
            "{whenever: t == 0 or t == 2 or t == 4, eventually: t <= 3 or t >= 7, hold: 3, within: 5}",
            None,
        ),
        ("{finally: not on}", None),
        ("{finally: on}", Some("false at t = 10")),
    ];
    for (check, failure) in checks {
        let folder = Folder::with_model(&format!(
            "solver: {{dt: 1}}\nsignals: {{on: 2 <= t < 4 or 7 <= t < 10}}\nexpect: [{check}]\n"
        ));
        folder
            .call("test m.yaml")
            .is(i32::from(failure.is_some()), &[failure.unwrap_or("1 passed")]);
        assert_eq!(folder.path("output/m.expect-1.png").exists(), failure.is_some());
    }
}

#[test]
fn finding_no_checks_is_a_failure() {
    Folder::with_model("signals: {x: t}\n").call("test .").is(1, &["no checks"]);
}

#[test]
fn update_writes_a_reference_that_then_guards_against_change() {
    let folder = Folder::with_model(
        "params: {k: 1}\nsignals: {x: integrator(k), mode: \"if(t < 5, 'a', '=b')\"}\nexpect: [{trace: ref/m.csv}]\n",
    );
    folder.call("test m.yaml").is(1, &["--update"]);
    folder.call("test m.yaml --update").is(0, &["wrote ref/m.csv"]);
    folder.call("test m.yaml").is(0, &[]);
    folder.call("test m.yaml --set k=1.01").is(1, &["`x` is 0.0101", "picture"]);
    folder.write("faster.yaml", "extends: m.yaml\nparams: {k: 2}\n");
    folder.call("test faster.yaml --update").is(1, &["left ref/m.csv alone"]);
}

#[test]
fn junit_counts_failures_and_errors_and_escapes_text() {
    let folder = Folder::with_model("expect:\n  - always: t >= 0\n  - always: t < 1 && t > -1\n");
    folder.write("broken.yaml", "signals: {x: y}\n");
    folder.call("test . --junit j.xml").is(2, &[]);
    let xml = folder.read("j.xml");
    assert!(
        xml.contains(r#"<testsuites tests="3" failures="1" errors="1">"#)
            && xml.contains("t &lt; 1 &amp;&amp; t &gt; -1"),
        "{xml}"
    );
}

#[test]
fn coverage_adds_up_over_scenarios() {
    let folder = Folder::with_model(
        "params: {fault: 0}
tree:
  initial: work
  machine:
    work: {wait: 1}
    repair: {wait: 2}
  transitions:
    - {to: repair, when: fault}
expect: [{always: t >= 0}]
",
    );
    folder
        .call("test m.yaml --coverage")
        .is(0, &["m.yaml:6: never ran: repair: wait 2", "m.yaml:8: never taken"]);
    folder.write("fault.yaml", "extends: m.yaml\nparams: {fault: 1}\n");
    folder.call("test . --coverage").is(0, &["3 of 3 nodes ran", "1 of 1 transitions"]);
}

#[test]
fn compare_interpolates_and_never_passes_what_it_cannot_see() {
    let folder = Folder::new();
    folder.write("ref.csv", "t,x\n0,0\n1,0\n2,10\n3,10\n");
    let traces = [
        (
            "Run 7\n\nTime (s);X;more\n0;0;1\n0,5;0;1\n1;0;1\n1,5;5;1\n2;10;1\n3;10;1\n",
            "",
            0,
            "more",
        ),
        ("t,x\n0,0\n1,0\n2,10.5\n3,10\n", "", 1, "10.5 at t = 2"),
        ("t,x\n0,0\n1,0\n2,10.5\n3,10\n", "--rel 0.05", 0, "agree"),
        ("t,x\n0,0.1\n1,0\n2,10\n3,10\n", "--rel 0.5", 1, "t = 0"),
        ("t,x\n0,0.1\n1,0\n2,10\n3,10\n", "--abs 0.1", 0, "agree"),
        ("t,x\n0,0\n1,0\n2,0\n3,10\n", "--lag 0.5", 1, "t = 2"),
        ("t,x\n0,0\n1,0\n2,0\n3,10\n", "--lag 1", 0, "agree"),
        ("t,x\n0,0\n1,99\n2,10\n3,10\n", "--lag 1", 1, "99"),
        ("t,y\n0,0\n3,10\n", "", 1, "`x` is missing"),
        ("t,x\n0,0\n1,0\n2,10\n", "", 1, "short"),
        ("t,x\n0,0\n1,0\n1.5,NaN\n2,10\n3,10\n", "--abs 100", 1, "NaN"),
        ("t,x\n", "", 2, "no rows"),
    ];
    for (trace, flags, code, word) in traces {
        folder.write("a.csv", trace);
        folder.call(&format!("compare a.csv ref.csv {flags}")).is(code, &[word]);
    }
}

/// `root` is NaN before t = 2, and `g.root` is for agent 0.
const WITH_NAN: &str = "
solver: {dt: 1, until: 4}
record: [t]
signals: {root: sqrt(t - 2), high: root > 9}
agents: {g: {count: 3, signals: {root: sqrt(id - 1), high: root > 9}}}
";

#[test]
fn a_check_that_reads_nan_fails_and_says_so() {
    let failing = [
        "never: root > 9",
        "never: high",
        "always: not high",
        "always: root != 9",
        "always: root < 9",
        "always: 'if(root, 1, 1 + t)'",
        "never: root > 9 and t > 9",
        "eventually: root > 0",
        "{whenever: root > 0, eventually: t > 0}",
        "{whenever: root > 9, eventually: t > 0}",
        "finally: not sqrt(-t) > 0",
        "finally: peak(root > 9) == 0",
        "finally: integrator(high) == 0",
        "never: sum(g.high) > 0",
        "never: max(g.root) > 9",
        "never: sum(g.id * high) > 0",
        "never: 'g[0].high'",
    ];
    let passing = [
        "never: t >= 2 and root > 9",
        "always: t < 2 or root < 9",
        "always: 'if(t < 2, 0, root) < 9'",
        "always: (root != root) == (t < 2)",
        "{never: high, from: 2}",
        "{eventually: root > 0, from: 2}",
        "{whenever: t == 3, eventually: root > 0}",
        "finally: root > 1",
        "never: 'g[1].high'",
        "never: sum(g.id > 0 and g.high) > 0",
    ];
    let checks: String =
        failing.iter().chain(&passing).map(|check| format!("- {check}\n")).collect();
    for engine in [blocktree::Engine::Native, blocktree::Engine::Interpreter] {
        let options = blocktree::Options::new().engine(engine);
        let model = blocktree::Model::parse(&format!("{WITH_NAN}expect:\n{checks}"), &options);
        let recording = model.unwrap().record(std::num::NonZeroU64::MIN).unwrap();
        let failures = recording.failures();
        assert_eq!(failures.len(), failing.len(), "{}", failures.join("\n"));
        for (failure, check) in failures.iter().zip(failing) {
            assert!(failure.contains("read NaN") && failure.contains(check), "{check}\n{failure}");
        }
    }
}

#[test]
fn results_and_stop_when_keep_their_values_and_warn_of_a_nan() {
    let results = "results: {a: peak(high), b: sqrt(-t) > 0, c: high, d: peak(t > 2 and high)}";
    let text = format!("{WITH_NAN}{results}");
    let said = Folder::with_model(&text)
        .call("run m.yaml --csv -")
        .is(0, &["a = 0", "b = 0", "c = 0", "d = 0", "`a` rests on a NaN", "`b` rests on a NaN"]);
    assert_eq!(said.err.matches("warning").count(), 2, "{}", said.err);
    let model = blocktree::Model::parse(&text, &blocktree::Options::new()).unwrap();
    assert_eq!(model.record(std::num::NonZeroU64::MIN).unwrap().messages().len(), 2);
    let stopping = |condition: &str| {
        Folder::with_model(&WITH_NAN.replace("until: 4", &format!("stop_when: {condition}")))
            .call("run m.yaml --csv -")
    };
    let said = stopping("root >= 1").is(0, &["ran to t = 3", "t = 0: `stop_when` reads a NaN"]);
    assert_eq!(said.err.matches("warning").count(), 1, "{}", said.err);
    let said = stopping("t >= 2 and root >= 1").is(0, &["ran to t = 3"]);
    assert!(!said.err.contains("warning"), "{}", said.err);
}

#[test]
fn a_letter_that_misses_an_agent_that_is_not_active_is_warned_of() {
    for (active, filter, warns) in [
        ("id != 1", ", where: other.id == 1", true),
        ("id != 1", ", where: other.id >= 1", true),
        ("t > 5", "", true),
        ("id != 1", ", where: other.id == 2", false),
        ("id != 1", ", where: other.got == 0", false),
        ("id != 1", "", false),
    ] {
        let folder = Folder::with_model(&format!(
            "solver: {{dt: 1, until: 3}}
agents: {{g: {{count: 3, active: {active}, variables: {{got: 0}}}}}}
tree: {{send: {{got: 1}}, to: g{filter}}}
expect: [{{always: t < 9}}]"
        ));
        for line in ["run m.yaml --csv -", "test m.yaml", "sweep m.yaml --seeds 3 --csv -"] {
            let said = folder.call(line).is(0, &[]).err;
            assert_eq!(said.matches("is not active").count(), usize::from(warns), "{line}: {said}");
        }
    }
}

#[test]
fn a_value_that_fails_by_a_hair_is_not_rounded_to_its_bound() {
    let model =
        "signals: {a: 1.0000001, b: 0.50000001}\nexpect: [always: a <= 1, always: b <= 0.5]";
    let said = Folder::with_model(model).call("test m.yaml");
    said.is(1, &["where a = 1.0000001", "where b = 0.50000001"]);
}
