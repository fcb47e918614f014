//! Makes a diagram of any tree, as a chip designer makes a circuit of a program.
//!
//! It reads the tick that the compiler has made, so it knows no kind. [`unroll`] turns that code into
//! one formula for each slot, and [`write`] makes signals of the formulas and a `delay` of each slot.
//!
//! The model's own signals stay blocks, and the circuit reads them by name where it can. A signal that
//! depends on a variable has another value in the middle of a tick, so there its formula is copied. If the
//! tree holds or writes an integrator, the solver's step joins the circuit, and so do all signals.

mod slots;
mod unroll;
mod write;

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};
use unroll::{Cell, Loop, Obstacle, Unroller};

use super::text;
use crate::compiler::model::{Checked, Column, Dynamics, Requests, SymbolRole, Timing};
use crate::compiler::step::{self, Aim};
use crate::compiler::system::System;
use crate::foundation::diagnostic::{Diagnostic, Report, Sources, Span};
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::number::exact;
use crate::foundation::syntax::{is_name, print};
use crate::ir::walk::postorder;
use crate::ir::{Graph, Label, Origin, Slot, Term, Traits};
use crate::language::design::{Design, Form, Purpose, UnitId, node_of};
use crate::language::nodes::{NodeId, Property, Shape, Type};
use crate::numerics::solver::{Method, Scheme};
use crate::runtime::sim::{Compiled, Document, Engine, Error, ErrorKind, Input, Options, Run};

/// The two models are run side by side for about so many operations, and at least for so many rows.
const CONFIRMED_OPERATIONS: f64 = 1e7;
const FEWEST_CONFIRMED_ROWS: f64 = 100.0;

/// A name of the model, or a name and a member such as `walk.running`, that the circuit gives a value.
struct Output {
    name: String,
    ty: Type,
    terms: Vec<Term>,
}

pub struct Circuit {
    g: Graph,
    design: Design,
    row: Term,
    /// Otherwise the circuit gives the signals too.
    keeps_signals: bool,
    outputs: Vec<Output>,
    /// The terms that the diagram has a name for, and those of them that are params.
    names: FxHashMap<Term, String>,
    params: FxHashMap<Term, String>,
    /// The value of each cell at the start of the next row.
    next_values: FxHashMap<Cell, Term>,
    may_be_infinite: FxHashSet<Slot>,
    symbols: Vec<String>,
    /// It moves an integrator itself, by a fixed step.
    steps: bool,
    /// What gives the trace its columns.
    pub recorded: Vec<Text>,
}

fn refusal(design: &Design, what: &str, node: Option<NodeId>) -> Diagnostic {
    let tree = design.owner(None).tree.and_then(|tree| design.unit(tree).node);
    let error = Diagnostic::plain(format!("{what} has no form as a block diagram"));
    design.at_node(node.or(tree).expect("the model has a tree"), error)
}

fn refuse_by_name(design: &Design) -> Result<(), Diagnostic> {
    for node in (0..design.nodes.len() as u32).map(NodeId) {
        if let Some(kind) = design.kind(node).filter(|kind| kind.has(Property::HasNoDiagram)) {
            let hint = "a diagram is a fixed set of numbers, and does nothing but compute them";
            return Err(refusal(design, &format!("`{}`", kind.name), Some(node)).hint(hint));
        }
    }
    Ok(())
}

fn is_in_tree(design: &Design, unit: UnitId) -> bool {
    design.unit(design.unit(unit).root).purpose == Purpose::Tree
}

/// The entries of `record` that give the same columns. A behavior brings its own statuses.
fn recorded(design: &Design) -> Vec<String> {
    let mut entries = Vec::new();
    for &unit in &design.owner(None).record {
        let unit = design.unit(unit);
        let name = unit.name.as_str();
        entries.push(name.to_owned());
        if let Some(node) = unit.node.filter(|&node| design.node(node).is_behavior) {
            entries.push(format!("{name}.running"));
            if unit.purpose == Purpose::Named && design.machine_under(node).is_some() {
                entries.push(format!("{name}.state"));
            }
        }
    }
    entries
}

