//! Turns what was written into a [`Design`]: declares names, expands `define`s, resolves names.

mod defines;
mod goals;
mod keys;
mod members;
mod names;
mod node;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::design::{
    Binding, Design, Form, Node, Owner, Purpose, Scope, ScopeId, Setting, Unit, UnitId,
};
use super::read::ast::{Ast, Body, Expectation, Key, ModelFile, Plot, Written};
use crate::diagnostic::{Diagnostic, Report, Span};
use crate::ir::{Group, Level};
use crate::nodes::NodeId;
use crate::syntax::document::Text;

const MODEL: ScopeId = ScopeId(0);
const DT: UnitId = UnitId(0);

/// Where a node stands.
#[derive(Clone, Copy)]
struct Place {
    scope: ScopeId,
    unit: UnitId,
    path: u64,
    /// The query whose neighbour `other` is, as an index into `Expander::queries`.
    query: Option<usize>,
    /// The reduction that `group.name` belongs to, as an index into `Expander::reductions`.
    reduction: Option<usize>,
    /// It is ticked by its parent.
    is_child: bool,
    /// It is the goal of a `spawn`, under its options and decorators at most.
    is_goal: bool,
}

impl Place {
    fn below(self, step: usize) -> Self {
        Self {
            path: mix(self.path, &(step as u64).to_le_bytes()),
            is_child: false,
            is_goal: false,
            ..self
        }
    }
}

/// FNV-1a. Traces depend on it, so it must never change.
fn mix(path: u64, bytes: &[u8]) -> u64 {
    let step = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x0100_0000_01b3);
    bytes.iter().chain([&0xff]).fold(path, step)
}

struct Expander<'a> {
    file: &'a ModelFile,
    design: Design,
    report: &'a mut Report,
    /// The defines that the model can use by their bare names.
    defines: FxHashMap<&'a str, usize>,
    declared_symbols: usize,
    open_defines: Vec<usize>,
    /// The unit of the model or of a group that is being expanded.
    root: UnitId,
    queries: Vec<Vec<Group>>,
    /// The reads of groups in each open reduction.
    reductions: Vec<Vec<NodeId>>,
    unresolved_members: Vec<NodeId>,
}

pub fn expand(file: &ModelFile, report: &mut Report) -> Option<Design> {
    let mut expander = Expander::new(file, report);
    let size = expander.check_size();
    expander.report.keep(size)?;
    expander.model();
    expander.resolve_members();
    let Expander { design, report, .. } = expander;
    (!report.has_errors()).then_some(design)
}

impl<'a> Expander<'a> {
    fn new(file: &'a ModelFile, report: &'a mut Report) -> Self {
        let mut design = Design {
            nodes: Vec::new(),
            units: Vec::new(),
            scopes: Vec::new(),
            groups_of: FxHashMap::default(),
            reduced: FxHashMap::default(),
            tags: Vec::new(),
            has_xml: false,
            captions: file.captions.clone(),
            breaks: Vec::new(),
            aliases: Vec::new(),
            symbols: std::iter::once("".into())
                .chain(file.earlier_symbols.iter().cloned())
                .chain(file.symbols.iter().map(|name| name.text.clone()))
                .collect(),
            owners: Vec::new(),
            title: file.title.clone(),
            method: file.solver.method,
            refuses_loops: file.solver.refuses_loops,
            stop_when: None,
            plots: None,
            expect: Vec::new(),
            results: Vec::new(),
        };
        let declared_symbols = design.symbols.len();
        design.symbols.extend(file.quoted.iter().map(|name| name.text.clone()));
        Self {
            file,
            design,
            report,
            defines: file
                .defines
                .iter()
                .enumerate()
                .map(|(index, define)| (define.name.as_str(), index))
                .collect(),
            declared_symbols,
            open_defines: Vec::new(),
            root: DT,
            queries: Vec::new(),
            reductions: Vec::new(),
            unresolved_members: Vec::new(),
        }
    }

    fn error(&mut self, scope: ScopeId, error: Diagnostic) {
        self.report.add(self.design.in_context(error, scope));
    }

    fn push(&mut self, span: Span, first: usize, at: Place, form: Form) -> NodeId {
        let (first, Place { scope, unit, path, .. }) = (NodeId(first as u32), at);
        self.design.nodes.push(Node {
            span,
            form,
            first,
            scope,
            unit,
            path,
            is_behavior: false,
            can_run: false,
        });
        NodeId(self.design.nodes.len() as u32 - 1)
    }

    fn leaf(&mut self, span: Span, at: Place, form: Form) -> NodeId {
        self.push(span, self.design.nodes.len(), at, form)
    }

