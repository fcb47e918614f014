//! What the recorded cases leave out: blackboards, rarer nodes, files, errors, traps and mocks.
//! Expected values follow from the library's source.

use blocktree::{Model, Options, Trace};

use crate::support::Folder;

fn document(body: &str) -> String {
    format!("<root BTCPP_format=\"4\">\n<BehaviorTree ID=\"Main\">\n{body}\n</BehaviorTree></root>")
}

pub fn folder(xml: &str, rest: &str) -> Folder {
    let folder =
        Folder::with_model(&format!("solver: {{dt: 1, until: 4}}\ntree: {{xml: t.xml}}\n{rest}"));
    folder.write("t.xml", if xml.starts_with("<root") { xml.to_owned() } else { document(xml) });
    folder
}

fn trace(xml: &str, rest: &str) -> Trace {
    Model::load(folder(xml, rest).path("m.yaml"), &Options::new()).unwrap().run().unwrap()
}

#[track_caller]
pub fn gives(xml: &str, rest: &str, name: &str, expected: [f64; 5]) {
    assert_eq!(trace(xml, rest).column(name).unwrap(), expected);
}

#[test]
fn a_subtree_sees_only_what_is_remapped() {
    let xml = r#"<root main_tree_to_execute="Main"><BehaviorTree ID="Main"><Sequence>
        <Script code="a := 1; b := 1; c := 1; _d := 1"/>
        <SubTree ID="Inner" x="{a}" step="10"/>
        <SubTree ID="All" _autoremap="true"/></Sequence></BehaviorTree>
      <BehaviorTree ID="Inner"><Script code="x += step; b := 5; @c += 2"/></BehaviorTree>
      <BehaviorTree ID="All"><Script code="b += 100; _d := 7"/></BehaviorTree></root>"#;
    let trace = trace(xml, "");
    assert_eq!(
        ["a", "b", "c", "_d"].map(|key| trace.column(key).unwrap()[0]),
        [11.0, 101.0, 3.0, 1.0]
    );
}

#[test]
fn an_undeclared_key_takes_the_type_that_is_assigned() {
    let xml = r#"<Sequence><Script code="copy := mode; mode := 'on line'"/>
        <SetBlackboard output_key="goal" value="1;2"/></Sequence>"#;
    let trace = trace(xml, "signals: {far: norm(goal)}");
    assert_eq!(trace.symbol(trace.column("copy").unwrap()[1]), Some("on line"));
    assert_eq!(trace.column("far").unwrap()[0], f64::sqrt(5.0));
}

#[test]
fn scripts_have_the_operators_of_the_library() {
    let trace = trace(
        r#"<Script code="a := 6 ^ 3; b := 6 & 3 | 8; c := 0.1 + 0.2 == 0.3 ? ~1 : 9; d := 1 < 3 < 2"/>"#,
        "",
    );
    assert_eq!(
        ["a", "b", "c", "d"].map(|key| trace.column(key).unwrap()[0]),
        [5.0, 10.0, -2.0, 0.0]
    );
}

