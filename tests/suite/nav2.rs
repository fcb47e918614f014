//! Nav2's nodes, version 3, libraries and mocks, beyond the recorded cases. Expected values follow
//! from the sources of Nav2 and of the library.

use crate::support::{Folder, project};
use crate::xml::{folder, gives};

/// Defines that append their digit to `log` on each tick.
const LOGGERS: &str = "commands: {log: 0}
define:
  Busy: {args: [digit], node: {action: {log: 10 * log + digit}}}
  Quick: {args: [digit], node: {set: {log: 10 * log + digit}}}
";

#[test]
fn a_pause_goes_through_its_hooks() {
    let model = format!("{LOGGERS}signals: {{paused: 1 <= t < 3}}");
    let all = r#"<PauseResumeController pause_service_name="/p" resume_service_name="/r">
        <Busy digit="1"/><Busy digit="2"/><Quick digit="3"/><Quick digit="4"/></PauseResumeController>"#;
    gives(all, &model, "log", [1.0, 3.0, 2.0, 4.0, 1.0]);
    // Each missing hook still takes a tick.
    let bare = r#"<PauseResumeController><Busy digit="1"/></PauseResumeController>"#;
    gives(bare, &model, "log", [1.0, 0.0, 0.0, 0.0, 1.0]);
}

#[test]
fn only_a_much_longer_path_near_the_same_goal_ticks_the_child() {
    let xml = r#"<PathLongerOnApproach path="{path}"><Quick digit="7"/></PathLongerOnApproach>"#;
    let ticks = |lengths: &str, goal: &str, expected| {
        gives(
            xml,
            &format!("{LOGGERS}signals:\n  path_length: '{lengths}[row]'\n  goal: {goal}"),
            "log",
            expected,
        );
    };
    ticks("[4, 9, 2, 4, 9]", "0", [0.0; 5]);
    ticks("[0, 2, 5, 1, 3]", "0", [0.0, 0.0, 7.0, 0.0, 7.0]);
    ticks("[0, 2, 5, 1, 3]", "t > 1", [0.0, 0.0, 0.0, 0.0, 7.0]);
}

#[test]
fn a_value_that_the_model_lacks_is_named_unless_a_define_hides_the_node() {
    let xml = "<DistanceController><AlwaysSuccess/></DistanceController>";
    folder(xml, "").call("run m.yaml").is(2, &["`DistanceController` reads the model's `pos`"]);
    gives(
        xml,
        "define: {DistanceController: {args: [child], node: {not: child}}}",
        "tree",
        [0.0; 5],
    );
}

#[test]
fn a_new_goal_restarts_the_speed_controller() {
    let xml = r#"<PipelineSequence><SpeedController min_rate="0.1" max_rate="0.2"><Quick digit="1"/></SpeedController>
        <Sleep msec="9000"/></PipelineSequence>"#;
    gives(
        xml,
        &format!("{LOGGERS}signals: {{speed: '[0, 1]', goal: t > 2}}"),
        "log",
        [1.0, 0.0, 0.0, 1.0, 0.0],
    );
}

#[test]
fn version_3_retries_in_one_pass_and_counts_a_parallel_in_turn() {
    let old = |body: &str| {
        format!("<root BTCPP_format=\"3\"><BehaviorTree ID=\"M\">{body}</BehaviorTree></root>")
    };
    let retry = r#"<ReactiveFallback><RetryUntilSuccessful num_attempts="2"><Inverter><Quick digit="1"/></Inverter>
        </RetryUntilSuccessful><Busy digit="2"/></ReactiveFallback>"#;
    gives(&old(retry), LOGGERS, "log", [112.0; 5]);
    let parallel = r#"<Parallel success_threshold="2"><Delay delay_msec="1000"><AlwaysSuccess/></Delay>
        <Busy digit="2"/><Quick digit="3"/></Parallel>"#;
    // A halt takes a command back, so a variable counts the ticks of `Busy`.
    let counting =
        LOGGERS.replace("commands:", "variables:").replace("10 * log", "10 * (log % 100)");
    gives(&old(parallel), &counting, "log", [23.0, 232.0, 223.0, 232.0, 223.0]);
    gives(&old(parallel), LOGGERS, "log", [23.0, 0.0, 23.0, 0.0, 23.0]);
    let endless = r#"<Repeat num_cycles="-1"><AlwaysSuccess/></Repeat>"#;
    folder(&old(endless), "").call("run m.yaml").is(3, &["within one tick"]);
}

