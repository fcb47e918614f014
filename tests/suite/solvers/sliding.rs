//! Where both sides of a switch push toward it, the states slide along it.

use blocktree::{Model, Options};

use super::{ends_at, model};
use crate::support::{Folder, last, run};

const TIGHT: &str = "dt: 1, rtol: 1e-9, atol: 1e-11";

fn until(time: u32, signals: &[&str]) -> String {
    model(&format!("{TIGHT}, until: {time}"), signals)
}

#[test]
fn friction_sticks_however_it_is_written() {
    for drag in ["2 * sign(v)", "if(v > 0, 2, -2)", "2 * v / abs(v)", "friction(v, 2)"] {
        let text = until(3, &[&format!("v: integrator(1 - {drag}, initial=1.003)")]);
        ends_at(&text, &[("v", 0.0)], 1e-9);
    }
}

#[test]
fn a_spring_with_friction_stops_off_centre() {
    // Each half swing loses 0.2 of the amplitude.
    let signals = ["x: integrator(v, initial=1.05)", "v: integrator(-x - 0.1 * sign(v))"];
    ends_at(&until(20, &signals), &[("x", -0.05), ("v", 0.0)], 1e-6);
}

#[test]
fn static_friction_holds_more_than_kinetic() {
    let signals = ["f: friction(v, kinetic=1, static=3)", "v: integrator(t - f)"];
    ends_at(&until(2, &signals), &[("v", 0.0), ("f", 2.0)], 1e-9);
    ends_at(&until(4, &signals), &[("v", 2.5), ("f", 1.0)], 2e-2);
}

#[test]
fn stacked_blocks_let_go_one_after_the_other() {
    let signals =
        ["a: integrator(t / 2 - 3 * sign(a) - sign(a - b))", "b: integrator(sign(a - b))"];
    ends_at(&until(5, &signals), &[("a", 0.0), ("b", 0.0)], 1e-7);
    ends_at(&until(10, &signals), &[("a", 2.0), ("b", 2.0)], 1e-6);
}

#[test]
fn states_slide_along_a_curved_surface() {
    let signals = [
        "s: sign(x * x + y * y - 1)",
        "x: integrator(-y - s * x, initial=2)",
        "y: integrator(x - s * y)",
    ];
    ends_at(&until(20, &signals), &[("x", 20f64.cos()), ("y", 20f64.sin())], 1e-6);
}

#[test]
fn a_limited_pid_leaves_its_limit_and_settles() {
    let signals = [
        "u: pid(if(t < 5, 1, -0.5) - y, kp=2, ki=5, kd=0.1, lower=-1.1, upper=1.1)",
        "y: transfer_function(u, [1], [0.1, 1.1, 1])",
    ];
    ends_at(&model("dt: 0.5, until: 30", &signals), &[("y", -0.5)], 1e-5);
}

#[test]
fn a_tree_reads_the_force_that_holds_a_mass() {
    let text = until(4, &["drag: 2 * sign(v)", "v: integrator(1 - drag, initial=1.5)"])
        + "variables: {seen: 0}\ntree: {set: {seen: drag}}\nrecord: [seen]";
    ends_at(&text, &[("seen", 1.0)], 1e-9);
}

#[test]
fn switches_on_one_surface_share_its_mix() {
    // The drive of 1 takes half of the grip of 2, and `used` adds up that share, with its sign turned.
    let signals = [
        "v: integrator(1 - sign(v) - sign(3 * v), initial=0.7)",
        "used: integrator(sign(-0.3 * v))",
    ];
    ends_at(&until(4, &signals), &[("v", 0.0), ("used", -0.7 - 3.3 / 2.0)], 1e-7);
    let parting =
        ["v: integrator(1 - 2 * sign(v))", "late: integrator(sign(3 * v - max(0, t - 1)))"];
    ends_at(&until(4, &parting), &[("late", 0.5 - 3.0)], 1e-7);
}

#[test]
fn a_resting_ball_stays_through_a_snapshot_and_a_new_subtree() {
    let ball = ["h: integrator(v, initial=1)", "v: integrator(-9.81, reset=h <= 0, to=-0.5 * v)"];
    let text = until(20, &ball) + "tree: {name: job, slot: {wait: 99}}";
    let mut simulation =
        Model::parse(&text, &Options::new().method("auto")).unwrap().start().unwrap();
    simulation.run_until(1.0).unwrap();
    let bouncing = simulation.snapshot().unwrap();
    simulation.run_until(5.0).unwrap();
    let rest = simulation.get("h").unwrap();
    simulation.restore(&bouncing).unwrap();
    simulation.run_until(5.0).unwrap();
    assert_eq!(simulation.get("h").unwrap(), rest);
    simulation.replace("job", "wait: 50").unwrap();
    simulation.run_until(10.0).unwrap();
    assert!(simulation.get("h").unwrap()[0].abs() < 1e-9);
}

