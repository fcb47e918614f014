//! `trim`, `bode` and `fit`, against closed forms, python-control 0.10 and NIST.

use serde_json::Value;

use crate::support::Folder;

#[track_caller]
fn is_near(value: &Value, expected: f64, share: f64) {
    let value = value.as_f64().unwrap_or(f64::INFINITY);
    assert!(
        value == expected || (value - expected).abs() <= share * expected.abs().max(1e-6),
        "{value} is not {expected}"
    );
}

const TANK: &str = "params: {inflow: 1, hole: 0.5}\nsignals:\n  h: integrator(inflow - hole * sqrt(h), initial=1, lower=0, upper=9)\n";

#[test]
fn trim_finds_states_and_params_within_limits() {
    let folder = Folder::with_model(TANK);
    is_near(&folder.call("trim m.yaml --json").json()["states"]["h"], 4.0, 1e-12);
    is_near(&folder.call("trim m.yaml --json --set inflow=2").json()["states"]["h"], 9.0, 0.0);
    is_near(
        &folder.call("trim m.yaml --json --free inflow --where h==2").json()["params"]["inflow"],
        0.5f64.sqrt(),
        1e-12,
    );
    folder.call("trim m.yaml --free inflow=0:0.5 --where h==2").is(3, &["left over", "`h"]);
    folder
        .call("trim m.yaml --free inflow,hole --where h==2")
        .is(2, &["too many unknowns", "`inflow`, `hole`"]);
    folder.call("trim m.yaml --where h").is(2, &["y == 4"]);
    folder.call("trim m.yaml --free inflo").is(2, &["inflow"]);
}

#[test]
fn trim_takes_no_near_miss_for_a_solution() {
    for (signal, flags) in [
        ("integrator(1 - x, lower=0, upper=1e12)", "--where x==50"),
        ("integrator(if(x < 0, 1000, 1e-3))", ""),
    ] {
        Folder::with_model(&format!("signals:\n  x: {signal}"))
            .call(&format!("trim m.yaml {flags}"))
            .is(3, &["left over"]);
    }
    let late = Folder::with_model(
        "signals:\n  u: sampled(2 * (1 - x), period=0.2, offset=0.1)\n  x: integrator(u - x)",
    );
    is_near(&late.call("trim m.yaml --json").json()["states"]["x"], 2.0 / 3.0, 1e-12);
    let limited = Folder::with_model("params: {h: 1}\nsignals:\n  x: integrator(1, upper=h)");
    is_near(
        &limited.call("trim m.yaml --json --free h --where h==5").json()["states"]["x"],
        5.0,
        1e-12,
    );
}

#[test]
fn a_position_may_drift() {
    let folder = Folder::with_model(
        "params: {push: 0}\nsignals:\n  v: integrator(push - 0.5 * v^2)\n  x: integrator(v)",
    );
    for flags in ["--drift x", ""] {
        let found =
            folder.call(&format!("trim m.yaml --free push --where v==4 --json {flags}")).json();
        is_near(&found["params"]["push"], 8.0, 1e-12);
        is_near(&found["drifting"]["x"], 4.0, 1e-12);
    }
    folder.call("trim m.yaml --set push=2").is(3, &["`x` still changes, by 2"]);
}

#[test]
fn a_trimmed_run_stands_still_through_loops_delays_samples_and_trees() {
    let folder = Folder::with_model(
        "solver: {until: 5}
params: {goal: 3}
commands: {bias: 0}
signals:
  seen: discrete_transfer_function(delay(y, steps=3, period=0.1), num=[0.5], den=[1, -0.5], period=0.1)
  u: sampled(pid(goal - seen, kp=0.3, ki=0.2, upper=20), period=0.1)
  valve: rate_limit(transport_delay(u, 0.37), rate=1)
  flow: valve - 0.5 * flow + bias
  y: integrator(flow - y^2)
tree: {action: {bias: y / 2}}
expect: [always: abs(y - 3) < 1e-9 and abs(valve - 12) < 1e-8]",
    );
    folder.call("trim m.yaml -o s.json").is(0, &["y = 3"]);
    folder.call("test m.yaml --from s.json").is(0, &["1 passed"]);
}

