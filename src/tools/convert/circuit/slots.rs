//! What a circuit must know of the slots before it is made: which change, and what they may hold.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compiler::schedule::Scheduler;
use crate::ir::walk::{Evaluator, Leaf, Rewriter, Step, postorder};
use crate::ir::{Binary, DrawTerms, Effect, Graph, Op, Slot, Statement, Term, Unary};

/// The stores of some statements, and of all that they call.
fn effects(code: &Scheduler, statements: &[Statement]) -> Vec<Effect> {
    let called = code.called_by(statements);
    statements
        .iter()
        .chain(code.statements(&called))
        .flat_map(Statement::effects)
        .cloned()
        .collect()
}

pub fn written(code: &Scheduler, statements: &[Statement]) -> FxHashSet<Slot> {
    effects(code, statements).iter().filter_map(Effect::target).collect()
}

/// A term before the first row, as a formula of the params and of draws.
pub fn first_value(g: &Graph, root: Term, params: &FxHashMap<Term, String>) -> Term {
    let or_zero = |term: Option<Term>| term.map_or(Step::Become(g.constant(0.0)), Step::Follow);
    Rewriter::default().apply(g, root, |term| match g.op(term) {
        _ if params.contains_key(&term) => Step::Become(term),
        _ if let Some(draw) = DrawTerms::of(g, term)
            && g.literal(draw.row).is_some() =>
        {
            Step::Become(term)
        }
        Op::Load(slot) => or_zero(g.initial(slot)),
        Op::Wire(_) => or_zero(g.source(term)),
        Op::Phased => Step::Follow(g.operand(term, 0)),
        _ => Step::Rebuild,
    })
}

/// The first value of each slot that keeps it. One that is drawn stays a slot, as the seed does.
pub fn constants(
    g: &Graph,
    code: &Scheduler,
    row: &[Statement],
    params: &FxHashMap<Term, String>,
) -> FxHashMap<Slot, Term> {
    let all = effects(code, row);
    let first = |slot: Slot| first_value(g, g.load(slot), params);
    let mut changing = FxHashSet::default();
    for effect in &all {
        match *effect {
            Effect::Store(slot, value) if g.literal(value).is_some() && value == first(slot) => {}
            _ => changing.extend(effect.target()),
        }
    }
    let called = code.called_by(row);
    let terms = row.iter().chain(code.statements(&called)).flat_map(Statement::terms);
    let seeds: FxHashSet<_> = postorder(g, terms, |_| true)
        .into_iter()
        .filter(|&term| g.op(term) == Op::Binary(Binary::Random))
        .filter_map(|term| g.op(g.operand(term, 0)).loaded())
        .collect();
    let mut constants = FxHashMap::default();
    for slot in g.slots().filter(|slot| !changing.contains(slot) && !seeds.contains(slot)) {
        let info = g.info(slot);
        let is_drawn = |first| {
            postorder(g, [first], |_| true)
                .into_iter()
                .any(|it| g.op(it) == Op::Binary(Binary::Random))
        };
        if info.len == 1 && info.level.is_none() && !is_drawn(first(slot)) {
            constants.insert(slot, first(slot));
        }
    }
    constants
}

/// The slots that may hold an infinity, as the count of `repeat: forever` does. No variable can.
pub fn may_be_infinite(
    g: &Graph,
    code: &Scheduler,
    row: &[Statement],
    variables: &FxHashSet<Slot>,
) -> FxHashSet<Slot> {
    let mut evaluator = Evaluator::default();
    let mut is_infinite_at_first = |term: Term| {
        let first = first_value(g, term, &FxHashMap::default());
        evaluator.value(g, first, |_, _| Leaf::Unknown).is_some_and(f64::is_infinite)
    };
    let mut infinite = Vec::new();
    let mut copies = FxHashMap::<Slot, Vec<Slot>>::default();
    for effect in effects(code, row) {
        let Some(target) = effect.target().filter(|slot| !variables.contains(slot)) else {
            continue;
        };
        for term in postorder(g, [effect.value()], |term| !g.is_truth(term)) {
            if let Some(read) = g.op(term).loaded() {
                copies.entry(read).or_default().push(target);
            }
            let is_infinite = match g.op(term) {
                Op::Unary(Unary::Log) => true,
                Op::Binary(Binary::Divide) => {
                    g.literal(g.operand(term, 1)).is_none_or(|by| by == 0.0)
                }
                Op::Constant(_) | Op::Load(_) => is_infinite_at_first(term),
                _ => false,
            };
            if is_infinite {
                infinite.push(target);
            }
        }
    }
    let mut found = FxHashSet::default();
    while let Some(slot) = infinite.pop() {
        if found.insert(slot) {
            infinite.extend(copies.remove(&slot).unwrap_or_default());
        }
    }
    found
}
