//! The order in which a node tries many ranked children, against a stable sort.

use blocktree::{Engine, Model, Options};
use proptest::prelude::*;

use crate::support::seeded;

const PRIME: usize = 1_000_003;

/// A child that adds its number to a checksum of the order, waits if it is told to, and fails.
fn child(index: usize, waits: bool, option: &str) -> String {
    let note = format!("{{set: {{trail: '(trail * 101 + {index}) % {PRIME}'}}}}");
    let wait = if waits { ", {wait: 1}" } else { "" };
    format!("{{force_failure: {{sequence: [{note}{wait}]}}{option}}}")
}

/// Each of two agents goes through the tree once. Gives their checksums.
fn trails(tree: &str, engine: Engine) -> Vec<f64> {
    let text = format!(
        "
solver: {{dt: 1, until: 80}}
agents:
  g:
    count: 2
    variables: {{trail: 0}}
    tree: {{sequence: [{{force_success: {tree}}}, {{wait: 99}}]}}
"
    );
    let model = Model::parse(&text, &Options::new().engine(engine));
    let mut simulation = model.unwrap().start().unwrap();
    simulation.run_until(80.0).unwrap();
    simulation.get("g.trail").unwrap()
}

fn checksum(order: impl IntoIterator<Item = usize>) -> f64 {
    order.into_iter().fold(0, |trail, index| (trail * 101 + index) % PRIME) as f64
}

proptest! {
    #![proptest_config(seeded(16))]

    #[test]
    fn the_highest_priority_goes_first_and_the_earlier_child_on_a_tie(
        children in prop::collection::vec((-4..5i32, -1..2i32, prop::bool::weighted(0.2)), 10..70),
        engine in prop::sample::select(&[Engine::Interpreter, Engine::Native]),
    ) {
        let nodes = children.iter().enumerate().map(|(index, &(base, slope, waits))| {
            child(index, waits, &format!(", priority: '{base} + id * {slope}'"))
        });
        let tree = format!("{{selector: [{}]}}", nodes.collect::<Vec<_>>().join(", "));
        let expected = [0, 1].map(|id| {
            let mut order: Vec<_> = (0..children.len()).collect();
            order.sort_by_key(|&index| -(children[index].0 + id * children[index].1));
            checksum(order)
        });
        prop_assert_eq!(trails(&tree, engine), expected);
    }
}

#[test]
fn a_random_selector_passes_over_children_of_no_weight() {
    let nodes: Vec<_> = (0..20).map(|index| child(index, false, "")).collect();
    // Weights this far apart leave nothing to chance.
    let weight = |index| match index {
        3 => "1e-100",
        8 => "1e100",
        19 => "1",
        _ => "0",
    };
    let weights: Vec<_> = (0..20).map(weight).collect();
    let tree =
        format!("{{random_selector: [{}], weights: [{}]}}", nodes.join(", "), weights.join(", "));
    assert_eq!(trails(&tree, Engine::Native), [checksum([8, 19, 3]); 2]);
}
