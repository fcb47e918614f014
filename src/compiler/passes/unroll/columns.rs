//! Replaces each column of a loop by the list of its elements, and the kernels that read it by plain terms.
//!
//! `Column(term)` is a loop's term for all its elements, and `Across(column, i)` reads element `i` of it.
//! A sum over a loop is a query with no neighbours: it has a `Grid`, and `Other(column)` as its value.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::Unrolled;
use crate::foundation::syntax::MOST_OPERATIONS;
use crate::ir::walk::postorder;
use crate::ir::{
    ArrayOp, Binary, Fold, Graph, Group, Op, ProductShape, Substitution, Term, Traits, elements,
};

/// `None` if that would take too many terms.
pub fn replace(g: &Graph, unrolled: &Unrolled) -> Option<Substitution> {
    let mut expander = Expander { g, unrolled, elements: FxHashMap::default(), spent: 0 };
    // A wire may read what comes after it, so each is given a column for its source beforehand.
    let mut wires = Vec::new();
    for wire in (0..g.term_count() as u32).map(Term) {
        let level = g.group_of_wire(wire);
        let Some((group, size)) = level.zip(unrolled.size(level)) else { continue };
        let source = g.source(wire).unwrap_or(g.constant(0.0));
        let outer_origin = g.origin.replace(g.origin_of(wire));
        let own: Rc<[Term]> = (0..size).map(|_| g.wire()).collect();
        for (element, &own) in own.iter().enumerate() {
            g.connect(own, unrolled.element(g, level, source, element));
        }
        g.origin.set(outer_origin);
        expander.elements.insert((group, wire), own);
        wires.push(wire);
    }
    let substitution = Substitution::apply(g, |done, term| expander.replacement(done, term));
    // Nothing reads these any more, and they must not be found in a cycle.
    for wire in wires {
        g.connect(wire, g.constant(0.0));
    }
    (expander.spent <= MOST_OPERATIONS).then_some(substitution)
}

struct Expander<'a> {
    g: &'a Graph,
    unrolled: &'a Unrolled,
    /// For a term of a loop, the term of each element.
    elements: FxHashMap<(Group, Term), Rc<[Term]>>,
    spent: usize,
}

impl Expander<'_> {
    fn is_unrolled(&self, column: Term) -> bool {
        matches!(self.g.op(column), Op::Column(group) if self.unrolled.size(Some(group)).is_some())
    }

    /// Counts terms before they are made. Returns false if they are too many.
    fn spend(&mut self, terms: usize) -> bool {
        self.spent = self.spent.saturating_add(terms);
        self.spent <= MOST_OPERATIONS
    }

    /// What takes a term's place. With `None` it is rebuilt as usual, or the budget is spent.
    fn replacement(&mut self, done: &Substitution, term: Term) -> Option<Term> {
        let g = self.g;
        let operands = g.operands(term);
        let reads_unrolled = || operands.iter().any(|&operand| self.is_unrolled(operand));
        match g.op(term) {
            _ if self.spent > MOST_OPERATIONS => Some(term),
            Op::Column(group) if self.is_unrolled(term) => {
                let elements = self.expand(done, group, operands[0])?;
                Some(g.make(Op::Array(ArrayOp::List), &elements))
            }
            Op::Across => Some(self.pick(done.of(operands[0]), done.of(operands[1]))),
            Op::Array(ArrayOp::Product(shape)) if reads_unrolled() => {
                self.product(shape, done.of(operands[0]), done.of(operands[1]))
            }
            // Only a reduction reads these, and its output is replaced as a whole.
            Op::Grid { .. } | Op::Other if reads_unrolled() => Some(term),
            Op::Output(_) => self.reduction(done, operands[0]),
            _ => None,
        }
    }

    /// The terms of all elements of a loop.
    fn expand(&mut self, done: &Substitution, group: Group, root: Term) -> Option<Rc<[Term]>> {
        let g = self.g;
        let size = self.unrolled.size(Some(group))?;
        let is_missing =
            |term| g.has(term, Traits::AGENT) && !self.elements.contains_key(&(group, term));
        let mut missing = postorder(g, [root], is_missing);
        missing.retain(|&term| is_missing(term));
        if !self.spend(size.saturating_mul(missing.len())) {
            return None;
        }
        let column_origin = g.origin.get();
        for term in missing {
            g.origin.set(g.origin_of(term));
            let own = (0..size).map(|element| self.element(done, group, term, element)).collect();
            self.elements.insert((group, term), own);
        }
        g.origin.set(column_origin);
        let own = self.elements.get(&(group, root)).cloned();
        Some(own.unwrap_or_else(|| vec![done.of(root); size].into()))
    }

    /// One element of a term whose operands are expanded.
    fn element(&self, done: &Substitution, group: Group, term: Term, element: usize) -> Term {
        let g = self.g;
        let mut operands = g.operands(term);
        for operand in &mut operands {
            *operand = match self.elements.get(&(group, *operand)) {
                Some(own) => own[element],
                None => done.of(*operand),
            };
        }
        match g.op(term) {
            Op::AgentId => g.constant(element as f64),
            Op::Load(slot) => g.load(self.unrolled.slot(slot, element)),
            Op::LoadAt(array) => g.load_at(self.unrolled.slot(array, element), operands[0]),
            Op::Across => self.pick(operands[0], operands[1]),
            op => g.make(op, &operands),
        }
    }

    /// An element of a column or a list. From a list it takes no job, so that derivatives can follow it.
    fn pick(&self, column: Term, index: Term) -> Term {
        let g = self.g;
        let is_computed = g.literal(index).is_none() && !g.has(index, Traits::AGENT);
        if is_computed && g.op(column) == Op::Array(ArrayOp::List) {
            return g.choose(index, &g.operands(column));
        }
        g.make(Op::Across, &[column, index])
    }

    fn product(&mut self, shape: ProductShape, left: Term, right: Term) -> Option<Term> {
        let g = self.g;
        let [rows, inner, columns] =
            [shape.rows, shape.inner, shape.columns].map(|len| len as usize);
        if !self.spend(rows.saturating_mul(inner).saturating_mul(2 * columns)) {
            return None;
        }
        let entry = |matrix: Term, at: usize| self.pick(matrix, g.constant(at as f64));
        let mut entries = Vec::new();
        for row in 0..rows {
            for column in 0..columns {
                let product =
                    |k| g.mul(entry(left, row * inner + k), entry(right, k * columns + column));
                entries.push(g.sum((0..inner).map(product)));
            }
        }
        Some(g.make(Op::Array(ArrayOp::List), &entries))
    }

    /// The result of a query, if that folds a column that is written out.
    fn reduction(&mut self, done: &Substitution, query: Term) -> Option<Term> {
        let g = self.g;
        let Op::Query(spec) = g.op(query) else { return None };
        self.unrolled.size(elements::reduced_group(g, query))?;
        let column = g.operand(g.operand(query, spec.head_len()), 0);
        let op = match spec.fold {
            Fold::Min => Binary::Min,
            Fold::Max => Binary::Max,
            Fold::Sum => Binary::Add,
            Fold::Nearest => unreachable!("a loop has no neighbours"),
        };
        g.operands(done.of(column)).into_iter().reduce(|all, next| g.binary(op, all, next))
    }
}
