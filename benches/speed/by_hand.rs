//! The workloads as a careful programmer would write them. Params are read at run time.

use std::hint::black_box;

use crate::models::MASSES;

fn rk4<const N: usize>(
    mut x: [f64; N],
    steps: usize,
    rates: impl Fn(&[f64; N]) -> [f64; N],
) -> f64 {
    let dt = black_box(0.001);
    let moved = |x: &[f64; N], rates: &[f64; N], step: f64| {
        std::array::from_fn(|at| x[at] + step * rates[at])
    };
    for _ in 0..steps {
        let k1 = rates(&x);
        let k2 = rates(&moved(&x, &k1, dt / 2.0));
        let k3 = rates(&moved(&x, &k2, dt / 2.0));
        let k4 = rates(&moved(&x, &k3, dt));
        for at in 0..N {
            x[at] += dt / 6.0 * (k1[at] + 2.0 * k2[at] + 2.0 * k3[at] + k4[at]);
        }
    }
    x[0]
}

pub fn circle(steps: usize) -> f64 {
    rk4([1.0, 0.0], steps, |&[x, v]| [v, -x])
}

pub fn lorenz(steps: usize) -> f64 {
    let (sigma, rho, beta) = black_box((10.0, 28.0, 8.0 / 3.0));
    rk4([1.0; 3], steps, |&[x, y, z]| [sigma * (y - x), x * (rho - z) - y, x * y - beta * z])
}

pub fn chain(steps: usize) -> f64 {
    let (k, c) = black_box((100.0, 0.1));
    let start = std::array::from_fn(|at| if at < MASSES { (at as f64 + 1.0).sin() } else { 0.0 });
    rk4::<{ 2 * MASSES }>(start, steps, |state| {
        let (x, v) = state.split_at(MASSES);
        let mut rates = [0.0; 2 * MASSES];
        let force = |left: f64, at: usize, right: f64| k * (left - 2.0 * x[at] + right) - c * v[at];
        rates[..MASSES].copy_from_slice(v);
        for at in 1..MASSES - 1 {
            rates[MASSES + at] = force(x[at - 1], at, x[at + 1]);
        }
        rates[MASSES] = force(0.0, 0, x[1]);
        rates[2 * MASSES - 1] = force(x[MASSES - 2], MASSES - 1, 0.0);
        rates
    })
}

pub fn tree(ticks: usize) -> f64 {
    let ways = black_box(25.0);
    let mut x = 0.0;
    let mut total = 0.0;
    for _ in 0..=ticks {
        if let Some(branch) = (0..25).map(f64::from).find(|&branch| x >= 0.0 && x == branch) {
            total += branch + 1.0;
        }
        x = if x + 1.0 < ways { x + 1.0 } else { 0.0 };
    }
    total
}
