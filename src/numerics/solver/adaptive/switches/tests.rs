//! Each way to go on from a surface, on equations with one switch and a closed form.

use approx::assert_abs_diff_eq;

use crate::numerics::solver::adaptive::tests::{Lone, started};
use crate::numerics::solver::adaptive::{
    Integrator, Problem, Settings, Strategy, Switch, SwitchKind, Workspace,
};
use crate::numerics::solver::lanes::Mask;
use crate::numerics::solver::record::Record;
use crate::numerics::solver::tolerance::Tolerances;

/// Two states, with a switch on the first.
#[derive(Clone, Copy)]
struct Switched {
    /// From the time, the states, and the sign that the switch chooses.
    rates: fn(f64, &[f64], f64) -> [f64; 2],
    /// The jump when the first state goes below 0.
    jump: Option<fn(&mut [f64])>,
    mode: [f64; 1],
    control: [f64; 1],
    was_below: bool,
}

impl Switched {
    fn new(rates: fn(f64, &[f64], f64) -> [f64; 2], jump: Option<fn(&mut [f64])>) -> Self {
        Self { rates, jump, mode: [0.0], control: [0.0], was_below: false }
    }

    fn integrator(x: [f64; 2]) -> Integrator {
        let settings = Settings {
            strategy: Strategy::Auto,
            tolerances: Tolerances { rtol: Some(1e-9), ..Tolerances::default() },
            dt: 1.0,
            until: 20.0,
            span: 20.0,
            may_hide_pulses: false,
            is_rough: false,
            is_dense: false,
            is_lenient: false,
        };
        let switch = Switch {
            kind: SwitchKind::Sign,
            is_timed: false,
            has_control: true,
            flips_latch: false,
        };
        started(settings, [switch].into(), &x)
    }

    fn advance(&mut self, integrator: &mut Integrator, until: f64) -> [f64; 2] {
        let mut work = Workspace::new(2, 1);
        let mut problem = Lone::new(*self, 2);
        while *integrator.time() < until {
            integrator.step(&mut problem, &mut work, until, until).unwrap();
        }
        *self = problem.problem;
        assert_eq!(integrator.warnings(), []);
        let mut x = [0.0; 2];
        integrator.states_at(Mask::ALL, &until, &mut x);
        x
    }

    fn end(mut self, x: [f64; 2], until: f64) -> [f64; 2] {
        self.advance(&mut Self::integrator(x), until)
    }
}

impl Problem for Switched {
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        let [control] = self.control;
        let sign = if control == 0.0 { self.mode[0] } else { 2.0 * control - 3.0 };
        out.copy_from_slice(&(self.rates)(t, x, sign));
    }

    fn modes(&mut self) -> &mut [f64] {
        &mut self.mode
    }

    fn controls(&mut self) -> &mut [f64] {
        &mut self.control
    }

    fn crossings(&mut self, _: f64, x: &[f64], out: &mut [f64]) {
        out[0] = x[0];
    }

    fn has_resets(&self) -> bool {
        self.jump.is_some()
    }

    fn reset(&mut self, _: f64, x: &mut [f64]) {
        let is_below = self.mode[0] < 0.0;
        if let Some(jump) = self.jump
            && is_below
            && !self.was_below
        {
            jump(x);
        }
        self.was_below = is_below;
    }

    fn try_reset(&mut self, t: f64, x: &mut [f64], crossed: &[f64]) {
        Self { mode: [crossed[0]], was_below: self.mode[0] < 0.0, ..*self }.reset(t, x);
    }
}

#[test]
fn friction_sticks_until_the_force_is_greater() {
    let friction = Switched::new(|t, _, sign| [t / 10.0 - sign, 0.0], None);
    assert_abs_diff_eq!(friction.end([1.0, 0.0], 9.0)[0], 0.0, epsilon = 1e-9);
    assert_abs_diff_eq!(friction.end([1.0, 0.0], 12.0)[0], 0.2, epsilon = 1e-8);
}

#[test]
fn what_reads_a_sliding_force_gets_the_one_that_holds() {
    // It stops at t = 1, and is then held by a quarter of the force, whose square the second state adds up.
    let clutch = Switched::new(|_, _, sign| [0.25 - sign, sign * sign], None);
    assert_abs_diff_eq!(clutch.end([0.75, 0.0], 5.0)[1], 1.0 + 4.0 / 16.0, epsilon = 1e-7);
}

#[test]
fn a_ball_comes_to_rest_with_any_rebound_and_from_any_start() {
    let jumps: [fn(&mut [f64]); 2] = [|x| x[1] *= -0.5, |x| x[1] = 0.0];
    for jump in jumps {
        for height in [1.0, 0.0, -1e-13] {
            let ball = Switched::new(|_, x, _| [x[1], -10.0], Some(jump));
            assert_abs_diff_eq!(ball.end([height, 0.0], 5.0)[..], [0.0; 2], epsilon = 1e-7);
        }
    }
}

#[test]
fn a_reset_onto_its_surface_holds_until_the_flow_turns() {
    let tank = Switched::new(|t, _, _| [t - 3.0, 0.0], Some(|x| x[0] = 0.0));
    assert_abs_diff_eq!(tank.end([1.0, 0.0], 2.0)[0], 0.0, epsilon = 1e-9);
    assert_abs_diff_eq!(tank.end([1.0, 0.0], 5.0)[0], 2.0, epsilon = 1e-7);
}

#[test]
fn a_rest_goes_through_a_record() {
    let mut ball = Switched::new(|t, x, _| [x[1], t - 10.0], Some(|x| x[1] *= -0.5));
    let mut integrator = Switched::integrator([1.0, 0.0]);
    ball.advance(&mut integrator, 5.0);
    let mut record = Record::default();
    integrator.save(&mut record);
    let mut restored = Switched::integrator([0.0; 2]);
    restored.restore(&record).unwrap();
    assert_eq!({ ball }.advance(&mut restored, 12.0), ball.advance(&mut integrator, 12.0));
}
