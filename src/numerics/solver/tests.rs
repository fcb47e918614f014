//! What the tests of several methods share, and those of the supervisor.

use super::RK4;
use super::adaptive::Problem;
use super::differences::Differences;
use super::lanes::Mask;
use super::local_error::{LocalError, TakenStep};
use super::runge_kutta::tests::step;
use super::supervisor::{Charge, Evidence, Supervisor};
use super::tolerance::Blocks;

/// An equation with nothing but rates.
pub struct Rates(pub fn(f64, &[f64], &mut [f64]));

impl Problem for Rates {
    fn rates(&mut self, t: f64, x: &[f64], out: &mut [f64]) {
        self.0(t, x, out);
    }
}

/// The first of 2,000 steps of 0.01 that is refused, if each is examined.
fn first_refusal(rates: fn(f64, &[f64], &mut [f64]), mut x: f64) -> Option<u32> {
    let mut supervisor = Supervisor::new(Blocks::default(), Differences::default(), false, 1, 0.0);
    let mut local = LocalError::default();
    let rate = |t, x| {
        let mut out = [0.0];
        rates(t, &[x], &mut out);
        out[0]
    };
    (0..2000).find(|&row| {
        let start = f64::from(row) * 0.01;
        let first = [x];
        x = step(&RK4, rate, start, x, 0.01);
        let taken = TakenStep { start, length: 0.01, first: &first, last: &[x] };
        local.measure(&mut Rates(rates), taken, &[]);
        let evidence = Evidence { row: row.into(), spread: 0.0, total: 0.0, is_unusual: Mask::ALL };
        supervisor
            .examine(&mut Rates(rates), (taken, &local), &evidence, &mut Charge::default())
            .is_none()
    })
}

#[test]
fn a_fast_mode_is_refused_when_it_appears() {
    assert_eq!(first_refusal(|_, x, out| out[0] = -x[0], 1.0), None);
    assert_eq!(first_refusal(|_, x, out| out[0] = -300.0 * x[0], 1.0), Some(0));
    let later = |t, x: &[f64], out: &mut [f64]| out[0] = -x[0] * if t > 1.0 { 200.0 } else { 1.0 };
    assert_eq!(first_refusal(later, 1.0), Some(100));
}

#[test]
fn noise_a_slow_start_and_errors_that_die_away_are_excused() {
    let noise = |t: f64, x: &[f64], out: &mut [f64]| {
        out[0] = (t + x[0]).sin().powi(2) + (t + x[0]).cos().powi(2) - 1.0;
    };
    assert_eq!(first_refusal(noise, 1.0), None);
    assert_eq!(first_refusal(|t, _, out| out[0] = t.powi(5), 0.0), None);
    assert_eq!(first_refusal(|t, x, out| out[0] = 40.0 * ((9.0 * t).sin() - x[0]), 0.0), None);
}
