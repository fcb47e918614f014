//! Each kind of model under each command, with a fixed step and with error control.
//!
//! Every model reaches `y = exp(-k t)` in its own way. A pair gives that, or is a listed refusal.

use serde_json::json;

use crate::open::Opened;
use crate::support::{Folder, Said, has_program};

const HEAD: &str = "params: {k: 1}\nresults: {end: y}\nrecord: [y]\nexpect: [finally: y < 0.2]\n";
const DECAY: &str = "y: 'integrator(-k * gain * y, initial=1)'";

/// The commands that refuse a kind of model, with words of the refusal.
type Refusals = &'static [(&'static str, &'static str)];

struct Trial {
    folder: Folder,
    refusals: Refusals,
    has_error_control: bool,
}

impl Trial {
    /// `None` if the command is rightly refused.
    #[track_caller]
    fn call(&self, line: &str) -> Option<Said> {
        println!("{line}");
        let said = self.folder.call(line);
        let Some((_, words)) = self.refusals.iter().find(|refusal| line.contains(refusal.0)) else {
            return Some(said);
        };
        said.is(2, &[words, "hint:"]);
        None
    }

    #[track_caller]
    fn ends_at(&self, line: &str, exponent: f64) {
        if let Some(said) = self.call(line) {
            is_exp(said.json()["results"]["end"].as_f64().unwrap(), exponent);
        }
    }

    fn runs(&self) {
        self.ends_at("run m.yaml --json --html --accuracy", -2.0);
        self.ends_at("run m.yaml --json --no-plots --engine interpreter --set k=2", -4.0);
        self.folder.call("test m.yaml").is(0, &["1 passed"]);
        let opened = Opened::new(&self.folder, "m.yaml --load-fmus").finished_run();
        assert!(opened["results"][0][1].as_str().unwrap().starts_with("0.135"), "{opened}");
        if let Some(said) = self.call("draw m.yaml --at 1") {
            said.is(0, &[]);
            assert!(self.folder.read("output/m.svg").contains("0.367"));
        }
    }

    fn sweeps(&self) {
        let table = self.folder.call("sweep m.yaml --vary k=1,2 --csv -").is(0, &[]).out;
        for (row, exponent) in [(1, -2.0), (2, -4.0)] {
            is_exp(cell(&table, row, 2), exponent);
        }
        // The check fails below k = ln(5) / 2, which is 0.805.
        self.folder.call("sweep m.yaml --vary k=0.7:2 --find 40").is(1, &["k=0."]);
    }

    fn resumes(&self) {
        if let Some(said) = self.call("run m.yaml --until 1 --no-plots --save s.json") {
            said.is(0, &[]);
            self.ends_at("run m.yaml --json --html --from s.json --set k=2", -3.0);
            self.folder
                .call("sweep m.yaml --from s.json --vary k=0.1:2 --find 40")
                .is(1, &["k=0."]);
        }
    }

    fn converts(&self) {
        for form in ["blocks -o other/m.yaml", "tree -o other/m.yaml", "json -o m.json"] {
            if let Some(said) = self.call(&format!("convert m.yaml --to {form}")) {
                said.is(0, &[]);
                self.ends_at(
                    &format!("run {} --json --no-plots", form.split(' ').nth(2).unwrap()),
                    -2.0,
                );
            }
        }
    }

    fn analyses(&self) {
        if let Some(said) = self.call("linearize m.yaml --json") {
            assert!((said.json()["A"][0][0].as_f64().unwrap() + 1.0).abs() < 1e-9);
        }
        self.folder.write("seen.csv", format!("t,y\n1,{}\n2,{}\n", (-1.5f64).exp(), (-3f64).exp()));
        let fitted =
            self.folder.call("fit m.yaml --data seen.csv --free k --json --no-plots").json();
        assert!((fitted["params"]["k"].as_f64().unwrap() - 1.5).abs() < 1e-4, "{fitted}");
    }

