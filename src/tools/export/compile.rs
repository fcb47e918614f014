//! Compiles a model for export: cut at its inputs, with its params open, and with a procedure for each part of a row.

use super::slice::DataFlow;
use super::{Exported, Selection};
use crate::compiler::model::{Checked, Column, Dynamics, ExportRequest, Outputs, Requests, Shown};
use crate::compiler::schedule::Body;
use crate::compiler::step::{self, Aim};
use crate::compiler::system::{self, EntryPoint, Interface, System};
use crate::foundation::diagnostic::{Diagnostic, Report, Sources, Span, suggest};
use crate::foundation::syntax::document::Item;
use crate::foundation::syntax::number::exact;
use crate::ir::walk::postorder;
use crate::ir::{Clock, Effect, Graph, Kernel, ProcedureId, Program, Slot, Statement, Term};
use crate::language::Design;
use crate::language::nodes::NodeId;
use crate::numerics::solver::adaptive::SwitchKind;
use crate::numerics::solver::linear::LARGEST_DENSE;
use crate::runtime::sim::{Compiled, Document, Engine, Error, ErrorKind, Options, Run};

/// A longer run is tried only this far, to see whether one step a row is enough.
const MOST_TRIED_ROWS: f64 = 1e7;

pub struct CutModel {
    pub sources: Sources,
    pub design: Design,
    pub graph: Graph,
    pub outputs: Outputs,
    pub clock: Clock,
    pub system: Interface,
    pub program: Program,
    pub advance: ProcedureId,
    pub tick: ProcedureId,
    /// For each output, the slots of the inputs that reach it within a row. Only an FMU has these.
    pub feedthrough: Vec<Vec<Slot>>,
    pub exchange: Option<ExchangeParts>,
}

/// What model exchange needs beyond the system's entry points.
pub struct ExchangeParts {
    /// Leaves in `slots` the outputs as they are between two rows.
    pub observe: ProcedureId,
    pub slots: Vec<Slot>,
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
}

