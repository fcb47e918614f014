//! The methods on equations with closed forms.

use approx::assert_abs_diff_eq;

use super::*;

/// One state, with its rate and that rate's slopes with the state and with time.
struct Scalar(fn(f64, f64) -> [f64; 3]);

impl Problem for Scalar {
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        out[0] = self.0(t, x[0])[0];
    }

    fn slopes(&mut self, t: f64, x: &[f64], out: &mut Slopes) -> bool {
        let [_, with_state, with_time] = self.0(t, x[0]);
        *out = Slopes {
            pattern: crate::numerics::solver::linear::Pattern::full(1),
            is_pattern_fixed: true,
            values: vec![with_state],
            with_time: vec![with_time],
        };
        true
    }

    fn has_slopes(&self) -> bool {
        true
    }
}

/// From 1, the solution is `1 / (1 + t^2)`.
const WITCH: Scalar = Scalar(|t, x| [-2.0 * t * x * x, -4.0 * t * x, -2.0 * x * x]);
/// From 1, the solution is `cos(t)`. It is stiff at first, and not from `t = 5` on.
const FADING: Scalar = Scalar(|t, x| {
    let gain = 1e6 * (-3.0 * t).exp();
    [gain * (t.cos() - x) - t.sin(), -gain, -3.0 * gain * (t.cos() - x) - gain * t.sin() - t.cos()]
});

/// The states on 100 rows.
fn solve(
    problem: &mut impl Problem,
    strategy: Strategy,
    rtol: f64,
    until: f64,
) -> Result<(Vec<(f64, f64)>, Counts), Failure> {
    let tolerances =
        Tolerances { rtol: Some(rtol), atol: Some(rtol / 1000.0), ..Tolerances::default() };
    let dt = until / 100.0;
    let settings = Settings {
        strategy,
        tolerances,
        dt,
        until,
        span: until,
        may_hide_pulses: true,
        is_dense: false,
    };
    let mut integrator = Integrator::new(settings, Arc::default(), Blocks::default(), 0.0, &[1.0]);
    let mut work = Workspace::default();
    let mut rows = Vec::new();
    for t in (1..=100).map(|row| until * f64::from(row) / 100.0) {
        while integrator.time() < t {
            integrator.step(problem, &mut work, t, until)?;
        }
        let mut x = [0.0];
        integrator.states_at(t, &mut x);
        rows.push((t, x[0]));
    }
    Ok((rows, integrator.counts))
}

#[test]
fn both_methods_have_order_five_and_their_polynomials_order_four() {
    let exact = |t: f64| 1.0 / (1.0 + t * t);
    for is_stiff in [false, true] {
        // The error of one step is of one order more than that of a run.
        let errors = |start: f64, length: f64| {
            let mut problem = WITCH;
            let mut work = Workspace::default();
            let loose = Tolerances { atol: Some(1.0), ..Tolerances::default() };
            let tolerances = StateTolerances::new(loose, Blocks::default(), &[1.0]);
            let mut step =
                SolverStep { start, length, first: vec![exact(start)], ..SolverStep::new(1) };
            let rates = [WITCH.0(start, exact(start))[0]];
            work.stiff.linearise(&mut problem, &step, &rates, &tolerances);
            work.attempt(is_stiff, true, &mut problem, &mut step, &rates, &tolerances);
            let mut within = [0.0];
            step.states_at(start + 0.4 * length, &mut within);
            [step.last[0] - exact(start + length), within[0] - exact(start + 0.4 * length)]
        };
        let total = |length, at: usize| {
            [0.1, 0.5, 0.9, 1.5].map(|start| errors(start, length)[at].abs()).iter().sum::<f64>()
        };
        let orders = [0, 1].map(|at| (total(0.03, at) / total(0.015, at)).log2() - 1.0);
        assert_abs_diff_eq!(orders[..], [5.0, 4.0], epsilon = 0.35);
    }
}

#[test]
fn the_error_on_every_row_follows_the_tolerance() {
    for rtol in [1e-3, 1e-5, 1e-7, 1e-9, 1e-11] {
        for strategy in [Strategy::Explicit, Strategy::Stiff, Strategy::Auto] {
            for (t, x) in solve(&mut { WITCH }, strategy, rtol, 4.0).unwrap().0 {
                assert_abs_diff_eq!(x, 1.0 / (1.0 + t * t), epsilon = 10.0 * rtol);
            }
        }
        for (t, x) in solve(&mut { FADING }, Strategy::Stiff, rtol, 10.0).unwrap().0 {
            assert_abs_diff_eq!(x, t.cos(), epsilon = 10.0 * rtol);
        }
    }
}

#[test]
fn auto_goes_to_the_stiff_method_and_back() {
    let (rows, counts) = solve(&mut { FADING }, Strategy::Auto, 1e-6, 100.0).unwrap();
    assert_abs_diff_eq!(rows[99].1, f64::cos(100.0), epsilon = 1e-4);
    assert!(
        counts.steps < 1000 && (5..counts.steps / 2).contains(&counts.stiff_steps),
        "{counts:?}"
    );
}

#[test]
fn a_solution_that_ends_ends_the_run() {
    for strategy in [Strategy::Explicit, Strategy::Stiff] {
        let outcome = solve(&mut Scalar(|_, x| [x * x, 2.0 * x, 0.0]), strategy, 1e-6, 2.0);
        assert_eq!(outcome.err(), Some(Failure::Collapsed { state: 0 }));
    }
    let too_stiff =
        solve(&mut Scalar(|t, x| [1e12 * (t - x), 0.0, 0.0]), Strategy::Explicit, 1e-6, 2.0);
    assert!(matches!(too_stiff, Err(Failure::Stalled { state: 0, .. })));
}

#[test]
fn a_gust_that_one_row_sees_is_not_stepped_over() {
    // From 1, it gains the area under a bell, which is `0.1 * sqrt(pi)`.
    let gust = |t: f64, _| {
        let bell = (-((t - 61.0) / 0.1).powi(2)).exp();
        [bell, 0.0, -200.0 * (t - 61.0) * bell]
    };
    for strategy in [Strategy::Explicit, Strategy::Stiff] {
        let (rows, _) = solve(&mut Scalar(gust), strategy, 1e-8, 100.0).unwrap();
        assert_abs_diff_eq!(rows[99].1, 1.0 + 0.1 * std::f64::consts::PI.sqrt(), epsilon = 1e-6);
    }
}