/// The names of the model's values, and the members of those that anything outside the tree reads.
fn wanted(design: &Design, sources: &Sources, recorded: &[String]) -> IndexSet<String> {
    let scope = design.owner(None).scope;
    let mut wanted = IndexSet::new();
    for name in design.scope(scope).names.keys().filter(|name| is_name(name)) {
        let is_value = |unit| {
            use Purpose::{Command, Named, Signal, Tree, Variable};
            matches!(design.unit(unit).purpose, Variable | Command | Signal | Named | Tree)
        };
        if design.find(scope, name).is_some_and(is_value) {
            wanted.insert(name.to_string());
        }
    }
    let is_member = |node: &&crate::language::design::Node| match node.form {
        Form::Status(..) => true,
        Form::Read(unit) => design.unit(unit).scope != node.scope,
        _ => false,
    };
    let outside = design.nodes.iter().filter(|node| !is_in_tree(design, node.unit));
    let read = outside.filter(is_member).map(|node| sources.written(node.span));
    let statuses = recorded
        .iter()
        .map(String::as_str)
        .filter(|it| it.ends_with(".running") || it.ends_with(".state"));
    for path in read.chain(statuses) {
        if path
            .split_once('.')
            .is_some_and(|(name, member)| wanted.contains(name) && is_name(member))
        {
            wanted.insert(path.to_owned());
        }
    }
    wanted
}

/// The type of a result, from its columns.
fn type_of(columns: &[&Column]) -> Type {
    let rows = columns.iter().filter(|column| column.name.ends_with("][0]")).count();
    let shape = match columns {
        [only] if !only.name.ends_with(']') => Shape::Single,
        _ if rows > 0 => Shape::Matrix(rows, columns.len() / rows),
        _ => Shape::Vector(columns.len()),
    };
    Type { shape, is_symbol: columns.iter().any(|column| column.is_symbol) }
}

fn loops(design: &Design, dynamics: &Dynamics) -> FxHashMap<Label, Loop> {
    let mut loops = FxHashMap::default();
    for (number, bound) in dynamics.trees.loops.iter().enumerate() {
        let nodes = bound.idle.iter().flat_map(|&node| design.subtree(node));
        // BehaviorTree.CPP does not always halt what it leaves.
        let nodes = nodes.filter(|_| !design.has_xml);
        let flags: Vec<_> =
            nodes.filter_map(|node| dynamics.trees.flags.get(&node).copied()).collect();
        for &head in &bound.heads {
            loops.insert(head, Loop { number, passes: bound.passes, lowered_flags: flags.clone() });
        }
    }
    loops
}

/// The params that the diagram keeps, by their slots' terms.
fn params(g: &Graph, design: &Design, dynamics: &Dynamics) -> FxHashMap<Term, String> {
    let mut params = FxHashMap::default();
    for symbol in
        dynamics.symbols.iter().filter(|it| it.role == SymbolRole::Param && is_name(&it.name))
    {
        let node = design.param_called(&symbol.name).and_then(|unit| design.unit(unit).node);
        // A symbol is a number in the circuit.
        let has_symbols =
            |node| design.subtree(node).any(|it| matches!(design.node(it).form, Form::Symbol(_)));
        if !node.is_some_and(has_symbols) {
            for (at, &slot) in symbol.slots.iter().enumerate() {
                params.insert(g.load(slot), format!("{}{}", symbol.name, symbol.shape.suffix(at)));
            }
        }
    }
    params
}

impl Circuit {
    /// `design` is the document's. The document gains the sources that the circuit's errors point into.
    pub fn of(document: &mut Document, design: &Design) -> Result<Self, Error> {
        refuse_by_name(design)
            .map_err(|error| Error::new(ErrorKind::Input, &error, &document.sources))?;
        let recorded = recorded(design);
        let wanted = wanted(design, &document.sources, &recorded);
        let mut probed = document.clone();
        let results = wanted
            .iter()
            .enumerate()
            .map(|(at, path)| (text(&format!("r{at}")), probed.flag_text("convert", path)));
        probed.edits.results = Some(results.collect());
        let (_, design, checked) = probed.check(&Requests::default(), &mut Report::default())?;
        document.sources = probed.sources;
        let mut circuit = Self::of_checked(design, checked, &wanted)
            .map_err(|error| Error::new(ErrorKind::Input, &error, &document.sources))?;
        circuit.recorded = recorded.iter().map(|entry| text(entry)).collect();
        Ok(circuit)
    }

