//! Writes sketches in Graphviz's language, as one graph with a cluster for each.

use super::cards::{Card, Look};
use super::links;
use super::sketch::Sketch;
use crate::tools::view::style::{ALARM, hex};

fn quoted(text: &str) -> String {
    let text =
        text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n");
    format!("\"{}\"", text.replace(char::is_control, " "))
}

fn node(card: &Card) -> String {
    let badges = card.badges.iter().map(|badge| format!("[{}]", badge.0));
    let own = card.lines().map(|line| line.0).map(str::to_owned);
    let label = badges.chain(own).collect::<Vec<_>>().join("\n");
    let (fill, edge) = card.colours();
    let style = if matches!(card.look, Look::Condition | Look::Variable | Look::State) {
        "filled,rounded"
    } else {
        "filled"
    };
    format!(
        "[label={}, style=\"{style}\", fillcolor=\"{}\", color=\"{}\"]",
        quoted(&label),
        hex(fill),
        hex(edge)
    )
}

fn cluster(number: usize, sketch: &Sketch) -> String {
    let id = |card: usize| format!("n{number}_{card}");
    let mut lines = vec![format!("label={}", quoted(&sketch.heading))];
    lines.extend(
        sketch.cards.iter().enumerate().map(|(at, card)| format!("{} {}", id(at), node(card))),
    );
    lines.extend(sketch.wires.iter().map(|wire| {
        let look = match (sketch.is_tree, wire.is_looped) {
            (true, _) => format!(" [dir=none, label={}]", quoted(&wire.label)),
            (_, true) => format!(" [color=\"{}\", penwidth=2]", hex(ALARM)),
            _ => String::new(),
        };
        format!("{} -> {}{look}", id(wire.from), id(wire.to))
    }));
    lines.extend(sketch.transitions.iter().map(|transition| {
        let from = id(transition.from.unwrap_or(transition.machine));
        let to = id(transition.to);
        format!(
            "{from} -> {to} [label={}, style=dashed, constraint=false]",
            quoted(&transition.label)
        )
    }));
    lines.extend(sketch.links.iter().map(|&(from, to)| {
        let colour = hex(links::colour());
        format!("{} -> {} [color=\"{colour}\", style=dashed, constraint=false]", id(from), id(to))
    }));
    format!("  subgraph cluster_{number} {{\n    {};\n  }}\n", lines.join(";\n    "))
}

pub fn graphs(title: &str, sketches: &[Sketch]) -> String {
    // A graph has one direction.
    let direction = if sketches.iter().any(|sketch| sketch.is_tree) { "TB" } else { "LR" };
    let clusters: String =
        sketches.iter().enumerate().map(|(number, sketch)| cluster(number, sketch)).collect();
    format!(
        "digraph {{\n  label={}; labelloc=t; rankdir={direction}; ordering=out;\n  node [shape=box];\n{clusters}}}\n",
        quoted(title)
    )
}
