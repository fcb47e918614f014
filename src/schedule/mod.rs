//! Puts a checked model in order, as three entry points:
//!
//! - `init` gives every slot its first value;
//! - `main` loops over *advance, tick, settle* until it reaches a target row;
//! - `inspect` computes what the host reads only now and then.
//!
//! The solver is fused into `main` as IR, so engines know nothing of methods.

mod emit;
mod hoist;
mod implicit;
mod inline;
mod jobs;
mod layout;
mod linear;
mod methods;
mod prune;
mod sharing;
mod tape;
mod ticks;
mod views;

use rustc_hash::FxHashMap;

use crate::diagnostic::Result;
use crate::ir::{
    Effect, Graph, Kernel, Label, Level, Op, Operand, ProcedureId, Program, Slot, Statement, Term,
};
use crate::model::Dynamics;
use jobs::Plan;
pub use linear::Jacobian;
pub use methods::growth_polynomial;
use views::{Phase, View};

/// Where `main` begins.
#[derive(Clone, Copy)]
pub enum Entry {
    Advance = 0,
    Tick = 1,
    Settle = 2,
}

pub struct Schedule {
    pub init: ProcedureId,
    pub main: ProcedureId,
    pub inspect: ProcedureId,
    pub row: Slot,
    /// The host writes these two before it runs `main`.
    pub target: Slot,
    pub entry: Slot,
    pub stop: Slot,
    pub paused: Slot,
    /// Where each shown value is left.
    pub shown: Vec<Slot>,
    pub jacobian: Option<Jacobian>,
}

/// A procedure that is not yet flat.
#[derive(Default)]
struct Body {
    statements: Vec<Statement>,
    level: Level,
    /// It loops over the agents that its thread is given.
    is_loop: bool,
    is_cold: bool,
}

struct Scheduler<'a> {
    g: &'a Graph,
    model: &'a Dynamics,
    bodies: Vec<Body>,
    kernels: Vec<Kernel>,
    labels: u32,
    grids: usize,
    /// Columns and grids that hold nothing from one plan to the next.
    scratch: FxHashMap<Level, Vec<Slot>>,
    scratch_grids: Vec<usize>,
    /// For each state, the slot of its rate.
    rates: Vec<Slot>,
}

pub fn schedule(g: &Graph, mut model: Dynamics) -> Result<(Schedule, Program)> {
    views::resolve(g, &mut model);
    let linear = linear::terms(g, &model);
    let shown = show(g, &mut model);
    let lazy: Vec<_> = shown
        .iter()
        .filter_map(|(_, store)| store.clone())
        .chain(linear.iter().flat_map(|linear| linear.1.clone()))
        .collect();
    let shown: Vec<_> = shown.into_iter().map(|(slot, _)| slot).collect();
    prune::dead_stores(g, &mut model, &shown, &lazy);

    let procedures = std::mem::take(&mut model.procedures);
    let mut scheduler = Scheduler {
        g,
        bodies: procedures
            .into_iter()
            .map(|statements| Body { statements, ..Body::default() })
            .collect(),
        kernels: model.exits.iter().cloned().map(Kernel::Exit).collect(),
        labels: u32::MAX,
        grids: 0,
        scratch: FxHashMap::default(),
        scratch_grids: Vec::new(),
        rates: model.states.iter().map(|state| g.slot(g.level(state.slot))).collect(),
        model: &model,
    };
    let (target, entry) = (g.slot(None), g.slot(None));
    let main = scheduler.main(target, entry)?;
    let statements =
        [vec![Statement::store(model.stage, g.constant(0.0))], scheduler.plan(lazy)].concat();
    let inspect = scheduler.add_body(Body { statements, is_cold: true, ..Body::default() });
    let jacobian = linear.map(|linear| linear.0);
    let host_slots: Vec<_> = shown
        .iter()
        .copied()
        .chain(model.given.iter().copied())
        .chain([model.row, model.stop, model.paused, target, entry])
        .collect();
    let (program, init) = scheduler.finish(&host_slots)?;
    Ok((
        Schedule {
            init,
            main,
            inspect,
            row: model.row,
            target,
            entry,
            stop: model.stop,
            paused: model.paused,
            shown,
            jacobian,
        },
        program,
    ))
}

/// The slot of each shown value, and for a lazy one the store that fills it.
fn show(g: &Graph, model: &mut Dynamics) -> Vec<(Slot, Option<(Level, Effect)>)> {
    let mut stored = FxHashMap::default();
    let slot_of = |shown: &crate::model::Shown| match g.op(shown.term) {
        Op::Load(slot) => (slot, None),
        _ if let Some(&slot) = stored.get(&(shown.level, shown.term)) => (slot, None),
        _ => {
            let slot = g.slot(shown.level);
            let store = (shown.level, Effect::Store(slot, shown.term));
            if shown.is_lazy {
                return (slot, Some(store));
            }
            stored.insert((shown.level, shown.term), slot);
            model.settle.push(store);
            (slot, None)
        }
    };
    model.shown.iter().map(slot_of).collect()
}