    /// The model's results are the `wanted` values.
    fn of_checked(
        design: Design,
        checked: Checked,
        wanted: &IndexSet<String>,
    ) -> Result<Self, Diagnostic> {
        let Checked { graph, mut dynamics, mut outputs } = checked;
        let g = &graph;
        let results = std::mem::take(&mut outputs.results);
        let loops = loops(&design, &dynamics);
        let params = params(g, &design, &dynamics);
        let variables =
            dynamics.symbols.iter().filter(|symbol| symbol.role == SymbolRole::Variable);
        let variables: FxHashSet<_> =
            variables.flat_map(|symbol| symbol.slots.iter().copied()).collect();
        dynamics.trees.keep_formulas_whole = true;
        let mut system = System::new(g, &mut dynamics, &mut outputs, Timing::OnRows);
        let is_explicit = matches!(design.method.scheme, Scheme::Explicit(_));
        let method = if is_explicit { design.method } else { Method::by_default() };
        let parts = step::row_parts(&mut system, method, Aim::Formula)?;
        let advance = parts.advance();
        let settle = system.code.plan(parts.settle);
        let model = system.model;

        let written_in_tick = slots::written(&system.code, &parts.tick);
        let whole_row = [&parts.tick[..], &settle, &advance].concat();
        let constants = slots::constants(g, &system.code, &whole_row, &params);
        let of_tree = |slot: Slot| {
            node_of(g.info(slot).origin).is_some_and(|it| is_in_tree(&design, design.node(it).unit))
        };
        let states: Vec<_> = model.continuous.states.iter().map(|state| state.slot).collect();
        let keeps_signals = design.tags.is_empty()
            && !states.iter().any(|&state| of_tree(state) || written_in_tick.contains(&state));

        let blocked = |Obstacle { what, origin }| refusal(&design, what, node_of(origin));
        let mut unroller = Unroller::new(g, &system.code, &loops, model.row, &constants);
        unroller.part(&parts.tick).map_err(blocked)?;
        unroller.part(&settle).map_err(blocked)?;
        let row = g.load(model.row);
        let mut names = params.clone();
        names.insert(model.clock.time_term(g, row), "t".to_owned());
        names.insert(row, "row".to_owned());
        let mut own_outputs = Vec::new();
        let mut columns = FxHashMap::<&str, Vec<&Column>>::default();
        for column in &results {
            columns
                .entry(column.name.split(['.', '[']).next().unwrap_or_default())
                .or_default()
                .push(column);
        }
        for (at, path) in wanted.iter().enumerate() {
            let columns = &columns[format!("r{at}").as_str()];
            let ty = type_of(columns);
            let shown = columns.iter().map(|column| model.shown[column.value.0].term);
            let name = path.split('.').next().unwrap_or(path);
            let unit =
                design.find(design.owner(None).scope, name).expect("it is a name of the model");
            if replaces(&design, unit, keeps_signals) {
                let terms = shown.map(|term| unroller.value(term)).collect::<Result<_, _>>();
                own_outputs.push(Output { name: path.clone(), ty, terms: terms.map_err(blocked)? });
            } else if !ty.is_symbol && name == path {
                for (element, term) in shown.enumerate() {
                    let is_written = |part| {
                        g.op(part).loaded().is_some_and(|slot| written_in_tick.contains(&slot))
                    };
                    if !postorder(g, [term], |_| true).into_iter().any(is_written)
                        && let Ok(value) = unroller.value(term)
                        && g.has(value, Traits::VARYING)
                    {
                        names
                            .entry(value)
                            .or_insert_with(|| format!("{name}{}", ty.shape.suffix(element)));
                    }
                }
            }
        }
        unroller.part(&advance).map_err(blocked)?;
        let next_values = unroller.into_values();
        let may_be_infinite = slots::may_be_infinite(g, &system.code, &whole_row, &variables);

        let symbols = design.symbols.iter().map(ToString::to_string).collect();
        let mut circuit = Self {
            g: graph,
            design,
            row,
            keeps_signals,
            outputs: own_outputs,
            names,
            params,
            next_values,
            may_be_infinite,
            symbols,
            steps: false,
            recorded: Vec::new(),
        };
        let steps = circuit.delayed().any(|slot| states.contains(&slot));
        circuit.steps = steps;
        if steps && circuit.design.method.is_named() && !is_explicit {
            return Err(circuit.refuse_step());
        }
        Ok(circuit)
    }

