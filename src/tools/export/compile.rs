//! Compiles a model for export: cut at its inputs, with its params open, and with a procedure for each part of a row.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Exported, Precision, Selection};
use crate::compiler::model::{
    Checked, Column, Dynamics, ExportRequest, Outputs, Requests, Shown, Timing,
};
use crate::compiler::schedule::Body;
use crate::compiler::step::{self, Aim};
use crate::compiler::system::flow::DataFlow;
use crate::compiler::system::{self, EntryPoint, Interface, System};
use crate::foundation::diagnostic::{Diagnostic, Report, Sources, Span, Warning, suggest};
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::number::exact;
use crate::ir::elements::Element;
use crate::ir::walk::postorder;
use crate::ir::{
    Clock, Effect, Graph, Kernel, Level, ProcedureId, Program, Slot, Space, Statement, Term,
};
use crate::language::Design;
use crate::language::nodes::NodeId;
use crate::numerics::solver::adaptive::SwitchKind;
use crate::numerics::solver::linear::LARGEST_DENSE;
use crate::runtime::sim::{Compiled, Document, Engine, Error, ErrorKind, Options, Run};

/// A longer run is tried only this far, to see whether one step a row is enough.
const MOST_TRIED_ROWS: f64 = 1e7;
/// The trial looks at the run each time that it has grown by this factor.
const TRIAL_GROWTH: f64 = 1.1;

/// One float of a slot. Only a long vector has more than one element.
#[derive(Clone, Copy, PartialEq)]
pub struct Cell {
    pub slot: Slot,
    pub element: usize,
}

pub struct CutModel {
    pub sources: Sources,
    pub design: Design,
    pub graph: Graph,
    pub outputs: Outputs,
    pub clock: Clock,
    pub precision: Precision,
    pub system: Interface,
    pub program: Program,
    pub advance: ProcedureId,
    pub tick: ProcedureId,
    /// Where `tick` leaves each output.
    pub shown: Vec<Cell>,
    /// For each output, the slots of the inputs that reach it within a row. Only an FMU has these.
    pub feedthrough: Vec<Vec<Slot>>,
    pub exchange: Option<ExchangeParts>,
}

/// What model exchange needs beyond the system's entry points.
pub struct ExchangeParts {
    /// Leaves in `shown` the outputs as they are between two rows.
    pub observe: ProcedureId,
    pub shown: Vec<Cell>,
    /// Whether anything happens on the rows, which then are events.
    pub has_rows: bool,
    /// The switches in the rates and the resets. Each gives the host an event indicator.
    pub switches: Vec<ExportedSwitch>,
}

pub struct ExportedSwitch {
    pub value: Slot,
    pub mode: Slot,
    /// Its mode is the floor of its value, and not the sign.
    pub is_floor: bool,
    /// Its number of elements.
    pub len: usize,
}

impl CutModel {
    pub fn columns(&self) -> &[Column] {
        &self.outputs.observables[0].record
    }

    pub fn switches(&self) -> &[ExportedSwitch] {
        self.exchange.as_ref().map_or(&[], |exchange| &exchange.switches)
    }

    /// If a slot lies in the solver's vector of states or of rates: that vector's name, and the index there.
    pub fn solver_vector_of(&self, slot: Slot) -> Option<(&'static str, usize)> {
        let vectors = self.program.vectors;
        let place = self.program.places.get(slot.0 as usize)?;
        if place.len == 0 || place.space == Space::Local {
            return None;
        }
        let within = |(name, start): (&'static str, usize)| {
            (start..start + vectors.len)
                .contains(&place.offset)
                .then(|| (name, place.offset - start))
        };
        [("state", vectors.state), ("rate", vectors.rate)].into_iter().find_map(within)
    }

    /// Where the user wrote a node, or the built-in block that it is part of.
    pub fn span_of(&self, node: NodeId) -> Span {
        let node = self.design.node(node);
        self.design
            .in_context(Diagnostic::error(node.span, ""), node.scope)
            .span
            .unwrap_or(node.span)
    }

    /// A node's file and line. The folders are left out, so that the code is the same wherever it is made.
    pub fn line_of(&self, node: NodeId) -> String {
        let place = self.sources.location(self.span_of(node));
        format!("{}:{}", place.file.rsplit(['/', '\\']).next().unwrap_or_default(), place.line)
    }
}

