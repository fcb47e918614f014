//! The examples of the released manual, and the signature of each released method.

use std::num::NonZeroU64;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use blocktree::{
    Engine, Error, ErrorDetail, ErrorKind, Location, Model, Options, Recording, Simulation,
    Snapshot, Trace,
};

use crate::support::project;

#[test]
fn a_model_is_loaded_and_run() -> Result<(), Error> {
    let path = project("models/circle.yaml");
    let model = Model::load(path, &Options::new().dt(0.001).until(1))?;
    let trace = model.run()?;
    let x = trace.column("x").unwrap();
    assert!((x[1000] - f64::sin(1.0)).abs() < 1e-12);
    Ok(())
}

#[test]
fn a_simulation_is_stepped_and_written() -> Result<(), Error> {
    let text = "
solver: {dt: 0.5}
variables: {push: 0}
signals:
  place: integrator(push)
";
    let mut simulation = Model::parse(text, &Options::new())?.start()?;
    simulation.run_until(1.0)?;
    simulation.set("push", &[2.0])?;
    simulation.step()?;
    assert_eq!((simulation.time(), simulation.get("place")?), (1.5, vec![1.0]));
    Ok(())
}

#[test]
fn the_other_methods_keep_their_types() -> Result<(), Error> {
    let text = "
params: {k: 1}
symbols: [calm]
variables: {mood: calm}
agents: {ants: {count: 2, signals: {x: id + t}, record: [x]}}
tree: {sequence: [t == 1, {call: f}, {say: hello}]}
results: {total: k * sum(ants.x)}
expect: [{always: t < 2}]
";
    let options = Options::new()
        .set("k", 2)
        .dt(1)
        .until(2)
        .method("euler")
        .seed(3)
        .record(["mood"])
        .try_function("f", |_| Ok("1".parse()?))
        .interrupt(Arc::new(AtomicBool::new(false)))
        .engine(Engine::Native)
        .engine(Engine::Interpreter)
        .threads(1);
    let model = Model::parse(text, &options)?;
    let warnings: &[String] = model.warnings();
    assert!(warnings.is_empty());

    let recording: Recording = model.record(NonZeroU64::MIN)?;
    let trace: &Trace = recording.trace();
    assert_eq!(trace.names().collect::<Vec<&str>>(), ["t", "mood"]);
    assert_eq!(trace.symbol(trace.column("mood").unwrap()[0]), Some("calm"));
    let groups: Vec<(&str, &Trace)> = recording.groups().collect();
    assert_eq!(groups[0].0, "ants");
    assert_eq!(recording.results().column("total"), Some(&[10.0][..]));
    let failures: &[String] = recording.failures();
    let messages: &[String] = recording.messages();
    assert_eq!((failures.len(), messages), (1, &["t = 1: hello".to_owned()][..]));

    let mut simulation: Simulation = model.start()?;
    let start: Snapshot = simulation.snapshot()?;
    simulation.run_until(2.0)?;
    assert!(simulation.is_finished() && !simulation.is_at_breakpoint());
    simulation.restore(&start)?;
    assert_eq!(simulation.symbol(simulation.value_of("calm").unwrap()), Some("calm"));
    let error: Error = simulation.get("nothing").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Input);
    assert!(![ErrorKind::Run, ErrorKind::Interrupted].contains(&error.kind()));
    let _: Box<dyn std::error::Error + Send + Sync> = error.into();
    Ok(())
}

#[test]
fn a_tree_is_changed_while_it_runs() -> Result<(), Error> {
    let text = "solver: {dt: 1}\ntree: {name: plan, slot: {call: twice, args: [3]}}";
    let options = Options::new().function("twice", |arguments| 2.0 * arguments[0]);
    let mut simulation = Model::parse(text, &options)?.start()?;
    assert_eq!(simulation.get("plan")?, [6.0]);
    simulation.replace("plan", "say: new")?;
    simulation.spawn("say: goal")?;
    simulation.step()?;
    assert_eq!(simulation.take_messages(), ["t = 1: new", "t = 1: goal"]);
    Ok(())
}

#[test]
fn a_saved_state_goes_on_under_error_control() -> Result<(), Error> {
    let options = Options::new().method("rk45").rtol(1e-9).atol(1e-12).max_step(0.1);
    let options = options.start_from(project("tests/released/stored/halfway.json"));
    let trace = Model::load(project("tests/released/inputs/decay.yaml"), &options)?.run()?;
    assert!((trace.column("x").unwrap()[5] - f64::exp(-1.0)).abs() < 1e-6);
    Ok(())
}

#[test]
fn an_error_has_its_code_and_details() {
    let text = "params: {speed: 1}\nsignals: {x: 2 * sped}";
    let error = Model::parse(text, &Options::new()).unwrap_err();
    assert_eq!(error.code(), "invalid-model");
    let ErrorDetail { message, places, hint, .. } = &error.details()[0];
    let Location { line, column, .. } = places[0];
    assert_eq!((line, column), (2, 18));
    assert!(message.contains("sped") && hint.is_some());
}
