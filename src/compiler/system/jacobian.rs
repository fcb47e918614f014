//! The exact partial derivatives of the rates, as code for the solvers.
//!
//! Algebraic loops are laid open: their unknowns get rows and columns of their own, so the matrix
//! stays as sparse as the model. A value that is read of one other agent is followed into that
//! agent. A query over many is not, and a model whose states act through one has no Jacobian here.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::model::Dynamics;
use crate::compiler::schedule::Effects;
use crate::ir::derivative::{gradients, open_loops};
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{
    Effect, Graph, Jacobian, JacobianEntry, Level, Op, Slot, Storage, Term, Traits, Variable,
};

/// A matrix with more partial derivatives than this for each term is too dense to be worth its code.
const MOST_SLOPES_PER_TERM: usize = 20;
const MOST_SLOPES_OF_A_SMALL_MODEL: usize = 500_000;

pub struct JacobianRow {
    pub variable: Variable,
    pub level: Level,
    pub term: Term,
}

/// The jobs and readings of other agents that `roots` use, and that depend on any of `variables`.
pub fn jobs_that_follow(g: &Graph, roots: &[Term], variables: &FxHashSet<Term>) -> Vec<Term> {
    let is_boundary = |term| g.op(term).is_job() || g.op(term) == Op::Across;
    let mut jobs =
        postorder(g, roots.iter().copied(), |term| g.has(term, Traits::JOB) && !is_boundary(term));
    jobs.retain(|&term| is_boundary(term));
    let mut follows = FxHashSet::default();
    for term in postorder(g, jobs.iter().copied(), |_| true) {
        if variables.contains(&term)
            || g.operands(term).iter().any(|operand| follows.contains(operand))
        {
            follows.insert(term);
        }
    }
    jobs.retain(|job| follows.contains(job));
    jobs
}

/// The readings of other agents that follow `variables`, each after those that its value uses.
/// There are none to be had if a query or a sum follows them.
fn readings(g: &Graph, roots: &[Term], variables: &FxHashSet<Term>) -> Option<Vec<Term>> {
    let mut found = FxHashSet::default();
    let mut values = roots.to_vec();
    while !values.is_empty() {
        let mut new = jobs_that_follow(g, &values, variables);
        new.retain(|&reading| found.insert(reading));
        new.iter().all(|&reading| g.op(reading) == Op::Across).then_some(())?;
        values = new.into_iter().map(|reading| value_read(g, reading)).collect();
    }
    let mut ordered = postorder(g, roots.iter().copied(), |term| g.has(term, Traits::JOB));
    ordered.retain(|term| found.contains(term));
    Some(ordered)
}

fn value_read(g: &Graph, reading: Term) -> Term {
    g.operand(g.operand(reading, 0), 0)
}

/// A slope with the variable of a column, which may be another agent's.
#[derive(Clone, Copy)]
struct ChainedSlope {
    column: usize,
    slope: Term,
    agent: Option<Term>,
}

/// The chain rule. The columns from `first_reading` on are readings, whose slopes are `of_readings`.
fn chained(
    g: &Graph,
    slopes: impl IntoIterator<Item = (usize, Term)>,
    first_reading: usize,
    of_readings: &[Vec<ChainedSlope>],
) -> Vec<ChainedSlope> {
    let mut all = Vec::new();
    for (column, slope) in slopes {
        match column.checked_sub(first_reading) {
            None => all.push(ChainedSlope { column, slope, agent: None }),
            Some(reading) => all.extend(
                of_readings[reading]
                    .iter()
                    .map(|&inner| ChainedSlope { slope: g.mul(slope, inner.slope), ..inner }),
            ),
        }
    }
    all
}

/// Gives each distinct term one slot. One that never changes is computed before the run.
struct SlopeTerms<'g> {
    g: &'g Graph,
    slots: FxHashMap<(Level, Term), Slot>,
    stores: Effects,
}