    fn new_unit(&mut self, scope: ScopeId, name: Text, purpose: Purpose) -> UnitId {
        let id = UnitId(self.design.units.len() as u32);
        let root = if self.design.scope(scope).used.is_some() { self.root } else { id };
        self.design.units.push(Unit { name, purpose, scope, node: None, root });
        id
    }

    fn bind(&mut self, scope: ScopeId, name: &Text, binding: Binding) {
        let Some(old) =
            self.design.scopes[scope.0 as usize].names.insert(name.text.clone(), binding)
        else {
            return;
        };
        let mut error =
            Diagnostic::error(name.span, format!("the name `{}` is used twice", name.text));
        if let Binding::Unit(unit) = old {
            error = error.note(self.design.unit(unit).name.span, "it is also given here");
        }
        self.error(scope, error.hint("params, variables, commands, signals, groups and named nodes share their names: rename one"));
    }

    fn declare(&mut self, scope: ScopeId, name: &Text, purpose: Purpose) -> UnitId {
        let unit = self.new_unit(scope, name.clone(), purpose);
        self.bind(scope, name, Binding::Unit(unit));
        unit
    }

    fn declare_named_nodes(&mut self, scope: ScopeId, ast: &Ast) {
        ast.visit(&mut |inner| {
            if let Written::Named(name, node) = &inner.form
                && !node.is_of_library()
            {
                self.declare(scope, name, Purpose::Named);
            }
        });
    }

    fn place_of(&self, unit: UnitId) -> Place {
        let Unit { scope, ref name, purpose, .. } = *self.design.unit(unit);
        let path = mix(self.design.scope(scope).path, name.as_str().as_bytes());
        Place {
            scope,
            unit,
            path,
            query: None,
            reduction: None,
            is_child: matches!(purpose, Purpose::Tree | Purpose::Goal),
            is_goal: false,
        }
    }

    /// Expands the node of a unit of the model or of a group.
    fn fill(&mut self, unit: UnitId, ast: &Ast) {
        self.root = unit;
        let (at, first) = (self.place_of(unit), self.design.nodes.len());
        let node = if at.is_child {
            let inner = self.node(ast, at);
            self.wrapper(ast.span, first, at, Form::Named(unit, inner))
        } else {
            self.data(ast, at, None)
        };
        self.design.units[unit.0 as usize].node = Some(node);
    }

    /// A unit that no name leads to.
    fn unnamed(&mut self, scope: ScopeId, label: &str, purpose: Purpose, ast: &Ast) -> UnitId {
        let unit = self.new_unit(scope, Text::new(label, ast.span), purpose);
        self.declare_named_nodes(scope, ast);
        self.declare_from_xml(ast, scope);
        self.fill(unit, ast);
        unit
    }

    fn declare_owner(
        &mut self,
        level: Level,
        name: Option<&Text>,
        body: &'a Body,
    ) -> Vec<(UnitId, &'a Ast)> {
        let scope = self.design.owner(level).scope;
        let sections = [
            (Purpose::Param, &body.params),
            (Purpose::Signal, &body.signals),
            (Purpose::Variable, &body.variables),
            (Purpose::Command, &body.commands),
        ];
        let mut units = Vec::new();
        for (purpose, entries) in sections {
            units.extend(
                entries.iter().map(|(name, ast)| (self.declare(scope, name, purpose), ast)),
            );
        }
        for (_, ast) in &units {
            self.declare_named_nodes(scope, ast);
        }
        let mut tree = None;
        if let Some(ast) = &body.tree {
            self.declare_named_nodes(scope, ast);
            self.declare_from_xml(ast, scope);
            // A name of the user's hides the root's.
            let unit = self.new_unit(scope, Text::new("tree", ast.span), Purpose::Tree);
            self.design.scopes[scope.0 as usize]
                .names
                .entry("tree".into())
                .or_insert(Binding::Unit(unit));
            units.push((*tree.insert(unit), ast));
        }
        let owner = &mut self.design.owners[super::design::owner_index(level)];
        (owner.name, owner.tree) = (name.cloned(), tree);
        units
    }

