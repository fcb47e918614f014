//! Makes the kernel of each job, and notes where its results will be.

use super::JobPlan;
use crate::compiler::schedule::tape;
use crate::ir::walk::{Rewriter, Step};
use crate::ir::{
    ArrayOp, Effect, GridBuild, GridMember, Group, Kernel, Level, Op, Product, Query, QuerySpec,
    Reduce, SlotInfo, Statement, Storage, Term, Traits, elements,
};

/// The operands that every query starts with: its grid, whether the agent asks, its radius and its filter.
const QUERY_HEAD: usize = 4;

impl JobPlan<'_, '_> {
    /// What is to be run once the round's stores are done, and for whom.
    pub(super) fn job(&mut self, job: Term) -> Option<(Level, Vec<Statement>)> {
        let g = self.scheduler.g;
        let operands = g.operands(job);
        g.origin.set(g.origin_of(job));
        let kernel = match g.op(job) {
            Op::Column(group) => {
                let slot = self.store(Some(group), operands[0]);
                self.results.loads.set(job, g.load(slot));
                return None;
            }
            Op::Grid { dimensions } => Kernel::Grid(self.grid_build(job, dimensions, &operands)),
            Op::Array(op) => self.array(job, op, &operands)?,
            Op::Query(spec) if let Some(group) = self.reduced_group(job) => {
                return Some((None, self.reductions(job, spec, group, &operands[QUERY_HEAD..])));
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

    fn grid_build(&mut self, job: Term, dimensions: u8, operands: &[Term]) -> GridBuild {
        let g = self.scheduler.g;
        let mut members = Vec::new();
        for columns in operands[1..].chunks(1 + usize::from(dimensions)) {
            let Op::Column(group) = g.op(columns[0]) else {
                unreachable!("a grid is made of columns")
            };
            let active = self.store(Some(group), columns[0]);
            let position = columns[1..].iter().map(|&axis| self.store(Some(group), axis)).collect();
            members.push(GridMember { group, active, position });
        }
        let radii = self.store(None, operands[0]);
        let grid = self.grid();
        self.results.grids.insert(job, grid);
        GridBuild { grid, radii, members }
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
        Some(Kernel::Product(Product {
            shape,
            left,
            right,
            to: array,
            origin: g.origin_of(job),
            is_packed: false,
        }))
    }

    /// The group whose columns a query merely folds, if a kernel can do that here.
    pub(super) fn reduced_group(&self, query: Term) -> Option<Group> {
        if self.agent.is_some() { None } else { elements::reduced_group(self.scheduler.g, query) }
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
        let mut kernels = Vec::new();
        for (index, &value) in values.iter().enumerate() {
            let value = own.apply(g, self.without_jobs(value), |term| match g.op(term) {
                Op::Other => Step::Become(g.operand(term, 0)),
                _ if g.has(term, Traits::PAIR) => Step::Rebuild,
                _ => Step::Become(term),
            });
            let column = self.store(Some(group), value);
            let to = self.slot(None);
            self.results.loads.set(g.output(job, index), g.load(to));
            let reduce = Reduce { fold: spec.fold, group, column, to, origin: g.origin_of(job) };
            kernels.push(self.scheduler.kernel(Kernel::Reduce(reduce)));
        }
        let count = self.scheduler.group_sizes[group.0 as usize] as f64;
        self.results.loads.set(g.output(job, values.len()), g.constant(count));
        kernels
    }

    fn query(&mut self, job: Term, spec: QuerySpec, operands: &[Term]) -> Query {
        let g = self.scheduler.g;
        let asker = if g.has(job, Traits::AGENT) { spec.asker } else { None };
        let (head, values) = operands.split_at(spec.head_len());
        let (position, view) = head[QUERY_HEAD..].split_at(usize::from(spec.dimensions));
        let filter = self.without_jobs(operands[3]);
        let passes_all = g.literal(filter).is_some_and(|value| value != 0.0);
        let filter = if passes_all { None } else { Some(filter) };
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
            strip: match view.last_chunk() {
                Some(strip) if spec.has_strip => Some(strip.map(|part| self.store(asker, part))),
                _ => None,
            },
            tape: tape::compile(g, filter, &values, &mut columns, |own| self.store(asker, own)),
            outputs,
            count,
            origin: g.origin_of(job),
        };
        self.scheduler.neighbour_columns = columns;
        query
    }
}
