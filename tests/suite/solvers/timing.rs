//! Under error control, blocks act at their true times, and checks see between the rows.

use std::f64::consts::{E, PI};

use blocktree::{Model, Options};

use super::{ends_at, model};
use crate::support::{Folder, bits, last, run};

/// Asserts the last value of `y`, with rows that are far apart and with rows that are close.
#[track_caller]
fn y_ends_at(until: u32, signals: &[&str], expected: f64) {
    for dt in [1.0, 0.1] {
        let text = model(&format!("dt: {dt}, until: {until}, rtol: 1e-9"), signals);
        ends_at(&text, &[("y", expected)], 1e-6);
    }
}

#[test]
fn a_delayed_wave_lets_error_control_stride_over_rows() {
    let text = "solver: {method: auto, dt: 0.001, until: 10}\nrecord: [x]\n\
                signals: {x: \"integrator(transport_delay(sin(3 * t), 0.5))\"}\n";
    let said = crate::support::Folder::with_model(text).call("run m.yaml --csv - --every 10000");
    let end: f64 = said.out.trim().rsplit(',').next().unwrap().parse().unwrap();
    assert!((end - (1.0 - f64::cos(28.5)) / 3.0).abs() < 1e-5, "{end}");
    let steps = said.err.split(" in ").nth(1).unwrap().split(' ').next().unwrap();
    assert!(steps.parse::<u32>().unwrap() < 500, "{}", said.err);
}

#[test]
fn edges_come_at_their_times() {
    y_ends_at(1, &["y: integrator(step(at=0.513))"], 0.487);
    y_ends_at(3, &["y: integrator(pulse(period=0.7, duty=0.25, at=0.13))"], 0.77);
    y_ends_at(3, &["y: integrator(0, reset=pulse(period=1, duty=0.25, at=1), to=y + 1)"], 3.0);
}

#[test]
fn a_relay_flips_at_its_levels() {
    // It rises to 0.33, falls to -0.33 by t = 0.99, and is at 0.33 again by t = 1.65.
    y_ends_at(2, &["y: integrator(relay(y, -0.33, 0.33, on=-1, off=1))"], -0.02);
    y_ends_at(4, &["y: integrator(relay(sin(t), -0.5, 0.5))"], PI);
    // With no band between its levels, it holds its input there.
    y_ends_at(3, &["y: integrator(relay(y, 0.45, on=-1, off=2))"], 0.45);
}

#[test]
fn a_rate_limit_ramps_from_the_moment_of_a_jump() {
    y_ends_at(1, &["y: rate_limit(step(at=0.513), 1)"], 0.487);
    y_ends_at(3, &["y: integrator(rate_limit(step(at=1), 2))"], 1.75);
    // It follows t^2 until the slope reaches 1.1 at t = 0.55.
    y_ends_at(2, &["y: rate_limit(t^2, 1.1)"], 0.3025 + 1.1 * 1.45);
    y_ends_at(2, &["x: integrator(-2 * t)", "y: rate_limit(x, 9, fall=1.1)"], -0.3025 - 1.1 * 1.45);
}

#[test]
fn backlash_stays_where_its_input_turned() {
    y_ends_at(2, &["y: backlash(sin(t), 0.4)"], 0.8);
    let spring = ["x: integrator(v)", "v: integrator(-x, initial=1)", "y: backlash(x, 0.4)"];
    y_ends_at(5, &spring, -0.8);
}

#[test]
fn a_dead_time_follows_the_tolerance() {
    y_ends_at(4, &["y: integrator(-transport_delay(y, 1, initial=1), initial=1)"], 5.0 / 24.0);
    y_ends_at(3, &["y: transport_delay(sin(5 * t), 0.37)"], (5.0f64 * 2.63).sin());
    y_ends_at(3, &["y: lowpass(transport_delay(step(at=0.21), 1.79))"], 1.0 - 1.0 / E);
    y_ends_at(3, &["y: integrator(transport_delay(transport_delay(1, 0.31), 0.42))"], 2.27);
    y_ends_at(3, &["y: integrator(rate_limit(transport_delay(1, 1), 2))"], 1.75);
    // The pantograph: the delay is 1 + t / 2, so the input is read at t / 2 - 1.
    y_ends_at(4, &["y: integrator(transport_delay(t^2, 1 + t / 2, longest=3))"], 2.0 / 3.0);
}

