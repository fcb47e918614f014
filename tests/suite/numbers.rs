//! Results at the edges of arithmetic: switches under implicit methods, tiny values, late rows.

use approx::{assert_abs_diff_eq, assert_relative_eq};
use blocktree::{Model, Options};

use crate::support::{Folder, last, project, run};

const IMPLICIT: [&str; 2] = ["backward_euler", "trapezoid"];

/// A limited PI controller on a lag, by Euler's method with a tiny step.
fn pi_loop(kp: f64, ki: f64, limit: f64, lag: f64, until: f64) -> f64 {
    let mut y = 0.0;
    let mut integral = 0.0;
    let step = 1e-5;
    for _ in 0..(until / step).round() as usize {
        let demand = kp * (1.0 - y) + integral;
        let push = ki * (1.0 - y);
        let is_stuck = (push > 0.0 && demand >= limit) || (push < 0.0 && demand <= -limit);
        y += step * (demand.clamp(-limit, limit) - y) / lag;
        integral += if is_stuck { 0.0 } else { step * push };
    }
    y
}

#[test]
fn implicit_methods_run_limited_controllers() {
    for (kp, ki, limit, lag) in [(1.0, 6.0, 1.1, 0.2), (2.0, 20.0, 1.2, 0.3)] {
        let signals = format!(
            "{{u: 'pid(1 - y, kp={kp}, ki={ki}, lower=-{limit}, upper={limit})', y: integrator((u - y) / {lag})}}"
        );
        let models = [
            format!("signals: {signals}"),
            format!("agents: {{g: {{count: 2, signals: {signals}}}}}\nsignals: {{y: 'g[1].y'}}"),
            format!(
                "agents: {{g: {{count: 2, signals: {}}}}}\nsignals: {{y: 'g[1].y'}}",
                signals.replace("1 - y", "1 - mean(g.y)")
            ),
        ];
        let expected = pi_loop(kp, ki, limit, lag, 0.8);
        for (model, method) in
            models.iter().flat_map(|model| IMPLICIT.map(|method| (model, method)))
        {
            let trace = run(model, &Options::new().method(method).until(0.8));
            assert_abs_diff_eq!(last(&trace, "y"), expected, epsilon = 1e-2);
        }
    }
    for method in IMPLICIT {
        let mut command = Folder::new().command();
        command.current_dir(project("models")).args(["test", "dc_motor.yaml", "--method", method]);
        Folder::output(&mut command).is(0, &[" 0 failed"]);
    }
}

#[test]
fn implicit_methods_stay_within_a_step_of_a_switch_that_attracts() {
    let models = [
        ("signals: {x: 'integrator(-sign(x), initial=0.503)'}", 0.0),
        ("signals: {x: 'integrator(-unit(x), initial=0.503)'}", 0.0),
        ("signals: {x: 'integrator(0.5 - floor(x), initial=0.8)'}", 1.0),
        ("signals: {x: 'integrator(x % 1 - 0.3, initial=0.8)'}", 1.0),
        // They draw together, and push apart once they are closer than 1.
        (
            "agents: {g: {count: 2, signals: {pos: 'integrator(sum_near(2 * away, radius=1) - unit(pos), initial=[2 * id - 1, 0])'}}}\n\
             signals: {x: 'g[1].pos.x'}",
            0.5,
        ),
    ];
    for ((model, expected), method) in
        models.iter().flat_map(|model| IMPLICIT.map(|method| (*model, method)))
    {
        let trace = run(model, &Options::new().method(method).until(2));
        assert_abs_diff_eq!(last(&trace, "x"), expected, epsilon = 0.011);
    }
}

#[test]
fn chatter_at_a_switch_is_warned_of_once() {
    let folder = Folder::with_model("signals: {x: 'integrator(-100 * sign(x), initial=0.5)'}");
    let said = folder
        .call("run m.yaml --no-plots --method backward_euler --until 0.1")
        .is(0, &["warning: t = 0: "]);
    assert_eq!(said.err.matches("chatter").count(), 1);
}

