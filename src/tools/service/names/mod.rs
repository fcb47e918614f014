//! What each word of a model declares or refers to.
//!
//! A design has only what the model uses, and no name that was resolved while reading. A rename needs every
//! word: also those in a define that nothing uses, and in an entry that an extension replaces. So the texts
//! themselves are walked, twice: once for the declarations, and then for the uses.

mod enums;
mod scopes;
mod xml;
mod yaml;

use std::ops::Range;

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::address::{Sort, Step};
use super::analysis::{Analysis, Syntax};
use crate::language::design::ScopeId;
pub use scopes::Resolver;

/// Whose a value is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Owner {
    Model,
    Group(String),
    Define(String),
    /// That of the `for` at this offset of this file.
    Comprehension(usize, usize),
    /// A port of the `<BehaviorTree>` of this ID.
    Tree(String),
    /// One call of a subtree, by the prefix of its own keys.
    Subtree(String),
}

/// Two words that are spelt alike mean the same only if they are in the same space.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Value(Owner),
    Symbol,
    Kind,
    /// The IDs of trees in XML.
    Tree,
    /// The names and tags that `bind` lists.
    Bound,
    /// The tags of BehaviorTree.CPP's own nodes.
    Library,
    /// Those of a built-in kind.
    Parameter(String),
    BuiltIn,
    /// A status, an element or an FMU's output.
    Member,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Name {
    pub space: Space,
    pub text: String,
}

/// A word in a file.
#[derive(Clone, Debug)]
pub struct Mention {
    pub file: usize,
    pub range: Range<usize>,
    /// There are several where `other.name` or a define serves several groups.
    pub names: Vec<Name>,
    pub declares: bool,
}

#[derive(Default)]
pub struct Names {
    /// In the order of the files, and of the text in each.
    pub mentions: Vec<Mention>,
    /// The texts that could not be understood, each with the number of its file.
    pub unread: Vec<(usize, Range<usize>)>,
    declared: FxHashMap<Space, IndexMap<String, Sort>>,
    /// The kind that `bind` gives a name or a tag.
    pub bindings: FxHashMap<String, String>,
    /// The scopes of the design that each owner has become.
    scopes: FxHashMap<Owner, Vec<ScopeId>>,
}

impl Owner {
    /// The owner of what is written at an address.
    pub fn at(path: &[Step]) -> Self {
        match path {
            [Step::Key(section), Step::Key(name), _, ..] if section == "define" => {
                Self::Define(name.clone())
            }
            // The model decides how many agents there are, and when they come and tick.
            [_, _, Step::Key(key), ..] if matches!(key.as_str(), "count" | "period" | "source") => {
                Self::Model
            }
            [Step::Key(section), Step::Key(name), _, ..] if section == "agents" => {
                Self::Group(name.clone())
            }
            _ => Self::Model,
        }
    }
}

impl Name {
    pub fn new(space: Space, text: &str) -> Self {
        Self { space, text: text.to_owned() }
    }

    pub fn value(owner: &Owner, text: &str) -> Self {
        Self::new(Space::Value(owner.clone()), text)
    }
}

impl Names {
    pub fn of(analysis: &Analysis) -> Self {
        let mut known = Self::default();
        if let Some(typed) = &analysis.typed {
            known.scopes = scopes::by_owner(&typed.design);
        }
        let walk = |known: &Names| {
            let mut found = Self { scopes: known.scopes.clone(), ..Self::default() };
            let resolver = Resolver { analysis, names: known };
            for (number, file) in analysis.own_files().iter().enumerate() {
                match &file.syntax {
                    Syntax::Yaml(root) => yaml::gather(root, number, resolver, &mut found),
                    Syntax::Xml(root) => xml::gather(root, number, resolver, &mut found),
                    Syntax::Broken => found.unread.push((number, 0..file.text.len())),
                }
            }
            scopes::declare_the_rest(analysis, &mut found);
            found
        };
        let mut names = walk(&walk(&known));
        names.mentions.sort_by_key(|mention| (mention.file, mention.range.start));
        names.declare_keys(analysis);
        names
    }

    /// A key that nothing declares is taken to be declared where XML first has it.
    fn declare_keys(&mut self, analysis: &Analysis) {
        let declarations = self.mentions.iter().filter(|mention| mention.declares);
        let mut written: IndexSet<_> =
            declarations.flat_map(|mention| mention.names.clone()).collect();
        for index in 0..self.mentions.len() {
            let Mention { file, names, .. } = &self.mentions[index];
            let is_key = |name: &&Name| {
                matches!(name.space, Space::Value(_)) && self.sort(name) != Some(Sort::Param)
            };
            let new: Vec<_> = names
                .iter()
                .filter(is_key)
                .filter(|name| !written.contains(*name))
                .cloned()
                .collect();
            if !new.is_empty() && analysis.own_files()[*file].is_xml() {
                written.extend(new);
                self.mentions[index].declares = true;
            }
        }
    }

    /// The first declaration counts, unless that is only the root's name or a symbol in quotes.
    fn declare(&mut self, name: &Name, sort: Sort) {
        let space = self.declared.entry(name.space.clone()).or_default();
        let known = space.entry(name.text.clone()).or_insert(sort);
        if *known == Sort::Other || *known == Sort::Section && sort != Sort::Node {
            *known = sort;
        }
    }

    fn add_declaration(&mut self, file: usize, range: Range<usize>, name: Name, sort: Sort) {
        self.declare(&name, sort);
        self.mentions.push(Mention { file, range, names: vec![name], declares: true });
    }

    fn add_use(&mut self, file: usize, range: Range<usize>, names: Vec<Name>) {
        self.mentions.push(Mention { file, range, names, declares: false });
    }

    /// What a name is declared as, if it is.
    pub fn sort(&self, name: &Name) -> Option<Sort> {
        self.declared.get(&name.space)?.get(&name.text).copied()
    }

    pub fn all_in(&self, space: Space) -> Vec<Name> {
        let texts = self.declared.get(&space).into_iter().flat_map(IndexMap::keys);
        texts.map(|text| Name::new(space.clone(), text)).collect()
    }

    /// The word that an offset lies in, or right after.
    pub fn mention_at(&self, file: usize, offset: usize) -> Option<&Mention> {
        let after =
            self.mentions.partition_point(|own| (own.file, own.range.start) <= (file, offset));
        self.mentions[..after].last().filter(|own| own.file == file && offset <= own.range.end)
    }

    pub fn mentions_of<'a>(
        &'a self,
        names: &'a IndexSet<Name>,
    ) -> impl Iterator<Item = &'a Mention> {
        self.mentions.iter().filter(|mention| mention.names.iter().any(|name| names.contains(name)))
    }

    /// Adds the names that share a word with any of these, and so must be spelt alike.
    pub fn close_over(&self, names: &mut IndexSet<Name>) {
        loop {
            let shared = self.mentions_of(names).flat_map(|mention| &mention.names);
            let new: Vec<_> = shared.filter(|name| !names.contains(*name)).cloned().collect();
            if new.is_empty() {
                return;
            }
            names.extend(new);
        }
    }
}
