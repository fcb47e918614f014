//! The explicit pair of orders 5 and 4 of Dormand and Prince (1980), with Shampine's dense output
//! of order 4.

use super::{Attempt, Explicit, Term, weigh};
use crate::numerics::solver::adaptive::Problems;
use crate::numerics::solver::adaptive::step::Step;
use crate::numerics::solver::adaptive::switches::Fields;
use crate::numerics::solver::lanes::{Lanes, Mask};

const STAGES: usize = 7;
const LAST_STAGE: usize = 6;

const A1: [Term; 1] = [(0, 0.2)];
const A2: [Term; 2] = [(0, 3.0 / 40.0), (1, 9.0 / 40.0)];
const A3: [Term; 3] = [(0, 44.0 / 45.0), (1, -56.0 / 15.0), (2, 32.0 / 9.0)];
const A4: [Term; 4] =
    [(0, 19372.0 / 6561.0), (1, -25360.0 / 2187.0), (2, 64448.0 / 6561.0), (3, -212.0 / 729.0)];
const A5: [Term; 5] = [
    (0, 9017.0 / 3168.0),
    (1, -355.0 / 33.0),
    (2, 46732.0 / 5247.0),
    (3, 49.0 / 176.0),
    (4, -5103.0 / 18656.0),
];
const FIFTH_ORDER: [Term; 5] = [
    (0, 35.0 / 384.0),
    (2, 500.0 / 1113.0),
    (3, 125.0 / 192.0),
    (4, -2187.0 / 6784.0),
    (5, 11.0 / 84.0),
];
/// The fifth order less the fourth. The weight of 0 passes on a rate that is no number.
const ERROR: [Term; 7] = [
    (0, 71.0 / 57600.0),
    (1, 0.0),
    (2, -71.0 / 16695.0),
    (3, 71.0 / 1920.0),
    (4, -17253.0 / 339200.0),
    (5, 22.0 / 525.0),
    (6, -1.0 / 40.0),
];
/// The highest coefficient of the dense output. The rates at the two ends give the others.
const DENSE: [Term; 6] = [
    (0, 12715105075.0 / 11282082432.0),
    (2, -87487479700.0 / 32700410799.0),
    (3, 10690763975.0 / 1880347072.0),
    (4, -701980252875.0 / 199316789632.0),
    (5, 1453857185.0 / 822651844.0),
    (6, -69997945.0 / 29380423.0),
];

pub fn attempt<L: Lanes>(
    stages: &mut Explicit<L>,
    fields: &mut Fields<L, impl Problems<L>>,
    attempt: &mut Attempt<L>,
) {
    stages.begin(attempt, STAGES);
    stages.stage(fields, attempt, 1, 0.2, &A1);
    stages.stage(fields, attempt, 2, 0.3, &A2);
    stages.stage(fields, attempt, 3, 0.8, &A3);
    stages.stage(fields, attempt, 4, 8.0 / 9.0, &A4);
    stages.stage_at_end(fields, attempt, 5, &A5);
    stages.finish(fields, attempt, LAST_STAGE, &FIFTH_ORDER);
    stages.estimate(attempt, &ERROR);

    let lanes = attempt.wanting_dense_output();
    if lanes.any() {
        fill_dense_output(lanes, &stages.rates, attempt.step);
    }
}

fn fill_dense_output<L: Lanes>(lanes: Mask<L>, rates: &[Vec<L>], step: &mut Step<L>) {
    let Step { length, first, last, dense_output, .. } = step;
    let [a, b, c, ..] = &mut dense_output[..] else { unreachable!("each step has three") };
    weigh(lanes, c, length, &DENSE, rates);
    let length = &*length;
    L::update_each(a, lanes, |state| {
        let first = &first[state];
        let last = &last[state];
        let rate = &rates[0][state];
        move |lane, _| length.at(lane) * rate.at(lane) - (last.at(lane) - first.at(lane))
    });
    L::update_each(b, lanes, |state| {
        let first = &first[state];
        let last = &last[state];
        let rate = &rates[LAST_STAGE][state];
        let a = &a[state];
        let c = &c[state];
        move |lane, _| {
            let change = last.at(lane) - first.at(lane);
            change - length.at(lane) * rate.at(lane) - a.at(lane) - c.at(lane)
        }
    });
}
