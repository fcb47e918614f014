//! Orders the ticks: the model's tree, then a snapshot of what agents read of each other, then
//! each group's trees.

use rustc_hash::FxHashSet;

use super::System;
use crate::compiler::model::Tick;
use crate::compiler::schedule::{JobPlan, JobResults};
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{
    Effect, Exit, Graph, Kernel, Level, Op, Outgoing, ProcedureId, Slot, Statement, Storage, Term,
    Traits,
};

impl System<'_> {
    /// A tree's own procedure, and all that it calls. They are marked as running for `level`.
    fn procedures_of(&mut self, root: ProcedureId, level: Level) -> Vec<ProcedureId> {
        let mut found = indexmap::IndexSet::from([root]);
        let mut next = 0;
        while let Some(&procedure) = found.get_index(next) {
            let body = &mut self.code.bodies[procedure.0 as usize];
            body.level = level;
            for statement in &body.statements {
                if let Statement::Call(callee) = *statement {
                    found.insert(callee);
                }
            }
            next += 1;
        }
        found.into_iter().collect()
    }

    fn written_by(&self, procedures: &[ProcedureId]) -> FxHashSet<Slot> {
        self.code
            .statements(procedures)
            .flat_map(Statement::effects)
            .filter_map(Effect::target)
            .collect()
    }

    pub(super) fn ticks(&mut self) -> Vec<Statement> {
        [self.trees(), self.deliveries()].concat()
    }

    fn deliveries(&mut self) -> Vec<Statement> {
        let deliveries = &self.model.trees.deliveries;
        if deliveries.is_empty() {
            return Vec::new();
        }
        let procedures: Vec<_> = deliveries
            .iter()
            .map(|delivery| self.procedures_of(delivery.body, Some(delivery.group)))
            .collect();
        let contents = deliveries.iter().flat_map(|delivery| delivery.contents.iter().copied());
        let (mut code, results) = self.snapshot(&procedures.concat(), contents);
        for (delivery, procedures) in deliveries.iter().zip(&procedures) {
            self.code.share(Some(delivery.group), procedures, &results);
            self.code.bodies[delivery.body.0 as usize].is_loop = true;
        }
        code.push(self.code.kernel(Kernel::Deliver(deliveries.clone())));
        code
    }

    fn trees(&mut self) -> Vec<Statement> {
        let g = self.g;
        let model = self.model;
        let mut code = self.code.plan(model.effects.before_ticks.clone());
        let (own, of_agents) = model
            .trees
            .ticks
            .split_at(model.trees.ticks.partition_point(|tick| tick.level.is_none()));
        for tick in own {
            let procedures = self.procedures_of(tick.body, None);
            code.extend(self.tick_owner(tick, &procedures, &JobResults::default()));
        }
        if of_agents.is_empty() {
            return code;
        }
        let procedures: Vec<_> =
            of_agents.iter().map(|tick| self.procedures_of(tick.body, tick.level)).collect();
        let (snapshot, results) = self.snapshot(&procedures.concat(), std::iter::empty());
        let mut any_due = g.constant(0.0);
        for tick in of_agents {
            any_due = g.or(self.is_called(tick), any_due);
        }
        code.extend(self.code.when(any_due, snapshot));
        for (tick, procedures) in of_agents.iter().zip(&procedures) {
            code.extend(self.tick_owner(tick, procedures, &results));
        }
        code
    }

    /// Whether a tick's body is called on this row.
    fn is_called(&self, tick: &Tick) -> Term {
        let Some((due, _)) = tick.due else { return self.g.constant(1.0) };
        let flags = self.model.trees.evicted.into_iter().chain(tick.interrupts);
        flags.fold(due, |any, flag| self.g.or(any, flag))
    }

    fn calls_host(&self, statement: &Statement) -> bool {
        let Statement::Kernel(kernel) = *statement else { return false };
        matches!(self.code.kernels[kernel], Kernel::Exit(Exit { what: Outgoing::Call { .. }, .. }))
    }

    /// Ticks the tree of the model, or that of each agent of a group.
    fn tick_owner(
        &mut self,
        tick: &Tick,
        procedures: &[ProcedureId],
        results: &JobResults,
    ) -> Vec<Statement> {
        let g = self.g;
        // Agents that write what others may read, or that call the host, must take their turns one by one.
        let is_shared =
            |slot| g.level(slot) != tick.level && g.info(slot).storage != Storage::Local;
        let in_order = self.written_by(procedures).into_iter().any(is_shared)
            || self.code.statements(procedures).any(|statement| self.calls_host(statement));
        if !self.model.trees.keep_formulas_whole {
            self.code.share(tick.level, procedures, results);
        }
        let statements = std::mem::take(&mut self.code.bodies[tick.body.0 as usize].statements);
        let code = self.code.for_each(tick.level, statements, in_order);
        let Some((due, last_tick)) = tick.due else { return code };
        let stamp = Statement::store(last_tick, g.select(due, self.model.row, last_tick));
        self.code.when(self.is_called(tick), [vec![stamp], code].concat())
    }

    /// Computes, for all agents at once, what their ticks read and cannot change.
    fn snapshot(
        &mut self,
        procedures: &[ProcedureId],
        also_written: impl Iterator<Item = Slot>,
    ) -> (Vec<Statement>, JobResults) {
        let g = self.g;
        let mut written = self.written_by(procedures);
        written.extend(also_written);
        let roots: Vec<_> = self.code.statements(procedures).flat_map(Statement::terms).collect();
        let late = late_terms(g, &roots, &written);
        let is_early_job = |term| g.op(term).is_job() && !late.contains(&term);
        // What is the same for all agents is computed once.
        let is_common = |term| {
            let is_own = g.has(term, Traits::AGENT | Traits::PAIR | Traits::UNKNOWN);
            !is_own
                && !late.contains(&term)
                && !g.op(term).is_job()
                && !g.is_leaf(term)
                && g.has(term, Traits::VARYING)
        };
        let reached = postorder(g, roots, |term| !is_early_job(term) && !is_common(term));

        let mut plan = JobPlan::pooled(&mut self.code);
        plan.unstable = written;
        plan.run_jobs(
            reached.iter().copied().filter(|&term| is_early_job(term) || is_common(term)),
        );
        let mut rewriter = Rewriter::default();
        for &term in reached.iter().filter(|&&term| is_common(term)) {
            rewriter.set(term, g.load(plan.store(None, term)));
        }
        let (code, results) = plan.finish();
        let rule = |term| match results.get(term) {
            _ if !g.has(term, Traits::VARYING) || matches!(g.op(term), Op::Grid { .. }) => {
                Step::Become(term)
            }
            Some(load) if matches!(g.op(term), Op::Column(_) | Op::Output(_)) => Step::Become(load),
            _ => Step::Rebuild,
        };
        for procedure in procedures {
            for statement in &mut self.code.bodies[procedure.0 as usize].statements {
                statement.rewrite(|term| rewriter.apply(g, term, rule));
            }
        }
        (code, results)
    }
}

/// The terms under `roots` that must wait for an agent's turn: those that read a slot which ticks have
/// `written`, or that ask a query on demand. What agents read of each other is as it was before the ticks.
fn late_terms(g: &Graph, roots: &[Term], written: &FxHashSet<Slot>) -> FxHashSet<Term> {
    let is_frozen = |term| match g.op(term) {
        Op::Column(_) | Op::Grid { .. } | Op::Fmu(_) => true,
        Op::Query(_) => !g.has(term, Traits::AGENT),
        _ => false,
    };
    let mut late = FxHashSet::default();
    for term in postorder(g, roots.iter().copied(), |term| !is_frozen(term)) {
        let by_itself = match g.op(term) {
            Op::Query(spec) => spec.on_demand,
            op => op.loaded().is_some_and(|slot| written.contains(&slot)),
        };
        if !is_frozen(term) && (by_itself || g.operands(term).iter().any(|it| late.contains(it))) {
            late.insert(term);
        }
    }
    late
}
