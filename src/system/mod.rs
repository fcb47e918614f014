//! A model as a hybrid system: named entry points, a symbol table and a Jacobian, with no method.
//!
//! This is the cut that FMI's model exchange makes. A client asks for the entry points that it
//! needs, as procedures to call or as statements to inline, and then links the program. One row is:
//!
//! ```text
//! tick -> settle -> sample -> (rates, limit) as often as the method likes -> shift
//! ```
//!
//! The fixed step is such a client, and so is linearisation.

mod jacobian;
mod listing;
mod phases;
mod prune;
mod symbols;
mod ticks;

use rustc_hash::FxHashMap;

use crate::diagnostic::Result;
use crate::ir::verify::{self, IrStage};
use crate::ir::{
    Effect, Exit, Graph, Kernel, Level, Op, Outgoing, ProcedureId, Program, Slot, Statement, Term,
};
use crate::model::{ContinuousState, Dynamics, Note, Outputs, Part, Shown};
use crate::schedule::{Body, Effects, MemoryLayout, Scheduler};
pub use jacobian::Jacobian;
use phases::{Phase, View};
pub use symbols::SymbolTable;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum EntryPoint {
    /// Gives every slot its first value.
    Start,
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
    /// Ends a step: delays shift, and `row` counts on.
    Shift,
    /// Computes what the host reads only now and then.
    Outputs,
    /// Stores the entries of the [`Jacobian`].
    Jacobian,
}

impl EntryPoint {
    const ALL: [(EntryPoint, &str); 9] = [
        (Self::Start, "start"),
        (Self::Tick, "tick"),
        (Self::Settle, "settle"),
        (Self::Sample, "sample"),
        (Self::Rates, "rates"),
        (Self::Limit, "limit"),
        (Self::Shift, "shift"),
        (Self::Outputs, "outputs"),
        (Self::Jacobian, "jacobian"),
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
    notes: &'a mut Vec<Note>,
    tick: Vec<Statement>,
    outputs: Effects,
    jacobian: Effects,
    interface: Interface,
}

/// What is left of a [`System`] once it is a program: where to call it, and where its values are.
pub struct Interface {
    procedures: FxHashMap<EntryPoint, ProcedureId>,
    pub row: Slot,
    pub stop: Slot,
    pub paused: Slot,
    /// Where each shown value is left.
    pub shown: Vec<Slot>,
    pub symbols: SymbolTable,
    pub jacobian: Option<Jacobian>,
}

impl Interface {
    pub fn procedure(&self, entry: EntryPoint) -> ProcedureId {
        *self.procedures.get(&entry).expect("a client asks for an entry point before it calls it")
    }
}

/// Gives each shown value a slot. Returns those, and the stores that wait until the host asks.
fn place_shown_values(g: &Graph, model: &mut Dynamics) -> (Vec<Slot>, Effects) {
    let (mut stored, mut lazy) = (FxHashMap::default(), Vec::new());
    let slot_of = |&Shown { level, term, is_lazy }: &Shown| match g.op(term) {
        Op::Load(slot) => slot,
        _ if let Some(&slot) = stored.get(&(level, term)) => slot,
        _ => {
            let slot = g.slot(level);
            if is_lazy {
                lazy.push((level, Effect::Store(slot, term)));
            } else {
                stored.insert((level, term), slot);
                model.settle.push((level, Effect::Store(slot, term)));
            }
            slot
        }
    };
    (model.shown.iter().map(slot_of).collect(), lazy)
}

/// States whose rates end in the same operation lie side by side, so that a row of like blocks reads
/// and writes neighbouring cells.
fn like_beside_like(g: &Graph, states: &[ContinuousState]) -> Vec<usize> {
    let mut by_operation = indexmap::IndexMap::<_, Vec<usize>>::new();
    for (at, state) in states.iter().enumerate() {
        let last = Some(g.op(state.rate)).filter(|op| matches!(op, Op::Unary(_) | Op::Binary(_)));
        by_operation.entry(last).or_default().push(at);
    }
    by_operation.into_values().flatten().collect()
}

fn verify_model(g: &Graph, model: &Dynamics, pass: &str, stage: IrStage) {
    verify::after(pass, || {
        let listed = [&model.settle, &model.before_ticks, &model.step_end].into_iter().flatten();
        let listed = vec![Statement::Do(listed.map(|(_, effect)| effect.clone()).collect())];
        let counts = (model.procedures.len(), model.exits.len());
        model
            .procedures
            .iter()
            .chain([&listed])
            .try_for_each(|body| verify::procedure(g, body, stage, counts))
    });
}

impl<'a> System<'a> {
    pub fn new(g: &'a Graph, model: &'a mut Dynamics, recorded: &'a mut Outputs) -> Self {
        verify_model(g, model, "lowering", IrStage::Lowered);
        phases::resolve(g, model);
        verify_model(g, model, "resolving phases", IrStage::Resolved);
        let (shown, outputs) = place_shown_values(g, model);
        prune::dead_stores(g, model, &shown, &outputs);
        verify_model(g, model, "pruning", IrStage::Resolved);

        let symbols = SymbolTable::new(std::mem::take(&mut model.symbols), recorded, &shown);
        let (jacobian, jacobian_stores) = jacobian::for_linearisation(g, model, &symbols).unzip();
        let exits = model.exits.iter().cloned().map(Kernel::Exit).collect();
        let code = Scheduler::new(g, std::mem::take(&mut model.procedures), exits);
        let Dynamics { row, stop, paused, .. } = *model;
        let mut system = Self {
            g,
            code,
            rates: model.states.iter().map(|state| g.slot(g.level(state.slot))).collect(),
            order: like_beside_like(g, &model.states),
            kept: [&shown[..], &model.given, &[row, stop, paused]].concat(),
            notes: &mut recorded.notes,
            tick: Vec::new(),
            outputs,
            jacobian: jacobian_stores.unwrap_or_default(),
            interface: Interface {
                procedures: FxHashMap::default(),
                row,
                stop,
                paused,
                shown,
                symbols,
                jacobian,
            },
            model,
        };
        system.tick = system.ticks();
        system
    }

