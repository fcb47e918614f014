//! Under error control, each run of a sweep has its own step in a SIMD lane, and the bits of its lone run.

use approx::assert_abs_diff_eq;

use super::model;
use crate::support::Folder;

/// Enough runs for the lanes of every instruction set, and no whole number of vectors.
const RUNS: usize = 27;

/// The table of a sweep of `k` from 0.75 to 1.4. The interpreter makes one run after the other, and each
/// instruction set must give its table and its warnings.
#[track_caller]
fn swept(solver: &str, signals: &[&str], rest: &str) -> Vec<Vec<String>> {
    let text = format!("{}params: {{k: 1}}\n{rest}\n", model(solver, signals));
    let folder = Folder::with_model(&text);
    let call = |set: &str, engine: &str| {
        let mut command = folder.command();
        let line = "sweep m.yaml --vary k=0.75:1.4:0.025 --csv - --threads 1 --engine";
        command.env("BLOCKTREE_SIMD", set).args(line.split(' ')).arg(engine);
        let said = Folder::output(&mut command);
        assert_ne!(said.code, 2, "{}", said.err);
        let warnings = said.err.lines().filter(|line| line.starts_with("warning"));
        (said.out, warnings.map(str::to_owned).collect::<Vec<_>>())
    };
    let alone = call("baseline", "interpreter");
    for set in ["baseline", "avx2", "avx512"] {
        assert_eq!(call(set, "native"), alone, "{set}\n{text}");
    }
    let cells = |line: &str| line.split(',').map(str::to_owned).collect();
    let rows: Vec<_> = alone.0.lines().skip(1).map(cells).collect();
    assert_eq!(rows.len(), RUNS);
    rows
}

/// Asserts that the first result is a function of `k`.
#[track_caller]
fn follows(rows: &[Vec<String>], expected: impl Fn(f64) -> f64, tolerance: f64) {
    for row in rows {
        let [k, result] = [0, 2].map(|column| row[column].parse::<f64>().unwrap());
        assert_abs_diff_eq!(result, expected(k), epsilon = tolerance);
    }
}

const SPRING: [&str; 2] = ["x: integrator(v, initial=1)", "v: integrator(-k * k * x)"];

#[test]
fn smooth_runs_take_either_order_with_rows_far_apart_or_close() {
    for (solver, tolerance) in
        [("method: rk45, dt: 10", 1e-4), ("method: auto, dt: 0.1, rtol: 1e-10", 1e-8)]
    {
        let rows = swept(&format!("{solver}, until: 10"), &SPRING, "results: {end: x}");
        follows(&rows, |k| (10.0 * k).cos(), tolerance);
    }
}

#[test]
fn balls_bounce_and_come_to_rest_at_their_own_times() {
    let ball = [
        "h: integrator(v, initial=1)",
        "v: integrator(-10, reset=h < 0, to=-0.5 * k * v)",
        "area: integrator(h)",
    ];
    let rows = swept("method: auto, dt: 0.1, until: 4, rtol: 1e-8", &ball, "results: {end: area}");
    // Each flight adds two thirds of its height times its duration, and those shrink geometrically.
    let area = |k: f64| 2.0 / 3.0 * 0.2f64.sqrt() * (2.0 / (1.0 - (0.5 * k).powi(3)) - 1.0);
    follows(&rows, area, 1e-6);
}

#[test]
fn friction_sticks_whether_or_not_its_force_is_read() {
    let solver = "method: auto, dt: 0.25, until: 3";
    let mass = ["drag: 2 * sign(v)", "v: integrator(k - drag, initial=1)", "x: integrator(v)"];
    follows(&swept(solver, &mass, "results: {end: x}"), |k| 0.5 / (2.0 - k), 1e-6);
    follows(&swept(solver, &mass, "results: {end: drag}"), |k| k, 1e-6);
    let lossy = [mass[0], mass[1], "heat: integrator(drag * drag)"];
    let heat = |k: f64| (4.0 - k * k) / (2.0 - k) + 3.0 * k * k;
    follows(&swept(solver, &lossy, "results: {end: heat}"), heat, 1e-5);
}

