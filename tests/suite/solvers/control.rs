//! What error control promises of a whole run, and how a fixed step is checked.

use blocktree::{Engine, Options};

use super::model;
use crate::support::{Folder, bits, last, run};

const CIRCLE: [&str; 2] = ["x: integrator(-y, initial=1)", "y: integrator(x)"];

/// A stiff plant with friction, agents and a tree.
const BUSY: &str = "
solver: {method: auto, dt: 0.1, until: 3, period: 0.5}
params: {grip: 0.3}
commands: {push: 0}
signals:
  x: integrator(v)
  v: integrator(push - x - grip * sign(v) - 1000 * (v - lag))
  lag: integrator(1000 * (v - lag))
  mean_heat: mean(cells.heat)
agents:
  cells: {count: 2, signals: {heat: 'integrator(x - heat, initial=id)'}}
tree: {guard: x < 0.2, do: {action: {push: 1}}}
results: {end: x}
";

#[test]
fn the_error_follows_the_tolerance() {
    for method in ["rk45", "stiff", "auto"] {
        for rtol in [1e-4, 1e-6, 1e-8, 1e-10] {
            let options = Options::new().method(method).rtol(rtol).atol(rtol);
            let trace = run(&model("dt: 0.01, until: 10", &CIRCLE), &options);
            let rows = trace.column("t").unwrap().iter().zip(trace.column("x").unwrap());
            let error = rows.map(|(t, x)| (x - t.cos()).abs()).fold(0.0, f64::max);
            assert!(rtol / 100.0 < error && error < 30.0 * rtol, "{method} at {rtol}: {error}");
        }
    }
}

#[test]
fn max_step_finds_a_smooth_pulse_between_rows() {
    let signals = ["x: integrator(1)", "y: integrator(exp(-((x - 33) / 0.1)^2))"];
    let text = model("method: auto, dt: 100, until: 100", &signals);
    let found = last(&run(&text, &Options::new().max_step(0.1)), "y");
    assert!((found - 0.1 * std::f64::consts::PI.sqrt()).abs() < 1e-6);
}

#[test]
fn the_bits_depend_on_the_model_alone() {
    let whole = bits(&run(BUSY, &Options::new()));
    assert_eq!(whole, bits(&run(BUSY, &Options::new().engine(Engine::Interpreter))));
    assert_eq!(whole[..2], bits(&run(BUSY, &Options::new().record(["x"]))));

    let folder = Folder::with_model(BUSY);
    let table = |line: &str| folder.call(line).is(0, &[]).out;
    let all = table("run m.yaml --csv - --record x");
    let end = all.lines().last().unwrap();
    assert!(table("run m.yaml --csv - --record x --every 7").ends_with(&format!("{end}\n")));
    let swept = table("sweep m.yaml --vary grip=0.1,0.3 --csv -");
    assert!(swept.lines().last().unwrap().contains(end.split(',').nth(1).unwrap()), "{swept}");
    folder.call("run m.yaml --record x --html").is(0, &["steps", "rejection", "event"]);
    assert_eq!(folder.read("output/m.csv"), all);
}

#[test]
fn threads_change_no_bit() {
    let crowd = "
solver: {method: rk45, dt: 0.5, until: 1}
signals: {total: sum(g.x)}
agents: {g: {count: 20000, signals: {x: 'integrator(-x * (1 + id / 20000), initial=1)'}}}";
    let on = |threads| bits(&run(crowd, &Options::new().threads(threads)));
    assert_eq!(on(1), on(2));
}

#[test]
fn accuracy_tells_the_true_error_of_a_fixed_step() {
    // Euler's method multiplies by 1/2 where e^-0.5 is right: at t = 1, by 0.25 against 0.368.
    let text = model("method: euler, dt: 0.5, until: 3", &["x: integrator(-x, initial=1)", "u: t"])
        + "agents: {g: {count: 2, record: [y], signals: {y: 'integrator(-y, initial=10 * id)'}}}";
    let told = ["x: 0.118 at t = 1\n", "u: 0\n", "g.y: 1.18 at t = 1\n"];
    Folder::with_model(&text).call("run m.yaml --accuracy --no-plots").is(0, &told);
}

#[test]
fn accuracy_says_where_the_finer_run_fails() {
    let text = model("method: euler, dt: 0.3, until: 1.5", &["x: integrator(x * x, initial=1)"]);
    let told = ["only up to t = 0.9", "shrank to nothing"];
    Folder::with_model(&text).call("run m.yaml --accuracy --no-plots").is(0, &told);
}

#[test]
fn a_bad_tolerance_names_its_flag() {
    let folder = Folder::with_model(&model("method: auto", &CIRCLE));
    for flag in ["--rtol", "--atol", "--max-step"] {
        folder.call(&format!("run m.yaml {flag} -1")).is(2, &[flag]);
    }
}

#[test]
fn the_rounding_of_a_rate_that_starts_at_zero_is_not_chased() {
    for method in ["auto", "stiff"] {
        let folder = crate::support::Folder::with_model(
            "solver: {until: 2}\nsignals: {x: integrator(exp(t) - 1 - t)}",
        );
        let said = folder.call(&format!("run m.yaml --method {method}")).is(0, &[]);
        let (_, rest) = said.err.split_once("ran to t = 2 in ").unwrap();
        let steps: u64 = rest.split(' ').next().unwrap().parse().unwrap();
        assert!(steps < 2000, "{method} takes {steps} steps");
    }
}
