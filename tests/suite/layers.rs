//! Each part of `src/` uses only those above it in the table of `docs/architecture.md`.

use crate::support::{files, project};

#[test]
fn imports_point_the_right_way() {
    let page = std::fs::read_to_string(project("docs/architecture.md")).unwrap();
    let layers: Vec<_> = page
        .lines()
        .filter_map(|line| line.strip_prefix("| `")?.split_once('`'))
        .map(|cell| cell.0)
        .collect();
    let rank = |name: &str| {
        layers
            .iter()
            .position(|layer| *layer == name)
            .unwrap_or_else(|| panic!("`{name}` is not in the table"))
    };
    for path in files(&project("src"), "rs")
        .iter()
        .filter(|path| !path.ends_with("lib.rs") && !path.ends_with("main.rs"))
    {
        let own = path
            .strip_prefix(project("src"))
            .unwrap()
            .iter()
            .next()
            .unwrap()
            .to_str()
            .unwrap()
            .trim_end_matches(".rs");
        for rest in std::fs::read_to_string(path).unwrap().split("crate::").skip(1) {
            let used = rest.split(|character: char| !character.is_alphanumeric()).next().unwrap();
            assert!(rank(used) <= rank(own), "{} uses `{used}`", path.display());
        }
    }
}

/// Whether code, with its white space removed, decides by the name of a kind or of a parameter.
fn tests_a_name(code: &str) -> bool {
    let compares = |name: &str| {
        let after = ["==\"", "!=\"", ".starts_with(\""].map(|test| format!("{name}{test}"));
        let before = ["match", "match(", "matches!("].map(|test| format!("{test}{name}"));
        after.iter().chain(&before).any(|test| code.contains(test))
    };
    ["kind.name", "param.name", "builtin.0.name"].into_iter().any(compares)
        || ["Kind{name:\"", "kind.position(\"", "|kind|kind.name){"]
            .iter()
            .any(|test| code.contains(test))
}

#[test]
fn only_the_catalogue_tests_the_names_of_kinds() {
    assert!(tests_a_name("matches!(kind.name,\"repeat\")") && !tests_a_name("warn(kind.name)"));
    for path in files(&project("src"), "rs") {
        let code: String = std::fs::read_to_string(&path).unwrap().split_whitespace().collect();
        assert!(
            path.starts_with(project("src/language/nodes")) || !tests_a_name(&code),
            "{} tests a name; give the kind a `Property`, or its parameter a `Meaning`",
            path.display()
        );
    }
}
