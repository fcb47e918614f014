//! The *taint* of a term is 0 unless a NaN was swallowed on the way to it. Then it tells where.

use rustc_hash::FxHashMap;

use super::ranges::Ranges;
use crate::ir::walk::{Rewriter, Step, postorder};
use crate::ir::{
    ArrayOp, Binary, Fold, Graph, Op, Origin, QuerySpec, Slot, Storage, Term, Traits, Unary,
    elements,
};

/// The operand of a query that says who asks, and the one that picks the neighbours.
const ASKS: usize = 1;
const FILTER: usize = 3;

/// When a term is read. This is the operand that it takes of a phased term.
#[derive(Clone, Copy)]
pub enum Moment {
    Tick = 0,
    Settle = 1,
}

/// What a taint is for.
pub enum TaintUse<'a> {
    /// Warnings: it is what this function gives for the place of a comparison on this row that matters.
    Report(Box<dyn FnMut(Origin) -> f64 + 'a>),
    /// Checks: it is 1, and comes from earlier rows too, through the shadow of each of these slots.
    Judge(&'a FxHashMap<Slot, Slot>),
}

pub struct Taints<'a, 'g> {
    g: &'g Graph,
    ranges: &'a mut Ranges<'g>,
    purpose: TaintUse<'a>,
    /// For each moment, the terms without their wires and phases.
    resolved: [Rewriter; 2],
    found: FxHashMap<Term, Term>,
    /// For the inner terms of blocks, whether the block was handed a NaN on the way there.
    handed: FxHashMap<Term, Term>,
}

/// The first of two taints that is not 0.
pub fn either(g: &Graph, a: Term, b: Term) -> Term {
    if g.literal(b) == Some(0.0) { a } else { g.select(a, a, b) }
}

/// The operands of which a term makes an ordinary number, if they are NaN.
pub fn tested(g: &Graph, term: Term) -> impl Iterator<Item = Term> + use<> {
    let operands = g.operands(term);
    let range = match g.op(term) {
        _ if is_test_for_nan(g, term) => 0..0,
        Op::Binary(op) if op.gives_truth() => 0..2,
        Op::Unary(Unary::IsZero | Unary::IsNonZero) | Op::Select => 0..1,
        Op::Query(_) => FILTER..FILTER + 1,
        _ => 0..0,
    };
    range.map(move |at| operands[at])
}

fn is_test_for_nan(g: &Graph, term: Term) -> bool {
    match g.op(term) {
        Op::Binary(Binary::Equal | Binary::NotEqual) => g.operand(term, 0) == g.operand(term, 1),
        op => op == Op::Unary(Unary::IsNotFinite),
    }
}

impl<'a, 'g> Taints<'a, 'g> {
    pub fn new(g: &'g Graph, ranges: &'a mut Ranges<'g>, purpose: TaintUse<'a>) -> Self {
        Self {
            g,
            ranges,
            purpose,
            resolved: Default::default(),
            handed: FxHashMap::default(),
            found: FxHashMap::default(),
        }
    }

    pub fn of(&mut self, moment: Moment, root: Term) -> Term {
        let root = self.resolve(moment, root);
        let mut stack = vec![(root, false)];
        while let Some((term, has_parts)) = stack.pop() {
            if has_parts {
                let taint = self.combine(term);
                self.found.insert(term, taint);
            } else if !self.found.contains_key(&term) {
                stack.push((term, true));
                let parts = self.g.operands(term).into_iter().chain(self.formula_of_constant(term));
                stack.extend(parts.map(|part| (part, false)));
            }
        }
        self.found[&root]
    }

    pub fn of_any(&mut self, moment: Moment, roots: impl IntoIterator<Item = Term>) -> Term {
        let g = self.g;
        roots.into_iter().fold(g.constant(0.0), |any, root| either(g, any, self.of(moment, root)))
    }

    fn resolve(&mut self, moment: Moment, root: Term) -> Term {
        let g = self.g;
        self.resolved[moment as usize].apply(g, root, |term| match g.op(term) {
            Op::Wire(_) => g.source(term).map_or(Step::Become(g.constant(0.0)), Step::Follow),
            Op::Phased => Step::Follow(g.operand(term, moment as usize)),
            _ if g.has(term, Traits::UNRESOLVED) => Step::Rebuild,
            _ => Step::Become(term),
        })
    }

    fn formula_of_constant(&mut self, term: Term) -> Option<Term> {
        let Op::Load(slot) = self.g.op(term) else { return None };
        let info = self.g.info(slot);
        let formula = info.initial.filter(|_| info.storage == Storage::Constant)?;
        Some(self.resolve(Moment::Tick, formula))
    }

    fn is_clean(&self, taint: Term) -> bool {
        self.g.literal(taint) == Some(0.0)
    }

    fn any_of(&self, terms: &[Term]) -> Term {
        let g = self.g;
        terms.iter().fold(g.constant(0.0), |any, term| either(g, any, self.found[term]))
    }

    fn is_nan(&mut self, term: Term) -> Term {
        let g = self.g;
        if self.ranges.of(term).may_be_nan { g.ne(term, term) } else { g.constant(0.0) }
    }

    /// Whether an operand of a comparison is a NaN that its node was handed. One that a block makes and
    /// compares by itself, such as the phase of a pulse that starts at `inf`, is that block's own affair.
    fn is_handed_nan(&mut self, node: Origin, operand: Term) -> Term {
        let g = self.g;
        let is_nan = self.is_nan(operand);
        let is_inner = |term| {
            g.origin_of(term) == node
                && matches!(g.op(term), Op::Unary(_) | Op::Binary(_) | Op::Select)
        };
        if self.is_clean(is_nan) || !is_inner(operand) {
            return is_nan;
        }
        let is_new = |term| is_inner(term) && !self.handed.contains_key(&term);
        let new: Vec<_> =
            postorder(g, [operand], is_new).into_iter().filter(|&it| is_new(it)).collect();
        for term in new {
            let mut any = g.constant(0.0);
            for part in g.operands(term) {
                let of_part = if is_inner(part) { self.handed[&part] } else { self.is_nan(part) };
                any = either(g, any, of_part);
            }
            self.handed.insert(term, any);
        }
        g.and(is_nan, self.handed[&operand])
    }

    /// The taint of what a term tests: its own place if that is NaN.
    fn of_tested(&mut self, term: Term) -> Term {
        let g = self.g;
        let node = g.origin_of(term);
        let operands: Vec<_> = tested(g, term).collect();
        let reads_nan =
            operands.iter().fold(g.constant(0.0), |any, &x| g.or(any, self.is_handed_nan(node, x)));
        let below = self.any_of(&operands);
        if self.is_clean(reads_nan) {
            return below;
        }
        match &mut self.purpose {
            TaintUse::Report(number) => g.select(reads_nan, number(node), below),
            TaintUse::Judge(_) => g.select(reads_nan, 1.0, below),
        }
    }

    fn combine(&mut self, term: Term) -> Term {
        let g = self.g;
        let operands = g.operands(term);
        match (g.op(term), &operands[..]) {
            // What has handed its NaN on to a test for one, as `sign` does, has swallowed nothing.
            (_, &[x, ..]) if is_test_for_nan(g, term) => {
                g.select(self.is_nan(x), 0.0, self.found[&x])
            }
            (Op::Select, &[when, a, b]) => self.of_choice(term, [when, a, b]),
            (Op::Query(_) | Op::Grid { .. }, _) => g.constant(0.0),
            _ if tested(g, term).next().is_some() => self.of_tested(term),
            (op, _) if let Some(slot) = op.loaded() => {
                either(g, self.of_slot(term, slot), self.any_of(&operands))
            }
            (Op::Output(index), &[job]) if let Op::Query(spec) = g.op(job) => {
                self.of_query(job, spec, index as usize)
            }
            _ if self.is_clean(self.any_of(&operands)) => g.constant(0.0),
            (Op::Other, columns) => {
                g.make(Op::Other, &columns.iter().map(|&it| self.column(it)).collect::<Vec<_>>())
            }
            (Op::Array(ArrayOp::Product(_)), columns) => self.of_any_agent(columns),
            (Op::Across, &[list, index]) if g.op(list) == Op::Array(ArrayOp::List) => {
                let each: Vec<_> = g.operands(list).iter().map(|part| self.found[part]).collect();
                either(g, self.found[&index], elements::at(g, elements::listed(g, &each), index))
            }
            (Op::Across, &[column, agent])
                if matches!(g.op(column), Op::Column(_)) && !self.is_clean(self.found[&column]) =>
            {
                either(g, self.found[&agent], g.make(Op::Across, &[self.column(column), agent]))
            }
            (Op::Solve(_), _) => {
                let count = operands.len() / 3;
                let mut solved = Rewriter::default();
                for at in 0..count {
                    solved.set(operands[at], g.output(term, at));
                }
                solved.apply(g, self.any_of(&operands[count..2 * count]), |part| {
                    if g.has(part, Traits::UNKNOWN) { Step::Rebuild } else { Step::Become(part) }
                })
            }
            _ => self.any_of(&operands),
        }
    }

    fn of_choice(&mut self, choice: Term, [when, a, b]: [Term; 3]) -> Term {
        let g = self.g;
        let mut of_condition = self.of_tested(choice);
        // The left side of an `and` decides nothing if the right one is false anyway.
        if matches!(self.purpose, TaintUse::Report(_)) && g.is_truth(choice) {
            let matters = g.or(g.ne(a, b), self.any_of(&[a, b]));
            of_condition = g.select(of_condition, g.select(matters, of_condition, 0.0), 0.0);
        }
        either(g, of_condition, g.select(when, self.found[&a], self.found[&b]))
    }

    fn of_slot(&mut self, load: Term, slot: Slot) -> Term {
        let g = self.g;
        if let Some(formula) = self.formula_of_constant(load) {
            let taint = self.found[&formula];
            if self.is_clean(taint) {
                return taint;
            }
            return g.load(g.slot_from(g.level(slot), Storage::Constant, taint));
        }
        let TaintUse::Judge(shadows) = self.purpose else { return g.constant(0.0) };
        match (g.op(load), shadows.get(&slot)) {
            (_, None) => g.constant(0.0),
            (Op::LoadAt(_), Some(&shadow)) => g.load_at(shadow, g.operand(load, 0)),
            (Op::LoadAcross(_), Some(&shadow)) => g.make(Op::LoadAcross(shadow), &g.operands(load)),
            (_, Some(&shadow)) => g.load(shadow),
        }
    }

    /// A column of each agent's taint.
    fn column(&self, column: Term) -> Term {
        self.g.make(self.g.op(column), &[self.found[&column]])
    }

    fn of_any_agent(&self, columns: &[Term]) -> Term {
        let g = self.g;
        let tainted = columns.iter().filter(|&column| !self.is_clean(self.found[column]));
        let each = tainted.map(|&column| elements::fold(g, self.column(column), Fold::Max));
        each.fold(g.constant(0.0), |any, taint| either(g, any, taint))
    }

    fn of_query(&mut self, query: Term, spec: QuerySpec, output: usize) -> Term {
        let g = self.g;
        let operands = g.operands(query);
        let (head, mut values) = operands.split_at(spec.head_len());
        // One search serves all elements of a vector, and the count reads none of them.
        if spec.dimensions == 0 || output == values.len() {
            values = values.get(output..=output).unwrap_or_default();
        }
        let mut taint =
            either(g, self.any_of(&head[ASKS..FILTER]), self.any_of(&head[FILTER + 1..]));
        if let TaintUse::Judge(_) = self.purpose {
            taint = either(g, taint, self.of_any_agent(&g.operands(head[0])));
        }
        let of_filter = self.of_tested(query);
        let of_values = self.any_of(values);
        if self.is_clean(either(g, of_filter, of_values)) {
            return taint;
        }
        let mut asks = head[ASKS];
        if spec.dimensions > 0 {
            asks = g.and(asks, self.may_be_tainted(head[FILTER], values));
        }
        let fold_of_values = if spec.fold == Fold::Nearest { Fold::Nearest } else { Fold::Max };
        let searches =
            [(Fold::Max, g.constant(1.0), of_filter), (fold_of_values, head[FILTER], of_values)];
        for (fold, filter, value) in searches {
            if !self.is_clean(value) {
                let mut operands = [head, &[value]].concat();
                operands[ASKS] = asks;
                operands[FILTER] = filter;
                let search =
                    g.make(Op::Query(QuerySpec { fold, is_counted: true, ..spec }), &operands);
                taint = either(g, taint, g.select(g.output(search, 1), g.output(search, 0), 0.0));
            }
        }
        taint
    }

    /// A condition that needs no search for neighbours, and without which no pair has a taint.
    /// So a crowd searches a second time only once something is wrong, or if a pair may make a NaN itself.
    fn may_be_tainted(&mut self, filter: Term, values: &[Term]) -> Term {
        let g = self.g;
        let is_of_pair = |term| g.has(term, Traits::PAIR) && g.op(term) != Op::Other;
        let mut any = g.constant(0.0);
        let mut waiting = vec![filter];
        for term in postorder(g, values.iter().copied().chain([filter]), is_of_pair) {
            match g.op(term) {
                _ if is_of_pair(term) => waiting.extend(tested(g, term)),
                Op::Other => any = g.or(any, self.of_any_agent(&g.operands(term))),
                _ => any = g.or(any, self.found[&term]),
            }
        }
        let leads_to_nan = |term| is_of_pair(term) && self.ranges.of(term).may_be_nan;
        for term in postorder(g, waiting, leads_to_nan) {
            match g.op(term) {
                _ if !self.ranges.of(term).may_be_nan => {}
                _ if is_of_pair(term) && self.ranges.may_make_nan(term) => return g.constant(1.0),
                _ if is_of_pair(term) => {}
                Op::Other => {
                    for column in g.operands(term) {
                        let flags = g.make(g.op(column), &[self.is_nan(g.operand(column, 0))]);
                        any = g.or(any, elements::fold(g, flags, Fold::Max));
                    }
                }
                _ => any = g.or(any, self.is_nan(term)),
            }
        }
        any
    }
}
