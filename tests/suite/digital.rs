//! Continuous blocks inside `sampled`, against their difference equations.

use approx::assert_abs_diff_eq;
use blocktree::{Options, Trace};

use crate::support::{Folder, has_program, last, project, run};

/// The values of a column at every `rows`th row.
fn samples(trace: &Trace, name: &str, rows: usize) -> Vec<f64> {
    trace.column(name).unwrap().iter().copied().step_by(rows).collect()
}

#[track_caller]
fn are_near(found: &[f64], expected: impl IntoIterator<Item = f64>, epsilon: f64) {
    assert!(found.len() > 3);
    for (&found, expected) in found.iter().zip(expected) {
        assert_abs_diff_eq!(found, expected, epsilon = epsilon);
    }
}

#[test]
fn a_pid_is_the_controller_of_the_manual() {
    for filter in [2.0, 100.0, 1e6] {
        let trace = run(
            &format!(
                "solver: {{dt: 0.05, until: 12}}
params: {{filter: {filter}}}
signals:
  u: sampled(pid(sin(t), kp=0.5, ki=2, kd=0.3, filter=filter, lower=-1, upper=1.2), period=0.1)"
            ),
            &Options::new(),
        );
        let pole = f64::exp(-filter * 0.1);
        let mut integral = 0.0;
        let mut slope = 0.0;
        let mut before = 0.0;
        let expected = (0..).map(|sample| {
            let error = f64::sin(f64::from(sample) * 0.1);
            slope = pole * slope + (1.0 - pole) * (error - before) / 0.1;
            before = error;
            let demand = 0.5 * error + integral + 0.3 * slope;
            if !(error > 0.0 && demand >= 1.2 || error < 0.0 && demand <= -1.0) {
                integral += 0.1 * 2.0 * error;
            }
            demand.clamp(-1.0, 1.2)
        });
        are_near(&samples(&trace, "u", 2), expected, 1e-12);
    }
}

#[test]
fn a_pd_loop_settles_however_it_is_written() {
    for controller in [
        "pid(1 - x, kp=4, kd=3, filter=1000)",
        "transfer_function(1 - x, [3004, 4000], [1, 1000])",
        "state_space(1 - x, a=-1000, b=1000, c=-3000, d=3004)",
    ] {
        let text = format!(
            "solver: {{until: 15}}\nsignals:\n  u: sampled({controller}, period=0.05)\n  x: integrator(integrator(u))"
        );
        let trace = run(&text, &Options::new());
        // The plant's own difference equation, under a backward difference.
        let mut x = 0.0;
        let mut v = 0.0;
        let mut before = 0.0;
        let expected = std::iter::repeat_with(|| {
            let now = x;
            let u = 4.0 * (1.0 - x) + 3.0 * (1.0 - x - before) / 0.05;
            before = 1.0 - x;
            x += 0.05 * v + 0.05 * 0.05 / 2.0 * u;
            v += 0.05 * u;
            now
        });
        are_near(&samples(&trace, "x", 5), expected, 1e-9);
        assert_abs_diff_eq!(last(&trace, "x"), 1.0, epsilon = 1e-6);
    }
}

#[test]
fn filters_give_their_exact_step_responses() {
    let trace = run(
        "solver: {dt: 0.25, until: 3}
params: {tau: 1e-4, omega: 30}
define:
  own_lag: {args: [u], signals: {out: integrator(20 * (u - out))}, node: out}
signals:
  fast: sampled(lowpass(1, tau), 0.25)
  own: sampled(own_lag(1), 0.25)
  spring: sampled(second_order(1, omega, zeta=0), 0.25)
  fall: sampled(state_space(1, [[0, 1], [0, 0]], [0, 1], [1, 0]), 0.25)
  sixth: sampled(transfer_function(1, [720], [1, 21, 175, 735, 1624, 1764, 720]), 0.25)
  lead: sampled(transfer_function(t, [1, 0, 0], [1, 2, 1]), 0.25)",
        &Options::new(),
    );
    let follows = |name: &str, response: fn(f64) -> f64| {
        let times = samples(&trace, "t", 1);
        are_near(&samples(&trace, name, 1), times.into_iter().map(response), 1e-12);
    };
    follows("fast", |t| 1.0 - (-1e4 * t).exp());
    follows("own", |t| 1.0 - (-20.0 * t).exp());
    follows("spring", |t| 1.0 - (30.0 * t).cos());
    follows("fall", |t| t * t / 2.0);
    follows("sixth", |t| (1.0 - (-t).exp()).powi(6));
    // With feedthrough, it is the response to a ramp that is exact.
    follows("lead", |t| t * (-t).exp());
}

