//! Switches are located, and jumps come to rest.

use std::f64::consts::{LN_2, PI};

use blocktree::Options;

use super::{ends_at, model};
use crate::support::{Folder, run};

#[test]
fn no_window_of_time_is_stepped_over() {
    for (rate, integral) in [
        ("sin(10 * t) > 0.999", 159.0 * 2.0 * 0.999f64.acos() / 10.0),
        ("1000 * ((t - 33)^2 < 2.5e-7)", 1.0),
        ("1000 * (exp(-((t - 33) / 0.001)^2) > 0.5)", 2.0 * LN_2.sqrt()),
        ("1000 * max(0, 1 - 1000 * abs(t - 33))", 1.0),
        ("1000 * exp(-((t - 33) / 0.001)^2)", PI.sqrt()),
        ("500 * (tanh(1e4 * (t - 33)) - tanh(1e4 * (t - 33.001)))", 1.0),
        ("t % 10 < 0.01", 0.1),
        ("floor(t) + ceil(t) + round(t - 50)", 10_000.0),
        ("lookup(t, [0, 30, 30.001, 30.002, 60, 60], [0, 0, 1000, 0, 0, 1])", 41.0),
        ("pwm(0.3, 0.4)", 30.0),
    ] {
        let text = model("dt: 50, until: 100", &[&format!("y: integrator({rate})")]);
        ends_at(&text, &[("y", integral)], 1e-5);
    }
}

#[test]
fn what_the_rows_show_of_a_state_is_not_stepped_over() {
    for (rate, integral) in [
        ("exp(-(x - 61)^2)", PI.sqrt()),
        ("exp(-(x - 61)^2) > 0.5", 2.0 * LN_2.sqrt()),
        ("1 / (1 + (x - 61)^8)", PI / 4.0 / (PI / 8.0).sin()),
    ] {
        let signals = ["x: integrator(1)", &format!("y: integrator({rate})")];
        ends_at(&model("dt: 0.5, until: 200, atol: 1e-9", &signals), &[("y", integral)], 1e-4);
    }
}

#[test]
fn a_steady_fast_switch_is_no_chatter_late_in_a_run() {
    let signals = ["y: integrator(if(t > 999.9, max(t, 999.9) / 5e-5 % 1 < 0.3, 0))"];
    ends_at(&model("dt: 100, until: 1000", &signals), &[("y", 0.03)], 1e-5);
}

#[test]
fn bounces_come_to_rest_however_the_impact_is_written() {
    for (height, speed, floor) in [
        ("initial=1", "reset=h <= 0, to=-0.8 * v", 0.0),
        ("initial=2", "reset=h < 1, to=-0.8 * v", 1.0),
        ("initial=1, lower=0", "reset=h <= 0, to=-0.8 * v", 0.0),
        ("initial=1", "reset=h <= 0, to=-0.001 * v", 0.0),
        ("initial=1", "reset=h < 0, to=0", 0.0),
        ("initial=1, reset=h < 0, to=0", "reset=h < 0, to=0", 0.0),
        ("initial=0", "reset=h < 0, to=-0.5 * v", 0.0),
        ("initial=0", "reset=h <= 0, to=-0.5 * v", 0.0),
        ("initial=1", "reset=h <= 0 and v < 0, to=-0.8 * v", 0.0),
        ("initial=1, reset=h <= 0, to=0", "reset=h <= 0, to=-0.8 * v", 0.0),
    ] {
        let signals =
            [&format!("h: integrator(v, {height})")[..], &format!("v: integrator(-9.81, {speed})")];
        ends_at(&model("dt: 0.5, until: 10", &signals), &[("h", floor), ("v", 0.0)], 1e-6);
    }
}