#[test]
fn fast_switches_relays_limits_and_sampled_controllers_act_in_each_lane() {
    let rows = swept(
        "method: auto, dt: 0.5, until: 2",
        &["charge: integrator(pwm(0.5 * k, 0.1))"],
        "results: {end: charge}",
    );
    follows(&rows, |k| k, 1e-9);
    let heated = [
        "heat: relay(20 - room, lower=-0.5, upper=0.5)",
        "room: integrator(3 * k * heat + fan - 0.1 * (room - 5), initial=15)",
        "fan: sampled(0.1 * k * (20 - room), 0.5)",
        "stock: integrator(sin(k * t), lower=0, upper=1)",
    ];
    swept("method: auto, dt: 0.25, until: 10", &heated, "results: {end: room, stock: stock}");
}

#[test]
fn peaks_pulses_and_dead_times_are_seen_between_the_rows() {
    let step = ["y: second_order(step(at=0.25), omega=10, zeta=0.3 * k)"];
    let checks = "results: {top: peak(y)}\nexpect: [always: y + 0.01 * sin(9 * t) < 1.37]";
    let top = |k: f64| 1.0 + (-std::f64::consts::PI / ((0.3 * k).powi(-2) - 1.0).sqrt()).exp();
    follows(&swept("method: auto, dt: 1, until: 2", &step, checks), top, 1e-5);

    let gust = ["x: integrator(exp(-((t - 6 * k) / 0.1)^2))"];
    let rows = swept("method: auto, dt: 0.1, until: 10, rtol: 1e-8", &gust, "results: {end: x}");
    follows(&rows, |_| 0.1 * std::f64::consts::PI.sqrt(), 1e-6);

    let delayed = ["x: integrator(-k * transport_delay(x, 1), initial=1)"];
    let rows = swept("method: auto, dt: 0.5, until: 3", &delayed, "results: {end: x}");
    follows(&rows, |k| 1.0 - 2.0 * k + k * k / 2.0, 1e-6);
}

#[test]
fn runs_that_name_no_method_are_handed_over_on_their_own_rows_or_never() {
    let stiffening = ["x: integrator(v, initial=1)", "v: integrator(-if(t > k, 9000, 1) * x)"];
    let rows = swept("until: 1.35", &stiffening, "results: {end: x}");
    let omega = 9000f64.sqrt();
    let end = |k: f64| {
        let turned = omega * (1.35 - k.min(1.35));
        k.min(1.35).cos() * turned.cos() - k.min(1.35).sin() / omega * turned.sin()
    };
    follows(&rows, end, 1e-3);
}

#[test]
fn stiff_runs_have_their_own_matrices_whether_exact_or_differenced() {
    let follower = "x: integrator(10^(3 * k) * (cos(t) - x) - sin(t), initial=1)";
    // The second state sticks, and the Jacobian is then taken by differences.
    let signals = [follower, "v: integrator(0.5 * x - sign(v), initial=k)"];
    for method in ["stiff", "auto"] {
        let solver = format!("method: {method}, dt: 0.5, until: 4");
        follows(&swept(&solver, &signals, "results: {end: x + v}"), |_| 4f64.cos(), 1e-5);
    }
    let many = ["x: integrator(10^(3 * k) * (cos(t) - x) - sin(t), initial=fill(1, 40))"];
    let rows = swept("method: auto, dt: 1, until: 1", &many, "results: {end: 'x[0]'}");
    follows(&rows, |_| 1f64.cos(), 1e-5);
}

#[test]
fn a_run_that_turns_stiff_fails_stops_or_speaks_leaves_the_others_alone() {
    let signals = [
        "x: integrator(if(k < 0.79 and t > 1, 1e6, 1) * (cos(t) - x) - sin(t), initial=1)",
        "y: integrator(if(k == 1, y * y, 0), initial=1)",
    ];
    let rest = "tree: {sequence: [k == 1.1 and t == 1, {say: hello}]}\nresults: {end: x - cos(t)}";
    let solver = "method: auto, dt: 1, until: 3, rtol: 1e-8, stop_when: k == 1.2 and t == 2";
    let (failed, others): (Vec<_>, Vec<_>) =
        swept(solver, &signals, rest).into_iter().partition(|row| row[0] == "1");
    assert_eq!(failed[0][3], "error");
    follows(&others, |_| 0.0, 1e-6);
}
