//! Files as people save them, and outputs that must not destroy anything.

use crate::support::Folder;

const MODEL: &str = "\
solver: {dt: 0.5, until: 1}
signals:
  größe: {table: données.csv, column: 速度}
tree: {xml: arbre é.xml}
";
const TABLE: &str = "t,速度\n0,1\n1,2.5\n";
const TREE: &str = "<root BTCPP_format=\"4\">\n\t<BehaviorTree ID=\"a\">\n\t\t<Sleep msec=\"400\"/>\n\t</BehaviorTree>\n</root>\n";

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn however_files_are_saved_they_read_alike() {
    let ways: [fn(&str) -> Vec<u8>; 5] = [
        |text| text.into(),
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', " \t\r\n").into(),
        |text| text.trim_end().replace('\n', "\r").into(),
        utf16,
    ];
    for save in ways {
        let folder = Folder::new();
        for (name, text) in [("модель.yaml", MODEL), ("données.csv", TABLE), ("arbre é.xml", TREE)]
        {
            folder.write(name, save(text));
        }
        let said = folder.call("run модель.yaml --record größe,tree --csv -").is(0, &[]);
        assert_eq!(said.out, "t,größe,tree,tree.running\n0,1,0,1\n0.5,1.75,1,0\n1,2.5,0,1\n");
    }
}

#[test]
fn what_cannot_be_read_is_told_its_cause() {
    for (text, cause) in [
        ("signals:\n\ta: 1\n", "not tabs"),
        ("signals:\n  a: “t”\n", "straight quotes"),
        ("params:\n  a: 0,5\n", "decimal"),
        ("solver:\u{a0}{dt: 1, until: 2}\nsignals: {a: t}\n", "no-break"),
        ("```yaml\nsignals: {a: t}\n```\n", "```"),
        ("// a model\n{\n  \"signals\": {\"a\": \"t\"}\n}\n", "not `//`"),
    ] {
        Folder::with_model(text).call("check m.yaml").is(2, &[cause]);
    }
}

#[test]
fn no_output_lands_on_an_input_or_on_another_output() {
    let (folder, base) = (
        Folder::with_model("extends: base.yaml\n"),
        "signals: {a: t}\nexpect: [{always: a < 99}]\n",
    );
    folder.write("base.yaml", base);
    for (line, cause) in [
        ("run m.yaml --csv new/../base.yaml", "an input"),
        ("test m.yaml --junit base.yaml", "an input"),
        ("run m.yaml --csv output/m.png", "another output"),
        ("sweep m.yaml --csv output/m.sweep.png", "another output"),
    ] {
        folder.call(line).is(2, &[cause]);
    }
    assert_eq!(folder.read("base.yaml"), base);
}

#[test]
fn names_in_a_model_put_no_file_elsewhere() {
    let folder = Folder::with_model("agents: {../up: {count: 1, signals: {a: t}}}\n");
    folder.call("run m.yaml").is(2, &["cannot be a name"]);
    folder.write("m.yaml", "signals: {a: t}\nexpect: [{trace: .profile}]\n");
    folder.call("test m.yaml --update").is(1, &["left .profile alone"]);
    assert!(!folder.path(".profile").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_or_a_bad_folder_fails_the_run_and_leaves_nothing() {
    let folder = Folder::with_model("signals: {a: t}\n");
    folder.call("run m.yaml --csv /dev/full").is(3, &["No space left"]);
    assert_eq!(folder.path("output").read_dir().unwrap().count(), 0);
    folder.call("run m.yaml --out m.yaml/below").is(3, &["cannot write"]);
}
