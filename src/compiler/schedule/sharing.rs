//! Keeps a tick's code linear in size, however often it reads a large signal.
//!
//! A cheap formula is simply computed wherever it is read. Costly ones that several statements
//! read are split into connected parts. Each part has one procedure that computes it, and a flag
//! that tells whether it is up to date: a read sets the flag, and a write to its inputs clears it.

use indexmap::IndexMap;
use rustc_hash::FxHashMap;

use super::Scheduler;
use super::jobs::{JobPlan, JobResults};
use crate::ir::walk::{Rewriter, Step, components, postorder};
use crate::ir::{Effect, Graph, Level, Op, ProcedureId, Slot, Statement, Term, Traits};

/// The number of operations from which a formula is worth keeping.
const COSTLY: usize = 24;
/// A write that outdates more parts than this calls a procedure to do so.
const MOST_CLEARED_INLINE: usize = 4;
const SEVERAL: usize = usize::MAX;

struct SharedPart {
    is_fresh: Slot,
    refresh: ProcedureId,
}

/// The costly terms that several statements read, in connected parts.
fn shared_parts(
    g: &Graph,
    statements: &[Vec<Term>],
    enter: impl Fn(Term) -> bool,
) -> Vec<Vec<Term>> {
    let order = postorder(g, statements.iter().flatten().copied(), &enter);
    let index: FxHashMap<_, _> = order.iter().enumerate().map(|(at, &term)| (term, at)).collect();
    let operands = |at: usize| {
        g.operands(order[at])
            .into_iter()
            .filter(|_| enter(order[at]))
            .map(|operand| index[&operand])
            .collect::<Vec<_>>()
    };
    let mut cost = vec![0; order.len()];
    for at in (0..order.len()).filter(|&at| enter(order[at]) && !g.is_leaf(order[at])) {
        let own = if g.op(order[at]).is_job() {
            COSTLY
        } else if g.op(order[at]).is_slow() {
            COSTLY / 3
        } else {
            1
        };
        cost[at] =
            operands(at).into_iter().fold(own, |sum, operand| sum + cost[operand]).min(COSTLY);
    }
    let mut reader = vec![None; order.len()];
    let note = |reader: &mut Option<usize>, statement| {
        *reader = Some(if reader.is_none_or(|old| old == statement) { statement } else { SEVERAL })
    };
    for (statement, terms) in statements.iter().enumerate() {
        terms.iter().for_each(|term| note(&mut reader[index[term]], statement));
    }
    for at in (0..order.len()).rev() {
        let statement = reader[at].unwrap_or(SEVERAL);
        operands(at).into_iter().for_each(|operand| note(&mut reader[operand], statement));
    }
    let is_shared = |at: usize| {
        let job = matches!(g.op(order[at]), Op::Output(_) | Op::Across).then(|| operands(at)[0]);
        let is_value =
            !g.op(order[at]).is_job() && !g.has(order[at], Traits::PAIR | Traits::UNKNOWN);
        is_value
            && cost[at] >= COSTLY
            && [Some(at), job].into_iter().flatten().any(|at| reader[at] == Some(SEVERAL))
    };
    let outermost = postorder(g, statements.iter().flatten().copied(), |term| {
        enter(term) && !is_shared(index[&term])
    });
    let kept: Vec<_> =
        outermost.into_iter().map(|term| index[&term]).filter(|&at| is_shared(at)).collect();

    let mut neighbours = vec![Vec::new(); order.len()];
    for term in postorder(g, kept.iter().map(|&at| order[at]), |term| cost[index[&term]] >= COSTLY)
    {
        for operand in operands(index[&term]).into_iter().filter(|&operand| cost[operand] >= COSTLY)
        {
            neighbours[index[&term]].push(operand);
            neighbours[operand].push(index[&term]);
        }
    }
    let mut parts = Vec::new();
    let mut is_kept = vec![false; order.len()];
    kept.iter().for_each(|&at| is_kept[at] = true);
    components(
        order.len(),
        kept,
        |at| neighbours[at].iter().copied(),
        |members| {
            parts.push(members.iter().filter(|&&at| is_kept[at]).map(|&at| order[at]).collect());
        },
    );
    parts
}