    pub fn tick(&self) -> &[Statement] {
        &self.tick
    }

    /// The stores of the rates. On a row they may share their terms with those that settle it.
    pub fn rate_stores(&self, is_on_row: bool) -> Effects {
        let store = |(state, &slot): (&ContinuousState, _)| {
            (
                self.g.level(slot),
                Effect::Store(slot, if is_on_row { state.first_rate } else { state.rate }),
            )
        };
        self.model.states.iter().zip(&self.rates).map(store).collect()
    }

    fn first_values(g: &Graph, model: &Dynamics, slots: &[Slot]) -> Effects {
        let stores = slots
            .iter()
            .filter_map(|&slot| Some((g.level(slot), Effect::Store(slot, g.initial(slot)?))));
        let mut effects: Effects = model.first_checks.iter().cloned().chain(stores).collect();
        // First values are formulas of each other, so none is read from a slot.
        let mut view = View::new(Phase::First);
        effects.iter_mut().for_each(|(_, effect)| effect.rewrite(|term| view.of(g, term)));
        effects
    }

    /// What an entry point does, as sets of effects that follow one another.
    fn effects(&self, entry: EntryPoint) -> Vec<Effects> {
        let (g, model) = (self.g, self.model);
        let store = |slot, value| (g.level(slot), Effect::Store(slot, value));
        let copies = |copies: &[(Slot, Slot)]| {
            copies.iter().map(|&(to, from)| store(to, g.load(from))).collect()
        };
        let at_stage = |stage: f64, effects: &Effects| match effects.is_empty() {
            true => Vec::new(),
            false => vec![vec![store(model.stage, g.constant(stage))], effects.clone()],
        };
        match entry {
            EntryPoint::Start => vec![Self::first_values(g, model, &g.slots().collect::<Vec<_>>())],
            // A tick has jumps, and so is kept as statements.
            EntryPoint::Tick => Vec::new(),
            EntryPoint::Settle => vec![model.settle.clone()],
            EntryPoint::Sample => vec![copies(&model.before_stages)],
            EntryPoint::Rates => vec![self.rate_stores(false)],
            EntryPoint::Limit => {
                let limited = model.states.iter().filter_map(|state| {
                    let (lower, upper) = state.bounds?;
                    Some(store(state.slot, g.clamp(state.slot, lower, upper)))
                });
                vec![limited.collect()]
            }
            EntryPoint::Shift => {
                let next_row = vec![store(model.row, g.add(model.row, 1.0))];
                [at_stage(1.0, &model.step_end), vec![copies(&model.after_stages), next_row]]
                    .concat()
            }
            EntryPoint::Outputs => vec![self.outputs.clone()],
            EntryPoint::Jacobian => at_stage(0.0, &self.jacobian),
        }
    }

    /// An entry point's statements, for a pass that builds them into a procedure of its own.
    pub fn inline(&mut self, entry: EntryPoint) -> Vec<Statement> {
        if entry == EntryPoint::Tick {
            return self.tick.clone();
        }
        self.effects(entry).into_iter().flat_map(|effects| self.code.plan(effects)).collect()
    }

    /// Makes an entry point callable.
    pub fn procedure(&mut self, entry: EntryPoint) -> ProcedureId {
        if let Some(&known) = self.interface.procedures.get(&entry) {
            return known;
        }
        let body = Body {
            name: Some(EntryPoint::ALL[entry as usize].1),
            statements: self.inline(entry),
            is_cold: matches!(entry, EntryPoint::Outputs | EntryPoint::Jacobian),
            ..Body::default()
        };
        let procedure = self.code.add_body(body);
        self.interface.procedures.insert(entry, procedure);
        procedure
    }

    /// Statements that warn the user, once in a run, if the condition holds for the model or an agent.
    pub fn warn_if(&mut self, level: Level, condition: Term, text: &str) -> Vec<Statement> {
        let what = Outgoing::Note(self.notes.len());
        self.notes.push(Note {
            node: None,
            parts: vec![Part::Text(text.to_owned())],
            is_warning: true,
        });
        let warn =
            self.code.kernel(Kernel::Exit(Exit { what, level, values: vec![self.model.row] }));
        let statements = self.code.when(condition, vec![warn]);
        self.code.for_each(level, statements, false)
    }

    /// Makes the program, with `start` and all entry points that were asked for.
    pub fn link(self) -> Result<(Interface, Program)> {
        let Self { g, model, code, rates, order, kept, mut interface, .. } = self;
        let layout = MemoryLayout {
            states: order
                .iter()
                .map(|&at| (model.states[at].slot, model.states[at].fault))
                .collect(),
            rates: order.iter().map(|&at| rates[at]).collect(),
            kept,
            group_sizes: model.group_sizes.clone(),
            walls: model.walls.clone(),
        };
        let (program, start) = code.link(&layout, |used| Self::first_values(g, model, used))?;
        interface.procedures.insert(EntryPoint::Start, start);
        Ok((interface, program))
    }
}
