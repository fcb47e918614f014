//! With no method named the result is right, and a fixed method that is named warns if it is far off.

use std::f64::consts::{PI, TAU};

use blocktree::{Engine, Model, Options};

use super::model;
use crate::support::{Folder, bits, last, run};

const SPRING: [&str; 2] = ["x: integrator(v, initial=1)", "v: integrator(-(2 * pi * hertz)^2 * x)"];
const BALL: [&str; 2] =
    ["x: integrator(v, initial=1)", "v: integrator(-9.81, reset=x < 0, to=-0.5 * v)"];

fn spring(hertz: f64, solver: &str) -> String {
    model(solver, &SPRING) + &format!("params: {{hertz: {hertz}}}\nresults: {{end: x}}\n")
}

#[test]
fn what_one_step_a_row_would_miss_comes_out_right() {
    let cases: &[(&[&str], f64)] = &[
        (&["x: integrator(cos(2 * pi * 200 * t))"], 0.0),
        (&["x: integrator(if(t > 1, cos(2 * pi * 400 * t), 0))"], 0.0),
        (&["p: integrator(if(t > 1, 400 * pi, 0))", "x: integrator(if(t > 1, cos(p), 0))"], 0.0),
        (&["x: integrator(pwm(if(t >= 1, 0.3, 0), 0.001))"], 0.3),
        (&["x: integrator(if(1.301 < t < 1.302, 1000, 0))"], 1.0),
        (&["c: integrator(1)", "x: integrator(if(1.301 < c < 1.302, 1000, 0))"], 1.0),
        (&["x: integrator(1e4 * exp(-((t - 1.3013) / 1e-4)^2))"], PI.sqrt()),
        (&["x: integrator(lookup(t, [1.301, 1.302, 1.303], [0, 1000, 0]))"], 1.0),
        (&["x: integrator(step(at=1.501))"], 0.499),
        (&["x: integrator(pulse(period=0.025, duty=0.1))"], 0.2),
        (&["x: integrator(rate_limit(step(at=1), 2))"], 0.75),
        (&["x: lowpass(step(at=1.99), 0.001)"], 1.0 - (-10f64).exp()),
        (&["v: integrator(2.5 - friction(v, kinetic=2, static=3))", "x: integrator(v, 1)"], 1.0),
        (&["q: integrator((1 - x) * 1e-9)", "x: q * 1e12", "large: integrator(1e6)"], 1.0),
        (&["p: integrator(unit([0.6, 0.8] - p), initial=[0, 0])", "x: p.y"], 0.8),
        (&BALL, 0.0),
        (&["c: integrator(1)", "x: integrator(if(abs(c - 1.3025) < 0.001, 500, 0))"], 1.0),
        (&["c: integrator(1)", "x: integrator(if((c - 1.3025)^2 < 1e-6, 500, 0))"], 1.0),
        (&["c: integrator(1)", "x: integrator(1000 * max(0, 1 - abs(c - 1.3025) / 0.001))"], 1.0),
        (&["c: integrator(1)", "x: integrator(1e4 * exp(-((c - 1.3025) / 1e-4)^2))"], PI.sqrt()),
        (&["c: integrator(10, initial=0.013)", "x: integrator(if(c % 1 < 0.005, 100, 0))"], 1.0),
        (&["x: integrator(transport_delay(pwm(0.25, 0.001), 1))"], 0.25),
        (&["x: integrator(transport_delay(cos(2 * pi * 100 * t), 0.5))"], 0.0),
        (&["x: integrator(transport_delay(if(0.332 < t < 0.334, 500, 0), 0.5))"], 1.0),
        (&["x: integrator(1, reset=1.001 < t < 1.002, to=0)"], 0.999),
        (&["x: integrator(1, reset=step(1.005), to=0)"], 0.995),
        (&["c: integrator(1)", "x: integrator(1, reset=1.002 < c < 1.003, to=0)"], 0.998),
    ];
    for &(signals, expected) in cases {
        let text = model("until: 2", signals);
        let found = last(&run(&text, &Options::new()), "x");
        assert!((found - expected).abs() < 1e-3, "{found}, not {expected}\n{text}");
    }
}

