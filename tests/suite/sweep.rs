//! `blocktree sweep`.

use std::process::Stdio;

use crate::support::{Folder, project};

const DECAY: &str = "
solver: {until: 1}
params: {rate: 1, start: 1}
signals: {x: 'integrator(-rate * x, initial=start)'}
results: {end: x}
expect: [{finally: x < 0.5}]
";

fn rows(csv: &str) -> Vec<Vec<String>> {
    let reader = csv::Reader::from_reader(csv.as_bytes()).into_records();
    reader.map(|row| row.unwrap().iter().map(str::to_owned).collect()).collect()
}

#[test]
fn rows_come_in_order_and_follow_the_closed_form() {
    let said = Folder::with_model(DECAY)
        .call("sweep m.yaml --vary rate=0:0.3:0.1 --vary start=0.6,2 --seeds 2 --csv -");
    let said = said.is(
        0,
        &[
            "rate,start,seed,end,expect,error\n",
            "4 of 16 passed (25%)",
            "blocktree run m.yaml --set rate=0 --set start=0.6 --seed 0\n",
        ],
    );
    for (at, row) in rows(&said.out).iter().enumerate() {
        assert_eq!(
            row[..3],
            [["0", "0.1", "0.2", "0.3"][at / 4], ["0.6", "2"][at / 2 % 2], ["0", "1"][at % 2]]
        );
        let [rate, start, end] = [0, 1, 3].map(|cell| row[cell].parse::<f64>().unwrap());
        assert!((end - start * f64::exp(-rate)).abs() < 1e-10 && (row[4] == "pass") == (end < 0.5));
    }
}

/// Its params set a length, a delay, an order, a duration, a loop's gain and an agent's draw.
const AWKWARD: &str = "
solver: {dt: 0.1, until: 3}
params: {n: 2, lag: 0.1, a: 1, pause: 1, gain: 0.5}
variables: {laps: 0}
signals:
  y: sum(fill(1, n)) * transfer_function(delay(noise(), time=lag), [1], [a, 1, 1])
  z: gain * z + y
agents: {ants: {count: n, params: {k: 1, own: 'random(0, k)'}, signals: {p: integrator(own)}}}
tree: {sequence: [{wait: pause}, {set: {laps: laps + 1}}]}
record: [all]
results: {all: z + laps + sum(ants.p)}
";

#[test]
fn each_row_is_what_run_gives_whatever_is_compiled_in() {
    let folder =
        Folder::with_model(&AWKWARD.replace("record: [all]", "record: [z + laps + sum(ants.p)]"));
    let flags = "--vary n=1,3,2.5 --vary lag=0.1,0.3 --vary a=0,2 --vary pause=0.5,-1,0.2 --vary gain=0.5,1,-2 --vary ants.k=1,pi --sample 60";
    let table =
        folder.call(&format!("sweep m.yaml {flags} --seeds 2 --csv - --threads 1")).is(0, &[]).out;
    assert_eq!(
        table,
        folder
            .call(&format!(
                "sweep m.yaml {flags} --seeds 2 --csv - --threads 3 --engine interpreter"
            ))
            .out
    );
    let rows = rows(&table);
    assert!(
        rows.iter().any(|row| row[9].is_empty())
            && rows.iter().any(|row| row[9].contains("negative"))
    );
    for row in rows {
        let sets: String = ["n", "lag", "a", "pause", "gain", "ants.k"]
            .iter()
            .zip(&row)
            .map(|(name, value)| format!(" --set {name}={value}"))
            .collect();
        let said = folder.call(&format!("run m.yaml --csv - --seed {}{sets}", row[6]));
        assert!(
            if row[9].is_empty() {
                said.out.ends_with(&format!("\n3,{}\n", row[7]))
            } else {
                said.err.contains(&row[9])
            },
            "{row:?} {said:?}"
        );
    }
}

#[test]
fn a_sample_is_spread_over_its_range() {
    let table =
        Folder::with_model(DECAY).call("sweep m.yaml --vary rate=2:4 --sample 2000 --csv -").out;
    let mut rates: Vec<f64> = rows(&table).iter().map(|row| row[0].parse().unwrap()).collect();
    rates.sort_by(f64::total_cmp);
    assert!(
        rates.iter().enumerate().all(|(at, rate)| (2.0..4.0).contains(rate)
            && (rate - 2.0 - at as f64 / 1000.0).abs() < 0.08)
    );
}

