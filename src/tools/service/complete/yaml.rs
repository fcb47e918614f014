//! Completions and signatures in YAML.

use super::super::address::Sort;
use super::super::analysis::{Analysis, SourceFile};
use super::super::call::{Call, is_in_name, last_name_start, open_brackets};
use super::super::inspect::keys_of;
use super::super::kinds::KnownKind;
use super::super::names::{Name, Owner, Space};
use super::super::parts::Part;
use super::super::rewrite::starts_line;
use super::repair::MARKER;
use super::{Completion, Signature};
use crate::language::read::OPTIONS;
use crate::language::read::catalogue::{Parameter, signature as signature_text};
use crate::language::read::grammar::{Content, Keys, Word, option_help};

struct Cursor<'a> {
    analysis: &'a Analysis,
    file: &'a SourceFile,
    /// From the root to the YAML value that the marker is in, or is the key of.
    parts: Vec<&'a Part>,
    owner: Owner,
    /// The text of the scalar up to the cursor.
    typed: &'a str,
    is_in_key: bool,
}

/// A call that is not closed before the cursor.
struct OpenCall<'a> {
    name: &'a str,
    kind: &'a KnownKind,
    /// The parameter that the cursor's argument belongs to.
    parameter: Option<&'a Parameter>,
    /// The parameters that have their arguments.
    given: Vec<&'a str>,
    /// The argument is no more than the start of a word so far.
    is_fresh: bool,
}

impl<'a> Cursor<'a> {
    fn new(analysis: &'a Analysis, file: &'a SourceFile, offset: usize) -> Option<Self> {
        let root = file.parts()?;
        let mut parts = vec![root];
        parts.extend(
            root.around(&(offset..offset + MARKER.len()))
                .into_iter()
                .filter(|part| part.within.is_none()),
        );
        // An item or a `y` that is only implied may as well be the first key of a map.
        let last = *parts.last()?;
        let key = last.key.as_ref().filter(|key| key.range.contains(&offset));
        let decoded = key.unwrap_or(&last.node).scalar()?;
        if !key.unwrap_or(&last.node).range.contains(&offset) {
            return None;
        }
        let path: Vec<_> = parts[1..].iter().map(|part| part.step.clone()).collect();
        let typed = &decoded.text[..decoded.in_text(offset)];
        Some(Self {
            analysis,
            file,
            parts,
            owner: Owner::at(&path),
            typed,
            is_in_key: key.is_some(),
        })
    }