#[test]
fn a_resting_ball_follows_its_floor_and_lifts_off() {
    let height = "h: integrator(v, initial=1)";
    let lifted = "v: integrator(t - 10, reset=h <= 0, to=-0.5 * v)";
    ends_at(&model("dt: 0.5, until: 12", &[height, lifted]), &[("h", 8.0 / 6.0), ("v", 2.0)], 1e-5);
    let carried = "v: integrator(-9.81, reset=h <= 0.1 * sin(t), to=0.15 * cos(t) - 0.5 * v)";
    ends_at(&model("dt: 0.5, until: 10", &[height, carried]), &[("h", 0.1 * 10f64.sin())], 1e-5);
}

#[test]
fn a_slide_or_a_rest_ends_when_its_surface_jumps() {
    for target in [
        "if(t < 1.2, 0, 1)",
        "if(t <= 1.2, 0, 1)",
        "min(floor(t / 1.2), 1)",
        "lookup(t, [0, 1.2, 1.2], [0, 0, 1])",
        "if(clock > 1.2, 1, 0)",
    ] {
        let signals = [
            "clock: integrator(1)",
            &format!("x: integrator(0.3 - sign(x - {target}), initial=0.5)"),
        ];
        ends_at(&model("dt: 0.5, until: 1.5", &signals), &[("x", 0.3 * 1.3)], 1e-6);
        ends_at(&model("dt: 0.5, until: 3", &signals), &[("x", 1.0)], 1e-6);
    }
    let belt = "v: integrator(-friction(v - if(t < 1.2, 0, 1), kinetic=2), initial=0.5)";
    ends_at(&model("dt: 0.5, until: 1.5", &[belt]), &[("v", 0.6)], 1e-6);
    let drop = [
        "h: integrator(v, initial=0.1)",
        "v: integrator(-10, reset=h < if(t < 2.2, 0, -5), to=-0.5 * v)",
    ];
    ends_at(&model("dt: 0.5, until: 3", &drop), &[("h", -3.2), ("v", -8.0)], 1e-5);
}

#[test]
fn a_rest_that_its_reset_could_not_keep_is_warned_of() {
    for (speed, warns) in [
        ("-9.81, reset=h < 0, to=-0.5 * v", false),
        ("-9.81, reset=h < 0.1 * sin(t), to=0.15 * cos(t) - 0.5 * v", false),
        ("-9.81, reset=h < 0.1 * max(t - 3, 0)^2, to=-0.5 * v", true),
    ] {
        let signals = ["h: integrator(v, initial=0.1)", &format!("v: integrator({speed})")];
        let said = Folder::with_model(&model("dt: 0.5, until: 5", &signals))
            .call("run m.yaml --method auto --no-plots")
            .is(0, &[]);
        assert_eq!(said.err.contains("no longer turn them back"), warns, "{}", said.err);
    }
}

#[test]
fn a_reset_that_lands_on_its_own_condition_holds_the_state_there() {
    for condition in ["x < 0", "x <= 0"] {
        let tank = format!("x: integrator(t - 3, initial=0.3, reset={condition}, to=0)");
        ends_at(&model("dt: 0.5, until: 2", &[&tank]), &[("x", 0.0)], 1e-9);
        ends_at(&model("dt: 0.5, until: 5", &[&tank]), &[("x", 2.0)], 1e-6);
    }
}

#[test]
fn a_neuron_fires_many_times_between_rows() {
    let signals = ["x: integrator(2 - x, reset=x > 1)", "n: integrator(0, reset=x > 1, to=n + 1)"];
    let x = 2.0 - 2.0 * (-(10.0 % LN_2)).exp();
    ends_at(&model("dt: 5, until: 10, rtol: 1e-9", &signals), &[("n", 14.0), ("x", x)], 1e-6);
}

#[test]
fn all_jumps_are_read_first_and_the_start_is_no_rise() {
    let signals = [
        "a: integrator(0, initial=1, reset=t > 0.5, to=b)",
        "b: integrator(0, initial=2, reset=t > 0.5, to=a)",
        "c: integrator(1, initial=5, reset=t >= 0, to=0)",
    ];
    for method in ["rk4", "backward_euler", "auto"] {
        let trace = run(&model("dt: 1, until: 2", &signals), &Options::new().method(method));
        assert_eq!(trace.column("a").unwrap(), [1.0, 2.0, 2.0]);
        assert_eq!(trace.column("b").unwrap(), [2.0, 1.0, 1.0]);
        assert!((trace.column("c").unwrap()[2] - 7.0).abs() < 1e-9);
    }
}

