//! Plans jobs: what needs all agents at once, or an iteration.
//!
//! A job is a column, an array, a grid, a query, a solve or a request to an FMU. Each is run once, before
//! the effects that read it. Jobs that do not read each other make a *round*: first its stores, in one
//! loop for each group, and then its *kernels*, which are written in Rust.

mod kernels;
mod solve;

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Scheduler;
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{Effect, Graph, Level, Op, Slot, Statement, Term, Traits};

/// What a plan has run. Later plans may read the same results.
#[derive(Default)]
pub struct JobResults {
    loads: Rewriter,
    grids: FxHashMap<Term, usize>,
}

impl JobResults {
    pub fn get(&self, term: Term) -> Option<Term> {
        self.loads.get(term)
    }

    /// Only the grids, for a plan that finds them in terms that are already rewritten.
    pub fn grids_only(&self) -> Self {
        Self { loads: Rewriter::default(), grids: self.grids.clone() }
    }
}

/// The number of scratch columns of each group, and of scratch grids, that a plan has taken.
#[derive(Default)]
struct PoolUse {
    columns: FxHashMap<Level, usize>,
    grids: usize,
}

pub struct JobPlan<'s, 'a> {
    scheduler: &'s mut Scheduler<'a>,
    code: Vec<Statement>,
    pub results: JobResults,
    /// Stores that are yet to be written, so that those of one round share a loop over agents.
    pending: BTreeMap<Level, Vec<Effect>>,
    /// The slot of each term that is stored for a kernel.
    stored: FxHashMap<(Level, Term), Slot>,
    /// What the model computes once, in place of each agent.
    lifted: Rewriter,
    /// For each round, the questions to the site that it has answered, and the loads of the answers.
    answered: Vec<Rewriter>,
    /// How much of the scheduler's scratch is in use, if this plan may use it.
    pool: Option<PoolUse>,
    /// The plan runs inside the turn of one agent of this group.
    agent: Level,
    /// Slots that change while the results are still read, and so need copies.
    pub unstable: FxHashSet<Slot>,
}

impl<'s, 'a> JobPlan<'s, 'a> {
    /// A plan whose results last until it is run again.
    pub fn lasting(scheduler: &'s mut Scheduler<'a>, agent: Level, results: JobResults) -> Self {
        Self {
            scheduler,
            code: Vec::new(),
            results,
            pending: BTreeMap::new(),
            stored: FxHashMap::default(),
            lifted: Rewriter::default(),
            answered: Vec::new(),
            pool: None,
            agent,
            unstable: FxHashSet::default(),
        }
    }

    /// A plan whose results last until the next such plan runs.
    pub fn pooled(scheduler: &'s mut Scheduler<'a>) -> Self {
        Self {
            pool: Some(Default::default()),
            ..Self::lasting(scheduler, None, JobResults::default())
        }
    }

    /// The whole plan, ending in `effects`.
    pub fn then(mut self, effects: Vec<(Level, Effect)>) -> Vec<Statement> {
        self.unstable.extend(effects.iter().filter_map(|(_, effect)| effect.target()));
        self.run_jobs(effects.iter().flat_map(|(_, effect)| effect.terms()));
        let mut by_level: BTreeMap<Level, Vec<Effect>> = BTreeMap::new();
        for (level, mut effect) in effects {
            effect.rewrite(|term| self.ready(level, term));
            by_level.entry(level).or_default().push(effect);
        }
        self.flush();
        self.pending = by_level;
        self.finish().0
    }

    pub fn finish(mut self) -> (Vec<Statement>, JobResults) {
        self.flush();
        (self.code, self.results)
    }

    fn flush(&mut self) {
        for (level, effects) in std::mem::take(&mut self.pending) {
            self.emit(level, vec![Statement::Do(effects)]);
        }
    }

    fn emit(&mut self, level: Level, statements: Vec<Statement>) {
        // Within an agent's turn, the loop is already there.
        let level = if self.agent.is_none() { level } else { None };
        self.code.extend(self.scheduler.for_each(level, statements, false));
    }

    fn slot(&mut self, level: Level) -> Slot {
        let g = self.scheduler.g;
        match &mut self.pool {
            Some(pool) if level.is_some() => {
                let used = pool.columns.entry(level).or_default();
                let scratch = self.scheduler.scratch.entry(level).or_default();
                *used += 1;
                scratch.resize_with(scratch.len().max(*used), || g.slot(level));
                scratch[*used - 1]
            }
            _ if self.agent.is_some() => g.local(self.agent),
            _ => g.slot(level),
        }
    }

    fn grid(&mut self) -> usize {
        let scheduler = &mut *self.scheduler;
        let mut new = || {
            scheduler.grids += 1;
            scheduler.grids - 1
        };
        let Some(PoolUse { grids: used, .. }) = &mut self.pool else { return new() };
        *used += 1;
        scheduler.scratch_grids.resize_with(scheduler.scratch_grids.len().max(*used), new);
        scheduler.scratch_grids[*used - 1]
    }

    /// The term with the results of its jobs in their place.
    pub fn without_jobs(&mut self, root: Term) -> Term {
        let g = self.scheduler.g;
        self.results.loads.apply(g, root, |term| {
            if g.has(term, Traits::JOB) { Step::Rebuild } else { Step::Become(term) }
        })
    }

