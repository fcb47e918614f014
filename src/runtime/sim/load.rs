//! Takes a model from text to code.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::assemble::{Assembly, assemble};
use super::linear::stability_warning;
use super::run::StoredSolver;
use super::state::{FirstRow, SavedState, setting_text};
use super::{Engine, Error, ErrorKind, Options};
use crate::compiler;
use crate::compiler::model::{self, Checked, Outputs, Requests};
use crate::compiler::step::RowLoop;
use crate::compiler::system::Interface;
use crate::foundation::diagnostic::{Diagnostic, FileCache, Report, Sources, Span, Warning, texts};
use crate::foundation::syntax::document::{Item, Text};
use crate::foundation::syntax::text;
use crate::ir::{Clock, ProcedureId, Program};
use crate::language::Design;
use crate::language::design::owner_index;
use crate::language::nodes::NodeId;
use crate::language::read::ast::ModelFile;
use crate::language::read::files::{Files, solver_flag, with_param, with_value};
use crate::language::read::{Edits, SOLVER_KEYS, read};
use crate::numerics::solver::Method;
use crate::numerics::solver::tolerance::Blocks;
use crate::runtime::engine::{Native, NativeRuns};

/// Enough for `define`s nested to the limit, each with nodes nested to the limit. Pages that are
/// not touched cost nothing.
const STACK: usize = 256 << 20;

#[derive(Clone, Copy)]
pub enum Input<'a> {
    File(&'a Path),
    Text(&'a str),
}

/// A model's files as one document, with the user's overrides.
#[derive(Clone)]
pub struct Document {
    pub item: Item,
    pub sources: Sources,
    pub edits: Edits,
    /// The state that runs go on from.
    pub from: Option<Arc<SavedState>>,
    /// Error control is to solve it, although it is lowered for its own method.
    pub is_handed_over: bool,
    /// The model's own `solver.until`.
    own_end: Option<Item>,
}

/// A model that is ready to run. It keeps its document, so that it can be edited and compiled again.
pub struct Compiled {
    pub document: Document,
    pub options: Options,
    pub requests: Requests,
    pub design: Arc<Design>,
    pub outputs: Arc<Outputs>,
    pub clock: Clock,
    pub(super) first_row: Option<Arc<FirstRow>>,
    pub(super) stored_solver: Option<Arc<StoredSolver>>,
    /// The row up to which error control plans its steps.
    pub(super) horizon: f64,
    pub system: Arc<Interface>,
    pub rows: Arc<RowLoop>,
    /// Empty unless it was asked for.
    pub ir: String,
    pub program: Arc<Program>,
    pub native: Option<Arc<Native>>,
    /// For each procedure, its code for several runs side by side, which is made when it is asked for.
    lane_codes: OnceLock<Box<[OnceLock<Option<NativeRuns>>]>>,
    /// The number of slots that lowering has made. They mean the same under every method.
    pub(super) lowered_slots: u32,
    /// The same model under error control, which is made when a run needs it.
    controlled: OnceLock<Result<Arc<Compiled>, Error>>,
    /// The model whose code this one borrows, if it does, and its own values of the open params.
    lender: Option<Arc<Compiled>>,
    pub(super) given: Vec<f64>,
    /// What reading and checking have found.
    report: Report,
    /// Looking for an unstable step takes a second compilation, so it waits until someone asks.
    warnings: OnceLock<Warnings>,
}

#[derive(Clone, Default)]
struct Warnings {
    all: Vec<Warning>,
    /// The public interface lends them out as text.
    texts: OnceLock<Vec<String>>,
    /// Whether one of them is that of an unstable step.
    is_unstable: bool,
}

/// Runs work that recurses over nodes.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    // WebAssembly cannot start a thread, so there the caller's stack must do.
    if cfg!(target_family = "wasm") {
        return work();
    }
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work);
        let thread = thread.map_err(|error| {
            Error::input(format!("cannot start a thread to load the model: {error}"))
        })?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

