//! What an integrator tells of its run.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub steps: u64,
    /// Those of the steps that the stiff method took.
    pub stiff_steps: u64,
    pub rejections: u64,
    pub events: u64,
}

/// Why the run cannot go on, with the state that is at fault.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Failure {
    RateNotFinite {
        state: usize,
    },
    /// The step has shrunk to the rounding of the time.
    Collapsed {
        state: usize,
    },
    /// The steps stay so short that the run would never end.
    Stalled {
        state: usize,
        step: f64,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Warning {
    /// Events came so fast that a switch was given a dead band beyond the tolerance.
    Chatter,
    /// The states slide along switches whose effects multiply, where the mix is not unique.
    SeveralSurfaces,
    /// The stiff method has no exact Jacobian, and too many states to take differences.
    StaysExplicit,
    /// The states rest on a switch, though its jump would no longer turn them back.
    FalseRest,
}

impl Warning {
    pub const ALL: [Self; 4] =
        [Self::Chatter, Self::SeveralSurfaces, Self::StaysExplicit, Self::FalseRest];
}

/// What has happened in one lane so far.
#[derive(Clone, Default)]
pub struct Report {
    pub counts: Counts,
    /// Each kind of warning, with the time at which it first arose.
    pub warnings: Vec<(Warning, f64)>,
    pub failure: Option<Failure>,
    /// The time at the last check for a stall.
    pub milestone: f64,
}

impl Report {
    pub fn warn(&mut self, warning: Warning, t: f64) {
        if self.warnings.iter().all(|&(known, _)| known != warning) {
            self.warnings.push((warning, t));
        }
    }
}
