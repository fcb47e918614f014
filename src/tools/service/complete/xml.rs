//! Completions in XML: tags, ports, keys and the IDs of trees.

use super::super::address::{Address, Sort};
use super::super::analysis::{Analysis, SourceFile, Syntax};
use super::super::decoded::range_of;
use super::super::names::{Name, Owner, Space};
use super::super::xml::{tree_step, trees};
use super::Completion;
use crate::foundation::syntax::xml::Element;
use crate::language::read::btcpp::{called_tree, is_script};

/// What the model declares, and the keys and ports that its trees have.
fn keys(analysis: &Analysis, file: &SourceFile, tree: &Element) -> Vec<Completion> {
    let number = analysis.file_number(&file.path);
    let range = range_of(tree.span);
    let mut names = analysis.names().all_in(Space::Value(Owner::Tree(tree_step(tree).to_string())));
    for mention in &analysis.names().mentions {
        if Some(mention.file) == number && range.contains(&mention.range.start) {
            let is_key = |name: &&Name| {
                matches!(name.space, Space::Value(_))
                    && analysis.names().sort(name) != Some(Sort::Argument)
            };
            names.extend(mention.names.iter().filter(is_key).cloned());
        }
    }
    names.extend(analysis.names().all_in(Space::Value(Owner::Model)));
    let mut keys = analysis.completions_of(names);
    keys.retain(|key| !matches!(key.sort, Sort::Node | Sort::Group));
    keys
}

pub fn completions(analysis: &Analysis, file: &SourceFile, offset: usize) -> Vec<Completion> {
    let Syntax::Xml(root) = &file.syntax else { return Vec::new() };
    let is_around = |element: &&Element| range_of(element.span).contains(&offset);
    let Some(tree) = trees(root).map(|(_, tree)| tree).find(is_around) else { return Vec::new() };
    let mut element = tree;
    while let Some(child) = element.children.iter().find(is_around) {
        element = child;
    }
    if range_of(element.tag.span).contains(&offset) {
        let trees = analysis.names().all_in(Space::Tree);
        let mut tags = analysis.kind_completions(&file.path);
        tags.retain(|tag| trees.iter().all(|tree| tree.text != tag.label));
        return tags;
    }
    for (name, value) in &element.attributes {
        if range_of(name.span).contains(&offset) {
            let settings = analysis
                .attributes_of(element, &Address { file: file.path.clone(), path: Vec::new() });
            let missing = settings.iter().filter(|setting| setting.text.is_none());
            return missing
                .map(|own| Completion::new(&own.name, Sort::Setting, &own.help))
                .collect();
        }
        if !range_of(value.span).contains(&offset) {
            continue;
        }
        if called_tree(element).is_some_and(|id| id.span == value.span) {
            return analysis.completions_of(analysis.names().all_in(Space::Tree));
        }
        if is_script(element, name.as_str()) || value.as_str().starts_with('{') {
            return keys(analysis, file, tree);
        }
        return analysis.completions_of(analysis.names().all_in(Space::Symbol));
    }
    Vec::new()
}