#[test]
fn an_agent_meets_a_narrow_window_of_its_own_state() {
    let text = "solver: {until: 1}
agents:
  g: {count: 3, signals: {c: integrator(1), a: 'integrator(if(0.3315 < c < 0.3335, 500, 0))'}}
signals: {x: 'g[0].a'}";
    assert!((last(&run(text, &Options::new()), "x") - 1.0).abs() < 1e-3);
}

#[test]
fn a_dead_time_keeps_the_curves_of_its_past_when_it_is_taken_over() {
    // By the method of steps.
    let signal = "x: integrator(-transport_delay(x, 1, initial=1), initial=1)";
    let text = model("until: 3, dt: 0.25", &[signal]);
    assert!((last(&run(&text, &Options::new()), "x") + 1.0 / 6.0).abs() < 1.5e-3);
}

#[test]
fn people_who_walk_keep_to_one_step_a_row() {
    let text = "solver: {until: 3}
floor: POLYGON ((0 0, 4 0, 4 2, 0 2, 0 0))
areas: {out: 'POLYGON ((3 0, 4 0, 4 2, 3 2, 3 0))'}
agents:
  crowd:
    count: 3
    signals: {pos: 'integrator(walk(1.3 * route(out)), initial=[0.5 + id / 2, 1])'}
signals: {x: 'mean(crowd.pos).x'}";
    let [unnamed, named] = [Options::new(), Options::new().method("rk4")].map(|it| run(text, &it));
    assert_eq!(bits(&unnamed), bits(&named));
}

#[test]
fn errors_do_not_add_up_beyond_a_thousandth_of_the_range() {
    for hertz in [0.5, 1.0, 2.0, 5.0, 30.0] {
        let trace = run(&spring(hertz, "until: 40"), &Options::new());
        let rows = trace.column("t").unwrap().iter().zip(trace.column("x").unwrap());
        let error = rows.map(|(t, x)| (x - (TAU * hertz * t).cos()).abs()).fold(0.0, f64::max);
        assert!(error < 2e-3, "{error} at {hertz} Hz");
    }
}

#[test]
fn where_one_step_is_enough_the_bits_are_those_of_rk4() {
    let cases: &[&[&str]] = &[
        &["x: lowpass(lowpass(lowpass(lowpass(lowpass(lowpass(step(at=1)))))))"],
        &["x: second_order(sin(8 * t), omega=12, zeta=0.3)"],
        &["x: lowpass(noise(), 0.05)"],
        &["x: integrator(10 * exp(-(t - 50)^2) - 0.05 * x)"],
        &["x: integrator(clamp(3 * sin(t), -1, 2) - x, lower=-0.5)"],
        &["x: integrator(-transport_delay(x, 1, initial=1), initial=1)"],
        &["x: lowpass(rate_limit(sin(t), 2) + backlash(sin(t), 0.2) + pulse(4))"],
        &["a: integrator(0.1)", "x: integrator(3 * a - (a + a + a) + (a + 1) - 1 - a)"],
        &["x: integrator(concat(1, x[:-1]) - 2 * x + concat(x[1:], 0), initial=fill(0, 300))"],
    ];
    for signals in cases {
        let text = model("until: 100", signals) + "record: [sum(x)]";
        let named = bits(&run(&text, &Options::new().method("rk4")));
        assert!(bits(&run(&text, &Options::new())) == named, "{text}");
    }
}

