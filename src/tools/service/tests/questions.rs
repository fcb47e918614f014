use super::super::{Analysis, Draft, Heading, Place, Workspace};
use super::{Project, at, own_files, path_of};

const KINDS: &str = "\
define:
  # A mass on a spring.
  spring:
    args: [force, stiffness=4]
    signals:
      place: integrator(force - stiffness * place)
    node: place
  Drive: {args: [to], node: {wait: to}}
";

const MODEL: &str = "\
import: k.yaml
symbols: [idle]
params:
  # Where to go.
  goal: [1, 2]
variables: {mode: idle}
signals:
  hard: spring(1)
agents:
  crowd:
    params: {pos: [0, 0], hp: 3}
tree:
  name: lights
  initial: red
  machine:
    red: {xml: t.xml}
    green: {wait: 1}
";

const XML: &str = "<root>\n<BehaviorTree ID='Main'>\n<Sequence>\n<Drive to='{hard}'/>\n</Sequence>\n</BehaviorTree>\n</root>\n";

/// The three files, with the first `old` in one of them replaced, and the offset of the `|` in `new`.
fn with_cursor(file: &str, old: &str, new: &str) -> (Project, usize) {
    let project = Project::new(MODEL).with("k.yaml", KINDS).with("t.xml", XML);
    let text = project.text(file).replacen(old, new, 1);
    let offset = text.find('|').unwrap();
    (project.with(file, &text.replace('|', "")), offset)
}

fn shown(project: &Project, place: &Place) -> String {
    let draft = project.workspace.draft(&place.file).unwrap();
    let line = draft.text()[..place.range.start].matches('\n').count() + 1;
    format!(
        "{}:{line}:{}",
        place.file.file_name().unwrap().display(),
        &draft.text()[place.range.clone()]
    )
}

