//! Finds the mentions in an XML file: tags, ports, keys, names and the IDs of trees.

use std::collections::BTreeMap;
use std::ops::Range;

use indexmap::IndexSet;

use super::super::address::Sort;
use super::super::analysis::Syntax;
use super::super::call::{is_in_name, unquoted};
use super::super::decoded::{Decoded, range_of};
use super::super::kinds::KnownKind;
use super::super::xml::{closing_tag, decoded, node_models, tree_step, trees};
use super::scopes::owner_of;
use super::{Mention, Name, Names, Owner, Resolver, Space};
use crate::foundation::syntax::document::Text;
use crate::foundation::syntax::xml::Element;
use crate::foundation::syntax::yaml::truth;
use crate::language::BUILT_IN_KEYS;
use crate::language::design::{Form, UnitId};
use crate::language::nodes::btcpp::{PRE_AND_POST, STATUSES};
use crate::language::read::ast::Key;
use crate::language::read::btcpp::described::{default_of, described_ports};
use crate::language::read::btcpp::forest::{is_version_3, type_of};
use crate::language::read::btcpp::{
    as_name, builtin, called_tree, is_script, pointer, ports, remaps_all, takes_literals,
};

/// A key is followed up through so many calls that remap all keys.
const MOST_REMAPPINGS: usize = 4;

/// A `<SubTree>`.
struct Call<'a> {
    element: &'a Element,
    /// The ID of the tree that it stands in.
    caller: String,
}

struct Walker<'a> {
    file: usize,
    text: &'a str,
    resolver: Resolver<'a>,
    found: &'a mut Names,
    /// The units that the design reads or declares in this file, by the starts of those places.
    units: BTreeMap<usize, IndexSet<UnitId>>,
    /// Those of all the model's files.
    calls: Vec<Call<'a>>,
    /// The ID of the tree that is being walked.
    tree: String,
    is_version_3: bool,
}

pub fn gather<'a>(root: &Element, file: usize, resolver: Resolver<'a>, found: &'a mut Names) {
    let analysis = resolver.analysis;
    let mut units = BTreeMap::<_, IndexSet<_>>::new();
    if let Some(design) = analysis.design() {
        let files = analysis.files_of_sources();
        let reads = design.nodes.iter().filter_map(|node| match node.form {
            Form::Read(unit) => Some((node.span, unit)),
            _ => None,
        });
        let declarations = design.unit_ids().map(|unit| (design.unit(unit).name.span, unit));
        let enums = analysis.enum_uses().into_iter();
        let enums = enums.map(|own| (design.node(own.input).span, own.param));
        for (span, unit) in reads.chain(declarations).chain(enums) {
            if files[span.source as usize] == Some(file) {
                units.entry(span.start as usize).or_default().insert(unit);
            }
        }
    }
    let mut calls = Vec::new();
    for other in analysis.own_files() {
        if let Syntax::Xml(root) = &other.syntax {
            for (_, tree) in trees(root) {
                tree.visit(&mut |element| {
                    if called_tree(element).is_some() {
                        calls.push(Call { element, caller: tree_step(tree).to_string() });
                    }
                });
            }
        }
    }
    let text = &analysis.own_files()[file].text;
    let is_version_3 = is_version_3(root);
    Walker { file, text, resolver, found, units, calls, tree: String::new(), is_version_3 }
        .root(root);
}

/// The names in a script, without an `@`.
fn words_of_script(script: &str) -> Vec<Range<usize>> {
    let mut words = Vec::<Range<usize>>::new();
    for (at, character) in unquoted(script).filter(|&(_, own)| is_in_name(own)) {
        match words.last_mut() {
            Some(word) if word.end == at => word.end += character.len_utf8(),
            _ => words.push(at..at + character.len_utf8()),
        }
    }
    words.retain(|word| !script[word.clone()].starts_with(|first: char| first.is_ascii_digit()));
    words
}

impl<'a> Resolver<'a> {
    /// The kind that stands in for a tag, or for a node of this name.
    pub fn kind_for(self, tag: &str, name: Option<&str>) -> Option<&'a KnownKind> {
        let bindings = &self.names.bindings;
        let kind = match name.and_then(|name| bindings.get(name)).or(bindings.get(tag)) {
            Some(bound) => self.analysis.kinds.get(bound),
            None => self
                .analysis
                .kinds
                .get(&as_name(tag))
                .filter(|kind| kind.is_own || builtin(tag).is_none()),
        };
        Some(kind?)
    }
}