#[test]
fn loops_are_solved_to_the_same_share_at_any_scale() {
    const OMEGA: f64 = 0.567_143_290_409_783_8;
    for scale in [1e-200, 1e-30, 1e-13, 1e-9, 1.0, 1e13] {
        // The second loop joins an unknown of this scale with one near 1.
        let text = format!(
            "params: {{s: {scale:e}}}\nsignals:\n  a: s * exp(-a / s)\n  \
             b: s * exp(-b / s) * (1 + c) / (1 + c)\n  c: cos(c) + b / s / 1000"
        );
        let trace = run(&text, &Options::new().until(0));
        assert_relative_eq!(last(&trace, "a") / scale, OMEGA, max_relative = 1e-11);
        if (1e-30..=1.0).contains(&scale) {
            assert_relative_eq!(last(&trace, "b") / scale, OMEGA, max_relative = 1e-11);
        }
        let unsolvable = format!("params: {{s: {scale:e}}}\nsignals: {{a: s * (1 + (a / s)^2)}}");
        assert!(Model::parse(&unsolvable, &Options::new()).unwrap().run().is_err(), "{scale}");
    }
}

#[test]
fn a_loop_whose_solution_is_lost_in_rounding_is_solved() {
    for formula in [
        "1e-17 + (exp(a) - 1) / 2",
        "((1 + a) - 1) / 3 + 1e-18",
        "a - guess(a, 1)^2",
        "0.3 * (a + 0.1) - 0.03",
    ] {
        let trace = run(&format!("signals: {{a: '{formula}'}}"), &Options::new().until(0.05));
        assert_abs_diff_eq!(last(&trace, "a"), 0.0, epsilon = 1e-8);
    }
}

#[test]
fn implicit_steps_are_the_same_at_any_scale() {
    let models = [
        "signals: {x: 'integrator(-5 * x * (x / s), initial=s)'}",
        "agents: {g: {count: 2, signals: {x: 'integrator(-5 * mean(g.x) * (x / s), initial=s)'}}}\nsignals: {x: 'g[0].x'}",
    ];
    // With dt = 1, each step of backward Euler solves 5 next^2 + next = x.
    let expected = (0..3).fold(1.0, |x: f64, _| ((1.0 + 20.0 * x).sqrt() - 1.0) / 10.0);
    for (model, scale) in
        models.iter().flat_map(|model| [1.0, 1e-13, 1e-40].map(|scale| (model, scale)))
    {
        let text = format!("params: {{s: {scale:e}}}\n{model}");
        let trace = run(&text, &Options::new().method("backward_euler").dt(1).until(3));
        assert_relative_eq!(last(&trace, "x") / scale, expected, max_relative = 1e-10);
    }
}

#[test]
fn edges_stay_on_their_rows_after_millions_of_steps() {
    // These times come to a little more than a whole number of steps.
    let rows =
        (16_400_000..16_400_100).filter(|&row| f64::from(row) / 1000.0 * 1000.0 > f64::from(row));
    let rows: Vec<_> = rows.take(3).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let text = format!(
            "solver: {{dt: 0.001, until: 20000, stop_when: step(at={})}}",
            f64::from(row) / 1000.0
        );
        let mut simulation = Model::parse(&text, &Options::new()).unwrap().start().unwrap();
        simulation.run_until(20000.0).unwrap();
        assert_eq!(simulation.time(), f64::from(row) / 1000.0);
    }
}

#[test]
fn a_pulse_that_the_rows_cannot_show_earns_a_warning() {
    let warns = |arguments: &str| {
        let text = format!("solver: {{dt: 0.01}}\nsignals: {{p: 'pulse({arguments})'}}");
        Model::parse(&text, &Options::new()).unwrap().warnings().concat().contains("cannot show")
    };
    assert!(["0.04, 0.3", "0.025, 0.4", "0.001"].into_iter().all(warns));
    assert!(!["0.1, 0.3", "0.07, 3 / 7", "0.025, 1", "1000, 0.123"].into_iter().any(warns));
}

#[test]
fn a_transport_delay_keeps_the_jumps_and_slopes_of_its_input() {
    let text = "solver: {dt: 0.1, until: 1}\nparams: {lag: 0.3}\n\
                signals: {late: 'transport_delay(step(at=0.2) + t, time=lag)', area: integrator(late)}";
    let trace = run(text, &Options::new());
    assert_abs_diff_eq!(last(&trace, "area"), 0.5 + 0.7 * 0.7 / 2.0, epsilon = 1e-12);
    for lag in [0.05, 0.25, 0.3] {
        let trace = run(text, &Options::new().set("lag", lag));
        for (row, &late) in trace.column("late").unwrap().iter().enumerate() {
            let then = row as f64 / 10.0 - lag;
            assert_abs_diff_eq!(
                late,
                then.max(0.0) + f64::from(then > 0.2 - 1e-9),
                epsilon = 1e-12
            );
        }
    }
}

