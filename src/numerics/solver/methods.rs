//! The methods that a model can name. The reader, the schema and `--help` all list this table.

use super::adaptive::Strategy;
use super::runge_kutta::Tableau;

pub struct Method {
    pub name: &'static str,
    pub scheme: Scheme,
    /// Halving the step divides the error by 2 to this power. A test holds each method to it.
    pub order: i32,
}

pub enum Scheme {
    Explicit(Tableau),
    /// `next = x + dt * ((1 - theta) * rate(x) + theta * rate(next))`.
    Implicit {
        theta: f64,
    },
    /// With error control: the steps are the solver's own, and `dt` only spaces the rows.
    Adaptive(Strategy),
    /// [`RK4`] under a [supervisor](super::supervisor), who may hand the run over to error control.
    Supervised,
}

pub const RK4: Tableau =
    Tableau { a: &[&[0.5], &[0.0, 0.5], &[0.0, 0.0, 1.0]], b: &[1.0, 2.0, 2.0, 1.0] };

pub static METHODS: &[Method] = &[
    Method { name: "euler", order: 1, scheme: Scheme::Explicit(Tableau { a: &[], b: &[1.0] }) },
    Method {
        name: "heun",
        order: 2,
        scheme: Scheme::Explicit(Tableau { a: &[&[1.0]], b: &[1.0, 1.0] }),
    },
    Method { name: "rk4", order: 4, scheme: Scheme::Explicit(RK4) },
    Method { name: "backward_euler", order: 1, scheme: Scheme::Implicit { theta: 1.0 } },
    Method { name: "trapezoid", order: 2, scheme: Scheme::Implicit { theta: 0.5 } },
    Method { name: "rk45", order: 5, scheme: Scheme::Adaptive(Strategy::Explicit) },
    Method { name: "stiff", order: 5, scheme: Scheme::Adaptive(Strategy::Stiff) },
    Method { name: "auto", order: 5, scheme: Scheme::Adaptive(Strategy::Auto) },
];

impl Method {
    /// Kutta's three-eighths rule, whose stages use every earlier rate.
    #[cfg(test)]
    pub const THREE_EIGHTHS: Self = Self {
        name: "three_eighths",
        order: 4,
        scheme: Scheme::Explicit(Tableau {
            a: &[&[1.0 / 3.0], &[-1.0 / 3.0, 1.0], &[1.0, -1.0, 1.0]],
            b: &[1.0, 3.0, 3.0, 1.0],
        }),
    };

    /// RK4 for as long as that is accurate.
    pub fn by_default() -> &'static Self {
        static SUPERVISED: Method = Method { name: "rk4", order: 4, scheme: Scheme::Supervised };
        &SUPERVISED
    }

    /// What takes over where a fixed step is not enough.
    pub fn automatic() -> &'static Self {
        static AUTOMATIC: Method =
            Method { name: "auto", order: 5, scheme: Scheme::Adaptive(Strategy::Auto) };
        &AUTOMATIC
    }

    /// Whether a model has asked for it. The two above are what a model gets that names none.
    pub fn is_named(&self) -> bool {
        !self.is_supervised() && !std::ptr::eq(self, Self::automatic())
    }

    pub fn is_supervised(&self) -> bool {
        matches!(self.scheme, Scheme::Supervised)
    }

    pub fn controls_error(&self) -> bool {
        matches!(self.scheme, Scheme::Adaptive(_))
    }

    pub fn names() -> Vec<&'static str> {
        METHODS.iter().map(|method| method.name).collect()
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;
    use crate::numerics::solver::runge_kutta::tests::step;
    use crate::numerics::solver::theta::{Rates, ThetaStep};

    /// `x' = -2 t x^2`, whose solution from `x(0) = 1` is `1 / (1 + t^2)`.
    fn rate(t: f64, x: f64) -> f64 {
        -2.0 * t * x * x
    }

    struct At(f64);

    impl Rates for At {
        fn rates(&mut self, x: &[f64], out: &mut [f64]) {
            out[0] = rate(self.0, x[0]);
        }
    }

    fn measured_order(scheme: &Scheme) -> f64 {
        let error = |steps: u32| {
            let dt = 2.0 / f64::from(steps);
            let mut x = [1.0];
            for t in (0..steps).map(|step| f64::from(step) * dt) {
                match scheme {
                    Scheme::Explicit(tableau) => x[0] = step(tableau, rate, t, x[0], dt),
                    Scheme::Adaptive(_) | Scheme::Supervised => {
                        unreachable!("`adaptive` tests the order of its own methods")
                    }
                    Scheme::Implicit { theta } => {
                        let first = [rate(t, x[0])];
                        ThetaStep::new(*theta, dt)
                            .advance(&mut At(t + dt), &mut x, &first)
                            .unwrap();
                    }
                }
            }
            x[0] - 0.2
        };
        (error(64) / error(128)).log2()
    }

    #[test]
    fn each_method_has_its_order() {
        for method in METHODS.iter().filter(|method| !method.controls_error()) {
            if let Scheme::Explicit(Tableau { a, b }) = method.scheme {
                let lengths = a.iter().map(|row| row.len());
                assert!(
                    lengths.eq(1..b.len()),
                    "{}: `a` needs rows of 1, 2, ... for the stages after the first",
                    method.name
                );
            }
            let measured = measured_order(&method.scheme);
            assert!(
                (measured - f64::from(method.order)).abs() < 0.3,
                "{}: {measured}",
                method.name
            );
        }
    }

    #[test]
    fn a_stage_may_use_any_earlier_rate() {
        assert_abs_diff_eq!(measured_order(&Method::THREE_EIGHTHS.scheme), 4.0, epsilon = 0.3);
    }
}
