//! The files of `src/runtime/engine/` import each other in one direction only.

use std::collections::{BTreeMap, BTreeSet};

use crate::support::{files, project};

/// A module's path below `engine`. The engine's own is empty.
type Module = Vec<String>;

/// The paths that a `use` tree names, with its braces multiplied out.
fn paths(tree: &str) -> Vec<Vec<String>> {
    let mut all = Vec::new();
    let mut path = Vec::new();
    let mut starts = vec![0];
    for piece in tree.split_inclusive([':', '{', '}', ',']) {
        path.extend(piece.trim_end_matches([':', '{', '}', ',']).split_whitespace().next());
        let start = *starts.last().unwrap();
        if piece.ends_with('{') {
            starts.push(path.len());
        } else if !piece.ends_with(':') {
            if path.len() > start {
                all.push(path.iter().map(|name| name.to_string()).collect());
            }
            if piece.ends_with('}') {
                starts.pop();
            }
            path.truncate(*starts.last().unwrap());
        }
    }
    all
}

/// The modules of `known` that `text`, the source of `own`, names in a `use` or in any other path.
fn imports(own: &Module, text: &str, known: &BTreeSet<Module>) -> BTreeSet<Module> {
    let lines = text.lines();
    let code: Vec<_> = lines.map(|line| line.split("//").next().unwrap().trim()).collect();
    let code = format!("\n{}", code.join("\n")).replace("pub use ", "use ");
    let trees = code.split("\nuse ").skip(1).map(|rest| rest.split(';').next().unwrap());
    let words = code.split(|it: char| !it.is_alphanumeric() && it != '_' && it != ':');
    let inline = words.filter(|word| word.contains("::") && !word.ends_with(':'));
    let resolve = |path: Vec<String>| {
        let (mut module, rest) = match &path[..] {
            [root, _, part, rest @ ..] if root == "crate" && part == "engine" => (Vec::new(), rest),
            rest => (own.clone(), rest),
        };
        for name in rest {
            let child = [&module[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "super" => drop(module.pop()),
                _ if known.contains(&child) => module = child,
                _ => break,
            }
        }
        module
    };
    trees.chain(inline).flat_map(paths).map(resolve).filter(|module| module != own).collect()
}

/// The modules that are on a circle, or import one.
fn tangled(sources: &BTreeMap<Module, String>) -> Vec<Module> {
    let known = sources.keys().cloned().collect();
    let mut left: BTreeMap<_, _> =
        sources.iter().map(|(own, text)| (own, imports(own, text, &known))).collect();
    while let Some((&leaf, _)) =
        left.iter().find(|(_, used)| used.iter().all(|module| !left.contains_key(module)))
    {
        left.remove(leaf);
    }
    left.into_keys().cloned().collect()
}

#[test]
fn the_engine_has_no_import_circle() {
    let root = project("src/runtime/engine");
    let mut sources = BTreeMap::new();
    for path in files(&root, "rs") {
        let relative = path.strip_prefix(&root).unwrap().with_extension("");
        let names = relative.iter().map(|name| name.to_str().unwrap().to_owned());
        // `absent.rs` stands in for its folder's `mod.rs` in a build without that feature.
        let module = names.filter(|name| name != "mod" && name != "absent").collect();
        let text = std::fs::read_to_string(&path).unwrap();
        let source: &mut String = sources.entry(module).or_default();
        source.push_str(text.split("#[cfg(test)]").next().unwrap());
    }
    assert_eq!(tangled(&sources), Vec::<Module>::new());

    // The check must see a circle, however its last import is written.
    let memory = vec!["memory".to_owned()];
    for import in [
        "use super::worker::Worker;",
        "use super::{mail::{Message, Outbox}, query};",
        "use super::Machine;",
        "fn f(_: crate::runtime::engine::tape::Asker) {}",
    ] {
        sources.insert(memory.clone(), import.to_owned());
        assert!(tangled(&sources).contains(&memory), "{import}");
    }
}
