//! A model as a hybrid system: named entry points, a symbol table and a Jacobian, with no method.
//!
//! This is the cut that FMI's model exchange makes. A client asks for the entry points that it
//! needs, as procedures to call or as statements to inline, and then links the program. One row is:
//!
//! ```text
//! reset -> tick -> reset -> settle -> sample -> (rates, limit) as the method likes -> shift
//! ```
//!
//! The fixed step is such a client, and so are error control and linearisation.
//!
//! Making the system resolves the [`phases`] of the terms, [prunes](prune) dead stores and orders the
//! [`ticks`]. The rest is added when a client asks: [`events`] for error control, a [`jacobian`] for the
//! stiff and implicit methods, and [`alarms`] for a step that checks itself.

pub mod alarms;
#[cfg(feature = "cli")]
pub mod between_rows;
mod differences;
mod duties;
mod equations;
mod events;
pub mod flow;
pub mod jacobian;
mod listing;
mod motion;
pub mod peaks;
mod phases;
pub mod prune;
mod resets;
pub mod rewriting;
mod shown;
mod steering;
mod symbols;
mod ticks;
pub mod tripwires;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::model::{ContinuousState, Dynamics, Note, Outputs, Part, Timing};
use crate::compiler::schedule::{Alias, Body, Effects, MemoryLayout, Scheduler};
use crate::foundation::diagnostic::Result;
use crate::ir::equations::FlatEquations;
use crate::ir::verify::{self, Counts, IrStage};
use crate::ir::{
    Effect, Exit, Graph, Kernel, Level, Op, Outgoing, ProcedureId, Program, Slot, SlotInfo,
    Statement, Storage, Term,
};
pub use differences::{DifferenceSlots, SideSlots};
pub use events::{DelaySlots, Events};
use peaks::Observed;
pub use phases::at_stages;
use phases::{Phase, Resolved, View};
use rewriting::Substitution;
pub use shown::Freshness;
use shown::Placement;
pub use symbols::SymbolTable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntryPoint {
    /// Gives every slot its first value.
    Start,
    /// Makes the jumps of the integrators whose `reset` has come true on this row.
    Reset,
    /// Ticks the trees that are due on this row, and delivers what they send.
    Tick,
    /// Computes what the row shows and checks, and has the held blocks take their samples.
    Settle,
    /// Makes what was sampled take effect for the coming step, such as a `restart`.
    Sample,
    /// Stores the rate of each state, at the time that `row` and `stage` give.
    Rates,
    /// Brings the states within their limits.
    Limit,
    /// Ends a step: agents slide along walls, delays shift, and `row` counts on.
    Shift,
    /// Computes what the host reads only now and then.
    Outputs,
    /// Stores what the [`FlatEquations`] of an analysis read.
    Jacobian,
    /// As `Rates`, but following the modes of the switches. This and the rest come with [`Events`].
    SmoothRates,
    /// Stores the entries of the Jacobian of the smooth rates.
    Slopes,
    /// Stores the value of each switch.
    Crossings,
    /// Stores how fast those change, if the states change at the rates that are stored.
    CrossingRates,
    /// As `Reset`, at an event between rows.
    Jump,
    /// Starts a step: has algebraic loops start from their solutions here, and measures the waves.
    Accept,
    /// As `Sample`, and stores what the rates read that only rows can change.
    Latch,
    /// Has the memories take their inputs, at an event.
    Remember,
    /// The same just before a row.
    Arrive,
    /// Stores the input of each dead time.
    DelayInputs,
    /// Stores how long each dead time is.
    Lags,
    /// Stores the values whose peaks between rows are wanted.
    Observe,
    /// With no method named, drops the peaks of the values that have jumped on this row.
    ConfirmPeaks,
    /// As `Rates`, with each block acting at its true time. This and the next come with [`alarms`].
    ExactRates,
    /// Stores the value of each tripwire.
    Tripwires,
    /// Computes anew what the coming step needs, after a host has written into the row.
    Follow,
}

