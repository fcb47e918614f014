//! Native code gives the interpreter's bits, and nothing that is merely asked of a run changes it.

use blocktree::{Engine, ErrorKind, Model, Options};
use proptest::prelude::*;

use crate::generate::{self, EXPLICIT, IMPLICIT, METHODS};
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

/// The model with a vector of states, whose elements start at three values in turn.
fn padded(text: &str, len: usize) -> String {
    let initial: Vec<_> = (0..len).map(|at| at % 3).collect();
    let pad = format!("pad: \"integrator(tanh(x1) - pad, initial={initial:?})\"");
    text.replace("signals: {s0:", &format!("signals: {{{pad}, s0:"))
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn on_random_diagrams(text in generate::diagram()) {
        engines_agree(&text);
    }

    #[test]
    fn on_random_behaviors(text in generate::with_behaviors(METHODS)) {
        engines_agree(&text);
    }

    /// The sizes leave every remainder after vectors of up to 8 lanes, taken two at a time.
    #[test]
    fn on_random_agents(text in generate::with_agents(EXPLICIT, 1..=17)) {
        engines_agree(&text);
    }

    /// A large model combines its stages in memory, and a small one in registers.
    #[test]
    fn neither_record_nor_size_changes_a_result(text in generate::with_behaviors(EXPLICIT), len in 800..816usize) {
        let Ok(small) = outcome(&padded(&text, 3), &Options::new()) else { return Ok(()) };
        let large = outcome(&padded(&text, len), &Options::new().record(["x1", "a", "pad"])).unwrap();
        let is_pad = |column: &(String, _)| column.0.starts_with("pad");
        let (pads, others): (Vec<_>, Vec<_>) = large.into_iter().partition(is_pad);
        prop_assert_eq!((pads.len(), others.len()), (len, 3));
        prop_assert!(others.iter().all(|column| small.contains(column)));
        for (large, small) in pads.iter().zip(small.iter().filter(|column| is_pad(column)).cycle()) {
            prop_assert_eq!(&large.1, &small.1, "{}", large.0);
        }
    }
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn on_random_loops_whose_equations_hold(text in generate::with_loops()) {
        engines_agree(&text);
        // A rate that jumps may leave an implicit step without a solution.
        let trace = Model::parse(&text, &Options::new()).unwrap().run();
        prop_assume!(trace.is_ok());
        let trace = trace.unwrap();
        for row in 0..trace.column("t").unwrap().len() {
            let [u, x0, l0, l1, n0, n1] = ["u", "x0", "l0", "l1", "n0", "n1"].map(|name| trace.column(name).unwrap()[row]);
            let errors = [u + l1 / 2.0 - l0, x0 - l0 / 4.0 - l1, (n1 + l0).sin() / 2.0 - n0, u - n0.tanh() - n1];
            prop_assert!(errors.iter().all(|error| error.abs() < 1e-11), "{errors:?} on row {row}");
        }
    }

    #[test]
    fn on_random_agents_under_implicit_methods(text in generate::with_agents(IMPLICIT, 1..=4)) {
        engines_agree(&text.replace("until: 6", "until: 2"));
    }

    /// The rates are stiff, coupled and not linear. `share` is the weight of the step's end.
    #[test]
    fn implicit_steps_meet_their_equations(
        (method, share) in prop::sample::select(&[("backward_euler", 1.0), ("trapezoid", 0.5)][..]),
        [a, b] in prop::array::uniform2(0.1..200.0f64),
        [c, first] in prop::array::uniform2(-3.0..3.0f64),
    ) {
        let text = format!(
            "solver: {{method: {method}, dt: 0.125, until: 2}}\nparams: {{a: {a}, b: {b}, c: {c}}}\nsignals:\n  \
             x: integrator(c * y - a * x - x^3, initial={first})\n  y: integrator(t - c * x - b * y, initial=1)\n"
        );
        engines_agree(&text);
        let trace = run(&text, &Options::new());
        let [t, x, y] = ["t", "x", "y"].map(|name| trace.column(name).unwrap());
        let rates = |row: usize| [c * y[row] - a * x[row] - x[row].powi(3), t[row] - c * x[row] - b * y[row]];
        for row in 1..t.len() {
            for (at, state) in [x, y].iter().enumerate() {
                let step: f64 = 0.125 * (share * rates(row)[at] + (1.0 - share) * rates(row - 1)[at]);
                prop_assert!((state[row] - state[row - 1] - step).abs() < 1e-9, "row {row}");
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(4))]

    /// Threads share a group from 1024 agents up.
    #[test]
    fn on_random_crowds_with_threads(text in generate::with_agents(EXPLICIT, 1024..=1040)) {
        let text = text.replace("until: 6", "until: 1");
        prop_assert_eq!(
            outcome(&text, &Options::new().threads(3)),
            outcome(&text, &Options::new().threads(1).engine(Engine::Interpreter))
        );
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
