//! Native code gives the interpreter's bits, and nothing that is merely asked of a run changes it.

use blocktree::{Engine, ErrorKind, Model, Options};
use proptest::prelude::*;

use crate::generate;
use crate::support::{bits, last, run, seeded};

fn outcome(text: &str, options: &Options) -> Result<Vec<(String, Vec<u64>)>, String> {
    let model = Model::parse(text, options).unwrap_or_else(|error| panic!("{error}"));
    assert!(model.warnings().iter().all(|warning| !warning.contains("interpreter")));
    model
        .run()
        .map(|trace| bits(&trace))
        .inspect_err(|error| assert_eq!(error.kind(), ErrorKind::Run))
        .map_err(|error| error.to_string())
}

fn engines_agree(text: &str) {
    assert_eq!(
        outcome(text, &Options::new()),
        outcome(text, &Options::new().engine(Engine::Interpreter))
    );
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn on_random_diagrams(text in generate::diagram()) {
        engines_agree(&text);
    }

    #[test]
    fn on_random_behaviors(text in generate::with_behaviors()) {
        engines_agree(&text);
    }

    #[test]
    fn on_random_agents(text in generate::with_agents()) {
        engines_agree(&text);
    }

    /// A large model combines its stages in memory, and a small one in registers.
    #[test]
    fn neither_record_nor_size_changes_a_result(text in generate::with_behaviors()) {
        let text = text.replace("trapezoid", "heun");
        let padded = text.replace("signals: {s0:", "signals: {pad: \"integrator(-pad, initial=fill(1, 300))\", s0:");
        if let Ok(all) = outcome(&text, &Options::new()) {
            let kept: Vec<_> = all.into_iter().filter(|column| ["t", "x1", "a"].contains(&column.0.as_str())).collect();
            prop_assert_eq!(outcome(&padded, &Options::new().record(["x1", "a"])), Ok(kept));
        }
    }
}

#[test]
fn a_tree_that_spans_many_segments_runs_each_branch() {
    let branch = |index| {
        format!(
            "    - sequence: [row == {index}, {{wait: 0}}, {{set: {{total: total + {index} * level}}}}]\n"
        )
    };
    let level = (0..40).map(|_| "tanh(total + 100)").collect::<Vec<_>>().join(" * ");
    let head = format!(
        "solver: {{dt: 1, until: 600}}\nvariables: {{total: 0}}\nsignals: {{level: {level}}}\ntree:\n  reactive: true\n  selector:\n"
    );
    let text = head + &(0..600).map(branch).collect::<String>();
    engines_agree(&text);
    assert_eq!(last(&run(&text, &Options::new()), "total"), 599.0 * 600.0 / 2.0);
}

#[test]
fn a_long_chain_that_is_rolled_into_a_loop_keeps_its_mode() {
    let mass = |at: usize| {
        let place =
            |at: usize| if (1..=800).contains(&at) { format!("x{at}") } else { "0".to_owned() };
        format!(
            "  x{at}: integrator(v{at}, initial=sin({at} * wave))\n  v{at}: integrator(k * ({} - 2 * x{at} + {}))\n",
            place(at - 1),
            place(at + 1)
        )
    };
    let text = format!(
        "solver: {{until: 1}}\nparams: {{k: 9, wave: 200 * pi / 801}}\nsignals:\n{}",
        (1..=800).map(mass).collect::<String>()
    );
    engines_agree(&text);
    let wave = 200.0 * std::f64::consts::PI / 801.0;
    assert!(
        (last(&run(&text, &Options::new()), "x401")
            - (401.0 * wave).sin() * (6.0 * (wave / 2.0).sin()).cos())
        .abs()
            < 1e-8
    );
}

#[test]
fn length_is_no_limit() {
    let sum = vec!["t"; 50_000].join(" + ");
    let wire: String = (0..20_000).map(|at| format!("  w{at}: w{} + 1\n", at + 1)).collect();
    let trace = run(
        &format!("solver: {{dt: 1, until: 1}}\nrecord: [w0]\nsignals:\n{wire}  w20000: {sum}\n"),
        &Options::new(),
    );
    assert_eq!(trace.column("w0").unwrap(), [20_000.0, 70_000.0]);
}