impl Document {
    pub fn new(item: Item, sources: Sources) -> Self {
        let own_end = item.get("solver").and_then(|solver| solver.get("until")).cloned();
        Self { item, sources, edits: Edits::default(), from: None, is_handed_over: false, own_end }
    }
    /// Errors that leave a document to look at stay in `report`.
    pub fn read(input: Input, options: &Options, report: &mut Report) -> Result<Self, Error> {
        Self::read_with(FileCache::default(), input, options, report)
    }

    pub fn read_with(
        cache: FileCache,
        input: Input,
        options: &Options,
        report: &mut Report,
    ) -> Result<Self, Error> {
        let mut sources = crate::language::new_sources();
        sources.cache = cache;
        let item = match input {
            Input::File(path) => Files::new(&mut sources, report).load(path, None),
            Input::Text(text) if text.len() as u64 > text::LARGEST_MODEL => {
                return Err(Error::input("the model is larger than the limit of 64 MiB"));
            }
            Input::Text(text) => {
                let source = sources.add_text("<model>", text::normalize(text));
                Files::new(&mut sources, report).parse(source)
            }
        };
        let item = item.ok_or_else(|| Error::refusal(report, &sources))?;
        let from =
            options.from.as_ref().map(|path| SavedState::read(&mut sources, path)).transpose();
        let from =
            from.map_err(|error| Error::new(ErrorKind::Input, &error, &sources))?.map(Arc::new);
        let mut document = Self { from: from.clone(), ..Self::new(item, sources) };
        if let Some(state) = from {
            let params = state
                .params
                .iter()
                .map(|(name, value)| (name.clone(), setting_text(value)))
                .collect();
            let solver = SOLVER_KEYS
                .iter()
                .filter_map(|&key| Some((key, setting_text(state.solver.get(key)?))))
                .collect();
            document.override_with(
                &state.file,
                &Options { params, solver, ..Options::new() },
                report,
            );
        }
        document.apply(options, report);
        Ok(document)
    }

    pub fn unless_refused(self, report: &Report) -> Result<Self, Error> {
        if report.has_errors() { Err(Error::refusal(report, &self.sources)) } else { Ok(self) }
    }

    /// Reports it if the model has no param of this name.
    pub fn check_param(&mut self, origin: &str, name: &str, report: &mut Report) {
        let name = self.flag_text(origin, name);
        report.keep(with_param(&self.item, &name, Item::Null(name.span)));
    }

    pub fn apply(&mut self, options: &Options, report: &mut Report) {
        self.override_with("--set", options, report);
    }

    /// Errors in the params point at `origin`.
    pub fn override_with(&mut self, origin: &str, options: &Options, report: &mut Report) {
        for (name, value) in &options.params {
            let written = self.flag_text(origin, &format!("{name}={value}"));
            let value =
                Item::Scalar(Text::new(value, written.part(name.len() + 1, written.text.len())));
            let name = Text::new(name, written.part(0, name.len()));
            self.item =
                report.keep(with_param(&self.item, &name, value)).unwrap_or(self.item.clone());
        }
        for (key, value) in &options.solver {
            let value = Item::Scalar(self.flag_text(&solver_flag(key), value));
            self.item = with_value(&self.item, &["solver", key], value);
        }
        if let Some(names) = &options.record {
            let names =
                names.iter().map(|name| Item::Scalar(self.flag_text("--record", name))).collect();
            self.item = self.item.with("record", Some(Item::List(self.item.span(), names)));
        }
    }

    /// The front end. Call it on a large stack.
    pub fn check(
        &mut self,
        requests: &Requests,
        report: &mut Report,
    ) -> Result<(ModelFile, Design, Checked), Error> {
        let file = read(&self.item, &self.edits, &mut self.sources, report);
        match compiler::check(&file, &mut self.sources, requests, report) {
            Some((design, checked)) => Ok((file, design, checked)),
            None => Err(Error::refusal(report, &self.sources)),
        }
    }