impl EntryPoint {
    const ALL: [(EntryPoint, &str); 26] = [
        (Self::Start, "start"),
        (Self::Reset, "reset"),
        (Self::Tick, "tick"),
        (Self::Settle, "settle"),
        (Self::Sample, "sample"),
        (Self::Rates, "rates"),
        (Self::Limit, "limit"),
        (Self::Shift, "shift"),
        (Self::Outputs, "outputs"),
        (Self::Jacobian, "jacobian"),
        (Self::SmoothRates, "smooth_rates"),
        (Self::Slopes, "slopes"),
        (Self::Crossings, "crossings"),
        (Self::CrossingRates, "crossing_rates"),
        (Self::Jump, "jump"),
        (Self::Accept, "accept"),
        (Self::Latch, "latch"),
        (Self::Remember, "remember"),
        (Self::Arrive, "arrive"),
        (Self::DelayInputs, "delay_inputs"),
        (Self::Lags, "lags"),
        (Self::Observe, "observe"),
        (Self::ConfirmPeaks, "confirm_peaks"),
        (Self::ExactRates, "exact_rates"),
        (Self::Tripwires, "tripwires"),
        (Self::Follow, "follow"),
    ];
}

pub struct System<'a> {
    pub g: &'a Graph,
    pub model: &'a Dynamics,
    pub code: Scheduler<'a>,
    /// For each of the model's states, the slot of its rate.
    pub rates: Vec<Slot>,
    /// The order of the states in memory, as indices into the model's.
    pub order: Vec<usize>,
    /// Slots that a client reads or writes from outside, and that must so have a place.
    pub kept: Vec<Slot>,
    pub last_row: f64,
    /// The model names its method, and so asks for just what that method sees of [`peaks`].
    pub is_method_named: bool,
    /// With an `atol` of the user's, error control gives differences of states no tolerance of their own.
    pub has_atol: bool,
    /// The groups from this number on are those of long vectors.
    pub agent_groups: usize,
    /// The value of each of the model's peaks as a row settles.
    peaks_on_rows: Vec<Term>,
    after_write: steering::AfterWrite,
    observed: Vec<Observed>,
    vectors: Vec<Vec<Slot>>,
    notes: &'a mut Vec<Note>,
    tick: Vec<Statement>,
    /// The entry points that do not follow from the model as it stands.
    defined: FxHashMap<EntryPoint, Vec<Effects>>,
    interface: Interface,
}

/// What is left of a [`System`] once it is a program: where to call it, and where its values are.
pub struct Interface {
    procedures: [Option<ProcedureId>; EntryPoint::ALL.len()],
    pub row: Slot,
    pub stage: Slot,
    pub stop: Slot,
    pub paused: Slot,
    /// Where each shown value is left.
    pub shown: Vec<Slot>,
    /// Those of these slots that lie in a column, in rising order.
    aliases: Vec<Alias>,
    /// When each of those is up to date without [`EntryPoint::Outputs`].
    pub freshness: Vec<Freshness>,
    /// Where a host writes: the slots that follow from the params and the seed alone.
    pub constants: Vec<Slot>,
    /// Whether each of those changes only in jumps. It is empty unless that was asked for.
    pub held: Vec<bool>,
    pub symbols: SymbolTable,
    /// Those of an analysis, if one was asked for and no state acts through a query.
    pub equations: Option<FlatEquations>,
    /// It is empty unless the method has a tolerance to keep.
    pub differences: Vec<DifferenceSlots>,
    /// Why an analysis cannot take the mean of what a `pwm` does, if it cannot.
    pub no_mean: Option<duties::NoMean>,
}

impl Interface {
    /// The slot that the code leaves a shown value in, and which of its cells that is.
    #[cfg(feature = "cli")]
    pub fn holder_of(&self, shown: usize) -> (Slot, usize) {
        let slot = self.shown[shown];
        match self.aliases.binary_search_by_key(&slot, |alias| alias.slot) {
            Ok(at) => (self.aliases[at].column, self.aliases[at].index),
            Err(_) => (slot, 0),
        }
    }

