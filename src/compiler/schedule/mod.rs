//! Puts effects in order, and turns the result into a flat [`Program`].
//!
//! A [`Scheduler`] collects procedures. [`Scheduler::plan`] orders a set of effects: first the jobs
//! that they need, in rounds, and then the effects themselves, with one loop for each group of
//! agents. [`Scheduler::link`] runs the last passes, and checks the IR after each:
//!
//! ```text
//! hoist constants -> inline tiny procedures -> drop dead ones -> emit instructions -> lay out memory
//! ```
//!
//! Nothing here knows what the procedures mean.

mod emit;
mod hoist;
mod inline;
mod jobs;
mod jumps;
mod layout;
mod packing;
mod sharing;
mod tape;

use rustc_hash::FxHashMap;

use crate::foundation::diagnostic::{Diagnostic, Result};
use crate::ir::verify::{self, Counts, IrStage};
use crate::ir::walk::postorder;
use crate::ir::{
    Effect, Graph, Kernel, Label, Level, Operand, Procedure, ProcedureId, Program, Slot, Statement,
    Term, Traits,
};
pub use jobs::{JobPlan, JobResults};
pub use layout::{Alias, MemoryLayout};

/// Effects that all read before any writes, each done for the model or for every agent of a group.
pub type Effects = Vec<(Level, Effect)>;

/// A procedure that is not yet flat.
#[derive(Default)]
pub struct Body {
    /// Only what is called from outside has a name.
    pub name: Option<&'static str>,
    pub statements: Vec<Statement>,
    pub level: Level,
    /// It loops over the agents that its thread is given.
    pub is_loop: bool,
    /// It runs too seldom to repay compiling.
    pub is_cold: bool,
    /// It runs only for several lanes at once, and so needs no scalar code.
    pub is_only_wide: bool,
}

pub struct Scheduler<'g> {
    g: &'g Graph,
    pub bodies: Vec<Body>,
    pub kernels: Vec<Kernel>,
    group_sizes: Vec<usize>,
    labels: u32,
    grids: usize,
    /// Columns and grids that hold nothing from one plan to the next.
    scratch: FxHashMap<Level, Vec<Slot>>,
    scratch_grids: Vec<usize>,
    neighbour_columns: tape::NeighbourColumns,
    has_too_many_slopes: bool,
    /// These follow the first values.
    packs: Vec<Statement>,
}

impl<'g> Scheduler<'g> {
    /// Starts from the procedures and kernels that lowering has numbered.
    pub fn new(
        g: &'g Graph,
        procedures: Vec<Vec<Statement>>,
        kernels: Vec<Kernel>,
        group_sizes: Vec<usize>,
    ) -> Self {
        let bodies = procedures.into_iter().map(|statements| Body {
            statements: jumps::simplify(g, statements),
            ..Body::default()
        });
        Self {
            g,
            bodies: bodies.collect(),
            kernels,
            group_sizes,
            // Lowering counts its labels up from 0, so these count down.
            labels: u32::MAX,
            grids: 0,
            scratch: FxHashMap::default(),
            scratch_grids: Vec::new(),
            neighbour_columns: FxHashMap::default(),
            has_too_many_slopes: false,
            packs: Vec::new(),
        }
    }

    pub fn label(&mut self) -> Label {
        self.labels -= 1;
        Label(self.labels)
    }

    pub fn add_body(&mut self, body: Body) -> ProcedureId {
        self.bodies.push(body);
        ProcedureId(self.bodies.len() as u32 - 1)
    }

    pub fn procedure(&mut self, level: Level, statements: Vec<Statement>) -> ProcedureId {
        self.add_body(Body { statements, level, ..Body::default() })
    }

    pub fn kernel(&mut self, kernel: Kernel) -> Statement {
        self.kernels.push(kernel);
        Statement::Kernel(self.kernels.len() - 1)
    }

