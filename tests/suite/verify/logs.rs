//! Tests that `convert` makes of robots' logs. The logs are written by hand, by the library's rules.

use crate::support::{Folder, Said};

const DELIVERY: &str = r#"<root BTCPP_format="4">
<BehaviorTree ID="Main" _fullpath="">
  <ReactiveSequence name="ReactiveSequence" _uid="1">
    <IsClear name="IsClear" _uid="2"/>
    <Sequence name="Sequence" _uid="3">
      <Drive name="Drive" _uid="4"/>
      <Grasp name="Grasp" _uid="5"/>
    </Sequence>
  </ReactiveSequence>
</BehaviorTree>
<TreeNodesModel><Condition ID="IsClear"/><Action ID="Drive"/><Action ID="Grasp"/></TreeNodesModel>
</root>"#;

/// The robot drives for three ticks, and is disturbed while it grasps.
const DISTURBED: &str = "1R 2S 3R 4R 2I, 2S 2I, 2S 2I, 2S 4S 5R 2I, 2S 2I, 2F 2I 4I 5I 3I 1F 1I";

/// `ticks` has commas between ticks. A change is a node's `_uid` and the first letter of its status.
fn log(xml: &str, ticks: &str, microseconds: impl Fn(u64) -> u64) -> Vec<u8> {
    let mut bytes = b"BTCPP4-FileLogger2\x01".to_vec();
    bytes.extend((xml.len() as u32).to_le_bytes());
    bytes.extend(xml.bytes());
    bytes.extend(1_700_000_000_000_000_u64.to_le_bytes());
    for (tick, changes) in (0..).zip(ticks.split(',')) {
        for (delay, change) in (40..).zip(changes.split_whitespace()) {
            let (uid, status) = change.split_at(change.len() - 1);
            bytes.extend(&(microseconds(tick) + delay).to_le_bytes()[..6]);
            bytes.extend(uid.parse::<u16>().unwrap().to_le_bytes());
            bytes.push("IRSF".find(status).unwrap() as u8);
        }
    }
    bytes
}

fn at_10_hz(tick: u64) -> u64 {
    100_000 * tick
}

/// A folder with the log and the test that is made of it.
#[track_caller]
fn converted(log: &[u8], flags: &str) -> Folder {
    let folder = Folder::new();
    folder.write("run.btlog", log);
    let said = folder.call(&format!("convert run.btlog -o m.yaml {flags}")).is(0, &[]);
    assert!(!said.err.contains("warning"), "{}", said.err);
    folder.call("test m.yaml").is(0, &["1 passed"]);
    folder
}

