//! Checks the Jacobians of whole models against differences of their rates.

use approx::assert_abs_diff_eq;

use super::Run;
use crate::compiler::model::Requests;
use crate::compiler::system::EntryPoint;
use crate::ir::JacobianReader;
use crate::numerics::solver::linear::SparseJacobian;
use crate::runtime::sim::{Compiled, Engine, Input, Options};

const LEN: usize = 256;

/// The Jacobian of a model with a long vector `x`, once it has passed the comparison.
fn checked(rate: &str, signals: &str) -> SparseJacobian {
    let text = format!(
        "solver: {{method: stiff}}\nsignals: {{x: 'integrator({rate}, initial=sin(range({LEN})))', {signals}}}"
    );
    let options = Options::new().engine(Engine::Interpreter);
    let model = Compiled::load(Input::Text(&text), &options, &Requests::default()).unwrap();
    let mut run = Run::start(&model).unwrap();
    let events = &model.rows.controlled.as_ref().unwrap().events;
    let reader = JacobianReader::new(events.jacobian.as_ref().unwrap(), &model.program, 1.0);
    let mut slopes = SparseJacobian::default();
    run.call(EntryPoint::Slopes).unwrap();
    reader.read(|cell| run.machine.memory()[cell], &mut slopes);

    // The derivatives along one direction. Each round takes them through one more border.
    let len = model.program.vectors.len;
    let mut direction: Vec<_> = (0..slopes.pattern.len).map(|at| (at as f64).cos()).collect();
    let mut exact = Vec::new();
    for _ in 0..40 {
        exact = slopes.with_time.clone();
        exact.resize(direction.len(), 0.0);
        for (&(row, column), value) in slopes.pattern.entries.iter().zip(&slopes.values) {
            exact[row] += value * direction[column];
        }
        direction[len..].copy_from_slice(&exact[len..]);
    }
    let states = run.machine.memory()[..len].to_vec();
    let [ahead, behind] = [1e-6, -1e-6].map(|step| {
        for at in 0..len {
            run.machine.memory_mut()[at] = states[at] + step * direction[at];
        }
        run.machine.set(model.system.stage, 0, step);
        run.call(EntryPoint::SmoothRates).unwrap();
        run.machine.memory()[len..2 * len].to_vec()
    });
    for at in 0..len {
        assert_abs_diff_eq!(exact[at], (ahead[at] - behind[at]) / 2e-6, epsilon = 1e-5);
    }
    slopes
}

#[test]
fn slices_of_slices_give_a_band() {
    let signals = "a: 'sin(concat(u, x[:-1]) + t)', b: 'a * concat(a[1:], u)', u: 'integrator(x[0], initial=1)'";
    let slopes = checked("concat(b[255], b[:-1]) - x", signals);
    assert_eq!(slopes.pattern.len, LEN + 1);
    assert!(slopes.pattern.entries.len() < 4 * LEN);
    assert!(slopes.is_pattern_fixed);
}

#[test]
fn reductions_give_borders() {
    let slopes = checked("x * mean(x^2) + norm(x) * t - max(x) * min(2 * x)", "");
    assert_eq!(slopes.pattern.len, LEN + 3);
    assert!(slopes.pattern.entries.len() <= 7 * LEN);
    let agents = "s: 'sum(g.y^2)'}\nagents: {g: {count: 50, signals: {y: 'integrator(s * y, initial=id / 50)'}}";
    assert_eq!(checked("s - x", agents).pattern.len, LEN + 50 + 1);
}

#[test]
fn listed_elements_and_algebraic_loops_are_followed() {
    let signals = "u: 'integrator(-u, initial=2)', w: '0.2 * sin(w) + u * x[7]', \
                   v: '[w * u + i * x[i] / 100 for i in range(256)]', y: 'v * x'";
    checked("y[::-1]", signals);
}

#[test]
fn a_product_is_as_sparse_as_its_constant_factor() {
    let slopes = checked("dot(diag(range(256) + 1), x[::-1] * x)", "");
    assert_eq!(slopes.pattern.entries.len(), 2 * LEN);
    let of_low_rank = "m: '[cos(range(256)), sin(3 * range(256))] / 16'";
    assert_eq!(checked("dot(tanh(dot(m, x)), m)", of_low_rank).pattern.len, LEN + 2);
    checked("-x", "a: 'integrator(dot(a, a), initial=outer(sin(range(16)), cos(range(16))))'");
}
