//! The exact partial derivatives of rates and outputs.
//!
//! Algebraic loops are laid open: their unknowns get rows and columns of their own, so the matrix
//! stays as sparse as the model. A value that is read of one other agent is followed into that
//! agent. A query over many is not, and a model whose states act through one has no Jacobian here.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::ir::derivative::{gradients, open_loops};
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{
    Effect, Graph, Jacobian, JacobianEntry, Level, Op, Slot, Storage, Term, Traits, Variable,
};
use crate::model::Dynamics;
use crate::schedule::Effects;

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

/// Gives each distinct term one slot. One that never changes is computed before the run.
struct SlopeTerms<'g> {
    g: &'g Graph,
    slots: FxHashMap<(Level, Term), Slot>,
    stores: Effects,
}

impl SlopeTerms<'_> {
    fn slot(&mut self, level: Level, term: Term) -> Slot {
        let (g, level) = (self.g, level.filter(|_| self.g.has(term, Traits::AGENT)));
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

/// The slopes of `rows` with the states, the time and `inputs`, and the stores that fill them.
pub fn of(
    g: &Graph,
    model: &Dynamics,
    mut rows: Vec<JacobianRow>,
    inputs: &[Term],
) -> Option<(Jacobian, Effects)> {
    let states = model.states.iter().map(|state| (Variable::State(state.slot), g.load(state.slot)));
    let inputs = inputs.iter().enumerate().map(|(number, &input)| (Variable::Port(number), input));
    let (mut columns, mut variables): (Vec<_>, Vec<_>) =
        states.chain(inputs).chain([(Variable::Stage, g.load(model.stage))]).unzip();

    let mut roots: Vec<_> = rows.iter().map(|row| row.term).collect();
    let (mut unknowns, mut solved) = (Vec::new(), Rewriter::default());
    for equation in open_loops(g, &mut roots, |_| true) {
        let Op::Solve(spec) = g.op(g.operand(equation.solution, 0)) else {
            unreachable!("a loop is solved by a job")
        };
        let (variable, level) = (
            Variable::Unknown(unknowns.len()),
            spec.level.filter(|_| g.has(equation.solution, Traits::AGENT)),
        );
        unknowns.push(level);
        rows.push(JacobianRow { variable, level, term: equation.formula });
        roots.push(equation.formula);
        columns.push(variable);
        variables.push(equation.unknown);
        solved.set(equation.unknown, equation.solution);
    }

    // Each value that is read of another agent is a variable at first, and is then followed further.
    let is_variable = variables.iter().copied().collect();
    let readings = jobs_that_follow(g, &roots, &is_variable);
    let value_read = |&reading: &Term| {
        (g.op(reading) == Op::Across).then(|| g.operand(g.operand(reading, 0), 0))
    };
    let read: Vec<_> = readings.iter().map(value_read).collect::<Option<_>>()?;
    if !jobs_that_follow(g, &read, &is_variable).is_empty() {
        return None;
    }
    let most = MOST_SLOPES_OF_A_SMALL_MODEL + MOST_SLOPES_PER_TERM * g.term_count();
    let in_agents = gradients(g, &read, &variables, most)?;
    variables.extend(&readings);

    let (mut entries, mut values) =
        (Vec::new(), SlopeTerms { g, slots: FxHashMap::default(), stores: Vec::new() });
    let mut closed = |root| {
        solved.apply(g, root, |term| {
            if g.has(term, Traits::UNKNOWN) { Step::Rebuild } else { Step::Become(term) }
        })
    };
    for (row, slopes) in rows.iter().zip(gradients(g, &roots, &variables, most)?) {
        for (column, slope) in slopes {
            let Some(reading) = column.checked_sub(columns.len()) else {
                let value = values.slot(row.level, closed(slope));
                entries.push(JacobianEntry {
                    row: row.variable,
                    column: columns[column],
                    value,
                    agent: None,
                });
                continue;
            };
            let [of_group, agent] = [0, 1].map(|at| g.operand(readings[reading], at));
            for &(column, inner) in &in_agents[reading] {
                let inner = match g.has(inner, Traits::AGENT) {
                    true => g.make(Op::Across, &[g.make(g.op(of_group), &[inner]), agent]),
                    false => inner,
                };
                let value = values.slot(row.level, closed(g.mul(slope, inner)));
                let agent = Some(values.slot(row.level, closed(agent)));
                entries.push(JacobianEntry {
                    row: row.variable,
                    column: columns[column],
                    value,
                    agent,
                });
            }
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
    let row = |(state, term): (&crate::model::ContinuousState, Term)| JacobianRow {
        variable: Variable::State(state.slot),
        level: g.level(state.slot),
        term,
    };
    model.states.iter().zip(rates).map(row).collect()
}

/// The rows of a linearisation: the model's own states, and the outputs.
pub fn for_linearisation(g: &Graph, model: &Dynamics) -> Option<(Jacobian, Effects)> {
    let linear = model.linear.as_ref()?;
    let mut rows = rate_rows(g, model, model.states.iter().map(|state| state.rate));
    rows.retain(|row| row.level.is_none());
    let outputs = linear.outputs.iter().enumerate();
    rows.extend(outputs.map(|(number, &term)| JacobianRow {
        variable: Variable::Port(number),
        level: None,
        term,
    }));
    of(g, model, rows, &linear.inputs)
}
