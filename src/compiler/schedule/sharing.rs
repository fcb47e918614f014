//! Keeps a tick's code linear in size, however often it reads a large signal.
//!
//! A cheap formula is simply computed wherever it is read. Costly ones that several statements
//! read are split into connected parts. Each part has one procedure that computes it, and a flag
//! that tells whether it is up to date: a read sets the flag, and a write to its inputs clears it.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashMap;

use super::Scheduler;
use super::jobs::{JobPlan, JobResults};
use crate::ir::walk::{Rewriter, Step, components, postorder};
use crate::ir::{Effect, Graph, Level, Op, ProcedureId, Slot, Statement, Term, Traits};

/// The number of operations from which a formula is worth keeping.
const COSTLY: usize = 24;
/// What a function such as `sin` counts as.
const COST_OF_A_CALL: usize = COSTLY / 3;
/// A write that outdates more parts than this calls a procedure to do so.
const MOST_CLEARED_INLINE: usize = 4;

/// Which statements read a term.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Readers {
    None,
    One(usize),
    Several,
}

impl Readers {
    fn add(&mut self, more: Self) {
        if *self == Self::None {
            *self = more;
        } else if *self != more {
            *self = Self::Several;
        }
    }
}

/// The terms that a tree's statements read, by their places in an order with operands first.
struct Reads {
    terms: IndexSet<Term>,
    operands: Vec<Vec<usize>>,
    /// The operations that it takes to compute each, up to [`COSTLY`].
    costs: Vec<usize>,
    readers: Vec<Readers>,
}

impl Reads {
    fn new(g: &Graph, statements: &[Vec<Term>], enter: impl Fn(Term) -> bool) -> Self {
        let terms = IndexSet::from_iter(postorder(g, statements.iter().flatten().copied(), &enter));
        let mut reads = Self {
            operands: vec![Vec::new(); terms.len()],
            costs: vec![0; terms.len()],
            readers: vec![Readers::None; terms.len()],
            terms,
        };
        for at in 0..reads.terms.len() {
            let term = reads.terms[at];
            if !enter(term) || g.is_leaf(term) {
                continue;
            }
            reads.operands[at] = g.operands(term).iter().map(|&it| reads.place(it)).collect();
            let own = match g.op(term) {
                op if op.is_job() => COSTLY,
                op if op.is_slow() => COST_OF_A_CALL,
                _ => 1,
            };
            let below: usize = reads.operands[at].iter().map(|&it| reads.costs[it]).sum();
            reads.costs[at] = COSTLY.min(own + below);
        }
        for (statement, roots) in statements.iter().enumerate() {
            for &root in roots {
                let at = reads.place(root);
                reads.readers[at].add(Readers::One(statement));
            }
        }
        for at in (0..reads.terms.len()).rev() {
            let readers = reads.readers[at];
            for &operand in &reads.operands[at] {
                reads.readers[operand].add(readers);
            }
        }
        reads
    }

    fn place(&self, term: Term) -> usize {
        self.terms.get_index_of(&term).expect("a term under the statements")
    }

    fn is_costly(&self, at: usize) -> bool {
        self.costs[at] >= COSTLY
    }

    /// Whether a term is a costly value that several statements read, or one result of such a job.
    fn is_shared(&self, g: &Graph, at: usize) -> bool {
        let term = self.terms[at];
        let op = g.op(term);
        if !self.is_costly(at) || op.is_job() || g.has(term, Traits::PAIR | Traits::UNKNOWN) {
            return false;
        }
        let is_result = matches!(op, Op::Output(_) | Op::Across);
        self.readers[at] == Readers::Several
            || (is_result && self.readers[self.operands[at][0]] == Readers::Several)
    }
}

/// The costly terms that several statements read, in connected parts.
fn shared_parts(
    g: &Graph,
    statements: &[Vec<Term>],
    enter: impl Fn(Term) -> bool,
) -> Vec<Vec<Term>> {
    let reads = Reads::new(g, statements, &enter);
    let is_shared = |term| reads.is_shared(g, reads.place(term));
    let roots = statements.iter().flatten().copied();
    let mut outermost = postorder(g, roots, |term| enter(term) && !is_shared(term));
    outermost.retain(|&term| is_shared(term));

    let len = reads.terms.len();
    let mut neighbours = vec![Vec::new(); len];
    for term in postorder(g, outermost.iter().copied(), |term| reads.is_costly(reads.place(term))) {
        let at = reads.place(term);
        for &operand in reads.operands[at].iter().filter(|&&operand| reads.is_costly(operand)) {
            neighbours[at].push(operand);
            neighbours[operand].push(at);
        }
    }
    let kept: IndexSet<_> = outermost.into_iter().map(|term| reads.place(term)).collect();
    let mut parts = Vec::new();
    let add_part = |members: &[usize]| {
        let own = members.iter().filter(|at| kept.contains(*at));
        parts.push(own.map(|&at| reads.terms[at]).collect());
    };
    components(len, kept.iter().copied(), |at| neighbours[at].iter().copied(), add_part);
    parts
}

struct SharedPart {
    is_fresh: Slot,
    refresh: ProcedureId,
}

