//! Drawings, the debugger and watching. The replay page has its tests in `page/`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Folder, Said, files, project};

const MACHINE: &str = "
solver: {dt: 1, until: 9}
variables: {n: 0}
signals: {x: integrator(1), twice: 2 * x}
tree:
  initial: rest
  machine:
    rest: {wait: 2, tags: [lazy], with: [{timeout: 5}]}
    work: {sequence: [twice, {set: {n: n + 1}}, {breakpoint: n == 2}, {wait: 1}]}
  transitions:
    - {from: rest, to: work, after: success}
    - {from: work, to: rest, after: success}
";

/// The text and the place of each label.
fn labels(svg: &str) -> Vec<(String, f64, f64)> {
    let document = roxmltree::Document::parse(svg).unwrap();
    let texts = document.descendants().filter(|node| node.has_tag_name("text"));
    let number = |node: roxmltree::Node, name: &str| node.attribute(name).unwrap().parse().unwrap();
    texts
        .map(|node| (node.text().unwrap().to_owned(), number(node, "x"), number(node, "y")))
        .collect()
}

#[test]
fn a_tree_goes_down_and_a_diagram_to_the_right() {
    let all = labels(&Folder::with_model(MACHINE).call("draw m.yaml --at 2 -o -").is(0, &[]).out);
    let place = |text: &str| {
        all.iter()
            .rfind(|label| label.0 == text)
            .map(|label| (label.1, label.2))
            .unwrap_or_else(|| panic!("{text} {all:?}"))
    };
    assert!(
        place("machine").1 < place("after success").1 && place("after success").1 < place("rest").1
    );
    assert!(place("rest").1 == place("work").1 && place("rest").0 < place("work").0);
    assert_eq!(place("timeout 5").0, place("rest").0);
    assert!(place("x").0 < place("2 * x").0 && place("2 * x").0 == place("= 4").0);
}

/// The first lines of the two cards that each dashed arrow of a DOT file joins.
fn links(model: &str) -> Vec<String> {
    let folder = Folder::with_model(model);
    folder.call("draw m.yaml -o m.dot").is(0, &[]);
    let dot = folder.read("m.dot");
    let title = |id: &str| {
        let rest = dot.split_once(&format!("    {id} [label=\"")).unwrap().1;
        rest.split(['"', '\\']).next().unwrap().to_owned()
    };
    let link = |line: &str| {
        let words: Vec<_> = line.split_whitespace().collect();
        format!("{} -> {}", title(words[0]), title(words[2]))
    };
    dot.lines().filter(|line| line.contains("dashed")).map(link).collect()
}

/// The corners of each dashed line.
fn dashed_lines(document: &roxmltree::Document) -> Vec<Vec<[f64; 2]>> {
    let point = |text: &str| {
        let (x, y) = text.trim_start_matches('M').split_once(',')?;
        Some([x, y].map(|number| number.parse().unwrap()))
    };
    let paths = document.descendants().filter(|node| node.has_attribute("stroke-dasharray"));
    paths.map(|path| path.attribute("d").unwrap().split(' ').filter_map(point).collect()).collect()
}

#[test]
fn the_circle_as_a_tree_shows_its_first_values_and_its_loop() {
    let model = std::fs::read_to_string(project("models/circle_tree.yaml")).unwrap();
    let svg = Folder::with_model(&model).call("draw m.yaml -o -").is(0, &[]).out;
    let all = labels(&svg);
    let texts: Vec<_> = all[1..].iter().map(|label| &*label.0).collect();
    assert_eq!(
        texts,
        ["x", "integrator initial=0", "dxdt", "integrator initial=1", "negator", "x"]
    );
    let lines = dashed_lines(&roxmltree::Document::parse(&svg).unwrap());
    let [line] = &lines[..] else { panic!("{svg}") };
    assert!((all[1].2..all[2].2).contains(&line[0][1]), "it starts at the root: {svg}");
    assert!((line.last().unwrap()[1] - all[6].2).abs() < 8.0, "it ends at the leaf: {svg}");
}

