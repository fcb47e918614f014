//! What `linearize` says of the paths that it cannot follow.

use crate::support::{Folder, Said};

fn linearize(text: &str) -> Said {
    Folder::with_model(text).call("linearize m.yaml --at 0.1")
}

#[test]
fn a_path_through_agents_is_refused() {
    linearize("agents: {g: {signals: {f: x}}}\nsignals: {x: 'integrator(-sum(g.f), initial=1)'}")
        .is(2, &["through agents"]);
    linearize("agents: {g: {count: 3, params: {k: 1}}}\nsignals: {x: 'integrator(-sum(g.k) * x, initial=1)'}")
        .is(0, &["-3"]);
}

#[test]
fn each_cut_path_is_named() {
    let cuts = [
        ("signals: {x: integrator(-u), u: hold(x)}", "the `hold` in `u`"),
        ("signals: {x: integrator(-u), u: delay(v), v: derivative(x)}", "the `derivative` in `v`"),
        ("signals: {x: integrator(-u), u: 'delay(x, steps=3)'}", "the `delay` in `u`"),
        (
            "signals: {x: integrator(-u), u: 'transport_delay(x, 0.05)'}",
            "the `transport_delay` in `u`",
        ),
        (
            "commands: {u: 0}\nsignals: {x: integrator(u)}\ntree: {sequence: [x < 1, {action: {u: 1}}]}",
            "the tree that writes `u`",
        ),
        ("signals: {x: integrator(u)}\ntree: {name: u, negator: x}", "the tree's node `u`"),
        ("signals: {x: 'integrator(1 - x, upper=0.05)'}", "`x` is pinned"),
    ];
    for (text, cut) in cuts {
        let said = linearize(text).is(0, &[cut]);
        assert!(said.err.contains("warning"));
    }
}

#[test]
fn what_cuts_no_path_goes_unmentioned() {
    let said = linearize(
        "signals:\n  x: integrator(step(at=0.05) + hold(sin(t)) - x, upper=9)\n  seen: delay(x)\ntree: {wait_until: x > 1}",
    );
    assert_eq!(said.is(0, &["-1"]).err, "");
}
