//! How far a condition is from changing, as in signal temporal logic: positive where it holds.
//!
//! A comparison gives the difference of its sides, `and` the least of its parts, and `or` the
//! greatest. What only says yes or no, such as a flag or `==`, is infinitely far either way.

use super::{Binary, Graph, Op, Term, Unary};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;

/// The conditions that this one is made of, as the row settles.
fn parts(g: &Graph, term: Term) -> Vec<Term> {
    match g.op(term) {
        Op::Wire(_) => g.source(term).into_iter().collect(),
        Op::Phased => vec![g.operand(term, 1)],
        Op::Select | Op::Unary(Unary::IsZero | Unary::IsNonZero) => g.operands(term).to_vec(),
        _ => Vec::new(),
    }
}

fn yes_or_no(g: &Graph, term: Term) -> Term {
    g.select(term, f64::INFINITY, f64::NEG_INFINITY)
}

/// `below` has the robustness of each of the term's parts.
fn combine(g: &Graph, term: Term, below: &[Term]) -> Term {
    let literal = |at| g.literal(g.operand(term, at)).map(|number| number != 0.0);
    match (g.op(term), below) {
        (Op::Binary(Binary::Less | Binary::LessOrEqual), _) => {
            let gap = g.sub(g.operand(term, 1), g.operand(term, 0));
            // A side may be NaN in a branch that is not chosen.
            g.select(g.eq(gap, gap), gap, yes_or_no(g, term))
        }
        (Op::Unary(Unary::IsZero), &[inner]) => g.neg(inner),
        (_, &[inner]) => inner,
        (Op::Select, &[when, then, otherwise]) => match (literal(1), literal(2)) {
            (_, Some(false)) => g.min(when, then),
            (Some(true), _) => g.max(when, otherwise),
            (_, Some(true)) => g.max(g.neg(when), then),
            (Some(false), _) => g.min(g.neg(when), otherwise),
            (None, None) => g.select(g.operand(term, 0), then, otherwise),
        },
        _ => yes_or_no(g, term),
    }
}

pub fn robustness(g: &Graph, condition: Term) -> Term {
    let mut found = FxHashMap::default();
    let mut stack = vec![(condition, false)];
    while let Some((term, has_parts)) = stack.pop() {
        if has_parts {
            let below: Vec<_> = parts(g, term).iter().map(|part| found[part]).collect();
            found.insert(term, combine(g, term, &below));
        } else if let Entry::Vacant(entry) = found.entry(term) {
            // An algebraic loop that comes back here gets no further.
            entry.insert(yes_or_no(g, term));
            stack.push((term, true));
            stack.extend(parts(g, term).into_iter().map(|part| (part, false)));
        }
    }
    found[&condition]
}

/// The terms of which a robustness is the least.
pub fn conjuncts(g: &Graph, robustness: Term, most: usize) -> Vec<Term> {
    let mut found = Vec::new();
    let mut waiting = vec![robustness];
    while let Some(term) = waiting.pop() {
        let has_room = found.len() + waiting.len() + 2 <= most;
        match g.op(term) {
            Op::Binary(Binary::Min) if has_room => waiting.extend(g.operands(term)),
            Op::Unary(Unary::Negate)
                if has_room && g.op(g.operand(term, 0)) == Op::Binary(Binary::Max) =>
            {
                waiting.extend(g.operands(g.operand(term, 0)).into_iter().map(|part| g.neg(part)));
            }
            _ => found.push(term),
        }
    }
    found
}
