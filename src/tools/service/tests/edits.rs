use super::super::Edit;
use super::{Project, at};

fn set(place: &str, value: &str) -> Edit {
    Edit::Set { at: at(place), value: value.into() }
}

fn remove(place: &str) -> Edit {
    Edit::Remove { at: at(place) }
}

fn insert(into: &str, index: Option<usize>, value: &str) -> Edit {
    Edit::Insert { into: at(into), index, key: None, value: value.into() }
}

fn add(into: &str, key: &str, value: &str) -> Edit {
    Edit::Insert { into: at(into), index: None, key: Some(key.into()), value: value.into() }
}

fn shift(node: &str, into: &str, index: Option<usize>) -> Edit {
    Edit::Move { node: at(node), into: at(into), index, key: None }
}

fn wrap(node: &str, wrapper: &str) -> Edit {
    Edit::Wrap { node: at(node), wrapper: wrapper.into() }
}

fn unwrap(node: &str) -> Edit {
    Edit::Unwrap { node: at(node) }
}

fn connect(input: &str, signal: &str) -> Edit {
    Edit::Connect { input: at(input), signal: signal.into() }
}

fn rename(place: &str, name: &str) -> Edit {
    Edit::Rename { at: at(place), name: name.into() }
}

fn extract(node: &str, name: &str) -> Edit {
    Edit::Extract { node: at(node), name: name.into() }
}

/// Each case is a text, an edit, and the text after it.
#[track_caller]
fn check<const N: usize>(cases: [(&str, Edit, &str); N]) {
    let mut wrong = String::new();
    for (before, edit, after) in cases {
        let is_xml = before.starts_with('<');
        let file = if is_xml { "t.xml" } else { "m.yaml" };
        let mut project = Project::new("tree: {xml: t.xml}").with(file, before);
        let got = match project.workspace.edit(&project.model, &edit) {
            Ok(change) => project.workspace.apply(&change).map(|_| project.text(file)).unwrap(),
            Err(refusal) => refusal.message,
        };
        if got != after {
            wrong += &format!("{edit:?}\n{got}\n-- is not --\n{after}\n\n");
        }
    }
    assert!(wrong.is_empty(), "{wrong}");
}

#[test]
fn a_node_that_awaits_children_is_not_put_in_braces() {
    check([(
        "tree:\n  machine:\n    idle: {wait: 1}\n",
        add("tree", "go", "sequence: []"),
        "tree:\n  machine:\n    idle: {wait: 1}\n    go:\n      sequence: []\n",
    )]);
}

#[test]
fn assignments_are_typed_with_no_care_for_yaml() {
    const BEFORE: &str = "tree:\n  action: {}\n";
    const TWO: &str = "tree:\n  action: {a: \"max(1, 2)\", b: x == 3}\n";
    let typed = |text| set("tree.assignments", text);
    check([
        (TWO, typed("{}"), BEFORE),
        (BEFORE, typed("a: 1"), "tree:\n  action: {a: 1}\n"),
        (BEFORE, typed("a = [1, 2]"), "tree:\n  action: {a: [1, 2]}\n"),
        (BEFORE, typed("a: max(1, 2), b: x == 3"), TWO),
        (BEFORE, typed("{a: max(1, 2), b: x == 3}"), TWO),
        (BEFORE, typed("{a: \"max(1, 2)\", b: x == 3}"), TWO),
        (BEFORE, typed("a = max(1, 2), b = x == 3"), TWO),
        // What is not understood stays whole, for the model's reader to point at.
        (BEFORE, typed("a == 1"), "tree:\n  action: a == 1\n"),
        (BEFORE, typed("a = 1) + 2"), "tree:\n  action: a = 1) + 2\n"),
    ]);
}

