//! Exact derivatives of terms, for Newton's method and for linearisation.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::walk::{Rewriter, Step, postorder};
use super::{Binary, Graph, Op, Term, Traits, Unary};

/// The partial derivatives that are not zero by structure, by the index of the variable.
pub type Gradient = Vec<(usize, Term)>;

/// The gradient of each root, unless they come to more than `most` partial derivatives on the way.
/// Jobs count as constant.
pub fn gradients(
    g: &Graph,
    roots: &[Term],
    variables: &[Term],
    most: usize,
) -> Option<Vec<Gradient>> {
    let one = g.constant(1.0);
    propagate(
        g,
        roots,
        variables.iter().enumerate().map(|(index, &term)| (term, vec![(index, one)])).collect(),
        most,
    )
}

/// How fast each root changes, if each variable changes at the speed that stands beside it.
pub fn tangents(
    g: &Graph,
    roots: &[Term],
    speeds: impl Iterator<Item = (Term, Term)>,
) -> Vec<Term> {
    let known = speeds.map(|(variable, speed)| (variable, vec![(0, speed)])).collect();
    let each = propagate(g, roots, known, usize::MAX).into_iter().flatten();
    each.map(|slopes| slopes.first().map_or(g.constant(0.0), |slope| slope.1)).collect()
}

/// The slope of a term with its operand at `position`, unless that is 0 by structure.
pub fn partial(g: &Graph, term: Term, position: usize) -> Option<Term> {
    let mut slopes = [None; 3];
    slopes[position] = Some(g.constant(1.0));
    chain(g, term, &g.operands(term), slopes)
}

/// Forward differentiation, from the gradients that are `known`.
fn propagate(
    g: &Graph,
    roots: &[Term],
    mut known: FxHashMap<Term, Gradient>,
    mut most: usize,
) -> Option<Vec<Gradient>> {
    for term in postorder(g, roots.iter().copied(), |term| !g.op(term).is_job()) {
        let operands = g.operands(term);
        let mut by_variable: BTreeMap<usize, [Option<Term>; 3]> = BTreeMap::new();
        for (position, operand) in operands.iter().take(3).enumerate() {
            for &(variable, slope) in known.get(operand).into_iter().flatten() {
                by_variable.entry(variable).or_default()[position] = Some(slope);
            }
        }
        g.origin.set(g.origin_of(term));
        let chained = by_variable
            .into_iter()
            .filter_map(|(variable, slopes)| Some((variable, chain(g, term, &operands, slopes)?)));
        let gradient: Gradient = chained.collect();
        most = most.checked_sub(gradient.len())?;
        if !gradient.is_empty() {
            known.insert(term, gradient);
        }
    }
    Some(roots.iter().map(|root| known.get(root).cloned().unwrap_or_default()).collect())
}

/// The derivative of `y`, given those of its operands.
fn chain(g: &Graph, y: Term, operands: &[Term], slopes: [Option<Term>; 3]) -> Option<Term> {
    let or_zero = |slope: Option<Term>| slope.unwrap_or_else(|| g.constant(0.0));
    match (g.op(y), operands) {
        (Op::Unary(op), &[x]) => {
            // An infinite outer slope must not spoil an inner one of 0, as in norm([0, 0]).
            let outer = unary_slope(g, op, x, y)?;
            let inner = slopes[0]?;
            let product = g.mul(outer, inner);
            Some(if op == Unary::Sqrt { g.select(inner, product, 0.0) } else { product })
        }
        (Op::Binary(op @ (Binary::Min | Binary::Max)), &[a, b]) => {
            let takes_a = if op == Binary::Min { g.le(a, b) } else { g.le(b, a) };
            Some(g.select(takes_a, or_zero(slopes[0]), or_zero(slopes[1])))
        }
        (Op::Binary(op), &[a, b]) => {
            let partials = binary_slopes(g, op, a, b, y)?;
            let parts = partials.into_iter().zip(slopes);
            parts.filter_map(|(outer, inner)| Some(g.mul(outer, inner?))).reduce(|a, b| g.add(a, b))
        }
        (Op::Select, &[when, ..]) => {
            slopes[1].or(slopes[2]).map(|_| g.select(when, or_zero(slopes[1]), or_zero(slopes[2])))
        }
        // An index or a wall's number changes in jumps, and jobs count as constant.
        (Op::LoadAt(_) | Op::LoadAcross(_) | Op::Site(_) | Op::Across | Op::Output(_), _) => None,
        (op, _) if op.is_job() => None,
        (op, _) => unreachable!("{op:?} has no operand that follows a variable"),
    }
}

fn unary_slope(g: &Graph, op: Unary, x: Term, y: Term) -> Option<Term> {
    let arcsine = || g.div(1.0, g.sqrt(g.sub(1.0, g.mul(x, x))));
    Some(match op {
        Unary::Negate => g.constant(-1.0),
        Unary::Abs => g.sub(g.lt(0.0, x), g.lt(x, 0.0)),
        Unary::Sqrt => g.div(0.5, y),
        Unary::Sin => g.cos(x),
        Unary::Cos => g.neg(g.sin(x)),
        Unary::Tan => g.add(1.0, g.mul(y, y)),
        Unary::Asin => arcsine(),
        Unary::Acos => g.neg(arcsine()),
        Unary::Atan => g.div(1.0, g.add(1.0, g.mul(x, x))),
        Unary::Sinh => g.unary(Unary::Cosh, x),
        Unary::Cosh => g.unary(Unary::Sinh, x),
        Unary::Tanh => g.sub(1.0, g.mul(y, y)),
        Unary::Exp => y,
        Unary::Log => g.div(1.0, x),
        Unary::Log10 => g.div(std::f64::consts::LOG10_E, x),
        Unary::Floor | Unary::Ceil | Unary::Round => return None,
        Unary::IsZero | Unary::IsNonZero | Unary::IsNotFinite => return None,
    })
}

