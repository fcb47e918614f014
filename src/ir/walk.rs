//! Walks over terms. None of them recurses, since a wire may run through any number of signals.

use rustc_hash::{FxHashMap, FxHashSet};

use super::graph::Operands;
use super::{Graph, Op, Term};

/// Most walks are over one formula. Room for so many terms spares them from growing step by step.
const USUAL_TERMS: usize = 28;

/// The terms under `roots`, operands first. The operands of a term are visited if `enter` says so.
pub fn postorder(
    g: &Graph,
    roots: impl IntoIterator<Item = Term>,
    mut enter: impl FnMut(Term) -> bool,
) -> Vec<Term> {
    let mut order = Vec::with_capacity(USUAL_TERMS);
    let mut seen = FxHashSet::with_capacity_and_hasher(USUAL_TERMS, Default::default());
    let mut stack = Vec::with_capacity(USUAL_TERMS);
    for root in roots {
        stack.push((root, false));
        while let Some((term, is_expanded)) = stack.pop() {
            if is_expanded {
                order.push(term);
            } else if seen.insert(term) {
                stack.push((term, true));
                if enter(term) {
                    stack.extend(g.operands(term).into_iter().rev().map(|next| (next, false)));
                }
            }
        }
    }
    order
}

/// What a rewrite does with a term.
pub enum Step {
    /// Builds it again from its rewritten operands.
    Rebuild,
    /// The result is this term, as it is.
    Become(Term),
    /// The result is this term, rewritten.
    Follow(Term),
}

/// Remembers its results, so that shared terms are rewritten once.
#[derive(Default, Clone)]
pub struct Rewriter(FxHashMap<Term, Term>);

impl Rewriter {
    /// Fixes the result for a term.
    pub fn set(&mut self, from: Term, to: Term) {
        self.0.insert(from, to);
    }

    pub fn get(&self, term: Term) -> Option<Term> {
        self.0.get(&term).copied()
    }

    /// `rule` must not lead round in a cycle.
    pub fn apply(&mut self, g: &Graph, root: Term, mut rule: impl FnMut(Term) -> Step) -> Term {
        if let Some(known) = self.get(root) {
            return known;
        }
        let outer_origin = g.origin.get();
        let mut stack = Vec::with_capacity(USUAL_TERMS);
        stack.push((root, None));
        while let Some((term, step)) = stack.pop() {
            let result = match step {
                None if self.0.contains_key(&term) => continue,
                None => {
                    let step = rule(term);
                    let needed = match step {
                        Step::Rebuild => g.operands(term),
                        Step::Become(_) => Operands::new(),
                        Step::Follow(next) => Operands::from_slice(&[next]),
                    };
                    stack.push((term, Some(step)));
                    stack.extend(needed.into_iter().rev().map(|next| (next, None)));
                    continue;
                }
                Some(Step::Become(result)) => result,
                Some(Step::Follow(next)) => self.0[&next],
                Some(Step::Rebuild) => {
                    let old = g.operands(term);
                    let new: Operands = old.iter().map(|operand| self.0[operand]).collect();
                    g.origin.set(g.origin_of(term));
                    if new == old { term } else { g.make(g.op(term), &new) }
                }
            };
            self.0.insert(term, result);
        }
        g.origin.set(outer_origin);
        self.0[&root]
    }
}

/// Computes terms whose leaves have known values. It remembers values, and terms that have none.
#[derive(Default)]
pub struct Evaluator(FxHashMap<Term, f64>, FxHashSet<Term>);

/// What an [`Evaluator`] needs to be told of a term that is no arithmetic.
pub enum Leaf {
    Value(f64),
    SameAs(Term),
    Unknown,
}

