//! The margins of checks, against their definitions, and the search that follows them.

use crate::support::Folder;

/// The cells `failed_check` and `margin` of a run in which `x` goes from 0 up to 4, and back.
fn margin_of(checks: &str) -> (String, f64) {
    let model = format!(
        "solver: {{dt: 1, until: 8}}\nsignals: {{x: 4 - abs(t - 4), is_high: x > 3.5}}\nexpect: [{checks}]"
    );
    let out = Folder::with_model(&model)
        .call("sweep m.yaml --margins --csv -")
        .is(0, &["expect,error,failed_check,margin"])
        .out;
    let row = csv::Reader::from_reader(out.as_bytes()).records().next().unwrap().unwrap();
    (row[3].to_owned(), row[4].parse().unwrap())
}

#[test]
fn a_margin_is_the_robustness_of_its_check() {
    for (check, margin) in [
        ("always: x < 5", 1.0),
        ("never: is_high", -0.5),
        ("{never: x > 5, to: 2}", 3.0),
        ("always: -3 <= x <= 6", 2.0),
        ("always: x < 1 or t > 0.25", 0.75),
        ("always: not (x > 6 and t > 1)", 2.0),
        ("always: x <= 4", 0.0),
        ("always: x < 4", -1e-300),
        ("always: x == 9 or t < 10", 2.0),
        ("always: x != 9", f64::INFINITY),
        ("always: t == 0 or 1 / (x + t) > -1", 1.125),
        ("finally: t > 6.5", 1.5),
        ("{eventually: x > 1, within: 3}", 2.0),
        ("{eventually: x > 1, hold: 2}", 2.0),
        ("{whenever: t == 1 or t == 6, eventually: x > 1.5, within: 2}", 0.5),
        ("{whenever: t == 6, eventually: x > 1.5, within: 2, hold: 1}", -0.5),
        ("always: sqrt(x - 1) > -1", f64::NEG_INFINITY),
    ] {
        assert_eq!(margin_of(check).1, margin, "{check}");
    }
    assert_eq!(
        margin_of("finally: x > 9, {always: x < 2, from: 1}"),
        ("always: x < 2, from: 1".into(), -9.0)
    );
}

fn search(signals: &str, checks: &str, flags: &str) -> crate::support::Said {
    let model = format!(
        "solver: {{dt: 1, until: 1}}\nparams: {{a: 0.5, b: 0.5, c: 0.5, d: 0.5}}\nsignals:\n  p: '[a, b, c, d]'\n  {signals}\nexpect: [{checks}]"
    );
    let folder = Folder::with_model(&model);
    let said = folder.call(&format!(
        "sweep m.yaml --vary a=0:1 --vary b=0:1 --vary c=0:1 --vary d=0:1 --csv - {flags}"
    ));
    if let Some((_, command)) = said.err.split_once("to repeat the failure:\n  blocktree ") {
        folder.call(&command.replace("run", "test")).is(1, &[]);
    }
    said
}

/// The values that the printed command sets.
fn found(err: &str) -> Vec<f64> {
    err.lines()
        .last()
        .unwrap()
        .split(' ')
        .filter_map(|word| word.split_once('=')?.1.parse().ok())
        .collect()
}

/// A ball of this radius is a millionth of the box.
const MILLIONTH: &str = "0.0212";

#[test]
fn a_millionth_of_the_box_is_found() {
    let centre = "gap: norm(p - [0.83, 0.12, 0.71, 0.3])";
    for (signals, checks) in [
        (centre.to_owned(), format!("always: gap > {MILLIONTH}")),
        // Most of the box is flat, and another check is nearer to its bound.
        (
            centre.to_owned(),
            format!("always: a < 1.001, 'always: min(gap, 0.3) > {MILLIONTH}'")
                .replace("'always: ", "always: '"),
        ),
        (centre.to_owned(), format!("always: gap > {MILLIONTH} and t >= 0")),
        // A narrow slanted valley.
        (
            "gap: norm([6 * (a - b - 0.3), (a + b - 1.1) / 6, c - 0.2, d - 0.9])".to_owned(),
            format!("always: gap > {MILLIONTH}"),
        ),
        // A wide dip that is harmless lies beside the deep one.
        (
            format!("{centre}\n  y: 'min(gap, 0.1 + 0.3 * norm(p - 0.4))'"),
            format!("always: y > {MILLIONTH}"),
        ),
    ] {
        for seed in 0..3 {
            let said = search(&signals, &checks, &format!("--find 2000 --seed {seed}")).is(1, &[]);
            assert!(said.out.lines().count() <= 2001);
        }
    }
}

#[test]
fn a_failure_moves_to_the_nearest_point_on_any_number_of_threads() {
    let [one, two] = [1, 2].map(|threads| {
        search("y: a + 2 * b", "always: y < 2.5", &format!("--find 1000 --threads {threads}"))
            .is(1, &[])
    });
    assert_eq!(one.out, two.out);
    let values = found(&one.err);
    assert!((values[0] - 0.7).abs() < 0.02 && (values[1] - 0.9).abs() < 0.01, "{values:?}");
    assert_eq!(values[2..], [0.5, 0.5]);
}

#[test]
fn a_flat_margin_is_explored_and_so_are_seeds() {
    search("bad: floor(a * 10) == 2 and floor(d * 10) == 8", "never: bad", "--find 1000")
        .is(1, &[]);
    search("bad: chance(0.01)", "never: bad", "--find 1000 --seeds 1000").is(1, &["--seed"]);
}

#[test]
fn without_a_failure_the_closest_call_is_told() {
    let said = search("y: a - d", "always: y < 1.25", "--find 300")
        .is(0, &["a margin of 0.25 on `always: y < 1.25`"]);
    assert_eq!(said.out.lines().count(), 301);
    let folder = Folder::with_model("params: {a: 1}\nexpect: [always: a < 9]");
    folder
        .call("sweep m.yaml --vary a=1,2,3 --find 500")
        .is(0, &["no failure in 3 runs", "--set a=3"]);
    folder.call("sweep m.yaml --vary a=1,typo --find 5").is(2, &["`typo`"]);
    folder.call("sweep m.yaml --find 5").is(2, &["needs ranges or seeds"]);
    Folder::with_model("params: {a: 1}")
        .call("sweep m.yaml --vary a=0:1 --find 5")
        .is(2, &["no `expect`"]);
}
