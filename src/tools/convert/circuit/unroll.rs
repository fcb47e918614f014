//! Executes statements on terms, so that each slot's last value becomes one formula of the first ones.
//!
//! This is if-conversion. Each stretch of code has a *guard*, which is 1 if control comes there, and a
//! store becomes `if(guard, new, old)`. Calls are written out, and so are the passes of a loop.

use rustc_hash::FxHashMap;

use crate::compiler::schedule::Scheduler;
use crate::ir::walk::postorder;
use crate::ir::{
    Binary, Effect, Exit, Graph, Kernel, Label, Op, Origin, Outgoing, Slot, Statement, Term,
};

/// A loop with no bound is followed for so many passes, in case it turns out not to go round.
const UNBOUNDED_PASSES: usize = 2;
/// The most terms that a circuit may add to its model's.
const MOST_TERMS: usize = 1_000_000;

/// A slot, and an element if it is an array.
pub type Cell = (Slot, usize);

/// What keeps a tree from being a circuit, and where that is.
pub struct Obstacle {
    pub what: &'static str,
    pub origin: Origin,
}

/// What is known of a loop, by each label that it jumps back to.
pub struct Loop {
    /// Loops with the same number are one.
    pub number: usize,
    pub passes: usize,
    /// These slots are 0 whenever it goes round.
    pub lowered_flags: Vec<Slot>,
}

/// A way to some statement.
#[derive(Clone, Copy)]
struct Way {
    guard: Term,
    /// The stretch that it comes from.
    stretch: usize,
}

/// A node of the dominator tree, with a pointer that skips ancestors (Myers' skew-binary lists).
#[derive(Clone, Copy)]
struct Stretch {
    parent: usize,
    skip: usize,
    depth: usize,
}

/// The statements of a loop, and the ways that go round it.
struct Passes<'l> {
    first: usize,
    last: usize,
    bound: Option<&'l Loop>,
    done: usize,
    again: Vec<(usize, Way)>,
}

pub struct Unroller<'a> {
    g: &'a Graph,
    code: &'a Scheduler<'a>,
    loops: &'a FxHashMap<Label, Loop>,
    row: Term,
    /// What stands for each slot that never changes.
    constants: &'a FxHashMap<Slot, Term>,
    /// Each cell that has been written, as a formula of the values at the start of the row.
    values: FxHashMap<Cell, Term>,
    /// The latest store to each cell. Where its stretch is sure to have come before, the cell has just that value.
    latest: FxHashMap<Cell, (Term, usize)>,
    stretches: Vec<Stretch>,
    /// For the guard of one side of a branch: that of the other side, and that before the branch.
    branches: FxHashMap<Term, (Term, Term)>,
    here: Option<Way>,
    most_terms: usize,
}

type Unrolled<T = ()> = Result<T, Obstacle>;

/// A cell's value at the start of the row.
pub fn at_start(g: &Graph, (slot, element): Cell) -> Term {
    if g.info(slot).len == 1 { g.load(slot) } else { g.load_at(slot, element as f64) }
}

impl<'a> Unroller<'a> {
    pub fn new(
        g: &'a Graph,
        code: &'a Scheduler<'a>,
        loops: &'a FxHashMap<Label, Loop>,
        row: Slot,
        constants: &'a FxHashMap<Slot, Term>,
    ) -> Self {
        Self {
            g,
            code,
            loops,
            row: g.load(row),
            constants,
            values: FxHashMap::default(),
            latest: FxHashMap::default(),
            stretches: vec![Stretch { parent: 0, skip: 0, depth: 0 }],
            branches: FxHashMap::default(),
            here: None,
            most_terms: g.term_count() + MOST_TERMS,
        }
    }

    /// Executes a part of the row, which is sure to end.
    pub fn part(&mut self, statements: &[Statement]) -> Unrolled {
        let always = Way { guard: self.g.constant(1.0), stretch: 0 };
        self.here = Some(self.joined(&[always]));
        self.execute(statements)?;
        self.here = Some(always);
        Ok(())
    }

