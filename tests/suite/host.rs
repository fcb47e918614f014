//! The API through which a program steers a simulation.

use std::sync::{Arc, Mutex};

use blocktree::{Engine, ErrorKind, Model, Options, Simulation};

use crate::support::{Folder, bits, project};

#[path = "../../examples/invoke.rs"]
mod invoke;
#[path = "../../examples/planner.rs"]
mod planner;
#[path = "../../examples/steer.rs"]
mod steer;

const WORKSHOP: &str = "
solver: {dt: 1, until: 40, period: 2}
symbols: [early]
variables: {free: 1, done: 0, halts: 0, mood: early}
signals: {area: integrator(noise()), late: 'delay(t, steps=3)', label: \"'quoted'\"}
tree:
  parallel:
    - {name: job, slot: {semaphore: free, do: {wait: 99, on_halt: {halts: halts + 1}}}}
    - {name: timer, wait: 10}
agents:
  crew:
    count: 3
    variables: {score: 0}
    tree: {name: orders, slot: {action: {score: score + id}}}
";

fn started(engine: Engine) -> Simulation {
    let mut simulation =
        Model::parse(WORKSHOP, &Options::new().engine(engine)).unwrap().start().unwrap();
    simulation.run_until(5.0).unwrap();
    simulation
}

fn values(simulation: &mut Simulation, names: &[&str]) -> Vec<f64> {
    names.iter().flat_map(|name| simulation.get(name).unwrap()).collect()
}

#[test]
fn the_examples_run() {
    [invoke::main, planner::main, steer::main].into_iter().for_each(|main| assert!(main().is_ok()));
}

#[test]
fn replacing_a_subtree_halts_it_and_keeps_all_other_state() {
    for engine in [Engine::Native, Engine::Interpreter] {
        let mut changed = started(engine);
        let mut unchanged = started(engine);
        changed
            .replace(
                "job",
                "{machine: {fresh: {wait: 2}}, initial: fresh, on_success: {done: t, mood: fresh}}",
            )
            .unwrap();
        assert_eq!(values(&mut changed, &["free", "halts"]), [1.0, 1.0]);
        for time in 5..=11 {
            [&mut changed, &mut unchanged]
                .into_iter()
                .for_each(|simulation| simulation.run_until(f64::from(time)).unwrap());
            let others =
                ["area", "late", "label", "timer.running", "timer.successes", "crew.score"];
            assert_eq!(values(&mut changed, &others), values(&mut unchanged, &others));
            assert_eq!(changed.get("done").unwrap(), [if time < 8 { 0.0 } else { 8.0 }]);
        }
        let mood = changed.get("mood").unwrap()[0];
        assert_eq!(changed.symbol(mood), Some("fresh"));
        changed.replace("orders", "set: {score: -id}").unwrap();
        changed.run_until(14.0).unwrap();
        assert_eq!(changed.get("crew.score").unwrap(), [0.0, -1.0, -2.0]);
    }
}

#[test]
fn a_subtree_that_does_not_check_leaves_the_simulation_as_it_was() {
    let mut simulation = started(Engine::Native);
    for (slot, subtree, word) in [
        ("job", "set: {don: 1}", "`done`?"),
        ("job", "[", "YAML"),
        ("jab", "wait: 1", "`job`?"),
        ("job", "call: f", "registered"),
    ] {
        let error = simulation.replace(slot, subtree).unwrap_err();
        assert!(error.kind() == ErrorKind::Input && error.to_string().contains(word), "{error}");
    }
    assert!(simulation.spawn("wait: never").is_err());
    simulation.run_until(20.0).unwrap();
    assert_eq!(values(&mut simulation, &["free", "halts", "job.running"]), [0.0, 0.0, 1.0]);
}

#[test]
fn goals_that_are_handed_in_tick_oldest_first_until_they_finish() {
    let mut simulation = started(Engine::Native);
    simulation.spawn("{wait: 4, on_success: {done: 10 * done + 1}}").unwrap();
    simulation.run_until(7.0).unwrap();
    simulation.spawn("{wait: 2, on_success: {done: 10 * done + 2}}").unwrap();
    simulation.run_until(11.0).unwrap();
    simulation.spawn("set: {done: 10 * done + 3}").unwrap();
    simulation.run_until(30.0).unwrap();
    assert_eq!(simulation.get("done").unwrap(), [123.0]);
}

#[test]
fn a_snapshot_brings_back_the_state_and_the_subtrees() {
    let mut simulation = started(Engine::Native);
    let names = ["area", "late", "free", "done", "crew.score"];
    let snapshot = simulation.snapshot().unwrap();
    simulation.run_until(20.0).unwrap();
    let first = values(&mut simulation, &names);
    simulation.replace("job", "set: {done: 1 / 0}").unwrap();
    assert_eq!(simulation.run_until(30.0).unwrap_err().kind(), ErrorKind::Run);
    simulation.restore(&snapshot).unwrap();
    assert_eq!(simulation.time(), 5.0);
    simulation.run_until(20.0).unwrap();
    assert_eq!(values(&mut simulation, &names), first);
}

#[test]
fn agents_call_the_host_in_order_and_its_panic_is_an_error() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    let options = Options::new().threads(2).function("log", move |values| {
        assert!(values[1] < 1.0, "a test of panics");
        log.lock().unwrap().push(values[0]);
        1.0
    });
    let text =
        "solver: {dt: 1}\nagents: {many: {count: 50000, tree: {call: log, args: [id, t]}}}\n";
    let error = Model::parse(text, &options).unwrap().run().unwrap_err();
    assert!(error.to_string().contains("t = 1 for agent 0"), "{error}");
    assert!(seen.lock().unwrap().iter().copied().eq((0..50_000).map(f64::from)));
}