#[test]
fn a_model_that_is_built_from_nothing_reads_as_if_typed() {
    let edits = [
        add("signals", "temp", "integrator(0)"),
        add("commands", "heater", "0"),
        set("solver.until", "60"),
        set("solver.dt", "0.1"),
        add("params", "outside", "5"),
        set("signals.temp.input", "(outside - temp) / 100 + heater"),
        set("signals.temp.initial", "15"),
        insert("tree", None, "sequence: []"),
        insert("tree", None, "temp < 19"),
        insert("tree", None, "action: {}"),
        set("tree.children.1.assignments.heater", "max(1, 0)"),
        set("tree.children.1.until", "temp > 21"),
        set("tree.reactive", "true"),
        insert("expect", None, "always: temp < 22"),
        set("title", "Heating: a room"),
    ];
    let project = edits.into_iter().fold(Project::new(""), Project::after);
    let expected = r#"title: "Heating: a room"
solver: {until: 60, dt: 0.1}
params:
  outside: 5
commands:
  heater: 0
signals:
  temp: integrator((outside - temp) / 100 + heater, initial=15)
tree:
  reactive: true
  sequence:
    - temp < 19
    - action: {heater: "max(1, 0)"}
      until: temp > 21
expect:
  - always: temp < 22
"#;
    assert_eq!(project.text("m.yaml"), expected);
    assert!(project.workspace.analyse(&project.model).problems.is_empty());
}

#[test]
fn a_value_keeps_its_quotes_and_gets_them_where_it_needs_them() {
    check([
        (
            "params: {a: 1}  # one\r\n",
            set("params.a", "max(1, 2)"),
            "params: {a: \"max(1, 2)\"}  # one\r\n",
        ),
        (
            "params:\n  a:   '1' # é\n",
            set("params.a", "b == 'c'"),
            "params:\n  a:   'b == ''c''' # é\n",
        ),
        ("params:\n  a: 1\n", set("params.a", "[1, 2] * 3"), "params:\n  a: \"[1, 2] * 3\"\n"),
        ("params:\n  a: 1\n", set("params.a", "[1, 2]"), "params:\n  a: [1, 2]\n"),
        ("params:\n  a: 1\n", set("params.a", "v[1: 2]"), "params:\n  a: \"v[1: 2]\"\n"),
        ("params:\n  a: 1\n", set("params.a", "!b"), "params:\n  a: \"!b\"\n"),
        ("params:\n  a: &x 1\n", set("params.a", "2"), "params:\n  a: &x 2\n"),
        (
            "params:\n  a: >-\n    1 +\n    2\n",
            set("params.a", "1 + 3"),
            "params:\n  a: >-\n    1 +\n    3\n",
        ),
        (
            "title: 'a'\nparams: { a: 1 }\n",
            set("solver.dt", "f(a, b)"),
            "title: 'a'\nsolver: { dt: 'f(a, b)' }\nparams: { a: 1 }\n",
        ),
        ("title: a\n", set("title", "null"), "title: \"null\"\n"),
        ("# Only a comment\n", set("title", "a # b"), "# Only a comment\ntitle: \"a # b\"\n"),
        (
            "{\n  \"params\": {\n    \"a\": 1\n  }\n}",
            set("params.b", "a"),
            "{\n  \"params\": {\n    \"a\": 1,\n    \"b\": \"a\"\n  }\n}",
        ),
        ("{\"params\": {\"a\": 1}}", set("params.a", "pi"), "{\"params\": {\"a\": \"pi\"}}"),
    ]);
}

#[test]
fn a_call_stays_a_call_until_it_gets_what_only_a_map_holds() {
    let x = |call: &str| format!("signals:\n  u: 1\n  x: {call}  # c\n");
    check([
        (&x("clamp(u, 0, 1)"), remove("signals.x.lower"), &x("clamp(u, upper=1)")),
        (&x("clamp(u, 0, 1)"), remove("signals.x.upper"), &x("clamp(u, 0)")),
        (&x("ramp"), set("signals.x.slope", "2"), &x("ramp(slope=2)")),
        (&x("adder(1, 2)"), connect("signals.x.inputs", "u"), &x("adder(1, 2, u)")),
        (&x("2 * gain(0)"), connect("signals.x.0.input", "u"), &x("2 * gain(u)")),
        (&x("u + 1"), wrap("signals.x", "lowpass(1)"), &x("lowpass(u + 1)")),
        (&x("2 * gain(u + 1)"), unwrap("signals.x.0"), &x("2 * (u + 1)")),
        (&x("table('a.csv', b)"), set("signals.x.column", "c d"), &x("table('a.csv', 'c d')")),
        (
            &x("delay(u, 3)"),
            set("signals.x.restart", "true"),
            "signals:\n  u: 1\n  x:  # c\n    delay: u\n    initial: 3\n    restart: true\n",
        ),
        (
            "tree: {sequence: [t > 1]}",
            set("tree.children.0.name", "late"),
            "tree: {sequence: [{value: t > 1, name: late}]}",
        ),
    ]);
}

