//! Runs the program in a folder of its own.

use std::path::{Path, PathBuf};

use blocktree::{Model, Options, Trace};
use proptest::test_runner::{Config, RngSeed};

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The files in a folder and below it, in order.
pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut found = Vec::new();
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            found.extend(files(&path, extension));
        } else if path.extension().is_some_and(|own| own == extension) {
            found.push(path);
        }
    }
    found.sort();
    found
}

pub fn seeded(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..Config::default()
    }
}

pub fn run(text: &str, options: &Options) -> Trace {
    Model::parse(text, options)
        .and_then(|model| model.run())
        .unwrap_or_else(|error| panic!("{error}\n{text}"))
}

pub fn last(trace: &Trace, name: &str) -> f64 {
    *trace.column(name).unwrap().last().unwrap()
}

pub fn bits(trace: &Trace) -> Vec<(String, Vec<u64>)> {
    let column = |name: &str| {
        (name.to_owned(), trace.column(name).unwrap().iter().map(|value| value.to_bits()).collect())
    };
    trace.names().map(column).collect()
}

pub struct Folder(tempfile::TempDir);

#[derive(Debug)]
pub struct Said {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Said {
    /// What a command that has succeeded prints.
    #[track_caller]
    pub fn json(self) -> serde_json::Value {
        serde_json::from_str(&self.is(0, &[]).out).unwrap()
    }

    /// Asserts the exit code, and that all of `words` were said.
    #[track_caller]
    pub fn is(self, code: i32, words: &[&str]) -> Self {
        assert_eq!(self.code, code, "{}{}", self.out, self.err);
        for word in words {
            assert!(
                self.out.contains(word) || self.err.contains(word),
                "{word:?} is not in:\n{}{}",
                self.out,
                self.err
            );
        }
        self
    }
}

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// A folder with `m.yaml` in it.
    pub fn with_model(text: &str) -> Self {
        let folder = Self::new();
        folder.write("m.yaml", text);
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn command(&self) -> std::process::Command {
        let mut command = std::process::Command::new(assert_cmd::cargo::cargo_bin!("blocktree"));
        command.current_dir(self.0.path());
        command
    }

    pub fn output(command: &mut std::process::Command) -> Said {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Said {
            code: output.status.code().unwrap_or(-1),
            out: text(output.stdout),
            err: text(output.stderr),
        }
    }

    /// Runs a command line whose arguments hold no spaces.
    pub fn call(&self, line: &str) -> Said {
        Self::output(self.command().args(line.split_whitespace()))
    }
}

/// Whether a program can be run. A test that needs it is skipped without it, but never in CI.
pub fn has_program(name: &str) -> bool {
    let is_there = std::process::Command::new(name).arg("--version").output().is_ok();
    assert!(is_there || std::env::var_os("BLOCKTREE_CI").is_none(), "CI must have {name}");
    if !is_there {
        let _ = std::io::Write::write_all(
            &mut std::io::stderr(),
            format!("skipped a test, since there is no `{name}`\n").as_bytes(),
        );
    }
    is_there
}

impl Folder {
    /// Runs another program here. Its arguments hold no spaces.
    pub fn shell(&self, line: &str) -> Said {
        let mut words = line.split_whitespace();
        let program = words.next().unwrap();
        let program = program.strip_prefix("./").map_or(program.into(), |name| self.path(name));
        Self::output(std::process::Command::new(program).args(words).current_dir(self.0.path()))
    }
}