#[test]
fn lines_letters_and_goals_do_not_depend_on_threads() {
    let folder = Folder::with_model(
        "
solver: {dt: 1, until: 4}
define:
  greet: {args: [who], node: {send: {trail: (3 * other.trail + id) % 1009, inbox: id}, to: many, where: other.id == who}}
agents:
  many:
    count: 30000
    variables: {trail: 0, inbox: queue(3)}
    tree:
      sequence:
        - spawn: greet(floor(random(0, 100)))
        - id % 15000 == 7
        - say: '{{id}} is {id}, with {inbox}'
signals: {all: sum(many.trail * many.id)}
",
    );
    let [one, two] = [1, 2].map(|threads| {
        folder
            .call(&format!("run m.yaml --csv - --threads {threads}"))
            .is(0, &["t = 0, many[15007]: {id} is 15007, with []"])
    });
    assert_eq!(one.err.matches("is full").count(), 1);
    assert_eq!(
        (one.out, one.err.split("ran to").next()),
        (two.out, two.err.split("ran to").next())
    );
}

#[test]
fn each_seed_gives_its_own_fire_and_skill_keeps_it_smaller() {
    let run = |seed: u32, skill: f64| {
        Model::load(
            project("models/fire_training.yaml"),
            &Options::new().seed(seed).set("skill", skill),
        )
        .unwrap()
        .run()
        .unwrap()
    };
    assert_eq!(bits(&run(1, 0.7)), bits(&run(1, 0.7)));
    assert_ne!(bits(&run(1, 0.7)), bits(&run(2, 0.7)));
    let burnt = |skill| {
        (1..=3)
            .map(|seed| run(seed, skill).column("fire").unwrap().iter().sum::<f64>())
            .sum::<f64>()
    };
    assert!(burnt(0.95) < burnt(0.3) / 2.0);
}

#[test]
fn the_error_of_a_function_is_the_source_of_the_run_s() {
    let options = Options::new().try_function("read", |_| Ok("no number".parse()?));
    let error = Model::parse("tree: {call: read}", &options).unwrap().run().unwrap_err();
    assert!(error.to_string().contains("at t = 0 a function failed: invalid float"), "{error}");
    assert!(std::error::Error::source(&error).unwrap().is::<std::num::ParseFloatError>());
}