impl CutModel {
    pub fn columns(&self) -> &[Column] {
        &self.outputs.observables[0].record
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
        match run.advance_to((run.row() * 1.1).floor() + 1.0, &mut ()) {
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

/// Lowers the model until no param is open whose value has shaped the code.
fn lower(document: &mut Document, mut export: ExportRequest) -> Result<(Design, Checked), Error> {
    loop {
        let requests = Requests { export: Some(export.clone()), ..Requests::default() };
        let (_, design, checked) = document.check(&requests, &mut Report::default())?;
        let Outputs { baked, param_ports, .. } = &checked.outputs;
        if baked.is_empty() {
            return Ok((design, checked));
        }
        export.fixed.extend(baked.iter().map(|&number| param_ports[number].name.clone()));
    }
}

/// Until the host writes an input, it holds what the whole model has on its first row.
fn give_first_inputs(whole: &std::sync::Arc<Compiled>, outputs: &mut Outputs) {
    let is_wanted = !outputs.input_ports.is_empty() && whole.outputs.is_self_contained();
    let Some(Ok(mut run)) = is_wanted.then(|| Run::start(whole)) else { return };
    if run.inspect().is_ok() {
        for port in &mut outputs.input_ports {
            let shown = whole
                .outputs
                .names
                .get(&port.name)
                .into_iter()
                .flat_map(|readable| &readable.values);
            port.values
                .iter_mut()
                .zip(shown)
                .for_each(|(value, &shown)| *value = run.get(shown, 0));
        }
    }
}

fn has_rows(g: &Graph, model: &Dynamics, between: &[Term]) -> bool {
    let roots = model.states.iter().map(|state| state.rate).chain(between.iter().copied());
    let read: rustc_hash::FxHashSet<_> =
        postorder(g, roots, |_| true).into_iter().filter_map(|term| g.op(term).loaded()).collect();
    model.settle.iter().filter_map(|(_, effect)| effect.target()).any(|slot| read.contains(&slot))
        || !(model.before_stages.is_empty()
            && model.after_stages.is_empty()
            && model.step_end.is_empty()
            && model.resets.is_empty())
        || model.states.iter().any(|state| state.bounds.is_some())
}

fn named(system: &mut System, name: &'static str, statements: Vec<Statement>) -> ProcedureId {
    system.code.add_body(Body { name: Some(name), statements, ..Body::default() })
}

fn exchange(system: &mut System, between: &[Term]) -> ExchangeParts {
    for entry in [EntryPoint::Sample, EntryPoint::Rates, EntryPoint::Limit, EntryPoint::Shift] {
        system.procedure(entry);
    }
    let events = system.locate_events();
    let mut switches = Vec::new();
    for (at, &mode) in events.modes.iter().enumerate() {
        let is_floor = events.switches[at].kind == SwitchKind::Floor;
        switches.push(ExportedSwitch { value: events.crossings[at], mode, is_floor });
    }
    if !switches.is_empty() {
        for entry in [EntryPoint::SmoothRates, EntryPoint::Crossings, EntryPoint::Jump] {
            system.procedure(entry);
        }
    }
    let slots: Vec<_> = between.iter().map(|_| system.g.slot(None)).collect();
    let stores = system.code.plan(
        slots.iter().zip(between).map(|(&slot, &term)| (None, Effect::Store(slot, term))).collect(),
    );
    ExchangeParts {
        observe: named(system, "observe", stores),
        slots,
        has_rows: has_rows(system.g, system.model, between),
        switches,
    }
}

fn doubts(model: &CutModel, has_lines: bool) -> impl Iterator<Item = String> {
    let is_large = |kernel: &Kernel| matches!(kernel, Kernel::Solve(solve) if solve.unknowns.len() > LARGEST_DENSE);
    let all = [
        (has_lines, "what a tree would `say` is left out of the exported code"),
        (
            model.program.kernels.iter().any(is_large),
            "over 200 unknowns are solved together, which the exported code does with a dense matrix: slowly, and with other rounding",
        ),
    ];
    all.into_iter().filter(|doubt| doubt.0).map(|doubt| format!("warning: {}", doubt.1))
}

/// Returns an export without its files, and the model to write them from.
pub fn compile(
    mut document: Document,
    options: &Options,
    selection: &Selection,
    is_fmu: bool,
) -> Result<(Exported, CutModel), Error> {
    let requests = Requests { names: !selection.inputs.is_empty(), ..Requests::default() };
    let whole = document.clone().compile(
        &options.clone().engine(Engine::Interpreter),
        &requests,
        Report::default(),
    )?;
    refuse_what_cannot_go(&whole)
        .map_err(|error| Error::new(ErrorKind::Input, &error, whole.sources()))?;

    let unchanged = document.clone();
    let inputs: Vec<_> =
        selection.inputs.iter().map(|name| document.flag_text("--inputs", name)).collect();
    let scope = whole.design.owner(None).scope;
    if let Some(unknown) =
        inputs.iter().find(|name| whole.design.find(scope, name.as_str()).is_none())
    {
        let known = whole.design.scope(scope).names.keys().map(|name| &**name);
        let error = Diagnostic::error(
            unknown.span,
            format!("the model has no signal or variable `{}`", unknown.text),
        );
        return Err(Error::new(
            ErrorKind::Input,
            &error.hint(suggest(unknown.as_str(), known)),
            &document.sources,
        ));
    }
    let is_cut = !(selection.inputs.is_empty() && selection.outputs.is_empty());
    let dropped =
        ["expect", "results", "plots"].into_iter().chain((is_cut || is_fmu).then_some("stop_when"));
    document.item = dropped.fold(document.item, |item, key| item.with(key, None));
    if !selection.outputs.is_empty() {
        let names = selection
            .outputs
            .iter()
            .map(|name| Item::Scalar(document.flag_text("--outputs", name)))
            .collect();
        document.item = document.item.with("record", Some(Item::List(document.item.span(), names)));
    }
    let (design, Checked { graph, mut dynamics, mut outputs }) =
        lower(&mut document, ExportRequest { inputs, fixed: Vec::new() })?;
    give_first_inputs(&whole, &mut outputs);

    let g = &graph;
    let flow = DataFlow::new(g, &dynamics);
    let shown: Vec<_> = outputs.observables[0].record.iter().map(|column| column.value.0).collect();
    let feedthrough = shown
        .iter()
        .filter(|_| is_fmu)
        .map(|&at| flow.given_within_row(dynamics.shown[at].term))
        .collect();
    if is_cut {
        flow.drop_unneeded(&mut dynamics);
    }
    if !dynamics.states.is_empty() && whole.rows.screen.is_some() {
        require_one_step(unchanged, options)?;
    }
    let has_lines = !dynamics.ticks.is_empty() && outputs.notes.iter().any(|note| !note.is_warning);
    super::slice::drop_notes(&mut dynamics);
    let between = (is_fmu && dynamics.ticks.is_empty()).then(|| system::at_stages(g, &dynamics));
    let between: Option<Vec<_>> = between.map(|all| shown.iter().map(|&at| all[at]).collect());
    // This keeps what they read from being pruned.
    dynamics.shown.extend(between.iter().flatten().map(|&term| Shown {
        level: None,
        term,
        is_lazy: true,
    }));

    let refusal = |error| Error::new(ErrorKind::Input, &error, &document.sources);
    let clock = dynamics.clock;
    let mut system =
        System::new(g, &mut dynamics, &mut outputs, crate::compiler::model::Timing::OnRows);
    let parts = step::row_parts(&mut system, design.method, Aim::Brevity).map_err(refusal)?;
    let advance = parts.advance();
    let tick = [parts.tick, system.code.plan(parts.settle)].concat();
    let advance = named(&mut system, "advance", advance);
    let tick = named(&mut system, "tick", tick);
    let exchange = between.map(|between| exchange(&mut system, &between));
    let (system, program) = system.link().map_err(refusal)?;
    let model = CutModel {
        sources: document.sources,
        design,
        graph,
        outputs,
        clock,
        system,
        program,
        advance,
        tick,
        feedthrough,
        exchange,
    };
    let warnings = whole.warnings().iter().cloned().chain(doubts(&model, has_lines)).collect();
    Ok((Exported { files: Vec::new(), inputs: whole.inputs(), warnings }, model))
}
