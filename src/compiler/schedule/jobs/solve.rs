//! Plans a solve: the procedures that give Newton's method its residuals and their exact derivatives.

use super::JobPlan;
use crate::ir::derivative::{gradients, is_linear};
use crate::ir::walk::{Rewriter, Step};
use crate::ir::{
    Binary, Effect, Graph, Kernel, Level, Op, Slot, Solve, SolveSpec, Statement, Term, Traits,
};

/// A solve may take this many partial derivatives, which is some gigabytes of code.
const MOST_PARTIALS: usize = 30_000_000;

/// A sum without one of the terms that it adds, if it has that and others.
fn sum_without(g: &Graph, sum: Term, addend: Term) -> Option<Term> {
    // A sum nests to the left, and may be long.
    let mut later = Vec::new();
    let mut first = sum;
    while let Op::Binary(op @ (Binary::Add | Binary::Subtract)) = g.op(first) {
        later.push((op, g.operand(first, 1)));
        first = g.operand(first, 0);
    }
    later.push((Binary::Add, first));
    later.reverse();
    later.remove(later.iter().position(|&part| part == (Binary::Add, addend))?);
    let (&(op, first), later) = later.split_first()?;
    let first = if op == Binary::Add { first } else { g.neg(first) };
    Some(later.iter().fold(first, |sum, &(op, next)| g.binary(op, sum, next)))
}

/// `unknown - formula`. A constraint is written as `x: guess(x + error)`, and adding `x` only to take it
/// away again would round off an error of picoamperes beside volts.
fn residual(g: &Graph, unknown: Term, formula: Term) -> Term {
    match sum_without(g, formula, unknown) {
        Some(error) => g.neg(error),
        None => g.sub(unknown, formula),
    }
}

/// Writes what each iteration computes.
struct Iteration<'g> {
    g: &'g Graph,
    /// Whose the slots are.
    home: Level,
    /// Has terms read the unknowns from their slots.
    rewriter: Rewriter,
    /// The stores that are done once, before Newton's method starts.
    preparation: Vec<Effect>,
}

impl Iteration<'_> {
    fn add_unknown(&mut self, unknown: Term, start: Term) -> Slot {
        let slot = self.g.local(self.home);
        self.preparation.push(Effect::Store(slot, start));
        self.rewriter.set(unknown, self.g.load(slot));
        slot
    }

    /// Adds a store of the term to `stores`, and returns its slot. What does not depend on the unknowns
    /// goes into the preparation.
    fn store(&mut self, root: Term, stores: &mut Vec<Effect>) -> Slot {
        let g = self.g;
        let slot = g.local(self.home);
        let value = self.rewriter.apply(g, root, |term| {
            if g.has(term, Traits::UNKNOWN) || g.is_leaf(term) {
                return Step::Rebuild;
            }
            let invariant = g.local(self.home);
            self.preparation.push(Effect::Store(invariant, term));
            Step::Become(g.load(invariant))
        });
        stores.push(Effect::Store(slot, value));
        slot
    }
}

impl JobPlan<'_, '_> {
    /// The statements that solve, and for whom they are done.
    pub(super) fn solve(
        &mut self,
        job: Term,
        spec: SolveSpec,
        operands: &[Term],
    ) -> (Level, Vec<Statement>) {
        let g = self.scheduler.g;
        let level = if g.has(job, Traits::AGENT) { spec.level } else { None };
        let operands: Vec<_> = operands.iter().map(|&term| self.ready(level, term)).collect();
        let (unknowns, rest) = operands.split_at(operands.len() / 3);
        let (formulas, starts) = rest.split_at(unknowns.len());
        let residuals: Vec<_> = unknowns
            .iter()
            .zip(formulas)
            .map(|(&unknown, &formula)| residual(g, unknown, formula))
            .collect();
        let rows = gradients(g, &residuals, unknowns, MOST_PARTIALS);
        self.scheduler.has_too_many_slopes |= rows.is_none();

        let home = level.or(self.agent);
        let mut iteration =
            Iteration { g, home, rewriter: Rewriter::default(), preparation: Vec::new() };
        let mut unknown_slots = Vec::new();
        for (&unknown, &start) in unknowns.iter().zip(starts) {
            unknown_slots.push(iteration.add_unknown(unknown, start));
        }
        let mut stores = Vec::new();
        let residual_slots = residuals.iter().map(|&it| iteration.store(it, &mut stores)).collect();
        let compute_residuals = self.scheduler.procedure(home, vec![Statement::Do(stores)]);

        let mut stores = Vec::new();
        let mut jacobian = Vec::new();
        for (row, gradient) in rows.unwrap_or_default().into_iter().enumerate() {
            for (column, partial) in gradient {
                jacobian.push((row, column, iteration.store(partial, &mut stores)));
            }
        }
        let compute_jacobian = self.scheduler.procedure(home, vec![Statement::Do(stores)]);

        // The solver works in slots that last only for this agent's turn.
        let status = g.local(home);
        let mut results = Vec::new();
        for (index, &local) in unknown_slots.iter().chain([&status]).enumerate() {
            let slot = self.slot(level);
            self.results.loads.set(g.output(job, index), g.load(slot));
            results.push(Effect::Store(slot, g.load(local)));
        }
        let solve = Solve {
            unknowns: unknown_slots,
            residuals: residual_slots,
            compute_residuals,
            jacobian,
            compute_jacobian,
            is_linear: is_linear(g, &residuals),
            fallback: spec.fallback,
            status,
            origin: spec.origin,
        };
        let kernel = self.scheduler.kernel(Kernel::Solve(solve.into()));
        (level, vec![Statement::Do(iteration.preparation), kernel, Statement::Do(results)])
    }
}