    /// `None` if it does nothing, or no client has asked for it.
    pub fn procedure(&self, entry: EntryPoint) -> Option<ProcedureId> {
        self.procedures[entry as usize]
    }
}

/// States whose rates end in the same operation lie side by side, so that a row of like blocks reads
/// and writes neighbouring cells.
fn like_beside_like(g: &Graph, states: &[ContinuousState]) -> Vec<usize> {
    let mut by_operation = indexmap::IndexMap::<_, Vec<usize>>::new();
    for (at, state) in states.iter().enumerate() {
        let last = match g.op(state.rate) {
            op @ (Op::Unary(_) | Op::Binary(_)) => Some(op),
            _ => None,
        };
        by_operation.entry(last).or_default().push(at);
    }
    by_operation.into_values().flatten().collect()
}

fn verify_model(g: &Graph, model: &Dynamics, pass: &str, stage: IrStage) {
    verify::after(pass, || {
        let listed = [&model.effects.settle, &model.effects.before_ticks, &model.effects.step_end]
            .into_iter()
            .flatten();
        let listed = vec![Statement::Do(listed.map(|(_, effect)| effect.clone()).collect())];
        let counts =
            Counts { procedures: model.trees.procedures.len(), kernels: model.trees.exits.len() };
        model
            .trees
            .procedures
            .iter()
            .chain([&listed])
            .try_for_each(|body| verify::procedure(g, body, stage, counts))
    });
}

impl<'a> System<'a> {
    pub fn new(
        g: &'a Graph,
        model: &'a mut Dynamics,
        recorded: &'a mut Outputs,
        timing: Timing,
    ) -> Self {
        verify_model(g, model, "lowering", IrStage::Lowered);
        let held = if model.tells_held { phases::held_values(g, model) } else { Vec::new() };
        let Resolved { peaks: peaks_on_rows, after_write } = phases::resolve(g, model, timing);
        let no_mean =
            recorded.trim.steady.and_then(|flag| duties::average_switches(g, model, flag));
        verify_model(g, model, "resolving phases", IrStage::Resolved);
        let Placement { slots: shown, freshness, holders, aliases, lazy: outputs } =
            Placement::of(g, model);
        prune::dead_stores(g, model, &holders, &[&outputs[..], &after_write.flags].concat());
        verify_model(g, model, "pruning", IrStage::Resolved);

        let symbols = SymbolTable::new(std::mem::take(&mut model.symbols), recorded, &shown);
        let (equations, given) = equations::requested(g, model, recorded, &symbols).unzip();
        let exits = model.trees.exits.iter().cloned().map(Kernel::Exit).collect();
        let code = Scheduler::new(
            g,
            std::mem::take(&mut model.trees.procedures),
            exits,
            model.group_sizes.clone(),
        );
        let Dynamics { row, stage, stop, .. } = *model;
        let paused = model.trees.paused;
        let mut system = Self {
            g,
            code,
            rates: model
                .continuous
                .states
                .iter()
                .map(|state| g.slot(g.level(state.slot)))
                .collect(),
            order: like_beside_like(g, &model.continuous.states),
            kept: [&holders[..], &model.given, &[row, stop, paused]].concat(),
            last_row: recorded.settings.last_row,
            is_method_named: true,
            agent_groups: recorded.observables.len().saturating_sub(1),
            has_atol: recorded.settings.tolerances.atol.is_some(),
            peaks_on_rows,
            after_write,
            observed: Vec::new(),
            notes: &mut recorded.messages.notes,
            tick: Vec::new(),
            vectors: Vec::new(),
            defined: FxHashMap::default(),
            interface: Interface {
                procedures: [None; _],
                row,
                stage,
                stop,
                paused,
                shown,
                aliases,
                freshness,
                constants: Vec::new(),
                held,
                symbols,
                equations,
                differences: Vec::new(),
                no_mean,
            },
            model,
        };
        system.kept.extend(recorded.trim.steady.into_iter().chain(recorded.trim.standstill));
        system.kept.extend(system.interface.equations.iter().flat_map(FlatEquations::slots));
        system.define(EntryPoint::Outputs, vec![outputs]);
        system.define(EntryPoint::Jacobian, system.at_stage(0.0, given.unwrap_or_default()));
        system.tick = system.ticks();
        system
    }