#[test]
fn a_recording_has_groups_results_checks_and_messages() {
    let text = "
solver: {dt: 1, until: 5}
agents: {ants: {count: 2, signals: {x: id + t}, record: [x]}}
tree: {sequence: [t == 1, {breakpoint: true}, {say: hello}]}
results: {total: sum(ants.x)}
expect: [{always: t < 5}, {always: t < 6}]
";
    let all = Model::parse(text, &Options::new()).unwrap().record(2.try_into().unwrap()).unwrap();
    assert_eq!(all.trace().column("t").unwrap(), [0.0, 2.0, 4.0, 5.0]);
    let (name, ants) = all.groups().next().unwrap();
    assert_eq!((name, &ants.column("x").unwrap()[..4]), ("ants", &[0.0, 1.0, 2.0, 3.0][..]));
    assert_eq!(all.results().column("total").unwrap(), [11.0]);
    assert_eq!((all.failures().len(), all.messages()), (1, &["t = 1: hello".to_owned()][..]));
}

#[test]
fn every_way_to_load_a_model_warns_of_an_unstable_step() {
    let text = "
solver: {dt: 0.1, until: 1, method: euler}
signals: {x: 'integrator(-30 * x, initial=1)'}
expect: [{always: t < 9}]
";
    let model = Model::parse(text, &Options::new()).unwrap();
    let [warning] = model.warnings() else { panic!("{:?}", model.warnings()) };
    for line in
        ["check m.yaml", "run m.yaml --csv -", "test m.yaml", "sweep m.yaml --seeds 1 --csv -"]
    {
        Folder::with_model(text).call(line).is(0, &[warning]);
    }
}

#[test]
fn a_recording_judges_each_check_as_the_test_command_does() {
    let folder = Folder::with_model(
        "
solver: {dt: 1, until: 4}
signals: {x: t % 2}
expect: [{trace: gone.csv}, {always: x < 1}, {trace: right.csv}, {trace: wrong.csv}]
",
    );
    folder.write("right.csv", "t,x\n0,0\n1,1\n2,0\n3,1\n4,0\n");
    folder.write("wrong.csv", "t,x\n0,0\n1,0\n2,0\n3,0\n4,0\n");
    folder.call("test m.yaml").is(1, &["1 passed, 3 failed"]);
    let model = Model::load(folder.path("m.yaml"), &Options::new()).unwrap();
    for (every, rows) in [(1, 5), (2, 3)] {
        let recording = model.record(every.try_into().unwrap()).unwrap();
        assert_eq!(recording.trace().column("x").unwrap().len(), rows);
        assert_eq!(recording.failures().len(), 3);
        for (failure, words) in
            recording.failures().iter().zip(["gone.csv", "was false", "differs"])
        {
            assert!(failure.lines().next().unwrap().contains(words), "{failure}");
        }
    }
}

#[test]
fn a_recording_words_its_failures_as_the_test_command_does() {
    let folder = Folder::with_model(
        "
solver: {dt: 1, until: 5}
signals: {x: 10 * t}
tree: {sequence: [t == 1, {breakpoint: true}]}
expect: [{always: x < 40}, {always: x < 20}, {finally: x < 0}]
",
    );
    let values = ["t = 4, where x = 40", "t = 2, where x = 20", "t = 5, where x = 50"];
    folder.call("test m.yaml").is(1, &values);
    let model = Model::load(folder.path("m.yaml"), &Options::new()).unwrap();
    let recording = model.record(std::num::NonZeroU64::MIN).unwrap();
    assert_eq!(recording.failures().len(), 3);
    for (failure, words) in recording.failures().iter().zip(values) {
        assert!(failure.contains(words), "{failure}");
    }
}