#[track_caller]
fn tested_with(log: &[u8], tree: &str) -> Said {
    let folder = Folder::new();
    folder.write("run.btlog", log);
    folder.write(
        "t.xml",
        format!(r#"<root BTCPP_format="4"><BehaviorTree ID="T">{tree}</BehaviorTree></root>"#),
    );
    folder.call("convert run.btlog --tree t.xml -o m.yaml").is(0, &[]);
    folder.call("test m.yaml")
}

#[test]
fn the_period_is_found_in_spite_of_jitter() {
    let jittery = |tick: u64| 50_000 * tick + [0, 4_000, 500, 7_000, 1_000, 2_000][tick as usize];
    let folder = converted(&log(DELIVERY, DISTURBED, jittery), "");
    assert!(folder.read("m.yaml").contains("{dt: 0.05, until: 0.25}"));
    let folder = converted(&log(DELIVERY, DISTURBED, at_10_hz), "--dt 0.1");
    assert!(folder.read("m.yaml").contains("{dt: 0.1, until: 0.5}"));
}

#[test]
fn an_edited_tree_is_told_where_it_first_differs() {
    let log = log(DELIVERY, DISTURBED, at_10_hz);
    tested_with(&log, "<Sequence><IsClear/><Drive/><Grasp/></Sequence>")
        .is(1, &["tick 5", "`Grasp`"]);
    let guarded = |work: &str| {
        format!("<ReactiveSequence><IsClear/><Sequence>{work}</Sequence></ReactiveSequence>")
    };
    tested_with(&log, &guarded("<Grasp/><Drive/>")).is(1, &["tick 0", "`Grasp`", "`Drive`"]);
    tested_with(&log, &guarded("<Drive/><Honk/><Grasp/>")).is(1, &["tick 3", "`Honk`"]);
    tested_with(&log, &guarded("<Drive/>")).is(1, &["tick 3", "`Grasp`"]);
    // This one is written in another way, and does the same.
    tested_with(&log, &guarded("<Sequence><Drive/></Sequence><IsClear/><Grasp/>")).is(0, &[]);
}

#[test]
fn a_timer_follows_the_log_unless_it_was_edited() {
    let xml = r#"<root BTCPP_format="4"><BehaviorTree ID="Main" _fullpath="">
        <Sequence name="Sequence" _uid="1"><Sleep name="Sleep" _uid="2" msec="300"/><Grasp name="Grasp" _uid="3"/></Sequence>
        </BehaviorTree></root>"#;
    // The timer's thread wins or loses its race with the tick.
    for ticks in ["1R 2R,,, 2S 3R,, 3S 2I 3I 1S 1I", "1R 2R,,,, 2S 3R, 3S 2I 3I 1S 1I"] {
        let log = log(xml, ticks, at_10_hz);
        converted(&log, "");
        tested_with(&log, r#"<Sequence><Sleep msec="100"/><Grasp/></Sequence>"#)
            .is(1, &["tick 1", "`Grasp`"]);
    }
}

#[test]
fn each_use_of_a_subtree_has_its_own_answers() {
    let subtree = |uid: u32| {
        format!(
            r#"<BehaviorTree ID="Pick" _fullpath="Pick::{uid}"><Grasp name="Grasp" _uid="{}"/></BehaviorTree>"#,
            uid + 1
        )
    };
    let xml = format!(
        r#"<root BTCPP_format="4"><BehaviorTree ID="Main" _fullpath=""><Fallback name="Fallback" _uid="1">
        <SubTree ID="Pick" _fullpath="Pick::2" _uid="2"/><SubTree ID="Pick" _fullpath="Pick::4" _uid="4"/>
        </Fallback></BehaviorTree>{}{}</root>"#,
        subtree(2),
        subtree(4)
    );
    let ticks = "1R 2R 3R, 3F 3I 2F 4R 5R,, 5S 5I 4S 2I 4I 1S 1I";
    let folder = converted(&log(&xml, ticks, at_10_hz), "");
    folder.write(
        "end.yaml",
        "extends: m.yaml\nexpect: [always: tree.failures == 0, finally: tree.successes == 1]",
    );
    folder.call("test end.yaml").is(0, &[]);
}

#[test]
fn a_log_may_be_cut_off_anywhere() {
    let whole = log(DELIVERY, DISTURBED, at_10_hz);
    let header = log(DELIVERY, "", at_10_hz).len();
    for length in (header + 60..whole.len()).step_by(23) {
        converted(&whole[..length], "");
    }
    converted(&[&whole[..], &[0; 100]].concat(), "");
    let folder = Folder::new();
    for length in [0, 10, 20, 100, header - 3, header, header + 12] {
        folder.write("run.btlog", &whole[..length]);
        folder.call("convert run.btlog").is(2, &["log", "hint:"]);
    }
}

#[test]
fn a_damaged_log_is_refused() {
    let whole = log(DELIVERY, DISTURBED, at_10_hz);
    let folder = Folder::new();
    for (at, words) in [
        (0, "no log"),
        (18, "version 9"),
        (whole.len() - 10, "damaged"),
        (whole.len() - 12, "no node"),
    ] {
        let mut bytes = whole.clone();
        bytes[at] = 9;
        folder.write("run.btlog", bytes);
        folder.call("convert run.btlog").is(2, &[words, "hint:"]);
    }
}