    fn refuse_step(&self) -> Diagnostic {
        let what =
            "a tree that holds or writes an integrator, unless its step is fixed and explicit,";
        self.refusal(what, Origin::NONE).hint("name `euler`, `heun` or `rk4` as the `method`")
    }

    fn refusal(&self, what: &str, origin: Origin) -> Diagnostic {
        refusal(&self.design, what, node_of(origin))
    }

    pub fn keeps_signals(&self) -> bool {
        self.keeps_signals
    }

    /// Whether the circuit stands in for a unit of the model.
    pub fn replaces(&self, design: &Design, unit: UnitId) -> bool {
        replaces(design, unit, self.keeps_signals)
    }

    fn next_value(&self, cell: Cell) -> Term {
        self.next_values.get(&cell).copied().unwrap_or_else(|| unroll::at_start(&self.g, cell))
    }

    fn first_value(&self, (slot, element): Cell) -> Term {
        let g = &self.g;
        let first = g.initial(slot).or_else(|| g.first_cells(slot).get(element).copied());
        slots::first_value(g, first.unwrap_or(g.constant(0.0)), &self.params)
    }

    /// What a slot's `delay` is named after.
    fn stem_of(&self, slot: Slot) -> String {
        let design = &self.design;
        let unit =
            node_of(self.g.info(slot).origin).map(|node| design.unit(design.node(node).unit));
        let name = unit.map(|unit| unit.name.as_str()).filter(|name| is_name(name));
        format!("{}_before", name.unwrap_or("tree"))
    }

    /// Refuses a diagram that does not load, or whose trace is not the model's as far as that is tried.
    pub fn confirm(&self, model: &Document, diagram: &Item) -> Result<(), Error> {
        let in_model = |error| Error::new(ErrorKind::Input, &error, &model.sources);
        let unlike = |why: String| {
            let error = Diagnostic::plain(format!(
                "this model has no exact form as a block diagram: {why}"
            ));
            in_model(error.at(self.tree_span()))
        };
        let options = Options::new().engine(Engine::Interpreter);
        let original = model.clone().compile(&options, &Requests::default(), Report::default())?;
        let converted =
            Compiled::load(Input::Text(&print::yaml(diagram)), &options, &Requests::default());
        let converted = converted.map_err(|error| unlike(error.headline()))?;
        let size: usize =
            converted.program.procedures.iter().map(|procedure| procedure.code.len()).sum();
        let rows = (CONFIRMED_OPERATIONS / size as f64).max(FEWEST_CONFIRMED_ROWS);

        let mut runs = [
            Run::start(&original)?,
            Run::start(&converted).map_err(|error| unlike(error.headline()))?,
        ];
        let mut row = 0.0;
        // A diagram does not stop where a tree would with an error.
        while row <= rows && runs[0].advance_to(row, &mut ()).is_ok() {
            runs[1].advance_to(row, &mut ()).map_err(|error| unlike(error.headline()))?;
            if self.steps && runs[0].handed_over_on().is_some() {
                return Err(in_model(self.refuse_step()));
            }
            let [wanted, found] = [&runs[0], &runs[1]].map(cells);
            if let Some(((name, _), _)) =
                wanted.iter().zip(&found).find(|(wanted, found)| wanted != found)
            {
                return Err(unlike(format!(
                    "`{name}` would differ at t = {}",
                    exact(runs[0].time())
                )));
            }
            if runs[0].is_finished() {
                break;
            }
            row += 1.0;
        }
        Ok(())
    }

    fn tree_span(&self) -> Span {
        self.refusal("", Origin::NONE).span.unwrap_or(super::NOWHERE)
    }
}

/// The recorded values of a run's present row, as its trace has them.
fn cells(run: &Run) -> Vec<(&str, String)> {
    let columns = run.model.outputs.observables[0].record.iter();
    columns
        .map(|column| (column.name.as_str(), run.model.cell(column, run.get(column.value, 0))))
        .collect()
}

fn replaces(design: &Design, unit: UnitId, keeps_signals: bool) -> bool {
    match design.unit(design.unit(unit).root).purpose {
        Purpose::Tree | Purpose::Variable | Purpose::Command => true,
        Purpose::Signal => !keeps_signals,
        _ => false,
    }
}
