//! The coefficients, against their order conditions.
//!
//! A Runge-Kutta method has one condition for each rooted tree (Butcher). Give each tree a state that
//! starts at 0, and whose rate is the product of the states of its root's subtrees. That state is then
//! `t^order / density`, and one step of length 1 gives the tree's elementary weight. So the conditions
//! are checked on the very code that runs.

use std::sync::Arc;

use approx::assert_abs_diff_eq;

use super::*;
use crate::numerics::solver::adaptive::Problem;
use crate::numerics::solver::adaptive::switches::{Scratch, SwitchLanes};
use crate::numerics::solver::adaptive::tests::{Lone, WITCH};
use crate::numerics::solver::tolerance::{Blocks, Tolerances};

struct Tree {
    order: i32,
    density: f64,
    /// Their numbers, in rising order.
    subtrees: Vec<usize>,
}

struct Forest {
    trees: Vec<Tree>,
    /// Reads the time in place of the smallest tree's state, which tests the nodes.
    reads_time: bool,
}

/// Each tree is a smaller one, with one more subtree that is at least as late as its others.
fn trees_up_to(highest: i32) -> Vec<Tree> {
    let mut trees = vec![Tree { order: 1, density: 1.0, subtrees: Vec::new() }];
    for order in 2..=highest {
        let mut new = Vec::new();
        for trunk in &trees {
            let first = trunk.subtrees.last().copied().unwrap_or(0);
            for (number, branch) in trees.iter().enumerate().skip(first) {
                if trunk.order + branch.order == order {
                    let growth = f64::from(order) / f64::from(trunk.order);
                    let subtrees = [&trunk.subtrees[..], &[number]].concat();
                    new.push(Tree {
                        order,
                        density: trunk.density * branch.density * growth,
                        subtrees,
                    });
                }
            }
        }
        trees.extend(new);
    }
    trees
}

impl Problem for Forest {
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        let state = |&number: &usize| if number == 0 && self.reads_time { t } else { x[number] };
        for (tree, out) in self.trees.iter().zip(out) {
            *out = tree.subtrees.iter().map(state).product();
        }
    }
}

/// One step, with its dense output and its estimate for an `atol` of 1.
fn try_step(
    problem: &mut Lone<impl Problem>,
    kind: Kind,
    [start, length]: [f64; 2],
    first: &[f64],
) -> (Step<f64>, Estimate<f64>) {
    let len = first.len();
    let loose = Tolerances { rtol: Some(0.0), atol: Some(1.0), ..Tolerances::default() };
    let mut tolerances = StateTolerances::new(loose, Blocks::default(), len);
    tolerances.start(Mask::ALL, first);
    let mut step = Step { start, length, first: first.to_vec(), ..Step::new(len) };
    step.high_order.put(0, kind == Kind::Verner);
    let mut estimate = Estimate::new(len);
    let mut rates = vec![0.0; len];
    problem.problem.rates(start, first, &mut rates);
    let attempt = &mut Attempt {
        kind,
        lanes: Mask::ALL,
        dense: Mask::ALL,
        repeated: Mask::NONE,
        step: &mut step,
        rates: &rates,
        tolerances: &tolerances,
        estimate: &mut estimate,
    };
    let switches = SwitchLanes::new(Arc::default(), 1.0);
    let scratch = Scratch::default();
    let fields = &mut switches.fields(problem, &scratch);
    if kind == Kind::Rosenbrock {
        Rosenbrock::new(len).attempt(fields, attempt);
    } else {
        Explicit::new(len).attempt(fields, attempt);
    }
    (step, estimate)
}

/// How far a pair is from its conditions up to an order.
struct Misses {
    at_end: f64,
    within: f64,
    estimate: f64,
}

fn misses(kind: Kind, order: i32, reads_time: bool) -> Misses {
    let trees = trees_up_to(order);
    let len = trees.len();
    let mut forest = Lone::new(Forest { trees, reads_time }, len);
    let (step, estimate) = try_step(&mut forest, kind, [0.0, 1.0], &vec![0.0; len]);
    let miss = |t: f64| {
        let mut x = vec![0.0; len];
        step.states_at(Mask::ALL, &t, &mut x);
        let pairs = forest.problem.trees.iter().zip(x);
        pairs.map(|(tree, x)| (x - t.powi(tree.order) / tree.density).abs()).fold(0.0, f64::max)
    };
    // A polynomial of degree 8 that is right at nine points is right everywhere.
    let within = (1..10).map(|tenth| miss(f64::from(tenth) / 10.0)).fold(0.0, f64::max);
    Misses { at_end: miss(1.0), within, estimate: estimate.greatest }
}

#[test]
fn there_are_as_many_trees_as_cayley_counted() {
    let trees = trees_up_to(9);
    let counts = (1..=9).map(|order| trees.iter().filter(|tree| tree.order == order).count());
    assert!(counts.eq([1, 1, 2, 4, 9, 20, 48, 115, 286]));
}

#[test]
fn each_explicit_pair_meets_the_conditions_of_its_orders_and_no_more() {
    for (kind, order) in [(Kind::DormandPrince, 5), (Kind::Verner, 9)] {
        for reads_time in [false, true] {
            let lower = misses(kind, order - 1, reads_time);
            assert!(lower.within < 2e-14 && lower.estimate < 2e-14, "{kind:?}");
            let own = misses(kind, order, reads_time);
            assert!(own.at_end < 2e-15, "{kind:?}: {}", own.at_end);
            assert!(own.within > 1e-8 && own.estimate > 1e-8, "{kind:?}");
            assert!(misses(kind, order + 1, reads_time).at_end > 1e-8, "{kind:?}");
        }
    }
}

#[test]
fn the_stiff_method_has_order_five_and_its_dense_output_order_four() {
    let exact = |t: f64| 1.0 / (1.0 + t * t);
    let error = |length: f64, share: f64| {
        let mut total = 0.0;
        for start in [0.1, 0.5, 0.9, 1.5] {
            let span = [start, length];
            let (step, _) = try_step(&mut WITCH.lone(), Kind::Rosenbrock, span, &[exact(start)]);
            let mut x = [0.0];
            step.states_at(Mask::ALL, &(start + share * length), &mut x);
            total += (x[0] - exact(start + share * length)).abs();
        }
        total
    };
    // The error of one step is of one order more than that of a run.
    let orders = [1.0, 0.4].map(|share| (error(0.03, share) / error(0.015, share)).log2() - 1.0);
    assert_abs_diff_eq!(orders[..], [5.0, 4.0], epsilon = 0.35);
}
