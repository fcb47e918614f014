//! Margins of loops with several rates, against difference equations that are written out here.

use approx::assert_relative_eq;
use nalgebra::{Complex, DMatrix, DVector, Matrix3, Vector3};
use serde_json::Value;

use crate::support::{Folder, project};

type Phasor = Complex<f64>;

fn margins(folder: &Folder, flags: &str) -> Value {
    folder.call(&format!("bode m.yaml --json --no-plots --omega 1 {flags}")).json()
}

fn number(found: &Value, key: &str) -> f64 {
    found[key].as_f64().unwrap_or_else(|| panic!("{found} has no {key}"))
}

/// Where a function changes its sign between two places.
fn root(mut low: f64, mut high: f64, function: impl Fn(f64) -> f64) -> f64 {
    let is_rising = function(low) < 0.0;
    assert_ne!(is_rising, function(high) < 0.0);
    for _ in 0..40 {
        let middle = low.midpoint(high);
        if (function(middle) < 0.0) == is_rising { low = middle } else { high = middle }
    }
    low
}

/// The matrix of a linear map.
fn matrix_of(len: usize, map: impl Fn(Vec<f64>) -> Vec<f64>) -> DMatrix<f64> {
    let unit = |at: usize| (0..len).map(|own| f64::from(own == at)).collect();
    let columns: Vec<_> = (0..len).map(|at| DVector::from_vec(map(unit(at)))).collect();
    DMatrix::from_columns(&columns)
}

fn growth(matrix: DMatrix<f64>) -> f64 {
    matrix.complex_eigenvalues().iter().map(|it| it.norm()).fold(0.0, f64::max) - 1.0
}

/// The gallery's drive, with a gain in each loop.
#[derive(Clone, Copy)]
struct Drive {
    inner: f64,
    outer: f64,
    /// What a step makes of the current, the speed and the bridge's voltage.
    motor: Matrix3<f64>,
}

impl Drive {
    const STEP: f64 = 1e-4;
    const STEPS: usize = 10;

    fn new() -> Self {
        let rates = Matrix3::new(-400.0, -50.0, 500.0, 500.0, -0.5, 0.0, 0.0, 0.0, 0.0);
        Self { inner: 1.0, outer: 1.0, motor: (rates * Self::STEP).exp() }
    }

    /// `added` goes into the current loop's output, which is the last state.
    fn step(self, state: &[f64], number: usize, added: f64) -> Vec<f64> {
        let [current, speed, of_current, mut of_speed, mut wanted, applied] = state[..] else {
            panic!("there are six states")
        };
        if number.is_multiple_of(Self::STEPS) {
            wanted = self.outer * (of_speed - 0.4 * speed);
            of_speed -= 1e-3 * 16.0 * speed;
        }
        let error = wanted - current;
        let voltage = self.inner * (4.0 * error + of_current) + added;
        let moved = self.motor * Vector3::new(current, speed, applied);
        vec![
            moved[0],
            moved[1],
            of_current + Self::STEP * 1600.0 * error,
            of_speed,
            wanted,
            voltage,
        ]
    }

    fn frame(self) -> DMatrix<f64> {
        matrix_of(6, |state| (0..Self::STEPS).fold(state, |state, at| self.step(&state, at, 0.0)))
    }

    /// By the return difference, which is the ratio of the characteristic polynomials.
    fn outer_gain(self, omega: f64) -> Phasor {
        let z = DMatrix::identity(6, 6) * Phasor::cis(omega * 1e-3);
        let characteristic = |drive: Self| (&z - drive.frame().map(Phasor::from)).determinant();
        characteristic(self) / characteristic(Self { outer: 0.0, ..self }) - 1.0
    }

    /// As an analyser measures it, with a cosine and a sine that run until all else has died away.
    fn inner_gain(self, omega: f64) -> Phasor {
        let mut states = [vec![0.0; 6], vec![0.0; 6]];
        let mut sensitivity = Phasor::ZERO;
        for at in 0..4000 {
            let added = Phasor::cis(omega * Self::STEP * at as f64);
            states = [self.step(&states[0], at, added.re), self.step(&states[1], at, added.im)];
            if at >= 4000 - Self::STEPS {
                sensitivity += Phasor::new(states[0][5], states[1][5]) / added / Self::STEPS as f64;
            }
        }
        sensitivity.inv() - 1.0
    }
}

#[test]
fn the_motor_drive_has_the_margins_of_its_difference_equations() {
    let folder =
        Folder::with_model(&std::fs::read_to_string(project("models/motor_drive.yaml")).unwrap());
    let drive = Drive::new();
    let inner = root(1.0, 20.0, |inner| growth(Drive { inner, ..drive }.frame()));
    let outer = root(1.0, 20.0, |outer| growth(Drive { outer, ..drive }.frame()));
    let gains: [&dyn Fn(f64) -> Phasor; 2] =
        [&|at| drive.inner_gain(at), &|at| drive.outer_gain(at)];
    for ((signal, margin), gain) in
        [("voltage", inner), ("wanted_current", outer)].into_iter().zip(gains)
    {
        let found = margins(&folder, &format!("--loop {signal} --set cruise=1"));
        assert_eq!(found["stable"], true);
        assert_relative_eq!(number(&found, "gain_margin"), margin, max_relative = 1e-7);
        let at_crossover = gain(number(&found, "gain_crossover"));
        assert_relative_eq!(at_crossover.norm(), 1.0, max_relative = 1e-6);
        let phase = (-at_crossover).arg().to_degrees();
        assert_relative_eq!(number(&found, "phase_margin"), phase, max_relative = 1e-6);
    }
}

