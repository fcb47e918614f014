//! Gathers a model and the files that it extends and imports into one document.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::MODEL_KEYS;
use crate::foundation::diagnostic::{Diagnostic, Report, Result, Sources, Span, suggest};
use crate::foundation::syntax::document::{Item, MapEntry, Text};
use crate::foundation::syntax::{DEEPEST, text, xml, yaml};

/// The sections whose names share one scope.
const VALUES: [&str; 5] = ["params", "variables", "commands", "signals", "agents"];

pub struct Files<'a> {
    sources: &'a mut Sources,
    report: &'a mut Report,
    /// The true paths of the files that are being read, each named by the one before it.
    open: Vec<PathBuf>,
    /// The document of each file that has been read, unless it was broken.
    finished: FxHashMap<PathBuf, Option<Item>>,
}

impl<'a> Files<'a> {
    pub fn new(sources: &'a mut Sources, report: &'a mut Report) -> Self {
        Self { sources, report, open: Vec::new(), finished: FxHashMap::default() }
    }

    pub fn load(&mut self, path: &Path, named_at: Option<Span>) -> Option<Item> {
        let placed = |error| Diagnostic { span: named_at, ..error };
        let fetched = text::fetch(self.sources, path, text::LARGEST_MODEL).map_err(placed);
        let (identity, text) = self.report.keep(fetched)?;
        if self.open.contains(&identity) || self.open.len() >= DEEPEST {
            let message = format!(
                "{} is part of a cycle of `import` or `extends`, or nested over {DEEPEST} deep",
                path.display()
            );
            self.report.add(placed(
                Diagnostic::plain(message).hint("move what the files share into a third one"),
            ));
            return None;
        }
        if let Some(document) = self.finished.get(&identity) {
            return document.clone();
        }

        let source = self.sources.add_file(path, text);
        self.open.push(identity.clone());
        let document = self.parse(source);
        self.open.pop();
        self.finished.insert(identity, document.clone());
        document
    }

    pub fn parse(&mut self, source: u32) -> Option<Item> {
        let text = self.sources.text(source).clone();
        if xml::looks_like_xml(&text) {
            let error = Diagnostic::error(Span::new(source, 0, 0), "this is XML, not a model");
            let hint = "write a model around it with `blocktree convert FILE.xml -o FILE.yaml`";
            self.report.add(error.hint(hint));
            return None;
        }
        let mut document = yaml::parse(source, &text, self.report)?;
        if !matches!(document, Item::Map(..)) {
            let message =
                if document.is_null() { "the model is empty" } else { "this is not a model" };
            let hint = "a model is a map with keys such as `signals:` and `tree:`";
            self.report.add(Diagnostic::error(document.span(), message).hint(hint));
            return None;
        }
        self.report.keep(check_format(&document))?;
        document.expect_keys("a model", MODEL_KEYS, self.report);
        document = self.with_imports(&document)?;
        if let Some(base) = document.get("extends") {
            document = extend(&self.follow(base, "`extends`")?, &document.with("extends", None));
        }
        Some(document)
    }

    fn follow(&mut self, name: &Item, what: &str) -> Option<Item> {
        let name = self.report.keep(name.text(what))?;
        self.load(&self.sources.locate(name.span, name.as_str()), Some(name.span))
    }

    fn with_imports(&mut self, document: &Item) -> Option<Item> {
        let Some(imports) = document.get("import") else { return Some(document.clone()) };
        let mut taken = Item::Map(document.span(), [].into());
        for name in imports.items() {
            let imported = self.follow(name, "an import")?;
            for (kind, _) in section(&imported, "define") {
                if key_in(document, "define", kind).is_none()
                    && let Some(rival) = key_in(&taken, "define", kind)
                    && rival.span != kind.span
                {
                    let error =
                        Diagnostic::error(kind.span, format!("two imports define `{}`", kind.text))
                            .note(rival.span, "the other one");
                    self.report.add(error.hint("rename one of them"));
                }
            }
            let shared = imported.entries("").unwrap_or_default().iter();
            let shared = shared.filter(|(key, _)| matches!(key.as_str(), "define" | "symbols"));
            taken = extend(&taken, &Item::Map(imported.span(), shared.cloned().collect()));
        }
        Some(extend(&taken, &document.with("import", None)))
    }
}