#[test]
fn a_failed_check_never_calls_a_function_again() {
    let text = "
solver: {dt: 1, until: 3}
signals: {x: t}
tree: {call: note, args: [t]}
expect: [{always: x < 2}, {finally: x < 2}]
";
    let times = Arc::new(Mutex::new(Vec::new()));
    let noted = times.clone();
    let options = Options::new().function("note", move |values| {
        noted.lock().unwrap().push(values[0]);
        1.0
    });
    let recording =
        Model::parse(text, &options).unwrap().record(std::num::NonZeroU64::MIN).unwrap();
    assert_eq!(*times.lock().unwrap(), [0.0, 1.0, 2.0, 3.0]);
    assert!(recording.failures()[1].contains("where x = 3"));
}

#[test]
fn setting_an_integrator_keeps_it_within_its_limits() {
    let text = "
solver: {dt: 1}
signals: {x: 'integrator([0, 0], lower=-1, upper=[1, 2 + t])'}
agents: {g: {count: 2, signals: {y: 'integrator(0, upper=id)'}}}
";
    let mut simulation = Model::parse(text, &Options::new()).unwrap().start().unwrap();
    simulation.step().unwrap();
    simulation.set("x", &[0.5, 3.0]).unwrap();
    assert!(simulation.take_messages().is_empty());
    simulation.set("x", &[-5.0, 5.0]).unwrap();
    simulation.set("g.y", &[5.0, 5.0]).unwrap();
    assert_eq!(values(&mut simulation, &["x", "g.y"]), [-1.0, 3.0, 0.0, 1.0]);
    assert!(simulation.take_messages()[0].contains("`x` is set to its limit -1, not to -5"));
}

#[test]
fn a_failure_after_the_host_wrote_is_still_traced_to_its_node() {
    let text = "
solver: {dt: 1, until: 99}
variables: {a: 99, b: 99}
signals: {root: sqrt(a + b - t), x: integrator(root)}
record: [x]
agents: {ballast: {count: 1000, signals: {y: integrator(1)}}}
";
    let mut simulation = Model::parse(text, &Options::new()).unwrap().start().unwrap();
    for (time, name) in [(3.0, "a"), (6.0, "b")] {
        simulation.run_until(time).unwrap();
        simulation.set(name, &[10.0]).unwrap();
    }
    let error = simulation.run_until(99.0).unwrap_err().to_string();
    assert!(error.contains("t = 21") && error.contains("made in `root`"), "{error}");
}

#[test]
fn an_error_names_its_cause_by_a_code() {
    let options = Options::new().try_function("broken", |_| Err("no power".into()));
    let run = |text: &str| Model::parse(text, &options).and_then(|model| model.run()).unwrap_err();
    for (text, code) in [
        ("signals: {x: y}", "invalid-model"),
        ("extends: no-such-file.yaml", "unreadable-file"),
        ("tree: {call: absent}", "missing-function"),
        ("tree: {call: broken}", "function-failed"),
        ("signals: {x: integrator(sqrt(1 - t))}", "not-finite"),
        ("signals: {x: x * x + 1 + t}", "no-solution"),
        ("signals: {v: '[1, 2]', x: 'v[t + 5]'}", "invalid-value"),
    ] {
        assert_eq!(run(text).code(), code, "{}", run(text));
    }
    let mut simulation = Model::parse("variables: {x: 0}", &options).unwrap().start().unwrap();
    assert_eq!(simulation.get("y").unwrap_err().code(), "unknown-name");
    assert_eq!(simulation.set("x", &[]).unwrap_err().code(), "invalid-input");
}

#[test]
fn each_error_of_a_model_has_its_own_place_and_hint() {
    let folder =
        Folder::with_model("params: {speed: 1, gain: 2}\nsignals:\n  x: sped\n  y: 1 + gian\n");
    let error = Model::load(folder.path("m.yaml"), &Options::new()).unwrap_err();
    assert_eq!(error.details().len(), 2, "{error}");
    for (detail, (place, meant)) in
        error.details().iter().zip([((3, 6), "speed"), ((4, 10), "gain")])
    {
        let at = &detail.places[0];
        assert_eq!(std::path::Path::new(&at.file), folder.path("m.yaml"));
        assert_eq!((at.line, at.column), place);
        assert!(detail.hint.as_ref().unwrap().contains(meant));
    }
}