fn refuse_what_cannot_go(whole: &Compiled) -> Result<(), Diagnostic> {
    if whole.document.from.is_some() {
        return Err(Diagnostic::plain(
            "an exported model starts from its first values, so it takes no `--from`",
        )
        .hint("give those with `initial` and `--set`"));
    }
    if let Some(group) = whole.design.owners.iter().find_map(|owner| owner.name.as_ref()) {
        return Err(Diagnostic::error(group.span, "a model with agents cannot be exported")
            .hint("write one agent as a model of its own"));
    }
    if whole.design.method.controls_error() {
        let item = &whole.document.item;
        let place =
            item.get("solver").and_then(|solver| solver.get("method")).unwrap_or(item).span();
        return Err(Diagnostic::error(
            place,
            "error control cannot be exported, since C takes a fixed step",
        )
        .hint("test it with `--method rk4`, and export it with that"));
    }
    Ok(())
}

/// Refuses a model that names no method, if its own run takes more than the one step a row that C would.
fn require_one_step(document: Document, options: &Options) -> Result<(), Error> {
    let model = document.compile(options, &Requests::default(), Report::default())?;
    // A run that needs its host, or fails for a reason of its own, says nothing of the step.
    let Ok(mut run) = Run::start(&model) else { return Ok(()) };
    while run.handed_over_on().is_none() && !run.is_finished() && run.row() < MOST_TRIED_ROWS {
        match run.advance_to((run.row() * TRIAL_GROWTH).floor() + 1.0, &mut ()) {
            Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
            Err(_) => break,
            Ok(()) => {}
        }
    }
    let Some(row) = run.handed_over_on() else { return Ok(()) };
    let item = &model.document.item;
    let message = format!(
        "from t = {} on this model needs more than one step a row, but C takes a fixed step",
        exact(model.clock.time(row))
    );
    let error = Diagnostic::error(item.get("solver").unwrap_or(item).span(), message).hint(
        "choose a shorter `dt`, or name `method: rk4` to export it as it is; `run --method rk4 --accuracy` tells what that costs",
    );
    Err(Error::new(ErrorKind::Input, &error, model.sources()))
}

/// The names of the inputs, as text that errors can point into.
fn input_names(
    document: &mut Document,
    design: &Design,
    names: &[String],
) -> Result<Vec<Text>, Error> {
    let scope = design.owner(None).scope;
    let mut inputs = Vec::new();
    for name in names {
        let input = document.flag_text("--inputs", name);
        if design.find(scope, name).is_none() {
            let known = design.scope(scope).names.keys().map(|name| &**name);
            let message = format!("the model has no signal or variable `{name}`");
            let error = Diagnostic::error(input.span, message).hint(suggest(name, known));
            return Err(Error::new(ErrorKind::Input, &error, &document.sources));
        }
        inputs.push(input);
    }
    Ok(inputs)
}

/// Has the model record the outputs, and takes out what only a simulation does.
pub fn select_outputs(document: &mut Document, outputs: &[String], keeps_stop: bool) {
    for key in ["expect", "results", "plots"] {
        document.item = document.item.with(key, None);
    }
    if !keeps_stop {
        document.item = document.item.with("stop_when", None);
    }
    if !outputs.is_empty() {
        let names = outputs.iter().map(|name| Item::Scalar(document.flag_text("--outputs", name)));
        let names = names.collect();
        document.item = document.item.with("record", Some(Item::List(document.item.span(), names)));
    }
}

/// Until the host writes an input, it holds what the whole model has on its first row.
fn give_first_inputs(whole: &Arc<Compiled>, outputs: &mut Outputs) {
    if outputs.ports.inputs.is_empty() || !whole.outputs.is_self_contained() {
        return;
    }
    let Ok(mut run) = Run::start(whole) else { return };
    if run.inspect().is_err() {
        return;
    }
    for port in &mut outputs.ports.inputs {
        let Some(readable) = whole.outputs.host.names.get(&port.name) else { continue };
        for (value, &shown) in port.values.iter_mut().zip(&readable.values) {
            *value = run.get(shown, 0);
        }
    }
}

/// An output, as an element of one of the model's shown values.
struct Output {
    shown: usize,
    element: usize,
}