const TREE: &str = "\
tree:
    sequence:
    # First.
    - wait: 1  # a second

    # Second.
    - selector:  # either
        - t > 1
        - {wait: 2}
";

#[test]
fn a_node_takes_its_comments_along() {
    check([
        (
            TREE,
            remove("tree.children.0"),
            "tree:\n    sequence:\n    # Second.\n    - selector:  # either\n        - t > 1\n        - {wait: 2}\n",
        ),
        (
            TREE,
            shift("tree.children.1", "tree", Some(0)),
            "tree:\n    sequence:\n    # Second.\n    - selector:  # either\n        - t > 1\n        - {wait: 2}\n    # First.\n    - wait: 1  # a second\n",
        ),
        (
            TREE,
            shift("tree.children.0", "tree.children.1", Some(1)),
            "tree:\n    sequence:\n    # Second.\n    - selector:  # either\n        - t > 1\n        # First.\n        - wait: 1  # a second\n        - {wait: 2}\n",
        ),
        (
            TREE,
            insert("tree.children.1", None, "wait: 3"),
            &format!("{TREE}        - {{wait: 3}}\n"),
        ),
        (TREE, insert("tree", None, "{wait: 3}"), &format!("{TREE}\n    - wait: 3\n")),
        (
            TREE,
            wrap("tree.children.0", "timeout: 5"),
            &TREE.replace("- wait: 1", "- timeout: 5\n      do:\n          wait: 1"),
        ),
        (
            "tree:\n  sequence:\n    - t > 1  # late\n",
            wrap("tree.children.0", "not"),
            "tree:\n  sequence:\n    - not: t > 1  # late\n",
        ),
        (
            "tree:\n  # Why.\n  once:\n    # How.\n    wait: 1\n",
            unwrap("tree"),
            "tree:\n  # Why.\n  # How.\n  wait: 1\n",
        ),
        (
            "tree: {sequence: [a, {sequence: [b, c]}, d]}",
            unwrap("tree.children.1"),
            "tree: {sequence: [a, b, c, d]}",
        ),
        ("tree:\n  sequence:\n    - a\n", remove("tree.children.0"), "tree:\n  sequence: []\n"),
        (
            "tree:\n  sequence: a\n",
            insert("tree", Some(0), "b"),
            "tree:\n  sequence:\n    - b\n    - a\n",
        ),
        ("tree: &all\n  wait: 1\n", wrap("tree", "once"), "tree:\n  once: &all\n    wait: 1\n"),
    ]);
}

#[test]
fn a_machine_gets_states_and_transitions() {
    let edits = [
        add("tree", "go", "wait: 2"),
        insert("tree.transitions", None, "{from: idle, to: go, when: t > 1}"),
    ];
    let project = edits.into_iter().fold(
        Project::new("tree:\n  machine:\n    idle: {wait: 1}\n  initial: idle\n"),
        Project::after,
    );
    let expected = "tree:\n  machine:\n    idle: {wait: 1}\n    go: {wait: 2}\n  initial: idle\n  transitions:\n    - {from: idle, to: go, when: t > 1}\n";
    assert_eq!(project.text("m.yaml"), expected);
    assert_eq!(
        project.after(rename("tree.states.idle", "rest")).text("m.yaml"),
        expected.replace("idle", "rest")
    );
}

