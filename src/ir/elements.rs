//! Long vectors as loops.
//!
//! Such a vector is one term, in which `AgentId` stands for the index of an element. The vectors of
//! one length make a group whose agents are their elements, so all that runs agents runs them too.

use super::walk::{Rewriter, Step};
use super::{ArrayOp, Fold, Graph, Group, Op, QuerySpec, Storage, Term, Traits};

/// The index of the present element.
pub fn index(g: &Graph) -> Term {
    g.make(Op::AgentId, &[])
}

/// The loop that reads these terms, one for each element.
pub fn listed(g: &Graph, terms: &[Term]) -> Term {
    g.make(Op::Across, &[g.make(Op::Array(ArrayOp::List), terms), index(g)])
}

/// The element of a loop at `index`, which may be a formula of another loop's index.
///
/// The formula is written out for that element, down to the states and signals that it reads. So
/// what is known at load stays known, and a slice copies nothing.
pub fn at(g: &Graph, root: Term, index: Term) -> Term {
    let across = |group, term| {
        Step::Become(g.make(Op::Across, &[g.make(Op::Column(group), &[term]), index]))
    };
    let is_fixed = |&term: &Term| !g.has(term, Traits::VARYING);
    let is_listed = |&term: &Term| {
        g.op(term) == Op::Across && g.op(g.operand(term, 0)) == Op::Array(ArrayOp::List)
    };
    Rewriter::default().apply(g, root, |term| match g.op(term) {
        _ if !g.has(term, Traits::AGENT) => Step::Become(term),
        Op::AgentId => Step::Become(index),
        Op::Load(slot) if let Some(group) = g.level(slot) => {
            let formula = g.initial(slot).filter(|_| g.info(slot).storage == Storage::Constant);
            formula.filter(is_fixed).map_or_else(|| across(group, term), Step::Follow)
        }
        Op::LoadAt(slot) if let Some(group) = g.level(slot) => across(group, term),
        Op::Wire(_) if let Some(group) = g.group_of_wire(term) => {
            let source = g.source(term).filter(|source| is_fixed(source) || is_listed(source));
            source.map_or_else(|| across(group, term), Step::Follow)
        }
        _ => Step::Rebuild,
    })
}

/// One element of a loop, or one agent's value.
#[derive(Clone, Copy)]
pub struct Element {
    pub group: Group,
    /// The term for all of them.
    pub whole: Term,
    pub index: usize,
}

impl Element {
    /// The one that a term reads, if that is all it does.
    pub fn of(g: &Graph, term: Term) -> Option<Self> {
        if g.op(term) != Op::Across {
            return None;
        }
        let column = g.operand(term, 0);
        let Op::Column(group) = g.op(column) else { return None };
        let index = g.literal(g.operand(term, 1))? as usize;
        Some(Self { group, whole: g.operand(column, 0), index })
    }
}

/// Folds a column's cells, in their order.
pub fn fold(g: &Graph, column: Term, fold: Fold) -> Term {
    let [zero, one, everywhere] = [0.0, 1.0, f64::INFINITY].map(|number| g.constant(number));
    let grid = g.make(Op::Grid { dimensions: 0 }, &[zero, g.make(g.op(column), &[one])]);
    let spec = QuerySpec {
        asker: None,
        fold,
        dimensions: 0,
        is_counted: false,
        on_demand: false,
        is_shifted: false,
        needs_sight: false,
        has_strip: false,
    };
    g.output(
        g.make(Op::Query(spec), &[grid, one, everywhere, one, g.make(Op::Other, &[column])]),
        0,
    )
}

/// The group of a query that takes all of its agents, and whose values are the same for any asker.
/// Such a query is a plain reduction of columns.
pub fn reduced_group(g: &Graph, query: Term) -> Option<Group> {
    let is_one = |term| g.literal(term) == Some(1.0);
    let (Op::Query(QuerySpec { dimensions: 0, fold, .. }), &[grid, _, _, filter, ..]) =
        (g.op(query), &g.operands(query)[..])
    else {
        return None;
    };
    let &[_, active] = &g.operands(grid)[..] else { return None };
    let Op::Column(group) = g.op(active) else { return None };
    let is_plain = fold != Fold::Nearest && !g.has(query, Traits::AGENT);
    (is_plain && is_one(filter) && is_one(g.operand(active, 0))).then_some(group)
}