#[test]
fn a_block_shows_its_initial_however_it_is_written() {
    for (block, text) in [
        ("{integrator: t, upper: 9, initial: 2}", "initial=2, upper=9"),
        ("{lowpass: t, tau: 3, initial: 2}", "initial=2, tau=3"),
        ("{delay: t, initial: 2}", "initial=2"),
        ("integrator(sin(t) + cos(t) + sin(2 * t) + cos(2 * t), initial=2)", "… initial=2"),
        ("lowpass(sin(t) + cos(t) + sin(2 * t) + cos(2 * t), initial=2)", "… initial=2"),
    ] {
        let folder = Folder::with_model(&format!("tree: {block}"));
        folder.call("draw m.yaml -o -").is(0, &[text]);
        folder.call("draw m.yaml -o m.dot").is(0, &[]);
        assert!(folder.read("m.dot").contains(text), "{block}");
    }
}

const LINKED: &str = "
variables: {v: 0}
tree:
  parallel:
    - force_success: {name: a, integrator: 1}
    - {name: rest, wait: 1}
    - set: {a: 0}
    - action: {v: {name: b, gain: a, k: 2}}
      until: rest.successes > 0
    - b > 1
";

#[test]
fn a_link_leads_from_a_named_node_to_each_reader_and_to_no_writer() {
    assert_eq!(links(LINKED), ["[force_success] -> a", "rest -> action", "b -> b > 1"]);
}

#[test]
fn no_link_crosses_a_box() {
    let svg = Folder::with_model(LINKED).call("draw m.yaml -o -").is(0, &[]).out;
    let document = roxmltree::Document::parse(&svg).unwrap();
    let lines = dashed_lines(&document);
    assert_eq!(lines.len(), 3);
    for card in document.descendants().filter(|node| node.attribute("stroke-width") == Some("1.2"))
    {
        let at = ["x", "y", "width", "height"]
            .map(|name| card.attribute(name).unwrap().parse::<f64>().unwrap());
        let crosses = |leg: &[[f64; 2]]| {
            (0..2).all(|axis| {
                let a = leg[0][axis];
                let b = leg[1][axis];
                a.max(b) > at[axis] + 0.5 && a.min(b) < at[axis] + at[axis + 2] - 0.5
            })
        };
        assert!(!lines.iter().flat_map(|line| line.windows(2)).any(crosses), "{at:?} {svg}");
    }
}

#[test]
fn only_an_algebraic_loop_is_red() {
    let folder = Folder::with_model(
        "solver: {loops: error}\nsignals: {a: b / 2 + x, b: a / 2, x: integrator(-a)}",
    );
    folder.call("draw m.yaml -o m.dot").is(0, &[]);
    let dot = folder.read("m.dot");
    let wires: Vec<_> = dot.lines().filter(|line| line.contains("->")).collect();
    assert_eq!(
        (wires.len(), wires.iter().filter(|wire| wire.contains("#cc2222")).count()),
        (4, 2),
        "{dot}"
    );
}

