//! Agents, runs and long vectors go side by side in SIMD lanes, with the bits of scalar code.

use std::io::Write;

use blocktree::{Model, Options};
use proptest::prelude::*;

use crate::generate::{self, EXPLICIT};
use crate::support::{Folder, last, run, seeded};

/// The values of `BLOCKTREE_SIMD` that this processor can run. The program would take a narrower
/// set in place of the others, so these are reported as not tested.
pub fn instruction_sets() -> Vec<&'static str> {
    #[cfg(target_arch = "x86_64")]
    let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi2");
    #[cfg(target_arch = "x86_64")]
    let has_avx512 = is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512dq");
    #[cfg(not(target_arch = "x86_64"))]
    let has_avx2 = false;
    #[cfg(not(target_arch = "x86_64"))]
    let has_avx512 = false;
    let mut sets = vec!["baseline"];
    for (name, is_there) in [("avx2", has_avx2), ("avx512", has_avx512)] {
        if is_there {
            sets.push(name);
        } else {
            // The test runner would hide `eprintln!` in a test that passes.
            let note = format!("not tested: this processor has no {name}\n");
            std::io::stderr().write_all(note.as_bytes()).unwrap();
        }
    }
    sets
}

/// Asserts that each instruction set gives the interpreter's table and exit code.
fn sets_agree(folder: &Folder, line: &str) -> String {
    let call = |set: &str, engine: &str| {
        let mut command = folder.command();
        command.env("BLOCKTREE_SIMD", set).args(line.split_whitespace());
        let said =
            Folder::output(command.args(["--csv", "-", "--threads", "1", "--engine", engine]));
        let errors: Vec<_> = said.err.lines().filter(|line| line.starts_with("error")).collect();
        assert_ne!(said.code, 2, "{}", said.err);
        format!("{}exit {}: {errors:?}", said.out, said.code)
    };
    let expected = call("baseline", "interpreter");
    for set in instruction_sets() {
        assert_eq!(call(set, "native"), expected, "{set}");
    }
    expected
}

/// A model in which agents tick has a term for each element.
fn without_loops(text: &str) -> String {
    format!("{text}agents: {{idle: {{tree: {{wait: 1}}, record: []}}}}\n")
}

fn has_loops(folder: &Folder) -> bool {
    folder.call("check m.yaml --ir").is(0, &[]).out.contains("for each agent")
}

proptest! {
    #![proptest_config(seeded(10))]

    #[test]
    fn random_agents_keep_their_bits(text in generate::with_lone_agents()) {
        sets_agree(&Folder::with_model(&text), "run m.yaml");
    }

    #[test]
    fn random_sweeps_keep_their_bits(text in generate::with_behaviors(EXPLICIT)) {
        let more = "results: {sum: a + b + c + x0 + x1 + s4 + tree, end: t}\nexpect: [always: x0 < 0.9 + k]\n";
        let text = text.replace("until: 6", "until: 20, stop_when: t > 15 + 3 * k") + more;
        sets_agree(&Folder::with_model(&text), "sweep m.yaml --vary k=-1:2.5:0.05");
    }

    #[test]
    fn random_loops_give_the_bits_of_single_elements(text in generate::with_long_vectors(EXPLICIT, 256..290)) {
        let text = text.replace("until: 6", "until: 2");
        let folder = Folder::with_model(&text);
        prop_assert!(has_loops(&folder));
        let looped = sets_agree(&folder, "run m.yaml");
        let plain = Folder::with_model(&without_loops(&text)).call("run m.yaml --csv - --engine interpreter");
        let expected = format!("{}exit {}", plain.out, plain.code);
        prop_assert!(looped.starts_with(&expected));
    }
}

#[test]
fn special_values_keep_their_bits() {
    let values = "[0, -0, 1, -1.5, 1e308, 5e-324, inf, -inf, 0 / 0]";
    let forms = [
        "min(a, b)",
        "max(a, b)",
        "a < b",
        "a <= b",
        "a == b",
        "a != b",
        "a / b",
        "floor(a)",
        "ceil(a)",
        "-abs(a)",
        "sqrt(a)",
        "if(a, 1, 2)",
        "round(a)",
        "a % b",
        "a ^ b",
        "a ^ -3",
        "atan2(a, b)",
        "sin(a) + cos(a)",
        "exp(a) + tanh(b)",
        "log(a)",
        "det([[a, 1], [b, 2]])",
    ];
    // A NaN is shown as 7, and the sign of a zero by its inverse.
    let shown = forms.map(|form| format!("\"show({form})\"")).join(", ");
    let text = format!(
        "solver: {{until: 0}}\ndefine: {{show: {{args: [x], node: \"if(x != x, 7, atan(x) + atan(1 / x) / 2)\"}}}}\n\
         agents: {{g: {{count: 81, signals: {{a: \"{values}[id % 9 + row]\", b: \"{values}[floor(id / 9) + row]\"}}, record: [{shown}]}}}}\n"
    );
    let table = |set: &str, engine: &str| {
        let folder = Folder::with_model(&text);
        let line = ["run", "m.yaml", "--out", "out", "--engine", engine];
        Folder::output(folder.command().env("BLOCKTREE_SIMD", set).args(line)).is(0, &[]);
        folder.read("out/m.g.csv")
    };
    for set in instruction_sets() {
        assert_eq!(table(set, "native"), table(set, "interpreter"), "{set}");
    }
}

