//! Plans jobs: columns, grids, queries and solves. Each is run once, in rounds, before what reads
//! its results.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Scheduler, tape};
use crate::ir::derivative::{gradients, is_linear};
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{
    ArrayOp, Effect, GridBuild, GridMember, Group, Kernel, Level, Op, Product, Query, QuerySpec,
    Reduce, Slot, SlotInfo, Solve, SolveSpec, Statement, Storage, Term, Traits, elements,
};

/// A solve may take this many partial derivatives, which is some gigabytes of code.
const MOST_SLOPES: usize = 30_000_000;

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

pub struct JobPlan<'s, 'a> {
    scheduler: &'s mut Scheduler<'a>,
    code: Vec<Statement>,
    pub results: JobResults,
    /// Stores that are yet to be written, so that those of one round share a loop over agents.
    pending: BTreeMap<Level, Vec<Effect>>,
    stored: FxHashMap<(Level, Term), Slot>,
    lifted: Rewriter,
    /// For each round, the questions to the site that it has answered, and the loads of the answers.
    answered: Vec<Rewriter>,
    /// How much of the scheduler's scratch is in use, if this plan may use it.
    pool: Option<(FxHashMap<Level, usize>, usize)>,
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
        let level = level.filter(|_| self.agent.is_none());
        self.code.extend(self.scheduler.for_each(level, statements, false));
    }

    fn slot(&mut self, level: Level) -> Slot {
        let g = self.scheduler.g;
        match &mut self.pool {
            Some((used, _)) if level.is_some() => {
                let used = used.entry(level).or_default();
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
        let Some((_, used)) = &mut self.pool else { return new() };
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
        let root = lifted.apply(g, root, |term| match () {
            // The model's stores come first, so agents read a copy of what those overwrite.
            () if matches!(g.op(term), Op::Load(slot) if g.level(slot).is_none() && self.unstable.contains(&slot)) => {
                Step::Become(g.load(self.store(None, term)))
            }
            () if g.is_leaf(term) || !g.has(term, Traits::VARYING) => Step::Become(term),
            () if g.has(term, Traits::AGENT | Traits::PAIR | Traits::UNKNOWN) => Step::Rebuild,
            () => Step::Become(g.load(self.store(None, term))),
        });
        self.lifted = lifted;
        let rule =
            |term| if g.has(term, Traits::SLOW) { Step::Rebuild } else { Step::Become(term) };
        self.answered.iter_mut().fold(root, |root, answered| answered.apply(g, root, rule))
    }

    /// Stores what this round asks the site for every agent, since a route costs too much to find again.
    fn keep_answers(&mut self) {
        let g = self.scheduler.g;
        let mut answered = Rewriter::default();
        let mut is_asked = false;
        let groups = self.pending.keys().filter(|level| level.is_some() && self.agent.is_none());
        for level in groups.copied().collect::<Vec<_>>() {
            let mut waiting: Vec<_> = self.pending[&level].iter().flat_map(Effect::terms).collect();
            let mut seen = FxHashSet::default();
            while let Some(term) = waiting.pop() {
                if !g.has(term, Traits::AGENT) || !g.has(term, Traits::SLOW) || !seen.insert(term) {
                    continue;
                }
                // What a choice may skip is left to it.
                waiting.extend(g.operands(term).into_iter().take(if g.op(term) == Op::Select {
                    1
                } else {
                    usize::MAX
                }));
                if !matches!(g.op(term), Op::Site(_)) {
                    continue;
                }
                let slot = self.slot(level);
                self.pending.entry(level).or_default().push(Effect::Store(slot, term));
                answered.set(term, g.load(slot));
                is_asked = true;
            }
        }
        self.answered.extend(is_asked.then_some(answered));
    }

    /// A slot that will hold the term when this round's kernels run.
    pub fn store(&mut self, level: Level, term: Term) -> Slot {
        let g = self.scheduler.g;
        let term = self.without_jobs(term);
        let level = level.filter(|_| g.has(term, Traits::AGENT));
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

    pub fn run_jobs(&mut self, roots: impl Iterator<Item = Term>) {
        let g = self.scheduler.g;
        let is_open = |term| {
            g.has(term, Traits::JOB)
                && self.results.get(term).is_none()
                && !self.results.grids.contains_key(&term)
        };
        let (mut depths, mut rounds) =
            (FxHashMap::<Term, usize>::default(), Vec::<Vec<Term>>::new());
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
        for term in order {
            let below = g
                .operands(term)
                .iter()
                .filter_map(|operand| depths.get(operand).copied())
                .max()
                .unwrap_or(0);
            depths.insert(term, below + usize::from(g.op(term).is_job()));
            if g.op(term).is_job() {
                rounds.resize_with(rounds.len().max(below + 1), Vec::new);
                rounds[below].push(term);
            }
        }
        for round in rounds {
            let kernels: Vec<_> = round.into_iter().map(|job| self.job(job)).collect();
            self.keep_answers();
            self.flush();
            kernels
                .into_iter()
                .flatten()
                .for_each(|(level, statements)| self.emit(level, statements));
        }
    }

    /// What is to be run once the round's stores are done, and for whom.
    fn job(&mut self, job: Term) -> Option<(Level, Vec<Statement>)> {
        let g = self.scheduler.g;
        let operands = g.operands(job);
        g.origin.set(g.origin_of(job));
        let kernel = match g.op(job) {
            Op::Column(group) => {
                let slot = self.store(Some(group), operands[0]);
                self.results.loads.set(job, g.load(slot));
                return None;
            }
            Op::Grid { dimensions } => {
                let member = |columns: &[Term]| {
                    let Op::Column(group) = g.op(columns[0]) else {
                        unreachable!("a grid is made of columns")
                    };
                    let mut slots = columns
                        .iter()
                        .map(|&column| self.store(Some(group), column))
                        .collect::<Vec<_>>();
                    GridMember { group, active: slots.remove(0), position: slots }
                };
                let members =
                    operands[1..].chunks(usize::from(dimensions) + 1).map(member).collect();
                let radii = self.store(None, operands[0]);
                let grid = self.grid();
                self.results.grids.insert(job, grid);
                Kernel::Grid(GridBuild { grid, radii, members })
            }
            Op::Array(op) => self.array(job, op, &operands)?,
            Op::Query(spec) if let Some(group) = self.reduced_group(job) => {
                return Some((None, self.reductions(job, spec, group, &operands[4..])));
            }
            Op::Query(spec) => Kernel::Query(self.query(job, spec, &operands).into()),
            Op::Solve(spec) => return Some(self.solve(job, spec, &operands)),
            Op::Fmu(call) => {
                let operands = operands.iter().map(|&operand| self.store(None, operand)).collect();
                let results: Vec<_> = (0..call.results).map(|_| self.slot(None)).collect();
                for (index, &slot) in results.iter().enumerate() {
                    self.results.loads.set(g.output(job, index), g.load(slot));
                }
                Kernel::Fmu { call, operands, results }
            }
            op => unreachable!("{op:?} is no job"),
        };
        Some((None, vec![self.scheduler.kernel(kernel)]))
    }

    /// Makes an array. A list needs only stores, and a product a kernel.
    fn array(&mut self, job: Term, op: ArrayOp, operands: &[Term]) -> Option<Kernel> {
        let g = self.scheduler.g;
        let len = match op {
            ArrayOp::List => operands.len(),
            ArrayOp::Product(shape) => shape.rows as usize * shape.columns as usize,
        };
        let array = g.add_slot(SlotInfo { len, ..SlotInfo::new(None, Storage::Changing) });
        self.results.loads.set(job, g.load(array));
        let ArrayOp::Product(shape) = op else {
            for (index, &element) in operands.iter().enumerate() {
                let index = g.constant(index as f64);
                let value = self.without_jobs(element);
                self.pending.entry(None).or_default().push(Effect::StoreAt { array, index, value });
            }
            return None;
        };
        let [left, right] = [0, 1].map(|side| {
            g.op(self.without_jobs(operands[side]))
                .loaded()
                .expect("a column or an array is left in a slot")
        });
        Some(Kernel::Product(Product { shape, left, right, to: array, origin: g.origin_of(job) }))
    }

    fn reduced_group(&self, query: Term) -> Option<Group> {
        elements::reduced_group(self.scheduler.g, query).filter(|_| self.agent.is_none())
    }

    /// Computes each value as a column of the group, and then folds that.
    fn reductions(
        &mut self,
        job: Term,
        spec: QuerySpec,
        group: Group,
        values: &[Term],
    ) -> Vec<Statement> {
        let g = self.scheduler.g;
        let mut own = Rewriter::default();
        let mut reduce = |(index, value): (usize, Term)| {
            let value = own.apply(g, self.without_jobs(value), |term| match g.op(term) {
                Op::Other => Step::Become(g.operand(term, 0)),
                _ if g.has(term, Traits::PAIR) => Step::Rebuild,
                _ => Step::Become(term),
            });
            let column = self.store(Some(group), value);
            let to = self.slot(None);
            self.results.loads.set(g.output(job, index), g.load(to));
            let reduce = Reduce { fold: spec.fold, group, column, to, origin: g.origin_of(job) };
            self.scheduler.kernel(Kernel::Reduce(reduce))
        };
        let kernels = values.iter().copied().enumerate().map(&mut reduce).collect();
        let count = self.scheduler.group_sizes[group.0 as usize] as f64;
        self.results.loads.set(g.output(job, values.len()), g.constant(count));
        kernels
    }

    fn query(&mut self, job: Term, spec: QuerySpec, operands: &[Term]) -> Query {
        let g = self.scheduler.g;
        let asker = spec.asker.filter(|_| g.has(job, Traits::AGENT));
        let (head, values) = operands.split_at(spec.head_len());
        let (position, view) = head[4..].split_at(usize::from(spec.dimensions));
        let filter = Some(self.without_jobs(operands[3]))
            .filter(|&filter| g.literal(filter).is_none_or(|value| value == 0.0));
        let values: Vec<_> = values.iter().map(|&value| self.without_jobs(value)).collect();
        let outputs: Vec<_> = values.iter().map(|_| self.slot(asker)).collect();
        let count = spec.is_counted.then(|| self.slot(asker));
        for (index, &slot) in outputs.iter().chain(&count).enumerate() {
            self.results.loads.set(g.output(job, index), g.load(slot));
        }
        let mut columns = std::mem::take(&mut self.scheduler.neighbour_columns);
        let query = Query {
            grid: self.results.grids[&operands[0]],
            asker,
            is_single: self.agent.is_some(),
            is_shifted: spec.is_shifted,
            fold: spec.fold,
            asks: self.store(asker, operands[1]),
            radius: self.store(asker, operands[2]),
            position: position.iter().map(|&axis| self.store(asker, axis)).collect(),
            shut_doors: spec.needs_sight.then(|| self.store(asker, view[0])),
            strip: view
                .last_chunk()
                .filter(|_| spec.has_strip)
                .map(|strip| strip.map(|part| self.store(asker, part))),
            tape: tape::compile(g, filter, &values, &mut columns, |own| self.store(asker, own)),
            outputs,
            count,
            origin: g.origin_of(job),
        };
        self.scheduler.neighbour_columns = columns;
        query
    }

    fn solve(&mut self, job: Term, spec: SolveSpec, operands: &[Term]) -> (Level, Vec<Statement>) {
        let g = self.scheduler.g;
        let count = operands.len() / 3;
        let level = spec.level.filter(|_| g.has(job, Traits::AGENT));
        let operands: Vec<_> = operands.iter().map(|&term| self.ready(level, term)).collect();
        let unknowns = &operands[..count];
        let formulas = &operands[count..2 * count];
        let starts = &operands[2 * count..];
        let residuals: Vec<_> = unknowns
            .iter()
            .zip(formulas)
            .map(|(&unknown, &formula)| g.sub(unknown, formula))
            .collect();
        let rows = gradients(g, &residuals, unknowns, MOST_SLOPES);
        self.scheduler.has_too_many_slopes |= rows.is_none();
        let rows = rows.into_iter().flatten().enumerate();
        let entries: Vec<_> = rows
            .flat_map(|(row, slopes)| {
                slopes.into_iter().map(move |(column, slope)| (row, column, slope))
            })
            .collect();

        let home = level.or(self.agent);
        let slots: Vec<_> = unknowns.iter().map(|_| g.local(home)).collect();
        let mut before: Vec<_> =
            slots.iter().zip(starts).map(|(&slot, &start)| Effect::Store(slot, start)).collect();
        let mut rewriter = Rewriter::default();
        unknowns
            .iter()
            .zip(&slots)
            .for_each(|(&unknown, &slot)| rewriter.set(unknown, g.load(slot)));
        // What does not depend on the unknowns is computed before Newton's method starts.
        let mut procedure = |terms: &mut dyn Iterator<Item = Term>| {
            let mut rule = |term| {
                if g.has(term, Traits::UNKNOWN) || g.is_leaf(term) {
                    return Step::Rebuild;
                }
                let slot = g.local(home);
                before.push(Effect::Store(slot, term));
                Step::Become(g.load(slot))
            };
            let stores: Vec<_> = terms
                .map(|term| Effect::Store(g.local(home), rewriter.apply(g, term, &mut rule)))
                .collect();
            let targets: Vec<_> = stores.iter().filter_map(Effect::target).collect();
            (self.scheduler.procedure(home, vec![Statement::Do(stores)]), targets)
        };
        let (compute_residuals, residual_slots) = procedure(&mut residuals.iter().copied());
        let (compute_jacobian, entry_slots) = procedure(&mut entries.iter().map(|entry| entry.2));

        let status = g.local(home);
        let keep = |(index, &local): (usize, &Slot)| {
            let slot = self.slot(level);
            self.results.loads.set(g.output(job, index), g.load(slot));
            Effect::Store(slot, g.load(local))
        };
        let after = slots.iter().chain([&status]).enumerate().map(keep).collect();
        let solve = Solve {
            unknowns: slots,
            residuals: residual_slots,
            compute_residuals,
            jacobian: entries
                .iter()
                .zip(entry_slots)
                .map(|(&(row, column, _), slot)| (row, column, slot))
                .collect(),
            compute_jacobian,
            is_linear: is_linear(g, &residuals),
            fallback: spec.fallback,
            status,
            origin: spec.origin,
        };
        (
            level,
            vec![
                Statement::Do(before),
                self.scheduler.kernel(Kernel::Solve(solve.into())),
                Statement::Do(after),
            ],
        )
    }
}