    pub fn into_values(self) -> FxHashMap<Cell, Term> {
        self.values
    }

    /// The ancestor of a stretch at some depth, or itself if it lies no deeper.
    fn ancestor(&self, mut stretch: usize, depth: usize) -> usize {
        while self.stretches[stretch].depth > depth {
            let Stretch { parent, skip, .. } = self.stretches[stretch];
            stretch = if self.stretches[skip].depth >= depth { skip } else { parent };
        }
        stretch
    }

    fn common_ancestor(&self, a: usize, b: usize) -> usize {
        let mut a = self.ancestor(a, self.stretches[b].depth);
        let mut b = self.ancestor(b, self.stretches[a].depth);
        while a != b {
            let [of_a, of_b] = [a, b].map(|stretch| self.stretches[stretch]);
            (a, b) = if of_a.skip == of_b.skip {
                (of_a.parent, of_b.parent)
            } else {
                (of_a.skip, of_b.skip)
            };
        }
        a
    }

    /// Starts a stretch that these ways lead to. The two sides of a branch make the guard before it again.
    fn joined(&mut self, ways: &[Way]) -> Way {
        let g = self.g;
        let mut guards = indexmap::IndexSet::new();
        for way in ways {
            let mut guard = way.guard;
            while let Some(&(other, before)) = self.branches.get(&guard)
                && guards.swap_remove(&other)
            {
                guard = before;
            }
            guards.insert(guard);
        }
        let guard =
            guards.into_iter().reduce(|any, guard| g.or(guard, any)).expect("a way leads here");

        let parent = ways
            .iter()
            .fold(ways[0].stretch, |common, way| self.common_ancestor(common, way.stretch));
        let above = self.stretches[parent];
        let skipped = self.stretches[above.skip];
        let is_even =
            above.depth - skipped.depth == skipped.depth - self.stretches[skipped.skip].depth;
        let skip = if is_even { skipped.skip } else { parent };
        self.stretches.push(Stretch { parent, skip, depth: above.depth + 1 });
        Way { guard, stretch: self.stretches.len() - 1 }
    }

    /// The ways on which a condition holds, and on which it does not.
    fn branch(&mut self, way: Way, condition: Term) -> [Way; 2] {
        let g = self.g;
        let sides = [g.truth(condition), g.not(condition)];
        let [yes, no] = sides.map(|side| g.and(way.guard, side));
        if g.literal(condition).is_none() {
            self.branches.insert(yes, (no, way.guard));
            self.branches.insert(no, (yes, way.guard));
        }
        [yes, no].map(|guard| Way { guard, ..way })
    }

    fn read(&self, cell: Cell) -> Term {
        if let Some(&constant) = self.constants.get(&cell.0) {
            return constant;
        }
        if let (Some(&(value, stretch)), Some(here)) = (self.latest.get(&cell), self.here)
            && self.ancestor(here.stretch, self.stretches[stretch].depth) == stretch
        {
            return value;
        }
        self.values.get(&cell).copied().unwrap_or_else(|| at_start(self.g, cell))
    }

    fn write(&mut self, way: Way, cell: Cell, value: Term) {
        let g = self.g;
        let old = match self.values.get(&cell) {
            Some(&old) => old,
            // Nothing reads it before it is written.
            None if g.info(cell.0).is_scratch => value,
            None => at_start(g, cell),
        };
        if self.values.contains_key(&cell) && self.read(cell) == value {
            return;
        }
        self.values.insert(cell, g.select(way.guard, value, old));
        self.latest.insert(cell, (value, way.stretch));
    }

    /// How far a term lies after the present row, if that is a number.
    fn rows_ahead(&self, term: Term) -> Option<f64> {
        let g = self.g;
        match g.op(term) {
            _ if term == self.row => Some(0.0),
            Op::Binary(Binary::Add) if g.operand(term, 0) == self.row => {
                g.literal(g.operand(term, 1)).filter(|rows| rows.fract() == 0.0)
            }
            _ => None,
        }
    }