/// Signals that call each function, draw, read tables of three lengths, and keep delays whose
/// lengths are the same in all lanes or differ. They read the param `k`.
fn with_functions_and_arrays() -> String {
    let table = |len: usize| {
        format!("lookup(9 * x, xs=linspace(-8, 8, {len}), ys=sin(range({len}) * range({len})))")
    };
    let signals = [
        "x: delay(sin(3 * k + t) - cos(3 * k + t) * x / 2 + 0.1 * y + noise(1), initial=k)".into(),
        "a: tan(x) + asin(sin(x)) + acos(cos(k)) + atan2(x, k) + sinh(x) / cosh(x + k)".into(),
        "b: if(x > 0, log(x) + log10(x) + x ^ k, exp(x) + x ^ 5 + x % 0.3 + round(7 * x))".into(),
        format!("c: {} + {} + {} + {}", table(5), table(17), table(60), table(200)),
        "d: transport_delay(x, 0.25) + transport_delay(c, 0.2 + 0.1 * sin(5 * x), longest=1)"
            .into(),
        "y: tanh(a + b + c + d) + delay(c)".into(),
    ];
    format!("{{{}}}", signals.map(|line: String| line.replacen(": ", ": \"", 1) + "\"").join(", "))
}

#[test]
fn functions_tables_and_delays_keep_their_bits_in_sweeps_and_for_agents() {
    let signals = with_functions_and_arrays();
    let solver = "solver: {method: euler, dt: 0.1, until: 4}";
    let swept =
        format!("{solver}\nparams: {{k: 0}}\nsignals: {signals}\nresults: {{end: x + y}}\n");
    let table = sets_agree(&Folder::with_model(&swept), "sweep m.yaml --vary k=0.02:1.5:0.02");
    assert!(table.ends_with("exit 0: []"), "{table}");

    let group =
        format!("{{count: 107, params: {{k: 0.02 + id / 70}}, signals: {signals}, record: []}}");
    let crowd = format!("{solver}\nagents: {{g: {group}}}\nsignals: {{all: sum(g.x + g.y)}}\n");
    let trace = sets_agree(&Folder::with_model(&crowd), "run m.yaml");
    assert!(trace.ends_with("exit 0: []"), "{trace}");
}

#[test]
fn letters_from_lanes_arrive_in_the_order_of_their_senders() {
    // Each agent writes twice to the first, which keeps a checksum that depends on the order. Every
    // seventh also writes to all whose ids are greater.
    let text = "solver: {dt: 1, until: 1}\nagents:\n  g:\n    count: 75\n    record: []\n    \
                variables: {code: 0, heard: 0}\n    tree:\n      sequence:\n      \
                - {send: {code: (3 * other.code + id) % 1009}, to: g, where: other.id == 0}\n      \
                - {send: {code: (5 * other.code + 1) % 1009}, to: g, where: other.id == 0}\n      \
                - id % 7 == 0\n      \
                - {send: {heard: other.heard + 1}, to: g, where: other.id > id}\n\
                signals: {code: \"g[0].code\", heard: sum(g.heard)}\n";
    let mut code = 0;
    for id in (0..75).chain(0..75) {
        code = (5 * (3 * code + id) + 1) % 1009;
    }
    let heard: i32 = (0..75).step_by(7).map(|id| 2 * (74 - id)).sum();
    let trace = sets_agree(&Folder::with_model(text), "run m.yaml");
    assert!(trace.contains(&format!("\n1,{code},{heard}\n")), "{trace}");
}