    /// As `without_jobs`; and what all agents would compute alike is computed once.
    fn ready(&mut self, level: Level, root: Term) -> Term {
        let g = self.scheduler.g;
        let root = self.without_jobs(root);
        if level.is_none() || self.agent.is_some() {
            return root;
        }
        let mut lifted = std::mem::take(&mut self.lifted);
        let mut root = lifted.apply(g, root, |term| match g.op(term) {
            // The model's stores come first, so agents read a copy of what those overwrite.
            Op::Load(slot) if g.level(slot).is_none() && self.unstable.contains(&slot) => {
                Step::Become(g.load(self.store(None, term)))
            }
            _ if g.is_leaf(term) || !g.has(term, Traits::VARYING) => Step::Become(term),
            _ if g.has(term, Traits::AGENT | Traits::PAIR | Traits::UNKNOWN) => Step::Rebuild,
            _ => Step::Become(g.load(self.store(None, term))),
        });
        self.lifted = lifted;
        let rule =
            |term| if g.has(term, Traits::SLOW) { Step::Rebuild } else { Step::Become(term) };
        for answered in &mut self.answered {
            root = answered.apply(g, root, rule);
        }
        root
    }

    /// Stores what this round asks the site for every agent, since a route costs too much to find again.
    fn keep_answers(&mut self) {
        let g = self.scheduler.g;
        if self.agent.is_some() {
            return;
        }
        let mut answered = None;
        let groups: Vec<_> = self.pending.keys().copied().filter(Option::is_some).collect();
        for level in groups {
            for question in site_questions(g, &self.pending[&level]) {
                let slot = self.slot(level);
                self.pending.entry(level).or_default().push(Effect::Store(slot, question));
                answered.get_or_insert_with(Rewriter::default).set(question, g.load(slot));
            }
        }
        self.answered.extend(answered);
    }

    /// A slot that will hold the term when this round's kernels run.
    pub fn store(&mut self, level: Level, term: Term) -> Slot {
        let g = self.scheduler.g;
        let term = self.without_jobs(term);
        let level = if g.has(term, Traits::AGENT) { level } else { None };
        match (g.op(term), self.stored.get(&(level, term))) {
            (Op::Load(slot), _) if !self.unstable.contains(&slot) => slot,
            (_, Some(&slot)) => slot,
            _ => {
                let slot = self.slot(level);
                let value = self.ready(level, term);
                self.pending.entry(level).or_default().push(Effect::Store(slot, value));
                self.stored.insert((level, term), slot);
                slot
            }
        }
    }

    /// Plans the jobs under `roots` that have not run yet.
    pub fn run_jobs(&mut self, roots: impl Iterator<Item = Term>) {
        for round in self.rounds(roots) {
            let kernels: Vec<_> = round.into_iter().filter_map(|job| self.job(job)).collect();
            self.keep_answers();
            self.flush();
            for (level, statements) in kernels {
                self.emit(level, statements);
            }
        }
    }

    /// Each job comes in the first round after all that it reads.
    fn rounds(&self, roots: impl Iterator<Item = Term>) -> Vec<Vec<Term>> {
        let g = self.scheduler.g;
        let is_open = |term| {
            g.has(term, Traits::JOB)
                && self.results.get(term).is_none()
                && !self.results.grids.contains_key(&term)
        };
        let roots: Vec<_> = roots.filter(|&root| is_open(root)).collect();
        let mut order = postorder(g, roots.iter().copied(), is_open);
        // A plain reduction needs no grid.
        let searches = order.iter().filter(|&&term| {
            matches!(g.op(term), Op::Query(_)) && self.reduced_group(term).is_none()
        });
        let grids: FxHashSet<_> = searches.map(|&query| g.operand(query, 0)).chain(roots).collect();
        order.retain(|term| {
            is_open(*term) && (grids.contains(term) || !matches!(g.op(*term), Op::Grid { .. }))
        });
        let mut rounds = Vec::<Vec<Term>>::new();
        let mut depths = FxHashMap::<Term, usize>::default();
        for term in order {
            let operands = g.operands(term);
            let below = operands.iter().filter_map(|operand| depths.get(operand).copied());
            let mut depth = below.max().unwrap_or(0);
            if g.op(term).is_job() {
                rounds.resize_with(rounds.len().max(depth + 1), Vec::new);
                rounds[depth].push(term);
                depth += 1;
            }
            depths.insert(term, depth);
        }
        rounds
    }
}

/// The questions to the site that every agent asks for these effects.
fn site_questions(g: &Graph, effects: &[Effect]) -> Vec<Term> {
    let mut questions = Vec::new();
    let mut waiting: Vec<_> = effects.iter().flat_map(Effect::terms).collect();
    let mut seen = FxHashSet::default();
    while let Some(term) = waiting.pop() {
        if !g.has(term, Traits::AGENT) || !g.has(term, Traits::SLOW) || !seen.insert(term) {
            continue;
        }
        match g.op(term) {
            // What a choice may skip is left to it.
            Op::Select => waiting.push(g.operand(term, 0)),
            _ => waiting.extend(g.operands(term)),
        }
        if let Op::Site(_) = g.op(term) {
            questions.push(term);
        }
    }
    questions
}