    /// A term's value at this point of the row.
    pub fn value(&self, root: Term) -> Unrolled<Term> {
        let g = self.g;
        let mut images = FxHashMap::default();
        for term in postorder(g, [root], |_| true) {
            g.origin.set(g.origin_of(term));
            let operands: Vec<Term> =
                g.operands(term).iter().map(|operand| images[operand]).collect();
            let op = g.op(term);
            if op.loaded().is_some_and(|slot| g.level(slot).is_some()) {
                return Err(Obstacle { what: "a long vector", origin: g.origin_of(term) });
            }
            let image = match (op, &operands[..]) {
                (Op::Load(slot), _) => self.read((slot, 0)),
                (Op::LoadAt(array), &[index]) if g.info(array).data.is_none() => {
                    let cells: Vec<_> =
                        (0..g.info(array).len).map(|at| self.read((array, at))).collect();
                    g.choose(index, &cells)
                }
                // So a timer that has just started is known not to have ended.
                (Op::Binary(op), &[a, b])
                    if op.gives_truth()
                        && let (Some(a), Some(b)) = (self.rows_ahead(a), self.rows_ahead(b)) =>
                {
                    g.constant(op.apply((a, b)))
                }
                _ => g.make(op, &operands),
            };
            images.insert(term, image);
        }
        Ok(images[&root])
    }

    fn store(&mut self, way: Way, effects: &[Effect]) -> Unrolled {
        let g = self.g;
        let mut stores = Vec::new();
        for effect in effects {
            match *effect {
                Effect::Store(slot, _) if self.constants.contains_key(&slot) => {}
                Effect::Store(slot, value) => stores.push(((slot, 0), self.value(value)?)),
                Effect::StoreAt { array, index, value } => {
                    let index = self.value(index)?;
                    let value = self.value(value)?;
                    for at in 0..g.info(array).len {
                        stores.push((
                            (array, at),
                            g.select(g.eq(index, at as f64), value, self.read((array, at))),
                        ));
                    }
                }
                Effect::Check { .. } => {}
            }
        }
        for (cell, value) in stores {
            self.write(way, cell, value);
        }
        Ok(())
    }