impl SlopeTerms<'_> {
    fn slot(&mut self, level: Level, term: Term) -> Slot {
        let g = self.g;
        let level = level.filter(|_| self.g.has(term, Traits::AGENT));
        *self.slots.entry((level, term)).or_insert_with(|| {
            if !g.has(term, Traits::VARYING) {
                return g.slot_from(level, Storage::Constant, term);
            }
            let slot = g.slot(level);
            self.stores.push((level, Effect::Store(slot, term)));
            slot
        })
    }
}

/// The slopes of `rows` with the states and the time, and the stores that fill them.
pub fn of(g: &Graph, model: &Dynamics, mut rows: Vec<JacobianRow>) -> Option<(Jacobian, Effects)> {
    let states = model.states.iter().map(|state| (Variable::State(state.slot), g.load(state.slot)));
    let (mut columns, mut variables): (Vec<_>, Vec<_>) =
        states.chain([(Variable::Stage, g.load(model.stage))]).unzip();

    let mut roots: Vec<_> = rows.iter().map(|row| row.term).collect();
    let mut unknowns = Vec::new();
    let mut solved = Rewriter::default();
    for equation in open_loops(g, &mut roots, |_| true) {
        let Op::Solve(spec) = g.op(g.operand(equation.solution, 0)) else {
            unreachable!("a loop is solved by a job")
        };
        let variable = Variable::Unknown(unknowns.len());
        let level = spec.level.filter(|_| g.has(equation.solution, Traits::AGENT));
        unknowns.push(level);
        rows.push(JacobianRow { variable, level, term: equation.formula });
        roots.push(equation.formula);
        columns.push(variable);
        variables.push(equation.unknown);
        solved.set(equation.unknown, equation.solution);
    }

    // Each value that is read of another agent is a variable at first, and is then followed further.
    let is_variable = variables.iter().copied().collect();
    let readings = readings(g, &roots, &is_variable)?;
    let read: Vec<_> = readings.iter().map(|&reading| value_read(g, reading)).collect();
    let most = MOST_SLOPES_OF_A_SMALL_MODEL + MOST_SLOPES_PER_TERM * g.term_count();
    variables.extend(&readings);
    let mut of_readings = Vec::new();
    let mut room = most;
    for (&reading, slopes) in readings.iter().zip(gradients(g, &read, &variables, most)?) {
        let [of_group, agent] = [0, 1].map(|at| g.operand(reading, at));
        let there = |term| match g.has(term, Traits::AGENT) {
            true => g.make(Op::Across, &[g.make(g.op(of_group), &[term]), agent]),
            false => term,
        };
        let mut slopes = chained(g, slopes, columns.len(), &of_readings);
        room = room.checked_sub(slopes.len())?;
        for inner in &mut slopes {
            inner.slope = there(inner.slope);
            inner.agent = Some(inner.agent.map_or(agent, there));
        }
        of_readings.push(slopes);
    }

    let mut entries = Vec::new();
    let mut values = SlopeTerms { g, slots: FxHashMap::default(), stores: Vec::new() };
    let mut closed = |root| {
        solved.apply(g, root, |term| {
            if g.has(term, Traits::UNKNOWN) { Step::Rebuild } else { Step::Become(term) }
        })
    };
    for (row, slopes) in rows.iter().zip(gradients(g, &roots, &variables, most)?) {
        for ChainedSlope { column, slope, agent } in chained(g, slopes, columns.len(), &of_readings)
        {
            let value = values.slot(row.level, closed(slope));
            let agent = agent.map(|agent| values.slot(row.level, closed(agent)));
            entries.push(JacobianEntry {
                row: row.variable,
                column: columns[column],
                value,
                agent,
            });
        }
    }
    Some((Jacobian { entries, unknowns }, values.stores))
}

/// A row for each state, whose rates are `rates`.
pub fn rate_rows(
    g: &Graph,
    model: &Dynamics,
    rates: impl IntoIterator<Item = Term>,
) -> Vec<JacobianRow> {
    let row = |(state, term): (&crate::compiler::model::ContinuousState, Term)| JacobianRow {
        variable: Variable::State(state.slot),
        level: g.level(state.slot),
        term,
    };
    model.states.iter().zip(rates).map(row).collect()
}