#[test]
fn a_dead_time_goes_on_from_a_saved_state_to_the_same_bits() {
    let signals =
        ["u: transport_delay(relay(y, -0.1, 0.1, -1, 1), 0.37)", "y: lowpass(rate_limit(u, 5))"];
    let folder = Folder::with_model(&model("method: auto, dt: 0.25, until: 5", &signals));
    let whole = folder.call("run m.yaml --csv -").is(0, &[]).out;
    folder.call("run m.yaml --until 2 --save s.json --no-plots").is(0, &[]);
    let rest = folder.call("run m.yaml --from s.json --csv -").is(0, &[]).out;
    assert!(whole.ends_with(rest.split_once('\n').unwrap().1), "{whole}\n{rest}");
}

#[test]
fn each_agent_has_its_own_times() {
    let agents = "agents: {g: {count: 3, signals: {x: 'integrator(transport_delay(step(at=0.13 * (id + 1)), 0.25))'}}}";
    let text = model("dt: 1, until: 2", &["y: sum(g.x)"]) + agents;
    ends_at(&text, &[("y", 3.0 * 1.75 - 0.78)], 1e-7);
}

#[test]
fn a_peak_between_rows_is_found() {
    let overshoot = 100.0 * (-0.3 * PI / 0.91f64.sqrt()).exp();
    y_ends_at(3, &["y: overshoot(second_order(1, omega=10, zeta=0.3)) / 100"], overshoot / 100.0);
    y_ends_at(2, &["y: peak(sin(t))"], 1.0);
    y_ends_at(3, &["y: peak(exp(-((t - 2.37) / 0.003)^2))"], 1.0);
    y_ends_at(3, &["y: peak(cos(40 * pi * (t - 2.37)) / (1 + abs(t - 2.37)))"], 1.0);
}

#[test]
fn a_check_fails_between_rows_only_for_more_than_the_solvers_error() {
    let signals = [
        "y: second_order(1, omega=10, zeta=0.3)",
        "height: integrator(speed, initial=1)",
        "speed: integrator(-9.81, reset=height < 0, to=-0.5 * speed)",
        "drag: 2 * sign(v)",
        "v: integrator(1 - drag, initial=0.7)",
    ];
    let text = model("method: auto, dt: 1, until: 5", &signals);
    let test =
        |checks: &str| Folder::with_model(&format!("{text}expect: [{checks}]")).call("test m.yaml");
    test("always: y < 1.37").is(1, &["between the rows at t = 0 and t = 1"]);
    test("never: 0.2 < y < 0.21").is(1, &["became true between"]);
    test(
        "always: y < 1.38, {always: y < 1.2, from: 0.5}, always: height > -1e-9, always: drag > 0",
    )
    .is(0, &[]);
}

#[test]
fn a_check_changes_no_bit_of_an_explicit_run() {
    let text = model("method: rk45, dt: 1, until: 5", &["y: second_order(1, omega=10, zeta=0.3)"]);
    let checked = text.clone() + "expect: [always: y < 2]\nresults: {top: peak(y)}";
    assert_eq!(bits(&run(&text, &Options::new())), bits(&run(&checked, &Options::new())));
}

#[test]
fn a_state_of_any_size_is_as_accurate_as_one_of_1() {
    for size in ["1", "1e-12", "1e-20"] {
        let signals = [
            &format!("q: integrator({size} * relay(q / {size}, 0.2, 0.7, 0, 1) - q)")[..],
            &format!("y: q / {size}"),
            &format!("large: integrator(1e6 * {size} * cos(t))"),
        ];
        // It is at 0.7 by ln(1 / 0.3), and then falls.
        ends_at(&model("dt: 1, until: 2", &signals), &[("y", 0.7 / 0.3 / (E * E))], 1e-5);
    }
}

#[test]
fn a_state_that_is_only_rounding_holds_no_step_down() {
    let signals = ["a: integrator(cos(t))", "y: integrator(1e3 * ((a + 0.1) - a - 0.1))"];
    let text = model("method: auto, dt: 100, until: 100", &signals);
    let said = Folder::with_model(&text).call("run m.yaml --no-plots").is(0, &[]).err;
    let steps: u32 = said.split(" in ").nth(1).unwrap().split(' ').next().unwrap().parse().unwrap();
    assert!(steps < 1000, "{said}");
    let trace = Model::parse(&text, &Options::new()).unwrap().run().unwrap();
    assert!(last(&trace, "y").abs() < 1e-9);
}