fn check_format(document: &Item) -> Result<()> {
    match document.get("format") {
        Some(format) if format.text("`format`")?.as_str().parse() != Ok(1.0) => {
            Err(Diagnostic::error(format.span(), "this version of blocktree reads format 1 only")
                .hint("upgrade blocktree, or write `format: 1`"))
        }
        _ => Ok(()),
    }
}

/// The entries of the map under `key`, or none.
pub fn section<'a>(document: &'a Item, key: &str) -> &'a [MapEntry] {
    document.get(key).and_then(|item| item.entries("").ok()).unwrap_or_default()
}

/// The key in a section that is spelt as `name`.
fn key_in<'a>(document: &'a Item, key: &str, name: &Text) -> Option<&'a Text> {
    section(document, key).iter().map(|(own, _)| own).find(|own| own.text == name.text)
}

/// `base` with `changes` laid over it.
fn extend(base: &Item, changes: &Item) -> Item {
    let mut merged = Item::Map(changes.span(), base.entries("").unwrap_or_default().into());
    // A name may move, say from `params` to `signals`.
    for key in VALUES {
        let Some(Item::Map(span, entries)) = base.get(key) else { continue };
        let mut moved = FxHashSet::default();
        for other in VALUES.into_iter().filter(|&other| other != key) {
            moved.extend(section(changes, other).iter().map(|(name, _)| &name.text));
        }
        let kept = entries.iter().filter(|(name, _)| !moved.contains(&name.text));
        merged = merged.with(key, Some(Item::Map(*span, kept.cloned().collect())));
    }
    for (key, new) in changes.entries("").unwrap_or_default() {
        let value = match merged.get(key.as_str()) {
            Some(old) => merge_section(key.as_str(), old, new),
            None => new.clone(),
        };
        merged = merged.with(key.as_str(), Some(value));
    }
    merged
}

pub fn is_merged_by_name(section: &str) -> bool {
    VALUES.contains(&section)
        || matches!(section, "solver" | "define" | "results" | "areas" | "doors")
}

/// Symbols add up, a map of names is merged name by name, and any other section is replaced.
fn merge_section(key: &str, old: &Item, new: &Item) -> Item {
    if key == "symbols" {
        // Two files may import the same third one.
        let mut seen = FxHashSet::default();
        let all = old.items().iter().chain(new.items()).filter(|item| seen.insert(item.span()));
        return Item::List(new.span(), all.cloned().collect());
    }
    if is_merged_by_name(key)
        && let Item::Map(_, old) = old
        && let Ok(entries) = new.entries("")
    {
        let mut by_name = IndexMap::new();
        for entry @ (name, _) in old.iter().chain(entries) {
            by_name.insert(&name.text, entry);
        }
        return Item::Map(new.span(), by_name.into_values().cloned().collect());
    }
    new.clone()
}

/// The document with `value` at the end of a path of keys.
pub fn with_value(document: &Item, path: &[&str], value: Item) -> Item {
    let Some((key, rest)) = path.split_first() else { return value };
    let inner = document.get(key).cloned().unwrap_or(Item::Null(value.span()));
    document.with(key, Some(with_value(&inner, rest, value)))
}

/// The model's params, and its groups' as `group.name`.
pub fn param_names(document: &Item) -> Vec<String> {
    let mut names = Vec::new();
    for (name, _) in section(document, "params") {
        names.push(name.as_str().to_owned());
    }
    for (group, body) in section(document, "agents") {
        for (name, _) in section(body, "params") {
            names.push(format!("{}.{}", group.text, name.text));
        }
    }
    names
}

/// The flag that sets a key under `solver`.
pub fn solver_flag(key: &str) -> String {
    format!("--{}", key.replace('_', "-"))
}

/// The document with another value for the param `name` or `group.name`.
pub fn with_param(document: &Item, name: &Text, value: Item) -> Result<Item> {
    let known = param_names(document);
    if !known.iter().any(|known| known == name.as_str()) {
        let hint = match name.as_str() {
            key @ ("dt" | "until" | "seed" | "method" | "rtol" | "atol" | "max_step") => {
                let flag = solver_flag(key);
                format!("use `{flag}`; to sweep over it, set it to a param under `solver`")
            }
            other => suggest(other, known.iter().map(String::as_str)),
        };
        let message = format!("the model has no param `{}`", name.text);
        return Err(Diagnostic::error(name.span, message).hint(hint));
    }
    Ok(match name.as_str().split_once('.') {
        Some((group, name)) => with_value(document, &["agents", group, "params", name], value),
        None => with_value(document, &["params", name.as_str()], value),
    })
}