#[test]
fn a_key_with_slashes_is_declared_either_way() {
    let xml = r#"<SetBlackboard output_key="copy" value="{arm/joint.speed}"/>"#;
    gives(xml, "signals: {arm_joint_speed: t}", "copy", [0.0, 1.0, 2.0, 3.0, 4.0]);
    gives(
        xml,
        "signals: {arm/joint.speed: t, twice: arm_joint_speed + copy}",
        "twice",
        [0.0, 2.0, 4.0, 6.0, 8.0],
    );
    folder(xml, "signals: {leg/speed: t}").call("run m.yaml").is(2, &["cannot be a name"]);
}

#[test]
fn an_integer_port_drops_a_fraction_as_the_library_does() {
    let xml = r#"<Repeat num_cycles="2.5"><Quick digit="1"/></Repeat>"#;
    gives(xml, LOGGERS, "log", [11.0; 5]);
    folder(xml, LOGGERS).call("run m.yaml").is(0, &["as the integer 2"]);
}

#[test]
fn text_that_is_joined_while_running_can_only_be_passed_along() {
    let xml = r#"<Sequence><Script code="n := row; stem := 'shot'; file := stem + '_' + n"/><Save to="{file}"/></Sequence>"#;
    folder(xml, "define: {Save: {args: [to], node: true}}")
        .call("run m.yaml --csv -")
        .is(0, &["(joined text)"]);
    folder(xml, "define: {Save: {args: [to], node: to == 'shot_1'}}")
        .call("run m.yaml")
        .is(2, &["joining text"]);
}

#[test]
fn a_library_lends_subtrees_and_refuses_twins() {
    let tree = |id: &str, body: &str| {
        format!("<root><BehaviorTree ID=\"{id}\">{body}</BehaviorTree></root>")
    };
    let folder =
        Folder::with_model("solver: {until: 0}\ntree: {xml: t.xml, library: [mine, stock]}");
    folder.write("t.xml", tree("Main", "<SubTree ID=\"Outer\"/>"));
    folder.write("stock/deep/a.xml", tree("Outer", "<SubTree ID=\"Inner\"/>"));
    folder.write("stock/b.xml", tree("Inner", "<AlwaysFailure/>"));
    folder.write("stock/package.xml", "<package/>");
    folder.write("mine/torn.xml", "<root><");
    folder.call("run m.yaml --csv -").is(0, &["0,0,0"]);
    folder.write("mine/b.xml", tree("Inner", "<AlwaysSuccess/>"));
    folder.call("run m.yaml --csv -").is(0, &["0,1,0"]);
    folder.write("mine/c.xml", tree("Inner", "<AlwaysSuccess/>"));
    folder.call("run m.yaml").is(2, &["b.xml", "c.xml", "have a tree `Inner`"]);
    folder.write("t.xml", tree("Main", "<SubTree ID=\"Lost\"/>"));
    folder.call("run m.yaml").is(2, &["no tree with the ID `Lost`", "torn.xml was passed over"]);
}

