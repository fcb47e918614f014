//! Long vectors stay loops, and each element gets what it would get in a model of its own.

use blocktree::Options;

use crate::support::{Folder, last, run};

const LEN: usize = 300;

/// A model whose state `x` starts at `first`.
fn model(rate: &str, first: &str, picked: &str, more: &str) -> String {
    format!(
        "solver: {{method: rk4, dt: 0.05, until: 1}}\nparams: {{k: 1.5}}\nrecord: [picked]\n{more}\n\
         signals:\n  x: 'integrator({rate}, initial={first})'\n  picked: '{picked}'\n"
    )
}

fn long_model(rate: &str, element: usize, more: &str) -> String {
    model(rate, &format!("range({LEN}) / {LEN}"), &format!("x[{element}]"), more)
}

const RATES: [&str; 8] = [
    "-lookup(x, [0, 0.3, 1], [0, k, 2])",
    "-lookup2(x, t, [0, 1], [0, 1, 2], [[0, 1, 4], [2, 3, k]])",
    "-transport_delay(x, 0.13) + delay(x, steps=3) + derivative(x, period=0.1) / 9",
    "-transport_delay(x, 0.02)",
    "sampled(pid(k - x, kp=2, ki=1, kd=0.01), period=0.1)",
    "enabled(lowpass(x, tau=k), when=t < 0.3) + step(at=0.5)",
    "-quantize(x, 0.1) + rate_limit(x, 1) + moving_mean(x, 0.2)",
    "-transfer_function(x, [1], [k, 1])",
];

#[test]
fn a_recorded_vector_is_stored_and_checked_by_its_loop() {
    let text = "solver: {method: euler, dt: 1, until: 3}\nparams: {pole: 9}\nrecord: [x, y]\n\
                signals:\n  x: integrator(range(300))\n  y: 1 / (t + abs(range(300) - 217) - pole)\n";
    let trace = run(text, &Options::new().set("pole", 0.5));
    for (element, y) in [(0, 1.0 / 219.5), (217, 0.4), (299, 1.0 / 84.5)] {
        assert_eq!(last(&trace, &format!("x[{element}]")), 3.0 * f64::from(element));
        assert_eq!(last(&trace, &format!("y[{element}]")), y);
    }
    let folder = Folder::with_model(text);
    folder.call("run m.yaml --csv - --set pole=0").is(3, &["at t = 0 `y[217]` became infinite"]);
    let listing = folder.call("check m.yaml --ir").is(0, &[]).out;
    assert!(listing.matches("fault").count() < 10, "{listing}");
}

#[test]
fn an_element_has_the_bits_of_a_lone_float() {
    for rate in RATES {
        let element = 217;
        let alone = model(rate, &format!("{element} / {LEN}"), "x", "");
        let expected = last(&run(&alone, &Options::new()), "picked");
        let found = last(&run(&long_model(rate, element, ""), &Options::new()), "picked");
        assert_eq!(found, expected, "{rate}");
    }
}

fn lines_of_ir(text: &str) -> usize {
    Folder::with_model(text).call("check m.yaml --ir").is(0, &[]).out.lines().count()
}

#[test]
fn the_code_does_not_grow_with_the_vector() {
    let with_tree = "agents: {a: {count: 2, variables: {n: 0}, tree: {set: {n: n + 1}}}}";
    let mut models: Vec<_> = RATES[..6].iter().map(|rate| long_model(rate, 0, "")).collect();
    models.push(long_model("noise(std=1 + 0 * x) + random(x, 2)", 0, ""));
    models.push(long_model("-x", 0, with_tree));
    for text in models {
        let longer = text.replace(&LEN.to_string(), &(10 * LEN).to_string());
        assert_eq!(lines_of_ir(&longer), lines_of_ir(&text), "{text}");
    }
}

#[test]
fn a_tree_may_assign_to_one_element() {
    let tree = "tree: {sequence: [{wait: 0.2}, {set: {'x[7]': 5}}, {wait: 9}]}";
    let end = |element| last(&run(&long_model("-x", element, tree), &Options::new()), "picked");
    approx::assert_abs_diff_eq!(end(7), 5.0 * f64::exp(-0.8), epsilon = 1e-6);
    approx::assert_abs_diff_eq!(end(150), 0.5 * f64::exp(-1.0), epsilon = 1e-6);
}

#[test]
fn an_algebraic_loop_may_pass_through_a_long_vector() {
    // s = 1 + mean(s c) with mean(c) = 1/2 gives s = 2.
    let text = "solver: {until: 0}\nrecord: [s]\n\
                signals: {c: 'linspace(0, 1, 300) + 0 * t', r: s * c, s: 1 + mean(r)}";
    approx::assert_abs_diff_eq!(last(&run(text, &Options::new()), "s"), 2.0, epsilon = 1e-9);
}

#[test]
fn a_step_that_freezes_its_switches_still_couples_the_elements() {
    // `c` chatters at once. The mean is still that of the step's end, so x = 0.1 (1 - x / 2).
    let model = |len: usize| {
        format!(
            "solver: {{method: backward_euler, dt: 0.1, until: 0.1}}\nrecord: ['x[1]']\nsignals:\n  \
             c: integrator(-sign(c), initial=0.01)\n  \
             x: 'integrator(1 + mean(x * if(x < 9, 0.5, 2)) - x, initial=fill(0, {len}))'"
        )
    };
    for len in [3, LEN] {
        let second = last(&run(&model(len), &Options::new()), "x[1]");
        approx::assert_abs_diff_eq!(second, 0.1 / 1.05, epsilon = 1e-12);
    }
}