    fn part(&self) -> &'a Part {
        self.parts[self.parts.len() - 1]
    }

    /// The innermost one.
    fn open_call(&self) -> Option<OpenCall<'a>> {
        let typed = self.typed;
        let open = open_brackets(typed)
            .into_iter()
            .rfind(|&at| typed[at..].starts_with('(') && typed[..at].ends_with(is_in_name))?;
        let name = &typed[last_name_start(&typed[..open])..open];
        let kind = self.analysis.kinds.get(name)?;
        let arguments = Call::after(typed, open).arguments;
        let mut parameters = arguments
            .iter()
            .enumerate()
            .map(|(position, own)| kind.parameter_for(position, own.label_in(typed)));
        let parameter = parameters.next_back()?;
        let last = arguments.last()?;
        let is_fresh = last.label.is_none() && typed[last.value.clone()].chars().all(is_in_name);
        let given = parameters.flatten().map(|own| own.name.as_str()).collect();
        Some(OpenCall { name, kind, parameter, given, is_fresh })
    }

    fn named(&self, names: Vec<Name>) -> Vec<Completion> {
        self.analysis.completions_of(names)
    }

    fn symbols(&self) -> Vec<Completion> {
        self.named(self.analysis.names().all_in(Space::Symbol))
    }

    /// What a tree can assign to.
    fn targets(&self, owner: &Owner) -> Vec<Completion> {
        let mut all = self.named(self.analysis.resolver().visible(owner));
        all.retain(|own| {
            matches!(own.sort, Sort::Variable | Sort::Command | Sort::Argument | Sort::Signal)
        });
        all.sort_by_key(|own| own.sort == Sort::Signal);
        all
    }

    /// The keys that a map does not have yet.
    fn keys(&self, map: &Part) -> Vec<Completion> {
        let mut keys = Vec::new();
        match map.slot.content {
            Content::Record(record) => {
                keys.extend(
                    keys_of(record, Some(map))
                        .into_iter()
                        .map(|key| Completion::new(key, Sort::Setting, record.help(key))),
                );
            }
            Content::Node => {
                match &map.kind {
                    Some(kind) => keys.extend(parameters(kind)),
                    None => keys.extend(self.analysis.kind_completions(&self.file.path)),
                }
                keys.extend(
                    OPTIONS.iter().map(|key| Completion::new(key, Sort::Setting, option_help(key))),
                );
            }
            Content::Map(Keys::Targets, _) => keys = self.targets(&self.owner),
            Content::Map(Keys::Deliveries, _) => {
                for group in self.analysis.resolver().groups() {
                    keys.extend(self.targets(&Owner::Group(group.text)));
                }
            }
            Content::Map(Keys::Cases, _) => keys = self.symbols(),
            // An extension overrides the names of its base.
            Content::Map(Keys::Params, _) => {
                keys = self.named(self.analysis.names().all_in(Space::Value(self.owner.clone())));
                keys.retain(|key| key.sort == Sort::Param);
            }
            _ => {}
        }
        keys.retain(|key| map.child(&key.label.as_str().into()).is_none());
        keys
    }

    /// The states of the machine around the cursor.
    fn states(&self) -> Vec<Completion> {
        let is_states = |part: &&Part| matches!(part.slot.content, Content::Map(Keys::States, _));
        let states = self.parts.iter().rev().find_map(|part| part.children.iter().find(is_states));
        let names =
            states.iter().flat_map(|states| &states.children).filter_map(|state| state.step.key());
        names.map(|name| Completion::new(name, Sort::State, "")).collect()
    }

    fn words(&self, word: Word) -> Vec<Completion> {
        match word {
            Word::Formula => self.expression(),
            Word::Template if self.typed.rfind('{') > self.typed.rfind('}') => self.value(),
            Word::State => self.states(),
            Word::Group => self.named(self.analysis.resolver().groups()),
            Word::Kind => self.analysis.kind_completions(&self.file.path),
            Word::TreeId => self.named(self.analysis.names().all_in(Space::Tree)),
            Word::NewSymbol => self.symbols(),
            _ => word
                .choices()
                .into_iter()
                .map(|choice| Completion::new(choice, Sort::Other, ""))
                .collect(),
        }
    }

    /// What the names and dots at the end of a text come to.
    fn resolve(&self, text: &str) -> Vec<Name> {
        let resolver = self.analysis.resolver();
        if let Some(inside) = text.strip_suffix(']') {
            let mut names = open_brackets(inside)
                .pop()
                .map(|open| self.resolve(&inside[..open]))
                .unwrap_or_default();
            names.retain(|name| resolver.names.sort(name) == Some(Sort::Group));
            return names;
        }
        let (before, name) = text.split_at(last_name_start(text));
        match before.strip_suffix('.') {
            Some(base) => resolver.member(&self.resolve(base), name),
            None if name == "other" && resolver.value(&self.owner, name).is_empty() => {
                resolver.groups()
            }
            None => resolver.value(&self.owner, name),
        }
    }

    /// Members after a dot, and else all names and kinds.
    fn value(&self) -> Vec<Completion> {
        let resolver = self.analysis.resolver();
        let before = &self.typed[..last_name_start(self.typed)];
        if let Some(base) = before.strip_suffix('.') {
            return self.named(
                self.resolve(base).iter().flat_map(|name| resolver.members(name)).collect(),
            );
        }
        let mut all = Vec::new();
        let words: Vec<_> = self
            .part()
            .text()
            .unwrap_or("")
            .split(|own| !is_in_name(own))
            .filter(|own| !own.is_empty())
            .collect();
        for clause in words.windows(3).filter(|own| own[0] == "for" && own[2] == "in") {
            all.push(Completion::new(clause[1], Sort::Argument, ""));
        }
        all.extend(self.named(resolver.visible(&self.owner)));
        all.extend(self.analysis.kind_completions(&self.file.path));
        all
    }

    fn expression(&self) -> Vec<Completion> {
        let call = self.open_call();
        let mut all = Vec::new();
        if let Some(call) = call.as_ref().filter(|call| call.is_fresh) {
            all.extend(
                parameters(call.kind).filter(|own| !call.given.contains(&own.label.as_str())),
            );
            for parameter in &mut all {
                parameter.label.push('=');
            }
        }
        let is_quoted = self.typed.matches('\'').count() % 2 == 1;
        all.extend(match call.and_then(|call| call.parameter).map(|parameter| parameter.content) {
            Some(Content::Text(word) | Content::List(&Content::Text(word))) => self.words(word),
            _ if is_quoted => self.symbols(),
            _ => self.value(),
        });
        all
    }

    fn completions(&self) -> Vec<Completion> {
        let part = self.part();
        let parent = self.parts[self.parts.len().saturating_sub(2)];
        if self.is_in_key {
            return self.keys(parent);
        }
        let is_one_word = self.typed.chars().all(is_in_name);
        match part.slot.content {
            Content::Node | Content::Tolerance => {
                let mut all = self.expression();
                // On a line of its own, a word may also become the first key of a map.
                if is_one_word && starts_line(&self.file.text, part.range().start) {
                    all.extend(self.keys(part));
                }
                all
            }
            Content::Text(word) => self.words(word),
            Content::Argument if self.typed.contains('=') => self.expression(),
            Content::Record(_) | Content::Map(..) if is_one_word => self.keys(part),
            _ => Vec::new(),
        }
    }
}

fn parameters(kind: &KnownKind) -> impl Iterator<Item = Completion> {
    kind.parameters().iter().map(|parameter| Completion {
        detail: parameter
            .default
            .as_ref()
            .map(|default| format!("by default {default}"))
            .unwrap_or_default(),
        ..Completion::new(&parameter.name, Sort::Setting, &kind.help_for(&parameter.name))
    })
}

pub fn completions(analysis: &Analysis, file: &SourceFile, offset: usize) -> Vec<Completion> {
    Cursor::new(analysis, file, offset).map(|cursor| cursor.completions()).unwrap_or_default()
}

/// That of the call around the cursor, or else of the map whose setting it is in.
pub fn signature(analysis: &Analysis, file: &SourceFile, offset: usize) -> Option<Signature> {
    let cursor = Cursor::new(analysis, file, offset)?;
    let (name, kind, active) = match cursor.open_call() {
        Some(call) => {
            (call.name, call.kind, call.parameter.map(|parameter| parameter.name.as_str()))
        }
        None => {
            let pair = cursor.parts.windows(2).rfind(|pair| pair[0].kind.is_some())?;
            let kind = pair[0].kind.as_deref()?;
            (kind.entry.name.as_str(), kind, pair[1].step.key())
        }
    };
    let parameters =
        kind.parameters().iter().map(|own| (own.to_string(), kind.help_for(&own.name)));
    Some(Signature {
        label: signature_text(name, kind.parameters()),
        help: kind.entry.help.clone(),
        parameters: parameters.collect(),
        active: kind.parameters().iter().position(|own| Some(own.name.as_str()) == active),
    })
}
