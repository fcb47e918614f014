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
    let folder = Folder::with_model("extends: base.yaml\n");
    let base = "signals: {a: t}\nexpect: [{always: a < 99}]\n";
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

    let table = "t,u\n0,1\n99,1\n";
    folder.write("u.csv", table);
    folder.write("m.yaml", "signals: {u: 'table(\"u.csv\", u)', x: integrator(u - x)}\n");
    for line in ["trim m.yaml -o u.csv", "bode m.yaml --inputs u --outputs x --csv u.csv"] {
        folder.call(line).is(2, &["an input"]);
    }
    assert_eq!(folder.read("u.csv"), table);
}

#[test]
fn an_output_that_names_a_folder_is_refused() {
    let folder = Folder::with_model("signals: {a: t}\n");
    folder.call("run m.yaml --csv new/").is(3, &["directory"]);
    assert!(!folder.path("new").exists());
}

#[test]
#[cfg(unix)]
fn a_sweep_writes_through_a_link() {
    let folder = Folder::with_model("params: {a: 1}\nresults: {b: 2 * a}\n");
    folder.write("table.csv", "old");
    std::os::unix::fs::symlink("table.csv", folder.path("link.csv")).unwrap();
    folder.call("sweep m.yaml --vary a=1,2 --csv link.csv --no-plots").is(0, &[]);
    assert!(folder.read("table.csv").contains("\n2,0,4,"));
}