#[test]
fn a_run_that_is_taken_over_has_the_same_bits_however_it_is_made() {
    let text = spring(3.0, "until: 8") + "record: [x]";
    let whole = run(&text, &Options::new());
    assert_eq!(bits(&whole), bits(&run(&text, &Options::new().engine(Engine::Interpreter))));

    let mut simulation = Model::parse(&text, &Options::new()).unwrap().start().unwrap();
    let start = simulation.snapshot().unwrap();
    simulation.run_until(7.0).unwrap();
    simulation.restore(&start).unwrap();
    simulation.run_until(8.0).unwrap();
    assert_eq!(simulation.get("x").unwrap(), [last(&whole, "x")]);

    let folder = Folder::with_model(&text);
    let all = folder.call("run m.yaml --csv -").is(0, &["(rk4) and then", "was not enough"]).out;
    let end = all.lines().last().unwrap();
    for saved_at in [0.1, 7.0] {
        folder.call(&format!("run m.yaml --until {saved_at} --save s.json --no-plots")).is(0, &[]);
        assert!(folder.call("run m.yaml --from s.json --csv -").out.ends_with(&format!("{end}\n")));
    }
    let swept = folder.call("sweep m.yaml --vary hertz=0.25:3:0.25 --csv -").is(0, &[]).out;
    assert!(swept.contains(end.split(',').nth(1).unwrap()), "{swept}");
    let slow = last(&run(&text, &Options::new().set("hertz", 0.75)), "x");
    assert!(swept.contains(&format!(",{slow},")), "{swept}");
}

#[test]
fn a_model_that_needs_more_steps_is_exported_only_with_a_method() {
    let folder = Folder::with_model(&spring(30.0, "until: 1"));
    folder.call("export m.yaml --to c -o c").is(2, &["more than one step a row", "method: rk4"]);
    folder.call("export m.yaml --to c -o c --method rk4").is(0, &[]);
    folder.call("export m.yaml --to c -o c --dt 0.0001").is(0, &[]);
}

#[test]
fn a_named_method_that_is_far_off_names_a_step_that_would_do() {
    for (method, hertz) in [("rk4", 30.0), ("heun", 2.0), ("euler", 0.25), ("backward_euler", 0.25)]
    {
        let folder = Folder::with_model(&spring(hertz, &format!("method: {method}, until: 4")));
        let said = folder.call("run m.yaml --no-plots --set hertz=0.05").is(0, &[]).err;
        assert!(!said.contains("warning"), "{said}");
        let said = folder.call("run m.yaml --no-plots --until 20").is(0, &["is too large"]).err;
        assert_eq!(said.matches("warning").count(), 1, "{said}");
        let dt = said.split("`dt: ").nth(1).unwrap().split('`').next().unwrap();
        let end =
            folder.call(&format!("run m.yaml --json --no-plots --dt {dt} --every 999")).json();
        assert!((end["results"]["end"].as_f64().unwrap() - 1.0).abs() < 0.04, "{said}");
    }
}

#[test]
fn a_named_method_is_warned_of_for_its_result_and_not_for_its_steps() {
    let warns = |method: &str, signals: &[&str]| {
        let text = model(&format!("method: {method}, until: 30"), signals);
        Folder::with_model(&text).call("run m.yaml --no-plots").is(0, &[]).err.contains("warning")
    };
    assert!(warns("rk4", &BALL));
    assert!(warns("rk4", &["x: integrator(sin(2 * pi * 100 * t + 1))"]));
    assert!(warns("rk4", &["x: integrator(if(0.332 < t < 0.334, 500, 0))"]));
    assert!(!warns("rk4", &["x: integrator(if(1 < t < 2, 1, 0))"]));
    assert!(!warns("euler", &["x: lowpass(sin(10 * t), 0.1)"]));
    assert!(!warns("backward_euler", &["x: lowpass(sin(t), 1e-6)"]));
}

