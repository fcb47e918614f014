//! `run --save` and `--from`.

use crate::support::{Folder, files, project};

/// The lines that a run prints.
fn rows(folder: &Folder, model: &std::path::Path, flags: &str) -> Vec<String> {
    let mut command = folder.command();
    let said = Folder::output(
        command.arg("run").arg(model).args(["--csv", "-"]).args(flags.split_whitespace()),
    );
    said.is(0, &[]).out.lines().map(str::to_owned).collect()
}

fn goes_on_alike(model: &std::path::Path, flags: &str, then: &str) {
    let folder = Folder::new();
    let whole = rows(&folder, model, flags);
    let middle = whole.len() * 2 / 5 + 1;
    let time = whole[middle].split(',').next().unwrap();
    // The shorter run records nothing, and so would compute little if it were not saved.
    let first: String = flags
        .split("--")
        .filter(|flag| !flag.is_empty() && !flag.starts_with("until"))
        .map(|flag| format!("--{flag} "))
        .collect();
    rows(&folder, model, &format!("{first} --until {time} --record t --save s.json"));
    let rest = rows(&folder, model, &format!("{flags} --from s.json {then}"));
    assert!(rest[1..] == whole[middle..], "{} {flags}", model.display());
}

#[test]
fn every_model_of_the_gallery_goes_on_to_the_same_bits() {
    for path in files(&project("models"), "yaml") {
        let text = std::fs::read_to_string(&path).unwrap();
        let is_long = ["floor:", "social_force", "mean_near", "dt: 0.00", "dt: 1e-"]
            .iter()
            .any(|word| text.contains(word));
        // Error control gives the same bits only up to the model's own end.
        let is_long = is_long
            && !["auto", "stiff", "rk45"]
                .iter()
                .any(|method| text.contains(&format!("method: {method}")));
        if !path.ends_with("kinds.yaml") {
            goes_on_alike(&path, if is_long { "--until 1" } else { "" }, "");
        }
    }
}

#[test]
fn so_does_every_method_and_a_run_that_is_watched() {
    for method in ["euler", "heun", "backward_euler", "trapezoid", "rk45", "stiff", "auto"] {
        for name in ["dc_motor", "diode", "thermostat"] {
            goes_on_alike(
                &project(&format!("models/{name}.yaml")),
                &format!("--method {method}"),
                "",
            );
        }
    }
    for name in ["guard", "robot/flat_battery", "rts_economy"] {
        goes_on_alike(&project(&format!("models/{name}.yaml")), "", "--html");
    }
}

const DECAY: &str = "solver: {until: 2}\nparams: {k: 1}\nsignals:\n  x: integrator(-k * x, initial=1)\n  late: delay(x, steps=3)
results: {end: x}\nexpect: [finally: x < 0.1]\n";

#[test]
fn a_state_goes_on_under_other_params_in_every_command() {
    let folder = Folder::with_model(DECAY);
    folder.call("run m.yaml --until 1 --set k=2 --save s.json").is(0, &[]);
    let end = |flags: &str| {
        folder.call(&format!("run m.yaml --from s.json --json {flags}")).json()["results"]["end"]
            .as_f64()
            .unwrap()
    };
    assert!((end("") - (-4f64).exp()).abs() < 1e-9);
    assert!((end("--set k=3") - (-5f64).exp()).abs() < 1e-9);
    folder.call("test m.yaml --from s.json").is(0, &["1 passed"]);
    folder.call("test m.yaml --from s.json --set k=0").is(1, &["x = 0.135335"]);
    folder.call("linearize m.yaml --from s.json").is(0, &["at t = 1:", "-2"]);
    let swept = folder.call("sweep m.yaml --from s.json --vary k=0:9:1 --csv -").is(0, &[]).out;
    for (line, k) in swept.lines().skip(1).zip(0..) {
        let end: f64 = line.split(',').nth(2).unwrap().parse().unwrap();
        assert!((end / f64::from(-2 - k).exp() - 1.0).abs() < 1e-5, "{line}");
    }
    let repeat = "blocktree run m.yaml --set k=0 --seed 0 --from s.json\n";
    folder.call("sweep m.yaml --from s.json --vary k=0 --csv -").is(0, &[repeat]);
    let times = folder.call("run m.yaml --from s.json --every 80 --csv - --record t").out;
    assert_eq!(times, "t\n1\n1.6\n2\n");
}

