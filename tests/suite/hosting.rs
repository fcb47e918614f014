//! Inputs, actions, batches and environments, from Rust. `python/tests` holds them against many more models.

use std::sync::{Arc, Mutex};

use blocktree::{
    Answer, DrawingFormat, ExportFormat, Hosting, Model, Numbers, Occasion, Options, Task,
    Transitions,
};

use crate::support::project;

const METHODS: [&str; 4] = ["euler", "rk4", "backward_euler", "rk45"];

const SPRING: &str = "
solver: {dt: 0.1, until: 3, stop_when: x > 1}
params: {k: 4}
variables: {push: 0, edges: 0}
signals:
  x: integrator(v, initial=random())
  v: integrator(sqrt(9 + push) - 3 + noise() - k * x)
  edge: rising(push > 0)
  since: integrator(1, reset=push > 0, to=0)
tree: {sequence: [edge, {set: {edges: edges + 1}}, {say: up}]}
expect: [{always: edges < 2}]
";

#[test]
fn a_write_is_seen_once_and_on_the_next_row_under_every_method() {
    for method in METHODS {
        let model = Model::parse(SPRING, &Options::new().method(method)).unwrap();
        for hosting in [Hosting::new(), Hosting::new().inputs(["push"])] {
            let mut simulation = model.start_with(&hosting, &Numbers::new()).unwrap();
            simulation.set("x", &[0.0]).unwrap();
            let mut rows = Vec::new();
            for push in [0.0, 1.0, 1.0, 0.0, 1.0] {
                simulation.set("push", &[push]).unwrap();
                simulation.step().unwrap();
                let since = (10.0 * simulation.get("since").unwrap()[0]).round();
                rows.push([simulation.get("edges").unwrap()[0], since]);
            }
            assert_eq!(
                rows,
                [[0.0, 1.0], [1.0, 0.0], [1.0, 1.0], [1.0, 2.0], [2.0, 0.0]],
                "{method}"
            );
            assert_eq!(simulation.failures().unwrap().len(), 1);
        }
    }
}

#[test]
fn each_instance_of_a_batch_has_the_bits_the_words_and_the_error_of_a_lone_run() {
    const COUNT: usize = 67;
    for options in [Options::new(), Options::new().method("euler"), Options::new().method("rk45")] {
        let model = Model::parse(SPRING, &options).unwrap();
        let numbers = |at: usize| Numbers::new().seed(at as u64).set("k", &[1.0 + at as f64]);
        let each: Vec<_> = (0..COUNT).map(numbers).collect();
        let mut batch = model.batch(&Hosting::new(), &each).unwrap();
        let start = |numbers| model.start_with(&Hosting::new(), numbers).unwrap();
        let mut lone: Vec<_> = each.iter().map(start).collect();
        let push = batch.handle("push").unwrap();
        let x = batch.handle("x").unwrap();
        for row in 0..12 {
            let mut pushes: Vec<_> = (0..COUNT).map(|at| ((at * row) % 5) as f64 - 2.0).collect();
            if row == 3 {
                pushes[65] = -10.0;
                batch.restart(5, &numbers(99)).unwrap();
                lone[5].restart(&numbers(99)).unwrap();
            }
            batch.write(&push, &pushes).unwrap();
            batch.step();
            let mut places = [0.0; COUNT];
            batch.read(&x, &mut places).unwrap();
            for (at, simulation) in lone.iter_mut().enumerate() {
                let stepped =
                    simulation.set("push", &[pushes[at]]).and_then(|()| simulation.step());
                let error = stepped.err().map(|error| error.to_string());
                assert_eq!(batch.error(at).map(ToString::to_string), error);
                let place = simulation.get("x").map_or(f64::NAN, |x| x[0]);
                assert_eq!(places[at].to_bits(), place.to_bits());
            }
        }
        assert!(batch.error(65).is_some());
        assert_eq!(batch.take_messages(7), lone[7].take_messages());
    }
}

