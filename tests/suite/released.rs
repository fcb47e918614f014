//! What was released keeps working. `tests/released/README.md` explains the lists.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use crate::support::{Folder, Said, project};

#[path = "../released/examples/invoke.rs"]
mod invoke;
#[path = "../released/library.rs"]
mod library;
#[path = "../released/examples/planner.rs"]
mod planner;
#[path = "../released/examples/steer.rs"]
mod steer;

fn copy(name: &str, folder: &Folder) {
    let path = project("tests/released").join(name);
    if path.is_dir() {
        for entry in path.read_dir().unwrap() {
            copy(&format!("{name}/{}", entry.unwrap().file_name().display()), folder);
        }
    } else {
        folder.write(name, std::fs::read(path).unwrap());
    }
}

fn fresh_folder() -> Folder {
    let folder = Folder::new();
    ["models", "inputs", "stored"].into_iter().for_each(|name| copy(name, &folder));
    folder
}

/// What happened in place of a line of a list, if that line does not hold.
fn deviation(line: &str, said: &Said, folder: &Folder) -> Option<String> {
    let (kind, rest) = line.split_once(' ').unwrap();
    let unless = |holds: bool, instead: &str| (!holds).then(|| instead.to_owned());
    match kind {
        "exit" => unless(said.code.to_string() == rest, &format!("{}\n{}", said.code, said.err)),
        "says" => {
            let all = format!("{}{}", said.out, said.err);
            unless(all.contains(rest), &all)
        }
        "writes" => unless(folder.path(rest).exists(), "no such file"),
        "lacks" => unless(!folder.path(rest).exists(), "such a file"),
        "header" | "crc32" => {
            let (file, wanted) = rest.split_once(' ').unwrap();
            let text = match file {
                "-" => said.out.clone(),
                _ if folder.path(file).exists() => folder.read(file),
                _ => return Some("no such file".into()),
            };
            let found = match kind {
                "header" => text.lines().next().unwrap_or("").to_owned(),
                _ => format!("{:08x}", crc32fast::hash(text.as_bytes())),
            };
            unless(found == wanted, &found)
        }
        _ => panic!("a list has no lines such as `{line}`"),
    }
}

fn check_list(name: &str) {
    let list = std::fs::read_to_string(project("tests/released").join(name)).unwrap();
    let cases: Vec<_> = list.split("\n$ ").skip(1).collect();
    assert!(!cases.is_empty());
    let mut failures = Vec::new();
    for case in cases {
        let (arguments, lines) = case.split_once('\n').unwrap();
        let folder = fresh_folder();
        let said = folder.call(arguments);
        for line in lines.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
            let found = deviation(line, &said, &folder);
            failures.extend(found.map(|found| format!("$ {arguments}\n{line}, but got {found}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn traces_keep_their_bits() {
    check_list("traces.txt");
}

#[test]
fn flags_keep_their_exit_codes_and_files() {
    check_list("commands.txt");
}

#[test]
fn stored_files_still_open() {
    check_list("stored.txt");
}

#[test]
fn watch_runs_the_model_and_waits() {
    let folder = fresh_folder();
    let mut command = folder.command();
    command.args(["run", "inputs/decay.yaml", "--no-plots", "--watch"]).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let waits = lines.any(|line| line.starts_with("watching"));
    child.kill().and_then(|()| child.wait()).unwrap();
    assert!(waits);
    assert_eq!(folder.read("output/decay.csv"), folder.read("stored/decay.csv"));
}

#[test]
fn the_examples_run() {
    [invoke::main, planner::main, steer::main].into_iter().for_each(|main| main().unwrap());
}
