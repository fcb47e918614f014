//! Models whose comments say what must come of them: `#=` rows, and `#!` rules.

use std::collections::HashMap;
use std::path::Path;

use crate::support::{Folder, files, project};

fn check_rows(csv: &str, expected: &[&str], tolerance: f64) {
    let cells = |line: &str| line.split(',').map(|cell| cell.trim().to_owned()).collect::<Vec<_>>();
    let rows: Vec<_> = csv.lines().map(cells).collect();
    let names = cells(expected[0]);
    for wanted in expected[1..].iter().map(|line| cells(line)) {
        let row = rows
            .iter()
            .find(|row| row[0].parse::<f64>().ok() == wanted[0].parse().ok())
            .expect("a row at this time");
        for (name, want) in names.iter().zip(&wanted) {
            let got = &row
                [rows[0].iter().position(|column| column == name).expect("a column of this name")];
            let agrees = match (got.parse::<f64>(), want.parse::<f64>()) {
                (Ok(got), Ok(want)) => (got - want).abs() <= tolerance * want.abs().max(1.0),
                _ => got == want,
            };
            assert!(agrees, "{name} at t = {} is {got}, not {want}", wanted[0]);
        }
    }
}

fn check(path: &Path, engine: &str) {
    println!("{}", path.display());
    let text = std::fs::read_to_string(path).unwrap();
    let marked = |mark| text.lines().filter_map(move |line| line.strip_prefix(mark));
    let rules: HashMap<_, _> = marked("#! ").filter_map(|rule| rule.split_once(' ')).collect();
    let said = Folder::output(
        Folder::new().command().arg("run").arg(path).args(["--csv", "-", "--engine", engine]),
    );
    let said = said.is(rules.get("exit").map_or(0, |code| code.parse().unwrap()), &[]);
    let is_own = |line: &&str| {
        !line.contains(".yaml")
            && !line.trim_start().starts_with(|first: char| first.is_ascii_digit())
    };
    let own_words = said.err.lines().filter(is_own).collect::<String>().to_lowercase();
    for word in rules.get("says").iter().flat_map(|words| words.split_whitespace()) {
        assert!(own_words.contains(&word.to_lowercase()), "{word:?} is not in:\n{}", said.err);
    }
    assert!(
        rules.get("line").is_none_or(|line| said.err.contains(&format!(".yaml:{line}:"))),
        "{}",
        said.err
    );
    assert!(rules.get("rows").is_none_or(|rows| rows.parse() == Ok(said.out.lines().count() - 1)));
    let expected: Vec<_> = marked("#=").collect();
    if !expected.is_empty() {
        check_rows(
            &said.out,
            &expected,
            rules.get("tol").map_or(1e-12, |tolerance| tolerance.parse().unwrap()),
        );
    }
}

fn check_all(engine: &str) {
    let paths = files(&project("tests/cases"), "yaml");
    assert!(paths.len() > 100);
    paths.iter().for_each(|path| check(path, engine));
    Folder::output(
        Folder::new()
            .command()
            .args(["test", "--engine", engine])
            .args(["tests/blocks", "tests/behaviors"].map(project)),
    )
    .is(0, &[" 0 failed"]);
}

#[test]
fn native_code_passes_every_case() {
    check_all("native");
}

#[test]
fn the_interpreter_passes_every_case() {
    check_all("interpreter");
}