#[test]
fn text_stays_text_in_a_drawing() {
    let folder = Folder::with_model("title: '</svg> & \"x\\'\nsignals: {a: t < 1}");
    assert_eq!(labels(&folder.call("draw m.yaml -o -").out)[0].0, "</svg> & \"x\\");
    folder.call("draw m.yaml -o m.dot").is(0, &[]);
    assert!(folder.read("m.dot").contains(r#"label="</svg> &amp; \"x\\";"#));
}

#[test]
fn no_two_boxes_of_an_example_overlap() {
    let paths = [files(&project("models"), "yaml"), files(&project("models"), "xml")].concat();
    for path in paths.iter().filter(|path| !path.ends_with("kinds.yaml")) {
        let svg = Folder::output(Folder::new().command().args(["draw", "-o", "-"]).arg(path))
            .is(0, &[])
            .out;
        let document = roxmltree::Document::parse(&svg).unwrap();
        let cards = document.descendants().filter(|node| {
            node.attribute("stroke-width").is_some_and(|width| width != "1")
                && node.has_tag_name("rect")
        });
        let boxes: Vec<_> = cards
            .map(|card| {
                ["x", "y", "width", "height"]
                    .map(|name| card.attribute(name).unwrap().parse::<f64>().unwrap())
            })
            .collect();
        let overlap = |a: &[f64; 4], b: &[f64; 4]| {
            (0..2).all(|axis| a[axis] < b[axis] + b[axis + 2] && b[axis] < a[axis] + a[axis + 2])
        };
        assert!(
            boxes.len() > 1
                && !(0..boxes.len())
                    .any(|at| boxes[..at].iter().any(|other| overlap(other, &boxes[at]))),
            "{}",
            path.display()
        );
    }
}

#[test]
fn watching_nodes_leaves_every_trace_as_it_is() {
    for name in ["guard", "fire_training", "rts_economy", "robot/blocked_path"] {
        let trace = |flag: &str| {
            let folder = Folder::new();
            Folder::output(
                folder
                    .command()
                    .args(["run", "--csv", "-", flag])
                    .arg(project(&format!("models/{name}.yaml"))),
            )
            .is(0, &[])
            .out
        };
        assert!(
            trace("--html") == trace("--no-plots") && trace("--debug") == trace("--html"),
            "{name}"
        );
    }
}

fn debug(model: &str, flags: &[&str], commands: &str) -> Said {
    let folder = Folder::with_model(model);
    folder.write("commands", commands);
    let input = std::fs::File::open(folder.path("commands")).unwrap();
    Folder::output(folder.command().args(["run", "m.yaml", "--csv", "-"]).args(flags).stdin(input))
}

#[test]
fn the_debugger_stops_steps_and_prints() {
    let commands = "print [twice + n, x ^ 2]\np tw\nstep\npath\nprint tagged(lazy)\nquit\n";
    let words = [
        "stopped at t = 5\n  the breakpoint at m.yaml:9",
        "= [12, 25]",
        "nothing is called `tw`",
        "stopped at t = 6",
        "wait 2  [running]\ntags: lazy",
        "tagged(lazy) = 1",
        "wrote 7 rows",
    ];
    debug(MACHINE, &["--debug"], commands).is(0, &words);
}

#[test]
fn a_condition_stops_the_run_each_time_that_it_comes_true() {
    let said = debug("solver: {dt: 1}\nsignals: {x: t}", &["--break", "x % 4 > 1"], "c\nc\nc\n")
        .is(0, &["wrote 11 rows"]);
    let stops: Vec<_> =
        said.err.lines().filter_map(|line| line.strip_prefix("stopped at t = ")).collect();
    assert_eq!(stops, ["2", "6", "10, the last row"]);
}

#[test]
fn a_focus_stops_for_one_agent_only() {
    let model = "solver: {dt: 1}\nagents:\n  ants: {count: 9, signals: {y: 10 * id}, tree: {breakpoint: t == id}}";
    let said = debug(model, &["--debug"], "focus ants[9]\nfocus ants[7]\nc\nprint y + t\nc\n");
    assert_eq!(
        said.is(0, &["has 9 agents", "by ants[7]", "y + t = 77"]).err.matches("stopped at").count(),
        2
    );
}

#[test]
fn a_watched_model_runs_again_when_a_file_that_it_reads_is_saved() {
    let folder = Folder::with_model("signals: {y: \"table('u.csv', u)\"}\nresults: {last: y}");
    folder.write("u.csv", "t,u\n0,1\n");
    let mut child = folder
        .command()
        .args(["run", "m.yaml", "--watch", "--no-plots"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let mut next_run =
        || lines.by_ref().take_while(|line| !line.starts_with("watching")).collect::<String>();
    let mut said = vec![next_run()];
    for table in ["t,u\n0,oops\n", "t,u\n0,1\n1,25\n"] {
        folder.write("u.csv", table);
        said.push(next_run());
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(
        said[0].contains("last = 1") && said[1].contains("error") && said[2].contains("last = 25"),
        "{said:?}"
    );
}
