//! `convert` keeps every bit of a trace.

use proptest::prelude::*;

use crate::generate;
use crate::support::{Folder, project, seeded};

pub fn keeps_its_trace(text: &str) {
    let folder = Folder::with_model(text);
    let original = folder.call("run m.yaml --csv -").is(0, &[]).out;
    for (from, to, result) in [
        ("m.yaml", "blocks", "b.yaml"),
        ("b.yaml", "tree", "t.yaml"),
        ("t.yaml", "json", "t.json"),
        ("t.json", "yaml", "y.yaml"),
    ] {
        folder.call(&format!("convert {from} --to {to} -o {result}")).is(0, &[]);
        let said = folder.call(&format!("run {result} --csv - --engine interpreter"));
        assert!(said.out == original, "{}\n{}", folder.read(result), said.err);
    }
    let blocks = folder.read("b.yaml");
    assert!(
        !["sequence", "selector", "\ntree:"].iter().any(|word| blocks.contains(word)),
        "{blocks}"
    );
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn random_models_keep_their_traces(text in generate::diagram()) {
        keeps_its_trace(&text);
    }
}

#[test]
fn example_models_keep_their_traces() {
    for name in ["circle", "dc_motor", "flocking"] {
        let text = std::fs::read_to_string(project(&format!("models/{name}.yaml"))).unwrap();
        keeps_its_trace(&text.replace("until: 20", "until: 1"));
    }
}

#[test]
fn no_block_moves_into_or_out_of_sampled() {
    keeps_its_trace("signals:\n  x: integrator(1)\n  y: delay(sampled(x, 0.25))\n");
    keeps_its_trace("signals:\n  x: integrator(1)\n  y: sampled(2 * lowpass(x, 1), 0.25)\n");
}

#[test]
fn what_reads_a_state_sees_its_jump_on_the_same_row() {
    keeps_its_trace("signals:\n  x: integrator(rate, reset=chance(0.5), to=3)\n  rate: 1 - x\n");
}

#[test]
fn the_circle_becomes_one_tree_and_two_integrators_again() {
    let folder =
        Folder::with_model("signals:\n  x: integrator(v)\n  v: integrator(-x, initial=1)\n");
    folder.call("convert m.yaml --to tree -o t.yaml").is(0, &[]);
    assert!(
        folder.read("t.yaml").starts_with("tree:\n  name: x\n  integrator:"),
        "{}",
        folder.read("t.yaml")
    );
    folder
        .call("convert t.yaml --to blocks")
        .is(0, &["v_1: negator(x)", "v: integrator(v_1, initial=1)", "x: integrator(v)"]);
}

#[test]
fn a_behavior_is_not_nested_into_a_tree_again() {
    Folder::with_model("tree:\n  sequence: [t > 1, {wait: 2}]\n")
        .call("convert m.yaml --to tree")
        .is(2, &["`wait` is a behavior", "m.yaml:2:"]);
}