    /// The loops among some statements. One that starts later comes first, and so an inner before an outer.
    fn loops_in(
        &self,
        statements: &[Statement],
        labels: &FxHashMap<Label, usize>,
    ) -> Vec<Passes<'a>> {
        let mut found = indexmap::IndexMap::new();
        for (at, statement) in statements.iter().enumerate() {
            for head in statement.targets().into_iter().filter(|label| labels[label] <= at) {
                let bound = self.loops.get(&head);
                let key = bound.map(|bound| bound.number).ok_or(head);
                let first = labels[&head];
                let passes = found.entry(key).or_insert(Passes {
                    first,
                    last: at,
                    bound,
                    done: 1,
                    again: Vec::new(),
                });
                passes.first = passes.first.min(first);
                passes.last = at;
            }
        }
        let mut loops: Vec<_> = found.into_values().collect();
        loops.sort_by_key(|passes| std::cmp::Reverse(passes.first));
        for outer in 0..loops.len() {
            for inner in (0..outer).rev() {
                if loops[inner].first > loops[outer].last {
                    break;
                }
                loops[outer].last = loops[outer].last.max(loops[inner].last);
            }
        }
        loops
    }

    /// Executes a procedure from the present way on.
    fn execute(&mut self, statements: &[Statement]) -> Unrolled {
        let g = self.g;
        let entry = self.here;
        let mut labels = FxHashMap::default();
        for (at, statement) in statements.iter().enumerate() {
            if let Statement::Label(label) = *statement {
                labels.insert(label, at);
            }
        }
        let mut loops = self.loops_in(statements, &labels);
        let mut ending_at = FxHashMap::<usize, Vec<usize>>::default();
        for (number, passes) in loops.iter().enumerate() {
            ending_at.entry(passes.last).or_default().push(number);
        }
        let mut waiting = FxHashMap::<usize, Vec<Way>>::default();
        let mut at = 0;
        while let Some(statement) = statements.get(at) {
            if let Some(mut ways) = waiting.remove(&at) {
                ways.extend(self.here);
                self.here = Some(self.joined(&ways));
            }
            for (label, way) in self.statement(statement)? {
                let to = labels[&label];
                if g.literal(way.guard) == Some(0.0) {
                    continue;
                } else if to > at {
                    waiting.entry(to).or_default().push(way);
                    continue;
                }
                let number = self.loops.get(&label).map(|bound| bound.number);
                let is_own = |passes: &&mut Passes| match passes.bound {
                    Some(bound) => Some(bound.number) == number,
                    None => passes.first == to,
                };
                loops
                    .iter_mut()
                    .find(is_own)
                    .expect("each jump back is a loop's")
                    .again
                    .push((to, way));
            }
            let ending = ending_at.get(&at).map(Vec::as_slice).unwrap_or_default();
            at += 1;
            for &number in ending {
                if self.go_round(&mut loops[number], &mut waiting)? {
                    at = loops[number].first;
                    break;
                }
            }
        }
        // Control always comes out of a procedure again.
        self.here = entry.map(|entry| Way { stretch: self.here.unwrap_or(entry).stretch, ..entry });
        Ok(())
    }

    /// Returns whether a loop has another pass.
    fn go_round(
        &mut self,
        passes: &mut Passes,
        waiting: &mut FxHashMap<usize, Vec<Way>>,
    ) -> Unrolled<bool> {
        let again = std::mem::take(&mut passes.again);
        let is_last = passes.done == passes.bound.map_or(UNBOUNDED_PASSES, |bound| bound.passes);
        if again.is_empty() || is_last {
            passes.done = 1;
            return match again.first() {
                Some((_, way)) if passes.bound.is_none() => Err(Obstacle {
                    what: "a loop within one tick that has no small bound",
                    origin: self.g.origin_of(way.guard),
                }),
                _ => Ok(false),
            };
        }
        passes.done += 1;
        let stretch = self.joined(&again.iter().map(|&(_, way)| way).collect::<Vec<_>>()).stretch;
        for &flag in passes.bound.iter().flat_map(|bound| &bound.lowered_flags) {
            self.latest.insert((flag, 0), (self.g.constant(0.0), stretch));
        }
        for (to, way) in again {
            waiting.entry(to).or_default().push(Way { stretch, ..way });
        }
        Ok(true)
    }

    /// Returns the jumps that a statement makes.
    fn statement(&mut self, statement: &Statement) -> Unrolled<Vec<(Label, Way)>> {
        let g = self.g;
        let Some(mut way) = self.here else { return Ok(Vec::new()) };
        if g.term_count() > self.most_terms {
            return Err(Obstacle {
                what: "a tree that would take over a million operations",
                origin: Origin::NONE,
            });
        }
        let mut jumps = Vec::new();
        match *statement {
            Statement::Label(_) => {}
            Statement::Do(ref effects) => self.store(way, effects)?,
            Statement::Jump(label) => jumps.push((label, way)),
            Statement::Branch { condition, yes, no } => {
                let condition = self.value(condition)?;
                jumps.extend([yes, no].into_iter().zip(self.branch(way, condition)));
            }
            Statement::Dispatch { index, ref targets } => {
                let index = self.value(index)?;
                let (&last, others) = targets.split_last().expect("there is a target");
                for (at, &target) in others.iter().enumerate() {
                    let [taken, passed] = self.branch(way, g.lt(index, at as f64 + 1.0));
                    jumps.push((target, taken));
                    way = passed;
                }
                jumps.push((last, way));
            }
            Statement::Call(callee) => {
                self.execute(&self.code.bodies[callee.0 as usize].statements)?
            }
            Statement::Kernel(kernel) => match self.code.kernels[kernel] {
                Kernel::Exit(Exit { what: Outgoing::Note(_), .. }) | Kernel::CheckStates => {}
                _ => {
                    let what = "a tree beside an algebraic loop, a long vector or an FMU";
                    return Err(Obstacle { what, origin: Origin::NONE });
                }
            },
        }
        if statement.is_jump() {
            self.here = None;
        }
        Ok(jumps)
    }
}
