//! Reads the sections of a model from its document.

mod application;
pub mod ast;
pub mod btcpp;
pub mod catalogue;
mod defines;
pub mod files;
mod fmu;
pub mod foreign;
mod node;
mod options;
mod reports;
mod roster;
pub mod site;

use crate::numerics::solver::{METHODS, Method};
use ast::{AgentGroup, Ast, Entries, ModelFile, OwnerSections, Solver, Written};
pub use defines::DEFINE_KEYS;
pub use node::OPTIONS;
use node::{Reader, checked_name};
pub use reports::{CLAIMS, PANEL_KEYS};

use crate::foundation::diagnostic::{Diagnostic, Report, Sources, suggest};
use crate::foundation::syntax::document::{Item, Text};

pub const MODEL_KEYS: &[&str] = &[
    "format",
    "title",
    "solver",
    "params",
    "symbols",
    "variables",
    "commands",
    "signals",
    "tree",
    "define",
    "import",
    "extends",
    "agents",
    "walls",
    "floor",
    "areas",
    "doors",
    "record",
    "plots",
    "expect",
    "results",
];
pub const SOLVER_KEYS: &[&str] =
    &["method", "dt", "until", "period", "seed", "loops", "stop_when", "rtol", "atol", "max_step"];
pub const GROUP_KEYS: &[&str] = &[
    "count",
    "params",
    "variables",
    "commands",
    "signals",
    "tree",
    "period",
    "record",
    "active",
    "from",
    "source",
];
pub const SOURCE_KEYS: &[&str] = &["arrivals", "spacing"];

/// What the host has changed in a model while it ran.
#[derive(Clone, Default)]
pub struct Edits {
    /// By the name of their `slot`.
    pub subtrees: indexmap::IndexMap<String, Item>,
    pub goals: indexmap::IndexMap<String, Item>,
    /// The conditions at which the debugger stops.
    pub breaks: Vec<Text>,
    /// What stands in place of the model's `results`: a name and an expression for each.
    pub results: Option<Vec<(Text, Text)>>,
    /// The symbols so far, which must keep their numbers.
    pub symbols: Vec<std::sync::Arc<str>>,
}

pub fn read(
    document: &Item,
    edits: &Edits,
    sources: &mut Sources,
    report: &mut Report,
) -> ModelFile {
    let mut reader = Reader::new(sources, report);
    reader.subtrees = edits.subtrees.clone();
    let defines = reader.all_defines(document);
    for symbol in document.get("symbols").map_or(&[][..], Item::items) {
        let name = reader.report.keep(symbol.text("a symbol").and_then(checked_name));
        reader.symbols.extend(name);
    }
    let site = reader.site(document);
    let nothing = Item::Null(document.span());
    let solver = document.get("solver").unwrap_or(&nothing);
    let mut groups: Vec<_> = reader
        .named(document, "agents")
        .iter()
        .map(|(name, item)| reader.group(name, item))
        .collect();
    groups.sort_by(|a, b| a.name.text.cmp(&b.name.text));
    ModelFile {
        title: reader.caption(document),
        solver: reader.solver(solver),
        body: OwnerSections { period: reader.optional(solver, "period"), ..reader.body(document) },
        groups,
        defines,
        site,
        walls: document
            .get("walls")
            .map_or(&[][..], Item::items)
            .iter()
            .map(|wall| reader.node(wall))
            .collect(),
        plots: document.get("plots").map(|plots| reader.panels(plots)),
        expect: reader.expectations(document.get("expect").unwrap_or(&nothing)),
        results: match &edits.results {
            Some(all) => all
                .iter()
                .map(|(name, text)| (name.clone(), reader.node(&Item::Scalar(text.clone()))))
                .collect(),
            None => reader.section(document, "results"),
        },
        goals: edits
            .goals
            .iter()
            .map(|(name, item)| (Text::new(name, item.span()), reader.node(item)))
            .collect(),
        earlier_symbols: edits.symbols.clone(),
        breaks: edits
            .breaks
            .iter()
            .map(|text| (text.clone(), reader.node(&Item::Scalar(text.clone()))))
            .collect(),
        assigned_keys: reader.assigned_keys,
        maps: reader.maps,
        fmus: reader.fmus,
        captions: reader.captions,
        hazards: reader.hazards,
        symbols: reader.symbols,
        quoted: reader.quoted,
    }
}