#[test]
fn remainders_stay_below_their_upper_end() {
    let text = "signals: {a: -1e-20 % 1, b: 1e-20 % -1, c: 'wrap(1 - 1e-16, 1, 2)', d: 'quantize(0.3, step=0)'}";
    let trace = run(text, &Options::new().until(0));
    assert_eq!([last(&trace, "a"), last(&trace, "b")], [1f64.next_down(), -1f64.next_down()]);
    assert!((1.0..2.0).contains(&last(&trace, "c")));
    assert_eq!(last(&trace, "d"), 0.3);
}

#[test]
fn a_sweep_of_a_lag_may_start_at_zero() {
    let folder = Folder::with_model(
        "solver: {until: 1}\nparams: {lag: 1}\nsignals: {y: 'lowpass(1, tau=lag)'}\nresults: {end: 'round(1000 * y)'}",
    );
    // 1 - 1/e is 0.632.
    for values in ["0,1", "1,0"] {
        folder
            .call(&format!("sweep m.yaml --vary lag={values} --csv -"))
            .is(0, &["0,0,1000,", "1,0,632,"]);
    }
}

#[test]
fn implicit_steps_of_a_long_vector_keep_its_limits_and_follow_its_mean() {
    // At rest the limit holds the first cell at 0.5, and the rest lie on a line from there to 0.
    let rod = "signals: {x: 'integrator(1e6 * (concat(1, x[:-1]) - 2 * x + concat(x[1:], 0)), initial=fill(0, 299), upper=concat(0.5, fill(9, 298)))', y: 'x[100]'}";
    let trace = run(rod, &Options::new().method("backward_euler").dt(1).until(6));
    assert_relative_eq!(last(&trace, "y"), 0.5 * 199.0 / 299.0, max_relative = 1e-9);

    // Each element is drawn to the mean at once, and the mean halves in each step.
    let mixed =
        "signals: {x: 'integrator(1e5 * (mean(x) - x) - x, initial=range(2401))', y: 'x[7]'}";
    let trace = run(mixed, &Options::new().method("backward_euler").dt(1).until(2).record(["y"]));
    assert_relative_eq!(last(&trace, "y"), 300.0, max_relative = 1e-6);
}

#[test]
fn states_on_an_axis_of_symmetry_cost_no_steps() {
    // On this ring, the elements 0 and 5 would be 0 throughout but for rounding.
    let folder = Folder::with_model(
        "solver: {dt: 0.005, until: 20}
params: {power: 'sin(range(10) * pi / 5) / 10'}
signals:
  flow: 8 * sin(angle - concat(angle[1:], angle[0]))
  speed: integrator(power - flow + concat(flow[9], flow[:-1]) - 0.5 * speed - 0.1 * angle)
  angle: integrator(speed, initial=fill(0, 10))",
    );
    let trace = |flags: &str| folder.call(&format!("run m.yaml --csv - {flags}")).is(0, &[]).out;
    assert!(trace("") == trace("--method rk4"));
    let summary = folder.call("run m.yaml --method auto --no-plots").is(0, &[]).err;
    let (_, rest) = summary.split_once(" in ").unwrap();
    let (steps, _) = rest.split_once(" steps").unwrap();
    assert!(steps.parse::<u32>().unwrap() < 400, "{summary}");
}

#[test]
fn a_relay_switches_although_its_input_lands_exactly_on_a_threshold() {
    let model = |first: &str, lower: u32| {
        format!(
            "solver: {{dt: 0.5, until: 18}}\nsignals:\n  \
             q: relay(x, lower={lower}, upper=30, on=-1, off=1)\n  \
             x: 'integrator(q, initial={first})'\n  y: mean(x)"
        )
    };
    // From 20, it turns at t = 10 and t = 15. From 30, it turns at once, and then every 5.
    for (first, end) in [("20", 28.0), ("30", 28.0), ("fill(20, 300)", 28.0), ("[20, 21]", 28.5)] {
        for options in [Options::new(), Options::new().method("rk45")] {
            assert_abs_diff_eq!(last(&run(&model(first, 25), &options), "y"), end, epsilon = 1e-6);
            // With no hysteresis, it does slide.
            assert_abs_diff_eq!(last(&run(&model(first, 30), &options), "y"), 30.0, epsilon = 1e-6);
        }
    }
}
