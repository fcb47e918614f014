//! Analyses on the models that are hard for them: kinks, roundings, slides, delays and odd scales.
//! Each expected value is a closed form.

use approx::assert_relative_eq;
use serde_json::{Value, json};

use crate::support::Folder;

/// `; ` parts the signals, and `head` holds the other sections.
fn model(head: &str, signals: &str) -> Folder {
    Folder::with_model(&format!("{head}\nsignals:\n  {}\n", signals.replace("; ", "\n  ")))
}

#[track_caller]
fn number(value: &Value) -> f64 {
    value.as_f64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn margins(signals: &str) -> Value {
    model("", signals).call("bode m.yaml --loop u --json --no-plots").json()
}

const CUBED: &str = "y: transfer_function(drive, [1], [1, 3, 3, 1])";
const CLUTCH: &str =
    "torque: 2 * sign(engine - wheel); engine: integrator(drive - torque, initial=5)";

#[test]
fn what_only_looks_like_a_corner_leaves_the_gain_whole() {
    for drive in [
        "max(u, 0) - max(-u, 0)",
        "if(u > 0, u, 0) + if(u < 0, u, 0)",
        "sign(u) * abs(u) + u * abs(u)",
        "clamp(u, 0, 1) + clamp(u, -1, 0)",
        "deadband(u, 0, 0)",
        "u + u * norm([u, y])",
        "lookup(u, [-1, 0, 1], [-1, 0, 1])",
        "lowpass(max(u, 0), 1e-9) - lowpass(max(-u, 0), 1e-9)",
        "round(u * 4096) / 4096",
        "floor(u / 0.01) * 0.01",
        "u - u % 0.001",
        "u - 2 * pi * round(u / (2 * pi))",
        "0.5 * u + y + 0.5 * u - 2 * pi * round(u / (2 * pi)) - y",
        "u + y - 2 * pi * round(u / (2 * pi)) - y",
        "wrap(ceil(100 * u) / 100)",
        "rate_limit(backlash(u, 0.1), 1)",
    ] {
        let found = margins(&format!("u: -5 * y; drive: {drive}; {CUBED}"));
        assert!(
            (number(&found["gain_margin"]) - 1.6).abs() < 1e-6,
            "{drive}: {}",
            found["gain_margin"]
        );
        assert_eq!((&found["stable"], &found["warnings"]), (&json!(true), &json!([])), "{drive}");
    }
}

#[test]
fn linearize_passes_on_a_fine_rounding_and_holds_a_gear() {
    for (rate, slope, warnings) in [
        ("-round(x * 4096) / 4096", -1.0, 0),
        ("-x * floor(x / 10)", -2.0, 1),
        ("2 * pi * round(x / (2 * pi)) - x", -1.0, 0),
    ] {
        let folder = model("params: {u: 0}", &format!("x: integrator(u + ({rate}), initial=25)"));
        let found = folder.call("linearize m.yaml --inputs u --json").json();
        assert_eq!(number(&found["A"][0][0]), slope, "{rate}");
        assert_eq!(found["warnings"].as_array().unwrap().len(), warnings, "{rate}");
    }
}

#[test]
fn a_run_from_a_trimmed_slide_shows_the_force_that_holds_on_its_first_row() {
    let signals = "rate: if(x > 0.7, -1, 2) - x; x: integrator(rate, initial=0.3)";
    let folder = model("solver: {method: auto}", signals);
    folder.call("trim m.yaml -o s.json").is(0, &[]);
    let trace = folder.call("run m.yaml --from s.json --until 0.05 --record rate --csv -").out;
    let rates = trace.lines().skip(1).map(|row| row.split(',').nth(1).unwrap().parse::<f64>());
    let is_still: Vec<_> = rates.map(|rate| rate.unwrap().abs() < 1e-6).collect();
    assert_eq!(is_still, [true; 6], "{trace}");
}

#[test]
fn samples_of_one_signal_lie_on_one_side_of_a_kink() {
    let plain = margins(&format!("u: -5 * y; drive: hold(u, 0.1); {CUBED}"));
    for drive in [
        "sampled(max(u, 0) - max(-u, 0), 0.1)",
        "max(hold(u, 0.1), 0) - max(hold(-u, 0.1), 0)",
        "hold(max(u, 0), 0.1) - hold(max(-u, 0), 0.1)",
    ] {
        let found = margins(&format!("u: -5 * y; drive: {drive}; {CUBED}"));
        assert_relative_eq!(
            number(&found["gain_margin"]),
            number(&plain["gain_margin"]),
            epsilon = 1e-9
        );
        assert_eq!(found["warnings"], json!([]), "{drive}");
    }
}

#[test]
fn a_true_corner_on_the_path_is_named() {
    for (drive, corner) in [
        ("max(u, 0.5 * u)", "kink"),
        ("min(u, 0)", "kink"),
        ("lookup(u, [-1, 0, 1], [-1, 0, 0.2])", "kink"),
        ("u + (u > 0)", "jump"),
    ] {
        let folder = model("", &format!("u: -5 * y; drive: {drive}; {CUBED}"));
        let words = ["m.yaml:4", "`drive`", corner];
        let found = folder.call("bode m.yaml --loop u --json --no-plots").is(0, &words).json();
        assert_relative_eq!(number(&found["gain_margin"]), 1.6, epsilon = 1e-9);
        folder.call("linearize m.yaml").is(0, &words);
    }
    let aside =
        margins(&format!("u: -5 * y; drive: u; {CUBED}; effort: integrator(abs(u) + sign(u))"));
    assert_eq!(aside["warnings"], json!([]));
    model("", "x: integrator(1 - sign(x) * sqrt(abs(x)))")
        .call("linearize m.yaml")
        .is(3, &["m.yaml:3", "not finite"]);
}

#[test]
fn a_disturbance_leaves_modes_alone() {
    let folder = model(
        "solver: {dt: 0.1}",
        "mode: delay(2, initial=2, period=0.1); u: sampled(if(mode >= 2, -y, 0), 0.1); y: integrator(u)",
    );
    let found = folder.call("bode m.yaml --loop u --json --no-plots").json();
    assert_relative_eq!(number(&found["gain_margin"]), 20.0, epsilon = 1e-9);
    assert_eq!(found["warnings"], json!([]));
}

#[test]
fn a_kink_in_an_algebraic_loop_or_an_agent_is_seen() {
    let slope = |head, signals| {
        number(&model(head, signals).call("linearize m.yaml --json").json()["A"][0][0])
    };
    assert_eq!(slope("", "x: integrator(-z); z: x - max(z, 0) + max(-z, 0)"), -0.5);
    let group = "agents: {g: {count: 2, signals: {f: '(id + 2) * (max(x, 0) - max(-x, 0))'}}}";
    assert_eq!(slope(group, "x: integrator(-g[1].f)"), -3.0);
}

#[test]
fn tables_stand_ins_and_loops_get_no_false_warning() {
    for (rate, slope) in [
        ("lookup(x, [0, 1, 2], [0, -3, -6])", -3.0),
        ("lookup2(x, 0.5, [0, 1], [0, 1], [[0, 0], [-2, -4]])", -3.0),
        ("-rate_limit(x, 1)", -1.0),
        ("-10 * quantize(x, 0.001)", -10.0),
    ] {
        let said = model("", &format!("x: integrator({rate}, initial=0.5)"))
            .call("linearize m.yaml --json");
        assert_eq!(said.err, "");
        assert_eq!(said.json()["A"], json!([[slope]]));
    }
}

#[test]
fn a_pinned_state_follows_its_limit() {
    let folder = model(
        "params: {top: 1}",
        "x: integrator(5 - x, initial=1, upper=top); y: integrator(2 * x - y)",
    );
    let found =
        folder.call("linearize m.yaml --inputs top --json").is(0, &["`x` is pinned"]).json();
    assert_eq!(
        (&found["A"], &found["B"]),
        (&json!([[0.0, 0.0], [0.0, -1.0]]), &json!([[0.0], [2.0]]))
    );
}

#[test]
fn a_locked_clutch_is_trimmed_and_linearised_as_one_mass() {
    // With a share `e` of the torque arriving, (2 + e) w' = e * drive - 0.2 w.
    for (arriving, share) in [("torque", 1.0), ("torque - 0.1 * abs(torque)", 0.9)] {
        let folder = model(
            "solver: {method: auto}\nparams: {drive: 1}",
            &format!("{CLUTCH}; wheel: integrator(({arriving} - 0.2 * wheel) / 2)"),
        );
        let found = folder.call("trim m.yaml --json -o s.json").json();
        for name in ["engine", "wheel"] {
            assert_relative_eq!(number(&found["states"][name]), 5.0 * share, epsilon = 1e-7);
        }
        let found =
            folder.call("linearize m.yaml --from s.json --json").is(0, &["`torque`"]).json();
        assert_relative_eq!(
            number(&found["eigenvalues"][1]["re"]),
            -0.2 / (2.0 + share),
            epsilon = 1e-7
        );
        let found = folder.call("trim m.yaml --json --free drive --where wheel==3").json();
        assert_relative_eq!(number(&found["params"]["drive"]), 0.6 / share, epsilon = 1e-7);
    }
}

#[test]
fn trim_holds_a_stuck_mass_unless_the_method_would_chatter() {
    let stuck = "v: integrator(1 - friction(v, 2, 3) - v, initial=1); warm: lowpass(4 + v)";
    for method in ["rk4", "backward_euler"] {
        let named = model(&format!("solver: {{method: {method}}}"), stuck);
        named.call("trim m.yaml").is(3, &["chatters", "`v`", "leave `method` out"]);
    }
    // With no force to hold, the plain rate is 0 too. A limit is no switch.
    let idle = model(
        "solver: {method: rk4}",
        "v: integrator(-friction(v, 2, 3), initial=1); full: integrator(3 - full + v, upper=1)",
    );
    assert_eq!(idle.call("trim m.yaml --json").json()["states"]["v"], 0.0);
    for head in ["", "solver: {method: rk45}"] {
        let folder = model(head, stuck);
        let found = folder.call("trim m.yaml --json").json();
        assert_relative_eq!(number(&found["states"]["v"]), 0.0, epsilon = 1e-9);
        assert_relative_eq!(number(&found["states"]["warm"]), 4.0, epsilon = 1e-9);
    }
}

#[test]
fn a_pwm_counts_as_its_mean() {
    for drive in [
        "24 * on",
        "if(on, 24, 0)",
        "24 * (on > 0.5)",
        "(on + 2)^2 * 4.8 - 19.2",
        "24 * (not not on)",
        "min(99 * on, 24)",
    ] {
        let plant = format!("on: pwm(d, 0.01); y: lowpass({drive}, tau=0.1)");
        let open = model("params: {d: 0.3}", &plant);
        for (duty, mean) in [(0.3, 7.2), (1.5, 24.0), (-1.0, 0.0)] {
            let found = open.call(&format!("trim m.yaml --json --set d={duty}")).json();
            assert_relative_eq!(number(&found["states"]["y"]), mean, epsilon = 1e-9);
        }
        let found = open.call("linearize m.yaml --inputs d --outputs y --at 0.05 --json").json();
        assert_relative_eq!(number(&found["B"][0][0]), 240.0, epsilon = 1e-9);

        let closed = model("", &format!("{plant}; d: integrator((12 - y) / 4)"));
        let found = closed.call("trim m.yaml --json -o s.json").json();
        assert_relative_eq!(number(&found["states"]["d"]), 0.5, epsilon = 1e-9);
        // The loop is 6 / (s (0.1 s + 1)).
        let found = closed.call("bode m.yaml --loop d --from s.json --json --no-plots").json();
        let crossover = (50.0 * (2.44f64.sqrt() - 1.0)).sqrt();
        assert_relative_eq!(number(&found["gain_crossover"]), crossover, epsilon = 1e-6);
        assert_eq!(found["warnings"], json!([]), "{drive}");
    }
    let bent = model("", "y: lowpass(tanh(pwm(0.3, 0.01)), tau=0.1)");
    let found = bent.call("trim m.yaml --json").json();
    assert_relative_eq!(number(&found["states"]["y"]), 0.3 * 1f64.tanh(), epsilon = 1e-12);
    let in_loop = "z: pwm(0.3, 0.01) + z / 2; y: lowpass";
    let found = model("", &format!("{in_loop}(z)")).call("trim m.yaml --json").json();
    assert_relative_eq!(number(&found["states"]["y"]), 0.6, epsilon = 1e-12);
    model("", &format!("{in_loop}(z^2)")).call("trim m.yaml").is(2, &["not linear in a switch"]);
    // Here the `if` is lowered before its condition is.
    let fed_back = model("", "on: pwm(1 - y / 24, 0.01); y: integrator(if(on, 24 - y, -y))");
    let found = fed_back.call("trim m.yaml --json").json();
    assert_relative_eq!(number(&found["states"]["y"]), 12.0, epsilon = 1e-9);
}

#[test]
fn switches_on_one_carrier_overlap_and_others_are_refused() {
    let with = |second: &str, drive: &str| {
        model("", &format!("a: pwm(0.3, 0.01); b: pwm(0.8, {second}); y: lowpass({drive})"))
            .call("trim m.yaml --json")
    };
    for (second, drive, mean) in
        [("0.01", "a * b", 0.3), ("0.01", "abs(a - b)", 0.5), ("0.02", "a^2 + b", 1.1)]
    {
        assert_relative_eq!(
            number(&with(second, drive).json()["states"]["y"]),
            mean,
            epsilon = 1e-12
        );
    }
    with("0.02", "a * b").is(2, &["m.yaml:5", "different periods"]);
    let tree = "commands: {u: 0}\ntree: {guard: on > 0.5, do: {action: {u: 1}}}";
    model(tree, "on: pwm(0.3); y: lowpass(u)").call("trim m.yaml").is(2, &["a tree decide"]);

    let smoothed = model("", "m: moving_mean(pwm(0.3, 0.1), 0.1); y: lowpass(m^2)");
    smoothed.call("trim m.yaml").is(0, &["y = 0.09"]);

    // A delay passes on the mean, and no more.
    for late in ["delay(on)", "delay(on, steps=3)", "transport_delay(on, 0.035)"] {
        let driven =
            |drive| model("", &format!("on: pwm(0.3, 0.1); late: {late}; y: lowpass({drive})"));
        driven("2 * late").call("trim m.yaml").is(0, &["y = 0.6"]);
        driven("late > 0.5").call("trim m.yaml").is(2, &["has been delayed"]);
    }
}

#[test]
fn trim_tells_when_a_timer_of_a_tree_ends_the_steady_state() {
    let warnings = |first: &str, later: &str| {
        let head = format!(
            "commands: {{u: 0, lamp: 0}}\ntree: {{sequence: [{first}, {{action: {later}}}]}}"
        );
        let found = model(&head, "x: integrator(u - x)").call("trim m.yaml --json").json();
        assert_eq!(found["states"]["x"], 0.0);
        found["warnings"].to_string()
    };
    for first in ["{wait: 2}", "{action: {u: 0}, until: t >= 2}"] {
        let said = warnings(first, "{u: 9}");
        assert!(said.contains("only until t = 2,") && said.contains("`u`"), "{said}");
    }
    assert_eq!(warnings("{wait: 2}", "{lamp: 1}"), "[]");
    assert_eq!(warnings("{wait: 20}", "{u: 9}"), "[]");
}

#[test]
fn trim_tells_of_the_many_states_that_stiction_holds() {
    for force in [0.0, 1.0, 5.0] {
        for friction in ["friction(v, 2, 3)", "2 * sign(v)"] {
            let signals = format!("x: integrator(v); v: integrator({force} - x - v - {friction})");
            let said = model("", &signals).call("trim m.yaml --json");
            let found = said.is(0, &["many steady states exist, which differ in `x`"]).json();
            assert!((force - number(&found["states"]["x"])).abs() <= 3.0 + 1e-6);
        }
    }
    let picked = model("", "x: integrator(v); v: integrator(1 - x - v - friction(v, 2, 3))");
    let clutch =
        model("params: {drive: 1}", &format!("{CLUTCH}; wheel: integrator(torque - 0.2 * wheel)"));
    for said in [picked.call("trim m.yaml --json --where x==1"), clutch.call("trim m.yaml --json")]
    {
        assert_eq!(said.json()["warnings"], json!([]));
    }
}

#[test]
fn a_tree_or_a_loop_in_a_large_model_is_trimmed() {
    let rod = "x: integrator(concat(heat, x[:-1]) - 2 * x + concat(x[1:], 0), initial=fill(0, 99))";
    let tree = "commands: {heat: 0}\ntree: {action: {heat: '10 * (1 - x[49])'}}";
    // The middle is at half the heat, which is then 10 / 6.
    for folder in [model(tree, rod), model("", &format!("{rod}; heat: 5 * (1 - x[49]) + heat / 2"))]
    {
        let found = folder.call("trim m.yaml --json").json();
        assert_relative_eq!(number(&found["states"]["x[49]"]), 5.0 / 6.0, epsilon = 1e-9);
    }
}

#[test]
fn a_long_chain_of_masses_keeps_its_whole_phase() {
    // Above all its resonances, each mass swings against the one before.
    let folder = model(
        "params: {u: 0}",
        "x: integrator(v, initial=fill(0, 200)); v: integrator(concat(u, x[:-1]) - 2 * x + concat(x[1:], 0) - 1e-3 * v); y: x[199]",
    );
    let found =
        folder.call("bode m.yaml --inputs u --outputs y --omega 2.5 --json --no-plots").json();
    assert_relative_eq!(number(&found["responses"][0]["phase"][0]), -200.0 * 180.0, epsilon = 30.0);
}

#[test]
fn trim_settles_what_no_integrator_reads() {
    for (signals, value) in [
        (
            "u: discrete_transfer_function(3 - y, [0.2, 0], [1, -1]); y: discrete_transfer_function(u, [0.5], [1, -0.5])",
            3,
        ),
        ("y: 0.5 * delay(y, steps=3) + 2", 4),
        ("y: lowpass(lowpass(5))", 5),
        ("x: integrator(2 - x); y: transport_delay(x, 0.3) + derivative(x) + rate_limit(x, 1)", 4),
        ("x: integrator(-2 - x); y: peak(x); n: delay(n) + 1; size: rms(x)", -2),
        ("x: integrator(2 - x); y: moving_mean(x, 0.2) + rising(x > 1)", 2),
    ] {
        let folder = model(
            &format!("solver: {{until: 1}}\nexpect: [always: abs(y - {value}) < 1e-9]"),
            signals,
        );
        folder.call("trim m.yaml -o s.json").is(0, &[]);
        folder.call("test m.yaml --from s.json").is(0, &["1 passed"]);
    }
    model("", "n: delay(n) + 1").call("trim m.yaml").is(3, &["`n` still changes"]);
}

#[test]
fn trim_steps_on_without_the_time() {
    let timed = model(
        "commands: {u: 0}\ntree: {sequence: [{action: {u: 1}, until: t > 0.02}, {wait: 0.02}, {action: {u: 9}}]}",
        "x: integrator(u + sin(50 * t) + step(0.03) + derivative(x) / 2 - x)",
    );
    assert_eq!(timed.call("trim m.yaml --json").json()["states"]["x"], 1.0);
    let restless =
        model("variables: {u: 0}\ntree: {action: {u: 'min(u + 1, 3)'}}", "x: integrator(u - x)");
    restless.call("trim m.yaml").is(3, &["not steady", "`x`"]);
}

#[test]
fn trim_sees_through_a_rounding_and_down_to_any_scale() {
    let state =
        |signals| number(&model("", signals).call("trim m.yaml --json").json()["states"]["x"]);
    assert_relative_eq!(state("x: integrator(0.7 - round(4096 * x) / 4096)"), 0.7, epsilon = 1e-12);
    assert_relative_eq!(
        state("x: integrator(3e-17 - x)"),
        3e-17,
        max_relative = 1e-12,
        epsilon = 0.0
    );
    assert_relative_eq!(
        state("x: integrator(2 - 1e10 * x - 1e20 * x^2)"),
        1e-10,
        max_relative = 1e-12,
        epsilon = 0.0
    );
}

#[test]
fn a_condition_is_any_comparison() {
    let folder = model("params: {u: 0}", "x: integrator(u - x)");
    for condition in
        ["x == if(t == 0 or t <= 1, 2, 3)", "(x + 1) * (t >= 0) == 3", "2 <= x <= 2 and x == 2"]
    {
        let said = Folder::output(
            folder.command().args(["trim", "m.yaml", "--free=u", "--json", "--where", condition]),
        );
        assert_relative_eq!(number(&said.json()["params"]["u"]), 2.0, epsilon = 1e-12);
    }
}

#[test]
fn a_long_rod_is_trimmed_and_has_a_response() {
    let folder = model(
        "solver: {method: stiff}\nparams: {heat: 1, n: 400}",
        "u: integrator(concat(heat, u[:-1]) - 2 * u + concat(u[1:], 0), initial=fill(0, n)); near: u[9]",
    );
    let found = folder.call("trim m.yaml --json").json();
    assert_relative_eq!(number(&found["states"]["u[9]"]), 1.0 - 10.0 / 401.0, epsilon = 1e-10);
    assert_eq!(found["warnings"], json!([]));
    // Each cell takes the factor r, with r + 1 / r = s + 2. At s = 2i that is 0.346 at -0.905 radians.
    let half = nalgebra::Complex::new(1.0f64, 1.0);
    let r = half - (half * half - 1.0).sqrt();
    let found =
        folder.call("bode m.yaml --inputs heat --outputs near --omega 2 --json --no-plots").json();
    assert_relative_eq!(
        number(&found["responses"][0]["magnitude"][0]),
        r.norm().powi(10),
        max_relative = 1e-10
    );
    assert_relative_eq!(
        number(&found["responses"][0]["phase"][0]),
        10.0 * r.arg().to_degrees(),
        epsilon = 1e-8
    );
}

#[test]
fn equal_lags_are_stable_and_keep_their_whole_phase() {
    for n in [7, 23, 40] {
        let found = margins(&format!(
            "lags: integrator(u - lags, initial=fill(0, {n})); u: 3 * (1 - mean(lags))"
        ));
        assert_eq!(found["stable"], true);
    }
    let folder = model("params: {u: 0}", "y: lowpass(lowpass(lowpass(lowpass(u))))");
    let found =
        folder.call("bode m.yaml --inputs u --outputs y --omega 0.01,100 --json --no-plots").json();
    assert_relative_eq!(
        number(&found["responses"][0]["phase"][1]),
        -4.0 * 100f64.atan().to_degrees(),
        epsilon = 1e-9
    );
}

#[test]
fn a_gain_margin_may_lie_at_infinite_frequency() {
    let folder = model("", "u: -y; y: transfer_function(u, [-0.5, 1], [1, 2])");
    let said = folder
        .call("bode m.yaml --loop u --svg")
        .is(0, &["gain_margin   2 (6.02 dB) at infinite frequency"]);
    assert!(!said.err.contains("left out"));
}

#[test]
fn a_plant_that_rings_between_samples_has_the_delay_margin_of_its_poles() {
    // By the modified z-transform, the poles leave the circle at a delay from 0.83 to 0.87.
    let found = margins(
        "u: hold(-y, 1); y: transfer_function(u, [26.653, 68.26, 196.19], [1, 18.042, 270.25, 126.5])",
    );
    assert_relative_eq!(number(&found["delay_margin"]), 0.85, epsilon = 0.02);
}

#[test]
fn a_moving_mean_has_its_lag() {
    // k (1 - exp(-s)) / s^2 is real at pi, where it is -2 k / pi^2.
    for (gain, stable) in [(4.9, true), (5.0, false)] {
        let found = margins(&format!("u: -{gain} * moving_mean(y, 1); y: integrator(u)"));
        assert_relative_eq!(
            number(&found["gain_margin"]),
            std::f64::consts::PI.powi(2) / 2.0 / gain,
            epsilon = 1e-9
        );
        assert_eq!((&found["stable"], &found["warnings"]), (&json!(stable), &json!([])));
    }
}

#[test]
fn a_control_law_in_a_tree_is_not_left_out() {
    let bode = |limit: i32| {
        let tree = format!(
            "commands: {{more: 0}}\ntree: {{guard: y < {limit}, do: {{action: {{more: -9 * y}}}}}}"
        );
        model(&tree, &format!("u: more - y; drive: u; {CUBED}"))
            .call("bode m.yaml --loop u --no-plots")
    };
    bode(1).is(2, &["`more`", "through a tree"]);
    bode(-1).is(0, &["gain_margin   8"]);
}

fn fitted(folder: &Folder, rows: impl Iterator<Item = (f64, f64)>, free: &str) -> Value {
    folder
        .write("d.csv", rows.fold("t,x\n".to_owned(), |text, (t, x)| text + &format!("{t},{x}\n")));
    folder.call(&format!("fit m.yaml --data d.csv --free {free} --json --no-plots")).json()
}

#[test]
fn a_range_does_not_change_a_fit_that_lies_within_it() {
    let charging = || (0..51).map(|at| (f64::from(at) / 5e7, 1.0 - (-f64::from(at) / 11.0).exp()));
    let folder =
        model("solver: {dt: 2e-9}\nparams: {C: 1e-11}", "x: integrator((1 - x) / (1e4 * C))");
    for range in ["-1000:1000", "0:1e9", "-1e6:", ":1e6", "1e-11:1"] {
        let found = fitted(&folder, charging(), &format!("C={range}"));
        assert_relative_eq!(
            number(&found["params"]["C"]),
            2.2e-11,
            max_relative = 1e-7,
            epsilon = 0.0
        );
        assert_eq!(found["warnings"], json!([]));
    }
    // With the slope held at 1, the best offset is the mean of the rest.
    let line = model("params: {a: 0.5, b: 0}", "x: a * t + b");
    let found = fitted(&line, (0..5).map(|t| (f64::from(t), f64::from(2 * t))), "a=0:1,b");
    assert_eq!(found["params"]["a"], 1.0);
    assert_relative_eq!(number(&found["params"]["b"]), 2.0, epsilon = 1e-7);
}

#[test]
fn data_that_are_finer_than_the_rows_are_fitted() {
    let swinging =
        || (0..101).map(|at| f64::from(at) / 10.0).map(|t| (t, (-0.1 * t).exp() * (2.5 * t).cos()));
    let spring = "x: integrator(v, initial=1); v: integrator(-c * v - k * x, initial=-0.1)";
    for solver in ["method: auto, dt: 1", "dt: 0.5"] {
        let folder = model(&format!("solver: {{{solver}}}\nparams: {{c: 0.3, k: 6}}"), spring);
        let found = fitted(&folder, swinging(), "c,k");
        assert_relative_eq!(number(&found["params"]["k"]), 6.26, max_relative = 1e-5);
        assert_relative_eq!(number(&found["params"]["c"]), 0.2, max_relative = 1e-4);
        assert_eq!(found["warnings"], json!([]));
    }
    // Closer rows would make another model of this one.
    let sampled = model(
        "solver: {method: auto, dt: 1}\nparams: {c: 0.3, k: 6}",
        &spring.replace("k * x", "k * x + 0.5 * delay(x)"),
    );
    assert!(fitted(&sampled, swinging().take(40), "k")["warnings"].to_string().contains("--dt"));
}

#[test]
fn the_time_of_a_jump_is_fitted_between_rows() {
    let rising =
        || (0..40).map(|at| f64::from(at) / 10.0).map(|t| (t, 1.0 - (1.2345 - t).min(0.0).exp()));
    for input in ["step(T)", "transport_delay(1, T)"] {
        let folder = model("solver: {dt: 0.1}\nparams: {T: 1}", &format!("x: lowpass({input})"));
        assert_relative_eq!(
            number(&fitted(&folder, rising(), "T")["params"]["T"]),
            1.2345,
            epsilon = 1e-4
        );
    }
}

#[test]
fn a_fit_that_misses_the_data_searches_further_or_says_so() {
    let wave = || (0..200).map(|at| f64::from(at) / 20.0).map(|t| (t, (7.0 * t).sin()));
    let far =
        fitted(&model("solver: {dt: 0.05}\nparams: {w: 1}", "x: sin(w * t)"), wave(), "w=0:30");
    assert_relative_eq!(number(&far["params"]["w"]), 7.0, epsilon = 1e-9);
    let line = fitted(&model("solver: {dt: 0.05}\nparams: {a: 1}", "x: a * t"), wave(), "a");
    assert!(line["warnings"].to_string().contains("a pattern"));
}

#[test]
fn a_wide_range_does_not_blunt_a_search_for_the_least_result() {
    for start in ["0", "1e-11", "1"] {
        let head = format!("solver: {{until: 0}}\nparams: {{a: {start}}}\nresults: {{cost: x^2}}");
        let found = model(&head, "x: a / 2.2e-11 - 1")
            .call("fit m.yaml --minimize cost --free a=-1e6:1e6 --json")
            .json();
        assert_relative_eq!(
            number(&found["params"]["a"]),
            2.2e-11,
            max_relative = 1e-5,
            epsilon = 0.0
        );
        assert_eq!(found["warnings"], json!([]));
    }
}

#[cfg(unix)]
#[test]
fn a_signal_ends_an_analysis_at_once() {
    let folder = model("solver: {until: 1e12}", "x: integrator(2 + sin(x)); y: lowpass(x)");
    for line in ["linearize m.yaml --at 1e9", "bode m.yaml --inputs x --outputs y --at 1e9"] {
        let program = assert_cmd::cargo::cargo_bin!("blocktree").display();
        if crate::support::has_program("timeout") {
            folder
                .shell(&format!("timeout --preserve-status -k 20 1 {program} {line}"))
                .is(130, &[]);
        }
    }
}