#[test]
fn a_constant_matrix_times_a_vector_is_summed_as_its_formula_is() {
    let matrix: Vec<Vec<f64>> =
        (0..21).map(|row| (0..19).map(|at| 1.0 / f64::from(1 + row + 3 * at)).collect()).collect();
    let text = format!(
        "solver: {{dt: 1, until: 1}}\nparams: {{a: {matrix:?}}}\nsignals: {{y: \"dot(a, t + range(19))\"}}\n"
    );
    assert!(Folder::with_model(&text).call("check m.yaml --ir").out.contains("packed copy of"));
    let trace = run(&text, &Options::new());
    for (at, row) in matrix.iter().enumerate() {
        let expected: f64 = row.iter().zip(1..).map(|(cell, x)| cell * f64::from(x)).sum();
        assert_eq!(last(&trace, &format!("y[{at}]")), expected);
    }
}

#[test]
fn the_first_agent_that_fails_is_named_with_its_own_value() {
    let text = "solver: {dt: 1, until: 3}\nagents: {g: {count: 200, record: [], variables: {v: [0, 0]}, tree: \
                {sequence: [row == 2, {set: {\"v[if(id == 90, 5, 0)]\": 1}}, {set: {\"v[if(id == 75, 7, 0)]\": 2}}]}}}\n";
    let said = sets_agree(&Folder::with_model(text), "run m.yaml");
    assert!(said.contains("t = 2 for agent 75") && said.contains("index 7"), "{said}");
}

#[test]
fn a_run_that_fails_stops_or_speaks_leaves_its_neighbours_alone() {
    let text = "solver: {method: euler, dt: 1, until: 600, stop_when: k == 3 and t >= 300}\nparams: {k: 0}\n\
                signals: {x: \"integrator(k + 0 / (k != 5 or t < 400))\"}\n\
                tree: {sequence: [k == 7 and t == 100, {say: hello}]}\nresults: {end: x}\n";
    let table = sets_agree(&Folder::with_model(text), "sweep m.yaml --vary k=0:69:1");
    for (k, row) in table.lines().skip(1).take(70).enumerate() {
        match k {
            3 => assert_eq!(row, "3,0,900,,"),
            5 => assert!(row.starts_with("5,0,,error,") && row.contains("t = 401"), "{row}"),
            _ => assert_eq!(row, format!("{k},0,{},,", 600 * k)),
        }
    }
}

/// Between them these have limits, a difference of states, tripwires, peaks, excuses, hand-overs,
/// checks that fail, and runs that cannot start, stop early or warn.
const SHORT_RUNS: [&str; 5] = [
    "signals:\n  x: integrator(v, initial=1, lower=-0.5)\n  v: integrator(-20 * k * x - 5 * x^3 - v)\n\
     results: {end: x, side: \"if(x > 0, 'up', 'down')\"}\nexpect: [always: v < 2]",
    "signals:\n  a: integrator(v)\n  b: integrator(w)\n  v: integrator(1 - 900 * k^4 * (a - k * b))\n  \
     w: integrator(90 * (a - k * b))\nresults: {end: a - b}",
    "signals:\n  x: integrator(abs(sin(9 * k * t)) - if(x > 0.2, k, 0))\nresults: {end: x, most: peak(x)}",
    "signals:\n  x: integrator(t^5 + noise(k > 1), initial=sqrt(1.9 - k))\n  y: if(sqrt(1.2 - k) > 0.5, 1, 0)\n\
     results: {end: x + y}",
    "signals:\n  x: integrator(k)\nresults: {end: t}\nexpect: [eventually: x > 0.3]",
];

#[test]
fn runs_that_start_and_end_in_lanes_have_the_rows_of_lone_ones() {
    for (model, method) in SHORT_RUNS.iter().flat_map(|it| [(it, ""), (it, "method: auto, ")]) {
        let solver = format!("solver: {{{method}dt: 0.02, until: 0.5, stop_when: k * t > 0.7}}");
        let folder = Folder::with_model(&format!("{solver}\nparams: {{k: 1}}\n{model}\n"));
        sets_agree(&folder, "sweep m.yaml --vary k=0.1:2 --sample 400");
    }
}

#[test]
fn a_warning_is_counted_for_each_run_that_ends_in_a_lane() {
    let text = "solver: {dt: 0.1, until: 9}\nparams: {k: 0}\nsignals: {x: integrator(1)}\nresults: {y: \"if(sqrt(700 - k + 0 * x) > 1, 1, 0)\"}\n";
    Folder::with_model(text)
        .call("sweep m.yaml --vary k=1:1000:1 --threads 1 --csv -")
        .is(0, &["300 runs gave warnings", "k=701"]);
}

