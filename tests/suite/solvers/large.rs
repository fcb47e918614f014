//! Models with more unknowns than a dense matrix would serve.

use std::f64::consts::PI;

use blocktree::Options;

use super::model;
use crate::support::{Folder, last, run};

const CELLS: usize = 2999;

#[test]
fn a_rod_of_agents_cools_by_its_first_mode() {
    let text = format!(
        "
solver: {{dt: 0.001, until: 0.01}}
params: {{n: {CELLS}}}
signals: {{middle: 'rod[(n - 1) / 2].heat'}}
agents:
  rod:
    count: n
    signals:
      around: if(id > 0, rod[id - 1].heat, 0) + if(id < n - 1, rod[id + 1].heat, 0)
      heat: integrator((n + 1)^2 * (around - 2 * heat), initial=sin(pi * (id + 1) / (n + 1)))"
    );
    let rate = PI * PI * 0.001;
    let by_backward_euler = (1.0 + rate).powi(-10);
    for (method, expected) in
        [("auto", (-10.0 * rate).exp()), ("backward_euler", by_backward_euler)]
    {
        let found = last(&run(&text, &Options::new().method(method)), "middle");
        assert!((found - expected).abs() < 1e-6, "{method}: {found}");
    }
}

#[test]
fn a_rod_that_reads_slices_of_slices_has_exact_slopes() {
    let signals = [
        &format!(
            "u: integrator(9e6 * (p[:-2] - 2 * u + p[2:]), initial=sin(pi * linspace(1, {CELLS}, {CELLS}) / 3000))"
        )[..],
        "p: concat(0, u, 0)",
    ];
    let text =
        model("dt: 0.1, until: 0.1", &signals) + "\nrecord: []\nresults: {middle: 'u[1499]'}";
    let said = Folder::with_model(&text).call("run m.yaml --method stiff --json --no-plots");
    assert!(!said.err.contains("warning"), "{}", said.err);
    let found = said.json()["results"]["middle"].as_f64().unwrap();
    assert!((found - (-0.1 * PI * PI).exp()).abs() < 1e-6, "{found}");
}

#[test]
fn a_long_ladder_is_one_algebraic_loop() {
    let node = |at: usize| match at {
        0 => "v0: 0".to_owned(),
        _ if at > CELLS => format!("v{at}: 3 + t"),
        _ => format!("v{at}: (v{} + v{}) / 2", at - 1, at + 1),
    };
    let lines: Vec<_> = (0..=CELLS + 1).map(node).collect();
    let text = model("dt: 1, until: 3", &lines.iter().map(String::as_str).collect::<Vec<_>>());
    let found = last(&run(&text, &Options::new().record(["v1000"])), "v1000");
    assert!((found - 2.0).abs() < 1e-8, "{found}");
}