#[test]
fn an_integrator_is_limited_reset_paused_and_assigned() {
    let trace = run(
        "solver: {dt: 0.5, until: 6}
signals:
  limited: sampled(integrator(if(t < 4, 1, -1), upper=2.5), 1)
  squeezed: sampled(integrator(0, initial=5, upper=5 - t), 1)
  saw: sampled(integrator(1, reset=saw >= 3, to=0.5), 1)
  paused: enabled(sampled(integrator(1), 1), when=t != 2)
  afresh: {sequence: [t != 3.5, 'sampled(integrator(1), 1)'], restart: true}
  outer: {sampled: {name: inner, integrator: 1}, period: 1}
tree: {sequence: [t == 2.5, {set: {inner: inner + 10}}]}
record: [limited, squeezed, saw, paused, afresh, outer, inner]",
        &Options::new(),
    );
    assert_eq!(samples(&trace, "limited", 2), [0.0, 1.0, 2.0, 2.5, 2.5, 1.5, 0.5]);
    assert_eq!(samples(&trace, "squeezed", 2), [5.0, 5.0, 4.0, 3.0, 2.0, 1.0, 0.0]);
    assert_eq!(samples(&trace, "saw", 2), [0.0, 1.0, 2.0, 0.5, 1.5, 2.5, 0.5]);
    assert_eq!(samples(&trace, "paused", 2), [0.0, 1.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
    assert_eq!(samples(&trace, "afresh", 2), [0.0, 1.0, 2.0, 3.0, 0.0, 1.0, 2.0]);
    assert_eq!(samples(&trace, "outer", 2), [0.0, 1.0, 2.0, 13.0, 14.0, 15.0, 16.0]);
    assert_eq!(samples(&trace, "inner", 1)[..7], [0.0, 0.0, 1.0, 1.0, 2.0, 12.0, 13.0]);
}

#[test]
fn feedback_that_is_not_linear_finds_its_steady_state() {
    let trace = run(
        "solver: {dt: 0.1, until: 40}
define:
  tank: {args: [u], signals: {level: integrator(u - sqrt(level))}, node: level}
  stiff: {args: [u], signals: {out: integrator(100 * (u - out - out^3))}, node: out}
signals: {a: 'sampled(tank(1), 0.1)', b: 'sampled(stiff(2), 0.1)'}",
        &Options::new(),
    );
    assert_abs_diff_eq!(last(&trace, "a"), 1.0, epsilon = 1e-8);
    assert_abs_diff_eq!(last(&trace, "b"), 1.0, epsilon = 1e-12);
}

#[test]
fn no_method_step_or_compiler_changes_a_bit() {
    let folder = Folder::with_model(
        "solver: {until: 6}
params: {kd: 0.2, filter: 30, omega: 9}
commands: {from_tree: 0}
signals:
  e: if(t % 2 < 1, t, -1)
  plant: lowpass(control)
  control: sampled(pid(lowpass(e, 0.1), 0.2, 0.7, kd, filter, -1, 1, reset=e > 4), period=0.25)
  saw: sampled(integrator(e^2, reset=saw > 1), period=0.25)
  notch: sampled(transfer_function(e, [1, 0, omega^2], [1, omega, omega^2]), period=0.25)
  spring: sampled(second_order([e, 1], omega, 0.1), period=0.5, offset=0.25)
tree: {action: {from_tree: 'sampled(lowpass(e), period=0.5)'}}
record: [control, saw, notch, spring, from_tree]",
    );
    let rows = |flags: &str| folder.call(&format!("run m.yaml --csv - {flags}")).is(0, &[]).out;
    let expected = rows("--method euler --dt 0.25");
    for method in ["rk4", "trapezoid", "auto"] {
        assert_eq!(rows(&format!("--method {method} --dt 0.25")), expected, "{method}");
        let fine = rows(&format!("--method {method} --dt 0.01 --every 25 --engine interpreter"));
        assert_eq!(fine, expected, "{method}");
    }
    if has_program("cc") {
        folder.call("export m.yaml --to c -o . --method heun --dt 0.25").is(0, &[]);
        folder.shell("cc -std=c99 m.c m_main.c -lm -o m").is(0, &[]);
        assert_eq!(folder.shell("./m").out, expected);
    }
}

#[test]
fn bode_and_trim_see_the_difference_equation() {
    // The derivative alone closes the loop `kd (1 - a) / (z - a)` round an integrator.
    let folder = Folder::with_model(
        "signals:\n  u: sampled(pid(-y, kp=0, kd=0.5, filter=20), period=0.1)\n  y: integrator(u)",
    );
    let found = folder.call("bode m.yaml --loop u --json --no-plots").json();
    let pole = f64::exp(-2.0);
    let margin = (1.0 + pole) / (0.5 * (1.0 - pole));
    assert_abs_diff_eq!(found["gain_margin"].as_f64().unwrap(), margin, epsilon = 1e-6);

    let folder = Folder::with_model(
        "signals:
  u: sampled(pid(3 - y, kp=1, ki=0.5, kd=0.1), period=0.1, offset=0.05)
  y: integrator(u - 2 * y)
expect: [always: abs(y - 3) < 1e-9]",
    );
    let found = folder.call("trim m.yaml --json -o s.json").json();
    assert_abs_diff_eq!(found["states"]["u"].as_f64().unwrap(), 6.0, epsilon = 1e-9);
    folder.call("test m.yaml --from s.json").is(0, &["1 passed"]);
}

#[test]
fn a_state_that_a_solver_has_moved_halfway_goes_on() {
    let model = std::fs::read_to_string(project("tests/digital/controllers.yaml")).unwrap();
    let whole = run(&model, &Options::new());
    let rest = run(&model, &Options::new().start_from(project("tests/digital/controllers.json")));
    // Until its next sample, at t = 1.5, the `pid` still shows the output that was saved.
    for name in whole.names() {
        let expected = whole.column(name).unwrap()[750..].iter().copied();
        are_near(&rest.column(name).unwrap()[100..], expected, 1e-8);
    }
}