    fn rate_terms(&self) -> Vec<Term> {
        self.model.continuous.states.iter().map(|state| state.rate).collect()
    }

    /// The time at a stage, counted in rows.
    fn time_in_rows(&self) -> Term {
        self.g.add(self.model.row, self.model.stage)
    }

    /// Takes terms to this share of the step, with the states as they are.
    pub fn at_share(&self, share: f64) -> Substitution<'a> {
        Substitution::of(self.g, self.g.load(self.model.stage), self.g.constant(share))
    }

    /// The slots that trees and rows write.
    pub fn written_on_rows(&self) -> FxHashSet<Slot> {
        let model = self.model;
        let statements =
            self.code.bodies.iter().flat_map(|body| &body.statements).chain(&self.tick);
        let mut written: FxHashSet<_> =
            statements.flat_map(Statement::effects).filter_map(Effect::target).collect();
        for effects in [&model.effects.settle, &model.effects.step_end, &model.effects.slides] {
            written.extend(effects.iter().filter_map(|(_, effect)| effect.target()));
        }
        written.extend(
            model
                .effects
                .before_stages
                .iter()
                .chain(&model.effects.after_stages)
                .map(|&(to, _)| to),
        );
        written
    }

    /// The stores of the rates. On a row they may share their terms with those that settle it.
    pub fn rate_stores(&self, is_on_row: bool) -> Effects {
        let rate = |state: &ContinuousState| if is_on_row { state.first_rate } else { state.rate };
        self.stores(&self.rates, &self.model.continuous.states.iter().map(rate).collect::<Vec<_>>())
    }

    fn first_values(g: &Graph, model: &Dynamics, slots: &[Slot]) -> Effects {
        let mut effects = model.effects.first_checks.clone();
        for &slot in slots {
            if let Some(first) = g.initial(slot) {
                effects.push((g.level(slot), Effect::Store(slot, first)));
            }
        }
        for &array in slots {
            let cells = Effect::fill(g, array, &g.first_cells(array));
            effects.extend(cells.into_iter().map(|store| (g.level(array), store)));
        }
        // First values are formulas of each other, so none is read from a slot.
        View::new(Phase::First).resolve(g, &mut effects);
        effects
    }

    fn define(&mut self, entry: EntryPoint, sets: Vec<Effects>) {
        self.defined.insert(entry, sets);
    }

    /// Stores each term in the slot that stands beside it.
    pub fn stores(&self, slots: &[Slot], terms: &[Term]) -> Effects {
        let store = |(&slot, &term)| (self.g.level(slot), Effect::Store(slot, term));
        slots.iter().zip(terms).map(store).collect()
    }

    /// Has slots lie side by side in memory, in this order.
    pub fn keep_together(&mut self, slots: Vec<Slot>) {
        self.vectors.push(slots);
    }

    /// Has effects done at a share of the step.
    fn at_stage(&self, stage: f64, effects: Effects) -> Vec<Effects> {
        let store = (None, Effect::Store(self.model.stage, self.g.constant(stage)));
        if effects.is_empty() { Vec::new() } else { vec![vec![store], effects] }
    }

    /// What an entry point does, as sets of effects that follow one another.
    pub fn effects(&self, entry: EntryPoint) -> Vec<Effects> {
        let g = self.g;
        let model = self.model;
        let store = |slot, value| (g.level(slot), Effect::Store(slot, value));
        let copies = |copies: &[(Slot, Slot)]| {
            copies.iter().map(|&(to, from)| store(to, g.load(from))).collect()
        };
        match entry {
            _ if let Some(sets) = self.defined.get(&entry) => sets.clone(),
            EntryPoint::Reset => resets::on_rows(g, model),
            EntryPoint::Start => vec![Self::first_values(g, model, &g.slots().collect::<Vec<_>>())],

            EntryPoint::Settle => vec![model.effects.settle.clone()],
            EntryPoint::Sample => vec![copies(&model.effects.before_stages)],
            EntryPoint::Rates => vec![self.rate_stores(false)],
            EntryPoint::Limit => {
                let limited = model.continuous.states.iter().filter_map(|state| {
                    let (lower, upper) = state.bounds?;
                    Some(store(state.slot, g.clamp(state.slot, lower, upper)))
                });
                vec![limited.collect()]
            }
            EntryPoint::Shift => {
                let next_row = vec![store(model.row, g.add(model.row, 1.0))];
                let mut sets = vec![model.effects.slides.clone()];
                sets.extend(self.at_stage(1.0, model.effects.step_end.clone()));
                sets.extend([copies(&model.effects.after_stages), next_row]);
                sets
            }
            // A tick has jumps, and so is kept as statements. The rest do nothing until they are defined.
            _ => Vec::new(),
        }
    }

    /// An entry point's statements, for a pass that builds them into a procedure of its own.
    pub fn inline(&mut self, entry: EntryPoint) -> Vec<Statement> {
        if entry == EntryPoint::Tick {
            return self.tick.clone();
        }
        self.effects(entry).into_iter().flat_map(|effects| self.code.plan(effects)).collect()
    }

    /// Makes an entry point callable, unless it does nothing.
    pub fn procedure(&mut self, entry: EntryPoint) -> Option<ProcedureId> {
        let is_cold = match entry {
            // A host that writes also reads, and on each row.
            EntryPoint::Outputs => self.model.steering.is_none(),
            _ => entry == EntryPoint::Jacobian,
        };
        self.procedure_with(entry, is_cold)
    }

    /// The same, where the client knows whether it runs too seldom to repay compiling.
    pub fn procedure_with(&mut self, entry: EntryPoint, is_cold: bool) -> Option<ProcedureId> {
        if self.interface.procedure(entry).is_none() {
            let statements = self.inline(entry);
            if statements.is_empty() {
                return None;
            }
            let body = Body {
                name: Some(EntryPoint::ALL[entry as usize].1),
                statements,
                is_cold,
                ..Body::default()
            };
            self.interface.procedures[entry as usize] = Some(self.code.add_body(body));
        }
        self.interface.procedure(entry)
    }

    /// The number of a new warning, which the run gives once at most.
    pub fn add_warning(&mut self, text: &str) -> usize {
        self.notes.push(Note {
            node: None,
            parts: vec![Part::Text(text.to_owned())],
            is_warning: true,
        });
        self.notes.len() - 1
    }

    /// Statements that warn the user, once in a run, if the condition holds for the model or an agent.
    pub fn warn_if(&mut self, level: Level, condition: Term, text: &str) -> Vec<Statement> {
        let what = Outgoing::Note(self.add_warning(text));
        let warn =
            self.code.kernel(Kernel::Exit(Exit { what, level, values: vec![self.model.row] }));
        let statements = self.code.when(condition, vec![warn]);
        self.code.for_each(level, statements, false)
    }

    /// Makes the program, with `start` and all entry points that were asked for.
    pub fn link(self) -> Result<(Interface, Program)> {
        let Self { g, model, code, rates, order, kept, vectors, mut interface, .. } = self;
        let layout = MemoryLayout {
            states: order
                .iter()
                .map(|&at| (model.continuous.states[at].slot, model.continuous.states[at].fault))
                .collect(),
            rates: order.iter().map(|&at| rates[at]).collect(),
            kept,
            aliases: interface.aliases.clone(),
            vectors,
            site: model.site.clone(),
        };
        let (program, start) = code.link(&layout, |used| Self::first_values(g, model, used))?;
        interface.procedures[EntryPoint::Start as usize] = Some(start);
        if model.steering.is_some() {
            let is_constant =
                |info: SlotInfo| info.storage == Storage::Constant && info.data.is_none();
            interface.constants = g.slots().filter(|&slot| is_constant(g.info(slot))).collect();
        }
        Ok((interface, program))
    }
}
