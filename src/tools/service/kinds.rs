//! The kinds that a model can use, known from its text alone.

use std::sync::{Arc, LazyLock};

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use crate::foundation::syntax::DEEPEST;
use crate::foundation::syntax::document::Item;
use crate::language::nodes;
use crate::language::read::catalogue::{Entry, Parameter, entries, of_define};
use crate::language::read::files::section;
use crate::language::read::grammar::{Content, Keys};
use crate::language::read::{OPTIONS, prelude_entries};

pub struct KnownKind {
    pub entry: Entry,
    /// It is a define of the model's.
    pub is_own: bool,
    /// The `node` of a define.
    body: Option<Item>,
}

static BUILT_IN: LazyLock<IndexMap<String, Arc<KnownKind>>> = LazyLock::new(|| {
    let mut all = IndexMap::new();
    for entry in entries() {
        let define = prelude_entries().iter().find(|own| own.name.as_str() == entry.name);
        let body = define.and_then(|define| define.body.get("node").cloned());
        let kind = Arc::new(KnownKind { entry, is_own: false, body });
        for name in kind.entry.names() {
            all.insert(name.to_owned(), kind.clone());
        }
    }
    all
});

#[derive(Default)]
pub struct Kinds {
    own: IndexMap<String, Arc<KnownKind>>,
    /// Every name of a value in the model. Standing alone, such a name is no use of a kind.
    values: FxHashSet<String>,
}

impl KnownKind {
    pub fn parameters(&self) -> &[Parameter] {
        &self.entry.parameters
    }

    pub fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters().iter().find(|parameter| parameter.name == name)
    }

    /// The first parameter, if a call lists its items directly.
    pub fn listed(&self) -> Option<&Parameter> {
        self.parameters().first().filter(|first| first.content == Content::List(&Content::Node))
    }

    /// The first parameter, if a call gives its assignments as arguments with names.
    pub fn assigned(&self) -> Option<&Parameter> {
        let assigns = |first: &&Parameter| {
            matches!(first.content, Content::Map(Keys::Targets | Keys::Deliveries, _))
        };
        self.parameters().first().filter(assigns)
    }

    /// The parameter that an argument of a call belongs to.
    pub fn parameter_for(&self, position: usize, label: Option<&str>) -> Option<&Parameter> {
        match label {
            Some(label) => self.parameter(label).or(self.assigned()),
            None => self.listed().or(self.parameters().get(position)),
        }
    }

    pub fn takes_children(&self) -> bool {
        self.parameters().iter().any(|parameter| parameter.holds_children)
    }

    /// The sentences of its help that name a parameter.
    pub fn help_for(&self, parameter: &str) -> String {
        let names_it = |sentence: &&str| {
            let code = sentence.split('`').skip(1).step_by(2);
            let is_break = |own: char| !own.is_alphanumeric() && own != '_';
            code.flat_map(|code| code.split(is_break)).any(|word| word == parameter)
        };
        self.entry.help.split_inclusive(". ").filter(names_it).collect::<String>().trim().to_owned()
    }
}

impl Kinds {
    /// Takes in the document of one file. A define of an earlier one hides those of later ones.
    pub fn learn(&mut self, document: &Item) {
        for (name, body) in section(document, "define") {
            let entry = of_define(name.as_str(), body, None);
            self.values.extend(entry.parameters.iter().map(|parameter| parameter.name.clone()));
            let kind = KnownKind { entry, is_own: true, body: body.get("node").cloned() };
            self.own.entry(name.as_str().to_owned()).or_insert(Arc::new(kind));
            self.learn_values(body);
        }
        for (_, group) in section(document, "agents") {
            self.learn_values(group);
        }
        self.learn_values(document);
    }

    fn learn_values(&mut self, owner: &Item) {
        for key in ["params", "variables", "commands", "signals", "areas"] {
            self.values
                .extend(section(owner, key).iter().map(|(name, _)| name.as_str().to_owned()));
        }
        let symbols = owner.items_of("symbols").iter().filter_map(|symbol| symbol.text("").ok());
        self.values.extend(symbols.map(|symbol| symbol.as_str().to_owned()));
    }

    pub fn get(&self, name: &str) -> Option<&Arc<KnownKind>> {
        self.own.get(name).or_else(|| BUILT_IN.get(name))
    }

    /// Each by its name, the model's own first.
    pub fn all(&self) -> impl Iterator<Item = (&str, &KnownKind)> {
        let built_in = BUILT_IN.iter().filter(|(name, _)| !self.own.contains_key(*name));
        self.own.iter().chain(built_in).map(|(name, kind)| (name.as_str(), &**kind))
    }

    /// The kind that a name stands for where it is a whole node.
    pub fn named_alone(&self, name: &str) -> Option<&Arc<KnownKind>> {
        if self.values.contains(name) { None } else { self.get(name) }
    }

    /// The position of the key that names the kind of a map. Unlike the reader, this picks the best one
    /// even if that does not take all other keys.
    pub fn key_of_map(&self, keys: &[&str]) -> Option<usize> {
        let rank = |position: usize| {
            let kind = self.get(keys[position])?;
            let is_taken = |key: &&&str| OPTIONS.contains(key) || kind.parameter(key).is_some();
            let taken = keys.iter().filter(is_taken).filter(|key| **key != keys[position]).count();
            Some((keys.len() - taken, !kind.is_own, position))
        };
        let (.., position) = (0..keys.len()).filter_map(rank).min()?;
        Some(position)
    }

    /// Whether it belongs in a tree. A define does if its outermost node does.
    pub fn is_behavior<'a>(&'a self, mut kind: &'a KnownKind) -> bool {
        for _ in 0..DEEPEST {
            let name = match &kind.body {
                _ if kind.takes_children() => return true,
                None => return nodes::find(&kind.entry.name).is_some_and(|own| own.tick.is_some()),
                Some(Item::Scalar(text)) => text.as_str().split('(').next(),
                Some(Item::Map(_, entries)) => {
                    let keys: Vec<_> = entries.iter().map(|(key, _)| key.as_str()).collect();
                    self.key_of_map(&keys).map(|position| keys[position])
                }
                Some(_) => None,
            };
            let Some(inner) = name.and_then(|name| self.get(name)) else { break };
            kind = inner;
        }
        false
    }
}