#[test]
fn bit_operators_refuse_what_they_would_get_wrong() {
    let script = |code: &str| format!(r#"<Script code="a := {code}"/>"#);
    gives(&script("-3 | t"), "", "a", [0, 1, 2, 3, 4].map(|t| f64::from(-3 | t)));
    // A branch that is not taken is not judged.
    gives(&script("t == 2 ? t / 2 | 4 : 0"), "", "a", [0.0, 0.0, 5.0, 0.0, 0.0]);
    for (code, exit, got) in
        [("1.5 | 1", 2, "1.5"), ("0x20000000000 ^ 1", 2, ""), ("t / 2 | 1", 3, "0.5")]
    {
        folder(&script(code), "")
            .call("run m.yaml --csv -")
            .is(exit, &["whole numbers", got, "t.xml:3"]);
    }
}

#[test]
fn recoveries_are_limited_within_a_tick_but_not_over_time() {
    let recovering = |cure: &str| {
        let xml = format!(
            r#"<RecoveryNode number_of_retries="2000000000"><AlwaysFailure/>{cure}</RecoveryNode>"#
        );
        folder(&xml, "").call("run m.yaml --until 30000 --every 30000 --csv -")
    };
    recovering("<AlwaysSuccess/>").is(3, &["10000 times within one tick", "t.xml:3"]);
    recovering(r#"<Sleep msec="1000"/>"#).is(0, &["\n30000,"]);
}

#[test]
fn a_loop_takes_one_item_a_tick() {
    let xml = r#"<LoopInt queue="3;5;7" value="{item}"><Script code="total += item"/></LoopInt>"#;
    gives(xml, "variables: {total: 0}", "total", [3.0, 8.0, 15.0, 15.0, 18.0]);
}

#[test]
fn a_write_counts_as_an_update_even_of_the_same_value() {
    let xml = r#"<Sequence><Script code="x := 1" _skipIf="t != 1 && t != 3"/><WasEntryUpdated entry="{x}"/></Sequence>"#;
    gives(xml, "", "tree", [0.0, 1.0, 0.0, 1.0, 0.0]);
}

#[test]
fn a_catch_runs_after_a_failure_and_still_fails() {
    let xml = r#"<TryCatch><ScriptCondition code="t < 2"/><Script code="caught += 1"/></TryCatch>"#;
    gives(xml, "variables: {caught: 0}", "caught", [0.0, 0.0, 1.0, 2.0, 3.0]);
    gives(xml, "variables: {caught: 0}", "tree", [1.0, 1.0, 0.0, 0.0, 0.0]);
}

#[test]
fn a_round_robin_is_skipped_when_all_its_children_are() {
    for wraps in [false, true] {
        // A sequence steps over a skipped child, and stops at a failed one.
        let xml = format!(
            r#"<Sequence><RoundRobin wrap_around="{wraps}">
            <AlwaysFailure _skipIf="t != 1"/><AlwaysFailure _skipIf="t != 3"/>
            </RoundRobin><AlwaysSuccess/></Sequence>"#
        );
        gives(&xml, "", "tree", [1.0, 0.0, 1.0, 0.0, 1.0]);
    }
}

#[test]
fn a_custom_decorator_may_skip_and_keep_a_private_argument() {
    let model = "variables: {runs: 0}\ndefine:\n  Every:\n    args: [n, child, seen=0]\n    node:\n      \
        sequence: [{set: {seen: seen + 1}}, {switch: seen % n, cases: {0: child}, otherwise: skip}]";
    let xml =
        r#"<Fallback><Every n="2"><Script code="runs += 1"/></Every><AlwaysFailure/></Fallback>"#;
    gives(xml, model, "runs", [0.0, 1.0, 1.0, 2.0, 2.0]);
    gives(xml, model, "tree", [0.0, 1.0, 0.0, 1.0, 0.0]);
}

#[test]
fn version_3_and_includes_are_read() {
    let main = r#"<root main_tree_to_execute="A"><include path="parts/b.xml"/><BehaviorTree ID="A">
        <SequenceStar><SubTree ID="B" out="answer"/></SequenceStar></BehaviorTree></root>"#;
    let folder = folder(main, "record: [answer]");
    folder.write("parts/b.xml", r#"<root><BehaviorTree ID="B"><Action ID="SetBlackboard" output_key="out" value="42"/></BehaviorTree></root>"#);
    folder.call("run m.yaml --csv -").is(0, &["\n0,42\n"]);
    folder.write("parts/b.xml", r#"<root><include path="../t.xml"/></root>"#);
    folder.call("check m.yaml").is(2, &["cycle of includes", "b.xml:1"]);
}

#[test]
fn errors_point_into_the_xml() {
    for (xml, words) in [
        (
            "<Sequence><Spin/>\n<Dock/></Sequence>",
            &["t.xml:3:12", "`Spin`, `Dock`", "blocktree convert"][..],
        ),
        ("<Script code=\"a := (1 +\"/>", &["t.xml:3:", "expected a value"]),
        ("<Inverter/>", &["t.xml:3:2", "at least 1"]),
        (
            "<ManualSelector><AlwaysSuccess/></ManualSelector>",
            &["`ManualSelector`", "cannot be simulated"],
        ),
        ("<SubTree ID=\"Main\"/>", &["calls itself"]),
        ("<Sequence>", &["not valid XML"]),
        ("<Script code=\"limit := 2\"/>", &["`limit` cannot be assigned to"]),
    ] {
        folder(xml, "params: {limit: 1}").call("check m.yaml").is(2, words);
    }
}

#[test]
fn check_warns_of_traps() {
    let repeat = r#"<Repeat num_cycles="3"><AlwaysSuccess/></Repeat>"#;
    let sleep = r#"<Sleep msec="2000"/>"#;
    for (xml, words) in [
        (format!("<WhileDoElse>{sleep}<AlwaysSuccess/></WhileDoElse>"), "stateful action"),
        (format!("<ReactiveSequence>{repeat}{repeat}</ReactiveSequence>"), "can never end"),
        (repeat.replace('3', "-1"), "can never end"),
        (
            format!("<ReactiveSequence>{repeat}{sleep}</ReactiveSequence>"),
            "halts the running sibling",
        ),
        (
            format!(
                "<ReactiveSequence><RateController><AlwaysSuccess/></RateController>{sleep}</ReactiveSequence>"
            ),
            "is reset whenever",
        ),
        ("<Script code=\"n = 1\"/>".into(), "nothing creates this key"),
        ("<Script code=\"n := 1; n += 0.5\"/>".into(), "fraction"),
    ] {
        folder(&xml, "").call("check m.yaml").is(0, &["with 1 warning", words, "t.xml:3"]);
    }
    let quiet = folder(&format!("<Sequence>{repeat}{sleep}</Sequence>"), "").call("check m.yaml");
    assert_eq!(quiet.err, "m.yaml: ok\n");
}

#[test]
fn a_converted_tree_runs_from_another_folder() {
    let folder = folder(
        r#"<Sequence><IsReady/><Guard-2 limit="3"><Drive to="{goal}" on="yes"/></Guard-2></Sequence>"#,
        "",
    );
    folder.call("convert t.xml -o models/t.yaml").is(0, &[]);
    let text = folder.read("models/t.yaml");
    assert_eq!(text.matches("# MOCK").count(), 3, "{text}");
    assert!(text.contains("  goal: 0\n") && text.contains("[to=0, on=0]"), "{text}");
    folder
        .call("run models/t.yaml --until 1 --record tree --csv -")
        .is(0, &["\n0.99,0,1\n1,1,0\n"]);
}

#[test]
fn the_robot_s_scenarios_cover_its_tree() {
    let said = Folder::output(
        Folder::new()
            .command()
            .args(["test", "--coverage"])
            .arg(crate::support::project("models/robot")),
    );
    let said = said.is(0, &["coverage: "]);
    assert!(!(said.out + &said.err).contains("never"));
}

#[test]
fn keys_stay_apart_from_built_in_names_and_from_other_uses() {
    let xml = r#"<Sequence><Script code="elapsed := 9; row := 5; n += 1; last := n"/><Pause/></Sequence>"#;
    gives(
        xml,
        "define: {Pause: {node: {wait_until: elapsed >= 2}}}",
        "tree",
        [0.0, 0.0, 1.0, 0.0, 0.0],
    );
    let twice = folder(r#"<Script code="n += 1; total += n"/>"#, "");
    twice.write("m.yaml", "variables: {total: 0}\ndefine: {d: {node: {xml: t.xml}}}\ntree: {sequence: [d, d]}\nrecord: [total]");
    twice.call("run m.yaml --csv -").is(0, &["\n0,2\n0.01,6\n"]);
}

#[test]
fn text_means_the_same_in_a_script_and_in_a_port() {
    let xml = r#"<Sequence><Script code="mode := 'true'; all := '1;2;'"/><Switch2 variable="{mode}" case_1="true" case_2="x">
        <LoopInt queue="{all}" value="{one}"><AlwaysSuccess/></LoopInt><AlwaysFailure/><AlwaysFailure/></Switch2></Sequence>"#;
    gives(xml, "", "one", [1.0, 2.0, 2.0, 1.0, 2.0]);
}

#[test]
fn misspellings_that_would_change_nothing_are_warned_of() {
    let folder = folder(r#"<!-- a -- b --><Fan onn="`1" _skipif="1" _while="x = 1"/>"#, "");
    folder.write("m.yaml", "define: {Fan: {args: [on=0], node: 1}}\ntree: {xml: t.xml, bind: {Fun: Fan}}\nexpect: [{always: 1}]");
    folder.call("test m.yaml").is(
        0,
        &["did you mean `on`?", "did you mean `_skipIf`?", "did you mean `Fan`?", "write `==`"],
    );
}

#[test]
fn new_mocks_do_not_destroy_a_filled_in_model() {
    let folder = folder("<Drive/>", "");
    let mine = folder.read("m.yaml");
    folder.call("convert t.xml -o m.yaml").is(0, &["kept the earlier m.yaml"]);
    assert_eq!(folder.read("m.yaml.1.bak"), mine);
}