#[test]
fn mocks_let_a_tree_finish_its_main_action() {
    let folder = Folder::new();
    folder.write("guarded.xml", r#"<root><BehaviorTree><ReactiveFallback><IsDone/><ReactiveSequence>
        <Inverter><IsStuck/></Inverter><Fallback><IsOpen/><Unlock/></Fallback><IsOpen/><Blink/><Timeout msec="500"><Work/></Timeout></ReactiveSequence></ReactiveFallback></BehaviorTree></root>"#);
    let shared = |name: &str| project("tests/cases/robots/mocks").join(name);
    for (path, action, warning) in [
        (shared("lamp_then_drive.xml"), "Drive", ""),
        (shared("replan_if_needed.xml"), "FollowPath", ""),
        (shared("missing_subtree.xml"), "Deliver", "the subtree `LeaveCharger`"),
        (shared("objectives/clear_table.xml"), "CloseFingers", ""),
        (folder.path("guarded.xml"), "Work", ""),
    ] {
        let said = Folder::output(folder.command().arg("convert").arg(path).args(["-o", "m.yaml"]))
            .is(0, &[warning]);
        let model = folder.read("m.yaml");
        let (head, rest) = model.split_once(&format!("  {action}:")).unwrap();
        let rest = rest.replacen("node: ", "node: {sequence: [", 1).replacen(
            "  # MOCK",
            ", {say: finished}]} #",
            1,
        );
        folder.write("m.yaml", format!("{head}  {action}:{rest}"));
        let run = folder.call("run m.yaml --csv -").is(0, &["finished"]);
        assert_eq!(run.err.contains("placeholder"), said.err.contains("warning"));
    }
}

#[test]
fn the_shipped_mocks_fail_and_take_time_as_they_say() {
    let model = |tree: &str, expect: &str| {
        Folder::with_model(&format!(
            "solver: {{dt: 0.01, until: 400}}\nrecord: []\ntree: {tree}\nexpect: [{expect}]"
        ))
        .call("test m.yaml")
        .is(0, &[]);
    };
    model("flaky(on_call=3)", "always: (tree == 0) == (row == 2)");
    model("flaky(0.25)", "finally: abs(tree.failures / 40001 - 0.25) < 0.01");
    model("{flaky: 0, on_call: 2, do: {wait: 1}}", "always: tree.failures == (t >= 2.01)");
    // A wait lasts to the next row, and starts again on the one after that.
    model("random_wait(0.1, 0.3)", "finally: abs(400 / tree.successes - 0.215) < 0.005");
}

#[test]
fn numbers_in_a_script_stay_numbers_beside_text() {
    let xml = r#"<Script code="a := 'x'; b := '1'; c := 1 &lt; 2; d := 'wp' .. '007'; ok := a == 'x' &amp;&amp; d == 'wp007'"/>"#;
    gives(xml, "", "ok", [1.0; 5]);
    folder(r#"<ScriptCondition code="'wp' + (1 + 2) == 'wp12'"/>"#, "")
        .call("run m.yaml")
        .is(2, &["joining text"]);
}

#[test]
fn a_plan_that_follows_a_new_goal_late_is_no_detour() {
    let xml = r#"<PathLongerOnApproach path="{path}"><Quick digit="7"/></PathLongerOnApproach>"#;
    let model =
        format!("{LOGGERS}signals:\n  path_length: '[1, 1, 2.5, 2.5, 9][row]'\n  goal: t > 0");
    gives(xml, &model, "log", [0.0, 0.0, 0.0, 0.0, 7.0]);
}

#[test]
fn ports_are_read_when_nav2_reads_them() {
    let beside_work = |node: &str, ports: &str| {
        format!(
            r#"<PipelineSequence><{node} {ports}><Quick digit="1"/></{node}><Sleep msec="9000"/></PipelineSequence>"#
        )
    };
    let model = format!(
        "{LOGGERS}signals:\n  pos: '[t, 0]'\n  speed: 9\n  k: if(t < 1, 0.5, 5)\n  d: 1 / k"
    );
    let every_other = [1.0, 0.0, 1.0, 0.0, 1.0];
    gives(&beside_work("RateController", r#"hz="{k}""#), &model, "log", every_other);
    gives(&beside_work("SpeedController", r#"max_rate="{k}""#), &model, "log", every_other);
    let far = beside_work("DistanceController", r#"distance="{d}""#);
    gives(&far, &model, "log", every_other);
    folder(&far, &model).call("check m.yaml").is(0, &["reads `distance` once"]);
    // The key is not there yet when the tree is built, which leaves the default of 1.
    let too_late = format!(r#"<Sequence><Script code="d := 3"/>{far}</Sequence>"#);
    gives(&too_late, &format!("{LOGGERS}signals: {{pos: '[t, 0]'}}"), "log", [1.0; 5]);
    let turns =
        r#"<RoundRobin wrap_around="{wraps}"><AlwaysSuccess/><AlwaysSuccess/></RoundRobin>"#;
    gives(turns, "signals: {wraps: t < 1}", "tree", [1.0; 5]);
    // Each entry reads the rate anew.
    let again = r#"<PipelineSequence><RateController hz="{k}"><Quick digit="1"/></RateController>
        <Sleep msec="1000"/></PipelineSequence>"#;
    gives(again, &model, "log", [1.0, 0.0, 1.0, 1.0, 1.0]);
}

#[test]
fn a_failing_child_can_end_its_retries() {
    let xml = r#"<Sequence><Script code="n := 3"/><RetryUntilSuccessful num_attempts="{n}"><Sequence>
        <Quick digit="1"/><Script code="n := 1"/><AlwaysFailure/></Sequence></RetryUntilSuccessful></Sequence>"#;
    // The first attempt is the last, so the node fails without yielding, and nothing is halted.
    let watched = format!("<ReactiveSequence><Quick digit=\"2\"/>{xml}</ReactiveSequence>");
    gives(&watched, LOGGERS, "log", [21.0; 5]);
}

#[test]
fn a_literal_that_a_built_in_port_would_throw_on_is_named() {
    let said = |node: &str, port: &str| {
        folder(&format!("<{node} {port}><Quick digit=\"1\"/></{node}>"), LOGGERS)
            .call("check m.yaml")
    };
    for (node, port) in [
        ("RunOnce", r#"then_skip="2""#),
        ("RoundRobin", r#"wrap_around="1.0""#),
        ("Repeat", r#"num_cycles="true""#),
        ("Repeat", r#"num_cycles="+2""#),
        ("Repeat", r#"num_cycles="3000000000""#),
        ("Timeout", r#"msec=" 100""#),
        ("RateController", r#"hz="true""#),
    ] {
        said(node, port).is(0, &["would throw here"]);
    }
    for (node, port) in [
        ("RunOnce", r#"then_skip="False""#),
        ("Repeat", r#"num_cycles="2""#),
        ("Timeout", r#"msec="3000000000""#),
        ("RateController", r#"hz=".5""#),
    ] {
        assert!(!said(node, port).is(0, &[]).err.contains("warning"), "{port}");
    }
    said("Timeout", r#"msec="0x10""#).is(0, &["as the integer 0"]);
}

#[test]
fn endless_waking_names_the_nodes_that_check_cannot() {
    let xml = r#"<ReactiveSequence>
        <Repeat num_cycles="2"><Sleep msec="0"/></Repeat>
        <AsyncFallback><AlwaysFailure/><AlwaysSuccess/></AsyncFallback></ReactiveSequence>"#;
    let said = folder(xml, "")
        .call("run m.yaml")
        .is(3, &["Repeat", "ReactiveSequence resets", "can yield too"]);
    assert!(said.err.contains("this AsyncFallback") && !said.err.contains("check"), "{}", said.err);
}

#[test]
fn a_guard_under_an_inverter_is_mocked_so_that_the_work_goes_on() {
    for (condition, reaction) in [
        ("IsEmergency", "<Sequence><Brake/><AlwaysFailure/></Sequence>"),
        ("IsEmergency", "<ForceFailure><Brake/></ForceFailure>"),
        ("IsEmergency", "<KeepRunningUntilFailure><Brake/></KeepRunningUntilFailure>"),
        ("Emergency", "<AlwaysFailure/>"),
    ] {
        let xml = format!(
            r#"<ReactiveSequence><Fallback><Inverter><{condition}/></Inverter>{reaction}</Fallback>
            <Drive name="drive"/></ReactiveSequence>"#
        );
        let folder = folder(&xml, "");
        folder.call("convert t.xml -o mocked.yaml").is(0, &[]);
        let said =
            folder.call("run mocked.yaml --until 1.5 --record drive.successes --csv -").is(0, &[]);
        assert!(said.out.trim_end().ends_with(",1"), "{reaction}");
    }
}