    fn method(&self, design: &Design) -> &'static Method {
        if self.is_handed_over { Method::automatic() } else { design.method }
    }

    /// A part of a flag, as text that errors can point into.
    pub fn flag_text(&mut self, flag: &str, text: &str) -> Text {
        Text::new(text, Span::new(self.sources.add_text(flag, text), 0, text.len()))
    }

    /// The error for an infinite `until`, where nobody steps the run.
    pub fn endless(&self) -> Diagnostic {
        let until = self.item.get("solver").and_then(|solver| solver.get("until"));
        Diagnostic::error(until.unwrap_or(&self.item).span(), "this run would never end")
            .hint("give a finite `until`; only a program that steps the model can do without")
    }

    /// The row on which the model would end without `--until`.
    fn own_last_row(&self) -> Option<f64> {
        let solver = self.item.get("solver")?.with("until", self.own_end.clone());
        let mut own = Self { item: self.item.with("solver", Some(solver)), ..self.clone() };
        let (_, _, checked) = own.check(&Requests::default(), &mut Report::default()).ok()?;
        Some(checked.outputs.settings.last_row)
    }

    /// Takes the document through every stage. `report` holds what reading it has found.
    pub fn compile(
        mut self,
        options: &Options,
        requests: &Requests,
        mut report: Report,
    ) -> Result<Arc<Compiled>, Error> {
        on_large_stack(move || {
            // A run that is saved early takes the steps of the whole run, so that it goes on to the same bits.
            let is_cut_short =
                requests.state && options.solver.iter().any(|&(key, _)| key == "until");
            let state = requests.state || self.from.is_some();
            let requests = &Requests { state, names: state || requests.names, ..requests.clone() };
            let (_, design, Checked { graph, dynamics, mut outputs }) =
                self.check(requests, &mut report)?;
            if outputs.settings.last_row.is_infinite() && !options.may_be_endless {
                report.add(self.endless());
                return Err(Error::refusal(&report, &self.sources));
            }
            let clock = dynamics.clock;
            let assembly =
                assemble(&graph, dynamics, &mut outputs, self.method(&design), requests.ir);
            let place = self.item.get("solver").unwrap_or(&self.item).span();
            let Some(Assembly { system, rows, program, ir, lowered_slots }) =
                report.keep(assembly.map_err(|error| error.at(place)))
            else {
                return Err(Error::refusal(&report, &self.sources));
            };
            let program = Arc::new(program);
            let is_native = cfg!(feature = "native") && options.engine == Engine::Native;
            let native = if is_native { Native::compile(&program).map(Arc::new) } else { None };
            if is_native && native.is_none() {
                let message = "native code cannot be made for this model on this system, so the slower interpreter runs it";
                report.add(Diagnostic { is_warning: true, ..Diagnostic::plain(message) });
            }
            let plans_ahead = is_cut_short && design.method.controls_error();
            let own_last_row = if plans_ahead { self.own_last_row() } else { None };
            let mut model = Compiled {
                first_row: None,
                stored_solver: None,
                horizon: outputs.settings.last_row.max(own_last_row.unwrap_or(0.0)),
                report,
                warnings: OnceLock::new(),
                document: self,
                options: options.clone(),
                requests: requests.clone(),
                design: design.into(),
                outputs: outputs.into(),
                clock,
                system: system.into(),
                rows: rows.into(),
                ir,
                lender: None,
                given: Vec::new(),
                program,
                native,
                lane_codes: OnceLock::new(),
                lowered_slots,
                controlled: OnceLock::new(),
            };
            if let Some(state) = model.document.from.clone() {
                model.first_row = Some(state.fit_to(&model)?.into());
                model.stored_solver = StoredSolver::of(&model, &state)?.map(Arc::new);
            }
            Ok(Arc::new(model))
        })
    }
}

impl Compiled {
    pub fn load(input: Input, options: &Options, requests: &Requests) -> Result<Arc<Self>, Error> {
        Self::load_with(FileCache::default(), input, options, requests)
    }