impl Reader<'_> {
    fn caption(&mut self, parent: &Item) -> Option<String> {
        let title = parent.get("title").filter(|title| !title.is_null())?;
        self.report.keep(title.text("`title`")).map(|title| title.as_str().trim().to_owned())
    }

    fn optional(&mut self, parent: &Item, key: &str) -> Option<Ast> {
        parent.get(key).map(|item| self.node(item))
    }

    /// The entries under `key` whose keys are good names.
    fn named<'d>(&mut self, parent: &'d Item, key: &str) -> Vec<(Text, &'d Item)> {
        let entries =
            parent.get(key).and_then(|item| self.report.keep(item.entries(&format!("`{key}`"))));
        let entries = entries.unwrap_or_default().iter();
        entries
            .filter_map(|(name, item)| Some((self.report.keep(checked_name(name))?, item)))
            .collect()
    }

    fn section(&mut self, parent: &Item, key: &str) -> Entries {
        self.named(parent, key).into_iter().map(|(name, item)| (name, self.node(item))).collect()
    }

    /// Expressions, each labelled with its own text.
    fn labelled(&mut self, list: &Item, what: &str) -> Entries {
        let entry =
            |item: &Item| Some((self.report.keep(item.text(what))?.clone(), self.node(item)));
        list.items().iter().filter_map(entry).collect()
    }

    /// As [`Self::section`], but its names are not checked yet.
    fn entries(&mut self, parent: &Item, key: &str) -> Entries {
        let entries =
            parent.get(key).and_then(|item| self.report.keep(item.entries(&format!("`{key}`"))));
        entries
            .unwrap_or_default()
            .iter()
            .map(|(name, item)| (name.clone(), self.node(item)))
            .collect()
    }

    fn body(&mut self, parent: &Item) -> OwnerSections {
        let mut body = OwnerSections {
            params: self.entries(parent, "params"),
            variables: self.entries(parent, "variables"),
            commands: self.entries(parent, "commands"),
            signals: self.entries(parent, "signals"),
            tree: parent.get("tree").map(|tree| match tree {
                Item::List(span, _) => {
                    let error =
                        Diagnostic::error(*span, "`tree` holds one node, but this is a list");
                    self.report.add(error.hint("put the list under `sequence:` or `selector:`"));
                    Ast::new(*span, Written::Broken)
                }
                _ => self.node(tree),
            }),
            period: self.optional(parent, "period"),
            record: parent.get("record").map(|list| self.labelled(list, "an entry of `record`")),
        };
        // A key of the tree's XML may be declared as it is spelt there.
        for section in
            [&mut body.params, &mut body.variables, &mut body.commands, &mut body.signals]
        {
            section.retain(|(name, _)| {
                self.xml_keys.contains(&name.text) || self.report.keep(checked_name(name)).is_some()
            });
        }
        body
    }

    fn group(&mut self, name: &Text, item: &Item) -> AgentGroup {
        item.expect_keys("a group of agents", GROUP_KEYS, self.report);
        let mut count = self.optional(item, "count");
        let active = self.optional(item, "active");
        let mut body = self.body(item);
        if let Some(from) = item.get("from") {
            let roster = from.text("`from`").and_then(|file| match &count {
                Some(count) => {
                    Err(Diagnostic::error(count.span, "the file of `from` gives the count")
                        .hint("leave `count` out"))
                }
                None => self.roster(file),
            });
            let (rows, params) = self.report.keep(roster).unwrap_or_default();
            count = Some(Ast::new(from.span(), Written::Number(rows as f64)));
            body.params.splice(0..0, params);
        }
        let source = item.get("source").map(|source| {
            source.expect_keys("a source", SOURCE_KEYS, self.report);
            let arrivals = self.optional(source, "arrivals").unwrap_or_else(|| {
                let error = Diagnostic::error(
                    source.span(),
                    "a source needs `arrivals`: how many have come so far",
                );
                self.report.add(error.hint("for two a second, write `source: {arrivals: 2 * t}`"));
                Ast::new(source.span(), Written::Broken)
            });
            [
                arrivals,
                self.optional(source, "spacing")
                    .unwrap_or(Ast::new(source.span(), Written::Number(0.45))),
            ]
        });
        AgentGroup { name: name.clone(), count, active, source, body }
    }

    fn choice<T: Copy>(&mut self, parent: &Item, key: &str, choices: &[(&str, T)]) -> Option<T> {
        let written = self.report.keep(parent.get(key)?.text(&format!("`{key}`")))?;
        let found = choices.iter().find(|(name, _)| *name == written.as_str());
        if found.is_none() {
            let hint = suggest(written.as_str(), choices.iter().map(|choice| choice.0));
            self.report.add(
                Diagnostic::error(written.span, format!("`{key}` cannot be `{}`", written.text))
                    .hint(hint),
            );
        }
        found.map(|choice| choice.1)
    }

    fn solver(&mut self, item: &Item) -> Solver {
        item.expect_keys("`solver`", SOLVER_KEYS, self.report);
        let methods: Vec<_> = METHODS.iter().map(|method| (method.name, method)).collect();
        let mut number = |key, default| {
            self.optional(item, key).unwrap_or(Ast::new(item.span(), Written::Number(default)))
        };
        Solver {
            dt: number("dt", 0.01),
            until: number("until", 10.0),
            seed: number("seed", 0.0),
            method: self.choice(item, "method", &methods).unwrap_or(Method::by_default()),
            refuses_loops: self
                .choice(item, "loops", &[("solve", false), ("error", true)])
                .unwrap_or(false),
            stop_when: self.optional(item, "stop_when"),
            rtol: self.optional(item, "rtol"),
            atol: self.optional(item, "atol"),
            max_step: self.optional(item, "max_step"),
        }
    }
}