fn binary_slopes(g: &Graph, op: Binary, a: Term, b: Term, y: Term) -> Option<[Term; 2]> {
    let one = g.constant(1.0);
    Some(match op {
        Binary::Add => [one, one],
        Binary::Subtract => [one, g.neg(one)],
        Binary::Multiply => [b, a],
        Binary::Divide => [g.div(1.0, b), g.neg(g.div(y, b))],
        Binary::Remainder => [one, g.neg(g.floor(g.div(a, b)))],
        Binary::Power => [
            g.select(b, g.mul(b, g.binary(Binary::Power, a, g.sub(b, 1.0))), 0.0),
            g.select(y, g.mul(y, g.log(a)), 0.0),
        ],
        Binary::Atan2 => {
            let square = g.add(g.mul(a, a), g.mul(b, b));
            [g.div(b, square), g.neg(g.div(a, square))]
        }
        Binary::Less | Binary::LessOrEqual | Binary::Equal | Binary::NotEqual | Binary::Random => {
            return None;
        }
        Binary::Outweighs => return None,
        Binary::Min | Binary::Max => unreachable!("a choice takes the slope of one side"),
    })
}

/// Whether `roots` are affine in their unknowns.
pub fn is_linear(g: &Graph, roots: &[Term]) -> bool {
    let depends = |term| g.has(term, Traits::UNKNOWN);
    let cone = postorder(g, roots.iter().copied(), depends);
    cone.into_iter().filter(|&term| depends(term)).all(|term| {
        match (g.op(term), &g.operands(term)[..]) {
            (Op::Unknown(_) | Op::Unary(Unary::Negate), _) => true,
            (Op::Binary(Binary::Add | Binary::Subtract), _) => true,
            (Op::Binary(Binary::Multiply), &[a, b]) => !(depends(a) && depends(b)),
            (Op::Binary(Binary::Divide), &[_, divisor]) => !depends(divisor),
            (Op::Select, &[when, ..]) => !depends(when),
            _ => false,
        }
    })
}

/// An unknown of an algebraic loop that is laid open.
pub struct Equation {
    pub unknown: Term,
    pub formula: Term,
    /// The solution that the closed loop gives.
    pub solution: Term,
    pub start: Term,
}

/// Replaces the solutions of loops in `roots` by their unknowns, so that the loops can be
/// differentiated or solved together with the rest. Agents' loops stay closed to the model.
pub fn open_loops(g: &Graph, roots: &mut [Term], opens: impl Fn(Term) -> bool) -> Vec<Equation> {
    let is_open = |job| matches!(g.op(job), Op::Solve(_)) && opens(job);
    let enter = |term| g.has(term, Traits::JOB) && (!g.op(term).is_job() || is_open(term));
    let jobs = postorder(g, roots.iter().copied(), enter);
    let mut rewriter = Rewriter::default();
    let mut opened = |root| {
        rewriter.apply(g, root, |term| match g.op(term) {
            Op::Output(index) if is_open(g.operand(term, 0)) => {
                Step::Become(g.operand(g.operand(term, 0), index as usize))
            }
            _ if enter(term) => Step::Rebuild,
            _ => Step::Become(term),
        })
    };
    let mut equations = Vec::new();
    for job in jobs.into_iter().filter(|&job| is_open(job)) {
        let operands = g.operands(job);
        let count = operands.len() / 3;
        equations.extend((0..count).map(|index| Equation {
            unknown: operands[index],
            formula: opened(operands[count + index]),
            solution: g.output(job, index),
            start: operands[2 * count + index],
        }));
    }
    roots.iter_mut().for_each(|root| *root = opened(*root));
    equations
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::walk::{Evaluator, Leaf};

    #[test]
    fn slopes_agree_with_differences() {
        use {Binary::*, Unary::*};
        let g = Graph::new();
        let x = g.load(g.slot(None));
        let at =
            |term, value| Evaluator::default().value(&g, term, |_, _| Leaf::Value(value)).unwrap();
        let unary =
            [Negate, Abs, Sqrt, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Exp, Log, Log10];
        let binary = [Add, Subtract, Multiply, Divide, Min, Max, Remainder, Power, Atan2];
        let binary = binary.map(|op| g.binary(op, g.cos(x), g.mul(x, x)));
        for term in unary.map(|op| g.unary(op, x)).into_iter().chain(binary) {
            let slope = gradients(&g, &[term], &[x], 9).unwrap()[0][0].1;
            let difference = (at(term, 0.6 + 1e-6) - at(term, 0.6 - 1e-6)) / 2e-6;
            approx::assert_abs_diff_eq!(at(slope, 0.6), difference, epsilon = 1e-8);
        }
    }
}