#[test]
fn half_typed_text_is_completed() {
    let mut wrong = Vec::new();
    for (file, old, new, wanted, unwanted) in [
        (
            "m.yaml",
            "spring(1)",
            "spring(go|",
            "goal idle hard t integrator spring stiffness=",
            "hp place",
        ),
        ("m.yaml", "spring(1)", "spring(1, |)", "stiffness=", "force="),
        ("m.yaml", "{mode: idle}", "{mode: hard.|", "place force", "goal x"),
        ("m.yaml", "{mode: idle}", "{mode: \"goal.|", "x y", "z"),
        ("m.yaml", "spring(1)", "crowd[0].h|", "hp pos id", "goal"),
        ("m.yaml", "spring(1)", "lights.|", "state running halts", "goal"),
        ("m.yaml", "spring(1)", "mode == '|", "idle red", "goal"),
        ("m.yaml", "hp: 3}", "hp: 3}\n    signals:\n      a: sum_near(other.|", "hp pos", "goal"),
        ("m.yaml", "hp: 3}", "hp: 3}\n    signals:\n      a: h| + 1", "hp goal", "place"),
        ("m.yaml", "hp: 3}", "hp: 3}\n    cou|", "count tree", "params title"),
        ("m.yaml", "signals:", "sol|\nsignals:", "solver expect", "signals"),
        ("m.yaml", "signals:", "solver: {method: r|\nsignals:", "rk4 euler", "goal"),
        ("m.yaml", "signals:", "solver:\n  d|\nsignals:", "dt until", "goal"),
        ("m.yaml", "initial: red", "initial: |", "red green", "idle"),
        ("m.yaml", "  initial: red", "  initial: red\n  tr|", "transitions with", "initial wait"),
        ("m.yaml", "{wait: 1}", "{set: {m|", "mode", "goal wait"),
        ("m.yaml", "{wait: 1}", "\n      seq|", "sequence name", ""),
        ("m.yaml", "spring(1)\nagents:", "spring(|\nagents: : [", "goal", ""),
        ("k.yaml", "node: place", "node: 2 * |", "place stiffness goal", "to"),
        ("t.xml", "<Drive to='{hard}'/>", "<Dr|", "Drive Fallback", "integrator"),
        ("t.xml", " to='{hard}'/>", " |/>", "to name _skipIf", ""),
        ("t.xml", "{hard}'/>", "{g|", "goal mode", "crowd"),
    ] {
        let (project, offset) = with_cursor(file, old, new);
        let items = project.workspace.complete(&project.model, &path_of(file), offset).items;
        let has = |label: &str| items.iter().any(|item| item.label == label);
        if !wanted.split(' ').all(has) || unwanted.split(' ').any(has) {
            wrong.push(format!(
                "{new}: {:?}",
                items.iter().take(12).map(|item| &item.label).collect::<Vec<_>>()
            ));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn a_field_is_completed_and_a_call_shows_its_signature() {
    let (project, offset) = with_cursor("m.yaml", "spring(1)", "spring(max(1, 2), |");
    let signature = project.workspace.signature(&project.model, &project.model, offset).unwrap();
    assert_eq!((&*signature.label, signature.active), ("spring(force, stiffness=4)", Some(1)));
    let found = project.workspace.complete_field(
        &project.model,
        &at("tree.states.green.seconds"),
        "max(1, goal.",
    );
    assert_eq!(found.items.iter().map(|item| &item.label).collect::<Vec<_>>(), ["x", "y"]);
    assert_eq!(found.range, 12..12);
}

#[test]
fn a_word_has_its_meaning_its_definition_and_its_uses() {
    let ask = |file: &str, old: &str, new: &str| {
        let (project, offset) = with_cursor(file, old, new);
        let analysis = project.workspace.read(&project.model);
        let file = path_of(file);
        let described = analysis.describe(&file, offset).unwrap();
        let list = |places: Vec<Place>| {
            places.iter().map(|place| shown(&project, place)).collect::<Vec<_>>().join(" ")
        };
        let definitions = list(analysis.definitions(&file, offset));
        let uses = list(project.workspace.uses(&analysis, &file, offset));
        [described.code, described.summary, described.help, definitions, uses].join(" | ")
    };
    assert_eq!(
        ask("m.yaml", "spring(1)", "go|al"),
        "goal: [1, 2] | param: a vector of 2 | Where to go. | m.yaml:5:goal | m.yaml:5:goal m.yaml:8:goal"
    );
    assert_eq!(
        ask("m.yaml", "spring", "spr|ing"),
        "spring(force, stiffness=4) | define: here a float | A mass on a spring. | k.yaml:3:spring | k.yaml:3:spring m.yaml:8:spring"
    );
    assert!(
        ask("m.yaml", "mode: idle", "mode: hard.pl|ace")
            .contains("signal of `spring`: a float |  | k.yaml:6:place")
    );
    assert!(
        ask("t.xml", "{hard", "{h|ard").ends_with("m.yaml:8:hard | m.yaml:8:hard t.xml:4:hard")
    );
    assert!(
        ask("t.xml", "Drive", "Dr|ive").ends_with("k.yaml:8:Drive | k.yaml:8:Drive t.xml:4:Drive")
    );
    assert!(ask("m.yaml", "initial: red", "initial: r|ed").contains("state |  | m.yaml:16:red"));
    assert!(
        ask("m.yaml", "{wait", "{wa|it")
            .starts_with("wait(seconds) | built-in kind: here a behavior")
    );
    assert!(ask("m.yaml", "agents", "ag|ents").contains("Groups of agents"));
}

fn labels(headings: &[Heading]) -> String {
    let label = |own: &Heading| {
        if own.children.is_empty() {
            own.label.clone()
        } else {
            format!("{}({})", own.label, labels(&own.children))
        }
    };
    headings.iter().map(label).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_outline_and_the_inspector_show_what_is_written() {
    let (project, _) = with_cursor("m.yaml", "{wait: 1}", "sequence(wait(1), nothing)|");
    let analysis = project.workspace.analyse(&project.model);
    assert_eq!(
        labels(&analysis.outline(&project.model)),
        "import symbols params(goal) variables(mode) signals(hard) agents(crowd(params(pos hp))) tree(red green(wait(1) nothing))"
    );
    assert_eq!(labels(&analysis.outline(&path_of("t.xml"))), "Main(Sequence(Drive))");
    assert_eq!(analysis.problems[0].address, Some(at("tree.states.green.children.1")));
    let settings = |address: &str| {
        let own = analysis
            .inspect(&at(address))
            .unwrap()
            .settings
            .into_iter()
            .filter(|own| !own.is_option);
        own.map(|own| format!("{}={:?}/{:?}", own.name, own.text, own.default)).collect::<Vec<_>>()
    };
    assert_eq!(
        settings("signals.hard"),
        [r#"force=Some("1")/None"#, r#"stiffness=None/Some("4")"#]
    );
    assert_eq!(settings("t.xml:Main.0.0"), [r#"to=Some("{hard}")/None"#]);
    assert_eq!(settings("solver")[1], "dt=None/None");
}

/// The text of a file after the first fix.
fn fixed(mut project: Project, file: &str) -> String {
    let problems = project.workspace.analyse(&project.model).problems;
    let fix = problems.iter().find_map(|problem| problem.fix.as_ref());
    project.workspace.apply(&fix.unwrap_or_else(|| panic!("{problems:?}")).change).unwrap();
    project.text(file)
}

#[test]
fn a_did_you_mean_has_a_fix() {
    for (wrong, right) in [
        ("signals: {é: 1, speed: 2, a: é + sped}", "signals: {é: 1, speed: 2, a: é + speed}"),
        (
            "signals:\n  speed: 2\n  a: >-\n    1 +\n    sped\n",
            "signals:\n  speed: 2\n  a: >-\n    1 +\n    speed\n",
        ),
        ("signal: {a: 1}", "signals: {a: 1}"),
        ("signals: {a: ln(t)}", "signals: {a: log(t)}"),
        ("signals: {a: zeros(3)}", "signals: {a: \"fill(0, 3)\"}"),
        ("signals:\n  a: 1 / pow(t + 1, 2)", "signals:\n  a: 1 / ((t + 1)^2)"),
        ("signals: {a: e}", "signals: {a: exp(1)}"),
        ("signals:\n  a: delay(t, inital=1)", "signals:\n  a: delay(t, initial=1)"),
        ("solver: {method: rk5}", "solver: {method: rk4}"),
        ("signals:\n  a: Product(t, 2)", "signals:\n  a: multiplier(t, 2)"),
        ("signals:\n  a: sum(t, 2)", "signals:\n  a: adder(t, 2)"),
        ("signals:\n  a: np.power(t, 2)", "signals:\n  a: t^2"),
        ("tree: {sequence: [running]}", "tree: {sequence: [action]}"),
        ("tree: {OneShot: 1}", "tree: {once: 1}"),
        ("tree: {sequnce: [1]}", "tree: {sequence: [1]}"),
    ] {
        assert_eq!(fixed(Project::new(wrong), "m.yaml"), right);
    }
    let (project, _) = with_cursor("m.yaml", "t.xml}", "t.xml, bind: {Drvie: Drive}}|");
    assert!(fixed(project, "m.yaml").contains("{Drive: Drive}"));
    let table = concat!(
        "signals:\n  a: table('",
        env!("CARGO_MANIFEST_DIR"),
        "/models/drive_cycle.csv', speed)"
    );
    for wrong in [table.replace("speed", "sped"), table.replace("_cycle", "-cycle")] {
        assert_eq!(fixed(Project::new(&wrong), "m.yaml"), table);
    }
    let (project, _) = with_cursor("t.xml", "", "|");
    assert_eq!(fixed(project.with("t.xml", &XML.replace("Sequence", "Sequnce")), "t.xml"), XML);
}

#[test]
fn xml_is_read_in_the_light_of_its_model_or_else_by_itself() {
    let (project, _) = with_cursor("t.xml", "", "|");
    for file in ["t.xml", "k.yaml", "m.yaml"] {
        assert_eq!(project.workspace.model_for(&path_of(file)), project.model);
    }
    let project = project.with("lone.xml", &XML.replace("<Drive", "<Sleep msecs='1'/><Drive"));
    let lone = project.workspace.model_for(&path_of("lone.xml"));
    let problems = project.workspace.analyse(&lone).problems;
    let messages: Vec<_> = problems.iter().map(|problem| &problem.message).collect();
    assert!(messages.len() == 2 && messages[0] == "`Sleep` needs the port `msec`", "{messages:?}");
}

#[test]
fn every_word_of_the_gallery_is_understood_and_every_template_can_be_inserted() {
    for model in own_files("yaml").iter().filter(|path| path.to_string_lossy().contains("models")) {
        let analysis = Workspace::default().read(model);
        if model.ends_with("kinds.yaml") {
            continue;
        }
        assert_eq!(analysis.names().unread, [], "{}", model.display());
        for mention in &analysis.names().mentions {
            let word = &analysis.own_files()[mention.file].text[mention.range.clone()];
            assert!(
                mention.names.iter().any(|name| name.text == word),
                "{word} in {}",
                model.display()
            );
        }
    }
    let empty = Project::new("title: a");
    for kind in empty.workspace.read(&empty.model).palette(&empty.model) {
        let edit = super::super::Edit::Set { at: at("tree"), value: kind.template };
        let project = Project::new("title: a").after(edit);
        let inspected = project.workspace.read(&project.model).inspect(&at("tree")).unwrap();
        assert!(inspected.kind.is_some(), "{}", project.text("m.yaml"));
    }
}

fn ask_all(workspace: &Workspace, analysis: &Analysis, file: &std::path::Path, offset: usize) {
    analysis.describe(file, offset);
    analysis.definitions(file, offset);
    analysis.outline(file);
    workspace.complete(&analysis.model, file, offset);
    workspace.signature(&analysis.model, file, offset);
}

#[test]
fn every_stage_of_typing_a_file_gets_answers() {
    let model = MODEL
        .replace("spring(1)", "\"spring([é for é in goal][0])\"  # ü\n  b: >-\n    sum(crowd.hp)");
    for (name, whole) in [("m.yaml", &*model), ("t.xml", XML)] {
        let (mut project, _) = with_cursor("t.xml", "", "|");
        for (end, _) in whole.char_indices().step_by(3) {
            let file = path_of(name);
            project.workspace.open(&file, Draft::of_text(&whole[..end]));
            let analysis = project.workspace.read(&project.model);
            ask_all(&project.workspace, &analysis, &file, end);
        }
    }
}

#[test]
fn a_robots_other_yaml_is_told_from_a_half_typed_model() {
    let is_foreign = |text: &str| {
        let project = Project::new(text);
        project.workspace.is_foreign(&project.model)
    };
    for text in [
        "amcl:\n  ros__parameters:\n    alpha1: 0.2\n",
        "- ros_topic_name: scan\n  gz_topic_name: scan\n",
        "joint_limits: {wrist: !degrees 90}\npayload: 5\n",
        "kind: Pod\nspec: {}\n---\nkind: Service\n",
    ] {
        assert!(is_foreign(text), "{text}");
    }
    for text in ["", "{}", "si", "si:", "signls:\n  x: t\n", "a: 1\nb: 2\nsignals: {x: !y"] {
        assert!(!is_foreign(text), "{text}");
    }
}
