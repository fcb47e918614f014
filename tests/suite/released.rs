//! What was released keeps working. `tests/released/README.md` explains the lists.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::Stdio;

use crate::support::{Folder, Said, project};

#[path = "../released/library.rs"]
mod library;

/// A hundred times the default tolerance of error control, whose steps may change.
const RELATIVE_TOLERANCE: f64 = 1e-4;
/// Smaller values are residuals and drifts, which any change of rounding moves.
const ABSOLUTE_TOLERANCE: f64 = 1e-6;

fn copy(from: &Path, to: &str, folder: &Folder) {
    if !from.is_dir() {
        return folder.write(to, std::fs::read(from).unwrap());
    }
    for entry in from.read_dir().unwrap() {
        let entry = entry.unwrap();
        copy(&entry.path(), &format!("{to}/{}", entry.file_name().display()), folder);
    }
}

fn fresh_folder() -> Folder {
    let folder = Folder::new();
    copy(&project("models"), "models", &folder);
    copy(&project("tests/released/inputs"), "inputs", &folder);
    copy(&project("tests/released/stored"), "stored", &folder);
    folder
}

fn is_close(found: f64, expected: &str, scale: f64) -> bool {
    let tolerance = RELATIVE_TOLERANCE * scale + ABSOLUTE_TOLERANCE;
    (found - expected.parse::<f64>().unwrap()).abs() <= tolerance
}

/// A column in one number.
struct Digest {
    /// For a column of text, how often it changes.
    mean: f64,
    /// The mean of the absolute values, to which the tolerance is relative.
    scale: f64,
}

impl Digest {
    fn of(cells: &[&str]) -> Self {
        let numbers: Result<Vec<f64>, _> = cells.iter().map(|cell| cell.parse()).collect();
        let Ok(numbers) = numbers else {
            let changes = cells.windows(2).filter(|pair| pair[0] != pair[1]).count();
            return Self { mean: changes as f64, scale: 0.0 };
        };
        let count = numbers.len() as f64;
        Self {
            mean: numbers.iter().sum::<f64>() / count,
            scale: numbers.iter().map(|number| number.abs()).sum::<f64>() / count,
        }
    }
}

/// `Ok` if a line of a list holds, and otherwise what was found in its place.
type Verdict = Result<(), String>;

fn verdict(holds: bool, found: impl ToString) -> Verdict {
    if holds { Ok(()) } else { Err(found.to_string()) }
}

fn check_means(table: &str, expected: &str) -> Verdict {
    let (row_count, means) = expected.split_once(' ').unwrap();
    let mut reader = csv::Reader::from_reader(table.as_bytes());
    let rows: Vec<_> = reader.records().map(Result::unwrap).collect();
    let mut holds = rows.len().to_string() == row_count;
    let mut found = Vec::new();
    for (column, expected) in means.split(',').enumerate() {
        let cells: Vec<_> = rows.iter().map(|row| row.get(column).unwrap_or("")).collect();
        let Digest { mean, scale } = Digest::of(&cells);
        holds &= is_close(mean, expected, scale);
        found.push(mean.to_string());
    }
    verdict(holds, format!("{} {}", rows.len(), found.join(",")))
}

fn check_json(printed: &str, pointer: &str, expected: &str) -> Verdict {
    let json: serde_json::Value = serde_json::from_str(printed).map_err(|_| printed)?;
    let found = json.pointer(pointer).ok_or(printed)?;
    match found.as_f64() {
        Some(number) => verdict(is_close(number, expected, number.abs()), number),
        None => verdict(*found == expected.parse::<serde_json::Value>().unwrap(), found),
    }
}

fn check_line(line: &str, said: &Said, folder: &Folder) -> Verdict {
    let (kind, rest) = line.split_once(' ').unwrap();
    let (subject, expected) = rest.split_once(' ').unwrap_or((rest, ""));
    let table = || match subject {
        "-" => Ok(said.out.clone()),
        file => std::fs::read_to_string(folder.path(file)).map_err(|error| error.to_string()),
    };
    match kind {
        "exit" => verdict(said.code.to_string() == rest, format!("{}\n{}", said.code, said.err)),
        "says" => {
            let both = format!("{}{}", said.out, said.err);
            verdict(both.contains(rest), &both)
        }
        "writes" => verdict(folder.path(rest).exists(), "no such file"),
        "lacks" => verdict(!folder.path(rest).exists(), "such a file"),
        "columns" => {
            let table = table()?;
            let header = table.lines().next().unwrap_or("");
            verdict(header == expected, header)
        }
        "means" => check_means(&table()?, expected),
        "json" => check_json(&said.out, subject, expected),
        _ => panic!("a list has no lines such as `{line}`"),
    }
}

fn check_list(name: &str) {
    let list = std::fs::read_to_string(project("tests/released").join(name)).unwrap();
    let cases: Vec<_> = list.split("\n$ ").skip(1).collect();
    assert!(!cases.is_empty());
    let mut failures = Vec::new();
    for case in cases {
        let mut lines: Vec<_> =
            case.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
        let arguments = lines.remove(0);
        if !lines.iter().any(|line| line.starts_with("exit")) {
            lines.push("exit 0");
        }
        let folder = fresh_folder();
        let said = folder.call(arguments);
        for line in lines {
            if let Err(found) = check_line(line, &said, &folder) {
                failures.push(format!("$ {arguments}\n{line}, but got {found}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n\n"));
}

#[test]
fn models_keep_their_columns_and_results() {
    check_list("models.txt");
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
fn means_allow_for_rounding_and_no_more() {
    let table = "t,x,mode\n0,-1,a\n1,3,b\n";
    assert!(check_means(table, "2 0.5,1.0001,1").is_ok());
    for wrong in ["3 0.5,1,1", "2 0.5,1.001,1", "2 0.5,1,0"] {
        assert!(check_means(table, wrong).is_err(), "{wrong}");
    }
}

#[test]
fn watch_runs_the_model_and_waits() {
    let folder = fresh_folder();
    let mut command = folder.command();
    command.args(["run", "inputs/decay.yaml", "--no-plots", "--watch"]).stderr(Stdio::piped());
    let mut child = command.spawn().unwrap();
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let waits = lines.any(|line| line.starts_with("watching"));
    child.kill().unwrap();
    child.wait().unwrap();
    assert!(waits);
    folder.call("compare output/decay.csv stored/decay.csv").is(0, &[]);
}
