//! Takes steps of RK4 on the side, with the same updates as the loop.

use crate::numerics::solver::RK4;
use crate::numerics::solver::adaptive::Problem;
use crate::numerics::solver::runge_kutta::{Stage, Vectors};

pub struct Stepper {
    t: f64,
    length: f64,
    stages: Vec<Stage>,
    pub x: Vec<f64>,
    /// The states at the last stage of the latest step.
    pub last_stage: Vec<f64>,
    rates: Vec<f64>,
    /// RK4 keeps no earlier rates, so all its updates use the same two.
    scratch: [Vec<f64>; 2],
}

impl Stepper {
    pub fn new(t: f64, x: Vec<f64>, length: f64) -> Self {
        let zeros = vec![0.0; x.len()];
        Self {
            t,
            length,
            stages: RK4.stages(length),
            x,
            last_stage: zeros.clone(),
            rates: zeros.clone(),
            scratch: [zeros.clone(), zeros],
        }
    }

    pub fn step(&mut self, problem: &mut impl Problem) {
        let mut t = self.t;
        for stage in &self.stages {
            self.last_stage.copy_from_slice(&self.x);
            problem.rates(t, &self.x, &mut self.rates);
            for update in &stage.updates {
                let [saved, sum] = &mut self.scratch;
                update.apply(Vectors {
                    state: &mut self.x,
                    rate: &self.rates,
                    scratch: [saved, sum],
                });
            }
            t = self.t + stage.reached * self.length;
            problem.limit(t, &mut self.x);
        }
        self.t = t;
    }
}
