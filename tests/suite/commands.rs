//! `run`, `linearize`, `nodes` and `schema`, as a user calls them.

use std::io::Read;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::Folder;

const WALKERS: &str = "
solver: {dt: 0.05, until: 0.1}
agents:
  pair:
    count: 2
    active: id == 0 or t < 0.1
    signals: {pos: [t, id]}
signals: {first: 'pair[0].pos'}
";

#[test]
fn run_writes_a_file_for_the_model_each_group_and_each_picture() {
    let folder = Folder::with_model(WALKERS);
    folder.call("run m.yaml --gif --pedpy --out o").is(0, &["3 rows"]);
    assert_eq!(folder.read("o/m.csv"), "t,first.x,first.y\n0,0,0\n0.05,0.05,0\n0.1,0.1,0\n");
    assert_eq!(
        folder.read("o/m.pair.csv"),
        "t,id,pos.x,pos.y\n0,0,0,0\n0,1,0,1\n0.05,0,0.05,0\n0.05,1,0.05,1\n0.1,0,0.1,0\n"
    );
    assert_eq!(
        folder.read("o/m.pedpy.txt"),
        "# framerate: 20\n# id frame x/m y/m\n0 0 0 0\n1 0 0 1\n0 1 0.05 0\n1 1 0.05 1\n0 2 0.1 0\n"
    );
    assert!(std::fs::read(folder.path("o/m.png")).unwrap().starts_with(b"\x89PNG"));
    let mut decoder =
        gif::Decoder::new(std::fs::File::open(folder.path("o/m.gif")).unwrap()).unwrap();
    assert_eq!(std::iter::from_fn(|| decoder.read_next_frame().unwrap().map(drop)).count(), 3);
}

#[test]
fn flags_override_the_model_and_printing_writes_no_file() {
    let folder = Folder::with_model("params: {k: 1}\nsignals: {x: integrator(k), y: t}\n");
    let said = folder.call("run m.yaml --set k=2*2 --dt 0.5 --until 2.6 --method euler --record x,max(x,5) --every 2 --csv -").is(0, &[]);
    assert_eq!(said.out, "t,x,\"max(x,5)\"\n0,0,5\n1,4,5\n2,8,8\n2.5,10,10\n");
    assert!(!folder.path("output").exists());
    folder.call("run m.yaml --set kk=2").is(2, &["no param `kk`", "`k`?"]);
}

#[test]
fn a_seed_fixes_the_draws_and_other_names_do_not_move_them() {
    let trace = |text: &str, seed: u32| {
        Folder::with_model(text)
            .call(&format!("run m.yaml --until 0.05 --record a --csv - --seed {seed}"))
            .out
    };
    let alone = trace("signals: {a: noise()}", 1);
    assert_eq!(alone, trace("signals: {b: noise(), a: noise()}", 1));
    let assigned =
        |keys: &str| trace(&format!("variables: {{a: 0, b: 0}}\ntree: {{set: {{{keys}}}}}"), 1);
    assert_eq!(assigned("a: noise(), b: noise()"), assigned("b: noise(), a: noise()"));
    assert_ne!(alone, trace("signals: {a: noise()}", 2));
}

#[test]
fn text_stays_text_in_a_trace() {
    let said = Folder::with_model("solver: {until: 0}\nsignals:\n  a: \"'=1,\\\"2'\"\n")
        .call("run m.yaml --csv -");
    assert_eq!(said.out, "t,a\n0,\"'=1,\"\"2\"\n");
}

#[test]
fn a_refused_model_leaves_earlier_results_alone_and_inputs_are_never_overwritten() {
    let folder =
        Folder::with_model("solver: {until: 0}\nsignals: {u: \"table('m.csv', column='u')\"}\n");
    folder.write("m.csv", "t,u\n0,7\n");
    folder.call("run m.yaml --out .").is(2, &["would be overwritten"]);
    folder.call("run m.yaml --no-plots").is(0, &[]);
    folder.call("run m.yaml --dt 0").is(2, &[]);
    assert_eq!(
        (folder.read("m.csv"), folder.read("output/m.csv")),
        ("t,u\n0,7\n".into(), "t,u\n0,7\n".into())
    );
    assert_eq!(folder.path("output").read_dir().unwrap().count(), 1);
}

#[test]
fn pictures_survive_awkward_values() {
    let text = "title: ''\nsignals: {flat: 3, huge: 1e300 * (t - 5), tiny: 1e-300 * t, mode: \"'a'\"}\nplots:\n  - [flat, mode]\n  - [huge, 1 / t]\n  - {x: tiny, y: flat}\n  - []\n";
    Folder::with_model(text).call("run m.yaml").is(0, &["m.png"]);
    Folder::with_model(text).call("run m.yaml --until 0").is(0, &["m.png"]);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let folder = Folder::with_model("solver: {until: 1e4}\nsignals: {x: t}\n");
    let mut child = folder
        .command()
        .args(["run", "m.yaml", "--csv", "-"])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0; 10]).unwrap();
    assert!(child.wait().unwrap().success());
}