    fn serves_an_editor(&self) {
        let uri = format!("file://{}", self.folder.path("m.yaml").display());
        let document = json!({"textDocument": {"uri": uri, "text": self.folder.read("m.yaml")}});
        let messages = [
            json!({"id": 1, "method": "initialize", "params": {}}),
            json!({"method": "textDocument/didOpen", "params": document}),
            json!({"id": 2, "method": "textDocument/codeAction", "params": document}),
            json!({"id": 3, "method": "textDocument/documentSymbol", "params": document}),
            json!({"id": 4, "method": "shutdown"}),
        ];
        let framed =
            |message: String| format!("Content-Length: {}\r\n\r\n{message}", message.len());
        self.folder.write("session", messages.map(|message| framed(message.to_string())).concat());
        let input = std::fs::File::open(self.folder.path("session")).unwrap();
        let out = Folder::output(self.folder.command().arg("lsp").stdin(input)).is(0, &[]).out;
        assert!(out.contains("publishDiagnostics") && out.contains(r#""name":"solver""#), "{out}");
        assert!(!out.contains(r#""severity":1"#), "{out}");
    }

    /// `y` starts above the bound, so each kind of model is refuted, or else said to be undecided.
    fn verifies(&self) {
        self.folder.write("bound.yaml", "extends: m.yaml\nexpect: [always: y < 0.2]");
        let said = self.folder.call("verify bound.yaml");
        if said.code == 1 {
            self.folder.call("test output/bound.counter.yaml").is(1, &[]);
        } else {
            said.is(3, &["not decided"]);
        }
    }

    fn exports(&self) {
        if self.has_error_control {
            self.folder.call("export m.yaml --to c -o .").is(2, &["hint:"]);
        } else if let Some(said) = self.call("export m.yaml --to c -o .")
            && has_program("cc")
        {
            said.is(0, &[]);
            self.folder.shell("cc m.c m_main.c -lm -o m").is(0, &[]);
            is_exp(cell(&self.folder.shell("./m").is(0, &[]).out, 41, 1), -2.0);
        }
    }
}

fn cell(table: &str, row: usize, column: usize) -> f64 {
    table.lines().nth(row).unwrap().split(',').nth(column).unwrap().parse().unwrap()
}

#[track_caller]
fn is_exp(value: f64, exponent: f64) {
    assert!((value / exponent.exp() - 1.0).abs() < 1e-4, "{value} is not exp({exponent})");
}

fn works_with_every_command(model: &str, refusals: Refusals) {
    for method in ["rk4", "auto"] {
        println!("{method}");
        let solver = format!("solver: {{method: {method}, dt: 0.05, until: 2}}\n");
        let folder = Folder::with_model(&[&solver, HEAD, model].concat());
        folder.write("ones.csv", "t,one\n0,1\n9,1\n");
        folder.write(
            "tree.xml",
            "<root><BehaviorTree><Script code='gain = 1'/></BehaviorTree></root>",
        );
        if model.contains("p.fmu") {
            folder.write(
                "p.yaml",
                format!("params: {{k: 1}}\nvariables: {{gain: 0}}\nsignals: {{{DECAY}}}"),
            );
            folder.call("export p.yaml --to fmu --inputs gain --outputs y -o p.fmu").is(0, &[]);
        }
        let trial = Trial { folder, refusals, has_error_control: method == "auto" };
        trial.runs();
        trial.sweeps();
        trial.resumes();
        trial.converts();
        trial.analyses();
        trial.verifies();
        trial.exports();
        trial.serves_an_editor();
    }
}

const OF_BEHAVIORS: Refusals = &[("--to tree", "is a behavior")];
const OF_AGENTS: Refusals = &[("export", "agents"), ("linearize", "agents")];

#[test]
fn switches_and_tables() {
    let model = "signals: {y: 'integrator(-k * abs(y) * table(\"ones.csv\", one), initial=1)'}";
    works_with_every_command(model, &[]);
}

#[test]
fn an_algebraic_loop() {
    works_with_every_command(&format!("signals: {{gain: (1 + gain) / 2, {DECAY}}}"), &[]);
}

#[test]
fn matrices() {
    let model =
        "signals: {y: 'v[0]', v: 'integrator(solve([[1, 0], [v[0], 2]], -k * v), initial=[1, 1])'}";
    works_with_every_command(model, &[]);
}

#[test]
fn a_machine() {
    let tree = "tree: {machine: {a: 1, b: {action: {gain: 1}}}, initial: b, transitions: [{from: b, to: a, when: t > 5}]}";
    works_with_every_command(
        &format!("commands: {{gain: 0}}\nsignals: {{{DECAY}}}\n{tree}"),
        OF_BEHAVIORS,
    );
}

#[test]
fn an_xml_tree() {
    let model = format!("variables: {{gain: 0}}\nsignals: {{{DECAY}}}\ntree: {{xml: tree.xml}}");
    works_with_every_command(&model, OF_BEHAVIORS);
}

#[test]
fn agents_that_ask_their_neighbours() {
    let model = "signals: {y: mean(g.x)}
agents: {g: {count: 2, record: [], signals: {pos: [id, 0], x: 'integrator(-k * sum_near(other.x, radius=2), initial=1)'}}}";
    works_with_every_command(model, OF_AGENTS);
}

#[test]
fn a_floor() {
    let model = "floor: POLYGON ((0 0, 99 0, 99 4, 0 4, 0 0))
areas: {out: 'POLYGON ((98 0, 99 0, 99 4, 98 4, 98 0))'}
signals: {y: exp(1 - g.pos.x)}
agents: {g: {record: [], signals: {pos: 'integrator(walk(k * route(out)), initial=[1, 2])'}}}";
    works_with_every_command(model, OF_AGENTS);
}

#[test]
fn an_imported_fmu() {
    if has_program("cc") {
        let model =
            "signals: {y: p.y, p: {fmu: p.fmu, interface: model_exchange, inputs: {gain: k}}}";
        works_with_every_command(
            model,
            &[("draw", "FMU"), ("--save", "FMU"), ("linearize", "FMU"), ("export", "FMU")],
        );
    }
}