/// Lists the outputs. Those that are elements of a long vector come to show all of it, so that one
/// loop computes them.
fn show_whole_vectors(g: &Graph, model: &mut Dynamics, columns: &[Column]) -> Vec<Output> {
    let mut outputs = Vec::new();
    let mut changes = Vec::new();
    for column in columns {
        let shown = column.value.0;
        match Element::of(g, model.shown[shown].term) {
            Some(Element { group, whole, index }) => {
                changes.push((shown, Shown { level: Some(group), term: whole, is_lazy: false }));
                outputs.push(Output { shown, element: index });
            }
            None => outputs.push(Output { shown, element: 0 }),
        }
    }
    for (shown, whole) in changes {
        model.shown[shown] = whole;
    }
    outputs
}

/// Whether anything happens on the rows that the rates or the outputs between them would feel.
fn has_rows(g: &Graph, model: &Dynamics, between: &[Shown]) -> bool {
    let rates = model.continuous.states.iter().map(|state| state.rate);
    let roots = rates.chain(between.iter().map(|shown| shown.term));
    let terms = postorder(g, roots, |_| true);
    let read: FxHashSet<_> = terms.into_iter().filter_map(|term| g.op(term).loaded()).collect();
    let mut settled = model.effects.settle.iter().filter_map(|(_, effect)| effect.target());
    settled.any(|slot| read.contains(&slot))
        || !model.effects.before_stages.is_empty()
        || !model.effects.after_stages.is_empty()
        || !model.effects.step_end.is_empty()
        || !model.continuous.resets.is_empty()
        || model.continuous.states.iter().any(|state| state.bounds.is_some())
}

fn named(system: &mut System, name: &'static str, statements: Vec<Statement>) -> ProcedureId {
    system.code.add_body(Body { name: Some(name), statements, ..Body::default() })
}

fn exported_switches(system: &mut System) -> Vec<ExportedSwitch> {
    let events = system.locate_events();
    let mut switches = Vec::new();
    for (at, &mode) in events.modes.iter().enumerate() {
        let len = match system.g.level(mode) {
            Some(group) => system.model.group_sizes[group.0 as usize],
            None => 1,
        };
        let is_floor = events.switches[at].kind == SwitchKind::Floor;
        switches.push(ExportedSwitch { value: events.crossings[at], mode, is_floor, len });
    }
    switches
}

/// `between` has the outputs as they are between two rows.
fn exchange(system: &mut System, outputs: &[Output], between: &[Shown]) -> ExchangeParts {
    for entry in [EntryPoint::Sample, EntryPoint::Rates, EntryPoint::Limit, EntryPoint::Shift] {
        system.procedure(entry);
    }
    let switches = exported_switches(system);
    if !switches.is_empty() {
        for entry in [EntryPoint::SmoothRates, EntryPoint::Crossings, EntryPoint::Jump] {
            system.procedure(entry);
        }
    }
    let mut slots: FxHashMap<(Level, Term), Slot> = FxHashMap::default();
    let mut stores = Vec::new();
    let mut shown = Vec::new();
    for (output, &Shown { level, term, .. }) in outputs.iter().zip(between) {
        let slot = *slots.entry((level, term)).or_insert_with(|| {
            let slot = system.g.slot(level);
            stores.push((level, Effect::Store(slot, term)));
            slot
        });
        shown.push(Cell { slot, element: output.element });
    }
    let stores = system.code.plan(stores);
    ExchangeParts {
        observe: named(system, "observe", stores),
        shown,
        has_rows: has_rows(system.g, system.model, between),
        switches,
    }
}

/// For each output, the slots of the inputs that reach it within a row.
fn feedthrough(flow: &DataFlow, model: &Dynamics, outputs: &[Output]) -> Vec<Vec<Slot>> {
    let mut known = FxHashMap::default();
    let of_output = |output: &Output| {
        let term = model.shown[output.shown].term;
        known.entry(term).or_insert_with(|| flow.given_within_row(term)).clone()
    };
    outputs.iter().map(of_output).collect()
}

/// The outputs as they are between two rows. The model shows them too, so that what they read is
/// not pruned.
fn show_between_rows(g: &Graph, model: &mut Dynamics, outputs: &[Output]) -> Vec<Shown> {
    let terms = system::at_stages(g, model);
    let mut between = Vec::new();
    for output in outputs {
        let level = model.shown[output.shown].level;
        between.push(Shown { level, term: terms[output.shown], is_lazy: true });
    }
    model.shown.extend(&between);
    between
}