/// The gain margin, the phase margin and whether it is stable.
fn margins_are(signals: &str, signal: &str, (gain, phase, stable): (f64, f64, bool)) -> Value {
    let folder = Folder::with_model(&format!(
        "solver: {{dt: 0.005}}\nsignals:\n  {}",
        signals.replace("; ", "\n  ")
    ));
    let found = folder.call(&format!("bode m.yaml --loop {signal} --json --no-plots")).json();
    is_near(&found["gain_margin"], gain, 1e-5);
    is_near(&found["phase_margin"], phase, 1e-5);
    assert_eq!(found["stable"], stable, "{signals}");
    found
}

#[test]
fn continuous_margins_are_those_of_python_control() {
    let cubed = "y: transfer_function(u, [1], [1, 3, 3, 1])";
    for signal in ["u", "y"] {
        let found =
            margins_are(&format!("u: 4 * (1 - y); {cubed}"), signal, (2.0, 27.141_630_6, true));
        is_near(&found["phase_crossover"], 3f64.sqrt(), 1e-9);
        is_near(&found["delay_margin"], 27.141_630_6f64.to_radians() / 1.232_818_76, 1e-6);
    }
    margins_are(&format!("u: -10 * y; {cubed}"), "u", (0.8, -7.032_600, false));
    margins_are(
        "u: -3 * y; y: transfer_function(u, [1, 1], [1, -1, 0])",
        "u",
        (1.0 / 3.0, 53.130_102, true),
    );
}

#[test]
fn a_transport_delay_is_exact() {
    // k exp(-s T) / s crosses -180 degrees at pi / 2T, and 1 at k.
    for (k, stable) in [(1.0, true), (3.1, true), (3.2, false)] {
        let expected = (std::f64::consts::PI / k, 90.0 - f64::to_degrees(k * 0.5), stable);
        margins_are(&format!("u: -{k} * y; y: integrator(transport_delay(u, 0.5))"), "u", expected);
    }
}

#[test]
fn sampled_margins_are_those_of_python_control() {
    let motor = "v: lowpass(u); y: integrator(v)";
    for signal in ["u", "v", "y"] {
        let found = margins_are(
            &format!("u: hold(-2 * y, period=0.1); {motor}"),
            signal,
            (10.16946, 35.10120, true),
        );
        is_near(&found["period"], 0.1, 0.0);
    }
    margins_are(
        "u: sampled(pid(-y, kp=2, ki=1), 0.1); y: lowpass(lowpass(u))",
        "u",
        (15.82859, 57.25025, true),
    );
    let lead = "u: discrete_transfer_function(delay(-y, steps=2, period=0.1), [3, -2.5], [1, -0.5], period=0.1)";
    margins_are(&format!("{lead}; {motor}"), "u", (6.71881, 55.64218, true));
    // By the modified z-transform.
    margins_are(
        "u: hold(-2 * y, period=0.1); y: lowpass(transport_delay(u, 0.225))",
        "u",
        (3.25378, 92.82669, true),
    );
}

#[test]
fn a_response_has_the_whole_phase_of_a_delay() {
    let folder =
        Folder::with_model("params: {u: 0}\nsignals:\n  y: lowpass(transport_delay(2 * u, 1))");
    let found = folder.call("bode m.yaml --inputs u --outputs y --omega 1,50 --json --svg").json();
    for (at, omega) in [1.0f64, 50.0].into_iter().enumerate() {
        is_near(&found["responses"][0]["magnitude"][at], 2.0 / omega.hypot(1.0), 1e-12);
        is_near(&found["responses"][0]["phase"][at], -(omega + omega.atan()).to_degrees(), 1e-12);
    }
    assert!(folder.read("output/m.bode.csv").starts_with("omega,magnitude,db,phase\n1,1.41421"));
    roxmltree::Document::parse(&folder.read("output/m.bode.svg")).unwrap();
    folder.call("bode m.yaml --loop y").is(2, &["no loop passes through `y`"]);
}

#[test]
fn fit_gives_the_certified_values_of_boxbod_from_both_starts() {
    for (start, free) in [
        ("b1: 1, b2: 1", "b1,b2"),
        ("b1: 100, b2: 0.75", "b1,b2"),
        ("b1: 1, b2: 1", "b1=0:,b2=0:10"),
    ] {
        let folder = Folder::with_model(&format!(
            "params: {{{start}}}\nsignals:\n  y: integrator(b2 * (b1 - y))"
        ));
        folder.write("d.csv", "t,y\n1,109\n2,149\n3,149\n4,\n5,191\n7,213\n10,224\n");
        let found = folder.call(&format!("fit m.yaml --data d.csv --free {free} --json")).json();
        for (name, value, error) in
            [("b1", 213.809_408_89, 12.354_515_176), ("b2", 0.547_237_485_42, 0.104_559_932_37)]
        {
            is_near(&found["params"][name], value, 1e-7);
            is_near(&found["errors"][name], error, 1e-6);
        }
        is_near(&found["rms"], (1_168.008_876_6f64 / 6.0).sqrt(), 1e-8);
    }
}