#[test]
fn cases_are_read_as_a_spreadsheet_saves_them() {
    let folder = Folder::with_model(DECAY);
    folder.write("cases.csv", "\u{feff}rate;seed;\r\n0,5;7;\r\n\r\n2;9;\r\n");
    let table = folder.call("sweep m.yaml --cases cases.csv --csv -").is(0, &[]).out;
    assert_eq!(
        rows(&table).iter().map(|row| row[..2].join(" ")).collect::<Vec<_>>(),
        ["0.5 7", "2 9"]
    );
    folder.write("cases.csv", "rate,start\n1,\n");
    folder.call("sweep m.yaml --cases cases.csv").is(2, &["cases.csv:2", "no value for `start`"]);
}

#[test]
fn shards_add_up_to_the_whole() {
    let folder = Folder::with_model(DECAY);
    let table = |flag: &str| {
        rows(
            &folder
                .call(&format!("sweep m.yaml --vary rate=0:4:1 --seeds 2 --csv - {flag}"))
                .is(0, &[])
                .out,
        )
    };
    assert_eq!([1, 2, 3].map(|part| table(&format!("--shard {part}/3"))).concat(), table(""));
    folder.call("sweep m.yaml --shard 0/3").is(2, &["from 1 to N"]);
}

#[test]
fn a_killed_sweep_resumes_unless_its_model_has_changed() {
    let folder = Folder::with_model(DECAY);
    let line = "sweep m.yaml --vary rate=0:1:0.001 --until 400 --no-plots";
    let whole = folder.call(&format!("{line} --csv -")).out;
    let mut child = folder
        .command()
        .args(line.split(' '))
        .args(["--engine", "interpreter"])
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let partial = folder.path("output/m.sweep.csv.partial");
    while std::fs::read_to_string(&partial).map_or(0, |text| text.lines().count()) < 4 {
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
    // A kill may cut a line short.
    folder
        .write("output/m.sweep.csv.partial", folder.read("output/m.sweep.csv.partial") + "0.9,0,1");
    folder.write("m.yaml", DECAY.replace("0.5", "0.4"));
    folder.call(&format!("{line} --resume")).is(2, &["have changed"]);
    folder.write("m.yaml", DECAY);
    folder.call(&format!("{line} --resume")).is(0, &["resuming after", "of 1001 passed"]);
    assert!(folder.read("output/m.sweep.csv") == whole && !partial.exists());
    folder.call(&format!("{line} --resume")).is(0, &["resuming after 1001 runs"]);
}

#[test]
fn bad_plans_are_refused_with_a_hint() {
    let folder = Folder::with_model(DECAY);
    for (flags, word) in [
        ("--vary rat=1,2", "did you mean `rate`?"),
        ("--vary rate=0:1", "has no step"),
        ("--vary rate=1:0:0.1", "never reaches"),
        ("--vary rate=0:1:0,5", "decimal points"),
        ("--vary rate=1 --vary rate=2", "twice"),
        ("--vary rate=1,2 --set rate=3", "both set and varied"),
        ("--vary rate=1..5", "no list of values"),
        ("--vary rate=0:0.1:1", "larger than its range"),
        ("--sample 5", "nothing to sample"),
        ("--vary rate=0:1e9:1e-9", "2^53"),
        ("--csv m.yaml", "is an input"),
    ] {
        folder.call(&format!("sweep m.yaml {flags}")).is(2, &[word]);
    }
}

#[test]
fn each_sort_of_sweep_gets_a_picture() {
    for flags in ["--seeds 30", "--vary skill=0:1:0.2", "--vary skill=0.3,0.9 --seeds 20"] {
        let folder = Folder::new();
        Folder::output(
            folder
                .command()
                .arg("sweep")
                .args(flags.split(' '))
                .arg(project("models/fire_training.yaml")),
        )
        .is(0, &["fire_training.sweep.png"]);
        assert!(
            std::fs::read(folder.path("output/fire_training.sweep.png"))
                .unwrap()
                .starts_with(b"\x89PNG")
        );
    }
}

#[test]
fn a_param_may_feed_the_seed_or_be_called_so() {
    let column = |model: &str, flags: &str| -> Vec<String> {
        let said = Folder::with_model(model).call(&format!("sweep m.yaml {flags} --csv -"));
        rows(&said.is(0, &[]).out).into_iter().map(|row| row[row.len() - 3].clone()).collect()
    };
    let fed = "solver: {seed: trial, until: 0}\nparams: {trial: 1}\nresults: {r: random()}\n";
    assert_eq!(column(fed, "--vary trial=1,2,3"), column(fed, "--seeds 3"));
    let called = "solver: {until: 0}\nparams: {seed: 7}\nresults: {r: seed}\n";
    assert_eq!(column(called, "--seeds 2"), ["7", "7"]);
}

#[test]
fn cells_that_would_be_misread_are_refused() {
    let folder = Folder::with_model(DECAY);
    for cell in ["#DIV/0!", "#N/A", "2024-01-02", "(5)", "50%", "1.000"] {
        folder.write("cases.csv", format!("Cases of May;\nrate;start\n1;0,5\n{cell};2\n"));
        folder.call("sweep m.yaml --cases cases.csv").is(2, &["cases.csv:4", cell]);
    }
}

#[test]
fn a_table_is_never_taken_for_that_of_another_sweep_or_shard() {
    let folder = Folder::with_model(DECAY);
    folder.call("sweep m.yaml --vary rate=1,2 --no-plots").is(0, &[]);
    let line = "sweep m.yaml --vary rate=7,8 --no-plots";
    let journal = ".m.sweep.csv.resume";
    // What a sweep leaves if it is killed at once, and its partial table is then removed.
    folder.call(&format!("{line} --out other")).is(0, &[]);
    let head = folder.read(&format!("other/{journal}")).lines().next().unwrap().to_owned();
    folder.write(&format!("output/{journal}"), head + "\n");
    folder.call(&format!("{line} --resume")).is(0, &[]);
    assert_eq!(folder.read("output/m.sweep.csv"), folder.read("other/m.sweep.csv"));

    folder.call(&format!("{line} --shard 1/2 --csv part.csv")).is(0, &[]);
    folder.call(&format!("{line} --shard 2/2 --csv part.csv")).is(2, &["another part"]);
}

#[test]
fn a_param_that_is_needed_at_load_has_its_own_value_in_each_run() {
    let spawner = "{spawn: {sequence: [{set: {born: born + 1}}, {wait: 99}]}, capacity: CAPACITY}";
    let pool = format!("define: {{pool: {{args: [size], node: {spawner}}}}}\n");
    let models = [
        format!("tree: {spawner}\nresults: {{r: born}}").replace("CAPACITY", "n"),
        format!("tree: {spawner}\nresults: {{r: born}}").replace("CAPACITY", "twice / 2"),
        format!("{pool}tree: pool(n)\nresults: {{r: born}}").replace("CAPACITY", "size"),
        format!("{pool}tree: pool(n + 1)\nresults: {{r: born}}").replace("CAPACITY", "size - 1"),
        "agents: {g: {count: n}}\nresults: {r: sum(g.id >= 0)}".into(),
        "results: {r: 't - delay(t, steps=n)'}".into(),
        "results: {r: 't - transport_delay(t, n)'}".into(),
    ];
    for model in models {
        let head = "solver: {dt: 1, until: 9}\nparams: {n: 1, twice: 2 * n}\nvariables: {born: 0}";
        let folder = Folder::with_model(&format!("{head}\n{model}"));
        for threads in [1, 3] {
            let line =
                format!("sweep m.yaml --vary n=3,1,4,2 --seeds 3 --threads {threads} --csv -");
            let rows = rows(&folder.call(&line).is(0, &[]).out);
            assert!(
                rows.len() == 12 && rows.iter().all(|row| row[2] == row[0]),
                "{model}\n{rows:?}"
            );
        }
    }
}

#[test]
fn each_new_warning_of_a_case_is_shown_once() {
    let folder = Folder::with_model(
        "solver: {dt: 0.01, until: 0.1}\nparams: {d: 0.5}\nsignals:\n  p: pulse(period=0.04, duty=d)\n",
    );
    for (values, warnings) in [("0.5,0.25", 0), ("0.5,0.3", 1), ("0.3,0.5,0.6,0.3,0.6", 2)] {
        let said = folder.call(&format!("sweep m.yaml --vary d={values} --seeds 3 --csv -"));
        assert_eq!(said.err.matches("cannot show").count(), warnings, "{}", said.err);
    }
    folder.call("sweep m.yaml --vary d=0.5,0.3 --csv -").is(0, &["--set d=0.3"]);
    folder.call("sweep m.yaml --vary d=0.01:0.4:0.01 --csv -").is(0, &["further warnings"]);
}

#[test]
fn coverage_adds_up_over_all_runs() {
    // Each leaf runs on one row of one case, long before its end.
    let folder = Folder::with_model(
        "params: {k: 0}\nvariables: {a: 0}\ntree:\n  selector:
    - {sequence: [k == 7 and row == 300, {set: {a: 1}}]}
    - {sequence: [k == 150 and row == 500, {set: {a: 2}}]}
    - {sequence: [k == 300 and row == 700, {set: {a: 3}}]}",
    );
    let swept = |flags: &str| folder.call(&format!("sweep m.yaml --coverage --csv - {flags}"));
    let some = swept("--vary k=0:200:1").is(0, &["never ran: set a = 3", "9 of 10 nodes ran"]);
    assert_eq!(some.err.matches("never ran").count(), 1);
    swept("--vary k=0:300:1 --threads 3").is(0, &["10 of 10 nodes ran"]);
    assert_eq!(some.out, folder.call("sweep m.yaml --csv - --vary k=0:200:1").out);
}