#[test]
fn a_controller_that_has_taken_over_is_in_the_loop() {
    let folder = Folder::with_model(
        "signals:
  u: sampled(pid(1 - x, kp=2, track=0, tracking=t < 1), period=0.1)
  x: integrator(u)",
    );
    // The closed loop's pole is 1 - 0.2 * gain.
    let found = margins(&folder, "--loop u --at 5");
    assert_relative_eq!(number(&found, "gain_margin"), 10.0, max_relative = 1e-7);
    let said = folder.call("bode m.yaml --no-plots --loop u --at 5").is(0, &[]).err;
    assert!(!said.contains("warning"), "{said}");
}

#[test]
fn a_continuous_term_may_stand_beside_a_derivative() {
    let folder = Folder::with_model(
        "solver: {dt: 0.1}
signals:
  u: -4 * y - 2 * derivative(y)
  y: integrator(integrator(u))",
    );
    // The states are y, its rate, and its last sample. The spring acts all through a step.
    let step = |gain: f64| {
        let plant =
            (Matrix3::new(0.0, 1.0, 0.0, -4.0 * gain, 0.0, gain, 0.0, 0.0, 0.0) * 0.1).exp();
        matrix_of(3, |state| {
            let moved = plant * Vector3::new(state[0], state[1], -20.0 * (state[0] - state[2]));
            vec![moved[0], moved[1], state[0]]
        })
    };
    let found = margins(&folder, "--loop u");
    let expected = root(1.0, 12.0, |gain| growth(step(gain)));
    assert_relative_eq!(number(&found, "gain_margin"), expected, max_relative = 1e-7);

    // With a short step it is the loop (4 + 2 s) / s^2.
    let found = margins(&folder, "--loop u --dt 1e-5");
    let crossover = (2.0 + 20f64.sqrt()).sqrt();
    assert_relative_eq!(number(&found, "gain_crossover"), crossover, max_relative = 1e-4);
    let phase = (crossover / 2.0).atan().to_degrees();
    assert_relative_eq!(number(&found, "phase_margin"), phase, max_relative = 1e-4);
}

#[test]
fn a_sampled_mean_has_its_true_lag() {
    // The mean over the last period is that of the ramp between two samples, so the loop is
    // k (z + 1) / (2 z (z - 1)), which reaches -1 at z = j with k = 2.
    let folder = Folder::with_model(
        "signals: {u: 'hold(-0.5 * moving_mean(y, 1), period=1)', y: integrator(u)}",
    );
    let found = margins(&folder, "--loop u");
    assert_relative_eq!(number(&found, "gain_margin"), 4.0, max_relative = 1e-9);
    assert_eq!(found["stable"], true);
}

#[test]
fn a_delay_margin_at_two_rates_is_where_a_delay_upsets_the_loop() {
    let folder = Folder::with_model(
        "solver: {dt: 0.0005}
params: {lag: 0}
signals:
  late: transport_delay(measured, lag)
  wanted: sampled(-2 * late, period=0.005)
  voltage: sampled(4 * (wanted - current), period=0.001, offset=0.0005)
  current: integrator(100 * (voltage - current))
  measured: integrator(50 * current)",
    );
    let margin = number(&margins(&folder, "--loop measured"), "delay_margin");
    for (share, is_stable) in [(0.999, true), (1.001, false)] {
        let found = margins(&folder, &format!("--loop voltage --set lag={}", share * margin));
        assert_eq!(found["stable"], is_stable);
    }
}

#[test]
fn a_response_is_that_from_one_slow_sample_to_the_next() {
    // Each fast sample halves the gap, so four of them leave a sixteenth.
    let folder = Folder::with_model(
        "solver: {dt: 0.25}
params: {r: 0}
signals: {y: 'integrator(hold(2 * (hold(r, period=1) - y)))'}",
    );
    let found = margins(&folder, "--inputs r --outputs y");
    let expected = (15.0 / 16.0 / (Phasor::cis(1.0) - 1.0 / 16.0)).norm();
    assert_relative_eq!(
        found["responses"][0]["magnitude"][0].as_f64().unwrap(),
        expected,
        max_relative = 1e-12
    );
    assert_eq!(found["periods"], serde_json::json!([0.25, 1.0]));
}

#[test]
fn an_integrator_that_is_fed_both_early_and_late_is_one_state() {
    // This is k (z + 1) / (2 z (z - 1)) again.
    for (k, is_stable) in [(0.5, true), (2.5, false)] {
        let folder = Folder::with_model(&format!(
            "signals:
  u: hold(-{k} * y, period=1)
  y: integrator((u + transport_delay(u, 1)) / 2)"
        ));
        let found = margins(&folder, "--loop u");
        assert_relative_eq!(number(&found, "gain_margin"), 2.0 / k, max_relative = 1e-9);
        assert_eq!(found["stable"], is_stable);
        assert_eq!(number(&found, "delay_margin") > 1.0, is_stable);
    }
}

#[test]
fn a_continuous_term_and_a_derivative_may_act_through_a_dead_time() {
    let folder = Folder::with_model(
        "solver: {dt: 1e-5}
signals:
  u: -4 * y - 2 * derivative(y)
  y: integrator(integrator(transport_delay(u, 0.1)))",
    );
    let gain =
        |omega: f64| -Phasor::new(4.0, 2.0 * omega) * Phasor::cis(-0.1 * omega) / (omega * omega);
    let expected = 1.0 / gain(root(5.0, 20.0, |omega| gain(omega).im)).norm();
    let found = margins(&folder, "--loop u");
    assert_relative_eq!(number(&found, "gain_margin"), expected, max_relative = 1e-3);
    assert_eq!(found["stable"], true);
}
