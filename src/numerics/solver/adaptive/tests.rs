//! The methods on equations with closed forms.

use approx::assert_abs_diff_eq;

use std::sync::Arc;

use super::*;
use crate::numerics::solver::lanes::Mask;
use crate::numerics::solver::linear::{Pattern, SparseJacobian};
use crate::numerics::solver::record::Record;
use crate::numerics::solver::tolerance::{Blocks, Tolerances};

/// Any problem, as the only lane.
pub struct Lone<P> {
    pub problem: P,
    point: Vec<f64>,
    /// Those of a [`Scalar`], and what they last gave.
    derivatives: Option<fn(f64, f64) -> [f64; 3]>,
    latest: [f64; 3],
}

impl<P> Lone<P> {
    pub fn new(problem: P, states: usize) -> Self {
        Self { problem, point: vec![0.0; states], derivatives: None, latest: [0.0; 3] }
    }
}

impl<P: Problem> Problems<f64> for Lone<P> {
    fn alone<R>(&mut self, _: usize, work: impl FnOnce(&mut dyn Problem) -> R) -> R {
        work(&mut self.problem)
    }

    fn point(&mut self) -> &mut [f64] {
        &mut self.point
    }

    fn rates_at_point(&mut self, _: Mask<f64>, &t: &f64, out: &mut [f64]) {
        self.problem.rates(t, &self.point, out);
    }

    fn crossings_in(&mut self, _: Mask<f64>, &t: &f64, x: &[f64], out: &mut [f64]) {
        self.problem.crossings(t, x, out);
    }

    fn jump_in(&mut self, _: Mask<f64>, &t: &f64, x: &mut [f64]) {
        self.problem.reset(t, x);
    }

    fn all_modes(&mut self) -> &[f64] {
        self.problem.modes()
    }

    fn needs_time(&self) -> bool {
        true
    }

    fn has_jacobian(&self) -> bool {
        self.derivatives.is_some()
    }

    fn linearise(&mut self, _: Mask<f64>, &t: &f64, x: &[f64]) {
        self.latest = self.derivatives.unwrap()(t, x[0]);
    }

    fn read_jacobian(&mut self, _: usize, out: &mut SparseJacobian) {
        let [_, with_state, with_time] = self.latest;
        *out = SparseJacobian {
            pattern: Pattern::full(1),
            is_pattern_fixed: true,
            values: vec![with_state],
            with_time: vec![with_time],
        };
    }

    fn start_step(&mut self, _: Mask<f64>, _: &f64, _: &[f64], _: &mut f64) {}
}

/// For 100 rows.
pub fn settings(strategy: Strategy, rtol: f64, until: f64) -> Settings {
    Settings {
        strategy,
        tolerances: Tolerances {
            rtol: Some(rtol),
            atol: Some(rtol / 1000.0),
            ..Default::default()
        },
        dt: until / 100.0,
        until,
        span: until,
        may_hide_pulses: true,
        is_rough: false,
        is_dense: false,
        is_lenient: false,
    }
}

pub fn started(settings: Settings, switches: Arc<[Switch]>, x: &[f64]) -> Integrator {
    let mut integrator = Integrator::new(settings, switches, Blocks::default(), x.len());
    integrator.start(Mask::ALL, &0.0, x);
    integrator
}

/// One state, with its rate and that rate's derivatives with the state and with time.
pub struct Scalar(pub fn(f64, f64) -> [f64; 3]);

impl Problem for Scalar {
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        out[0] = self.0(t, x[0])[0];
    }
}

impl Scalar {
    /// With its exact Jacobian.
    pub fn lone(self) -> Lone<Self> {
        Lone { derivatives: Some(self.0), ..Lone::new(self, 1) }
    }
}

/// From 1, the solution is `1 / (1 + t^2)`.
pub const WITCH: Scalar = Scalar(|t, x| [-2.0 * t * x * x, -4.0 * t * x, -2.0 * x * x]);
/// From 1, the solution is `cos(t)`. It is stiff at first, and not from `t = 5` on.
const FADING: Scalar = Scalar(|t, x| {
    let gain = 1e6 * (-3.0 * t).exp();
    [gain * (t.cos() - x) - t.sin(), -gain, -3.0 * gain * (t.cos() - x) - gain * t.sin() - t.cos()]
});

/// Steps up to `t`, and gives the state there.
fn state_at(
    problem: &mut Lone<Scalar>,
    integrator: &mut Integrator,
    t: f64,
) -> Result<f64, Failure> {
    let mut work = Workspace::new(1, 0);
    while *integrator.time() < t {
        integrator.step(problem, &mut work, t, integrator.settings.until)?;
    }
    let mut x = [0.0];
    integrator.states_at(Mask::ALL, &t, &mut x);
    Ok(x[0])
}