#[test]
fn all_that_reads_a_sliding_force_gets_the_one_that_holds() {
    // It slips with a torque of 2 until t = 1 / 3, and is then locked with one of 0.5.
    for torque in
        ["2 * sign(a - b)", "if(a > b, 2, -2)", "2 * (a - b) / abs(a - b)", "friction(a - b, 2)"]
    {
        let signals = [
            &format!("torque: {torque}")[..],
            "a: integrator(1 - torque, initial=1)",
            "b: integrator(torque)",
            "lost: integrator(0.1 * abs(torque))",
            "heat: integrator(torque^2)",
            "slipping: integrator(abs(torque) > 1)",
        ];
        let expected = [("torque", 0.5), ("lost", 0.25), ("heat", 2.25), ("slipping", 1.0 / 3.0)];
        ends_at(&until(4, &signals), &expected, 1e-7);
    }
}

#[test]
fn a_comparison_that_is_reckoned_with_gives_its_share_of_the_slide() {
    let signals = [
        "is_on: x < 0",
        "x: integrator(is_on - 0.3, initial=0.1)",
        "power: 100 * is_on",
        "flow: if(is_on, 10, 0)",
    ];
    ends_at(&until(4, &signals), &[("power", 30.0), ("flow", 3.0)], 1e-6);
}

#[test]
fn a_loss_within_the_clutch_is_taken_from_the_torque_that_holds() {
    // Locked, 1 - torque = 0.9 * torque.
    let signals = [
        "torque: 2 * sign(a - b)",
        "a: integrator(1 - torque)",
        "b: integrator(torque - 0.1 * abs(torque))",
    ];
    ends_at(&until(4, &signals), &[("b", 4.0 * 0.9 / 1.9), ("torque", 1.0 / 1.9)], 1e-7);
}

#[test]
fn a_switch_behind_a_sliding_one_follows_the_force_that_holds() {
    // The force is sin(t), so its size adds up to 2 in each half turn.
    let signals = ["f: 2 * sign(v)", "v: integrator(sin(t) - f)", "y: integrator(abs(f))"];
    ends_at(&until(10, &signals), &[("v", 0.0), ("y", 7.0 + 10f64.cos())], 1e-6);
    // The clamp lets go at t = 2.
    let signals = ["v: integrator(t / 2 - clamp(2 * sign(v), -0.5, 1))"];
    ends_at(&until(4, &signals), &[("v", 1.0)], 1e-6);
    // No force holds it where a second sign reads the first, so their rates are mixed.
    let signals = ["v: integrator(0.5 - sign(sign(v) + 0.3), initial=0.2)"];
    ends_at(&until(4, &signals), &[("v", 0.0)], 1e-7);
}

#[test]
fn nothing_slides_along_the_end_of_a_lookup() {
    let signals = ["x: integrator(lookup(x, [-1, 0, 1], [1, 1, -1]), initial=2)"];
    // It falls at 1 until t = 1, and then decays toward 0.5.
    ends_at(&until(2, &signals), &[("x", 0.5 + 0.5 * (-2f64).exp())], 1e-7);
}

#[test]
fn each_agent_sticks_at_its_own_time() {
    let agents =
        "agents: {g: {count: 10, signals: {v: 'integrator(-sign(v), initial=0.15 + id / 5)'}}}";
    // At t = 1, the last five still have 0.15, 0.35, ... 0.95.
    ends_at(&(until(1, &["s: sum(g.v)"]) + agents), &[("s", 2.75)], 1e-9);
}

#[test]
fn what_cannot_be_followed_exactly_finishes_with_a_warning() {
    let twisting = ["x: integrator(v, initial=1)", "v: integrator(-2 * sign(x) - sign(v))"];
    let product = [
        "x: integrator(-sign(x) + 0.3 * (x > 0) * (y > 0), initial=0.5)",
        "y: integrator(-sign(y), initial=1)",
    ];
    for (signals, warning) in [(twisting, "dead band"), (product, "not unique")] {
        let text =
            model("method: auto, dt: 1, until: 5", &signals) + "expect: [finally: abs(x) < 1e-4]";
        Folder::with_model(&text).call("test m.yaml").is(0, &[warning]);
    }
}

#[test]
fn a_slide_may_read_a_state_that_sits_on_its_limit() {
    let signals =
        ["a: integrator(-5, initial=-0.5, lower=-1)", "b: integrator(sign(a - b), initial=0.5)"];
    let text = model("dt: 1, until: 3", &signals);
    ends_at(&text, &[("a", -1.0), ("b", -1.0)], 1e-7);
    let said =
        crate::support::Folder::with_model(&text).call("run m.yaml --method auto --no-plots");
    assert!(!said.err.contains("warning"), "{}", said.err);
}