#[test]
fn an_episode_that_has_ended_is_followed_by_the_next() {
    let text = "
solver: {dt: 1, until: 3, stop_when: x > 5}
variables: {push: 0}
signals: {x: integrator(push)}
";
    let names = |name: &str| vec![name.to_owned()];
    let task = Task {
        action: names("push"),
        observation: names("x"),
        reward: "x".into(),
        resets_itself: true,
    };
    let model = Model::parse(text, &Options::new().method("euler")).unwrap();
    let mut environments = model.environments(&task, &vec![Numbers::new(); 4]).unwrap();
    let mut steps = Vec::new();
    for _ in 0..4 {
        let mut rewards = [0.0; 4];
        let mut terminated = [false; 4];
        let mut truncated = [false; 4];
        let out = Transitions {
            observations: &mut [0.0; 4],
            rewards: &mut rewards,
            terminated: &mut terminated,
            truncated: &mut truncated,
        };
        assert!(!environments.step(&[1.0, 3.0, 0.0, 0.0], out).unwrap());
        steps.push(([rewards[0], rewards[1]], truncated[0], terminated[1]));
    }
    let wanted = [
        ([1.0, 3.0], false, false),
        ([2.0, 6.0], false, true),
        ([3.0, 0.0], true, false),
        ([0.0, 3.0], false, false),
    ];
    assert_eq!(steps, wanted);
}

#[test]
fn an_action_runs_takes_symbols_and_is_told_of_its_halt() {
    let calls = Arc::new(Mutex::new(Vec::new()));
    let noted = calls.clone();
    let options = Options::new().action("drive", move |call| {
        assert_eq!((call.symbol(0), call.symbol(1)), (Some("dock"), None));
        noted.lock().unwrap().push((call.occasion, call.values[1]));
        Ok(Answer::Running)
    });
    let text = "
solver: {dt: 1, until: 3}
tree: {guard: t != 2, do: {perform: drive, args: [\"'dock'\", t]}}
";
    Model::parse(text, &options).unwrap().run().unwrap();
    use Occasion::*;
    assert_eq!(*calls.lock().unwrap(), [(Start, 0.0), (Tick, 1.0), (Halt, 1.0), (Start, 3.0)]);
}

#[test]
fn a_snapshot_goes_to_another_model_as_bytes_unless_they_are_damaged() {
    let load = |text| Model::parse(text, &Options::new()).unwrap();
    let mut simulation = load(SPRING).start().unwrap();
    simulation.set("k", &[400.0]).unwrap();
    simulation.run_until(0.5).unwrap();
    let mut bytes = simulation.snapshot().unwrap().to_bytes().unwrap();
    let model = load(SPRING);
    let mut other = model.start().unwrap();
    other.restore(&model.snapshot(&bytes).unwrap()).unwrap();
    simulation.run_until(2.0).unwrap();
    other.run_until(2.0).unwrap();
    assert_eq!(other.get("x").unwrap(), simulation.get("x").unwrap());

    assert!(load("signals: {x: t}").snapshot(&bytes).is_err());
    assert!(model.snapshot(&bytes[..3]).is_err());
    bytes[40] ^= 1;
    assert!(model.snapshot(&bytes).is_err());
}

#[test]
fn a_loaded_model_does_what_the_commands_do() {
    let model = Model::load(project("models/thermostat.yaml"), &Options::new()).unwrap();
    assert!(model.test(false, None).unwrap().has_passed());
    let cold = model.with(&Numbers::new().set("outside", &[-20.0])).unwrap();
    assert!(cold.test(false, None).unwrap().to_string().starts_with("FAIL"));
    assert_eq!(model.linearize(&["outside"], &["temp"], None).unwrap().a, [[-0.01]]);
    let export = model.export(ExportFormat::C, None, &["temp"], &["heater"]).unwrap();
    assert_eq!(export.files[0].0, "thermostat.h");
    assert!(model.draw(DrawingFormat::Dot, Some(1.0)).unwrap().starts_with(b"digraph"));

    let mut simulation = model.start_with(&Hosting::new().recorded(), &Numbers::new()).unwrap();
    simulation.run_until(f64::INFINITY).unwrap();
    let (whole, pictures) = model.record_with_pictures(std::num::NonZeroU64::MIN, true).unwrap();
    assert_eq!(
        simulation.recording().unwrap().trace().column("temp"),
        whole.trace().column("temp")
    );
    assert_eq!(simulation.pictures().unwrap().replay(), pictures.replay());
}