/// The time and the state on each row, from 1.
fn solve_with(
    problem: Scalar,
    settings: Settings,
) -> Result<(Vec<(f64, f64)>, Integrator), Failure> {
    let mut problem = problem.lone();
    let mut integrator = started(settings, Arc::default(), &[1.0]);
    let mut rows = Vec::new();
    for t in (1..=100).map(|row| settings.until * f64::from(row) / 100.0) {
        rows.push((t, state_at(&mut problem, &mut integrator, t)?));
    }
    Ok((rows, integrator))
}

fn solve(
    problem: Scalar,
    strategy: Strategy,
    rtol: f64,
    until: f64,
) -> Result<(Vec<(f64, f64)>, Counts), Failure> {
    let (rows, integrator) = solve_with(problem, settings(strategy, rtol, until))?;
    Ok((rows, integrator.counts()))
}

/// From 1, the solution is `exp(sin(t))`.
const SWELL: Scalar = Scalar(|t, x| [x * t.cos(), t.cos(), -x * t.sin()]);

#[test]
fn auto_takes_order_nine_at_a_tight_tolerance_where_steps_can_be_long() {
    let steps = |strategy, rtol| solve(SWELL, strategy, rtol, 100.0).unwrap().1.steps;
    assert!(5 * steps(Strategy::Auto, 1e-12) < steps(Strategy::Explicit, 1e-12));
    assert_eq!(steps(Strategy::Auto, 1e-6), steps(Strategy::Explicit, 1e-6));

    let mut bounded = settings(Strategy::Auto, 1e-9, 10.0);
    bounded.tolerances.max_step = 0.01;
    assert!(solve_with(SWELL, bounded).unwrap().1.selection.high_order().is_empty());
}

#[test]
fn auto_goes_from_order_nine_to_the_stiff_method_and_back() {
    let (rows, integrator) = solve_with(FADING, settings(Strategy::Auto, 1e-7, 100.0)).unwrap();
    assert_abs_diff_eq!(rows[99].1, f64::cos(100.0), epsilon = 1e-6);
    let counts = integrator.counts();
    assert!(counts.stiff_steps > 0 && counts.steps < 1000, "{counts:?}");
    assert!(integrator.selection.high_order().any());
}

#[test]
fn a_step_of_order_nine_goes_through_a_record() {
    let problem = &mut SWELL.lone();
    let tight = settings(Strategy::Auto, 1e-10, 10.0);
    let mut integrator = started(tight, Arc::default(), &[1.0]);
    state_at(problem, &mut integrator, 3.0).unwrap();
    let within = 3.0f64.midpoint(*integrator.time());
    assert!(integrator.step.high_order.any() && within > 3.0);
    let mut record = Record::default();
    integrator.save(&mut record);

    let restored = |settings| {
        let mut restored = Integrator::new(settings, Arc::default(), Blocks::default(), 1);
        restored.restore(&record).unwrap();
        restored
    };
    let mut same = restored(tight);
    let mut looser = restored(settings(Strategy::Auto, 1e-5, 10.0));
    assert_eq!(state_at(problem, &mut looser, within), state_at(problem, &mut integrator, within));
    assert_eq!(state_at(problem, &mut same, 9.0), state_at(problem, &mut integrator, 9.0));
}

#[test]
fn the_error_on_every_row_follows_the_tolerance() {
    for rtol in [1e-3, 1e-5, 1e-7, 1e-9, 1e-11] {
        for strategy in [Strategy::Explicit, Strategy::Stiff, Strategy::Auto] {
            for (t, x) in solve(WITCH, strategy, rtol, 4.0).unwrap().0 {
                assert_abs_diff_eq!(x, 1.0 / (1.0 + t * t), epsilon = 10.0 * rtol);
            }
        }
        for (t, x) in solve(FADING, Strategy::Stiff, rtol, 10.0).unwrap().0 {
            assert_abs_diff_eq!(x, t.cos(), epsilon = 10.0 * rtol);
        }
    }
}

#[test]
fn auto_goes_to_the_stiff_method_and_back() {
    let (rows, counts) = solve(FADING, Strategy::Auto, 1e-6, 100.0).unwrap();
    assert_abs_diff_eq!(rows[99].1, f64::cos(100.0), epsilon = 1e-4);
    assert!(
        counts.steps < 1000 && (5..counts.steps / 2).contains(&counts.stiff_steps),
        "{counts:?}"
    );
}

#[test]
fn a_solution_that_ends_ends_the_run() {
    for strategy in [Strategy::Explicit, Strategy::Stiff] {
        let outcome = solve(Scalar(|_, x| [x * x, 2.0 * x, 0.0]), strategy, 1e-6, 2.0);
        assert_eq!(outcome.err(), Some(Failure::Collapsed { state: 0 }));
    }
    let too_stiff = solve(Scalar(|t, x| [1e12 * (t - x), 0.0, 0.0]), Strategy::Explicit, 1e-6, 2.0);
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
        let (rows, _) = solve(Scalar(gust), strategy, 1e-8, 100.0).unwrap();
        assert_abs_diff_eq!(rows[99].1, 1.0 + 0.1 * std::f64::consts::PI.sqrt(), epsilon = 1e-6);
    }
}
