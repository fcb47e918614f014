//! Reads a model from its document into an [`ast::ModelFile`].
//!
//! `files` gathers one document from the files that extend and import each other. `node` reads each
//! node in it, and looks up its kind. Names of values are resolved later. An error is reported and
//! leaves a broken node behind, so that one reading finds many.

mod application;
pub mod ast;
pub mod btcpp;
pub mod catalogue;
mod defines;
pub mod draws;
pub mod files;
mod fmu;
pub mod foreign;
pub mod grammar;
mod misplaced;
mod node;
mod options;
mod reports;
mod roster;
pub mod site;

use ast::{AgentGroup, Ast, Entries, ModelFile, OwnerSections, Solver};
pub use defines::{DEFINE_KEYS, prelude_entries};
pub use node::OPTIONS;
use node::{Reader, checked_name};
pub use reports::{CLAIMS, PANEL_KEYS};

use crate::foundation::diagnostic::{Diagnostic, Report, Sources, suggest};
use crate::foundation::syntax::document::{Item, MapEntry, Text};
use crate::numerics::solver::{METHODS, Method};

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
    "draws",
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

const DEFAULT_DT: f64 = 0.01;
const DEFAULT_UNTIL: f64 = 10.0;
/// The room that a source leaves around a new agent, in metres: about the width of a person.
const DEFAULT_SPACING: f64 = 0.45;

/// What a host or a tool has changed in a model, beside its text.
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
    /// The prelude's defines take the forms that they have for single precision.
    pub is_single_precision: bool,
}

pub fn read(
    document: &Item,
    edits: &Edits,
    sources: &mut Sources,
    report: &mut Report,
) -> ModelFile {
    let mut reader = Reader::new(sources, report);
    reader.subtrees = edits.subtrees.clone();
    let defines = reader.all_defines(document, edits.is_single_precision);
    for symbol in document.items_of("symbols") {
        let name = reader.report.keep(symbol.text("a symbol").and_then(checked_name));
        reader.symbols.extend(name);
    }
    let site = reader.site(document);
    let nothing = Item::Null(document.span());
    let solver = document.get("solver").unwrap_or(&nothing);
    let mut groups = Vec::new();
    for (name, item) in reader.named(document, "agents") {
        groups.push(reader.group(&name, item));
    }
    groups.sort_by(|a, b| a.name.text.cmp(&b.name.text));
    let file = ModelFile {
        title: reader.caption(document),
        solver: reader.solver(solver),
        body: OwnerSections { period: reader.optional(solver, "period"), ..reader.body(document) },
        groups,
        defines,
        site,
        walls: reader.nodes(document.items_of("walls")),
        plots: document.get("plots").map(|plots| reader.panels(plots)),
        expect: reader.expectations(document.get("expect").unwrap_or(&nothing)),
        results: match &edits.results {
            Some(all) => {
                all.iter().map(|(name, text)| (name.clone(), reader.parsed(text))).collect()
            }
            None => reader.section(document, "results"),
        },
        goals: edits
            .goals
            .iter()
            .map(|(name, item)| (Text::new(name, item.span()), reader.node(item)))
            .collect(),
        draws: reader.report.keep(draws::read(document)).unwrap_or_default(),
        earlier_symbols: edits.symbols.clone(),
        breaks: edits.breaks.iter().map(|text| (text.clone(), reader.parsed(text))).collect(),
        assigned_keys: reader.assigned_keys,
        maps: reader.maps,
        fmus: reader.fmus,
        logs: reader.logs,
        captions: reader.captions,
        hazards: reader.hazards,
        symbols: reader.symbols,
        quoted: reader.quoted,
    };
    misplaced::warn_of_misplaced_sections(document, &file, report);
    file
}