    pub fn statements<'b>(
        &'b self,
        procedures: &'b [ProcedureId],
    ) -> impl Iterator<Item = &'b Statement> {
        procedures.iter().flat_map(|procedure| &self.bodies[procedure.0 as usize].statements)
    }

    /// Has statements done once for the model, or for each agent of a group.
    pub fn for_each(
        &mut self,
        level: Level,
        statements: Vec<Statement>,
        in_order: bool,
    ) -> Vec<Statement> {
        let Some(group) = level else { return statements };
        let body = self.add_body(Body { statements, level, is_loop: true, ..Body::default() });
        vec![self.kernel(Kernel::Each { group, body, in_order })]
    }

    pub fn when(&mut self, condition: impl Operand, statements: Vec<Statement>) -> Vec<Statement> {
        let condition = condition.term(self.g);
        if statements.is_empty() || self.g.literal(condition).is_some_and(|holds| holds != 0.0) {
            return statements;
        }
        let yes = self.label();
        let no = self.label();
        let branch = Statement::Branch { condition, yes, no };
        [vec![branch, Statement::Label(yes)], statements, vec![Statement::Label(no)]].concat()
    }

    /// Has one of two lists of statements done.
    pub fn either(
        &mut self,
        condition: Term,
        then: Vec<Statement>,
        otherwise: Vec<Statement>,
    ) -> Vec<Statement> {
        if otherwise.is_empty() {
            return self.when(condition, then);
        }
        let yes = self.label();
        let no = self.label();
        let mut code = vec![Statement::Branch { condition, yes, no }, Statement::Label(no)];
        code.extend(otherwise);
        if then.is_empty() {
            code.push(Statement::Label(yes));
        } else {
            let end = self.label();
            code.extend([Statement::Jump(end), Statement::Label(yes)]);
            code.extend(then);
            code.push(Statement::Label(end));
        }
        code
    }

    /// The jobs that effects need, and then the effects.
    pub fn plan(&mut self, effects: Effects) -> Vec<Statement> {
        JobPlan::pooled(self).then(effects)
    }

    /// The procedures that these statements call, directly or through others.
    pub fn called_by(&self, statements: &[Statement]) -> Vec<ProcedureId> {
        let callees = |statement: &Statement| match statement {
            Statement::Call(callee) => vec![*callee],
            Statement::Kernel(kernel) => self.kernels[*kernel].procedures(),
            _ => Vec::new(),
        };
        let mut found: indexmap::IndexSet<_> = statements.iter().flat_map(callees).collect();
        let mut next = 0;
        while let Some(&procedure) = found.get_index(next) {
            found.extend(self.statements(&[procedure]).flat_map(callees));
            next += 1;
        }
        found.into_iter().collect()
    }

    /// Empties the procedures that no named one leads to.
    fn drop_dead_procedures(&mut self) {
        let named =
            (0..).map(ProcedureId).zip(&self.bodies).filter(|(_, body)| body.name.is_some());
        let calls: Vec<_> = named.map(|(id, _)| Statement::Call(id)).collect();
        let live: rustc_hash::FxHashSet<_> = self.called_by(&calls).into_iter().collect();
        for (id, body) in (0..).map(ProcedureId).zip(&mut self.bodies) {
            if !live.contains(&id) {
                *body = Body::default();
            }
        }
    }

    fn verify(&self, pass: &str) {
        let counts = Counts { procedures: self.bodies.len(), kernels: self.kernels.len() };
        verify::after(pass, || {
            self.bodies.iter().try_for_each(|body| {
                verify::procedure(self.g, &body.statements, IrStage::Scheduled(body.level), counts)
            })
        });
    }

    /// A name inside a define can carry a neighbour's value out of its query.
    fn refuse_loose_neighbours(&self) -> Result<()> {
        let mut terms =
            self.bodies.iter().flat_map(|body| &body.statements).flat_map(Statement::terms);
        if terms.any(|term| self.g.has(term, Traits::PAIR)) {
            return Err(Diagnostic::plain("a value of each neighbour is read outside its query")
                .hint(
                    "read it in the `input` or `where` of the query, and name the query's result",
                ));
        }
        Ok(())
    }

    fn emit_from(&self, first: usize) -> Result<Vec<Procedure>> {
        self.refuse_loose_neighbours()?;
        Ok(self.bodies[first..].iter().map(|body| emit::procedure(self.g, body)).collect())
    }

    /// Makes the program. Only now is it known which slots are used, so `start` is given those, and
    /// returns the effects that give them their first values. That procedure is returned too.
    pub fn link(
        mut self,
        layout: &MemoryLayout,
        start: impl FnOnce(&[Slot]) -> Effects,
    ) -> Result<(Program, ProcedureId)> {
        let g = self.g;
        if self.has_too_many_slopes {
            return Err(Diagnostic::plain("the unknowns that are solved together depend on each other in more than 30 million ways")
                .hint("use an explicit method, or mark a few unknowns that cut every cycle with `guess`"));
        }
        self.drop_dead_procedures();
        self.refuse_loose_neighbours()?;
        self.verify("scheduling");
        let constants = hoist::constants(g, &mut self.bodies);
        self.verify("hoisting");
        self.inline_tiny_procedures();
        self.drop_dead_procedures();
        self.verify("inlining");
        let mut procedures = self.emit_from(0)?;

        let in_constants = postorder(g, constants.iter().map(|constant| constant.1), |_| true);
        let mut kept: Vec<_> =
            in_constants.into_iter().filter_map(|term| g.op(term).loaded()).collect();
        kept.extend(&layout.kept);
        kept.extend(layout.vectors.iter().flatten());
        kept.extend(layout.states.iter().map(|&(state, _)| state));
        let first_values = start(&layout::used_slots(&procedures, &self.kernels, &kept));
        let constants =
            constants.into_iter().map(|(slot, term)| (g.level(slot), Effect::Store(slot, term)));
        let statements = [
            self.plan(first_values),
            self.plan(constants.collect()),
            std::mem::take(&mut self.packs),
            vec![self.kernel(Kernel::CheckStates)],
        ];
        let start = Body {
            name: Some("start"),
            statements: statements.concat(),
            is_cold: true,
            ..Body::default()
        };
        let start = self.add_body(start);
        procedures.extend(self.emit_from(procedures.len())?);
        self.verify("adding first values");

        let used = layout::used_slots(&procedures, &self.kernels, &kept);
        let program = Program {
            procedures,
            kernels: self.kernels,
            grids: self.grids,
            group_sizes: self.group_sizes,
            ..Program::default()
        };
        let program = layout.place_slots(g, &used, program)?;
        if let Err(complaint) = verify::program(&program) {
            return Err(Diagnostic::plain(format!("the compiled program is unsound: {complaint}"))
                .hint("this is a fault of blocktree; please report it, with the model"));
        }
        Ok((program, start))
    }
}
