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