impl Reader<'_> {
    fn caption(&mut self, parent: &Item) -> Option<String> {
        let title = parent.get("title")?;
        if title.is_null() {
            return None;
        }
        let title = self.report.keep(title.text("`title`"))?;
        Some(title.as_str().trim().to_owned())
    }

    fn optional(&mut self, parent: &Item, key: &str) -> Option<Ast> {
        parent.get(key).map(|item| self.node(item))
    }

    /// The entries of the map under `key`, or none if that is missing or no map.
    fn map_under<'d>(&mut self, parent: &'d Item, key: &str) -> &'d [MapEntry] {
        let Some(item) = parent.get(key) else { return &[] };
        self.report.keep(item.entries(&format!("`{key}`"))).unwrap_or_default()
    }

    /// The entries under `key` whose keys are good names.
    fn named<'d>(&mut self, parent: &'d Item, key: &str) -> Vec<(Text, &'d Item)> {
        let mut entries = Vec::new();
        for (name, item) in self.map_under(parent, key) {
            if let Some(name) = self.report.keep(checked_name(name)) {
                entries.push((name, item));
            }
        }
        entries
    }

    /// The nodes under `key`, each after its name.
    fn section(&mut self, parent: &Item, key: &str) -> Entries {
        self.named(parent, key).into_iter().map(|(name, item)| (name, self.node(item))).collect()
    }

    /// As [`Self::section`], but its names are not checked yet.
    fn unchecked_section(&mut self, parent: &Item, key: &str) -> Entries {
        let entries = self.map_under(parent, key).iter();
        entries.map(|(name, item)| (name.clone(), self.node(item))).collect()
    }

    /// Expressions, each labelled with its own text.
    fn labelled(&mut self, list: &Item, what: &str) -> Entries {
        let mut entries = Entries::new();
        for item in list.items() {
            if let Some(text) = self.report.keep(item.text(what)) {
                entries.push((text.clone(), self.node(item)));
            }
        }
        entries
    }

    fn tree(&mut self, item: &Item) -> Ast {
        let Item::List(span, _) = item else { return self.node(item) };
        let error = Diagnostic::error(*span, "`tree` holds one node, but this is a list");
        self.broken(*span, error.hint("put the list under `sequence:` or `selector:`"))
    }

    fn body(&mut self, parent: &Item) -> OwnerSections {
        let mut body = OwnerSections {
            params: self.unchecked_section(parent, "params"),
            variables: self.unchecked_section(parent, "variables"),
            commands: self.unchecked_section(parent, "commands"),
            signals: self.unchecked_section(parent, "signals"),
            tree: parent.get("tree").map(|tree| self.tree(tree)),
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
            let roster = self.roster(from, count.as_ref());
            let roster = self.report.keep(roster).unwrap_or_default();
            count = Some(Ast::number(from.span(), roster.count as f64));
            body.params.splice(0..0, roster.params);
        }
        let source = item.get("source").map(|source| self.source(source));
        AgentGroup { name: name.clone(), count, active, source, body }
    }

    fn source(&mut self, item: &Item) -> [Ast; 2] {
        item.expect_keys("a source", SOURCE_KEYS, self.report);
        let span = item.span();
        let arrivals = self.optional(item, "arrivals").unwrap_or_else(|| {
            let error =
                Diagnostic::error(span, "a source needs `arrivals`: how many have come so far");
            self.broken(span, error.hint("for two a second, write `source: {arrivals: 2 * t}`"))
        });
        let spacing = self.optional(item, "spacing").unwrap_or(Ast::number(span, DEFAULT_SPACING));
        [arrivals, spacing]
    }

    /// What the word under `key` stands for.
    fn choice<T: Copy>(&mut self, parent: &Item, key: &str, choices: &[(&str, T)]) -> Option<T> {
        let written = self.report.keep(parent.get(key)?.text(&format!("`{key}`")))?;
        if let Some(&(_, chosen)) = choices.iter().find(|(name, _)| *name == written.as_str()) {
            return Some(chosen);
        }
        let error =
            Diagnostic::error(written.span, format!("`{key}` cannot be `{}`", written.text));
        self.report
            .add(error.hint(suggest(written.as_str(), choices.iter().map(|(name, _)| *name))));
        None
    }

    fn solver(&mut self, item: &Item) -> Solver {
        item.expect_keys("`solver`", SOLVER_KEYS, self.report);
        let methods: Vec<_> = METHODS.iter().map(|method| (method.name, method)).collect();
        let mut number =
            |key, default| self.optional(item, key).unwrap_or(Ast::number(item.span(), default));
        Solver {
            dt: number("dt", DEFAULT_DT),
            until: number("until", DEFAULT_UNTIL),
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