/// Rewrites the statements of one tree.
struct Sharer<'s, 'g> {
    scheduler: &'s mut Scheduler<'g>,
    g: &'g Graph,
    level: Level,
    results: &'s JobResults,
    parts: Vec<SharedPart>,
    /// For each term that is kept: its part, and the load that takes its place.
    part_of: FxHashMap<Term, usize>,
    loads: Rewriter,
    /// For each slot, the stores that clear the flags of the parts that read it.
    outdates: IndexMap<Slot, Vec<Effect>>,
    clearers: FxHashMap<Slot, ProcedureId>,
}

/// Whether a tick computes a term itself. Agents' grids, and what they read of each other, were made
/// before the ticks.
fn is_computed(g: &Graph, level: Level, term: Term) -> bool {
    let is_made_before = level.is_some() && matches!(g.op(term), Op::Grid { .. } | Op::Other);
    g.has(term, Traits::VARYING) && !is_made_before
}

impl Scheduler<'_> {
    /// Rewrites the procedures of one tree, the first of which is its root. It also plans their jobs.
    pub fn share(&mut self, level: Level, procedures: &[ProcedureId], results: &JobResults) {
        let g = self.g;
        let reads: Vec<Vec<_>> =
            self.statements(procedures).map(|statement| statement.terms().collect()).collect();
        let mut sharer = Sharer {
            scheduler: self,
            g,
            level,
            results,
            parts: Vec::new(),
            part_of: FxHashMap::default(),
            loads: Rewriter::default(),
            outdates: IndexMap::new(),
            clearers: FxHashMap::default(),
        };
        for terms in shared_parts(g, &reads, |term| is_computed(g, level, term)) {
            sharer.add_part(terms);
        }

        // The root starts with nothing up to date.
        let clear = |part: &SharedPart| Effect::Store(part.is_fresh, g.constant(0.0));
        let mut code = vec![Statement::Do(sharer.parts.iter().map(clear).collect())];
        for procedure in procedures {
            let body = procedure.0 as usize;
            for statement in std::mem::take(&mut sharer.scheduler.bodies[body].statements) {
                sharer.rewrite(statement, &mut code);
            }
            sharer.scheduler.bodies[body].statements = std::mem::take(&mut code);
        }
    }
}

impl Sharer<'_, '_> {
    fn add_part(&mut self, terms: Vec<Term>) {
        let Self { g, level, .. } = *self;
        let is_fresh = g.local(level);
        for term in postorder(g, terms.iter().copied(), |term| is_computed(g, level, term)) {
            if let Some(slot) = g.op(term).loaded() {
                let clear = Effect::Store(is_fresh, g.constant(0.0));
                self.outdates.entry(slot).or_default().push(clear);
            }
        }
        let mut stores = vec![(level, Effect::Store(is_fresh, g.constant(1.0)))];
        for term in terms {
            let slot = g.local(level);
            stores.push((level, Effect::Store(slot, term)));
            self.loads.set(term, g.load(slot));
            self.part_of.insert(term, self.parts.len());
        }
        let code = JobPlan::lasting(self.scheduler, level, self.results.grids_only()).then(stores);
        self.parts.push(SharedPart { is_fresh, refresh: self.scheduler.procedure(level, code) });
    }

    /// Adds a statement to `code`, after what it needs and before the clearing of what it outdates.
    fn rewrite(&mut self, mut statement: Statement, code: &mut Vec<Statement>) {
        if !self.parts.is_empty() {
            self.read_parts(&mut statement, code);
        }
        if statement.terms().any(|term| self.g.has(term, Traits::JOB)) {
            let mut plan = JobPlan::lasting(self.scheduler, self.level, self.results.grids_only());
            plan.run_jobs(statement.terms());
            statement.rewrite(|term| plan.without_jobs(term));
            code.extend(plan.finish().0);
        }
        let written: Vec<_> = statement.effects().iter().filter_map(Effect::target).collect();
        code.push(statement);
        for slot in written {
            code.extend(self.clearing(slot));
        }
    }

    fn read_parts(&mut self, statement: &mut Statement, code: &mut Vec<Statement>) {
        let Self { g, level, .. } = *self;
        let enter = |term| is_computed(g, level, term) && !self.part_of.contains_key(&term);
        let reached = postorder(g, statement.terms(), enter);
        let read: IndexSet<_> = reached.iter().filter_map(|term| self.part_of.get(term)).collect();
        for &part in read {
            let SharedPart { is_fresh, refresh } = self.parts[part];
            code.extend(self.scheduler.when(g.not(is_fresh), vec![Statement::Call(refresh)]));
        }
        let rule =
            |term| if is_computed(g, level, term) { Step::Rebuild } else { Step::Become(term) };
        statement.rewrite(|root| self.loads.apply(g, root, rule));
    }

    /// What must follow a write to this slot.
    fn clearing(&mut self, slot: Slot) -> Option<Statement> {
        let clears = self.outdates.get(&slot)?;
        if clears.len() <= MOST_CLEARED_INLINE {
            return Some(Statement::Do(clears.clone()));
        }
        let new = || self.scheduler.procedure(self.level, vec![Statement::Do(clears.clone())]);
        Some(Statement::Call(*self.clearers.entry(slot).or_insert_with(new)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_costly_formula_with_two_readers_is_kept() {
        let g = &Graph::new();
        let costly = |slot: Slot| g.sin(g.cos(g.sin(slot)));
        let shared = costly(g.slot(None));
        let cheap = g.sin(g.slot(None));
        let statements = [vec![g.add(shared, cheap)], vec![shared, cheap, costly(g.slot(None))]];
        assert_eq!(shared_parts(g, &statements, |_| true), [[shared]]);
    }
}
