//! Has `floor`, `ceil` and `round` pass a small change on, so that a converter does not open a loop.
//!
//! A rounding never cancels a path, though. `a - 2 * pi * round(a / (2 * pi))` wraps an angle and
//! `y - y % step` quantises, and both have the slope 1. So each cell is followed as a list of *summands*,
//! by their tangents along one generic direction. Where a sum cancels all that a rounding passes on, it
//! gets an edge that takes the rounding out again. The order of the sum's terms does not matter.

use super::point::{Edge, OperatingPoint, generic_weight};
use crate::ir::equations::CellFormula;
use crate::ir::{Binary, Unary};

/// Two tangents cancel if their sum is below this share of either.
const CANCELLED: f64 = 1e-13;
/// A longer sum counts as one summand.
const MOST_SUMMANDS: usize = 64;

/// A cell that is no sum, times a factor.
#[derive(Clone, Copy)]
struct Summand {
    cell: usize,
    factor: f64,
}

/// What is known of a cell.
#[derive(Default)]
struct Trace {
    tangent: f64,
    /// About its greatest slope with any variable.
    gain: f64,
    /// The most roundings on any path to it.
    depth: u32,
    summands: Vec<Summand>,
    /// If it is a rounding or a remainder, the summands that it passes on.
    passed_on: Vec<Summand>,
}

fn is_rounding(formula: &CellFormula) -> bool {
    matches!(
        formula,
        CellFormula::Unary(Unary::Floor | Unary::Ceil | Unary::Round, _)
            | CellFormula::Binary(Binary::Remainder, ..)
    )
}

/// Whether all that a rounding passes on is cancelled by summands that lie behind fewer roundings.
fn is_cancelled(rounding: Summand, summands: &[Summand], traces: &[Trace]) -> bool {
    let Trace { passed_on, depth, .. } = &traces[rounding.cell];
    let mut others: Vec<_> = summands.iter().filter(|it| traces[it.cell].depth < *depth).collect();
    let mut total = 0.0;
    for part in passed_on {
        total += rounding.factor * part.factor * traces[part.cell].tangent;
    }
    let cancels = |tangent: f64, other: f64| (tangent + other).abs() < CANCELLED * tangent.abs();
    let tangent_of = |summand: &Summand| summand.factor * traces[summand.cell].tangent;
    if cancels(total, others.iter().copied().map(tangent_of).sum()) {
        return true;
    }
    for part in passed_on {
        let tangent = rounding.factor * tangent_of(part);
        let Some(at) = others.iter().position(|other| cancels(tangent, tangent_of(other))) else {
            return false;
        };
        others.swap_remove(at);
    }
    !passed_on.is_empty()
}

