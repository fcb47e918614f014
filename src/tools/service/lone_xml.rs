//! Lets the reader check an XML file that no model reads.

use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Map, json};

use crate::foundation::diagnostic::{Report, Sources};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::yaml;
use crate::language::read::btcpp::forest::{Forest, type_of};
use crate::language::read::btcpp::{as_name, builtin};

/// A model that runs each tree of the file, and has an empty define for each node that it lacks.
pub fn model_around(path: &Path, sources: &mut Sources, report: &mut Report) -> Option<Item> {
    let forest = report.keep(Forest::load(path, None, sources))?;
    let mut most_children = IndexMap::<String, usize>::new();
    for tree in forest.trees.values() {
        tree.root.visit(&mut |element| {
            let lacked = match forest.callee(element) {
                Some(id) if forest.trees.contains_key(&id.text) => return,
                Some(id) => id,
                None if builtin(type_of(element).as_str()).is_some() => return,
                None => type_of(element),
            };
            let most = most_children.entry(as_name(lacked.as_str())).or_default();
            *most = element.children.len().max(*most);
        });
    }
    let mut defines = Map::new();
    for (name, count) in most_children {
        let children: Vec<_> = (1..=count).map(|number| format!("child{number}=1")).collect();
        defines.insert(name, json!({"args": children, "node": 1}));
    }
    let file = path.to_string_lossy();
    let trees: Vec<_> = forest.trees.keys().map(|id| json!({"xml": file, "main": &**id})).collect();
    let text = json!({"define": defines, "tree": {"parallel": trees}}).to_string();
    yaml::parse(sources.add_text("<model>", text.as_str()), &text, report)
}