#[test]
#[cfg(target_os = "linux")]
fn a_file_that_the_shell_appends_to_keeps_what_it_had() {
    let folder = Folder::with_model("solver: {dt: 1, until: 1}\nsignals: {a: 2 * t}\n");
    folder.write("log", "earlier\n");
    let log = std::fs::File::options().append(true).open(folder.path("log")).unwrap();
    let mut program = std::process::Command::new(env!("CARGO_BIN_EXE_blocktree"));
    program.args(["run", "m.yaml", "--no-plots", "--csv", "/dev/stdout"]);
    assert!(program.current_dir(folder.path("")).stdout(log).output().unwrap().status.success());
    assert_eq!(folder.read("log"), "earlier\nt,a\n0,0\n1,2\n");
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

/// Checks that `table` gives 2t from this file, and that a `trace` check and `compare` agree.
#[track_caller]
fn is_twice_the_time(file: &str, column: &str, settings: &[(&str, &str)]) {
    let spelt = |before: &str, between: &str| -> String {
        settings.iter().map(|(key, value)| format!("{before}{key}{between}{value}")).collect()
    };
    let folder = Folder::with_model(&format!(
        "solver: {{dt: 0.5, until: 2}}\nsignals:\n  y: table('f.csv', column={column}{})\n\
         expect: [{{always: y == 2 * t}}, {{trace: f.csv, columns: {{y: {column}}}{}}}]\n",
        spelt(", ", "="),
        spelt(", ", ": "),
    ));
    folder.write("f.csv", file);
    let said = folder.call("test m.yaml").is(0, &["2 passed"]);
    assert!(!said.err.contains("warning"), "{}", said.err);
    for (last, code) in [(4, 0), (5, 1)] {
        folder.write("a.csv", format!("t,y\n0,0\n2,{last}\n"));
        let flags = spelt(" --", " ");
        folder.call(&format!("compare a.csv f.csv --columns y={column}{flags}")).is(code, &[]);
    }
}

#[test]
fn every_reader_finds_the_same_times_and_values() {
    is_twice_the_time("T,time,t,v\n5,7,0,0\n6,8,2,4\n", "v", &[]);
    is_twice_the_time("T,TIME\n0,0\n4,2\n", "T", &[]);
    is_twice_the_time("v,T\n0,0\n4,2\n", "v", &[]);
    is_twice_the_time("t,v\n[s],1\n0,False\n0.5,TRUE\n2,4\n2,4\n", "v", &[]);
    is_twice_the_time("0,9,0\n1,3,2\n2,9,4\n", "3", &[]);
    is_twice_the_time("0;0\n1;0,5\n2;1\n4;2\n", "1", &[("time", "2")]);
    let dates = "at,v\n2024-03-31T01:59:59+01:00,0\n2024-03-31T03:00:01+02:00,4\n";
    is_twice_the_time(dates, "v", &[("time", "at")]);
    // A float would round these stamps to one number.
    let stamps = "%time,v\n1700000000000000001,0\n1700000000000000003,4\n";
    is_twice_the_time(stamps, "v", &[("origin", "1700000000000000001")]);
    let stamps = "%time,v\n1700000000123456789,0\n1700000002123456789,4\n";
    is_twice_the_time(stamps, "v", &[("origin", "first"), ("scale", "1e-9")]);
}

#[test]
fn a_doubtful_table_is_warned_of_or_refused() {
    let folder = Folder::with_model("signals:\n  y: table('f.csv', column='T')\n");
    for (file, code, word) in [
        ("time (ms),T\n0,1\n5,2\n", 0, "is in `ms`"),
        ("t,T\n-5,1\n-1,2\n", 0, "outside the run"),
        ("stamp,T\n0,1\n5,2\n", 2, "time='...'"),
        ("t,T\n,1\n5,2\n", 2, "hole"),
        ("t,T\n,N/A\n1,5\n", 2, "hole"),
        ("t,T\nN/A,N/A\n1,5\n", 2, "`N/A` in column `t`"),
        ("t,T\n-,-\n1,5\n", 2, "`-` in column `t`"),
        ("t,T\nHours,K\n1,5\n", 0, "is in `Hours`"),
        ("t,T\n[fortnight],K\n1,5\n", 0, "is in `fortnight`"),
        ("t,T\n2024-01-01T00:00Z,1\n2024-01-01T00:01,2\n", 2, "time zone"),
        ("t,T\n01/02/2024,1\n02/02/2024,2\n", 2, "2024-03-01"),
        ("0,1\n5,2\n", 2, "no header"),
    ] {
        folder.write("f.csv", file);
        folder.call("check m.yaml").is(code, &[word]);
    }
}

#[test]
fn every_reader_gives_the_same_warnings() {
    for (file, time, column, warning) in [
        ("time (ms),v\n0,1\n2,1\n", 1, "v", "is in `ms`"),
        ("t,v\nmin,V\n0,1\n2,1\n", 1, "v", "is in `min`"),
        ("0,1,2\n0,7,1\n2,7,1\n", 0, "2", "taken for a header"),
    ] {
        let start = "solver: {dt: 1, until: 2}\nsignals:\n  y: ";
        let folder = Folder::with_model(&format!(
            "{start}1\nexpect: [{{trace: f.csv, time: {time}, columns: {{y: {column}}}}}]\n"
        ));
        folder.write("t.yaml", format!("{start}table('f.csv', column='{column}', time='{time}')"));
        folder.write("f.csv", file);
        folder.write("a.csv", "t,y\n0,1\n2,1\n");
        for line in [
            "check t.yaml",
            "test m.yaml",
            "sweep m.yaml --seeds 2 --csv -",
            &format!("compare a.csv f.csv --time {time} --columns y={column}"),
        ] {
            folder.call(line).is(0, &[warning]);
        }
    }
}

#[test]
fn a_jump_on_a_row_is_integrated_exactly() {
    let folder = Folder::with_model(
        "solver: {dt: 0.1, until: 1}\nsignals:\n  u: table('f.csv', column='u')\n  x: integrator(u)\n\
         expect:\n  - always: u == (t >= 0.3)\n  - always: abs(x - max(t - 0.3, 0)) < 1e-14\n",
    );
    folder.write("f.csv", "t,u\n0,0\n0.30000000000000004,0\n0.30000000000000004,1\n");
    folder.call("test m.yaml").is(0, &["2 passed"]);
}

#[test]
fn compare_accepts_either_side_of_a_jump_and_nothing_else() {
    let folder = Folder::new();
    folder.write("b.csv", "time,x\n0,0\n1,0\n1,4\n2,4\n");
    for (rows, code) in [
        ("1,0", 0),
        ("1,4", 0),
        ("1,2", 1),
        ("0.5,0\n1,0\n1.5,4", 0),
        ("0.5,0\n1,4\n1.5,4", 0),
        ("0.5,0\n1,2\n1.5,4", 1),
        ("0.9,0\n1.1,4", 0),
        ("1,0\n1,4", 0),
        ("1,0\n1,9", 1),
        ("1,0\n1,9\n1,4", 0),
        ("1,4\n1,0", 1),
        ("1,4\n1,0\n1,4", 1),
    ] {
        folder.write("a.csv", format!("t,x\n0,0\n{rows}\n2,4\n"));
        folder.call("compare a.csv b.csv").is(code, &[]);
        folder.call("compare b.csv a.csv").is(code, &[]);
    }
    folder.write("a.csv", "t,x\n0,0\n1,4\n1,0\n2,4\n");
    folder.call("compare a.csv b.csv").is(1, &["is 4 at t = 1, but 0 in the reference"]);
}

#[test]
fn stamps_a_second_apart_are_different_times() {
    let folder = Folder::new();
    folder.write("a.csv", "t,x\n1700000000,0\n1700000001,1\n1700000002,0\n");
    folder.write("b.csv", "t,x\n1700000000,1\n1700000001,0\n1700000002,0\n");
    folder.call("compare a.csv b.csv").is(1, &["2 of 3 rows"]);
}

#[test]
fn a_model_keeps_its_own_true() {
    let folder = Folder::with_model(
        "solver: {dt: 1, until: 1}\nparams: {TRUE: 7}\nsignals:\n  s: if(t, 'True', 'False')\n\
         expect: [{always: TRUE + FALSE + 0o10 == 15}, {trace: r.csv}]\n",
    );
    folder.call("test m.yaml --update").is(0, &["wrote"]);
    folder.call("test m.yaml").is(0, &["2 passed"]);
}

#[test]
fn headers_of_cases_match_whatever_their_case_and_spaces() {
    let folder =
        Folder::with_model("solver: {until: 0}\nparams: {kp: 1, ab: 1, AB: 1}\nresults: {r: kp}\n");
    folder.write("c.csv", "K P,Seed\n3,5\n");
    folder.call("sweep m.yaml --cases c.csv --csv -").is(0, &["kp,seed,r", "3,5,3"]);
    folder.write("c.csv", "Ab\n3\n");
    folder.call("sweep m.yaml --cases c.csv --csv -").is(2, &["ambiguous"]);
}

#[test]
#[cfg(unix)]
fn an_endless_file_is_refused() {
    let folder = Folder::with_model("signals:\n  y: table('/dev/zero', column='y')\n");
    folder.call("check m.yaml").is(2, &["limit of 256 MiB"]);
}

#[test]
fn compare_points_at_a_line_far_down_a_file_with_any_line_ends() {
    let folder = Folder::new();
    for end in ["\n", "\r\n", "\r"] {
        let rows: String = (0..5000).map(|row| format!("{row},1{end}")).collect();
        folder.write("a.csv", format!("Log{end}t,x{end}{rows}{end}7,2{end}"));
        folder.call("compare a.csv a.csv").is(2, &["a.csv:5004:1", "5004 | 7,2", "not sorted"]);
    }
}

#[test]
fn a_run_clears_what_killed_runs_have_left_and_spares_a_live_one() {
    let folder = Folder::with_model("signals: {x: integrator(sin(t))}");
    let hidden = || {
        let entries = folder.path("output").read_dir().into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_name().to_string_lossy().starts_with(".blocktree-"))
            .count()
    };
    folder.write("output/.blocktree-notes", "a file of the user's");
    let mut endless = folder.command();
    endless
        .args(["run", "m.yaml", "--until", "1e9", "--no-plots"])
        .stderr(std::process::Stdio::null());
    let mut child = endless.spawn().unwrap();
    while hidden() < 2 && child.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
    let beside = folder.call("run m.yaml --no-plots");
    let while_alive = hidden();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!((beside.code, while_alive), (0, 2));
    folder.call("run m.yaml --no-plots").is(0, &[]);
    assert_eq!(hidden(), 1);
}
