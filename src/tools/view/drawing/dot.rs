//! Writes sketches in Graphviz's language, as one graph with a cluster for each.

use super::cards::{Card, Colours};
use super::links;
use super::sketch::Sketch;
use crate::tools::view::style::ALARM;

fn quoted(text: &str) -> String {
    let text =
        text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\n");
    format!("\"{}\"", text.replace(char::is_control, " "))
}

fn attributes(card: &Card) -> String {
    let mut lines: Vec<_> = card.badges.iter().map(|badge| format!("[{}]", badge.text)).collect();
    lines.extend(card.lines().map(|line| line.text.to_owned()));
    let Colours { fill, edge } = card.colours();
    let style = if card.look.is_rounded() { "filled,rounded" } else { "filled" };
    format!(
        "[label={}, style=\"{style}\", fillcolor=\"{}\", color=\"{}\"]",
        quoted(&lines.join("\n")),
        fill.hex(),
        edge.hex()
    )
}

fn cluster(number: usize, sketch: &Sketch) -> String {
    let id = |card: usize| format!("n{number}_{card}");
    let edge = |from: usize, to: usize| format!("{} -> {}", id(from), id(to));
    let mut lines = vec![format!("label={}", quoted(&sketch.heading))];
    for (at, card) in sketch.cards.iter().enumerate() {
        lines.push(format!("{} {}", id(at), attributes(card)));
    }
    for wire in &sketch.wires {
        let mut line = edge(wire.from, wire.to);
        if sketch.is_tree {
            line += &format!(" [dir=none, label={}]", quoted(&wire.label));
        } else if wire.is_looped {
            line += &format!(" [color=\"{}\", penwidth=2]", ALARM.hex());
        }
        lines.push(line);
    }
    for transition in &sketch.transitions {
        let edge = edge(transition.from.unwrap_or(transition.machine), transition.to);
        let label = quoted(&transition.label);
        lines.push(format!("{edge} [label={label}, style=dashed, constraint=false]"));
    }
    for &(from, to) in &sketch.links {
        let edge = edge(from, to);
        let colour = links::COLOUR.hex();
        lines.push(format!("{edge} [color=\"{colour}\", style=dashed, constraint=false]"));
    }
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