impl Evaluator {
    /// `leaf` is given the values of the term's operands. A cycle has no value.
    pub fn value(
        &mut self,
        g: &Graph,
        root: Term,
        leaf: impl Fn(Term, &[f64]) -> Leaf,
    ) -> Option<f64> {
        let mut stack = vec![root];
        let mut waiting = FxHashSet::default();
        while let Some(&term) = stack.last() {
            if self.0.contains_key(&term) {
                stack.pop();
                continue;
            }
            let operands = g.operands(term);
            let values: Vec<_> = operands.iter().map_while(|o| self.0.get(o).copied()).collect();
            let outcome = match (g.op(term), &values[..]) {
                (op, _) if op.is_job() || self.1.contains(&term) => Leaf::Unknown,
                _ if values.len() < operands.len() => Leaf::SameAs(operands[values.len()]),
                (Op::Constant(bits), _) => Leaf::Value(f64::from_bits(bits)),
                (Op::Unary(op), &[x]) => Leaf::Value(op.apply(x)),
                (Op::Binary(op), &[a, b]) => Leaf::Value(op.apply((a, b))),
                (Op::Select, &[when, a, b]) => Leaf::Value(if when != 0.0 { a } else { b }),
                (Op::LoadAt(slot), &[index]) if let Some(data) = g.info(slot).data => {
                    Leaf::Value(data[(index as usize).min(data.len() - 1)])
                }
                _ => leaf(term, &values),
            };
            match outcome {
                Leaf::Value(value) => drop(self.0.insert(term, value)),
                Leaf::SameAs(other) if let Some(&value) = self.0.get(&other) => {
                    self.0.insert(term, value);
                }
                Leaf::SameAs(other) if waiting.insert(other) => stack.push(other),
                _ => {
                    self.1.extend(stack);
                    return None;
                }
            }
        }
        Some(self.0[&root])
    }
}

/// The strongly connected components of the nodes `0..count`, each after all that it leads to
/// (Tarjan). Within one, a node comes after those it was the first to reach.
pub fn components<I: Iterator<Item = usize>>(
    count: usize,
    roots: impl IntoIterator<Item = usize>,
    successors: impl Fn(usize) -> I,
    mut found: impl FnMut(&[usize]),
) {
    const UNSEEN: usize = 0;
    const DONE: usize = usize::MAX;
    let mut low = vec![UNSEEN; count];
    let mut visits = 0;
    let mut finished = Vec::new();
    let mut path = Vec::new();
    for root in roots {
        let mut entering = Some(root).filter(|&root| low[root] == UNSEEN);
        loop {
            if let Some(node) = entering.take() {
                visits += 1;
                low[node] = visits;
                path.push((node, visits, finished.len(), successors(node)));
            }
            let Some((node, visit, mark, rest)) = path.last_mut() else { break };
            let node = *node;
            let visit = *visit;
            let mark = *mark;
            match rest.next() {
                Some(next) if low[next] == UNSEEN => entering = Some(next),
                Some(next) => low[node] = low[node].min(low[next]),
                None => {
                    path.pop();
                    finished.push(node);
                    if low[node] == visit {
                        found(&finished[mark..]);
                        for member in finished.drain(mark..) {
                            low[member] = DONE;
                        }
                    } else if let Some(&(parent, ..)) = path.last() {
                        low[parent] = low[parent].min(low[node]);
                    }
                }
            }
        }
    }
}

/// The shortest cycle through `start`, from `start` on.
pub fn cycle_through<I: Iterator<Item = usize>>(
    start: usize,
    successors: impl Fn(usize) -> I,
) -> Option<Vec<usize>> {
    let mut came_from = FxHashMap::default();
    let mut queue = std::collections::VecDeque::from([start]);
    while let Some(node) = queue.pop_front() {
        for next in successors(node) {
            if next == start {
                let back = std::iter::successors(Some(node), |at| came_from.get(at).copied());
                return Some(back.collect::<Vec<_>>().into_iter().rev().collect());
            }
            came_from.entry(next).or_insert_with(|| {
                queue.push_back(next);
                node
            });
        }
    }
    None
}