#[test]
fn what_cannot_be_done_safely_is_refused_with_the_reason() {
    let shared = Project::new("params:\n  a: &x [1, 2]\n  b: *x\n");
    shared.refuses(set("params.a.0", "3"), "alias `*x`");
    shared.refuses(remove("params.a"), "alias `*x`");
    shared.refuses(add("params", "a", "1"), "already");
    shared.refuses(add("params", "a b", "1"), "cannot be a name");
    shared.refuses(set("solver.dtt", "1"), "no setting `dtt`");
    let tree = Project::new(
        "tree:\n  sequence:\n    # Why.\n    - wait: 1\n    - {selector: [a]}\n    - once: a\n",
    );
    tree.refuses(shift("tree.children.0", "tree.children.1", None), "comments");
    tree.refuses(shift("tree.children.1", "tree.children.1", None), "into itself");
    tree.refuses(insert("tree.children.2", None, "b"), "no room");
    tree.refuses(unwrap("tree"), "several children");
    tree.refuses(connect("tree.children.0.seconds", "pause"), "nothing is called `pause`");
    Project::new("tree: [a").refuses(set("title", "a"), "mended");
    let extension = Project::new("extends: b.yaml\n").with("b.yaml", "expect: [{always: 1}]");
    extension.refuses(insert("expect", None, "never: 0"), "b.yaml");
}

#[test]
fn an_extracted_node_keeps_its_options_and_gets_the_arguments_that_it_needs() {
    check([
        (
            "tree:\n  sequence:\n    # Rest.\n    - wait: 1  # long\n",
            extract("tree.children.0", "rest"),
            "tree:\n  sequence:\n    # Rest.\n    - rest\ndefine:\n  rest:\n    node:\n      wait: 1  # long\n",
        ),
        (
            "define:\n  a:\n    args: [n]\n    node: {wait: n, name: w}\ntree: a(1)\n",
            extract("define.a.node", "b"),
            "define:\n  a:\n    args: [n]\n    node: {b: null, name: w, n: n}\n  b:\n    args: [n]\n    node: {wait: n}\ntree: a(1)\n",
        ),
    ]);
    let named = Project::new("tree: {once: {wait: 1, name: w}}\nsignals: {n: w.halts}");
    named.refuses(extract("tree", "b"), "`w` is read outside");
    named.refuses(extract("tree.child", "wait"), "taken");
}

const XML: &str = "\
<root BTCPP_format='4'>
\t<BehaviorTree ID='Main'>
\t\t<Sequence>
\t\t\t<!-- Why. -->
\t\t\t<Script code='a := 1 &lt; 2' /> <!-- Beside. -->
\t\t\t<Fallback/>
\t\t</Sequence>
\t</BehaviorTree>
</root>
";

#[test]
fn xml_keeps_its_comments_quotes_and_tabs() {
    let script = "\t\t\t<!-- Why. -->\n\t\t\t<Script code='a := 1 &lt; 2' /> <!-- Beside. -->\n";
    let deeper = script.replace("\t<", "\t\t<");
    check([
        (XML, set("t.xml:Main.0.0.code", "a := 1 < 'b'"), &XML.replace(" 2", " &apos;b&apos;")),
        (XML, set("t.xml:Main.0.0.name", "é"), &XML.replace("2' ", "2' name='é' ")),
        (XML, remove("t.xml:Main.0.0.code"), &XML.replace(" code='a := 1 &lt; 2'", "")),
        (XML, remove("t.xml:Main.0.0"), &XML.replace(script, "")),
        (
            XML,
            insert("t.xml:Main.0", Some(0), "Sleep"),
            &XML.replace(script, &format!("\t\t\t<Sleep/>\n{script}")),
        ),
        (
            XML,
            wrap("t.xml:Main.0.0", "Inverter"),
            &XML.replace(script, &format!("\t\t\t<Inverter>\n{deeper}\t\t\t</Inverter>\n")),
        ),
        (
            XML,
            shift("t.xml:Main.0.0", "t.xml:Main.0.1", None),
            &XML.replace(script, "")
                .replace("<Fallback/>", &format!("<Fallback>\n{deeper}\t\t\t</Fallback>")),
        ),
        (XML, unwrap("t.xml:Main.0"), "`BehaviorTree` has no room for another child"),
        (
            XML,
            extract("t.xml:Main.0.0", "Start"),
            &XML.replace(script, "\t\t\t<SubTree ID=\"Start\" _autoremap=\"true\"/>\n")
                .replace("'4'", "'4' main_tree_to_execute='Main'")
                .replace(
                    "</root>",
                    &format!(
                        "\t<BehaviorTree ID=\"Start\">\n{}\t</BehaviorTree>\n</root>",
                        script.replace("\t<", "<")
                    ),
                ),
        ),
    ]);
}