#[test]
fn fit_reads_between_rows_and_tells_of_params_that_it_cannot_part() {
    let folder = Folder::with_model(
        "solver: {dt: 0.05}\nparams: {a: 1, b: 1, lag: 0.3, idle: 1}\nsignals:\n  y: a * b * transport_delay(t, lag)\n  z: sin(a * t)",
    );
    let rows: String = (1..20)
        .map(|at| f64::from(at) * 0.137)
        .map(|t| format!("{t},{},{}\n", 3.0 * (t - 0.5).max(0.0), (1.2 * t).sin()))
        .collect();
    folder.write("d.csv", format!("time,y,z\n{rows}"));
    let found = folder.call("fit m.yaml --data d.csv --free a --columns z --json").json();
    is_near(&found["params"]["a"], 1.2, 1e-6);
    let found = folder
        .call("fit m.yaml --data d.csv --free a,b,lag,idle --columns y --json")
        .is(0, &["`a`, `b` apart", "`idle`"])
        .json();
    is_near(&found["params"]["lag"], 0.5, 1e-2);
    assert!(found["errors"]["a"].is_null() && found["errors"]["lag"].is_number());
    folder.write("d.csv", "t,y\n1,2\n2,oops\n");
    folder.call("fit m.yaml --data d.csv --free a").is(2, &["d.csv:3", "oops"]);
}

#[test]
fn minimize_keeps_the_checks() {
    // The point of the unit disc that is nearest to (2, 2).
    let folder = Folder::with_model(
        "solver: {until: 0}\nparams: {a: -3, b: 0}\nresults:\n  cost: (a - 2)^2 + (b - 2)^2\nexpect: [finally: a^2 + b^2 <= 1]",
    );
    let found = folder.call("fit m.yaml --minimize cost --free a,b --json").json();
    ["a", "b"].into_iter().for_each(|name| is_near(&found["params"][name], 0.5f64.sqrt(), 1e-3));
    folder.call("fit m.yaml --minimize cost --free a=2:3").is(3, &["no params were found"]);
}

#[test]
fn each_column_may_have_a_tolerance_of_its_own() {
    let check = "expect: [{trace: b.csv, abs: {x: 0.2, otherwise: 0.01}}]";
    let folder = Folder::with_model(&format!(
        "solver: {{dt: 1, until: 1}}\nsignals: {{x: 1, y: 2}}\n{check}"
    ));
    folder.write("a.csv", "t,x,y\n0,1,2\n1,1,2\n");
    folder.write("b.csv", "t,x,y\n0,1.1,2\n1,1,2.005\n");
    folder.call("test m.yaml").is(0, &[]);
    folder.call("compare a.csv b.csv --abs 0.01,x=0.2").is(0, &[]);
    folder.call("compare a.csv b.csv --abs x=0.2 --plot c.svg").is(1, &["`y` is 2"]);
    folder.call("compare a.csv b.csv --abs 1 --rel z=1").is(1, &["tolerance for `z`"]);
    assert!(folder.read("c.svg").contains(">difference</text>"));
    let report = folder.call("run m.yaml --json").json();
    assert_eq!(report["verdicts"][0]["passed"], true);
}

#[test]
fn a_panel_has_its_labels_as_text() {
    let folder = Folder::with_model(
        "signals: {p: '[t, 1]', q: [1, 1]}\nplots:\n  - {y: [p - q], y_label: gap (<m>), log: x, y_range: [-1, 2], data: d.csv}",
    );
    folder.write("d.csv", "t,measured\n1,0\n2,1\n");
    folder.call("run m.yaml --svg").is(0, &[]);
    let svg = folder.read("output/m.svg");
    let picture = roxmltree::Document::parse(&svg).unwrap();
    for label in ["(p - q).x", "gap (<m>)", "measured (data)", "0.1"] {
        assert!(picture.descendants().any(|node| node.text() == Some(label)), "{label}");
    }
}