const ROD: &str = "solver: {dt: 0.1, until: 2, rtol: 1e-9, atol: 1e-12}\nparams: {n: 5000, shape: \"sin(pi * 1250 / (n + 1) * linspace(1, n, n))\"}\n\
                   signals: {u: \"integrator(concat(0, u[:-1]) - 2 * u + concat(u[1:], 0), initial=shape)\", probe: \"u[1]\"}\nrecord: [probe]\n";

#[test]
fn a_long_rod_decays_as_its_mode_does_under_each_sort_of_method() {
    let angle = std::f64::consts::PI * 1250.0 / 5001.0;
    let exact = (2.0 * angle).sin() * (-2.0 * (2.0 - 2.0 * angle.cos())).exp();
    for (method, error) in [("rk4", 1e-7), ("trapezoid", 2e-4), ("rk45", 1e-8), ("stiff", 1e-8)] {
        let text = ROD.replace("{dt:", &format!("{{method: {method}, dt:"));
        assert!(has_loops(&Folder::with_model(&text)), "{method}");
        let probe = last(&run(&text, &Options::new()), "probe");
        assert!((probe - exact).abs() < error, "{method}: {probe} against {exact}");
    }
}

#[test]
fn the_host_reads_and_writes_a_loop_by_name() {
    let text = "solver: {method: euler, dt: 0.5}\nsignals: {m: \"integrator(m, initial=fill(range(100), 4), upper=120)\"}\nrecord: []\n";
    let mut simulation = Model::parse(text, &Options::new()).unwrap().start().unwrap();
    simulation.step().unwrap();
    let grown = |at: usize| (1.5 * (at % 100) as f64).min(120.0);
    assert_eq!(simulation.get("m").unwrap(), (0..400).map(grown).collect::<Vec<_>>());
    simulation.set("m", &(0..400).map(f64::from).collect::<Vec<_>>()).unwrap();
    let kept = |at: i32| f64::from(at.min(120));
    assert_eq!(simulation.get("m").unwrap(), (0..400).map(kept).collect::<Vec<_>>());
}

#[test]
fn what_a_loop_cannot_do_is_done_element_by_element() {
    // Each element reads the one before it at the same instant, and a tree assigns to a state.
    let text = "solver: {method: euler, dt: 1, until: 1}\nsignals:\n  y: concat(0, y[:-1]) + fill(1, 300)\n  \
                x: integrator(y)\ntree: {set: {\"x[7]\": 0.5}}\nrecord: [\"x[7]\", \"x[299]\"]\n";
    let trace = run(text, &Options::new());
    assert_eq!((last(&trace, "x[7]"), last(&trace, "x[299]")), (0.5, 300.0));
}

#[test]
fn errors_in_loops_read_as_those_of_short_vectors() {
    let said = |signal: &str| {
        Folder::with_model(&format!("signals:\n  v: {signal}\nrecord: [sum(v)]\n"))
            .call("run m.yaml --csv -")
    };
    said("range(400) + [1, 2]").is(2, &["a vector of 400 meets a vector of 2"]);
    said("range(400) * range(500)").is(2, &["a vector of 400 meets a vector of 500"]);
    said("clamp(t, range(400), 398)").is(2, &["`lower` is above `upper`"]);
    said("integrator(1 / (range(400) - 333))").is(3, &["the state of `v` became infinite"]);
    said("range(400)[row + 399]").is(3, &["index 400", "a vector of 400"]);
    said("fill(1, 1e15)").is(2, &["limit"]);
}

#[test]
fn an_agent_resets_to_the_state_that_the_model_had_before_its_own_reset() {
    let text = "solver: {method: euler, dt: 1, until: 2}\nsignals:\n  x: integrator(1, reset=t >= 2, to=0)\n  seen: g.y\n\
                agents: {g: {signals: {y: \"integrator(0, reset=t >= 2, to=x)\"}}}\n";
    assert_eq!(last(&run(text, &Options::new()), "seen"), 2.0);
}

#[test]
fn every_model_of_the_gallery_sweeps_alike_under_both_engines() {
    for path in crate::support::files(&crate::support::project("models"), "yaml") {
        if !std::fs::read_to_string(&path).unwrap().contains("agents:") {
            let [native, interpreted] = ["native", "interpreter"].map(|engine| {
                let flags = [
                    "--seeds",
                    "9",
                    "--threads",
                    "1",
                    "--until",
                    "0.5",
                    "--csv",
                    "-",
                    "--engine",
                    engine,
                ];
                Folder::output(Folder::new().command().arg("sweep").arg(&path).args(flags))
                    .is(0, &[])
                    .out
            });
            assert_eq!(native, interpreted, "{}", path.display());
        }
    }
}
