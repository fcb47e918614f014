//! Turns what was written into a [`Design`]: declares names, expands `define`s, resolves names.

mod comprehensions;
mod defines;
mod goals;
mod keys;
mod members;
mod names;
mod node;
mod sections;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::design::{
    Binding, Design, Form, Lengths, Members, Node, Purpose, ScopeId, Unit, UnitId,
};
use super::read::ast::{Ast, ModelFile, Written};
use crate::foundation::diagnostic::{Diagnostic, Report, Span};
use crate::foundation::syntax::document::Text;
use crate::ir::Group;
use crate::language::nodes::NodeId;

pub use keys::BUILT_IN_KEYS;
pub use members::ELEMENTS;
pub use names::builtin_names;

const MODEL: ScopeId = ScopeId(0);
const DT: UnitId = UnitId(0);

/// Where a node stands.
#[derive(Clone, Copy)]
struct Position {
    scope: ScopeId,
    unit: UnitId,
    path: u64,
    /// The query whose neighbour `other` is, as an index into `Expander::queries`.
    query: Option<usize>,
    /// The reduction that `group.name` belongs to, as an index into `Expander::reductions`.
    reduction: Option<usize>,
    /// The innermost comprehension's variable, as an index into `Expander::loop_variables`.
    variable: Option<usize>,
    /// It is ticked by its parent.
    is_child: bool,
    /// It is the goal of a `spawn`, under its options and decorators at most.
    is_goal: bool,
}

impl Position {
    fn below(self, step: usize) -> Self {
        Self {
            path: mix(self.path, &(step as u64).to_le_bytes()),
            is_child: false,
            is_goal: false,
            ..self
        }
    }
}

/// FNV-1a. Traces and saved states depend on it, so it must never change.
pub fn mix(path: u64, bytes: &[u8]) -> u64 {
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
    queries: Vec<Arc<[Group]>>,
    /// All groups with a `pos`, once a query has asked for them.
    placed_groups: Option<Arc<[Group]>>,
    /// What `other.name` reads in those, by the names after the dot.
    placed_members: FxHashMap<Vec<Arc<str>>, Members>,
    /// The reads of groups in each open reduction.
    reductions: Vec<Vec<NodeId>>,
    unresolved_members: Vec<NodeId>,
    /// Each `other.DEFINE.NAME`, once for each group. It stays 0 if the group does not use the define.
    unresolved_peers: Vec<(NodeId, Group, Text)>,
    joins: Vec<keys::Join>,
    lengths: &'a Lengths,
    loop_variables: Vec<comprehensions::LoopVariable>,
}

/// A node with an error is `Broken` in the design, so that the rest can still be checked.
pub fn expand(file: &ModelFile, lengths: &Lengths, report: &mut Report) -> Option<Design> {
    let mut expander = Expander::new(file, lengths, report);
    let size = expander.check_size();
    expander.report.keep(size)?;
    expander.model();
    expander.resolve_members();
    expander.refuse_reads_of_unknown_text();
    Some(expander.design)
}

impl<'a> Expander<'a> {
    fn new(file: &'a ModelFile, lengths: &'a Lengths, report: &'a mut Report) -> Self {
        let mut design = Design {
            nodes: Vec::new(),
            units: Vec::new(),
            scopes: Vec::new(),
            groups_of: FxHashMap::default(),
            reduced: FxHashMap::default(),
            tags: Vec::new(),
            has_xml: false,
            maps: file.maps.clone(),
            fmus: file.fmus.clone(),
            logs: file.logs.clone(),
            captions: file.captions.clone(),
            breaks: Vec::new(),
            counting_params: Vec::new(),
            openings: FxHashMap::default(),
            is_single_precision: false,
            branches_on_conditions: false,
            draws: file.draws.clone(),
            aliases: Vec::new(),
            symbols: std::iter::once("".into())
                .chain(file.earlier_symbols.iter().cloned())
                .chain(file.symbols.iter().map(|name| name.text.clone()))
                .collect(),
            owners: Vec::new(),
            plan: Default::default(),
            floor_span: file.site.floor_span,
            doors: Vec::new(),
            title: file.title.clone(),
            method: file.solver.method,
            refuses_loops: file.solver.refuses_loops,
            stop_when: None,
            plots: None,
            expect: Vec::new(),
            results: Vec::new(),
        };
        let declared_symbols = design.symbols.len();
        design.plan.areas.resize(declared_symbols, None);
        for (name, area) in &file.site.areas {
            design.plan.areas[design.symbols.get_index_of(name.as_str()).unwrap_or(0)] =
                Some(area.clone());
        }
        design.plan.floor = file.site.floor.clone();
        design.plan.joined = file.site.joined;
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
            placed_groups: None,
            placed_members: FxHashMap::default(),
            reductions: Vec::new(),
            unresolved_members: Vec::new(),
            unresolved_peers: Vec::new(),
            joins: Vec::new(),
            lengths,
            loop_variables: Vec::new(),
        }
    }

    fn error(&mut self, scope: ScopeId, error: Diagnostic) {
        self.report.add(self.design.in_context(error, scope));
    }

    fn push(&mut self, span: Span, first: usize, at: Position, form: Form) -> NodeId {
        let first = NodeId(first as u32);
        let Position { scope, unit, path, .. } = at;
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

    fn leaf(&mut self, span: Span, at: Position, form: Form) -> NodeId {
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

    fn place_of(&self, unit: UnitId) -> Position {
        let Unit { scope, ref name, purpose, .. } = *self.design.unit(unit);
        let path = mix(self.design.scope(scope).path, name.as_str().as_bytes());
        Position {
            scope,
            unit,
            path,
            query: None,
            reduction: None,
            variable: None,
            is_child: matches!(purpose, Purpose::Tree | Purpose::Goal),
            is_goal: false,
        }
    }

    /// Expands the node of a unit of the model or of a group.
    fn fill(&mut self, unit: UnitId, ast: &Ast) {
        self.root = unit;
        let at = self.place_of(unit);
        let first = self.design.nodes.len();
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
}