#[test]
fn a_rise_on_a_row_counts_once() {
    for (condition, rises) in [
        ("t >= 0.3", 1.0),
        ("t > 0.7", 1.0),
        ("pwm(0.3, 0.1) and t < 1.95", 19.0),
        ("floor(t) == 1", 1.0),
        ("max(0, t - 0.55)", 1.0),
        ("row % 4 == 1", 5.0),
    ] {
        let signals = [&format!("n: integrator(0, reset={condition}, to=n + 1)")[..]];
        ends_at(&model("dt: 0.1, until: 2", &signals), &[("n", rises)], 0.0);
    }
}

#[test]
fn a_dead_stop_holds_and_a_reset_of_another_state_does_not() {
    let end_stop = ["x: integrator(v)", "v: integrator(2, reset=x >= 1, to=0)"];
    ends_at(&model("dt: 1, until: 3", &end_stop), &[("x", 1.0), ("v", 0.0)], 1e-6);
    let control = ["y: lowpass(u, 1)", "u: pid(1 - y, kp=2, ki=1, reset=y > 0.5)"];
    ends_at(&model("dt: 1, until: 60", &control), &[("y", 1.0)], 1e-5);
}

#[test]
fn a_value_may_leap_over_its_switch() {
    for (rate, integral) in [
        ("atan2(sin(t), cos(t)) > 0", 20.0 - 3.0 * PI),
        ("clamp(1 / (t - 10.1), -1, 1)", (9.9f64 / 10.1).ln()),
        ("t > 1.5 and sqrt(t - 1.5) < 2", 4.0),
    ] {
        let text = model("dt: 1, until: 20", &[&format!("y: integrator({rate})")]);
        ends_at(&text, &[("y", integral)], 1e-4);
    }
}

#[test]
fn the_narrow_peaks_of_a_wave_are_not_stepped_over() {
    // The mean of sin^100 is C(100, 50) / 2^100.
    let mean: f64 = (1..=50).map(|k| f64::from(2 * k - 1) / f64::from(2 * k)).product();
    let text = model("dt: 10, until: 10", &["y: integrator(sin(pi * t)^100)"]);
    ends_at(&text, &[("y", 10.0 * mean)], 1e-4);
}

#[test]
fn an_encounter_that_the_rows_see_is_not_stepped_over() {
    let text = model("dt: 0.1, until: 10", &["y: integrator(sum(4 < g.x < 4.5))"])
        + "agents: {g: {count: 1, signals: {x: integrator(1)}}}";
    ends_at(&text, &[("y", 0.5)], 1e-3);
}

#[test]
fn a_formula_needs_no_value_beyond_its_switch() {
    for tank in ["-0.1 * sqrt(level), initial=1, lower=0", "-0.1 * sqrt(max(level, 0)), initial=1"]
    {
        let text = model("dt: 1, until: 30", &[&format!("level: integrator({tank})")]);
        ends_at(&text, &[("level", 0.0)], 1e-6);
    }
}

#[test]
fn a_state_follows_a_moving_limit() {
    let text = model("dt: 1, until: 6", &["x: integrator(1, upper=1 + 0.5 * sin(t))"]);
    ends_at(&text, &[("x", 1.0 + 0.5 * 6f64.sin())], 1e-6);
    let text = model("dt: 0.5, until: 4", &["x: integrator(0, lower=sin(3 * t))"]);
    ends_at(&text, &[("x", 1.0)], 1e-6);
}

#[test]
fn a_switch_inside_an_algebraic_loop_is_located() {
    let signals = ["f: if(f < 1, x - f, x - 1)", "x: integrator(1)", "y: integrator(f)"];
    ends_at(&model("dt: 3, until: 3, rtol: 1e-9", &signals), &[("y", 2.5)], 1e-7);
}