#[test]
fn a_rename_follows_a_name_through_defines_imports_extensions_and_xml() {
    let files = [
        (
            "m.yaml",
            "import: k.yaml\nparams: {goal: 1}  # goal\ntree: {xml: t.xml}\nsignals:\n  a: \"[goal for goal in [goal]]\"\n  b: >-\n    1 +\n    goal\n",
        ),
        (
            "k.yaml",
            "define:\n  Go: {args: [to], node: {say: \"goal {goal}\\t{to}\"}}\n  unused: {node: goal}\n  hides: {args: [goal], node: goal}\n",
        ),
        (
            "t.xml",
            "<root main_tree_to_execute='A'><BehaviorTree ID='A'><SubTree ID='B' goal='{goal}' _skipIf='1 &lt; goal'/></BehaviorTree><BehaviorTree ID='B'><Go to='{goal}'></Go></BehaviorTree></root>",
        ),
        ("e.yaml", "extends: m.yaml\nparams: {goal: 2}\n"),
    ];
    let project =
        || files.iter().fold(Project::new(""), |project, (name, text)| project.with(name, text));
    let renamed = project().after(rename("params.goal", "ziel"));
    let texts = files.map(|(name, _)| renamed.text(name));
    assert_eq!(
        texts[0],
        files[0]
            .1
            .replace("{goal", "{ziel")
            .replace("[goal]", "[ziel]")
            .replace("  goal\n", "  ziel\n")
    );
    assert_eq!(
        texts[1],
        files[1].1.replace("{goal}", "{ziel}").replace("{node: goal", "{node: ziel")
    );
    assert_eq!(
        texts[2],
        files[2].1.replace("goal='{goal", "goal='{ziel").replace("; goal", "; ziel")
    );
    assert_eq!(texts[3], files[3].1.replace("goal", "ziel"));
    assert_eq!(
        project().after(rename("k.yaml:define.Go", "Drive")).text("t.xml"),
        files[2].1.replace("Go", "Drive")
    );
    assert_eq!(
        project().after(rename("k.yaml:define.Go.args.0", "at")).text("t.xml"),
        files[2].1.replace(" to=", " at=")
    );
    assert_eq!(
        project().after(rename("t.xml:B", "C")).text("t.xml"),
        files[2].1.replace("'B'", "'C'")
    );
}

#[test]
fn a_rename_that_would_change_the_meaning_is_refused() {
    let project = Project::new(
        "params: {a: 1, b: 2}\ndefine: {f: {args: [c], node: a + c}}\nsignals: {y: f(t)}\n\
         agents:\n  g: {params: {pos: [0, 0]}}\n  h: {}\n",
    );
    project.refuses(rename("params.a", "b"), "taken");
    project.refuses(rename("params.a", "c"), "would change what m.yaml means");
    project.refuses(rename("params.b", "t"), "would change");
    project.refuses(rename("params.b", "null"), "would break");
    project.refuses(rename("agents.g.params.pos", "place"), "would change");
    project.refuses(rename("agents.g", "i"), "order");
    Project::new("params: {a: 1}\nsignals: {y: a +}").refuses(rename("params.a", "b"), "m.yaml:2");
}

#[test]
fn an_undo_is_refused_once_the_file_has_changed() {
    let mut project = Project::new("title: a\n");
    let change = project.workspace.edit(&project.model, &set("title", "b")).unwrap();
    let undo = project.workspace.apply(&change).unwrap();
    let redo = project.workspace.undo(&undo).unwrap();
    assert_eq!(project.text("m.yaml"), "title: a\n");
    assert!(project.with("m.yaml", "title: c\n").workspace.undo(&redo).is_err());
}