    fn model(&mut self) {
        let file = self.file;
        let groups = file
            .groups
            .iter()
            .enumerate()
            .map(|(at, group)| (Some(Group(at as u32)), Some(&group.name), &group.body));
        let bodies: Vec<_> = std::iter::once((None, None, &file.body)).chain(groups).collect();
        for (index, &(level, name, _)) in bodies.iter().enumerate() {
            let path = mix(0xcbf2_9ce4_8422_2325, name.map_or("", Text::as_str).as_bytes());
            let parent = level.map(|_| MODEL);
            self.design.scopes.push(Scope {
                parent,
                level,
                names: IndexMap::default(),
                used: None,
                path,
            });
            let scope = ScopeId(index as u32);
            self.design.owners.push(Owner {
                name: None,
                scope,
                tree: None,
                active: None,
                record: Vec::new(),
            });
        }
        let dt = self.new_unit(
            MODEL,
            Text::new("dt", file.solver.dt.span),
            Purpose::Setting(Setting::Dt),
        );
        let mut units = vec![(dt, &file.solver.dt)];
        for &(level, name, body) in &bodies {
            units.extend(self.declare_owner(level, name, body));
            if let (Some(group), Some(name)) = (level, name) {
                self.bind(MODEL, name, Binding::Group(group));
            }
        }
        self.declare_named_nodes(MODEL, &file.solver.dt);
        units.into_iter().for_each(|(unit, ast)| self.fill(unit, ast));
        self.settings();
        for (name, ast) in &file.goals {
            self.unnamed(MODEL, name.as_str(), Purpose::Goal, ast);
        }
        for (index, &(level, _, body)) in bodies.iter().enumerate() {
            self.design.owners[index].record = self.record(level, body);
        }
        self.reports();
    }

    fn settings(&mut self) {
        let file = self.file;
        let mut setting = |label, setting, ast: Option<&Ast>| {
            ast.map(|ast| self.unnamed(MODEL, label, Purpose::Setting(setting), ast))
        };
        setting("seed", Setting::Seed, Some(&file.solver.seed));
        setting("until", Setting::Until, Some(&file.solver.until));
        setting("period", Setting::Period(None), file.body.period.as_ref());
        for (group, written) in (0..).map(Group).zip(&file.groups) {
            setting("count", Setting::Count(group), written.count.as_ref());
            setting("period", Setting::Period(Some(group)), written.body.period.as_ref());
        }
        for wall in &file.walls {
            setting("walls", Setting::Wall, Some(wall));
        }
        for (index, group) in file.groups.iter().enumerate() {
            let scope = self.design.owners[index + 1].scope;
            let active = group
                .active
                .as_ref()
                .map(|ast| self.unnamed(scope, "active", Purpose::Output, ast));
            self.design.owners[index + 1].active = active;
        }
        let stop_when = file.solver.stop_when.as_ref();
        self.design.stop_when =
            stop_when.map(|ast| self.unnamed(MODEL, "stop_when", Purpose::Output, ast));
    }

    fn record(&mut self, level: Level, body: &Body) -> Vec<UnitId> {
        let scope = self.design.owner(level).scope;
        if let Some(entries) = &body.record {
            let output = |(label, ast): &(Text, Ast)| {
                let named = self.design.find(scope, label.as_str());
                named.unwrap_or_else(|| self.unnamed(scope, label.as_str(), Purpose::Output, ast))
            };
            return entries.iter().map(output).collect();
        }
        if level.is_some() {
            return self.design.find(scope, "pos").into_iter().collect();
        }
        let names =
            self.design.scope(scope).names.keys().filter(|name| !name.contains(Key::SEPARATOR));
        let names = names.filter_map(|name| self.design.find(scope, name));
        names.filter(|&unit| self.design.unit(unit).purpose != Purpose::Param).collect()
    }

    fn reports(&mut self) {
        let file = self.file;
        let output = |this: &mut Self, (label, ast): &(Text, Ast)| {
            this.unnamed(MODEL, label.as_str(), Purpose::Output, ast)
        };
        self.design.results = file.results.iter().map(|entry| output(self, entry)).collect();
        self.design.breaks = file.breaks.iter().map(|entry| output(self, entry)).collect();
        self.design.plots = file
            .plots
            .as_ref()
            .map(|all| all.iter().map(|panel| panel.map(|entry| output(self, entry))).collect());
        for panel in file.plots.iter().flatten() {
            if let Plot::Paths(names, _) = &panel.plot {
                for name in names {
                    self.report.keep(self.placed_group(name));
                }
            }
        }
        for Expectation { span, claim, file, settings } in &file.expect {
            let setting = |(key, ast): &(&'static str, Ast)| {
                let is_signal = matches!(*key, "condition" | "whenever");
                let (label, purpose) = if is_signal {
                    ("expect", Purpose::Output)
                } else {
                    (*key, Purpose::Setting(Setting::Number))
                };
                (*key, self.unnamed(MODEL, label, purpose, ast))
            };
            let settings = settings.iter().map(setting).collect();
            self.design.expect.push(Expectation {
                span: *span,
                claim: *claim,
                file: file.clone(),
                settings,
            });
        }
    }
}
