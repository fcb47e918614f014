//! A block with state that starts late does what it would have done from time 0.

use blocktree::{Options, Trace};

use crate::support::{Folder, last, run};

/// When the late blocks start, in seconds and in rows.
const START: f64 = 3.0;
const START_ROW: usize = 12;

/// Each reads the input `u`, and the time `t0` at which it starts.
const BLOCKS: &[&str] = &[
    "integrator(u, initial=2)",
    "transfer_function(u, num=[1, 1], den=[1, 2, 1])",
    "sum(state_space(u, a=[[-1]], b=[[1]], c=[[2]]))",
    "lowpass(u, tau=0.5, initial=1)",
    "second_order(u, omega=2, zeta=0.5)",
    "pid(u, kp=2, ki=1, kd=0.1, filter=2)",
    "delay(u, initial=7)",
    "delay(u, initial=7, steps=3)",
    "delay(u, period=0.5)",
    "derivative(u, initial=7)",
    "hold(u, period=0.5)",
    "sampled(integrator(u), period=0.5)",
    "discrete_transfer_function(u, num=[0.5], den=[1, -0.5])",
    "transport_delay(u, time=0.6, initial=7)",
    "live_time(1)",
    "pulse(period=1, duty=0.25)",
    "relay(u, lower=0.5, upper=1.5)",
    "rate_limit(u, rate=0.5)",
    "backlash(u, width=0.4)",
    "rising(u > 0.5)",
    "falling(u > 1.5)",
    "since(u > 0.5)",
    "since(u > 1.9, initial=2)",
    "recently(u > 1.9, seconds=0.5)",
    "peak(-u)",
    "rms(u)",
    "overshoot(u, target=1.5)",
    "settling_time(u, target=1, band=0.9) - t0",
    "time_of(u, level=1.5) - t0",
    "rise_time(u, target=1.9) - (peak(u) < 0.9 * 1.9) * t0",
    "moving_mean(u, window=1)",
    "mean_between(u, start=t0 + 0.5, end=t0 + 1.5)",
];

/// Runs a model in which `{blocks}` stands for the vector of all blocks.
fn trace(start: f64, rest: &str) -> Trace {
    let blocks = format!("\"[{}]\"", BLOCKS.join(", "));
    let head = format!(
        "solver: {{method: rk4, dt: 0.25, until: {}}}\nparams: {{t0: {start}}}\n",
        start + 3.0
    );
    let rest = rest.replace("{blocks}", &blocks).replace("{u}", "u: 1 + sin(2 * (t - t0))");
    run(&(head + &rest.replace("{len}", &BLOCKS.len().to_string())), &Options::new())
}

#[track_caller]
fn agrees_with_a_start_at_zero(model: &str) {
    let early = trace(0.0, "signals:\n  {u}\n  y: {blocks}\nrecord: [y]");
    let late = trace(START, model);
    let mut wrong = Vec::new();
    for (block, name) in BLOCKS.iter().zip(early.names().filter(|name| name.starts_with('y'))) {
        let want = early.column(name).unwrap();
        let got = &late.column(name).unwrap()[START_ROW..];
        if want.iter().zip(got).any(|(want, got)| (want - got).abs() > 1e-9) {
            wrong.push(format!("{block} gives {got:?}, not {want:?}"));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn a_block_may_become_live_late() {
    agrees_with_a_start_at_zero(
        "signals:\n  {u}\n  y: {switch: t >= t0, cases: {1: {blocks}}}\nrecord: [y]",
    );
}

#[test]
fn a_restart_forgets_an_earlier_spell() {
    agrees_with_a_start_at_zero(
        "signals:\n  {u}\n  y: {switch: t < 1.6 or t >= t0, cases: {1: {blocks}}, restart: true}\nrecord: [y]",
    );
}

#[test]
fn a_tree_may_start_and_restart_a_block() {
    for live in ["t >= t0", "t < 1.6 or t >= t0"] {
        agrees_with_a_start_at_zero(&format!(
            "signals:\n  {{u}}\nvariables:\n  y: fill(0, {{len}})\n\
             tree: {{sequence: [{live}, {{set: {{y: {{blocks}}}}}}], restart: true}}\nrecord: [y]"
        ));
    }
}

#[test]
fn a_block_starts_when_its_agent_arrives() {
    agrees_with_a_start_at_zero(
        "agents:\n  crowd:\n    count: 1\n    active: t >= t0\n    signals:\n      {u}\n      own: {blocks}\n\
         signals:\n  y: crowd[0].own\nrecord: [y]",
    );
}

#[test]
fn a_rate_limit_stands_still_during_a_pause() {
    let in_tree = "commands: {v: 0}
tree: {sequence: [t < 2 or t >= 8, {action: {v: 'rate_limit(10, rate=1)'}}], reactive: true}";
    let in_signals = "signals: {v: {sequence: [t < 2 or t >= 8, 'rate_limit(10, rate=1)']}}";
    for method in ["euler", "rk45"] {
        for rest in [in_tree, in_signals] {
            let model = format!("solver: {{method: {method}, dt: 0.25, until: 10}}\n{rest}");
            let trace = run(&model, &Options::new());
            let found = [trace.column("v").unwrap()[32], last(&trace, "v")];
            approx::assert_abs_diff_eq!(found[..], [2.0, 4.0], epsilon = 1e-9);
        }
    }
}

#[test]
fn a_newcomer_counts_and_samples_from_its_arrival() {
    let model = "solver: {method: euler, dt: 0.25, until: 2}
agents:
  one:
    source: {arrivals: t >= 1.25}
    signals:
      pos: integrator([1, 0], initial=[5, 5])
      seen: sampled(pos.x, period=1)
      idle: since(false)
signals: {seen: one.seen, idle: one.idle}";
    let trace = run(model, &Options::new());
    assert_eq!(trace.column("seen").unwrap()[5..], [5.0, 5.0, 5.0, 5.75]);
    assert_eq!(trace.column("idle").unwrap()[5..], [0.0, 0.25, 0.5, 0.75]);
}

#[test]
fn the_clocks_of_blocks_do_not_hinder_a_trim() {
    let folder = Folder::with_model(
        "solver: {until: 1}
signals:
  y: integrator(rate_limit(2, 1) - y + recently(y > 9, 5))
  idle: since(y > 9)
expect: [always: abs(y - 2) < 1e-9 and abs(idle - t) < 1e-9]",
    );
    folder.call("trim m.yaml -o s.json").is(0, &["y = 2"]);
    folder.call("test m.yaml --from s.json").is(0, &["1 passed"]);
}