impl Scheduler<'_> {
    fn label(&mut self) -> Label {
        self.labels -= 1;
        Label(self.labels)
    }

    fn add_body(&mut self, body: Body) -> ProcedureId {
        self.bodies.push(body);
        ProcedureId(self.bodies.len() as u32 - 1)
    }

    fn procedure(&mut self, level: Level, statements: Vec<Statement>) -> ProcedureId {
        self.add_body(Body { statements, level, ..Body::default() })
    }

    fn kernel(&mut self, kernel: Kernel) -> Statement {
        self.kernels.push(kernel);
        Statement::Kernel(self.kernels.len() - 1)
    }

    /// Has statements done once for the model, or for each agent of a group.
    fn for_each(
        &mut self,
        level: Level,
        statements: Vec<Statement>,
        in_order: bool,
    ) -> Vec<Statement> {
        let Some(group) = level else { return statements };
        let body = self.add_body(Body { statements, level, is_loop: true, is_cold: false });
        vec![self.kernel(Kernel::Each { group, body, in_order })]
    }

    fn when(&mut self, condition: impl Operand, statements: Vec<Statement>) -> Vec<Statement> {
        let (yes, no) = (self.label(), self.label());
        let head = [
            Statement::Branch { condition: condition.term(self.g), yes, no },
            Statement::Label(yes),
        ];
        head.into_iter().chain(statements).chain([Statement::Label(no)]).collect()
    }

    /// The jobs that effects need, and then the effects.
    fn plan(&mut self, effects: Vec<(Level, Effect)>) -> Vec<Statement> {
        Plan::pooled(self).then(effects)
    }

    fn copies(&mut self, copies: &[(Slot, Slot)]) -> Vec<Statement> {
        let g = self.g;
        self.plan(
            copies
                .iter()
                .map(|&(to, from)| (g.level(to), Effect::Store(to, g.load(from))))
                .collect(),
        )
    }

    fn main(&mut self, target: Slot, entry: Slot) -> Result<ProcedureId> {
        let (g, model) = (self.g, self.model);
        let step = self.step()?;
        let next_row = vec![Statement::store(model.row, g.add(model.row, 1.0))];
        let advance = [
            self.copies(&model.before_stages),
            step.stages,
            self.step_end(),
            self.copies(&model.after_stages),
            next_row,
            step.checks,
        ]
        .concat();
        let (goes_on, ticks) = (self.goes_on(target), self.ticks());
        let (top, end) = (self.label(), self.label());
        let statements = [
            vec![Statement::Label(top)],
            self.when(g.not(entry), advance),
            self.when(g.lt(entry, f64::from(Entry::Settle as u8)), ticks),
            self.plan([model.settle.clone(), step.first_rates].concat()),
            vec![
                Statement::store(entry, g.constant(0.0)),
                Statement::Branch { condition: goes_on, yes: top, no: end },
                Statement::Label(end),
            ],
        ];
        Ok(self.procedure(None, statements.concat()))
    }

    fn step_end(&mut self) -> Vec<Statement> {
        let model = self.model;
        if model.step_end.is_empty() {
            return Vec::new();
        }
        let at_end = Statement::store(model.stage, self.g.constant(1.0));
        [vec![at_end], self.plan(model.step_end.clone())].concat()
    }

    fn goes_on(&self, target: Slot) -> Term {
        let (g, model) = (self.g, self.model);
        let ticked =
            self.bodies.iter().flat_map(|body| &body.statements).flat_map(Statement::effects);
        let stores =
            model.settle.iter().map(|(_, effect)| effect).chain(ticked).filter_map(Effect::target);
        let stops: std::collections::BTreeSet<_> =
            stores.filter(|slot| [model.stop, model.paused].contains(slot)).collect();
        stops.into_iter().fold(g.lt(model.row, target), |goes_on, stop| g.and(goes_on, g.not(stop)))
    }

    /// First values are formulas of each other, so none is read from a slot.
    fn init(
        &mut self,
        slots: impl Iterator<Item = Slot>,
        constants: Vec<(Slot, Term)>,
    ) -> ProcedureId {
        let (g, mut view) = (self.g, View::new(Phase::First));
        let stores =
            slots.filter_map(|slot| Some((g.level(slot), Effect::Store(slot, g.initial(slot)?))));
        let mut effects: Vec<_> = self.model.first_checks.iter().cloned().chain(stores).collect();
        effects.iter_mut().for_each(|(_, effect)| effect.rewrite(|term| view.of(g, term)));
        let constants = constants
            .into_iter()
            .map(|(slot, term)| (g.level(slot), Effect::Store(slot, term)))
            .collect();
        let statements =
            [self.plan(effects), self.plan(constants), vec![self.kernel(Kernel::CheckStates)]]
                .concat();
        self.add_body(Body { statements, is_cold: true, ..Body::default() })
    }

    fn finish(mut self, host_slots: &[Slot]) -> Result<(Program, ProcedureId)> {
        let g = self.g;
        let constants = hoist::constants(g, &mut self.bodies);
        self.inline_tiny_procedures();
        let mut procedures: Vec<_> =
            self.bodies.iter().map(|body| emit::procedure(g, body)).collect();
        let states = self.model.states.iter().map(|state| state.slot);
        let in_constants =
            crate::ir::walk::postorder(g, constants.iter().map(|constant| constant.1), |_| true);
        let also = host_slots
            .iter()
            .copied()
            .chain(states)
            .chain(in_constants.into_iter().filter_map(|term| g.op(term).loaded()));
        let also: Vec<_> = also.collect();
        let init =
            self.init(layout::used_slots(&procedures, &self.kernels, &also).into_iter(), constants);
        procedures
            .extend(self.bodies[procedures.len()..].iter().map(|body| emit::procedure(g, body)));
        let used = layout::used_slots(&procedures, &self.kernels, &also);
        let program =
            Program { procedures, kernels: self.kernels, grids: self.grids, ..Program::default() };
        Ok((layout::place_slots(g, self.model, &self.rates, &used, program)?, init))
    }
}