    /// As [`Compiled::load`]. Files in `cache` are not read from disk.
    pub fn load_with(
        cache: FileCache,
        input: Input,
        options: &Options,
        requests: &Requests,
    ) -> Result<Arc<Self>, Error> {
        let mut report = Report::default();
        Document::read_with(cache, input, options, &mut report)?.compile(options, requests, report)
    }

    pub fn warnings(&self) -> &[Warning] {
        &self.find_warnings().all
    }

    pub fn warning_texts(&self) -> &[String] {
        let warnings = self.find_warnings();
        warnings.texts.get_or_init(|| texts(&warnings.all))
    }

    fn find_warnings(&self) -> &Warnings {
        self.warnings.get_or_init(|| {
            if self.lender.is_some() {
                // The lender was checked with other values.
                let document = self.document.clone();
                let own = document.compile(&self.options, &self.requests, Report::default());
                return own.map(|own| own.find_warnings().clone()).unwrap_or_default();
            }
            let quote = |found: &Diagnostic| Warning::quoting(found.clone(), self.sources());
            let mut all: Vec<_> = self.report.sorted().into_iter().map(quote).collect();
            let instability = stability_warning(self);
            let is_unstable = instability.is_some();
            all.extend(instability);
            Warnings { all, texts: OnceLock::new(), is_unstable }
        })
    }

    /// A model that runs this one's code with other values of the open params.
    ///
    /// `document` must have those values too, since it serves whatever compiles the model again.
    pub fn lend(
        self: &Arc<Self>,
        document: Document,
        options: &Options,
        given: Vec<f64>,
    ) -> Arc<Self> {
        Arc::new(Self {
            document,
            options: options.clone(),
            requests: Requests { open: Vec::new(), ..self.requests.clone() },
            design: self.design.clone(),
            outputs: self.outputs.clone(),
            clock: self.clock,
            first_row: self.first_row.clone(),
            stored_solver: self.stored_solver.clone(),
            horizon: self.horizon,
            system: self.system.clone(),
            rows: self.rows.clone(),
            ir: String::new(),
            program: self.program.clone(),
            native: self.native.clone(),
            lane_codes: OnceLock::new(),
            lowered_slots: self.lowered_slots,
            controlled: OnceLock::new(),
            lender: Some(self.clone()),
            given,
            report: Report::default(),
            warnings: OnceLock::new(),
        })
    }

    /// Each cell that a run is given, with its place among the given numbers.
    pub(super) fn given_cells(&self) -> impl Iterator<Item = (usize, usize)> {
        let open = self.outputs.params.open.iter();
        open.flat_map(|&(first, slot)| self.program.cells(&[slot]).zip(first..))
    }

    pub(super) fn is_known_unstable(&self) -> bool {
        self.find_warnings().is_unstable
    }