impl Walker<'_> {
    fn root(&mut self, root: &Element) {
        if let Some(main) = root.get("main_tree_to_execute") {
            self.mention(main, Space::Tree);
        }
        for (_, tree) in trees(root) {
            if let Some(id) = tree.get("ID") {
                self.found.add_declaration(
                    self.file,
                    range_of(id.span),
                    Name::new(Space::Tree, id.as_str()),
                    Sort::Tree,
                );
            }
            self.tree = tree_step(tree).to_string();
            for node in &tree.children {
                node.visit(&mut |element| self.element(element));
            }
        }
        self.tree.clear();
        for model in node_models(root) {
            let Some(id) = model.get("ID") else { continue };
            let names = self.type_names(id);
            self.found.add_use(self.file, range_of(id.span), names);
            let is_tree = self.is_declared(Space::Tree, id);
            for (port, description) in described_ports(model) {
                self.port_name(port, id, None);
                // A library describes many nodes that the model never uses.
                if let Some(default) = default_of(description)
                    && (is_tree || self.is_in_design(default))
                {
                    self.port_value(port, default, false);
                }
            }
        }
    }

    fn mention(&mut self, word: &Text, space: Space) {
        self.found.add_use(self.file, range_of(word.span), vec![Name::new(space, word.as_str())]);
    }

    fn is_declared(&self, space: Space, word: &Text) -> bool {
        self.resolver.names.sort(&Name::new(space, word.as_str())).is_some()
    }

    fn is_in_design(&self, value: &Text) -> bool {
        let place = range_of(value.span);
        self.units.range(place.start..=place.end).next().is_some()
    }

    /// What a tag or an ID means.
    fn type_names(&self, tag: &Text) -> Vec<Name> {
        let name = if self.is_declared(Space::Bound, tag) {
            Name::new(Space::Bound, tag.as_str())
        } else if self.is_declared(Space::Tree, tag) {
            Name::new(Space::Tree, tag.as_str())
        } else if let Some(kind) = self.resolver.kind_for(tag.as_str(), None) {
            Name::new(Space::Kind, &kind.entry.name)
        } else if builtin(tag.as_str()).is_some() {
            Name::new(Space::Library, tag.as_str())
        } else {
            return Vec::new();
        };
        vec![name]
    }

    fn element(&mut self, element: &Element) {
        let tag = called_tree(element).unwrap_or(type_of(element));
        let names = self.type_names(tag);
        if tag.span != element.tag.span {
            self.mention(&element.tag, Space::Library);
        } else if let Some(closing) = closing_tag(self.text, element) {
            let start = closing + "</".len();
            self.found.add_use(self.file, start..start + tag.text.len(), names.clone());
        }
        self.found.add_use(self.file, range_of(tag.span), names);
        let name = element.get("name");
        if let Some(name) = name {
            self.node_name(name);
        }
        let takes_bare_keys =
            self.is_declared(Space::Tree, tag) && !takes_literals(element, self.is_version_3);
        for (port, value) in ports(element) {
            self.port_name(port, tag, name);
            if is_script(element, port.as_str()) {
                self.script(value);
            } else {
                self.port_value(port, value, takes_bare_keys);
            }
        }
        for script in PRE_AND_POST.params.iter().filter_map(|own| element.get(own.name)) {
            self.script(script);
        }
    }

    fn node_name(&mut self, name: &Text) {
        let mut names = Vec::new();
        if let Some(design) = self.resolver.analysis.design() {
            for &unit in self.units.get(&(name.span.start as usize)).into_iter().flatten() {
                let unit = design.unit(unit);
                names.push(Name::value(&owner_of(design, unit.scope), unit.name.as_str()));
            }
        }
        let declares = !names.is_empty();
        if self.is_declared(Space::Bound, name) {
            names.push(Name::new(Space::Bound, name.as_str()));
        }
        self.found.mentions.push(Mention {
            file: self.file,
            range: range_of(name.span),
            names,
            declares,
        });
    }

    fn port_name(&mut self, port: &Text, tag: &Text, name: Option<&Text>) {
        let range = range_of(port.span);
        if self.is_declared(Space::Tree, tag) {
            let name = Name::value(&Owner::Tree(tag.as_str().to_owned()), port.as_str());
            self.found.add_declaration(self.file, range, name, Sort::Argument);
        } else if let Some(kind) = self.resolver.kind_for(tag.as_str(), name.map(Text::as_str))
            && let Some(parameter) = kind.parameter(&as_name(port.as_str()))
        {
            self.found.add_use(
                self.file,
                range,
                vec![self.resolver.parameter(kind, &parameter.name)],
            );
        }
    }

    fn port_value(&mut self, port: &Text, value: &Text, is_surely_key: bool) {
        let text = decoded(self.text, value);
        let Some(key) = pointer(port.as_str(), value) else {
            // Some ports name a key without braces.
            return self.key(&text, 0..text.text.len(), value.as_str(), value, is_surely_key);
        };
        let plain = key.as_str().trim_start_matches('@');
        let range = match (text.text.find(plain), text.text.find('=')) {
            (Some(start), _) => start..start + plain.len(),
            (None, Some(start)) => start..start + 1,
            (None, None) => return,
        };
        self.key(&text, range, plain, value, true);
    }

    fn script(&mut self, script: &Text) {
        let text = decoded(self.text, script);
        for word in words_of_script(&text.text) {
            self.key(&text, word.clone(), &text.text[word], script, true);
        }
        let mut start = 0;
        for (index, part) in text.text.split('\'').enumerate() {
            if index % 2 == 1 {
                self.symbol(text.in_file(start..start + part.len()), part);
            }
            start += part.len() + 1;
        }
    }

    fn symbol(&mut self, range: Range<usize>, word: &str) {
        let name = Name::new(Space::Symbol, word);
        if self.resolver.names.sort(&name).is_some() {
            self.found.add_use(self.file, range, vec![name]);
        }
    }

    /// `word` stands at `range` of `text`, which is the value of `attribute`. Unless it `is_surely_key`, it
    /// is one only if the design reads one there.
    fn key(
        &mut self,
        text: &Decoded,
        range: Range<usize>,
        word: &str,
        attribute: &Text,
        is_surely_key: bool,
    ) {
        let is_global = text.text[..range.start].ends_with('@');
        let range = text.in_file(range);
        let calls = if is_global { Vec::new() } else { self.calls_of(&self.tree) };
        let mut names = self.read_by_design(attribute, word);
        if names.is_empty() && is_surely_key {
            names = self.by_the_text(word, &calls, 0);
        }
        // Within its tree, a port hides the key that it is remapped to.
        let has_port = |call: &&Call| call.element.get(word).is_some();
        if !names.is_empty() && !calls.is_empty() && calls.iter().all(has_port) {
            names.clear();
            names.insert(Name::value(&Owner::Tree(self.tree.clone()), word));
        }
        let is_private = |name: &Name| matches!(name.space, Space::Value(Owner::Subtree(_)));
        if !names.is_empty() && (calls.iter().any(has_port) || names.iter().any(is_private)) {
            names.insert(Name::value(&Owner::Tree(self.tree.clone()), word));
        }
        if names.is_empty() {
            return self.symbol(range, word);
        }
        self.found.add_use(self.file, range, names.into_iter().collect());
    }

    fn calls_of(&self, tree: &str) -> Vec<&Call<'_>> {
        let is_of_it =
            |call: &&Call| called_tree(call.element).is_some_and(|id| id.as_str() == tree);
        self.calls.iter().filter(is_of_it).collect()
    }

    fn read_by_design(&self, attribute: &Text, word: &str) -> IndexSet<Name> {
        let mut names = IndexSet::new();
        let Some(design) = self.resolver.analysis.design() else { return names };
        let place = range_of(attribute.span);
        for &unit in self.units.range(place.start..=place.end).flat_map(|(_, units)| units) {
            let unit = design.unit(unit);
            let (owner, plain) = match unit.name.as_str().rsplit_once(Key::SEPARATOR) {
                Some((prefix, plain)) => (Owner::Subtree(prefix.to_owned()), plain),
                None => (owner_of(design, unit.scope), unit.name.as_str()),
            };
            if plain == word || plain == as_name(word) {
                names.insert(Name::value(&owner, plain));
            }
        }
        names
    }

    /// What a key means in a tree that has these `calls`, where no node of the design reads it. So it is in a
    /// port of a subtree, in one that its define ignores, and in a tree that is not run.
    fn by_the_text(&self, word: &str, calls: &[&Call], depth: usize) -> IndexSet<Name> {
        let mut of_model = self.resolver.value(&Owner::Define(String::new()), word);
        of_model.retain(|name| matches!(name.space, Space::Value(_)));
        let is_key = self.resolver.names.sort(&Name::new(Space::Symbol, word)).is_none();
        if calls.is_empty() && of_model.is_empty() && is_key && !is_built_in_key(word) {
            return [Name::value(&Owner::Model, word)].into();
        }
        if calls.is_empty() {
            return of_model.into_iter().collect();
        }
        of_model.retain(|name| {
            !matches!(self.resolver.names.sort(name), Some(Sort::Variable | Sort::Node))
        });
        let mut names = IndexSet::new();
        for call in calls {
            let is_own = call.element.get(word).is_some();
            if !is_own && remaps_all(call.element) && depth < MOST_REMAPPINGS {
                names.extend(self.by_the_text(word, &self.calls_of(&call.caller), depth + 1));
            } else if !is_own && (!of_model.is_empty() || !is_key || is_built_in_key(word)) {
                names.extend(of_model.iter().cloned());
            } else {
                let tree = called_tree(call.element).map_or("", Text::as_str);
                names.insert(Name::value(&Owner::Tree(tree.to_owned()), word));
            }
        }
        names
    }
}

fn is_built_in_key(word: &str) -> bool {
    BUILT_IN_KEYS.contains(&word)
        || truth(word).is_some()
        || STATUSES.iter().any(|(own, _)| *own == word)
}