#[test]
fn a_sampled_loop_has_the_delay_margin_of_its_poles() {
    // With a delay d, the poles solve z^2 + (0.5 - 1.5 d) z + 1.5 d = 0, and leave the circle at d = 2/3.
    let folder = Folder::with_model(
        "signals: {u: 'sampled(-1.5 * y, 1)', y: 'integrator(transport_delay(u, 0.6))'}",
    );
    for signal in ["u", "y"] {
        let found = folder.call(&format!("bode m.yaml --loop {signal} --json --no-plots")).json();
        approx::assert_abs_diff_eq!(
            found["delay_margin"].as_f64().unwrap(),
            2.0 / 3.0 - 0.6,
            epsilon = 1e-3
        );
    }
}

#[test]
fn what_an_analysis_cannot_tell_is_said() {
    let folder = Folder::with_model(
        "params: {k: 8}\nsignals: {u: '3 - k * moving_mean(y, 1)', y: integrator(u)}",
    );
    folder.call("bode m.yaml --loop k --no-plots").is(2, &["opened at a signal"]);
    folder.call("linearize m.yaml").is(0, &["lack its lag"]);
    folder.call("trim m.yaml").is(0, &["y = 0.375"]);
    folder.write("empty.csv", "t,y\n0,\n1,\n");
    folder.call("fit m.yaml --data empty.csv --free k --no-plots").is(2, &["holds no number"]);
}

#[test]
fn a_fit_that_leans_on_the_error_of_its_step_is_doubted() {
    // Euler's method halves x in each step at a rate of 1, where the true rate is 2 ln 2.
    let folder = Folder::with_model(
        "solver: {method: euler, dt: 0.5}\nparams: {k: 0.8}\nsignals: {x: 'integrator(-k * x, initial=1)'}",
    );
    folder.write("x.csv", "t,x\n0,1\n0.5,0.5\n1,0.25\n1.5,0.125\n");
    folder.call("fit m.yaml --data x.csv --free k --no-plots").is(0, &["too coarse"]);
}

#[test]
fn a_response_that_never_rises_does_not_look_quick_or_vanish_unremarked() {
    let folder = Folder::with_model(
        "solver: {until: 2}\nsignals: {y: 0.5 * t - 1}\nresults: {rise: rise_time(y)}\nplots: [{y: y, log: y}]",
    );
    folder.call("run m.yaml --svg").is(0, &["rise = 2"]);
    assert!(folder.read("output/m.svg").contains("not shown where"));
}

#[test]
fn several_experiments_tell_apart_what_one_cannot() {
    // x rises to (gain * u + bias) / k. One input shows only the sum.
    let folder = Folder::with_model(
        "params: {k: 1, gain: 1, bias: 0, u: 0}\nsignals: {x: integrator(gain * u + bias - k * x)}",
    );
    std::fs::create_dir(folder.path("runs")).unwrap();
    for (name, u, rows) in [("low", 1.0, 10), ("high", 3.0, 25)] {
        let mut text = "t,x\n".to_owned();
        for t in (1..=rows).map(|row| 0.2 * f64::from(row)) {
            text += &format!("{t},{}\n", (2.0 * u + 0.5) / 0.7 * (1.0 - f64::exp(-0.7 * t)));
        }
        folder.write(&format!("runs/{name}.csv"), text);
    }
    let fit = |cases: &str| {
        folder.write("runs/cases.csv", cases);
        folder.call("fit m.yaml --cases runs/cases.csv --free k,gain,bias --json --svg")
    };
    let found = fit("U,data\n1,low.csv\n3,high.csv\n").json();
    for (name, value) in [("k", 0.7), ("gain", 2.0), ("bias", 0.5)] {
        approx::assert_relative_eq!(
            found["params"][name].as_f64().unwrap(),
            value,
            max_relative = 1e-6
        );
    }
    assert_eq!(found["points"], 35);
    let picture = folder.read("output/m.fit.svg");
    assert!(picture.contains("low.csv") && picture.contains("high.csv"));

    fit("data,u\nlow.csv,1\n").is(0, &["cannot tell `gain`, `bias` apart"]);
    fit("u\n1\n").is(2, &["no `data`", "cases.csv:2"]);
    fit("data,k\nlow.csv,1\n").is(2, &["`k` is free"]);
    fit("data,uu\nlow.csv,1\n").is(2, &["`uu`"]);
}