#[test]
fn the_twist_of_a_spinning_shaft_is_right() {
    // A load of 2 comes on at t = 5, and the torque then swings between 0 and 2 at 30 Hz.
    let shaft = [
        "w1: integrator(100 - torque)",
        "w2: integrator((100 + torque - 2 * step(5)) / gear)",
        "a1: integrator(w1)",
        "a2: integrator(w2)",
        "torque: (2 * pi * 30)^2 / 2 * (a1 - gear * a2)",
    ];
    let text = model("until: 6", &shaft) + "params: {gear: 3}";
    for options in [Options::new(), Options::new().method("auto"), Options::new().method("stiff")] {
        let trace = run(&text, &options);
        for (row, torque) in trace.column("torque").unwrap().iter().enumerate() {
            let expected = 1.0 - (TAU * 0.3 * row.saturating_sub(500) as f64).cos();
            assert!((torque - expected).abs() < 4e-3, "{torque} on row {row}, {options:?}");
        }
    }
}

#[test]
fn states_that_move_as_one_keep_to_one_step_a_row() {
    let twins = [
        "x: integrator(sin(t) + y - x, initial=300)",
        "y: integrator(sin(t) * (sin(t)^2 + cos(t)^2) + x - y, initial=300)",
    ];
    let text = model("until: 100", &twins);
    assert_eq!(
        bits(&run(&text, &Options::new())),
        bits(&run(&text, &Options::new().method("rk4")))
    );
}

#[test]
fn an_unrelated_fast_state_changes_no_verdict_and_no_peak() {
    // The ball is highest at t = 1.25, which is no row, and passes 1 between two rows too.
    let checks = [
        ("always: x < 1.56", false),
        ("always: x < 1.5626", true),
        ("always: x <= 1.5625", true),
        ("never: abs(x - 1) < 0.001", false),
        ("always: abs(quartic - t^4) < 1e-9", true),
        // These are written for the rows.
        ("always: abs(v - hold(v)) < 1e-9", true),
        ("always: t < 0.15 or x > 0.45", true),
        ("always: abs(sin(10 * pi * t)) < 1e-9", true),
    ];
    for other in ["other: 0", "other: lowpass(1, 1e-3)"] {
        let signals =
            ["x: integrator(v)", "v: integrator(-2, initial=2.5)", "quartic: integrator(4 * t^3)"];
        let plain = model("dt: 0.1, until: 2", &[&signals[..], &[other, "top: peak(x)"]].concat());
        assert!((last(&run(&plain, &Options::new()), "top") - 1.5625).abs() < 1e-6, "{other}");
        for (check, holds) in checks {
            let said = Folder::with_model(&format!("{plain}expect: [{check}]")).call("test m.yaml");
            assert_eq!(said.code == 0, holds, "{check}, {other}\n{}{}", said.out, said.err);
        }
    }
}

#[test]
fn each_agent_has_its_peak_between_the_rows() {
    let text = "solver: {dt: 0.1, until: 2}
agents:
  g: {count: 3, signals: {x: integrator(2.3 + id / 5 - 2 * t), top: peak(x)}}
signals: {tops: sum(g.top)}";
    let expected = (2.3f64.powi(2) + 2.5f64.powi(2) + 2.7f64.powi(2)) / 4.0;
    assert!((last(&run(text, &Options::new()), "tops") - expected).abs() < 1e-4);
}

#[test]
fn a_group_whose_steps_are_not_all_screened_is_taken_over_in_time() {
    // The frequency grows without end, and x = cos(t^4 + id).
    let text = "solver: {until: 3}
agents:
  g:
    count: 20
    signals:
      x: integrator(-4 * t^3 * y, initial=cos(id))
      y: integrator(4 * t^3 * x, initial=sin(id))
signals: {x: 'g[7].x'}";
    assert!((last(&run(text, &Options::new()), "x") - 88f64.cos()).abs() < 2e-3);
}

#[test]
fn a_tripwire_that_has_slept_long_still_trips() {
    // Each crest of the wave is above the level for 2 ms, around t = 5.0025, 25.0025 and 45.0025.
    let signal =
        "x: integrator(if(sin(pi * (t - 0.0025) / 10) > cos(pi * 1e-4) and t > 40, 500, 0))";
    assert!((last(&run(&model("until: 50", &[signal]), &Options::new()), "x") - 1.0).abs() < 1e-3);
}
