use super::super::Edit;
use super::{Project, at};

fn rename(place: &str, name: &str) -> Edit {
    Edit::Rename { at: at(place), name: name.into() }
}

/// A model with the param `RED`, whose XML has this tree.
fn with_tree(tree: &str) -> Project {
    let xml = format!("<root BTCPP_format='4'><BehaviorTree ID='A'>{tree}</BehaviorTree></root>");
    Project::new("params: {RED: 1, color: 1}\ntree: {xml: t.xml}\n").with("t.xml", &xml)
}

#[test]
fn a_rename_keeps_which_case_an_enum_matches() {
    let switch = |case: &str| {
        let children = "<AlwaysSuccess/><AlwaysFailure/><AlwaysFailure/>";
        format!(
            "<Switch2 variable='{{color}}' case_1='{case}' case_2='5' _skipIf='0'>{children}</Switch2>"
        )
    };
    let renamed = with_tree(&switch("RED")).after(rename("params.RED", "ROT"));
    assert_eq!(renamed.text("t.xml"), with_tree(&switch("ROT")).text("t.xml"));
    with_tree(&switch("BLUE")).refuses(rename("params.RED", "BLUE"), "would change");

    let of_key = switch("1").replace("{color}", "{key}");
    with_tree(&format!("<Sequence><Script code=\"key := 'RED'\"/>{of_key}</Sequence>"))
        .refuses(rename("params.RED", "ROT"), "would change");

    // Among symbols alone, a case is no enum.
    let of_symbols = of_key.replace("'1'", "'RED'").replace("'5'", "'BLUE'");
    let tree = format!("<Sequence><Script code=\"key := 'RED'\"/>{of_symbols}</Sequence>");
    let renamed = with_tree(&tree).after(rename("params.RED", "ROT"));
    assert_eq!(renamed.text("t.xml"), with_tree(&tree).text("t.xml"));
}

#[test]
fn a_rename_reaches_the_defaults_of_ports_and_the_aliases_of_version_3() {
    let model =
        "variables: {goal: 1}\ndefine: {Go: {args: [to], node: to}}\ntree: {xml: t.xml, main: A}\n";
    let subtree = "<BehaviorTree ID='B'><Go to='{p}'/></BehaviorTree>";
    let described = |tag: &str, id: &str, port: &str| {
        let port = format!("<input_port name='{port}' default='{{goal}}'/>");
        format!("<TreeNodesModel><{tag} ID='{id}'>{port}</{tag}></TreeNodesModel>")
    };
    for (version, node, rest) in [
        (4, "<Go/>", described("Action", "Go", "to")),
        (4, "<SubTree ID='B'/>", subtree.to_owned() + &described("SubTree", "B", "p")),
        (3, "<SubTree ID='B' p='goal'/>", subtree.to_owned()),
    ] {
        let xml = format!(
            "<root BTCPP_format='{version}'><BehaviorTree ID='A'>{node}</BehaviorTree>{rest}</root>"
        );
        let renamed =
            Project::new(model).with("t.xml", &xml).after(rename("variables.goal", "ziel"));
        assert_eq!(renamed.text("t.xml"), xml.replace("goal", "ziel"));
    }
}

#[test]
fn a_rename_leaves_no_broken_extension_behind() {
    for extension in
        ["extends: m.yaml\nparams: {a: 3\n", "extends: m.yaml\nimport: lost.yaml\nparams: {a: 3}\n"]
    {
        let project = Project::new("params: {a: 1, b: 2}\n").with("e.yaml", extension);
        project.refuses(rename("params.a", "c"), "e.yaml");
        assert_eq!(project.after(rename("params.b", "c")).text("m.yaml"), "params: {a: 1, c: 2}\n");
    }
}