#[cfg(unix)]
#[test]
fn an_interrupt_ends_even_a_dense_clump_and_keeps_the_rows() {
    let text = "solver: {dt: 1}\nagents: {heap: {count: 300000, record: [], signals: {pos: '[id * (t < 1) * 10, 0]', n: count_near(1)}}}\nsignals: {most: max(heap.n)}\n";
    let folder = Folder::with_model(text);
    let mut child = folder
        .command()
        .args(["run", "m.yaml", "--no-plots"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    // The handler is in place before the output is opened.
    while !folder.path("output").exists() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", child.id())])
        .status()
        .unwrap();
    assert_eq!(child.wait().unwrap().code(), Some(130));
    assert!(folder.read("output/m.csv").starts_with("t,most\n"));
}

#[test]
fn linearize_gives_the_pendulum_through_an_algebraic_loop() {
    let text = "
params: {torque: 0}
signals:
  angle: integrator(spin, initial=pi)
  spin: integrator(drive - 4 * sin(angle) - 3 * spin)
  drive: torque - drive
  out: 2 * angle + drive
";
    let folder = Folder::with_model(text);
    let json: Value = serde_json::from_str(
        &folder.call("linearize m.yaml --inputs torque --outputs out --json").is(0, &[]).out,
    )
    .unwrap();
    let wanted = json!({"states": ["angle", "spin"], "A": [[0.0, 1.0], [4.0, -3.0]], "B": [[0.0], [0.5]], "C": [[2.0, 0.0]], "D": [[0.5]]});
    wanted.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(&json[key], value));
    folder.call("linearize m.yaml").is(0, &["eigenvalues\n  1\n  -4\n"]);
    folder.call("linearize m.yaml --inputs torqe").is(2, &["`torque`?"]);
}

#[test]
fn nodes_and_schema_come_from_the_catalogue() {
    let folder = Folder::new();
    folder.call("nodes").is(0, &["integrator(input, initial=0", "pid(error, kp=1"]);
    folder.call("nodes if").is(0, &["test(condition, then, else)"]);
    folder.call("nodes lowpas").is(2, &["`lowpass`?"]);
    let schema: Value = serde_json::from_str(&folder.call("schema").out).unwrap();
    let forms = schema["definitions"]["node"]["anyOf"].as_array().unwrap();
    let pid = forms.iter().find(|form| form["required"] == json!(["pid"])).unwrap();
    assert!(pid["properties"]["ki"].is_object() && pid["additionalProperties"] == json!(false));
}

#[test]
fn a_picture_says_what_it_leaves_out() {
    let many = |item: &str, count| format!("[{}]", vec![item; count].join(", "));
    let head = format!("solver: {{dt: 1, until: 1}}\nsignals: {{v: '{}'}}\n", many("t", 30));
    let tree = format!("tree: {{sequence: {}}}\n", many("{wait: 1}", 160));
    for (rest, words) in [
        (format!("{tree}plots: [{{status: tree}}]"), "first 150 of 161 lanes"),
        ("plots: [{x: 2 * t, y: v}]".into(), "first 10 of 30 lines"),
        (String::new(), "first 24 of 30 recorded values"),
    ] {
        let folder = Folder::with_model(&format!("{head}{rest}"));
        folder.call("run m.yaml").is(0, &["warning", words]);
        assert!(!folder.call("run m.yaml --no-plots").err.contains(words));
    }
    Folder::with_model(&format!("solver: {{until: 0}}\nresults: {{r: '{}'}}", many("t", 7)))
        .call("sweep m.yaml --seeds 2")
        .is(0, &["no room for r"]);
}

/// Sends signals to an endless run, and returns its exit code.
#[cfg(unix)]
fn signalled(folder: &Folder, prelude: &str, signals: &str) -> Option<i32> {
    let script = format!("{prelude} exec \"$0\" run m.yaml --no-plots --until 1e12 --every 100000");
    let mut child = std::process::Command::new("sh")
        .args(["-c", &script])
        .arg(folder.command().get_program())
        .current_dir(folder.path(""))
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    while !folder.path("output").exists() {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    let signals = signals.replace("PID", &child.id().to_string());
    assert!(std::process::Command::new("sh").args(["-c", &signals]).status().unwrap().success());
    child.wait().unwrap().code()
}

#[cfg(unix)]
#[test]
fn termination_and_hangup_keep_the_rows_and_leave_no_hidden_file() {
    for (prelude, signals) in [
        ("", "kill -TERM PID"),
        ("", "kill -HUP PID"),
        ("trap '' HUP;", "kill -HUP PID; sleep 0.3; test ! -e output/m.csv"),
    ] {
        let folder = Folder::with_model("signals: {x: integrator(1)}");
        let go_there = format!("cd '{}'; {signals}", folder.path("").display());
        // A second signal at once, as `timeout` sends it, loses nothing.
        let signals = format!("{go_there}; ok=$?; kill -TERM PID 2>/dev/null; exit $ok");
        assert_eq!(signalled(&folder, prelude, &signals), Some(130));
        assert!(folder.read("output/m.csv").starts_with("t,x\n"));
        assert_eq!(folder.path("output").read_dir().unwrap().count(), 1);
    }
}

#[test]
fn control_characters_are_shown_as_escapes() {
    let folder = Folder::with_model(
        r#"
solver: {until: 0}
signals: {s: "'a\e[2Jb'"}
tree: {say: "c\e]0;d\a\x9b"}
results: {r: s}
expect: [{always: s != s}]
"#,
    );
    let run =
        folder.call("run m.yaml --no-plots").is(0, &[r"c\u{1b}]0;d\u{7}\u{9b}", r"a\u{1b}[2Jb"]);
    let test = folder.call("test m.yaml").is(1, &[]);
    for text in [run.err, test.out, test.err] {
        assert!(!text.contains(|one: char| one.is_control() && one != '\n'), "{text:?}");
    }
}