impl OperatingPoint<'_> {
    /// A rounding whose steps are wider than `widest`, in each variable that it reads, stays constant.
    /// Returns those.
    pub fn smooth_roundings(&mut self, widest: f64) -> Vec<usize> {
        let cells = &self.equations.cells;
        let mut coarse = Vec::new();
        if !cells.iter().any(|cell| is_rounding(&cell.formula)) {
            return coarse;
        }
        let mut traces = Vec::with_capacity(cells.len());
        for cell in 0..self.columns() {
            let summands = vec![Summand { cell, factor: 1.0 }];
            let tangent = generic_weight(cell, 0);
            traces.push(Trace { tangent, gain: 1.0, summands, ..Trace::default() });
        }
        for (at, cell) in cells.iter().enumerate().skip(self.columns()) {
            // What an earlier call has added goes.
            if !std::mem::take(&mut self.added_edges[at]).is_empty() {
                self.is_linearised[at] = false;
            }
            match cell.formula {
                CellFormula::Unary(_, input) if is_rounding(&cell.formula) => {
                    let gain = traces[input].gain;
                    if gain > 0.0 && gain * widest < 1.0 {
                        coarse.push(at);
                    } else {
                        self.add_edge(at, Edge { operand: input, slope: 1.0 });
                    }
                }
                // It does not wrap.
                CellFormula::Binary(Binary::Remainder, ..) => self.is_linearised[at] = true,
                _ => {}
            }
            let trace = self.trace(at, &traces);
            traces.push(trace);
        }
        coarse
    }

    fn add_edge(&mut self, cell: usize, edge: Edge) {
        self.is_linearised[cell] = true;
        self.added_edges[cell].push(edge);
    }

    /// Also takes out each rounding that this cell cancels.
    fn trace(&mut self, cell: usize, traces: &[Trace]) -> Trace {
        let formula = &self.equations.cells[cell].formula;
        let mut summands = Vec::new();
        let mut moving_operands = 0;
        for Edge { operand, slope } in self.edges(&self.values, cell) {
            let parts = &traces[operand].summands;
            moving_operands += usize::from(!parts.is_empty());
            summands
                .extend(parts.iter().map(|part| Summand { factor: slope * part.factor, ..*part }));
        }
        let is_sum = matches!(formula, CellFormula::Binary(Binary::Add | Binary::Subtract, ..));
        if is_sum {
            let mut at = 0;
            while let Some(&summand) = summands.get(at) {
                if is_cancelled(summand, &summands, traces) {
                    self.add_edge(cell, Edge { operand: summand.cell, slope: -summand.factor });
                    summands.remove(at);
                } else {
                    at += 1;
                }
            }
        }

        let mut trace = Trace::default();
        for Summand { cell, factor } in &summands {
            trace.tangent += factor * traces[*cell].tangent;
            trace.gain = trace.gain.max(factor.abs() * traces[*cell].gain);
            trace.depth = trace.depth.max(traces[*cell].depth);
        }
        let whole = vec![Summand { cell, factor: 1.0 }];
        if summands.is_empty() {
            return trace;
        }
        if is_rounding(formula) {
            trace.depth += 1;
            trace.passed_on = summands;
            trace.summands = whole;
        } else if (is_sum || moving_operands == 1) && summands.len() <= MOST_SUMMANDS {
            trace.summands = summands;
        } else {
            trace.summands = whole;
        }
        trace
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::equations::FlatEquations;
    use crate::ir::{Graph, Term};

    fn turns(g: &Graph, angle: Term) -> Term {
        let turn = std::f64::consts::TAU;
        g.mul(turn, g.unary(Unary::Round, g.div(angle, turn)))
    }

    #[track_caller]
    fn has_slopes(expected: [f64; 2], function: impl Fn(&Graph, Term, Term) -> Term) {
        let g = Graph::new();
        let slots = vec![g.slot(None), g.slot(None)];
        let root = function(&g, g.load(slots[0]), g.load(slots[1]));
        let (equations, _) = FlatEquations::new(&g, vec![root], slots, &[]).unwrap();
        let mut point = OperatingPoint::new(&equations, |_| 0.5);
        point.smooth_roundings(f64::INFINITY);
        let slopes = point.jacobian(&point.values).dense();
        approx::assert_abs_diff_eq!(slopes.as_slice(), &expected[..], epsilon = 1e-14);
    }

    #[test]
    fn a_wrap_keeps_its_slope_in_a_sum_of_any_order() {
        has_slopes([1.0, 1.0], |g, a, b| g.add(g.sub(a, turns(g, a)), b));
        has_slopes([1.0, 1.0], |g, a, b| g.sub(g.add(a, b), turns(g, a)));
        has_slopes([1.0, 1.0], |g, a, b| g.add(g.sub(b, turns(g, a)), a));
        has_slopes([1.3, 0.0], |g, a, _| g.sub(g.add(a, g.mul(0.3, a)), turns(g, a)));
        has_slopes([1.0, 1.0], |g, a, b| g.sub(g.sub(g.add(a, b), turns(g, a)), turns(g, b)));
        has_slopes([3.0, 1.0], |g, a, b| g.sub(g.add(g.mul(3.0, a), b), g.mul(3.0, turns(g, a))));
        has_slopes([1.5, -0.5], |g, a, b| {
            g.sub(g.sub(g.add(g.mul(a, b), a), b), turns(g, g.sub(a, b)))
        });
    }

    #[test]
    fn a_rounding_that_nothing_cancels_passes_its_input_on() {
        has_slopes([-1.0, 1.0], |g, a, b| g.sub(b, turns(g, a)));
        has_slopes([-0.7, 1.0], |g, a, b| g.sub(g.add(g.mul(0.3, a), b), turns(g, a)));
        has_slopes([0.0, -1.0], |g, a, b| g.sub(a, turns(g, g.add(a, b))));
        has_slopes([0.0, 0.0], |g, a, _| g.sub(g.floor(a), g.ceil(a)));
    }
}
