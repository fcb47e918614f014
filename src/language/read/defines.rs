//! Reads `define`s: the prelude's, then the model's, which hide them.

use std::sync::LazyLock;

use super::application::Formal;
use super::ast::{Argument, Define};
use super::node::{Reader, checked_name};
use crate::foundation::diagnostic::{Diagnostic, Report, Result};
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::yaml;
use crate::language::nodes::{AMONG, PRELUDE, Role};

pub const DEFINE_KEYS: &[&str] = &["args", "variables", "signals", "node", "help", "example"];
/// The key under which a define of the prelude has other `signals` and another `node` for single precision.
const IN_SINGLE_PRECISION: &str = "in_single_precision";

pub struct PreludeEntry {
    pub section: Text,
    pub name: Text,
    pub body: Item,
    single_precision_body: Item,
}

impl PreludeEntry {
    fn new(section: &Text, name: &Text, written: &Item) -> Self {
        let body = written.with(IN_SINGLE_PRECISION, None);
        let mut single_precision_body = body.clone();
        if let Some(changes) = written.get(IN_SINGLE_PRECISION) {
            for key in ["signals", "node"] {
                single_precision_body = single_precision_body.with(key, changes.get(key).cloned());
            }
        }
        Self { section: section.clone(), name: name.clone(), body, single_precision_body }
    }
}

/// The prelude's spans point into the first of any model's sources.
pub fn prelude_entries() -> &'static [PreludeEntry] {
    static ENTRIES: LazyLock<Vec<PreludeEntry>> = LazyLock::new(|| {
        let document =
            yaml::parse(0, PRELUDE, &mut Report::default()).expect("the prelude is valid YAML");
        let mut entries = Vec::new();
        for (section, kinds) in document.entries("").unwrap_or_default() {
            for (name, body) in kinds.entries("").unwrap_or_default() {
                entries.push(PreludeEntry::new(section, name, body));
            }
        }
        entries
    });
    &ENTRIES
}

/// An argument is `name`, `name=default` or `{name: default}`.
pub fn split_argument(item: &Item) -> Result<Vec<(Text, Option<Item>)>> {
    if let Item::Map(_, entries) = item {
        let mut arguments = Vec::new();
        for (name, value) in entries.iter() {
            let default = if value.is_null() { None } else { Some(value.clone()) };
            arguments.push((checked_name(name)?, default));
        }
        return Ok(arguments);
    }
    let written = item.text("an argument")?;
    let Some((name, default)) = written.as_str().split_once('=') else {
        return Ok(vec![(checked_name(written)?, None)]);
    };
    let default = Text::new(default, written.part(name.len() + 1, written.text.len()));
    let name = Text::new(name.trim(), written.part(0, name.trim_end().len()));
    Ok(vec![(checked_name(&name)?, Some(Item::Scalar(default)))])
}

impl Reader<'_> {
    pub fn all_defines(&mut self, document: &Item, is_single_precision: bool) -> Vec<Define> {
        debug_assert_eq!(&**self.sources.text(0), PRELUDE);
        let prelude = prelude_entries().iter().map(|entry| {
            let body = if is_single_precision { &entry.single_precision_body } else { &entry.body };
            (entry.name.clone(), body)
        });
        let mut defines = self.defines_of(prelude.collect(), true);
        let own = self.named(document, "define");
        defines.extend(self.defines_of(own, false));
        defines
    }

    /// All signatures are read before any body, since defines may use each other in any order.
    fn defines_of(&mut self, entries: Vec<(Text, &Item)>, is_prelude: bool) -> Vec<Define> {
        let mut all_arguments = Vec::new();
        for (name, body) in &entries {
            body.expect_keys("a define", DEFINE_KEYS, self.report);
            let mut arguments = Vec::new();
            for item in body.items_of("args") {
                arguments.extend(self.report.keep(split_argument(item)).unwrap_or_default());
            }
            let parameters = arguments.iter().map(|(name, default)| Formal {
                name: name.text.clone(),
                role: if is_prelude && name.as_str() == AMONG { Role::Groups } else { Role::Child },
                is_required: default.is_none(),
            });
            self.defines.insert(name.text.clone(), self.signatures.len());
            self.signatures.push(parameters.collect());
            all_arguments.push(arguments);
        }
        let mut defines = Vec::new();
        for ((name, body), arguments) in entries.into_iter().zip(all_arguments) {
            let mut args = Vec::new();
            for (name, default) in arguments {
                args.push(Argument { name, default: default.map(|item| self.node(&item)) });
            }
            let variables = self.section(body, "variables");
            let signals = self.section(body, "signals");
            let node = self.optional(body, "node").unwrap_or_else(|| {
                let message = format!("the define `{}` has no `node`", name.text);
                let hint = "add `node:` with the value or behavior that it stands for";
                self.broken(name.span, Diagnostic::error(name.span, message).hint(hint))
            });
            defines.push(Define { name, args, variables, signals, node, is_prelude });
        }
        defines
    }
}