impl Scheduler<'_> {
    /// Rewrites the procedures of one tree, the first of which is its root. It also plans their jobs.
    pub fn share(&mut self, level: Level, procedures: &[ProcedureId], results: &JobResults) {
        let g = self.g;
        // Agents' grids, and what they read of each other, were made before the ticks.
        let enter = |term| {
            g.has(term, Traits::VARYING)
                && !(level.is_some() && matches!(g.op(term), Op::Grid { .. } | Op::Other))
        };
        let reads: Vec<Vec<_>> =
            self.statements(procedures).map(|statement| statement.terms().collect()).collect();
        let mut parts = Vec::new();
        let mut kept = Rewriter::default();
        let mut part_of = FxHashMap::default();
        let mut outdates: IndexMap<Slot, Vec<Effect>> = IndexMap::new();
        for terms in shared_parts(g, &reads, enter) {
            let is_fresh = g.local(level);
            for slot in postorder(g, terms.iter().copied(), enter)
                .into_iter()
                .filter_map(|term| g.op(term).loaded())
            {
                outdates.entry(slot).or_default().push(Effect::Store(is_fresh, g.constant(0.0)));
            }
            let mut stores = vec![(level, Effect::Store(is_fresh, g.constant(1.0)))];
            for term in terms {
                let slot = g.local(level);
                stores.push((level, Effect::Store(slot, term)));
                kept.set(term, g.load(slot));
                part_of.insert(term, parts.len());
            }
            let code = JobPlan::lasting(self, level, results.grids_only()).then(stores);
            parts.push(SharedPart { is_fresh, refresh: self.procedure(level, code) });
        }

        let mut clearers = FxHashMap::default();
        let mut code = vec![Statement::Do(
            parts.iter().map(|part| Effect::Store(part.is_fresh, g.constant(0.0))).collect(),
        )];
        for procedure in procedures {
            for mut statement in std::mem::take(&mut self.bodies[procedure.0 as usize].statements) {
                if !parts.is_empty() {
                    let reached = postorder(g, statement.terms(), |term| {
                        enter(term) && !part_of.contains_key(&term)
                    });
                    let read: indexmap::IndexSet<_> =
                        reached.iter().filter_map(|term| part_of.get(term)).collect();
                    for part in read.into_iter().map(|&part| &parts[part]) {
                        code.extend(
                            self.when(g.not(part.is_fresh), vec![Statement::Call(part.refresh)]),
                        );
                    }
                    statement.rewrite(|root| {
                        kept.apply(g, root, |term| {
                            if enter(term) { Step::Rebuild } else { Step::Become(term) }
                        })
                    });
                }
                if statement.terms().any(|term| g.has(term, Traits::JOB)) {
                    let mut plan = JobPlan::lasting(self, level, results.grids_only());
                    plan.run_jobs(statement.terms());
                    statement.rewrite(|term| plan.without_jobs(term));
                    code.extend(plan.finish().0);
                }
                let written: Vec<_> =
                    statement.effects().iter().filter_map(Effect::target).collect();
                code.push(statement);
                for (slot, clears) in written.iter().filter_map(|slot| outdates.get_key_value(slot))
                {
                    let inline = || Statement::Do(clears.clone());
                    code.push(match clears.len() {
                        ..=MOST_CLEARED_INLINE => inline(),
                        _ => Statement::Call(
                            *clearers
                                .entry(*slot)
                                .or_insert_with(|| self.procedure(level, vec![inline()])),
                        ),
                    });
                }
            }
            self.bodies[procedure.0 as usize].statements = std::mem::take(&mut code);
        }
    }
}