#[test]
fn a_state_that_does_not_fit_says_why() {
    let folder = Folder::with_model(DECAY);
    folder.call("run m.yaml --until 1 --save s.json").is(0, &[]);
    folder.call("run m.yaml --from s.json --until 0.5").is(2, &["is at t = 1"]);
    folder.call("run m.yaml --from s.json --dt 0.1").is(2, &["dt = 0.01"]);
    folder.write(
        "other.yaml",
        DECAY.replace("steps=3", "steps=4").replace("x", "y").replace("eypect", "expect"),
    );
    folder
        .call("run other.yaml --from s.json")
        .is(2, &["it lacks `y`", "it has `x`", "`late: delay` has"]);
    folder.write("later.json", folder.read("s.json").replace("\"format\": 1", "\"format\": 2"));
    folder.call("run m.yaml --from later.json").is(2, &["format 2"]);
    folder.write("cut.json", &folder.read("s.json")[..60]);
    folder.call("run m.yaml --from cut.json").is(2, &["cut.json:", "no saved state"]);
}

#[test]
fn an_edited_state_is_checked() {
    let folder = Folder::with_model(
        "variables: {mode: \"'idle'\"}\ntree: {sequence: [t > 99, set: {mode: \"'busy'\"}]}\nresults: {end: mode}",
    );
    folder.call("run m.yaml --until 1 --save s.json --no-plots").is(0, &[]);
    let saved = folder.read("s.json");
    let line = saved.lines().find(|line| line.contains("\"mode\"")).unwrap();
    for (entry, code, words) in [
        ("\"busy\"", 0, "end = busy"),
        ("9", 2, "`mode` is no symbol"),
        ("1.5", 2, "`mode` is no symbol"),
        ("1, \"mode\": 2", 2, "`mode` is given twice"),
    ] {
        folder.write("s.json", saved.replace(line, &format!("\"mode\": {entry}")));
        folder.call("run m.yaml --from s.json --no-plots").is(code, &[words]);
    }
    folder.write("s.json", saved.replace("\"t\": 1.0", "\"t\": 1.004"));
    folder.call("run m.yaml --from s.json").is(2, &["which is no row"]);
}

#[test]
fn results_may_change_but_not_the_order_of_a_tree() {
    let model = |tree: &str, results: &str| {
        format!(
            "solver: {{until: 4}}\nvariables: {{a: 0}}\ntree: {{sequence: [wait(1), {tree}]}}\nresults: {{{results}}}"
        )
    };
    let folder = Folder::with_model(&model("set: {a: 1}, wait(5)", "r: peak(100 * t)"));
    folder.call("run m.yaml --until 2 --save s.json").is(0, &[]);
    folder.write("m.yaml", model("set: {a: 1}, wait(5)", "r: peak(t), s: peak(a)"));
    folder.call("run m.yaml --from s.json").is(0, &["r = 4\n"]);
    folder.write("m.yaml", model("wait(5), set: {a: 1}", ""));
    folder.call("run m.yaml --from s.json").is(2, &["`tree: sequence"]);
}

/// These files are never written again: they stand for those that users keep.
#[test]
fn stored_states_of_format_1_go_on() {
    for path in files(&project("tests/states"), "json") {
        let folder = Folder::new();
        let model = path.with_extension("yaml");
        let rest = rows(&folder, &model, &format!("--from {}", path.display()));
        let whole = rows(&folder, &model, "");
        assert!(rest.len() > 5 && rest[0] == whole[0], "{}", path.display());
        // Error control may take other steps than it did in the release that saved the state. In that
        // release, the plant's `rate_limit` and `transport_delay` also went by rows.
        // So its past differs a little, and only its last row is compared.
        let (count, epsilon) =
            if path.ends_with("plant.json") { (1, 0.01) } else { (usize::MAX, 1e-6) };
        for (found, expected) in rest[1..].iter().rev().zip(whole.iter().rev()).take(count) {
            for cells in found.split(',').zip(expected.split(',')).filter(|it| it.0 != it.1) {
                let [found, expected] = [cells.0, cells.1].map(|cell| cell.parse::<f64>().unwrap());
                approx::assert_abs_diff_eq!(found, expected, epsilon = epsilon);
            }
        }
    }
}