fn solves_large_system(program: &Program) -> bool {
    program.kernels.iter().any(|kernel| match kernel {
        Kernel::Solve(solve) => solve.unknowns.len() > LARGEST_DENSE,
        Kernel::ImplicitStep(_) => program.vectors.len > LARGEST_DENSE,
        _ => false,
    })
}

/// Returns an export without its files, and the model to write them from.
pub fn compile(
    mut document: Document,
    options: &Options,
    selection: &Selection,
    is_fmu: bool,
) -> Result<(Exported, CutModel), Error> {
    let unchanged = document.clone();
    let requests = Requests { names: !selection.inputs.is_empty(), ..Requests::default() };
    let interpreted = options.clone().engine(Engine::Interpreter);
    let whole = document.clone().compile(&interpreted, &requests, Report::default())?;
    refuse_what_cannot_go(&whole)
        .map_err(|error| Error::new(ErrorKind::Input, &error, whole.sources()))?;

    let is_cut = !(selection.inputs.is_empty() && selection.outputs.is_empty());
    let inputs = input_names(&mut document, &whole.design, &selection.inputs)?;
    select_outputs(&mut document, &selection.outputs, !is_cut && !is_fmu);
    let is_single_precision = selection.precision == Precision::Single;
    document.edits.is_single_precision = is_single_precision;
    let requests = Requests {
        export: Some(ExportRequest { inputs, is_single_precision }),
        ..Requests::default()
    };
    let (_, design, Checked { graph, mut dynamics, mut outputs }) =
        document.check(&requests, &mut Report::default())?;
    give_first_inputs(&whole, &mut outputs);

    let g = &graph;
    let selected = show_whole_vectors(g, &mut dynamics, &outputs.observables[0].record);
    let flow = DataFlow::new(g, &dynamics);
    let feedthrough = if is_fmu { feedthrough(&flow, &dynamics, &selected) } else { Vec::new() };
    if is_cut {
        system::prune::unneeded_parts(g, &flow, &mut dynamics);
    }
    if !dynamics.continuous.states.is_empty() && whole.rows.screen.is_some() {
        require_one_step(unchanged, options)?;
    }
    let mut warnings = whole.warnings().to_vec();
    let has_tree = !dynamics.trees.ticks.is_empty();
    if has_tree && outputs.messages.notes.iter().any(|note| !note.is_warning) {
        warnings.push(Warning::new("what a tree would `say` is left out of the exported code"));
    }
    system::prune::notes(&mut dynamics);
    let has_exchange = is_fmu && !has_tree;
    let between = has_exchange.then(|| show_between_rows(g, &mut dynamics, &selected));

    let refusal = |error| Error::new(ErrorKind::Input, &error, &document.sources);
    let clock = dynamics.clock;
    let mut system = System::new(g, &mut dynamics, &mut outputs, Timing::OnRows);
    let parts = step::row_parts(&mut system, design.method, Aim::Brevity).map_err(refusal)?;
    let advance = parts.advance();
    let tick = [parts.tick, system.code.plan(parts.settle)].concat();
    let advance = named(&mut system, "advance", advance);
    let tick = named(&mut system, "tick", tick);
    let exchange = between.map(|between| exchange(&mut system, &selected, &between));
    let (system, program) = system.link().map_err(refusal)?;
    if solves_large_system(&program) {
        warnings.push(Warning::new(format!(
            "over {LARGEST_DENSE} unknowns are solved together, which the exported code does \
             with a dense matrix: slowly, and with other rounding"
        )));
    }

    let cell = |output: &Output| {
        let (slot, index) = system.holder_of(output.shown);
        Cell { slot, element: output.element + index }
    };
    let model = CutModel {
        shown: selected.iter().map(cell).collect(),
        sources: document.sources,
        design,
        graph,
        outputs,
        clock,
        precision: selection.precision,
        system,
        program,
        advance,
        tick,
        feedthrough,
        exchange,
    };
    let mut notes = Vec::new();
    if !model.outputs.ports.fixed.is_empty() {
        let names = model.outputs.ports.fixed.join(", ");
        notes.push(format!(
            "these params are fixed in the code, and only `--set` changes them: {names}"
        ));
    }
    Ok((Exported { files: Vec::new(), inputs: whole.inputs(), warnings, notes }, model))
}