/// Each switch cuts the other's steps short. The values are those of Euler's method at `dt` = 1e-7.
#[test]
fn two_switches_that_chatter_in_turn_come_to_an_end() {
    let signals = [
        "a: integrator(-0.5 * a - sign(a + 1.5 * c + 1), initial=-0.5, upper=0.5)",
        "b: integrator(-b - d + 0.5 * if(d > 0.5, c + 1, -1.5), initial=1)",
        "c: integrator(-0.5 * cos(3 * t) - 0.5 - abs(c - sin(2.5 * t)) - 1.5 * floor(1.5 * (b - a - 0.5)), initial=0.5)",
        "d: integrator(-d - 1.5 * sign(max(d + 1.5 * b + 0.5, a + sin(3 * t))), initial=0.5, lower=-0.5)",
    ];
    let text = model("dt: 0.1, until: 4, rtol: 1e-8, atol: 1e-10", &signals);
    ends_at(&text, &[("a", -1.165177), ("b", -0.666667)], 1e-3);
}

#[test]
fn a_switch_that_is_only_touched_holds_nothing() {
    for factor in ["sign(abs(x))", "if(abs(x) > 0, 1, -1)", "2 * floor(abs(x)) + 1"] {
        let signal = format!("x: integrator(-0.3 * ({factor}), initial=0.4)");
        ends_at(&model("dt: 1, until: 3", &[&signal]), &[("x", -0.5)], 1e-9);
    }
}

#[test]
fn friction_holds_a_mass_at_rest_against_a_push_that_grows_from_nothing() {
    for scale in [1e-6, 1.0, 1e6] {
        let signals = [
            &format!("v: integrator({scale} * (t - 0.7 * sign(v)))")[..],
            &format!("scaled: v / {scale}"),
        ];
        let text = model("until: 2", &signals);
        ends_at(&text, &[("scaled", 1.3 * 1.3 / 2.0)], 1e-5);
        let found = last(&run(&text, &Options::new()), "scaled");
        assert!((found - 1.3 * 1.3 / 2.0).abs() < 1e-5, "{found}");
    }
}

#[test]
fn each_of_many_masses_breaks_away_in_its_own_time() {
    // The mass that is pushed by k t lets go at 1 / k.
    let speed = |k: f64| k / 2.0 * (2.0 - 1.0 / k).powi(2);
    let total: f64 = (0..41).map(|at| speed(1.0 + f64::from(at) / 40.0)).sum();
    for drag in ["sign(v)", "(sign(v) + sign(v)^3) / 2"] {
        let rate = format!("v: integrator(k * t - {drag}, initial=0 * k)");
        let text = until(2, &["k: linspace(1, 2, 41)", &rate, "total: sum(v)"]);
        ends_at(&text, &[("total", total)], 1e-6);
        let by_default = text.replace(TIGHT, "dt: 0.01");
        let found = last(&run(&by_default, &Options::new()), "total");
        assert!((found - total).abs() < 1e-5, "{found}");
    }
}

#[test]
fn slides_that_begin_apart_feel_each_other_once_they_are_coupled() {
    // All stick, so each force is 0.1 plus t / 2 times the one before. The last is a geometric sum.
    let signals = [
        "f: sign(v)",
        "v: integrator(0.1 - f + t / 2 * concat([0], f[:-1]), initial=0 * linspace(0, 1, 12))",
        "impulse: integrator(f[11])",
    ];
    let impulse = (0..12).map(|power| 0.1 * 0.5f64.powi(power) / f64::from(power + 1)).sum();
    ends_at(&until(1, &signals), &[("impulse", impulse)], 1e-8);
}

#[test]
fn many_balls_come_to_rest_and_lift_off_one_by_one() {
    // From t = 3 on, ball `id` is pulled up by (t - 3 - id / 20), and so rises by a sixth of its cube.
    let text = format!(
        "
solver: {{{TIGHT}, until: 5}}
signals: {{total: sum(ball.h)}}
agents:
  ball:
    count: 20
    signals:
      v: integrator(t - 3 - id / 20, reset=h < 0, to=-0.3 * v)
      h: integrator(v, initial=0.1 + id / 100)"
    );
    let total = (0..20).map(|id| (2.0 - f64::from(id) / 20.0).powi(3) / 6.0).sum();
    ends_at(&text, &[("total", total)], 1e-5);
}

#[test]
fn with_no_method_a_state_that_is_trapped_at_a_jump_does_not_end_the_run() {
    // Planar friction holds until the push of 0.5 t along (0.6, 0.8) exceeds 0.7, at t = 1.4.
    let planar = ["v: integrator(t * [0.3, 0.4] - 0.7 * unit(v), initial=[0, 0])", "x: norm(v)"];
    // The super-twisting controller cancels the disturbance with its integral.
    let twisting = [
        "e: integrator(w + sin(t) - 1.5 * sqrt(2 * abs(e)) * sign(e), initial=1)",
        "w: integrator(-2.2 * sign(e))",
        "x: -w",
    ];
    for (signals, expected) in [(&planar[..], 0.25 * 0.6 * 0.6), (&twisting, 2f64.sin())] {
        let found = last(&run(&model("until: 2", signals), &Options::new()), "x");
        assert!((found - expected).abs() < 5e-4, "{found}");
    }
}
