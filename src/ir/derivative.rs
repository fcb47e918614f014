//! Exact derivatives of terms, for Newton's method and for linearisation.
//!
//! This is the forward mode of automatic differentiation, with sparse gradients. A derivative is a
//! term like any other, so it is folded and shared as it is built.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::walk::{Rewriter, Step, postorder};
use super::{Binary, Graph, Op, Term, Traits, Unary};

/// The partial derivatives that are not zero by structure, in the order of their variables' indices.
pub type Gradient = Vec<(usize, Term)>;

/// The gradient of each root, unless they come to more than `most` partial derivatives on the way.
/// Jobs count as constant.
pub fn gradients(
    g: &Graph,
    roots: &[Term],
    variables: &[Term],
    most: usize,
) -> Option<Vec<Gradient>> {
    let mut differentiator = Differentiator::new(g, roots, most);
    for (index, &variable) in variables.iter().enumerate() {
        differentiator.declare(variable, vec![(index, g.constant(1.0))]);
    }
    roots.iter().map(|&root| differentiator.differentiate(root)).collect()
}

/// How fast each root changes, if each variable changes at the speed that stands beside it.
pub fn tangents(
    g: &Graph,
    roots: &[Term],
    speeds: impl Iterator<Item = (Term, Term)>,
) -> Vec<Term> {
    let mut differentiator = Differentiator::new(g, roots, usize::MAX);
    for (variable, speed) in speeds {
        differentiator.declare(variable, vec![(0, speed)]);
    }
    let tangent = |&root: &Term| match differentiator.differentiate(root).as_deref() {
        Some(&[(_, speed)]) => speed,
        _ => g.constant(0.0),
    };
    roots.iter().map(tangent).collect()
}

/// The slope of a term with its operand at `position`, unless that is 0 by structure.
pub fn partial(g: &Graph, term: Term, position: usize) -> Option<Term> {
    let mut slopes = [None; 3];
    slopes[position] = Some(g.constant(1.0));
    chain(g, term, &g.operands(term), slopes)
}

/// Carries gradients from some variables to some roots, term by term.
pub struct Differentiator<'g> {
    g: &'g Graph,
    /// Those of the terms that are done.
    gradients: FxHashMap<Term, Gradient>,
    readers: FxHashMap<Term, usize>,
    /// How many more partial derivatives may be made.
    room: usize,
}

/// Whether differentiation goes on into a term's operands. An index changes only in jumps, and jobs
/// count as constant.
fn is_transparent(op: Op) -> bool {
    let is_lookup = matches!(op, Op::LoadAt(_) | Op::LoadAcross(_) | Op::Across | Op::Output(_));
    !is_lookup && !op.is_job() && !matches!(op, Op::Site(_))
}

impl<'g> Differentiator<'g> {
    /// `roots` are all the terms whose gradients will be asked for.
    pub fn new(g: &'g Graph, roots: &[Term], most: usize) -> Self {
        let mut readers = FxHashMap::<Term, usize>::default();
        for &root in roots {
            *readers.entry(root).or_default() += 1;
        }
        for term in postorder(g, roots.iter().copied(), |term| is_transparent(g.op(term))) {
            for operand in g.operands(term) {
                let is_broadcast = g.has(term, Traits::AGENT) && !g.has(operand, Traits::AGENT);
                let count = readers.entry(operand).or_default();
                *count = if is_broadcast { usize::MAX } else { count.saturating_add(1) };
            }
        }
        Self { g, gradients: FxHashMap::default(), readers, room: most }
    }

    /// Gives a term its gradient, whatever its operands are.
    pub fn declare(&mut self, term: Term, gradient: Gradient) {
        self.gradients.insert(term, gradient);
    }

    /// How many terms and roots read a term. A whole group counts as more than any number.
    pub fn readers(&self, term: Term) -> usize {
        self.readers.get(&term).copied().unwrap_or(0)
    }

    /// That of a root, or of the term that was derived last.
    pub fn gradient(&self, term: Term) -> &[(usize, Term)] {
        &self.gradients[&term]
    }

    /// The terms under a root that are yet to be derived, operands first.
    pub fn pending(&self, root: Term) -> Vec<Term> {
        let is_new = |term: Term| !self.gradients.contains_key(&term);
        let enter = |term| is_new(term) && is_transparent(self.g.op(term));
        let mut terms = postorder(self.g, [root], enter);
        terms.retain(|&term| is_new(term));
        terms
    }

    fn differentiate(&mut self, root: Term) -> Option<Gradient> {
        for term in self.pending(root) {
            self.derive(term)?;
        }
        Some(self.gradient(root).to_vec())
    }

    /// Finds a term's gradient from those of its operands. `None` if there is no room for it.
    pub fn derive(&mut self, term: Term) -> Option<()> {
        let g = self.g;
        let op = g.op(term);
        let mut gradient = Gradient::new();
        if !is_transparent(op) {
            self.declare(term, gradient);
            return Some(());
        }
        let operands = g.operands(term);
        // A partial sum that nothing else reads hands its gradient on. Copying it for each addend
        // would take a time that grows with the square of their number.
        let is_sum = matches!(op, Op::Binary(Binary::Add | Binary::Subtract));
        if is_sum && self.readers(operands[0]) == 1 {
            gradient = self.gradients.insert(operands[0], Gradient::new()).unwrap_or_default();
        }
        let mut by_variable = BTreeMap::<usize, [Option<Term>; 3]>::new();
        for (position, operand) in operands.iter().enumerate() {
            for &(variable, slope) in &self.gradients[operand] {
                by_variable.entry(variable).or_default()[position] = Some(slope);
            }
        }
        self.room = self.room.checked_sub(by_variable.len())?;
        g.origin.set(g.origin_of(term));
        for (variable, mut slopes) in by_variable {
            let place = gradient.binary_search_by_key(&variable, |&(variable, _)| variable);
            if let Ok(at) = place {
                slopes[0] = Some(gradient[at].1);
            }
            let Some(slope) = chain(g, term, &operands, slopes) else { continue };
            match place {
                Ok(at) => gradient[at].1 = slope,
                Err(at) => gradient.insert(at, (variable, slope)),
            }
        }
        self.declare(term, gradient);
        Some(())
    }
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
            let [with_a, with_b] = binary_slopes(g, op, a, b, y)?;
            match (slopes[0], slopes[1]) {
                (Some(of_a), Some(of_b)) => Some(g.add(g.mul(with_a, of_a), g.mul(with_b, of_b))),
                (Some(of_a), None) => Some(g.mul(with_a, of_a)),
                (None, Some(of_b)) => Some(g.mul(with_b, of_b)),
                (None, None) => None,
            }
        }
        (Op::Select, _) if slopes[1].is_none() && slopes[2].is_none() => None,
        (Op::Select, &[when, ..]) => Some(g.select(when, or_zero(slopes[1]), or_zero(slopes[2]))),
        (op, _) if !is_transparent(op) => None,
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
        for index in 0..count {
            equations.push(Equation {
                unknown: operands[index],
                formula: opened(operands[count + index]),
                solution: g.output(job, index),
                start: operands[2 * count + index],
            });
        }
    }
    for root in roots {
        *root = opened(*root);
    }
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