    /// The method that this program has.
    pub fn method(&self) -> &'static Method {
        self.document.method(&self.design)
    }

    /// `None` without native code, or if the procedure does what runs cannot do side by side.
    #[inline]
    pub(super) fn lane_code(&self, procedure: ProcedureId) -> Option<&NativeRuns> {
        self.native.as_ref()?;
        let blanks = || self.program.procedures.iter().map(|_| OnceLock::new()).collect();
        let code = &self.lane_codes.get_or_init(blanks)[procedure.0 as usize];
        code.get_or_init(|| NativeRuns::compile(&self.program, procedure)).as_ref()
    }

    /// The same lowering under error control.
    pub(super) fn controlled(&self) -> Result<Arc<Self>, Error> {
        let compile = || {
            let document = Document { is_handed_over: true, ..self.document.clone() };
            if let Some(lender) = &self.lender {
                return Ok(lender.controlled()?.lend(document, &self.options, self.given.clone()));
            }
            let model = document.compile(&self.options, &self.requests, Report::default())?;
            if model.lowered_slots != self.lowered_slots {
                let error =
                    Diagnostic::plain("this model needs error control, which cannot take it over");
                return Err(error.hint("name `method: auto` under `solver`").into());
            }
            Ok(model)
        };
        self.controlled.get_or_init(compile).clone()
    }

    /// The fault that stands for the block of each state, with that state's cells.
    fn state_cells(&self) -> impl Iterator<Item = (&model::Fault, std::ops::Range<usize>)> {
        let states = self.program.states.iter();
        states.map(|&(slot, fault)| {
            (&self.outputs.messages.faults[fault.0 as usize], self.program.cells(&[slot]))
        })
    }

    pub(super) fn blocks(&self) -> Blocks {
        let mut nodes = indexmap::IndexSet::new();
        let mut of_state = vec![0; self.program.vectors.len];
        for (fault, cells) in self.state_cells() {
            of_state[cells].fill(nodes.insert_full(fault.node).0);
        }
        Blocks::new(of_state)
    }

    /// The block of the state in this cell, and its agent if it has one.
    pub(super) fn state_at(&self, cell: usize) -> (NodeId, Option<usize>) {
        let found = self.state_cells().find(|(_, cells)| cells.contains(&cell));
        let (fault, cells) = found.expect("each cell is a state's");
        (fault.node.expect("a state belongs to a block"), fault.level.map(|_| cell - cells.start))
    }

    pub(super) fn state_name(&self, cell: usize) -> String {
        let (node, agent) = self.state_at(cell);
        let agent = agent.map_or(String::new(), |agent| format!(" of agent {agent}"));
        format!("`{}`{agent}", self.design.full_name(self.design.node(node).unit))
    }

    /// The row on which its runs start.
    pub fn start_row(&self) -> f64 {
        self.first_row.as_ref().map_or(0.0, |first| first.row)
    }

    pub fn sources(&self) -> &Sources {
        &self.document.sources
    }

    /// The files that were read, and the references that its checks will read.
    pub fn inputs(&self) -> Vec<std::path::PathBuf> {
        let references = self.design.expect.iter().filter_map(|check| check.file.as_ref());
        let references = references.map(|file| self.sources().locate(file.span, file.as_str()));
        self.sources().files().map(Path::to_owned).chain(references).collect()
    }

    pub fn recorded_groups(&self) -> impl Iterator<Item = crate::ir::Group> {
        let records =
            |&group: &_| !self.outputs.observables[owner_index(Some(group))].record.is_empty();
        self.design.levels().flatten().filter(records)
    }

    pub fn title<'a>(&'a self, stem: &'a str) -> &'a str {
        self.design.title.as_deref().unwrap_or(stem)
    }

    /// An `expect` as it is written, on one line.
    pub fn check_text(&self, check: usize) -> String {
        let span = self.outputs.monitors[check].span;
        let text = self.sources().text(span.source);
        let end = span.end as usize;
        // The span of a quoted value ends before its quote.
        let written =
            &text[span.start as usize..end + usize::from(text[end..].starts_with(['\'', '"']))];
        let lines = written
            .lines()
            .map(str::trim)
            .filter(|line| !line.is_empty() && !line.starts_with('#'));
        let line = lines.collect::<Vec<_>>().join(", ").replace(",,", ",");
        line.strip_prefix('{')
            .and_then(|inner| inner.strip_suffix('}'))
            .unwrap_or(&line)
            .trim_matches([' ', ','])
            .to_owned()
    }

    pub fn symbol(&self, value: f64) -> &str {
        let symbol = self.design.symbols.get_index(value as usize);
        if value.is_nan() { "NaN" } else { symbol.map_or("", |symbol| symbol) }
    }

    /// A value as a table holds it, exact to the bit.
    pub fn cell(&self, column: &model::Column, value: f64) -> String {
        if column.is_symbol {
            self.symbol(value).to_owned()
        } else {
            crate::foundation::syntax::number::exact(value)
        }
    }

    /// A value as people read it.
    pub fn brief(&self, column: &model::Column, value: f64) -> String {
        if column.is_symbol {
            self.symbol(value).to_owned()
        } else {
            crate::foundation::syntax::number::brief(value)
        }
    }
}
